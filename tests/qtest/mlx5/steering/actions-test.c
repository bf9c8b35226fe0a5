/*
 * mlx5emu: what flow entries do to frames
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "libmlx5/mlx5.h"

#define VXLAN_HEADERS   50
#define DO              qmlx5_rule_do
#define REWRITE(rule, id) \
    DO(rule, MOD_HDR, { FLOW_CONTEXT_MODIFY_HEADER_ID, id })
#define REFORMAT(rule, id) \
    DO(rule, PACKET_REFORMAT, { FLOW_CONTEXT_PACKET_REFORMAT_ID, id })

static QMlx5Frame *frame_to(QMlx5 *dev, uint8_t protocol, uint16_t port)
{
    static const char text[] = "long enough to need no padding";

    return qmlx5_ip_frame(dev, &qmlx5_local, &qmlx5_remote, protocol, 7, port,
                          text, sizeof(text));
}

static QMlx5Frame *tagged(QMlx5 *dev, const QMlx5Frame *frame, uint32_t tag)
{
    QMlx5Frame *result = qmlx5_host_alloc(dev, sizeof(*result));

    memcpy(result->bytes, frame->bytes, 12);
    stl_be_p(result->bytes + 12, tag);
    memcpy(result->bytes + 16, frame->bytes + 12, frame->len - 12);
    result->len = frame->len + 4;
    return result;
}

static QMlx5Frame *sent_as(QMlx5EthQueue *sq, const QMlx5Frame *frame)
{
    qmlx5_eth_post(sq, SEND, frame, 18);
    return qmlx5_wire_wait(sq->wq.dev);
}

static void assert_equal(const QMlx5Frame *a, const QMlx5Frame *b)
{
    g_assert_cmpmem(a->bytes, a->len, b->bytes, b->len);
}

static void test_send_table_filters(QMlx5 *dev)
{
    QMlx5EthQueue *sq = qmlx5_eth_sq_new(dev);
    QMlx5Table *table = qmlx5_table_new(dev, NIC_TX, 0, 0);
    QMlx5Frame *frame = frame_to(dev, IPPROTO_UDP, 80);

    qmlx5_run(DO(qmlx5_rule(table, { QMLX5_MISC2(MATCH_MISC2_METADATA_REG_A),
                                     0xbad }), DROP));
    qmlx5_eth_post(sq, SEND, frame_to(dev, IPPROTO_UDP, 81), 18,
                   { ETH_SEG_FLOW_TABLE_METADATA, 0xbad });
    assert_equal(sent_as(sq, frame), frame);
    g_assert_cmpuint(qmlx5_port_counter(dev, "drop-tx-steering"), ==, 1);
}

static void test_rewriting_keeps_checksums(QMlx5 *dev)
{
    QMlx5EthQueue *sq = qmlx5_eth_sq_new(dev);
    QMlx5Table *table = qmlx5_table_new(dev, NIC_TX, 0, 0);
    uint32_t id = qmlx5_rewrite_new(table,
        QMLX5_ACTION(SET, OUT_DMAC_15_0, 16, 0xbeef),
        QMLX5_ACTION(SET, OUT_SIPV4, 32, 0x0a010203),
        QMLX5_ACTION(SET, OUT_IP_DSCP, 6, 0x2e),
        QMLX5_ACTION(ADD, OUT_IP_TTL, 0, 0xff),
        QMLX5_ACTION(SET, OUT_TCP_DPORT, 16, 443),
        QMLX5_COPY(OUT_UDP_SPORT, OUT_UDP_DPORT, 16));

    qmlx5_run(REWRITE(DO(qmlx5_rule(table), ALLOW), id));
    qmlx5_migrate(dev);
    for (int tcp = 0; tcp < 2; tcp++) {
        QMlx5Frame *in = frame_to(dev, tcp ? IPPROTO_TCP : IPPROTO_UDP, 80);
        QMlx5Frame *out = sent_as(sq, in);

        g_assert_cmphex(lduw_be_p(out->bytes + 4), ==, 0xbeef);
        g_assert_cmphex(out->bytes[QMLX5_IP + 1], ==, 0x2e << 2);
        g_assert_cmpuint(out->bytes[QMLX5_IP + 8], ==,
                         in->bytes[QMLX5_IP + 8] - 1);
        g_assert_cmphex(ldl_be_p(out->bytes + QMLX5_IP + 12), ==, 0x0a010203);
        g_assert_cmpuint(lduw_be_p(out->bytes + QMLX5_L4 + 2), ==,
                         tcp ? 443 : 7);
        qmlx5_assert_checksums(out);
    }
}

static void test_push_and_pop(QMlx5 *dev)
{
    QMlx5EthQueue *rq = qmlx5_eth_rq_new(dev, { RQC_VSD, 1 });
    QMlx5Frame *frame = frame_to(dev, IPPROTO_UDP, 80);

    qmlx5_run(DO(DO(qmlx5_rule(qmlx5_table_new(dev, NIC_TX, 0, 0)), ALLOW),
                 VLAN_PUSH, { FLOW_CONTEXT_PUSH_VLAN, 0x88a86005 }));
    assert_equal(sent_as(qmlx5_eth_sq_new(dev), frame),
                 tagged(dev, frame, 0x88a86005));

    qmlx5_run(qmlx5_rule_to(DO(qmlx5_rule(qmlx5_table_new(dev, NIC_RX, 0, 0)),
                               VLAN_POP), QMLX5_TO_TIR(qmlx5_tir_new(rq))));
    qmlx5_eth_receive_as(rq, tagged(dev, frame, 0x81000005), frame);
    qmlx5_eth_receive(rq, frame);
}

static void test_insert_and_remove(void)
{
    QMlx5 *dev = qmlx5_start("model=connectx7");
    QMlx5EthQueue *rq = qmlx5_eth_rq_new(dev, { RQC_VSD, 1 });
    QMlx5Frame *frame = frame_to(dev, IPPROTO_UDP, 80);
    QMlx5Table *tx = qmlx5_table_new(dev, NIC_TX, 0, 0,
                                     { FLOW_TABLE_CONTEXT_REFORMAT_EN, 1 });
    QMlx5Table *rx = qmlx5_table_new(dev, NIC_RX, 0, 0,
                                     { FLOW_TABLE_CONTEXT_REFORMAT_EN, 1 });

    qmlx5_run(REFORMAT(DO(qmlx5_rule(tx), ALLOW), qmlx5_splice_new(
        dev, MLX5_STE_ANCHOR_MAC, 12, "\x81\x00\x00\x07", 4)));
    qmlx5_run(qmlx5_rule_to(REFORMAT(qmlx5_rule(rx), qmlx5_splice_new(
        dev, MLX5_STE_ANCHOR_FIRST_VLAN, 0, NULL, 4)),
        QMLX5_TO_TIR(qmlx5_tir_new(rq))));
    qmlx5_migrate(dev);
    assert_equal(sent_as(qmlx5_eth_sq_new(dev), frame),
                 tagged(dev, frame, 0x81000007));
    qmlx5_eth_receive_as(rq, tagged(dev, frame, 0x81000005), frame);
    qmlx5_eth_receive(rq, frame);

    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "field-value");
    qmlx5_splice_new(dev, MLX5_STE_ANCHOR_MAC, 12, NULL, 3);
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "field-value");
    qmlx5_splice_new(dev, 0xf, 12, NULL, 4);
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "cap-exceeded");
    qmlx5_splice_new(dev, MLX5_STE_ANCHOR_MAC, 130, NULL, 4);
    qmlx5_stop(dev);
}

static void test_encapsulation(QMlx5 *dev)
{
    QMlx5Table *table = qmlx5_table_new(dev, NIC_TX, 0, 0,
                                        { FLOW_TABLE_CONTEXT_REFORMAT_EN, 1 });
    QMlx5EthQueue *sq = qmlx5_eth_sq_new(dev);
    QMlx5Frame *inner = frame_to(dev, IPPROTO_TCP, 80), *out;
    QMlx5Frame *outer = qmlx5_vxlan_frame(dev, 4789, 42, inner);
    uint8_t headers[VXLAN_HEADERS];
    uint16_t port;

    /* Lengths, checksums and the source port are left to the device. */
    memcpy(headers, outer->bytes, sizeof(headers));
    stw_be_p(headers + QMLX5_IP + 2, 0);
    stw_be_p(headers + QMLX5_L4, 0);
    stw_be_p(headers + QMLX5_L4 + 4, 0);
    qmlx5_run(REFORMAT(DO(qmlx5_rule(table), ALLOW), qmlx5_reformat_new(
        dev, MLX5_REFORMAT_TYPE_L2_TO_L2_TUNNEL, headers, sizeof(headers))));
    qmlx5_migrate(dev);

    out = sent_as(sq, inner);
    port = lduw_be_p(out->bytes + QMLX5_L4);
    g_assert_cmphex(port, >=, 0xc000);
    stw_be_p(outer->bytes + QMLX5_L4, port);
    stw_be_p(outer->bytes + QMLX5_L4 + 6, 0);
    assert_equal(out, outer);
    g_assert_cmphex(lduw_be_p(sent_as(sq, frame_to(dev, IPPROTO_TCP, 81))->bytes
                              + QMLX5_L4), !=, port);
}

static QMlx5Frame *geneve_frame(QMlx5 *dev, const QMlx5Frame *inner)
{
    /* With one word of options, and VNI 42 */
    uint8_t bytes[256] = { 1, 0, 0x65, 0x58, 0, 0, 42, 0, 1, 2, 3, 0 };

    memcpy(bytes + 12, inner->bytes, inner->len);
    return qmlx5_ip_frame(dev, &qmlx5_remote, &qmlx5_local, IPPROTO_UDP, 7,
                          6081, bytes, 12 + inner->len);
}

static void test_decapsulation(QMlx5 *dev)
{
    static const uint8_t nvgre[] = { 0x20, 0, 0x65, 0x58, 0, 0, 42, 0 };
    static const Mlx5Field ids[] = {
        MATCH_MISC_VXLAN_VNI, MATCH_MISC_GENEVE_VNI, MATCH_MISC_GRE_KEY,
    };
    QMlx5Table *table = qmlx5_table_new(dev, NIC_RX, 0, 0,
                                        { FLOW_TABLE_CONTEXT_DECAP_EN, 1 });
    QMlx5Table *next = qmlx5_table_new(dev, NIC_RX, 0, 1);
    QMlx5EthQueue *rq = qmlx5_eth_rq_new(dev);
    QMlx5Frame *inner = frame_to(dev, IPPROTO_TCP, 80);

    /* The next table sees the inner headers as the outer ones. */
    qmlx5_run(qmlx5_rule_to(qmlx5_rule(next, { MATCH_TCP_DPORT, 80 }),
                            QMLX5_TO_TIR(qmlx5_tir_new(rq))));
    for (int i = 0; i < ARRAY_SIZE(ids); i++) {
        qmlx5_run(qmlx5_rule_to(
            DO(qmlx5_rule(table, { QMLX5_MISC(ids[i]), i < 2 ? 42 : 42 << 8 }),
               DECAP), QMLX5_TO_TABLE(next->number)));
    }
    qmlx5_eth_receive_as(rq, qmlx5_vxlan_frame(dev, 4789, 42, inner), inner);
    qmlx5_eth_receive_as(rq, geneve_frame(dev, inner), inner);
    qmlx5_eth_receive_as(rq, qmlx5_tunnel_frame(dev, IPPROTO_GRE, nvgre, 8,
                                                inner->bytes, inner->len),
                         inner);

    qmlx5_run(qmlx5_rule_to(DO(qmlx5_rule(table), DECAP),
                            QMLX5_TO_TABLE(next->number)));
    qmlx5_wire_expect_drop(dev, inner, "drop-rx-steering");
}

static void test_l3_tunnel(QMlx5 *dev)
{
    static const uint8_t gre[] = { 0, 0, 0x08, 0 };
    QMlx5Frame *inner = frame_to(dev, IPPROTO_UDP, 80);
    QMlx5Frame *outer = qmlx5_tunnel_frame(dev, IPPROTO_GRE, gre, sizeof(gre),
                                           inner->bytes + QMLX5_IP,
                                           inner->len - QMLX5_IP);
    QMlx5Table *tx = qmlx5_table_new(dev, NIC_TX, 0, 0,
                                     { FLOW_TABLE_CONTEXT_REFORMAT_EN, 1 });
    QMlx5Table *rx = qmlx5_table_new(dev, NIC_RX, 0, 0,
                                     { FLOW_TABLE_CONTEXT_REFORMAT_EN, 1 });
    QMlx5EthQueue *rq = qmlx5_eth_rq_new(dev);

    qmlx5_run(qmlx5_rule_to(REFORMAT(qmlx5_rule(rx), qmlx5_reformat_new(
        dev, MLX5_REFORMAT_TYPE_L3_TUNNEL_TO_L2, inner->bytes, QMLX5_IP)),
        QMLX5_TO_TIR(qmlx5_tir_new(rq))));
    qmlx5_eth_receive_as(rq, outer, inner);

    outer->bytes[5] ^= 1;       /* not our own address */
    qmlx5_run(REFORMAT(DO(qmlx5_rule(tx), ALLOW), qmlx5_reformat_new(
        dev, MLX5_REFORMAT_TYPE_L2_TO_L3_TUNNEL, outer->bytes,
        QMLX5_L4 + sizeof(gre))));
    assert_equal(sent_as(qmlx5_eth_sq_new(dev), inner), outer);
}

static void test_a_branch_changes_its_own_copy(QMlx5 *dev)
{
    QMlx5Table *root = qmlx5_table_new(dev, NIC_RX, 0, 0);
    QMlx5Table *side = qmlx5_table_new(dev, NIC_RX, 0, 1);
    QMlx5EthQueue *plain = qmlx5_eth_rq_new(dev);
    QMlx5EthQueue *other = qmlx5_eth_rq_new(dev);
    uint32_t mark = qmlx5_rewrite_new(root,
        QMLX5_ACTION(SET, METADATA_REG_C_0, 8, 9));
    uint32_t change = qmlx5_rewrite_new(side,
        QMLX5_ACTION(SET, OUT_UDP_DPORT, 16, 81),
        QMLX5_COPY(METADATA_REG_C_0, METADATA_REG_B, 32));
    QMlx5Buffer room = qmlx5_buffer(dev, 256, 0);

    qmlx5_run(qmlx5_rule_to(
        REWRITE(qmlx5_rule(side,
                           { QMLX5_MISC2(MATCH_MISC2_METADATA_REG_C_0), 9 }),
                change), QMLX5_TO_TIR(qmlx5_tir_new(other))));
    qmlx5_run(qmlx5_rule_to(qmlx5_rule_to(REWRITE(qmlx5_rule(root), mark),
                                          QMLX5_TO_TABLE(side->number)),
                            QMLX5_TO_TIR(qmlx5_tir_new(plain))));
    qmlx5_migrate(dev);

    qmlx5_rq_post(&other->wq, room);
    qmlx5_assert_field(qmlx5_eth_receive(plain, frame_to(dev, IPPROTO_UDP, 80)),
                       CQE_FT_METADATA, 0);
    qmlx5_assert_field(qmlx5_cq_expect(other->cq, RESP_SEND), CQE_FT_METADATA,
                       9);
    g_assert_cmpuint(qtest_readb(dev->qts, room.addr + QMLX5_L4 + 3), ==, 81);
}

static void test_hairpin(QMlx5 *dev)
{
    uint32_t sqn, rqn = qmlx5_hairpin_new(dev, &sqn);
    QMlx5Frame *frame = frame_to(dev, IPPROTO_UDP, 80);

    qmlx5_flow_all_to(dev, qmlx5_new(dev, CREATE_TIR,
        { MLX5_WITHIN(CREATE_TIR_IN_CTX, TIRC_INLINE_RQN), rqn }));
    qmlx5_wire_expect_drop(dev, frame, "drop-rx-no-buffer");

    qmlx5_hairpin_connect(dev, rqn, sqn);
    qmlx5_migrate(dev);
    qmlx5_wire_send(dev, frame);
    qmlx5_wire_expect(dev, frame);

    qmlx5_do(dev, DESTROY_SQ, { CMD_IN_OBJECT, sqn });
    qmlx5_wire_expect_drop(dev, frame, "drop-rx-no-buffer");
}

static void assert_refused(QMlx5Cmd *cmd, const char *rule)
{
    qmlx5_expect_refusal(cmd->dev, BAD_PARAM_ERR, rule);
    qmlx5_run(cmd);
}

static void test_refusals(QMlx5 *dev)
{
    QMlx5Table *tx = qmlx5_table_new(dev, NIC_TX, 0, 0);
    QMlx5Table *rx = qmlx5_table_new(dev, NIC_RX, 0, 1);
    uint32_t id = qmlx5_rewrite_new(rx, QMLX5_ACTION(SET, OUT_SIPV4, 32, 1));
    uint8_t headers[256] = { 0 };

    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "cap-missing");
    qmlx5_table_new(dev, FDB, 0, 0);
    assert_refused(qmlx5_rule_to(qmlx5_rule(tx), QMLX5_TO_TABLE(rx->number)),
                   "field-value");
    assert_refused(REWRITE(DO(qmlx5_rule(tx), ALLOW), id), "field-value");
    assert_refused(DO(DO(qmlx5_rule(rx), DROP), DECAP), "field-value");
    assert_refused(DO(DO(qmlx5_rule(rx), DROP), VLAN_PUSH), "cap-missing");
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "field-value");
    qmlx5_rewrite_new(tx, QMLX5_ACTION(SET, OUT_IP_TTL, 9, 1));
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "cap-missing");
    qmlx5_rewrite_new(tx, QMLX5_ACTION(SET, METADATA_REG_B, 32, 1));
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "cap-exceeded");
    qmlx5_reformat_new(dev, MLX5_REFORMAT_TYPE_L2_TO_L2_TUNNEL, headers, 129);
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "field-value");
    qmlx5_reformat_new(dev, MLX5_REFORMAT_TYPE_L3_TUNNEL_TO_L2, headers, 18);
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "cap-missing");
    qmlx5_splice_new(dev, MLX5_STE_ANCHOR_MAC, 12, NULL, 4);

    qmlx5_run(REWRITE(DO(qmlx5_rule(rx), DROP), id));
    qmlx5_expect_refusal(dev, BAD_RES_STATE_ERR, "object-in-use");
    qmlx5_do(dev, DEALLOC_MODIFY_HEADER_CONTEXT, { DEALLOC_ACTION_IN_ID, id });
}

static void register_tests(void)
{
    qmlx5_add_test("actions/send-table-filters",
                   test_send_table_filters);
    qmlx5_add_test("actions/rewriting-keeps-checksums",
                   test_rewriting_keeps_checksums);
    qmlx5_add_test("actions/push-and-pop", test_push_and_pop);
    qtest_add_func("/actions/insert-and-remove", test_insert_and_remove);
    qmlx5_add_test("actions/encapsulation", test_encapsulation);
    qmlx5_add_test("actions/decapsulation", test_decapsulation);
    qmlx5_add_test("actions/l3-tunnel", test_l3_tunnel);
    qmlx5_add_test("actions/a-branch-changes-its-own-copy",
                   test_a_branch_changes_its_own_copy);
    qmlx5_add_test("actions/hairpin", test_hairpin);
    qmlx5_add_test("actions/refusals", test_refusals);
}

qmlx5_test_init(register_tests)
