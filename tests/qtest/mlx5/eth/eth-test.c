/*
 * mlx5emu: Ethernet: offloads, receive queues and steering
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "libmlx5/mlx5.h"

static const QMlx5Address local6 = {
    { 0xfd, [15] = 1 }, { 0x52, 0x54, 0, 0x12, 0x34, 0x56 },
};
static const QMlx5Address remote6 = { { 0xfd, [15] = 2 }, { 2, [5] = 2 } };

static QMlx5Frame *frame_between(QMlx5 *dev, const QMlx5Address *from,
                                 const QMlx5Address *to, uint8_t protocol,
                                 uint16_t port, size_t len)
{
    g_autofree uint8_t *payload = g_malloc(len);

    for (size_t i = 0; i < len; i++) {
        payload[i] = i % 251;
    }
    return qmlx5_ip_frame(dev, from, to, protocol, 1000, port, payload, len);
}

static QMlx5Frame *outgoing(QMlx5 *dev, bool ipv6, uint8_t protocol, size_t len)
{
    return frame_between(dev, ipv6 ? &local6 : &qmlx5_local,
                         ipv6 ? &remote6 : &qmlx5_remote, protocol, 80, len);
}

static QMlx5Frame *incoming(QMlx5 *dev, uint8_t protocol, uint16_t port)
{
    return frame_between(dev, &qmlx5_remote, &qmlx5_local, protocol, port, 101);
}

static void test_checksums(QMlx5 *dev)
{
    QMlx5EthQueue *sq = qmlx5_eth_sq_new(dev);

    for (int i = 0; i < 4; i++) {
        bool ipv6 = i & 1, udp = i & 2;
        QMlx5Frame *good = outgoing(dev, ipv6, udp ? IPPROTO_UDP : IPPROTO_TCP,
                                    333), bad = *good;

        bad.bytes[QMLX5_L4 + (ipv6 ? 20 : 0) + (udp ? 6 : 16)] ^= 0x55;
        bad.bytes[QMLX5_IP + 10] ^= ipv6 ? 0 : 0x55;
        qmlx5_eth_post(sq, SEND, &bad, 0);
        qmlx5_wire_expect(dev, &bad);
        qmlx5_eth_post(sq, SEND, &bad, 18, { ETH_SEG_L3_CSUM, 1 },
                       { ETH_SEG_L4_CSUM, 1 });
        qmlx5_wire_expect(dev, good);
    }
    qmlx5_assert_field(qmlx5_register(dev, PPCNT, false),
                       MLX5_WITHIN(PPCNT_COUNTER_SET,
                                   IEEE_A_FRAMES_TRANSMITTED_OK_LOW), 8);
}

static void test_segmentation(QMlx5 *dev)
{
    QMlx5EthQueue *sq = qmlx5_eth_sq_new(dev);

    for (int i = 0; i < 4; i++) {
        bool ipv6 = i & 1, udp = i & 2;
        QMlx5Frame *large = outgoing(dev, ipv6, udp ? IPPROTO_UDP : IPPROTO_TCP,
                                     3100);
        size_t l4 = QMLX5_L4 + (ipv6 ? 20 : 0), header = large->len - 3100;

        if (!udp) {
            large->bytes[l4 + 13] = 0x99;   /* CWR, ACK, PSH, FIN */
        }
        qmlx5_eth_post(sq, LSO, large, header, { ETH_SEG_MSS, 1000 },
                       { ETH_SEG_L3_CSUM, 1 }, { ETH_SEG_L4_CSUM, 1 });
        for (int n = 0; n < 4; n++) {
            QMlx5Frame *part = qmlx5_wire_wait(dev);

            qmlx5_assert_checksums(part);
            g_assert_cmpmem(part->bytes + header, part->len - header,
                            large->bytes + header + n * 1000,
                            n < 3 ? 1000 : 100);
            if (udp) {
                g_assert_cmpuint(lduw_be_p(part->bytes + l4 + 4), ==,
                                 part->len - l4);
            } else {
                g_assert_cmpuint(ldl_be_p(part->bytes + l4 + 4), ==, n * 1000);
                g_assert_cmphex(part->bytes[l4 + 13], ==,
                                n == 0 ? 0x90 : n == 3 ? 0x19 : 0x10);
            }
            if (!ipv6) {
                g_assert_cmpuint(lduw_be_p(part->bytes + QMLX5_IP + 4), ==, n);
            }
        }
        qmlx5_cq_expect(sq->cq, REQ);
    }
}

static void post_segments(QMlx5EthQueue *sq, size_t len)
{
    QMlx5 *dev = sq->wq.dev;
    QMlx5Wqe *wqe = qmlx5_eth_wqe(dev, MLX5_OPCODE_LSO,
                                  outgoing(dev, true, IPPROTO_TCP, 0),
                                  QMLX5_TCP_HEADERS + 20,
                                  QMLX5_FIELDS({ ETH_SEG_MSS, KiB }));

    qmlx5_sq_post(&sq->wq, qmlx5_wqe_add_data(wqe, qmlx5_buffer(dev, len, 0)));
}

/* rdma-core sizes its TSO headers by the capability, and mlx5e ignores it. */
static void test_longest_segmentation(QMlx5 *dev)
{
    QMlx5EthQueue *sq = qmlx5_eth_sq_new(dev);

    g_assert_cmpuint(qmlx5_query_page(dev, MLX5_CAP_ETHERNET_OFFLOADS,
                                      ETH_CAP_MAX_LSO_CAP), ==, 18);

    post_segments(sq, 512 * KiB);
    for (int i = 0; i < 512; i++) {
        g_assert_cmpuint(ldl_be_p(qmlx5_wire_wait(dev)->bytes + QMLX5_L4 + 24),
                         ==, i * KiB);
    }
    qmlx5_cq_expect(sq->cq, REQ);

    post_segments(sq, 512 * KiB + 1);
    qmlx5_assert_field(qmlx5_cq_wait(sq->cq), CQE_OPCODE, MLX5_CQE_REQ_ERR);
    qmlx5_assert_report(dev, "wqe-length");
}

static void test_vlan_insertion_and_padding(QMlx5 *dev)
{
    QMlx5EthQueue *sq = qmlx5_eth_sq_new(dev);
    QMlx5Address tagged = qmlx5_remote;
    QMlx5Frame *expected;

    tagged.vlan = 0x2064;
    expected = frame_between(dev, &qmlx5_local, &tagged, IPPROTO_UDP, 80, 1);
    expected->len = 60;
    qmlx5_eth_post(sq, SEND, outgoing(dev, false, IPPROTO_UDP, 1), 0,
                   { ETH_SEG_INSERT_VLAN, 1 }, { ETH_SEG_VLAN_TCI, 0x2064 });
    qmlx5_wire_expect(dev, expected);
}

static void test_send_errors_and_recovery(QMlx5 *dev)
{
    QMlx5EthQueue *sq = qmlx5_eth_sq_new(dev);
    QMlx5Frame *good = outgoing(dev, false, IPPROTO_TCP, 100);
    QMlx5Frame runt = { 13 }, giant = { 11000 };
    const struct {
        uint8_t opcode;
        QMlx5Frame *frame;
        size_t inline_len;
        unsigned mss;
        const char *rule;       /* NULL if it repeats the one before */
    } cases[] = {
        { MLX5_OPCODE_SEND, &runt, 0, 0, "wqe-length" },
        { MLX5_OPCODE_SEND, &giant, 0, 0, NULL },
        { MLX5_OPCODE_LSO, good, 54, 0, "wqe-length" },
        { MLX5_OPCODE_LSO, good, 54, 60000, NULL },
        { MLX5_OPCODE_LSO, good, 40, 50, "wqe-segment" },
        { MLX5_OPCODE_RDMA_WRITE, good, 0, 0, "wqe-opcode" },
    };

    for (int i = 0; i < ARRAY_SIZE(cases); i++) {
        qmlx5_eth_post_frame(sq, cases[i].opcode, cases[i].frame,
                             cases[i].inline_len,
                             QMLX5_FIELDS({ ETH_SEG_MSS, cases[i].mss }));
        qmlx5_assert_field(qmlx5_cq_wait(sq->cq), CQE_OPCODE, MLX5_CQE_REQ_ERR);
        if (cases[i].rule) {
            qmlx5_assert_report(dev, cases[i].rule);
        }
        qmlx5_eth_post(sq, SEND, good, 0);
        qmlx5_cq_expect_error(sq->cq, REQ, WR_FLUSH_ERR);
        qmlx5_assert_field(qmlx5_do(dev, QUERY_SQ,
                                    { CMD_IN_OBJECT, sq->wq.number }),
                           MLX5_WITHIN(QUERY_SQ_OUT_SQ_CONTEXT, SQC_STATE),
                           MLX5_SQC_STATE_ERR);
        if (i == 0) {
            qmlx5_expect_refusal(dev, BAD_RES_STATE_ERR, "queue-state");
            qmlx5_eth_sq_modify(sq, MLX5_SQC_STATE_ERR, MLX5_SQC_STATE_RDY);
        }
        qmlx5_eth_sq_modify(sq, MLX5_SQC_STATE_ERR, MLX5_SQC_STATE_RST);
        qmlx5_eth_sq_modify(sq, MLX5_SQC_STATE_RST, MLX5_SQC_STATE_RDY);
        sq->wq.posted = 0;
    }
    qmlx5_eth_post(sq, SEND, good, 0);
    qmlx5_wire_expect(dev, good);
}

static void test_receive_checksums(QMlx5 *dev)
{
    QMlx5EthQueue *rq = qmlx5_eth_rq_new(dev);
    QMlx5Frame *frame = incoming(dev, IPPROTO_TCP, 80);
    const uint8_t *cqe;
    uint32_t sum = 0;

    qmlx5_flow_all_to(dev, qmlx5_tir_new(rq));
    cqe = qmlx5_eth_receive(rq, frame);
    qmlx5_assert_field(cqe, CQE_L3_OK, 1);
    qmlx5_assert_field(cqe, CQE_L4_OK, 1);
    qmlx5_assert_field(cqe, CQE_QPN, 0);
    for (size_t i = QMLX5_IP; i < frame->len; i += 2) {
        sum += lduw_be_p(frame->bytes + i);
    }
    qmlx5_assert_field(cqe, CQE_CHECK_SUM, (sum - 1) % 0xffff + 1);

    frame->bytes[frame->len - 1]++;
    qmlx5_assert_field(qmlx5_eth_receive(rq, frame), CQE_L4_OK, 0);
    frame->bytes[QMLX5_IP + 2] = 0xff;
    qmlx5_assert_field(qmlx5_eth_receive(rq, frame), CQE_L3_OK, 0);
}

static void test_vlan_stripping(QMlx5 *dev)
{
    QMlx5Address tagged = qmlx5_local;
    QMlx5Frame *frame;

    tagged.vlan = 7;
    frame = frame_between(dev, &qmlx5_remote, &tagged, IPPROTO_UDP, 80, 101);
    for (int keep = 0; keep < 2; keep++) {
        QMlx5EthQueue *rq = qmlx5_eth_rq_new(dev, { RQC_VSD, keep });
        const uint8_t *cqe;

        qmlx5_flow_all_to(dev, qmlx5_tir_new(rq));
        cqe = qmlx5_eth_receive_as(rq, frame,
                                   keep ? frame
                                        : incoming(dev, IPPROTO_UDP, 80));
        qmlx5_assert_field(cqe, CQE_HAS_VLAN, !keep);
        qmlx5_assert_field(cqe, CQE_VLAN_INFO, keep ? 0 : 7);
    }
}

static void test_receive_drops(QMlx5 *dev)
{
    QMlx5EthQueue *rq = qmlx5_eth_rq_new(dev);
    QMlx5Frame *frame = incoming(dev, IPPROTO_UDP, 80);

    qmlx5_wire_expect_drop(dev, frame, "drop-rx-steering");
    qmlx5_flow_all_to(dev, qmlx5_tir_new(rq));
    qmlx5_wire_expect_drop(dev, frame, "drop-rx-no-buffer");
    qmlx5_wire_expect_drop(dev, &(QMlx5Frame) { 13 }, "drop-rx-runt");
    qmlx5_wire_expect_drop(dev, &(QMlx5Frame) { 1519 }, "drop-rx-too-long");
    qmlx5_eth_receive(rq, &(QMlx5Frame) { 1518 });

    qmlx5_rq_post(&rq->wq, qmlx5_buffer(dev, 64, 0));
    qmlx5_rq_post(&rq->wq, qmlx5_buffer(dev, 2048, 0));
    qmlx5_wire_send(dev, frame);
    qmlx5_cq_expect_error(rq->cq, RESP, LOCAL_LENGTH_ERR);
    qmlx5_cq_expect_error(rq->cq, RESP, WR_FLUSH_ERR);
}

static void test_short_frames_are_padded(QMlx5 *dev)
{
    QMlx5EthQueue *rq = qmlx5_eth_rq_new(dev);
    QMlx5Frame frame = { 59 }, padded = { 60 };

    memset(frame.bytes, 0xee, frame.len);
    memset(padded.bytes, 0xee, frame.len);
    qmlx5_flow_all_to(dev, qmlx5_tir_new(rq));
    qmlx5_eth_receive_as(rq, &frame, &padded);
}

static void test_loopback(QMlx5 *dev)
{
    QMlx5EthQueue *sq = qmlx5_eth_sq_new(dev), *rq = qmlx5_eth_rq_new(dev);
    QMlx5Frame *frame = incoming(dev, IPPROTO_UDP, 80);

    qmlx5_rq_post(&rq->wq, qmlx5_buffer(dev, 2048, 0));
    for (int allowed = 0; allowed < 2; allowed++) {
        qmlx5_cq_assert_empty(rq->cq);
        qmlx5_flow_all_to(dev, qmlx5_tir_new(rq,
            { TIRC_TRANSPORT_DOMAIN, sq->domain },
            { TIRC_SELF_LB_BLOCK, allowed }));
        qmlx5_eth_post(sq, SEND, frame, 0);
    }
    qmlx5_cq_expect(rq->cq, RESP_SEND);
    g_assert_null(qmlx5_wire_poll(dev));

    /* A frame above the MTU must not overrun a buffer that was made for it. */
    qmlx5_rq_post(&rq->wq, qmlx5_buffer(dev, 2048, 0));
    frame->len = 9000;
    qmlx5_eth_post(sq, SEND, frame, 0);
    qmlx5_cq_assert_empty(rq->cq);
    g_assert_cmpuint(qmlx5_port_counter(dev, "drop-tx-too-long"), ==, 1);
}

static void test_tables_are_walked(QMlx5 *dev)
{
    QMlx5EthQueue *web = qmlx5_eth_rq_new(dev), *rest = qmlx5_eth_rq_new(dev);
    uint32_t last = qmlx5_flow_table_new(dev, 3, 0);
    uint32_t ports = qmlx5_flow_table_new(dev, 2, last);
    uint32_t root = qmlx5_flow_table_new(dev, 1, 0);
    uint32_t by_protocol = qmlx5_flow_group_new(dev, root, 0, 4,
                                                MATCH_IP_PROTOCOL);
    uint32_t by_port = qmlx5_flow_group_new(dev, ports, 8, 4, MATCH_TCP_DPORT);
    QMlx5Cmd *to_web = qmlx5_flow_entry(dev, ports, by_port, 8,
                                        QMLX5_TO_TIR(qmlx5_tir_new(web)),
                                        { MATCH_TCP_DPORT, 80 });
    uint32_t first;

    mlx5_set(to_web->in, MLX5_WITHIN(SET_FTE_IN_FLOW_CONTEXT,
                                     FLOW_CONTEXT_FLOW_TAG), 0x42);
    qmlx5_run(to_web);
    qmlx5_run(qmlx5_flow_entry(dev, root, by_protocol, 0, QMLX5_TO_TABLE(ports),
                               { MATCH_IP_PROTOCOL, IPPROTO_TCP }));
    qmlx5_run(qmlx5_flow_entry(dev, last, qmlx5_flow_group_new(dev, last, 0, 1),
                               0, QMLX5_TO_TIR(qmlx5_tir_new(rest))));
    qmlx5_flow_set_root(dev, root);

    qmlx5_assert_field(qmlx5_eth_receive(web, incoming(dev, IPPROTO_TCP, 80)),
                       CQE_QPN, 0x42);
    qmlx5_eth_receive(rest, incoming(dev, IPPROTO_TCP, 81));
    qmlx5_wire_expect_drop(dev, incoming(dev, IPPROTO_UDP, 80),
                           "drop-rx-steering");

    /* A lower index wins, until it is deleted. */
    first = qmlx5_flow_group_new(dev, ports, 0, 1, MATCH_IP_VERSION);
    qmlx5_run(qmlx5_flow_entry(dev, ports, first, 0, QMLX5_DROP,
                               { MATCH_IP_VERSION, 4 }));
    qmlx5_wire_expect_drop(dev, incoming(dev, IPPROTO_TCP, 80),
                           "drop-rx-steering");
    qmlx5_do(dev, DELETE_FLOW_TABLE_ENTRY, { SET_FTE_IN_TABLE_ID, ports });
    qmlx5_eth_receive(web, incoming(dev, IPPROTO_TCP, 80));

    qmlx5_do(dev, MODIFY_FLOW_TABLE, { SET_FTE_IN_TABLE_ID, ports },
             { MODIFY_FLOW_TABLE_IN_MODIFY_FIELD_SELECT, 1 });
    qmlx5_wire_expect_drop(dev, incoming(dev, IPPROTO_TCP, 81),
                           "drop-rx-steering");
}

static void test_flow_refusals(QMlx5 *dev)
{
    uint32_t table = qmlx5_flow_table_new(dev, 5, 0);
    uint32_t group = qmlx5_flow_group_new(dev, table, 4, 4);

    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "flow-level");
    qmlx5_flow_table_new(dev, 5, table);
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "flow-level");
    qmlx5_run(qmlx5_flow_entry(dev, table, group, 4, QMLX5_TO_TABLE(table)));
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "flow-range");
    qmlx5_flow_group_new(dev, table, 7, 2);
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "flow-range");
    qmlx5_flow_group_new(dev, table, 255, 2);
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "flow-range");
    qmlx5_run(qmlx5_flow_entry(dev, table, group, 8, QMLX5_DROP));
    qmlx5_expect_refusal(dev, BAD_RES_ERR, "object-unknown");
    qmlx5_run(qmlx5_flow_entry(dev, table, group, 4, QMLX5_TO_TIR(99)));
    qmlx5_run(qmlx5_flow_entry(dev, table, group, 4, QMLX5_DROP));
    qmlx5_expect_refusal(dev, RES_BUSY, "object-exists");
    qmlx5_run(qmlx5_flow_entry(dev, table, group, 4, QMLX5_DROP));
    qmlx5_expect_refusal(dev, BAD_RES_STATE_ERR, "object-in-use");
    qmlx5_do(dev, DESTROY_FLOW_TABLE, { SET_FTE_IN_TABLE_ID, table });
}

static void test_entry_can_change(QMlx5 *dev)
{
    QMlx5EthQueue *rq = qmlx5_eth_rq_new(dev);
    uint32_t table = qmlx5_flow_table_new(dev, 0, 0);
    uint32_t group = qmlx5_flow_group_new(dev, table, 0, 1);
    QMlx5Cmd *change = qmlx5_flow_entry(dev, table, group, 0,
                                        QMLX5_TO_TIR(qmlx5_tir_new(rq)));

    qmlx5_run(qmlx5_flow_entry(dev, table, group, 0, QMLX5_DROP));
    qmlx5_flow_set_root(dev, table);
    mlx5_set(change->in, CMD_IN_OP_MOD, 1);
    mlx5_set(change->in, SET_FTE_IN_MODIFY_ENABLE_MASK, 0x1f);
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "field-mask");
    qmlx5_run(change);
    qmlx5_wire_expect_drop(dev, incoming(dev, IPPROTO_UDP, 80),
                           "drop-rx-steering");
    mlx5_set(change->in, SET_FTE_IN_MODIFY_ENABLE_MASK, 0x7);
    qmlx5_run(change);
    qmlx5_eth_receive(rq, incoming(dev, IPPROTO_UDP, 80));
}

static void test_equal_entries_are_limited(QMlx5 *dev)
{
    uint32_t table = qmlx5_flow_table_new(dev, 0, 0);
    uint32_t group = qmlx5_flow_group_new(dev, table, 0, 256);

    for (int index = 0; index <= 128; index++) {
        if (index == 128) {
            qmlx5_expect_refusal(dev, LIM_ERR, "object-limit");
        }
        qmlx5_run(qmlx5_flow_entry(dev, table, group, index, QMLX5_DROP));
    }
}

static void test_loop_ends(QMlx5 *dev)
{
    uint32_t table = qmlx5_flow_table_new(dev, 0, 0);
    QMlx5Cmd *loop = qmlx5_flow_entry(dev, table,
                                      qmlx5_flow_group_new(dev, table, 0, 1), 0,
                                      QMLX5_TO_TABLE(table));

    mlx5_set(loop->in, SET_FTE_IN_IGNORE_FLOW_LEVEL, 1);
    qmlx5_run(loop);
    qmlx5_flow_set_root(dev, table);
    qmlx5_wire_expect_drop(dev, incoming(dev, IPPROTO_UDP, 80),
                           "drop-rx-steering");
}

/* 32 visits to 200 groups are too many, so the table behind is never seen. */
static void test_walk_is_limited(QMlx5 *dev)
{
    QMlx5EthQueue *rq = qmlx5_eth_rq_new(dev);
    uint32_t last = qmlx5_flow_table_new(dev, 3, 0);
    uint32_t wide = qmlx5_flow_table_new(dev, 2, last);
    uint32_t root = qmlx5_flow_table_new(dev, 1, 0);
    QMlx5Cmd *fan_out = qmlx5_flow_entry(dev, root,
                                         qmlx5_flow_group_new(dev, root, 0, 1),
                                         0, QMLX5_TO_TABLE(wide));
    uint8_t *context = mlx5_ptr(fan_out->in, SET_FTE_IN_FLOW_CONTEXT);

    qmlx5_run(qmlx5_flow_entry(dev, last, qmlx5_flow_group_new(dev, last, 0, 1),
                               0, QMLX5_TO_TIR(qmlx5_tir_new(rq))));
    for (int i = 0; i < 200; i++) {
        qmlx5_flow_group_new(dev, wide, i, 1);
    }
    mlx5_set(context, FLOW_CONTEXT_DESTINATION_LIST_SIZE, 32);
    for (int i = 0; i < 32; i++) {
        stl_be_p(mlx5_ptr(context, FLOW_CONTEXT_DESTINATION) + i * DEST_BYTES,
                 QMLX5_TO_TABLE(wide));
    }
    fan_out->in_len = 2 * KiB;
    qmlx5_run(fan_out);

    qmlx5_flow_set_root(dev, wide);
    qmlx5_eth_receive(rq, incoming(dev, IPPROTO_UDP, 80));
    qmlx5_flow_set_root(dev, root);
    qmlx5_wire_send(dev, incoming(dev, IPPROTO_UDP, 80));

    /* Each way to the empty RQ has 201 of the 4096 groups that it may see. */
    QMLX5_WAIT(dev, qmlx5_port_counter(dev, "drop-rx-no-buffer"));
    g_assert_cmpuint(qmlx5_port_counter(dev, "drop-rx-no-buffer"), ==, 20);
}

/* The first IPv4 example of Microsoft's "Verifying the RSS Hash Calculation" */
static void test_rss(QMlx5 *dev)
{
    static const uint8_t key[40] = {
        0x6d, 0x5a, 0x56, 0xda, 0x25, 0x5b, 0x0e, 0xc2,
        0x41, 0x67, 0x25, 0x3d, 0x43, 0xa3, 0x8f, 0xb0,
    };
    QMlx5Address from = { { [10] = 0xff, 0xff, 66, 9, 149, 187 } };
    QMlx5Address to = { { [10] = 0xff, 0xff, 161, 142, 100, 80 } };
    QMlx5EthQueue *rqs[4];
    QMlx5Cmd *cmd = qmlx5_cmd(dev, CREATE_TIR);
    uint8_t *tirc = mlx5_ptr(cmd->in, CREATE_TIR_IN_CTX);

    for (int i = 0; i < ARRAY_SIZE(rqs); i++) {
        rqs[i] = qmlx5_eth_rq_new(dev);
    }
    qmlx5_set_fields(tirc, QMLX5_FIELDS(
        { TIRC_DISP_TYPE, MLX5_TIRC_DISP_TYPE_INDIRECT },
        { TIRC_INDIRECT_TABLE, qmlx5_rqt_new(dev, rqs, ARRAY_SIZE(rqs)) },
        { TIRC_TRANSPORT_DOMAIN, rqs[0]->domain },
        { TIRC_RX_HASH_FN, MLX5_RX_HASH_FN_TOEPLITZ },
        { TIRC_RX_HASH_FIELD_SELECTOR_OUTER, 0xf }));
    mlx5_set_bytes(tirc, TIRC_RX_HASH_TOEPLITZ_KEY, key);
    qmlx5_flow_all_to(dev, qmlx5_create(cmd));

    qmlx5_assert_field(qmlx5_eth_receive(rqs[0], qmlx5_ip_frame(dev, &from, &to,
                                         IPPROTO_TCP, 2794, 1766, key, 40)),
                       CQE_RSS_HASH_RESULT, 0x51ccc178);
    qmlx5_assert_field(qmlx5_eth_receive(rqs[2], qmlx5_ip_frame(dev, &from, &to,
                                         IPPROTO_UDP, 2794, 1766, key, 40)),
                       CQE_RSS_HASH_RESULT, 0x323e8fc2);
}

static void test_symmetric_and_xor_hashes(QMlx5 *dev)
{
    QMlx5EthQueue *rq = qmlx5_eth_rq_new(dev);
    QMlx5Frame *there = qmlx5_ip_frame(dev, &qmlx5_local, &qmlx5_remote,
                                       IPPROTO_TCP, 0x0500, 0x0003, "", 0);
    QMlx5Frame *back = qmlx5_ip_frame(dev, &qmlx5_remote, &qmlx5_local,
                                      IPPROTO_TCP, 0x0003, 0x0500, "", 0);
    uint32_t hash;

    there->len = back->len = 60;
    qmlx5_flow_all_to(dev, qmlx5_tir_new(rq,
        { TIRC_RX_HASH_FN, MLX5_RX_HASH_FN_INVERTED_XOR8 },
        { TIRC_RX_HASH_FIELD_SELECTOR_OUTER, 0xc }));
    qmlx5_assert_field(qmlx5_eth_receive(rq, there), CQE_RSS_HASH_RESULT, 0x60);

    qmlx5_flow_all_to(dev, qmlx5_tir_new(rq,
        { TIRC_RX_HASH_FN, MLX5_RX_HASH_FN_TOEPLITZ },
        { TIRC_RX_HASH_SYMMETRIC, 1 },
        { TIRC_RX_HASH_FIELD_SELECTOR_OUTER, 0xf },
        { MLX5_WITHIN(TIRC_RX_HASH_TOEPLITZ_KEY, 64), 0x6d5a56da255b0ec2 }));
    hash = mlx5_get(qmlx5_eth_receive(rq, there), CQE_RSS_HASH_RESULT);
    g_assert_cmphex(hash, !=, 0);
    qmlx5_assert_field(qmlx5_eth_receive(rq, back), CQE_RSS_HASH_RESULT, hash);
}

static void insert(QMlx5Frame *frame, size_t at, const void *bytes, size_t len)
{
    memmove(frame->bytes + at + len, frame->bytes + at, frame->len - at);
    memcpy(frame->bytes + at, bytes, len);
    frame->len += len;
}

static void expect_mended(QMlx5EthQueue *sq, QMlx5Frame *good, size_t checksum)
{
    QMlx5Frame bad = *good;

    bad.bytes[checksum] ^= 0x55;
    qmlx5_eth_post(sq, SEND, &bad, 0, { ETH_SEG_L4_CSUM, 1 });
    qmlx5_wire_expect(sq->wq.dev, good);
}

static void test_checksums_behind_more_headers(QMlx5 *dev)
{
    QMlx5EthQueue *sq = qmlx5_eth_sq_new(dev);
    QMlx5Frame *mpls = outgoing(dev, false, IPPROTO_UDP, 50);
    QMlx5Frame *routed = outgoing(dev, true, IPPROTO_UDP, 50);
    uint8_t route[24] = { IPPROTO_UDP, 2, 4, 1 };

    stw_be_p(mpls->bytes + 12, 0x8847);
    insert(mpls, QMLX5_IP, (uint8_t[]) { 0, 1, 0, 64, 0, 2, 1, 64 }, 8);
    expect_mended(sq, mpls, QMLX5_L4 + 8 + 6);

    memcpy(route + 8, remote6.gid, 16);
    insert(routed, QMLX5_IP + 40, route, sizeof(route));
    routed->bytes[QMLX5_IP + 5] += sizeof(route);
    routed->bytes[QMLX5_IP + 6] = IPPROTO_ROUTING;
    routed->bytes[QMLX5_IP + 39] = 9;
    expect_mended(sq, routed, QMLX5_IP + 40 + sizeof(route) + 6);
}

/* The sum of the TCP segment is part of the CQE's, whatever comes after it. */
static void test_sum_with_padding(QMlx5 *dev)
{
    QMlx5EthQueue *rq = qmlx5_eth_rq_new(dev);

    qmlx5_flow_all_to(dev, qmlx5_tir_new(rq));
    for (int len = 100; len < 102; len++) {
        QMlx5Frame *frame = frame_between(dev, &qmlx5_remote, &qmlx5_local,
                                          IPPROTO_TCP, 80, len);
        const uint8_t *cqe;
        uint32_t sum = 0;

        memcpy(frame->bytes + frame->len, "pad", 4);
        frame->len += 3;
        for (size_t i = QMLX5_IP; i < frame->len; i += 2) {
            sum += lduw_be_p(frame->bytes + i);
        }
        cqe = qmlx5_eth_receive(rq, frame);
        qmlx5_assert_field(cqe, CQE_L4_OK, 1);
        qmlx5_assert_field(cqe, CQE_CHECK_SUM, (sum - 1) % 0xffff + 1);
    }
}

static void test_sum_without_padding(void)
{
    QMlx5 *dev = qmlx5_start("cap-cqe-checksum-full=0");
    QMlx5EthQueue *rq = qmlx5_eth_rq_new(dev);
    QMlx5Frame *frame = incoming(dev, IPPROTO_UDP, 80);
    uint16_t sum;

    qmlx5_flow_all_to(dev, qmlx5_tir_new(rq));
    sum = mlx5_get(qmlx5_eth_receive(rq, frame), CQE_CHECK_SUM);
    frame->bytes[frame->len++] = 0x77;
    qmlx5_assert_field(qmlx5_eth_receive(rq, frame), CQE_CHECK_SUM, sum);
    qmlx5_stop(dev);
}

static void test_pause_for_buffers(QMlx5 *dev)
{
    QMlx5EthQueue *rq = qmlx5_eth_rq_new(dev, { QMLX5_WQ(WQ_LOG_WQ_SZ), 2 });
    QMlx5Frame *frame = incoming(dev, IPPROTO_UDP, 80);
    QMlx5Buffer buffer = qmlx5_buffer(dev, 200, 0);

    qmlx5_flow_all_to(dev, qmlx5_tir_new(rq));
    for (int i = 0; i < 4; i++) {
        qmlx5_rq_post(&rq->wq, buffer);
    }
    for (int i = 0; i < 6; i++) {
        qmlx5_wire_send(dev, frame);
    }
    for (int i = 0; i < 4; i++) {
        qmlx5_cq_expect(rq->cq, RESP_SEND);
    }
    qmlx5_cq_assert_empty(rq->cq);
    qmlx5_rq_post(&rq->wq, buffer);
    qmlx5_cq_expect(rq->cq, RESP_SEND);
    g_assert_cmpuint(qmlx5_port_counter(dev, "drop-rx-no-buffer"), ==, 0);

    qtest_clock_step(dev->qts, 251 * SCALE_MS);
    QMLX5_WAIT(dev, qmlx5_port_counter(dev, "drop-rx-no-buffer") == 1);
}

static void test_hash_of_ipsec(QMlx5 *dev)
{
    static const uint8_t spi[] = { 0, 0, 0, 0, 0x80, 0, 0, 0, 0, 0, 0, 0 };
    QMlx5EthQueue *rq = qmlx5_eth_rq_new(dev);

    qmlx5_flow_all_to(dev, qmlx5_tir_new(rq,
        { TIRC_DISP_TYPE, MLX5_TIRC_DISP_TYPE_INDIRECT },
        { TIRC_INDIRECT_TABLE, qmlx5_rqt_new(dev, &rq, 1) },
        { TIRC_RX_HASH_FN, MLX5_RX_HASH_FN_INVERTED_XOR8 },
        { TIRC_RX_HASH_FIELD_SELECTOR_OUTER, MLX5_HASH_FIELD_SEL_IPSEC_SPI }));
    qmlx5_assert_field(qmlx5_eth_receive(rq, qmlx5_tunnel_frame(
        dev, IPPROTO_ESP, spi + 4, 8, (uint8_t[40]) { 0 }, 40)),
        CQE_RSS_HASH_RESULT, 1);
    qmlx5_assert_field(qmlx5_eth_receive(rq, qmlx5_tunnel_frame(
        dev, IPPROTO_AH, spi, 12, (uint8_t[40]) { 0 }, 40)),
        CQE_RSS_HASH_RESULT, 1);
}

static void register_tests(void)
{
    qmlx5_add_test("eth/checksums", test_checksums);
    qmlx5_add_test("eth/segmentation", test_segmentation);
    qmlx5_add_test("eth/longest-segmentation", test_longest_segmentation);
    qmlx5_add_test("eth/vlan-insertion-and-padding",
                   test_vlan_insertion_and_padding);
    qmlx5_add_test("eth/send-errors-and-recovery",
                   test_send_errors_and_recovery);
    qmlx5_add_test("eth/receive-checksums", test_receive_checksums);
    qmlx5_add_test("eth/vlan-stripping", test_vlan_stripping);
    qmlx5_add_test("eth/receive-drops", test_receive_drops);
    qmlx5_add_test("eth/short-frames-are-padded", test_short_frames_are_padded);
    qmlx5_add_test("eth/loopback", test_loopback);
    qmlx5_add_test("eth/tables-are-walked", test_tables_are_walked);
    qmlx5_add_test("eth/flow-refusals", test_flow_refusals);
    qmlx5_add_test("eth/entry-can-change", test_entry_can_change);
    qmlx5_add_test("eth/equal-entries-are-limited",
                   test_equal_entries_are_limited);
    qmlx5_add_test("eth/loop-ends", test_loop_ends);
    qmlx5_add_test("eth/walk-is-limited", test_walk_is_limited);
    qmlx5_add_test("eth/rss", test_rss);
    qmlx5_add_test("eth/symmetric-and-xor-hashes",
                   test_symmetric_and_xor_hashes);
    qmlx5_add_test("eth/checksums-behind-more-headers",
                   test_checksums_behind_more_headers);
    qmlx5_add_test("eth/sum-with-padding", test_sum_with_padding);
    qtest_add_func("eth/sum-without-padding", test_sum_without_padding);
    qmlx5_add_test("eth/pause-for-buffers", test_pause_for_buffers);
    qmlx5_add_test("eth/hash-of-ipsec", test_hash_of_ipsec);
}

qmlx5_test_init(register_tests);
