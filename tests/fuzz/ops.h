/*
 * mlx5emu: fuzzer: carrying out an operation
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef FUZZ_OPS_H
#define FUZZ_OPS_H

#include "input.h"

void op_run(Op op);

#endif
