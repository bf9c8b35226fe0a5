/*
 * mlx5emu: what a command's input may hold, whatever the command does
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_DIAG_CHECK_FORMAT_H
#define HW_RDMA_MLX5EMU_DIAG_CHECK_FORMAT_H

#include "hw/rdma/mlx5emu/mlx5/cmd/command.h"

typedef enum Mlx5ContextType {
    MLX5_CONTEXT_NONE,
    MLX5_CONTEXT_ADS,
    MLX5_CONTEXT_WQ,
    MLX5_CONTEXT_QPC,
    MLX5_CONTEXT_CQC,
    MLX5_CONTEXT_EQC,
    MLX5_CONTEXT_MKC,
    MLX5_CONTEXT_SQC,
    MLX5_CONTEXT_RQC,
    MLX5_CONTEXT_RMPC,
    MLX5_CONTEXT_TIRC,
    MLX5_CONTEXT_TISC,
    MLX5_CONTEXT_RQTC,
    MLX5_CONTEXT_XRC_SRQC,
    MLX5_CONTEXT_ROCE_ADDR,
    MLX5_CONTEXT_VPORT,
    MLX5_CONTEXT_FLOW_TABLE_CONTEXT,
    MLX5_CONTEXT_FLOW_CONTEXT,
    MLX5_CONTEXT_SRQC,
    MLX5_CONTEXT_HCA_VPORT,
    MLX5_CONTEXT_DCTC,
    MLX5_CONTEXT_XRQC,
    MLX5_CONTEXT_ESW_VPORT,
    MLX5_CONTEXT_SCHEDULING,
    MLX5_CONTEXT_LAGC,
    MLX5_CONTEXT_UCTX,
    MLX5_CONTEXT_UMEM,
    MLX5_CONTEXT_RATE,
    MLX5_CONTEXT_REFORMAT,
    MLX5_CONTEXT__MAX
} Mlx5ContextType;

/* Bits that are reserved, or else the place of a context */
typedef struct Mlx5Span {
    uint16_t offset;
    uint16_t width;
    Mlx5ContextType context;
} Mlx5Span;

typedef struct Mlx5Format {
    const char *name;
    const Mlx5Span *spans;      /* ends with one that is all 0 */
} Mlx5Format;

/* reserved.c */
const Mlx5Format *mlx5_context_format(Mlx5ContextType type);
const Mlx5Format *mlx5_command_format(uint16_t opcode);

/*
 * Report the reserved bits that a command sets. Refuse it if one of its
 * contexts has an undefined value, or asks for what is not advertised.
 */
Mlx5Rule mlx5_cmd_check_format(Mlx5Cmd *cmd, uint16_t opcode);

#endif
