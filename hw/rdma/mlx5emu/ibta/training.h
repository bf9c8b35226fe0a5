/*
 * mlx5emu: how the ends of an InfiniBand cable learn of each other's link
 *
 * A netdev carries no signals, so frames stand for them. See
 * docs/reference/infiniband.md.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_IBTA_TRAINING_H
#define HW_RDMA_MLX5EMU_IBTA_TRAINING_H

#include "hw/rdma/mlx5emu/net/frame.h"

typedef struct IbTraining {
    bool told_able;
    bool must_poll;             /* our link has started afresh */
    bool must_answer;
    bool partner_listens;       /* it knows more signals than the first */
} IbTraining;

extern const VMStateDescription vmstate_ib_training;

typedef enum IbSignal {
    IB_SIGNAL_RESTART,          /* the sender's link has started afresh */
    IB_SIGNAL_POLL,             /* the same, and it wants one of the next two */
    IB_SIGNAL_UP,
    IB_SIGNAL_DOWN,
    IB_NO_SIGNAL,
} IbSignal;

/* Write a signal if one is due. @able is all that our own end can say. */
bool ib_training_make(IbTraining *training, bool able, const uint8_t *mac,
                      NetFrame *frame);

IbSignal ib_training_classify(const uint8_t *buf, size_t len);
IbSignal ib_training_take(IbTraining *training, const uint8_t *buf, size_t len);

/*
 * The other end may have missed our signals, or we its own. A link that is not
 * @idle is left as it is.
 */
static inline void ib_training_resume(IbTraining *training, bool idle)
{
    training->must_poll |= idle;
    training->must_answer |= !idle;
}

static inline bool ib_signal_restarts(IbSignal signal)
{
    return signal <= IB_SIGNAL_POLL;
}

#endif
