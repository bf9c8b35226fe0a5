/*
 * mlx5emu: a queue pair's state, and the checks common to all packets
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "hw/rdma/mlx5emu/ibta/internal.h"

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
    qp->failure = qp->state < IB_QP_SQ_ERROR ? NULL : "one before a migration";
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
        qp->failure = NULL;
    }
}

void ib_qp_fail(IbQp *qp, const char *failure)
{
    if (qp->state < IB_QP_SQ_ERROR) {
        qp->failure = failure;
    }
    qp->state = IB_QP_ERROR;
    qp->req.deadline = 0;
}

#define DROP(cause, ...) \
    (ib_explain_packet(qp, IB_CAUSE_ ## cause, __VA_ARGS__), false)

/* The peer has left its path. Returns false unless it is on our other one. */
static bool follow_peer(IbQp *qp, const IbPacket *pkt)
{
    if (!ib_comes_from(pkt->origin, &qp->attr.alternate) ||
        !ib_pkeys_match(pkt->pkey, qp->attr.alternate_pkey)) {
        ib_event(qp, IB_EVENT_MIGRATION_FAILED);
        return DROP(ALTERNATE_PATH, "it is not on the alternate path, to %s",
                    ib_address_name(ib_far_end(qp, &qp->attr.alternate)).text);
    }
    ib_qp_migrate(qp);
    return true;
}

static bool receives(IbQp *qp)
{
    switch (qp->state) {
    case IB_QP_RESET:
        return DROP(QP_STOPPED, "the QP does not receive: it is reset, or is "
                    "being destroyed");
    case IB_QP_INIT:
        return DROP(QP_NOT_READY, "the QP does not receive in INIT, only from "
                    "RTR on");
    case IB_QP_ERROR:
        return DROP(QP_STOPPED, "the QP is in the error state, %s%s",
                    qp->failure ? "after " : "as it was told",
                    qp->failure ?: "");
    default:
        return true;
    }
}

/* On InfiniBand the LIDs may agree, and the GIDs not. */
__attribute__((cold, noinline))
static bool refuse_stranger(IbQp *qp, const IbOrigin *origin)
{
    const IbPath *path = &qp->attr.path;

    if (origin->has_lrh && origin->slid == path->dlid) {
        return DROP(WRONG_PEER, "it has GID %s, but the QP is connected to %s",
                    ib_address_name(ib_gid_address(origin->sgid)).text,
                    ib_address_name(ib_gid_address(path->dgid)).text);
    }
    return DROP(WRONG_PEER, "the QP is connected to %s",
                ib_endpoint_name(qp->attr.dest_qpn, ib_far_end(qp, path)).text);
}

static bool is_expected(IbQp *qp, const IbPacket *pkt)
{
    if (!receives(qp)) {
        return false;
    }
    if (pkt->service != qp->attr.service) {
        return DROP(QP_TYPE, "it is for %s, but the QP is %s",
                    ib_service_name(pkt->service),
                    ib_service_name(qp->attr.service));
    }
    if (qp->migration == IB_ARMED && !pkt->armed) {
        return follow_peer(qp, pkt);
    }
    return ib_is_addressed(pkt->service) ||
           ib_comes_from(pkt->origin, &qp->attr.path) ||
           refuse_stranger(qp, pkt->origin);
}

static void receive(IbQp *qp, const IbPacket *pkt)
{
    if (!is_expected(qp, pkt)) {
        ib_event(qp, IB_EVENT_UNEXPECTED_PACKET);
        return;
    }
    if (!ib_pkeys_match(pkt->pkey, qp->attr.pkey) && !qp->attr.ignores_keys) {
        ib_explain_packet(qp, IB_CAUSE_P_KEY, "it has P_Key 0x%04x, and the QP "
                          "0x%04x", pkt->pkey, qp->attr.pkey);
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

void ib_qp_receive(IbQp *qp, const IbPacket *pkt)
{
    qp->in_hand = pkt;
    receive(qp, pkt);
    qp->in_hand = NULL;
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
