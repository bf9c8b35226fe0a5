/*
 * mlx5emu: the handlers of the registers behind ACCESS_REG
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_MLX5_REGS_ACCESS_REG_H
#define HW_RDMA_MLX5EMU_MLX5_REGS_ACCESS_REG_H

#include "hw/rdma/mlx5emu/mlx5/cmd/command.h"

/* @reg starts as a copy of the request. */
typedef Mlx5Rule Mlx5RegRead(Mlx5Cmd *cmd, uint8_t *reg);
typedef Mlx5Rule Mlx5RegWrite(Mlx5Cmd *cmd, const uint8_t *reg);

/* eth-regs.c */
Mlx5RegRead mlx5_pmtu_read, mlx5_ptys_read, mlx5_pfcc_read, mlx5_pplm_read,
    mlx5_pddr_read;
Mlx5RegWrite mlx5_pmtu_write, mlx5_ptys_write, mlx5_pfcc_write, mlx5_pplm_write;

/* ib-regs.c */
Mlx5RegRead mlx5_ib_pmtu_read, mlx5_ib_ptys_read, mlx5_pvlc_read,
    mlx5_pcap_read;
Mlx5RegWrite mlx5_pcap_write;

/* ppcnt.c */
Mlx5RegRead mlx5_ppcnt_read;

/* module.c */
Mlx5RegRead mlx5_pmlp_read, mlx5_mcia_read;

Mlx5CmdHandler mlx5_access_reg;

#endif
