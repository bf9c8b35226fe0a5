/*
 * mlx5emu: memory keys, and the one walker of their translations
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/registers.h"
#include "hw/rdma/mlx5emu/queue/mkey.h"

#define MTT_FLAG_BITS   3
#define MAX_KLMS_SEEN   (2 << MLX5_LOG_MAX_KLMS)
#define KLMS_PER_STEP   256
#define COPIES_PER_STEP 16

/* One access, on its way down through indirect keys */
typedef struct Walk {
    const Mlx5KeyUser *user;
    bool to_memory;
    unsigned depth;
    unsigned klms_seen;
} Walk;

static const char *walk_key(Walk *walk, uint32_t key, uint64_t va, uint8_t *buf,
                            uint64_t len);

static const char *check_owner(const Mlx5KeyUser *user, Mlx5Mkey *mkey,
                               uint32_t key)
{
    uint32_t qpn;

    if (!mkey) {
        return "does not exist";
    }
    if (mlx5_get(mkey->context, MKC_FREE)) {
        return "is free";
    }
    if (mlx5_get(mkey->context, MKC_MKEY_7_0) != (key & 0xff)) {
        return "has another low byte";
    }
    if (mkey->pd != user->pd) {
        return "belongs to another PD";
    }
    qpn = mlx5_get(mkey->context, MKC_QPN);
    if (qpn != MLX5_ANY_QPN && qpn != user->qpn) {
        return "is bound to another QP";
    }
    return NULL;
}

static bool in_range(const uint8_t *context, uint64_t va, uint64_t len)
{
    uint64_t start = mlx5_get(context, MKC_START_ADDR);
    uint64_t size = mlx5_get(context, MKC_LEN);

    return mlx5_get(context, MKC_LENGTH64) ||
           (va >= start && len <= size && va - start <= size - len);
}

static const char *copy(Walk *walk, dma_addr_t addr, uint8_t *buf, uint64_t len)
{
    /* Through KLMs, a packet can take a DMA for each of its bytes. */
    if (walk->depth) {
        mlx5_engine_spend_on(walk->user->fn->engine, 1, COPIES_PER_STEP);
    }
    return mlx5_dma(walk->user->fn, addr, buf, len, walk->to_memory)
           ? NULL : "points outside memory";
}

static const char *walk_mtt(Walk *walk, Mlx5Mkey *mkey, uint64_t va,
                            uint8_t *buf, uint64_t len)
{
    unsigned shift = mlx5_get(mkey->context, MKC_LOG_PAGE_SIZE);
    uint64_t page = (va >> shift) -
                    (mlx5_get(mkey->context, MKC_START_ADDR) >> shift);
    uint64_t offset = extract64(va, 0, shift);
    const char *refusal = NULL;

    for (; len && !refusal; page++, offset = 0) {
        uint64_t part = MIN(len, BIT_ULL(shift) - offset), entry;

        if (page >= mkey->table_bytes / MLX5_MTT_BYTES) {
            return "has no translation for the address";
        }
        entry = ldq_be_p(mkey->table + page * MLX5_MTT_BYTES);
        if (!entry) {
            return "has no translation for the address";
        }
        refusal = copy(walk, deposit64(entry, 0, MTT_FLAG_BITS, 0) + offset,
                       buf, part);
        buf += part;
        len -= part;
    }
    return refusal;
}

/* A KSM is a KLM whose size is the key's page size. */
static uint64_t klm_bytes(const Mlx5Mkey *mkey, const uint8_t *klm)
{
    return mlx5_mkey_mode(mkey->context) == MLX5_MKC_ACCESS_MODE_KSM
           ? BIT_ULL(mlx5_get(mkey->context, MKC_LOG_PAGE_SIZE))
           : mlx5_get(klm, KLM_BCOUNT);
}

static const char *walk_klm(Walk *walk, Mlx5Mkey *mkey, uint64_t va,
                            uint8_t *buf, uint64_t len)
{
    uint64_t skip = va - mlx5_get(mkey->context, MKC_START_ADDR), index = 0;
    const char *refusal = NULL;

    if (walk->depth >= mlx5_cap(walk->user->fn, HCA_CAP_MAX_INDIRECTION)) {
        return "is nested too deeply";
    }
    if (mlx5_mkey_mode(mkey->context) == MLX5_MKC_ACCESS_MODE_KSM) {
        index = skip / klm_bytes(mkey, NULL);
        skip %= klm_bytes(mkey, NULL);
    }
    walk->depth++;
    for (; len && !refusal; index++) {
        const uint8_t *klm;
        uint64_t size, part;

        if (index >= mkey->table_bytes / KLM_BYTES) {
            return "has no translation for the address";
        }
        if (++walk->klms_seen > MAX_KLMS_SEEN) {
            return "has too many entries";
        }
        klm = mkey->table + index * KLM_BYTES;
        size = klm_bytes(mkey, klm);
        if (skip >= size) {
            skip -= size;
            continue;
        }
        part = MIN(len, size - skip);
        refusal = walk_key(walk, mlx5_get(klm, KLM_KEY),
                           mlx5_get(klm, KLM_VA) + skip, buf, part);
        skip = 0;
        buf += part;
        len -= part;
    }
    walk->depth--;
    return refusal;
}

/* The outer key gives the remote rights; those within need only local ones. */
static Mlx5Field needed_right(const Walk *walk)
{
    return !walk->depth ? walk->user->right : walk->to_memory ? MKC_LW : MKC_LR;
}

static const char *walk_key(Walk *walk, uint32_t key, uint64_t va, uint8_t *buf,
                            uint64_t len)
{
    Mlx5Mkey *mkey = mlx5_mkey_find(walk->user->fn, key);
    const char *refusal = check_owner(walk->user, mkey, key);

    if (key == MLX5_RESERVED_LKEY) {
        if (!walk->user->privileged || walk->depth) {
            return "is reserved for the data segments of queues with rlky";
        }
        return buf ? copy(walk, va, buf, len) : NULL;
    }
    if (refusal) {
        return refusal;
    }
    if (!mlx5_get(mkey->context, needed_right(walk))) {
        return "does not grant the access";
    }
    if (!in_range(mkey->context, va, len)) {
        return "does not cover the range";
    }
    if (!buf) {
        return NULL;
    }

    switch (mlx5_mkey_mode(mkey->context)) {
    case MLX5_MKC_ACCESS_MODE_PA:
        return copy(walk, va, buf, len);
    case MLX5_MKC_ACCESS_MODE_MTT:
        return walk_mtt(walk, mkey, va, buf, len);
    case MLX5_MKC_ACCESS_MODE_KLMS:
    case MLX5_MKC_ACCESS_MODE_KSM:
        return walk_klm(walk, mkey, va, buf, len);
    default:
        g_assert_not_reached();
    }
}

const char *mlx5_mkey_access(const Mlx5KeyUser *user, uint32_t key, uint64_t va,
                             uint8_t *buf, uint64_t len, bool to_memory)
{
    Walk walk = { .user = user, .to_memory = to_memory };
    const char *refusal = walk_key(&walk, key, va, buf, len);

    if (walk.klms_seen) {
        mlx5_engine_spend_on(user->fn->engine, walk.klms_seen, KLMS_PER_STEP);
    }
    return refusal;
}

const char *mlx5_mkey_invalidate(const Mlx5KeyUser *user, uint32_t key)
{
    Mlx5Mkey *mkey = mlx5_mkey_find(user->fn, key);
    const char *refusal = check_owner(user, mkey, key);

    if (refusal) {
        return refusal;
    }
    if (!mlx5_get(mkey->context, MKC_EN_RINVAL)) {
        return "may not be invalidated remotely";
    }
    mlx5_set(mkey->context, MKC_FREE, 1);
    mlx5_set(mkey->context, MKC_QPN, MLX5_ANY_QPN);
    return NULL;
}

/* Drivers pad their lists to 64 bytes, but not the size that they declare. */
static uint64_t table_capacity(const uint8_t *context)
{
    return ROUND_UP(mlx5_get(context, MKC_TRANSLATIONS_OCTWORD_SIZE), 4) *
           MLX5_OCTOWORD;
}

Mlx5Rule mlx5_mkey_check_context(Mlx5Mkey *mkey, const uint8_t *context)
{
    unsigned mode = mlx5_mkey_mode(context);
    unsigned shift = mlx5_get(context, MKC_LOG_PAGE_SIZE);
    uint64_t octowords = mlx5_get(context, MKC_TRANSLATIONS_OCTWORD_SIZE);

    if (mode > MLX5_MKC_ACCESS_MODE_KSM || mlx5_get(context, MKC_BSF_EN)) {
        return mlx5_report_on(&mkey->obj, RULE_CAP_MISSING,
                              "only PA, MTT, KLM and KSM keys without "
                              "signatures are advertised");
    }
    if (mode == MLX5_MKC_ACCESS_MODE_MTT && shift < MLX5_PAGE_SHIFT &&
        !mlx5_get(context, MKC_FREE)) {
        return mlx5_report_on(&mkey->obj, RULE_FIELD_VALUE,
                              "log_page_size is %u, less than %u", shift,
                              MLX5_PAGE_SHIFT);
    }
    if (mlx5_cap_need(&mkey->obj, "a KLM key", mlx5_mkey_is_indirect(context),
                      HCA_CAP_MAX_INDIRECTION) ||
        mlx5_cap_need(&mkey->obj, "a KSM key", mode == MLX5_MKC_ACCESS_MODE_KSM,
                      HCA_CAP_FIXED_BUFFER_SIZE)) {
        return RULE_CAP_MISSING;
    }
    if (mlx5_mkey_is_indirect(context) &&
        mlx5_cap_check(&mkey->obj, "the logarithm of its KLM entries",
                       ctz64(pow2ceil(MAX(octowords, 1))),
                       HCA_CAP_LOG_MAX_KLM_LIST_SIZE)) {
        return RULE_CAP_EXCEEDED;
    }
    if (!mlx5_object_require(&mkey->obj, MLX5_OBJ_PD,
                             mlx5_get(context, MKC_PD))) {
        return RULE_OBJECT_UNKNOWN;
    }
    return MLX5_OK;
}

static const char *klm_fault(Mlx5Mkey *outer, const uint8_t *klm, uint64_t len)
{
    uint32_t key = mlx5_get(klm, KLM_KEY);
    Mlx5Mkey *inner = mlx5_mkey_find(outer->obj.fn, key);
    Mlx5KeyUser user = { outer->obj.fn, outer->pd, .right = MKC_LR };
    Walk walk = { &user };

    /* Which QP will come is not known yet. */
    user.qpn = inner ? mlx5_get(inner->context, MKC_QPN) : 0;
    return walk_key(&walk, key, mlx5_get(klm, KLM_VA), NULL, len);
}

/* These return how many of the key's bytes have no entry. */

static uint64_t check_klms(Mlx5Mkey *mkey, uint64_t len, uint64_t first,
                           uint64_t end)
{
    for (size_t i = 0; len && i < mkey->table_bytes / KLM_BYTES; i++) {
        const uint8_t *klm = mkey->table + i * KLM_BYTES;
        uint64_t part = MIN(len, klm_bytes(mkey, klm));
        bool is_new = first == end || (i >= first && i < end);
        const char *fault = part && is_new ? klm_fault(mkey, klm, part) : NULL;

        if (fault) {
            mlx5_report_on(&mkey->obj, RULE_KEY_ENTRY, "KLM entry %zu names "
                           "key 0x%" PRIx64 ", which %s", i,
                           mlx5_get(klm, KLM_KEY), fault);
            return 0;
        }
        len -= part;
    }
    return len;
}

static uint64_t check_mtts(Mlx5Mkey *mkey, uint64_t len, uint64_t first,
                           uint64_t end)
{
    unsigned shift = mlx5_get(mkey->context, MKC_LOG_PAGE_SIZE);
    uint64_t lead = extract64(mlx5_get(mkey->context, MKC_START_ADDR), 0,
                              shift);
    uint64_t last = (lead + len - 1) >> shift;
    uint64_t loaded = mkey->table_bytes / MLX5_MTT_BYTES;

    for (uint64_t i = first; i < end && i <= last; i++) {
        uint64_t entry = ldq_be_p(mkey->table + i * MLX5_MTT_BYTES);

        if (!entry || extract64(entry, MTT_FLAG_BITS, shift - MTT_FLAG_BITS)) {
            mlx5_report_on(&mkey->obj, RULE_KEY_ENTRY, "MTT entry %" PRIu64
                           " is 0x%" PRIx64 ", not the start of a page of 2^%u "
                           "bytes", i, entry, shift);
            return 0;
        }
    }
    return last < loaded ? 0 : len - (loaded ? (loaded << shift) - lead : 0);
}

void mlx5_mkey_check_entries(Mlx5Mkey *mkey, uint64_t offset, uint64_t bytes)
{
    unsigned mode = mlx5_mkey_mode(mkey->context);
    uint64_t len = mlx5_get(mkey->context, MKC_LEN), missing;

    if (mlx5_mkey_is_indirect(mkey->context)) {
        mlx5_engine_spend_on(mkey->obj.fn->engine,
                             mkey->table_bytes / KLM_BYTES, KLMS_PER_STEP);
    }
    if (mode == MLX5_MKC_ACCESS_MODE_PA || !len ||
        mlx5_get(mkey->context, MKC_FREE)) {
        return;
    }
    missing = mlx5_mkey_is_indirect(mkey->context)
              ? check_klms(mkey, len, offset / KLM_BYTES,
                           (offset + bytes) / KLM_BYTES)
              : check_mtts(mkey, len, offset / MLX5_MTT_BYTES,
                           (offset + bytes) / MLX5_MTT_BYTES);
    if (missing) {
        mlx5_report_on(&mkey->obj, RULE_KEY_ENTRY, "len is %" PRIu64 ", but "
                       "the last %" PRIu64 " bytes have no entry", len,
                       missing);
    }
}

Mlx5Rule mlx5_mkey_load(Mlx5Mkey *mkey, uint64_t offset, const uint8_t *entries,
                        uint64_t bytes)
{
    uint64_t end = offset + bytes;

    if (!bytes) {
        return MLX5_OK;
    }
    if (end > table_capacity(mkey->context)) {
        return mlx5_report_on(&mkey->obj, RULE_KEY_TRANSLATIONS,
                              "translations up to byte %" PRIu64 " in a table "
                              "of %" PRIu64, end,
                              table_capacity(mkey->context));
    }
    if (end > MLX5_MAX_KEY_TABLE) {
        return mlx5_report_on(&mkey->obj, RULE_MEMORY_LIMIT, "translations up "
                              "to byte %" PRIu64 "; a key can have %" PRIu64,
                              end, MLX5_MAX_KEY_TABLE);
    }
    if (end > mkey->table_bytes) {
        Mlx5Rule broken = mlx5_object_charge(&mkey->obj, end);

        if (broken) {
            return broken;
        }
        mlx5_engine_spend_on(mkey->obj.fn->engine, end - mkey->table_bytes,
                             MLX5_STEP_BYTES);
        mkey->table = g_realloc(mkey->table, end);
        memset(mkey->table + mkey->table_bytes, 0, end - mkey->table_bytes);
        mkey->table_bytes = end;
    }
    memcpy(mkey->table + offset, entries, bytes);
    return MLX5_OK;
}
