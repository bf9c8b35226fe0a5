/*
 * mlx5emu: whether a port's link is up
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/net/link.h"

bool mlx5_port_has_cable(Mlx5Port *port)
{
    return !qemu_get_queue(port->nic)->link_down;
}

bool mlx5_port_is_up(Mlx5Port *port)
{
    return port->admin_up && !port->down_until &&
           (port->started || !port->link->needs_driver) &&
           mlx5_phy_mode(&port->phy) && mlx5_port_has_cable(port);
}

bool mlx5_port_carrier_step(Mlx5Task *task)
{
    Mlx5Port *port = container_of(task, Mlx5Port, carrier_task);

    if (port->down_until <= mlx5_now()) {
        port->down_until = 0;
    } else if (port->down_until != INT64_MAX) {
        mlx5_task_schedule_by(task, port->down_until);
    }
    if (port->announced_up != mlx5_port_is_up(port)) {
        port->announced_up = !port->announced_up;
        port->counters[MLX5_LINK_DOWNS] += !port->announced_up;
        port->link->carrier_changed(port, port->announced_up);
    } else if (!port->announced_up && port->link->needs_driver) {
        /* Why it is down may have changed. */
        port->link->carrier_changed(port, false);
    }
    return false;
}

void mlx5_port_reconsider(Mlx5Port *port)
{
    port->may_have_news = true;
    mlx5_task_schedule(&port->carrier_task);
    mlx5_task_schedule(&port->egress_task);
}

void mlx5_port_set_admin(Mlx5Port *port, bool up)
{
    port->admin_up = up;
    mlx5_port_reconsider(port);
}

void mlx5_port_set_modes(Mlx5Port *port, uint32_t modes)
{
    port->phy.modes = modes;
    mlx5_port_reconsider(port);
}

void mlx5_port_interrupt_link(Mlx5Port *port, int64_t time)
{
    port->down_until = time;
    mlx5_port_reconsider(port);
}

void mlx5_port_start(Mlx5Port *port)
{
    port->started = true;
    mlx5_task_schedule(&port->carrier_task);
}

void mlx5_port_stop(Mlx5Port *port)
{
    port->started = false;
    port->admin_up |= port->link->needs_driver;
    port->announced_up &= !port->link->needs_driver;
    ib_endport_reset(&port->ib);
    mlx5_terminator_reset(&port->terminator);
}
