/*
 * mlx5emu: a UAR page, through which a driver rings doorbells
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_MLX5_PCI_UAR_H
#define HW_RDMA_MLX5EMU_MLX5_PCI_UAR_H

#include "hw/rdma/mlx5emu/mlx5/function.h"

#define MLX5_BF_HALVES  (2 * MLX5_BFREGS_PER_UAR)

typedef struct Mlx5Uar {
    Mlx5Object obj;

    /* A 32-bit guest writes a doorbell in two stores; this is the first. */
    bool has_first_word;
    uint16_t first_word_offset;
    uint32_t first_word;

    /* For each half: the queue last rung there, and how a copy would go on */
    uint32_t queues[MLX5_BF_HALVES];
    uint16_t copy_next[MLX5_BF_HALVES];
    uint16_t copy_end[MLX5_BF_HALVES];
} Mlx5Uar;

extern const Mlx5ObjectClass mlx5_uar_class;

/* Returns false if the page has no such register. */
bool mlx5_uar_write(Mlx5Uar *uar, unsigned offset, uint64_t value,
                    unsigned size);

#endif
