/*
 * mlx5emu: a switch's port, whichever its link layer
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/net/port.h"
#include "hw/rdma/mlx5emu/switch/switch.h"
#include "hw/rdma/mlx5emu/trace.h"

const char *switch_counter_name(SwitchCounter counter)
{
    static const char *const names[SWITCH_COUNTER__MAX] = {
        [SWITCH_TX_FRAMES] = "tx-frames",
        [SWITCH_TX_OCTETS] = "tx-octets",
        [SWITCH_TX_MULTICAST] = "tx-multicast",
        [SWITCH_RX_FRAMES] = "rx-frames",
        [SWITCH_RX_OCTETS] = "rx-octets",
        [SWITCH_RX_MULTICAST] = "rx-multicast",
        [SWITCH_LINK_DOWNS] = "link-downs",
        [SWITCH_ECN_MARKED] = "tx-ecn-marked",
        [SWITCH_TX_PAUSES] = "tx-pauses",
        [SWITCH_RX_PAUSES] = "rx-pauses",
        [SWITCH_DROP_RX_LINK_DOWN] = "drop-rx-link-down",
        [SWITCH_DROP_RX_MALFORMED] = "drop-rx-malformed",
        [SWITCH_DROP_RX_PARTITION] = "drop-rx-partition",
        [SWITCH_DROP_RX_NO_ROUTE] = "drop-rx-no-route",
        [SWITCH_DROP_TX_LINK_DOWN] = "drop-tx-link-down",
        [SWITCH_DROP_TX_PARTITION] = "drop-tx-partition",
        [SWITCH_DROP_TX_UNFIT] = "drop-tx-unfit",
        [SWITCH_DROP_TX_NO_BUFFER] = "drop-tx-no-buffer",
        [SWITCH_DROP_TX_STALLED] = "drop-tx-stalled",
        [SWITCH_DROP_MANAGEMENT] = "drop-management",
        [SWITCH_DROP_INJECTED] = "drop-injected",
    };

    return names[counter];
}

bool switch_drop(SwitchPort *port, SwitchCounter counter, const char *why)
{
    trace_mlx5emu_switch_drop(port->sw->description, port->number,
                              switch_counter_name(counter), why);
    port->counters[counter]++;
    return false;
}

bool switch_lose(SwitchPort *port, const NetFrame *frame, SwitchCounter counter,
                 const char *why)
{
    IbCause cause =
        counter == SWITCH_DROP_RX_LINK_DOWN ||
        counter == SWITCH_DROP_TX_LINK_DOWN ? IB_CAUSE_LINK_DOWN :
        counter == SWITCH_DROP_RX_NO_ROUTE ? IB_CAUSE_DESTINATION_ADDRESS :
        counter == SWITCH_DROP_INJECTED ? IB_CAUSE_INJECTED
                                        : IB_CAUSE_PACKET_LOST;

    ib_note_frame(switch_witness(port), frame, cause, "%s", why);
    return switch_drop(port, counter, why);
}

bool switch_port_is_able(const SwitchPort *port)
{
    return port->cable && switch_setting(port, SWITCH_PLUGGED) &&
           (port->peer || port->cable->connected) && !port->disabled;
}

void switch_port_tell_partner(SwitchPort *port)
{
    port->has_news = true;
    hca_task_schedule(&port->task);
}

/* The task empties the lanes, as one of them may be sending just now. */
void switch_port_set_up(SwitchPort *port, bool up)
{
    if (port->up != up) {
        trace_mlx5emu_switch_link(port->sw->description, port->number, up);
        port->up = up;
        port->counters[SWITCH_LINK_DOWNS] += !up;
        port->must_flush |= !up;
        hca_task_schedule(&port->task);
    }
}

bool switch_port_receive(SwitchPort *port, const uint8_t *buf, size_t len)
{
    const SwitchLink *link = port->sw->link;
    QEMU_UNINITIALIZED NetFrame frame;

    if (len < ETH_HLEN || len > NET_PORT_MAX_MTU) {
        switch_drop(port, SWITCH_DROP_RX_MALFORMED, "too short or too long");
        return true;
    }
    net_frame_set_origin(&frame, false, 0);
    frame.sealed = false;
    frame.len = len;
    memcpy(frame.data, buf, len);

    if (link->take_control(port, &frame)) {
        return true;
    }
    if (!port->up) {
        switch_lose(port, &frame, SWITCH_DROP_RX_LINK_DOWN, "the link is down");
    } else if (port->held_by[link->lane_of(&frame)]) {
        port->has_refused = !port->peer;
        return false;
    } else if (!switch_cable_loses(port, &frame)) {
        port->counters[SWITCH_RX_FRAMES]++;
        port->counters[SWITCH_RX_OCTETS] += len;
        port->counters[SWITCH_RX_MULTICAST] += link->is_multicast(&frame);
        link->forward(port, &frame);
    }
    return true;
}

void switch_port_watch_netdev(SwitchPort *port)
{
    SwitchCable *cable = port->cable;
    NetClientState *nc = net_wire_client(&cable->wire);
    /* What a partner has sent comes before its leaving. */
    bool connected = nc->peer && !nc->link_down &&
                     (!nc->peer->link_down || cable->wire.spill.length);

    if (connected != cable->connected) {
        cable->connected = connected;
        port->sw->link->forget_partner(port);
        port->sw->link->reconsider(port);
    }
}

static void send_control(SwitchPort *port)
{
    QEMU_UNINITIALIZED NetFrame frame;

    if (!port->peer && (!port->cable->connected || port->cable->wire.busy)) {
        return;
    }
    if (!port->sw->link->make_control(port, &frame)) {
        port->has_news = false;
        return;
    }
    if (port->peer) {
        switch_port_receive(port->peer, frame.data, frame.len);
    } else {
        net_wire_send(&port->cable->wire, frame.data, frame.len);
    }
    hca_task_schedule(&port->task);
}

static bool port_step(HcaTask *task)
{
    SwitchPort *port = container_of(task, SwitchPort, task);

    if (!port->cable) {
        if (!port->number) {
            switch_agent_send_traps(port);
        }
        return false;
    }
    if (port->has_refused) {
        port->has_refused = false;
        net_wire_resume(&port->cable->wire);
    }
    if (!port->peer) {
        switch_port_watch_netdev(port);
    }
    if (port->must_flush) {
        port->must_flush = false;
        switch_lanes_clear(port);
    }
    if (port->has_news || port->pauses_again_at) {
        send_control(port);
    }
    return switch_lanes_step(port);
}

void switch_port_init(SwitchPort *port, Switch *sw, unsigned number)
{
    port->sw = sw;
    port->number = number;

    /* A local address, which only its control frames have */
    port->mac[0] = 0x02;
    stl_be_p(port->mac + 1, sw->guid);
    port->mac[ETH_ALEN - 1] = number;
    hca_task_init(&port->task, &sw->engine.own_lane, port_step);
}

static int forget_frames(void *opaque)
{
    SwitchPort *port = opaque;

    switch_lanes_clear(port);
    memset(port->held_by, 0, sizeof(port->held_by));
    memset(port->pauses_for, 0, sizeof(port->pauses_for));
    port->pauses_again_at = 0;
    if (port->cable && !port->peer) {
        net_wire_discard(&port->cable->wire);
        port->has_refused = true;
    }
    switch_port_tell_partner(port);
    return 0;
}

void switch_port_reset(SwitchPort *port)
{
    forget_frames(port);
    port->up = port->must_flush = port->disabled = false;
    port->turn = port->next_send = 0;
    memset(port->counters, 0, sizeof(port->counters));
    memset(port->cleared_at, 0, sizeof(port->cleared_at));
    port->sw->link->reset_port(port);
    port->sw->link->forget_partner(port);
}

static const VMStateDescription vmstate_lane = {
    .name = "mlx5emu-switch/lane",
    .fields = (const VMStateField[]) {
        VMSTATE_NET_BACKLOG(frames, SwitchLane),
        VMSTATE_INT64(moved_at, SwitchLane),
        VMSTATE_END_OF_LIST()
    },
};

static bool is_infiniband(void *opaque, int version_id)
{
    return ((SwitchPort *)opaque)->sw->link == &switch_infiniband_link;
}

static bool is_ethernet(void *opaque, int version_id)
{
    return !is_infiniband(opaque, version_id);
}

static bool has_its_cable(void *opaque, int version_id)
{
    SwitchPort *port = opaque;

    return port->cable || !port->up;
}

static int port_post_load(void *opaque, int version_id)
{
    SwitchPort *port = opaque;

    ib_training_resume(&port->training, !port->partner_up);
    return 0;
}

const VMStateDescription vmstate_switch_port = {
    .name = "mlx5emu-switch/port",
    .pre_load = forget_frames,
    .post_load = port_post_load,
    .fields = (const VMStateField[]) {
        VMSTATE_BOOL(up, SwitchPort),
        VMSTATE_VALIDATE("a port that is up has a cable", has_its_cable),
        VMSTATE_BOOL(must_flush, SwitchPort),
        VMSTATE_UINT64_ARRAY(counters, SwitchPort, SWITCH_COUNTER_SLOTS),
        VMSTATE_STRUCT_ARRAY(lanes, SwitchPort, SWITCH_LANES, 0, vmstate_lane,
                             SwitchLane),
        VMSTATE_UINT8(turn, SwitchPort),
        VMSTATE_INT64(next_send, SwitchPort),
        VMSTATE_STRUCT_TEST(phy, SwitchPort, is_ethernet, 0, vmstate_net_phy,
                            NetPhy),
        VMSTATE_STRUCT_TEST(ib, SwitchPort, is_infiniband, 0,
                            vmstate_ib_endport, IbEndport),
        VMSTATE_STRUCT(training, SwitchPort, 0, vmstate_ib_training,
                       IbTraining),
        VMSTATE_BOOL(partner_up, SwitchPort),
        VMSTATE_BOOL(disabled, SwitchPort),
        VMSTATE_UINT64_2DARRAY(cleared_at, SwitchPort, IB_COUNTER_SET__MAX,
                               IB_SWITCH_COUNTER__MAX),
        VMSTATE_END_OF_LIST()
    },
};
