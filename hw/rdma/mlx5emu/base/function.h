/*
 * mlx5emu: what every layer needs of the PCI function that it works for
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_BASE_FUNCTION_H
#define HW_RDMA_MLX5EMU_BASE_FUNCTION_H

#include "hw/pci/pci_device.h"
#include "qemu/units.h"
#include "hw/rdma/mlx5emu/base/engine.h"
#include "hw/rdma/mlx5emu/base/object.h"
#include "hw/rdma/mlx5emu/base/rules.h"

#define MLX5_VECTORS        64

/* Host memory that a guest's objects may take */
#define MLX5_MEMORY_LIMIT   (160 * MiB)

struct Mlx5Function {
    PCIDevice *pci;
    Mlx5Engine *engine;

    Mlx5ObjectTable objects[MLX5_OBJ__MAX];
    size_t memory_used;

    uint64_t pending_vectors;
    uint8_t health_syndrome;

    const char *command;        /* the one that is running, for reports */

    /* Receives each report; see check/violations.h */
    void (*on_report)(Mlx5Function *fn, Mlx5Rule rule, const char *message);
};

/*
 * Tell the user that the driver broke @rule. Returns @rule, which is how a
 * command handler refuses.
 */
Mlx5Rule mlx5_report(Mlx5Function *fn, Mlx5Rule rule, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* The same for something wrong with @obj, whose name starts the message. */
Mlx5Rule mlx5_report_on(const Mlx5Object *obj, Mlx5Rule rule,
                        const char *format, ...) G_GNUC_PRINTF(3, 4);

/*
 * DMA to and from RAM, never to a device. A failure is reported, and leaves
 * zeros in the buffer of a read.
 */
G_GNUC_WARN_UNUSED_RESULT
bool mlx5_dma(Mlx5Function *fn, dma_addr_t addr, void *buf, size_t len,
              bool write);

G_GNUC_WARN_UNUSED_RESULT
static inline bool mlx5_dma_read(Mlx5Function *fn, dma_addr_t addr, void *buf,
                                 size_t len)
{
    return mlx5_dma(fn, addr, buf, len, false);
}

G_GNUC_WARN_UNUSED_RESULT
static inline bool mlx5_dma_write(Mlx5Function *fn, dma_addr_t addr,
                                  const void *buf, size_t len)
{
    return mlx5_dma(fn, addr, (void *)buf, len, true);
}

/*
 * Write an entry whose last byte hands it to the driver. A vCPU may be polling
 * that byte, so it goes last.
 */
G_GNUC_WARN_UNUSED_RESULT
bool mlx5_dma_publish(Mlx5Function *fn, dma_addr_t addr, const uint8_t *entry,
                      size_t len);

/* Read one big-endian word of a doorbell record. */
G_GNUC_WARN_UNUSED_RESULT
bool mlx5_dma_read_record(Mlx5Function *fn, dma_addr_t record, unsigned word,
                          uint32_t *value);

/*
 * An interrupt is a write to an address of the guest's choice, which could
 * even reset us. So they are collected, and sent when the engine has stopped.
 */
void mlx5_interrupt(Mlx5Function *fn, unsigned vector);
void mlx5_send_interrupts(Mlx5Function *fn);

static inline bool mlx5_memory_available(Mlx5Function *fn, uint64_t bytes)
{
    return bytes <= MLX5_MEMORY_LIMIT - MIN(fn->memory_used, MLX5_MEMORY_LIMIT);
}

#endif
