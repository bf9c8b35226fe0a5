/*
 * mlx5emu: the frames that a port sends of its own accord
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/core/compat.h"
#include "hw/rdma/mlx5emu/net/port.h"
#include "hw/rdma/mlx5emu/trace.h"

void net_port_tell_partner(NetPort *port)
{
    port->may_have_news = true;
    hca_task_schedule(&port->egress_task);
}

void net_port_set_backed_up(NetPort *port, bool backed_up)
{
    if (port->is_backed_up != backed_up) {
        port->is_backed_up = backed_up;
        net_port_tell_partner(port);
    }
}

static bool make_signal(NetPort *port, NetFrame *frame)
{
    bool tells_down = (port->signals_down || port->phy.partner_listens) &&
                      !net_port_is_able(port);

    if (port->link->make_signal) {
        return port->link->make_signal(port, frame);
    }
    frame->len = ETH_ZLEN;
    return (tells_down || net_port_has_cable(port)) &&
           net_phy_advertise(&port->phy, tells_down ? 0 : port->phy.modes,
                             port->mac, frame->data);
}

static void send_signal(NetPort *port)
{
    QEMU_UNINITIALIZED NetFrame frame;

    if (!make_signal(port, &frame)) {
        return;
    }
    if (!net_wire_client(&port->wire)->peer && port->link->send_unplugged) {
        port->link->send_unplugged(port, &frame);
    } else {
        net_wire_signal(&port->wire, frame.data, frame.len);
    }
}

/* All priorities share the room for received frames. */
static void send_pause(NetPort *port, bool pause)
{
    NetDcb *dcb = &port->phy.dcb;
    uint8_t frame[ETH_ZLEN];

    trace_mlx5emu_port_pause_sent(port->number, dcb->may_send_pause, pause);
    net_phy_make_pause(frame, port->mac, dcb->may_send_pause, pause ? 0xff : 0);
    net_wire_send(&port->wire, frame, ETH_ZLEN);
    port->counters[NET_TX_PAUSES] += !dcb->may_send_pause;
    for (int i = 0; i < NET_PRIORITIES; i++) {
        dcb->pauses_sent[i] += extract8(dcb->may_send_pause, i, 1);
    }
}

static void control_flow(NetPort *port)
{
    bool full = port->ingress_stalled || port->is_backed_up;

    if (!port->link->has_mac_control || !net_phy_may_send_pause(&port->phy) ||
        !net_port_is_up(port)) {
        port->pauses_again_at = 0;
    } else if (full) {
        if (hca_now() >= port->pauses_again_at) {
            send_pause(port, true);
            port->pauses_again_at = net_phy_renew_pause_at(&port->phy);
        }
        hca_task_schedule_by(&port->egress_task, port->pauses_again_at);
    } else if (port->pauses_again_at) {
        send_pause(port, false);
        port->pauses_again_at = 0;
    }
}

void net_port_send_control(NetPort *port)
{
    if (port->may_have_news && !port->wire.busy) {
        send_signal(port);
    }
    if (!port->wire.busy) {
        port->may_have_news = false;
        control_flow(port);
    }
}
