/*
 * mlx5emu: finding what a driver has left undone
 *
 * A doorbell that never comes sets off no other check. So each object is also
 * looked at now and then. A driver may be just between two stores, and so only
 * what stays the same for several audits is a mistake.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_DIAG_CHECK_AUDIT_H
#define HW_RDMA_MLX5EMU_DIAG_CHECK_AUDIT_H

#include "hw/rdma/mlx5emu/core/engine.h"

/* Neither of these is guest state, and so a migration starts them afresh. */

typedef struct Mlx5Audit {
    HcaTask task;
    int64_t due;
    unsigned type;              /* these two say how far the round has come */
    uint32_t slot;
} Mlx5Audit;

typedef struct Mlx5Suspicion {
    uint32_t evidence;
    uint8_t audits;             /* in a row that have found it */
} Mlx5Suspicion;

HcaStepFn mlx5_audit_step;

/* Audits go on for as long as the function runs. */
void mlx5_audit_start(Mlx5Audit *audit);

/* True once, when a @suspect state has shown the same @evidence long enough */
bool mlx5_is_confirmed(Mlx5Suspicion *suspicion, bool suspect,
                       uint32_t evidence);

#endif
