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
#define NET_BACKLOG_BYTES   (8 * MiB)

/* All zeros is an empty one. */
typedef struct NetBacklog {
    GQueue frames;
    size_t bytes;
} NetBacklog;

extern const VMStateInfo vmstate_info_net_backlog;

#define VMSTATE_NET_BACKLOG(field, state) \
    VMSTATE_SINGLE(field, state, 0, vmstate_info_net_backlog, NetBacklog)

static inline bool net_backlog_is_empty(const NetBacklog *backlog)
{
    return !backlog->frames.length;
}

/* Add a copy of @frame. Returns false if there is no room. */
bool net_backlog_add(NetBacklog *backlog, const NetFrame *frame);

/* The oldest frame, which must exist. It ends behind its data. */
static inline const NetFrame *net_backlog_first(const NetBacklog *backlog)
{
    return g_bytes_get_data(backlog->frames.head->data, NULL);
}

/* Move the oldest frame, which must exist, to @frame. */
void net_backlog_take(NetBacklog *backlog, NetFrame *frame);

void net_backlog_drop_first(NetBacklog *backlog);
void net_backlog_clear(NetBacklog *backlog);

#endif
