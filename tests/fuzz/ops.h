/*
 * mlx5emu: fuzzer: carrying out an operation
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef FUZZ_OPS_H
#define FUZZ_OPS_H

#include "input.h"

void op_run(Op op);

/* Those that need no adapter */
void op_run_frame(Op *op);
void op_run_wait(Op *op);
void op_run_cable_event(Event event);
void op_damage(GByteArray *stream, Op *op);

#endif
