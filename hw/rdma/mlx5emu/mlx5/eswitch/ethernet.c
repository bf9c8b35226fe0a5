/*
 * mlx5emu: the e-switch on Ethernet, with RoCE
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/descriptors.h"
#include "hw/rdma/mlx5emu/mlx5/eswitch/eswitch.h"
#include "hw/rdma/mlx5emu/trace.h"

static void count(Mlx5TrafficCounters *counters, const NetFrame *frame,
                  bool roce)
{
    mlx5_traffic_count(counters, mlx5_ethernet_traffic(frame->data, roce),
                       frame->len + ETH_FCS_LEN);
}

static void finish(Mlx5Vport *vport, NetFrame *frame)
{
    net_frame_pad(frame, ETH_ZLEN);
    count(&vport->sent, frame, frame->rdma);
}

static bool is_local(Mlx5Vport *vport, const uint8_t *mac, bool roce)
{
    return !is_multicast_ether_addr(mac) &&
           mlx5_vport_owns_mac(vport, mac, roce);
}

static bool leads_back(Mlx5Vport *vport, const IbPath *path)
{
    return is_local(vport, path->dmac, true);
}

NetFrame *mlx5_vport_claim(Mlx5Vport *vport, HcaTask *sender)
{
    return net_port_reserve(vport->port, sender, false, false);
}

bool mlx5_vport_send(Mlx5Vport *vport, HcaTask *sender, NetFrame *frame)
{
    if (!net_port_reserve(vport->port, sender, false,
                          !is_local(vport, frame->data, false))) {
        return false;
    }
    finish(vport, frame);
    net_port_push(vport->port);
    return true;
}

static size_t header_bytes(Mlx5Vport *vport, const IbPath *path)
{
    return ib_roce_header_bytes(&vport->gids[path->sgid_index]);
}

static bool wrap(Mlx5Vport *vport, NetFrame *frame, const IbPath *path,
                 size_t len)
{
    const IbRoceGid *source = &vport->gids[path->sgid_index];

    /* An address can be removed at any time; that is no fault of a QP. */
    if (!vport->roce_enabled || !ib_roce_can_route(source, path)) {
        return net_port_drop(vport->port, NET_DROP_TX_NO_ROUTE,
                             "RoCE is off, or the source GID does not suit");
    }
    frame->len = ib_roce_wrap(frame->data, source, path, len);
    finish(vport, frame);
    return true;
}

static const uint8_t *visible_part(const NetFrame *frame, size_t *len)
{
    *len = frame->len;
    return frame->data;
}

static unsigned route(Mlx5Vport *vport, const NetFrame *frame)
{
    bool multicast = is_multicast_ether_addr(frame->data);
    bool local = is_local(vport, frame->data, frame->rdma);
    bool fits = net_port_fits_mtu(vport->port, frame->len) &&
                mlx5_vport_fits_mtu(vport, frame->len);

    /* The MTU protects Ethernet receive buffers too, but QPs have their own. */
    if (!fits && !(local && frame->rdma)) {
        net_port_drop(vport->port, NET_DROP_TX_TOO_LONG,
                      "above the port's or the vport's MTU");
        return 0;
    }
    if (multicast && (frame->rdma || !vport->no_multicast_loopback)) {
        return NET_TO_WIRE | NET_TO_SELF;
    }
    return local ? NET_TO_SELF : NET_TO_WIRE;
}

static bool is_our_roce(Mlx5Vport *vport, const NetFrame *frame,
                        IbOrigin *origin)
{
    int index;

    if (!vport->roce_enabled) {
        return false;
    }
    if (is_multicast_ether_addr(frame->data)) {
        return vport->ops->has_group(vport, origin->dgid);
    }
    index = mlx5_vport_find_gid(vport, origin, frame->data);
    origin->gid_index = index;
    return index >= 0;
}

static void count_received(Mlx5Vport *vport, const NetFrame *frame,
                           const IbOrigin *origin)
{
    count(&vport->received, frame, true);
    vport->port->counters[NET_RX_ECN_MARKED] += ib_roce_is_marked(origin);
}

static void deliver_packet(Mlx5Vport *vport, const NetFrame *frame,
                           const IbPacket *pkt)
{
    count_received(vport, frame, pkt->origin);
    if (!vport->ops->receive_packet(vport, pkt, net_frame_qp(frame))) {
        net_port_drop(vport->port, NET_DROP_RDMA_NO_QP, "no QP has its number");
        return;
    }
    for (unsigned n = mlx5_vport_run_train(vport, frame, pkt); n; n--) {
        count(&vport->sent, frame, true);
        count_received(vport, frame, pkt->origin);
    }
}

static void deliver_roce(Mlx5Vport *vport, const NetFrame *frame,
                         const IbRoceLayout *at, const IbOrigin *origin)
{
    uint32_t congested = at->icrc ? ib_roce_cnp_target(frame->data, at) : 0;
    QEMU_UNINITIALIZED IbPacket pkt;

    if (!at->icrc) {
        net_port_drop(vport->port, NET_DROP_RDMA_MALFORMED,
                      "wrong IP checksum, options or length");
    } else if (net_frame_has_crcs(frame) &&
               !ib_roce_icrc_is_correct(frame->data, at)) {
        net_port_drop(vport->port, NET_DROP_RDMA_ICRC, "wrong ICRC");
    } else if (congested) {
        count(&vport->received, frame, true);
        vport->port->counters[vport->ops->receive_cnp(vport, congested)
                              ? NET_CNPS_HANDLED : NET_CNPS_IGNORED]++;
    } else if (!ib_packet_parse(&pkt, frame->data + at->bth,
                                at->icrc - at->bth)) {
        net_port_drop(vport->port, NET_DROP_RDMA_MALFORMED,
                      "bad transport headers");
    } else {
        pkt.origin = origin;
        deliver_packet(vport, frame, &pkt);
    }
}

static void deliver_ethernet(Mlx5Vport *vport, const NetFrame *frame,
                             const NetHeaders *h)
{
    if (vport->ops->receive_ethernet(vport, frame, h)) {
        count(&vport->received, frame, false);
    } else if (!frame->sender || !is_multicast_ether_addr(frame->data)) {
        net_port_drop(vport->port, NET_DROP_RX_STEERING, "no TIR has taken it");
    }
}

static void steer_held(Mlx5Vport *vport)
{
    QEMU_UNINITIALIZED NetFrame frame;
    NetHeaders h;

    net_backlog_take(&vport->held, &frame);
    /* The driver may have made smaller buffers meanwhile. */
    if (!net_port_fits_mtu(vport->port, frame.len) ||
        !mlx5_vport_fits_mtu(vport, frame.len)) {
        net_port_drop(vport->port, NET_DROP_RX_VPORT_MTU,
                      "the MTU shrank while it waited");
        return;
    }
    net_headers_parse(&h, frame.data, frame.len);
    deliver_ethernet(vport, &frame, &h);
}

bool mlx5_vport_step(HcaTask *task)
{
    Mlx5Vport *vport = container_of(task, Mlx5Vport, task);
    bool due = !vport->dry_queues && !net_backlog_is_empty(&vport->held);

    if (due) {
        steer_held(vport);
    }
    return due;
}

/* When too many wait, the oldest go on, to the dry RQ. */
static void hold(Mlx5Vport *vport, const NetFrame *frame)
{
    while (!net_backlog_add(&vport->held, frame)) {
        hca_engine_spend(vport->task.engine, 1);
        steer_held(vport);
    }
}

/* RoCE for one of our GIDs is taken out before the flow tables see it. */
static void deliver(Mlx5Vport *vport, const NetFrame *frame)
{
    NetHeaders h;
    IbRoceLayout at;
    QEMU_UNINITIALIZED IbOrigin origin;

    if (!frame->rdma && !mlx5_vport_fits_mtu(vport, frame->len)) {
        net_port_drop(vport->port, NET_DROP_RX_VPORT_MTU,
                      "above the vport's MTU");
        return;
    }
    net_headers_parse(&h, frame->data, frame->len);
    if (ib_roce_recognize(&origin, &at, frame, &h) &&
        is_our_roce(vport, frame, &origin)) {
        trace_mlx5emu_steer_roce(origin.roce_v1 ? 1 : 2, frame->len);
        deliver_roce(vport, frame, &at, &origin);
    } else if (frame->rdma) {
        if (!is_multicast_ether_addr(frame->data)) {
            net_port_drop(vport->port, NET_DROP_TX_NO_ROUTE,
                          "our MAC, but none of our GIDs");
        }
    } else if (!frame->sender && (vport->dry_queues ||
                                  !net_backlog_is_empty(&vport->held))) {
        trace_mlx5emu_steer_held(frame->len, vport->dry_queues);
        hold(vport, frame);
    } else {
        deliver_ethernet(vport, frame, &h);
    }
}

static void carrier_changed(NetPort *port, bool up)
{
    Mlx5Vport *vport = container_of(port, Mlx5Eswitch, uplink.net)->vport;

    vport->ops->changed(vport, up ? MLX5_PORT_CHANGE_SUBTYPE_ACTIVE
                                  : MLX5_PORT_CHANGE_SUBTYPE_DOWN);
}

const Mlx5Link mlx5_ethernet_link = {
    .net = &(const NetLink) {
        .has_mac_control = true,
        .shortest_frame = ETH_ZLEN,
        .initial_mtu = NET_PORT_DEFAULT_MTU,
        .capture_type = NET_CAPTURE_ETHERNET,
        .seal = ib_roce_seal,
        .visible_part = visible_part,
        .carrier_changed = carrier_changed,
    },
    .header_bytes = header_bytes,
    .leads_back = leads_back,
    .wrap = wrap,
    .route = route,
    .deliver = deliver,
};
