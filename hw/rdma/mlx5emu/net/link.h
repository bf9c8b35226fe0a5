/*
 * mlx5emu: what differs between an Ethernet and an InfiniBand port
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_NET_LINK_H
#define HW_RDMA_MLX5EMU_NET_LINK_H

#include "hw/rdma/mlx5emu/net/capture.h"
#include "hw/rdma/mlx5emu/net/port.h"

/* Where a frame goes: nowhere, or to one or both of these */
enum {
    NET_TO_WIRE = BIT(0),
    NET_TO_SELF = BIT(1),
};

/* Each operation counts what it drops. */
struct NetLink {
    bool needs_driver;          /* it is down until INIT_HCA */
    bool has_mac_control;
    uint16_t shortest_frame;
    uint16_t initial_mtu;       /* for frames from the netdev */
    NetCaptureType capture_type;

    /* Where the IBTA packet starts in a frame */
    size_t (*header_bytes)(NetPort *port, const IbPath *path);

    /* Is it sure that a packet on @path needs no wire? */
    bool (*leads_back)(NetPort *port, const IbPath *path);

    /* Put headers around the packet of @len bytes that @frame holds. */
    bool (*wrap)(NetPort *port, NetFrame *frame, const IbPath *path,
                 size_t len);

    /* Fill in the CRCs of such a frame. */
    NetSealFn *seal;

    /* The part of a frame that belongs in a capture, or NULL */
    const uint8_t *(*visible_part)(const NetFrame *frame, size_t *len);

    unsigned (*route)(NetPort *port, const NetFrame *frame);
    void (*deliver)(NetPort *port, const NetFrame *frame);
    void (*carrier_changed)(NetPort *port, bool up);

    /* Takes the frames of a port that has no netdev, unless it is NULL */
    void (*send_unplugged)(NetPort *port, const NetFrame *frame);
};

extern const NetLink mlx5_ethernet_link, mlx5_infiniband_link;
extern const IbEndportOps mlx5_endport_ops;

/* Only a frame that someone else has had needs its CRCs checked. */
static inline bool net_frame_has_crcs(const NetFrame *frame)
{
    return !frame->rdma || frame->sealed;
}

/* The QP of ours that sent it, or 0 */
static inline uint32_t net_frame_qp(const NetFrame *frame)
{
    return frame->rdma ? frame->sender : 0;
}

HcaStepFn net_port_carrier_step;

/* Something has changed that may concern the carrier, or the other end. */
void net_port_reconsider(NetPort *port);

/* A frame on the wire, and an InfiniBand packet for the IBTA's counters */
void net_port_count_frame(NetPort *port, const NetFrame *frame, bool received);
void net_port_count_packet(NetPort *port, bool received, bool multicast,
                           size_t bytes);

/* The frame to fill next, or NULL as from net_port_claim_packet() */
NetFrame *net_port_reserve(NetPort *port, HcaTask *sender, bool privileged,
                           bool to_wire);

/* Steer the oldest of the Ethernet frames that were held. */
void mlx5_ethernet_steer_held(NetPort *port);

/* Queue the frame that net_port_reserve() gave, as it is. */
void net_port_push(NetPort *port);

/* A frame has come over the wire. Returns false if there is no room yet. */
bool net_port_receive(NetPort *port, const uint8_t *buf, size_t len);

#endif
