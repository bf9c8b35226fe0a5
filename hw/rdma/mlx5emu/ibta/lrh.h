/*
 * mlx5emu: InfiniBand's route headers and CRCs (IBTA volume 1, 7.7 and 7.8)
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_IBTA_LRH_H
#define HW_RDMA_MLX5EMU_IBTA_LRH_H

#include "hw/rdma/mlx5emu/ibta/endport.h"
#include "hw/rdma/mlx5emu/net/frame.h"
#include "hw/rdma/mlx5emu/net/headers.h"

/* A netdev carries Ethernet, so each frame starts with such a header. */
enum {
    IB_ETHERTYPE_PACKET = 0x88b5,       /* IEEE 802's two for experiments */
    IB_ETHERTYPE_TRAINING = 0x88b6,
};

#define IB_VCRC_BYTES   2

/* Where the GIDs are in a frame that has a GRH */
#define IB_LRH_SGID     (ETH_HLEN + IB_LRH_BYTES + IPV6_SOURCE)
#define IB_LRH_DGID     (IB_LRH_SGID + IB_GID_BYTES)

static inline uint16_t ib_lrh_ethertype(const NetFrame *frame)
{
    return lduw_be_p(frame->data + ETHERNET_TYPE);
}

void ib_lrh_put_carrier(NetFrame *frame, const uint8_t *mac,
                        uint16_t ethertype);

/* What the LRH says of a packet */
typedef struct IbLrh {
    uint8_t vl;
    uint8_t sl;
    uint16_t dlid;
    uint16_t slid;
    bool global;                /* a GRH follows */
    size_t bytes;               /* from the LRH to the ICRC */
} IbLrh;

/* Where the BTH is in a frame */
size_t ib_lrh_header_bytes(bool global);

/* The size of an IBTA packet, from the BTH to its padding */
size_t ib_lrh_packet_bytes(const IbLrh *lrh);

/*
 * Put route headers before the packet of @len bytes that @frame holds, leave
 * room for the CRCs, and fill in @lrh. False if the subnet manager has taken
 * the path's GID away, or barred its service level.
 */
bool ib_lrh_wrap(NetFrame *frame, IbLrh *lrh, const IbEndport *from,
                 const IbPath *path, size_t len);

/* Write the packet of @mad, and return the length for that call. */
size_t ib_lrh_put_mad(NetFrame *frame, const IbPacket *pkt, const IbPath *path,
                      const uint8_t *mad);

/* False unless the frame holds a packet whose headers and lengths agree. */
bool ib_lrh_parse(IbLrh *lrh, const NetFrame *frame);

/* The rest are for frames that have passed that. */
void ib_lrh_describe(IbOrigin *origin, const NetFrame *frame,
                     const IbLrh *lrh, const IbEndport *to);
bool ib_lrh_parse_packet(IbPacket *pkt, const NetFrame *frame,
                         const IbLrh *lrh);
uint16_t ib_lrh_pkey(const NetFrame *frame, const IbLrh *lrh);
bool ib_lrh_fits_mtu(const IbLrh *lrh, const IbEndport *port);
void ib_lrh_change_lane(NetFrame *frame, const IbLrh *lrh, unsigned vl);
bool ib_lrh_vcrc_is_correct(const NetFrame *frame, const IbLrh *lrh);
bool ib_lrh_icrc_is_correct(const NetFrame *frame, const IbLrh *lrh);

/* These take any frame. */
void ib_lrh_seal(NetFrame *frame);
const uint8_t *ib_lrh_packet(const NetFrame *frame, size_t *len);

/* @len is at most NET_MAX_FRAME. */
uint16_t ib_vcrc(const uint8_t *bytes, size_t len);

#endif
