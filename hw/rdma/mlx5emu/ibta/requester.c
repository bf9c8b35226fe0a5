/*
 * mlx5emu: the requester, which turns work into packets
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/ibta/internal.h"

/* Some responders acknowledge only on request, so ask well within a window. */
#define MAX_ACK_INTERVAL    (IB_SEND_WINDOW / 4)

/* A Q_Key with this bit in a work request stands for the QP's own. */
#define QKEY_CONTROLLED     0x80000000

static void give_numbers(IbQp *qp, IbWork *work)
{
    IbRequester *req = &qp->req;

    if (req->failed_streams & BIT(work->stream)) {
        work->error = IB_FLUSHED;
    }
    work->first_seq = req->fetched_seq;
    if (work->error || work->operation == IB_LOCAL) {
        work->packets = 0;
    } else {
        work->packets = ib_packet_count(work->length, qp->attr.mtu);
    }
    req->fetched_seq += work->packets;
}

IbWork *ib_requester_fetch(IbQp *qp)
{
    IbRequester *req = &qp->req;
    IbWork *work = qp->ops->work_fetch(qp);

    if (!work) {
        return NULL;
    }
    give_numbers(qp, work);
    QSIMPLEQ_INSERT_TAIL(&req->work, work, link);
    if (!req->current) {
        req->current = work;
    }
    return work;
}

bool ib_qp_fetch_ahead(IbQp *qp)
{
    return qp->state == IB_QP_RTS && ib_requester_fetch(qp);
}

/* Complete the oldest work. */
void ib_requester_retire(IbQp *qp, IbStatus status)
{
    IbRequester *req = &qp->req;
    IbWork *work = QSIMPLEQ_FIRST(&req->work);

    if (req->current == work) {
        req->current = QSIMPLEQ_NEXT(work, link);
    }
    QSIMPLEQ_REMOVE_HEAD(&req->work, link);
    req->oldest_seq += work->packets;
    qp->ops->work_complete(qp, work, status);
}

/* All that is under way is of that stream, so the others lose nothing. */
static void fail_stream(IbQp *qp, unsigned stream, IbStatus status)
{
    IbRequester *req = &qp->req;
    IbWork *work;

    req->failed_streams |= BIT(stream);
    ib_requester_retire(qp, status);
    req->oldest_seq = req->acked_seq = req->next_seq = req->sent_seq;
    req->fetched_seq = req->sent_seq;
    req->deadline = req->retries = req->rnr_retries = req->early_repeats = 0;
    req->rnr_wait = req->overdue = req->resending = false;
    req->current = QSIMPLEQ_FIRST(&req->work);
    QSIMPLEQ_FOREACH(work, &req->work, link) {
        give_numbers(qp, work);
    }
}

/* Complete the oldest work with an error, which stops the send queue. */
void ib_requester_fail(IbQp *qp, IbStatus status)
{
    IbWork *work = QSIMPLEQ_FIRST(&qp->req.work);

    if (status == IB_FLUSHED && qp->attr.streams_to_spare) {
        ib_note(qp->ops->witness(qp), IB_CAUSE_FLUSHED,
                "flushed a request, as its stream %u has failed", work->stream);
        ib_requester_retire(qp, status);
        return;
    }
    ib_explain_failure(qp, work, status);
    if (ctpop16(qp->req.failed_streams) < qp->attr.streams_to_spare) {
        fail_stream(qp, work->stream, status);
        return;
    }
    if (ib_is_reliable(qp->attr.service)) {
        ib_qp_fail(qp, ib_status_name(status));
    } else {
        qp->state = IB_QP_SQ_ERROR;
        qp->failure = ib_status_name(status);
    }
    ib_requester_retire(qp, status);
}

void ib_requester_restart_timer(IbQp *qp)
{
    IbRequester *req = &qp->req;
    bool waiting = req->acked_seq != req->next_seq && qp->attr.ack_timeout &&
                   qp->state == IB_QP_RTS;
    int64_t wait = ib_completer_timeout(qp);

    req->overdue = false;
    req->deadline = waiting ? qp->ops->now(qp) + wait - wait / IB_GRACE_PARTS
                            : 0;
}

/* The work that next_seq belongs to, if it has been fetched */
static IbWork *current_work(IbRequester *req)
{
    IbWork *work = req->current;

    while (work && work->packets &&
           req->next_seq - work->first_seq >= work->packets) {
        work = QSIMPLEQ_NEXT(work, link);
    }
    req->current = work;
    return work;
}

static unsigned rd_atomics_before(IbRequester *req, IbWork *last)
{
    unsigned count = 0;

    for (IbWork *work = QSIMPLEQ_FIRST(&req->work); work != last;
         work = QSIMPLEQ_NEXT(work, link)) {
        count += ib_is_rd_atomic(work->operation);
    }
    return count;
}

static bool same_target(const IbWork *a, const IbWork *b)
{
    return a->dest_qpn == b->dest_qpn && a->key == b->key &&
           a->stream == b->stream &&
           a->path.dlid == b->path.dlid && a->path.global == b->path.global &&
           a->path.path_bits == b->path.path_bits &&
           a->path.sgid_index == b->path.sgid_index &&
           !memcmp(a->path.dgid, b->path.dgid, IB_GID_BYTES);
}

static bool must_wait(IbQp *qp, IbWork *work)
{
    IbRequester *req = &qp->req;

    if (work->error || work->fence || work->operation == IB_LOCAL) {
        if (work != QSIMPLEQ_FIRST(&req->work)) {
            return true;
        }
    }
    if (work->error) {
        return false;
    }
    if (qp->attr.service == IB_DC &&
        !same_target(work, QSIMPLEQ_FIRST(&req->work))) {
        return true;
    }
    return req->next_seq - req->acked_seq >= IB_SEND_WINDOW ||
           (ib_is_rd_atomic(work->operation) &&
            rd_atomics_before(req, work) >= qp->attr.max_rd_atomic);
}

static bool wants_ack(IbQp *qp, const IbPacket *pkt)
{
    unsigned interval = MIN(BIT(qp->attr.log_ack_interval), MAX_ACK_INTERVAL);

    return ib_is_reliable(pkt->service) &&
           (pkt->flags & IB_LAST || !(pkt->psn & (interval - 1)));
}

/* Describe the packet that carries, or asks for, the bytes from @offset on. */
static void describe_packet(IbPacket *pkt, IbQp *qp, IbWork *work,
                            uint32_t offset)
{
    uint32_t seq = qp->req.next_seq, rest = work->length - offset;

    ib_packet_to_peer(pkt, qp, work->operation, IB_ONLY, seq);
    if (!ib_is_rd_atomic(work->operation)) {
        pkt->payload_len = MIN(rest, qp->attr.mtu);
        pkt->flags = offset ? 0 : IB_FIRST;
        if (pkt->payload_len == rest) {
            pkt->flags |= IB_LAST | work->flags;
            pkt->solicited = work->solicited &&
                             (work->operation == IB_SEND || work->flags);
        }
    }
    pkt->ack_request = wants_ack(qp, pkt);
    pkt->region = work->region;
    pkt->region.va += offset;
    pkt->region.length = rest;
    pkt->immediate = work->immediate;
    pkt->atomic = work->atomic;

    if (ib_is_addressed(pkt->service)) {
        pkt->dest_qpn = work->dest_qpn;
        pkt->source_qpn = qp->attr.qpn;
        pkt->qkey = work->key & QKEY_CONTROLLED ? qp->attr.qkey : work->key;
        pkt->connection = (IbConnection) {
            work->key, qp->connection, qp->req.oldest_seq, qp->attr.mtu,
        };
    }
}

static void advance(IbQp *qp, IbWork *work, const IbPacket *pkt)
{
    IbRequester *req = &qp->req;

    /* A read request takes the PSNs of all its responses. */
    req->next_seq = pkt->flags & IB_LAST ? work->first_seq + work->packets
                                         : req->next_seq + 1;
    if (req->next_seq - req->acked_seq > req->sent_seq - req->acked_seq) {
        req->sent_seq = req->next_seq;
    }

    if (!ib_is_reliable(qp->attr.service)) {
        req->acked_seq = req->next_seq;
        if (pkt->flags & IB_LAST) {
            ib_requester_retire(qp, IB_SUCCESS);
        }
    } else if (!req->deadline) {
        ib_requester_restart_timer(qp);
    }
}

/* Returns false if the work has failed, or has to wait for a page. */
static bool read_payload(IbQp *qp, IbWork *work, uint32_t offset,
                         uint8_t *payload, uint32_t len)
{
    IbStatus status = len ? qp->ops->work_copy(qp, work, offset, payload, len)
                          : IB_SUCCESS;

    if (status == IB_NOT_PRESENT) {
        /* The packets before this one may not have asked for an ACK. */
        ib_requester_restart_timer(qp);
    } else {
        work->error = status;
    }
    return !status;
}

static bool send_packet(IbQp *qp, IbWork *work)
{
    uint32_t offset = (qp->req.next_seq - work->first_seq) * qp->attr.mtu;
    uint8_t *buffer = qp->ops->packet_buffer(qp, ib_path_of(qp, work),
                                             IB_REQUEST_PACKET);
    uint8_t *payload;
    QEMU_UNINITIALIZED IbPacket pkt;
    size_t len;

    if (!buffer) {
        return false;
    }
    /* With nothing under way, a DC initiator needs no target's memory. */
    if (qp->attr.service == IB_DC && qp->req.sent_seq == qp->req.oldest_seq) {
        qp->connection++;
    }
    describe_packet(&pkt, qp, work, offset);
    len = ib_packet_build(&pkt, buffer, &payload);
    if (!read_payload(qp, work, offset, payload, pkt.payload_len)) {
        return work->error;
    }
    qp->ops->packet_send(qp, &pkt, len);
    advance(qp, work, &pkt);
    return true;
}

bool ib_requester_continue(IbQp *qp, IbPacket *pkt, uint8_t *room)
{
    IbRequester *req = &qp->req;
    IbWork *work = current_work(req);
    uint32_t index = work ? req->next_seq - work->first_seq : 0;

    if (qp->state != IB_QP_RTS || req->rnr_wait || !index || work->error ||
        index + 1 >= work->packets || work->operation != pkt->operation ||
        pkt->psn != (req->next_seq & IB_PSN_MASK) || must_wait(qp, work) ||
        !read_payload(qp, work, index * qp->attr.mtu, room, qp->attr.mtu)) {
        return false;
    }
    pkt->ack_request = wants_ack(qp, pkt);
    advance(qp, work, pkt);
    return true;
}

static bool process(IbQp *qp, IbWork *work)
{
    if (must_wait(qp, work)) {
        return false;
    }
    if (work->error) {
        ib_requester_fail(qp, work->error);
    } else if (work->operation != IB_LOCAL) {
        return send_packet(qp, work);
    } else {
        work->error = qp->ops->work_execute(qp, work);
        if (!work->error) {
            ib_requester_retire(qp, IB_SUCCESS);
        }
    }
    return true;
}

static bool flush_one(IbQp *qp)
{
    if (QSIMPLEQ_EMPTY(&qp->req.work) && !ib_requester_fetch(qp)) {
        return false;
    }
    ib_explain_flush(qp, false);
    ib_requester_retire(qp, IB_FLUSHED);
    return true;
}

bool ib_requester_step(IbQp *qp)
{
    IbRequester *req = &qp->req;
    IbWork *work;

    if (qp->state == IB_QP_ERROR || qp->state == IB_QP_SQ_ERROR) {
        return flush_one(qp);
    }
    if (qp->state != IB_QP_RTS) {
        return false;
    }

    if (!req->rnr_wait) {
        work = current_work(req);
        if (!work && ib_requester_fetch(qp)) {
            /* After a migration, it may be work that was sent already. */
            work = current_work(req);
            if (!work) {
                return true;
            }
        }
        if (work && process(qp, work)) {
            return true;
        }
    }

    /* Only a requester that has nothing else to do looks at the clock. */
    if (req->deadline && qp->ops->now(qp) >= req->deadline) {
        ib_completer_timer_expired(qp);
        return true;
    }
    return false;
}
