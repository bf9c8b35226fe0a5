/*
 * mlx5emu: live state, for QMP
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_CHECK_INSPECT_H
#define HW_RDMA_MLX5EMU_CHECK_INSPECT_H

#include "qobject/qdict.h"
#include "qobject/qlist.h"
#include "hw/rdma/mlx5emu/base/function.h"
#include "hw/rdma/mlx5emu/port/port.h"

QList *mlx5_inspect_objects(Mlx5Function *fn);
QDict *mlx5_inspect_counters(const Mlx5Port *port);

#endif
