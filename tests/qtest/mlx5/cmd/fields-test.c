/*
 * mlx5emu: a field that is accepted has its effect, and any other is refused
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "libmlx5/mlx5.h"

#define CE_ON_FIRST_ERROR   1
#define CE_WITH_EVENT       3

#define set_vport(dev, select, ...) \
    modify_vport(dev, VPORT_SELECT_ ## select, QMLX5_FIELDS(__VA_ARGS__))

static void modify_vport(QMlx5 *dev, Mlx5Field select, const QMlx5Field *fields)
{
    QMlx5Cmd *cmd = qmlx5_cmd(dev, MODIFY_NIC_VPORT_CONTEXT,
        { MLX5_WITHIN(MODIFY_NIC_VPORT_CONTEXT_IN_FIELD_SELECT, select), 1 });
    uint8_t *context = mlx5_ptr(cmd->in,
                                MODIFY_NIC_VPORT_CONTEXT_IN_NIC_VPORT_CONTEXT);

    /* The one entry of a list: 02:00:00:00:00:01, or the same as multicast */
    qmlx5_set_fields(context, fields);
    stq_be_p(context + VPORT_BYTES,
             (2 + mlx5_get(context, VPORT_ALLOWED_LIST_TYPE)) << 40 | 1);
    qmlx5_run(cmd);
}

static void test_vport_lists(QMlx5 *dev)
{
    QMlx5EthQueue *rq = qmlx5_eth_rq_new(dev), *users;
    QMlx5Frame broadcast = { 60, { 255, 255, 255, 255, 255, 255 } };
    QMlx5Frame foreign = { 60, { 2, [5] = 2 } };

    qmlx5_flow_all_to(dev, qmlx5_tir_new(rq));
    for (int multicast = 0; multicast < 2; multicast++) {
        QMlx5Frame listed = { 60, { 2 + multicast, [5] = 1 } };
        QMlx5Frame other = { 60, { 2 + multicast, [5] = 2 } };

        qmlx5_eth_receive(rq, &other);
        set_vport(dev, ADDRESSES_LIST, { VPORT_ALLOWED_LIST_TYPE, multicast },
                  { VPORT_ALLOWED_LIST_SIZE, 1 });
        qmlx5_eth_receive(rq, &listed);
        qmlx5_eth_receive(rq, &broadcast);
        set_vport(dev, PROMISC, { VPORT_PROMISC_ALL, 1 });
        qmlx5_eth_receive(rq, &other);
        set_vport(dev, PROMISC, { VPORT_PROMISC_UC, !multicast },
                  { VPORT_PROMISC_MC, multicast });
        qmlx5_eth_receive(rq, &other);
        set_vport(dev, PROMISC, { VPORT_PROMISC_UC, multicast },
                  { VPORT_PROMISC_MC, !multicast });
        qmlx5_wire_expect_drop(dev, &other, "drop-rx-steering");
        set_vport(dev, PROMISC);
    }

    /* As DPDK expects on a card */
    dev->uid = qmlx5_new(dev, CREATE_UCTX);
    dev->uar = qmlx5_new(dev, ALLOC_UAR);
    dev->pd = qmlx5_new(dev, ALLOC_PD);
    users = qmlx5_eth_rq_new(dev);
    users->domain = qmlx5_tir_new(users);
    dev->uid = 0;
    dev->key = qmlx5_key_new(dev, { MKC_LENGTH64, 1 });
    qmlx5_flow_all_to(dev, users->domain);
    qmlx5_eth_receive(users, &foreign);
}

static void test_vport_lists_come_before_rules(QMlx5 *dev)
{
    QMlx5EthQueue *rq = qmlx5_eth_rq_new(dev);
    QMlx5Table *table = qmlx5_table_new(dev, NIC_RX, 0, 0);
    QMlx5Frame listed = { 60, { 2, [5] = 1 } }, other = { 60, { 2, [5] = 2 } };
    uint32_t id = qmlx5_rewrite_new(table,
                                    QMLX5_ACTION(SET, OUT_DMAC_15_0, 16, 2));
    QMlx5Cmd *rule = qmlx5_rule_do(qmlx5_rule(table), MOD_HDR,
                                   { FLOW_CONTEXT_MODIFY_HEADER_ID, id });

    qmlx5_run(qmlx5_rule_to(rule, QMLX5_TO_TIR(qmlx5_tir_new(rq))));
    set_vport(dev, ADDRESSES_LIST, { VPORT_ALLOWED_LIST_SIZE, 1 });
    qmlx5_eth_receive_as(rq, &listed, &other);
}

static void test_a_tis_is_as_it_was_made(QMlx5 *dev)
{
    uint32_t domain = qmlx5_new(dev, ALLOC_TRANSPORT_DOMAIN);
    uint32_t tis = qmlx5_new(dev, CREATE_TIS,
        { MLX5_WITHIN(CREATE_TIS_IN_CTX, TISC_TRANSPORT_DOMAIN), domain });

    qmlx5_assert_field(qmlx5_do(dev, QUERY_TIS, { CMD_IN_OBJECT, tis }),
                       MLX5_WITHIN(QUERY_TIS_OUT_TIS_CONTEXT,
                                   TISC_TRANSPORT_DOMAIN), domain);
}

/* A process's raw QP then has the kernel's uid. */
static void test_vport_lists_without_uids(void)
{
    QMlx5 *dev = qmlx5_start("cap-log-max-uctx=0");
    QMlx5EthQueue *rq = qmlx5_eth_rq_new(dev);
    QMlx5Frame foreign = { 60, { 2, [5] = 2 } };

    qmlx5_flow_all_to(dev, qmlx5_tir_new(rq));
    set_vport(dev, ADDRESSES_LIST, { VPORT_ALLOWED_LIST_SIZE, 1 });
    qmlx5_eth_receive(rq, &foreign);
    qmlx5_stop(dev);
}

static void test_vport_mtu(QMlx5 *dev)
{
    QMlx5EthQueue *sq = qmlx5_eth_sq_new(dev), *rq = qmlx5_eth_rq_new(dev);
    QMlx5Frame fitting = { 996, { 2, [6] = 2 } }, large = { 997, { 2 } };

    qmlx5_flow_all_to(dev, qmlx5_tir_new(rq));
    set_vport(dev, MTU, { VPORT_MTU, 1000 });
    qmlx5_eth_receive(rq, &fitting);
    qmlx5_wire_expect_drop(dev, &large, "drop-rx-vport-mtu");
    qmlx5_eth_post(sq, SEND, &large, 0);
    qmlx5_eth_post(sq, SEND, &fitting, 0);
    qmlx5_wire_expect(dev, &fitting);
    g_assert_cmpuint(qmlx5_port_counter(dev, "drop-tx-too-long"), ==, 1);
}

static void test_dscp(QMlx5 *dev)
{
    QMlx5Qp *qp = qmlx5_qp_new(dev, UC, NULL, { QMLX5_PATH(ADS_DSCP), 26 },
                               { QMLX5_PATH(ADS_TCLASS), 10 << 2 },
                               { QMLX5_PATH(ADS_ECN), 2 });

    qmlx5_qp_connect_to(qp, &qmlx5_remote, 0x77);
    qmlx5_post_send(qp, qmlx5_buffer(dev, 8, 1));
    g_assert_cmphex(qmlx5_wire_wait(dev)->bytes[QMLX5_IP + 1], ==, 26 << 2 | 2);
}

static void test_ack_request_frequency(QMlx5 *dev)
{
    QMlx5Qp *qp = qmlx5_qp_new(dev, RC, NULL, { QPC_LOG_ACK_REQ_FREQ, 1 });

    qmlx5_qp_connect_to(qp, &qmlx5_remote, 0x77);
    qmlx5_post_send(qp, qmlx5_buffer(dev, 8 * KiB, 1));
    for (int psn = 0; psn < 7; psn++) {
        qmlx5_assert_field(qmlx5_wire_expect_roce(dev, !!psn, psn),
                           BTH_ACK_REQUEST, psn % 2 == 0);
    }
}

/* Does a responder in @mode take it, from a requester whose own mode is 0? */
static bool takes_atomic(QMlx5 *dev, unsigned mode, uint8_t opcode,
                         unsigned size)
{
    QMlx5Qp *qp = qmlx5_qp_connect(
        qmlx5_qp_new(dev, RC, NULL, { QPC_ATOMIC_MODE, 0 }),
        qmlx5_qp_new(dev, RC, NULL, { QPC_ATOMIC_MODE, mode })).a;
    QMlx5Buffer word = qmlx5_buffer(dev, size, 0);
    QMlx5Wqe *wqe = qmlx5_wqe_new(dev, opcode, QMLX5_FIELDS(
        { CTRL_OPMOD, opcode == MLX5_OPCODE_ATOMIC_FA ? 0 :
                      size == 4 ? MLX5_OPMOD_ATOMIC_32
                                : MLX5_OPMOD_ATOMIC_64 }));

    qmlx5_wqe_add(qmlx5_wqe_add_remote(wqe, word), ATOMIC_SEG);
    qmlx5_sq_post(&qp->sq, qmlx5_wqe_add_data(wqe, word));
    return mlx5_get(qmlx5_cq_wait(qp->cq), CQE_OPCODE) == MLX5_CQE_REQ;
}

static void test_atomic_mode(QMlx5 *dev)
{
    const uint8_t plain = MLX5_OPCODE_ATOMIC_FA;
    const uint8_t masked = MLX5_OPCODE_ATOMIC_MASKED_FA;

    for (unsigned mode = 0; mode <= 3; mode++) {
        g_assert_cmpint(takes_atomic(dev, mode, plain, 8), ==, mode >= 1);
        g_assert_cmpint(takes_atomic(dev, mode, masked, 8), ==, mode >= 2);
        g_assert_cmpint(takes_atomic(dev, mode, masked, 4), ==, mode >= 3);
    }
}

static void test_reserved_lkey_on_ethernet(QMlx5 *dev)
{
    QMlx5Frame frame = { 60, { 2, [6] = 2, [59] = 9 } };

    dev->key = mlx5_get(qmlx5_do(dev, QUERY_SPECIAL_CONTEXTS),
                        QUERY_SPECIAL_CONTEXTS_OUT_RESD_LKEY);
    for (int rlky = 0; rlky < 2; rlky++) {
        QMlx5EthQueue *sq = qmlx5_eth_sq_new(dev, { SQC_RLKY, rlky });
        QMlx5EthQueue *rq = qmlx5_eth_rq_new(dev, { RQC_RLKY, rlky });

        qmlx5_flow_all_to(dev, qmlx5_tir_new(rq));
        qmlx5_eth_post(sq, SEND, &frame, 0);
        if (rlky) {
            qmlx5_wire_expect(dev, &frame);
            qmlx5_eth_receive(rq, &frame);
            continue;
        }
        qmlx5_cq_expect_error(sq->cq, REQ, LOCAL_PROT_ERR);
        qmlx5_rq_post(&rq->wq, qmlx5_buffer(dev, 100, 0));
        qmlx5_wire_send(dev, &frame);
        qmlx5_cq_expect_error(rq->cq, RESP, LOCAL_PROT_ERR);
        qmlx5_assert_report(dev, "wqe-key");
        qmlx5_assert_report(dev, "wqe-key");
    }

    dev->uid = qmlx5_new(dev, CREATE_UCTX);
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "user-privilege");
    qmlx5_do(dev, CREATE_RQ, { MLX5_WITHIN(CREATE_RQ_IN_CTX, RQC_RLKY), 1 });
}

static void test_completion_modes(QMlx5 *dev)
{
    QMlx5Qp *qp = qmlx5_pair_new(dev, RC).a;

    qmlx5_sq_post(&qp->sq, qmlx5_wqe(dev, NOP, { CTRL_CE, CE_WITH_EVENT }));
    qmlx5_cq_expect(qp->cq, REQ);
    qmlx5_eq_expect(dev->completions, MLX5_EVENT_TYPE_COMP);

    qmlx5_qp_modify(qp, 2ERR, 0);
    for (int i = 0; i < 3; i++) {
        qmlx5_sq_post(&qp->sq,
                      qmlx5_wqe(dev, NOP, { CTRL_CE, CE_ON_FIRST_ERROR }));
        qmlx5_settle(dev);
    }
    qmlx5_cq_expect_error(qp->cq, REQ, WR_FLUSH_ERR);
    qmlx5_cq_assert_empty(qp->cq);
    qmlx5_sq_post(&qp->sq, qmlx5_wqe(dev, NOP, { CTRL_CE, 0 }));
    qmlx5_assert_field(qmlx5_cq_wait(qp->cq), CQE_WQE_COUNTER, 4);
}

static void test_result_in_a_large_cqe(QMlx5 *dev)
{
    QMlx5Cq *cq = qmlx5_cq_new(dev, { CQC_CQE_SZ, 1 });
    QMlx5Qp *qp = qmlx5_qp_new(dev, RC, cq,
                               { QPC_CS_REQ, MLX5_QPC_CS_REQ_UP_TO_64B });
    QMlx5Buffer data = qmlx5_buffer(dev, 64, 1);
    QMlx5Buffer room = qmlx5_buffer(dev, 64, 0);

    qmlx5_qp_connect_to(qp, &qmlx5_local, qp->number);
    qmlx5_post_read(qp, room, data);
    qmlx5_assert_field(qmlx5_cq_expect(cq, REQ), CQE_FORMAT,
                       MLX5_INLINE_DATA64_SEG);
    qmlx5_assert_same(dev, data.addr, cq->ring.address, data.len);
    qmlx5_assert_zero(dev, room);
}

#define IN(command, context, field) \
    { MLX5_CMD_OP_ ## command, MLX5_WITHIN(command ## _IN_ ## context, field) }
#define OF(command, field) \
    { MLX5_CMD_OP_ ## command, command ## _IN_ ## field }

static void test_absent_features(QMlx5 *dev)
{
    static const struct {
        uint16_t opcode;
        Mlx5Field field;
    } commands[] = {
        IN(CREATE_QP, QPC, QMLX5_PATH(ADS_F_DSCP)),
        IN(CREATE_QP, QPC, QPC_ISOLATE_VL_TC),
        IN(CREATE_CQ, CQ_CONTEXT, CQC_SCQE_BREAK_MODERATION_EN),
        IN(CREATE_EQ, EQ_CONTEXT_ENTRY, EQC_EC),
        IN(CREATE_SQ, CTX, SQC_NON_WIRE),
        IN(CREATE_RQ, CTX, QMLX5_WQ(WQ_LWM)),
        IN(CREATE_DCT, DCT_CONTEXT_ENTRY, DCTC_ECE),
        OF(CREATE_QP, INPUT_QPN),
        OF(CREATE_MKEY, DATA_DIRECT),
        OF(QUERY_Q_COUNTER, AGGREGATE),
        OF(SET_FLOW_TABLE_ROOT, UNDERLAY_QPN),
    };
    QMlx5Qp *qp = qmlx5_pair_new(dev, RC).a;

    for (int i = 0; i < ARRAY_SIZE(commands); i++) {
        qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "cap-missing");
        qmlx5_run(qmlx5_cmd_new(dev, commands[i].opcode,
                                QMLX5_FIELDS({ commands[i].field, 1 })));
    }
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "cap-missing");
    qmlx5_register(dev, PFCC, true, { PFCC_APTX, 1 });
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "field-value");
    qmlx5_qp_modify(qp, RTS2RTS, MLX5_QP_OPTPAR_PM_STATE, { QPC_PM_STATE, 0 });
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "not-implemented");
    qmlx5_do(dev, CREATE_RMP);

    qmlx5_assert_field(
        qmlx5_do(dev, QUERY_HCA_CAP, { CMD_IN_OP_MOD, MLX5_CAP_QOS << 1 }),
        MLX5_WITHIN(QUERY_HCA_CAP_OUT_CAPABILITY, QOS_CAP_FLOW_METER_REG_ID),
        0);
}

static void test_held_frame_meets_a_lower_mtu(QMlx5 *dev)
{
    QMlx5EthQueue *rq = qmlx5_eth_rq_new(dev, { QMLX5_WQ(WQ_LOG_WQ_SZ), 1 });
    QMlx5Frame frame = { 1500, { 2 } };

    qmlx5_flow_all_to(dev, qmlx5_tir_new(rq));
    qmlx5_rq_post(&rq->wq, qmlx5_buffer(dev, 2048, 0));
    qmlx5_rq_post(&rq->wq, qmlx5_buffer(dev, 2048, 0));
    for (int i = 0; i < 3; i++) {
        qmlx5_wire_send(dev, &frame);
    }
    qmlx5_cq_expect(rq->cq, RESP_SEND);
    qmlx5_cq_expect(rq->cq, RESP_SEND);
    qmlx5_settle(dev);

    set_vport(dev, MTU, { VPORT_MTU, 1000 });
    qmlx5_rq_post(&rq->wq, qmlx5_buffer(dev, 1000, 0));
    QMLX5_WAIT(dev, qmlx5_port_counter(dev, "drop-rx-vport-mtu") == 1);
    qmlx5_cq_assert_empty(rq->cq);
}

static void register_tests(void)
{
    qmlx5_add_test("fields/held-frame-meets-a-lower-mtu",
                   test_held_frame_meets_a_lower_mtu);
    qmlx5_add_test("fields/vport-lists", test_vport_lists);
    qtest_add_func("fields/vport-lists-without-uids",
                   test_vport_lists_without_uids);
    qmlx5_add_test("fields/vport-lists-come-before-rules",
                   test_vport_lists_come_before_rules);
    qmlx5_add_test("fields/a-tis-is-as-it-was-made",
                   test_a_tis_is_as_it_was_made);
    qmlx5_add_test("fields/vport-mtu", test_vport_mtu);
    qmlx5_add_test("fields/dscp", test_dscp);
    qmlx5_add_test("fields/ack-request-frequency", test_ack_request_frequency);
    qmlx5_add_test("fields/atomic-mode", test_atomic_mode);
    qmlx5_add_test("fields/reserved-lkey-on-ethernet",
                   test_reserved_lkey_on_ethernet);
    qmlx5_add_test("fields/completion-modes", test_completion_modes);
    qmlx5_add_test("fields/result-in-a-large-cqe", test_result_in_a_large_cqe);
    qmlx5_add_test("fields/absent-features", test_absent_features);
}

qmlx5_test_init(register_tests);
