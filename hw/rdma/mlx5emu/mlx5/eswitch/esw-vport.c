/*
 * mlx5emu: commands for the e-switch's side of a vport
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/cmd/icm-map.h"
#include "hw/rdma/mlx5emu/mlx5/eswitch/eswitch.h"

#define SELECT(name)    MLX5_MASK32(ESW_SELECT_ ## name)

Mlx5Rule mlx5_query_esw_functions(Mlx5Cmd *cmd)
{
    uint8_t *host = mlx5_ptr(cmd->out,
                             QUERY_ESW_FUNCTIONS_OUT_HOST_PARAMS_CONTEXT);
    const Mlx5Settings *settings = &cmd->fn->firmware.current;
    PCIDevice *pci = cmd->fn->pci;
    unsigned vfs = 0;

    MLX5_FOREACH_VF(vf, cmd->fn) {
        vfs += vf->grant.enabled && !mlx5_is_sf(vf);
    }
    mlx5_set(host, HOST_PARAMS_CONTEXT_HOST_NUM_OF_VFS, vfs);
    mlx5_set(host, HOST_PARAMS_CONTEXT_HOST_TOTAL_VFS,
             settings->sriov ? settings->vfs : 0);
    mlx5_set(host, HOST_PARAMS_CONTEXT_HOST_PCI_BUS, pci_dev_bus_num(pci));
    mlx5_set(host, HOST_PARAMS_CONTEXT_HOST_PCI_DEVICE, PCI_SLOT(pci->devfn));
    mlx5_set(host, HOST_PARAMS_CONTEXT_HOST_PCI_FUNCTION, PCI_FUNC(pci->devfn));
    return MLX5_OK;
}

Mlx5Rule mlx5_query_vport_state(Mlx5Cmd *cmd)
{
    Mlx5Vport *vport = cmd->vport;

    mlx5_set(cmd->out, QUERY_VPORT_STATE_OUT_ADMIN_STATE,
             vport->number ? vport->policy.admin_state
                           : MLX5_VPORT_ADMIN_STATE_UP);
    mlx5_set(cmd->out, QUERY_VPORT_STATE_OUT_STATE, mlx5_vport_is_up(vport));
    return MLX5_OK;
}

Mlx5Rule mlx5_cmd_set_admin_state(Mlx5Cmd *cmd, unsigned state)
{
    if (state > MLX5_VPORT_ADMIN_STATE_AUTO) {
        return mlx5_cmd_refuse(cmd, RULE_FIELD_VALUE,
                               "a vport has no admin state %u", state);
    }
    cmd->vport->policy.admin_state = state;
    mlx5_vport_announce(cmd->vport);
    return MLX5_OK;
}

Mlx5Rule mlx5_modify_vport_state(Mlx5Cmd *cmd)
{
    return mlx5_cmd_need_vf(cmd, "an admin state", true) ?:
           mlx5_cmd_set_admin_state(
               cmd, mlx5_get(cmd->in, MODIFY_VPORT_STATE_IN_ADMIN_STATE));
}

Mlx5Rule mlx5_query_esw_vport_context(Mlx5Cmd *cmd)
{
    const Mlx5VportPolicy *policy = &cmd->vport->policy;
    uint8_t *context = mlx5_ptr(cmd->out,
                                QUERY_ESW_VPORT_CONTEXT_OUT_ESW_VPORT_CONTEXT);

    mlx5_set(context, ESW_VPORT_VPORT_CVLAN_STRIP, policy->strips_cvlan);
    mlx5_set(context, ESW_VPORT_VPORT_CVLAN_INSERT, policy->inserts_cvlan);
    mlx5_set(context, ESW_VPORT_CVLAN_PCP,
             policy->cvlan_tci >> NET_VLAN_PRIORITY_SHIFT);
    mlx5_set(context, ESW_VPORT_CVLAN_ID, policy->cvlan_tci & VLAN_VID_MASK);
    mlx5_set(context, ESW_VPORT_FDB_TO_VPORT_REG_C_ID, policy->kept_registers);
    if (mlx5_cap(cmd->fn, MLX5_TABLE_CAP(FDB, SW_OWNER_V2))) {
        uint64_t address = mlx5_icm_address(MLX5_ICM_VPORT, cmd->vport->number);

        mlx5_set(context, ESW_VPORT_SW_STEERING_VPORT_ICM_ADDRESS_RX, address);
        mlx5_set(context, ESW_VPORT_SW_STEERING_VPORT_ICM_ADDRESS_TX, address);
    }
    return MLX5_OK;
}

Mlx5Rule mlx5_modify_esw_vport_context(Mlx5Cmd *cmd)
{
    Mlx5VportPolicy *policy = &cmd->vport->policy;
    const uint8_t *context =
        mlx5_ptr(cmd->in, MODIFY_ESW_VPORT_CONTEXT_IN_ESW_VPORT_CONTEXT);
    uint32_t select = mlx5_get(cmd->in,
                               MODIFY_ESW_VPORT_CONTEXT_IN_FIELD_SELECT);
    unsigned registers = mlx5_get(context, ESW_VPORT_FDB_TO_VPORT_REG_C_ID);
    Mlx5Rule broken =
        mlx5_cmd_check_mask(cmd, select, SELECT(FDB_TO_VPORT_REG_C_ID) |
                            SELECT(VPORT_CVLAN_INSERT) |
                            SELECT(VPORT_CVLAN_STRIP)) ?:
        mlx5_cmd_check_mask(cmd, registers,
                            mlx5_cap(cmd->fn,
                                     MLX5_FDB_CAP(FDB_TO_VPORT_REG_C_ID))) ?:
        mlx5_cmd_forbid(cmd, "inserting a second tag",
                        mlx5_get(context, ESW_VPORT_VPORT_CVLAN_INSERT) >
                        MLX5_VPORT_CVLAN_INSERT_WHEN_NO_CVLAN);

    if (broken) {
        return broken;
    }
    if (select & SELECT(FDB_TO_VPORT_REG_C_ID)) {
        policy->kept_registers = registers;
    }
    if (select & SELECT(VPORT_CVLAN_STRIP)) {
        policy->strips_cvlan = mlx5_get(context, ESW_VPORT_VPORT_CVLAN_STRIP);
    }
    if (select & SELECT(VPORT_CVLAN_INSERT)) {
        policy->inserts_cvlan = mlx5_get(context, ESW_VPORT_VPORT_CVLAN_INSERT);
        policy->cvlan_tci = mlx5_get(context, ESW_VPORT_CVLAN_ID) |
                            mlx5_get(context, ESW_VPORT_CVLAN_PCP) <<
                            NET_VLAN_PRIORITY_SHIFT;
    }
    return MLX5_OK;
}
