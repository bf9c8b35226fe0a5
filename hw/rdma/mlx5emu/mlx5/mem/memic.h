/*
 * mlx5emu: device memory, which lies at the end of the BAR
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_MLX5_MEM_MEMIC_H
#define HW_RDMA_MLX5EMU_MLX5_MEM_MEMIC_H

#include "hw/rdma/mlx5emu/mlx5/cmd/command.h"

/* One allocation. Its number is that of its first page in the BAR. */
typedef struct Mlx5Memic {
    Mlx5Object obj;
    uint32_t bytes;
    uint8_t operations;         /* a bit for each that has its window */
    uint8_t *data;              /* within the function's device_memory */
} Mlx5Memic;

static inline uint64_t mlx5_memic_start(const Mlx5Memic *memic)
{
    return (uint64_t)memic->obj.number << MLX5_PAGE_SHIFT;
}

/* The last allocation that starts at or before @addr of the BAR, or NULL */
static inline Mlx5Memic *mlx5_memic_before(Mlx5Function *fn, uint64_t addr)
{
    HcaObjectTable *table = &fn->objects[MLX5_OBJ_MEMIC];
    Mlx5Memic *memic = NULL;

    for (uint64_t slot = (addr >> MLX5_PAGE_SHIFT) - table->first;
         slot < table->capacity && !memic; slot--) {
        memic = hca_table_find(table, table->first + slot);
    }
    return memic;
}

/* The @len bytes at @addr of the BAR, if they are allocated */
static inline uint8_t *mlx5_memic_at(Mlx5Function *fn, uint64_t addr,
                                     uint64_t len)
{
    Mlx5Memic *memic = mlx5_memic_before(fn, addr);
    uint64_t offset = memic ? addr - mlx5_memic_start(memic) : 0;

    return memic && len <= memic->bytes && offset <= memic->bytes - len
           ? memic->data + offset : NULL;
}

extern const Mlx5ObjectClass mlx5_memic_class;
Mlx5CmdHandler mlx5_alloc_memic, mlx5_modify_memic, mlx5_dealloc_memic;

/* Is @addr of the BAR in the window of an atomic operation? */
static inline bool mlx5_is_memic_window(const Mlx5Function *fn, uint64_t addr)
{
    return mlx5_bar_bytes(fn) - MLX5_MEMIC_BYTES - 1 - addr <
           mlx5_memic_window_bytes(fn);
}

uint64_t mlx5_memic_window_read(Mlx5Function *fn, uint64_t addr, unsigned size);
void mlx5_memic_window_write(Mlx5Function *fn, uint64_t addr, uint64_t value,
                             unsigned size);

#endif
