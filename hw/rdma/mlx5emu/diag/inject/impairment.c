/*
 * mlx5emu: injected faults of the link: lost, repeated, late and damaged frames
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/diag/inject/impairment.h"

#define MAX_HELD    1024

typedef struct Held {
    int64_t until;
    bool received;
    Mlx5Frame frame;
} Held;

static int compare_held(const void *old, const void *new, void *opaque)
{
    /* Never equal, so that frames which are due together keep their order */
    return ((const Held *)old)->until > ((const Held *)new)->until ? 1 : -1;
}

static Mlx5Fate hold(Mlx5Tamperer *tamperer, const Mlx5Frame *frame,
                     bool received, int64_t duration)
{
    Held *held;

    if (tamperer->held.length == MAX_HELD) {
        return MLX5_FRAME_LOST;
    }
    held = g_new(Held, 1);
    held->until = mlx5_now() + duration;
    held->received = received;
    memcpy(&held->frame, frame, mlx5_frame_size(frame));
    g_queue_insert_sorted(&tamperer->held, held, compare_held, NULL);
    mlx5_task_schedule(&tamperer->task);
    return MLX5_FRAME_HELD;
}

static bool tamperer_step(Mlx5Task *task)
{
    Mlx5Tamperer *tamperer = container_of(task, Mlx5Tamperer, task);
    Held *held = g_queue_peek_head(&tamperer->held);

    if (!held) {
        return false;
    }
    if (held->until > mlx5_now()) {
        mlx5_task_schedule_by(task, held->until);
        return false;
    }
    tamperer->release(tamperer, &held->frame, held->received);
    g_free(g_queue_pop_head(&tamperer->held));
    return true;
}

/* A negative @offset counts from the end. */
static void corrupt(Mlx5Frame *frame, int64_t offset)
{
    int64_t at = offset < 0 ? frame->len + offset : offset;

    frame->data[MIN(MAX(at, 0), frame->len - 1)] ^= 1;
}

Mlx5Fate mlx5_tamper(Mlx5Tamperer *tamperer, Mlx5Frame *frame, bool received)
{
    Mlx5Faults *faults = tamperer->faults;
    uint32_t key = received ? MLX5_FAULT_RECEIVING : 0;
    Mlx5Fault fault;

    if (mlx5_fault_fires(faults, MLX5_FAULT_PACKET_LOSS, key, NULL)) {
        return MLX5_FRAME_LOST;
    }
    if (mlx5_fault_fires(faults, MLX5_FAULT_PACKET_CORRUPT, key, &fault)) {
        mlx5_frame_seal(frame, tamperer->seal);
        corrupt(frame, fault.value);
    }
    if (mlx5_fault_fires(faults, MLX5_FAULT_PACKET_DUPLICATE, key, NULL)) {
        hold(tamperer, frame, received, 0);
    }
    if (mlx5_fault_fires(faults, MLX5_FAULT_PACKET_DELAY, key, &fault)) {
        return hold(tamperer, frame, received, fault.duration);
    }
    return MLX5_FRAME_PASSES;
}

void mlx5_tamperer_init(Mlx5Tamperer *tamperer, Mlx5Engine *engine,
                        Mlx5ReleaseFn *release)
{
    tamperer->release = release;
    mlx5_task_init(&tamperer->task, engine, tamperer_step);
}

void mlx5_tamperer_reset(Mlx5Tamperer *tamperer)
{
    mlx5_task_cancel(&tamperer->task);
    g_queue_clear_full(&tamperer->held, g_free);
}
