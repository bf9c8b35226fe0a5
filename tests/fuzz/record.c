/*
 * mlx5emu: fuzzer: making seeds, by doing things and writing them down
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/host-utils.h"
#include "fixture.h"
#include "machine.h"
#include "ops.h"
#include "record.h"
#include "rings.h"
#include "wrap.h"

#define ROCE_PORT       4791
#define ICRC_BYTES      4
#define FRAME_HEADERS   192     /* past these, a frame is only padding */

typedef struct Args {
    uint8_t bytes[MAX_OP_BYTES];
    size_t len;
} Args;

static GByteArray *recording;

static void put(Args *args, unsigned bytes, uint64_t value)
{
    while (bytes--) {
        args->bytes[args->len++] = value >> 8 * bytes;
    }
}

static void put_bytes(Args *args, const uint8_t *bytes, size_t len)
{
    g_assert_cmpuint(args->len + len, <=, MAX_OP_BYTES);
    memcpy(args->bytes + args->len, bytes, len);
    args->len += len;
}

static Op write_down(OpKind kind, const Args *args)
{
    Op op = { kind, args->bytes, args->len };

    if (recording) {
        input_append(recording, op);
    }
    return op;
}

GByteArray *record(void (*scenario)(void))
{
    Input input;

    recording = g_byte_array_new();
    scenario();
    input_parse(&input, recording->data, recording->len);
    g_assert_cmpuint(input.count, <, MAX_OPS);
    fixture_restore();
    return g_steal_pointer(&recording);
}

static unsigned function_bits(const QMlx5 *dev)
{
    for (unsigned n = 0; n < ARRAY_SIZE(fixture.functions); n++) {
        if (fixture_function(n) == dev) {
            return n << FUNCTION_SHIFT;
        }
    }
    return 0;
}

static void write_down_command(const QMlx5Cmd *cmd)
{
    size_t len = cmd->in_len;
    Args args = { 0 };

    /* Leave out most zeros at the end, so that mutations hit what matters. */
    while (!cmd->in[len - 1]) {
        len--;
    }
    put(&args, 1, function_bits(cmd->dev) | cmd->slot);
    put(&args, 2, cmd->in_len);
    put(&args, 2, cmd->out_len);
    put(&args, 2, 0);
    put_bytes(&args, cmd->in, MIN(len + 32, MAX_OP_BYTES - args.len));
    write_down(OP_COMMAND, &args);
}

const uint8_t *__wrap_qmlx5_run(QMlx5Cmd *cmd)
{
    write_down_command(cmd);
    return __real_qmlx5_run(cmd);
}

uint32_t __wrap_qmlx5_create(QMlx5Cmd *cmd)
{
    uint32_t number = __real_qmlx5_create(cmd);

    write_down_command(cmd);
    rings_learn(cmd, number);
    return number;
}

void record_send(QMlx5Wq *sq, unsigned style, const QMlx5Wqe *wqe)
{
    Args args = { 0 };

    put(&args, 1, rings_index(RING_SEND, sq));
    put(&args, 1, style);
    put_bytes(&args, wqe->bytes, wqe->len);
    op_run(write_down(OP_SEND, &args));
}

void record_receives(QMlx5Wq *rq, unsigned count, QMlx5Buffer buffer)
{
    Args args = { 0 };

    put(&args, 1, rings_index(RING_RECEIVE, rq));
    put(&args, 1, count);
    put(&args, 1, 0);
    put(&args, 4, buffer.len);
    put(&args, 4, buffer.key);
    put(&args, 8, buffer.addr);
    put(&args, 8, MLX5_TERMINATE_LKEY);
    op_run(write_down(OP_RECEIVE, &args));
}

static void record_access(unsigned how, unsigned offset, uint64_t value)
{
    Args args = { 0 };

    put(&args, 1, how);
    put(&args, 2, offset);
    put(&args, 8, value);
    op_run(write_down(OP_REGISTER, &args));
}

void record_register(unsigned offset, unsigned size, uint64_t value)
{
    record_access(ctz32(size), offset, value);
}

void record_register_read(unsigned offset)
{
    record_access(ctz32(sizeof(uint32_t)) | REGISTER_READ, offset, 0);
}

void record_config(QMlx5 *dev, unsigned offset, unsigned size, uint32_t value)
{
    Args args = { 0 };

    put(&args, 1, function_bits(dev) | ctz32(size));
    put(&args, 2, offset);
    put(&args, 4, value);
    op_run(write_down(OP_CONFIG, &args));
}

void record_frame(const QMlx5Frame *frame, unsigned count)
{
    size_t len = MIN(frame->len, FRAME_HEADERS);
    Args args = { 0 };

    put(&args, 1, 0);
    put(&args, 1, count);
    put(&args, 2, frame->len - len);
    put_bytes(&args, frame->bytes, len);
    op_run(write_down(OP_FRAME, &args));
}

void record_roce(const QMlx5Address *to, uint32_t qpn, uint8_t opcode,
                 uint32_t psn, size_t words, size_t payload,
                 const uint32_t *headers)
{
    size_t len = BTH_BYTES + words * sizeof(*headers) + payload + ICRC_BYTES;
    g_autofree uint8_t *packet = g_malloc0(len);

    qmlx5_set_fields(packet, QMLX5_FIELDS(
        { BTH_OPCODE, opcode }, { BTH_PKEY, 0xffff }, { BTH_DEST_QP, qpn },
        { BTH_ACK_REQUEST, 1 }, { BTH_PSN, psn }));
    for (size_t i = 0; i < words; i++) {
        stl_be_p(packet + BTH_BYTES + i * sizeof(*headers), headers[i]);
    }
    record_frame(qmlx5_ip_frame(fixture.dev,
                                to == &local6 ? &remote6 : &qmlx5_remote, to,
                                IPPROTO_UDP, 0xc000, ROCE_PORT, packet, len),
                 1);
}

void record_wait(int64_t ns, unsigned steps)
{
    Args args = { 0 };

    put(&args, 1, ctz64(pow2ceil(ns / SCALE_US)));
    put(&args, 1, steps);
    op_run(write_down(OP_WAIT, &args));
}

void record_patch(uint64_t addr, uint32_t value)
{
    Args args = { 0 };

    put(&args, 3, addr);
    put(&args, 4, value);
    op_run(write_down(OP_PATCH, &args));
}

void record_event(Event event)
{
    Args args = { 0 };

    put(&args, 1, event);
    op_run(write_down(OP_EVENT, &args));
}

void record_fault(const char *format, ...)
{
    Args args = { 0 };
    va_list list;

    va_start(list, format);
    args.len = vsnprintf((char *)args.bytes, sizeof(args.bytes), format, list);
    va_end(list);
    write_down(OP_FAULT, &args);
    g_assert_true(machine_inject((char *)args.bytes));
    machine_run();
}

/* It is not run: the rest of the scenario needs a sound adapter. */
void record_migration(unsigned count, uint32_t seed)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
    Args args = { 0 };

    while (count--) {
        put(&args, 3, g_rand_int(rand));
        put(&args, 1, g_rand_int(rand));
        put(&args, 1, DAMAGE_FLIP);
        put(&args, 1, g_rand_int(rand));
    }
    write_down(OP_MIGRATE, &args);
}
