/*
 * mlx5emu: software steering: from one entry in ICM to the next
 *
 * An entry that matches leads into a hash table of further entries, and one
 * that does not to a single other. Either address may be that of a destination.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include <isa-l/crc.h>
#include "qemu/cutils.h"
#include "hw/rdma/mlx5emu/mlx5/steering/ste.h"
#include "hw/rdma/mlx5emu/trace.h"

#define DROP    mlx5_icm_address(MLX5_ICM_DROP, 0)

static Mlx5Function *function_of(Mlx5SteWalk *walk)
{
    return walk->table->obj.fn;
}

bool mlx5_ste_refuse(Mlx5SteWalk *walk, Mlx5Rule rule, const char *format, ...)
{
    g_autofree char *text = NULL;
    va_list args;

    va_start(args, format);
    text = g_strdup_vprintf(format, args);
    va_end(args);
    mlx5_report_on(&walk->table->obj, rule, "the STE at 0x%" PRIx64 " %s",
                   walk->address, text);
    return false;
}

/*
 * This is no report: when a process dies, the kernel frees its objects in any
 * order, and frames go on coming.
 */
static bool G_GNUC_PRINTF(2, 3) is_stale(Mlx5SteWalk *walk, const char *format,
                                         ...)
{
    g_autofree char *text = NULL;
    va_list args;

    va_start(args, format);
    text = g_strdup_vprintf(format, args);
    va_end(args);
    ib_note(mlx5_object_witness(&walk->table->obj), IB_CAUSE_STEERING_STALE,
            "dropped a frame: the STE at 0x%" PRIx64 " %s", walk->address,
            text);
    return false;
}

void *mlx5_ste_find(Mlx5SteWalk *walk, Mlx5ObjectType type, uint32_t number)
{
    void *obj = mlx5_object_find(function_of(walk), type, number);

    if (!obj) {
        is_stale(walk, "names %s 0x%x, which does not exist",
                 mlx5_object_type_name(type), number);
    }
    return obj;
}

bool mlx5_ste_read(Mlx5SteWalk *walk, uint64_t address, uint8_t *buf,
                   size_t len)
{
    if (!walk->block || !mlx5_icm_holds(walk->block, address, len)) {
        walk->block = mlx5_icm_find(function_of(walk), address, len);
    }
    if (!walk->block) {
        return is_stale(walk, "leads to 0x%" PRIx64 ", which is not allocated",
                        address);
    }
    mlx5_icm_read(walk->block, address, buf, len);
    return !buffer_is_zero(buf, len) ||
           is_stale(walk, "leads to 0x%" PRIx64 ", which was never written",
                    address);
}

static bool has_mask(const uint8_t *ste)
{
    return mlx5_get(ste, STE_ENTRY_FORMAT) <= MLX5_STE_FORMAT_BWC_DW;
}

/*
 * Without definer objects, the other formats serve only to hold actions.
 * libmlx5 takes MATCH for that, and Linux MATCH_AND_MASK_BYTE.
 */
static bool is_advertised(Mlx5SteWalk *walk, const uint8_t *ste)
{
    unsigned format = mlx5_get(ste, STE_ENTRY_FORMAT);

    if (format > MLX5_STE_FORMAT_MATCH) {
        return mlx5_ste_refuse(walk, RULE_STEERING_ENTRY, "has entry_format "
                               "%u, which is not defined", format);
    }
    if (!has_mask(ste) && !buffer_is_zero(mlx5_ptr(ste, STE_MATCH_TAG),
                                          MLX5_SIZE(STE_MATCH_TAG))) {
        return mlx5_ste_refuse(walk, RULE_CAP_MISSING, "needs a match definer, "
                               "which is not advertised");
    }
    return !(mlx5_get(ste, STE_MATCH_POLARITY) ||
             mlx5_get(ste, STE_HASH_OPTIONS)) ||
           mlx5_ste_refuse(walk, RULE_NOT_IMPLEMENTED, "sets match_polarity, "
                           "hash_type or hash_after_actions");
}

static bool is_ours(Mlx5SteWalk *walk, const uint8_t *ste, Mlx5Field gvmi)
{
    unsigned own = mlx5_vhca_id(function_of(walk));

    return mlx5_get(ste, gvmi) == own ||
           mlx5_ste_refuse(walk, RULE_STEERING_ENTRY, "leads into the ICM of "
                           "vhca_id %" PRIu64 ", and not of %u",
                           mlx5_get(ste, gvmi), own);
}

static bool pick_slot(Mlx5SteWalk *walk, const uint8_t *ste, uint64_t slots,
                      uint64_t *slot)
{
    unsigned bytes = mlx5_get(ste, STE_BYTE_MASK);
    uint8_t mask[STE_TAG_BYTES], tag[STE_TAG_BYTES];

    if (!has_mask(ste)) {
        return mlx5_ste_refuse(walk, RULE_CAP_MISSING, "hashes with a match "
                               "definer, which is not advertised");
    }
    for (int i = 0; i < STE_TAG_BYTES; i++) {
        mask[i] = bytes & BIT(STE_TAG_BYTES - 1 - i) ? UINT8_MAX : 0;
    }
    if (!mlx5_ste_tag(walk, mlx5_get(ste, STE_NEXT_ENTRY_FORMAT) << 8 |
                      mlx5_get(ste, STE_HASH_DEFINER), mask, tag)) {
        return false;
    }

    /* Ethernet's CRC, but for the inversions at its start and its end */
    *slot = bswap32(~crc32_gzip_refl(UINT32_MAX, tag, sizeof(tag))) % slots;
    return true;
}

static bool count(Mlx5SteWalk *walk, uint32_t id)
{
    Mlx5FlowCounter *counter = mlx5_ste_find(walk, MLX5_OBJ_FLOW_COUNTER, id);

    if (counter) {
        mlx5_trip_count(walk->trip, &counter->tally, walk->branch->frame);
    }
    return counter;
}

/* These three return the next address. */

/* The lowest bit that is set in the pointer is the size of the table. */
static uint64_t hit(Mlx5SteWalk *walk, const uint8_t *ste)
{
    Mlx5Field actions = has_mask(ste) ? STE_ACTIONS : STE_MATCH_ACTIONS;
    uint32_t counter = mlx5_get(ste, STE_COUNTER_ID);
    uint64_t pointer = mlx5_get(ste, STE_NEXT_39_32_SIZE) << 27 |
                       mlx5_get(ste, STE_NEXT_31_5_SIZE);
    uint64_t slots = pointer & -pointer, slot = 0;

    if (!is_ours(walk, ste, STE_NEXT_GVMI) ||
        (slots > 1 && !pick_slot(walk, ste, slots, &slot)) ||
        (counter && !count(walk, counter)) ||
        !mlx5_ste_act(walk, mlx5_ptr(ste, actions), MLX5_SIZE(actions))) {
        return DROP;
    }
    return ((pointer - slots) << 5) + slot * STE_BYTES;
}

static uint64_t miss(Mlx5SteWalk *walk, const uint8_t *ste)
{
    return !is_ours(walk, ste, STE_MISS_GVMI) ? DROP :
           mlx5_icm_address(mlx5_get(ste, STE_MISS_ADDRESS_39_32),
                            mlx5_get(ste, STE_MISS_ADDRESS_31_6));
}

static uint64_t visit(Mlx5SteWalk *walk, uint64_t address)
{
    uint8_t ste[STE_BYTES], tag[STE_TAG_BYTES];
    unsigned lookup;
    bool matches;

    if (!mlx5_ste_read(walk, address, ste, sizeof(ste))) {
        return DROP;
    }
    walk->address = address;
    lookup = mlx5_get(ste, STE_ENTRY_FORMAT) << 8 |
             mlx5_get(ste, STE_MATCH_DEFINER);
    if (!is_advertised(walk, ste) ||
        !mlx5_ste_tag(walk, lookup, mlx5_ptr(ste, STE_MASK), tag)) {
        return DROP;
    }
    matches = !memcmp(tag, mlx5_ptr(ste, STE_TAG), sizeof(tag));
    trace_mlx5emu_steer_ste(address, lookup, matches);
    return matches ? hit(walk, ste) : miss(walk, ste);
}

static bool can_leave_by(Mlx5SteWalk *walk, uint64_t exit, Mlx5Object **target)
{
    unsigned type = walk->table->type;
    uint32_t number = mlx5_icm_number(exit);
    Mlx5FlowTable *next;
    bool suits;

    switch (mlx5_icm_area(exit)) {
    case MLX5_ICM_DROP:
        suits = !number;
        break;
    case MLX5_ICM_ALLOW:
        suits = !number && type == MLX5_TABLE_NIC_TX;
        break;
    case MLX5_ICM_VPORT:
        suits = type == MLX5_TABLE_FDB &&
                mlx5_eswitch_policy(walk->trip->eswitch, number);
        break;
    case MLX5_ICM_TIR:
        suits = type == MLX5_TABLE_NIC_RX;
        *target = suits ? mlx5_ste_find(walk, MLX5_OBJ_TIR, number) : NULL;
        break;
    case MLX5_ICM_TABLE:
        *target = mlx5_ste_find(walk, MLX5_OBJ_FLOW_TABLE, number);
        next = (Mlx5FlowTable *)*target;
        suits = !next || next->type == type;
        break;
    case MLX5_ICM_SAMPLER:
        *target = mlx5_ste_find(walk, MLX5_OBJ_SAMPLER, number);
        suits = !*target ||
                ((Mlx5Sampler *)*target)->default_table->type == type;
        break;
    default:
        suits = false;
    }
    return suits ||
           mlx5_ste_refuse(walk, RULE_STEERING_ENTRY, "leads to 0x%" PRIx64 ", "
                           "which is no destination for table_type %u", exit,
                           type);
}

uint64_t mlx5_ste_walk(Mlx5SteWalk *walk, Mlx5Object **target)
{
    bool is_sent = walk->table->type == MLX5_TABLE_FDB &&
                   walk->branch->frame->context.source != MLX5_VPORT_UPLINK;
    uint64_t next = mlx5_get(walk->table->context,
                             is_sent ? FLOW_TABLE_CONTEXT_SW_OWNER_ICM_ROOT_1
                                     : FLOW_TABLE_CONTEXT_SW_OWNER_ICM_ROOT_0);

    walk->address = next;
    while (mlx5_icm_area(next) == MLX5_ICM_STEERING) {
        next = walk->budget-- > 0 ? visit(walk, next) : DROP;
    }
    *target = NULL;
    if (!can_leave_by(walk, next, target)) {
        *target = NULL;
        return DROP;
    }
    return next;
}
