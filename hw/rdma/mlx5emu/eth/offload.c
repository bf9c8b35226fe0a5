/*
 * mlx5emu: checksum and segmentation offloads
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "net/checksum.h"
#include "hw/rdma/mlx5emu/descriptors.h"
#include "hw/rdma/mlx5emu/eth/offload.h"

/* The checksum of a TCP or UDP packet as it stands: 0 if it is correct. */
static uint16_t l4_checksum(const uint8_t *frame, const Mlx5Headers *h)
{
    uint8_t *bytes = (uint8_t *)frame;
    size_t len = h->l3_end - h->l4;

    return net_checksum_finish(
        net_checksum_add(2 * h->address_bytes, bytes + h->addresses) +
        h->protocol + len + net_checksum_add(len, bytes + h->l4));
}

void mlx5_offload_checksums(uint8_t *frame, const Mlx5Headers *h, bool l3,
                            bool l4)
{
    if (l3 && h->ip_version == 4) {
        mlx5_ipv4_set_checksum(frame + h->l3);
    }
    if (l4 && h->l4 && h->l3_end) {
        bool udp = h->protocol == IP_PROTO_UDP;
        uint8_t *field = frame + h->l4 + (udp ? UDP_CHECKSUM : TCP_CHECKSUM);
        uint16_t checksum;

        stw_be_p(field, 0);
        checksum = l4_checksum(frame, h);
        stw_be_p(field, udp && !checksum ? 0xffff : checksum);
    }
}

void mlx5_offload_segment(uint8_t *frame, Mlx5Headers *h, size_t len,
                          unsigned index, unsigned mss, bool last)
{
    uint8_t *ip = frame + h->l3, *l4 = frame + h->l4;

    h->l3_end = len;
    if (h->ip_version == 4) {
        stw_be_p(ip + IPV4_LENGTH, len - h->l3);
        stw_be_p(ip + IPV4_ID, lduw_be_p(ip + IPV4_ID) + index);
    } else {
        stw_be_p(ip + IPV6_LENGTH, len - h->l3 - MLX5_IPV6_BYTES);
    }

    if (h->protocol == IP_PROTO_UDP) {
        stw_be_p(l4 + UDP_LENGTH, len - h->l4);
        return;
    }
    stl_be_p(l4 + TCP_SEQUENCE, ldl_be_p(l4 + TCP_SEQUENCE) + index * mss);
    if (index) {
        l4[TCP_FLAG_BITS] &= ~TH_CWR;
    }
    if (!last) {
        l4[TCP_FLAG_BITS] &= ~(TH_FIN | TH_PUSH);
    }
}

void mlx5_offload_describe(uint8_t *cqe, const uint8_t *frame,
                           const Mlx5Headers *h)
{
    bool ipv4 = h->ip_version == 4, udp = h->protocol == IP_PROTO_UDP;

    mlx5_set(cqe, CQE_L2_OK, 1);
    if (!h->ip_version) {
        return;
    }
    mlx5_set(cqe, CQE_L3_TYPE, ipv4 ? MLX5_CQE_ROCE_L3_HEADER_TYPE_IPV4
                                    : MLX5_CQE_ROCE_L3_HEADER_TYPE_IPV6);
    mlx5_set(cqe, CQE_L3_OK,
             h->l3_end && !(ipv4 && mlx5_ipv4_checksum(frame + h->l3)));
    if (!h->l4) {
        return;
    }
    mlx5_set(cqe, CQE_L4_TYPE, udp ? CQE_L4_HDR_TYPE_UDP
                                   : CQE_L4_HDR_TYPE_TCP_NO_ACK);
    mlx5_set(cqe, CQE_L4_OK, h->l3_end &&
             ((udp && ipv4 && !lduw_be_p(frame + h->l4 + UDP_CHECKSUM)) ||
              !l4_checksum(frame, h)));
}
