/*
 * mlx5emu: the QP state machine, bad WQEs and flushing
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "libmlx5/mlx5.h"

static QMlx5Qp *qp_in_state(QMlx5 *dev, QMlx5Cq *cq, unsigned state)
{
    QMlx5Qp *qp = qmlx5_qp_new(dev, UC, cq);

    if (state != MLX5_QPC_STATE_RST) {
        qmlx5_qp_modify(qp, RST2INIT, 0);
    }
    if (state >= MLX5_QPC_STATE_RTR) {
        qmlx5_qp_modify(qp, INIT2RTR, 0);
    }
    if (state >= MLX5_QPC_STATE_RTS) {
        qmlx5_qp_modify(qp, RTR2RTS, 0);
    }
    if (state == MLX5_QPC_STATE_SQER) {
        qmlx5_sq_post(&qp->sq, qmlx5_wqe(dev, RDMA_READ));
        qmlx5_cq_expect_error(cq, REQ, LOCAL_QP_OP_ERR);
        qmlx5_assert_report(dev, "wqe-opcode");
    }
    if (state == MLX5_QPC_STATE_ERR) {
        qmlx5_qp_modify(qp, 2ERR, 0);
    }
    return qp;
}

static void test_every_transition(QMlx5 *dev)
{
    enum { RST, INIT, RTR, RTS, SQER, SQD, ERR, ANY };
    static const struct {
        uint16_t opcode;
        unsigned from, to;
    } moves[] = {
        { MLX5_CMD_OP_RST2INIT_QP, RST, INIT },
        { MLX5_CMD_OP_INIT2INIT_QP, INIT, INIT },
        { MLX5_CMD_OP_INIT2RTR_QP, INIT, RTR },
        { MLX5_CMD_OP_RTR2RTS_QP, RTR, RTS },
        { MLX5_CMD_OP_RTS2RTS_QP, RTS, RTS },
        { MLX5_CMD_OP_SQERR2RTS_QP, SQER, RTS },
        { MLX5_CMD_OP_SQD_RTS_QP, SQD, RTS },
        { MLX5_CMD_OP_2ERR_QP, ANY, ERR },
        { MLX5_CMD_OP_2RST_QP, ANY, RST },
    };
    static const unsigned states[] = { RST, INIT, RTR, RTS, SQER, ERR };
    QMlx5Cq *cq = qmlx5_cq_new(dev);

    for (int s = 0; s < ARRAY_SIZE(states); s++) {
        for (int m = 0; m < ARRAY_SIZE(moves); m++) {
            QMlx5Qp *qp = qp_in_state(dev, cq, states[s]);
            bool valid = moves[m].from == ANY || moves[m].from == states[s];

            if (!valid) {
                qmlx5_expect_refusal(dev, BAD_QP_STATE_ERR, "qp-state");
            }
            qmlx5_qp_transition(qp, moves[m].opcode, 0, QMLX5_FIELDS());
            g_assert_cmpuint(qmlx5_qp_query(qp, QPC_STATE), ==,
                             valid ? moves[m].to : states[s]);
        }
    }
}

static void test_optional_parameters(QMlx5 *dev)
{
    QMlx5Qp *qp = qmlx5_pair_new(dev, RC).a;

    qmlx5_qp_modify(qp, RTS2RTS, MLX5_QP_OPTPAR_RNR_TIMEOUT,
                    { QPC_MIN_RNR_NAK, 9 }, { QPC_RWE, 0 }, { QPC_MTU, 1 },
                    { QPC_UAR_PAGE, 0 });
    g_assert_cmpuint(qmlx5_qp_query(qp, QPC_MIN_RNR_NAK), ==, 9);
    g_assert_cmpuint(qmlx5_qp_query(qp, QPC_RWE), ==, 1);
    g_assert_cmpuint(qmlx5_qp_query(qp, QPC_MTU), ==, 3);
    g_assert_cmpuint(qmlx5_qp_query(qp, QPC_UAR_PAGE), ==, dev->uar);

    mlx5_set(qp->context, QPC_MIN_RNR_NAK, 0);
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "field-mask");
    qmlx5_qp_modify(qp, RTS2RTS, MLX5_QP_OPTPAR_RWE | MLX5_QP_OPTPAR_PKEY_INDEX,
                    { QPC_RWE, 0 });
    g_assert_cmpuint(qmlx5_qp_query(qp, QPC_RWE), ==, 1);
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "field-mask");
    qmlx5_qp_modify(qp, RTS2RTS, MLX5_QP_OPTPAR_Q_KEY);
    qmlx5_qp_modify(qp, RTS2RTS, MLX5_QP_OPTPAR_RWE, { QPC_RWE, 0 });
    g_assert_cmpuint(qmlx5_qp_query(qp, QPC_RWE), ==, 0);
}

static void test_create_refusals(QMlx5 *dev)
{
    enum { SYNC_UMR = 0xb };
    static const struct {
        QMlx5Field field;
        uint8_t status;
        const char *rule;
    } cases[] = {
        { { QPC_ST, SYNC_UMR }, 3, "cap-missing" },
        { { QPC_RQ_TYPE, 7 }, 3, "field-value" },
        { { QPC_LOG_RQ_STRIDE, 6 }, 3, "cap-exceeded" },
        { { QPC_PAGE_OFFSET, 63 }, 0x50, "queue-pages" },
        { { QPC_PD, 99 }, 5, "object-unknown" },
        { { QPC_CQN_SND, 98 }, 5, "object-unknown" },
        { { QPC_CQN_RCV, 99 }, 5, "object-unknown" },
        { { QPC_UAR_PAGE, 99 }, 5, "object-unknown" },
        { { QPC_RQ_TYPE, MLX5_SRQ_RQ }, 5, "object-unknown" },
    };
    QMlx5Cq *cq = qmlx5_cq_new(dev);

    for (int i = 0; i < ARRAY_SIZE(cases); i++) {
        qmlx5_expect_status(dev, cases[i].status, cases[i].rule);
        qmlx5_qp_new(dev, RC, cq, cases[i].field);
    }
    qmlx5_do(dev, DESTROY_CQ, { CMD_IN_OBJECT, cq->ring.number });

    cq = qmlx5_qp_new(dev, QP1, NULL)->cq;
    qmlx5_expect_refusal(dev, RES_BUSY, "object-exists");
    qmlx5_qp_new(dev, QP1, cq);
}

static void test_modify_refusals(QMlx5 *dev)
{
    QMlx5Qp *qp = qmlx5_qp_new(dev, RC, NULL);

    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "port-number");
    qmlx5_qp_modify(qp, RST2INIT, 0, { QMLX5_PATH(ADS_VHCA_PORT_NUM), 2 });
    qmlx5_expect_refusal(dev, IX_ERR, "table-index");
    qmlx5_qp_modify(qp, RST2INIT, 0, { QMLX5_PATH(ADS_PKEY_INDEX), 9999 });
    qmlx5_expect_refusal(dev, BAD_RES_ERR, "object-unknown");
    qmlx5_qp_modify(qp, RST2INIT, 0, { QPC_COUNTER_SET_ID, 5 });
    qmlx5_qp_modify(qp, RST2INIT, 0);
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "field-value");
    qmlx5_qp_modify(qp, INIT2RTR, 0, { QPC_MTU, 0 });
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "cap-exceeded");
    qmlx5_qp_modify(qp, INIT2RTR, 0, { QPC_LOG_RRA_MAX, 5 });
    qmlx5_qp_assert_state(qp, INIT);
}

static QMlx5Wqe *with_field(QMlx5Wqe *wqe, Mlx5Field field, uint64_t value)
{
    mlx5_set(wqe->bytes, field, value);
    return wqe;
}

static void test_bad_wqes(QMlx5 *dev)
{
    enum { OP = MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR,
           LENGTH = MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR };
    QMlx5Buffer data = qmlx5_buffer(dev, 64, 1);
    QMlx5Buffer huge = { data.addr, 1 * GiB + 1, data.key };
    const struct {
        QMlx5Wqe *wqe;
        uint8_t syndrome;
        const char *rule;
    } cases[] = {
        { qmlx5_wqe(dev, NOP, { CTRL_OPCODE, 0x77 }), OP, "wqe-opcode" },
        { qmlx5_wqe(dev, LSO), OP, "wqe-opcode" },
        { qmlx5_wqe(dev, NOP, { CTRL_DS, 0 }), OP, "wqe-size" },
        { qmlx5_wqe(dev, NOP, { CTRL_DS, 5 }), OP, "wqe-size" },
        { qmlx5_wqe(dev, RDMA_WRITE), OP, "wqe-size" },
        { qmlx5_wqe(dev, UMR), OP, "wqe-size" },
        { with_field(qmlx5_wqe_add_inline(qmlx5_wqe(dev, SEND), &data, 13),
                     CTRL_DS, 2),
          OP, "wqe-segment" },
        { qmlx5_wqe_add_inline(qmlx5_wqe_add_remote(qmlx5_wqe(dev, RDMA_READ),
                                                    data), "", 1),
          OP, "wqe-segment" },
        { qmlx5_wqe_add_data(qmlx5_wqe(dev, SEND), huge), LENGTH,
          "wqe-length" },
    };

    for (int i = 0; i < ARRAY_SIZE(cases); i++) {
        QMlx5Pair pair = qmlx5_pair_new(dev, RC);

        qmlx5_sq_post(&pair.a->sq, with_field(cases[i].wqe, CTRL_CQ_UPDATE, 0));
        qmlx5_cq_expect_cqe(pair.a->cq, MLX5_CQE_REQ_ERR, cases[i].syndrome);
        qmlx5_assert_report(dev, cases[i].rule);
        qmlx5_qp_assert_state(pair.a, ERR);
        qmlx5_qp_assert_state(pair.b, RTS);
    }
}

static void test_misplaced_wqes(QMlx5 *dev)
{
    const struct {
        Mlx5Field field;
        const char *rule;
    } cases[] = { { CTRL_QPN, "wqe-queue" }, { CTRL_INDEX, "wqe-index" } };

    for (int i = 0; i < ARRAY_SIZE(cases); i++) {
        QMlx5Qp *qp = qmlx5_pair_new(dev, RC).a;
        QMlx5Wqe *nop = qmlx5_wqe(dev, NOP), wrong;

        qmlx5_sq_write(&qp->sq, nop);
        wrong = *nop;
        qtest_memwrite(dev->qts, qp->sq.address,
                       with_field(&wrong, cases[i].field, 7)->bytes, nop->len);
        qmlx5_sq_doorbell(&qp->sq, nop);
        qmlx5_cq_expect_error(qp->cq, REQ, LOCAL_QP_OP_ERR);
        qmlx5_assert_report(dev, "doorbell-copy");
        qmlx5_assert_report(dev, cases[i].rule);
    }
}

static void test_error_keeps_order(QMlx5 *dev)
{
    QMlx5Qp *qp = qmlx5_pair_new(dev, RC, { QPC_USER_INDEX, 0x1234 }).a;
    QMlx5Buffer data = qmlx5_buffer(dev, 5000, 1);
    const uint8_t *cqe;

    qmlx5_sq_write(&qp->sq, qmlx5_wqe_add_data(
        qmlx5_wqe_add_remote(qmlx5_wqe(dev, RDMA_WRITE), data), data));
    qmlx5_sq_write(&qp->sq, qmlx5_wqe(dev, LSO));
    qmlx5_post_write(qp, data, data);
    qmlx5_cq_expect(qp->cq, REQ);
    cqe = qmlx5_cq_expect_error(qp->cq, REQ, LOCAL_QP_OP_ERR);
    qmlx5_assert_field(cqe, CQE_WQE_COUNTER, 1);
    qmlx5_assert_field(cqe, CQE_USER_INDEX, 0x1234);
    qmlx5_cq_expect_error(qp->cq, REQ, WR_FLUSH_ERR);
    qmlx5_assert_report(dev, "wqe-opcode");
}

static void test_flush(QMlx5 *dev)
{
    QMlx5Qp *qp = qmlx5_pair_new(dev, RC).a;
    uint8_t two_blocks[100] = { 0 };

    /* The peer has no receive, so these stay outstanding. */
    for (int i = 0; i < 3; i++) {
        qmlx5_sq_post(&qp->sq, qmlx5_wqe_add_inline(
            qmlx5_wqe(dev, SEND, { CTRL_CQ_UPDATE, 0 }), two_blocks, 100));
    }
    qmlx5_cq_assert_empty(qp->cq);
    qmlx5_qp_modify(qp, 2ERR, 0);
    for (int i = 0; i < 3; i++) {
        qmlx5_assert_field(qmlx5_cq_expect_error(qp->cq, REQ, WR_FLUSH_ERR),
                           CQE_WQE_COUNTER, 2 * i);
    }

    /* How Linux drains a QP; the receive rings no doorbell. */
    qmlx5_sq_post(&qp->sq, qmlx5_wqe(dev, RDMA_WRITE, { CTRL_CQ_UPDATE, 0 }));
    qmlx5_cq_expect_error(qp->cq, REQ, WR_FLUSH_ERR);
    qmlx5_settle(dev);
    qmlx5_rq_post(&qp->rq, qmlx5_buffer(dev, 8, 0));
    qmlx5_cq_expect_error(qp->cq, RESP, WR_FLUSH_ERR);
    qmlx5_cq_assert_empty(qp->cq);
}

static void test_reset_and_reuse(QMlx5 *dev)
{
    QMlx5Pair pair = qmlx5_pair_new(dev, RC);
    QMlx5Buffer data = qmlx5_buffer(dev, 64, 1);

    qmlx5_rq_post(&pair.a->rq, data);
    qmlx5_post_send(pair.a, data);
    qmlx5_settle(dev);
    qmlx5_qp_modify(pair.a, 2RST, 0);
    qmlx5_qp_modify(pair.b, 2RST, 0);
    qmlx5_cq_assert_empty(pair.a->cq);

    qmlx5_qp_connect(pair.a, pair.b);
    qmlx5_rq_post(&pair.b->rq, qmlx5_buffer(dev, 64, 0));
    qmlx5_post_send(pair.a, data);
    qmlx5_assert_field(qmlx5_cq_expect(pair.a->cq, REQ), CQE_WQE_COUNTER, 0);
}

static void test_destroy_with_work_pending(QMlx5 *dev)
{
    QMlx5Pair pair = qmlx5_pair_new(dev, RC);

    qmlx5_post_send(pair.a, qmlx5_buffer(dev, 64, 1));
    qmlx5_settle(dev);
    qmlx5_do(dev, DESTROY_QP, { CMD_IN_OBJECT, pair.a->number });
    qmlx5_rq_post(&pair.b->rq, qmlx5_buffer(dev, 64, 0));
    qmlx5_cq_assert_empty(pair.a->cq);
    qmlx5_cq_assert_empty(pair.b->cq);
}

static void test_send_error_recovery(QMlx5 *dev)
{
    QMlx5Pair pair = qmlx5_pair_new(dev, UC);
    QMlx5Buffer data = qmlx5_buffer(dev, 64, 1);

    qmlx5_post_send(pair.a, (QMlx5Buffer) { data.addr, data.len, 0x7777 });
    qmlx5_post_send(pair.a, data);
    qmlx5_cq_expect_error(pair.a->cq, REQ, LOCAL_PROT_ERR);
    qmlx5_cq_expect_error(pair.a->cq, REQ, WR_FLUSH_ERR);
    qmlx5_assert_report(dev, "wqe-key");
    qmlx5_qp_assert_state(pair.a, SQER);

    /* It still receives, and sends again once it is told to. */
    qmlx5_rq_post(&pair.a->rq, data);
    qmlx5_post_send(pair.b, data);
    qmlx5_cq_expect(pair.b->cq, REQ);
    qmlx5_cq_expect(pair.a->cq, RESP_SEND);
    qmlx5_qp_modify(pair.a, SQERR2RTS, 0);
    qmlx5_rq_post(&pair.b->rq, data);
    qmlx5_post_send(pair.a, data);
    qmlx5_cq_expect(pair.b->cq, RESP_SEND);
}

static void register_tests(void)
{
    qmlx5_add_test("qp/every-transition", test_every_transition);
    qmlx5_add_test("qp/optional-parameters", test_optional_parameters);
    qmlx5_add_test("qp/create-refusals", test_create_refusals);
    qmlx5_add_test("qp/modify-refusals", test_modify_refusals);
    qmlx5_add_test("qp/bad-wqes", test_bad_wqes);
    qmlx5_add_test("qp/misplaced-wqes", test_misplaced_wqes);
    qmlx5_add_test("qp/error-keeps-order", test_error_keeps_order);
    qmlx5_add_test("qp/flush", test_flush);
    qmlx5_add_test("qp/reset-and-reuse", test_reset_and_reuse);
    qmlx5_add_test("qp/destroy-with-work-pending",
                   test_destroy_with_work_pending);
    qmlx5_add_test("qp/send-error-recovery", test_send_error_recovery);
}

qmlx5_test_init(register_tests);
