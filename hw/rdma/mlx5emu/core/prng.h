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
typedef enum HcaPrngSequence {
    HCA_PRNG_COMMANDS,
    HCA_PRNG_WORK,
    HCA_PRNG_FAULTS,
    HCA_PRNG__MAX
} HcaPrngSequence;

typedef struct HcaPrng {
    uint64_t seed;
    uint32_t draws[HCA_PRNG__MAX];
} HcaPrng;

/* A choice that depends on nothing but the seed and two numbers */
static inline uint32_t hca_prng_at(const HcaPrng *prng, uint32_t which,
                                   uint32_t index)
{
    return qemu_xxhash4(prng->seed, (uint64_t)which << 32 | index);
}

static inline uint32_t hca_prng_next(HcaPrng *prng, HcaPrngSequence sequence)
{
    return hca_prng_at(prng, ~sequence, prng->draws[sequence]++);
}

#endif
