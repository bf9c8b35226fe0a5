/*
 * mlx5emu: the command for the rates that send queues are paced at
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/eth/sq.h"

static Mlx5Rule rate_attach(Mlx5Object *obj)
{
    uint32_t kbps = ((Mlx5Rate *)obj)->kbps;

    if (!kbps) {
        return mlx5_report_on(obj, RULE_FIELD_VALUE, "rate_limit is 0");
    }
    return mlx5_cap_need(obj, "a rate", true, MLX5_QOS_CAP(PACKET_PACING)) ?:
           mlx5_cap_need(obj, "a uid", obj->uid,
                         MLX5_QOS_CAP(PACKET_PACING_UID)) ?:
           mlx5_cap_check(obj, "rate_limit", kbps,
                          MLX5_QOS_CAP(PACKET_PACING_MAX_RATE));
}

/* A rate of 0 frees the entry. Queues that still name it are not paced. */
Mlx5Rule mlx5_set_pp_rate_limit(Mlx5Cmd *cmd)
{
    const uint8_t *context = mlx5_ptr(cmd->in, SET_PP_RATE_LIMIT_IN_CTX);
    uint32_t index = mlx5_get(cmd->in, SET_PP_RATE_LIMIT_IN_RATE_LIMIT_INDEX);
    uint32_t kbps = mlx5_get(context, RATE_RATE_LIMIT);
    Mlx5Rate *rate;
    Mlx5Rule broken =
        mlx5_cmd_check_index(cmd, index, mlx5_cap(
            cmd->fn, MLX5_QOS_CAP(PACKET_PACING_RATE_TABLE_SIZE))) ?:
        mlx5_cmd_forbid(cmd, "shaping bursts",
                        mlx5_get(context, RATE_BURST_UPPER_BOUND) ||
                        mlx5_get(context, RATE_TYPICAL_PACKET_SIZE));

    if (broken) {
        return broken;
    }
    if (!kbps) {
        return mlx5_cmd_find(cmd, &cmd->object, MLX5_OBJ_RATE, index) ?:
               mlx5_cmd_destroy(cmd);
    }
    rate = mlx5_cmd_new_object(cmd);
    rate->kbps = kbps;
    return mlx5_object_add_at(&rate->obj, index);
}

static const VMStateDescription vmstate_rate = {
    .name = "mlx5emu/rate",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT32(kbps, Mlx5Rate),
        VMSTATE_END_OF_LIST()
    },
};

const Mlx5ObjectClass mlx5_rate_class = {
    .type = MLX5_OBJ_RATE,
    .size = sizeof(Mlx5Rate),
    .vmsd = &vmstate_rate,
    .attach = rate_attach,
};
