/*
 * mlx5emu: the numbered objects that a driver creates
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/function.h"
#include "hw/rdma/mlx5emu/trace.h"

static HcaObjectTable *table_of(Mlx5Object *obj)
{
    return &obj->fn->objects[obj->class->type];
}

void *mlx5_object_new(Mlx5Function *fn, const Mlx5ObjectClass *class)
{
    Mlx5Object *obj = g_malloc0(class->size);

    obj->class = class;
    obj->fn = fn;
    fn->memory_used += class->size;
    return obj;
}

void mlx5_object_hold_events(Mlx5Object *obj, uint64_t events)
{
    if (events && !obj->held_events) {
        QTAILQ_INSERT_TAIL(&obj->fn->with_held_events, obj, held_link);
    }
    obj->held_events |= events;
}

void mlx5_object_release_events(Mlx5Object *obj, uint64_t events)
{
    if (obj->held_events && !(obj->held_events & ~events)) {
        QTAILQ_REMOVE(&obj->fn->with_held_events, obj, held_link);
    }
    obj->held_events &= ~events;
}

static void object_release(Mlx5Object *obj)
{
    if (obj->class->release) {
        obj->class->release(obj);
    }
    for (int i = 0; i < MLX5_MAX_LINKS && obj->links[i]; i++) {
        mlx5_object_link((void *)obj + obj->links[i], NULL);
    }
    mlx5_object_link(&obj->user_context, NULL);
}

static void object_free(Mlx5Object *obj)
{
    if (obj->number) {
        trace_mlx5emu_object_destroy(mlx5_object_type_name(obj->class->type),
                                     obj->number);
        hca_table_remove(table_of(obj), obj->number);
    }
    mlx5_object_release_events(obj, UINT64_MAX);
    obj->fn->memory_used -= obj->class->size + obj->extra_bytes;
    g_free(obj);
}

void mlx5_object_discard(Mlx5Object *obj)
{
    object_release(obj);
    object_free(obj);
}

Mlx5Rule mlx5_object_attach(Mlx5Object *obj)
{
    if (!mlx5_uid_is_kernels(obj->uid)) {
        mlx5_object_link(&obj->user_context,
                         mlx5_object_find(obj->fn, MLX5_OBJ_UCTX, obj->uid));
        if (!obj->user_context) {
            return mlx5_report_on(obj, RULE_OBJECT_UNKNOWN,
                                  "there is no uctx 0x%x", obj->uid);
        }
    }
    return mlx5_object_charge(obj, obj->extra_bytes) ?:
           (obj->class->attach ? obj->class->attach(obj) : MLX5_OK);
}

static Mlx5Rule object_admit(Mlx5Object *obj)
{
    HcaObjectTable *table = table_of(obj);

    if (table->count == table->capacity) {
        return mlx5_report_on(obj, RULE_OBJECT_LIMIT, "all %u are in use",
                              table->capacity);
    }
    return mlx5_object_attach(obj);
}

Mlx5Rule mlx5_object_add(Mlx5Object *obj)
{
    HcaObjectTable *table = table_of(obj);
    Mlx5Rule broken = object_admit(obj);

    if (broken) {
        mlx5_object_discard(obj);
        return broken;
    }

    if (obj->fn->awkward) {
        table->next = hca_prng_at(&obj->fn->prng, obj->class->type,
                                  table->next);
    }

    while (!mlx5_object_restore(obj, hca_table_next_number(table))) {
        /* It is not full. */
    }
    return MLX5_OK;
}

bool mlx5_object_restore(Mlx5Object *obj, uint32_t number)
{
    if (!hca_table_insert(table_of(obj), number, obj)) {
        return false;
    }
    obj->number = number;
    trace_mlx5emu_object_create(mlx5_object_type_name(obj->class->type),
                                number);
    return true;
}

Mlx5Rule mlx5_object_add_at(Mlx5Object *obj, uint32_t number)
{
    Mlx5Rule broken = mlx5_object_restore(obj, number)
        ? mlx5_object_attach(obj)
        : mlx5_report_on(obj, RULE_OBJECT_EXISTS, "0x%x is not a free number",
                         number);

    if (broken) {
        mlx5_object_discard(obj);
    }
    return broken;
}

Mlx5Rule mlx5_object_destroy(Mlx5Object *obj)
{
    if (obj->users) {
        return mlx5_report_on(obj, RULE_OBJECT_IN_USE,
                              "destroyed while it has %u users", obj->users);
    }
    mlx5_object_discard(obj);
    return MLX5_OK;
}

/* Linux makes the objects of these types for itself and for its users alike. */
static bool is_shared(const Mlx5Object *obj)
{
    Mlx5ObjectType type = obj->class->type;

    return obj->uid == MLX5_SHARED_RESOURCE_UID ||
           (!obj->uid && (type == MLX5_OBJ_EQ || type == MLX5_OBJ_XRCD ||
                          type == MLX5_OBJ_Q_COUNTER));
}

Mlx5Rule mlx5_object_require(Mlx5Object *user, Mlx5ObjectType type,
                             uint32_t number)
{
    Mlx5Object *target = mlx5_object_find(user->fn, type, number);

    if (!target) {
        return mlx5_report_on(user, RULE_OBJECT_UNKNOWN, "there is no %s 0x%x",
                              mlx5_object_type_name(type), number);
    }
    if (!mlx5_uid_is_kernels(user->uid) && target->uid != user->uid &&
        !is_shared(target)) {
        return mlx5_report_on(user, RULE_OBJECT_OWNER, "%s 0x%x belongs to "
                              "uid 0x%x, not to uid 0x%x",
                              mlx5_object_type_name(type), number, target->uid,
                              user->uid);
    }
    return MLX5_OK;
}

Mlx5Rule mlx5_object_need_kernel(Mlx5Object *obj, const char *what, bool wanted)
{
    if (wanted && !mlx5_uid_is_kernels(obj->uid)) {
        return mlx5_report_on(obj, RULE_USER_PRIVILEGE, "%s is for the kernel, "
                              "not for uid 0x%x", what, obj->uid);
    }
    return MLX5_OK;
}

void mlx5_object_link(void *link, void *target)
{
    Mlx5Object **pointer = link;

    if (*pointer) {
        (*pointer)->users--;
    }
    *pointer = target;
    if (*pointer) {
        (*pointer)->users++;
    }
}

Mlx5Rule mlx5_object_use(Mlx5Object *user, void *link, Mlx5ObjectType type,
                         uint32_t number)
{
    Mlx5Rule broken = mlx5_object_require(user, type, number);
    size_t offset = link - (void *)user, i = 0;

    while (i < MLX5_MAX_LINKS && user->links[i] && user->links[i] != offset) {
        i++;
    }
    assert(i < MLX5_MAX_LINKS && offset < MIN(user->class->size, UINT16_MAX));
    if (!broken) {
        user->links[i] = offset;
        mlx5_object_link(link, mlx5_object_find(user->fn, type, number));
    }
    return broken;
}

void mlx5_object_set_charge(Mlx5Object *obj, uint64_t bytes)
{
    obj->fn->memory_used += bytes - obj->extra_bytes;
    obj->extra_bytes = bytes;
}

Mlx5Rule mlx5_object_charge(Mlx5Object *obj, uint64_t bytes)
{
    if (obj->fn->memory_used - obj->extra_bytes + bytes >
        mlx5_memory_limit(obj->fn)) {
        return mlx5_report_on(obj, RULE_MEMORY_LIMIT,
                              "the adapter's memory is used up");
    }
    mlx5_object_set_charge(obj, bytes);
    return MLX5_OK;
}

static void object_table_close(Mlx5Function *fn, Mlx5ObjectType type)
{
    Mlx5Object *obj;

    /* Two passes, because objects of one type can be linked to each other. */
    MLX5_FOREACH_OBJECT(obj, fn, type) {
        object_release(obj);
    }
    MLX5_FOREACH_OBJECT(obj, fn, type) {
        object_free(obj);
    }
    hca_table_close(&fn->objects[type]);
}

void mlx5_object_tables_close(Mlx5Function *fn)
{
    for (int type = MLX5_OBJ__MAX - 1; type > MLX5_OBJ_NONE; type--) {
        object_table_close(fn, type);
    }
}
