/*
 * mlx5emu: flow tables of any type, and their actions
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef LIBMLX5_RULES_H
#define LIBMLX5_RULES_H

#include "eth.h"

typedef struct QMlx5Table {
    QMlx5 *dev;
    uint8_t type;
    uint16_t vport;
    uint32_t number;
    uint32_t rules;
} QMlx5Table;

/* @type is NIC_TX, FDB... Level 0 becomes the root. Fields: its context. */
#define qmlx5_table_new(dev, type, vport, level, ...) \
    qmlx5_table_create(dev, MLX5_TABLE_ ## type, vport, level, \
                       QMLX5_FIELDS(__VA_ARGS__))
QMlx5Table *qmlx5_table_create(QMlx5 *dev, uint8_t type, uint16_t vport,
                               unsigned level, const QMlx5Field *context);

#define QMLX5_MISC2(field)  MLX5_WITHIN(MATCH_PARAM_MISC_PARAMETERS_2, field)
#define QMLX5_TO_VPORT(n)   (MLX5_IFC_FLOW_DESTINATION_TYPE_VPORT << 24 | (n))

/* Prepare the table's next entry, in a group of its own for these fields. */
#define qmlx5_rule(table, ...) qmlx5_rule_cmd(table, QMLX5_FIELDS(__VA_ARGS__))
QMlx5Cmd *qmlx5_rule_cmd(QMlx5Table *table, const QMlx5Field *match);

/* Add an action such as DROP to it. The fields are those of the context. */
#define qmlx5_rule_do(rule, action, ...) \
    qmlx5_rule_act(rule, MLX5_FLOW_CONTEXT_ACTION_ ## action, \
                   QMLX5_FIELDS(__VA_ARGS__))
QMlx5Cmd *qmlx5_rule_act(QMlx5Cmd *rule, uint32_t action,
                         const QMlx5Field *context);

/* Add a destination. Counters come after the last. */
QMlx5Cmd *qmlx5_rule_to(QMlx5Cmd *rule, uint32_t destination);

#define QMLX5_ACTION(type, field, bits, data) \
    ((uint64_t)MLX5_ACTION_TYPE_ ## type << 60 | \
     (uint64_t)MLX5_ACTION_IN_FIELD_ ## field << 48 | \
     (uint64_t)((bits) % 32) << 32 | (uint32_t)(data))
#define QMLX5_COPY(from, to, bits) \
    QMLX5_ACTION(COPY, from, bits, MLX5_ACTION_IN_FIELD_ ## to << 16)

/* A modify header context with those actions, for tables such as @table */
#define qmlx5_rewrite_new(table, ...) \
    qmlx5_rewrite_create(table, (const uint64_t[]) { __VA_ARGS__, 0 })
uint32_t qmlx5_rewrite_create(QMlx5Table *table, const uint64_t *actions);

/* @type is one of MLX5_REFORMAT_TYPE_*. */
uint32_t qmlx5_reformat_new(QMlx5 *dev, unsigned type, const uint8_t *headers,
                            size_t len);

/* A context that inserts @header, or without one removes @len bytes */
uint32_t qmlx5_splice_new(QMlx5 *dev, unsigned anchor, unsigned offset,
                          const void *header, size_t len);

/* A hairpin RQ, which is returned, and an SQ for it. Both are in reset. */
uint32_t qmlx5_hairpin_new(QMlx5 *dev, uint32_t *sqn);
void qmlx5_hairpin_connect(QMlx5 *dev, uint32_t rqn, uint32_t sqn);

#endif
