/*
 * mlx5emu: the switch on Ethernet
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/sockets.h"
#include "core/streams.h"
#include "rig.h"

#define ALL_BUT(end)    (0x1e & ~BIT(end))
#define BROADCAST       0xff

/* Offsets in a MAC control frame */
enum { OPCODE = 14, PAUSE_QUANTA = 16, PFC_PRIORITIES = 17, MODES = 20 };

/* In a lane, each takes 1188 bytes. At 8 Mb/s, one leaves in a millisecond. */
#define FRAME_BYTES     1000

static QMlx5Address station(unsigned number, uint16_t tci)
{
    QMlx5Address address = qmlx5_local;

    address.mac[5] = number;
    address.vlan = tci;
    if (number == BROADCAST) {
        memset(address.mac, 0xff, sizeof(address.mac));
    }
    return address;
}

static QMlx5Frame *frame(Rig *rig, unsigned from, unsigned to, uint16_t tci)
{
    static const uint8_t payload[FRAME_BYTES - QMLX5_BTH] = { 1, 2, 3 };
    QMlx5Address source = station(from, 0), dest = station(to, tci);

    return qmlx5_ip_frame(rig->ends[1], &source, &dest, IPPROTO_UDP, 1, 2,
                          payload, sizeof(payload));
}

/* Station N is at end N. */
static void pass(Rig *rig, unsigned from, unsigned to, unsigned ends)
{
    rig_send(rig, from, frame(rig, from, to, 0));
    rig_expect(rig, ends, frame(rig, from, to, 0));
}

static uint32_t advertised_modes(Rig *rig, unsigned end)
{
    const QMlx5Frame *signal = qmlx5_wire_poll(rig->ends[end]);

    g_assert_nonnull(signal);
    g_assert_cmphex((uint32_t)ldl_be_p(signal->bytes + 12), ==, 0x8808fffe);
    return ldl_be_p(signal->bytes + MODES);
}

static Rig *start(const char *more)
{
    Rig *rig = rig_start("eth", more);

    for (int i = 1; i <= RIG_PORTS; i++) {
        g_assert_cmphex(advertised_modes(rig, i), !=, 0);
    }
    return rig;
}

static Rig *start_and_learn(void)
{
    Rig *rig = start("");

    for (int i = 1; i <= RIG_PORTS; i++) {
        pass(rig, i, BROADCAST, ALL_BUT(i));
    }
    return rig;
}

static void test_learning(void)
{
    Rig *rig = start("");

    pass(rig, 1, 2, ALL_BUT(1));
    pass(rig, 2, 1, BIT(1));
    pass(rig, 1, 2, BIT(2));
    pass(rig, 1, 1, 0);
    g_assert_cmpuint(rig_counter(rig, 1, "drop-rx-no-route"), ==, 1);

    rig_send(rig, 3, frame(rig, 2, 1, 0));
    rig_expect(rig, BIT(1), frame(rig, 2, 1, 0));
    rig_migrate(rig);
    pass(rig, 1, 2, BIT(3));

    rig_step(rig, 299 * NANOSECONDS_PER_SECOND);
    pass(rig, 1, 2, BIT(3));
    rig_step(rig, NANOSECONDS_PER_SECOND);
    pass(rig, 1, 2, ALL_BUT(1));
    g_assert_cmpuint(rig_counter(rig, 1, "rx-octets"), ==, 6 * FRAME_BYTES);
    rig_stop(rig);
}

static void test_refused_stream(void)
{
    Rig *rig = start_and_learn();
    g_autoptr(GString) stream = save_machine(rig->qts);
    const char *section = memmem(stream->str, stream->len, "mlx5emu-switch",
                                 strlen("mlx5emu-switch"));

    g_assert_cmpuint(rig_counter(rig, 1, "rx-frames"), ==, 1);
    rig_stop(rig);

    /* It ends after the ports, among the learned addresses. */
    g_string_truncate(stream, section - stream->str + 32 * KiB);
    rig = rig_start("eth", QMLX5_INCOMING);
    g_assert_false(load_machine(rig->qts, stream));
    g_assert_cmpuint(rig_counter(rig, 1, "rx-frames"), ==, 0);
    rig_stop(rig);
}

static void test_refused_frames(void)
{
    static const QMlx5Frame malformed[] = {
        { 13 }, { 10001, { 2 } }, { 60, { 2, [6] = 1 } },
        { 60, { 1, 0x80, 0xc2, 0, 0, 1, [12] = 0x88, 0x08, 0, 7 } },
    };
    Rig *rig = start("");

    for (int i = 0; i < ARRAY_SIZE(malformed); i++) {
        rig_send(rig, 1, &malformed[i]);
        g_assert_cmpuint(rig_counter(rig, 1, "drop-rx-malformed"), ==, i + 1);
    }
    rig_send(rig, 1, &(QMlx5Frame) { 60, { 1, 0x80, 0xc2, 0, 0, 0xe } });
    g_assert_cmpuint(rig_counter(rig, 1, "drop-rx-no-route"), ==, 1);
    rig_expect(rig, 0, NULL);

    rig_send(rig, 1, &(QMlx5Frame) { 14, { 1, 0, 0x5e, 0, 0, 1 } });
    rig_expect(rig, ALL_BUT(1), &(QMlx5Frame) { 60, { 1, 0, 0x5e, 0, 0, 1 } });
    rig_stop(rig);
}

static void test_vlans(void)
{
    Rig *rig = start("");

    rig_set(rig, "c2", "vlan", "5");
    rig_set(rig, "c2", "tagged", "\"\"");
    rig_set(rig, "c4", "tagged", "\"4,6-7\"");
    rig_migrate(rig);

    /* Port 3 is a trunk, port 2 is in the VLAN, and port 4 is not. */
    rig_send(rig, 1, frame(rig, 1, BROADCAST, 0x6005));
    qmlx5_wire_expect(rig->ends[2], frame(rig, 1, BROADCAST, 0));
    rig_expect(rig, BIT(3), frame(rig, 1, BROADCAST, 0x6005));
    rig_send(rig, 2, frame(rig, 2, 1, 0));
    rig_expect(rig, BIT(1), frame(rig, 2, 1, 5));

    /* Each VLAN learns for itself. */
    rig_send(rig, 4, frame(rig, 4, 1, 7));
    rig_expect(rig, BIT(1) | BIT(3), frame(rig, 4, 1, 7));
    pass(rig, 1, 2, BIT(3) | BIT(4));

    rig_send(rig, 4, frame(rig, 4, 1, 5));
    rig_set(rig, "c4", "vlan", "0");
    pass(rig, 4, 1, 0);
    g_assert_cmpuint(rig_counter(rig, 4, "drop-rx-partition"), ==, 2);
    rig_stop(rig);
}

static void send_many(Rig *rig, unsigned from, const QMlx5Frame *one, int count)
{
    while (count--) {
        qmlx5_wire_send(rig->ends[from], one);
    }
    rig_sync(rig);
}

/* The switch takes some, and then stops reading. */
static void offer(Rig *rig, unsigned from, const QMlx5Frame *one, int count,
                  unsigned taken)
{
    uint64_t goal = rig_counter(rig, from, "rx-frames") + taken;
    int64_t since = g_get_monotonic_time();

    while (count--) {
        qmlx5_wire_send(rig->ends[from], one);
    }
    while (rig_counter(rig, from, "rx-frames") < goal) {
        g_assert_cmpint(g_get_monotonic_time() - since, <, 30 * G_USEC_PER_SEC);
    }
    rig_step(rig, 1);
    g_assert_cmpuint(rig_counter(rig, from, "rx-frames"), ==, goal);
}

static unsigned take_all(Rig *rig, unsigned end)
{
    unsigned count = 0;

    while (qmlx5_wire_poll(rig->ends[end])) {
        count++;
    }
    return count;
}

static unsigned take_for(Rig *rig, unsigned end, int ms)
{
    unsigned count = 0;

    while (ms--) {
        rig_step(rig, SCALE_MS);
        count += take_all(rig, end);
    }
    return count;
}

/* Port 4 sends a frame in each millisecond, and has room for 14. */
static Rig *start_with_slow_port(void)
{
    Rig *rig = start_and_learn();

    rig_set(rig, "c4", "rate", "8");
    rig_set(rig, "c4", "buffer", "16000");
    pass(rig, 1, 4, BIT(4));
    return rig;
}

static void test_rate_and_buffer(void)
{
    Rig *rig = start_with_slow_port();

    send_many(rig, 1, frame(rig, 1, 4, 0), 20);
    g_assert_cmpuint(rig_counter(rig, 4, "drop-tx-no-buffer"), ==, 20 - 14);
    pass(rig, 1, 2, BIT(2));

    /* Another priority has its own room, and takes turns. */
    rig_send(rig, 1, frame(rig, 1, 4, 0x2000));
    g_assert_cmpuint(rig_counter(rig, 4, "queued-frames"), ==, 15);
    rig_migrate(rig);
    g_assert_cmpuint(take_for(rig, 4, 10), ==, 10);
    g_assert_cmpuint(take_for(rig, 4, 10), ==, 5);
    rig_stop(rig);
}

static void set_ecn(QMlx5Frame *frame, unsigned ecn)
{
    uint8_t *ip = frame->bytes + QMLX5_IP;

    if (ip[0] >> 4 == 6) {
        ip[1] |= ecn << 4;
    } else {
        ip[1] |= ecn;
        stw_be_p(ip + 10, lduw_be_p(ip + 10) - ecn);
    }
}

static void test_marking(void)
{
    static const struct {
        bool ipv6;
        unsigned sent, received;
    } cases[] = {
        { false, 2, 2 }, { false, 2, 2 }, { false, 2, 3 }, { false, 0, 0 },
        { false, 1, 3 }, { true, 2, 3 }, { true, 0, 0 },
    };
    QMlx5Frame *expected[ARRAY_SIZE(cases)];
    Rig *rig = start_with_slow_port();

    rig_set(rig, "c4", "ecn", "2000");
    for (int i = 0; i < ARRAY_SIZE(cases); i++) {
        QMlx5Address from = station(1, 0), to = station(4, 0);
        QMlx5Frame sent;

        to.gid[0] = cases[i].ipv6;
        expected[i] = qmlx5_ip_frame(rig->ends[1], &from, &to, IPPROTO_UDP, 1,
                                     2, (uint8_t[900]) { 0 }, 900);
        sent = *expected[i];
        set_ecn(&sent, cases[i].sent);
        set_ecn(expected[i], cases[i].received);
        rig_send(rig, 1, &sent);
    }
    for (int i = 0; i < ARRAY_SIZE(cases); i++) {
        qmlx5_wire_expect(rig->ends[4], expected[i]);
    }
    g_assert_cmpuint(rig_counter(rig, 4, "tx-ecn-marked"), ==, 3);
    rig_stop(rig);
}

/* The quanta of the last pause that @end has got, or -1 */
static int last_pause(Rig *rig, unsigned end, bool pfc)
{
    const QMlx5Frame *pause;
    int quanta = -1;

    while ((pause = qmlx5_wire_poll(rig->ends[end]))) {
        g_assert_cmphex(lduw_be_p(pause->bytes + OPCODE), ==, pfc ? 0x101 : 1);
        if (pfc) {
            g_assert_cmphex(pause->bytes[PFC_PRIORITIES], ==, BIT(3));
        }
        quanta = lduw_be_p(pause->bytes + PAUSE_QUANTA + (pfc ? 2 + 2 * 3 : 0));
    }
    return quanta;
}

static void test_lossless(const void *pfc)
{
    Rig *rig = start_with_slow_port();
    QMlx5Frame *urgent = frame(rig, 1, 4, 0x6000);

    rig_set(rig, "c1", pfc ? "pfc" : "pause", pfc ? "8" : "true");
    send_many(rig, 1, urgent, 6);
    g_assert_cmpint(last_pause(rig, 1, pfc), ==, -1);
    rig_send(rig, 1, urgent);
    g_assert_cmpint(last_pause(rig, 1, pfc), ==, 0xffff);

    /* It comes again before its 335 us are over. */
    rig_step(rig, 300 * SCALE_US);
    g_assert_cmpint(last_pause(rig, 1, pfc), ==, 0xffff);

    /* What was on its way stays in the cable. */
    offer(rig, 1, urgent, 23, 14 - 7);
    g_assert_cmpuint(take_for(rig, 4, 20), ==, 20);
    g_assert_cmpint(last_pause(rig, 1, pfc), ==, 0xffff);
    g_assert_cmpuint(take_for(rig, 4, 20), ==, 10);
    g_assert_cmpint(last_pause(rig, 1, pfc), ==, 0);
    g_assert_cmpuint(rig_counter(rig, 4, "drop-tx-no-buffer"), ==, 0);

    /* PFC is for one priority, and a pause for all. */
    rig_set(rig, "c4", "rate", "1");
    rig_send(rig, 1, frame(rig, 1, 4, 0));
    offer(rig, 1, frame(rig, 1, 4, 0), 20, pfc ? 20 : 14);
    g_assert_cmpuint(rig_counter(rig, 4, "drop-tx-no-buffer"), ==, pfc ? 6 : 0);
    rig_stop(rig);
}

static void test_senders_share_a_port(void)
{
    Rig *rig = start_with_slow_port();
    unsigned counts[RIG_PORTS] = { 0 };

    for (int i = 1; i <= 3; i++) {
        rig_set(rig, (const char[]) { 'c', '0' + i, 0 }, "pfc", "1");
        offer(rig, i, frame(rig, i, 4, 0), 40, i == 1 ? 14 : 1);
    }
    take_for(rig, 4, 16);
    for (int i = 0; i < 30; i++) {
        counts[qmlx5_wire_wait(rig->ends[4])->bytes[11]]++;
    }
    for (int i = 1; i <= 3; i++) {
        g_assert_cmpuint(counts[i], ==, 10);
    }
    rig_stop(rig);
}

static void test_obeying_pauses(void)
{
    QMlx5Frame pause = { 60, { 1, 0x80, 0xc2, 0, 0, 1, [12] = 0x88, 8, 0, 1,
                               0xff, 0xff } };
    Rig *rig = start_and_learn();

    rig_send(rig, 4, &pause);
    pass(rig, 1, 4, 0);
    rig_step(rig, 336 * SCALE_US);
    rig_expect(rig, BIT(4), frame(rig, 1, 4, 0));

    rig_set(rig, "c4", "pfc", "8");
    memcpy(pause.bytes + OPCODE, "\1\1\0\x8\0\0\0\0\0\0\xff\xff", 12);
    rig_send(rig, 4, &pause);
    rig_send(rig, 1, frame(rig, 1, 4, 0x6000));
    rig_expect(rig, 0, NULL);
    pass(rig, 1, 4, BIT(4));
    rig_step(rig, 336 * SCALE_US);
    rig_expect(rig, BIT(4), frame(rig, 1, 4, 0));
    g_assert_cmpuint(rig_counter(rig, 4, "rx-pauses"), ==, 2);
    rig_stop(rig);
}

static void test_end_that_reads_nothing(void)
{
    Rig *rig = start_and_learn();
    uint64_t accepted;

    rig_set(rig, "c4", "buffer", "16000");
    do {
        accepted = rig_counter(rig, 1, "rx-frames");
        rig_send(rig, 1, frame(rig, 1, 4, 0));
    } while (rig_counter(rig, 1, "rx-frames") > accepted);
    g_assert_cmpuint(rig_counter(rig, 4, "drop-tx-stalled"), ==, 0);

    /* Only the sender waits, and not for long. */
    rig_send(rig, 2, frame(rig, 2, 3, 0));
    g_assert_cmpuint(take_all(rig, 3), ==, 1);
    qmlx5_wire_send(rig->ends[1], frame(rig, 1, 2, 0));
    rig_step(rig, 249 * SCALE_MS);
    g_assert_cmpuint(take_all(rig, 2), ==, 0);
    rig_step(rig, SCALE_MS);
    rig_sync(rig);
    g_assert_cmpuint(take_all(rig, 2), ==, 1);
    send_many(rig, 1, frame(rig, 1, 4, 0), 100);
    g_assert_cmpuint(rig_counter(rig, 4, "drop-tx-stalled"), >=, 100);

    qmlx5_wire_drain(rig->ends[4]);
    pass(rig, 1, 4, BIT(4));
    rig_stop(rig);
}

/* Port 5 has a stream netdev that listens. */
static Rig *start_with_client(QMlx5 **client)
{
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    g_autofree char *path = g_build_filename(folder, "port", NULL);
    g_autofree char *more = g_strdup_printf(
        "-netdev stream,id=n5,server=on,addr.type=unix,addr.path=%s "
        "-device mlx5emu-cable,id=c5,switch=sw,port=5,netdev=n5", path);
    Rig *rig = start(more);

    *client = qmlx5_host_alloc(rig->ends[1], sizeof(**client));
    QMLX5_WAIT(rig->ends[1], ((*client)->wire = unix_connect(path, NULL)) >= 0);
    QMLX5_WAIT(rig->ends[1], rig_is_up(rig, 5));
    unlink(path);
    rmdir(folder);
    return rig;
}

static void test_client_that_reads_nothing(void)
{
    QMlx5 *client;
    Rig *rig = start_with_client(&client);

    while (!rig_counter(rig, 5, "queued-frames")) {
        rig_send(rig, 1, &(QMlx5Frame) { 10000, { 2 } });
        g_assert_cmpuint(take_all(rig, 2), ==, 1);
    }
    close(client->wire);
    QMLX5_WAIT(rig->ends[1], !rig_is_up(rig, 5));
    rig_stop(rig);
}

static void test_held_client(void)
{
    QMlx5 *client;
    Rig *rig = start_with_client(&client);
    const QMlx5Frame *one = frame(rig, 5, 4, 0);
    uint8_t wrapped[4 + FRAME_BYTES];
    unsigned sent = 0, received = 0;

    pass(rig, 4, BROADCAST, ALL_BUT(4));
    rig_set(rig, "c4", "rate", "80");
    rig_set(rig, "c4", "buffer", "16000");
    rig_set(rig, "c5", "pfc", "1");
    stl_be_p(wrapped, FRAME_BYTES);
    memcpy(wrapped + 4, one->bytes, FRAME_BYTES);

    /* What is on its way fits the socket, two of QEMU's reads and the lane. */
    for (int ms = 0; ms < 30; ms++) {
        while (send(client->wire, wrapped, sizeof(wrapped), MSG_DONTWAIT) > 0) {
            sent++;
        }
        received += take_for(rig, 4, 1);
        g_assert_cmpuint(sent - received, <, 400);
    }

    /* It ends while it is held. */
    shutdown(client->wire, SHUT_WR);
    while (rig_is_up(rig, 5) || rig_counter(rig, 4, "queued-frames")) {
        received += take_for(rig, 4, 1);
    }
    g_assert_cmpuint(received, ==, sent);
    close(client->wire);
    rig_stop(rig);
}

static void test_pulled_cable(void)
{
    Rig *rig = start_and_learn();
    QMlx5Frame down = { 60, { 1, 0x80, 0xc2, 0, 0, 1, [12] = 0x88, 8, 0xff,
                              0xfe, 0x52, 0x54, 0, 1 } };

    rig_set(rig, "c2", "plugged", "false");
    g_assert_cmphex(advertised_modes(rig, 2), ==, 0);
    pass(rig, 2, 1, 0);
    pass(rig, 1, 2, BIT(3) | BIT(4));
    rig_set(rig, "c2", "plugged", "true");
    g_assert_cmphex(advertised_modes(rig, 2), !=, 0);
    pass(rig, 1, 2, ALL_BUT(1));

    rig_send(rig, 3, &down);
    g_assert_false(rig_is_up(rig, 3));
    shutdown(rig->ends[4]->wire, SHUT_WR);
    QMLX5_WAIT(rig->ends[1], !rig_is_up(rig, 4));
    g_assert_cmpuint(rig_counter(rig, 4, "link-downs"), ==, 1);
    rig_stop(rig);
}

static void test_loss(void)
{
    Rig *rig = start_and_learn();

    rig_set(rig, "c2", "loss", "25");
    send_many(rig, 1, frame(rig, 1, 2, 0), 40);
    send_many(rig, 2, frame(rig, 2, 1, 0), 40);
    for (int end = 1; end <= 2; end++) {
        unsigned count = take_all(rig, end);

        g_assert_true(count > 22 && count < 38);
    }
    g_assert_cmpuint(rig_counter(rig, 2, "drop-injected"), >, 10);
    rig_stop(rig);
}

/* It has no spanning tree, and so storms as a real one does. */
static void test_loop(void)
{
    Rig *rig = start("-device mlx5emu-cable,id=loop,switch=sw,port=5,to=sw,"
                     "to-port=6");

    rig_send(rig, 1, frame(rig, 1, BROADCAST, 0));
    QMLX5_WAIT(rig->ends[1], rig_counter(rig, 5, "rx-frames") > 100);
    rig_set(rig, "loop", "plugged", "false");
    g_assert_false(rig_is_up(rig, 6));
    g_assert_cmpuint(rig_counter(rig, 5, "queued-frames"), ==, 0);
    rig_stop(rig);
}

static void test_wrong_options(void)
{
    static const struct {
        const char *device, *words;
    } cases[] = {
        { "mlx5emu-switch,link=fddi", "eth or ib" },
        { "mlx5emu-switch,ports=255", "from 1 to 254" },
        { "mlx5emu-switch,link=ib", "needs a guid" },
        { "mlx5emu-cable,port=1", "needs a switch" },
        { "mlx5emu-cable,switch=eth,port=37", "has ports 1 to 36" },
        { "mlx5emu-cable,switch=eth,port=1", "one of netdev" },
        { "mlx5emu-cable,switch=ib,port=1,node-guid=3", "a cable already" },
        { "mlx5emu-cable,switch=eth,port=1,to=eth,to-port=1", "another port" },
        { "mlx5emu-cable,switch=eth,port=1,to=ib,to-port=2", "the same link" },
        { "mlx5emu-cable,switch=eth,port=1,node-guid=3", "only InfiniBand" },
        { "mlx5emu-cable,switch=ib,port=2,node-guid=3,node-port=2",
          "from 1 to node-ports" },
        { "mlx5emu-cable,buffer=5M", "from 1 to 4194304" },
        { "mlx5emu-cable,tagged=4095", "VLANs from 1 to 4094" },
    };

    for (int i = 0; i < ARRAY_SIZE(cases); i++) {
        const char *argv[] = {
            getenv("QTEST_QEMU_BINARY"), "-machine", "none", "-accel", "qtest",
            "-display", "none", "-device", "mlx5emu-switch,id=eth",
            "-device", "mlx5emu-switch,id=ib,link=ib,guid=1",
            "-device", "mlx5emu-cable,switch=ib,port=1,node-guid=2",
            "-device", cases[i].device, NULL
        };
        g_autofree char *errors = NULL;
        int status;

        g_assert_true(g_spawn_sync(NULL, (char **)argv, NULL, 0, NULL, NULL,
                                   NULL, &errors, &status, NULL));
        g_test_message("%s", errors);
        g_assert_cmpint(WEXITSTATUS(status), ==, 1);
        g_assert_nonnull(strstr(errors, cases[i].words));
    }
}

static void register_tests(void)
{
    qtest_add_func("bridge/learning", test_learning);
    qtest_add_func("bridge/refused-stream", test_refused_stream);
    qtest_add_func("bridge/refused-frames", test_refused_frames);
    qtest_add_func("bridge/vlans", test_vlans);
    qtest_add_func("bridge/rate-and-buffer", test_rate_and_buffer);
    qtest_add_func("bridge/marking", test_marking);
    qtest_add_data_func("bridge/pfc", "pfc", test_lossless);
    qtest_add_data_func("bridge/pause", NULL, test_lossless);
    qtest_add_func("bridge/senders-share-a-port", test_senders_share_a_port);
    qtest_add_func("bridge/obeying-pauses", test_obeying_pauses);
    qtest_add_func("bridge/end-that-reads-nothing",
                   test_end_that_reads_nothing);
    qtest_add_func("bridge/client-that-reads-nothing",
                   test_client_that_reads_nothing);
    qtest_add_func("bridge/held-client", test_held_client);
    qtest_add_func("bridge/pulled-cable", test_pulled_cable);
    qtest_add_func("bridge/loss", test_loss);
    qtest_add_func("bridge/loop", test_loop);
    qtest_add_func("bridge/wrong-options", test_wrong_options);
}

qmlx5_test_init(register_tests);
