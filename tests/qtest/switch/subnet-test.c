/*
 * mlx5emu: the switch on InfiniBand
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "rig.h"

/*
 * The manager is at end 1, and end N has LID N. Port 5 leads to port 7 of a
 * second switch, which has a built-in node in port 20.
 */
#define FAR_SIDE \
    "-device mlx5emu-switch,id=far,link=ib,guid=0x52,description=Far " \
    "-device mlx5emu-cable,id=trunk,switch=sw,port=5,to=far,to-port=7 " \
    "-device mlx5emu-cable,id=last,switch=far,port=20,node-guid=0x60," \
    "node-port-guid=0x62,node-ports=2,node-port=2"

enum { SWITCH_LID = 10, FAR_LID, NODE_LID, GROUP = 0xc021 };

/* The ports that a directed route leaves by, after the manager's own */
#define TO_SWITCH   ""
#define TO_FAR      "\5"
#define TO_NODE     "\5\24"

#define DATA        QMLX5_DATA

#define smp(rig, method, attribute, modifier, ...) \
    qmlx5_smp((rig)->ends[1], method, attribute, { MAD_ATTR_MOD, modifier }, \
              ## __VA_ARGS__)

static void send_signal(Rig *rig, unsigned end, uint8_t signal)
{
    rig_send(rig, end, qmlx5_signal_frame(rig->ends[end], signal));
}

static void expect_signal(Rig *rig, unsigned end, uint8_t signal)
{
    g_assert_cmpuint(qmlx5_wire_expect_signal(rig->ends[end]), ==, signal);
}

static void post(Rig *rig, const uint8_t *mad, uint16_t slid, uint16_t dlid)
{
    rig_send(rig, 1, qmlx5_mad_frame(rig->ends[1],
        mlx5_get(mad, MAD_MGMT_CLASS) == IB_MCLASS_PERF, mad,
        { LRH_SLID, slid }, { LRH_DLID, dlid }));
}

static const uint8_t *response(Rig *rig)
{
    const uint8_t *mad = qmlx5_wire_expect_ib(rig->ends[1]) + QMLX5_MAD_AT;

    qmlx5_assert_field(mad, MAD_METHOD, IB_MAD_METHOD_GET_RESP);
    return mad;
}

static const uint8_t *by_lid(Rig *rig, uint16_t lid, const uint8_t *mad)
{
    post(rig, mad, 1, lid);
    return response(rig);
}

static uint8_t *directed(uint8_t *mad, const char *route)
{
    qmlx5_set_fields(mad, QMLX5_FIELDS(
        { MAD_MGMT_CLASS, IB_MCLASS_SUBN_DIR }, { MAD_HOP_PTR, 1 },
        { MAD_HOP_COUNT, 1 + strlen(route) }, { MAD_DR_SLID, 0xffff },
        { MAD_DR_DLID, 0xffff }));
    memcpy(mlx5_ptr(mad, MAD_INITIAL_PATH) + 2, route, strlen(route));
    return mad;
}

static const uint8_t *try_route(Rig *rig, const char *route, uint8_t *mad)
{
    const uint8_t *answer;

    post(rig, directed(mad, route), 0xffff, 0xffff);
    answer = response(rig);
    qmlx5_assert_field(answer, MAD_HOP_PTR, 1);
    return answer;
}

static const uint8_t *by_route(Rig *rig, const char *route, uint8_t *mad)
{
    const uint8_t *answer = try_route(rig, route, mad);

    qmlx5_assert_field(answer, MAD_STATUS, 0x8000);
    return answer;
}

static uint64_t port_info(Rig *rig, unsigned port, Mlx5Field field)
{
    return mlx5_get(by_route(rig, TO_SWITCH, smp(rig, GET, PORT_INFO, port)),
                    DATA(field));
}

#define set_port(rig, route, port, ...) \
    set_port_info(rig, route, port, QMLX5_FIELDS(__VA_ARGS__))

static void set_port_info(Rig *rig, const char *route, unsigned port,
                          const QMlx5Field *fields)
{
    uint8_t *set = smp(rig, SET, PORT_INFO, port);

    mlx5_copy(set, by_route(rig, route, smp(rig, GET, PORT_INFO, port)),
              MAD_DATA);
    mlx5_set(set, DATA(PORT_INFO_STATE), 0);
    mlx5_set(set, DATA(PORT_INFO_PHYS_STATE), 0);
    qmlx5_set_fields(mlx5_ptr(set, MAD_DATA), fields);
    by_route(rig, route, set);
}

static void set_block(Rig *rig, const char *route, uint8_t *mad,
                      const void *data, size_t len)
{
    memcpy(mlx5_ptr(mad, MAD_DATA), data, len);
    g_assert_cmpmem(mlx5_ptr(by_route(rig, route, mad), MAD_DATA), len, data,
                    len);
}

static void activate(Rig *rig, const char *route, unsigned port)
{
    set_port(rig, route, port, { PORT_INFO_STATE, IB_LINK_ARMED });
    set_port(rig, route, port, { PORT_INFO_STATE, IB_LINK_ACTIVE });
}

static void configure_switch(Rig *rig, const char *route, uint16_t lid,
                             const char *table)
{
    set_port(rig, route, 0, { PORT_INFO_BASE_LID, lid });
    by_route(rig, route, smp(rig, SET, SWITCH_INFO, 0,
                             { DATA(SWITCH_INFO_LIN_TOP), NODE_LID },
                             { DATA(SWITCH_INFO_PORT_STATE_CHANGE), 1 }));
    set_block(rig, route, smp(rig, SET, LIN_FWD_TBL, 0), table, NODE_LID + 2);
}

static Rig *start_links(void)
{
    Rig *rig = rig_start("ib", FAR_SIDE);

    for (int i = 1; i <= RIG_PORTS; i++) {
        expect_signal(rig, i, QMLX5_POLL);
        g_assert_false(rig_is_up(rig, i));
        send_signal(rig, i, QMLX5_UP);
    }
    return rig;
}

static Rig *start(void)
{
    Rig *rig = start_links();

    configure_switch(rig, TO_SWITCH, SWITCH_LID,
                     "\377\1\2\3\4\6\377\377\377\377\0\5\5\2");
    configure_switch(rig, TO_FAR, FAR_LID, "\377\7\7\7\7\7\7\7\7\7\7\0\24\7");
    set_port(rig, TO_NODE, 2, { PORT_INFO_BASE_LID, NODE_LID });
    for (int port = 1; port <= 5; port++) {
        activate(rig, TO_SWITCH, port);
    }
    activate(rig, TO_FAR, 7);
    activate(rig, TO_FAR, 20);
    activate(rig, TO_NODE, 2);
    return rig;
}

/* It has 10 words, from the LRH to the ICRC. */
#define packet(rig, from, to, ...) \
    qmlx5_ib_frame((rig)->ends[1], false, BTH_BYTES + 16, { LRH_SLID, from }, \
                   { LRH_DLID, to }, ## __VA_ARGS__)

static void pass(Rig *rig, const QMlx5Frame *frame, unsigned ends)
{
    rig_send(rig, mlx5_get(frame->bytes + QMLX5_LRH, LRH_SLID), frame);
    rig_expect(rig, ends, frame);
}

static uint64_t pm_counter(Rig *rig, uint16_t lid, unsigned port,
                           Mlx5Field field)
{
    return mlx5_get(by_lid(rig, lid, qmlx5_mad(rig->ends[1], PERF, GET,
        PORT_CNTRS, { DATA(PM_PORT_SELECT), port })), DATA(field));
}

static void test_discovery(void)
{
    static const struct {
        const char *route, *description;
        uint64_t type, ports, guid, port_guid, arrival;
    } nodes[] = {
        { TO_SWITCH, "sw", IB_NODE_TYPE_SWITCH, 6, 0x51, 0x51, 1 },
        { TO_FAR, "Far", IB_NODE_TYPE_SWITCH, 36, 0x52, 0x52, 7 },
        { TO_NODE, "mlx5emu end node", IB_NODE_TYPE_CA, 2, 0x60, 0x62, 2 },
        { "\5\7", "sw", IB_NODE_TYPE_SWITCH, 6, 0x51, 0x51, 5 },
    };
    Rig *rig = start_links();

    for (int i = 0; i < ARRAY_SIZE(nodes); i++) {
        const uint8_t *info = mlx5_ptr(by_route(
            rig, nodes[i].route, smp(rig, GET, NODE_INFO, 0)), MAD_DATA);

        qmlx5_assert_field(info, NODE_INFO_NODE_TYPE, nodes[i].type);
        qmlx5_assert_field(info, NODE_INFO_NUM_PORTS, nodes[i].ports);
        qmlx5_assert_field(info, NODE_INFO_NODE_GUID, nodes[i].guid);
        qmlx5_assert_field(info, NODE_INFO_PORT_GUID, nodes[i].port_guid);
        qmlx5_assert_field(info, NODE_INFO_LOCAL_PORT_NUM, nodes[i].arrival);
        g_assert_cmpstr((const char *)mlx5_ptr(by_route(
            rig, nodes[i].route, smp(rig, GET, NODE_DESC, 0)), MAD_DATA), ==,
            nodes[i].description);
    }
    g_assert_cmpuint(port_info(rig, 0, PORT_INFO_STATE), ==, IB_LINK_ACTIVE);
    g_assert_cmpuint(port_info(rig, 5, PORT_INFO_STATE), ==, IB_LINK_INIT);
    g_assert_cmpuint(port_info(rig, 6, PORT_INFO_STATE), ==, IB_LINK_DOWN);

    /* Data waits for the manager. */
    pass(rig, packet(rig, 1, 2), 0);
    g_assert_cmpuint(rig_counter(rig, 1, "drop-rx-link-down"), ==, 1);
    rig_stop(rig);
}

static void test_routes_with_lids(void)
{
    Rig *rig = start();
    uint8_t *mad = directed(smp(rig, GET, NODE_INFO, 0), "");
    const uint8_t *answer;

    /* By LID to the far switch, and directed from there */
    qmlx5_set_fields(mad, QMLX5_FIELDS({ MAD_HOP_PTR, 0 }, { MAD_DR_SLID, 1 }));
    mlx5_ptr(mad, MAD_INITIAL_PATH)[1] = 20;
    answer = by_lid(rig, FAR_LID, mad);
    qmlx5_assert_field(answer, DATA(NODE_INFO_NODE_GUID), 0x60);
    qmlx5_assert_field(answer, MAD_HOP_PTR, 0);

    /* Directed to the near one, and by LID from there */
    for (uint16_t lid = FAR_LID; lid <= NODE_LID; lid++) {
        mad = directed(smp(rig, GET, PORT_INFO, 0), TO_SWITCH);
        mlx5_set(mad, MAD_DR_DLID, lid);
        post(rig, mad, 0xffff, 0xffff);
        answer = response(rig);
        qmlx5_assert_field(answer, DATA(PORT_INFO_BASE_LID), lid);
        qmlx5_assert_field(answer, MAD_HOP_PTR, 1);
    }
    rig_stop(rig);
}

static void test_wrong_requests(void)
{
    static const QMlx5Field routes[] = {
        { MAD_HOP_PTR, 0 }, { MAD_HOP_PTR, 3 }, { MAD_HOP_COUNT, 64 },
        { MLX5_WITHIN(MAD_INITIAL_PATH, 16 << 15 | 8), 0 },
        { MLX5_WITHIN(MAD_INITIAL_PATH, 16 << 15 | 8), 7 },
        { MAD_RETURNING, 1 },
    };
    Rig *rig = start();
    uint8_t *invalid[] = {
        smp(rig, GET, PORT_INFO, 7), smp(rig, SET, LIN_FWD_TBL, 768),
        smp(rig, SET, MCAST_FWD_TBL, 128),
        smp(rig, SET, MCAST_FWD_TBL, 1 << 28),
        smp(rig, SET, SLVL_TABLE, 0x107), smp(rig, SET, SLVL_TABLE, 0x701),
        smp(rig, SET, P_KEY_TABLE, 7 << 16), smp(rig, SET, P_KEY_TABLE, 4),
        smp(rig, SET, SWITCH_INFO, 0, { DATA(SWITCH_INFO_LIN_TOP), 0xc000 }),
        smp(rig, SET, PORT_INFO, 0, { DATA(PORT_INFO_STATE), IB_LINK_DOWN },
            { DATA(PORT_INFO_NEIGHBOR_MTU), IB_MTU_LEN_4096 }),
    };

    for (int i = 0; i < ARRAY_SIZE(invalid); i++) {
        qmlx5_assert_field(try_route(rig, TO_SWITCH, invalid[i]), MAD_STATUS,
                           0x8000 | IB_MAD_STATUS_INVALID_FIELD);
    }
    for (int i = 0; i < ARRAY_SIZE(routes); i++) {
        uint8_t *mad = directed(smp(rig, GET, NODE_INFO, 0), TO_FAR);

        mlx5_set(mad, routes[i].field, routes[i].value);
        post(rig, mad, 0xffff, 0xffff);
        g_assert_cmpuint(rig_counter(rig, 1, "drop-management"), ==, i + 1);
    }
    rig_expect(rig, 0, NULL);
    rig_stop(rig);
}

static void test_unicast(void)
{
    Rig *rig = start();
    QMlx5Frame *damaged = packet(rig, 2, 3);
    uint64_t at_node;

    rig_migrate(rig);
    pass(rig, packet(rig, 2, 3), BIT(3));
    pass(rig, packet(rig, 2, 4), BIT(4));

    /* Back, without an entry, and past the table's top */
    pass(rig, packet(rig, 2, 2), 0);
    pass(rig, packet(rig, 2, 6), 0);
    pass(rig, packet(rig, 3, NODE_LID + 1), 0);
    pass(rig, packet(rig, 2, 5), 0);
    damaged->bytes[40] ^= 1;
    pass(rig, damaged, 0);

    g_assert_cmpuint(pm_counter(rig, SWITCH_LID, 2, PM_RCV_PKTS), ==, 6);
    g_assert_cmpuint(pm_counter(rig, SWITCH_LID, 2, PM_RCV_ERR), ==, 1);
    g_assert_cmpuint(pm_counter(rig, SWITCH_LID, 2, PM_RCV_SWITCH_RELAY_ERR),
                     ==, 2);
    g_assert_cmpuint(pm_counter(rig, SWITCH_LID, 6, PM_XMIT_DISCARDS), ==, 1);
    g_assert_cmpuint(pm_counter(rig, SWITCH_LID, 4, PM_XMIT_DATA), ==, 10);
    by_lid(rig, SWITCH_LID, qmlx5_mad(rig->ends[1], PERF, SET, PORT_CNTRS,
                                      { DATA(PM_PORT_SELECT), 4 },
                                      { DATA(PM_COUNTER_SELECT), 0xffff }));
    g_assert_cmpuint(pm_counter(rig, SWITCH_LID, 4, PM_XMIT_DATA), ==, 0);

    /* A built-in node counts what it has no use for. */
    pass(rig, packet(rig, 2, NODE_LID), 0);
    at_node = pm_counter(rig, NODE_LID, 2, PM_RCV_PKTS);
    g_assert_cmpuint(at_node, ==, pm_counter(rig, FAR_LID, 20, PM_XMIT_PKTS));

    set_port(rig, TO_SWITCH, 3, { PORT_INFO_NEIGHBOR_MTU, IB_MTU_LEN_256 });
    pass(rig, qmlx5_ib_frame(rig->ends[1], false, 512, { LRH_SLID, 2 },
                             { LRH_DLID, 3 }), 0);
    g_assert_cmpuint(rig_counter(rig, 3, "drop-tx-unfit"), ==, 1);
    rig_stop(rig);
}

static void test_multicast(void)
{
    Rig *rig = start();

    pass(rig, packet(rig, 2, GROUP), 0);
    set_block(rig, TO_SWITCH, smp(rig, SET, MCAST_FWD_TBL, 1), "\0\0\0\x36", 4);
    set_block(rig, TO_FAR, smp(rig, SET, MCAST_FWD_TBL, 1 << 28 | 1),
              "\0\0\0\x10", 4);
    rig_migrate(rig);
    pass(rig, packet(rig, 2, GROUP), BIT(1) | BIT(4));
    pass(rig, packet(rig, 3, GROUP), BIT(1) | BIT(2) | BIT(4));
    pass(rig, packet(rig, 3, GROUP + 1), 0);
    pass(rig, packet(rig, 3, 0xfffe), 0);
    qmlx5_assert_field(by_lid(rig, NODE_LID, qmlx5_mad(
        rig->ends[1], PERF, GET, PORT_CNTRS_EXT, { DATA(PM_PORT_SELECT), 2 })),
        DATA(PM_EXT_MULTICAST_RCV_PKTS), 2);
    rig_stop(rig);
}

static void test_partitions(void)
{
    static const struct {
        uint16_t pkey;
        bool enters, leaves;
    } cases[] = {
        { 0x8001, true, true }, { 0x0001, true, false }, { 0x0002, true, true },
        { 0x8002, false }, { 0x8003, true, false }, { 0xffff, false },
        { 0x0000, false },
    };
    Rig *rig = start();
    uint64_t barred_in = 0, barred_out = 0;

    set_block(rig, TO_SWITCH, smp(rig, SET, P_KEY_TABLE, 2 << 16),
              "\x80\1\0\2\x80\3", 6);
    set_block(rig, TO_SWITCH, smp(rig, SET, P_KEY_TABLE, 3 << 16),
              "\0\1\x80\2", 4);
    pass(rig, packet(rig, 2, 3), BIT(3));
    set_port(rig, TO_SWITCH, 2, { PORT_INFO_ENFORCE_INBOUND, 1 });
    set_port(rig, TO_SWITCH, 3, { PORT_INFO_ENFORCE_OUTBOUND, 1 });
    for (int i = 0; i < ARRAY_SIZE(cases); i++) {
        pass(rig, packet(rig, 2, 3, { QMLX5_LOCAL(BTH_PKEY), cases[i].pkey }),
             cases[i].leaves * BIT(3));
        barred_in += !cases[i].enters;
        barred_out += cases[i].enters && !cases[i].leaves;
        g_assert_cmpuint(pm_counter(rig, SWITCH_LID, 2, PM_RCV_CONSTRAINT_ERR),
                         ==, barred_in);
        g_assert_cmpuint(pm_counter(rig, SWITCH_LID, 3, PM_XMIT_CONSTRAINT_ERR),
                         ==, barred_out);
    }
    rig_stop(rig);
}

static void test_lanes(void)
{
    Rig *rig = start();

    /* SL 1 takes VL 3, SL 2 one that is not operational, and SL 3 none. */
    set_block(rig, TO_SWITCH, smp(rig, SET, SLVL_TABLE, 0x203), "\3\x4f", 2);
    set_port(rig, TO_SWITCH, 3, { PORT_INFO_OPERATIONAL_VLS, 3 });
    rig_migrate(rig);
    rig_send(rig, 2, packet(rig, 2, 3, { LRH_SL, 1 }));
    rig_expect(rig, BIT(3), packet(rig, 2, 3, { LRH_SL, 1 }, { LRH_VL, 3 }));
    pass(rig, packet(rig, 2, 3, { LRH_SL, 2 }), 0);
    pass(rig, packet(rig, 2, 3, { LRH_SL, 3 }), 0);
    pass(rig, packet(rig, 4, 3, { LRH_SL, 3 }), BIT(3));

    rig_send(rig, 3, packet(rig, 3, 2, { LRH_VL, 3 }));
    rig_expect(rig, BIT(2), packet(rig, 3, 2));
    pass(rig, packet(rig, 2, 3, { LRH_VL, 1 }), 0);
    rig_stop(rig);
}

/* The far switch's last port is slow, so the frames back up to end 2. */
static void test_credits(void)
{
    Rig *rig = start();

    rig_set(rig, "last", "rate", "1");
    rig_set(rig, "last", "buffer", "1000");
    rig_set(rig, "trunk", "buffer", "1000");
    for (int i = 0; i < 100; i++) {
        qmlx5_wire_send(rig->ends[2], packet(rig, 2, NODE_LID));
    }
    QMLX5_WAIT(rig->ends[1], rig_counter(rig, 5, "queued-frames") == 5);
    g_assert_cmpuint(rig_counter(rig, 2, "rx-frames"), <, 50);

    QMLX5_WAIT(rig->ends[1], rig_counter(rig, 2, "rx-frames") == 100);
    by_route(rig, TO_NODE, smp(rig, GET, NODE_INFO, 0));
    g_assert_cmpuint(rig_counter(rig, 5, "queued-frames"), >, 0);
    QMLX5_WAIT(rig->ends[1], !rig_counter(rig, 5, "queued-frames"));
    g_assert_cmpuint(pm_counter(rig, SWITCH_LID, 5, PM_XMIT_DISCARDS) +
                     pm_counter(rig, FAR_LID, 20, PM_XMIT_DISCARDS), ==, 0);
    rig_stop(rig);
}

static uint8_t *expect_trap(Rig *rig, uint16_t from)
{
    const uint8_t *lrh = qmlx5_wire_expect_ib(rig->ends[1]);
    uint8_t *mad = (uint8_t *)lrh + QMLX5_MAD_AT;

    qmlx5_assert_field(lrh, LRH_SLID, from);
    qmlx5_assert_field(mad, MAD_METHOD, IB_MAD_METHOD_TRAP);
    g_assert_cmpmem(mlx5_ptr(mad, MAD_DATA), 12,
                    ((uint8_t[]) { 0x81, 0, 0, 2, 0, 128, 0, from, 0, 0, 0,
                                   from }), 12);
    mlx5_set(mad, MAD_METHOD, IB_MAD_METHOD_TRAP_REPRESS);
    return mad;
}

static bool has_changed(Rig *rig)
{
    return mlx5_get(by_lid(rig, SWITCH_LID, smp(rig, GET, SWITCH_INFO, 0)),
                    DATA(SWITCH_INFO_PORT_STATE_CHANGE));
}

static void test_traps(void)
{
    Rig *rig = start();
    uint8_t *repress;

    set_port(rig, TO_SWITCH, 0, { PORT_INFO_SM_LID, 1 },
             { PORT_INFO_SUBNET_TIMEOUT, 18 });
    set_port(rig, TO_FAR, 0, { PORT_INFO_SM_LID, 1 });
    g_assert_false(has_changed(rig));
    send_signal(rig, 2, QMLX5_DOWN);
    repress = expect_trap(rig, SWITCH_LID);
    g_assert_true(has_changed(rig));

    rig_migrate(rig);
    rig_step(rig, NANOSECONDS_PER_SECOND);
    rig_expect(rig, 0, NULL);
    rig_step(rig, 100 * SCALE_MS);
    g_assert_cmpmem(expect_trap(rig, SWITCH_LID), MAD_BYTES, repress,
                    MAD_BYTES);
    post(rig, repress, 1, SWITCH_LID);
    rig_step(rig, 5 * NANOSECONDS_PER_SECOND);
    rig_expect(rig, 0, NULL);

    rig_set(rig, "last", "plugged", "false");
    expect_trap(rig, FAR_LID);
    rig_stop(rig);
}

static void test_link_states(void)
{
    Rig *rig = start();

    send_signal(rig, 2, QMLX5_POLL);
    expect_signal(rig, 2, QMLX5_UP);
    g_assert_cmpuint(port_info(rig, 2, PORT_INFO_STATE), ==, IB_LINK_INIT);

    rig_set(rig, "c2", "plugged", "false");
    expect_signal(rig, 2, QMLX5_DOWN);
    send_signal(rig, 2, QMLX5_POLL);
    expect_signal(rig, 2, QMLX5_DOWN);
    rig_set(rig, "c2", "plugged", "true");
    expect_signal(rig, 2, QMLX5_POLL);
    g_assert_cmpuint(port_info(rig, 2, PORT_INFO_STATE), ==, IB_LINK_DOWN);
    send_signal(rig, 2, QMLX5_RESTART);
    g_assert_cmpuint(port_info(rig, 2, PORT_INFO_STATE), ==, IB_LINK_INIT);
    g_assert_cmpuint(pm_counter(rig, SWITCH_LID, 2, PM_LINK_DOWNED), ==, 2);

    /* The far end of a disabled port polls. */
    set_port(rig, TO_FAR, 20,
             { PORT_INFO_PHYS_STATE, IB_PORT_PHYS_STATE_DISABLED });
    post(rig, directed(smp(rig, GET, NODE_INFO, 0), TO_NODE), 0xffff, 0xffff);
    rig_expect(rig, 0, NULL);
    set_port(rig, TO_FAR, 20,
             { PORT_INFO_PHYS_STATE, IB_PORT_PHYS_STATE_POLLING });
    qmlx5_assert_field(by_route(rig, TO_NODE, smp(rig, GET, PORT_INFO, 2)),
                       DATA(PORT_INFO_STATE), IB_LINK_INIT);
    rig_stop(rig);
}

static void register_tests(void)
{
    qtest_add_func("subnet/discovery", test_discovery);
    qtest_add_func("subnet/routes-with-lids", test_routes_with_lids);
    qtest_add_func("subnet/wrong-requests", test_wrong_requests);
    qtest_add_func("subnet/unicast", test_unicast);
    qtest_add_func("subnet/multicast", test_multicast);
    qtest_add_func("subnet/partitions", test_partitions);
    qtest_add_func("subnet/lanes", test_lanes);
    qtest_add_func("subnet/credits", test_credits);
    qtest_add_func("subnet/traps", test_traps);
    qtest_add_func("subnet/link-states", test_link_states);
}

qmlx5_test_init(register_tests);
