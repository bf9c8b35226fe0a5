/*
 * mlx5emu: legal behaviour that drivers seldom see, for awkward=on
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_DIAG_INJECT_AWKWARD_H
#define HW_RDMA_MLX5EMU_DIAG_INJECT_AWKWARD_H

#include "hw/rdma/mlx5emu/descriptors.h"
#include "hw/rdma/mlx5emu/mlx5/function.h"

/* How long a command waits, so that later ones can overtake it */
int64_t mlx5_awkward_command_delay(Mlx5Function *fn);

/* Now and then, keep @task from the work that it was just given. */
void mlx5_awkward_defer(Mlx5Function *fn, HcaTask *task);

/* The same for work that it has just fetched. Returns true if it is kept. */
bool mlx5_awkward_linger(Mlx5Function *fn, HcaTask *task);

/* Now and then, let @task rest between two flushed WQEs. */
void mlx5_awkward_slow_flush(Mlx5Function *fn, HcaTask *task);

/* Fill the bytes at @junk for entry @index of @cq. None of them is 0. */
void mlx5_awkward_junk(const Mlx5Object *cq, uint32_t index,
                       uint8_t junk[CQE_BYTES]);

/* Copy @junk to the fields that a finished @cqe does not define. */
void mlx5_awkward_cqe(uint8_t *cqe, const uint8_t junk[CQE_BYTES],
                      bool striding);

#endif
