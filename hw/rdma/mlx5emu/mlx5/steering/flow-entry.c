/*
 * mlx5emu: the entries of flow tables
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/cutils.h"
#include "hw/rdma/mlx5emu/mlx5/steering/steering.h"

#define OP_MOD_MODIFY   1

#define PART(name)      BIT(MLX5_SET_FTE_MODIFY_ENABLE_MASK_ ## name)
#define WHOLE_ACTION    (PART(ACTION) | PART(FLOW_TAG) | \
                         PART(DESTINATION_LIST) | PART(FLOW_COUNTERS))

/* A stream has at least this many destinations for each entry. */
#define LEAST_ROOM      32
#define MOST_ROOM       BIT(MLX5_LOG_MAX_FDB_DESTINATIONS)

static uint32_t room_for(uint32_t count)
{
    return MIN(MAX(count, LEAST_ROOM), MOST_ROOM);
}

static Mlx5Rule charge(Mlx5FlowEntry *entry, const Mlx5FlowAction *action)
{
    return mlx5_object_charge(&entry->obj,
                              action->room * sizeof(*action->destinations) +
                              action->count * sizeof(*entry->targets));
}

static void link_if(Mlx5FlowEntry *entry, void *link, bool wanted,
                    Mlx5ObjectType type, uint32_t number)
{
    mlx5_object_link(link, wanted ? mlx5_object_find(entry->obj.fn, type,
                                                     number) : NULL);
}

static void entry_link(Mlx5FlowEntry *entry)
{
    const Mlx5FlowAction *action = &entry->action;

    entry->targets = g_new0(Mlx5Object *, action->count);
    for (uint32_t i = 0; i < action->count; i++) {
        mlx5_object_link(&entry->targets[i],
                         mlx5_flow_find_target(entry->obj.fn,
                                               action->destinations[i]));
    }
    for (uint32_t i = 0; i < ARRAY_SIZE(entry->counters); i++) {
        link_if(entry, &entry->counters[i], i < action->counter_count,
                MLX5_OBJ_FLOW_COUNTER, action->counters[i]);
    }
    link_if(entry, &entry->reformat,
            action->action & MLX5_ACTION(PACKET_REFORMAT), MLX5_OBJ_REFORMAT,
            action->reformat_id);
    link_if(entry, &entry->rewrite, action->action & MLX5_ACTION(MOD_HDR),
            MLX5_OBJ_REWRITE, action->rewrite_id);
    link_if(entry, &entry->sa, action->action & MLX5_CRYPTO_ACTIONS,
            MLX5_OBJ_IPSEC, action->sa_id);
}

static void entry_forget_action(Mlx5FlowEntry *entry)
{
    for (uint32_t i = 0; entry->targets && i < entry->action.count; i++) {
        mlx5_object_link(&entry->targets[i], NULL);
    }
    for (uint32_t i = 0; i < ARRAY_SIZE(entry->counters); i++) {
        mlx5_object_link(&entry->counters[i], NULL);
    }
    mlx5_object_link(&entry->reformat, NULL);
    mlx5_object_link(&entry->rewrite, NULL);
    mlx5_object_link(&entry->sa, NULL);
    g_clear_pointer(&entry->targets, g_free);
    g_clear_pointer(&entry->action.destinations, g_free);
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
    broken = mlx5_flow_check_action(entry, &entry->action) ?:
             charge(entry, &entry->action);
    if (broken) {
        return broken;
    }

    mask_value(entry);
    if (!mlx5_flow_index_has_room(entry)) {
        return mlx5_report_on(obj, RULE_OBJECT_LIMIT,
                              "its group has %u entries with the same value",
                              MLX5_MAX_EQUAL_FLOWS);
    }
    entry_link(entry);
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
    entry_forget_action(entry);
}

static void read_list(uint32_t *to, size_t room, const uint8_t *list,
                      uint32_t count)
{
    for (size_t i = 0; i < MIN(count, room); i++) {
        to[i] = ldl_be_p(list + i * DEST_BYTES);
    }
}

static Mlx5Rule check_destinations(Mlx5Cmd *cmd, const uint8_t *list,
                                   uint32_t count)
{
    bool of_another = false;

    for (uint32_t i = 0; i < count; i++) {
        const uint8_t *to = list + i * DEST_BYTES;

        of_another |=
            mlx5_get(to, DEST_DESTINATION_ESWITCH_OWNER_VHCA_ID_VALID) &&
            mlx5_get(to, DEST_DESTINATION_ESWITCH_OWNER_VHCA_ID) !=
            mlx5_vhca_id(cmd->fn);
    }
    return mlx5_cmd_forbid(cmd, "a vport of another e-switch", of_another);
}

/* Take the parts that @mask selects. The destinations are then a new array. */
static Mlx5Rule read_action(Mlx5Cmd *cmd, Mlx5FlowAction *action, unsigned mask)
{
    const Mlx5Field list = MLX5_WITHIN(SET_FTE_IN_FLOW_CONTEXT,
                                       FLOW_CONTEXT_DESTINATION);
    const uint8_t *context = mlx5_ptr(cmd->in, SET_FTE_IN_FLOW_CONTEXT);
    uint32_t count = mlx5_get(context, FLOW_CONTEXT_DESTINATION_LIST_SIZE);
    uint32_t counters = mlx5_get(context, FLOW_CONTEXT_FLOW_COUNTER_LIST_SIZE);
    Mlx5Rule broken = mlx5_cmd_check_list(cmd, list, count + counters,
                                          DEST_BYTES) ?:
                      check_destinations(cmd, mlx5_ptr(cmd->in, list), count);

    if (broken) {
        return broken;
    }
    if (mask & PART(ACTION)) {
        action->action = mlx5_get(context, FLOW_CONTEXT_ACTION);
        action->tags[0] = mlx5_get(context, FLOW_CONTEXT_PUSH_VLAN);
        action->tags[1] = mlx5_get(context, FLOW_CONTEXT_PUSH_VLAN_2);
        action->reformat_id = mlx5_get(context,
                                       FLOW_CONTEXT_PACKET_REFORMAT_ID);
        action->rewrite_id = mlx5_get(context, FLOW_CONTEXT_MODIFY_HEADER_ID);
        action->sa_id = mlx5_get(context, FLOW_CONTEXT_ENCRYPT_DECRYPT_OBJ_ID);
    }
    if (mask & PART(FLOW_TAG)) {
        action->tag = mlx5_get(context, FLOW_CONTEXT_FLOW_TAG);
    }
    if (mask & PART(DESTINATION_LIST)) {
        action->any_level = mlx5_get(cmd->in, SET_FTE_IN_IGNORE_FLOW_LEVEL);
        action->count = count;
        action->room = room_for(count);
        action->destinations = g_new0(uint32_t, action->room);
        read_list(action->destinations, action->room, mlx5_ptr(cmd->in, list),
                  count);
    } else {
        action->destinations = g_memdup2(action->destinations,
                                         action->room * sizeof(uint32_t));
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
             read_action(cmd, &action, mask);
    if (broken) {
        return broken;
    }
    broken = mlx5_flow_check_action(entry, &action) ?: charge(entry, &action);
    if (broken) {
        g_free(action.destinations);
        return broken;
    }
    entry_forget_action(entry);
    entry->action = action;
    entry_link(entry);
    return MLX5_OK;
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
    if (group->table->type == MLX5_TABLE_FDB &&
        mlx5_cap(cmd->fn, MLX5_FDB_CAP(FLOW_SOURCE))) {
        entry->source = mlx5_get(context, FLOW_CONTEXT_FLOW_SOURCE);
    }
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

static bool makes_room(void *opaque, int version_id)
{
    Mlx5FlowAction *action = &((Mlx5FlowEntry *)opaque)->action;

    action->room = room_for(action->count);
    return action->count <= action->room;
}

static bool is_extended(void *opaque)
{
    Mlx5FlowEntry *entry = opaque;

    return mlx5_flow_changes_frame(entry) ||
           !buffer_is_zero(entry->value + MLX5_MATCH_HEADER_BYTES,
                           MLX5_MATCH_KEY_BYTES - MLX5_MATCH_HEADER_BYTES);
}

static const VMStateDescription vmstate_extension = {
    .name = "mlx5emu/flow-entry/extension",
    .needed = is_extended,
    .fields = (const VMStateField[]) {
        VMSTATE_BUFFER_START_MIDDLE(value, Mlx5FlowEntry,
                                    MLX5_MATCH_HEADER_BYTES),
        VMSTATE_UINT32_ARRAY(action.tags, Mlx5FlowEntry, 2),
        VMSTATE_UINT32(action.reformat_id, Mlx5FlowEntry),
        VMSTATE_UINT32(action.rewrite_id, Mlx5FlowEntry),
        VMSTATE_END_OF_LIST()
    },
};

static bool has_sa(void *opaque)
{
    return ((Mlx5FlowEntry *)opaque)->sa;
}

static const VMStateDescription vmstate_sa = {
    .name = "mlx5emu/flow-entry/ipsec",
    .needed = has_sa,
    .fields = (const VMStateField[]) {
        VMSTATE_UINT32(action.sa_id, Mlx5FlowEntry),
        VMSTATE_END_OF_LIST()
    },
};

static bool has_source(void *opaque)
{
    return ((Mlx5FlowEntry *)opaque)->source;
}

static const VMStateDescription vmstate_source = {
    .name = "mlx5emu/flow-entry/source",
    .needed = has_source,
    .fields = (const VMStateField[]) {
        VMSTATE_UINT8(source, Mlx5FlowEntry),
        VMSTATE_END_OF_LIST()
    },
};

static const VMStateDescription vmstate_entry = {
    .name = "mlx5emu/flow-entry",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT32(group_id, Mlx5FlowEntry),
        VMSTATE_UINT32(index, Mlx5FlowEntry),
        VMSTATE_PARTIAL_BUFFER(value, Mlx5FlowEntry, MLX5_MATCH_HEADER_BYTES),
        VMSTATE_UINT32(action.action, Mlx5FlowEntry),
        VMSTATE_UINT32(action.tag, Mlx5FlowEntry),
        VMSTATE_BOOL(action.any_level, Mlx5FlowEntry),
        VMSTATE_UINT32(action.count, Mlx5FlowEntry),
        VMSTATE_VALIDATE("destinations fit", makes_room),
        VMSTATE_VARRAY_UINT32_ALLOC(action.destinations, Mlx5FlowEntry,
                                    action.room, 0, vmstate_info_uint32,
                                    uint32_t),
        VMSTATE_UINT32(action.counter_count, Mlx5FlowEntry),
        VMSTATE_UINT32_ARRAY(action.counters, Mlx5FlowEntry,
                             1 << MLX5_LOG_COUNTERS_PER_FLOW),
        VMSTATE_END_OF_LIST()
    },
    .subsections = (const VMStateDescription * const []) {
        &vmstate_extension,
        &vmstate_sa,
        &vmstate_source,
        NULL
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
