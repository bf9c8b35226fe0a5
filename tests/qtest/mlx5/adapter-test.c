/*
 * mlx5emu: two functions of one adapter
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/pci/pci_regs.h"
#include "libmlx5/mlx5.h"

#define SECOND  "-device mlx5emu,id=second,addr=4.1,mac=52:54:00:00:00:02"
#define BYTES   (4 * MiB)

/* A write that takes many runs of the engine */
typedef struct Transfer {
    QMlx5Pair pair;
    QMlx5Buffer from, to;
} Transfer;

static QMlx5 *start(const char *options, const char *more)
{
    g_autofree char *machine = g_strjoin(" ", options, SECOND, more, NULL);
    QMlx5 *dev = qmlx5_power_on_in(machine, "multifunction=on");

    qmlx5_load(dev);
    return dev;
}

static QMlx5 *load_second(QMlx5 *dev)
{
    QMlx5 *second = qmlx5_function(dev, "second", 1);

    qmlx5_load(second);
    return second;
}

/* Its first packets land, and the rest waits for a late one, as time does. */
static Transfer start_transfer(QMlx5 *dev, uint8_t seed)
{
    Transfer t = {
        qmlx5_pair_new(dev, RC, { QPC_MTU, 5 }),
        qmlx5_buffer(dev, BYTES, seed), qmlx5_buffer(dev, BYTES, 0),
    };

    qmlx5_inject(dev, "{ 'type': 'packet-delay', 'skip': 200, 'ms': 100, "
                 "'times': 1000 }");
    qmlx5_post_write(t.pair.a, t.from, t.to);
    qmlx5_settle(dev);
    qmlx5_assert_same(dev, t.from.addr, t.to.addr, 64 * KiB);
    qmlx5_cq_assert_empty(t.pair.a->cq);
    qmlx5_inject(dev, "[]");
    return t;
}

static void finish_transfer(QMlx5 *dev, Transfer t)
{
    qmlx5_cq_expect(t.pair.a->cq, REQ);
    qmlx5_assert_same(dev, t.from.addr, t.to.addr, BYTES);
}

static void reset_function(QMlx5 *dev)
{
    qpci_config_writew(dev->pci, PCI_EXP_DEVCTL +
                       qpci_find_capability(dev->pci, PCI_CAP_ID_EXP, 0),
                       PCI_EXP_DEVCTL_BCR_FLR);
    g_assert_cmpuint(qmlx5_count_objects(dev, NULL), ==, 0);
}

static void test_a_slot_is_an_adapter(void)
{
    QMlx5Trace trace = qmlx5_trace_new("mlx5emu_adapter_add");
    g_autofree char *more = g_strconcat(
        trace.options, " -device mlx5emu,id=other,addr=5", NULL);
    QMlx5 *dev = start(qmlx5_machine()->options, more);
    g_autofree char *log = qmlx5_trace_end(&trace);
    void *second, *other, *first;

    g_assert_cmpint(sscanf(log, "%*[^ ] adapter %p: second %*[^ ] adapter %p: "
                           "other %*[^ ] adapter %p: mlx5", &second, &other,
                           &first), ==, 3);
    g_assert_true(first == second && first != other);
    qmlx5_stop(dev);
}

static void test_reset_one_under_traffic(void)
{
    QMlx5 *dev = start(qmlx5_machine()->options, "");
    QMlx5 *both[] = { dev, load_second(dev) };

    for (int i = 0; i < 2; i++) {
        QMlx5 *victim = both[i], *survivor = both[!i];
        Transfer lost = start_transfer(victim, 1);
        Transfer kept = start_transfer(survivor, 2);
        size_t objects = qmlx5_count_objects(survivor, NULL);

        reset_function(victim);
        g_assert_cmpuint(qmlx5_count_objects(survivor, NULL), ==, objects);
        finish_transfer(survivor, kept);
        qmlx5_assert_zero(victim, (QMlx5Buffer) { lost.to.addr + BYTES / 2,
                                                  BYTES / 2 });
        qmlx5_load(victim);
        finish_transfer(victim, start_transfer(victim, 3));
    }
    qmlx5_stop(dev);
}

static void test_migration(void)
{
    QMlx5 *dev = start(qmlx5_machine()->options, "");
    QMlx5 *second = load_second(dev);
    Transfer ours = start_transfer(dev, 1), theirs = start_transfer(second, 2);

    qmlx5_migrate(dev);
    finish_transfer(dev, ours);
    finish_transfer(second, theirs);
    qmlx5_stop(dev);
}

/* An interrupt can be aimed at any register, also of the other function. */
static void test_interrupt_into_the_other(void)
{
    QMlx5 *dev = start(qmlx5_machine()->options, "");
    QMlx5 *second = load_second(dev);
    uint64_t entry = dev->pci->msix_table_off;
    size_t objects = qmlx5_count_objects(second, NULL);

    qpci_io_writel(dev->pci, dev->pci->msix_table_bar,
                   entry + PCI_MSIX_ENTRY_LOWER_ADDR,
                   second->bar.addr + MLX5_OFFSET(INIT_SEG_CMDQ_ADDR_L_SZ));
    qmlx5_set_link(dev, "mlx5", false);
    qmlx5_eq_expect(dev->events, MLX5_EVENT_TYPE_PORT_CHANGE);
    g_assert_cmpuint(qmlx5_count_objects(second, NULL), ==, objects);
    finish_transfer(second, start_transfer(second, 1));
    qmlx5_stop(dev);
}

static void test_unplug_under_traffic(void)
{
    QMlx5 *dev = start(qmlx5_machine()->hot_plug_options, "");
    QMlx5 *second = load_second(dev);

    start_transfer(dev, 1);
    start_transfer(second, 2);
    qmlx5_unplug(dev->qts, "mlx5", 4);
    qtest_clock_step(dev->qts, NANOSECONDS_PER_SECOND);
    qtest_qmp_device_add(dev->qts, "mlx5emu", "second", "{ 'addr': '4.1' }");
    qtest_qmp_device_add(dev->qts, "mlx5emu", "mlx5",
                         "{ 'addr': '4', 'multifunction': true }");
    qmlx5_load(second);
    finish_transfer(second, start_transfer(second, 3));
    qmlx5_stop(dev);
}

/* It lingers until its last reference goes, while the engine runs on. */
static void test_unrealized_function(void)
{
    QMlx5 *dev = start(qmlx5_machine()->options, "");
    QMlx5 *second = load_second(dev);

    qtest_qom_set_bool(dev->qts, "second", "realized", false);
    qmlx5_inject(second, "{ 'type': 'port-down' }");
    g_assert_cmpuint(qmlx5_port_counter(second, "link-downs"), ==, 0);
    finish_transfer(dev, start_transfer(dev, 1));
    g_assert_cmpuint(qmlx5_port_counter(second, "link-downs"), ==, 0);
    qmlx5_stop(dev);
}

static void register_tests(void)
{
    qtest_add_func("adapter/a-slot-is-an-adapter", test_a_slot_is_an_adapter);
    qtest_add_func("adapter/reset-one-under-traffic",
                   test_reset_one_under_traffic);
    qtest_add_func("adapter/migration", test_migration);
    qtest_add_func("adapter/unrealized-function", test_unrealized_function);
    if (g_str_equal(qtest_get_arch(), "x86_64")) {
        qtest_add_func("adapter/interrupt-into-the-other",
                       test_interrupt_into_the_other);
        qtest_add_func("adapter/unplug-under-traffic",
                       test_unplug_under_traffic);
    }
}

qmlx5_test_init(register_tests);
