/*
 * mlx5emu: the live objects and the capabilities, for QMP
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qobject/qdict.h"
#include "hw/rdma/mlx5emu/diag/inspect/inspect.h"

static QDict *append_identity(QList *list, Mlx5Object *obj)
{
    QDict *item = qdict_new();

    qdict_put_str(item, "function", obj->fn->name);
    qdict_put_str(item, "type", mlx5_object_type_name(obj->class->type));
    qdict_put_int(item, "number", obj->number);
    qlist_append(list, item);
    return item;
}

static char *describe_owner(Mlx5Object *obj)
{
    Mlx5Object *owner = mlx5_object_owner(obj);

    return owner ? g_strdup_printf("%s 0x%x",
                                   mlx5_object_type_name(owner->class->type),
                                   owner->number)
                 : g_strdup("function");
}

static void append_object(QList *list, Mlx5Object *obj)
{
    QDict *item = append_identity(list, obj);
    g_autofree char *owner = describe_owner(obj);

    qdict_put_str(item, "state", obj->class->state_name
                                 ? obj->class->state_name(obj) : "allocated");
    qdict_put_str(item, "owner", owner);
    qdict_put_int(item, "uid", obj->uid);
    qdict_put_int(item, "users", obj->users);
}

static void append_queue(QList *list, Mlx5Object *obj)
{
    if (obj->class->counters) {
        Mlx5QueueCounters *counters = mlx5_queue_counters(obj);
        QDict *item = append_identity(list, obj);

        qdict_put_int(item, "sends", counters->sends);
        qdict_put_int(item, "receives", counters->receives);
        qdict_put_int(item, "completions", counters->completions);
        qdict_put_int(item, "errors", counters->errors);
        qdict_put_int(item, "events", counters->events);
    }
}

static QList *list_all(Mlx5Function *pf, void (*append)(QList *, Mlx5Object *))
{
    QList *list = qlist_new();
    Mlx5Object *obj;

    MLX5_FOREACH_FUNCTION(fn, pf) {
        for (int type = 0; type < MLX5_OBJ__MAX; type++) {
            MLX5_FOREACH_OBJECT(obj, fn, type) {
                append(list, obj);
            }
        }
    }
    return list;
}

QList *mlx5_inspect_objects(Mlx5Function *pf)
{
    return list_all(pf, append_object);
}

QList *mlx5_inspect_queues(Mlx5Function *pf)
{
    return list_all(pf, append_queue);
}

static void put_traffic(QDict *item, const char *frames, const char *octets,
                        const Mlx5TrafficCounters *counters)
{
    for (int kind = 0; kind < MLX5_TRAFFIC__MAX; kind++) {
        qdict_put_int(item, frames, qdict_get_try_int(item, frames, 0) +
                                    counters->packets[kind]);
        qdict_put_int(item, octets, qdict_get_try_int(item, octets, 0) +
                                    counters->octets[kind]);
    }
}

QDict *mlx5_inspect_functions(Mlx5Function *pf)
{
    QDict *all = qdict_new();

    MLX5_FOREACH_FUNCTION(fn, pf) {
        QDict *item = qdict_new();

        MLX5_FOREACH_VPORT(vport, fn) {
            put_traffic(item, "tx-frames", "tx-octets", &vport->sent);
            put_traffic(item, "rx-frames", "rx-octets", &vport->received);
        }
        qdict_put_int(item, "pages", fn->pages.count);
        qdict_put_int(item, "memory", fn->memory_used);
        qdict_put(all, fn->name, item);
    }
    return all;
}

static QDict *describe_capability(const Mlx5Caps *caps, const Mlx5CapPage *page,
                                  const Mlx5Capability *cap)
{
    g_autofree char *name = mlx5_cap_name(cap->field);
    QDict *item = qdict_new();

    qdict_put_str(item, "name", name);
    qdict_put_str(item, "page", page->name);
    qdict_put_bool(item, "writable", cap->writable);
    if (mlx5_advertised_page(caps, page->type)) {
        qdict_put_int(item, "maximum", mlx5_get(caps->maximum, cap->field));
        qdict_put_int(item, "current", mlx5_get(caps->current, cap->field));
    }
    return item;
}

QList *mlx5_inspect_capabilities(const Mlx5Caps *caps)
{
    QList *list = qlist_new();

    for (const Mlx5CapPage *page = mlx5_cap_pages; page->bytes; page++) {
        MLX5_FOREACH_CAPABILITY(cap) {
            if (mlx5_cap_is_in(cap, page)) {
                qlist_append(list, describe_capability(caps, page, cap));
            }
        }
    }
    return list;
}
