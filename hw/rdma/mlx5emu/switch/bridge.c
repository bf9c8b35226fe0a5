/*
 * mlx5emu: a switch on Ethernet (IEEE 802.1Q, with PFC and ECN)
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/xxhash.h"
#include "hw/rdma/mlx5emu/switch/switch.h"

#define AGEING_TIME     (300 * NANOSECONDS_PER_SECOND)
#define WAYS            4
#define AT_ONCE         INT64_MIN

/* As a PFC watchdog has it */
#define PATIENCE        (250 * SCALE_MS)

static uint64_t key_of(const uint8_t *mac, unsigned vlan)
{
    return (uint64_t)vlan << 48 | (uint64_t)lduw_be_p(mac) << 32 |
           (uint32_t)ldl_be_p(mac + 2);
}

/* The entry that has @key, or else the one that it would replace */
static SwitchAddress *entry_for(Switch *sw, uint64_t key)
{
    SwitchAddress *set = &sw->addresses[qemu_xxhash2(key) % SWITCH_ADDRESSES &
                                        -WAYS];
    SwitchAddress *oldest = set;

    for (SwitchAddress *entry = set; entry < set + WAYS; entry++) {
        if (entry->key == key) {
            return entry;
        }
        if (oldest->key && (!entry->key || entry->seen_at < oldest->seen_at)) {
            oldest = entry;
        }
    }
    return oldest;
}

static void learn(SwitchPort *in, uint64_t key, int64_t now)
{
    *entry_for(in->sw, key) = (SwitchAddress) {
        key, now, in->counters[SWITCH_LINK_DOWNS], in->number,
    };
}

static SwitchPort *look_up(Switch *sw, uint64_t key, int64_t now)
{
    const SwitchAddress *entry = entry_for(sw, key);
    SwitchPort *port = switch_external_port(sw, entry->port);

    return entry->key == key && now - entry->seen_at < AGEING_TIME && port &&
           port->up &&
           entry->link_downs == (uint32_t)port->counters[SWITCH_LINK_DOWNS]
           ? port : NULL;
}

static bool is_tagged(const NetFrame *frame)
{
    return frame->len >= ETH_HLEN + NET_VLAN_BYTES &&
           lduw_be_p(frame->data + ETHERNET_TYPE) == ETH_P_VLAN;
}

static bool is_member(const SwitchPort *port, unsigned vlan)
{
    return vlan && (vlan == switch_setting(port, SWITCH_VLAN) ||
                    port->cable->tagged[vlan / 8] & BIT(vlan % 8));
}

/* The priorities for which it pauses its sender, rather than drop */
static uint8_t lossless_priorities(const SwitchPort *in)
{
    return switch_setting(in, SWITCH_PFC) ?:
           switch_setting(in, SWITCH_PAUSE) ? UINT8_MAX : 0;
}

static bool is_fuller_than(const SwitchPort *out, unsigned lane, unsigned parts)
{
    return out->lanes[lane].frames.bytes >
           switch_setting(out, SWITCH_BUFFER) / parts;
}

static void send_to(SwitchPort *in, SwitchPort *out, const NetFrame *frame,
                    unsigned lane)
{
    bool pauses = lossless_priorities(in) & BIT(lane);

    /* A port without a rate is slow only because the host is. */
    switch_enqueue(out, lane, frame, in, lane,
                   pauses || !switch_setting(out, SWITCH_RATE));
    if (pauses && !in->pauses_for[lane] && is_fuller_than(out, lane, 2) &&
        !switch_lane_is_stuck(out, lane)) {
        in->pauses_for[lane] = out;
        in->pauses_again_at = AT_ONCE;
        switch_port_tell_partner(in);
    }
}

static bool wants_tag(const SwitchPort *out, uint16_t tci)
{
    return (tci & VLAN_VID_MASK) != switch_setting(out, SWITCH_VLAN);
}

static void add_tag(NetFrame *frame, uint16_t tci)
{
    frame->len = net_vlan_insert(frame->data, frame->len, ETH_P_VLAN, tci);
}

static void unicast(SwitchPort *in, SwitchPort *out, NetFrame *frame,
                    uint16_t tci)
{
    unsigned lane = tci >> NET_VLAN_PRIORITY_SHIFT;
    uint64_t threshold = switch_setting(out, SWITCH_ECN);

    if (out == in) {
        switch_lose(in, frame, SWITCH_DROP_RX_NO_ROUTE,
                    "it is for the same port");
        return;
    }
    if (!is_member(out, tci & VLAN_VID_MASK)) {
        switch_lose(out, frame, SWITCH_DROP_TX_PARTITION,
                    "not a VLAN of the port");
        return;
    }
    if (threshold && out->lanes[lane].frames.bytes >= threshold) {
        out->counters[SWITCH_ECN_MARKED] += net_ecn_mark(frame->data,
                                                         frame->len);
    }
    if (wants_tag(out, tci)) {
        add_tag(frame, tci);
    }
    send_to(in, out, frame, lane);
}

/* It may arrive all the same, so this is never more than a clue. */
static void explain_flood(SwitchPort *in, const NetFrame *frame)
{
    g_autofree char *lead = NULL;
    IbFlow flow;

    if (ib_flow_of_frame(&flow, frame)) {
        lead = g_strdup_printf("flooded %s for %s: ",
                               ib_operation_name(flow.operation),
                               ib_endpoint_name(flow.dest_qpn,
                                                flow.destination).text);
        ib_note_printf(&(IbNote) {
            switch_witness(in), IB_CAUSE_UNKNOWN_MAC, IB_NOTE_LOSS, true, &flow,
            lead,
        }, "its MAC is known on no port that is up");
    }
}

static void flood(SwitchPort *in, const NetFrame *frame, uint16_t tci)
{
    QEMU_UNINITIALIZED NetFrame tagged;

    if (!is_multicast_ether_addr(frame->data)) {
        explain_flood(in, frame);
    }
    add_tag(net_frame_copy(&tagged, frame), tci);
    for (unsigned i = 1; i <= in->sw->port_count; i++) {
        SwitchPort *out = &in->sw->ports[i];

        if (out != in && out->up && is_member(out, tci & VLAN_VID_MASK)) {
            send_to(in, out, wants_tag(out, tci) ? &tagged : frame,
                    tci >> NET_VLAN_PRIORITY_SHIFT);
        }
    }
}

/* Those of LLDP, LACP and spanning tree */
static bool is_link_local(const uint8_t *mac)
{
    return key_of(mac, 0) >> 4 == 0x0180c200000ull;
}

static void forward(SwitchPort *in, NetFrame *frame)
{
    const uint8_t *source = frame->data + ETH_ALEN;
    int64_t now = hca_now();
    uint16_t tci = 0;
    unsigned vlan;
    SwitchPort *out;

    if (is_tagged(frame)) {
        tci = lduw_be_p(frame->data + ETH_HLEN);
        frame->len = net_vlan_remove(frame->data, frame->len);
    }
    net_frame_pad(frame, ETH_ZLEN);
    vlan = tci & VLAN_VID_MASK ?: switch_setting(in, SWITCH_VLAN);

    if (is_multicast_ether_addr(source)) {
        switch_drop(in, SWITCH_DROP_RX_MALFORMED, "its source is a group");
    } else if (is_link_local(frame->data)) {
        switch_drop(in, SWITCH_DROP_RX_NO_ROUTE, "it is for one link only");
    } else if (!is_member(in, vlan)) {
        switch_lose(in, frame, SWITCH_DROP_RX_PARTITION,
                    "not a VLAN of the port");
    } else {
        learn(in, key_of(source, vlan), now);
        out = look_up(in->sw, key_of(frame->data, vlan), now);
        if (out) {
            unicast(in, out, frame, tci | vlan);
        } else {
            flood(in, frame, tci | vlan);
        }
    }
}

/* Returns the priorities that must stay paused. */
static uint8_t review_pauses(SwitchPort *in)
{
    uint8_t stopped = 0;

    for (int i = 0; i < SWITCH_DATA_LANES; i++) {
        SwitchPort *out = in->pauses_for[i];

        if (out && in->up && lossless_priorities(in) & BIT(i) &&
            is_fuller_than(out, i, 4) && !switch_lane_is_stuck(out, i)) {
            stopped |= BIT(i);
        } else {
            in->pauses_for[i] = NULL;
        }
    }
    return stopped;
}

static bool make_pause(SwitchPort *port, NetFrame *frame)
{
    uint8_t stopped;

    if (!port->pauses_again_at) {
        return false;
    }
    if (hca_now() < port->pauses_again_at) {
        hca_task_schedule_by(&port->task, port->pauses_again_at);
        return false;
    }
    stopped = review_pauses(port);
    port->pauses_again_at = stopped && net_phy_mode(&port->phy)
                            ? net_phy_renew_pause_at(&port->phy) : 0;
    port->counters[SWITCH_TX_PAUSES] += port->up;
    net_phy_make_pause(frame->data, port->mac, switch_setting(port, SWITCH_PFC),
                       stopped);
    return port->up;
}

static bool make_control(SwitchPort *port, NetFrame *frame)
{
    frame->len = ETH_ZLEN;
    return net_phy_advertise(&port->phy,
                             switch_port_is_able(port) ? port->phy.modes : 0,
                             port->mac, frame->data) ||
           make_pause(port, frame);
}

static void reconsider(SwitchPort *port)
{
    port->phy.dcb.obeys_pause = port->cable ? switch_setting(port, SWITCH_PFC)
                                            : 0;
    switch_port_set_up(port, switch_port_is_able(port) &&
                             net_phy_mode(&port->phy));
    switch_port_tell_partner(port);
}

static bool take_control(SwitchPort *port, const NetFrame *frame)
{
    switch (net_phy_receive(&port->phy, frame->data, frame->len)) {
    case NET_CONTROL_NONE:
        return false;
    case NET_CONTROL_ADVERTISEMENT:
        reconsider(port);
        break;
    case NET_CONTROL_UNKNOWN:
        switch_drop(port, SWITCH_DROP_RX_MALFORMED, "unknown MAC control");
        break;
    default:
        port->counters[SWITCH_RX_PAUSES]++;
        hca_task_schedule(&port->task);
        break;
    }
    return true;
}

static void forget_partner(SwitchPort *port)
{
    net_phy_forget_partner(&port->phy);
    port->phy.must_ask = true;
}

static void reset_port(SwitchPort *port)
{
    net_phy_reset(&port->phy);
    port->phy.listens = true;
}

static void reset(Switch *sw)
{
    memset(sw->addresses, 0, SWITCH_ADDRESSES * sizeof(*sw->addresses));
}

static unsigned lane_of(const NetFrame *frame)
{
    return net_frame_priority(frame->data, frame->len);
}

static bool is_multicast(const NetFrame *frame)
{
    return is_multicast_ether_addr(frame->data);
}

static int64_t patience(const SwitchPort *port)
{
    return PATIENCE;
}

const SwitchLink switch_ethernet_link = {
    .reset = reset,
    .reset_port = reset_port,
    .reconsider = reconsider,
    .forget_partner = forget_partner,
    .make_control = make_control,
    .take_control = take_control,
    .lane_of = lane_of,
    .is_multicast = is_multicast,
    .forward = forward,
    .patience = patience,
};
