/*
 * mlx5emu: commands for event queues
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/cmd/command.h"

static Mlx5Rule eq_attach(Mlx5Object *obj)
{
    Mlx5Eq *eq = (Mlx5Eq *)obj;
    unsigned log_size = mlx5_get(eq->context, EQC_LOG_EQ_SIZE);
    unsigned vector = mlx5_get(eq->context, EQC_INTR);

    QTAILQ_INIT(&eq->waiters);
    if (vector >= MLX5_VECTORS) {
        return mlx5_report_on(obj, RULE_EQ_VECTOR,
                              "vector %u, but there are only %u", vector,
                              MLX5_VECTORS);
    }
    return mlx5_cap_check(obj, "log_eq_size", log_size,
                          HCA_CAP_LOG_MAX_EQ_SZ) ?:
           mlx5_object_use(obj, &eq->uar, MLX5_OBJ_UAR,
                           mlx5_get(eq->context, EQC_UAR_PAGE)) ?:
           mlx5_ring_attach(&eq->ring, obj, (uint64_t)EQE_BYTES << log_size,
                            mlx5_get(eq->context, EQC_LOG_PAGE_SIZE),
                            mlx5_get(eq->context, EQC_PAGE_OFFSET));
}

static void eq_release(Mlx5Object *obj)
{
    Mlx5Eq *eq = (Mlx5Eq *)obj;

    mlx5_object_link(&eq->uar, NULL);
    mlx5_ring_release(&eq->ring);
}

static const char *eq_state_name(Mlx5Object *obj)
{
    return ((Mlx5Eq *)obj)->armed ? "armed" : "fired";
}

Mlx5Rule mlx5_create_eq(Mlx5Cmd *cmd)
{
    Mlx5Eq *eq = mlx5_cmd_new_object(cmd);
    Mlx5Rule broken;

    mlx5_get_bytes(cmd->in, CREATE_EQ_IN_EQ_CONTEXT_ENTRY, eq->context);
    mlx5_cmd_take_pages(cmd, CREATE_EQ_IN_PAS, &eq->ring);
    eq->event_mask = ldq_be_p(mlx5_ptr(cmd->in, CREATE_EQ_IN_EVENT_BITMASK));
    eq->armed = true;
    broken = mlx5_cmd_add_object(cmd, &eq->obj);
    if (!broken) {
        mlx5_ring_check_fresh(&eq->ring, &eq->obj, EQE_BYTES,
                              mlx5_get(eq->context, EQC_LOG_EQ_SIZE), 0, false);
    }
    return broken;
}

Mlx5Rule mlx5_query_eq(Mlx5Cmd *cmd)
{
    Mlx5Eq *eq = cmd->object;
    uint8_t *context = mlx5_ptr(cmd->out, QUERY_EQ_OUT_EQ_CONTEXT_ENTRY);

    memcpy(context, eq->context, EQC_BYTES);
    mlx5_set(context, EQC_ST, eq->armed ? MLX5_EQC_ST_ARMED
                                        : MLX5_EQC_ST_FIRED);
    mlx5_set(context, EQC_PRODUCER_COUNTER, eq->produced);
    mlx5_set(context, EQC_CONSUMER_COUNTER, eq->consumed);
    mlx5_set(cmd->out, QUERY_EQ_OUT_EVENT_BITMASK, eq->event_mask);
    return MLX5_OK;
}

static const VMStateDescription vmstate_eq = {
    .name = "mlx5emu/eq",
    .fields = (const VMStateField[]) {
        VMSTATE_BUFFER(context, Mlx5Eq),
        VMSTATE_UINT64(event_mask, Mlx5Eq),
        VMSTATE_MLX5_RING(ring, Mlx5Eq),
        VMSTATE_UINT32(produced, Mlx5Eq),
        VMSTATE_UINT32(consumed, Mlx5Eq),
        VMSTATE_BOOL(armed, Mlx5Eq),
        VMSTATE_END_OF_LIST()
    },
};

const Mlx5ObjectClass mlx5_eq_class = {
    .type = MLX5_OBJ_EQ,
    .size = sizeof(Mlx5Eq),
    .vmsd = &vmstate_eq,
    .attach = eq_attach,
    .release = eq_release,
    .state_name = eq_state_name,
    .owner = offsetof(Mlx5Eq, uar),
    .counters = offsetof(Mlx5Eq, counters),
};
