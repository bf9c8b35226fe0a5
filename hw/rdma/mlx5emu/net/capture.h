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
typedef enum Mlx5CaptureType {
    MLX5_CAPTURE_ETHERNET = 1,
    MLX5_CAPTURE_ERF = 197,
} Mlx5CaptureType;

/* Returns a file descriptor, or -1. */
int mlx5_capture_open(const char *path, Mlx5CaptureType type, Error **errp);

/* If writing fails, warns once, closes the file and sets *@fd to -1. */
void mlx5_capture_write(int *fd, Mlx5CaptureType type, unsigned port,
                        const uint8_t *frame, size_t len);

#endif
