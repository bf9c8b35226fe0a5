/*
 * mlx5emu: qtest driver: Ethernet queues and flow tables
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef LIBMLX5_ETH_H
#define LIBMLX5_ETH_H

#include "queues.h"
#include "wire.h"

/* An SQ or an RQ, with a CQ and a transport domain of its own */
typedef struct QMlx5EthQueue {
    QMlx5Wq wq;
    QMlx5Cq *cq;
    uint32_t domain;
} QMlx5EthQueue;

/* Both are ready. The fields are those of the sqc or rqc. */
#define qmlx5_eth_sq_new(dev, ...) \
    qmlx5_eth_sq_create(dev, QMLX5_FIELDS(__VA_ARGS__))
QMlx5EthQueue *qmlx5_eth_sq_create(QMlx5 *dev, const QMlx5Field *sqc);

#define qmlx5_eth_rq_new(dev, ...) \
    qmlx5_eth_rq_create(dev, QMLX5_FIELDS(__VA_ARGS__))
QMlx5EthQueue *qmlx5_eth_rq_create(QMlx5 *dev, const QMlx5Field *rqc);

/* A field of the RQ's wq */
#define QMLX5_WQ(field) MLX5_WITHIN(RQC_WQ, field)

/* An RQ with 8 strides of 128 bytes in each WQE */
#define qmlx5_striding_rq_new(dev, type, ...) \
    qmlx5_eth_rq_new(dev, \
        { QMLX5_WQ(WQ_WQ_TYPE), MLX5_WQ_TYPE_ ## type ## _STRIDING_RQ }, \
        { QMLX5_WQ(WQ_LOG_WQE_NUM_OF_STRIDES), -6 }, \
        { QMLX5_WQ(WQ_LOG_WQE_STRIDE_SIZE), 1 }, ## __VA_ARGS__)

/* @from and @to are MLX5_SQC_STATE_* or MLX5_RQC_STATE_*. */
void qmlx5_eth_sq_modify(QMlx5EthQueue *sq, unsigned from, unsigned to);
void qmlx5_eth_rq_modify(QMlx5EthQueue *rq, unsigned from, unsigned to);

/* A WQE that ends with the first @inline_len bytes of @frame */
QMlx5Wqe *qmlx5_eth_wqe(QMlx5 *dev, uint8_t opcode, const QMlx5Frame *frame,
                        size_t inline_len, const QMlx5Field *eth);

/* Post @frame with its first @inline_len bytes in the WQE; fields: ETH_SEG. */
#define qmlx5_eth_post(sq, opcode, frame, inline_len, ...) \
    qmlx5_eth_post_frame(sq, MLX5_OPCODE_ ## opcode, frame, inline_len, \
                         QMLX5_FIELDS(__VA_ARGS__))
void qmlx5_eth_post_frame(QMlx5EthQueue *sq, uint8_t opcode,
                          const QMlx5Frame *frame, size_t inline_len,
                          const QMlx5Field *eth);

/* Post a buffer and send @frame. Check what arrives, and return its CQE. */
const uint8_t *qmlx5_eth_receive_as(QMlx5EthQueue *rq, const QMlx5Frame *frame,
                                    const QMlx5Frame *expected);

static inline const uint8_t *qmlx5_eth_receive(QMlx5EthQueue *rq,
                                               const QMlx5Frame *frame)
{
    return qmlx5_eth_receive_as(rq, frame, frame);
}

/* A TIR that leads straight to @rq */
#define qmlx5_tir_new(rq, ...) qmlx5_tir_create(rq, QMLX5_FIELDS(__VA_ARGS__))
uint32_t qmlx5_tir_create(QMlx5EthQueue *rq, const QMlx5Field *tirc);

uint32_t qmlx5_rqt_new(QMlx5 *dev, QMlx5EthQueue **queues, size_t count);

/* A table of 256 entries. A miss goes to @miss, or nowhere if that is 0. */
uint32_t qmlx5_flow_table_new(QMlx5 *dev, unsigned level, uint32_t miss);
void qmlx5_flow_set_root(QMlx5 *dev, uint32_t table);

/* A field to match, other than one of the outer headers */
#define QMLX5_INNER(field)  MLX5_WITHIN(MATCH_PARAM_INNER_HEADERS, field)
#define QMLX5_MISC(field)   MLX5_WITHIN(MATCH_PARAM_MISC_PARAMETERS, field)

/* A group for @count entries from @first on, which compares whole fields */
#define qmlx5_flow_group_new(dev, table, first, count, ...) \
    qmlx5_flow_group_create(dev, table, first, count, \
                            (const Mlx5Field[]) { 0, ## __VA_ARGS__, 0 } + 1)
uint32_t qmlx5_flow_group_create(QMlx5 *dev, uint32_t table, uint32_t first,
                                 uint32_t count, const Mlx5Field *match);

#define QMLX5_TO_TIR(n)     (MLX5_IFC_FLOW_DESTINATION_TYPE_TIR << 24 | (n))
#define QMLX5_TO_TABLE(n) \
    (MLX5_IFC_FLOW_DESTINATION_TYPE_FLOW_TABLE << 24 | (n))
#define QMLX5_DROP          0

/* Prepare, but do not run, the command for an entry that matches the fields */
#define qmlx5_flow_entry(dev, table, group, index, destination, ...) \
    qmlx5_flow_entry_cmd(dev, table, group, index, destination, \
                         QMLX5_FIELDS(__VA_ARGS__))
QMlx5Cmd *qmlx5_flow_entry_cmd(QMlx5 *dev, uint32_t table, uint32_t group,
                               uint32_t index, uint32_t destination,
                               const QMlx5Field *match);

/* Have the entry that @cmd makes count its frames too. */
QMlx5Cmd *qmlx5_flow_count(QMlx5Cmd *cmd, uint32_t counter);

/* A new root table that sends every frame to @tir */
void qmlx5_flow_all_to(QMlx5 *dev, uint32_t tir);

#endif
