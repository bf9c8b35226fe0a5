/*
 * mlx5emu: the attributes of performance management (IBTA volume 1, 16.1)
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/ibta/agent.h"

/* By their bit in CounterSelect. What cannot go wrong here is left out. */
static const struct {
    BeField field;
    IbCounter counter;
} layouts[IB_COUNTER_SET__MAX][BE_BIT_WIDTH(PM_COUNTER_SELECT)] = {
    [IB_PLAIN_COUNTERS] = {
        [2] = { PM_LINK_DOWNED, IB_LINK_DOWNS },
        [3] = { PM_RCV_ERR, IB_RECEIVE_ERRORS },
        [5] = { PM_RCV_SWITCH_RELAY_ERR, IB_RELAY_ERRORS },
        [6] = { PM_XMIT_DISCARDS, IB_SEND_DISCARDS },
        [7] = { PM_XMIT_CONSTRAINT_ERR, IB_SEND_CONSTRAINT_ERRORS },
        [8] = { PM_RCV_CONSTRAINT_ERR, IB_CONSTRAINT_ERRORS },
        [11] = { PM_VL15_DROPPED, IB_MANAGEMENT_DROPS },
        [12] = { PM_XMIT_DATA, IB_WORDS_SENT },
        [13] = { PM_RCV_DATA, IB_WORDS_RECEIVED },
        [14] = { PM_XMIT_PKTS, IB_PACKETS_SENT },
        [15] = { PM_RCV_PKTS, IB_PACKETS_RECEIVED },
    },
    [IB_EXTENDED_COUNTERS] = {
        { PM_EXT_XMIT_DATA, IB_WORDS_SENT },
        { PM_EXT_RCV_DATA, IB_WORDS_RECEIVED },
        { PM_EXT_XMIT_PKTS, IB_PACKETS_SENT },
        { PM_EXT_RCV_PKTS, IB_PACKETS_RECEIVED },
        { PM_EXT_UNICAST_XMIT_PKTS, IB_UNICASTS_SENT },
        { PM_EXT_UNICAST_RCV_PKTS, IB_UNICASTS_RECEIVED },
        { PM_EXT_MULTICAST_XMIT_PKTS, IB_MULTICASTS_SENT },
        { PM_EXT_MULTICAST_RCV_PKTS, IB_MULTICASTS_RECEIVED },
    },
};

static IbMadStatus get_class_info(const IbQuery *query)
{
    be_set(query->out, CLASS_INFO_BASE_VER, IB_MAD_VERSION);
    be_set(query->out, CLASS_INFO_CLASS_VER, IB_MAD_VERSION);
    be_set(query->out, CLASS_INFO_CAP_MASK, IB_PM_EXT_WIDTH_SUPPORTED);
    be_set(query->out, CLASS_INFO_RESP_TIME,
           ib_port_info(query->port, PORT_INFO_RESP_TIME_VALUE));
    return IB_MAD_OK;
}

/* Read all of @set, after clearing those that have a bit in @clear. */
static IbMadStatus visit(const IbQuery *query, IbCounterSet set, unsigned clear)
{
    IbEndport *port = ib_query_port(query, be_get(query->in, PM_PORT_SELECT));

    if (!port) {
        return IB_MAD_STATUS_INVALID_FIELD;
    }
    be_copy(query->out, query->in, PM_PORT_SELECT);
    be_copy(query->out, query->in, PM_COUNTER_SELECT);
    for (int i = 0; i < ARRAY_SIZE(layouts[set]); i++) {
        if (layouts[set][i].field && (ib_is_switch(port->node) ||
            layouts[set][i].counter < IB_COUNTER__MAX)) {
            be_set_saturated(query->out, layouts[set][i].field,
                             port->ops->counter(port, set,
                                                layouts[set][i].counter,
                                                clear & BIT(i)));
        }
    }
    return IB_MAD_OK;
}

static IbMadStatus get_plain(const IbQuery *query)
{
    return visit(query, IB_PLAIN_COUNTERS, 0);
}

static IbMadStatus set_plain(const IbQuery *query)
{
    return visit(query, IB_PLAIN_COUNTERS,
                 be_get(query->in, PM_COUNTER_SELECT));
}

static IbMadStatus get_extended(const IbQuery *query)
{
    return visit(query, IB_EXTENDED_COUNTERS, 0);
}

static IbMadStatus set_extended(const IbQuery *query)
{
    return visit(query, IB_EXTENDED_COUNTERS,
                 be_get(query->in, PM_COUNTER_SELECT));
}

const IbAttribute ib_performance_attributes[] = {
    { IB_MAD_ATTR_CLASS_PORT_INFO, get_class_info },
    { IB_MAD_ATTR_PORT_CNTRS, get_plain, set_plain },
    { IB_MAD_ATTR_PORT_CNTRS_EXT, get_extended, set_extended },
    { }
};
