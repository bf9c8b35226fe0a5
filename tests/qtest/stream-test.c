/*
 * mlx5emu: migration streams that releases have saved
 * Each file in tests/streams must load, and carry on, for ever. To add one,
 * name it in MLX5EMU_SAVE_STREAM and run stream/of-today on x86_64.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include <zlib.h>
#include "libmlx5/mlx5.h"

/* A versioned machine with no firmware, so that the stream holds only ours */
#define MACHINE     "-machine pc-q35-10.0,acpi=off,suppress-vmdesc=on -m 32 " \
                    "-global apic.vapic=off"
#define INCOMING    "-incoming defer -global migration.announce-rounds=0"
#define STREAMS     TESTS "/streams"
#define BIOS_BYTES  (64 * KiB)

/* Where the saved guest keeps what the test needs. Only add at the end. */
#define NOTES       (qmlx5_machine()->ram + 0x1000)
enum {
    NOTE_TIME, NOTE_OBJECTS, NOTE_DATA, NOTE_SENT, NOTE_READ, NOTE_SRQ_RECORD,
    NOTE_SENDER_CQ, NOTE_ETHERNET_CQ, NOTE_EQ, NOTE_PD, NOTE_BAR, NOTE_CMDQ,
    NOTE_MAILBOXES,
};

#define MESSAGE_BYTES   5000

static void note(QMlx5 *dev, int index, uint64_t value)
{
    qtest_writeq(dev->qts, NOTES + 8 * index, value);
}

static uint64_t noted(QMlx5 *dev, int index)
{
    return qtest_readq(dev->qts, NOTES + 8 * index);
}

static char *temporary_file(const char *bytes, size_t len)
{
    char *path;

    close(g_file_open_tmp("mlx5emu-XXXXXX", &path, NULL));
    g_assert_true(g_file_set_contents(path, bytes, len, NULL));
    return path;
}

static void add_direct_objects(QMlx5 *dev)
{
    QMlx5Buffer page = qmlx5_buffer(dev, MLX5_PAGE_SIZE, 0);
    QMlx5Qp *dci = qmlx5_dci_new(dev, NULL);
    uint32_t dct = qmlx5_dct_new(dci->cq, qmlx5_srq_new(dev));
    uint64_t offset;

    qmlx5_sq_post(&dci->sq, qmlx5_wqe_add_data(qmlx5_wqe_add_remote(
        qmlx5_dc_wqe(dev, RDMA_WRITE, dct), page), page));
    qmlx5_cq_expect(dci->cq, REQ);
    qmlx5_memic_new(dev, 64, &offset);
    qmlx5_psv_new(dev);
    qmlx5_signable_key_new(dev);
    qmlx5_paged_buffer(dev, page);
    qmlx5_new(dev, CREATE_UCTX);
}

/* A send that waits for a receive, a read behind it, and one of each object */
static void set_scene(QMlx5 *dev)
{
    QMlx5Wq *srq = qmlx5_srq_new(dev);
    QMlx5Pair pair = qmlx5_pair_new(dev, RC, { QPC_RQ_TYPE, MLX5_SRQ_RQ },
                                    { QPC_SRQN_RMPN_XRQN, srq->number });
    QMlx5Buffer data = qmlx5_buffer(dev, MESSAGE_BYTES, 1);
    QMlx5Buffer sent = qmlx5_buffer(dev, MESSAGE_BYTES, 0);
    QMlx5Buffer read = qmlx5_buffer(dev, MESSAGE_BYTES, 0);
    QMlx5EthQueue *rq = qmlx5_eth_rq_new(dev);
    uint64_t pages[] = { cpu_to_be64(data.addr),
                         cpu_to_be64(data.addr + MLX5_PAGE_SIZE) };

    data.key = qmlx5_key_create(dev, pages, sizeof(pages), QMLX5_FIELDS(
        { MKC_ACCESS_MODE_1_0, MLX5_MKC_ACCESS_MODE_MTT },
        { MKC_START_ADDR, data.addr }, { MKC_LEN, data.len }));
    qmlx5_do(dev, ALLOC_Q_COUNTER);
    qmlx5_xrc_srq_new(dev, pair.b->cq, qmlx5_new(dev, ALLOC_XRCD));
    qmlx5_do(dev, ATTACH_TO_MCG,
             { CMD_IN_OBJECT, qmlx5_qp_new(dev, UD, NULL)->number });
    qmlx5_eth_sq_new(dev);
    qmlx5_flow_all_to(dev, qmlx5_tir_new(rq,
        { TIRC_DISP_TYPE, MLX5_TIRC_DISP_TYPE_INDIRECT },
        { TIRC_INDIRECT_TABLE, qmlx5_rqt_new(dev, &rq, 1) }));
    qmlx5_rq_post(&rq->wq, qmlx5_buffer(dev, 2048, 0));

    add_direct_objects(dev);
    /* The receive is written, but not in the doorbell record yet. */
    qmlx5_rq_post(srq, sent);
    qtest_writel(dev->qts, srq->record, 0);
    qmlx5_post_send(pair.a, data);
    qmlx5_post_read(pair.a, read, data);
    qmlx5_cq_arm(pair.a->cq, false);
    qmlx5_cq_assert_empty(pair.a->cq);

    note(dev, NOTE_TIME, qtest_clock_step(dev->qts, 1));
    note(dev, NOTE_OBJECTS, qmlx5_count_objects(dev, NULL));
    note(dev, NOTE_DATA, data.addr);
    note(dev, NOTE_SENT, sent.addr);
    note(dev, NOTE_READ, read.addr);
    note(dev, NOTE_SRQ_RECORD, srq->record);
    note(dev, NOTE_SENDER_CQ, pair.a->cq->ring.address);
    note(dev, NOTE_ETHERNET_CQ, rq->cq->ring.address);
    note(dev, NOTE_EQ, dev->completions->ring.address);
    note(dev, NOTE_PD, dev->pd);
    note(dev, NOTE_BAR, dev->bar.addr);
    note(dev, NOTE_CMDQ, dev->cmdq);
    note(dev, NOTE_MAILBOXES, dev->mailboxes);
}

static void await_entry(QMlx5 *dev, int ring, int index, uint8_t last_byte)
{
    uint64_t address = noted(dev, ring) + (index + 1) * CQE_BYTES - 1;

    QMLX5_WAIT(dev, qtest_readb(dev->qts, address) == last_byte);
}

static void carry_on(QMlx5 *dev)
{
    qtest_clock_set(dev->qts, noted(dev, NOTE_TIME));
    g_assert_cmpuint(qmlx5_count_objects(dev, NULL), ==,
                     noted(dev, NOTE_OBJECTS));

    qmlx5_write_be(dev->qts, noted(dev, NOTE_SRQ_RECORD), 4, 1);
    await_entry(dev, NOTE_SENDER_CQ, 1, MLX5_CQE_REQ << 4);
    await_entry(dev, NOTE_EQ, 0, 0);
    qmlx5_assert_same(dev, noted(dev, NOTE_DATA), noted(dev, NOTE_SENT),
                      MESSAGE_BYTES);
    qmlx5_assert_same(dev, noted(dev, NOTE_DATA), noted(dev, NOTE_READ),
                      MESSAGE_BYTES);

    qmlx5_wire_send(dev, &(QMlx5Frame) { 60 });
    await_entry(dev, NOTE_ETHERNET_CQ, 0, MLX5_CQE_RESP_SEND << 4);

    dev->bar.addr = noted(dev, NOTE_BAR);
    dev->cmdq = noted(dev, NOTE_CMDQ);
    dev->mailboxes = noted(dev, NOTE_MAILBOXES);
    qmlx5_expect_refusal(dev, BAD_RES_STATE_ERR, "object-in-use");
    qmlx5_do(dev, DEALLOC_PD, { CMD_IN_OBJECT, noted(dev, NOTE_PD) });
}

static char *migration_status(QMlx5 *dev)
{
    g_autoptr(QDict) info = qtest_qmp_assert_success_ref(dev->qts,
        "{ 'execute': 'query-migrate' }");

    return g_strdup(qdict_get_try_str(info, "status"));
}

/* Returns whether it has completed, and not failed. */
static bool await_migration(QMlx5 *dev)
{
    for (;;) {
        g_autofree char *status = migration_status(dev);

        if (!g_strcmp0(status, "completed") || !g_strcmp0(status, "failed")) {
            return g_str_equal(status, "completed");
        }
    }
}

/* A stream holds the whole machine, so the saved ones load only in theirs. */
static bool can_load_releases(void)
{
    return g_str_equal(qtest_get_arch(), "x86_64");
}

static QMlx5 *start_machine(const char *more)
{
    static const char blank[BIOS_BYTES];
    g_autofree char *bios = temporary_file(blank, sizeof(blank));
    g_autofree char *machine = g_strdup_printf("%s -bios %s %s",
        can_load_releases() ? MACHINE : qmlx5_machine()->options, bios, more);
    QMlx5 *dev = qmlx5_power_on_in(machine, "");

    unlink(bios);
    return dev;
}

static GString *save_stream(void)
{
    QMlx5 *dev = start_machine("");
    g_autofree char *path = temporary_file("", 0);
    g_autofree char *uri = g_strconcat("file:", path, NULL);
    g_autofree char *bytes = NULL;
    size_t len;

    qmlx5_load(dev);
    set_scene(dev);
    qtest_qmp_assert_success(dev->qts, "{ 'execute': 'migrate', "
                             "'arguments': { 'uri': %s } }", uri);
    g_assert_true(await_migration(dev));
    qmlx5_stop(dev);
    g_assert_true(g_file_get_contents(path, &bytes, &len, NULL));
    unlink(path);
    return g_string_new_len(bytes, len);
}

static bool load_stream(QMlx5 *dev, const GString *stream)
{
    g_autofree char *path = temporary_file(stream->str, stream->len);
    g_autofree char *uri = g_strconcat("file:", path, NULL);
    bool loaded;

    qtest_qmp_assert_success(dev->qts, "{ 'execute': 'migrate-incoming', "
        "'arguments': { 'uri': %s, 'exit-on-error': false } }", uri);
    loaded = await_migration(dev);
    unlink(path);
    return loaded;
}

static void resume(const GString *stream)
{
    QMlx5 *dev = start_machine(INCOMING);

    g_assert_true(load_stream(dev, stream));
    carry_on(dev);
    qmlx5_stop(dev);
}

static void test_of_today(void)
{
    g_autoptr(GString) stream = save_stream();
    const char *keep = getenv("MLX5EMU_SAVE_STREAM");

    resume(stream);
    if (keep) {
        gzFile file = gzopen(keep, "wb9");

        g_assert_cmpint(gzwrite(file, stream->str, stream->len), >, 0);
        g_assert_cmpint(gzclose(file), ==, Z_OK);
    }
}

static GString *read_stream(const char *name)
{
    g_autofree char *path = g_build_filename(STREAMS, name, NULL);
    GString *stream = g_string_new(NULL);
    gzFile file = gzopen(path, "rb");
    char piece[4096];
    int len;

    while ((len = gzread(file, piece, sizeof(piece))) > 0) {
        g_string_append_len(stream, piece, len);
    }
    g_assert_cmpint(gzclose(file), ==, Z_OK);
    return stream;
}

static void test_of_releases(void)
{
    g_autoptr(GDir) folder = g_dir_open(STREAMS, 0, NULL);
    const char *name;
    int count = 0;

    for (; (name = g_dir_read_name(folder)); count++) {
        g_autoptr(GString) stream = read_stream(name);

        g_test_message("%s", name);
        resume(stream);
    }
    g_assert_cmpint(count, >, 0);
}

static void assert_refused(const GString *stream)
{
    QMlx5 *dev = start_machine(INCOMING);

    g_assert_false(load_stream(dev, stream));
    g_assert_cmpuint(qmlx5_count_objects(dev, NULL), ==, 0);
    qmlx5_clear_reports(dev);
    qmlx5_stop(dev);
}

static void test_of_another_adapter(void)
{
    g_autoptr(GString) stream = save_stream();
    static const char *const others[] = {
        INCOMING " -global mlx5emu.link=ib",
        INCOMING " -global mlx5emu.model=connectx4",
    };

    for (int i = 0; i < ARRAY_SIZE(others); i++) {
        QMlx5 *dev = start_machine(others[i]);

        g_assert_false(load_stream(dev, stream));
        qmlx5_stop(dev);
    }
}

static void test_damage(void)
{
    /* From the name of a type: count, first number, its uid, and contexts */
    static const struct {
        const char *type;
        size_t offset;
    } places[] = {
        { "\2pd", 0 }, { "\2pd", 4 }, { "\2pd", 8 }, { "\2pd", 12 },
        { "\2cq", 14 + MLX5_OFFSET(CQC_LOG_CQ_SIZE) },
        { "\2cq", 14 + MLX5_OFFSET(CQC_UAR_PAGE) },
        { "\2qp", 14 + MLX5_OFFSET(QPC_CQN_SND) },
        { "\2qp", 14 + QPC_BYTES },
    };
    g_autoptr(GString) whole = save_stream();
    const char *section = memmem(whole->str, whole->len, "\3uar", 4);

    for (int i = 0; i < ARRAY_SIZE(places); i++) {
        g_autoptr(GString) stream = g_string_new_len(whole->str, whole->len);
        const char *type = memmem(section, whole->str + whole->len - section,
                                  places[i].type, 3);
        size_t at = type - whole->str + 3 + places[i].offset;

        /* At 0 is the cursor, which can have any value: cut the stream. */
        if (places[i].offset) {
            stream->str[at] = 0x7f;
        } else {
            g_string_truncate(stream, at);
        }
        assert_refused(stream);
    }
}

static void test_unknown_capability(void)
{
    g_autoptr(GString) stream = save_stream();
    QMlx5 *dev = qmlx5_start("");
    const uint8_t *page = mlx5_ptr(
        qmlx5_do(dev, QUERY_HCA_CAP), QUERY_HCA_CAP_OUT_CAPABILITY);
    const char *end = stream->str + stream->len;
    uint8_t *saved = NULL;

    /* The guest's memory may have copies, but it comes first. */
    for (char *at = stream->str;
         (at = memmem(at, end - at, page, HCA_CAP_BYTES)); at++) {
        saved = (uint8_t *)at;
    }
    qmlx5_stop(dev);
    g_assert_nonnull(saved);
    mlx5_set(saved, HCA_CAP_GID_TABLE_SIZE, 64);
    assert_refused(stream);
}

static void test_impossible_service_level(void)
{
    /* A responder's SL, that it is global, its MTU and its target's number */
    static const uint8_t path[] = { 0, 1, 0, 0, 4, 0, 0, 0x30, 0, 0 };
    g_autoptr(GString) stream = save_stream();
    const char *end = stream->str + stream->len;
    char *section = memmem(stream->str, stream->len, "\14dc-responder", 13);
    char *level;

    g_assert_nonnull(section);
    level = memmem(section, end - section, path, sizeof(path));
    g_assert_nonnull(level);
    *level = 16;
    assert_refused(stream);
}

static void register_tests(void)
{
    qtest_add_func("stream/of-today", test_of_today);
    if (can_load_releases()) {
        qtest_add_func("stream/of-releases", test_of_releases);
    }
    qtest_add_func("stream/of-another-adapter", test_of_another_adapter);
    qtest_add_func("stream/damage", test_damage);
    qtest_add_func("stream/unknown-capability", test_unknown_capability);
    qtest_add_func("stream/impossible-service-level",
                   test_impossible_service_level);
}

qmlx5_test_init(register_tests);
