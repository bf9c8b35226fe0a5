/*
 * mlx5emu: tag matching
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "libmlx5/mlx5.h"

typedef struct Scene {
    QMlx5 *dev;
    QMlx5Cq *cq;                /* the XRQ's */
    QMlx5Wq *xrq;
    QMlx5Qp *sender, *receiver, *commands;
    uint16_t next_index;
} Scene;

static QMlx5Qp *qp_on(Scene *s)
{
    return qmlx5_qp_new(s->dev, RC, NULL, { QPC_RQ_TYPE, MLX5_SRQ_RQ },
                        { QPC_SRQN_RMPN_XRQN, s->xrq->number },
                        { QPC_OFFLOAD_TYPE, 1 });
}

static Scene *scene_new(QMlx5 *dev)
{
    Scene *s = qmlx5_host_alloc(dev, sizeof(*s));

    s->dev = dev;
    s->cq = qmlx5_cq_new(dev);
    s->xrq = qmlx5_xrq_new(s->cq, { XRQC_USER_INDEX, 0x55 });
    s->sender = qmlx5_qp_new(dev, RC, NULL);
    s->receiver = qp_on(s);
    s->commands = qmlx5_qp_connect_to_lid(qp_on(s), QMLX5_LID, 0);
    qmlx5_qp_connect_to_lid(s->sender, QMLX5_LID, s->receiver->number);
    qmlx5_qp_connect_to_lid(s->receiver, QMLX5_LID, s->sender->number);
    return s;
}

#define expect(s, opcode, outcome) \
    expect_outcome(s, MLX5_CQE_ ## opcode, MLX5_CQE_APP_OP_ ## outcome)

static const uint8_t *expect_outcome(Scene *s, uint8_t opcode, uint8_t outcome)
{
    const uint8_t *cqe = qmlx5_cq_expect_cqe(s->cq, opcode, 0);

    qmlx5_assert_field(cqe, CQE_APP, MLX5_CQE_APP_TAG_MATCHING);
    qmlx5_assert_field(cqe, CQE_APP_OP, outcome);
    qmlx5_assert_field(cqe, CQE_USER_INDEX, 0x55);
    return cqe;
}

static QMlx5Buffer append(Scene *s, uint64_t tag, uint64_t mask, uint32_t len)
{
    QMlx5Buffer room = qmlx5_buffer(s->dev, len, 0);

    qmlx5_sq_post(&s->commands->sq, qmlx5_wqe_add_data(
        qmlx5_tag_wqe(s->dev, APPEND, { TM_SEG_INDEX, ++s->next_index },
                      { TM_SEG_APPEND_TAG, tag }, { TM_SEG_APPEND_MASK, mask }),
        room));
    expect(s, NO_PACKET, APPEND);
    return room;
}

static QMlx5Buffer send_tagged(Scene *s, uint8_t opcode, uint64_t tag,
                               uint32_t len)
{
    QMlx5Buffer data = qmlx5_buffer(s->dev, len, tag);

    qmlx5_sq_post(&s->sender->sq, qmlx5_tagged_wqe(s->dev, opcode, tag, data));
    return data;
}

static void test_oldest_match_wins(QMlx5 *dev)
{
    Scene *s = scene_new(dev);
    QMlx5Buffer rooms[3];

    rooms[0] = append(s, 0x21, 0xff, 100);
    rooms[1] = append(s, 0x10, 0xf0, 100);
    rooms[2] = append(s, 0x11, 0xff, 100);
    qmlx5_migrate(dev);
    for (int i = 1; i < 3; i++) {
        QMlx5Buffer data = send_tagged(s, IBV_TMH_EAGER, 0x11, 100);
        const uint8_t *cqe = expect(s, RESP_SEND, CONSUMED_MSG);

        qmlx5_assert_field(cqe, CQE_APP_INFO, i);
        qmlx5_assert_field(cqe, CQE_BYTE_CNT, 100);
        qmlx5_assert_field(cqe, TMH_TAG, 0x11);
        qmlx5_assert_same(dev, data.addr, rooms[i].addr, data.len);
    }
    qmlx5_assert_zero(dev, rooms[0]);
}

static void test_long_message(QMlx5 *dev)
{
    Scene *s = scene_new(dev);
    QMlx5Buffer room = append(s, 1, 0xff, 5000);
    QMlx5Buffer data = send_tagged(s, IBV_TMH_EAGER, 1, 5000);

    expect(s, NO_PACKET, CONSUMED);
    qmlx5_assert_field(expect(s, RESP_SEND, EXPECTED), CQE_BYTE_CNT, 5000);
    qmlx5_assert_same(dev, data.addr, room.addr, data.len);

    append(s, 2, 0xff, 99);
    send_tagged(s, IBV_TMH_EAGER, 2, 100);
    qmlx5_assert_field(expect(s, RESP_SEND, CANCELED), CQE_APP_INFO, 1);
    qmlx5_qp_assert_state(s->receiver, ERR);
}

static void test_tags_wait_for_the_driver(QMlx5 *dev)
{
    Scene *s = scene_new(dev);

    for (int i = 0; i < 3; i++) {
        qmlx5_rq_post(s->xrq, qmlx5_buffer(dev, 200, 0));
    }
    send_tagged(s, IBV_TMH_NO_TAG, 1, 100);
    expect(s, RESP_SEND, NO_TAG);
    send_tagged(s, IBV_TMH_EAGER, 1, 100);
    qmlx5_assert_field(expect(s, RESP_SEND, UNEXPECTED), CQE_BYTE_CNT,
                       TMH_BYTES + 100);
    append(s, 1, 0xff, 100);
    send_tagged(s, IBV_TMH_EAGER, 1, 100);
    expect(s, RESP_SEND, UNEXPECTED);

    qmlx5_sq_post(&s->commands->sq, qmlx5_tag_wqe(dev, NOP,
        { TM_SEG_HAS_SW_CNT, 1 }, { TM_SEG_SW_CNT, 2 }));
    qmlx5_assert_field(expect(s, NO_PACKET, NOOP), CQE_TM_HW_PHASE_CNT, 2);
    send_tagged(s, IBV_TMH_EAGER, 1, 100);
    expect(s, RESP_SEND, CONSUMED_MSG);
}

static void test_removal(QMlx5 *dev)
{
    Scene *s = scene_new(dev);

    append(s, 1, 0xff, 100);
    for (int present = 1; present >= 0; present--) {
        qmlx5_sq_post(&s->commands->sq, qmlx5_tag_wqe(dev, REMOVE));
        qmlx5_assert_field(expect(s, NO_PACKET, REMOVE), CQE_TM_SUCCESS,
                           present);
    }
    qmlx5_sq_post(&s->commands->sq,
                  qmlx5_tag_wqe(dev, REMOVE, { TM_SEG_INDEX, 8 }));
    qmlx5_cq_expect_error(s->commands->cq, REQ, LOCAL_QP_OP_ERR);
    qmlx5_assert_report_says(dev, "tag-list", "index 8 in a list of 8");
}

static void test_rendezvous(QMlx5 *dev)
{
    Scene *s = scene_new(dev);
    QMlx5Buffer room = append(s, 7, 0xff, 9000), fin = qmlx5_buffer(dev, 64, 0);
    QMlx5Buffer data = send_tagged(s, IBV_TMH_RNDV, 7, 9000);

    qmlx5_assert_field(expect(s, NO_PACKET, CONSUMED), TMH_TAG, 7);

    /* The FIN waits for a receive, and a WQE waits behind it. */
    qmlx5_cq_assert_empty(s->cq);
    qmlx5_post_write(s->receiver, fin, fin);
    qmlx5_migrate(dev);
    qmlx5_rq_post(&s->sender->rq, fin);
    qmlx5_assert_field(expect(s, RESP_SEND, EXPECTED), CQE_BYTE_CNT, 9000);
    qmlx5_assert_same(dev, data.addr, room.addr, data.len);
    g_assert_cmpuint(qtest_readb(dev->qts, fin.addr), ==, IBV_TMH_FIN);
    qmlx5_cq_expect(s->receiver->cq, REQ);
}

static void test_rendezvous_left_to_software(QMlx5 *dev)
{
    Scene *s = scene_new(dev);
    QMlx5Buffer room = append(s, 7, 0xff, 100);

    send_tagged(s, IBV_TMH_RNDV, 7, 101);
    expect(s, RESP_SEND, CONSUMED_MSG_SW_RDNV);
    g_assert_cmpuint(qtest_readb(dev->qts, room.addr), ==, IBV_TMH_RNDV);
}

static void test_rendezvous_fails(QMlx5 *dev)
{
    Scene *s = scene_new(dev);

    append(s, 7, 0xff, 100);
    qmlx5_sq_post(&s->sender->sq, qmlx5_tagged_wqe(dev, IBV_TMH_RNDV, 7,
                                                   (QMlx5Buffer) { 0, 8, 1 }));
    expect(s, NO_PACKET, CONSUMED);
    expect(s, RESP_SEND, CANCELED);
    qmlx5_cq_assert_empty(s->receiver->cq);
}

static void register_tests(void)
{
    qmlx5_add_ib_test("tags/oldest-match-wins", test_oldest_match_wins);
    qmlx5_add_ib_test("tags/long-message", test_long_message);
    qmlx5_add_ib_test("tags/tags-wait-for-the-driver",
                      test_tags_wait_for_the_driver);
    qmlx5_add_ib_test("tags/removal", test_removal);
    qmlx5_add_ib_test("tags/rendezvous", test_rendezvous);
    qmlx5_add_ib_test("tags/rendezvous-left-to-software",
                      test_rendezvous_left_to_software);
    qmlx5_add_ib_test("tags/rendezvous-fails", test_rendezvous_fails);
}

qmlx5_test_init(register_tests);
