/*
 * mlx5emu: the Ethernet link layer, with RoCE
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/descriptors.h"
#include "hw/rdma/mlx5emu/port/link.h"
#include "hw/rdma/mlx5emu/port/roce.h"

static void count(Mlx5TrafficCounters *counters, const Mlx5Frame *frame,
                  bool roce)
{
    mlx5_traffic_count(counters, mlx5_ethernet_traffic(frame->data, roce),
                       frame->len + ETH_FCS_LEN);
}

static void finish(Mlx5Port *port, Mlx5Frame *frame)
{
    mlx5_frame_pad(frame, ETH_ZLEN);
    count(&port->vport->sent, frame, frame->rdma);
}

void mlx5_port_send(Mlx5Port *port, Mlx5Frame *frame)
{
    finish(port, frame);
    mlx5_port_push(port);
}

static size_t header_bytes(Mlx5Port *port, const IbPath *path)
{
    return mlx5_roce_header_bytes(&port->vport->gids[path->sgid_index]);
}

static bool wrap(Mlx5Port *port, Mlx5Frame *frame, const IbPath *path,
                 size_t len)
{
    const Mlx5Gid *source = &port->vport->gids[path->sgid_index];

    /* An address can be removed at any time; that is no fault of a QP. */
    if (!port->vport->roce_enabled || !mlx5_roce_can_route(source, path)) {
        mlx5_port_drop(port, MLX5_DROP_TX_NO_ROUTE);
        return false;
    }
    frame->len = mlx5_roce_wrap(frame->data, source, path, len);
    finish(port, frame);
    return true;
}

static const uint8_t *visible_part(const Mlx5Frame *frame, size_t *len)
{
    *len = frame->len;
    return frame->data;
}

static unsigned route(Mlx5Port *port, const Mlx5Frame *frame)
{
    bool multicast = is_multicast_ether_addr(frame->data);
    bool local = !multicast &&
                 mlx5_vport_owns_mac(port->vport, frame->data, frame->rdma);

    /* The MTU protects Ethernet receive buffers too, but QPs have their own. */
    if (!mlx5_port_fits_mtu(port, frame->len) && !(local && frame->rdma)) {
        mlx5_port_drop(port, MLX5_DROP_TX_TOO_LONG);
        return 0;
    }
    if (multicast && (frame->rdma || !port->vport->no_multicast_loopback)) {
        return MLX5_TO_WIRE | MLX5_TO_SELF;
    }
    return local ? MLX5_TO_SELF : MLX5_TO_WIRE;
}

static bool is_our_roce(Mlx5Port *port, const Mlx5Frame *frame,
                        IbOrigin *origin)
{
    int index;

    if (!port->vport->roce_enabled) {
        return false;
    }
    if (is_multicast_ether_addr(frame->data)) {
        return port->ops->has_group(port, origin->dgid);
    }
    index = mlx5_vport_find_gid(port->vport, origin->dgid, frame->data,
                                origin->vlan_tci & VLAN_VID_MASK);
    origin->gid_index = index;
    return index >= 0;
}

static void deliver_roce(Mlx5Port *port, const Mlx5Frame *frame,
                         const Mlx5Headers *h, const IbOrigin *origin)
{
    QEMU_UNINITIALIZED IbPacket pkt;

    if (!mlx5_roce_is_well_formed(frame->data, h)) {
        mlx5_port_drop(port, MLX5_DROP_RDMA_MALFORMED);
    } else if (mlx5_frame_has_crcs(frame) &&
               !mlx5_roce_icrc_is_correct(frame->data, h)) {
        mlx5_port_drop(port, MLX5_DROP_RDMA_ICRC);
    } else if (!ib_packet_parse(&pkt, frame->data + h->payload,
                                h->l3_end - h->payload - IB_ICRC_BYTES)) {
        mlx5_port_drop(port, MLX5_DROP_RDMA_MALFORMED);
    } else {
        pkt.origin = origin;
        count(&port->vport->received, frame, true);
        port->ops->receive_packet(port, &pkt, mlx5_frame_qp(frame));
    }
}

static void deliver_ethernet(Mlx5Port *port, const Mlx5Frame *frame,
                             const Mlx5Headers *h)
{
    if (port->ops->receive_ethernet(port, frame, h)) {
        count(&port->vport->received, frame, false);
    } else if (!frame->sender || !is_multicast_ether_addr(frame->data)) {
        mlx5_port_drop(port, MLX5_DROP_RX_STEERING);
    }
}

/* RoCE for one of our GIDs is taken out before the flow tables see it. */
static void deliver(Mlx5Port *port, const Mlx5Frame *frame)
{
    Mlx5Headers h;
    QEMU_UNINITIALIZED IbOrigin origin;

    mlx5_headers_parse(&h, frame->data, frame->len);
    if (mlx5_roce_recognize(&origin, frame->data, &h) &&
        is_our_roce(port, frame, &origin)) {
        deliver_roce(port, frame, &h, &origin);
    } else if (!frame->rdma) {
        deliver_ethernet(port, frame, &h);
    } else if (!is_multicast_ether_addr(frame->data)) {
        mlx5_port_drop(port, MLX5_DROP_TX_NO_ROUTE);
    }
}

static void carrier_changed(Mlx5Port *port, bool up)
{
    port->ops->changed(port, up ? MLX5_PORT_CHANGE_SUBTYPE_ACTIVE
                                : MLX5_PORT_CHANGE_SUBTYPE_DOWN);
}

const Mlx5Link mlx5_ethernet_link = {
    .has_mac_control = true,
    .shortest_frame = ETH_ZLEN,
    .initial_mtu = MLX5_PORT_DEFAULT_MTU,
    .capture_type = MLX5_CAPTURE_ETHERNET,
    .header_bytes = header_bytes,
    .wrap = wrap,
    .seal = mlx5_roce_seal,
    .visible_part = visible_part,
    .route = route,
    .deliver = deliver,
    .carrier_changed = carrier_changed,
};
