/*
 * mlx5emu: counter sets
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/fw/command.h"
#include "hw/rdma/mlx5emu/queue/q-counter.h"

Mlx5Rule mlx5_query_q_counter(Mlx5Cmd *cmd)
{
    Mlx5QCounter *set = mlx5_cmd_find(
        cmd, MLX5_OBJ_Q_COUNTER,
        mlx5_get(cmd->in, QUERY_Q_COUNTER_IN_COUNTER_SET_ID));
    size_t start = MLX5_OFFSET(QUERY_Q_COUNTER_OUT_RX_WRITE_REQUESTS);

    if (!set) {
        return RULE_OBJECT_UNKNOWN;
    }
    memcpy(cmd->out + start, set->values + start, sizeof(set->values) - start);
    if (mlx5_get(cmd->in, QUERY_Q_COUNTER_IN_CLEAR)) {
        memset(set->values, 0, sizeof(set->values));
    }
    return MLX5_OK;
}

static const VMStateDescription vmstate_q_counter = {
    .name = "mlx5emu/q-counter",
    .fields = (const VMStateField[]) {
        VMSTATE_BUFFER(values, Mlx5QCounter),
        VMSTATE_END_OF_LIST()
    },
};

const Mlx5ObjectClass mlx5_q_counter_class = {
    .type = MLX5_OBJ_Q_COUNTER,
    .size = sizeof(Mlx5QCounter),
    .vmsd = &vmstate_q_counter,
};
