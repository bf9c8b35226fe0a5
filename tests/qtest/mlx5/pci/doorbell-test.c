/*
 * mlx5emu: send doorbells and blue flame
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "libmlx5/mlx5.h"

static QMlx5Wqe *inline_send(QMlx5 *dev, const char *text, size_t len)
{
    uint8_t data[512] = { 0 };

    strcpy((char *)data + len - strlen(text) - 1, text);
    return qmlx5_wqe_add_inline(qmlx5_wqe(dev, SEND), data, len);
}

static void expect_text(QMlx5Pair pair, QMlx5Buffer room, const char *text)
{
    char found[5];

    qmlx5_assert_field(qmlx5_cq_expect(pair.b->cq, RESP_SEND), CQE_BYTE_CNT,
                       room.len);
    qtest_memread(pair.b->dev->qts, room.addr + room.len - sizeof(found), found,
                  sizeof(found));
    g_assert_cmpstr(found, ==, text);
    qmlx5_cq_expect(pair.a->cq, REQ);
}

/* To tell which of the two has run, these cases make a copy that differs. */
static void expect_copy(QMlx5Pair pair, QMlx5Buffer room)
{
    expect_text(pair, room, "copy");
    qmlx5_assert_report_says(pair.a->dev, "doorbell-copy", "in the ring");
}

/* Post one text in the ring, and return a WQE for its place with another. */
static QMlx5Wqe *post_with_other_copy(QMlx5Pair pair, QMlx5Buffer room)
{
    QMlx5Wqe *in_ring = inline_send(pair.a->dev, "ring", room.len);
    QMlx5Wqe *copy = inline_send(pair.a->dev, "copy", room.len);

    qmlx5_rq_post(&pair.b->rq, room);
    qmlx5_sq_write(&pair.a->sq, in_ring);
    memcpy(copy->bytes, in_ring->bytes, CTRL_BYTES);
    return copy;
}

static void test_copy_is_executed(QMlx5 *dev)
{
    /* Each half of each register, with WQEs up to the whole 256 bytes */
    for (int half = 0; half < 8; half++) {
        QMlx5Pair pair = qmlx5_pair_new(dev, RC);
        QMlx5Buffer room = qmlx5_buffer(dev, 12 + 32 * half, 0);

        qmlx5_sq_blue_flame(&pair.a->sq, post_with_other_copy(pair, room),
                            half);
        expect_copy(pair, room);
    }
}

static void test_copy_in_32_bit_stores(QMlx5 *dev)
{
    QMlx5Pair pair = qmlx5_pair_new(dev, RC);
    QMlx5Buffer room = qmlx5_buffer(dev, 44, 0);
    QMlx5Wqe *copy = post_with_other_copy(pair, room);

    for (int at = 0; at < MLX5_SEND_WQE_BB; at += 4) {
        qmlx5_write32(dev, qmlx5_bf_offset(dev, 3) + at,
                      ldl_be_p(copy->bytes + at));
    }
    expect_copy(pair, room);
}

static void test_copies_interleave(QMlx5 *dev)
{
    QMlx5Pair pairs[2];
    QMlx5Buffer rooms[2];
    QMlx5Wqe *copies[2];

    for (int i = 0; i < 2; i++) {
        pairs[i] = qmlx5_pair_new(dev, RC);
        rooms[i] = qmlx5_buffer(dev, 44, 0);
        copies[i] = post_with_other_copy(pairs[i], rooms[i]);
    }
    for (int at = 0; at < MLX5_SEND_WQE_BB; at += 8) {
        for (int i = 0; i < 2; i++) {
            qmlx5_write64(dev, qmlx5_bf_offset(dev, i) + at,
                          ldq_be_p(copies[i]->bytes + at));
        }
    }
    for (int i = 0; i < 2; i++) {
        expect_copy(pairs[i], rooms[i]);
    }
}

static void test_unfinished_copy_uses_ring(QMlx5 *dev)
{
    QMlx5Pair pair = qmlx5_pair_new(dev, RC);
    QMlx5Buffer room = qmlx5_buffer(dev, 100, 0);
    QMlx5Wqe *copy = post_with_other_copy(pair, room);

    copy->len = MLX5_SEND_WQE_BB;
    qmlx5_sq_blue_flame(&pair.a->sq, copy, 0);
    expect_text(pair, room, "ring");
}

/* As when the driver is unloaded under a running process */
static void test_queue_goes_during_copy(QMlx5 *dev)
{
    QMlx5Pair pair = qmlx5_pair_new(dev, RC);
    QMlx5Wqe *copy = post_with_other_copy(pair, qmlx5_buffer(dev, 44, 0));

    for (int at = 0; at <= MLX5_SEND_WQE_BB; at += 8) {
        if (at == 16) {
            qmlx5_qp_modify(pair.a, 2RST, 0);
        } else if (at == 32) {
            qmlx5_do(dev, DESTROY_QP, { CMD_IN_OBJECT, pair.a->number });
        }
        qmlx5_write64(dev, qmlx5_bf_offset(dev, 0) + at,
                      ldq_be_p(copy->bytes + at));
    }

    /* Only the store past the WQE's end was wrong. */
    qmlx5_assert_report(dev, "doorbell-offset");
    qmlx5_cq_assert_empty(pair.b->cq);
}

/* What Linux does to find out whether blue flame works */
static void test_write_combining_probe(QMlx5 *dev)
{
    QMlx5EthQueue *sq = qmlx5_eth_sq_new(dev, { SQC_TIS_LST_SZ, 0 });

    for (int i = 0; i < 4; i++) {
        QMlx5Wqe *nop = qmlx5_wqe(dev, NOP, { CTRL_CQ_UPDATE, 0 });

        qmlx5_sq_write(&sq->wq, nop);
        mlx5_set(nop->bytes, CTRL_CQ_UPDATE, 1);
        qmlx5_sq_blue_flame(&sq->wq, nop, i % 2);
        qmlx5_assert_field(qmlx5_cq_expect(sq->cq, REQ), CQE_WQE_COUNTER, i);
    }
}

static void test_plain_doorbells_stop_waiting(QMlx5 *dev)
{
    QMlx5Pair pair = qmlx5_pair_new(dev, RC);
    QMlx5Buffer room = qmlx5_buffer(dev, 44, 0);

    for (int i = 0; i < 4; i++) {
        qmlx5_sq_post(&pair.a->sq, qmlx5_wqe(dev, NOP));
        qmlx5_cq_expect(pair.a->cq, REQ);
    }
    qmlx5_sq_post(&pair.a->sq, qmlx5_wqe(dev, NOP));
    g_assert_nonnull(qmlx5_cq_poll(pair.a->cq));

    /* The first copy comes too late, but then the device waits again. */
    qmlx5_sq_blue_flame(&pair.a->sq, post_with_other_copy(pair, room), 0);
    expect_text(pair, room, "ring");
    qmlx5_sq_blue_flame(&pair.a->sq, post_with_other_copy(pair, room), 1);
    expect_copy(pair, room);
}

static void test_one_doorbell_for_many(QMlx5 *dev)
{
    QMlx5Qp *qp = qmlx5_pair_new(dev, RC, { QPC_LOG_SQ_SIZE, 10 }).a;

    /* More than the engine does inside one doorbell */
    for (int i = 0; i < 1023; i++) {
        qmlx5_sq_write(&qp->sq, qmlx5_wqe(dev, NOP, { CTRL_CQ_UPDATE, 0 }));
    }
    qmlx5_sq_post(&qp->sq, qmlx5_wqe(dev, NOP));
    qmlx5_assert_field(qmlx5_cq_expect(qp->cq, REQ), CQE_WQE_COUNTER, 1023);
}

static void test_bad_doorbells(QMlx5 *dev)
{
    QMlx5Qp *qp = qmlx5_pair_new(dev, RC).a;
    QMlx5Wqe *nop = qmlx5_wqe(dev, NOP);
    uint32_t other_uar = qmlx5_new(dev, ALLOC_UAR);
    uint64_t doorbell;

    qmlx5_sq_write(&qp->sq, nop);
    doorbell = ldq_be_p(nop->bytes);
    qmlx5_write64(dev, other_uar * MLX5_PAGE_SIZE + MLX5_BF_OFFSET, doorbell);
    qmlx5_assert_report(dev, "doorbell-uar");
    qmlx5_write64(dev, qmlx5_bf_offset(dev, 0) + 16, 0);
    qmlx5_assert_report(dev, "doorbell-offset");
    qmlx5_write64(dev, qmlx5_bf_offset(dev, 0), doorbell + 0x777700);
    qmlx5_assert_report(dev, "doorbell-queue");
    qmlx5_cq_assert_empty(qp->cq);

    qmlx5_sq_doorbell(&qp->sq, nop);
    qmlx5_cq_expect(qp->cq, REQ);
    qmlx5_qp_modify(qp, 2RST, 0);
    qmlx5_sq_post(&qp->sq, nop);
    qmlx5_assert_report(dev, "queue-state");
}

static void test_bad_records(QMlx5 *dev)
{
    QMlx5Qp *qp = qmlx5_pair_new(dev, RC).a;
    QMlx5Wqe *nop = qmlx5_wqe(dev, NOP, { CTRL_QPN, qp->number });

    qmlx5_sq_doorbell(&qp->sq, nop);
    qmlx5_assert_report(dev, "doorbell-record");

    qp->sq.posted = qp->sq.entries;
    qmlx5_sq_post(&qp->sq, nop);
    qmlx5_assert_report(dev, "queue-overrun");
    qmlx5_cq_assert_empty(qp->cq);
}

static void test_copying_earns_patience(QMlx5 *dev)
{
    QMlx5Pair pair = qmlx5_pair_new(dev, RC);

    for (int i = 0; i < 64; i++) {
        QMlx5Wqe *nop = qmlx5_wqe(dev, NOP);

        qmlx5_sq_write(&pair.a->sq, nop);
        qmlx5_sq_blue_flame(&pair.a->sq, nop, i % 2);
        qmlx5_cq_expect(pair.a->cq, REQ);
    }

    /* Five times the usual 200 microseconds, and then it is used up. */
    for (int usual = 5; usual > 0; usual -= 4) {
        int64_t start = qtest_clock_step(dev->qts, 1);

        qmlx5_sq_post(&pair.a->sq, qmlx5_wqe(dev, NOP));
        qtest_clock_step(dev->qts, usual * 200 * SCALE_US - 1);
        g_assert_null(qmlx5_cq_poll(pair.a->cq));
        while (!qmlx5_cq_poll(pair.a->cq)) {
            g_assert_cmpint(qtest_clock_step(dev->qts, SCALE_US) - start, <,
                            (usual + 1) * 200 * SCALE_US);
        }
    }
}

static void register_tests(void)
{
    qmlx5_add_test("doorbell/copy-is-executed", test_copy_is_executed);
    qmlx5_add_test("doorbell/copy-in-32-bit-stores",
                   test_copy_in_32_bit_stores);
    qmlx5_add_test("doorbell/copies-interleave", test_copies_interleave);
    qmlx5_add_test("doorbell/unfinished-copy-uses-ring",
                   test_unfinished_copy_uses_ring);
    qmlx5_add_test("doorbell/queue-goes-during-copy",
                   test_queue_goes_during_copy);
    qmlx5_add_test("doorbell/write-combining-probe",
                   test_write_combining_probe);
    qmlx5_add_test("doorbell/plain-doorbells-stop-waiting",
                   test_plain_doorbells_stop_waiting);
    qmlx5_add_test("doorbell/one-doorbell-for-many",
                   test_one_doorbell_for_many);
    qmlx5_add_test("doorbell/bad-doorbells", test_bad_doorbells);
    qmlx5_add_test("doorbell/bad-records", test_bad_records);
    qmlx5_add_test("doorbell/copying-earns-patience",
                   test_copying_earns_patience);
}

qmlx5_test_init(register_tests);
