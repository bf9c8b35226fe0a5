/*
 * mlx5emu: fuzzer: making seeds, by doing things and writing them down
 *
 * The driver's commands are written down too, so a seed reads like a qtest.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef FUZZ_RECORD_H
#define FUZZ_RECORD_H

#include "libmlx5/mlx5.h"
#include "input.h"

/* IBTA opcodes: a service, plus an operation */
enum {
    IB_UC = 0x20, IB_UD = 0x60, IB_XRC = 0xa0,
};

enum {
    IB_SEND_FIRST, IB_SEND_MIDDLE, IB_SEND_LAST, IB_SEND_LAST_IMM, IB_SEND_ONLY,
    IB_SEND_ONLY_IMM, IB_WRITE_FIRST, IB_WRITE_MIDDLE, IB_WRITE_LAST,
    IB_WRITE_LAST_IMM, IB_WRITE_ONLY, IB_WRITE_ONLY_IMM, IB_READ,
    IB_RESPONSE_FIRST, IB_RESPONSE_MIDDLE, IB_RESPONSE_LAST, IB_RESPONSE_ONLY,
    IB_ACK, IB_ATOMIC_ACK, IB_COMPARE_SWAP, IB_FETCH_ADD,
    IB_SEND_ONLY_INV = 0x17,
};

/* Run @scenario on the fixture, and return the input that does the same. */
GByteArray *record(void (*scenario)(void));

void record_send(QMlx5Wq *sq, unsigned style, const QMlx5Wqe *wqe);
void record_receives(QMlx5Wq *rq, unsigned count, QMlx5Buffer buffer);
void record_register(unsigned offset, unsigned size, uint64_t value);
void record_register_read(unsigned offset);
void record_config(QMlx5 *dev, unsigned offset, unsigned size, uint32_t value);
void record_frame(const QMlx5Frame *frame, unsigned count);
void record_wait(int64_t ns, unsigned steps);
void record_patch(uint64_t addr, uint32_t value);
void record_event(Event event);
void record_fault(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* @count is the number of bytes to damage, which @seed chooses. */
void record_migration(unsigned count, uint32_t seed);

/*
 * A packet with @words of headers after the BTH, and then @payload bytes.
 * The list at the end has those 32-bit words, or the first of them.
 */
#define record_packet(to, qpn, opcode, psn, words, payload, ...) \
    record_roce(to, qpn, opcode, psn, words, payload, \
                (const uint32_t[8]) { __VA_ARGS__ })
void record_roce(const QMlx5Address *to, uint32_t qpn, uint8_t opcode,
                 uint32_t psn, size_t words, size_t payload,
                 const uint32_t *headers);

#endif
