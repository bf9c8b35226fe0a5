/*
 * mlx5emu: qtest driver: queue pairs and shared receive queues
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qp.h"

#define MTU_1024    3
#define STRIDE_64   2

QMlx5Qp *qmlx5_qp_create(QMlx5 *dev, uint8_t type, QMlx5Cq *cq,
                         const QMlx5Field *qpc)
{
    QMlx5Qp *qp = qmlx5_host_alloc(dev, sizeof(*qp));
    QMlx5Cmd *cmd = qmlx5_cmd(dev, CREATE_QP);
    uint64_t record = qmlx5_guest_alloc(dev, 8), rq_bytes;
    uint8_t *context = qp->context;

    qp->dev = dev;
    qp->cq = cq ?: qmlx5_cq_new(dev);
    qmlx5_set_fields(context, QMLX5_FIELDS(
        { QPC_ST, type }, { QPC_PD, dev->pd }, { QPC_UAR_PAGE, dev->uar },
        { QPC_CQN_SND, qp->cq->ring.number },
        { QPC_CQN_RCV, qp->cq->ring.number }, { QPC_DBR_ADDR, record },
        { QPC_LOG_SQ_SIZE, 6 }, { QPC_LOG_RQ_SIZE, 6 },
        { QPC_LOG_RQ_STRIDE, STRIDE_64 }, { QPC_Q_KEY, QMLX5_QKEY },
        { QPC_RRE, 1 }, { QPC_RWE, 1 }, { QPC_RAE, 1 }, { QPC_MTU, MTU_1024 },
        { QPC_LOG_MSG_MAX, 30 }, { QPC_LOG_SRA_MAX, 2 }, { QPC_LOG_RRA_MAX, 2 },
        { QPC_RETRY_COUNT, 3 }, { QPC_RNR_RETRY, 7 }, { QPC_MIN_RNR_NAK, 1 },
        { QPC_ATOMIC_MODE, MLX5_ATOMIC_MODE_8B }, { QPC_LOG_ACK_REQ_FREQ, 8 },
        { QMLX5_PATH(ADS_VHCA_PORT_NUM), 1 },
        { QMLX5_PATH(ADS_HOP_LIMIT), 64 },
        { QMLX5_PATH(ADS_ACK_TIMEOUT), 12 }));
    qmlx5_set_fields(context, qpc);

    qp->rq = qp->sq = (QMlx5Wq) { .dev = dev, .record = record };
    if (mlx5_get(context, QPC_RQ_TYPE) == MLX5_NON_ZERO_RQ) {
        qp->rq.entries = BIT(mlx5_get(context, QPC_LOG_RQ_SIZE));
        qp->rq.stride = DATA_SEG_BYTES << mlx5_get(context, QPC_LOG_RQ_STRIDE);
    }
    qp->sq.entries = BIT(mlx5_get(context, QPC_LOG_SQ_SIZE));
    qp->sq.stride = MLX5_SEND_WQE_BB;
    rq_bytes = qp->rq.entries * qp->rq.stride;
    qp->rq.address = qmlx5_ring_new(cmd, CREATE_QP_IN_PAS,
                                    rq_bytes + qp->sq.entries * qp->sq.stride);
    qp->sq.address = qp->rq.address + rq_bytes;

    mlx5_set_bytes(cmd->in, CREATE_QP_IN_QPC, context);
    qp->number = qp->sq.number = qmlx5_create(cmd);
    return qp;
}

void qmlx5_qp_transition(QMlx5Qp *qp, uint16_t opcode, uint32_t mask,
                         const QMlx5Field *qpc)
{
    QMlx5Cmd *cmd = qmlx5_cmd_new(qp->dev, opcode, QMLX5_FIELDS(
        { CMD_IN_OBJECT, qp->number }, { MODIFY_QP_IN_OPT_PARAM_MASK, mask }));

    mlx5_set_bytes(cmd->in, MODIFY_QP_IN_QPC, qp->context);
    qmlx5_set_fields(mlx5_ptr(cmd->in, MODIFY_QP_IN_QPC), qpc);
    qmlx5_run(cmd);
    if (opcode == MLX5_CMD_OP_2RST_QP) {
        qp->sq.posted = qp->rq.posted = 0;
        qtest_memset(qp->dev->qts, qp->sq.record, 0, 8);
    }
}

uint64_t qmlx5_qp_query(QMlx5Qp *qp, Mlx5Field field)
{
    return mlx5_get(qmlx5_do(qp->dev, QUERY_QP, { CMD_IN_OBJECT, qp->number }),
                    MLX5_WITHIN(QUERY_QP_OUT_QPC, field));
}

void qmlx5_qp_connect_to(QMlx5Qp *qp, const QMlx5Address *address,
                         uint32_t remote_qpn)
{
    mlx5_set(qp->context, QPC_REMOTE_QPN, remote_qpn);
    mlx5_set_bytes(qp->context, QMLX5_PATH(ADS_RGID_RIP), address->gid);
    memcpy(mlx5_ptr(qp->context, QMLX5_PATH(ADS_RMAC_47_32)), address->mac, 6);
    qmlx5_qp_modify(qp, RST2INIT, 0);
    qmlx5_qp_modify(qp, INIT2RTR, 0);
    qmlx5_qp_modify(qp, RTR2RTS, 0);
}

QMlx5Pair qmlx5_qp_connect(QMlx5Qp *a, QMlx5Qp *b)
{
    qmlx5_qp_connect_to(a, &qmlx5_local, b->number);
    qmlx5_qp_connect_to(b, &qmlx5_local, a->number);
    return (QMlx5Pair) { a, b };
}

/* An empty data segment would stand for 2 GiB. */
static void post_with_data(QMlx5Qp *qp, QMlx5Wqe *wqe, QMlx5Buffer data)
{
    qmlx5_sq_post(&qp->sq, data.len ? qmlx5_wqe_add_data(wqe, data) : wqe);
}

void qmlx5_post_send(QMlx5Qp *qp, QMlx5Buffer data)
{
    post_with_data(qp, qmlx5_wqe(qp->dev, SEND), data);
}

void qmlx5_post_write(QMlx5Qp *qp, QMlx5Buffer from, QMlx5Buffer to)
{
    QMlx5Wqe *wqe = qmlx5_wqe_add_remote(qmlx5_wqe(qp->dev, RDMA_WRITE), to);

    post_with_data(qp, wqe, from);
}

void qmlx5_post_read(QMlx5Qp *qp, QMlx5Buffer to, QMlx5Buffer from)
{
    QMlx5Wqe *wqe = qmlx5_wqe_add_remote(qmlx5_wqe(qp->dev, RDMA_READ), from);

    post_with_data(qp, wqe, to);
}

uint8_t *qmlx5_wqe_add_address(QMlx5Wqe *wqe, const QMlx5Address *address,
                               uint32_t qpn, uint32_t qkey)
{
    uint8_t *av = qmlx5_wqe_add(wqe, AV, { AV_DQP, qpn }, { AV_QKEY, qkey },
                                { AV_EXTENDED, 1 }, { AV_HOP_LIMIT, 64 },
                                { AV_UDP_SPORT, 0xc000 });

    mlx5_set_bytes(av, AV_RGID, address->gid);
    mlx5_set_bytes(av, AV_RMAC, address->mac);
    return av;
}

QMlx5Wq *qmlx5_srq_create(QMlx5 *dev, const QMlx5Field *wq)
{
    const Mlx5Field where = MLX5_WITHIN(CREATE_RMP_IN_CTX, RMPC_WQ);
    QMlx5Wq *srq = qmlx5_host_alloc(dev, sizeof(*srq));
    QMlx5Cmd *cmd = qmlx5_cmd(dev, CREATE_RMP,
        { MLX5_WITHIN(CREATE_RMP_IN_CTX, RMPC_STATE), MLX5_RMPC_STATE_RDY });

    qmlx5_wq_init(srq, cmd, where, wq);
    mlx5_set(cmd->in, MLX5_WITHIN(where, WQ_WQ_TYPE), MLX5_WQ_TYPE_LINKED_LIST);
    qmlx5_set_fields(mlx5_ptr(cmd->in, where), wq);
    srq->linked = true;
    srq->number = qmlx5_create(cmd);
    return srq;
}

QMlx5Wq *qmlx5_xrc_srq_create(QMlx5Cmd *cmd, QMlx5Cq *cq, uint32_t xrcd,
                              const QMlx5Field *xrc_srqc)
{
    QMlx5 *dev = cmd->dev;
    QMlx5Wq *srq = qmlx5_host_alloc(dev, sizeof(*srq));
    uint8_t *context = mlx5_ptr(cmd->in,
                                CREATE_XRC_SRQ_IN_XRC_SRQ_CONTEXT_ENTRY);

    *srq = (QMlx5Wq) { .dev = dev, .entries = 64, .stride = 64, .linked = true,
                       .record = qmlx5_guest_alloc(dev, 8) };
    qmlx5_set_fields(context, QMLX5_FIELDS(
        { XRC_SRQC_LOG_XRC_SRQ_SIZE, 6 }, { XRC_SRQC_LOG_RQ_STRIDE, STRIDE_64 },
        { XRC_SRQC_XRCD, xrcd }, { XRC_SRQC_CQN, cq->ring.number },
        { XRC_SRQC_PD, dev->pd }));
    qmlx5_set_fields(context, xrc_srqc);
    stq_be_p(mlx5_ptr(context, XRC_SRQC_DB_RECORD_ADDR_H), srq->record);
    srq->address = qmlx5_ring_new(cmd, CREATE_XRC_SRQ_IN_PAS,
                                  srq->entries * srq->stride);
    srq->number = qmlx5_create(cmd);
    return srq;
}
