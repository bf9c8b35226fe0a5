/*
 * mlx5emu: races between a program and its own work
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include <isa-l/crc.h>
#include "qemu/range.h"
#include "hw/rdma/mlx5emu/mlx5/rdma/hazards.h"

/* Of a longer message, this much is watched at each end. */
#define WATCHED_BYTES   (64 * KiB)

/* Pairs of data segments that take a step to compare */
#define PAIRS_PER_STEP  256

/* Keys that count from 0 share their addresses, but not their memory. */
static bool may_alias(Mlx5Function *fn, uint32_t a, uint32_t b)
{
    Mlx5Mkey *first = mlx5_mkey_find(fn, a), *second = mlx5_mkey_find(fn, b);

    return a == b ? a != MLX5_NULL_KEY && a != MLX5_DUMP_FILL_KEY
                  : first && second && mlx5_mkey_base(first) &&
                    mlx5_mkey_base(second);
}

/* Set *@addr to the start of a segment of @later that @earlier fills. */
static bool uses_result(Mlx5Function *fn, const Mlx5Sgl *later,
                        const Mlx5Sgl *earlier, uint64_t *addr)
{
    for (Mlx5Extent used = { 0 }; mlx5_sgl_next(later, &used);) {
        for (Mlx5Extent filled = { 0 }; mlx5_sgl_next(earlier, &filled);) {
            hca_engine_spend_on(fn->engine, 1, PAIRS_PER_STEP);
            if (ranges_overlap(used.addr, used.len, filled.addr, filled.len) &&
                may_alias(fn, used.key, filled.key)) {
                *addr = used.addr;
                return true;
            }
        }
    }
    return false;
}

static bool overwrites_source(Mlx5Qp *qp, const IbWork *later,
                              const IbWork *earlier)
{
    return earlier->operation == IB_READ && later->operation != IB_SEND &&
           qp->ib.attr.service != IB_DC && later->length && earlier->length &&
           later->region.rkey == earlier->region.rkey &&
           ranges_overlap(later->region.va, later->length, earlier->region.va,
                          earlier->length);
}

/* All before a fence has completed when the work behind it starts. */
static IbWork *first_unfenced(Mlx5Qp *qp)
{
    IbWork *first = QSIMPLEQ_FIRST(&qp->ib.req.work), *work;

    QSIMPLEQ_FOREACH(work, &qp->ib.req.work, link) {
        if (work->fence || work->operation == IB_LOCAL) {
            first = work;
        }
    }
    return first;
}

void mlx5_check_fence(Mlx5Qp *qp, Mlx5SendWork *work)
{
    IbOperation operation = work->ib.operation;
    uint64_t addr;

    if (work->ib.fence || operation == IB_READ || operation == IB_LOCAL) {
        return;
    }
    for (IbWork *ib = first_unfenced(qp); ib; ib = QSIMPLEQ_NEXT(ib, link)) {
        Mlx5SendWork *earlier = container_of(ib, Mlx5SendWork, ib);

        if (!earlier->awaits_data) {
            continue;
        }
        if (!ib_is_atomic(operation) &&
            uses_result(qp->obj.fn, &work->data, &earlier->data, &addr)) {
            ib_note(mlx5_qp_witness(&qp->ib), IB_CAUSE_FENCE_MISSING,
                    "started %s of the buffer at 0x%" PRIx64 ", which %s "
                    "before it was still filling", ib_operation_name(operation),
                    addr, ib_operation_name(ib->operation));
            return;
        }
        if (overwrites_source(qp, &work->ib, ib)) {
            ib_note(mlx5_qp_witness(&qp->ib), IB_CAUSE_FENCE_MISSING,
                    "started %s at the remote address 0x%" PRIx64 ", which a "
                    "read before it was still reading",
                    ib_operation_name(operation), work->ib.region.va);
            return;
        }
    }
}

/* An indirect key may have a signature, whose state a read would change. */
static bool is_plain(Mlx5Function *fn, uint32_t key)
{
    Mlx5Mkey *mkey = mlx5_mkey_find(fn, key);

    return !mkey || !mlx5_mkey_is_indirect(mkey->context);
}

static bool digest_part(Mlx5Qp *qp, uint32_t key, uint64_t addr, uint64_t len,
                        uint32_t *digest)
{
    const Mlx5KeyUser user = {
        qp->obj.fn, qp->pd, qp->obj.number, MKC_LR,
        mlx5_get(qp->context, QPC_RLKY),
    };
    QEMU_UNINITIALIZED uint8_t bytes[HCA_STEP_BYTES];

    for (size_t part; len; addr += part, len -= part) {
        part = MIN(len, sizeof(bytes));
        hca_engine_spend_on(user.fn->engine, part, HCA_STEP_BYTES);
        if (mlx5_mkey_access(&user, key, addr, bytes, part, false)) {
            return false;
        }
        *digest = crc32_gzip_refl(*digest, bytes, part);
    }
    return true;
}

/* Returns false, with the segment in *@at, if it cannot be read. */
static bool digest_buffer(Mlx5Qp *qp, const Mlx5SendWork *work, Mlx5Extent *at,
                          uint32_t *digest)
{
    int64_t tail = MAX((int64_t)work->ib.length - WATCHED_BYTES, WATCHED_BYTES);
    int64_t start = 0;

    *digest = 0;
    for (*at = (Mlx5Extent) { 0 }; mlx5_sgl_next(&work->data, at);
         start += at->len) {
        uint64_t in_head = MIN(MAX(WATCHED_BYTES - start, 0), at->len);
        uint64_t to_tail = MIN(MAX(tail - start, 0), at->len);

        if (!is_plain(qp->obj.fn, at->key) ||
            !digest_part(qp, at->key, at->addr, in_head, digest) ||
            !digest_part(qp, at->key, at->addr + to_tail, at->len - to_tail,
                         digest)) {
            return false;
        }
    }
    return true;
}

static bool has_local_work(Mlx5Qp *qp)
{
    IbWork *work;

    QSIMPLEQ_FOREACH(work, &qp->ib.req.work, link) {
        if (work->operation == IB_LOCAL) {
            return true;
        }
    }
    return false;
}

void mlx5_watch_buffer(Mlx5Qp *qp, Mlx5SendWork *work)
{
    IbOperation operation = work->ib.operation;
    Mlx5Extent at;

    /* An earlier read may be meant to change it, or a UMR its key. */
    work->watched = (operation == IB_SEND || operation == IB_WRITE) &&
                    !qp->awaiting_data && !has_local_work(qp) &&
                    digest_buffer(qp, work, &at, &work->digest);
}

void mlx5_check_buffer(Mlx5Qp *qp, Mlx5SendWork *work)
{
    const char *what = ib_operation_name(work->ib.operation);
    Mlx5Extent at, first = { 0 };
    uint32_t digest;

    if (!digest_buffer(qp, work, &at, &digest)) {
        Mlx5Mkey *mkey = mlx5_mkey_find(qp->obj.fn, at.key);

        if (!mkey || mlx5_get(mkey->context, MKC_FREE)) {
            ib_note(mlx5_qp_witness(&qp->ib), IB_CAUSE_REGION_FREED,
                    "lost key 0x%x between the post of %s and its completion",
                    at.key, what);
        }
    } else if (digest != work->digest && mlx5_sgl_next(&work->data, &first)) {
        ib_note(mlx5_qp_witness(&qp->ib), IB_CAUSE_BUFFER_CHANGED,
                "saw the %u bytes at 0x%" PRIx64 " change between the post of "
                "%s and its completion", work->ib.length, first.addr, what);
    }
}
