/*
 * mlx5emu: checked DMA
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/host-utils.h"
#include "hw/rdma/mlx5emu/core/compat.h"
#include "hw/rdma/mlx5emu/core/dma.h"
#include "hw/rdma/mlx5emu/trace.h"

typedef struct Ram {
    hwaddr start;
    MemoryRegionCache cache;
} Ram;

static inline void copy_piece(uint8_t *to, const uint8_t *from, size_t bytes)
{
    /* A lent payload may overlap its destination. */
    memmove(to, from, bytes);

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

static bool write_in_order(AddressSpace *space, dma_addr_t addr,
                           const uint8_t *buf, size_t len, MemTxAttrs attrs)
{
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

static bool note_ram(Int128 start, Int128 len, const MemoryRegion *mr,
                     hwaddr offset, void *opaque)
{
    HcaDma *dma = opaque;
    Ram ram = { int128_get64(start) };

    if (mr->ram && !mr->readonly && !mr->ram_device) {
        address_space_cache_init(&ram.cache, dma->space, ram.start,
                                 int128_get64(len), true);
        g_array_prepend_val(dma->ram, ram);
    }
    return false;
}

static void release_ram(void *ram)
{
    address_space_cache_destroy(&((Ram *)ram)->cache);
}

static void forget_ram(MemoryListener *listener)
{
    g_clear_pointer(&container_of(listener, HcaDma, listener)->ram,
                    g_array_unref);
}

/* Translating each address anew would take a tenth of a packet's time. */
static Ram *find_ram(HcaDma *dma, dma_addr_t addr, size_t len)
{
    if (unlikely(!dma->ram)) {
        RCU_READ_LOCK_GUARD();

        dma->ram = g_array_new(false, false, sizeof(Ram));
        g_array_set_clear_func(dma->ram, release_ram);
        flatview_for_each_range(address_space_to_flatview(dma->space), note_ram,
                                dma);
    }
    for (unsigned i = 0; i < dma->ram->len; i++) {
        Ram *ram = &g_array_index(dma->ram, Ram, i);

        if (addr >= ram->start) {
            return ram->cache.ptr && addr + len - ram->start <= ram->cache.len
                   ? ram : NULL;
        }
    }
    return NULL;
}

static bool transfer(HcaDma *dma, dma_addr_t addr, void *buf, size_t len,
                     bool write)
{
    MemTxAttrs attrs = { .unspecified = true, .memory = true };
    Ram *ram = find_ram(dma, addr, len);

    if (!ram) {
        return write ? write_in_order(dma->space, addr, buf, len, attrs)
                     : !dma_memory_read(dma->space, addr, buf, len, attrs);
    }
    if (write) {
        hca_copy_in_order(ram->cache.ptr + (addr - ram->start), buf, len);
        address_space_cache_invalidate(&ram->cache, addr - ram->start, len);
    } else {
        dma_barrier(dma->space, DMA_DIRECTION_TO_DEVICE);
        memcpy(buf, ram->cache.ptr + (addr - ram->start), len);
    }
    return true;
}

bool hca_dma(HcaDma *dma, dma_addr_t addr, void *buf, size_t len, bool write)
{
    trace_mlx5emu_dma(write ? "write" : "read", addr, len);
    if (likely(addr + len >= addr && transfer(dma, addr, buf, len, write))) {
        return true;
    }
    if (!write) {
        memset(buf, 0, len);
    }
    return false;
}

const uint8_t *hca_dma_lend(HcaDma *dma, dma_addr_t addr, size_t len)
{
    Ram *ram = addr + len >= addr ? find_ram(dma, addr, len) : NULL;

    if (!ram) {
        return NULL;
    }
    trace_mlx5emu_dma("read", addr, len);
    return ram->cache.ptr + (addr - ram->start);
}

void hca_dma_init(HcaDma *dma, PCIDevice *pci)
{
    dma->space = pci_get_address_space(pci);
    dma->listener.name = "mlx5emu";
    dma->listener.commit = forget_ram;
    memory_listener_register(&dma->listener, dma->space);
}

void hca_dma_cleanup(HcaDma *dma)
{
    memory_listener_unregister(&dma->listener);
    forget_ram(&dma->listener);
}
