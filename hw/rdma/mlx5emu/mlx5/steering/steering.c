/*
 * mlx5emu: a frame's walk through flow tables
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/steering/ste.h"
#include "hw/rdma/mlx5emu/trace.h"

#define MAX_TABLE_VISITS    64
#define MAX_DELIVERIES      256
#define MAX_GROUP_VISITS    4096
#define GROUPS_PER_STEP     16

/* With factors that the guest cannot know, it cannot make values collide. */
static guint value_hash(const void *value)
{
    static uint64_t factors[MLX5_MATCH_KEY_BYTES / sizeof(uint32_t)];
    uint64_t sum = 0;

    for (int i = 0; i < ARRAY_SIZE(factors); i++) {
        while (unlikely(!factors[i])) {
            factors[i] = (uint64_t)g_random_int() << 32 | g_random_int();
        }
        sum += factors[i] * (uint32_t)ldl_he_p(value + i * sizeof(uint32_t));
    }
    return sum >> 32;
}

static gboolean value_equal(const void *a, const void *b)
{
    return !memcmp(a, b, MLX5_MATCH_KEY_BYTES);
}

GHashTable *mlx5_flow_index_new(void)
{
    return g_hash_table_new(value_hash, value_equal);
}

static int compare_entries(const void *a, const void *b)
{
    const Mlx5FlowEntry *x = a, *y = b;

    return (x->index > y->index) - (x->index < y->index);
}

/* A list's key is the value of its first entry. */
static void index_store(GHashTable *index, const uint8_t *value, GSList *list)
{
    if (list) {
        g_hash_table_replace(index, ((Mlx5FlowEntry *)list->data)->value, list);
    } else {
        g_hash_table_remove(index, value);
    }
}

bool mlx5_flow_index_has_room(const Mlx5FlowEntry *entry)
{
    return g_slist_length(g_hash_table_lookup(entry->group->by_value,
                                              entry->value)) <
           MLX5_MAX_EQUAL_FLOWS;
}

void mlx5_flow_index_add(Mlx5FlowEntry *entry)
{
    GHashTable *index = entry->group->by_value;
    GSList *list = g_hash_table_lookup(index, entry->value);

    index_store(index, entry->value,
                g_slist_insert_sorted(list, entry, compare_entries));
}

void mlx5_flow_index_remove(Mlx5FlowEntry *entry)
{
    GHashTable *index = entry->group->by_value;
    GSList *list = g_hash_table_lookup(index, entry->value);

    index_store(index, entry->value, g_slist_remove(list, entry));
}

QEMU_BUILD_BUG_ON(MLX5_MATCH_KEY_BYTES % sizeof(uint64_t));

/* A card has an FDB for frames from the uplink, and one for the others. */
static bool is_for(const Mlx5FlowEntry *entry, const NetFrame *frame)
{
    return entry->source != (frame->context.source == MLX5_VPORT_UPLINK
                             ? MLX5_FLOW_CONTEXT_FLOW_SOURCE_LOCAL_VPORT
                             : MLX5_FLOW_CONTEXT_FLOW_SOURCE_UPLINK);
}

/* One hash lookup for each group, however many entries it has */
static Mlx5FlowEntry *table_lookup(Mlx5FlowTable *table,
                                   const Mlx5Branch *branch,
                                   unsigned *groups_seen)
{
    for (GSList *link = table->groups; link; link = link->next) {
        Mlx5FlowGroup *group = link->data;
        uint8_t masked[MLX5_MATCH_KEY_BYTES];

        ++*groups_seen;
        if (!g_hash_table_size(group->by_value)) {
            continue;
        }
        for (int i = 0; i < MLX5_MATCH_KEY_BYTES; i += sizeof(uint64_t)) {
            stq_he_p(masked + i,
                     ldq_he_p(branch->key + i) & ldq_he_p(group->mask + i));
        }
        for (GSList *hit = g_hash_table_lookup(group->by_value, masked); hit;
             hit = hit->next) {
            if (is_for(hit->data, branch->frame)) {
                return hit->data;
            }
            ++*groups_seen;
        }
    }
    return NULL;
}

/* What all branches of a walk have in common */
typedef struct Walk {
    Mlx5Vport *vport;
    Mlx5Trip *trip;
    unsigned tables;
    unsigned groups;
    unsigned deliveries;
    unsigned result;            /* MLX5_STEER_* */
    uint8_t came_for[ETH_ALEN];
} Walk;

static void walk_from(Walk *walk, Mlx5Branch *branch, Mlx5FlowTable *table);

static bool may_deliver(Walk *walk)
{
    return walk->deliveries++ < MAX_DELIVERIES &&
           !hca_engine_is_overdrawn(walk->vport->fn->engine);
}

/* Only a termination table can send a frame back to where it came from. */
static void to_vport(Walk *walk, Mlx5Branch *branch, Mlx5FlowTable *table,
                     unsigned number)
{
    if ((number != branch->frame->context.source ||
         mlx5_get(table->context, FLOW_TABLE_CONTEXT_TERMINATION_TABLE)) &&
        may_deliver(walk)) {
        walk->result |= MLX5_STEER_TAKEN;
        mlx5_eswitch_send_to(walk->trip, number, branch->frame, branch->shared);
    }
}

static void to_tir(Walk *walk, Mlx5Branch *branch, Mlx5Tir *tir)
{
    if (may_deliver(walk) &&
        mlx5_tir_receive(tir, branch->frame, walk->came_for, &branch->parsed,
                         branch->tag)) {
        walk->result |= MLX5_STEER_TAKEN;
    }
}

static void go_on(Walk *walk, Mlx5Branch *branch, Mlx5FlowTable *table)
{
    if (table->type == MLX5_TABLE_FDB) {
        to_vport(walk, branch, table, MLX5_VPORT_UPLINK);
    } else {
        walk->result |= MLX5_STEER_ALLOWED;
    }
}

static void fork_to(Walk *walk, const Mlx5Branch *branch, Mlx5FlowTable *table)
{
    Mlx5Branch twig = *branch;

    twig.shared = true;
    walk->trip->from = NULL;
    walk_from(walk, &twig, table);
}

/* These return the table that the branch goes on to, or NULL. */

static Mlx5FlowTable *to_object(Walk *walk, Mlx5Branch *branch,
                                Mlx5Object *target)
{
    Mlx5Sampler *sampler = (Mlx5Sampler *)target;

    switch (target->class->type) {
    case MLX5_OBJ_TIR:
        to_tir(walk, branch, (Mlx5Tir *)target);
        return NULL;
    case MLX5_OBJ_SAMPLER:
        walk->trip->from = NULL;
        if (mlx5_sampler_picks(sampler)) {
            fork_to(walk, branch, sampler->sample_table);
        }
        return sampler->default_table;
    default:
        return (Mlx5FlowTable *)target;
    }
}

static Mlx5FlowTable *miss(Walk *walk, Mlx5Branch *branch, Mlx5FlowTable *table)
{
    trace_mlx5emu_steer_miss(table->obj.number,
                             table->miss ? table->miss->obj.number : 0);
    if (table->is_lag_demux
        ? branch->frame->context.affinity
        : mlx5_get(table->context, FLOW_TABLE_CONTEXT_TABLE_MISS_ACTION) ==
          MLX5_FLOW_TABLE_MISS_ACTION_SWITCH_DOMAIN) {
        walk->result |= MLX5_STEER_HANDED_OVER;
        return NULL;
    }
    if (!table->miss) {
        go_on(walk, branch, table);
    }
    return table->miss;
}

static Mlx5FlowTable *forward(Walk *walk, Mlx5Branch *branch,
                              Mlx5FlowEntry *entry)
{
    const Mlx5FlowAction *action = &entry->action;
    Mlx5FlowTable *table = entry->group->table;
    bool was_shared = branch->shared;

    if (action->action & MLX5_ACTION(ALLOW)) {
        go_on(walk, branch, table);
    }
    if (action->count > 1) {
        walk->trip->from = NULL;
    }
    for (unsigned i = 0; i < action->count; i++) {
        Mlx5Object *target = entry->targets[i];
        bool last = i + 1 == action->count;

        branch->shared = was_shared || !last;
        if (!target) {
            to_vport(walk, branch, table,
                     mlx5_destination_id(action->destinations[i]));
        } else if (last) {
            return to_object(walk, branch, target);
        } else {
            Mlx5FlowTable *next = to_object(walk, branch, target);

            if (next) {
                fork_to(walk, branch, next);
            }
        }
    }
    return NULL;
}

static Mlx5FlowTable *follow_entries(Walk *walk, Mlx5Branch *branch,
                                     Mlx5FlowTable *table)
{
    Mlx5SteWalk stes = {
        table, walk->trip, branch, .budget = MAX_GROUP_VISITS - walk->groups,
    };
    Mlx5Object *target;
    uint64_t exit = mlx5_ste_walk(&stes, &target);

    walk->groups = MAX_GROUP_VISITS - stes.budget;
    if (mlx5_icm_area(exit) == MLX5_ICM_ALLOW) {
        go_on(walk, branch, table);
    } else if (mlx5_icm_area(exit) == MLX5_ICM_VPORT) {
        to_vport(walk, branch, table, mlx5_icm_number(exit));
    }
    return target ? to_object(walk, branch, target) : NULL;
}

static void make_private(Mlx5Branch *branch, NetFrame **own)
{
    if (branch->shared) {
        *own = g_new(NetFrame, 1);
        branch->frame = net_frame_copy(*own, branch->frame);
        branch->shared = false;
    }
}

static bool is_at_limit(const Walk *walk)
{
    return walk->tables == MAX_TABLE_VISITS || walk->groups >= MAX_GROUP_VISITS;
}

static void walk_from(Walk *walk, Mlx5Branch *branch, Mlx5FlowTable *table)
{
    g_autofree NetFrame *own = NULL;

    while (table && !is_at_limit(walk)) {
        Mlx5FlowEntry *entry;

        walk->tables++;
        if (mlx5_table_is_softwares(table)) {
            make_private(branch, &own);
            table = follow_entries(walk, branch, table);
            continue;
        }
        entry = table_lookup(table, branch, &walk->groups);
        if (!entry) {
            table = miss(walk, branch, table);
            continue;
        }
        branch->tag = entry->action.tag ?: branch->tag;
        trace_mlx5emu_steer_hit(table->obj.number, entry->group_id,
                                entry->index, entry->action.action,
                                branch->tag);
        for (unsigned i = 0; i < entry->action.counter_count; i++) {
            mlx5_trip_count(walk->trip, &entry->counters[i]->tally,
                            branch->frame);
        }
        if (mlx5_flow_changes_frame(entry)) {
            make_private(branch, &own);
            hca_engine_spend(walk->vport->fn->engine, 1);
            if (!mlx5_flow_change_frame(entry, branch)) {
                trace_mlx5emu_steer_unsuitable(table->obj.number, entry->index);
                return;
            }
            mlx5_match_frame(branch);
        }
        table = forward(walk, branch, entry);
    }
}

unsigned mlx5_steer(Mlx5Vport *vport, unsigned type, uint32_t root,
                    Mlx5Trip *trip, NetFrame *frame, const NetHeaders *h)
{
    Mlx5Function *fn = vport->fn;
    Walk walk = { vport, trip };
    Mlx5FlowTable *table = mlx5_object_find(fn, MLX5_OBJ_FLOW_TABLE, root);
    QEMU_UNINITIALIZED Mlx5Branch branch;

    /* A stream can name any. */
    if (!table || table->type != type) {
        return 0;
    }
    memcpy(walk.came_for, frame->data, ETH_ALEN);
    branch.frame = frame;
    branch.shared = false;
    branch.tag = branch.ipsec_syndrome = 0;
    if (h) {
        branch.parsed.outer = *h;
    } else {
        net_headers_parse(&branch.parsed.outer, frame->data, frame->len);
    }
    trace_mlx5emu_steer_root(root, frame->len, branch.parsed.outer.ethertype,
                             branch.parsed.outer.protocol);
    mlx5_dissect_tunnel(&branch.parsed, fn, vport, frame->data, frame->len);
    mlx5_match_frame(&branch);

    walk_from(&walk, &branch, table);
    if (walk.deliveries > MAX_DELIVERIES || is_at_limit(&walk) ||
        hca_engine_is_overdrawn(fn->engine)) {
        trace_mlx5emu_steer_limit(walk.tables, walk.groups, walk.deliveries);
    }
    hca_engine_spend(fn->engine, MIN(walk.deliveries, MAX_DELIVERIES));
    hca_engine_spend_on(fn->engine, walk.groups, GROUPS_PER_STEP);
    return walk.result;
}
