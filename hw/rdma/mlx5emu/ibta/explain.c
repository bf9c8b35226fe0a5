/*
 * mlx5emu: putting a queue pair's failures into words
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/ibta/internal.h"
#include "hw/rdma/mlx5emu/trace.h"

/* As ibv_wc_status_str() has them, which is what a program prints */
const char *ib_status_name(IbStatus status)
{
    static const char *const names[IB_STATUS__MAX] = {
        [IB_LOCAL_LENGTH_ERROR] = "local length error",
        [IB_LOCAL_OPERATION_ERROR] = "local QP operation error",
        [IB_LOCAL_PROTECTION_ERROR] = "local protection error",
        [IB_LOCAL_ACCESS_ERROR] = "local access error",
        [IB_FLUSHED] = "Work Request Flushed Error",
        [IB_BIND_ERROR] = "memory management operation error",
        [IB_BAD_RESPONSE] = "bad response error",
        [IB_REMOTE_INVALID_REQUEST] = "remote invalid request error",
        [IB_REMOTE_ACCESS_ERROR] = "remote access error",
        [IB_REMOTE_OPERATION_ERROR] = "remote operation error",
        [IB_RETRY_EXCEEDED] = "transport retry counter exceeded",
        [IB_RNR_RETRY_EXCEEDED] = "RNR retry counter exceeded",
        [IB_ABANDONED] = "aborted error",
    };

    return names[status] ?: "general error";
}

IbAddress ib_far_end(IbQp *qp, const IbPath *path)
{
    return qp->ops->address(qp, path).has_lid ? (IbAddress) { true, path->dlid }
                                              : ib_gid_address(path->dgid);
}

static IbFlow incoming_flow(IbQp *qp)
{
    const IbPacket *pkt = qp->in_hand;
    const IbPath *path = &qp->attr.path;
    IbFlow flow;

    if (!pkt) {
        return (IbFlow) {
            qp->attr.service, IB_READ, ib_far_end(qp, path),
            qp->ops->address(qp, path), qp->attr.dest_qpn,
            qp->ops->witness(qp).number, qp->resp.expected_psn, 1,
        };
    }
    flow = ib_flow_received(pkt, qp->ops->address(qp, &(IbPath) {
        .path_bits = pkt->origin->path_bits,
    }).lid);
    if (!ib_is_addressed(pkt->service) && qp->state >= IB_QP_RTR &&
        ib_comes_from(pkt->origin, path)) {
        flow.source_qpn = qp->attr.dest_qpn;
    }
    return flow;
}

void ib_explain_packet(IbQp *qp, IbCause cause, const char *format, ...)
{
    IbWitness witness = qp->ops->witness(qp);
    IbFlow flow = incoming_flow(qp);
    g_autofree char *why = NULL;
    va_list args;

    va_start(args, format);
    ib_note_flow_v(witness, &flow, cause, format, args);
    va_end(args);
    if (trace_event_get_state_backends(TRACE_MLX5EMU_PACKET_REFUSED)) {
        va_start(args, format);
        why = g_strdup_vprintf(format, args);
        va_end(args);
        trace_mlx5emu_packet_refused(witness.number,
                                     ib_qp_state_name(qp->state), flow.psn,
                                     why);
    }
}

/* "VERB a write to qp 0x103 at 192.0.2.2: ...", without the peer if local */
static void G_GNUC_PRINTF(3, 0)
tell_v(IbNote note, const char *verb, const char *format, va_list args)
{
    const IbFlow *flow = note.flow;
    const char *to = note.kind == IB_NOTE_LOCAL ? NULL :
                     flow->operation == IB_READ ? " from " :
                     ib_is_atomic(flow->operation) ? " on " : " to ";
    IbName peer = ib_endpoint_name(flow->dest_qpn, flow->destination);
    g_autofree char *lead = g_strconcat(verb, " ",
                                        ib_operation_name(flow->operation),
                                        to ?: "", to ? peer.text : "", ": ",
                                        NULL);

    note.lead = lead;
    ib_note_add(&note, format, args);
}

static void G_GNUC_PRINTF(3, 4)
tell(IbNote note, const char *verb, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    tell_v(note, verb, format, args);
    va_end(args);
}

void ib_explain_unsent(IbQp *qp, const IbPacket *pkt, const IbPath *path,
                       IbCause cause, const char *why)
{
    IbFlow flow = ib_flow_of_packet(pkt, qp->ops->address(qp, path),
                                    ib_far_end(qp, path));

    tell((IbNote) {
        qp->ops->witness(qp), cause, IB_NOTE_LOSS, ib_flow_may_be_lost(&flow),
        &flow,
    }, "could not send", "%s", why);
}

/* The packets that wait for an answer, of which @work has the first */
static IbFlow outgoing_flow(IbQp *qp, const IbWork *work)
{
    const IbPath *path = ib_path_of(qp, work);

    return (IbFlow) {
        qp->attr.service, work->operation, qp->ops->address(qp, path),
        ib_far_end(qp, path), qp->attr.qpn,
        ib_is_addressed(qp->attr.service) ? work->dest_qpn : qp->attr.dest_qpn,
        qp->req.acked_seq & IB_PSN_MASK,
        MAX(qp->req.sent_seq - qp->req.acked_seq, 1),
    };
}

static IbNote about(IbQp *qp, const IbFlow *flow, IbCause cause)
{
    IbNoteKind kind = ib_cause_kind(cause);

    return (IbNote) {
        qp->ops->witness(qp), cause,
        kind == IB_NOTE_REJECTED || kind == IB_NOTE_UNANSWERED ? kind
                                                               : IB_NOTE_LOCAL,
        .flow = flow,
    };
}

void ib_explain_work(IbQp *qp, IbWork *work, IbCause cause, const char *format,
                     ...)
{
    IbFlow flow = outgoing_flow(qp, work);
    va_list args;

    work->explained = true;
    va_start(args, format);
    tell_v(about(qp, &flow, cause), "failed", format, args);
    va_end(args);
}

void ib_explain_failure(IbQp *qp, IbWork *work, IbStatus status)
{
    const char *name = ib_status_name(status);
    IbFlow flow = outgoing_flow(qp, work);

    if (work->explained) {
        return;
    }
    switch (status) {
    case IB_REMOTE_INVALID_REQUEST:
    case IB_REMOTE_ACCESS_ERROR:
    case IB_REMOTE_OPERATION_ERROR:
        tell(about(qp, &flow, IB_CAUSE_REJECTED), "failed", "%s", name);
        break;
    case IB_RETRY_EXCEEDED:
        tell(about(qp, &flow, IB_CAUSE_RETRY_EXCEEDED), "failed",
             "%s, with PSN %u never acknowledged and a retry_cnt of %u", name,
             flow.psn, qp->attr.retry_limit);
        break;
    case IB_RNR_RETRY_EXCEEDED:
        tell(about(qp, &flow, IB_CAUSE_RNR_EXCEEDED), "failed",
             "%s, with an rnr_retry of %u", name, qp->attr.rnr_retry_limit);
        break;
    default:
        ib_note(qp->ops->witness(qp), IB_CAUSE_BAD_REQUEST,
                "failed a request: %s", name);
        break;
    }
}

void ib_explain_migration(IbQp *qp)
{
    IbWork *work = QSIMPLEQ_FIRST(&qp->req.work);
    IbFlow flow = outgoing_flow(qp, work);

    tell(about(qp, &flow, IB_CAUSE_RETRY_EXCEEDED), "changed its path for",
         "PSN %u was never acknowledged on the primary one", flow.psn);
}

/* To have the receives flushed is how each connection ends. */
void ib_explain_flush(IbQp *qp, bool receive)
{
    const char *what = receive ? "flushed a receive" : "flushed a request";
    IbNote note = {
        qp->ops->witness(qp), qp->failure ? IB_CAUSE_FLUSHED : IB_CAUSE_STOPPED,
        IB_NOTE_FLUSH, !qp->failure && (receive || qp->attr.drains),
        .lead = what,
    };

    if (qp->failure) {
        ib_note_printf(&note, ", after its first error: %s", qp->failure);
    } else {
        ib_note_printf(&note, ", as it was told to enter the error state");
    }
}

void ib_explain_psn(IbQp *qp, uint32_t expected)
{
    IbFlow flow = outgoing_flow(qp, QSIMPLEQ_FIRST(&qp->req.work));

    flow.packets = 1;
    tell((IbNote) {
        qp->ops->witness(qp), IB_CAUSE_PSN_AHEAD, IB_NOTE_LOSS, true, &flow,
    }, "got no further with", "it has PSN %u, but the peer expects %u",
         flow.psn, expected);
}

void ib_explain_repeat(IbQp *qp)
{
    IbFlow flow = incoming_flow(qp);

    ib_note_printf(&(IbNote) {
        qp->ops->witness(qp), IB_CAUSE_ANSWER_LOST, IB_NOTE_LOSS, true, &flow,
    }, "got %s again that it had answered, to %s",
       ib_operation_name(flow.operation),
       ib_endpoint_name(qp->attr.dest_qpn,
                        ib_far_end(qp, &qp->attr.path)).text);
}

bool ib_explain_wait(IbQp *qp, IbNotes *notes)
{
    IbRequester *req = &qp->req;
    IbWork *work = QSIMPLEQ_FIRST(&req->work);
    bool for_ever = !qp->attr.ack_timeout && req->sent_seq != req->acked_seq;
    IbFlow flow;
    IbNote note;

    if (!work || qp->state != IB_QP_RTS || (!req->vain_tries && !for_ever)) {
        return false;
    }
    flow = outgoing_flow(qp, work);
    note = about(qp, &flow, req->vain_tries && req->peer_not_ready
                            ? IB_CAUSE_RNR_WAIT : IB_CAUSE_NO_ANSWER);
    note.witness.notes = notes;
    if (note.cause == IB_CAUSE_RNR_WAIT) {
        tell(note, "hung on", "the peer was not ready, in try %u with an "
             "rnr_retry of %u", req->vain_tries, qp->attr.rnr_retry_limit);
    } else if (for_ever) {
        tell(note, "hung on", "PSN %u is not acknowledged, and the timeout is "
             "0", flow.psn);
    } else {
        tell(note, "hung on", "PSN %u is not acknowledged, in try %u", flow.psn,
             req->vain_tries + 1);
    }
    return true;
}

void ib_explain_discard(IbQp *qp)
{
    IbFlow flow = outgoing_flow(qp, QSIMPLEQ_FIRST(&qp->req.work));

    tell(about(qp, &flow, IB_CAUSE_WORK_DISCARDED), "discarded",
         "the QP was reset or destroyed before that could complete");
}
