/*
 * mlx5emu: the e-switch on InfiniBand
 *
 * VFs share the port's LID and partitions. The GRH tells them apart.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/descriptors.h"
#include "hw/rdma/mlx5emu/ibta/trap.h"
#include "hw/rdma/mlx5emu/mlx5/eswitch/eswitch.h"
#include "hw/rdma/mlx5emu/trace.h"

#define GUID_IN_GID     sizeof(uint64_t)

static Mlx5Eswitch *eswitch_of(IbPort *port)
{
    return container_of(port, Mlx5Eswitch, uplink);
}

static Mlx5Vport *vport_behind(IbPort *port)
{
    return eswitch_of(port)->manager;
}

static Mlx5Vport *vf_with_gid(Mlx5Eswitch *eswitch, const uint8_t *gid)
{
    if (ib_find_gid(&eswitch->uplink.ib, gid) >= 0) {
        return NULL;
    }
    MLX5_FOREACH_VF_VPORT(vport, eswitch) {
        if (vport->policy.port_guid == ldq_be_p(gid + GUID_IN_GID) &&
            mlx5_vport_is_up(vport)) {
            return vport;
        }
    }
    return NULL;
}

static bool has_gid(IbPort *port, const uint8_t *gid)
{
    return vf_with_gid(eswitch_of(port), gid);
}

static Mlx5Vport *addressee(Mlx5Eswitch *eswitch, const NetFrame *frame)
{
    IbLrh lrh;

    return (mlx5_eswitch_vport(eswitch, 1) && ib_lrh_parse(&lrh, frame) &&
            lrh.global && !ib_lid_is_multicast(lrh.dlid)
            ? vf_with_gid(eswitch, frame->data + IB_LRH_DGID) : NULL) ?:
           eswitch->manager;
}

static void changed(IbPort *port, IbChange change)
{
    static const uint8_t events[] = {
        [IB_CHANGE_LID] = MLX5_PORT_CHANGE_SUBTYPE_LID,
        [IB_CHANGE_PKEYS] = MLX5_PORT_CHANGE_SUBTYPE_PKEY,
        [IB_CHANGE_GIDS] = MLX5_PORT_CHANGE_SUBTYPE_GUID,
        [IB_CHANGE_REREGISTER] = MLX5_PORT_CHANGE_SUBTYPE_CLIENT_REREG,
    };
    static const uint8_t state_events[] = {
        [IB_LINK_DOWN] = MLX5_PORT_CHANGE_SUBTYPE_DOWN,
        [IB_LINK_INIT] = MLX5_PORT_CHANGE_SUBTYPE_INITIALIZED,
        [IB_LINK_ACTIVE] = MLX5_PORT_CHANGE_SUBTYPE_ACTIVE,
    };
    Mlx5Vport *vport = vport_behind(port);
    uint8_t event = change == IB_CHANGE_STATE
        ? state_events[ib_port_info(vport->ib, PORT_INFO_STATE)]
        : events[change];

    if (event) {
        vport->ops->changed(vport, event);
    }
    MLX5_FOREACH_VF_VPORT(vf, vport->eswitch) {
        if (change == IB_CHANGE_STATE) {
            mlx5_vport_announce(vf);
        } else if (!vf->ops->lags_behind_changes(vf)) {
            vf->ops->changed(vf, event);
        }
    }
}

static bool lags_behind_changes(IbPort *port)
{
    return vport_behind(port)->ops->lags_behind_changes(vport_behind(port));
}

static void count(IbPort *port, const NetFrame *frame, const IbLrh *lrh,
                  bool received)
{
    Mlx5Eswitch *eswitch = eswitch_of(port);
    Mlx5Vport *vport = received
        ? addressee(eswitch, frame)
        : mlx5_eswitch_vport(eswitch, frame->context.source);

    mlx5_traffic_count(received ? &vport->received : &vport->sent,
                       ib_lid_is_multicast(lrh->dlid)
                       ? MLX5_TRAFFIC_RDMA_MULTICAST
                       : MLX5_TRAFFIC_RDMA_UNICAST, lrh->bytes);
}

/* Linux reads the vport's counters in place of the extended ones. */
static void clear(IbPort *port, IbCounter counter)
{
    Mlx5Vport *vport = vport_behind(port);
    unsigned received = (counter - IB_WORDS_SENT) % 2;
    Mlx5TrafficCounters *traffic = received ? &vport->received : &vport->sent;

    switch (counter - received) {
    case IB_WORDS_SENT:
        traffic->octets[MLX5_TRAFFIC_RDMA_UNICAST] = 0;
        traffic->octets[MLX5_TRAFFIC_RDMA_MULTICAST] = 0;
        break;
    case IB_UNICASTS_SENT:
        traffic->packets[MLX5_TRAFFIC_RDMA_UNICAST] = 0;
        break;
    case IB_MULTICASTS_SENT:
        traffic->packets[MLX5_TRAFFIC_RDMA_MULTICAST] = 0;
        break;
    }
}

const IbPortOps mlx5_uplink_ops = {
    .changed = changed,
    .lags_behind_changes = lags_behind_changes,
    .has_gid = has_gid,
    .count = count,
    .clear = clear,
};

static size_t header_bytes(Mlx5Vport *vport, const IbPath *path)
{
    return ib_lrh_header_bytes(path->global);
}

static bool stays_inside(Mlx5Vport *vport, const IbPath *path)
{
    return ib_owns_lid(vport->ib, path->dlid);
}

static bool wrap(Mlx5Vport *vport, NetFrame *frame, const IbPath *path,
                 size_t len)
{
    if (vport->number && !mlx5_vport_is_up(vport)) {
        vport->sent_while_down++;
        return net_port_drop(vport->port, NET_DROP_VPORT_DOWN,
                             "its source is down");
    }
    if (vport->number && path->management) {
        return net_port_drop(vport->port, NET_DROP_SWITCHING,
                             "a VF may not manage the subnet");
    }
    if (vport->number && (!path->global || path->sgid_index)) {
        return net_port_drop(vport->port, NET_DROP_TX_NO_ROUTE,
                             "a VF needs a GRH with its GID 0");
    }
    if (!ib_port_wrap(&vport->eswitch->uplink, frame, path, len)) {
        return false;
    }
    if (vport->number) {
        stq_be_p(frame->data + IB_LRH_SGID + GUID_IN_GID,
                 vport->policy.port_guid);
    }
    return true;
}

static bool receive(Mlx5Vport *vport, const NetFrame *frame,
                    const IbPacket *pkt)
{
    const uint64_t *drops = vport->port->counters;
    uint64_t wrong_p_keys = drops[NET_DROP_RDMA_PKEY];
    uint64_t wrong_q_keys = drops[NET_DROP_RDMA_QKEY];
    bool taken = vport->ops->receive_packet(vport, pkt,
                                            net_frame_qp(frame, vport->number));

    /* Traps are rationed, and none of our VFs is to use them up. */
    if ((drops[NET_DROP_RDMA_PKEY] != wrong_p_keys ||
         drops[NET_DROP_RDMA_QKEY] != wrong_q_keys) &&
        !(frame->rdma && frame->context.source)) {
        ib_trap_wrong_key(vport->ib, pkt,
                          drops[NET_DROP_RDMA_QKEY] != wrong_q_keys);
    }
    return taken;
}

/* Returns true if any has a member in the group. */
static bool multicast_to_vfs(Mlx5Eswitch *eswitch, const NetFrame *frame,
                             const IbPacket *pkt)
{
    bool taken = false;

    MLX5_FOREACH_VF_VPORT(vport, eswitch) {
        if (mlx5_vport_is_up(vport) && receive(vport, frame, pkt)) {
            mlx5_traffic_count(&vport->received, MLX5_TRAFFIC_RDMA_MULTICAST,
                               frame->len - ETH_HLEN - sizeof(uint16_t));
            taken = true;
        }
    }
    return taken;
}

static void deliver(Mlx5Trip *trip, Mlx5Vport *vport, NetFrame *frame)
{
    IbPort *port = &vport->eswitch->uplink;
    QEMU_UNINITIALIZED IbOrigin origin;
    QEMU_UNINITIALIZED IbPacket pkt;
    bool taken;

    if (!ib_port_receive(port, frame, &pkt, &origin)) {
        return;
    }
    taken = receive(vport, frame, &pkt);
    if (pkt.dest_qpn == IB_MULTICAST_QPN) {
        /* A port hears its own multicasts, also those without a member. */
        taken |= multicast_to_vfs(vport->eswitch, frame, &pkt) || frame->rdma;
    } else if (taken) {
        ib_port_count_train(port, frame,
                            mlx5_trip_run_train(trip, vport, frame, &pkt));
    }
    if (!taken) {
        mlx5_vport_lose(vport, frame, NET_DROP_RDMA_NO_QP,
                        "no QP has its number or group");
    }
}

static void deliver_held(Mlx5Vport *vport, NetFrame *frame)
{
    deliver(&(Mlx5Trip) { vport->eswitch }, vport, frame);
}

static void arrive(Mlx5Trip *trip, NetFrame *frame)
{
    Mlx5Vport *vport = addressee(trip->eswitch, frame);

    if (mlx5_vport_impair(vport, frame, true)) {
        deliver(trip, vport, frame);
    }
}

static void from_vport(Mlx5Vport *vport, NetFrame *frame)
{
    unsigned where = ib_port_route(&vport->eswitch->uplink, frame);

    trace_mlx5emu_steer_fdb(vport->port->number, frame->len,
                            where & NET_TO_WIRE, !!(where & NET_TO_SELF));
    if (where & NET_TO_WIRE) {
        net_port_transmit(vport->port, frame);
    } else if (where) {
        net_port_loop_back(vport->port, frame);
    }
    if (where & NET_TO_SELF) {
        arrive(&(Mlx5Trip) { vport->eswitch, vport }, frame);
    }
}

static void from_uplink(Mlx5Eswitch *eswitch, NetFrame *frame)
{
    arrive(&(Mlx5Trip) { eswitch }, frame);
}

const Mlx5Link mlx5_infiniband_link = {
    .net = &ib_link,
    .header_bytes = header_bytes,
    .stays_inside = stays_inside,
    .wrap = wrap,
    .from_vport = from_vport,
    .from_uplink = from_uplink,
    .deliver_held = deliver_held,
};
