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

static void register_tests(void)
{
    qtest_add_func("/options/memory-copy", test_memory_copy);
    qtest_add_func("/options/bad-copies", test_bad_copies);
    qtest_add_func("/options/source-port", test_source_port);
    qtest_add_func("/options/reserved-numbers", test_reserved_numbers);
    qtest_add_func("/options/forced-loopback", test_forced_loopback);
    qtest_add_func("/options/compressing-long-cqes",
                   test_compressing_long_cqes);
}

qmlx5_test_init(register_tests)
