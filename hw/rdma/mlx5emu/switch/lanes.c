/*
 * mlx5emu: the frames that wait at a switch's port
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/switch/switch.h"
#include "hw/rdma/mlx5emu/trace.h"

/* VL 15 has no flow control, and so needs room for a manager's bursts. */
#define MANAGEMENT_BUFFER   (256 * KiB)

/* By how much the lane is over its limit; negative while it has room */
static int64_t excess(const SwitchPort *port, unsigned lane)
{
    return port->lanes[lane].frames.bytes -
           (lane == SWITCH_MANAGEMENT_LANE
            ? MANAGEMENT_BUFFER : switch_setting(port, SWITCH_BUFFER));
}

static int64_t stuck_at(const SwitchPort *port, unsigned lane)
{
    return port->lanes[lane].moved_at + port->sw->link->patience(port);
}

bool switch_lane_is_stuck(const SwitchPort *port, unsigned lane)
{
    return !net_backlog_is_empty(&port->lanes[lane].frames) &&
           hca_now() >= stuck_at(port, lane);
}

static void release_port(SwitchPort *in, SwitchLane *lane)
{
    for (int i = 0; i < SWITCH_LANES; i++) {
        if (in->held_by[i] == lane) {
            in->held_by[i] = NULL;
            hca_task_schedule(&(in->peer ?: in)->task);
        }
    }
}

/* Each of them can then add a frame, so that none starves. */
static void release(SwitchPort *out, SwitchLane *lane)
{
    lane->holds_ports = false;
    release_port(out, lane);
    for (unsigned i = 1; i <= out->sw->port_count; i++) {
        release_port(&out->sw->ports[i], lane);
    }
}

/* Of the lanes that one multicast overfills, the fullest holds its port. */
static void hold(SwitchPort *in, unsigned in_lane, SwitchLane *lane)
{
    SwitchLane *other = in->held_by[in_lane];

    if (!other || other->frames.bytes < lane->frames.bytes) {
        in->held_by[in_lane] = lane;
        lane->holds_ports = true;
    }
}

bool switch_enqueue(SwitchPort *out, unsigned lane, const NetFrame *frame,
                    SwitchPort *in, unsigned in_lane, bool lossless)
{
    SwitchLane *queue = &out->lanes[lane];

    lossless &= in && lane != SWITCH_MANAGEMENT_LANE;
    if (!out->up) {
        return switch_lose(out, frame, SWITCH_DROP_TX_LINK_DOWN,
                           "the link is down");
    }
    if (excess(out, lane) >= 0 && switch_lane_is_stuck(out, lane)) {
        return switch_lose(out, frame, SWITCH_DROP_TX_STALLED,
                           "the other end takes nothing");
    }
    if (net_backlog_is_empty(&queue->frames)) {
        queue->moved_at = hca_now();
    }
    if ((excess(out, lane) >= 0 && !lossless) ||
        !net_backlog_add(&queue->frames, frame)) {
        return switch_lose(out, frame, lane == SWITCH_MANAGEMENT_LANE
                           ? SWITCH_DROP_MANAGEMENT : SWITCH_DROP_TX_NO_BUFFER,
                           "the lane is full");
    }
    if (lossless && excess(out, lane) >= 0) {
        hold(in, in_lane, queue);
    }
    hca_task_schedule(&out->task);
    return true;
}

void switch_lanes_clear(SwitchPort *port)
{
    for (int i = 0; i < SWITCH_LANES; i++) {
        SwitchLane *lane = &port->lanes[i];

        port->counters[SWITCH_DROP_TX_LINK_DOWN] += lane->frames.frames.length;
        net_backlog_clear(&lane->frames);
        if (lane->holds_ports) {
            release(port, lane);
        }
    }
}

static bool must_wait_until(SwitchPort *port, int64_t time)
{
    if (!time || hca_now() >= time) {
        return false;
    }
    hca_task_schedule_by(&port->task, time);
    return true;
}

/* A pause is for a priority, which a frame may have lost with its tag. */
static int64_t paused_until(const SwitchPort *port, unsigned lane)
{
    return port->phy.dcb.obeys_pause ? port->phy.dcb.paused_until[lane]
                                     : port->phy.paused_until;
}

static bool transmit(SwitchPort *port, const NetFrame *frame)
{
    if (port->peer) {
        return switch_port_receive(port->peer, frame->data, frame->len);
    }
    if (!switch_cable_loses(port, frame)) {
        net_wire_send(&port->cable->wire, frame->data, frame->len);
    }
    return true;
}

static bool send_from(SwitchPort *port, unsigned index)
{
    SwitchLane *lane = &port->lanes[index];
    uint64_t megabits = switch_setting(port, SWITCH_RATE);
    const NetFrame *frame;

    if (net_backlog_is_empty(&lane->frames) ||
        (index != SWITCH_MANAGEMENT_LANE &&
         (must_wait_until(port, paused_until(port, index)) ||
          (megabits && must_wait_until(port, port->next_send))))) {
        return false;
    }
    frame = net_backlog_first(&lane->frames);
    if (!transmit(port, frame)) {
        return false;
    }
    trace_mlx5emu_switch_transmit(port->sw->description, port->number, index,
                                  frame->len);
    port->counters[SWITCH_TX_FRAMES]++;
    port->counters[SWITCH_TX_OCTETS] += frame->len;
    port->counters[SWITCH_TX_MULTICAST] += port->sw->link->is_multicast(frame);
    if (megabits) {
        port->next_send = net_pace(port->next_send, frame->len,
                                   1000 * megabits);
    }
    net_backlog_drop_first(&lane->frames);
    lane->moved_at = hca_now();
    return true;
}

static bool send_one(SwitchPort *port)
{
    if (!port->peer && port->cable->wire.busy) {
        return false;
    }
    if (send_from(port, SWITCH_MANAGEMENT_LANE)) {
        return true;
    }
    for (int i = 0; i < SWITCH_DATA_LANES; i++) {
        if (send_from(port, port->turn++ % SWITCH_DATA_LANES)) {
            return true;
        }
    }
    return false;
}

bool switch_lanes_step(SwitchPort *port)
{
    bool sent = send_one(port);

    for (int i = 0; i < SWITCH_DATA_LANES; i++) {
        if (port->lanes[i].holds_ports &&
            (excess(port, i) < 0 ||
             !must_wait_until(port, stuck_at(port, i)))) {
            release(port, &port->lanes[i]);
        }
    }
    return sent;
}
