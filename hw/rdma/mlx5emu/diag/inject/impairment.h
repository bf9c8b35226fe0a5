/*
 * mlx5emu: injected faults of the link: lost, repeated, late and damaged frames
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_DIAG_INJECT_IMPAIRMENT_H
#define HW_RDMA_MLX5EMU_DIAG_INJECT_IMPAIRMENT_H

#include "hw/rdma/mlx5emu/diag/inject/faults.h"
#include "hw/rdma/mlx5emu/net/frame.h"

typedef enum NetFate {
    NET_FRAME_PASSES,
    NET_FRAME_LOST,
    NET_FRAME_HELD,             /* a copy of it is released later */
} NetFate;

typedef struct Mlx5Impairment Mlx5Impairment;
typedef void Mlx5ReleaseFn(Mlx5Impairment *impairment, const NetFrame *frame,
                           bool received);

/* The frames that it holds are on the wire: a reset or migration loses them. */
struct Mlx5Impairment {
    Mlx5Faults *faults;
    NetSealFn *seal;
    Mlx5ReleaseFn *release;
    GQueue held;                /* by the time of their release */
    HcaTask task;
};

void mlx5_impairment_init(Mlx5Impairment *impairment, HcaEngine *engine,
                          Mlx5ReleaseFn *release);
void mlx5_impairment_reset(Mlx5Impairment *impairment);

NetFate mlx5_impair(Mlx5Impairment *impairment, NetFrame *frame, bool received);

#endif
