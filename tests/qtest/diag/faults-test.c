/*
 * mlx5emu: injected faults
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qobject/qjson.h"
#include "libmlx5/mlx5.h"

static uint8_t status_of(QMlx5Cmd *cmd)
{
    qmlx5_cmd_write(cmd);
    qmlx5_cmd_ring(cmd->dev, BIT(cmd->slot));
    g_assert_cmpuint(qmlx5_cmd_finish(cmd), ==, MLX5_DELIVERY_OK);
    return mlx5_get(cmd->out, CMD_OUT_STATUS);
}

static size_t pending_faults(QMlx5 *dev)
{
    g_autoptr(QList) faults = qobject_to(QList, qmlx5_property(dev, "inject"));

    return qlist_size(faults);
}

static void test_command_error(QMlx5 *dev)
{
    static const uint8_t statuses[] = { 0, 0, 15, 15, 15, 0 };
    g_autoptr(QDict) counters = NULL;

    qmlx5_inject(dev, "{ 'type': 'command-error', 'command': 'ALLOC_PD', "
                 "'status': 15, 'skip': 2, 'times': 3 }");
    for (int i = 0; i < ARRAY_SIZE(statuses); i++) {
        g_assert_cmpuint(pending_faults(dev), ==, i < 5);
        qmlx5_do(dev, NOP);
        g_assert_cmpuint(status_of(qmlx5_cmd(dev, ALLOC_PD)), ==, statuses[i]);
    }
    g_assert_cmpuint(qmlx5_count_objects(dev, "pd"), ==, 4);
    counters = qobject_to(QDict, qmlx5_property(dev, "counters"));
    g_assert_cmpint(qdict_get_int(qdict_get_qdict(counters, "faults"),
                                  "command-error"), ==, 3);
}

static void test_op_mod_and_clearing(QMlx5 *dev)
{
    qmlx5_inject(dev, "{ 'type': 'command-error', 'command': 'QUERY_HCA_CAP', "
                 "'op-mod': 1, 'times': 100 }");
    qmlx5_do(dev, QUERY_HCA_CAP);
    g_assert_cmpuint(status_of(qmlx5_cmd(dev, QUERY_HCA_CAP,
                                         { CMD_IN_OP_MOD, 1 })), ==, 1);
    qmlx5_inject(dev, "[]");
    qmlx5_do(dev, QUERY_HCA_CAP, { CMD_IN_OP_MOD, 1 });
}

static void test_from_the_command_line(void)
{
    static const char *const forms[] = {
        "inject=command-error:command=ENABLE_HCA:status=6+"
        "command-error:command=NOP:status=0x50",
        "inject='[{\"type\":\"command-error\",,\"command\":\"ENABLE_HCA\",,"
        "\"status\":6},,{\"type\":\"command-error\",,\"command\":\"NOP\",,"
        "\"status\":80}]'",
    };

    for (int i = 0; i < ARRAY_SIZE(forms); i++) {
        QMlx5 *dev = qmlx5_power_on(forms[i]);

        qmlx5_attach(dev);
        g_assert_cmpuint(status_of(qmlx5_cmd(dev, ENABLE_HCA)), ==, 6);
        g_assert_cmpuint(status_of(qmlx5_cmd(dev, NOP)), ==, 0x50);
        qmlx5_enable(dev);
        qmlx5_stop(dev);
    }
}

static bool owned_by_device(QMlx5Cmd *cmd)
{
    return qtest_readb(cmd->dev->qts,
                       qmlx5_cmd_entry_address(cmd) + CMDQE_BYTES - 1) & 1;
}

static void test_command_delay_and_drop(QMlx5 *dev)
{
    QMlx5Cmd *late = qmlx5_cmd(dev, ALLOC_PD);
    QMlx5Cmd *lost = qmlx5_cmd(dev, ALLOC_UAR);

    qmlx5_inject(dev, "[ { 'type': 'command-drop', 'command': 'ALLOC_UAR' }, "
                 "{ 'type': 'command-delay', 'command': 'ALLOC_PD', 'ms': 5 } ]");
    late->slot = 1;
    lost->slot = 2;
    qmlx5_cmd_write(late);
    qmlx5_cmd_write(lost);
    qmlx5_cmd_ring(dev, BIT(1) | BIT(2));
    qmlx5_do(dev, NOP);
    qmlx5_settle(dev);
    qmlx5_migrate(dev);
    g_assert_true(owned_by_device(late));
    g_assert_cmpuint(qmlx5_cmd_finish(late), ==, MLX5_DELIVERY_OK);

    qtest_clock_step(dev->qts, 1000 * 1000000000ll);
    qmlx5_settle(dev);
    g_assert_true(owned_by_device(lost));
    g_assert_cmpuint(qmlx5_count_objects(dev, "uar"), ==, 1);
}

static void test_error_on_a_qp(QMlx5 *dev)
{
    QMlx5Pair pair = qmlx5_pair_new(dev, RC), other = qmlx5_pair_new(dev, RC);
    QMlx5Buffer data = qmlx5_buffer(dev, 8, 1), room = qmlx5_buffer(dev, 8, 0);

    qmlx5_inject(dev, "{ 'type': 'cqe-error', 'queue': %d, 'skip': 1, "
                 "'syndrome': 21 }", pair.a->number);
    qmlx5_inject(dev, "{ 'type': 'cqe-error', 'queue': %d, "
                 "'direction': 'receive' }", other.b->number);
    qmlx5_post_write(other.b, data, data);
    qmlx5_cq_expect(other.b->cq, REQ);
    qmlx5_post_write(pair.a, data, data);
    qmlx5_post_write(pair.a, data, room);
    qmlx5_post_write(pair.a, data, room);
    qmlx5_cq_expect(pair.a->cq, REQ);
    qmlx5_cq_expect_error(pair.a->cq, REQ, TRANSPORT_RETRY_EXC_ERR);
    qmlx5_cq_expect_error(pair.a->cq, REQ, WR_FLUSH_ERR);

    qmlx5_rq_post(&other.b->rq, room);
    qmlx5_post_send(other.a, data);
    qmlx5_cq_expect_error(other.b->cq, RESP, LOCAL_QP_OP_ERR);
    qmlx5_cq_expect_error(other.a->cq, REQ, REMOTE_OP_ERR);
    qmlx5_assert_zero(dev, room);
}

static void test_error_on_ethernet_queues(QMlx5 *dev)
{
    QMlx5EthQueue *sq = qmlx5_eth_sq_new(dev), *rq = qmlx5_eth_rq_new(dev);
    QMlx5Frame frame = { 60 };

    qmlx5_inject(dev, "{ 'type': 'cqe-error', 'queue': %d }", sq->wq.number);
    qmlx5_eth_post(sq, SEND, &frame, 0);
    qmlx5_cq_expect_error(sq->cq, REQ, LOCAL_QP_OP_ERR);
    g_assert_null(qmlx5_wire_poll(dev));

    qmlx5_inject(dev, "{ 'type': 'cqe-error', 'queue': %d, 'syndrome': 4 }",
                 rq->wq.number);
    qmlx5_flow_all_to(dev, qmlx5_tir_new(rq));
    qmlx5_rq_post(&rq->wq, qmlx5_buffer(dev, 2000, 0));
    qmlx5_wire_send(dev, &frame);
    qmlx5_cq_expect_error(rq->cq, RESP, LOCAL_PROT_ERR);
}

static void test_cq_overrun(QMlx5 *dev)
{
    QMlx5Qp *qp = qmlx5_pair_new(dev, RC).a;

    qmlx5_inject(dev, "{ 'type': 'cq-overrun', 'queue': %d }",
                 qp->cq->ring.number);
    qmlx5_sq_post(&qp->sq, qmlx5_wqe(dev, NOP));
    qmlx5_assert_field(qmlx5_eq_expect(dev->events, MLX5_EVENT_TYPE_CQ_ERROR),
                       EQE_CQ_ERR_SYNDROME, MLX5_CQ_ERROR_SYNDROME_CQ_OVERRUN);
    qmlx5_cq_assert_empty(qp->cq);
}

static void test_interrupt_loss(QMlx5 *dev)
{
    QMlx5Qp *qp = qmlx5_pair_new(dev, RC).a;

    qmlx5_inject(dev, "{ 'type': 'interrupt-loss', 'vector': 1 }");
    qmlx5_cq_arm(qp->cq, false);
    qmlx5_sq_post(&qp->sq, qmlx5_wqe(dev, NOP));
    qmlx5_cq_expect(qp->cq, REQ);
    qmlx5_settle(dev);
    g_assert_false(qmlx5_interrupted(dev, 1));

    /* The event is there, so arming the EQ again brings it out. */
    qmlx5_eq_update(dev->completions, true);
    QMLX5_WAIT(dev, qmlx5_interrupted(dev, 1));
}

static void test_page_request(QMlx5 *dev)
{
    qmlx5_inject(dev, "{ 'type': 'page-request', 'pages': -3, "
                 "'after': 'NOP', 'skip': 1 }");
    qmlx5_inject(dev, "{ 'type': 'page-request', 'pages': 7 }");
    qmlx5_assert_field(qmlx5_eq_expect(dev->events,
                                       MLX5_EVENT_TYPE_PAGE_REQUEST),
                       EQE_PAGE_REQUEST_PAGES, 7);
    qmlx5_do(dev, NOP);
    g_assert_null(qmlx5_eq_poll(dev->events));
    qmlx5_do(dev, NOP);
    qmlx5_assert_field(qmlx5_eq_expect(dev->events,
                                       MLX5_EVENT_TYPE_PAGE_REQUEST),
                       EQE_PAGE_REQUEST_PAGES, (uint32_t)-3);
}

static void expect_link(QMlx5 *dev, bool up)
{
    qmlx5_assert_field(qmlx5_eq_expect(dev->events,
                                       MLX5_EVENT_TYPE_PORT_CHANGE),
                       EQE_SUB_TYPE, up ? MLX5_PORT_CHANGE_SUBTYPE_ACTIVE
                                        : MLX5_PORT_CHANGE_SUBTYPE_DOWN);
}

static void test_port_down(QMlx5 *dev)
{
    qmlx5_inject(dev, "{ 'type': 'port-down' }");
    expect_link(dev, false);
    qmlx5_wire_send(dev, &(QMlx5Frame) { 60 });
    QMLX5_WAIT(dev, qmlx5_port_counter(dev, "drop-rx-link-down"));
    qmlx5_inject(dev, "{ 'type': 'port-up' }");
    expect_link(dev, true);

    qmlx5_inject(dev, "{ 'type': 'port-down', 'ms': 3 }");
    expect_link(dev, false);
    expect_link(dev, true);
}

static void test_health_error(QMlx5 *dev)
{
    QMlx5Qp *qp = qmlx5_pair_new(dev, RC).a;

    qmlx5_inject(dev, "{ 'type': 'health-error', 'syndrome': 8 }");
    QMLX5_WAIT(dev, qmlx5_read_register(dev, INIT_SEG_HEALTH_RFR));
    g_assert_cmpuint(qmlx5_read_register(dev, INIT_SEG_HEALTH_SYND), ==, 8);

    /* The driver cannot know yet, so its doorbells are no mistake. */
    qmlx5_sq_post(&qp->sq, qmlx5_wqe(dev, NOP));
    qmlx5_cmd_ring(dev, BIT(0));
    qmlx5_cq_assert_empty(qp->cq);

    qmlx5_write32(dev, MLX5_OFFSET(INIT_SEG_CMDQ_ADDR_L_SZ),
                  MLX5_INITIAL_SEG_NIC_INTERFACE_SW_RESET << 8);
    g_assert_cmpuint(qmlx5_read_register(dev, INIT_SEG_NIC_INTERFACE), ==,
                     MLX5_INITIAL_SEG_NIC_INTERFACE_DISABLED);
    g_assert_cmpuint(qmlx5_read_register(dev, INIT_SEG_HEALTH_SYND), ==, 0);
    qmlx5_attach(dev);
    qmlx5_enable(dev);
    qmlx5_init(dev);
}

static void test_doorbell_recovery(QMlx5 *dev)
{
    QMlx5Pair pair = qmlx5_pair_new(dev, RC);

    /* One has had the event that it asked for; the other never asked. */
    qmlx5_cq_arm(pair.a->cq, false);
    qmlx5_sq_post(&pair.a->sq, qmlx5_wqe(dev, NOP));
    qmlx5_sq_post(&pair.b->sq, qmlx5_wqe(dev, NOP));
    qmlx5_eq_expect(dev->completions, MLX5_EVENT_TYPE_COMP);
    qmlx5_settle(dev);

    qmlx5_inject(dev, "{ 'type': 'doorbell-recovery' }");
    qmlx5_assert_field(qmlx5_eq_expect(dev->completions, MLX5_EVENT_TYPE_COMP),
                       EQE_QUEUE_NUMBER, pair.b->cq->ring.number);
    qmlx5_assert_report_says(dev, "doorbell-record", "never armed");
    g_assert_null(qmlx5_eq_poll(dev->completions));
}

static void test_rc_survives_the_link(QMlx5 *dev)
{
    static const char *const types[] = { "loss", "duplicate", "corrupt" };
    QMlx5Pair pair = qmlx5_pair_new(dev, RC, { QPC_RETRY_COUNT, 7 });
    QMlx5Buffer data = qmlx5_buffer(dev, 200000, 1);
    QMlx5Buffer room = qmlx5_buffer(dev, data.len, 0);

    for (int i = 0; i < ARRAY_SIZE(types); i++) {
        g_autofree char *type = g_strconcat("packet-", types[i], NULL);

        qmlx5_inject(dev, "{ 'type': %s, 'percent': 5, 'times': 6 }", type);
    }
    qmlx5_inject(dev, "{ 'type': 'packet-delay', 'percent': 5, 'times': 6, "
                 "'ms': 1 }");
    qmlx5_post_write(pair.a, data, room);
    qmlx5_cq_expect(pair.a->cq, REQ);
    qmlx5_assert_same(dev, data.addr, room.addr, data.len);
    g_assert_cmpuint(pending_faults(dev), ==, 0);
    g_assert_cmpuint(qmlx5_port_counter(dev, "drop-injected"), ==, 6);
    g_assert_cmpuint(qmlx5_port_counter(dev, "drop-rdma-icrc"), ==, 6);
}

static void test_frames_on_the_wire(QMlx5 *dev)
{
    static const uint8_t order[] = { 3, 3, 4 ^ 1, 2 };
    QMlx5EthQueue *sq = qmlx5_eth_sq_new(dev);

    qmlx5_inject(dev, "[ { 'type': 'packet-loss', 'direction': 'receive' }, "
                 "{ 'type': 'packet-loss' }, "
                 "{ 'type': 'packet-delay', 'ms': 10 }, "
                 "{ 'type': 'packet-duplicate', 'skip': 1 }, "
                 "{ 'type': 'packet-corrupt', 'skip': 2, 'offset': 20 } ]");
    for (int i = 1; i <= 4; i++) {
        qmlx5_eth_post(sq, SEND, (&(QMlx5Frame) { 60, { [20] = i } }), 0);
        qmlx5_cq_expect(sq->cq, REQ);
    }
    for (int i = 0; i < ARRAY_SIZE(order); i++) {
        g_assert_cmpuint(qmlx5_wire_wait(dev)->bytes[20], ==, order[i]);
    }
    qmlx5_wire_send(dev, &(QMlx5Frame) { 60 });
    QMLX5_WAIT(dev, qmlx5_port_counter(dev, "drop-injected") == 2);
}

static void test_malformed_requests(QMlx5 *dev)
{
    static const char *const cases[][2] = {
        { "'inject'", "7" },
        { "'inject'", "[ 'port-down' ]" },
        { "'type'", "{}" },
        { "'type'", "{ 'type': 'gremlins' }" },
        { "'command'", "{ 'type': 'command-error' }" },
        { "'command'", "{ 'type': 'command-drop', 'command': 'ALLOC' }" },
        { "'command'", "{ 'type': 'command-drop', 'command': 5 }" },
        { "'status'", "{ 'type': 'command-error', 'command': 'NOP', "
                      "'status': 256 }" },
        { "'status'", "{ 'type': 'command-drop', 'command': 'NOP', "
                      "'status': 1 }" },
        { "'ms'", "{ 'type': 'command-delay', 'command': 'NOP' }" },
        { "'skip'", "{ 'type': 'packet-loss', 'skip': -1 }" },
        { "'times'", "{ 'type': 'packet-loss', 'times': 'often' }" },
        { "'percent'", "{ 'type': 'packet-loss', 'percent': 101 }" },
        { "'direction'", "{ 'type': 'packet-loss', 'direction': 'up' }" },
        { "'queue'", "{ 'type': 'cqe-error', 'queue': 99 }" },
        { "'queue'", "{ 'type': 'cq-overrun' }" },
        { "'vector'", "{ 'type': 'interrupt-loss', 'vector': 64 }" },
        { "'pages'", "{ 'type': 'page-request' }" },
        { "'after'", "{ 'type': 'health-error', 'times': 2 }" },
        { "'colour'", "[ { 'type': 'port-down' }, "
                      "{ 'type': 'port-up', 'colour': 1 } ]" },
        { "'times'", "'packet-loss:times=x'" },
    };

    for (int i = 0; i < ARRAY_SIZE(cases); i++) {
        g_autoptr(QDict) reply = qtest_qmp(dev->qts, "{ 'execute': 'qom-set', "
            "'arguments': { 'path': 'mlx5', 'property': 'inject', "
            "'value': %p } }", qobject_from_json(cases[i][1], &error_abort));
        const char *error = qdict_get_str(qdict_get_qdict(reply, "error"),
                                          "desc");

        g_test_message("%s", error);
        g_assert_nonnull(strstr(error, cases[i][0]));
    }
    g_assert_cmpuint(pending_faults(dev), ==, 0);
    g_assert_null(qmlx5_eq_poll(dev->events));
}

static void register_tests(void)
{
    qmlx5_add_test("faults/command-error", test_command_error);
    qmlx5_add_test("faults/op-mod-and-clearing", test_op_mod_and_clearing);
    qtest_add_func("faults/from-the-command-line", test_from_the_command_line);
    qmlx5_add_test("faults/command-delay-and-drop",
                   test_command_delay_and_drop);
    qmlx5_add_test("faults/error-on-a-qp", test_error_on_a_qp);
    qmlx5_add_test("faults/error-on-ethernet-queues",
                   test_error_on_ethernet_queues);
    qmlx5_add_test("faults/cq-overrun", test_cq_overrun);
    qmlx5_add_test("faults/interrupt-loss", test_interrupt_loss);
    qmlx5_add_test("faults/page-request", test_page_request);
    qmlx5_add_test("faults/port-down", test_port_down);
    qmlx5_add_test("faults/health-error", test_health_error);
    qmlx5_add_test("faults/doorbell-recovery", test_doorbell_recovery);
    qmlx5_add_test("faults/rc-survives-the-link", test_rc_survives_the_link);
    qmlx5_add_test("faults/frames-on-the-wire", test_frames_on_the_wire);
    qmlx5_add_test("faults/malformed-requests", test_malformed_requests);
}

qmlx5_test_init(register_tests);
