/*
 * mlx5emu: what lies where in the adapter's internal memory (ICM)
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_MLX5_CMD_ICM_MAP_H
#define HW_RDMA_MLX5EMU_MLX5_CMD_ICM_MAP_H

#include "hw/rdma/mlx5emu/mlx5/cmd/command.h"

/*
 * An address has 40 bits, and those from 32 up say what lies there. Drivers own
 * the first three areas. In the others, each object has the room of one STE.
 */
typedef enum Mlx5IcmArea {
    MLX5_ICM_STEERING = 1,
    MLX5_ICM_ACTIONS,
    MLX5_ICM_PATTERNS,
    MLX5_ICM_DROP = 0x10,
    MLX5_ICM_ALLOW,
    MLX5_ICM_VPORT,
    MLX5_ICM_TIR,
    MLX5_ICM_TABLE,
    MLX5_ICM_SAMPLER,
} Mlx5IcmArea;

#define MLX5_ICM_LOG_UNIT   6

static inline uint64_t mlx5_icm_address(Mlx5IcmArea area, uint32_t number)
{
    return (uint64_t)area << 32 | number << MLX5_ICM_LOG_UNIT;
}

static inline unsigned mlx5_icm_area(uint64_t address)
{
    return address >> 32;
}

static inline uint32_t mlx5_icm_number(uint64_t address)
{
    return (uint32_t)address >> MLX5_ICM_LOG_UNIT;
}

/* 0 unless a driver may own memory in @area, which can be any */
unsigned mlx5_icm_log_size(const Mlx5Function *fn, unsigned area);

/* Fill in the addresses that the other capabilities call for. */
void mlx5_icm_advertise(uint8_t *pages);

/* Tell the driver where the TIR or table that it has just created lies. */
void mlx5_cmd_give_icm_address(Mlx5Cmd *cmd, Mlx5IcmArea area);

#endif
