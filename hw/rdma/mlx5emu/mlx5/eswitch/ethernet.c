/*
 * mlx5emu: the Ethernet link layer, with RoCE
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/descriptors.h"
#include "hw/rdma/mlx5emu/net/link.h"
#include "hw/rdma/mlx5emu/ibta/roce.h"

static void count(Mlx5TrafficCounters *counters, const Mlx5Frame *frame,
                  bool roce)
{
    mlx5_traffic_count(counters, mlx5_ethernet_traffic(frame->data, roce),
                       frame->len + ETH_FCS_LEN);
}

static void finish(Mlx5Port *port, Mlx5Frame *frame)
{
    mlx5_frame_pad(frame, ETH_ZLEN);
    count(&port->vport->sent, frame, frame->rdma);
}

static bool is_local(Mlx5Port *port, const uint8_t *mac, bool roce)
{
    return !is_multicast_ether_addr(mac) &&
           mlx5_vport_owns_mac(port->vport, mac, roce);
}

static bool leads_back(Mlx5Port *port, const IbPath *path)
{
    return is_local(port, path->dmac, true);
}

Mlx5Frame *mlx5_port_claim(Mlx5Port *port, Mlx5Task *sender)
{
    return mlx5_port_reserve(port, sender, false, false);
}

bool mlx5_port_send(Mlx5Port *port, Mlx5Task *sender, Mlx5Frame *frame)
{
    if (!mlx5_port_reserve(port, sender, false,
                           !is_local(port, frame->data, false))) {
        return false;
    }
    finish(port, frame);
    mlx5_port_push(port);
    return true;
}

static size_t header_bytes(Mlx5Port *port, const IbPath *path)
{
    return mlx5_roce_header_bytes(&port->vport->gids[path->sgid_index]);
}

static bool wrap(Mlx5Port *port, Mlx5Frame *frame, const IbPath *path,
                 size_t len)
{
    const Mlx5Gid *source = &port->vport->gids[path->sgid_index];

    /* An address can be removed at any time; that is no fault of a QP. */
    if (!port->vport->roce_enabled || !mlx5_roce_can_route(source, path)) {
        mlx5_port_drop(port, MLX5_DROP_TX_NO_ROUTE);
        return false;
    }
    frame->len = mlx5_roce_wrap(frame->data, source, path, len);
    finish(port, frame);
    return true;
}

static const uint8_t *visible_part(const Mlx5Frame *frame, size_t *len)
{
    *len = frame->len;
    return frame->data;
}

static unsigned route(Mlx5Port *port, const Mlx5Frame *frame)
{
    bool multicast = is_multicast_ether_addr(frame->data);
    bool local = is_local(port, frame->data, frame->rdma);
    bool fits = mlx5_port_fits_mtu(port, frame->len) &&
                mlx5_vport_fits_mtu(port->vport, frame->len);

    /* The MTU protects Ethernet receive buffers too, but QPs have their own. */
    if (!fits && !(local && frame->rdma)) {
        mlx5_port_drop(port, MLX5_DROP_TX_TOO_LONG);
        return 0;
    }
    if (multicast && (frame->rdma || !port->vport->no_multicast_loopback)) {
        return MLX5_TO_WIRE | MLX5_TO_SELF;
    }
    return local ? MLX5_TO_SELF : MLX5_TO_WIRE;
}

static bool is_our_roce(Mlx5Port *port, const Mlx5Frame *frame,
                        IbOrigin *origin)
{
    int index;

    if (!port->vport->roce_enabled) {
        return false;
    }
    if (is_multicast_ether_addr(frame->data)) {
        return port->ops->has_group(port, origin->dgid);
    }
    index = mlx5_vport_find_gid(port->vport, origin, frame->data);
    origin->gid_index = index;
    return index >= 0;
}

static void deliver_roce(Mlx5Port *port, const Mlx5Frame *frame,
                         const Mlx5RoceLayout *at, const IbOrigin *origin)
{
    uint32_t congested = at->icrc ? mlx5_roce_cnp_target(frame->data, at) : 0;
    QEMU_UNINITIALIZED IbPacket pkt;

    if (!at->icrc) {
        mlx5_port_drop(port, MLX5_DROP_RDMA_MALFORMED);
    } else if (mlx5_frame_has_crcs(frame) &&
               !mlx5_roce_icrc_is_correct(frame->data, at)) {
        mlx5_port_drop(port, MLX5_DROP_RDMA_ICRC);
    } else if (congested) {
        count(&port->vport->received, frame, true);
        port->counters[port->ops->receive_cnp(port, congested)
                       ? MLX5_CNPS_HANDLED : MLX5_CNPS_IGNORED]++;
    } else if (!ib_packet_parse(&pkt, frame->data + at->bth,
                                at->icrc - at->bth)) {
        mlx5_port_drop(port, MLX5_DROP_RDMA_MALFORMED);
    } else {
        pkt.origin = origin;
        count(&port->vport->received, frame, true);
        port->counters[MLX5_RX_ECN_MARKED] += mlx5_roce_is_marked(origin);
        port->ops->receive_packet(port, &pkt, mlx5_frame_qp(frame));
    }
}

static void deliver_ethernet(Mlx5Port *port, const Mlx5Frame *frame,
                             const Mlx5Headers *h)
{
    if (port->ops->receive_ethernet(port, frame, h)) {
        count(&port->vport->received, frame, false);
    } else if (!frame->sender || !is_multicast_ether_addr(frame->data)) {
        mlx5_port_drop(port, MLX5_DROP_RX_STEERING);
    }
}

void mlx5_ethernet_steer_held(Mlx5Port *port)
{
    QEMU_UNINITIALIZED Mlx5Frame frame;
    Mlx5Headers h;

    mlx5_backlog_take(&port->unsteered, &frame);
    /* The driver may have made smaller buffers meanwhile. */
    if (!mlx5_port_fits_mtu(port, frame.len) ||
        !mlx5_vport_fits_mtu(port->vport, frame.len)) {
        mlx5_port_drop(port, MLX5_DROP_RX_VPORT_MTU);
        return;
    }
    mlx5_headers_parse(&h, frame.data, frame.len);
    deliver_ethernet(port, &frame, &h);
}

/* When too many wait, the oldest take their chance with the dry RQ. */
static void hold(Mlx5Port *port, const Mlx5Frame *frame)
{
    while (!mlx5_backlog_add(&port->unsteered, frame)) {
        mlx5_engine_spend(port->ingress_task.engine, 1);
        mlx5_ethernet_steer_held(port);
    }
}

/* RoCE for one of our GIDs is taken out before the flow tables see it. */
static void deliver(Mlx5Port *port, const Mlx5Frame *frame)
{
    Mlx5Headers h;
    Mlx5RoceLayout at;
    QEMU_UNINITIALIZED IbOrigin origin;

    if (!frame->rdma && !mlx5_vport_fits_mtu(port->vport, frame->len)) {
        mlx5_port_drop(port, MLX5_DROP_RX_VPORT_MTU);
        return;
    }
    mlx5_headers_parse(&h, frame->data, frame->len);
    if (mlx5_roce_recognize(&origin, &at, frame, &h) &&
        is_our_roce(port, frame, &origin)) {
        deliver_roce(port, frame, &at, &origin);
    } else if (frame->rdma) {
        if (!is_multicast_ether_addr(frame->data)) {
            mlx5_port_drop(port, MLX5_DROP_TX_NO_ROUTE);
        }
    } else if (!frame->sender && (port->dry_queues ||
                                  !mlx5_backlog_is_empty(&port->unsteered))) {
        hold(port, frame);
    } else {
        deliver_ethernet(port, frame, &h);
    }
}

static void carrier_changed(Mlx5Port *port, bool up)
{
    port->ops->changed(port, up ? MLX5_PORT_CHANGE_SUBTYPE_ACTIVE
                                : MLX5_PORT_CHANGE_SUBTYPE_DOWN);
}

const Mlx5Link mlx5_ethernet_link = {
    .has_mac_control = true,
    .shortest_frame = ETH_ZLEN,
    .initial_mtu = MLX5_PORT_DEFAULT_MTU,
    .capture_type = MLX5_CAPTURE_ETHERNET,
    .header_bytes = header_bytes,
    .leads_back = leads_back,
    .wrap = wrap,
    .seal = mlx5_roce_seal,
    .visible_part = visible_part,
    .route = route,
    .deliver = deliver,
    .carrier_changed = carrier_changed,
};
