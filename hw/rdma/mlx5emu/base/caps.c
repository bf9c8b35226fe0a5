/*
 * mlx5emu: capabilities
 * A capability is a promise: this table lists only what works, and the limits
 * that are enforced are read back from the pages that it fills.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/base/caps.h"
#include "hw/rdma/mlx5emu/base/limits.h"
#include "hw/rdma/mlx5emu/commands.h"
#include "hw/rdma/mlx5emu/descriptors.h"
#include "hw/rdma/mlx5emu/devx.h"
#include "hw/rdma/mlx5emu/registers.h"

#define GENERAL(name, ...)  { HCA_CAP_ ## name, #name, __VA_ARGS__ }
#define ETHERNET(name, ...) { MLX5_ETH_CAP(name), #name, __VA_ARGS__ }
#define ROCE(name, ...)     { MLX5_ROCE_CAP(name), #name, __VA_ARGS__ }
#define ATOMIC(name, ...)   { MLX5_ATOMIC_CAP(name), #name, __VA_ARGS__ }
#define FLOW(name, ...)     { MLX5_FLOW_CAP(name), #name, __VA_ARGS__ }
#define MATCH(name)         { MLX5_MATCH_CAP(name), #name, 1 }
#define QOS(name, ...)      { MLX5_QOS_CAP(name), #name, __VA_ARGS__ }
#define MEMIC(name, ...)    { MLX5_MEMIC_CAP(name), #name, __VA_ARGS__ }
#define ODP(service, name) \
    { MLX5_WITHIN(MLX5_ODP_CAPS(service), ODP_SERVICE_ ## name), \
      #service "_ODP_" #name, 1 }
#define ONLY(value)         value, .least = value

const Mlx5Capability mlx5_capabilities[] = {
    GENERAL(PORT_TYPE, MLX5_CAP_PORT_TYPE_ETH, .fixed = true),
    GENERAL(NUM_PORTS, 2, .least = 1, .fixed = true),
    GENERAL(CMDIF_CHECKSUM, MLX5_CHECKSUM_BOTH, .writable = true,
            .initial = MLX5_CHECKSUM_OUTPUT,
            .choices = BIT(MLX5_CHECKSUM_OFF) | BIT(MLX5_CHECKSUM_OUTPUT) |
                       BIT(MLX5_CHECKSUM_BOTH)),
    GENERAL(VPORT_GROUP_MANAGER, 1),    /* Linux sets pause only with it */
    GENERAL(PCAM_REG, 1),
    GENERAL(MCAM_REG, 1),
    GENERAL(LOG_PG_SZ, ONLY(MLX5_PAGE_SHIFT)),
    GENERAL(DEVICE_FREQUENCY_KHZ, MLX5_CLOCK_KHZ, .least = 1000),
    GENERAL(DEVICE_FREQUENCY_MHZ, MLX5_CLOCK_KHZ / 1000, .least = 1),

    GENERAL(UAR_SZ, MLX5_LOG_BAR_MIB),
    GENERAL(LOG_UAR_PAGE_SZ, 4, .writable = true, .initial = 0),
    GENERAL(BF, 1),
    GENERAL(LOG_BF_REG_SIZE, MLX5_LOG_BF_REGISTER, .least = 7),

    GENERAL(LOG_MAX_EQ, 6),
    GENERAL(LOG_MAX_EQ_SZ, 20),
    GENERAL(LOG_MAX_CQ, 16),
    GENERAL(LOG_MAX_CQ_SZ, 22),
    GENERAL(CQE_VERSION, 1),
    GENERAL(CQ_MODERATION, 1),
    GENERAL(CQ_PERIOD_MODE_MODIFY, 1),
    GENERAL(CQ_PERIOD_START_FROM_CQE, 1),
    GENERAL(CQE_COMPRESSION, 1),
    GENERAL(CQE_COMPRESSION_MAX_NUM, MLX5_MAX_COMPRESSED_CQES, .least = 2),
    GENERAL(MINI_CQE_RESP_STRIDE_INDEX, 1),
    GENERAL(CQ_RESIZE, 1),
    GENERAL(CQ_OI, 1),
    GENERAL(CQE_128_ALWAYS, 1),
    GENERAL(SCTR_DATA_CQE, 1),

    GENERAL(LOG_MAX_PD, 16),
    GENERAL(LOG_MAX_MKEY, 18),
    GENERAL(LOG_MAX_KLM_LIST_SIZE, MLX5_LOG_MAX_KLMS),
    GENERAL(MAX_INDIRECTION, MLX5_MAX_INDIRECTION),
    GENERAL(FIXED_BUFFER_SIZE, 1),
    GENERAL(UMR_PTR_RLKY, 1),
    GENERAL(IMAICL, 1),         /* memory windows */

    GENERAL(PG, 1),             /* on-demand paging */
    GENERAL(NULL_MKEY, 1),
    GENERAL(DUMP_FILL_MKEY, 1),
    GENERAL(UMR_EXTENDED_TRANSLATION_OFFSET, 1),
    GENERAL(SHO, 1),            /* signatures */
    GENERAL(SIGERR_DOMAIN_AND_SIG_TYPE, 1),
    GENERAL(DEVICE_MEMORY, 1),

    GENERAL(LOG_MAX_UCTX, 15),
    GENERAL(LOG_MAX_UMEM, 16),
    GENERAL(UCTX_CAP, MLX5_UCTX_CAP_RAW_TX),

    GENERAL(ROCE, 1),
    GENERAL(RC, 1),
    GENERAL(UC, 1),
    GENERAL(UD, 1),
    GENERAL(XRC, 1),
    GENERAL(ATOMIC, 1),
    GENERAL(LOG_MAX_QP, 17, .writable = true, .initial = 17),
    GENERAL(LOG_MAX_QP_SZ, 15),
    GENERAL(MAX_WQE_SZ_SQ, MLX5_MAX_SEND_WQE, .least = CTRL_BYTES),
    GENERAL(MAX_WQE_SZ_RQ, MLX5_MAX_RECV_WQE, .least = DATA_SEG_BYTES),
    GENERAL(LOG_MAX_MSG, MLX5_LOG_MAX_MESSAGE),
    GENERAL(LOG_MAX_RA_REQ_QP, MLX5_LOG_MAX_FETCHES),
    GENERAL(LOG_MAX_RA_RES_QP, MLX5_LOG_MAX_FETCHES),
    GENERAL(LOCAL_CA_ACK_DELAY, 16),
    GENERAL(PKEY_TABLE_SIZE, 1, .writable = true, .initial = 1),
    GENERAL(LOG_MAX_SRQ, 16),
    GENERAL(LOG_MAX_RMP, 16),
    GENERAL(LOG_MAX_SRQ_SZ, 15),
    GENERAL(LOG_MAX_XRCD, 16),
    GENERAL(DCT, 1),
    GENERAL(COMPACT_ADDRESS_VECTOR, 1),
    GENERAL(MAX_WQE_SZ_SQ_DC, MLX5_MAX_SEND_WQE, .least = CTRL_BYTES),
    GENERAL(LOG_MAX_RA_REQ_DC, MLX5_LOG_MAX_FETCHES),
    GENERAL(LOG_MAX_RA_RES_DC, MLX5_LOG_MAX_FETCHES),
    GENERAL(TAG_MATCHING, 1),
    GENERAL(RNDV_OFFLOAD_RC, 1),
    GENERAL(LOG_TAG_MATCHING_LIST_SZ, MLX5_LOG_MAX_TAGS),
    GENERAL(LOG_MAX_XRQ, 10),
    GENERAL(LOG_MAX_MCG, 10),
    GENERAL(MAX_QP_MCG, 240),
    GENERAL(BLOCK_LB_MC, 1),
    GENERAL(WQ_SIGNATURE, 1),
    GENERAL(QPC_EXTENSION, 1),
    GENERAL(QP_ERROR_SYNDROME, 1),
    GENERAL(ROCE_ACCL, 1),      /* adaptive retransmission */

    GENERAL(IB_VIRT, 1),
    GENERAL(SET_DETH_SQPN, 1),

    GENERAL(VPORT_COUNTERS, 1),
    GENERAL(MAX_QP_CNT, 255),
    GENERAL(OUT_OF_SEQ_CNT, 1),
    GENERAL(RETRANSMISSION_Q_COUNTERS, 1),
    GENERAL(ENHANCED_ERROR_Q_COUNTERS, 1),
    GENERAL(RTS2RTS_QP_COUNTERS_SET_ID, 1),
    GENERAL(MODIFY_RQ_COUNTER_SET_ID, 1),
    GENERAL(NIC_RECEIVE_STEERING_DISCARD, 1),
    GENERAL(CC_QUERY_ALLOWED, 1),
    GENERAL(PKV, 1),
    GENERAL(QKV, 1),

    GENERAL(ETH_NET_OFFLOADS, 1),
    GENERAL(NIC_FLOW_TABLE, 1),
    GENERAL(QOS, 1),
    GENERAL(MAX_FLOW_COUNTER_15_0, UINT16_MAX),
    GENERAL(LOG_MAX_FLOW_COUNTER_BULK, 15, .least = 2),
    GENERAL(STRIDING_RQ, 1),
    GENERAL(EXT_STRIDE_NUM_RANGE, 1),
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
    GENERAL(DISABLE_LOCAL_LB_UC, 1),
    GENERAL(DISABLE_LOCAL_LB_MC, 1),

    ETHERNET(CSUM_CAP, 1),
    ETHERNET(CQE_CHECKSUM_FULL, 1),
    ETHERNET(VLAN_CAP, 1),
    ETHERNET(WQE_VLAN_INSERT, 1),
    ETHERNET(MAX_LSO_CAP, MLX5_LOG_MAX_LSO),
    ETHERNET(RSS_IND_TBL_CAP, 11),
    ETHERNET(SELF_LB_EN_MODIFIABLE, 1),
    ETHERNET(WQE_INLINE_MODE, MLX5_CAP_INLINE_MODE_NOT_REQUIRED),
    ETHERNET(REG_UMR_SQ, 1),
    ETHERNET(ENHANCED_MULTI_PKT_SEND_WQE, 1),
    ETHERNET(TUNNEL_STATELESS_VXLAN, 1),
    ETHERNET(MAX_VXLAN_UDP_PORTS, MLX5_VXLAN_PORTS, .least = 1),
    ETHERNET(TUNNEL_STATELESS_GRE, 1),
    ETHERNET(TUNNEL_STATELESS_IP_OVER_IP, 1),

    ROCE(ROCE_VERSION, MLX5_ROCE_VERSION_1_CAP | MLX5_ROCE_VERSION_2_CAP,
         .choices = BIT(0) | BIT(1) | BIT(4) | BIT(5)),
    ROCE(L3_TYPE, MLX5_ROCE_L3_TYPE_IPV4_CAP | MLX5_ROCE_L3_TYPE_IPV6_CAP,
         .choices = BIT(0) | BIT(2) | BIT(4) | BIT(6)),
    ROCE(ROCE_ADDRESS_TABLE_SIZE, MLX5_GIDS),
    ROCE(R_ROCE_DEST_UDP_PORT, ONLY(MLX5_ROCE_UDP_PORT)),
    ROCE(R_ROCE_MIN_SRC_UDP_PORT, MLX5_ROCE_MIN_SPORT),
    ROCE(R_ROCE_MAX_SRC_UDP_PORT, UINT16_MAX, .least = MLX5_ROCE_MIN_SPORT),

    ATOMIC(ATOMIC_OPERATIONS,
           MLX5_ATOMIC_OPS_CMP_SWAP | MLX5_ATOMIC_OPS_FETCH_ADD |
           MLX5_ATOMIC_OPS_EXTENDED_CMP_SWAP |
           MLX5_ATOMIC_OPS_EXTENDED_FETCH_ADD),
    ATOMIC(ATOMIC_SIZE_QP, 4 | 8, .choices = BIT(0) | BIT(8) | BIT(4 | 8)),
    ATOMIC(ATOMIC_SIZE_DC, 4 | 8, .choices = BIT(0) | BIT(8) | BIT(4 | 8)),
    ATOMIC(SUPPORTED_ATOMIC_REQ_8B_ENDIANNESS_MODE_1, 1),
    ATOMIC(ATOMIC_REQ_8B_ENDIANNESS_MODE, 1, .writable = true, .initial = 0),

    ODP(RC, SEND),
    ODP(RC, RECEIVE),
    ODP(RC, WRITE),
    ODP(RC, READ),
    ODP(RC, ATOMIC),
    ODP(RC, SRQ_RECEIVE),
    ODP(XRC, SEND),
    ODP(XRC, WRITE),
    ODP(XRC, READ),
    ODP(XRC, ATOMIC),
    ODP(XRC, SRQ_RECEIVE),
    ODP(DC, SEND),
    ODP(DC, WRITE),
    ODP(DC, READ),
    ODP(DC, ATOMIC),
    ODP(DC, SRQ_RECEIVE),
    ODP(UD, SEND),

    MEMIC(MEMIC, 1),
    MEMIC(MEMIC_BAR_SIZE, ONLY(MLX5_MEMIC_BYTES)),
    MEMIC(MAX_MEMIC_SIZE, MLX5_MEMIC_BYTES / 2),
    MEMIC(LOG_MIN_MEMIC_ALLOC_SIZE, ONLY(MLX5_MEMIC_LOG_UNIT)),
    MEMIC(LOG_MAX_MEMIC_ADDR_ALIGNMENT, MLX5_PAGE_SHIFT - MLX5_MEMIC_LOG_UNIT),

    QOS(PACKET_PACING, 1),
    QOS(PACKET_PACING_UID, 1),
    QOS(PACKET_PACING_MIN_RATE, ONLY(1)),       /* in kbit/s */
    QOS(PACKET_PACING_MAX_RATE, 100000000),
    QOS(PACKET_PACING_RATE_TABLE_SIZE, 1024, .least = 1),

    FLOW(FT_SUPPORT, 1),
    FLOW(FLOW_MODIFY_EN, 1),
    FLOW(MODIFY_ROOT, 1),
    FLOW(IDENTIFIED_MISS_TABLE_MODE, 1),
    FLOW(FLOW_TABLE_MODIFY, 1),
    FLOW(IGNORE_FLOW_LEVEL, 1),
    FLOW(MAX_FT_LEVEL, UINT8_MAX),
    FLOW(LOG_MAX_FT_SIZE, MLX5_LOG_MAX_FLOWS),
    FLOW(LOG_MAX_FLOW, MLX5_LOG_MAX_FLOWS),
    FLOW(LOG_MAX_FT_NUM, MLX5_LOG_MAX_FLOW_TABLES),
    FLOW(LOG_MAX_DESTINATION, MLX5_LOG_MAX_DESTINATIONS),
    FLOW(FLOW_COUNTER, 1),
    FLOW(LOG_MAX_FLOW_COUNTER, MLX5_LOG_COUNTERS_PER_FLOW),
    MATCH(OUTER_DMAC), MATCH(INNER_DMAC),
    MATCH(OUTER_SMAC), MATCH(INNER_SMAC),
    MATCH(OUTER_ETHER_TYPE), MATCH(INNER_ETHER_TYPE),
    MATCH(OUTER_FIRST_PRIO), MATCH(INNER_FIRST_PRIO),
    MATCH(OUTER_FIRST_CFI), MATCH(INNER_FIRST_CFI),
    MATCH(OUTER_FIRST_VID), MATCH(INNER_FIRST_VID),
    MATCH(OUTER_IP_VERSION), MATCH(INNER_IP_VERSION),
    MATCH(OUTER_IP_PROTOCOL), MATCH(INNER_IP_PROTOCOL),
    MATCH(OUTER_IP_DSCP), MATCH(INNER_IP_DSCP),
    MATCH(OUTER_IP_ECN), MATCH(INNER_IP_ECN),
    MATCH(OUTER_FRAG), MATCH(INNER_FRAG),
    MATCH(OUTER_SIP), MATCH(INNER_SIP),
    MATCH(OUTER_DIP), MATCH(INNER_DIP),
    MATCH(OUTER_TCP_SPORT), MATCH(INNER_TCP_SPORT),
    MATCH(OUTER_TCP_DPORT), MATCH(INNER_TCP_DPORT),
    MATCH(OUTER_TCP_FLAGS), MATCH(INNER_TCP_FLAGS),
    MATCH(OUTER_UDP_SPORT), MATCH(INNER_UDP_SPORT),
    MATCH(OUTER_UDP_DPORT), MATCH(INNER_UDP_DPORT),
    MATCH(OUTER_SECOND_PRIO),
    MATCH(OUTER_SECOND_CFI),
    MATCH(OUTER_SECOND_VID),
    MATCH(OUTER_IPV4_TTL),
    MATCH(OUTER_GRE_PROTOCOL),
    MATCH(OUTER_GRE_KEY),
    MATCH(OUTER_VXLAN_VNI),
    { }
};

static const struct {
    const char *name;
    Mlx5Field advertised_by;
} page_types[MLX5_CAP_PAGES] = {
    [MLX5_CAP_GENERAL] = { "general" },
    [MLX5_CAP_ETHERNET_OFFLOADS] = {
        "ethernet-offloads", HCA_CAP_ETH_NET_OFFLOADS,
    },
    [MLX5_CAP_ODP] = { "odp", HCA_CAP_PG },
    [MLX5_CAP_ATOMIC] = { "atomic", HCA_CAP_ATOMIC },
    [MLX5_CAP_ROCE] = { "roce", HCA_CAP_ROCE },
    [MLX5_CAP_FLOW_TABLE] = { "flow-table", HCA_CAP_NIC_FLOW_TABLE },
    [MLX5_CAP_QOS] = { "qos", HCA_CAP_QOS },
    [MLX5_CAP_DEV_MEM] = { "device-memory", HCA_CAP_DEVICE_MEMORY },
};

const char *mlx5_cap_page_name(unsigned page)
{
    return page_types[page].name;
}

bool mlx5_cap_page_is_advertised(const Mlx5Caps *caps, unsigned page)
{
    return page == MLX5_CAP_GENERAL ||
           (page < MLX5_CAP_PAGES && page_types[page].advertised_by &&
            mlx5_get(caps->current, page_types[page].advertised_by));
}

static void place_device_memory(uint8_t *pages)
{
    mlx5_set(pages, MLX5_MEMIC_CAP(MEMIC_BAR_START_ADDR),
             (MiB << mlx5_get(pages, HCA_CAP_UAR_SZ)) - MLX5_MEMIC_BYTES);
}

void mlx5_caps_reset(Mlx5Caps *caps)
{
    uint8_t *maximum = memcpy(caps->maximum, caps->configured, MLX5_CAP_BYTES);
    uint32_t khz = MIN(mlx5_get(maximum, HCA_CAP_DEVICE_FREQUENCY_KHZ),
                       mlx5_get(maximum, HCA_CAP_DEVICE_FREQUENCY_MHZ) * 1000);

    /* Two fields describe one clock. */
    mlx5_set(maximum, HCA_CAP_DEVICE_FREQUENCY_KHZ, khz);
    mlx5_set(maximum, HCA_CAP_DEVICE_FREQUENCY_MHZ, khz / 1000);

    place_device_memory(maximum);
    memcpy(caps->current, maximum, MLX5_CAP_BYTES);
    MLX5_FOREACH_CAPABILITY(cap) {
        if (cap->writable) {
            mlx5_set(caps->current, cap->field,
                     MIN(cap->initial, mlx5_get(maximum, cap->field)));
        }
    }
}

char *mlx5_cap_name(Mlx5Field field)
{
    MLX5_FOREACH_CAPABILITY(cap) {
        if (cap->field == field) {
            return g_ascii_strdown(cap->token, -1);
        }
    }
    g_assert_not_reached();
}

bool mlx5_cap_is_possible(const Mlx5Capability *cap, uint64_t value)
{
    return value >= cap->least && value <= cap->most &&
           (!cap->choices || cap->choices & BIT(value));
}

char *mlx5_cap_describe(const Mlx5Capability *cap)
{
    GString *text = g_string_new(NULL);

    if (cap->choices) {
        for (unsigned value = 0; value < cap->most; value++) {
            if (cap->choices & BIT(value)) {
                g_string_append_printf(text, "%u or ", value);
            }
        }
    } else if (cap->least < cap->most) {
        g_string_append_printf(text, "%u %s ", cap->least,
                               cap->most - cap->least > 1 ? "to" : "or");
    }
    g_string_append_printf(text, "%u", cap->most);
    return g_string_free(text, false);
}

static bool has_only_known_fields(const uint8_t *pages)
{
    g_autofree uint8_t *known = g_malloc0(MLX5_CAP_BYTES);

    MLX5_FOREACH_CAPABILITY(cap) {
        mlx5_copy(known, pages, cap->field);
    }
    place_device_memory(known);
    return !memcmp(known, pages, MLX5_CAP_BYTES);
}

/* Format 1 named a register for flow meters, though it had no meters. */
static bool forget_meters(void *opaque, int version_id)
{
    Mlx5Caps *loaded = opaque;

    mlx5_set(loaded->maximum, MLX5_QOS_CAP(FLOW_METER_REG_ID), 0);
    mlx5_set(loaded->current, MLX5_QOS_CAP(FLOW_METER_REG_ID), 0);
    return true;
}

/* What a stream promised its guest, we must be able to keep. */
static bool caps_are_possible(void *opaque, int version_id)
{
    Mlx5Caps *loaded = opaque;

    MLX5_FOREACH_CAPABILITY(cap) {
        uint32_t maximum = mlx5_get(loaded->maximum, cap->field);
        uint32_t current = mlx5_get(loaded->current, cap->field);

        if (!mlx5_cap_is_possible(cap, maximum) ||
            !mlx5_cap_is_possible(cap, current) ||
            (cap->fixed && (maximum != current ||
                            maximum != mlx5_get(loaded->configured,
                                                cap->field)))) {
            return false;
        }
    }
    return has_only_known_fields(loaded->maximum) &&
           has_only_known_fields(loaded->current);
}

const VMStateDescription vmstate_mlx5_caps = {
    .name = "mlx5emu/caps",
    .fields = (const VMStateField[]) {
        VMSTATE_BUFFER(maximum, Mlx5Caps),
        VMSTATE_BUFFER(current, Mlx5Caps),
        VMSTATE_VALIDATE("there are no meters", forget_meters),
        VMSTATE_VALIDATE("capabilities are possible", caps_are_possible),
        VMSTATE_END_OF_LIST()
    },
};
