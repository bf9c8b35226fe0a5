/*
 * mlx5emu: UMR, the WQE that changes a memory key
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/diag/check/wqe-check.h"
#include "hw/rdma/mlx5emu/mlx5/mem/crypto.h"
#include "hw/rdma/mlx5emu/trace.h"

#define HEADER_BYTES    (CTRL_BYTES + UMR_BYTES + MKC_BYTES)
#define XLT_ALIGN       64

/* The other fields of the WQE's key context are stale. */
static const struct {
    uint64_t bit;
    Mlx5Field field;
} maskable[] = {
    { MLX5_MKEY_MASK_LEN, MKC_LEN },
    { MLX5_MKEY_MASK_LEN, MKC_LENGTH64 },
    { MLX5_MKEY_MASK_PAGE_SIZE, MKC_LOG_PAGE_SIZE },
    { MLX5_MKEY_MASK_START_ADDR, MKC_START_ADDR },
    { MLX5_MKEY_MASK_PD, MKC_PD },
    { MLX5_MKEY_MASK_EN_RINVAL, MKC_EN_RINVAL },
    { MLX5_MKEY_MASK_EN_SIGERR, MKC_EXPECTED_SIGERR_COUNT },
    { MLX5_MKEY_MASK_BSF_EN, MKC_BSF_EN },
    { MLX5_MKEY_MASK_KEY, MKC_MKEY_7_0 },
    { MLX5_MKEY_MASK_QPN, MKC_QPN },
    { MLX5_MKEY_MASK_LR, MKC_LR },
    { MLX5_MKEY_MASK_LW, MKC_LW },
    { MLX5_MKEY_MASK_RR, MKC_RR },
    { MLX5_MKEY_MASK_RW, MKC_RW },
    { MLX5_MKEY_MASK_A, MKC_A },
    { MLX5_MKEY_MASK_SMALL_FENCE, MKC_SMALL_FENCE_ON_RDMA_READ_RESPONSE },
    { MLX5_MKEY_MASK_FREE, MKC_FREE },
};

static bool is_in_wrong_state(const Mlx5Mkey *mkey, const uint8_t *umr)
{
    return mlx5_get(umr, mlx5_get(mkey->context, MKC_FREE)
                         ? UMR_FAIL_IF_FREE : UMR_FAIL_UNLESS_FREE);
}

static const char *check_target(const Mlx5UmrIssuer *issuer, Mlx5Mkey *mkey,
                                const uint8_t *umr)
{
    if (!mkey) {
        return "does not exist";
    }
    if (!mlx5_get(mkey->context, MKC_UMR_EN)) {
        return "does not allow UMR";
    }
    if (mlx5_mkey_is_inside(mkey) || mkey->umem) {
        return "is tied to its memory";
    }
    if (!issuer->any_pd && mkey->pd != issuer->pd) {
        return "belongs to another PD";
    }
    if (!issuer->privileged && !mlx5_mkey_is_indirect(mkey->context)) {
        return "holds physical addresses, and the QP is not privileged";
    }
    if (is_in_wrong_state(mkey, umr)) {
        return mlx5_get(mkey->context, MKC_FREE) ? "is free" : "is not free";
    }
    if (mlx5_get(umr, UMR_CHECK_QPN) &&
        mlx5_get(mkey->context, MKC_QPN) != MLX5_ANY_QPN &&
        mlx5_get(mkey->context, MKC_QPN) != issuer->qp->number) {
        return "is not bound to this QP";
    }
    return NULL;
}

static Mlx5Rule apply_mask(const Mlx5UmrIssuer *issuer, uint8_t *context,
                           const uint8_t *umr)
{
    uint64_t mask = mlx5_get(umr, UMR_MKEY_MASK), refused = mask;

    for (int i = 0; i < ARRAY_SIZE(maskable); i++) {
        if (mask & maskable[i].bit) {
            mlx5_copy(context, umr + UMR_BYTES, maskable[i].field);
            refused &= ~maskable[i].bit;
        }
    }
    if (!issuer->privileged) {
        refused |= mask & MLX5_MKEY_MASK_PD;
    }
    if (refused) {
        return mlx5_report_on(issuer->qp, RULE_UMR_MASK,
                              "UMR with mask bits 0x%" PRIx64, refused);
    }
    return MLX5_OK;
}

static uint64_t translation_bytes(const uint8_t *umr)
{
    return mlx5_get(umr, UMR_XLT_OCTOWORDS) * MLX5_OCTOWORD;
}

static uint64_t translation_offset(const uint8_t *umr)
{
    uint64_t octowords = mlx5_get(umr, UMR_XLT_OFFSET_47_16) << 16 |
                         mlx5_get(umr, UMR_XLT_OFFSET);

    return mlx5_get(umr, UMR_OFFSET_VALID) ? octowords * MLX5_OCTOWORD : 0;
}

static void check_pointer(Mlx5Object *qp, const uint8_t *pointer, size_t bytes)
{
    uint64_t addr = mlx5_get(pointer, DATA_SEG_ADDR);
    uint64_t count = mlx5_get(pointer, DATA_SEG_BYTE_COUNT);

    if (addr % XLT_ALIGN || count < bytes) {
        mlx5_report_on(qp, RULE_WQE_VALUE, "a UMR points to %" PRIu64 " bytes "
                       "at 0x%" PRIx64 "; its translations take %zu, aligned "
                       "to %u", count, addr, bytes, XLT_ALIGN);
    }
}

/* The translations follow in the WQE, or a data segment points to them. */
static Mlx5Syndrome load_translations(const Mlx5UmrIssuer *issuer,
                                      Mlx5Mkey *mkey, const uint8_t *wqe,
                                      size_t wqe_bytes)
{
    const uint8_t *umr = wqe + CTRL_BYTES, *entries = wqe + HEADER_BYTES;
    size_t bytes = translation_bytes(umr);
    bool is_inline = mlx5_get(umr, UMR_INLINE);
    g_autofree uint8_t *fetched = NULL;

    if (!bytes) {
        return 0;
    }
    if (wqe_bytes < HEADER_BYTES + (is_inline ? bytes : DATA_SEG_BYTES)) {
        mlx5_report_on(issuer->qp, RULE_WQE_SIZE,
                       "UMR of %zu bytes has no room for its translations",
                       wqe_bytes);
        return MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR;
    }
    if (!is_inline) {
        Mlx5KeyUser user = { mkey->obj.fn, issuer->pd, issuer->qp->number,
                             MKC_LR, issuer->privileged };
        uint32_t lkey = mlx5_get(entries, DATA_SEG_LKEY);
        const Mlx5Refusal *refusal;

        check_pointer(issuer->qp, entries, bytes);
        hca_engine_spend(user.fn->engine, bytes / HCA_STEP_BYTES);
        fetched = g_malloc(bytes);
        refusal = mlx5_mkey_access(&user, lkey,
                                   mlx5_get(entries, DATA_SEG_ADDR), fetched,
                                   bytes, false);
        if (refusal) {
            mlx5_report_on(issuer->qp, RULE_WQE_KEY, "lkey 0x%x %s", lkey,
                           refusal->text);
            return mlx5_refusal_syndrome(refusal, MKC_LR);
        }
        entries = fetched;
    }
    return mlx5_mkey_load(mkey, translation_offset(umr), entries, bytes)
           ? MLX5_UMR_TOO_LONG : 0;
}

/* Those that follow the translations; each may be NULL */
typedef struct Bsfs {
    const uint8_t *signature;
    const uint8_t *crypto;
} Bsfs;

static Mlx5Rule find_bsfs(const Mlx5UmrIssuer *issuer, Mlx5Mkey *mkey,
                          const uint8_t *wqe, size_t wqe_bytes, Bsfs *found)
{
    const uint8_t *umr = wqe + CTRL_BYTES;
    size_t bytes = mlx5_get(umr, UMR_BSF_OCTOWORDS) * MLX5_OCTOWORD;
    size_t most = mlx5_mkey_is_encrypted(mkey) ? 2 * BSF_BYTES : BSF_BYTES;
    size_t start = HEADER_BYTES + translation_bytes(umr);

    if (!bytes || mlx5_get(umr, UMR_OFFSET_VALID)) {
        return MLX5_OK;
    }
    if (bytes % BSF_BYTES || bytes > most || !mlx5_get(umr, UMR_INLINE) ||
        start + bytes > wqe_bytes) {
        return mlx5_report_on(issuer->qp, RULE_KEY_SIGNATURE, "a UMR has a BSF "
                              "of %zu bytes; it takes %d, inline and within "
                              "the WQE", bytes, BSF_BYTES);
    }
    if (mlx5_get(mkey->context, MKC_BSF_OCTWORD_SIZE) * MLX5_OCTOWORD < bytes) {
        return mlx5_report_on(&mkey->obj, RULE_KEY_SIGNATURE,
                              "it was made without room for a BSF");
    }
    for (const uint8_t *bsf = wqe + start; bytes; bytes -= BSF_BYTES) {
        *(mlx5_bsf_is_for_crypto(bsf) ? &found->crypto
                                      : &found->signature) = bsf;
        bsf += BSF_BYTES;
    }
    return (found->crypto ? mlx5_crypto_check(mkey, found->crypto) : MLX5_OK) ?:
           (found->signature ? mlx5_signature_check(mkey, found->signature)
                             : MLX5_OK);
}

static void load_bsfs(Mlx5Mkey *mkey, const Bsfs *bsfs)
{
    if (bsfs->signature) {
        memcpy(mkey->signature.bsf, bsfs->signature, BSF_BYTES);
    }
    if (bsfs->crypto) {
        mkey->cipher = (Mlx5KeyCipher) { 0 };
        memcpy(mkey->cipher.bsf, bsfs->crypto, sizeof(mkey->cipher.bsf));
    }
}

static void commit(const Mlx5UmrIssuer *issuer, Mlx5Mkey *mkey,
                   const uint8_t *context, const uint8_t *umr)
{
    bool was_free = mlx5_get(mkey->context, MKC_FREE);

    memcpy(mkey->context, context, MKC_BYTES);
    mlx5_object_use(&mkey->obj, &mkey->pd, MLX5_OBJ_PD,
                    mlx5_get(context, MKC_PD));

    /* The key goes to Linux's cache, and its next user loads it anew. */
    if (issuer->any_pd && !was_free && mlx5_get(context, MKC_FREE)) {
        mlx5_translations_clear(&mkey->table, &mkey->obj);
    }
    mlx5_mkey_check_entries(mkey, translation_offset(umr),
                            translation_bytes(umr), was_free);
}

Mlx5Syndrome mlx5_umr_execute(const Mlx5UmrIssuer *issuer, const uint8_t *wqe,
                              size_t wqe_bytes)
{
    uint32_t key = mlx5_get(wqe, CTRL_IMM);
    Mlx5Mkey *mkey = mlx5_mkey_find(issuer->qp->fn, key);
    const uint8_t *umr = wqe + CTRL_BYTES;
    uint8_t context[MKC_BYTES];
    Mlx5Syndrome syndrome;
    Bsfs bsfs = { 0 };
    const char *refusal;

    if (wqe_bytes < HEADER_BYTES) {
        mlx5_report_on(issuer->qp, RULE_WQE_SIZE,
                       "UMR of %zu bytes, less than %d", wqe_bytes,
                       HEADER_BYTES);
        return MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR;
    }
    trace_mlx5emu_umr(key, mlx5_get(umr, UMR_MKEY_MASK),
                      mlx5_get(umr, UMR_XLT_OCTOWORDS));
    mlx5_check_umr(issuer->qp, mlx5_get(wqe, CTRL_INDEX), umr);
    if (mlx5_cap_need(issuer->qp, "binding a window", !issuer->privileged,
                      HCA_CAP_IMAICL) ||
        mlx5_cap_need(issuer->qp, "xlt_offset_47_16",
                      mlx5_get(umr, UMR_XLT_OFFSET_47_16),
                      HCA_CAP_UMR_EXTENDED_TRANSLATION_OFFSET)) {
        return MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR;
    }
    refusal = check_target(issuer, mkey, umr);
    if (refusal) {
        mlx5_report_on(issuer->qp, RULE_UMR_TARGET, "UMR on key 0x%x, which %s",
                       key, refusal);
        return mkey && is_in_wrong_state(mkey, umr)
               ? MLX5_UMR_WRONG_STATE : MLX5_CQE_SYNDROME_MW_BIND_ERR;
    }

    memcpy(context, mkey->context, MKC_BYTES);
    if (apply_mask(issuer, context, umr) ||
        mlx5_mkey_check_context(mkey, context) ||
        find_bsfs(issuer, mkey, wqe, wqe_bytes, &bsfs)) {
        return MLX5_CQE_SYNDROME_MW_BIND_ERR;
    }

    /* Linux caches keys, and only this QP knows what they will be for. */
    mkey->paged |= issuer->any_pd && mlx5_cap(mkey->obj.fn, HCA_CAP_PG);
    syndrome = load_translations(issuer, mkey, wqe, wqe_bytes);
    if (!syndrome) {
        load_bsfs(mkey, &bsfs);
        commit(issuer, mkey, context, umr);
    }
    return syndrome;
}
