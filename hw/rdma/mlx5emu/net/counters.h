/*
 * mlx5emu: what the port counts
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_NET_COUNTERS_H
#define HW_RDMA_MLX5EMU_NET_COUNTERS_H

/* A migration stream has this many, in this order, so that more can come. */
#define NET_PORT_COUNTER_SLOTS 64

typedef enum NetPortCounter {
    /* Frames on the wire, as IEEE 802.3 counts them */
    NET_TX_FRAMES,
    NET_TX_OCTETS,
    NET_TX_MULTICAST,
    NET_TX_BROADCAST,
    NET_RX_FRAMES,
    NET_RX_OCTETS,
    NET_RX_MULTICAST,
    NET_RX_BROADCAST,

    NET_LOOPBACK_FRAMES,
    NET_LINK_DOWNS,

    NET_DROP_TX_LINK_DOWN,
    NET_DROP_TX_TOO_LONG,
    NET_DROP_TX_NO_ROUTE,
    NET_DROP_TX_STALLED,
    NET_DROP_RX_LINK_DOWN,
    NET_DROP_RX_RUNT,
    NET_DROP_RX_TOO_LONG,
    NET_DROP_RX_STEERING,
    NET_DROP_RX_NO_BUFFER,
    NET_DROP_RDMA_MALFORMED,
    NET_DROP_RDMA_ICRC,
    NET_DROP_RDMA_NO_QP,
    NET_DROP_RDMA_PKEY,
    NET_DROP_RDMA_QKEY,
    NET_DROP_RDMA_UNEXPECTED,
    NET_DROP_INJECTED,
    NET_DROP_IB_FOREIGN,
    NET_DROP_IB_VCRC,
    NET_DROP_IB_ADDRESS,
    NET_DROP_IB_MANAGEMENT,
    NET_DROP_IB_M_KEY,
    NET_DROP_RX_CONTROL,
    NET_RX_PAUSES,
    NET_TX_PAUSES,
    NET_TX_OTHER_CONTROL,
    NET_CNPS_HANDLED,
    NET_CNPS_IGNORED,
    NET_RX_ECN_MARKED,
    NET_DROP_RX_VPORT_MTU,
    NET_DROP_RDMA_TOO_LONG,

    NET_PORT_COUNTER__MAX
} NetPortCounter;

const char *net_port_counter_name(NetPortCounter counter);

#endif
