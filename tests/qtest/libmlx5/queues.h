/*
 * mlx5emu: qtest driver: memory keys, and event, completion and work queues
 *
 * The fields at the end of a constructor override its defaults for the context.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef LIBMLX5_QUEUES_H
#define LIBMLX5_QUEUES_H

#include "device.h"

/* A range of guest memory, as a WQE names it */
typedef struct QMlx5Buffer {
    uint64_t addr;
    uint32_t len;
    uint32_t key;
} QMlx5Buffer;

/* Under dev->key. Filled with a pattern made from @seed; 0 gives zeros. */
QMlx5Buffer qmlx5_buffer(QMlx5 *dev, uint32_t len, uint8_t seed);
void qmlx5_assert_same(QMlx5 *dev, uint64_t a, uint64_t b, size_t len);
void qmlx5_assert_zero(QMlx5 *dev, QMlx5Buffer buffer);

/* Returns the whole key: a PA key with all rights, in dev->pd. */
#define qmlx5_key_new(dev, ...) \
    qmlx5_key_create(dev, NULL, 0, QMLX5_FIELDS(__VA_ARGS__))
uint32_t qmlx5_key_create(QMlx5 *dev, const void *translations, size_t bytes,
                          const QMlx5Field *mkc);

/* Give a command the pages of a new ring, and return its address. */
uint64_t qmlx5_ring_new(QMlx5Cmd *cmd, Mlx5Field list, uint64_t bytes);

/* A ring that the device fills: an EQ or a CQ */
typedef struct QMlx5Ring {
    QMlx5 *dev;
    uint32_t number;
    uint64_t address;
    unsigned log_size;
    unsigned stride;
    uint32_t consumed;
} QMlx5Ring;

struct QMlx5Eq {
    QMlx5Ring ring;
};

#define qmlx5_eq_new(dev, event_mask, ...) \
    qmlx5_eq_create(dev, event_mask, QMLX5_FIELDS(__VA_ARGS__))
QMlx5Eq *qmlx5_eq_create(QMlx5 *dev, uint64_t event_mask,
                         const QMlx5Field *eqc);

/* The next entry, or NULL. The device is not told; see qmlx5_eq_update(). */
const uint8_t *qmlx5_eq_poll(QMlx5Eq *eq);
const uint8_t *qmlx5_eq_expect(QMlx5Eq *eq, uint8_t type);
void qmlx5_eq_update(QMlx5Eq *eq, bool arm);

typedef struct QMlx5Cq {
    QMlx5Ring ring;
    uint64_t record;
} QMlx5Cq;

#define qmlx5_cq_new(dev, ...) qmlx5_cq_create(dev, QMLX5_FIELDS(__VA_ARGS__))
QMlx5Cq *qmlx5_cq_create(QMlx5 *dev, const QMlx5Field *cqc);

/* Make a new buffer for the CQ as @context describes it, all invalid. */
void qmlx5_cq_new_buffer(QMlx5Cq *cq, QMlx5Cmd *cmd, const uint8_t *context);

/* The next CQE, or NULL. In a CQ of 128 bytes, the other half precedes it. */
const uint8_t *qmlx5_cq_poll(QMlx5Cq *cq);
const uint8_t *qmlx5_cq_wait(QMlx5Cq *cq);
void qmlx5_cq_assert_empty(QMlx5Cq *cq);
void qmlx5_cq_arm(QMlx5Cq *cq, bool solicited_only);

/* Wait for a good CQE with this opcode, such as REQ or RESP_SEND. */
#define qmlx5_cq_expect(cq, opcode) \
    qmlx5_cq_expect_cqe(cq, MLX5_CQE_ ## opcode, 0)

/* Wait for an error CQE. @side is REQ or RESP. */
#define qmlx5_cq_expect_error(cq, side, syndrome) \
    qmlx5_cq_expect_cqe(cq, MLX5_CQE_ ## side ## _ERR, \
                        MLX5_CQE_SYNDROME_ ## syndrome)
const uint8_t *qmlx5_cq_expect_cqe(QMlx5Cq *cq, uint8_t opcode,
                                   uint8_t syndrome);

typedef struct QMlx5Wqe {
    uint8_t bytes[1024];
    size_t len;
} QMlx5Wqe;

/* A signalled WQE with only its control segment */
#define qmlx5_wqe(dev, opcode, ...) \
    qmlx5_wqe_new(dev, MLX5_OPCODE_ ## opcode, QMLX5_FIELDS(__VA_ARGS__))
QMlx5Wqe *qmlx5_wqe_new(QMlx5 *dev, uint8_t opcode, const QMlx5Field *ctrl);

/* Append a segment, such as RADDR, and return it. */
#define qmlx5_wqe_add(wqe, layout, ...) \
    qmlx5_wqe_append(wqe, layout ## _BYTES, QMLX5_FIELDS(__VA_ARGS__))
uint8_t *qmlx5_wqe_append(QMlx5Wqe *wqe, size_t bytes,
                          const QMlx5Field *fields);
QMlx5Wqe *qmlx5_wqe_add_data(QMlx5Wqe *wqe, QMlx5Buffer buffer);
QMlx5Wqe *qmlx5_wqe_add_remote(QMlx5Wqe *wqe, QMlx5Buffer buffer);
QMlx5Wqe *qmlx5_wqe_add_inline(QMlx5Wqe *wqe, const void *data, size_t len);

/* A ring that the driver fills */
typedef struct QMlx5Wq {
    QMlx5 *dev;
    uint32_t number;
    uint64_t address;
    uint32_t entries;
    uint32_t stride;
    uint64_t record;
    bool linked;
    uint16_t posted;
} QMlx5Wq;

/* Fill a wq context with defaults, then @fields, and make its ring. */
void qmlx5_wq_init(QMlx5Wq *wq, QMlx5Cmd *cmd, Mlx5Field where,
                   const QMlx5Field *fields);

/* Number the WQE and write it to the ring, and then the doorbell record. */
void qmlx5_sq_write(QMlx5Wq *sq, QMlx5Wqe *wqe);

/* The offset in the BAR of half 0 to 7 of dev->uar's blue-flame registers */
uint64_t qmlx5_bf_offset(QMlx5 *dev, unsigned half);
void qmlx5_sq_doorbell(QMlx5Wq *sq, const QMlx5Wqe *wqe);
void qmlx5_sq_blue_flame(QMlx5Wq *sq, const QMlx5Wqe *wqe, unsigned half);

/* Write, then ring a plain doorbell. */
void qmlx5_sq_post(QMlx5Wq *sq, QMlx5Wqe *wqe);

#define qmlx5_rq_post(rq, ...) \
    qmlx5_rq_post_list(rq, (const QMlx5Buffer[]) { __VA_ARGS__, { 0 } })
void qmlx5_rq_post_list(QMlx5Wq *rq, const QMlx5Buffer *list);

#endif
