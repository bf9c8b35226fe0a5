/*
 * mlx5emu: commands for memory keys
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/fw/command.h"
#include "hw/rdma/mlx5emu/queue/mkey.h"

static Mlx5Rule mkey_attach(Mlx5Object *obj)
{
    Mlx5Mkey *mkey = (Mlx5Mkey *)obj;
    Mlx5Rule broken = mlx5_mkey_check_context(mkey, mkey->context);

    if (broken) {
        return broken;
    }
    mlx5_object_use(obj, &mkey->pd, MLX5_OBJ_PD,
                    mlx5_get(mkey->context, MKC_PD));
    return mlx5_object_charge(obj, mkey->table_bytes);
}

static void mkey_release(Mlx5Object *obj)
{
    Mlx5Mkey *mkey = (Mlx5Mkey *)obj;

    mlx5_object_link(&mkey->pd, NULL);
    g_free(mkey->table);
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
        mlx5_mkey_check_entries(mkey, 0, mkey->table_bytes);
    }
    return broken;
}

Mlx5Rule mlx5_query_mkey(Mlx5Cmd *cmd)
{
    Mlx5Mkey *mkey = cmd->object;

    mlx5_set_bytes(cmd->out, QUERY_MKEY_OUT_MEMORY_KEY_MKEY_ENTRY,
                   mkey->context);
    return MLX5_OK;
}

static bool table_fits(void *opaque, int version_id)
{
    Mlx5Mkey *mkey = opaque;

    return !mlx5_object_charge(&mkey->obj, mkey->table_bytes);
}

static const VMStateDescription vmstate_mkey = {
    .name = "mlx5emu/mkey",
    .fields = (const VMStateField[]) {
        VMSTATE_BUFFER(context, Mlx5Mkey),
        VMSTATE_UINT32(table_bytes, Mlx5Mkey),
        VMSTATE_VALIDATE("translation table fits", table_fits),
        VMSTATE_VBUFFER_ALLOC_UINT32(table, Mlx5Mkey, 0, NULL, table_bytes),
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
