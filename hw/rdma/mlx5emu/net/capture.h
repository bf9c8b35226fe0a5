/*
 * mlx5emu: a pcap file of the port's frames
 *
 * QEMU's filter-dump cannot see those that loop back inside the adapter.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_NET_CAPTURE_H
#define HW_RDMA_MLX5EMU_NET_CAPTURE_H

/* pcap's numbers. Wireshark takes InfiniBand only within ERF records. */
typedef enum NetCaptureType {
    NET_CAPTURE_ETHERNET = 1,
    NET_CAPTURE_ERF = 197,
} NetCaptureType;

/* The highest source, which also stands for any above it */
#define NET_CAPTURE_WIRE    UINT8_MAX

typedef struct NetCapture {
    int fd;                     /* -1 if there is none */
    NetCaptureType type;
    bool names_sources;
    uint8_t interface_count;
    uint8_t interfaces[NET_CAPTURE_WIRE + 1];   /* of each source */
} NetCapture;

/*
 * Without @path, nothing is captured. With @names_sources, the file is pcapng,
 * and has an interface for each source that is then named.
 */
bool net_capture_open(NetCapture *capture, const char *path,
                      NetCaptureType type, bool names_sources, Error **errp);
void net_capture_name_source(NetCapture *capture, uint8_t source,
                             const char *name);
void net_capture_close(NetCapture *capture);

/* If it fails, it warns and closes. */
void net_capture_write(NetCapture *capture, unsigned port, unsigned source,
                       const uint8_t *frame, size_t len);

#endif
