/*
 * mlx5emu: the blocks of ICM that drivers write steering entries to
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_MLX5_MEM_ICM_H
#define HW_RDMA_MLX5EMU_MLX5_MEM_ICM_H

#include "hw/rdma/mlx5emu/mlx5/cmd/icm-map.h"
#include "hw/rdma/mlx5emu/mlx5/mem/translations.h"

/* A block that a driver has claimed */
typedef struct Mlx5Icm {
    Mlx5Object obj;
    uint64_t start;
    uint8_t log_size;
    Mlx5Translations bytes;     /* as sparse as those of a key */
} Mlx5Icm;

/* The block that has all @len bytes at @address, or NULL */
Mlx5Icm *mlx5_icm_find(Mlx5Function *fn, uint64_t address, uint64_t len);
bool mlx5_icm_holds(const Mlx5Icm *icm, uint64_t address, uint64_t len);

/* The block must hold the bytes. A write fails if memory is used up. */
void mlx5_icm_read(Mlx5Icm *icm, uint64_t address, uint8_t *buf, size_t len);
bool mlx5_icm_write(Mlx5Icm *icm, uint64_t address, const uint8_t *buf,
                    size_t len);

extern const Mlx5ObjectClass mlx5_icm_class;
void mlx5_icm_take(Mlx5Object *obj, const uint8_t *context);
void mlx5_icm_describe(Mlx5Object *obj, uint8_t *context);

#endif
