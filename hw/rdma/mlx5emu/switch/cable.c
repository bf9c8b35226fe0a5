/*
 * mlx5emu: a cable in a switch's port, as a device
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qapi/qapi-builtin-visit.h"
#include "qapi/string-input-visitor.h"
#include "qapi/string-output-visitor.h"
#include "qemu/cutils.h"
#include "qemu/module.h"
#include "hw/rdma/mlx5emu/core/rollback.h"
#include "hw/rdma/mlx5emu/switch/switch.h"

#define LAST_VLAN   (SWITCH_VLANS - 2)

typedef enum SettingKind { NUMBER, SIZE, SWITCHED } SettingKind;

static const struct Setting {
    const char *name;
    SettingKind kind;
    uint64_t initial, least, most;
    const char *description;
} settings[SWITCH_SETTING__MAX] = {
    [SWITCH_PLUGGED] = { "plugged", SWITCHED, 1, 0, 1, "off pulls it" },
    [SWITCH_RATE] = {
        "rate", NUMBER, 0, 0, 1000000, "Mb/s that the port sends; 0 for any",
    },
    [SWITCH_BUFFER] = {
        "buffer", SIZE, 2 * MiB, 1, SWITCH_MAX_BUFFER, "Room in each lane",
    },
    [SWITCH_ECN] = {
        "ecn", SIZE, 0, 0, SWITCH_MAX_BUFFER,
        "Mark frames that find this much in their lane; 0 for never",
    },
    [SWITCH_PFC] = {
        "pfc", NUMBER, 0, 0, UINT8_MAX, "A bit for each priority with PFC",
    },
    [SWITCH_PAUSE] = { "pause", SWITCHED, 0, 0, 1, "Send plain pauses" },
    [SWITCH_VLAN] = {
        "vlan", NUMBER, 1, 0, LAST_VLAN, "The untagged VLAN; 0 for none",
    },
    [SWITCH_LOSS] = { "loss", NUMBER, 0, 0, 100, "Percent of frames to lose" },
};

bool switch_cable_loses(SwitchPort *port, const NetFrame *frame)
{
    uint64_t percent = switch_setting(port, SWITCH_LOSS);

    return percent &&
           hca_prng_next(&port->cable->prng, HCA_PRNG_FAULTS) % 100 < percent &&
           !switch_lose(port, frame, SWITCH_DROP_INJECTED,
                        "the cable has lost it");
}

static void reconsider(SwitchCable *cable)
{
    SwitchPort *port = cable->port;

    if (port) {
        port->sw->link->reconsider(port);
    }
    if (port && port->peer) {
        port->sw->link->reconsider(port->peer);
    }
}

static bool visit_setting(Visitor *v, const char *name, SettingKind kind,
                          uint64_t *value, Error **errp)
{
    bool on = *value, visited;

    if (kind != SWITCHED) {
        return kind == SIZE ? visit_type_size(v, name, value, errp)
                            : visit_type_uint64(v, name, value, errp);
    }
    visited = visit_type_bool(v, name, &on, errp);
    *value = on;
    return visited;
}

static void get_setting(Object *obj, Visitor *v, const char *name, void *opaque,
                        Error **errp)
{
    const struct Setting *setting = opaque;

    visit_setting(v, name, setting->kind,
                  &SWITCH_CABLE(obj)->settings[setting - settings], errp);
}

static bool is_allowed(const struct Setting *setting, uint64_t value)
{
    return value >= setting->least && value <= setting->most;
}

static void set_setting(Object *obj, Visitor *v, const char *name, void *opaque,
                        Error **errp)
{
    const struct Setting *setting = opaque;
    uint64_t value = 0;

    if (!visit_setting(v, name, setting->kind, &value, errp)) {
        return;
    }
    if (!is_allowed(setting, value)) {
        error_setg(errp, "%s must be from %" PRIu64 " to %" PRIu64, name,
                   setting->least, setting->most);
        return;
    }
    SWITCH_CABLE(obj)->settings[setting - settings] = value;
    reconsider(SWITCH_CABLE(obj));
}

static char *get_tagged(Object *obj, Error **errp)
{
    g_autoptr(uint16List) vlans = NULL;
    char *text;
    Visitor *v = string_output_visitor_new(false, &text);

    for (unsigned vlan = LAST_VLAN; vlan; vlan--) {
        if (SWITCH_CABLE(obj)->tagged[vlan / 8] & BIT(vlan % 8)) {
            QAPI_LIST_PREPEND(vlans, vlan);
        }
    }
    visit_type_uint16List(v, NULL, &vlans, &error_abort);
    visit_complete(v, &text);
    visit_free(v);
    return text;
}

static void set_tagged(Object *obj, const char *text, Error **errp)
{
    uint8_t tagged[SWITCH_VLANS / 8] = { 0 };
    g_autoptr(uint16List) vlans = NULL;
    Visitor *v = string_input_visitor_new(text);
    bool valid = visit_type_uint16List(v, NULL, &vlans, NULL);
    const uint16List *item;

    visit_free(v);
    for (item = vlans; item && valid; item = item->next) {
        valid = item->value && item->value <= LAST_VLAN;
        tagged[item->value % SWITCH_VLANS / 8] |= BIT(item->value % 8);
    }
    if (valid) {
        memcpy(SWITCH_CABLE(obj)->tagged, tagged, sizeof(tagged));
    } else {
        error_setg(errp, "tagged must list VLANs from 1 to %d, as in 5,10-20",
                   LAST_VLAN);
    }
}

static char *get_netdev_state(Object *obj, Error **errp)
{
    const NetWire *wire = &SWITCH_CABLE(obj)->wire;
    const NetClientState *netdev = wire->nic ? net_wire_client(wire)->peer
                                             : NULL;

    return g_strdup(netdev ? netdev->info_str : "");
}

static bool wire_receive(NetWire *wire, const uint8_t *buf, size_t len)
{
    SwitchCable *cable = container_of(wire, SwitchCable, wire);

    /* It can come before the port's task has seen the connection. */
    switch_port_watch_netdev(cable->port);
    return switch_port_receive(cable->port, buf, len);
}

static void wire_has_room(NetWire *wire)
{
    hca_task_schedule(&container_of(wire, SwitchCable, wire)->port->task);
}

static void wire_link_changed(NetWire *wire)
{
    SwitchPort *port = container_of(wire, SwitchCable, wire)->port;

    /* A stream can be connected again before the task runs. */
    if (runstate_is_running()) {
        switch_port_watch_netdev(port);
    }
    hca_task_schedule(&port->task);
}

static SwitchPort *free_port(Switch *sw, unsigned number, Error **errp)
{
    SwitchPort *port = sw ? switch_external_port(sw, number) : NULL;

    if (!sw) {
        error_setg(errp, "it needs a switch");
    } else if (!port) {
        error_setg(errp, "%s has ports 1 to %u, and no port %u",
                   sw->description, sw->port_count, number);
    } else if (port->cable) {
        error_setg(errp, "port %u of %s has a cable already", number,
                   sw->description);
    } else {
        return port;
    }
    return NULL;
}

static SwitchPort *other_switch_port(SwitchCable *cable, SwitchPort *port,
                                     Error **errp)
{
    SwitchPort *peer = free_port(cable->to, cable->to_port, errp);

    if (peer && (peer == port || cable->to->link != cable->sw->link)) {
        error_setg(errp, "it must lead to another port with the same link");
        return NULL;
    }
    return peer;
}

static SwitchPort *built_in_port(SwitchCable *cable, Error **errp)
{
    IbNode *node = &cable->node;

    if (cable->sw->link != &switch_infiniband_link) {
        error_setg(errp, "only InfiniBand has built-in nodes");
        return NULL;
    }
    if (!cable->node_port || cable->node_port > node->port_count ||
        node->port_count > IB_MAX_SWITCH_PORTS) {
        error_setg(errp, "node-port must be from 1 to node-ports, and that at "
                   "most %d", IB_MAX_SWITCH_PORTS);
        return NULL;
    }
    cable->end_count = 1;
    cable->end = g_new0(SwitchPort, 1);
    switch_port_init(cable->end, cable->sw, cable->node_port);
    cable->end->ib = (IbEndport) { .node = node, .number = cable->node_port };
    node->ports[cable->node_port - 1] = &cable->end->ib;
    node->extended_speeds = IB_FDR_AND_EDR;
    node->pkey_count = SWITCH_PKEYS;
    strpadcpy((char *)node->description, IB_NODE_DESC_BYTES,
              cable->node_description ?: "mlx5emu end node", '\0');
    switch_port_reset(cable->end);
    return cable->end;
}

static void cable_realize(DeviceState *dev, Error **errp)
{
    static const NetWireOps wire_ops = {
        wire_receive, wire_has_room, wire_link_changed,
    };
    SwitchCable *cable = SWITCH_CABLE(dev);
    SwitchPort *port = free_port(cable->sw, cable->port_number, errp), *peer;

    if (!port) {
        return;
    }
    if (!!cable->conf.peers.ncs[0] + !!cable->to + !!cable->node.guid != 1) {
        error_setg(errp, "its other end must be one of netdev, to and "
                   "node-guid");
        return;
    }
    if (cable->conf.peers.ncs[0]) {
        memcpy(cable->conf.macaddr.a, port->mac, ETH_ALEN);
        net_wire_init(&cable->wire, &wire_ops, &cable->conf, dev, dev->id);
    } else {
        peer = cable->to ? other_switch_port(cable, port, errp)
                         : built_in_port(cable, errp);
        if (!peer) {
            return;
        }
        port->peer = peer;
        peer->peer = port;
        peer->cable = cable;
    }
    cable->port = port;
    port->cable = cable;
    reconsider(cable);
}

static void cable_init(Object *obj)
{
    for (int i = 0; i < SWITCH_SETTING__MAX; i++) {
        SWITCH_CABLE(obj)->settings[i] = settings[i].initial;
    }
    set_tagged(obj, "1-4094", &error_abort);
}

static bool settings_are_allowed(void *opaque, int version_id)
{
    SwitchCable *cable = opaque;

    for (int i = 0; i < SWITCH_SETTING__MAX; i++) {
        if (!is_allowed(&settings[i], cable->settings[i])) {
            return false;
        }
    }
    return true;
}

static const VMStateDescription vmstate_state = {
    .name = "mlx5emu-cable",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT64_ARRAY(settings, SwitchCable, SWITCH_SETTING__MAX),
        VMSTATE_VALIDATE("settings are allowed", settings_are_allowed),
        VMSTATE_BUFFER(tagged, SwitchCable),
        VMSTATE_UINT32(prng.draws[HCA_PRNG_FAULTS], SwitchCable),
        VMSTATE_BOOL(connected, SwitchCable),
        VMSTATE_STRUCT_VARRAY_POINTER_UINT32(end, SwitchCable, end_count,
                                             vmstate_switch_port, SwitchPort),
        VMSTATE_END_OF_LIST()
    },
};

static const VMStateDescription vmstate_cable = {
    .name = "mlx5emu-cable",
    .fields = (const VMStateField[]) {
        VMSTATE_HCA_ALL_OR_NOTHING(vmstate_state),
        VMSTATE_END_OF_LIST()
    },
};

static const Property cable_properties[] = {
    DEFINE_PROP_LINK("switch", SwitchCable, sw, TYPE_SWITCH, Switch *),
    DEFINE_PROP_UINT8("port", SwitchCable, port_number, 0),
    DEFINE_PROP_UINT64("seed", SwitchCable, prng.seed, 0),
    DEFINE_PROP_NETDEV("netdev", SwitchCable, conf.peers),
    DEFINE_PROP_LINK("to", SwitchCable, to, TYPE_SWITCH, Switch *),
    DEFINE_PROP_UINT8("to-port", SwitchCable, to_port, 0),
    DEFINE_PROP_UINT64("node-guid", SwitchCable, node.guid, 0),
    DEFINE_PROP_UINT64("node-port-guid", SwitchCable, node.port_guid, 0),
    DEFINE_PROP_STRING("node-description", SwitchCable, node_description),
    DEFINE_PROP_UINT8("node-ports", SwitchCable, node.port_count, 1),
    DEFINE_PROP_UINT8("node-port", SwitchCable, node_port, 1),
};

static void cable_class_init(ObjectClass *class, HcaClassData *data)
{
    static const char *const types[] = {
        [NUMBER] = "uint64", [SIZE] = "size", [SWITCHED] = "bool",
    };
    DeviceClass *dc = DEVICE_CLASS(class);

    dc->desc = "Cable in a port of an " TYPE_SWITCH;
    dc->realize = cable_realize;
    dc->vmsd = &vmstate_cable;
    dc->hotpluggable = false;
    set_bit(DEVICE_CATEGORY_NETWORK, dc->categories);
    device_class_set_props(dc, cable_properties);
    for (int i = 0; i < SWITCH_SETTING__MAX; i++) {
        object_class_property_add(class, settings[i].name,
                                  types[settings[i].kind], get_setting,
                                  set_setting, NULL, (void *)&settings[i]);
        object_class_property_set_description(class, settings[i].name,
                                              settings[i].description);
    }
    object_class_property_add_str(class, "netdev-state", get_netdev_state,
                                  NULL);
    object_class_property_add_str(class, "tagged", get_tagged, set_tagged);
    object_class_property_set_description(class, "tagged",
                                          "The other VLANs, as in 5,10-20");
}

static const TypeInfo cable_types[] = {
    {
        .name = TYPE_SWITCH_CABLE,
        .parent = TYPE_DEVICE,
        .instance_size = sizeof(SwitchCable),
        .instance_init = cable_init,
        .class_init = cable_class_init,
    },
};

DEFINE_TYPES(cable_types)
