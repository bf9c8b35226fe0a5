/*
 * mlx5emu: TISes, which tie SQs to a transport domain
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/eth/sq.h"

static Mlx5Rule tis_attach(Mlx5Object *obj)
{
    Mlx5Tis *tis = (Mlx5Tis *)obj;

    return mlx5_cap_forbid(obj, "TLS", mlx5_get(tis->context, TISC_TLS_EN)) ?:
           mlx5_object_use(obj, &tis->domain, MLX5_OBJ_TRANSPORT_DOMAIN,
                           mlx5_get(tis->context, TISC_TRANSPORT_DOMAIN));
}

Mlx5Rule mlx5_create_tis(Mlx5Cmd *cmd)
{
    Mlx5Tis *tis = mlx5_cmd_new_object(cmd);

    mlx5_get_bytes(cmd->in, CREATE_TIS_IN_CTX, tis->context);
    return mlx5_cmd_add_object(cmd, &tis->obj);
}

Mlx5Rule mlx5_query_tis(Mlx5Cmd *cmd)
{
    Mlx5Tis *tis = cmd->object;

    mlx5_set_bytes(cmd->out, QUERY_TIS_OUT_TIS_CONTEXT, tis->context);
    return MLX5_OK;
}

/* The port has one traffic class, so the priority changes nothing else. */
Mlx5Rule mlx5_modify_tis(Mlx5Cmd *cmd)
{
    Mlx5Tis *tis = cmd->object;
    const uint8_t *context = mlx5_ptr(cmd->in, MODIFY_TIS_IN_CTX);
    uint64_t mask = mlx5_get(cmd->in, MODIFY_TIS_IN_BITMASK);
    uint64_t prio = MLX5_MASK64(TIS_BITMASK_PRIO);
    uint64_t affinity = mlx5_cap(cmd->fn, HCA_CAP_NUM_LAG_PORTS)
                        ? MLX5_MASK64(TIS_BITMASK_LAG_TX_PORT_AFFINITY) : 0;
    Mlx5Rule broken = mlx5_cmd_check_mask(cmd, mask, prio | affinity);

    if (broken) {
        return broken;
    }
    if (mask & prio) {
        mlx5_copy(tis->context, context, TISC_PRIO);
    }
    if (mask & affinity) {
        mlx5_copy(tis->context, context, TISC_LAG_TX_PORT_AFFINITY);
    }
    return MLX5_OK;
}

static const VMStateDescription vmstate_tis = {
    .name = "mlx5emu/tis",
    .fields = (const VMStateField[]) {
        VMSTATE_BUFFER(context, Mlx5Tis),
        VMSTATE_END_OF_LIST()
    },
};

const Mlx5ObjectClass mlx5_tis_class = {
    .type = MLX5_OBJ_TIS,
    .size = sizeof(Mlx5Tis),
    .vmsd = &vmstate_tis,
    .attach = tis_attach,
    .owner = offsetof(Mlx5Tis, domain),
};
