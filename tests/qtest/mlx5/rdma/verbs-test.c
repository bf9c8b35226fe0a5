/*
 * mlx5emu: data transfers within one adapter
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "libmlx5/mlx5.h"

static const uint8_t connected[] = { MLX5_QP_ST_RC, MLX5_QP_ST_UC };
static const uint32_t sizes[] = { 0, 1, 1023, 1024, 1025, 300001 };

static QMlx5Pair pair_of(QMlx5 *dev, uint8_t type)
{
    /* Start just before the PSN wraps. */
    return qmlx5_pair_new(dev, RC, { QPC_ST, type },
                          { QPC_NEXT_SEND_PSN, 0xfffffd },
                          { QPC_NEXT_RCV_PSN, 0xfffffd });
}

static void test_send(QMlx5 *dev)
{
    for (int t = 0; t < ARRAY_SIZE(connected); t++) {
        QMlx5Pair pair = pair_of(dev, connected[t]);

        for (int i = 0; i < ARRAY_SIZE(sizes); i++) {
            QMlx5Buffer data = qmlx5_buffer(dev, sizes[i], i + 1);
            QMlx5Buffer room = qmlx5_buffer(dev, sizes[i] + 8, 0);
            const uint8_t *cqe;

            qmlx5_rq_post(&pair.b->rq, room);
            qmlx5_post_send(pair.a, data);
            cqe = qmlx5_cq_expect(pair.b->cq, RESP_SEND);
            qmlx5_assert_field(cqe, CQE_BYTE_CNT, data.len);
            qmlx5_assert_field(cqe, CQE_WQE_COUNTER, i);
            qmlx5_assert_field(qmlx5_cq_expect(pair.a->cq, REQ), CQE_WQE_OPCODE,
                               MLX5_OPCODE_SEND);
            qmlx5_assert_same(dev, data.addr, room.addr, data.len + 8);
        }
    }
    g_assert_null(qmlx5_wire_poll(dev));
}

static void test_write(QMlx5 *dev)
{
    for (int t = 0; t < ARRAY_SIZE(connected); t++) {
        QMlx5Pair pair = pair_of(dev, connected[t]);

        for (int i = 0; i < ARRAY_SIZE(sizes); i++) {
            QMlx5Buffer data = qmlx5_buffer(dev, sizes[i], i + 1);
            QMlx5Buffer room = qmlx5_buffer(dev, sizes[i] + 8, 0);

            qmlx5_post_write(pair.a, data, room);
            qmlx5_cq_expect(pair.a->cq, REQ);
            qmlx5_cq_assert_empty(pair.b->cq);
            qmlx5_assert_same(dev, data.addr, room.addr, data.len + 8);
        }
    }
}

static void test_read(QMlx5 *dev)
{
    QMlx5Pair pair = pair_of(dev, MLX5_QP_ST_RC);

    for (int i = 0; i < ARRAY_SIZE(sizes); i++) {
        QMlx5Buffer data = qmlx5_buffer(dev, sizes[i], i + 1);
        QMlx5Buffer room = qmlx5_buffer(dev, sizes[i], 0);

        qmlx5_post_read(pair.a, room, data);
        qmlx5_assert_field(qmlx5_cq_expect(pair.a->cq, REQ), CQE_BYTE_CNT,
                           data.len);
        qmlx5_assert_same(dev, data.addr, room.addr, data.len + 8);
    }
}

static void test_immediate(QMlx5 *dev)
{
    for (int t = 0; t < ARRAY_SIZE(connected); t++) {
        QMlx5Pair pair = pair_of(dev, connected[t]);
        QMlx5Buffer data = qmlx5_buffer(dev, 2500, 1);
        QMlx5Buffer room = qmlx5_buffer(dev, 2500, 0);
        QMlx5Wqe *write = qmlx5_wqe(dev, RDMA_WRITE_IMM, { CTRL_IMM, 0xbeef });
        const uint8_t *cqe;

        qmlx5_rq_post(&pair.b->rq, qmlx5_buffer(dev, 0, 0));
        qmlx5_sq_post(&pair.a->sq,
                      qmlx5_wqe(dev, SEND_IMM, { CTRL_IMM, 0xdead0001 }));
        qmlx5_assert_field(qmlx5_cq_expect(pair.b->cq, RESP_SEND_IMM),
                           CQE_IMMEDIATE, 0xdead0001);

        qmlx5_rq_post(&pair.b->rq, qmlx5_buffer(dev, 0, 0));
        qmlx5_wqe_add_data(qmlx5_wqe_add_remote(write, room), data);
        qmlx5_sq_post(&pair.a->sq, write);
        cqe = qmlx5_cq_expect(pair.b->cq, RESP_WR_IMM);
        qmlx5_assert_field(cqe, CQE_IMMEDIATE, 0xbeef);
        qmlx5_assert_field(cqe, CQE_BYTE_CNT, data.len);
        qmlx5_assert_same(dev, data.addr, room.addr, data.len);
    }
}

static void test_gather_scatter_and_inline(QMlx5 *dev)
{
    QMlx5Pair pair = qmlx5_pair_new(dev, RC, { QPC_LOG_SQ_SIZE, 2 });
    QMlx5Buffer whole = qmlx5_buffer(dev, 2000, 1);
    uint8_t head[100];

    /* Three blocks in a ring of four, so the WQE wraps in every place. */
    qtest_memread(dev->qts, whole.addr, head, sizeof(head));
    for (int round = 0; round < 4; round++) {
        QMlx5Buffer first = qmlx5_buffer(dev, 1500, 0);
        QMlx5Buffer second = qmlx5_buffer(dev, 500, 0);
        QMlx5Wqe *wqe = qmlx5_wqe_add_inline(qmlx5_wqe(dev, SEND), head, 100);

        qmlx5_wqe_add_data(wqe, (QMlx5Buffer) { whole.addr + 100, 901,
                                                whole.key });
        qmlx5_wqe_add_data(wqe, (QMlx5Buffer) { whole.addr + 1001, 999,
                                                whole.key });
        qmlx5_rq_post(&pair.b->rq, first, qmlx5_buffer(dev, 0, 0), second);
        qmlx5_sq_post(&pair.a->sq, wqe);
        qmlx5_cq_expect(pair.a->cq, REQ);
        qmlx5_assert_same(dev, whole.addr, first.addr, 1500);
        qmlx5_assert_same(dev, whole.addr + 1500, second.addr, 500);
    }
}

static void assert_data_at(QMlx5 *dev, const uint8_t *bytes, QMlx5Buffer data)
{
    uint8_t expected[CQE_BYTES];

    qtest_memread(dev->qts, data.addr, expected, data.len);
    g_assert_cmpmem(bytes, data.len, expected, data.len);
}

static void test_message_in_cqe(QMlx5 *dev)
{
    static const struct {
        unsigned cqe_sz, len, format;
    } cases[] = {
        { 0, 32, MLX5_INLINE_DATA32_SEG }, { 0, 33, 0 },
        { 1, 1, MLX5_INLINE_DATA32_SEG }, { 1, 64, MLX5_INLINE_DATA64_SEG },
        { 2, 33, MLX5_INLINE_DATA64_SEG }, { 1, 65, 0 },
    };

    for (int i = 0; i < ARRAY_SIZE(cases); i++) {
        QMlx5Cq *cq = qmlx5_cq_new(dev, { CQC_CQE_SZ, cases[i].cqe_sz });
        QMlx5Pair pair = qmlx5_qp_connect(qmlx5_qp_new(dev, RC, NULL),
            qmlx5_qp_new(dev, RC, cq, { QPC_CS_RES,
                                        MLX5_QPC_CS_RES_UP_TO_64B }));
        QMlx5Buffer data = qmlx5_buffer(dev, cases[i].len, 1);
        QMlx5Buffer room = qmlx5_buffer(dev, 100, 0);
        const uint8_t *cqe;

        qmlx5_rq_post(&pair.b->rq, room);
        qmlx5_post_send(pair.a, data);
        cqe = qmlx5_cq_expect(cq, RESP_SEND);
        qmlx5_assert_field(cqe, CQE_FORMAT, cases[i].format);
        if (cases[i].format) {
            assert_data_at(dev, data.len > 32 ? cqe - CQE_BYTES : cqe, data);
            qmlx5_assert_zero(dev, room);
        } else {
            qmlx5_assert_same(dev, data.addr, room.addr, data.len);
        }
    }
}

static void test_result_in_cqe(QMlx5 *dev)
{
    QMlx5Qp *qp = qmlx5_pair_new(dev, RC, { QPC_CS_REQ,
                                            MLX5_QPC_CS_REQ_UP_TO_32B }).a;
    QMlx5Buffer data = qmlx5_buffer(dev, 32, 1);
    QMlx5Buffer room = qmlx5_buffer(dev, 32, 0);
    const uint8_t *cqe;

    qmlx5_post_read(qp, room, data);
    cqe = qmlx5_cq_expect(qp->cq, REQ);
    qmlx5_assert_field(cqe, CQE_FORMAT, MLX5_INLINE_DATA32_SEG);
    assert_data_at(dev, cqe, data);
    qmlx5_assert_zero(dev, room);

    room.key++;
    qmlx5_post_read(qp, room, data);
    qmlx5_cq_expect_error(qp->cq, REQ, LOCAL_PROT_ERR);
    qmlx5_assert_report(dev, "wqe-key");
}

static void test_counter_set_can_change(QMlx5 *dev)
{
    uint32_t first = qmlx5_new(dev, ALLOC_Q_COUNTER);
    uint32_t second = qmlx5_new(dev, ALLOC_Q_COUNTER,
                                { CMD_IN_UID, MLX5_SHARED_RESOURCE_UID });
    QMlx5Pair pair = qmlx5_pair_new(dev, RC, { QPC_COUNTER_SET_ID, first });
    QMlx5Buffer data = qmlx5_buffer(dev, 3000, 1);

    qmlx5_post_write(pair.a, data, data);
    qmlx5_cq_expect(pair.a->cq, REQ);
    qmlx5_qp_modify(pair.b, RTS2RTS, MLX5_QP_OPTPAR_COUNTER_SET_ID,
                    { QPC_COUNTER_SET_ID, second });
    qmlx5_post_read(pair.a, data, data);
    qmlx5_cq_expect(pair.a->cq, REQ);
    data.key++;
    qmlx5_post_read(pair.a, qmlx5_buffer(dev, 8, 0), data);
    qmlx5_cq_wait(pair.a->cq);

    g_assert_cmpuint(qmlx5_q_counter(dev, first, RX_WRITE_REQUESTS), ==, 1);
    g_assert_cmpuint(qmlx5_q_counter(dev, first, RX_READ_REQUESTS), ==, 0);
    g_assert_cmpuint(qmlx5_q_counter(dev, second, RX_READ_REQUESTS), ==, 2);
    g_assert_cmpuint(qmlx5_q_counter(dev, first, REQ_REMOTE_ACCESS_ERRORS), ==,
                     1);
    g_assert_cmpuint(qmlx5_q_counter(dev, second, RESP_REMOTE_ACCESS_ERRORS),
                     ==, 0);
}

static void post_atomic(QMlx5Qp *qp, uint8_t opcode, QMlx5Buffer target,
                        uint64_t swap_add, uint64_t compare, QMlx5Buffer result)
{
    QMlx5Wqe *wqe = qmlx5_wqe_new(qp->dev, opcode, QMLX5_FIELDS());

    qmlx5_wqe_add(qmlx5_wqe_add_remote(wqe, target), ATOMIC_SEG,
                  { ATOMIC_SEG_SWAP_ADD, swap_add },
                  { ATOMIC_SEG_COMPARE, compare });
    qmlx5_sq_post(&qp->sq, qmlx5_wqe_add_data(wqe, result));
}

static void test_atomics(QMlx5 *dev)
{
    static const struct {
        uint8_t opcode;
        uint64_t swap_add, compare, before, after;
    } steps[] = {
        { MLX5_OPCODE_ATOMIC_FA, 0x1ff, 0, 0, 0x1ff },
        { MLX5_OPCODE_ATOMIC_FA, 1, 0, 0x1ff, 0x200 },
        { MLX5_OPCODE_ATOMIC_CS, 7, 0x201, 0x200, 0x200 },
        { MLX5_OPCODE_ATOMIC_CS, 7, 0x200, 0x200, 7 },
    };
    QMlx5Qp *qp = qmlx5_pair_new(dev, RC).a;
    QMlx5Buffer word = qmlx5_buffer(dev, 8, 0), old = qmlx5_buffer(dev, 8, 1);

    for (int i = 0; i < ARRAY_SIZE(steps); i++) {
        post_atomic(qp, steps[i].opcode, word, steps[i].swap_add,
                    steps[i].compare, old);
        qmlx5_assert_field(qmlx5_cq_expect(qp->cq, REQ), CQE_BYTE_CNT, 8);
        g_assert_cmphex(qtest_readq(dev->qts, old.addr), ==, steps[i].before);
        g_assert_cmphex(qtest_readq(dev->qts, word.addr), ==, steps[i].after);
    }

    word.addr += 4;
    post_atomic(qp, MLX5_OPCODE_ATOMIC_FA, word, 1, 0, old);
    qmlx5_cq_expect_error(qp->cq, REQ, REMOTE_INVAL_REQ_ERR);
    qmlx5_eq_expect(dev->events, MLX5_EVENT_TYPE_WQ_ACCESS_ERROR);
}

static void test_qp_access_rights(QMlx5 *dev)
{
    QMlx5Buffer data = qmlx5_buffer(dev, 8, 1), room = qmlx5_buffer(dev, 8, 0);
    QMlx5Pair pairs[] = {
        qmlx5_pair_new(dev, RC, { QPC_RWE, 0 }),
        qmlx5_pair_new(dev, RC, { QPC_RRE, 0 }),
        qmlx5_pair_new(dev, RC, { QPC_RAE, 0 }),
    };

    qmlx5_post_write(pairs[0].a, data, room);
    qmlx5_post_read(pairs[1].a, room, data);
    post_atomic(pairs[2].a, MLX5_OPCODE_ATOMIC_FA, room, 1, 0, data);
    for (int i = 0; i < ARRAY_SIZE(pairs); i++) {
        qmlx5_cq_expect_error(pairs[i].a->cq, REQ, REMOTE_INVAL_REQ_ERR);
        qmlx5_qp_assert_state(pairs[i].b, ERR);
        qmlx5_eq_expect(dev->events, MLX5_EVENT_TYPE_WQ_INVAL_REQ_ERROR);
    }
    qmlx5_assert_zero(dev, room);
}

static void test_receive_too_short(QMlx5 *dev)
{
    QMlx5Pair pair = qmlx5_pair_new(dev, RC);

    qmlx5_rq_post(&pair.b->rq, qmlx5_buffer(dev, 1999, 0));
    qmlx5_rq_post(&pair.b->rq, qmlx5_buffer(dev, 2000, 0));
    qmlx5_post_send(pair.a, qmlx5_buffer(dev, 2000, 1));
    qmlx5_cq_expect_error(pair.b->cq, RESP, LOCAL_LENGTH_ERR);
    qmlx5_cq_expect_error(pair.b->cq, RESP, WR_FLUSH_ERR);
    qmlx5_cq_expect_error(pair.a->cq, REQ, REMOTE_INVAL_REQ_ERR);
}

static void test_receiver_not_ready(QMlx5 *dev)
{
    uint32_t set = qmlx5_new(dev, ALLOC_Q_COUNTER);
    QMlx5Buffer data = qmlx5_buffer(dev, 3000, 1);
    QMlx5Pair pair = qmlx5_pair_new(dev, RC);

    qmlx5_post_send(pair.a, data);
    qmlx5_cq_assert_empty(pair.a->cq);
    qmlx5_rq_post(&pair.b->rq, data);
    qmlx5_cq_expect(pair.a->cq, REQ);

    pair = qmlx5_pair_new(dev, RC, { QPC_RNR_RETRY, 2 },
                          { QPC_COUNTER_SET_ID, set });
    qmlx5_post_send(pair.a, data);
    qmlx5_cq_expect_error(pair.a->cq, REQ, RNR_RETRY_EXC_ERR);
    qmlx5_qp_assert_state(pair.b, RTS);
    g_assert_cmpuint(qmlx5_q_counter(dev, set, OUT_OF_BUFFER), ==, 3);
    g_assert_cmpuint(qmlx5_q_counter(dev, set, RNR_NAK_RETRY_ERR), ==, 3);
}

static QMlx5Qp *datagram_qp(QMlx5 *dev, uint8_t type, QMlx5Field field)
{
    QMlx5Qp *qp = qmlx5_qp_create(dev, type, NULL, QMLX5_FIELDS(field));

    qmlx5_qp_connect_to(qp, &qmlx5_local, 0);
    return qp;
}

static const uint8_t *send_datagram(QMlx5Qp *from, const QMlx5Address *to,
                                    uint32_t qpn, uint32_t qkey,
                                    QMlx5Buffer data)
{
    QMlx5Wqe *wqe = qmlx5_wqe(from->dev, SEND);

    qmlx5_wqe_add_address(wqe, to, qpn, qkey);
    qmlx5_sq_post(&from->sq, qmlx5_wqe_add_data(wqe, data));
    return qmlx5_cq_wait(from->cq);
}

static void test_datagram(QMlx5 *dev)
{
    QMlx5Qp *from = datagram_qp(dev, MLX5_QP_ST_UD, (QMlx5Field) { 0 });
    QMlx5Qp *to = datagram_qp(dev, MLX5_QP_ST_UD, (QMlx5Field) { 0 });
    QMlx5Buffer data = qmlx5_buffer(dev, 1024, 1);
    QMlx5Buffer room = qmlx5_buffer(dev, 40 + 1024, 2);
    const uint8_t *cqe;
    uint8_t grh[40];

    send_datagram(from, &qmlx5_local, to->number, QMLX5_QKEY, data);
    g_assert_cmpuint(qmlx5_port_counter(dev, "drop-rx-no-buffer"), ==, 1);
    qmlx5_rq_post(&to->rq, room);
    send_datagram(from, &qmlx5_local, to->number, QMLX5_QKEY + 1, data);
    g_assert_cmpuint(qmlx5_port_counter(dev, "drop-rdma-qkey"), ==, 1);
    qmlx5_assert_field(qmlx5_do(dev, QUERY_NIC_VPORT_CONTEXT),
        MLX5_WITHIN(QUERY_NIC_VPORT_CONTEXT_OUT_NIC_VPORT_CONTEXT,
                    VPORT_QKEY_VIOLATION_COUNTER), 1);
    qmlx5_cq_assert_empty(to->cq);

    send_datagram(from, &qmlx5_local, to->number, QMLX5_QKEY, data);
    cqe = qmlx5_cq_expect(to->cq, RESP_SEND);
    qmlx5_assert_field(cqe, CQE_BYTE_CNT, room.len);
    qmlx5_assert_field(cqe, CQE_SOURCE_QPN, from->number);
    qmlx5_assert_field(cqe, CQE_GRH, 1);
    qmlx5_assert_field(cqe, CQE_ROCE_L3_TYPE,
                       MLX5_CQE_ROCE_L3_HEADER_TYPE_IPV4);
    qmlx5_assert_same(dev, data.addr, room.addr + 40, data.len);
    qmlx5_assert_zero(dev, (QMlx5Buffer) { room.addr, 20 });
    qtest_memread(dev->qts, room.addr, grh, sizeof(grh));
    g_assert_cmphex(grh[20], ==, 0x45);
    g_assert_cmpmem(grh + 32, 4, qmlx5_local.gid + 12, 4);

    data.len++;
    qmlx5_assert_field(send_datagram(from, &qmlx5_local, 2, 0, data),
                       CQE_SYNDROME, MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR);
    qmlx5_assert_report(dev, "wqe-length");
}

static void test_gsi_over_ipv6_vlan(QMlx5 *dev)
{
    QMlx5Address self = { { 0xfd, [15] = 1 }, { 2, 0, 0, 0, 0, 1 }, 100 };
    QMlx5Qp *gsi = datagram_qp(dev, MLX5_QP_ST_QP1,
                               (QMlx5Field) { QPC_MTU, 1 });
    QMlx5Buffer mad = qmlx5_buffer(dev, 256, 1);
    const uint8_t *cqe;

    qmlx5_set_gid(dev, 0, &self);
    qmlx5_rq_post(&gsi->rq, qmlx5_buffer(dev, 296, 0));
    send_datagram(gsi, &self, gsi->number, 0x80010000, mad);
    g_assert_cmpuint(qmlx5_port_counter(dev, "drop-rdma-no-qp"), ==, 1);

    send_datagram(gsi, &self, 1, 0x80010000, mad);
    cqe = qmlx5_cq_expect(gsi->cq, RESP_SEND);
    qmlx5_assert_field(cqe, CQE_QPN, gsi->number);
    qmlx5_assert_field(cqe, CQE_SOURCE_QPN, 1);
    qmlx5_assert_field(cqe, CQE_BYTE_CNT, 296);
    qmlx5_assert_field(cqe, CQE_IMMEDIATE, 0xffff);
    qmlx5_assert_field(cqe, CQE_ROCE_L3_TYPE,
                       MLX5_CQE_ROCE_L3_HEADER_TYPE_IPV6);
    qmlx5_assert_field(cqe, CQE_HAS_VLAN, 1);
    qmlx5_assert_field(cqe, CQE_VLAN_INFO, 100);
}

static const QMlx5Address group = {
    { [10] = 0xff, 0xff, 239, 1, 2, 3 }, { 1, 0, 0x5e, 1, 2, 3 },
};

static void membership(QMlx5Qp *qp, uint16_t opcode)
{
    QMlx5Cmd *cmd = qmlx5_cmd_new(qp->dev, opcode,
                                  QMLX5_FIELDS({ CMD_IN_OBJECT, qp->number }));

    mlx5_set_bytes(cmd->in, ATTACH_TO_MCG_IN_MULTICAST_GID, group.gid);
    qmlx5_run(cmd);
}

static void test_multicast(QMlx5 *dev)
{
    QMlx5Buffer data = qmlx5_buffer(dev, 64, 1);
    QMlx5Qp *qps[2];

    for (int i = 0; i < 2; i++) {
        qps[i] = datagram_qp(dev, MLX5_QP_ST_UD,
                             (QMlx5Field) { QPC_BLOCK_LB_MC, i });
        membership(qps[i], MLX5_CMD_OP_ATTACH_TO_MCG);
        membership(qps[i], MLX5_CMD_OP_ATTACH_TO_MCG);
        for (int n = 0; n < 3; n++) {
            qmlx5_rq_post(&qps[i]->rq, qmlx5_buffer(dev, 104, 0));
        }
    }

    /* Only the second blocks what it sends itself. */
    for (int i = 0; i < 2; i++) {
        send_datagram(qps[i], &group, 0xffffff, QMLX5_QKEY, data);
        qmlx5_wire_expect_roce(dev, 0x64, 0);
        qmlx5_cq_expect(qps[0]->cq, RESP_SEND);
        if (i == 0) {
            qmlx5_cq_expect(qps[1]->cq, RESP_SEND);
        }
        qmlx5_cq_assert_empty(qps[1]->cq);
    }

    qmlx5_expect_refusal(dev, BAD_RES_STATE_ERR, "object-in-use");
    qmlx5_do(dev, DESTROY_QP, { CMD_IN_OBJECT, qps[0]->number });
    membership(qps[0], MLX5_CMD_OP_DETACH_FROM_MCG);
    qmlx5_expect_refusal(dev, BAD_RES_ERR, "object-unknown");
    membership(qps[0], MLX5_CMD_OP_DETACH_FROM_MCG);
    send_datagram(qps[1], &group, 0xffffff, QMLX5_QKEY, data);
    qmlx5_cq_assert_empty(qps[0]->cq);
}

static void test_shared_receive_queue(QMlx5 *dev)
{
    QMlx5Wq *srq = qmlx5_srq_new(dev, { WQ_LWM, 2 });
    QMlx5Buffer data = qmlx5_buffer(dev, 64, 1);
    QMlx5Pair pair = qmlx5_pair_new(dev, RC, { QPC_RQ_TYPE, MLX5_SRQ_RQ },
                                    { QPC_SRQN_RMPN_XRQN, srq->number });
    QMlx5Qp *qps[] = { pair.a, pair.b };

    for (int i = 0; i < 3; i++) {
        qmlx5_rq_post(srq, qmlx5_buffer(dev, 64, 0));
    }
    for (int i = 0; i < 2; i++) {
        g_assert_null(qmlx5_eq_poll(dev->events));
        qmlx5_post_send(qps[i], data);
        qmlx5_assert_field(qmlx5_cq_expect(qps[!i]->cq, RESP_SEND),
                           CQE_WQE_COUNTER, i);
        qmlx5_cq_expect(qps[i]->cq, REQ);
    }
    qmlx5_assert_field(qmlx5_eq_expect(dev->events,
                                       MLX5_EVENT_TYPE_SRQ_RQ_LIMIT),
                       EQE_QUEUE_NUMBER, srq->number);

    /* A failed QP leaves the shared WQEs alone. */
    qmlx5_qp_modify(pair.a, 2ERR, 0);
    qmlx5_assert_field(qmlx5_eq_expect(dev->events,
                                       MLX5_EVENT_TYPE_SRQ_LAST_WQE),
                       EQE_QUEUE_NUMBER, pair.a->number);
    qmlx5_cq_assert_empty(pair.a->cq);
}

/* As in UCX, whose WQEs keep their next segment although it is not followed */
static void test_cyclic_shared_queue(QMlx5 *dev)
{
    QMlx5Wq *srq = qmlx5_srq_new(dev, { WQ_WQ_TYPE, MLX5_WQ_TYPE_CYCLIC });
    QMlx5Buffer data = qmlx5_buffer(dev, 64, 1);
    QMlx5Buffer room = qmlx5_buffer(dev, 64, 0);
    QMlx5Pair pair = qmlx5_pair_new(dev, RC, { QPC_RQ_TYPE, MLX5_SRQ_RQ },
                                    { QPC_SRQN_RMPN_XRQN, srq->number });

    qmlx5_rq_post(srq, room);
    qmlx5_post_send(pair.a, data);
    qmlx5_cq_expect(pair.b->cq, RESP_SEND);
    qmlx5_assert_same(dev, data.addr, room.addr, data.len);

    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "cap-missing");
    qmlx5_do(dev, CREATE_RMP,
             { MLX5_WITHIN(CREATE_RMP_IN_CTX, RMPC_STATE), 1 },
             { MLX5_WITHIN(CREATE_RMP_IN_CTX, RMPC_BASIC_CYCLIC_RCV_WQE), 1 });
}

static void send_xrc(QMlx5Qp *qp, QMlx5Wq *srq, QMlx5Buffer data)
{
    QMlx5Wqe *wqe = qmlx5_wqe(qp->dev, SEND);

    qmlx5_wqe_add(wqe, XRC_SEG, { XRC_SEG_SRQN, srq->number });
    qmlx5_sq_post(&qp->sq, qmlx5_wqe_add_data(wqe, data));
}

static void test_xrc(QMlx5 *dev)
{
    uint32_t xrcd = qmlx5_new(dev, ALLOC_XRCD);
    QMlx5Cq *cq = qmlx5_cq_new(dev);
    QMlx5Wq *srq = qmlx5_xrc_srq_new(dev, cq, xrcd, { XRC_SRQC_USER_INDEX, 9 });
    QMlx5Wq *foreign = qmlx5_xrc_srq_new(dev, cq, qmlx5_new(dev, ALLOC_XRCD));
    QMlx5Pair pair = qmlx5_pair_new(dev, XRC, { QPC_RQ_TYPE, MLX5_SRQ_RQ },
                                    { QPC_XRCD, xrcd });
    QMlx5Buffer data = qmlx5_buffer(dev, 3000, 1);
    QMlx5Buffer room = qmlx5_buffer(dev, 3000, 0);

    qmlx5_rq_post(srq, room);
    qmlx5_rq_post(foreign, room);
    send_xrc(pair.a, srq, data);
    qmlx5_assert_field(qmlx5_cq_expect(cq, RESP_SEND), CQE_USER_INDEX, 9);
    qmlx5_cq_expect(pair.a->cq, REQ);
    qmlx5_assert_same(dev, data.addr, room.addr, data.len);

    send_xrc(pair.a, foreign, data);
    qmlx5_cq_expect_error(pair.a->cq, REQ, REMOTE_INVAL_REQ_ERR);
    qmlx5_cq_assert_empty(cq);
}

/*
 * Returns what becomes of @old. The operands are as the WQE has them. With a
 * @size of 4, the upper half of @old is the word after the target.
 */
static uint64_t masked(QMlx5 *dev, uint8_t opcode, unsigned size, uint64_t old,
                       const uint64_t operands[4])
{
    QMlx5Qp *qp = qmlx5_pair_new(dev, RC).a;
    QMlx5Buffer word = qmlx5_buffer(dev, 8, 0);
    QMlx5Buffer result = qmlx5_buffer(dev, size, 0);
    QMlx5Wqe *wqe = qmlx5_wqe_new(dev, opcode, QMLX5_FIELDS(
        { CTRL_OPMOD, size == 4 ? MLX5_OPMOD_ATOMIC_32
                                : MLX5_OPMOD_ATOMIC_64 }));
    unsigned count = opcode == MLX5_OPCODE_ATOMIC_MASKED_CS ? 4 : 2;
    uint8_t *segment = qmlx5_wqe_append(qmlx5_wqe_add_remote(wqe, word),
                                        count * size, QMLX5_FIELDS());

    for (int i = 0; i < count; i++) {
        stn_be_p(segment + i * size, size, operands[i]);
    }
    if (size == 8) {
        qtest_writeq(dev->qts, word.addr, old);
    } else {
        qtest_writel(dev->qts, word.addr, old);
        qtest_writel(dev->qts, word.addr + 4, old >> 32);
    }
    qmlx5_sq_post(&qp->sq, qmlx5_wqe_add_data(wqe, result));
    qmlx5_cq_expect(qp->cq, REQ);

    /* Only results of 8 bytes have a mode for the host's byte order. */
    if (size == 8) {
        g_assert_cmphex(qtest_readq(dev->qts, result.addr), ==, old);
        return qtest_readq(dev->qts, word.addr);
    }
    g_assert_cmphex(qmlx5_read_be(dev->qts, result.addr, 4), ==, (uint32_t)old);
    return deposit64(qtest_readl(dev->qts, word.addr), 32, 32,
                     qtest_readl(dev->qts, word.addr + 4));
}

static void test_masked_atomics(QMlx5 *dev)
{
    enum {
        ADD = MLX5_OPCODE_ATOMIC_MASKED_FA, SWAP = MLX5_OPCODE_ATOMIC_MASKED_CS,
    };

    g_assert_cmphex(masked(dev, ADD, 4, 0x5ffffffff, (uint64_t[4]) { 2 }), ==,
                    0x500000001);
    g_assert_cmphex(masked(dev, ADD, 8, 0x1ff, (uint64_t[4]) { 0x101, 0x80 }),
                    ==, 0x200);
    g_assert_cmphex(masked(dev, SWAP, 4, 0x1234,
                           (uint64_t[4]) { 0xabcd, 0x4, 0xff00, 0xf }), ==,
                    0xab34);
    g_assert_cmphex(masked(dev, SWAP, 8, 0x1234,
                           (uint64_t[4]) { 0xabcd, 0x5, 0xff00, 0xf }), ==,
                    0x1234);
}

static void register_tests(void)
{
    qmlx5_add_test("verbs/masked-atomics", test_masked_atomics);
    qmlx5_add_test("verbs/send", test_send);
    qmlx5_add_test("verbs/write", test_write);
    qmlx5_add_test("verbs/read", test_read);
    qmlx5_add_test("verbs/immediate", test_immediate);
    qmlx5_add_test("verbs/gather-scatter-and-inline",
                   test_gather_scatter_and_inline);
    qmlx5_add_test("verbs/message-in-cqe", test_message_in_cqe);
    qmlx5_add_test("verbs/result-in-cqe", test_result_in_cqe);
    qmlx5_add_test("verbs/counter-set-can-change", test_counter_set_can_change);
    qmlx5_add_test("verbs/atomics", test_atomics);
    qmlx5_add_test("verbs/qp-access-rights", test_qp_access_rights);
    qmlx5_add_test("verbs/receive-too-short", test_receive_too_short);
    qmlx5_add_test("verbs/receiver-not-ready", test_receiver_not_ready);
    qmlx5_add_test("verbs/datagram", test_datagram);
    qmlx5_add_test("verbs/gsi-over-ipv6-vlan", test_gsi_over_ipv6_vlan);
    qmlx5_add_test("verbs/multicast", test_multicast);
    qmlx5_add_test("verbs/shared-receive-queue", test_shared_receive_queue);
    qmlx5_add_test("verbs/cyclic-shared-queue", test_cyclic_shared_queue);
    qmlx5_add_test("verbs/xrc", test_xrc);
}

qmlx5_test_init(register_tests);
