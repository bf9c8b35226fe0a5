/*
 * mlx5emu: migration with work under way
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "libmlx5/mlx5.h"

static void test_before_the_driver(void)
{
    QMlx5 *dev = qmlx5_power_on("");

    qmlx5_attach(dev);
    qmlx5_enable(dev);
    qmlx5_migrate(dev);
    qmlx5_init(dev);
    qmlx5_stop(dev);
}

static void test_rdma_carries_on(QMlx5 *dev)
{
    QMlx5Wq *srq = qmlx5_srq_new(dev);
    QMlx5Pair pair = qmlx5_pair_new(dev, RC, { QPC_RQ_TYPE, MLX5_SRQ_RQ },
                                    { QPC_SRQN_RMPN_XRQN, srq->number });
    QMlx5Buffer data = qmlx5_buffer(dev, 5000, 1);
    QMlx5Buffer sent = qmlx5_buffer(dev, 5000, 0);
    QMlx5Buffer read = qmlx5_buffer(dev, 5000, 0);
    size_t objects = qmlx5_count_objects(dev, NULL);

    /* The send waits for a receive, and the read behind the send. */
    qmlx5_post_send(pair.a, data);
    qmlx5_post_read(pair.a, read, data);
    qmlx5_cq_arm(pair.b->cq, false);
    qmlx5_cq_assert_empty(pair.a->cq);
    qmlx5_migrate(dev);

    g_assert_cmpuint(qmlx5_count_objects(dev, NULL), ==, objects);
    qmlx5_rq_post(srq, sent);
    qmlx5_cq_expect(pair.a->cq, REQ);
    qmlx5_cq_expect(pair.a->cq, REQ);
    qmlx5_eq_expect(dev->completions, MLX5_EVENT_TYPE_COMP);
    g_assert_true(qmlx5_interrupted(dev, 1));
    qmlx5_assert_same(dev, data.addr, sent.addr, data.len);
    qmlx5_assert_same(dev, data.addr, read.addr, data.len);

    qmlx5_expect_refusal(dev, BAD_RES_STATE_ERR, "object-in-use");
    qmlx5_do(dev, DESTROY_RMP, { CMD_IN_OBJECT, srq->number });
}

static void test_half_a_message_each_way(QMlx5 *dev)
{
    QMlx5Qp *qp = qmlx5_qp_new(dev, RC, NULL,
                               { QMLX5_PATH(ADS_ACK_TIMEOUT), 0 });

    qmlx5_qp_connect_to(qp, &qmlx5_remote, 0x77);
    qmlx5_post_send(qp, qmlx5_buffer(dev, 8, 1));
    qmlx5_wire_expect_roce(dev, 0x04, 0);
    qmlx5_rq_post(&qp->rq, qmlx5_buffer(dev, 2000, 0));
    qmlx5_wire_send(dev, qmlx5_roce_frame(dev, BTH_BYTES + 1024,
        { BTH_DEST_QP, qp->number }, { BTH_ACK_REQUEST, 1 }));
    qmlx5_wire_expect_roce(dev, 0x11, 0);
    qmlx5_migrate(dev);

    qmlx5_wire_send(dev, qmlx5_roce_frame(dev, BTH_BYTES + 4,
        { BTH_DEST_QP, qp->number }, { BTH_OPCODE, 0x11 }));
    qmlx5_cq_expect(qp->cq, REQ);
    qmlx5_wire_send(dev, qmlx5_roce_frame(dev, BTH_BYTES + 4,
        { BTH_DEST_QP, qp->number }, { BTH_OPCODE, 0x02 }, { BTH_PSN, 1 }));
    qmlx5_assert_field(qmlx5_cq_expect(qp->cq, RESP_SEND), CQE_BYTE_CNT, 1028);
    g_assert_null(qmlx5_wire_poll(dev));
}

static void test_queued_frames(QMlx5 *dev)
{
    QMlx5Qp *qp = qmlx5_qp_new(dev, UC, NULL);
    uint32_t psn;

    /* Nobody reads the wire, so the port's queue fills. */
    qmlx5_qp_connect_to(qp, &qmlx5_remote, 0x77);
    qmlx5_post_send(qp, qmlx5_buffer(dev, 1 * MiB, 0));
    qmlx5_cq_assert_empty(qp->cq);
    psn = qmlx5_port_counter(dev, "tx-frames");
    qmlx5_migrate(dev);

    for (; psn < 1024; psn++) {
        qmlx5_wire_expect_roce(dev, psn < 1023 ? 0x21 : 0x22, psn);
    }
    qmlx5_cq_expect(qp->cq, REQ);
}

static void test_ethernet_carries_on(QMlx5 *dev)
{
    QMlx5EthQueue *sq = qmlx5_eth_sq_new(dev), *rq = qmlx5_eth_rq_new(dev);
    QMlx5Frame *frame = qmlx5_ip_frame(dev, &qmlx5_remote, &qmlx5_local,
                                       IPPROTO_UDP, 1, 2, "", 1);

    qmlx5_flow_all_to(dev, qmlx5_tir_new(rq,
        { TIRC_DISP_TYPE, MLX5_TIRC_DISP_TYPE_INDIRECT },
        { TIRC_INDIRECT_TABLE, qmlx5_rqt_new(dev, &rq, 1) }));
    for (int i = 0; i < 2; i++) {
        qmlx5_rq_post(&rq->wq, qmlx5_buffer(dev, 2048, 0));
        qmlx5_eth_post(sq, SEND, frame, 0);
        qmlx5_migrate(dev);
        qmlx5_assert_field(qmlx5_cq_expect(rq->cq, RESP_SEND), CQE_WQE_COUNTER,
                           i);
    }
}

static void register_tests(void)
{
    qtest_add_func("migration/before-the-driver", test_before_the_driver);
    qmlx5_add_test("migration/rdma-carries-on", test_rdma_carries_on);
    qmlx5_add_test("migration/half-a-message-each-way",
                   test_half_a_message_each_way);
    qmlx5_add_test("migration/queued-frames", test_queued_frames);
    qmlx5_add_test("migration/ethernet-carries-on", test_ethernet_carries_on);
}

qmlx5_test_init(register_tests);
