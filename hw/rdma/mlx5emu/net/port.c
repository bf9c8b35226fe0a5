/*
 * mlx5emu: a port's two queues of frames, and its netdev
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/core/compat.h"
#include "hw/rdma/mlx5emu/net/port.h"
#include "hw/rdma/mlx5emu/trace.h"

/* With this many frames ahead, only acknowledgements are taken. */
#define EGRESS_HIGH_WATER   (NET_FRAME_SLOTS / 2)

/* A peer that takes nothing for this long is not slow, but dead. */
#define STALL_LIMIT         (10 * NANOSECONDS_PER_SECOND)

static void capture(NetPort *port, const NetFrame *frame, unsigned source)
{
    size_t len;
    const uint8_t *part = port->capture->fd < 0
                          ? NULL : port->link->visible_part(frame, &len);

    if (part) {
        net_capture_write(port->capture, port->number, source, part, len);
    }
}

/* Only a frame that someone else will see needs its CRCs. */
static void reveal(NetPort *port, NetFrame *frame)
{
    net_frame_seal(frame, port->link->seal);
    capture(port, frame, frame->context.source);
}

static void transmit(NetPort *port, NetFrame *frame)
{
    if (!net_port_is_up(port)) {
        net_port_lose(port, frame, NET_DROP_TX_LINK_DOWN, "the link is down");
        return;
    }
    if (port->wire.busy) {
        net_port_lose(port, frame, NET_DROP_TX_STALLED, "the netdev is stuck");
        return;
    }
    reveal(port, frame);
    trace_mlx5emu_port_transmit(port->number, frame->len);
    net_port_count_frame(port, frame, false);
    if (!net_wire_client(&port->wire)->peer && port->link->send_unplugged) {
        port->link->send_unplugged(port, frame);
    } else {
        net_wire_send(&port->wire, frame->data, frame->len);
    }
}

static bool must_wait_for_netdev(NetPort *port)
{
    int64_t given_up = port->wire.busy_since + STALL_LIMIT;

    if (!port->wire.busy || !net_port_is_up(port) ||
        hca_now() >= given_up) {
        return false;
    }
    hca_task_schedule_by(&port->egress_task, given_up);
    return true;
}

/* There is one queue, so a paused frame also holds up those behind it. */
static bool is_paused(NetPort *port, const NetFrame *frame)
{
    int64_t until = net_phy_paused_until(&port->phy, frame->data, frame->len);

    if (until && hca_now() < until) {
        hca_task_schedule_by(&port->egress_task, until);
        return true;
    }
    port->phy.paused_until = 0;
    return false;
}

static bool wire_is_ready(NetPort *port, const NetFrame *frame)
{
    return !must_wait_for_netdev(port) && !is_paused(port, frame);
}

void net_port_transmit(NetPort *port, NetFrame *frame)
{
    if (net_backlog_is_empty(&port->unsent) && wire_is_ready(port, frame)) {
        transmit(port, frame);
    } else if (!net_backlog_add(&port->unsent, frame)) {
        net_port_lose(port, frame, NET_DROP_TX_STALLED, "the backlog is full");
    }
}

void net_port_loop_back(NetPort *port, NetFrame *frame)
{
    port->counters[NET_LOOPBACK_FRAMES]++;
    if (port->capture->fd >= 0) {
        reveal(port, frame);
    }
}

static bool transmit_unsent(NetPort *port)
{
    QEMU_UNINITIALIZED NetFrame frame;

    if (net_backlog_is_empty(&port->unsent) ||
        !wire_is_ready(port, net_backlog_first(&port->unsent))) {
        return false;
    }
    net_backlog_take(&port->unsent, &frame);
    transmit(port, &frame);
    return true;
}

static unsigned frames_ahead(NetPort *port, bool to_wire)
{
    return port->egress.count + (to_wire ? port->unsent.frames.length : 0);
}

static HcaTaskList *waiters_for(NetPort *port, bool to_wire)
{
    return to_wire ? &port->wire_senders : &port->senders;
}

/* One for each frame that has left, and the rest when no more will. */
static void wake_senders(NetPort *port, bool to_wire, bool idle)
{
    if (frames_ahead(port, to_wire) >= EGRESS_HIGH_WATER) {
        return;
    }
    if (idle) {
        hca_task_wake_all(waiters_for(port, to_wire));
    } else {
        hca_task_wake_one(waiters_for(port, to_wire));
    }
}

static bool egress_step(HcaTask *task)
{
    NetPort *port = container_of(task, NetPort, egress_task);
    NetFrame *frame = net_frames_first(&port->egress);
    bool moved;

    if (port->may_have_news || port->pauses_again_at) {
        net_port_send_control(port);
    }
    moved = transmit_unsent(port) || frame;
    if (frame) {
        port->ops->forward(port, frame);
        net_frames_pop(&port->egress);
    }
    wake_senders(port, false, !moved);
    wake_senders(port, true, !moved && net_backlog_is_empty(&port->unsent));
    return moved;
}

static void push(NetPort *port, bool received)
{
    net_frames_push(received ? &port->ingress : &port->egress);
    hca_task_schedule(received ? &port->ingress_task : &port->egress_task);
}

bool net_port_readmit(NetPort *port, const NetFrame *frame, bool received)
{
    NetFrameQueue *queue = received ? &port->ingress : &port->egress;

    if (queue->count == NET_FRAME_SLOTS) {
        return false;
    }
    net_frame_copy(net_frames_spare(queue), frame);
    push(port, received);
    return true;
}

NetFrame *net_port_reserve(NetPort *port, HcaTask *sender, bool privileged,
                           bool to_wire)
{
    if (frames_ahead(port, to_wire) >= (privileged ? NET_FRAME_SLOTS
                                                   : EGRESS_HIGH_WATER)) {
        if (sender) {
            hca_task_wait(sender, waiters_for(port, to_wire));
        }
        return NULL;
    }
    return net_frames_spare(&port->egress);
}

void net_port_push(NetPort *port)
{
    NetFrame *frame = net_frames_spare(&port->egress);

    frame->sealed = false;
    if (port->ops->admit(port, frame, false)) {
        push(port, false);
    }
}

static void refuse(NetPort *port, const uint8_t *buf, size_t len,
                   NetPortCounter counter, const char *why)
{
    QEMU_UNINITIALIZED NetFrame frame;

    net_frame_set_origin(&frame, false, 0);
    frame.len = MIN(len, NET_MAX_FRAME);
    memcpy(frame.data, buf, frame.len);
    net_port_lose(port, &frame, counter, why);
}

bool net_port_receive(NetPort *port, const uint8_t *buf, size_t len)
{
    NetFrame *frame = net_frames_spare(&port->ingress);
    NetMacControl control = port->link->has_mac_control
        ? net_phy_receive(&port->phy, buf, len) : NET_CONTROL_NONE;

    if (control == NET_CONTROL_ADVERTISEMENT ||
        (port->link->take_signal && port->link->take_signal(port, buf, len))) {
        net_port_reconsider(port);
    } else if (!port->admin_up || port->down_until ||
               !net_phy_mode(&port->phy)) {
        refuse(port, buf, len, NET_DROP_RX_LINK_DOWN, "the link is down");
    } else if (control == NET_CONTROL_PAUSE) {
        trace_mlx5emu_port_pause(port->number, port->phy.paused_until);
        port->counters[NET_RX_PAUSES]++;
        net_port_reconsider(port);
    } else if (control == NET_CONTROL_PRIORITY_PAUSE &&
               port->phy.dcb.obeys_pause) {
        net_port_reconsider(port);
    } else if (control != NET_CONTROL_NONE) {
        net_port_drop(port, NET_DROP_RX_CONTROL, "unknown MAC control");
    } else if (len < ETH_HLEN) {
        net_port_drop(port, NET_DROP_RX_RUNT, "shorter than a header");
    } else if (!net_port_fits_mtu(port, len)) {
        refuse(port, buf, len, NET_DROP_RX_TOO_LONG, "above the port's MTU");
    } else if (port->ingress.count == NET_FRAME_SLOTS) {
        port->ingress_stalled = true;
        net_port_tell_partner(port);
        return false;
    } else {
        trace_mlx5emu_port_receive(port->number, len);
        frame->len = len;
        net_frame_set_origin(frame, false, 0);
        memcpy(frame->data, buf, len);
        net_frame_pad(frame, port->link->shortest_frame);
        net_port_count_frame(port, frame, true);
        capture(port, frame, UINT_MAX);
        if (port->ops->admit(port, frame, true)) {
            push(port, true);
        }
    }
    return true;
}

static bool ingress_step(HcaTask *task)
{
    NetPort *port = container_of(task, NetPort, ingress_task);
    NetFrame *frame = net_frames_first(&port->ingress);

    if (frame) {
        port->ops->deliver(port, frame);
        net_frames_pop(&port->ingress);
    } else if (port->ingress_stalled) {
        port->ingress_stalled = false;
        net_wire_resume(&port->wire);
        net_port_tell_partner(port);
    }
    return frame;
}

static bool wire_receive(NetWire *wire, const uint8_t *buf, size_t len)
{
    return net_port_receive(container_of(wire, NetPort, wire), buf, len);
}

static void wire_has_room(NetWire *wire)
{
    hca_task_schedule(&container_of(wire, NetPort, wire)->egress_task);
}

static void wire_link_changed(NetWire *wire)
{
    NetPort *port = container_of(wire, NetPort, wire);

    net_phy_forget_partner(&port->phy);
    net_port_reconsider(port);
}

static const NetWireOps wire_ops = {
    wire_receive, wire_has_room, wire_link_changed,
};

void net_port_init(NetPort *port, HcaEngine *engine, NICConf *conf,
                   DeviceState *dev)
{
    /* For set_link, the first port has the device's name. */
    g_autofree char *name = dev->id && port->number > 1
        ? g_strdup_printf("%s.%u", dev->id, port->number)
        : g_strdup(dev->id);

    port->egress.slots = g_new0(NetFrame, NET_FRAME_SLOTS);
    port->ingress.slots = g_new0(NetFrame, NET_FRAME_SLOTS);
    QTAILQ_INIT(&port->senders);
    QTAILQ_INIT(&port->wire_senders);
    hca_task_init(&port->carrier_task, &engine->own_lane,
                  net_port_carrier_step);
    hca_task_init(&port->egress_task, &engine->own_lane, egress_step);
    hca_task_init(&port->ingress_task, &engine->own_lane, ingress_step);
    port->egress_task.urgent = port->ingress_task.urgent = true;

    net_wire_init(&port->wire, &wire_ops, conf, dev, name);
}

void net_port_cleanup(NetPort *port)
{
    net_wire_cleanup(&port->wire);
    hca_task_wake_all(&port->wire_senders);
    hca_task_cancel(&port->carrier_task);
    hca_task_cancel(&port->egress_task);
    hca_task_cancel(&port->ingress_task);
    net_backlog_clear(&port->unsent);
    g_free(port->egress.slots);
    g_free(port->ingress.slots);
}

/* The frame that the netdev holds stays there: it may be half written. */
void net_port_reset(NetPort *port)
{
    net_phy_reset(&port->phy);
    port->admin_up = true;
    port->announced_up = net_port_is_up(port);
    port->mtu = port->link->initial_mtu;
    memset(port->counters, 0, sizeof(port->counters));
    net_frames_clear(&port->egress);
    net_frames_clear(&port->ingress);
    net_backlog_clear(&port->unsent);
    net_wire_discard(&port->wire);
    port->is_backed_up = false;
    net_port_tell_partner(port);
    hca_task_schedule(&port->ingress_task);
}

static bool mtu_fits(void *opaque, int version_id)
{
    NetPort *port = opaque;

    return port->mtu <= NET_PORT_MAX_MTU;
}

static int port_pre_save(void *opaque)
{
    NetPort *port = opaque;

    port->saved_link_down = !net_port_has_cable(port);
    return 0;
}

static int port_post_load(void *opaque, int version_id)
{
    NetPort *port = opaque;

    net_wire_client(&port->wire)->link_down = port->saved_link_down ||
                                              port->wire.nic->peer_deleted;
    port->is_backed_up = false;
    port->pauses_again_at = 0;
    net_port_reconsider(port);
    hca_task_schedule(&port->ingress_task);
    return 0;
}

const VMStateDescription vmstate_net_port = {
    .name = "mlx5emu/port",
    .pre_save = port_pre_save,
    .fields = (const VMStateField[]) {
        VMSTATE_STRUCT(phy, NetPort, 0, vmstate_net_phy, NetPhy),
        VMSTATE_BOOL(started, NetPort),
        VMSTATE_BOOL(admin_up, NetPort),
        VMSTATE_INT64(down_until, NetPort),
        VMSTATE_BOOL(announced_up, NetPort),
        VMSTATE_BOOL(saved_link_down, NetPort),
        VMSTATE_UINT16(mtu, NetPort),
        VMSTATE_VALIDATE("MTU fits", mtu_fits),
        VMSTATE_UINT64_ARRAY(counters, NetPort, NET_PORT_COUNTER_SLOTS),
        VMSTATE_END_OF_LIST()
    },
};

static bool has_backlog(void *opaque)
{
    return !net_backlog_is_empty(&((NetPort *)opaque)->unsent);
}

static const VMStateDescription vmstate_unsent = {
    .name = "mlx5emu/port-queues/unsent",
    .needed = has_backlog,
    .fields = (const VMStateField[]) {
        VMSTATE_NET_BACKLOG(unsent, NetPort),
        VMSTATE_END_OF_LIST()
    },
};

const VMStateDescription vmstate_net_port_queues = {
    .name = "mlx5emu/port-queues",
    .post_load = port_post_load,
    .fields = (const VMStateField[]) {
        VMSTATE_STRUCT(egress, NetPort, 0, vmstate_net_frame_queue,
                       NetFrameQueue),
        VMSTATE_STRUCT(ingress, NetPort, 0, vmstate_net_frame_queue,
                       NetFrameQueue),
        VMSTATE_END_OF_LIST()
    },
    .subsections = (const VMStateDescription * const []) {
        &vmstate_unsent,
        NULL
    },
};
