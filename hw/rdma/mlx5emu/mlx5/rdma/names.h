/*
 * mlx5emu: names for traces and reports
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_MLX5_RDMA_NAMES_H
#define HW_RDMA_MLX5EMU_MLX5_RDMA_NAMES_H

const char *mlx5_wqe_opcode_name(uint8_t opcode);
const char *mlx5_cqe_opcode_name(uint8_t opcode);
const char *mlx5_cqe_syndrome_name(uint8_t syndrome);
bool mlx5_cqe_syndrome_is_known(uint8_t syndrome);
const char *mlx5_event_name(uint8_t type);

#endif
