/*
 * mlx5emu: a ConnectX-7's trees of queue groups
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "libmlx5/mlx5.h"

#define CX7 "model=connectx7"

/* At 8 Mb/s, a packet of 1 KiB takes about a millisecond. */
#define MEGABITS    8
#define RUN_MS      400

typedef struct Sender {
    QMlx5Qp *to;
    uint32_t first_psn;
} Sender;

/* It has more to write than a run can take. */
static Sender start_sender(QMlx5 *dev, uint32_t group)
{
    QMlx5Pair pair = qmlx5_pair_new(dev, RC);
    QMlx5Buffer data = qmlx5_buffer(dev, 1 * MiB, 0);
    Sender sender = { pair.b, qmlx5_qp_query(pair.b, QPC_NEXT_RCV_PSN) };

    g_assert_cmpuint(128 << qmlx5_qp_query(pair.a, QPC_MTU), ==, 1 * KiB);
    qmlx5_qp_extend(pair.a, QUEUE_GROUPS,
                    { QPC_EXTENSION_QOS_QUEUE_GROUP_ID_REQUESTER, group });
    qmlx5_post_write(pair.a, data, data);
    return sender;
}

static void let_run(QMlx5 *dev, unsigned ms)
{
    for (int i = 0; i < 4 * ms; i++) {
        qtest_clock_step(dev->qts, SCALE_MS / 4);
    }
}

static unsigned packets_since(Sender *sender)
{
    uint32_t before = sender->first_psn;

    sender->first_psn = qmlx5_qp_query(sender->to, QPC_NEXT_RCV_PSN);
    return (sender->first_psn - before) & 0xffffff;
}

/* The shares are in percent of the limit. */
static void assert_shares(QMlx5 *dev, Sender *senders, unsigned a, unsigned b)
{
    packets_since(&senders[0]);
    packets_since(&senders[1]);
    let_run(dev, RUN_MS);
    g_assert_cmpfloat_with_epsilon(packets_since(&senders[0]) * 100.0 / RUN_MS,
                                   a, 6);
    g_assert_cmpfloat_with_epsilon(packets_since(&senders[1]) * 100.0 / RUN_MS,
                                   b, 6);
}

static void test_shares(void)
{
    QMlx5 *dev = qmlx5_start(CX7);
    uint32_t root = qmlx5_nic_element_new(dev, TSAR, 0, 0, 0);
    uint32_t limited = qmlx5_nic_element_new(dev, TSAR, root, 0, MEGABITS);
    uint32_t large = qmlx5_nic_element_new(dev, QUEUE_GROUP, limited, 30, 0);
    uint32_t small = qmlx5_nic_element_new(dev, QUEUE_GROUP, limited, 10, 0);
    Sender senders[] = { start_sender(dev, small), start_sender(dev, large) };
    QMlx5Cmd *cmd = qmlx5_object_cmd(dev, MODIFY, SCHEDULING_ELEMENT, large);

    qmlx5_migrate(dev);
    assert_shares(dev, senders, 25, 75);

    /* What one may not use goes to the other. */
    qmlx5_set_fields(cmd->in + GENERAL_OBJECT_IN_BYTES, QMLX5_FIELDS(
        { SCHED_ELEM_MODIFY_FIELD_SELECT,
          MODIFY_SCHEDULING_ELEMENT_IN_MODIFY_BITMASK_MAX_AVERAGE_BW },
        { MLX5_WITHIN(SCHED_ELEM_SCHED_CONTEXT, SCHEDULING_MAX_AVERAGE_BW),
          MEGABITS / 4 }));
    qmlx5_run(cmd);
    assert_shares(dev, senders, 75, 25);
    qmlx5_stop(dev);
}

static void test_responses(void)
{
    QMlx5 *dev = qmlx5_start(CX7);
    QMlx5Pair pair = qmlx5_pair_new(dev, RC);
    QMlx5Buffer data = qmlx5_buffer(dev, 40 * KiB, 1);
    QMlx5Buffer room = qmlx5_buffer(dev, data.len, 0);
    uint32_t group = qmlx5_nic_element_new(dev, QUEUE_GROUP, 0, 0, MEGABITS);

    qmlx5_qp_extend(pair.b, QUEUE_GROUPS,
                    { QPC_EXTENSION_QOS_QUEUE_GROUP_ID_RESPONDER, group });
    qmlx5_post_read(pair.a, room, data);
    let_run(dev, 30);
    g_assert_null(qmlx5_cq_poll(pair.a->cq));
    let_run(dev, 15);
    g_assert_nonnull(qmlx5_cq_poll(pair.a->cq));
    qmlx5_assert_same(dev, room.addr, data.addr, data.len);
    qmlx5_stop(dev);
}

static void test_ethernet(void)
{
    static const uint8_t payload[1200];
    QMlx5 *dev = qmlx5_start(CX7);
    uint32_t group = qmlx5_nic_element_new(dev, QUEUE_GROUP, 0, 0, 1);
    QMlx5EthQueue *sq = qmlx5_eth_sq_new(dev,
                                         { SQC_QOS_QUEUE_GROUP_ID, group });
    QMlx5Frame *frame = qmlx5_ip_frame(dev, &qmlx5_local, &qmlx5_remote,
                                       IPPROTO_UDP, 1, 2, payload,
                                       sizeof(payload));

    /* Each takes 10 ms, of which an idle group has 5 to its credit. */
    let_run(dev, 5);
    for (int i = 0; i < 2; i++) {
        qmlx5_eth_post(sq, SEND, frame, 18);
    }
    qmlx5_wire_expect(dev, frame);
    let_run(dev, 3);
    g_assert_null(qmlx5_wire_poll(dev));
    qmlx5_wire_expect(dev, frame);
    qmlx5_stop(dev);
}

static void test_refusals(void)
{
    QMlx5 *dev = qmlx5_start(CX7 ",cap-log-max-qos-nic-queue-group=0");
    uint32_t root = qmlx5_nic_element_new(dev, TSAR, 0, 0, 0);
    uint32_t group = qmlx5_nic_element_new(dev, QUEUE_GROUP, root, 0, 0);
    QMlx5Qp *qp = qmlx5_pair_new(dev, RC).a;

    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "field-value");
    qmlx5_qp_extend(qp, QUEUE_GROUPS,
                    { QPC_EXTENSION_QOS_QUEUE_GROUP_ID_REQUESTER, root });
    qmlx5_expect_refusal(dev, BAD_RES_ERR, "object-unknown");
    qmlx5_nic_element_new(dev, TSAR, group, 0, 0);
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "cap-exceeded");
    qmlx5_nic_element_new(dev, TSAR, root, 101, 0);
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "cap-exceeded");
    qmlx5_nic_element_new(dev, QUEUE_GROUP, root, 0, 0);
    qmlx5_stop(dev);
}

static void register_tests(void)
{
    qtest_add_func("/scheduling/shares", test_shares);
    qtest_add_func("/scheduling/responses", test_responses);
    qtest_add_func("/scheduling/ethernet", test_ethernet);
    qtest_add_func("/scheduling/refusals", test_refusals);
}

qmlx5_test_init(register_tests)
