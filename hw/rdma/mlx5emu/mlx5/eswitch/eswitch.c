/*
 * mlx5emu: the e-switch between a port and its vport
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/eswitch/eswitch.h"
#include "hw/rdma/mlx5emu/trace.h"

static Mlx5Eswitch *eswitch_of(NetPort *port)
{
    return container_of(port, Mlx5Eswitch, uplink.net);
}

static bool admit(NetPort *port, NetFrame *frame, bool received)
{
    return mlx5_impair(&eswitch_of(port)->impairment, frame, received);
}

static void from_vport(NetPort *port, NetFrame *frame)
{
    Mlx5Eswitch *eswitch = eswitch_of(port);
    unsigned where = eswitch->link->route(eswitch->vport, frame);

    trace_mlx5emu_steer_fdb(port->number, frame->len, where & NET_TO_WIRE,
                            !!(where & NET_TO_SELF));
    if (where & NET_TO_WIRE) {
        net_port_transmit(port, frame);
    } else if (where) {
        net_port_loop_back(port, frame);
    }
    if (where & NET_TO_SELF) {
        eswitch->link->deliver(eswitch->vport, frame);
    }
}

static void from_uplink(NetPort *port, const NetFrame *frame)
{
    Mlx5Eswitch *eswitch = eswitch_of(port);

    eswitch->link->deliver(eswitch->vport, frame);
}

uint8_t *mlx5_vport_claim_packet(Mlx5Vport *vport, HcaTask *sender,
                                 bool privileged, const IbPath *path)
{
    const Mlx5Link *link = vport->eswitch->link;
    bool to_wire = !net_backlog_is_empty(&vport->port->unsent) &&
                   !link->leads_back(vport, path);
    NetFrame *frame = net_port_reserve(vport->port, sender, privileged,
                                       to_wire);

    return frame ? frame->data + link->header_bytes(vport, path) : NULL;
}

void mlx5_vport_send_packet(Mlx5Vport *vport, const IbPath *path, size_t len,
                            uint32_t sender)
{
    NetFrame *frame = net_frames_spare(&vport->port->egress);

    frame->rdma = true;
    frame->sender = sender;
    if (vport->eswitch->link->wrap(vport, frame, path, len)) {
        net_port_push(vport->port);
    }
}

bool mlx5_vport_takes_trains(Mlx5Vport *vport, const IbPath *path)
{
    return *vport->port->capture_fd < 0 &&
           !mlx5_impairment_is_pending(&vport->eswitch->impairment) &&
           vport->eswitch->link->leads_back(vport, path);
}

unsigned mlx5_vport_run_train(Mlx5Vport *vport, const NetFrame *frame,
                              const IbPacket *head)
{
    unsigned count = ib_can_lead_train(head) && net_frame_qp(frame)
                     ? vport->ops->run_train(vport, head, frame->sender) : 0;

    vport->port->counters[NET_LOOPBACK_FRAMES] += count;
    return count;
}

void mlx5_eswitch_connect(Mlx5Eswitch *eswitch, Mlx5Vport *vport,
                          const Mlx5VportOps *ops)
{
    NetPort *port = &eswitch->uplink.net;

    eswitch->vport = vport;
    port->mac = vport->permanent_mac;
    vport->ops = ops;
    vport->eswitch = eswitch;
    vport->port = port;
    vport->ib = &eswitch->uplink.ib;
    hca_task_init(&vport->task, port->ingress_task.engine, mlx5_vport_step);
    vport->task.urgent = true;
}

void mlx5_eswitch_disconnect(Mlx5Vport *vport)
{
    hca_task_cancel(&vport->task);
    net_backlog_clear(&vport->held);
}

void mlx5_eswitch_init(Mlx5Eswitch *eswitch, HcaEngine *engine, NICConf *conf,
                       DeviceState *dev, Mlx5Faults *faults)
{
    static const NetPortOps ops = { admit, from_vport, from_uplink };
    NetPort *port = &eswitch->uplink.net;

    port->ops = &ops;
    port->link = eswitch->link->net;
    mlx5_impairment_init(&eswitch->impairment, engine, port, faults);
    net_port_init(port, engine, conf, dev);
}

void mlx5_eswitch_cleanup(Mlx5Eswitch *eswitch)
{
    mlx5_impairment_reset(&eswitch->impairment);
    net_port_cleanup(&eswitch->uplink.net);
}

void mlx5_eswitch_reset(Mlx5Eswitch *eswitch)
{
    mlx5_impairment_reset(&eswitch->impairment);
    net_backlog_clear(&eswitch->vport->held);
    ib_port_reset(&eswitch->uplink);
}
