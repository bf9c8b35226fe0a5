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

typedef struct IbEndNode {
    IbNode node;                /* derived from the port that it faces */
    IbEndport ib;
} IbEndNode;

void ib_end_node_reset(IbEndNode *end);

/* Take a frame from @port. Returns true if it has filled in @response. */
bool ib_end_node_answer(IbEndNode *end, const IbEndport *port,
                        const NetFrame *frame, NetFrame *response);

#endif
