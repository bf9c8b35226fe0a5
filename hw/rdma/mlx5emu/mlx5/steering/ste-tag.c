/*
 * mlx5emu: the 16 bytes of a frame that each lookup of an STE compares
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/cutils.h"
#include "hw/rdma/mlx5emu/ibta/roce.h"
#include "hw/rdma/mlx5emu/mlx5/steering/ste.h"

/* A tag that is being made, from the outer headers or the inner ones */
typedef struct Tag {
    const Mlx5SteWalk *walk;
    const NetFrame *frame;
    const Mlx5Dissection *parsed;
    const NetHeaders *h;
    const uint8_t *match;       /* the same headers, in the branch's key */
    uint8_t bits[STE_TAG_BYTES];
    uint8_t known[STE_TAG_BYTES];
} Tag;

static void put(Tag *tag, Mlx5Field field, uint32_t value)
{
    mlx5_set(tag->bits, field, value);
    mlx5_set(tag->known, field, UINT32_MAX);
}

static void put_word(Tag *tag, unsigned index, uint32_t value)
{
    put(tag, 32 * index << 15 | 32, value);
}

static void take(Tag *tag, Mlx5Field field, Mlx5Field of_match)
{
    put(tag, field, mlx5_get(tag->match, of_match));
}

/* Word @index of the header at @start, which is 0 if the frame lacks it */
static uint32_t word_of(const Tag *tag, size_t start, unsigned index)
{
    size_t at = start + index * sizeof(uint32_t);

    return start && at + sizeof(uint32_t) <= tag->frame->len
           ? ldl_be_p(tag->frame->data + at) : 0;
}

static unsigned l3_type(const NetHeaders *h)
{
    return h->ip_version == 4 ? MLX5_STE_IPV4 :
           h->ip_version == 6 ? MLX5_STE_IPV6 : 0;
}

static unsigned qualifier(uint16_t vlan_type)
{
    return vlan_type == ETH_P_VLAN ? MLX5_STE_CVLAN :
           vlan_type == ETH_P_DVLAN ? MLX5_STE_SVLAN : 0;
}

static void l2_with(Tag *tag, Mlx5Field mac_high, Mlx5Field mac_low)
{
    take(tag, STE_L2_MAC_47_16, mac_high);
    take(tag, STE_L2_MAC_15_0, mac_low);
    put(tag, STE_L2_ETHERTYPE, tag->h->ethertype);
    put(tag, STE_L2_IP_FRAGMENTED, tag->h->fragment);
    put(tag, STE_L2_L3_TYPE, l3_type(tag->h));
    put(tag, STE_L2_FIRST_VLAN_QUALIFIER, qualifier(tag->h->vlan_type));
    put(tag, STE_L2_FIRST_TCI, tag->h->vlan_tci);
    put(tag, STE_L2_SECOND_VLAN_QUALIFIER, qualifier(tag->h->second_vlan_type));
    put(tag, STE_L2_SECOND_TCI, tag->h->second_vlan_tci);
}

static void l2_destination(Tag *tag)
{
    l2_with(tag, MATCH_DMAC_47_16, MATCH_DMAC_15_0);
}

static void l2_source(Tag *tag)
{
    l2_with(tag, MATCH_SMAC_47_16, MATCH_SMAC_15_0);
}

static void l2_both(Tag *tag)
{
    take(tag, STE_L2_BOTH_DMAC_47_16, MATCH_DMAC_47_16);
    take(tag, STE_L2_BOTH_DMAC_15_0, MATCH_DMAC_15_0);
    take(tag, STE_L2_BOTH_SMAC_47_16, MATCH_SMAC_47_16);
    take(tag, STE_L2_BOTH_SMAC_15_0, MATCH_SMAC_15_0);
    put(tag, STE_L2_BOTH_L3_TYPE, l3_type(tag->h));
    put(tag, STE_L2_BOTH_FIRST_VLAN_QUALIFIER, qualifier(tag->h->vlan_type));
    put(tag, STE_L2_BOTH_FIRST_TCI, tag->h->vlan_tci);
}

static size_t tunnel_start(const Tag *tag, Mlx5Tunnel tunnel)
{
    return tag->parsed->tunnel == tunnel ? tag->parsed->tunnel_header : 0;
}

/* The network's number, and the Ethernet header within it */
static void l2_tunnel(Tag *tag)
{
    put_word(tag, 0, word_of(tag, tunnel_start(tag, MLX5_TUNNEL_VXLAN), 1) &
                     ~UINT8_MAX);
    take(tag, STE_L2_MAC_47_16, MATCH_DMAC_47_16);
    take(tag, STE_L2_MAC_15_0, MATCH_DMAC_15_0);
    put(tag, STE_L2_ETHERTYPE, tag->h->ethertype);
    put(tag, STE_L2_TUNNEL_IP_FRAGMENTED, tag->h->fragment);
    put(tag, STE_L2_TUNNEL_L3_TYPE, l3_type(tag->h));
    put(tag, STE_L2_TUNNEL_FIRST_VLAN_QUALIFIER, qualifier(tag->h->vlan_type));
    put(tag, STE_L2_TUNNEL_FIRST_TCI, tag->h->vlan_tci);
}

static size_t ip_start(const Tag *tag, unsigned version)
{
    return tag->h->ip_version == version ? tag->h->l3 : 0;
}

static void ipv4_5_tuple(Tag *tag)
{
    for (int i = 0; i < 2; i++) {
        put_word(tag, i, word_of(tag, ip_start(tag, 4), IPV4_SOURCE / 4 + i));
    }
    put(tag, STE_5_TUPLE_PORTS, word_of(tag, tag->h->l4, 0));
    put(tag, STE_5_TUPLE_FRAGMENTED, tag->h->fragment);
    put(tag, STE_5_TUPLE_PROTOCOL, tag->h->protocol);
    take(tag, STE_5_TUPLE_TCP_FLAGS, MATCH_TCP_FLAGS);
    take(tag, STE_5_TUPLE_DSCP, MATCH_IP_DSCP);
    take(tag, STE_5_TUPLE_ECN, MATCH_IP_ECN);
}

static void ipv4_misc(Tag *tag)
{
    put(tag, STE_IPV4_MISC_IHL, word_of(tag, ip_start(tag, 4), 0) >> 24);
    take(tag, STE_IPV4_MISC_TIME_TO_LIVE, MATCH_TTL_HOPLIMIT);
}

static void ipv6_address(Tag *tag, size_t offset)
{
    for (int i = 0; i < 4; i++) {
        put_word(tag, i, word_of(tag, ip_start(tag, 6), offset / 4 + i));
    }
}

static void ipv6_source(Tag *tag)
{
    ipv6_address(tag, IPV6_SOURCE);
}

static void ipv6_destination(Tag *tag)
{
    ipv6_address(tag, IPV6_SOURCE + sizeof(struct in6_addr));
}

static void l4(Tag *tag)
{
    put(tag, STE_L4_PORTS, word_of(tag, tag->h->l4, 0));
    put(tag, STE_L4_FLOW_LABEL, word_of(tag, ip_start(tag, 6), 0));
    put(tag, STE_L4_FRAGMENTED, tag->h->fragment);
    put(tag, STE_L4_PROTOCOL, tag->h->protocol);
    take(tag, STE_L4_TCP_FLAGS, MATCH_TCP_FLAGS);
    take(tag, STE_L4_DSCP, MATCH_IP_DSCP);
    take(tag, STE_L4_ECN, MATCH_IP_ECN);
    take(tag, STE_L4_HOP_LIMIT, MATCH_TTL_HOPLIMIT);
}

static void l4_misc(Tag *tag)
{
    const NetHeaders *h = tag->h;
    bool is_icmp = h->protocol == (h->ip_version == 4 ? IPPROTO_ICMP
                                                      : IPPROTO_ICMPV6);
    size_t start = is_icmp ? h->upper :
                   h->protocol == IP_PROTO_TCP && h->l4 ? h->l4 + TCP_SEQUENCE
                                                        : 0;

    put(tag, STE_L4_MISC_SEQ_NUM, word_of(tag, start, 0));
    put(tag, STE_L4_MISC_ACK_NUM, word_of(tag, start, 1));
}

static void gre(Tag *tag)
{
    put(tag, STE_GRE_FLAGS_AND_PROTOCOL,
        word_of(tag, tunnel_start(tag, MLX5_TUNNEL_GRE), 0));
    put(tag, STE_GRE_KEY,
        mlx5_get(tag->walk->branch->key,
                 MLX5_WITHIN(MATCH_PARAM_MISC_PARAMETERS, MATCH_MISC_GRE_KEY)));
}

static void tunnel_header(Tag *tag)
{
    for (int i = 0; i < 2; i++) {
        put_word(tag, i,
                 word_of(tag, tunnel_start(tag, MLX5_TUNNEL_GENEVE), i));
    }
}

static void bth(Tag *tag)
{
    const NetHeaders *h = tag->h;
    size_t start = h->protocol == IP_PROTO_UDP &&
                   (uint16_t)word_of(tag, h->l4, 0) == IB_ROCE_UDP_PORT
                   ? h->payload : 0;

    put(tag, STE_BTH_OPCODE, word_of(tag, start, 0) >> 24);
    put(tag, STE_BTH_QP, word_of(tag, start, 1));
    put(tag, STE_BTH_ACKREQ, word_of(tag, start, 2) >> 31);
}

/* The wire has the number 0. */
static void source(Tag *tag)
{
    const NetFrameContext *context = &tag->frame->context;
    Mlx5Vport *from = mlx5_eswitch_vport(tag->walk->trip->eswitch,
                                         context->source);

    put(tag, STE_SOURCE_GVMI, from ? mlx5_vhca_id(from->fn) : 0);
    put(tag, STE_SOURCE_FUNCTIONAL_LB,
        from && tag->walk->table->type == MLX5_TABLE_NIC_RX);
    put(tag, STE_SOURCE_QP, context->queue);
}

static void general_purpose(Tag *tag)
{
    put_word(tag, 0, tag->frame->context.registers[MLX5_REGISTER_A]);
}

static void registers_0(Tag *tag)
{
    for (int i = 0; i < 4; i++) {
        put_word(tag, i, tag->frame->context.registers[i]);
    }
}

static void registers_1(Tag *tag)
{
    for (int i = 0; i < 4; i++) {
        put_word(tag, i, tag->frame->context.registers[4 + i]);
    }
}

#define OUTER(name, fill)   { MLX5_STE_LU_ ## name, fill }
#define INNER(name, fill)   { MLX5_STE_LU_ ## name + 1, fill, true }

static const struct Lookup {
    uint16_t type;
    void (*fill)(Tag *tag);
    bool is_inner;
} lookups[] = {
    OUTER(L2_DESTINATION, l2_destination),
    INNER(L2_DESTINATION, l2_destination),
    OUTER(L2_SOURCE, l2_source),
    INNER(L2_SOURCE, l2_source),
    OUTER(L2_BOTH, l2_both),
    INNER(L2_BOTH, l2_both),
    OUTER(IPV4_5_TUPLE, ipv4_5_tuple),
    INNER(IPV4_5_TUPLE, ipv4_5_tuple),
    OUTER(IPV4_MISC, ipv4_misc),
    { MLX5_STE_LU_IPV4_MISC_INNER, ipv4_misc, true },
    OUTER(IPV6_DESTINATION, ipv6_destination),
    INNER(IPV6_DESTINATION, ipv6_destination),
    OUTER(IPV6_SOURCE, ipv6_source),
    INNER(IPV6_SOURCE, ipv6_source),
    OUTER(L4, l4),
    INNER(L4, l4),
    OUTER(L4_MISC, l4_misc),
    INNER(L4_MISC, l4_misc),
    { MLX5_STE_LU_L2_TUNNEL, l2_tunnel, true },
    OUTER(GRE, gre),
    OUTER(TUNNEL_HEADER, tunnel_header),
    OUTER(BTH, bth),
    OUTER(SOURCE, source),
    OUTER(GENERAL_PURPOSE, general_purpose),
    OUTER(REGISTERS_0, registers_0),
    OUTER(REGISTERS_1, registers_1),
};

static void fill(Tag *tag, unsigned type)
{
    const Mlx5Branch *branch = tag->walk->branch;

    for (int i = 0; i < ARRAY_SIZE(lookups); i++) {
        bool inner = lookups[i].is_inner;

        if (lookups[i].type == type) {
            tag->h = inner ? &branch->parsed.inner : &branch->parsed.outer;
            tag->match = mlx5_ptr(branch->key,
                                  inner ? MATCH_PARAM_INNER_HEADERS
                                        : MATCH_PARAM_OUTER_HEADERS);
            lookups[i].fill(tag);
        }
    }
}

bool mlx5_ste_tag(Mlx5SteWalk *walk, unsigned lookup, const uint8_t *mask,
                  uint8_t *bits)
{
    Tag tag = { walk, walk->branch->frame, &walk->branch->parsed };

    if (!buffer_is_zero(mask, STE_TAG_BYTES)) {
        fill(&tag, lookup);
    }
    for (int i = 0; i < STE_TAG_BYTES; i++) {
        if (mask[i] & ~tag.known[i]) {
            return mlx5_ste_refuse(walk, RULE_NOT_IMPLEMENTED, "selects bits "
                                   "0x%02x of byte %u of lookup 0x%x",
                                   mask[i] & ~tag.known[i], i, lookup);
        }
        bits[i] = tag.bits[i] & mask[i];
    }
    return true;
}
