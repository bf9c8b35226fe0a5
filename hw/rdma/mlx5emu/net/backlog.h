/*
 * mlx5emu: frames that have stepped aside, so that others can pass them
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_NET_BACKLOG_H
#define HW_RDMA_MLX5EMU_NET_BACKLOG_H

#include "qemu/units.h"
#include "hw/rdma/mlx5emu/net/frame.h"

/* More than Linux lets a TCP connection have in flight */
#define MLX5_BACKLOG_BYTES  (8 * MiB)

/* All zeros is an empty one. */
typedef struct Mlx5Backlog {
    GQueue frames;
    size_t bytes;
} Mlx5Backlog;

extern const VMStateInfo vmstate_info_mlx5_backlog;

#define VMSTATE_MLX5_BACKLOG(field, state) \
    VMSTATE_SINGLE(field, state, 0, vmstate_info_mlx5_backlog, Mlx5Backlog)

static inline bool mlx5_backlog_is_empty(const Mlx5Backlog *backlog)
{
    return !backlog->frames.length;
}

/* Add a copy of @frame. Returns false if there is no room. */
bool mlx5_backlog_add(Mlx5Backlog *backlog, const Mlx5Frame *frame);

/* Move the oldest frame, which must exist, to @frame. */
void mlx5_backlog_take(Mlx5Backlog *backlog, Mlx5Frame *frame);

void mlx5_backlog_clear(Mlx5Backlog *backlog);

#endif
