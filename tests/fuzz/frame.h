/*
 * mlx5emu: fuzzer: making a mutated frame plausible again
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef FUZZ_FRAME_H
#define FUZZ_FRAME_H

/* What frame_repair() leaves as it is */
enum {
    KEEP_LENGTHS = 1,
    KEEP_IP_CHECKSUM = 2,       /* or on InfiniBand, the VCRC */
    KEEP_ICRC = 4,
};

void frame_repair(uint8_t *frame, size_t len, unsigned keep);

#endif
