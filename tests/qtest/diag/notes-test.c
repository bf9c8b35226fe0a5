/*
 * mlx5emu: notes on a program's mistakes
 * tests/guest/test_notes.py has those that verbs can make with ease.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/units.h"
#include "libmlx5/mlx5.h"

#define MAX_DISTINCT    256
#define UD_SEND_ONLY    0x64
#define DETH_BYTES      8

static QList *list_of(QMlx5 *dev, const char *property)
{
    return qobject_to(QList, qmlx5_property(dev, property));
}

static size_t count(QMlx5 *dev, const char *property)
{
    g_autoptr(QList) list = list_of(dev, property);

    return qlist_size(list);
}

static void clear(QMlx5 *dev, const char *property)
{
    qtest_qmp_assert_success(dev->qts, "{ 'execute': 'qom-set', 'arguments': "
        "{ 'path': 'mlx5', 'property': %s, 'value': [] } }", property);
}

/* @format gives a regular expression for all, as lines of "cause: message". */
static void G_GNUC_PRINTF(3, 4)
assert_list(QMlx5 *dev, const char *property, const char *format, ...)
{
    g_autoptr(QList) list = list_of(dev, property);
    g_autoptr(GString) text = g_string_new(NULL);
    g_autofree char *pattern = NULL;
    const QListEntry *entry;
    va_list args;

    QLIST_FOREACH_ENTRY(list, entry) {
        QDict *note = qobject_to(QDict, entry->value);

        g_string_append_printf(text, "%s%s: %s", text->len ? "\n" : "",
                               qdict_get_str(note, "cause"),
                               qdict_get_str(note, "message"));
    }
    va_start(args, format);
    pattern = g_strdup_vprintf(format, args);
    va_end(args);
    g_test_message("%s", text->str);
    g_assert_true(g_regex_match_simple(pattern, text->str, G_REGEX_ANCHORED,
                                       0));
}

static QMlx5Buffer region(QMlx5 *dev, uint32_t len)
{
    QMlx5Buffer buffer = qmlx5_buffer(dev, len, 1);

    buffer.key = qmlx5_key_new(dev, { MKC_START_ADDR, buffer.addr },
                               { MKC_LEN, len });
    return buffer;
}

static void test_good_path(QMlx5 *dev)
{
    QMlx5Pair pair = qmlx5_pair_new(dev, RC);
    QMlx5Buffer data = qmlx5_buffer(dev, 5000, 1), room = region(dev, 5000);

    qmlx5_post_send(pair.a, data);
    QMLX5_WAIT(dev, count(dev, "clues"));
    qmlx5_rq_post(&pair.b->rq, room, room);
    qmlx5_rq_post(&pair.b->rq, room);
    qmlx5_cq_expect(pair.a->cq, REQ);
    qmlx5_cq_expect(pair.b->cq, RESP_SEND);
    g_assert_cmpuint(count(dev, "waits"), ==, 0);

    qmlx5_qp_modify(pair.b, 2ERR, 0);
    qmlx5_cq_expect_error(pair.b->cq, RESP, WR_FLUSH_ERR);
    qmlx5_do(dev, DESTROY_QP, { CMD_IN_OBJECT, pair.a->number });
    g_assert_cmpuint(count(dev, "notes"), ==, 0);
    assert_list(dev, "clues", "no-receive: .*\nstopped: .* a receive, .*$");
}

static void test_both_ends_name_one_packet(QMlx5 *dev)
{
    QMlx5Pair pair = qmlx5_pair_new(dev, RC, { QPC_NEXT_SEND_PSN, 77 },
                                    { QPC_NEXT_RCV_PSN, 77 });
    QMlx5Buffer target = region(dev, 64), early = target;
    g_autoptr(QList) notes = NULL;

    early.addr -= 3;
    qmlx5_post_write(pair.a, qmlx5_buffer(dev, 64, 1), early);
    qmlx5_cq_expect_error(pair.a->cq, REQ, REMOTE_ACCESS_ERR);
    assert_list(dev, "notes", "key-range: qp 0x%x refused a write from qp 0x%x "
                "at [\\d.]+: it starts 3 bytes before key 0x%x, which covers "
                "0x%" PRIx64 "..0x%" PRIx64 "\nrejected: qp 0x%x failed a "
                "write to qp 0x%x at [\\d.]+: remote access error$",
                pair.b->number, pair.a->number, target.key, target.addr,
                target.addr + 64, pair.a->number, pair.b->number);

    notes = list_of(dev, "notes");
    for (int i = 0; i < 2; i++) {
        g_autoptr(QDict) note = qobject_to(QDict, qlist_pop(notes));
        QDict *packets = qdict_get_qdict(note, "packets");

        g_assert_cmpstr(qdict_get_str(note, "kind"), ==,
                        i ? "rejected" : "refusal");
        g_assert_cmpuint(qdict_get_int(packets, "qp"), ==, pair.b->number);
        g_assert_cmpuint(qdict_get_int(packets, "psn"), ==, 77);
    }
    clear(dev, "notes");
    g_assert_cmpuint(count(dev, "notes"), ==, 0);
}

static void test_unannounced_receive(QMlx5 *dev)
{
    QMlx5Pair pair = qmlx5_pair_new(dev, RC);

    qmlx5_rq_post(&pair.b->rq, region(dev, 64));
    qtest_memset(dev->qts, pair.b->rq.record, 0, sizeof(uint32_t));
    qmlx5_post_send(pair.a, qmlx5_buffer(dev, 64, 1));
    QMLX5_WAIT(dev, count(dev, "clues"));
    qmlx5_settle(dev);
    assert_list(dev, "clues", "receive-unannounced: qp 0x%x dropped .*$",
                pair.b->number);
    assert_list(dev, "waits", "rnr-wait: qp 0x%x hung on a send .*$",
                pair.a->number);
    g_assert_cmpuint(count(dev, "notes"), ==, 0);

    qmlx5_qp_modify(pair.a, 2RST, 0);
    assert_list(dev, "notes", "rnr-wait: .*$");
    g_assert_cmpuint(count(dev, "waits"), ==, 0);
}

static void test_discarded_work(QMlx5 *dev)
{
    QMlx5Qp *qp = qmlx5_qp_new(dev, RC, NULL);

    qmlx5_qp_connect_to(qp, &qmlx5_remote, 0x77);
    qmlx5_post_send(qp, qmlx5_buffer(dev, 64, 1));
    qmlx5_wire_wait(dev);
    qmlx5_do(dev, DESTROY_QP, { CMD_IN_OBJECT, qp->number });
    assert_list(dev, "notes", "work-discarded: qp 0x%x discarded a send to qp "
                "0x77 at .*$", qp->number);
}

/* libmlx5 keeps a program from this, but DEVX does not. */
static void test_not_ready_to_send(QMlx5 *dev)
{
    QMlx5Qp *qp = qmlx5_qp_new(dev, RC, NULL);

    qmlx5_qp_modify(qp, RST2INIT, 0);
    qmlx5_post_send(qp, qmlx5_buffer(dev, 64, 1));
    assert_list(dev, "waits", "not-rts: qp 0x%x .* but is in INIT$",
                qp->number);
}

static void test_never_signalled(QMlx5 *dev)
{
    QMlx5Pair pair = qmlx5_pair_new(dev, RC);

    qmlx5_sq_post(&pair.b->sq, qmlx5_wqe(dev, NOP));
    qmlx5_cq_expect(pair.b->cq, REQ);
    qmlx5_sq_post(&pair.b->sq, qmlx5_wqe(dev, NOP, { CTRL_CQ_UPDATE, 0 }));
    qmlx5_sq_post(&pair.a->sq, qmlx5_wqe(dev, NOP, { CTRL_CQ_UPDATE, 0 }));
    qmlx5_settle(dev);
    g_assert_cmpuint(count(dev, "waits"), ==, 0);

    qtest_clock_step(dev->qts, NANOSECONDS_PER_SECOND);
    qmlx5_qp_modify(pair.b, 2RST, 0);
    qmlx5_qp_modify(pair.a, 2RST, 0);
    assert_list(dev, "notes", "never-signalled: qp 0x%x has done its 1 "
                "request, .*$", pair.a->number);
}

static void test_silent_cq_of_the_kernel(QMlx5 *dev)
{
    QMlx5Qp *qp = qmlx5_pair_new(dev, RC, { QPC_RLKY, 1 }).a;

    qmlx5_sq_post(&qp->sq, qmlx5_wqe(dev, NOP));
    qmlx5_settle(dev);
    assert_list(dev, "waits", "cq-not-armed: .* it was never armed$");
    qmlx5_qp_modify(qp, 2RST, 0);
    g_assert_cmpuint(count(dev, "notes"), ==, 0);
}

static void test_stalled_ethernet_queues(QMlx5 *dev)
{
    QMlx5EthQueue *sq = qmlx5_eth_sq_new(dev), *rq = qmlx5_eth_rq_new(dev);

    qmlx5_sq_post(&sq->wq, qmlx5_wqe(dev, NOP, { CTRL_CQ_UPDATE, 0 }));
    qmlx5_settle(dev);
    assert_list(dev, "waits", "never-signalled: sq .* up to index 1, .*$");
    qmlx5_sq_post(&sq->wq, qmlx5_wqe(dev, NOP));
    qmlx5_settle(dev);
    assert_list(dev, "waits", "cq-not-armed: .* it was never armed$");

    qmlx5_cq_arm(sq->cq, false);
    qmlx5_cq_expect(sq->cq, REQ);
    qmlx5_eq_expect(dev->completions, MLX5_EVENT_TYPE_COMP);
    assert_list(dev, "waits", "eq-not-armed: .* from index 0 on: .*$");
    qmlx5_eq_update(dev->completions, true);

    qmlx5_flow_all_to(dev, qmlx5_tir_new(rq));
    qmlx5_wire_send(dev, &(QMlx5Frame) { 60, { [0 ... 5] = 0xff } });
    QMLX5_WAIT(dev, count(dev, "waits"));
    assert_list(dev, "waits", "rq-empty: .* is still 0$");
    qmlx5_rq_post(&rq->wq, qmlx5_buffer(dev, 64, 0));
    g_assert_cmpuint(count(dev, "waits"), ==, 0);
}

static void test_write_under_a_read(QMlx5 *dev)
{
    QMlx5Qp *qp = qmlx5_qp_new(dev, RC, NULL);
    QMlx5Buffer far = { 0x1000, 64, 0x4200 }, next = { 0x1040, 64, 0x4200 };
    QMlx5Buffer data = qmlx5_buffer(dev, 64, 1);

    qmlx5_qp_connect_to(qp, &qmlx5_remote, 0x77);
    qmlx5_post_read(qp, qmlx5_buffer(dev, 64, 0), far);
    qmlx5_post_write(qp, data, next);
    qmlx5_wire_drain(dev);
    g_assert_cmpuint(count(dev, "notes"), ==, 0);

    next.addr--;
    qmlx5_post_write(qp, data, next);
    qmlx5_wire_drain(dev);
    assert_list(dev, "notes", "fence-missing: .* a write at the remote address "
                "0x103f, .*$");
}

static void test_injected_loss(QMlx5 *dev)
{
    QMlx5Pair pair = qmlx5_pair_new(dev, UC);

    qmlx5_inject(dev, "{ 'type': 'packet-loss', 'direction': 'send', "
                 "'skip': 1 }");
    qmlx5_post_write(pair.a, qmlx5_buffer(dev, 4096, 1), region(dev, 4096));
    qmlx5_cq_expect(pair.a->cq, REQ);
    qmlx5_settle(dev);
    assert_list(dev, "notes", "injected: port 1 dropped a write .* for qp 0x%x "
                ".*\npsn-gap: .*PSN 2 has come in place of 1, .*$",
                pair.b->number);
}

/* The wire cannot make either list grow without end. */
static void test_bounds(QMlx5 *dev)
{
    const unsigned flood = 3 * MAX_DISTINCT;
    g_autoptr(QList) notes = NULL;
    QDict *rest;

    for (unsigned i = 0; i < flood; i++) {
        qmlx5_wire_send(dev, qmlx5_roce_frame(
            dev, BTH_BYTES + DETH_BYTES, { BTH_OPCODE, UD_SEND_ONLY },
            { BTH_DEST_QP, 0x8000 + i }));
        qmlx5_wire_send(dev, qmlx5_roce_frame(
            dev, BTH_BYTES, { BTH_OPCODE, 4 }, { BTH_DEST_QP, 0x8000 + i }));
    }
    QMLX5_WAIT(dev, qmlx5_port_counter(dev, "drop-rdma-no-qp") == 2 * flood);

    notes = list_of(dev, "notes");
    g_assert_cmpuint(qlist_size(notes), ==, MAX_DISTINCT + 1);
    rest = qobject_to(QDict, QTAILQ_LAST(&notes->head)->value);
    g_assert_cmpuint(qdict_get_int(rest, "count"), ==, flood - MAX_DISTINCT);
    g_assert_cmpuint(count(dev, "clues"), <=, MAX_DISTINCT);
    assert_list(dev, "clues", "(.*\n)*.* for qp 0x%x .*$", 0x8000 + flood - 1);
}

static void test_after_a_migration(QMlx5 *dev)
{
    QMlx5Pair pair = qmlx5_pair_new(dev, RC);
    QMlx5Buffer data = qmlx5_buffer(dev, 64, 1);

    qmlx5_post_write(pair.a, data, (QMlx5Buffer) { 0, 64, 0xdeadbeef });
    qmlx5_cq_expect_error(pair.a->cq, REQ, REMOTE_ACCESS_ERR);
    qmlx5_migrate(dev);
    qmlx5_post_send(pair.a, data);
    qmlx5_cq_expect_error(pair.a->cq, REQ, WR_FLUSH_ERR);
    assert_list(dev, "notes", "flushed: .* one before a migration$");
}

/* Returns how many of 16 writes had their buffers changed in time. */
static unsigned race(QMlx5 *dev, uint32_t len, uint32_t at)
{
    QMlx5Qp *qp = qmlx5_pair_new(dev, RC).a;
    QMlx5Buffer data = qmlx5_buffer(dev, len, 1), room = region(dev, len);
    unsigned seen = 0;

    for (int i = 0; i < 16; i++) {
        QMlx5Wqe *wqe = qmlx5_wqe_add_data(
            qmlx5_wqe_add_remote(qmlx5_wqe(dev, RDMA_WRITE), room), data);

        qmlx5_sq_write(&qp->sq, wqe);
        qmlx5_sq_blue_flame(&qp->sq, wqe, i % 2);
        if (at < len) {
            qtest_writeb(dev->qts, data.addr + at, 0x80 + i);
        }
        qmlx5_cq_expect(qp->cq, REQ);
        seen += count(dev, "notes");
        clear(dev, "notes");
    }
    return seen;
}

static void test_changed_buffer(void)
{
    QMlx5 *dev = qmlx5_start("awkward=on");

    g_assert_cmpuint(race(dev, 64, 64), ==, 0);
    g_assert_cmpuint(race(dev, 64, 63), >=, 3);
    g_assert_cmpuint(race(dev, 200 * KiB, 0), >=, 3);
    g_assert_cmpuint(race(dev, 200 * KiB, 200 * KiB - 1), >=, 3);
    qmlx5_stop(dev);
}

static void register_tests(void)
{
    qmlx5_add_test("notes/good-path", test_good_path);
    qmlx5_add_test("notes/both-ends-name-one-packet",
                   test_both_ends_name_one_packet);
    qmlx5_add_test("notes/unannounced-receive", test_unannounced_receive);
    qmlx5_add_test("notes/discarded-work", test_discarded_work);
    qmlx5_add_test("notes/not-ready-to-send", test_not_ready_to_send);
    qmlx5_add_test("notes/never-signalled", test_never_signalled);
    qmlx5_add_test("notes/silent-cq-of-the-kernel",
                   test_silent_cq_of_the_kernel);
    qmlx5_add_test("notes/stalled-ethernet-queues",
                   test_stalled_ethernet_queues);
    qmlx5_add_test("notes/write-under-a-read", test_write_under_a_read);
    qmlx5_add_test("notes/injected-loss", test_injected_loss);
    qmlx5_add_test("notes/bounds", test_bounds);
    qmlx5_add_test("notes/after-a-migration", test_after_a_migration);
    qtest_add_func("notes/changed-buffer", test_changed_buffer);
}

qmlx5_test_init(register_tests);
