/*
 * mlx5emu: the flow tables that received frames pass
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_MLX5_STEERING_STEERING_H
#define HW_RDMA_MLX5EMU_MLX5_STEERING_STEERING_H

#include "hw/rdma/mlx5emu/mlx5/eth/rq.h"

/* The start of the interface's match parameters: outer, misc and inner */
#define MLX5_MATCH_KEY_BYTES    MLX5_OFFSET(MATCH_PARAM_MISC_PARAMETERS_2)

typedef struct Mlx5FlowCounter {
    Mlx5Object obj;
    uint64_t packets;
    uint64_t octets;
} Mlx5FlowCounter;

typedef struct Mlx5FlowTable Mlx5FlowTable;

struct Mlx5FlowTable {
    Mlx5Object obj;
    uint8_t context[FLOW_TABLE_CONTEXT_BYTES];

    Mlx5FlowTable *miss;
    GSList *groups;             /* by first index, which is their priority */
    GHashTable *entries;        /* by index */
};

/* A range of a table's entries, all of which compare the same bits */
typedef struct Mlx5FlowGroup {
    Mlx5Object obj;
    uint32_t table_id;
    uint32_t first_index;
    uint32_t last_index;
    uint8_t mask[MLX5_MATCH_KEY_BYTES];

    Mlx5FlowTable *table;
    GHashTable *by_value;       /* lists of entries, lowest index first */
} Mlx5FlowGroup;

typedef struct Mlx5FlowAction {
    uint32_t action;
    uint32_t tag;
    bool any_level;             /* it may lead back to an earlier table */
    uint32_t count;
    uint32_t destinations[1 << MLX5_LOG_MAX_DESTINATIONS];  /* type and id */
    uint32_t counter_count;
    uint32_t counters[1 << MLX5_LOG_COUNTERS_PER_FLOW];
} Mlx5FlowAction;

typedef struct Mlx5FlowEntry {
    Mlx5Object obj;
    uint32_t group_id;
    uint32_t index;
    uint8_t value[MLX5_MATCH_KEY_BYTES];
    Mlx5FlowAction action;

    Mlx5FlowGroup *group;
    Mlx5Object *targets[1 << MLX5_LOG_MAX_DESTINATIONS];    /* TIRs, tables */
    Mlx5FlowCounter *counters[1 << MLX5_LOG_COUNTERS_PER_FLOW];
} Mlx5FlowEntry;

GHashTable *mlx5_flow_index_new(void);
bool mlx5_flow_index_has_room(const Mlx5FlowEntry *entry);
void mlx5_flow_index_add(Mlx5FlowEntry *entry);
void mlx5_flow_index_remove(Mlx5FlowEntry *entry);

/* Walk the tables from @root. Returns false if no TIR took the frame. */
bool mlx5_steer(Mlx5FlowTable *root, const Mlx5Vport *vport,
                const NetFrame *frame, const NetHeaders *h);

extern const Mlx5ObjectClass mlx5_flow_counter_class;
Mlx5CmdHandler mlx5_alloc_flow_counter, mlx5_query_flow_counter;

extern const Mlx5ObjectClass mlx5_flow_table_class, mlx5_flow_group_class;
Mlx5CmdHandler mlx5_create_flow_table, mlx5_modify_flow_table,
    mlx5_destroy_flow_table, mlx5_set_flow_table_root, mlx5_create_flow_group,
    mlx5_destroy_flow_group;

extern const Mlx5ObjectClass mlx5_flow_entry_class;
Mlx5CmdHandler mlx5_set_flow_table_entry, mlx5_delete_flow_table_entry;

/* The table that the command names, or its group with the number in @field */
Mlx5Rule mlx5_cmd_find_flow_table(Mlx5Cmd *cmd, Mlx5FlowTable **table);
Mlx5Rule mlx5_cmd_find_flow_group(Mlx5Cmd *cmd, Mlx5Field field,
                                  Mlx5FlowGroup **group);

/* Unless an entry says otherwise, frames only move to a higher level. */
Mlx5Rule mlx5_flow_check_next(Mlx5Object *user, Mlx5FlowTable *from,
                              uint32_t number);

/* Lay a frame's headers out as the rules do. */
void mlx5_match_frame(uint8_t *key, const uint8_t *frame,
                      const Mlx5Dissection *parsed);

/* Refuse @group if @mask selects bits that we do not promise to compare. */
Mlx5Rule mlx5_match_check_mask(Mlx5Object *group, const uint8_t *mask);

#endif
