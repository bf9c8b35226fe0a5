/*
 * mlx5emu: notes, which tell a program's author why work has failed
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/sockets.h"
#include "qobject/qdict.h"
#include "hw/rdma/mlx5emu/ibta/note.h"
#include "hw/rdma/mlx5emu/trace.h"

/* Past this many in a list, each cause has one entry for the rest. */
#define MAX_DISTINCT    256

static const struct {
    const char *name;
    IbNoteKind kind;
    const char *hint;
} causes[] = {
#define CAUSE(cause, name, kind, hint) { name, IB_NOTE_ ## kind, hint }
#include "causes.h.inc"
};

static const char *const kind_names[] = {
    [IB_NOTE_REFUSAL] = "refusal",
    [IB_NOTE_DROP] = "drop",
    [IB_NOTE_LOSS] = "drop",
    [IB_NOTE_REJECTED] = "rejected",
    [IB_NOTE_UNANSWERED] = "unanswered",
    [IB_NOTE_LOCAL] = "local",
    [IB_NOTE_FLUSH] = "flush",
};

typedef struct Entry {
    char *key;
    IbCause cause;
    IbNoteKind kind;
    char *message;
    char *function;
    const char *type;
    uint32_t number;
    IbFlow flow;                /* the latest; without packets if it has none */
    uint64_t count;
} Entry;

IbNoteKind ib_cause_kind(IbCause cause)
{
    return causes[cause].kind;
}

IbName ib_address_name(IbAddress address)
{
    const size_t ipv4 = IB_GID_BYTES - sizeof(struct in_addr);
    struct in6_addr ip;
    IbName name;

    memcpy(&ip, address.gid, IB_GID_BYTES);
    if (address.has_lid) {
        snprintf(name.text, sizeof(name.text), "LID %u", address.lid);
    } else if (IN6_IS_ADDR_V4MAPPED(&ip)) {
        inet_ntop(AF_INET, address.gid + ipv4, name.text, sizeof(name.text));
    } else {
        inet_ntop(AF_INET6, &ip, name.text, sizeof(name.text));
    }
    return name;
}

IbName ib_endpoint_name(uint32_t qpn, IbAddress address)
{
    IbName name = ib_address_name(address), whole;

    snprintf(whole.text, sizeof(whole.text), "qp 0x%x at %.45s", qpn,
             name.text);
    return qpn ? whole : name;
}

const char *ib_operation_name(IbOperation operation)
{
    return operation == IB_SEND ? "a send" :
           operation == IB_WRITE ? "a write" :
           operation == IB_READ ? "a read" :
           ib_is_atomic(operation) ? "an atomic" :
           ib_is_response(operation) ? "an answer" : "a request";
}

IbFlow ib_flow_of_packet(const IbPacket *pkt, IbAddress source,
                         IbAddress destination)
{
    return (IbFlow) {
        pkt->service, pkt->operation, source, destination, pkt->source_qpn,
        pkt->dest_qpn, pkt->psn, 1,
    };
}

IbFlow ib_flow_received(const IbPacket *pkt, uint16_t lid)
{
    const IbOrigin *origin = pkt->origin;

    return origin->has_lrh
           ? ib_flow_of_packet(pkt, (IbAddress) { true, origin->slid },
                               (IbAddress) { true, lid })
           : ib_flow_of_packet(pkt, ib_gid_address(origin->sgid),
                               ib_gid_address(origin->dgid));
}

static void entry_free(void *opaque)
{
    Entry *entry = opaque;

    g_free(entry->key);
    g_free(entry->message);
    g_free(entry->function);
    g_free(entry);
}

static void list_init(IbNoteList *list)
{
    list->entries = g_ptr_array_new_with_free_func(entry_free);
    list->by_key = g_hash_table_new(g_str_hash, g_str_equal);
}

void ib_note_list_clear(IbNoteList *list)
{
    g_hash_table_remove_all(list->by_key);
    g_ptr_array_set_size(list->entries, 0);
}

static void list_cleanup(IbNoteList *list)
{
    g_hash_table_unref(list->by_key);
    g_ptr_array_unref(list->entries);
}

void ib_notes_init(IbNotes *notes)
{
    list_init(&notes->notes);
    list_init(&notes->clues);
}

void ib_notes_cleanup(IbNotes *notes)
{
    list_cleanup(&notes->notes);
    list_cleanup(&notes->clues);
}

/* "vf0: qp 0x102 dropped a send from 192.0.2.1: " */
static GString *describe_place(const IbNote *note)
{
    const IbWitness *witness = &note->witness;
    GString *text = g_string_new(NULL);

    if (witness->function) {
        g_string_append_printf(text, "%s: ", witness->function);
    }
    if (witness->type) {
        g_string_append_printf(text, "%s 0x%x ", witness->type,
                               witness->number);
    } else {
        g_string_append_printf(text, "port %u ", witness->number);
    }
    return g_string_append(text, note->lead ?: "");
}

static Entry *entry_new(IbNoteList *list, char *key, const IbNote *note)
{
    Entry *entry = g_new0(Entry, 1);

    entry->key = key;
    entry->cause = note->cause;
    entry->kind = note->kind;
    g_ptr_array_add(list->entries, entry);
    g_hash_table_insert(list->by_key, key, entry);
    return entry;
}

static void count_among_rest(IbNoteList *list, const IbNote *note)
{
    const char *name = causes[note->cause].name;
    Entry *entry = g_hash_table_lookup(list->by_key, name);

    if (!entry) {
        entry = entry_new(list, g_strdup(name), note);
        entry->message = g_strdup("further notes, which are only counted");
    }
    entry->count++;
}

/* A clue is of use while it is fresh, so the old ones make room. */
static void forget_older_half(IbNoteList *list)
{
    for (unsigned i = 0; i < MAX_DISTINCT / 2; i++) {
        g_hash_table_remove(list->by_key,
                            ((Entry *)list->entries->pdata[i])->key);
    }
    g_ptr_array_remove_range(list->entries, 0, MAX_DISTINCT / 2);
}

void ib_note_add(const IbNote *note, const char *format, va_list args)
{
    IbNotes *notes = note->witness.notes;
    IbNoteList *list = note->is_clue ? &notes->clues : &notes->notes;
    g_autoptr(GString) text = describe_place(note);
    g_autofree char *key = g_strconcat(causes[note->cause].name, text->str,
                                       format, NULL);
    Entry *entry = g_hash_table_lookup(list->by_key, key);

    g_string_append_vprintf(text, format, args);
    trace_mlx5emu_note(causes[note->cause].name, text->str);
    if (!entry && list->entries->len >= MAX_DISTINCT) {
        if (!note->is_clue) {
            count_among_rest(list, note);
            return;
        }
        forget_older_half(list);
    }
    if (!entry) {
        entry = entry_new(list, g_steal_pointer(&key), note);
        entry->function = g_strdup(note->witness.function);
        entry->type = note->witness.type;
        entry->number = note->witness.number;
    }

    /* The first mistake tells most, and of a clue, the last before a failure */
    if (!entry->count++ || note->is_clue) {
        g_free(entry->message);
        entry->message = g_string_free(g_steal_pointer(&text), false);
    }
    if (note->flow) {
        entry->flow = *note->flow;
    }
}

void ib_note_printf(const IbNote *note, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    ib_note_add(note, format, args);
    va_end(args);
}

void ib_note(IbWitness witness, IbCause cause, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    ib_note_add(&(IbNote) { witness, cause, IB_NOTE_LOCAL }, format, args);
    va_end(args);
}

void ib_note_flow_v(IbWitness witness, const IbFlow *flow, IbCause cause,
                    const char *format, va_list args)
{
    IbNote note = { witness, cause, causes[cause].kind, .flow = flow };
    IbName destination = ib_endpoint_name(flow->dest_qpn, flow->destination);
    g_autofree char *lead = NULL;

    if (note.kind == IB_NOTE_REFUSAL && !ib_is_reliable(flow->service)) {
        note.kind = IB_NOTE_DROP;
    }
    note.is_clue = ib_is_response(flow->operation) ||
                   (note.kind == IB_NOTE_LOSS && ib_flow_may_be_lost(flow));
    note.lead = lead = g_strdup_printf(
        "%s %s from %s%s%s: ",
        note.kind == IB_NOTE_REFUSAL ? "refused" : "dropped",
        ib_operation_name(flow->operation),
        ib_endpoint_name(flow->source_qpn, flow->source).text,
        witness.type ? "" : " for ", witness.type ? "" : destination.text);
    ib_note_add(&note, format, args);
}

void ib_note_flow(IbWitness witness, const IbFlow *flow, IbCause cause,
                  const char *format, ...)
{
    va_list args;

    va_start(args, format);
    ib_note_flow_v(witness, flow, cause, format, args);
    va_end(args);
}

static QDict *describe_flow(const IbFlow *flow)
{
    QDict *item = qdict_new();

    qdict_put_str(item, "source", ib_address_name(flow->source).text);
    qdict_put_str(item, "destination", ib_address_name(flow->destination).text);
    qdict_put_int(item, "qp", flow->dest_qpn);
    qdict_put_int(item, "psn", flow->psn);
    qdict_put_int(item, "count", flow->packets);
    qdict_put_bool(item, "answer", ib_is_response(flow->operation));
    return item;
}

QList *ib_note_list(const IbNoteList *list)
{
    QList *all = qlist_new();

    for (unsigned i = 0; i < list->entries->len; i++) {
        const Entry *entry = list->entries->pdata[i];
        QDict *item = qdict_new();

        qdict_put_str(item, "cause", causes[entry->cause].name);
        qdict_put_str(item, "kind", kind_names[entry->kind]);
        qdict_put_str(item, "message", entry->message);
        qdict_put_str(item, "hint", causes[entry->cause].hint);
        qdict_put_int(item, "count", entry->count);
        if (entry->function) {
            qdict_put_str(item, "function", entry->function);
        }
        if (entry->type) {
            qdict_put_str(item, "type", entry->type);
            qdict_put_int(item, "number", entry->number);
        }
        if (entry->flow.packets) {
            qdict_put(item, "packets", describe_flow(&entry->flow));
        }
        qlist_append(all, item);
    }
    return all;
}
