/*
 * mlx5emu: choices that look random, and are the same for the same seed
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_BASE_CHANCE_H
#define HW_RDMA_MLX5EMU_BASE_CHANCE_H

#include "qemu/xxhash.h"

/*
 * Each purpose has its own sequence, so that the guest's timing, which changes
 * how often one is drawn from, leaves the others alone.
 */
typedef enum Mlx5Purpose {
    MLX5_CHANCE_NUMBERS,
    MLX5_CHANCE_JUNK,
    MLX5_CHANCE_COMMANDS,
    MLX5_CHANCE_WORK,
    MLX5_CHANCE_FAULTS,
    MLX5_CHANCE__MAX
} Mlx5Purpose;

typedef struct Mlx5Chance {
    uint64_t seed;
    uint32_t draws[MLX5_CHANCE__MAX];
} Mlx5Chance;

static inline uint32_t mlx5_chance(Mlx5Chance *chance, Mlx5Purpose purpose)
{
    return qemu_xxhash4(chance->seed,
                        (uint64_t)purpose << 32 | chance->draws[purpose]++);
}

#endif
