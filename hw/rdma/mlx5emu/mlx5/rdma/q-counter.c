/*
 * mlx5emu: counter sets
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/rdma/q-counter.h"

#define OBJECTS_PER_STEP    64

/* The counters from @first to @last exist only with a capability. */
static void hide(Mlx5Cmd *cmd, Mlx5Field cap, Mlx5Field first, Mlx5Field last)
{
    if (!mlx5_cap(cmd->fn, cap)) {
        memset(mlx5_ptr(cmd->out, first), 0,
               MLX5_OFFSET(last) + MLX5_SIZE(last) - MLX5_OFFSET(first));
    }
}

Mlx5Rule mlx5_query_q_counter(Mlx5Cmd *cmd)
{
    Mlx5QCounter *set;
    Mlx5Rule broken = mlx5_cmd_find(
        cmd, &set, MLX5_OBJ_Q_COUNTER,
        mlx5_get(cmd->in, QUERY_Q_COUNTER_IN_COUNTER_SET_ID));
    size_t start = MLX5_OFFSET(QUERY_Q_COUNTER_OUT_RX_WRITE_REQUESTS);

    if (broken) {
        return broken;
    }
    memcpy(cmd->out + start, set->values + start, sizeof(set->values) - start);
    hide(cmd, HCA_CAP_OUT_OF_SEQ_CNT, QUERY_Q_COUNTER_OUT_OUT_OF_SEQUENCE,
         QUERY_Q_COUNTER_OUT_OUT_OF_SEQUENCE);
    hide(cmd, HCA_CAP_RETRANSMISSION_Q_COUNTERS,
         QUERY_Q_COUNTER_OUT_DUPLICATE_REQUEST,
         QUERY_Q_COUNTER_OUT_LOCAL_ACK_TIMEOUT_ERR);
    hide(cmd, HCA_CAP_ENHANCED_ERROR_Q_COUNTERS,
         QUERY_Q_COUNTER_OUT_REQ_RNR_RETRIES_EXCEEDED,
         QUERY_Q_COUNTER_OUT_REQ_CQE_FLUSH_ERROR);
    if (mlx5_get(cmd->in, QUERY_Q_COUNTER_IN_CLEAR)) {
        memset(set->values, 0, sizeof(set->values));
    }
    return MLX5_OK;
}

static void report_user(Mlx5Object *set, Mlx5ObjectType type)
{
    Mlx5Object *user;

    hca_engine_spend_on(set->fn->engine, set->fn->objects[type].count,
                        OBJECTS_PER_STEP);
    MLX5_FOREACH_OBJECT(user, set->fn, type) {
        if (user->class->counter_set(user) == set->number) {
            mlx5_report_on(set, RULE_OBJECT_IN_USE, "freed while %s 0x%x "
                           "counts in it", mlx5_object_type_name(type),
                           user->number);
            return;
        }
    }
}

Mlx5Rule mlx5_dealloc_q_counter(Mlx5Cmd *cmd)
{
    for (int type = MLX5_OBJ_NONE + 1; type < MLX5_OBJ__MAX; type++) {
        if (mlx5_object_types[type].class->counter_set) {
            report_user(cmd->object, type);
        }
    }
    return mlx5_cmd_destroy(cmd);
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
