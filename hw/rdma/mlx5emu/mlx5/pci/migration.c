/*
 * mlx5emu: the device's section of a migration stream
 *
 * Format 1 is the state as it is. Format 2 is its length, the state and its
 * CRC-32, so that nothing of a damaged one is used.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include <isa-l/crc.h>
#include "hw/pci/msix.h"
#include "io/channel-buffer.h"
#include "migration/qemu-file.h"
#include "qemu/error-report.h"
#include "hw/rdma/mlx5emu/mlx5/pci/pf.h"

#define FORMAT          2

/* No state takes more room in a stream than in memory. */
#define MAX_STATE_BYTES (MLX5_MEMORY_LIMIT + 64 * MiB)

static const VMStateDescription vmstate_state = {
    .name = "mlx5emu/state",
    .fields = (const VMStateField[]) {
        VMSTATE_PCI_DEVICE(parent_obj, Mlx5Pf),
        VMSTATE_MSIX(parent_obj, Mlx5Pf),
        VMSTATE_STRUCT(fn, Mlx5Pf, 0, vmstate_mlx5_function, Mlx5Function),
        VMSTATE_STRUCT_POINTER(node, Mlx5Pf, vmstate_mlx5_node, Mlx5Node),
        VMSTATE_END_OF_LIST()
    },
};

/* A VM can be resumed after a failed load, and must not see half of it. */
static int load_state(QEMUFile *f, Mlx5Pf *s, int format)
{
    mlx5_reset(s);
    s->fn.stream_format = format;
    if (f && hca_vmstate_load(f, &vmstate_state, s)) {
        /* Ours may have been chosen at random. */
        memcpy(s->config.nics[0].macaddr.a, s->fn.mac, ETH_ALEN);
        qemu_format_nic_info_str(qemu_get_queue(s->fn.vports->port->nic),
                                 s->fn.mac);
        return 0;
    }

    /* The address and a pulled cable outlast a reset. */
    memcpy(s->fn.mac, s->config.nics[0].macaddr.a, ETH_ALEN);
    MLX5_FOREACH_VPORT(vport, &s->fn) {
        net_port_interrupt_link(vport->port, 0);
    }
    mlx5_reset(s);
    return -EINVAL;
}

static int load_format_1(QEMUFile *f, void *opaque, size_t size,
                         const VMStateField *field)
{
    return load_state(f, opaque, 1);
}

static int save_checked(QEMUFile *f, void *opaque, size_t size,
                        const VMStateField *field, JSONWriter *vmdesc)
{
    g_autoptr(QIOChannelBuffer) state = qio_channel_buffer_new(0);
    g_autoptr(QEMUFile) inner = qemu_file_new_output(QIO_CHANNEL(state));

    if (!hca_vmstate_save(inner, &vmstate_state, opaque, NULL)) {
        return -EINVAL;
    }

    /* The search for subsections reads one byte ahead. */
    qemu_put_byte(inner, 0);
    if (qemu_fflush(inner)) {
        return -EIO;
    }
    qemu_put_be32(f, state->usage);
    qemu_put_buffer(f, state->data, state->usage);
    qemu_put_be32(f, crc32_gzip_refl(0, state->data, state->usage));
    return 0;
}

static int load_checked(QEMUFile *f, void *opaque, size_t size,
                        const VMStateField *field)
{
    size_t len = qemu_get_be32(f);
    g_autoptr(QIOChannelBuffer) state =
        qio_channel_buffer_new(MIN(len, MAX_STATE_BYTES));
    g_autoptr(QEMUFile) inner = NULL;

    if (len && len <= MAX_STATE_BYTES &&
        qemu_get_buffer(f, state->data, len) == len &&
        qemu_get_be32(f) == crc32_gzip_refl(0, state->data, len)) {
        state->usage = len;
        inner = qemu_file_new_input(QIO_CHANNEL(state));
    } else {
        error_report("mlx5emu: the saved state is damaged or cut short: it "
                     "does not match its checksum");
    }
    return load_state(inner, opaque, FORMAT);
}

static bool is_format_1(void *opaque, int version_id)
{
    return version_id == 1;
}

const VMStateDescription vmstate_mlx5emu = {
    .name = TYPE_MLX5EMU,
    .version_id = FORMAT,
    .minimum_version_id = 1,
    .fields = (const VMStateField[]) {
        {
            .name = "state",
            .field_exists = is_format_1,
            .info = &(const VMStateInfo) {
                .name = "mlx5emu-state",
                .get = load_format_1,
            },
            .flags = VMS_SINGLE,
        }, {
            .name = "checked-state",
            .version_id = 2,
            .info = &(const VMStateInfo) {
                .name = "mlx5emu-checked-state",
                .get = load_checked,
                .put = save_checked,
            },
            .flags = VMS_SINGLE,
        },
        VMSTATE_END_OF_LIST()
    },
};
