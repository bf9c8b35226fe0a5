/*
 * mlx5emu: migration streams that releases have saved
 * Each file in tests/streams must load, and carry on, for ever. To add a set,
 * run stream/of-today on x86_64, with a new folder in MLX5EMU_SAVE_STREAMS.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include <glob.h>
#include <zlib.h>
#include "hw/pci/pci_regs.h"
#include "core/streams.h"
#include "scene.h"

/* A versioned machine with no firmware, so that the stream holds only ours */
#define MACHINE     "-machine pc-q35-10.0,acpi=off,suppress-vmdesc=on -m 32 " \
                    "-global apic.vapic=off"
#define STREAMS     TESTS "/streams"
#define BIOS_BYTES  (64 * KiB)

/* A stream's name starts with that of its adapter. */
typedef struct Adapter {
    const char *name;
    const char *properties;
} Adapter;

enum { CONNECTX4 = 2 };

static const Adapter adapters[] = {
    { "connectx5-eth", "" },
    { "connectx5-ib", "link=ib" },
    [CONNECTX4] = { "connectx4-eth", "model=connectx4" },
    { "connectx4-ib", "model=connectx4,link=ib" },
    { "connectib-ib", "model=connectib" },
};

/* A stream holds the whole machine, so the saved ones load only in theirs. */
static bool can_load_releases(void)
{
    return g_str_equal(qtest_get_arch(), "x86_64");
}

static QMlx5 *start_machine(const Adapter *adapter, const char *more)
{
    static const char blank[BIOS_BYTES];
    g_autofree char *bios = temporary_file(blank, sizeof(blank));
    g_autofree char *machine = g_strdup_printf("%s -bios %s %s",
        can_load_releases() ? MACHINE : qmlx5_machine()->options, bios, more);
    QMlx5 *dev = qmlx5_power_on_in(machine, adapter->properties);

    unlink(bios);
    return dev;
}

static GString *save_stream(const Adapter *adapter)
{
    QMlx5 *dev = start_machine(adapter, "");
    GString *stream;

    qmlx5_load(dev);
    scene_set(dev);
    stream = save_machine(dev->qts);
    qmlx5_stop(dev);
    return stream;
}

static void resume(const Adapter *adapter, const GString *stream)
{
    QMlx5 *dev = start_machine(adapter, QMLX5_INCOMING);

    g_assert_true(load_machine(dev->qts, stream));
    scene_carry_on(dev);
    qmlx5_stop(dev);
}

static void test_of_today(const void *opaque)
{
    const Adapter *adapter = opaque;
    g_autoptr(GString) stream = save_stream(adapter);
    const char *folder = getenv("MLX5EMU_SAVE_STREAMS");

    resume(adapter, stream);
    if (folder) {
        g_autofree char *path = g_strdup_printf("%s/%s.gz", folder,
                                                adapter->name);
        gzFile file = gzopen(path, "wb9");

        g_assert_cmpint(gzwrite(file, stream->str, stream->len), >, 0);
        g_assert_cmpint(gzclose(file), ==, Z_OK);
    }
}

static GString *read_stream(const char *path)
{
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

static void test_of_releases(const void *opaque)
{
    const Adapter *adapter = opaque;
    g_autofree char *pattern = g_strdup_printf("%s/format-?/%s*.gz", STREAMS,
                                               adapter->name);
    glob_t found;

    g_assert_cmpint(glob(pattern, 0, NULL, &found), ==, 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        g_autoptr(GString) stream = read_stream(found.gl_pathv[i]);

        g_test_message("%s", found.gl_pathv[i]);
        resume(adapter, stream);
    }
    globfree(&found);
}

/* Where the device's section has its length, which the state follows */
static uint8_t *find_section(const GString *stream)
{
    static const char name[] = "/mlx5emu\0\0\0\0\0\0\0\2";
    uint8_t *found = memmem(stream->str, stream->len, name, sizeof(name) - 1);

    g_assert_nonnull(found);
    return found + sizeof(name) - 1;
}

static void assert_refused_as_it_is(const Adapter *adapter,
                                    const GString *stream)
{
    QMlx5 *dev = start_machine(adapter, QMLX5_INCOMING);

    g_assert_false(load_machine(dev->qts, stream));
    g_assert_cmpuint(qmlx5_count_objects(dev, NULL), ==, 0);
    qmlx5_clear_reports(dev);
    qmlx5_stop(dev);
}

/* With a checksum that is right, so that the validators have to find it */
static void assert_refused_by(const Adapter *adapter, GString *stream)
{
    uint8_t *state = find_section(stream) + 4;
    size_t len = ldl_be_p(state - 4);

    stl_be_p(state + len, crc32(0, state, len));
    assert_refused_as_it_is(adapter, stream);
}

#define assert_refused(stream) assert_refused_by(adapters, stream)

static void test_flipped_bits(void)
{
    g_autoptr(GString) stream = save_stream(adapters);
    uint8_t *section = find_section(stream);
    size_t len = 4 + ldl_be_p(section) + 4;
    size_t places[] = { 0, 3, 4 + 4 + 0x3c, len / 3, len / 2, len - 1 };

    for (int i = 0; i < ARRAY_SIZE(places); i++) {
        section[places[i]] ^= 0x10;
        assert_refused_as_it_is(adapters, stream);
        section[places[i]] ^= 0x10;
    }
    g_string_truncate(stream, section + len / 2 - (uint8_t *)stream->str);
    assert_refused_as_it_is(adapters, stream);
}

static void test_damage_leaves_nothing(void)
{
    /* The ledger's length, and the first page that the library gives */
    static const uint8_t ledger[] = { 0, 0, 4, 6, 0, 0, 1, 0, 0, 0, 0, 0 };
    g_autoptr(GString) stream = save_stream(adapters);
    uint8_t *state = find_section(stream) + 4;
    size_t len = ldl_be_p(state - 4);
    uint8_t *found = memmem(state, len, ledger, sizeof(ledger));
    QMlx5 *dev = start_machine(adapters, QMLX5_INCOMING);

    g_assert_nonnull(found);
    found[0] = 0x7f;
    stl_be_p(state + len, crc32(0, state, len));
    dev->bar = qpci_iomap(dev->pci, 0, NULL);
    g_assert_false(load_machine(dev->qts, stream));
    g_assert_cmphex(qmlx5_read_register(dev, INIT_SEG_CMDQ_ADDR_L_SZ), ==,
                    0x156);
    qmlx5_stop(dev);
}

static void test_too_many_vfs(void)
{
    /* The header of the SR-IOV capability, which is the last */
    static const uint8_t header[] = { PCI_EXT_CAP_ID_SRIOV, 0, 1, 0 };
    static const Adapter adapter = { "connectx5-eth", "vfs=1" };
    g_autoptr(GString) stream = save_stream(&adapter);
    uint8_t *state = find_section(stream);
    uint8_t *cap = memmem(state, ldl_be_p(state), header, sizeof(header));

    g_assert_cmpuint(lduw_le_p(cap + PCI_SRIOV_TOTAL_VF), ==, 1);
    stw_le_p(cap + PCI_SRIOV_NUM_VF, 0x100);
    cap[PCI_SRIOV_CTRL] |= PCI_SRIOV_CTRL_VFE;
    assert_refused_by(&adapter, stream);
}

static void test_of_another_adapter(void)
{
    g_autoptr(GString) stream = save_stream(adapters);

    for (int i = 1; i < ARRAY_SIZE(adapters); i++) {
        QMlx5 *dev = start_machine(&adapters[i], QMLX5_INCOMING);

        g_assert_false(load_machine(dev->qts, stream));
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
        { "\2pd", 4 }, { "\2pd", 8 }, { "\2pd", 12 },
        { "\2pd", 21 }, { "\2cq", 21 },     /* events that it cannot raise */
        { "\2cq", 22 + MLX5_OFFSET(CQC_LOG_CQ_SIZE) },
        { "\2cq", 22 + MLX5_OFFSET(CQC_UAR_PAGE) },
        { "\2qp", 22 + MLX5_OFFSET(QPC_CQN_SND) },
        { "\2qp", 22 + QPC_BYTES },
    };
    g_autoptr(GString) whole = save_stream(adapters);
    const char *section = memmem(whole->str, whole->len, "\3uar", 4);

    for (int i = 0; i < ARRAY_SIZE(places); i++) {
        g_autoptr(GString) stream = g_string_new_len(whole->str, whole->len);
        const char *type = memmem(section, whole->str + whole->len - section,
                                  places[i].type, 3);
        size_t at = type - whole->str + 3 + places[i].offset;

        stream->str[at] = 0x7f;
        assert_refused(stream);
    }
}

static void test_unknown_capability(void)
{
    g_autoptr(GString) stream = save_stream(adapters);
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

/* As a stream that is older than a feature, whose page has minimums */
static void test_without_a_feature(void)
{
    static const uint8_t header[] = { 0, MLX5_CAP_DEV_MEM, 1, 0 };
    g_autoptr(GString) stream = save_stream(&adapters[CONNECTX4]);
    uint8_t *state = find_section(stream) + 4;
    uint8_t *page = memmem(state, ldl_be_p(state - 4), header, sizeof(header));

    page += sizeof(header);
    qmlx5_assert_field(page, MEMIC_CAP_MEMIC_BAR_SIZE, 0);
    resume(&adapters[CONNECTX4], stream);

    /* With a part of the feature, they bind. */
    mlx5_set(page, MEMIC_CAP_MEMIC, 1);
    assert_refused_by(&adapters[CONNECTX4], stream);
}

static void test_impossible_service_level(void)
{
    /* A responder's SL, that it is global, its MTU and its target's number */
    static const uint8_t path[] = { 0, 1, 0, 0, 4, 0, 0, 0x30, 0, 0 };
    g_autoptr(GString) stream = save_stream(adapters);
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
    for (int i = 0; i < ARRAY_SIZE(adapters); i++) {
        const char *name = adapters[i].name;
        g_autofree char *today = g_strconcat("stream/of-today/", name, NULL);
        g_autofree char *old = g_strconcat("stream/of-releases/", name, NULL);

        qtest_add_data_func(today, &adapters[i], test_of_today);
        if (can_load_releases()) {
            qtest_add_data_func(old, &adapters[i], test_of_releases);
        }
    }
    qtest_add_func("stream/of-another-adapter", test_of_another_adapter);
    qtest_add_func("stream/flipped-bits", test_flipped_bits);
    qtest_add_func("stream/damage", test_damage);
    qtest_add_func("stream/damage-leaves-nothing", test_damage_leaves_nothing);
    if (qmlx5_can_have_vfs()) {
        qtest_add_func("stream/too-many-vfs", test_too_many_vfs);
    }
    qtest_add_func("stream/unknown-capability", test_unknown_capability);
    qtest_add_func("stream/without-a-feature", test_without_a_feature);
    qtest_add_func("stream/impossible-service-level",
                   test_impossible_service_level);
}

qmlx5_test_init(register_tests);
