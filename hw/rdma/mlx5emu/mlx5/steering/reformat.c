/*
 * mlx5emu: putting a frame into a tunnel, taking it out, and splicing headers
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/crc32c.h"
#include "hw/rdma/mlx5emu/mlx5/steering/steering.h"
#include "hw/rdma/mlx5emu/ste.h"

#define TUNNEL_BYTES    8       /* of VXLAN and of NVGRE */
#define DYNAMIC_PORTS   0xc000

Mlx5Field mlx5_reformat_property(const Mlx5Reformat *reformat)
{
    switch (reformat->type) {
    case MLX5_REFORMAT_TYPE_L3_TUNNEL_TO_L2:
        return FT_PROP_REFORMAT_L3_TUNNEL_TO_L2;
    case MLX5_REFORMAT_TYPE_L2_TO_L3_TUNNEL:
        return FT_PROP_REFORMAT_L2_TO_L3_TUNNEL;
    case MLX5_REFORMAT_TYPE_INSERT_HDR:
        return FT_PROP_REFORMAT_INSERT;
    case MLX5_REFORMAT_TYPE_REMOVE_HDR:
        return FT_PROP_REFORMAT_REMOVE;
    default:
        return FT_PROP_REFORMAT;
    }
}

bool mlx5_find_anchor(const Mlx5Dissection *parsed, unsigned anchor, int *at)
{
    switch (anchor) {
    case MLX5_STE_ANCHOR_START:
    case MLX5_STE_ANCHOR_MAC:
        *at = 0;
        return true;
    case MLX5_STE_ANCHOR_FIRST_VLAN:
        *at = parsed->outer.vlan_type ? ETHERNET_TYPE : -1;
        return true;
    case MLX5_STE_ANCHOR_IP:
        *at = parsed->outer.l3_end ? parsed->outer.l3 : -1;
        return true;
    case MLX5_STE_ANCHOR_TCP_UDP:
        *at = parsed->outer.l4 ?: -1;
        return true;
    case MLX5_STE_ANCHOR_INNER_MAC:
        *at = parsed->inner_ethernet ?: -1;
        return true;
    case MLX5_STE_ANCHOR_INNER_IP:
        *at = parsed->inner.ip_version ? parsed->inner.l3 : -1;
        return true;
    default:
        *at = -1;
        return false;
    }
}

static bool is_splice(const Mlx5Reformat *reformat)
{
    return reformat->type == MLX5_REFORMAT_TYPE_INSERT_HDR ||
           reformat->type == MLX5_REFORMAT_TYPE_REMOVE_HDR;
}

static Mlx5Rule check_splice(Mlx5Reformat *reformat)
{
    bool inserts = reformat->type == MLX5_REFORMAT_TYPE_INSERT_HDR;
    Mlx5Object *obj = &reformat->obj;
    Mlx5Rule broken =
        mlx5_cap_check(obj, "reformat_data_size", reformat->len,
                       inserts ? MLX5_CAP2(MAX_REFORMAT_INSERT_SIZE)
                               : MLX5_CAP2(MAX_REFORMAT_REMOVE_SIZE)) ?:
        mlx5_cap_check(obj, "reformat_param_1", reformat->offset,
                       inserts ? MLX5_CAP2(MAX_REFORMAT_INSERT_OFFSET)
                               : MLX5_CAP2(MAX_REFORMAT_REMOVE_OFFSET));
    int at;

    if (broken) {
        return broken;
    }
    if (!mlx5_find_anchor(&(Mlx5Dissection) { 0 }, reformat->anchor, &at)) {
        return mlx5_report_on(obj, RULE_FIELD_VALUE, "reformat_param_0 is %u, "
                              "which is no anchor", reformat->anchor);
    }
    if (!reformat->len || (reformat->len | reformat->offset) % 2) {
        return mlx5_report_on(obj, RULE_FIELD_VALUE, "%u bytes at offset %u "
                              "are not whole words of 2 bytes", reformat->len,
                              reformat->offset);
    }
    return MLX5_OK;
}

static bool has_its_headers(const Mlx5Reformat *reformat)
{
    const NetHeaders *h = &reformat->headers;

    switch (reformat->type) {
    case MLX5_REFORMAT_TYPE_L2_TO_VXLAN:
        return h->l4 && h->protocol == IP_PROTO_UDP &&
               h->payload + TUNNEL_BYTES == reformat->len;
    case MLX5_REFORMAT_TYPE_L2_TO_NVGRE:
        return h->upper && h->protocol == IPPROTO_GRE &&
               h->upper + TUNNEL_BYTES == reformat->len;
    case MLX5_REFORMAT_TYPE_L3_TUNNEL_TO_L2:
        return reformat->len == ETH_HLEN + (h->vlan_type ? NET_VLAN_BYTES : 0);
    default:
        return true;
    }
}

static Mlx5Rule reformat_attach(Mlx5Object *obj)
{
    static const Mlx5Field caps[] = {
        [MLX5_REFORMAT_TYPE_L2_TO_VXLAN] = MLX5_ESW_CAP(VXLAN_ENCAP_DECAP),
        [MLX5_REFORMAT_TYPE_L2_TO_NVGRE] = MLX5_ESW_CAP(NVGRE_ENCAP_DECAP),
        [MLX5_REFORMAT_TYPE_L2_TO_L2_TUNNEL] =
            MLX5_NIC_CAP(ENCAP_GENERAL_HEADER),
        [MLX5_REFORMAT_TYPE_L3_TUNNEL_TO_L2] =
            MLX5_FLOW_CAP(REFORMAT_L3_TUNNEL_TO_L2),
        [MLX5_REFORMAT_TYPE_L2_TO_L3_TUNNEL] =
            MLX5_TABLE_CAP(NIC_TX, REFORMAT_L2_TO_L3_TUNNEL),
        [MLX5_REFORMAT_TYPE_INSERT_HDR] = MLX5_FLOW_CAP(REFORMAT_INSERT),
        [MLX5_REFORMAT_TYPE_REMOVE_HDR] = MLX5_FLOW_CAP(REFORMAT_REMOVE),
    };
    Mlx5Reformat *reformat = (Mlx5Reformat *)obj;
    Mlx5Rule broken =
        mlx5_cap_need(obj, "this reformat_type", true,
                      reformat->type < ARRAY_SIZE(caps) ? caps[reformat->type]
                                                        : 0) ?:
        mlx5_cap_check(obj, "reformat_data_size", reformat->len,
                       MLX5_NIC_CAP(MAX_ENCAP_HEADER_SIZE));

    if (broken) {
        return broken;
    }
    if (is_splice(reformat)) {
        return check_splice(reformat);
    }
    if (reformat->len >= ETH_HLEN) {
        net_headers_parse(&reformat->headers, reformat->data, reformat->len);
    }
    if (reformat->len < ETH_HLEN || !has_its_headers(reformat)) {
        return mlx5_report_on(obj, RULE_FIELD_VALUE, "its %u bytes are not the "
                              "headers of reformat_type %u", reformat->len,
                              reformat->type);
    }
    return MLX5_OK;
}

Mlx5Rule mlx5_alloc_packet_reformat_context(Mlx5Cmd *cmd)
{
    const Mlx5Field data =
        MLX5_WITHIN(ALLOC_REFORMAT_IN_PACKET_REFORMAT_CONTEXT,
                    REFORMAT_REFORMAT_DATA);
    const uint8_t *context =
        mlx5_ptr(cmd->in, ALLOC_REFORMAT_IN_PACKET_REFORMAT_CONTEXT);
    unsigned type = mlx5_get(context, REFORMAT_REFORMAT_TYPE);
    unsigned len = mlx5_get(context, REFORMAT_REFORMAT_DATA_SIZE);
    unsigned given = type == MLX5_REFORMAT_TYPE_REMOVE_HDR ? 0 : len;
    Mlx5Rule broken = mlx5_cmd_check_list(cmd, data, given, 1);
    Mlx5Reformat *reformat;

    if (broken) {
        return broken;
    }
    reformat = mlx5_cmd_new_object(cmd);
    reformat->type = type;
    reformat->anchor = mlx5_get(context, REFORMAT_REFORMAT_PARAM_0);
    reformat->offset = mlx5_get(context, REFORMAT_REFORMAT_PARAM_1);
    reformat->len = len;
    memcpy(reformat->data, mlx5_ptr(cmd->in, data),
           MIN(given, MLX5_MAX_REFORMAT_BYTES));
    return mlx5_cmd_add_action_context(cmd, &reformat->obj);
}

bool mlx5_splice(NetFrame *frame, size_t at, size_t old, const uint8_t *bytes,
                 size_t len)
{
    if (frame->len - old + len > NET_MAX_FRAME) {
        return false;
    }
    memmove(frame->data + at + len, frame->data + at + old,
            frame->len - at - old);
    memcpy(frame->data + at, bytes, len);
    frame->len += len - old;

    /* It is no longer the packet that a QP has sent. */
    if (frame->rdma && !at) {
        frame->rdma = false;
        frame->sender = 0;
    }
    return true;
}

bool mlx5_decapsulate(NetFrame *frame, const Mlx5Dissection *parsed)
{
    return parsed->inner_ethernet &&
           mlx5_splice(frame, 0, parsed->inner_ethernet, frame->data, 0);
}

uint16_t mlx5_tunnel_entropy(const NetFrame *frame, const NetHeaders *h)
{
    uint32_t hash = crc32c(0, frame->data, ETHERNET_TYPE);

    hash = crc32c(hash, frame->data + h->addresses, 2 * h->address_bytes);
    hash = crc32c(hash, frame->data + h->l4, h->l4 ? 2 * sizeof(uint16_t) : 0);
    return DYNAMIC_PORTS | hash;
}

static void fit_headers(NetFrame *frame, const NetHeaders *h, uint16_t port)
{
    uint8_t *ip = frame->data + h->l3, *udp = frame->data + h->l4;

    if (h->ip_version == 4) {
        stw_be_p(ip + IPV4_LENGTH, frame->len - h->l3);
        net_ipv4_set_checksum(ip);
    } else if (h->ip_version == 6) {
        stw_be_p(ip + IPV6_LENGTH, frame->len - h->l3 - NET_IPV6_BYTES);
    }
    if (h->l4 && h->protocol == IP_PROTO_UDP) {
        stw_be_p(udp + L4_SOURCE_PORT, lduw_be_p(udp + L4_SOURCE_PORT) ?: port);
        stw_be_p(udp + UDP_LENGTH, frame->len - h->l4);
        stw_be_p(udp + UDP_CHECKSUM, 0);
    }
}

bool mlx5_encapsulate(const Mlx5Reformat *reformat, NetFrame *frame,
                      uint16_t entropy)
{
    if (!mlx5_splice(frame, 0, 0, reformat->data, reformat->len)) {
        return false;
    }
    fit_headers(frame, &reformat->headers, entropy);
    return true;
}

static bool splice_header(const Mlx5Reformat *reformat, NetFrame *frame,
                          const Mlx5Dissection *parsed)
{
    size_t old = reformat->type == MLX5_REFORMAT_TYPE_REMOVE_HDR ? reformat->len
                                                                 : 0;
    int at;

    mlx5_find_anchor(parsed, reformat->anchor, &at);
    if (at < 0) {
        return old;             /* There is nothing to remove. */
    }
    at += reformat->offset;
    return at + old <= frame->len &&
           mlx5_splice(frame, at, old, reformat->data, reformat->len - old);
}

bool mlx5_reformat(const Mlx5Reformat *reformat, NetFrame *frame,
                   const Mlx5Dissection *parsed)
{
    const NetHeaders *h = &parsed->outer;
    bool bare = reformat->type == MLX5_REFORMAT_TYPE_L2_TO_L3_TUNNEL;
    uint16_t port;

    if (is_splice(reformat)) {
        return splice_header(reformat, frame, parsed);
    }
    if (reformat->type == MLX5_REFORMAT_TYPE_L3_TUNNEL_TO_L2) {
        return parsed->inner.ip_version &&
               mlx5_splice(frame, 0, parsed->inner.l3, reformat->data,
                           reformat->len);
    }
    if (bare && !h->l3_end) {
        return false;
    }
    port = mlx5_tunnel_entropy(frame, h);
    frame->len = bare ? h->l3_end : frame->len;
    return mlx5_splice(frame, 0, bare ? h->l3 : 0, frame->data, 0) &&
           mlx5_encapsulate(reformat, frame, port);
}

static const VMStateDescription vmstate_reformat = {
    .name = "mlx5emu/packet-reformat",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT8(type, Mlx5Reformat),
        VMSTATE_UINT8(anchor, Mlx5Reformat),
        VMSTATE_UINT8(offset, Mlx5Reformat),
        VMSTATE_UINT16(len, Mlx5Reformat),
        VMSTATE_BUFFER(data, Mlx5Reformat),
        VMSTATE_END_OF_LIST()
    },
};

const Mlx5ObjectClass mlx5_reformat_class = {
    .type = MLX5_OBJ_REFORMAT,
    .size = sizeof(Mlx5Reformat),
    .vmsd = &vmstate_reformat,
    .attach = reformat_attach,
};
