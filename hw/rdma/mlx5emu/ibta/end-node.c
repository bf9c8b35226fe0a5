/*
 * mlx5emu: what an InfiniBand port that has no netdev is cabled to
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/core/engine.h"
#include "hw/rdma/mlx5emu/ibta/end-node.h"
#include "hw/rdma/mlx5emu/ibta/training.h"

/* Among the bits that tell an adapter's ports apart */
#define GUID_MARK   BIT_ULL(31)

/* It has no host to tell, and its link is always there. */
static void changed(IbEndport *ib, IbChange change)
{
    if (change == IB_CHANGE_RETRAIN) {
        ib_endport_set_link(ib, IB_PORT_PHYS_STATE_LINKUP);
    }
}

void ib_end_node_reset(IbEndNode *end)
{
    static const IbEndportOps ops = { .changed = changed };

    *end = (IbEndNode) {
        .node = {
            .extended_speeds = IB_FDR_AND_EDR,
            .pkey_count = IB_MAX_PKEYS,
            .description = "mlx5emu terminator",
            .port_count = 1,
            .ports = { &end->ib },
        },
        .ib = { &ops, &end->node, 1 },
    };
    ib_endport_reset(&end->ib);
    ib_endport_set_link(&end->ib, IB_PORT_PHYS_STATE_LINKUP);
}

static bool parse_smp(IbEndNode *end, const NetFrame *frame, IbLrh *lrh,
                      IbPacket *pkt)
{
    return ib_lrh_parse(lrh, frame) && lrh->vl == IB_MANAGEMENT_VL &&
           !lrh->global &&
           (lrh->dlid == IB_LID_PERMISSIVE ||
            ib_owns_lid(&end->ib, lrh->dlid)) &&
           ib_lrh_vcrc_is_correct(frame, lrh) &&
           ib_lrh_parse_packet(pkt, frame, lrh) &&
           pkt->dest_qpn == IB_SMI_QPN && pkt->payload_len == MAD_BYTES;
}

bool ib_end_node_answer(IbEndNode *end, const IbEndport *port,
                        const NetFrame *frame, NetFrame *response)
{
    uint8_t mad[MAD_BYTES];
    IbPacket request, pkt;
    IbOrigin origin;
    IbPath path;
    IbLrh lrh;
    size_t len;

    if (ib_signal_restarts(ib_training_classify(frame->data, frame->len))) {
        changed(&end->ib, IB_CHANGE_RETRAIN);
    }
    if (!parse_smp(end, frame, &lrh, &request)) {
        return false;
    }
    ib_lrh_describe(&origin, frame, &lrh, &end->ib);
    request.origin = &origin;
    end->node.guid = ib_guid(port, 0) ^ GUID_MARK;
    if (ib_mad_receive(&end->ib, &request, mad) != IB_MAD_ANSWERED) {
        return false;
    }

    ib_mad_address_response(&end->ib, &request, &pkt, &path);
    len = ib_lrh_put_mad(response, &pkt, &path, mad);
    ib_lrh_put_carrier(response, frame->data + ETH_ALEN, IB_ETHERTYPE_PACKET);
    if (!ib_lrh_wrap(response, &lrh, &end->ib, &path, len)) {
        return false;
    }
    ib_lrh_seal(response);
    return true;
}
