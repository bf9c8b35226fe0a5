/*
 * mlx5emu: the one walker of the translations of memory keys
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/mem/crypto.h"

#define MAX_KLMS_SEEN   (2 << MLX5_LOG_MAX_KLMS)
#define COPIES_PER_STEP 16

const Mlx5Refusal mlx5_page_absent = {
    MLX5_KEY_RANGE, "has no page at the address",
};
static const Mlx5Refusal no_translation = {
    MLX5_KEY_RANGE, "has no translation for the address",
};
static const Mlx5Refusal no_memory = {
    MLX5_KEY_MEMORY, "points outside memory",
};

/* One access, on its way down through indirect keys */
typedef struct Walk {
    const Mlx5KeyUser *user;
    uint64_t len;
    bool to_memory;
    unsigned depth;
    unsigned klms_seen;
    Mlx5Mkey *signed_key;
} Walk;

static const Mlx5Refusal *walk_key(Walk *walk, uint32_t key, uint64_t va,
                                   uint8_t *buf, uint64_t len);

static const Mlx5Refusal *check_owner(const Mlx5KeyUser *user, Mlx5Mkey *mkey,
                                      uint32_t key)
{
    uint32_t qpn;

    if (!mkey) {
        HcaObjectTable *keys = &user->fn->objects[MLX5_OBJ_MKEY];

        return key >> 8 < keys->first + keys->capacity
               ? MLX5_REFUSAL(FREE, "does not exist")
               : MLX5_REFUSAL(INDEX, "does not exist");
    }
    if (mlx5_get(mkey->context, MKC_FREE)) {
        return MLX5_REFUSAL(FREE, "is free");
    }
    if (mlx5_get(mkey->context, MKC_MKEY_7_0) != (key & 0xff)) {
        return MLX5_REFUSAL(LOW_BYTE, "has another low byte");
    }
    if (mkey->pd != user->pd) {
        return MLX5_REFUSAL(PD, "belongs to another PD");
    }
    qpn = mlx5_get(mkey->context, MKC_QPN);
    if (qpn != MLX5_ANY_QPN && qpn != user->qpn) {
        return MLX5_REFUSAL(USE, "is bound to another QP");
    }
    return NULL;
}

static bool in_range(const Mlx5Mkey *mkey, uint64_t va, uint64_t len)
{
    uint64_t start = mlx5_mkey_base(mkey);
    uint64_t size = mlx5_get(mkey->context, MKC_BSF_EN)
                    ? mlx5_signed_length(mkey)
                    : mlx5_get(mkey->context, MKC_LEN);

    return mlx5_get(mkey->context, MKC_LENGTH64) ||
           (va >= start && len <= size && va - start <= size - len);
}

static bool lend(Walk *walk, dma_addr_t addr, uint64_t len)
{
    const uint8_t *bytes = walk->user->loan && len == walk->len &&
                           !walk->signed_key
                           ? hca_dma_lend(&walk->user->fn->dma, addr, len)
                           : NULL;

    if (bytes) {
        *walk->user->loan = bytes;
    }
    return bytes;
}

static const Mlx5Refusal *copy(Walk *walk, dma_addr_t addr, uint8_t *buf,
                               uint64_t len)
{
    /* Through KLMs, a packet can take a DMA for each of its bytes. */
    if (walk->depth) {
        hca_engine_spend_on(walk->user->fn->engine, 1, COPIES_PER_STEP);
    }
    return lend(walk, addr, len) ||
           mlx5_dma(walk->user->fn, addr, buf, len, walk->to_memory)
           ? NULL : &no_memory;
}

static const Mlx5Refusal *walk_mtt(Walk *walk, Mlx5Mkey *mkey, uint64_t va,
                                   uint8_t *buf, uint64_t len)
{
    unsigned shift = mlx5_get(mkey->context, MKC_LOG_PAGE_SIZE);
    uint64_t page = (va >> shift) - (mlx5_mkey_base(mkey) >> shift);
    uint64_t offset = extract64(va, 0, shift);
    uint64_t present = !mkey->paged ? UINT64_MAX :
                       walk->to_memory ? MLX5_MTT_WRITE : MLX5_MTT_READ;
    const Mlx5Refusal *refusal = NULL;

    for (; len && !refusal; page++, offset = 0) {
        uint64_t part = MIN(len, BIT_ULL(shift) - offset);
        uint64_t entry = mlx5_mkey_mtt(mkey, page);

        if (!(entry & present)) {
            return mkey->paged ? &mlx5_page_absent : &no_translation;
        }
        refusal = copy(walk, deposit64(entry, 0, MLX5_MTT_FLAG_BITS, 0) +
                       offset, buf, part);
        buf += part;
        len -= part;
    }
    return refusal;
}

static const Mlx5Refusal *walk_umem(Walk *walk, Mlx5Mkey *mkey, uint64_t offset,
                                    uint8_t *buf, uint64_t len)
{
    Mlx5Umem *umem = mkey->umem;
    uint64_t room = umem->bytes - mkey->umem_offset;

    if (len > room || offset > room - len) {
        return MLX5_REFUSAL(RANGE, "reaches beyond its umem");
    }
    if (walk->to_memory && !umem->writable) {
        return MLX5_REFUSAL(RIGHT, "lies in a read-only umem");
    }
    hca_engine_spend_on(walk->user->fn->engine, !!walk->depth, COPIES_PER_STEP);
    offset += umem->page_offset + mkey->umem_offset;
    return mlx5_ring_copy(&umem->ring, offset, buf, len, walk->to_memory)
           ? NULL : &no_memory;
}

static const Mlx5Refusal *walk_memic(Walk *walk, Mlx5Mkey *mkey,
                                     uint64_t offset, uint8_t *buf,
                                     uint64_t len)
{
    Mlx5Memic *memic = mkey->memic;
    uint64_t at = mlx5_get(mkey->context, MKC_START_ADDR) -
                  mlx5_memic_start(memic) + offset;

    if (len > memic->bytes || at > memic->bytes - len) {
        return MLX5_REFUSAL(RANGE, "reaches beyond its device memory");
    }
    if (walk->to_memory) {
        hca_copy_in_order(memic->data + at, buf, len);
    } else {
        memcpy(buf, memic->data + at, len);
    }
    return NULL;
}

static const Mlx5Refusal *walk_icm(Walk *walk, Mlx5Mkey *mkey, uint64_t offset,
                                   uint8_t *buf, uint64_t len)
{
    uint64_t address = mlx5_get(mkey->context, MKC_START_ADDR) + offset;

    if (!mlx5_icm_holds(mkey->icm, address, len)) {
        return MLX5_REFUSAL(RANGE, "reaches beyond its device memory");
    }
    hca_engine_spend_on(walk->user->fn->engine, !!walk->depth, COPIES_PER_STEP);
    if (!walk->to_memory) {
        mlx5_icm_read(mkey->icm, address, buf, len);
        return NULL;
    }
    return mlx5_icm_write(mkey->icm, address, buf, len) ? NULL : &no_memory;
}

/* Set *@entry to entry @index of an indirect key, or refuse. */
static const Mlx5Refusal *visit(Walk *walk, Mlx5Mkey *mkey, uint64_t index,
                                const uint8_t **entry)
{
    if (index >= mkey->table.bytes / KLM_BYTES) {
        return &no_translation;
    }
    *entry = mlx5_mkey_klm(mkey, index);
    return ++walk->klms_seen > MAX_KLMS_SEEN
           ? MLX5_REFUSAL(USE, "has too many entries") : NULL;
}

/* What is left of an access to a list, and the entry that it has come to */
typedef struct Rest {
    uint64_t offset;
    uint8_t *buf;
    uint64_t len;
    Mlx5ListPlace at;
} Rest;

/* Serve the part that lies in an entry of @size bytes, and go to the next. */
static const Mlx5Refusal *walk_entry(Walk *walk, Rest *rest, uint32_t key,
                                     uint64_t va, uint64_t size)
{
    uint64_t skip = rest->offset - rest->at.start;
    uint64_t part = skip < size ? MIN(rest->len, size - skip) : 0;
    const Mlx5Refusal *refusal =
        part ? walk_key(walk, key, va + skip, rest->buf, part) : NULL;

    *rest = (Rest) {
        rest->offset + part, rest->buf + part, rest->len - part,
        { rest->at.index + 1, rest->at.start + size },
    };
    return refusal;
}

static const Mlx5Refusal *walk_list(Walk *walk, Mlx5Mkey *mkey, Rest rest)
{
    bool even = mlx5_mkey_mode(mkey->context) == MLX5_MKC_ACCESS_MODE_KSM;
    const Mlx5Refusal *refusal = NULL;

    if (even) {
        rest.at.index = rest.offset / mlx5_klm_bytes(mkey, NULL);
        rest.at.start = rest.at.index * mlx5_klm_bytes(mkey, NULL);
    } else {
        rest.at = mlx5_translations_seek(&mkey->table, rest.offset);
    }
    while (rest.len && !refusal) {
        const uint8_t *klm;
        uint64_t size;

        refusal = visit(walk, mkey, rest.at.index, &klm);
        if (refusal) {
            break;
        }
        size = mlx5_klm_bytes(mkey, klm);
        if (rest.offset - rest.at.start < size &&
            mlx5_klm_is_absent(mkey, klm)) {
            return &mlx5_page_absent;
        }
        refusal = walk_entry(walk, &rest, mlx5_get(klm, KLM_KEY),
                             mlx5_get(klm, KLM_VA), size);
        if (!even) {
            mlx5_translations_mark(&mkey->table, rest.at);
        }
    }
    return refusal;
}

static const Mlx5Refusal *walk_pattern(Walk *walk, Mlx5Mkey *mkey, Rest rest)
{
    const uint8_t *head = mlx5_mkey_klm(mkey, 0);
    uint64_t per_cycle = mlx5_get(head, REPEAT_BCOUNT_PER_CYCLE) ?: 1;
    uint64_t cycle = rest.offset / per_cycle;
    const Mlx5Refusal *refusal = NULL;

    rest.offset %= per_cycle;
    rest.at = mlx5_translations_seek(&mkey->table, rest.offset);
    while (rest.len && !refusal) {
        const uint8_t *entry;

        if (rest.at.index >= mlx5_get(head, REPEAT_NUM_ENTRIES)) {
            rest.offset -= rest.at.start;
            rest.at = (Mlx5ListPlace) { 0 };
            cycle++;
        }
        if (cycle >= mlx5_get(head, REPEAT_REPEAT_COUNT)) {
            return &no_translation;
        }
        refusal = visit(walk, mkey, rest.at.index + 1, &entry) ?:
                  walk_entry(walk, &rest, mlx5_get(entry, REPEAT_ENTRY_KEY),
                             mlx5_get(entry, REPEAT_ENTRY_VA) +
                             cycle * mlx5_get(entry, REPEAT_ENTRY_STRIDE),
                             mlx5_get(entry, REPEAT_ENTRY_BCOUNT));
        mlx5_translations_mark(&mkey->table, rest.at);
    }
    return refusal;
}

static const Mlx5Refusal *walk_indirect(Walk *walk, Mlx5Mkey *mkey,
                                        uint64_t offset, uint8_t *buf,
                                        uint64_t len)
{
    Rest whole = { offset, buf, len };
    const Mlx5Refusal *refusal;

    if (walk->depth >= mlx5_cap(walk->user->fn, HCA_CAP_MAX_INDIRECTION)) {
        return MLX5_REFUSAL(USE, "is nested too deeply");
    }
    walk->depth++;
    refusal = mlx5_mkey_repeats(mkey) ? walk_pattern(walk, mkey, whole)
                                      : walk_list(walk, mkey, whole);
    walk->depth--;
    return refusal;
}

static const Mlx5Refusal *walk_under_signature(void *opaque, uint64_t offset,
                                               uint8_t *buf, uint64_t len,
                                               bool to_memory)
{
    Walk *walk = opaque;

    walk->to_memory = to_memory;
    return walk_indirect(walk, walk->signed_key, offset, buf, len);
}

static const Mlx5Refusal *walk_signed(Walk *walk, Mlx5Mkey *mkey,
                                      uint64_t offset, uint8_t *buf,
                                      uint64_t len)
{
    Mlx5SignedAccess access = { walk->user, mkey, walk_under_signature, walk };

    /* Each level could multiply the work by the size of a block. */
    if (walk->depth) {
        return MLX5_REFUSAL(USE, "is signed or encrypted, and lies within "
                            "another key");
    }
    walk->signed_key = mkey;
    return mlx5_mkey_is_encrypted(mkey)
           ? mlx5_crypto_copy(&access, offset, buf, len, walk->to_memory)
           : mlx5_signed_copy(&access, offset, buf, len, walk->to_memory);
}

static const Mlx5Refusal *walk_special(Walk *walk, uint32_t key, uint64_t va,
                                       uint8_t *buf, uint64_t len)
{
    const Mlx5KeyUser *user = walk->user;

    if (key == MLX5_RESERVED_LKEY) {
        if (!user->privileged || walk->depth) {
            return MLX5_REFUSAL(USE, "is reserved for the data segments of "
                                "queues with rlky");
        }
        return buf ? copy(walk, va, buf, len) : NULL;
    }
    if (!mlx5_cap(user->fn, key == MLX5_NULL_KEY ? HCA_CAP_NULL_MKEY
                                                 : HCA_CAP_DUMP_FILL_MKEY) ||
        (!walk->depth && user->right != MKC_LR && user->right != MKC_LW)) {
        return MLX5_REFUSAL(FREE, "does not exist");
    }
    if (buf && !walk->to_memory) {
        memset(buf, 0, len);
    }
    return NULL;
}

/* The outer key gives the remote rights; those within need only local ones. */
static Mlx5Field needed_right(const Walk *walk)
{
    return !walk->depth ? walk->user->right : walk->to_memory ? MKC_LW : MKC_LR;
}

static const Mlx5Refusal *walk_key(Walk *walk, uint32_t key, uint64_t va,
                                   uint8_t *buf, uint64_t len)
{
    Mlx5Mkey *mkey = mlx5_mkey_find(walk->user->fn, key);
    const Mlx5Refusal *refusal = check_owner(walk->user, mkey, key);
    uint64_t offset;

    if (key >= MLX5_RESERVED_LKEY && key <= MLX5_DUMP_FILL_KEY) {
        return walk_special(walk, key, va, buf, len);
    }
    if (refusal) {
        return walk->depth ? MLX5_REFUSAL(INNER, "names a key that is not "
                                          "valid for it") : refusal;
    }
    if (!mlx5_get(mkey->context, needed_right(walk))) {
        return MLX5_REFUSAL(RIGHT, "does not grant the access");
    }
    if (!in_range(mkey, va, len)) {
        return MLX5_REFUSAL(RANGE, "does not cover the range");
    }
    if (!buf) {
        return NULL;
    }

    offset = va - mlx5_mkey_base(mkey);
    switch (mlx5_mkey_mode(mkey->context)) {
    case MLX5_MKC_ACCESS_MODE_PA:
        return copy(walk, va, buf, len);
    case MLX5_MKC_ACCESS_MODE_MTT:
        return mkey->umem ? walk_umem(walk, mkey, offset, buf, len)
                          : walk_mtt(walk, mkey, va, buf, len);
    case MLX5_MKC_ACCESS_MODE_MEMIC:
        return walk_memic(walk, mkey, offset, buf, len);
    case MLX5_MKC_ACCESS_MODE_SW_ICM:
        return walk_icm(walk, mkey, offset, buf, len);
    default:
        return mlx5_mkey_is_signed(mkey) || mlx5_mkey_is_encrypted(mkey)
               ? walk_signed(walk, mkey, offset, buf, len)
               : walk_indirect(walk, mkey, offset, buf, len);
    }
}

const Mlx5Refusal *mlx5_mkey_access(const Mlx5KeyUser *user, uint32_t key,
                                    uint64_t va, uint8_t *buf, uint64_t len,
                                    bool to_memory)
{
    Walk walk = { .user = user, .len = len, .to_memory = to_memory };
    const Mlx5Refusal *refusal = walk_key(&walk, key, va, buf, len);

    if (walk.klms_seen) {
        hca_engine_spend_on(user->fn->engine, walk.klms_seen,
                            MLX5_KLMS_PER_STEP);
    }
    return refusal;
}

const Mlx5Refusal *mlx5_mkey_invalidate(const Mlx5KeyUser *user, uint32_t key)
{
    Mlx5Mkey *mkey = mlx5_mkey_find(user->fn, key);
    const Mlx5Refusal *refusal = check_owner(user, mkey, key);

    if (refusal) {
        return refusal;
    }
    if (!mlx5_get(mkey->context, MKC_EN_RINVAL)) {
        return MLX5_REFUSAL(RIGHT, "may not be invalidated remotely");
    }
    mlx5_set(mkey->context, MKC_FREE, 1);
    mlx5_set(mkey->context, MKC_QPN, MLX5_ANY_QPN);
    return NULL;
}
