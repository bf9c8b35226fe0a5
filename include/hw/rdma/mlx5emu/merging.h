/*
 * mlx5emu: the values that turn on LRO and header-data split (SHAMPO)
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_MERGING_H
#define HW_RDMA_MLX5EMU_MERGING_H

enum {
    MLX5_TIRC_PACKET_MERGE_MASK_IPV4_LRO = 0x1,
    MLX5_TIRC_PACKET_MERGE_MASK_IPV6_LRO = 0x2,
};

enum {
    MLX5_RQC_SHAMPO_MATCH_CRITERIA_TYPE_NO_MATCH = 0x0,
    MLX5_RQC_SHAMPO_MATCH_CRITERIA_TYPE_EXTENDED = 0x1,
};

enum {
    MLX5_RQC_SHAMPO_NO_MATCH_ALIGNMENT_GRANULARITY_STRIDE = 0x1,
};

/* The units of three fields, as logarithms of bytes */
#define MLX5_LOG_UNIT_LRO_PAYLOAD   8
#define MLX5_LOG_UNIT_RESERVATION   12
#define MLX5_LOG_UNIT_HEADER_ENTRY  6

#endif
