/*
 * mlx5emu: software steering and general objects, which a connectx7 has
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef TESTS_QTEST_LIBMLX5_STEERING_H
#define TESTS_QTEST_LIBMLX5_STEERING_H

#include "hw/rdma/mlx5emu/general-objects.h"
#include "hw/rdma/mlx5emu/ste.h"
#include "qp.h"
#include "rules.h"

/* @type is SW_ICM, SAMPLER... The fields are those of its context. */
#define qmlx5_object_new(dev, type, ...) \
    qmlx5_object_create(dev, MLX5_OBJ_TYPE_ ## type, QMLX5_FIELDS(__VA_ARGS__))
uint32_t qmlx5_object_create(QMlx5 *dev, uint16_t type,
                             const QMlx5Field *context);

/* Prepare QUERY or DESTROY for it. */
#define qmlx5_object_cmd(dev, verb, type, number) \
    qmlx5_cmd(dev, verb ## _GENERAL_OBJECT, \
              { CMD_IN_OP_MOD, MLX5_OBJ_TYPE_ ## type }, \
              { GENERAL_OBJECT_IN_OBJ_ID, number })

/* A field of the current capability page @page, such as FLOW_TABLE */
#define qmlx5_page_cap(dev, page, field) \
    qmlx5_query_page(dev, MLX5_CAP_ ## page, field)
uint64_t qmlx5_query_page(QMlx5 *dev, unsigned page, Mlx5Field field);

/* 2^QMLX5_LOG_ICM bytes of ICM, and a QP that writes to them */
#define QMLX5_LOG_ICM   20

typedef struct QMlx5Icm {
    QMlx5Qp *qp;
    uint32_t number;
    uint32_t key;
    uint64_t start;
} QMlx5Icm;

/* @area is STEERING or HEADER_MODIFY. */
#define qmlx5_icm_new(dev, area) \
    qmlx5_icm_create(dev, qmlx5_page_cap(dev, DEV_MEM, \
        MEMIC_CAP_ ## area ## _SW_ICM_START_ADDRESS))
QMlx5Icm *qmlx5_icm_create(QMlx5 *dev, uint64_t start);

QMlx5Wqe *qmlx5_icm_wqe(QMlx5Icm *icm, uint64_t address, const void *bytes,
                        size_t len);
void qmlx5_icm_write(QMlx5Icm *icm, uint64_t address, const void *bytes,
                     size_t len);

/* The address of entry @index */
static inline uint64_t qmlx5_icm_slot(const QMlx5Icm *icm, unsigned index)
{
    return icm->start + index * STE_BYTES;
}

/* An entry for @lookup that compares the whole of these fields of its tag */
#define qmlx5_ste(dev, lookup, hit, miss, ...) \
    qmlx5_ste_new(dev, lookup, hit, miss, QMLX5_FIELDS(__VA_ARGS__))
uint8_t *qmlx5_ste_new(QMlx5 *dev, unsigned lookup, uint64_t hit, uint64_t miss,
                       const QMlx5Field *tag);

/* Make a hit lead to a hash table, by those bytes of the tag for @lookup. */
uint8_t *qmlx5_ste_hash(uint8_t *ste, uint64_t table, unsigned slots,
                        unsigned lookup, uint16_t bytes);

/* Fill in the action at @bytes, such as SET. */
#define qmlx5_ste_action(bytes, id, ...) \
    qmlx5_set_fields(bytes, QMLX5_FIELDS( \
        { STE_ACTION_ID, MLX5_STE_ACTION_ ## id }, ## __VA_ARGS__))

/* A root table whose first entry is at @root */
#define qmlx5_software_table_new(dev, type, root) \
    qmlx5_table_new(dev, type, 0, 0, { FLOW_TABLE_CONTEXT_SW_OWNER, 1 }, \
                    { FLOW_TABLE_CONTEXT_SW_OWNER_ICM_ROOT_0, root }, \
                    { FLOW_TABLE_CONTEXT_SW_OWNER_ICM_ROOT_1, root })

/* A new TIR for @rq. Returns its address in ICM. */
uint64_t qmlx5_tir_address(QMlx5EthQueue *rq);

/* From reset to RTS, with a forced loopback to itself */
QMlx5Qp *qmlx5_qp_connect_to_itself(QMlx5Qp *qp);

/* From reset to RTS, and able to copy memory; and a WQE that does */
QMlx5Qp *qmlx5_qp_start_copying(QMlx5Qp *qp);
QMlx5Wqe *qmlx5_copy_wqe(QMlx5 *dev, QMlx5Buffer to, QMlx5Buffer from);

#endif
