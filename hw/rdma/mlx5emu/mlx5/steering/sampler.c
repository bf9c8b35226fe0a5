/*
 * mlx5emu: flow samplers
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/steering/steering.h"

/* A card picks at random. Each Nth keeps a test's result the same. */
bool mlx5_sampler_picks(Mlx5Sampler *sampler)
{
    if (++sampler->passed < mlx5_get(sampler->context,
                                     SAMPLER_OBJ_SAMPLE_RATIO)) {
        return false;
    }
    sampler->passed = 0;
    return true;
}

static Mlx5Rule use_table(Mlx5Sampler *sampler, Mlx5FlowTable **link,
                          Mlx5Field id)
{
    const uint8_t *context = sampler->context;
    Mlx5Object *obj = &sampler->obj;
    Mlx5Rule broken = mlx5_object_use(obj, link, MLX5_OBJ_FLOW_TABLE,
                                      mlx5_get(context, id));

    if (broken) {
        return broken;
    }
    if ((*link)->type != mlx5_get(context, SAMPLER_OBJ_TABLE_TYPE)) {
        return mlx5_report_on(obj, RULE_FIELD_VALUE, "flow-table 0x%x has "
                              "another table_type", (*link)->obj.number);
    }
    if (!mlx5_get(context, SAMPLER_OBJ_IGNORE_FLOW_LEVEL) &&
        mlx5_get((*link)->context, FLOW_TABLE_CONTEXT_LEVEL) <=
        mlx5_get(context, SAMPLER_OBJ_LEVEL)) {
        return mlx5_report_on(obj, RULE_FLOW_LEVEL, "flow-table 0x%x is not on "
                              "a higher level", (*link)->obj.number);
    }
    return MLX5_OK;
}

static Mlx5Rule sampler_attach(Mlx5Object *obj)
{
    Mlx5Sampler *sampler = (Mlx5Sampler *)obj;
    unsigned type = mlx5_get(sampler->context, SAMPLER_OBJ_TABLE_TYPE);

    if (!mlx5_get(sampler->context, SAMPLER_OBJ_SAMPLE_RATIO)) {
        return mlx5_report_on(obj, RULE_FIELD_VALUE, "sample_ratio is 0");
    }
    return mlx5_cap_forbid(obj, "sampling in such a table",
                           type != MLX5_TABLE_NIC_RX &&
                           type != MLX5_TABLE_FDB) ?:
           use_table(sampler, &sampler->sample_table,
                     SAMPLER_OBJ_SAMPLE_TABLE_ID) ?:
           use_table(sampler, &sampler->default_table,
                     SAMPLER_OBJ_DEFAULT_TABLE_ID);
}

void mlx5_sampler_take(Mlx5Object *obj, const uint8_t *context)
{
    memcpy(((Mlx5Sampler *)obj)->context, context, MLX5_SAMPLER_BYTES);
}

void mlx5_sampler_describe(Mlx5Object *obj, uint8_t *context)
{
    uint64_t address = mlx5_icm_address(MLX5_ICM_SAMPLER, obj->number);

    memcpy(context, ((Mlx5Sampler *)obj)->context, MLX5_SAMPLER_BYTES);
    mlx5_set(context, SAMPLER_OBJ_SW_STEERING_ICM_ADDRESS_RX, address);
    mlx5_set(context, SAMPLER_OBJ_SW_STEERING_ICM_ADDRESS_TX, address);
}

static const VMStateDescription vmstate_sampler = {
    .name = "mlx5emu/sampler",
    .fields = (const VMStateField[]) {
        VMSTATE_BUFFER(context, Mlx5Sampler),
        VMSTATE_UINT32(passed, Mlx5Sampler),
        VMSTATE_END_OF_LIST()
    },
};

const Mlx5ObjectClass mlx5_sampler_class = {
    .type = MLX5_OBJ_SAMPLER,
    .size = sizeof(Mlx5Sampler),
    .vmsd = &vmstate_sampler,
    .attach = sampler_attach,
};
