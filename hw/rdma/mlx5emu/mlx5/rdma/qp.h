/*
 * mlx5emu: a queue pair: the IBTA transport, fed from mlx5 queues
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_MLX5_RDMA_QP_H
#define HW_RDMA_MLX5EMU_MLX5_RDMA_QP_H

#include "hw/rdma/mlx5emu/ibta/dcqcn.h"
#include "hw/rdma/mlx5emu/mlx5/mem/odp.h"
#include "hw/rdma/mlx5emu/mlx5/rdma/send-queue.h"
#include "hw/rdma/mlx5emu/mlx5/rdma/tags.h"

/* As IbQpAttributes has them */
typedef struct Mlx5Atomics {
    unsigned operations;
    unsigned sizes;
} Mlx5Atomics;

/* What its context's extension sets, and the state of signature pipelining */
typedef struct Mlx5QpOptions {
    uint16_t queue_groups[IB_ACK_PACKET];   /* by the kind of packet */
    bool copies_memory;
    bool bad_signature;         /* so it will drain at the next fence */
    bool drained;               /* in SQD, which the transport takes for RTS */
} Mlx5QpOptions;

struct Mlx5Qp {
    Mlx5Object obj;
    uint8_t context[QPC_BYTES];
    Mlx5Ring ring;
    Mlx5SendQueue sq;
    Mlx5RecvQueue rq;
    IbQp ib;
    Mlx5RecvWqe receive;        /* while the responder holds one */
    uint32_t receive_srqn;      /* XRC: the SRQ that it came from */
    Mlx5Tagging tagging;
    Mlx5Odp odp;
    IbDcqcn dcqcn;
    Mlx5QpOptions options;
    Mlx5Syndrome error;         /* the first since it could last send */
    Mlx5Syndrome cause;         /* of what the responder refuses in this step */

    /* For notes, so a migration starts them afresh */
    uint32_t unsignalled;       /* WQEs in a row that have had no CQE */
    uint32_t awaiting_data;     /* reads and atomics that are fetched */
    int64_t unsignalled_at;     /* the latest WQE, if none has had a CQE */

    Mlx5QueueCounters counters;
    Mlx5Object *queue;          /* as the driver knows it: itself, or a DCT */
    Mlx5Vport *vport;
    HcaTask task;
    Mlx5FlushPoll flush_poll;
    const IbPath *packet_path;  /* of the packet that is being built */
    const uint8_t **loan;       /* within a train: as in Mlx5KeyUser */
    uint32_t max_message;
    Mlx5Atomics sendable;
    uint16_t pkey_index;
    bool last_wqe_reported;
    bool leads_train;           /* with the packet of this step */
    Mlx5ObjectType xrc_srq_type;
    Mlx5Object *pd;
    Mlx5Object *xrcd;
    Mlx5Cq *receive_cq;
    Mlx5Srq *srq;
};

/* A send WQE, from its fetch to its completion */
struct Mlx5SendWork {
    IbWork ib;
    Mlx5WqeInfo info;
    Mlx5Sgl data;
    Mlx5Syndrome cause;         /* of ib.error, if more is known */
    bool rendezvous;            /* it is our own, and has no WQE */
    bool result_in_cqe;
    bool awaits_data;
    bool watched;               /* in awkward mode */
    uint32_t digest;            /* then, of its data when it was fetched */
    uint8_t result[CQE_BYTES];
    uint8_t wqe[];
};

static inline Mlx5Qp *mlx5_qp_of(IbQp *ib)
{
    return container_of(ib, Mlx5Qp, ib);
}

static inline uint8_t mlx5_qp_type(const Mlx5Qp *qp)
{
    return mlx5_get(qp->context, QPC_ST);
}

static inline bool mlx5_qp_is_special(const Mlx5Qp *qp)
{
    return mlx5_qp_type(qp) == MLX5_QP_ST_QP0 ||
           mlx5_qp_type(qp) == MLX5_QP_ST_QP1;
}

static inline uint32_t mlx5_qp_wire_number(const Mlx5Qp *qp)
{
    return mlx5_qp_type(qp) == MLX5_QP_ST_QP0 ? IB_SMI_QPN :
           mlx5_qp_type(qp) == MLX5_QP_ST_QP1 ? IB_GSI_QPN : qp->obj.number;
}

/* Drivers use more ids than there are streams. */
static inline unsigned mlx5_qp_stream(const Mlx5Qp *qp, uint16_t id)
{
    return id % BIT(mlx5_get(qp->context, QPC_LOG_NUM_DCI_STREAM_CHANNELS));
}

/* A field of its secondary address path */
#define mlx5_alternate(context, name) \
    mlx5_get(context, MLX5_WITHIN(QPC_SECONDARY_ADDRESS_PATH, ADS_ ## name))

/* In these states a QP has a port. */
static inline bool mlx5_qp_is_active(IbQpState state)
{
    return state != IB_QP_RESET && state != IB_QP_ERROR;
}

static inline bool mlx5_qp_is_drained(const Mlx5Qp *qp)
{
    return qp->options.drained && qp->ib.state == IB_QP_RTS;
}

static inline const char *mlx5_qp_state_name(const Mlx5Qp *qp)
{
    return mlx5_qp_is_drained(qp) ? "sq-drained"
                                  : ib_qp_state_name(qp->ib.state);
}

/* What a QP has in common with the responder of a DCT */
extern const VMStateDescription vmstate_mlx5_transport;

#define VMSTATE_MLX5_TRANSPORT() { \
    .name = "transport", \
    .vmsd = &vmstate_mlx5_transport, \
    .size = sizeof(Mlx5Qp), \
    .flags = VMS_STRUCT, \
}

/* Connect a new or loaded QP to the transport and to the engine. */
void mlx5_qp_start(Mlx5Qp *qp, Mlx5Vport *vport);

/* Return to the reset state: forget all work, and write no more CQEs. */
void mlx5_qp_reset(Mlx5Qp *qp);

void mlx5_qp_receive(Mlx5Qp *qp, const IbPacket *pkt);

/*
 * @head has come to @to in loopback. Let the packets that only continue it
 * follow straight from @from's memory, and return how many did.
 */
unsigned mlx5_qp_run_train(Mlx5Qp *from, Mlx5Qp *to, const IbPacket *head);

/* It has been told of congestion. */
void mlx5_qp_slow_down(Mlx5Qp *qp);

/* Make the context's secondary path the primary one. */
void mlx5_qp_take_alternate_path(Mlx5Qp *qp);

/* @cq has failed, or is missing, and so it must stop. */
void mlx5_qp_cq_failed(Mlx5Qp *qp, const Mlx5Cq *cq);

IbWitness mlx5_qp_witness(IbQp *ib);

/* Fill in work->ib and work->data from work->wqe, or set work->ib.error. */
void mlx5_send_work_decode(Mlx5Qp *qp, Mlx5SendWork *work);

/* Returns 0 or a CQE syndrome. */
Mlx5Syndrome mlx5_memcpy_execute(Mlx5Qp *qp, Mlx5SendWork *work);

extern const Mlx5ObjectClass mlx5_qp_class;
Mlx5CmdHandler mlx5_create_qp, mlx5_query_qp, mlx5_modify_qp;

/* What QPs and DCTs have in common */
Mlx5Rule mlx5_check_port(Mlx5Object *obj, unsigned port);
Mlx5Rule mlx5_check_path(Mlx5Object *obj, unsigned pkey_index, unsigned gid);
Mlx5Rule mlx5_check_mtu(Mlx5Object *obj, unsigned mtu);

/* Give the transport what the capabilities say about @attr->service. */
Mlx5Atomics mlx5_advertised_atomics(const Mlx5Function *fn, IbService service);
void mlx5_apply_capabilities(Mlx5Function *fn, IbQpAttributes *attr,
                             unsigned atomic_mode, Mlx5Odp *odp);

/* What a modify command asks for */
typedef struct Mlx5QpPlan {
    uint8_t context[QPC_BYTES];
    IbQpState state;
    Mlx5QpOptions options;
    uint16_t recovered_streams; /* a bit for each */
} Mlx5QpPlan;

Mlx5Rule mlx5_qp_plan_transition(Mlx5Cmd *cmd, Mlx5QpPlan *plan);

#endif
