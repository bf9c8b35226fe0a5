/*
 * mlx5emu: a switch's ports on InfiniBand
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/switch/switch.h"

#define EIGHT_DATA_LANES    4

/* About a second; above the most, it has no end. */
#define USUAL_HOQ_LIFE      18
#define MOST_HOQ_LIFE       19
#define FOR_EVER            (INT64_MAX / 2)

#define NO_ROUTE            0xff

static void set_link(SwitchPort *port, bool up)
{
    Switch *sw = port->sw;

    if (port->up != up && ib_is_switch(port->ib.node)) {
        be_set(sw->info, SWITCH_INFO_PORT_STATE_CHANGE, 1);
        ib_trap_link_change(&sw->ports->ib);
    }
    if (port->up != up || !up) {
        ib_endport_set_link(&port->ib,
                            up ? IB_PORT_PHYS_STATE_LINKUP :
                            port->disabled ? IB_PORT_PHYS_STATE_DISABLED
                                           : IB_PORT_PHYS_STATE_POLLING);
    }
    switch_port_set_up(port, up);
}

/* After any time without a cable, it waits for the other end's answer. */
static void reconsider(SwitchPort *port)
{
    if (port->number) {
        port->partner_up &= switch_port_is_able(port);
        port->training.must_poll |= !switch_port_is_able(port);
        set_link(port, port->partner_up);
        switch_port_tell_partner(port);
    }
}

static void forget_partner(SwitchPort *port)
{
    port->partner_up = false;
    port->training.must_poll = true;
}

static bool make_control(SwitchPort *port, NetFrame *frame)
{
    return ib_training_make(&port->training, switch_port_is_able(port),
                            port->mac, frame);
}

static bool take_control(SwitchPort *port, const NetFrame *frame)
{
    IbSignal signal = ib_training_take(&port->training, frame->data,
                                       frame->len);

    if (signal == IB_NO_SIGNAL) {
        return false;
    }
    if (ib_signal_restarts(signal) &&
        ib_port_info(&port->ib, PORT_INFO_STATE) > IB_LINK_INIT) {
        set_link(port, false);
    }
    port->partner_up = signal != IB_SIGNAL_DOWN;
    reconsider(port);
    return true;
}

static void changed(IbEndport *ib, IbChange change)
{
    SwitchPort *port = container_of(ib, SwitchPort, ib);

    if (change == IB_CHANGE_TRAP) {
        hca_task_schedule(&port->task);
    } else if (change == IB_CHANGE_RETRAIN || change == IB_CHANGE_DISABLE) {
        port->disabled = change == IB_CHANGE_DISABLE;
        forget_partner(port);
        reconsider(port);
    }
}

static uint64_t total(const SwitchPort *port, IbCounter counter)
{
    const uint64_t *all = port->counters;
    bool received = (counter - IB_WORDS_SENT) % 2;
    uint64_t frames = all[received ? SWITCH_RX_FRAMES : SWITCH_TX_FRAMES];
    uint64_t octets = all[received ? SWITCH_RX_OCTETS : SWITCH_TX_OCTETS];
    uint64_t multicast = all[received ? SWITCH_RX_MULTICAST
                                      : SWITCH_TX_MULTICAST];

    switch (counter) {
    case IB_LINK_DOWNS:
        return all[SWITCH_LINK_DOWNS];
    case IB_RECEIVE_ERRORS:
        return all[SWITCH_DROP_RX_MALFORMED];
    case IB_SEND_DISCARDS:
        return all[SWITCH_DROP_TX_LINK_DOWN] + all[SWITCH_DROP_TX_UNFIT] +
               all[SWITCH_DROP_TX_NO_BUFFER] + all[SWITCH_DROP_TX_STALLED];
    case IB_CONSTRAINT_ERRORS:
        return all[SWITCH_DROP_RX_PARTITION];
    case IB_SEND_CONSTRAINT_ERRORS:
        return all[SWITCH_DROP_TX_PARTITION];
    case IB_RELAY_ERRORS:
        return all[SWITCH_DROP_RX_NO_ROUTE];
    case IB_MANAGEMENT_DROPS:
        return all[SWITCH_DROP_MANAGEMENT];
    case IB_WORDS_SENT ... IB_WORDS_RECEIVED:
        return (octets - MIN(octets, frames * (ETH_HLEN + IB_VCRC_BYTES))) / 4;
    case IB_PACKETS_SENT ... IB_PACKETS_RECEIVED:
        return frames;
    case IB_UNICASTS_SENT ... IB_UNICASTS_RECEIVED:
        return frames - multicast;
    default:
        return multicast;
    }
}

static uint64_t read_counter(IbEndport *ib, IbCounterSet set, IbCounter counter,
                             bool clear)
{
    SwitchPort *port = container_of(ib, SwitchPort, ib);

    if (clear) {
        port->cleared_at[set][counter] = total(port, counter);
    }
    return total(port, counter) - port->cleared_at[set][counter];
}

static void reset_port(SwitchPort *port)
{
    static const IbEndportOps ops = { changed, read_counter };
    IbEndport *ib = &port->ib;

    ib->ops = &ops;
    ib_endport_reset(ib);
    be_set(ib->info, PORT_INFO_HOQ_LIFE, USUAL_HOQ_LIFE);
    if (!port->number) {
        ib_endport_set_link(ib, IB_PORT_PHYS_STATE_LINKUP);
        ib_endport_set_state(ib, IB_LINK_ACTIVE);
    } else if (ib_is_switch(ib->node)) {
        be_set(ib->info, PORT_INFO_VL_CAP, EIGHT_DATA_LANES);
        be_set(ib->info, PORT_INFO_CAPABILITY_MASK, 0);
    }
}

static void reset(Switch *sw)
{
    memset(sw->info, 0, sizeof(sw->info));
    be_set(sw->info, SWITCH_INFO_LIN_CAP, ARRAY_SIZE(sw->unicast));
    be_set(sw->info, SWITCH_INFO_MCAST_CAP, SWITCH_MULTICAST_LIDS);
    be_set(sw->info, SWITCH_INFO_ENFORCE_CAP, SWITCH_PKEYS);
    be_set(sw->info, SWITCH_INFO_ENFORCES_INBOUND, 1);
    be_set(sw->info, SWITCH_INFO_ENFORCES_OUTBOUND, 1);
    memset(sw->unicast, NO_ROUTE, sizeof(sw->unicast));
    memset(sw->multicast, 0, sizeof(sw->multicast));
    memset(sw->lane_maps, 0, sw->lane_map_count * sizeof(*sw->lane_maps));
}

static bool admit(SwitchPort *in, const NetFrame *frame, IbLrh *lrh)
{
    if (!ib_lrh_parse(lrh, frame)) {
        return switch_drop(in, SWITCH_DROP_RX_MALFORMED,
                           "bad route headers or lengths");
    }
    if (!in->peer && !ib_lrh_vcrc_is_correct(frame, lrh)) {
        return switch_lose(in, frame, SWITCH_DROP_RX_MALFORMED, "wrong VCRC");
    }
    if (lrh->vl == IB_MANAGEMENT_VL) {
        return true;
    }
    if (lrh->vl >= switch_data_lanes(in)) {
        return switch_lose(in, frame, SWITCH_DROP_RX_MALFORMED,
                           "a VL that is not operational");
    }
    if (ib_port_info(&in->ib, PORT_INFO_STATE) < IB_LINK_ARMED) {
        return switch_lose(in, frame, SWITCH_DROP_RX_LINK_DOWN,
                           "the port's state bars data");
    }

    /* Data shows that the other end has been made active already. */
    ib_endport_set_state(&in->ib, IB_LINK_ACTIVE);
    return true;
}

static void forward(SwitchPort *in, NetFrame *frame)
{
    IbLrh lrh;

    if (!admit(in, frame, &lrh)) {
        return;
    }
    frame->len = ETH_HLEN + lrh.bytes + IB_VCRC_BYTES;
    if (ib_is_switch(in->ib.node)) {
        switch_relay(in, frame, &lrh);
    } else {
        switch_agent_receive(in, in, frame, &lrh);
    }
}

static unsigned lane_of(const NetFrame *frame)
{
    IbLrh lrh;

    return ib_lrh_parse(&lrh, frame) ? MIN(lrh.vl, SWITCH_MANAGEMENT_LANE)
                                     : SWITCH_MANAGEMENT_LANE;
}

static bool is_multicast(const NetFrame *frame)
{
    IbLrh lrh;

    return ib_lrh_parse(&lrh, frame) && ib_lid_is_multicast(lrh.dlid);
}

static int64_t patience(const SwitchPort *port)
{
    unsigned life = ib_port_info(&port->ib, PORT_INFO_HOQ_LIFE);

    return life > MOST_HOQ_LIFE ? FOR_EVER : IB_TIME_UNIT << life;
}

const SwitchLink switch_infiniband_link = {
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
