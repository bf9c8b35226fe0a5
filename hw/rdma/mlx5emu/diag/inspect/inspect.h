/*
 * mlx5emu: the device's state for QMP, and its structures for traces
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_DIAG_INSPECT_INSPECT_H
#define HW_RDMA_MLX5EMU_DIAG_INSPECT_INSPECT_H

#include "qobject/qlist.h"
#include "hw/rdma/mlx5emu/mlx5/function.h"

/* These three cover the PF and its VFs. */
QList *mlx5_inspect_objects(Mlx5Function *pf);
QDict *mlx5_inspect_functions(Mlx5Function *pf);

/* The counters of each object that has some */
QList *mlx5_inspect_queues(Mlx5Function *pf);

QList *mlx5_inspect_capabilities(const Mlx5Caps *caps);

/*
 * Append " name=value" for each field that is not 0 among the first @len bytes.
 * @layout is the name that the formats give it; an unknown one has no fields.
 */
void mlx5_decode(GString *text, const char *layout, const uint8_t *bytes,
                 size_t len);

/* The same for a command's input or output. @side is "IN" or "OUT". */
void mlx5_decode_command(GString *text, const char *command, const char *side,
                         const uint8_t *bytes, size_t len);

#endif
