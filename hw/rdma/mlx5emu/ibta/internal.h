/*
 * mlx5emu: what the parts of the transport share
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_IBTA_INTERNAL_H
#define HW_RDMA_MLX5EMU_IBTA_INTERNAL_H

#include "qemu/bswap.h"
#include "hw/rdma/mlx5emu/ibta/transport.h"

static inline void ib_event(IbQp *qp, IbEvent event)
{
    qp->ops->event(qp, event);
}

/* The last ninth of a wait is grace: see ib_completer_timer_expired(). */
#define IB_GRACE_PARTS  9

static inline const IbPath *ib_path_of(const IbQp *qp, const IbWork *work)
{
    return ib_is_addressed(qp->attr.service) ? &work->path : &qp->attr.path;
}

/* Start a packet to the connected peer, with only its BTH filled in. */
static inline void ib_packet_to_peer(IbPacket *pkt, IbQp *qp,
                                     IbOperation operation, unsigned flags,
                                     uint32_t psn)
{
    ib_packet_clear(pkt);
    pkt->service = qp->attr.service;
    pkt->operation = operation;
    pkt->flags = flags;
    pkt->armed = qp->migration != IB_MIGRATED;
    pkt->pkey = qp->attr.pkey;
    pkt->dest_qpn = qp->attr.dest_qpn;
    pkt->psn = psn & IB_PSN_MASK;
}

static inline uint64_t ib_atomic_load(const uint8_t *bytes, unsigned size,
                                      bool big_endian)
{
    return big_endian ? ldn_be_p(bytes, size) : ldn_le_p(bytes, size);
}

static inline void ib_atomic_store(uint8_t *bytes, unsigned size,
                                   bool big_endian, uint64_t value)
{
    if (big_endian) {
        stn_be_p(bytes, size, value);
    } else {
        stn_le_p(bytes, size, value);
    }
}

static inline bool ib_comes_from(const IbOrigin *origin, const IbPath *path)
{
    return (!origin->has_lrh || origin->slid == path->dlid) &&
           (origin->local || !memcmp(origin->sgid, path->dgid, IB_GID_BYTES));
}

/* requester.c: turns work into packets */
bool ib_requester_step(IbQp *qp);
bool ib_requester_continue(IbQp *qp, IbPacket *pkt, uint8_t *room);
IbWork *ib_requester_fetch(IbQp *qp);
void ib_requester_retire(IbQp *qp, IbStatus status);
void ib_requester_fail(IbQp *qp, IbStatus status);
void ib_requester_restart_timer(IbQp *qp);

/* completer.c: turns responses, and their absence, into completions */
void ib_completer_receive(IbQp *qp, const IbPacket *pkt);
int64_t ib_completer_timeout(const IbQp *qp);
void ib_completer_timer_expired(IbQp *qp);

/* responder.c: checks and executes requests */
void ib_responder_receive(IbQp *qp, const IbPacket *pkt);
bool ib_responder_flush(IbQp *qp);
bool ib_responder_allows(IbQp *qp, IbAccess access);

/* explain.c: the notes that the transport can take on its own */
void ib_explain_failure(IbQp *qp, IbWork *work, IbStatus status);
void ib_explain_flush(IbQp *qp, bool receive);
void ib_explain_migration(IbQp *qp);
void ib_explain_psn(IbQp *qp, uint32_t expected);
void ib_explain_repeat(IbQp *qp);

/* Where a packet that is on @path goes to */
IbAddress ib_far_end(IbQp *qp, const IbPath *path);

/* response.c: sends the responses, in order */
void ib_response_acknowledge(IbQp *qp, uint32_t psn, uint8_t syndrome);
bool ib_response_has_room(IbQp *qp);
void ib_response_add(IbQp *qp, const IbPacket *request, uint64_t original);
void ib_response_repeat(IbQp *qp, const IbPacket *duplicate);
bool ib_response_step(IbQp *qp);
bool ib_response_continue(IbQp *qp, IbPacket *pkt, uint8_t *room);

#endif
