/*
 * mlx5emu: how an InfiniBand switch forwards (IBTA volume 1, 18.2.4)
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/switch/switch.h"

#define FULL_MEMBER     0x8000

unsigned switch_data_lanes(const SwitchPort *port)
{
    return MIN(BIT(ib_port_info(&port->ib, PORT_INFO_OPERATIONAL_VLS)) / 2,
               SWITCH_DATA_LANES);
}

/* A node may not claim more than it has: only a full entry lets both in. */
static bool lets_in(const SwitchPort *in, uint16_t pkey)
{
    if (!ib_port_info(&in->ib, PORT_INFO_ENFORCE_INBOUND)) {
        return true;
    }
    for (int i = 0; i < SWITCH_PKEYS && pkey & ~FULL_MEMBER; i++) {
        if (in->ib.pkeys[i] == pkey ||
            in->ib.pkeys[i] == (pkey | FULL_MEMBER)) {
            return true;
        }
    }
    return false;
}

static bool lets_out(SwitchPort *out, const NetFrame *frame, const IbLrh *lrh,
                     unsigned vl)
{
    if (ib_port_info(&out->ib, PORT_INFO_STATE) != IB_LINK_ACTIVE) {
        return switch_lose(out, frame, SWITCH_DROP_TX_LINK_DOWN,
                           "the port is not active");
    }
    if (vl >= switch_data_lanes(out)) {
        return switch_lose(out, frame, SWITCH_DROP_TX_UNFIT,
                           "its SL has no operational VL");
    }
    if (!ib_lrh_fits_mtu(lrh, &out->ib)) {
        return switch_lose(out, frame, SWITCH_DROP_TX_UNFIT,
                           "above the neighbour's MTU");
    }
    return !ib_port_info(&out->ib, PORT_INFO_ENFORCE_OUTBOUND) ||
           ib_matching_pkey(&out->ib, ib_lrh_pkey(frame, lrh)) ||
           switch_lose(out, frame, SWITCH_DROP_TX_PARTITION, "wrong P_Key");
}

void switch_relay_to(SwitchPort *in, SwitchPort *out, NetFrame *frame,
                     const IbLrh *lrh)
{
    unsigned vl = extract64(*switch_lane_map(in->sw, in->number, out->number),
                            60 - 4 * lrh->sl, 4);

    if (lrh->vl == IB_MANAGEMENT_VL) {
        switch_enqueue(out, SWITCH_MANAGEMENT_LANE, frame, NULL, 0, false);
    } else if (lets_out(out, frame, lrh, vl)) {
        ib_lrh_change_lane(frame, lrh, vl);
        switch_enqueue(out, vl, frame, in->number ? in : NULL, lrh->vl, true);
    }
}

static void multicast(SwitchPort *in, NetFrame *frame, const IbLrh *lrh)
{
    Switch *sw = in->sw;
    unsigned group = lrh->dlid - IB_LID_MCAST_START;

    if (group >= SWITCH_MULTICAST_LIDS || lrh->vl == IB_MANAGEMENT_VL) {
        switch_lose(in, frame, SWITCH_DROP_RX_NO_ROUTE,
                    "there is no such group");
        return;
    }
    for (unsigned i = 1; i <= sw->port_count; i++) {
        if (i != in->number &&
            lduw_be_p(&sw->multicast[i / 16][2 * group]) & BIT(i % 16)) {
            switch_relay_to(in, &sw->ports[i], frame, lrh);
        }
    }
}

void switch_relay(SwitchPort *in, NetFrame *frame, const IbLrh *lrh)
{
    Switch *sw = in->sw;
    unsigned number = UINT8_MAX;

    if (lrh->vl != IB_MANAGEMENT_VL && !lets_in(in, ib_lrh_pkey(frame, lrh))) {
        switch_lose(in, frame, SWITCH_DROP_RX_PARTITION, "wrong P_Key");
        return;
    }
    if (ib_lid_is_multicast(lrh->dlid)) {
        multicast(in, frame, lrh);
        return;
    }
    if (lrh->dlid == IB_LID_PERMISSIVE) {
        number = 0;
    } else if (lrh->dlid &&
               lrh->dlid <= be_get(sw->info, SWITCH_INFO_LIN_TOP)) {
        number = sw->unicast[lrh->dlid];
    }

    if (number > sw->port_count || number == in->number) {
        switch_lose(in, frame, SWITCH_DROP_RX_NO_ROUTE,
                    "its DLID leads nowhere, or back");
    } else if (number) {
        switch_relay_to(in, &sw->ports[number], frame, lrh);
    } else {
        switch_agent_receive(sw->ports, in, frame, lrh);
    }
}
