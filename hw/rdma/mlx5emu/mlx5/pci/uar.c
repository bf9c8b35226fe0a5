/*
 * mlx5emu: the registers of a UAR page: doorbells and blue flame
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/eth/sq.h"
#include "hw/rdma/mlx5emu/mlx5/pci/pf.h"
#include "hw/rdma/mlx5emu/mlx5/rdma/qp.h"

/* A process maps only its own UARs; this keeps it from others' queues. */
static bool may_ring(Mlx5Uar *uar, Mlx5Object *queue, Mlx5Object *its_uar,
                     const char *kind, uint32_t number)
{
    if (!queue) {
        mlx5_report_on(&uar->obj, RULE_DOORBELL_QUEUE,
                       "doorbell for %s 0x%x, which does not exist", kind,
                       number);
    } else if (its_uar != &uar->obj) {
        mlx5_report_on(queue, RULE_DOORBELL_UAR,
                       "doorbell in UAR 0x%x, but its own is 0x%x",
                       uar->obj.number, its_uar->number);
    }
    return queue && its_uar == &uar->obj;
}

static void eq_doorbell(Mlx5Uar *uar, uint32_t value, bool arm)
{
    Mlx5Eq *eq = mlx5_object_find(uar->obj.fn, MLX5_OBJ_EQ, value >> 24);

    if (may_ring(uar, (Mlx5Object *)eq, eq ? eq->uar : NULL, "eq",
                 value >> 24)) {
        mlx5_eq_doorbell(eq, extract32(value, 0, 24), arm);
    }
}

static void cq_doorbell(Mlx5Uar *uar, uint32_t request, uint32_t number)
{
    Mlx5Cq *cq = mlx5_object_find(uar->obj.fn, MLX5_OBJ_CQ, number);

    if (may_ring(uar, (Mlx5Object *)cq, cq ? cq->uar : NULL, "cq", number)) {
        mlx5_cq_doorbell(cq, request);
    }
}

static Mlx5SendQueue *find_send_queue(Mlx5Function *fn, uint32_t number)
{
    Mlx5Qp *qp = mlx5_object_find(fn, MLX5_OBJ_QP, number);
    Mlx5EthSq *eth = qp ? NULL : mlx5_object_find(fn, MLX5_OBJ_SQ, number);
    Mlx5SendQueue *sq = qp ? &qp->sq : eth ? &eth->sq : NULL;

    return sq && sq->blocks ? sq : NULL;
}

/* The queue that a doorbell names, or NULL after a report */
static Mlx5SendQueue *rung_queue(Mlx5Uar *uar, const uint8_t *bytes,
                                 bool lacks_dbr)
{
    uint32_t number = mlx5_get(bytes, CTRL_QPN);
    Mlx5SendQueue *sq = find_send_queue(uar->obj.fn, number);

    if (!may_ring(uar, sq ? sq->owner : NULL, sq ? sq->uar : NULL, "send queue",
                  number)) {
        return NULL;
    }
    if (!sq->open) {
        mlx5_report_on(sq->owner, RULE_QUEUE_STATE,
                       "doorbell while it is in reset");
        return NULL;
    }
    if (sq->lacks_dbr != lacks_dbr) {
        mlx5_report_on(sq->owner, RULE_DOORBELL_OFFSET, "doorbell in the "
                       "register for queues with%s a doorbell record",
                       lacks_dbr ? "out" : "");
        return NULL;
    }
    return sq;
}

static void send_doorbell(Mlx5Uar *uar, unsigned half, const uint8_t *bytes)
{
    Mlx5SendQueue *sq = rung_queue(uar, bytes, false);

    uar->queues[half] = sq ? sq->owner->number : 0;
    uar->copy_next[half] = MLX5_DOORBELL_BYTES;
    uar->copy_end[half] = mlx5_blue_flame_bytes(uar->obj.fn, bytes);
    if (sq) {
        mlx5_sq_doorbell(sq, half / 2, bytes);
    }
}

static void doorbell_without_record(Mlx5Uar *uar, uint64_t value)
{
    uint8_t bytes[MLX5_DOORBELL_BYTES];
    Mlx5SendQueue *sq;

    stq_be_p(bytes, value);
    sq = rung_queue(uar, bytes, true);
    if (sq) {
        mlx5_sq_doorbell_alone(sq, bytes);
    }
}

static void stray_write(Mlx5Uar *uar, unsigned half, unsigned within,
                        const uint8_t *bytes)
{
    Mlx5Function *fn = uar->obj.fn;
    Mlx5SendQueue *sq = find_send_queue(fn, mlx5_get(bytes, CTRL_QPN));
    bool follows = within == uar->copy_next[half];

    if (follows && mlx5_cap_need(&uar->obj, "copying a WQE", true,
                                 HCA_CAP_BF)) {
        return;
    }

    /* Adapters take such a doorbell, which is why the mistake goes unseen. */
    if (!follows && sq && sq->uar == &uar->obj && sq->open && !sq->lacks_dbr) {
        mlx5_report_on(sq->owner, RULE_DOORBELL_OFFSET, "doorbell %u bytes "
                       "into a half of blue-flame register %u; it belongs at "
                       "the start of a half, and those are %u bytes apart",
                       within, half / 2, mlx5_bf_half(fn));
        mlx5_sq_doorbell(sq, half / 2, bytes);
        return;
    }
    mlx5_report_on(&uar->obj, RULE_DOORBELL_OFFSET, "write %u bytes into a "
                   "half of blue-flame register %u, which continues no WQE "
                   "that fits its %u bytes", within, half / 2,
                   mlx5_bf_half(fn));
}

static void blue_flame_write(Mlx5Uar *uar, unsigned offset, uint64_t value)
{
    unsigned half = offset / mlx5_bf_half(uar->obj.fn);
    unsigned within = offset % mlx5_bf_half(uar->obj.fn);
    uint8_t bytes[MLX5_DOORBELL_BYTES];
    Mlx5SendQueue *sq;

    stq_be_p(bytes, value);
    if (!within) {
        send_doorbell(uar, half, bytes);
        return;
    }
    if (within != uar->copy_next[half] || within >= uar->copy_end[half]) {
        stray_write(uar, half, within, bytes);
        return;
    }
    uar->copy_next[half] += MLX5_DOORBELL_BYTES;

    /* The kernel may take a queue away while a process is copying to it. */
    sq = find_send_queue(uar->obj.fn, uar->queues[half]);
    if (sq && sq->uar == &uar->obj) {
        mlx5_blue_flame_continue(sq, within, bytes);
    }
}

static bool is_wide_register(Mlx5Uar *uar, unsigned offset)
{
    return offset == MLX5_CQ_DOORBELL ||
           (offset == MLX5_DBR_LESS_DOORBELL &&
            mlx5_cap(uar->obj.fn, MLX5_CAP2(SEND_DBR_MODE_NO_DBR_EXT))) ||
           offset - MLX5_BF_OFFSET < MLX5_BF_HALVES * mlx5_bf_half(uar->obj.fn);
}

bool mlx5_uar_write(Mlx5Uar *uar, unsigned offset, uint64_t value,
                    unsigned size)
{
    if (size == 4 && (offset == MLX5_EQ_DOORBELL_ARM ||
                      offset == MLX5_EQ_DOORBELL_UPDATE)) {
        eq_doorbell(uar, value, offset == MLX5_EQ_DOORBELL_ARM);
        return true;
    }
    if (size < 4 || !is_wide_register(uar, ROUND_DOWN(offset, 8))) {
        return false;
    }

    if (size == 4 && offset % 8 == 0) {
        uar->has_first_word = true;
        uar->first_word_offset = offset;
        uar->first_word = value;
        return true;
    }
    if (size == 4) {
        offset -= 4;
        if (!uar->has_first_word || uar->first_word_offset != offset) {
            return false;
        }
        uar->has_first_word = false;
        value |= (uint64_t)uar->first_word << 32;
    }

    if (offset == MLX5_CQ_DOORBELL) {
        cq_doorbell(uar, value >> 32, extract32(value, 0, 24));
    } else if (offset == MLX5_DBR_LESS_DOORBELL) {
        doorbell_without_record(uar, value);
    } else {
        blue_flame_write(uar, offset - MLX5_BF_OFFSET, value);
    }
    return true;
}

static const VMStateDescription vmstate_uar = {
    .name = "mlx5emu/uar",
    .fields = (const VMStateField[]) {
        VMSTATE_BOOL(has_first_word, Mlx5Uar),
        VMSTATE_UINT16(first_word_offset, Mlx5Uar),
        VMSTATE_UINT32(first_word, Mlx5Uar),
        VMSTATE_UINT32_ARRAY(queues, Mlx5Uar, MLX5_BF_HALVES),
        VMSTATE_UINT16_ARRAY(copy_next, Mlx5Uar, MLX5_BF_HALVES),
        VMSTATE_UINT16_ARRAY(copy_end, Mlx5Uar, MLX5_BF_HALVES),
        VMSTATE_END_OF_LIST()
    },
};

const Mlx5ObjectClass mlx5_uar_class = {
    .type = MLX5_OBJ_UAR,
    .size = sizeof(Mlx5Uar),
    .vmsd = &vmstate_uar,
};
