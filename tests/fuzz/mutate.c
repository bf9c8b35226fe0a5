/*
 * mlx5emu: fuzzer: changing an input, one operation at a time
 *
 * No mutation changes an operation's kind, so a target stays with the kinds
 * that its seeds have.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "input.h"
#include "libfuzzer.h"
#include "mutate.h"

#define GROWTH      32
#define MAX_TRIES   64

static GPtrArray *seeds;
static unsigned random_state;

static unsigned below(unsigned limit)
{
    return rand_r(&random_state) % limit;
}

void mutate_learn(GByteArray *seed)
{
    seeds = seeds ?: g_ptr_array_new();
    g_ptr_array_add(seeds, seed);
}

static void insert(Input *input, size_t at, Op op)
{
    if (input->count < MAX_OPS) {
        memmove(&input->ops[at + 1], &input->ops[at],
                (input->count++ - at) * sizeof(op));
        input->ops[at] = op;
    }
}

/* A run of operations, as one often needs those before it */
static void insert_from(Input *input, const uint8_t *bytes, size_t len)
{
    size_t at = below(input->count + 1), first, count;
    Input donor;

    input_parse(&donor, bytes, len);
    if (donor.count) {
        first = below(donor.count);
        count = below(2) ? 1 : 1 + below(donor.count - first);
        while (count--) {
            insert(input, at++, donor.ops[first++]);
        }
    }
}

static void drop(Input *input, size_t at)
{
    memmove(&input->ops[at], &input->ops[at + 1],
            (--input->count - at) * sizeof(Op));
}

/* Much of a command is reserved. Its fields are near what a seed has set. */
static size_t choose_byte(const uint8_t *args, size_t len)
{
    size_t at = below(len);

    if (below(3)) {
        for (int tries = 0; tries < MAX_TRIES && !args[at]; tries++) {
            at = below(len);
        }
        if (below(2)) {
            at = MIN(ROUND_DOWN(at, 4) + below(8), len - 1);
        }
    }
    return at;
}

/* Most of libFuzzer's mutations move bytes, which ruins a fixed layout. */
static void change_in_place(uint8_t *args, size_t len)
{
    size_t at = choose_byte(args, len);

    switch (below(5)) {
    case 0:
        args[at] ^= 1 << below(8);
        break;
    case 1:
        args[at] += below(9) - 4;
        break;
    case 2:
        args[at] = below(256);
        break;
    default:
        memset(args + at, below(2) ? 0xff : 0, MIN(len - at, 1 << below(4)));
        break;
    }
}

static void change(Op *op, uint8_t *args)
{
    memcpy(args, op->args, op->len);
    op->args = args;
    if (op->len && below(3)) {
        change_in_place(args, op->len);
    } else {
        op->len = LLVMFuzzerMutate(args, op->len,
                                   MIN(op->len + GROWTH, MAX_OP_BYTES));
    }
}

/* Damage to a stream is a few bytes with far more to explore than the rest. */
static Op *choose(Input *input)
{
    for (size_t i = 0; i < input->count; i++) {
        if (input->ops[i].kind == OP_MIGRATE && input->ops[i].len && below(4)) {
            return &input->ops[i];
        }
    }
    return &input->ops[below(input->count)];
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t len, size_t room,
                               unsigned seed)
{
    uint8_t args[MAX_OP_BYTES];
    unsigned choice;
    Input input;

    random_state = seed;
    choice = below(16);
    input_parse(&input, bytes, len);
    if (!input.count || choice < 2) {
        GByteArray *donor = seeds->pdata[below(seeds->len)];

        insert_from(&input, donor->data, donor->len);
    } else if (choice == 2) {
        insert_from(&input, bytes, len);
    } else if (choice < 5 && input.count > 1) {
        drop(&input, below(input.count));
    } else {
        change(choose(&input), args);
    }
    return input_write(&input, bytes, room);
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *a, size_t a_len,
                                 const uint8_t *b, size_t b_len, uint8_t *out,
                                 size_t room, unsigned seed)
{
    Input input;

    random_state = seed;
    input_parse(&input, a, a_len);
    insert_from(&input, b, b_len);
    return input_write(&input, out, room);
}
