/*
 * mlx5emu: faults that end as they are recorded to end on real cards
 * docs/reference/conformance.md names the records.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "libmlx5/mlx5.h"

#define MTU         1024
#define GRH_BYTES   40
#define NO_KEY      0xdeadbeef

/* Each is the hardware's code, 0, the vendor's code and the syndrome. */
static void expect_failure(QMlx5Cq *cq, uint32_t syndrome)
{
    qmlx5_assert_field(qmlx5_cq_wait(cq), CQE_ERROR_SYNDROME, syndrome);
}

static uint32_t first_error(QMlx5Qp *qp)
{
    return mlx5_get(qmlx5_do(qp->dev, QUERY_QP, { CMD_IN_OBJECT, qp->number },
                             { QUERY_QP_IN_QPC_EXT, 1 }),
                    MLX5_WITHIN(QUERY_QP_OUT_QP_PAS_OR_QPC_EXT_AND_PAS,
                                QPC_EXTENSION_ERROR_SYNDROME));
}

#define flawed(dev, ...)    flawed_buffer(dev, QMLX5_FIELDS(__VA_ARGS__))

/* 64 bytes under a key of their own */
static QMlx5Buffer flawed_buffer(QMlx5 *dev, const QMlx5Field *flaw)
{
    QMlx5Buffer buffer = qmlx5_buffer(dev, 64, 1);

    buffer.key = qmlx5_key_new(dev, { MKC_START_ADDR, buffer.addr },
                               { MKC_LEN, buffer.len }, flaw[0]);
    return buffer;
}

static void test_keys(QMlx5 *dev)
{
    QMlx5Buffer good = qmlx5_buffer(dev, 64, 1);
    uint32_t other = qmlx5_new(dev, ALLOC_PD);
    const struct {
        QMlx5Buffer bad;
        uint32_t gather, scatter, of_write, of_read;
    } cases[] = {
        { { good.addr, 64, NO_KEY },
          0x84005204, 0x84003204, 0x84003a04, 0x840022fe },
        { flawed(dev, { MKC_FREE, 1 }),
          0x93005204, 0x93003204, 0x93003a04, 0x930022fe },
        { flawed(dev, { MKC_PD, other }),
          0x95005204, 0x95003204, 0x95003a04, 0x950022fe },
        { flawed(dev, { MKC_LEN, 63 }),
          0x9d005304, 0x9d003304, 0x9d003b04, 0x9d0023fe },
        { flawed(dev, { MKC_LW, 0 }), .scatter = 0x9b003304 },
        { flawed(dev, { MKC_RW, 0 }), .of_write = 0x9b003b04 },
    };

    for (int i = 0; i < ARRAY_SIZE(cases); i++) {
        QMlx5Pair pair;

        if (cases[i].gather) {
            pair = qmlx5_pair_new(dev, RC);
            qmlx5_post_write(pair.a, cases[i].bad, good);
            expect_failure(pair.a->cq, cases[i].gather);
            qmlx5_assert_report(dev, "wqe-key");
        }
        if (cases[i].scatter) {
            pair = qmlx5_pair_new(dev, RC);
            qmlx5_post_read(pair.a, cases[i].bad, good);
            expect_failure(pair.a->cq, cases[i].scatter);

            pair = qmlx5_pair_new(dev, RC);
            qmlx5_rq_post(&pair.b->rq, cases[i].bad);
            qmlx5_post_send(pair.a, good);
            expect_failure(pair.b->cq, cases[i].scatter);
            expect_failure(pair.a->cq, 0x8914);
            qmlx5_clear_reports(dev);
        }
        for (int reads = 0; reads < 2; reads++) {
            uint32_t expected = reads ? cases[i].of_read
                                      : cases[i].of_write;

            if (expected) {
                pair = qmlx5_pair_new(dev, RC);
                (reads ? qmlx5_post_read : qmlx5_post_write)(pair.a, good,
                                                             cases[i].bad);
                expect_failure(pair.a->cq, 0x8813);
                g_assert_cmphex(first_error(pair.b), ==, expected);
            }
        }
    }
}

static void test_first_error_is_kept(QMlx5 *dev)
{
    QMlx5Pair pair = qmlx5_pair_new(dev, RC);
    QMlx5Buffer data = qmlx5_buffer(dev, 64, 1);

    g_assert_cmphex(first_error(pair.a), ==, 0);
    qmlx5_post_write(pair.a, data, (QMlx5Buffer) { 0, 64, NO_KEY });
    qmlx5_post_write(pair.a, data, data);
    expect_failure(pair.a->cq, 0x8813);
    expect_failure(pair.a->cq, 0xf905);
    qmlx5_qp_modify(pair.a, 2ERR, 0);
    qmlx5_migrate(dev);
    g_assert_cmphex(first_error(pair.a), ==, 0x8813);
    qmlx5_post_write(pair.a, data, data);
    expect_failure(pair.a->cq, 0xf905);
    qmlx5_qp_modify(pair.a, 2RST, 0);
    g_assert_cmphex(first_error(pair.a), ==, 0);
}

static void test_extension_moves_the_pages(QMlx5 *dev)
{
    QMlx5Qp *qp = qmlx5_qp_new(dev, RC, NULL);
    QMlx5Cmd *cmd = qmlx5_cmd(dev, CREATE_QP, { CREATE_QP_IN_QPC_EXT, 1 });

    mlx5_set_bytes(cmd->in, CREATE_QP_IN_QPC, qp->context);
    qmlx5_cmd_add_pages(cmd, MLX5_WITHIN(CREATE_QP_IN_PAS, QPC_EXT_PAS),
                        qp->rq.address, 2);
    qp->number = qp->sq.number = qmlx5_create(cmd);
    qmlx5_qp_connect_to(qp, &qmlx5_local, qp->number);
    qmlx5_sq_post(&qp->sq, qmlx5_wqe(dev, NOP));
    qmlx5_cq_expect(qp->cq, REQ);

    mlx5_ptr(cmd->in, CREATE_QP_IN_PAS)[0] = 0x20;
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "cap-missing");
    qmlx5_run(cmd);
}

static void test_each_queue_has_one_first_flush(QMlx5 *dev)
{
    uint32_t set = qmlx5_new(dev, ALLOC_Q_COUNTER);
    QMlx5Qp *qp = qmlx5_pair_new(dev, RC, { QPC_COUNTER_SET_ID, set }).a;
    QMlx5EthQueue *sq = qmlx5_eth_sq_new(dev, { SQC_FLUSH_IN_ERROR_EN, 1 });
    QMlx5EthQueue *rq = qmlx5_eth_rq_new(dev, { RQC_FLUSH_IN_ERROR_EN, 1 });
    QMlx5Buffer data = qmlx5_buffer(dev, 64, 1);

    qmlx5_qp_modify(qp, 2ERR, 0);
    qmlx5_eth_sq_modify(sq, MLX5_SQC_STATE_RDY, MLX5_SQC_STATE_ERR);
    qmlx5_eth_rq_modify(rq, MLX5_RQC_STATE_RDY, MLX5_RQC_STATE_ERR);
    qmlx5_migrate(dev);
    for (int i = 0; i < 3; i++) {
        uint32_t expected = i ? 0xf905 : 0xf505;

        qmlx5_post_send(qp, data);
        expect_failure(qp->cq, expected);
        qmlx5_rq_post(&qp->rq, data);
        expect_failure(qp->cq, expected);
        qmlx5_sq_post(&sq->wq, qmlx5_wqe(dev, NOP));
        expect_failure(sq->cq, expected);
        qmlx5_rq_post(&rq->wq, data);
        expect_failure(rq->cq, expected);
    }
    g_assert_cmphex(first_error(qp), ==, 0xf505);
    g_assert_cmpuint(qmlx5_q_counter(dev, set, REQ_CQE_ERROR), ==, 3);
    g_assert_cmpuint(qmlx5_q_counter(dev, set, REQ_CQE_FLUSH_ERROR), ==, 2);
    g_assert_cmpuint(qmlx5_q_counter(dev, set, RESP_CQE_FLUSH_ERROR), ==, 2);
}

static void test_what_lands_before_a_fault(QMlx5 *dev)
{
    for (int local = 0; local < 2; local++) {
        uint32_t set = qmlx5_new(dev, ALLOC_Q_COUNTER);
        QMlx5Pair pair = qmlx5_pair_new(dev, RC, { QPC_COUNTER_SET_ID, set });
        QMlx5Buffer data = qmlx5_buffer(dev, 4 * MTU, 1);
        QMlx5Buffer room = qmlx5_buffer(dev, 4 * MTU, 0);
        QMlx5Buffer *cut = local ? &data : &room;

        cut->key = qmlx5_key_new(dev, { MKC_START_ADDR, cut->addr },
                                 { MKC_LEN, 2560 });
        qmlx5_post_write(pair.a, data, room);
        expect_failure(pair.a->cq, local ? 0x9d005304 : 0x8813);
        qmlx5_assert_same(dev, data.addr, room.addr, 2 * MTU);
        qmlx5_assert_zero(dev, (QMlx5Buffer) { room.addr + 2 * MTU, 2 * MTU });
        g_assert_cmpuint(qmlx5_qp_query(pair.a, QPC_NEXT_SEND_PSN), ==, 2);
        g_assert_cmpuint(qmlx5_qp_query(pair.b, QPC_NEXT_RCV_PSN), ==, 2);
        /* A write that never ends is not counted. */
        g_assert_cmpuint(qmlx5_q_counter(dev, set, RX_WRITE_REQUESTS), ==,
                         !local);
    }
    qmlx5_assert_report(dev, "wqe-key");
}

/* Only a lone packet says in time that it has immediate data. */
static void test_write_with_immediate_to_a_bad_key(QMlx5 *dev)
{
    for (int packets = 1; packets <= 2; packets++) {
        QMlx5Pair pair = qmlx5_pair_new(dev, RC);
        QMlx5Buffer data = qmlx5_buffer(dev, packets * MTU, 1);

        qmlx5_rq_post(&pair.b->rq, data);
        qmlx5_sq_post(&pair.a->sq, qmlx5_wqe_add_data(qmlx5_wqe_add_remote(
            qmlx5_wqe(dev, RDMA_WRITE_IMM), (QMlx5Buffer) { 0, 0, NO_KEY }),
            data));
        expect_failure(pair.a->cq, 0x8813);
        expect_failure(pair.b->cq, packets == 1 ? 0xc211 : 0xf905);
    }
    qmlx5_eq_expect(dev->events, MLX5_EVENT_TYPE_WQ_ACCESS_ERROR);
    g_assert_null(qmlx5_eq_poll(dev->events));
}

static void test_region_freed_under_a_window(QMlx5 *dev)
{
    QMlx5Pair pair = qmlx5_pair_new(dev, RC);
    QMlx5Buffer region = flawed(dev), window = { 0, 64 };
    uint8_t klm[KLM_BYTES] = { 0 };

    qmlx5_set_fields(klm, QMLX5_FIELDS({ KLM_BCOUNT, 64 },
        { KLM_KEY, region.key }, { KLM_VA, region.addr }));
    window.key = qmlx5_key_create(dev, klm, sizeof(klm), QMLX5_FIELDS(
        { MKC_ACCESS_MODE_1_0, MLX5_MKC_ACCESS_MODE_KLMS }, { MKC_LEN, 64 }));
    qmlx5_do(dev, DESTROY_MKEY, { CMD_IN_OBJECT, region.key >> 8 });
    qmlx5_post_read(pair.a, qmlx5_buffer(dev, 64, 0), window);
    expect_failure(pair.a->cq, 0x8914);
    qmlx5_eq_expect(dev->events, MLX5_EVENT_TYPE_WQ_CATAS_ERROR);
}

static void test_message_too_long_is_dropped(QMlx5 *dev)
{
    for (int ud = 0; ud < 2; ud++) {
        QMlx5Pair pair = ud ? qmlx5_pair_new(dev, UD) : qmlx5_pair_new(dev, UC);
        QMlx5Buffer room = qmlx5_buffer(dev, 200 + ud * GRH_BYTES, 0), data;

        qmlx5_rq_post(&pair.b->rq, room);
        for (int len = 201; len >= 200; len--) {
            QMlx5Wqe *wqe = qmlx5_wqe(dev, SEND);

            if (ud) {
                qmlx5_wqe_add_address(wqe, &qmlx5_local, pair.b->number,
                                      QMLX5_QKEY);
            }
            qmlx5_cq_assert_empty(pair.b->cq);
            data = qmlx5_buffer(dev, len, len);
            qmlx5_sq_post(&pair.a->sq, qmlx5_wqe_add_data(wqe, data));
            qmlx5_cq_expect(pair.a->cq, REQ);
        }
        qmlx5_assert_field(qmlx5_cq_expect(pair.b->cq, RESP_SEND), CQE_BYTE_CNT,
                           room.len);
        qmlx5_assert_same(dev, data.addr, room.addr + ud * GRH_BYTES, data.len);
        qmlx5_qp_assert_state(pair.b, RTS);
    }
    g_assert_cmpuint(qmlx5_port_counter(dev, "drop-rdma-too-long"), ==, 2);
}

static void test_long_datagram_leaves_a_shared_receive(QMlx5 *dev)
{
    QMlx5Wq *srq = qmlx5_srq_new(dev);
    QMlx5Buffer room = qmlx5_buffer(dev, GRH_BYTES + 200, 0);
    QMlx5Pair pair;

    qmlx5_rq_post(srq, room);
    for (int len = 201; len >= 200; len--) {
        QMlx5Wqe *wqe = qmlx5_wqe(dev, SEND);

        pair = qmlx5_pair_new(dev, UD, { QPC_RQ_TYPE, MLX5_SRQ_RQ },
                              { QPC_SRQN_RMPN_XRQN, srq->number });
        qmlx5_wqe_add_address(wqe, &qmlx5_local, pair.b->number, QMLX5_QKEY);
        qmlx5_sq_post(&pair.a->sq,
                      qmlx5_wqe_add_data(wqe, qmlx5_buffer(dev, len, 1)));
        qmlx5_cq_expect(pair.a->cq, REQ);
    }
    qmlx5_assert_field(qmlx5_cq_expect(pair.b->cq, RESP_SEND), CQE_WQE_COUNTER,
                       0);
}

static void test_atomic_with_a_long_list(QMlx5 *dev)
{
    QMlx5Qp *qp = qmlx5_pair_new(dev, RC).a;
    QMlx5Buffer word = qmlx5_buffer(dev, 8, 1), room = qmlx5_buffer(dev, 16, 0);
    QMlx5Wqe *wqe = qmlx5_wqe_add_remote(qmlx5_wqe(dev, ATOMIC_FA), word);

    qmlx5_wqe_add(wqe, ATOMIC_SEG);
    qmlx5_sq_post(&qp->sq, qmlx5_wqe_add_data(wqe, room));
    qmlx5_cq_expect(qp->cq, REQ);
    qmlx5_assert_report(dev, "wqe-length");
    qmlx5_assert_same(dev, word.addr, room.addr, 8);
    qmlx5_assert_zero(dev, (QMlx5Buffer) { room.addr + 8, 8 });
}

static const struct Patience {
    const char *properties;
    unsigned timeout, retries;
    unsigned ms, timeouts, early;
} patiences[] = {
    { "", 8, 7, 3662, 6, 4 },
    { "", 14, 7, 3662, 6, 4 },
    { "", 14, 1, 441, 0, 4 },
    { "", 14, 0, 2051, 3, 4 },
    { "", 18, 7, 14668, 6, 6 },
    { "", 21, 1, 34360, 2, 0 },
    { "model=connectx4", 8, 3, 2147, 4, 0 },
    { "min-ack-timeout=0", 14, 3, 302, 4, 0 },
    { "min-ack-timeout=250", 14, 3, 1125, 4, 0 },
};

static void test_silent_peer(const void *opaque)
{
    const struct Patience *expected = opaque;
    QMlx5 *dev = qmlx5_start(expected->properties);
    uint32_t set = qmlx5_new(dev, ALLOC_Q_COUNTER);
    QMlx5Qp *qp = qmlx5_qp_new(dev, RC, NULL, { QPC_COUNTER_SET_ID, set },
        { QMLX5_PATH(ADS_ACK_TIMEOUT), expected->timeout },
        { QPC_RETRY_COUNT, expected->retries });
    QMlx5Wqe *wqe = qmlx5_wqe(dev, SEND);
    int64_t start = qtest_clock_step(dev->qts, 1), now = start;

    qmlx5_qp_connect_to(qp, &qmlx5_local, 0x4242);
    qmlx5_sq_write(&qp->sq, wqe);
    qmlx5_sq_blue_flame(&qp->sq, wqe, 0);
    for (int step = 0; !qmlx5_cq_poll(qp->cq); step++) {
        now = qtest_clock_step_next(dev->qts);
        if (step == 4) {
            qmlx5_migrate(dev);
        }
    }
    g_assert_cmpint(ABS((now - start) / SCALE_MS - expected->ms), <=, 2);
    g_assert_cmpuint(qmlx5_q_counter(dev, set, LOCAL_ACK_TIMEOUT_ERR), ==,
                     expected->timeouts);
    g_assert_cmpuint(qmlx5_q_counter(dev, set, ROCE_ADP_RETRANS), ==,
                     expected->early);
    g_assert_cmpuint(qmlx5_q_counter(dev, set, ROCE_SLOW_RESTART_CNPS), ==,
                     expected->early ? expected->early + expected->timeouts - 1
                                     : 0);
    qmlx5_stop(dev);
}

static void register_tests(void)
{
    qmlx5_add_test("card/keys", test_keys);
    qmlx5_add_test("card/first-error-is-kept", test_first_error_is_kept);
    qmlx5_add_test("card/extension-moves-the-pages",
                   test_extension_moves_the_pages);
    qmlx5_add_test("card/each-queue-has-one-first-flush",
                   test_each_queue_has_one_first_flush);
    qmlx5_add_test("card/what-lands-before-a-fault",
                   test_what_lands_before_a_fault);
    qmlx5_add_test("card/write-with-immediate-to-a-bad-key",
                   test_write_with_immediate_to_a_bad_key);
    qmlx5_add_test("card/region-freed-under-a-window",
                   test_region_freed_under_a_window);
    qmlx5_add_test("card/message-too-long-is-dropped",
                   test_message_too_long_is_dropped);
    qmlx5_add_test("card/long-datagram-leaves-a-shared-receive",
                   test_long_datagram_leaves_a_shared_receive);
    qmlx5_add_test("card/atomic-with-a-long-list",
                   test_atomic_with_a_long_list);
    for (int i = 0; i < ARRAY_SIZE(patiences); i++) {
        g_autofree char *path = g_strdup_printf("card/silent-peer/%d", i);

        qtest_add_data_func(path, &patiences[i], test_silent_peer);
    }
}

qmlx5_test_init(register_tests);
