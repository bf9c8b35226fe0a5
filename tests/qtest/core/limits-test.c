/*
 * mlx5emu: a guest that takes all it can get
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "libmlx5/mlx5.h"

#define SLOTS   32

/* Commands that share their mailboxes, and so take few qtest messages */
typedef struct Batch {
    QMlx5Cmd *cmd;
    uint8_t entries[SLOTS][CMDQE_BYTES];
} Batch;

static void batch_init(Batch *batch, QMlx5Cmd *cmd)
{
    batch->cmd = cmd;
    cmd->out_len = CMD_OUT_BYTES;
    qmlx5_cmd_write(cmd);
}

static bool batch_is_done(Batch *batch)
{
    qtest_bufread(batch->cmd->dev->qts, qmlx5_cmd_entry_address(batch->cmd),
                  batch->entries, sizeof(batch->entries));
    return !mlx5_get(batch->entries[SLOTS - 1], CMDQE_OWN);
}

/* Returns the last status. @objects are the commands' input, or else output. */
static uint8_t batch_run(Batch *batch, uint32_t *objects, bool are_input)
{
    QMlx5 *dev = batch->cmd->dev;

    for (int i = 0; i < SLOTS; i++) {
        memcpy(batch->entries[i], batch->cmd->entry, CMDQE_BYTES);
        if (are_input) {
            mlx5_set(batch->entries[i], MLX5_WITHIN(CMDQE_IN, CMD_IN_OBJECT),
                     objects[i]);
        }
    }
    qtest_bufwrite(dev->qts, qmlx5_cmd_entry_address(batch->cmd),
                   batch->entries, sizeof(batch->entries));
    qmlx5_cmd_ring(dev, UINT32_MAX);
    QMLX5_WAIT(dev, batch_is_done(batch));
    for (int i = 0; i < SLOTS && !are_input; i++) {
        objects[i] = mlx5_get(batch->entries[i],
                              MLX5_WITHIN(CMDQE_OUT, CMD_OUT_OBJECT));
    }
    return mlx5_get(batch->entries[SLOTS - 1],
                    MLX5_WITHIN(CMDQE_OUT, CMD_OUT_STATUS));
}

static QMlx5Cmd *create_qp(QMlx5 *dev)
{
    QMlx5Cmd *cmd = qmlx5_cmd(dev, CREATE_QP);
    uint32_t cqn = qmlx5_cq_new(dev)->ring.number;

    qmlx5_set_fields(mlx5_ptr(cmd->in, CREATE_QP_IN_QPC), QMLX5_FIELDS(
        { QPC_PD, dev->pd }, { QPC_UAR_PAGE, dev->uar }, { QPC_CQN_SND, cqn },
        { QPC_CQN_RCV, cqn }));
    qmlx5_ring_new(cmd, CREATE_QP_IN_PAS, MLX5_PAGE_SIZE);
    return cmd;
}

static void run_for_all(QMlx5Cmd *cmd, uint32_t *qps, size_t count,
                        bool destroy)
{
    Batch batch;

    batch_init(&batch, cmd);
    for (size_t i = 0; i < count; i += SLOTS) {
        g_assert_cmpuint(batch_run(&batch, qps + i, destroy), ==, 0);
    }
}

static void test_every_qp(QMlx5 *dev)
{
    size_t count = BIT(qmlx5_cap(dev, HCA_CAP_LOG_MAX_QP, true));
    g_autofree uint32_t *qps = g_new(uint32_t, count);
    QMlx5Cmd *create = create_qp(dev);

    g_assert_cmpuint(count, >=, 65536);
    run_for_all(create, qps, count, false);
    qmlx5_expect_refusal(dev, LIM_ERR, "object-limit");
    qmlx5_run(create);
    run_for_all(qmlx5_cmd(dev, DESTROY_QP), qps, count, true);
    g_assert_cmpuint(qmlx5_count_objects(dev, "qp"), ==, 0);
}

static void fill_with(QMlx5Cmd *cmd)
{
    uint32_t objects[SLOTS];
    uint8_t status;
    Batch batch;

    batch_init(&batch, cmd);
    do {
        status = batch_run(&batch, objects, false);
    } while (!status);
    g_assert_cmpuint(status, ==, MLX5_CMD_STAT_NO_RES_ERR);
    qmlx5_assert_report(cmd->dev, "memory-limit");
}

static uint64_t charged_memory(QMlx5 *dev)
{
    g_autoptr(QDict) all = qobject_to(QDict, qmlx5_property(dev, "counters"));

    return qdict_get_int(all, "memory");
}

/* The longest command there is, whose chain is also that of its output */
static QMlx5Cmd *start_16_mib(QMlx5Cmd *cmd)
{
    QMlx5 *dev = cmd->dev;
    const size_t blocks = 16 * MiB / MLX5_SIZE(MAILBOX_DATA);
    g_autofree uint8_t *chain = g_malloc0(blocks * MLX5_MAILBOX_ALIGN);
    uint64_t address = qmlx5_guest_alloc(dev, blocks * MLX5_MAILBOX_ALIGN);

    qmlx5_cmd_write(cmd);
    memcpy(chain, cmd->in + MLX5_SIZE(CMDQE_IN), MLX5_SIZE(MAILBOX_DATA));
    for (size_t i = 0; i < blocks; i++) {
        qmlx5_set_fields(chain + i * MLX5_MAILBOX_ALIGN, QMLX5_FIELDS(
            { MAILBOX_NEXT, address + (i + 1) * MLX5_MAILBOX_ALIGN },
            { MAILBOX_BLOCK_NUM, i },
            { MAILBOX_TOKEN, mlx5_get(cmd->entry, CMDQE_TOKEN) }));
    }
    for (size_t at = 0; at < blocks * MLX5_MAILBOX_ALIGN; at += 64 * KiB) {
        qtest_bufwrite(dev->qts, address + at, chain + at, 64 * KiB);
    }
    qmlx5_set_fields(cmd->entry, QMLX5_FIELDS(
        { CMDQE_INLEN, 16 * MiB }, { CMDQE_IN_PTR, address },
        { CMDQE_OUTLEN, 1 * MiB }, { CMDQE_OUT_PTR, address }));
    qtest_memwrite(dev->qts, qmlx5_cmd_entry_address(cmd), cmd->entry,
                   CMDQE_BYTES);
    qmlx5_cmd_ring(dev, BIT(0));
    return cmd;
}

/* A stopped machine lets both wait for the same run of the engine. */
static void test_frame_behind_a_long_command(QMlx5 *dev)
{
    QMlx5EthQueue *rq = qmlx5_eth_rq_new(dev);
    QMlx5Frame frame = { 60, { 2 } };
    QMlx5Cmd *cmd = qmlx5_cmd(dev, CREATE_MKEY,
        { CREATE_MKEY_IN_TRANSLATIONS_OCTWORD_ACTUAL_SIZE, 1000000 });

    qmlx5_set_fields(mlx5_ptr(cmd->in, CREATE_MKEY_IN_MEMORY_KEY_MKEY_ENTRY),
                     QMLX5_FIELDS({ MKC_PD, dev->pd }, { MKC_FREE, 1 },
                                  { MKC_TRANSLATIONS_OCTWORD_SIZE, 1000000 }));
    qmlx5_flow_all_to(dev, qmlx5_tir_new(rq));
    qmlx5_rq_post(&rq->wq, qmlx5_buffer(dev, 64, 0));
    qtest_qmp_assert_success(dev->qts, "{ 'execute': 'stop' }");
    qmlx5_wire_send(dev, &frame);
    start_16_mib(cmd);
    qtest_qmp_assert_success(dev->qts, "{ 'execute': 'cont' }");
    g_assert_cmpuint(qmlx5_cmd_finish(cmd), ==, MLX5_DELIVERY_OK);
    qmlx5_settle(dev);
    g_assert_cmpuint(qmlx5_port_counter(dev, "drop-rx-steering"), ==, 0);
    qmlx5_cq_expect(rq->cq, RESP_SEND);
}

static void test_host_memory(QMlx5 *dev)
{
    const uint64_t in_passing = 18 * MiB, start = qmlx5_host_memory(dev);
    QMlx5Cmd *qp = create_qp(dev), *key = qmlx5_cmd(dev, CREATE_MKEY,
        { CREATE_MKEY_IN_TRANSLATIONS_OCTWORD_ACTUAL_SIZE, 44 });

    /* Many small allocations are the worst, as each has its overhead. */
    qmlx5_set_fields(mlx5_ptr(key->in, CREATE_MKEY_IN_MEMORY_KEY_MKEY_ENTRY),
                     QMLX5_FIELDS({ MKC_PD, dev->pd }, { MKC_FREE, 1 },
                                  { MKC_TRANSLATIONS_OCTWORD_SIZE, 44 }));
    memset(mlx5_ptr(key->in, CREATE_MKEY_IN_KLM_PAS_MTT), 0x10,
           44 * MLX5_OCTOWORD);
    fill_with(key);
    fill_with(qp);
    g_assert_cmpuint(qmlx5_cmd_finish(start_16_mib(qmlx5_cmd(dev, ENABLE_HCA))),
                     ==, MLX5_DELIVERY_OK);
    qmlx5_assert_report(dev, "command-state");
    qmlx5_assert_memory_below(dev, start + 256 * MiB - in_passing);
}

/* 1 GiB of addresses, all of which are the same 16 MiB of memory */
static QMlx5Buffer huge_buffer(QMlx5 *dev)
{
    uint64_t page = ROUND_UP(qmlx5_guest_alloc(dev, 32 * MiB), 16 * MiB);
    uint64_t pages[64];

    for (int i = 0; i < ARRAY_SIZE(pages); i++) {
        pages[i] = cpu_to_be64(page);
    }
    return (QMlx5Buffer) { 0, 1 * GiB, qmlx5_key_create(
        dev, pages, sizeof(pages),
        QMLX5_FIELDS({ MKC_ACCESS_MODE_1_0, MLX5_MKC_ACCESS_MODE_MTT },
                     { MKC_LOG_PAGE_SIZE, 24 }, { MKC_LEN, 1 * GiB })) };
}

static void test_qmp_during_a_long_message(QMlx5 *dev)
{
    QMlx5Pair pair = qmlx5_pair_new(dev, RC, { QPC_MTU, 5 });
    QMlx5Buffer huge = huge_buffer(dev);
    unsigned answers_on_the_way = 0;

    /* A busy host may keep us from asking until a message is over. */
    for (int messages = 0; answers_on_the_way < 10; messages++) {
        uint64_t last = qmlx5_port_counter(dev, "loopback-frames");
        uint64_t end = last + huge.len / 4096;

        g_assert_cmpint(messages, <, 50);
        qmlx5_post_write(pair.a, huge, huge);
        qmlx5_settle(dev);
        while (!qmlx5_cq_poll(pair.a->cq)) {
            uint64_t frames = qmlx5_port_counter(dev, "loopback-frames");

            answers_on_the_way += frames > last && frames < end;
            last = frames;
        }
        g_assert_cmpuint(qmlx5_port_counter(dev, "loopback-frames"), >=, end);
    }
}

/* A terabyte of work: others get their turn, and it can be ended. */
static void test_ring_that_never_empties(QMlx5 *dev)
{
    QMlx5Qp *hog = qmlx5_pair_new(dev, RC, { QPC_LOG_SQ_SIZE, 10 }).a;
    QMlx5Qp *other = qmlx5_pair_new(dev, RC).a;
    QMlx5Buffer huge = huge_buffer(dev);
    QMlx5Wqe *write = qmlx5_wqe_add_data(
        qmlx5_wqe_add_remote(qmlx5_wqe(dev, RDMA_WRITE), huge), huge);
    uint64_t frames;

    for (int i = 1; i < 1024; i++) {
        qmlx5_sq_write(&hog->sq, write);
    }
    qmlx5_sq_post(&hog->sq, write);
    qmlx5_post_write(other, qmlx5_buffer(dev, 64, 1), qmlx5_buffer(dev, 64, 0));
    qmlx5_cq_expect(other->cq, REQ);
    frames = qmlx5_port_counter(dev, "loopback-frames");
    QMLX5_WAIT(dev, qmlx5_port_counter(dev, "loopback-frames") > frames);

    qmlx5_do(dev, DESTROY_QP, { CMD_IN_OBJECT, hog->number });
    qmlx5_settle(dev);
    frames = qmlx5_port_counter(dev, "loopback-frames");
    qmlx5_settle(dev);
    g_assert_cmpuint(qmlx5_port_counter(dev, "loopback-frames"), ==, frames);
}

static void test_failed_resize_keeps_its_charge(QMlx5 *dev)
{
    QMlx5Cq *cq = qmlx5_cq_new(dev, { CQC_LOG_CQ_SIZE, 14 });
    uint64_t before = charged_memory(dev);
    QMlx5Cmd *resize = qmlx5_cmd(dev, MODIFY_CQ,
        { CMD_IN_OBJECT, cq->ring.number },
        { CMD_IN_OP_MOD, MLX5_CQ_OPMOD_RESIZE },
        { MODIFY_CQ_IN_MODIFY_FIELD_SELECT_RESIZE_FIELD_SELECT,
          MLX5_MODIFY_CQ_MASK_LOG_SIZE });

    qmlx5_inject(dev, "{ 'type': 'cq-overrun', 'queue': %d }", cq->ring.number);
    qmlx5_ring_new(resize, MODIFY_CQ_IN_PAS, CQE_BYTES);
    qmlx5_expect_refusal(dev, BAD_RES_STATE_ERR, "queue-state");
    qmlx5_run(resize);
    g_assert_cmpuint(charged_memory(dev), ==, before);
}

/* Large WQEs for a peer that never answers */
static void test_work_under_way(QMlx5 *dev)
{
    const int qps = 80, wqes = 128;
    QMlx5Cq *cq = qmlx5_cq_new(dev);
    QMlx5Wqe *wqe = qmlx5_wqe_add_inline(qmlx5_wqe(dev, SEND),
                                         (uint8_t[900]) { 0 }, 900);
    g_autofree uint8_t *ring = g_malloc0(wqes * sizeof(wqe->bytes));
    uint64_t before = charged_memory(dev);
    QMlx5Pair pair;

    for (int i = 0; i < qps; i++) {
        QMlx5Qp *qp = qmlx5_qp_new(dev, RC, cq, { QPC_LOG_SQ_SIZE, 11 },
                                   { QMLX5_PATH(ADS_ACK_TIMEOUT), 0 });
        size_t stride = ROUND_UP(wqe->len, MLX5_SEND_WQE_BB);

        qmlx5_qp_connect_to(qp, &qmlx5_local, 0x777777);
        for (int w = 0; w < wqes - 1; w++) {
            qmlx5_set_fields(memcpy(ring + w * stride, wqe->bytes, stride),
                             QMLX5_FIELDS({ CTRL_QPN, qp->number },
                                          { CTRL_INDEX, qp->sq.posted }));
            qp->sq.posted += stride / MLX5_SEND_WQE_BB;
        }
        qtest_bufwrite(dev->qts, qp->sq.address, ring, wqes * stride);
        qmlx5_sq_post(&qp->sq, wqe);
    }
    qmlx5_settle(dev);
    g_assert_cmpuint(charged_memory(dev) - before, >, 8 * MiB);
    g_assert_cmpuint(charged_memory(dev) - before, <, 9 * MiB);

    pair = qmlx5_pair_new(dev, RC);
    qmlx5_post_write(pair.a, qmlx5_buffer(dev, 8, 1), qmlx5_buffer(dev, 8, 0));
    qmlx5_cq_expect(pair.a->cq, REQ);
}

/*
 * How many of 64 writes one doorbell gets done. Each has 8 times the last @len
 * bytes of a key with 1000 entries of a byte. A mistake in the doorbell pauses
 * the VM, and shows how far the engine got until it yielded.
 */
static unsigned scattered_writes_done(unsigned len)
{
    QMlx5 *dev = qmlx5_start("check=stop");
    QMlx5Qp *qp = qmlx5_pair_new(dev, UC, { QPC_LOG_SQ_SIZE, 8 }).a;
    QMlx5Wqe *write = qmlx5_wqe_add_remote(qmlx5_wqe(dev, RDMA_WRITE),
                                           qmlx5_buffer(dev, 1024, 0));
    uint8_t klms[1000][KLM_BYTES] = { 0 };
    QMlx5Buffer bytes = { ARRAY_SIZE(klms) - len, len };
    unsigned done = 0;

    for (int i = 0; i < ARRAY_SIZE(klms); i++) {
        qmlx5_set_fields(klms[i], QMLX5_FIELDS({ KLM_BCOUNT, 1 },
                                               { KLM_KEY, dev->key }));
    }
    bytes.key = qmlx5_key_create(dev, klms, sizeof(klms), QMLX5_FIELDS(
        { MKC_ACCESS_MODE_1_0, MLX5_MKC_ACCESS_MODE_KLMS },
        { MKC_LEN, ARRAY_SIZE(klms) }));
    for (int i = 0; i < 8; i++) {
        qmlx5_wqe_add_data(write, bytes);
    }
    for (int i = 0; i < 64; i++) {
        qmlx5_sq_write(&qp->sq, write);
    }
    qmlx5_write64(dev, qmlx5_bf_offset(dev, 0) + 16, ldq_be_p(write->bytes));
    qtest_qmp_eventwait(dev->qts, "STOP");
    qmlx5_assert_report(dev, "doorbell-offset");
    while (qmlx5_cq_poll(qp->cq)) {
        done++;
    }
    qmlx5_stop(dev);
    return done;
}

/* Each packet takes 1024 DMAs, so few fit in one budget. */
static void test_scattered_bytes_count_as_work(void)
{
    unsigned done = scattered_writes_done(128);

    g_assert_cmpuint(done, >, 0);
    g_assert_cmpuint(done, <, 32);
}

/* Walks from the list's start would use up a budget in four writes. */
static void test_end_of_a_list_is_near(void)
{
    g_assert_cmpuint(scattered_writes_done(1), >, 32);
}

static void register_tests(void)
{
    qmlx5_add_test("limits/frame-behind-a-long-command",
                   test_frame_behind_a_long_command);
    qmlx5_add_test("limits/every-qp", test_every_qp);
    qmlx5_add_test("limits/host-memory", test_host_memory);
    qmlx5_add_test("limits/qmp-during-a-long-message",
                   test_qmp_during_a_long_message);
    qmlx5_add_test("limits/ring-that-never-empties",
                   test_ring_that_never_empties);
    qmlx5_add_test("limits/failed-resize-keeps-its-charge",
                   test_failed_resize_keeps_its_charge);
    qmlx5_add_test("limits/work-under-way", test_work_under_way);
    qtest_add_func("limits/scattered-bytes-count-as-work",
                   test_scattered_bytes_count_as_work);
    qtest_add_func("limits/end-of-a-list-is-near", test_end_of_a_list_is_near);
}

qmlx5_test_init(register_tests);
