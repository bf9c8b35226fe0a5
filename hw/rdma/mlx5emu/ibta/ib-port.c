/*
 * mlx5emu: the InfiniBand link layer
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/ibta/ib-port.h"
#include "hw/rdma/mlx5emu/trace.h"

/* The most that the transport's headers add to an MTU: in a DC write */
#define MAX_HEADER_BYTES    56

static void count(IbPort *port, const IbLrh *lrh, bool received)
{
    uint64_t *totals = port->totals + received;

    totals[IB_WORDS_SENT] += lrh->bytes / 4;
    totals[IB_PACKETS_SENT]++;
    totals[ib_lid_is_multicast(lrh->dlid) ? IB_MULTICASTS_SENT
                                          : IB_UNICASTS_SENT]++;
    port->ops->count(port, lrh, received);
}

static bool is_too_long(IbPort *port, const IbLrh *lrh)
{
    return ib_lrh_packet_bytes(lrh) > MAX_HEADER_BYTES +
           (128 << ib_port_info(&port->ib, PORT_INFO_NEIGHBOR_MTU));
}

static unsigned destinations(IbPort *port, const IbLrh *lrh)
{
    if (ib_owns_lid(&port->ib, lrh->dlid)) {
        return NET_TO_SELF;
    }
    if (lrh->vl != IB_MANAGEMENT_VL &&
        ib_port_info(&port->ib, PORT_INFO_STATE) != IB_LINK_ACTIVE) {
        net_port_drop(&port->net, NET_DROP_TX_LINK_DOWN);
        return 0;
    }
    if (is_too_long(port, lrh)) {
        net_port_drop(&port->net, NET_DROP_TX_TOO_LONG);
        return 0;
    }
    return NET_TO_WIRE | (ib_lid_is_multicast(lrh->dlid) ? NET_TO_SELF : 0);
}

bool ib_port_wrap(IbPort *port, NetFrame *frame, const IbPath *path, size_t len)
{
    IbLrh lrh;

    if (!ib_lrh_wrap(frame, &lrh, &port->ib, path, len)) {
        net_port_drop(&port->net, NET_DROP_TX_NO_ROUTE);
        return false;
    }
    if (!destinations(port, &lrh)) {
        return false;
    }
    ib_lrh_put_carrier(frame, port->net.mac, IB_ETHERTYPE_PACKET);
    count(port, &lrh, false);
    return true;
}

unsigned ib_port_route(IbPort *port, const NetFrame *frame)
{
    IbLrh lrh;

    return ib_lrh_parse(&lrh, frame) ? destinations(port, &lrh)
                                     : NET_TO_WIRE;
}

/* Both ends of a cable start afresh when one of them does. */
static void train_peer(IbPort *port)
{
    NetFrame *frame = net_port_reserve(&port->net, NULL, true, true);

    if (frame) {
        ib_lrh_put_carrier(frame, port->net.mac, IB_ETHERTYPE_TRAINING);
        frame->len = ETH_HLEN;
        frame->rdma = false;
        frame->sender = 0;
        net_port_push(&port->net);
    }
}

static void carrier_changed(NetPort *net, bool up)
{
    IbPort *port = container_of(net, IbPort, net);

    ib_endport_set_link(&port->ib,
                        up ? IB_PORT_PHYS_STATE_LINKUP :
                        port->net.admin_up ? IB_PORT_PHYS_STATE_POLLING
                                           : IB_PORT_PHYS_STATE_DISABLED);
    if (up) {
        train_peer(port);
    }
}

static void bounce(IbPort *port)
{
    port->net.counters[NET_LINK_DOWNS]++;
    ib_endport_set_link(&port->ib, IB_PORT_PHYS_STATE_POLLING);
    ib_endport_set_link(&port->ib, IB_PORT_PHYS_STATE_LINKUP);
}

static void reply(IbPort *port, const IbPacket *request, const uint8_t *mad)
{
    NetFrame *frame;
    uint8_t *payload;
    IbPacket pkt;
    IbPath path;
    size_t len;

    ib_mad_address_response(&port->ib, request, &pkt, &path);
    frame = net_port_reserve(&port->net, NULL, true,
                             !ib_owns_lid(&port->ib, path.dlid));

    /* The agents keep no state; managers try again. */
    if (!frame) {
        net_port_drop(&port->net, NET_DROP_IB_MANAGEMENT);
        return;
    }
    len = ib_packet_build(&pkt, frame->data + ib_lrh_header_bytes(path.global),
                          &payload);
    memcpy(payload, mad, MAD_BYTES);
    frame->rdma = true;
    frame->sender = 0;
    if (ib_port_wrap(port, frame, &path, len)) {
        net_port_push(&port->net);
    }
}

/* Returns false if the agent leaves it to the host's QP. */
static bool serve_mad(IbPort *port, const IbPacket *pkt)
{
    uint8_t response[MAD_BYTES];

    /* Each Set can raise events, and the wire must not overrun the EQ. */
    if (pkt->dest_qpn == IB_SMI_QPN &&
        be_get(pkt->payload, MAD_METHOD) == IB_MAD_METHOD_SET &&
        port->ops->lags_behind_changes(port)) {
        net_port_drop(&port->net, NET_DROP_IB_MANAGEMENT);
        return true;
    }
    switch (ib_mad_receive(&port->ib, pkt, response)) {
    case IB_MAD_ANSWERED:
        ib_trace_mad(&port->ib, pkt->payload, response);
        reply(port, pkt, response);
        return true;
    case IB_MAD_WRONG_KEY:
        net_port_drop(&port->net, NET_DROP_IB_M_KEY);
        return true;
    case IB_MAD_UNDELIVERABLE:
        net_port_drop(&port->net, NET_DROP_IB_MANAGEMENT);
        return true;
    default:
        return false;
    }
}

void ib_trace_mad(const IbEndport *port, const uint8_t *request,
                  const uint8_t *response)
{
    trace_mlx5emu_mad(port->number, be_get(request, MAD_MGMT_CLASS),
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

static NetPortCounter check_state(IbPort *port, const NetFrame *frame,
                                  const IbLrh *lrh)
{
    unsigned least = lrh->vl == IB_MANAGEMENT_VL ? IB_LINK_INIT : IB_LINK_ARMED;

    return frame->rdma || ib_port_info(&port->ib, PORT_INFO_STATE) >= least
           ? 0 : NET_DROP_RX_LINK_DOWN;
}

static NetPortCounter check_address(IbPort *port, const IbLrh *lrh,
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

bool ib_port_receive(IbPort *port, const NetFrame *frame, IbPacket *pkt,
                     IbOrigin *origin)
{
    NetPortCounter drop;
    IbLrh lrh;

    if (ib_lrh_ethertype(frame) == IB_ETHERTYPE_TRAINING) {
        if (ib_port_info(&port->ib, PORT_INFO_STATE) > IB_LINK_INIT) {
            bounce(port);
        }
        return false;
    }
    drop = unwrap(frame, &lrh, pkt);
    if (!drop) {
        ib_lrh_describe(origin, frame, &lrh, &port->ib);
        pkt->origin = origin;
        drop = check_state(port, frame, &lrh) ?:
               check_address(port, &lrh, pkt) ?: check_management(&lrh, pkt);
    }
    if (drop) {
        net_port_drop(&port->net, drop);
        return false;
    }
    count(port, &lrh, true);

    /* Data shows that the other end has been made active already. */
    if (!frame->rdma && pkt->dest_qpn != IB_SMI_QPN) {
        ib_endport_set_state(&port->ib, IB_LINK_ACTIVE);
    }
    return pkt->dest_qpn > IB_GSI_QPN || !serve_mad(port, pkt);
}

static void send_unplugged(NetPort *net, const NetFrame *frame)
{
    IbPort *port = container_of(net, IbPort, net);
    QEMU_UNINITIALIZED NetFrame response;
    IbLrh lrh;

    if (ib_end_node_answer(&port->peer, &port->ib, frame, &response)) {
        net_port_receive(&port->net, response.data, response.len);
    } else if (ib_lrh_parse(&lrh, frame) && lrh.vl == IB_MANAGEMENT_VL) {
        net_port_drop(&port->net, NET_DROP_IB_MANAGEMENT);
    }
}

const NetLink ib_link = {
    .needs_driver = true,
    .initial_mtu = NET_PORT_MAX_MTU,
    .capture_type = NET_CAPTURE_ERF,
    .seal = ib_lrh_seal,
    .visible_part = ib_lrh_packet,
    .carrier_changed = carrier_changed,
    .send_unplugged = send_unplugged,
};

static int64_t endport_now(IbEndport *ib)
{
    return hca_now();
}

static void endport_changed(IbEndport *ib, IbChange change)
{
    IbPort *port = container_of(ib, IbPort, ib);
    unsigned state = ib_port_info(ib, PORT_INFO_STATE);

    switch (change) {
    case IB_CHANGE_DISABLE:
        net_port_set_admin(&port->net, false);
        break;
    case IB_CHANGE_RETRAIN:
        net_port_set_admin(&port->net, true);
        if (state != IB_LINK_DOWN) {
            bounce(port);
            train_peer(port);
        }
        break;
    case IB_CHANGE_STATE:
        trace_mlx5emu_port_state(ib->number, state);
        /* fall through */
    default:
        port->ops->changed(port, change);
        break;
    }
}

static uint64_t endport_counter(IbEndport *ib, IbCounterSet set,
                                IbCounter counter, bool clear)
{
    return ib_port_counter(container_of(ib, IbPort, ib), set, counter, clear);
}

void ib_port_init(IbPort *port, IbNode *node, const IbPortOps *ops)
{
    static const IbEndportOps endport_ops = {
        endport_now, endport_changed, endport_counter,
    };

    node->ports[node->port_count++] = &port->ib;
    port->ops = ops;
    port->ib = (IbEndport) { &endport_ops, node, node->port_count };
    port->net.number = node->port_count;
}

void ib_port_reset(IbPort *port)
{
    net_port_reset(&port->net);
    memset(port->totals, 0, sizeof(port->totals));
    memset(port->cleared_at, 0, sizeof(port->cleared_at));
}

void ib_port_stop(IbPort *port)
{
    net_port_stop(&port->net);
    ib_endport_reset(&port->ib);
    ib_end_node_reset(&port->peer);
}

const VMStateDescription vmstate_ib_port = {
    .name = "mlx5emu/ib/port",
    .fields = (const VMStateField[]) {
        VMSTATE_STRUCT(ib, IbPort, 0, vmstate_ib_endport, IbEndport),
        VMSTATE_STRUCT(peer.ib, IbPort, 0, vmstate_ib_endport, IbEndport),
        VMSTATE_STRUCT(net, IbPort, 0, vmstate_net_port, NetPort),
        VMSTATE_UINT64_ARRAY(totals, IbPort, IB_COUNTER__MAX),
        VMSTATE_UINT64_2DARRAY(cleared_at, IbPort, IB_COUNTER_SET__MAX,
                               IB_COUNTER__MAX),
        VMSTATE_STRUCT(net, IbPort, 0, vmstate_net_port_queues, NetPort),
        VMSTATE_END_OF_LIST()
    },
};
