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
    MLX5_TO_WIRE = BIT(0),
    MLX5_TO_SELF = BIT(1),
};

/* Each operation counts what it drops. */
struct Mlx5Link {
    bool needs_driver;          /* it is down until INIT_HCA */
    bool has_mac_control;
    uint16_t shortest_frame;
    uint16_t initial_mtu;       /* for frames from the netdev */
    Mlx5CaptureType capture_type;

    /* Where the IBTA packet starts in a frame */
    size_t (*header_bytes)(Mlx5Port *port, const IbPath *path);

    /* Is it sure that a packet on @path needs no wire? */
    bool (*leads_back)(Mlx5Port *port, const IbPath *path);

    /* Put headers around the packet of @len bytes that @frame holds. */
    bool (*wrap)(Mlx5Port *port, Mlx5Frame *frame, const IbPath *path,
                 size_t len);

    /* Fill in the CRCs of such a frame. */
    Mlx5SealFn *seal;

    /* The part of a frame that belongs in a capture, or NULL */
    const uint8_t *(*visible_part)(const Mlx5Frame *frame, size_t *len);

    unsigned (*route)(Mlx5Port *port, const Mlx5Frame *frame);
    void (*deliver)(Mlx5Port *port, const Mlx5Frame *frame);
    void (*carrier_changed)(Mlx5Port *port, bool up);

    /* Takes the frames of a port that has no netdev, unless it is NULL */
    void (*send_unplugged)(Mlx5Port *port, const Mlx5Frame *frame);
};

extern const Mlx5Link mlx5_ethernet_link, mlx5_infiniband_link;
extern const IbEndportOps mlx5_endport_ops;

/* Only a frame that someone else has had needs its CRCs checked. */
static inline bool mlx5_frame_has_crcs(const Mlx5Frame *frame)
{
    return !frame->rdma || frame->sealed;
}

/* The QP of ours that sent it, or 0 */
static inline uint32_t mlx5_frame_qp(const Mlx5Frame *frame)
{
    return frame->rdma ? frame->sender : 0;
}

Mlx5StepFn mlx5_port_carrier_step;

/* Something has changed that may concern the carrier, or the other end. */
void mlx5_port_reconsider(Mlx5Port *port);

/* A frame on the wire, and an InfiniBand packet for the IBTA's counters */
void mlx5_port_count_frame(Mlx5Port *port, const Mlx5Frame *frame,
                           bool received);
void mlx5_port_count_packet(Mlx5Port *port, bool received, bool multicast,
                            size_t bytes);

/* The frame to fill next, or NULL as from mlx5_port_claim_packet() */
Mlx5Frame *mlx5_port_reserve(Mlx5Port *port, Mlx5Task *sender, bool privileged,
                             bool to_wire);

/* Steer the oldest of the Ethernet frames that were held. */
void mlx5_ethernet_steer_held(Mlx5Port *port);

/* Queue the frame that mlx5_port_reserve() gave, as it is. */
void mlx5_port_push(Mlx5Port *port);

/* A frame has come over the wire. Returns false if there is no room yet. */
bool mlx5_port_receive(Mlx5Port *port, const uint8_t *buf, size_t len);

#endif
