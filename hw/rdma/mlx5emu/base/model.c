/*
 * mlx5emu: the adapters that we can be, and their kinds of link
 *
 * A model or a link is what it lacks of the table in caps.c.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/base/model.h"
#include "hw/rdma/mlx5emu/management.h"
#include "hw/rdma/mlx5emu/registers.h"

#define LIMITS(...) ((const Mlx5CapLimit[]) { __VA_ARGS__, { 0 } })
#define ODP_ATOMIC(service) \
    MLX5_WITHIN(MLX5_ODP_CAPS(service), ODP_SERVICE_ATOMIC)

const QEnumLookup mlx5_link_names = {
    .array = (const char *const[]) {
        [MLX5_LINK_ETH] = "eth",
        [MLX5_LINK_IB] = "ib",
    },
    .size = MLX5_LINK__MAX,
};

const QEnumLookup mlx5_model_names = {
    .array = (const char *const[]) {
        [MLX5_MODEL_CONNECTX5] = "connectx5",
        [MLX5_MODEL_CONNECTX4] = "connectx4",
        [MLX5_MODEL_CONNECTIB] = "connectib",
    },
    .size = MLX5_MODEL__MAX,
};

static const Mlx5CapLimit *const link_limits[MLX5_LINK__MAX] = {
    [MLX5_LINK_ETH] = LIMITS(
        { HCA_CAP_IB_VIRT, 0 },
        { HCA_CAP_COMPACT_ADDRESS_VECTOR, 0 },
        { HCA_CAP_TAG_MATCHING, 0 },
        { HCA_CAP_RNDV_OFFLOAD_RC, 0 },
        { HCA_CAP_SET_DETH_SQPN, 0 }),
    [MLX5_LINK_IB] = LIMITS(
        { HCA_CAP_PORT_TYPE, MLX5_CAP_PORT_TYPE_IB },
        { HCA_CAP_VPORT_GROUP_MANAGER, 0 },
        { HCA_CAP_ROCE, 0 },
        { HCA_CAP_ROCE_ACCL, 0 },
        { HCA_CAP_CC_QUERY_ALLOWED, 0 },
        { HCA_CAP_ETH_NET_OFFLOADS, 0 },
        { HCA_CAP_NIC_FLOW_TABLE, 0 },
        { HCA_CAP_QOS, 0 },
        { HCA_CAP_NIC_RECEIVE_STEERING_DISCARD, 0 },
        { HCA_CAP_MAX_FLOW_COUNTER_15_0, 0 },
        { HCA_CAP_STRIDING_RQ, 0 },
        { HCA_CAP_CQE_COMPRESSION, 0 },
        { HCA_CAP_DISABLE_LOCAL_LB_UC, 0 },
        { HCA_CAP_DISABLE_LOCAL_LB_MC, 0 }),
};

const Mlx5Model mlx5_models[MLX5_MODEL__MAX] = {
    [MLX5_MODEL_CONNECTX5] = {
        .device_id = MLX5_PCI_DEVICE_CX5,
        .fw_major = 16,
        .fw_minor = 35,
        .issi = 1,
        .links = BIT(MLX5_LINK_ETH) | BIT(MLX5_LINK_IB),
        .extended_speeds = IB_LINK_SPEED_EXT_ACTIVE_14 |
                           IB_LINK_SPEED_EXT_ACTIVE_25,
        .limits = LIMITS(
            { HCA_CAP_NUM_PORTS, 1 },
            { HCA_CAP_LOG_MAX_QP, 16 }),
    },
    [MLX5_MODEL_CONNECTX4] = {
        .device_id = MLX5_PCI_DEVICE_CX4,
        .fw_major = 12,
        .fw_minor = 28,
        .issi = 1,
        .links = BIT(MLX5_LINK_ETH) | BIT(MLX5_LINK_IB),
        .extended_speeds = IB_LINK_SPEED_EXT_ACTIVE_14 |
                           IB_LINK_SPEED_EXT_ACTIVE_25,
        .limits = LIMITS(
            { HCA_CAP_NUM_PORTS, 1 },
            { HCA_CAP_LOG_MAX_QP, 16 },
            { HCA_CAP_CQE_128_ALWAYS, 0 },
            { HCA_CAP_CQ_PERIOD_MODE_MODIFY, 0 },
            { HCA_CAP_QPC_EXTENSION, 0 },
            { HCA_CAP_QP_ERROR_SYNDROME, 0 },
            { HCA_CAP_ROCE_ACCL, 0 },
            { HCA_CAP_STRIDING_RQ, 0 },
            { HCA_CAP_EXT_STRIDE_NUM_RANGE, 0 },
            { HCA_CAP_TAG_MATCHING, 0 },
            { HCA_CAP_RNDV_OFFLOAD_RC, 0 },
            { HCA_CAP_DEVICE_MEMORY, 0 },
            { HCA_CAP_MINI_CQE_RESP_STRIDE_INDEX, 0 },
            { MLX5_ETH_CAP(ENHANCED_MULTI_PKT_SEND_WQE), 0 },
            { MLX5_ETH_CAP(TUNNEL_STATELESS_IP_OVER_IP), 0 },
            { MLX5_ETH_CAP(CQE_CHECKSUM_FULL), 0 },
            { MLX5_ETH_CAP(WQE_VLAN_INSERT), 0 },
            { MLX5_ETH_CAP(WQE_INLINE_MODE), MLX5_CAP_INLINE_MODE_L2 },
            { MLX5_FLOW_CAP(IGNORE_FLOW_LEVEL), 0 }),
    },
    [MLX5_MODEL_CONNECTIB] = {
        .device_id = MLX5_PCI_DEVICE_CIB,
        .fw_major = 10,
        .fw_minor = 16,
        .issi = 0,
        .links = BIT(MLX5_LINK_IB),
        .extended_speeds = IB_LINK_SPEED_EXT_ACTIVE_14,
        .limits = LIMITS(
            { HCA_CAP_IB_VIRT, 0 },
            { HCA_CAP_SET_DETH_SQPN, 0 },
            { HCA_CAP_MAX_QP_MCG, 48 },
            { HCA_CAP_QPC_EXTENSION, 0 },
            { HCA_CAP_QP_ERROR_SYNDROME, 0 },
            { HCA_CAP_PCAM_REG, 0 },
            { HCA_CAP_MCAM_REG, 0 },
            { HCA_CAP_FIXED_BUFFER_SIZE, 0 },
            { HCA_CAP_VPORT_COUNTERS, 0 },
            { HCA_CAP_CQE_VERSION, 0 },
            { HCA_CAP_CQE_128_ALWAYS, 0 },
            { HCA_CAP_CQ_PERIOD_MODE_MODIFY, 0 },
            { HCA_CAP_MAX_QP_CNT, 0 },
            { HCA_CAP_OUT_OF_SEQ_CNT, 0 },
            { HCA_CAP_RETRANSMISSION_Q_COUNTERS, 0 },
            { HCA_CAP_ENHANCED_ERROR_Q_COUNTERS, 0 },
            { HCA_CAP_RTS2RTS_QP_COUNTERS_SET_ID, 0 },
            { HCA_CAP_MODIFY_RQ_COUNTER_SET_ID, 0 },
            { HCA_CAP_LOG_MAX_TRANSPORT_DOMAIN, 0 },
            { HCA_CAP_LOG_MAX_SQ, 0 },
            { HCA_CAP_LOG_MAX_RMP, 0 },
            { HCA_CAP_LOG_MAX_UCTX, 0 },
            { HCA_CAP_DCT, 0 },
            { HCA_CAP_COMPACT_ADDRESS_VECTOR, 0 },
            { HCA_CAP_TAG_MATCHING, 0 },
            { HCA_CAP_RNDV_OFFLOAD_RC, 0 },
            { HCA_CAP_DEVICE_MEMORY, 0 },
            { HCA_CAP_DUMP_FILL_MKEY, 0 },
            { ODP_ATOMIC(RC), 0 },
            { ODP_ATOMIC(XRC), 0 },
            { ODP_ATOMIC(DC), 0 },
            { MLX5_ATOMIC_CAP(SUPPORTED_ATOMIC_REQ_8B_ENDIANNESS_MODE_1), 0 },
            { MLX5_ATOMIC_CAP(ATOMIC_REQ_8B_ENDIANNESS_MODE), 0 }),
    },
};

static uint32_t apply(const Mlx5CapLimit *limit, Mlx5Field field, uint32_t most)
{
    while (limit->field && limit->field != field) {
        limit++;
    }
    return limit->field ? MIN(limit->most, most) : most;
}

uint32_t mlx5_model_cap(Mlx5ModelType model, Mlx5LinkType link,
                        const Mlx5Capability *cap)
{
    return apply(mlx5_models[model].limits, cap->field,
                 apply(link_limits[link], cap->field, cap->most));
}
