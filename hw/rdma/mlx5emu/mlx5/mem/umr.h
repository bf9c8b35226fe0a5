/*
 * mlx5emu: UMR, the WQE that changes a memory key
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_MLX5_MEM_UMR_H
#define HW_RDMA_MLX5EMU_MLX5_MEM_UMR_H

#include "hw/rdma/mlx5emu/mlx5/mem/mkey.h"

typedef struct Mlx5UmrIssuer {
    Mlx5Object *qp;
    Mlx5Object *pd;
    bool privileged;            /* the kernel's: may name physical addresses */
    bool any_pd;                /* the kernel's registration QP */
} Mlx5UmrIssuer;

/* Returns 0 or a CQE syndrome; after an error the key is as it was. */
Mlx5Syndrome mlx5_umr_execute(const Mlx5UmrIssuer *issuer, const uint8_t *wqe,
                              size_t wqe_bytes);

#endif
