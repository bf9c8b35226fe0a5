/*
 * mlx5emu: frames that have stepped aside, so that others can pass them
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "migration/qemu-file-types.h"
#include "hw/rdma/mlx5emu/core/compat.h"
#include "hw/rdma/mlx5emu/net/backlog.h"

/* What the allocator, a GBytes and a link add to each frame */
#define OVERHEAD    128

bool mlx5_backlog_add(Mlx5Backlog *backlog, const Mlx5Frame *frame)
{
    size_t size = mlx5_frame_size(frame);

    if (backlog->bytes + size + OVERHEAD > MLX5_BACKLOG_BYTES) {
        return false;
    }
    backlog->bytes += size + OVERHEAD;
    g_queue_push_tail(&backlog->frames, g_bytes_new(frame, size));
    return true;
}

static void unpack(Mlx5Frame *frame, GBytes *packed)
{
    memcpy(frame, g_bytes_get_data(packed, NULL), g_bytes_get_size(packed));
}

void mlx5_backlog_take(Mlx5Backlog *backlog, Mlx5Frame *frame)
{
    g_autoptr(GBytes) packed = g_queue_pop_head(&backlog->frames);

    unpack(frame, packed);
    backlog->bytes -= mlx5_frame_size(frame) + OVERHEAD;
}

void mlx5_backlog_clear(Mlx5Backlog *backlog)
{
    g_queue_clear_full(&backlog->frames, (GDestroyNotify)g_bytes_unref);
    backlog->bytes = 0;
}

static int backlog_save(QEMUFile *f, void *opaque, size_t size,
                        const VMStateField *field, JSONWriter *vmdesc)
{
    Mlx5Backlog *backlog = opaque;
    Mlx5Frame frame;

    qemu_put_be32(f, backlog->frames.length);
    for (GList *link = backlog->frames.head; link; link = link->next) {
        unpack(&frame, link->data);
        if (!mlx5_vmstate_save(f, &vmstate_mlx5_frame, &frame, NULL)) {
            return -EINVAL;
        }
    }
    return 0;
}

static int backlog_load(QEMUFile *f, void *opaque, size_t size,
                        const VMStateField *field)
{
    Mlx5Frame frame = { 0 };

    for (uint32_t count = qemu_get_be32(f); count; count--) {
        if (!mlx5_vmstate_load(f, &vmstate_mlx5_frame, &frame) ||
            !mlx5_backlog_add(opaque, &frame)) {
            return -EINVAL;
        }
    }
    return 0;
}

const VMStateInfo vmstate_info_mlx5_backlog = {
    .name = "mlx5emu-backlog",
    .get = backlog_load,
    .put = backlog_save,
};
