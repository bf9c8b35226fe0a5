/*
 * mlx5emu: commands for Ethernet send queues
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/cmd/command.h"
#include "hw/rdma/mlx5emu/mlx5/eth/sq.h"

#define SQ_MODIFY_RATE  BIT(0)

static Mlx5Rule sq_attach(Mlx5Object *obj)
{
    Mlx5Firmware *fw = mlx5_firmware_of(obj);
    Mlx5EthSq *eth = (Mlx5EthSq *)obj;
    Mlx5SendQueue *sq = &eth->sq;
    const uint8_t *context = eth->context, *wq = mlx5_ptr(context, SQC_WQ);

    eth->port = fw->ports;
    hca_task_init(&eth->task, obj->fn->engine, mlx5_eth_sq_step);
    hca_task_schedule(&eth->task);
    sq->owner = obj;
    sq->task = &eth->task;
    sq->ring = &eth->ring;
    sq->blocks = BIT(mlx5_get(wq, WQ_LOG_WQ_SZ));
    sq->max_wqe_bytes = mlx5_cap(&fw->fn, HCA_CAP_MAX_WQE_SZ_SQ);
    sq->user_index = mlx5_get(context, SQC_USER_INDEX);
    sq->has_signature = mlx5_get(wq, WQ_WQ_SIGNATURE);
    sq->open = mlx5_get(context, SQC_STATE) != MLX5_SQC_STATE_RST;

    if (BIT(mlx5_get(wq, WQ_LOG_WQ_STRIDE)) != MLX5_SEND_WQE_BB) {
        return mlx5_report_on(obj, RULE_QUEUE_STRIDE,
                              "the stride is not %u bytes", MLX5_SEND_WQE_BB);
    }
    return mlx5_cap_forbid(obj, "hairpin", mlx5_get(context, SQC_HAIRPIN)) ?:
           mlx5_uctx_need_raw_tx(obj) ?:
           mlx5_object_need_kernel(obj, "reg_umr",
                                   mlx5_get(context, SQC_REG_UMR)) ?:
           (mlx5_get(context, SQC_TIS_LST_SZ)
            ? mlx5_object_use(obj, &eth->tis, MLX5_OBJ_TIS,
                              mlx5_get(context, SQC_TIS_NUM_0)) : MLX5_OK) ?:
           mlx5_object_use(obj, &sq->cq, MLX5_OBJ_CQ,
                           mlx5_get(context, SQC_CQN)) ?:
           mlx5_object_use(obj, &sq->uar, MLX5_OBJ_UAR,
                           mlx5_get(wq, WQ_UAR_PAGE)) ?:
           mlx5_wq_attach(obj, wq, &eth->ring, &sq->dbr, &eth->pd);
}

static void sq_release(Mlx5Object *obj)
{
    Mlx5EthSq *eth = (Mlx5EthSq *)obj;

    mlx5_eth_sq_reset(eth);
    mlx5_object_link(&eth->tis, NULL);
    mlx5_object_link(&eth->pd, NULL);
    mlx5_object_link(&eth->sq.cq, NULL);
    mlx5_object_link(&eth->sq.uar, NULL);
    mlx5_ring_release(&eth->ring);
}

static const char *sq_state_name(Mlx5Object *obj)
{
    return mlx5_wq_state_name(mlx5_get(((Mlx5EthSq *)obj)->context, SQC_STATE));
}

/* A rate may go away later, but has to exist when an SQ is pointed at it. */
static Mlx5Rule check_rate(Mlx5EthSq *eth, const uint8_t *context)
{
    return mlx5_object_require_optional(
        &eth->obj, MLX5_OBJ_RATE,
        mlx5_get(context, SQC_PACKET_PACING_RATE_LIMIT_INDEX));
}

Mlx5Rule mlx5_create_sq(Mlx5Cmd *cmd)
{
    Mlx5EthSq *eth = mlx5_cmd_new_object(cmd);
    const uint8_t *context = mlx5_ptr(cmd->in, CREATE_SQ_IN_CTX);
    Mlx5Rule broken =
        check_rate(eth, context) ?:
        mlx5_wq_check_new(&eth->obj, mlx5_get(context, SQC_STATE),
                          mlx5_get(context, SQC_RLKY),
                          mlx5_ptr(context, SQC_WQ));

    if (broken) {
        mlx5_object_discard(&eth->obj);
        return broken;
    }
    mlx5_get_bytes(cmd->in, CREATE_SQ_IN_CTX, eth->context);
    mlx5_set(eth->context, SQC_STATE, MLX5_SQC_STATE_RST);
    mlx5_cmd_take_pages(cmd, MLX5_WITHIN(CREATE_SQ_IN_CTX,
                                         MLX5_WITHIN(SQC_WQ, WQ_PAS)),
                        &eth->ring);
    return mlx5_cmd_add_object(cmd, &eth->obj);
}

Mlx5Rule mlx5_query_sq(Mlx5Cmd *cmd)
{
    Mlx5EthSq *eth = cmd->object;
    uint8_t *context = mlx5_ptr(cmd->out, QUERY_SQ_OUT_SQ_CONTEXT);

    memcpy(context, eth->context, SQC_BYTES);
    mlx5_set(context, MLX5_WITHIN(SQC_WQ, WQ_HW_COUNTER), eth->sq.completed);
    mlx5_set(context, MLX5_WITHIN(SQC_WQ, WQ_SW_COUNTER), eth->sq.posted);
    return MLX5_OK;
}

Mlx5Rule mlx5_modify_sq(Mlx5Cmd *cmd)
{
    Mlx5EthSq *eth = cmd->object;
    const uint8_t *wanted = mlx5_ptr(cmd->in, MODIFY_SQ_IN_CTX);
    uint64_t mask = mlx5_get(cmd->in, MODIFY_SQ_IN_MODIFY_BITMASK);
    unsigned to = mlx5_get(wanted, SQC_STATE);
    Mlx5Rule broken =
        mlx5_cmd_check_mask(cmd, mask, SQ_MODIFY_RATE) ?:
        (mask ? check_rate(eth, wanted) : MLX5_OK) ?:
        mlx5_wq_check_transition(&eth->obj, mlx5_get(eth->context, SQC_STATE),
                                 mlx5_get(cmd->in, MODIFY_SQ_IN_SQ_STATE), to);

    if (broken) {
        return broken;
    }
    if (mask) {
        mlx5_copy(eth->context, wanted, SQC_PACKET_PACING_RATE_LIMIT_INDEX);
        eth->next_frame_time = 0;
    }
    eth->sq.stopped_by_driver |=
        to == MLX5_SQC_STATE_ERR && mlx5_get(eth->context, SQC_STATE) != to;
    mlx5_set(eth->context, SQC_STATE, to);
    eth->sq.open = to != MLX5_SQC_STATE_RST;
    if (!eth->sq.open) {
        mlx5_eth_sq_reset(eth);
    }
    hca_task_schedule(&eth->task);
    return MLX5_OK;
}

static const VMStateDescription vmstate_sq = {
    .name = "mlx5emu/sq",
    .fields = (const VMStateField[]) {
        VMSTATE_BUFFER(context, Mlx5EthSq),
        VMSTATE_MLX5_RING(ring, Mlx5EthSq),
        VMSTATE_STRUCT(sq, Mlx5EthSq, 0, vmstate_mlx5_send_queue,
                       Mlx5SendQueue),
        VMSTATE_UINT32(segments_sent, Mlx5EthSq),
        VMSTATE_INT64(next_frame_time, Mlx5EthSq),
        VMSTATE_END_OF_LIST()
    },
};

const Mlx5ObjectClass mlx5_sq_class = {
    .type = MLX5_OBJ_SQ,
    .size = sizeof(Mlx5EthSq),
    .vmsd = &vmstate_sq,
    .attach = sq_attach,
    .release = sq_release,
    .state_name = sq_state_name,
    .owner = offsetof(Mlx5EthSq, pd),
    .counters = offsetof(Mlx5EthSq, counters),
};
