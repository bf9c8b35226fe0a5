/*
 * mlx5emu: the InfiniBand link layer
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/descriptors.h"
#include "hw/rdma/mlx5emu/net/link.h"
#include "hw/rdma/mlx5emu/trace.h"

/* The most that the transport's headers add to an MTU: in a DC write */
#define MAX_HEADER_BYTES    56

static void count(NetPort *port, const IbLrh *lrh, bool received)
{
    bool multicast = ib_lid_is_multicast(lrh->dlid);

    mlx5_traffic_count(received ? &port->vport->received : &port->vport->sent,
                       multicast ? MLX5_TRAFFIC_RDMA_MULTICAST
                                 : MLX5_TRAFFIC_RDMA_UNICAST, lrh->bytes);
    net_port_count_packet(port, received, multicast, lrh->bytes);
}

static size_t header_bytes(NetPort *port, const IbPath *path)
{
    return ib_lrh_header_bytes(path->global);
}

static bool leads_back(NetPort *port, const IbPath *path)
{
    return ib_owns_lid(&port->ib, path->dlid);
}

static bool is_too_long(NetPort *port, const IbLrh *lrh)
{
    return ib_lrh_packet_bytes(lrh) > MAX_HEADER_BYTES +
           (128 << ib_port_info(&port->ib, PORT_INFO_NEIGHBOR_MTU));
}

static unsigned destinations(NetPort *port, const IbLrh *lrh)
{
    if (ib_owns_lid(&port->ib, lrh->dlid)) {
        return NET_TO_SELF;
    }
    if (lrh->vl != IB_MANAGEMENT_VL &&
        ib_port_info(&port->ib, PORT_INFO_STATE) != IB_LINK_ACTIVE) {
        net_port_drop(port, NET_DROP_TX_LINK_DOWN);
        return 0;
    }
    if (is_too_long(port, lrh)) {
        net_port_drop(port, NET_DROP_TX_TOO_LONG);
        return 0;
    }
    return NET_TO_WIRE | (ib_lid_is_multicast(lrh->dlid) ? NET_TO_SELF : 0);
}

static bool wrap(NetPort *port, NetFrame *frame, const IbPath *path, size_t len)
{
    IbLrh lrh;

    if (!ib_lrh_wrap(frame, &lrh, &port->ib, path, len)) {
        net_port_drop(port, NET_DROP_TX_NO_ROUTE);
        return false;
    }
    if (!destinations(port, &lrh)) {
        return false;
    }
    ib_lrh_put_carrier(frame, port->vport->permanent_mac, IB_ETHERTYPE_PACKET);
    count(port, &lrh, false);
    return true;
}

static unsigned route(NetPort *port, const NetFrame *frame)
{
    IbLrh lrh;

    return ib_lrh_parse(&lrh, frame) ? destinations(port, &lrh)
                                     : NET_TO_WIRE;
}

/* Both ends of a cable start afresh when one of them does. */
static void train_peer(NetPort *port)
{
    NetFrame *frame = net_port_reserve(port, NULL, true, true);

    if (frame) {
        ib_lrh_put_carrier(frame, port->vport->permanent_mac,
                           IB_ETHERTYPE_TRAINING);
        frame->len = ETH_HLEN;
        frame->rdma = false;
        frame->sender = 0;
        net_port_push(port);
    }
}

static void carrier_changed(NetPort *port, bool up)
{
    ib_endport_set_link(&port->ib,
                        up ? IB_PORT_PHYS_STATE_LINKUP :
                        port->admin_up ? IB_PORT_PHYS_STATE_POLLING
                                       : IB_PORT_PHYS_STATE_DISABLED);
    if (up) {
        train_peer(port);
    }
}

static void bounce(NetPort *port)
{
    port->counters[NET_LINK_DOWNS]++;
    ib_endport_set_link(&port->ib, IB_PORT_PHYS_STATE_POLLING);
    ib_endport_set_link(&port->ib, IB_PORT_PHYS_STATE_LINKUP);
}

static void reply(NetPort *port, const IbPacket *request, const uint8_t *mad)
{
    uint8_t *buffer, *payload;
    IbPacket pkt;
    IbPath path;
    size_t len;

    ib_mad_address_response(&port->ib, request, &pkt, &path);
    buffer = net_port_claim_packet(port, NULL, true, &path);

    /* The agents keep no state; managers try again. */
    if (!buffer) {
        net_port_drop(port, NET_DROP_IB_MANAGEMENT);
        return;
    }
    len = ib_packet_build(&pkt, buffer, &payload);
    memcpy(payload, mad, MAD_BYTES);
    net_port_send_packet(port, &path, len, 0);
}

/* Returns false if the agent leaves it to the host's QP. */
static bool serve_mad(NetPort *port, const IbPacket *pkt)
{
    uint8_t response[MAD_BYTES];

    /* Each Set can raise events, and the wire must not overrun the EQ. */
    if (pkt->dest_qpn == IB_SMI_QPN &&
        be_get(pkt->payload, MAD_METHOD) == IB_MAD_METHOD_SET &&
        port->ops->lags_behind_changes(port)) {
        net_port_drop(port, NET_DROP_IB_MANAGEMENT);
        return true;
    }
    switch (ib_mad_receive(&port->ib, pkt, response)) {
    case IB_MAD_ANSWERED:
        mlx5_trace_mad(port, pkt->payload, response);
        reply(port, pkt, response);
        return true;
    case IB_MAD_WRONG_KEY:
        net_port_drop(port, NET_DROP_IB_M_KEY);
        return true;
    case IB_MAD_UNDELIVERABLE:
        net_port_drop(port, NET_DROP_IB_MANAGEMENT);
        return true;
    default:
        return false;
    }
}

void mlx5_trace_mad(NetPort *port, const uint8_t *request,
                    const uint8_t *response)
{
    trace_mlx5emu_mad(port->ib.number, be_get(request, MAD_MGMT_CLASS),
                      be_get(request, MAD_METHOD),
                      be_get(request, MAD_ATTR_ID),
                      be_get(request, MAD_ATTR_MOD),
                      be_get(response, MAD_STATUS));
}

/* The checks below return a reason to drop the packet, or 0. */

static NetPortCounter unwrap(const NetFrame *frame, IbLrh *lrh, IbPacket *pkt)
{
    if (ib_lrh_ethertype(frame) != IB_ETHERTYPE_PACKET) {
        return NET_DROP_IB_FOREIGN;
    }
    if (!ib_lrh_parse(lrh, frame)) {
        return NET_DROP_RDMA_MALFORMED;
    }
    if (net_frame_has_crcs(frame) && !ib_lrh_vcrc_is_correct(frame, lrh)) {
        return NET_DROP_IB_VCRC;
    }
    if (net_frame_has_crcs(frame) && !ib_lrh_icrc_is_correct(frame, lrh)) {
        return NET_DROP_RDMA_ICRC;
    }
    if ((lrh->vl && lrh->vl != IB_MANAGEMENT_VL) ||
        !ib_lrh_parse_packet(pkt, frame, lrh)) {
        return NET_DROP_RDMA_MALFORMED;
    }
    return 0;
}

static NetPortCounter check_state(NetPort *port, const NetFrame *frame,
                                  const IbLrh *lrh)
{
    unsigned least = lrh->vl == IB_MANAGEMENT_VL ? IB_LINK_INIT : IB_LINK_ARMED;

    return frame->rdma || ib_port_info(&port->ib, PORT_INFO_STATE) >= least
           ? 0 : NET_DROP_RX_LINK_DOWN;
}

static NetPortCounter check_address(NetPort *port, const IbLrh *lrh,
                                    const IbPacket *pkt)
{
    bool ours;

    if (ib_lid_is_multicast(lrh->dlid) || pkt->dest_qpn == IB_MULTICAST_QPN) {
        ours = ib_lid_is_multicast(lrh->dlid) && lrh->global &&
               pkt->dest_qpn == IB_MULTICAST_QPN;
    } else if (lrh->dlid == IB_LID_PERMISSIVE) {
        ours = pkt->dest_qpn == IB_SMI_QPN;
    } else {
        ours = ib_owns_lid(&port->ib, lrh->dlid) &&
               (!lrh->global || ib_find_gid(&port->ib, pkt->origin->dgid) >= 0);
    }
    return ours ? 0 : NET_DROP_IB_ADDRESS;
}

/* QP 0 has the management lane to itself. QPs 0 and 1 take only whole MADs. */
static NetPortCounter check_management(const IbLrh *lrh, const IbPacket *pkt)
{
    bool smp = pkt->dest_qpn == IB_SMI_QPN;

    if (smp != (lrh->vl == IB_MANAGEMENT_VL) || (smp && lrh->global) ||
        (pkt->dest_qpn <= IB_GSI_QPN &&
         (pkt->service != IB_UD || pkt->payload_len != MAD_BYTES))) {
        return NET_DROP_IB_MANAGEMENT;
    }
    return 0;
}

static NetPortCounter receive(NetPort *port, const NetFrame *frame)
{
    QEMU_UNINITIALIZED IbOrigin origin;
    QEMU_UNINITIALIZED IbPacket pkt;
    IbLrh lrh;
    NetPortCounter drop = unwrap(frame, &lrh, &pkt);

    if (drop) {
        return drop;
    }
    ib_lrh_describe(&origin, frame, &lrh, &port->ib);
    pkt.origin = &origin;
    drop = check_state(port, frame, &lrh) ?: check_address(port, &lrh, &pkt) ?:
           check_management(&lrh, &pkt);
    if (drop) {
        return drop;
    }

    count(port, &lrh, true);

    /* Data shows that the other end has been made active already. */
    if (!frame->rdma && pkt.dest_qpn != IB_SMI_QPN) {
        ib_endport_set_state(&port->ib, IB_LINK_ACTIVE);
    }
    if (pkt.dest_qpn <= IB_GSI_QPN && serve_mad(port, &pkt)) {
        return 0;
    }

    /* A port hears every group of the link, also those without a member. */
    if (pkt.dest_qpn != IB_MULTICAST_QPN ||
        port->ops->has_group(port, origin.dgid)) {
        port->ops->receive_packet(port, &pkt, net_frame_qp(frame));
    } else if (!frame->rdma) {
        return NET_DROP_RDMA_NO_QP;
    }
    return 0;
}

static void deliver(NetPort *port, const NetFrame *frame)
{
    NetPortCounter drop = 0;

    if (ib_lrh_ethertype(frame) != IB_ETHERTYPE_TRAINING) {
        drop = receive(port, frame);
    } else if (ib_port_info(&port->ib, PORT_INFO_STATE) > IB_LINK_INIT) {
        bounce(port);
    }
    if (drop) {
        net_port_drop(port, drop);
    }
}

static void send_unplugged(NetPort *port, const NetFrame *frame)
{
    QEMU_UNINITIALIZED NetFrame response;
    IbLrh lrh;

    if (ib_end_node_answer(&port->peer, &port->ib, frame, &response)) {
        net_port_receive(port, response.data, response.len);
    } else if (ib_lrh_parse(&lrh, frame) && lrh.vl == IB_MANAGEMENT_VL) {
        net_port_drop(port, NET_DROP_IB_MANAGEMENT);
    }
}

const NetLink mlx5_infiniband_link = {
    .needs_driver = true,
    .initial_mtu = NET_PORT_MAX_MTU,
    .capture_type = NET_CAPTURE_ERF,
    .header_bytes = header_bytes,
    .leads_back = leads_back,
    .wrap = wrap,
    .seal = ib_lrh_seal,
    .visible_part = ib_lrh_packet,
    .route = route,
    .deliver = deliver,
    .send_unplugged = send_unplugged,
    .carrier_changed = carrier_changed,
};

static int64_t endport_now(IbEndport *ib)
{
    return hca_now();
}

static void endport_changed(IbEndport *ib, IbChange change)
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
    NetPort *port = container_of(ib, NetPort, ib);
    unsigned state = ib_port_info(ib, PORT_INFO_STATE);

    switch (change) {
    case IB_CHANGE_DISABLE:
        net_port_set_admin(port, false);
        break;
    case IB_CHANGE_RETRAIN:
        net_port_set_admin(port, true);
        if (state != IB_LINK_DOWN) {
            bounce(port);
            train_peer(port);
        }
        break;
    case IB_CHANGE_STATE:
        trace_mlx5emu_port_state(ib->number, state);
        if (state_events[state]) {
            port->ops->changed(port, state_events[state]);
        }
        break;
    default:
        port->ops->changed(port, events[change]);
        break;
    }
}

static uint64_t endport_counter(IbEndport *ib, IbCounterSet set,
                                IbCounter counter, bool clear)
{
    return net_port_ib_counter(container_of(ib, NetPort, ib), set, counter,
                               clear);
}

const IbEndportOps mlx5_endport_ops = {
    .now = endport_now,
    .changed = endport_changed,
    .counter = endport_counter,
};
