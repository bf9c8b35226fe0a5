/*
 * mlx5emu: BAR 0: the initialization segment, then the UAR pages
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_BAR_H
#define HW_RDMA_MLX5EMU_BAR_H

#include "hw/rdma/mlx5emu/base/compat.h"

/* The region's opaque is the function's Mlx5Firmware. */
extern const MemoryRegionOps mlx5_bar_ops;

#endif
