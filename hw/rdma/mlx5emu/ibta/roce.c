/*
 * mlx5emu: RoCE framing: IBTA packets behind a GRH in v1, and in UDP in v2
 * (IBTA annexes A16 and A17)
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include <isa-l/crc.h>
#include "hw/rdma/mlx5emu/ibta/roce.h"

#define ETH_P_ROCE          0x8915
#define MAPPED_PREFIX_BYTES 12

#define CNP_OPCODE          0x81
#define CNP_BYTES           (IB_BTH_BYTES + 16)
#define BECN                BIT(30)

/* A card's defaults */
#define CNP_DSCP            48
#define CNP_PRIORITY        6

static const uint8_t ipv4_mapped_prefix[MAPPED_PREFIX_BYTES] = {
    [10] = 0xff, [11] = 0xff,
};

bool ib_gid_is_ipv4(const uint8_t *gid)
{
    return !memcmp(gid, ipv4_mapped_prefix, MAPPED_PREFIX_BYTES);
}

size_t ib_roce_header_bytes(const IbRoceGid *source)
{
    return ETH_HLEN + (source->has_vlan ? NET_VLAN_BYTES : 0) +
           (source->roce_v1 ? IB_GRH_BYTES :
            ib_gid_is_ipv4(source->address)
            ? NET_IPV4_BYTES + NET_UDP_BYTES
            : NET_IPV6_BYTES + NET_UDP_BYTES);
}

bool ib_roce_can_route(const IbRoceGid *source, const IbPath *path)
{
    return source->valid &&
           (source->roce_v1 ||
            ib_gid_is_ipv4(source->address) == ib_gid_is_ipv4(path->dgid));
}

static uint8_t type_of_service(const IbPath *path)
{
    uint8_t ecn = extract8(path->traffic_class, 0, NET_ECN_BITS);

    return path->dscp << NET_ECN_BITS |
           (!ecn && path->ecn_capable ? NET_ECN_CAPABLE : ecn);
}

/* These return where the next header goes. */

static uint8_t *put_ethernet(uint8_t *frame, const IbRoceGid *source,
                             const IbPath *path)
{
    size_t len = ETH_HLEN;

    memcpy(frame, path->dmac, ETH_ALEN);
    memcpy(frame + ETH_ALEN, source->mac, ETH_ALEN);
    stw_be_p(frame + ETHERNET_TYPE, source->roce_v1 ? ETH_P_ROCE :
             ib_gid_is_ipv4(source->address) ? ETH_P_IP : ETH_P_IPV6);
    if (source->has_vlan) {
        len = net_vlan_insert(frame, len, ETH_P_VLAN, source->vlan_id |
                              path->priority << NET_VLAN_PRIORITY_SHIFT);
    }
    return frame + len;
}

static uint8_t *put_ipv4(uint8_t *ip, const IbRoceGid *source,
                         const IbPath *path, size_t udp_len)
{
    ip[0] = 4 << 4 | NET_IPV4_BYTES / 4;
    ip[IPV4_TOS] = type_of_service(path);
    stw_be_p(ip + IPV4_LENGTH, NET_IPV4_BYTES + udp_len);
    stw_be_p(ip + IPV4_ID, 0);
    stw_be_p(ip + IPV4_FRAGMENT, IP_DF);
    ip[IPV4_TTL] = path->hop_limit;
    ip[IPV4_PROTOCOL] = IP_PROTO_UDP;
    memcpy(ip + IPV4_SOURCE, source->address + MAPPED_PREFIX_BYTES, 4);
    memcpy(ip + IPV4_SOURCE + 4, path->dgid + MAPPED_PREFIX_BYTES, 4);
    net_ipv4_set_checksum(ip);
    return ip + NET_IPV4_BYTES;
}

static uint8_t *put_ipv6(uint8_t *ip, const IbRoceGid *source,
                         const IbPath *path, size_t udp_len)
{
    ib_grh_build(ip, source->address, path, type_of_service(path), IP_PROTO_UDP,
                 udp_len);
    return ip + NET_IPV6_BYTES;
}

static uint8_t *put_udp(uint8_t *ip, const IbRoceGid *source,
                        const IbPath *path, size_t len)
{
    size_t udp_len = NET_UDP_BYTES + len;
    uint8_t *udp = ib_gid_is_ipv4(source->address)
                   ? put_ipv4(ip, source, path, udp_len)
                   : put_ipv6(ip, source, path, udp_len);

    stw_be_p(udp + L4_SOURCE_PORT, path->udp_sport);
    stw_be_p(udp + L4_DEST_PORT, IB_ROCE_UDP_PORT);
    stw_be_p(udp + UDP_LENGTH, udp_len);
    stw_be_p(udp + UDP_CHECKSUM, 0);
    return udp + NET_UDP_BYTES;
}

static uint8_t *put_grh(uint8_t *grh, const IbRoceGid *source,
                        const IbPath *path, size_t len)
{
    ib_grh_build(grh, source->address, path, path->traffic_class,
                 IB_GRH_NEXT_BTH, len);
    return grh + IB_GRH_BYTES;
}

size_t ib_roce_wrap(uint8_t *frame, const IbRoceGid *source, const IbPath *path,
                    size_t len)
{
    uint8_t *l3 = put_ethernet(frame, source, path);
    uint8_t *bth = source->roce_v1
                   ? put_grh(l3, source, path, len + IB_ICRC_BYTES)
                   : put_udp(l3, source, path, len + IB_ICRC_BYTES);

    stl_le_p(bth + len, 0);
    return bth + len + IB_ICRC_BYTES - frame;
}

static void address_to_gid(uint8_t *gid, const uint8_t *address, size_t bytes)
{
    if (bytes == IB_GID_BYTES) {
        memcpy(gid, address, IB_GID_BYTES);
    } else {
        memcpy(gid, ipv4_mapped_prefix, MAPPED_PREFIX_BYTES);
        memcpy(gid + MAPPED_PREFIX_BYTES, address,
               IB_GID_BYTES - MAPPED_PREFIX_BYTES);
    }
}

static bool locate_v1(IbRoceLayout *at, const NetFrame *frame,
                      const NetHeaders *h)
{
    const uint8_t *grh;
    size_t end;

    at->l3 = ETH_HLEN + (h->vlan_type ? NET_VLAN_BYTES : 0);
    at->bth = at->l3 + IB_GRH_BYTES;
    if (h->second_vlan_type || frame->len < at->bth) {
        return false;
    }
    grh = frame->data + at->l3;
    end = at->bth + lduw_be_p(grh + IPV6_LENGTH);
    at->icrc = grh[0] >> 4 == 6 && grh[IPV6_NEXT_HEADER] == IB_GRH_NEXT_BTH &&
               end >= at->bth + IB_BTH_BYTES + IB_ICRC_BYTES &&
               end <= frame->len ? end - IB_ICRC_BYTES : 0;
    return true;
}

static bool locate_v2(IbRoceLayout *at, const uint8_t *frame,
                      const NetHeaders *h)
{
    bool ipv4 = h->ip_version == 4;

    if (!h->l4 || h->protocol != IP_PROTO_UDP ||
        lduw_be_p(frame + h->l4 + L4_DEST_PORT) != IB_ROCE_UDP_PORT) {
        return false;
    }
    at->l3 = h->l3;
    at->bth = h->payload;
    at->icrc = h->l4 - h->l3 == (ipv4 ? NET_IPV4_BYTES : NET_IPV6_BYTES) &&
               h->l3_end >= h->payload + IB_BTH_BYTES + IB_ICRC_BYTES &&
               lduw_be_p(frame + h->l4 + UDP_LENGTH) == h->l3_end - h->l4 &&
               !(ipv4 && net_ipv4_checksum(frame + h->l3))
               ? h->l3_end - IB_ICRC_BYTES : 0;
    return true;
}

static bool locate(IbRoceLayout *at, const NetFrame *frame, const NetHeaders *h)
{
    return h->ethertype == ETH_P_ROCE ? locate_v1(at, frame, h)
                                      : locate_v2(at, frame->data, h);
}

bool ib_roce_recognize(IbOrigin *origin, IbRoceLayout *at,
                       const NetFrame *frame, const NetHeaders *h)
{
    bool ipv4 = h->ip_version == 4;
    size_t l3_bytes = ipv4 ? NET_IPV4_BYTES : IB_GRH_BYTES;
    size_t address_bytes = ipv4 ? sizeof(uint32_t) : IB_GID_BYTES;
    const uint8_t *addresses;

    if (!locate(at, frame, h)) {
        return false;
    }
    addresses = frame->data + at->l3 + (ipv4 ? IPV4_SOURCE : IPV6_SOURCE);
    ib_origin_clear(origin);
    origin->roce_v1 = h->ethertype == ETH_P_ROCE;
    origin->ipv4 = ipv4;
    origin->marked = !origin->roce_v1 &&
                     extract8(frame->data[at->l3 + 1], ipv4 ? 0 : 4,
                              NET_ECN_BITS) == NET_ECN_CONGESTED;
    origin->has_vlan = h->vlan_type;
    origin->vlan_tci = h->vlan_tci;
    memcpy(origin->smac, frame->data + ETH_ALEN, ETH_ALEN);
    address_to_gid(origin->sgid, addresses, address_bytes);
    address_to_gid(origin->dgid, addresses + address_bytes, address_bytes);

    /* An IPv4 header goes into the second half of the GRH's place. */
    memcpy(origin->grh + IB_GRH_BYTES - l3_bytes, frame->data + at->l3,
           l3_bytes);
    return true;
}

/* The CRC-32 of the packet, with ones for all that a router may change */
static uint32_t icrc(const uint8_t *frame, const IbRoceLayout *at)
{
    uint8_t masked[IB_LRH_BYTES + NET_IPV6_BYTES + NET_UDP_BYTES +
                   IB_BTH_BYTES];
    uint8_t *l3 = masked + IB_LRH_BYTES, *bth = l3 + (at->bth - at->l3);
    size_t rest = at->bth + IB_BTH_BYTES;

    memset(masked, 0xff, IB_LRH_BYTES);
    memcpy(l3, frame + at->l3, rest - at->l3);
    if (bth - l3 < IB_GRH_BYTES) {
        l3[IPV4_TOS] = l3[IPV4_TTL] = 0xff;
        stw_be_p(l3 + IPV4_CHECKSUM, 0xffff);
    } else {
        ib_grh_mask(l3);
    }
    if (bth - l3 != IB_GRH_BYTES) {
        stw_be_p(bth - NET_UDP_BYTES + UDP_CHECKSUM, 0xffff);
    }
    ib_bth_mask(bth);

    return crc32_gzip_refl(crc32_gzip_refl(0, masked,
                                           IB_LRH_BYTES + rest - at->l3),
                           frame + rest, at->icrc - rest);
}

void ib_roce_seal(NetFrame *frame)
{
    IbRoceLayout at;
    NetHeaders h;

    net_headers_parse(&h, frame->data, frame->len);
    if (locate(&at, frame, &h) && at.icrc) {
        stl_le_p(frame->data + at.icrc, icrc(frame->data, &at));
    }
}

bool ib_roce_icrc_is_correct(const uint8_t *frame, const IbRoceLayout *at)
{
    return (uint32_t)ldl_le_p(frame + at->icrc) == icrc(frame, at);
}

size_t ib_roce_build_cnp(uint8_t *bth, uint16_t pkey, uint32_t qpn)
{
    memset(bth, 0, CNP_BYTES);
    bth[0] = CNP_OPCODE;
    stw_be_p(bth + 2, pkey);
    stl_be_p(bth + 4, BECN | qpn);
    return CNP_BYTES;
}

IbPath ib_roce_cnp_path(const IbPath *connection)
{
    IbPath path = *connection;

    path.traffic_class = NET_ECN_CAPABLE;
    path.dscp = CNP_DSCP;
    path.priority = CNP_PRIORITY;
    return path;
}

uint32_t ib_roce_cnp_target(const uint8_t *frame, const IbRoceLayout *at)
{
    return frame[at->bth] == CNP_OPCODE && at->icrc - at->bth == CNP_BYTES
           ? extract32(ldl_be_p(frame + at->bth + 4), 0, 24) : 0;
}
