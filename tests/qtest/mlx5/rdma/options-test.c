/*
 * mlx5emu: what a ConnectX-7's QPs and CQs can do besides
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "libmlx5/mlx5.h"

#define CX7 "model=connectx7"

static void test_memory_copy(void)
{
    QMlx5 *dev = qmlx5_start(CX7);
    QMlx5Qp *qp = qmlx5_qp_start_copying(qmlx5_qp_new(dev, RC, NULL));
    QMlx5Buffer from = qmlx5_buffer(dev, 10001, 1);
    QMlx5Buffer to = qmlx5_buffer(dev, from.len + 7, 0);

    qmlx5_migrate(dev);
    qmlx5_sq_post(&qp->sq, qmlx5_copy_wqe(dev, to, from));
    qmlx5_cq_expect(qp->cq, REQ);
    qmlx5_assert_same(dev, to.addr, from.addr, from.len);
    qmlx5_assert_zero(dev, (QMlx5Buffer) { to.addr + from.len, 7 });

    /* A reset takes the right away. */
    qmlx5_qp_modify(qp, 2RST, 0);
    qmlx5_qp_connect_to(qp, &qmlx5_local, qp->number);
    qmlx5_sq_post(&qp->sq, qmlx5_copy_wqe(dev, to, from));
    qmlx5_cq_expect_error(qp->cq, REQ, LOCAL_QP_OP_ERR);
    qmlx5_assert_report_says(dev, "wqe-opcode", "mmo");
    qmlx5_stop(dev);
}

static void assert_copy_fails(QMlx5 *dev, QMlx5Buffer to, QMlx5Buffer from,
                              uint8_t syndrome, const char *rule)
{
    QMlx5Qp *qp = qmlx5_qp_start_copying(qmlx5_qp_new(dev, RC, NULL));

    qmlx5_sq_post(&qp->sq, qmlx5_copy_wqe(dev, to, from));
    qmlx5_cq_expect_cqe(qp->cq, MLX5_CQE_REQ_ERR, syndrome);
    qmlx5_assert_report(dev, rule);
    qmlx5_assert_zero(dev, to);
}

static void test_bad_copies(void)
{
    QMlx5 *dev = qmlx5_start(CX7 ",cap-log-dma-mmo-max-size=8");
    QMlx5Buffer small = qmlx5_buffer(dev, 256, 0), locked = small;

    locked.key = qmlx5_key_new(dev, { MKC_LENGTH64, 1 }, { MKC_LW, 0 });
    assert_copy_fails(dev, locked, qmlx5_buffer(dev, 256, 1),
                      MLX5_CQE_SYNDROME_LOCAL_PROT_ERR, "wqe-key");
    assert_copy_fails(dev, qmlx5_buffer(dev, 257, 0), qmlx5_buffer(dev, 257, 1),
                      MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR, "wqe-length");
    assert_copy_fails(dev, qmlx5_buffer(dev, 8, 0), qmlx5_buffer(dev, 9, 1),
                      MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR, "wqe-length");
    qmlx5_stop(dev);
}

static void change_source_port(QMlx5Qp *qp, uint16_t port)
{
    qmlx5_do(qp->dev, RTS2RTS_QP, { CMD_IN_OBJECT, qp->number },
             { RTS2RTS_QP_IN_OPT_PARAM_MASK_95_32,
               MLX5_QP_OPTPAR_32_UDP_SPORT },
             { MLX5_WITHIN(MODIFY_QP_IN_QPC, QMLX5_PATH(ADS_UDP_SPORT)),
               port });
}

static void test_source_port(void)
{
    QMlx5 *dev = qmlx5_start(CX7);
    QMlx5Qp *qp = qmlx5_qp_new(dev, UC, NULL);
    QMlx5Buffer data = qmlx5_buffer(dev, 8, 1);

    qmlx5_qp_connect_to(qp, &qmlx5_remote, 0x77);
    change_source_port(qp, 55555);
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "field-value");
    change_source_port(qp, 80);
    qmlx5_post_write(qp, data, data);
    g_assert_cmpuint(lduw_be_p(qmlx5_wire_wait(dev)->bytes + QMLX5_L4), ==,
                     55555);
    qmlx5_stop(dev);

    dev = qmlx5_start("");
    qp = qmlx5_pair_new(dev, RC).a;
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "cap-missing");
    change_source_port(qp, 55555);
    qmlx5_stop(dev);
}

static void test_reserved_numbers(void)
{
    QMlx5 *dev = qmlx5_start(CX7 ",link=ib");
    uint32_t first = qmlx5_object_new(dev, RESERVED_QPN);

    qmlx5_migrate(dev);
    g_assert_cmphex(qmlx5_object_new(dev, RESERVED_QPN), !=, first);
    g_assert_cmphex(first, >, qmlx5_qp_new(dev, RC, NULL)->number +
                              BIT(qmlx5_cap(dev, HCA_CAP_LOG_MAX_QP, false)));
    qmlx5_run(qmlx5_object_cmd(dev, DESTROY, RESERVED_QPN, first));
    qmlx5_expect_refusal(dev, BAD_RES_ERR, "object-unknown");
    qmlx5_run(qmlx5_object_cmd(dev, DESTROY, RESERVED_QPN, first));
    qmlx5_stop(dev);
}

static void test_forced_loopback(void)
{
    QMlx5 *dev = qmlx5_start(CX7);
    QMlx5Qp *qp = qmlx5_qp_connect_to_itself(qmlx5_qp_new(dev, RC, NULL));
    QMlx5Buffer from = qmlx5_buffer(dev, 9000, 1);
    QMlx5Buffer to = qmlx5_buffer(dev, from.len, 0);

    /* It needs no link, and no fault of the wire touches it. */
    qmlx5_set_link(dev, "mlx5", false);
    qmlx5_post_write(qp, from, to);
    qmlx5_cq_expect(qp->cq, REQ);
    qmlx5_assert_same(dev, to.addr, from.addr, from.len);
    g_assert_null(qmlx5_wire_poll(dev));

    qp = qmlx5_qp_new(dev, UC, NULL);
    qmlx5_qp_modify(qp, RST2INIT, 0);
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "cap-missing");
    qmlx5_qp_modify(qp, INIT2RTR, 0, { QMLX5_PATH(ADS_FL), 1 });
    qmlx5_stop(dev);
}

static void test_compressing_long_cqes(void)
{
    enum { FRAMES = 4, STRIDE = 2 * CQE_BYTES };
    QMlx5 *dev = qmlx5_start(CX7);
    QMlx5Cq *cq = qmlx5_cq_new(dev, { CQC_CQE_COMP_EN, 1 }, { CQC_CQE_SZ, 1 });
    QMlx5EthQueue *rq = qmlx5_eth_rq_new(dev, { RQC_CQN, cq->ring.number });
    QMlx5EthQueue *sq = qmlx5_eth_sq_new(dev);
    QMlx5Wqe *wqe;

    qmlx5_flow_all_to(dev, qmlx5_tir_new(rq));
    for (int i = 0; i < FRAMES; i++) {
        QMlx5Frame *frame = qmlx5_ip_frame(dev, &qmlx5_remote, &qmlx5_local,
                                           IPPROTO_UDP, 1, 2, "", 0);

        frame->len = 100 + i;
        memset(frame->bytes, 0xff, 6);
        qmlx5_rq_post(&rq->wq, qmlx5_buffer(dev, 256, 0));
        wqe = qmlx5_eth_wqe(dev, MLX5_OPCODE_SEND, frame, frame->len,
                            QMLX5_FIELDS());
        qmlx5_sq_write(&sq->wq, wqe);
    }
    qmlx5_sq_doorbell(&sq->wq, wqe);
    qmlx5_assert_field(qmlx5_cq_wait(cq), CQE_BYTE_CNT, FRAMES);
    for (int i = 0; i < FRAMES; i++) {
        uint8_t mini[MINI_CQE_BYTES];

        qtest_memread(dev->qts, cq->ring.address + STRIDE + CQE_BYTES +
                      i * sizeof(mini), mini, sizeof(mini));
        qmlx5_assert_field(mini, MINI_CQE_BYTE_CNT, 100 + i);
    }
    qmlx5_stop(dev);
}

static QMlx5Buffer write_on_stream(QMlx5Qp *dci, uint32_t dctn, unsigned stream,
                                   QMlx5Buffer data, uint32_t wrong_key_bits)
{
    QMlx5Buffer room = qmlx5_buffer(dci->dev, data.len, 0), named = room;
    QMlx5Wqe *wqe = qmlx5_dc_wqe(dci->dev, RDMA_WRITE, dctn);

    named.key ^= wrong_key_bits;
    mlx5_set(wqe->bytes, CTRL_DCI_STREAM_CHANNEL_ID, stream);
    qmlx5_sq_post(&dci->sq,
                  qmlx5_wqe_add_data(qmlx5_wqe_add_remote(wqe, named), data));
    return room;
}

static void test_streams(void)
{
    QMlx5 *dev = qmlx5_start(CX7);
    uint32_t dctn = qmlx5_dct_new(qmlx5_cq_new(dev), qmlx5_srq_new(dev));
    QMlx5Qp *dci = qmlx5_qp_new(dev, DCI, NULL,
                                { QPC_RQ_TYPE, MLX5_ZERO_LEN_RQ },
                                { QPC_LOG_NUM_DCI_STREAM_CHANNELS, 2 },
                                { QPC_LOG_NUM_DCI_ERRORED_STREAMS, 1 });
    QMlx5Buffer data = qmlx5_buffer(dev, 3000, 1), flushed, room;

    qmlx5_qp_connect_to(dci, &qmlx5_local, 0);
    write_on_stream(dci, dctn, 1, data, 1);
    flushed = write_on_stream(dci, dctn, 1, data, 0);
    room = write_on_stream(dci, dctn, 2, data, 0);
    qmlx5_cq_expect_error(dci->cq, REQ, REMOTE_ACCESS_ERR);
    qmlx5_cq_expect_error(dci->cq, REQ, WR_FLUSH_ERR);
    qmlx5_cq_expect(dci->cq, REQ);
    qmlx5_assert_zero(dev, flushed);
    qmlx5_assert_same(dev, room.addr, data.addr, data.len);

    qmlx5_migrate(dev);
    write_on_stream(dci, dctn, 1, data, 0);
    qmlx5_cq_expect_error(dci->cq, REQ, WR_FLUSH_ERR);
    qmlx5_expect_refusal(dev, BAD_QP_STATE_ERR, "qp-state");
    qmlx5_qp_extend(dci, DCI_STREAM,
                    { QPC_EXTENSION_DCI_STREAM_CHANNEL_ID, 2 });
    qmlx5_qp_extend(dci, DCI_STREAM,
                    { QPC_EXTENSION_DCI_STREAM_CHANNEL_ID, 1 });
    room = write_on_stream(dci, dctn, 1, data, 0);
    qmlx5_cq_expect(dci->cq, REQ);
    qmlx5_assert_same(dev, room.addr, data.addr, data.len);

    /* Two at a time are too many. */
    for (int stream = 0; stream < 2; stream++) {
        qmlx5_qp_assert_state(dci, RTS);
        write_on_stream(dci, dctn, stream, data, 1);
        qmlx5_cq_expect_error(dci->cq, REQ, REMOTE_ACCESS_ERR);
    }
    qmlx5_qp_assert_state(dci, ERR);
    qmlx5_stop(dev);
}

static void test_signature_pipelining(void)
{
    enum { FENCE = 4, BLOCK_512 = 1 };
    QMlx5 *dev = qmlx5_start(CX7);
    QMlx5Pair pair = qmlx5_pair_new(dev, RC, { QPC_DRAIN_SIGERR, 1 });
    QMlx5Buffer wire = { 0, 512, qmlx5_signable_key_new(dev) };
    QMlx5Buffer room = qmlx5_buffer(dev, 512, 0);
    QMlx5Wqe *answer = qmlx5_wqe(dev, SEND, { CTRL_FENCE, FENCE });
    uint16_t index;

    qmlx5_sq_post(&pair.a->sq, qmlx5_signing_wqe(
        dev, wire.key, qmlx5_buffer(dev, 516, 1), { BSF_CHECK_MASK, 0xff },
        { BSF_MEMORY_BLOCK, BLOCK_512 }, { BSF_MEMORY_PSV, qmlx5_psv_new(dev) },
        { BSF_MEMORY_FORMAT, MLX5_BFS_CRC32 }));
    qmlx5_cq_expect(pair.a->cq, REQ);
    qmlx5_rq_post(&pair.b->rq, room);
    qmlx5_post_write(pair.a, wire, room);
    index = pair.a->sq.posted;
    qmlx5_sq_post(&pair.a->sq, answer);
    qmlx5_cq_expect(pair.a->cq, SIG_ERR);
    qmlx5_cq_expect(pair.a->cq, REQ);
    qmlx5_eq_expect(dev->events, MLX5_EVENT_TYPE_SQ_DRAINED);

    qmlx5_migrate(dev);
    qmlx5_qp_assert_state(pair.a, SQDRAINED);
    g_assert_cmpuint(qmlx5_qp_query(pair.a, QPC_HW_SQ_WQEBB_COUNTER), ==,
                     index);
    qtest_writeb(dev->qts, pair.a->sq.address + index * MLX5_SEND_WQE_BB +
                 MLX5_OFFSET(CTRL_OPCODE), MLX5_OPCODE_NOP);
    qmlx5_qp_modify(pair.a, SQD_RTS, 0);
    qmlx5_cq_expect(pair.a->cq, REQ);
    qmlx5_cq_assert_empty(pair.b->cq);

    qmlx5_sq_post(&pair.a->sq, qmlx5_wqe(dev, SEND, { CTRL_FENCE, FENCE }));
    qmlx5_cq_expect(pair.b->cq, RESP_SEND);
    qmlx5_stop(dev);
}

static void test_no_doorbell_record(void)
{
    QMlx5 *dev = qmlx5_start(CX7);
    QMlx5Qp *qp = qmlx5_pair_new(dev, RC, { QPC_SEND_DBR_MODE, 1 }).a;
    QMlx5Buffer data = qmlx5_buffer(dev, 100, 1);
    QMlx5Buffer room = qmlx5_buffer(dev, data.len, 0);
    QMlx5Wqe *wqe = qmlx5_wqe_add_data(
        qmlx5_wqe_add_remote(qmlx5_wqe(dev, RDMA_WRITE), room), data);

    qmlx5_sq_write(&qp->sq, wqe);
    qtest_memset(dev->qts, qp->sq.record, 0, 8);
    qmlx5_sq_doorbell(&qp->sq, wqe);
    qmlx5_assert_report_says(dev, "doorbell-offset", "with a doorbell record");
    qmlx5_cq_assert_empty(qp->cq);

    qmlx5_write64(dev, qmlx5_bf_offset(dev, 0) - MLX5_BF_OFFSET +
                  MLX5_DBR_LESS_DOORBELL, ldq_be_p(wqe->bytes));
    qmlx5_cq_expect(qp->cq, REQ);
    qmlx5_assert_same(dev, room.addr, data.addr, data.len);
    qmlx5_stop(dev);
}

static uint64_t window(QMlx5 *dev, uint64_t memory, unsigned operation,
                       unsigned op_mod)
{
    return mlx5_get(qmlx5_do(dev, MODIFY_MEMIC, { CMD_IN_OP_MOD, op_mod },
                             { MODIFY_MEMIC_IN_MEMIC_START_ADDR, memory },
                             { MODIFY_MEMIC_IN_MEMIC_OPERATION_TYPE,
                               operation }),
                    MODIFY_MEMIC_OUT_MEMIC_OPERATION_ADDR);
}

static void test_atomics_on_device_memory(void)
{
    QMlx5 *dev = qmlx5_start(CX7);
    uint64_t memory, increment, test_and_set;

    qmlx5_memic_new(dev, 64, &memory);
    increment = window(dev, memory, MLX5_MEMIC_INCREMENT, 0);
    test_and_set = window(dev, memory, MLX5_MEMIC_TEST_AND_SET, 0);
    qpci_io_writeb(dev->pci, dev->bar, memory + 5, 40);
    qmlx5_migrate(dev);
    qpci_io_writeb(dev->pci, dev->bar, increment + 5, 2);
    g_assert_cmpuint(qpci_io_readb(dev->pci, dev->bar, test_and_set + 5), ==,
                     42);
    g_assert_cmpuint(qpci_io_readb(dev->pci, dev->bar, memory + 5), ==, 1);

    qpci_io_writeb(dev->pci, dev->bar, increment + 64, 1);
    qmlx5_assert_report(dev, "register-access");
    window(dev, memory, MLX5_MEMIC_INCREMENT, MLX5_MODIFY_MEMIC_OP_MOD_DEALLOC);
    qpci_io_writeb(dev->pci, dev->bar, increment + 5, 1);
    qmlx5_assert_report(dev, "register-access");
    g_assert_cmpuint(qpci_io_readb(dev->pci, dev->bar, memory + 5), ==, 1);
    qmlx5_stop(dev);
}

static void register_tests(void)
{
    qtest_add_func("/options/memory-copy", test_memory_copy);
    qtest_add_func("/options/bad-copies", test_bad_copies);
    qtest_add_func("/options/source-port", test_source_port);
    qtest_add_func("/options/reserved-numbers", test_reserved_numbers);
    qtest_add_func("/options/forced-loopback", test_forced_loopback);
    qtest_add_func("/options/streams", test_streams);
    qtest_add_func("/options/signature-pipelining", test_signature_pipelining);
    qtest_add_func("/options/no-doorbell-record", test_no_doorbell_record);
    qtest_add_func("/options/atomics-on-device-memory",
                   test_atomics_on_device_memory);
    qtest_add_func("/options/compressing-long-cqes",
                   test_compressing_long_cqes);
}

qmlx5_test_init(register_tests)
