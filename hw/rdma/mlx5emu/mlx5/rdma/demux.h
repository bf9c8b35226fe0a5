/*
 * mlx5emu: finding the QPs that a packet is for
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_MLX5_RDMA_DEMUX_H
#define HW_RDMA_MLX5EMU_MLX5_RDMA_DEMUX_H

#include "hw/rdma/mlx5emu/mlx5/rdma/dct.h"

/* A QP's membership of a multicast group */
typedef struct Mlx5McgMember {
    Mlx5Object obj;
    uint8_t mgid[IB_GID_BYTES];
    uint32_t qpn;

    Mlx5Qp *qp;
} Mlx5McgMember;

struct Mlx5Demux {
    Mlx5Function *fn;
    GHashTable *groups;         /* from a GID to an array of its members */

    /* QPs 0 and 1 of the ports, in no order. They have ordinary numbers too. */
    Mlx5Qp *special[IB_GSI_QPN + 1][IB_MAX_PORTS];

    Mlx5DcTable dc;
};

Mlx5Demux *mlx5_demux_new(Mlx5Function *fn);
void mlx5_demux_free(Mlx5Demux *demux);

/* False if there is one such QP for each port already. Others need no place. */
bool mlx5_demux_add(Mlx5Demux *demux, Mlx5Qp *qp);
void mlx5_demux_remove(Mlx5Demux *demux, Mlx5Qp *qp);

/* The QP that has this number on the wire of port @port, or NULL */
Mlx5Qp *mlx5_demux_find(Mlx5Demux *demux, unsigned port, uint32_t qpn);

/* The members of a group, or NULL if it has none */
GPtrArray *mlx5_demux_group(Mlx5Demux *demux, const uint8_t *mgid);
void mlx5_demux_join(Mlx5Demux *demux, Mlx5McgMember *member);
void mlx5_demux_leave(Mlx5Demux *demux, Mlx5McgMember *member);

/* @sender is the local QP that sent it, or 0. False if it is for no QP. */
bool mlx5_demux_deliver(Mlx5Vport *vport, const IbPacket *pkt, uint32_t sender);

extern const Mlx5ObjectClass mlx5_mcg_member_class;
Mlx5CmdHandler mlx5_attach_to_mcg, mlx5_detach_from_mcg;

#endif
