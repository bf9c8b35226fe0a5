/*
 * mlx5emu: what the port counts
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/port/counters.h"

const char *mlx5_port_counter_name(Mlx5PortCounter counter)
{
    static const char *const names[MLX5_PORT_COUNTER__MAX] = {
        [MLX5_TX_FRAMES] = "tx-frames",
        [MLX5_TX_OCTETS] = "tx-octets",
        [MLX5_TX_MULTICAST] = "tx-multicast",
        [MLX5_TX_BROADCAST] = "tx-broadcast",
        [MLX5_RX_FRAMES] = "rx-frames",
        [MLX5_RX_OCTETS] = "rx-octets",
        [MLX5_RX_MULTICAST] = "rx-multicast",
        [MLX5_RX_BROADCAST] = "rx-broadcast",
        [MLX5_LOOPBACK_FRAMES] = "loopback-frames",
        [MLX5_LINK_DOWNS] = "link-downs",
        [MLX5_DROP_TX_LINK_DOWN] = "drop-tx-link-down",
        [MLX5_DROP_TX_TOO_LONG] = "drop-tx-too-long",
        [MLX5_DROP_TX_NO_ROUTE] = "drop-tx-no-route",
        [MLX5_DROP_TX_STALLED] = "drop-tx-stalled",
        [MLX5_DROP_RX_LINK_DOWN] = "drop-rx-link-down",
        [MLX5_DROP_RX_RUNT] = "drop-rx-runt",
        [MLX5_DROP_RX_TOO_LONG] = "drop-rx-too-long",
        [MLX5_DROP_RX_STEERING] = "drop-rx-steering",
        [MLX5_DROP_RX_NO_BUFFER] = "drop-rx-no-buffer",
        [MLX5_DROP_ROCE_MALFORMED] = "drop-roce-malformed",
        [MLX5_DROP_ROCE_ICRC] = "drop-roce-icrc",
        [MLX5_DROP_ROCE_NO_QP] = "drop-roce-no-qp",
        [MLX5_DROP_ROCE_PKEY] = "drop-roce-pkey",
        [MLX5_DROP_ROCE_QKEY] = "drop-roce-qkey",
        [MLX5_DROP_ROCE_UNEXPECTED] = "drop-roce-unexpected",
        [MLX5_DROP_INJECTED] = "drop-injected",
    };

    return names[counter];
}
