/*
 * mlx5emu: the data segments of a WQE
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/mem/sgl.h"
#include "hw/rdma/mlx5emu/trace.h"

/* In a receive WQE, the same bit is a hint about padding. */
static bool is_inline(const Mlx5Sgl *sgl, const uint8_t *segment)
{
    return sgl->kind != MLX5_SGL_RECEIVE && mlx5_get(segment, DATA_SEG_INLINE);
}

/* The size of the segment at @at; 0 if the list ends or is malformed there. */
static size_t segment_bytes(const Mlx5Sgl *sgl, size_t at)
{
    const uint8_t *segment = sgl->segments + at;
    size_t bytes = DATA_SEG_BYTES;

    if (at + bytes > sgl->bytes) {
        return 0;
    }
    if (is_inline(sgl, segment)) {
        bytes = ROUND_UP(MLX5_INLINE_HEADER_BYTES +
                         mlx5_get(segment, DATA_SEG_BYTE_COUNT),
                         MLX5_SEND_WQE_DS);
        return sgl->kind == MLX5_SGL_GATHER && bytes <= sgl->bytes - at
               ? bytes : 0;
    }
    if (sgl->kind == MLX5_SGL_RECEIVE &&
        mlx5_get(segment, DATA_SEG_LKEY) == MLX5_TERMINATE_LKEY) {
        return 0;
    }
    return bytes;
}

bool mlx5_sgl_next(const Mlx5Sgl *sgl, Mlx5Extent *at)
{
    for (size_t bytes; (bytes = segment_bytes(sgl, at->next));) {
        const uint8_t *segment = sgl->segments + at->next;

        at->next += bytes;
        at->len = mlx5_get(segment, DATA_SEG_BYTE_COUNT);
        if (at->len && !is_inline(sgl, segment)) {
            at->key = mlx5_get(segment, DATA_SEG_LKEY);
            at->addr = mlx5_get(segment, DATA_SEG_ADDR);
            return true;
        }
    }
    return false;
}

bool mlx5_sgl_measure(const Mlx5Sgl *sgl, uint64_t *length)
{
    size_t at, bytes;

    *length = 0;
    for (at = 0; (bytes = segment_bytes(sgl, at)); at += bytes) {
        const uint8_t *segment = sgl->segments + at;
        uint32_t size = mlx5_get(segment, DATA_SEG_BYTE_COUNT);

        if (!size && !is_inline(sgl, segment)) {
            mlx5_report_on(sgl->queue, RULE_WQE_VALUE, "a data segment has "
                           "byte_count 0, which an adapter takes for 2 GiB; "
                           "an empty one must be left out");
        }
        *length += size;
    }
    if (at < sgl->bytes && sgl->kind != MLX5_SGL_RECEIVE) {
        mlx5_report_on(sgl->queue, RULE_WQE_SEGMENT, "inline data %s",
                       sgl->kind == MLX5_SGL_GATHER ? "runs past the WQE's end"
                                                    : "in a scatter list");
        return false;
    }
    return true;
}

bool mlx5_sgl_select(Mlx5Sgl *sgl, unsigned index)
{
    size_t at = 0, bytes;
    bool last;

    for (; (bytes = segment_bytes(sgl, at)) && index; index--) {
        at += bytes;
    }
    last = at + bytes >= sgl->bytes;
    sgl->segments += at;
    sgl->bytes = bytes;
    return last;
}

static Mlx5Syndrome copy_segment(const Mlx5Sgl *sgl, const uint8_t *segment,
                                 uint64_t offset, uint8_t *buf, size_t len,
                                 const uint8_t **loan)
{
    bool to_memory = sgl->kind != MLX5_SGL_GATHER;
    Mlx5KeyUser user = { sgl->queue->fn, sgl->pd, sgl->queue->number,
                         to_memory ? MKC_LW : MKC_LR, sgl->privileged,
                         sgl->cq, loan, sgl->bad_signature };
    uint32_t lkey = mlx5_get(segment, DATA_SEG_LKEY);
    uint64_t addr = mlx5_get(segment, DATA_SEG_ADDR);
    uint64_t size = mlx5_get(segment, DATA_SEG_BYTE_COUNT);
    const Mlx5Refusal *refusal;

    if (is_inline(sgl, segment)) {
        memcpy(buf, segment + MLX5_INLINE_HEADER_BYTES + offset, len);
        return 0;
    }

    trace_mlx5emu_wqe_data(sgl->queue->number, lkey, addr + offset, len,
                           to_memory ? "writes" : "reads");
    refusal = mlx5_mkey_access(&user, lkey, addr + offset, buf, len, to_memory);
    if (refusal == &mlx5_page_absent && sgl->may_fault) {
        return MLX5_SGL_PAGE_FAULT;
    }
    if (refusal && sgl->fault) {
        *sgl->fault = (Mlx5KeyFault) { refusal, user, lkey, addr, size };
    }
    if (refusal) {
        mlx5_report_on(sgl->queue, RULE_WQE_KEY, "lkey 0x%x %s (%s %" PRIu64
                       " bytes at 0x%" PRIx64 ")", lkey, refusal->text,
                       to_memory ? "writing" : "reading", size, addr);
    }
    return refusal ? mlx5_refusal_syndrome(refusal, user.right) : 0;
}

Mlx5Syndrome mlx5_sgl_copy(const Mlx5Sgl *sgl, uint64_t offset, uint8_t *buf,
                           size_t len)
{
    size_t bytes, whole = len;

    for (size_t at = 0; len && (bytes = segment_bytes(sgl, at)); at += bytes) {
        const uint8_t *segment = sgl->segments + at;
        uint64_t size = mlx5_get(segment, DATA_SEG_BYTE_COUNT);
        size_t part;
        Mlx5Syndrome syndrome;

        if (offset >= size) {
            offset -= size;
            continue;
        }
        part = MIN(len, size - offset);
        syndrome = copy_segment(sgl, segment, offset, buf, part,
                                part == whole ? sgl->loan : NULL);
        if (syndrome) {
            return syndrome;
        }
        offset = 0;
        buf = buf ? buf + part : NULL;
        len -= part;
    }
    return len ? MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR : 0;
}
