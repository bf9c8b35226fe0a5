/*
 * mlx5emu: what the trace events tell
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "libmlx5/mlx5.h"

static QMlx5Trace trace;

static QMlx5 *start(const char *pattern, const char *properties)
{
    g_autofree char *machine = NULL;
    QMlx5 *dev;

    trace = qmlx5_trace_new(pattern);
    machine = g_strjoin(" ", qmlx5_machine()->options, trace.options, NULL);
    dev = qmlx5_power_on_in(machine, properties);
    qmlx5_load(dev);
    return dev;
}

/* Each line of @format is a regular expression for a later line of the log. */
static void G_GNUC_PRINTF(2, 3) stop(QMlx5 *dev, const char *format, ...)
{
    g_autofree char *log = NULL, *expected = NULL;
    g_auto(GStrv) patterns = NULL, lines = NULL;
    char **line;
    va_list args;

    qmlx5_stop(dev);
    log = qmlx5_trace_end(&trace);
    va_start(args, format);
    expected = g_strdup_vprintf(format, args);
    va_end(args);
    patterns = g_strsplit(expected, "\n", 0);
    line = lines = g_strsplit(log, "\n", 0);
    for (char **pattern = patterns; *pattern; pattern++, line++) {
        while (*line && !g_regex_match_simple(*pattern, *line, 0, 0)) {
            line++;
        }
        if (!*line) {
            g_error("no line for %s in\n%s", *pattern, log);
        }
    }
}

static void test_commands(void)
{
    QMlx5 *dev = start("mlx5emu_command*", "");
    QMlx5Qp *qp = qmlx5_qp_new(dev, UC, NULL, { QPC_MTU, 3 });
    uint32_t number = qp->number;

    qmlx5_qp_connect_to(qp, &qmlx5_remote, 0x77);
    qmlx5_qp_query(qp, QPC_STATE);
    qmlx5_expect_refusal(dev, BAD_RES_ERR, "object-unknown");
    qmlx5_do(dev, DEALLOC_PD, { CMD_IN_OBJECT, 0x99 });
    stop(dev, "_input CREATE_QP qpc=\\{st=0x1 .*pd=0x%x mtu=0x3\\b\n"
         "_output CREATE_QP qp=0x%x$\n"
         "_input INIT2RTR_QP qp=0x%x qpc=.* remote_qpn=0x77 "
         "primary_address_path=\\{.*rgid_rip=0{8}:0{8}:0000ffff:[0-9a-f]{8}\\b\n"
         "_output QUERY_QP qpc=\\{state=0x3\\b\n"
         "_input DEALLOC_PD pd=0x99\\b\n"
         "_refused DEALLOC_PD \\[object-unknown\\]", dev->pd, number, number);
}

static void test_general_objects(void)
{
    QMlx5 *dev = start("mlx5emu_command*", "model=connectx7");
    uint32_t dek = qmlx5_gcm_dek_new(dev, TLS, 16);

    qmlx5_run(qmlx5_object_cmd(dev, DESTROY, DEK, dek));
    stop(dev, "_input CREATE_GENERAL_OBJECT key_purpose=0x1 pd=0x%x\\b\n"
         "_output CREATE_GENERAL_OBJECT obj_id=0x%x$\n"
         "_input DESTROY_GENERAL_OBJECT obj_id=0x%x\\b", dev->pd, dek, dek);
}

static void test_registers(void)
{
    QMlx5 *dev = start("mlx5emu_access_register", "");

    qmlx5_register(dev, PMTU, true, { PMTU_ADMIN_MTU, 0x900 });
    stop(dev, "PMTU write .*admin_mtu=0x900$\nPMTU holds .*oper_mtu=0x900");
}

static void test_steering(void)
{
    QMlx5 *dev = start("mlx5emu_*", "");
    QMlx5EthQueue *rq = qmlx5_eth_rq_new(dev);
    uint32_t tir = qmlx5_tir_new(rq), rqn = rq->wq.number;
    uint32_t last = qmlx5_flow_table_new(dev, 1, 0);
    uint32_t root = qmlx5_flow_table_new(dev, 0, last);
    uint32_t group = qmlx5_flow_group_new(dev, last, 0, 8, MATCH_UDP_DPORT);
    QMlx5Frame *frames[2];

    qmlx5_run(qmlx5_flow_entry(dev, last, group, 5, QMLX5_TO_TIR(tir),
                               { MATCH_UDP_DPORT, 0x70 }));
    qmlx5_flow_set_root(dev, root);
    for (int i = 0; i < 2; i++) {
        frames[i] = qmlx5_ip_frame(dev, &qmlx5_remote, &qmlx5_local,
                                   IPPROTO_UDP, 1, 0x70 + i,
                                   "eighteen bytes ...", 18);
    }
    qmlx5_eth_receive(rq, frames[0]);
    qmlx5_wire_expect_drop(dev, frames[0], "drop-rx-no-buffer");
    qmlx5_wire_expect_drop(dev, frames[1], "drop-rx-steering");
    stop(dev, "_input SET_FLOW_TABLE_ENTRY table_id=0x%x flow_index=0x5 .*"
         "match_value=\\{outer_headers=\\{udp_dport=0x70\\}\\}\n"
         "_list entry 0: 0x2%06x00000000$\n"
         "steer_root table 0x%x: 60 bytes, ethertype 0x0800 ip protocol 17\n"
         "steer_miss table 0x%x, miss table 0x%x$\n"
         "steer_hit table 0x%x group 0x%x index 5\\b\n"
         "steer_tir tir 0x%x .* rq 0x%x$\n"
         "drop-rx-no-buffer: the RQ has no WQE\n"
         "steer_miss table 0x%x, miss table 0x0$\n"
         "drop-rx-steering: no TIR has taken it",
         last, tir, root, root, last, last, group, tir, rqn, last);
}

static void test_refused_packets(void)
{
    QMlx5 *dev = start("mlx5emu_p*", "");
    QMlx5Qp *qp = qmlx5_qp_new(dev, RC, NULL);
    uint32_t number = qp->number;
    QMlx5Frame *send = qmlx5_roce_frame(dev, BTH_BYTES, { BTH_OPCODE, 4 },
                                        { BTH_DEST_QP, number });

    qmlx5_wire_expect_drop(dev, send, "drop-rdma-unexpected");
    send->bytes[QMLX5_BTH + 2] ^= 1;
    qmlx5_wire_expect_drop(dev, send, "drop-rdma-icrc");
    stop(dev, "qp 0x%x in reset: psn 0: the QP does not receive\n"
         "port 1: drop-rdma-unexpected\n"
         "port 1: drop-rdma-icrc: wrong ICRC", number);
}

/* No field of any layout may trip the decoder, whatever it holds. */
static void test_every_command_of_ones(void)
{
    QMlx5 *dev = start("mlx5emu_command_*", "check=off");
    g_autoptr(QList) all = qobject_to(QList, qmlx5_property(dev, "commands"));
    g_autoptr(GString) expected = g_string_new("ENABLE_HCA");
    const QListEntry *entry;

    QLIST_FOREACH_ENTRY(all, entry) {
        QDict *command = qobject_to(QDict, entry->value);
        QMlx5Cmd *cmd = qmlx5_cmd(dev, NOP);

        memset(cmd->in, 0xff, cmd->in_len);
        mlx5_set(cmd->in, CMD_IN_OPCODE, qdict_get_int(command, "opcode"));
        qmlx5_cmd_write(cmd);
        qmlx5_cmd_ring(dev, 1);
        qmlx5_cmd_finish(cmd);
        g_string_append_printf(expected, "\n_input %s .*\\(uid 65535\\)",
                               qdict_get_str(command, "name"));
    }
    stop(dev, "%s", expected->str);
}

static void register_tests(void)
{
    qtest_add_func("trace/commands", test_commands);
    qtest_add_func("trace/general-objects", test_general_objects);
    qtest_add_func("trace/registers", test_registers);
    qtest_add_func("trace/steering", test_steering);
    qtest_add_func("trace/refused-packets", test_refused_packets);
    qtest_add_func("trace/every-command-of-ones", test_every_command_of_ones);
}

qmlx5_test_init(register_tests);
