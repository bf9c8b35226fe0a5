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
    uint8_t port_types;         /* a bit for each; 0 if it names no port */
    Mlx5Rule (*read)(Mlx5Cmd *cmd, uint8_t *reg);
    Mlx5Rule (*write)(Mlx5Cmd *cmd, const uint8_t *reg);
} Register;

static Mlx5Rule pmtu_read(Mlx5Cmd *cmd, uint8_t *reg)
{
    mlx5_set(reg, PMTU_MAX_MTU, MLX5_PORT_MAX_MTU);
    mlx5_set(reg, PMTU_ADMIN_MTU, cmd->port->mtu);
    mlx5_set(reg, PMTU_OPER_MTU, cmd->port->mtu);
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
    cmd->port->mtu = mtu;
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
             mlx5_port_is_up(cmd->port) ? LINK_MODE : 0);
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

/* On InfiniBand, only the subnet manager can change these. */

static Mlx5Rule ib_pmtu_read(Mlx5Cmd *cmd, uint8_t *reg)
{
    const IbEndport *port = &cmd->port->ib;

    mlx5_set(reg, PMTU_MAX_MTU, IB_MAX_MTU);
    mlx5_set(reg, PMTU_ADMIN_MTU, IB_MAX_MTU);
    mlx5_set(reg, PMTU_OPER_MTU,
             128 << ib_port_info(port, PORT_INFO_NEIGHBOR_MTU));
    return MLX5_OK;
}

/* The register has a bit for each speed, and the extended ones from here on. */
#define FIRST_EXTENDED_SPEED    4

static Mlx5Rule ib_ptys_read(Mlx5Cmd *cmd, uint8_t *reg)
{
    static const struct {
        Mlx5Field widths, speeds, width, speed, extended_speed;
    } sets[] = {
        { PTYS_IB_LINK_WIDTH_CAPABILITY, PTYS_IB_PROTO_CAPABILITY,
          PORT_INFO_LINK_WIDTH_SUPPORTED, PORT_INFO_LINK_SPEED_SUPPORTED,
          PORT_INFO_LINK_SPEED_EXT_SUPPORTED },
        { PTYS_IB_LINK_WIDTH_ADMIN, PTYS_IB_PROTO_ADMIN,
          PORT_INFO_LINK_WIDTH_ENABLED, PORT_INFO_LINK_SPEED_ENABLED,
          PORT_INFO_LINK_SPEED_EXT_ENABLED },
        { PTYS_IB_LINK_WIDTH_OPER, PTYS_IB_PROTO_OPER,
          PORT_INFO_LINK_WIDTH_ACTIVE, PORT_INFO_LINK_SPEED_ACTIVE,
          PORT_INFO_LINK_SPEED_EXT_ACTIVE },
    };
    const IbEndport *port = &cmd->port->ib;

    if (mlx5_get(reg, PTYS_PROTO_MASK) != MLX5_PTYS_IB) {
        return mlx5_cmd_refuse(cmd, RULE_FIELD_VALUE,
                               "proto_mask does not select InfiniBand");
    }
    for (int i = 0; i < ARRAY_SIZE(sets); i++) {
        unsigned width = ib_port_info(port, sets[i].width);

        mlx5_set(reg, sets[i].widths,
                 (width & IB_LINK_WIDTH_ACTIVE_1X ? MLX5_PTYS_WIDTH_1X : 0) |
                 (width & IB_LINK_WIDTH_ACTIVE_4X ? MLX5_PTYS_WIDTH_4X : 0));
        mlx5_set(reg, sets[i].speeds, ib_port_info(port, sets[i].speed) |
                 ib_port_info(port, sets[i].extended_speed) <<
                 FIRST_EXTENDED_SPEED);
    }
    mlx5_set(reg, PTYS_IB_PROTO_OPER,
             pow2floor(mlx5_get(reg, PTYS_IB_PROTO_OPER)));
    return MLX5_OK;
}

static Mlx5Rule pvlc_read(Mlx5Cmd *cmd, uint8_t *reg)
{
    mlx5_set(reg, PVLC_VL_HW_CAP, 1);
    mlx5_set(reg, PVLC_VL_ADMIN, 1);
    mlx5_set(reg, PVLC_VL_OPERATIONAL, 1);
    return MLX5_OK;
}

static Mlx5Rule pcap_read(Mlx5Cmd *cmd, uint8_t *reg)
{
    stl_be_p(mlx5_ptr(reg, PCAP_PORT_CAPABILITY_MASK),
             ib_port_info(&cmd->port->ib, PORT_INFO_CAPABILITY_MASK));
    return MLX5_OK;
}

/* Drivers send back the bits that are not theirs. */
static Mlx5Rule pcap_write(Mlx5Cmd *cmd, const uint8_t *reg)
{
    ib_endport_set_capabilities(&cmd->port->ib, IB_HOST_CAPABILITIES,
        ldl_be_p(mlx5_ptr(reg, PCAP_PORT_CAPABILITY_MASK)));
    return MLX5_OK;
}

static Mlx5Rule paos_read(Mlx5Cmd *cmd, uint8_t *reg)
{
    Mlx5Port *port = cmd->port;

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
    mlx5_port_set_admin(cmd->port, status == MLX5_PORT_UP);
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

static void count_infiniband(uint8_t *set, Mlx5Port *port)
{
    static const Mlx5Field fields[IB_ERROR_COUNTERS] = {
        [IB_LINK_DOWNS] = IB_PORT_LINK_DOWNED_COUNTER,
        [IB_RECEIVE_ERRORS] = IB_PORT_PORT_RCV_ERRORS,
        [IB_SEND_DISCARDS] = IB_PORT_PORT_XMIT_DISCARDS,
        [IB_CONSTRAINT_ERRORS] = IB_PORT_PORT_RCV_CONSTRAINT_ERRORS,
        [IB_MANAGEMENT_DROPS] = IB_PORT_VL_15_DROPPED,
    };

    for (int i = 0; i < IB_ERROR_COUNTERS; i++) {
        mlx5_set_saturated(set, fields[i], mlx5_port_ib_counter(
                               port, IB_PLAIN_COUNTERS, i, false));
    }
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
        count_ethernet(set, cmd->port->counters);
        break;
    case MLX5_INFINIBAND_PORT_COUNTERS_GROUP:
        count_infiniband(set, cmd->port);
        if (!mlx5_cap(&cmd->fw->fn, HCA_CAP_PKV)) {
            mlx5_set(set, IB_PORT_PORT_RCV_CONSTRAINT_ERRORS, 0);
        }
        break;
    }
    return MLX5_OK;
}

static Mlx5Rule node_desc_read(Mlx5Cmd *cmd, uint8_t *reg)
{
    memcpy(reg, cmd->fw->node.description, IB_NODE_DESC_BYTES);
    return MLX5_OK;
}

static Mlx5Rule node_desc_write(Mlx5Cmd *cmd, const uint8_t *reg)
{
    memcpy(cmd->fw->node.description, reg, IB_NODE_DESC_BYTES);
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
#define PORT_REGISTER(name, port_types, ...) \
    REGISTER(name, name ## _BYTES, port_types, __VA_ARGS__)

#define ETH BIT(MLX5_CAP_PORT_TYPE_ETH)
#define IB  BIT(MLX5_CAP_PORT_TYPE_IB)

static const Register registers[] = {
    PORT_REGISTER(PMTU, ETH, pmtu_read, pmtu_write),
    PORT_REGISTER(PMTU, IB, ib_pmtu_read, NULL),
    PORT_REGISTER(PTYS, ETH, ptys_read, ptys_write),
    PORT_REGISTER(PTYS, IB, ib_ptys_read, NULL),
    PORT_REGISTER(PAOS, ETH | IB, paos_read, paos_write),
    PORT_REGISTER(PFCC, ETH, NULL, pfcc_write),
    PORT_REGISTER(PPCNT, ETH | IB, ppcnt_read, NULL),
    PORT_REGISTER(PVLC, IB, pvlc_read, NULL),
    PORT_REGISTER(PCAP, IB, pcap_read, pcap_write),
    REGISTER(NODE_DESC, IB_NODE_DESC_BYTES, 0, node_desc_read, node_desc_write),
    REGISTER(HOST_ENDIANNESS, 1, 0, endianness_read, endianness_write),
    REGISTER(DTOR, DTOR_BYTES, 0, dtor_read, NULL),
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
    if (!broken && reg->port_types) {
        broken = mlx5_cmd_use_port(cmd, mlx5_get(in, PMTU_LOCAL_PORT));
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
    unsigned port_type = BIT(mlx5_cap(&cmd->fw->fn, HCA_CAP_PORT_TYPE));

    for (int i = 0; i < ARRAY_SIZE(registers); i++) {
        if (registers[i].id == id &&
            (registers[i].port_types ?: port_type) & port_type) {
            return access_register(cmd, &registers[i]);
        }
    }
    return mlx5_cmd_refuse(cmd, RULE_NOT_IMPLEMENTED,
                           "register 0x%x is not implemented", id);
}
