/*
 * mlx5emu: a queue's buffer, which is a list of guest pages
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/descriptors.h"
#include "hw/rdma/mlx5emu/mlx5/mem/ring.h"

#define BUFFER_ALIGN        64
#define DBR_BYTES           8
#define MAX_LOG_PAGE_SIZE   31

/* Of a larger ring we look at a sample, to keep the command quick. */
#define LOG_ENTRIES_CHECKED 12
#define ENTRIES_PER_STEP    32

void mlx5_ring_set_pages(Mlx5Ring *ring, const uint8_t *list, size_t bytes)
{
    ring->page_count = MIN(bytes / sizeof(uint64_t), MLX5_MAX_RING_PAGES);
    ring->pages = g_new(uint64_t, ring->page_count);
    for (size_t i = 0; i < ring->page_count; i++) {
        ring->pages[i] = ldq_be_p(list + i * sizeof(uint64_t));
    }
}

Mlx5Rule mlx5_umem_use(Mlx5Object *user, Mlx5Umem **link, uint32_t number,
                       uint64_t offset, uint64_t bytes, bool writes)
{
    Mlx5Rule broken = mlx5_object_use(user, link, MLX5_OBJ_UMEM, number);
    Mlx5Umem *umem = *link;

    if (broken) {
        return broken;
    }
    if (bytes > umem->bytes || offset > umem->bytes - bytes) {
        return mlx5_report_on(user, RULE_UMEM_RANGE, "%" PRIu64 " bytes at %"
                              PRIu64 " in umem 0x%x, which has %" PRIu64, bytes,
                              offset, number, umem->bytes);
    }
    if (writes && !umem->writable) {
        return mlx5_report_on(user, RULE_UMEM_RANGE, "umem 0x%x is read-only",
                              number);
    }
    return MLX5_OK;
}

static Mlx5Rule check_alignment(Mlx5Object *owner, const char *what,
                                uint64_t position, unsigned alignment)
{
    if (position % alignment) {
        return mlx5_report_on(owner, RULE_UMEM_RANGE, "its %s is not aligned "
                              "to %u bytes", what, alignment);
    }
    return MLX5_OK;
}

static Mlx5Rule attach_in_umem(Mlx5Ring *ring, Mlx5Object *owner,
                               uint64_t bytes)
{
    Mlx5Rule broken = mlx5_umem_use(owner, &ring->umem, ring->umem_id,
                                    ring->umem_offset, bytes,
                                    owner->class->type == MLX5_OBJ_CQ);
    uint64_t position;

    if (broken) {
        return broken;
    }
    position = ring->umem->page_offset + ring->umem_offset;
    ring->page_shift = ring->umem->ring.page_shift;
    ring->start = extract64(position, 0, ring->page_shift);
    ring->page_count = DIV_ROUND_UP(ring->start + bytes,
                                    BIT_ULL(ring->page_shift));
    g_free(ring->pages);
    ring->pages = g_memdup2(ring->umem->ring.pages +
                            (position >> ring->page_shift),
                            ring->page_count * sizeof(uint64_t));
    return check_alignment(owner, "buffer", position, BUFFER_ALIGN) ?:
           mlx5_object_charge(owner, ring->page_count * sizeof(uint64_t));
}

Mlx5Rule mlx5_dbr_attach(Mlx5Ring *ring, Mlx5Object *owner, bool in_umem,
                         uint32_t umem_id, uint64_t address,
                         dma_addr_t *dbr)
{
    Mlx5Rule broken;

    if (!in_umem) {
        *dbr = address;
        return MLX5_OK;
    }
    broken = mlx5_umem_use(owner, &ring->dbr_umem, umem_id, address,
                           DBR_BYTES, false);
    if (broken) {
        return broken;
    }
    *dbr = mlx5_ring_address(&ring->dbr_umem->ring,
                             ring->dbr_umem->page_offset + address);
    return check_alignment(owner, "doorbell record", *dbr, DBR_BYTES);
}

Mlx5Rule mlx5_ring_attach(Mlx5Ring *ring, Mlx5Object *owner, uint64_t bytes,
                          unsigned log_page_size, unsigned page_offset)
{
    uint64_t needed = 0;

    ring->fn = owner->fn;
    if (ring->in_umem && bytes) {
        return attach_in_umem(ring, owner, bytes);
    }
    if (log_page_size > MAX_LOG_PAGE_SIZE) {
        return mlx5_report_on(owner, RULE_FIELD_VALUE, "log_page_size is %u",
                              log_page_size);
    }
    ring->page_shift = MLX5_PAGE_SHIFT + log_page_size;
    if (bytes) {
        ring->start = (uint64_t)page_offset << (ring->page_shift - 6);
        needed = DIV_ROUND_UP(ring->start + bytes, BIT_ULL(ring->page_shift));
    }
    if (ring->page_count < needed) {
        return mlx5_report_on(owner, RULE_QUEUE_PAGES,
                              "%" PRIu64 " bytes take %" PRIu64 " pages, but "
                              "%u are listed", bytes, needed, ring->page_count);
    }
    for (size_t i = 0; i < needed; i++) {
        if (ring->pages[i] % MLX5_PAGE_SIZE) {
            return mlx5_report_on(owner, RULE_PAGE_ADDRESS,
                                  "page 0x%" PRIx64 " is not aligned",
                                  ring->pages[i]);
        }
    }
    ring->page_count = needed;
    ring->pages = g_renew(uint64_t, ring->pages, needed);
    return mlx5_object_charge(owner, needed * sizeof(uint64_t));
}

void mlx5_ring_release(Mlx5Ring *ring)
{
    g_clear_pointer(&ring->pages, g_free);
    mlx5_object_link(&ring->umem, NULL);
    mlx5_object_link(&ring->dbr_umem, NULL);
}

dma_addr_t mlx5_ring_address(const Mlx5Ring *ring, uint64_t offset)
{
    uint64_t position = ring->start + offset;
    uint64_t page = position >> ring->page_shift;

    assert(page < ring->page_count);
    return ring->pages[page] + extract64(position, 0, ring->page_shift);
}

bool mlx5_ring_copy(const Mlx5Ring *ring, uint64_t offset, uint8_t *buf,
                    size_t len, bool to_memory)
{
    while (len) {
        uint64_t in_page = extract64(ring->start + offset, 0, ring->page_shift);
        size_t part = MIN(len, BIT_ULL(ring->page_shift) - in_page);

        if (!mlx5_dma(ring->fn, mlx5_ring_address(ring, offset), buf, part,
                      to_memory)) {
            return false;
        }
        offset += part;
        buf += part;
        len -= part;
    }
    return true;
}

void mlx5_ring_check_fresh(const Mlx5Ring *ring, Mlx5Object *owner,
                           unsigned stride, unsigned log_size,
                           uint32_t produced, bool has_opcode)
{
    uint32_t size = BIT(log_size), gap = MAX(size >> LOG_ENTRIES_CHECKED, 1);
    uint8_t entry[CQE_BYTES];

    hca_engine_spend(ring->fn->engine, size / gap / ENTRIES_PER_STEP);
    for (uint32_t i = gap - 1; i < size; i += gap) {
        uint32_t slot = (produced + i) % size;

        if (!mlx5_ring_read(ring, (slot + 1ull) * stride - CQE_BYTES, entry,
                            CQE_BYTES)) {
            return;
        }
        if (mlx5_get(entry, CQE_OWNER) == ((produced + i) >> log_size & 1) &&
            !(has_opcode && mlx5_get(entry, CQE_OPCODE) == MLX5_CQE_INVALID)) {
            mlx5_report_on(owner, RULE_QUEUE_BUFFER, "entry %u of its new "
                           "buffer ends in 0x%02x, as if the device had "
                           "written it; it needs %s", slot,
                           entry[CQE_BYTES - 1],
                           has_opcode ? "opcode 15" : "the owner bit");
            return;
        }
    }
}

static bool pages_fit(void *opaque, int version_id)
{
    Mlx5Ring *ring = opaque;

    return ring->page_count <= MLX5_MAX_RING_PAGES;
}

const VMStateDescription vmstate_mlx5_ring = {
    .name = "mlx5emu/ring",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT32(page_count, Mlx5Ring),
        VMSTATE_VALIDATE("page list fits", pages_fit),
        VMSTATE_VARRAY_UINT32_ALLOC(pages, Mlx5Ring, page_count, 0,
                                    vmstate_info_uint64, uint64_t),
        VMSTATE_BOOL(in_umem, Mlx5Ring),
        VMSTATE_UINT32(umem_id, Mlx5Ring),
        VMSTATE_UINT64(umem_offset, Mlx5Ring),
        VMSTATE_END_OF_LIST()
    },
};
