/*
 * mlx5emu: the migration state of a queue of frames
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "net/eth.h"
#include "hw/rdma/mlx5emu/core/compat.h"
#include "hw/rdma/mlx5emu/net/frame.h"

static bool frame_fits(void *opaque, int version_id)
{
    Mlx5Frame *frame = opaque;

    return frame->len >= ETH_HLEN && frame->len <= MLX5_MAX_FRAME;
}

const VMStateDescription vmstate_mlx5_frame = {
    .name = "mlx5emu/frame",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT32(len, Mlx5Frame),
        VMSTATE_BOOL(rdma, Mlx5Frame),
        VMSTATE_BOOL(sealed, Mlx5Frame),
        VMSTATE_UINT32(sender, Mlx5Frame),
        VMSTATE_VALIDATE("frame fits", frame_fits),
        {
            .name = "data",
            MLX5_VMSTATE_SIZE_IN(Mlx5Frame, len),
            .info = &vmstate_info_buffer,
            .flags = VMS_VBUFFER,
            .offset = offsetof(Mlx5Frame, data),
        },
        VMSTATE_END_OF_LIST()
    },
};

/* Move the frames to the first slots, so that they are a plain array. */
static int queue_pre_save(void *opaque)
{
    Mlx5FrameQueue *queue = opaque;
    g_autofree Mlx5Frame *old = NULL;

    if (!queue->head) {
        return 0;
    }
    old = queue->slots;
    queue->slots = g_new0(Mlx5Frame, MLX5_FRAME_SLOTS);
    for (unsigned i = 0; i < queue->count; i++) {
        queue->slots[i] = old[(queue->head + i) % MLX5_FRAME_SLOTS];
    }
    queue->head = 0;
    return 0;
}

static bool queue_fits(void *opaque, int version_id)
{
    Mlx5FrameQueue *queue = opaque;

    return queue->count <= MLX5_FRAME_SLOTS;
}

const VMStateDescription vmstate_mlx5_frame_queue = {
    .name = "mlx5emu/frame-queue",
    .pre_save = queue_pre_save,
    .fields = (const VMStateField[]) {
        VMSTATE_UINT32(count, Mlx5FrameQueue),
        VMSTATE_VALIDATE("frame queue fits", queue_fits),
        VMSTATE_STRUCT_VARRAY_POINTER_UINT32(slots, Mlx5FrameQueue, count,
                                             vmstate_mlx5_frame, Mlx5Frame),
        VMSTATE_END_OF_LIST()
    },
};
