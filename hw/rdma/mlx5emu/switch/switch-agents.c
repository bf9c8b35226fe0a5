/*
 * mlx5emu: the agents of a switch and of a built-in node, and directed routes
 * (IBTA volume 1, 14.2.2 and 14.2.5)
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/ibta/ib-port.h"
#include "hw/rdma/mlx5emu/switch/switch.h"

#define BLOCK_BYTES     BE_SIZE(MAD_DATA)

static Switch *switch_of(const IbQuery *query)
{
    return container_of(query->port, SwitchPort, ib)->sw;
}

static IbMadStatus get_switch_info(const IbQuery *query)
{
    memcpy(query->out, switch_of(query)->info, SWITCH_INFO_BYTES);
    return IB_MAD_OK;
}

static IbMadStatus set_switch_info(const IbQuery *query)
{
    uint8_t *info = switch_of(query)->info;

    if (be_get(query->in, SWITCH_INFO_LIN_TOP) >= IB_LID_MCAST_START) {
        return IB_MAD_STATUS_INVALID_FIELD;
    }
    be_copy(info, query->in, SWITCH_INFO_LIN_TOP);
    be_copy(info, query->in, SWITCH_INFO_LIFE_TIME);
    if (be_get(query->in, SWITCH_INFO_PORT_STATE_CHANGE)) {
        be_set(info, SWITCH_INFO_PORT_STATE_CHANGE, 0);
    }
    return IB_MAD_OK;
}

/* The part of a forwarding table that a query names, or NULL */
static uint8_t *unicast_block(const IbQuery *query)
{
    return query->modifier < IB_LID_MCAST_START / BLOCK_BYTES
           ? switch_of(query)->unicast + query->modifier * BLOCK_BYTES : NULL;
}

static uint8_t *multicast_block(const IbQuery *query)
{
    Switch *sw = switch_of(query);
    unsigned word = query->modifier >> 28;
    size_t offset = extract32(query->modifier, 0, 9) * BLOCK_BYTES;

    return word <= sw->port_count / 16 && offset < sizeof(*sw->multicast)
           ? sw->multicast[word] + offset : NULL;
}

static IbMadStatus copy_block(uint8_t *to, const uint8_t *from)
{
    if (to && from) {
        memcpy(to, from, BLOCK_BYTES);
    }
    return ib_valid_if(to && from);
}

static IbMadStatus get_unicast(const IbQuery *query)
{
    return copy_block(query->out, unicast_block(query));
}

static IbMadStatus set_unicast(const IbQuery *query)
{
    return copy_block(unicast_block(query), query->in);
}

static IbMadStatus get_multicast(const IbQuery *query)
{
    return copy_block(query->out, multicast_block(query));
}

static IbMadStatus set_multicast(const IbQuery *query)
{
    return copy_block(multicast_block(query), query->in);
}

static uint64_t *lane_map(const IbQuery *query)
{
    Switch *sw = switch_of(query);
    unsigned in = query->modifier >> 8, out = extract32(query->modifier, 0, 8);

    return in <= sw->port_count && out <= sw->port_count
           ? switch_lane_map(sw, in, out) : NULL;
}

static IbMadStatus get_lanes(const IbQuery *query)
{
    if (lane_map(query)) {
        stq_be_p(query->out, *lane_map(query));
    }
    return ib_valid_if(lane_map(query));
}

static IbMadStatus set_lanes(const IbQuery *query)
{
    if (lane_map(query)) {
        *lane_map(query) = ldq_be_p(query->in);
    }
    return ib_valid_if(lane_map(query));
}

const IbAttribute switch_attributes[] = {
    { IB_MAD_ATTR_SWITCH_INFO, get_switch_info, set_switch_info },
    { IB_MAD_ATTR_LIN_FWD_TBL, get_unicast, set_unicast },
    { IB_MAD_ATTR_MCAST_FWD_TBL, get_multicast, set_multicast },
    { IB_MAD_ATTR_SLVL_TABLE, get_lanes, set_lanes },
    { }
};

/* Without @out, the switch's table chooses the port. */
static void send_mad(SwitchPort *agent, SwitchPort *out, const IbPacket *pkt,
                     const IbPath *path, const uint8_t *mad)
{
    QEMU_UNINITIALIZED NetFrame frame;
    IbLrh lrh;

    net_frame_set_origin(&frame, false, 0);
    frame.sealed = false;
    ib_lrh_put_carrier(&frame, agent->mac, IB_ETHERTYPE_PACKET);
    if (!ib_lrh_wrap(&frame, &lrh, &agent->ib, path,
                     ib_lrh_put_mad(&frame, pkt, path, mad))) {
        switch_drop(agent, SWITCH_DROP_TX_UNFIT, "no such source GID or SL");
        return;
    }
    ib_lrh_seal(&frame);
    if (agent->number) {
        switch_enqueue(agent, MIN(lrh.vl, SWITCH_MANAGEMENT_LANE), &frame, NULL,
                       0, false);
    } else if (out) {
        switch_relay_to(agent, out, &frame, &lrh);
    } else {
        switch_relay(agent, &frame, &lrh);
    }
}

void switch_agent_send_traps(SwitchPort *agent)
{
    uint8_t mad[MAD_BYTES];
    IbPacket pkt;
    IbPath path;

    while (agent->sw->link == &switch_infiniband_link &&
           ib_trap_take(&agent->ib, &agent->task, mad, &pkt, &path)) {
        send_mad(agent, NULL, &pkt, &path, mad);
    }
}

static void pass_on(SwitchPort *in, SwitchPort *out, uint16_t lid,
                    const uint8_t *smp)
{
    IbPacket pkt;
    IbPath path;

    if (!out && lid == IB_LID_PERMISSIVE) {
        switch_drop(in, SWITCH_DROP_MANAGEMENT, "its route leads nowhere");
        return;
    }
    ib_mad_address_smp(lid, &pkt, &path);
    send_mad(in->sw->ports, out, &pkt, &path, smp);
}

/* Along entry @hop of a path */
static void take_hop(SwitchPort *in, uint8_t *smp, BeField path, unsigned hop)
{
    be_set(smp, MAD_HOP_PTR, hop);
    pass_on(in, switch_external_port(in->sw, be_ptr(smp, path)[hop]),
            IB_LID_PERMISSIVE, smp);
}

static void send_back(SwitchPort *in, uint8_t *smp, unsigned hop)
{
    if (hop) {
        take_hop(in, smp, MAD_RETURN_PATH, hop);
    } else {
        be_set(smp, MAD_HOP_PTR, 0);
        pass_on(in, NULL, be_get(smp, MAD_DR_SLID), smp);
    }
}

static bool serve(SwitchPort *agent, SwitchPort *in, const IbPacket *pkt,
                  uint8_t *response)
{
    switch (ib_mad_receive(&agent->ib, pkt, response)) {
    case IB_MAD_ANSWERED:
        ib_trace_mad(&agent->ib, pkt->payload, response);
        return true;
    case IB_MAD_FOR_HOST:
        return false;
    default:
        return switch_drop(in, SWITCH_DROP_MANAGEMENT, "wrong M_Key or route");
    }
}

static void serve_and_reply(SwitchPort *agent, SwitchPort *in,
                            const IbPacket *request)
{
    uint8_t response[MAD_BYTES];
    IbPacket pkt;
    IbPath path;

    if (serve(agent, in, request, response)) {
        ib_mad_address_response(&agent->ib, request, &pkt, &path);
        send_mad(agent, path.dlid == IB_LID_PERMISSIVE ? in : NULL, &pkt, &path,
                 response);
    }
}

/* A route can begin, and can end, with a part that goes by LID. */
static void follow_route(SwitchPort *in, const IbPacket *pkt, bool by_lid)
{
    SwitchPort *agent = in->sw->ports;
    uint8_t smp[MAD_BYTES], response[MAD_BYTES];
    unsigned hop = be_get(pkt->payload, MAD_HOP_PTR);
    unsigned hops = be_get(pkt->payload, MAD_HOP_COUNT);
    bool returning = be_get(pkt->payload, MAD_RETURNING);
    IbPacket arrived = *pkt;

    arrived.payload = memcpy(smp, pkt->payload, MAD_BYTES);
    if (hops >= BE_SIZE(MAD_RETURN_PATH) || hop > hops + by_lid ||
        (!hop && !by_lid)) {
        switch_drop(in, SWITCH_DROP_MANAGEMENT, "wrong hop count or pointer");
    } else if (returning) {
        send_back(in, smp, by_lid ? hops : hop - 1);
    } else if (hop > hops) {
        serve_and_reply(agent, in, pkt);
    } else {
        be_ptr(smp, MAD_RETURN_PATH)[hop] = hop ? in->number : 0;
        be_set(smp, MAD_HOP_PTR, hop + 1);
        if (hop < hops) {
            take_hop(in, smp, MAD_INITIAL_PATH, hop + 1);
        } else if (be_get(smp, MAD_DR_DLID) != IB_LID_PERMISSIVE) {
            pass_on(in, NULL, be_get(smp, MAD_DR_DLID), smp);
        } else if (serve(agent, in, &arrived, response)) {
            send_back(in, response, hops);
        }
    }
}

void switch_agent_receive(SwitchPort *agent, SwitchPort *in,
                          const NetFrame *frame, const IbLrh *lrh)
{
    bool by_lid = lrh->dlid != IB_LID_PERMISSIVE;
    bool smp = lrh->vl == IB_MANAGEMENT_VL;
    IbOrigin origin;
    IbPacket pkt;

    if (!ib_lrh_icrc_is_correct(frame, lrh) ||
        !ib_lrh_parse_packet(&pkt, frame, lrh)) {
        switch_drop(in, SWITCH_DROP_RX_MALFORMED, "wrong ICRC or headers");
        return;
    }
    if ((by_lid ? !ib_owns_lid(&agent->ib, lrh->dlid) : !smp) ||
        pkt.dest_qpn != (smp ? IB_SMI_QPN : IB_GSI_QPN) ||
        pkt.service != IB_UD || pkt.payload_len != MAD_BYTES ||
        (smp && lrh->global)) {
        switch_drop(agent, SWITCH_DROP_RX_NO_ROUTE, "no MAD for this node");
        return;
    }
    ib_lrh_describe(&origin, frame, lrh, &agent->ib);
    origin.port = in->number;
    pkt.origin = &origin;
    if (!agent->number && smp &&
        be_get(pkt.payload, MAD_MGMT_CLASS) == IB_MCLASS_SUBN_DIR) {
        follow_route(in, &pkt, by_lid);
    } else {
        serve_and_reply(agent, in, &pkt);
    }
}
