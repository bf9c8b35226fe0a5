/*
 * mlx5emu: flow tables of any type, and their actions
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/units.h"
#include "rules.h"

static QMlx5Cmd *about(QMlx5Table *table, QMlx5Cmd *cmd)
{
    qmlx5_set_fields(cmd->in, QMLX5_FIELDS(
        { CMD_IN_OTHER, !!table->vport }, { CMD_IN_FUNCTION, table->vport },
        { SET_FTE_IN_TABLE_TYPE, table->type },
        { SET_FTE_IN_TABLE_ID, table->number }));
    return cmd;
}

QMlx5Table *qmlx5_table_create(QMlx5 *dev, uint8_t type, uint16_t vport,
                               unsigned level, const QMlx5Field *fields)
{
    QMlx5Table *table = qmlx5_host_alloc(dev, sizeof(*table));
    QMlx5Cmd *cmd = qmlx5_cmd(dev, CREATE_FLOW_TABLE);
    uint8_t *context = mlx5_ptr(cmd->in,
                                CREATE_FLOW_TABLE_IN_FLOW_TABLE_CONTEXT);

    *table = (QMlx5Table) { dev, type, vport };
    mlx5_set(context, FLOW_TABLE_CONTEXT_LEVEL, level);
    mlx5_set(context, FLOW_TABLE_CONTEXT_LOG_SIZE, 8);
    qmlx5_set_fields(context, fields);
    table->number = qmlx5_create(about(table, cmd));
    if (table->number && !level) {
        qmlx5_run(about(table, qmlx5_cmd(dev, SET_FLOW_TABLE_ROOT)));
    }
    return table;
}

QMlx5Cmd *qmlx5_rule_cmd(QMlx5Table *table, const QMlx5Field *match)
{
    uint32_t index = table->rules++;
    QMlx5Cmd *group = qmlx5_cmd(table->dev, CREATE_FLOW_GROUP,
        { CREATE_FLOW_GROUP_IN_START_FLOW_INDEX, index },
        { CREATE_FLOW_GROUP_IN_END_FLOW_INDEX, index },
        { CREATE_FLOW_GROUP_IN_MATCH_CRITERIA_ENABLE,
          MLX5_MATCH_OUTER_HEADERS | MLX5_MATCH_MISC_PARAMETERS |
          MLX5_MATCH_INNER_HEADERS | MLX5_MATCH_MISC_PARAMETERS_2 });
    QMlx5Cmd *rule = qmlx5_cmd(table->dev, SET_FLOW_TABLE_ENTRY,
                               { SET_FTE_IN_FLOW_INDEX, index });
    uint8_t *context = mlx5_ptr(rule->in, SET_FTE_IN_FLOW_CONTEXT);

    for (const QMlx5Field *each = match; each->field; each++) {
        mlx5_set(mlx5_ptr(group->in, CREATE_FLOW_GROUP_IN_MATCH_CRITERIA),
                 each->field, UINT32_MAX);
    }
    mlx5_set(context, FLOW_CONTEXT_GROUP_ID, qmlx5_create(about(table, group)));
    qmlx5_set_fields(mlx5_ptr(context, FLOW_CONTEXT_MATCH_VALUE), match);
    rule->in_len = 4 * KiB;
    return about(table, rule);
}

QMlx5Cmd *qmlx5_rule_act(QMlx5Cmd *rule, uint32_t action,
                         const QMlx5Field *fields)
{
    uint8_t *context = mlx5_ptr(rule->in, SET_FTE_IN_FLOW_CONTEXT);

    mlx5_set(context, FLOW_CONTEXT_ACTION,
             mlx5_get(context, FLOW_CONTEXT_ACTION) | action);
    qmlx5_set_fields(context, fields);
    return rule;
}

QMlx5Cmd *qmlx5_rule_to(QMlx5Cmd *rule, uint32_t destination)
{
    uint8_t *context = mlx5_ptr(rule->in, SET_FTE_IN_FLOW_CONTEXT);
    unsigned count = mlx5_get(context, FLOW_CONTEXT_DESTINATION_LIST_SIZE);

    stl_be_p(mlx5_ptr(context, FLOW_CONTEXT_DESTINATION) + count * DEST_BYTES,
             destination);
    return qmlx5_rule_do(rule, FWD_DEST,
                         { FLOW_CONTEXT_DESTINATION_LIST_SIZE, count + 1 });
}

uint32_t qmlx5_rewrite_create(QMlx5Table *table, const uint64_t *actions)
{
    QMlx5Cmd *cmd = qmlx5_cmd(table->dev, ALLOC_MODIFY_HEADER_CONTEXT,
                              { ALLOC_MODIFY_IN_TABLE_TYPE, table->type });
    unsigned count;

    for (count = 0; actions[count]; count++) {
        stq_be_p(mlx5_ptr(cmd->in, ALLOC_MODIFY_IN_ACTIONS) +
                 count * SET_ACTION_IN_BYTES, actions[count]);
    }
    mlx5_set(cmd->in, ALLOC_MODIFY_IN_NUM_OF_ACTIONS, count);
    return qmlx5_create(cmd);
}

uint32_t qmlx5_reformat_new(QMlx5 *dev, unsigned type, const uint8_t *headers,
                            size_t len)
{
    QMlx5Cmd *cmd = qmlx5_cmd(dev, ALLOC_PACKET_REFORMAT_CONTEXT);
    uint8_t *context = mlx5_ptr(cmd->in,
                                ALLOC_REFORMAT_IN_PACKET_REFORMAT_CONTEXT);

    mlx5_set(context, REFORMAT_REFORMAT_TYPE, type);
    mlx5_set(context, REFORMAT_REFORMAT_DATA_SIZE, len);
    memcpy(mlx5_ptr(context, REFORMAT_REFORMAT_DATA), headers, len);
    return qmlx5_create(cmd);
}

uint32_t qmlx5_splice_new(QMlx5 *dev, unsigned anchor, unsigned offset,
                          const void *header, size_t len)
{
    QMlx5Cmd *cmd = qmlx5_cmd(dev, ALLOC_PACKET_REFORMAT_CONTEXT);
    uint8_t *context = mlx5_ptr(cmd->in,
                                ALLOC_REFORMAT_IN_PACKET_REFORMAT_CONTEXT);

    qmlx5_set_fields(context, QMLX5_FIELDS(
        { REFORMAT_REFORMAT_TYPE, header ? MLX5_REFORMAT_TYPE_INSERT_HDR
                                         : MLX5_REFORMAT_TYPE_REMOVE_HDR },
        { REFORMAT_REFORMAT_PARAM_0, anchor },
        { REFORMAT_REFORMAT_PARAM_1, offset },
        { REFORMAT_REFORMAT_DATA_SIZE, len }));
    if (header) {
        memcpy(mlx5_ptr(context, REFORMAT_REFORMAT_DATA), header, len);
    }
    return qmlx5_create(cmd);
}

uint32_t qmlx5_hairpin_new(QMlx5 *dev, uint32_t *sqn)
{
    *sqn = qmlx5_new(dev, CREATE_SQ,
        { MLX5_WITHIN(CREATE_SQ_IN_CTX, SQC_HAIRPIN), 1 },
        { MLX5_WITHIN(CREATE_SQ_IN_CTX, QMLX5_WQ(WQ_LOG_HAIRPIN_DATA_SZ)), 9 });
    return qmlx5_new(dev, CREATE_RQ,
        { MLX5_WITHIN(CREATE_RQ_IN_CTX, RQC_HAIRPIN), 1 },
        { MLX5_WITHIN(CREATE_RQ_IN_CTX, QMLX5_WQ(WQ_LOG_HAIRPIN_DATA_SZ)), 9 });
}

void qmlx5_hairpin_connect(QMlx5 *dev, uint32_t rqn, uint32_t sqn)
{
    qmlx5_do(dev, MODIFY_SQ, { CMD_IN_OBJECT, sqn },
             { MLX5_WITHIN(MODIFY_SQ_IN_CTX, SQC_STATE), MLX5_SQC_STATE_RDY },
             { MLX5_WITHIN(MODIFY_SQ_IN_CTX, SQC_HAIRPIN_PEER_RQ), rqn });
    qmlx5_do(dev, MODIFY_RQ, { CMD_IN_OBJECT, rqn },
             { MLX5_WITHIN(MODIFY_RQ_IN_CTX, RQC_STATE), MLX5_RQC_STATE_RDY },
             { MLX5_WITHIN(MODIFY_RQ_IN_CTX, RQC_HAIRPIN_PEER_SQ), sqn });
}
