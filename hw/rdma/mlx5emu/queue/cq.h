/*
 * mlx5emu: completion queues
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_QUEUE_CQ_H
#define HW_RDMA_MLX5EMU_QUEUE_CQ_H

#include "hw/rdma/mlx5emu/queue/eq.h"

typedef struct Mlx5Cq {
    Mlx5Object obj;
    uint8_t context[CQC_BYTES];
    Mlx5Ring ring;
    uint32_t produced;
    uint32_t consumed;          /* as last read from the doorbell record */
    uint32_t solicited_end;     /* just after the last solicited CQE */
    uint8_t state;              /* MLX5_CQC_ST_*: armed, and for what */
    uint8_t status;             /* MLX5_CQC_STATUS_* */

    /* An event that moderation, or a full EQ, holds back */
    bool event_due;
    int64_t event_time;
    uint32_t cqes_since_arm;

    Mlx5Object *uar;
    Mlx5Eq *eq;
    Mlx5Task task;
} Mlx5Cq;

static inline unsigned mlx5_cq_stride(const uint8_t *context)
{
    return mlx5_get(context, CQC_CQE_SZ) ? 2 * CQE_BYTES : CQE_BYTES;
}

Mlx5StepFn mlx5_cq_step;

/* The most data that one of its entries can carry in place of a buffer */
static inline unsigned mlx5_cq_data_room(const Mlx5Cq *cq)
{
    return mlx5_cq_stride(cq->context) / 2;
}

/* Returns false if the CQ has failed; its work queues must then stop. */
G_GNUC_WARN_UNUSED_RESULT
bool mlx5_cq_post(Mlx5Cq *cq, uint8_t *cqe, bool solicited);

/* The same, with CQE_BYTE_CNT bytes of @data in the entry unless it is NULL */
G_GNUC_WARN_UNUSED_RESULT
bool mlx5_cq_post_data(Mlx5Cq *cq, uint8_t *cqe, bool solicited,
                       const uint8_t *data);

/* Write the CQE that tells the driver to move to a resized buffer. */
G_GNUC_WARN_UNUSED_RESULT
bool mlx5_cq_end_buffer(Mlx5Cq *cq);

void mlx5_cq_arm(Mlx5Cq *cq, uint32_t consumer_index, bool solicited_only);

/* The number of CQEs that the driver has not consumed */
uint32_t mlx5_cq_backlog(Mlx5Cq *cq);

#endif
