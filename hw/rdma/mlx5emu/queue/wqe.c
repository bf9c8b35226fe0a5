/*
 * mlx5emu: decoding the send WQEs of a QP
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/check/wqe.h"
#include "hw/rdma/mlx5emu/queue/names.h"
#include "hw/rdma/mlx5emu/queue/qp.h"

static const struct Opcode {
    uint8_t opcode;
    IbOperation operation;
    unsigned flags;
} opcodes[] = {
    { MLX5_OPCODE_SEND, IB_SEND },
    { MLX5_OPCODE_RDMA_WRITE, IB_WRITE },
    { MLX5_OPCODE_RDMA_READ, IB_READ },
    { MLX5_OPCODE_SEND_IMM, IB_SEND, IB_IMMEDIATE },
    { MLX5_OPCODE_SEND_INVAL, IB_SEND, IB_INVALIDATE },
    { MLX5_OPCODE_RDMA_WRITE_IMM, IB_WRITE, IB_IMMEDIATE },
    { MLX5_OPCODE_ATOMIC_CS, IB_COMPARE_SWAP },
    { MLX5_OPCODE_ATOMIC_FA, IB_FETCH_ADD },
    { MLX5_OPCODE_UMR, IB_LOCAL },
    { MLX5_OPCODE_NOP, IB_LOCAL },
};

static bool decode_opcode(Mlx5Qp *qp, Mlx5SendWork *work)
{
    for (int i = 0; i < ARRAY_SIZE(opcodes); i++) {
        const struct Opcode *op = &opcodes[i];

        if (op->opcode == work->info.opcode) {
            work->ib.operation = op->operation;
            work->ib.flags = op->flags;
            return op->operation == IB_LOCAL ||
                   (mlx5_qp_type(qp) != MLX5_QP_ST_REG_UMR &&
                    ib_opcode_exists(qp->ib.attr.service, op->operation,
                                     IB_ONLY | op->flags));
        }
    }
    return false;
}

static void decode_address_vector(IbWork *work, const uint8_t *av)
{
    work->dest_qpn = mlx5_get(av, AV_DQP);
    work->qkey = mlx5_get(av, AV_QKEY);
    work->path = (IbPath) {
        .sgid_index = mlx5_get(av, AV_GID_INDEX),
        .hop_limit = mlx5_get(av, AV_HOP_LIMIT),
        .traffic_class = mlx5_get(av, AV_TCLASS),
        .priority = mlx5_get(av, AV_ETH_PRIO),
        .udp_sport = mlx5_get(av, AV_UDP_SPORT),
        .flow_label = mlx5_get(av, AV_FLOW_LABEL),
        .dlid = mlx5_get(av, AV_RLID),
        .path_bits = mlx5_get(av, AV_MLID),
        .sl = mlx5_get(av, AV_SL),
        .global = mlx5_get(av, AV_GRH),
    };
    mlx5_get_bytes(av, AV_RGID, work->path.dgid);
    mlx5_get_bytes(av, AV_RMAC, work->path.dmac);
}

/* Decode what stands before the data. Returns its size, or 0 if cut short. */
static size_t decode_headers(Mlx5Qp *qp, Mlx5SendWork *work)
{
    IbWork *ib = &work->ib;
    bool xrc = qp->ib.attr.service == IB_XRC, ud = qp->ib.attr.service == IB_UD;
    size_t route = CTRL_BYTES;
    size_t raddr = route + (xrc ? XRC_SEG_BYTES : ud ? AV_BYTES : 0);
    size_t atomic = raddr + (ib->operation != IB_SEND ? RADDR_BYTES : 0);
    size_t end = atomic + (ib_is_atomic(ib->operation) ? ATOMIC_SEG_BYTES : 0);

    if (end > work->info.bytes) {
        mlx5_report_on(&qp->obj, RULE_WQE_SIZE,
                       "%s of %u bytes, but its headers take %zu",
                       mlx5_wqe_opcode_name(work->info.opcode),
                       work->info.bytes, end);
        return 0;
    }
    if (xrc) {
        ib->region.srqn = mlx5_get(work->wqe + route, XRC_SEG_SRQN);
    } else if (ud) {
        decode_address_vector(ib, work->wqe + route);
        ib->path.management = mlx5_qp_type(qp) == MLX5_QP_ST_QP0;
        mlx5_check_address_vector(&qp->obj, work->info.index, work->wqe + route,
                                  ib->path.management);
    }
    if (atomic > raddr) {
        mlx5_check_remote_address(&qp->obj, work->info.index,
                                  work->wqe + raddr);
        ib->region.va = mlx5_get(work->wqe + raddr, RADDR_RADDR);
        ib->region.rkey = mlx5_get(work->wqe + raddr, RADDR_RKEY);
    }
    if (end > atomic) {
        ib->swap_add = mlx5_get(work->wqe + atomic, ATOMIC_SEG_SWAP_ADD);
        ib->compare = mlx5_get(work->wqe + atomic, ATOMIC_SEG_COMPARE);
    }
    return end;
}

static IbStatus decode_data(Mlx5Qp *qp, Mlx5SendWork *work, size_t start)
{
    bool atomic = ib_is_atomic(work->ib.operation);
    uint64_t length, least = atomic ? IB_ATOMIC_BYTES : 0;
    uint64_t most = atomic ? IB_ATOMIC_BYTES : qp->max_message;

    work->data = (Mlx5Sgl) {
        .kind = ib_fetches_data(work->ib.operation) ? MLX5_SGL_SCATTER
                                                    : MLX5_SGL_GATHER,
        .segments = work->wqe + start,
        .bytes = work->info.bytes - start,
        .queue = &qp->obj,
        .pd = qp->pd,
        .privileged = mlx5_get(qp->context, QPC_RLKY),
    };
    if (!mlx5_sgl_measure(&work->data, &length)) {
        return IB_LOCAL_OPERATION_ERROR;
    }
    if (length < least || length > most) {
        mlx5_report_on(&qp->obj, RULE_WQE_LENGTH,
                       "%s of %" PRIu64 " bytes, outside %" PRIu64 " to %"
                       PRIu64, mlx5_wqe_opcode_name(work->info.opcode), length,
                       least, most);
        return IB_LOCAL_LENGTH_ERROR;
    }
    work->ib.length = length;
    return IB_SUCCESS;
}

static IbStatus decode(Mlx5Qp *qp, Mlx5SendWork *work)
{
    size_t headers;

    if (work->info.broken) {
        return IB_LOCAL_OPERATION_ERROR;
    }
    if (!decode_opcode(qp, work)) {
        mlx5_report_on(&qp->obj, RULE_WQE_OPCODE,
                       "opcode 0x%x (%s) is not valid on this type of QP",
                       work->info.opcode,
                       mlx5_wqe_opcode_name(work->info.opcode));
        return IB_LOCAL_OPERATION_ERROR;
    }
    if (work->ib.operation == IB_LOCAL) {
        return IB_SUCCESS;
    }
    if (ib_is_atomic(work->ib.operation) &&
        !(qp->ib.attr.atomics & BIT(work->ib.operation))) {
        mlx5_cap_forbid(&qp->obj, mlx5_wqe_opcode_name(work->info.opcode),
                        true);
        return IB_LOCAL_OPERATION_ERROR;
    }

    /* Each kind of fence is met by waiting for all earlier work. */
    work->ib.fence = mlx5_get(work->wqe, CTRL_FENCE);
    work->ib.solicited = mlx5_get(work->wqe, CTRL_SOLICITED);
    work->ib.immediate = mlx5_get(work->wqe, CTRL_IMM);
    headers = decode_headers(qp, work);
    return headers ? decode_data(qp, work, headers) : IB_LOCAL_OPERATION_ERROR;
}

void mlx5_send_work_decode(Mlx5Qp *qp, Mlx5SendWork *work)
{
    /* The WQE that drains a failed queue need not make any sense. */
    work->ib.error = qp->ib.state == IB_QP_RTS ? decode(qp, work) : IB_FLUSHED;
}
