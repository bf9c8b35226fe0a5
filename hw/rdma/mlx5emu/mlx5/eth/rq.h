/*
 * mlx5emu: Ethernet receive queues, and the TIRs that choose among them
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_MLX5_ETH_RQ_H
#define HW_RDMA_MLX5EMU_MLX5_ETH_RQ_H

#include "hw/rdma/mlx5emu/mlx5/eth/dissector.h"
#include "hw/rdma/mlx5emu/mlx5/rdma/recv-queue.h"

typedef struct Mlx5EthRq {
    Mlx5Object obj;
    uint8_t context[RQC_BYTES];
    Mlx5Ring ring;
    Mlx5RecvQueue rq;

    /* A striding RQ fills one WQE with many frames. */
    bool holds_wqe;
    Mlx5RecvWqe wqe;
    uint32_t next_stride;
    uint32_t strides;           /* derived; 0 if it is not striding */

    bool is_stocked;
    int64_t pauses_until;

    bool ran_dry;               /* at the latest frame; only for a note */
    Mlx5QueueCounters counters;
    Mlx5Vport *vport;
    HcaTask task;
    Mlx5FlushPoll flush_poll;
    Mlx5Object *pd;
    Mlx5Cq *cq;
} Mlx5EthRq;

typedef struct Mlx5Rqt {
    Mlx5Object obj;
    uint32_t max_size;
    uint32_t size;
    uint32_t *numbers;

    Mlx5EthRq **queues;         /* max_size of them */
} Mlx5Rqt;

typedef struct Mlx5Tir {
    Mlx5Object obj;
    uint8_t context[TIRC_BYTES];

    Mlx5Object *domain;
    Mlx5EthRq *rq;              /* either this, */
    Mlx5Rqt *rqt;               /* or one of these by the frame's hash */
} Mlx5Tir;

/* @cqe has what the TIR knows of the frame. */
void mlx5_eth_rq_receive(Mlx5EthRq *rq, const NetFrame *frame,
                         const NetHeaders *h, NetFrameSum *sum, uint8_t *cqe);

/* hairpin.c. Such a queue has no buffers in the host's memory, and no CQ. */
Mlx5Rule mlx5_hairpin_attach(Mlx5Object *queue, const uint8_t *wq);
Mlx5Rule mlx5_hairpin_check_peer(Mlx5Object *queue, uint32_t vhca_id,
                                 Mlx5ObjectType type, uint32_t number);
void mlx5_hairpin_receive(Mlx5EthRq *rq, const NetFrame *frame);

/*
 * Returns false if the TIR does not take frames from this sender, or for
 * @came_for: the destination that @frame had before any rule changed it.
 */
bool mlx5_tir_receive(Mlx5Tir *tir, const NetFrame *frame,
                      const uint8_t *came_for,
                      const Mlx5Dissection *parsed, uint32_t flow_tag);

extern const Mlx5ObjectClass mlx5_rq_class;
Mlx5CmdHandler mlx5_create_rq, mlx5_query_rq, mlx5_modify_rq, mlx5_destroy_rq;

extern const Mlx5ObjectClass mlx5_rqt_class;
Mlx5CmdHandler mlx5_create_rqt, mlx5_modify_rqt;

extern const Mlx5ObjectClass mlx5_tir_class;
Mlx5CmdHandler mlx5_create_tir, mlx5_modify_tir;

#endif
