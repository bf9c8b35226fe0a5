/*
 * mlx5emu: access to the fields of the adapter's big-endian structures
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_FIELD_H
#define HW_RDMA_MLX5EMU_FIELD_H

#include "qemu/bitops.h"
#include "qemu/bswap.h"

/*
 * A field is a place in a structure: an offset in bits, counted from the most
 * significant bit of the first byte, and a width. It is a plain constant, so
 * tables can list fields.
 */
typedef uint32_t Mlx5Field;

#define MLX5_LAYOUT(layout, bytes) \
    enum { layout ## _BYTES = (bytes) };
#define MLX5_FIELD(layout, name, offset, width) \
    enum { layout ## _ ## name = (offset) << 15 | (width) };

#define MLX5_BIT_OFFSET(field)  ((field) >> 15)
#define MLX5_BIT_WIDTH(field)   ((field) & 0x7fff)
#define MLX5_OFFSET(field)      (MLX5_BIT_OFFSET(field) / 8)
#define MLX5_SIZE(field)        (MLX5_BIT_WIDTH(field) / 8)

/* The field @inner of a structure that is embedded at @outer. */
#define MLX5_WITHIN(outer, inner) ((MLX5_BIT_OFFSET(outer) << 15) + (inner))

/* A one-bit field of a 32-bit or 64-bit mask, as a number */
#define MLX5_MASK32(field)      BIT(31 - MLX5_BIT_OFFSET(field))
#define MLX5_MASK64(field)      BIT_ULL(63 - MLX5_BIT_OFFSET(field))

/* The first byte of a field that is an array or a structure. */
#define mlx5_ptr(bytes, field) ((bytes) + MLX5_OFFSET(field))

/* A number is 64 bits wide, or lies within one aligned 32-bit word. */
static inline uint64_t mlx5_get(const uint8_t *bytes, Mlx5Field field)
{
    unsigned offset = MLX5_BIT_OFFSET(field), width = MLX5_BIT_WIDTH(field);
    const uint8_t *word = bytes + offset / 32 * 4;

    if (width == 64) {
        return ldq_be_p(word);
    }
    return extract32(ldl_be_p(word), 32 - offset % 32 - width, width);
}

static inline void mlx5_set(uint8_t *bytes, Mlx5Field field, uint64_t value)
{
    unsigned offset = MLX5_BIT_OFFSET(field), width = MLX5_BIT_WIDTH(field);
    uint8_t *word = bytes + offset / 32 * 4;

    if (width == 64) {
        stq_be_p(word, value);
    } else {
        stl_be_p(word, deposit32(ldl_be_p(word), 32 - offset % 32 - width,
                                 width, value));
    }
}

/* For a counter that stops at its largest value */
static inline void mlx5_set_saturated(uint8_t *bytes, Mlx5Field field,
                                      uint64_t value)
{
    mlx5_set(bytes, field,
             MIN(value, MAKE_64BIT_MASK(0, MLX5_BIT_WIDTH(field))));
}

static inline void mlx5_set_bytes(uint8_t *bytes, Mlx5Field field,
                                  const void *value)
{
    memcpy(mlx5_ptr(bytes, field), value, MLX5_SIZE(field));
}

static inline void mlx5_get_bytes(const uint8_t *bytes, Mlx5Field field,
                                  void *value)
{
    memcpy(value, mlx5_ptr(bytes, field), MLX5_SIZE(field));
}

/* Copy one field, of any width, between two structures of one layout. */
static inline void mlx5_copy(uint8_t *to, const uint8_t *from, Mlx5Field field)
{
    if (MLX5_BIT_WIDTH(field) > 32) {
        mlx5_set_bytes(to, field, mlx5_ptr(from, field));
    } else {
        mlx5_set(to, field, mlx5_get(from, field));
    }
}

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
