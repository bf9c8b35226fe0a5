/*
 * mlx5emu: tag matching
 *
 * An XRQ has a list of tagged buffers beside its ordinary WQEs. An eager
 * message goes to the oldest buffer that matches. For a rendezvous request, the
 * QP itself reads the data into that buffer, and then tells the sender.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_MLX5_RDMA_TAGS_H
#define HW_RDMA_MLX5EMU_MLX5_RDMA_TAGS_H

#include "hw/rdma/mlx5emu/mlx5/rdma/recv-queue.h"

#define MLX5_MAX_TAGS           (1 << MLX5_LOG_MAX_TAGS)

/* What a step of a rendezvous needs in place of a WQE */
#define MLX5_RENDEZVOUS_BYTES   (2 * DATA_SEG_BYTES)

typedef struct Mlx5Qp Mlx5Qp;
typedef struct Mlx5SendWork Mlx5SendWork;

typedef enum Mlx5TagState {
    MLX5_TAG_FREE,
    MLX5_TAG_WAITING,           /* until the driver has seen all unexpected */
    MLX5_TAG_ACTIVE,
    MLX5_TAG_READING,           /* the two steps of a rendezvous */
    MLX5_TAG_FINISHING,
    MLX5_TAG_STATE__MAX
} Mlx5TagState;

typedef struct Mlx5Tag {
    uint8_t state;              /* Mlx5TagState */
    uint64_t stamp;             /* when it was appended, or matched */
    uint64_t tag;
    uint64_t mask;
    uint8_t buffer[DATA_SEG_BYTES];

    /* In a rendezvous */
    uint32_t qpn;
    uint8_t request[TMH_BYTES + RVH_BYTES];
} Mlx5Tag;

typedef struct Mlx5Xrq {
    Mlx5Srq srq;
    Mlx5Tag tags[MLX5_MAX_TAGS];
    uint64_t stamp;
    uint16_t next_index;        /* where the next tag is appended */
    uint16_t unexpected;        /* the messages that no tag has matched */
    uint16_t unexpected_seen;   /* those that the driver has dealt with */

    uint32_t size;              /* derived, as is this: */
    uint32_t rendezvous_count;
} Mlx5Xrq;

/* A QP's own part in it */
typedef struct Mlx5Tagging {
    /* Of the message that it is receiving */
    uint8_t outcome;            /* MLX5_CQE_APP_OP_*, or 0 */
    uint8_t header[TMH_BYTES];

    bool in_rendezvous;         /* its oldest work is a step of one */
} Mlx5Tagging;

extern const VMStateDescription vmstate_mlx5_tagging;

/* NULL for any other kind of SRQ, and for none */
static inline Mlx5Xrq *mlx5_xrq_of(Mlx5Srq *srq)
{
    return srq && srq->obj.class->type == MLX5_OBJ_XRQ
           ? container_of(srq, Mlx5Xrq, srq) : NULL;
}

static inline bool mlx5_tag_in_rendezvous(const Mlx5Tag *tag)
{
    return tag->state >= MLX5_TAG_READING;
}

/* Execute a TAG_MATCHING WQE. Returns 0 or a CQE syndrome. */
uint8_t mlx5_tags_execute(Mlx5Qp *qp, const Mlx5SendWork *work);

/* Give qp->receive the buffer for the message that @pkt starts. */
bool mlx5_tags_claim(Mlx5Qp *qp, const IbPacket *pkt);

/* Leave out what of a message does not go to its buffer. */
void mlx5_tags_strip(const Mlx5Tagging *tagging, uint32_t *offset,
                     const uint8_t **buf, uint32_t *len);

/* Adapt the message's CQE. Returns false if it is to have none. */
bool mlx5_tags_describe(Mlx5Qp *qp, uint8_t *cqe);

/* Free the tags that a QP is working on, without CQEs. */
void mlx5_tags_forget(Mlx5Qp *qp);

/* Does a step of a rendezvous come before the QP's next WQE? */
bool mlx5_rendezvous_is_due(Mlx5Qp *qp);
void mlx5_rendezvous_describe(Mlx5Qp *qp, Mlx5SendWork *work);
void mlx5_rendezvous_advance(Mlx5Qp *qp, bool succeeded);

#endif
