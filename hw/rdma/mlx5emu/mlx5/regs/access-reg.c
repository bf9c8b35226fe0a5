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
    bool pf_only;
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
    ib_node_set_description(cmd->fn->node, reg);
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

/* In ms, as Linux has them without this register. Linux 6.1 believes a 0. */
static Mlx5Rule dtor_read(Mlx5Cmd *cmd, uint8_t *reg)
{
    memset(reg, 0, DTOR_BYTES);
    mlx5_set(reg, DTOR_PCIE_TOGGLE_TO, 2000);
    mlx5_set(reg, DTOR_HEALTH_POLL_TO, 2000);
    mlx5_set(reg, DTOR_FULL_CRDUMP_TO, 60000);
    mlx5_set(reg, DTOR_FW_RESET_TO, 60000);
    mlx5_set(reg, DTOR_FLUSH_ON_ERR_TO, 2000);
    mlx5_set(reg, DTOR_PCI_SYNC_UPDATE_TO, 5000);
    mlx5_set(reg, DTOR_TEAR_DOWN_TO, 3000);
    mlx5_set(reg, DTOR_FSM_REACTIVATE_TO, 5000);
    mlx5_set(reg, DTOR_RECLAIM_PAGES_TO, 5000);
    mlx5_set(reg, DTOR_RECLAIM_VFS_PAGES_TO, 120000);
    mlx5_set(reg, DTOR_RESET_UNLOAD_TO, 300000);
    return MLX5_OK;
}

static Mlx5RegRead pcam_read, mcam_read;

#define REGISTER(name, ...) { MLX5_REG_ ## name, #name, __VA_ARGS__ }
#define PORT_REGISTER(name, port_types, ...) \
    REGISTER(name, name ## _BYTES, port_types, __VA_ARGS__)

#define VF_TOO  .vf_may_write = true
#define PF_WITH(cap)    .needs = HCA_CAP_ ## cap, .pf_only = true
#define MANAGED PF_WITH(MCAM_REG)

#define ETH BIT(MLX5_CAP_PORT_TYPE_ETH)
#define IB  BIT(MLX5_CAP_PORT_TYPE_IB)

static const Register registers[] = {
    PORT_REGISTER(PMTU, ETH, mlx5_pmtu_read, mlx5_pmtu_write, VF_TOO),
    PORT_REGISTER(PMTU, IB, mlx5_ib_pmtu_read),
    PORT_REGISTER(PTYS, ETH, mlx5_ptys_read, mlx5_ptys_write),
    PORT_REGISTER(PTYS, IB, mlx5_ib_ptys_read, mlx5_ib_ptys_write),
    PORT_REGISTER(PAOS, ETH | IB, paos_read, paos_write, VF_TOO),
    PORT_REGISTER(PFCC, ETH, mlx5_pfcc_read, mlx5_pfcc_write),
    PORT_REGISTER(PPCNT, ETH | IB, mlx5_ppcnt_read),
    PORT_REGISTER(PVLC, IB, mlx5_pvlc_read),
    PORT_REGISTER(PCAP, IB, mlx5_pcap_read, mlx5_pcap_write),
    PORT_REGISTER(PMLP, ETH | IB, mlx5_pmlp_read),
    PORT_REGISTER(PDDR, ETH | IB, mlx5_pddr_read),
    PORT_REGISTER(SLTP, ETH | IB, mlx5_sltp_read, MANAGED),
    PORT_REGISTER(PPAOS, ETH | IB, mlx5_ppaos_read, MANAGED),
    PORT_REGISTER(QTCT, ETH, mlx5_qtct_read, mlx5_qtct_write, PF_WITH(ETS)),
    PORT_REGISTER(QETCR, ETH, mlx5_qetcr_read, mlx5_qetcr_write, PF_WITH(ETS)),

    /* Later drivers know longer forms of these two. */
    REGISTER(PPLM, MLX5_OFFSET(PPLM_FEC_OVERRIDE_ADMIN_10G_40G) + 1, ETH,
             mlx5_pplm_read, mlx5_pplm_write, HCA_CAP_PCAM_REG),
    REGISTER(MCIA, MLX5_OFFSET(MCIA_DWORDS) + MLX5_MCIA_MAX_BYTES, 0,
             mlx5_mcia_read),

    REGISTER(NODE_DESC, IB_NODE_DESC_BYTES, 0, node_desc_read, node_desc_write,
             VF_TOO),
    REGISTER(HOST_ENDIANNESS, 1, 0, endianness_read, endianness_write, VF_TOO),
    REGISTER(DTOR, DTOR_BYTES, 0, dtor_read),
    REGISTER(MCQS, MCQS_BYTES, 0, mlx5_mcqs_read, .needs = HCA_CAP_MCAM_REG),
    REGISTER(MCQI, MCQI_BYTES, 0, mlx5_mcqi_read, .needs = HCA_CAP_MCAM_REG),
    REGISTER(PCAM, PCAM_BYTES, 0, pcam_read, .needs = HCA_CAP_PCAM_REG),
    REGISTER(MCAM, MCAM_BYTES, 0, mcam_read, .needs = HCA_CAP_MCAM_REG),

    REGISTER(MCC, MCC_BYTES, 0, mlx5_mcc_read, mlx5_refuse_update, MANAGED),
    REGISTER(MCDA, 1, 0, mlx5_mcda_read, mlx5_refuse_update, MANAGED),
    REGISTER(MGIR, MGIR_BYTES, 0, mlx5_mgir_read, MANAGED),
    REGISTER(MQIS, MQIS_BYTES, 0, mlx5_mqis_read, MANAGED),
    REGISTER(MTCAP, MTCAP_BYTES, 0, mlx5_mtcap_read, MANAGED),
    REGISTER(MTMP, MTMP_BYTES, 0, mlx5_mtmp_read, mlx5_mtmp_write, MANAGED),
    REGISTER(MFRL, MFRL_BYTES, 0, mlx5_mfrl_read, mlx5_mfrl_write,
             PF_WITH(FAST_TEARDOWN)),
    REGISTER(MTUTC, MTUTC_BYTES, 0, mlx5_mtutc_read, mlx5_mtutc_write,
             PF_WITH(RQ_TS_FORMAT)),
    REGISTER(PMAOS, PMAOS_BYTES, 0, mlx5_pmaos_read, MANAGED),
    REGISTER(MNVGC, MNVGC_BYTES, 0, mlx5_mnvgc_read, MANAGED),
    REGISTER(MNVQC, MNVQC_BYTES, 0, mlx5_mnvqc_read, MANAGED),
    REGISTER(MNVDA, MNVDA_BYTES, 0, mlx5_mnvda_read, mlx5_mnvda_write, MANAGED),
    REGISTER(MNVDI, MNVDA_BYTES, 0, NULL, mlx5_mnvdi_write, MANAGED),
    REGISTER(MNVIA, MNVIA_BYTES, 0, NULL, mlx5_mnvia_write, MANAGED),
};

static const Register *find_register(Mlx5Cmd *cmd, unsigned id)
{
    unsigned port_type = BIT(mlx5_cap(cmd->fn, HCA_CAP_PORT_TYPE));

    for (int i = 0; i < ARRAY_SIZE(registers); i++) {
        const Register *reg = &registers[i];

        if (reg->id == id && (reg->port_types ?: port_type) & port_type &&
            (!reg->pf_only || (mlx5_is_pf(cmd->fn) && cmd->fn->model->chip &&
                               mlx5_cap(cmd->fn, reg->needs)))) {
            return reg;
        }
    }
    return NULL;
}

/* PCAM and MCAM each end a group of 128 ids, and list what exists there. */
static void list_registers(Mlx5Cmd *cmd, uint8_t *reg, unsigned own_id,
                           size_t bytes)
{
    const size_t start = MLX5_OFFSET(PCAM_PORT_ACCESS_REG_CAP_MASK);
    unsigned group = mlx5_get(reg, PCAM_ACCESS_REG_GROUP);
    unsigned last = own_id + (group ? group + 1 : 0) * REGISTERS_PER_GROUP;

    memset(reg + start, 0, bytes - start);
    for (unsigned i = 0; i < REGISTERS_PER_GROUP; i++) {
        reg[start + i / 8] |= find_register(cmd, last - i) ? 0x80 >> i % 8 : 0;
    }
}

static Mlx5Rule pcam_read(Mlx5Cmd *cmd, uint8_t *reg)
{
    list_registers(cmd, reg, MLX5_REG_PCAM, PCAM_BYTES);
    if (!mlx5_get(reg, PCAM_FEATURE_GROUP)) {
        mlx5_set(mlx5_ptr(reg, PCAM_FEATURE_CAP_MASK),
                 PCAM_FEATURES_RX_ICRC_ENCAPSULATED_COUNTER,
                 !mlx5_is_infiniband(cmd->fn));
        mlx5_set(mlx5_ptr(reg, PCAM_FEATURE_CAP_MASK),
                 PCAM_FEATURES_PTYS_EXTENDED_ETHERNET,
                 cmd->fn->model->has_extended_ptys &&
                 !mlx5_is_infiniband(cmd->fn));
    }
    return MLX5_OK;
}

static Mlx5Rule mcam_read(Mlx5Cmd *cmd, uint8_t *reg)
{
    list_registers(cmd, reg, MLX5_REG_MCAM, MCAM_BYTES);
    if (!mlx5_get(reg, PCAM_FEATURE_GROUP)) {
        mlx5_set(mlx5_ptr(reg, PCAM_FEATURE_CAP_MASK),
                 MCAM_FEATURES_RESET_STATE,
                 !!find_register(cmd, MLX5_REG_MFRL));
        mlx5_set(mlx5_ptr(reg, PCAM_FEATURE_CAP_MASK),
                 MCAM_FEATURES_PTPCYC2REALTIME_MODIFY,
                 !!find_register(cmd, MLX5_REG_MTUTC));
    }
    return MLX5_OK;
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

/* Snabb passes only as much of a register as it uses. The rest counts as 0. */
static Mlx5Rule access_register(Mlx5Cmd *cmd, const Register *reg)
{
    const uint8_t *in = mlx5_ptr(cmd->in, ACCESS_REGISTER_IN_REGISTER_DATA);
    uint8_t *out = mlx5_ptr(cmd->out, ACCESS_REGISTER_OUT_REGISTER_DATA);
    bool write = cmd->op_mod == MLX5_ACCESS_REGISTER_IN_OP_MOD_WRITE;
    Mlx5Rule broken = mlx5_cmd_need(cmd, reg->name, reg->needs, reg->needs) ?:
                      mlx5_cmd_check_list(cmd, ACCESS_REGISTER_IN_REGISTER_DATA,
                                          MIN(reg->bytes, 4), 1) ?:
                      check_options(cmd, reg->id, in);

    trace_register(reg, write ? "write" : "read", in);
    if (!broken && !write &&
        out + MIN(reg->bytes, 4) > cmd->out + cmd->out_len) {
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
    if (!broken && (write ? !reg->write : !reg->read)) {
        broken = mlx5_cmd_refuse(cmd, RULE_COMMAND_MODIFIER,
                                 "register %s cannot be %s", reg->name,
                                 write ? "written" : "read");
    }
    if (!broken && write) {
        broken = reg->write(cmd, in);
    }
    if (!broken) {
        memcpy(out, in, reg->bytes);
        broken = reg->read ? reg->read(cmd, out) : MLX5_OK;
    }
    if (!broken) {
        trace_register(reg, "holds", out);
    }
    return broken;
}

bool mlx5_register_exists(Mlx5Cmd *cmd, unsigned id)
{
    return find_register(cmd, id);
}

Mlx5Rule mlx5_access_reg(Mlx5Cmd *cmd)
{
    unsigned id = mlx5_get(cmd->in, ACCESS_REGISTER_IN_REGISTER_ID);
    const Register *reg = find_register(cmd, id);

    return reg ? access_register(cmd, reg) :
           mlx5_cmd_refuse(cmd, RULE_NOT_IMPLEMENTED,
                           "register 0x%x is not implemented", id);
}
