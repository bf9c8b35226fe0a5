/*
 * mlx5emu: a vport on Ethernet, with RoCE
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/descriptors.h"
#include "hw/rdma/mlx5emu/mlx5/eswitch/eswitch.h"
#include "hw/rdma/mlx5emu/mlx5/function.h"
#include "hw/rdma/mlx5emu/trace.h"

static void count(Mlx5TrafficCounters *counters, const NetFrame *frame,
                  bool roce)
{
    mlx5_traffic_count(counters, mlx5_ethernet_traffic(frame->data, roce),
                       frame->len + ETH_FCS_LEN);
}

void mlx5_ethernet_finish(Mlx5Vport *vport, NetFrame *frame)
{
    net_frame_pad(frame, ETH_ZLEN);
    count(&vport->sent, frame, frame->rdma);
}

static bool is_local(Mlx5Vport *vport, const uint8_t *mac, bool roce)
{
    return !is_multicast_ether_addr(mac) &&
           mlx5_vport_owns_mac(vport, mac, roce);
}

bool mlx5_ethernet_stays_inside(Mlx5Vport *vport, const uint8_t *dmac,
                                bool roce)
{
    return is_local(vport, dmac, roce) ||
           mlx5_eswitch_keeps_inside(vport, dmac);
}

static bool stays_inside(Mlx5Vport *vport, const IbPath *path)
{
    return path->forced_loopback ||
           mlx5_ethernet_stays_inside(vport, path->dmac, true);
}

static size_t header_bytes(Mlx5Vport *vport, const IbPath *path)
{
    return path->forced_loopback
           ? ETH_HLEN : ib_roce_header_bytes(&vport->gids[path->sgid_index]);
}

/* Such a packet waits in the port's queue, behind a header that is all 0. */
static bool is_forced_loopback(const NetFrame *frame)
{
    return frame->rdma && frame->len > ETH_HLEN &&
           !lduw_be_p(frame->data + ETHERNET_TYPE);
}

static void force_loopback(Mlx5Vport *vport, const NetFrame *frame)
{
    IbOrigin origin = { .forced_loopback = true };
    QEMU_UNINITIALIZED IbPacket pkt;

    if (ib_packet_parse(&pkt, frame->data + ETH_HLEN, frame->len - ETH_HLEN)) {
        pkt.origin = &origin;
        if (!vport->ops->receive_packet(vport, &pkt, frame->sender)) {
            net_port_drop(vport->port, NET_DROP_RDMA_NO_QP,
                          "no QP has its number");
        }
    }
}

static bool wrap(Mlx5Vport *vport, NetFrame *frame, const IbPath *path,
                 size_t len)
{
    const IbRoceGid *source = &vport->gids[path->sgid_index];

    if (path->forced_loopback) {
        memset(frame->data, 0, ETH_HLEN);
        frame->len = ETH_HLEN + len;
        return true;
    }

    /* An address can be removed at any time; that is no fault of a QP. */
    if (!vport->roce_enabled || !ib_roce_can_route(source, path)) {
        return net_port_drop(vport->port, NET_DROP_TX_NO_ROUTE,
                             !vport->roce_enabled ? "RoCE is off" :
                             !source->valid ? "its sgid_index has no GID" :
                             "of its two GIDs, only one is IPv4");
    }
    frame->len = ib_roce_wrap(frame->data, source, path, len);
    mlx5_ethernet_finish(vport, frame);
    return true;
}

static const uint8_t *visible_part(const NetFrame *frame, size_t *len)
{
    *len = frame->len;
    return frame->data;
}

/* @otherwise is the result if the function has no such table. */
static unsigned steer(Mlx5Trip *trip, Mlx5Vport *vport, unsigned type,
                      NetFrame *frame, const NetHeaders *h, unsigned otherwise)
{
    uint32_t root = vport->fn->roots[type];

    return root ? vport->ops->steer(vport, type, root, trip, frame, h)
                : otherwise;
}

/* NET_TO_*, where the wire stands for all that is beyond the vport */
static unsigned route(Mlx5Trip *trip, Mlx5Vport *vport, NetFrame *frame)
{
    bool local;

    if (!frame->rdma && !(steer(trip, vport, MLX5_TABLE_NIC_TX, frame, NULL,
                                MLX5_STEER_ALLOWED) & MLX5_STEER_ALLOWED)) {
        return net_port_drop(vport->port, NET_DROP_TX_STEERING,
                             "the send tables bar it");
    }
    local = is_local(vport, frame->data, frame->rdma);

    /* The MTU protects Ethernet receive buffers too, but QPs have their own. */
    if (!mlx5_vport_fits_mtu(vport, frame->len)) {
        if (!local || !frame->rdma) {
            return mlx5_vport_lose(vport, frame, NET_DROP_TX_TOO_LONG,
                                   "above the port's or the vport's MTU");
        }
        mlx5_vport_explain_loopback(vport, frame);
    }
    if (local) {
        return NET_TO_SELF;
    }
    if (vport->number && !mlx5_vport_is_up(vport)) {
        vport->sent_while_down++;
        return mlx5_vport_lose(vport, frame, NET_DROP_VPORT_DOWN,
                               "its source is down");
    }
    return is_multicast_ether_addr(frame->data) &&
           (frame->rdma || !vport->no_multicast_loopback)
           ? NET_TO_WIRE | NET_TO_SELF : NET_TO_WIRE;
}

static void send_frame(Mlx5Vport *vport, NetFrame *frame)
{
    Mlx5Trip trip = { vport->eswitch, vport, frame->len };
    unsigned where = route(&trip, vport, frame);
    QEMU_UNINITIALIZED NetFrame copy;

    trace_mlx5emu_steer_fdb(vport->port->number, frame->len,
                            where & NET_TO_WIRE, !!(where & NET_TO_SELF));
    if (where == NET_TO_WIRE) {
        mlx5_eswitch_forward(&trip, frame);
        return;
    }
    if (where == NET_TO_SELF) {
        net_port_loop_back(vport->port, frame);
    } else if (where) {
        trip.from = NULL;
        mlx5_eswitch_forward(&trip, net_frame_copy(&copy, frame));
    }
    frame->context.affinity = 0;
    if (where && mlx5_vport_impair(vport, frame, true)) {
        mlx5_ethernet_deliver(&trip, vport, frame);
    }
}

static void from_vport(Mlx5Vport *vport, NetFrame *frame)
{
    if (unlikely(is_forced_loopback(frame))) {
        force_loopback(vport, frame);
    } else {
        send_frame(vport, frame);
    }
}

static void from_uplink(Mlx5Eswitch *eswitch, NetFrame *frame)
{
    mlx5_eswitch_forward(&(Mlx5Trip) { eswitch }, frame);
}

/* The vport that the bond's other port has lent to this one's, or NULL */
static Mlx5Vport *lag_master(Mlx5Vport *vport, const NetFrame *frame)
{
    Mlx5Eswitch *sibling = vport->eswitch->sibling;

    return sibling && sibling->lag.shares_vport && !vport->number &&
           frame->context.source == MLX5_VPORT_UPLINK ? sibling->manager : NULL;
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
    if (index < 0) {
        mlx5_vport_explain_gid(vport, frame, origin);
    }
    origin->gid_index = index;
    return index >= 0;
}

static void count_received(Mlx5Vport *vport, const NetFrame *frame,
                           const IbOrigin *origin)
{
    count(&vport->received, frame, true);
    vport->port->counters[NET_RX_ECN_MARKED] += origin->marked;
}

static void deliver_packet(Mlx5Trip *trip, Mlx5Vport *vport,
                           const NetFrame *frame, const IbPacket *pkt)
{
    count_received(vport, frame, pkt->origin);
    if (!vport->ops->receive_packet(vport, pkt,
                                    net_frame_qp(frame, vport->number))) {
        mlx5_vport_lose(vport, frame, NET_DROP_RDMA_NO_QP,
                        "no QP has its number");
        return;
    }
    for (unsigned n = mlx5_trip_run_train(trip, vport, frame, pkt); n; n--) {
        mlx5_traffic_count(&trip->from->sent, MLX5_TRAFFIC_RDMA_UNICAST,
                           trip->sent_bytes + ETH_FCS_LEN);
        count_received(vport, frame, pkt->origin);
    }
}

static void deliver_roce(Mlx5Trip *trip, Mlx5Vport *vport,
                         const NetFrame *frame, const IbRoceLayout *at,
                         const IbOrigin *origin)
{
    uint32_t congested = at->icrc ? ib_roce_cnp_target(frame->data, at) : 0;
    QEMU_UNINITIALIZED IbPacket pkt;

    trace_mlx5emu_steer_roce(origin->roce_v1 ? 1 : 2, frame->len);
    if (!at->icrc) {
        net_port_drop(vport->port, NET_DROP_RDMA_MALFORMED,
                      "wrong IP checksum, options or length");
    } else if (net_frame_has_crcs(frame) &&
               !ib_roce_icrc_is_correct(frame->data, at)) {
        mlx5_vport_lose(vport, frame, NET_DROP_RDMA_ICRC, "wrong ICRC");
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
        deliver_packet(trip, vport, frame, &pkt);
    }
}

/* RoCE for one of our GIDs is taken out before the NIC's tables see it. */
static bool take_roce(Mlx5Trip *trip, Mlx5Vport *vport, NetFrame *frame,
                      const NetHeaders *h)
{
    QEMU_UNINITIALIZED IbOrigin origin;
    IbRoceLayout at;
    unsigned result;

    if (!ib_roce_recognize(&origin, &at, frame, h) ||
        !is_our_roce(vport, frame, &origin)) {
        return false;
    }
    result = steer(trip, vport, MLX5_TABLE_RDMA_RX, frame, h,
                   MLX5_STEER_ALLOWED);
    if (result & MLX5_STEER_ALLOWED) {
        deliver_roce(trip, vport, frame, &at, &origin);
    } else if (!result) {
        mlx5_vport_lose(vport, frame, NET_DROP_RDMA_UNEXPECTED,
                        "the RDMA tables bar it");
    }
    return !(result & MLX5_STEER_HANDED_OVER);
}

/* Processes of the bond's master see its other port's frames first. */
static bool is_left_by_master(Mlx5Trip *trip, Mlx5Vport *master,
                              NetFrame *frame, const NetHeaders *h)
{
    QEMU_UNINITIALIZED NetFrame copy;
    unsigned result;

    if (!master || !master->fn->lag_demux_tables) {
        return true;
    }
    net_frame_copy(&copy, frame)->context.affinity = trip->eswitch->lag_port;
    result = steer(trip, master, MLX5_TABLE_NIC_RX, &copy, h,
                   MLX5_STEER_HANDED_OVER);
    if (result & MLX5_STEER_TAKEN) {
        count(&master->received, frame, false);
    }
    return result & MLX5_STEER_HANDED_OVER;
}

static void deliver_ethernet(Mlx5Trip *trip, Mlx5Vport *vport, NetFrame *frame,
                             const NetHeaders *h)
{
    Mlx5Traffic kind = mlx5_ethernet_traffic(frame->data, false);
    size_t octets = frame->len + ETH_FCS_LEN;

    if (!is_left_by_master(trip, lag_master(vport, frame), frame, h)) {
        return;
    }
    if (steer(trip, vport, MLX5_TABLE_NIC_RX, frame, h, 0) & MLX5_STEER_TAKEN) {
        mlx5_traffic_count(&vport->received, kind, octets);
    } else if (!mlx5_vport_has_sent(vport, frame) ||
               kind == MLX5_TRAFFIC_ETH_UNICAST) {
        vport->steering_drops++;
        net_port_drop(vport->port, vport->number ? NET_DROP_VF_STEERING
                                                 : NET_DROP_RX_STEERING,
                      "no TIR has taken it");
    }
}

static bool fits(Mlx5Vport *vport, const NetFrame *frame)
{
    return mlx5_vport_fits_mtu(vport, frame->len) ||
           mlx5_vport_lose(vport, frame, NET_DROP_RX_VPORT_MTU,
                           "above the vport's MTU");
}

static void deliver(Mlx5Trip *trip, Mlx5Vport *vport, NetFrame *frame,
                    bool may_wait)
{
    bool own = mlx5_vport_has_sent(vport, frame);
    NetHeaders h;

    if (!(frame->rdma && own) && !fits(vport, frame)) {
        return;
    }
    net_headers_parse(&h, frame->data, frame->len);
    if (take_roce(trip, lag_master(vport, frame) ?: vport, frame, &h)) {
        return;
    }
    if (frame->rdma && own) {
        if (!is_multicast_ether_addr(frame->data)) {
            net_port_drop(vport->port, NET_DROP_TX_NO_ROUTE,
                          "our MAC, but none of our GIDs");
        }
        return;
    }

    /* Another function's RoCE is a frame like any other to a representor. */
    net_frame_seal(frame, ib_roce_seal);
    if (may_wait && !own && (vport->dry_queues ||
                             !net_backlog_is_empty(&vport->held))) {
        trace_mlx5emu_steer_held(frame->len, vport->dry_queues);
        mlx5_vport_enqueue(vport, frame);
    } else {
        deliver_ethernet(trip, vport, frame, &h);
    }
}

void mlx5_ethernet_deliver(Mlx5Trip *trip, Mlx5Vport *vport, NetFrame *frame)
{
    deliver(trip, vport, frame, true);
}

static void deliver_held(Mlx5Vport *vport, NetFrame *frame)
{
    deliver(&(Mlx5Trip) { vport->eswitch }, vport, frame, false);
}

static void carrier_changed(NetPort *port, bool up)
{
    Mlx5Eswitch *eswitch = container_of(port, Mlx5Eswitch, uplink.net);
    Mlx5Vport *manager = eswitch->manager;

    manager->ops->changed(manager, up ? MLX5_PORT_CHANGE_SUBTYPE_ACTIVE
                                      : MLX5_PORT_CHANGE_SUBTYPE_DOWN);
    MLX5_FOREACH_VF_VPORT(vport, eswitch) {
        mlx5_vport_announce(vport);
    }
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
    .stays_inside = stays_inside,
    .wrap = wrap,
    .from_vport = from_vport,
    .from_uplink = from_uplink,
    .deliver_held = deliver_held,
};
