/*
 * mlx5emu: what is congested holds up nothing else
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "libmlx5/mlx5.h"

#define RC_SEND_ONLY    0x04
#define UC_WRITE_ONLY   0x2a
#define CNP             0x81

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

    /* In small steps, each with a query, this would take a busy host long. */
    qtest_clock_step(dev->qts, NANOSECONDS_PER_SECOND);
    QMLX5_WAIT(dev, qmlx5_port_counter(dev, "drop-rx-no-buffer") == 6000 - 3);
}

/* No virtual time passes. */
static void await_counter(QMlx5 *dev, const char *name, uint64_t value)
{
    for (int64_t since = g_get_monotonic_time();
         qmlx5_port_counter(dev, name) < value;) {
        g_assert_cmpint(g_get_monotonic_time() - since, <, 30 * G_USEC_PER_SEC);
    }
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
    QMlx5Qp *qp;

    qmlx5_set_gid(dev, 1, &(QMlx5Address) {
        { [10] = 0xff, 0xff, 10, 0, 18, 1 },
        { 0xe4, 0x1d, 0x2d, 0xab, 0x2b, 0xc2 } });
    qmlx5_wire_expect_drop(dev, &cnp, "cnps-ignored");
    do {
        qp = qmlx5_qp_new(dev, RC, NULL);
    } while (qp->number != 0x118);
    qmlx5_qp_connect_to(qp, &qmlx5_remote, 0x77);

    qmlx5_wire_expect_drop(dev, &cnp, "cnps-handled");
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

static void test_answering_marks(QMlx5 *dev)
{
    QMlx5Qp *qp = qmlx5_qp_new(dev, UC, NULL);
    QMlx5Frame *marked = qmlx5_roce_frame(dev, BTH_BYTES + 16,
        { BTH_OPCODE, UC_WRITE_ONLY }, { BTH_DEST_QP, qp->number });
    uint8_t *ip = marked->bytes + QMLX5_IP;
    const uint8_t *bth;

    ip[1] = 3;
    stw_be_p(ip + 10, lduw_be_p(ip + 10) - 3);
    qmlx5_qp_connect_to(qp, &qmlx5_remote, 0x77);
    for (int round = 1; round <= 2; round++) {
        /* No time passes between these, so one CNP answers all. */
        for (int i = 0; i < 3; i++) {
            qmlx5_wire_send(dev, marked);
        }
        await_counter(dev, "rx-ecn-marked", 3 * round);
        bth = qmlx5_wire_expect_roce(dev, CNP, 0);
        g_assert_cmphex((uint32_t)ldl_be_p(bth + 4), ==, 0x40000077);
        g_assert_cmphex(bth[QMLX5_IP + 1 - QMLX5_BTH], ==, 48 << 2 | 2);
        qmlx5_settle(dev);
        g_assert_null(qmlx5_wire_poll(dev));
        g_assert_cmpuint(
            statistic(dev, QUERY_CONG_STATISTICS_OUT_NP_CNP_SENT_HIGH), ==,
            round);
    }
}

/* Of those that leave within @ns */
static unsigned count_packets(QMlx5 *dev, int64_t ns)
{
    uint64_t before = qmlx5_port_counter(dev, "tx-frames");

    for (; ns > 0; ns -= 50 * SCALE_US) {
        qtest_clock_step(dev->qts, 50 * SCALE_US);
        while (qmlx5_wire_poll(dev)) {
            continue;
        }
    }
    return qmlx5_port_counter(dev, "tx-frames") - before;
}

static void test_reacting_to_cnps(QMlx5 *dev)
{
    QMlx5Qp *qp = qmlx5_qp_new(dev, UC, NULL);
    QMlx5Qp *other = qmlx5_qp_new(dev, UC, NULL);
    QMlx5Buffer data = qmlx5_buffer(dev, MiB, 1);
    unsigned count;

    qmlx5_qp_connect_to(qp, &qmlx5_remote, 0x77);
    qmlx5_qp_connect_to(other, &qmlx5_remote, 0x78);

    /* Ten halvings leave 98 Mb/s, and so 85 us for each packet. */
    for (int i = 0; i < 10; i++) {
        qmlx5_wire_send(dev, qmlx5_roce_frame(dev, BTH_BYTES + 16,
            { BTH_OPCODE, CNP }, { BTH_DEST_QP, qp->number }));
    }
    await_counter(dev, "cnps-handled", 10);
    qmlx5_migrate(dev);
    qmlx5_post_write(qp, data, data);
    g_assert_cmpuint(count_packets(dev, 250 * SCALE_US), <=, 4);

    /* Fast recovery comes close to the rate before the last cut. */
    count = count_packets(dev, 1500 * SCALE_US);
    g_assert_true(count >= 28 && count <= 34);
    qmlx5_post_write(other, (QMlx5Buffer) { data.addr, 64 * KiB, data.key },
                     data);
    g_assert_cmpuint(count_packets(dev, 500 * SCALE_US), >, 64);

    /* At that rate the rest would take 40 ms. */
    count_packets(dev, 15 * SCALE_MS);
    g_assert_nonnull(qmlx5_cq_poll(qp->cq));
}

static void expect_pause(QMlx5 *dev, bool pfc, uint16_t quanta)
{
    const uint8_t *frame = qmlx5_wire_wait(dev)->bytes;

    g_assert_cmpmem(frame, 6, "\1\x80\xc2\0\0\1", 6);
    g_assert_cmphex((uint32_t)ldl_be_p(frame + 12), ==,
                    pfc ? 0x88080101 : 0x88080001);
    g_assert_cmphex(lduw_be_p(frame + 16), ==, pfc ? BIT(3) : quanta);
    g_assert_cmphex(lduw_be_p(frame + 24), ==, pfc ? quanta : 0);
}

static void test_sending_pauses(const void *pfc)
{
    QMlx5 *dev = qmlx5_start("");
    QMlx5EthQueue *rq = qmlx5_eth_rq_new(dev, { QMLX5_WQ(WQ_LOG_WQ_SZ), 1 });
    QMlx5Frame frame = { 1500, { 2 } };

    if (pfc) {
        qmlx5_register(dev, PFCC, true, { PFCC_PFCTX, BIT(3) },
                       { PFCC_PRIO_MASK_TX, BIT(3) });
    }
    qmlx5_flow_all_to(dev, qmlx5_tir_new(rq));
    qmlx5_rq_post(&rq->wq, qmlx5_buffer(dev, 2048, 0));
    qmlx5_rq_post(&rq->wq, qmlx5_buffer(dev, 2048, 0));
    for (int i = 1; i <= 2600; i++) {
        qmlx5_wire_send(dev, &frame);
        if (i % 100 == 0) {
            await_counter(dev, "rx-frames", i);
            g_assert_true(i > 2400 || !qmlx5_wire_poll(dev));
        }
    }
    for (int i = 0; i < 3; i++) {
        expect_pause(dev, pfc, 0xffff);
    }

    /* The port gives the queue up, and so has room again. */
    qtest_clock_step(dev->qts, 300 * SCALE_MS);
    QMLX5_WAIT(dev, qmlx5_port_counter(dev, "drop-rx-no-buffer") == 2600 - 2);
    for (QMlx5Frame *next; (next = qmlx5_wire_poll(dev)); frame = *next) {
        continue;
    }
    g_assert_cmphex(lduw_be_p(frame.bytes + (pfc ? 24 : 16)), ==, 0);
    g_assert_cmphex(frame.bytes[0], ==, 1);
    g_assert_cmpuint(ldq_be_p(mlx5_ptr(mlx5_ptr(qmlx5_register(
        dev, PPCNT, false, { PPCNT_GRP, MLX5_PER_PRIORITY_COUNTERS_GROUP },
        { PPCNT_PRIO_TC, pfc ? 3 : 0 }), PPCNT_COUNTER_SET),
        PER_PRIO_TX_PAUSE_HIGH)), >=, 4);
    qmlx5_stop(dev);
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
    qmlx5_add_test("congestion/answering-marks", test_answering_marks);
    qmlx5_add_test("congestion/reacting-to-cnps", test_reacting_to_cnps);
    qtest_add_data_func("congestion/sending-pauses", NULL, test_sending_pauses);
    qtest_add_data_func("congestion/sending-pfc", "pfc", test_sending_pauses);
    qmlx5_add_test("congestion/flood-of-events", test_flood_of_events);
    qmlx5_add_test("congestion/events-behind-a-second-eq",
                   test_events_behind_a_second_eq);
}

qmlx5_test_init(register_tests);
