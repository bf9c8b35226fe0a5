/*
 * mlx5emu: user contexts
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/devx.h"
#include "hw/rdma/mlx5emu/mlx5/cmd/command.h"

typedef struct UserContext {
    Mlx5Object obj;
    uint32_t rights;
} UserContext;

static Mlx5Rule uctx_attach(Mlx5Object *obj)
{
    return mlx5_cap_forbid(obj, "a bit of uctx.cap",
                           ((UserContext *)obj)->rights &
                           ~mlx5_cap(obj->fn, HCA_CAP_UCTX_CAP));
}

Mlx5Rule mlx5_create_uctx(Mlx5Cmd *cmd)
{
    UserContext *uctx = mlx5_cmd_new_object(cmd);

    uctx->rights = mlx5_get(cmd->in,
                            MLX5_WITHIN(CREATE_UCTX_IN_UCTX, UCTX_CAP));
    return mlx5_cmd_add_object(cmd, &uctx->obj);
}

static Mlx5Rule need_right(Mlx5Object *obj, uint32_t right, const char *name)
{
    UserContext *uctx = (UserContext *)obj->user_context;

    if (uctx && !(uctx->rights & right)) {
        return mlx5_report_on(obj, RULE_USER_PRIVILEGE,
                              "uid 0x%x was made without %s", obj->uid, name);
    }
    return MLX5_OK;
}

Mlx5Rule mlx5_uctx_need_raw_tx(Mlx5Object *obj)
{
    return need_right(obj, MLX5_UCTX_CAP_RAW_TX, "raw_tx");
}

Mlx5Rule mlx5_uctx_need_internals(Mlx5Object *obj)
{
    return need_right(obj, MLX5_UCTX_CAP_INTERNAL_DEV_RES, "internal_dev_res");
}

static const VMStateDescription vmstate_uctx = {
    .name = "mlx5emu/uctx",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT32(rights, UserContext),
        VMSTATE_END_OF_LIST()
    },
};

const Mlx5ObjectClass mlx5_uctx_class = {
    .type = MLX5_OBJ_UCTX,
    .size = sizeof(UserContext),
    .vmsd = &vmstate_uctx,
    .attach = uctx_attach,
};
