/*
 * mlx5emu: races between a program and its own work
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_MLX5_RDMA_HAZARDS_H
#define HW_RDMA_MLX5EMU_MLX5_RDMA_HAZARDS_H

#include "hw/rdma/mlx5emu/mlx5/rdma/qp.h"

/* For new @work: does it touch what an earlier read has not finished with? */
void mlx5_check_fence(Mlx5Qp *qp, Mlx5SendWork *work);

/* In awkward mode: remember what @work is to send, and compare at its end. */
void mlx5_watch_buffer(Mlx5Qp *qp, Mlx5SendWork *work);
void mlx5_check_buffer(Mlx5Qp *qp, Mlx5SendWork *work);

#endif
