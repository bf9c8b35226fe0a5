/*
 * mlx5emu: restarting the firmware, by agreement with the PFs' drivers
 *
 * One asks through MFRL, and each answers an event. If all agree, the first is
 * told to go ahead, and the others find their function disabled.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/descriptors.h"
#include "hw/rdma/mlx5emu/mlx5/rdma/eq.h"
#include "hw/rdma/mlx5emu/mlx5/regs/access-reg.h"

#define STATE(name)     MLX5_MFRL_REG_RESET_STATE_ ## name
#define LEVELS \
    (MLX5_MFRL_REG_RESET_LEVEL3 | MLX5_MFRL_REG_RESET_LEVEL6)

enum { NO_ANSWER, ACK, NACK };

static uint8_t *state_of(Mlx5Function *pf)
{
    return &mlx5_first_pf(pf)->firmware.reset_state;
}

static bool is_under_way(Mlx5Function *pf)
{
    return *state_of(pf) == STATE(IN_NEGOTIATION) ||
           *state_of(pf) == STATE(RESET_IN_PROGRESS);
}

static bool takes_part(Mlx5Function *pf)
{
    return mlx5_cap(pf, HCA_CAP_PCI_SYNC_FOR_FW_UPDATE_EVENT) &&
           mlx5_event_is_wanted(pf, MLX5_EVENT_TYPE_GENERAL_EVENT);
}

static void tell(Mlx5Function *pf, uint8_t news)
{
    uint8_t eqe[EQE_BYTES] = { 0 };

    mlx5_set(eqe, EQE_SUB_TYPE,
             MLX5_GENERAL_SUBTYPE_PCI_SYNC_FOR_FW_UPDATE_EVENT);
    mlx5_set(eqe, EQE_SYNC_RESET_STATE, news);
    mlx5_event_raise(pf, MLX5_EVENT_TYPE_GENERAL_EVENT, eqe);
}

static void finish(Mlx5Function *pf, uint8_t state)
{
    *state_of(pf) = state;
    MLX5_FOREACH_PF(each, pf) {
        each->firmware.owes_answer = each->firmware.leads_reset = false;
    }
}

static void call_off(Mlx5Function *pf)
{
    finish(pf, STATE(NACK));
    MLX5_FOREACH_PF(each, pf) {
        if (takes_part(each)) {
            tell(each, MLX5_SYNC_RST_STATE_RESET_ABORT);
        }
    }
}

static Mlx5Rule negotiate(Mlx5Cmd *cmd)
{
    if (is_under_way(cmd->fn)) {
        return mlx5_cmd_refuse(cmd, RULE_COMMAND_STATE,
                               "a firmware reset is under way");
    }
    MLX5_FOREACH_PF(each, cmd->fn) {
        if ((each == cmd->fn || each->state == MLX5_HCA_RUNNING) &&
            !takes_part(each)) {
            return mlx5_cmd_refuse(cmd, RULE_COMMAND_STATE, "a PF's driver "
                                   "takes no events about a firmware reset");
        }
    }
    *state_of(cmd->fn) = STATE(IN_NEGOTIATION);
    cmd->fn->firmware.leads_reset = true;
    MLX5_FOREACH_PF(each, cmd->fn) {
        if (takes_part(each)) {
            each->firmware.owes_answer = true;
            tell(each, MLX5_SYNC_RST_STATE_RESET_REQUEST);
        }
    }
    return MLX5_OK;
}

static void agree(Mlx5Function *pf)
{
    Mlx5Function *other = pf->firmware.sibling;

    pf->firmware.owes_answer = false;
    if (!other || !other->firmware.owes_answer) {
        *state_of(pf) = STATE(RESET_IN_PROGRESS);
        tell(other && other->firmware.leads_reset ? other : pf,
             MLX5_SYNC_RST_STATE_RESET_NOW);
    }
}

Mlx5Rule mlx5_mfrl_read(Mlx5Cmd *cmd, uint8_t *reg)
{
    memset(reg, 0, MFRL_BYTES);
    mlx5_set(reg, MFRL_RESET_LEVEL, LEVELS);
    mlx5_set(reg, MFRL_RESET_TYPE, MLX5_MFRL_REG_RESET_TYPE_FULL_CHIP);
    mlx5_set(reg, MFRL_RESET_STATE, *state_of(cmd->fn));
    return MLX5_OK;
}

Mlx5Rule mlx5_mfrl_write(Mlx5Cmd *cmd, const uint8_t *reg)
{
    unsigned level = mlx5_get(reg, MFRL_RESET_LEVEL);
    unsigned answer = mlx5_get(reg, MFRL_PCI_SYNC_FOR_FW_UPDATE_RESP);

    if (!is_power_of_2(level) || level & ~LEVELS ||
        mlx5_get(reg, MFRL_RST_TYPE_SEL) || answer > NACK) {
        return mlx5_cmd_refuse(cmd, RULE_FIELD_VALUE,
                               "no such level, type or answer is offered");
    }
    if (mlx5_get(reg, MFRL_PCI_SYNC_FOR_FW_UPDATE_START)) {
        return negotiate(cmd);
    }

    /* An answer can cross the news that another driver has refused. */
    if (answer == ACK && cmd->fn->firmware.owes_answer) {
        agree(cmd->fn);
    } else if (answer == NACK && cmd->fn->firmware.owes_answer) {
        call_off(cmd->fn);
    }

    /* Any reset of the PCI bus restarts us, whether it was announced or not. */
    return MLX5_OK;
}

void mlx5_firmware_lose_driver(Mlx5Function *pf)
{
    if (pf->firmware.owes_answer || pf->firmware.leads_reset) {
        call_off(pf);
    }
}

/* A card waits for the driver to disable the link, which QEMU ignores. */
void mlx5_firmware_interface_disabled(Mlx5Function *fn)
{
    if (fn->firmware.leads_reset && *state_of(fn) == STATE(RESET_IN_PROGRESS)) {
        finish(fn, STATE(IDLE));
        MLX5_FOREACH_PF(each, fn) {
            each->firmware.restart(each);
        }
    }
}
