/*
 * mlx5emu: the checks and steps that command handlers share
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/host-utils.h"
#include "hw/rdma/mlx5emu/mlx5/cmd/command.h"
#include "hw/rdma/mlx5emu/trace.h"

#define ENTRIES_TRACED  64

Mlx5Rule mlx5_cmd_check_mask(Mlx5Cmd *cmd, uint64_t mask, uint64_t allowed)
{
    if (mask & ~allowed) {
        return mlx5_report_at(cmd->fn, cmd->object, RULE_FIELD_MASK,
                              "mask bits 0x%" PRIx64 " are set; only 0x%" PRIx64
                              " are allowed", mask & ~allowed, allowed);
    }
    return MLX5_OK;
}

Mlx5Rule mlx5_cmd_check_list(Mlx5Cmd *cmd, Mlx5Field list, uint64_t count,
                             size_t size)
{
    if (count && MLX5_OFFSET(list) + count * size > cmd->in_len) {
        return mlx5_cmd_refuse(cmd, RULE_COMMAND_INPUT_LENGTH,
                               "%u bytes cannot hold a list of %" PRIu64,
                               cmd->in_len, count);
    }
    for (size_t i = 0; size > 1 && i < MIN(count, ENTRIES_TRACED) &&
         trace_event_get_state_backends(TRACE_MLX5EMU_COMMAND_LIST); i++) {
        trace_mlx5emu_command_list(i, ldn_be_p(mlx5_ptr(cmd->in,
                                                        list) + i * size,
                                               MIN(size, sizeof(uint64_t))));
    }
    return MLX5_OK;
}

Mlx5Rule mlx5_cmd_use_port(Mlx5Cmd *cmd, unsigned number)
{
    if (number > cmd->fn->port_count) {
        return mlx5_cmd_refuse(cmd, RULE_PORT_NUMBER, "there is no port %u",
                               number);
    }
    cmd->vport = &cmd->target->vports[MAX(number, 1) - 1];
    return MLX5_OK;
}

Mlx5Rule mlx5_cmd_check_index(Mlx5Cmd *cmd, unsigned index, unsigned size)
{
    if (index >= size) {
        return mlx5_cmd_refuse(cmd, RULE_TABLE_INDEX,
                               "index %u in a table of %u", index, size);
    }
    return MLX5_OK;
}

Mlx5Rule mlx5_cmd_need_kernel(Mlx5Cmd *cmd, const char *what, bool wanted)
{
    if (wanted && !mlx5_uid_is_kernels(cmd->uid)) {
        return mlx5_cmd_refuse(cmd, RULE_USER_PRIVILEGE, "%s is for the "
                               "kernel, not for uid 0x%x", what, cmd->uid);
    }
    return MLX5_OK;
}

Mlx5Rule mlx5_cmd_need_vf(Mlx5Cmd *cmd, const char *what, bool wanted)
{
    if (wanted && cmd->target == cmd->fn) {
        return mlx5_cmd_refuse(cmd, RULE_COMMAND_FUNCTION,
                               "only a PF can set %s, and only a VF's", what);
    }
    return MLX5_OK;
}

Mlx5Rule mlx5_cmd_find(Mlx5Cmd *cmd, void *found, Mlx5ObjectType type,
                       uint32_t number)
{
    Mlx5Object *obj = mlx5_object_find(cmd->fn, type, number);

    *(Mlx5Object **)found = obj;
    if (!obj) {
        return mlx5_cmd_refuse(cmd, RULE_OBJECT_UNKNOWN, "there is no %s 0x%x",
                               mlx5_object_type_name(type), number);
    }
    if (!mlx5_cmd_owns(cmd, obj)) {
        return mlx5_report_on(obj, RULE_OBJECT_OWNER, "it belongs to uid 0x%x, "
                              "not to uid 0x%x", obj->uid, cmd->uid);
    }
    return MLX5_OK;
}

void *mlx5_cmd_new_object(Mlx5Cmd *cmd)
{
    Mlx5Object *obj = mlx5_object_new(cmd->fn, cmd->class);

    obj->uid = cmd->uid;
    return obj;
}

Mlx5Rule mlx5_cmd_add_object(Mlx5Cmd *cmd, Mlx5Object *obj)
{
    Mlx5Rule broken = mlx5_object_add(obj);

    if (!broken) {
        mlx5_set(cmd->out, CMD_OUT_OBJECT, obj->number);
    }
    return broken;
}

Mlx5Rule mlx5_cmd_allocate(Mlx5Cmd *cmd)
{
    return mlx5_cmd_add_object(cmd, mlx5_cmd_new_object(cmd));
}

Mlx5Rule mlx5_cmd_destroy(Mlx5Cmd *cmd)
{
    Mlx5Object *obj = cmd->object;

    /* Another user's command has been refused by now, but not the kernel's. */
    if (!mlx5_uid_is_kernels(obj->uid) && cmd->uid != obj->uid) {
        mlx5_report_on(obj, RULE_OBJECT_OWNER, "it belongs to uid 0x%x, but is "
                       "released with uid 0x%x", obj->uid, cmd->uid);
    }
    return mlx5_object_destroy(obj);
}

Mlx5Rule mlx5_cap_check(Mlx5Object *obj, const char *what, uint64_t value,
                        Mlx5Field cap)
{
    uint64_t limit = mlx5_cap(obj->fn, cap);
    g_autofree char *name = NULL;

    if (value <= limit) {
        return MLX5_OK;
    }
    name = mlx5_cap_name(cap);
    return mlx5_report_on(obj, RULE_CAP_EXCEEDED, "%s is %" PRIu64 ", but %s "
                          "is %" PRIu64, what, value, name, limit);
}

Mlx5Rule mlx5_cap_check_log(Mlx5Object *obj, const char *what, uint32_t value,
                            Mlx5Field cap)
{
    g_autofree char *logarithm = g_strconcat("the logarithm of ", what, NULL);

    return mlx5_cap_check(obj, logarithm, ctz64(pow2ceil(value)), cap);
}

Mlx5Rule mlx5_cap_require(Mlx5Function *fn, const Mlx5Object *obj,
                          const char *what, bool wanted, Mlx5Field cap)
{
    g_autofree char *name = NULL;

    if (!wanted || (cap && mlx5_cap(fn, cap))) {
        return MLX5_OK;
    }
    name = mlx5_cap_name(cap);
    if (!name) {
        return mlx5_report_at(fn, obj, RULE_CAP_MISSING, "%s is not advertised",
                              what);
    }
    return mlx5_report_at(fn, obj, RULE_CAP_MISSING,
                          "%s needs the capability %s, which is 0", what, name);
}

Mlx5Rule mlx5_cap_check_source_port(Mlx5Object *obj, Mlx5Rule rule,
                                    unsigned port)
{
    unsigned least = mlx5_cap(obj->fn, MLX5_ROCE_CAP(R_ROCE_MIN_SRC_UDP_PORT));
    unsigned most = mlx5_cap(obj->fn, MLX5_ROCE_CAP(R_ROCE_MAX_SRC_UDP_PORT));

    if (port < least || port > most) {
        return mlx5_report_on(obj, rule, "udp_sport is %u, outside the "
                              "advertised %u to %u", port, least, most);
    }
    return MLX5_OK;
}
