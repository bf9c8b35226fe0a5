/*
 * mlx5emu: steering entries that the driver writes, and samplers
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include <zlib.h>
#include "libmlx5/mlx5.h"

#define VXLAN_HEADERS   50
#define PORT_BYTES      0x0030          /* of STE_5_TUPLE: the destination */
#define ANY             MLX5_STE_LU_IPV4_MISC_INNER
#define TUPLE           MLX5_STE_LU_IPV4_5_TUPLE
#define FROM_PORT_7(to) { STE_5_TUPLE_PORTS, 7 << 16 | (to) }
#define ACTIONS(ste)    mlx5_ptr(ste, STE_ACTIONS)
#define MODIFY(bytes, id, word, shift, length, ...) \
    qmlx5_ste_action(bytes, id, { STE_ACTION_WORD, word }, \
                     { STE_ACTION_SHIFT, MLX5_STE_SHIFT_BIAS + (shift) }, \
                     { STE_ACTION_LENGTH, length }, __VA_ARGS__)

/* A receive table and a send table, which start at slots 0 and 1 */
typedef struct Rig {
    QMlx5 *dev;
    QMlx5Icm *icm;
    QMlx5EthQueue *rq, *sq;
    uint64_t tir, drop, allow;
} Rig;

enum { RECEIVE, SEND, FREE };

static uint64_t slot(Rig *rig, unsigned index)
{
    return qmlx5_icm_slot(rig->icm, index);
}

static void put(Rig *rig, unsigned index, const uint8_t *ste)
{
    qmlx5_icm_write(rig->icm, slot(rig, index), ste, STE_BYTES);
}

static uint8_t *always(Rig *rig, uint64_t next)
{
    return qmlx5_ste(rig->dev, ANY, next, rig->drop);
}

static void run_on_rig(const void *test)
{
    QMlx5 *dev = qmlx5_start("model=connectx7");
    Rig rig = {
        dev, qmlx5_icm_new(dev, STEERING),
        qmlx5_eth_rq_new(dev, { RQC_VSD, 1 }), qmlx5_eth_sq_new(dev),
        .drop = qmlx5_page_cap(dev, FLOW_TABLE,
            FLOW_CAP_SW_STEERING_NIC_RX_ACTION_DROP_ICM_ADDRESS),
        .allow = qmlx5_page_cap(dev, FLOW_TABLE,
            FLOW_CAP_SW_STEERING_NIC_TX_ACTION_ALLOW_ICM_ADDRESS),
    };

    rig.tir = qmlx5_tir_address(rig.rq);
    qmlx5_software_table_new(dev, NIC_RX, slot(&rig, RECEIVE));
    qmlx5_software_table_new(dev, NIC_TX, slot(&rig, SEND));
    ((void (*)(Rig *))test)(&rig);
    qmlx5_stop(dev);
}

static QMlx5Frame *to_port(Rig *rig, uint16_t port)
{
    static const char text[] = "long enough to need no padding";

    return qmlx5_ip_frame(rig->dev, &qmlx5_remote, &qmlx5_local, IPPROTO_UDP, 7,
                          port, text, sizeof(text));
}

static QMlx5Frame *outgoing(Rig *rig)
{
    return qmlx5_ip_frame(rig->dev, &qmlx5_local, &qmlx5_remote, IPPROTO_TCP, 7,
                          80, "short", 5);
}

static QMlx5Frame *sent_as(Rig *rig, const QMlx5Frame *frame)
{
    qmlx5_eth_post(rig->sq, SEND, frame, 18);
    return qmlx5_wire_wait(rig->dev);
}

static void assert_dropped(Rig *rig, const QMlx5Frame *frame)
{
    qmlx5_wire_expect_drop(rig->dev, frame, "drop-rx-steering");
}

static uint8_t *tagging(Rig *rig, uint16_t port, uint64_t miss)
{
    uint8_t *ste = qmlx5_ste(rig->dev, TUPLE, rig->tir, miss,
                             FROM_PORT_7(port));

    qmlx5_ste_action(ACTIONS(ste), FLOW_TAG, { STE_ACTION_FLOW_TAG, port });
    return ste;
}

static void assert_tagged(Rig *rig, uint16_t port)
{
    qmlx5_assert_field(qmlx5_eth_receive(rig->rq, to_port(rig, port)), CQE_QPN,
                       port);
}

/* zlib is the second opinion on the hash. */
static unsigned hash_of(uint16_t port, unsigned slots)
{
    uint8_t tag[STE_TAG_BYTES] = { 0 };

    mlx5_set(tag, STE_5_TUPLE_PORTS, port);
    return bswap32(~crc32(UINT32_MAX, tag, sizeof(tag))) % slots;
}

static void test_hash_and_collisions(Rig *rig)
{
    enum { SLOTS = 4, PORTS = 12, CHAINS = 2 * SLOTS };
    uint64_t heads[SLOTS];

    for (int i = 0; i < SLOTS; i++) {
        heads[i] = rig->drop;
    }
    for (int port = 1; port <= PORTS; port++) {
        put(rig, CHAINS + port,
            tagging(rig, port, heads[hash_of(port, SLOTS)]));
        heads[hash_of(port, SLOTS)] = slot(rig, CHAINS + port);
    }
    for (int i = 0; i < SLOTS; i++) {
        put(rig, SLOTS + i, tagging(rig, 1000, heads[i]));
    }
    put(rig, RECEIVE, qmlx5_ste_hash(always(rig, 0), slot(rig, SLOTS), SLOTS,
                                     TUPLE, PORT_BYTES));
    qmlx5_migrate(rig->dev);
    for (int port = 1; port <= PORTS; port++) {
        assert_tagged(rig, port);
    }
    assert_dropped(rig, to_port(rig, PORTS + 1));
}

static void test_reading_back(Rig *rig)
{
    QMlx5Buffer data = qmlx5_buffer(rig->dev, 5000, 1);
    QMlx5Buffer back = qmlx5_buffer(rig->dev, data.len + 16, 0);
    QMlx5Buffer inside = { 4091, data.len, rig->icm->key };
    QMlx5Qp *qp = rig->icm->qp;

    qmlx5_post_write(qp, data, inside);
    qmlx5_cq_expect(qp->cq, REQ);
    inside.addr -= 8;
    qmlx5_post_read(qp, back, inside);
    qmlx5_cq_expect(qp->cq, REQ);
    qmlx5_assert_zero(rig->dev, (QMlx5Buffer) { back.addr, 8 });
    qmlx5_assert_same(rig->dev, back.addr + 8, data.addr, data.len);
    qmlx5_assert_zero(rig->dev, (QMlx5Buffer) { back.addr + 8 + data.len, 8 });

    qp = qmlx5_pair_new(rig->dev, RC).a;
    inside.addr = BIT(QMLX5_LOG_ICM) - 1;
    qmlx5_post_write(qp, data, inside);
    qmlx5_cq_expect_error(qp->cq, REQ, REMOTE_ACCESS_ERR);
}

static void test_blocks(Rig *rig)
{
    const uint64_t start = rig->icm->start;
    const struct {
        uint64_t start;
        unsigned log_size;
    } outside[] = {
        { 0, 12 }, { start + GiB, 11 }, { start + GiB + 64, 12 },
        { start + GiB, 31 }, { start, 200 }, { rig->tir & -4096, 12 },
    };
    QMlx5 *dev = rig->dev;

    for (int i = 0; i < ARRAY_SIZE(outside); i++) {
        qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "field-value");
        qmlx5_object_new(dev, SW_ICM,
                         { SW_ICM_SW_ICM_START_ADDR, outside[i].start },
                         { SW_ICM_LOG_SW_ICM_SIZE, outside[i].log_size });
    }
    qmlx5_expect_refusal(dev, RES_BUSY, "object-exists");
    qmlx5_object_new(dev, SW_ICM, { SW_ICM_SW_ICM_START_ADDR, start + 4096 },
                     { SW_ICM_LOG_SW_ICM_SIZE, 12 });
    qmlx5_expect_refusal(dev, BAD_RES_STATE_ERR, "object-in-use");
    qmlx5_run(qmlx5_object_cmd(dev, DESTROY, SW_ICM, rig->icm->number));

    /* A process needs the right, as its entries can name any queue. */
    dev->uid = qmlx5_new(dev, CREATE_UCTX);
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "user-privilege");
    qmlx5_object_new(dev, SW_ICM, { SW_ICM_SW_ICM_START_ADDR, start + GiB },
                     { SW_ICM_LOG_SW_ICM_SIZE, 12 });
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "user-privilege");
    qmlx5_software_table_new(dev, NIC_RX, start);
}

/* Replace the send table by one of the firmware, and return its one rule. */
static QMlx5Cmd *firmware_rule(Rig *rig, QMlx5Table **table)
{
    *table = qmlx5_table_new(rig->dev, NIC_TX, 0, 0,
                             { FLOW_TABLE_CONTEXT_REFORMAT_EN, 1 });
    return qmlx5_rule_do(qmlx5_rule(*table), ALLOW);
}

static void assert_sent_as(Rig *rig, const QMlx5Frame *frame,
                           const QMlx5Frame *expected)
{
    const QMlx5Frame *sent = sent_as(rig, frame);

    g_assert_cmpmem(sent->bytes, sent->len, expected->bytes, expected->len);
}

static void test_rewriting(Rig *rig)
{
    QMlx5Icm *lists = qmlx5_icm_new(rig->dev, HEADER_MODIFY);
    uint8_t list[4][STE_ACTION_BYTES] = { 0 };
    uint8_t *ste = always(rig, rig->allow);
    QMlx5Frame *frame = outgoing(rig), *sent;
    QMlx5Table *table;
    QMlx5Cmd *rule;

    MODIFY(list[0], SET, 0x01, 16, 16, { STE_ACTION_DATA, 0xbeef });
    MODIFY(list[1], SET, 0x40, 0, 32, { STE_ACTION_DATA, 0x0a010203 });
    MODIFY(list[2], ADD, 0x0e, 8, 8, { STE_ACTION_DATA, 0xff });
    MODIFY(list[3], COPY, 0x18, 0, 16, { STE_ACTION_SOURCE_WORD, 0x18 },
           { STE_ACTION_SOURCE_SHIFT, MLX5_STE_SHIFT_BIAS + 16 });
    qmlx5_icm_write(lists, qmlx5_icm_slot(lists, 3), list, sizeof(list));
    qmlx5_ste_action(ACTIONS(ste), MODIFY_LIST, { STE_ACTION_LIST_POINTER, 3 },
                     { STE_ACTION_LIST_LENGTH, ARRAY_SIZE(list) });
    put(rig, SEND, ste);
    sent = sent_as(rig, frame);
    g_assert_cmphex(ldl_be_p(sent->bytes + QMLX5_IP + 12), ==, 0x0a010203);
    g_assert_cmpuint(lduw_be_p(sent->bytes + QMLX5_L4 + 2), ==, 7);

    rule = firmware_rule(rig, &table);
    qmlx5_run(qmlx5_rule_do(rule, MOD_HDR, { FLOW_CONTEXT_MODIFY_HEADER_ID,
        qmlx5_rewrite_new(table, QMLX5_ACTION(SET, OUT_DMAC_15_0, 16, 0xbeef),
                          QMLX5_ACTION(SET, OUT_SIPV4, 32, 0x0a010203),
                          QMLX5_ACTION(ADD, OUT_IP_TTL, 0, 0xff),
                          QMLX5_COPY(OUT_TCP_SPORT, OUT_TCP_DPORT, 16)) }));
    assert_sent_as(rig, frame, sent);
}

static void test_tunnels(Rig *rig)
{
    static const uint8_t gre[] = { 0x20, 1, 0x65, 0x58, [7] = 7 };
    QMlx5Frame *inner = to_port(rig, 80), *sent;
    QMlx5Frame *outer = qmlx5_vxlan_frame(rig->dev, 4789, 0x123456, inner);
    uint32_t id = qmlx5_reformat_new(rig->dev,
                                     MLX5_REFORMAT_TYPE_L2_TO_L3_TUNNEL,
                                     outer->bytes, VXLAN_HEADERS);
    uint8_t *ste = qmlx5_ste(rig->dev, MLX5_STE_LU_L2_TUNNEL, rig->tir,
                             rig->drop, { 24, 0x123456 });
    QMlx5Table *table;

    qmlx5_ste_action(ACTIONS(ste), REMOVE_HEADERS,
                     { STE_ACTION_END_ANCHOR, MLX5_STE_ANCHOR_INNER_MAC });
    put(rig, RECEIVE, ste);
    qmlx5_eth_receive_as(rig->rq, outer, inner);
    assert_dropped(rig, qmlx5_vxlan_frame(rig->dev, 4789, 0x123457, inner));

    /* GRE with a key, and a version that a card does not look at */
    ste = qmlx5_ste(rig->dev, MLX5_STE_LU_GRE, rig->tir, rig->drop,
                    { STE_GRE_KEY, 7 });
    qmlx5_ste_action(ACTIONS(ste), REMOVE_HEADERS,
                     { STE_ACTION_END_ANCHOR, MLX5_STE_ANCHOR_INNER_MAC });
    put(rig, RECEIVE, ste);
    qmlx5_eth_receive_as(rig->rq,
                         qmlx5_tunnel_frame(rig->dev, IPPROTO_GRE, gre,
                                            sizeof(gre), inner->bytes,
                                            inner->len), inner);

    /* Three words of actions need the format MATCH. */
    ste = qmlx5_ste(rig->dev, MLX5_STE_FORMAT_MATCH << 8, rig->allow, 0);
    qmlx5_ste_action(mlx5_ptr(ste, STE_MATCH_ACTIONS), REMOVE_HEADERS,
                     { STE_ACTION_END_ANCHOR, MLX5_STE_ANCHOR_IP });
    qmlx5_ste_action(ACTIONS(ste), INSERT_POINTER, { STE_ACTION_DATA, id },
                     { STE_ACTION_INSERT_SIZE, VXLAN_HEADERS / 2 },
                     { STE_ACTION_INSERT_ATTRIBUTES, MLX5_STE_INSERT_ENCAP });
    put(rig, SEND, ste);
    sent = sent_as(rig, outgoing(rig));
    g_assert_cmpuint(sent->len, ==, VXLAN_HEADERS +
                     lduw_be_p(outgoing(rig)->bytes + QMLX5_IP + 2));
    qmlx5_run(qmlx5_rule_do(firmware_rule(rig, &table), PACKET_REFORMAT,
                            { FLOW_CONTEXT_PACKET_REFORMAT_ID, id }));
    assert_sent_as(rig, outgoing(rig), sent);
}

/* As Linux's bridge tags a frame */
static void test_insertion(Rig *rig)
{
    uint32_t id = qmlx5_splice_new(rig->dev, MLX5_STE_ANCHOR_MAC, 12,
                                   "\x81\x00\x00\x07", 4);
    uint8_t *ste = qmlx5_ste(rig->dev, MLX5_STE_FORMAT_MATCH_AND_MASK_BYTE << 8,
                             rig->allow, 0);
    QMlx5Frame *sent;

    qmlx5_ste_action(mlx5_ptr(ste, STE_MATCH_ACTIONS), INSERT_POINTER,
                     { STE_ACTION_DATA, id }, { STE_ACTION_INSERT_SIZE, 4 / 2 },
                     { STE_ACTION_START_ANCHOR, MLX5_STE_ANCHOR_MAC },
                     { STE_ACTION_INSERT_OFFSET, 12 / 2 });
    put(rig, SEND, ste);
    sent = sent_as(rig, outgoing(rig));
    g_assert_cmpuint(sent->len, ==, MAX(outgoing(rig)->len, 60) + 4);
    g_assert_cmphex(ldq_be_p(sent->bytes + 12) >> 16, ==, 0x810000070800);
}

static uint64_t packets_of(Rig *rig, uint32_t counter)
{
    return mlx5_get(qmlx5_do(rig->dev, QUERY_FLOW_COUNTER,
                             { QUERY_FLOW_COUNTER_IN_FLOW_COUNTER_ID,
                               counter }),
                    MLX5_WITHIN(QUERY_FLOW_COUNTER_OUT_FLOW_STATISTICS,
                                TRAFFIC_PACKETS));
}

static void test_sampling(Rig *rig)
{
    QMlx5 *dev = rig->dev;
    QMlx5Table *samples = qmlx5_table_new(dev, NIC_RX, 0, 2);
    QMlx5Table *rest = qmlx5_table_new(dev, NIC_RX, 0, 2);
    uint32_t sampled = qmlx5_new(dev, ALLOC_FLOW_COUNTER);
    uint32_t all = qmlx5_new(dev, ALLOC_FLOW_COUNTER);
    uint32_t sampler = qmlx5_object_new(dev, SAMPLER,
        { SAMPLER_OBJ_SAMPLE_RATIO, 3 }, { SAMPLER_OBJ_LEVEL, 1 },
        { SAMPLER_OBJ_SAMPLE_TABLE_ID, samples->number },
        { SAMPLER_OBJ_DEFAULT_TABLE_ID, rest->number });
    uint8_t *ste = always(rig, mlx5_get(
        qmlx5_run(qmlx5_object_cmd(dev, QUERY, SAMPLER, sampler)) +
        GENERAL_OBJECT_OUT_BYTES, SAMPLER_OBJ_SW_STEERING_ICM_ADDRESS_RX));

    /* What happens to a sample does not happen to the frame. */
    qmlx5_run(qmlx5_flow_count(qmlx5_rule_do(
        qmlx5_rule_do(qmlx5_rule(samples), DROP), MOD_HDR,
        { FLOW_CONTEXT_MODIFY_HEADER_ID, qmlx5_rewrite_new(samples,
              QMLX5_ACTION(SET, OUT_UDP_DPORT, 16, 1)) }), sampled));
    qmlx5_run(qmlx5_rule_to(qmlx5_rule(rest),
                            QMLX5_TO_TIR(qmlx5_tir_new(rig->rq))));
    mlx5_set(ste, STE_COUNTER_ID, all);
    put(rig, RECEIVE, ste);
    for (int i = 1; i <= 9; i++) {
        if (i == 5) {
            qmlx5_migrate(dev);
        } else if (i == 7) {
            qmlx5_run(qmlx5_rule_to(
                qmlx5_rule(qmlx5_table_new(dev, NIC_RX, 0, 0)),
                MLX5_IFC_FLOW_DESTINATION_TYPE_FLOW_SAMPLER << 24 | sampler));
        }
        qmlx5_eth_receive(rig->rq, to_port(rig, 80));
        g_assert_cmpuint(packets_of(rig, sampled), ==, i / 3);
        g_assert_cmpuint(packets_of(rig, all), ==, MIN(i, 6));
    }
}

static void test_faulty_entries(Rig *rig)
{
    const struct {
        QMlx5Field change;
        const char *rule, *words;
    } cases[] = {
        { { STE_ENTRY_FORMAT, 9 }, "steering-entry", "entry_format 9" },
        { { STE_ENTRY_FORMAT, 4 }, "cap-missing", "match definer" },
        { { STE_NEXT_GVMI, 5 }, "steering-entry", "vhca_id 5" },
        { { STE_NEXT_39_32_SIZE, 0x77 }, "steering-entry", "no destination" },
        { { STE_NEXT_39_32_SIZE, rig->allow >> 32 }, "steering-entry",
          "no destination for table_type 0" },
        { { STE_MATCH_DEFINER, 0x55 }, "not-implemented", "lookup 0x55" },
        { { MLX5_WITHIN(STE_ACTIONS, STE_ACTION_ID), 0x12 }, "cap-missing",
          "action 0x12" },
        { { MLX5_WITHIN(STE_ACTIONS, STE_ACTION_DATA),
            MLX5_STE_ACTION_SET << 24 }, "steering-entry", "does not fit" },
        { { MLX5_WITHIN(STE_ACTIONS, STE_ACTION_ID), MLX5_STE_ACTION_SET },
          "not-implemented", "modifies" },
    };

    for (int i = 0; i < ARRAY_SIZE(cases); i++) {
        uint8_t *ste = tagging(rig, 80, rig->drop);

        mlx5_set(ste, cases[i].change.field, cases[i].change.value);
        put(rig, RECEIVE, ste);
        assert_dropped(rig, to_port(rig, 80));
        qmlx5_assert_report_says(rig->dev, cases[i].rule, cases[i].words);
        qmlx5_clear_reports(rig->dev);
    }
}

static void assert_stale(Rig *rig, const char *words)
{
    g_autoptr(QList) notes = NULL;

    assert_dropped(rig, to_port(rig, 80));
    notes = qobject_to(QList, qmlx5_property(rig->dev, "notes"));
    g_assert_nonnull(strstr(qdict_get_str(qobject_to(QDict, qlist_peek(notes)),
                                          "message"), words));
    qtest_qmp_assert_success(rig->dev->qts, "{ 'execute': 'qom-set', "
        "'arguments': { 'path': 'mlx5', 'property': 'notes', 'value': [] } }");
}

static void test_stale_entries_and_loops(Rig *rig)
{
    uint8_t *ste = always(rig, rig->tir);

    put(rig, RECEIVE, always(rig, slot(rig, FREE)));
    assert_stale(rig, "never written");
    put(rig, FREE, always(rig, rig->icm->start + GiB));
    assert_stale(rig, "not allocated");
    put(rig, FREE, always(rig, rig->tir + STE_BYTES));
    assert_stale(rig, "tir 0x2, which does not exist");
    mlx5_set(ste, STE_COUNTER_ID, 9);
    put(rig, FREE, ste);
    assert_stale(rig, "flow-counter 0x9");

    put(rig, FREE, always(rig, slot(rig, RECEIVE)));
    assert_dropped(rig, to_port(rig, 80));
    put(rig, FREE, tagging(rig, 80, rig->drop));
    assert_tagged(rig, 80);
}

static void register_tests(void)
{
    static const struct {
        const char *path;
        void (*test)(Rig *rig);
    } tests[] = {
        { "/software/hash-and-collisions", test_hash_and_collisions },
        { "/software/reading-back", test_reading_back },
        { "/software/blocks", test_blocks },
        { "/software/rewriting", test_rewriting },
        { "/software/tunnels", test_tunnels },
        { "/software/insertion", test_insertion },
        { "/software/sampling", test_sampling },
        { "/software/faulty-entries", test_faulty_entries },
        { "/software/stale-entries-and-loops", test_stale_entries_and_loops },
    };

    for (int i = 0; i < ARRAY_SIZE(tests); i++) {
        qtest_add_data_func(tests[i].path, tests[i].test, run_on_rig);
    }
}

qmlx5_test_init(register_tests)
