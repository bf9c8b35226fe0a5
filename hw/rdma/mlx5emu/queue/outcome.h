/*
 * mlx5emu: the transport's errors and events, as the driver sees them
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_QUEUE_OUTCOME_H
#define HW_RDMA_MLX5EMU_QUEUE_OUTCOME_H

#include "hw/rdma/mlx5emu/queue/qp.h"

/* The transport's status for a CQE syndrome that is known, and is not 0 */
IbStatus mlx5_error_status(uint8_t syndrome);

static inline IbStatus mlx5_status_of(uint8_t syndrome)
{
    return syndrome ? mlx5_error_status(syndrome) : IB_SUCCESS;
}

/* Count a WQE that has failed, and return the syndrome of its CQE. */
uint8_t mlx5_send_failed(Mlx5Qp *qp, IbStatus status);
uint8_t mlx5_receive_failed(Mlx5Qp *qp, IbStatus status);

/* Count the packet that @event has dropped, if any. */
void mlx5_port_count_event(Mlx5Function *fn, Mlx5Port *port, IbEvent event);

/* Raise an asynchronous event, unless the driver does not know of @qp. */
void mlx5_qp_raise(Mlx5Qp *qp, uint8_t type);
void mlx5_qp_event(IbQp *ib, IbEvent event);

#endif
