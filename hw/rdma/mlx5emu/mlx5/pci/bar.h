/*
 * mlx5emu: BAR 0: the initialization segment and the UAR pages
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_MLX5_PCI_BAR_H
#define HW_RDMA_MLX5EMU_MLX5_PCI_BAR_H

#include "hw/rdma/mlx5emu/mlx5/pci/uar.h"

/* The region's opaque is the Mlx5Function. */
extern const MemoryRegionOps mlx5_bar_ops;

#endif
