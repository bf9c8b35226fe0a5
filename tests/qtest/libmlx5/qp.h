/*
 * mlx5emu: qtest driver: queue pairs and shared receive queues
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef LIBMLX5_QP_H
#define LIBMLX5_QP_H

#include "queues.h"
#include "wire.h"

#define QMLX5_QKEY          0x11223344
#define QMLX5_PATH(field)   MLX5_WITHIN(QPC_PRIMARY_ADDRESS_PATH, field)
#define QMLX5_ALTERNATE(field)  MLX5_WITHIN(QPC_SECONDARY_ADDRESS_PATH, field)

typedef struct QMlx5Qp {
    QMlx5 *dev;
    uint32_t number;
    QMlx5Cq *cq;                /* for both queues */
    QMlx5Wq sq;
    QMlx5Wq rq;

    /* What each modify command sends, and so what a test may change */
    uint8_t context[QPC_BYTES];
} QMlx5Qp;

/* A QP in reset, with a CQ of its own if @cq is NULL. @type is RC, UD... */
#define qmlx5_qp_new(dev, type, cq, ...) \
    qmlx5_qp_create(dev, MLX5_QP_ST_ ## type, cq, QMLX5_FIELDS(__VA_ARGS__))
QMlx5Qp *qmlx5_qp_create(QMlx5 *dev, uint8_t type, QMlx5Cq *cq,
                         const QMlx5Field *qpc);

/* One transition, such as RST2INIT. The fields are not kept in qp->context. */
#define qmlx5_qp_modify(qp, name, mask, ...) \
    qmlx5_qp_transition(qp, MLX5_CMD_OP_ ## name ## _QP, mask, \
                        QMLX5_FIELDS(__VA_ARGS__))
void qmlx5_qp_transition(QMlx5Qp *qp, uint16_t opcode, uint32_t mask,
                         const QMlx5Field *qpc);

/* One field of QUERY_QP's context */
uint64_t qmlx5_qp_query(QMlx5Qp *qp, Mlx5Field field);

#define qmlx5_qp_assert_state(qp, state) \
    g_assert_cmpuint(qmlx5_qp_query(qp, QPC_STATE), ==, \
                     MLX5_QPC_STATE_ ## state)

/* Go from reset to RTS, towards QP @remote_qpn at @address. */
void qmlx5_qp_connect_to(QMlx5Qp *qp, const QMlx5Address *address,
                         uint32_t remote_qpn);

typedef struct QMlx5Pair {
    QMlx5Qp *a, *b;
} QMlx5Pair;

QMlx5Pair qmlx5_qp_connect(QMlx5Qp *a, QMlx5Qp *b);

/* Two new QPs, connected to each other */
#define qmlx5_pair_new(dev, type, ...) \
    qmlx5_qp_connect(qmlx5_qp_new(dev, type, NULL, ## __VA_ARGS__), \
                     qmlx5_qp_new(dev, type, NULL, ## __VA_ARGS__))

void qmlx5_post_send(QMlx5Qp *qp, QMlx5Buffer data);
void qmlx5_post_write(QMlx5Qp *qp, QMlx5Buffer from, QMlx5Buffer to);
void qmlx5_post_read(QMlx5Qp *qp, QMlx5Buffer to, QMlx5Buffer from);

/* Append a datagram's address vector, and return it. */
uint8_t *qmlx5_wqe_add_address(QMlx5Wqe *wqe, const QMlx5Address *address,
                               uint32_t qpn, uint32_t qkey);

/* An RMP. The fields are those of its wq context. */
#define qmlx5_srq_new(dev, ...) qmlx5_srq_create(dev, QMLX5_FIELDS(__VA_ARGS__))
QMlx5Wq *qmlx5_srq_create(QMlx5 *dev, const QMlx5Field *wq);

/* An XRC SRQ, and the one kind of SRQ that ISSI 0 has */
#define qmlx5_xrc_srq_new(dev, cq, xrcd, ...) \
    qmlx5_xrc_srq_create(qmlx5_cmd(dev, CREATE_XRC_SRQ), cq, xrcd, \
                         QMLX5_FIELDS(__VA_ARGS__))
#define qmlx5_old_srq_new(dev, cq, xrcd, ...) \
    qmlx5_xrc_srq_create(qmlx5_cmd(dev, CREATE_SRQ), cq, xrcd, \
                         QMLX5_FIELDS(__VA_ARGS__))
QMlx5Wq *qmlx5_xrc_srq_create(QMlx5Cmd *cmd, QMlx5Cq *cq, uint32_t xrcd,
                              const QMlx5Field *xrc_srqc);

/* A counter of a set, such as OUT_OF_BUFFER */
#define qmlx5_q_counter(dev, set, name) \
    mlx5_get(qmlx5_do(dev, QUERY_Q_COUNTER, \
                      { QUERY_Q_COUNTER_IN_COUNTER_SET_ID, set }), \
             QUERY_Q_COUNTER_OUT_ ## name)

#endif
