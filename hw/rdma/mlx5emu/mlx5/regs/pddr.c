/*
 * mlx5emu: what a port says about the state of its link
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/cutils.h"
#include "hw/rdma/mlx5emu/mlx5/regs/access-reg.h"

static unsigned link_status(NetPort *port)
{
    if (net_port_is_up(port)) {
        return MLX5_LINK_STATUS_NO_ISSUE;
    }
    if (!net_port_has_cable(port)) {
        return MLX5_LINK_STATUS_NO_CABLE;
    }
    if (!port->admin_up) {
        return MLX5_LINK_STATUS_CLOSED;
    }
    if (port->phy.forced) {
        return MLX5_LINK_STATUS_NO_PARTNER_FORCED;
    }
    return net_all_link_modes() & ~port->phy.partner_lacks && !port->down_until
           ? MLX5_LINK_STATUS_NO_COMMON_MODE : MLX5_LINK_STATUS_NO_PARTNER;
}

static const char *explain(unsigned status)
{
    switch (status) {
    case MLX5_LINK_STATUS_NO_ISSUE:
        return "No issue was observed";
    case MLX5_LINK_STATUS_NO_CABLE:
        return "The cable is unplugged";
    case MLX5_LINK_STATUS_CLOSED:
        return "The port was closed by a command";
    case MLX5_LINK_STATUS_NO_COMMON_MODE:
        return "The two ends have no speed or FEC in common";
    default:
        return "The other end does not answer";
    }
}

static void describe_trouble(NetPort *port, uint8_t *page)
{
    mlx5_set(page, PDDR_TROUBLE_STATUS_OPCODE, link_status(port));
    pstrcpy((char *)mlx5_ptr(page, PDDR_TROUBLE_STATUS_MESSAGE),
            MLX5_SIZE(PDDR_TROUBLE_STATUS_MESSAGE), explain(link_status(port)));
}

static void describe_ethernet(Mlx5Cmd *cmd, uint8_t *page)
{
    NetPort *port = cmd->vport->port;
    uint8_t pplm[PPLM_BYTES] = { 0 };

    mlx5_set(page, PDDR_OPERATION_PROTO_ACTIVE, MLX5_PTYS_EN);
    mlx5_set(page, PDDR_OPERATION_ENABLED, port->phy.modes);
    mlx5_set(page, PDDR_OPERATION_CABLE_CAP, net_all_link_modes());
    if (net_port_is_up(port)) {
        mlx5_pplm_read(cmd, pplm);
        mlx5_set(page, PDDR_OPERATION_ETH_STATE, MLX5_PDDR_ETH_LINK_UP);
        mlx5_set(page, PDDR_OPERATION_ACTIVE, net_phy_mode(&port->phy)->bit);
        mlx5_set(page, PDDR_OPERATION_FEC_MODE_ACTIVE,
                 ctz32(mlx5_get(pplm, PPLM_FEC_MODE_ACTIVE)));
    }
}

static void describe_infiniband(Mlx5Cmd *cmd, uint8_t *page)
{
    uint8_t ptys[PTYS_BYTES] = { 0 };

    mlx5_set(ptys, PTYS_PROTO_MASK, MLX5_PTYS_IB);
    mlx5_ib_ptys_read(cmd, ptys);

    /* Widths and speeds share a word, here as there. */
    memcpy(mlx5_ptr(page, PDDR_OPERATION_ENABLED),
           mlx5_ptr(ptys, PTYS_IB_LINK_WIDTH_ADMIN), sizeof(uint32_t));
    memcpy(mlx5_ptr(page, PDDR_OPERATION_CABLE_CAP),
           mlx5_ptr(ptys, PTYS_IB_LINK_WIDTH_CAPABILITY), sizeof(uint32_t));
    memcpy(mlx5_ptr(page, PDDR_OPERATION_ACTIVE),
           mlx5_ptr(ptys, PTYS_IB_LINK_WIDTH_OPER), sizeof(uint32_t));
    mlx5_set(page, PDDR_OPERATION_PROTO_ACTIVE, MLX5_PTYS_IB);
    mlx5_set(page, PDDR_OPERATION_IB_STATE, net_port_is_up(cmd->vport->port)
             ? MLX5_PDDR_IB_LINK_UP : MLX5_PDDR_IB_POLLING);
}

static void describe_operation(Mlx5Cmd *cmd, uint8_t *page)
{
    NetPort *port = cmd->vport->port;

    (mlx5_is_infiniband(cmd->fn) ? describe_infiniband
                                 : describe_ethernet)(cmd, page);
    mlx5_set(page, PDDR_OPERATION_MANAGER_ENABLED,
             mlx5_get(page, PDDR_OPERATION_ENABLED));
    mlx5_set(page, PDDR_OPERATION_STATE,
             net_port_is_up(port) ? MLX5_PDDR_ACTIVE :
             port->admin_up ? MLX5_PDDR_POLLING : MLX5_PDDR_DISABLED);
}

Mlx5Rule mlx5_pddr_read(Mlx5Cmd *cmd, uint8_t *reg)
{
    uint8_t *page = mlx5_ptr(reg, PDDR_PAGE_DATA);
    unsigned select = mlx5_get(reg, PDDR_PAGE_SELECT);
    unsigned group = mlx5_get(page, PDDR_TROUBLE_GROUP_OPCODE);

    memset(page, 0, MLX5_SIZE(PDDR_PAGE_DATA));
    if (select == MLX5_PDDR_OPERATION_PAGE) {
        describe_operation(cmd, page);
    } else if (select == MLX5_PDDR_MODULE_PAGE) {
        mlx5_describe_module(cmd->vport, page);
    } else if (select == MLX5_PDDR_REG_PAGE_SELECT_TROUBLESHOOTING_INFO_PAGE &&
               !group) {
        describe_trouble(cmd->vport->port, page);
    } else {
        return mlx5_cmd_refuse(cmd, RULE_NOT_IMPLEMENTED, "of PDDR's pages, "
                               "only those of the link's state, its status and "
                               "the cable can be read");
    }
    return MLX5_OK;
}

/* mstlink insists on these two. The lanes have no settings, or test mode. */
Mlx5Rule mlx5_sltp_read(Mlx5Cmd *cmd, uint8_t *reg)
{
    mlx5_set(reg, SLTP_VERSION, cmd->fn->model->chip->serdes_version);
    return MLX5_OK;
}

Mlx5Rule mlx5_ppaos_read(Mlx5Cmd *cmd, uint8_t *reg)
{
    mlx5_set(reg, PPAOS_PHY_TEST_MODE_STATUS, 0);
    return MLX5_OK;
}
