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

typedef struct Mlx5Eswitch Mlx5Eswitch;
typedef struct Mlx5Vport Mlx5Vport;

/* What the e-switch asks of a vport's function */
typedef struct Mlx5VportOps {
    /* @event is one of MLX5_PORT_CHANGE_SUBTYPE_*. */
    void (*changed)(Mlx5Vport *vport, uint8_t event);
    bool (*lags_behind_changes)(Mlx5Vport *vport);
    bool (*has_group)(Mlx5Vport *vport, const uint8_t *mgid);

    /* These return false if nobody takes it. @sender is 0 for the wire. */
    bool (*receive_ethernet)(Mlx5Vport *vport, const NetFrame *frame,
                             const NetHeaders *headers);
    bool (*receive_packet)(Mlx5Vport *vport, const IbPacket *pkt,
                           uint32_t sender);
    bool (*receive_cnp)(Mlx5Vport *vport, uint32_t qpn);

    /* After receive_packet(). Returns how many packets have followed @head. */
    unsigned (*run_train)(Mlx5Vport *vport, const IbPacket *head,
                          uint32_t sender);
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
    struct {} end_reset_fields;

    /* Its own queue: Ethernet frames from the wire, while an RQ is dry */
    NetBacklog held;
    unsigned dry_queues;
    HcaTask task;

    Mlx5Function *fn;
    const Mlx5VportOps *ops;
    Mlx5Eswitch *eswitch;
    NetPort *port;              /* these two are those of the uplink */
    IbEndport *ib;
};

extern const VMStateDescription vmstate_mlx5_vport;

void mlx5_vport_reset(Mlx5Vport *vport, const uint8_t *mac);

/* Ethernet frames from the wire wait while anyone holds them. RoCE passes. */
void mlx5_vport_hold(Mlx5Vport *vport, bool hold);

void mlx5_vport_set_gid(Mlx5Vport *vport, unsigned index, const IbRoceGid *gid);

/* Does a unicast frame that we send to @mac come back in? */
bool mlx5_vport_owns_mac(const Mlx5Vport *vport, const uint8_t *mac, bool roce);

/* The index of the GID that a frame to @mac is for, or -1 */
int mlx5_vport_find_gid(const Mlx5Vport *vport, const IbOrigin *origin,
                        const uint8_t *mac);

/* Do its address lists and its promiscuity let in a frame to @mac? */
bool mlx5_vport_admits(const Mlx5Vport *vport, const uint8_t *mac);

/* Its MTU counts as the port's does, and is 0 until the driver sets it. */
static inline bool mlx5_vport_fits_mtu(const Mlx5Vport *vport, size_t len)
{
    return !vport->mtu || len + ETH_FCS_LEN <= vport->mtu;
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

static inline uint64_t mlx5_mac_to_number(const uint8_t *mac)
{
    return (uint64_t)lduw_be_p(mac) << 32 | (uint32_t)ldl_be_p(mac + 2);
}

#endif
