/*
 * mlx5emu: fuzzer: switches, in place of the adapter
 *
 * Here an event, a setting (OP_FAULT, as NAME=VALUE) and a migration start with
 * a byte that chooses a cable or a device.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/qdev-core.h"
#include "qom/qom-qobject.h"
#include "system/cpu-timers.h"
#include "cable.h"
#include "machine.h"
#include "ops.h"
#include "snapshot.h"
#include "switches.h"

/* Cables 0 to 2 are in "ib", and 3 to 5 in "eth". */
#define CABLES      6
#define ETHERNET    3

enum { SWITCH_LID = 5, FAR_LID, NODE_LID, GROUP = 0xc000 };

#define OTHER_DEVICES \
    "-device mlx5emu-switch,id=far,link=ib,guid=2,ports=2 " \
    "-device mlx5emu-cable,id=trunk,switch=ib,port=4,to=far,to-port=1 " \
    "-device mlx5emu-cable,id=node,switch=far,port=2,node-guid=3 " \
    "-device mlx5emu-cable,id=loop,switch=eth,port=4,to=eth,to-port=5," \
    "plugged=off"

static const char *const names[] = {
    "c0", "c1", "c2", "c3", "c4", "c5", "trunk", "node", "loop", "ib", "far",
    "eth",
};

enum { TRUNK = CABLES, NODE, LOOP, FIRST_SWITCH };

static struct {
    DeviceState *dev;
    GByteArray *stream;
} devices[ARRAY_SIZE(names)];

static QMlx5 owner;             /* of the frames that seeds are made of */
static GByteArray *recording;
static int64_t start_time;
static bool tampered;

static void run_event(Op *op)
{
    unsigned which = op_take(op, 1);
    Event event = op_take(op, 1) % EVENT__MAX;
    Object *sw = OBJECT(devices[FIRST_SWITCH + which % 3].dev);

    cable_choose(which);
    if (event == EVENT_RESET) {
        device_cold_reset(DEVICE(sw));
    } else if (event == EVENT_INSPECT) {
        qobject_unref(object_property_get_qobject(sw, "counters", NULL));
    } else {
        op_run_cable_event(event);
    }
}

static void run_setting(Op *op)
{
    Object *cable = OBJECT(devices[op_take(op, 1) % FIRST_SWITCH].dev);
    g_autofree char *text = g_strndup((const char *)op->args, op->len);
    g_auto(GStrv) words = g_strsplit(text ?: "", "=", 2);

    if (words[0] && words[1] && strcmp(words[0], "realized") &&
        object_property_parse(cable, words[0], words[1], NULL)) {
        g_free(object_property_print(cable, words[0], false, NULL));
    }
}

static void run_migrate(Op *op)
{
    DeviceState *dev = devices[op_take(op, 1) % ARRAY_SIZE(devices)].dev;
    g_autoptr(GByteArray) stream = stream_save(dev);

    tampered |= op->len;
    op_damage(stream, op);
    if (stream_load(dev, stream)) {
        return;
    }
    if (!tampered) {
        g_error("%s refuses a stream that it has saved", dev->id);
    }

    /* QEMU aborts if it is to save what would not load. */
    g_byte_array_unref(stream_save(dev));
}

void switches_run(Op op)
{
    static void (*const handlers[OP__MAX])(Op *op) = {
        [OP_FRAME] = op_run_frame,
        [OP_WAIT] = op_run_wait,
        [OP_EVENT] = run_event,
        [OP_MIGRATE] = run_migrate,
        [OP_FAULT] = run_setting,
    };

    if (handlers[op.kind]) {
        handlers[op.kind](&op);
        machine_run();
    }
}

void switches_restore(void)
{
    cable_reset();
    cpus_set_virtual_clock(start_time);
    for (int i = 0; i < ARRAY_SIZE(devices); i++) {
        g_assert_true(stream_load(devices[i].dev, devices[i].stream));
    }
    tampered = false;
}

static void record(OpKind kind, const void *args, size_t len)
{
    Op op = { kind, args, len };

    if (recording) {
        input_append(recording, op);
    }
    switches_run(op);
    machine_run();
}

#define RECORD(kind, ...) \
    record(kind, (uint8_t[]) { __VA_ARGS__ }, \
           sizeof((uint8_t[]) { __VA_ARGS__ }))

static void frames(unsigned cable, const QMlx5Frame *frame, uint8_t count)
{
    uint8_t args[MAX_OP_BYTES] = { cable << FUNCTION_SHIFT, count };

    memcpy(args + 4, frame->bytes, frame->len);
    record(OP_FRAME, args, 4 + frame->len);
}

static void setting(uint8_t device, const char *text)
{
    g_autofree char *args = g_strdup_printf("%c%s", device, text);

    record(OP_FAULT, args, 1 + strlen(text));
}

static void by_lid(uint16_t lid, const uint8_t *mad)
{
    frames(0, qmlx5_mad_frame(&owner,
                              mlx5_get(mad, MAD_MGMT_CLASS) == IB_MCLASS_PERF,
                              mad, { LRH_SLID, 1 }, { LRH_DLID, lid }), 1);
}

/* The switch is one hop away, the far one two, and the node three. */
static uint8_t *directed(unsigned hops, uint8_t *mad)
{
    qmlx5_set_fields(mad, QMLX5_FIELDS(
        { MAD_MGMT_CLASS, IB_MCLASS_SUBN_DIR }, { MAD_HOP_PTR, 1 },
        { MAD_HOP_COUNT, hops }, { MAD_DR_SLID, IB_LID_PERMISSIVE },
        { MAD_DR_DLID, IB_LID_PERMISSIVE }));
    memcpy(mlx5_ptr(mad, MAD_INITIAL_PATH), "\0\1\4\2", 4);
    return mad;
}

#define set(hops, attribute, modifier, ...) \
    by_lid(IB_LID_PERMISSIVE, directed(hops, qmlx5_smp( \
        &owner, SET, attribute, { MAD_ATTR_MOD, modifier }, ## __VA_ARGS__)))
#define set_port(hops, port, ...) \
    set(hops, PORT_INFO, port, { QMLX5_DATA(PORT_INFO_HOQ_LIFE), 10 }, \
        { QMLX5_DATA(PORT_INFO_NEIGHBOR_MTU), IB_MTU_LEN_4096 }, __VA_ARGS__)
#define INFO(field) QMLX5_DATA(PORT_INFO_ ## field)

MLX5_FIELD(MAD, FIRST_DATA, 0x200, 64)

static void activate(unsigned hops, unsigned port, uint16_t lid)
{
    for (int state = IB_LINK_ARMED; state <= IB_LINK_ACTIVE; state++) {
        set_port(hops, port, { INFO(STATE), state }, { INFO(BASE_LID), lid });
    }
}

static void route(unsigned hops, uint16_t lid, uint64_t table)
{
    set(hops, SWITCH_INFO, 0, { QMLX5_DATA(SWITCH_INFO_LIN_TOP), NODE_LID });
    set(hops, LIN_FWD_TBL, 0, { MAD_FIRST_DATA, table });
    set(hops, MCAST_FWD_TBL, 0, { MAD_FIRST_DATA, 0x1eull << 48 });
    set_port(hops, 0, { INFO(BASE_LID), lid }, { INFO(SM_LID), 1 });
}

static void manage_subnet(void)
{
    for (int i = 0; i < ETHERNET; i++) {
        frames(i, qmlx5_signal_frame(&owner, QMLX5_POLL), 1);
    }
    route(1, SWITCH_LID, 0xff010203ff000404);
    route(2, FAR_LID, 0xff01010101010002);
    for (int port = 1; port <= 4; port++) {
        activate(1, port, 0);
    }
    activate(2, 1, 0);
    activate(2, 2, 0);
    activate(3, 1, NODE_LID);
}

void switches_build(void)
{
    g_autoptr(GString) options = g_string_new(
        "-machine q35 -m 16 -nodefaults "
        "-device mlx5emu-switch,id=ib,link=ib,guid=1,ports=5 "
        "-device mlx5emu-switch,id=eth,ports=6 " OTHER_DEVICES);

    for (int i = 0; i < CABLES; i++) {
        g_string_append_printf(options, " -netdev hubport,id=n%d,hubid=%d "
            "-device mlx5emu-cable,id=c%d,netdev=n%d,switch=%s,port=%d,"
            "buffer=8K", i, i, i, i, i < ETHERNET ? "ib" : "eth", i % 3 + 1);
    }
    owner.qts = qtest_initf("%s", options->str);
    owner.owned = g_ptr_array_new_with_free_func(g_free);
    for (int i = 0; i < CABLES; i++) {
        cable_plug((const char[]) { 'n', '0' + i, 0 });
    }
    machine_advance(SCALE_MS);
    manage_subnet();

    start_time = qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL);
    for (int i = 0; i < ARRAY_SIZE(devices); i++) {
        devices[i].dev = DEVICE(object_resolve_path_component(
            machine_get_container("peripheral"), names[i]));
        devices[i].stream = stream_save(devices[i].dev);
    }
    switches_restore();
}

static void packets(uint16_t from, uint16_t to, uint8_t count)
{
    frames(from - 1, qmlx5_ib_frame(&owner, to == GROUP, 512,
                                    { LRH_SLID, from }, { LRH_DLID, to }),
           count);
}

static void wait_a_while(void)
{
    RECORD(OP_WAIT, 8, 10);
}

static void relaying(void)
{
    set(1, SLVL_TABLE, 0x203, { MAD_FIRST_DATA, 0x10f0ull << 48 });
    set(1, P_KEY_TABLE, 2 << 16, { MAD_FIRST_DATA, 0xffff0001 });
    set_port(1, 2, { INFO(ENFORCE_INBOUND), 1 });
    set_port(1, 3, { INFO(OPERATIONAL_VLS), 2 }, { INFO(ENFORCE_OUTBOUND), 1 });
    packets(2, 3, 1);
    packets(2, GROUP, 1);
    packets(3, NODE_LID, 1);
}

static void managing(void)
{
    uint8_t *from_far = directed(1, qmlx5_smp(&owner, GET, NODE_INFO));
    uint8_t *to_far = directed(1, qmlx5_smp(&owner, GET, GUID_INFO));

    qmlx5_set_fields(from_far, QMLX5_FIELDS({ MAD_HOP_PTR, 0 },
                                            { MAD_DR_SLID, 1 }));
    by_lid(FAR_LID, from_far);
    mlx5_set(to_far, MAD_DR_DLID, FAR_LID);
    by_lid(IB_LID_PERMISSIVE, to_far);
    for (int lid = SWITCH_LID; lid <= NODE_LID; lid++) {
        by_lid(lid, qmlx5_mad(&owner, PERF, SET, PORT_CNTRS,
                              { QMLX5_DATA(PM_PORT_SELECT), 1 },
                              { QMLX5_DATA(PM_COUNTER_SELECT), 0xffff }));
    }
    by_lid(FAR_LID, qmlx5_mad(&owner, PERF, GET, PORT_CNTRS_EXT));
    route(2, FAR_LID, 0xff01010101010002);
}

static void changing_links(void)
{
    frames(1, qmlx5_signal_frame(&owner, QMLX5_DOWN), 1);
    by_lid(SWITCH_LID, qmlx5_smp(&owner, TRAP_REPRESS, NOTICE,
                                 { MAD_TRANS_ID, 1 }));
    set_port(2, 2, { INFO(PHYS_STATE), IB_PORT_PHYS_STATE_DISABLED });
    set_port(2, 2, { INFO(PHYS_STATE), IB_PORT_PHYS_STATE_POLLING });
    set_port(2, 0, { INFO(M_KEY), 1 }, { INFO(SM_LID), 1 });
    set(2, SWITCH_INFO, 0);
    setting(TRUNK, "plugged=off");
    RECORD(OP_EVENT, 2, EVENT_LINK_DOWN);
    RECORD(OP_WAIT, 17, 2);
    RECORD(OP_EVENT, 0, EVENT_RESET);
}

static void lacking_credits(void)
{
    RECORD(OP_EVENT, 2, EVENT_STALL);
    setting(NODE, "rate=10");
    setting(NODE, "buffer=1K");
    packets(1, NODE_LID, 20);
    packets(2, GROUP, 20);
    RECORD(OP_MIGRATE, FIRST_SWITCH);
    RECORD(OP_WAIT, 11, 4);
    RECORD(OP_EVENT, 2, EVENT_FLOW);
}

static void datagrams(unsigned from, unsigned to, uint16_t tci, uint8_t count)
{
    QMlx5Address source = qmlx5_local, dest = qmlx5_local;
    QMlx5Frame *frame;

    source.mac[5] = from;
    dest.mac[5] = to;
    dest.vlan = tci;
    frame = qmlx5_ip_frame(&owner, &source, &dest, IPPROTO_UDP, 1, 2,
                           (uint8_t[400]) { 0 }, 400);
    frame->bytes[QMLX5_IP + (tci ? 4 : 0) + 1] = 2;
    frames(from, frame, count);
}

static void bridging(void)
{
    setting(4, "vlan=5");
    setting(5, "tagged=5,7-9");
    datagrams(3, 4, 0x6005, 1);
    datagrams(4, 3, 0, 1);
    datagrams(5, 3, 6, 1);
    setting(LOOP, "plugged=on");
    setting(LOOP, "loss=10");
    datagrams(3, 9, 0, 1);
    RECORD(OP_EVENT, 2, EVENT_INSPECT);
}

static void congesting(void)
{
    static const QMlx5Frame control[] = {
        { 60, { 1, 0x80, 0xc2, 0, 0, 1, [12] = 0x88, 8, 0, 1, 0xff } },
        { 60, { 1, 0x80, 0xc2, 0, 0, 1, [12] = 0x88, 8, 1, 1, 0, 1, 0xff } },
        { 60, { 1, 0x80, 0xc2, 0, 0, 1, [12] = 0x88, 8, 0xff, 0xfe, 0x52, 0x54,
                0, 1, 0, 0, 0, 2, 1 } },
    };

    setting(5, "rate=100");
    setting(5, "ecn=2K");
    setting(3, "pfc=1");
    setting(4, "pause=on");
    datagrams(5, 3, 0, 1);
    datagrams(3, 5, 0, 30);
    datagrams(4, 5, 0, 30);
    for (int i = 0; i < ARRAY_SIZE(control); i++) {
        frames(5 - i, &control[i], 1);
    }
    RECORD(OP_MIGRATE, FIRST_SWITCH + 2);
}

static void damaging_streams(void)
{
    for (int i = NODE; i < ARRAY_SIZE(devices); i++) {
        RECORD(OP_MIGRATE, i, 0, 0, 9 * i, 1, DAMAGE_FLIP, 0);
    }
    packets(2, GROUP, 2);
    datagrams(3, 4, 0, 2);
}

GByteArray *switches_seed(unsigned number)
{
    static void (*const scenarios[])(void) = {
        relaying, managing, changing_links, lacking_credits, bridging,
        congesting, damaging_streams,
    };

    if (number >= ARRAY_SIZE(scenarios)) {
        return NULL;
    }
    recording = g_byte_array_new();
    scenarios[number]();
    wait_a_while();
    switches_restore();
    return g_steal_pointer(&recording);
}
