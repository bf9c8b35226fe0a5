/*
 * mlx5emu: the responder's sending half
 *
 * Responses leave in the order of their PSNs. What the link cannot take yet is
 * kept as state, not as packets, so the responder never has to stop receiving:
 * two congested peers cannot deadlock.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/ibta/internal.h"

/* The entry that is @age places after the oldest one */
static IbFetch *fetch_at(IbResponder *resp, unsigned age)
{
    return &resp->fetches[(resp->oldest_fetch + age) % IB_MAX_FETCHES];
}

static void set_due(IbResponder *resp, IbFetch *fetch, bool due)
{
    resp->fetches_due += due - fetch->due;
    fetch->due = due;
}

static bool send_ack(IbQp *qp)
{
    IbResponder *resp = &qp->resp;
    uint8_t *buffer = qp->ops->packet_buffer(qp, &qp->attr.path, true);
    QEMU_UNINITIALIZED IbPacket pkt;
    uint8_t *payload;

    if (!buffer) {
        return false;
    }
    ib_packet_to_peer(&pkt, qp, IB_ACKNOWLEDGE, IB_ONLY, resp->ack_psn);
    pkt.syndrome = resp->ack_syndrome;
    pkt.msn = resp->msn;
    resp->ack_due = false;
    qp->ops->packet_send(qp, &pkt, ib_packet_build(&pkt, buffer, &payload));
    return true;
}

void ib_replier_acknowledge(IbQp *qp, uint32_t psn, uint8_t syndrome)
{
    IbResponder *resp = &qp->resp;

    resp->ack_due = true;
    resp->ack_psn = psn;
    resp->ack_syndrome = syndrome;
    if (!resp->fetches_due) {
        send_ack(qp);
    }
}

bool ib_replier_has_room(IbQp *qp)
{
    unsigned unanswered = 0;

    for (int i = 0; i < IB_MAX_FETCHES; i++) {
        IbFetch *fetch = &qp->resp.fetches[i];

        unanswered += fetch->due && !fetch->answered;
    }
    return unanswered < qp->attr.max_fetches_in;
}

static void start_answer(IbResponder *resp, IbFetch *fetch, const IbPacket *pkt)
{
    fetch->starting = true;
    fetch->next_psn = pkt->psn;
    fetch->rest = pkt->region;
    set_due(resp, fetch, true);
}

void ib_replier_add(IbQp *qp, const IbPacket *request, uint64_t original)
{
    IbResponder *resp = &qp->resp;
    IbFetch *fetch = fetch_at(resp, 0);

    resp->oldest_fetch = (resp->oldest_fetch + 1) % IB_MAX_FETCHES;
    fetch->first_psn = request->psn;
    fetch->packets = ib_packet_count(request->region.length, qp->attr.mtu);
    fetch->atomic = ib_is_atomic(request->operation);
    fetch->original = original;
    fetch->answered = false;
    start_answer(resp, fetch, request);

    /* This response acknowledges everything before it. */
    resp->ack_due = false;
}

/* A duplicate read is read again; a duplicate atomic gets its first result. */
void ib_replier_repeat(IbQp *qp, const IbPacket *duplicate)
{
    IbResponder *resp = &qp->resp;
    uint32_t packets = ib_packet_count(duplicate->region.length, qp->attr.mtu);

    for (int age = IB_MAX_FETCHES - 1; age >= 0; age--) {
        IbFetch *fetch = fetch_at(resp, age);
        uint32_t skip = (duplicate->psn - fetch->first_psn) & IB_PSN_MASK;

        if (skip < fetch->packets && packets <= fetch->packets - skip &&
            fetch->atomic == ib_is_atomic(duplicate->operation)) {
            start_answer(resp, fetch, duplicate);
            return;
        }
    }
}

static void cancel_fetches(IbQp *qp)
{
    for (int i = 0; i < IB_MAX_FETCHES; i++) {
        set_due(&qp->resp, &qp->resp.fetches[i], false);
    }
}

/* The key, or what is behind it, is not what it seemed at the request. */
static void fail_read(IbQp *qp, IbFetch *fetch, IbStatus status)
{
    bool by_peer = status == IB_LOCAL_ACCESS_ERROR;

    /* A stray duplicate of a finished read must not end the connection. */
    if (fetch->answered) {
        set_due(&qp->resp, fetch, false);
        return;
    }
    cancel_fetches(qp);
    ib_replier_acknowledge(qp, fetch->next_psn,
                           by_peer ? IB_NAK_ACCESS : IB_NAK_OPERATIONAL);
    if (qp->state != IB_QP_ERROR) {
        ib_qp_fail(qp);
        ib_event(qp, by_peer ? IB_EVENT_ACCESS_ERROR
                             : IB_EVENT_OPERATION_ERROR);
    }
}

static bool send_response(IbQp *qp, IbFetch *fetch)
{
    uint8_t *buffer = qp->ops->packet_buffer(qp, &qp->attr.path, false);
    QEMU_UNINITIALIZED IbPacket pkt;
    IbStatus status = IB_SUCCESS;
    uint8_t *payload;
    size_t len;

    if (!buffer) {
        return false;
    }
    ib_packet_to_peer(&pkt, qp, IB_ATOMIC_ACKNOWLEDGE, IB_ONLY,
                      fetch->next_psn);
    pkt.syndrome = IB_ACK_UNLIMITED;
    pkt.msn = qp->resp.msn;
    pkt.original = fetch->original;
    if (!fetch->atomic) {
        pkt.operation = IB_READ_RESPONSE;
        pkt.payload_len = MIN(fetch->rest.length, qp->attr.mtu);
        pkt.flags = (fetch->starting ? IB_FIRST : 0) |
                    (pkt.payload_len == fetch->rest.length ? IB_LAST : 0);
    }

    len = ib_packet_build(&pkt, buffer, &payload);
    if (pkt.payload_len) {
        status = qp->attr.access & IB_REMOTE_READ
                 ? qp->ops->region_access(qp, &fetch->rest, IB_REMOTE_READ,
                                          payload, pkt.payload_len, false)
                 : IB_LOCAL_ACCESS_ERROR;
    }
    if (status == IB_NOT_PRESENT) {
        return false;
    }
    if (status) {
        fail_read(qp, fetch, status);
        return true;
    }
    qp->ops->packet_send(qp, &pkt, len);

    fetch->starting = false;
    fetch->next_psn = (fetch->next_psn + 1) & IB_PSN_MASK;
    fetch->rest.va += pkt.payload_len;
    fetch->rest.length -= pkt.payload_len;
    if (pkt.flags & IB_LAST) {
        fetch->answered = true;
        set_due(&qp->resp, fetch, false);
    }
    return true;
}

bool ib_replier_step(IbQp *qp)
{
    IbResponder *resp = &qp->resp;
    bool fatal_nak_due = resp->ack_due && resp->ack_syndrome > IB_NAK_SEQUENCE;

    /* A failed QP only finishes what leads up to its NAK. */
    if (resp->fetches_due && qp->state == IB_QP_ERROR && !fatal_nak_due) {
        cancel_fetches(qp);
        resp->ack_due = false;
    }
    for (int age = 0; resp->fetches_due && age < IB_MAX_FETCHES; age++) {
        if (fetch_at(resp, age)->due) {
            return send_response(qp, fetch_at(resp, age));
        }
    }
    return resp->ack_due && send_ack(qp);
}
