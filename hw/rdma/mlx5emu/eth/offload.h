/*
 * mlx5emu: checksum and segmentation offloads
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_ETH_OFFLOAD_H
#define HW_RDMA_MLX5EMU_ETH_OFFLOAD_H

#include "hw/rdma/mlx5emu/port/headers.h"

void mlx5_offload_checksums(uint8_t *frame, const Mlx5Headers *h, bool l3,
                            bool l4);

/*
 * Make a copy of a large send's headers fit one segment. The frame has @len
 * bytes, and its payload is the @index-th piece of @mss bytes.
 */
void mlx5_offload_segment(uint8_t *frame, Mlx5Headers *h, size_t len,
                          unsigned index, unsigned mss, bool last);

/* Say in @cqe which headers a received frame has, and which are intact. */
void mlx5_offload_describe(uint8_t *cqe, const uint8_t *frame,
                           const Mlx5Headers *h);

#endif
