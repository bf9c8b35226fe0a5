/*
 * mlx5emu: fuzzer: libFuzzer's interface, for which it has no C header
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef FUZZ_LIBFUZZER_H
#define FUZZ_LIBFUZZER_H

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t len);
size_t LLVMFuzzerMutate(uint8_t *bytes, size_t len, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t len, size_t room,
                               unsigned seed);
size_t LLVMFuzzerCustomCrossOver(const uint8_t *a, size_t a_len,
                                 const uint8_t *b, size_t b_len, uint8_t *out,
                                 size_t room, unsigned seed);

#endif
