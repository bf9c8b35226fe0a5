/*
 * mlx5emu: choices that look random, and are the same for the same seed
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_CORE_PRNG_H
#define HW_RDMA_MLX5EMU_CORE_PRNG_H

#include "qemu/xxhash.h"

/*
 * Each purpose has its own sequence, so that the guest's timing, which changes
 * how often one is drawn from, leaves the others alone.
 */
typedef enum Mlx5Purpose {
    MLX5_CHANCE_COMMANDS,
    MLX5_CHANCE_WORK,
    MLX5_CHANCE_FAULTS,
    MLX5_CHANCE__MAX
} Mlx5Purpose;

typedef struct Mlx5Chance {
    uint64_t seed;
    uint32_t draws[MLX5_CHANCE__MAX];
} Mlx5Chance;

/* A choice that depends on nothing but the seed and two numbers */
static inline uint32_t mlx5_chance_at(const Mlx5Chance *chance, uint32_t which,
                                      uint32_t index)
{
    return qemu_xxhash4(chance->seed, (uint64_t)which << 32 | index);
}

static inline uint32_t mlx5_chance(Mlx5Chance *chance, Mlx5Purpose purpose)
{
    return mlx5_chance_at(chance, ~purpose, chance->draws[purpose]++);
}

#endif
