/*
 * mlx5emu: a function's MSI-X interrupts
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_CORE_IRQ_H
#define HW_RDMA_MLX5EMU_CORE_IRQ_H

#include "hw/pci/pci_device.h"
#include "hw/rdma/mlx5emu/core/engine.h"

/*
 * An interrupt is a write to an address of the guest's choice, which could
 * even reset us. So they are collected, and sent at the end of the run.
 */
typedef struct HcaIrq {
    PCIDevice *pci;
    uint64_t pending;           /* a bit for each vector */
    HcaTask task;
} HcaIrq;

void hca_irq_init(HcaIrq *irq, HcaEngine *engine, PCIDevice *pci);

static inline void hca_irq_raise(HcaIrq *irq, unsigned vector)
{
    irq->pending |= BIT_ULL(vector);
    hca_task_defer(&irq->task);
}

#endif
