/*
 * mlx5emu: checked DMA
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_CORE_DMA_H
#define HW_RDMA_MLX5EMU_CORE_DMA_H

#include "hw/pci/pci_device.h"

/* A function's way to the guest's memory */
typedef struct HcaDma {
    AddressSpace *space;
    GArray *ram;                /* what needs no IOMMU; NULL after a change */
    MemoryListener listener;
} HcaDma;

void hca_dma_init(HcaDma *dma, PCIDevice *pci);
void hca_dma_cleanup(HcaDma *dma);

/*
 * DMA to and from RAM, never to a device. A failed read leaves zeros in the
 * buffer. A vCPU sees the bytes of a write in their order, so it can poll the
 * last of a message or of a queue's entry.
 */
G_GNUC_WARN_UNUSED_RESULT
bool hca_dma(HcaDma *dma, dma_addr_t addr, void *buf, size_t len, bool write);

/* In place of a read: the bytes until the step ends, or NULL for a copy. */
const uint8_t *hca_dma_lend(HcaDma *dma, dma_addr_t addr, size_t len);

/* Copy to memory that a vCPU may be reading, as hca_dma() does. */
void hca_copy_in_order(uint8_t *to, const uint8_t *from, size_t len);

#endif
