/*
 * mlx5emu: notes on what only the adapter's own objects can tell
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_MLX5_RDMA_DIAGNOSIS_H
#define HW_RDMA_MLX5EMU_MLX5_RDMA_DIAGNOSIS_H

#include "hw/rdma/mlx5emu/mlx5/rdma/qp.h"

/* The packet in hand has a bad key, or has met a receive that has one. */
void mlx5_explain_rkey(Mlx5Qp *qp, const Mlx5KeyFault *fault);
void mlx5_explain_receive(Mlx5Qp *qp, const Mlx5KeyFault *fault);
void mlx5_explain_lkey(Mlx5Qp *qp, Mlx5SendWork *work,
                       const Mlx5KeyFault *fault);

/* The packet in hand takes the message to @length, past its receive. */
void mlx5_explain_short_receive(Mlx5Qp *qp, const IbPacket *pkt,
                                uint64_t length);
void mlx5_explain_no_receive(Mlx5Qp *qp, const Mlx5RecvQueue *rq);

void mlx5_explain_cq_failure(Mlx5Qp *qp, const Mlx5Cq *cq);

/* One that holds completions, and will raise no event for them */
void mlx5_explain_silent_cq(Mlx5Cq *cq, IbNotes *notes);

/* Note what @qp was waiting for, as it is told to enter @state or destroyed. */
void mlx5_explain_end(Mlx5Qp *qp, IbQpState state);

/* What the queues of @pf and its VFs are waiting for. The caller owns it. */
QList *mlx5_list_waits(Mlx5Function *pf);

#endif
