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
static IbResource *resource_at(IbResponder *resp, unsigned age)
{
    return &resp->resources[(resp->oldest_resource + age) % IB_MAX_RD_ATOMIC];
}

static void set_due(IbResponder *resp, IbResource *res, bool due)
{
    resp->responses_due += due - res->due;
    res->due = due;
}

static bool send_ack(IbQp *qp)
{
    IbResponder *resp = &qp->resp;
    uint8_t *buffer = qp->ops->packet_buffer(qp, &qp->attr.path,
                                             IB_ACK_PACKET);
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

void ib_response_acknowledge(IbQp *qp, uint32_t psn, uint8_t syndrome)
{
    IbResponder *resp = &qp->resp;

    resp->ack_due = true;
    resp->ack_psn = psn;
    resp->ack_syndrome = syndrome;
    if (!resp->responses_due) {
        send_ack(qp);
    }
}

bool ib_response_has_room(IbQp *qp)
{
    unsigned unanswered = 0;

    for (int i = 0; i < IB_MAX_RD_ATOMIC; i++) {
        IbResource *res = &qp->resp.resources[i];

        unanswered += res->due && !res->answered;
    }
    return unanswered < qp->attr.max_dest_rd_atomic;
}

static void start_answer(IbResponder *resp, IbResource *res,
                         const IbPacket *pkt)
{
    res->starting = true;
    res->next_psn = pkt->psn;
    res->rest = pkt->region;
    set_due(resp, res, true);
}

void ib_response_add(IbQp *qp, const IbPacket *request, uint64_t original)
{
    IbResponder *resp = &qp->resp;
    IbResource *res = resource_at(resp, 0);

    resp->oldest_resource = (resp->oldest_resource + 1) % IB_MAX_RD_ATOMIC;
    res->first_psn = request->psn;
    res->packets = ib_packet_count(request->region.length, qp->attr.mtu);
    res->atomic = ib_is_atomic(request->operation);
    res->original = original;
    res->answered = false;
    start_answer(resp, res, request);

    /* This response acknowledges everything before it. */
    resp->ack_due = false;
}

/* A duplicate read is read again; a duplicate atomic gets its first result. */
void ib_response_repeat(IbQp *qp, const IbPacket *duplicate)
{
    IbResponder *resp = &qp->resp;
    uint32_t packets = ib_packet_count(duplicate->region.length, qp->attr.mtu);

    for (int age = IB_MAX_RD_ATOMIC - 1; age >= 0; age--) {
        IbResource *res = resource_at(resp, age);
        uint32_t skip = (duplicate->psn - res->first_psn) & IB_PSN_MASK;

        if (skip < res->packets && packets <= res->packets - skip &&
            res->atomic == ib_is_atomic(duplicate->operation)) {
            start_answer(resp, res, duplicate);
            return;
        }
    }
}

static void cancel_responses(IbQp *qp)
{
    for (int i = 0; i < IB_MAX_RD_ATOMIC; i++) {
        set_due(&qp->resp, &qp->resp.resources[i], false);
    }
}

/* The key, or what is behind it, is not what it seemed at the request. */
static void fail_read(IbQp *qp, IbResource *res, IbStatus status)
{
    bool by_peer = status == IB_LOCAL_ACCESS_ERROR;
    IbEvent event = by_peer ? IB_EVENT_ACCESS_ERROR : IB_EVENT_OPERATION_ERROR;

    /* A stray duplicate of a finished read must not end the connection. */
    if (res->answered) {
        set_due(&qp->resp, res, false);
        return;
    }
    cancel_responses(qp);
    ib_response_acknowledge(qp, res->next_psn,
                            by_peer ? IB_NAK_ACCESS : IB_NAK_OPERATIONAL);
    if (qp->state != IB_QP_ERROR) {
        ib_qp_fail(qp, ib_event_name(event));
        ib_event(qp, event);
    }
}

static IbStatus read_payload(IbQp *qp, IbResource *res, uint8_t *payload,
                             uint32_t len)
{
    IbStatus status =
        !len ? IB_SUCCESS :
        !ib_responder_allows(qp, IB_REMOTE_READ) ? IB_LOCAL_ACCESS_ERROR :
        qp->ops->region_access(qp, &res->rest, IB_REMOTE_READ, payload, len,
                               false);

    if (status && status != IB_NOT_PRESENT) {
        fail_read(qp, res, status);
    }
    return status;
}

static void advance(IbQp *qp, IbResource *res, const IbPacket *pkt)
{
    res->starting = false;
    res->next_psn = (res->next_psn + 1) & IB_PSN_MASK;
    res->rest.va += pkt->payload_len;
    res->rest.length -= pkt->payload_len;
    if (pkt->flags & IB_LAST) {
        res->answered = true;
        set_due(&qp->resp, res, false);
    }
}

static bool send_response(IbQp *qp, IbResource *res)
{
    uint8_t *buffer = qp->ops->packet_buffer(qp, &qp->attr.path,
                                             IB_RESPONSE_PACKET);
    QEMU_UNINITIALIZED IbPacket pkt;
    IbStatus status;
    uint8_t *payload;
    size_t len;

    if (!buffer) {
        return false;
    }
    ib_packet_to_peer(&pkt, qp, IB_ATOMIC_ACKNOWLEDGE, IB_ONLY, res->next_psn);
    pkt.syndrome = IB_ACK_UNLIMITED;
    pkt.msn = qp->resp.msn;
    pkt.original = res->original;
    if (!res->atomic) {
        pkt.operation = IB_READ_RESPONSE;
        pkt.payload_len = MIN(res->rest.length, qp->attr.mtu);
        pkt.flags = (res->starting ? IB_FIRST : 0) |
                    (pkt.payload_len == res->rest.length ? IB_LAST : 0);
    }

    len = ib_packet_build(&pkt, buffer, &payload);
    status = read_payload(qp, res, payload, pkt.payload_len);
    if (!status) {
        qp->ops->packet_send(qp, &pkt, len);
        advance(qp, res, &pkt);
    }
    return status != IB_NOT_PRESENT;
}

static IbResource *first_due(IbResponder *resp)
{
    for (int age = 0; resp->responses_due && age < IB_MAX_RD_ATOMIC; age++) {
        if (resource_at(resp, age)->due) {
            return resource_at(resp, age);
        }
    }
    return NULL;
}

bool ib_response_continue(IbQp *qp, IbPacket *pkt, uint8_t *room)
{
    IbResource *res = first_due(&qp->resp);

    if (qp->state == IB_QP_ERROR || !res || res->atomic || res->starting ||
        res->next_psn != pkt->psn || res->rest.length <= qp->attr.mtu ||
        read_payload(qp, res, room, qp->attr.mtu)) {
        return false;
    }
    advance(qp, res, pkt);
    return true;
}

bool ib_response_step(IbQp *qp)
{
    IbResponder *resp = &qp->resp;
    bool fatal_nak_due = resp->ack_due && resp->ack_syndrome > IB_NAK_SEQUENCE;
    IbResource *res;

    /* A failed QP only finishes what leads up to its NAK. */
    if (resp->responses_due && qp->state == IB_QP_ERROR && !fatal_nak_due) {
        cancel_responses(qp);
        resp->ack_due = false;
    }
    res = first_due(resp);
    return res ? send_response(qp, res) : resp->ack_due && send_ack(qp);
}
