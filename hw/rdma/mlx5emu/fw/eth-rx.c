/*
 * mlx5emu: commands for the objects that receive Ethernet frames
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/eth/rx.h"
#include "hw/rdma/mlx5emu/fw/command.h"

#define RQ_MODIFY_VSD       MLX5_MODIFY_RQ_IN_MODIFY_BITMASK_VSD
#define RQ_MODIFY_COUNTER   MLX5_MODIFY_RQ_IN_MODIFY_BITMASK_RQ_COUNTER_SET_ID

static Mlx5Rule rq_attach(Mlx5Object *obj)
{
    Mlx5EthRq *eth = (Mlx5EthRq *)obj;
    const uint8_t *context = eth->context;

    eth->port = mlx5_firmware_of(obj)->port;
    mlx5_task_init(&eth->task, obj->fn->engine, mlx5_eth_rq_step);
    mlx5_task_schedule(&eth->task);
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
                                  &eth->rq, &eth->pd);
}

static void rq_release(Mlx5Object *obj)
{
    Mlx5EthRq *eth = (Mlx5EthRq *)obj;

    mlx5_task_cancel(&eth->task);
    mlx5_object_link(&eth->pd, NULL);
    mlx5_object_link(&eth->cq, NULL);
    mlx5_ring_release(&eth->ring);
}

static const char *rq_state_name(Mlx5Object *obj)
{
    return mlx5_wq_state_name(mlx5_get(((Mlx5EthRq *)obj)->context, RQC_STATE));
}

Mlx5Rule mlx5_create_rq(Mlx5Cmd *cmd)
{
    Mlx5EthRq *eth = mlx5_cmd_new_object(cmd);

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
    mlx5_set(eth->context, RQC_STATE, to);
    if (to == MLX5_RQC_STATE_RST) {
        mlx5_rq_reset(&eth->rq);
    }
    mlx5_task_schedule(&eth->task);
    return MLX5_OK;
}

static const VMStateDescription vmstate_rq = {
    .name = "mlx5emu/rq",
    .fields = (const VMStateField[]) {
        VMSTATE_BUFFER(context, Mlx5EthRq),
        VMSTATE_MLX5_RING(ring, Mlx5EthRq),
        VMSTATE_STRUCT(rq, Mlx5EthRq, 0, vmstate_mlx5_recv_queue,
                       Mlx5RecvQueue),
        VMSTATE_END_OF_LIST()
    },
};

const Mlx5ObjectClass mlx5_rq_class = {
    .type = MLX5_OBJ_RQ,
    .size = sizeof(Mlx5EthRq),
    .vmsd = &vmstate_rq,
    .attach = rq_attach,
    .release = rq_release,
    .state_name = rq_state_name,
};

static Mlx5Rule rqt_check_list(Mlx5Rqt *rqt, const uint32_t *numbers,
                               uint32_t size)
{
    if (!size || size > rqt->max_size) {
        return mlx5_report_on(&rqt->obj, RULE_QUEUE_SIZE,
                              "%u entries in a table of up to %u", size,
                              rqt->max_size);
    }
    for (uint32_t i = 0; i < size; i++) {
        if (!mlx5_object_require(&rqt->obj, MLX5_OBJ_RQ, numbers[i])) {
            return RULE_OBJECT_UNKNOWN;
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
        mlx5_cap_check(obj, "the logarithm of rqt_max_size",
                       ctz64(pow2ceil(rqt->max_size)),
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

static Mlx5Rule tir_check(Mlx5Tir *tir, const uint8_t *context)
{
    if (mlx5_get(context, TIRC_DISP_TYPE) > MLX5_TIRC_DISP_TYPE_INDIRECT ||
        mlx5_get(context, TIRC_RX_HASH_FN) > MLX5_RX_HASH_FN_TOEPLITZ) {
        return mlx5_report_on(&tir->obj, RULE_FIELD_VALUE,
                              "disp_type or rx_hash_fn is not defined");
    }
    return mlx5_cap_forbid(&tir->obj, "LRO",
                           mlx5_get(context, TIRC_PACKET_MERGE_MASK)) ?:
           mlx5_cap_forbid(&tir->obj, "TLS", mlx5_get(context, TIRC_TLS_EN));
}

static Mlx5Rule tir_attach(Mlx5Object *obj)
{
    Mlx5Tir *tir = (Mlx5Tir *)obj;
    const uint8_t *context = tir->context;

    return tir_check(tir, context) ?:
           mlx5_object_use(obj, &tir->domain, MLX5_OBJ_TRANSPORT_DOMAIN,
                           mlx5_get(context, TIRC_TRANSPORT_DOMAIN)) ?:
           (mlx5_get(context, TIRC_DISP_TYPE) == MLX5_TIRC_DISP_TYPE_DIRECT
            ? mlx5_object_use(obj, &tir->rq, MLX5_OBJ_RQ,
                              mlx5_get(context, TIRC_INLINE_RQN))
            : mlx5_object_use(obj, &tir->rqt, MLX5_OBJ_RQT,
                              mlx5_get(context, TIRC_INDIRECT_TABLE)));
}

static void tir_release(Mlx5Object *obj)
{
    Mlx5Tir *tir = (Mlx5Tir *)obj;

    mlx5_object_link(&tir->domain, NULL);
    mlx5_object_link(&tir->rq, NULL);
    mlx5_object_link(&tir->rqt, NULL);
}

Mlx5Rule mlx5_create_tir(Mlx5Cmd *cmd)
{
    Mlx5Tir *tir = mlx5_cmd_new_object(cmd);

    mlx5_get_bytes(cmd->in, CREATE_TIR_IN_CTX, tir->context);
    return mlx5_cmd_add_object(cmd, &tir->obj);
}

Mlx5Rule mlx5_modify_tir(Mlx5Cmd *cmd)
{
    static const struct {
        uint64_t bit;
        Mlx5Field field;
    } fields[] = {
        { MLX5_MASK64(TIR_BITMASK_SELF_LB_EN), TIRC_SELF_LB_BLOCK },
        { MLX5_MASK64(TIR_BITMASK_PACKET_MERGE), TIRC_PACKET_MERGE_MASK },
        { MLX5_MASK64(TIR_BITMASK_HASH), TIRC_RX_HASH_FN },
        { MLX5_MASK64(TIR_BITMASK_HASH), TIRC_RX_HASH_SYMMETRIC },
        { MLX5_MASK64(TIR_BITMASK_HASH), TIRC_RX_HASH_TOEPLITZ_KEY },
        { MLX5_MASK64(TIR_BITMASK_HASH), TIRC_RX_HASH_FIELD_SELECTOR_OUTER },
    };
    Mlx5Tir *tir = cmd->object;
    uint64_t mask = mlx5_get(cmd->in, MODIFY_TIR_IN_BITMASK), allowed = 0;
    uint8_t context[TIRC_BYTES];
    Mlx5Rule broken;

    memcpy(context, tir->context, TIRC_BYTES);
    for (int i = 0; i < ARRAY_SIZE(fields); i++) {
        allowed |= fields[i].bit;
        if (mask & fields[i].bit) {
            mlx5_copy(context, mlx5_ptr(cmd->in, MODIFY_TIR_IN_CTX),
                      fields[i].field);
        }
    }
    broken = mlx5_cmd_check_mask(cmd, mask, allowed) ?: tir_check(tir, context);
    if (!broken) {
        memcpy(tir->context, context, TIRC_BYTES);
    }
    return broken;
}

static const VMStateDescription vmstate_tir = {
    .name = "mlx5emu/tir",
    .fields = (const VMStateField[]) {
        VMSTATE_BUFFER(context, Mlx5Tir),
        VMSTATE_END_OF_LIST()
    },
};

const Mlx5ObjectClass mlx5_tir_class = {
    .type = MLX5_OBJ_TIR,
    .size = sizeof(Mlx5Tir),
    .vmsd = &vmstate_tir,
    .attach = tir_attach,
    .release = tir_release,
};
