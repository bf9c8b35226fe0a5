/*
 * mlx5emu: live state, for QMP
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/check/inspect.h"

QList *mlx5_inspect_objects(Mlx5Function *fn)
{
    QList *list = qlist_new();
    Mlx5Object *obj;

    for (int type = 0; type < MLX5_OBJ__MAX; type++) {
        MLX5_FOREACH_OBJECT(obj, fn, type) {
            QDict *item = qdict_new();

            qdict_put_str(item, "type", mlx5_object_type_name(type));
            qdict_put_int(item, "number", obj->number);
            if (obj->class->state_name) {
                qdict_put_str(item, "state", obj->class->state_name(obj));
            }
            qlist_append(list, item);
        }
    }
    return list;
}

QDict *mlx5_inspect_counters(const Mlx5Port *port)
{
    QDict *counters = qdict_new(), *of_port = qdict_new();

    for (int i = 0; i < MLX5_PORT_COUNTER__MAX; i++) {
        qdict_put_int(of_port, mlx5_port_counter_name(i), port->counters[i]);
    }
    qdict_put(counters, "port", of_port);
    return counters;
}
