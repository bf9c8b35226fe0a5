/*
 * mlx5emu: the life of a sub-function
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "libmlx5/mlx5.h"

#define SF_BAR      2
#define SECOND_SF   { CMD_IN_FUNCTION, 129 }
#define STATE(name) MLX5_VHCA_STATE_ ## name

static void assert_state(QMlx5 *pf, unsigned state)
{
    qmlx5_assert_field(qmlx5_do(pf, QUERY_VHCA_STATE, SECOND_SF),
                       QUERY_VHCA_STATE_OUT_VHCA_STATE, state);
}

static void expect_change(QMlx5 *pf, unsigned state)
{
    g_assert_null(qmlx5_eq_poll(pf->events));
    qmlx5_do(pf, MODIFY_VHCA_STATE, SECOND_SF,
             { MODIFY_VHCA_STATE_IN_SELECT_ARM_CHANGE_EVENT, 1 },
             { MODIFY_VHCA_STATE_IN_ARM_CHANGE_EVENT, 1 });
    qmlx5_assert_field(qmlx5_eq_expect(pf->events,
                                       MLX5_EVENT_TYPE_VHCA_STATE_CHANGE),
                       EQE_VHCA_FUNCTION, 129);
    assert_state(pf, state);
}

/* Its interrupts are the PF's, and so it only gets a command queue. */
static QMlx5 *attach_second_sf(QMlx5 *pf)
{
    QMlx5 *sf = qmlx5_hidden_function(pf, 0);

    sf->bar = qpci_iomap(pf->pci, SF_BAR, NULL);
    sf->bar.addr += MiB;
    qmlx5_write32(sf, MLX5_OFFSET(INIT_SEG_CMDQ_ADDR_H), sf->cmdq >> 32);
    qmlx5_write32(sf, MLX5_OFFSET(INIT_SEG_CMDQ_ADDR_L_SZ), sf->cmdq);
    return sf;
}

static void test_states(void)
{
    QMlx5 *pf = qmlx5_power_on("sfs=2"), *sf;

    qmlx5_load_with_caps(pf, QMLX5_FIELDS(
        { HCA_CAP_EVENT_ON_VHCA_STATE_ALLOCATED, 1 },
        { HCA_CAP_EVENT_ON_VHCA_STATE_ACTIVE, 1 },
        { HCA_CAP_EVENT_ON_VHCA_STATE_IN_USE, 1 },
        { HCA_CAP_EVENT_ON_VHCA_STATE_TEARDOWN_REQUEST, 1 }));
    qmlx5_do(pf, ALLOC_SF, SECOND_SF);
    expect_change(pf, STATE(ALLOCATED));
    qmlx5_do(pf, ENABLE_HCA, SECOND_SF);
    g_assert_cmpint(qmlx5_serve_page_request(pf), >, 0);
    qmlx5_migrate(pf);
    expect_change(pf, STATE(ACTIVE));

    sf = attach_second_sf(pf);
    qmlx5_enable(sf);
    qmlx5_init(sf);
    expect_change(pf, STATE(IN_USE));

    /* It works until its own driver lets go. */
    qmlx5_do(pf, DISABLE_HCA, SECOND_SF);
    expect_change(pf, STATE(TEARDOWN_REQUEST));
    qmlx5_migrate(pf);
    qmlx5_do(sf, DEALLOC_PD, { CMD_IN_OBJECT, qmlx5_new(sf, ALLOC_PD) });
    qmlx5_expect_refusal(pf, BAD_SYS_STATE_ERR, "command-state");
    qmlx5_do(pf, DEALLOC_SF, SECOND_SF);

    qmlx5_do(sf, TEARDOWN_HCA);
    qmlx5_do(sf, DISABLE_HCA);
    g_assert_cmpint(qmlx5_serve_page_request(pf), <, 0);
    expect_change(pf, STATE(ALLOCATED));
    qmlx5_do(pf, DEALLOC_SF, SECOND_SF);
    assert_state(pf, STATE(INVALID));
    qmlx5_stop(pf);
}

static void test_refusals(void)
{
    QMlx5 *pf = qmlx5_start("sfs=2");

    qmlx5_expect_refusal(pf, BAD_PARAM_ERR, "command-function");
    qmlx5_do(pf, ALLOC_SF);
    qmlx5_expect_refusal(pf, BAD_PARAM_ERR, "command-function");
    qmlx5_do(pf, ALLOC_SF, { CMD_IN_FUNCTION, 130 });
    qmlx5_expect_refusal(pf, BAD_SYS_STATE_ERR, "command-state");
    qmlx5_do(pf, ENABLE_HCA, SECOND_SF);
    qmlx5_stop(pf);
}

static void register_tests(void)
{
    qtest_add_func("sf/states", test_states);
    qtest_add_func("sf/refusals", test_refusals);
}

qmlx5_test_init(register_tests)
