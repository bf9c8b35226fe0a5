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

bool net_backlog_add(NetBacklog *backlog, const NetFrame *frame)
{
    size_t size = net_frame_size(frame);

    if (backlog->bytes + size + OVERHEAD > NET_BACKLOG_BYTES) {
        return false;
    }
    backlog->bytes += size + OVERHEAD;
    g_queue_push_tail(&backlog->frames, g_bytes_new(frame, size));
    return true;
}

static void unpack(NetFrame *frame, GBytes *packed)
{
    memcpy(frame, g_bytes_get_data(packed, NULL), g_bytes_get_size(packed));
}

void net_backlog_take(NetBacklog *backlog, NetFrame *frame)
{
    unpack(frame, backlog->frames.head->data);
    net_backlog_drop_first(backlog);
}

void net_backlog_drop_first(NetBacklog *backlog)
{
    g_autoptr(GBytes) packed = g_queue_pop_head(&backlog->frames);

    backlog->bytes -= g_bytes_get_size(packed) + OVERHEAD;
}

void net_backlog_clear(NetBacklog *backlog)
{
    g_queue_clear_full(&backlog->frames, (GDestroyNotify)g_bytes_unref);
    backlog->bytes = 0;
}

static int backlog_save(QEMUFile *f, void *opaque, size_t size,
                        const VMStateField *field, JSONWriter *vmdesc)
{
    NetBacklog *backlog = opaque;
    NetFrame frame;

    qemu_put_be32(f, backlog->frames.length);
    for (GList *link = backlog->frames.head; link; link = link->next) {
        unpack(&frame, link->data);
        if (!hca_vmstate_save(f, &vmstate_net_frame, &frame, NULL)) {
            return -EINVAL;
        }
    }
    return 0;
}

static int backlog_load(QEMUFile *f, void *opaque, size_t size,
                        const VMStateField *field)
{
    NetFrame frame = { 0 };

    for (uint32_t count = qemu_get_be32(f); count; count--) {
        if (!hca_vmstate_load(f, &vmstate_net_frame, &frame) ||
            !net_backlog_add(opaque, &frame)) {
            return -EINVAL;
        }
    }
    return 0;
}

const VMStateInfo vmstate_info_net_backlog = {
    .name = "mlx5emu-backlog",
    .get = backlog_load,
    .put = backlog_save,
};
