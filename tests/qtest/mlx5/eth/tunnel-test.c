/*
 * mlx5emu: offloads and steering inside VXLAN, GRE and IP tunnels
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "libmlx5/mlx5.h"

#define VXLAN_PORT      4789

#define post_with_checksums(sq, opcode, frame, inline_bytes, ...) \
    qmlx5_eth_post(sq, opcode, frame, inline_bytes, { ETH_SEG_L3_CSUM, 1 }, \
                   { ETH_SEG_L3_INNER_CSUM, 1 }, { ETH_SEG_L4_INNER_CSUM, 1 }, \
                   ## __VA_ARGS__)

typedef enum Kind {
    VXLAN,
    GRE,
    IP_IN_IP,
    KINDS
} Kind;

static QMlx5Frame *tcp_frame(QMlx5 *dev, uint16_t port, size_t len)
{
    g_autofree uint8_t *payload = memset(g_malloc(len), 7, len);

    return qmlx5_ip_frame(dev, &qmlx5_remote, &qmlx5_local, IPPROTO_TCP, 1,
                          port, payload, len);
}

static QMlx5Frame *wrap(QMlx5 *dev, Kind kind, const QMlx5Frame *inner)
{
    static const uint8_t gre_with_key_9[] = { 0x20, 0, 0x65, 0x58, 0, 0, 0, 9 };

    switch (kind) {
    case VXLAN:
        return qmlx5_vxlan_frame(dev, VXLAN_PORT, 5, inner);
    case GRE:
        return qmlx5_tunnel_frame(dev, IPPROTO_GRE, gre_with_key_9, 8,
                                  inner->bytes, inner->len);
    default:
        return qmlx5_tunnel_frame(dev, IPPROTO_IPIP, "", 0,
                                  inner->bytes + QMLX5_IP,
                                  inner->len - QMLX5_IP);
    }
}

static QMlx5Frame *damaged(QMlx5Frame *frame)
{
    frame->bytes[QMLX5_L4 + 16] ^= 1;
    return frame;
}

static void test_inner_checksums(QMlx5 *dev)
{
    QMlx5EthQueue *sq = qmlx5_eth_sq_new(dev);
    QMlx5Frame *bad = damaged(tcp_frame(dev, 80, 33));

    bad->bytes[QMLX5_IP + 10] ^= 1;
    for (Kind kind = 0; kind < KINDS; kind++) {
        post_with_checksums(sq, SEND, wrap(dev, kind, bad), 0);
        qmlx5_wire_expect(dev, wrap(dev, kind, tcp_frame(dev, 80, 33)));
    }
}

static void test_segmentation(QMlx5 *dev)
{
    QMlx5EthQueue *sq = qmlx5_eth_sq_new(dev);

    for (Kind kind = 0; kind < KINDS; kind++) {
        QMlx5Frame *large = wrap(dev, kind, tcp_frame(dev, 80, 2500));
        size_t headers = large->len - 2500, start = headers - QMLX5_L4 - 20;

        post_with_checksums(sq, LSO, large, headers, { ETH_SEG_MSS, 1000 });
        for (int i = 0; i < 3; i++) {
            QMlx5Frame *part = qmlx5_wire_wait(dev);
            QMlx5Frame inner = { part->len - start };

            memcpy(inner.bytes, part->bytes + start, inner.len);
            qmlx5_assert_checksums(&inner);
            g_assert_cmpuint(ldl_be_p(inner.bytes + QMLX5_L4 + 4), ==,
                             i * 1000);
            g_assert_cmpuint(lduw_be_p(part->bytes + QMLX5_IP + 2), ==,
                             part->len - QMLX5_IP);
            g_assert_true(kind != VXLAN || part->len - QMLX5_L4 ==
                          lduw_be_p(part->bytes + QMLX5_L4 + 4));
        }
    }
}

static QMlx5EthQueue *rq_for_tunnels(QMlx5 *dev)
{
    QMlx5EthQueue *rq = qmlx5_eth_rq_new(dev);

    qmlx5_flow_all_to(dev, qmlx5_tir_new(rq, { TIRC_TUNNELED_OFFLOAD_EN, 1 },
        { TIRC_RX_HASH_FN, MLX5_RX_HASH_FN_INVERTED_XOR8 },
        { TIRC_RX_HASH_FIELD_SELECTOR_INNER, MLX5_HASH_FIELD_SEL_L4_DPORT }));
    return rq;
}

static void test_receive(QMlx5 *dev)
{
    QMlx5EthQueue *rq = rq_for_tunnels(dev);

    for (Kind kind = 0; kind < KINDS; kind++) {
        QMlx5Frame *inner = tcp_frame(dev, 1, 33);
        const uint8_t *cqe = qmlx5_eth_receive(rq, wrap(dev, kind, inner));

        qmlx5_assert_field(cqe, CQE_TUNNELED, 1);
        qmlx5_assert_field(cqe, CQE_L4_TYPE, CQE_L4_HDR_TYPE_TCP_NO_ACK);
        qmlx5_assert_field(cqe, CQE_L4_OK, 1);
        qmlx5_assert_field(cqe, CQE_RSS_HASH_RESULT, 0x80);
        qmlx5_assert_field(qmlx5_eth_receive(rq, wrap(dev, kind,
                                                      damaged(inner))),
                           CQE_L4_OK, 0);
    }
}

static void test_damage_outside_counts_too(QMlx5 *dev)
{
    static const uint8_t wrong_sum[] = { 0x80, 0, 0x65, 0x58, 1, 2, 0, 0 };
    QMlx5EthQueue *rq = rq_for_tunnels(dev);
    QMlx5Frame *inner = tcp_frame(dev, 1, 33), *frame = wrap(dev, VXLAN, inner);

    frame->bytes[QMLX5_L4 + 6] = 1;
    qmlx5_assert_field(qmlx5_eth_receive(rq, frame), CQE_L4_OK, 0);
    frame->bytes[QMLX5_IP + 10] ^= 1;
    qmlx5_assert_field(qmlx5_eth_receive(rq, frame), CQE_L3_OK, 0);
    frame = qmlx5_tunnel_frame(dev, IPPROTO_GRE, wrong_sum, sizeof(wrong_sum),
                               inner->bytes, inner->len);
    qmlx5_assert_field(qmlx5_eth_receive(rq, frame), CQE_L4_OK, 0);
}

static void test_cut_short_anywhere(QMlx5 *dev)
{
    QMlx5EthQueue *rq = rq_for_tunnels(dev);

    for (Kind kind = 0; kind < KINDS; kind++) {
        QMlx5Frame *frame = wrap(dev, kind, tcp_frame(dev, 1, 1));

        for (frame->len--; frame->len >= QMLX5_L4; frame->len -= 3) {
            QMlx5Frame padded = { MAX(frame->len, 60) };

            memcpy(padded.bytes, frame->bytes, frame->len);
            qmlx5_assert_field(qmlx5_eth_receive_as(rq, frame, &padded),
                               CQE_L4_OK, 0);
        }
    }
}

#define vxlan_port(dev, verb, port) \
    qmlx5_do(dev, verb ## _VXLAN_UDP_DPORT, \
             { ADD_VXLAN_UDP_DPORT_IN_VXLAN_UDP_PORT, port })

static bool is_vxlan(QMlx5EthQueue *rq, uint16_t port)
{
    QMlx5 *dev = rq->wq.dev;

    return mlx5_get(qmlx5_eth_receive(rq, qmlx5_vxlan_frame(
                        dev, port, 1, tcp_frame(dev, 1, 9))), CQE_TUNNELED);
}

static void test_vxlan_ports(void)
{
    QMlx5 *dev = qmlx5_start("cap-max-vxlan-udp-ports=2");
    QMlx5EthQueue *rq = rq_for_tunnels(dev);

    g_assert_false(is_vxlan(rq, 8472));
    vxlan_port(dev, ADD, VXLAN_PORT);
    vxlan_port(dev, ADD, 8472);
    qmlx5_migrate(dev);
    g_assert_true(is_vxlan(rq, 8472));
    qmlx5_expect_refusal(dev, RES_BUSY, "object-exists");
    vxlan_port(dev, ADD, 8472);
    qmlx5_expect_refusal(dev, LIM_ERR, "object-limit");
    vxlan_port(dev, ADD, 9);
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "field-value");
    vxlan_port(dev, ADD, 0);

    vxlan_port(dev, DELETE, 8472);
    g_assert_false(is_vxlan(rq, 8472));
    qmlx5_expect_refusal(dev, BAD_RES_ERR, "object-unknown");
    vxlan_port(dev, DELETE, 8472);
    qmlx5_stop(dev);
}

static void test_steering(QMlx5 *dev)
{
    const Mlx5Field vni = QMLX5_MISC(MATCH_MISC_VXLAN_VNI);
    const Mlx5Field key = QMLX5_MISC(MATCH_MISC_GRE_KEY);
    const Mlx5Field port = QMLX5_INNER(MATCH_TCP_DPORT);
    QMlx5EthQueue *rq = qmlx5_eth_rq_new(dev);
    uint32_t to = QMLX5_TO_TIR(qmlx5_tir_new(rq));
    uint32_t table = qmlx5_flow_table_new(dev, 0, 0);
    uint32_t group = qmlx5_flow_group_new(dev, table, 0, 4, vni, key, port);

    qmlx5_run(qmlx5_flow_entry(dev, table, group, 0, to, { vni, 5 },
                               { port, 80 }));
    qmlx5_run(qmlx5_flow_entry(dev, table, group, 1, to, { key, 9 },
                               { port, 81 }));
    qmlx5_flow_set_root(dev, table);
    for (Kind kind = VXLAN; kind <= GRE; kind++) {
        qmlx5_assert_field(qmlx5_eth_receive(rq, wrap(dev, kind, tcp_frame(
                               dev, 80 + kind, 9))), CQE_TUNNELED, 0);
        qmlx5_wire_expect_drop(dev, wrap(dev, kind,
                                         tcp_frame(dev, 81 - kind, 9)),
                               "drop-rx-steering");
    }
    qmlx5_assert_field(qmlx5_do(dev, QUERY_VNIC_ENV),
                       MLX5_WITHIN(QUERY_VNIC_ENV_OUT_VPORT_ENV,
                                   VNIC_NIC_RECEIVE_STEERING_DISCARD), 2);
}

static void test_can_be_turned_off(void)
{
    QMlx5 *dev = qmlx5_start("cap-tunnel-stateless-vxlan=0,"
                             "cap-tunnel-stateless-gre=0,"
                             "cap-tunnel-stateless-ip-over-ip=0");
    QMlx5EthQueue *sq = qmlx5_eth_sq_new(dev);
    QMlx5EthQueue *rq = qmlx5_eth_rq_new(dev);

    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "cap-missing");
    qmlx5_tir_new(rq, { TIRC_TUNNELED_OFFLOAD_EN, 1 });
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "cap-missing");
    vxlan_port(dev, ADD, 9);
    post_with_checksums(sq, SEND, tcp_frame(dev, 1, 9), 0);
    qmlx5_cq_expect_error(sq->cq, REQ, LOCAL_QP_OP_ERR);
    qmlx5_assert_report_says(dev, "cap-missing", "inner checksum");
    qmlx5_stop(dev);
}

static void register_tests(void)
{
    qmlx5_add_test("tunnel/inner-checksums", test_inner_checksums);
    qmlx5_add_test("tunnel/segmentation", test_segmentation);
    qmlx5_add_test("tunnel/receive", test_receive);
    qmlx5_add_test("tunnel/damage-outside-counts-too",
                   test_damage_outside_counts_too);
    qmlx5_add_test("tunnel/cut-short-anywhere", test_cut_short_anywhere);
    qtest_add_func("tunnel/vxlan-ports", test_vxlan_ports);
    qmlx5_add_test("tunnel/steering", test_steering);
    qtest_add_func("tunnel/can-be-turned-off", test_can_be_turned_off);
}

qmlx5_test_init(register_tests);
