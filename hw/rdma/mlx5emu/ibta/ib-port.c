/*
 * mlx5emu: the InfiniBand link layer
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/core/compat.h"
#include "hw/rdma/mlx5emu/descriptors.h"
#include "hw/rdma/mlx5emu/net/link.h"
#include "hw/rdma/mlx5emu/ibta/lrh.h"
#include "hw/rdma/mlx5emu/trace.h"

/* The most that the transport's headers add to an MTU: in a DC write */
#define MAX_HEADER_BYTES    56

static void count(Mlx5Port *port, const Mlx5Lrh *lrh, bool received)
{
    bool multicast = ib_lid_is_multicast(lrh->dlid);

    mlx5_traffic_count(received ? &port->vport->received : &port->vport->sent,
                       multicast ? MLX5_TRAFFIC_RDMA_MULTICAST
                                 : MLX5_TRAFFIC_RDMA_UNICAST, lrh->bytes);
    mlx5_port_count_packet(port, received, multicast, lrh->bytes);
}

static size_t header_bytes(Mlx5Port *port, const IbPath *path)
{
    return mlx5_lrh_header_bytes(path->global);
}

static bool leads_back(Mlx5Port *port, const IbPath *path)
{
    return ib_owns_lid(&port->ib, path->dlid);
}

static bool is_too_long(Mlx5Port *port, const Mlx5Lrh *lrh)
{
    return mlx5_lrh_packet_bytes(lrh) > MAX_HEADER_BYTES +
           (128 << ib_port_info(&port->ib, PORT_INFO_NEIGHBOR_MTU));
}

static unsigned destinations(Mlx5Port *port, const Mlx5Lrh *lrh)
{
    if (ib_owns_lid(&port->ib, lrh->dlid)) {
        return MLX5_TO_SELF;
    }
    if (lrh->vl != IB_MANAGEMENT_VL &&
        ib_port_info(&port->ib, PORT_INFO_STATE) != IB_LINK_ACTIVE) {
        mlx5_port_drop(port, MLX5_DROP_TX_LINK_DOWN);
        return 0;
    }
    if (is_too_long(port, lrh)) {
        mlx5_port_drop(port, MLX5_DROP_TX_TOO_LONG);
        return 0;
    }
    return MLX5_TO_WIRE | (ib_lid_is_multicast(lrh->dlid) ? MLX5_TO_SELF : 0);
}

static bool wrap(Mlx5Port *port, Mlx5Frame *frame, const IbPath *path,
                 size_t len)
{
    Mlx5Lrh lrh;

    if (!mlx5_lrh_wrap(frame, &lrh, &port->ib, path, len)) {
        mlx5_port_drop(port, MLX5_DROP_TX_NO_ROUTE);
        return false;
    }
    if (!destinations(port, &lrh)) {
        return false;
    }
    mlx5_lrh_put_carrier(frame, port->vport->permanent_mac,
                         MLX5_ETHERTYPE_PACKET);
    count(port, &lrh, false);
    return true;
}

static unsigned route(Mlx5Port *port, const Mlx5Frame *frame)
{
    Mlx5Lrh lrh;

    return mlx5_lrh_parse(&lrh, frame) ? destinations(port, &lrh)
                                       : MLX5_TO_WIRE;
}

/* Both ends of a cable start afresh when one of them does. */
static void train_peer(Mlx5Port *port)
{
    Mlx5Frame *frame = mlx5_port_reserve(port, NULL, true, true);

    if (frame) {
        mlx5_lrh_put_carrier(frame, port->vport->permanent_mac,
                             MLX5_ETHERTYPE_TRAINING);
        frame->len = ETH_HLEN;
        frame->rdma = false;
        frame->sender = 0;
        mlx5_port_push(port);
    }
}

static void carrier_changed(Mlx5Port *port, bool up)
{
    ib_endport_set_link(&port->ib,
                        up ? IB_PORT_PHYS_STATE_LINKUP :
                        port->admin_up ? IB_PORT_PHYS_STATE_POLLING
                                       : IB_PORT_PHYS_STATE_DISABLED);
    if (up) {
        train_peer(port);
    }
}

static void bounce(Mlx5Port *port)
{
    port->counters[MLX5_LINK_DOWNS]++;
    ib_endport_set_link(&port->ib, IB_PORT_PHYS_STATE_POLLING);
    ib_endport_set_link(&port->ib, IB_PORT_PHYS_STATE_LINKUP);
}

static void reply(Mlx5Port *port, const IbPacket *request, const uint8_t *mad)
{
    uint8_t *buffer, *payload;
    IbPacket pkt;
    IbPath path;
    size_t len;

    ib_mad_address_response(&port->ib, request, &pkt, &path);
    buffer = mlx5_port_claim_packet(port, NULL, true, &path);

    /* The agents keep no state; managers try again. */
    if (!buffer) {
        mlx5_port_drop(port, MLX5_DROP_IB_MANAGEMENT);
        return;
    }
    len = ib_packet_build(&pkt, buffer, &payload);
    memcpy(payload, mad, MAD_BYTES);
    mlx5_port_send_packet(port, &path, len, 0);
}

/* Returns false if the agent leaves it to the host's QP. */
static bool serve_mad(Mlx5Port *port, const IbPacket *pkt)
{
    uint8_t response[MAD_BYTES];

    /* Each Set can raise events, and the wire must not overrun the EQ. */
    if (pkt->dest_qpn == IB_SMI_QPN &&
        mlx5_get(pkt->payload, MAD_METHOD) == IB_MAD_METHOD_SET &&
        port->ops->lags_behind_changes(port)) {
        mlx5_port_drop(port, MLX5_DROP_IB_MANAGEMENT);
        return true;
    }
    switch (ib_mad_receive(&port->ib, pkt, response)) {
    case IB_MAD_ANSWERED:
        mlx5_trace_mad(port, pkt->payload, response);
        reply(port, pkt, response);
        return true;
    case IB_MAD_WRONG_KEY:
        mlx5_port_drop(port, MLX5_DROP_IB_M_KEY);
        return true;
    case IB_MAD_UNDELIVERABLE:
        mlx5_port_drop(port, MLX5_DROP_IB_MANAGEMENT);
        return true;
    default:
        return false;
    }
}

void mlx5_trace_mad(Mlx5Port *port, const uint8_t *request,
                    const uint8_t *response)
{
    trace_mlx5emu_mad(port->ib.number, mlx5_get(request, MAD_MGMT_CLASS),
                      mlx5_get(request, MAD_METHOD),
                      mlx5_get(request, MAD_ATTR_ID),
                      mlx5_get(request, MAD_ATTR_MOD),
                      mlx5_get(response, MAD_STATUS));
}

/* The checks below return a reason to drop the packet, or 0. */

static Mlx5PortCounter unwrap(const Mlx5Frame *frame, Mlx5Lrh *lrh,
                              IbPacket *pkt)
{
    if (mlx5_lrh_ethertype(frame) != MLX5_ETHERTYPE_PACKET) {
        return MLX5_DROP_IB_FOREIGN;
    }
    if (!mlx5_lrh_parse(lrh, frame)) {
        return MLX5_DROP_RDMA_MALFORMED;
    }
    if (mlx5_frame_has_crcs(frame) && !mlx5_lrh_vcrc_is_correct(frame, lrh)) {
        return MLX5_DROP_IB_VCRC;
    }
    if (mlx5_frame_has_crcs(frame) && !mlx5_lrh_icrc_is_correct(frame, lrh)) {
        return MLX5_DROP_RDMA_ICRC;
    }
    if ((lrh->vl && lrh->vl != IB_MANAGEMENT_VL) ||
        !mlx5_lrh_parse_packet(pkt, frame, lrh)) {
        return MLX5_DROP_RDMA_MALFORMED;
    }
    return 0;
}

static Mlx5PortCounter check_state(Mlx5Port *port, const Mlx5Frame *frame,
                                   const Mlx5Lrh *lrh)
{
    unsigned least = lrh->vl == IB_MANAGEMENT_VL ? IB_LINK_INIT : IB_LINK_ARMED;

    return frame->rdma || ib_port_info(&port->ib, PORT_INFO_STATE) >= least
           ? 0 : MLX5_DROP_RX_LINK_DOWN;
}

static Mlx5PortCounter check_address(Mlx5Port *port, const Mlx5Lrh *lrh,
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
    return ours ? 0 : MLX5_DROP_IB_ADDRESS;
}

/* QP 0 has the management lane to itself. QPs 0 and 1 take only whole MADs. */
static Mlx5PortCounter check_management(const Mlx5Lrh *lrh, const IbPacket *pkt)
{
    bool smp = pkt->dest_qpn == IB_SMI_QPN;

    if (smp != (lrh->vl == IB_MANAGEMENT_VL) || (smp && lrh->global) ||
        (pkt->dest_qpn <= IB_GSI_QPN &&
         (pkt->service != IB_UD || pkt->payload_len != MAD_BYTES))) {
        return MLX5_DROP_IB_MANAGEMENT;
    }
    return 0;
}

static Mlx5PortCounter receive(Mlx5Port *port, const Mlx5Frame *frame)
{
    QEMU_UNINITIALIZED IbOrigin origin;
    QEMU_UNINITIALIZED IbPacket pkt;
    Mlx5Lrh lrh;
    Mlx5PortCounter drop = unwrap(frame, &lrh, &pkt);

    if (drop) {
        return drop;
    }
    mlx5_lrh_describe(&origin, frame, &lrh, &port->ib);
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
        port->ops->receive_packet(port, &pkt, mlx5_frame_qp(frame));
    } else if (!frame->rdma) {
        return MLX5_DROP_RDMA_NO_QP;
    }
    return 0;
}

static void deliver(Mlx5Port *port, const Mlx5Frame *frame)
{
    Mlx5PortCounter drop = 0;

    if (mlx5_lrh_ethertype(frame) != MLX5_ETHERTYPE_TRAINING) {
        drop = receive(port, frame);
    } else if (ib_port_info(&port->ib, PORT_INFO_STATE) > IB_LINK_INIT) {
        bounce(port);
    }
    if (drop) {
        mlx5_port_drop(port, drop);
    }
}

static void send_unplugged(Mlx5Port *port, const Mlx5Frame *frame)
{
    QEMU_UNINITIALIZED Mlx5Frame response;
    Mlx5Lrh lrh;

    if (mlx5_terminator_answer(&port->terminator, &port->ib, frame,
                               &response)) {
        mlx5_port_receive(port, response.data, response.len);
    } else if (mlx5_lrh_parse(&lrh, frame) && lrh.vl == IB_MANAGEMENT_VL) {
        mlx5_port_drop(port, MLX5_DROP_IB_MANAGEMENT);
    }
}

const Mlx5Link mlx5_infiniband_link = {
    .needs_driver = true,
    .initial_mtu = MLX5_PORT_MAX_MTU,
    .capture_type = MLX5_CAPTURE_ERF,
    .header_bytes = header_bytes,
    .leads_back = leads_back,
    .wrap = wrap,
    .seal = mlx5_lrh_seal,
    .visible_part = mlx5_lrh_packet,
    .route = route,
    .deliver = deliver,
    .send_unplugged = send_unplugged,
    .carrier_changed = carrier_changed,
};

static int64_t endport_now(IbEndport *ib)
{
    return mlx5_now();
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
    Mlx5Port *port = container_of(ib, Mlx5Port, ib);
    unsigned state = ib_port_info(ib, PORT_INFO_STATE);

    switch (change) {
    case IB_CHANGE_DISABLE:
        mlx5_port_set_admin(port, false);
        break;
    case IB_CHANGE_RETRAIN:
        mlx5_port_set_admin(port, true);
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
    return mlx5_port_ib_counter(container_of(ib, Mlx5Port, ib), set, counter,
                                clear);
}

const IbEndportOps mlx5_endport_ops = {
    .now = endport_now,
    .changed = endport_changed,
    .counter = endport_counter,
};
