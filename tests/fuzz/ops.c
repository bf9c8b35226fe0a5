/*
 * mlx5emu: fuzzer: carrying out an operation
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/qdev-core.h"
#include "cable.h"
#include "fixture.h"
#include "frame.h"
#include "machine.h"
#include "ops.h"
#include "rings.h"
#include "snapshot.h"

#define COMMAND_SLOTS   32
#define MAX_RECEIVES    16
#define MAX_LOG_WAIT    24
#define MAX_WAIT_STEPS  16
#define MAX_COMMAND_WAIT (32 * SCALE_MS)

static void write_bar(QMlx5 *dev, uint64_t offset, uint64_t value,
                      unsigned size)
{
    machine_mmio(dev->bar.addr + offset, value, size, true);
}

/* @place is a byte of the entry, or of the end of one of three mailboxes. */
static void spoil_framing(QMlx5Cmd *cmd, unsigned place, uint8_t bits)
{
    unsigned part = place / CMDQE_BYTES;
    uint64_t addr = qmlx5_cmd_entry_address(cmd);
    uint8_t byte;

    if (part) {
        addr = qmlx5_cmd_mailbox_address(cmd, part == 3, part == 2) +
               MLX5_SIZE(MAILBOX_DATA);
    }
    addr += place % CMDQE_BYTES;
    machine_read(addr, &byte, 1);
    byte ^= bits;
    machine_write(addr, &byte, 1);
}

/* Awkward mode and faults can delay a command, or drop it. */
static bool await_command(QMlx5Cmd *cmd)
{
    for (int64_t wait = SCALE_MS / 8; wait < MAX_COMMAND_WAIT; wait *= 2) {
        machine_read(qmlx5_cmd_entry_address(cmd), cmd->entry, CMDQE_BYTES);
        if (!mlx5_get(cmd->entry, CMDQE_OWN)) {
            return true;
        }
        machine_advance(wait);
    }
    return false;
}

static void run_command(Op *op)
{
    static QMlx5Cmd cmd;
    const uint8_t *out = mlx5_ptr(cmd.entry, CMDQE_OUT);
    uint8_t slot = op_take(op, 1), place, bits;

    cmd.dev = fixture_function(slot >> FUNCTION_SHIFT);
    cmd.slot = slot % COMMAND_SLOTS;
    cmd.in_len = op_take(op, 2) % QMLX5_CMD_BYTES;
    cmd.out_len = op_take(op, 2) % QMLX5_CMD_BYTES;
    place = op_take(op, 1);
    bits = op_take(op, 1);
    op_take_rest(op, cmd.in, sizeof(cmd.in));

    qmlx5_cmd_write(&cmd);
    spoil_framing(&cmd, place, bits);
    write_bar(cmd.dev, MLX5_OFFSET(INIT_SEG_CMD_DBELL), BIT(cmd.slot), 4);
    machine_run();

    if (await_command(&cmd) && !mlx5_get(out, CMD_OUT_STATUS) &&
        mlx5_get(out, CMD_OUT_OBJECT)) {
        rings_learn(&cmd, mlx5_get(out, CMD_OUT_OBJECT));
    }
}

static void write_wide(QMlx5 *dev, uint64_t offset, uint64_t value,
                       bool in_halves)
{
    if (in_halves) {
        write_bar(dev, offset, value >> 32, 4);
        write_bar(dev, offset + 4, value, 4);
    } else {
        write_bar(dev, offset, value, 8);
    }
}

static void run_send(Op *op)
{
    QMlx5Wq *sq = rings_get(RING_SEND, op_take(op, 1));
    unsigned style = op_take(op, 1);
    uint64_t offset = qmlx5_bf_offset(sq->dev, style >> SEND_REGISTER_SHIFT);
    size_t announced = sizeof(uint64_t);
    QMlx5Wqe wqe, unnumbered;
    const uint8_t *bytes = style & SEND_OWN_DOORBELL ? unnumbered.bytes
                                                     : wqe.bytes;

    op_take_rest(op, wqe.bytes, sizeof(wqe.bytes));
    wqe.len = MAX(mlx5_get(wqe.bytes, CTRL_DS), 1) * MLX5_SEND_WQE_DS;
    wqe.len = MIN(wqe.len, sizeof(wqe.bytes));
    unnumbered = wqe;
    qmlx5_sq_write(sq, &wqe);

    if (style & SEND_NO_DOORBELL) {
        return;
    }
    if (style & SEND_BLUE_FLAME) {
        announced = ROUND_UP(wqe.len, MLX5_SEND_WQE_BB);
    }
    for (size_t at = 0; at < announced; at += sizeof(uint64_t)) {
        write_wide(sq->dev, offset + at, ldq_be_p(bytes + at),
                   style & SEND_IN_HALVES);
    }
}

static void run_receive(Op *op)
{
    QMlx5Wq *rq = rings_get(RING_RECEIVE, op_take(op, 1));
    unsigned count = op_take(op, 1) % MAX_RECEIVES, skew = op_take(op, 1);
    uint8_t wqe[SRQ_NEXT_BYTES + MAX_OP_BYTES] = { 0 };
    uint32_t record;

    op_take_rest(op, wqe + (rq->linked ? SRQ_NEXT_BYTES : 0), MAX_OP_BYTES);
    while (count--) {
        uint64_t slot = rq->posted++ % rq->entries;

        if (rq->linked) {
            mlx5_set(wqe, SRQ_NEXT_NEXT_WQE_INDEX,
                     rq->posted % rq->entries + skew);
        }
        machine_write(rq->address + slot * rq->stride, wqe,
                      MIN(rq->stride, sizeof(wqe)));
    }
    record = cpu_to_be32(rq->posted);
    machine_write(rq->record, &record, sizeof(record));
}

static void run_register(Op *op)
{
    unsigned how = op_take(op, 1), offset = op_take(op, 2);

    machine_mmio(fixture_function(how >> FUNCTION_SHIFT)->bar.addr + offset,
                 op_take(op, 8), BIT(how % 4), !(how & REGISTER_READ));
}

static void run_config(Op *op)
{
    unsigned how = op_take(op, 1), offset = op_take(op, 2);

    machine_config(fixture_function(how >> FUNCTION_SHIFT)->pci->devfn, offset,
                   op_take(op, 4), BIT(MIN(how % 4, 2)),
                   !(how & REGISTER_READ));
}

void op_run_frame(Op *op)
{
    unsigned keep = op_take(op, 1), count = op_take(op, 1);
    size_t padding = op_take(op, 2) % sizeof_field(QMlx5Frame, bytes);
    size_t len = MAX(op->len + padding, 1);
    g_autofree uint8_t *frame = g_malloc(len);

    op_take_rest(op, frame, len);
    frame_repair(frame, len, keep);
    cable_choose(keep >> FUNCTION_SHIFT);
    while (count--) {
        cable_send(frame, len);
    }
}

void op_run_wait(Op *op)
{
    int64_t step = (int64_t)SCALE_US << op_take(op, 1) % (MAX_LOG_WAIT + 1);

    for (unsigned steps = op_take(op, 1) % MAX_WAIT_STEPS; steps; steps--) {
        machine_advance(step);
    }
}

static void run_patch(Op *op)
{
    uint64_t addr = op_take(op, 3);

    machine_write(addr, op->args, op->len);
}

static void inspect(void)
{
    static const char *const views[] = {
        "objects", "counters", "violations", "notes", "clues", "waits",
    };

    for (int i = 0; i < ARRAY_SIZE(views); i++) {
        qobject_unref(qmlx5_property(fixture.dev, views[i]));
    }
}

void op_run_cable_event(Event event)
{
    if (event == EVENT_LINK_DOWN || event == EVENT_LINK_UP) {
        cable_set_link(event == EVENT_LINK_UP);
    } else {
        cable_set_stalled(event == EVENT_STALL);
    }
}

static void run_event(Op *op)
{
    Event event = op_take(op, 1) % EVENT__MAX;

    if (event == EVENT_RESET) {
        device_cold_reset(machine_adapter());
    } else if (event == EVENT_INSPECT) {
        inspect();
    } else {
        op_run_cable_event(event);
    }
}

/*
 * A stream is mostly the zeros of unused tables. Its numbers and counts end in
 * the other bytes, so three in four aims are at one of those or just before.
 */
static size_t choose_place(GByteArray *stream, GArray *marks, Op *op)
{
    size_t place = op_take(op, 3), aim = op_take(op, 1);

    if (aim % 4 && marks->len) {
        place = g_array_index(marks, unsigned, place % marks->len);
        place -= MIN(place, aim / 4 % 8);
    }
    return place % stream->len;
}

static GArray *find_marks(GByteArray *stream)
{
    GArray *marks = g_array_new(false, false, sizeof(unsigned));

    for (unsigned at = 0; at < stream->len; at++) {
        if (stream->data[at]) {
            g_array_append_val(marks, at);
        }
    }
    return marks;
}

static void damage(GByteArray *stream, size_t at, Op *op)
{
    Damage how = op_take(op, 1) % DAMAGE__MAX;
    uint8_t value = op_take(op, 1);
    size_t rest = stream->len - at;

    switch (how) {
    case DAMAGE_SET:
        stream->data[at] = value;
        break;
    case DAMAGE_ADD:
        stream->data[at] += value;
        break;
    case DAMAGE_FLIP:
        stream->data[at] ^= BIT(value % 8);
        break;
    case DAMAGE_FILL_WORD:
    case DAMAGE_FILL_QUAD:
        memset(stream->data + at, value,
               MIN(rest, how == DAMAGE_FILL_WORD ? 4 : 8));
        break;
    default:
        g_byte_array_remove_range(stream, at, MIN(rest - 1, value));
        break;
    }
}

void op_damage(GByteArray *stream, Op *op)
{
    g_autoptr(GArray) marks = find_marks(stream);

    while (op->len) {
        damage(stream, choose_place(stream, marks, op), op);
    }
}

/* The first place also chooses the part, so that all are in one. */
static void damage_a_part(GByteArray *stream, Op *op)
{
    StreamPart part = stream_copy_part(stream, op->args[0]);
    g_autoptr(GByteArray) state = part.bytes;

    op_damage(state, op);
    stream_replace_part(stream, part);
    fixture.tampered = true;
}

static void run_migrate(Op *op)
{
    g_autoptr(GByteArray) stream = fixture.used ? stream_save(machine_adapter())
                                                : snapshot_stream();

    if (op->len) {
        damage_a_part(stream, op);
    }
    if (!stream_load(machine_adapter(), stream) && !fixture.tampered) {
        g_error("the adapter refuses a stream that it has saved");
    }
}

static void run_fault(Op *op)
{
    g_autofree char *text = g_strndup((const char *)op->args, op->len);

    machine_inject(text);
}

void op_run(Op op)
{
    static void (*const handlers[OP__MAX])(Op *op) = {
        [OP_COMMAND] = run_command,
        [OP_SEND] = run_send,
        [OP_RECEIVE] = run_receive,
        [OP_REGISTER] = run_register,
        [OP_FRAME] = op_run_frame,
        [OP_WAIT] = op_run_wait,
        [OP_PATCH] = run_patch,
        [OP_EVENT] = run_event,
        [OP_MIGRATE] = run_migrate,
        [OP_FAULT] = run_fault,
        [OP_CONFIG] = run_config,
    };

    handlers[op.kind](&op);
    fixture.used = true;
    machine_run();
}
