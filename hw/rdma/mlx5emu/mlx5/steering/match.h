/*
 * mlx5emu: the fields of a frame that flow rules can compare
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_MLX5_STEERING_MATCH_H
#define HW_RDMA_MLX5EMU_MLX5_STEERING_MATCH_H

#include "hw/rdma/mlx5emu/mlx5/eth/dissector.h"

/* The start of the interface's match parameters: outer, misc and inner */
#define MLX5_MATCH_KEY_BYTES    MLX5_OFFSET(MATCH_PARAM_MISC_PARAMETERS_2)

/* Lay a frame's headers out as the rules do. */
void mlx5_match_frame(uint8_t *key, const uint8_t *frame,
                      const Mlx5Dissection *parsed);

/* Refuse @group if @mask selects bits that we do not promise to compare. */
Mlx5Rule mlx5_match_check_mask(Mlx5Object *group, const uint8_t *mask);

#endif
