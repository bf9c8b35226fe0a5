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

/* Returns a file descriptor, or -1. */
int net_capture_open(const char *path, NetCaptureType type, Error **errp);

/* If writing fails, warns once, closes the file and sets *@fd to -1. */
void net_capture_write(int *fd, NetCaptureType type, unsigned port,
                       const uint8_t *frame, size_t len);

#endif
