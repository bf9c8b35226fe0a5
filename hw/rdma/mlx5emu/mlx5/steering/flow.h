/*
 * mlx5emu: what the commands for flow tables and entries share
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_MLX5_STEERING_FLOW_H
#define HW_RDMA_MLX5EMU_MLX5_STEERING_FLOW_H

#include "hw/rdma/mlx5emu/mlx5/cmd/command.h"
#include "hw/rdma/mlx5emu/mlx5/steering/steering.h"

/* The table that the command names, or its group with the number in @field */
Mlx5Rule mlx5_cmd_find_flow_table(Mlx5Cmd *cmd, Mlx5FlowTable **table);
Mlx5Rule mlx5_cmd_find_flow_group(Mlx5Cmd *cmd, Mlx5Field field,
                                  Mlx5FlowGroup **group);

/* Unless an entry says otherwise, frames only move to a higher level. */
Mlx5Rule mlx5_flow_check_next(Mlx5Object *user, Mlx5FlowTable *from,
                              uint32_t number);

#endif
