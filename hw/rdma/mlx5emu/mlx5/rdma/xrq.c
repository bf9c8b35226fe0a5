/*
 * mlx5emu: XRQs, the shared receive queues that match tags
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/rdma/tags.h"

#define LIST(field) \
    MLX5_WITHIN(XRQC_TAG_MATCHING_TOPOLOGY_CONTEXT, TAG_LIST_ ## field)

static Mlx5Rule attach_list(Mlx5Xrq *xrq)
{
    Mlx5Object *obj = &xrq->srq.obj;
    unsigned log_size = mlx5_get(xrq->srq.context, LIST(LOG_MATCHING_LIST_SZ));
    Mlx5Rule broken = mlx5_cap_check(obj, "log_matching_list_sz", log_size,
                                     HCA_CAP_LOG_TAG_MATCHING_LIST_SZ);

    if (broken) {
        return broken;
    }
    xrq->size = BIT(log_size);
    for (int i = 0; i < xrq->size; i++) {
        xrq->rendezvous_count += mlx5_tag_in_rendezvous(&xrq->tags[i]);
    }
    if (xrq->next_index >= xrq->size) {
        return mlx5_report_on(obj, RULE_TAG_LIST, "append_next_index %u in a "
                              "list of %u", xrq->next_index, xrq->size);
    }
    return MLX5_OK;
}

static Mlx5Rule xrq_attach(Mlx5Object *obj)
{
    Mlx5Xrq *xrq = (Mlx5Xrq *)obj;
    Mlx5Srq *srq = &xrq->srq;

    srq->privileged = mlx5_get(srq->context, XRQC_RLKEY);
    srq->user_index = mlx5_get(srq->context, XRQC_USER_INDEX);
    return mlx5_object_need_kernel(obj, "rlkey", srq->privileged) ?:
           attach_list(xrq) ?:
           mlx5_object_use(obj, &srq->cq, MLX5_OBJ_CQ,
                           mlx5_get(srq->context, XRQC_CQN)) ?:
           mlx5_srq_attach_wq(srq, mlx5_ptr(srq->context, XRQC_WQ));
}

Mlx5Rule mlx5_create_xrq(Mlx5Cmd *cmd)
{
    Mlx5Xrq *xrq = mlx5_cmd_new_object(cmd);
    Mlx5Srq *srq = &xrq->srq;

    mlx5_get_bytes(cmd->in, CREATE_XRQ_IN_XRQ_CONTEXT, srq->context);
    mlx5_cmd_take_pages(cmd, MLX5_WITHIN(CREATE_XRQ_IN_XRQ_CONTEXT,
                                         MLX5_WITHIN(XRQC_WQ, WQ_PAS)),
                        &srq->ring);
    srq->limit = mlx5_get(srq->context, MLX5_WITHIN(XRQC_WQ, WQ_LWM));
    xrq->next_index = mlx5_get(srq->context, LIST(APPEND_NEXT_INDEX));
    return mlx5_cmd_add_object(cmd, &srq->obj);
}

Mlx5Rule mlx5_query_xrq(Mlx5Cmd *cmd)
{
    Mlx5Xrq *xrq = cmd->object;
    uint8_t *context = mlx5_ptr(cmd->out, QUERY_XRQ_OUT_XRQ_CONTEXT);

    memcpy(context, xrq->srq.context, XRQC_BYTES);
    mlx5_set(context, MLX5_WITHIN(XRQC_WQ, WQ_LWM), xrq->srq.limit);
    mlx5_set(context, LIST(APPEND_NEXT_INDEX), xrq->next_index);
    mlx5_set(context, LIST(SW_PHASE_CNT), xrq->unexpected_seen);
    mlx5_set(context, LIST(HW_PHASE_CNT), xrq->unexpected);
    return MLX5_OK;
}

static bool state_is_defined(void *opaque, int version_id)
{
    return ((Mlx5Tag *)opaque)->state < MLX5_TAG_STATE__MAX;
}

static const VMStateDescription vmstate_tag = {
    .name = "mlx5emu/tag",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT8(state, Mlx5Tag),
        VMSTATE_VALIDATE("tag state is defined", state_is_defined),
        VMSTATE_UINT64(stamp, Mlx5Tag),
        VMSTATE_UINT64(tag, Mlx5Tag),
        VMSTATE_UINT64(mask, Mlx5Tag),
        VMSTATE_BUFFER(buffer, Mlx5Tag),
        VMSTATE_UINT32(qpn, Mlx5Tag),
        VMSTATE_BUFFER(request, Mlx5Tag),
        VMSTATE_END_OF_LIST()
    },
};

static const VMStateDescription vmstate_xrq = {
    .name = "mlx5emu/xrq",
    .fields = (const VMStateField[]) {
        VMSTATE_STRUCT(srq, Mlx5Xrq, 0, vmstate_mlx5_srq, Mlx5Srq),
        VMSTATE_STRUCT_ARRAY(tags, Mlx5Xrq, MLX5_MAX_TAGS, 0, vmstate_tag,
                             Mlx5Tag),
        VMSTATE_UINT64(stamp, Mlx5Xrq),
        VMSTATE_UINT16(next_index, Mlx5Xrq),
        VMSTATE_UINT16(unexpected, Mlx5Xrq),
        VMSTATE_UINT16(unexpected_seen, Mlx5Xrq),
        VMSTATE_END_OF_LIST()
    },
};

const Mlx5ObjectClass mlx5_xrq_class = {
    .type = MLX5_OBJ_XRQ,
    .size = sizeof(Mlx5Xrq),
    .vmsd = &vmstate_xrq,
    .attach = xrq_attach,
    .release = mlx5_srq_release,
    .owner = offsetof(Mlx5Xrq, srq.pd),
    .counters = offsetof(Mlx5Xrq, srq.counters),
};
