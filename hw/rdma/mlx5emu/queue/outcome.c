/*
 * mlx5emu: the transport's errors and events, as the driver sees them
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/queue/outcome.h"
#include "hw/rdma/mlx5emu/queue/q-counter.h"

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
    [IB_ABANDONED] = { MLX5_CQE_SYNDROME_REMOTE_ABORTED_ERR },
    [IB_NOT_PRESENT] = { MLX5_SGL_PAGE_FAULT },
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

IbStatus mlx5_error_status(uint8_t syndrome)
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

uint8_t mlx5_send_failed(Mlx5Qp *qp, IbStatus status)
{
    count(qp, QUERY_Q_COUNTER_OUT_REQ_CQE_ERROR);
    count(qp, statuses[status].requester_counter);
    return statuses[status].syndrome;
}

uint8_t mlx5_receive_failed(Mlx5Qp *qp, IbStatus status)
{
    count(qp, QUERY_Q_COUNTER_OUT_RESP_CQE_ERROR);
    count(qp, statuses[status].responder_counter);
    return statuses[status].syndrome;
}

void mlx5_qp_raise(Mlx5Qp *qp, uint8_t type)
{
    if (qp->queue == &qp->obj) {
        mlx5_event_raise_on_queue(&qp->obj, type);
    }
}

void mlx5_port_count_event(Mlx5Function *fn, Mlx5Port *port, IbEvent event)
{
    if (events[event].drop) {
        mlx5_port_drop(port, events[event].drop);
    }
    if (events[event].violations && mlx5_cap(fn, events[event].counted_if)) {
        ib_count_violation(&port->ib, events[event].violations);
    }
}

void mlx5_qp_event(IbQp *ib, IbEvent event)
{
    Mlx5Qp *qp = mlx5_qp_of(ib);

    count(qp, events[event].counter);
    if (events[event].async_event) {
        mlx5_qp_raise(qp, events[event].async_event);
    }
    mlx5_port_count_event(qp->obj.fn, qp->port, event);
}
