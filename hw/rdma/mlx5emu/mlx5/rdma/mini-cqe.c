/*
 * mlx5emu: the format of compressed completions
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/rdma/mini-cqe.h"

bool mlx5_mini_cqe_suffices(const uint8_t *title, const uint8_t *cqe)
{
    /* A mini CQE has these, or the driver counts them on or does without. */
    static const Mlx5Field may_differ[] = {
        CQE_BYTE_CNT, CQE_RSS_HASH_RESULT, CQE_CHECK_SUM, CQE_WQE_COUNTER,
        CQE_TIMESTAMP,
    };
    uint8_t same[CQE_BYTES];

    memcpy(same, cqe, CQE_BYTES);
    for (int i = 0; i < ARRAY_SIZE(may_differ); i++) {
        mlx5_copy(same, title, may_differ[i]);
    }
    return !memcmp(same, title, CQE_BYTES);
}

void mlx5_mini_cqe_make(uint8_t *mini, const uint8_t *cqe, unsigned format)
{
    memset(mini, 0, MINI_CQE_BYTES);
    mlx5_set(mini, MINI_CQE_BYTE_CNT, mlx5_get(cqe, CQE_BYTE_CNT));
    switch (format) {
    case MLX5_CQE_FORMAT_CSUM_STRIDX:
        mlx5_set(mini, MINI_CQE_STRIDX, mlx5_get(cqe, CQE_WQE_COUNTER));
        /* fall through */
    case MLX5_CQE_FORMAT_CSUM:
        mlx5_set(mini, MINI_CQE_CHECKSUM, mlx5_get(cqe, CQE_CHECK_SUM));
        break;
    default:
        mlx5_set(mini, MINI_CQE_RX_HASH_RESULT,
                 mlx5_get(cqe, CQE_RSS_HASH_RESULT));
        break;
    }
}
