/*
 * mlx5emu: the work queue context that SQs, RQs and RMPs share
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/rdma/recv-queue.h"

Mlx5Rule mlx5_wq_attach(Mlx5Object *obj, const uint8_t *wq, Mlx5Ring *ring,
                        dma_addr_t *dbr, Mlx5Object **pd)
{
    unsigned log_size = mlx5_get(wq, WQ_LOG_WQ_SZ);
    uint32_t pdn = mlx5_get(wq, WQ_PD);

    ring->in_umem = mlx5_get(wq, WQ_WQ_UMEM_VALID);
    ring->umem_id = mlx5_get(wq, WQ_WQ_UMEM_ID);
    ring->umem_offset = mlx5_get(wq, WQ_WQ_UMEM_OFFSET);

    /* A queue that never touches data, like mlx5e's drop RQ, names no PD. */
    return mlx5_cap_check(obj, "log_wq_sz", log_size, HCA_CAP_LOG_MAX_WQ_SZ) ?:
           mlx5_object_use_optional(obj, pd, MLX5_OBJ_PD, pdn) ?:
           mlx5_dbr_attach(ring, obj, mlx5_get(wq, WQ_DBR_UMEM_VALID),
                           mlx5_get(wq, WQ_DBR_UMEM_ID),
                           mlx5_get(wq, WQ_DBR_ADDR), dbr) ?:
           mlx5_ring_attach(ring, obj,
                            BIT_ULL(log_size + mlx5_get(wq, WQ_LOG_WQ_STRIDE)),
                            mlx5_get(wq, WQ_LOG_WQ_PG_SZ),
                            mlx5_get(wq, WQ_PAGE_OFFSET));
}

Mlx5Rule mlx5_wq_check_stride(Mlx5Object *obj, uint64_t stride)
{
    if (stride < DATA_SEG_BYTES) {
        return mlx5_report_on(obj, RULE_QUEUE_STRIDE, "a stride of %" PRIu64
                              " bytes holds no segment", stride);
    }
    return mlx5_cap_check(obj, "the stride", stride, HCA_CAP_MAX_WQE_SZ_RQ);
}

Mlx5Rule mlx5_wq_attach_receive(Mlx5Object *obj, const uint8_t *wq,
                                Mlx5Ring *ring, Mlx5RecvQueue *rq,
                                Mlx5Object **pd)
{
    unsigned type = mlx5_get(wq, WQ_WQ_TYPE);

    rq->owner = obj;
    rq->ring = ring;
    rq->entries = BIT(mlx5_get(wq, WQ_LOG_WQ_SZ));
    rq->stride = BIT(mlx5_get(wq, WQ_LOG_WQ_STRIDE));
    rq->linked = type == MLX5_WQ_TYPE_LINKED_LIST ||
                 type == MLX5_WQ_TYPE_LINKED_LIST_STRIDING_RQ;
    rq->striding = type == MLX5_WQ_TYPE_LINKED_LIST_STRIDING_RQ ||
                   type == MLX5_WQ_TYPE_CYCLIC_STRIDING_RQ;
    rq->has_signature = mlx5_get(wq, WQ_WQ_SIGNATURE);

    if (type > MLX5_WQ_TYPE_CYCLIC_STRIDING_RQ) {
        return mlx5_report_on(obj, RULE_FIELD_VALUE,
                              "wq_type %u is not defined", type);
    }
    return mlx5_cap_need(obj, "a striding RQ", rq->striding,
                         HCA_CAP_STRIDING_RQ) ?:
           mlx5_cap_forbid(obj, "a striding RMP",
                           rq->striding && obj->class->type != MLX5_OBJ_RQ) ?:
           mlx5_wq_check_stride(obj, rq->stride) ?:
           mlx5_wq_attach(obj, wq, ring, &rq->dbr, pd) ?:
           mlx5_rq_attach(rq);
}

/* SQs and RQs number their states alike. */
const char *mlx5_wq_state_name(unsigned state)
{
    switch (state) {
    case MLX5_SQC_STATE_RST:
        return "reset";
    case MLX5_SQC_STATE_RDY:
        return "ready";
    case MLX5_SQC_STATE_ERR:
        return "error";
    default:
        return "undefined";
    }
}

Mlx5Rule mlx5_wq_check_transition(Mlx5Object *obj, unsigned state,
                                  unsigned from, unsigned to)
{
    /* The driver cannot know that the queue has just failed by itself. */
    bool failed_unseen = state == MLX5_SQC_STATE_ERR &&
                         from == MLX5_SQC_STATE_RDY && to != MLX5_SQC_STATE_RDY;

    if (from != state && !failed_unseen) {
        return mlx5_report_on(obj, RULE_QUEUE_STATE, "its state is %s, not %s",
                              mlx5_wq_state_name(state),
                              mlx5_wq_state_name(from));
    }
    if (to == MLX5_SQC_STATE_RST || to == MLX5_SQC_STATE_ERR ||
        (to == MLX5_SQC_STATE_RDY && from != MLX5_SQC_STATE_ERR)) {
        return MLX5_OK;
    }
    return mlx5_report_on(obj, RULE_QUEUE_STATE, "it cannot go from %s to %s",
                          mlx5_wq_state_name(from), mlx5_wq_state_name(to));
}

/* What the command that creates an SQ or an RQ may not ask for */
Mlx5Rule mlx5_wq_check_new(Mlx5Object *queue, unsigned state, bool rlky,
                           const uint8_t *wq)
{
    if (state != MLX5_RQC_STATE_RST) {
        mlx5_report_on(queue, RULE_FIELD_IGNORED, "state is %u, but a queue "
                       "starts in reset", state);
    }
    return mlx5_object_need_kernel(queue, "rlky", rlky) ?:
           mlx5_cap_forbid(queue, "a limit event", mlx5_get(wq, WQ_LWM));
}
