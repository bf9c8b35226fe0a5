/*
 * mlx5emu: access to the fields of big-endian structures
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_BE_FIELD_H
#define HW_RDMA_MLX5EMU_BE_FIELD_H

#include "qemu/bitops.h"
#include "qemu/bswap.h"

/*
 * A field is a place in a structure: an offset in bits, counted from the most
 * significant bit of the first byte, and a width. It is a plain constant, so
 * tables can list fields.
 */
typedef uint32_t BeField;

#define BE_LAYOUT(layout, bytes) \
    enum { layout ## _BYTES = (bytes) };
#define BE_FIELD(layout, name, offset, width) \
    enum { layout ## _ ## name = (offset) << 15 | (width) };

#define BE_BIT_OFFSET(field)    ((field) >> 15)
#define BE_BIT_WIDTH(field)     ((field) & 0x7fff)
#define BE_OFFSET(field)        (BE_BIT_OFFSET(field) / 8)
#define BE_SIZE(field)          (BE_BIT_WIDTH(field) / 8)

/* The first byte of a field that is an array or a structure. */
#define be_ptr(bytes, field) ((bytes) + BE_OFFSET(field))

/* A number is 64 bits wide, or lies within one aligned 32-bit word. */
static inline uint64_t be_get(const uint8_t *bytes, BeField field)
{
    unsigned offset = BE_BIT_OFFSET(field), width = BE_BIT_WIDTH(field);
    const uint8_t *word = bytes + offset / 32 * 4;

    if (width == 64) {
        return ldq_be_p(word);
    }
    return extract32(ldl_be_p(word), 32 - offset % 32 - width, width);
}

static inline void be_set(uint8_t *bytes, BeField field, uint64_t value)
{
    unsigned offset = BE_BIT_OFFSET(field), width = BE_BIT_WIDTH(field);
    uint8_t *word = bytes + offset / 32 * 4;

    if (width == 64) {
        stq_be_p(word, value);
    } else {
        stl_be_p(word, deposit32(ldl_be_p(word), 32 - offset % 32 - width,
                                 width, value));
    }
}

/* For a counter that stops at its largest value */
static inline void be_set_saturated(uint8_t *bytes, BeField field,
                                    uint64_t value)
{
    be_set(bytes, field,
           MIN(value, MAKE_64BIT_MASK(0, BE_BIT_WIDTH(field))));
}

static inline void be_set_bytes(uint8_t *bytes, BeField field,
                                const void *value)
{
    memcpy(be_ptr(bytes, field), value, BE_SIZE(field));
}

static inline void be_get_bytes(const uint8_t *bytes, BeField field,
                                void *value)
{
    memcpy(value, be_ptr(bytes, field), BE_SIZE(field));
}

/* Copy one field, of any width, between two structures of one layout. */
static inline void be_copy(uint8_t *to, const uint8_t *from, BeField field)
{
    if (BE_BIT_WIDTH(field) > 32) {
        be_set_bytes(to, field, be_ptr(from, field));
    } else {
        be_set(to, field, be_get(from, field));
    }
}

#endif
