/*
 * mlx5emu: commands for Ethernet receive queues
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/cmd/command.h"
#include "hw/rdma/mlx5emu/mlx5/eth/rq.h"

#define RQ_MODIFY_VSD       MLX5_MODIFY_RQ_IN_MODIFY_BITMASK_VSD
#define RQ_MODIFY_COUNTER   MLX5_MODIFY_RQ_IN_MODIFY_BITMASK_RQ_COUNTER_SET_ID

static Mlx5Rule attach_strides(Mlx5EthRq *eth, const uint8_t *wq)
{
    int log_strides = MLX5_MPWQE_LOG_NUM_STRIDES_BASE +
                      sextract32(mlx5_get(wq, WQ_LOG_WQE_NUM_OF_STRIDES), 0,
                                 MLX5_BIT_WIDTH(WQ_LOG_WQE_NUM_OF_STRIDES));

    eth->strides = eth->rq.striding ? BIT(log_strides) : 0;
    if (eth->holds_wqe ? eth->next_stride >= eth->strides
                       : eth->next_stride > eth->strides) {
        return mlx5_report_on(&eth->obj, RULE_QUEUE_STATE,
                              "it has no stride %u", eth->next_stride);
    }
    if (!eth->strides) {
        return MLX5_OK;
    }
    if (log_strides < MLX5_MPWQE_LOG_NUM_STRIDES_EXT_BASE) {
        return mlx5_report_on(&eth->obj, RULE_FIELD_VALUE, "log_wqe_num_of_"
                              "strides gives %u strides; it takes at least %lu",
                              eth->strides,
                              BIT(MLX5_MPWQE_LOG_NUM_STRIDES_EXT_BASE));
    }
    return mlx5_cap_need(&eth->obj, "so few strides",
                         log_strides < MLX5_MPWQE_LOG_NUM_STRIDES_BASE,
                         HCA_CAP_EXT_STRIDE_NUM_RANGE);
}

static Mlx5Rule rq_attach(Mlx5Object *obj)
{
    Mlx5EthRq *eth = (Mlx5EthRq *)obj;
    const uint8_t *context = eth->context;

    eth->port = mlx5_firmware_of(obj)->ports;
    hca_task_init(&eth->task, obj->fn->engine, mlx5_eth_rq_step);
    hca_task_schedule(&eth->task);
    mlx5_eth_rq_resume_pause(eth);
    if (mlx5_get(context, RQC_MEM_RQ_TYPE)) {
        return mlx5_report_on(obj, RULE_NOT_IMPLEMENTED,
                              "an RQ that is fed by an RMP");
    }
    return mlx5_cap_forbid(obj, "hairpin", mlx5_get(context, RQC_HAIRPIN)) ?:
           mlx5_cap_forbid(obj, "scatter_fcs",
                           mlx5_get(context, RQC_SCATTER_FCS)) ?:
           mlx5_object_use(obj, &eth->cq, MLX5_OBJ_CQ,
                           mlx5_get(context, RQC_CQN)) ?:
           mlx5_wq_attach_receive(obj, mlx5_ptr(context, RQC_WQ), &eth->ring,
                                  &eth->rq, &eth->pd) ?:
           attach_strides(eth, mlx5_ptr(context, RQC_WQ));
}

static void rq_release(Mlx5Object *obj)
{
    Mlx5EthRq *eth = (Mlx5EthRq *)obj;

    mlx5_eth_rq_end_pause(eth);
    hca_task_cancel(&eth->task);
    mlx5_object_link(&eth->pd, NULL);
    mlx5_object_link(&eth->cq, NULL);
    mlx5_ring_release(&eth->ring);
}

static const char *rq_state_name(Mlx5Object *obj)
{
    return mlx5_wq_state_name(mlx5_get(((Mlx5EthRq *)obj)->context, RQC_STATE));
}

/* A set may go away later, but has to exist when an RQ is pointed at it. */
static Mlx5Rule check_counter_set(Mlx5EthRq *eth, const uint8_t *context)
{
    return mlx5_object_require_optional(&eth->obj, MLX5_OBJ_Q_COUNTER,
                                        mlx5_get(context, RQC_COUNTER_SET_ID));
}

Mlx5Rule mlx5_create_rq(Mlx5Cmd *cmd)
{
    Mlx5EthRq *eth = mlx5_cmd_new_object(cmd);
    const uint8_t *context = mlx5_ptr(cmd->in, CREATE_RQ_IN_CTX);
    Mlx5Rule broken =
        check_counter_set(eth, context) ?:
        mlx5_wq_check_new(&eth->obj, mlx5_get(context, RQC_STATE),
                          mlx5_get(context, RQC_RLKY),
                          mlx5_ptr(context, RQC_WQ));

    if (broken) {
        mlx5_object_discard(&eth->obj);
        return broken;
    }
    mlx5_get_bytes(cmd->in, CREATE_RQ_IN_CTX, eth->context);
    mlx5_set(eth->context, RQC_STATE, MLX5_RQC_STATE_RST);
    mlx5_cmd_take_pages(cmd, MLX5_WITHIN(CREATE_RQ_IN_CTX,
                                         MLX5_WITHIN(RQC_WQ, WQ_PAS)),
                        &eth->ring);
    return mlx5_cmd_add_object(cmd, &eth->obj);
}

Mlx5Rule mlx5_query_rq(Mlx5Cmd *cmd)
{
    Mlx5EthRq *eth = cmd->object;
    uint8_t *context = mlx5_ptr(cmd->out, QUERY_RQ_OUT_RQ_CONTEXT);

    memcpy(context, eth->context, RQC_BYTES);
    mlx5_set(context, MLX5_WITHIN(RQC_WQ, WQ_HW_COUNTER), eth->rq.taken);
    mlx5_set(context, MLX5_WITHIN(RQC_WQ, WQ_SW_COUNTER), eth->rq.posted);
    return MLX5_OK;
}

Mlx5Rule mlx5_modify_rq(Mlx5Cmd *cmd)
{
    Mlx5EthRq *eth = cmd->object;
    const uint8_t *wanted = mlx5_ptr(cmd->in, MODIFY_RQ_IN_CTX);
    uint64_t mask = mlx5_get(cmd->in, MODIFY_RQ_IN_MODIFY_BITMASK);
    unsigned to = mlx5_get(wanted, RQC_STATE);
    Mlx5Rule broken =
        mlx5_cmd_check_mask(cmd, mask, RQ_MODIFY_VSD | RQ_MODIFY_COUNTER) ?:
        mlx5_cmd_need(cmd, "changing the counter set", mask & RQ_MODIFY_COUNTER,
                      HCA_CAP_MODIFY_RQ_COUNTER_SET_ID) ?:
        (mask & RQ_MODIFY_COUNTER ? check_counter_set(eth, wanted) : MLX5_OK) ?:
        mlx5_wq_check_transition(&eth->obj, mlx5_get(eth->context, RQC_STATE),
                                 mlx5_get(cmd->in, MODIFY_RQ_IN_RQ_STATE), to);

    if (broken) {
        return broken;
    }
    if (mask & RQ_MODIFY_VSD) {
        mlx5_copy(eth->context, wanted, RQC_VSD);
    }
    if (mask & RQ_MODIFY_COUNTER) {
        mlx5_copy(eth->context, wanted, RQC_COUNTER_SET_ID);
    }
    mlx5_cq_end_run(eth->cq);
    eth->rq.stopped_by_driver |=
        to == MLX5_RQC_STATE_ERR && mlx5_get(eth->context, RQC_STATE) != to;
    mlx5_set(eth->context, RQC_STATE, to);
    if (to == MLX5_RQC_STATE_RST) {
        mlx5_rq_reset(&eth->rq);
        eth->holds_wqe = false;
    }
    hca_task_schedule(&eth->task);
    return MLX5_OK;
}

/* The driver may clean the CQ as soon as this is over. */
Mlx5Rule mlx5_destroy_rq(Mlx5Cmd *cmd)
{
    mlx5_cq_end_run(((Mlx5EthRq *)cmd->object)->cq);
    return mlx5_cmd_destroy(cmd);
}

static bool is_stocked(void *opaque)
{
    return ((Mlx5EthRq *)opaque)->is_stocked;
}

static const VMStateDescription vmstate_pause = {
    .name = "mlx5emu/rq/pause",
    .needed = is_stocked,
    .fields = (const VMStateField[]) {
        VMSTATE_BOOL(is_stocked, Mlx5EthRq),
        VMSTATE_INT64(pauses_until, Mlx5EthRq),
        VMSTATE_END_OF_LIST()
    },
};

static const VMStateDescription vmstate_rq = {
    .name = "mlx5emu/rq",
    .fields = (const VMStateField[]) {
        VMSTATE_BUFFER(context, Mlx5EthRq),
        VMSTATE_MLX5_RING(ring, Mlx5EthRq),
        VMSTATE_STRUCT(rq, Mlx5EthRq, 0, vmstate_mlx5_recv_queue,
                       Mlx5RecvQueue),
        VMSTATE_BOOL(holds_wqe, Mlx5EthRq),
        VMSTATE_STRUCT(wqe, Mlx5EthRq, 0, vmstate_mlx5_recv_wqe, Mlx5RecvWqe),
        VMSTATE_UINT32(next_stride, Mlx5EthRq),
        VMSTATE_END_OF_LIST()
    },
    .subsections = (const VMStateDescription * const []) {
        &vmstate_pause,
        NULL
    },
};

const Mlx5ObjectClass mlx5_rq_class = {
    .type = MLX5_OBJ_RQ,
    .size = sizeof(Mlx5EthRq),
    .vmsd = &vmstate_rq,
    .attach = rq_attach,
    .release = rq_release,
    .state_name = rq_state_name,
    .owner = offsetof(Mlx5EthRq, pd),
    .counters = offsetof(Mlx5EthRq, counters),
};
