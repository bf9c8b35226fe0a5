/*
 * mlx5emu: a function's MSI-X interrupts
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/pci/msix.h"
#include "hw/rdma/mlx5emu/core/irq.h"
#include "hw/rdma/mlx5emu/trace.h"

static bool send_pending(HcaTask *task)
{
    HcaIrq *irq = container_of(task, HcaIrq, task);

    while (irq->pending) {
        unsigned vector = ctz64(irq->pending);

        irq->pending &= ~BIT_ULL(vector);
        trace_mlx5emu_interrupt(vector);
        if (msix_enabled(irq->pci)) {
            msix_notify(irq->pci, vector);
        }
    }
    return false;
}

void hca_irq_init(HcaIrq *irq, HcaEngine *engine, PCIDevice *pci)
{
    irq->pci = pci;
    hca_task_init(&irq->task, &engine->own_lane, send_pending);
}
