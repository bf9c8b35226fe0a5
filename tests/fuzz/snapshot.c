/*
 * mlx5emu: fuzzer: the adapter's state, and going back in time
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include <zlib.h>
#include "hw/boards.h"
#include "hw/pci/msix.h"
#include "hw/pci/pci_device.h"
#include "io/channel-buffer.h"
#include "migration/qemu-file.h"
#include "migration/vmstate.h"
#include "system/cpu-timers.h"
#include "machine.h"
#include "snapshot.h"

#define STREAM_ROOM     (64 * KiB)

static struct {
    GByteArray *stream;
    uint8_t *ram;
    int64_t time;
} snapshot;

static GByteArray *collect(void (*save)(QEMUFile *f))
{
    g_autoptr(QIOChannelBuffer) buffer = qio_channel_buffer_new(STREAM_ROOM);
    g_autoptr(QEMUFile) f = qemu_file_new_output(QIO_CHANNEL(buffer));

    save(f);
    g_assert_cmpint(qemu_fflush(f), ==, 0);
    return g_byte_array_append(g_byte_array_new(), buffer->data, buffer->usage);
}

static void save_adapter(QEMUFile *f)
{
    DeviceState *dev = machine_adapter();

    g_assert_cmpint(vmstate_save_state(f, qdev_get_vmsd(dev), dev, NULL), ==,
                    0);

    /* The search for subsections reads one byte ahead. */
    qemu_put_byte(f, 0);
}

static void save_pci(QEMUFile *f)
{
    pci_device_save(PCI_DEVICE(machine_adapter()), f);
    msix_save(PCI_DEVICE(machine_adapter()), f);
}

GByteArray *stream_save(void)
{
    return collect(save_adapter);
}

size_t stream_pci_bytes(void)
{
    g_autoptr(GByteArray) pci = collect(save_pci);

    return sizeof(uint32_t) + pci->len;
}

void stream_seal(GByteArray *stream)
{
    uint8_t *state = stream->data + sizeof(uint32_t);
    size_t len = stream->len - 2 * sizeof(uint32_t) - 1;

    stl_be_p(stream->data, len);
    stl_be_p(state + len, crc32(0, state, len));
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
