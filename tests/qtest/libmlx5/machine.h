/*
 * mlx5emu: qtest driver: the machine around the adapter
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef LIBMLX5_MACHINE_H
#define LIBMLX5_MACHINE_H

#include "device.h"

/* A bus named "bay", for device_add on any machine */
#define QMLX5_BAY "-device pci-bridge,id=bay,chassis_nr=1,shpc=on"

typedef struct QMlx5Machine {
    const char *arch;

    /* Arguments for QEMU that give 256 MiB, and DMA by physical address */
    const char *options;

    /* The same with hot plug on the root bus, or NULL if there is none */
    const char *hot_plug_options;

    uint64_t ram;               /* where the CPU has memory, */
    uint64_t mmio;              /* and PCI address 0 */

    /* private: */
    QPCIBus *(*open)(QMlx5 *dev);
    void (*eject)(QTestState *qts, const char *id, uint8_t slot);
} QMlx5Machine;

/* The one for the QEMU under test: q35, pseries or virt */
const QMlx5Machine *qmlx5_machine(void);

/* Make the allocators of a machine that has just started, and find its bus. */
QPCIBus *qmlx5_machine_open(QMlx5 *dev);
void qmlx5_machine_close(QMlx5 *dev);

/* Remove a device from the root bus, with the guest's consent. */
void qmlx5_unplug(QTestState *qts, const char *id, uint8_t slot);

/* Where the CPU has @offset of the adapter's BAR */
uint64_t qmlx5_bar_address(QMlx5 *dev, uint64_t offset);

/*
 * A number of @size bytes in the adapter's byte order. qtest_readl() and its
 * like have the machine's.
 */
uint64_t qmlx5_read_be(QTestState *qts, uint64_t address, unsigned size);
void qmlx5_write_be(QTestState *qts, uint64_t address, unsigned size,
                    uint64_t value);

#endif
