/*
 * mlx5emu: striding RQs, compressed CQEs and multi-packet sends
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "libmlx5/mlx5.h"

#define STRIDE      128
#define WQE_BYTES   (8 * STRIDE)

static QMlx5Frame *frame_of(QMlx5 *dev, size_t len)
{
    g_autofree uint8_t *payload = memset(g_malloc(len), len, len);

    return qmlx5_ip_frame(dev, &qmlx5_remote, &qmlx5_local, IPPROTO_UDP, 1, 2,
                          payload, len - 42);
}

static QMlx5EthQueue *steered(QMlx5EthQueue *rq)
{
    qmlx5_flow_all_to(rq->wq.dev, qmlx5_tir_new(rq));
    return rq;
}

static QMlx5Buffer post_wqe(QMlx5EthQueue *rq)
{
    QMlx5Buffer room = qmlx5_buffer(rq->wq.dev, WQE_BYTES, 0);

    qmlx5_rq_post(&rq->wq, room);
    return room;
}

static const uint8_t *expect_strides(QMlx5EthQueue *rq, unsigned wqe,
                                     unsigned first, unsigned count)
{
    const uint8_t *cqe = qmlx5_cq_expect(rq->cq, RESP_SEND);

    qmlx5_assert_field(cqe, CQE_WQE_ID, wqe);
    qmlx5_assert_field(cqe, CQE_WQE_COUNTER, first);
    qmlx5_assert_field(cqe, CQE_STRIDES, count);
    return cqe;
}

static void assert_at(QMlx5 *dev, uint64_t addr, const QMlx5Frame *frame)
{
    uint8_t bytes[WQE_BYTES];

    qtest_memread(dev->qts, addr, bytes, frame->len);
    g_assert_cmpmem(bytes, frame->len, frame->bytes, frame->len);
}

static void fill_two_wqes(QMlx5EthQueue *rq)
{
    QMlx5 *dev = rq->wq.dev;
    QMlx5Buffer first = post_wqe(rq), second = post_wqe(rq);

    qmlx5_wire_send(dev, frame_of(dev, 128));
    qmlx5_assert_field(expect_strides(rq, 0, 0, 1), CQE_STRIDED_BYTES, 128);
    qmlx5_migrate(dev);
    qmlx5_wire_send(dev, frame_of(dev, 513));
    expect_strides(rq, 0, 1, 5);
    assert_at(dev, first.addr + STRIDE, frame_of(dev, 513));

    qmlx5_wire_send(dev, frame_of(dev, 300));
    qmlx5_assert_field(expect_strides(rq, 0, 6, 2), CQE_FILLER, 1);
    qmlx5_assert_field(expect_strides(rq, 1, 0, 3), CQE_FILLER, 0);
    assert_at(dev, second.addr, frame_of(dev, 300));

    qmlx5_wire_expect_drop(dev, frame_of(dev, WQE_BYTES + 1),
                           "drop-rx-too-long");
    qmlx5_wire_send(dev, frame_of(dev, 640));
    expect_strides(rq, 1, 3, 5);
    qmlx5_wire_expect_drop(dev, frame_of(dev, 60), "drop-rx-no-buffer");
    qmlx5_cq_assert_empty(rq->cq);
}

static void test_linked(QMlx5 *dev)
{
    fill_two_wqes(steered(qmlx5_striding_rq_new(dev, LINKED_LIST)));
}

static void test_cyclic_and_awkward(void)
{
    QMlx5 *dev = qmlx5_start("awkward=on");

    fill_two_wqes(steered(qmlx5_striding_rq_new(dev, CYCLIC)));
    qmlx5_stop(dev);
}

static void test_two_byte_shift(QMlx5 *dev)
{
    QMlx5EthQueue *rq = steered(qmlx5_striding_rq_new(dev, CYCLIC,
        { QMLX5_WQ(WQ_TWO_BYTE_SHIFT_EN), 1 }));
    QMlx5Buffer room = post_wqe(rq);

    qmlx5_wire_send(dev, frame_of(dev, 127));
    expect_strides(rq, 0, 0, 2);
    assert_at(dev, room.addr + 2, frame_of(dev, 127));
}

static void test_flush_and_reset(QMlx5 *dev)
{
    QMlx5EthQueue *rq = steered(qmlx5_striding_rq_new(dev, CYCLIC));

    post_wqe(rq);
    post_wqe(rq);
    qmlx5_wire_send(dev, frame_of(dev, 300));
    expect_strides(rq, 0, 0, 3);
    qmlx5_eth_rq_modify(rq, MLX5_RQC_STATE_RDY, MLX5_RQC_STATE_ERR);
    qmlx5_assert_field(qmlx5_cq_expect_error(rq->cq, RESP, WR_FLUSH_ERR),
                       CQE_STRIDES, 5);
    qmlx5_assert_field(qmlx5_cq_expect_error(rq->cq, RESP, WR_FLUSH_ERR),
                       CQE_WQE_ID, 1);

    for (int i = 0; i < 2; i++) {
        qmlx5_eth_rq_modify(rq, i ? MLX5_RQC_STATE_RDY : MLX5_RQC_STATE_ERR,
                            MLX5_RQC_STATE_RST);
        qmlx5_eth_rq_modify(rq, MLX5_RQC_STATE_RST, MLX5_RQC_STATE_RDY);
        qmlx5_wire_send(dev, frame_of(dev, 60));
        expect_strides(rq, 0, 0, 1);
    }
}

static void test_refusals(void)
{
    QMlx5 *dev = qmlx5_start("cap-ext-stride-num-range=0");

    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "cap-missing");
    qmlx5_do(dev, CREATE_RMP,
             { MLX5_WITHIN(CREATE_RMP_IN_CTX, RMPC_STATE), 1 },
             { MLX5_WITHIN(CREATE_RMP_IN_CTX, MLX5_WITHIN(RMPC_WQ, WQ_WQ_TYPE)),
               MLX5_WQ_TYPE_CYCLIC_STRIDING_RQ });
    for (int i = 0; i < 3; i++) {
        QMlx5Cmd *cmd = qmlx5_cmd(dev, CREATE_RQ,
            { MLX5_WITHIN(CREATE_RQ_IN_CTX, RQC_CQN),
              qmlx5_cq_new(dev)->ring.number });
        QMlx5Wq wq;

        qmlx5_wq_init(&wq, cmd, MLX5_WITHIN(CREATE_RQ_IN_CTX, RQC_WQ),
                      QMLX5_FIELDS({ WQ_WQ_TYPE, i < 2 ? 3 : 4 },
                                   { WQ_LOG_WQE_NUM_OF_STRIDES, -6 - i }));
        qmlx5_clear_reports(dev);
        qmlx5_expect_refusal(dev, BAD_PARAM_ERR, i ? "field-value"
                                                   : "cap-missing");
        qmlx5_run(cmd);
    }
    qmlx5_stop(dev);
}

static void post_umr(QMlx5EthQueue *sq, uint32_t key, uint64_t page)
{
    QMlx5Wqe *wqe = qmlx5_wqe(sq->wq.dev, UMR, { CTRL_IMM, key });

    qmlx5_wqe_add(wqe, UMR, { UMR_INLINE, 1 }, { UMR_XLT_OCTOWORDS, 4 },
                  { UMR_MKEY_MASK, MLX5_MKEY_MASK_FREE });
    qmlx5_wqe_add(wqe, MKC);
    stq_be_p(qmlx5_wqe_append(wqe, 64, QMLX5_FIELDS()), page);
    qmlx5_sq_post(&sq->wq, wqe);
}

static void test_pages_come_by_umr(QMlx5 *dev)
{
    QMlx5EthQueue *rq = steered(qmlx5_striding_rq_new(dev, CYCLIC));
    QMlx5EthQueue *plain = qmlx5_eth_sq_new(dev);
    QMlx5EthQueue *internal = qmlx5_eth_sq_new(dev, { SQC_REG_UMR, 1 },
                                               { SQC_TIS_LST_SZ, 0 });
    uint64_t page = qmlx5_guest_alloc(dev, MLX5_PAGE_SIZE);
    uint32_t key = qmlx5_key_new(dev,
        { MKC_ACCESS_MODE_1_0, MLX5_MKC_ACCESS_MODE_MTT }, { MKC_FREE, 1 },
        { MKC_UMR_EN, 1 }, { MKC_LEN, WQE_BYTES },
        { MKC_TRANSLATIONS_OCTWORD_SIZE, 4 });

    post_umr(plain, key, page);
    qmlx5_cq_expect_error(plain->cq, REQ, LOCAL_QP_OP_ERR);
    qmlx5_assert_report_says(dev, "wqe-opcode", "without reg_umr");
    post_umr(internal, key, page);
    qmlx5_cq_expect(internal->cq, REQ);

    qmlx5_rq_post(&rq->wq, { 0, WQE_BYTES, key });
    qmlx5_wire_send(dev, frame_of(dev, 200));
    expect_strides(rq, 0, 0, 2);
    assert_at(dev, page, frame_of(dev, 200));
}

/* Frames of 60 bytes and up, from the port to itself, in one WQE */
static void post_burst(QMlx5EthQueue *sq, unsigned count)
{
    QMlx5 *dev = sq->wq.dev;
    QMlx5Wqe *wqe = qmlx5_wqe(dev, ENHANCED_MPSW);

    qmlx5_wqe_add(wqe, ETH_SEG);
    for (unsigned i = 0; i < count; i++) {
        QMlx5Frame *frame = frame_of(dev, 60 + i);
        QMlx5Buffer buffer = qmlx5_buffer(dev, frame->len, 0);

        qtest_memwrite(dev->qts, buffer.addr, frame->bytes, frame->len);
        qmlx5_wqe_add_data(wqe, buffer);
    }
    qmlx5_sq_post(&sq->wq, wqe);
    qmlx5_cq_expect(sq->cq, REQ);
}

/* Read a run as mlx5e does, and check that it goes on from frame @first. */
static unsigned take_run(QMlx5Cq *cq, unsigned first, unsigned format)
{
    uint32_t at = cq->ring.consumed;
    const uint8_t *title = qmlx5_cq_expect(cq, RESP_SEND);
    unsigned count = mlx5_get(title, CQE_BYTE_CNT);
    uint8_t mini[MINI_CQE_BYTES];

    if (mlx5_get(title, CQE_FORMAT) != MLX5_COMPRESSED) {
        qmlx5_assert_field(title, CQE_STRIDED_BYTES, 60 + first);
        return 1;
    }
    for (unsigned i = 0; i < count; i++) {
        uint32_t slot = (at + (i < 8 ? 1 : i / 8 * 8)) % BIT(cq->ring.log_size);
        QMlx5Frame *frame = frame_of(cq->ring.dev, 60 + first + i);

        qtest_memread(cq->ring.dev->qts, cq->ring.address + slot * CQE_BYTES +
                      i % 8 * sizeof(mini), mini, sizeof(mini));
        g_assert_cmpuint((uint16_t)mlx5_get(mini, MINI_CQE_BYTE_CNT), ==,
                         frame->len);
        g_assert_cmphex(mlx5_get(mini, MINI_CQE_CHECKSUM) == 0, ==, !format);
        qmlx5_assert_field(mini, MINI_CQE_STRIDX,
                           format == MLX5_CQE_FORMAT_CSUM_STRIDX
                           ? (first + i) % 8 : 0);
    }
    cq->ring.consumed = at + count;
    return count;
}

static unsigned count_runs(const char *properties, unsigned format,
                           unsigned wq_type)
{
    QMlx5 *dev = qmlx5_start(properties);
    QMlx5Cq *cq = qmlx5_cq_new(dev, { CQC_CQE_COMP_EN, 1 },
                               { CQC_MINI_CQE_RES_FORMAT, format });
    QMlx5EthQueue *rq = steered(qmlx5_striding_rq_new(dev, CYCLIC,
        { QMLX5_WQ(WQ_WQ_TYPE), wq_type }, { RQC_CQN, cq->ring.number }));
    unsigned runs = 0;

    for (int i = 0; i < 20; i++) {
        post_wqe(rq);
    }
    qmlx5_cq_arm(cq, false);
    post_burst(qmlx5_eth_sq_new(dev), 20);
    for (unsigned taken = 0; taken < 20; runs++) {
        taken += take_run(cq, taken, format);
    }
    qmlx5_eq_expect(dev->completions, MLX5_EVENT_TYPE_COMP);
    qmlx5_stop(dev);
    return runs;
}

static void test_compression(void)
{
    const unsigned cyclic = MLX5_WQ_TYPE_CYCLIC;

    g_assert_cmpuint(count_runs("", MLX5_CQE_FORMAT_CSUM, cyclic), <, 3);
    g_assert_cmpuint(count_runs("cap-cqe-compression-max-num=2", 0, cyclic), ==,
                     10);

    /* A run stays within one striding WQE. Linked WQEs cannot be counted. */
    g_assert_cmpuint(count_runs("", MLX5_CQE_FORMAT_CSUM_STRIDX,
                                MLX5_WQ_TYPE_CYCLIC_STRIDING_RQ), >=, 3);
    g_assert_cmpuint(count_runs("", 0, MLX5_WQ_TYPE_LINKED_LIST), ==, 20);
}

static void test_a_run_cannot_overrun(QMlx5 *dev)
{
    QMlx5Cq *cq = qmlx5_cq_new(dev, { CQC_CQE_COMP_EN, 1 },
                               { CQC_LOG_CQ_SIZE, 2 });
    QMlx5EthQueue *rq = steered(qmlx5_eth_rq_new(dev,
                                                 { RQC_CQN, cq->ring.number }));

    for (int i = 0; i < 5; i++) {
        post_wqe(rq);
    }
    post_burst(qmlx5_eth_sq_new(dev), 5);
    qmlx5_assert_report(dev, "cq-overrun");
    g_assert_cmpuint(take_run(cq, 0, 0), ==, 4);
}

static void test_a_run_ends_with_the_ring(QMlx5 *dev)
{
    QMlx5Cq *cq = qmlx5_cq_new(dev, { CQC_CQE_COMP_EN, 1 },
                               { CQC_LOG_CQ_SIZE, 3 });
    QMlx5EthQueue *rq = steered(qmlx5_eth_rq_new(dev,
                                                 { RQC_CQN, cq->ring.number }));
    QMlx5EthQueue *sq = qmlx5_eth_sq_new(dev);

    for (int i = 0; i < 10; i++) {
        post_wqe(rq);
    }
    post_burst(sq, 5);
    g_assert_cmpuint(take_run(cq, 0, 0), ==, 5);
    qmlx5_write_be(dev->qts, cq->record, 4, 5);
    post_burst(sq, 5);
    g_assert_cmpuint(take_run(cq, 0, 0), ==, 3);
    g_assert_cmpuint(take_run(cq, 3, 0), ==, 2);
}

static void test_multi_packet_send(QMlx5 *dev)
{
    QMlx5EthQueue *sq = qmlx5_eth_sq_new(dev);
    QMlx5Frame *good = qmlx5_ip_frame(dev, &qmlx5_local, &qmlx5_remote,
                                      IPPROTO_TCP, 1, 2, "a payload", 9);
    QMlx5Buffer buffer = qmlx5_buffer(dev, good->len, 0);
    QMlx5Wqe *wqe = qmlx5_wqe(dev, ENHANCED_MPSW);
    QMlx5Frame bad = *good;

    bad.bytes[QMLX5_L4 + 16] ^= 1;
    qtest_memwrite(dev->qts, buffer.addr, bad.bytes, bad.len);
    qmlx5_wqe_add(wqe, ETH_SEG, { ETH_SEG_L4_CSUM, 1 });
    qmlx5_wqe_add_inline(wqe, bad.bytes, bad.len);
    qmlx5_sq_post(&sq->wq, qmlx5_wqe_add_data(wqe, buffer));
    qmlx5_cq_expect(sq->cq, REQ);
    qmlx5_wire_expect(dev, good);
    qmlx5_wire_expect(dev, good);

    /* The packets before a bad one are sent. */
    qmlx5_sq_post(&sq->wq, qmlx5_wqe_add_inline(wqe, bad.bytes, 13));
    qmlx5_cq_expect_error(sq->cq, REQ, LOCAL_LENGTH_ERR);
    qmlx5_assert_report(dev, "wqe-length");
    g_assert_cmpuint(qmlx5_port_counter(dev, "tx-frames"), ==, 4);

    sq = qmlx5_eth_sq_new(dev);
    qmlx5_eth_post(sq, ENHANCED_MPSW, good, 18);
    qmlx5_cq_expect_error(sq->cq, REQ, LOCAL_QP_OP_ERR);
    qmlx5_assert_report_says(dev, "wqe-segment", "multi-packet");
}

static void register_tests(void)
{
    qmlx5_add_test("striding/linked", test_linked);
    qtest_add_func("striding/cyclic-and-awkward", test_cyclic_and_awkward);
    qmlx5_add_test("striding/two-byte-shift", test_two_byte_shift);
    qmlx5_add_test("striding/flush-and-reset", test_flush_and_reset);
    qtest_add_func("striding/refusals", test_refusals);
    qmlx5_add_test("striding/pages-come-by-umr", test_pages_come_by_umr);
    qtest_add_func("striding/compression", test_compression);
    qmlx5_add_test("striding/a-run-cannot-overrun", test_a_run_cannot_overrun);
    qmlx5_add_test("striding/a-run-ends-with-the-ring",
                   test_a_run_ends_with_the_ring);
    qmlx5_add_test("striding/multi-packet-send", test_multi_packet_send);
}

qmlx5_test_init(register_tests);
