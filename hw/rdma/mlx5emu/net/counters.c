/*
 * mlx5emu: what the port counts
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/net/link.h"
#include "hw/rdma/mlx5emu/trace.h"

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
        [MLX5_DROP_RDMA_MALFORMED] = "drop-rdma-malformed",
        [MLX5_DROP_RDMA_ICRC] = "drop-rdma-icrc",
        [MLX5_DROP_RDMA_NO_QP] = "drop-rdma-no-qp",
        [MLX5_DROP_RDMA_PKEY] = "drop-rdma-pkey",
        [MLX5_DROP_RDMA_QKEY] = "drop-rdma-qkey",
        [MLX5_DROP_RDMA_UNEXPECTED] = "drop-rdma-unexpected",
        [MLX5_DROP_INJECTED] = "drop-injected",
        [MLX5_DROP_IB_FOREIGN] = "drop-ib-foreign",
        [MLX5_DROP_IB_VCRC] = "drop-ib-vcrc",
        [MLX5_DROP_IB_ADDRESS] = "drop-ib-address",
        [MLX5_DROP_IB_MANAGEMENT] = "drop-ib-management",
        [MLX5_DROP_IB_M_KEY] = "drop-ib-m-key",
        [MLX5_DROP_RX_CONTROL] = "drop-rx-control",
        [MLX5_RX_PAUSES] = "rx-pauses",
        [MLX5_TX_PAUSES] = "tx-pauses",
        [MLX5_TX_OTHER_CONTROL] = "tx-other-control",
        [MLX5_CNPS_HANDLED] = "cnps-handled",
        [MLX5_CNPS_IGNORED] = "cnps-ignored",
        [MLX5_RX_ECN_MARKED] = "rx-ecn-marked",
        [MLX5_DROP_RX_VPORT_MTU] = "drop-rx-vport-mtu",
        [MLX5_DROP_RDMA_TOO_LONG] = "drop-rdma-too-long",
    };

    return names[counter];
}

void mlx5_port_drop(Mlx5Port *port, Mlx5PortCounter reason)
{
    trace_mlx5emu_port_drop(mlx5_port_counter_name(reason));
    port->counters[reason]++;
}

uint64_t mlx5_port_total(Mlx5Port *port, uint64_t which)
{
    uint64_t sum = 0;

    for (; which; which &= which - 1) {
        sum += port->counters[ctz64(which)];
    }
    return sum;
}

/* A guest can send these as it sends any frame. */
static void count_sent_control(Mlx5Port *port, const Mlx5Frame *frame)
{
    Mlx5MacControl control = mlx5_phy_classify(frame->data, frame->len);

    if (control != MLX5_CONTROL_NONE) {
        port->counters[control == MLX5_CONTROL_PAUSE ? MLX5_TX_PAUSES
                                                     : MLX5_TX_OTHER_CONTROL]++;
    }
}

void mlx5_port_count_frame(Mlx5Port *port, const Mlx5Frame *frame,
                           bool received)
{
    uint64_t *counters = port->counters;

    counters[received ? MLX5_RX_FRAMES : MLX5_TX_FRAMES]++;
    counters[received ? MLX5_RX_OCTETS : MLX5_TX_OCTETS] += frame->len +
                                                            ETH_FCS_LEN;
    if (is_broadcast_ether_addr(frame->data)) {
        counters[received ? MLX5_RX_BROADCAST : MLX5_TX_BROADCAST]++;
    } else if (is_multicast_ether_addr(frame->data)) {
        counters[received ? MLX5_RX_MULTICAST : MLX5_TX_MULTICAST]++;
    }
    mlx5_phy_count(&port->phy, frame->data, frame->len, received);
    if (!received && port->link->has_mac_control) {
        count_sent_control(port, frame);
    }
}

void mlx5_port_count_packet(Mlx5Port *port, bool received, bool multicast,
                            size_t bytes)
{
    uint64_t *totals = port->ib_totals + received;

    totals[IB_WORDS_SENT] += bytes / 4;
    totals[IB_PACKETS_SENT]++;
    totals[multicast ? IB_MULTICASTS_SENT : IB_UNICASTS_SENT]++;
}

static uint64_t errors(Mlx5Port *port, IbCounter counter)
{
    static const uint64_t reasons[IB_ERROR_COUNTERS] = {
        [IB_LINK_DOWNS] = BIT_ULL(MLX5_LINK_DOWNS),
        [IB_RECEIVE_ERRORS] =
            BIT_ULL(MLX5_DROP_RDMA_MALFORMED) | BIT_ULL(MLX5_DROP_RDMA_ICRC) |
            BIT_ULL(MLX5_DROP_IB_VCRC),
        [IB_SEND_DISCARDS] =
            BIT_ULL(MLX5_DROP_TX_LINK_DOWN) | BIT_ULL(MLX5_DROP_TX_TOO_LONG) |
            BIT_ULL(MLX5_DROP_TX_NO_ROUTE) | BIT_ULL(MLX5_DROP_TX_STALLED),
        [IB_CONSTRAINT_ERRORS] = BIT_ULL(MLX5_DROP_RDMA_PKEY),
        [IB_MANAGEMENT_DROPS] = BIT_ULL(MLX5_DROP_IB_MANAGEMENT),
    };

    return mlx5_port_total(port, reasons[counter]);
}

/* Linux reads the vport's counters in place of the extended ones. */
static void clear_in_vport(Mlx5Vport *vport, IbCounter counter)
{
    unsigned received = (counter - IB_WORDS_SENT) % 2;
    Mlx5TrafficCounters *traffic = received ? &vport->received : &vport->sent;

    switch (counter - received) {
    case IB_WORDS_SENT:
        traffic->octets[MLX5_TRAFFIC_RDMA_UNICAST] = 0;
        traffic->octets[MLX5_TRAFFIC_RDMA_MULTICAST] = 0;
        break;
    case IB_UNICASTS_SENT:
        traffic->packets[MLX5_TRAFFIC_RDMA_UNICAST] = 0;
        break;
    case IB_MULTICASTS_SENT:
        traffic->packets[MLX5_TRAFFIC_RDMA_MULTICAST] = 0;
        break;
    }
}

uint64_t mlx5_port_ib_counter(Mlx5Port *port, IbCounterSet set,
                              IbCounter counter, bool clear)
{
    uint64_t total = counter < IB_ERROR_COUNTERS ? errors(port, counter)
                                                 : port->ib_totals[counter];

    /* The user's own view of them goes on. */
    if (clear) {
        port->cleared_at[set][counter] = total;
    }
    if (clear && set == IB_EXTENDED_COUNTERS) {
        clear_in_vport(port->vport, counter);
    }
    return total - port->cleared_at[set][counter];
}
