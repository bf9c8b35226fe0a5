/*
 * mlx5emu: flow tables and their groups
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/cutils.h"
#include "hw/rdma/mlx5emu/mlx5/steering/steering.h"

#define OP_MOD_LAG_DEMUX    1
#define OP_MOD_DISCONNECT   1

Mlx5Field mlx5_table_cap(unsigned type, Mlx5Field property)
{
    return type < MLX5_TABLE__MAX && mlx5_table_properties[type]
           ? MLX5_WITHIN(mlx5_table_properties[type], property) : 0;
}

static bool is_acl(unsigned type)
{
    return type == MLX5_TABLE_INGRESS_ACL || type == MLX5_TABLE_EGRESS_ACL;
}

static Mlx5Rule check_type(Mlx5Function *fn, Mlx5Object *obj, unsigned type)
{
    return mlx5_cap_require(fn, obj, "this table_type", true,
                            mlx5_table_cap(type, FT_PROP_FT_SUPPORT)) ?:
           mlx5_cap_require(fn, obj, "this table_type",
                            is_acl(type) || type == MLX5_TABLE_FDB,
                            HCA_CAP_ESWITCH_MANAGER);
}

Mlx5Rule mlx5_flow_check_type(Mlx5Object *obj, unsigned type)
{
    return check_type(obj->fn, obj, type);
}

/* All of these commands have the table's type and number in one place. */
static unsigned type_in(Mlx5Cmd *cmd)
{
    return mlx5_get(cmd->in, SET_FTE_IN_TABLE_TYPE);
}

static unsigned vport_in(Mlx5Cmd *cmd)
{
    return mlx5_get(cmd->in, CMD_IN_FUNCTION);
}

static Mlx5Rule check_place(Mlx5Cmd *cmd)
{
    if (vport_in(cmd) && !is_acl(type_in(cmd))) {
        return mlx5_cmd_refuse(cmd, RULE_COMMAND_FUNCTION,
                               "only an ACL can be another vport's");
    }
    return check_type(cmd->fn, NULL, type_in(cmd)) ?:
           mlx5_cmd_need_kernel(cmd, "an ACL", is_acl(type_in(cmd)));
}

Mlx5Rule mlx5_cmd_find_flow_table(Mlx5Cmd *cmd, Mlx5FlowTable **table)
{
    Mlx5Rule broken = check_place(cmd) ?:
                      mlx5_cmd_find(cmd, table, MLX5_OBJ_FLOW_TABLE,
                                    mlx5_get(cmd->in, SET_FTE_IN_TABLE_ID));

    if (!broken && ((*table)->type != type_in(cmd) ||
                    (*table)->vport != vport_in(cmd))) {
        broken = mlx5_report_on(&(*table)->obj, RULE_OBJECT_UNKNOWN,
                                "it has table_type %u, and is vport %u's",
                                (*table)->type, (*table)->vport);
    }
    return broken;
}

Mlx5Rule mlx5_flow_check_next(Mlx5Object *user, Mlx5FlowTable *from,
                              uint32_t number, bool any_level)
{
    Mlx5FlowTable *to = mlx5_object_find(user->fn, MLX5_OBJ_FLOW_TABLE, number);
    Mlx5Rule broken = mlx5_object_require(user, MLX5_OBJ_FLOW_TABLE, number);

    if (broken) {
        return broken;
    }
    if (to->type != from->type || to->vport != from->vport) {
        return mlx5_report_on(user, RULE_FIELD_VALUE, "flow-table 0x%x has "
                              "another table_type or vport", number);
    }
    if (!any_level && mlx5_get(to->context, FLOW_TABLE_CONTEXT_LEVEL) <=
                      mlx5_get(from->context, FLOW_TABLE_CONTEXT_LEVEL)) {
        return mlx5_report_on(user, RULE_FLOW_LEVEL,
                              "flow-table 0x%x is not on a higher level",
                              number);
    }
    return MLX5_OK;
}

static Mlx5Rule need_property(Mlx5FlowTable *table, const char *what,
                              bool wanted, Mlx5Field property)
{
    return mlx5_cap_need(&table->obj, what, wanted,
                         mlx5_table_cap(table->type, property));
}

static Mlx5Rule miss_to(Mlx5FlowTable *table, uint32_t next)
{
    return mlx5_cap_need(&table->obj, "a miss table", true,
                         MLX5_FLOW_CAP(IDENTIFIED_MISS_TABLE_MODE)) ?:
           mlx5_flow_check_next(&table->obj, table, next, false) ?:
           mlx5_object_use(&table->obj, &table->miss, MLX5_OBJ_FLOW_TABLE,
                           next);
}

static Mlx5Rule table_set_miss(Mlx5FlowTable *table, const uint8_t *context)
{
    unsigned action = mlx5_get(context, FLOW_TABLE_CONTEXT_TABLE_MISS_ACTION);
    uint32_t next = mlx5_get(context, table->is_lag_demux
                             ? FLOW_TABLE_CONTEXT_LAG_MASTER_NEXT_TABLE_ID
                             : FLOW_TABLE_CONTEXT_TABLE_MISS_ID);
    Mlx5Rule broken;

    if (table->is_lag_demux ? next
                            : action == MLX5_FLOW_TABLE_MISS_ACTION_FWD) {
        return miss_to(table, next);
    }
    broken = mlx5_cap_forbid(&table->obj, "this table_miss_action",
                             action >
                             MLX5_FLOW_TABLE_MISS_ACTION_SWITCH_DOMAIN) ?:
             need_property(table, "this table_miss_action", action,
                           FT_PROP_TABLE_MISS_ACTION_DOMAIN);
    if (!broken) {
        mlx5_object_link(&table->miss, NULL);
    }
    return broken;
}

static Mlx5Rule check_root(Mlx5FlowTable *table, Mlx5Field field)
{
    uint64_t root = mlx5_get(table->context, field);

    if (mlx5_icm_area(root) != MLX5_ICM_STEERING ||
        root % BIT(MLX5_ICM_LOG_UNIT)) {
        return mlx5_report_on(&table->obj, RULE_FIELD_VALUE, "its root 0x%"
                              PRIx64 " is not the address of a steering entry",
                              root);
    }
    return MLX5_OK;
}

static Mlx5Rule check_software(Mlx5FlowTable *table)
{
    return need_property(table, "software steering", true,
                         FT_PROP_SW_OWNER_V2) ?:
           mlx5_uctx_need_internals(&table->obj) ?:
           check_root(table, FLOW_TABLE_CONTEXT_SW_OWNER_ICM_ROOT_0) ?:
           (table->type == MLX5_TABLE_FDB
            ? check_root(table, FLOW_TABLE_CONTEXT_SW_OWNER_ICM_ROOT_1)
            : MLX5_OK);
}

static Mlx5Rule check_options(Mlx5FlowTable *table)
{
    const uint8_t *context = table->context;

    return need_property(table, "reformat_en",
                         mlx5_get(context, FLOW_TABLE_CONTEXT_REFORMAT_EN),
                         table->type == MLX5_TABLE_NIC_RX
                         ? FT_PROP_REFORMAT_L3_TUNNEL_TO_L2
                         : FT_PROP_REFORMAT) ?:
           need_property(table, "decap_en",
                         mlx5_get(context, FLOW_TABLE_CONTEXT_DECAP_EN),
                         FT_PROP_DECAP) ?:
           need_property(table, "termination_table",
                         mlx5_get(context,
                                  FLOW_TABLE_CONTEXT_TERMINATION_TABLE),
                         FT_PROP_TERMINATION_TABLE) ?:
           mlx5_cap_need(&table->obj, "a LAG demux table", table->is_lag_demux,
                         table->type ? 0 : HCA_CAP_LAG_MASTER) ?:
           (mlx5_table_is_softwares(table) ? check_software(table) : MLX5_OK);
}

/* NULL if there is no such vport */
static uint32_t *root_of(Mlx5Function *fn, unsigned type, unsigned vport)
{
    Mlx5VportPolicy *policy = mlx5_eswitch_policy(fn->vports->eswitch, vport);

    if (!is_acl(type)) {
        return vport ? NULL : &fn->roots[type];
    }
    return !policy ? NULL : type == MLX5_TABLE_INGRESS_ACL
                            ? &policy->ingress_acl : &policy->egress_acl;
}

static Mlx5Rule table_attach(Mlx5Object *obj)
{
    Mlx5FlowTable *table = (Mlx5FlowTable *)obj;
    const uint8_t *context = table->context;

    table->entries = g_hash_table_new(NULL, NULL);
    obj->fn->lag_demux_tables += table->is_lag_demux;
    return mlx5_flow_check_type(obj, table->type) ?:
           mlx5_cap_forbid(obj, "a table for this vport",
                           !root_of(obj->fn, table->type, table->vport)) ?:
           mlx5_cap_need(obj, "an ACL of the uplink",
                         table->vport == MLX5_VPORT_UPLINK,
                         MLX5_ESW_CAP(ESW_UPLINK_INGRESS_ACL)) ?:
           mlx5_cap_check(obj, "log_size",
                          mlx5_get(context, FLOW_TABLE_CONTEXT_LOG_SIZE),
                          table->type == MLX5_TABLE_FDB
                          ? MLX5_TABLE_CAP(FDB, LOG_MAX_FT_SIZE)
                          : MLX5_FLOW_CAP(LOG_MAX_FT_SIZE)) ?:
           mlx5_cap_check(obj, "level",
                          mlx5_get(context, FLOW_TABLE_CONTEXT_LEVEL),
                          MLX5_FLOW_CAP(MAX_FT_LEVEL)) ?:
           check_options(table) ?: table_set_miss(table, context);
}

static void table_release(Mlx5Object *obj)
{
    Mlx5FlowTable *table = (Mlx5FlowTable *)obj;

    if (table->entries) {
        obj->fn->lag_demux_tables -= table->is_lag_demux;
        g_clear_pointer(&table->entries, g_hash_table_unref);
    }
}

Mlx5Rule mlx5_create_flow_table(Mlx5Cmd *cmd)
{
    Mlx5Rule broken = check_place(cmd);
    Mlx5FlowTable *table;

    if (broken) {
        return broken;
    }
    table = mlx5_cmd_new_object(cmd);
    table->type = type_in(cmd);
    table->vport = vport_in(cmd);
    table->is_lag_demux = cmd->op_mod == OP_MOD_LAG_DEMUX;
    mlx5_get_bytes(cmd->in, CREATE_FLOW_TABLE_IN_FLOW_TABLE_CONTEXT,
                   table->context);
    broken = mlx5_cmd_add_object(cmd, &table->obj);
    mlx5_cmd_give_icm_address(cmd, MLX5_ICM_TABLE);
    return broken;
}

Mlx5Rule mlx5_query_flow_table(Mlx5Cmd *cmd)
{
    uint8_t *context = mlx5_ptr(cmd->out,
                                QUERY_FLOW_TABLE_OUT_FLOW_TABLE_CONTEXT);
    Mlx5FlowTable *table;
    Mlx5Rule broken = mlx5_cmd_find_flow_table(cmd, &table);

    if (broken) {
        return broken;
    }
    memcpy(context, table->context, FLOW_TABLE_CONTEXT_BYTES);
    if (!mlx5_table_is_softwares(table) &&
        mlx5_cap(cmd->fn, MLX5_OBJECT_CAP(SW_ICM))) {
        uint64_t address = mlx5_icm_address(MLX5_ICM_TABLE, table->obj.number);

        mlx5_set(context, FLOW_TABLE_CONTEXT_SW_OWNER_ICM_ROOT_0, address);
        mlx5_set(context, FLOW_TABLE_CONTEXT_SW_OWNER_ICM_ROOT_1, address);
    }
    return MLX5_OK;
}

Mlx5Rule mlx5_modify_flow_table(Mlx5Cmd *cmd)
{
    const uint8_t *wanted = mlx5_ptr(cmd->in,
                                     MODIFY_FLOW_TABLE_IN_FLOW_TABLE_CONTEXT);
    unsigned select = mlx5_get(cmd->in,
                               MODIFY_FLOW_TABLE_IN_MODIFY_FIELD_SELECT);
    Mlx5FlowTable *table;
    Mlx5Rule broken = mlx5_cmd_find_flow_table(cmd, &table) ?:
        mlx5_cmd_check_mask(cmd, select, table->is_lag_demux
                            ? MLX5_MODIFY_FLOW_TABLE_LAG_NEXT_TABLE_ID
                            : MLX5_MODIFY_FLOW_TABLE_MISS_TABLE_ID);

    if (broken || !select) {
        return broken;
    }
    broken = table_set_miss(table, wanted);
    if (!broken) {
        mlx5_copy(table->context, wanted, FLOW_TABLE_CONTEXT_TABLE_MISS_ACTION);
        mlx5_copy(table->context, wanted, FLOW_TABLE_CONTEXT_TABLE_MISS_ID);
        mlx5_copy(table->context, wanted,
                  FLOW_TABLE_CONTEXT_LAG_MASTER_NEXT_TABLE_ID);
    }
    return broken;
}

Mlx5Rule mlx5_destroy_flow_table(Mlx5Cmd *cmd)
{
    Mlx5FlowTable *table;
    Mlx5Rule broken = mlx5_cmd_find_flow_table(cmd, &table) ?:
                      mlx5_object_destroy(&table->obj);
    uint32_t *root = broken ? NULL : root_of(cmd->fn, type_in(cmd),
                                             vport_in(cmd));

    if (root && *root == mlx5_get(cmd->in, SET_FTE_IN_TABLE_ID)) {
        *root = 0;
    }
    return broken;
}

Mlx5Rule mlx5_set_flow_table_root(Mlx5Cmd *cmd)
{
    Mlx5FlowTable *table = NULL;
    Mlx5Rule broken = cmd->op_mod == OP_MOD_DISCONNECT
                      ? check_place(cmd)
                      : mlx5_cmd_find_flow_table(cmd, &table);

    if (!broken) {
        *root_of(cmd->fn, type_in(cmd), vport_in(cmd)) =
            table ? table->obj.number : 0;
    }
    return broken;
}

static bool has_place(void *opaque)
{
    Mlx5FlowTable *table = opaque;

    return table->type || table->is_lag_demux;
}

static const VMStateDescription vmstate_place = {
    .name = "mlx5emu/flow-table/place",
    .needed = has_place,
    .fields = (const VMStateField[]) {
        VMSTATE_UINT8(type, Mlx5FlowTable),
        VMSTATE_UINT16(vport, Mlx5FlowTable),
        VMSTATE_BOOL(is_lag_demux, Mlx5FlowTable),
        VMSTATE_END_OF_LIST()
    },
};

static const VMStateDescription vmstate_table = {
    .name = "mlx5emu/flow-table",
    .fields = (const VMStateField[]) {
        VMSTATE_BUFFER(context, Mlx5FlowTable),
        VMSTATE_END_OF_LIST()
    },
    .subsections = (const VMStateDescription * const []) {
        &vmstate_place,
        NULL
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
    if (mlx5_table_is_softwares(table)) {
        return mlx5_report_on(obj, RULE_FIELD_VALUE,
                              "a table with sw_owner has no groups");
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
        { MLX5_MATCH_MISC_PARAMETERS_2, MATCH_PARAM_MISC_PARAMETERS_2,
          "misc parameters 2" },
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
    Mlx5FlowTable *table;
    Mlx5FlowGroup *group;
    Mlx5Rule broken = mlx5_cmd_find_flow_table(cmd, &table);

    if (broken) {
        return broken;
    }
    if (!buffer_is_zero(criteria + MLX5_MATCH_KEY_BYTES,
                        MLX5_SIZE(CREATE_FLOW_GROUP_IN_MATCH_CRITERIA) -
                        MLX5_MATCH_KEY_BYTES)) {
        return mlx5_cmd_refuse(cmd, RULE_CAP_MISSING,
                               "match_criteria has fields from "
                               "misc_parameters_3 on");
    }

    group = mlx5_cmd_new_object(cmd);
    group->table_id = table->obj.number;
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

static bool compares_registers(void *opaque)
{
    return !buffer_is_zero(((Mlx5FlowGroup *)opaque)->mask +
                           MLX5_MATCH_HEADER_BYTES,
                           MLX5_MATCH_KEY_BYTES - MLX5_MATCH_HEADER_BYTES);
}

static const VMStateDescription vmstate_registers = {
    .name = "mlx5emu/flow-group/registers",
    .needed = compares_registers,
    .fields = (const VMStateField[]) {
        VMSTATE_BUFFER_START_MIDDLE(mask, Mlx5FlowGroup,
                                    MLX5_MATCH_HEADER_BYTES),
        VMSTATE_END_OF_LIST()
    },
};

static const VMStateDescription vmstate_group = {
    .name = "mlx5emu/flow-group",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT32(table_id, Mlx5FlowGroup),
        VMSTATE_UINT32(first_index, Mlx5FlowGroup),
        VMSTATE_UINT32(last_index, Mlx5FlowGroup),
        VMSTATE_PARTIAL_BUFFER(mask, Mlx5FlowGroup, MLX5_MATCH_HEADER_BYTES),
        VMSTATE_END_OF_LIST()
    },
    .subsections = (const VMStateDescription * const []) {
        &vmstate_registers,
        NULL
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
