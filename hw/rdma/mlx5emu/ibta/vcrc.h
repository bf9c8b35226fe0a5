/*
 * mlx5emu: the variant CRC of an InfiniBand packet (IBTA volume 1, 7.8.2)
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_IBTA_VCRC_H
#define HW_RDMA_MLX5EMU_IBTA_VCRC_H

/* @len is at most NET_MAX_FRAME. */
uint16_t ib_vcrc(const uint8_t *bytes, size_t len);

#endif
