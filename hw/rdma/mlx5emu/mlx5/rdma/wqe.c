/*
 * mlx5emu: decoding the send WQEs of a QP
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/diag/check/wqe-check.h"
#include "hw/rdma/mlx5emu/mlx5/rdma/names.h"
#include "hw/rdma/mlx5emu/mlx5/rdma/qp.h"
#include "hw/rdma/mlx5emu/trace.h"

static const struct Opcode {
    uint8_t opcode;
    IbOperation operation;
    unsigned flags;
    Mlx5Field needs;
} opcodes[] = {
    { MLX5_OPCODE_SEND, IB_SEND },
    { MLX5_OPCODE_RDMA_WRITE, IB_WRITE },
    { MLX5_OPCODE_RDMA_READ, IB_READ },
    { MLX5_OPCODE_SEND_IMM, IB_SEND, IB_IMMEDIATE },
    { MLX5_OPCODE_SEND_INVAL, IB_SEND, IB_INVALIDATE },
    { MLX5_OPCODE_RDMA_WRITE_IMM, IB_WRITE, IB_IMMEDIATE },
    { MLX5_OPCODE_ATOMIC_CS, IB_COMPARE_SWAP },
    { MLX5_OPCODE_ATOMIC_FA, IB_FETCH_ADD },
    { MLX5_OPCODE_ATOMIC_MASKED_CS, IB_MASKED_COMPARE_SWAP },
    { MLX5_OPCODE_ATOMIC_MASKED_FA, IB_MASKED_FETCH_ADD },
    { MLX5_OPCODE_UMR, IB_LOCAL },
    { MLX5_OPCODE_SET_PSV, IB_LOCAL, .needs = HCA_CAP_SHO },
    { MLX5_OPCODE_TAG_MATCHING, IB_LOCAL, .needs = HCA_CAP_TAG_MATCHING },
    { MLX5_OPCODE_MMO, IB_LOCAL, .needs = HCA_CAP_DMA_MMO_QP },
    { MLX5_OPCODE_NOP, IB_LOCAL },
};

static const struct Opcode *find_opcode(Mlx5Qp *qp, uint8_t opcode)
{
    for (int i = 0; i < ARRAY_SIZE(opcodes); i++) {
        const struct Opcode *op = &opcodes[i];

        if (op->opcode == opcode &&
            (op->operation == IB_LOCAL ||
             (mlx5_qp_type(qp) != MLX5_QP_ST_REG_UMR &&
              ib_opcode_exists(qp->ib.attr.service, op->operation,
                               IB_ONLY | op->flags)))) {
            return op;
        }
    }
    return NULL;
}

/* The size of an atomic's operands; 0 if its opmod names none */
static unsigned atomic_size(const Mlx5SendWork *work)
{
    unsigned opmod = mlx5_get(work->wqe, CTRL_OPMOD);

    return !ib_is_masked(work->ib.operation) ||
           opmod == MLX5_OPMOD_ATOMIC_64 ? sizeof(uint64_t) :
           opmod == MLX5_OPMOD_ATOMIC_32 ? sizeof(uint32_t) : 0;
}

static size_t atomic_segment_bytes(const Mlx5SendWork *work)
{
    return work->ib.operation == IB_MASKED_COMPARE_SWAP
           ? 4 * atomic_size(work) :
           ib_is_atomic(work->ib.operation) ? ATOMIC_SEG_BYTES : 0;
}

static void decode_atomic(Mlx5SendWork *work, const uint8_t *segment)
{
    IbAtomic *atomic = &work->ib.atomic;
    unsigned size = atomic_size(work);

    atomic->swap_add = ldn_be_p(segment, size);
    if (work->ib.operation == IB_MASKED_FETCH_ADD) {
        atomic->swap_mask = ldn_be_p(segment + size, size);
    } else {
        atomic->compare = ldn_be_p(segment + size, size);
    }
    if (work->ib.operation == IB_MASKED_COMPARE_SWAP) {
        atomic->swap_mask = ldn_be_p(segment + 2 * size, size);
        atomic->compare_mask = ldn_be_p(segment + 3 * size, size);
    }
}

static void decode_address_vector(IbWork *work, const uint8_t *av)
{
    work->dest_qpn = mlx5_get(av, AV_DQP);
    work->path = (IbPath) {
        .sgid_index = mlx5_get(av, AV_GID_INDEX),
        .hop_limit = mlx5_get(av, AV_HOP_LIMIT),
        .traffic_class = mlx5_get(av, AV_TCLASS),
        .dscp = mlx5_get(av, AV_TCLASS) >> 2,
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

/* The size of the segment that says where the work goes */
static size_t route_bytes(Mlx5Qp *qp, const Mlx5SendWork *work)
{
    if (!ib_is_addressed(qp->ib.attr.service)) {
        return qp->ib.attr.service == IB_XRC ? XRC_SEG_BYTES : 0;
    }
    return mlx5_cap(qp->obj.fn, HCA_CAP_COMPACT_ADDRESS_VECTOR) &&
           work->info.bytes > CTRL_BYTES &&
           !mlx5_get(work->wqe + CTRL_BYTES, AV_EXTENDED)
           ? MLX5_COMPACT_AV_BYTES : AV_BYTES;
}

static void decode_address(Mlx5Qp *qp, Mlx5SendWork *work, size_t bytes)
{
    IbWork *ib = &work->ib;
    uint8_t av[AV_BYTES] = { 0 };

    memcpy(av, work->wqe + CTRL_BYTES, bytes);
    decode_address_vector(ib, av);
    ib->key = mlx5_get(av, qp->ib.attr.service == IB_DC ? AV_DC_KEY : AV_QKEY);
    ib->path.management = mlx5_qp_type(qp) == MLX5_QP_ST_QP0;
    trace_mlx5emu_wqe_address(qp->obj.number, ib->dest_qpn, ib->key,
                              ib->path.dlid, ib->path.sgid_index);
    mlx5_check_address_vector(
        &qp->obj, work->info.index, av, ib->path.management,
        qp->vport->gids[ib->path.sgid_index].roce_v1);
}

/* Decode what stands before the data. Returns its size, or 0 if cut short. */
static size_t decode_headers(Mlx5Qp *qp, Mlx5SendWork *work)
{
    IbWork *ib = &work->ib;
    size_t route = CTRL_BYTES;
    size_t raddr = route + route_bytes(qp, work);
    size_t atomic = raddr + (ib->operation != IB_SEND ? RADDR_BYTES : 0);
    size_t end = atomic + atomic_segment_bytes(work);

    if (end > work->info.bytes) {
        mlx5_report_on(&qp->obj, RULE_WQE_SIZE,
                       "%s of %u bytes, but its headers take %zu",
                       mlx5_wqe_opcode_name(work->info.opcode),
                       work->info.bytes, end);
        return 0;
    }
    if (qp->ib.attr.service == IB_XRC) {
        ib->region.srqn = mlx5_get(work->wqe + route, XRC_SEG_SRQN);
        mlx5_check_xrc(&qp->obj, work->info.index, work->wqe + route);
    } else if (raddr > route) {
        decode_address(qp, work, raddr - route);
    }
    if (atomic > raddr) {
        ib->region.va = mlx5_get(work->wqe + raddr, RADDR_RADDR);
        ib->region.rkey = mlx5_get(work->wqe + raddr, RADDR_RKEY);
        trace_mlx5emu_wqe_remote(qp->obj.number, ib->region.rkey,
                                 ib->region.va);
    }
    if (end > atomic) {
        decode_atomic(work, work->wqe + atomic);
    }
    return end;
}

/* Drivers cannot find the data of a masked atomic that has a page fault. */
static bool may_fault(Mlx5Qp *qp, IbOperation operation)
{
    return !ib_is_masked(operation) &&
           mlx5_may_fault(&qp->odp,
                          operation == IB_SEND ? ODP_SERVICE_SEND :
                          operation == IB_WRITE ? ODP_SERVICE_WRITE :
                          operation == IB_READ ? ODP_SERVICE_READ
                                               : ODP_SERVICE_ATOMIC);
}

static IbStatus decode_data(Mlx5Qp *qp, Mlx5SendWork *work, size_t start)
{
    bool atomic = ib_is_atomic(work->ib.operation);
    uint64_t length, least = atomic ? atomic_size(work) : 0;
    uint64_t most = atomic ? least : qp->max_message;

    work->data = (Mlx5Sgl) {
        .kind = ib_is_rd_atomic(work->ib.operation) ? MLX5_SGL_SCATTER
                                                    : MLX5_SGL_GATHER,
        .segments = work->wqe + start,
        .bytes = work->info.bytes - start,
        .queue = &qp->obj,
        .pd = qp->pd,
        .privileged = mlx5_get(qp->context, QPC_RLKY),
        .may_fault = may_fault(qp, work->ib.operation),
        .cq = qp->sq.cq,
        .bad_signature = mlx5_get(qp->context, QPC_DRAIN_SIGERR)
                         ? &qp->options.bad_signature : NULL,
    };
    if (!mlx5_sgl_measure(&work->data, &length)) {
        return IB_LOCAL_OPERATION_ERROR;
    }
    if (length && mlx5_get(work->wqe + start, DATA_SEG_INLINE)) {
        mlx5_check_inline(&qp->obj, work->info.index, &qp->sq.lap, work->wqe,
                          start);
    }
    if (length < least || length > most) {
        mlx5_report_on(&qp->obj, RULE_WQE_LENGTH,
                       "%s of %" PRIu64 " bytes, outside %" PRIu64 " to %"
                       PRIu64, mlx5_wqe_opcode_name(work->info.opcode), length,
                       least, most);

        /* A card puts an atomic's result at the start of a longer list. */
        if (!atomic || length < least) {
            ib_explain_work(&qp->ib, &work->ib, IB_CAUSE_MESSAGE_LENGTH,
                            "it has %" PRIu64 " bytes, but the QP takes %s%"
                            PRIu64, length, atomic ? "" : "at most ", most);
            return IB_LOCAL_LENGTH_ERROR;
        }
    }
    work->ib.length = MIN(length, most);
    return IB_SUCCESS;
}

static bool is_advertised(Mlx5Qp *qp, Mlx5SendWork *work, Mlx5Field cap)
{
    IbOperation operation = work->ib.operation;
    bool missing = ib_is_atomic(operation)
        ? !(qp->sendable.operations & BIT(operation)) ||
          !(qp->sendable.sizes & atomic_size(work))
        : cap && !mlx5_cap(qp->obj.fn, cap);

    if (missing) {
        mlx5_cap_need(&qp->obj, mlx5_wqe_opcode_name(work->info.opcode), true,
                      cap);
    }
    return !missing;
}

static IbStatus decode(Mlx5Qp *qp, Mlx5SendWork *work)
{
    const struct Opcode *op = find_opcode(qp, work->info.opcode);
    size_t headers;

    if (work->info.broken) {
        return IB_LOCAL_OPERATION_ERROR;
    }
    work->ib.stream = mlx5_qp_stream(qp, mlx5_get(work->wqe,
                                                  CTRL_DCI_STREAM_CHANNEL_ID));
    if (!op) {
        mlx5_report_on(&qp->obj, RULE_WQE_OPCODE,
                       "opcode 0x%x (%s) is not valid on this type of QP",
                       work->info.opcode,
                       mlx5_wqe_opcode_name(work->info.opcode));
        return IB_LOCAL_OPERATION_ERROR;
    }
    work->ib.operation = op->operation;
    work->ib.flags = op->flags;
    if (!is_advertised(qp, work, op->needs)) {
        return IB_LOCAL_OPERATION_ERROR;
    }
    if (op->operation == IB_LOCAL) {
        return IB_SUCCESS;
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
