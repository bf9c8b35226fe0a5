/*
 * mlx5emu: memory keys, and the one walker of their translations
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/registers.h"
#include "hw/rdma/mlx5emu/queue/mkey.h"

#define MTT_FLAG_BITS   3
#define MAX_KLMS_SEEN   (MLX5_MAX_INDIRECTION << MLX5_LOG_MAX_KLMS)
#define KLMS_PER_STEP   256

/* One access, on its way down through indirect keys */
typedef struct Walk {
    Mlx5KeyUser user;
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
    return mlx5_dma(walk->user.fn, addr, buf, len, walk->to_memory)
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

static const char *walk_klm(Walk *walk, Mlx5Mkey *mkey, uint64_t va,
                            uint8_t *buf, uint64_t len)
{
    uint64_t skip = va - mlx5_get(mkey->context, MKC_START_ADDR);
    const char *refusal = NULL;

    if (walk->depth == MLX5_MAX_INDIRECTION) {
        return "is nested too deeply";
    }
    walk->depth++;

    /* The outer key gives the remote rights; these need only local ones. */
    walk->user.right = walk->to_memory ? MKC_LW : MKC_LR;

    for (size_t at = 0; len && !refusal; at += KLM_BYTES) {
        const uint8_t *klm = mkey->table + at;
        uint64_t size, part;

        if (at + KLM_BYTES > mkey->table_bytes) {
            return "has no translation for the address";
        }
        if (++walk->klms_seen > MAX_KLMS_SEEN) {
            return "has too many entries";
        }
        size = mlx5_get(klm, KLM_BCOUNT);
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

static const char *walk_key(Walk *walk, uint32_t key, uint64_t va, uint8_t *buf,
                            uint64_t len)
{
    Mlx5Mkey *mkey = mlx5_mkey_find(walk->user.fn, key);
    const char *refusal = check_owner(&walk->user, mkey, key);

    if (refusal) {
        return refusal;
    }
    if (!mlx5_get(mkey->context, walk->user.right)) {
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
        return walk_klm(walk, mkey, va, buf, len);
    default:
        g_assert_not_reached();
    }
}

const char *mlx5_mkey_access(const Mlx5KeyUser *user, uint32_t key, uint64_t va,
                             uint8_t *buf, uint64_t len, bool to_memory)
{
    Walk walk = { .user = *user, .to_memory = to_memory };
    const char *refusal = walk_key(&walk, key, va, buf, len);

    mlx5_engine_spend(user->fn->engine, walk.klms_seen / KLMS_PER_STEP);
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

    if (mode > MLX5_MKC_ACCESS_MODE_KLMS || mlx5_get(context, MKC_BSF_EN)) {
        return mlx5_report_on(&mkey->obj, RULE_CAP_MISSING,
                              "only PA, MTT and KLM keys without signatures "
                              "are advertised");
    }
    if (mode == MLX5_MKC_ACCESS_MODE_MTT && shift < MLX5_PAGE_SHIFT &&
        !mlx5_get(context, MKC_FREE)) {
        return mlx5_report_on(&mkey->obj, RULE_FIELD_VALUE,
                              "log_page_size is %u, less than %u", shift,
                              MLX5_PAGE_SHIFT);
    }
    if (mode == MLX5_MKC_ACCESS_MODE_KLMS &&
        table_capacity(context) > KLM_BYTES << MLX5_LOG_MAX_KLMS) {
        return mlx5_report_on(&mkey->obj, RULE_CAP_EXCEEDED,
                              "more than %u KLM entries",
                              1 << MLX5_LOG_MAX_KLMS);
    }
    if (!mlx5_object_require(&mkey->obj, MLX5_OBJ_PD,
                             mlx5_get(context, MKC_PD))) {
        return RULE_OBJECT_UNKNOWN;
    }
    return MLX5_OK;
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
    if (end > mkey->table_bytes) {
        Mlx5Rule broken = mlx5_object_charge(&mkey->obj, end);

        if (broken) {
            return broken;
        }
        mkey->table = g_realloc(mkey->table, end);
        memset(mkey->table + mkey->table_bytes, 0, end - mkey->table_bytes);
        mkey->table_bytes = end;
    }
    memcpy(mkey->table + offset, entries, bytes);
    return MLX5_OK;
}
