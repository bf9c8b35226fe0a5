/*
 * mlx5emu: the e-switch between a port and its vport
 *
 * Each frame that a function sends or receives passes it. The uplink and the
 * vport each have a queue of their own, so that neither holds the other up.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_MLX5_ESWITCH_ESWITCH_H
#define HW_RDMA_MLX5EMU_MLX5_ESWITCH_ESWITCH_H

#include "hw/rdma/mlx5emu/diag/inject/impairment.h"
#include "hw/rdma/mlx5emu/ibta/ib-port.h"
#include "hw/rdma/mlx5emu/mlx5/eswitch/vport.h"

/* What it does differently on each link layer. Each counts what it drops. */
typedef struct Mlx5Link {
    const NetLink *net;

    /* Where the IBTA packet starts in a frame */
    size_t (*header_bytes)(Mlx5Vport *vport, const IbPath *path);

    /* Is it sure that a packet on @path needs no wire? */
    bool (*leads_back)(Mlx5Vport *vport, const IbPath *path);

    /* Put headers around the packet of @len bytes that @frame holds. */
    bool (*wrap)(Mlx5Vport *vport, NetFrame *frame, const IbPath *path,
                 size_t len);

    /* The FDB: NET_TO_* for a frame that @vport sends */
    unsigned (*route)(Mlx5Vport *vport, const NetFrame *frame);
    void (*deliver)(Mlx5Vport *vport, const NetFrame *frame);
} Mlx5Link;

extern const Mlx5Link mlx5_ethernet_link, mlx5_infiniband_link;
extern const IbPortOps mlx5_uplink_ops;

struct Mlx5Eswitch {
    const Mlx5Link *link;
    IbPort uplink;
    Mlx5Impairment impairment;
    Mlx5Vport *vport;           /* the PF's */
};

/* The caller has set the link, and what ib_port_init() leaves of the uplink. */
void mlx5_eswitch_init(Mlx5Eswitch *eswitch, HcaEngine *engine, NICConf *conf,
                       DeviceState *dev, Mlx5Faults *faults);
void mlx5_eswitch_cleanup(Mlx5Eswitch *eswitch);
void mlx5_eswitch_reset(Mlx5Eswitch *eswitch);

void mlx5_eswitch_connect(Mlx5Eswitch *eswitch, Mlx5Vport *vport,
                          const Mlx5VportOps *ops);
void mlx5_eswitch_disconnect(Mlx5Vport *vport);

/* Steers the frames that a vport has held. */
HcaStepFn mlx5_vport_step;

/*
 * The Ethernet frame to fill and send. Either call can find no room, and then
 * returns NULL or false, and wakes @sender later.
 */
NetFrame *mlx5_vport_claim(Mlx5Vport *vport, HcaTask *sender);
bool mlx5_vport_send(Mlx5Vport *vport, HcaTask *sender, NetFrame *frame);

/* The same pair for an IBTA packet, which is then wrapped for the link */
uint8_t *mlx5_vport_claim_packet(Mlx5Vport *vport, HcaTask *sender,
                                 bool privileged, const IbPath *path);
void mlx5_vport_send_packet(Mlx5Vport *vport, const IbPath *path, size_t len,
                            uint32_t sender);

/*
 * A train is the packets that follow one in loopback and take its way, without
 * frames of their own. There is none while anybody wants to see each frame.
 */
bool mlx5_vport_takes_trains(Mlx5Vport *vport, const IbPath *path);

/* @frame has brought @head to a QP. Returns the number of its followers. */
unsigned mlx5_vport_run_train(Mlx5Vport *vport, const NetFrame *frame,
                              const IbPacket *head);

#endif
