/*
 * mlx5emu: flow tables: a function's own, and those of the e-switch
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_MLX5_STEERING_STEERING_H
#define HW_RDMA_MLX5EMU_MLX5_STEERING_STEERING_H

#include "hw/rdma/mlx5emu/mlx5/eswitch/eswitch.h"
#include "hw/rdma/mlx5emu/mlx5/eth/rq.h"
#include "hw/rdma/mlx5emu/mlx5/mem/dek.h"
#include "hw/rdma/mlx5emu/mlx5/mem/icm.h"

/* The start of the interface's match parameters: up to the registers */
#define MLX5_MATCH_KEY_BYTES    MLX5_OFFSET(MATCH_PARAM_MISC_PARAMETERS_3)

/* A stream has that much of a key, and the rest in a subsection. */
#define MLX5_MATCH_HEADER_BYTES MLX5_OFFSET(MATCH_PARAM_MISC_PARAMETERS_2)

typedef struct Mlx5FlowCounter {
    Mlx5Object obj;
    Mlx5Tally tally;
} Mlx5FlowCounter;

/* A packet reformat context */
typedef struct Mlx5Reformat {
    Mlx5Object obj;
    uint8_t type;
    uint8_t anchor, offset;     /* where it inserts or removes a header */
    uint16_t len;
    uint8_t data[MLX5_MAX_REFORMAT_BYTES];

    NetHeaders headers;
} Mlx5Reformat;

/* A modify header context */
typedef struct Mlx5Rewrite {
    Mlx5Object obj;
    uint8_t table_type;
    uint8_t count;
    uint8_t actions[MLX5_MAX_REWRITE_ACTIONS][SET_ACTION_IN_BYTES];

    bool changes_headers;       /* and not only registers */
} Mlx5Rewrite;

/* An IPsec security association */
typedef struct Mlx5Sa {
    Mlx5Object obj;
    uint8_t context[MLX5_END(IPSEC_OBJ_IMPLICIT_IV)];

    Mlx5Dek *dek;
} Mlx5Sa;

typedef struct Mlx5FlowTable Mlx5FlowTable;

struct Mlx5FlowTable {
    Mlx5Object obj;
    uint8_t context[FLOW_TABLE_CONTEXT_BYTES];
    uint8_t type;
    uint16_t vport;             /* of an ACL */
    bool is_lag_demux;

    Mlx5FlowTable *miss;
    GSList *groups;             /* by first index, which is their priority */
    GHashTable *entries;        /* by index */
};

/* Its entries lie in ICM, where the driver writes them. */
static inline bool mlx5_table_is_softwares(const Mlx5FlowTable *table)
{
    return mlx5_get(table->context, FLOW_TABLE_CONTEXT_SW_OWNER);
}

/* It sends each frame on to one table, and a copy of some to another. */
typedef struct Mlx5Sampler {
    Mlx5Object obj;
    uint8_t context[MLX5_SAMPLER_BYTES];
    uint32_t passed;            /* since the last sample */

    Mlx5FlowTable *sample_table;
    Mlx5FlowTable *default_table;
} Mlx5Sampler;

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
    uint32_t room;
    uint32_t *destinations;     /* type and id */
    uint32_t counter_count;
    uint32_t counters[1 << MLX5_LOG_COUNTERS_PER_FLOW];
    uint32_t tags[2];           /* to push, the inner one first */
    uint32_t reformat_id;
    uint32_t rewrite_id;
    uint32_t sa_id;
} Mlx5FlowAction;

#define MLX5_ACTION(name)   MLX5_FLOW_CONTEXT_ACTION_ ## name
#define MLX5_CRYPTO_ACTIONS \
    (MLX5_ACTION(CRYPTO_DECRYPT) | MLX5_ACTION(CRYPTO_ENCRYPT))

static inline unsigned mlx5_destination_type(uint32_t destination)
{
    return destination >> MLX5_BIT_WIDTH(DEST_DESTINATION_ID);
}

static inline uint32_t mlx5_destination_id(uint32_t destination)
{
    return extract32(destination, 0, MLX5_BIT_WIDTH(DEST_DESTINATION_ID));
}

typedef struct Mlx5FlowEntry {
    Mlx5Object obj;
    uint32_t group_id;
    uint32_t index;
    uint8_t value[MLX5_MATCH_KEY_BYTES];
    uint8_t source;             /* MLX5_FLOW_CONTEXT_FLOW_SOURCE_*, or 0: any */
    Mlx5FlowAction action;

    Mlx5FlowGroup *group;
    Mlx5Object **targets;       /* NULL for a vport */
    Mlx5Reformat *reformat;
    Mlx5Rewrite *rewrite;
    Mlx5Sa *sa;
    Mlx5FlowCounter *counters[1 << MLX5_LOG_COUNTERS_PER_FLOW];
} Mlx5FlowEntry;

GHashTable *mlx5_flow_index_new(void);
bool mlx5_flow_index_has_room(const Mlx5FlowEntry *entry);
void mlx5_flow_index_add(Mlx5FlowEntry *entry);
void mlx5_flow_index_remove(Mlx5FlowEntry *entry);

/* A frame, as one branch of its walk has it */
typedef struct Mlx5Branch {
    NetFrame *frame;
    bool shared;                /* other branches want it as it is */
    uint32_t tag;
    uint8_t ipsec_syndrome;
    Mlx5Dissection parsed;
    uint8_t key[MLX5_MATCH_KEY_BYTES];
} Mlx5Branch;

/* As Mlx5VportOps.steer(). Without @h, it parses the frame. */
unsigned mlx5_steer(Mlx5Vport *vport, unsigned type, uint32_t root,
                    Mlx5Trip *trip, NetFrame *frame, const NetHeaders *h);

/* One of FT_PROP_* for tables of @type, which can be any; 0 if we lack it */
Mlx5Field mlx5_table_cap(unsigned type, Mlx5Field property);

/* Refuse @obj unless tables of @type, which can be any, are advertised. */
Mlx5Rule mlx5_flow_check_type(Mlx5Object *obj, unsigned type);

/* flow-action.c */
Mlx5Rule mlx5_flow_check_action(Mlx5FlowEntry *entry,
                                const Mlx5FlowAction *action);

/* The table, TIR or sampler with that type and id, or NULL */
Mlx5Object *mlx5_flow_find_target(Mlx5Function *fn, uint32_t destination);

static inline bool mlx5_flow_changes_frame(const Mlx5FlowEntry *entry)
{
    return entry->action.action & ~(MLX5_ACTION(ALLOW) | MLX5_ACTION(DROP) |
                                    MLX5_ACTION(FWD_DEST) | MLX5_ACTION(COUNT));
}

/* It parses the frame anew. Returns false if that does not suit the actions. */
bool mlx5_flow_change_frame(const Mlx5FlowEntry *entry, Mlx5Branch *branch);

extern const Mlx5ObjectClass mlx5_ipsec_class;
void mlx5_ipsec_take(Mlx5Object *obj, const uint8_t *context);
void mlx5_ipsec_describe(Mlx5Object *obj, uint8_t *context);
Mlx5Rule mlx5_ipsec_modify(Mlx5Cmd *cmd, const uint8_t *context);
Mlx5Rule mlx5_ipsec_require(Mlx5Object *entry, uint32_t number, bool encrypts);

/* Returns false if the frame has no whole ESP packet. */
bool mlx5_ipsec_encrypt(const Mlx5Sa *sa, NetFrame *frame,
                        const Mlx5Dissection *parsed);

/* Returns 0, or one of MLX5_IPSEC_SYNDROME_*. */
uint8_t mlx5_ipsec_decrypt(const Mlx5Sa *sa, NetFrame *frame,
                           const Mlx5Dissection *parsed);

extern const Mlx5ObjectClass mlx5_rewrite_class;
Mlx5CmdHandler mlx5_alloc_modify_header_context;
void mlx5_rewrite(const Mlx5Rewrite *rewrite, NetFrame *frame,
                  const NetHeaders *h);

/* One action, which must stay within its fields */
void mlx5_rewrite_field(const uint8_t *action, NetFrame *frame,
                        const NetHeaders *h);

extern const Mlx5ObjectClass mlx5_reformat_class;
Mlx5CmdHandler mlx5_alloc_packet_reformat_context;

/* The property that a table needs for it */
Mlx5Field mlx5_reformat_property(const Mlx5Reformat *reformat);

/*
 * Set *@at to where a header starts, or to -1 if the frame lacks it. Returns
 * false if @anchor is none that we know.
 */
bool mlx5_find_anchor(const Mlx5Dissection *parsed, unsigned anchor, int *at);

/* These return false if the frame does not suit. */
bool mlx5_reformat(const Mlx5Reformat *reformat, NetFrame *frame,
                   const Mlx5Dissection *parsed);
bool mlx5_decapsulate(NetFrame *frame, const Mlx5Dissection *parsed);

/* The same for all frames of a flow, so that the network can spread flows */
uint16_t mlx5_tunnel_entropy(const NetFrame *frame, const NetHeaders *h);

/* These return false if the frame would be too long. */
bool mlx5_encapsulate(const Mlx5Reformat *reformat, NetFrame *frame,
                      uint16_t entropy);

/* Put @len @bytes in the place of the @old ones @at, which the frame has. */
bool mlx5_splice(NetFrame *frame, size_t at, size_t old, const uint8_t *bytes,
                 size_t len);

extern const Mlx5ObjectClass mlx5_sampler_class;
void mlx5_sampler_take(Mlx5Object *obj, const uint8_t *context);
void mlx5_sampler_describe(Mlx5Object *obj, uint8_t *context);

/* Count a frame, and say whether it is one to sample. */
bool mlx5_sampler_picks(Mlx5Sampler *sampler);

/* For both kinds of context, whose numbers have a place of their own */
Mlx5Rule mlx5_cmd_add_action_context(Mlx5Cmd *cmd, Mlx5Object *obj);
Mlx5CmdHandler mlx5_dealloc_modify_header_context,
    mlx5_dealloc_packet_reformat_context;

extern const Mlx5ObjectClass mlx5_flow_counter_class;
Mlx5CmdHandler mlx5_alloc_flow_counter, mlx5_query_flow_counter;

extern const Mlx5ObjectClass mlx5_flow_table_class, mlx5_flow_group_class;
Mlx5CmdHandler mlx5_create_flow_table, mlx5_modify_flow_table,
    mlx5_query_flow_table, mlx5_destroy_flow_table, mlx5_set_flow_table_root,
    mlx5_create_flow_group, mlx5_destroy_flow_group;

extern const Mlx5ObjectClass mlx5_flow_entry_class;
Mlx5CmdHandler mlx5_set_flow_table_entry, mlx5_delete_flow_table_entry;

/* The table that the command names, or its group with the number in @field */
Mlx5Rule mlx5_cmd_find_flow_table(Mlx5Cmd *cmd, Mlx5FlowTable **table);
Mlx5Rule mlx5_cmd_find_flow_group(Mlx5Cmd *cmd, Mlx5Field field,
                                  Mlx5FlowGroup **group);

/* Frames stay among tables of one type, and mostly move to a higher level. */
Mlx5Rule mlx5_flow_check_next(Mlx5Object *user, Mlx5FlowTable *from,
                              uint32_t number, bool any_level);

/* Make its key: lay the frame's headers out as the rules do. */
void mlx5_match_frame(Mlx5Branch *branch);

/* Refuse @group if @mask selects bits that we do not promise to compare. */
Mlx5Rule mlx5_match_check_mask(Mlx5Object *group, const uint8_t *mask);

#endif
