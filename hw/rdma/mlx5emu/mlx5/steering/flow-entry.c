/*
 * mlx5emu: the entries of flow tables
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/steering/steering.h"

#define OP_MOD_MODIFY   1

#define PART(name)      BIT(MLX5_SET_FTE_MODIFY_ENABLE_MASK_ ## name)
#define WHOLE_ACTION    (PART(ACTION) | PART(FLOW_TAG) | \
                         PART(DESTINATION_LIST) | PART(FLOW_COUNTERS))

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

static Mlx5Rule check_counters(Mlx5Object *obj, const Mlx5FlowAction *action)
{
    bool counts = action->action & MLX5_FLOW_CONTEXT_ACTION_COUNT;
    Mlx5Rule broken =
        mlx5_cap_need(obj, "counting", counts, MLX5_FLOW_CAP(FLOW_COUNTER)) ?:
        mlx5_cap_check_log(obj, "flow_counter_list_size", action->counter_count,
                           MLX5_FLOW_CAP(LOG_MAX_FLOW_COUNTER));

    if (!broken && counts != !!action->counter_count) {
        broken = mlx5_report_on(obj, RULE_FIELD_VALUE,
                                "%u counters do not suit the action",
                                action->counter_count);
    }
    for (uint32_t i = 0; i < action->counter_count && !broken; i++) {
        broken = mlx5_object_require(obj, MLX5_OBJ_FLOW_COUNTER,
                                     action->counters[i]);
    }
    return broken;
}

static Mlx5Rule check_action(Mlx5FlowEntry *entry, const Mlx5FlowAction *action)
{
    Mlx5Object *obj = &entry->obj;
    unsigned fate = action->action & ~MLX5_FLOW_CONTEXT_ACTION_COUNT;
    bool forward = fate == MLX5_FLOW_CONTEXT_ACTION_FWD_DEST;
    Mlx5Rule broken =
        mlx5_cap_forbid(obj, "this action",
                        !forward && fate != MLX5_FLOW_CONTEXT_ACTION_DROP) ?:
        check_counters(obj, action) ?:
        mlx5_cap_need(obj, "ignore_flow_level", action->any_level,
                      MLX5_FLOW_CAP(IGNORE_FLOW_LEVEL)) ?:
        mlx5_cap_check_log(obj, "destination_list_size", action->count,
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
            broken = mlx5_flow_check_next(obj, entry->group->table, id);
        } else if (type == MLX5_OBJ_NONE) {
            broken = mlx5_cap_forbid(obj, "this type of destination", true);
        } else {
            broken = mlx5_object_require(obj, type, id);
        }
    }
    return broken;
}

/* Link to what @action names, and to nothing else. */
static void entry_link(Mlx5FlowEntry *entry, const Mlx5FlowAction *action)
{
    Mlx5Function *fn = entry->obj.fn;

    for (uint32_t i = 0; i < ARRAY_SIZE(entry->targets); i++) {
        uint32_t destination = action->destinations[i];

        mlx5_object_link(&entry->targets[i], i >= action->count ? NULL :
                         mlx5_object_find(fn, destination_type(destination),
                                          destination_id(destination)));
    }
    for (uint32_t i = 0; i < ARRAY_SIZE(entry->counters); i++) {
        mlx5_object_link(&entry->counters[i],
                         i >= action->counter_count ? NULL :
                         mlx5_object_find(fn, MLX5_OBJ_FLOW_COUNTER,
                                          action->counters[i]));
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

    for (int i = MLX5_MATCH_KEY_BYTES - 1; i >= 0; i--) {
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
    entry_link(entry, &entry->action);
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
    entry_link(entry, &(Mlx5FlowAction) { 0 });
}

static void read_list(uint32_t *to, size_t room, const uint8_t *list,
                      uint32_t count)
{
    for (size_t i = 0; i < MIN(count, room); i++) {
        to[i] = ldl_be_p(list + i * DEST_BYTES);
    }
}

/* Take the parts of an action that @mask selects. */
static Mlx5Rule read_action(Mlx5Cmd *cmd, Mlx5FlowAction *action, unsigned mask)
{
    const Mlx5Field list = MLX5_WITHIN(SET_FTE_IN_FLOW_CONTEXT,
                                       FLOW_CONTEXT_DESTINATION);
    const uint8_t *context = mlx5_ptr(cmd->in, SET_FTE_IN_FLOW_CONTEXT);
    uint32_t count = mlx5_get(context, FLOW_CONTEXT_DESTINATION_LIST_SIZE);
    uint32_t counters = mlx5_get(context, FLOW_CONTEXT_FLOW_COUNTER_LIST_SIZE);
    Mlx5Rule broken = mlx5_cmd_check_list(cmd, list, count + counters,
                                          DEST_BYTES);

    if (broken) {
        return broken;
    }
    if (mask & PART(ACTION)) {
        action->action = mlx5_get(context, FLOW_CONTEXT_ACTION);
    }
    if (mask & PART(FLOW_TAG)) {
        action->tag = mlx5_get(context, FLOW_CONTEXT_FLOW_TAG);
    }
    if (mask & PART(DESTINATION_LIST)) {
        action->any_level = mlx5_get(cmd->in, SET_FTE_IN_IGNORE_FLOW_LEVEL);
        action->count = count;
        read_list(action->destinations, ARRAY_SIZE(action->destinations),
                  mlx5_ptr(cmd->in, list), count);
    }
    if (mask & PART(FLOW_COUNTERS)) {
        action->counter_count = counters;
        read_list(action->counters, ARRAY_SIZE(action->counters),
                  mlx5_ptr(cmd->in, list) + count * DEST_BYTES, counters);
    }
    return MLX5_OK;
}

static Mlx5Rule find_entry(Mlx5Cmd *cmd, Mlx5FlowEntry **entry)
{
    uint32_t index = mlx5_get(cmd->in, SET_FTE_IN_FLOW_INDEX);
    Mlx5FlowTable *table;
    Mlx5Rule broken = mlx5_cmd_find_flow_table(cmd, &table);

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
        entry_link(entry, &action);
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
    broken = mlx5_cmd_find_flow_group(cmd, MLX5_WITHIN(SET_FTE_IN_FLOW_CONTEXT,
                                                       FLOW_CONTEXT_GROUP_ID),
                                      &group) ?:
             read_action(cmd, &action, WHOLE_ACTION);
    if (broken) {
        return broken;
    }
    entry = mlx5_cmd_new_object(cmd);
    entry->group_id = group->obj.number;
    entry->index = mlx5_get(cmd->in, SET_FTE_IN_FLOW_INDEX);
    entry->action = action;
    memcpy(entry->value, mlx5_ptr(context, FLOW_CONTEXT_MATCH_VALUE),
           MLX5_MATCH_KEY_BYTES);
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
        VMSTATE_UINT32(action.counter_count, Mlx5FlowEntry),
        VMSTATE_UINT32_ARRAY(action.counters, Mlx5FlowEntry,
                             1 << MLX5_LOG_COUNTERS_PER_FLOW),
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
