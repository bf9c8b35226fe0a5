/*
 * mlx5emu: the device's QOM properties
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qapi/visitor.h"
#include "system/cpus.h"
#include "system/runstate.h"
#include "hw/rdma/mlx5emu/check/inspect.h"
#include "hw/rdma/mlx5emu/device.h"

static const QEnumLookup check_modes = {
    .array = (const char *const[]) {
        [MLX5_CHECK_WARN] = "warn",
        [MLX5_CHECK_STOP] = "stop",
        [MLX5_CHECK_OFF] = "off",
    },
    .size = MLX5_CHECK__MAX,
};

static void take_report(Mlx5Function *fn, const Mlx5Report *report)
{
    Mlx5State *s = MLX5EMU(fn->pci);

    if (mlx5_violations_add(&s->violations, DEVICE(s)->id ?: TYPE_MLX5EMU,
                            report) &&
        s->check == MLX5_CHECK_STOP && runstate_is_running()) {
        /* Not vm_stop(), which would call back into us from within a step */
        qemu_system_vmstop_request_prepare();
        qemu_system_vmstop_request(RUN_STATE_PAUSED);
        cpu_stop_current();
    }
}

void mlx5_set_check_mode(Mlx5State *s, Mlx5CheckMode mode)
{
    s->check = mode;
    s->fw.fn.on_report = mode == MLX5_CHECK_OFF ? NULL : take_report;
}

static int get_check(Object *obj, Error **errp)
{
    return MLX5EMU(obj)->check;
}

static void set_check(Object *obj, int value, Error **errp)
{
    mlx5_set_check_mode(MLX5EMU(obj), value);
}

static void get_capability(Object *obj, Visitor *v, const char *name,
                           void *opaque, Error **errp)
{
    const Mlx5Capability *cap = opaque;
    uint32_t value = mlx5_get(MLX5EMU(obj)->fw.fn.caps.configured, cap->field);

    visit_type_uint32(v, name, &value, errp);
}

static void set_capability(Object *obj, Visitor *v, const char *name,
                           void *opaque, Error **errp)
{
    const Mlx5Capability *cap = opaque;
    g_autofree char *possible = mlx5_cap_describe(cap);
    uint32_t value;

    if (DEVICE(obj)->realized) {
        error_setg(errp, "%s can only be set when the device is made", name);
        return;
    }
    if (!visit_type_uint32(v, name, &value, errp)) {
        return;
    }
    if (!mlx5_cap_is_possible(cap, value)) {
        error_setg(errp, "%s cannot be %u: the device can honour %s", name,
                   value, possible);
        return;
    }
    mlx5_set(MLX5EMU(obj)->fw.fn.caps.configured, cap->field, value);
}

static void add_capability(ObjectClass *class, const Mlx5Capability *cap)
{
    g_autofree char *field = mlx5_cap_name(cap->field);
    g_autofree char *name = g_strconcat("cap-", field, NULL);
    g_autofree char *possible = mlx5_cap_describe(cap);
    g_autofree char *description = g_strdup_printf("Capability %s: %s", field,
                                                   possible);

    g_strdelimit(name, "_", '-');
    object_property_set_default_uint(
        object_class_property_add(class, name, "uint32", get_capability,
                                  set_capability, NULL, (void *)cap),
        cap->most);
    object_class_property_set_description(class, name, description);
}

static QObject *view_violations(Mlx5State *s)
{
    return QOBJECT(mlx5_violations_list(&s->violations));
}

static QObject *view_objects(Mlx5State *s)
{
    return QOBJECT(mlx5_inspect_objects(&s->fw.fn));
}

static QObject *view_counters(Mlx5State *s)
{
    QDict *all = qdict_new(), *port = qdict_new(), *faults = qdict_new();

    for (int i = 0; i < MLX5_PORT_COUNTER__MAX; i++) {
        qdict_put_int(port, mlx5_port_counter_name(i), s->port.counters[i]);
    }
    for (int i = 0; i < MLX5_FAULT__MAX; i++) {
        qdict_put_int(faults, mlx5_fault_names.array[i], s->faults.fired[i]);
    }
    qdict_put(all, "port", port);
    qdict_put(all, "queues", mlx5_inspect_queues(&s->fw.fn));
    qdict_put(all, "faults", faults);
    qdict_put_int(all, "memory", s->fw.fn.memory_used);
    return QOBJECT(all);
}

static QObject *view_faults(Mlx5State *s)
{
    return QOBJECT(mlx5_faults_list(&s->faults));
}

typedef QObject *ViewFn(Mlx5State *s);

static void get_view(Object *obj, Visitor *v, const char *name, void *opaque,
                     Error **errp)
{
    QObject *value = ((ViewFn *)opaque)(MLX5EMU(obj));

    visit_type_any(v, name, &value, errp);
    qobject_unref(value);
}

static void set_inject(Object *obj, Visitor *v, const char *name, void *opaque,
                       Error **errp)
{
    QObject *request;

    if (visit_type_any(v, name, &request, errp)) {
        mlx5_inject(MLX5EMU(obj), request, errp);
        qobject_unref(request);
    }
}

static void set_violations(Object *obj, Visitor *v, const char *name,
                           void *opaque, Error **errp)
{
    QObject *value;
    QList *list;

    if (!visit_type_any(v, name, &value, errp)) {
        return;
    }
    list = qobject_to(QList, value);
    if (list && qlist_empty(list)) {
        mlx5_violations_clear(&MLX5EMU(obj)->violations);
    } else {
        error_setg(errp, "violations can only be set to []");
    }
    qobject_unref(value);
}

static const Property plain_properties[] = {
    DEFINE_NIC_PROPERTIES(Mlx5State, conf),
    DEFINE_PROP_UINT32("min-ack-timeout", Mlx5State, min_ack_timeout_ms, 250),
    DEFINE_PROP_UINT32("command-timeout", Mlx5State, fw.command_timeout_ms,
                       60000),
    DEFINE_PROP_STRING("pcap", Mlx5State, pcap),
    DEFINE_PROP_BOOL("awkward", Mlx5State, fw.fn.awkward, false),
    DEFINE_PROP_UINT64("seed", Mlx5State, fw.fn.chance.seed, 0),
};

static const struct {
    const char *name;
    const char *text;
} descriptions[] = {
    { "min-ack-timeout",
      "Shortest wait for an RC acknowledgement, in milliseconds" },
    { "command-timeout",
      "How long the driver is told to wait for a command, in milliseconds" },
    { "pcap", "File to capture the port's frames in, loopback included" },
    { "awkward", "Behave in legal ways that drivers seldom see" },
    { "seed", "Decides the awkward choices, and faults with a percentage" },
    { "check", "At a driver's mistake: warn, stop (pause the VM) or off" },
    { "inject", "Faults to inject, such as command-error:command=ALLOC_PD" },
    { "violations", "What the driver did wrong, oldest first; [] clears it" },
    { "objects", "The driver's live objects (read-only)" },
    { "counters", "Port, queue, drop and fault counters (read-only)" },
};

void mlx5_add_properties(ObjectClass *class)
{
    device_class_set_props(DEVICE_CLASS(class), plain_properties);
    object_class_property_add_enum(class, "check", "Mlx5CheckMode",
                                   &check_modes, get_check, set_check);
    object_class_property_add(class, "inject", "any", get_view, set_inject,
                              NULL, view_faults);
    object_class_property_add(class, "violations", "any", get_view,
                              set_violations, NULL, view_violations);
    object_class_property_add(class, "objects", "any", get_view, NULL, NULL,
                              view_objects);
    object_class_property_add(class, "counters", "any", get_view, NULL, NULL,
                              view_counters);
    for (int i = 0; i < ARRAY_SIZE(descriptions); i++) {
        object_class_property_set_description(class, descriptions[i].name,
                                              descriptions[i].text);
    }
    MLX5_FOREACH_CAPABILITY(cap) {
        add_capability(class, cap);
    }
}
