/*
 * mlx5emu: the most that a guest can have of each thing
 * Capabilities advertise most of these, and may be set lower.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_MLX5_LIMITS_H
#define HW_RDMA_MLX5EMU_MLX5_LIMITS_H

#include "qemu/units.h"

/* Host memory that a guest's objects may take */
#define MLX5_MEMORY_LIMIT           (192 * MiB)
#define MLX5_VF_MEMORY_LIMIT        (32 * MiB)

/*
 * Send WQEs that are under way count too. A QP's oldest may pass the limit by
 * the reserve; the others are fetched only while all take less than the pool.
 */
#define MLX5_WORK_RESERVE           (12 * MiB)
#define MLX5_WORK_POOL              (8 * MiB)

#define MLX5_MAX_COMMAND_INPUT      (16 * MiB)
#define MLX5_MAX_COMMAND_OUTPUT     (1 * MiB)

#define MLX5_VECTORS                64
#define MLX5_LOG_BAR_MIB            5
#define MLX5_LOG_BF_REGISTER        9
#define MLX5_CLOCK_KHZ              1000000

/* Two PFs and their VFs fill the 256 functions that ARI allows. */
#define MLX5_MAX_VFS                127
#define MLX5_VF_VECTORS             12      /* unless the PF says otherwise */
#define MLX5_VF_VECTOR_POOL         1536
#define MLX5_VF_LOG_BAR_MIB         0
#define MLX5_VF_LOG_MAX_QP          13
#define MLX5_VF_BACKLOG_BYTES       (2 * MiB)

/* A sub-function has the limits of a VF, and its PF's interrupts. */
#define MLX5_MAX_SFS                64
#define MLX5_FIRST_SF               (1 + MLX5_MAX_VFS)
#define MLX5_FUNCTION_IDS           (MLX5_FIRST_SF + MLX5_MAX_SFS)

#define MLX5_MAX_SEND_WQE           1024
#define MLX5_MAX_RECV_WQE           512
#define MLX5_LOG_MAX_MESSAGE        30
#define MLX5_LOG_MAX_RD_ATOMIC      4
#define MLX5_MAX_COMPRESSED_CQES    64

/* mlx5e sends twice what a card advertises, as it never reads the size. */
#define MLX5_LOG_ADVERTISED_LSO     18
#define MLX5_LOG_MAX_LSO            19

#define MLX5_MAX_INDIRECTION        4
#define MLX5_LOG_MAX_KLMS           16

#define MLX5_LOG_MAX_TAGS           7
#define MLX5_LOG_MAX_MEMCPY         20
#define MLX5_MAX_RESERVED_QPNS      65536
#define MLX5_MEMIC_BYTES            (256 * KiB)

/* The DC initiators that all targets together are in touch with */
#define MLX5_LOG_MAX_DCI_STREAMS    4
#define MLX5_MAX_CRYPTO_LOGINS      1024
#define MLX5_MAX_DC_RESPONDERS      4096

#define MLX5_GIDS                   256
#define MLX5_LOG_MAX_UC_LIST        7
#define MLX5_LOG_MAX_MC_LIST        10
#define MLX5_LOG_MAX_VLAN_LIST      12
#define MLX5_VXLAN_PORTS            8
#define MLX5_VXLAN_UDP_PORT         4789
#define MLX5_ROCE_MIN_SPORT         0xc000

#define MLX5_LOG_MAX_FLOW_TABLES    10
#define MLX5_LOG_MAX_FLOW_GROUPS    12
#define MLX5_LOG_MAX_FLOWS          16
#define MLX5_LOG_MAX_DESTINATIONS   5
#define MLX5_LOG_MAX_FDB_DESTINATIONS 8
#define MLX5_LOG_COUNTERS_PER_FLOW  1
#define MLX5_MAX_EQUAL_FLOWS        128
#define MLX5_MAX_REWRITE_ACTIONS    32
#define MLX5_MAX_REFORMAT_BYTES     128
#define MLX5_MAX_SCHEDULING_ELEMENTS 512
#define MLX5_MAX_NIC_TSAR_DEPTH     16
#define MLX5_MAX_BW_SHARE           100
#define MLX5_MAX_SAMPLERS           1024

/* Addresses; only what is written takes memory. An STE can point at 2^22. */
#define MLX5_LOG_STEERING_ICM       31
#define MLX5_LOG_ACTION_ICM         22
#define MLX5_MAX_ICM_BLOCKS         128

#endif
