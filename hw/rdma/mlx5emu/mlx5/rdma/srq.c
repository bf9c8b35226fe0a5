/*
 * mlx5emu: shared receive queues: SRQs, RMPs and XRC SRQs
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/rdma/recv-queue.h"

QEMU_BUILD_BUG_ON(MAX_CONST((int)XRC_SRQC_BYTES, (int)RMPC_BYTES) >
                  (int)XRQC_BYTES);

Mlx5Rule mlx5_srq_use(Mlx5Object *user, Mlx5Srq **link, uint32_t number)
{
    bool xrq = mlx5_object_find(user->fn, MLX5_OBJ_XRQ, number);

    return mlx5_object_use(user, link, xrq ? MLX5_OBJ_XRQ :
                           mlx5_srq_type(user->fn, false),
                           number);
}

Mlx5Rule mlx5_srq_attach_wq(Mlx5Srq *srq, const uint8_t *wq)
{
    Mlx5Object *obj = &srq->obj;

    srq->rq.shared = true;
    return mlx5_cap_check(obj, "log_wq_sz", mlx5_get(wq, WQ_LOG_WQ_SZ),
                          HCA_CAP_LOG_MAX_SRQ_SZ) ?:
           mlx5_wq_attach_receive(obj, wq, &srq->ring, &srq->rq, &srq->pd);
}

static Mlx5Rule rmp_attach(Mlx5Object *obj)
{
    Mlx5Srq *srq = (Mlx5Srq *)obj;

    return mlx5_cap_forbid(obj, "a WQE without a next segment",
                           mlx5_get(srq->context, RMPC_BASIC_CYCLIC_RCV_WQE)) ?:
           mlx5_srq_attach_wq(srq, mlx5_ptr(srq->context, RMPC_WQ));
}

static Mlx5Rule xrc_srq_attach(Mlx5Object *obj)
{
    Mlx5Srq *srq = (Mlx5Srq *)obj;
    const uint8_t *context = srq->context;
    unsigned log_size = mlx5_get(context, XRC_SRQC_LOG_XRC_SRQ_SIZE);
    uint32_t xrcd = mlx5_get(context, XRC_SRQC_XRCD);
    Mlx5RecvQueue *rq = &srq->rq;

    rq->owner = obj;
    rq->ring = &srq->ring;
    rq->entries = BIT(log_size);
    rq->stride = DATA_SEG_BYTES << mlx5_get(context, XRC_SRQC_LOG_RQ_STRIDE);
    rq->linked = true;
    rq->has_signature = mlx5_get(context, XRC_SRQC_WQ_SIGNATURE);
    srq->privileged = mlx5_get(context, XRC_SRQC_RLKY);
    srq->user_index = mlx5_get(context, XRC_SRQC_USER_INDEX);
    rq->dbr = ldq_be_p(mlx5_ptr(context, XRC_SRQC_DB_RECORD_ADDR_H));

    /* Linux makes a placeholder SRQ that is in no domain. */
    return mlx5_cap_check(obj, "log_xrc_srq_size", log_size,
                          HCA_CAP_LOG_MAX_SRQ_SZ) ?:
           mlx5_wq_check_stride(obj, rq->stride) ?:
           mlx5_object_need_kernel(obj, "rlky", srq->privileged) ?:
           mlx5_object_use_optional(obj, &srq->xrcd, MLX5_OBJ_XRCD, xrcd) ?:
           mlx5_object_use(obj, &srq->pd, MLX5_OBJ_PD,
                           mlx5_get(context, XRC_SRQC_PD)) ?:
           mlx5_object_use(obj, &srq->cq, MLX5_OBJ_CQ,
                           mlx5_get(context, XRC_SRQC_CQN)) ?:
           mlx5_ring_attach(&srq->ring, obj, rq->entries * rq->stride,
                            mlx5_get(context, XRC_SRQC_LOG_PAGE_SIZE),
                            mlx5_get(context, XRC_SRQC_PAGE_OFFSET)) ?:
           mlx5_rq_attach(rq);
}

void mlx5_srq_release(Mlx5Object *obj)
{
    Mlx5Srq *srq = (Mlx5Srq *)obj;

    mlx5_rq_release(&srq->rq);
    mlx5_ring_release(&srq->ring);
}

static Mlx5Rule arm(Mlx5Srq *srq, unsigned limit)
{
    if (limit > srq->rq.entries) {
        return mlx5_report_on(&srq->obj, RULE_FIELD_VALUE,
                              "a limit of %u in a queue of %u", limit,
                              srq->rq.entries);
    }
    srq->limit = limit;
    return MLX5_OK;
}

Mlx5Rule mlx5_create_rmp(Mlx5Cmd *cmd)
{
    Mlx5Srq *srq = mlx5_cmd_new_object(cmd);

    if (mlx5_get(cmd->in, MLX5_WITHIN(CREATE_RMP_IN_CTX, RMPC_STATE)) !=
        MLX5_RMPC_STATE_RDY) {
        mlx5_object_discard(&srq->obj);
        return mlx5_cmd_refuse(cmd, RULE_NOT_IMPLEMENTED,
                               "an RMP can only start ready");
    }
    mlx5_get_bytes(cmd->in, CREATE_RMP_IN_CTX, srq->context);
    mlx5_cmd_take_pages(cmd, MLX5_WITHIN(CREATE_RMP_IN_CTX,
                                         MLX5_WITHIN(RMPC_WQ, WQ_PAS)),
                        &srq->ring);
    srq->limit = mlx5_get(srq->context, MLX5_WITHIN(RMPC_WQ, WQ_LWM));
    return mlx5_cmd_add_object(cmd, &srq->obj);
}

Mlx5Rule mlx5_query_rmp(Mlx5Cmd *cmd)
{
    Mlx5Srq *srq = cmd->object;
    uint8_t *context = mlx5_ptr(cmd->out, QUERY_RMP_OUT_RMP_CONTEXT);

    memcpy(context, srq->context, RMPC_BYTES);
    mlx5_set(context, RMPC_STATE, MLX5_RMPC_STATE_RDY);
    mlx5_set(context, MLX5_WITHIN(RMPC_WQ, WQ_LWM), srq->limit);
    return MLX5_OK;
}

Mlx5Rule mlx5_modify_rmp(Mlx5Cmd *cmd)
{
    const uint8_t *context = mlx5_ptr(cmd->in, MODIFY_RMP_IN_CTX);
    uint64_t mask = mlx5_get(cmd->in, MODIFY_RMP_IN_BITMASK);
    Mlx5Rule broken = mlx5_cmd_check_mask(cmd, mask,
                                          MLX5_MASK64(RMP_BITMASK_LWM));

    if (!broken && mlx5_get(context, RMPC_STATE) != MLX5_RMPC_STATE_RDY) {
        broken = mlx5_cmd_refuse(cmd, RULE_NOT_IMPLEMENTED,
                                 "an RMP can only stay ready");
    }
    if (broken || !mask) {
        return broken;
    }
    return arm(cmd->object, mlx5_get(context, MLX5_WITHIN(RMPC_WQ, WQ_LWM)));
}

Mlx5Rule mlx5_create_xrc_srq(Mlx5Cmd *cmd)
{
    Mlx5Srq *srq = mlx5_cmd_new_object(cmd);

    mlx5_get_bytes(cmd->in, CREATE_XRC_SRQ_IN_XRC_SRQ_CONTEXT_ENTRY,
                   srq->context);
    mlx5_cmd_take_pages(cmd, CREATE_XRC_SRQ_IN_PAS, &srq->ring);
    srq->limit = mlx5_get(srq->context, XRC_SRQC_LWM);
    return mlx5_cmd_add_object(cmd, &srq->obj);
}

Mlx5Rule mlx5_query_xrc_srq(Mlx5Cmd *cmd)
{
    Mlx5Srq *srq = cmd->object;
    uint8_t *context = mlx5_ptr(cmd->out,
                                QUERY_XRC_SRQ_OUT_XRC_SRQ_CONTEXT_ENTRY);

    memcpy(context, srq->context, XRC_SRQC_BYTES);
    mlx5_set(context, XRC_SRQC_LWM, srq->limit);
    return MLX5_OK;
}

Mlx5Rule mlx5_arm_xrc_srq(Mlx5Cmd *cmd)
{
    return arm(cmd->object, mlx5_get(cmd->in, ARM_XRC_SRQ_IN_LWM));
}

Mlx5Rule mlx5_arm_rq(Mlx5Cmd *cmd)
{
    return mlx5_cmd_find(cmd, &cmd->object,
                         cmd->op_mod == MLX5_ARM_RQ_IN_OP_MOD_XRQ
                         ? MLX5_OBJ_XRQ : MLX5_OBJ_SRQ,
                         mlx5_get(cmd->in, CMD_IN_OBJECT)) ?:
           mlx5_arm_xrc_srq(cmd);
}

const VMStateDescription vmstate_mlx5_srq = {
    .name = "mlx5emu/srq",
    .fields = (const VMStateField[]) {
        VMSTATE_BUFFER(context, Mlx5Srq),
        VMSTATE_MLX5_RING(ring, Mlx5Srq),
        VMSTATE_STRUCT(rq, Mlx5Srq, 0, vmstate_mlx5_recv_queue, Mlx5RecvQueue),
        VMSTATE_UINT16(limit, Mlx5Srq),
        VMSTATE_END_OF_LIST()
    },
};

#define SRQ_CLASS(object_type, attach_fn) { \
    .type = object_type, \
    .size = sizeof(Mlx5Srq), \
    .vmsd = &vmstate_mlx5_srq, \
    .attach = attach_fn, \
    .release = mlx5_srq_release, \
    .owner = offsetof(Mlx5Srq, pd), \
    .counters = offsetof(Mlx5Srq, counters), \
}

const Mlx5ObjectClass mlx5_rmp_class = SRQ_CLASS(MLX5_OBJ_RMP, rmp_attach);
const Mlx5ObjectClass mlx5_srq_class = SRQ_CLASS(MLX5_OBJ_SRQ, xrc_srq_attach);
const Mlx5ObjectClass mlx5_xrc_srq_class = SRQ_CLASS(MLX5_OBJ_XRC_SRQ,
                                                     xrc_srq_attach);
