/*
 * mlx5emu: the IBTA's counters of a port
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/ibta/ib-port.h"

static uint64_t errors(NetPort *port, IbCounter counter)
{
    static const uint64_t reasons[IB_ERROR_COUNTERS] = {
        [IB_LINK_DOWNS] = BIT_ULL(NET_LINK_DOWNS),
        [IB_RECEIVE_ERRORS] =
            BIT_ULL(NET_DROP_RDMA_MALFORMED) | BIT_ULL(NET_DROP_RDMA_ICRC) |
            BIT_ULL(NET_DROP_IB_VCRC),
        [IB_SEND_DISCARDS] =
            BIT_ULL(NET_DROP_TX_LINK_DOWN) | BIT_ULL(NET_DROP_TX_TOO_LONG) |
            BIT_ULL(NET_DROP_TX_NO_ROUTE) | BIT_ULL(NET_DROP_TX_STALLED),
        [IB_CONSTRAINT_ERRORS] = BIT_ULL(NET_DROP_RDMA_PKEY),
        [IB_MANAGEMENT_DROPS] = BIT_ULL(NET_DROP_IB_MANAGEMENT),
    };

    return net_port_total(port, reasons[counter]);
}

uint64_t ib_port_counter(IbPort *port, IbCounterSet set, IbCounter counter,
                         bool clear)
{
    uint64_t total = counter < IB_ERROR_COUNTERS ? errors(&port->net, counter)
                                                 : port->totals[counter];

    /* The user's own view of them goes on. */
    if (clear) {
        port->cleared_at[set][counter] = total;
    }
    if (clear && set == IB_EXTENDED_COUNTERS) {
        port->ops->clear(port, counter);
    }
    return total - port->cleared_at[set][counter];
}
