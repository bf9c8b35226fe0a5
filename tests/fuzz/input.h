/*
 * mlx5emu: fuzzer: the format of an input
 *
 * An input is a list of operations. Each is a kind (1 byte), a length (2 bytes)
 * and that many bytes of arguments. Numbers are big-endian, and missing bytes
 * are zeros. Saved inputs stay useful only if new kinds go at the end.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef FUZZ_INPUT_H
#define FUZZ_INPUT_H

#define MAX_OPS         32
#define MAX_OP_BYTES    2048

/* The arguments, with their sizes; the last one may take all the rest. */
typedef enum OpKind {
    OP_COMMAND,     /* slot 1, in_len 2, out_len 2, flaw 2, input */
    OP_SEND,        /* ring 1, SEND_* 1, WQE */
    OP_RECEIVE,     /* ring 1, count 1, added to the link 1, WQE */
    OP_REGISTER,    /* log of the size and REGISTER_READ 1, offset 2, value 8 */
    OP_FRAME,       /* KEEP_* 1, count 1, padding 2, frame */
    OP_WAIT,        /* log of the microseconds 1, steps 1 */
    OP_PATCH,       /* address 3, bytes */
    OP_EVENT,       /* Event 1 */
    OP_MIGRATE,     /* any number of: place 3, aim 1, Damage 1, value 1 */
    OP_FAULT,       /* text for the inject property */
    OP_CONFIG,      /* log of the size and REGISTER_READ 1, offset 2, value 4 */
    OP__MAX,
} OpKind;

/*
 * The top of a command's or a register's first byte chooses a function, and
 * that of a frame's a cable.
 */
#define FUNCTION_SHIFT  5

enum {
    SEND_NO_DOORBELL = 0x01,
    SEND_BLUE_FLAME = 0x02,
    SEND_IN_HALVES = 0x04,      /* as a 32-bit guest does */
    SEND_OWN_DOORBELL = 0x08,   /* with the input's index and queue number */
    SEND_REGISTER_SHIFT = 5,
};

enum {
    REGISTER_READ = 0x04,
};

typedef enum Event {
    EVENT_LINK_DOWN,
    EVENT_LINK_UP,
    EVENT_STALL,
    EVENT_FLOW,
    EVENT_RESET,
    EVENT_INSPECT,
    EVENT__MAX,
} Event;

typedef enum Damage {
    DAMAGE_SET,
    DAMAGE_ADD,
    DAMAGE_FLIP,
    DAMAGE_FILL_WORD,
    DAMAGE_FILL_QUAD,
    DAMAGE_REMOVE,
    DAMAGE__MAX,
} Damage;

typedef struct Op {
    uint8_t kind;
    const uint8_t *args;
    size_t len;
} Op;

typedef struct Input {
    Op ops[MAX_OPS];
    size_t count;
} Input;

/* Any bytes are an input. The result points into them. */
void input_parse(Input *input, const uint8_t *bytes, size_t len);

/* Write as many operations as there is @room for, and return the length. */
size_t input_write(const Input *input, uint8_t *bytes, size_t room);

void input_append(GByteArray *bytes, Op op);

/* These consume arguments. */
uint64_t op_take(Op *op, unsigned bytes);
void op_take_rest(Op *op, uint8_t *bytes, size_t len);

#endif
