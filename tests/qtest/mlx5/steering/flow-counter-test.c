/*
 * mlx5emu: flow counters
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "libmlx5/mlx5.h"

#define STATISTIC(index, field) \
    (MLX5_WITHIN(QUERY_FLOW_COUNTER_OUT_FLOW_STATISTICS, TRAFFIC_ ## field) + \
     ((index) * TRAFFIC_BYTES * 8 << 15))

#define query(dev, first, ...) \
    qmlx5_do(dev, QUERY_FLOW_COUNTER, \
             { QUERY_FLOW_COUNTER_IN_FLOW_COUNTER_ID, first }, ## __VA_ARGS__)

static QMlx5Frame *frame_to(QMlx5 *dev, uint16_t port)
{
    return qmlx5_ip_frame(dev, &qmlx5_remote, &qmlx5_local, IPPROTO_UDP, 1,
                          port, "eighteen bytes ...", 18);
}

static void test_hits_and_drops(QMlx5 *dev)
{
    QMlx5EthQueue *rq = qmlx5_eth_rq_new(dev);
    uint32_t passed = qmlx5_new(dev, ALLOC_FLOW_COUNTER);
    uint32_t dropped = qmlx5_new(dev, ALLOC_FLOW_COUNTER);
    uint32_t table = qmlx5_flow_table_new(dev, 0, 0);
    uint32_t group = qmlx5_flow_group_new(dev, table, 0, 2, MATCH_UDP_DPORT);
    const uint8_t *range;

    qmlx5_run(qmlx5_flow_count(
        qmlx5_flow_entry(dev, table, group, 0, QMLX5_TO_TIR(qmlx5_tir_new(rq)),
                         { MATCH_UDP_DPORT, 70 }), passed));
    qmlx5_run(qmlx5_flow_count(
        qmlx5_flow_entry(dev, table, group, 1, QMLX5_DROP,
                         { MATCH_UDP_DPORT, 71 }), dropped));
    qmlx5_flow_set_root(dev, table);
    qmlx5_eth_receive(rq, frame_to(dev, 70));
    qmlx5_migrate(dev);
    qmlx5_eth_receive(rq, frame_to(dev, 70));
    qmlx5_wire_expect_drop(dev, frame_to(dev, 71), "drop-rx-steering");
    qmlx5_wire_expect_drop(dev, frame_to(dev, 72), "drop-rx-steering");

    range = query(dev, 0, { QUERY_FLOW_COUNTER_IN_NUM_OF_COUNTERS, 4 });
    qmlx5_assert_field(range, STATISTIC(passed, OCTETS), 128);
    qmlx5_assert_field(range, STATISTIC(dropped, PACKETS), 1);
    qmlx5_assert_field(query(dev, passed, { QUERY_FLOW_COUNTER_IN_CLEAR, 1 }),
                       STATISTIC(0, PACKETS), 2);
    qmlx5_assert_field(query(dev, passed), STATISTIC(0, PACKETS), 0);

    qmlx5_expect_refusal(dev, BAD_RES_STATE_ERR, "object-in-use");
    qmlx5_do(dev, DEALLOC_FLOW_COUNTER, { CMD_IN_OBJECT, passed });
    qmlx5_do(dev, DELETE_FLOW_TABLE_ENTRY, { SET_FTE_IN_TABLE_ID, table });
    qmlx5_do(dev, DEALLOC_FLOW_COUNTER, { CMD_IN_OBJECT, passed });
}

static void test_bad_queries(QMlx5 *dev)
{
    const Mlx5Field count = QUERY_FLOW_COUNTER_IN_NUM_OF_COUNTERS;

    qmlx5_expect_refusal(dev, BAD_RES_ERR, "object-unknown");
    query(dev, 1);
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "field-value");
    query(dev, 1, { count, 4 });
    qmlx5_expect_refusal(dev, BAD_OUTP_LEN_ERR, "command-output-length");
    query(dev, 0, { count, 30000 });
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "cap-exceeded");
    query(dev, 0, { count, 40000 });
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "cap-missing");
    qmlx5_do(dev, ALLOC_FLOW_COUNTER,
             { ALLOC_FLOW_COUNTER_IN_FLOW_COUNTER_BULK, 1 });
}

static void test_bad_entries(QMlx5 *dev)
{
    const Mlx5Field size = MLX5_WITHIN(SET_FTE_IN_FLOW_CONTEXT,
                                       FLOW_CONTEXT_FLOW_COUNTER_LIST_SIZE);
    uint32_t table = qmlx5_flow_table_new(dev, 0, 0);
    uint32_t group = qmlx5_flow_group_new(dev, table, 0, 1);
    QMlx5Cmd *cmd = qmlx5_flow_count(
        qmlx5_flow_entry(dev, table, group, 0, QMLX5_DROP), 9);

    qmlx5_expect_refusal(dev, BAD_RES_ERR, "object-unknown");
    qmlx5_run(cmd);
    mlx5_set(cmd->in, size, 0);
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "field-value");
    qmlx5_run(cmd);
    mlx5_set(cmd->in, size, 3);
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "cap-exceeded");
    qmlx5_run(cmd);
    mlx5_set(cmd->in, size, 0xffffff);
    qmlx5_expect_refusal(dev, BAD_INP_LEN_ERR, "command-input-length");
    qmlx5_run(cmd);
}

static void register_tests(void)
{
    qmlx5_add_test("flow-counter/hits-and-drops", test_hits_and_drops);
    qmlx5_add_test("flow-counter/bad-queries", test_bad_queries);
    qmlx5_add_test("flow-counter/bad-entries", test_bad_entries);
}

qmlx5_test_init(register_tests);
