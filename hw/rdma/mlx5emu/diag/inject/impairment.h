/*
 * mlx5emu: injected faults of the link: lost, repeated, late and damaged frames
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_DIAG_INJECT_IMPAIRMENT_H
#define HW_RDMA_MLX5EMU_DIAG_INJECT_IMPAIRMENT_H

#include "hw/rdma/mlx5emu/diag/inject/faults.h"
#include "hw/rdma/mlx5emu/net/port.h"

/* The frames that it holds are on the wire: a reset or migration loses them. */
typedef struct Mlx5Impairment {
    Mlx5Faults *faults;
    NetPort *port;

    /* A frame for a VF is past the port's queue when it is held. */
    bool (*readmit)(NetPort *port, unsigned function, const NetFrame *frame);

    GQueue held;                /* by the time of their release */
    HcaTask task;
} Mlx5Impairment;

void mlx5_impairment_init(Mlx5Impairment *impairment, HcaEngine *engine,
                          NetPort *port, Mlx5Faults *faults);
void mlx5_impairment_reset(Mlx5Impairment *impairment);

/* As NetPortOps.admit(). The PF's faults are for all frames of the port. */
bool mlx5_impair(Mlx5Impairment *impairment, unsigned function, NetFrame *frame,
                 bool received);
bool mlx5_impairment_is_pending(const Mlx5Impairment *impairment);

#endif
