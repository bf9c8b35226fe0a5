/*
 * mlx5emu: the switch, as a device
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qapi/visitor.h"
#include "qemu/cutils.h"
#include "qemu/module.h"
#include "qobject/qdict.h"
#include "hw/rdma/mlx5emu/core/rollback.h"
#include "hw/rdma/mlx5emu/switch/switch.h"

static QDict *describe_port(const SwitchPort *port)
{
    QDict *item = qdict_new();
    size_t queued = 0;

    for (int i = 0; i < SWITCH_LANES; i++) {
        queued += port->lanes[i].frames.frames.length;
    }
    qdict_put_bool(item, "up", port->up);
    qdict_put_int(item, "queued-frames", queued);
    for (int i = 0; i < SWITCH_COUNTER__MAX; i++) {
        qdict_put_int(item, switch_counter_name(i), port->counters[i]);
    }
    return item;
}

static void get_counters(Object *obj, Visitor *v, const char *name,
                         void *opaque, Error **errp)
{
    Switch *sw = SWITCH(obj);
    g_autoptr(QDict) all = qdict_new();
    QObject *value = QOBJECT(all);

    for (unsigned i = 0; i < sw->port_slots; i++) {
        g_autofree char *number = g_strdup_printf("%u", i);

        qdict_put(all, number, describe_port(&sw->ports[i]));
    }
    visit_type_any(v, name, &value, errp);
}

/* It is on no bus, so a machine's reset leaves it alone. */
static void switch_reset(Object *obj, ResetType type)
{
    Switch *sw = SWITCH(obj);

    sw->link->reset(sw);
    for (unsigned i = 0; i < sw->port_slots; i++) {
        switch_port_reset(&sw->ports[i]);
        sw->link->reconsider(&sw->ports[i]);
    }
}

static void describe_node(Switch *sw)
{
    sw->node = (IbNode) {
        .guid = sw->guid,
        .port_guid = sw->guid,
        .extended_speeds = IB_FDR_AND_EDR,
        .pkey_count = SWITCH_PKEYS,
        .sends_traps = true,
        .port_count = sw->port_count,
        .switch_attributes = switch_attributes,
    };
    strpadcpy((char *)sw->node.description, IB_NODE_DESC_BYTES, sw->description,
              '\0');
    for (unsigned i = 0; i < sw->port_slots; i++) {
        sw->ports[i].ib = (IbEndport) { .node = &sw->node, .number = i };
        if (i) {
            sw->node.ports[i - 1] = &sw->ports[i].ib;
        }
    }
}

static uint32_t shape_of(const Switch *sw)
{
    return sw->port_count << 1 | (sw->link == &switch_infiniband_link);
}

static void switch_realize(DeviceState *dev, Error **errp)
{
    Switch *sw = SWITCH(dev);
    bool infiniband = !g_strcmp0(sw->link_name, "ib");

    if (!infiniband && strcmp(sw->link_name ?: "eth", "eth")) {
        error_setg(errp, "link must be eth or ib");
        return;
    }
    if (!sw->port_count || sw->port_count > IB_MAX_SWITCH_PORTS) {
        error_setg(errp, "ports must be from 1 to %d", IB_MAX_SWITCH_PORTS);
        return;
    }
    if (infiniband && !sw->guid) {
        error_setg(errp, "an InfiniBand switch needs a guid of its own");
        return;
    }
    sw->description = sw->description ?: g_strdup(dev->id ?: TYPE_SWITCH);
    sw->link = infiniband ? &switch_infiniband_link : &switch_ethernet_link;
    sw->port_slots = sw->port_count + 1;
    sw->ports = g_new0(SwitchPort, sw->port_slots);
    if (infiniband) {
        sw->lane_map_count = sw->port_slots * sw->port_slots;
        sw->lane_maps = g_new(uint64_t, sw->lane_map_count);
    } else {
        sw->address_count = SWITCH_ADDRESSES;
        sw->addresses = g_new(SwitchAddress, sw->address_count);
    }
    hca_engine_init(&sw->engine);
    for (unsigned i = 0; i < sw->port_slots; i++) {
        switch_port_init(&sw->ports[i], sw, i);
    }
    describe_node(sw);
    device_cold_reset(dev);
}

static int switch_pre_save(void *opaque)
{
    Switch *sw = opaque;

    sw->shape = shape_of(sw);
    return 0;
}

static bool has_same_shape(void *opaque, int version_id)
{
    Switch *sw = opaque;

    return sw->shape == shape_of(sw);
}

static const VMStateDescription vmstate_address = {
    .name = "mlx5emu-switch/address",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT64(key, SwitchAddress),
        VMSTATE_INT64(seen_at, SwitchAddress),
        VMSTATE_UINT32(link_downs, SwitchAddress),
        VMSTATE_UINT8(port, SwitchAddress),
        VMSTATE_END_OF_LIST()
    },
};

static bool is_infiniband(void *opaque)
{
    return ((Switch *)opaque)->link == &switch_infiniband_link;
}

static const VMStateDescription vmstate_subnet = {
    .name = "mlx5emu-switch/subnet",
    .needed = is_infiniband,
    .fields = (const VMStateField[]) {
        VMSTATE_BUFFER(info, Switch),
        VMSTATE_BUFFER(unicast, Switch),
        VMSTATE_BUFFER_UNSAFE(multicast, Switch, 0,
                              sizeof_field(Switch, multicast)),
        VMSTATE_VARRAY_UINT32(lane_maps, Switch, lane_map_count, 0,
                              vmstate_info_uint64, uint64_t),
        VMSTATE_END_OF_LIST()
    },
};

static const VMStateDescription vmstate_state = {
    .name = "mlx5emu-switch",
    .pre_save = switch_pre_save,
    .fields = (const VMStateField[]) {
        VMSTATE_UINT32(shape, Switch),
        VMSTATE_VALIDATE("same link and ports", has_same_shape),
        VMSTATE_STRUCT_VARRAY_POINTER_UINT32(ports, Switch, port_slots,
                                             vmstate_switch_port, SwitchPort),
        VMSTATE_STRUCT_VARRAY_POINTER_UINT32(addresses, Switch, address_count,
                                             vmstate_address, SwitchAddress),
        VMSTATE_END_OF_LIST()
    },
    .subsections = (const VMStateDescription * const []) {
        &vmstate_subnet,
        NULL
    },
};

static const VMStateDescription vmstate_switch = {
    .name = "mlx5emu-switch",
    .fields = (const VMStateField[]) {
        VMSTATE_HCA_ALL_OR_NOTHING(vmstate_state),
        VMSTATE_END_OF_LIST()
    },
};

static const Property switch_properties[] = {
    DEFINE_PROP_STRING("link", Switch, link_name),
    DEFINE_PROP_UINT32("ports", Switch, port_count, 36),
    DEFINE_PROP_UINT64("guid", Switch, guid, 0),
    DEFINE_PROP_STRING("description", Switch, description),
};

static void switch_instance_init(Object *obj)
{
    ib_notes_init(&SWITCH(obj)->notes);
    ib_notes_add_properties(&SWITCH(obj)->notes, obj);
}

static void switch_instance_finalize(Object *obj)
{
    ib_notes_cleanup(&SWITCH(obj)->notes);
}

static void switch_class_init(ObjectClass *class, HcaClassData *data)
{
    DeviceClass *dc = DEVICE_CLASS(class);

    dc->desc = "Ethernet or InfiniBand switch, for " TYPE_SWITCH_CABLE;
    dc->realize = switch_realize;
    dc->vmsd = &vmstate_switch;
    dc->hotpluggable = false;
    RESETTABLE_CLASS(class)->phases.hold = switch_reset;
    set_bit(DEVICE_CATEGORY_NETWORK, dc->categories);
    device_class_set_props(dc, switch_properties);
    object_class_property_add(class, "counters", "any", get_counters, NULL,
                              NULL, NULL);
}

static const TypeInfo switch_types[] = {
    {
        .name = TYPE_SWITCH,
        .parent = TYPE_DEVICE,
        .instance_size = sizeof(Switch),
        .instance_init = switch_instance_init,
        .instance_finalize = switch_instance_finalize,
        .class_init = switch_class_init,
    },
};

DEFINE_TYPES(switch_types)
