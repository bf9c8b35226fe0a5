/*
 * mlx5emu: PPCNT, the register with a port's groups of counters
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/eswitch/eswitch.h"
#include "hw/rdma/mlx5emu/mlx5/regs/access-reg.h"

/* The sum of some of the port's counters, less others */
typedef struct Sum {
    Mlx5Field high_word;
    uint64_t plus;
    uint64_t minus;
} Sum;

#define OF(counter)     BIT_ULL(NET_ ## counter)
#define TOO_SHORT_OR_LONG   (OF(DROP_RX_RUNT) | OF(DROP_RX_TOO_LONG))

static const Sum ieee_802_3[] = {
    { IEEE_A_FRAMES_TRANSMITTED_OK_HIGH, OF(TX_FRAMES) },
    { IEEE_A_FRAMES_RECEIVED_OK_HIGH, OF(RX_FRAMES) },
    { IEEE_A_OCTETS_TRANSMITTED_OK_HIGH, OF(TX_OCTETS) },
    { IEEE_A_OCTETS_RECEIVED_OK_HIGH, OF(RX_OCTETS) },
    { IEEE_A_MULTICAST_FRAMES_XMITTED_OK_HIGH, OF(TX_MULTICAST) },
    { IEEE_A_BROADCAST_FRAMES_XMITTED_OK_HIGH, OF(TX_BROADCAST) },
    { IEEE_A_MULTICAST_FRAMES_RECEIVED_OK_HIGH, OF(RX_MULTICAST) },
    { IEEE_A_BROADCAST_FRAMES_RECEIVED_OK_HIGH, OF(RX_BROADCAST) },
    { IEEE_A_FRAME_TOO_LONG_ERRORS_HIGH, OF(DROP_RX_TOO_LONG) },
    { IEEE_A_MAC_CONTROL_FRAMES_TRANSMITTED_HIGH,
      OF(TX_PAUSES) | OF(TX_OTHER_CONTROL) },
    { IEEE_A_MAC_CONTROL_FRAMES_RECEIVED_HIGH,
      OF(RX_PAUSES) | OF(DROP_RX_CONTROL) },
    { IEEE_A_UNSUPPORTED_OPCODES_RECEIVED_HIGH, OF(DROP_RX_CONTROL) },
    { IEEE_A_PAUSE_MAC_CTRL_FRAMES_RECEIVED_HIGH, OF(RX_PAUSES) },
    { IEEE_A_PAUSE_MAC_CTRL_FRAMES_TRANSMITTED_HIGH, OF(TX_PAUSES) },
    { }
};

static const Sum rfc_2863[] = {
    { RFC_2863_IF_IN_OCTETS_HIGH, OF(RX_OCTETS) },
    { RFC_2863_IF_IN_UCAST_PKTS_HIGH, OF(RX_FRAMES),
      OF(RX_MULTICAST) | OF(RX_BROADCAST) },
    { RFC_2863_IF_IN_MULTICAST_PKTS_HIGH, OF(RX_MULTICAST) },
    { RFC_2863_IF_IN_BROADCAST_PKTS_HIGH, OF(RX_BROADCAST) },
    { RFC_2863_IF_IN_DISCARDS_HIGH, OF(DROP_RX_LINK_DOWN) },
    { RFC_2863_IF_IN_ERRORS_HIGH, TOO_SHORT_OR_LONG },
    { RFC_2863_IF_OUT_OCTETS_HIGH, OF(TX_OCTETS) },
    { RFC_2863_IF_OUT_UCAST_PKTS_HIGH, OF(TX_FRAMES),
      OF(TX_MULTICAST) | OF(TX_BROADCAST) },
    { RFC_2863_IF_OUT_MULTICAST_PKTS_HIGH, OF(TX_MULTICAST) },
    { RFC_2863_IF_OUT_BROADCAST_PKTS_HIGH, OF(TX_BROADCAST) },
    { RFC_2863_IF_OUT_DISCARDS_HIGH,
      OF(DROP_TX_LINK_DOWN) | OF(DROP_TX_STALLED) },
    { RFC_2863_IF_OUT_ERRORS_HIGH, OF(DROP_TX_TOO_LONG) },
    { }
};

static const Sum rfc_2819[] = {
    { RFC_2819_ETHER_STATS_OCTETS_HIGH, OF(RX_OCTETS) },
    { RFC_2819_ETHER_STATS_PKTS_HIGH, OF(RX_FRAMES) | TOO_SHORT_OR_LONG },
    { RFC_2819_ETHER_STATS_BROADCAST_PKTS_HIGH, OF(RX_BROADCAST) },
    { RFC_2819_ETHER_STATS_MULTICAST_PKTS_HIGH, OF(RX_MULTICAST) },
    { RFC_2819_ETHER_STATS_UNDERSIZE_PKTS_HIGH, OF(DROP_RX_RUNT) },
    { RFC_2819_ETHER_STATS_OVERSIZE_PKTS_HIGH, OF(DROP_RX_TOO_LONG) },
    { }
};

static void put(uint8_t *set, Mlx5Field high_word, uint64_t value)
{
    stq_be_p(mlx5_ptr(set, high_word), value);
}

static void put_sums(uint8_t *set, NetPort *port, const Sum *sum)
{
    for (; sum->high_word; sum++) {
        put(set, sum->high_word, net_port_total(port, sum->plus) -
                                 net_port_total(port, sum->minus));
    }
}

static void count_sizes(uint8_t *set, const NetPhy *phy)
{
    uint8_t *first = mlx5_ptr(set, RFC_2819_ETHER_STATS_PKTS64OCTETS_HIGH);

    for (int i = 0; i < NET_SIZE_CLASSES; i++) {
        stq_be_p(first + i * sizeof(uint64_t), phy->received_by_size[i]);
    }
}

static Mlx5Rule count_priority(Mlx5Cmd *cmd, uint8_t *set, unsigned priority)
{
    const NetPhy *phy = &cmd->vport->port->phy;
    Mlx5Rule broken = mlx5_cmd_check_index(cmd, priority, NET_PRIORITIES);

    if (broken) {
        return broken;
    }
    put(set, PER_PRIO_RX_OCTETS_HIGH, phy->received.octets[priority]);
    put(set, PER_PRIO_RX_FRAMES_HIGH, phy->received.frames[priority]);
    put(set, PER_PRIO_TX_OCTETS_HIGH, phy->sent.octets[priority]);
    put(set, PER_PRIO_TX_FRAMES_HIGH, phy->sent.frames[priority]);
    put(set, PER_PRIO_RX_PAUSE_HIGH, phy->dcb.pauses_received[priority]);
    put(set, PER_PRIO_TX_PAUSE_HIGH, phy->dcb.pauses_sent[priority]);

    /* Drivers look here for the pauses of the whole port. */
    if (!priority) {
        put(set, PER_PRIO_RX_PAUSE_HIGH, phy->dcb.pauses_received[priority] +
            cmd->vport->port->counters[NET_RX_PAUSES]);
        put(set, PER_PRIO_TX_PAUSE_HIGH, phy->dcb.pauses_sent[priority] +
            cmd->vport->port->counters[NET_TX_PAUSES]);
    }
    return MLX5_OK;
}

static void count_infiniband(uint8_t *set, IbPort *port)
{
    static const Mlx5Field fields[IB_ERROR_COUNTERS] = {
        [IB_LINK_DOWNS] = IB_PORT_LINK_DOWNED_COUNTER,
        [IB_RECEIVE_ERRORS] = IB_PORT_PORT_RCV_ERRORS,
        [IB_SEND_DISCARDS] = IB_PORT_PORT_XMIT_DISCARDS,
        [IB_CONSTRAINT_ERRORS] = IB_PORT_PORT_RCV_CONSTRAINT_ERRORS,
        [IB_MANAGEMENT_DROPS] = IB_PORT_VL_15_DROPPED,
    };

    for (int i = 0; i < IB_ERROR_COUNTERS; i++) {
        mlx5_set_saturated(set, fields[i],
                           ib_port_counter(port, IB_PLAIN_COUNTERS, i, false));
    }
}

Mlx5Rule mlx5_ppcnt_read(Mlx5Cmd *cmd, uint8_t *reg)
{
    uint8_t *set = mlx5_ptr(reg, PPCNT_COUNTER_SET);
    NetPort *port = cmd->vport->port;

    if (mlx5_get(reg, PPCNT_CLR)) {
        return mlx5_cmd_refuse(cmd, RULE_NOT_IMPLEMENTED,
                               "clearing port counters is not implemented");
    }

    /* Drivers read every group unasked. The others count what cannot happen. */
    memset(set, 0, MLX5_SIZE(PPCNT_COUNTER_SET));
    if (!mlx5_is_pf(cmd->fn)) {
        /* They would tell it of the others' traffic. */
        return MLX5_OK;
    }
    switch (mlx5_get(reg, PPCNT_GRP)) {
    case MLX5_IEEE_802_3_COUNTERS_GROUP:
        put_sums(set, port, ieee_802_3);
        break;
    case MLX5_RFC_2863_COUNTERS_GROUP:
        put_sums(set, port, rfc_2863);
        break;
    case MLX5_RFC_2819_COUNTERS_GROUP:
        put_sums(set, port, rfc_2819);
        count_sizes(set, &port->phy);
        break;
    case MLX5_ETHERNET_EXTENDED_COUNTERS_GROUP:
        put(set, ETH_EXTENDED_RX_ICRC_ENCAPSULATED_HIGH,
            port->counters[NET_DROP_RDMA_ICRC]);
        break;
    case MLX5_PER_PRIORITY_COUNTERS_GROUP:
        return count_priority(cmd, set, mlx5_get(reg, PPCNT_PRIO_TC));
    case MLX5_PHYSICAL_LAYER_COUNTERS_GROUP:
        mlx5_set(set, PHYS_LAYER_LINK_DOWN_EVENTS,
                 port->counters[NET_LINK_DOWNS]);
        break;
    case MLX5_INFINIBAND_PORT_COUNTERS_GROUP:
        count_infiniband(set, &cmd->vport->eswitch->uplink);
        if (!mlx5_cap(cmd->fn, HCA_CAP_PKV)) {
            mlx5_set(set, IB_PORT_PORT_RCV_CONSTRAINT_ERRORS, 0);
        }
        break;
    }
    return MLX5_OK;
}
