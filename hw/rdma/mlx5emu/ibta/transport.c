/*
 * mlx5emu: a queue pair's state, and the checks common to all packets
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "hw/rdma/mlx5emu/ibta/internal.h"
#include "hw/rdma/mlx5emu/trace.h"

const char *ib_qp_state_name(IbQpState state)
{
    static const char *const names[IB_QP__MAX] = {
        [IB_QP_RESET] = "reset",
        [IB_QP_INIT] = "init",
        [IB_QP_RTR] = "rtr",
        [IB_QP_RTS] = "rts",
        [IB_QP_SQ_ERROR] = "sq-error",
        [IB_QP_ERROR] = "error",
    };

    return names[state];
}

const char *ib_event_name(IbEvent event)
{
    static const char *const names[IB_EVENT__MAX] = {
        [IB_EVENT_ESTABLISHED] = "connection established",
        [IB_EVENT_INVALID_REQUEST] = "invalid request",
        [IB_EVENT_ACCESS_ERROR] = "access error",
        [IB_EVENT_PACKET_LENGTH] = "wrong packet length",
        [IB_EVENT_MISALIGNED_ATOMIC] = "misaligned atomic",
        [IB_EVENT_OPERATION_ERROR] = "operation error",
        [IB_EVENT_MIGRATED] = "path migrated",
        [IB_EVENT_MIGRATION_FAILED] = "path migration failed",
        [IB_EVENT_WRITE_REQUEST] = "write request",
        [IB_EVENT_READ_REQUEST] = "read request",
        [IB_EVENT_ATOMIC_REQUEST] = "atomic request",
        [IB_EVENT_OUT_OF_BUFFER] = "no receive WQE",
        [IB_EVENT_OUT_OF_SEQUENCE] = "out of sequence",
        [IB_EVENT_DUPLICATE_REQUEST] = "duplicate request",
        [IB_EVENT_RNR_NAK] = "RNR NAK",
        [IB_EVENT_SEQUENCE_NAK] = "sequence NAK",
        [IB_EVENT_IMPLIED_NAK] = "implied NAK",
        [IB_EVENT_ACK_TIMEOUT] = "ACK timeout",
        [IB_EVENT_EARLY_REPEAT] = "early timeout",
        [IB_EVENT_REPEAT] = "retransmission",
        [IB_EVENT_BAD_PKEY] = "wrong P_Key",
        [IB_EVENT_BAD_QKEY] = "wrong Q_Key",
        [IB_EVENT_UNEXPECTED_PACKET] = "unexpected packet",
        [IB_EVENT_MESSAGE_TOO_LONG] = "longer than the receive WQE",
    };

    return names[event];
}

void ib_qp_init(IbQp *qp, const IbQpOps *ops)
{
    qp->ops = ops;
    QSIMPLEQ_INIT(&qp->req.work);
    qp->req.fetched_seq = qp->req.oldest_seq;
    for (int i = 0; i < IB_MAX_RD_ATOMIC; i++) {
        qp->resp.responses_due += qp->resp.resources[i].due;
    }
}

void ib_qp_reset(IbQp *qp)
{
    IbWork *work, *next;

    QSIMPLEQ_FOREACH_SAFE(work, &qp->req.work, link, next) {
        qp->ops->work_discard(qp, work);
    }
    qp->state = IB_QP_RESET;
    qp->migration = IB_MIGRATED;
    qp->req = (IbRequester) { 0 };
    qp->resp = (IbResponder) { 0 };
    ib_qp_init(qp, qp->ops);
}

void ib_qp_start_receiving(IbQp *qp, uint32_t psn)
{
    qp->state = IB_QP_RTR;
    qp->resp.expected_psn = psn;
}

void ib_qp_restart_receiving(IbQp *qp, uint32_t psn)
{
    if (qp->resp.holds_receive) {
        qp->ops->receive_complete(qp, IB_ABANDONED, NULL, 0);
    }
    qp->resp = (IbResponder) { .established = true };
    ib_qp_start_receiving(qp, psn);
}

void ib_qp_start_sending(IbQp *qp, uint32_t psn)
{
    IbRequester *req = &qp->req;

    /* After a send error, what was not flushed yet is flushed first. */
    while (!QSIMPLEQ_EMPTY(&req->work)) {
        ib_requester_retire(qp, IB_FLUSHED);
    }
    req->oldest_seq = req->acked_seq = req->next_seq = psn;
    req->sent_seq = req->fetched_seq = psn;

    /* Targets may remember an earlier initiator that had our number. */
    if (qp->attr.service == IB_DC && !qp->connection) {
        qp->connection = qp->ops->now(qp) / SCALE_US;
    }
    if (qp->state != IB_QP_ERROR) {
        qp->state = IB_QP_RTS;
    }
}

void ib_qp_fail(IbQp *qp)
{
    qp->state = IB_QP_ERROR;
    qp->req.deadline = 0;
}

bool ib_trace_refusal(IbQp *qp, const IbPacket *pkt, const char *why)
{
    trace_mlx5emu_packet_refused(qp->attr.qpn ?: pkt->dest_qpn,
                                 ib_qp_state_name(qp->state), pkt->psn, why);
    return false;
}

/* The peer has left its path. Returns false unless it is on our other one. */
static bool follow_peer(IbQp *qp, const IbPacket *pkt)
{
    if (!ib_comes_from(pkt->origin, &qp->attr.alternate) ||
        !ib_pkeys_match(pkt->pkey, qp->attr.alternate_pkey)) {
        ib_event(qp, IB_EVENT_MIGRATION_FAILED);
        return ib_trace_refusal(qp, pkt, "it is not on the alternate path");
    }
    ib_qp_migrate(qp);
    return true;
}

static bool is_expected(IbQp *qp, const IbPacket *pkt)
{
    if (qp->state != IB_QP_RTR && qp->state != IB_QP_RTS &&
        qp->state != IB_QP_SQ_ERROR) {
        return ib_trace_refusal(qp, pkt, "the QP does not receive");
    }
    if (pkt->service != qp->attr.service) {
        return ib_trace_refusal(qp, pkt, "it is of another service type");
    }
    if (qp->migration == IB_ARMED && !pkt->armed) {
        return follow_peer(qp, pkt);
    }
    return ib_is_addressed(pkt->service) ||
           ib_comes_from(pkt->origin, &qp->attr.path) ||
           ib_trace_refusal(qp, pkt, "it is not from the connected peer");
}

void ib_qp_receive(IbQp *qp, const IbPacket *pkt)
{
    if (!is_expected(qp, pkt)) {
        ib_event(qp, IB_EVENT_UNEXPECTED_PACKET);
        return;
    }
    if (!ib_pkeys_match(pkt->pkey, qp->attr.pkey) && !qp->attr.ignores_keys) {
        ib_event(qp, IB_EVENT_BAD_PKEY);
        return;
    }
    if (qp->migration == IB_REARM && pkt->armed) {
        qp->migration = IB_ARMED;
    }
    if (ib_is_response(pkt->operation)) {
        ib_completer_receive(qp, pkt);
    } else {
        ib_responder_receive(qp, pkt);
    }
}

bool ib_qp_step(IbQp *qp)
{
    /* Each half gets a step, so that neither can starve the other. */
    bool replied = ib_response_step(qp);
    bool requested = ib_requester_step(qp);
    bool flushed = qp->state == IB_QP_ERROR && ib_responder_flush(qp);

    return replied || requested || flushed;
}

bool ib_qp_continue(IbQp *qp, IbPacket *pkt, uint8_t *room)
{
    if (!ib_can_lead_train(pkt) || pkt->service != qp->attr.service ||
        pkt->dest_qpn != qp->attr.dest_qpn ||
        pkt->payload_len != qp->attr.mtu) {
        return false;
    }
    pkt->psn = (pkt->psn + 1) & IB_PSN_MASK;
    return ib_is_response(pkt->operation)
           ? ib_response_continue(qp, pkt, room)
           : ib_requester_continue(qp, pkt, room);
}
