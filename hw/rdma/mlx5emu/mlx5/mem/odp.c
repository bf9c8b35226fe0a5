/*
 * mlx5emu: the page faults of a QP
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/rdma/qp.h"
#include "hw/rdma/mlx5emu/on-demand.h"
#include "hw/rdma/mlx5emu/trace.h"

/* A peer's request does not make the driver pin more than this at a time. */
#define LONGEST_REGION  (2 * MiB)
#define BUSY_EQ_WAIT    SCALE_MS

static Mlx5PageFault *fault_of_type(Mlx5Qp *qp, unsigned type)
{
    return &qp->odp.faults[type & MLX5_PFAULT_REQUESTOR
                           ? MLX5_SIDE_REQUESTER :
                           type == MLX5_PFAULT_RDMA ? MLX5_SIDE_READ_REPLY
                                                    : MLX5_SIDE_RESPONDER];
}

static bool page_in(Mlx5Qp *qp, unsigned type, uint64_t subject, uint8_t *eqe)
{
    Mlx5PageFault *fault = fault_of_type(qp, type);
    Mlx5Function *fn = qp->obj.fn;

    if (fault->pending) {
        return true;
    }
    if ((fault->failed && fault->subject == subject) ||
        !mlx5_event_is_wanted(fn, MLX5_EVENT_TYPE_PAGE_FAULT)) {
        fault->failed = false;
        return false;
    }
    /* Many QPs together must not overrun the EQ. */
    if (mlx5_events_pile_up(fn, MLX5_EVENT_TYPE_PAGE_FAULT)) {
        hca_task_schedule_by(&qp->task, hca_now() + BUSY_EQ_WAIT);
        return true;
    }

    trace_mlx5emu_page_fault(qp->queue->number, type);
    *fault = (Mlx5PageFault) { .pending = true, .subject = subject };
    mlx5_set(eqe, EQE_FAULT_TYPE, type);
    mlx5_queue_counters(qp->queue)->events++;
    mlx5_event_raise(fn, MLX5_EVENT_TYPE_PAGE_FAULT, eqe);
    return true;
}

static bool page_in_wqe(Mlx5Qp *qp, unsigned type, const Mlx5Object *queue,
                        uint16_t index, uint64_t subject)
{
    uint8_t eqe[EQE_BYTES] = { 0 };

    mlx5_set(eqe, EQE_SUB_TYPE, MLX5_PFAULT_SUBTYPE_WQE);
    mlx5_set(eqe, EQE_FAULT_NUMBER, queue->number);
    mlx5_set(eqe, EQE_FAULT_WQE_INDEX, index);
    mlx5_set(eqe, EQE_FAULT_WQE_TOKEN, qp->obj.number);
    return page_in(qp, type, subject, eqe);
}

bool mlx5_page_in_send(Mlx5Qp *qp, const Mlx5SendWork *work)
{
    return page_in_wqe(qp, ib_is_rd_atomic(work->ib.operation)
                           ? MLX5_WQE_PF_TYPE_REQ_READ_OR_ATOMIC
                           : MLX5_WQE_PF_TYPE_REQ_SEND_OR_WRITE,
                       &qp->obj, work->info.index, work->info.index);
}

bool mlx5_page_in_receive(Mlx5Qp *qp, const Mlx5Srq *srq)
{
    return page_in_wqe(qp, srq ? MLX5_WQE_PF_TYPE_RMP : MLX5_WQE_PF_TYPE_RESP,
                       srq ? &srq->obj : &qp->obj, qp->receive.index,
                       qp->ib.resp.expected_psn);
}

bool mlx5_page_in_region(Mlx5Qp *qp, const IbRegion *region, IbAccess access)
{
    bool reads = access == IB_REMOTE_READ;
    uint8_t eqe[EQE_BYTES] = { 0 };

    if (!mlx5_may_fault(&qp->odp, reads ? ODP_SERVICE_READ :
                        access == IB_REMOTE_WRITE ? ODP_SERVICE_WRITE
                                                  : ODP_SERVICE_ATOMIC)) {
        return false;
    }
    mlx5_set(eqe, EQE_SUB_TYPE, MLX5_PFAULT_SUBTYPE_RDMA);
    mlx5_set(eqe, EQE_FAULT_NUMBER, qp->obj.number);
    mlx5_set(eqe, EQE_FAULT_RKEY, region->rkey);
    mlx5_set(eqe, EQE_FAULT_VA, region->va);
    mlx5_set(eqe, EQE_FAULT_LENGTH, MIN(region->length, LONGEST_REGION));
    return page_in(qp, MLX5_PFAULT_RDMA | (reads ? 0 : MLX5_PFAULT_WRITE),
                   reads ? region->va ^ region->rkey : qp->ib.resp.expected_psn,
                   eqe);
}

void mlx5_odp_resume(Mlx5Qp *qp, unsigned type, bool failed)
{
    Mlx5PageFault *fault = fault_of_type(qp, type);

    trace_mlx5emu_page_fault_resume(qp->queue->number, type, failed);
    if (fault->pending) {
        fault->pending = false;
        fault->failed = failed;
        hca_task_schedule(&qp->task);
    }
}

static const VMStateDescription vmstate_fault = {
    .name = "mlx5emu/page-fault",
    .fields = (const VMStateField[]) {
        VMSTATE_BOOL(pending, Mlx5PageFault),
        VMSTATE_BOOL(failed, Mlx5PageFault),
        VMSTATE_UINT64(subject, Mlx5PageFault),
        VMSTATE_END_OF_LIST()
    },
};

const VMStateDescription vmstate_mlx5_odp = {
    .name = "mlx5emu/odp",
    .fields = (const VMStateField[]) {
        VMSTATE_STRUCT_ARRAY(faults, Mlx5Odp, MLX5_SIDE__MAX, 0,
                             vmstate_fault, Mlx5PageFault),
        VMSTATE_END_OF_LIST()
    },
};
