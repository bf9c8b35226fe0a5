/*
 * mlx5emu: the record of what a driver did wrong
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/log.h"
#include "qobject/qdict.h"
#include "hw/rdma/mlx5emu/check/violations.h"

/* Past this many different reports, each rule has one entry for the rest. */
#define MAX_DISTINCT    256
#define THE_REST        "further reports, which are only counted"

typedef struct Violation {
    Mlx5Rule rule;
    uint64_t count;
    char message[];
} Violation;

void mlx5_violations_init(Mlx5Violations *violations)
{
    violations->entries = g_ptr_array_new_with_free_func(g_free);
}

void mlx5_violations_cleanup(Mlx5Violations *violations)
{
    g_ptr_array_unref(violations->entries);
}

static bool count_repeat(Mlx5Violations *violations, Mlx5Rule rule,
                         const char *message)
{
    for (unsigned i = 0; i < violations->entries->len; i++) {
        Violation *entry = violations->entries->pdata[i];

        if (entry->rule == rule && !strcmp(entry->message, message)) {
            entry->count++;
            return true;
        }
    }
    return false;
}

void mlx5_violations_add(Mlx5Violations *violations, const char *device,
                         Mlx5Rule rule, const char *message)
{
    Violation *entry;

    if (count_repeat(violations, rule, message)) {
        return;
    }
    if (violations->entries->len >= MAX_DISTINCT) {
        message = THE_REST;
        if (count_repeat(violations, rule, message)) {
            return;
        }
    }

    entry = g_malloc(sizeof(*entry) + strlen(message) + 1);
    entry->rule = rule;
    entry->count = 1;
    strcpy(entry->message, message);
    g_ptr_array_add(violations->entries, entry);
    qemu_log_mask(mlx5_rules[rule].our_gap ? LOG_UNIMP : LOG_GUEST_ERROR,
                  "%s: %s [%s]\n", device, message, mlx5_rules[rule].name);
}

QList *mlx5_violations_list(const Mlx5Violations *violations)
{
    QList *list = qlist_new();

    for (unsigned i = 0; i < violations->entries->len; i++) {
        Violation *entry = violations->entries->pdata[i];
        QDict *item = qdict_new();

        qdict_put_str(item, "rule", mlx5_rules[entry->rule].name);
        qdict_put_str(item, "message", entry->message);
        qdict_put_int(item, "count", entry->count);
        qlist_append(list, item);
    }
    return list;
}
