/*
 * mlx5emu: the page faults of a QP
 *
 * Work that meets a missing page raises an event, and is tried again and again
 * until the driver has loaded the page or given up on it.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_MLX5_MEM_ODP_H
#define HW_RDMA_MLX5EMU_MLX5_MEM_ODP_H

#include "hw/rdma/mlx5emu/ibta/transport.h"
#include "hw/rdma/mlx5emu/mlx5/rdma/recv-queue.h"

typedef struct Mlx5Qp Mlx5Qp;
typedef struct Mlx5SendWork Mlx5SendWork;

/* Each of these can wait for one fault. */
typedef enum Mlx5FaultingSide {
    MLX5_SIDE_REQUESTER,
    MLX5_SIDE_RESPONDER,
    MLX5_SIDE_READ_REPLY,
    MLX5_SIDE__MAX
} Mlx5FaultingSide;

typedef struct Mlx5PageFault {
    bool pending;
    bool failed;
    uint64_t subject;           /* tells the work that had it from later work */
} Mlx5PageFault;

typedef struct Mlx5Odp {
    Mlx5PageFault faults[MLX5_SIDE__MAX];
    uint8_t caps[ODP_SERVICE_BYTES];    /* those of the QP's service */
} Mlx5Odp;

extern const VMStateDescription vmstate_mlx5_odp;

static inline bool mlx5_may_fault(const Mlx5Odp *odp, Mlx5Field operation)
{
    return mlx5_get(odp->caps, operation);
}

static inline void mlx5_odp_forget(Mlx5Odp *odp)
{
    memset(odp->faults, 0, sizeof(odp->faults));
}

/* Ask for missing pages. These return false if the pages will not come. */
bool mlx5_page_in_send(Mlx5Qp *qp, const Mlx5SendWork *work);
bool mlx5_page_in_receive(Mlx5Qp *qp, const Mlx5Srq *srq);
bool mlx5_page_in_region(Mlx5Qp *qp, const IbRegion *region, IbAccess access);

/* The driver has dealt with the fault whose event had @type. */
void mlx5_odp_resume(Mlx5Qp *qp, unsigned type, bool failed);

#endif
