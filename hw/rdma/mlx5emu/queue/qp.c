/*
 * mlx5emu: a queue pair: the IBTA transport, fed from mlx5 queues
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/base/compat.h"
#include "hw/rdma/mlx5emu/check/awkward.h"
#include "hw/rdma/mlx5emu/queue/q-counter.h"
#include "hw/rdma/mlx5emu/queue/qp.h"
#include "hw/rdma/mlx5emu/queue/umr.h"
#include "hw/rdma/mlx5emu/trace.h"

QEMU_BUILD_BUG_ON(MLX5_LOG_MAX_MESSAGE != IB_LOG_MAX_MESSAGE);
QEMU_BUILD_BUG_ON(MLX5_LOG_MAX_FETCHES != IB_LOG_MAX_FETCHES);

static const struct {
    uint8_t syndrome;
    Mlx5Field requester_counter;
    Mlx5Field responder_counter;
} statuses[IB_STATUS__MAX] = {
    [IB_LOCAL_LENGTH_ERROR] = {
        MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR,
        .responder_counter = QUERY_Q_COUNTER_OUT_RESP_LOCAL_LENGTH_ERROR,
    },
    [IB_LOCAL_OPERATION_ERROR] = { MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR },
    [IB_LOCAL_PROTECTION_ERROR] = { MLX5_CQE_SYNDROME_LOCAL_PROT_ERR },
    [IB_LOCAL_ACCESS_ERROR] = {
        MLX5_CQE_SYNDROME_LOCAL_ACCESS_ERR,
        .responder_counter = QUERY_Q_COUNTER_OUT_RESP_REMOTE_ACCESS_ERRORS,
    },
    [IB_FLUSHED] = {
        MLX5_CQE_SYNDROME_WR_FLUSH_ERR,
        QUERY_Q_COUNTER_OUT_REQ_CQE_FLUSH_ERROR,
        QUERY_Q_COUNTER_OUT_RESP_CQE_FLUSH_ERROR,
    },
    [IB_BIND_ERROR] = { MLX5_CQE_SYNDROME_MW_BIND_ERR },
    [IB_BAD_RESPONSE] = { MLX5_CQE_SYNDROME_BAD_RESP_ERR },
    [IB_REMOTE_INVALID_REQUEST] = {
        MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR,
        QUERY_Q_COUNTER_OUT_REQ_REMOTE_INVALID_REQUEST,
    },
    [IB_REMOTE_ACCESS_ERROR] = {
        MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR,
        QUERY_Q_COUNTER_OUT_REQ_REMOTE_ACCESS_ERRORS,
    },
    [IB_REMOTE_OPERATION_ERROR] = { MLX5_CQE_SYNDROME_REMOTE_OP_ERR },
    [IB_RETRY_EXCEEDED] = {
        MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR,
        QUERY_Q_COUNTER_OUT_REQ_TRANSPORT_RETRIES_EXCEEDED,
    },
    [IB_RNR_RETRY_EXCEEDED] = {
        MLX5_CQE_SYNDROME_RNR_RETRY_EXC_ERR,
        QUERY_Q_COUNTER_OUT_REQ_RNR_RETRIES_EXCEEDED,
    },
};

/* What becomes of each event of the transport; 0 stands for nothing. */
static const struct {
    Mlx5Field counter;
    uint8_t async_event;
    Mlx5PortCounter drop;
    Mlx5Field violations;
    Mlx5Field counted_if;       /* a capability */
} events[IB_EVENT__MAX] = {
    [IB_EVENT_ESTABLISHED] = { .async_event = MLX5_EVENT_TYPE_COMM_EST },
    [IB_EVENT_INVALID_REQUEST] = {
        .async_event = MLX5_EVENT_TYPE_WQ_INVAL_REQ_ERROR,
    },
    [IB_EVENT_ACCESS_ERROR] = {
        QUERY_Q_COUNTER_OUT_RESP_REMOTE_ACCESS_ERRORS,
        MLX5_EVENT_TYPE_WQ_ACCESS_ERROR,
    },
    [IB_EVENT_WRITE_REQUEST] = { QUERY_Q_COUNTER_OUT_RX_WRITE_REQUESTS },
    [IB_EVENT_READ_REQUEST] = { QUERY_Q_COUNTER_OUT_RX_READ_REQUESTS },
    [IB_EVENT_ATOMIC_REQUEST] = { QUERY_Q_COUNTER_OUT_RX_ATOMIC_REQUESTS },
    [IB_EVENT_OUT_OF_BUFFER] = {
        QUERY_Q_COUNTER_OUT_OUT_OF_BUFFER,
        .drop = MLX5_DROP_RX_NO_BUFFER,
    },
    [IB_EVENT_OUT_OF_SEQUENCE] = { QUERY_Q_COUNTER_OUT_OUT_OF_SEQUENCE },
    [IB_EVENT_DUPLICATE_REQUEST] = { QUERY_Q_COUNTER_OUT_DUPLICATE_REQUEST },
    [IB_EVENT_RNR_NAK] = { QUERY_Q_COUNTER_OUT_RNR_NAK_RETRY_ERR },
    [IB_EVENT_SEQUENCE_NAK] = { QUERY_Q_COUNTER_OUT_PACKET_SEQ_ERR },
    [IB_EVENT_IMPLIED_NAK] = { QUERY_Q_COUNTER_OUT_IMPLIED_NAK_SEQ_ERR },
    [IB_EVENT_ACK_TIMEOUT] = { QUERY_Q_COUNTER_OUT_LOCAL_ACK_TIMEOUT_ERR },
    [IB_EVENT_BAD_PKEY] = {
        .drop = MLX5_DROP_RDMA_PKEY, PORT_INFO_P_KEY_VIOLATIONS, HCA_CAP_PKV,
    },
    [IB_EVENT_BAD_QKEY] = {
        .drop = MLX5_DROP_RDMA_QKEY, PORT_INFO_Q_KEY_VIOLATIONS, HCA_CAP_QKV,
    },
    [IB_EVENT_UNEXPECTED_PACKET] = { .drop = MLX5_DROP_RDMA_UNEXPECTED },
};

static Mlx5Qp *to_qp(IbQp *ib)
{
    return container_of(ib, Mlx5Qp, ib);
}

static Mlx5SendWork *to_work(IbWork *ib)
{
    return container_of(ib, Mlx5SendWork, ib);
}

static IbStatus to_status(uint8_t syndrome)
{
    IbStatus status = IB_SUCCESS;

    while (statuses[status].syndrome != syndrome) {
        status++;
        assert(status < IB_STATUS__MAX);
    }
    return status;
}

static void count(Mlx5Qp *qp, Mlx5Field counter)
{
    if (counter) {
        mlx5_q_count(qp->obj.fn, mlx5_get(qp->context, QPC_COUNTER_SET_ID),
                     counter);
    }
}

static void cq_failed(Mlx5Qp *qp)
{
    if (qp->ib.state != IB_QP_ERROR) {
        ib_qp_fail(&qp->ib);
        mlx5_event_raise_on_queue(&qp->obj, MLX5_EVENT_TYPE_WQ_CATAS_ERROR);
    }
}

static int64_t qp_now(IbQp *ib)
{
    return mlx5_now();
}

static void qp_event(IbQp *ib, IbEvent event)
{
    Mlx5Qp *qp = to_qp(ib);

    count(qp, events[event].counter);
    if (events[event].async_event) {
        mlx5_event_raise_on_queue(&qp->obj, events[event].async_event);
    }
    if (events[event].drop) {
        mlx5_port_drop(qp->port, events[event].drop);
    }
    if (events[event].violations &&
        mlx5_cap(qp->obj.fn, events[event].counted_if)) {
        ib_count_violation(&qp->port->ib, events[event].violations);
    }
}

static uint8_t *qp_packet_buffer(IbQp *ib, const IbPath *path, bool is_ack)
{
    Mlx5Qp *qp = to_qp(ib);

    qp->packet_path = path;
    return mlx5_port_claim_packet(qp->port, &qp->task, is_ack, path);
}

static void trace_packet(Mlx5Qp *qp, const char *direction, const IbPacket *pkt)
{
    if (trace_event_get_state_backends(TRACE_MLX5EMU_PACKET)) {
        trace_mlx5emu_packet(qp->obj.number, direction,
                             ib_service_name(pkt->service), ib_packet_name(pkt),
                             pkt->dest_qpn, pkt->psn, pkt->payload_len,
                             pkt->syndrome);
    }
}

static void qp_packet_send(IbQp *ib, const IbPacket *pkt, size_t len)
{
    Mlx5Qp *qp = to_qp(ib);

    trace_packet(qp, "sends", pkt);
    mlx5_port_send_packet(qp->port, qp->packet_path, len, qp->obj.number);
}

/* When memory is short, each QP still makes progress, one WQE at a time. */
static bool may_fetch(Mlx5Qp *qp)
{
    Mlx5Function *fn = qp->obj.fn;

    if (fn->memory_used < MLX5_MEMORY_LIMIT + MLX5_WORK_RESERVE) {
        return qp->sq.fetched == qp->sq.completed ||
               fn->work_memory < MLX5_WORK_POOL;
    }
    if (qp->sq.posted != qp->sq.completed) {
        mlx5_task_schedule_by(&qp->task,
                              mlx5_now() + mlx5_longest_poll_interval(fn));
    }
    return false;
}

static void count_work_memory(Mlx5Function *fn, ssize_t bytes)
{
    fn->memory_used += bytes;
    fn->work_memory += bytes;
}

static IbWork *qp_work_fetch(IbQp *ib)
{
    Mlx5Qp *qp = to_qp(ib);
    Mlx5Function *fn = qp->obj.fn;
    QEMU_UNINITIALIZED uint8_t wqe[MLX5_MAX_SEND_WQE];
    Mlx5SendWork *work;
    Mlx5WqeInfo info;

    if (!may_fetch(qp) || !mlx5_sq_fetch(&qp->sq, &info, wqe)) {
        return NULL;
    }
    work = g_malloc(sizeof(*work) + info.bytes);
    *work = (Mlx5SendWork) { .info = info };
    memcpy(work->wqe, wqe, info.bytes);
    count_work_memory(fn, sizeof(*work) + info.bytes);
    mlx5_send_work_decode(qp, work);
    if (!work->ib.error) {
        work->ib.error = to_status(mlx5_sq_injected_error(&qp->sq));
    }
    return &work->ib;
}

static void qp_work_discard(IbQp *ib, IbWork *ib_work)
{
    Mlx5SendWork *work = to_work(ib_work);

    count_work_memory(to_qp(ib)->obj.fn, -(sizeof(*work) + work->info.bytes));
    g_free(work);
}

static IbStatus qp_work_execute(IbQp *ib, IbWork *ib_work)
{
    Mlx5Qp *qp = to_qp(ib);
    Mlx5SendWork *work = to_work(ib_work);
    Mlx5UmrIssuer issuer = {
        .qp = &qp->obj,
        .pd = qp->pd,
        .privileged = mlx5_get(qp->context, QPC_RLKY),
        .any_pd = mlx5_qp_type(qp) == MLX5_QP_ST_REG_UMR,
    };

    if (work->info.opcode == MLX5_OPCODE_NOP) {
        return IB_SUCCESS;
    }
    return to_status(mlx5_umr_execute(&issuer, work->wqe, work->info.bytes));
}

/*
 * Scatter to CQE is an offer that we may decline. Unless we are being awkward,
 * we do with 128-byte entries, where rdma-core before version 64 copies a
 * result from the wrong place.
 */
static bool result_goes_in_cqe(Mlx5Qp *qp, Mlx5SendWork *work)
{
    unsigned offer = mlx5_get(qp->context, QPC_CS_REQ);
    unsigned room = mlx5_cq_data_room(qp->sq.cq);

    return ib_fetches_data(work->ib.operation) && work->info.signalled &&
           offer && qp->ib.attr.service == IB_RC && work->ib.length &&
           work->ib.length <= (offer == MLX5_QPC_CS_REQ_UP_TO_64B
                               ? room : CQE_BYTES / 2) &&
           (room < CQE_BYTES || qp->obj.fn->awkward);
}

static IbStatus qp_work_copy(IbQp *ib, IbWork *ib_work, uint32_t offset,
                             uint8_t *buf, uint32_t len)
{
    Mlx5SendWork *work = to_work(ib_work);

    if (result_goes_in_cqe(to_qp(ib), work)) {
        work->result_in_cqe = true;
        memcpy(work->result + offset, buf, len);
        buf = NULL;
    }
    return to_status(mlx5_sgl_copy(&work->data, offset, buf, len));
}

static void qp_work_complete(IbQp *ib, IbWork *ib_work, IbStatus status)
{
    Mlx5Qp *qp = to_qp(ib);
    Mlx5SendWork *work = to_work(ib_work);
    bool has_result = work->result_in_cqe && !status;

    if (status) {
        count(qp, QUERY_Q_COUNTER_OUT_REQ_CQE_ERROR);
        count(qp, statuses[status].requester_counter);
    }
    if (!mlx5_sq_complete(&qp->sq, &work->info, statuses[status].syndrome,
                          ib_work->length, has_result ? work->result : NULL)) {
        cq_failed(qp);
    }
    qp_work_discard(ib, ib_work);
}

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

static bool qp_xrc_srq_exists(IbQp *ib, uint32_t srqn)
{
    return srq_for(to_qp(ib), srqn);
}

static bool qp_receive_claim(IbQp *ib, uint32_t srqn)
{
    Mlx5Qp *qp = to_qp(ib);
    Mlx5Srq *srq = srq_for(qp, srqn);

    qp->receive_srqn = srqn;
    return srq ? mlx5_srq_take(srq, &qp->receive)
               : mlx5_rq_take(&qp->rq, &qp->receive);
}

static bool message_goes_in_cqe(Mlx5Qp *qp, const IbPacket *pkt)
{
    unsigned offer = mlx5_get(qp->context, QPC_CS_RES);

    return offer && pkt && pkt->operation == IB_SEND && pkt->service != IB_UD &&
           pkt->flags & IB_FIRST && pkt->payload_len && qp->receive_cq &&
           pkt->payload_len <= (offer == MLX5_QPC_CS_RES_UP_TO_64B
                                ? mlx5_cq_data_room(qp->receive_cq)
                                : CQE_BYTES / 2);
}

static IbStatus qp_receive_write(IbQp *ib, const IbPacket *pkt, uint32_t offset,
                                 const uint8_t *buf, uint32_t len)
{
    Mlx5Qp *qp = to_qp(ib);
    Mlx5Srq *srq = srq_for(qp, qp->receive_srqn);
    Mlx5Sgl owner = {
        .queue = &qp->obj,
        .pd = srq ? srq->pd : qp->pd,
        .privileged = srq ? srq->privileged : mlx5_get(qp->context, QPC_RLKY),
    };

    /* The WQE is checked all the same. */
    if (message_goes_in_cqe(qp, pkt)) {
        buf = NULL;
    }
    return to_status(mlx5_recv_wqe_write(&qp->receive, owner, offset, buf,
                                         len));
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
    mlx5_set(cqe, CQE_ROCE_L3_TYPE, origin->ipv4
                                    ? MLX5_CQE_ROCE_L3_HEADER_TYPE_IPV4
                                    : MLX5_CQE_ROCE_L3_HEADER_TYPE_IPV6);
    mlx5_set(cqe, CQE_HAS_VLAN, origin->has_vlan);
    mlx5_set(cqe, CQE_VLAN_INFO, origin->vlan_tci);
}

static void qp_receive_complete(IbQp *ib, IbStatus status, const IbPacket *last,
                                uint32_t length)
{
    Mlx5Qp *qp = to_qp(ib);
    Mlx5Srq *srq = srq_for(qp, qp->receive_srqn);
    bool xrc = srq && ib->attr.service == IB_XRC;
    Mlx5Cq *cq = xrc ? srq->cq : qp->receive_cq;
    uint8_t cqe[CQE_BYTES] = { 0 };

    if (status) {
        count(qp, QUERY_Q_COUNTER_OUT_RESP_CQE_ERROR);
        count(qp, statuses[status].responder_counter);
        mlx5_set(cqe, CQE_OPCODE, MLX5_CQE_RESP_ERR);
        mlx5_set(cqe, CQE_SYNDROME,
                 qp->receive.injected_error ?: statuses[status].syndrome);
    } else {
        describe_message(cqe, last);
    }
    mlx5_set(cqe, CQE_QPN, qp->obj.number);
    mlx5_cqe_identify(qp->obj.fn, cqe,
                      xrc ? mlx5_get(srq->context, XRC_SRQC_USER_INDEX)
                          : mlx5_get(qp->context, QPC_USER_INDEX),
                      srq ? srq->obj.number : 0);
    mlx5_set(cqe, CQE_WQE_COUNTER, qp->receive.index);
    mlx5_set(cqe, CQE_BYTE_CNT, length);
    if (!cq || !mlx5_cq_post(cq, &qp->obj, cqe, last && last->solicited,
                             message_goes_in_cqe(qp, last) ? last->payload
                                                           : NULL)) {
        cq_failed(qp);
    }
}

/* For XRC, the peer's keys belong to the PD of the SRQ that it names. */
static Mlx5KeyUser peer_as_key_user(Mlx5Qp *qp, uint32_t srqn)
{
    Mlx5KeyUser user = { qp->obj.fn, qp->pd, qp->obj.number };

    if (qp->ib.attr.service == IB_XRC) {
        Mlx5Srq *srq = srq_for(qp, srqn);

        user.pd = srq ? srq->pd : NULL;
    }
    return user;
}

/* A peer's bad key is not our driver's fault, so it is only traced. */
static bool peer_key_accepted(Mlx5Qp *qp, uint32_t rkey, const char *refusal)
{
    if (refusal) {
        trace_mlx5emu_rkey_refused(qp->obj.number, rkey, refusal);
    }
    return !refusal;
}

static bool qp_region_access(IbQp *ib, const IbRegion *region, IbAccess access,
                             uint8_t *buf, bool to_memory)
{
    Mlx5Qp *qp = to_qp(ib);
    Mlx5KeyUser user = peer_as_key_user(qp, region->srqn);

    user.right = access == IB_REMOTE_READ ? MKC_RR :
                 access == IB_REMOTE_WRITE ? MKC_RW : MKC_A;
    return peer_key_accepted(qp, region->rkey,
                             mlx5_mkey_access(&user, region->rkey, region->va,
                                              buf, region->length, to_memory));
}

static bool qp_key_invalidate(IbQp *ib, uint32_t rkey, uint32_t srqn)
{
    Mlx5Qp *qp = to_qp(ib);
    Mlx5KeyUser user = peer_as_key_user(qp, srqn);

    return peer_key_accepted(qp, rkey, mlx5_mkey_invalidate(&user, rkey));
}

static const IbQpOps qp_ops = {
    .now = qp_now,
    .event = qp_event,
    .packet_buffer = qp_packet_buffer,
    .packet_send = qp_packet_send,
    .work_fetch = qp_work_fetch,
    .work_execute = qp_work_execute,
    .work_copy = qp_work_copy,
    .work_complete = qp_work_complete,
    .work_discard = qp_work_discard,
    .receive_claim = qp_receive_claim,
    .receive_write = qp_receive_write,
    .receive_complete = qp_receive_complete,
    .region_access = qp_region_access,
    .key_invalidate = qp_key_invalidate,
    .xrc_srq_exists = qp_xrc_srq_exists,
};

static bool qp_step(Mlx5Task *task)
{
    Mlx5Qp *qp = container_of(task, Mlx5Qp, task);
    bool worked;

    /* The subnet manager can change the entry at any time. */
    qp->ib.attr.pkey = qp->port->ib.pkeys[qp->pkey_index];
    worked = ib_qp_step(&qp->ib);
    if (worked && qp->ib.state >= IB_QP_SQ_ERROR) {
        mlx5_awkward_slow_flush(qp->obj.fn, task);
    }
    if (qp->ib.state != IB_QP_ERROR) {
        if (!worked && ib_qp_deadline(&qp->ib)) {
            mlx5_task_schedule_by(task, ib_qp_deadline(&qp->ib));
        }
    } else if (qp->rq.entries) {
        mlx5_flush_poll(&qp->flush_poll, qp->obj.fn, task, worked);
    } else if (qp->srq && !worked && !qp->last_wqe_reported) {
        qp->last_wqe_reported = true;
        mlx5_event_raise_on_queue(&qp->obj, MLX5_EVENT_TYPE_SRQ_LAST_WQE);
    }
    return worked;
}

void mlx5_qp_start(Mlx5Qp *qp, Mlx5Port *port)
{
    qp->port = port;
    ib_qp_init(&qp->ib, &qp_ops);
    mlx5_task_init(&qp->task, qp->obj.fn->engine, qp_step);
    mlx5_task_schedule(&qp->task);
}

void mlx5_qp_reset(Mlx5Qp *qp)
{
    ib_qp_reset(&qp->ib);
    mlx5_sq_reset(&qp->sq);
    mlx5_rq_reset(&qp->rq);
    mlx5_task_cancel(&qp->task);
    qp->flush_poll = (Mlx5FlushPoll) { 0 };
    qp->last_wqe_reported = false;
}

void mlx5_qp_receive(Mlx5Qp *qp, const IbPacket *pkt)
{
    IbEndport *port = &qp->port->ib;

    /* QP 1 is in all partitions of its port. */
    qp->ib.attr.pkey = mlx5_qp_type(qp) == MLX5_QP_ST_QP1
                       ? ib_matching_pkey(port, pkt->pkey)
                       : port->pkeys[qp->pkey_index];
    trace_packet(qp, "receives", pkt);
    ib_qp_receive(&qp->ib, pkt);
    mlx5_task_schedule(&qp->task);
}
