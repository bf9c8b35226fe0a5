/*
 * mlx5emu: flow counters
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/steering/steering.h"

#define BULK_ALIGN  4

Mlx5Rule mlx5_alloc_flow_counter(Mlx5Cmd *cmd)
{
    bool bulk =
        mlx5_get(cmd->in, ALLOC_FLOW_COUNTER_IN_FLOW_COUNTER_BULK) ||
        mlx5_get(cmd->in, ALLOC_FLOW_COUNTER_IN_FLOW_COUNTER_BULK_LOG_SIZE);

    return mlx5_cmd_forbid(cmd, "allocating counters in bulk", bulk) ?:
           mlx5_cmd_allocate(cmd);
}

/* A range may have gaps, which read as 0; a single counter must exist. */
static Mlx5Rule check_range(Mlx5Cmd *cmd, uint32_t first, uint32_t count)
{
    unsigned log_most = mlx5_cap(cmd->fn, HCA_CAP_LOG_MAX_FLOW_COUNTER_BULK);

    if (!count) {
        return mlx5_cmd_find(cmd, &cmd->object, MLX5_OBJ_FLOW_COUNTER, first);
    }
    if (count > BIT(log_most)) {
        return mlx5_cmd_refuse(cmd, RULE_CAP_EXCEEDED, "num_of_counters is %u, "
                               "but log_max_flow_counter_bulk is %u", count,
                               log_most);
    }
    if (first % BULK_ALIGN) {
        return mlx5_cmd_refuse(cmd, RULE_FIELD_VALUE, "a range starts at "
                               "counter 0x%x, which is no multiple of %u",
                               first, BULK_ALIGN);
    }
    if (QUERY_FLOW_COUNTER_OUT_BYTES + count * TRAFFIC_BYTES > cmd->out_len) {
        return mlx5_cmd_refuse(cmd, RULE_COMMAND_OUTPUT_LENGTH,
                               "%u bytes cannot hold %u counters", cmd->out_len,
                               count);
    }
    return MLX5_OK;
}

Mlx5Rule mlx5_query_flow_counter(Mlx5Cmd *cmd)
{
    uint32_t first = mlx5_get(cmd->in, QUERY_FLOW_COUNTER_IN_FLOW_COUNTER_ID);
    uint32_t count = mlx5_get(cmd->in, QUERY_FLOW_COUNTER_IN_NUM_OF_COUNTERS);
    uint8_t *out = mlx5_ptr(cmd->out, QUERY_FLOW_COUNTER_OUT_FLOW_STATISTICS);
    Mlx5Rule broken = check_range(cmd, first, count);

    for (uint32_t i = 0; i < MAX(count, 1) && !broken;
         i++, out += TRAFFIC_BYTES) {
        Mlx5FlowCounter *counter =
            mlx5_object_find(cmd->fn, MLX5_OBJ_FLOW_COUNTER, first + i);

        if (!counter || !mlx5_cmd_owns(cmd, &counter->obj)) {
            continue;
        }
        mlx5_set(out, TRAFFIC_PACKETS, counter->tally.packets);
        mlx5_set(out, TRAFFIC_OCTETS, counter->tally.octets);
        if (mlx5_get(cmd->in, QUERY_FLOW_COUNTER_IN_CLEAR)) {
            counter->tally = (Mlx5Tally) { 0 };
        }
    }
    return broken;
}

static const VMStateDescription vmstate_flow_counter = {
    .name = "mlx5emu/flow-counter",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT64(tally.packets, Mlx5FlowCounter),
        VMSTATE_UINT64(tally.octets, Mlx5FlowCounter),
        VMSTATE_END_OF_LIST()
    },
};

const Mlx5ObjectClass mlx5_flow_counter_class = {
    .type = MLX5_OBJ_FLOW_COUNTER,
    .size = sizeof(Mlx5FlowCounter),
    .vmsd = &vmstate_flow_counter,
};
