/*
 * mlx5emu: fuzzer: QEMU in this process
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef FUZZ_MACHINE_H
#define FUZZ_MACHINE_H

#include "libmlx5/mlx5.h"

/* The device, as QEMU has it. qmlx5_power_on() starts the machine. */
DeviceState *machine_adapter(void);

/* Set the adapter's inject property. Returns false if it refuses @faults. */
bool machine_inject(const char *faults);

/* Run a bounded number of bottom halves: a message can be 1 GiB long. */
void machine_run(void);
void machine_advance(int64_t ns);

/* Free what QEMU has left to RCU, such as the maps from before a BAR moved. */
void machine_reclaim(void);

/* These ignore what is not RAM. */
void machine_read(uint64_t addr, void *bytes, size_t len);
void machine_write(uint64_t addr, const void *bytes, size_t len);

/* Access a register of @size bytes, which is big-endian. */
void machine_mmio(uint64_t addr, uint64_t value, unsigned size, bool write);

/* The same in the configuration space of a function on the adapter's bus */
void machine_config(unsigned devfn, unsigned offset, uint32_t value,
                    unsigned size, bool write);

#endif
