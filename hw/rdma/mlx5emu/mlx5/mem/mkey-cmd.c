/*
 * mlx5emu: commands for memory keys
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/cmd/command.h"
#include "hw/rdma/mlx5emu/mlx5/mem/signature.h"
#include "hw/rdma/mlx5emu/on-demand.h"

static Mlx5Rule use_memic(Mlx5Mkey *mkey)
{
    uint64_t start = mlx5_get(mkey->context, MKC_START_ADDR);
    uint64_t len = mlx5_get(mkey->context, MKC_LEN);

    if (!mlx5_memic_at(mkey->obj.fn, start, len)) {
        return mlx5_report_on(&mkey->obj, RULE_OBJECT_UNKNOWN, "the %" PRIu64
                              " bytes at 0x%" PRIx64 " are not allocated "
                              "device memory", len, start);
    }
    mlx5_object_link(&mkey->memic, mlx5_memic_before(mkey->obj.fn, start));
    return MLX5_OK;
}

static Mlx5Rule use_memory(Mlx5Mkey *mkey)
{
    const uint8_t *context = mkey->context;

    if (mlx5_mkey_mode(context) == MLX5_MKC_ACCESS_MODE_MEMIC) {
        return use_memic(mkey);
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
           mlx5_cap_need(obj, "pg_access", mkey->paged, HCA_CAP_PG) ?:
           use_memory(mkey) ?:
           mlx5_object_use(obj, &mkey->pd, MLX5_OBJ_PD,
                           mlx5_get(mkey->context, MKC_PD));
}

static void mkey_release(Mlx5Object *obj)
{
    Mlx5Mkey *mkey = (Mlx5Mkey *)obj;

    mlx5_object_link(&mkey->pd, NULL);
    mlx5_object_link(&mkey->umem, NULL);
    mlx5_object_link(&mkey->memic, NULL);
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

/* The QP may have been reset or destroyed since it had the fault. */
Mlx5Rule mlx5_page_fault_resume(Mlx5Cmd *cmd)
{
    const uint8_t *info = mlx5_ptr(cmd->in,
                                   PAGE_FAULT_RESUME_IN_PAGE_FAULT_INFO);
    uint32_t token = mlx5_get(info, PAGE_FAULT_INFO_FAULT_TOKEN);
    Mlx5Qp *qp = mlx5_object_find(&cmd->fw->fn, MLX5_OBJ_QP, token) ?:
                 mlx5_object_find(&cmd->fw->fn, MLX5_OBJ_DC_RESPONDER, token);

    if (qp) {
        mlx5_odp_resume(qp, mlx5_get(info, PAGE_FAULT_INFO_PAGE_FAULT_TYPE),
                        mlx5_get(info, PAGE_FAULT_INFO_ERROR));
    }
    return MLX5_OK;
}

static int table_save(QEMUFile *f, void *table, size_t size,
                      const VMStateField *field, JSONWriter *vmdesc)
{
    mlx5_translations_save(f, table);
    return 0;
}

static int table_load(QEMUFile *f, void *table, size_t size,
                      const VMStateField *field)
{
    Mlx5Mkey *mkey = container_of(table, Mlx5Mkey, table);

    return mlx5_translations_load(f, table, &mkey->obj) ? 0 : -EINVAL;
}

static const VMStateInfo info_table = {
    .name = "mlx5emu-translations",
    .get = table_load,
    .put = table_save,
};

static const VMStateDescription vmstate_mkey = {
    .name = "mlx5emu/mkey",
    .fields = (const VMStateField[]) {
        VMSTATE_BUFFER(context, Mlx5Mkey),
        VMSTATE_SINGLE(table, Mlx5Mkey, 0, info_table, Mlx5Translations),
        VMSTATE_BOOL(paged, Mlx5Mkey),
        VMSTATE_BUFFER(signature.bsf, Mlx5Mkey),
        VMSTATE_BUFFER(signature.trailer, Mlx5Mkey),
        VMSTATE_BOOL(signature.odd_errors, Mlx5Mkey),
        VMSTATE_BOOL(in_umem, Mlx5Mkey),
        VMSTATE_UINT32(umem_id, Mlx5Mkey),
        VMSTATE_UINT64(umem_offset, Mlx5Mkey),
        VMSTATE_END_OF_LIST()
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
