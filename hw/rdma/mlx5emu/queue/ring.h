/*
 * mlx5emu: a queue's buffer, which is a list of guest pages
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_QUEUE_RING_H
#define HW_RDMA_MLX5EMU_QUEUE_RING_H

#include "hw/rdma/mlx5emu/base/function.h"

typedef struct Mlx5Ring {
    uint32_t page_count;
    uint64_t *pages;

    /* Derived from the owner's context */
    Mlx5Function *fn;
    unsigned page_shift;
    uint64_t start;             /* the buffer's offset in the first page */
} Mlx5Ring;

extern const VMStateDescription vmstate_mlx5_ring;

#define VMSTATE_MLX5_RING(field, state) \
    VMSTATE_STRUCT(field, state, 0, vmstate_mlx5_ring, Mlx5Ring)

/* Take the big-endian page addresses that a command carries. */
void mlx5_ring_set_pages(Mlx5Ring *ring, const uint8_t *list, size_t bytes);

/*
 * Check that the pages hold @bytes, and drop those that are not needed.
 * @log_page_size is relative to 4 KiB, and @page_offset is in 64ths of a page.
 */
Mlx5Rule mlx5_ring_attach(Mlx5Ring *ring, Mlx5Object *owner, uint64_t bytes,
                          unsigned log_page_size, unsigned page_offset);
void mlx5_ring_release(Mlx5Ring *ring);

/*
 * Report an entry of a new CQ or EQ buffer that the driver would take for ours
 * before we write it, going on from index @produced. CQEs also have an opcode.
 */
void mlx5_ring_check_fresh(const Mlx5Ring *ring, Mlx5Object *owner,
                           unsigned stride, unsigned log_size,
                           uint32_t produced, bool has_opcode);

/* The buffer starts at a multiple of 64, so 64 aligned bytes are contiguous. */
dma_addr_t mlx5_ring_address(const Mlx5Ring *ring, uint64_t offset);

G_GNUC_WARN_UNUSED_RESULT
bool mlx5_ring_read(const Mlx5Ring *ring, uint64_t offset, uint8_t *buf,
                    size_t len);

#endif
