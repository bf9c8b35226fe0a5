/*
 * mlx5emu: notes on what only the adapter's own objects can tell
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/rdma/diagnosis.h"

/* Drivers size a send queue for WQEs of up to this many blocks. */
#define MOST_BLOCKS     8

/* After this long, a program is taken to wait for its latest request. */
#define LONG_WAIT       NANOSECONDS_PER_SECOND

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static const char *flag_of(Mlx5Field right)
{
    return right == MKC_RR ? "IBV_ACCESS_REMOTE_READ" :
           right == MKC_RW ? "IBV_ACCESS_REMOTE_WRITE" :
           right == MKC_A ? "IBV_ACCESS_REMOTE_ATOMIC" :
           right == MKC_LW ? "IBV_ACCESS_LOCAL_WRITE" : "local read access";
}

static bool is_valid(const Mlx5KeyUser *user, uint32_t key)
{
    Mlx5Mkey *mkey = mlx5_mkey_find(user->fn, key);

    return mkey && !mlx5_get(mkey->context, MKC_FREE) && mkey->pd == user->pd &&
           mlx5_get(mkey->context, MKC_MKEY_7_0) == (key & 0xff);
}

/* These append to @text, and return the cause. @it is what was accessed. */

static IbCause describe_range(GString *text, const char *it, Mlx5Mkey *mkey,
                              const Mlx5KeyFault *fault)
{
    uint64_t start = mlx5_mkey_base(mkey), va = fault->va;
    uint64_t size = mlx5_get(mkey->context, MKC_LEN);
    IbCause cause = IB_CAUSE_KEY_RANGE;

    if (va - start <= size) {
        uint64_t excess = fault->len - (size - (va - start));

        g_string_append_printf(text, "%s ends %" PRIu64 " byte%s past", it,
                               excess, plural(excess));
    } else if (start - va < fault->len) {
        g_string_append_printf(text, "%s starts %" PRIu64 " byte%s before", it,
                               start - va, plural(start - va));
    } else {
        g_string_append_printf(text, "%s is at 0x%" PRIx64 ", outside", it, va);
        cause = bswap64(va) - start < size ? IB_CAUSE_KEY_BYTE_ORDER :
                va < size ? IB_CAUSE_KEY_OFFSET : cause;
    }
    g_string_append_printf(text, " key 0x%x, which covers 0x%" PRIx64 "..0x%"
                           PRIx64, fault->key, start, start + size);
    return cause;
}

static IbCause describe_unknown(GString *text, Mlx5Mkey *mkey,
                                const Mlx5KeyFault *fault)
{
    if (is_valid(&fault->user, bswap32(fault->key))) {
        g_string_append_printf(text, "does not exist, but is 0x%x with its "
                               "bytes swapped", bswap32(fault->key));
        return IB_CAUSE_KEY_BYTE_ORDER;
    }
    if (fault->refusal->test == MLX5_KEY_LOW_BYTE) {
        g_string_append_printf(text, "does not exist; the key in its place is "
                               "0x%" PRIx64,
                               deposit64(fault->key, 0, 8,
                                         mlx5_get(mkey->context,
                                                  MKC_MKEY_7_0)));
    } else {
        g_string_append(text, mkey ? "was deregistered or invalidated, or is "
                                     "not bound yet" : "does not exist");
    }
    return IB_CAUSE_KEY_UNKNOWN;
}

/* The test that has failed may be that of a key within the key. */
static bool is_own_fault(Mlx5Mkey *mkey, const Mlx5KeyFault *fault)
{
    uint64_t offset = fault->va - mlx5_mkey_base(mkey);
    uint64_t size = mlx5_get(mkey->context, MKC_LEN);

    if (fault->refusal->test == MLX5_KEY_RIGHT) {
        return fault->user.right && !mlx5_get(mkey->context, fault->user.right);
    }
    return !mlx5_get(mkey->context, MKC_LENGTH64) &&
           !mlx5_get(mkey->context, MKC_BSF_EN) &&
           (offset > size || fault->len > size - offset);
}

static IbCause describe_key(GString *text, const char *it,
                            const Mlx5KeyFault *fault)
{
    Mlx5Mkey *mkey = mlx5_mkey_find(fault->user.fn, fault->key);
    Mlx5KeyTest test = fault->refusal->test;

    if (test == MLX5_KEY_RANGE && mkey && is_own_fault(mkey, fault)) {
        return describe_range(text, it, mkey, fault);
    }
    g_string_append_printf(text, "%s has key 0x%x, which ", it, fault->key);
    if (test == MLX5_KEY_INDEX || test == MLX5_KEY_FREE ||
        test == MLX5_KEY_LOW_BYTE) {
        return describe_unknown(text, mkey, fault);
    }
    if (test == MLX5_KEY_PD && mkey->pd && fault->user.pd) {
        g_string_append_printf(text, "is of pd 0x%x, not of the queue's pd "
                               "0x%x", mkey->pd->number,
                               fault->user.pd->number);
        return IB_CAUSE_KEY_DOMAIN;
    }
    if (test == MLX5_KEY_RIGHT && mkey && is_own_fault(mkey, fault)) {
        g_string_append_printf(text, "lacks %s", flag_of(fault->user.right));
        return IB_CAUSE_KEY_ACCESS;
    }
    g_string_append(text, fault->refusal->text);
    return IB_CAUSE_KEY_UNUSABLE;
}

static void explain_packet(Mlx5Qp *qp, const char *it,
                           const Mlx5KeyFault *fault)
{
    g_autoptr(GString) text = g_string_new(NULL);
    IbCause cause = describe_key(text, it, fault);

    ib_explain_packet(&qp->ib, cause, "%s", text->str);
}

void mlx5_explain_rkey(Mlx5Qp *qp, const Mlx5KeyFault *fault)
{
    explain_packet(qp, fault->user.right ? "it" : "its invalidation", fault);
}

void mlx5_explain_receive(Mlx5Qp *qp, const Mlx5KeyFault *fault)
{
    explain_packet(qp, "the receive buffer", fault);
}

void mlx5_explain_lkey(Mlx5Qp *qp, Mlx5SendWork *work,
                       const Mlx5KeyFault *fault)
{
    g_autoptr(GString) text = g_string_new(NULL);
    IbCause cause = describe_key(text, "its local buffer", fault);

    ib_explain_work(&qp->ib, &work->ib, cause, "%s", text->str);
}

static uint64_t room_in(const uint8_t *segments, size_t bytes)
{
    const Mlx5Sgl list = { MLX5_SGL_RECEIVE, segments, bytes };
    Mlx5Extent segment = { 0 };
    uint64_t room = 0;

    while (mlx5_sgl_next(&list, &segment)) {
        room += segment.len;
    }
    return room;
}

void mlx5_explain_short_receive(Mlx5Qp *qp, const IbPacket *pkt,
                                uint64_t length)
{
    uint64_t room = room_in(qp->receive.segments, qp->receive.bytes);

    if (pkt->service == IB_UD) {
        ib_explain_packet(&qp->ib, pkt->payload_len <= room
                          ? IB_CAUSE_RECEIVE_GRH : IB_CAUSE_RECEIVE_SHORT,
                          "it needs %d + %u bytes, but the receive has %"
                          PRIu64, IB_GRH_BYTES, pkt->payload_len, room);
    } else {
        ib_explain_packet(&qp->ib, IB_CAUSE_RECEIVE_SHORT, "it has %s%" PRIu64
                          " bytes, but the receive has %" PRIu64,
                          pkt->flags & IB_LAST ? "" : "at least ", length,
                          room);
    }
}

/* Read what the guest has, with no report if that fails. */
static bool peek(Mlx5Function *fn, dma_addr_t addr, void *buf, size_t len)
{
    return hca_dma(&fn->dma, addr, buf, len, false);
}

/* Only in an unused ring can no old entry pass for a new one. */
static bool holds_unannounced(const Mlx5RecvQueue *rq)
{
    Mlx5Function *fn = rq->owner->fn;
    uint64_t slot = (rq->linked ? rq->next_index : rq->taken) % rq->entries;
    size_t header = rq->shared || rq->has_signature ? SRQ_NEXT_BYTES : 0;
    uint8_t segment[DATA_SEG_BYTES];

    return !rq->taken && !mlx5_queue_counters(rq->owner)->receives &&
           header < rq->stride &&
           peek(fn, mlx5_ring_address(rq->ring, slot * rq->stride + header),
                segment, sizeof(segment)) &&
           room_in(segment, sizeof(segment)) &&
           mlx5_mkey_find(fn, mlx5_get(segment, DATA_SEG_LKEY));
}

void mlx5_explain_no_receive(Mlx5Qp *qp, const Mlx5RecvQueue *rq)
{
    uint64_t used = rq->entries ? mlx5_queue_counters(rq->owner)->receives : 0;
    g_autofree char *queue = rq == &qp->rq
        ? g_strdup("the QP") : g_strdup_printf("srq 0x%x", rq->owner->number);

    if (!rq->entries) {
        ib_explain_packet(&qp->ib, IB_CAUSE_NO_RECEIVE,
                          "the QP has no receive queue");
    } else if (holds_unannounced(rq)) {
        ib_explain_packet(&qp->ib, IB_CAUSE_RECEIVE_UNANNOUNCED, "%s has a "
                          "receive in its ring, but its doorbell record is "
                          "still 0", queue);
    } else if (used) {
        ib_explain_packet(&qp->ib, IB_CAUSE_NO_RECEIVE, "%s has no receive "
                          "left of the %" PRIu64 " that were posted", queue,
                          used);
    } else {
        ib_explain_packet(&qp->ib, IB_CAUSE_NO_RECEIVE,
                          "no receive was posted to %s", queue);
    }
}

void mlx5_explain_cq_failure(Mlx5Qp *qp, const Mlx5Cq *cq)
{
    IbWitness witness = mlx5_qp_witness(&qp->ib);

    if (cq && cq->status == MLX5_CQC_STATUS_CQ_OVERFLOW) {
        ib_note(witness, IB_CAUSE_CQ_OVERRUN, "failed: cq 0x%x has overrun, "
                "with %u completions not polled in its %lu entries",
                cq->obj.number, extract32(cq->produced - cq->consumed, 0, 24),
                BIT(mlx5_get(cq->context, CQC_LOG_CQ_SIZE)));
    } else {
        ib_note(witness, IB_CAUSE_BAD_REQUEST,
                "failed: it has no CQ that can be written");
    }
}

/* We do not know how many WQEs the driver fits in, only what it could be. */
static bool explain_full_queue(Mlx5Qp *qp, IbWitness witness)
{
    for (unsigned size = 1; qp->unsignalled > 1 && size <= MOST_BLOCKS;
         size++) {
        if (qp->unsignalled == qp->sq.blocks / size) {
            ib_note(witness, IB_CAUSE_NEVER_SIGNALLED, "has a full send queue: "
                    "none of the last %u of its %" PRIu64 " requests was "
                    "signalled", qp->unsignalled, qp->counters.sends);
            return true;
        }
    }
    return false;
}

/* Libraries send a few such on UD, or to a CQ that they need not poll. */
static void explain_unsignalled(Mlx5Qp *qp, IbWitness witness)
{
    if (qp->unsignalled && qp->unsignalled_at &&
        hca_now() - qp->unsignalled_at > LONG_WAIT &&
        qp->ib.attr.service != IB_UD &&
        !mlx5_get(qp->sq.cq->context, CQC_OI)) {
        ib_note(witness, IB_CAUSE_NEVER_SIGNALLED, "has done its %u request%s, "
                "but has never been asked for a completion", qp->unsignalled,
                plural(qp->unsignalled));
    }
}

/* One that was polled but never armed has a consumer that does not sleep. */
void mlx5_explain_silent_cq(Mlx5Cq *cq, IbNotes *notes)
{
    IbWitness witness = mlx5_object_witness(&cq->obj);
    uint32_t record;
    uint16_t waiting;

    if (cq->status != MLX5_CQC_STATUS_OK || cq->event_due ||
        cq->state == MLX5_CQC_ST_NOTIFICATION_REQUEST_ARMED ||
        mlx5_get(cq->context, CQC_OI) ||
        !peek(cq->obj.fn, cq->dbr, &record, sizeof(record))) {
        return;
    }
    waiting = cq->produced - be32_to_cpu(record);
    witness.notes = notes;
    if (waiting && (cq->ever_armed || !record)) {
        ib_note(witness, IB_CAUSE_CQ_NOT_ARMED, "has raised no event for the "
                "last %u of its %u completions, which nobody has polled: %s",
                waiting, cq->produced,
                !cq->ever_armed ? "it was never armed" :
                cq->state == MLX5_CQC_ST_FIRED ? "it was not armed again"
                                               : "it is armed for solicited "
                                                 "ones only");
    }
}

static void explain_silent_cqs(Mlx5Qp *qp, IbNotes *notes)
{
    if (qp->sq.cq) {
        mlx5_explain_silent_cq(qp->sq.cq, notes);
    }
    if (qp->receive_cq && qp->receive_cq != qp->sq.cq) {
        mlx5_explain_silent_cq(qp->receive_cq, notes);
    }
}

/* Returns true if it has work that waits for something else. */
static bool explain_waits(Mlx5Qp *qp, IbNotes *notes, bool may_peek,
                          bool disconnects)
{
    IbWitness witness = mlx5_qp_witness(&qp->ib);
    bool has_work = qp->sq.posted != qp->sq.completed;

    witness.notes = notes;
    if (!mlx5_qp_is_active(qp->ib.state) || ib_explain_wait(&qp->ib, notes)) {
        return false;
    }
    if (has_work && qp->ib.state < IB_QP_RTS) {
        ib_note(witness, IB_CAUSE_NOT_RTS, "hung on a request: it sends only "
                "in RTS, but is in %s",
                qp->ib.state == IB_QP_INIT ? "INIT" : "RTR");
        return false;
    }
    if (!has_work && !qp->ib.attr.drains) {
        if (!explain_full_queue(qp, witness) && !disconnects) {
            explain_unsignalled(qp, witness);
        }
        if (may_peek) {
            explain_silent_cqs(qp, notes);
        }
    }
    return has_work && qp->ib.state == IB_QP_RTS;
}

void mlx5_explain_end(Mlx5Qp *qp, IbQpState state)
{
    IbWitness witness = mlx5_qp_witness(&qp->ib);

    /* At a reset of the function, the driver's memory may be gone. */
    if (!explain_waits(qp, witness.notes, qp->obj.fn->command,
                       state == IB_QP_ERROR) || state == IB_QP_ERROR) {
        return;
    }
    if (ib_qp_has_work(&qp->ib)) {
        ib_explain_discard(&qp->ib);
    } else {
        ib_note(witness, IB_CAUSE_WORK_DISCARDED, "discarded a request: the QP "
                "was reset or destroyed before that could start");
    }
}

static void explain_other_waits(Mlx5Function *fn, IbNotes *notes)
{
    for (int type = MLX5_OBJ_NONE + 1; type < MLX5_OBJ__MAX; type++) {
        const Mlx5ObjectClass *class = mlx5_object_types[type].class;
        Mlx5Object *obj;

        if (!class->explain_wait) {
            continue;
        }
        MLX5_FOREACH_OBJECT(obj, fn, type) {
            IbWitness witness = mlx5_object_witness(obj);

            witness.notes = notes;
            class->explain_wait(obj, witness);
        }
    }
}

QList *mlx5_list_waits(Mlx5Function *pf)
{
    IbNotes waits;
    QList *list;
    Mlx5Qp *qp;

    ib_notes_init(&waits);
    MLX5_FOREACH_FUNCTION(fn, pf) {
        MLX5_FOREACH_OBJECT(qp, fn, MLX5_OBJ_QP) {
            IbWitness witness = mlx5_qp_witness(&qp->ib);

            witness.notes = &waits;
            if (explain_waits(qp, &waits, true, false)) {
                ib_note(witness, IB_CAUSE_SEND_STALLED, "has not finished its "
                        "request %" PRIu64 ", at PSN %u",
                        qp->counters.sends + 1,
                        qp->ib.req.acked_seq & IB_PSN_MASK);
            } else if (qp->ib.attr.drains && qp->ib.state == IB_QP_RTS) {
                /* The kernel may leave completions at a QP's end, not now. */
                explain_silent_cqs(qp, &waits);
            }
        }
        explain_other_waits(fn, &waits);
    }
    list = ib_note_list(&waits.notes);
    ib_notes_cleanup(&waits);
    return list;
}
