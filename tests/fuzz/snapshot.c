/*
 * mlx5emu: fuzzer: the adapter's state, and going back in time
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include <zlib.h>
#include "hw/boards.h"
#include "io/channel-buffer.h"
#include "migration/qemu-file.h"
#include "migration/vmstate.h"
#include "system/cpu-timers.h"
#include "machine.h"
#include "snapshot.h"

#define STREAM_ROOM     (64 * KiB)
#define WORD            sizeof(uint32_t)

static struct {
    GByteArray *stream;
    uint8_t *ram;
    int64_t time;
} snapshot;

GByteArray *stream_save(void)
{
    g_autoptr(QIOChannelBuffer) buffer = qio_channel_buffer_new(STREAM_ROOM);
    g_autoptr(QEMUFile) f = qemu_file_new_output(QIO_CHANNEL(buffer));
    DeviceState *dev = machine_adapter();

    g_assert_cmpint(vmstate_save_state(f, qdev_get_vmsd(dev), dev, NULL), ==,
                    0);

    /* The search for subsections reads one byte ahead. */
    qemu_put_byte(f, 0);
    g_assert_cmpint(qemu_fflush(f), ==, 0);
    return g_byte_array_append(g_byte_array_new(), buffer->data, buffer->usage);
}

static size_t next_section(const GByteArray *stream, size_t section)
{
    return section + 2 * WORD + ldl_be_p(stream->data + section);
}

size_t stream_find_function(const GByteArray *stream, unsigned n)
{
    size_t section = 0;

    while (n--) {
        section = next_section(stream, section) % (stream->len - 1);
    }
    return section;
}

GByteArray *stream_copy_state(const GByteArray *stream, size_t section)
{
    const uint8_t *at = stream->data + section;

    return g_byte_array_append(g_byte_array_new(), at + WORD, ldl_be_p(at));
}

/* It is no longer than before. */
void stream_replace_state(GByteArray *stream, size_t section,
                          const GByteArray *state)
{
    uint8_t *at = stream->data + section;

    g_byte_array_remove_range(stream, section + WORD,
                              ldl_be_p(at) - state->len);
    stl_be_p(at, state->len);
    memcpy(at + WORD, state->data, state->len);
    stl_be_p(at + WORD + state->len, crc32(0, state->data, state->len));
}

bool stream_load(const GByteArray *stream)
{
    g_autoptr(QIOChannelBuffer) buffer = qio_channel_buffer_new(stream->len);
    g_autoptr(QEMUFile) f = qemu_file_new_input(QIO_CHANNEL(buffer));
    DeviceState *dev = machine_adapter();
    const VMStateDescription *vmsd = qdev_get_vmsd(dev);

    memcpy(buffer->data, stream->data, stream->len);
    buffer->usage = stream->len;
    return !vmstate_load_state(f, vmsd, dev, vmsd->version_id);
}

/* An input can make the adapter write anywhere, but it touches few pages. */
static void restore_dirty_pages(void)
{
    MemoryRegion *region = current_machine->ram;
    uint64_t size = current_machine->ram_size;
    uint8_t *ram = memory_region_get_ram_ptr(region);
    g_autofree DirtyBitmapSnapshot *dirty =
        memory_region_snapshot_and_clear_dirty(region, 0, size,
                                               DIRTY_MEMORY_VGA);

    for (uint64_t at = 0; at < size; at += MLX5_PAGE_SIZE) {
        if (memory_region_snapshot_get_dirty(region, dirty, at,
                                             MLX5_PAGE_SIZE)) {
            memcpy(ram + at, snapshot.ram + at, MLX5_PAGE_SIZE);
        }
    }
}

void snapshot_take(void)
{
    MemoryRegion *region = current_machine->ram;

    snapshot.stream = stream_save();
    snapshot.time = qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL);
    snapshot.ram = g_memdup2(memory_region_get_ram_ptr(region),
                             current_machine->ram_size);
    memory_region_set_log(region, true, DIRTY_MEMORY_VGA);
}

GByteArray *snapshot_stream(void)
{
    return g_byte_array_append(g_byte_array_new(), snapshot.stream->data,
                               snapshot.stream->len);
}

void snapshot_restore(void)
{
    cpus_set_virtual_clock(snapshot.time);
    restore_dirty_pages();
    g_assert_true(stream_load(snapshot.stream));
}
