/*
 * mlx5emu: InfiniBand's route headers and CRCs (IBTA volume 1, 7.7 and 7.8)
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include <libdeflate.h>
#include "hw/rdma/mlx5emu/ibta/lrh.h"
#include "hw/rdma/mlx5emu/ibta/vcrc.h"

MLX5_FIELD(LRH, VL, 0x0, 4)
MLX5_FIELD(LRH, VERSION, 0x4, 4)
MLX5_FIELD(LRH, SL, 0x8, 4)
MLX5_FIELD(LRH, NEXT_HEADER, 0xe, 2)
MLX5_FIELD(LRH, DLID, 0x10, 16)
MLX5_FIELD(LRH, WORDS, 0x25, 11)
MLX5_FIELD(LRH, SLID, 0x30, 16)

enum {
    NEXT_IS_BTH = 2,
    NEXT_IS_GRH = 3,
};

#define VCRC_BYTES  2

void mlx5_lrh_put_carrier(Mlx5Frame *frame, const uint8_t *mac,
                          uint16_t ethertype)
{
    /* Nobody sends from this address, so a bridge floods it. */
    static const uint8_t other_end[ETH_ALEN] = { 0x02, 'I', 'B' };

    memcpy(frame->data, other_end, ETH_ALEN);
    memcpy(frame->data + ETH_ALEN, mac, ETH_ALEN);
    stw_be_p(frame->data + ETHERNET_TYPE, ethertype);
}

static size_t route_bytes(bool global)
{
    return IB_LRH_BYTES + (global ? IB_GRH_BYTES : 0);
}

size_t mlx5_lrh_header_bytes(bool global)
{
    return ETH_HLEN + route_bytes(global);
}

size_t mlx5_lrh_packet_bytes(const Mlx5Lrh *lrh)
{
    return lrh->bytes - route_bytes(lrh->global) - IB_ICRC_BYTES;
}

bool mlx5_lrh_wrap(Mlx5Frame *frame, Mlx5Lrh *lrh, const IbEndport *from,
                   const IbPath *path, size_t len)
{
    uint8_t *start = memset(frame->data + ETH_HLEN, 0, IB_LRH_BYTES);
    uint8_t sgid[IB_GID_BYTES];

    if ((path->global && !ib_gid(from, path->sgid_index, sgid)) ||
        (!path->management && ib_lane(from, path->sl))) {
        return false;
    }
    *lrh = (Mlx5Lrh) {
        .vl = path->management ? IB_MANAGEMENT_VL : 0,
        .sl = path->sl,
        .dlid = path->dlid,
        .slid = path->dlid == IB_LID_PERMISSIVE ? IB_LID_PERMISSIVE
                                                : ib_lid(from, path->path_bits),
        .global = path->global,
        .bytes = route_bytes(path->global) + len + IB_ICRC_BYTES,
    };
    mlx5_set(start, LRH_VL, lrh->vl);
    mlx5_set(start, LRH_SL, lrh->sl);
    mlx5_set(start, LRH_NEXT_HEADER, lrh->global ? NEXT_IS_GRH : NEXT_IS_BTH);
    mlx5_set(start, LRH_DLID, lrh->dlid);
    mlx5_set(start, LRH_WORDS, lrh->bytes / 4);
    mlx5_set(start, LRH_SLID, lrh->slid);
    if (lrh->global) {
        ib_grh_build(start + IB_LRH_BYTES, sgid, path, path->traffic_class,
                     IB_GRH_NEXT_BTH, len + IB_ICRC_BYTES);
    }
    memset(start + lrh->bytes - IB_ICRC_BYTES, 0, IB_ICRC_BYTES + VCRC_BYTES);
    frame->len = ETH_HLEN + lrh->bytes + VCRC_BYTES;
    return true;
}

bool mlx5_lrh_parse(Mlx5Lrh *lrh, const Mlx5Frame *frame)
{
    const uint8_t *start = frame->data + ETH_HLEN, *grh = start + IB_LRH_BYTES;

    if (mlx5_lrh_ethertype(frame) != MLX5_ETHERTYPE_PACKET ||
        frame->len < ETH_HLEN + IB_LRH_BYTES || mlx5_get(start, LRH_VERSION) ||
        mlx5_get(start, LRH_NEXT_HEADER) < NEXT_IS_BTH) {
        return false;
    }
    *lrh = (Mlx5Lrh) {
        .vl = mlx5_get(start, LRH_VL),
        .sl = mlx5_get(start, LRH_SL),
        .dlid = mlx5_get(start, LRH_DLID),
        .slid = mlx5_get(start, LRH_SLID),
        .global = mlx5_get(start, LRH_NEXT_HEADER) == NEXT_IS_GRH,
        .bytes = mlx5_get(start, LRH_WORDS) * 4,
    };

    /* On its way, a short frame may have been padded. */
    if (lrh->bytes < route_bytes(lrh->global) + IB_BTH_BYTES + IB_ICRC_BYTES ||
        ETH_HLEN + lrh->bytes + VCRC_BYTES > frame->len) {
        return false;
    }
    return !lrh->global ||
           (grh[0] >> 4 == 6 && grh[IPV6_NEXT_HEADER] == IB_GRH_NEXT_BTH &&
            lduw_be_p(grh + IPV6_LENGTH) == lrh->bytes - route_bytes(true));
}

void mlx5_lrh_describe(IbOrigin *origin, const Mlx5Frame *frame,
                       const Mlx5Lrh *lrh, const IbEndport *to)
{
    const uint8_t *grh = frame->data + ETH_HLEN + IB_LRH_BYTES;

    ib_origin_clear(origin);
    origin->has_lrh = true;
    origin->local = !lrh->global;
    origin->slid = lrh->slid;
    origin->sl = lrh->sl;
    if (lrh->dlid < IB_LID_MCAST_START) {
        origin->path_bits = lrh->dlid & ib_path_mask(to);
    }
    if (lrh->global) {
        memcpy(origin->grh, grh, IB_GRH_BYTES);
        memcpy(origin->sgid, grh + IPV6_SOURCE, IB_GID_BYTES);
        memcpy(origin->dgid, grh + IPV6_SOURCE + IB_GID_BYTES, IB_GID_BYTES);
    }
}

bool mlx5_lrh_parse_packet(IbPacket *pkt, const Mlx5Frame *frame,
                           const Mlx5Lrh *lrh)
{
    return ib_packet_parse(pkt,
                           frame->data + mlx5_lrh_header_bytes(lrh->global),
                           mlx5_lrh_packet_bytes(lrh));
}

/* The CRC-32 of the packet, with ones for what a switch or router may change */
static uint32_t icrc(const uint8_t *start, const Mlx5Lrh *lrh)
{
    uint8_t masked[IB_LRH_BYTES + IB_GRH_BYTES + IB_BTH_BYTES];
    size_t bth = route_bytes(lrh->global), rest = bth + IB_BTH_BYTES;

    memcpy(masked, start, rest);
    mlx5_set(masked, LRH_VL, ~0);
    if (lrh->global) {
        memset(masked, 0xff, IB_LRH_BYTES);
        ib_grh_mask(masked + IB_LRH_BYTES);
    }
    ib_bth_mask(masked + bth);
    return libdeflate_crc32(libdeflate_crc32(0, masked, rest), start + rest,
                            lrh->bytes - IB_ICRC_BYTES - rest);
}

bool mlx5_lrh_vcrc_is_correct(const Mlx5Frame *frame, const Mlx5Lrh *lrh)
{
    const uint8_t *start = frame->data + ETH_HLEN;

    return lduw_le_p(start + lrh->bytes) == mlx5_vcrc(start, lrh->bytes);
}

bool mlx5_lrh_icrc_is_correct(const Mlx5Frame *frame, const Mlx5Lrh *lrh)
{
    const uint8_t *start = frame->data + ETH_HLEN;

    return (uint32_t)ldl_le_p(start + lrh->bytes - IB_ICRC_BYTES) ==
           icrc(start, lrh);
}

void mlx5_lrh_seal(Mlx5Frame *frame)
{
    uint8_t *start = frame->data + ETH_HLEN;
    Mlx5Lrh lrh;

    if (mlx5_lrh_parse(&lrh, frame)) {
        stl_le_p(start + lrh.bytes - IB_ICRC_BYTES, icrc(start, &lrh));
        stw_le_p(start + lrh.bytes, mlx5_vcrc(start, lrh.bytes));
    }
}

const uint8_t *mlx5_lrh_packet(const Mlx5Frame *frame, size_t *len)
{
    Mlx5Lrh lrh;

    if (mlx5_lrh_ethertype(frame) != MLX5_ETHERTYPE_PACKET) {
        return NULL;
    }
    *len = mlx5_lrh_parse(&lrh, frame) ? lrh.bytes + VCRC_BYTES
                                       : frame->len - ETH_HLEN;
    return frame->data + ETH_HLEN;
}
