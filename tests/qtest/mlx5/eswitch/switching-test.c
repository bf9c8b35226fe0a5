/*
 * mlx5emu: frames between the functions of an e-switch
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "libmlx5/mlx5.h"

#define UPLINK  MLX5_VPORT_UPLINK
#define SOURCE  QMLX5_MISC(MATCH_MISC_SOURCE_PORT)

/* By vport: the PF and two VFs */
typedef struct Switch {
    QMlx5 *pf;
    QMlx5 *functions[3];
    const QMlx5Address *addresses[3];
    QMlx5EthQueue *sqs[3], *rqs[3];
    QMlx5Table *fdb;
} Switch;

static Switch start_with(const char *properties)
{
    Switch s = { qmlx5_start(properties) };

    qmlx5_enable_vfs(s.pf, 2);
    for (int i = 0; i < 3; i++) {
        QMlx5 *dev = s.functions[i] = i ? qmlx5_vf(s.pf, i - 1) : s.pf;

        s.addresses[i] = i ? qmlx5_vf_address(s.pf, i - 1) : &qmlx5_local;
        s.sqs[i] = qmlx5_eth_sq_new(dev);
        s.rqs[i] = qmlx5_eth_rq_new(dev, { RQC_VSD, 1 });
        qmlx5_flow_all_to(dev, qmlx5_tir_new(s.rqs[i]));
    }
    s.fdb = qmlx5_table_new(s.pf, FDB, 0, 0);
    return s;
}

static Switch start(void)
{
    return start_with("vfs=2");
}

static QMlx5Cmd *by_mac(Switch *s, unsigned vport)
{
    return qmlx5_rule_to(
        qmlx5_rule(s->fdb, { MATCH_DMAC_15_0,
                             lduw_be_p(s->addresses[vport]->mac + 4) }),
        QMLX5_TO_VPORT(vport));
}

static QMlx5Frame *frame_for(Switch *s, const QMlx5Address *to)
{
    static const char text[] = "long enough to need no padding";

    return qmlx5_ip_frame(s->pf, &qmlx5_remote, to, IPPROTO_UDP, 7, 9, text,
                          sizeof(text));
}

static QMlx5Buffer stock(Switch *s, unsigned vport)
{
    QMlx5Buffer room = qmlx5_buffer(s->functions[vport], 256, 0);

    qmlx5_rq_post(&s->rqs[vport]->wq, room);
    return room;
}

static uint32_t received_bytes(Switch *s, unsigned vport)
{
    return mlx5_get(qmlx5_cq_expect(s->rqs[vport]->cq, RESP_SEND),
                    CQE_BYTE_CNT);
}

static void send_from(Switch *s, unsigned vport, const QMlx5Frame *frame)
{
    qmlx5_eth_post(s->sqs[vport], SEND, frame, 18);
    qmlx5_cq_expect(s->sqs[vport]->cq, REQ);
}

static void expect_drop(Switch *s, unsigned vport, const QMlx5Frame *frame,
                        const char *counter)
{
    uint64_t before = qmlx5_port_counter(s->pf, counter);

    send_from(s, vport, frame);
    QMLX5_WAIT(s->pf, qmlx5_port_counter(s->pf, counter) == before + 1);
}

static void test_a_miss_takes_the_wire(void)
{
    Switch s = start();
    QMlx5Frame *frame = frame_for(&s, s.addresses[2]);

    send_from(&s, 1, frame);
    qmlx5_wire_expect(s.pf, frame);
    qmlx5_wire_expect_drop(s.pf, frame, "drop-switching");
    qmlx5_stop(s.pf);
}

static void test_all_but_the_source_get_a_copy(void)
{
    Switch s = start();
    QMlx5Frame *frame = frame_for(&s, &qmlx5_remote);
    QMlx5Cmd *rule = qmlx5_rule_to(qmlx5_rule(s.fdb), QMLX5_TO_VPORT(UPLINK));

    for (int i = 2; i >= 0; i--) {
        qmlx5_rule_to(rule, QMLX5_TO_VPORT(i));
        stock(&s, i);
    }
    qmlx5_run(rule);
    qmlx5_migrate(s.pf);
    send_from(&s, 1, frame);
    qmlx5_wire_expect(s.pf, frame);
    g_assert_cmpuint(received_bytes(&s, 0), ==, frame->len);
    g_assert_cmpuint(received_bytes(&s, 2), ==, frame->len);
    qmlx5_cq_assert_empty(s.rqs[1]->cq);
    qmlx5_stop(s.pf);
}

static void test_flow_source(void)
{
    Switch s = start();
    QMlx5Frame *frame = frame_for(&s, &qmlx5_remote);

    qmlx5_run(qmlx5_rule_do(
        qmlx5_rule_to(qmlx5_rule(s.fdb), QMLX5_TO_VPORT(2)), FWD_DEST,
        { FLOW_CONTEXT_FLOW_SOURCE, MLX5_FLOW_CONTEXT_FLOW_SOURCE_UPLINK }));
    qmlx5_migrate(s.pf);
    stock(&s, 2);
    send_from(&s, 1, frame);
    qmlx5_wire_expect(s.pf, frame);
    qmlx5_wire_send(s.pf, frame);
    g_assert_cmpuint(received_bytes(&s, 2), ==, frame->len);

    s.fdb = qmlx5_table_new(s.pf, FDB, 0, 0);
    qmlx5_run(qmlx5_rule_do(
        qmlx5_rule_to(qmlx5_rule(s.fdb), QMLX5_TO_VPORT(2)), FWD_DEST,
        { FLOW_CONTEXT_FLOW_SOURCE,
          MLX5_FLOW_CONTEXT_FLOW_SOURCE_LOCAL_VPORT }));
    stock(&s, 2);
    qmlx5_wire_expect_drop(s.pf, frame, "drop-switching");
    send_from(&s, 1, frame);
    g_assert_cmpuint(received_bytes(&s, 2), ==, frame->len);
    qmlx5_stop(s.pf);
}

static void test_flow_source_needs_its_capability(void)
{
    Switch s = start_with("vfs=2,cap-flow-source=0");
    QMlx5Frame *frame = frame_for(&s, &qmlx5_remote);

    qmlx5_run(qmlx5_rule_do(
        qmlx5_rule_to(qmlx5_rule(s.fdb), QMLX5_TO_VPORT(2)), FWD_DEST,
        { FLOW_CONTEXT_FLOW_SOURCE, MLX5_FLOW_CONTEXT_FLOW_SOURCE_UPLINK }));
    stock(&s, 2);
    send_from(&s, 1, frame);
    g_assert_cmpuint(received_bytes(&s, 2), ==, frame->len);
    qmlx5_stop(s.pf);
}

/* A group of 128 entries that match any frame, but none from the uplink */
static void add_local_entries(QMlx5Table *fdb, unsigned first)
{
    uint32_t group = qmlx5_create(qmlx5_cmd(fdb->dev, CREATE_FLOW_GROUP,
        { SET_FTE_IN_TABLE_TYPE, fdb->type },
        { SET_FTE_IN_TABLE_ID, fdb->number },
        { CREATE_FLOW_GROUP_IN_START_FLOW_INDEX, first },
        { CREATE_FLOW_GROUP_IN_END_FLOW_INDEX, first + 127 }));

    for (unsigned i = 0; i < 128; i++) {
        qmlx5_run(qmlx5_rule_do(
            qmlx5_cmd(fdb->dev, SET_FLOW_TABLE_ENTRY,
                      { SET_FTE_IN_TABLE_TYPE, fdb->type },
                      { SET_FTE_IN_TABLE_ID, fdb->number },
                      { SET_FTE_IN_FLOW_INDEX, first + i }),
            DROP, { FLOW_CONTEXT_GROUP_ID, group },
            { FLOW_CONTEXT_FLOW_SOURCE,
              MLX5_FLOW_CONTEXT_FLOW_SOURCE_LOCAL_VPORT }));
    }
}

static void test_other_sources_entries_count(void)
{
    Switch s = start();
    QMlx5Frame *frame = frame_for(&s, &qmlx5_remote);
    QMlx5Table *next = qmlx5_table_new(s.pf, FDB, 0, 1);

    s.fdb = qmlx5_table_new(s.pf, FDB, 0, 0,
                            { FLOW_TABLE_CONTEXT_LOG_SIZE, 13 });
    s.fdb->rules = 4096;
    qmlx5_run(qmlx5_rule_to(qmlx5_rule(s.fdb), QMLX5_TO_TABLE(next->number)));
    qmlx5_run(qmlx5_rule_to(qmlx5_rule(next), QMLX5_TO_VPORT(2)));
    for (unsigned i = 0; i < 31; i++) {
        add_local_entries(s.fdb, 128 * i);
    }
    stock(&s, 2);
    qmlx5_wire_send(s.pf, frame);
    g_assert_cmpuint(received_bytes(&s, 2), ==, frame->len);

    add_local_entries(s.fdb, 128 * 31);
    stock(&s, 2);
    qmlx5_wire_expect_drop(s.pf, frame, "drop-switching");
    qmlx5_stop(s.pf);
}

static void test_acls(void)
{
    Switch s = start();
    QMlx5Frame *frame = frame_for(&s, s.addresses[2]);
    QMlx5Table *in = qmlx5_table_new(s.pf, INGRESS_ACL, 1, 0);
    QMlx5Table *out = qmlx5_table_new(s.pf, EGRESS_ACL, 2, 0);

    qmlx5_run(by_mac(&s, 2));
    qmlx5_run(qmlx5_rule_do(qmlx5_rule_do(qmlx5_rule(in), ALLOW), VLAN_PUSH,
                            { FLOW_CONTEXT_PUSH_VLAN, 0x81000005 }));
    qmlx5_run(qmlx5_rule_do(qmlx5_rule(out, { MATCH_FIRST_VID, 5 }), ALLOW));
    qmlx5_run(qmlx5_rule_do(qmlx5_rule(out), DROP));
    qmlx5_migrate(s.pf);

    stock(&s, 2);
    expect_drop(&s, 0, frame, "drop-switching");
    send_from(&s, 1, frame);
    g_assert_cmpuint(received_bytes(&s, 2), ==, frame->len + 4);
    qmlx5_stop(s.pf);
}

static void test_a_vf_cannot_forge_registers(void)
{
    Switch s = start();
    QMlx5Table *own = qmlx5_table_new(s.functions[1], NIC_TX, 0, 0);

    qmlx5_run(qmlx5_rule_do(
        qmlx5_rule_do(qmlx5_rule(own), ALLOW), MOD_HDR,
        { FLOW_CONTEXT_MODIFY_HEADER_ID,
          qmlx5_rewrite_new(own, QMLX5_ACTION(SET, METADATA_REG_C_0, 8, 2)) }));
    qmlx5_run(qmlx5_rule_do(
        qmlx5_rule(s.fdb, { QMLX5_MISC2(MATCH_MISC2_METADATA_REG_C_0), 0 },
                   { SOURCE, 1 }), DROP));
    expect_drop(&s, 1, frame_for(&s, &qmlx5_remote), "drop-switching");
    qmlx5_stop(s.pf);
}

static void test_a_vf_cannot_pause_the_wire(void)
{
    Switch s = start();
    QMlx5Frame pause = {
        60, { 0x01, 0x80, 0xc2, 0, 0, 1, [12] = 0x88, 0x08, 0, 1, 0xff, 0xff },
    };

    expect_drop(&s, 1, &pause, "drop-switching");
    g_assert_null(qmlx5_wire_poll(s.pf));
    qmlx5_stop(s.pf);
}

static void test_a_vf_cannot_fail_an_rq(void)
{
    Switch s = start();
    QMlx5Frame *frame = frame_for(&s, s.addresses[0]);

    qmlx5_run(by_mac(&s, 0));
    stock(&s, 0);
    frame->len = 257;
    expect_drop(&s, 1, frame, "drop-rx-vport-mtu");
    qmlx5_migrate(s.pf);
    frame->len = 256;
    send_from(&s, 1, frame);
    g_assert_cmpuint(received_bytes(&s, 0), ==, 256);
    qmlx5_stop(s.pf);
}

static void test_link_state(void)
{
    Switch s = start();

    qmlx5_run(by_mac(&s, 1));
    qmlx5_set_vport_state(s.pf, 1, MLX5_VPORT_ADMIN_STATE_DOWN);
    qmlx5_assert_field(qmlx5_eq_expect(s.functions[1]->events,
                                       MLX5_EVENT_TYPE_PORT_CHANGE),
                       EQE_SUB_TYPE, MLX5_PORT_CHANGE_SUBTYPE_DOWN);
    expect_drop(&s, 1, frame_for(&s, &qmlx5_remote), "drop-vport-down");
    expect_drop(&s, 2, frame_for(&s, s.addresses[1]), "drop-vport-down");
    qmlx5_assert_field(qmlx5_do(s.pf, QUERY_VNIC_ENV, QMLX5_OTHER(1)),
                       MLX5_WITHIN(QUERY_VNIC_ENV_OUT_VPORT_ENV,
                                   VNIC_RECEIVE_DISCARD_VPORT_DOWN), 1);
    qmlx5_stop(s.pf);
}

static QMlx5Pair connect_vfs(Switch *s)
{
    QMlx5Pair pair = {
        qmlx5_qp_new(s->functions[1], RC, NULL),
        qmlx5_qp_new(s->functions[2], RC, NULL),
    };

    qmlx5_qp_connect_to(pair.a, s->addresses[2], pair.b->number);
    qmlx5_qp_connect_to(pair.b, s->addresses[1], pair.a->number);
    return pair;
}

static void write_across(Switch *s, QMlx5Pair pair, uint32_t bytes)
{
    QMlx5Buffer from = qmlx5_buffer(s->functions[1], bytes, 1);
    QMlx5Buffer to = qmlx5_buffer(s->functions[2], bytes, 0);

    qmlx5_post_write(pair.a, from, to);
    qmlx5_cq_expect(pair.a->cq, REQ);
    qmlx5_assert_same(s->pf, from.addr, to.addr, bytes);
}

static void test_counters_see_all_of_a_train(void)
{
    Switch s = start();
    uint32_t counter = qmlx5_new(s.pf, ALLOC_FLOW_COUNTER);
    QMlx5Pair pair = connect_vfs(&s);
    unsigned mtu = 128 << qmlx5_qp_query(pair.a, QPC_MTU);

    qmlx5_run(by_mac(&s, 1));
    qmlx5_run(qmlx5_flow_count(by_mac(&s, 2), counter));
    write_across(&s, pair, 100 * mtu);
    qmlx5_assert_field(qmlx5_do(s.pf, QUERY_FLOW_COUNTER,
                                { QUERY_FLOW_COUNTER_IN_FLOW_COUNTER_ID,
                                  counter }),
                       MLX5_WITHIN(QUERY_FLOW_COUNTER_OUT_FLOW_STATISTICS,
                                   TRAFFIC_PACKETS), 100);
    qmlx5_stop(s.pf);
}

static void test_a_vports_mtu_holds_for_roce(void)
{
    Switch s = start();
    QMlx5Pair pair = connect_vfs(&s);

    qmlx5_run(by_mac(&s, 1));
    qmlx5_run(by_mac(&s, 2));
    qmlx5_register(s.functions[2], PMTU, true, { PMTU_ADMIN_MTU, 100 });
    write_across(&s, pair, 8);
    qmlx5_post_write(pair.a, qmlx5_buffer(s.functions[1], 100, 1),
                     qmlx5_buffer(s.functions[2], 100, 0));
    QMLX5_WAIT(s.pf, qmlx5_port_counter(s.pf, "drop-rx-vport-mtu"));
    qmlx5_cq_assert_empty(pair.a->cq);
    qmlx5_stop(s.pf);
}

/* Nobody reads the wire, and a VF has more for it than the port can hold. */
static void test_a_stalled_wire_holds_up_no_other(void)
{
    Switch s = start();
    QMlx5Pair pair = connect_vfs(&s);
    QMlx5Buffer data = qmlx5_buffer(s.functions[1], 4 * MiB, 1);
    QMlx5Qp *flood = qmlx5_qp_new(s.functions[1], UC, NULL);

    qmlx5_run(by_mac(&s, 1));
    qmlx5_run(by_mac(&s, 2));
    qmlx5_qp_connect_to(flood, &qmlx5_remote, 1);
    qmlx5_post_write(flood, data, data);
    qmlx5_settle(s.pf);
    qmlx5_cq_assert_empty(flood->cq);

    write_across(&s, pair, 64 * KiB);
    qmlx5_cq_assert_empty(flood->cq);
    g_assert_cmpuint(qmlx5_port_counter(s.pf, "drop-tx-stalled"), ==, 0);
    qmlx5_stop(s.pf);
}

static void test_rate_of_a_group(void)
{
    Switch s = start();
    QMlx5Pair pair = connect_vfs(&s);
    uint32_t root = qmlx5_element_new(s.pf, 0, 0, 0);
    uint32_t group = qmlx5_element_new(s.pf, root, 0, 80);
    int64_t begun, took;

    qmlx5_expect_refusal(s.pf, BAD_PARAM_ERR, "cap-exceeded");
    qmlx5_element_new(s.pf, group, 0, 0);
    qmlx5_element_new(s.pf, group, 1, 1000);
    qmlx5_run(by_mac(&s, 1));
    qmlx5_run(by_mac(&s, 2));
    qmlx5_migrate(s.pf);

    /* 100 ms for the payload, more for the headers, and 5 ms of credit */
    begun = qtest_clock_step(s.pf->qts, SCALE_MS * 10);
    write_across(&s, pair, 1000000);
    took = (qtest_clock_step(s.pf->qts, 1) - begun) / SCALE_MS;
    g_assert_cmpint(took, >=, 95);
    g_assert_cmpint(took, <, 110);
    qmlx5_stop(s.pf);
}

static void test_a_vfs_packet_faults(void)
{
    Switch s = start();
    QMlx5Frame *frame = frame_for(&s, s.addresses[2]);

    qmlx5_run(by_mac(&s, 2));
    qmlx5_inject(s.pf, "[{ 'type': 'packet-loss', 'function': 'vf0' }, "
                 "{ 'type': 'packet-duplicate', 'function': 'vf1' }]");
    stock(&s, 2);
    stock(&s, 2);
    send_from(&s, 0, frame);
    received_bytes(&s, 2);
    received_bytes(&s, 2);
    expect_drop(&s, 1, frame, "drop-injected");
    qmlx5_stop(s.pf);
}

static void test_a_capture_names_the_sender(void)
{
    g_autofree char *path = NULL, *properties = NULL, *bytes = NULL;
    QMlx5Frame *frame;
    size_t len, block;
    Switch s;

    close(g_file_open_tmp("mlx5emu-XXXXXX", &path, NULL));
    s = start_with(properties = g_strdup_printf("vfs=2,pcap=%s", path));
    frame = frame_for(&s, &qmlx5_remote);
    send_from(&s, 2, frame);
    qmlx5_wire_expect(s.pf, frame);

    /* pcapng: the last block is a packet of the third interface. */
    g_assert_true(g_file_get_contents(path, &bytes, &len, NULL));
    block = len - ldl_he_p(bytes + len - 4);
    g_assert_cmpuint(ldl_he_p(bytes + block), ==, 6);
    g_assert_cmpuint(ldl_he_p(bytes + block + 8), ==, 2);
    g_assert_cmpmem(bytes + block + 28, ldl_he_p(bytes + block + 20),
                    frame->bytes, frame->len);
    g_assert_nonnull(memmem(bytes, block, "vf1", 3));
    unlink(path);
    qmlx5_stop(s.pf);
}

static void register_tests(void)
{
    if (!qmlx5_can_have_vfs()) {
        return;
    }
    qtest_add_func("switch/a-miss-takes-the-wire",
                   test_a_miss_takes_the_wire);
    qtest_add_func("switch/all-but-the-source-get-a-copy",
                   test_all_but_the_source_get_a_copy);
    qtest_add_func("switch/flow-source", test_flow_source);
    qtest_add_func("switch/flow-source-needs-its-capability",
                   test_flow_source_needs_its_capability);
    qtest_add_func("switch/other-sources-entries-count",
                   test_other_sources_entries_count);
    qtest_add_func("switch/acls", test_acls);
    qtest_add_func("switch/a-vf-cannot-forge-registers",
                   test_a_vf_cannot_forge_registers);
    qtest_add_func("switch/a-vf-cannot-pause-the-wire",
                   test_a_vf_cannot_pause_the_wire);
    qtest_add_func("switch/a-vf-cannot-fail-an-rq",
                   test_a_vf_cannot_fail_an_rq);
    qtest_add_func("switch/link-state", test_link_state);
    qtest_add_func("switch/counters-see-all-of-a-train",
                   test_counters_see_all_of_a_train);
    qtest_add_func("switch/a-vports-mtu-holds-for-roce",
                   test_a_vports_mtu_holds_for_roce);
    qtest_add_func("switch/a-stalled-wire-holds-up-no-other",
                   test_a_stalled_wire_holds_up_no_other);
    qtest_add_func("switch/rate-of-a-group", test_rate_of_a_group);
    qtest_add_func("switch/a-vfs-packet-faults",
                   test_a_vfs_packet_faults);
    qtest_add_func("switch/a-capture-names-the-sender",
                   test_a_capture_names_the_sender);
}

qmlx5_test_init(register_tests)
