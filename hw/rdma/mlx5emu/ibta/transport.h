/*
 * mlx5emu: the IBTA transport of one queue pair
 *
 * It knows no adapter and no device of QEMU's: work, memory, completions, the
 * link and the clock are reached through IbQpOps. Its owner calls ib_qp_step()
 * until that returns false: after posting work, after ib_qp_receive(), after a
 * change of state, when the link has room again, and at ib_qp_deadline().
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_IBTA_TRANSPORT_H
#define HW_RDMA_MLX5EMU_IBTA_TRANSPORT_H

#include "qemu/queue.h"
#include "hw/rdma/mlx5emu/ibta/note.h"

/* Packets that a requester may have unacknowledged */
#define IB_SEND_WINDOW      128

/* Reads and atomics that may be outstanding in each direction */
#define IB_LOG_MAX_RD_ATOMIC 4
#define IB_MAX_RD_ATOMIC    (1 << IB_LOG_MAX_RD_ATOMIC)

#define IB_LOG_MAX_MESSAGE  30
#define IB_LOG_MAX_STREAMS  4
#define IB_RNR_FOREVER      7

typedef enum IbQpState {
    IB_QP_RESET,
    IB_QP_INIT,
    IB_QP_RTR,
    IB_QP_RTS,
    IB_QP_SQ_ERROR,
    IB_QP_ERROR,
    IB_QP__MAX
} IbQpState;

/* Automatic path migration (IBTA volume 1, 17.2.8) */
typedef enum IbMigration {
    IB_MIGRATED,
    IB_REARM,                   /* until the peer has an alternate path too */
    IB_ARMED,
} IbMigration;

typedef enum IbStatus {
    IB_SUCCESS,
    IB_LOCAL_LENGTH_ERROR,
    IB_LOCAL_OPERATION_ERROR,
    IB_LOCAL_PROTECTION_ERROR,
    IB_LOCAL_ACCESS_ERROR,
    IB_FLUSHED,
    IB_BIND_ERROR,
    IB_BAD_RESPONSE,
    IB_REMOTE_INVALID_REQUEST,
    IB_REMOTE_ACCESS_ERROR,
    IB_REMOTE_OPERATION_ERROR,
    IB_RETRY_EXCEEDED,
    IB_RNR_RETRY_EXCEEDED,
    IB_ABANDONED,               /* DC: the rest of the message will not come */
    IB_NOT_PRESENT,             /* no error: memory that may be there later */
    IB_STATUS__MAX
} IbStatus;

typedef enum IbAccess {
    IB_REMOTE_READ = BIT(0),
    IB_REMOTE_WRITE = BIT(1),
    IB_REMOTE_ATOMIC = BIT(2),
} IbAccess;

/* Things that the owner may want to count or to tell the consumer */
typedef enum IbEvent {
    IB_EVENT_ESTABLISHED,       /* the first packet, while in RTR */
    IB_EVENT_INVALID_REQUEST,   /* unless a receive completes with the error */
    IB_EVENT_ACCESS_ERROR,      /* likewise, as are the next three */
    IB_EVENT_PACKET_LENGTH,
    IB_EVENT_MISALIGNED_ATOMIC,
    IB_EVENT_OPERATION_ERROR,

    IB_EVENT_MIGRATED,          /* the alternate path is now the path */
    IB_EVENT_MIGRATION_FAILED,  /* the peer has migrated to another */

    IB_EVENT_WRITE_REQUEST,
    IB_EVENT_READ_REQUEST,
    IB_EVENT_ATOMIC_REQUEST,
    IB_EVENT_OUT_OF_BUFFER,
    IB_EVENT_OUT_OF_SEQUENCE,
    IB_EVENT_DUPLICATE_REQUEST,
    IB_EVENT_RNR_NAK,
    IB_EVENT_SEQUENCE_NAK,
    IB_EVENT_IMPLIED_NAK,
    IB_EVENT_ACK_TIMEOUT,
    IB_EVENT_EARLY_REPEAT,
    IB_EVENT_REPEAT,            /* after a timeout, early or not */

    IB_EVENT_BAD_PKEY,
    IB_EVENT_BAD_QKEY,
    IB_EVENT_UNEXPECTED_PACKET,
    IB_EVENT_MESSAGE_TOO_LONG,
    IB_EVENT__MAX
} IbEvent;

/* A request from the send queue */
typedef struct IbWork {
    IbOperation operation;
    unsigned flags;             /* IB_IMMEDIATE or IB_INVALIDATE */
    bool solicited;
    bool fence;
    IbStatus error;             /* how it ends, once all before it are done */
    uint32_t length;
    uint32_t immediate;
    IbRegion region;
    IbAtomic atomic;

    /* For UD and DC */
    IbPath path;
    uint32_t dest_qpn;
    uint64_t key;               /* the Q_Key, or the target's access key */
    uint8_t stream;             /* DC: it fails together with its stream */

    /* The requester's own */
    uint32_t first_seq;
    uint32_t packets;
    bool explained;             /* a note has said why it fails */
    QSIMPLEQ_ENTRY(IbWork) link;
} IbWork;

typedef struct IbQp IbQp;

typedef enum IbPacketKind {
    IB_REQUEST_PACKET,
    IB_RESPONSE_PACKET,         /* with the data of a read or an atomic */
    IB_ACK_PACKET,
} IbPacketKind;

typedef struct IbQpOps {
    int64_t (*now)(IbQp *qp);
    void (*event)(IbQp *qp, IbEvent event);

    /* For notes: who the QP is, and where its packets on @path come from */
    IbWitness (*witness)(IbQp *qp);
    IbAddress (*address)(IbQp *qp, const IbPath *path);

    /*
     * Room for one packet, or NULL if the link is congested. An ACK may use
     * room that is kept back from others. Not sending after all is harmless.
     */
    uint8_t *(*packet_buffer)(IbQp *qp, const IbPath *path, IbPacketKind kind);
    void (*packet_send)(IbQp *qp, const IbPacket *pkt, size_t len);

    /*
     * The send queue. Work is given back, in order, by complete or discard.
     * Data is copied into memory for reads and atomics, and else out of it.
     */
    IbWork *(*work_fetch)(IbQp *qp);
    IbStatus (*work_execute)(IbQp *qp, IbWork *work);
    IbStatus (*work_copy)(IbQp *qp, IbWork *work, uint32_t offset,
                          uint8_t *buf, uint32_t len);
    void (*work_complete)(IbQp *qp, IbWork *work, IbStatus status);
    void (*work_discard)(IbQp *qp, IbWork *work);

    /*
     * The receive queue. The owner explains why a claim, a write, an access or
     * an invalidation fails, with ib_explain_packet().
     *
     * One request is held from claim to complete. @last is the message's last
     * packet, or NULL with an error. The claim has the packet that needs the
     * request, or NULL if it is to be flushed.
     */
    bool (*receive_claim)(IbQp *qp, const IbPacket *pkt);
    /* Try to undo the claim of the packet in hand. Only for UC and UD. */
    bool (*receive_return)(IbQp *qp);
    IbStatus (*receive_write)(IbQp *qp, const IbPacket *pkt, uint32_t offset,
                              const uint8_t *buf, uint32_t len);
    void (*receive_complete)(IbQp *qp, IbStatus status, const IbPacket *last,
                             uint32_t length);

    /*
     * The first @len bytes of @region, on behalf of the peer. Without @buf,
     * only check the access. IB_LOCAL_ACCESS_ERROR blames the peer, and any
     * other error ourselves.
     */
    IbStatus (*region_access)(IbQp *qp, const IbRegion *region, IbAccess access,
                              uint8_t *buf, uint32_t len, bool to_memory);
    bool (*key_invalidate)(IbQp *qp, uint32_t rkey, uint32_t srqn);
    bool (*xrc_srq_exists)(IbQp *qp, uint32_t srqn);
} IbQpOps;

/*
 * Sequence numbers are PSNs that wrap at 32 bits, and
 * oldest <= acked <= next <= sent <= fetched.
 */
typedef struct IbRequester {
    uint32_t oldest_seq;        /* the first packet of the oldest work */
    uint32_t acked_seq;         /* the first that is not acknowledged */
    uint32_t next_seq;          /* the next to send, perhaps again */
    uint32_t sent_seq;          /* the first that was never sent */
    int64_t deadline;           /* of the ACK or RNR timer; 0 if none runs */
    bool rnr_wait;
    bool overdue;               /* the ACK timer is in its time of grace */
    bool resending;             /* went back, and has seen no progress since */
    uint8_t retries;
    uint8_t rnr_retries;
    uint8_t early_repeats;
    uint16_t failed_streams;    /* a bit for each; their work is flushed */

    /* Not migrated: the work is fetched again, and gets the same numbers. */
    QSIMPLEQ_HEAD(, IbWork) work;
    IbWork *current;            /* no work before it has packets to send */
    uint32_t fetched_seq;

    /* Only for notes, and so not migrated either */
    uint32_t vain_tries;        /* since the last progress */
    bool peer_not_ready;        /* is what became of the last of them */
} IbRequester;

/* A read or atomic, kept to answer it and any duplicate of it */
typedef struct IbResource {
    uint32_t first_psn;
    uint32_t packets;           /* 0 in an unused entry */
    bool atomic;
    uint64_t original;

    bool answered;              /* in full, at least once */
    bool due;                   /* the members below say what is to be sent */
    bool starting;
    uint32_t next_psn;
    IbRegion rest;
} IbResource;

typedef struct IbResponder {
    uint32_t expected_psn;
    uint32_t msn;
    bool established;
    bool nak_sent;              /* for expected_psn: stay silent until then */
    bool holds_receive;

    /* The message whose first packet has come, and whose last has not */
    bool in_message;
    bool in_write;
    uint32_t received;
    IbRegion target;

    /* The latest ACK or NAK, if it could not be sent yet */
    bool ack_due;
    uint8_t ack_syndrome;
    uint32_t ack_psn;

    IbResource resources[IB_MAX_RD_ATOMIC];
    uint8_t oldest_resource;
    uint8_t responses_due;      /* derived */
} IbResponder;

/* The owner sets these, and may change them between calls. */
typedef struct IbQpAttributes {
    IbService service;
    uint32_t qpn;               /* as its datagrams give it */
    uint32_t dest_qpn;
    uint32_t qkey;
    uint16_t pkey;
    bool ignores_keys;          /* checks no Q_Key or P_Key, as QP 0 */
    IbPath path;
    IbPath alternate;
    uint16_t alternate_pkey;
    uint32_t mtu;
    unsigned access;
    unsigned atomics;           /* a bit for each IbOperation that it takes */
    unsigned atomic_sizes;      /* their sizes in bytes, ORed together */
    bool big_endian_memory;     /* how an atomic reads its target */
    bool big_endian_results;    /* of 8 bytes; shorter results always are */
    bool shared_receives;       /* an error does not flush them */
    bool drains;                /* its consumer has sends flushed on purpose */
    int64_t ack_timeout;        /* in ns; 0 waits for ever */
    bool adaptive;              /* repeats early, within the first timeout */
    uint8_t log_ack_interval;   /* in packets */
    uint8_t retry_limit;
    uint8_t rnr_retry_limit;
    uint8_t rnr_timer;
    uint8_t max_rd_atomic;
    uint8_t max_dest_rd_atomic;
    uint8_t streams_to_spare;   /* DC: so many may fail, and the QP goes on */
} IbQpAttributes;

struct IbQp {
    const IbQpOps *ops;
    IbQpAttributes attr;
    uint8_t state;              /* IbQpState */
    uint8_t migration;          /* IbMigration */
    uint32_t connection;        /* DC: the latest one; a reset keeps it */
    IbRequester req;
    IbResponder resp;

    /* For notes */
    const IbPacket *in_hand;    /* within ib_qp_receive() */
    const char *failure;        /* its first error; NULL if it was stopped */
};

extern const VMStateDescription vmstate_ib_qp;

const char *ib_qp_state_name(IbQpState state);
const char *ib_event_name(IbEvent event);
const char *ib_status_name(IbStatus status);

/* Works on a zeroed IbQp, and on one that vmstate_ib_qp has filled. */
void ib_qp_init(IbQp *qp, const IbQpOps *ops);

/* Forget all work, without completions. */
void ib_qp_reset(IbQp *qp);

void ib_qp_start_receiving(IbQp *qp, uint32_t psn);
void ib_qp_start_sending(IbQp *qp, uint32_t psn);

/* DC: give up on what the initiator has left unfinished, and start at @psn. */
void ib_qp_restart_receiving(IbQp *qp, uint32_t psn);

/* Leave the path for the alternate one, and repeat there what is under way. */
void ib_qp_migrate(IbQp *qp);

/*
 * Enter the error state. Steps then flush the queues. @failure names the error,
 * and is NULL if the consumer asks for it.
 */
void ib_qp_fail(IbQp *qp, const char *failure);

void ib_qp_receive(IbQp *qp, const IbPacket *pkt);
bool ib_qp_step(IbQp *qp);

/* Fetch one more piece of work before it is needed, if there is one. */
bool ib_qp_fetch_ahead(IbQp *qp);

/*
 * In place of a step and its packet_send(). If a middle packet is due that
 * follows @pkt, make @pkt that one, copy its payload to @room and return true.
 */
bool ib_qp_continue(IbQp *qp, IbPacket *pkt, uint8_t *room);

/* Note why the packet in hand, or the read being answered, is not taken. */
__attribute__((cold))
void ib_explain_packet(IbQp *qp, IbCause cause, const char *format,
                       ...) G_GNUC_PRINTF(3, 4);

/* Note why @pkt, which the QP has made, cannot leave by @path. */
__attribute__((cold))
void ib_explain_unsent(IbQp *qp, const IbPacket *pkt, const IbPath *path,
                       IbCause cause, const char *why);

/* Note why @work fails here, in place of the words of its status. */
__attribute__((cold))
void ib_explain_work(IbQp *qp, IbWork *work, IbCause cause, const char *format,
                     ...) G_GNUC_PRINTF(4, 5);

/* If the peer keeps the oldest work waiting, note that and return true. */
bool ib_explain_wait(IbQp *qp, IbNotes *notes);

/* Note that the oldest work, and any behind it, will never complete. */
void ib_explain_discard(IbQp *qp);

static inline bool ib_qp_has_work(const IbQp *qp)
{
    return !QSIMPLEQ_EMPTY(&qp->req.work);
}

/* After a migration: is the next work to fetch one that was sent already? */
static inline bool ib_qp_is_refetching(const IbQp *qp)
{
    return qp->state == IB_QP_RTS &&
           (int32_t)(qp->req.sent_seq - qp->req.fetched_seq) > 0;
}

/* Is the responder between two messages, with nothing left to say? */
static inline bool ib_qp_is_at_rest(const IbQp *qp)
{
    const IbResponder *resp = &qp->resp;

    return (!resp->in_message || qp->state == IB_QP_ERROR) && !resp->ack_due &&
           !resp->responses_due;
}

/* When a step is next needed; 0 for never. */
static inline int64_t ib_qp_deadline(const IbQp *qp)
{
    return qp->req.deadline;
}

#endif
