/*
 * mlx5emu: the format of compressed completions
 *
 * A run of similar completions takes as many entries as it would anyway. The
 * first is a title with all that they share. Arrays of eight mini CQEs, with
 * the rest, lie in the second entry and in every eighth.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_MLX5_RDMA_MINI_CQE_H
#define HW_RDMA_MLX5EMU_MLX5_RDMA_MINI_CQE_H

#include "hw/rdma/mlx5emu/descriptors.h"

/* Can @cqe be told by a mini CQE under the uncompressed @title? */
bool mlx5_mini_cqe_suffices(const uint8_t *title, const uint8_t *cqe);

/* @format is a CQ's mini_cqe_res_format. */
void mlx5_mini_cqe_make(uint8_t *mini, const uint8_t *cqe, unsigned format);

/* Where mini CQE @index lies: how many entries after the title, and within */
#define MLX5_MINI_CQES  (CQE_BYTES / MINI_CQE_BYTES)

static inline unsigned mlx5_mini_cqe_entry(unsigned index)
{
    return ROUND_DOWN(index, MLX5_MINI_CQES) ?: 1;
}

static inline unsigned mlx5_mini_cqe_offset(unsigned index)
{
    return index % MLX5_MINI_CQES * MINI_CQE_BYTES;
}

#endif
