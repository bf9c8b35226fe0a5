/*
 * mlx5emu: state that a failed load leaves as it was
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "io/channel-buffer.h"
#include "migration/qemu-file.h"
#include "hw/rdma/mlx5emu/core/rollback.h"

static int save(QEMUFile *f, void *opaque, size_t size,
                const VMStateField *field, JSONWriter *vmdesc)
{
    return hca_vmstate_save(f, field->vmsd, opaque, NULL) ? 0 : -EINVAL;
}

static int load(QEMUFile *f, void *opaque, size_t size,
                const VMStateField *field)
{
    g_autoptr(QIOChannelBuffer) before = qio_channel_buffer_new(0);
    g_autoptr(QEMUFile) out = qemu_file_new_output(QIO_CHANNEL(before));
    g_autoptr(QEMUFile) in = NULL;
    bool restored;

    if (!hca_vmstate_save(out, field->vmsd, opaque, NULL)) {
        return -EINVAL;
    }

    /* The search for subsections reads one byte ahead. */
    qemu_put_byte(out, 0);
    qemu_fflush(out);
    if (hca_vmstate_load(f, field->vmsd, opaque)) {
        return 0;
    }
    before->offset = 0;
    in = qemu_file_new_input(QIO_CHANNEL(before));
    restored = hca_vmstate_load(in, field->vmsd, opaque);
    assert(restored);
    return -EINVAL;
}

const VMStateInfo vmstate_info_hca_rollback = {
    .name = "mlx5emu-rollback",
    .get = load,
    .put = save,
};
