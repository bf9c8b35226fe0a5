/*
 * mlx5emu: fuzzer: the adapter's state, and going back in time
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef FUZZ_SNAPSHOT_H
#define FUZZ_SNAPSHOT_H

/* A device's part of a migration stream */
GByteArray *stream_save(DeviceState *dev);
bool stream_load(DeviceState *dev, const GByteArray *stream);

/* Bytes of one function's section that the device's own code reads */
typedef struct StreamPart {
    size_t section;
    size_t start;
    size_t len;
    GByteArray *bytes;          /* a copy, which may get shorter */
} StreamPart;

/* Any @n will do. */
StreamPart stream_copy_part(const GByteArray *stream, unsigned n);

/* Put the copy back, padded with zeros, and mend the checksum. */
void stream_replace_part(GByteArray *stream, StreamPart part);

/* Of the adapter, the RAM and the clock */
void snapshot_take(void);
void snapshot_restore(void);

/* A copy of the snapshot's stream, which is cheaper than saving it again */
GByteArray *snapshot_stream(void);

#endif
