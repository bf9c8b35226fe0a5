/*
 * mlx5emu: a QEMU with switches, and the test at the ends of its cables
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include "qapi/error.h"
#include "qobject/qjson.h"
#include "rig.h"

/* Enough for a frame to pass three switches, each in a bottom half */
#define TURNS   8

static void start_qemu(Rig *rig, const char *more)
{
    g_autoptr(GString) netdevs = g_string_new("");
    int theirs[RIG_PORTS + 1];

    for (int i = 1; i <= RIG_PORTS; i++) {
        int cable[2];

        g_assert_cmpint(socketpair(AF_UNIX, SOCK_STREAM, 0, cable), ==, 0);
        qemu_set_cloexec(cable[0]);
        rig->ends[i]->wire = cable[0];
        theirs[i] = cable[1];
        g_string_append_printf(netdevs, "-netdev socket,id=n%d,fd=%d ", i,
                               cable[1]);
    }
    rig->qts = qtest_initf("-machine none -nodefaults %s %s %s", netdevs->str,
                           rig->arguments, more);
    for (int i = 1; i <= RIG_PORTS; i++) {
        rig->ends[i]->qts = rig->qts;
        close(theirs[i]);
    }
}

Rig *rig_start(const char *link, const char *more)
{
    GString *arguments = g_string_new("");
    Rig *rig = g_new0(Rig, 1);

    g_string_printf(arguments, "-device mlx5emu-switch,id=sw,ports=6,guid=0x51,"
                    "link=%s", link);
    for (int i = 1; i <= RIG_PORTS; i++) {
        rig->ends[i] = g_new0(QMlx5, 1);
        rig->ends[i]->id = "sw";
        rig->ends[i]->owned = g_ptr_array_new_with_free_func(g_free);
        g_string_append_printf(arguments, " -device mlx5emu-cable,id=c%d,"
                               "switch=sw,port=%d,netdev=n%d", i, i, i);
    }
    g_string_append_printf(arguments, " %s", more);
    rig->arguments = g_string_free(arguments, false);
    start_qemu(rig, "");
    rig_sync(rig);
    return rig;
}

void rig_stop(Rig *rig)
{
    qtest_quit(rig->qts);
    for (int i = 1; i <= RIG_PORTS; i++) {
        close(rig->ends[i]->wire);
        g_ptr_array_unref(rig->ends[i]->owned);
        g_free(rig->ends[i]);
    }
    g_free(rig->arguments);
    g_free(rig);
}

void rig_migrate(Rig *rig)
{
    int64_t now = qtest_clock_step(rig->qts, 1);
    QTestState *source = rig->qts;
    int old[RIG_PORTS + 1];

    for (int i = 1; i <= RIG_PORTS; i++) {
        old[i] = rig->ends[i]->wire;
    }
    start_qemu(rig, QMLX5_INCOMING);
    qmlx5_move_machine(source, rig->qts, now);
    for (int i = 1; i <= RIG_PORTS; i++) {
        close(old[i]);
    }
    rig_sync(rig);

    /* It tells each end of its link again. */
    for (int i = 1; i <= RIG_PORTS; i++) {
        const QMlx5Frame *signal = qmlx5_wire_poll(rig->ends[i]);

        g_assert_true(signal && signal->bytes[12] == 0x88);
    }
}

static void take_turns(Rig *rig)
{
    for (int i = 0; i < TURNS; i++) {
        qtest_qmp_assert_success(rig->qts, "{ 'execute': 'query-name' }");
    }
}

void rig_sync(Rig *rig)
{
    int64_t since = g_get_monotonic_time();

    for (int i = 1; i <= RIG_PORTS; i++) {
        int unread;

        do {
            g_assert_cmpint(g_get_monotonic_time() - since, <,
                            30 * G_USEC_PER_SEC);
            g_assert_cmpint(ioctl(rig->ends[i]->wire, SIOCOUTQ, &unread), ==,
                            0);
        } while (unread);
    }
    take_turns(rig);
}

void rig_send(Rig *rig, unsigned end, const QMlx5Frame *frame)
{
    qmlx5_wire_send(rig->ends[end], frame);
    rig_sync(rig);
}

void rig_step(Rig *rig, int64_t ns)
{
    qtest_clock_step(rig->qts, ns);
    take_turns(rig);
}

void rig_expect(Rig *rig, unsigned which, const QMlx5Frame *frame)
{
    for (int i = 1; i <= RIG_PORTS; i++) {
        QMlx5Frame *came = qmlx5_wire_poll(rig->ends[i]);

        g_assert_cmphex(came ? BIT(i) : 0, ==, which & BIT(i));
        if (came) {
            g_assert_cmpmem(came->bytes, came->len, frame->bytes, frame->len);
            g_assert_null(qmlx5_wire_poll(rig->ends[i]));
        }
    }
}

void rig_set(Rig *rig, const char *cable, const char *name, const char *value)
{
    qtest_qmp_assert_success(rig->qts, "{ 'execute': 'qom-set', 'arguments': "
        "{ 'path': %s, 'property': %s, 'value': %p } }", cable, name,
        qobject_from_json(value, &error_abort));
    take_turns(rig);
}

static QDict *port_counters(Rig *rig, unsigned port)
{
    g_autoptr(QDict) all = qobject_to(QDict, qmlx5_property(rig->ends[1],
                                                            "counters"));
    g_autofree char *number = g_strdup_printf("%u", port);

    return qobject_ref(qdict_get_qdict(all, number));
}

uint64_t rig_counter(Rig *rig, unsigned port, const char *name)
{
    g_autoptr(QDict) counters = port_counters(rig, port);

    return qdict_get_int(counters, name);
}

bool rig_is_up(Rig *rig, unsigned port)
{
    g_autoptr(QDict) counters = port_counters(rig, port);

    return qdict_get_bool(counters, "up");
}
