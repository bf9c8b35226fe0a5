/*
 * mlx5emu: congestion control of a RoCE v2 connection
 *
 * DCQCN (Zhu et al., SIGCOMM 2015): a receiver answers marked packets with
 * CNPs. The sender cuts its rate at each, and raises it again while none comes.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_IBTA_DCQCN_H
#define HW_RDMA_MLX5EMU_IBTA_DCQCN_H

#include "migration/vmstate.h"

/* All zeros is a sender without a limit. Rates are in kb/s. */
typedef struct IbDcqcn {
    uint32_t rate;
    uint32_t target;            /* what it was before the latest cut */
    uint32_t line_rate;
    uint16_t alpha;             /* how congested the path seems */
    uint16_t quiet_periods;
    int64_t period_start;
    int64_t next_send;

    int64_t next_cnp;           /* the receiver's */
} IbDcqcn;

extern const VMStateDescription vmstate_ib_dcqcn;

/* A marked packet has come. Is a CNP due? */
bool ib_dcqcn_notice_mark(IbDcqcn *dcqcn);

void ib_dcqcn_slow_down(IbDcqcn *dcqcn, uint32_t line_rate);

/* For a sender that has a rate: a packet has left. */
void ib_dcqcn_charge(IbDcqcn *dcqcn, size_t bytes);

#endif
