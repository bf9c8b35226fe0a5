/*
 * mlx5emu: commands for InfiniBand ports
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/descriptors.h"
#include "hw/rdma/mlx5emu/ibta/ib-port.h"
#include "hw/rdma/mlx5emu/mlx5/cmd/command.h"

#define IGNORE_M_KEY    BIT(0)
#define WHOLE_TABLE     UINT16_MAX

Mlx5Rule mlx5_mad_ifc(Mlx5Cmd *cmd)
{
    const uint8_t *request = mlx5_ptr(cmd->in, MAD_IFC_IN_MAD);
    uint8_t *response = mlx5_ptr(cmd->out, MAD_IFC_OUT_RESPONSE_MAD_PACKET);
    Mlx5Rule broken = mlx5_cmd_use_port(cmd, mlx5_get(cmd->in,
                                                      MAD_IFC_IN_PORT));
    IbMadOutcome outcome;

    /* The port's agents are the PF's. */
    if (broken || !mlx5_is_pf(cmd->fn)) {
        return broken;
    }

    /* Zeros, which are no response, tell the driver to send none. */
    outcome = ib_mad_answer(cmd->vport->ib, request, response,
                            !(cmd->op_mod & IGNORE_M_KEY));
    if (outcome == IB_MAD_ANSWERED) {
        ib_trace_mad(cmd->vport->ib, request, response);
    } else if (outcome == IB_MAD_WRONG_KEY) {
        net_port_drop(cmd->vport->port, NET_DROP_IB_M_KEY,
                      "wrong M_Key in MAD_IFC");
    }
    return MLX5_OK;
}

/* All four commands of the HCA vport name it in the same place. */
static Mlx5Rule use_port(Mlx5Cmd *cmd)
{
    return mlx5_cmd_use_port(cmd, mlx5_get(cmd->in,
                                           QUERY_HCA_VPORT_PKEY_IN_PORT_NUM));
}

static void describe_vf(uint8_t *context, const Mlx5Vport *vport)
{
    uint32_t capabilities = mlx5_get(context, HCA_VPORT_CAP_MASK1);

    mlx5_set(context, HCA_VPORT_HAS_SMI, 0);
    mlx5_set(context, HCA_VPORT_GRH_REQUIRED, 1);
    mlx5_set(context, HCA_VPORT_PORT_GUID, vport->policy.port_guid);
    mlx5_set(context, HCA_VPORT_VPORT_STATE_POLICY, vport->policy.admin_state);
    mlx5_set(context, HCA_VPORT_VPORT_STATE,
             mlx5_vport_is_up(vport) ? IB_LINK_ACTIVE : IB_LINK_DOWN);
    mlx5_set(context, HCA_VPORT_CAP_MASK1,
             (capabilities & ~IB_HOST_CAPABILITIES) | vport->ib_capabilities);
}

Mlx5Rule mlx5_query_hca_vport_context(Mlx5Cmd *cmd)
{
    static const Mlx5Field from_port_info[][2] = {
        { HCA_VPORT_PORT_PHYSICAL_STATE, PORT_INFO_PHYS_STATE },
        { HCA_VPORT_PORT_STATE, PORT_INFO_STATE },
        { HCA_VPORT_VPORT_STATE, PORT_INFO_STATE },
        { HCA_VPORT_CAP_MASK1, PORT_INFO_CAPABILITY_MASK },
        { HCA_VPORT_LID, PORT_INFO_BASE_LID },
        { HCA_VPORT_LMC, PORT_INFO_LMC },
        { HCA_VPORT_SUBNET_TIMEOUT, PORT_INFO_SUBNET_TIMEOUT },
        { HCA_VPORT_SM_LID, PORT_INFO_SM_LID },
        { HCA_VPORT_SM_SL, PORT_INFO_SM_SL },
        { HCA_VPORT_QKEY_VIOLATION_COUNTER, PORT_INFO_Q_KEY_VIOLATIONS },
        { HCA_VPORT_PKEY_VIOLATION_COUNTER, PORT_INFO_P_KEY_VIOLATIONS },
    };
    uint8_t *context = mlx5_ptr(cmd->out,
                                QUERY_HCA_VPORT_CONTEXT_OUT_HCA_VPORT_CONTEXT);
    Mlx5Rule broken = use_port(cmd);
    const IbEndport *port = cmd->vport->ib;

    for (int i = 0; i < ARRAY_SIZE(from_port_info); i++) {
        mlx5_set(context, from_port_info[i][0],
                 ib_port_info(port, from_port_info[i][1]));
    }
    mlx5_set(context, HCA_VPORT_HAS_SMI, 1);
    mlx5_set(context, HCA_VPORT_SYSTEM_IMAGE_GUID, ib_system_guid(port->node));
    mlx5_set(context, HCA_VPORT_NODE_GUID, cmd->vport->fn->node->guid);
    mlx5_set(context, HCA_VPORT_PORT_GUID, ib_guid(port, 0));
    mlx5_set(context, HCA_VPORT_CAP_MASK1_FIELD_SELECT, IB_HOST_CAPABILITIES);
    if (cmd->vport->number) {
        describe_vf(context, cmd->vport);
    }
    return broken;
}

static void modify_vf(Mlx5Vport *vport, uint32_t select, uint32_t mask,
                      const uint8_t *context)
{
    vport->ib_capabilities &= ~mask;
    vport->ib_capabilities |= mlx5_get(context, HCA_VPORT_CAP_MASK1) & mask;
    if (select & MLX5_HCA_VPORT_SEL_NODE_GUID) {
        vport->fn->node->guid = mlx5_get(context, HCA_VPORT_NODE_GUID);
    }
    if (select & MLX5_HCA_VPORT_SEL_PORT_GUID) {
        vport->policy.port_guid = mlx5_get(context, HCA_VPORT_PORT_GUID);
        vport->ops->changed(vport, MLX5_PORT_CHANGE_SUBTYPE_GUID);
        mlx5_vport_announce(vport);
    }
}

Mlx5Rule mlx5_modify_hca_vport_context(Mlx5Cmd *cmd)
{
    const uint8_t *context =
        mlx5_ptr(cmd->in, MODIFY_HCA_VPORT_CONTEXT_IN_HCA_VPORT_CONTEXT);
    uint32_t select = mlx5_get(context, HCA_VPORT_FIELD_SELECT);
    uint32_t mask = mlx5_get(context, HCA_VPORT_CAP_MASK1_FIELD_SELECT);
    Mlx5Rule broken = use_port(cmd) ?:
        mlx5_cmd_check_mask(cmd, select, cmd->target == cmd->fn ? 0 :
                            MLX5_HCA_VPORT_SEL_PORT_GUID |
                            MLX5_HCA_VPORT_SEL_NODE_GUID |
                            MLX5_HCA_VPORT_SEL_STATE_POLICY) ?:
        mlx5_cmd_check_mask(cmd, mask, IB_HOST_CAPABILITIES);

    if (!broken && select & MLX5_HCA_VPORT_SEL_STATE_POLICY) {
        broken = mlx5_cmd_set_admin_state(
            cmd, mlx5_get(context, HCA_VPORT_VPORT_STATE_POLICY));
    }
    if (!broken && cmd->vport->number) {
        modify_vf(cmd->vport, select, mask, context);
    } else if (!broken) {
        ib_endport_set_capabilities(cmd->vport->ib, mask,
                                    mlx5_get(context, HCA_VPORT_CAP_MASK1));
    }
    return broken;
}

/* Which entries of a table a query wants, as far as its output has room */
static Mlx5Rule choose_entries(Mlx5Cmd *cmd, unsigned size, size_t entry_bytes,
                               unsigned *first, unsigned *count)
{
    unsigned index = mlx5_get(cmd->in, QUERY_HCA_VPORT_PKEY_IN_PKEY_INDEX);
    unsigned room = (cmd->out_len - QUERY_HCA_VPORT_PKEY_OUT_BYTES) /
                    entry_bytes;

    *first = index == WHOLE_TABLE ? 0 : index;
    *count = index == WHOLE_TABLE ? MIN(size, room) : 1;
    return mlx5_cmd_check_index(cmd, *first, size) ?: use_port(cmd);
}

/* This one serves Ethernet too, where no manager fills the table. */
Mlx5Rule mlx5_query_hca_vport_pkey(Mlx5Cmd *cmd)
{
    uint8_t *out = mlx5_ptr(cmd->out, QUERY_HCA_VPORT_PKEY_OUT_PKEY);
    unsigned first, count;
    Mlx5Rule broken = choose_entries(cmd, cmd->fn->node->pkey_count, PKEY_BYTES,
                                     &first, &count);

    for (unsigned i = 0; i < count && !broken; i++) {
        mlx5_set(out + i * PKEY_BYTES, PKEY_PKEY,
                 cmd->vport->ib->pkeys[first + i]);
    }
    return broken;
}

Mlx5Rule mlx5_query_hca_vport_gid(Mlx5Cmd *cmd)
{
    uint8_t *out = mlx5_ptr(cmd->out, QUERY_HCA_VPORT_GID_OUT_GID);
    unsigned first, count;
    Mlx5Rule broken = choose_entries(cmd, IB_GUIDS, IB_GID_BYTES, &first,
                                     &count);

    for (unsigned i = 0; i < count && !broken; i++) {
        uint8_t *gid = out + i * IB_GID_BYTES;

        ib_gid(cmd->vport->ib, first + i, gid);
        if (cmd->vport->number) {
            stq_be_p(gid + sizeof(uint64_t),
                     first + i ? 0 : cmd->vport->policy.port_guid);
        }
    }
    mlx5_set(cmd->out, QUERY_HCA_VPORT_GID_OUT_GIDS_NUM, count);
    return broken;
}
