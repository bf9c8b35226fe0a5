/*
 * mlx5emu: what the port counts
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_PORT_COUNTERS_H
#define HW_RDMA_MLX5EMU_PORT_COUNTERS_H

/* A migration stream has this many, in this order, so that more can come. */
#define MLX5_PORT_COUNTER_SLOTS 64

typedef enum Mlx5PortCounter {
    /* Frames on the wire, as IEEE 802.3 counts them */
    MLX5_TX_FRAMES,
    MLX5_TX_OCTETS,
    MLX5_TX_MULTICAST,
    MLX5_TX_BROADCAST,
    MLX5_RX_FRAMES,
    MLX5_RX_OCTETS,
    MLX5_RX_MULTICAST,
    MLX5_RX_BROADCAST,

    MLX5_LOOPBACK_FRAMES,
    MLX5_LINK_DOWNS,

    MLX5_DROP_TX_LINK_DOWN,
    MLX5_DROP_TX_TOO_LONG,
    MLX5_DROP_TX_NO_ROUTE,
    MLX5_DROP_TX_STALLED,
    MLX5_DROP_RX_LINK_DOWN,
    MLX5_DROP_RX_RUNT,
    MLX5_DROP_RX_TOO_LONG,
    MLX5_DROP_RX_STEERING,
    MLX5_DROP_RX_NO_BUFFER,
    MLX5_DROP_RDMA_MALFORMED,
    MLX5_DROP_RDMA_ICRC,
    MLX5_DROP_RDMA_NO_QP,
    MLX5_DROP_RDMA_PKEY,
    MLX5_DROP_RDMA_QKEY,
    MLX5_DROP_RDMA_UNEXPECTED,
    MLX5_DROP_INJECTED,
    MLX5_DROP_IB_FOREIGN,
    MLX5_DROP_IB_VCRC,
    MLX5_DROP_IB_ADDRESS,
    MLX5_DROP_IB_MANAGEMENT,
    MLX5_DROP_IB_M_KEY,
    MLX5_DROP_RX_CONTROL,
    MLX5_RX_PAUSES,

    MLX5_PORT_COUNTER__MAX
} Mlx5PortCounter;

const char *mlx5_port_counter_name(Mlx5PortCounter counter);

#endif
