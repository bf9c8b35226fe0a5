/*
 * mlx5emu: the dynamically connected transport
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "libmlx5/mlx5.h"

#define DC              0xc0
#define SEND_FIRST      (DC | 0x00)
#define SEND_LAST       (DC | 0x02)
#define SEND_ONLY       (DC | 0x04)
#define ACKNOWLEDGE     (DC | 0x11)
#define REMOTE_DCI      0x77

typedef struct Target {
    QMlx5 *dev;
    QMlx5Cq *cq;
    QMlx5Wq *srq;
    uint32_t number;
} Target;

static Target target_new(QMlx5 *dev)
{
    Target target = { dev, qmlx5_cq_new(dev), qmlx5_srq_new(dev) };

    target.number = qmlx5_dct_new(target.cq, target.srq,
                                  { DCTC_USER_INDEX, 0x55 });
    return target;
}

static uint64_t query(Target target, Mlx5Field field)
{
    return mlx5_get(qmlx5_do(target.dev, QUERY_DCT,
                             { CMD_IN_OBJECT, target.number }),
                    MLX5_WITHIN(QUERY_DCT_OUT_DCT_CONTEXT_ENTRY, field));
}

static void post(QMlx5Qp *dci, QMlx5Wqe *wqe, QMlx5Buffer data)
{
    qmlx5_sq_post(&dci->sq, qmlx5_wqe_add_data(wqe, data));
}

static void test_initiator_of_ucx(QMlx5 *dev)
{
    QMlx5Qp *dci = qmlx5_qp_new(dev, DCI, NULL,
                                { QPC_RQ_TYPE, MLX5_ZERO_LEN_RQ });

    qmlx5_qp_modify(dci, RST2INIT, 0, { MLX5_WITHIN(QPC_PRIMARY_ADDRESS_PATH,
                                                    ADS_VHCA_PORT_NUM), 1 });
    qmlx5_qp_modify(dci, INIT2RTR, MLX5_QP_OPTPAR_RAE, { QPC_RAE, 1 },
                    { QPC_MTU, 3 }, { QPC_LOG_MSG_MAX, 30 });
    g_assert_cmpuint(qmlx5_qp_query(dci, QPC_RAE), ==, 1);
}

static void test_one_initiator_and_two_targets(QMlx5 *dev)
{
    Target targets[] = { target_new(dev), target_new(dev) };
    QMlx5Qp *dci = qmlx5_dci_new(dev, NULL);
    QMlx5Buffer data[6], rooms[6];

    for (int i = 0; i < ARRAY_SIZE(data); i++) {
        data[i] = qmlx5_buffer(dev, 3000, i + 1);
        rooms[i] = qmlx5_buffer(dev, 3000, 0);
        post(dci, qmlx5_dc_wqe(dev, SEND, targets[i / 2 % 2].number), data[i]);
    }
    qmlx5_cq_assert_empty(dci->cq);
    qmlx5_migrate(dev);

    for (int i = 0; i < ARRAY_SIZE(data); i++) {
        Target target = targets[i / 2 % 2];
        const uint8_t *cqe;

        qmlx5_rq_post(target.srq, rooms[i]);
        cqe = qmlx5_cq_expect(target.cq, RESP_SEND);
        qmlx5_assert_field(cqe, CQE_QPN, target.number);
        qmlx5_assert_field(cqe, CQE_USER_INDEX, 0x55);
        qmlx5_assert_field(cqe, CQE_SOURCE_QPN, dci->number);
        qmlx5_assert_same(dev, data[i].addr, rooms[i].addr, data[i].len);
        qmlx5_cq_expect(dci->cq, REQ);
    }
}

static void test_write_read_and_atomic(QMlx5 *dev)
{
    uint32_t dctn = target_new(dev).number;
    QMlx5Qp *dci = qmlx5_dci_new(dev, NULL);
    QMlx5Buffer data = qmlx5_buffer(dev, 5000, 1);
    QMlx5Buffer far = qmlx5_buffer(dev, 5000, 0);
    QMlx5Buffer back = qmlx5_buffer(dev, 5000, 0);
    QMlx5Buffer word = qmlx5_buffer(dev, 8, 0);
    QMlx5Wqe *add = qmlx5_wqe_add_remote(qmlx5_dc_wqe(dev, ATOMIC_FA, dctn),
                                         word);

    qmlx5_wqe_add(add, ATOMIC_SEG, { ATOMIC_SEG_SWAP_ADD, 7 });
    post(dci, qmlx5_wqe_add_remote(qmlx5_dc_wqe(dev, RDMA_WRITE, dctn), far),
         data);
    post(dci, qmlx5_wqe_add_remote(qmlx5_dc_wqe(dev, RDMA_READ, dctn), far),
         back);
    post(dci, add, qmlx5_buffer(dev, 8, 0));
    for (int i = 0; i < 3; i++) {
        qmlx5_cq_expect(dci->cq, REQ);
    }
    qmlx5_assert_same(dev, data.addr, back.addr, data.len);
    g_assert_cmpuint(qtest_readq(dev->qts, word.addr), ==, 7);
}

static void test_wrong_access_key(QMlx5 *dev)
{
    Target target = target_new(dev);
    QMlx5Qp *dci = qmlx5_dci_new(dev, NULL);

    qmlx5_do(dev, ARM_DCT_FOR_KEY_VIOLATION, { CMD_IN_OBJECT, target.number });
    qmlx5_rq_post(target.srq, qmlx5_buffer(dev, 3000, 0));
    post(dci, qmlx5_dc_wqe(dev, SEND, target.number, { AV_DC_KEY, 1 }),
         qmlx5_buffer(dev, 3000, 1));
    qmlx5_cq_expect_error(dci->cq, REQ, REMOTE_ACCESS_ERR);
    qmlx5_assert_field(qmlx5_eq_expect(dev->events,
                                       MLX5_EVENT_TYPE_DCT_KEY_VIOLATION),
                       EQE_QUEUE_NUMBER, target.number);
    g_assert_cmpuint(query(target, DCTC_DC_ACCESS_KEY_VIOLATION_COUNT), ==, 1);
    qmlx5_cq_assert_empty(target.cq);
}

static void test_an_error_spares_the_target(QMlx5 *dev)
{
    uint32_t dctn = target_new(dev).number;
    QMlx5Qp *dci = qmlx5_dci_new(dev, NULL);
    QMlx5Buffer data = qmlx5_buffer(dev, 8, 1), room = qmlx5_buffer(dev, 8, 0);

    room.key ^= 1;
    post(dci, qmlx5_wqe_add_remote(qmlx5_dc_wqe(dev, RDMA_WRITE, dctn), room),
         data);
    qmlx5_cq_expect_error(dci->cq, REQ, REMOTE_ACCESS_ERR);
    g_assert_null(qmlx5_eq_poll(dev->events));

    room.key ^= 1;
    qmlx5_qp_modify(dci, 2RST, 0);
    qmlx5_qp_connect_to(dci, &qmlx5_local, 0);
    post(dci, qmlx5_wqe_add_remote(qmlx5_dc_wqe(dev, RDMA_WRITE, dctn), room),
         data);
    qmlx5_cq_expect(dci->cq, REQ);
    qmlx5_assert_same(dev, data.addr, room.addr, data.len);
}

static QMlx5Frame *request(Target target, uint32_t source, uint8_t opcode,
                           uint32_t connection, uint32_t oldest, uint32_t psn)
{
    return qmlx5_roce_frame(target.dev, BTH_BYTES + DCETH_BYTES + 256,
        { BTH_OPCODE, opcode }, { BTH_DEST_QP, target.number },
        { BTH_ACK_REQUEST, 1 }, { BTH_PSN, psn },
        { BTH_DC_KEY_HIGH, QMLX5_DC_KEY >> 32 },
        { BTH_DC_KEY_LOW, QMLX5_DC_KEY }, { BTH_DC_MTU, IB_MTU_LEN_256 },
        { BTH_DC_SOURCE, source }, { BTH_DC_CONNECTION, connection },
        { BTH_DC_OLDEST_PSN, oldest });
}

static void exchange(Target target, uint8_t opcode, uint32_t connection,
                     uint32_t oldest, uint32_t psn)
{
    qmlx5_wire_send(target.dev, request(target, REMOTE_DCI, opcode, connection,
                                        oldest, psn));
    qmlx5_assert_field(qmlx5_wire_expect_roce(target.dev, ACKNOWLEDGE, psn),
                       BTH_DEST_QP, REMOTE_DCI);
}

static Target target_with_receives(QMlx5 *dev)
{
    Target target = target_new(dev);

    for (int i = 0; i < 4; i++) {
        qmlx5_rq_post(target.srq, qmlx5_buffer(dev, 1024, 0));
    }
    return target;
}

static void test_connections_on_the_wire(QMlx5 *dev)
{
    Target target = target_with_receives(dev);

    exchange(target, SEND_ONLY, 5, 100, 100);
    exchange(target, SEND_ONLY, 5, 100, 100);
    qmlx5_cq_expect(target.cq, RESP_SEND);
    qmlx5_cq_assert_empty(target.cq);

    exchange(target, SEND_FIRST, 6, 300, 300);
    qmlx5_wire_expect_drop(dev, request(target, REMOTE_DCI, SEND_ONLY, 5, 100,
                                        100), "drop-rdma-unexpected");

    exchange(target, SEND_ONLY, 7, 20, 20);
    qmlx5_assert_field(qmlx5_cq_expect_error(target.cq, RESP,
                                             REMOTE_ABORTED_ERR),
                       CQE_VENDOR_ERR_SYND, MLX5_CQE_VENDOR_ABANDONED);
    qmlx5_cq_expect(target.cq, RESP_SEND);
}

static void drain(Target target)
{
    qmlx5_do(target.dev, DRAIN_DCT, { CMD_IN_OBJECT, target.number });
    qmlx5_settle(target.dev);
    g_assert_cmpuint(query(target, DCTC_STATE), ==, MLX5_DCTC_STATE_DRAINING);
}

static void test_draining_ends_a_message(QMlx5 *dev)
{
    Target target = target_with_receives(dev);

    exchange(target, SEND_FIRST, 1, 0, 0);
    drain(target);
    qmlx5_expect_refusal(dev, BAD_RES_STATE_ERR, "queue-state");
    qmlx5_do(dev, DESTROY_DCT, { CMD_IN_OBJECT, target.number });
    qmlx5_wire_expect_drop(dev, request(target, 0x99, SEND_ONLY, 1, 0, 0),
                           "drop-rdma-unexpected");
    qmlx5_migrate(dev);

    exchange(target, SEND_LAST, 1, 0, 1);
    qmlx5_assert_field(qmlx5_cq_expect(target.cq, RESP_SEND), CQE_BYTE_CNT,
                       512);
    qmlx5_eq_expect(dev->events, MLX5_EVENT_TYPE_DCT_DRAINED);
    qmlx5_do(dev, DESTROY_DCT, { CMD_IN_OBJECT, target.number });
    g_assert_cmpuint(qmlx5_count_objects(dev, "dc-responder"), ==, 0);
}

static void test_draining_gives_up(QMlx5 *dev)
{
    Target target = target_with_receives(dev);

    exchange(target, SEND_FIRST, 1, 0, 0);
    drain(target);
    qtest_clock_step(dev->qts, 2 * NANOSECONDS_PER_SECOND);
    qmlx5_eq_expect(dev->events, MLX5_EVENT_TYPE_DCT_DRAINED);
    qmlx5_cq_expect_error(target.cq, RESP, REMOTE_ABORTED_ERR);
}

static void test_responders_are_limited(QMlx5 *dev)
{
    enum { LIMIT = 4096 };
    Target target = target_new(dev);

    for (int source = 1; source <= LIMIT; source++) {
        qmlx5_wire_send(dev, request(target, source, SEND_ONLY, 1, 0, 0));
        qmlx5_wire_expect_roce(dev, ACKNOWLEDGE, 0);
    }
    qmlx5_wire_expect_drop(dev, request(target, 0x9999, SEND_ONLY, 1, 0, 0),
                           "drop-rdma-unexpected");

    qtest_clock_step(dev->qts, 2 * NANOSECONDS_PER_SECOND);
    qmlx5_wire_send(dev, request(target, 0x9999, SEND_ONLY, 1, 0, 0));
    qmlx5_wire_expect_roce(dev, ACKNOWLEDGE, 0);
    g_assert_cmpuint(qmlx5_count_objects(dev, "dc-responder"), ==, LIMIT);
}

static void test_refusals(QMlx5 *dev)
{
    Target target = target_new(dev);

    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "port-number");
    qmlx5_dct_new(target.cq, target.srq, { DCTC_PORT, 2 });
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "field-value");
    qmlx5_dct_new(target.cq, target.srq, { DCTC_MTU, 0 });
    qmlx5_expect_refusal(dev, BAD_RES_ERR, "object-unknown");
    qmlx5_dct_new(target.cq, target.srq, { DCTC_SRQN_XRQN, 0x99 });
}

static void test_compact_address(QMlx5 *dev)
{
    Target target = target_with_receives(dev);
    QMlx5Qp *dci = qmlx5_dci_new(dev, NULL);
    QMlx5Wqe *wqe = qmlx5_wqe(dev, SEND);

    qmlx5_wqe_append(wqe, MLX5_COMPACT_AV_BYTES, QMLX5_FIELDS(
        { AV_DC_KEY, QMLX5_DC_KEY }, { AV_DQP, target.number },
        { AV_RLID, QMLX5_LID }));
    post(dci, wqe, qmlx5_buffer(dev, 100, 1));
    qmlx5_assert_field(qmlx5_cq_expect(target.cq, RESP_SEND), CQE_BYTE_CNT,
                       100);
    qmlx5_cq_expect(dci->cq, REQ);
}

static void test_longest_packet(QMlx5 *dev)
{
    QMlx5Qp *dci = qmlx5_qp_new(dev, DCI, NULL,
                                { QPC_RQ_TYPE, MLX5_ZERO_LEN_RQ },
                                { QPC_MTU, 5 });
    QMlx5Buffer data = qmlx5_buffer(dev, 4096, 1);

    qmlx5_qp_connect_to(dci, &qmlx5_local, 0);
    post(dci, qmlx5_wqe_add_remote(qmlx5_dc_wqe(dev, RDMA_WRITE_IMM, 1,
             { AV_RLID, QMLX5_REMOTE_LID }), data), data);
    g_assert_cmpuint(mlx5_get(qmlx5_wire_expect_ib(dev), LRH_WORDS) * 4, >,
                     data.len);
}

static void register_tests(void)
{
    qmlx5_add_test("dc/initiator-of-ucx", test_initiator_of_ucx);
    qmlx5_add_test("dc/one-initiator-and-two-targets",
                   test_one_initiator_and_two_targets);
    qmlx5_add_test("dc/write-read-and-atomic", test_write_read_and_atomic);
    qmlx5_add_test("dc/wrong-access-key", test_wrong_access_key);
    qmlx5_add_test("dc/an-error-spares-the-target",
                   test_an_error_spares_the_target);
    qmlx5_add_test("dc/connections-on-the-wire", test_connections_on_the_wire);
    qmlx5_add_test("dc/draining-ends-a-message", test_draining_ends_a_message);
    qmlx5_add_test("dc/draining-gives-up", test_draining_gives_up);
    qmlx5_add_test("dc/responders-are-limited", test_responders_are_limited);
    qmlx5_add_test("dc/refusals", test_refusals);
    qmlx5_add_ib_test("dc/compact-address", test_compact_address);
    qmlx5_add_ib_test("dc/longest-packet", test_longest_packet);
}

qmlx5_test_init(register_tests);
