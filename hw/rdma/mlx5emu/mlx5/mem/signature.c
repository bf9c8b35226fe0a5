/*
 * mlx5emu: keys whose blocks are signed
 *
 * Packets are cut anywhere, and are sent again after a loss. So no checksum is
 * carried from one access to the next: when a trailer is due, its whole block
 * is read from memory.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include <isa-l/crc.h>
#include "net/checksum.h"
#include "hw/rdma/mlx5emu/mlx5/mem/signature.h"
#include "hw/rdma/mlx5emu/trace.h"

#define MAX_BLOCK       4160
#define CRC32_BYTES     4

/* A DIF, as the masks of a BSF name its bytes; a CRC takes the first four. */
#define TRAILER_BYTES   8
#define GUARD           MAKE_64BIT_MASK(48, 16)
#define APP_TAG         MAKE_64BIT_MASK(32, 16)
#define REF_TAG         MAKE_64BIT_MASK(0, 32)

typedef struct Domain {
    bool in_memory;
    unsigned block;             /* 0 if the BSF names no size that we know */
    unsigned trailer;           /* 0 if it is not signed */
    const uint8_t *dif;         /* NULL for a CRC */
    uint8_t format;
    uint32_t psv;
} Domain;

typedef struct Transfer {
    const Mlx5SignedAccess *access;
    Mlx5Signature *state;
    Domain memory;
    Domain wire;
    uint64_t copied;            /* the bits that one trailer gives the other */
} Transfer;

static Domain decode_domain(const uint8_t *bsf, bool in_memory)
{
    static const uint16_t sizes[] = { 0, 512, 520, 4096, MAX_BLOCK };
    const uint8_t *dif = mlx5_ptr(bsf, in_memory ? BSF_MEMORY_DIF
                                                 : BSF_WIRE_DIF);
    unsigned size = mlx5_get(bsf, in_memory || mlx5_get(bsf, BSF_SAME_BLOCKS)
                                  ? BSF_MEMORY_BLOCK : BSF_WIRE_BLOCK);
    Domain domain = {
        .in_memory = in_memory,
        .block = size < ARRAY_SIZE(sizes) ? sizes[size] : 0,
        .dif = mlx5_get(dif, DIF_VALID) ? dif : NULL,
        .format = mlx5_get(bsf, in_memory ? BSF_MEMORY_FORMAT
                                          : BSF_WIRE_FORMAT),
        .psv = mlx5_get(bsf, in_memory ? BSF_MEMORY_PSV : BSF_WIRE_PSV),
    };

    domain.trailer = domain.dif ? TRAILER_BYTES :
                     domain.format ? CRC32_BYTES : 0;
    return domain;
}

static const char *domain_fault(const Domain *domain)
{
    unsigned guard = domain->dif ? mlx5_get(domain->dif, DIF_GUARD_TYPE) : 0;

    if (domain->trailer && !domain->block) {
        return "has blocks of none of 512, 520, 4096 and 4160 bytes";
    }
    if (domain->dif && guard != MLX5_DIF_CRC && guard != MLX5_DIF_IPCS) {
        return "has a guard that is neither a CRC nor an IP checksum";
    }
    if (!domain->dif && domain->format &&
        (domain->format & ~MLX5_BFS_CRC_SEED_ZERO) != MLX5_BFS_CRC32) {
        return "has neither a DIF nor a CRC32";
    }
    return NULL;
}

Mlx5Rule mlx5_signature_check(Mlx5Mkey *mkey, const uint8_t *bsf)
{
    for (int in_memory = 0; in_memory < 2; in_memory++) {
        Domain domain = decode_domain(bsf, in_memory);
        const char *fault = domain_fault(&domain);

        if (fault) {
            return mlx5_report_on(&mkey->obj, RULE_KEY_SIGNATURE, "the %s "
                                  "domain of its BSF %s",
                                  in_memory ? "memory" : "wire", fault);
        }
    }
    return MLX5_OK;
}

bool mlx5_mkey_is_signed(const Mlx5Mkey *mkey)
{
    return mlx5_get(mkey->context, MKC_BSF_EN) &&
           (decode_domain(mkey->signature.bsf, true).trailer ||
            decode_domain(mkey->signature.bsf, false).trailer);
}

/* Where data byte @offset lies among the domain's blocks and trailers */
static uint64_t position(const Domain *domain, uint64_t offset)
{
    return domain->trailer ? offset + offset / domain->block * domain->trailer
                           : offset;
}

static uint64_t data_before(const Domain *domain, uint64_t at)
{
    unsigned stride = domain->block + domain->trailer;

    return domain->trailer
           ? at / stride * domain->block + MIN(at % stride, domain->block) : at;
}

/* How much of @len bytes of data, from @offset on, lies within one block */
static uint64_t within_block(const Domain *domain, uint64_t offset,
                             uint64_t len)
{
    return domain->trailer ? MIN(len, domain->block - offset % domain->block)
                           : len;
}

uint64_t mlx5_signed_length(const Mlx5Mkey *mkey)
{
    Domain memory = decode_domain(mkey->signature.bsf, true);
    Domain wire = decode_domain(mkey->signature.bsf, false);

    return position(&wire, data_before(&memory,
                                       mlx5_get(mkey->context, MKC_LEN)));
}

static const Mlx5Refusal *copy_data(Transfer *t, uint64_t offset, uint8_t *buf,
                                    uint64_t len, bool to_memory)
{
    const Mlx5Refusal *refusal = NULL;

    while (len && !refusal) {
        uint64_t part = within_block(&t->memory, offset, len);

        refusal = t->access->copy(t->access->opaque,
                                  position(&t->memory, offset), buf, part,
                                  to_memory);
        offset += part;
        buf += part;
        len -= part;
    }
    return refusal;
}

/* Trailers are numbers here, with their first byte on top. */
static const Mlx5Refusal *copy_stored(Transfer *t, uint64_t block,
                                      uint64_t *trailer, bool to_memory)
{
    const Domain *memory = &t->memory;
    uint8_t bytes[TRAILER_BYTES];
    const Mlx5Refusal *refusal;

    stq_be_p(bytes, to_memory ? *trailer : 0);
    refusal = t->access->copy(t->access->opaque,
                              position(memory, block * memory->block) +
                              memory->block, bytes, memory->trailer, to_memory);
    *trailer = ldq_be_p(bytes);
    return refusal;
}

static uint64_t make_dif(const uint8_t *dif, uint64_t block, uint16_t seed,
                         uint8_t *data, size_t len)
{
    uint64_t guard = mlx5_get(dif, DIF_GUARD_TYPE) == MLX5_DIF_CRC
                     ? crc16_t10dif(seed, data, len)
                     : net_checksum_finish(net_checksum_add(len, data) + seed);
    uint32_t ref_tag = mlx5_get(dif, DIF_REF_TAG) +
                       (mlx5_get(dif, DIF_COUNTS_BLOCKS) ? block : 0);

    return guard << 48 | mlx5_get(dif, DIF_APP_TAG) << 32 | ref_tag;
}

static const Mlx5Refusal *compute(Transfer *t, const Domain *domain,
                                  uint64_t block, uint64_t *trailer)
{
    Mlx5Mkey *mkey = t->access->mkey;
    Mlx5Psv *psv = mlx5_object_find(mkey->obj.fn, MLX5_OBJ_PSV, domain->psv);
    QEMU_UNINITIALIZED uint8_t data[MAX_BLOCK];
    bool ones = domain->dif ? mlx5_get(domain->dif, DIF_SEED_ONES)
                            : !(domain->format & MLX5_BFS_CRC_SEED_ZERO);
    const Mlx5Refusal *refusal;
    uint32_t seed;

    if (!psv || psv->pd != mkey->pd) {
        return MLX5_REFUSAL(USE, "is signed with a PSV that is not in its PD");
    }
    refusal = copy_data(t, block * domain->block, data, domain->block, false);
    if (refusal) {
        return refusal;
    }
    hca_engine_spend_on(mkey->obj.fn->engine, domain->block,
                        HCA_STEP_BYTES / 16);
    seed = !block ? psv->seed : ones ? UINT32_MAX : 0;
    *trailer = domain->dif
        ? make_dif(domain->dif, block, seed >> 16, data, domain->block)
        : (uint64_t)crc32_gzip_refl(~seed, data, domain->block) << 32;
    return NULL;
}

/* From a bit for each byte of a trailer to a mask for its bits */
static uint64_t widen(uint8_t byte_mask)
{
    uint64_t mask = 0;

    for (int i = 0; i < TRAILER_BYTES; i++) {
        mask |= byte_mask & BIT(i) ? MAKE_64BIT_MASK(8 * i, 8) : 0;
    }
    return mask;
}

static uint64_t checked_bits(Transfer *t, const Domain *domain, uint64_t found)
{
    uint64_t mask = widen(mlx5_get(t->state->bsf, BSF_CHECK_MASK));
    const uint8_t *dif = domain->dif;

    if (!dif) {
        return mask & (GUARD | APP_TAG);
    }
    /* Blocks that were never written have tags of all ones. */
    if ((mlx5_get(dif, DIF_APP_ESCAPE) && !(~found & APP_TAG)) ||
        (mlx5_get(dif, DIF_APP_REF_ESCAPE) &&
         !(~found & (APP_TAG | REF_TAG)))) {
        return 0;
    }
    return mask & (GUARD | mlx5_get(dif, DIF_APP_MASK) << 32 | REF_TAG);
}

/* The driver asks for the next error by expecting one more than there were. */
static void report_error(Transfer *t, const Domain *domain, uint64_t block,
                         uint64_t found, uint64_t computed, uint64_t wrong)
{
    const Mlx5KeyUser *user = t->access->user;
    Mlx5Mkey *mkey = t->access->mkey;
    uint32_t key = mkey->obj.number << 8 |
                   mlx5_get(mkey->context, MKC_MKEY_7_0);
    uint8_t cqe[CQE_BYTES] = { 0 };

    trace_mlx5emu_signature_error(key, block, found, computed);
    if (user->bad_signature) {
        *user->bad_signature = true;
    }
    if (!user->cq || t->state->odd_errors ==
                     mlx5_get(mkey->context, MKC_EXPECTED_SIGERR_COUNT)) {
        return;
    }
    mlx5_set(cqe, CQE_OPCODE, MLX5_CQE_SIG_ERR);
    mlx5_set(cqe, CQE_QPN, user->qpn);
    mlx5_set(cqe, SIG_CQE_EXPECTED, found >> 32);
    mlx5_set(cqe, SIG_CQE_ACTUAL, computed >> 32);
    mlx5_set(cqe, SIG_CQE_EXPECTED_REFTAG, found);
    mlx5_set(cqe, SIG_CQE_ACTUAL_REFTAG, computed);
    mlx5_set(cqe, SIG_CQE_BAD_GUARD, !domain->dif || wrong & GUARD);
    mlx5_set(cqe, SIG_CQE_BAD_APP_TAG, domain->dif && wrong & APP_TAG);
    mlx5_set(cqe, SIG_CQE_BAD_REF_TAG, !!(wrong & REF_TAG));
    mlx5_set(cqe, SIG_CQE_IN_MEMORY, domain->in_memory);
    mlx5_set(cqe, SIG_CQE_MKEY, key);
    mlx5_set(cqe, SIG_CQE_ERR_OFFSET, position(domain, block * domain->block));
    t->state->odd_errors ^= mlx5_cq_post_notice(user->cq, cqe);
}

static const Mlx5Refusal *verify(Transfer *t, const Domain *domain,
                                 uint64_t block, uint64_t found)
{
    uint64_t mask = checked_bits(t, domain, found), computed = found;
    const Mlx5Refusal *refusal = mask ? compute(t, domain, block, &computed)
                                      : NULL;

    if (!refusal && (found ^ computed) & mask) {
        report_error(t, domain, block, found, computed,
                     (found ^ computed) & mask);
    }
    return refusal;
}

static const Mlx5Refusal *store_trailer(Transfer *t, uint64_t block,
                                        uint64_t incoming)
{
    uint64_t trailer = 0;
    const Mlx5Refusal *refusal = compute(t, &t->memory, block, &trailer);

    trailer = (trailer & ~t->copied) | (incoming & t->copied);
    return refusal ?: copy_stored(t, block, &trailer, true);
}

/* The last byte of data of a block in memory has passed. */
static const Mlx5Refusal *end_memory_block(Transfer *t, uint64_t block,
                                           bool to_memory)
{
    uint64_t stored;

    if (to_memory) {
        return t->copied ? NULL : store_trailer(t, block, 0);
    }
    return copy_stored(t, block, &stored, false) ?:
           verify(t, &t->memory, block, stored);
}

static const Mlx5Refusal *send_trailer(Transfer *t, uint64_t block,
                                       unsigned skip, uint8_t *buf,
                                       unsigned len)
{
    uint64_t trailer = 0, stored = 0;
    uint8_t bytes[TRAILER_BYTES];
    const Mlx5Refusal *refusal = compute(t, &t->wire, block, &trailer) ?:
        (t->copied ? copy_stored(t, block, &stored, false) : NULL);

    stq_be_p(bytes, (trailer & ~t->copied) | (stored & t->copied));
    memcpy(buf, bytes + skip, len);
    return refusal;
}

static const Mlx5Refusal *receive_trailer(Transfer *t, uint64_t block,
                                          unsigned skip, const uint8_t *buf,
                                          unsigned len)
{
    uint64_t trailer;

    memcpy(t->state->trailer + skip, buf, len);
    if (skip + len < t->wire.trailer) {
        return NULL;
    }
    trailer = ldq_be_p(t->state->trailer) & -BIT_ULL(64 - 8 * t->wire.trailer);
    return verify(t, &t->wire, block, trailer) ?:
           (t->copied ? store_trailer(t, block, trailer) : NULL);
}

/* Copy what lies at @at on the wire, up to the next boundary; shorten *@len. */
static const Mlx5Refusal *copy_part(Transfer *t, uint64_t at, uint8_t *buf,
                                    uint64_t *len, bool to_memory)
{
    const Domain *wire = &t->wire, *memory = &t->memory;
    unsigned stride = wire->block + wire->trailer;
    uint64_t offset = data_before(wire, at);
    const Mlx5Refusal *refusal;

    if (wire->trailer && at % stride >= wire->block) {
        unsigned skip = at % stride - wire->block;

        *len = MIN(*len, wire->trailer - skip);
        return to_memory ? receive_trailer(t, at / stride, skip, buf, *len)
                         : send_trailer(t, at / stride, skip, buf, *len);
    }
    *len = within_block(memory, offset, within_block(wire, offset, *len));
    refusal = copy_data(t, offset, buf, *len, to_memory);
    if (!refusal && memory->trailer && (offset + *len) % memory->block == 0) {
        refusal = end_memory_block(t, offset / memory->block, to_memory);
    }
    return refusal;
}

const Mlx5Refusal *mlx5_signed_copy(const Mlx5SignedAccess *access,
                                    uint64_t offset, uint8_t *buf, uint64_t len,
                                    bool to_memory)
{
    Mlx5Signature *state = &access->mkey->signature;
    Transfer t = {
        access, state, decode_domain(state->bsf, true),
        decode_domain(state->bsf, false),
    };
    const Mlx5Refusal *refusal = NULL;

    if (mlx5_get(state->bsf, BSF_SAME_BLOCKS) &&
        t.memory.trailer == t.wire.trailer) {
        t.copied = widen(mlx5_get(state->bsf, BSF_COPY_MASK));
    }
    while (len && !refusal) {
        uint64_t part = len;

        refusal = copy_part(&t, offset, buf, &part, to_memory);
        offset += part;
        buf += part;
        len -= part;
    }
    return refusal;
}
