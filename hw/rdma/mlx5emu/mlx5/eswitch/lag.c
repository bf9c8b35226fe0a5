/*
 * mlx5emu: link aggregation: two Ethernet ports that serve one function
 *
 * Each queue has an affinity, which the driver maps to a port that works.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/cmd/command.h"
#include "hw/rdma/mlx5emu/mlx5/eswitch/eswitch.h"

#define SELECT_AFFINITY BIT(0)

void mlx5_lag_pair(Mlx5Eswitch *first, Mlx5Eswitch *second)
{
    first->sibling = second;
    first->lag_port = 1;
    second->sibling = first;
    second->lag_port = 2;
}

void mlx5_lag_unpair(Mlx5Eswitch *eswitch)
{
    if (eswitch->sibling) {
        eswitch->sibling->sibling = NULL;
        eswitch->sibling = NULL;
    }
}

static const Mlx5Lag *lag_of(const Mlx5Eswitch *eswitch)
{
    return eswitch->sibling && eswitch->sibling->lag.active
           ? &eswitch->sibling->lag : &eswitch->lag;
}

Mlx5Eswitch *mlx5_lag_choose(Mlx5Eswitch *eswitch, unsigned affinity)
{
    const Mlx5Lag *lag = lag_of(eswitch);

    return lag->active && affinity && eswitch->sibling &&
           lag->ports[(affinity - 1) % MLX5_LAG_PORTS] != eswitch->lag_port
           ? eswitch->sibling : eswitch;
}

static Mlx5Rule map_affinities(Mlx5Cmd *cmd, const uint8_t *context)
{
    uint8_t ports[MLX5_LAG_PORTS] = {
        mlx5_get(context, LAGC_TX_REMAP_AFFINITY_1),
        mlx5_get(context, LAGC_TX_REMAP_AFFINITY_2),
    };

    for (int i = 0; i < MLX5_LAG_PORTS; i++) {
        if (ports[i] < 1 || ports[i] > MLX5_LAG_PORTS) {
            return mlx5_cmd_refuse(cmd, RULE_PORT_NUMBER, "tx_remap_affinity_%d"
                                   " is %u, which is no port", i + 1, ports[i]);
        }
    }
    memcpy(cmd->vport->eswitch->lag.ports, ports, sizeof(ports));
    return MLX5_OK;
}

static Mlx5Rule need_lag(Mlx5Cmd *cmd)
{
    return cmd->vport->eswitch->lag.active ? MLX5_OK :
           mlx5_cmd_refuse(cmd, RULE_OBJECT_UNKNOWN,
                           "this function has made no LAG");
}

Mlx5Rule mlx5_create_lag(Mlx5Cmd *cmd)
{
    Mlx5Eswitch *eswitch = cmd->vport->eswitch;
    Mlx5Rule broken = lag_of(eswitch)->active
        ? mlx5_cmd_refuse(cmd, RULE_OBJECT_EXISTS, "the adapter has a LAG")
        : map_affinities(cmd, mlx5_ptr(cmd->in, CREATE_LAG_IN_CTX));

    eswitch->lag.active |= !broken;
    return broken;
}

Mlx5Rule mlx5_modify_lag(Mlx5Cmd *cmd)
{
    uint32_t select = mlx5_get(cmd->in, MODIFY_LAG_IN_FIELD_SELECT);

    return need_lag(cmd) ?: mlx5_cmd_check_mask(cmd, select, SELECT_AFFINITY) ?:
           (select ? map_affinities(cmd, mlx5_ptr(cmd->in, MODIFY_LAG_IN_CTX))
                   : MLX5_OK);
}

Mlx5Rule mlx5_query_lag(Mlx5Cmd *cmd)
{
    const Mlx5Lag *lag = lag_of(cmd->vport->eswitch);
    uint8_t *context = mlx5_ptr(cmd->out, QUERY_LAG_OUT_CTX);

    mlx5_set(context, LAGC_LAG_STATE, lag->active);
    mlx5_set(context, LAGC_TX_REMAP_AFFINITY_1, lag->ports[0]);
    mlx5_set(context, LAGC_TX_REMAP_AFFINITY_2, lag->ports[1]);
    return MLX5_OK;
}

Mlx5Rule mlx5_destroy_lag(Mlx5Cmd *cmd)
{
    Mlx5Lag *lag = &cmd->vport->eswitch->lag;
    Mlx5Rule broken = lag->shares_vport
        ? mlx5_cmd_refuse(cmd, RULE_OBJECT_IN_USE, "a vport LAG uses it")
        : need_lag(cmd);

    if (!broken) {
        *lag = (Mlx5Lag) { 0 };
    }
    return broken;
}

Mlx5Rule mlx5_create_vport_lag(Mlx5Cmd *cmd)
{
    Mlx5Lag *lag = &cmd->vport->eswitch->lag;
    Mlx5Rule broken = lag->shares_vport
        ? mlx5_cmd_refuse(cmd, RULE_OBJECT_EXISTS, "it has a vport LAG")
        : need_lag(cmd);

    lag->shares_vport |= !broken;
    return broken;
}

Mlx5Rule mlx5_destroy_vport_lag(Mlx5Cmd *cmd)
{
    Mlx5Lag *lag = &cmd->vport->eswitch->lag;

    if (!lag->shares_vport) {
        return mlx5_cmd_refuse(cmd, RULE_OBJECT_UNKNOWN, "it has no vport LAG");
    }
    lag->shares_vport = false;
    return MLX5_OK;
}
