/*
 * mlx5emu: RoCE framing: IBTA packets behind a GRH in v1, and in UDP in v2
 * (IBTA annexes A16 and A17)
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_IBTA_ROCE_H
#define HW_RDMA_MLX5EMU_IBTA_ROCE_H

#include "hw/rdma/mlx5emu/ibta/packet.h"
#include "hw/rdma/mlx5emu/net/frame.h"
#include "hw/rdma/mlx5emu/net/headers.h"

#define IB_ROCE_UDP_PORT    4791

typedef struct IbRoceGid {
    bool valid;
    bool roce_v1;
    uint8_t address[IB_GID_BYTES];      /* IPv4 is mapped into IPv6 */
    uint8_t mac[ETH_ALEN];
    bool has_vlan;
    uint16_t vlan_id;
} IbRoceGid;

bool ib_gid_is_ipv4(const uint8_t *gid);

/* Where the IBTA packet starts in a frame from @source */
size_t ib_roce_header_bytes(const IbRoceGid *source);

/* Can @source reach @path? In v2, both must be IPv4, or both IPv6. */
bool ib_roce_can_route(const IbRoceGid *source, const IbPath *path);

/*
 * Put headers before the packet of @len bytes that @frame already holds, and
 * return the frame's length. That includes room for the ICRC.
 */
size_t ib_roce_wrap(uint8_t *frame, const IbRoceGid *source, const IbPath *path,
                    size_t len);

/* The places in a frame of a RoCE packet's parts */
typedef struct IbRoceLayout {
    uint16_t l3;                /* the IP header or the GRH */
    uint16_t bth;
    uint16_t icrc;              /* 0 if a length or the IP checksum is wrong */
} IbRoceLayout;

/* Has the frame RoCE's Ethertype or its UDP port? If so, describe it. */
bool ib_roce_recognize(IbOrigin *origin, IbRoceLayout *at,
                       const NetFrame *frame, const NetHeaders *h);

/* Give a frame from our transport its ICRC. */
void ib_roce_seal(NetFrame *frame);

/* These are for a frame whose layout has an ICRC. */
bool ib_roce_icrc_is_correct(const uint8_t *frame, const IbRoceLayout *at);

/* Write the packet that tells QP @qpn of congestion, and return its length. */
size_t ib_roce_build_cnp(uint8_t *bth, uint16_t pkey, uint32_t qpn);
IbPath ib_roce_cnp_path(const IbPath *connection);

/* The QP that it tells of congestion, or 0 if it is no CNP */
uint32_t ib_roce_cnp_target(const uint8_t *frame, const IbRoceLayout *at);

#endif
