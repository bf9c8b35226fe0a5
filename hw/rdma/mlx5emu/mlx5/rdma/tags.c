/*
 * mlx5emu: tag matching
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/rdma/qp.h"

#define FOREACH_TAG(tag, xrq) \
    for (Mlx5Tag *tag = (xrq)->tags; tag < (xrq)->tags + (xrq)->size; tag++)

/* Write a CQE that no packet ends in. @cqe has what is special about it. */
static void notify(Mlx5Qp *qp, uint8_t *cqe, uint8_t opcode, uint8_t outcome,
                   uint16_t index)
{
    Mlx5Srq *srq = qp->srq;

    mlx5_set(cqe, CQE_OPCODE, opcode);
    mlx5_set(cqe, CQE_APP, MLX5_CQE_APP_TAG_MATCHING);
    mlx5_set(cqe, CQE_APP_OP, outcome);
    mlx5_set(cqe, CQE_APP_INFO, index);
    mlx5_set(cqe, CQE_QPN, qp->queue->number);
    mlx5_cqe_identify(qp->obj.fn, cqe, srq->user_index, srq->obj.number);
    if (!mlx5_cq_post(srq->cq, qp->queue, cqe, false, NULL)) {
        mlx5_qp_cq_failed(qp, srq->cq);
    }
}

static Mlx5Rule check_operation(Mlx5Qp *qp, const Mlx5SendWork *work)
{
    Mlx5Xrq *xrq = mlx5_xrq_of(qp->srq);
    const uint8_t *segment = work->wqe + CTRL_BYTES;
    bool whole = work->info.bytes >= CTRL_BYTES + TM_SEG_BYTES;
    unsigned opcode = whole ? mlx5_get(segment, TM_SEG_OPCODE) : 0;
    bool appends = opcode == MLX5_TM_OPCODE_APPEND;
    size_t needed = CTRL_BYTES + TM_SEG_BYTES + (appends ? DATA_SEG_BYTES : 0);

    if (!xrq) {
        return mlx5_report_on(&qp->obj, RULE_WQE_OPCODE,
                              "TAG_MATCHING on a QP that has no XRQ");
    }
    if (work->info.bytes < needed) {
        return mlx5_report_on(&qp->obj, RULE_WQE_SIZE, "TAG_MATCHING of %u "
                              "bytes, but it takes %zu", work->info.bytes,
                              needed);
    }
    if (opcode > MLX5_TM_OPCODE_REMOVE) {
        return mlx5_report_on(&qp->obj, RULE_WQE_VALUE,
                              "list operation %u is not defined", opcode);
    }
    if (opcode && mlx5_get(segment, TM_SEG_INDEX) >= xrq->size) {
        return mlx5_report_on(&xrq->srq.obj, RULE_TAG_LIST, "index %" PRIu64
                              " in a list of %u",
                              mlx5_get(segment, TM_SEG_INDEX), xrq->size);
    }
    if (appends && xrq->tags[xrq->next_index].state != MLX5_TAG_FREE) {
        return mlx5_report_on(&xrq->srq.obj, RULE_TAG_LIST, "the last append "
                              "named entry %u for this one, but that is in use",
                              xrq->next_index);
    }
    return MLX5_OK;
}

/* Its index is not its own, but that of the tag which will follow it. */
static void append(Mlx5Xrq *xrq, const uint8_t *segment)
{
    Mlx5Tag *tag = &xrq->tags[xrq->next_index];

    *tag = (Mlx5Tag) {
        .state = MLX5_TAG_WAITING,
        .stamp = xrq->stamp++,
        .tag = mlx5_get(segment, TM_SEG_APPEND_TAG),
        .mask = mlx5_get(segment, TM_SEG_APPEND_MASK),
    };
    memcpy(tag->buffer, segment + TM_SEG_BYTES, DATA_SEG_BYTES);
    xrq->next_index = mlx5_get(segment, TM_SEG_INDEX);
}

/* False if a message has taken it first */
static bool withdraw(Mlx5Tag *tag)
{
    if (tag->state != MLX5_TAG_WAITING && tag->state != MLX5_TAG_ACTIVE) {
        return false;
    }
    tag->state = MLX5_TAG_FREE;
    return true;
}

/* Until then, a tag might take a message ahead of one that the driver has. */
static void activate_if_in_step(Mlx5Xrq *xrq)
{
    FOREACH_TAG(tag, xrq) {
        if (tag->state == MLX5_TAG_WAITING &&
            xrq->unexpected_seen == xrq->unexpected) {
            tag->state = MLX5_TAG_ACTIVE;
        }
    }
}

uint8_t mlx5_tags_execute(Mlx5Qp *qp, const Mlx5SendWork *work)
{
    Mlx5Xrq *xrq = mlx5_xrq_of(qp->srq);
    const uint8_t *segment = work->wqe + CTRL_BYTES;
    uint8_t outcome = MLX5_CQE_APP_OP_NOOP, cqe[CQE_BYTES] = { 0 };
    bool success = true;
    uint16_t index;

    if (check_operation(qp, work)) {
        return MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR;
    }
    index = mlx5_get(segment, TM_SEG_INDEX);
    if (mlx5_get(segment, TM_SEG_OPCODE) == MLX5_TM_OPCODE_APPEND) {
        outcome = MLX5_CQE_APP_OP_APPEND;
        index = xrq->next_index;
        append(xrq, segment);
    } else if (mlx5_get(segment, TM_SEG_OPCODE) == MLX5_TM_OPCODE_REMOVE) {
        outcome = MLX5_CQE_APP_OP_REMOVE;
        success = withdraw(&xrq->tags[index]);
    }
    if (mlx5_get(segment, TM_SEG_HAS_SW_CNT)) {
        xrq->unexpected_seen = mlx5_get(segment, TM_SEG_SW_CNT);
    }
    activate_if_in_step(xrq);

    if (mlx5_get(segment, TM_SEG_WANTS_CQE)) {
        qp->sq.announced = work->info.index + work->info.blocks;
        mlx5_set(cqe, CQE_TM_SUCCESS, success);
        mlx5_set(cqe, CQE_TM_HW_PHASE_CNT, xrq->unexpected);
        mlx5_set(cqe, CQE_WQE_COUNTER, work->info.index);
        notify(qp, cqe, MLX5_CQE_NO_PACKET, outcome, index);
    }
    return 0;
}

static Mlx5Tag *oldest_match(Mlx5Xrq *xrq, uint64_t value)
{
    Mlx5Tag *oldest = NULL;

    FOREACH_TAG(tag, xrq) {
        if (tag->state == MLX5_TAG_ACTIVE &&
            !((tag->tag ^ value) & tag->mask) &&
            (!oldest || tag->stamp < oldest->stamp)) {
            oldest = tag;
        }
    }
    return oldest;
}

static bool can_rendezvous(Mlx5Qp *qp, const Mlx5Tag *tag, const IbPacket *pkt)
{
    const uint8_t *rvh = pkt->payload + TMH_BYTES;

    return mlx5_get(qp->srq->context, XRQC_OFFLOAD) &&
           mlx5_get(qp->context, QPC_OFFLOAD_TYPE) &&
           pkt->service == IB_RC && qp->ib.state == IB_QP_RTS &&
           pkt->flags & IB_LAST && pkt->payload_len >= sizeof(tag->request) &&
           mlx5_get(rvh, RVH_LEN) <=
           MIN(mlx5_get(tag->buffer, DATA_SEG_BYTE_COUNT), qp->max_message);
}

/* Returns the outcome of the message. */
static uint8_t consume(Mlx5Qp *qp, Mlx5Tag *tag, const IbPacket *pkt)
{
    Mlx5Xrq *xrq = mlx5_xrq_of(qp->srq);
    uint8_t cqe[CQE_BYTES] = { 0 };

    qp->receive.index = tag - xrq->tags;
    qp->receive.bytes = DATA_SEG_BYTES;
    qp->receive.injected_error = 0;
    memcpy(qp->receive.segments, tag->buffer, DATA_SEG_BYTES);
    memcpy(qp->tagging.header, pkt->payload, TMH_BYTES);
    xrq->srq.counters.receives++;
    tag->state = MLX5_TAG_FREE;

    if (mlx5_get(pkt->payload, TMH_OPCODE) == IBV_TMH_RNDV) {
        if (!can_rendezvous(qp, tag, pkt)) {
            return MLX5_CQE_APP_OP_CONSUMED_MSG_SW_RDNV;
        }
        tag->state = MLX5_TAG_READING;
        tag->stamp = xrq->stamp++;
        tag->qpn = qp->obj.number;
        memcpy(tag->request, pkt->payload, sizeof(tag->request));
        xrq->rendezvous_count++;
        return MLX5_CQE_APP_OP_CONSUMED;
    }
    if (pkt->flags & IB_LAST) {
        return MLX5_CQE_APP_OP_CONSUMED_MSG;
    }
    /* The driver learns of matches in their order, however long each takes. */
    memcpy(cqe, pkt->payload, TMH_BYTES);
    notify(qp, cqe, MLX5_CQE_NO_PACKET, MLX5_CQE_APP_OP_CONSUMED,
           qp->receive.index);
    return MLX5_CQE_APP_OP_EXPECTED;
}

static bool has_tag(const IbPacket *pkt)
{
    return pkt->operation == IB_SEND && pkt->service != IB_UD &&
           pkt->payload_len >= TMH_BYTES &&
           (mlx5_get(pkt->payload, TMH_OPCODE) == IBV_TMH_EAGER ||
            mlx5_get(pkt->payload, TMH_OPCODE) == IBV_TMH_RNDV);
}

bool mlx5_tags_claim(Mlx5Qp *qp, const IbPacket *pkt)
{
    Mlx5Xrq *xrq = mlx5_xrq_of(qp->srq);
    bool tagged = has_tag(pkt);
    Mlx5Tag *tag = tagged ? oldest_match(xrq, mlx5_get(pkt->payload, TMH_TAG))
                          : NULL;

    if (tag) {
        qp->tagging.outcome = consume(qp, tag, pkt);
        return true;
    }
    if (!mlx5_srq_take(&xrq->srq, &qp->receive)) {
        return false;
    }
    xrq->unexpected += tagged;
    qp->tagging.outcome = tagged ? MLX5_CQE_APP_OP_UNEXPECTED :
                          pkt->operation == IB_SEND ? MLX5_CQE_APP_OP_NO_TAG
                                                    : 0;
    return true;
}

static bool is_eager_match(uint8_t outcome)
{
    return outcome == MLX5_CQE_APP_OP_CONSUMED_MSG ||
           outcome == MLX5_CQE_APP_OP_EXPECTED;
}

void mlx5_tags_strip(const Mlx5Tagging *tagging, uint32_t *offset,
                     const uint8_t **buf, uint32_t *len)
{
    if (tagging->outcome == MLX5_CQE_APP_OP_CONSUMED) {
        *len = 0;
    } else if (is_eager_match(tagging->outcome) && *offset) {
        *offset -= TMH_BYTES;
    } else if (is_eager_match(tagging->outcome) && *len >= TMH_BYTES) {
        *buf += TMH_BYTES;
        *len -= TMH_BYTES;
    }
}

/* Software takes the index in an error CQE for that of an ordinary WQE. */
static bool describe_failure(Mlx5Qp *qp)
{
    switch (qp->tagging.outcome) {
    case MLX5_CQE_APP_OP_UNEXPECTED:
        mlx5_xrq_of(qp->srq)->unexpected--;
        return true;
    case 0:
    case MLX5_CQE_APP_OP_NO_TAG:
        return true;
    case MLX5_CQE_APP_OP_CONSUMED:
        /* The flush of its rendezvous will say it. */
        return false;
    default:
        notify(qp, (uint8_t[CQE_BYTES]) { 0 }, MLX5_CQE_RESP_SEND,
               MLX5_CQE_APP_OP_CANCELED, qp->receive.index);
        return false;
    }
}

bool mlx5_tags_describe(Mlx5Qp *qp, uint8_t *cqe)
{
    uint8_t outcome = qp->tagging.outcome;

    if (mlx5_get(cqe, CQE_SYNDROME)) {
        return describe_failure(qp);
    }
    if (is_eager_match(outcome)) {
        mlx5_set(cqe, CQE_BYTE_CNT, mlx5_get(cqe, CQE_BYTE_CNT) - TMH_BYTES);
    }
    switch (outcome) {
    case MLX5_CQE_APP_OP_CONSUMED:
        mlx5_set(cqe, CQE_OPCODE, MLX5_CQE_NO_PACKET);
        /* fall through */
    case MLX5_CQE_APP_OP_CONSUMED_MSG:
    case MLX5_CQE_APP_OP_CONSUMED_MSG_SW_RDNV:
        memcpy(cqe, qp->tagging.header, TMH_BYTES);
        /* fall through */
    case MLX5_CQE_APP_OP_EXPECTED:
        mlx5_set(cqe, CQE_APP_INFO, qp->receive.index);
        break;
    }
    mlx5_set(cqe, CQE_APP, outcome ? MLX5_CQE_APP_TAG_MATCHING : 0);
    mlx5_set(cqe, CQE_APP_OP, outcome);
    return true;
}

static bool is_rendezvous_of(const Mlx5Tag *tag, const Mlx5Qp *qp)
{
    return mlx5_tag_in_rendezvous(tag) && tag->qpn == qp->obj.number;
}

static void end_rendezvous(Mlx5Xrq *xrq, Mlx5Tag *tag)
{
    tag->state = MLX5_TAG_FREE;
    xrq->rendezvous_count--;
}

void mlx5_tags_forget(Mlx5Qp *qp)
{
    Mlx5Xrq *xrq = mlx5_xrq_of(qp->srq);

    qp->tagging = (Mlx5Tagging) { 0 };
    if (xrq && xrq->rendezvous_count) {
        FOREACH_TAG(tag, xrq) {
            if (is_rendezvous_of(tag, qp)) {
                end_rendezvous(xrq, tag);
            }
        }
    }
}

static Mlx5Tag *current_rendezvous(Mlx5Qp *qp)
{
    Mlx5Xrq *xrq = mlx5_xrq_of(qp->srq);
    Mlx5Tag *oldest = NULL;

    FOREACH_TAG(tag, xrq) {
        if (is_rendezvous_of(tag, qp) &&
            (!oldest || tag->stamp < oldest->stamp)) {
            oldest = tag;
        }
    }
    return oldest;
}

bool mlx5_rendezvous_is_due(Mlx5Qp *qp)
{
    if (!mlx5_xrq_of(qp->srq)->rendezvous_count || !current_rendezvous(qp)) {
        return false;
    }
    /* WQEs that were sent before a migration keep their place. */
    return qp->tagging.in_rendezvous || !ib_qp_is_refetching(&qp->ib);
}

void mlx5_rendezvous_describe(Mlx5Qp *qp, Mlx5SendWork *work)
{
    const Mlx5Tag *tag = current_rendezvous(qp);
    const uint8_t *rvh = tag->request + TMH_BYTES;
    uint8_t *fin = work->wqe + MLX5_INLINE_HEADER_BYTES;

    qp->tagging.in_rendezvous = work->rendezvous = true;
    work->data = (Mlx5Sgl) {
        .segments = work->wqe,
        .queue = &qp->obj,
        .pd = qp->srq->pd,
        .privileged = qp->srq->privileged,
        .cq = qp->srq->cq,
    };
    if (tag->state == MLX5_TAG_READING) {
        work->ib.operation = IB_READ;
        work->ib.length = MIN(mlx5_get(rvh, RVH_LEN), qp->max_message);
        work->ib.region.va = mlx5_get(rvh, RVH_VA);
        work->ib.region.rkey = mlx5_get(rvh, RVH_RKEY);
        work->data.kind = MLX5_SGL_RECEIVE;
        work->data.bytes = DATA_SEG_BYTES;
        memcpy(work->wqe, tag->buffer, DATA_SEG_BYTES);
    } else {
        work->ib.operation = IB_SEND;
        work->ib.length = TMH_BYTES;
        work->data.kind = MLX5_SGL_GATHER;
        work->data.bytes = MLX5_RENDEZVOUS_BYTES;
        mlx5_set(work->wqe, DATA_SEG_INLINE, 1);
        mlx5_set(work->wqe, DATA_SEG_BYTE_COUNT, TMH_BYTES);
        memcpy(fin, tag->request, TMH_BYTES);
        mlx5_set(fin, TMH_OPCODE, IBV_TMH_FIN);
    }
}

void mlx5_rendezvous_advance(Mlx5Qp *qp, bool succeeded)
{
    Mlx5Xrq *xrq = mlx5_xrq_of(qp->srq);
    Mlx5Tag *tag = current_rendezvous(qp);
    uint8_t cqe[CQE_BYTES] = { 0 };

    qp->tagging.in_rendezvous = false;
    if (succeeded && tag->state == MLX5_TAG_READING) {
        tag->state = MLX5_TAG_FINISHING;
        return;
    }
    end_rendezvous(xrq, tag);
    mlx5_set(cqe, CQE_BYTE_CNT, mlx5_get(tag->request + TMH_BYTES, RVH_LEN));
    notify(qp, cqe, MLX5_CQE_RESP_SEND,
           succeeded ? MLX5_CQE_APP_OP_EXPECTED : MLX5_CQE_APP_OP_CANCELED,
           tag - xrq->tags);
}

const VMStateDescription vmstate_mlx5_tagging = {
    .name = "mlx5emu/tagging",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT8(outcome, Mlx5Tagging),
        VMSTATE_BUFFER(header, Mlx5Tagging),
        VMSTATE_BOOL(in_rendezvous, Mlx5Tagging),
        VMSTATE_END_OF_LIST()
    },
};
