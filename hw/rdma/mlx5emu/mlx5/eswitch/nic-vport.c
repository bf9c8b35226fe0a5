/*
 * mlx5emu: commands for the function's addresses, state and counters
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/cutils.h"
#include "hw/rdma/mlx5emu/mlx5/cmd/command.h"

#define SELECT(field)       MLX5_MASK32(field)
#define LIST_ENTRY_BYTES    8

static Mlx5Rule check_list_type(Mlx5Cmd *cmd, unsigned type)
{
    if (type >= MLX5_LIST__MAX) {
        return mlx5_cmd_refuse(cmd, RULE_FIELD_VALUE,
                               "there is no allowed_list_type %u", type);
    }
    return MLX5_OK;
}

Mlx5Rule mlx5_query_nic_vport_context(Mlx5Cmd *cmd)
{
    const Mlx5Vport *vport = cmd->vport;
    uint8_t *context = mlx5_ptr(cmd->out,
                                QUERY_NIC_VPORT_CONTEXT_OUT_NIC_VPORT_CONTEXT);
    unsigned type = mlx5_get(cmd->in,
                             QUERY_NIC_VPORT_CONTEXT_IN_ALLOWED_LIST_TYPE);
    uint32_t room = (cmd->out_len - QUERY_NIC_VPORT_CONTEXT_OUT_BYTES) /
                    LIST_ENTRY_BYTES;
    Mlx5Rule broken = check_list_type(cmd, type);

    if (broken) {
        return broken;
    }
    mlx5_set(context, VPORT_ROCE_EN, vport->roce_enabled);
    mlx5_set(context, VPORT_MTU, vport->mtu ?: mlx5_vport_port_mtu(vport));
    mlx5_set(context, VPORT_SYSTEM_IMAGE_GUID, ib_system_guid(vport->ib->node));
    mlx5_set(context, VPORT_NODE_GUID, vport->fn->node->guid);
    mlx5_set(context, VPORT_PORT_GUID, vport->fn->node->guid);
    mlx5_set(context, VPORT_QKEY_VIOLATION_COUNTER,
             ib_port_info(cmd->vport->ib, PORT_INFO_Q_KEY_VIOLATIONS));
    mlx5_set(context, VPORT_DISABLE_UC_LOCAL_LB, vport->no_unicast_loopback);
    mlx5_set(context, VPORT_DISABLE_MC_LOCAL_LB, vport->no_multicast_loopback);
    mlx5_set(context, VPORT_PROMISC_UC, vport->promisc_uc);
    mlx5_set(context, VPORT_PROMISC_MC, vport->promisc_mc);
    mlx5_set(context, VPORT_PROMISC_ALL, vport->promisc_all);
    mlx5_set(context, VPORT_PERMANENT_ADDRESS,
             mlx5_mac_to_number(vport->permanent_mac));

    mlx5_set(context, VPORT_ALLOWED_LIST_TYPE, type);
    mlx5_set(context, VPORT_ALLOWED_LIST_SIZE, vport->lists[type].count);
    for (uint32_t i = 0; i < MIN(vport->lists[type].count, room); i++) {
        stq_be_p(context + VPORT_BYTES + i * LIST_ENTRY_BYTES,
                 vport->lists[type].entries[i]);
    }
    return MLX5_OK;
}

static Mlx5Rule replace_list(Mlx5Cmd *cmd, const uint8_t *context)
{
    static const Mlx5Field log_limits[MLX5_LIST__MAX] = {
        [MLX5_LIST_UNICAST] = HCA_CAP_LOG_MAX_CURRENT_UC_LIST,
        [MLX5_LIST_MULTICAST] = HCA_CAP_LOG_MAX_CURRENT_MC_LIST,
        [MLX5_LIST_VLAN] = HCA_CAP_LOG_MAX_VLAN_LIST,
    };
    unsigned type = mlx5_get(context, VPORT_ALLOWED_LIST_TYPE);
    uint32_t count = mlx5_get(context, VPORT_ALLOWED_LIST_SIZE);
    Mlx5AddressList *list;
    Mlx5Rule broken = check_list_type(cmd, type) ?:
        mlx5_cmd_check_list(cmd, MLX5_WITHIN(
                                MODIFY_NIC_VPORT_CONTEXT_IN_NIC_VPORT_CONTEXT,
                                VPORT_CURRENT_UC_MAC_ADDRESS),
                            count, LIST_ENTRY_BYTES);

    if (broken) {
        return broken;
    }
    if (count > BIT(mlx5_cap(cmd->fn, log_limits[type]))) {
        return mlx5_cmd_refuse(cmd, RULE_CAP_EXCEEDED,
                               "a list of %u addresses is too long", count);
    }
    list = &cmd->vport->lists[type];
    list->count = count;
    list->entries = g_renew(uint64_t, list->entries, count);
    for (uint32_t i = 0; i < count; i++) {
        list->entries[i] = ldq_be_p(context + VPORT_BYTES +
                                    i * LIST_ENTRY_BYTES);
    }
    mlx5_vport_note_changes(cmd->vport, BIT(type));
    return MLX5_OK;
}

static void arm_change_event(Mlx5Vport *vport, const uint8_t *context)
{
    /* In the order of MLX5_CHANGE_* */
    static const Mlx5Field events[] = {
        VPORT_EVENT_ON_UC_ADDRESS_CHANGE, VPORT_EVENT_ON_MC_ADDRESS_CHANGE,
        VPORT_EVENT_ON_VLAN_CHANGE, VPORT_EVENT_ON_PROMISC_CHANGE,
        VPORT_EVENT_ON_MTU,
    };

    vport->policy.armed_for = 0;
    for (int i = 0; i < ARRAY_SIZE(events); i++) {
        vport->policy.armed_for |= (mlx5_get(context, VPORT_ARM_CHANGE_EVENT) &
                                    mlx5_get(context, events[i])) << i;
    }
    mlx5_vport_note_changes(vport, 0);
}

/* The part of the context that is the manager's to set */
static void manage(Mlx5Vport *vport, uint32_t select, const uint8_t *context)
{
    Mlx5Function *fn = vport->fn;

    if (select & SELECT(VPORT_SELECT_PERMANENT_ADDRESS)) {
        mlx5_number_to_mac(mlx5_get(context, VPORT_PERMANENT_ADDRESS), fn->mac);
        memcpy(vport->permanent_mac, fn->mac, ETH_ALEN);
    }
    if (select & SELECT(VPORT_SELECT_NODE_GUID)) {
        fn->node->guid = mlx5_get(context, VPORT_NODE_GUID);
    }
    if (select & SELECT(VPORT_SELECT_CHANGE_EVENT)) {
        arm_change_event(vport, context);
    }
}

static Mlx5Rule check_selection(Mlx5Cmd *cmd, uint32_t select)
{
    uint32_t identity = SELECT(VPORT_SELECT_PERMANENT_ADDRESS) |
                        SELECT(VPORT_SELECT_NODE_GUID);

    return mlx5_cmd_check_mask(cmd, select, identity |
               SELECT(VPORT_SELECT_ROCE_EN) | SELECT(VPORT_SELECT_MTU) |
               SELECT(VPORT_SELECT_ADDRESSES_LIST) |
               SELECT(VPORT_SELECT_PROMISC) |
               SELECT(VPORT_SELECT_CHANGE_EVENT) |
               SELECT(VPORT_SELECT_DISABLE_UC_LOCAL_LB) |
               SELECT(VPORT_SELECT_DISABLE_MC_LOCAL_LB)) ?:
           mlx5_cmd_need_vf(cmd, "an address or a GUID", select & identity) ?:
           mlx5_cmd_need(cmd, "a node GUID",
                         select & SELECT(VPORT_SELECT_NODE_GUID),
                         MLX5_ESW_CAP(NIC_VPORT_NODE_GUID_MODIFY)) ?:
           mlx5_cmd_need(cmd, "a change event",
                         select & SELECT(VPORT_SELECT_CHANGE_EVENT),
                         HCA_CAP_NIC_VPORT_CHANGE_EVENT);
}

Mlx5Rule mlx5_modify_nic_vport_context(Mlx5Cmd *cmd)
{
    Mlx5Vport *vport = cmd->vport;
    const uint8_t *context =
        mlx5_ptr(cmd->in, MODIFY_NIC_VPORT_CONTEXT_IN_NIC_VPORT_CONTEXT);
    uint32_t select = mlx5_get(cmd->in,
                               MODIFY_NIC_VPORT_CONTEXT_IN_FIELD_SELECT);
    Mlx5Rule broken = check_selection(cmd, select);

    if (!broken && select & SELECT(VPORT_SELECT_ADDRESSES_LIST)) {
        broken = replace_list(cmd, context);
    }
    if (broken) {
        return broken;
    }
    if (select & SELECT(VPORT_SELECT_ROCE_EN)) {
        vport->roce_enabled = mlx5_get(context, VPORT_ROCE_EN);
    }
    if (select & SELECT(VPORT_SELECT_DISABLE_UC_LOCAL_LB)) {
        vport->no_unicast_loopback = mlx5_get(context,
                                              VPORT_DISABLE_UC_LOCAL_LB);
    }
    if (select & SELECT(VPORT_SELECT_DISABLE_MC_LOCAL_LB)) {
        vport->no_multicast_loopback = mlx5_get(context,
                                                VPORT_DISABLE_MC_LOCAL_LB);
    }
    if (select & SELECT(VPORT_SELECT_MTU)) {
        vport->mtu = mlx5_get(context, VPORT_MTU);
        mlx5_vport_note_changes(vport, MLX5_CHANGE_MTU);
    }
    if (select & SELECT(VPORT_SELECT_PROMISC)) {
        vport->promisc_uc = mlx5_get(context, VPORT_PROMISC_UC);
        vport->promisc_mc = mlx5_get(context, VPORT_PROMISC_MC);
        vport->promisc_all = mlx5_get(context, VPORT_PROMISC_ALL);
        mlx5_vport_note_changes(vport, MLX5_CHANGE_PROMISC);
    }
    manage(vport, select, context);
    return MLX5_OK;
}

/* In the first entry that has @old, put @new. */
static bool replace_vxlan_port(Mlx5Cmd *cmd, uint16_t old, uint16_t new)
{
    uint16_t *ports = cmd->vport->vxlan_ports;
    unsigned count = mlx5_cap(cmd->fn, MLX5_ETH_CAP(MAX_VXLAN_UDP_PORTS));

    for (unsigned i = 0; i + 1 < count; i++) {
        if (ports[i] == old) {
            ports[i] = new;
            return true;
        }
    }
    return false;
}

Mlx5Rule mlx5_add_vxlan_udp_dport(Mlx5Cmd *cmd)
{
    uint16_t port = mlx5_get(cmd->in, ADD_VXLAN_UDP_DPORT_IN_VXLAN_UDP_PORT);

    if (port == MLX5_VXLAN_UDP_PORT) {
        return MLX5_OK;
    }
    if (!port) {
        return mlx5_cmd_refuse(cmd, RULE_FIELD_VALUE, "vxlan_udp_port is 0");
    }
    if (mlx5_vport_is_vxlan(cmd->vport, port)) {
        return mlx5_cmd_refuse(cmd, RULE_OBJECT_EXISTS,
                               "UDP port %u was added before", port);
    }
    return replace_vxlan_port(cmd, 0, port) ? MLX5_OK :
           mlx5_cmd_refuse(cmd, RULE_OBJECT_LIMIT,
                           "all of max_vxlan_udp_ports are in use");
}

Mlx5Rule mlx5_delete_vxlan_udp_dport(Mlx5Cmd *cmd)
{
    uint16_t port = mlx5_get(cmd->in, ADD_VXLAN_UDP_DPORT_IN_VXLAN_UDP_PORT);

    if (!mlx5_vport_is_vxlan(cmd->vport, port)) {
        return mlx5_cmd_refuse(cmd, RULE_OBJECT_UNKNOWN,
                               "UDP port %u was not added", port);
    }
    replace_vxlan_port(cmd, port, 0);
    return MLX5_OK;
}

Mlx5Rule mlx5_query_vnic_env(Mlx5Cmd *cmd)
{
    const Mlx5Vport *vport = cmd->vport;
    uint8_t *out = mlx5_ptr(cmd->out, QUERY_VNIC_ENV_OUT_VPORT_ENV);

    if (mlx5_cap(cmd->fn, HCA_CAP_NIC_RECEIVE_STEERING_DISCARD)) {
        mlx5_set(out, VNIC_NIC_RECEIVE_STEERING_DISCARD,
                 vport->number ? vport->steering_drops
                               : vport->port->counters[NET_DROP_RX_STEERING]);
    }
    if (mlx5_cap(cmd->fn, HCA_CAP_RECEIVE_DISCARD_VPORT_DOWN)) {
        mlx5_set(out, VNIC_RECEIVE_DISCARD_VPORT_DOWN,
                 vport->received_while_down);
    }
    if (mlx5_cap(cmd->fn, HCA_CAP_TRANSMIT_DISCARD_VPORT_DOWN)) {
        mlx5_set(out, VNIC_TRANSMIT_DISCARD_VPORT_DOWN, vport->sent_while_down);
    }
    return MLX5_OK;
}

static void put_traffic(uint8_t *out, Mlx5Field field,
                        const Mlx5TrafficCounters *counters, Mlx5Traffic kind)
{
    mlx5_set(mlx5_ptr(out, field), TRAFFIC_PACKETS, counters->packets[kind]);
    mlx5_set(mlx5_ptr(out, field), TRAFFIC_OCTETS, counters->octets[kind]);
}

Mlx5Rule mlx5_query_vport_counter(Mlx5Cmd *cmd)
{
    static const Mlx5Field fields[MLX5_TRAFFIC__MAX][2] = {
        [MLX5_TRAFFIC_ETH_UNICAST] = {
            QUERY_VPORT_COUNTER_OUT_TRANSMITTED_ETH_UNICAST,
            QUERY_VPORT_COUNTER_OUT_RECEIVED_ETH_UNICAST,
        },
        [MLX5_TRAFFIC_ETH_MULTICAST] = {
            QUERY_VPORT_COUNTER_OUT_TRANSMITTED_ETH_MULTICAST,
            QUERY_VPORT_COUNTER_OUT_RECEIVED_ETH_MULTICAST,
        },
        [MLX5_TRAFFIC_ETH_BROADCAST] = {
            QUERY_VPORT_COUNTER_OUT_TRANSMITTED_ETH_BROADCAST,
            QUERY_VPORT_COUNTER_OUT_RECEIVED_ETH_BROADCAST,
        },
        [MLX5_TRAFFIC_RDMA_UNICAST] = {
            QUERY_VPORT_COUNTER_OUT_TRANSMITTED_IB_UNICAST,
            QUERY_VPORT_COUNTER_OUT_RECEIVED_IB_UNICAST,
        },
        [MLX5_TRAFFIC_RDMA_MULTICAST] = {
            QUERY_VPORT_COUNTER_OUT_TRANSMITTED_IB_MULTICAST,
            QUERY_VPORT_COUNTER_OUT_RECEIVED_IB_MULTICAST,
        },
    };
    Mlx5Rule broken = mlx5_cmd_use_port(
        cmd, mlx5_get(cmd->in, QUERY_VPORT_COUNTER_IN_PORT_NUM)) ?:
        mlx5_cmd_need_kernel(cmd, "clearing the counters",
                             mlx5_get(cmd->in, QUERY_VPORT_COUNTER_IN_CLEAR));
    Mlx5Vport *vport = cmd->vport;

    if (broken) {
        return broken;
    }
    for (int kind = 0; kind < MLX5_TRAFFIC__MAX; kind++) {
        put_traffic(cmd->out, fields[kind][0], &vport->sent, kind);
        put_traffic(cmd->out, fields[kind][1], &vport->received, kind);
    }
    if (mlx5_get(cmd->in, QUERY_VPORT_COUNTER_IN_CLEAR)) {
        vport->sent = vport->received = (Mlx5TrafficCounters) { 0 };
    }
    return MLX5_OK;
}

static Mlx5Rule check_gid_index(Mlx5Cmd *cmd, unsigned *index)
{
    *index = mlx5_get(cmd->in, SET_ROCE_ADDRESS_IN_ROCE_ADDRESS_INDEX);
    return mlx5_cmd_check_index(cmd, *index, mlx5_gid_table_size(cmd->fn)) ?:
           mlx5_cmd_use_port(cmd, mlx5_get(cmd->in,
                                           SET_ROCE_ADDRESS_IN_VHCA_PORT_NUM));
}

static unsigned l3_type(const uint8_t *gid)
{
    return ib_gid_is_ipv4(gid) ? MLX5_ROCE_L3_TYPE_IPV4
                               : MLX5_ROCE_L3_TYPE_IPV6;
}

Mlx5Rule mlx5_query_roce_address(Mlx5Cmd *cmd)
{
    uint8_t *out = mlx5_ptr(cmd->out, QUERY_ROCE_ADDRESS_OUT_ROCE_ADDRESS);
    const IbRoceGid *gid;
    unsigned index;
    Mlx5Rule broken = check_gid_index(cmd, &index);

    if (broken || !cmd->vport->gids[index].valid) {
        return broken;
    }
    gid = &cmd->vport->gids[index];
    mlx5_set_bytes(out, ROCE_ADDR_SOURCE_L3_ADDRESS, gid->address);
    memcpy(mlx5_ptr(out, ROCE_ADDR_SOURCE_MAC_47_32), gid->mac, ETH_ALEN);
    mlx5_set(out, ROCE_ADDR_VLAN_VALID, gid->has_vlan);
    mlx5_set(out, ROCE_ADDR_VLAN_ID, gid->vlan_id);
    if (!gid->roce_v1) {
        mlx5_set(out, ROCE_ADDR_ROCE_VERSION, MLX5_ROCE_VERSION_2);
        mlx5_set(out, ROCE_ADDR_ROCE_L3_TYPE, l3_type(gid->address));
    }
    return MLX5_OK;
}

static Mlx5Rule check_gid(Mlx5Cmd *cmd, const uint8_t *in)
{
    Mlx5Function *fn = cmd->fn;
    unsigned version = mlx5_get(in, ROCE_ADDR_ROCE_VERSION);
    unsigned type = l3_type(mlx5_ptr(in, ROCE_ADDR_SOURCE_L3_ADDRESS));
    bool ipv4 = type == MLX5_ROCE_L3_TYPE_IPV4;

    if (version > MLX5_ROCE_VERSION_2 ||
        !(mlx5_cap(fn, MLX5_ROCE_CAP(ROCE_VERSION)) & BIT(version))) {
        return mlx5_cmd_refuse(cmd, RULE_CAP_MISSING,
                               "roce_version %u is not advertised", version);
    }
    if (version == MLX5_ROCE_VERSION_1) {
        return MLX5_OK;
    }
    if (!(mlx5_cap(fn, MLX5_ROCE_CAP(L3_TYPE)) &
          (ipv4 ? MLX5_ROCE_L3_TYPE_IPV4_CAP : MLX5_ROCE_L3_TYPE_IPV6_CAP))) {
        return mlx5_cmd_refuse(cmd, RULE_CAP_MISSING,
                               "l3_type does not advertise IPv%u",
                               ipv4 ? 4 : 6);
    }

    /* Cards take the reverse: mlx5_rdma_add_roce_addr() leaves the type 0. */
    if (ipv4 && mlx5_get(in, ROCE_ADDR_ROCE_L3_TYPE) != type) {
        return mlx5_cmd_refuse(cmd, RULE_FIELD_VALUE, "roce_l3_type is not "
                               "that of its IPv4 address");
    }
    return MLX5_OK;
}

Mlx5Rule mlx5_set_roce_address(Mlx5Cmd *cmd)
{
    const uint8_t *in = mlx5_ptr(cmd->in, SET_ROCE_ADDRESS_IN_ROCE_ADDRESS);
    IbRoceGid gid = {
        .roce_v1 = mlx5_get(in, ROCE_ADDR_ROCE_VERSION) == MLX5_ROCE_VERSION_1,
        .has_vlan = mlx5_get(in, ROCE_ADDR_VLAN_VALID),
        .vlan_id = mlx5_get(in, ROCE_ADDR_VLAN_ID),
    };
    unsigned index;
    Mlx5Rule broken = check_gid_index(cmd, &index);

    if (broken) {
        return broken;
    }
    mlx5_get_bytes(in, ROCE_ADDR_SOURCE_L3_ADDRESS, gid.address);
    memcpy(gid.mac, mlx5_ptr(in, ROCE_ADDR_SOURCE_MAC_47_32), ETH_ALEN);
    gid.valid = !buffer_is_zero(gid.address, sizeof(gid.address));
    gid.roce_v1 &= gid.valid;
    broken = gid.valid ? check_gid(cmd, in) : MLX5_OK;
    if (!broken) {
        mlx5_vport_set_gid(cmd->vport, index, &gid);
    }
    return broken;
}

Mlx5Rule mlx5_query_cong_statistics(Mlx5Cmd *cmd)
{
    static const struct {
        Mlx5Field high_word;
        NetPortCounter counter;
    } statistics[] = {
        { QUERY_CONG_STATISTICS_OUT_RP_CNP_IGNORED_HIGH, NET_CNPS_IGNORED },
        { QUERY_CONG_STATISTICS_OUT_RP_CNP_HANDLED_HIGH, NET_CNPS_HANDLED },
        { QUERY_CONG_STATISTICS_OUT_NP_ECN_MARKED_ROCE_PACKETS_HIGH,
          NET_RX_ECN_MARKED },
        { QUERY_CONG_STATISTICS_OUT_NP_CNP_SENT_HIGH, NET_CNPS_SENT },
    };

    for (int i = 0; i < ARRAY_SIZE(statistics); i++) {
        uint64_t *counter = &cmd->vport->port->counters[statistics[i].counter];

        stq_be_p(mlx5_ptr(cmd->out, statistics[i].high_word), *counter);
        if (mlx5_get(cmd->in, QUERY_CONG_STATISTICS_IN_CLEAR)) {
            *counter = 0;
        }
    }
    return MLX5_OK;
}
