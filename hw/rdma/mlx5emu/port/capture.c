/*
 * mlx5emu: a pcap file of the port's frames
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qemu/error-report.h"
#include "qemu/timer.h"
#include "hw/rdma/mlx5emu/port/capture.h"
#include "hw/rdma/mlx5emu/port/frames.h"

#define PCAP_MAGIC          0xa1b2c3d4
#define PCAP_ETHERNET       1

int mlx5_capture_open(const char *path, Error **errp)
{
    const struct {
        uint32_t magic;
        uint16_t major, minor;
        uint32_t unused[2], longest_frame, link_type;
    } header = { PCAP_MAGIC, 2, 4, { 0 }, MLX5_MAX_FRAME, PCAP_ETHERNET };
    int fd = qemu_create(path, O_WRONLY | O_TRUNC | O_BINARY, 0644, errp);

    if (fd >= 0 &&
        qemu_write_full(fd, &header, sizeof(header)) != sizeof(header)) {
        error_setg_errno(errp, errno, "cannot write to '%s'", path);
        qemu_close(fd);
        return -1;
    }
    return fd;
}

void mlx5_capture_write(int *fd, const uint8_t *frame, size_t len)
{
    int64_t now = qemu_clock_get_us(QEMU_CLOCK_HOST);
    uint32_t record[] = { now / G_USEC_PER_SEC, now % G_USEC_PER_SEC, len,
                          len };

    if (qemu_write_full(*fd, record, sizeof(record)) != sizeof(record) ||
        qemu_write_full(*fd, frame, len) != len) {
        warn_report("mlx5emu: the capture ends here: %s", strerror(errno));
        qemu_close(*fd);
        *fd = -1;
    }
}
