/*
 * mlx5emu: receive queues, private and shared
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_MLX5_RDMA_RECV_QUEUE_H
#define HW_RDMA_MLX5EMU_MLX5_RDMA_RECV_QUEUE_H

#include "hw/rdma/mlx5emu/mlx5/mem/sgl.h"
#include "hw/rdma/mlx5emu/tag-matching.h"

typedef struct Mlx5RecvQueue {
    uint16_t posted;            /* as last read from the doorbell record */
    uint16_t taken;
    uint16_t next_index;        /* in a linked queue */
    bool stopped_by_driver;     /* and no flush has said so yet */

    /*
     * For each WQE of a linked queue, how many had been posted when it was last
     * taken. It only serves a check, and so a migration forgets it.
     */
    uint64_t *posted_by_then;

    /* Set by the owner */
    Mlx5Object *owner;
    const Mlx5Ring *ring;
    uint32_t entries;           /* 0 if there is no receive queue */
    uint32_t stride;
    bool linked;
    bool striding;
    bool shared;
    bool has_signature;
    dma_addr_t dbr;
} Mlx5RecvQueue;

typedef struct Mlx5RecvWqe {
    uint16_t index;
    uint16_t bytes;
    uint8_t segments[MLX5_MAX_RECV_WQE];
    uint8_t injected_error;     /* lasts only until the step ends */
} Mlx5RecvWqe;

/* An SRQ, an XRC SRQ, part of an XRQ, or an RMP, which has no CQ */
typedef struct Mlx5Srq {
    Mlx5Object obj;
    uint8_t context[XRQC_BYTES];
    Mlx5Ring ring;
    Mlx5RecvQueue rq;
    uint16_t limit;             /* raise an event below this, once */

    Mlx5QueueCounters counters;
    bool privileged;
    uint32_t user_index;
    Mlx5Object *pd;
    Mlx5Object *xrcd;
    Mlx5Cq *cq;
} Mlx5Srq;

extern const VMStateDescription vmstate_mlx5_recv_queue;
extern const VMStateDescription vmstate_mlx5_recv_wqe;

/* These come after the owner has set its members and attached the ring. */
Mlx5Rule mlx5_rq_attach(Mlx5RecvQueue *rq);
void mlx5_rq_release(Mlx5RecvQueue *rq);

void mlx5_rq_reset(Mlx5RecvQueue *rq);

/* Reread the doorbell record, and count the WQEs that wait. */
uint16_t mlx5_rq_available(Mlx5RecvQueue *rq);

bool mlx5_rq_take(Mlx5RecvQueue *rq, Mlx5RecvWqe *wqe);
/* @wqe must be the last that was taken. */
void mlx5_rq_put_back(Mlx5RecvQueue *rq, const Mlx5RecvWqe *wqe);
bool mlx5_srq_take(Mlx5Srq *srq, Mlx5RecvWqe *wqe);

/* The syndrome that the user wants @queue's next receive to fail with, or 0 */
uint8_t mlx5_rq_injected_error(Mlx5Object *queue);

/*
 * The first copy to @sgl, the list of @wqe, has given @syndrome. Report a
 * segment that only a longer message would have found to be bad.
 */
void mlx5_recv_wqe_check(const Mlx5RecvWqe *wqe, const Mlx5Sgl *sgl,
                         Mlx5Syndrome syndrome);

/* As mlx5_sgl_copy(). Of @sgl, only what describes the queue is needed. */
Mlx5Syndrome mlx5_recv_wqe_write(Mlx5RecvWqe *wqe, Mlx5Sgl sgl, uint64_t offset,
                                 const uint8_t *buf, size_t len);

/*
 * Posting a receive rings no doorbell, so a queue in error has to look for new
 * WQEs to flush. Wake @task for that, less often the longer nothing happens.
 */
typedef struct Mlx5FlushPoll {
    int64_t interval;
    int64_t time;
} Mlx5FlushPoll;

/* With many QPs it is longer, so that they cannot keep the host busy. */
int64_t mlx5_longest_poll_interval(Mlx5Function *fn);

void mlx5_flush_poll(Mlx5FlushPoll *poll, Mlx5Function *fn, HcaTask *task,
                     bool found_work);

Mlx5Rule mlx5_wq_attach(Mlx5Object *obj, const uint8_t *wq, Mlx5Ring *ring,
                        dma_addr_t *dbr, Mlx5Object **pd);
Mlx5Rule mlx5_wq_attach_receive(Mlx5Object *obj, const uint8_t *wq,
                                Mlx5Ring *ring, Mlx5RecvQueue *rq,
                                Mlx5Object **pd);
Mlx5Rule mlx5_wq_check_stride(Mlx5Object *obj, uint64_t stride);
Mlx5Rule mlx5_wq_check_new(Mlx5Object *queue, unsigned state, bool rlky,
                           const uint8_t *wq);
Mlx5Rule mlx5_wq_check_transition(Mlx5Object *obj, unsigned state,
                                  unsigned from, unsigned to);
const char *mlx5_wq_state_name(unsigned state);

extern const Mlx5ObjectClass mlx5_rmp_class, mlx5_xrc_srq_class, mlx5_srq_class;
Mlx5CmdHandler mlx5_create_rmp, mlx5_query_rmp, mlx5_modify_rmp,
    mlx5_create_xrc_srq, mlx5_query_xrc_srq, mlx5_arm_xrc_srq, mlx5_arm_rq;

/* ISSI 0 has one type of SRQ for all purposes. */
static inline Mlx5ObjectType mlx5_srq_type(const Mlx5Function *fn, bool xrc)
{
    return !fn->issi ? MLX5_OBJ_SRQ : xrc ? MLX5_OBJ_XRC_SRQ : MLX5_OBJ_RMP;
}

/* Link @user to an SRQ that is not for XRC. */
Mlx5Rule mlx5_srq_use(Mlx5Object *user, Mlx5Srq **link, uint32_t number);

/* What an XRQ has in common with the others */
extern const VMStateDescription vmstate_mlx5_srq;
Mlx5Rule mlx5_srq_attach_wq(Mlx5Srq *srq, const uint8_t *wq);
void mlx5_srq_release(Mlx5Object *obj);

extern const Mlx5ObjectClass mlx5_xrq_class;
Mlx5CmdHandler mlx5_create_xrq, mlx5_query_xrq;

#endif
