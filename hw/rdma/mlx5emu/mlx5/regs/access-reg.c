/*
 * mlx5emu: the registers behind ACCESS_REG
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/diag/inspect/inspect.h"
#include "hw/rdma/mlx5emu/mlx5/regs/access-reg.h"
#include "hw/rdma/mlx5emu/trace.h"

#define REGISTERS_PER_GROUP 128

/* A write is followed by a read, whose result the command returns. */
typedef struct Register {
    uint16_t id;
    const char *name;
    size_t bytes;
    uint8_t port_types;         /* a bit for each; 0 if it names no port */
    Mlx5RegRead *read;
    Mlx5RegWrite *write;
    Mlx5Field needs;            /* a capability */
    bool vf_may_write;          /* its own copy */
} Register;

static Mlx5Rule paos_read(Mlx5Cmd *cmd, uint8_t *reg)
{
    Mlx5Vport *vport = cmd->vport;
    bool open = vport->number ? !vport->closed : vport->port->admin_up;

    mlx5_set(reg, PAOS_ADMIN_STATUS, open ? MLX5_PORT_UP : MLX5_PORT_DOWN);
    mlx5_set(reg, PAOS_OPER_STATUS,
             mlx5_vport_is_up(vport) ? MLX5_PORT_UP : MLX5_PORT_DOWN);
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
    if (mlx5_is_pf(cmd->fn)) {
        net_port_set_admin(cmd->vport->port, status == MLX5_PORT_UP);
    } else {
        cmd->vport->closed = status == MLX5_PORT_DOWN;
        mlx5_vport_announce(cmd->vport);
    }
    return MLX5_OK;
}

static Mlx5Rule node_desc_read(Mlx5Cmd *cmd, uint8_t *reg)
{
    memcpy(reg, cmd->fn->node->description, IB_NODE_DESC_BYTES);
    return MLX5_OK;
}

static Mlx5Rule node_desc_write(Mlx5Cmd *cmd, const uint8_t *reg)
{
    memcpy(cmd->fn->node->description, reg, IB_NODE_DESC_BYTES);
    return MLX5_OK;
}

static Mlx5Rule endianness_read(Mlx5Cmd *cmd, uint8_t *reg)
{
    reg[0] = cmd->fn->big_endian_host << 7;
    return MLX5_OK;
}

static Mlx5Rule endianness_write(Mlx5Cmd *cmd, const uint8_t *reg)
{
    cmd->fn->big_endian_host = reg[0] >> 7;
    return MLX5_OK;
}

/* A timeout of 0 leaves the driver its own default. */
static Mlx5Rule dtor_read(Mlx5Cmd *cmd, uint8_t *reg)
{
    memset(reg, 0, DTOR_BYTES);
    return MLX5_OK;
}

static Mlx5Rule check_component(Mlx5Cmd *cmd, const uint8_t *reg)
{
    return mlx5_cmd_check_index(cmd, mlx5_get(reg, MCQS_COMPONENT_INDEX), 1);
}

/* The firmware has one component, which cannot be replaced. */
static Mlx5Rule mcqs_read(Mlx5Cmd *cmd, uint8_t *reg)
{
    mlx5_set(reg, MCQS_LAST_INDEX_FLAG, 1);
    mlx5_set(reg, MCQS_IDENTIFIER, MLX5_MCQS_IDENTIFIER_BOOT_IMG);
    mlx5_set(reg, MCQS_COMPONENT_STATUS, MLX5_MCQS_STATUS_IN_USE);
    return check_component(cmd, reg);
}

static Mlx5Rule mcqi_read(Mlx5Cmd *cmd, uint8_t *reg)
{
    const Mlx5Model *model = cmd->fn->model;

    if (mlx5_get(reg, MCQI_INFO_TYPE) != MLX5_MCQI_INFO_TYPE_VERSION ||
        mlx5_get(reg, MCQI_OFFSET)) {
        return mlx5_cmd_refuse(cmd, RULE_NOT_IMPLEMENTED,
                               "only a component's version can be read");
    }
    mlx5_set(reg, MCQI_INFO_SIZE, MCQI_VERSION_BYTES);
    mlx5_set(mlx5_ptr(reg, MCQI_DATA), MCQI_VERSION_VERSION,
             model->fw_major << 24 | model->fw_minor << 16);
    return check_component(cmd, reg);
}

static Mlx5RegRead pcam_read, mcam_read;

#define REGISTER(name, ...) { MLX5_REG_ ## name, #name, __VA_ARGS__ }
#define PORT_REGISTER(name, port_types, ...) \
    REGISTER(name, name ## _BYTES, port_types, __VA_ARGS__)

#define VF_TOO  .vf_may_write = true

#define ETH BIT(MLX5_CAP_PORT_TYPE_ETH)
#define IB  BIT(MLX5_CAP_PORT_TYPE_IB)

static const Register registers[] = {
    PORT_REGISTER(PMTU, ETH, mlx5_pmtu_read, mlx5_pmtu_write, VF_TOO),
    PORT_REGISTER(PMTU, IB, mlx5_ib_pmtu_read),
    PORT_REGISTER(PTYS, ETH, mlx5_ptys_read, mlx5_ptys_write),
    PORT_REGISTER(PTYS, IB, mlx5_ib_ptys_read),
    PORT_REGISTER(PAOS, ETH | IB, paos_read, paos_write, VF_TOO),
    PORT_REGISTER(PFCC, ETH, mlx5_pfcc_read, mlx5_pfcc_write),
    PORT_REGISTER(PPCNT, ETH | IB, mlx5_ppcnt_read),
    PORT_REGISTER(PVLC, IB, mlx5_pvlc_read),
    PORT_REGISTER(PCAP, IB, mlx5_pcap_read, mlx5_pcap_write),
    PORT_REGISTER(PMLP, ETH, mlx5_pmlp_read),
    PORT_REGISTER(PDDR, ETH, mlx5_pddr_read),

    /* Later drivers know longer forms of these two. */
    REGISTER(PPLM, MLX5_OFFSET(PPLM_FEC_OVERRIDE_ADMIN_10G_40G) + 1, ETH,
             mlx5_pplm_read, mlx5_pplm_write, HCA_CAP_PCAM_REG),
    REGISTER(MCIA, MLX5_OFFSET(MCIA_DWORDS) + MLX5_MCIA_MAX_BYTES, 0,
             mlx5_mcia_read),

    REGISTER(NODE_DESC, IB_NODE_DESC_BYTES, 0, node_desc_read, node_desc_write,
             VF_TOO),
    REGISTER(HOST_ENDIANNESS, 1, 0, endianness_read, endianness_write, VF_TOO),
    REGISTER(DTOR, DTOR_BYTES, 0, dtor_read),
    REGISTER(MCQS, MCQS_BYTES, 0, mcqs_read, .needs = HCA_CAP_MCAM_REG),
    REGISTER(MCQI, MCQI_BYTES, 0, mcqi_read, .needs = HCA_CAP_MCAM_REG),
    REGISTER(PCAM, PCAM_BYTES, 0, pcam_read, .needs = HCA_CAP_PCAM_REG),
    REGISTER(MCAM, MCAM_BYTES, 0, mcam_read, .needs = HCA_CAP_MCAM_REG),
};

static const Register *find_register(Mlx5Cmd *cmd, unsigned id)
{
    unsigned port_type = BIT(mlx5_cap(cmd->fn, HCA_CAP_PORT_TYPE));

    for (int i = 0; i < ARRAY_SIZE(registers); i++) {
        if (registers[i].id == id &&
            (registers[i].port_types ?: port_type) & port_type) {
            return &registers[i];
        }
    }
    return NULL;
}

/* PCAM and MCAM each end a group of 128 ids, and list what exists there. */
static Mlx5Rule list_registers(Mlx5Cmd *cmd, uint8_t *reg, unsigned own_id,
                               size_t bytes)
{
    const size_t start = MLX5_OFFSET(PCAM_PORT_ACCESS_REG_CAP_MASK);
    unsigned group = mlx5_get(reg, PCAM_ACCESS_REG_GROUP);
    unsigned last = own_id + (group ? group + 1 : 0) * REGISTERS_PER_GROUP;

    memset(reg + start, 0, bytes - start);
    for (unsigned i = 0; i < REGISTERS_PER_GROUP; i++) {
        reg[start + i / 8] |= find_register(cmd, last - i) ? 0x80 >> i % 8 : 0;
    }
    return MLX5_OK;
}

static Mlx5Rule pcam_read(Mlx5Cmd *cmd, uint8_t *reg)
{
    list_registers(cmd, reg, MLX5_REG_PCAM, PCAM_BYTES);
    if (!mlx5_get(reg, PCAM_FEATURE_GROUP)) {
        mlx5_set(mlx5_ptr(reg, PCAM_FEATURE_CAP_MASK),
                 PCAM_FEATURES_RX_ICRC_ENCAPSULATED_COUNTER,
                 !mlx5_is_infiniband(cmd->fn));
    }
    return MLX5_OK;
}

static Mlx5Rule mcam_read(Mlx5Cmd *cmd, uint8_t *reg)
{
    return list_registers(cmd, reg, MLX5_REG_MCAM, MCAM_BYTES);
}

#define OPTION(reg, name)   { MLX5_REG_ ## reg, reg ## _ ## name, #name }

/* Refuse the fields that ask for what we never have. */
static Mlx5Rule check_options(Mlx5Cmd *cmd, unsigned id, const uint8_t *in)
{
    static const struct {
        unsigned id;
        Mlx5Field field;
        const char *name;
    } absent[] = {
        OPTION(PFCC, PPAN),
        OPTION(PFCC, APTX),
        OPTION(PFCC, APRX),
        OPTION(PFCC, DEVICE_STALL_MINOR_WATERMARK),
        OPTION(PFCC, DEVICE_STALL_CRITICAL_WATERMARK),
        OPTION(PAOS, EE),
        OPTION(PTYS, EXT_ETH_PROTO_ADMIN),
        OPTION(PPLM, RS_FEC_CORRECTION_BYPASS_ADMIN),
        OPTION(PPLM, FEC_OVERRIDE_ADMIN_56G),
        OPTION(PPCNT, PNAT),
        OPTION(MCQI, READ_PENDING_COMPONENT),
    };

    for (int i = 0; i < ARRAY_SIZE(absent); i++) {
        if (absent[i].id == id && mlx5_get(in, absent[i].field)) {
            g_autofree char *name = g_ascii_strdown(absent[i].name, -1);

            return mlx5_cmd_forbid(cmd, name, true);
        }
    }
    return MLX5_OK;
}

static void trace_register(const Register *reg, const char *access,
                           const uint8_t *bytes)
{
    if (trace_event_get_state_backends(TRACE_MLX5EMU_ACCESS_REGISTER)) {
        g_autoptr(GString) fields = g_string_new(NULL);

        mlx5_decode(fields, reg->name, bytes, reg->bytes);
        trace_mlx5emu_access_register(reg->name, access, fields->str);
    }
}

static Mlx5Rule access_register(Mlx5Cmd *cmd, const Register *reg)
{
    const uint8_t *in = mlx5_ptr(cmd->in, ACCESS_REGISTER_IN_REGISTER_DATA);
    uint8_t *out = mlx5_ptr(cmd->out, ACCESS_REGISTER_OUT_REGISTER_DATA);
    bool write = cmd->op_mod == MLX5_ACCESS_REGISTER_IN_OP_MOD_WRITE;
    Mlx5Rule broken = mlx5_cmd_need(cmd, reg->name, reg->needs, reg->needs) ?:
                      mlx5_cmd_check_list(cmd, ACCESS_REGISTER_IN_REGISTER_DATA,
                                          reg->bytes, 1) ?:
                      check_options(cmd, reg->id, in);

    trace_register(reg, write ? "write" : "read", in);
    if (!broken && !write && out + reg->bytes > cmd->out + cmd->out_len) {
        broken = mlx5_cmd_refuse(cmd, RULE_COMMAND_OUTPUT_LENGTH,
                                 "%u bytes cannot hold register %s",
                                 cmd->out_len, reg->name);
    }
    if (!broken && reg->port_types) {
        broken = mlx5_cmd_use_port(cmd, mlx5_get(in, PMTU_LOCAL_PORT));
    }
    if (!broken && write && !mlx5_is_pf(cmd->fn) && !reg->vf_may_write) {
        broken = mlx5_cmd_refuse(cmd, RULE_COMMAND_FUNCTION,
                                 "writing %s is for the PF", reg->name);
    }
    if (!broken && write) {
        broken = reg->write ? reg->write(cmd, in) :
                 mlx5_cmd_refuse(cmd, RULE_COMMAND_MODIFIER,
                                 "register %s cannot be written", reg->name);
    }
    if (!broken) {
        memcpy(out, in, reg->bytes);
        broken = reg->read(cmd, out);
    }
    if (!broken) {
        trace_register(reg, "holds", out);
    }
    return broken;
}

Mlx5Rule mlx5_access_reg(Mlx5Cmd *cmd)
{
    unsigned id = mlx5_get(cmd->in, ACCESS_REGISTER_IN_REGISTER_ID);
    const Register *reg = find_register(cmd, id);

    return reg ? access_register(cmd, reg) :
           mlx5_cmd_refuse(cmd, RULE_NOT_IMPLEMENTED,
                           "register 0x%x is not implemented", id);
}
