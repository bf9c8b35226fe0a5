/*
 * mlx5emu: InfiniBand's route headers and CRCs (IBTA volume 1, 7.7 and 7.8)
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include <isa-l/crc.h>
#include "hw/rdma/mlx5emu/ibta/lrh.h"

BE_FIELD(LRH, VL, 0x0, 4)
BE_FIELD(LRH, VERSION, 0x4, 4)
BE_FIELD(LRH, SL, 0x8, 4)
BE_FIELD(LRH, NEXT_HEADER, 0xe, 2)
BE_FIELD(LRH, DLID, 0x10, 16)
BE_FIELD(LRH, WORDS, 0x25, 11)
BE_FIELD(LRH, SLID, 0x30, 16)

enum {
    NEXT_IS_BTH = 2,
    NEXT_IS_GRH = 3,
};

/* The most that the transport's headers add to an MTU: in a DC write */
#define MAX_HEADER_BYTES    56

void ib_lrh_put_carrier(NetFrame *frame, const uint8_t *mac, uint16_t ethertype)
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

size_t ib_lrh_header_bytes(bool global)
{
    return ETH_HLEN + route_bytes(global);
}

size_t ib_lrh_packet_bytes(const IbLrh *lrh)
{
    return lrh->bytes - route_bytes(lrh->global) - IB_ICRC_BYTES;
}

bool ib_lrh_wrap(NetFrame *frame, IbLrh *lrh, const IbEndport *from,
                 const IbPath *path, size_t len)
{
    uint8_t *start = memset(frame->data + ETH_HLEN, 0, IB_LRH_BYTES);
    uint8_t sgid[IB_GID_BYTES];

    if ((path->global && !ib_gid(from, path->sgid_index, sgid)) ||
        (!path->management && ib_lane(from, path->sl))) {
        return false;
    }
    *lrh = (IbLrh) {
        .vl = path->management ? IB_MANAGEMENT_VL : 0,
        .sl = path->sl,
        .dlid = path->dlid,
        .slid = path->dlid == IB_LID_PERMISSIVE ? IB_LID_PERMISSIVE
                                                : ib_lid(from, path->path_bits),
        .global = path->global,
        .bytes = route_bytes(path->global) + len + IB_ICRC_BYTES,
    };
    be_set(start, LRH_VL, lrh->vl);
    be_set(start, LRH_SL, lrh->sl);
    be_set(start, LRH_NEXT_HEADER, lrh->global ? NEXT_IS_GRH : NEXT_IS_BTH);
    be_set(start, LRH_DLID, lrh->dlid);
    be_set(start, LRH_WORDS, lrh->bytes / 4);
    be_set(start, LRH_SLID, lrh->slid);
    if (lrh->global) {
        ib_grh_build(start + IB_LRH_BYTES, sgid, path, path->traffic_class,
                     IB_GRH_NEXT_BTH, len + IB_ICRC_BYTES);
    }
    memset(start + lrh->bytes - IB_ICRC_BYTES, 0,
           IB_ICRC_BYTES + IB_VCRC_BYTES);
    frame->len = ETH_HLEN + lrh->bytes + IB_VCRC_BYTES;
    return true;
}

size_t ib_lrh_put_mad(NetFrame *frame, const IbPacket *pkt, const IbPath *path,
                      const uint8_t *mad)
{
    uint8_t *payload;
    size_t len = ib_packet_build(pkt, frame->data +
                                 ib_lrh_header_bytes(path->global), &payload);

    memcpy(payload, mad, MAD_BYTES);
    return len;
}

bool ib_lrh_parse(IbLrh *lrh, const NetFrame *frame)
{
    const uint8_t *start = frame->data + ETH_HLEN, *grh = start + IB_LRH_BYTES;

    if (ib_lrh_ethertype(frame) != IB_ETHERTYPE_PACKET ||
        frame->len < ETH_HLEN + IB_LRH_BYTES || be_get(start, LRH_VERSION) ||
        be_get(start, LRH_NEXT_HEADER) < NEXT_IS_BTH) {
        return false;
    }
    *lrh = (IbLrh) {
        .vl = be_get(start, LRH_VL),
        .sl = be_get(start, LRH_SL),
        .dlid = be_get(start, LRH_DLID),
        .slid = be_get(start, LRH_SLID),
        .global = be_get(start, LRH_NEXT_HEADER) == NEXT_IS_GRH,
        .bytes = be_get(start, LRH_WORDS) * 4,
    };

    /* On its way, a short frame may have been padded. */
    if (lrh->bytes < route_bytes(lrh->global) + IB_BTH_BYTES + IB_ICRC_BYTES ||
        ETH_HLEN + lrh->bytes + IB_VCRC_BYTES > frame->len) {
        return false;
    }
    return !lrh->global ||
           (grh[0] >> 4 == 6 && grh[IPV6_NEXT_HEADER] == IB_GRH_NEXT_BTH &&
            lduw_be_p(grh + IPV6_LENGTH) == lrh->bytes - route_bytes(true));
}

void ib_lrh_describe(IbOrigin *origin, const NetFrame *frame,
                     const IbLrh *lrh, const IbEndport *to)
{
    const uint8_t *grh = frame->data + ETH_HLEN + IB_LRH_BYTES;

    ib_origin_clear(origin);
    origin->has_lrh = true;
    origin->local = !lrh->global;
    origin->slid = lrh->slid;
    origin->sl = lrh->sl;
    origin->port = to->number;
    if (lrh->dlid < IB_LID_MCAST_START) {
        origin->path_bits = lrh->dlid & ib_path_mask(to);
    }
    if (lrh->global) {
        memcpy(origin->grh, grh, IB_GRH_BYTES);
        memcpy(origin->sgid, frame->data + IB_LRH_SGID, IB_GID_BYTES);
        memcpy(origin->dgid, frame->data + IB_LRH_DGID, IB_GID_BYTES);
    }
}

bool ib_lrh_parse_packet(IbPacket *pkt, const NetFrame *frame, const IbLrh *lrh)
{
    return ib_packet_parse(pkt,
                           frame->data + ib_lrh_header_bytes(lrh->global),
                           ib_lrh_packet_bytes(lrh));
}

uint16_t ib_lrh_pkey(const NetFrame *frame, const IbLrh *lrh)
{
    return lduw_be_p(frame->data + ib_lrh_header_bytes(lrh->global) + 2);
}

bool ib_lrh_fits_mtu(const IbLrh *lrh, const IbEndport *port)
{
    return ib_lrh_packet_bytes(lrh) <= MAX_HEADER_BYTES +
           (128 << ib_port_info(port, PORT_INFO_NEIGHBOR_MTU));
}

void ib_lrh_change_lane(NetFrame *frame, const IbLrh *lrh, unsigned vl)
{
    uint8_t *start = frame->data + ETH_HLEN;

    if (be_get(start, LRH_VL) != vl) {
        be_set(start, LRH_VL, vl);
        stw_le_p(start + lrh->bytes, ib_vcrc(start, lrh->bytes));
    }
}

/* The CRC-32 of the packet, with ones for what a switch or router may change */
static uint32_t icrc(const uint8_t *start, const IbLrh *lrh)
{
    uint8_t masked[IB_LRH_BYTES + IB_GRH_BYTES + IB_BTH_BYTES];
    size_t bth = route_bytes(lrh->global), rest = bth + IB_BTH_BYTES;

    memcpy(masked, start, rest);
    be_set(masked, LRH_VL, ~0);
    if (lrh->global) {
        memset(masked, 0xff, IB_LRH_BYTES);
        ib_grh_mask(masked + IB_LRH_BYTES);
    }
    ib_bth_mask(masked + bth);
    return crc32_gzip_refl(crc32_gzip_refl(0, masked, rest), start + rest,
                           lrh->bytes - IB_ICRC_BYTES - rest);
}

bool ib_lrh_vcrc_is_correct(const NetFrame *frame, const IbLrh *lrh)
{
    const uint8_t *start = frame->data + ETH_HLEN;

    return lduw_le_p(start + lrh->bytes) == ib_vcrc(start, lrh->bytes);
}

bool ib_lrh_icrc_is_correct(const NetFrame *frame, const IbLrh *lrh)
{
    const uint8_t *start = frame->data + ETH_HLEN;

    return (uint32_t)ldl_le_p(start + lrh->bytes - IB_ICRC_BYTES) ==
           icrc(start, lrh);
}

void ib_lrh_seal(NetFrame *frame)
{
    uint8_t *start = frame->data + ETH_HLEN;
    IbLrh lrh;

    if (ib_lrh_parse(&lrh, frame)) {
        stl_le_p(start + lrh.bytes - IB_ICRC_BYTES, icrc(start, &lrh));
        stw_le_p(start + lrh.bytes, ib_vcrc(start, lrh.bytes));
    }
}

const uint8_t *ib_lrh_packet(const NetFrame *frame, size_t *len)
{
    IbLrh lrh;

    if (ib_lrh_ethertype(frame) != IB_ETHERTYPE_PACKET) {
        return NULL;
    }
    *len = ib_lrh_parse(&lrh, frame) ? lrh.bytes + IB_VCRC_BYTES
                                     : frame->len - ETH_HLEN;
    return frame->data + ETH_HLEN;
}
