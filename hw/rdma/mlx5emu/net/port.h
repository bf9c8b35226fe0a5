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
#include "hw/rdma/mlx5emu/diag/inject/impairment.h"
#include "hw/rdma/mlx5emu/ibta/end-node.h"
#include "hw/rdma/mlx5emu/mlx5/eswitch/vport.h"
#include "hw/rdma/mlx5emu/net/backlog.h"
#include "hw/rdma/mlx5emu/net/counters.h"
#include "hw/rdma/mlx5emu/net/phy.h"

/* A port's MTU counts the Ethernet header, one VLAN tag and the FCS. */
#define NET_PORT_MAX_MTU        10000
#define NET_PORT_DEFAULT_MTU    1522

typedef struct NetLink NetLink;
typedef struct NetPort NetPort;

/* @sender is 0 for what came over the wire. */
typedef struct NetPortOps {
    /* @event is one of MLX5_PORT_CHANGE_SUBTYPE_*. */
    void (*changed)(NetPort *port, uint8_t event);
    bool (*lags_behind_changes)(NetPort *port);

    /* Returns false if nobody takes it. */
    bool (*receive_ethernet)(NetPort *port, const NetFrame *frame,
                             const NetHeaders *headers);
    void (*receive_packet)(NetPort *port, const IbPacket *pkt, uint32_t sender);
    bool (*has_group)(NetPort *port, const uint8_t *mgid);

    /* Returns false if there is no such QP. */
    bool (*receive_cnp)(NetPort *port, uint32_t qpn);
} NetPortOps;

struct NetPort {
    const NetPortOps *ops;
    const NetLink *link;
    Mlx5Vport *vport;
    NICState *nic;
    int *capture_fd;            /* the adapter's; -1 if there is no capture */
    bool signals_down;          /* the other end loses its link when we do */

    IbEndport ib;               /* Ethernet uses only its P_Keys and counters */
    IbEndNode peer;
    NetPhy phy;                 /* InfiniBand leaves it as it starts */
    bool started;
    bool admin_up;
    int64_t down_until;         /* by an injected fault; a reset keeps it */
    bool announced_up;          /* what the link layer was told last */
    bool may_have_news;         /* for the other end */
    HcaTask carrier_task;
    bool saved_link_down;       /* carries the netdev's flag in a migration */
    uint16_t mtu;
    uint64_t counters[NET_PORT_COUNTER_SLOTS];
    uint64_t ib_totals[IB_COUNTER__MAX];        /* those of the traffic */
    uint64_t cleared_at[IB_COUNTER_SET__MAX][IB_COUNTER__MAX];

    NetFrameQueue egress;
    HcaTask egress_task;
    NetBacklog unsent;          /* the wire has not taken these yet */
    HcaTaskList senders;        /* waiting for room in the queue */
    HcaTaskList wire_senders;   /* waiting for the wire */
    bool netdev_busy;           /* it still holds a frame of ours */
    int64_t busy_since;
    Notifier netdev_watch;
    bool peer_was_down;

    NetFrameQueue ingress;
    HcaTask ingress_task;
    bool ingress_stalled;       /* the netdev holds frames that we refused */
    NetBacklog unsteered;       /* Ethernet frames that wait for a dry RQ */
    unsigned dry_queues;

    Mlx5Impairment impairment;
};

extern const VMStateDescription vmstate_mlx5_port;

/*
 * The caller has set the members from ops to signals_down, except for nic, and
 * also ib.node, ib.number and impairment.faults.
 */
void net_port_init(NetPort *port, HcaEngine *engine, NICConf *conf,
                   DeviceState *dev);
void net_port_cleanup(NetPort *port);
void net_port_reset(NetPort *port);

/* The driver has initialized the adapter, or is gone. */
void net_port_start(NetPort *port);
void net_port_stop(NetPort *port);

static inline bool net_port_fits_mtu(const NetPort *port, size_t len)
{
    return len + ETH_FCS_LEN <= port->mtu;
}

/* Ethernet frames from the wire wait while anyone holds them. RoCE passes. */
void net_port_hold_ethernet(NetPort *port, bool hold);

bool net_port_has_cable(NetPort *port);
bool net_port_is_up(NetPort *port);
void net_port_set_admin(NetPort *port, bool up);
void net_port_set_modes(NetPort *port, uint32_t modes);

/* Take the link down until @time, which may be in the past. */
void net_port_interrupt_link(NetPort *port, int64_t time);

void net_port_drop(NetPort *port, NetPortCounter reason);

/* The sum of the counters that have a bit in @which */
uint64_t net_port_total(NetPort *port, uint64_t which);

/* One of the IBTA's counters, which is first set to 0 if @clear says so */
uint64_t net_port_ib_counter(NetPort *port, IbCounterSet set,
                             IbCounter counter, bool clear);

void mlx5_trace_mad(NetPort *port, const uint8_t *request,
                    const uint8_t *response);

/*
 * The Ethernet frame to fill and send. Either call can find no room, and then
 * returns NULL or false, and wakes @sender later.
 */
NetFrame *net_port_claim(NetPort *port, HcaTask *sender);
bool net_port_send(NetPort *port, HcaTask *sender, NetFrame *frame);

/*
 * The same pair for an IBTA packet, which the port wraps for the link. @sender
 * may be NULL. A @privileged packet may take the last slots.
 */
uint8_t *net_port_claim_packet(NetPort *port, HcaTask *sender,
                               bool privileged, const IbPath *path);
void net_port_send_packet(NetPort *port, const IbPath *path, size_t len,
                          uint32_t sender);

#endif
