/*
 * mlx5emu: a port, whichever its link layer
 *
 * Everything that the adapter sends passes one queue, from which it goes to the
 * netdev, back into the adapter, or both. Neither that queue nor the one for
 * received frames ever stops: a frame that has to wait moves to a backlog.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_NET_PORT_H
#define HW_RDMA_MLX5EMU_NET_PORT_H

#include "net/net.h"
#include "hw/rdma/mlx5emu/core/engine.h"
#include "hw/rdma/mlx5emu/ibta/endport.h"
#include "hw/rdma/mlx5emu/net/backlog.h"
#include "hw/rdma/mlx5emu/net/counters.h"
#include "hw/rdma/mlx5emu/net/headers.h"
#include "hw/rdma/mlx5emu/net/phy.h"
#include "hw/rdma/mlx5emu/diag/inject/impairment.h"
#include "hw/rdma/mlx5emu/ibta/end-node.h"
#include "hw/rdma/mlx5emu/mlx5/eswitch/vport.h"

/* A port's MTU counts the Ethernet header, one VLAN tag and the FCS. */
#define MLX5_PORT_MAX_MTU       10000
#define MLX5_PORT_DEFAULT_MTU   1522

typedef struct Mlx5Link Mlx5Link;
typedef struct Mlx5Port Mlx5Port;

/* @sender is 0 for what came over the wire. */
typedef struct Mlx5PortOps {
    /* @event is one of MLX5_PORT_CHANGE_SUBTYPE_*. */
    void (*changed)(Mlx5Port *port, uint8_t event);
    bool (*lags_behind_changes)(Mlx5Port *port);

    /* Returns false if nobody takes it. */
    bool (*receive_ethernet)(Mlx5Port *port, const Mlx5Frame *frame,
                             const Mlx5Headers *headers);
    void (*receive_packet)(Mlx5Port *port, const IbPacket *pkt,
                           uint32_t sender);
    bool (*has_group)(Mlx5Port *port, const uint8_t *mgid);

    /* Returns false if there is no such QP. */
    bool (*receive_cnp)(Mlx5Port *port, uint32_t qpn);
} Mlx5PortOps;

struct Mlx5Port {
    const Mlx5PortOps *ops;
    const Mlx5Link *link;
    Mlx5Vport *vport;
    NICState *nic;
    int *capture_fd;            /* the adapter's; -1 if there is no capture */
    bool signals_down;          /* the other end loses its link when we do */

    IbEndport ib;               /* Ethernet uses only its P_Keys and counters */
    Mlx5Terminator terminator;
    Mlx5Phy phy;                /* InfiniBand leaves it as it starts */
    bool started;
    bool admin_up;
    int64_t down_until;         /* by an injected fault; a reset keeps it */
    bool announced_up;          /* what the link layer was told last */
    bool may_have_news;         /* for the other end */
    Mlx5Task carrier_task;
    bool saved_link_down;       /* carries the netdev's flag in a migration */
    uint16_t mtu;
    uint64_t counters[MLX5_PORT_COUNTER_SLOTS];
    uint64_t ib_totals[IB_COUNTER__MAX];        /* those of the traffic */
    uint64_t cleared_at[IB_COUNTER_SET__MAX][IB_COUNTER__MAX];

    Mlx5FrameQueue egress;
    Mlx5Task egress_task;
    Mlx5Backlog unsent;         /* the wire has not taken these yet */
    Mlx5TaskList senders;       /* waiting for room in the queue */
    Mlx5TaskList wire_senders;  /* waiting for the wire */
    bool netdev_busy;           /* it still holds a frame of ours */
    int64_t busy_since;
    Notifier netdev_watch;
    bool peer_was_down;

    Mlx5FrameQueue ingress;
    Mlx5Task ingress_task;
    bool ingress_stalled;       /* the netdev holds frames that we refused */
    Mlx5Backlog unsteered;      /* Ethernet frames that wait for a dry RQ */
    unsigned dry_queues;

    Mlx5Tamperer tamperer;
};

extern const VMStateDescription vmstate_mlx5_port;

/*
 * The caller has set the members from ops to signals_down, except for nic, and
 * also ib.node, ib.number and tamperer.faults.
 */
void mlx5_port_init(Mlx5Port *port, Mlx5Engine *engine, NICConf *conf,
                    DeviceState *dev);
void mlx5_port_cleanup(Mlx5Port *port);
void mlx5_port_reset(Mlx5Port *port);

/* The driver has initialized the adapter, or is gone. */
void mlx5_port_start(Mlx5Port *port);
void mlx5_port_stop(Mlx5Port *port);

static inline bool mlx5_port_fits_mtu(const Mlx5Port *port, size_t len)
{
    return len + ETH_FCS_LEN <= port->mtu;
}

/* Ethernet frames from the wire wait while anyone holds them. RoCE passes. */
void mlx5_port_hold_ethernet(Mlx5Port *port, bool hold);

bool mlx5_port_has_cable(Mlx5Port *port);
bool mlx5_port_is_up(Mlx5Port *port);
void mlx5_port_set_admin(Mlx5Port *port, bool up);
void mlx5_port_set_modes(Mlx5Port *port, uint32_t modes);

/* Take the link down until @time, which may be in the past. */
void mlx5_port_interrupt_link(Mlx5Port *port, int64_t time);

void mlx5_port_drop(Mlx5Port *port, Mlx5PortCounter reason);

/* The sum of the counters that have a bit in @which */
uint64_t mlx5_port_total(Mlx5Port *port, uint64_t which);

/* One of the IBTA's counters, which is first set to 0 if @clear says so */
uint64_t mlx5_port_ib_counter(Mlx5Port *port, IbCounterSet set,
                              IbCounter counter, bool clear);

void mlx5_trace_mad(Mlx5Port *port, const uint8_t *request,
                    const uint8_t *response);

/*
 * The Ethernet frame to fill and send. Either call can find no room, and then
 * returns NULL or false, and wakes @sender later.
 */
Mlx5Frame *mlx5_port_claim(Mlx5Port *port, Mlx5Task *sender);
bool mlx5_port_send(Mlx5Port *port, Mlx5Task *sender, Mlx5Frame *frame);

/*
 * The same pair for an IBTA packet, which the port wraps for the link. @sender
 * may be NULL. A @privileged packet may take the last slots.
 */
uint8_t *mlx5_port_claim_packet(Mlx5Port *port, Mlx5Task *sender,
                                bool privileged, const IbPath *path);
void mlx5_port_send_packet(Mlx5Port *port, const IbPath *path, size_t len,
                           uint32_t sender);

#endif
