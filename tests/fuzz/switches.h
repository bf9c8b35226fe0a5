/*
 * mlx5emu: fuzzer: switches, in place of the adapter
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef FUZZ_SWITCHES_H
#define FUZZ_SWITCHES_H

#include "input.h"

/* Start QEMU, and set the switches up as their managers would. */
void switches_build(void);
void switches_run(Op op);
void switches_restore(void);

/* NULL after the last */
GByteArray *switches_seed(unsigned number);

#endif
