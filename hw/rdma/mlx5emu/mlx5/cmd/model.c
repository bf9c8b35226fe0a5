/*
 * mlx5emu: the adapters that we can be, and their kinds of link
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/devx.h"
#include "hw/rdma/mlx5emu/management.h"
#include "hw/rdma/mlx5emu/mlx5/cmd/model.h"
#include "hw/rdma/mlx5emu/mlx5/limits.h"
#include "hw/rdma/mlx5emu/registers.h"

#define LIMITS(...) ((const Mlx5CapLimit[]) { __VA_ARGS__, { 0 } })
#define HAS         MLX5_HAS
#define EDR         (IB_LINK_SPEED_EXT_ACTIVE_14 | IB_LINK_SPEED_EXT_ACTIVE_25)

#define CONNECTX4_FEATURES \
    (HAS(BASE) | HAS(ETHERNET) | HAS(ISSI_1) | HAS(COUNTERS) | \
     HAS(DIRECT_VERBS) | HAS(ATOMICS) | HAS(SRIOV) | HAS(ESWITCH) | \
     HAS(LAG) | HAS(OPERATION) | HAS(PATH_MIGRATION))
#define CONNECTX5_FEATURES \
    (CONNECTX4_FEATURES | HAS(QUEUE_EXTENSIONS) | HAS(STRIDE_OPTIONS) | \
     HAS(TAG_MATCHING) | HAS(DEVICE_MEMORY) | HAS(ETHERNET_OFFLOADS) | \
     HAS(FLOW_ACTIONS) | HAS(HAIRPIN) | HAS(ESWITCH_ACTIONS) | \
     HAS(SUBFUNCTIONS))

#define ONE_PORT        { HCA_CAP_NUM_PORTS, 1 }
#define FEWER_QPS       { HCA_CAP_LOG_MAX_QP, 16 }
#define SHORTER_LSO     { MLX5_ETH_CAP(MAX_LSO_CAP), MLX5_LOG_ADVERTISED_LSO }
#define ONLY_RAW_TX     { HCA_CAP_UCTX_CAP, MLX5_UCTX_CAP_RAW_TX }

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
        [MLX5_MODEL_CONNECTX7] = "connectx7",
    },
    .size = MLX5_MODEL__MAX,
};

const Mlx5Model mlx5_models[MLX5_MODEL__MAX] = {
    [MLX5_MODEL_CONNECTX5] = {
        .device_id = MLX5_PCI_DEVICE_CX5,
        .vf_device_id = MLX5_PCI_DEVICE_CX5_VF,
        .chip = &(const Mlx5Chip) { "ConnectX-5", 0x20d, 0xb5e04, 3 },
        .fw_major = 16,
        .fw_minor = 35,
        .issi = 1,
        .links = BIT(MLX5_LINK_ETH) | BIT(MLX5_LINK_IB),
        .extended_speeds = EDR,
        .features = CONNECTX5_FEATURES,
        .limits = LIMITS(ONE_PORT, FEWER_QPS, SHORTER_LSO, ONLY_RAW_TX),
    },
    [MLX5_MODEL_CONNECTX4] = {
        .device_id = MLX5_PCI_DEVICE_CX4,
        .vf_device_id = MLX5_PCI_DEVICE_CX4_VF,
        .chip = &(const Mlx5Chip) { "ConnectX-4", 0x209, 0xb0004, 1 },
        .fw_major = 12,
        .fw_minor = 28,
        .issi = 1,
        .links = BIT(MLX5_LINK_ETH) | BIT(MLX5_LINK_IB),
        .extended_speeds = EDR,
        .features = CONNECTX4_FEATURES,
        .limits = LIMITS(ONE_PORT, FEWER_QPS, SHORTER_LSO, ONLY_RAW_TX),
    },
    [MLX5_MODEL_CONNECTIB] = {
        .device_id = MLX5_PCI_DEVICE_CIB,
        .fw_major = 10,
        .fw_minor = 16,
        .issi = 0,
        .links = BIT(MLX5_LINK_IB),
        .extended_speeds = IB_LINK_SPEED_EXT_ACTIVE_14,
        .features = HAS(BASE) | HAS(STRIDE_OPTIONS) | HAS(PATH_MIGRATION),
        .limits = LIMITS({ HCA_CAP_MAX_QP_MCG, 48 }, ONLY_RAW_TX),
    },
    [MLX5_MODEL_CONNECTX7] = {
        .device_id = MLX5_PCI_DEVICE_CX7,
        .vf_device_id = MLX5_PCI_DEVICE_CX7_VF,
        .chip = &(const Mlx5Chip) { "ConnectX-7", 0x218, 0xb5f04, 4 },
        .fw_major = 28,
        .fw_minor = 39,
        .issi = 1,
        .links = BIT(MLX5_LINK_ETH) | BIT(MLX5_LINK_IB),
        .extended_speeds = EDR,
        .has_extended_ptys = true,
        .features = CONNECTX5_FEATURES | HAS(QP_OPTIONS) | HAS(MEMCPY) |
                    HAS(SOFTWARE_STEERING) | HAS(ESWITCH_SOFTWARE_STEERING) |
                    HAS(RECEIVE_ACTIONS) | HAS(GENERAL_2) |
                    HAS(HEADER_EDITS) | HAS(SEND_OPTIONS) |
                    HAS(LAG_OPTIONS) | HAS(MEMIC_OPERATIONS) |
                    HAS(NIC_SCHEDULING) | HAS(PACKET_MERGING) | HAS(AES_XTS) |
                    HAS(WRAPPED_KEYS) | HAS(SOFTWARE_PARSER) | HAS(TLS) |
                    HAS(IPSEC) | HAS(REAL_TIME),
        .limits = LIMITS(ONE_PORT, FEWER_QPS, SHORTER_LSO),
    },
};

static uint32_t apply(const Mlx5CapLimit *limit, Mlx5Field field, uint32_t most)
{
    while (limit->field && limit->field != field) {
        limit++;
    }
    return limit->field ? MIN(limit->most, most) : most;
}

uint32_t mlx5_model_cap(Mlx5ModelType type, Mlx5LinkType link,
                        const Mlx5Capability *wanted)
{
    const Mlx5Model *model = &mlx5_models[type];

    for (uint64_t rest = model->features; rest; rest &= rest - 1) {
        MLX5_FOREACH_IN_FEATURE(cap, ctz64(rest)) {
            if (cap == wanted && (cap->links ?: BIT(link)) & BIT(link)) {
                return apply(model->limits, cap->field, cap->most);
            }
        }
    }
    return 0;
}
