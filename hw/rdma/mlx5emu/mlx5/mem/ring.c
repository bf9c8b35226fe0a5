/*
 * mlx5emu: a queue's buffer, which is a list of guest pages
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/descriptors.h"
#include "hw/rdma/mlx5emu/mlx5/mem/ring.h"

#define BUFFER_ALIGN        64
#define MAX_LOG_PAGE_SIZE   31

void mlx5_ring_set_pages(Mlx5Ring *ring, const uint8_t *list, size_t bytes)
{
    ring->page_count = MIN(bytes / sizeof(uint64_t), MLX5_MAX_RING_PAGES);
    ring->pages = g_new(uint64_t, ring->page_count);
    for (size_t i = 0; i < ring->page_count; i++) {
        ring->pages[i] = ldq_be_p(list + i * sizeof(uint64_t));
    }
}

void mlx5_cmd_take_pages(Mlx5Cmd *cmd, Mlx5Field list, Mlx5Ring *ring)
{
    size_t start = MIN(MLX5_OFFSET(list), cmd->in_len);

    mlx5_ring_set_pages(ring, cmd->in + start, cmd->in_len - start);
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
    return mlx5_umem_check_alignment(owner, "buffer", position, BUFFER_ALIGN) ?:
           mlx5_object_charge(owner, ring->page_count * sizeof(uint64_t));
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
