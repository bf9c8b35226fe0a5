/*
 * mlx5emu: the receive WQEs and the memory that a QP's responder uses
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/rdma/diagnosis.h"
#include "hw/rdma/mlx5emu/mlx5/rdma/outcome.h"
#include "hw/rdma/mlx5emu/mlx5/rdma/receive.h"
#include "hw/rdma/mlx5emu/trace.h"

/* The SRQ that serves a packet. An XRC SRQ can be destroyed at any time. */
static Mlx5Srq *srq_for(Mlx5Qp *qp, uint32_t srqn)
{
    Mlx5Srq *srq;

    if (qp->ib.attr.service != IB_XRC) {
        return qp->srq;
    }
    srq = mlx5_object_find(qp->obj.fn, qp->xrc_srq_type, srqn);
    return srq && srq->xrcd && srq->xrcd == qp->xrcd ? srq : NULL;
}

bool mlx5_xrc_srq_exists(IbQp *ib, uint32_t srqn)
{
    return srq_for(mlx5_qp_of(ib), srqn);
}

/* An XRC SRQ and an XRQ have their own CQ and user index. */
static bool srq_completes(Mlx5Qp *qp, Mlx5Srq *srq)
{
    return srq && (qp->ib.attr.service == IB_XRC || mlx5_xrq_of(srq));
}

static Mlx5Cq *cq_for(Mlx5Qp *qp, Mlx5Srq *srq)
{
    return srq_completes(qp, srq) ? srq->cq : qp->receive_cq;
}

bool mlx5_receive_claim(IbQp *ib, const IbPacket *pkt)
{
    Mlx5Qp *qp = mlx5_qp_of(ib);
    Mlx5Srq *srq;
    bool claimed;

    qp->receive_srqn = pkt ? pkt->region.srqn : 0;
    srq = srq_for(qp, qp->receive_srqn);
    claimed = !srq ? mlx5_rq_take(&qp->rq, &qp->receive) :
              mlx5_xrq_of(srq) ? mlx5_tags_claim(qp, pkt)
                               : mlx5_srq_take(srq, &qp->receive);
    if (!claimed && pkt) {
        mlx5_explain_no_receive(qp, srq ? &srq->rq : &qp->rq);
    }
    return claimed;
}

bool mlx5_receive_return(IbQp *ib)
{
    Mlx5Qp *qp = mlx5_qp_of(ib);

    if (qp->srq && mlx5_xrq_of(qp->srq)) {
        return false;
    }
    mlx5_rq_put_back(qp->srq ? &qp->srq->rq : &qp->rq, &qp->receive);
    return true;
}

static bool message_goes_in_cqe(Mlx5Qp *qp, const IbPacket *pkt)
{
    unsigned offer = mlx5_get(qp->context, QPC_CS_RES);

    return offer && pkt && pkt->operation == IB_SEND && pkt->service != IB_UD &&
           pkt->flags & IB_FIRST && pkt->payload_len && qp->receive_cq &&
           !mlx5_xrq_of(qp->srq) &&
           pkt->payload_len <= (offer == MLX5_QPC_CS_RES_UP_TO_64B
                                ? mlx5_cq_data_room(qp->receive_cq)
                                : CQE_BYTES / 2);
}

static void explain_page_fault(Mlx5Qp *qp)
{
    if (qp->ib.in_hand) {
        ib_explain_packet(&qp->ib, IB_CAUSE_PAGE_FAULT,
                          "its memory has to be paged in first");
    }
}

static void explain_receive(Mlx5Qp *qp, const IbPacket *pkt,
                            Mlx5Syndrome syndrome, const Mlx5KeyFault *fault,
                            uint64_t length)
{
    if (qp->receive.injected_error) {
        ib_note(mlx5_qp_witness(&qp->ib), IB_CAUSE_INJECTED,
                "failed a receive");
    } else if (fault->refusal) {
        mlx5_explain_receive(qp, fault);
    } else if (syndrome == MLX5_SGL_PAGE_FAULT) {
        explain_page_fault(qp);
    } else {
        mlx5_explain_short_receive(qp, pkt, length);
    }
}

IbStatus mlx5_receive_write(IbQp *ib, const IbPacket *pkt, uint32_t offset,
                            const uint8_t *buf, uint32_t len)
{
    Mlx5Qp *qp = mlx5_qp_of(ib);
    Mlx5Srq *srq = srq_for(qp, qp->receive_srqn);
    QEMU_UNINITIALIZED Mlx5KeyFault fault;
    Mlx5Sgl owner = {
        .queue = qp->queue,
        .pd = srq ? srq->pd : qp->pd,
        .privileged = srq ? srq->privileged : mlx5_get(qp->context, QPC_RLKY),
        .may_fault = !mlx5_xrq_of(srq) &&
                     mlx5_may_fault(&qp->odp, srq ? ODP_SERVICE_SRQ_RECEIVE
                                                  : ODP_SERVICE_RECEIVE),
        .cq = cq_for(qp, srq),
        .fault = &fault,
    };
    Mlx5Syndrome syndrome;

    fault.refusal = NULL;
    if (mlx5_xrq_of(srq)) {
        mlx5_tags_strip(&qp->tagging, &offset, &buf, &len);
    }
    /* The WQE is checked all the same. */
    if (message_goes_in_cqe(qp, pkt)) {
        buf = NULL;
    }
    syndrome = mlx5_recv_wqe_write(&qp->receive, owner, offset, buf, len);
    if (syndrome == MLX5_SGL_PAGE_FAULT && !mlx5_page_in_receive(qp, srq)) {
        owner.may_fault = false;
        syndrome = mlx5_recv_wqe_write(&qp->receive, owner, offset, buf, len);
    }
    if (syndrome) {
        explain_receive(qp, pkt, syndrome, &fault, (uint64_t)offset + len);
    }

    /* Whatever its syndrome, an injected error must end the receive. */
    if (qp->receive.injected_error && !ib_is_reliable(pkt->service)) {
        return IB_LOCAL_PROTECTION_ERROR;
    }
    return mlx5_status_of(syndrome, &qp->cause);
}

static void describe_message(uint8_t *cqe, const IbPacket *last)
{
    const IbOrigin *origin = last->origin;
    uint8_t opcode = MLX5_CQE_RESP_SEND;

    if (last->operation == IB_WRITE) {
        opcode = MLX5_CQE_RESP_WR_IMM;
    } else if (last->flags & IB_IMMEDIATE) {
        opcode = MLX5_CQE_RESP_SEND_IMM;
    } else if (last->flags & IB_INVALIDATE) {
        opcode = MLX5_CQE_RESP_SEND_INV;
    }
    mlx5_set(cqe, CQE_OPCODE, opcode);
    mlx5_set(cqe, CQE_IMMEDIATE, opcode == MLX5_CQE_RESP_SEND
                                 ? last->pkey : last->immediate);
    mlx5_set(cqe, CQE_SOURCE_QPN, last->source_qpn);
    mlx5_set(cqe, CQE_GRH, last->service == IB_UD && !origin->local);
    if (origin->has_lrh) {
        mlx5_set(cqe, CQE_SLID, origin->slid);
        mlx5_set(cqe, CQE_SL, origin->sl);
        mlx5_set(cqe, CQE_ML_PATH, origin->path_bits);
        return;
    }
    mlx5_set(cqe, CQE_ROCE_L3_TYPE,
             origin->roce_v1 ? MLX5_CQE_ROCE_L3_HEADER_TYPE_GRH :
             origin->ipv4 ? MLX5_CQE_ROCE_L3_HEADER_TYPE_IPV4
                          : MLX5_CQE_ROCE_L3_HEADER_TYPE_IPV6);
    mlx5_set(cqe, CQE_HAS_VLAN, origin->has_vlan);
    mlx5_set(cqe, CQE_VLAN_INFO, origin->vlan_tci);
}

static void describe_failure(uint8_t *cqe, Mlx5Qp *qp, IbStatus status)
{
    Mlx5Syndrome syndrome = mlx5_receive_failed(qp, status);

    mlx5_cqe_set_error(cqe, qp->receive.injected_error ?: syndrome, true);
}

void mlx5_receive_complete(IbQp *ib, IbStatus status, const IbPacket *last,
                           uint32_t length)
{
    Mlx5Qp *qp = mlx5_qp_of(ib);
    Mlx5Srq *srq = srq_for(qp, qp->receive_srqn);
    Mlx5Cq *cq = cq_for(qp, srq);
    uint8_t cqe[CQE_BYTES] = { 0 };

    if (status) {
        describe_failure(cqe, qp, status);
    } else {
        describe_message(cqe, last);
    }
    mlx5_set(cqe, CQE_QPN, qp->queue->number);
    mlx5_cqe_identify(qp->obj.fn, cqe,
                      srq_completes(qp, srq)
                      ? srq->user_index : mlx5_get(qp->context, QPC_USER_INDEX),
                      srq ? srq->obj.number : 0);
    mlx5_set(cqe, CQE_WQE_COUNTER, qp->receive.index);
    mlx5_set(cqe, CQE_BYTE_CNT, length);
    if (mlx5_xrq_of(srq) && !mlx5_tags_describe(qp, cqe)) {
        return;
    }
    if (!cq || !mlx5_cq_post(cq, qp->queue, cqe, last && last->solicited,
                             message_goes_in_cqe(qp, last) ? last->payload
                                                           : NULL)) {
        mlx5_qp_cq_failed(qp, cq);
    }
}

/* For XRC, the peer's keys belong to the PD of the SRQ that it names. */
static Mlx5KeyUser peer_as_key_user(Mlx5Qp *qp, uint32_t srqn)
{
    Mlx5KeyUser user = {
        qp->obj.fn, qp->pd, qp->queue->number,
        .cq = qp->receive_cq ?: qp->sq.cq,
    };

    if (qp->ib.attr.service == IB_XRC) {
        Mlx5Srq *srq = srq_for(qp, srqn);

        user.pd = srq ? srq->pd : NULL;
    }
    return user;
}

/* A peer's bad key is not our driver's fault, so there is no report. */
static void refuse_key(Mlx5Qp *qp, const Mlx5KeyFault *fault)
{
    trace_mlx5emu_rkey_refused(qp->queue->number, fault->key,
                               fault->refusal->text);
    mlx5_explain_rkey(qp, fault);
}

IbStatus mlx5_region_access(IbQp *ib, const IbRegion *region, IbAccess access,
                            uint8_t *buf, uint32_t len, bool to_memory)
{
    Mlx5Qp *qp = mlx5_qp_of(ib);
    Mlx5KeyUser user = peer_as_key_user(qp, region->srqn);
    const Mlx5Refusal *refusal;

    user.right = access == IB_REMOTE_READ ? MKC_RR :
                 access == IB_REMOTE_WRITE ? MKC_RW : MKC_A;
    user.loan = qp->loan;
    refusal = mlx5_mkey_access(&user, region->rkey, region->va, buf, len,
                               to_memory);
    if (refusal == &mlx5_page_absent &&
        mlx5_page_in_region(qp, region, access)) {
        explain_page_fault(qp);
        return IB_NOT_PRESENT;
    }
    if (!refusal) {
        return IB_SUCCESS;
    }
    refuse_key(qp, &(Mlx5KeyFault) {
        refusal, user, region->rkey, region->va, region->length,
    });
    qp->cause = mlx5_refusal_syndrome(refusal, user.right);
    return refusal->test == MLX5_KEY_INNER || refusal->test == MLX5_KEY_MEMORY
           ? IB_LOCAL_PROTECTION_ERROR : IB_LOCAL_ACCESS_ERROR;
}

bool mlx5_key_invalidate(IbQp *ib, uint32_t rkey, uint32_t srqn)
{
    Mlx5Qp *qp = mlx5_qp_of(ib);
    Mlx5KeyUser user = peer_as_key_user(qp, srqn);
    const Mlx5Refusal *refusal = mlx5_mkey_invalidate(&user, rkey);

    if (refusal) {
        refuse_key(qp, &(Mlx5KeyFault) { refusal, user, rkey });
    }
    return !refusal;
}
