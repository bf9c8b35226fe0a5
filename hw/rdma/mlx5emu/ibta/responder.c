/*
 * mlx5emu: the responder, which checks and executes requests
 * (IBTA volume 1, chapters 9.7.4, 9.8 and 9.9.3)
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/host-utils.h"
#include "hw/rdma/mlx5emu/ibta/internal.h"
#include "hw/rdma/mlx5emu/trace.h"

typedef enum Verdict {
    ACCEPTED,
    NOT_READY,
    INVALID_REQUEST,
    PACKET_LENGTH,
    MISALIGNED_ATOMIC,
    ACCESS_VIOLATION,
    MEMORY_UNUSABLE,
    RECEIVE_TOO_SHORT,
    RECEIVE_UNUSABLE,
    INVALIDATE_REFUSED,
} Verdict;

/*
 * What each side is told about a request that ends the connection. The event
 * is for a responder that holds no receive to complete with the status.
 */
static const struct {
    uint8_t nak;
    IbStatus status;
    IbEvent event;
} failures[] = {
    [INVALID_REQUEST] = {
        IB_NAK_INVALID_REQUEST, IB_REMOTE_INVALID_REQUEST,
        IB_EVENT_INVALID_REQUEST,
    },
    [PACKET_LENGTH] = {
        IB_NAK_INVALID_REQUEST, IB_LOCAL_LENGTH_ERROR, IB_EVENT_PACKET_LENGTH,
    },
    [MISALIGNED_ATOMIC] = {
        IB_NAK_INVALID_REQUEST, IB_REMOTE_INVALID_REQUEST,
        IB_EVENT_MISALIGNED_ATOMIC,
    },
    [ACCESS_VIOLATION] = {
        IB_NAK_ACCESS, IB_LOCAL_ACCESS_ERROR, IB_EVENT_ACCESS_ERROR,
    },
    [MEMORY_UNUSABLE] = {
        IB_NAK_OPERATIONAL, IB_LOCAL_PROTECTION_ERROR, IB_EVENT_OPERATION_ERROR,
    },
    [RECEIVE_TOO_SHORT] = { IB_NAK_INVALID_REQUEST, IB_LOCAL_LENGTH_ERROR },
    [RECEIVE_UNUSABLE] = { IB_NAK_OPERATIONAL, IB_LOCAL_PROTECTION_ERROR },

    /* Class J of chapter 9.9.3: the requester hears nothing. */
    [INVALIDATE_REFUSED] = { 0, IB_BIND_ERROR },
};

#define REFUSE(verdict, cause, ...) \
    (ib_explain_packet(qp, IB_CAUSE_ ## cause, __VA_ARGS__), verdict)

#define INVALID(...) REFUSE(INVALID_REQUEST, INVALID_REQUEST, __VA_ARGS__)

static void complete_receive(IbQp *qp, IbStatus status, const IbPacket *last)
{
    qp->resp.holds_receive = false;
    qp->ops->receive_complete(qp, status, last, last ? qp->resp.received : 0);
}

static Verdict check_order(IbQp *qp, const IbPacket *pkt)
{
    IbResponder *resp = &qp->resp;

    if (pkt->operation == IB_RESERVED ||
        resp->in_message == !!(pkt->flags & IB_FIRST)) {
        /* On UC that is the rest of a message whose loss has its note. */
        return !ib_is_reliable(pkt->service) ? INVALID_REQUEST :
               INVALID("its opcode, %s, is out of order", ib_packet_name(pkt));
    }
    if (resp->in_message && (resp->in_write != (pkt->operation == IB_WRITE) ||
                             resp->target.srqn != pkt->region.srqn)) {
        return INVALID("it continues another message");
    }
    if (pkt->service == IB_XRC &&
        !qp->ops->xrc_srq_exists(qp, pkt->region.srqn)) {
        return INVALID("it names SRQ 0x%x, which the XRCD does not have",
                       pkt->region.srqn);
    }
    return ACCEPTED;
}

static Verdict check_length(IbQp *qp, const IbPacket *pkt)
{
    bool first = pkt->flags & IB_FIRST, last = pkt->flags & IB_LAST;
    uint32_t len = pkt->payload_len;
    uint32_t total = first ? pkt->region.length : qp->resp.target.length;
    uint32_t end = (first ? 0 : qp->resp.received) + len;

    if (last ? len > qp->attr.mtu || (!len && !first) : len != qp->attr.mtu) {
        return REFUSE(PACKET_LENGTH, PATH_MTU, "its %s has %u bytes, but the "
                      "QP's path MTU is %u", ib_packet_name(pkt), len,
                      qp->attr.mtu);
    }
    if (MAX(total, end) > BIT(IB_LOG_MAX_MESSAGE)) {
        return INVALID("it has %u bytes, and the most is 2^%d", MAX(total, end),
                       IB_LOG_MAX_MESSAGE);
    }
    if (pkt->operation == IB_WRITE && (last ? end != total : end >= total)) {
        return INVALID("it has come to %u bytes, but its RETH says %u", end,
                       total);
    }
    return ACCEPTED;
}

static Verdict claim_receive(IbQp *qp, const IbPacket *pkt)
{
    if (!qp->resp.holds_receive) {
        qp->resp.holds_receive = qp->ops->receive_claim(qp, pkt);
    }
    if (!qp->resp.holds_receive) {
        ib_event(qp, IB_EVENT_OUT_OF_BUFFER);
        return NOT_READY;
    }
    return ACCEPTED;
}

/* An empty region needs no valid key. */
static Verdict access_region(IbQp *qp, const IbRegion *region, IbAccess access,
                             uint8_t *buf, uint32_t len, bool to_memory)
{
    IbStatus status = len ? qp->ops->region_access(qp, region, access, buf, len,
                                                   to_memory) : IB_SUCCESS;

    return !status ? ACCEPTED :
           status == IB_NOT_PRESENT ? NOT_READY :
           status == IB_LOCAL_ACCESS_ERROR ? ACCESS_VIOLATION : MEMORY_UNUSABLE;
}

static Verdict deliver(IbQp *qp, const IbPacket *pkt, const uint8_t *bytes,
                       uint32_t len)
{
    IbStatus status = qp->ops->receive_write(qp, pkt, qp->resp.received, bytes,
                                             len);

    if (status) {
        return status == IB_NOT_PRESENT ? NOT_READY :
               status == IB_LOCAL_LENGTH_ERROR ? RECEIVE_TOO_SHORT
                                               : RECEIVE_UNUSABLE;
    }
    qp->resp.received += len;
    return ACCEPTED;
}

static Verdict execute_send(IbQp *qp, const IbPacket *pkt)
{
    Verdict verdict = claim_receive(qp, pkt);

    if (!verdict && pkt->service == IB_UD) {
        verdict = deliver(qp, pkt, pkt->origin->grh, IB_GRH_BYTES);
    }
    verdict = verdict ?: deliver(qp, pkt, pkt->payload, pkt->payload_len);
    if (!verdict && pkt->flags & IB_INVALIDATE &&
        !qp->ops->key_invalidate(qp, pkt->immediate, pkt->region.srqn)) {
        return INVALIDATE_REFUSED;
    }
    return verdict;
}

/* The key is checked for each packet, so those that it covers land. */
static Verdict execute_write(IbQp *qp, const IbPacket *pkt)
{
    IbResponder *resp = &qp->resp;
    IbRegion rest = resp->target;
    Verdict verdict = pkt->flags & IB_IMMEDIATE ? claim_receive(qp, pkt)
                                                : ACCEPTED;

    rest.va += resp->received;
    rest.length -= resp->received;
    verdict = verdict ?: access_region(qp, &rest, IB_REMOTE_WRITE,
                                       (uint8_t *)pkt->payload,
                                       pkt->payload_len, true);
    if (!verdict) {
        resp->received += pkt->payload_len;
    }
    return verdict;
}

static Verdict check_depth(IbQp *qp)
{
    return ib_response_has_room(qp) ? ACCEPTED :
           REFUSE(INVALID_REQUEST, READ_DEPTH, "it makes %u reads and atomics "
                  "at a time, but the QP's max_dest_rd_atomic is %u",
                  qp->attr.max_dest_rd_atomic + 1, qp->attr.max_dest_rd_atomic);
}

static Verdict execute_read(IbQp *qp, const IbPacket *pkt)
{
    Verdict verdict = check_depth(qp) ?:
                      access_region(qp, &pkt->region, IB_REMOTE_READ, NULL,
                                    pkt->region.length, false);

    if (!verdict) {
        ib_response_add(qp, pkt, 0);
    }
    return verdict;
}

static uint64_t atomic_result(const IbPacket *pkt, uint64_t old)
{
    const IbAtomic *op = &pkt->atomic;
    uint64_t mask = op->swap_mask;

    switch (pkt->operation) {
    case IB_COMPARE_SWAP:
        return old == op->compare ? op->swap_add : old;
    case IB_MASKED_COMPARE_SWAP:
        return (old ^ op->compare) & op->compare_mask
               ? old : (old & ~mask) | (op->swap_add & mask);
    default:
        /* Without its top bit, a field cannot carry into the next. */
        return ((old & ~mask) + (op->swap_add & ~mask)) ^
               ((old ^ op->swap_add) & mask);
    }
}

static Verdict execute_atomic(IbQp *qp, const IbPacket *pkt)
{
    bool big_endian = qp->attr.big_endian_memory;
    uint32_t size = pkt->region.length;
    uint8_t word[IB_ATOMIC_BYTES];
    uint64_t original, result;
    Verdict verdict = check_depth(qp);

    if (verdict) {
        return verdict;
    }
    if (!(qp->attr.atomics & BIT(pkt->operation)) ||
        !is_power_of_2(size) || !(qp->attr.atomic_sizes & size)) {
        return INVALID("the QP takes no %s of %u bytes", ib_packet_name(pkt),
                       size);
    }
    if (pkt->region.va % size) {
        return REFUSE(MISALIGNED_ATOMIC, ATOMIC_ALIGNMENT, "its address, 0x%"
                      PRIx64 ", is no multiple of %u", pkt->region.va, size);
    }
    verdict = access_region(qp, &pkt->region, IB_REMOTE_ATOMIC, word, size,
                            false);
    if (verdict) {
        return verdict;
    }
    original = ib_atomic_load(word, size, big_endian);
    result = atomic_result(pkt, original);
    ib_atomic_store(word, size, big_endian, result);
    verdict = access_region(qp, &pkt->region, IB_REMOTE_ATOMIC, word,
                            result == original ? 0 : size, true);
    if (!verdict) {
        ib_response_add(qp, pkt, original);
    }
    return verdict;
}

bool ib_responder_allows(IbQp *qp, IbAccess access)
{
    return qp->attr.access & access ||
           REFUSE(false, QP_ACCESS, "the QP lacks IBV_ACCESS_REMOTE_%s",
                  access == IB_REMOTE_READ ? "READ" :
                  access == IB_REMOTE_WRITE ? "WRITE" : "ATOMIC");
}

/*
 * An operation that the QP does not allow is an invalid request. Any other is
 * counted where it ends, whatever its key says.
 */
static Verdict execute_rdma(IbQp *qp, const IbPacket *pkt, IbAccess access,
                            Verdict (*execute)(IbQp *, const IbPacket *),
                            IbEvent request)
{
    Verdict verdict;

    if (pkt->flags & IB_FIRST && !ib_responder_allows(qp, access)) {
        return INVALID_REQUEST;
    }
    verdict = execute(qp, pkt);
    if (verdict ? verdict != NOT_READY : pkt->flags & IB_LAST) {
        ib_event(qp, request);
    }
    return verdict;
}

static Verdict execute(IbQp *qp, const IbPacket *pkt)
{
    IbResponder *resp = &qp->resp;

    if (pkt->flags & IB_FIRST) {
        resp->in_write = pkt->operation == IB_WRITE;
        resp->target = pkt->region;
        resp->received = 0;
    }
    switch (pkt->operation) {
    case IB_SEND:
        return execute_send(qp, pkt);
    case IB_WRITE:
        return execute_rdma(qp, pkt, IB_REMOTE_WRITE, execute_write,
                            IB_EVENT_WRITE_REQUEST);
    case IB_READ:
        return execute_rdma(qp, pkt, IB_REMOTE_READ, execute_read,
                            IB_EVENT_READ_REQUEST);
    default:
        return execute_rdma(qp, pkt, IB_REMOTE_ATOMIC, execute_atomic,
                            IB_EVENT_ATOMIC_REQUEST);
    }
}

static void accept_packet(IbQp *qp, const IbPacket *pkt)
{
    IbResponder *resp = &qp->resp;
    uint32_t psns = pkt->operation == IB_READ
                    ? ib_packet_count(pkt->region.length, qp->attr.mtu) : 1;

    resp->expected_psn = (pkt->psn + psns) & IB_PSN_MASK;
    resp->nak_sent = false;
    resp->in_message = !(pkt->flags & IB_LAST);
    resp->msn += !resp->in_message;

    /* The ACK is on its way before the consumer can see and destroy the QP. */
    if (ib_is_reliable(pkt->service) && pkt->ack_request &&
        !ib_is_rd_atomic(pkt->operation)) {
        ib_response_acknowledge(qp, pkt->psn, IB_ACK_UNLIMITED);
    }
    if (pkt->flags & IB_LAST &&
        (pkt->operation == IB_SEND || pkt->flags & IB_IMMEDIATE)) {
        complete_receive(qp, IB_SUCCESS, pkt);
    }
}

static void fail(IbQp *qp, const IbPacket *pkt, Verdict verdict)
{
    ib_qp_fail(qp, qp->resp.holds_receive
                   ? ib_status_name(failures[verdict].status)
                   : ib_event_name(failures[verdict].event));
    if (ib_is_reliable(pkt->service) && failures[verdict].nak) {
        ib_response_acknowledge(qp, pkt->psn, failures[verdict].nak);
    }
    if (qp->resp.holds_receive) {
        complete_receive(qp, failures[verdict].status, NULL);
    } else {
        ib_event(qp, failures[verdict].event);
    }
}

static Verdict process(IbQp *qp, const IbPacket *pkt)
{
    Verdict verdict = check_order(qp, pkt) ?: check_length(qp, pkt) ?:
                      execute(qp, pkt);

    if (verdict == ACCEPTED) {
        accept_packet(qp, pkt);
    }
    return verdict;
}

static void handle_duplicate(IbQp *qp, const IbPacket *pkt)
{
    IbResponder *resp = &qp->resp;
    bool covered = resp->ack_due && ib_psn_diff(resp->ack_psn, pkt->psn) >= 0;

    if (!resp->msn && !resp->in_message && pkt->service != IB_DC) {
        ib_explain_packet(qp, IB_CAUSE_PSN_BEHIND, "it has PSN %u, but the "
                          "first is to be %u, so it passes for a duplicate",
                          pkt->psn, resp->expected_psn);
    } else if (pkt->ack_request) {
        ib_explain_repeat(qp);
    }
    ib_event(qp, IB_EVENT_DUPLICATE_REQUEST);
    if (ib_is_rd_atomic(pkt->operation)) {
        ib_response_repeat(qp, pkt);
    } else if (pkt->ack_request && !covered) {
        /* Not a later PSN: Soft-RoCE takes an ACK of a read for its data. */
        ib_response_acknowledge(qp, pkt->psn, IB_ACK_UNLIMITED);
    }
}

static void receive_reliable(IbQp *qp, const IbPacket *pkt)
{
    IbResponder *resp = &qp->resp;
    int32_t ahead = ib_psn_diff(pkt->psn, resp->expected_psn);
    Verdict verdict;

    if (ahead < 0) {
        handle_duplicate(qp, pkt);
        return;
    }
    if (ahead > 0) {
        /* Only the requester can tell whether it has sent what we expect. */
        trace_mlx5emu_packet_refused(qp->attr.qpn ?: pkt->dest_qpn,
                                     ib_qp_state_name(qp->state), pkt->psn,
                                     "its PSN is ahead");
        if (!resp->nak_sent) {
            ib_event(qp, IB_EVENT_OUT_OF_SEQUENCE);
            ib_response_acknowledge(qp, resp->expected_psn, IB_NAK_SEQUENCE);
            resp->nak_sent = true;
        }
        return;
    }

    verdict = process(qp, pkt);
    if (verdict == NOT_READY) {
        ib_response_acknowledge(qp, pkt->psn, IB_AETH_RNR | qp->attr.rnr_timer);
        resp->nak_sent = true;
    } else if (verdict != ACCEPTED) {
        fail(qp, pkt, verdict);
    }
}

/* The first message may start at any PSN. */
static void explain_gap(IbQp *qp, const IbPacket *pkt)
{
    if (qp->resp.msn || qp->resp.in_message || !(pkt->flags & IB_FIRST)) {
        ib_explain_packet(qp, IB_CAUSE_PSN_GAP, "PSN %u has come in place of "
                          "%u, so a message is not whole", pkt->psn,
                          qp->resp.expected_psn);
    }
}

/* A broken message is dropped whole; its receive serves the next one. */
static void receive_unreliable(IbQp *qp, const IbPacket *pkt)
{
    IbResponder *resp = &qp->resp;
    bool gap = pkt->service == IB_UC && pkt->psn != resp->expected_psn;
    bool held = resp->holds_receive;
    Verdict verdict;

    if (gap) {
        explain_gap(qp, pkt);
        ib_event(qp, IB_EVENT_OUT_OF_SEQUENCE);
    }
    if (gap || pkt->flags & IB_FIRST) {
        resp->in_message = false;
    }

    verdict = process(qp, pkt);
    if (verdict == RECEIVE_UNUSABLE) {
        fail(qp, pkt, verdict);
    } else if (verdict != ACCEPTED) {
        resp->in_message = false;
        resp->expected_psn = (pkt->psn + 1) & IB_PSN_MASK;
        /* Another QP may share the queue. */
        if (resp->holds_receive && !held) {
            resp->holds_receive = !qp->ops->receive_return(qp);
        }
        if (verdict != NOT_READY) {
            ib_event(qp, verdict == RECEIVE_TOO_SHORT
                         ? IB_EVENT_MESSAGE_TOO_LONG
                         : IB_EVENT_UNEXPECTED_PACKET);
        }
    }
}

void ib_responder_receive(IbQp *qp, const IbPacket *pkt)
{
    if (pkt->service == IB_UD) {
        if (pkt->qkey != qp->attr.qkey && !qp->attr.ignores_keys) {
            ib_explain_packet(qp, IB_CAUSE_Q_KEY, "it has Q_Key 0x%x, and the "
                              "QP 0x%x%s", pkt->qkey, qp->attr.qkey,
                              bswap32(pkt->qkey) == qp->attr.qkey
                              ? ", in the other byte order" : "");
            ib_event(qp, IB_EVENT_BAD_QKEY);
            return;
        }
    } else if (qp->state == IB_QP_RTR && !qp->resp.established) {
        qp->resp.established = true;
        ib_event(qp, IB_EVENT_ESTABLISHED);
    }

    if (ib_is_reliable(pkt->service)) {
        receive_reliable(qp, pkt);
    } else {
        receive_unreliable(qp, pkt);
    }
}

bool ib_responder_flush(IbQp *qp)
{
    if (!qp->resp.holds_receive &&
        (qp->attr.shared_receives || !qp->ops->receive_claim(qp, NULL))) {
        return false;
    }
    ib_explain_flush(qp, true);
    complete_receive(qp, IB_FLUSHED, NULL);
    return true;
}
