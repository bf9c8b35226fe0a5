/*
 * mlx5emu: fuzzer: changing an input, one operation at a time
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef FUZZ_MUTATE_H
#define FUZZ_MUTATE_H

/* Let mutations insert the operations of @seed, which is kept. */
void mutate_learn(GByteArray *seed);

#endif
