/*
 * mlx5emu: fuzzer: the adapter's state, and going back in time
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include <zlib.h>
#include "hw/boards.h"
#include "hw/pci/pci_device.h"
#include "io/channel-buffer.h"
#include "migration/qemu-file.h"
#include "migration/vmstate.h"
#include "system/cpu-timers.h"
#include "machine.h"
#include "snapshot.h"

#define STREAM_ROOM     (64 * KiB)
#define VECTORS         64
#define WORD            sizeof(uint32_t)

static struct {
    GByteArray *stream;
    uint8_t *ram;
    int64_t time;
} snapshot;

GByteArray *stream_save(DeviceState *dev)
{
    g_autoptr(QIOChannelBuffer) buffer = qio_channel_buffer_new(STREAM_ROOM);
    g_autoptr(QEMUFile) f = qemu_file_new_output(QIO_CHANNEL(buffer));

    g_assert_cmpint(vmstate_save_state(f, qdev_get_vmsd(dev), dev, NULL), ==,
                    0);

    /* The search for subsections reads one byte ahead. */
    qemu_put_byte(f, 0);
    g_assert_cmpint(qemu_fflush(f), ==, 0);
    return g_byte_array_append(g_byte_array_new(), buffer->data, buffer->usage);
}

/*
 * QEMU's PCI code trusts a stream, and so its bytes are left out: a version,
 * the configuration space, the INTx lines, and the MSI-X table with its PBA.
 */
static void add_parts(GArray *parts, const GByteArray *stream, size_t section)
{
    const size_t pci_bytes = WORD + PCIE_CONFIG_SPACE_SIZE +
        PCI_NUM_PINS * WORD + VECTORS * PCI_MSIX_ENTRY_SIZE + VECTORS / 8;
    size_t start = section + WORD, len = ldl_be_p(stream->data + section);
    const uint8_t *state = stream->data + start;
    const uint8_t *pci = section ? (ldl_be_p(state) == 2 ? state : NULL)
                                 : memmem(state, len, "\0\0\0\2\xb3\x15", 6);
    size_t before = pci ? pci - state : 0, after = pci ? before + pci_bytes : 0;

    if (before) {
        g_array_append_vals(parts, &(StreamPart) { section, start, before }, 1);
    }

    /* Most of the state is here. */
    for (int i = 0; i < 4; i++) {
        g_array_append_vals(parts, &(StreamPart) { section, start + after,
                                                   len - after }, 1);
    }
}

StreamPart stream_copy_part(const GByteArray *stream, unsigned n)
{
    g_autoptr(GArray) parts = g_array_new(false, false, sizeof(StreamPart));
    StreamPart part;

    for (size_t section = 0; section < stream->len - 1;
         section += 2 * WORD + ldl_be_p(stream->data + section)) {
        add_parts(parts, stream, section);
    }
    part = g_array_index(parts, StreamPart, n % parts->len);
    part.bytes = g_byte_array_append(g_byte_array_new(),
                                     stream->data + part.start, part.len);
    return part;
}

void stream_replace_part(GByteArray *stream, StreamPart part)
{
    uint8_t *state = stream->data + part.section + WORD;
    size_t len = ldl_be_p(state - WORD);

    /* What follows a part is QEMU's, and has to stay in its place. */
    memset(stream->data + part.start, 0, part.len);
    memcpy(stream->data + part.start, part.bytes->data, part.bytes->len);
    stl_be_p(state + len, crc32(0, state, len));
}

bool stream_load(DeviceState *dev, const GByteArray *stream)
{
    g_autoptr(QIOChannelBuffer) buffer = qio_channel_buffer_new(stream->len);
    g_autoptr(QEMUFile) f = qemu_file_new_input(QIO_CHANNEL(buffer));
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

    snapshot.stream = stream_save(machine_adapter());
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
    g_assert_true(stream_load(machine_adapter(), snapshot.stream));
}
