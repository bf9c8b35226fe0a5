/*
 * mlx5emu: targets of the dynamically connected transport
 *
 * A target has no state of its own on the wire. For each initiator that it
 * hears from, it makes a responder: a QP that the driver knows nothing of.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_MLX5_RDMA_DCT_H
#define HW_RDMA_MLX5EMU_MLX5_RDMA_DCT_H

#include "hw/rdma/mlx5emu/dc.h"
#include "hw/rdma/mlx5emu/mlx5/rdma/qp.h"

typedef struct Mlx5DcResponder Mlx5DcResponder;

typedef struct Mlx5DcTable {
    GHashTable *by_peer;
    QTAILQ_HEAD(, Mlx5DcResponder) by_age;
} Mlx5DcTable;

typedef struct Mlx5Dct {
    Mlx5Object obj;
    uint8_t context[DCTC_BYTES];
    bool armed;                 /* for a wrong access key */
    int64_t drain_deadline;

    Mlx5QueueCounters counters;
    IbQpAttributes attr;        /* what its responders start from */
    Mlx5Odp odp;
    Mlx5DcTable *table;
    QTAILQ_HEAD(, Mlx5DcResponder) responders;
    Mlx5Vport *vport;
    HcaTask task;
    Mlx5Object *pd;
    Mlx5Cq *cq;
    Mlx5Srq *srq;
} Mlx5Dct;

/* A target and an initiator. It has no padding, and is compared as bytes. */
typedef struct Mlx5DcPeer {
    uint32_t dctn;
    uint32_t qpn;
    uint32_t lid;
    uint8_t gid[IB_GID_BYTES];
} Mlx5DcPeer;

struct Mlx5DcResponder {
    Mlx5Qp qp;
    Mlx5DcPeer peer;
    int64_t last_heard;

    Mlx5Dct *dct;
    QTAILQ_ENTRY(Mlx5DcResponder) by_age;
    QTAILQ_ENTRY(Mlx5DcResponder) sibling;
};

extern const Mlx5ObjectClass mlx5_dc_responder_class;

void mlx5_dc_table_init(Mlx5DcTable *table);
void mlx5_dc_table_cleanup(Mlx5DcTable *table);

void mlx5_dct_receive(Mlx5Dct *dct, const IbPacket *pkt);

extern const Mlx5ObjectClass mlx5_dct_class;
Mlx5CmdHandler mlx5_create_dct, mlx5_query_dct, mlx5_arm_dct, mlx5_drain_dct,
    mlx5_destroy_dct;

#endif
