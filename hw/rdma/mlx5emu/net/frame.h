/*
 * mlx5emu: a queue of frames
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_NET_FRAME_H
#define HW_RDMA_MLX5EMU_NET_FRAME_H

#include "migration/vmstate.h"

#define MLX5_MAX_FRAME      10240
#define MLX5_FRAME_SLOTS    256

typedef struct Mlx5Frame {
    uint32_t len;
    bool rdma;                  /* from our transport */
    bool sealed;                /* such a frame has been given its CRCs */
    uint32_t sender;            /* its QP or transport domain, if local */
    uint8_t data[MLX5_MAX_FRAME];
} Mlx5Frame;

extern const VMStateDescription vmstate_mlx5_frame;

typedef void Mlx5SealFn(Mlx5Frame *frame);

static inline void mlx5_frame_seal(Mlx5Frame *frame, Mlx5SealFn *seal)
{
    if (frame->rdma && !frame->sealed) {
        seal(frame);
        frame->sealed = true;
    }
}

static inline void mlx5_frame_pad(Mlx5Frame *frame, uint32_t len)
{
    if (frame->len < len) {
        memset(frame->data + frame->len, 0, len - frame->len);
        frame->len = len;
    }
}

/* The part of it that is in use */
static inline size_t mlx5_frame_size(const Mlx5Frame *frame)
{
    return offsetof(Mlx5Frame, data) + frame->len;
}

/* Frames are built and read in place. */
typedef struct Mlx5FrameQueue {
    Mlx5Frame *slots;
    uint32_t head;
    uint32_t count;
} Mlx5FrameQueue;

extern const VMStateDescription vmstate_mlx5_frame_queue;

static inline Mlx5Frame *mlx5_frames_first(Mlx5FrameQueue *queue)
{
    return queue->count ? &queue->slots[queue->head] : NULL;
}

/* The slot that mlx5_frames_push() will add. The queue must not be full. */
static inline Mlx5Frame *mlx5_frames_spare(Mlx5FrameQueue *queue)
{
    return &queue->slots[(queue->head + queue->count) % MLX5_FRAME_SLOTS];
}

static inline void mlx5_frames_push(Mlx5FrameQueue *queue)
{
    assert(queue->count < MLX5_FRAME_SLOTS);
    queue->count++;
}

static inline void mlx5_frames_pop(Mlx5FrameQueue *queue)
{
    /* Starting over keeps the slots in use few, and in the CPU's cache. */
    queue->count--;
    queue->head = queue->count ? (queue->head + 1) % MLX5_FRAME_SLOTS : 0;
}

static inline void mlx5_frames_clear(Mlx5FrameQueue *queue)
{
    queue->head = queue->count = 0;
}

#endif
