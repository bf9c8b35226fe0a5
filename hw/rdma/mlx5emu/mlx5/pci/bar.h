/*
 * mlx5emu: BAR 0: the initialization segment and the UAR pages
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_MLX5_PCI_BAR_H
#define HW_RDMA_MLX5EMU_MLX5_PCI_BAR_H

#include "hw/rdma/mlx5emu/core/compat.h"
#include "hw/rdma/mlx5emu/mlx5/pci/uar.h"

/* The region's opaque is the function's Mlx5Firmware. */
extern const MemoryRegionOps mlx5_bar_ops;

/* doorbells.c: false if the page has no such register */
bool mlx5_uar_write(Mlx5Uar *uar, unsigned offset, uint64_t value,
                    unsigned size);

#endif
