/*
 * mlx5emu: the transport's errors and events, as the driver sees them
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/rdma/diagnosis.h"
#include "hw/rdma/mlx5emu/mlx5/rdma/outcome.h"
#include "hw/rdma/mlx5emu/mlx5/rdma/q-counter.h"
#include "hw/rdma/mlx5emu/trace.h"

#define COUNTER(name)   QUERY_Q_COUNTER_OUT_ ## name

static const struct {
    uint8_t syndrome;
    Mlx5Field requester_counter;
    Mlx5Field responder_counter;
} statuses[IB_STATUS__MAX] = {
    [IB_LOCAL_LENGTH_ERROR] = {
        MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR,
        COUNTER(REQ_LOCAL_LENGTH_ERROR), COUNTER(RESP_LOCAL_LENGTH_ERROR),
    },
    [IB_LOCAL_OPERATION_ERROR] = {
        MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR,
        COUNTER(LOCAL_OPERATION_ERROR), COUNTER(RESP_LOCAL_QP_ERROR),
    },
    [IB_LOCAL_PROTECTION_ERROR] = {
        MLX5_CQE_SYNDROME_LOCAL_PROT_ERR,
        COUNTER(REQ_LOCAL_PROTECTION), COUNTER(RESP_LOCAL_PROTECTION),
    },
    [IB_LOCAL_ACCESS_ERROR] = {
        MLX5_CQE_SYNDROME_LOCAL_ACCESS_ERR,
        0, COUNTER(RESP_REMOTE_ACCESS_ERRORS),
    },
    [IB_FLUSHED] = {
        MLX5_CQE_SYNDROME_WR_FLUSH_ERR,
        COUNTER(REQ_CQE_FLUSH_ERROR), COUNTER(RESP_CQE_FLUSH_ERROR),
    },
    [IB_BIND_ERROR] = {
        MLX5_CQE_SYNDROME_MW_BIND_ERR, COUNTER(REQ_MW_BINDING),
    },
    [IB_BAD_RESPONSE] = {
        MLX5_CQE_SYNDROME_BAD_RESP_ERR, COUNTER(REQ_BAD_RESPONSE),
    },
    [IB_REMOTE_INVALID_REQUEST] = {
        MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR,
        COUNTER(REQ_REMOTE_INVALID_REQUEST),
        COUNTER(RESP_REMOTE_INVALID_REQUEST),
    },
    [IB_REMOTE_ACCESS_ERROR] = {
        MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR, COUNTER(REQ_REMOTE_ACCESS_ERRORS),
    },
    [IB_REMOTE_OPERATION_ERROR] = {
        MLX5_CQE_SYNDROME_REMOTE_OP_ERR, COUNTER(REQ_REMOTE_OPERATION_ERRORS),
    },
    [IB_RETRY_EXCEEDED] = {
        MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR,
        COUNTER(REQ_TRANSPORT_RETRIES_EXCEEDED),
    },
    [IB_RNR_RETRY_EXCEEDED] = {
        MLX5_CQE_SYNDROME_RNR_RETRY_EXC_ERR, COUNTER(REQ_RNR_RETRIES_EXCEEDED),
    },
    [IB_ABANDONED] = { MLX5_CQE_SYNDROME_REMOTE_ABORTED_ERR },
    [IB_NOT_PRESENT] = { MLX5_SGL_PAGE_FAULT },
};

/* What becomes of each event of the transport; 0 stands for nothing. */
static const struct {
    Mlx5Field counter;
    uint8_t async_event;
    NetPortCounter drop;
    Mlx5Field violations;
    Mlx5Field counted_if;       /* a capability */
    Mlx5Syndrome error;         /* unless the responder knows a cause */
} events[IB_EVENT__MAX] = {
    [IB_EVENT_ESTABLISHED] = { .async_event = MLX5_EVENT_TYPE_COMM_EST },
    [IB_EVENT_INVALID_REQUEST] = {
        .async_event = MLX5_EVENT_TYPE_WQ_INVAL_REQ_ERROR,
        .error = MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR,
    },
    [IB_EVENT_ACCESS_ERROR] = {
        .async_event = MLX5_EVENT_TYPE_WQ_ACCESS_ERROR,
        .error = MLX5_CQE_SYNDROME_LOCAL_ACCESS_ERR,
    },

    /* The peer hears of an invalid request, but a card raises these so. */
    [IB_EVENT_PACKET_LENGTH] = {
        .async_event = MLX5_EVENT_TYPE_WQ_ACCESS_ERROR,
        .error = MLX5_PACKET_LENGTH,
    },
    [IB_EVENT_MISALIGNED_ATOMIC] = {
        .async_event = MLX5_EVENT_TYPE_WQ_ACCESS_ERROR,
        .error = MLX5_MISALIGNED_ATOMIC,
    },

    [IB_EVENT_OPERATION_ERROR] = {
        .async_event = MLX5_EVENT_TYPE_WQ_CATAS_ERROR,
        .error = MLX5_CQE_SYNDROME_LOCAL_PROT_ERR,
    },
    [IB_EVENT_MIGRATED] = { .async_event = MLX5_EVENT_TYPE_PATH_MIG },
    [IB_EVENT_MIGRATION_FAILED] = {
        .async_event = MLX5_EVENT_TYPE_PATH_MIG_FAILED,
    },
    [IB_EVENT_WRITE_REQUEST] = { COUNTER(RX_WRITE_REQUESTS) },
    [IB_EVENT_READ_REQUEST] = { COUNTER(RX_READ_REQUESTS) },
    [IB_EVENT_ATOMIC_REQUEST] = { COUNTER(RX_ATOMIC_REQUESTS) },
    [IB_EVENT_OUT_OF_BUFFER] = {
        COUNTER(OUT_OF_BUFFER),
        .drop = NET_DROP_RX_NO_BUFFER,
    },
    [IB_EVENT_OUT_OF_SEQUENCE] = { COUNTER(OUT_OF_SEQUENCE) },
    [IB_EVENT_DUPLICATE_REQUEST] = { COUNTER(DUPLICATE_REQUEST) },
    [IB_EVENT_RNR_NAK] = { COUNTER(RNR_NAK_RETRY_ERR) },
    [IB_EVENT_SEQUENCE_NAK] = { COUNTER(PACKET_SEQ_ERR) },
    [IB_EVENT_IMPLIED_NAK] = { COUNTER(IMPLIED_NAK_SEQ_ERR) },
    [IB_EVENT_ACK_TIMEOUT] = { COUNTER(LOCAL_ACK_TIMEOUT_ERR) },
    [IB_EVENT_EARLY_REPEAT] = { COUNTER(ROCE_ADP_RETRANS) },
    [IB_EVENT_BAD_PKEY] = {
        .drop = NET_DROP_RDMA_PKEY, PORT_INFO_P_KEY_VIOLATIONS, HCA_CAP_PKV,
    },
    [IB_EVENT_BAD_QKEY] = {
        .drop = NET_DROP_RDMA_QKEY, PORT_INFO_Q_KEY_VIOLATIONS, HCA_CAP_QKV,
    },
    [IB_EVENT_UNEXPECTED_PACKET] = { .drop = NET_DROP_RDMA_UNEXPECTED },
    [IB_EVENT_MESSAGE_TOO_LONG] = { .drop = NET_DROP_RDMA_TOO_LONG },
};

IbStatus mlx5_error_status(Mlx5Syndrome syndrome)
{
    IbStatus status = IB_SUCCESS;

    while (statuses[status].syndrome != mlx5_syndrome_status(syndrome)) {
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

static Mlx5Syndrome failed(Mlx5Qp *qp, IbStatus status, Mlx5Syndrome cause,
                           bool receive)
{
    Mlx5Syndrome syndrome = statuses[status].syndrome;

    if (status == IB_FLUSHED) {
        syndrome = mlx5_flush_syndrome(receive ? &qp->rq.stopped_by_driver
                                               : &qp->sq.stopped_by_driver);
    } else if (mlx5_syndrome_status(cause) == syndrome) {
        syndrome = cause;
    }
    count(qp, receive ? COUNTER(RESP_CQE_ERROR) : COUNTER(REQ_CQE_ERROR));
    if (syndrome != MLX5_FIRST_FLUSH) {
        count(qp, receive ? statuses[status].responder_counter
                          : statuses[status].requester_counter);
    }
    syndrome = mlx5_syndrome_complete(syndrome, receive);
    trace_mlx5emu_wqe_failed(qp->obj.number, receive ? "receive" : "send",
                             syndrome);
    mlx5_qp_note_error(qp, syndrome);
    return syndrome;
}

Mlx5Syndrome mlx5_send_failed(Mlx5Qp *qp, IbStatus status, Mlx5Syndrome cause)
{
    return failed(qp, status, cause, false);
}

Mlx5Syndrome mlx5_receive_failed(Mlx5Qp *qp, IbStatus status)
{
    return failed(qp, status, qp->cause, true);
}

void mlx5_qp_cq_failed(Mlx5Qp *qp, const Mlx5Cq *cq)
{
    if (qp->ib.state != IB_QP_ERROR) {
        mlx5_explain_cq_failure(qp, cq);
        ib_qp_fail(&qp->ib, "CQ error");
        count(qp, COUNTER(CQ_OVERFLOW));
        mlx5_qp_note_error(qp, MLX5_CQ_FAILED);
        mlx5_qp_raise(qp, MLX5_EVENT_TYPE_WQ_CATAS_ERROR);
    }
}

void mlx5_qp_raise(Mlx5Qp *qp, uint8_t type)
{
    if (qp->queue == &qp->obj) {
        mlx5_event_raise_on_queue(&qp->obj, type);
    }
}

void mlx5_count_transport_event(Mlx5Vport *vport, IbEvent event)
{
    if (events[event].drop) {
        net_port_drop(vport->port, events[event].drop, ib_event_name(event));
    }
    if (events[event].violations && mlx5_cap(vport->fn,
                                             events[event].counted_if)) {
        ib_count_violation(vport->ib, events[event].violations);
    }
}

void mlx5_qp_event(IbQp *ib, IbEvent event)
{
    Mlx5Qp *qp = mlx5_qp_of(ib);

    trace_mlx5emu_qp_event(qp->obj.number, ib_event_name(event));
    count(qp, events[event].counter);
    if (events[event].error) {
        mlx5_qp_note_error(qp, mlx5_syndrome_complete(
                               qp->cause ?: events[event].error, true));
    }

    /* A card with slow restart takes a timeout for a sign of congestion. */
    if (event == IB_EVENT_REPEAT && ib->attr.adaptive) {
        count(qp, COUNTER(ROCE_SLOW_RESTART_CNPS));
        qp->vport->port->counters[NET_CNPS_HANDLED]++;
    }
    if (event == IB_EVENT_MIGRATED) {
        mlx5_qp_take_alternate_path(qp);
    }
    if (events[event].async_event) {
        mlx5_qp_raise(qp, events[event].async_event);
    }
    mlx5_count_transport_event(qp->vport, event);
}
