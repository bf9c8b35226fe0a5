/*
 * mlx5emu: the PCI function and its initialization segment
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/pci/pci_regs.h"
#include "libmlx5/mlx5.h"

static void test_identity(QMlx5 *dev)
{
    g_assert_cmphex(qpci_config_readl(dev->pci, PCI_VENDOR_ID), ==, 0x101715b3);
    g_assert_cmphex(qpci_config_readw(dev->pci, PCI_CLASS_DEVICE), ==, 0x200);
    g_assert_cmpuint(qpci_msix_table_size(dev->pci), ==, 64);
    g_assert_cmpuint(qmlx5_read_register(dev, INIT_SEG_CMDIF_REV), ==, 5);
    g_assert_cmpuint(qmlx5_read_register(dev, INIT_SEG_FW_MAJOR), ==, 16);
    g_assert_cmphex(qmlx5_read_register(dev, INIT_SEG_CMDQ_ADDR_L_SZ), ==,
                    dev->cmdq | 0x56);
    g_assert_cmphex(qpci_io_readb(dev->pci, dev->bar, 0x17), ==, 0x56);
    g_assert_cmphex(qpci_io_readw(dev->pci, dev->bar, 0x4), ==, 0x500);
}

static uint64_t read_timer(QMlx5 *dev)
{
    return (uint64_t)qmlx5_read_register(dev, INIT_SEG_INTERNAL_TIMER_H) << 32 |
           qmlx5_read_register(dev, INIT_SEG_INTERNAL_TIMER_L);
}

static void test_timer_and_health(QMlx5 *dev)
{
    uint64_t khz = qmlx5_cap(dev, HCA_CAP_DEVICE_FREQUENCY_KHZ, true);
    uint32_t health = qmlx5_read_register(dev, INIT_SEG_HEALTH_COUNTER);
    uint64_t ticks = read_timer(dev);

    g_assert_cmpuint(health, !=, 0);
    qtest_clock_step(dev->qts, 5 * NANOSECONDS_PER_SECOND);
    g_assert_cmpuint(read_timer(dev) - ticks, ==, 5000 * khz);
    g_assert_cmpuint(qmlx5_read_register(dev, INIT_SEG_HEALTH_COUNTER), >,
                     health);
    g_assert_cmpuint(qmlx5_read_register(dev, INIT_SEG_HEALTH_SYND), ==, 0);
}

static void test_bad_accesses(QMlx5 *dev)
{
    uint64_t uar = dev->uar * MLX5_PAGE_SIZE;

    qmlx5_write32(dev, 0, 0xffffffff);
    qmlx5_assert_report(dev, "register-access");
    g_assert_cmpuint(qmlx5_read_register(dev, INIT_SEG_FW_MAJOR), ==, 16);
    qpci_io_writeb(dev->pci, dev->bar, MLX5_OFFSET(INIT_SEG_CMD_DBELL), 1);
    qmlx5_assert_report(dev, "register-access");
    g_assert_cmphex(qpci_io_readq(dev->pci, dev->bar, uar), ==, 0);
    qmlx5_assert_report(dev, "register-access");
    qmlx5_write64(dev, uar + 0x100, 0);
    qmlx5_assert_report(dev, "register-access");
    qmlx5_write32(dev, uar + MLX5_CQ_DOORBELL + 4, 0);
    qmlx5_assert_report(dev, "register-access");
    qmlx5_write64(dev, 16 * MiB, 0);
    qmlx5_assert_report(dev, "doorbell-uar");
    qmlx5_do(dev, NOP);
}

/* Leave a QP that waits on a timer, so that the reset has work to cancel. */
static void start_work(QMlx5 *dev)
{
    QMlx5Pair pair = qmlx5_pair_new(dev, RC);

    qmlx5_post_send(pair.a, qmlx5_buffer(dev, 64, 1));
    qmlx5_settle(dev);
}

static void assert_fresh_start(QMlx5 *dev)
{
    QMlx5Pair pair;

    qmlx5_settle(dev);
    g_assert_cmpuint(qmlx5_count_objects(dev, NULL), ==, 0);
    qmlx5_attach(dev);
    qmlx5_enable(dev);
    qmlx5_init(dev);
    qmlx5_set_up(dev);
    pair = qmlx5_pair_new(dev, RC);
    qmlx5_post_write(pair.a, qmlx5_buffer(dev, 64, 1),
                     qmlx5_buffer(dev, 64, 0));
    qmlx5_cq_expect(pair.a->cq, REQ);
}

static void test_function_level_reset(QMlx5 *dev)
{
    uint8_t express = qpci_find_capability(dev->pci, PCI_CAP_ID_EXP, 0);

    g_assert_true(qpci_config_readl(dev->pci, express + PCI_EXP_DEVCAP) &
                  PCI_EXP_DEVCAP_FLR);
    start_work(dev);
    qpci_config_writew(dev->pci, express + PCI_EXP_DEVCTL,
                       PCI_EXP_DEVCTL_BCR_FLR);
    assert_fresh_start(dev);
}

static void test_new_command_queue_resets(QMlx5 *dev)
{
    start_work(dev);
    qmlx5_write32(dev, MLX5_OFFSET(INIT_SEG_CMDQ_ADDR_L_SZ), dev->cmdq);
    assert_fresh_start(dev);
}

static void test_no_bus_master(QMlx5 *dev)
{
    qpci_config_writew(dev->pci, PCI_COMMAND, PCI_COMMAND_MEMORY);
    qmlx5_cmd_write(qmlx5_cmd(dev, ALLOC_XRCD));
    qmlx5_cmd_ring(dev, 1);
    qmlx5_assert_report(dev, "dma-failed");
    g_assert_cmpuint(qmlx5_count_objects(dev, "xrcd"), ==, 0);
}

/* A write that reached our own doorbell would re-enter the device. */
static void test_no_dma_to_devices(QMlx5 *dev)
{
    QMlx5Pair pair = qmlx5_pair_new(dev, RC);
    QMlx5Buffer doorbell = {
        qmlx5_bar_address(dev, MLX5_OFFSET(INIT_SEG_CMD_DBELL)), 4, dev->key
    };

    qmlx5_post_write(pair.a, qmlx5_buffer(dev, 4, 1), doorbell);
    qmlx5_cq_expect_error(pair.a->cq, REQ, REMOTE_OP_ERR);
    qmlx5_assert_report(dev, "dma-failed");
}

static void test_hot_plug(void)
{
    QTestState *qts = qtest_initf("%s -nodefaults",
                                  qmlx5_machine()->hot_plug_options);
    QDict *reply = qtest_qmp(qts, "{ 'execute': 'device_add', 'arguments': "
        "{ 'driver': 'mlx5emu', 'mac': '01:00:5e:00:00:01' } }");

    g_assert_nonnull(strstr(qdict_get_str(qdict_get_qdict(reply, "error"),
                                          "desc"), "multicast"));
    qobject_unref(reply);
    qtest_qmp_device_add(qts, "mlx5emu", "mlx5", "{ 'addr': '4' }");
    qmlx5_unplug(qts, "mlx5", 4);
    qtest_quit(qts);
}

static void register_tests(void)
{
    qmlx5_add_test("pci/identity", test_identity);
    qmlx5_add_test("pci/timer-and-health", test_timer_and_health);
    qmlx5_add_test("pci/bad-accesses", test_bad_accesses);
    qmlx5_add_test("pci/function-level-reset", test_function_level_reset);
    qmlx5_add_test("pci/new-command-queue-resets",
                   test_new_command_queue_resets);
    qmlx5_add_test("pci/no-bus-master", test_no_bus_master);
    qmlx5_add_test("pci/no-dma-to-devices", test_no_dma_to_devices);
    if (qmlx5_machine()->hot_plug_options) {
        qtest_add_func("pci/hot-plug", test_hot_plug);
    }
}

qmlx5_test_init(register_tests);
