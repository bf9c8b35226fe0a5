/*
 * mlx5emu: injected faults of the link: lost, repeated, late and damaged frames
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_DIAG_INJECT_IMPAIRMENT_H
#define HW_RDMA_MLX5EMU_DIAG_INJECT_IMPAIRMENT_H

#include "hw/rdma/mlx5emu/diag/inject/faults.h"
#include "hw/rdma/mlx5emu/net/frame.h"

typedef enum Mlx5Fate {
    MLX5_FRAME_PASSES,
    MLX5_FRAME_LOST,
    MLX5_FRAME_HELD,            /* a copy of it is released later */
} Mlx5Fate;

typedef struct Mlx5Tamperer Mlx5Tamperer;
typedef void Mlx5ReleaseFn(Mlx5Tamperer *tamperer, const Mlx5Frame *frame,
                           bool received);

/* The frames that it holds are on the wire: a reset or migration loses them. */
struct Mlx5Tamperer {
    Mlx5Faults *faults;
    Mlx5SealFn *seal;
    Mlx5ReleaseFn *release;
    GQueue held;                /* by the time of their release */
    Mlx5Task task;
};

void mlx5_tamperer_init(Mlx5Tamperer *tamperer, Mlx5Engine *engine,
                        Mlx5ReleaseFn *release);
void mlx5_tamperer_reset(Mlx5Tamperer *tamperer);

Mlx5Fate mlx5_tamper(Mlx5Tamperer *tamperer, Mlx5Frame *frame, bool received);

#endif
