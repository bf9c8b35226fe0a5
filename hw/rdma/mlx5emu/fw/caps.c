/*
 * mlx5emu: commands for the capability pages
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/fw/command.h"

static Mlx5Rule check_page(Mlx5Cmd *cmd, unsigned page)
{
    return mlx5_cap_page_is_advertised(&cmd->fw->fn.caps, page) ? MLX5_OK :
           mlx5_cmd_refuse(cmd, RULE_CAP_MISSING,
                           "capability page 0x%x is not advertised", page);
}

Mlx5Rule mlx5_query_hca_cap(Mlx5Cmd *cmd)
{
    Mlx5Caps *caps = &cmd->fw->fn.caps;
    const uint8_t *pages = cmd->op_mod & HCA_CAP_OPMOD_GET_CUR ? caps->current
                                                               : caps->maximum;
    unsigned page = cmd->op_mod >> 1;

    if (mlx5_cap_page_is_advertised(caps, page)) {
        memcpy(mlx5_ptr(cmd->out, QUERY_HCA_CAP_OUT_CAPABILITY),
               pages + page * MLX5_CAP_PAGE_BYTES, MLX5_CAP_PAGE_BYTES);
    }
    /* Libraries read pages without asking first, and take zeros for a no. */
    return mlx5_uid_is_kernels(cmd->uid) ? check_page(cmd, page) : MLX5_OK;
}

static Mlx5Rule check_value(Mlx5Cmd *cmd, const Mlx5Capability *cap,
                            uint64_t value)
{
    uint64_t maximum = mlx5_get(cmd->fw->fn.caps.maximum, cap->field);
    g_autofree char *name = mlx5_cap_name(cap->field);

    if (value > maximum) {
        return mlx5_cmd_refuse(cmd, RULE_CAP_EXCEEDED, "%s is %" PRIu64
                               ", above the maximum of %" PRIu64, name, value,
                               maximum);
    }
    if (!mlx5_cap_is_possible(cap, value)) {
        return mlx5_cmd_refuse(cmd, RULE_FIELD_VALUE,
                               "%s %" PRIu64 " is not defined", name, value);
    }
    return MLX5_OK;
}

/* Other fields are ignored: drivers send back what they read, or zeros. */
Mlx5Rule mlx5_set_hca_cap(Mlx5Cmd *cmd)
{
    Mlx5Caps *caps = &cmd->fw->fn.caps;
    unsigned page = cmd->op_mod >> 1;
    uint8_t wanted[MLX5_CAP_BYTES], result[MLX5_CAP_BYTES];
    Mlx5Rule broken = check_page(cmd, page);

    if (broken) {
        return broken;
    }
    memcpy(wanted + page * MLX5_CAP_PAGE_BYTES,
           mlx5_ptr(cmd->in, SET_HCA_CAP_IN_CAPABILITY), MLX5_CAP_PAGE_BYTES);
    memcpy(result, caps->current, MLX5_CAP_BYTES);
    MLX5_FOREACH_CAPABILITY(cap) {
        if (mlx5_cap_page(cap) == page && cap->writable && !broken) {
            broken = check_value(cmd, cap, mlx5_get(wanted, cap->field));
            mlx5_copy(result, wanted, cap->field);
        }
    }
    if (!broken) {
        memcpy(caps->current, result, MLX5_CAP_BYTES);
    }
    return broken;
}
