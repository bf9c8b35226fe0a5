/*
 * mlx5emu: receive-side scaling
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_MLX5_ETH_RSS_H
#define HW_RDMA_MLX5EMU_MLX5_ETH_RSS_H

#include "hw/rdma/mlx5emu/mlx5/eth/dissector.h"

/* Hash the fields that @tir_context selects, and note the result in @cqe. */
uint32_t mlx5_rss_hash(const uint8_t *tir_context, const uint8_t *frame,
                       const Mlx5Dissection *parsed, uint8_t *cqe);

#endif
