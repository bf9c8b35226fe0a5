/*
 * mlx5emu: a queue of frames
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_NET_FRAME_H
#define HW_RDMA_MLX5EMU_NET_FRAME_H

#include "migration/vmstate.h"

#define NET_MAX_FRAME       10240
#define NET_FRAME_SLOTS     256

#define NET_FRAME_REGISTERS 10

/* What the owner's switch knows of a frame, and the wire does not carry */
typedef struct NetFrameContext {
    uint16_t source;            /* the switch's port that it came in on */
    uint16_t affinity;          /* which of a bond's ports; 0 for its own */
    uint32_t queue;             /* that sent it */
    uint32_t registers[NET_FRAME_REGISTERS];
} NetFrameContext;

typedef struct NetFrame {
    uint32_t len;
    bool rdma;                  /* from our transport */
    bool sealed;                /* such a frame has been given its CRCs */
    uint32_t sender;            /* its QP or transport domain, if local */
    NetFrameContext context;
    uint8_t data[NET_MAX_FRAME];
} NetFrame;

extern const VMStateDescription vmstate_net_frame;

static inline void net_frame_set_origin(NetFrame *frame, bool rdma,
                                        uint32_t sender)
{
    frame->rdma = rdma;
    frame->sender = sender;
    frame->context = (NetFrameContext) { 0 };
}

typedef void NetSealFn(NetFrame *frame);

static inline void net_frame_seal(NetFrame *frame, NetSealFn *seal)
{
    if (frame->rdma && !frame->sealed) {
        seal(frame);
        frame->sealed = true;
    }
}

/* Only a frame that someone else has had needs its CRCs checked. */
static inline bool net_frame_has_crcs(const NetFrame *frame)
{
    return !frame->rdma || frame->sealed;
}

/* The QP that sent it, if that is at port @source of the switch; or 0 */
static inline uint32_t net_frame_qp(const NetFrame *frame, unsigned source)
{
    return frame->rdma && frame->context.source == source ? frame->sender : 0;
}

static inline void net_frame_pad(NetFrame *frame, uint32_t len)
{
    if (frame->len < len) {
        memset(frame->data + frame->len, 0, len - frame->len);
        frame->len = len;
    }
}

/* The part of it that is in use */
static inline size_t net_frame_size(const NetFrame *frame)
{
    return offsetof(NetFrame, data) + frame->len;
}

static inline NetFrame *net_frame_copy(NetFrame *to, const NetFrame *from)
{
    return memcpy(to, from, net_frame_size(from));
}

/* Frames are built and read in place. */
typedef struct NetFrameQueue {
    NetFrame *slots;
    uint32_t head;
    uint32_t count;
} NetFrameQueue;

extern const VMStateDescription vmstate_net_frame_queue;

static inline NetFrame *net_frames_first(NetFrameQueue *queue)
{
    return queue->count ? &queue->slots[queue->head] : NULL;
}

/* The slot that net_frames_push() will add. The queue must not be full. */
static inline NetFrame *net_frames_spare(NetFrameQueue *queue)
{
    return &queue->slots[(queue->head + queue->count) % NET_FRAME_SLOTS];
}

static inline void net_frames_push(NetFrameQueue *queue)
{
    assert(queue->count < NET_FRAME_SLOTS);
    queue->count++;
}

static inline void net_frames_pop(NetFrameQueue *queue)
{
    /* Starting over keeps the slots in use few, and in the CPU's cache. */
    queue->count--;
    queue->head = queue->count ? (queue->head + 1) % NET_FRAME_SLOTS : 0;
}

static inline void net_frames_clear(NetFrameQueue *queue)
{
    queue->head = queue->count = 0;
}

#endif
