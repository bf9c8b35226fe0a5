/*
 * mlx5emu: what is congested holds up nothing else
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "libmlx5/mlx5.h"

#define RC_SEND_ONLY    0x04

static int64_t now(QMlx5 *dev)
{
    return qtest_clock_step(dev->qts, 1);
}

static void loop_back(QMlx5Pair pair)
{
    QMlx5 *dev = pair.a->dev;
    QMlx5Buffer data = qmlx5_buffer(dev, MiB, 1);
    QMlx5Buffer room = qmlx5_buffer(dev, MiB, 0);
    int64_t start = now(dev);

    qmlx5_post_write(pair.a, data, room);
    qmlx5_cq_expect(pair.a->cq, REQ);
    qmlx5_assert_same(dev, data.addr, room.addr, data.len);

    /* The port would give the wire up after 10 seconds. */
    g_assert_cmpint(now(dev) - start, <, NANOSECONDS_PER_SECOND);
}

static void test_lonely_hub(void)
{
    g_autofree char *machine = g_strconcat(qmlx5_machine()->options,
                                           " -netdev hubport,id=hub,hubid=0",
                                           NULL);
    QMlx5 *dev = qmlx5_power_on_in(machine, "netdev=hub");
    QMlx5Frame multicast = { 60, { 1 } };
    QMlx5EthQueue *sq;

    qmlx5_load(dev);
    sq = qmlx5_eth_sq_new(dev);
    for (int i = 0; i < 3; i++) {
        qmlx5_eth_post(sq, SEND, &multicast, 0);
        qmlx5_cq_expect(sq->cq, REQ);
    }
    loop_back(qmlx5_pair_new(dev, RC));
    g_assert_cmpuint(qmlx5_port_counter(dev, "tx-frames"), ==, 1);
    qmlx5_stop(dev);
}

static void test_full_wire(QMlx5 *dev)
{
    QMlx5EthQueue *sq = qmlx5_eth_sq_new(dev), *rq = qmlx5_eth_rq_new(dev);
    QMlx5Qp *stuck = qmlx5_qp_new(dev, UC, NULL);

    qmlx5_qp_connect_to(stuck, &qmlx5_remote, 0x77);
    qmlx5_post_send(stuck, qmlx5_buffer(dev, MiB, 0));
    qmlx5_cq_assert_empty(stuck->cq);
    loop_back(qmlx5_pair_new(dev, RC));

    qmlx5_flow_all_to(dev, qmlx5_tir_new(rq));
    qmlx5_rq_post(&rq->wq, qmlx5_buffer(dev, 100, 0));
    qmlx5_eth_post(sq, SEND, qmlx5_ip_frame(dev, &qmlx5_remote, &qmlx5_local,
                                            IPPROTO_UDP, 1, 2, "", 1), 0);
    qmlx5_cq_expect(rq->cq, RESP_SEND);

    qmlx5_cq_assert_empty(stuck->cq);
    for (uint32_t psn = 0; psn < 1024; psn++) {
        qmlx5_wire_expect_roce(dev, !psn ? 0x20 : psn < 1023 ? 0x21 : 0x22,
                               psn);
    }
}

static void test_full_infiniband_wire(QMlx5 *dev)
{
    QMlx5Qp *stuck = qmlx5_qp_connect_to_lid(qmlx5_qp_new(dev, UC, NULL),
                                             QMLX5_REMOTE_LID, 0x77);
    QMlx5Qp *qp = qmlx5_qp_new(dev, RC, NULL);

    qmlx5_post_send(stuck, qmlx5_buffer(dev, MiB, 0));
    qmlx5_cq_assert_empty(stuck->cq);
    loop_back((QMlx5Pair) {
        qmlx5_qp_connect_to_lid(qp, QMLX5_LID, qp->number) });
}

static void receive_roce(QMlx5Qp *qp, uint32_t psn)
{
    QMlx5 *dev = qp->dev;

    qmlx5_rq_post(&qp->rq, qmlx5_buffer(dev, 8, 0));
    qmlx5_wire_send(dev, qmlx5_roce_frame(dev, BTH_BYTES + 4,
        { BTH_OPCODE, RC_SEND_ONLY }, { BTH_DEST_QP, qp->number },
        { BTH_PSN, psn }));

    /* No virtual time passes, so the port cannot have given the RQ up. */
    for (int64_t since = g_get_monotonic_time(); !qmlx5_cq_poll(qp->cq);) {
        g_assert_cmpint(g_get_monotonic_time() - since, <, 30 * G_USEC_PER_SEC);
    }
}

static void test_dry_queue(QMlx5 *dev)
{
    QMlx5EthQueue *rq = qmlx5_eth_rq_new(dev, { QMLX5_WQ(WQ_LOG_WQ_SZ), 1 });
    QMlx5Qp *qp = qmlx5_qp_new(dev, RC, NULL);
    QMlx5Frame frame = { 1500, { 2 } };

    qmlx5_qp_connect_to(qp, &qmlx5_remote, 0x77);
    qmlx5_flow_all_to(dev, qmlx5_tir_new(rq));
    qmlx5_rq_post(&rq->wq, qmlx5_buffer(dev, 2048, 0));
    qmlx5_rq_post(&rq->wq, qmlx5_buffer(dev, 2048, 0));
    for (int i = 0; i < 1000; i++) {
        qmlx5_wire_send(dev, &frame);
    }
    receive_roce(qp, 0);
    g_assert_cmpuint(qmlx5_port_counter(dev, "drop-rx-no-buffer"), ==, 0);

    /* More than the port can keep */
    for (int i = 1000; i < 6000; i++) {
        qmlx5_wire_send(dev, &frame);
    }
    receive_roce(qp, 1);
    g_assert_cmpuint(qmlx5_port_counter(dev, "drop-rx-no-buffer"), >, 0);

    /* The rest still wait, for as long as the pause lasts. */
    qmlx5_migrate(dev);
    qmlx5_settle(dev);
    qmlx5_rq_post(&rq->wq, qmlx5_buffer(dev, 2048, 0));
    for (int i = 0; i < 3; i++) {
        qmlx5_cq_expect(rq->cq, RESP_SEND);
    }
    QMLX5_WAIT(dev, qmlx5_port_counter(dev, "drop-rx-no-buffer") == 6000 - 3);
}

static uint64_t statistic(QMlx5 *dev, Mlx5Field high_word)
{
    return ldq_be_p(mlx5_ptr(qmlx5_do(dev, QUERY_CONG_STATISTICS), high_word));
}

static void test_notification(QMlx5 *dev)
{
    /* Captured from a ConnectX-4 Lx, for Scapy's test/contrib/roce.uts */
    static const QMlx5Frame cnp = { 74, {
        0xe4, 0x1d, 0x2d, 0xab, 0x2b, 0xc2, 0x7c, 0xfe, 0x90, 0x64, 0x3b, 0x32,
        0x08, 0x00, 0x45, 0xc2, 0x00, 0x3c, 0x71, 0x8c, 0x40, 0x00, 0x40, 0x11,
        0x91, 0x61, 0x0a, 0x00, 0x11, 0x01, 0x0a, 0x00, 0x12, 0x01, 0x00, 0x00,
        0x12, 0xb7, 0x00, 0x28, 0x00, 0x00, 0x81, 0x00, 0xff, 0xff, 0x40, 0x00,
        0x01, 0x18, [70] = 0x82, 0xfd, 0x00, 0x2a,
    } };
    QMlx5Wqe *nop = qmlx5_wqe(dev, NOP);
    QMlx5Qp *qp;

    qmlx5_set_gid(dev, 1, &(QMlx5Address) {
        { [10] = 0xff, 0xff, 10, 0, 18, 1 },
        { 0xe4, 0x1d, 0x2d, 0xab, 0x2b, 0xc2 } });
    qmlx5_wire_expect_drop(dev, &cnp, "cnps-ignored");
    do {
        qp = qmlx5_qp_new(dev, RC, NULL);
    } while (qp->number != 0x118);
    qmlx5_qp_connect_to(qp, &qmlx5_remote, 0x77);

    qmlx5_wire_send(dev, &cnp);
    for (int64_t since = g_get_monotonic_time();
         !qmlx5_port_counter(dev, "cnps-handled");) {
        g_assert_cmpint(g_get_monotonic_time() - since, <, 30 * G_USEC_PER_SEC);
    }
    qmlx5_sq_write(&qp->sq, nop);
    qmlx5_sq_blue_flame(&qp->sq, nop, 0);
    g_assert_null(qmlx5_cq_poll(qp->cq));
    qmlx5_cq_expect(qp->cq, REQ);

    g_assert_cmpuint(qmlx5_port_counter(dev, "drop-rdma-malformed"), ==, 0);
    g_assert_cmpuint(
        statistic(dev, QUERY_CONG_STATISTICS_OUT_RP_CNP_HANDLED_HIGH), ==, 1);
    g_assert_cmpuint(
        statistic(dev, QUERY_CONG_STATISTICS_OUT_RP_CNP_IGNORED_HIGH), ==, 1);
}

static void test_marks_are_counted(QMlx5 *dev)
{
    for (int ecn = 0; ecn < 4; ecn++) {
        QMlx5Pair pair = qmlx5_pair_new(dev, UC, { QMLX5_PATH(ADS_ECN), ecn });
        QMlx5Buffer data = qmlx5_buffer(dev, 8, 1);

        qmlx5_post_write(pair.a, data, data);
        qmlx5_cq_expect(pair.a->cq, REQ);
        g_assert_cmpuint(statistic(dev,
            QUERY_CONG_STATISTICS_OUT_NP_ECN_MARKED_ROCE_PACKETS_HIGH), ==,
            ecn == 3);
    }
}

/* The driver's EQ has 64 entries, and it does not look at them meanwhile. */
static void test_flood_of_events(QMlx5 *dev)
{
    enum { QPS = 100 };
    QMlx5Cq *cq = qmlx5_cq_new(dev);
    QMlx5Wq *srq = qmlx5_srq_new(dev);
    uint32_t first = 0, next;
    QMlx5Qp *qp;

    for (int i = 0; i < QPS + 2; i++) {
        qp = qmlx5_qp_new(dev, RC, cq, { QPC_RQ_TYPE, MLX5_SRQ_RQ },
                          { QPC_SRQN_RMPN_XRQN, srq->number });
        first = first ?: qp->number;
        qmlx5_qp_modify(qp, 2ERR, 0);
    }
    /* The events of the last two are void. */
    qmlx5_settle(dev);
    qmlx5_qp_modify(qp, 2RST, 0);
    qmlx5_do(dev, DESTROY_QP, { CMD_IN_OBJECT, first + QPS });
    qmlx5_set_link(dev, "mlx5", false);
    qmlx5_settle(dev);
    qmlx5_migrate(dev);
    g_assert_cmpuint(qmlx5_read_register(dev, INIT_SEG_HEALTH_SYND), ==, 0);

    next = first;
    for (int i = 0; i < QPS + 1; i++) {
        const uint8_t *eqe;

        QMLX5_WAIT(dev, (eqe = qmlx5_eq_poll(dev->events)));
        if (mlx5_get(eqe, EQE_TYPE) != MLX5_EVENT_TYPE_PORT_CHANGE) {
            qmlx5_assert_field(eqe, EQE_TYPE, MLX5_EVENT_TYPE_SRQ_LAST_WQE);
            qmlx5_assert_field(eqe, EQE_QUEUE_NUMBER, next++);
        }
        qmlx5_eq_update(dev->events, false);
    }
    g_assert_cmpuint(next - first, ==, QPS);
    qmlx5_settle(dev);
    g_assert_null(qmlx5_eq_poll(dev->events));
}

/* They wait for the fuller of two EQs, or until that one is gone. */
static void test_events_behind_a_second_eq(QMlx5 *dev)
{
    QMlx5Eq *unread = qmlx5_eq_new(dev, BIT_ULL(MLX5_EVENT_TYPE_SRQ_LAST_WQE),
                                   { EQC_LOG_EQ_SIZE, 1 });
    QMlx5Wq *srq = qmlx5_srq_new(dev);

    for (int i = 0; i < 3; i++) {
        qmlx5_qp_modify(qmlx5_qp_new(dev, RC, NULL,
                                     { QPC_RQ_TYPE, MLX5_SRQ_RQ },
                                     { QPC_SRQN_RMPN_XRQN, srq->number }),
                        2ERR, 0);
    }
    qmlx5_eq_expect(dev->events, MLX5_EVENT_TYPE_SRQ_LAST_WQE);
    qmlx5_eq_expect(dev->events, MLX5_EVENT_TYPE_SRQ_LAST_WQE);
    qmlx5_eq_update(dev->events, false);
    qmlx5_settle(dev);
    g_assert_null(qmlx5_eq_poll(dev->events));
    qmlx5_do(dev, DESTROY_EQ, { CMD_IN_OBJECT, unread->ring.number });
    qmlx5_eq_expect(dev->events, MLX5_EVENT_TYPE_SRQ_LAST_WQE);
}

static void register_tests(void)
{
    qtest_add_func("congestion/lonely-hub", test_lonely_hub);
    qmlx5_add_test("congestion/full-wire", test_full_wire);
    qmlx5_add_ib_test("congestion/full-infiniband-wire",
                      test_full_infiniband_wire);
    qmlx5_add_test("congestion/dry-queue", test_dry_queue);
    qmlx5_add_test("congestion/notification", test_notification);
    qmlx5_add_test("congestion/marks-are-counted", test_marks_are_counted);
    qmlx5_add_test("congestion/flood-of-events", test_flood_of_events);
    qmlx5_add_test("congestion/events-behind-a-second-eq",
                   test_events_behind_a_second_eq);
}

qmlx5_test_init(register_tests);
