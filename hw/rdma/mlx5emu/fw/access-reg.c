/*
 * mlx5emu: the registers behind ACCESS_REG
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/fw/command.h"
#include "hw/rdma/mlx5emu/trace.h"

#define LINK_MODE   BIT(MLX5E_100GBASE_CR4)

/* A write is followed by a read, whose result the command returns. */
typedef struct Register {
    uint16_t id;
    const char *name;
    size_t bytes;
    bool per_port;
    Mlx5Rule (*read)(Mlx5Cmd *cmd, uint8_t *reg);
    Mlx5Rule (*write)(Mlx5Cmd *cmd, const uint8_t *reg);
} Register;

static Mlx5Rule pmtu_read(Mlx5Cmd *cmd, uint8_t *reg)
{
    mlx5_set(reg, PMTU_MAX_MTU, MLX5_PORT_MAX_MTU);
    mlx5_set(reg, PMTU_ADMIN_MTU, cmd->fw->port->mtu);
    mlx5_set(reg, PMTU_OPER_MTU, cmd->fw->port->mtu);
    return MLX5_OK;
}

static Mlx5Rule pmtu_write(Mlx5Cmd *cmd, const uint8_t *reg)
{
    unsigned mtu = mlx5_get(reg, PMTU_ADMIN_MTU);

    if (mtu < ETH_ZLEN + ETH_FCS_LEN || mtu > MLX5_PORT_MAX_MTU) {
        return mlx5_cmd_refuse(cmd, RULE_FIELD_VALUE,
                               "an MTU of %u is not between %u and %u", mtu,
                               ETH_ZLEN + ETH_FCS_LEN, MLX5_PORT_MAX_MTU);
    }
    cmd->fw->port->mtu = mtu;
    return MLX5_OK;
}

static Mlx5Rule ptys_read(Mlx5Cmd *cmd, uint8_t *reg)
{
    if (mlx5_get(reg, PTYS_PROTO_MASK) != MLX5_PTYS_EN) {
        return mlx5_cmd_refuse(cmd, RULE_FIELD_VALUE,
                               "proto_mask does not select Ethernet");
    }
    mlx5_set(reg, PTYS_ETH_PROTO_CAPABILITY, LINK_MODE);
    mlx5_set(reg, PTYS_ETH_PROTO_ADMIN, LINK_MODE);
    mlx5_set(reg, PTYS_ETH_PROTO_OPER,
             mlx5_port_is_up(cmd->fw->port) ? LINK_MODE : 0);
    return MLX5_OK;
}

static Mlx5Rule ptys_write(Mlx5Cmd *cmd, const uint8_t *reg)
{
    if (mlx5_get(reg, PTYS_ETH_PROTO_ADMIN) != LINK_MODE ||
        mlx5_get(reg, PTYS_AN_DISABLE_ADMIN)) {
        return mlx5_cmd_refuse(cmd, RULE_CAP_MISSING,
                               "only negotiated 100GBASE-CR4 is advertised");
    }
    return MLX5_OK;
}

static Mlx5Rule paos_read(Mlx5Cmd *cmd, uint8_t *reg)
{
    Mlx5Port *port = cmd->fw->port;

    mlx5_set(reg, PAOS_ADMIN_STATUS,
             port->admin_up ? MLX5_PORT_UP : MLX5_PORT_DOWN);
    mlx5_set(reg, PAOS_OPER_STATUS,
             mlx5_port_is_up(port) ? MLX5_PORT_UP : MLX5_PORT_DOWN);
    return MLX5_OK;
}

static Mlx5Rule paos_write(Mlx5Cmd *cmd, const uint8_t *reg)
{
    unsigned status = mlx5_get(reg, PAOS_ADMIN_STATUS);

    if (!mlx5_get(reg, PAOS_ASE)) {
        return MLX5_OK;
    }
    if (status != MLX5_PORT_UP && status != MLX5_PORT_DOWN) {
        return mlx5_cmd_refuse(cmd, RULE_FIELD_VALUE,
                               "admin_status %u is neither up nor down",
                               status);
    }
    mlx5_port_set_admin(cmd->fw->port, status == MLX5_PORT_UP);
    return MLX5_OK;
}

/* The link is lossless by itself, so pause frames are always off. */
static Mlx5Rule pfcc_write(Mlx5Cmd *cmd, const uint8_t *reg)
{
    if (mlx5_get(reg, PFCC_PPTX) || mlx5_get(reg, PFCC_PPRX) ||
        mlx5_get(reg, PFCC_PFCTX) || mlx5_get(reg, PFCC_PFCRX)) {
        return mlx5_cmd_refuse(cmd, RULE_NOT_IMPLEMENTED,
                               "pause frames are not implemented");
    }
    return MLX5_OK;
}

static void count_ethernet(uint8_t *set, const uint64_t *counters)
{
    static const struct {
        Mlx5Field high_word;
        Mlx5PortCounter counter;
    } ieee_802_3[] = {
        { IEEE_A_FRAMES_TRANSMITTED_OK_HIGH, MLX5_TX_FRAMES },
        { IEEE_A_FRAMES_RECEIVED_OK_HIGH, MLX5_RX_FRAMES },
        { IEEE_A_OCTETS_TRANSMITTED_OK_HIGH, MLX5_TX_OCTETS },
        { IEEE_A_OCTETS_RECEIVED_OK_HIGH, MLX5_RX_OCTETS },
        { IEEE_A_MULTICAST_FRAMES_XMITTED_OK_HIGH, MLX5_TX_MULTICAST },
        { IEEE_A_BROADCAST_FRAMES_XMITTED_OK_HIGH, MLX5_TX_BROADCAST },
        { IEEE_A_MULTICAST_FRAMES_RECEIVED_OK_HIGH, MLX5_RX_MULTICAST },
        { IEEE_A_BROADCAST_FRAMES_RECEIVED_OK_HIGH, MLX5_RX_BROADCAST },
        { IEEE_A_FRAME_TOO_LONG_ERRORS_HIGH, MLX5_DROP_RX_TOO_LONG },
    };

    for (int i = 0; i < ARRAY_SIZE(ieee_802_3); i++) {
        stq_be_p(mlx5_ptr(set, ieee_802_3[i].high_word),
                 counters[ieee_802_3[i].counter]);
    }
}

static void set_saturated(uint8_t *set, Mlx5Field field, uint64_t value)
{
    mlx5_set(set, field, MIN(value, BIT_ULL(MLX5_BIT_WIDTH(field)) - 1));
}

static void count_infiniband(uint8_t *set, const uint64_t *counters)
{
    set_saturated(set, IB_PORT_PORT_RCV_ERRORS,
                  counters[MLX5_DROP_ROCE_MALFORMED] +
                  counters[MLX5_DROP_ROCE_ICRC]);
    set_saturated(set, IB_PORT_PORT_RCV_CONSTRAINT_ERRORS,
                  counters[MLX5_DROP_ROCE_PKEY]);
    set_saturated(set, IB_PORT_PORT_XMIT_DISCARDS,
                  counters[MLX5_DROP_TX_LINK_DOWN] +
                  counters[MLX5_DROP_TX_TOO_LONG] +
                  counters[MLX5_DROP_TX_NO_ROUTE] +
                  counters[MLX5_DROP_TX_STALLED]);
    set_saturated(set, IB_PORT_LINK_DOWNED_COUNTER, counters[MLX5_LINK_DOWNS]);
}

static Mlx5Rule ppcnt_read(Mlx5Cmd *cmd, uint8_t *reg)
{
    uint8_t *set = mlx5_ptr(reg, PPCNT_COUNTER_SET);

    if (mlx5_get(reg, PPCNT_CLR)) {
        return mlx5_cmd_refuse(cmd, RULE_NOT_IMPLEMENTED,
                               "clearing port counters is not implemented");
    }

    /* Drivers read every group unasked; we count nothing for the others. */
    memset(set, 0, MLX5_SIZE(PPCNT_COUNTER_SET));
    switch (mlx5_get(reg, PPCNT_GRP)) {
    case MLX5_IEEE_802_3_COUNTERS_GROUP:
        count_ethernet(set, cmd->fw->port->counters);
        break;
    case MLX5_INFINIBAND_PORT_COUNTERS_GROUP:
        count_infiniband(set, cmd->fw->port->counters);
        if (!mlx5_cap(&cmd->fw->fn, HCA_CAP_PKV)) {
            mlx5_set(set, IB_PORT_PORT_RCV_CONSTRAINT_ERRORS, 0);
        }
        break;
    }
    return MLX5_OK;
}

static Mlx5Rule node_desc_read(Mlx5Cmd *cmd, uint8_t *reg)
{
    memcpy(reg, cmd->fw->node_description, MLX5_NODE_DESC_BYTES);
    return MLX5_OK;
}

static Mlx5Rule node_desc_write(Mlx5Cmd *cmd, const uint8_t *reg)
{
    memcpy(cmd->fw->node_description, reg, MLX5_NODE_DESC_BYTES);
    return MLX5_OK;
}

static Mlx5Rule endianness_read(Mlx5Cmd *cmd, uint8_t *reg)
{
    reg[0] = cmd->fw->big_endian_host << 7;
    return MLX5_OK;
}

static Mlx5Rule endianness_write(Mlx5Cmd *cmd, const uint8_t *reg)
{
    cmd->fw->big_endian_host = reg[0] >> 7;
    return MLX5_OK;
}

/* A timeout of 0 leaves the driver its own default. */
static Mlx5Rule dtor_read(Mlx5Cmd *cmd, uint8_t *reg)
{
    memset(reg, 0, DTOR_BYTES);
    return MLX5_OK;
}

#define REGISTER(name, ...) { MLX5_REG_ ## name, #name, __VA_ARGS__ }

static const Register registers[] = {
    REGISTER(PMTU, PMTU_BYTES, true, pmtu_read, pmtu_write),
    REGISTER(PTYS, PTYS_BYTES, true, ptys_read, ptys_write),
    REGISTER(PAOS, PAOS_BYTES, true, paos_read, paos_write),
    REGISTER(PFCC, PFCC_BYTES, true, NULL, pfcc_write),
    REGISTER(PPCNT, PPCNT_BYTES, true, ppcnt_read, NULL),
    REGISTER(NODE_DESC, MLX5_NODE_DESC_BYTES, false, node_desc_read,
             node_desc_write),
    REGISTER(HOST_ENDIANNESS, 1, false, endianness_read, endianness_write),
    REGISTER(DTOR, DTOR_BYTES, false, dtor_read, NULL),
};

static Mlx5Rule access_register(Mlx5Cmd *cmd, const Register *reg)
{
    const uint8_t *in = mlx5_ptr(cmd->in, ACCESS_REGISTER_IN_REGISTER_DATA);
    uint8_t *out = mlx5_ptr(cmd->out, ACCESS_REGISTER_OUT_REGISTER_DATA);
    bool write = cmd->op_mod == MLX5_ACCESS_REGISTER_IN_OP_MOD_WRITE;
    Mlx5Rule broken = mlx5_cmd_check_list(cmd, ACCESS_REGISTER_IN_REGISTER_DATA,
                                          reg->bytes, 1);

    trace_mlx5emu_access_register(reg->name, write ? "write" : "read");
    if (!broken && !write && out + reg->bytes > cmd->out + cmd->out_len) {
        broken = mlx5_cmd_refuse(cmd, RULE_COMMAND_OUTPUT_LENGTH,
                                 "%u bytes cannot hold register %s",
                                 cmd->out_len, reg->name);
    }
    if (!broken && reg->per_port) {
        broken = mlx5_cmd_check_port(cmd, mlx5_get(in, PMTU_LOCAL_PORT));
    }
    if (!broken && write) {
        broken = reg->write ? reg->write(cmd, in) :
                 mlx5_cmd_refuse(cmd, RULE_COMMAND_MODIFIER,
                                 "register %s cannot be written", reg->name);
    }
    if (!broken && reg->read) {
        memcpy(out, in, reg->bytes);
        broken = reg->read(cmd, out);
    }
    return broken;
}

Mlx5Rule mlx5_access_reg(Mlx5Cmd *cmd)
{
    unsigned id = mlx5_get(cmd->in, ACCESS_REGISTER_IN_REGISTER_ID);

    for (int i = 0; i < ARRAY_SIZE(registers); i++) {
        if (registers[i].id == id) {
            return access_register(cmd, &registers[i]);
        }
    }
    return mlx5_cmd_refuse(cmd, RULE_NOT_IMPLEMENTED,
                           "register 0x%x is not implemented", id);
}
