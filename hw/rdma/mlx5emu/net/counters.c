/*
 * mlx5emu: what the port counts
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/net/port.h"
#include "hw/rdma/mlx5emu/trace.h"

const char *net_port_counter_name(NetPortCounter counter)
{
    static const char *const names[NET_PORT_COUNTER__MAX] = {
        [NET_TX_FRAMES] = "tx-frames",
        [NET_TX_OCTETS] = "tx-octets",
        [NET_TX_MULTICAST] = "tx-multicast",
        [NET_TX_BROADCAST] = "tx-broadcast",
        [NET_RX_FRAMES] = "rx-frames",
        [NET_RX_OCTETS] = "rx-octets",
        [NET_RX_MULTICAST] = "rx-multicast",
        [NET_RX_BROADCAST] = "rx-broadcast",
        [NET_LOOPBACK_FRAMES] = "loopback-frames",
        [NET_LINK_DOWNS] = "link-downs",
        [NET_DROP_TX_LINK_DOWN] = "drop-tx-link-down",
        [NET_DROP_TX_TOO_LONG] = "drop-tx-too-long",
        [NET_DROP_TX_NO_ROUTE] = "drop-tx-no-route",
        [NET_DROP_TX_STALLED] = "drop-tx-stalled",
        [NET_DROP_RX_LINK_DOWN] = "drop-rx-link-down",
        [NET_DROP_RX_RUNT] = "drop-rx-runt",
        [NET_DROP_RX_TOO_LONG] = "drop-rx-too-long",
        [NET_DROP_RX_STEERING] = "drop-rx-steering",
        [NET_DROP_RX_NO_BUFFER] = "drop-rx-no-buffer",
        [NET_DROP_RDMA_MALFORMED] = "drop-rdma-malformed",
        [NET_DROP_RDMA_ICRC] = "drop-rdma-icrc",
        [NET_DROP_RDMA_NO_QP] = "drop-rdma-no-qp",
        [NET_DROP_RDMA_PKEY] = "drop-rdma-pkey",
        [NET_DROP_RDMA_QKEY] = "drop-rdma-qkey",
        [NET_DROP_RDMA_UNEXPECTED] = "drop-rdma-unexpected",
        [NET_DROP_INJECTED] = "drop-injected",
        [NET_DROP_IB_FOREIGN] = "drop-ib-foreign",
        [NET_DROP_IB_VCRC] = "drop-ib-vcrc",
        [NET_DROP_IB_ADDRESS] = "drop-ib-address",
        [NET_DROP_IB_MANAGEMENT] = "drop-ib-management",
        [NET_DROP_IB_M_KEY] = "drop-ib-m-key",
        [NET_DROP_RX_CONTROL] = "drop-rx-control",
        [NET_RX_PAUSES] = "rx-pauses",
        [NET_TX_PAUSES] = "tx-pauses",
        [NET_TX_OTHER_CONTROL] = "tx-other-control",
        [NET_CNPS_HANDLED] = "cnps-handled",
        [NET_CNPS_IGNORED] = "cnps-ignored",
        [NET_RX_ECN_MARKED] = "rx-ecn-marked",
        [NET_DROP_RX_VPORT_MTU] = "drop-rx-vport-mtu",
        [NET_DROP_RDMA_TOO_LONG] = "drop-rdma-too-long",
    };

    return names[counter];
}

bool net_port_drop(NetPort *port, NetPortCounter counter, const char *why)
{
    trace_mlx5emu_port_drop(port->number, net_port_counter_name(counter), why);
    port->counters[counter]++;
    return false;
}

uint64_t net_port_total(NetPort *port, uint64_t which)
{
    uint64_t sum = 0;

    for (; which; which &= which - 1) {
        sum += port->counters[ctz64(which)];
    }
    return sum;
}

/* A guest can send these as it sends any frame. */
static void count_sent_control(NetPort *port, const NetFrame *frame)
{
    NetMacControl control = net_phy_classify(frame->data, frame->len);

    if (control != NET_CONTROL_NONE) {
        port->counters[control == NET_CONTROL_PAUSE ? NET_TX_PAUSES
                                                    : NET_TX_OTHER_CONTROL]++;
    }
}

void net_port_count_frame(NetPort *port, const NetFrame *frame, bool received)
{
    uint64_t *counters = port->counters;

    counters[received ? NET_RX_FRAMES : NET_TX_FRAMES]++;
    counters[received ? NET_RX_OCTETS : NET_TX_OCTETS] += frame->len +
                                                          ETH_FCS_LEN;
    if (is_broadcast_ether_addr(frame->data)) {
        counters[received ? NET_RX_BROADCAST : NET_TX_BROADCAST]++;
    } else if (is_multicast_ether_addr(frame->data)) {
        counters[received ? NET_RX_MULTICAST : NET_TX_MULTICAST]++;
    }
    net_phy_count(&port->phy, frame->data, frame->len, received);
    if (!received && port->link->has_mac_control) {
        count_sent_control(port, frame);
    }
}
