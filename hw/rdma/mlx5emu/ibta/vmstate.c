/*
 * mlx5emu: the transport's migration state
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "migration/vmstate.h"
#include "hw/rdma/mlx5emu/ibta/transport.h"

static const VMStateDescription vmstate_region = {
    .name = "mlx5emu/ib/region",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT64(va, IbRegion),
        VMSTATE_UINT32(rkey, IbRegion),
        VMSTATE_UINT32(length, IbRegion),
        VMSTATE_UINT32(srqn, IbRegion),
        VMSTATE_END_OF_LIST()
    },
};

static const VMStateDescription vmstate_resource = {
    .name = "mlx5emu/ib/resource",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT32(first_psn, IbResource),
        VMSTATE_UINT32(packets, IbResource),
        VMSTATE_BOOL(atomic, IbResource),
        VMSTATE_UINT64(original, IbResource),
        VMSTATE_BOOL(answered, IbResource),
        VMSTATE_BOOL(due, IbResource),
        VMSTATE_BOOL(starting, IbResource),
        VMSTATE_UINT32(next_psn, IbResource),
        VMSTATE_STRUCT(rest, IbResource, 0, vmstate_region, IbRegion),
        VMSTATE_END_OF_LIST()
    },
};

static bool qp_is_consistent(void *opaque, int version_id)
{
    IbQp *qp = opaque;
    IbRequester *req = &qp->req;

    if (qp->state != IB_QP_RTS) {
        return qp->state < IB_QP__MAX && !req->deadline;
    }
    return req->acked_seq - req->oldest_seq <= IB_PSN_MASK &&
           req->sent_seq - req->acked_seq <= IB_PSN_MASK &&
           req->next_seq - req->acked_seq <= req->sent_seq - req->acked_seq;
}

static bool has_repeated_early(void *opaque)
{
    return ((IbQp *)opaque)->req.early_repeats;
}

static const VMStateDescription vmstate_early_repeats = {
    .name = "mlx5emu/ib/qp/early-repeats",
    .needed = has_repeated_early,
    .fields = (const VMStateField[]) {
        VMSTATE_UINT8(req.early_repeats, IbQp),
        VMSTATE_END_OF_LIST()
    },
};

static bool has_alternate_path(void *opaque)
{
    return ((IbQp *)opaque)->migration != IB_MIGRATED;
}

static bool migration_is_known(void *opaque, int version_id)
{
    return ((IbQp *)opaque)->migration <= IB_ARMED;
}

static const VMStateDescription vmstate_migration = {
    .name = "mlx5emu/ib/qp/path-migration",
    .needed = has_alternate_path,
    .fields = (const VMStateField[]) {
        VMSTATE_UINT8(migration, IbQp),
        VMSTATE_VALIDATE("state of migration is known", migration_is_known),
        VMSTATE_END_OF_LIST()
    },
};

static bool has_failed_streams(void *opaque)
{
    return ((IbQp *)opaque)->req.failed_streams;
}

static const VMStateDescription vmstate_streams = {
    .name = "mlx5emu/ib/qp/streams",
    .needed = has_failed_streams,
    .fields = (const VMStateField[]) {
        VMSTATE_UINT16(req.failed_streams, IbQp),
        VMSTATE_END_OF_LIST()
    },
};

const VMStateDescription vmstate_ib_qp = {
    .name = "mlx5emu/ib/qp",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT8(state, IbQp),
        VMSTATE_UINT32(connection, IbQp),

        VMSTATE_UINT32(req.oldest_seq, IbQp),
        VMSTATE_UINT32(req.acked_seq, IbQp),
        VMSTATE_UINT32(req.next_seq, IbQp),
        VMSTATE_UINT32(req.sent_seq, IbQp),
        VMSTATE_INT64(req.deadline, IbQp),
        VMSTATE_BOOL(req.rnr_wait, IbQp),
        VMSTATE_BOOL(req.overdue, IbQp),
        VMSTATE_BOOL(req.resending, IbQp),
        VMSTATE_UINT8(req.retries, IbQp),
        VMSTATE_UINT8(req.rnr_retries, IbQp),

        VMSTATE_UINT32(resp.expected_psn, IbQp),
        VMSTATE_UINT32(resp.msn, IbQp),
        VMSTATE_BOOL(resp.established, IbQp),
        VMSTATE_BOOL(resp.nak_sent, IbQp),
        VMSTATE_BOOL(resp.holds_receive, IbQp),
        VMSTATE_BOOL(resp.in_message, IbQp),
        VMSTATE_BOOL(resp.in_write, IbQp),
        VMSTATE_UINT32(resp.received, IbQp),
        VMSTATE_STRUCT(resp.target, IbQp, 0, vmstate_region, IbRegion),
        VMSTATE_BOOL(resp.ack_due, IbQp),
        VMSTATE_UINT8(resp.ack_syndrome, IbQp),
        VMSTATE_UINT32(resp.ack_psn, IbQp),
        VMSTATE_STRUCT_ARRAY(resp.resources, IbQp, IB_MAX_RD_ATOMIC, 0,
                             vmstate_resource, IbResource),
        VMSTATE_UINT8(resp.oldest_resource, IbQp),

        VMSTATE_VALIDATE("transport state is consistent", qp_is_consistent),
        VMSTATE_END_OF_LIST()
    },
    .subsections = (const VMStateDescription * const []) {
        &vmstate_early_repeats,
        &vmstate_migration,
        &vmstate_streams,
        NULL
    },
};
