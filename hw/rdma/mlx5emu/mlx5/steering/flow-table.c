/*
 * mlx5emu: flow tables and their groups
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/cutils.h"
#include "hw/rdma/mlx5emu/mlx5/steering/steering.h"

#define TABLE_TYPE_NIC_RX   0
#define OP_MOD_DISCONNECT   1

/* All of these commands have the table's type and number in one place. */
static Mlx5Rule check_table_type(Mlx5Cmd *cmd)
{
    if (mlx5_get(cmd->in, SET_FTE_IN_TABLE_TYPE) != TABLE_TYPE_NIC_RX) {
        return mlx5_cmd_refuse(cmd, RULE_CAP_MISSING,
                               "only NIC receive tables are advertised");
    }
    return MLX5_OK;
}

Mlx5Rule mlx5_cmd_find_flow_table(Mlx5Cmd *cmd, Mlx5FlowTable **table)
{
    return check_table_type(cmd) ?:
           mlx5_cmd_find(cmd, table, MLX5_OBJ_FLOW_TABLE,
                         mlx5_get(cmd->in, SET_FTE_IN_TABLE_ID));
}

Mlx5Rule mlx5_flow_check_next(Mlx5Object *user, Mlx5FlowTable *from,
                              uint32_t number)
{
    Mlx5FlowTable *to = mlx5_object_find(user->fn, MLX5_OBJ_FLOW_TABLE, number);
    Mlx5Rule broken = mlx5_object_require(user, MLX5_OBJ_FLOW_TABLE, number);

    if (broken) {
        return broken;
    }
    if (mlx5_get(to->context, FLOW_TABLE_CONTEXT_LEVEL) <=
        mlx5_get(from->context, FLOW_TABLE_CONTEXT_LEVEL)) {
        return mlx5_report_on(user, RULE_FLOW_LEVEL,
                              "flow-table 0x%x is not on a higher level",
                              number);
    }
    return MLX5_OK;
}

static Mlx5Rule table_set_miss(Mlx5FlowTable *table, const uint8_t *context)
{
    uint32_t next = mlx5_get(context, FLOW_TABLE_CONTEXT_TABLE_MISS_ID);

    switch (mlx5_get(context, FLOW_TABLE_CONTEXT_TABLE_MISS_ACTION)) {
    case MLX5_FLOW_TABLE_MISS_ACTION_DEF:
        mlx5_object_link(&table->miss, NULL);
        return MLX5_OK;
    case MLX5_FLOW_TABLE_MISS_ACTION_FWD:
        return mlx5_cap_need(&table->obj, "a miss table", true,
                             MLX5_FLOW_CAP(IDENTIFIED_MISS_TABLE_MODE)) ?:
               mlx5_flow_check_next(&table->obj, table, next) ?:
               mlx5_object_use(&table->obj, &table->miss, MLX5_OBJ_FLOW_TABLE,
                               next);
    default:
        return mlx5_cap_forbid(&table->obj, "this table_miss_action", true);
    }
}

static Mlx5Rule table_attach(Mlx5Object *obj)
{
    Mlx5FlowTable *table = (Mlx5FlowTable *)obj;
    const uint8_t *context = table->context;
    unsigned log_size = mlx5_get(context, FLOW_TABLE_CONTEXT_LOG_SIZE);

    table->entries = g_hash_table_new(NULL, NULL);
    return mlx5_cap_need(obj, "a receive table", true,
                         MLX5_FLOW_CAP(FT_SUPPORT)) ?:
           mlx5_cap_check(obj, "log_size", log_size,
                          MLX5_FLOW_CAP(LOG_MAX_FT_SIZE)) ?:
           mlx5_cap_check(obj, "level",
                          mlx5_get(context, FLOW_TABLE_CONTEXT_LEVEL),
                          MLX5_FLOW_CAP(MAX_FT_LEVEL)) ?:
           mlx5_cap_forbid(obj, "changing packets",
                           mlx5_get(context, FLOW_TABLE_CONTEXT_REFORMAT_EN) ||
                           mlx5_get(context, FLOW_TABLE_CONTEXT_DECAP_EN)) ?:
           mlx5_cap_forbid(obj, "software steering",
                           mlx5_get(context, FLOW_TABLE_CONTEXT_SW_OWNER)) ?:
           table_set_miss(table, context);
}

static void table_release(Mlx5Object *obj)
{
    g_clear_pointer(&((Mlx5FlowTable *)obj)->entries, g_hash_table_unref);
}

Mlx5Rule mlx5_create_flow_table(Mlx5Cmd *cmd)
{
    Mlx5Rule broken = check_table_type(cmd);
    Mlx5FlowTable *table;

    if (broken) {
        return broken;
    }
    table = mlx5_cmd_new_object(cmd);
    mlx5_get_bytes(cmd->in, CREATE_FLOW_TABLE_IN_FLOW_TABLE_CONTEXT,
                   table->context);
    return mlx5_cmd_add_object(cmd, &table->obj);
}

Mlx5Rule mlx5_modify_flow_table(Mlx5Cmd *cmd)
{
    const uint8_t *wanted = mlx5_ptr(cmd->in,
                                     MODIFY_FLOW_TABLE_IN_FLOW_TABLE_CONTEXT);
    unsigned select = mlx5_get(cmd->in,
                               MODIFY_FLOW_TABLE_IN_MODIFY_FIELD_SELECT);
    Mlx5FlowTable *table;
    Mlx5Rule broken = mlx5_cmd_find_flow_table(cmd, &table) ?:
        mlx5_cmd_check_mask(cmd, select, MLX5_MODIFY_FLOW_TABLE_MISS_TABLE_ID);

    if (broken || !select) {
        return broken;
    }
    broken = table_set_miss(table, wanted);
    if (!broken) {
        mlx5_copy(table->context, wanted, FLOW_TABLE_CONTEXT_TABLE_MISS_ACTION);
        mlx5_copy(table->context, wanted, FLOW_TABLE_CONTEXT_TABLE_MISS_ID);
    }
    return broken;
}

Mlx5Rule mlx5_destroy_flow_table(Mlx5Cmd *cmd)
{
    Mlx5FlowTable *table;
    Mlx5Rule broken = mlx5_cmd_find_flow_table(cmd, &table) ?:
                      mlx5_object_destroy(&table->obj);

    if (!broken &&
        cmd->fn->root_table == mlx5_get(cmd->in, SET_FTE_IN_TABLE_ID)) {
        cmd->fn->root_table = 0;
    }
    return broken;
}

Mlx5Rule mlx5_set_flow_table_root(Mlx5Cmd *cmd)
{
    Mlx5FlowTable *table = NULL;
    Mlx5Rule broken = cmd->op_mod == OP_MOD_DISCONNECT
                      ? check_table_type(cmd)
                      : mlx5_cmd_find_flow_table(cmd, &table);

    if (!broken) {
        cmd->fn->root_table = table ? table->obj.number : 0;
    }
    return broken;
}

static const VMStateDescription vmstate_table = {
    .name = "mlx5emu/flow-table",
    .fields = (const VMStateField[]) {
        VMSTATE_BUFFER(context, Mlx5FlowTable),
        VMSTATE_END_OF_LIST()
    },
};

const Mlx5ObjectClass mlx5_flow_table_class = {
    .type = MLX5_OBJ_FLOW_TABLE,
    .size = sizeof(Mlx5FlowTable),
    .vmsd = &vmstate_table,
    .attach = table_attach,
    .names_its_kind = true,
    .release = table_release,
};

static int compare_groups(const void *a, const void *b)
{
    const Mlx5FlowGroup *x = a, *y = b;

    /* Groups that overlap are equal. */
    return (x->first_index > y->last_index) - (x->last_index < y->first_index);
}

static Mlx5Rule group_attach(Mlx5Object *obj)
{
    Mlx5FlowGroup *group = (Mlx5FlowGroup *)obj;
    Mlx5Rule broken =
        mlx5_object_use(obj, &group->table, MLX5_OBJ_FLOW_TABLE,
                        group->table_id) ?:
        mlx5_match_check_mask(obj, group->mask);
    Mlx5FlowTable *table = group->table;

    if (broken) {
        return broken;
    }
    if (group->first_index > group->last_index ||
        group->last_index >= BIT(mlx5_get(table->context,
                                          FLOW_TABLE_CONTEXT_LOG_SIZE)) ||
        g_slist_find_custom(table->groups, group, compare_groups)) {
        return mlx5_report_on(obj, RULE_FLOW_RANGE, "indexes %u to %u are not "
                              "a free range of the table", group->first_index,
                              group->last_index);
    }
    table->groups = g_slist_insert_sorted(table->groups, group, compare_groups);
    group->by_value = mlx5_flow_index_new();
    return MLX5_OK;
}

static void group_release(Mlx5Object *obj)
{
    Mlx5FlowGroup *group = (Mlx5FlowGroup *)obj;

    if (group->by_value) {
        group->table->groups = g_slist_remove(group->table->groups, group);
        g_hash_table_unref(group->by_value);
    }
}

static void take_criteria(Mlx5FlowGroup *group, const uint8_t *criteria,
                          unsigned enabled)
{
    static const struct {
        unsigned bit;
        Mlx5Field field;
        const char *name;
    } parts[] = {
        { MLX5_MATCH_OUTER_HEADERS, MATCH_PARAM_OUTER_HEADERS,
          "outer headers" },
        { MLX5_MATCH_MISC_PARAMETERS, MATCH_PARAM_MISC_PARAMETERS,
          "misc parameters" },
        { MLX5_MATCH_INNER_HEADERS, MATCH_PARAM_INNER_HEADERS,
          "inner headers" },
    };

    for (int i = 0; i < ARRAY_SIZE(parts); i++) {
        if (enabled & parts[i].bit) {
            mlx5_copy(group->mask, criteria, parts[i].field);
        } else if (!buffer_is_zero(mlx5_ptr(criteria, parts[i].field),
                                   MLX5_SIZE(parts[i].field))) {
            mlx5_report_on(&group->obj, RULE_FIELD_IGNORED, "match_criteria "
                           "has %s, but match_criteria_enable leaves them out",
                           parts[i].name);
        }
    }
}

Mlx5Rule mlx5_create_flow_group(Mlx5Cmd *cmd)
{
    const uint8_t *criteria = mlx5_ptr(cmd->in,
                                       CREATE_FLOW_GROUP_IN_MATCH_CRITERIA);
    Mlx5FlowGroup *group;
    Mlx5Rule broken = check_table_type(cmd);

    if (broken) {
        return broken;
    }
    if (!buffer_is_zero(criteria + MLX5_MATCH_KEY_BYTES,
                        MLX5_SIZE(CREATE_FLOW_GROUP_IN_MATCH_CRITERIA) -
                        MLX5_MATCH_KEY_BYTES)) {
        return mlx5_cmd_refuse(cmd, RULE_CAP_MISSING,
                               "match_criteria has fields from "
                               "misc_parameters_2 on");
    }

    group = mlx5_cmd_new_object(cmd);
    group->table_id = mlx5_get(cmd->in, SET_FTE_IN_TABLE_ID);
    group->first_index = mlx5_get(cmd->in,
                                  CREATE_FLOW_GROUP_IN_START_FLOW_INDEX);
    group->last_index = mlx5_get(cmd->in, CREATE_FLOW_GROUP_IN_END_FLOW_INDEX);
    take_criteria(group, criteria,
                  mlx5_get(cmd->in,
                           CREATE_FLOW_GROUP_IN_MATCH_CRITERIA_ENABLE));
    return mlx5_cmd_add_object(cmd, &group->obj);
}

Mlx5Rule mlx5_cmd_find_flow_group(Mlx5Cmd *cmd, Mlx5Field field,
                                  Mlx5FlowGroup **group)
{
    Mlx5FlowTable *table;
    Mlx5Rule broken = mlx5_cmd_find_flow_table(cmd, &table) ?:
                      mlx5_cmd_find(cmd, group, MLX5_OBJ_FLOW_GROUP,
                                    mlx5_get(cmd->in, field));

    if (broken) {
        return broken;
    }
    if ((*group)->table != table) {
        return mlx5_report_on(&(*group)->obj, RULE_OBJECT_UNKNOWN,
                              "it is in another table");
    }
    return MLX5_OK;
}

Mlx5Rule mlx5_destroy_flow_group(Mlx5Cmd *cmd)
{
    Mlx5FlowGroup *group;

    return mlx5_cmd_find_flow_group(cmd, DESTROY_FLOW_GROUP_IN_GROUP_ID,
                                    &group) ?:
           mlx5_object_destroy(&group->obj);
}

static const VMStateDescription vmstate_group = {
    .name = "mlx5emu/flow-group",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT32(table_id, Mlx5FlowGroup),
        VMSTATE_UINT32(first_index, Mlx5FlowGroup),
        VMSTATE_UINT32(last_index, Mlx5FlowGroup),
        VMSTATE_BUFFER(mask, Mlx5FlowGroup),
        VMSTATE_END_OF_LIST()
    },
};

const Mlx5ObjectClass mlx5_flow_group_class = {
    .type = MLX5_OBJ_FLOW_GROUP,
    .size = sizeof(Mlx5FlowGroup),
    .vmsd = &vmstate_group,
    .attach = group_attach,
    .release = group_release,
    .owner = offsetof(Mlx5FlowGroup, table),
};
