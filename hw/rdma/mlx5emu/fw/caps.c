/*
 * mlx5emu: capability pages
 *
 * A capability is a promise: this table lists only what works, and the limits
 * that commands enforce are read back from the pages that it fills.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/registers.h"
#include "hw/rdma/mlx5emu/eth/steering.h"
#include "hw/rdma/mlx5emu/eth/tx.h"
#include "hw/rdma/mlx5emu/fw/command.h"
#include "hw/rdma/mlx5emu/port/roce.h"

typedef struct Capability {
    uint8_t page;
    Mlx5Field field;
    const char *name;
    uint32_t maximum;
    bool writable;
    uint32_t initial;           /* of a writable one */
} Capability;

#define CAP(page, layout, name, ...) \
    { MLX5_CAP_ ## page, layout ## _ ## name, #name, __VA_ARGS__ }
#define GENERAL(...)    CAP(GENERAL, HCA_CAP, __VA_ARGS__)
#define ETHERNET(...)   CAP(ETHERNET_OFFLOADS, ETH_CAP, __VA_ARGS__)
#define ROCE(...)       CAP(ROCE, ROCE_CAP, __VA_ARGS__)
#define ATOMIC(...)     CAP(ATOMIC, ATOMIC_CAP, __VA_ARGS__)
#define RX_TABLE(name, value) \
    { MLX5_CAP_FLOW_TABLE, \
      MLX5_WITHIN(FLOW_CAP_FLOW_TABLE_PROPERTIES_NIC_RECEIVE, name), #name, \
      value }
#define RX_MATCH(name) \
    RX_TABLE(MLX5_WITHIN(FT_PROP_FT_FIELD_SUPPORT, FT_FIELDS_OUTER_ ## name), 1)

static const Capability capabilities[] = {
    GENERAL(PORT_TYPE, MLX5_CAP_PORT_TYPE_ETH),
    GENERAL(NUM_PORTS, 1),
    GENERAL(CMDIF_CHECKSUM, MLX5_CHECKSUM_BOTH, .writable = true,
            .initial = MLX5_CHECKSUM_OUTPUT),
    GENERAL(LOG_PG_SZ, MLX5_PAGE_SHIFT),
    GENERAL(DEVICE_FREQUENCY_KHZ, MLX5_CLOCK_KHZ),
    GENERAL(DEVICE_FREQUENCY_MHZ, MLX5_CLOCK_KHZ / 1000),

    GENERAL(UAR_SZ, MLX5_LOG_BAR_MIB),
    GENERAL(LOG_UAR_PAGE_SZ, 4, .writable = true, .initial = 0),
    GENERAL(BF, 1),
    GENERAL(LOG_BF_REG_SIZE, MLX5_LOG_BF_REGISTER),

    GENERAL(LOG_MAX_EQ, 6),
    GENERAL(LOG_MAX_EQ_SZ, 20),
    GENERAL(LOG_MAX_CQ, 16),
    GENERAL(LOG_MAX_CQ_SZ, 22),
    GENERAL(CQE_VERSION, 1),
    GENERAL(CQ_MODERATION, 1),
    GENERAL(CQ_RESIZE, 1),
    GENERAL(CQ_OI, 1),
    GENERAL(CQE_128_ALWAYS, 1),
    GENERAL(SCTR_DATA_CQE, 1),

    GENERAL(LOG_MAX_PD, 16),
    GENERAL(LOG_MAX_MKEY, 18),
    GENERAL(LOG_MAX_KLM_LIST_SIZE, MLX5_LOG_MAX_KLMS),
    GENERAL(MAX_INDIRECTION, MLX5_MAX_INDIRECTION),
    GENERAL(IMAICL, 1),         /* memory windows */

    GENERAL(ROCE, 1),
    GENERAL(RC, 1),
    GENERAL(UC, 1),
    GENERAL(UD, 1),
    GENERAL(XRC, 1),
    GENERAL(ATOMIC, 1),
    GENERAL(LOG_MAX_QP, 16, .writable = true, .initial = 16),
    GENERAL(LOG_MAX_QP_SZ, 15),
    GENERAL(MAX_WQE_SZ_SQ, MLX5_MAX_SEND_WQE),
    GENERAL(MAX_WQE_SZ_RQ, MLX5_MAX_RECV_WQE),
    GENERAL(LOG_MAX_MSG, IB_LOG_MAX_MESSAGE),
    GENERAL(LOG_MAX_RA_REQ_QP, IB_LOG_MAX_FETCHES),
    GENERAL(LOG_MAX_RA_RES_QP, IB_LOG_MAX_FETCHES),
    GENERAL(LOCAL_CA_ACK_DELAY, 16),
    GENERAL(PKEY_TABLE_SIZE, 1, .writable = true, .initial = 1),
    GENERAL(LOG_MAX_SRQ, 16),
    GENERAL(LOG_MAX_RMP, 16),
    GENERAL(LOG_MAX_SRQ_SZ, 15),
    GENERAL(LOG_MAX_XRCD, 16),
    GENERAL(LOG_MAX_MCG, 10),
    GENERAL(MAX_QP_MCG, 48),
    GENERAL(BLOCK_LB_MC, 1),

    GENERAL(VPORT_COUNTERS, 1),
    GENERAL(MAX_QP_CNT, 255),
    GENERAL(OUT_OF_SEQ_CNT, 1),
    GENERAL(RETRANSMISSION_Q_COUNTERS, 1),
    GENERAL(ENHANCED_ERROR_Q_COUNTERS, 1),
    GENERAL(RTS2RTS_QP_COUNTERS_SET_ID, 1),
    GENERAL(MODIFY_RQ_COUNTER_SET_ID, 1),
    GENERAL(PKV, 1),
    GENERAL(QKV, 1),

    GENERAL(ETH_NET_OFFLOADS, 1),
    GENERAL(NIC_FLOW_TABLE, 1),
    GENERAL(LOG_MAX_WQ_SZ, 15),
    GENERAL(LOG_MAX_TRANSPORT_DOMAIN, 12),
    GENERAL(LOG_MAX_TIS, 12),
    GENERAL(LOG_MAX_SQ, 12),
    GENERAL(LOG_MAX_RQ, 12),
    GENERAL(LOG_MAX_TIR, 12),
    GENERAL(LOG_MAX_RQT, 12),
    GENERAL(LOG_MAX_RQT_SIZE, 11),
    GENERAL(LOG_MAX_CURRENT_UC_LIST, MLX5_LOG_MAX_UC_LIST),
    GENERAL(LOG_MAX_CURRENT_MC_LIST, MLX5_LOG_MAX_MC_LIST),
    GENERAL(LOG_MAX_VLAN_LIST, MLX5_LOG_MAX_VLAN_LIST),

    ETHERNET(CSUM_CAP, 1),
    ETHERNET(CQE_CHECKSUM_FULL, 1),
    ETHERNET(VLAN_CAP, 1),
    ETHERNET(WQE_VLAN_INSERT, 1),
    ETHERNET(MAX_LSO_CAP, MLX5_LOG_MAX_LSO),
    ETHERNET(RSS_IND_TBL_CAP, 8),
    ETHERNET(SELF_LB_EN_MODIFIABLE, 1),
    ETHERNET(WQE_INLINE_MODE, MLX5_CAP_INLINE_MODE_NOT_REQUIRED),

    ROCE(ROCE_VERSION, MLX5_ROCE_VERSION_2_CAP),
    ROCE(L3_TYPE, MLX5_ROCE_L3_TYPE_IPV4_CAP | MLX5_ROCE_L3_TYPE_IPV6_CAP),
    ROCE(ROCE_ADDRESS_TABLE_SIZE, MLX5_GIDS),
    ROCE(R_ROCE_DEST_UDP_PORT, MLX5_ROCE_UDP_PORT),
    ROCE(R_ROCE_MIN_SRC_UDP_PORT, MLX5_ROCE_MIN_SPORT),
    ROCE(R_ROCE_MAX_SRC_UDP_PORT, UINT16_MAX),

    ATOMIC(ATOMIC_OPERATIONS,
           MLX5_ATOMIC_OPS_CMP_SWAP | MLX5_ATOMIC_OPS_FETCH_ADD),
    ATOMIC(ATOMIC_SIZE_QP, IB_ATOMIC_BYTES),
    ATOMIC(SUPPORTED_ATOMIC_REQ_8B_ENDIANNESS_MODE_1, 1),
    ATOMIC(ATOMIC_REQ_8B_ENDIANNESS_MODE, 1, .writable = true, .initial = 0),

    RX_TABLE(FT_PROP_FT_SUPPORT, 1),
    RX_TABLE(FT_PROP_FLOW_MODIFY_EN, 1),
    RX_TABLE(FT_PROP_MODIFY_ROOT, 1),
    RX_TABLE(FT_PROP_IDENTIFIED_MISS_TABLE_MODE, 1),
    RX_TABLE(FT_PROP_FLOW_TABLE_MODIFY, 1),
    RX_TABLE(FT_PROP_IGNORE_FLOW_LEVEL, 1),
    RX_TABLE(FT_PROP_MAX_FT_LEVEL, UINT8_MAX),
    RX_TABLE(FT_PROP_LOG_MAX_FT_SIZE, MLX5_LOG_MAX_FLOWS),
    RX_TABLE(FT_PROP_LOG_MAX_FLOW, MLX5_LOG_MAX_FLOWS),
    RX_TABLE(FT_PROP_LOG_MAX_FT_NUM, MLX5_LOG_MAX_FLOW_TABLES),
    RX_TABLE(FT_PROP_LOG_MAX_DESTINATION, MLX5_LOG_MAX_DESTINATIONS),
    RX_MATCH(DMAC),
    RX_MATCH(SMAC),
    RX_MATCH(ETHER_TYPE),
    RX_MATCH(FIRST_VID),
    RX_MATCH(IP_VERSION),
    RX_MATCH(IP_PROTOCOL),
    RX_MATCH(SIP),
    RX_MATCH(DIP),
    RX_MATCH(TCP_SPORT),
    RX_MATCH(TCP_DPORT),
    RX_MATCH(UDP_SPORT),
    RX_MATCH(UDP_DPORT),
};

#define FOREACH_CAPABILITY(cap) \
    for (const Capability *cap = capabilities; \
         cap < capabilities + ARRAY_SIZE(capabilities); cap++)

static char *capability_name(const Capability *cap)
{
    return g_ascii_strdown(cap->name, -1);
}

void mlx5_caps_reset(Mlx5Caps *caps)
{
    memset(caps, 0, sizeof(*caps));
    FOREACH_CAPABILITY(cap) {
        mlx5_set(caps->maximum[cap->page], cap->field, cap->maximum);
        mlx5_set(caps->current[cap->page], cap->field,
                 cap->writable ? cap->initial : cap->maximum);
    }
}

Mlx5Rule mlx5_cap_check(Mlx5Object *obj, const char *what, uint64_t value,
                        Mlx5Field field)
{
    uint64_t limit = mlx5_cap(&mlx5_firmware_of(obj)->caps, field);

    if (value <= limit) {
        return MLX5_OK;
    }
    FOREACH_CAPABILITY(cap) {
        if (cap->page == MLX5_CAP_GENERAL && cap->field == field) {
            g_autofree char *name = capability_name(cap);

            return mlx5_report_on(obj, RULE_CAP_EXCEEDED, "%s is %" PRIu64
                                  ", but %s is %" PRIu64, what, value, name,
                                  limit);
        }
    }
    g_assert_not_reached();
}

Mlx5Rule mlx5_cap_forbid(Mlx5Object *obj, const char *what, bool wanted)
{
    return wanted ? mlx5_report_on(obj, RULE_CAP_MISSING,
                                   "%s is not advertised", what) : MLX5_OK;
}

static Mlx5Rule check_page(Mlx5Cmd *cmd, unsigned page)
{
    FOREACH_CAPABILITY(cap) {
        if (cap->page == page) {
            return MLX5_OK;
        }
    }
    return mlx5_cmd_refuse(cmd, RULE_CAP_MISSING,
                           "capability page 0x%x is not advertised", page);
}

Mlx5Rule mlx5_query_hca_cap(Mlx5Cmd *cmd)
{
    Mlx5Caps *caps = &cmd->fw->caps;
    unsigned page = cmd->op_mod >> 1;
    Mlx5Rule broken = check_page(cmd, page);

    if (!broken) {
        memcpy(mlx5_ptr(cmd->out, QUERY_HCA_CAP_OUT_CAPABILITY),
               cmd->op_mod & HCA_CAP_OPMOD_GET_CUR ? caps->current[page]
                                                   : caps->maximum[page],
               MLX5_CAP_PAGE_BYTES);
    }
    return broken;
}

/* Returns the first writable field of @wanted that is out of range, if any. */
static const Capability *find_excess(const Mlx5Caps *caps, unsigned page,
                                     const uint8_t *wanted)
{
    FOREACH_CAPABILITY(cap) {
        if (cap->page == page && cap->writable &&
            mlx5_get(wanted, cap->field) >
            mlx5_get(caps->maximum[page], cap->field)) {
            return cap;
        }
    }
    return NULL;
}

static void take_writable(Mlx5Caps *caps, unsigned page, const uint8_t *wanted)
{
    FOREACH_CAPABILITY(cap) {
        if (cap->page == page && cap->writable) {
            mlx5_copy(caps->current[page], wanted, cap->field);
        }
    }
}

/* Other fields are ignored: drivers send back what they read, or zeros. */
Mlx5Rule mlx5_set_hca_cap(Mlx5Cmd *cmd)
{
    const uint8_t *wanted = mlx5_ptr(cmd->in, SET_HCA_CAP_IN_CAPABILITY);
    unsigned page = cmd->op_mod >> 1;
    Mlx5Rule broken = check_page(cmd, page);
    const Capability *cap;

    if (broken) {
        return broken;
    }
    cap = find_excess(&cmd->fw->caps, page, wanted);
    if (cap) {
        g_autofree char *name = capability_name(cap);

        return mlx5_cmd_refuse(cmd, RULE_CAP_EXCEEDED, "%s is %" PRIu64
                               ", above the maximum of %" PRIu64, name,
                               mlx5_get(wanted, cap->field),
                               mlx5_get(cmd->fw->caps.maximum[page],
                                        cap->field));
    }
    take_writable(&cmd->fw->caps, page, wanted);
    return MLX5_OK;
}

/* What a stream promised its guest, we must be able to keep. */
static bool caps_are_possible(void *opaque, int version_id)
{
    Mlx5Caps *loaded = opaque;

    FOREACH_CAPABILITY(cap) {
        if (mlx5_get(loaded->maximum[cap->page], cap->field) > cap->maximum ||
            mlx5_get(loaded->current[cap->page], cap->field) > cap->maximum) {
            return false;
        }
    }
    return true;
}

const VMStateDescription vmstate_mlx5_caps = {
    .name = "mlx5emu/caps",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT8_2DARRAY(maximum, Mlx5Caps, MLX5_CAP_PAGES,
                              MLX5_CAP_PAGE_BYTES),
        VMSTATE_UINT8_2DARRAY(current, Mlx5Caps, MLX5_CAP_PAGES,
                              MLX5_CAP_PAGE_BYTES),
        VMSTATE_VALIDATE("capabilities are possible", caps_are_possible),
        VMSTATE_END_OF_LIST()
    },
};
