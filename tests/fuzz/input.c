/*
 * mlx5emu: fuzzer: the format of an input
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "input.h"

#define HEADER_BYTES    3

uint64_t op_take(Op *op, unsigned bytes)
{
    uint64_t value = 0;

    while (bytes--) {
        value <<= 8;
        if (op->len) {
            value |= *op->args++;
            op->len--;
        }
    }
    return value;
}

void op_take_rest(Op *op, uint8_t *bytes, size_t len)
{
    memset(bytes, 0, len);
    memcpy(bytes, op->args, MIN(len, op->len));
    op->len = 0;
}

void input_parse(Input *input, const uint8_t *bytes, size_t len)
{
    Op rest = { .args = bytes, .len = len };

    for (input->count = 0; rest.len && input->count < MAX_OPS;) {
        Op *op = &input->ops[input->count++];

        op->kind = op_take(&rest, 1) % OP__MAX;
        op->len = op_take(&rest, 2);
        op->len = MIN(op->len, MIN(rest.len, MAX_OP_BYTES));
        op->args = rest.args;
        rest.args += op->len;
        rest.len -= op->len;
    }
}

void input_append(GByteArray *bytes, Op op)
{
    uint8_t header[HEADER_BYTES] = { op.kind };

    stw_be_p(header + 1, op.len);
    g_byte_array_append(bytes, header, sizeof(header));
    g_byte_array_append(bytes, op.args, op.len);
}

size_t input_write(const Input *input, uint8_t *bytes, size_t room)
{
    /* The operations may point into @bytes. */
    g_autoptr(GByteArray) copy = g_byte_array_sized_new(1);

    for (size_t i = 0; i < input->count; i++) {
        if (copy->len + HEADER_BYTES + input->ops[i].len <= room) {
            input_append(copy, input->ops[i]);
        }
    }
    memcpy(bytes, copy->data, copy->len);
    return copy->len;
}
