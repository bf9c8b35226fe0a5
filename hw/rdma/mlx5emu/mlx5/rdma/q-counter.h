/*
 * mlx5emu: counter sets, which QPs and receive queues name
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_MLX5_RDMA_Q_COUNTER_H
#define HW_RDMA_MLX5EMU_MLX5_RDMA_Q_COUNTER_H

#include "hw/rdma/mlx5emu/mlx5/cmd/command.h"

typedef struct Mlx5QCounter {
    Mlx5Object obj;
    uint8_t values[QUERY_Q_COUNTER_OUT_BYTES];  /* as the query returns them */
} Mlx5QCounter;

/* Queues hold the set's number only, as it may be freed before they are. */
static inline void mlx5_q_count(Mlx5Function *fn, uint32_t number,
                                Mlx5Field counter)
{
    Mlx5QCounter *set = mlx5_object_find(fn, MLX5_OBJ_Q_COUNTER, number);

    if (set) {
        mlx5_set(set->values, counter, mlx5_get(set->values, counter) + 1);
    }
}

extern const Mlx5ObjectClass mlx5_q_counter_class;
Mlx5CmdHandler mlx5_query_q_counter, mlx5_dealloc_q_counter;

#endif
