/*
 * mlx5emu: what an InfiniBand port that has no netdev is cabled to
 *
 * OpenSM activates no port whose neighbour is silent, and exits if a port is
 * its own neighbour. So a lone port faces a node that can only be managed.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_IBTA_END_NODE_H
#define HW_RDMA_MLX5EMU_IBTA_END_NODE_H

#include "hw/rdma/mlx5emu/ibta/lrh.h"

typedef struct Mlx5Terminator {
    IbNode node;                /* derived from the port that it faces */
    IbEndport ib;
} Mlx5Terminator;

void mlx5_terminator_reset(Mlx5Terminator *end);

/* Take a frame from @port. Returns true if it has filled in @response. */
bool mlx5_terminator_answer(Mlx5Terminator *end, const IbEndport *port,
                            const Mlx5Frame *frame, Mlx5Frame *response);

#endif
