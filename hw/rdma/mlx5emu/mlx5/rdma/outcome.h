/*
 * mlx5emu: the transport's errors and events, as the driver sees them
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_MLX5_RDMA_OUTCOME_H
#define HW_RDMA_MLX5EMU_MLX5_RDMA_OUTCOME_H

#include "hw/rdma/mlx5emu/mlx5/rdma/qp.h"

/* The transport's status for a syndrome that is known, and is not 0 */
IbStatus mlx5_error_status(Mlx5Syndrome syndrome);

/* The same for any, which is kept in *@cause for the completion */
static inline IbStatus mlx5_status_of(Mlx5Syndrome syndrome,
                                      Mlx5Syndrome *cause)
{
    *cause = syndrome;
    return syndrome ? mlx5_error_status(syndrome) : IB_SUCCESS;
}

/* The QP's context keeps its first error. */
static inline void mlx5_qp_note_error(Mlx5Qp *qp, Mlx5Syndrome syndrome)
{
    qp->error = qp->error ?: syndrome;
}

/* Count a WQE that has failed, and return the syndrome of its CQE. */
Mlx5Syndrome mlx5_send_failed(Mlx5Qp *qp, IbStatus status, Mlx5Syndrome cause);
Mlx5Syndrome mlx5_receive_failed(Mlx5Qp *qp, IbStatus status);

/* Count the packet that @event has dropped, if any. */
void mlx5_count_transport_event(Mlx5Vport *vport, IbEvent event);

/* Raise an asynchronous event, unless the driver does not know of @qp. */
void mlx5_qp_raise(Mlx5Qp *qp, uint8_t type);
void mlx5_qp_event(IbQp *ib, IbEvent event);

#endif
