/*
 * mlx5emu: resets, plugging, snapshots and a lost peer, with work under way
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qemu/sockets.h"
#include "libmlx5/mlx5.h"

#define REMOTE_QPN  0x77

/* Objects of most types, and work that waits on a timer and on the wire */
static void get_busy(QMlx5 *dev)
{
    QMlx5Wq *srq = qmlx5_srq_new(dev);
    QMlx5Pair pair = qmlx5_pair_new(dev, RC, { QPC_RQ_TYPE, MLX5_SRQ_RQ },
                                    { QPC_SRQN_RMPN_XRQN, srq->number });
    QMlx5Qp *qp = qmlx5_qp_new(dev, UC, NULL);

    qmlx5_flow_all_to(dev, qmlx5_tir_new(qmlx5_eth_rq_new(dev)));
    qmlx5_eth_sq_new(dev);
    qmlx5_post_send(pair.a, qmlx5_buffer(dev, 64, 1));
    qmlx5_qp_connect_to(qp, &qmlx5_remote, REMOTE_QPN);
    qmlx5_post_send(qp, (QMlx5Buffer) { qmlx5_machine()->ram + 1 * MiB, 1 * MiB,
                                        dev->key });
    qmlx5_settle(dev);
}

/* What is unplugged piles up until RCU frees it. A failed device_add waits. */
static void drain_rcu(QMlx5 *dev)
{
    qobject_unref(qtest_qmp_assert_failure_ref(dev->qts,
        "{ 'execute': 'device_add', 'arguments': { 'driver': 'none' } }"));
}

/* The heap takes the first rounds to warm up, and a little after that. */
static void assert_flat(QMlx5 *dev, int rounds, void (*round)(QMlx5 *dev))
{
    uint64_t before = 0;

    for (int i = -10; i < rounds; i++) {
        before = i ? before : qmlx5_host_memory(dev);
        get_busy(dev);
        round(dev);
        g_assert_cmpuint(qmlx5_count_objects(dev, NULL), ==, 0);
        qmlx5_wire_drain(dev);
        qmlx5_load(dev);
        drain_rcu(dev);
    }
    qmlx5_assert_memory_below(dev, before + 2 * MiB);
}

static void reset_system(QMlx5 *dev)
{
    qtest_system_reset(dev->qts);
}

static void test_50_system_resets(QMlx5 *dev)
{
    assert_flat(dev, 50, reset_system);
}

static void replug(QMlx5 *dev)
{
    qmlx5_unplug(dev->qts, "mlx5", 4);
    qtest_qmp_device_add(dev->qts, "mlx5emu", "mlx5",
                         "{ 'addr': '4', 'netdev': 'wire' }");
}

static void test_20_hot_plugs(void)
{
    QMlx5 *dev = qmlx5_power_on_in(qmlx5_machine()->hot_plug_options, "");

    qmlx5_load(dev);
    assert_flat(dev, 20, replug);
    qmlx5_stop(dev);
}

static void create_image(QMlx5 *dev, const char *path)
{
    qtest_qmp_assert_success(dev->qts, "{ 'execute': 'blockdev-add', "
        "'arguments': { 'driver': 'file', 'node-name': 'file', "
        "'filename': %s } }", path);
    qtest_qmp_assert_success(dev->qts, "{ 'execute': 'blockdev-create', "
        "'arguments': { 'job-id': 'job', 'options': { 'driver': 'qcow2', "
        "'file': 'file', 'size': 0 } } }");
    for (bool done = false; !done;) {
        g_autoptr(QDict) event = qtest_qmp_eventwait_ref(dev->qts,
                                                         "JOB_STATUS_CHANGE");

        done = g_str_equal(qdict_get_str(qdict_get_qdict(event, "data"),
                                         "status"), "concluded");
    }
    qtest_qmp_assert_success(dev->qts, "{ 'execute': 'blockdev-add', "
        "'arguments': { 'driver': 'qcow2', 'node-name': 'disk', "
        "'file': 'file' } }");
}

static void monitor(QMlx5 *dev, const char *command)
{
    g_autofree char *complaint = qtest_hmp(dev->qts, "%s", command);

    g_assert_cmpstr(complaint, ==, "");
}

/* To tell QEMU's own leaks from ours, LSan needs its slow, whole stacks. */
static QMlx5 *start_for_snapshots(void)
{
    QMlx5 *dev;

    g_setenv("LSAN_OPTIONS", "fast_unwind_on_malloc=0:suppressions="
             TESTS "/qtest/snapshot-leaks.txt", true);
    dev = qmlx5_start("");
    g_unsetenv("LSAN_OPTIONS");
    return dev;
}

static void test_snapshot(void)
{
    QMlx5 *dev = start_for_snapshots();
    QMlx5Pair pair = qmlx5_pair_new(dev, RC);
    QMlx5Buffer data = qmlx5_buffer(dev, 5000, 1);
    QMlx5Buffer room = qmlx5_buffer(dev, 5000, 0);
    g_autofree char *path = NULL;

    close(g_file_open_tmp("mlx5emu-XXXXXX", &path, NULL));
    create_image(dev, path);
    unlink(path);
    qmlx5_post_send(pair.a, data);
    qmlx5_cq_assert_empty(pair.a->cq);
    monitor(dev, "savevm waiting");

    /* The same send completes each time, whatever came after the snapshot. */
    for (int i = 0; i < 3; i++) {
        qmlx5_assert_zero(dev, room);
        qmlx5_rq_post(&pair.b->rq, room);
        qmlx5_cq_expect(pair.a->cq, REQ);
        qmlx5_assert_same(dev, data.addr, room.addr, data.len);
        qmlx5_do(dev, DESTROY_QP, { CMD_IN_OBJECT, pair.a->number });
        qmlx5_qp_new(dev, UD, NULL);

        monitor(dev, "loadvm waiting");
        pair.b->rq.posted = pair.a->cq->ring.consumed = 0;
        g_assert_cmpuint(qmlx5_count_objects(dev, "cq"), ==, 2);
    }
    qmlx5_stop(dev);
}

static void accept_peer(QMlx5 *dev, int listener)
{
    close(dev->wire);
    dev->wire = accept(listener, NULL, NULL);
}

static void test_peer_goes_and_returns(void)
{
    g_autofree char *folder = g_dir_make_tmp("mlx5emu-XXXXXX", NULL);
    g_autofree char *path = g_build_filename(folder, "cable", NULL);
    g_autofree char *machine = g_strdup_printf("%s -netdev "
        "stream,id=cable,reconnect-ms=1,addr.type=unix,addr.path=%s",
        qmlx5_machine()->options, path);
    int listener = unix_listen(path, &error_abort);
    QMlx5 *dev = qmlx5_power_on_in(machine, "netdev=cable,min-ack-timeout=1");
    QMlx5Qp *qp, *flood;

    accept_peer(dev, listener);
    qmlx5_load(dev);
    qp = qmlx5_qp_new(dev, RC, NULL, { QPC_RETRY_COUNT, 7 },
                      { QMLX5_PATH(ADS_ACK_TIMEOUT), 16 });
    flood = qmlx5_qp_new(dev, UC, NULL);
    qmlx5_qp_connect_to(qp, &qmlx5_remote, REMOTE_QPN);
    qmlx5_qp_connect_to(flood, &qmlx5_remote, REMOTE_QPN);

    /* It goes while the netdev is stuck in a frame for it. */
    for (int psn = 0; psn < 3; psn++) {
        qmlx5_post_send(flood, qmlx5_buffer(dev, 1 * MiB, 0));
        qmlx5_post_send(qp, qmlx5_buffer(dev, 8, 1));
        qmlx5_cq_assert_empty(flood->cq);
        close(listener);
        shutdown(dev->wire, SHUT_RDWR);
        qtest_qmp_eventwait(dev->qts, "NETDEV_STREAM_DISCONNECTED");
        qmlx5_cq_expect(flood->cq, REQ);
        qmlx5_settle(dev);

        listener = unix_listen(path, &error_abort);
        accept_peer(dev, listener);
        qmlx5_wire_expect_roce(dev, 0x04, psn);
        qmlx5_wire_send(dev, qmlx5_roce_frame(dev, BTH_BYTES + 4,
            { BTH_DEST_QP, qp->number }, { BTH_OPCODE, 0x11 },
            { BTH_PSN, psn }));
        qmlx5_cq_expect(qp->cq, REQ);
    }
    qmlx5_stop(dev);
    close(listener);
    unlink(path);
    rmdir(folder);
}

static char *default_mac(const char *more)
{
    QTestState *qts = qtest_initf("%s -nodefaults -device mlx5emu,id=mlx5 %s",
                                  qmlx5_machine()->options, more);
    g_autoptr(QDict) reply = qtest_qmp(qts, "{ 'execute': 'qom-get', "
        "'arguments': { 'path': 'mlx5', 'property': 'mac' } }");

    qtest_quit(qts);
    return g_strdup(qdict_get_str(reply, "return"));
}

static void test_each_qemu_has_its_own_address(void)
{
    g_autofree char *first = default_mac("");
    g_autofree char *second = default_mac("");
    g_autofree char *seeded = default_mac("-seed 1");
    g_autofree char *again = default_mac("-seed 1");

    g_assert_true(g_str_has_prefix(first, "52:54:"));
    g_assert_cmpstr(first, !=, second);
    g_assert_cmpstr(seeded, ==, again);
}

static void test_address_follows_a_migration(QMlx5 *dev)
{
    g_autofree char *nics = NULL;

    g_free(dev->properties);
    dev->properties = g_strdup("mac=02:00:00:00:00:07");
    qmlx5_migrate(dev);
    nics = qtest_hmp(dev->qts, "info network");
    g_assert_nonnull(strstr(nics, "macaddr=52:54:00:12:34:56"));
}

/* The library gives the adapter the first of QEMU's own addresses. */
static void test_two_ports_give_their_address_back_once(void)
{
    QMlx5 *dev = qmlx5_power_on_in(qmlx5_machine()->hot_plug_options,
                                   "model=connectib");
    g_autofree char *nics = NULL;

    qmlx5_unplug(dev->qts, "mlx5", 4);
    qtest_qmp_device_add(dev->qts, "virtio-net-pci", "other",
                         "{ 'addr': '5', 'romfile': '' }");
    qtest_qmp_device_add(dev->qts, "virtio-net-pci", "next",
                         "{ 'addr': '6', 'romfile': '' }");
    qtest_qmp_device_add(dev->qts, "mlx5emu", "mlx5", "{ 'addr': '4' }");
    nics = qtest_hmp(dev->qts, "info network");
    g_assert_nonnull(strstr(nics, "52:54:00:12:34:56"));
    g_assert_nonnull(strstr(nics, "52:54:00:12:34:57"));
    qmlx5_stop(dev);
}

static void register_tests(void)
{
    qmlx5_add_test("life-cycle/address-follows-a-migration",
                   test_address_follows_a_migration);
    qmlx5_add_test("life-cycle/50-system-resets", test_50_system_resets);
    qtest_add_func("life-cycle/snapshot", test_snapshot);
    qtest_add_func("life-cycle/each-qemu-has-its-own-address",
                   test_each_qemu_has_its_own_address);
    qtest_add_func("life-cycle/peer-goes-and-returns",
                   test_peer_goes_and_returns);
    if (qmlx5_machine()->hot_plug_options) {
        qtest_add_func("life-cycle/20-hot-plugs", test_20_hot_plugs);
        qtest_add_func("life-cycle/two-ports-give-their-address-back-once",
                       test_two_ports_give_their_address_back_once);
    }
}

qmlx5_test_init(register_tests);
