/*
 * mlx5emu: the live objects and the capabilities, for QMP
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_DIAG_INSPECT_INSPECT_H
#define HW_RDMA_MLX5EMU_DIAG_INSPECT_INSPECT_H

#include "qobject/qlist.h"
#include "hw/rdma/mlx5emu/mlx5/function.h"

QList *mlx5_inspect_objects(Mlx5Function *fn);

/* The counters of each object that has some */
QList *mlx5_inspect_queues(Mlx5Function *fn);

QList *mlx5_inspect_capabilities(const Mlx5Caps *caps);

#endif
