/*
 * mlx5emu: finding the QPs that a packet is for
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_QUEUE_DEMUX_H
#define HW_RDMA_MLX5EMU_QUEUE_DEMUX_H

#include "hw/rdma/mlx5emu/queue/qp.h"

/* A QP's membership of a multicast group */
typedef struct Mlx5McgMember {
    Mlx5Object obj;
    uint8_t mgid[IB_GID_BYTES];
    uint32_t qpn;

    Mlx5Qp *qp;
} Mlx5McgMember;

typedef struct Mlx5Demux {
    Mlx5Function *fn;
    Mlx5Qp *gsi;                /* has an ordinary number; the wire says 1 */
    GHashTable *groups;         /* from a GID to an array of its members */
} Mlx5Demux;

void mlx5_demux_init(Mlx5Demux *demux, Mlx5Function *fn);
void mlx5_demux_cleanup(Mlx5Demux *demux);

/* The members of a group, or NULL if it has none */
GPtrArray *mlx5_demux_group(Mlx5Demux *demux, const uint8_t *mgid);
void mlx5_demux_join(Mlx5Demux *demux, Mlx5McgMember *member);
void mlx5_demux_leave(Mlx5Demux *demux, Mlx5McgMember *member);

/* @sender is the local QP that sent it, or 0. False if it is for no QP. */
bool mlx5_demux_deliver(Mlx5Demux *demux, const IbPacket *pkt, uint32_t sender);

#endif
