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

#define PCAPNG_MAGIC        0x1a2b3c4d
#define PCAPNG_SECTION      0x0a0d0d0a
#define PCAPNG_INTERFACE    1
#define PCAPNG_PACKET       6
#define PCAPNG_IF_NAME      2

#define ERF_BYTES           16
#define ERF_INFINIBAND      21
#define ERF_VARYING_LENGTH  0x4

/* Both formats are in the writer's byte order. */
#define APPEND(out, type, ...) \
    g_byte_array_append(out, (void *)(type[]) { __VA_ARGS__ }, \
                        sizeof((type[]) { __VA_ARGS__ }))

static void pad(GByteArray *out)
{
    g_byte_array_append(out, (uint8_t[3]) { 0 }, -out->len % 4);
}

/* A block has its length behind its type, and again at its end. */
static void end_block(GByteArray *out)
{
    uint32_t len;

    pad(out);
    len = out->len + sizeof(len);
    APPEND(out, uint32_t, len);
    stl_he_p(out->data + sizeof(len), len);
}

bool net_capture_open(NetCapture *capture, const char *path,
                      NetCaptureType type, bool names_sources, Error **errp)
{
    g_autoptr(GByteArray) out = g_byte_array_new();

    *capture = (NetCapture) { -1, type, names_sources };
    if (!path) {
        return true;
    }
    if (names_sources) {
        APPEND(out, uint32_t, PCAPNG_SECTION, 0, PCAPNG_MAGIC);
        APPEND(out, uint16_t, 1, 0);
        APPEND(out, int64_t, -1);
        end_block(out);
    } else {
        APPEND(out, uint32_t, PCAP_MAGIC);
        APPEND(out, uint16_t, 2, 4);
        APPEND(out, uint32_t, 0, 0, NET_MAX_FRAME, type);
    }
    capture->fd = qemu_create(path, O_WRONLY | O_TRUNC | O_BINARY, 0644, errp);
    if (capture->fd >= 0 &&
        qemu_write_full(capture->fd, out->data, out->len) != out->len) {
        error_setg_errno(errp, errno, "cannot write to '%s'", path);
        net_capture_close(capture);
    }
    return capture->fd >= 0;
}

void net_capture_close(NetCapture *capture)
{
    if (capture->fd >= 0) {
        qemu_close(capture->fd);
        capture->fd = -1;
    }
}

static void append(NetCapture *capture, const GByteArray *out)
{
    if (qemu_write_full(capture->fd, out->data, out->len) != out->len) {
        warn_report("mlx5emu: the capture ends here: %s", strerror(errno));
        net_capture_close(capture);
    }
}

void net_capture_name_source(NetCapture *capture, uint8_t source,
                             const char *name)
{
    g_autoptr(GByteArray) out = g_byte_array_new();

    if (capture->fd < 0 || !capture->names_sources) {
        return;
    }
    capture->interfaces[source] = capture->interface_count++;
    APPEND(out, uint32_t, PCAPNG_INTERFACE, 0);
    APPEND(out, uint16_t, capture->type, 0, 0, 0, PCAPNG_IF_NAME, strlen(name));
    g_byte_array_append(out, (uint8_t *)name, strlen(name));
    pad(out);
    APPEND(out, uint32_t, 0);
    end_block(out);
    append(capture, out);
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

void net_capture_write(NetCapture *capture, unsigned port, unsigned source,
                       const uint8_t *frame, size_t len)
{
    int64_t now = qemu_clock_get_us(QEMU_CLOCK_HOST);
    size_t extra = capture->type == NET_CAPTURE_ERF ? ERF_BYTES : 0;
    g_autoptr(GByteArray) out = g_byte_array_new();
    uint8_t erf[ERF_BYTES];

    if (capture->names_sources) {
        APPEND(out, uint32_t, PCAPNG_PACKET, 0,
               capture->interfaces[MIN(source, NET_CAPTURE_WIRE)], now >> 32,
               now);
    } else {
        APPEND(out, uint32_t, now / G_USEC_PER_SEC, now % G_USEC_PER_SEC);
    }
    APPEND(out, uint32_t, extra + len, extra + len);
    put_erf_header(erf, now, port, len);
    g_byte_array_append(out, erf, extra);
    g_byte_array_append(out, frame, len);
    if (capture->names_sources) {
        end_block(out);
    }
    append(capture, out);
}
