/*
 * mlx5emu: congestion control of a RoCE v2 connection
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/core/engine.h"
#include "hw/rdma/mlx5emu/ibta/dcqcn.h"
#include "hw/rdma/mlx5emu/net/phy.h"

#define CNP_INTERVAL        (50 * SCALE_US)
#define PERIOD              (300 * SCALE_US)
#define FAST_RECOVERY       5           /* periods, and as many additive ones */
#define ADDITIVE_STEP       5000
#define HYPER_STEP          50000
#define LEAST_RATE          10000

/* The paper's gain is 1/256 for each 55 us, which in a period makes 1/48. */
#define ALPHA_ONE           UINT16_MAX
#define GAIN_PER_CNP        256
#define LOSS_PER_PERIOD     48

/* More than it takes from the least rate to that of any line */
#define MOST_PERIODS        8192

bool ib_dcqcn_notice_mark(IbDcqcn *dcqcn)
{
    int64_t now = hca_now();

    if (now < dcqcn->next_cnp) {
        return false;
    }
    dcqcn->next_cnp = now + CNP_INTERVAL;
    return true;
}

static void pass_period(IbDcqcn *dcqcn)
{
    unsigned quiet = ++dcqcn->quiet_periods;

    dcqcn->period_start += PERIOD;
    dcqcn->alpha -= dcqcn->alpha / LOSS_PER_PERIOD;
    dcqcn->target += quiet > 2 * FAST_RECOVERY ? HYPER_STEP :
                     quiet > FAST_RECOVERY ? ADDITIVE_STEP : 0;
    dcqcn->rate = dcqcn->rate / 2 + dcqcn->target / 2;
    if (dcqcn->rate >= dcqcn->line_rate || quiet >= MOST_PERIODS) {
        dcqcn->rate = 0;
    }
}

/* There is no timer: the periods are made up for when they matter. */
static void recover(IbDcqcn *dcqcn, int64_t now)
{
    while (dcqcn->rate && now - dcqcn->period_start >= PERIOD) {
        pass_period(dcqcn);
    }
}

void ib_dcqcn_slow_down(IbDcqcn *dcqcn, uint32_t line_rate)
{
    int64_t now = hca_now();
    uint64_t cut;

    recover(dcqcn, now);
    if (!dcqcn->rate) {
        dcqcn->rate = dcqcn->line_rate = line_rate;
        dcqcn->alpha = ALPHA_ONE;
        dcqcn->next_send = now;
    }
    cut = (uint64_t)dcqcn->rate * dcqcn->alpha / ALPHA_ONE / 2;
    dcqcn->target = dcqcn->rate;
    dcqcn->rate = MAX(dcqcn->rate - cut, LEAST_RATE);
    dcqcn->alpha += (ALPHA_ONE - dcqcn->alpha) / GAIN_PER_CNP;
    dcqcn->quiet_periods = 0;
    dcqcn->period_start = now;
}

void ib_dcqcn_charge(IbDcqcn *dcqcn, size_t bytes)
{
    recover(dcqcn, hca_now());
    if (dcqcn->rate) {
        dcqcn->next_send = net_pace(dcqcn->next_send, bytes, dcqcn->rate);
    }
}

const VMStateDescription vmstate_ib_dcqcn = {
    .name = "mlx5emu/ib/dcqcn",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT32(rate, IbDcqcn),
        VMSTATE_UINT32(target, IbDcqcn),
        VMSTATE_UINT32(line_rate, IbDcqcn),
        VMSTATE_UINT16(alpha, IbDcqcn),
        VMSTATE_UINT16(quiet_periods, IbDcqcn),
        VMSTATE_INT64(period_start, IbDcqcn),
        VMSTATE_INT64(next_send, IbDcqcn),
        VMSTATE_INT64(next_cnp, IbDcqcn),
        VMSTATE_END_OF_LIST()
    },
};
