/*
 * mlx5emu: a function's view of the port: its addresses and its traffic
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/descriptors.h"
#include "hw/rdma/mlx5emu/mlx5/eswitch/eswitch.h"

void mlx5_vport_reset(Mlx5Vport *vport, const uint8_t *mac)
{
    unsigned changes = vport->promisc_uc || vport->promisc_mc ||
                       vport->promisc_all ? MLX5_CHANGE_PROMISC : 0;

    for (int i = 0; i < MLX5_LIST__MAX; i++) {
        changes |= vport->lists[i].count ? BIT(i) : 0;
        g_free(vport->lists[i].entries);
    }
    memset(vport, 0, offsetof(Mlx5Vport, end_reset_fields));
    memcpy(vport->permanent_mac, mac, ETH_ALEN);
    if (vport->number) {
        vport->port_mtu = NET_PORT_DEFAULT_MTU;
        vport->announced_up = mlx5_vport_is_up(vport);
        net_backlog_clear(&vport->held);
        mlx5_vport_note_changes(vport, changes);
    }
}

bool mlx5_vport_is_up(const Mlx5Vport *vport)
{
    unsigned state = vport->policy.admin_state;
    bool infiniband = vport->eswitch->link == &mlx5_infiniband_link;

    if (!vport->number) {
        return net_port_is_up(vport->port);
    }
    if (vport->closed || (infiniband && !vport->policy.port_guid)) {
        return false;
    }
    if (state != MLX5_VPORT_ADMIN_STATE_AUTO) {
        return state == MLX5_VPORT_ADMIN_STATE_UP;
    }
    return infiniband
           ? ib_port_info(vport->ib, PORT_INFO_STATE) == IB_LINK_ACTIVE
           : net_port_is_up(vport->port);
}

void mlx5_vport_announce(Mlx5Vport *vport)
{
    if (vport->number && vport->announced_up != mlx5_vport_is_up(vport)) {
        vport->announced_up = !vport->announced_up;
        vport->ops->changed(vport, vport->announced_up
                                   ? MLX5_PORT_CHANGE_SUBTYPE_ACTIVE
                                   : MLX5_PORT_CHANGE_SUBTYPE_DOWN);
    }
}

/* One event for each time that it is armed, so no VF can flood the PF's EQ. */
void mlx5_vport_note_changes(Mlx5Vport *vport, unsigned changes)
{
    Mlx5VportPolicy *policy = &vport->policy;
    Mlx5Vport *manager = vport->eswitch->manager;

    policy->unreported |= changes;
    if (policy->unreported & policy->armed_for) {
        policy->unreported = policy->armed_for = 0;
        manager->ops->report_change(manager, vport->number);
    }
}

void mlx5_vport_hold(Mlx5Vport *vport, bool hold)
{
    vport->dry_queues += hold ? 1 : -1;
    hca_task_schedule(&vport->task);
}

static void find_gids_end(Mlx5Vport *vport)
{
    vport->gids_end = MLX5_GIDS;
    while (vport->gids_end && !vport->gids[vport->gids_end - 1].valid) {
        vport->gids_end--;
    }
}

void mlx5_vport_set_gid(Mlx5Vport *vport, unsigned index, const IbRoceGid *gid)
{
    vport->gids[index] = *gid;
    find_gids_end(vport);
}

static bool is_listed(const Mlx5AddressList *list, const uint8_t *mac)
{
    for (unsigned i = 0; i < list->count; i++) {
        if (list->entries[i] == mlx5_mac_to_number(mac)) {
            return true;
        }
    }
    return false;
}

/* A driver that gives no list, as some do, asks for no filter. */
bool mlx5_vport_admits(const Mlx5Vport *vport, const uint8_t *mac)
{
    bool multicast = is_multicast_ether_addr(mac);
    const Mlx5AddressList *list = &vport->lists[multicast ? MLX5_LIST_MULTICAST
                                                          : MLX5_LIST_UNICAST];

    return !list->count || is_listed(list, mac) || vport->promisc_all ||
           (multicast ? vport->promisc_mc || is_broadcast_ether_addr(mac)
                      : vport->promisc_uc);
}

bool mlx5_vport_owns_mac(const Mlx5Vport *vport, const uint8_t *mac, bool roce)
{
    const Mlx5AddressList *list = &vport->lists[MLX5_LIST_UNICAST];

    if (roce) {
        for (unsigned i = 0; i < vport->gids_end; i++) {
            if (vport->gids[i].valid &&
                !memcmp(vport->gids[i].mac, mac, ETH_ALEN)) {
                return true;
            }
        }
        return false;
    }
    if (vport->no_unicast_loopback) {
        return false;
    }
    return list->count ? is_listed(list, mac)
                       : !memcmp(vport->permanent_mac, mac, ETH_ALEN);
}

int mlx5_vport_find_gid(const Mlx5Vport *vport, const IbOrigin *origin,
                        const uint8_t *mac)
{
    uint16_t vlan_id = origin->vlan_tci & VLAN_VID_MASK;

    for (unsigned i = 0; i < vport->gids_end; i++) {
        const IbRoceGid *gid = &vport->gids[i];

        if (gid->valid && gid->roce_v1 == origin->roce_v1 &&
            !memcmp(gid->address, origin->dgid, IB_GID_BYTES) &&
            !memcmp(gid->mac, mac, ETH_ALEN) &&
            vlan_id == (gid->has_vlan ? gid->vlan_id : 0)) {
            return i;
        }
    }
    return -1;
}

bool mlx5_vport_is_vxlan(const Mlx5Vport *vport, uint16_t udp_port)
{
    const Mlx5Vport *manager = vport->eswitch->manager;

    for (int i = 0; udp_port && i < ARRAY_SIZE(manager->vxlan_ports); i++) {
        if (manager->vxlan_ports[i] == udp_port) {
            return true;
        }
    }
    return udp_port == MLX5_VXLAN_UDP_PORT;
}

Mlx5Traffic mlx5_ethernet_traffic(const uint8_t *frame, bool roce)
{
    bool multicast = is_multicast_ether_addr(frame);

    if (roce) {
        return multicast ? MLX5_TRAFFIC_RDMA_MULTICAST
                         : MLX5_TRAFFIC_RDMA_UNICAST;
    }
    if (is_broadcast_ether_addr(frame)) {
        return MLX5_TRAFFIC_ETH_BROADCAST;
    }
    return multicast ? MLX5_TRAFFIC_ETH_MULTICAST : MLX5_TRAFFIC_ETH_UNICAST;
}

static bool gid_is_v1(void *opaque)
{
    return ((IbRoceGid *)opaque)->roce_v1;
}

static const VMStateDescription vmstate_gid_v1 = {
    .name = "mlx5emu/gid/v1",
    .needed = gid_is_v1,
    .fields = (const VMStateField[]) {
        VMSTATE_BOOL(roce_v1, IbRoceGid),
        VMSTATE_END_OF_LIST()
    },
};

static const VMStateDescription vmstate_gid = {
    .name = "mlx5emu/gid",
    .fields = (const VMStateField[]) {
        VMSTATE_BOOL(valid, IbRoceGid),
        VMSTATE_BUFFER(address, IbRoceGid),
        VMSTATE_BUFFER(mac, IbRoceGid),
        VMSTATE_BOOL(has_vlan, IbRoceGid),
        VMSTATE_UINT16(vlan_id, IbRoceGid),
        VMSTATE_END_OF_LIST()
    },
    .subsections = (const VMStateDescription * const []) {
        &vmstate_gid_v1,
        NULL
    },
};

static bool list_fits(void *opaque, int version_id)
{
    Mlx5AddressList *list = opaque;

    return list->count <= BIT(MLX5_LOG_MAX_VLAN_LIST);
}

static const VMStateDescription vmstate_list = {
    .name = "mlx5emu/address-list",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT32(count, Mlx5AddressList),
        VMSTATE_VALIDATE("address list fits", list_fits),
        VMSTATE_VARRAY_UINT32_ALLOC(entries, Mlx5AddressList, count, 0,
                                    vmstate_info_uint64, uint64_t),
        VMSTATE_END_OF_LIST()
    },
};

static const VMStateDescription vmstate_traffic = {
    .name = "mlx5emu/traffic",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT64_ARRAY(packets, Mlx5TrafficCounters, MLX5_TRAFFIC__MAX),
        VMSTATE_UINT64_ARRAY(octets, Mlx5TrafficCounters, MLX5_TRAFFIC__MAX),
        VMSTATE_END_OF_LIST()
    },
};

static int vport_post_load(void *opaque, int version_id)
{
    Mlx5Vport *vport = opaque;

    find_gids_end(vport);
    hca_task_schedule(&vport->task);
    return 0;
}

static bool holds_frames(void *opaque)
{
    return !net_backlog_is_empty(&((Mlx5Vport *)opaque)->held);
}

static const VMStateDescription vmstate_held = {
    .name = "mlx5emu/vport/held",
    .needed = holds_frames,
    .fields = (const VMStateField[]) {
        VMSTATE_NET_BACKLOG(held, Mlx5Vport),
        VMSTATE_END_OF_LIST()
    },
};

const VMStateDescription vmstate_mlx5_vport_policy = {
    .name = "mlx5emu/vport-policy",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT8(admin_state, Mlx5VportPolicy),
        VMSTATE_UINT64(port_guid, Mlx5VportPolicy),
        VMSTATE_BOOL(strips_cvlan, Mlx5VportPolicy),
        VMSTATE_BOOL(inserts_cvlan, Mlx5VportPolicy),
        VMSTATE_UINT16(cvlan_tci, Mlx5VportPolicy),
        VMSTATE_UINT8(kept_registers, Mlx5VportPolicy),
        VMSTATE_UINT32(ingress_acl, Mlx5VportPolicy),
        VMSTATE_UINT32(egress_acl, Mlx5VportPolicy),
        VMSTATE_UINT8(armed_for, Mlx5VportPolicy),
        VMSTATE_UINT8(unreported, Mlx5VportPolicy),
        VMSTATE_END_OF_LIST()
    },
};

static bool is_switched(void *opaque)
{
    return mlx5_eswitch_vport(((Mlx5Vport *)opaque)->eswitch, 1);
}

static const VMStateDescription vmstate_switched = {
    .name = "mlx5emu/vport/switched",
    .needed = is_switched,
    .fields = (const VMStateField[]) {
        VMSTATE_BOOL(closed, Mlx5Vport),
        VMSTATE_UINT16(port_mtu, Mlx5Vport),
        VMSTATE_UINT32(ib_capabilities, Mlx5Vport),
        VMSTATE_UINT64(steering_drops, Mlx5Vport),
        VMSTATE_UINT64(sent_while_down, Mlx5Vport),
        VMSTATE_UINT64(received_while_down, Mlx5Vport),
        VMSTATE_STRUCT(policy, Mlx5Vport, 0, vmstate_mlx5_vport_policy,
                       Mlx5VportPolicy),
        VMSTATE_BOOL(announced_up, Mlx5Vport),
        VMSTATE_END_OF_LIST()
    },
};

const VMStateDescription vmstate_mlx5_vport = {
    .name = "mlx5emu/vport",
    .post_load = vport_post_load,
    .fields = (const VMStateField[]) {
        VMSTATE_BUFFER(permanent_mac, Mlx5Vport),
        VMSTATE_UINT16(mtu, Mlx5Vport),
        VMSTATE_BOOL(promisc_uc, Mlx5Vport),
        VMSTATE_BOOL(promisc_mc, Mlx5Vport),
        VMSTATE_BOOL(promisc_all, Mlx5Vport),
        VMSTATE_BOOL(no_unicast_loopback, Mlx5Vport),
        VMSTATE_BOOL(no_multicast_loopback, Mlx5Vport),
        VMSTATE_STRUCT_ARRAY(lists, Mlx5Vport, MLX5_LIST__MAX, 0, vmstate_list,
                             Mlx5AddressList),
        VMSTATE_UINT16_ARRAY(vxlan_ports, Mlx5Vport, MLX5_VXLAN_PORTS - 1),
        VMSTATE_BOOL(roce_enabled, Mlx5Vport),
        VMSTATE_STRUCT_ARRAY(gids, Mlx5Vport, MLX5_GIDS, 0, vmstate_gid,
                             IbRoceGid),
        VMSTATE_STRUCT(sent, Mlx5Vport, 0, vmstate_traffic,
                       Mlx5TrafficCounters),
        VMSTATE_STRUCT(received, Mlx5Vport, 0, vmstate_traffic,
                       Mlx5TrafficCounters),
        VMSTATE_END_OF_LIST()
    },
    .subsections = (const VMStateDescription * const []) {
        &vmstate_held,
        &vmstate_switched,
        NULL
    },
};
