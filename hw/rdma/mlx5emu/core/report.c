/*
 * mlx5emu: the log of what a driver did wrong
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/log.h"
#include "qobject/qdict.h"
#include "hw/rdma/mlx5emu/core/report.h"

/* Past this many different reports, each rule has one entry for the rest. */
#define MAX_DISTINCT    256

typedef struct Violation {
    Mlx5Rule rule;
    uint64_t count;
    char *message;
    const char *command;
    Mlx5ObjectType type;
    uint32_t number;
} Violation;

static void violation_free(void *opaque)
{
    Violation *entry = opaque;

    g_free(entry->message);
    g_free(entry);
}

void hca_report_log_init(HcaReportLog *violations)
{
    violations->entries = g_ptr_array_new_with_free_func(violation_free);
    violations->by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                               NULL);
}

void hca_report_log_cleanup(HcaReportLog *violations)
{
    g_hash_table_unref(violations->by_key);
    g_ptr_array_unref(violations->entries);
}

void hca_report_log_clear(HcaReportLog *violations)
{
    g_hash_table_remove_all(violations->by_key);
    g_ptr_array_set_size(violations->entries, 0);
}

/* "COMMAND: type 0x12: ", as far as they are known */
static GString *describe_place(const HcaReport *report)
{
    const Mlx5Object *obj = report->object;
    GString *text = g_string_new(NULL);

    if (report->command) {
        g_string_append_printf(text, "%s: ", report->command);
    }
    if (obj) {
        const char *type = mlx5_object_type_name(obj->class->type);

        if (obj->number) {
            g_string_append_printf(text, "%s 0x%x: ", type, obj->number);
        } else {
            g_string_append_printf(text, "new %s: ", type);
        }
    }
    return text;
}

/*
 * What makes two reports the same. On the data path one mistake comes back
 * with ever new indexes and addresses, so there the numbers do not count.
 */
static char *key_of(const HcaReport *report)
{
    GString *key = describe_place(report);

    g_string_append_printf(key, "%d ", report->rule);
    for (const char *c = report->text; *c; c++) {
        if (mlx5_rules[report->rule].on_data_path && g_ascii_isdigit(*c)) {
            c += strspn(c, "0123456789abcdefx") - 1;
        } else {
            g_string_append_c(key, *c);
        }
    }
    return g_string_free(key, false);
}

static Violation *violation_new(const HcaReport *report)
{
    Violation *entry = g_new0(Violation, 1);

    entry->rule = report->rule;
    entry->count = 1;
    entry->message = g_string_free(g_string_append(describe_place(report),
                                                   report->text), false);
    entry->command = report->command;
    if (report->object) {
        entry->type = report->object->class->type;
        entry->number = report->object->number;
    }
    return entry;
}

bool hca_report_log_add(HcaReportLog *violations, const char *device,
                        const HcaReport *report)
{
    const HcaRule *rule = &mlx5_rules[report->rule];
    const HcaReport the_rest = {
        report->rule, .text = "further reports, which are only counted",
    };
    g_autofree char *key = key_of(report);
    Violation *entry = g_hash_table_lookup(violations->by_key, key);

    if (!entry && violations->entries->len >= MAX_DISTINCT) {
        report = &the_rest;
        g_free(key);
        key = key_of(report);
        entry = g_hash_table_lookup(violations->by_key, key);
    }
    if (entry) {
        entry->count++;
        return false;
    }

    entry = violation_new(report);
    g_ptr_array_add(violations->entries, entry);
    g_hash_table_insert(violations->by_key, g_steal_pointer(&key), entry);
    qemu_log_mask(rule->our_gap ? LOG_UNIMP : LOG_GUEST_ERROR, "%s: %s [%s]\n",
                  device, entry->message, rule->name);
    return true;
}

QList *hca_report_log_list(const HcaReportLog *violations)
{
    QList *list = qlist_new();

    for (unsigned i = 0; i < violations->entries->len; i++) {
        Violation *entry = violations->entries->pdata[i];
        QDict *item = qdict_new();

        qdict_put_str(item, "rule", mlx5_rules[entry->rule].name);
        qdict_put_str(item, "message", entry->message);
        qdict_put_int(item, "count", entry->count);
        if (entry->command) {
            qdict_put_str(item, "command", entry->command);
        }
        if (entry->type) {
            qdict_put_str(item, "type", mlx5_object_type_name(entry->type));
        }
        if (entry->number) {
            qdict_put_int(item, "number", entry->number);
        }
        qlist_append(list, item);
    }
    return list;
}
