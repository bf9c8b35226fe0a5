/*
 * mlx5emu: an Ethernet frame's way from one vport to others
 *
 * The source's ingress ACL and VLAN come first, then the FDB, then the egress
 * ACL and VLAN of each destination.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/xxhash.h"
#include "hw/rdma/mlx5emu/mlx5/eswitch/eswitch.h"
#include "hw/rdma/mlx5emu/mlx5/function.h"
#include "hw/rdma/mlx5emu/trace.h"

static uint32_t fdb_root(const Mlx5Eswitch *eswitch)
{
    return eswitch->manager->fn->roots[MLX5_TABLE_FDB];
}

static uint64_t dmac_bit(const uint8_t *dmac)
{
    return BIT_ULL(qemu_xxhash2(mlx5_mac_to_number(dmac)) % 64);
}

/*
 * A sender must wait for a stalled wire before the FDB has seen its frame. A
 * wrong guess costs a place in the port's backlog, or the sender's time.
 */
bool mlx5_eswitch_keeps_inside(const Mlx5Vport *vport, const uint8_t *dmac)
{
    return fdb_root(vport->eswitch) && !(vport->wire_bound & dmac_bit(dmac));
}

static unsigned steer(Mlx5Trip *trip, unsigned type, uint32_t root,
                      NetFrame *frame)
{
    Mlx5Vport *manager = trip->eswitch->manager;

    return manager->ops->steer(manager, type, root, trip, frame, NULL);
}

static bool allows(Mlx5Trip *trip, unsigned type, uint32_t acl, NetFrame *frame)
{
    return !acl || steer(trip, type, acl, frame) & MLX5_STEER_ALLOWED;
}

static bool drop(Mlx5Trip *trip, const NetFrame *frame, NetPortCounter counter,
                 const char *why)
{
    return net_port_lose(&trip->eswitch->uplink.net, frame, counter, why);
}

static bool has_cvlan(const NetFrame *frame)
{
    return lduw_be_p(frame->data + ETHERNET_TYPE) == ETH_P_VLAN;
}

static void to_wire(Mlx5Trip *trip, NetFrame *frame)
{
    NetPort *port = &mlx5_lag_choose(trip->eswitch,
                                     frame->context.affinity)->uplink.net;
    Mlx5Vport *source = mlx5_eswitch_vport(trip->eswitch,
                                           frame->context.source);

    if (!net_port_fits_mtu(port, frame->len)) {
        drop(trip, frame, NET_DROP_TX_TOO_LONG, "above the port's MTU");
    } else if (source && source->number &&
               net_phy_classify(frame->data, frame->len) != NET_CONTROL_NONE) {
        drop(trip, frame, NET_DROP_SWITCHING, "MAC control from a VF");
    } else {
        trip->has_left = true;
        net_port_transmit(port, frame);
    }
}

static void to_vport(Mlx5Trip *trip, Mlx5Vport *vport, NetFrame *frame,
                     bool shared)
{
    if (vport->number && !mlx5_vport_is_up(vport)) {
        vport->received_while_down++;
        drop(trip, frame, NET_DROP_VPORT_DOWN, "its destination is down");
        return;
    }
    if (vport->policy.strips_cvlan && has_cvlan(frame)) {
        frame->len = net_vlan_remove(frame->data, frame->len);
        net_frame_pad(frame, ETH_ZLEN);
    }
    for (int i = 0; i < MLX5_REGISTER_A; i++) {
        if (!(vport->policy.kept_registers & BIT(i))) {
            frame->context.registers[i] = 0;
        }
    }
    if (frame->context.source != MLX5_VPORT_UPLINK && !trip->has_left) {
        trip->has_left = true;
        net_port_loop_back(vport->port, frame);
    }
    frame->context.affinity = 0;
    if (!mlx5_vport_impair(vport, frame, true)) {
        return;
    }

    /* So that no receiver can use up the time of those behind it */
    if (shared && vport->number) {
        mlx5_vport_enqueue(vport, frame);
    } else {
        mlx5_ethernet_deliver(trip, vport, frame);
    }
}

static void leave(Mlx5Trip *trip, unsigned number, NetFrame *frame, bool shared)
{
    uint32_t acl = mlx5_eswitch_policy(trip->eswitch, number)->egress_acl;

    trace_mlx5emu_steer_vport(frame->context.source, number, frame->len);
    if (!allows(trip, MLX5_TABLE_EGRESS_ACL, acl, frame)) {
        drop(trip, frame, NET_DROP_SWITCHING, "the egress ACL bars it");
    } else if (number == MLX5_VPORT_UPLINK) {
        to_wire(trip, frame);
    } else {
        to_vport(trip, mlx5_eswitch_vport(trip->eswitch, number), frame,
                 shared);
    }
}

void mlx5_eswitch_send_to(Mlx5Trip *trip, unsigned number, NetFrame *frame,
                          bool shared)
{
    QEMU_UNINITIALIZED NetFrame copy;

    trip->wants_wire |= number == MLX5_VPORT_UPLINK;
    leave(trip, number, shared ? net_frame_copy(&copy, frame) : frame, shared);
}

static bool enter(Mlx5Trip *trip, NetFrame *frame)
{
    const Mlx5VportPolicy *policy = mlx5_eswitch_policy(trip->eswitch,
                                                        frame->context.source);

    /* Or a VF could pass for another. */
    memset(frame->context.registers, 0, sizeof(frame->context.registers));

    if (!allows(trip, MLX5_TABLE_INGRESS_ACL, policy->ingress_acl, frame)) {
        return drop(trip, frame, NET_DROP_SWITCHING,
                    "the ingress ACL bars it");
    }
    if (policy->inserts_cvlan && !has_cvlan(frame)) {
        if (frame->len + NET_VLAN_BYTES > NET_MAX_FRAME) {
            return drop(trip, frame, NET_DROP_TX_TOO_LONG,
                        "no room for the tag");
        }
        frame->len = net_vlan_insert(frame->data, frame->len, ETH_P_VLAN,
                                     policy->cvlan_tci);
    }
    return true;
}

void mlx5_eswitch_forward(Mlx5Trip *trip, NetFrame *frame)
{
    Mlx5Eswitch *eswitch = trip->eswitch;
    Mlx5Vport *source = mlx5_eswitch_vport(eswitch, frame->context.source);
    uint64_t bit;

    if (!enter(trip, frame)) {
        return;
    }
    if (!fdb_root(eswitch)) {
        leave(trip, source ? MLX5_VPORT_UPLINK : 0, frame, false);
        return;
    }
    bit = dmac_bit(frame->data);
    if (!(steer(trip, MLX5_TABLE_FDB, fdb_root(eswitch), frame) &
          MLX5_STEER_TAKEN)) {
        drop(trip, frame, NET_DROP_SWITCHING,
             "the FDB has no destination for it");
    }
    if (source) {
        source->wire_bound = trip->wants_wire ? source->wire_bound | bit
                                              : source->wire_bound & ~bit;
    }
}
