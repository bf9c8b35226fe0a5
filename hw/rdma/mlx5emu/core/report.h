/*
 * mlx5emu: the record of what a driver did wrong
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_CORE_REPORT_H
#define HW_RDMA_MLX5EMU_CORE_REPORT_H

#include "qobject/qlist.h"
#include "hw/rdma/mlx5emu/mlx5/function.h"

/* Diagnostics for the user, not guest state: no reset or migration has them. */
typedef struct Mlx5Violations {
    GPtrArray *entries;         /* oldest first */
    GHashTable *by_key;
} Mlx5Violations;

void mlx5_violations_init(Mlx5Violations *violations);
void mlx5_violations_cleanup(Mlx5Violations *violations);
void mlx5_violations_clear(Mlx5Violations *violations);

/* Log and keep a report. A repeat is only counted, and gives false. */
bool mlx5_violations_add(Mlx5Violations *violations, const char *device,
                         const Mlx5Report *report);

QList *mlx5_violations_list(const Mlx5Violations *violations);

#endif
