/*
 * mlx5emu: the numbers of the rules
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_DIAG_CHECK_RULES_H
#define HW_RDMA_MLX5EMU_DIAG_CHECK_RULES_H

#include "hw/rdma/mlx5emu/core/report.h"

typedef enum Mlx5Rule {
    MLX5_OK,

#define RULE(rule, ...) rule
#include "rules.h.inc"
#undef RULE
    RULE__MAX
} Mlx5Rule;

extern const HcaRule mlx5_rules[RULE__MAX];

#endif
