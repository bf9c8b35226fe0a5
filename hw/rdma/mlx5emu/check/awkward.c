/*
 * mlx5emu: legal behaviour that drivers seldom see, for awkward=on
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/check/awkward.h"
#include "hw/rdma/mlx5emu/descriptors.h"

#define LONGEST_COMMAND_DELAY   (400 * SCALE_US)
#define LONGEST_DEFERRAL        (1 * SCALE_MS)
#define LONGEST_FLUSH_PAUSE     (4 * SCALE_MS)

/* Up to @longest once in @odds calls, and else 0 */
static int64_t sometimes(Mlx5Function *fn, Mlx5Purpose purpose, unsigned odds,
                         int64_t longest)
{
    if (!fn->awkward || mlx5_chance(&fn->chance, purpose) % odds) {
        return 0;
    }
    return mlx5_chance(&fn->chance, purpose) % longest + 1;
}

int64_t mlx5_awkward_command_delay(Mlx5Function *fn)
{
    return sometimes(fn, MLX5_CHANCE_COMMANDS, 2, LONGEST_COMMAND_DELAY);
}

void mlx5_awkward_defer(Mlx5Function *fn, Mlx5Task *task)
{
    mlx5_task_hold(task, sometimes(fn, MLX5_CHANCE_WORK, 4, LONGEST_DEFERRAL));
}

void mlx5_awkward_slow_flush(Mlx5Function *fn, Mlx5Task *task)
{
    mlx5_task_hold(task, sometimes(fn, MLX5_CHANCE_WORK, 16,
                                   LONGEST_FLUSH_PAUSE));
}

void mlx5_awkward_junk(Mlx5Function *fn, uint8_t *bytes, size_t len)
{
    while (len--) {
        *bytes++ = mlx5_chance(&fn->chance, MLX5_CHANCE_JUNK) % UINT8_MAX + 1;
    }
}

static void junk_between(Mlx5Function *fn, uint8_t *cqe, size_t start,
                         size_t end)
{
    mlx5_awkward_junk(fn, cqe + start, end - start);
}

void mlx5_awkward_cqe(Mlx5Function *fn, uint8_t *cqe)
{
    const size_t index = MLX5_OFFSET(CQE_USER_INDEX) - 1;
    const size_t after_index = MLX5_OFFSET(CQE_IMMEDIATE);
    bool read = mlx5_get(cqe, CQE_WQE_OPCODE) == MLX5_OPCODE_RDMA_READ;

    switch (mlx5_get(cqe, CQE_OPCODE)) {
    case MLX5_CQE_REQ:
        junk_between(fn, cqe, 0, index);
        junk_between(fn, cqe, after_index, read ? MLX5_OFFSET(CQE_BYTE_CNT)
                                                : MLX5_OFFSET(CQE_TIMESTAMP));
        break;
    case MLX5_CQE_REQ_ERR:
    case MLX5_CQE_RESP_ERR:
    case MLX5_CQE_RESIZE_CQ:
        junk_between(fn, cqe, 0, index);
        junk_between(fn, cqe, after_index, MLX5_OFFSET(CQE_SYNDROME));
        break;
    default:
        /* The fields for striding queues and for LRO */
        junk_between(fn, cqe, 2, MLX5_OFFSET(CQE_RSS_HASH_RESULT));
        break;
    }
}
