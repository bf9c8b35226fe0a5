/*
 * mlx5emu: the QEMU headers whose place depends on QEMU's version
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_BASE_COMPAT_H
#define HW_RDMA_MLX5EMU_BASE_COMPAT_H

#include "exec/memory.h"
#include "hw/qdev-core.h"
#include "hw/qdev-properties.h"
#include "hw/resettable.h"

/* From 10.1 on, QEMU has this way out of zeroing a large local array. */
#ifndef QEMU_UNINITIALIZED
#define QEMU_UNINITIALIZED __attribute__((uninitialized))
#endif

#endif
