/*
 * mlx5emu: the objects in a migration stream
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "migration/qemu-file-types.h"
#include "hw/rdma/mlx5emu/mlx5/rdma/eq.h"

/*
 * In the stream, each type that has ever had an object is its name, a cursor,
 * a count, and that many objects, each behind its number, its uid and, from
 * format 2 on, its held events. An empty name ends the list. So later versions
 * can add types.
 */
static int save_type(QEMUFile *f, Mlx5Function *fn, Mlx5ObjectType type)
{
    const VMStateDescription *vmsd = mlx5_object_types[type].class->vmsd;
    const char *name = mlx5_object_type_name(type);
    Mlx5Object *obj;

    qemu_put_byte(f, strlen(name));
    qemu_put_buffer(f, (const uint8_t *)name, strlen(name));
    qemu_put_be32(f, fn->objects[type].next);
    qemu_put_be32(f, fn->objects[type].count);
    MLX5_FOREACH_OBJECT(obj, fn, type) {
        qemu_put_be32(f, obj->number);
        qemu_put_be16(f, obj->uid);
        qemu_put_be64(f, obj->held_events);
        if (vmsd && !hca_vmstate_save(f, vmsd, obj, NULL)) {
            return -EINVAL;
        }
    }
    return 0;
}

static int objects_save(QEMUFile *f, void *opaque, size_t size,
                        const VMStateField *field, JSONWriter *vmdesc)
{
    Mlx5Function *fn = opaque;
    int ret = 0;

    for (int type = 0; type < MLX5_OBJ__MAX && !ret; type++) {
        if (fn->objects[type].next || fn->objects[type].count) {
            ret = save_type(f, fn, type);
        }
    }
    qemu_put_byte(f, 0);
    return ret;
}

static bool load_objects(QEMUFile *f, Mlx5Function *fn, Mlx5ObjectType type)
{
    const Mlx5ObjectClass *class = mlx5_object_types[type].class;
    Mlx5Object *obj;

    fn->objects[type].next = qemu_get_be32(f);
    for (uint32_t count = qemu_get_be32(f); count; count--) {
        uint32_t number = qemu_get_be32(f);

        obj = mlx5_object_new(fn, class);
        obj->uid = qemu_get_be16(f);
        if (fn->stream_format >= 2) {
            mlx5_object_hold_events(obj, qemu_get_be64(f));
        }
        if (!mlx5_events_suit(obj, obj->held_events) ||
            !mlx5_object_restore(obj, number)) {
            mlx5_object_discard(obj);
            return false;
        }
        if (class->vmsd && !hca_vmstate_load(f, class->vmsd, obj)) {
            return false;
        }

        /* At once where we can, as that is what bounds its memory */
        if (!class->names_its_kind && mlx5_object_attach(obj)) {
            return false;
        }
    }
    MLX5_FOREACH_OBJECT(obj, fn, type) {
        if (class->names_its_kind && mlx5_object_attach(obj)) {
            return false;
        }
    }
    return true;
}

static bool load_types(QEMUFile *f, Mlx5Function *fn)
{
    Mlx5ObjectType type = MLX5_OBJ_NONE;
    char name[UINT8_MAX + 1];
    size_t len;

    while ((len = qemu_get_byte(f))) {
        name[qemu_get_buffer(f, (uint8_t *)name, len)] = '\0';
        do {
            if (++type == MLX5_OBJ__MAX) {
                return false;
            }
        } while (strcmp(name, mlx5_object_type_name(type)));

        if (!load_objects(f, fn, type)) {
            return false;
        }
    }
    return true;
}

static int objects_load(QEMUFile *f, void *opaque, size_t size,
                        const VMStateField *field)
{
    Mlx5Function *fn = opaque;

    if (fn->state == MLX5_HCA_RUNNING) {
        mlx5_objects_open(fn);
    }
    return load_types(f, fn) ? 0 : -EINVAL;
}

const VMStateInfo vmstate_info_mlx5_objects = {
    .name = "mlx5emu-objects",
    .get = objects_load,
    .put = objects_save,
};
