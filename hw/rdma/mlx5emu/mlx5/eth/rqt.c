/*
 * mlx5emu: RQ tables, over which RSS spreads frames
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/eth/rq.h"
#include "hw/rdma/mlx5emu/trace.h"

static Mlx5Rule rqt_check_list(Mlx5Rqt *rqt, const uint32_t *numbers,
                               uint32_t size)
{
    if (!size || size > rqt->max_size) {
        return mlx5_report_on(&rqt->obj, RULE_QUEUE_SIZE,
                              "%u entries in a table of up to %u", size,
                              rqt->max_size);
    }
    for (uint32_t i = 0; i < size; i++) {
        Mlx5Rule broken = mlx5_object_require(&rqt->obj, MLX5_OBJ_RQ,
                                              numbers[i]);

        if (broken) {
            return broken;
        }
    }
    return MLX5_OK;
}

/* Link to the first @count queues of the list, and to no others. */
static void rqt_link(Mlx5Rqt *rqt, uint32_t count)
{
    for (uint32_t i = 0; i < rqt->max_size; i++) {
        mlx5_object_link(&rqt->queues[i], i >= count ? NULL :
                         mlx5_object_find(rqt->obj.fn, MLX5_OBJ_RQ,
                                          rqt->numbers[i]));
    }
}

static Mlx5Rule rqt_attach(Mlx5Object *obj)
{
    Mlx5Rqt *rqt = (Mlx5Rqt *)obj;
    Mlx5Rule broken =
        mlx5_cap_check_log(obj, "rqt_max_size", rqt->max_size,
                           HCA_CAP_LOG_MAX_RQT_SIZE) ?:
        rqt_check_list(rqt, rqt->numbers, rqt->size) ?:
        mlx5_object_charge(obj, rqt->max_size * (sizeof(*rqt->numbers) +
                                                 sizeof(*rqt->queues)));

    if (!broken) {
        rqt->queues = g_new0(Mlx5EthRq *, rqt->max_size);
        rqt_link(rqt, rqt->size);
    }
    return broken;
}

static void rqt_release(Mlx5Object *obj)
{
    Mlx5Rqt *rqt = (Mlx5Rqt *)obj;

    if (rqt->queues) {
        rqt_link(rqt, 0);
    }
    g_free(rqt->queues);
    g_free(rqt->numbers);
}

/* CREATE_RQT and MODIFY_RQT have the context in the same place. */
static Mlx5Rule rqt_read_list(Mlx5Cmd *cmd, uint32_t **numbers, uint32_t *size)
{
    const uint8_t *context = mlx5_ptr(cmd->in, CREATE_RQT_IN_RQT_CONTEXT);
    Mlx5Rule broken;

    *size = mlx5_get(context, RQTC_RQT_ACTUAL_SIZE);
    broken = mlx5_cmd_check_list(cmd, CREATE_RQT_IN_RQT_CONTEXT,
                                 RQTC_BYTES + *size * sizeof(uint32_t), 1);
    if (!broken) {
        *numbers = g_new(uint32_t, *size);
        for (uint32_t i = 0; i < *size; i++) {
            (*numbers)[i] = ldl_be_p(context + RQTC_BYTES +
                                     i * sizeof(uint32_t));
            trace_mlx5emu_command_list(i, (*numbers)[i]);
        }
    }
    return broken;
}

Mlx5Rule mlx5_create_rqt(Mlx5Cmd *cmd)
{
    uint32_t *numbers, size;
    Mlx5Rule broken = rqt_read_list(cmd, &numbers, &size);
    Mlx5Rqt *rqt;

    if (broken) {
        return broken;
    }
    rqt = mlx5_cmd_new_object(cmd);
    rqt->max_size = mlx5_get(cmd->in, MLX5_WITHIN(CREATE_RQT_IN_RQT_CONTEXT,
                                                  RQTC_RQT_MAX_SIZE));
    rqt->numbers = numbers;
    rqt->size = size;
    return mlx5_cmd_add_object(cmd, &rqt->obj);
}

Mlx5Rule mlx5_modify_rqt(Mlx5Cmd *cmd)
{
    Mlx5Rqt *rqt = cmd->object;
    uint64_t mask = mlx5_get(cmd->in, MODIFY_RQT_IN_BITMASK);
    Mlx5Rule broken = mlx5_cmd_check_mask(cmd, mask,
                                          MLX5_MASK64(RQT_BITMASK_RQN_LIST));
    g_autofree uint32_t *numbers = NULL;
    uint32_t size;

    if (broken || !mask) {
        return broken;
    }
    broken = rqt_read_list(cmd, &numbers, &size) ?:
             rqt_check_list(rqt, numbers, size);
    if (!broken) {
        g_free(rqt->numbers);
        rqt->numbers = g_steal_pointer(&numbers);
        rqt->size = size;
        rqt_link(rqt, size);
    }
    return broken;
}

static bool rqt_fits(void *opaque, int version_id)
{
    Mlx5Rqt *rqt = opaque;

    return rqt->size <= UINT16_MAX;
}

static const VMStateDescription vmstate_rqt = {
    .name = "mlx5emu/rqt",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT32(max_size, Mlx5Rqt),
        VMSTATE_UINT32(size, Mlx5Rqt),
        VMSTATE_VALIDATE("RQ table fits", rqt_fits),
        VMSTATE_VARRAY_UINT32_ALLOC(numbers, Mlx5Rqt, size, 0,
                                    vmstate_info_uint32, uint32_t),
        VMSTATE_END_OF_LIST()
    },
};

const Mlx5ObjectClass mlx5_rqt_class = {
    .type = MLX5_OBJ_RQT,
    .size = sizeof(Mlx5Rqt),
    .vmsd = &vmstate_rqt,
    .attach = rqt_attach,
    .release = rqt_release,
};
