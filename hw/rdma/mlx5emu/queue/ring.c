/*
 * mlx5emu: a queue's buffer, which is a list of guest pages
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/descriptors.h"
#include "hw/rdma/mlx5emu/registers.h"
#include "hw/rdma/mlx5emu/queue/ring.h"

/* The largest ring is a CQ of 2^22 entries of 128 bytes. */
#define MAX_PAGES   ((512 * MiB >> MLX5_PAGE_SHIFT) + 1)

#define MAX_LOG_PAGE_SIZE   31

/* Of a larger ring we look at a sample, to keep the command quick. */
#define LOG_ENTRIES_CHECKED 12
#define ENTRIES_PER_STEP    32

void mlx5_ring_set_pages(Mlx5Ring *ring, const uint8_t *list, size_t bytes)
{
    ring->page_count = MIN(bytes / sizeof(uint64_t), MAX_PAGES);
    ring->pages = g_new(uint64_t, ring->page_count);
    for (size_t i = 0; i < ring->page_count; i++) {
        ring->pages[i] = ldq_be_p(list + i * sizeof(uint64_t));
    }
}

Mlx5Rule mlx5_ring_attach(Mlx5Ring *ring, Mlx5Object *owner, uint64_t bytes,
                          unsigned log_page_size, unsigned page_offset)
{
    uint64_t needed = 0;

    if (log_page_size > MAX_LOG_PAGE_SIZE) {
        return mlx5_report_on(owner, RULE_FIELD_VALUE, "log_page_size is %u",
                              log_page_size);
    }
    ring->fn = owner->fn;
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
}

dma_addr_t mlx5_ring_address(const Mlx5Ring *ring, uint64_t offset)
{
    uint64_t position = ring->start + offset;
    uint64_t page = position >> ring->page_shift;

    assert(page < ring->page_count);
    return ring->pages[page] + extract64(position, 0, ring->page_shift);
}

bool mlx5_ring_read(const Mlx5Ring *ring, uint64_t offset, uint8_t *buf,
                    size_t len)
{
    while (len) {
        uint64_t in_page = extract64(ring->start + offset, 0, ring->page_shift);
        size_t part = MIN(len, BIT_ULL(ring->page_shift) - in_page);

        if (!mlx5_dma_read(ring->fn, mlx5_ring_address(ring, offset), buf,
                           part)) {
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

    mlx5_engine_spend(ring->fn->engine, size / gap / ENTRIES_PER_STEP);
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

    return ring->page_count <= MAX_PAGES;
}

const VMStateDescription vmstate_mlx5_ring = {
    .name = "mlx5emu/ring",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT32(page_count, Mlx5Ring),
        VMSTATE_VALIDATE("page list fits", pages_fit),
        VMSTATE_VARRAY_UINT32_ALLOC(pages, Mlx5Ring, page_count, 0,
                                    vmstate_info_uint64, uint64_t),
        VMSTATE_END_OF_LIST()
    },
};
