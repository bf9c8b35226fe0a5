/*
 * mlx5emu: the e-switch on InfiniBand
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/descriptors.h"
#include "hw/rdma/mlx5emu/mlx5/eswitch/eswitch.h"

static Mlx5Vport *vport_behind(IbPort *port)
{
    return container_of(port, Mlx5Eswitch, uplink)->vport;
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
}

static bool lags_behind_changes(IbPort *port)
{
    return vport_behind(port)->ops->lags_behind_changes(vport_behind(port));
}

static void count(IbPort *port, const IbLrh *lrh, bool received)
{
    Mlx5Vport *vport = vport_behind(port);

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
    .count = count,
    .clear = clear,
};

static size_t header_bytes(Mlx5Vport *vport, const IbPath *path)
{
    return ib_lrh_header_bytes(path->global);
}

static bool leads_back(Mlx5Vport *vport, const IbPath *path)
{
    return ib_owns_lid(vport->ib, path->dlid);
}

static bool wrap(Mlx5Vport *vport, NetFrame *frame, const IbPath *path,
                 size_t len)
{
    return ib_port_wrap(&vport->eswitch->uplink, frame, path, len);
}

static unsigned route(Mlx5Vport *vport, const NetFrame *frame)
{
    return ib_port_route(&vport->eswitch->uplink, frame);
}

static void deliver(Mlx5Vport *vport, const NetFrame *frame)
{
    IbPort *port = &vport->eswitch->uplink;
    QEMU_UNINITIALIZED IbOrigin origin;
    QEMU_UNINITIALIZED IbPacket pkt;

    if (!ib_port_receive(port, frame, &pkt, &origin)) {
        return;
    }
    if (vport->ops->receive_packet(vport, &pkt, net_frame_qp(frame))) {
        ib_port_count_train(port, frame,
                            mlx5_vport_run_train(vport, frame, &pkt));
    } else if (!frame->rdma || pkt.dest_qpn != IB_MULTICAST_QPN) {
        /* A port hears its own multicasts, also those without a member. */
        net_port_drop(vport->port, NET_DROP_RDMA_NO_QP,
                      "no QP has its number or group");
    }
}

const Mlx5Link mlx5_infiniband_link = {
    .net = &ib_link,
    .header_bytes = header_bytes,
    .leads_back = leads_back,
    .wrap = wrap,
    .route = route,
    .deliver = deliver,
};
