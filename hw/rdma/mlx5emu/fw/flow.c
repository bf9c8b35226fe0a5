/*
 * mlx5emu: commands for flow tables, their groups and their entries
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/cutils.h"
#include "hw/rdma/mlx5emu/eth/steering.h"
#include "hw/rdma/mlx5emu/fw/command.h"

#define TABLE_TYPE_NIC_RX   0
#define OP_MOD_MODIFY       1
#define OP_MOD_DISCONNECT   1

#define WHOLE_ACTION    (BIT(MLX5_SET_FTE_MODIFY_ENABLE_MASK_ACTION) | \
                         BIT(MLX5_SET_FTE_MODIFY_ENABLE_MASK_FLOW_TAG) | \
                         BIT(MLX5_SET_FTE_MODIFY_ENABLE_MASK_DESTINATION_LIST))

/* All of these commands have the table's type and number in one place. */
static Mlx5Rule check_table_type(Mlx5Cmd *cmd)
{
    if (mlx5_get(cmd->in, SET_FTE_IN_TABLE_TYPE) != TABLE_TYPE_NIC_RX) {
        return mlx5_cmd_refuse(cmd, RULE_CAP_MISSING,
                               "only NIC receive tables are advertised");
    }
    return MLX5_OK;
}

static Mlx5Rule find_table(Mlx5Cmd *cmd, Mlx5FlowTable **table)
{
    Mlx5Rule broken = check_table_type(cmd);

    *table = broken ? NULL :
             mlx5_cmd_find(cmd, MLX5_OBJ_FLOW_TABLE,
                           mlx5_get(cmd->in, SET_FTE_IN_TABLE_ID));
    return *table ? MLX5_OK : broken ?: RULE_OBJECT_UNKNOWN;
}

/* Unless an entry says otherwise, frames only move to a higher level. */
static Mlx5Rule check_next_table(Mlx5Object *user, Mlx5FlowTable *from,
                                 uint32_t number)
{
    Mlx5FlowTable *to = mlx5_object_require(user, MLX5_OBJ_FLOW_TABLE, number);

    if (!to) {
        return RULE_OBJECT_UNKNOWN;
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
               check_next_table(&table->obj, table, next) ?:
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
    Mlx5FlowTable *table = (Mlx5FlowTable *)obj;

    mlx5_object_link(&table->miss, NULL);
    g_clear_pointer(&table->entries, g_hash_table_unref);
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
    Mlx5Rule broken = find_table(cmd, &table) ?:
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
    Mlx5Rule broken = find_table(cmd, &table) ?:
                      mlx5_object_destroy(&table->obj);

    if (!broken &&
        cmd->fw->root_table == mlx5_get(cmd->in, SET_FTE_IN_TABLE_ID)) {
        cmd->fw->root_table = 0;
    }
    return broken;
}

Mlx5Rule mlx5_set_flow_table_root(Mlx5Cmd *cmd)
{
    Mlx5FlowTable *table = NULL;
    Mlx5Rule broken = cmd->op_mod == OP_MOD_DISCONNECT
                      ? check_table_type(cmd) : find_table(cmd, &table);

    if (!broken) {
        cmd->fw->root_table = table ? table->obj.number : 0;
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

static Mlx5Rule check_criteria(Mlx5FlowGroup *group)
{
    static const struct {
        Mlx5Field field;
        Mlx5Field cap;
    } criteria[] = {
        { MATCH_SMAC_47_16, MLX5_MATCH_CAP(OUTER_SMAC) },
        { MATCH_SMAC_15_0, MLX5_MATCH_CAP(OUTER_SMAC) },
        { MATCH_DMAC_47_16, MLX5_MATCH_CAP(OUTER_DMAC) },
        { MATCH_DMAC_15_0, MLX5_MATCH_CAP(OUTER_DMAC) },
        { MATCH_ETHERTYPE, MLX5_MATCH_CAP(OUTER_ETHER_TYPE) },
        { MATCH_FIRST_VID, MLX5_MATCH_CAP(OUTER_FIRST_VID) },
        { MATCH_IP_VERSION, MLX5_MATCH_CAP(OUTER_IP_VERSION) },
        { MATCH_IP_PROTOCOL, MLX5_MATCH_CAP(OUTER_IP_PROTOCOL) },
        { MATCH_SRC_IPV4_SRC_IPV6, MLX5_MATCH_CAP(OUTER_SIP) },
        { MATCH_DST_IPV4_DST_IPV6, MLX5_MATCH_CAP(OUTER_DIP) },
        { MATCH_TCP_SPORT, MLX5_MATCH_CAP(OUTER_TCP_SPORT) },
        { MATCH_TCP_DPORT, MLX5_MATCH_CAP(OUTER_TCP_DPORT) },
        { MATCH_UDP_SPORT, MLX5_MATCH_CAP(OUTER_UDP_SPORT) },
        { MATCH_UDP_DPORT, MLX5_MATCH_CAP(OUTER_UDP_DPORT) },
    };
    Mlx5Rule broken =
        mlx5_cap_forbid(&group->obj, "a field of match_criteria",
                        !mlx5_flow_mask_is_supported(group->mask));

    for (int i = 0; i < ARRAY_SIZE(criteria) && !broken; i++) {
        uint8_t alone[MATCH_BYTES] = { 0 };

        mlx5_copy(alone, group->mask, criteria[i].field);
        broken = mlx5_cap_need(&group->obj, "a field of match_criteria",
                               !buffer_is_zero(alone, MATCH_BYTES),
                               criteria[i].cap);
    }
    return broken;
}

static Mlx5Rule group_attach(Mlx5Object *obj)
{
    Mlx5FlowGroup *group = (Mlx5FlowGroup *)obj;
    Mlx5Rule broken =
        mlx5_object_use(obj, &group->table, MLX5_OBJ_FLOW_TABLE,
                        group->table_id) ?:
        check_criteria(group);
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
    mlx5_object_link(&group->table, NULL);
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
    if (!buffer_is_zero(criteria + MATCH_BYTES,
                        MLX5_SIZE(CREATE_FLOW_GROUP_IN_MATCH_CRITERIA) -
                        MATCH_BYTES)) {
        return mlx5_cmd_refuse(cmd, RULE_CAP_MISSING,
                               "only outer headers can be matched");
    }

    group = mlx5_cmd_new_object(cmd);
    group->table_id = mlx5_get(cmd->in, SET_FTE_IN_TABLE_ID);
    group->first_index = mlx5_get(cmd->in,
                                  CREATE_FLOW_GROUP_IN_START_FLOW_INDEX);
    group->last_index = mlx5_get(cmd->in, CREATE_FLOW_GROUP_IN_END_FLOW_INDEX);
    if (mlx5_get(cmd->in, CREATE_FLOW_GROUP_IN_MATCH_CRITERIA_ENABLE) &
        MLX5_MATCH_OUTER_HEADERS) {
        memcpy(group->mask, criteria, MATCH_BYTES);
    } else if (!buffer_is_zero(criteria, MATCH_BYTES)) {
        mlx5_report_on(&group->obj, RULE_FIELD_IGNORED, "match_criteria has "
                       "outer headers, but match_criteria_enable leaves "
                       "them out");
    }
    return mlx5_cmd_add_object(cmd, &group->obj);
}

static Mlx5Rule find_group(Mlx5Cmd *cmd, Mlx5Field field, Mlx5FlowGroup **group)
{
    Mlx5FlowTable *table;
    Mlx5Rule broken = find_table(cmd, &table);

    *group = broken ? NULL : mlx5_cmd_find(cmd, MLX5_OBJ_FLOW_GROUP,
                                           mlx5_get(cmd->in, field));
    if (!*group) {
        return broken ?: RULE_OBJECT_UNKNOWN;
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

    return find_group(cmd, DESTROY_FLOW_GROUP_IN_GROUP_ID, &group) ?:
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

static Mlx5ObjectType destination_type(uint32_t destination)
{
    switch (destination >> MLX5_BIT_WIDTH(DEST_DESTINATION_ID)) {
    case MLX5_IFC_FLOW_DESTINATION_TYPE_FLOW_TABLE:
        return MLX5_OBJ_FLOW_TABLE;
    case MLX5_IFC_FLOW_DESTINATION_TYPE_TIR:
        return MLX5_OBJ_TIR;
    default:
        return MLX5_OBJ_NONE;
    }
}

static uint32_t destination_id(uint32_t destination)
{
    return extract32(destination, 0, MLX5_BIT_WIDTH(DEST_DESTINATION_ID));
}

static Mlx5Rule check_action(Mlx5FlowEntry *entry, const Mlx5FlowAction *action)
{
    Mlx5Object *obj = &entry->obj;
    bool forward = action->action == MLX5_FLOW_CONTEXT_ACTION_FWD_DEST;
    Mlx5Rule broken =
        mlx5_cap_forbid(obj, "this action", !forward &&
                        action->action != MLX5_FLOW_CONTEXT_ACTION_DROP) ?:
        mlx5_cap_need(obj, "ignore_flow_level", action->any_level,
                      MLX5_FLOW_CAP(IGNORE_FLOW_LEVEL)) ?:
        mlx5_cap_check(obj, "the logarithm of destination_list_size",
                       ctz64(pow2ceil(MAX(action->count, 1))),
                       MLX5_FLOW_CAP(LOG_MAX_DESTINATION));

    if (!broken && forward != !!action->count) {
        broken = mlx5_report_on(obj, RULE_FIELD_VALUE,
                                "%u destinations do not suit the action",
                                action->count);
    }
    for (uint32_t i = 0; i < action->count && !broken; i++) {
        Mlx5ObjectType type = destination_type(action->destinations[i]);
        uint32_t id = destination_id(action->destinations[i]);

        if (type == MLX5_OBJ_FLOW_TABLE && !action->any_level) {
            broken = check_next_table(obj, entry->group->table, id);
        } else if (type == MLX5_OBJ_NONE) {
            broken = mlx5_cap_forbid(obj, "this type of destination", true);
        } else if (!mlx5_object_require(obj, type, id)) {
            broken = RULE_OBJECT_UNKNOWN;
        }
    }
    return broken;
}

/* Link to the first @count destinations, and to no others. */
static void entry_link(Mlx5FlowEntry *entry, uint32_t count)
{
    for (uint32_t i = 0; i < ARRAY_SIZE(entry->targets); i++) {
        uint32_t destination = entry->action.destinations[i];

        mlx5_object_link(&entry->targets[i], i >= count ? NULL :
                         mlx5_object_find(entry->obj.fn,
                                          destination_type(destination),
                                          destination_id(destination)));
    }
}

static Mlx5FlowEntry *entry_at(Mlx5FlowTable *table, uint32_t index)
{
    return g_hash_table_lookup(table->entries, GUINT_TO_POINTER(index));
}

static void mask_value(Mlx5FlowEntry *entry)
{
    const uint8_t *mask = entry->group->mask;
    int stray = -1;

    for (int i = MATCH_BYTES - 1; i >= 0; i--) {
        stray = entry->value[i] & ~mask[i] ? i : stray;
        entry->value[i] &= mask[i];
    }
    if (stray >= 0) {
        mlx5_report_on(&entry->obj, RULE_FIELD_IGNORED, "byte 0x%x of "
                       "match_value has bits that its group's match_criteria "
                       "do not select", stray);
    }
}

static Mlx5Rule entry_attach(Mlx5Object *obj)
{
    Mlx5FlowEntry *entry = (Mlx5FlowEntry *)obj;
    Mlx5Rule broken = mlx5_object_use(obj, &entry->group, MLX5_OBJ_FLOW_GROUP,
                                      entry->group_id);
    Mlx5FlowGroup *group = entry->group;

    if (broken) {
        return broken;
    }
    if (entry->index < group->first_index || entry->index > group->last_index) {
        return mlx5_report_on(obj, RULE_FLOW_RANGE,
                              "index %u is outside its group", entry->index);
    }
    if (entry_at(group->table, entry->index)) {
        return mlx5_report_on(obj, RULE_OBJECT_EXISTS, "index %u is in use",
                              entry->index);
    }
    broken = check_action(entry, &entry->action);
    if (broken) {
        return broken;
    }

    mask_value(entry);
    if (!mlx5_flow_index_has_room(entry)) {
        return mlx5_report_on(obj, RULE_OBJECT_LIMIT,
                              "its group has %u entries with the same value",
                              MLX5_MAX_EQUAL_FLOWS);
    }
    entry_link(entry, entry->action.count);
    g_hash_table_insert(group->table->entries, GUINT_TO_POINTER(entry->index),
                        entry);
    mlx5_flow_index_add(entry);
    return MLX5_OK;
}

static void entry_release(Mlx5Object *obj)
{
    Mlx5FlowEntry *entry = (Mlx5FlowEntry *)obj;
    Mlx5FlowTable *table = entry->group ? entry->group->table : NULL;

    if (table && entry_at(table, entry->index) == entry) {
        mlx5_flow_index_remove(entry);
        g_hash_table_remove(table->entries, GUINT_TO_POINTER(entry->index));
    }
    entry_link(entry, 0);
    mlx5_object_link(&entry->group, NULL);
}

/* Take the parts of an action that @mask selects. */
static Mlx5Rule read_action(Mlx5Cmd *cmd, Mlx5FlowAction *action, unsigned mask)
{
    const Mlx5Field list = MLX5_WITHIN(SET_FTE_IN_FLOW_CONTEXT,
                                       FLOW_CONTEXT_DESTINATION);
    const uint8_t *context = mlx5_ptr(cmd->in, SET_FTE_IN_FLOW_CONTEXT);
    uint32_t count = mlx5_get(context, FLOW_CONTEXT_DESTINATION_LIST_SIZE);

    if (mask & BIT(MLX5_SET_FTE_MODIFY_ENABLE_MASK_ACTION)) {
        action->action = mlx5_get(context, FLOW_CONTEXT_ACTION);
    }
    if (mask & BIT(MLX5_SET_FTE_MODIFY_ENABLE_MASK_FLOW_TAG)) {
        action->tag = mlx5_get(context, FLOW_CONTEXT_FLOW_TAG);
    }
    if (mask & BIT(MLX5_SET_FTE_MODIFY_ENABLE_MASK_DESTINATION_LIST)) {
        action->any_level = mlx5_get(cmd->in, SET_FTE_IN_IGNORE_FLOW_LEVEL);
        action->count = count;
        for (int i = 0; i < MIN(count, ARRAY_SIZE(action->destinations)); i++) {
            action->destinations[i] = ldl_be_p(mlx5_ptr(cmd->in, list) +
                                               i * DEST_BYTES);
        }
    }
    return mlx5_cmd_check_list(cmd, list, count, DEST_BYTES);
}

static Mlx5Rule find_entry(Mlx5Cmd *cmd, Mlx5FlowEntry **entry)
{
    uint32_t index = mlx5_get(cmd->in, SET_FTE_IN_FLOW_INDEX);
    Mlx5FlowTable *table;
    Mlx5Rule broken = find_table(cmd, &table);

    *entry = broken ? NULL : entry_at(table, index);
    if (!broken && !*entry) {
        broken = mlx5_report_on(&table->obj, RULE_OBJECT_UNKNOWN,
                                "it has no entry at index %u", index);
    }
    return broken;
}

static Mlx5Rule modify_entry(Mlx5Cmd *cmd)
{
    unsigned mask = mlx5_get(cmd->in, SET_FTE_IN_MODIFY_ENABLE_MASK);
    Mlx5FlowEntry *entry;
    Mlx5FlowAction action;
    Mlx5Rule broken = find_entry(cmd, &entry);

    if (broken) {
        return broken;
    }
    action = entry->action;
    broken = mlx5_cmd_need(cmd, "changing an entry", true,
                           MLX5_FLOW_CAP(FLOW_MODIFY_EN)) ?:
             mlx5_cmd_check_mask(cmd, mask, WHOLE_ACTION) ?:
             read_action(cmd, &action, mask) ?:
             check_action(entry, &action);
    if (!broken) {
        entry->action = action;
        entry_link(entry, action.count);
    }
    return broken;
}

Mlx5Rule mlx5_set_flow_table_entry(Mlx5Cmd *cmd)
{
    const uint8_t *context = mlx5_ptr(cmd->in, SET_FTE_IN_FLOW_CONTEXT);
    Mlx5FlowAction action = { 0 };
    Mlx5FlowGroup *group;
    Mlx5FlowEntry *entry;
    Mlx5Rule broken;

    if (cmd->op_mod == OP_MOD_MODIFY) {
        return modify_entry(cmd);
    }
    broken = find_group(cmd, MLX5_WITHIN(SET_FTE_IN_FLOW_CONTEXT,
                                         FLOW_CONTEXT_GROUP_ID), &group) ?:
             read_action(cmd, &action, WHOLE_ACTION);
    if (broken) {
        return broken;
    }
    entry = mlx5_cmd_new_object(cmd);
    entry->group_id = group->obj.number;
    entry->index = mlx5_get(cmd->in, SET_FTE_IN_FLOW_INDEX);
    entry->action = action;
    memcpy(entry->value, mlx5_ptr(context, FLOW_CONTEXT_MATCH_VALUE),
           MATCH_BYTES);
    return mlx5_object_add(&entry->obj);
}

Mlx5Rule mlx5_delete_flow_table_entry(Mlx5Cmd *cmd)
{
    Mlx5FlowEntry *entry;

    return find_entry(cmd, &entry) ?: mlx5_object_destroy(&entry->obj);
}

static const VMStateDescription vmstate_entry = {
    .name = "mlx5emu/flow-entry",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT32(group_id, Mlx5FlowEntry),
        VMSTATE_UINT32(index, Mlx5FlowEntry),
        VMSTATE_BUFFER(value, Mlx5FlowEntry),
        VMSTATE_UINT32(action.action, Mlx5FlowEntry),
        VMSTATE_UINT32(action.tag, Mlx5FlowEntry),
        VMSTATE_BOOL(action.any_level, Mlx5FlowEntry),
        VMSTATE_UINT32(action.count, Mlx5FlowEntry),
        VMSTATE_UINT32_ARRAY(action.destinations, Mlx5FlowEntry,
                             1 << MLX5_LOG_MAX_DESTINATIONS),
        VMSTATE_END_OF_LIST()
    },
};

const Mlx5ObjectClass mlx5_flow_entry_class = {
    .type = MLX5_OBJ_FLOW_ENTRY,
    .size = sizeof(Mlx5FlowEntry),
    .vmsd = &vmstate_entry,
    .attach = entry_attach,
    .release = entry_release,
    .owner = offsetof(Mlx5FlowEntry, group),
};
