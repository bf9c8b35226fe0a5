/*
 * mlx5emu: WQEs that copy memory (MMO), from one local key to another
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/rdma/diagnosis.h"

#define OPMOD_DMA   1

/* Byte offsets. The first segment is for operations that have a result. */
enum {
    SOURCE = CTRL_BYTES + DATA_SEG_BYTES,
    DESTINATION = SOURCE + DATA_SEG_BYTES,
    END = DESTINATION + DATA_SEG_BYTES,
};

static uint32_t length_at(const Mlx5SendWork *work, size_t segment)
{
    return ldl_be_p(work->wqe + segment);
}

static Mlx5Syndrome check(Mlx5Qp *qp, const Mlx5SendWork *work)
{
    Mlx5Object *obj = &qp->obj;
    uint32_t most = BIT(mlx5_cap(obj->fn, HCA_CAP_LOG_DMA_MMO_MAX_SIZE));

    if (!qp->options.copies_memory) {
        mlx5_report_on(obj, RULE_WQE_OPCODE,
                       "MMO needs a QP whose extension has mmo set");
    } else if (mlx5_get(work->wqe, CTRL_OPMOD) != OPMOD_DMA) {
        mlx5_cap_forbid(obj, "this opmod of MMO", true);
    } else if (work->info.bytes != END) {
        mlx5_report_on(obj, RULE_WQE_SIZE, "MMO of %u bytes, but it takes %u",
                       work->info.bytes, END);
    } else if (length_at(work, SOURCE) - 1 >= most ||
               length_at(work, SOURCE) > length_at(work, DESTINATION)) {
        mlx5_report_on(obj, RULE_WQE_LENGTH, "MMO copies %u bytes into %u; it "
                       "takes 1 to %u", length_at(work, SOURCE),
                       length_at(work, DESTINATION), most);
        return MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR;
    } else {
        return 0;
    }
    return MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR;
}

Mlx5Syndrome mlx5_memcpy_execute(Mlx5Qp *qp, Mlx5SendWork *work)
{
    Mlx5KeyFault fault = { 0 };
    Mlx5Sgl from = {
        MLX5_SGL_GATHER, work->wqe + SOURCE, DATA_SEG_BYTES, &qp->obj, qp->pd,
        .privileged = mlx5_get(qp->context, QPC_RLKY), .cq = qp->sq.cq,
        .fault = &fault,
    };
    Mlx5Sgl to = from;
    Mlx5Syndrome syndrome = check(qp, work);
    uint32_t len = syndrome ? 0 : length_at(work, SOURCE);
    QEMU_UNINITIALIZED uint8_t piece[HCA_STEP_BYTES];

    to.kind = MLX5_SGL_SCATTER;
    to.segments = work->wqe + DESTINATION;
    for (uint32_t done = 0, part; done < len && !syndrome; done += part) {
        part = MIN(len - done, sizeof(piece));
        hca_engine_spend(qp->task.engine, 1);
        syndrome = mlx5_sgl_copy(&from, done, piece, part) ?:
                   mlx5_sgl_copy(&to, done, piece, part);
    }
    if (fault.refusal) {
        mlx5_explain_lkey(qp, work, &fault);
    }
    return syndrome;
}
