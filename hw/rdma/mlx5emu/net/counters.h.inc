/*
 * mlx5emu: what the port counts, in the order of a stream
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

/* Frames on the wire, as IEEE 802.3 counts them */
COUNTER(NET_TX_FRAMES, "tx-frames"),
COUNTER(NET_TX_OCTETS, "tx-octets"),
COUNTER(NET_TX_MULTICAST, "tx-multicast"),
COUNTER(NET_TX_BROADCAST, "tx-broadcast"),
COUNTER(NET_RX_FRAMES, "rx-frames"),
COUNTER(NET_RX_OCTETS, "rx-octets"),
COUNTER(NET_RX_MULTICAST, "rx-multicast"),
COUNTER(NET_RX_BROADCAST, "rx-broadcast"),

COUNTER(NET_LOOPBACK_FRAMES, "loopback-frames"),
COUNTER(NET_LINK_DOWNS, "link-downs"),

COUNTER(NET_DROP_TX_LINK_DOWN, "drop-tx-link-down"),
COUNTER(NET_DROP_TX_TOO_LONG, "drop-tx-too-long"),
COUNTER(NET_DROP_TX_NO_ROUTE, "drop-tx-no-route"),
COUNTER(NET_DROP_TX_STALLED, "drop-tx-stalled"),
COUNTER(NET_DROP_RX_LINK_DOWN, "drop-rx-link-down"),
COUNTER(NET_DROP_RX_RUNT, "drop-rx-runt"),
COUNTER(NET_DROP_RX_TOO_LONG, "drop-rx-too-long"),
COUNTER(NET_DROP_RX_STEERING, "drop-rx-steering"),
COUNTER(NET_DROP_RX_NO_BUFFER, "drop-rx-no-buffer"),
COUNTER(NET_DROP_RDMA_MALFORMED, "drop-rdma-malformed"),
COUNTER(NET_DROP_RDMA_ICRC, "drop-rdma-icrc"),
COUNTER(NET_DROP_RDMA_NO_QP, "drop-rdma-no-qp"),
COUNTER(NET_DROP_RDMA_PKEY, "drop-rdma-pkey"),
COUNTER(NET_DROP_RDMA_QKEY, "drop-rdma-qkey"),
COUNTER(NET_DROP_RDMA_UNEXPECTED, "drop-rdma-unexpected"),
COUNTER(NET_DROP_INJECTED, "drop-injected"),
COUNTER(NET_DROP_IB_FOREIGN, "drop-ib-foreign"),
COUNTER(NET_DROP_IB_VCRC, "drop-ib-vcrc"),
COUNTER(NET_DROP_IB_ADDRESS, "drop-ib-address"),
COUNTER(NET_DROP_IB_MANAGEMENT, "drop-ib-management"),
COUNTER(NET_DROP_IB_M_KEY, "drop-ib-m-key"),
COUNTER(NET_DROP_RX_CONTROL, "drop-rx-control"),
COUNTER(NET_RX_PAUSES, "rx-pauses"),
COUNTER(NET_TX_PAUSES, "tx-pauses"),
COUNTER(NET_TX_OTHER_CONTROL, "tx-other-control"),
COUNTER(NET_CNPS_HANDLED, "cnps-handled"),
COUNTER(NET_CNPS_IGNORED, "cnps-ignored"),
COUNTER(NET_RX_ECN_MARKED, "rx-ecn-marked"),
COUNTER(NET_DROP_RX_VPORT_MTU, "drop-rx-vport-mtu"),
COUNTER(NET_DROP_RDMA_TOO_LONG, "drop-rdma-too-long"),
