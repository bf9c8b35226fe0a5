/*
 * mlx5emu: the register gateway in the vendor-specific PCI capability
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_MLX5_PCI_GATEWAY_H
#define HW_RDMA_MLX5EMU_MLX5_PCI_GATEWAY_H

#include "hw/rdma/mlx5emu/mlx5/function.h"
#include "hw/rdma/mlx5emu/tools.h"

/* Tools take the first, and Linux the last. */
#define MLX5_SEMAPHORES 0x21

typedef struct Mlx5Gateway {
    uint16_t space;
    uint32_t counter;
    uint32_t owner;
    uint32_t address;
    uint32_t data;

    uint32_t semaphores[MLX5_SEMAPHORES];
    uint8_t command[ICMD_BYTES];
    uint8_t mailbox[MLX5_ICMD_MAILBOX_BYTES];
} Mlx5Gateway;

extern const VMStateDescription vmstate_mlx5_gateway;

/* @offset is that of a word in the capability. */
uint32_t mlx5_gateway_read(Mlx5Gateway *gateway, unsigned offset);
void mlx5_gateway_write(Mlx5Gateway *gateway, Mlx5Function *fn,
                        unsigned offset, uint32_t value);

#endif
