/*
 * mlx5emu: fuzzer: the adapter's state, and going back in time
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef FUZZ_SNAPSHOT_H
#define FUZZ_SNAPSHOT_H

/* The adapter's part of a migration stream */
GByteArray *stream_save(void);
bool stream_load(const GByteArray *stream);

/* Where the section of a function starts. Any @n will do. */
size_t stream_find_function(const GByteArray *stream, unsigned n);

/* What a @section has between its length and its checksum */
GByteArray *stream_copy_state(const GByteArray *stream, size_t section);
void stream_replace_state(GByteArray *stream, size_t section,
                          const GByteArray *state);

/* Of the adapter, the RAM and the clock */
void snapshot_take(void);
void snapshot_restore(void);

/* A copy of the snapshot's stream, which is cheaper than saving it again */
GByteArray *snapshot_stream(void);

#endif
