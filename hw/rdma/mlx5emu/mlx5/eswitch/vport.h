/*
 * mlx5emu: a function's view of the port: its addresses and its traffic
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_MLX5_ESWITCH_VPORT_H
#define HW_RDMA_MLX5EMU_MLX5_ESWITCH_VPORT_H

#include "migration/vmstate.h"
#include "net/eth.h"
#include "hw/rdma/mlx5emu/ibta/endport.h"
#include "hw/rdma/mlx5emu/ibta/roce.h"
#include "hw/rdma/mlx5emu/mlx5/limits.h"
#include "hw/rdma/mlx5emu/mlx5/object.h"
#include "hw/rdma/mlx5emu/net/port.h"

/* Entries are MAC addresses or VLAN ids, as big-endian numbers. */
typedef struct Mlx5AddressList {
    uint32_t count;
    uint64_t *entries;
} Mlx5AddressList;

typedef enum Mlx5ListType {
    MLX5_LIST_UNICAST,
    MLX5_LIST_MULTICAST,
    MLX5_LIST_VLAN,
    MLX5_LIST__MAX
} Mlx5ListType;

typedef enum Mlx5Traffic {
    MLX5_TRAFFIC_ETH_UNICAST,
    MLX5_TRAFFIC_ETH_MULTICAST,
    MLX5_TRAFFIC_ETH_BROADCAST,
    MLX5_TRAFFIC_RDMA_UNICAST,
    MLX5_TRAFFIC_RDMA_MULTICAST,
    MLX5_TRAFFIC__MAX
} Mlx5Traffic;

typedef struct Mlx5TrafficCounters {
    uint64_t packets[MLX5_TRAFFIC__MAX];
    uint64_t octets[MLX5_TRAFFIC__MAX];
} Mlx5TrafficCounters;

/* A bit for each kind of change that the manager can ask to be told of */
enum {
    MLX5_CHANGE_UNICAST = BIT(MLX5_LIST_UNICAST),
    MLX5_CHANGE_MULTICAST = BIT(MLX5_LIST_MULTICAST),
    MLX5_CHANGE_VLAN = BIT(MLX5_LIST_VLAN),
    MLX5_CHANGE_PROMISC = BIT(MLX5_LIST__MAX),
    MLX5_CHANGE_MTU = BIT(MLX5_LIST__MAX + 1),
};

/* What the PF has said about a vport. A reset of the VF does not undo it. */
typedef struct Mlx5VportPolicy {
    uint8_t admin_state;        /* MLX5_VPORT_ADMIN_STATE_* */
    uint64_t port_guid;
    bool strips_cvlan;
    bool inserts_cvlan;
    uint16_t cvlan_tci;
    uint8_t kept_registers;     /* a bit for each reg_c that it may see */
    uint32_t ingress_acl;       /* roots, among the PF's tables */
    uint32_t egress_acl;
    uint8_t armed_for;          /* MLX5_CHANGE_* */
    uint8_t unreported;
} Mlx5VportPolicy;

typedef struct Mlx5Eswitch Mlx5Eswitch;
typedef struct Mlx5Scheduler Mlx5Scheduler;
typedef struct Mlx5Trip Mlx5Trip;
typedef struct Mlx5Vport Mlx5Vport;

/* A vport's senders wait as one, so that it gains nothing from having many. */
typedef struct Mlx5Turnstile {
    HcaTask task;
    HcaTaskList senders;
    Mlx5Vport *vport;
} Mlx5Turnstile;

typedef enum Mlx5Way {
    MLX5_WAY_LOCAL,
    MLX5_WAY_WIRE,
    MLX5_WAY_SIBLING,           /* the wire of the bond's other port */
    MLX5_WAY__MAX
} Mlx5Way;

/* What flow tables have done with a frame; none of these if it is dropped */
enum {
    MLX5_STEER_TAKEN = BIT(0),          /* by a TIR or a vport */
    MLX5_STEER_ALLOWED = BIT(1),        /* or no entry has matched */
    MLX5_STEER_HANDED_OVER = BIT(2),    /* to the next domain, or function */
};

/* What the e-switch asks of a vport's function */
typedef struct Mlx5VportOps {
    /* @event is one of MLX5_PORT_CHANGE_SUBTYPE_*. */
    void (*changed)(Mlx5Vport *vport, uint8_t event);
    bool (*lags_behind_changes)(Mlx5Vport *vport);
    bool (*has_group)(Mlx5Vport *vport, const uint8_t *mgid);

    /* For a manager: vport @number has changed. */
    void (*report_change)(Mlx5Vport *vport, unsigned number);

    /* Walk the function's tables from @root, which may change the frame. */
    unsigned (*steer)(Mlx5Vport *vport, unsigned type, uint32_t root,
                      Mlx5Trip *trip, NetFrame *frame, const NetHeaders *h);

    /* These return false if nobody takes it. @sender is 0 unless it is ours. */
    bool (*receive_packet)(Mlx5Vport *vport, const IbPacket *pkt,
                           uint32_t sender);
    bool (*receive_cnp)(Mlx5Vport *vport, uint32_t qpn);

    /* After receive_packet(). Returns how many packets have followed @head. */
    unsigned (*run_train)(Mlx5Vport *vport, const IbPacket *head,
                          Mlx5Vport *from, uint32_t sender);
} Mlx5VportOps;

struct Mlx5Vport {
    uint8_t permanent_mac[ETH_ALEN];
    uint16_t mtu;
    bool promisc_uc;
    bool promisc_mc;
    bool promisc_all;
    bool no_unicast_loopback;           /* these leave RoCE alone */
    bool no_multicast_loopback;
    Mlx5AddressList lists[MLX5_LIST__MAX];
    uint16_t vxlan_ports[MLX5_VXLAN_PORTS - 1];     /* 0 if free */

    bool roce_enabled;
    IbRoceGid gids[MLX5_GIDS];
    unsigned gids_end;          /* derived: none from here on is valid */

    Mlx5TrafficCounters sent;
    Mlx5TrafficCounters received;

    /* A VF has these in place of the port's settings and counters. */
    bool closed;
    uint16_t port_mtu;
    uint32_t ib_capabilities;
    uint64_t steering_drops;
    uint64_t sent_while_down;
    uint64_t received_while_down;

    uint64_t wire_bound;        /* learnt: a bit for each hash of a DMAC */
    struct {} end_reset_fields;

    Mlx5VportPolicy policy;
    Mlx5Scheduler *scheduler;   /* the PF's element for it, or NULL */
    bool announced_up;          /* what a VF was told last */
    Mlx5Turnstile turnstiles[MLX5_WAY__MAX];

    /* Its own queue: copies, and others' Ethernet frames while an RQ is dry */
    NetBacklog held;
    unsigned dry_queues;
    HcaTask task;

    uint16_t number;            /* 0 for the PF's */
    Mlx5Function *fn;
    const Mlx5VportOps *ops;
    Mlx5Eswitch *eswitch;
    NetPort *port;              /* these two are those of the uplink */
    IbEndport *ib;
};

extern const VMStateDescription vmstate_mlx5_vport, vmstate_mlx5_vport_policy;

void mlx5_vport_reset(Mlx5Vport *vport, const uint8_t *mac);

bool mlx5_vport_is_up(const Mlx5Vport *vport);

/* Tell a VF if its link has come or gone. */
void mlx5_vport_announce(Mlx5Vport *vport);

/* Tell the manager of MLX5_CHANGE_*, now or once it has asked again. */
void mlx5_vport_note_changes(Mlx5Vport *vport, unsigned changes);

/* Others' Ethernet frames wait while anyone holds them. RoCE passes. */
void mlx5_vport_hold(Mlx5Vport *vport, bool hold);

void mlx5_vport_set_gid(Mlx5Vport *vport, unsigned index, const IbRoceGid *gid);

/* Does a unicast frame that we send to @mac come back in? */
bool mlx5_vport_owns_mac(const Mlx5Vport *vport, const uint8_t *mac, bool roce);

/* The index of the GID that a frame to @mac is for, or -1 */
int mlx5_vport_find_gid(const Mlx5Vport *vport, const IbOrigin *origin,
                        const uint8_t *mac);

/* Do its address lists and its promiscuity let in a frame to @mac? */
bool mlx5_vport_admits(const Mlx5Vport *vport, const uint8_t *mac);

static inline uint16_t mlx5_vport_port_mtu(const Mlx5Vport *vport)
{
    return vport->number ? vport->port_mtu : vport->port->mtu;
}

/* Its MTU counts as the port's does, and is 0 until the driver sets it. */
static inline bool mlx5_vport_fits_mtu(const Mlx5Vport *vport, size_t len)
{
    return len + ETH_FCS_LEN <= MIN(vport->mtu ?: UINT16_MAX,
                                    mlx5_vport_port_mtu(vport));
}

/* Has its own function sent @frame? */
static inline bool mlx5_vport_has_sent(const Mlx5Vport *vport,
                                       const NetFrame *frame)
{
    return frame->sender && frame->context.source == vport->number;
}

/* Does @udp_port carry VXLAN? IANA's always does, and takes no entry. */
bool mlx5_vport_is_vxlan(const Mlx5Vport *vport, uint16_t udp_port);

Mlx5Traffic mlx5_ethernet_traffic(const uint8_t *frame, bool roce);

static inline void mlx5_traffic_count(Mlx5TrafficCounters *counters,
                                      Mlx5Traffic kind, size_t octets)
{
    counters->packets[kind]++;
    counters->octets[kind] += octets;
}

static inline void mlx5_number_to_mac(uint64_t number, uint8_t *mac)
{
    stw_be_p(mac, number >> 32);
    stl_be_p(mac + 2, number);
}

static inline uint64_t mlx5_mac_to_number(const uint8_t *mac)
{
    return (uint64_t)lduw_be_p(mac) << 32 | (uint32_t)ldl_be_p(mac + 2);
}

#endif
