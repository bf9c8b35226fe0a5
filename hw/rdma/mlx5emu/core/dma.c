/*
 * mlx5emu: checked DMA
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/host-utils.h"
#include "hw/rdma/mlx5emu/core/dma.h"
#include "hw/rdma/mlx5emu/trace.h"

static inline void copy_piece(uint8_t *to, const uint8_t *from, size_t bytes)
{
    memcpy(to, from, bytes);

    /* Pairs with the read barrier of whoever polls a later byte. */
    smp_wmb();
}

/* memcpy() stores in any order. These stores are aligned, and ascend. */
void hca_copy_in_order(uint8_t *to, const uint8_t *from, size_t len)
{
    enum { WIDEST = 16, BURST = 8 * WIDEST };

    /* Not every host has a wide store in one piece, so the end has none. */
    for (size_t part; len; to += part, from += part, len -= part) {
        if (len > BURST && QEMU_PTR_IS_ALIGNED(to, WIDEST)) {
#pragma GCC unroll 8
            for (part = 0; part < BURST; part += WIDEST) {
                copy_piece(to + part, from + part, WIDEST);
            }
        } else if (len > WIDEST && QEMU_PTR_IS_ALIGNED(to, WIDEST)) {
            copy_piece(to, from, part = WIDEST);
        } else {
            part = BIT(ctz64((uintptr_t)to | pow2floor(len) | sizeof(int64_t)));
            stn_he_p(to, part, ldn_he_p(from, part));
            smp_wmb(); /* as in copy_piece() */
        }
    }
}

static bool write_in_order(PCIDevice *pci, dma_addr_t addr, const uint8_t *buf,
                           size_t len, MemTxAttrs attrs)
{
    AddressSpace *space = pci_get_address_space(pci);

    for (hwaddr part; len; addr += part, buf += part, len -= part) {
        ram_addr_t offset;
        uint8_t *host;
        bool is_ram;

        part = len;
        host = address_space_map(space, addr, &part, true, attrs);
        if (!host) {
            return false;
        }

        /* For anything else we have got a bounce buffer, to leave unused. */
        is_ram = memory_region_from_host(host, &offset);
        if (is_ram) {
            hca_copy_in_order(host, buf, part);
        }
        address_space_unmap(space, host, part, true, is_ram ? part : 0);
        if (!is_ram) {
            return false;
        }
    }
    return true;
}

bool hca_dma(PCIDevice *pci, dma_addr_t addr, void *buf, size_t len, bool write)
{
    MemTxAttrs attrs = { .unspecified = true, .memory = true };

    trace_mlx5emu_dma(write ? "write" : "read", addr, len);
    if (likely(addr + len >= addr &&
               (write ? write_in_order(pci, addr, buf, len, attrs)
                      : pci_dma_rw(pci, addr, buf, len, DMA_DIRECTION_TO_DEVICE,
                                   attrs) == MEMTX_OK))) {
        return true;
    }
    if (!write) {
        memset(buf, 0, len);
    }
    return false;
}
