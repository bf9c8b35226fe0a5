/*
 * mlx5emu: what the port counts
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_NET_COUNTERS_H
#define HW_RDMA_MLX5EMU_NET_COUNTERS_H

/* A migration stream has this many, so that more can come. */
#define NET_PORT_COUNTER_SLOTS 64

typedef enum NetPortCounter {
#define COUNTER(counter, name) counter
#include "counters.h.inc"
#undef COUNTER
    NET_PORT_COUNTER__MAX
} NetPortCounter;

const char *net_port_counter_name(NetPortCounter counter);

#endif
