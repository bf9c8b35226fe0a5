/*
 * mlx5emu: commands for completion queues
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/cmd/command.h"

#define CQE_SIZE_128_PADDED 2

static Mlx5Rule attach_ring(Mlx5Cq *cq, const uint8_t *context, Mlx5Ring *ring)
{
    unsigned log_size = mlx5_get(context, CQC_LOG_CQ_SIZE);

    if (mlx5_get(context, CQC_CQE_SZ) > CQE_SIZE_128_PADDED) {
        return mlx5_report_on(&cq->obj, RULE_QUEUE_STRIDE,
                              "cqe_sz %" PRIu64 " is not defined",
                              mlx5_get(context, CQC_CQE_SZ));
    }
    return mlx5_cap_forbid(&cq->obj, "compressing CQEs of 128 bytes",
                           mlx5_get(context, CQC_CQE_COMP_EN) &&
                           mlx5_get(context, CQC_CQE_SZ)) ?:
           mlx5_cap_need(&cq->obj, "a padded CQE",
                         mlx5_get(context, CQC_CQE_SZ) == CQE_SIZE_128_PADDED,
                         HCA_CAP_CQE_128_ALWAYS) ?:
           mlx5_cap_check(&cq->obj, "log_cq_size", log_size,
                          HCA_CAP_LOG_MAX_CQ_SZ) ?:
           mlx5_ring_attach(ring, &cq->obj,
                            (uint64_t)mlx5_cq_stride(context) << log_size,
                            mlx5_get(context, CQC_LOG_PAGE_SIZE),
                            mlx5_get(context, CQC_PAGE_OFFSET));
}

static Mlx5Rule cq_attach(Mlx5Object *obj)
{
    Mlx5Cq *cq = (Mlx5Cq *)obj;

    hca_task_init(&cq->task, obj->fn->engine, mlx5_cq_step);
    hca_task_schedule(&cq->task);
    return mlx5_cap_need(obj, "CQE compression",
                         mlx5_get(cq->context, CQC_CQE_COMP_EN),
                         HCA_CAP_CQE_COMPRESSION) ?:
           mlx5_cap_forbid(obj, "a collapsed CQ",
                           mlx5_get(cq->context, CQC_CC)) ?:
           mlx5_object_use(obj, &cq->uar, MLX5_OBJ_UAR,
                           mlx5_get(cq->context, CQC_UAR_PAGE)) ?:
           mlx5_object_use(obj, &cq->eq, MLX5_OBJ_EQ,
                           mlx5_get(cq->context, CQC_C_EQN_OR_APU_ELEMENT)) ?:
           mlx5_dbr_attach(&cq->ring, obj,
                           mlx5_get(cq->context, CQC_DBR_UMEM_VALID),
                           mlx5_get(cq->context, CQC_DBR_UMEM_ID),
                           mlx5_get(cq->context, CQC_DBR_ADDR),
                           &cq->dbr) ?:
           attach_ring(cq, cq->context, &cq->ring);
}

static void cq_release(Mlx5Object *obj)
{
    Mlx5Cq *cq = (Mlx5Cq *)obj;

    hca_task_cancel(&cq->task);
    mlx5_object_link(&cq->uar, NULL);
    mlx5_object_link(&cq->eq, NULL);
    mlx5_ring_release(&cq->ring);
}

static const char *cq_state_name(Mlx5Object *obj)
{
    Mlx5Cq *cq = (Mlx5Cq *)obj;

    return cq->status != MLX5_CQC_STATUS_OK ? "error" :
           cq->state == MLX5_CQC_ST_FIRED ? "fired" : "armed";
}

Mlx5Rule mlx5_create_cq(Mlx5Cmd *cmd)
{
    Mlx5Cq *cq = mlx5_cmd_new_object(cmd);
    Mlx5Rule broken;

    mlx5_get_bytes(cmd->in, CREATE_CQ_IN_CQ_CONTEXT, cq->context);
    mlx5_cmd_take_pages(cmd, CREATE_CQ_IN_PAS, &cq->ring);
    cq->ring.in_umem = mlx5_get(cmd->in, CREATE_CQ_IN_CQ_UMEM_VALID);
    cq->ring.umem_id = mlx5_get(cmd->in, CREATE_CQ_IN_CQ_UMEM_ID);
    cq->ring.umem_offset = mlx5_get(cmd->in, CREATE_CQ_IN_CQ_UMEM_OFFSET);
    cq->state = MLX5_CQC_ST_FIRED;
    broken = mlx5_cmd_add_object(cmd, &cq->obj);

    /* Libraries prepare a buffer of their own only once they have the CQ. */
    if (!broken && !cq->ring.in_umem) {
        mlx5_cq_check_buffer(cq);
    }
    return broken;
}

Mlx5Rule mlx5_query_cq(Mlx5Cmd *cmd)
{
    Mlx5Cq *cq = cmd->object;
    uint8_t *context = mlx5_ptr(cmd->out, QUERY_CQ_OUT_CQ_CONTEXT);

    memcpy(context, cq->context, CQC_BYTES);
    mlx5_set(context, CQC_STATUS, cq->status);
    mlx5_set(context, CQC_ST, cq->state);
    mlx5_set(context, CQC_PRODUCER_COUNTER, cq->produced);
    mlx5_set(context, CQC_CONSUMER_COUNTER, cq->produced - mlx5_cq_backlog(cq));
    return MLX5_OK;
}

static Mlx5Rule moderate(Mlx5Cmd *cmd, Mlx5Cq *cq, const uint8_t *context,
                         uint32_t select)
{
    Mlx5Rule broken =
        mlx5_cmd_check_mask(cmd, select, MLX5_CQ_MODIFY_PERIOD |
                            MLX5_CQ_MODIFY_COUNT | MLX5_CQ_MODIFY_OVERRUN |
                            MLX5_CQ_MODIFY_PERIOD_MODE) ?:
        mlx5_cmd_need(cmd, "selecting cq_period_mode",
                      select & MLX5_CQ_MODIFY_PERIOD_MODE,
                      HCA_CAP_CQ_PERIOD_MODE_MODIFY);

    if (broken) {
        return broken;
    }
    if (select & MLX5_CQ_MODIFY_PERIOD) {
        mlx5_copy(cq->context, context, CQC_CQ_PERIOD);
    }
    if (select & MLX5_CQ_MODIFY_COUNT) {
        mlx5_copy(cq->context, context, CQC_CQ_MAX_COUNT);
    }
    if (select & MLX5_CQ_MODIFY_PERIOD_MODE) {
        mlx5_copy(cq->context, context, CQC_CQ_PERIOD_MODE);
    }
    if (select & MLX5_CQ_MODIFY_OVERRUN) {
        mlx5_copy(cq->context, context, CQC_OI);
    }
    return MLX5_OK;
}

/*
 * A special CQE ends the old buffer. The driver moves the entries before it
 * one place up into the new buffer, where we carry on behind them.
 */
static Mlx5Rule resize(Mlx5Cmd *cmd, Mlx5Cq *cq, const uint8_t *wanted,
                       uint32_t select)
{
    uint32_t backlog = mlx5_cq_backlog(cq) + cq->run_length;
    size_t charge = cq->obj.extra_bytes;
    uint8_t context[CQC_BYTES];
    Mlx5Ring ring = { 0 };
    Mlx5Rule broken;

    if (cq->ring.umem || cq->ring.dbr_umem ||
        mlx5_get(cmd->in, MODIFY_CQ_IN_CQ_UMEM_VALID)) {
        return mlx5_report_on(&cq->obj, RULE_NOT_IMPLEMENTED,
                              "resizing a CQ in a umem");
    }
    memcpy(context, cq->context, CQC_BYTES);
    if (select & MLX5_MODIFY_CQ_MASK_LOG_SIZE) {
        mlx5_copy(context, wanted, CQC_LOG_CQ_SIZE);
    }
    if (select & MLX5_MODIFY_CQ_MASK_PG_SIZE) {
        mlx5_copy(context, wanted, CQC_LOG_PAGE_SIZE);
    }
    if (select & MLX5_MODIFY_CQ_MASK_PG_OFFSET) {
        mlx5_copy(context, wanted, CQC_PAGE_OFFSET);
    }
    mlx5_copy(context, wanted, CQC_CQE_SZ);
    if (backlog >= BIT(MIN(mlx5_get(context, CQC_LOG_CQ_SIZE),
                           mlx5_get(cq->context, CQC_LOG_CQ_SIZE)))) {
        return mlx5_report_on(&cq->obj, RULE_QUEUE_SIZE,
                              "no room for %u waiting CQEs and one more",
                              backlog);
    }

    mlx5_cmd_take_pages(cmd, MODIFY_CQ_IN_PAS, &ring);
    broken = mlx5_cmd_check_mask(cmd, select, MLX5_MODIFY_CQ_MASK_LOG_SIZE |
                                 MLX5_MODIFY_CQ_MASK_PG_OFFSET |
                                 MLX5_MODIFY_CQ_MASK_PG_SIZE) ?:
             attach_ring(cq, context, &ring);
    if (!broken && !mlx5_cq_end_buffer(cq)) {
        broken = mlx5_report_on(&cq->obj, RULE_QUEUE_STATE, "it has failed");
    }
    if (broken) {
        mlx5_ring_release(&ring);
        mlx5_object_set_charge(&cq->obj, charge);
        return broken;
    }
    mlx5_ring_release(&cq->ring);
    cq->ring = ring;
    memcpy(cq->context, context, CQC_BYTES);
    mlx5_cq_check_buffer(cq);
    return MLX5_OK;
}

Mlx5Rule mlx5_modify_cq(Mlx5Cmd *cmd)
{
    const uint8_t *context = mlx5_ptr(cmd->in, MODIFY_CQ_IN_CQ_CONTEXT);
    uint32_t select =
        mlx5_get(cmd->in, MODIFY_CQ_IN_MODIFY_FIELD_SELECT_RESIZE_FIELD_SELECT);

    return cmd->op_mod == MLX5_CQ_OPMOD_RESIZE
           ? mlx5_cmd_need(cmd, "resizing", true, HCA_CAP_CQ_RESIZE) ?:
             resize(cmd, cmd->object, context, select)
           : moderate(cmd, cmd->object, context, select);
}

static const VMStateDescription vmstate_cq = {
    .name = "mlx5emu/cq",
    .fields = (const VMStateField[]) {
        VMSTATE_BUFFER(context, Mlx5Cq),
        VMSTATE_MLX5_RING(ring, Mlx5Cq),
        VMSTATE_UINT32(produced, Mlx5Cq),
        VMSTATE_UINT32(consumed, Mlx5Cq),
        VMSTATE_UINT32(solicited_end, Mlx5Cq),
        VMSTATE_UINT8(state, Mlx5Cq),
        VMSTATE_UINT8(status, Mlx5Cq),
        VMSTATE_UINT8(events_raised, Mlx5Cq),
        VMSTATE_BOOL(ever_armed, Mlx5Cq),
        VMSTATE_BOOL(event_due, Mlx5Cq),
        VMSTATE_INT64(event_time, Mlx5Cq),
        VMSTATE_UINT32(cqes_since_arm, Mlx5Cq),
        VMSTATE_UINT16(run_length, Mlx5Cq),
        VMSTATE_UINT32(run_queue, Mlx5Cq),
        VMSTATE_BUFFER(title, Mlx5Cq),
        VMSTATE_END_OF_LIST()
    },
};

const Mlx5ObjectClass mlx5_cq_class = {
    .type = MLX5_OBJ_CQ,
    .size = sizeof(Mlx5Cq),
    .vmsd = &vmstate_cq,
    .attach = cq_attach,
    .release = cq_release,
    .state_name = cq_state_name,
    .owner = offsetof(Mlx5Cq, uar),
    .counters = offsetof(Mlx5Cq, counters),
};
