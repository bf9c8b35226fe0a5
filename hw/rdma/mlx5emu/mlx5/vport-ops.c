/*
 * mlx5emu: what a function does with the traffic of its vports
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/rdma/demux.h"
#include "hw/rdma/mlx5emu/mlx5/steering/steering.h"

static void changed(Mlx5Vport *vport, uint8_t event)
{
    mlx5_event_raise_on_port(vport->fn, vport->ib->number, event);
}

static bool lags_behind_changes(Mlx5Vport *vport)
{
    return mlx5_events_pile_up(vport->fn, MLX5_EVENT_TYPE_PORT_CHANGE);
}

static bool has_group(Mlx5Vport *vport, const uint8_t *mgid)
{
    return mlx5_demux_group(vport->fn->demux, mgid);
}

static void report_change(Mlx5Vport *vport, unsigned number)
{
    uint8_t eqe[EQE_BYTES] = { 0 };

    mlx5_set(eqe, EQE_VPORT, number);
    mlx5_event_raise(vport->fn, MLX5_EVENT_TYPE_NIC_VPORT_CHANGE, eqe);
}

static bool receive_cnp(Mlx5Vport *vport, uint32_t qpn)
{
    Mlx5Qp *qp = mlx5_demux_find(vport->fn->demux, vport->ib->number, qpn);

    if (qp) {
        mlx5_qp_slow_down(qp);
    }
    return qp;
}

static unsigned run_train(Mlx5Vport *vport, const IbPacket *head,
                          Mlx5Vport *source, uint32_t sender)
{
    unsigned port = vport->ib->number;
    Mlx5Qp *from = mlx5_demux_find(source->fn->demux, port, sender);
    Mlx5Qp *to = mlx5_demux_find(vport->fn->demux, port, head->dest_qpn);

    return from && to ? mlx5_qp_run_train(from, to, head) : 0;
}

const Mlx5VportOps mlx5_vport_ops = {
    .changed = changed,
    .lags_behind_changes = lags_behind_changes,
    .has_group = has_group,
    .report_change = report_change,
    .steer = mlx5_steer,
    .receive_packet = mlx5_demux_deliver,
    .receive_cnp = receive_cnp,
    .run_train = run_train,
};
