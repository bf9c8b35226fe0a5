/*
 * mlx5emu: a pcap file of the port's frames
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qemu/bswap.h"
#include "qemu/error-report.h"
#include "qemu/timer.h"
#include "hw/rdma/mlx5emu/net/capture.h"
#include "hw/rdma/mlx5emu/net/frame.h"

#define PCAP_MAGIC          0xa1b2c3d4

#define ERF_BYTES           16
#define ERF_INFINIBAND      21
#define ERF_VARYING_LENGTH  0x4

int net_capture_open(const char *path, NetCaptureType type, Error **errp)
{
    const struct {
        uint32_t magic;
        uint16_t major, minor;
        uint32_t unused[2], longest_frame, link_type;
    } header = { PCAP_MAGIC, 2, 4, { 0 }, NET_MAX_FRAME, type };
    int fd = qemu_create(path, O_WRONLY | O_TRUNC | O_BINARY, 0644, errp);

    if (fd >= 0 &&
        qemu_write_full(fd, &header, sizeof(header)) != sizeof(header)) {
        error_setg_errno(errp, errno, "cannot write to '%s'", path);
        qemu_close(fd);
        return -1;
    }
    return fd;
}

static void put_erf_header(uint8_t *erf, int64_t now, unsigned port, size_t len)
{
    stq_le_p(erf, (uint64_t)(now / G_USEC_PER_SEC) << 32 |
                  (now % G_USEC_PER_SEC << 32) / G_USEC_PER_SEC);
    erf[8] = ERF_INFINIBAND;
    erf[9] = ERF_VARYING_LENGTH | (port - 1);
    stw_be_p(erf + 10, ERF_BYTES + len);
    stl_be_p(erf + 12, len);
}

void net_capture_write(int *fd, NetCaptureType type, unsigned port,
                       const uint8_t *frame, size_t len)
{
    int64_t now = qemu_clock_get_us(QEMU_CLOCK_HOST);
    size_t extra = type == NET_CAPTURE_ERF ? ERF_BYTES : 0;
    struct {
        uint32_t seconds, microseconds, saved, length;
        uint8_t erf[ERF_BYTES];
    } record = {
        now / G_USEC_PER_SEC, now % G_USEC_PER_SEC, extra + len, extra + len,
    };
    size_t header = sizeof(record) - ERF_BYTES + extra;

    put_erf_header(record.erf, now, port, len);
    if (qemu_write_full(*fd, &record, header) != header ||
        qemu_write_full(*fd, frame, len) != len) {
        warn_report("mlx5emu: the capture ends here: %s", strerror(errno));
        qemu_close(*fd);
        *fd = -1;
    }
}
