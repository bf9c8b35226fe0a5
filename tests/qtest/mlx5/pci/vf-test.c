/*
 * mlx5emu: the life of a VF, and what it may not do
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/pci/pci_regs.h"
#include "libmlx5/mlx5.h"

#define CAP(field)  MLX5_WITHIN(SET_HCA_CAP_IN_CAPABILITY, HCA_CAP_ ## field)
#define SELECT(name) \
    MLX5_WITHIN(MODIFY_NIC_VPORT_CONTEXT_IN_FIELD_SELECT, VPORT_SELECT_ ## name)
#define VPORT(name) \
    MLX5_WITHIN(MODIFY_NIC_VPORT_CONTEXT_IN_NIC_VPORT_CONTEXT, VPORT_ ## name)
#define HCA_VPORT(name) \
    MLX5_WITHIN(MODIFY_HCA_VPORT_CONTEXT_IN_HCA_VPORT_CONTEXT, \
                HCA_VPORT_ ## name)

MLX5_FIELD(FIRST, RQ, RQTC_BYTES * 8, 32)
MLX5_FIELD(AV, PREFIX, 0x100, 64)
MLX5_FIELD(AV, GUID, 0x140, 64)

static QMlx5 *start(unsigned enabled)
{
    QMlx5 *pf = qmlx5_start("vfs=3,min-ack-timeout=1");

    qmlx5_enable_vfs(pf, enabled);
    return pf;
}

static void reset_function(QMlx5 *dev)
{
    qpci_config_writew(dev->pci, PCI_EXP_DEVCTL +
                       qpci_find_capability(dev->pci, PCI_CAP_ID_EXP, 0),
                       PCI_EXP_DEVCTL_BCR_FLR);
}

static uint64_t function_counter(QMlx5 *pf, const char *function,
                                 const char *name)
{
    g_autoptr(QDict) all = qobject_to(QDict, qmlx5_property(pf, "counters"));

    return qdict_get_int(qdict_get_qdict(qdict_get_qdict(all, "functions"),
                                         function), name);
}

static void test_pages_come_through_the_pf(void)
{
    QMlx5 *pf = start(1), *vf = qmlx5_vf(pf, 0);

    g_assert_cmpuint(function_counter(pf, "vf0", "pages"), ==, 64);
    g_assert_false(qmlx5_read_register(vf, INIT_SEG_INITIALIZING));

    qmlx5_do(pf, DISABLE_HCA, { CMD_IN_FUNCTION, 1 });
    g_assert_cmpuint(function_counter(pf, "vf0", "memory"), ==, 0);
    g_assert_cmpint(qmlx5_serve_page_request(pf), ==, -64);
    g_assert_cmpuint(function_counter(pf, "vf0", "pages"), ==, 0);

    qmlx5_do(pf, ENABLE_HCA, { CMD_IN_FUNCTION, 1 });
    g_assert_true(qmlx5_read_register(vf, INIT_SEG_INITIALIZING));
    qmlx5_attach(vf);
    qmlx5_expect_refusal(vf, BAD_SYS_STATE_ERR, "command-state");
    qmlx5_do(vf, ENABLE_HCA);

    qmlx5_migrate(pf);
    g_assert_cmpint(qmlx5_serve_page_request(pf), ==, 64);
    g_assert_null(qmlx5_eq_poll(pf->events));
    qmlx5_load(vf);
    qmlx5_stop(pf);
}

static void test_is_no_manager(void)
{
    QMlx5 *pf = start(2), *vf = qmlx5_vf(pf, 0);
    QMlx5Cmd *commands[] = {
        qmlx5_cmd(vf, DISABLE_HCA, { CMD_IN_FUNCTION, 2 }),
        qmlx5_cmd(vf, QUERY_HCA_CAP, QMLX5_OTHER(0)),
        qmlx5_cmd(vf, QUERY_VPORT_COUNTER, QMLX5_OTHER(2)),
        qmlx5_cmd(vf, QUERY_NIC_VPORT_CONTEXT, QMLX5_OTHER(0)),
        qmlx5_cmd(vf, MODIFY_NIC_VPORT_CONTEXT,
                  { SELECT(PERMANENT_ADDRESS), 1 }),
        qmlx5_cmd(vf, MANAGE_PAGES, { CMD_IN_OP_MOD, 2 },
                  { MANAGE_PAGES_IN_INPUT_NUM_ENTRIES, 1 }),
        qmlx5_cmd(vf, ADD_VXLAN_UDP_DPORT,
                  { ADD_VXLAN_UDP_DPORT_IN_VXLAN_UDP_PORT, 9 }),
    };

    for (int i = 0; i < ARRAY_SIZE(commands); i++) {
        qmlx5_clear_reports(pf);
        qmlx5_expect_refusal(vf, BAD_PARAM_ERR, "command-function");
        qmlx5_run(commands[i]);
    }
    qmlx5_expect_refusal(vf, BAD_PARAM_ERR, "command-function");
    qmlx5_register(vf, PFCC, true);
    qmlx5_expect_refusal(vf, BAD_PARAM_ERR, "cap-missing");
    qmlx5_table_new(vf, FDB, 0, 0);
    qmlx5_expect_refusal(vf, BAD_PARAM_ERR, "cap-missing");
    qmlx5_table_new(vf, INGRESS_ACL, 0, 0);
    qmlx5_stop(pf);
}

static void test_the_pf_counts_them(void)
{
    QMlx5 *pf = start(2);
    const uint8_t *host = mlx5_ptr(qmlx5_do(pf, QUERY_ESW_FUNCTIONS),
                                   QUERY_ESW_FUNCTIONS_OUT_HOST_PARAMS_CONTEXT);

    qmlx5_assert_field(host, HOST_PARAMS_CONTEXT_HOST_NUM_OF_VFS, 2);
    qmlx5_assert_field(host, HOST_PARAMS_CONTEXT_HOST_TOTAL_VFS, 3);
    qmlx5_assert_field(host, HOST_PARAMS_CONTEXT_HOST_PCI_DEVICE,
                       pf->pci->devfn >> 3);
    qmlx5_stop(pf);
}

static void test_has_its_own_port(void)
{
    QMlx5 *pf = start(1), *vf = qmlx5_vf(pf, 0);

    qmlx5_register(vf, PMTU, true, { PMTU_ADMIN_MTU, 100 });
    qmlx5_register(vf, PAOS, true, { PAOS_ASE, 1 },
                   { PAOS_ADMIN_STATUS, MLX5_PORT_DOWN });
    qmlx5_assert_field(qmlx5_do(vf, QUERY_VPORT_STATE),
                       QUERY_VPORT_STATE_OUT_STATE, 0);
    qmlx5_assert_field(qmlx5_register(pf, PMTU, false), PMTU_OPER_MTU, 1522);
    qmlx5_assert_field(qmlx5_register(pf, PAOS, false), PAOS_OPER_STATUS,
                       MLX5_PORT_UP);
    qmlx5_stop(pf);
}

static void test_has_its_own_objects(void)
{
    QMlx5 *pf = start(1), *vf = qmlx5_vf(pf, 0);
    uint32_t pd = qmlx5_new(pf, ALLOC_PD);
    QMlx5Pair pair = qmlx5_pair_new(vf, RC);
    QMlx5Buffer secret = qmlx5_buffer(pf, 64, 1);

    qmlx5_expect_refusal(vf, BAD_RES_ERR, "object-unknown");
    qmlx5_do(vf, DEALLOC_PD, { CMD_IN_OBJECT, pd });

    secret.key = qmlx5_key_new(pf, { MKC_LENGTH64, 1 });
    qmlx5_post_write(pair.a, secret, qmlx5_buffer(vf, 64, 0));
    qmlx5_cq_expect_error(pair.a->cq, REQ, LOCAL_PROT_ERR);
    qmlx5_assert_report_says(vf, "wqe-key", "vf0: qp 0x");
    qmlx5_stop(pf);
}

static void new_large_rqt(QMlx5 *dev, uint32_t rqn)
{
    qmlx5_do(dev, CREATE_RQT,
        { MLX5_WITHIN(CREATE_RQT_IN_RQT_CONTEXT, RQTC_RQT_MAX_SIZE), 2048 },
        { MLX5_WITHIN(CREATE_RQT_IN_RQT_CONTEXT, RQTC_RQT_ACTUAL_SIZE), 1 },
        { MLX5_WITHIN(CREATE_RQT_IN_RQT_CONTEXT, FIRST_RQ), rqn });
}

static void test_memory_is_its_own(void)
{
    QMlx5 *pf = start(2), *greedy = qmlx5_vf(pf, 0), *vf = qmlx5_vf(pf, 1);
    uint32_t rqn = qmlx5_eth_rq_new(greedy)->wq.number;
    uint64_t before = function_counter(pf, "vf0", "memory"), each;

    new_large_rqt(greedy, rqn);
    each = function_counter(pf, "vf0", "memory") - before;
    for (uint64_t n = (32 * MiB - before) / each - 1; n; n--) {
        new_large_rqt(greedy, rqn);
    }
    qmlx5_expect_refusal(greedy, NO_RES_ERR, "memory-limit");
    new_large_rqt(greedy, rqn);
    new_large_rqt(vf, qmlx5_eth_rq_new(vf)->wq.number);
    qmlx5_stop(pf);
}

static void test_reset_spares_the_rest(void)
{
    QMlx5 *pf = start(2), *vf = qmlx5_vf(pf, 0), *other = qmlx5_vf(pf, 1);
    uint64_t memory = function_counter(pf, "vf1", "memory");

    qmlx5_do(pf, MODIFY_NIC_VPORT_CONTEXT, QMLX5_OTHER(1),
             { SELECT(PERMANENT_ADDRESS), 1 }, { VPORT(PERMANENT_ADDRESS), 9 });
    reset_function(vf);
    g_assert_cmpuint(function_counter(pf, "vf0", "memory"), ==, 0);
    g_assert_cmpuint(function_counter(pf, "vf1", "memory"), ==, memory);
    qmlx5_new(other, ALLOC_PD);

    qmlx5_load(vf);
    qmlx5_assert_field(qmlx5_do(vf, QUERY_NIC_VPORT_CONTEXT), MLX5_WITHIN(
        QUERY_NIC_VPORT_CONTEXT_OUT_NIC_VPORT_CONTEXT, VPORT_PERMANENT_ADDRESS),
        9);

    reset_function(pf);
    g_assert_cmpuint(qmlx5_count_objects(pf, NULL), ==, 0);
    g_assert_cmpuint(function_counter(pf, "vf1", "pages"), ==, 0);
    qmlx5_stop(pf);
}

static unsigned vectors(QMlx5 *vf)
{
    return qpci_msix_table_size(vf->pci);
}

static void test_vectors(void)
{
    QMlx5 *pf = qmlx5_start("vfs=3,cap-num-total-dynamic-vf-msix=40"), *vf;

    qmlx5_enable_vfs(pf, 2);
    qmlx5_do(pf, SET_HCA_CAP, QMLX5_OTHER(2),
             { CAP(DYNAMIC_MSIX_TABLE_SIZE), 35 });
    qmlx5_expect_refusal(pf, LIM_ERR, "object-limit");
    qmlx5_do(pf, SET_HCA_CAP, QMLX5_OTHER(1),
             { CAP(DYNAMIC_MSIX_TABLE_SIZE), 6 });
    qmlx5_do(pf, SET_HCA_CAP, QMLX5_OTHER(1), { CAP(ROCE), 1 },
             { CAP(DYNAMIC_MSIX_TABLE_SIZE), 5 });
    vf = qmlx5_vf(pf, 0);
    qmlx5_migrate(pf);

    g_assert_cmpuint(vectors(vf), ==, 5);
    qmlx5_eq_new(vf, 0, { EQC_INTR, 4 });
    qmlx5_expect_refusal(vf, BAD_PARAM_ERR, "eq-vector");
    qmlx5_eq_new(vf, 0, { EQC_INTR, 5 });
    qmlx5_stop(pf);
}

static void test_changes_are_told_once(void)
{
    QMlx5 *pf = start(1), *vf = qmlx5_vf(pf, 0);

    for (int round = 0; round < 2; round++) {
        /* In the second, the changes that came after the event are due. */
        qmlx5_do(pf, MODIFY_NIC_VPORT_CONTEXT, QMLX5_OTHER(1),
                 { SELECT(CHANGE_EVENT), 1 }, { VPORT(ARM_CHANGE_EVENT), 1 },
                 { VPORT(EVENT_ON_PROMISC_CHANGE), 1 });
        for (int i = 0; i < 3 && !round; i++) {
            qmlx5_do(vf, MODIFY_NIC_VPORT_CONTEXT, { SELECT(PROMISC), 1 });
        }
        qmlx5_assert_field(qmlx5_eq_expect(pf->events,
                                           MLX5_EVENT_TYPE_NIC_VPORT_CHANGE),
                           EQE_VPORT, 1);
        g_assert_null(qmlx5_eq_poll(pf->events));
    }
    qmlx5_stop(pf);
}

static void test_faults_name_it(void)
{
    QMlx5 *pf = start(1), *vf = qmlx5_vf(pf, 0);
    QMlx5Cmd *cmd = qmlx5_cmd(vf, ALLOC_PD);

    qmlx5_inject(pf, "{ 'type': 'command-error', 'command': 'ALLOC_PD', "
                 "'function': 'vf0' }");
    qmlx5_new(pf, ALLOC_PD);
    qmlx5_cmd_write(cmd);
    qmlx5_cmd_ring(vf, BIT(cmd->slot));
    qmlx5_cmd_finish(cmd);
    qmlx5_assert_field(cmd->out, CMD_OUT_STATUS, MLX5_CMD_STAT_INT_ERR);
    qmlx5_stop(pf);
}

static void test_a_crash_spares_the_rest(void)
{
    QMlx5 *pf = start(2), *vf = qmlx5_vf(pf, 0), *other = qmlx5_vf(pf, 1);

    qmlx5_inject(pf, "{ 'type': 'health-error', 'function': 'vf0' }");
    QMLX5_WAIT(pf, !function_counter(pf, "vf0", "memory"));
    qmlx5_new(pf, ALLOC_PD);
    qmlx5_new(other, ALLOC_PD);

    /* A VF's driver may not ask for a reset, and so gets one. */
    g_assert_cmpuint(qmlx5_read_register(vf, INIT_SEG_NIC_INTERFACE), ==,
                     MLX5_INITIAL_SEG_NIC_INTERFACE_DISABLED);
    qmlx5_load(vf);
    qmlx5_stop(pf);
}

static QMlx5 *join_the_subnet(QMlx5 *pf)
{
    QMlx5 *vf;

    qmlx5_enable_vfs(pf, 1);
    qmlx5_activate(pf, 1, QMLX5_LID);
    vf = qmlx5_vf(pf, 0);
    qmlx5_do(pf, MODIFY_HCA_VPORT_CONTEXT, QMLX5_OTHER(1),
             { HCA_VPORT(FIELD_SELECT), MLX5_HCA_VPORT_SEL_STATE_POLICY |
                                        MLX5_HCA_VPORT_SEL_PORT_GUID },
             { HCA_VPORT(PORT_GUID), 1 },
             { HCA_VPORT(VPORT_STATE_POLICY), MLX5_VPORT_ADMIN_STATE_UP });
    return vf;
}

static void test_cannot_manage_the_subnet(void)
{
    QMlx5 *pf = qmlx5_start("vfs=1,link=ib"), *vf = join_the_subnet(pf);
    QMlx5Qp *smi = qmlx5_qp_connect_to_lid(qmlx5_qp_new(vf, QP0, NULL), 0, 0);

    qmlx5_post_datagram(smi, qmlx5_buffer(vf, MAD_BYTES, 0),
                        { AV_RLID, QMLX5_REMOTE_LID });
    QMLX5_WAIT(pf, qmlx5_port_counter(pf, "drop-switching") == 1);
    qmlx5_wire_expect_training(pf);
    g_assert_null(qmlx5_wire_poll(pf));
    qmlx5_stop(pf);
}

static void test_cannot_cause_a_trap(void)
{
    QMlx5 *pf = qmlx5_start("vfs=1,link=ib"), *vf = join_the_subnet(pf);
    QMlx5Qp *qp = qmlx5_qp_connect_to_lid(qmlx5_qp_new(vf, UD, NULL), 0, 0);

    qmlx5_set_port_info(pf, 1, { PORT_INFO_SM_LID, QMLX5_REMOTE_LID });
    qmlx5_post_datagram(qp, qmlx5_buffer(vf, 8, 0), { AV_RLID, QMLX5_LID },
                        { AV_DQP, qp->number }, { AV_QKEY, 5 }, { AV_GRH, 1 },
                        { AV_PREFIX, 0xfe80ull << 48 }, { AV_GUID, 1 });
    QMLX5_WAIT(pf, qmlx5_port_counter(vf, "drop-rdma-qkey") == 1);
    qmlx5_wire_expect_training(pf);
    qmlx5_settle(pf);
    g_assert_null(qmlx5_wire_poll(pf));
    qmlx5_stop(pf);
}

/* On a root port, as they would take the root bus's other slots */
static uint64_t memory_with(unsigned vfs)
{
    g_autofree char *machine = g_strdup_printf(
        "%s -device pcie-root-port,id=root,addr=9 -device mlx5emu,bus=root,"
        "vfs=%u", qmlx5_machine()->options, vfs);
    QMlx5 *dev = qmlx5_power_on_in(machine, "");
    uint64_t memory = qmlx5_host_memory(dev);

    qmlx5_stop(dev);
    return memory;
}

static void test_idle_ones_are_small(void)
{
    uint64_t each = (memory_with(127) - memory_with(0)) / 127;

    g_test_message("%" PRIu64 " KiB for each VF", each / KiB);
    g_assert_cmpuint(each, <, MiB);
}

static void register_tests(void)
{
    if (!qmlx5_can_have_vfs()) {
        return;
    }
    qtest_add_func("vf/pages-come-through-the-pf",
                   test_pages_come_through_the_pf);
    qtest_add_func("vf/is-no-manager", test_is_no_manager);
    qtest_add_func("vf/the-pf-counts-them", test_the_pf_counts_them);
    qtest_add_func("vf/has-its-own-port", test_has_its_own_port);
    qtest_add_func("vf/has-its-own-objects", test_has_its_own_objects);
    qtest_add_func("vf/memory-is-its-own", test_memory_is_its_own);
    qtest_add_func("vf/reset-spares-the-rest", test_reset_spares_the_rest);
    qtest_add_func("vf/vectors", test_vectors);
    qtest_add_func("vf/changes-are-told-once", test_changes_are_told_once);
    qtest_add_func("vf/faults-name-it", test_faults_name_it);
    qtest_add_func("vf/a-crash-spares-the-rest", test_a_crash_spares_the_rest);
    qtest_add_func("vf/cannot-manage-the-subnet",
                   test_cannot_manage_the_subnet);
    qtest_add_func("vf/cannot-cause-a-trap", test_cannot_cause_a_trap);
    qtest_add_func("vf/idle-ones-are-small", test_idle_ones_are_small);
}

qmlx5_test_init(register_tests)
