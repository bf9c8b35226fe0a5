/*
 * mlx5emu: commands for targets of the dynamically connected transport
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/rdma/demux.h"

static const char *const state_names[] = {
    [MLX5_DCTC_STATE_ACTIVE] = "active",
    [MLX5_DCTC_STATE_DRAINING] = "draining",
    [MLX5_DCTC_STATE_DRAINED] = "drained",
};

static const char *dct_state_name(Mlx5Object *obj)
{
    return state_names[mlx5_get(((Mlx5Dct *)obj)->context, DCTC_STATE)];
}

static Mlx5Rule check_context(Mlx5Dct *dct)
{
    const uint8_t *context = dct->context;
    Mlx5Object *obj = &dct->obj;
    unsigned state = mlx5_get(context, DCTC_STATE);

    if (state >= ARRAY_SIZE(state_names)) {
        return mlx5_report_on(obj, RULE_FIELD_VALUE, "state %u is not defined",
                              state);
    }
    return mlx5_cap_need(obj, "a DCT", true, HCA_CAP_DCT) ?:
           mlx5_object_need_kernel(obj, "rlky", mlx5_get(context, DCTC_RLKY)) ?:
           mlx5_check_port(obj, mlx5_get(context, DCTC_PORT)) ?:
           mlx5_check_path(obj, mlx5_get(context, DCTC_PKEY_INDEX),
                           mlx5_get(context, DCTC_MY_ADDR_INDEX)) ?:
           mlx5_check_mtu(obj, mlx5_get(context, DCTC_MTU));
}

static void apply_context(Mlx5Dct *dct)
{
    Mlx5Function *fn = dct->obj.fn;
    const uint8_t *context = dct->context;

    dct->vport = &fn->vports[mlx5_get(context, DCTC_PORT) - 1];
    dct->attr = (IbQpAttributes) {
        .service = IB_DC,
        .path = {
            .hop_limit = mlx5_get(context, DCTC_HOP_LIMIT),
            .traffic_class = mlx5_get(context, DCTC_TCLASS) |
                             mlx5_get(context, DCTC_ECN),
            /* Linux gives a target only its class. */
            .dscp = mlx5_get(context, DCTC_DSCP) ?:
                    mlx5_get(context, DCTC_TCLASS) >> 2,
            .flow_label = mlx5_get(context, DCTC_FLOW_LABEL),
            .priority = mlx5_get(context, DCTC_ETH_PRIO),
            .udp_sport = MLX5_ROCE_MIN_SPORT,
        },
        .mtu = 128 << mlx5_get(context, DCTC_MTU),
        .access = (mlx5_get(context, DCTC_RRE) ? IB_REMOTE_READ : 0) |
                  (mlx5_get(context, DCTC_RWE) ? IB_REMOTE_WRITE : 0) |
                  (mlx5_get(context, DCTC_RAE) ? IB_REMOTE_ATOMIC : 0),
        .shared_receives = true,
        .rnr_timer = mlx5_get(context, DCTC_MIN_RNR_NAK),
        .max_dest_rd_atomic = BIT(mlx5_cap(fn, HCA_CAP_LOG_MAX_RA_REQ_DC)),
    };
    mlx5_apply_capabilities(fn, &dct->attr, mlx5_get(context, DCTC_ATOMIC_MODE),
                            &dct->odp);
}

static Mlx5Rule dct_attach(Mlx5Object *obj)
{
    Mlx5Dct *dct = (Mlx5Dct *)obj;
    const uint8_t *context = dct->context;
    Mlx5Rule broken =
        check_context(dct) ?:
        mlx5_object_use(obj, &dct->pd, MLX5_OBJ_PD,
                        mlx5_get(context, DCTC_PD)) ?:
        mlx5_object_use(obj, &dct->cq, MLX5_OBJ_CQ,
                        mlx5_get(context, DCTC_CQN)) ?:
        mlx5_srq_use(obj, &dct->srq, mlx5_get(context, DCTC_SRQN_XRQN));

    if (!broken) {
        apply_context(dct);
        mlx5_dct_start(dct, &obj->fn->demux->dc);
    }
    return broken;
}

static void dct_release(Mlx5Object *obj)
{
    Mlx5Dct *dct = (Mlx5Dct *)obj;

    hca_task_cancel(&dct->task);
    mlx5_object_link(&dct->pd, NULL);
    mlx5_object_link(&dct->cq, NULL);
    mlx5_object_link(&dct->srq, NULL);
}

Mlx5Rule mlx5_create_dct(Mlx5Cmd *cmd)
{
    Mlx5Dct *dct = mlx5_cmd_new_object(cmd);
    Mlx5Rule broken;

    mlx5_get_bytes(cmd->in, CREATE_DCT_IN_DCT_CONTEXT_ENTRY, dct->context);
    mlx5_set(dct->context, DCTC_STATE, MLX5_DCTC_STATE_ACTIVE);
    mlx5_set(dct->context, DCTC_DC_ACCESS_KEY_VIOLATION_COUNT, 0);
    broken = mlx5_object_require_optional(
        &dct->obj, MLX5_OBJ_Q_COUNTER,
        mlx5_get(dct->context, DCTC_COUNTER_SET_ID));
    if (broken) {
        mlx5_object_discard(&dct->obj);
        return broken;
    }
    return mlx5_cmd_add_object(cmd, &dct->obj);
}

Mlx5Rule mlx5_query_dct(Mlx5Cmd *cmd)
{
    Mlx5Dct *dct = cmd->object;

    mlx5_set_bytes(cmd->out, QUERY_DCT_OUT_DCT_CONTEXT_ENTRY, dct->context);
    return MLX5_OK;
}

static Mlx5Rule need_state(Mlx5Dct *dct, unsigned state)
{
    if (mlx5_get(dct->context, DCTC_STATE) != state) {
        return mlx5_report_on(&dct->obj, RULE_QUEUE_STATE, "its state is %s, "
                              "not %s", dct_state_name(&dct->obj),
                              state_names[state]);
    }
    return MLX5_OK;
}

Mlx5Rule mlx5_arm_dct(Mlx5Cmd *cmd)
{
    Mlx5Dct *dct = cmd->object;
    Mlx5Rule broken = need_state(dct, MLX5_DCTC_STATE_ACTIVE);

    dct->armed |= !broken;
    return broken;
}

/* Linux drains a DCT before it destroys it, whatever its user has done. */
Mlx5Rule mlx5_drain_dct(Mlx5Cmd *cmd)
{
    Mlx5Dct *dct = cmd->object;

    if (mlx5_get(dct->context, DCTC_STATE) != MLX5_DCTC_STATE_DRAINING) {
        mlx5_dct_drain(dct);
    }
    return MLX5_OK;
}

Mlx5Rule mlx5_destroy_dct(Mlx5Cmd *cmd)
{
    return need_state(cmd->object, MLX5_DCTC_STATE_DRAINED) ?:
           mlx5_cmd_destroy(cmd);
}

/* A device of format 1 took every atomic. */
static int dct_post_load(void *opaque, int version_id)
{
    Mlx5Dct *dct = opaque;

    if (dct->obj.fn->stream_format == 1) {
        mlx5_set(dct->context, DCTC_ATOMIC_MODE, MLX5_ATOMIC_MODE_8B);
    }
    return 0;
}

static const VMStateDescription vmstate_dct = {
    .name = "mlx5emu/dct",
    .post_load = dct_post_load,
    .fields = (const VMStateField[]) {
        VMSTATE_BUFFER(context, Mlx5Dct),
        VMSTATE_BOOL(armed, Mlx5Dct),
        VMSTATE_INT64(drain_deadline, Mlx5Dct),
        VMSTATE_END_OF_LIST()
    },
};

const Mlx5ObjectClass mlx5_dct_class = {
    .type = MLX5_OBJ_DCT,
    .size = sizeof(Mlx5Dct),
    .vmsd = &vmstate_dct,
    .attach = dct_attach,
    .release = dct_release,
    .state_name = dct_state_name,
    .owner = offsetof(Mlx5Dct, pd),
    .counters = offsetof(Mlx5Dct, counters),
};
