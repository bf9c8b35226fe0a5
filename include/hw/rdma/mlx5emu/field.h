/*
 * mlx5emu: fields, as mlx5's drivers spell them
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_FIELD_H
#define HW_RDMA_MLX5EMU_FIELD_H

#include "hw/rdma/mlx5emu/be-field.h"

typedef BeField Mlx5Field;

#define MLX5_LAYOUT         BE_LAYOUT
#define MLX5_FIELD          BE_FIELD
#define MLX5_BIT_OFFSET     BE_BIT_OFFSET
#define MLX5_BIT_WIDTH      BE_BIT_WIDTH
#define MLX5_OFFSET         BE_OFFSET
#define MLX5_SIZE           BE_SIZE
#define mlx5_ptr            be_ptr
#define mlx5_get            be_get
#define mlx5_set            be_set
#define mlx5_set_saturated  be_set_saturated
#define mlx5_set_bytes      be_set_bytes
#define mlx5_get_bytes      be_get_bytes
#define mlx5_copy           be_copy

/* The field @inner of a structure that is embedded at @outer. */
#define MLX5_WITHIN(outer, inner) ((MLX5_BIT_OFFSET(outer) << 15) + (inner))

#define MLX5_END(field)         (MLX5_OFFSET(field) + MLX5_SIZE(field))

/* A one-bit field of a 32-bit or 64-bit mask, as a number */
#define MLX5_MASK32(field)      BIT(31 - MLX5_BIT_OFFSET(field))
#define MLX5_MASK64(field)      BIT_ULL(63 - MLX5_BIT_OFFSET(field))

/* A structure is correctly signed when this is 0xff. */
static inline uint8_t mlx5_xor8(const uint8_t *bytes, size_t len)
{
    uint8_t sum = 0;

    while (len--) {
        sum ^= *bytes++;
    }
    return sum;
}

#endif
