/*
 * mlx5emu: whether a port's link is up
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/net/port.h"
#include "hw/rdma/mlx5emu/trace.h"

bool net_port_has_cable(NetPort *port)
{
    return !net_wire_client(&port->wire)->link_down;
}

bool net_port_is_able(NetPort *port)
{
    return port->admin_up && !port->down_until &&
           (port->started || !port->link->needs_driver) &&
           net_port_has_cable(port);
}

bool net_port_is_up(NetPort *port)
{
    return net_port_is_able(port) && net_phy_mode(&port->phy);
}

bool net_port_carrier_step(HcaTask *task)
{
    NetPort *port = container_of(task, NetPort, carrier_task);

    if (port->down_until <= hca_now()) {
        port->down_until = 0;
        net_port_tell_partner(port);
    } else if (port->down_until != INT64_MAX) {
        hca_task_schedule_by(task, port->down_until);
    }
    if (port->announced_up != net_port_is_up(port)) {
        port->announced_up = !port->announced_up;
        trace_mlx5emu_port_link(port->number, port->announced_up);
        port->counters[NET_LINK_DOWNS] += !port->announced_up;
        port->link->carrier_changed(port, port->announced_up);
    } else if (!port->announced_up && port->link->needs_driver) {
        /* Why it is down may have changed. */
        port->link->carrier_changed(port, false);
    }
    return false;
}

void net_port_reconsider(NetPort *port)
{
    hca_task_schedule(&port->carrier_task);
    net_port_tell_partner(port);
}

void net_port_set_admin(NetPort *port, bool up)
{
    port->admin_up = up;
    net_port_reconsider(port);
}

void net_port_set_modes(NetPort *port, uint32_t modes)
{
    port->phy.modes = modes;
    net_port_reconsider(port);
}

void net_port_interrupt_link(NetPort *port, int64_t time)
{
    port->down_until = time;
    net_port_reconsider(port);
}

void net_port_start(NetPort *port)
{
    port->started = true;
    net_port_reconsider(port);
}

void net_port_stop(NetPort *port)
{
    port->started = false;
    port->admin_up |= port->link->needs_driver;
    port->announced_up &= !port->link->needs_driver;
    net_port_tell_partner(port);
}
