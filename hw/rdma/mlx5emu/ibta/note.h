/*
 * mlx5emu: notes, which tell a program's author why work has failed
 *
 * Each adapter and switch notes what it has seen itself. A note names the
 * packet that it is about, so that a reader can join those of several.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_IBTA_NOTE_H
#define HW_RDMA_MLX5EMU_IBTA_NOTE_H

#include "qobject/qlist.h"
#include "hw/rdma/mlx5emu/ibta/packet.h"

typedef enum IbNoteKind {
    IB_NOTE_REFUSAL,            /* of a request, which a NAK then rejects */
    IB_NOTE_DROP,               /* of a packet that was a mistake */
    IB_NOTE_LOSS,               /* of one that a retry may make good */
    IB_NOTE_REJECTED,           /* the requester's side of a refusal */
    IB_NOTE_UNANSWERED,         /* and of a drop or a loss */
    IB_NOTE_LOCAL,
    IB_NOTE_FLUSH,
} IbNoteKind;

typedef enum IbCause {
#define CAUSE(cause, ...) IB_CAUSE_ ## cause
#include "causes.h.inc"
#undef CAUSE
} IbCause;

/* A port, as its link layer names it */
typedef struct IbAddress {
    bool has_lid;
    uint16_t lid;
    uint8_t gid[IB_GID_BYTES];
} IbAddress;

static inline IbAddress ib_gid_address(const uint8_t *gid)
{
    IbAddress address = { 0 };

    memcpy(address.gid, gid, IB_GID_BYTES);
    return address;
}

/* Room for the text of an address, or of a QP at one */
typedef struct IbName {
    char text[64];
} IbName;

IbName ib_address_name(IbAddress address);

/* "qp 0x102 at 192.0.2.1", or only the address for a @qpn of 0 */
IbName ib_endpoint_name(uint32_t qpn, IbAddress address);

/* With its article: "a write" */
const char *ib_operation_name(IbOperation operation);

/* Packets on their way */
typedef struct IbFlow {
    IbService service;
    IbOperation operation;
    IbAddress source;
    IbAddress destination;
    uint32_t source_qpn;        /* 0 if it is not known */
    uint32_t dest_qpn;
    uint32_t psn;
    uint32_t packets;
} IbFlow;

IbFlow ib_flow_of_packet(const IbPacket *pkt, IbAddress source,
                         IbAddress destination);

/* @lid is the one that it has come to, if it has an LRH. */
IbFlow ib_flow_received(const IbPacket *pkt, uint16_t lid);

/* Nobody has to listen to a group, and a subnet manager probes on purpose. */
static inline bool ib_flow_may_be_lost(const IbFlow *flow)
{
    return ib_is_reliable(flow->service) || flow->dest_qpn == IB_SMI_QPN ||
           flow->dest_qpn == IB_MULTICAST_QPN;
}

typedef struct IbNoteList {
    GPtrArray *entries;         /* oldest first */
    GHashTable *by_key;
} IbNoteList;

/* Diagnostics for the user, not guest state: no reset or migration has them. */
typedef struct IbNotes {
    IbNoteList notes;
    IbNoteList clues;           /* harmless, unless work has failed by them */
} IbNotes;

void ib_notes_init(IbNotes *notes);
void ib_notes_cleanup(IbNotes *notes);

/* The caller owns the result. */
QList *ib_note_list(const IbNoteList *list);
void ib_note_list_clear(IbNoteList *list);

/* Who has seen something */
typedef struct IbWitness {
    IbNotes *notes;
    const char *function;       /* NULL for the device's own */
    const char *type;           /* of the queue; NULL for a port */
    uint32_t number;
} IbWitness;

typedef struct IbNote {
    IbWitness witness;
    IbCause cause;
    IbNoteKind kind;
    bool is_clue;
    const IbFlow *flow;         /* or NULL */
    const char *lead;           /* goes between the witness and the rest */
} IbNote;

IbNoteKind ib_cause_kind(IbCause cause);

/* One that differs from an earlier one only in its values is only counted. */
void ib_note_add(const IbNote *note, const char *format,
                 va_list args) G_GNUC_PRINTF(2, 0);
void ib_note_printf(const IbNote *note, const char *format,
                    ...) G_GNUC_PRINTF(2, 3);

/* "qp 0x102 ...", which is about no packet and stands by itself */
__attribute__((cold))
void ib_note(IbWitness witness, IbCause cause, const char *format,
             ...) G_GNUC_PRINTF(3, 4);

/* "qp 0x103 dropped a send from qp 0x102 at 192.0.2.1: ..." */
__attribute__((cold))
void ib_note_flow(IbWitness witness, const IbFlow *flow, IbCause cause,
                  const char *format, ...) G_GNUC_PRINTF(4, 5);
void ib_note_flow_v(IbWitness witness, const IbFlow *flow, IbCause cause,
                    const char *format, va_list args) G_GNUC_PRINTF(4, 0);

#endif
