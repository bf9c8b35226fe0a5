/*
 * mlx5emu: the life of a sub-function
 *
 * The PF's driver allocates and activates it, and hears of each new state.
 * An SF that is deactivated keeps working until its own driver lets go.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/descriptors.h"
#include "hw/rdma/mlx5emu/mlx5/cmd/command.h"
#include "hw/rdma/mlx5emu/mlx5/rdma/eq.h"

#define STATE(name) MLX5_VHCA_STATE_ ## name

static const struct {
    const char *name;
    Mlx5Field event;            /* the capability that asks for one */
} states[] = {
    [STATE(INVALID)] = { "not allocated" },
    [STATE(ALLOCATED)] = { "inactive", HCA_CAP_EVENT_ON_VHCA_STATE_ALLOCATED },
    [STATE(ACTIVE)] = { "active", HCA_CAP_EVENT_ON_VHCA_STATE_ACTIVE },
    [STATE(IN_USE)] = { "in use", HCA_CAP_EVENT_ON_VHCA_STATE_IN_USE },
    [STATE(TEARDOWN_REQUEST)] = {
        "being torn down", HCA_CAP_EVENT_ON_VHCA_STATE_TEARDOWN_REQUEST },
};

static void set_state(Mlx5Function *sf, uint8_t state)
{
    sf->grant.vhca_state = state;
    sf->grant.changed |= states[state].event &&
                         mlx5_cap(sf->pf, states[state].event);
    if (sf->grant.enabled != (state > STATE(ALLOCATED))) {
        sf->grant.enabled = !sf->grant.enabled;
        sf->grant.asked_for_pages = false;
    }
    hca_task_schedule(&sf->pf->pages_task);
}

bool mlx5_sf_tell_changes(Mlx5Function *pf)
{
    uint8_t eqe[EQE_BYTES] = { 0 };

    MLX5_FOREACH_VF(sf, pf) {
        if (!sf->grant.armed || !sf->grant.changed) {
            continue;
        }
        if (mlx5_events_pile_up(pf, MLX5_EVENT_TYPE_VHCA_STATE_CHANGE)) {
            return false;
        }
        sf->grant.armed = sf->grant.changed = false;
        mlx5_set(eqe, EQE_VHCA_FUNCTION, sf->id);
        mlx5_event_raise(pf, MLX5_EVENT_TYPE_VHCA_STATE_CHANGE, eqe);
    }
    return true;
}

void mlx5_sf_follow_driver(Mlx5Function *fn)
{
    uint8_t state = fn->grant.vhca_state;

    if (fn->state != MLX5_HCA_DISABLED) {
        if (state == STATE(ACTIVE)) {
            set_state(fn, STATE(IN_USE));
        }
    } else if (state == STATE(IN_USE)) {
        set_state(fn, STATE(ACTIVE));
    } else if (state == STATE(TEARDOWN_REQUEST)) {
        set_state(fn, STATE(ALLOCATED));
    }
}

static Mlx5Rule need_sf(Mlx5Cmd *cmd)
{
    return mlx5_is_sf(cmd->target) ? MLX5_OK :
           mlx5_cmd_refuse(cmd, RULE_COMMAND_FUNCTION, "%s is no sub-function",
                           cmd->target->name);
}

static Mlx5Rule move(Mlx5Cmd *cmd, uint8_t from, uint8_t to)
{
    Mlx5Function *sf = cmd->target;

    if (sf->grant.vhca_state != from) {
        return mlx5_cmd_refuse(cmd, RULE_COMMAND_STATE, "%s is %s", sf->name,
                               states[sf->grant.vhca_state].name);
    }
    set_state(sf, to);
    return MLX5_OK;
}

Mlx5Rule mlx5_alloc_sf(Mlx5Cmd *cmd)
{
    return need_sf(cmd) ?:
           mlx5_cmd_check_index(cmd, cmd->target->id - MLX5_FIRST_SF,
                                mlx5_cap(cmd->fn, HCA_CAP_MAX_NUM_SF)) ?:
           move(cmd, STATE(INVALID), STATE(ALLOCATED));
}

Mlx5Rule mlx5_dealloc_sf(Mlx5Cmd *cmd)
{
    return need_sf(cmd) ?: move(cmd, STATE(ALLOCATED), STATE(INVALID));
}

Mlx5Rule mlx5_sf_activate(Mlx5Cmd *cmd, bool active)
{
    if (active) {
        return move(cmd, STATE(ALLOCATED), STATE(ACTIVE));
    }
    return cmd->target->grant.vhca_state == STATE(IN_USE)
           ? move(cmd, STATE(IN_USE), STATE(TEARDOWN_REQUEST))
           : move(cmd, STATE(ACTIVE), STATE(ALLOCATED));
}

Mlx5Rule mlx5_query_vhca_state(Mlx5Cmd *cmd)
{
    const Mlx5Grant *grant = &cmd->target->grant;

    mlx5_set(cmd->out, QUERY_VHCA_STATE_OUT_ARM_CHANGE_EVENT, grant->armed);
    mlx5_set(cmd->out, QUERY_VHCA_STATE_OUT_VHCA_STATE, grant->vhca_state);
    mlx5_set(cmd->out, QUERY_VHCA_STATE_OUT_SW_FUNCTION_ID,
             grant->sw_function_id);
    return need_sf(cmd);
}

Mlx5Rule mlx5_modify_vhca_state(Mlx5Cmd *cmd)
{
    Mlx5Grant *grant = &cmd->target->grant;
    Mlx5Rule broken = need_sf(cmd);

    if (broken) {
        return broken;
    }
    if (mlx5_get(cmd->in, MODIFY_VHCA_STATE_IN_SELECT_SW_FUNCTION_ID)) {
        grant->sw_function_id = mlx5_get(cmd->in,
                                         MODIFY_VHCA_STATE_IN_SW_FUNCTION_ID);
    }
    if (mlx5_get(cmd->in, MODIFY_VHCA_STATE_IN_SELECT_ARM_CHANGE_EVENT)) {
        grant->armed = mlx5_get(cmd->in, MODIFY_VHCA_STATE_IN_ARM_CHANGE_EVENT);
        hca_task_schedule(&cmd->fn->pages_task);
    }
    return MLX5_OK;
}
