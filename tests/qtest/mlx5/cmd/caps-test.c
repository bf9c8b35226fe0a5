/*
 * mlx5emu: capabilities that the user has lowered
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "libmlx5/mlx5.h"

#define PATH QMLX5_PATH

static void expect_missing(QMlx5 *dev)
{
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "cap-missing");
}

static void expect_exceeded(QMlx5 *dev)
{
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "cap-exceeded");
}

static void test_impossible_values(void)
{
    static const char *const cases[][2] = {
        { "cap-log-max-qp", "can honour 0 to 17" },
        { "cap-bf", "can honour 0 or 1" },
        { "cap-cmdif-checksum", "can honour 0 or 1 or 3" },
        { "cap-num-ports", "can honour 1 or 2" },
        { "cap-log-bf-reg-size", "can honour 7 to 9" },
    };
    static const int values[] = { 18, 2, 2, 0, 6 };
    QTestState *qts = qtest_initf("%s -nodefaults " QMLX5_BAY,
                                  qmlx5_machine()->options);

    for (int i = 0; i < ARRAY_SIZE(cases); i++) {
        g_autoptr(QDict) reply = qtest_qmp(qts, "{ 'execute': 'device_add', "
            "'arguments': { 'driver': 'mlx5emu', 'bus': 'bay', %s: %d } }",
            cases[i][0], values[i]);
        const char *error = qdict_get_str(qdict_get_qdict(reply, "error"),
                                          "desc");

        g_assert_true(g_str_has_prefix(error, cases[i][0]));
        g_assert_true(g_str_has_suffix(error, cases[i][1]));
    }
    qtest_quit(qts);
}

static void test_sizes(void)
{
    QMlx5 *dev = qmlx5_start("cap-log-max-qp-sz=6,cap-log-max-qp=1,"
        "cap-log-max-cq-sz=8,cap-log-max-srq-sz=5,cap-log-max-ra-req-qp=2,"
        "cap-max-wqe-sz-sq=128,cap-max-wqe-sz-rq=64,cap-max-qp-cnt=0,"
        "cap-log-max-klm-list-size=2,cap-roce-address-table-size=2");
    QMlx5Wqe *large = qmlx5_wqe(dev, NOP);
    QMlx5Qp *qp;

    g_assert_cmpuint(qmlx5_cap(dev, HCA_CAP_LOG_MAX_QP, false), ==, 1);
    g_assert_cmpuint(qmlx5_cap(dev, HCA_CAP_LOG_MAX_QP, true), ==, 1);
    qp = qmlx5_pair_new(dev, RC).a;
    qmlx5_expect_refusal(dev, LIM_ERR, "object-limit");
    qmlx5_qp_new(dev, RC, qp->cq);
    qmlx5_expect_refusal(dev, LIM_ERR, "object-limit");
    qmlx5_do(dev, ALLOC_Q_COUNTER);

    qmlx5_wqe_append(large, 128, QMLX5_FIELDS());
    qmlx5_sq_post(&qp->sq, large);
    qmlx5_cq_expect_error(qp->cq, REQ, LOCAL_QP_OP_ERR);
    qmlx5_assert_report_says(dev, "wqe-size", "max_wqe_sz_sq, which is 128");
    qmlx5_do(dev, DESTROY_QP, { CMD_IN_OBJECT, qp->number });

    expect_exceeded(dev);
    qmlx5_qp_new(dev, RC, qp->cq, { QPC_LOG_SQ_SIZE, 7 });
    expect_exceeded(dev);
    qmlx5_qp_new(dev, RC, qp->cq, { QPC_LOG_RQ_STRIDE, 3 });
    expect_exceeded(dev);
    qmlx5_qp_new(dev, RC, qp->cq, { QPC_LOG_RRA_MAX, 3 });
    expect_exceeded(dev);
    qmlx5_cq_new(dev, { CQC_LOG_CQ_SIZE, 9 });
    expect_exceeded(dev);
    qmlx5_srq_new(dev);
    expect_exceeded(dev);
    qmlx5_key_new(dev, { MKC_ACCESS_MODE_1_0, MLX5_MKC_ACCESS_MODE_KLMS },
                  { MKC_TRANSLATIONS_OCTWORD_SIZE, 5 });
    qmlx5_expect_refusal(dev, IX_ERR, "table-index");
    qmlx5_set_gid(dev, 2, &qmlx5_remote);
    qmlx5_expect_refusal(dev, IX_ERR, "table-index");
    qmlx5_qp_new(dev, RC, qp->cq, { PATH(ADS_SRC_ADDR_INDEX), 2 });
    qmlx5_stop(dev);
}

static void test_verbs_features(void)
{
    QMlx5 *dev = qmlx5_start("cap-uc=0,cap-xrc=0,cap-cq-oi=0,cap-cq-resize=0,"
        "cap-cq-moderation=0,cap-cqe-128-always=0,cap-sctr-data-cqe=0,"
        "cap-wq-signature=0,cap-block-lb-mc=0,cap-vport-counters=0,"
        "cap-rts2rts-qp-counters-set-id=0,cap-l3-type=2,"
        "cap-cq-period-mode-modify=0");
    static const QMlx5Field for_qps[] = {
        { QPC_ST, MLX5_QP_ST_UC }, { QPC_CS_RES, 1 }, { QPC_WQ_SIGNATURE, 1 },
        { QPC_BLOCK_LB_MC, 1 },
    }, for_cqs[] = { { CQC_OI, 1 }, { CQC_CQ_PERIOD, 1 }, { CQC_CQE_SZ, 2 } };
    QMlx5Qp *qp = qmlx5_pair_new(dev, RC).a;

    for (int i = 0; i < ARRAY_SIZE(for_qps); i++) {
        expect_missing(dev);
        qmlx5_qp_new(dev, RC, qp->cq, for_qps[i]);
    }
    for (int i = 0; i < ARRAY_SIZE(for_cqs); i++) {
        expect_missing(dev);
        qmlx5_cq_new(dev, for_cqs[i]);
    }
    expect_missing(dev);
    qmlx5_do(dev, MODIFY_CQ, { CMD_IN_OBJECT, qp->cq->ring.number },
             { CMD_IN_OP_MOD, MLX5_CQ_OPMOD_RESIZE });
    expect_missing(dev);
    qmlx5_do(dev, MODIFY_CQ, { CMD_IN_OBJECT, qp->cq->ring.number },
             { MODIFY_CQ_IN_MODIFY_FIELD_SELECT_RESIZE_FIELD_SELECT,
               MLX5_CQ_MODIFY_PERIOD_MODE });
    expect_missing(dev);
    qmlx5_do(dev, ALLOC_XRCD);
    expect_missing(dev);
    qmlx5_do(dev, QUERY_VPORT_COUNTER);
    expect_missing(dev);
    qmlx5_qp_modify(qp, RTS2RTS, MLX5_QP_OPTPAR_COUNTER_SET_ID);
    expect_missing(dev);
    qmlx5_set_gid(dev, 1, &(QMlx5Address) { { 0xfe, 0x80 } });
    qmlx5_stop(dev);
}

static void test_work_requests(void)
{
    QMlx5 *dev = qmlx5_start("cap-atomic-operations=1,cap-imaicl=0");
    QMlx5Pair pair = qmlx5_pair_new(dev, RC);
    QMlx5Wqe *bind = qmlx5_wqe(dev, UMR);

    qmlx5_sq_post(&pair.a->sq, qmlx5_wqe(dev, ATOMIC_FA));
    qmlx5_cq_expect_error(pair.a->cq, REQ, LOCAL_QP_OP_ERR);
    qmlx5_assert_report(dev, "cap-missing");

    qmlx5_wqe_add(bind, UMR);
    qmlx5_wqe_add(bind, MKC);
    qmlx5_sq_post(&pair.b->sq, bind);
    qmlx5_cq_expect_error(pair.b->cq, REQ, LOCAL_QP_OP_ERR);
    qmlx5_assert_report_says(dev, "cap-missing", "imaicl");
    qmlx5_stop(dev);
}

static void test_no_blue_flame(void)
{
    QMlx5 *dev = qmlx5_start("cap-bf=0");
    QMlx5Qp *qp = qmlx5_pair_new(dev, RC).a;
    QMlx5Wqe *nop = qmlx5_wqe(dev, NOP);

    /* The doorbell is not held back for a copy. */
    qmlx5_sq_post(&qp->sq, nop);
    g_assert_nonnull(qmlx5_cq_poll(qp->cq));
    qmlx5_write64(dev, qmlx5_bf_offset(dev, 0) + 8, ldq_be_p(nop->bytes + 8));
    qmlx5_assert_report_says(dev, "cap-missing", "capability bf");
    qmlx5_stop(dev);
}

static void test_default_timeouts(QMlx5 *dev)
{
    const uint8_t *dtor = qmlx5_register(dev, DTOR, false);

    qmlx5_assert_field(dtor, DTOR_PCIE_TOGGLE_TO, 2000);
    qmlx5_assert_field(dtor, DTOR_HEALTH_POLL_TO, 2000);
    qmlx5_assert_field(dtor, DTOR_PCI_SYNC_UPDATE_TO, 5000);
    for (unsigned at = MLX5_OFFSET(DTOR_HEALTH_POLL_TO);
         at < MLX5_END(DTOR_RESET_UNLOAD_TO); at += sizeof(uint32_t)) {
        g_assert_cmpuint(ldl_be_p(dtor + at), >=, 2000);
    }
}

static void test_registers(void)
{
    QMlx5 *dev = qmlx5_start("cap-log-bf-reg-size=8,cap-uar-sz=0,"
                             "cap-device-frequency-mhz=250,"
                             "command-timeout=1234");
    QMlx5Qp *qp = qmlx5_pair_new(dev, RC).a;
    QMlx5Wqe *nop = qmlx5_wqe(dev, NOP);
    uint32_t ticks = qmlx5_read_register(dev, INIT_SEG_INTERNAL_TIMER_L);

    g_assert_cmpuint(qmlx5_cap(dev, HCA_CAP_DEVICE_FREQUENCY_KHZ, true), ==,
                     250000);
    qtest_clock_step(dev->qts, 4000);
    g_assert_cmpuint(qmlx5_read_register(dev, INIT_SEG_INTERNAL_TIMER_L), ==,
                     ticks + 1000);
    g_assert_cmpuint(qmlx5_read_register(dev, INIT_SEG_CMD_EXEC_TO), ==, 1234);
    g_assert_cmpuint(qmlx5_read_register(dev, INIT_SEG_FW_MAJOR), ==, 16);

    qmlx5_sq_write(&qp->sq, nop);
    qmlx5_write64(dev, qmlx5_bf_offset(dev, 0) + 128, ldq_be_p(nop->bytes));
    qmlx5_cq_expect(qp->cq, REQ);
    qmlx5_write64(dev, qmlx5_bf_offset(dev, 4), ldq_be_p(nop->bytes));
    qmlx5_assert_report(dev, "register-access");

    /* 1 MiB has 256 pages, of which 64 are device memory and 3 registers. */
    for (int i = 1; i < 189; i++) {
        qmlx5_do(dev, ALLOC_UAR);
    }
    qmlx5_expect_refusal(dev, LIM_ERR, "object-limit");
    qmlx5_do(dev, ALLOC_UAR);
    qmlx5_stop(dev);
}

static void test_cqe_version_0(void)
{
    QMlx5 *dev = qmlx5_start("cap-cqe-version=0");
    QMlx5Wq *srq = qmlx5_srq_new(dev);
    QMlx5Pair pair = qmlx5_pair_new(dev, RC, { QPC_USER_INDEX, 0x1234 },
                                    { QPC_RQ_TYPE, MLX5_SRQ_RQ },
                                    { QPC_SRQN_RMPN_XRQN, srq->number });

    qmlx5_rq_post(srq, qmlx5_buffer(dev, 8, 0));
    qmlx5_sq_post(&pair.a->sq, qmlx5_wqe(dev, SEND));
    qmlx5_assert_field(qmlx5_cq_expect(pair.a->cq, REQ), CQE_USER_INDEX, 0);
    qmlx5_assert_field(qmlx5_cq_expect(pair.b->cq, RESP_SEND), CQE_USER_INDEX,
                       srq->number);
    qmlx5_stop(dev);
}

static void test_hidden_counters(void)
{
    QMlx5 *dev = qmlx5_start("cap-enhanced-error-q-counters=0");
    uint32_t set = qmlx5_new(dev, ALLOC_Q_COUNTER);
    QMlx5Pair pair = qmlx5_pair_new(dev, RC, { QPC_COUNTER_SET_ID, set },
                                    { QPC_RNR_RETRY, 0 });

    qmlx5_sq_post(&pair.a->sq, qmlx5_wqe(dev, SEND));
    qmlx5_cq_expect_error(pair.a->cq, REQ, RNR_RETRY_EXC_ERR);
    g_assert_cmpuint(qmlx5_q_counter(dev, set, RNR_NAK_RETRY_ERR), ==, 1);
    g_assert_cmpuint(qmlx5_q_counter(dev, set, REQ_CQE_ERROR), ==, 0);
    qmlx5_stop(dev);
}

static void test_offloads(void)
{
    static const struct {
        const char *cap;
        uint8_t opcode;
        QMlx5Field field;
        const char *rule;
    } cases[] = {
        { "cap-csum-cap=0", MLX5_OPCODE_SEND, { ETH_SEG_L4_CSUM, 1 } },
        { "cap-eth-net-offloads=0", MLX5_OPCODE_SEND, { ETH_SEG_L3_CSUM, 1 } },
        { "cap-wqe-vlan-insert=0", MLX5_OPCODE_SEND,
          { ETH_SEG_INSERT_VLAN, 1 } },
        { "cap-max-lso-cap=0", MLX5_OPCODE_LSO, { ETH_SEG_MSS, 100 } },
        { "cap-max-lso-cap=9", MLX5_OPCODE_LSO, { ETH_SEG_MSS, 100 },
          "wqe-length" },
        { "cap-wqe-inline-mode=0", MLX5_OPCODE_SEND, { ETH_SEG_MSS, 0 },
          "wqe-segment" },
    };

    for (int i = 0; i < ARRAY_SIZE(cases); i++) {
        QMlx5 *dev = qmlx5_start(cases[i].cap);
        QMlx5EthQueue *sq = qmlx5_eth_sq_new(dev);
        bool large = cases[i].opcode == MLX5_OPCODE_LSO;
        size_t headers = large ? 54 : 0;
        QMlx5Frame frame = { 1000 };

        qmlx5_eth_post_frame(sq, cases[i].opcode, &frame, headers,
                             QMLX5_FIELDS(cases[i].field));
        qmlx5_assert_field(qmlx5_cq_wait(sq->cq), CQE_OPCODE, MLX5_CQE_REQ_ERR);
        qmlx5_assert_report(dev, cases[i].rule ?: "cap-missing");
        qmlx5_stop(dev);
    }
}

static void test_steering(void)
{
    QMlx5 *dev = qmlx5_start("cap-max-ft-level=3,cap-log-max-ft-num=1,"
        "cap-identified-miss-table-mode=0,cap-modify-root=0,"
        "cap-outer-udp-sport=0,"
        "cap-flow-table-modify=0,cap-rss-ind-tbl-cap=0,"
        "cap-self-lb-en-modifiable=0,cap-modify-rq-counter-set-id=0");
    QMlx5EthQueue *rq = qmlx5_eth_rq_new(dev);
    QMlx5EthQueue *twice[] = { rq, rq };
    uint32_t rqt = qmlx5_rqt_new(dev, twice, ARRAY_SIZE(twice));
    uint32_t table = qmlx5_flow_table_new(dev, 3, 0), tir = qmlx5_tir_new(rq);

    expect_exceeded(dev);
    qmlx5_flow_table_new(dev, 4, 0);
    expect_missing(dev);
    qmlx5_flow_table_new(dev, 1, table);
    expect_missing(dev);
    qmlx5_flow_set_root(dev, table);
    expect_missing(dev);
    qmlx5_do(dev, MODIFY_FLOW_TABLE);
    qmlx5_flow_group_new(dev, table, 0, 1, MATCH_TCP_SPORT);
    expect_missing(dev);
    qmlx5_flow_group_new(dev, table, 1, 1, MATCH_UDP_SPORT);
    qmlx5_flow_table_new(dev, 0, 0);
    qmlx5_expect_refusal(dev, LIM_ERR, "object-limit");
    qmlx5_flow_table_new(dev, 0, 0);

    expect_exceeded(dev);
    qmlx5_tir_new(rq, { TIRC_DISP_TYPE, MLX5_TIRC_DISP_TYPE_INDIRECT },
                  { TIRC_INDIRECT_TABLE, rqt });
    expect_missing(dev);
    qmlx5_do(dev, MODIFY_TIR, { CMD_IN_OBJECT, tir },
             { MODIFY_TIR_IN_BITMASK, MLX5_MASK64(TIR_BITMASK_SELF_LB_EN) });
    expect_missing(dev);
    qmlx5_do(dev, MODIFY_RQ, { CMD_IN_OBJECT, rq->wq.number },
             { MODIFY_RQ_IN_MODIFY_BITMASK,
               MLX5_MODIFY_RQ_IN_MODIFY_BITMASK_RQ_COUNTER_SET_ID });
    qmlx5_stop(dev);
}

static void test_loopback_can_be_disabled(QMlx5 *dev)
{
    const Mlx5Field select = MODIFY_NIC_VPORT_CONTEXT_IN_FIELD_SELECT;
    const Mlx5Field context = MODIFY_NIC_VPORT_CONTEXT_IN_NIC_VPORT_CONTEXT;
    QMlx5EthQueue *sq = qmlx5_eth_sq_new(dev), *rq = qmlx5_eth_rq_new(dev);
    QMlx5Frame frames[] = {
        { 60, { 0x52, 0x54, 0x00, 0x12, 0x34, 0x56 } }, { 60, { 0x01 } },
    };

    qmlx5_flow_all_to(dev, qmlx5_tir_new(rq));
    for (int off = 0; off < 2; off++) {
        qmlx5_do(dev, MODIFY_NIC_VPORT_CONTEXT,
                 { MLX5_WITHIN(select, VPORT_SELECT_DISABLE_UC_LOCAL_LB), 1 },
                 { MLX5_WITHIN(select, VPORT_SELECT_DISABLE_MC_LOCAL_LB), 1 },
                 { MLX5_WITHIN(context, VPORT_DISABLE_UC_LOCAL_LB), off },
                 { MLX5_WITHIN(context, VPORT_DISABLE_MC_LOCAL_LB), off });
        for (int i = 0; i < ARRAY_SIZE(frames); i++) {
            qmlx5_rq_post(&rq->wq, qmlx5_buffer(dev, 100, 0));
            qmlx5_eth_post(sq, SEND, &frames[i], 0);
            qmlx5_settle(dev);
            g_assert_cmpint(!qmlx5_cq_poll(rq->cq), ==, off);
        }
    }
    g_assert_cmpuint(qmlx5_port_counter(dev, "tx-frames"), ==, 3);
}

static void test_responder_atomics(void)
{
    QMlx5 *dev = qmlx5_start("cap-atomic-operations=1,cap-log-max-srq=0,"
                             "cap-max-indirection=0");
    QMlx5Buffer word = qmlx5_buffer(dev, 8, 0);
    QMlx5Qp *qp = qmlx5_qp_new(dev, RC, NULL);
    const uint8_t compare_swap = 0x13, nak_invalid_request = 0x61;

    qmlx5_qp_connect_to(qp, &qmlx5_remote, 0x77);
    for (int add = 0; add < 2; add++) {
        qmlx5_wire_send(dev, qmlx5_roce_frame(dev, BTH_BYTES + 28,
            { BTH_DEST_QP, qp->number }, { BTH_OPCODE, compare_swap + add },
            { BTH_PSN, add }, { BTH_RETH_VA, word.addr },
            { BTH_RETH_RKEY, word.key }));
    }
    qmlx5_wire_expect_roce(dev, 0x12, 0);
    qmlx5_assert_field(qmlx5_wire_expect_roce(dev, 0x11, 1), BTH_AETH_SYNDROME,
                       nak_invalid_request);

    qmlx5_srq_new(dev);
    qmlx5_expect_refusal(dev, LIM_ERR, "object-limit");
    qmlx5_srq_new(dev);
    expect_missing(dev);
    qmlx5_key_new(dev, { MKC_ACCESS_MODE_1_0, MLX5_MKC_ACCESS_MODE_KLMS });
    qmlx5_stop(dev);
}

static void register_tests(void)
{
    qtest_add_func("caps/impossible-values", test_impossible_values);
    qtest_add_func("caps/sizes", test_sizes);
    qtest_add_func("caps/verbs-features", test_verbs_features);
    qtest_add_func("caps/work-requests", test_work_requests);
    qtest_add_func("caps/no-blue-flame", test_no_blue_flame);
    qmlx5_add_test("caps/default-timeouts", test_default_timeouts);
    qtest_add_func("caps/registers", test_registers);
    qtest_add_func("caps/cqe-version-0", test_cqe_version_0);
    qtest_add_func("caps/hidden-counters", test_hidden_counters);
    qtest_add_func("caps/offloads", test_offloads);
    qtest_add_func("caps/steering", test_steering);
    qmlx5_add_test("caps/loopback-can-be-disabled",
                   test_loopback_can_be_disabled);
    qtest_add_func("caps/responder-atomics", test_responder_atomics);
}

qmlx5_test_init(register_tests);
