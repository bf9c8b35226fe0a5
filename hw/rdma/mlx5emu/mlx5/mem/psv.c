/*
 * mlx5emu: PSVs, which hold the seed of a signature
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/mem/signature.h"

#define MAX_PSVS_AT_ONCE    4

static Mlx5Rule psv_attach(Mlx5Object *obj)
{
    Mlx5Psv *psv = (Mlx5Psv *)obj;

    return mlx5_object_use(obj, &psv->pd, MLX5_OBJ_PD, psv->pdn);
}

Mlx5Rule mlx5_create_psv(Mlx5Cmd *cmd)
{
    unsigned count = mlx5_get(cmd->in, CREATE_PSV_IN_NUM_PSV);
    Mlx5Psv *made[MAX_PSVS_AT_ONCE];

    if (!count || count > MAX_PSVS_AT_ONCE) {
        return mlx5_cmd_refuse(cmd, RULE_FIELD_VALUE, "num_psv is %u, not 1 "
                               "to %u", count, MAX_PSVS_AT_ONCE);
    }
    for (unsigned i = 0; i < count; i++) {
        Mlx5Rule broken;

        made[i] = mlx5_cmd_new_object(cmd);
        made[i]->pdn = mlx5_get(cmd->in, CREATE_PSV_IN_PD);
        broken = mlx5_object_add(&made[i]->obj);
        if (broken) {
            while (i--) {
                mlx5_object_discard(&made[i]->obj);
            }
            return broken;
        }
        mlx5_set(cmd->out + i * sizeof(uint32_t), CREATE_PSV_OUT_PSV0_INDEX,
                 made[i]->obj.number);
    }
    return MLX5_OK;
}

static const VMStateDescription vmstate_psv = {
    .name = "mlx5emu/psv",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT32(pdn, Mlx5Psv),
        VMSTATE_UINT32(seed, Mlx5Psv),
        VMSTATE_END_OF_LIST()
    },
};

const Mlx5ObjectClass mlx5_psv_class = {
    .type = MLX5_OBJ_PSV,
    .size = sizeof(Mlx5Psv),
    .vmsd = &vmstate_psv,
    .attach = psv_attach,
    .owner = offsetof(Mlx5Psv, pd),
};

uint8_t mlx5_psv_set(Mlx5Object *qp, Mlx5Object *pd, const uint8_t *wqe,
                     size_t wqe_bytes)
{
    const uint8_t *segment = wqe + CTRL_BYTES;
    Mlx5Psv *psv;

    if (wqe_bytes < CTRL_BYTES + PSV_SEG_BYTES) {
        mlx5_report_on(qp, RULE_WQE_SIZE, "SET_PSV names no PSV");
        return MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR;
    }
    psv = mlx5_object_find(qp->fn, MLX5_OBJ_PSV,
                           mlx5_get(segment, PSV_SEG_PSV));
    if (!psv || psv->pd != pd) {
        mlx5_report_on(qp, RULE_KEY_SIGNATURE, "SET_PSV on psv 0x%" PRIx64
                       ", which is not in its PD",
                       mlx5_get(segment, PSV_SEG_PSV));
        return MLX5_CQE_SYNDROME_LOCAL_PROT_ERR;
    }
    psv->seed = mlx5_get(segment, PSV_SEG_TRANSIENT_SIG);
    return 0;
}
