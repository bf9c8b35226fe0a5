/*
 * mlx5emu: completion queues and event queues
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "libmlx5/mlx5.h"

/* A QP that completes NOPs on @cq */
static QMlx5Qp *source_for(QMlx5Cq *cq)
{
    QMlx5Qp *qp = qmlx5_qp_new(cq->ring.dev, RC, cq);

    qmlx5_qp_connect_to(qp, &qmlx5_local, qp->number);
    return qp;
}

/* A copied WQE runs at once, so no virtual time passes. */
static void complete(QMlx5Qp *qp, int count)
{
    while (count--) {
        QMlx5Wqe *nop = qmlx5_wqe(qp->dev, NOP);

        qmlx5_sq_write(&qp->sq, nop);
        qmlx5_sq_blue_flame(&qp->sq, nop, 0);
    }
}

static void expect_event(QMlx5Eq *eq, QMlx5Cq *cq)
{
    qmlx5_assert_field(qmlx5_eq_expect(eq, MLX5_EVENT_TYPE_COMP),
                       EQE_QUEUE_NUMBER, cq->ring.number);
}

static void assert_no_event(QMlx5 *dev)
{
    qmlx5_settle(dev);
    g_assert_null(qmlx5_eq_poll(dev->completions));
}

static void test_ownership_wraps(QMlx5 *dev)
{
    for (int cqe_sz = 0; cqe_sz < 2; cqe_sz++) {
        QMlx5Cq *cq = qmlx5_cq_new(dev, { CQC_LOG_CQ_SIZE, 2 },
                                   { CQC_CQE_SZ, cqe_sz });
        QMlx5Qp *qp = source_for(cq);

        for (int i = 0; i < 11; i++) {
            const uint8_t *cqe;

            complete(qp, 1);
            cqe = qmlx5_cq_expect(cq, REQ);
            qmlx5_assert_field(cqe, CQE_OWNER, i / 4 % 2);
            qmlx5_assert_field(cqe, CQE_WQE_COUNTER, i);
            qmlx5_assert_field(cqe, CQE_QPN, qp->number);
            g_assert_null(qmlx5_cq_poll(cq));
        }
    }
}

static void test_timestamps(QMlx5 *dev)
{
    QMlx5Qp *qp = source_for(qmlx5_cq_new(dev));
    int64_t now = qtest_clock_step(dev->qts, 0x123456789);

    complete(qp, 1);
    qmlx5_assert_field(qmlx5_cq_expect(qp->cq, REQ), CQE_TIMESTAMP, now);
}

static void test_arming(QMlx5 *dev)
{
    QMlx5Cq *cq = qmlx5_cq_new(dev);
    QMlx5Qp *qp = source_for(cq);

    complete(qp, 1);
    assert_no_event(dev);

    /* A CQE that the driver has not seen fires at once. */
    qmlx5_cq_arm(cq, false);
    expect_event(dev->completions, cq);
    g_assert_true(qmlx5_interrupted(dev, 1));
    qmlx5_cq_expect(cq, REQ);

    qmlx5_cq_arm(cq, false);
    assert_no_event(dev);
    complete(qp, 2);
    expect_event(dev->completions, cq);
    assert_no_event(dev);
}

static void send_one(QMlx5Pair pair, bool solicited, uint32_t room)
{
    QMlx5 *dev = pair.a->dev;

    qmlx5_rq_post(&pair.b->rq, qmlx5_buffer(dev, room, 0));
    qmlx5_sq_post(&pair.a->sq, qmlx5_wqe_add_inline(
        qmlx5_wqe(dev, SEND, { CTRL_SOLICITED, solicited }), "data", 4));
    qmlx5_cq_wait(pair.a->cq);
}

static void test_solicited(QMlx5 *dev)
{
    QMlx5Pair pair = qmlx5_pair_new(dev, RC);
    QMlx5Cq *cq = pair.b->cq;

    qmlx5_cq_arm(cq, true);
    send_one(pair, false, 4);
    assert_no_event(dev);
    send_one(pair, true, 4);
    expect_event(dev->completions, cq);

    /* Until it is consumed, the solicited CQE keeps firing. */
    qmlx5_cq_wait(cq);
    qmlx5_cq_arm(cq, true);
    expect_event(dev->completions, cq);
    qmlx5_cq_wait(cq);
    send_one(pair, false, 4);
    qmlx5_cq_arm(cq, true);
    assert_no_event(dev);

    /* So does an error. */
    send_one(pair, false, 1);
    expect_event(dev->completions, cq);
}

static void test_moderation(QMlx5 *dev)
{
    QMlx5Cq *cq = qmlx5_cq_new(dev);
    QMlx5Qp *qp = source_for(cq);

    qmlx5_do(dev, MODIFY_CQ, { CMD_IN_OBJECT, cq->ring.number },
             { MODIFY_CQ_IN_MODIFY_FIELD_SELECT_RESIZE_FIELD_SELECT,
               MLX5_CQ_MODIFY_PERIOD | MLX5_CQ_MODIFY_COUNT },
             { MLX5_WITHIN(MODIFY_CQ_IN_CQ_CONTEXT, CQC_CQ_PERIOD), 3000 },
             { MLX5_WITHIN(MODIFY_CQ_IN_CQ_CONTEXT, CQC_CQ_MAX_COUNT), 3 });
    qmlx5_cq_arm(cq, false);
    complete(qp, 2);
    g_assert_null(qmlx5_eq_poll(dev->completions));
    complete(qp, 1);
    g_assert_nonnull(qmlx5_eq_poll(dev->completions));

    while (qmlx5_cq_poll(cq)) {
        continue;
    }
    qmlx5_cq_arm(cq, false);
    complete(qp, 1);
    assert_no_event(dev);
    expect_event(dev->completions, cq);
}

static QMlx5Cq resize(QMlx5Cq *cq, unsigned log_size)
{
    QMlx5Cmd *cmd = qmlx5_cmd(cq->ring.dev, MODIFY_CQ,
        { CMD_IN_OP_MOD, MLX5_CQ_OPMOD_RESIZE },
        { CMD_IN_OBJECT, cq->ring.number },
        { MODIFY_CQ_IN_MODIFY_FIELD_SELECT_RESIZE_FIELD_SELECT,
          MLX5_MODIFY_CQ_MASK_LOG_SIZE },
        { MLX5_WITHIN(MODIFY_CQ_IN_CQ_CONTEXT, CQC_PAGE_OFFSET), 5 },
        { MLX5_WITHIN(MODIFY_CQ_IN_CQ_CONTEXT, CQC_LOG_CQ_SIZE), log_size });
    QMlx5Cq resized = *cq;

    qmlx5_cq_new_buffer(&resized, cmd,
                        mlx5_ptr(cmd->in, MODIFY_CQ_IN_CQ_CONTEXT));
    qmlx5_run(cmd);
    return resized;
}

static void test_overrun(QMlx5 *dev)
{
    QMlx5Cq *cq = qmlx5_cq_new(dev, { CQC_LOG_CQ_SIZE, 1 });
    QMlx5Qp *qp = source_for(cq);
    const uint8_t *eqe;

    complete(qp, 4);
    qmlx5_assert_report(dev, "cq-overrun");
    eqe = qmlx5_eq_expect(dev->events, MLX5_EVENT_TYPE_CQ_ERROR);
    qmlx5_assert_field(eqe, EQE_CQ_ERR_CQN, cq->ring.number);
    qmlx5_assert_field(eqe, EQE_CQ_ERR_SYNDROME,
                       MLX5_CQ_ERROR_SYNDROME_CQ_OVERRUN);
    qmlx5_eq_expect(dev->events, MLX5_EVENT_TYPE_WQ_CATAS_ERROR);
    qmlx5_qp_assert_state(qp, ERR);

    /* What was there stays, and there is no second event. */
    for (int i = 0; i < 2; i++) {
        qmlx5_assert_field(qmlx5_cq_expect(cq, REQ), CQE_WQE_COUNTER, i);
    }
    qmlx5_cq_assert_empty(cq);
    g_assert_null(qmlx5_eq_poll(dev->events));

    qmlx5_expect_refusal(dev, BAD_RES_STATE_ERR, "queue-state");
    resize(cq, 4);
}

static void test_overrun_ignored(QMlx5 *dev)
{
    QMlx5Cq *cq = qmlx5_cq_new(dev, { CQC_LOG_CQ_SIZE, 1 }, { CQC_OI, 1 });

    complete(source_for(cq), 5);
    cq->ring.consumed = 4;
    qmlx5_assert_field(qmlx5_cq_expect(cq, REQ), CQE_WQE_COUNTER, 4);
}

static void test_resize(QMlx5 *dev)
{
    QMlx5Cq *cq = qmlx5_cq_new(dev, { CQC_LOG_CQ_SIZE, 2 }), resized;
    QMlx5Qp *qp = source_for(cq);

    complete(qp, 3);
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "queue-size");
    resize(cq, 1);
    resized = resize(cq, 4);
    complete(qp, 8);

    for (int i = 0; i < 3; i++) {
        qmlx5_cq_expect(cq, REQ);
    }
    qmlx5_cq_expect(cq, RESIZE_CQ);
    resized.ring.consumed = cq->ring.consumed;
    for (int i = 3; i < 11; i++) {
        qmlx5_assert_field(qmlx5_cq_expect(&resized, REQ), CQE_WQE_COUNTER, i);
    }
}

static void test_eq_interrupts(QMlx5 *dev)
{
    QMlx5Cq *cq = qmlx5_cq_new(dev);

    complete(source_for(cq), 1);
    qmlx5_cq_arm(cq, false);
    g_assert_true(qmlx5_interrupted(dev, 1));
    qmlx5_cq_arm(cq, false);
    g_assert_false(qmlx5_interrupted(dev, 1));

    expect_event(dev->completions, cq);
    qmlx5_eq_update(dev->completions, false);
    g_assert_false(qmlx5_interrupted(dev, 1));
    qmlx5_eq_update(dev->completions, true);
    g_assert_true(qmlx5_interrupted(dev, 1));

    expect_event(dev->completions, cq);
    qmlx5_eq_update(dev->completions, true);
    g_assert_false(qmlx5_interrupted(dev, 1));

    dev->completions->ring.consumed++;
    qmlx5_eq_update(dev->completions, true);
    qmlx5_assert_report(dev, "doorbell-record");
}

static void test_full_eq_delays_completions(QMlx5 *dev)
{
    QMlx5Eq *eq = qmlx5_eq_new(dev, 0, { EQC_LOG_EQ_SIZE, 1 });
    QMlx5Cq *cq = qmlx5_cq_new(dev, { CQC_C_EQN_OR_APU_ELEMENT,
                                      eq->ring.number });

    complete(source_for(cq), 1);
    for (int i = 0; i < 3; i++) {
        qmlx5_cq_arm(cq, false);
    }
    expect_event(eq, cq);
    expect_event(eq, cq);
    g_assert_null(qmlx5_eq_poll(eq));
    qmlx5_eq_update(eq, false);
    expect_event(eq, cq);
}

static void test_eq_overrun(QMlx5 *dev)
{
    qmlx5_eq_new(dev, BIT(MLX5_EVENT_TYPE_CMD), { EQC_LOG_EQ_SIZE, 0 });
    qmlx5_do(dev, NOP);
    qmlx5_do(dev, NOP);
    qmlx5_assert_report(dev, "eq-overrun");
    g_assert_cmphex(qmlx5_read_register(dev, INIT_SEG_HEALTH_SYND), ==,
                    MLX5_INITIAL_SEG_HEALTH_SYNDROME_EQ_IN_ERR);
}

static void test_refusals(QMlx5 *dev)
{
    QMlx5Cq *cq;

    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "cap-exceeded");
    qmlx5_cq_new(dev, { CQC_LOG_CQ_SIZE, 31 });
    qmlx5_expect_refusal(dev, BAD_INP_LEN_ERR, "queue-pages");
    qmlx5_cq_new(dev, { CQC_PAGE_OFFSET, 1 });
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "queue-stride");
    qmlx5_cq_new(dev, { CQC_CQE_SZ, 7 });
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "cap-missing");
    qmlx5_cq_new(dev, { CQC_CQE_COMP_EN, 1 }, { CQC_CQE_SZ, 1 });
    qmlx5_expect_refusal(dev, BAD_RES_ERR, "object-unknown");
    qmlx5_cq_new(dev, { CQC_C_EQN_OR_APU_ELEMENT, 50 });
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "eq-vector");
    qmlx5_eq_new(dev, 0, { EQC_INTR, 64 });
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "cap-exceeded");
    qmlx5_eq_new(dev, 0, { EQC_LOG_EQ_SIZE, 31 });

    /* None of them has kept hold of the EQ. */
    cq = qmlx5_cq_new(dev);
    qmlx5_expect_refusal(dev, BAD_RES_STATE_ERR, "object-in-use");
    qmlx5_do(dev, DESTROY_EQ, { CMD_IN_OBJECT, dev->completions->ring.number });
    qmlx5_do(dev, DESTROY_CQ, { CMD_IN_OBJECT, cq->ring.number });
    qmlx5_do(dev, DESTROY_EQ, { CMD_IN_OBJECT, dev->completions->ring.number });
}

static void test_period_restarts_with_each_cqe(QMlx5 *dev)
{
    QMlx5Cq *cq = qmlx5_cq_new(dev, { CQC_CQ_PERIOD, 1000 },
                               { CQC_CQ_MAX_COUNT, 10 },
                               { CQC_CQ_PERIOD_MODE, 1 });
    QMlx5Qp *qp = qmlx5_qp_connect(qmlx5_qp_new(dev, RC, cq),
                                   qmlx5_qp_new(dev, RC, NULL)).a;
    QMlx5Wqe *nop = qmlx5_wqe(dev, NOP);

    qmlx5_cq_arm(cq, false);
    for (int i = 0; i < 3; i++) {
        qmlx5_sq_write(&qp->sq, nop);
        qmlx5_sq_blue_flame(&qp->sq, nop, i % 2);
        qtest_clock_step(dev->qts, 900 * SCALE_US);
        g_assert_null(qmlx5_eq_poll(dev->completions));
    }
    qmlx5_eq_expect(dev->completions, MLX5_EVENT_TYPE_COMP);
}

static void register_tests(void)
{
    qmlx5_add_test("cq/ownership-wraps", test_ownership_wraps);
    qmlx5_add_test("cq/timestamps", test_timestamps);
    qmlx5_add_test("cq/arming", test_arming);
    qmlx5_add_test("cq/solicited", test_solicited);
    qmlx5_add_test("cq/moderation", test_moderation);
    qmlx5_add_test("cq/overrun", test_overrun);
    qmlx5_add_test("cq/overrun-ignored", test_overrun_ignored);
    qmlx5_add_test("cq/resize", test_resize);
    qmlx5_add_test("cq/eq-interrupts", test_eq_interrupts);
    qmlx5_add_test("cq/full-eq-delays-completions",
                   test_full_eq_delays_completions);
    qmlx5_add_test("cq/eq-overrun", test_eq_overrun);
    qmlx5_add_test("cq/refusals", test_refusals);
    qmlx5_add_test("cq/period-restarts-with-each-cqe",
                   test_period_restarts_with_each_cqe);
}

qmlx5_test_init(register_tests);
