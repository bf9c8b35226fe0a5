/*
 * mlx5emu: fuzzer: making a mutated frame plausible again
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include <zlib.h>
#include "net/checksum.h"
#include "net/eth.h"
#include "libmlx5/mlx5.h"
#include "frame.h"

#define IPV4_BYTES  sizeof(struct ip_header)
#define IPV6_BYTES  sizeof(struct ip6_header)
#define UDP_BYTES   sizeof(struct udp_header)
#define VCRC_BYTES  2
#define INFINIBAND  0x88b5
#define ROCE_V1     0x8915
#define ICRC_BYTES  4
#define ROCE_PORT   4791

/* The CRC covers ones in place of all that a router may change. */
static void set_icrc(uint8_t *ip, size_t header, size_t len)
{
    uint8_t masked[LRH_BYTES + IPV6_BYTES + UDP_BYTES + BTH_BYTES];
    uint8_t *copy = masked + LRH_BYTES, *udp = copy + header;
    size_t headers = header + UDP_BYTES + BTH_BYTES;

    if (len < headers + ICRC_BYTES) {
        return;
    }
    memset(masked, 0xff, LRH_BYTES);
    memcpy(copy, ip, headers);
    if (header == IPV4_BYTES) {
        copy[1] = copy[8] = copy[10] = copy[11] = 0xff;
    } else {
        stl_be_p(copy, ldl_be_p(copy) | 0x0fffffff);
        copy[7] = 0xff;
    }
    udp[6] = udp[7] = udp[UDP_BYTES + 4] = 0xff;
    stl_le_p(ip + len - ICRC_BYTES,
             crc32(crc32(0, masked, LRH_BYTES + headers), ip + headers,
                   len - headers - ICRC_BYTES));
}

static void repair_packet(uint8_t *ip, size_t len, bool ipv4, unsigned keep)
{
    size_t header = ipv4 ? IPV4_BYTES : IPV6_BYTES;
    bool udp;

    if (len < header + UDP_BYTES) {
        return;
    }
    udp = ip[ipv4 ? 9 : 6] == IP_PROTO_UDP;
    if (!(keep & KEEP_LENGTHS)) {
        stw_be_p(ip + (ipv4 ? 2 : 4), ipv4 ? len : len - header);
        if (udp) {
            stw_be_p(ip + header + 4, len - header);
        }
    }
    if (ipv4 && !(keep & KEEP_IP_CHECKSUM)) {
        stw_be_p(ip + 10, 0);
        stw_be_p(ip + 10, net_raw_checksum(ip, MIN(len, (ip[0] & 0xf) * 4)));
    }
    if (udp && lduw_be_p(ip + header + 2) == ROCE_PORT && !(keep & KEEP_ICRC)) {
        set_icrc(ip, header, len);
    }
}

static void repair_roce_v1(uint8_t *grh, size_t len, unsigned keep)
{
    g_autofree uint8_t *lrh = g_malloc0(LRH_BYTES + len + VCRC_BYTES);

    if (len < IPV6_BYTES + BTH_BYTES + ICRC_BYTES) {
        return;
    }
    if (!(keep & KEEP_LENGTHS)) {
        stw_be_p(grh + 4, len - IPV6_BYTES);
    }

    /* Its ICRC is that of a global packet on InfiniBand. */
    if (!(keep & KEEP_ICRC)) {
        mlx5_set(lrh, LRH_NEXT_HEADER, 3);
        memcpy(lrh + LRH_BYTES, grh, len);
        qmlx5_ib_set_icrc(lrh, LRH_BYTES + len + VCRC_BYTES);
        memcpy(grh, lrh + LRH_BYTES, len);
    }
}

static void repair_infiniband(uint8_t *lrh, size_t len, unsigned keep)
{
    if (len < LRH_BYTES + BTH_BYTES) {
        return;
    }
    len = ROUND_DOWN(len - VCRC_BYTES, 4) + VCRC_BYTES;
    if (!(keep & KEEP_LENGTHS)) {
        mlx5_set(lrh, LRH_WORDS, len / 4);
        if (mlx5_get(lrh, LRH_NEXT_HEADER) == 3) {
            mlx5_set(lrh, LRH_GRH_LENGTH,
                     len - LRH_BYTES - IPV6_BYTES - VCRC_BYTES);
        }
    }
    if (!(keep & KEEP_ICRC)) {
        qmlx5_ib_set_icrc(lrh, len);
    }
    if (!(keep & KEEP_IP_CHECKSUM)) {
        qmlx5_ib_set_vcrc(lrh, len);
    }
}

void frame_repair(uint8_t *frame, size_t len, unsigned keep)
{
    for (size_t ip = ETH_HLEN; ip <= len; ip += sizeof(struct vlan_header)) {
        uint16_t type = lduw_be_p(frame + ip - 2);

        if (type == ETH_P_IP || type == ETH_P_IPV6) {
            repair_packet(frame + ip, len - ip, type == ETH_P_IP, keep);
        }
        if (type == ROCE_V1) {
            repair_roce_v1(frame + ip, len - ip, keep);
        }
        if (type == INFINIBAND) {
            repair_infiniband(frame + ip, len - ip, keep);
        }
        if (type != ETH_P_VLAN && type != ETH_P_DVLAN) {
            return;
        }
    }
}
