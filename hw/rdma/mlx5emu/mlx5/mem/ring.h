/*
 * mlx5emu: a queue's buffer, which is a list of guest pages
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_MLX5_MEM_RING_H
#define HW_RDMA_MLX5EMU_MLX5_MEM_RING_H

#include "hw/rdma/mlx5emu/mlx5/cmd/command.h"

/* The largest ring is a CQ of 2^22 entries of 128 bytes. */
#define MLX5_MAX_RING_PAGES ((512 * MiB >> MLX5_PAGE_SHIFT) + 1)

typedef struct Mlx5Umem Mlx5Umem;

typedef struct Mlx5Ring {
    uint32_t page_count;
    uint64_t *pages;

    /* A user context lists no pages, but names a place in its memory. */
    bool in_umem;
    uint32_t umem_id;
    uint64_t umem_offset;

    /* Derived from the owner's context */
    Mlx5Function *fn;
    unsigned page_shift;
    uint64_t start;             /* the buffer's offset in the first page */
    Mlx5Umem *umem;
    Mlx5Umem *dbr_umem;
} Mlx5Ring;

/* Memory that the kernel has pinned for a user context */
struct Mlx5Umem {
    Mlx5Object obj;
    Mlx5Ring ring;
    uint8_t log_page_size;
    uint32_t page_offset;
    bool writable;
    uint64_t bytes;             /* derived */
};

extern const Mlx5ObjectClass mlx5_umem_class;
Mlx5CmdHandler mlx5_create_umem;

/* Link @user to a umem that has @bytes at @offset, or refuse. */
Mlx5Rule mlx5_umem_use(Mlx5Object *user, Mlx5Umem **link, uint32_t number,
                       uint64_t offset, uint64_t bytes, bool writes);

Mlx5Rule mlx5_umem_check_alignment(Mlx5Object *owner, const char *what,
                                   uint64_t position, unsigned alignment);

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

/* Find the doorbell record, whose @address is an offset if it is @in_umem. */
Mlx5Rule mlx5_dbr_attach(Mlx5Ring *ring, Mlx5Object *owner, bool in_umem,
                         uint32_t umem_id, uint64_t address,
                         dma_addr_t *dbr);
/* Read one big-endian word of it. */
G_GNUC_WARN_UNUSED_RESULT
bool mlx5_dbr_read(Mlx5Function *fn, dma_addr_t dbr, unsigned word,
                   uint32_t *value);

/* The same for an audit, to which a failure is not the driver's fault */
G_GNUC_WARN_UNUSED_RESULT
bool mlx5_dbr_peek(Mlx5Function *fn, dma_addr_t dbr, unsigned word,
                   uint32_t *value);

void mlx5_ring_release(Mlx5Ring *ring);

/* The buffer starts at a multiple of 64, so 64 aligned bytes are contiguous. */
dma_addr_t mlx5_ring_address(const Mlx5Ring *ring, uint64_t offset);

G_GNUC_WARN_UNUSED_RESULT
bool mlx5_ring_copy(const Mlx5Ring *ring, uint64_t offset, uint8_t *buf,
                    size_t len, bool to_memory);

G_GNUC_WARN_UNUSED_RESULT
static inline bool mlx5_ring_read(const Mlx5Ring *ring, uint64_t offset,
                                  uint8_t *buf, size_t len)
{
    return mlx5_ring_copy(ring, offset, buf, len, false);
}

/* Give a new object the pages that are listed from @list to the input's end. */
void mlx5_cmd_take_pages(Mlx5Cmd *cmd, Mlx5Field list, Mlx5Ring *ring);

#endif
