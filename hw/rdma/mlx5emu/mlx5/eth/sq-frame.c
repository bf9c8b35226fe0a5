/*
 * mlx5emu: the frames that an SQ's WQE asks for
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/diag/check/wqe-check.h"
#include "hw/rdma/mlx5emu/mlx5/eswitch/eswitch.h"
#include "hw/rdma/mlx5emu/mlx5/eth/offload.h"
#include "hw/rdma/mlx5emu/mlx5/eth/sq.h"
#include "hw/rdma/mlx5emu/mlx5/rdma/names.h"

#define MAX_UNTAGGED_FRAME  (NET_MAX_FRAME - NET_VLAN_BYTES)

static Mlx5Syndrome refuse_length(Mlx5EthSq *sq, const char *what, uint64_t len)
{
    mlx5_report_on(&sq->obj, RULE_WQE_LENGTH, "%s of %" PRIu64 " bytes", what,
                   len);
    return MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR;
}

static uint32_t max_lso_bytes(Mlx5Function *fn)
{
    unsigned cap = mlx5_cap(fn, MLX5_ETH_CAP(MAX_LSO_CAP));

    return BIT(cap < MLX5_LOG_ADVERTISED_LSO ? cap : MLX5_LOG_MAX_LSO);
}

static Mlx5Syndrome check_lengths(Mlx5EthSq *sq, const Mlx5EthSend *send)
{
    size_t most = MAX_UNTAGGED_FRAME -
                  (send->trailer ? send->trailer_len + NET_ESP_ALIGNMENT : 0);
    uint64_t total = send->header_len + send->data_len;

    if (sq->info.opcode != MLX5_OPCODE_LSO) {
        return total < ETH_HLEN || total > most
               ? refuse_length(sq, "a frame", total) : 0;
    }
    if (send->header_len < ETH_HLEN) {
        return refuse_length(sq, "LSO with headers", send->header_len);
    }
    if (!send->mss || send->header_len + send->mss > most) {
        return refuse_length(sq, "LSO with an MSS", send->mss);
    }
    if (send->data_len > max_lso_bytes(sq->obj.fn)) {
        return refuse_length(sq, "LSO", send->data_len);
    }
    return 0;
}

static bool has_offsets(Mlx5EthSq *sq, const uint8_t *eth)
{
    return mlx5_get(eth, ETH_SEG_SWP_OFFSETS) &&
           mlx5_get(sq->context, SQC_ALLOW_SWP);
}

static Mlx5Rule check_offloads(Mlx5EthSq *sq, const Mlx5EthSend *send)
{
    Mlx5Object *obj = &sq->obj;
    bool inner = mlx5_get(send->eth, ETH_SEG_L3_INNER_CSUM) ||
                 mlx5_get(send->eth, ETH_SEG_L4_INNER_CSUM);
    bool checksum = inner || mlx5_get(send->eth, ETH_SEG_L3_CSUM) ||
                    mlx5_get(send->eth, ETH_SEG_L4_CSUM);
    bool many = sq->info.opcode == MLX5_OPCODE_ENHANCED_MPSW;
    bool parses = has_offsets(sq, send->eth);

    if (!sq->segments_sent) {
        mlx5_check_ethernet(obj, sq->info.index, send->eth,
                            mlx5_get(sq->context, SQC_ALLOW_SWP));
    }
    if (many && send->header_len) {
        return mlx5_report_on(obj, RULE_WQE_SEGMENT, "a multi-packet WQE has "
                              "%zu inline bytes in its Ethernet segment",
                              send->header_len);
    }
    return mlx5_cap_need(obj, "an offload", checksum || send->mss,
                         HCA_CAP_ETH_NET_OFFLOADS) ?:
           mlx5_cap_need(obj, "a checksum offload", checksum,
                         MLX5_ETH_CAP(CSUM_CAP)) ?:
           mlx5_cap_need(obj, "an inner checksum",
                         inner && !mlx5_knows_tunnels(obj->fn),
                         MLX5_ETH_CAP(TUNNEL_STATELESS_VXLAN)) ?:
           mlx5_cap_need(obj, "a multi-packet WQE", many,
                         MLX5_ETH_CAP(ENHANCED_MULTI_PKT_SEND_WQE)) ?:
           mlx5_cap_need(obj, "LSO", send->mss, MLX5_ETH_CAP(MAX_LSO_CAP)) ?:
           mlx5_cap_need(obj, "LSO at given offsets", parses && send->mss,
                         MLX5_ETH_CAP(SWP_LSO)) ?:
           mlx5_cap_need(obj, "a checksum at a given offset", parses &&
                         mlx5_get(send->eth, ETH_SEG_L4_CSUM),
                         MLX5_ETH_CAP(SWP_CSUM)) ?:
           mlx5_cap_need(obj, "inserting a tag",
                         mlx5_get(send->eth, ETH_SEG_INSERT_VLAN),
                         MLX5_ETH_CAP(WQE_VLAN_INSERT));
}

/* It is the first data segment, and goes behind each frame. */
static Mlx5Rule take_trailer(Mlx5EthSq *sq, Mlx5EthSend *send)
{
    unsigned belongs_to = mlx5_get(send->eth, ETH_SEG_TRAILER_ASSOC);
    Mlx5Sgl first = send->data;

    if (!mlx5_get(send->eth, ETH_SEG_INSERT_TRAILER) ||
        !mlx5_cap(sq->obj.fn, MLX5_ETH_CAP(INSERT_TRAILER))) {
        return MLX5_OK;
    }
    mlx5_sgl_select(&first, 0);
    if (!first.bytes || !mlx5_get(first.segments, DATA_SEG_INLINE)) {
        return mlx5_report_on(&sq->obj, RULE_WQE_SEGMENT, "a trailer must be "
                              "inline, in the first data segment");
    }
    send->trailer = first.segments + MLX5_INLINE_HEADER_BYTES;
    send->trailer_len = mlx5_get(first.segments, DATA_SEG_BYTE_COUNT);
    send->data.segments += first.bytes;
    send->data.bytes -= first.bytes;
    send->data_len -= send->trailer_len;
    return mlx5_cap_forbid(&sq->obj, "a trailer for these headers",
                           belongs_to != MLX5_TRAILER_OUTER_IP_ASSOC &&
                           belongs_to != MLX5_TRAILER_OUTER_L4_ASSOC);
}

static Mlx5Syndrome decode(Mlx5EthSq *sq, Mlx5EthSend *send)
{
    const uint8_t *eth = sq->wqe + CTRL_BYTES;
    uint8_t opcode = sq->info.opcode;
    size_t data;

    *send = (Mlx5EthSend) {
        .eth = eth,
        .header = mlx5_ptr(eth, ETH_SEG_INLINE_START),
        .header_len = mlx5_get(eth, ETH_SEG_INSERT_VLAN)
                      ? 0 : mlx5_get(eth, ETH_SEG_INLINE_SIZE),
        .mss = opcode == MLX5_OPCODE_LSO ? mlx5_get(eth, ETH_SEG_MSS) : 0,
    };
    data = ROUND_UP(send->header + send->header_len - sq->wqe,
                    MLX5_SEND_WQE_DS);
    if (data > sq->info.bytes) {
        mlx5_report_on(&sq->obj, RULE_WQE_SIZE,
                       "%s of %u bytes has no room for its Ethernet segment",
                       mlx5_wqe_opcode_name(opcode), sq->info.bytes);
        return MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR;
    }
    send->data = mlx5_eth_sq_list(sq, MLX5_SGL_GATHER, sq->wqe + data,
                                  sq->info.bytes - data);
    if (!mlx5_sgl_measure(&send->data, &send->data_len) ||
        check_offloads(sq, send) || take_trailer(sq, send)) {
        return MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR;
    }
    if (opcode != MLX5_OPCODE_ENHANCED_MPSW && send->header_len < ETH_HLEN &&
        mlx5_cap(sq->obj.fn, MLX5_ETH_CAP(WQE_INLINE_MODE)) ==
        MLX5_CAP_INLINE_MODE_L2) {
        mlx5_report_on(&sq->obj, RULE_WQE_SEGMENT, "%zu bytes are inline, but "
                       "wqe_inline_mode asks for the whole Ethernet header",
                       send->header_len);
        return MLX5_HEADER_NOT_INLINE;
    }
    if (opcode == MLX5_OPCODE_ENHANCED_MPSW) {
        send->has_more_packets = !mlx5_sgl_select(&send->data,
                                                  sq->segments_sent);
        mlx5_sgl_measure(&send->data, &send->data_len);
    }
    return check_lengths(sq, send);
}

static bool dissect(Mlx5EthSq *sq, const uint8_t *frame, size_t len)
{
    Mlx5EthSend *send = &sq->send;
    Mlx5Dissection *parsed = &send->headers;

    net_headers_parse(&parsed->outer, frame, len);
    net_headers_parse_mpls(&parsed->outer, frame, len);
    mlx5_dissect_tunnel(parsed, sq->obj.fn, sq->vport, frame, len);
    if (has_offsets(sq, send->eth) &&
        !mlx5_dissect_as_told(parsed, send->eth, frame, len)) {
        mlx5_report_on(&sq->obj, RULE_WQE_SEGMENT, "the software parser's "
                       "offsets do not lead to the headers that it names");
        return false;
    }
    if (send->trailer && !parsed->outer.upper) {
        mlx5_report_on(&sq->obj, RULE_WQE_SEGMENT,
                       "a trailer needs a whole IP packet");
        return false;
    }
    if (send->mss && parsed->outer.payload == send->header_len) {
        /* What follows is cut up, even if it looks like more headers. */
        parsed->inner = (NetHeaders) { 0 };
    } else if (send->mss && parsed->inner.payload != send->header_len) {
        mlx5_report_on(&sq->obj, RULE_WQE_SEGMENT, "the inline bytes of an LSO "
                       "are not exactly the headers of a TCP or UDP packet");
        return false;
    }
    return true;
}

Mlx5Syndrome mlx5_sq_gather_frame(Mlx5EthSq *sq, NetFrame *frame, bool *last)
{
    Mlx5EthSend *send = &sq->send;
    Mlx5Syndrome syndrome = sq->is_segmenting ? 0 : decode(sq, send);
    uint64_t offset;
    size_t len;

    if (syndrome) {
        return syndrome;
    }
    offset = MIN((uint64_t)sq->segments_sent * send->mss, send->data_len);
    len = MIN(send->data_len - offset, send->mss ?: send->data_len);
    *last = offset + len == send->data_len && !send->has_more_packets;

    memcpy(frame->data, send->header, send->header_len);
    syndrome = mlx5_sgl_copy(&send->data, offset,
                             frame->data + send->header_len, len);
    if (syndrome) {
        return syndrome;
    }
    len += send->header_len;
    if (!sq->is_segmenting && !dissect(sq, frame->data, len)) {
        return MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR;
    }
    sq->is_segmenting = send->mss;

    frame->len = len;
    if (send->mss) {
        mlx5_offload_segment(frame->data, len, &send->headers, &(Mlx5Segment) {
            send->header_len, send->mss, sq->segments_sent, *last });
    }
    net_frame_set_origin(frame, false, sq->tis->domain->number);
    frame->context.queue = sq->obj.number;
    frame->context.registers[MLX5_REGISTER_A] =
        mlx5_get(send->eth, ETH_SEG_FLOW_TABLE_METADATA);
    if (!mlx5_get(sq->tis->context, TISC_STRICT_LAG_TX_PORT_AFFINITY)) {
        frame->context.affinity =
            mlx5_get(sq->tis->context, TISC_LAG_TX_PORT_AFFINITY) ?:
            sq->vport->eswitch->lag_port;
    }
    return 0;
}

/* The TIS is looked up for each frame, as it can go away between two. */
static Mlx5Rule encrypt(Mlx5EthSq *sq, uint8_t *frame, uint32_t tisn)
{
    const NetHeaders *h = &sq->send.headers.outer;
    Mlx5Tls *tls;

    if (!h->l4 || !h->l3_end || h->protocol != IP_PROTO_TCP) {
        return mlx5_report_on(&sq->obj, RULE_WQE_SEGMENT, "WQE %u names a TIS "
                              "for TLS, but sends no TCP", sq->info.index);
    }
    return mlx5_sq_find_tls(sq, MLX5_OPC_MOD_TLS_TIS, tisn, &tls) ?:
           mlx5_tls_encrypt(tls, frame + h->payload, h->l3_end - h->payload);
}

Mlx5Syndrome mlx5_sq_finish_frame(Mlx5EthSq *sq, NetFrame *frame)
{
    const Mlx5EthSend *send = &sq->send;
    uint32_t tisn = mlx5_get(sq->wqe, CTRL_TIS_TIR_NUM);
    const uint8_t *eth = send->eth;

    if (tisn && mlx5_cap(sq->obj.fn, HCA_CAP_TLS_TX) &&
        encrypt(sq, frame->data, tisn)) {
        return MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR;
    }
    mlx5_offload_checksums(frame->data, &send->headers, eth);
    if (send->trailer) {
        mlx5_offload_trailer(frame, &send->headers, eth, send->trailer,
                             send->trailer_len);
    }
    if (mlx5_get(eth, ETH_SEG_INSERT_VLAN)) {
        frame->len = net_vlan_insert(frame->data, frame->len,
                                     mlx5_get(eth, ETH_SEG_SVLAN) ? ETH_P_DVLAN
                                                                  : ETH_P_VLAN,
                                     mlx5_get(eth, ETH_SEG_VLAN_TCI));
    }
    return 0;
}
