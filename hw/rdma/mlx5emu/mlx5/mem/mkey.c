/*
 * mlx5emu: memory keys: what they may hold, and their commands
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/cutils.h"
#include "hw/rdma/mlx5emu/mlx5/mem/crypto.h"
#include "hw/rdma/mlx5emu/mlx5/rdma/qp.h"
#include "hw/rdma/mlx5emu/on-demand.h"

#define LIST_ALIGN  64

/* Drivers pad their lists, but not the size that they declare. */
static uint64_t table_capacity(const uint8_t *context)
{
    return ROUND_UP(mlx5_get(context, MKC_TRANSLATIONS_OCTWORD_SIZE) *
                    MLX5_OCTOWORD, LIST_ALIGN);
}

static Mlx5Rule check_mode(Mlx5Mkey *mkey, const uint8_t *context)
{
    Mlx5Object *obj = &mkey->obj;
    unsigned mode = mlx5_mkey_mode(context);
    bool indirect = mlx5_mkey_is_indirect(context);

    if (mode > MLX5_MKC_ACCESS_MODE_MEMIC) {
        return mlx5_report_on(obj, RULE_CAP_MISSING,
                              "access_mode %u is not advertised", mode);
    }
    if (mkey->in_umem && mode != MLX5_MKC_ACCESS_MODE_MTT) {
        return mlx5_report_on(obj, RULE_FIELD_VALUE, "a key in a umem has "
                              "access_mode %u, and not MTT", mode);
    }
    if (mlx5_get(context, MKC_BSF_EN) && !indirect) {
        return mlx5_report_on(obj, RULE_KEY_SIGNATURE,
                              "bsf_en is set, but the key is not indirect");
    }
    if (mlx5_get(context, MKC_CRYPTO_EN) > indirect) {
        return mlx5_report_on(obj, RULE_KEY_CRYPTO, "crypto_en must be 0, or "
                              "1 on an indirect key");
    }
    return mlx5_object_need_kernel(obj, "a key with physical addresses",
                                   !indirect && !mkey->in_umem) ?:
           mlx5_cap_need(obj, "a KLM key", indirect, HCA_CAP_MAX_INDIRECTION) ?:
           mlx5_cap_need(obj, "a KSM key", mode == MLX5_MKC_ACCESS_MODE_KSM,
                         HCA_CAP_FIXED_BUFFER_SIZE) ?:
           mlx5_cap_need(obj, "a key in ICM",
                         mode == MLX5_MKC_ACCESS_MODE_SW_ICM,
                         MLX5_OBJECT_CAP(SW_ICM)) ?:
           mlx5_cap_need(obj, "crypto_en", mlx5_get(context, MKC_CRYPTO_EN),
                         HCA_CAP_AES_XTS_MULTI_BLOCK_BE_TWEAK) ?:
           mlx5_cap_need(obj, "bsf_en", mlx5_get(context, MKC_BSF_EN),
                         HCA_CAP_SHO);
}

static unsigned least_page_shift(const Mlx5Function *fn, unsigned mode)
{
    switch (mode) {
    case MLX5_MKC_ACCESS_MODE_MTT:
        return MLX5_PAGE_SHIFT;
    case MLX5_MKC_ACCESS_MODE_KSM:
        return mlx5_cap(fn, MLX5_CAP2(MIN_MKEY_LOG_ENTITY_SIZE_FIXED_BUFFER));
    default:
        return 0;
    }
}

Mlx5Rule mlx5_mkey_check_context(Mlx5Mkey *mkey, const uint8_t *context)
{
    unsigned mode = mlx5_mkey_mode(context);
    unsigned shift = mlx5_get(context, MKC_LOG_PAGE_SIZE);
    unsigned least_shift = least_page_shift(mkey->obj.fn, mode);
    uint64_t octowords = mlx5_get(context, MKC_TRANSLATIONS_OCTWORD_SIZE);
    Mlx5Rule broken = check_mode(mkey, context);

    if (broken) {
        return broken;
    }
    if (shift < least_shift && !mlx5_get(context, MKC_FREE) && !mkey->in_umem) {
        return mlx5_report_on(&mkey->obj, RULE_FIELD_VALUE,
                              "log_page_size is %u, less than %u", shift,
                              least_shift);
    }
    if (mode == MLX5_MKC_ACCESS_MODE_KLMS &&
        mlx5_cap_check(&mkey->obj, "the logarithm of its KLM entries",
                       ctz64(pow2ceil(MAX(octowords, 1))),
                       HCA_CAP_LOG_MAX_KLM_LIST_SIZE)) {
        return RULE_CAP_EXCEEDED;
    }
    return mlx5_object_require(&mkey->obj, MLX5_OBJ_PD,
                               mlx5_get(context, MKC_PD));
}

/* An entry of a pattern has its key and its address where a KLM has. */
static bool klm_works(Mlx5Mkey *outer, size_t index, uint64_t len)
{
    const uint8_t *klm = mlx5_mkey_klm(outer, index);
    uint32_t key = mlx5_get(klm, KLM_KEY);
    uint64_t va = mlx5_get(klm, KLM_VA);
    Mlx5Mkey *inner = mlx5_mkey_find(outer->obj.fn, key);
    bool writes = mlx5_get(outer->context, MKC_RW) ||
                  mlx5_get(outer->context, MKC_A);
    Mlx5KeyUser user = { outer->obj.fn, outer->pd,
                         .right = writes ? MKC_LW : MKC_LR };
    const Mlx5Refusal *fault;

    if (inner) {
        /* Which QP will come is not known yet. */
        user.qpn = mlx5_get(inner->context, MKC_QPN);

        /* Entries of a fixed size cannot help overhanging their keys. */
        if (mlx5_mkey_mode(outer->context) == MLX5_MKC_ACCESS_MODE_KSM) {
            va = mlx5_mkey_base(inner);
            len = 0;
        }
    }
    fault = mlx5_mkey_access(&user, key, va, NULL, len, false);
    if (fault) {
        mlx5_report_on(&outer->obj, RULE_KEY_ENTRY, "KLM entry %zu names key "
                       "0x%x, which %s", index, key, fault->text);
    }
    return !fault;
}

static void spend_on_klms(Mlx5Mkey *mkey, uint64_t count)
{
    hca_engine_spend_on(mkey->obj.fn->engine, count, MLX5_KLMS_PER_STEP);
}

/* Of the entries from @first to @end - 1, only padding may follow @last. */
static void check_overhang(Mlx5Mkey *mkey, size_t size, uint64_t first,
                           uint64_t end, uint64_t last)
{
    uint64_t padded = last < end ? ROUND_UP(last + 1, LIST_ALIGN / size) : end;

    for (uint64_t i = MAX(first, padded); i < end; i++) {
        if (!buffer_is_zero(mlx5_translation(&mkey->table, i * size), size)) {
            mlx5_report_on(&mkey->obj, RULE_KEY_ENTRY, "entry %" PRIu64 " is "
                           "loaded, but the key ends in entry %" PRIu64, i,
                           last);
            return;
        }
    }
}

/* These return how many of the key's bytes have no entry. */

static uint64_t check_klms(Mlx5Mkey *mkey, uint64_t len, uint64_t first,
                           uint64_t end)
{
    uint64_t loaded = MIN(mkey->table.bytes / KLM_BYTES,
                          BIT(MLX5_LOG_MAX_KLMS));

    spend_on_klms(mkey, loaded);
    for (size_t i = 0; len && i < loaded; i++) {
        uint64_t part = MIN(len, mlx5_klm_bytes(mkey, mlx5_mkey_klm(mkey, i)));
        bool is_new = first == end || (i >= first && i < end);

        if (part && is_new && !klm_works(mkey, i, part)) {
            return 0;
        }
        len -= part;
    }
    return len;
}

static uint64_t check_ksms(Mlx5Mkey *mkey, uint64_t len, uint64_t first,
                           uint64_t end)
{
    unsigned shift = mlx5_get(mkey->context, MKC_LOG_PAGE_SIZE);
    uint64_t loaded = mkey->table.bytes / KLM_BYTES, last = (len - 1) >> shift;

    if (first == end) {
        first = 0;
        end = MIN(loaded, BIT(MLX5_LOG_MAX_KLMS));
    }
    spend_on_klms(mkey, end - first);
    for (uint64_t i = first; i < end && i <= last; i++) {
        if (!mlx5_klm_is_absent(mkey, mlx5_mkey_klm(mkey, i)) &&
            !klm_works(mkey, i, 0)) {
            return 0;
        }
    }
    check_overhang(mkey, KLM_BYTES, first, end, last);

    /* mlx5e's key for split headers gets its small entries bit by bit. */
    return last < loaded || shift < MLX5_PAGE_SHIFT ? 0
                                                    : len - (loaded << shift);
}

static uint64_t check_pattern(Mlx5Mkey *mkey, uint64_t len)
{
    const uint8_t *head = mlx5_mkey_klm(mkey, 0);
    uint64_t cycles = mlx5_get(head, REPEAT_REPEAT_COUNT);
    uint64_t declared = mlx5_get(head, REPEAT_BCOUNT_PER_CYCLE), sum = 0;
    size_t count = MIN(mlx5_get(head, REPEAT_NUM_ENTRIES),
                       mkey->table.bytes / REPEAT_ENTRY_BYTES - 1);

    spend_on_klms(mkey, count);
    for (size_t i = 1; i <= count && cycles; i++) {
        const uint8_t *entry = mlx5_mkey_klm(mkey, i);
        uint64_t size = mlx5_get(entry, REPEAT_ENTRY_BCOUNT);

        if (size && !klm_works(mkey, i, size + (cycles - 1) *
                               mlx5_get(entry, REPEAT_ENTRY_STRIDE))) {
            return 0;
        }
        sum += size;
    }
    if (cycles && sum != declared) {
        mlx5_report_on(&mkey->obj, RULE_KEY_ENTRY, "its pattern declares %"
                       PRIu64 " bytes, but the entries have %" PRIu64, declared,
                       sum);
        return 0;
    }
    return len - MIN(len, cycles * sum);
}

static uint64_t check_mtts(Mlx5Mkey *mkey, uint64_t len, uint64_t first,
                           uint64_t end)
{
    unsigned shift = mlx5_get(mkey->context, MKC_LOG_PAGE_SIZE);
    uint64_t lead = extract64(mlx5_get(mkey->context, MKC_START_ADDR), 0,
                              shift);
    uint64_t last = (lead + len - 1) >> shift;
    uint64_t loaded = mkey->table.bytes / MLX5_MTT_BYTES;

    for (uint64_t i = first; i < end && i <= last; i++) {
        uint64_t entry = mlx5_mkey_mtt(mkey, i);

        if ((!entry && !mkey->paged) ||
            extract64(entry, MLX5_MTT_FLAG_BITS, shift - MLX5_MTT_FLAG_BITS)) {
            mlx5_report_on(&mkey->obj, RULE_KEY_ENTRY, "MTT entry %" PRIu64
                           " is 0x%" PRIx64 ", not the start of a page of 2^%u "
                           "bytes", i, entry, shift);
            return 0;
        }
        if (entry && mkey->paged &&
            !(entry & (MLX5_MTT_READ | MLX5_MTT_WRITE))) {
            mlx5_report_on(&mkey->obj, RULE_KEY_ENTRY, "MTT entry %" PRIu64
                           " has a page, but neither the read nor the write "
                           "bit, so it counts as absent", i);
            return 0;
        }
    }
    check_overhang(mkey, MLX5_MTT_BYTES, first, end, last);
    return last < loaded ? 0 : len - (loaded ? (loaded << shift) - lead : 0);
}

void mlx5_mkey_check_entries(Mlx5Mkey *mkey, uint64_t offset, uint64_t bytes,
                             bool was_free)
{
    unsigned mode = mlx5_mkey_mode(mkey->context);
    uint64_t len = mlx5_get(mkey->context, MKC_LEN), missing;
    size_t size = mode == MLX5_MKC_ACCESS_MODE_MTT ? MLX5_MTT_BYTES : KLM_BYTES;
    uint64_t first = offset / size, end = (offset + bytes) / size;

    if (mode == MLX5_MKC_ACCESS_MODE_PA || mlx5_mkey_is_inside(mkey) ||
        mkey->umem || !len || mlx5_get(mkey->context, MKC_FREE)) {
        return;
    }
    missing = mode == MLX5_MKC_ACCESS_MODE_MTT
              ? check_mtts(mkey, len, first, end) :
              mode == MLX5_MKC_ACCESS_MODE_KSM
              ? check_ksms(mkey, len, first, end) :
              mlx5_mkey_repeats(mkey) ? check_pattern(mkey, len)
                                      : check_klms(mkey, len, first, end);
    if (missing && (was_free || !mkey->paged)) {
        mlx5_report_on(&mkey->obj, RULE_KEY_ENTRY, "len is %" PRIu64 ", but "
                       "the last %" PRIu64 " bytes have no entry", len,
                       missing);
    }
}

Mlx5Rule mlx5_mkey_load(Mlx5Mkey *mkey, uint64_t offset, const uint8_t *entries,
                        uint64_t bytes)
{
    uint64_t end = offset + bytes;
    g_autofree uint8_t *ksms = NULL;

    if (!bytes) {
        return MLX5_OK;
    }
    if (end > table_capacity(mkey->context)) {
        return mlx5_report_on(&mkey->obj, RULE_KEY_TRANSLATIONS,
                              "translations up to byte %" PRIu64 " in a table "
                              "of %" PRIu64, end,
                              table_capacity(mkey->context));
    }
    if (mkey->paged &&
        mlx5_mkey_mode(mkey->context) == MLX5_MKC_ACCESS_MODE_KSM) {
        /* An implicit region has up to 2^26 of these, nearly all absent. */
        entries = ksms = g_memdup2(entries, bytes);
        for (uint8_t *ksm = ksms; ksm < ksms + bytes; ksm += KLM_BYTES) {
            if (mlx5_klm_is_absent(mkey, ksm)) {
                memset(ksm, 0, KLM_BYTES);
            }
        }
    }
    hca_engine_spend_on(mkey->obj.fn->engine, bytes, HCA_STEP_BYTES);
    return mlx5_translations_store(&mkey->table, &mkey->obj, offset, entries,
                                   bytes);
}

static Mlx5Rule use_device_memory(Mlx5Mkey *mkey, bool is_icm)
{
    Mlx5Function *fn = mkey->obj.fn;
    uint64_t start = mlx5_get(mkey->context, MKC_START_ADDR);
    uint64_t len = mlx5_get(mkey->context, MKC_LEN);

    if (is_icm) {
        mlx5_object_link(&mkey->icm, mlx5_icm_find(fn, start, len));
    } else if (mlx5_memic_at(fn, start, len)) {
        mlx5_object_link(&mkey->memic, mlx5_memic_before(fn, start));
    }
    if (!mlx5_mkey_is_inside(mkey)) {
        return mlx5_report_on(&mkey->obj, RULE_OBJECT_UNKNOWN, "the %" PRIu64
                              " bytes at 0x%" PRIx64 " are not allocated "
                              "device memory", len, start);
    }
    return MLX5_OK;
}

static Mlx5Rule use_memory(Mlx5Mkey *mkey)
{
    const uint8_t *context = mkey->context;
    bool is_icm = mlx5_mkey_mode(context) == MLX5_MKC_ACCESS_MODE_SW_ICM;

    if (is_icm || mlx5_mkey_mode(context) == MLX5_MKC_ACCESS_MODE_MEMIC) {
        return use_device_memory(mkey, is_icm);
    }
    return !mkey->in_umem ? MLX5_OK :
           mlx5_umem_use(&mkey->obj, &mkey->umem, mkey->umem_id,
                         mkey->umem_offset, mlx5_get(context, MKC_LEN),
                         mlx5_get(context, MKC_LW) ||
                         mlx5_get(context, MKC_RW));
}

static Mlx5Rule mkey_attach(Mlx5Object *obj)
{
    Mlx5Mkey *mkey = (Mlx5Mkey *)obj;

    return mlx5_mkey_check_context(mkey, mkey->context) ?:
           mlx5_signature_check(mkey, mkey->signature.bsf) ?:
           (mlx5_bsf_is_for_crypto(mkey->cipher.bsf)
            ? mlx5_crypto_check(mkey, mkey->cipher.bsf) : MLX5_OK) ?:
           mlx5_cap_need(obj, "pg_access", mkey->paged, HCA_CAP_PG) ?:
           use_memory(mkey) ?:
           mlx5_object_use(obj, &mkey->pd, MLX5_OBJ_PD,
                           mlx5_get(mkey->context, MKC_PD));
}

static void mkey_release(Mlx5Object *obj)
{
    Mlx5Mkey *mkey = (Mlx5Mkey *)obj;

    mlx5_object_link(&mkey->memic, NULL);
    mlx5_object_link(&mkey->icm, NULL);
    mlx5_translations_clear(&mkey->table, obj);
}

static const char *mkey_state_name(Mlx5Object *obj)
{
    return mlx5_get(((Mlx5Mkey *)obj)->context, MKC_FREE) ? "free" : "valid";
}

Mlx5Rule mlx5_create_mkey(Mlx5Cmd *cmd)
{
    uint64_t octowords =
        mlx5_get(cmd->in, CREATE_MKEY_IN_TRANSLATIONS_OCTWORD_ACTUAL_SIZE);
    Mlx5Mkey *mkey = mlx5_cmd_new_object(cmd);
    Mlx5Rule broken;

    mlx5_get_bytes(cmd->in, CREATE_MKEY_IN_MEMORY_KEY_MKEY_ENTRY,
                   mkey->context);
    mkey->paged = mlx5_get(cmd->in, CREATE_MKEY_IN_PG_ACCESS);
    mkey->in_umem = mlx5_get(cmd->in, CREATE_MKEY_IN_MKEY_UMEM_VALID);
    if (mkey->in_umem) {
        mkey->umem_id = mlx5_get(cmd->in, CREATE_MKEY_IN_MKEY_UMEM_ID);
        mkey->umem_offset = mlx5_get(cmd->in, CREATE_MKEY_IN_MKEY_UMEM_OFFSET);
        return mlx5_cmd_add_object(cmd, &mkey->obj);
    }
    broken = mlx5_cmd_check_list(cmd, CREATE_MKEY_IN_KLM_PAS_MTT, octowords,
                                 MLX5_OCTOWORD) ?:
             mlx5_mkey_load(mkey, 0,
                            mlx5_ptr(cmd->in, CREATE_MKEY_IN_KLM_PAS_MTT),
                            octowords * MLX5_OCTOWORD);
    if (broken) {
        mlx5_object_discard(&mkey->obj);
        return broken;
    }
    broken = mlx5_cmd_add_object(cmd, &mkey->obj);
    if (!broken) {
        mlx5_mkey_check_entries(mkey, 0, mkey->table.bytes, false);
    }
    return broken;
}

Mlx5Rule mlx5_query_mkey(Mlx5Cmd *cmd)
{
    const Mlx5Field list = QUERY_MKEY_OUT_BSF0_KLM0_PAS_MTT0_1;
    Mlx5Mkey *mkey = cmd->object;

    mlx5_set_bytes(cmd->out, QUERY_MKEY_OUT_MEMORY_KEY_MKEY_ENTRY,
                   mkey->context);

    /* Linux follows an indirect key to the one that has a page fault. */
    for (uint64_t at = 0;
         mlx5_mkey_is_indirect(mkey->context) && at < mkey->table.bytes &&
         MLX5_OFFSET(list) + at + KLM_BYTES <= cmd->out_len; at += KLM_BYTES) {
        memcpy(mlx5_ptr(cmd->out, list) + at,
               mlx5_translation(&mkey->table, at), KLM_BYTES);
    }
    return MLX5_OK;
}

Mlx5Rule mlx5_query_special_contexts(Mlx5Cmd *cmd)
{
    mlx5_set(cmd->out, QUERY_SPECIAL_CONTEXTS_OUT_RESD_LKEY,
             MLX5_RESERVED_LKEY);
    if (mlx5_cap(cmd->fn, HCA_CAP_NULL_MKEY)) {
        mlx5_set(cmd->out, QUERY_SPECIAL_CONTEXTS_OUT_NULL_MKEY, MLX5_NULL_KEY);
    }
    if (mlx5_cap(cmd->fn, HCA_CAP_DUMP_FILL_MKEY)) {
        mlx5_set(cmd->out, QUERY_SPECIAL_CONTEXTS_OUT_DUMP_FILL_MKEY,
                 MLX5_DUMP_FILL_KEY);
    }
    return MLX5_OK;
}

/* The QP may have been reset or destroyed since it had the fault. */
Mlx5Rule mlx5_page_fault_resume(Mlx5Cmd *cmd)
{
    const uint8_t *info = mlx5_ptr(cmd->in,
                                   PAGE_FAULT_RESUME_IN_PAGE_FAULT_INFO);
    uint32_t token = mlx5_get(info, PAGE_FAULT_INFO_FAULT_TOKEN);
    Mlx5Qp *qp = mlx5_object_find(cmd->fn, MLX5_OBJ_QP, token) ?:
                 mlx5_object_find(cmd->fn, MLX5_OBJ_DC_RESPONDER, token);

    if (qp) {
        mlx5_odp_resume(qp, mlx5_get(info, PAGE_FAULT_INFO_PAGE_FAULT_TYPE),
                        mlx5_get(info, PAGE_FAULT_INFO_ERROR));
    }
    return MLX5_OK;
}

static const VMStateDescription vmstate_mkey = {
    .name = "mlx5emu/mkey",
    .fields = (const VMStateField[]) {
        VMSTATE_BUFFER(context, Mlx5Mkey),
        VMSTATE_MLX5_TRANSLATIONS(table, Mlx5Mkey),
        VMSTATE_BOOL(paged, Mlx5Mkey),
        VMSTATE_BUFFER(signature.bsf, Mlx5Mkey),
        VMSTATE_BUFFER(signature.trailer, Mlx5Mkey),
        VMSTATE_BOOL(signature.odd_errors, Mlx5Mkey),
        VMSTATE_BOOL(in_umem, Mlx5Mkey),
        VMSTATE_UINT32(umem_id, Mlx5Mkey),
        VMSTATE_UINT64(umem_offset, Mlx5Mkey),
        VMSTATE_END_OF_LIST()
    },
    .subsections = (const VMStateDescription * const []) {
        &vmstate_mlx5_key_cipher,
        NULL
    },
};

const Mlx5ObjectClass mlx5_mkey_class = {
    .type = MLX5_OBJ_MKEY,
    .size = sizeof(Mlx5Mkey),
    .vmsd = &vmstate_mkey,
    .attach = mkey_attach,
    .release = mkey_release,
    .state_name = mkey_state_name,
    .owner = offsetof(Mlx5Mkey, pd),
};
