/*
 * mlx5emu: commands for the capability pages
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/cmd/command.h"
#include "hw/rdma/mlx5emu/trace.h"

static Mlx5Rule refuse_page(Mlx5Cmd *cmd)
{
    return mlx5_cmd_refuse(cmd, RULE_CAP_MISSING, "capability page 0x%x is not "
                           "advertised", cmd->op_mod >> 1);
}

Mlx5Rule mlx5_query_hca_cap(Mlx5Cmd *cmd)
{
    Mlx5Caps *caps = &cmd->fn->caps;
    const uint8_t *row = cmd->op_mod & HCA_CAP_OPMOD_GET_CUR ? caps->current
                                                             : caps->maximum;
    const Mlx5CapPage *page = mlx5_advertised_page(caps, cmd->op_mod >> 1);

    if (page) {
        memcpy(mlx5_ptr(cmd->out, QUERY_HCA_CAP_OUT_CAPABILITY),
               row + page->offset, page->bytes);
    }
    /* Libraries read pages without asking first, and take zeros for a no. */
    return page || !mlx5_uid_is_kernels(cmd->uid) ? MLX5_OK : refuse_page(cmd);
}

static Mlx5Rule check_value(Mlx5Cmd *cmd, const Mlx5Capability *cap,
                            uint64_t value)
{
    uint64_t maximum = mlx5_get(cmd->fn->caps.maximum, cap->field);
    g_autofree char *name = mlx5_cap_name(cap->field);

    trace_mlx5emu_command_capability(name, value);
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
    Mlx5Caps *caps = &cmd->fn->caps;
    const Mlx5CapPage *page = mlx5_advertised_page(caps, cmd->op_mod >> 1);
    uint8_t wanted[MLX5_CAP_BYTES], result[MLX5_CAP_BYTES];
    Mlx5Rule broken = MLX5_OK;

    if (!page) {
        return refuse_page(cmd);
    }
    memcpy(wanted + page->offset,
           mlx5_ptr(cmd->in, SET_HCA_CAP_IN_CAPABILITY), page->bytes);
    memcpy(result, caps->current, MLX5_CAP_BYTES);
    MLX5_FOREACH_CAPABILITY(cap) {
        if (mlx5_cap_is_in(cap, page) && cap->writable && !broken) {
            broken = check_value(cmd, cap, mlx5_get(wanted, cap->field));
            mlx5_copy(result, wanted, cap->field);
        }
    }
    if (!broken) {
        memcpy(caps->current, result, MLX5_CAP_BYTES);
    }
    return broken;
}
