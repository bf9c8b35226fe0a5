/*
 * mlx5emu: the migration state of a queue of frames
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "net/eth.h"
#include "qemu/cutils.h"
#include "hw/rdma/mlx5emu/core/compat.h"
#include "hw/rdma/mlx5emu/net/frame.h"

static bool frame_fits(void *opaque, int version_id)
{
    NetFrame *frame = opaque;

    return frame->len >= ETH_HLEN && frame->len <= NET_MAX_FRAME;
}

static bool has_context(void *opaque)
{
    NetFrame *frame = opaque;

    return !buffer_is_zero(&frame->context, sizeof(frame->context));
}

static int frame_pre_load(void *opaque)
{
    net_frame_set_origin(opaque, false, 0);
    return 0;
}

static const VMStateDescription vmstate_context = {
    .name = "mlx5emu/frame/context",
    .needed = has_context,
    .fields = (const VMStateField[]) {
        VMSTATE_UINT16(context.source, NetFrame),
        VMSTATE_UINT16(context.affinity, NetFrame),
        VMSTATE_UINT32(context.queue, NetFrame),
        VMSTATE_UINT32_ARRAY(context.registers, NetFrame, NET_FRAME_REGISTERS),
        VMSTATE_END_OF_LIST()
    },
};

const VMStateDescription vmstate_net_frame = {
    .name = "mlx5emu/frame",
    .pre_load = frame_pre_load,
    .fields = (const VMStateField[]) {
        VMSTATE_UINT32(len, NetFrame),
        VMSTATE_BOOL(rdma, NetFrame),
        VMSTATE_BOOL(sealed, NetFrame),
        VMSTATE_UINT32(sender, NetFrame),
        VMSTATE_VALIDATE("frame fits", frame_fits),
        {
            .name = "data",
            HCA_VMSTATE_SIZE_IN(NetFrame, len),
            .info = &vmstate_info_buffer,
            .flags = VMS_VBUFFER,
            .offset = offsetof(NetFrame, data),
        },
        VMSTATE_END_OF_LIST()
    },
    .subsections = (const VMStateDescription * const []) {
        &vmstate_context,
        NULL
    },
};

/* Move the frames to the first slots, so that they are a plain array. */
static int queue_pre_save(void *opaque)
{
    NetFrameQueue *queue = opaque;
    g_autofree NetFrame *old = NULL;

    if (!queue->head) {
        return 0;
    }
    old = queue->slots;
    queue->slots = g_new0(NetFrame, NET_FRAME_SLOTS);
    for (unsigned i = 0; i < queue->count; i++) {
        queue->slots[i] = old[(queue->head + i) % NET_FRAME_SLOTS];
    }
    queue->head = 0;
    return 0;
}

static bool queue_fits(void *opaque, int version_id)
{
    NetFrameQueue *queue = opaque;

    return queue->count <= NET_FRAME_SLOTS;
}

const VMStateDescription vmstate_net_frame_queue = {
    .name = "mlx5emu/frame-queue",
    .pre_save = queue_pre_save,
    .fields = (const VMStateField[]) {
        VMSTATE_UINT32(count, NetFrameQueue),
        VMSTATE_VALIDATE("frame queue fits", queue_fits),
        VMSTATE_STRUCT_VARRAY_POINTER_UINT32(slots, NetFrameQueue, count,
                                             vmstate_net_frame, NetFrame),
        VMSTATE_END_OF_LIST()
    },
};
