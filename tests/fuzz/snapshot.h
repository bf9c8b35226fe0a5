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

/* Make its length and its checksum fit a stream that was changed. */
void stream_seal(GByteArray *stream);

/* How much of a stream's start is the length, or belongs to QEMU's PCI code */
size_t stream_pci_bytes(void);

/* Of the adapter, the RAM and the clock */
void snapshot_take(void);
void snapshot_restore(void);

/* A copy of the snapshot's stream, which is cheaper than saving it again */
GByteArray *snapshot_stream(void);

#endif
