/*
 * mlx5emu: legal behaviour that drivers seldom see, for awkward=on
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/diag/inject/awkward.h"

#define LONGEST_COMMAND_DELAY   (400 * SCALE_US)
#define LONGEST_DEFERRAL        (1 * SCALE_MS)
#define LONGEST_FLUSH_PAUSE     (4 * SCALE_MS)

/* Up to @longest once in @odds calls, and else 0 */
static int64_t sometimes(Mlx5Function *fn, HcaPrngSequence sequence,
                         unsigned odds, int64_t longest)
{
    if (!fn->awkward || hca_prng_next(&fn->prng, sequence) % odds) {
        return 0;
    }
    return hca_prng_next(&fn->prng, sequence) % longest + 1;
}

int64_t mlx5_awkward_command_delay(Mlx5Function *fn)
{
    return sometimes(fn, HCA_PRNG_COMMANDS, 2, LONGEST_COMMAND_DELAY);
}

void mlx5_awkward_defer(Mlx5Function *fn, HcaTask *task)
{
    hca_task_hold(task, sometimes(fn, HCA_PRNG_WORK, 4, LONGEST_DEFERRAL));
}

bool mlx5_awkward_linger(Mlx5Function *fn, HcaTask *task)
{
    hca_task_hold(task, sometimes(fn, HCA_PRNG_WORK, 2, LONGEST_DEFERRAL));
    return task->held_until;
}

void mlx5_awkward_slow_flush(Mlx5Function *fn, HcaTask *task)
{
    hca_task_hold(task, sometimes(fn, HCA_PRNG_WORK, 16, LONGEST_FLUSH_PAUSE));
}

void mlx5_awkward_junk(const Mlx5Object *cq, uint32_t index,
                       uint8_t junk[CQE_BYTES])
{
    for (int i = 0; i < CQE_BYTES; i++) {
        junk[i] = hca_prng_at(&cq->fn->prng, cq->number,
                              index * CQE_BYTES + i) % UINT8_MAX + 1;
    }
}

static void copy_between(uint8_t *cqe, const uint8_t *junk, size_t start,
                         size_t end)
{
    memcpy(cqe + start, junk + start, end - start);
}

/* By LRO or by hardware GRO, which leaves no packet open without a header */
static bool may_be_merged(const uint8_t *cqe)
{
    return mlx5_get(cqe, CQE_LRO_NUM_SEG) || mlx5_get(cqe, CQE_SHAMPO_FLUSH) ||
           mlx5_get(cqe, CQE_SHAMPO_HEADER_SIZE);
}

void mlx5_awkward_cqe(uint8_t *cqe, const uint8_t junk[CQE_BYTES],
                      bool striding)
{
    const size_t index = MLX5_OFFSET(CQE_USER_INDEX) - 1;
    const size_t after_index = MLX5_OFFSET(CQE_IMMEDIATE);
    bool read = mlx5_get(cqe, CQE_WQE_OPCODE) == MLX5_OPCODE_RDMA_READ;
    uint8_t defined[CQE_BYTES];

    memcpy(defined, cqe, CQE_BYTES);
    switch (mlx5_get(cqe, CQE_OPCODE)) {
    case MLX5_CQE_REQ:
        copy_between(cqe, junk, 0, index);
        copy_between(cqe, junk, after_index, read ? MLX5_OFFSET(CQE_BYTE_CNT)
                                                  : MLX5_OFFSET(CQE_TIMESTAMP));
        break;
    case MLX5_CQE_REQ_ERR:
    case MLX5_CQE_RESP_ERR:
    case MLX5_CQE_RESIZE_CQ:
        copy_between(cqe, junk, 0, index);
        copy_between(cqe, junk, after_index, MLX5_OFFSET(CQE_ERROR_SYNDROME));
        break;
    default:
        /* The fields for striding queues and merging, or else for a tag */
        if (!mlx5_get(cqe, CQE_APP) && !may_be_merged(cqe)) {
            copy_between(cqe, junk, 2, MLX5_OFFSET(CQE_RSS_HASH_RESULT));
        }
        break;
    }
    if (striding) {
        mlx5_copy(cqe, defined, CQE_WQE_ID);
        mlx5_copy(cqe, defined, CQE_BYTE_CNT);
    }
}
