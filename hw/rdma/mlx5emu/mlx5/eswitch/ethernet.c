/*
 * mlx5emu: the Ethernet link layer, with RoCE
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/descriptors.h"
#include "hw/rdma/mlx5emu/ibta/roce.h"
#include "hw/rdma/mlx5emu/net/link.h"

static void count(Mlx5TrafficCounters *counters, const NetFrame *frame,
                  bool roce)
{
    mlx5_traffic_count(counters, mlx5_ethernet_traffic(frame->data, roce),
                       frame->len + ETH_FCS_LEN);
}

static void finish(NetPort *port, NetFrame *frame)
{
    net_frame_pad(frame, ETH_ZLEN);
    count(&port->vport->sent, frame, frame->rdma);
}

static bool is_local(NetPort *port, const uint8_t *mac, bool roce)
{
    return !is_multicast_ether_addr(mac) &&
           mlx5_vport_owns_mac(port->vport, mac, roce);
}

static bool leads_back(NetPort *port, const IbPath *path)
{
    return is_local(port, path->dmac, true);
}

NetFrame *net_port_claim(NetPort *port, HcaTask *sender)
{
    return net_port_reserve(port, sender, false, false);
}

bool net_port_send(NetPort *port, HcaTask *sender, NetFrame *frame)
{
    if (!net_port_reserve(port, sender, false,
                          !is_local(port, frame->data, false))) {
        return false;
    }
    finish(port, frame);
    net_port_push(port);
    return true;
}

static size_t header_bytes(NetPort *port, const IbPath *path)
{
    return ib_roce_header_bytes(&port->vport->gids[path->sgid_index]);
}

static bool wrap(NetPort *port, NetFrame *frame, const IbPath *path, size_t len)
{
    const IbRoceGid *source = &port->vport->gids[path->sgid_index];

    /* An address can be removed at any time; that is no fault of a QP. */
    if (!port->vport->roce_enabled || !ib_roce_can_route(source, path)) {
        net_port_drop(port, NET_DROP_TX_NO_ROUTE);
        return false;
    }
    frame->len = ib_roce_wrap(frame->data, source, path, len);
    finish(port, frame);
    return true;
}

static const uint8_t *visible_part(const NetFrame *frame, size_t *len)
{
    *len = frame->len;
    return frame->data;
}

static unsigned route(NetPort *port, const NetFrame *frame)
{
    bool multicast = is_multicast_ether_addr(frame->data);
    bool local = is_local(port, frame->data, frame->rdma);
    bool fits = net_port_fits_mtu(port, frame->len) &&
                mlx5_vport_fits_mtu(port->vport, frame->len);

    /* The MTU protects Ethernet receive buffers too, but QPs have their own. */
    if (!fits && !(local && frame->rdma)) {
        net_port_drop(port, NET_DROP_TX_TOO_LONG);
        return 0;
    }
    if (multicast && (frame->rdma || !port->vport->no_multicast_loopback)) {
        return NET_TO_WIRE | NET_TO_SELF;
    }
    return local ? NET_TO_SELF : NET_TO_WIRE;
}

static bool is_our_roce(NetPort *port, const NetFrame *frame, IbOrigin *origin)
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

static void deliver_roce(NetPort *port, const NetFrame *frame,
                         const IbRoceLayout *at, const IbOrigin *origin)
{
    uint32_t congested = at->icrc ? ib_roce_cnp_target(frame->data, at) : 0;
    QEMU_UNINITIALIZED IbPacket pkt;

    if (!at->icrc) {
        net_port_drop(port, NET_DROP_RDMA_MALFORMED);
    } else if (net_frame_has_crcs(frame) &&
               !ib_roce_icrc_is_correct(frame->data, at)) {
        net_port_drop(port, NET_DROP_RDMA_ICRC);
    } else if (congested) {
        count(&port->vport->received, frame, true);
        port->counters[port->ops->receive_cnp(port, congested)
                       ? NET_CNPS_HANDLED : NET_CNPS_IGNORED]++;
    } else if (!ib_packet_parse(&pkt, frame->data + at->bth,
                                at->icrc - at->bth)) {
        net_port_drop(port, NET_DROP_RDMA_MALFORMED);
    } else {
        pkt.origin = origin;
        count(&port->vport->received, frame, true);
        port->counters[NET_RX_ECN_MARKED] += ib_roce_is_marked(origin);
        port->ops->receive_packet(port, &pkt, net_frame_qp(frame));
    }
}

static void deliver_ethernet(NetPort *port, const NetFrame *frame,
                             const NetHeaders *h)
{
    if (port->ops->receive_ethernet(port, frame, h)) {
        count(&port->vport->received, frame, false);
    } else if (!frame->sender || !is_multicast_ether_addr(frame->data)) {
        net_port_drop(port, NET_DROP_RX_STEERING);
    }
}

void mlx5_ethernet_steer_held(NetPort *port)
{
    QEMU_UNINITIALIZED NetFrame frame;
    NetHeaders h;

    net_backlog_take(&port->unsteered, &frame);
    /* The driver may have made smaller buffers meanwhile. */
    if (!net_port_fits_mtu(port, frame.len) ||
        !mlx5_vport_fits_mtu(port->vport, frame.len)) {
        net_port_drop(port, NET_DROP_RX_VPORT_MTU);
        return;
    }
    net_headers_parse(&h, frame.data, frame.len);
    deliver_ethernet(port, &frame, &h);
}

/* When too many wait, the oldest go on, to the dry RQ. */
static void hold(NetPort *port, const NetFrame *frame)
{
    while (!net_backlog_add(&port->unsteered, frame)) {
        hca_engine_spend(port->ingress_task.engine, 1);
        mlx5_ethernet_steer_held(port);
    }
}

/* RoCE for one of our GIDs is taken out before the flow tables see it. */
static void deliver(NetPort *port, const NetFrame *frame)
{
    NetHeaders h;
    IbRoceLayout at;
    QEMU_UNINITIALIZED IbOrigin origin;

    if (!frame->rdma && !mlx5_vport_fits_mtu(port->vport, frame->len)) {
        net_port_drop(port, NET_DROP_RX_VPORT_MTU);
        return;
    }
    net_headers_parse(&h, frame->data, frame->len);
    if (ib_roce_recognize(&origin, &at, frame, &h) &&
        is_our_roce(port, frame, &origin)) {
        deliver_roce(port, frame, &at, &origin);
    } else if (frame->rdma) {
        if (!is_multicast_ether_addr(frame->data)) {
            net_port_drop(port, NET_DROP_TX_NO_ROUTE);
        }
    } else if (!frame->sender && (port->dry_queues ||
                                  !net_backlog_is_empty(&port->unsteered))) {
        hold(port, frame);
    } else {
        deliver_ethernet(port, frame, &h);
    }
}

static void carrier_changed(NetPort *port, bool up)
{
    port->ops->changed(port, up ? MLX5_PORT_CHANGE_SUBTYPE_ACTIVE
                                : MLX5_PORT_CHANGE_SUBTYPE_DOWN);
}

const NetLink mlx5_ethernet_link = {
    .has_mac_control = true,
    .shortest_frame = ETH_ZLEN,
    .initial_mtu = NET_PORT_DEFAULT_MTU,
    .capture_type = NET_CAPTURE_ETHERNET,
    .header_bytes = header_bytes,
    .leads_back = leads_back,
    .wrap = wrap,
    .seal = ib_roce_seal,
    .visible_part = visible_part,
    .route = route,
    .deliver = deliver,
    .carrier_changed = carrier_changed,
};
