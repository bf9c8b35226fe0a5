/*
 * mlx5emu: qtest driver: Ethernet queues and flow tables
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "eth.h"

static QMlx5EthQueue *queue_new(QMlx5 *dev)
{
    QMlx5EthQueue *queue = qmlx5_host_alloc(dev, sizeof(*queue));

    queue->cq = qmlx5_cq_new(dev);
    queue->domain = qmlx5_new(dev, ALLOC_TRANSPORT_DOMAIN);
    return queue;
}

void qmlx5_eth_sq_modify(QMlx5EthQueue *sq, unsigned from, unsigned to)
{
    qmlx5_do(sq->wq.dev, MODIFY_SQ, { CMD_IN_OBJECT, sq->wq.number },
             { MODIFY_SQ_IN_SQ_STATE, from },
             { MLX5_WITHIN(MODIFY_SQ_IN_CTX, SQC_STATE), to });
}

void qmlx5_eth_rq_modify(QMlx5EthQueue *rq, unsigned from, unsigned to)
{
    qmlx5_do(rq->wq.dev, MODIFY_RQ, { CMD_IN_OBJECT, rq->wq.number },
             { MODIFY_RQ_IN_RQ_STATE, from },
             { MLX5_WITHIN(MODIFY_RQ_IN_CTX, RQC_STATE), to });
}

QMlx5EthQueue *qmlx5_eth_sq_create(QMlx5 *dev, const QMlx5Field *sqc)
{
    QMlx5EthQueue *sq = queue_new(dev);
    uint32_t tis = qmlx5_new(dev, CREATE_TIS,
        { MLX5_WITHIN(CREATE_TIS_IN_CTX, TISC_TRANSPORT_DOMAIN), sq->domain });
    QMlx5Cmd *cmd = qmlx5_cmd(dev, CREATE_SQ);
    uint8_t *context = mlx5_ptr(cmd->in, CREATE_SQ_IN_CTX);

    qmlx5_wq_init(&sq->wq, cmd, MLX5_WITHIN(CREATE_SQ_IN_CTX, SQC_WQ),
                  QMLX5_FIELDS({ WQ_LOG_WQ_SZ, 8 }));
    qmlx5_set_fields(context, QMLX5_FIELDS(
        { SQC_CQN, sq->cq->ring.number }, { SQC_FLUSH_IN_ERROR_EN, 1 },
        { SQC_TIS_LST_SZ, 1 }, { SQC_TIS_NUM_0, tis }));
    qmlx5_set_fields(context, sqc);
    sq->wq.number = qmlx5_create(cmd);
    qmlx5_eth_sq_modify(sq, MLX5_SQC_STATE_RST, MLX5_SQC_STATE_RDY);
    return sq;
}

QMlx5EthQueue *qmlx5_eth_rq_create(QMlx5 *dev, const QMlx5Field *rqc)
{
    QMlx5EthQueue *rq = queue_new(dev);
    QMlx5Cmd *cmd = qmlx5_cmd(dev, CREATE_RQ);
    uint8_t *context = mlx5_ptr(cmd->in, CREATE_RQ_IN_CTX);

    qmlx5_wq_init(&rq->wq, cmd, MLX5_WITHIN(CREATE_RQ_IN_CTX, RQC_WQ),
                  QMLX5_FIELDS());
    mlx5_set(context, RQC_CQN, rq->cq->ring.number);
    mlx5_set(context, RQC_FLUSH_IN_ERROR_EN, 1);
    qmlx5_set_fields(context, rqc);
    rq->wq.linked = mlx5_get(context, QMLX5_WQ(WQ_WQ_TYPE)) !=
                    MLX5_WQ_TYPE_CYCLIC;
    rq->wq.number = qmlx5_create(cmd);
    qmlx5_eth_rq_modify(rq, MLX5_RQC_STATE_RST, MLX5_RQC_STATE_RDY);
    return rq;
}

QMlx5Wqe *qmlx5_eth_wqe(QMlx5 *dev, uint8_t opcode, const QMlx5Frame *frame,
                        size_t inline_len, const QMlx5Field *eth)
{
    QMlx5Wqe *wqe = qmlx5_wqe_new(dev, opcode, QMLX5_FIELDS());
    uint8_t *segment = qmlx5_wqe_append(
        wqe, MLX5_OFFSET(ETH_SEG_INLINE_START) + inline_len,
        QMLX5_FIELDS({ ETH_SEG_INLINE_SIZE, inline_len }));

    qmlx5_set_fields(segment, eth);
    memcpy(mlx5_ptr(segment, ETH_SEG_INLINE_START), frame->bytes, inline_len);
    return wqe;
}

void qmlx5_eth_post_frame(QMlx5EthQueue *sq, uint8_t opcode,
                          const QMlx5Frame *frame, size_t inline_len,
                          const QMlx5Field *eth)
{
    QMlx5 *dev = sq->wq.dev;
    QMlx5Wqe *wqe = qmlx5_eth_wqe(dev, opcode, frame, inline_len, eth);
    QMlx5Buffer rest = qmlx5_buffer(dev, frame->len - inline_len, 0);

    qtest_bufwrite(dev->qts, rest.addr, frame->bytes + inline_len, rest.len);
    qmlx5_sq_post(&sq->wq, qmlx5_wqe_add_data(wqe, rest));
}

const uint8_t *qmlx5_eth_receive_as(QMlx5EthQueue *rq, const QMlx5Frame *frame,
                                    const QMlx5Frame *expected)
{
    QMlx5 *dev = rq->wq.dev;
    QMlx5Buffer room = qmlx5_buffer(dev, 2048, 0);
    uint8_t bytes[2048];
    const uint8_t *cqe;

    /* mlx5e sets the top bit of each length. */
    room.len |= 0x80000000;
    qmlx5_rq_post(&rq->wq, room);
    qmlx5_wire_send(dev, frame);
    cqe = qmlx5_cq_expect(rq->cq, RESP_SEND);
    qtest_memread(dev->qts, room.addr, bytes, sizeof(bytes));
    g_assert_cmpmem(bytes, mlx5_get(cqe, CQE_BYTE_CNT), expected->bytes,
                    expected->len);
    return cqe;
}

uint32_t qmlx5_tir_create(QMlx5EthQueue *rq, const QMlx5Field *tirc)
{
    QMlx5Cmd *cmd = qmlx5_cmd(rq->wq.dev, CREATE_TIR);
    uint8_t *context = mlx5_ptr(cmd->in, CREATE_TIR_IN_CTX);

    mlx5_set(context, TIRC_INLINE_RQN, rq->wq.number);
    mlx5_set(context, TIRC_TRANSPORT_DOMAIN, rq->domain);
    qmlx5_set_fields(context, tirc);
    return qmlx5_create(cmd);
}

uint32_t qmlx5_rqt_new(QMlx5 *dev, QMlx5EthQueue **queues, size_t count)
{
    QMlx5Cmd *cmd = qmlx5_cmd(dev, CREATE_RQT);
    uint8_t *context = mlx5_ptr(cmd->in, CREATE_RQT_IN_RQT_CONTEXT);

    mlx5_set(context, RQTC_RQT_MAX_SIZE, count);
    mlx5_set(context, RQTC_RQT_ACTUAL_SIZE, count);
    for (size_t i = 0; i < count; i++) {
        stl_be_p(context + RQTC_BYTES + 4 * i, queues[i]->wq.number);
    }
    return qmlx5_create(cmd);
}

uint32_t qmlx5_flow_table_new(QMlx5 *dev, unsigned level, uint32_t miss)
{
    QMlx5Cmd *cmd = qmlx5_cmd(dev, CREATE_FLOW_TABLE);

    qmlx5_set_fields(mlx5_ptr(cmd->in, CREATE_FLOW_TABLE_IN_FLOW_TABLE_CONTEXT),
                     QMLX5_FIELDS(
        { FLOW_TABLE_CONTEXT_LEVEL, level }, { FLOW_TABLE_CONTEXT_LOG_SIZE, 8 },
        { FLOW_TABLE_CONTEXT_TABLE_MISS_ACTION, !!miss },
        { FLOW_TABLE_CONTEXT_TABLE_MISS_ID, miss }));
    return qmlx5_create(cmd);
}

void qmlx5_flow_set_root(QMlx5 *dev, uint32_t table)
{
    qmlx5_do(dev, SET_FLOW_TABLE_ROOT, { SET_FTE_IN_TABLE_ID, table });
}

uint32_t qmlx5_flow_group_create(QMlx5 *dev, uint32_t table, uint32_t first,
                                 uint32_t count, const Mlx5Field *match)
{
    QMlx5Cmd *cmd = qmlx5_cmd(dev, CREATE_FLOW_GROUP,
        { SET_FTE_IN_TABLE_ID, table },
        { CREATE_FLOW_GROUP_IN_START_FLOW_INDEX, first },
        { CREATE_FLOW_GROUP_IN_END_FLOW_INDEX, first + count - 1 },
        { CREATE_FLOW_GROUP_IN_MATCH_CRITERIA_ENABLE,
          MLX5_MATCH_OUTER_HEADERS | MLX5_MATCH_MISC_PARAMETERS |
          MLX5_MATCH_INNER_HEADERS });

    for (; *match; match++) {
        mlx5_set(mlx5_ptr(cmd->in, CREATE_FLOW_GROUP_IN_MATCH_CRITERIA), *match,
                 UINT32_MAX);
    }
    return qmlx5_create(cmd);
}

QMlx5Cmd *qmlx5_flow_entry_cmd(QMlx5 *dev, uint32_t table, uint32_t group,
                               uint32_t index, uint32_t destination,
                               const QMlx5Field *match)
{
    QMlx5Cmd *cmd = qmlx5_cmd(dev, SET_FLOW_TABLE_ENTRY,
                              { SET_FTE_IN_TABLE_ID, table },
                              { SET_FTE_IN_FLOW_INDEX, index });
    uint8_t *context = mlx5_ptr(cmd->in, SET_FTE_IN_FLOW_CONTEXT);

    qmlx5_set_fields(context, QMLX5_FIELDS(
        { FLOW_CONTEXT_GROUP_ID, group },
        { FLOW_CONTEXT_ACTION, destination ? MLX5_FLOW_CONTEXT_ACTION_FWD_DEST
                                           : MLX5_FLOW_CONTEXT_ACTION_DROP },
        { FLOW_CONTEXT_DESTINATION_LIST_SIZE, !!destination }));
    qmlx5_set_fields(mlx5_ptr(context, FLOW_CONTEXT_MATCH_VALUE), match);
    stl_be_p(mlx5_ptr(context, FLOW_CONTEXT_DESTINATION), destination);
    return cmd;
}

QMlx5Cmd *qmlx5_flow_count(QMlx5Cmd *cmd, uint32_t counter)
{
    uint8_t *context = mlx5_ptr(cmd->in, SET_FTE_IN_FLOW_CONTEXT);

    mlx5_set(context, FLOW_CONTEXT_ACTION, MLX5_FLOW_CONTEXT_ACTION_COUNT |
                                        mlx5_get(context, FLOW_CONTEXT_ACTION));
    mlx5_set(context, FLOW_CONTEXT_FLOW_COUNTER_LIST_SIZE, 1);
    stl_be_p(mlx5_ptr(context, FLOW_CONTEXT_DESTINATION) + DEST_BYTES *
             mlx5_get(context, FLOW_CONTEXT_DESTINATION_LIST_SIZE), counter);
    return cmd;
}

void qmlx5_flow_all_to(QMlx5 *dev, uint32_t tir)
{
    uint32_t table = qmlx5_flow_table_new(dev, 0, 0);
    uint32_t group = qmlx5_flow_group_new(dev, table, 0, 1);

    qmlx5_run(qmlx5_flow_entry(dev, table, group, 0, QMLX5_TO_TIR(tir)));
    qmlx5_flow_set_root(dev, table);
}
