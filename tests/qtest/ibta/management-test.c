/*
 * mlx5emu: the subnet and performance management agents
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "libmlx5/mlx5.h"

#define PORT_GUID   0x5254000300123456ull
#define M_KEY       0x1122334455667788ull

#define ask(dev, ...)   qmlx5_mad_ifc(dev, 1, qmlx5_smp(dev, __VA_ARGS__))
#define assert_status(mad, status) \
    qmlx5_assert_field(mad, MAD_STATUS, IB_MAD_STATUS_ ## status)
#define assert_info(dev, field, value) \
    g_assert_cmphex(qmlx5_port_info(dev, 1, PORT_INFO_ ## field), ==, value)
#define expect_event(dev, name) \
    expect_port_event(dev, MLX5_PORT_CHANGE_SUBTYPE_ ## name)

static void expect_port_event(QMlx5 *dev, uint8_t subtype)
{
    const uint8_t *eqe = qmlx5_eq_expect(dev->events,
                                         MLX5_EVENT_TYPE_PORT_CHANGE);

    qmlx5_assert_field(eqe, EQE_SUB_TYPE, subtype);
    qmlx5_assert_field(eqe, EQE_PORT, 1);
}

static void test_node(QMlx5 *dev)
{
    const uint8_t *mad = ask(dev, GET, NODE_INFO, { MAD_TRANS_ID, 99 });
    QMlx5Cmd *name = qmlx5_cmd(dev, ACCESS_REG,
        { ACCESS_REGISTER_IN_REGISTER_ID, MLX5_REG_NODE_DESC });

    qmlx5_assert_field(mad, MAD_METHOD, IB_MAD_METHOD_GET_RESP);
    qmlx5_assert_field(mad, MAD_TRANS_ID, 99);
    qmlx5_assert_field(mad, QMLX5_DATA(NODE_INFO_NODE_GUID), PORT_GUID);
    qmlx5_assert_field(mad, QMLX5_DATA(NODE_INFO_NUM_PORTS), 1);
    qmlx5_assert_field(mad, QMLX5_DATA(NODE_INFO_DEVICE_ID), 0x1017);
    qmlx5_assert_field(mad, QMLX5_DATA(NODE_INFO_PARTITION_CAP), 256);

    strcpy((char *)mlx5_ptr(name->in, ACCESS_REGISTER_IN_REGISTER_DATA), "n1");
    qmlx5_run(name);
    g_assert_cmpstr((char *)mlx5_ptr(ask(dev, GET, NODE_DESC), MAD_DATA), ==,
                    "n1");
}

static void test_bad_requests(QMlx5 *dev)
{
    assert_status(ask(dev, GET, NODE_INFO, { MAD_BASE_VER, 2 }),
                  UNSUP_CLASS_VER);
    assert_status(ask(dev, GET, NODE_INFO, { MAD_CLASS_VER, 0 }),
                  UNSUP_CLASS_VER);
    assert_status(ask(dev, GET, NODE_INFO, { MAD_MGMT_CLASS, 0x0a }),
                  UNSUP_CLASS_VER);
    assert_status(ask(dev, GET, NODE_INFO, { MAD_METHOD, 0x12 }), UNSUP_METHOD);
    assert_status(ask(dev, SET, NODE_INFO), UNSUP_METHOD_ATTR);
    assert_status(ask(dev, GET, SM_INFO), UNSUP_METHOD_ATTR);
    assert_status(ask(dev, GET, PORT_INFO, { MAD_ATTR_MOD, 2 }), INVALID_FIELD);
    assert_status(ask(dev, SET, GUID_INFO, { MAD_ATTR_MOD, 1 }), INVALID_FIELD);
    assert_status(ask(dev, SET, P_KEY_TABLE, { MAD_ATTR_MOD, 8 }),
                  INVALID_FIELD);
    assert_status(ask(dev, SET, MLNX_EXTENDED_PORT_INFO,
                      { QMLX5_DATA(EXT_PORT_INFO_LINK_SPEED_ENABLED), 1 }),
                  INVALID_FIELD);
    qmlx5_assert_field(ask(dev, GET, MLNX_EXTENDED_PORT_INFO), MAD_STATUS, 0);
    qmlx5_assert_field(ask(dev, TRAP_REPRESS, NODE_INFO), MAD_METHOD, 0);

    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "port-number");
    qmlx5_mad_ifc(dev, 2, qmlx5_smp(dev, GET, NODE_INFO));
}

static void test_a_bad_set_changes_nothing(QMlx5 *dev)
{
    static const QMlx5Field flaws[] = {
        { PORT_INFO_BASE_LID, 0xc000 }, { PORT_INFO_SM_LID, 0xffff },
        { PORT_INFO_NEIGHBOR_MTU, 0 }, { PORT_INFO_NEIGHBOR_MTU, 6 },
        { PORT_INFO_OPERATIONAL_VLS, 2 }, { PORT_INFO_STATE, IB_LINK_INIT },
        { PORT_INFO_STATE, IB_LINK_ARMED }, { PORT_INFO_STATE, 5 },
        { PORT_INFO_PHYS_STATE, 5 }, { PORT_INFO_LINK_DOWN_DEFAULT, 3 },
        { PORT_INFO_LINK_WIDTH_ENABLED, 8 },
        { PORT_INFO_LINK_SPEED_ENABLED, 8 },
        { PORT_INFO_LINK_SPEED_EXT_ENABLED, 4 },
    };

    for (int i = 0; i < ARRAY_SIZE(flaws); i++) {
        g_assert_cmphex(qmlx5_set_port_info(dev, 1, { PORT_INFO_SM_SL, 3 },
                                            flaws[i]), ==,
                        IB_MAD_STATUS_INVALID_FIELD);
        assert_info(dev, SM_SL, 0);
    }
    g_assert_null(qmlx5_eq_poll(dev->events));
}

static void test_states(QMlx5 *dev)
{
    qmlx5_set_port_info(dev, 1, { PORT_INFO_STATE, IB_LINK_DOWN });
    expect_event(dev, DOWN);
    expect_event(dev, INITIALIZED);
    qmlx5_wire_expect_training(dev);
    g_assert_cmphex(qmlx5_set_port_info(dev, 1,
                                        { PORT_INFO_STATE, IB_LINK_ACTIVE }),
                    ==, IB_MAD_STATUS_INVALID_FIELD);
    qmlx5_activate(dev, 1, QMLX5_LID);
    expect_event(dev, ACTIVE);

    qmlx5_inject(dev, "{ 'type': 'port-down', 'port': 1 }");
    expect_event(dev, DOWN);
    assert_info(dev, PHYS_STATE, IB_PORT_PHYS_STATE_POLLING);
    qmlx5_set_port_info(dev, 1,
                        { PORT_INFO_PHYS_STATE, IB_PORT_PHYS_STATE_DISABLED });
    qmlx5_inject(dev, "{ 'type': 'port-up' }");
    qmlx5_settle(dev);
    assert_info(dev, PHYS_STATE, IB_PORT_PHYS_STATE_DISABLED);
    qmlx5_set_port_info(dev, 1,
                        { PORT_INFO_PHYS_STATE, IB_PORT_PHYS_STATE_POLLING });
    expect_event(dev, INITIALIZED);
    qmlx5_wire_expect_training(dev);
    assert_info(dev, BASE_LID, QMLX5_LID);
}

static void test_a_new_driver_starts_afresh(QMlx5 *dev)
{
    qmlx5_set_pkeys(dev, 1, 1, 2);
    qmlx5_set_port_info(dev, 1,
                        { PORT_INFO_PHYS_STATE, IB_PORT_PHYS_STATE_DISABLED });
    qmlx5_load(dev);
    qmlx5_wire_expect_training(dev);
    assert_info(dev, STATE, IB_LINK_INIT);
    assert_info(dev, BASE_LID, 0);
    g_assert_cmphex((uint32_t)ldl_be_p(mlx5_ptr(ask(dev, GET, P_KEY_TABLE),
                                                MAD_DATA)), ==, 0xffff0000);
}

static void test_width_and_speed(QMlx5 *dev)
{
    const QMlx5Field ib = { PTYS_PROTO_MASK, MLX5_PTYS_IB };
    const uint8_t *ptys = qmlx5_register(dev, PTYS, false, ib);

    qmlx5_assert_field(ptys, PTYS_IB_PROTO_OPER, 0x20);
    qmlx5_assert_field(ptys, PTYS_IB_LINK_WIDTH_OPER, MLX5_PTYS_WIDTH_4X);
    qmlx5_set_port_info(dev, 1, { PORT_INFO_LINK_WIDTH_ENABLED, 1 },
        { PORT_INFO_LINK_SPEED_ENABLED, 3 }, { PORT_INFO_STATE, IB_LINK_DOWN },
        { PORT_INFO_LINK_SPEED_EXT_ENABLED, IB_LINK_SPEED_EXT_DISABLE });
    ptys = qmlx5_register(dev, PTYS, false, ib);
    qmlx5_assert_field(ptys, PTYS_IB_PROTO_OPER, 2);
    qmlx5_assert_field(ptys, PTYS_IB_LINK_WIDTH_OPER, MLX5_PTYS_WIDTH_1X);

    qmlx5_set_port_info(dev, 1, { PORT_INFO_LINK_WIDTH_ENABLED, 255 });
    assert_info(dev, LINK_WIDTH_ENABLED, 3);
    assert_info(dev, LINK_WIDTH_ACTIVE, 1);
    qmlx5_assert_field(qmlx5_register(dev, PVLC, false), PVLC_VL_HW_CAP, 1);
}

/* Drivers keep copies, and count on an event for each change. */
static void test_changes_reach_the_driver(QMlx5 *dev)
{
    const Mlx5Field context = QUERY_HCA_VPORT_CONTEXT_OUT_HCA_VPORT_CONTEXT;
    const QMlx5Field whole = { QUERY_HCA_VPORT_GID_IN_GID_INDEX, 0xffff };
    uint8_t *guids = qmlx5_smp(dev, SET, GUID_INFO);
    const uint8_t *out;

    qmlx5_set_port_info(dev, 1, { PORT_INFO_SM_LID, 7 });
    expect_event(dev, LID);
    qmlx5_set_port_info(dev, 1, { PORT_INFO_CLIENT_REREGISTER, 1 });
    expect_event(dev, CLIENT_REREG);
    assert_info(dev, CLIENT_REREGISTER, 0);
    qmlx5_set_port_info(dev, 1, { PORT_INFO_SUBNET_PREFIX, 0xabc });
    expect_event(dev, GUID);
    stq_be_p(mlx5_ptr(guids, MAD_DATA) + 8, 0xdef);
    for (int i = 0; i < 2; i++) {
        qmlx5_mad_ifc(dev, 1, guids);
        qmlx5_set_pkeys(dev, 1, 0xffff, 0x8001);
    }
    expect_event(dev, GUID);
    expect_event(dev, PKEY);
    g_assert_null(qmlx5_eq_poll(dev->events));

    out = mlx5_ptr(qmlx5_do(dev, QUERY_HCA_VPORT_CONTEXT), context);
    qmlx5_assert_field(out, HCA_VPORT_LID, QMLX5_LID);
    qmlx5_assert_field(out, HCA_VPORT_SM_LID, 7);
    qmlx5_assert_field(out, HCA_VPORT_VPORT_STATE, IB_LINK_ACTIVE);
    out = mlx5_ptr(qmlx5_do(dev, QUERY_HCA_VPORT_GID, whole),
                   QUERY_HCA_VPORT_GID_OUT_GID);
    g_assert_cmphex(ldq_be_p(out), ==, 0xabc);
    g_assert_cmphex(ldq_be_p(out + 8), ==, PORT_GUID);
    g_assert_cmphex(ldq_be_p(out + 24), ==, 0xdef);
    out = mlx5_ptr(qmlx5_do(dev, QUERY_HCA_VPORT_PKEY, whole),
                   QUERY_HCA_VPORT_PKEY_OUT_PKEY);
    qmlx5_assert_field(out + PKEY_BYTES, PKEY_PKEY, 0x8001);
    qmlx5_expect_refusal(dev, IX_ERR, "table-index");
    qmlx5_do(dev, QUERY_HCA_VPORT_GID, { whole.field, 8 });
}

static void select_capabilities(QMlx5 *dev, uint32_t mask)
{
    const Mlx5Field context = MODIFY_HCA_VPORT_CONTEXT_IN_HCA_VPORT_CONTEXT;

    qmlx5_do(dev, MODIFY_HCA_VPORT_CONTEXT,
             { MLX5_WITHIN(context, HCA_VPORT_CAP_MASK1), UINT32_MAX },
             { MLX5_WITHIN(context, HCA_VPORT_CAP_MASK1_FIELD_SELECT), mask });
}

static void test_capability_mask(QMlx5 *dev)
{
    uint32_t own = qmlx5_port_info(dev, 1, PORT_INFO_CAPABILITY_MASK);

    select_capabilities(dev, IB_PORT_CAP_IS_SM);
    assert_info(dev, CAPABILITY_MASK, own | IB_PORT_CAP_IS_SM);
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "field-mask");
    select_capabilities(dev, IB_PORT_CAP_HAS_SL_MAP);
    qmlx5_register(dev, PCAP, true);
    assert_info(dev, CAPABILITY_MASK, own);
}

static const uint8_t *call(QMlx5 *dev, const QMlx5Frame *frame)
{
    const uint8_t *lrh;

    qmlx5_wire_send(dev, frame);
    lrh = qmlx5_wire_expect_ib(dev);
    qmlx5_assert_field(lrh, LRH_VL, 15);
    qmlx5_assert_field(lrh, LRH_DLID,
                       mlx5_get(frame->bytes + QMLX5_LRH, LRH_SLID));
    return lrh + QMLX5_MAD_AT;
}

static void assert_unanswered(QMlx5 *dev, const QMlx5Frame *frame,
                              const char *counter)
{
    qmlx5_wire_expect_drop(dev, frame, counter);
    g_assert_null(qmlx5_wire_poll(dev));
}

#define one_hop(dev, attribute, ...) \
    qmlx5_mad_frame(dev, 0, qmlx5_mad(dev, SUBN_DIR, GET, attribute, \
        { MAD_HOP_PTR, 1 }, { MAD_HOP_COUNT, 1 }, \
        { MAD_DR_SLID, IB_LID_PERMISSIVE }, \
        { MAD_DR_DLID, IB_LID_PERMISSIVE }, ## __VA_ARGS__), \
        { LRH_DLID, IB_LID_PERMISSIVE }, { LRH_SLID, IB_LID_PERMISSIVE })

static void test_directed_routes(QMlx5 *dev)
{
    static const QMlx5Field flaws[] = {
        { MAD_HOP_COUNT, 2 }, { MAD_HOP_COUNT, 200 }, { MAD_HOP_PTR, 3 },
        { MAD_RETURNING, 1 }, { MAD_DR_DLID, 5 }, { MAD_MGMT_CLASS, 3 },
    };
    const uint8_t *mad = call(dev, one_hop(dev, NODE_INFO));

    qmlx5_assert_field(mad, MAD_STATUS, 0x8000);
    qmlx5_assert_field(mad, MAD_HOP_PTR, 1);
    g_assert_cmpuint(mlx5_ptr(mad, MAD_RETURN_PATH)[1], ==, 1);
    qmlx5_assert_field(mad, QMLX5_DATA(NODE_INFO_PORT_GUID), PORT_GUID);

    for (int i = 0; i < ARRAY_SIZE(flaws); i++) {
        assert_unanswered(dev, one_hop(dev, NODE_INFO, flaws[i]),
                          "drop-ib-management");
    }
}

static void test_the_management_lane(QMlx5 *dev)
{
    const uint8_t *mad = qmlx5_smp(dev, GET, NODE_INFO);
    QMlx5Qp *smi = qmlx5_qp_connect_to_lid(qmlx5_qp_new(dev, QP0, NULL), 0, 0);
    QMlx5Buffer buffer = qmlx5_buffer(dev, 40 + MAD_BYTES, 0);

    /* No key counts there. */
    qmlx5_assert_field(call(dev, qmlx5_mad_frame(dev, 0, mad,
                                                 { QMLX5_LOCAL(BTH_PKEY), 0 })),
                       MAD_STATUS, 0);
    assert_unanswered(dev, qmlx5_mad_frame(dev, 0, mad, { LRH_VL, 0 }),
                      "drop-ib-management");
    assert_unanswered(dev, qmlx5_mad_frame(dev, 1, mad, { LRH_VL, 15 }),
                      "drop-ib-management");
    assert_unanswered(dev, qmlx5_mad_frame(dev, 0, mad,
                                           { QMLX5_LOCAL(BTH_PAD), 1 }),
                      "drop-ib-management");

    /* What is for a subnet manager goes to QP 0, */
    qmlx5_rq_post(&smi->rq, buffer);
    qmlx5_wire_send(dev, one_hop(dev, SM_INFO));
    qmlx5_assert_field(qmlx5_cq_expect(smi->cq, RESP_SEND), CQE_SLID,
                       IB_LID_PERMISSIVE);

    /* as does the agent's response to a request from there. */
    qmlx5_rq_post(&smi->rq, buffer);
    buffer.len = MAD_BYTES;
    qtest_memwrite(dev->qts, buffer.addr, mad, MAD_BYTES);
    qmlx5_post_datagram(smi, buffer, { AV_RLID, QMLX5_LID });
    qmlx5_cq_expect(smi->cq, REQ);
    qmlx5_cq_expect(smi->cq, RESP_SEND);
    g_assert_cmphex(qtest_readb(dev->qts, buffer.addr + 40 + 3), ==,
                    IB_MAD_METHOD_GET_RESP);
}

static void test_m_key(QMlx5 *dev)
{
    const Mlx5Field key = QMLX5_DATA(PORT_INFO_M_KEY);

    qmlx5_set_port_info(dev, 1, { PORT_INFO_M_KEY, M_KEY });
    qmlx5_assert_field(call(dev, one_hop(dev, PORT_INFO)), key, M_KEY);
    assert_unanswered(dev, one_hop(dev, P_KEY_TABLE,
                                   { MAD_METHOD, IB_MAD_METHOD_SET }),
                      "drop-ib-m-key");
    qmlx5_set_port_info(dev, 1, { PORT_INFO_M_KEY_PROTECT, 1 });
    qmlx5_assert_field(call(dev, one_hop(dev, PORT_INFO)), key, 0);

    qmlx5_set_port_info(dev, 1, { PORT_INFO_M_KEY_PROTECT, 2 },
                        { PORT_INFO_M_KEY_LEASE_PERIOD, 5 });
    qmlx5_assert_field(ask(dev, GET, NODE_INFO), MAD_METHOD, 0);
    assert_info(dev, M_KEY_VIOLATIONS, 2);
    g_assert_cmpuint(qmlx5_port_counter(dev, "drop-ib-m-key"), ==, 2);

    /* The right key renews the lease; without it, the protection lapses. */
    qtest_clock_step(dev->qts, 4 * NANOSECONDS_PER_SECOND);
    qmlx5_assert_field(ask(dev, GET, PORT_INFO, { MAD_M_KEY, M_KEY }), key,
                       M_KEY);
    qtest_clock_step(dev->qts, 4 * NANOSECONDS_PER_SECOND);
    assert_unanswered(dev, one_hop(dev, NODE_INFO), "drop-ib-m-key");
    qtest_clock_step(dev->qts, 5 * NANOSECONDS_PER_SECOND);
    qmlx5_assert_field(call(dev, one_hop(dev, PORT_INFO)), key, M_KEY);
}

#define performance(dev, ...) \
    mlx5_ptr(qmlx5_mad_ifc(dev, 1, qmlx5_mad(dev, PERF, __VA_ARGS__)), MAD_DATA)

static void test_counters(QMlx5 *dev)
{
    const Mlx5Field select = QMLX5_DATA(PM_COUNTER_SELECT);
    const uint8_t *out;

    call(dev, one_hop(dev, NODE_INFO));
    assert_unanswered(dev, qmlx5_ib_frame(dev, false, 0),
                      "drop-rdma-malformed");
    qmlx5_assert_field(performance(dev, GET, CLASS_PORT_INFO),
                       CLASS_INFO_CAP_MASK, IB_PM_EXT_WIDTH_SUPPORTED);
    out = performance(dev, GET, PORT_CNTRS_EXT);
    qmlx5_assert_field(out, PM_EXT_UNICAST_XMIT_PKTS, 1);
    qmlx5_assert_field(out, PM_EXT_MULTICAST_RCV_PKTS, 0);
    qmlx5_assert_field(out, PM_EXT_RCV_DATA, 72);

    /* Only what is selected is cleared, and never the user's own view. */
    out = performance(dev, SET, PORT_CNTRS, { select, BIT(14) });
    qmlx5_assert_field(out, PM_XMIT_PKTS, 0);
    qmlx5_assert_field(out, PM_RCV_PKTS, 1);
    qmlx5_assert_field(out, PM_RCV_ERR, 1);
    qmlx5_assert_field(performance(dev, SET, PORT_CNTRS, { select, BIT(3) }),
                       PM_RCV_ERR, 0);
    out = performance(dev, SET, PORT_CNTRS_EXT, { select, BIT(1) | BIT(5) });
    qmlx5_assert_field(out, PM_EXT_RCV_DATA, 0);
    qmlx5_assert_field(out, PM_EXT_UNICAST_RCV_PKTS, 0);
    qmlx5_assert_field(out, PM_EXT_RCV_PKTS, 1);
    qmlx5_assert_field(out, PM_EXT_XMIT_PKTS, 1);
    qmlx5_assert_field(performance(dev, GET, PORT_CNTRS), PM_RCV_DATA, 72);
    g_assert_cmpuint(qmlx5_port_counter(dev, "drop-rdma-malformed"), ==, 1);
    assert_status(qmlx5_mad_ifc(dev, 1, qmlx5_mad(dev, PERF, GET, PORT_CNTRS,
                                    { QMLX5_DATA(PM_PORT_SELECT), 0xff })),
                  INVALID_FIELD);
}

static void test_counters_over_the_wire(QMlx5 *dev)
{
    const uint8_t *mad = qmlx5_mad(dev, PERF, GET, PORT_CNTRS), *lrh;

    qmlx5_set_pkeys(dev, 1, 0x7fff, 0);
    qmlx5_wire_send(dev, qmlx5_mad_frame(dev, 1, mad, { LRH_SL, 2 },
                                     { QMLX5_LOCAL(BTH_DETH_SOURCE_QP), 9 }));
    lrh = qmlx5_wire_expect_ib(dev);
    qmlx5_assert_field(lrh, LRH_SL, 2);
    qmlx5_assert_field(lrh, QMLX5_LOCAL(BTH_DEST_QP), 9);
    qmlx5_assert_field(lrh, QMLX5_LOCAL(BTH_PKEY), 0x7fff);
    qmlx5_assert_field(lrh + QMLX5_MAD_AT, QMLX5_DATA(PM_RCV_PKTS), 1);
    assert_unanswered(dev, qmlx5_mad_frame(dev, 1, mad,
                                           { QMLX5_LOCAL(BTH_PKEY), 0x8001 }),
                      "drop-rdma-no-qp");
}

static void test_discards_are_not_traffic(QMlx5 *dev)
{
    QMlx5Qp *qp = qmlx5_qp_connect_to_lid(qmlx5_qp_new(dev, UD, NULL), 0, 0);
    const uint8_t *out;

    qmlx5_set_port_info(dev, 1, { PORT_INFO_STATE, IB_LINK_DOWN });
    qmlx5_post_datagram(qp, qmlx5_buffer(dev, 8, 1),
                        { AV_RLID, QMLX5_REMOTE_LID }, { AV_DQP, 5 });
    qmlx5_cq_expect(qp->cq, REQ);
    out = performance(dev, GET, PORT_CNTRS);
    qmlx5_assert_field(out, PM_XMIT_DISCARDS, 1);
    qmlx5_assert_field(out, PM_XMIT_PKTS, 0);
}

static void test_an_armed_port_answers(QMlx5 *dev)
{
    qmlx5_set_port_info(dev, 1, { PORT_INFO_STATE, IB_LINK_DOWN });
    qmlx5_wire_expect_training(dev);
    qmlx5_set_port_info(dev, 1, { PORT_INFO_STATE, IB_LINK_ARMED });
    qmlx5_wire_send(dev, qmlx5_mad_frame(dev, 1, qmlx5_mad(dev, PERF, GET,
                                                           PORT_CNTRS)));
    qmlx5_wire_expect_ib(dev);
    assert_info(dev, STATE, IB_LINK_ACTIVE);
}

static void test_sets_cannot_overrun_the_eq(QMlx5 *dev)
{
    const unsigned entries = BIT(dev->events->ring.log_size);

    for (unsigned i = 0; i <= entries; i++) {
        qmlx5_wire_send(dev, one_hop(dev, P_KEY_TABLE,
                                     { MAD_METHOD, IB_MAD_METHOD_SET },
                                     { QMLX5_DATA(PKEY_PKEY), 1 + i }));
    }
    QMLX5_WAIT(dev, qmlx5_port_counter(dev, "rx-frames") > entries);
    qmlx5_wire_drain(dev);
    g_assert_cmpuint(qmlx5_read_register(dev, INIT_SEG_HEALTH_SYND), ==, 0);
    g_assert_cmpuint(qmlx5_port_counter(dev, "drop-ib-management"), >, 0);

    /* The manager tries again, when the driver has caught up. */
    while (qmlx5_eq_poll(dev->events)) {
        qmlx5_eq_update(dev->events, false);
    }
    call(dev, one_hop(dev, P_KEY_TABLE, { MAD_METHOD, IB_MAD_METHOD_SET }));
}

static void test_m_key_of_the_other_port(void)
{
    QMlx5 *dev = qmlx5_start("model=connectib");

    qmlx5_set_port_info(dev, 2, { PORT_INFO_M_KEY, M_KEY },
                        { PORT_INFO_M_KEY_PROTECT, 2 });
    assert_status(ask(dev, GET, PORT_INFO, { MAD_ATTR_MOD, 2 }), INVALID_FIELD);
    qmlx5_assert_field(ask(dev, GET, PORT_INFO, { MAD_ATTR_MOD, 2 },
                           { MAD_M_KEY, M_KEY }), MAD_STATUS, 0);
    qmlx5_stop(dev);
}

static void test_a_lone_port_has_a_neighbour(void)
{
    QMlx5 *dev = qmlx5_start("model=connectib");
    QMlx5Qp *smi = qmlx5_qp_new(dev, QP0, NULL,
                                { QMLX5_PATH(ADS_VHCA_PORT_NUM), 2 });
    QMlx5Buffer request = qmlx5_buffer(dev, MAD_BYTES, 0);
    QMlx5Buffer response = qmlx5_buffer(dev, 40 + MAD_BYTES, 0);
    uint8_t mad[MAD_BYTES];

    qtest_memwrite(dev->qts, request.addr, one_hop(dev, NODE_DESC)->bytes +
                   QMLX5_LRH + QMLX5_MAD_AT, MAD_BYTES);
    qmlx5_qp_connect_to_lid(smi, 0, 0);
    qmlx5_rq_post(&smi->rq, response);
    qmlx5_post_datagram(smi, request, { AV_RLID, IB_LID_PERMISSIVE });
    qmlx5_cq_expect(smi->cq, REQ);
    qmlx5_cq_expect(smi->cq, RESP_SEND);
    qtest_memread(dev->qts, response.addr + 40, mad, MAD_BYTES);
    g_assert_cmpstr((char *)mlx5_ptr(mad, MAD_DATA), ==, "mlx5emu terminator");

    /* No route leads beyond it. */
    qtest_writeb(dev->qts, request.addr + MLX5_OFFSET(MAD_HOP_COUNT), 2);
    qmlx5_post_datagram(smi, request, { AV_RLID, IB_LID_PERMISSIVE });
    qmlx5_cq_expect(smi->cq, REQ);
    qmlx5_assert_field(performance(dev, GET, PORT_CNTRS,
                                   { QMLX5_DATA(PM_PORT_SELECT), 2 }),
                       PM_VL15_DROPPED, 1);
    qmlx5_stop(dev);
}

static void register_tests(void)
{
    qmlx5_add_ib_test("management/node", test_node);
    qmlx5_add_ib_test("management/bad-requests", test_bad_requests);
    qmlx5_add_ib_test("management/a-bad-set-changes-nothing",
                      test_a_bad_set_changes_nothing);
    qmlx5_add_ib_test("management/states", test_states);
    qmlx5_add_ib_test("management/a-new-driver-starts-afresh",
                      test_a_new_driver_starts_afresh);
    qmlx5_add_ib_test("management/width-and-speed", test_width_and_speed);
    qmlx5_add_ib_test("management/changes-reach-the-driver",
                      test_changes_reach_the_driver);
    qmlx5_add_ib_test("management/capability-mask", test_capability_mask);
    qmlx5_add_ib_test("management/directed-routes", test_directed_routes);
    qmlx5_add_ib_test("management/the-management-lane",
                      test_the_management_lane);
    qmlx5_add_ib_test("management/m-key", test_m_key);
    qmlx5_add_ib_test("management/counters", test_counters);
    qmlx5_add_ib_test("management/counters-over-the-wire",
                      test_counters_over_the_wire);
    qmlx5_add_ib_test("management/discards-are-not-traffic",
                      test_discards_are_not_traffic);
    qmlx5_add_ib_test("management/an-armed-port-answers",
                      test_an_armed_port_answers);
    qmlx5_add_ib_test("management/sets-cannot-overrun-the-eq",
                      test_sets_cannot_overrun_the_eq);
    qtest_add_func("management/m-key-of-the-other-port",
                   test_m_key_of_the_other_port);
    qtest_add_func("management/a-lone-port-has-a-neighbour",
                   test_a_lone_port_has_a_neighbour);
}

qmlx5_test_init(register_tests);
