/*
 * mlx5emu: an Ethernet port's traffic classes
 *
 * The wire has no rate, so the classes never compete for it.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/regs/access-reg.h"

Mlx5Rule mlx5_qtct_read(Mlx5Cmd *cmd, uint8_t *reg)
{
    const NetDcb *dcb = &cmd->vport->port->phy.dcb;

    mlx5_set(reg, QTCT_TCLASS, dcb->classes[mlx5_get(reg, QTCT_PRIO)]);
    return MLX5_OK;
}

Mlx5Rule mlx5_qtct_write(Mlx5Cmd *cmd, const uint8_t *reg)
{
    NetDcb *dcb = &cmd->vport->port->phy.dcb;

    dcb->classes[mlx5_get(reg, QTCT_PRIO)] = mlx5_get(reg, QTCT_TCLASS);
    return MLX5_OK;
}

#define CLASS(reg, i) \
    (mlx5_ptr(reg, QETCR_TC_CONFIGURATION) + (i) * ETS_CLASS_BYTES)

Mlx5Rule mlx5_qetcr_read(Mlx5Cmd *cmd, uint8_t *reg)
{
    const NetDcb *dcb = &cmd->vport->port->phy.dcb;

    for (int i = 0; i < NET_PRIORITIES; i++) {
        uint8_t *class = memset(CLASS(reg, i), 0, ETS_CLASS_BYTES);

        mlx5_set(class, ETS_CLASS_GROUP, dcb->groups[i]);
        mlx5_set(class, ETS_CLASS_BW_ALLOCATION, dcb->shares[i]);
    }
    return MLX5_OK;
}

static Mlx5Rule check_class(Mlx5Cmd *cmd, const uint8_t *class)
{
    if (mlx5_get(class, ETS_CLASS_R) &&
        mlx5_get(class, ETS_CLASS_MAX_BW_UNITS)) {
        return mlx5_cmd_refuse(cmd, RULE_NOT_IMPLEMENTED,
                               "a traffic class can have no rate limit");
    }
    if (mlx5_get(class, ETS_CLASS_GROUP) >= NET_PRIORITIES ||
        mlx5_get(class, ETS_CLASS_BW_ALLOCATION) > 100) {
        return mlx5_cmd_refuse(cmd, RULE_FIELD_VALUE, "a class's group is "
                               "above 7, or its share above 100");
    }
    return MLX5_OK;
}

Mlx5Rule mlx5_qetcr_write(Mlx5Cmd *cmd, const uint8_t *reg)
{
    NetDcb dcb = cmd->vport->port->phy.dcb;

    for (int i = 0; i < NET_PRIORITIES; i++) {
        const uint8_t *class = CLASS(reg, i);
        Mlx5Rule broken = check_class(cmd, class);

        if (broken) {
            return broken;
        }
        if (mlx5_get(class, ETS_CLASS_G)) {
            dcb.groups[i] = mlx5_get(class, ETS_CLASS_GROUP);
        }
        if (mlx5_get(class, ETS_CLASS_B)) {
            dcb.shares[i] = mlx5_get(class, ETS_CLASS_BW_ALLOCATION);
        }
    }
    cmd->vport->port->phy.dcb = dcb;
    return MLX5_OK;
}
