/*
 * mlx5emu: how the ends of an InfiniBand cable learn of each other's link
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/ibta/lrh.h"
#include "hw/rdma/mlx5emu/ibta/training.h"

static IbSignal due_signal(const IbTraining *training, bool able)
{
    if (able && (training->must_poll || !training->told_able)) {
        return IB_SIGNAL_POLL;
    }
    if (training->must_answer ||
        (!able && training->told_able && training->partner_listens)) {
        return able ? IB_SIGNAL_UP : IB_SIGNAL_DOWN;
    }
    return IB_NO_SIGNAL;
}

bool ib_training_make(IbTraining *training, bool able, const uint8_t *mac,
                      NetFrame *frame)
{
    IbSignal signal = due_signal(training, able);

    training->told_able = able;
    training->must_poll = training->must_answer = false;
    if (signal == IB_NO_SIGNAL) {
        return false;
    }
    ib_lrh_put_carrier(frame, mac, IB_ETHERTYPE_TRAINING);
    frame->data[ETH_HLEN] = signal;
    frame->len = ETH_HLEN + 1;
    return true;
}

IbSignal ib_training_classify(const uint8_t *buf, size_t len)
{
    if (len < ETH_HLEN ||
        lduw_be_p(buf + ETHERNET_TYPE) != IB_ETHERTYPE_TRAINING) {
        return IB_NO_SIGNAL;
    }
    return len > ETH_HLEN ? MIN(buf[ETH_HLEN], IB_NO_SIGNAL)
                          : IB_SIGNAL_RESTART;
}

IbSignal ib_training_take(IbTraining *training, const uint8_t *buf, size_t len)
{
    IbSignal signal = ib_training_classify(buf, len);

    if (signal != IB_NO_SIGNAL) {
        training->partner_listens = signal != IB_SIGNAL_RESTART;
        training->must_answer |= signal == IB_SIGNAL_POLL;
    }
    return signal;
}

const VMStateDescription vmstate_ib_training = {
    .name = "mlx5emu/ib/training",
    .fields = (const VMStateField[]) {
        VMSTATE_BOOL(told_able, IbTraining),
        VMSTATE_BOOL(must_poll, IbTraining),
        VMSTATE_BOOL(must_answer, IbTraining),
        VMSTATE_BOOL(partner_listens, IbTraining),
        VMSTATE_END_OF_LIST()
    },
};
