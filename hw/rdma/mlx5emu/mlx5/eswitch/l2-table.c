/*
 * mlx5emu: the L2 table
 *
 * On a card it picks a PF among the hosts that share a port. Ours have one PF
 * each, so we only keep track of the entries.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/cmd/command.h"

/* An object's number is never 0. */
static uint32_t entry_number(Mlx5Cmd *cmd)
{
    return mlx5_get(cmd->in, SET_L2_TABLE_ENTRY_IN_TABLE_INDEX) + 1;
}

Mlx5Rule mlx5_set_l2_table_entry(Mlx5Cmd *cmd)
{
    uint32_t number = entry_number(cmd);
    Mlx5Rule broken = mlx5_cmd_check_index(
        cmd, number - 1, cmd->fn->objects[MLX5_OBJ_L2_ENTRY].capacity);

    if (broken || mlx5_object_find(cmd->fn, MLX5_OBJ_L2_ENTRY, number)) {
        return broken;
    }
    return mlx5_object_add_at(mlx5_cmd_new_object(cmd), number);
}

Mlx5Rule mlx5_delete_l2_table_entry(Mlx5Cmd *cmd)
{
    return mlx5_cmd_find(cmd, &cmd->object, MLX5_OBJ_L2_ENTRY,
                         entry_number(cmd)) ?: mlx5_cmd_destroy(cmd);
}
