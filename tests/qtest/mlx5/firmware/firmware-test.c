/*
 * mlx5emu: the register gateway, the firmware's settings, and its restart
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/pci/pci_regs.h"
#include "hw/rdma/mlx5emu/tools.h"
#include "libmlx5/mlx5.h"

#define LINK_OF_PORT_1  (MLX5_NV_LINK_TYPE | 1 << MLX5_NV_PORT_SHIFT)
#define LINK_TYPE       MLX5_WITHIN(MNVDA_DATA, NV_LINK_TYPE)
#define PCI_CONF(field) MLX5_WITHIN(MNVDA_DATA, NV_PCI_CONF_ ## field)

static void put(QMlx5 *dev, unsigned word, uint32_t value)
{
    qpci_config_writel(dev->pci, MLX5_VSC_OFFSET + word, value);
}

static uint32_t get(QMlx5 *dev, unsigned word)
{
    return qpci_config_readl(dev->pci, MLX5_VSC_OFFSET + word);
}

static void poke(QMlx5 *dev, unsigned space, uint32_t address, uint32_t value)
{
    put(dev, MLX5_VSC_CONTROL, space);
    put(dev, MLX5_VSC_DATA, value);
    put(dev, MLX5_VSC_ADDRESS, address | MLX5_VSC_FLAG);
    g_assert_cmphex(get(dev, MLX5_VSC_ADDRESS), ==, address);
}

static uint32_t peek(QMlx5 *dev, unsigned space, uint32_t address)
{
    put(dev, MLX5_VSC_CONTROL, space);
    put(dev, MLX5_VSC_ADDRESS, address);
    g_assert_cmphex(get(dev, MLX5_VSC_ADDRESS), ==, address | MLX5_VSC_FLAG);
    return get(dev, MLX5_VSC_DATA);
}

/* Returns the status of a query for port 1. */
static unsigned ask(QMlx5 *dev, unsigned id, unsigned words)
{
    const uint32_t request[] = { 0, id << 16 | MLX5_REG_TLV_QUERY << 8, 0, 0,
                                 (words + 1) << 16, 1 << 16 };

    for (int i = 0; i < ARRAY_SIZE(request); i++) {
        poke(dev, MLX5_SPACE_ICMD, MLX5_ICMD_MAILBOX + 4 * i, request[i]);
    }
    poke(dev, MLX5_SPACE_ICMD, MLX5_ICMD_CONTROL,
         MLX5_ICMD_ACCESS_REG << 16 | 1);
    g_assert_cmphex(peek(dev, MLX5_SPACE_ICMD, MLX5_ICMD_CONTROL), ==,
                    (uint32_t)MLX5_ICMD_ACCESS_REG << 16);
    return peek(dev, MLX5_SPACE_ICMD, MLX5_ICMD_MAILBOX) >> 8 & 0x7f;
}

/* No refusal here is a driver's fault: qmlx5_stop() wants no report. */
static void test_gateway_needs_no_driver(void)
{
    QMlx5 *dev = qmlx5_power_on("");

    g_assert_cmphex(peek(dev, MLX5_SPACE_CR, MLX5_CR_HW_ID), ==, 0x20d);
    g_assert_cmpuint(ask(dev, MLX5_REG_PMTU, 4), ==, 0);
    g_assert_cmpuint(peek(dev, MLX5_SPACE_ICMD, MLX5_ICMD_MAILBOX +
                          REG_TLV_BYTES + 4) >> 16, ==, 10000);
    g_assert_cmpuint(ask(dev, 0x9999, 4), ==, MLX5_REG_TLV_UNKNOWN_REGISTER);
    g_assert_cmpuint(ask(dev, MLX5_REG_MNVIA, 2), ==, MLX5_REG_TLV_BAD_METHOD);
    g_assert_cmpuint(ask(dev, MLX5_REG_PMTU, 0x7fe), ==,
                     MLX5_REG_TLV_BAD_PARAMETER);
    g_assert_cmphex(peek(dev, MLX5_SPACE_ICMD, MLX5_ICMD_MAILBOX +
                         MLX5_ICMD_MAILBOX_BYTES), ==, MLX5_CR_BAD_ACCESS);
    put(dev, MLX5_VSC_CONTROL, 7);
    g_assert_cmphex(get(dev, MLX5_VSC_CONTROL), ==, 7);
    qmlx5_stop(dev);
}

static void test_semaphores(QMlx5 *dev)
{
    uint32_t first = get(dev, MLX5_VSC_COUNTER);

    g_assert_cmpuint(get(dev, MLX5_VSC_COUNTER), >, first);
    put(dev, MLX5_VSC_SEMAPHORE, first);
    poke(dev, MLX5_SPACE_SEMAPHORE, 0, 5);
    qmlx5_migrate(dev);
    put(dev, MLX5_VSC_SEMAPHORE, first + 1);
    poke(dev, MLX5_SPACE_SEMAPHORE, 0, 6);
    g_assert_cmpuint(get(dev, MLX5_VSC_SEMAPHORE), ==, first);
    g_assert_cmpuint(peek(dev, MLX5_SPACE_SEMAPHORE, 0), ==, 5);
    poke(dev, MLX5_SPACE_SEMAPHORE, 0, 0);
    g_assert_cmpuint(peek(dev, MLX5_SPACE_SEMAPHORE, 0), ==, 0);
}

static void ask_for_infiniband(QMlx5 *dev)
{
    qmlx5_register(dev, MNVDA, true, { MNVDA_TYPE, LINK_OF_PORT_1 },
                   { LINK_TYPE, MLX5_NV_LINK_IB });
}

static bool is_infiniband(QMlx5 *dev)
{
    return qpci_config_readw(dev->pci, PCI_CLASS_DEVICE) == 0x207;
}

static void test_settings_wait_for_a_restart(QMlx5 *dev)
{
    ask_for_infiniband(dev);
    qmlx5_migrate(dev);
    qmlx5_assert_field(qmlx5_register(dev, MNVDA, false,
                                      { MNVDA_TYPE, LINK_OF_PORT_1 },
                                      { MNVDA_ACCESS_MODE, MLX5_NV_CURRENT }),
                       LINK_TYPE, MLX5_NV_LINK_ETH);
    g_assert_false(is_infiniband(dev));
    qtest_system_reset(dev->qts);
    g_assert_true(is_infiniband(dev));
    qmlx5_migrate(dev);
    g_assert_true(is_infiniband(dev));
}

static void test_other_link_starts_afresh(QMlx5 *dev)
{
    qmlx5_wire_send(dev, qmlx5_signal_frame(dev, QMLX5_DOWN));
    QMLX5_WAIT(dev, qmlx5_port_info(dev, 1, PORT_INFO_STATE) == IB_LINK_DOWN);
    qmlx5_register(dev, MNVDA, true, { MNVDA_TYPE, LINK_OF_PORT_1 },
                   { LINK_TYPE, MLX5_NV_LINK_ETH });
    qtest_system_reset(dev->qts);
    qmlx5_attach(dev);
    qmlx5_load(dev);
    qmlx5_assert_field(qmlx5_register(dev, PAOS, false), PAOS_OPER_STATUS,
                       MLX5_PORT_UP);
}

static void test_impossible_settings(void)
{
    QMlx5 *dev = qmlx5_start("pcap=/dev/null");

    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "not-implemented");
    ask_for_infiniband(dev);
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "not-implemented");
    qmlx5_register(dev, MNVDA, true, { MNVDA_TYPE, MLX5_NV_PCI_CONF },
                   { PCI_CONF(SRIOV_VALID), 1 }, { PCI_CONF(NUM_PFS), 1 },
                   { PCI_CONF(TOTAL_VFS), 1 });
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "not-implemented");
    qmlx5_register(dev, MNVQC, false,
                   { MNVQC_TYPE,
                     MLX5_NV_CLASS_FUNCTION << MLX5_NV_CLASS_SHIFT });
    qmlx5_stop(dev);
}

static void expect_news(QMlx5 *dev, unsigned news, unsigned state)
{
    qmlx5_assert_field(qmlx5_eq_expect(dev->events,
                                       MLX5_EVENT_TYPE_GENERAL_EVENT),
                       EQE_SYNC_RESET_STATE, news);
    qmlx5_assert_field(qmlx5_register(dev, MFRL, false), MFRL_RESET_STATE,
                       state);
}

static void write_mfrl(QMlx5 *dev, Mlx5Field field, unsigned value)
{
    qmlx5_register(dev, MFRL, true, { field, value },
                   { MFRL_RESET_LEVEL, MLX5_MFRL_REG_RESET_LEVEL3 });
}

static void test_restart_by_agreement(void)
{
    QMlx5 *dev = qmlx5_power_on("");

    qmlx5_load_with_caps(dev, QMLX5_FIELDS(
        { HCA_CAP_PCI_SYNC_FOR_FW_UPDATE_EVENT, 1 }));
    ask_for_infiniband(dev);

    for (int answer = 2; answer; answer--) {
        write_mfrl(dev, MFRL_PCI_SYNC_FOR_FW_UPDATE_START, 1);
        expect_news(dev, MLX5_SYNC_RST_STATE_RESET_REQUEST,
                    MLX5_MFRL_REG_RESET_STATE_IN_NEGOTIATION);
        qmlx5_migrate(dev);
        write_mfrl(dev, MFRL_PCI_SYNC_FOR_FW_UPDATE_RESP, answer);
        if (answer == 2) {
            expect_news(dev, MLX5_SYNC_RST_STATE_RESET_ABORT,
                        MLX5_MFRL_REG_RESET_STATE_NACK);
        }
    }
    expect_news(dev, MLX5_SYNC_RST_STATE_RESET_NOW,
                MLX5_MFRL_REG_RESET_STATE_RESET_IN_PROGRESS);
    g_assert_false(is_infiniband(dev));
    qmlx5_write32(dev, MLX5_OFFSET(INIT_SEG_CMDQ_ADDR_L_SZ),
                  MLX5_INITIAL_SEG_NIC_INTERFACE_DISABLED << 8);
    g_assert_true(is_infiniband(dev));
    qmlx5_stop(dev);
}

static void register_tests(void)
{
    qtest_add_func("firmware/gateway-needs-no-driver",
                   test_gateway_needs_no_driver);
    qmlx5_add_test("firmware/semaphores", test_semaphores);
    qmlx5_add_test("firmware/settings-wait-for-a-restart",
                   test_settings_wait_for_a_restart);
    qmlx5_add_ib_test("firmware/other-link-starts-afresh",
                      test_other_link_starts_afresh);
    qtest_add_func("firmware/impossible-settings", test_impossible_settings);
    qtest_add_func("firmware/restart-by-agreement", test_restart_by_agreement);
}

qmlx5_test_init(register_tests)
