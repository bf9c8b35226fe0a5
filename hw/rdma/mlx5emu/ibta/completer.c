/*
 * mlx5emu: the completer, which turns responses and their absence into
 * completions and retries (IBTA volume 1, chapter 9.7.6)
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "hw/rdma/mlx5emu/ibta/internal.h"
#include "hw/rdma/mlx5emu/trace.h"

#define MIN_RNR_DELAY   (100 * SCALE_US)
#define PAGE_FAULT_DELAY (2 * SCALE_MS)

/*
 * When a card with adaptive retransmission repeats, in milliseconds from the
 * first packet. All that come before the timeout cost one retry together.
 */
static const uint16_t early_times[] = {
    0, 71, 138, 239, 440, 977, 1782, 3930, 8225,
};

/* What such a card makes of a retry count of 0 */
#define RETRIES_FOR_NONE    4

/* The timer field of an RNR NAK: 10, 20, 30, 40, 60, 80 ... 655360 us */
static int64_t rnr_delay(unsigned code)
{
    unsigned step = code ?: 32;
    int64_t tens_of_us = step == 1 ? 1 : (2 + step % 2) << (step / 2 - 1);

    return MAX(tens_of_us * 10 * SCALE_US, MIN_RNR_DELAY);
}

/* Work that was sent before a migration has to be fetched again. */
static bool has_work_for(IbQp *qp, uint32_t seq)
{
    IbRequester *req = &qp->req;

    for (int i = 0; i <= IB_SEND_WINDOW; i++) {
        if (seq - req->oldest_seq < req->fetched_seq - req->oldest_seq) {
            return true;
        }
        if (!ib_requester_fetch(qp)) {
            break;
        }
    }
    return false;
}

static void go_back(IbQp *qp)
{
    IbRequester *req = &qp->req;

    trace_mlx5emu_retransmit(qp->attr.qpn, req->acked_seq & IB_PSN_MASK,
                             req->retries);
    req->next_seq = req->acked_seq;
    req->current = QSIMPLEQ_FIRST(&req->work);
    req->resending = true;
    req->vain_tries++;
    req->peer_not_ready = false;
    req->deadline = 0;
}

static void go_back_after(IbQp *qp, int64_t delay)
{
    go_back(qp);
    qp->req.retries = qp->req.early_repeats = 0;
    qp->req.rnr_wait = true;
    qp->req.deadline = qp->ops->now(qp) + delay;
}

void ib_qp_migrate(IbQp *qp)
{
    IbRequester *req = &qp->req;

    qp->migration = IB_MIGRATED;
    qp->attr.path = qp->attr.alternate;
    qp->attr.pkey = qp->attr.alternate_pkey;
    req->retries = req->early_repeats = 0;
    if (qp->state == IB_QP_RTS && req->acked_seq != req->next_seq) {
        go_back(qp);
    }
    ib_event(qp, IB_EVENT_MIGRATED);
}

static void give_up_path(IbQp *qp)
{
    if (qp->migration == IB_ARMED) {
        ib_explain_migration(qp);
        ib_qp_migrate(qp);
    } else {
        ib_requester_fail(qp, IB_RETRY_EXCEEDED);
    }
}

static void retry(IbQp *qp)
{
    if (qp->req.retries++ >= qp->attr.retry_limit) {
        give_up_path(qp);
    } else {
        go_back(qp);
    }
}

/* The peer missed a packet, or we a response. One retry answers all signs. */
static void handle_gap(IbQp *qp, IbEvent sign)
{
    if (qp->state == IB_QP_RTS && !qp->req.resending) {
        ib_event(qp, sign);
        retry(qp);
    }
}

/* All packets before @seq, which is within the oldest work, have arrived. */
static void progress(IbQp *qp, uint32_t seq)
{
    IbRequester *req = &qp->req;
    IbWork *work = QSIMPLEQ_FIRST(&req->work);

    if (req->next_seq - req->acked_seq < seq - req->acked_seq) {
        req->next_seq = seq;
    }
    req->acked_seq = seq;
    req->resending = req->rnr_wait = false;
    req->retries = req->rnr_retries = req->early_repeats = 0;
    req->vain_tries = 0;
    ib_requester_restart_timer(qp);
    if (seq == work->first_seq + work->packets) {
        ib_requester_retire(qp, IB_SUCCESS);
    }
}

/*
 * Any response acknowledges the requests before it. Returns false if one of
 * those is a read or atomic, whose own response must then have been lost.
 */
static bool acknowledge_before(IbQp *qp, uint32_t seq)
{
    IbRequester *req = &qp->req;

    while (req->acked_seq != seq && qp->state == IB_QP_RTS) {
        IbWork *work = QSIMPLEQ_FIRST(&req->work);
        uint32_t done = req->acked_seq - work->first_seq;

        if (ib_is_rd_atomic(work->operation) || done >= work->packets) {
            handle_gap(qp, IB_EVENT_IMPLIED_NAK);
            return false;
        }
        progress(qp, req->acked_seq + MIN(work->packets - done,
                                          seq - req->acked_seq));
    }
    return qp->state == IB_QP_RTS;
}

static IbStatus wrong_answer(IbQp *qp, IbWork *work, const IbPacket *pkt)
{
    ib_explain_work(qp, work, IB_CAUSE_BAD_RESPONSE, "the peer's answer is %s",
                    ib_packet_name(pkt));
    return IB_BAD_RESPONSE;
}

static IbStatus accept_read_response(IbQp *qp, IbWork *work,
                                     const IbPacket *pkt)
{
    uint32_t index = qp->req.acked_seq - work->first_seq;
    uint32_t offset = index * qp->attr.mtu;
    uint32_t due = MIN(work->length - offset, qp->attr.mtu);

    if (work->operation != IB_READ || index >= work->packets) {
        return wrong_answer(qp, work, pkt);
    }

    /* A resumed read may or may not start with FIRST, so that is not checked */
    if (!!(pkt->flags & IB_LAST) != (index == work->packets - 1) ||
        pkt->payload_len != due) {
        ib_explain_work(qp, work, IB_CAUSE_PATH_MTU, "the peer's %s has %u "
                        "bytes, but at a path MTU of %u, packet %u of %u has "
                        "%u", ib_packet_name(pkt), pkt->payload_len,
                        qp->attr.mtu, index + 1, work->packets, due);
        return IB_BAD_RESPONSE;
    }
    return qp->ops->work_copy(qp, work, offset, (uint8_t *)pkt->payload,
                              pkt->payload_len);
}

static IbStatus accept_atomic_response(IbQp *qp, IbWork *work,
                                       const IbPacket *pkt)
{
    uint8_t result[IB_ATOMIC_BYTES];

    if (!ib_is_atomic(work->operation) || !work->packets) {
        return wrong_answer(qp, work, pkt);
    }
    ib_atomic_store(result, work->length, qp->attr.big_endian_results ||
                    work->length < IB_ATOMIC_BYTES, pkt->original);
    return qp->ops->work_copy(qp, work, 0, result, work->length);
}

static void handle_data(IbQp *qp, const IbPacket *pkt)
{
    IbWork *work = QSIMPLEQ_FIRST(&qp->req.work);
    IbStatus status = pkt->operation == IB_READ_RESPONSE
                      ? accept_read_response(qp, work, pkt)
                      : accept_atomic_response(qp, work, pkt);

    if (status == IB_NOT_PRESENT) {
        go_back_after(qp, PAGE_FAULT_DELAY);
    } else if (status) {
        ib_requester_fail(qp, status);
    } else {
        progress(qp, qp->req.acked_seq + 1);
    }
}

/* The send PSN is left at the packet that was refused. */
static void rejected(IbQp *qp, IbStatus status)
{
    qp->req.next_seq = qp->req.sent_seq = qp->req.acked_seq;
    ib_requester_fail(qp, status);
}

static void handle_rnr(IbQp *qp, unsigned timer)
{
    IbRequester *req = &qp->req;

    if (req->rnr_wait) {
        return;
    }
    ib_event(qp, IB_EVENT_RNR_NAK);
    if (qp->attr.rnr_retry_limit != IB_RNR_FOREVER &&
        req->rnr_retries++ >= qp->attr.rnr_retry_limit) {
        rejected(qp, IB_RNR_RETRY_EXCEEDED);
        return;
    }
    go_back_after(qp, rnr_delay(timer));
    req->peer_not_ready = true;
}

static void handle_nak(IbQp *qp, uint8_t syndrome)
{
    switch (syndrome) {
    case IB_AETH_RNR ... IB_AETH_RNR | IB_AETH_VALUE:
        handle_rnr(qp, syndrome & IB_AETH_VALUE);
        break;
    case IB_NAK_SEQUENCE:
        handle_gap(qp, IB_EVENT_SEQUENCE_NAK);
        break;
    case IB_NAK_INVALID_REQUEST:
        rejected(qp, IB_REMOTE_INVALID_REQUEST);
        break;
    case IB_NAK_ACCESS:
        rejected(qp, IB_REMOTE_ACCESS_ERROR);
        break;
    case IB_NAK_OPERATIONAL:
        rejected(qp, IB_REMOTE_OPERATION_ERROR);
        break;
    default:
        g_assert_not_reached();
    }
}

static bool syndrome_is_defined(const IbPacket *pkt)
{
    uint8_t kind = pkt->syndrome & IB_AETH_KIND;

    return kind == IB_AETH_ACK ||
           (pkt->operation == IB_ACKNOWLEDGE &&
            (kind == IB_AETH_RNR ||
             (kind == IB_AETH_NAK && pkt->syndrome <= IB_NAK_OPERATIONAL)));
}

/* All work that is under way has one target. */
static bool is_from_target(IbQp *qp, const IbPacket *pkt)
{
    return qp->attr.service != IB_DC ||
           ib_comes_from(pkt->origin, &QSIMPLEQ_FIRST(&qp->req.work)->path);
}

static void drop_stray(IbQp *qp, const IbPacket *pkt)
{
    if (pkt->syndrome == IB_NAK_SEQUENCE && ib_qp_has_work(qp)) {
        ib_explain_psn(qp, pkt->psn);
    }
    ib_explain_packet(qp, IB_CAUSE_STRAY_ANSWER,
                      "it answers no request that is under way");
    ib_event(qp, IB_EVENT_UNEXPECTED_PACKET);
}

void ib_completer_receive(IbQp *qp, const IbPacket *pkt)
{
    IbRequester *req = &qp->req;
    uint32_t ahead = (pkt->psn - req->acked_seq) & IB_PSN_MASK;
    uint32_t seq = req->acked_seq + ahead;

    if (qp->state != IB_QP_RTS || !syndrome_is_defined(pkt) ||
        ahead >= req->sent_seq - req->acked_seq || !has_work_for(qp, seq) ||
        !is_from_target(qp, pkt)) {
        drop_stray(qp, pkt);
    } else if (pkt->operation != IB_ACKNOWLEDGE) {
        if (acknowledge_before(qp, seq)) {
            handle_data(qp, pkt);
        }
    } else if ((pkt->syndrome & IB_AETH_KIND) == IB_AETH_ACK) {
        acknowledge_before(qp, seq + 1);
    } else if (acknowledge_before(qp, seq)) {
        handle_nak(qp, pkt->syndrome);
    }
}

/* The wait for the next early repeat, or 0 if there is none to come */
static int64_t early_wait(const IbQp *qp)
{
    unsigned done = qp->req.early_repeats;

    return qp->attr.adaptive && done < ARRAY_SIZE(early_times) - 1 &&
           (int64_t)early_times[done + 1] * SCALE_MS < qp->attr.ack_timeout
           ? (int64_t)(early_times[done + 1] - early_times[done]) * SCALE_MS
           : 0;
}

int64_t ib_completer_timeout(const IbQp *qp)
{
    return early_wait(qp) ?: qp->attr.ack_timeout;
}

static void time_out(IbQp *qp)
{
    IbRequester *req = &qp->req;
    bool early = early_wait(qp);
    unsigned waits = !qp->attr.adaptive ? qp->attr.retry_limit + 1 :
                     qp->attr.retry_limit ?: RETRIES_FOR_NONE;

    ib_event(qp, early ? IB_EVENT_EARLY_REPEAT : IB_EVENT_ACK_TIMEOUT);
    req->early_repeats += early;
    if (!early_wait(qp) && ++req->retries >= waits) {
        give_up_path(qp);
    } else {
        ib_event(qp, IB_EVENT_REPEAT);
        go_back(qp);
    }
}

void ib_completer_timer_expired(IbQp *qp)
{
    IbRequester *req = &qp->req;
    IbWork *oldest = QSIMPLEQ_FIRST(&req->work);

    if (req->rnr_wait || !oldest) {
        req->rnr_wait = false;
        req->deadline = 0;
    } else if (!qp->ops->packet_buffer(qp, ib_path_of(qp, oldest),
                                       IB_REQUEST_PACKET)) {
        /* The peer cannot answer what a congested link has not delivered. */
        ib_requester_restart_timer(qp);
    } else if (!req->overdue) {
        /* If the host kept us from running, the answer may be at the door. */
        req->overdue = true;
        req->deadline = qp->ops->now(qp) +
                        ib_completer_timeout(qp) / IB_GRACE_PARTS;
    } else {
        time_out(qp);
    }
}
