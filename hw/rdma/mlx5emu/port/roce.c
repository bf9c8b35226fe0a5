/*
 * mlx5emu: RoCE v2 framing: IBTA packets in UDP (IBTA annex A17)
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include <libdeflate.h>
#include "hw/rdma/mlx5emu/port/roce.h"

#define MAPPED_PREFIX_BYTES 12

static const uint8_t ipv4_mapped_prefix[MAPPED_PREFIX_BYTES] = {
    [10] = 0xff, [11] = 0xff,
};

bool mlx5_gid_is_ipv4(const uint8_t *gid)
{
    return !memcmp(gid, ipv4_mapped_prefix, MAPPED_PREFIX_BYTES);
}

size_t mlx5_roce_header_bytes(const Mlx5Gid *source)
{
    return ETH_HLEN + (source->has_vlan ? MLX5_VLAN_BYTES : 0) +
           (mlx5_gid_is_ipv4(source->address) ? MLX5_IPV4_BYTES
                                              : MLX5_IPV6_BYTES) +
           MLX5_UDP_BYTES;
}

bool mlx5_roce_can_route(const Mlx5Gid *source, const IbPath *path)
{
    return source->valid &&
           mlx5_gid_is_ipv4(source->address) == mlx5_gid_is_ipv4(path->dgid);
}

/* These return where the next header goes. */

static uint8_t *put_ethernet(uint8_t *frame, const Mlx5Gid *source,
                             const IbPath *path)
{
    size_t len = ETH_HLEN;

    memcpy(frame, path->dmac, ETH_ALEN);
    memcpy(frame + ETH_ALEN, source->mac, ETH_ALEN);
    stw_be_p(frame + ETHERNET_TYPE,
             mlx5_gid_is_ipv4(source->address) ? ETH_P_IP : ETH_P_IPV6);
    if (source->has_vlan) {
        len = mlx5_vlan_insert(frame, len, ETH_P_VLAN, source->vlan_id |
                               path->priority << MLX5_VLAN_PRIORITY_SHIFT);
    }
    return frame + len;
}

static uint8_t *put_ipv4(uint8_t *ip, const Mlx5Gid *source, const IbPath *path,
                         size_t udp_len)
{
    ip[0] = 4 << 4 | MLX5_IPV4_BYTES / 4;
    ip[IPV4_TOS] = path->traffic_class;
    stw_be_p(ip + IPV4_LENGTH, MLX5_IPV4_BYTES + udp_len);
    stw_be_p(ip + IPV4_ID, 0);
    stw_be_p(ip + IPV4_FRAGMENT, IP_DF);
    ip[IPV4_TTL] = path->hop_limit;
    ip[IPV4_PROTOCOL] = IP_PROTO_UDP;
    memcpy(ip + IPV4_SOURCE, source->address + MAPPED_PREFIX_BYTES, 4);
    memcpy(ip + IPV4_SOURCE + 4, path->dgid + MAPPED_PREFIX_BYTES, 4);
    mlx5_ipv4_set_checksum(ip);
    return ip + MLX5_IPV4_BYTES;
}

static uint8_t *put_ipv6(uint8_t *ip, const Mlx5Gid *source, const IbPath *path,
                         size_t udp_len)
{
    ib_grh_build(ip, source->address, path, IP_PROTO_UDP, udp_len);
    return ip + MLX5_IPV6_BYTES;
}

size_t mlx5_roce_wrap(uint8_t *frame, const Mlx5Gid *source, const IbPath *path,
                      size_t len)
{
    size_t udp_len = MLX5_UDP_BYTES + len + IB_ICRC_BYTES;
    uint8_t *ip = put_ethernet(frame, source, path);
    uint8_t *udp = mlx5_gid_is_ipv4(source->address)
                   ? put_ipv4(ip, source, path, udp_len)
                   : put_ipv6(ip, source, path, udp_len);

    stw_be_p(udp + L4_SOURCE_PORT, path->udp_sport);
    stw_be_p(udp + L4_DEST_PORT, MLX5_ROCE_UDP_PORT);
    stw_be_p(udp + UDP_LENGTH, udp_len);
    stw_be_p(udp + UDP_CHECKSUM, 0);
    stl_le_p(udp + udp_len - IB_ICRC_BYTES, 0);
    return udp + udp_len - frame;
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

bool mlx5_roce_recognize(IbOrigin *origin, const uint8_t *frame,
                         const Mlx5Headers *h)
{
    size_t ip_bytes = h->ip_version == 4 ? MLX5_IPV4_BYTES : MLX5_IPV6_BYTES;

    if (!h->l4 || h->protocol != IP_PROTO_UDP ||
        lduw_be_p(frame + h->l4 + L4_DEST_PORT) != MLX5_ROCE_UDP_PORT) {
        return false;
    }
    ib_origin_clear(origin);
    origin->ipv4 = h->ip_version == 4;
    origin->has_vlan = h->vlan_type;
    origin->vlan_tci = h->vlan_tci;
    memcpy(origin->smac, frame + ETH_ALEN, ETH_ALEN);
    address_to_gid(origin->sgid, frame + h->addresses, h->address_bytes);
    address_to_gid(origin->dgid, frame + h->addresses + h->address_bytes,
                   h->address_bytes);

    /* An IPv4 header goes into the second half of the GRH's place. */
    memcpy(origin->grh + IB_GRH_BYTES - ip_bytes, frame + h->l3, ip_bytes);
    return true;
}

bool mlx5_roce_is_well_formed(const uint8_t *frame, const Mlx5Headers *h)
{
    bool ipv4 = h->ip_version == 4;

    return h->l4 - h->l3 == (ipv4 ? MLX5_IPV4_BYTES : MLX5_IPV6_BYTES) &&
           h->l3_end >= h->payload + IB_BTH_BYTES + IB_ICRC_BYTES &&
           lduw_be_p(frame + h->l4 + UDP_LENGTH) == h->l3_end - h->l4 &&
           !(ipv4 && mlx5_ipv4_checksum(frame + h->l3));
}

/* The CRC-32 of the packet, with ones for all that a router may change */
static uint32_t icrc(const uint8_t *frame, const Mlx5Headers *h)
{
    uint8_t masked[IB_LRH_BYTES + MLX5_IPV6_BYTES + MLX5_UDP_BYTES +
                   IB_BTH_BYTES];
    uint8_t *ip = masked + IB_LRH_BYTES, *udp = ip + (h->l4 - h->l3);
    size_t rest = h->payload + IB_BTH_BYTES;

    memset(masked, 0xff, IB_LRH_BYTES);
    memcpy(ip, frame + h->l3, rest - h->l3);
    if (h->ip_version == 4) {
        ip[IPV4_TOS] = ip[IPV4_TTL] = 0xff;
        stw_be_p(ip + IPV4_CHECKSUM, 0xffff);
    } else {
        ib_grh_mask(ip);
    }
    stw_be_p(udp + UDP_CHECKSUM, 0xffff);
    ib_bth_mask(udp + MLX5_UDP_BYTES);

    return libdeflate_crc32(libdeflate_crc32(0, masked,
                                             IB_LRH_BYTES + rest - h->l3),
                            frame + rest,
                            h->l3_end - IB_ICRC_BYTES - rest);
}

void mlx5_roce_seal(Mlx5Frame *frame)
{
    Mlx5Headers h;

    mlx5_headers_parse(&h, frame->data, frame->len);
    if (h.l4 && mlx5_roce_is_well_formed(frame->data, &h)) {
        stl_le_p(frame->data + h.l3_end - IB_ICRC_BYTES,
                 icrc(frame->data, &h));
    }
}

bool mlx5_roce_icrc_is_correct(const uint8_t *frame, const Mlx5Headers *h)
{
    return (uint32_t)ldl_le_p(frame + h->l3_end - IB_ICRC_BYTES) ==
           icrc(frame, h);
}
