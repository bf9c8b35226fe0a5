/*
 * mlx5emu: WQEs that a driver copies to a register
 *
 * A driver announces a WQE by writing its first 8 bytes to a register (a
 * doorbell), or all of it (blue flame). Under emulation the stores arrive one
 * by one, and the first is the same in both cases. So a WQE that could be
 * copied is held back for a moment, and the copy is executed if it comes. A
 * queue that keeps us waiting in vain is no longer waited for, until it copies
 * again.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/diag/check/wqe-check.h"
#include "hw/rdma/mlx5emu/mlx5/rdma/send-queue.h"
#include "hw/rdma/mlx5emu/trace.h"

#define COPY_WAIT       (200 * SCALE_US)
#define COPY_PATIENCE   4

/* When TCG has to translate each store anew, the copy is still to be run. */
#define SLOW_COPY_WAIT  (10 * SCALE_MS)

/*
 * Each wait that could run out wakes the main loop, which then fights the vCPU
 * for the lock. So a queue is trusted for longer the more often it has copied.
 */
#define COPIES_PER_WAIT 16
#define MAX_COPY_STREAK (20 * COPIES_PER_WAIT)

unsigned mlx5_blue_flame_bytes(const Mlx5Function *fn, const uint8_t *doorbell)
{
    unsigned bytes = mlx5_wqe_blocks(doorbell) * MLX5_SEND_WQE_BB;

    return mlx5_cap(fn, HCA_CAP_BF) && bytes <= mlx5_bf_half(fn) ? bytes : 0;
}

/* The driver is still in its store, and so cannot have reused the blocks. */
static void check_copy(Mlx5SendQueue *sq)
{
    Mlx5BlueFlame *bf = &sq->bf;
    QEMU_UNINITIALIZED uint8_t ring[MLX5_MAX_BF_HALF];

    if (mlx5_sq_read(sq, bf->index, ring, 0,
                     DIV_ROUND_UP(bf->filled, MLX5_SEND_WQE_BB))) {
        mlx5_check_copy(sq->owner, bf->wqe, ring,
                        MIN(bf->filled,
                            mlx5_get(bf->wqe, CTRL_DS) * MLX5_SEND_WQE_DS));
    }
}

static void count_miss(Mlx5BlueFlame *bf)
{
    bf->misses = MIN(bf->misses + 1, COPY_PATIENCE);
    bf->streak = 0;
}

void mlx5_blue_flame_start(Mlx5SendQueue *sq, const uint8_t *bytes,
                           bool only_new_wqe, bool posted)
{
    Mlx5BlueFlame *bf = &sq->bf;

    if (bf->deadline) {
        count_miss(bf);
    }
    memcpy(bf->wqe, bytes, MLX5_DOORBELL_BYTES);
    bf->index = mlx5_get(bytes, CTRL_INDEX);
    bf->filled = MLX5_DOORBELL_BYTES;
    bf->expected = mlx5_blue_flame_bytes(sq->owner->fn, bytes);
    bf->deadline = 0;
    if (bf->expected && only_new_wqe && bf->misses < COPY_PATIENCE) {
        bf->deadline = hca_now() +
                       COPY_WAIT * (1 + bf->streak / COPIES_PER_WAIT) +
                       (sq->owner->fn->slow_stores ? SLOW_COPY_WAIT : 0);
    }
    if (posted) {
        check_copy(sq);
    }
}

void mlx5_blue_flame_continue(Mlx5SendQueue *sq, unsigned offset,
                              const uint8_t *bytes)
{
    Mlx5BlueFlame *bf = &sq->bf;

    if (offset != bf->filled || offset >= bf->expected) {
        return;
    }
    memcpy(bf->wqe + offset, bytes, MLX5_DOORBELL_BYTES);
    bf->filled += MLX5_DOORBELL_BYTES;
    bf->misses = 0;

    /* The second store may in truth be a doorbell, and then is the last. */
    if (offset == MLX5_DOORBELL_BYTES || bf->filled == bf->expected) {
        check_copy(sq);
    }
    if (bf->filled == bf->expected) {
        trace_mlx5emu_blue_flame(sq->owner->number, bf->index, bf->filled);
        bf->deadline = 0;
        bf->streak = MIN(bf->streak + 1, MAX_COPY_STREAK);
        sq->announcer.access = sq->task->engine->access;
        hca_task_schedule(sq->task);
    }
}

bool mlx5_blue_flame_wait(Mlx5SendQueue *sq)
{
    Mlx5BlueFlame *bf = &sq->bf;

    if (!bf->deadline || bf->index != sq->fetched) {
        return false;
    }
    if (hca_now() < bf->deadline) {
        hca_task_schedule_by(sq->task, bf->deadline);
        return true;
    }
    trace_mlx5emu_blue_flame_missed(sq->owner->number, bf->index);
    bf->deadline = 0;
    count_miss(bf);
    return false;
}

bool mlx5_blue_flame_take(Mlx5SendQueue *sq, uint8_t *wqe)
{
    Mlx5BlueFlame *bf = &sq->bf;

    if (!bf->expected || bf->filled != bf->expected ||
        bf->index != sq->fetched) {
        return false;
    }
    memcpy(wqe, bf->wqe, bf->filled);
    bf->expected = 0;
    return true;
}
