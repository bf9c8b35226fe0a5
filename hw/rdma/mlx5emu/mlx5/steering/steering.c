/*
 * mlx5emu: the flow tables that received frames pass
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/steering/steering.h"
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

/* One hash lookup for each group, however many entries it has */
static Mlx5FlowEntry *table_lookup(Mlx5FlowTable *table, const uint8_t *match,
                                   unsigned *groups_seen)
{
    for (GSList *link = table->groups; link; link = link->next) {
        Mlx5FlowGroup *group = link->data;
        uint8_t masked[MLX5_MATCH_KEY_BYTES];
        GSList *hits;

        ++*groups_seen;
        if (!g_hash_table_size(group->by_value)) {
            continue;
        }
        for (int i = 0; i < MLX5_MATCH_KEY_BYTES; i += sizeof(uint64_t)) {
            stq_he_p(masked + i,
                     ldq_he_p(match + i) & ldq_he_p(group->mask + i));
        }
        hits = g_hash_table_lookup(group->by_value, masked);
        if (hits) {
            return hits->data;
        }
    }
    return NULL;
}

static void count_hit(Mlx5FlowEntry *entry, const NetFrame *frame)
{
    for (unsigned i = 0; i < entry->action.counter_count; i++) {
        entry->counters[i]->packets++;
        entry->counters[i]->octets += frame->len + ETH_FCS_LEN;
    }
}

bool mlx5_steer(Mlx5FlowTable *root, const Mlx5Vport *vport,
                const NetFrame *frame, const NetHeaders *h)
{
    Mlx5Dissection parsed = { *h };
    struct {
        Mlx5FlowTable *table;
        uint32_t tag;
    } visits[MAX_TABLE_VISITS] = { { root } };
    unsigned planned = 1, offered = 0, groups_seen = 0;
    uint8_t match[MLX5_MATCH_KEY_BYTES];
    bool taken = false;

    mlx5_dissect_tunnel(&parsed, root->obj.fn, vport, frame->data, frame->len);
    mlx5_match_frame(match, frame->data, &parsed);
    for (unsigned i = 0; i < planned && groups_seen < MAX_GROUP_VISITS; i++) {
        Mlx5FlowTable *table = visits[i].table;
        Mlx5FlowEntry *entry = table_lookup(table, match, &groups_seen);
        Mlx5Object *miss = (Mlx5Object *)table->miss;
        Mlx5Object **targets = entry ? entry->targets : &miss;
        unsigned count = entry ? entry->action.count : !!miss;
        uint32_t tag = (entry ? entry->action.tag : 0) ?: visits[i].tag;

        if (entry) {
            trace_mlx5emu_steer_hit(table->obj.number, entry->group_id,
                                    entry->index, entry->action.action, tag);
            count_hit(entry, frame);
        } else {
            trace_mlx5emu_steer_miss(table->obj.number,
                                     miss ? miss->number : 0);
        }
        for (unsigned t = 0; t < count; t++) {
            if (targets[t]->class->type == MLX5_OBJ_TIR) {
                taken |= offered++ < MAX_DELIVERIES &&
                         !hca_engine_is_overdrawn(root->obj.fn->engine) &&
                         mlx5_tir_receive((Mlx5Tir *)targets[t], frame, &parsed,
                                          tag);
            } else if (planned < MAX_TABLE_VISITS) {
                visits[planned].table = (Mlx5FlowTable *)targets[t];
                visits[planned++].tag = tag;
            }
        }
    }
    if (offered > MAX_DELIVERIES || planned == MAX_TABLE_VISITS ||
        groups_seen >= MAX_GROUP_VISITS ||
        hca_engine_is_overdrawn(root->obj.fn->engine)) {
        trace_mlx5emu_steer_limit(planned, groups_seen, offered);
    }
    hca_engine_spend(root->obj.fn->engine, MIN(offered, MAX_DELIVERIES));
    hca_engine_spend_on(root->obj.fn->engine, groups_seen, GROUPS_PER_STEP);
    return taken;
}
