/*
 * mlx5emu: the requests that the inject property takes
 * docs/reference/faults.md describes them.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qapi/qobject-input-visitor.h"
#include "qemu/keyval.h"
#include "qobject/qjson.h"
#include "qobject/qstring.h"
#include "hw/rdma/mlx5emu/descriptors.h"
#include "hw/rdma/mlx5emu/mlx5/cmd/command.h"
#include "hw/rdma/mlx5emu/mlx5/rdma/names.h"

#define OPCODE_MASK     mlx5_command_key(UINT16_MAX, 0)
#define OP_MOD_MASK     mlx5_command_key(0, UINT16_MAX)
#define QUEUE_MASK      0xffffff
#define MAX_PAGES       (1 << 15)
#define MAX_MS          (24 * 3600 * 1000)

/* The last byte that a RoCE frame's ICRC covers */
#define CORRUPT_OFFSET  (-5)

/* One request, on its way to becoming a fault. The first error sticks. */
typedef struct Parser {
    Mlx5Function *fn;
    Visitor *v;
    Error *error;
    Mlx5Fault fault;
} Parser;

static bool has(Parser *p, const char *name)
{
    return qdict_haskey(p->fault.request, name);
}

static int64_t number(Parser *p, const char *name, int64_t least, int64_t most)
{
    int64_t value = least;

    if (!p->error && visit_type_int64(p->v, name, &value, &p->error) &&
        (value < least || value > most)) {
        error_setg(&p->error, "Parameter '%s' expects a number from %" PRId64
                   " to %" PRId64, name, least, most);
    }
    return p->error ? least : value;
}

static int64_t number_or(Parser *p, const char *name, int64_t least,
                         int64_t most, int64_t otherwise)
{
    return has(p, name) ? number(p, name, least, most) : otherwise;
}

static void refuse(Parser *p, const char *name, const char *expected)
{
    if (!p->error) {
        error_setg(&p->error, "Parameter '%s' expects %s", name, expected);
    }
}

static char *text(Parser *p, const char *name)
{
    char *value = NULL;

    if (!p->error) {
        visit_type_str(p->v, name, &value, &p->error);
    }
    return value ?: g_strdup("");
}

/* Until the device is made, the PF stands for all: no driver runs yet. */
static void select_function(Parser *p)
{
    g_autofree char *name = has(p, "function") ? text(p, "function") : NULL;
    int id = name ? mlx5_function_id(name) : 0;
    Mlx5Function *fn = DEVICE(p->fn->pci)->realized && id > 0
                       ? mlx5_function_find(p->fn, id) : p->fn;

    if (id < 0 || !fn) {
        refuse(p, "function", "'pf', or a VF or SF of this device, such as "
               "'vf0'");
        return;
    }
    p->fn = fn;
    p->fault.function = id;
}

static void select_bits(Parser *p, uint32_t mask, uint32_t bits)
{
    p->fault.key_mask |= mask;
    p->fault.key |= bits;
}

static void select_command(Parser *p, const char *name)
{
    g_autofree char *command = text(p, name);
    uint16_t opcode = mlx5_command_opcode(command);

    if (!opcode) {
        refuse(p, name, "a command that the device has, such as ALLOC_PD");
    }
    select_bits(p, OPCODE_MASK, opcode);
    if (has(p, "op-mod")) {
        select_bits(p, OP_MOD_MASK,
                    mlx5_command_key(0, number(p, "op-mod", 0, UINT16_MAX)));
    }
}

static void select_direction(Parser *p)
{
    g_autofree char *direction = NULL;

    if (!has(p, "direction")) {
        return;
    }
    direction = text(p, "direction");
    if (g_str_equal(direction, "receive")) {
        select_bits(p, MLX5_FAULT_RECEIVING, MLX5_FAULT_RECEIVING);
    } else if (g_str_equal(direction, "send")) {
        select_bits(p, MLX5_FAULT_RECEIVING, 0);
    } else {
        refuse(p, "direction", "'send' or 'receive'");
    }
}

/* Before the driver runs there is nothing to compare the number with. */
static void select_queue(Parser *p, const Mlx5ObjectType *types,
                         const char *expected)
{
    uint32_t queue = number(p, "queue", 1, QUEUE_MASK);

    while (*types && !mlx5_object_find(p->fn, *types, queue)) {
        types++;
    }
    if (!*types && p->fn->state == MLX5_HCA_RUNNING) {
        refuse(p, "queue", expected);
    }
    select_bits(p, QUEUE_MASK, queue);
}

static void parse_cqe_error(Parser *p)
{
    static const Mlx5ObjectType types[] = {
        MLX5_OBJ_QP, MLX5_OBJ_SQ, MLX5_OBJ_RQ, MLX5_OBJ_NONE,
    };

    select_queue(p, types, "the number of a live qp, sq or rq");
    select_direction(p);
    p->fault.value = number_or(p, "syndrome", 1, UINT8_MAX,
                               MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR);
    if (!mlx5_cqe_syndrome_is_known(p->fault.value)) {
        refuse(p, "syndrome", "the syndrome of an error CQE");
    }
}

static void parse_event(Parser *p)
{
    Mlx5Fault *fault = &p->fault;
    bool of_port = fault->type == MLX5_FAULT_PORT_DOWN ||
                   fault->type == MLX5_FAULT_PORT_UP;

    if (has(p, "after")) {
        select_command(p, "after");
    } else if (fault->skip || fault->times > 1 || fault->percent < 100) {
        refuse(p, "after", "a command, if skip, times or percent are given");
    } else if (!of_port && p->fn->state != MLX5_HCA_RUNNING) {
        refuse(p, "after", "a command, as the driver is not running yet");
    } else {
        select_bits(p, UINT32_MAX, 0);
    }

    if (of_port && fault->function) {
        refuse(p, "function", "'pf', as the port is the PF's");
    } else if (of_port) {
        fault->value = number_or(p, "port", 1,
                                 p->fn->port_count ?: IB_MAX_PORTS, 0);
    }
    if (fault->type == MLX5_FAULT_PAGE_REQUEST) {
        fault->value = number(p, "pages", -MAX_PAGES, MAX_PAGES);
    } else if (fault->type == MLX5_FAULT_PORT_DOWN) {
        fault->duration = number_or(p, "ms", 1, MAX_MS, 0) * SCALE_MS;
    } else if (fault->type == MLX5_FAULT_HEALTH_ERROR) {
        fault->value = number_or(p, "syndrome", 1, UINT8_MAX,
            MLX5_INITIAL_SEG_HEALTH_SYNDROME_FW_INTERNAL_ERR);
    }
}

static void parse_details(Parser *p)
{
    static const Mlx5ObjectType cqs[] = { MLX5_OBJ_CQ, MLX5_OBJ_NONE };
    Mlx5Fault *fault = &p->fault;

    switch (fault->type) {
    case MLX5_FAULT_COMMAND_ERROR ... MLX5_FAULT_COMMAND_DROP:
        select_command(p, "command");
        break;
    case MLX5_FAULT_CQE_ERROR:
        parse_cqe_error(p);
        break;
    case MLX5_FAULT_CQ_OVERRUN:
        select_queue(p, cqs, "the number of a live cq");
        break;
    case MLX5_FAULT_INTERRUPT_LOSS:
        if (has(p, "vector")) {
            select_bits(p, UINT32_MAX,
                        number(p, "vector", 0, MLX5_VECTORS - 1));
        }
        break;
    case MLX5_FAULT_PACKET_LOSS ... MLX5_FAULT_PACKET_CORRUPT:
        select_direction(p);
        break;
    default:
        parse_event(p);
        break;
    }

    if (fault->type == MLX5_FAULT_COMMAND_ERROR) {
        fault->value = number_or(p, "status", 1, UINT8_MAX,
                                 MLX5_CMD_STAT_INT_ERR);
    } else if (fault->type == MLX5_FAULT_PACKET_CORRUPT) {
        fault->value = number_or(p, "offset", -NET_MAX_FRAME, NET_MAX_FRAME,
                                 CORRUPT_OFFSET);
    } else if (fault->type == MLX5_FAULT_COMMAND_DELAY ||
               fault->type == MLX5_FAULT_PACKET_DELAY) {
        fault->duration = number(p, "ms", 1, MAX_MS) * SCALE_MS;
    }
}

/* @as_text: all values are strings, as on a command line. */
static bool parse_fault(Mlx5Function *fn, QDict *request, bool as_text,
                        GArray *faults, Error **errp)
{
    Parser p = {
        .fn = fn,
        .v = as_text ? qobject_input_visitor_new_keyval(QOBJECT(request))
                     : qobject_input_visitor_new(QOBJECT(request)),
        .fault.request = request,
    };
    int type;

    visit_start_struct(p.v, NULL, NULL, 0, &error_abort);
    if (visit_type_enum(p.v, "type", &type, &mlx5_fault_names, &p.error)) {
        p.fault.type = type;
        p.fault.skip = number_or(&p, "skip", 0, INT64_MAX, 0);
        p.fault.times = number_or(&p, "times", 1, INT64_MAX, 1);
        p.fault.percent = number_or(&p, "percent", 1, 100, 100);
        select_function(&p);
        parse_details(&p);
    }
    if (!p.error && visit_check_struct(p.v, &p.error)) {
        g_array_append_val(faults, p.fault);
    }
    visit_end_struct(p.v, NULL);
    visit_free(p.v);
    error_propagate(errp, p.error);
    return !p.error;
}

/* "type:name=value:...+type..." keeps clear of -device's commas. */
static QList *split_text(const char *text, Error **errp)
{
    g_auto(GStrv) items = g_strsplit(text, "+", 0);
    g_autoptr(QList) requests = qlist_new();

    for (char **item = items; *item; item++) {
        QDict *request = keyval_parse(g_strdelimit(*item, ":", ','), "type",
                                      NULL, errp);

        if (!request) {
            return NULL;
        }
        qlist_append(requests, request);
    }
    return g_steal_pointer(&requests);
}

static QList *to_list(QObject *value, bool *as_text, Error **errp)
{
    QString *string = qobject_to(QString, value);
    const char *text = string ? qstring_get_str(string) : NULL;
    QList *list;

    *as_text = text && *text != '{' && *text != '[';
    if (*as_text) {
        return split_text(text, errp);
    }
    value = text ? qobject_from_json(text, errp) : qobject_ref(value);
    if (!value || qobject_type(value) == QTYPE_QLIST) {
        return qobject_to(QList, value);
    }
    list = qlist_new();
    qlist_append_obj(list, value);
    return list;
}

void mlx5_inject(Mlx5Function *fn, QObject *value, Error **errp)
{
    g_autoptr(GArray) faults = g_array_new(false, false, sizeof(Mlx5Fault));
    bool as_text;
    g_autoptr(QList) requests = to_list(value, &as_text, errp);
    const QListEntry *entry;

    if (!requests) {
        return;
    }
    QLIST_FOREACH_ENTRY(requests, entry) {
        QDict *request = qobject_to(QDict, entry->value);

        if (!request) {
            error_setg(errp, "Parameter 'inject' expects an object with a "
                       "'type', or a list of those");
            return;
        }
        if (!parse_fault(fn, request, as_text, faults, errp)) {
            return;
        }
    }
    if (fn->faults->pending->len + faults->len > MLX5_MAX_FAULTS) {
        error_setg(errp, "At most %u faults can be pending", MLX5_MAX_FAULTS);
        return;
    }

    if (!faults->len) {
        mlx5_faults_clear(fn->faults);
    }
    for (unsigned i = 0; i < faults->len; i++) {
        mlx5_faults_add(fn->faults, &g_array_index(faults, Mlx5Fault, i));
    }
    if (DEVICE(fn->pci)->realized) {
        MLX5_FOREACH_FUNCTION(each, fn) {
            hca_task_schedule(&each->injected_task);
        }
    }
}

bool mlx5_faults_check_functions(const Mlx5Faults *faults, unsigned vfs,
                                 unsigned sfs, Error **errp)
{
    for (unsigned i = 0; i < faults->pending->len; i++) {
        unsigned id = g_array_index(faults->pending, Mlx5Fault, i).function;

        if (id > vfs && id < MLX5_FIRST_SF) {
            error_setg(errp, "a fault is for vf%u, but vfs is %u", id - 1, vfs);
            return false;
        }
        if (id >= MLX5_FIRST_SF + sfs) {
            error_setg(errp, "a fault is for sf%u, but sfs is %u",
                       id - MLX5_FIRST_SF, sfs);
            return false;
        }
    }
    return true;
}
