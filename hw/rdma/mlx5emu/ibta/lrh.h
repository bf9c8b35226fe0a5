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
    MLX5_ETHERTYPE_PACKET = 0x88b5,     /* IEEE 802's two for experiments */
    MLX5_ETHERTYPE_TRAINING = 0x88b6,
};

static inline uint16_t mlx5_lrh_ethertype(const Mlx5Frame *frame)
{
    return lduw_be_p(frame->data + ETHERNET_TYPE);
}

void mlx5_lrh_put_carrier(Mlx5Frame *frame, const uint8_t *mac,
                          uint16_t ethertype);

/* What the LRH says of a packet */
typedef struct Mlx5Lrh {
    uint8_t vl;
    uint8_t sl;
    uint16_t dlid;
    uint16_t slid;
    bool global;                /* a GRH follows */
    size_t bytes;               /* from the LRH to the ICRC */
} Mlx5Lrh;

/* Where the BTH is in a frame */
size_t mlx5_lrh_header_bytes(bool global);

/* The size of an IBTA packet, from the BTH to its padding */
size_t mlx5_lrh_packet_bytes(const Mlx5Lrh *lrh);

/*
 * Put route headers before the packet of @len bytes that @frame holds, leave
 * room for the CRCs, and fill in @lrh. False if the subnet manager has taken
 * the path's GID away, or barred its service level.
 */
bool mlx5_lrh_wrap(Mlx5Frame *frame, Mlx5Lrh *lrh, const IbEndport *from,
                   const IbPath *path, size_t len);

/* False unless the frame holds a packet whose headers and lengths agree. */
bool mlx5_lrh_parse(Mlx5Lrh *lrh, const Mlx5Frame *frame);

/* The rest are for frames that have passed that. */
void mlx5_lrh_describe(IbOrigin *origin, const Mlx5Frame *frame,
                       const Mlx5Lrh *lrh, const IbEndport *to);
bool mlx5_lrh_parse_packet(IbPacket *pkt, const Mlx5Frame *frame,
                           const Mlx5Lrh *lrh);
bool mlx5_lrh_vcrc_is_correct(const Mlx5Frame *frame, const Mlx5Lrh *lrh);
bool mlx5_lrh_icrc_is_correct(const Mlx5Frame *frame, const Mlx5Lrh *lrh);

/* These take any frame. */
void mlx5_lrh_seal(Mlx5Frame *frame);
const uint8_t *mlx5_lrh_packet(const Mlx5Frame *frame, size_t *len);

#endif
