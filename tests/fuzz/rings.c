/*
 * mlx5emu: fuzzer: the work queues that commands have created
 *
 * A ring is taken to be contiguous. If an input's is not, its WQEs go astray.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "machine.h"
#include "rings.h"

#define MAX_RINGS   64

static struct Rings {
    QMlx5Wq list[MAX_RINGS];
    unsigned count;
    unsigned count_at_snapshot;
} rings[2];

static void add(RingKind kind, QMlx5Wq wq)
{
    if (rings[kind].count < MAX_RINGS) {
        rings[kind].list[rings[kind].count++] = wq;
    }
}

static void learn_qp(const QMlx5Cmd *cmd, QMlx5Wq wq)
{
    const uint8_t *qpc = mlx5_ptr(cmd->in, CREATE_QP_IN_QPC);

    wq.address = ldq_be_p(mlx5_ptr(cmd->in, CREATE_QP_IN_PAS));
    wq.record = mlx5_get(qpc, QPC_DBR_ADDR);
    if (mlx5_get(qpc, QPC_RQ_TYPE) == MLX5_NON_ZERO_RQ) {
        wq.entries = BIT(mlx5_get(qpc, QPC_LOG_RQ_SIZE));
        wq.stride = DATA_SEG_BYTES << mlx5_get(qpc, QPC_LOG_RQ_STRIDE);
        add(RING_RECEIVE, wq);
        wq.address += wq.entries * wq.stride;
    }
    wq.entries = BIT(mlx5_get(qpc, QPC_LOG_SQ_SIZE));
    wq.stride = MLX5_SEND_WQE_BB;
    add(RING_SEND, wq);
}

static void learn_wq(RingKind kind, const uint8_t *context, QMlx5Wq wq)
{
    wq.address = ldq_be_p(mlx5_ptr(context, WQ_PAS));
    wq.record = mlx5_get(context, WQ_DBR_ADDR);
    wq.entries = BIT(mlx5_get(context, WQ_LOG_WQ_SZ));
    wq.stride = kind == RING_SEND ? MLX5_SEND_WQE_BB
                                  : BIT(mlx5_get(context, WQ_LOG_WQ_STRIDE));
    wq.linked = mlx5_get(context, WQ_WQ_TYPE) == MLX5_WQ_TYPE_LINKED_LIST;
    add(kind, wq);
}

static void learn_xrc_srq(const QMlx5Cmd *cmd, QMlx5Wq wq)
{
    const uint8_t *context = mlx5_ptr(cmd->in,
                                      CREATE_XRC_SRQ_IN_XRC_SRQ_CONTEXT_ENTRY);

    wq.address = ldq_be_p(mlx5_ptr(cmd->in, CREATE_XRC_SRQ_IN_PAS));
    wq.record = ldq_be_p(mlx5_ptr(context, XRC_SRQC_DB_RECORD_ADDR_H));
    wq.entries = BIT(mlx5_get(context, XRC_SRQC_LOG_XRC_SRQ_SIZE));
    wq.stride = DATA_SEG_BYTES << mlx5_get(context, XRC_SRQC_LOG_RQ_STRIDE);
    wq.linked = true;
    add(RING_RECEIVE, wq);
}

void rings_learn(const QMlx5Cmd *cmd, uint32_t number)
{
    QMlx5Wq wq = { .dev = cmd->dev, .number = number };
    const uint8_t *in = cmd->in;

    switch (mlx5_get(in, CMD_IN_OPCODE)) {
    case MLX5_CMD_OP_CREATE_QP:
        learn_qp(cmd, wq);
        break;
    case MLX5_CMD_OP_CREATE_SQ:
        learn_wq(RING_SEND,
                 mlx5_ptr(in, MLX5_WITHIN(CREATE_SQ_IN_CTX, SQC_WQ)), wq);
        break;
    case MLX5_CMD_OP_CREATE_RQ:
        learn_wq(RING_RECEIVE,
                 mlx5_ptr(in, MLX5_WITHIN(CREATE_RQ_IN_CTX, RQC_WQ)), wq);
        break;
    case MLX5_CMD_OP_CREATE_RMP:
        learn_wq(RING_RECEIVE,
                 mlx5_ptr(in, MLX5_WITHIN(CREATE_RMP_IN_CTX, RMPC_WQ)), wq);
        break;
    case MLX5_CMD_OP_CREATE_XRQ:
        learn_wq(RING_RECEIVE,
                 mlx5_ptr(in, MLX5_WITHIN(CREATE_XRQ_IN_XRQ_CONTEXT, XRQC_WQ)),
                 wq);
        break;
    case MLX5_CMD_OP_CREATE_SRQ:
    case MLX5_CMD_OP_CREATE_XRC_SRQ:
        learn_xrc_srq(cmd, wq);
        break;
    }
}

QMlx5Wq *rings_get(RingKind kind, unsigned index)
{
    QMlx5Wq *wq = &rings[kind].list[index % rings[kind].count];
    uint32_t posted;

    machine_read(wq->record + kind * sizeof(posted), &posted, sizeof(posted));
    wq->posted = be32_to_cpu(posted);
    return wq;
}

unsigned rings_index(RingKind kind, const QMlx5Wq *wq)
{
    for (unsigned i = 0; i < rings[kind].count; i++) {
        if (rings[kind].list[i].address == wq->address) {
            return i;
        }
    }
    g_assert_not_reached();
}

void rings_snapshot(void)
{
    for (int kind = 0; kind < ARRAY_SIZE(rings); kind++) {
        rings[kind].count_at_snapshot = rings[kind].count;
    }
}

void rings_restore(void)
{
    for (int kind = 0; kind < ARRAY_SIZE(rings); kind++) {
        rings[kind].count = rings[kind].count_at_snapshot;
    }
}
