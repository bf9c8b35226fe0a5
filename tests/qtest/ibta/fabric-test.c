/*
 * mlx5emu: an InfiniBand port's signals and traps, and path migration
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "libmlx5/mlx5.h"

#define OTHER_LID       (QMLX5_REMOTE_LID + 1)
#define REMOTE_QPN      0x321
#define RC_SEND_ONLY    0x04
#define RC_ACK          0x11
#define UD_SEND_ONLY    0x64

#define REARM_MASK  (MLX5_QP_OPTPAR_ALT_ADDR_PATH | MLX5_QP_OPTPAR_PM_STATE)

MLX5_FIELD(BTH, MIG_REQ, 0x9, 1)
MLX5_FIELD(PCAP, FIRST_WORD, 0x20, 32)
MLX5_FIELD(NODE_DESC, FIRST_WORD, 0x0, 32)

static void await_state(QMlx5 *dev, unsigned state)
{
    QMLX5_WAIT(dev, qmlx5_port_info(dev, 1, PORT_INFO_STATE) == state);
}

static void send_signal(QMlx5 *dev, uint8_t signal)
{
    qmlx5_wire_send(dev, qmlx5_signal_frame(dev, signal));
}

static void test_hearing_of_the_link(QMlx5 *dev)
{
    send_signal(dev, QMLX5_UP);
    qmlx5_settle(dev);
    await_state(dev, IB_LINK_ACTIVE);

    send_signal(dev, QMLX5_DOWN);
    await_state(dev, IB_LINK_DOWN);

    /* That may not be so any more when a snapshot is loaded. */
    qmlx5_migrate(dev);
    qmlx5_wire_expect_training(dev);
    await_state(dev, IB_LINK_DOWN);
    send_signal(dev, QMLX5_UP);
    await_state(dev, IB_LINK_INIT);
}

static void test_telling_of_the_link(QMlx5 *dev)
{
    send_signal(dev, QMLX5_POLL);
    g_assert_cmpuint(qmlx5_wire_expect_signal(dev), ==, QMLX5_UP);
    qmlx5_migrate(dev);
    g_assert_cmpuint(qmlx5_wire_expect_signal(dev), ==, QMLX5_UP);

    qmlx5_inject(dev, "{ 'type': 'port-down', 'ms': 1 }");
    g_assert_cmpuint(qmlx5_wire_expect_signal(dev), ==, QMLX5_DOWN);
    qmlx5_wire_expect_training(dev);
    qmlx5_wire_drain(dev);

    qmlx5_set_link(dev, "mlx5", false);
    g_assert_cmpuint(qmlx5_wire_expect_signal(dev), ==, QMLX5_DOWN);
    qmlx5_set_link(dev, "mlx5", true);
    qmlx5_wire_expect_training(dev);
    qmlx5_wire_drain(dev);

    qtest_system_reset(dev->qts);
    g_assert_cmpuint(qmlx5_wire_expect_signal(dev), ==, QMLX5_DOWN);
    send_signal(dev, QMLX5_POLL);
    g_assert_cmpuint(qmlx5_wire_expect_signal(dev), ==, QMLX5_DOWN);
}

/* Returns the MAD, which has the notice's number and our LID. */
static const uint8_t *expect_trap(QMlx5 *dev, uint16_t number)
{
    const uint8_t *lrh = qmlx5_wire_expect_ib(dev), *mad = lrh + QMLX5_MAD_AT;

    qmlx5_assert_field(lrh, LRH_DLID, QMLX5_REMOTE_LID);
    qmlx5_assert_field(lrh, LRH_VL, 15);
    qmlx5_assert_field(mad, MAD_METHOD, IB_MAD_METHOD_TRAP);
    qmlx5_assert_field(mad, MAD_ATTR_ID, IB_MAD_ATTR_NOTICE);
    g_assert_cmphex(ldl_be_p(mlx5_ptr(mad, MAD_DATA) + 4), ==,
                    number << 16 | QMLX5_LID);
    return mad;
}

static void repress(QMlx5 *dev, const uint8_t *trap, uint64_t key)
{
    qmlx5_wire_send(dev, qmlx5_mad_frame(dev, 0, qmlx5_smp(
        dev, TRAP_REPRESS, NOTICE, { MAD_M_KEY, key },
        { MAD_TRANS_ID, mlx5_get(trap, MAD_TRANS_ID) })));
    qmlx5_settle(dev);
}

static void assert_no_more_traps(QMlx5 *dev)
{
    qtest_clock_step(dev->qts, NANOSECONDS_PER_SECOND);
    qmlx5_settle(dev);
    g_assert_null(qmlx5_wire_poll(dev));
}

static void test_trap_of_a_change(QMlx5 *dev)
{
    const uint8_t *trap;

    qmlx5_set_port_info(dev, 1, { PORT_INFO_SM_LID, QMLX5_REMOTE_LID },
                        { PORT_INFO_M_KEY, 7 });
    qmlx5_register(dev, PCAP, true, { PCAP_FIRST_WORD, IB_PORT_CAP_IS_SM });
    trap = expect_trap(dev, SM_LOCAL_CHANGES_TRAP);
    g_assert_cmphex(ldl_be_p(mlx5_ptr(trap, MAD_DATA) + 16), ==,
                    qmlx5_port_info(dev, 1, PORT_INFO_CAPABILITY_MASK));

    repress(dev, trap, 8);
    qmlx5_migrate(dev);
    g_assert_cmpmem(expect_trap(dev, SM_LOCAL_CHANGES_TRAP), MAD_BYTES, trap,
                    MAD_BYTES);
    repress(dev, trap, 7);
    assert_no_more_traps(dev);

    qmlx5_register(dev, NODE_DESC, true, { NODE_DESC_FIRST_WORD, 0x61626364 });
    trap = mlx5_ptr(expect_trap(dev, SM_LOCAL_CHANGES_TRAP), MAD_DATA);
    g_assert_true(trap[15] == 1 && trap[21] == 1);
}

static void test_traps_of_violations(QMlx5 *dev)
{
    QMlx5Qp *qp = qmlx5_qp_connect_to_lid(qmlx5_qp_new(dev, UD, NULL), 0, 0);
    const uint8_t *trap;

    qmlx5_set_port_info(dev, 1, { PORT_INFO_SM_LID, QMLX5_REMOTE_LID },
                        { PORT_INFO_M_KEY, 7 }, { PORT_INFO_M_KEY_PROTECT, 2 });
    for (int number = SM_BAD_PKEY_TRAP; number <= SM_BAD_QKEY_TRAP; number++) {
        /* One trap stands for both. */
        for (int i = 0; i < 2; i++) {
            qmlx5_wire_send(dev, qmlx5_ib_frame(dev, false, BTH_BYTES + 8,
                { QMLX5_LOCAL(BTH_OPCODE), UD_SEND_ONLY },
                { QMLX5_LOCAL(BTH_DEST_QP), qp->number },
                { QMLX5_LOCAL(BTH_DETH_QKEY), 0x8005 },
                { QMLX5_LOCAL(BTH_PKEY),
                  number == SM_BAD_PKEY_TRAP ? 0x8005 : 0xffff }));
        }
        trap = expect_trap(dev, number);
        g_assert_cmphex(ldq_be_p(mlx5_ptr(trap, MAD_DATA) + 12), ==,
                        (uint64_t)QMLX5_REMOTE_LID << 48 |
                        (uint64_t)QMLX5_LID << 32 | 0x8005);
        repress(dev, trap, 7);
        assert_no_more_traps(dev);
    }
    qmlx5_wire_send(dev, qmlx5_mad_frame(dev, 0, qmlx5_smp(dev, GET, NODE_INFO,
                                                           { MAD_M_KEY, 9 })));
    g_assert_cmphex(ldq_be_p(mlx5_ptr(expect_trap(dev, SM_BAD_MKEY_TRAP),
                                      MAD_DATA) + 24), ==, 9);
}

static void rearm(QMlx5Qp *qp, uint16_t lid, unsigned port)
{
    qmlx5_qp_modify(qp, RTS2RTS, REARM_MASK,
                    { QPC_PM_STATE, MLX5_QP_PM_REARM },
                    { QMLX5_ALTERNATE(ADS_RLID), lid },
                    { QMLX5_ALTERNATE(ADS_ACK_TIMEOUT), 12 },
                    { QMLX5_ALTERNATE(ADS_VHCA_PORT_NUM), port });
}

static void from_peer(QMlx5Qp *qp, uint16_t lid, bool migrated, uint8_t opcode,
                      uint32_t psn)
{
    qmlx5_wire_send(qp->dev, qmlx5_ib_frame(qp->dev, false, BTH_BYTES + 4,
        { LRH_SLID, lid }, { QMLX5_LOCAL(BTH_OPCODE), opcode },
        { QMLX5_LOCAL(BTH_MIG_REQ), migrated }, { QMLX5_LOCAL(BTH_PSN), psn },
        { QMLX5_LOCAL(BTH_ACK_REQUEST), 1 },
        { QMLX5_LOCAL(BTH_DEST_QP), qp->number }));
}

static void expect_to_peer(QMlx5 *dev, uint16_t lid, bool migrated)
{
    const uint8_t *lrh = qmlx5_wire_expect_ib(dev);

    qmlx5_assert_field(lrh, LRH_DLID, lid);
    qmlx5_assert_field(lrh, QMLX5_LOCAL(BTH_MIG_REQ), migrated);
}

static void assert_path(QMlx5Qp *qp, unsigned state, uint16_t lid)
{
    g_assert_cmpuint(qmlx5_qp_query(qp, QPC_PM_STATE), ==, state);
    g_assert_cmpuint(qmlx5_qp_query(qp, QMLX5_PATH(ADS_RLID)), ==, lid);
}

/* It has received PSN 0. */
static QMlx5Qp *armed_qp(QMlx5 *dev)
{
    QMlx5Qp *qp = qmlx5_qp_connect_to_lid(qmlx5_qp_new(dev, RC, NULL),
                                          QMLX5_REMOTE_LID, REMOTE_QPN);

    qmlx5_rq_post(&qp->rq, qmlx5_buffer(dev, 8, 0));
    qmlx5_rq_post(&qp->rq, qmlx5_buffer(dev, 8, 0));
    rearm(qp, OTHER_LID, 1);
    assert_path(qp, MLX5_QP_PM_REARM, QMLX5_REMOTE_LID);
    from_peer(qp, QMLX5_REMOTE_LID, false, RC_SEND_ONLY, 0);
    expect_to_peer(dev, QMLX5_REMOTE_LID, false);
    qmlx5_cq_expect(qp->cq, RESP_SEND);
    qmlx5_migrate(dev);
    assert_path(qp, MLX5_QP_PM_ARMED, QMLX5_REMOTE_LID);
    return qp;
}

static void test_migrating_after_timeouts(QMlx5 *dev)
{
    QMlx5Qp *qp = armed_qp(dev);

    qmlx5_post_send(qp, qmlx5_buffer(dev, 8, 1));
    for (int i = 0; i < 4; i++) {
        expect_to_peer(dev, QMLX5_REMOTE_LID, false);
    }
    expect_to_peer(dev, OTHER_LID, true);
    qmlx5_eq_expect(dev->events, MLX5_EVENT_TYPE_PATH_MIG);
    from_peer(qp, OTHER_LID, true, RC_ACK, 0);
    qmlx5_cq_expect(qp->cq, REQ);
    assert_path(qp, MLX5_QP_PM_MIGRATED, OTHER_LID);

    /* There is no third path. */
    qmlx5_post_send(qp, qmlx5_buffer(dev, 8, 1));
    qmlx5_cq_expect_error(qp->cq, REQ, TRANSPORT_RETRY_EXC_ERR);
}

static void test_following_the_peer(QMlx5 *dev)
{
    QMlx5Qp *qp = armed_qp(dev);

    from_peer(qp, OTHER_LID + 1, true, RC_SEND_ONLY, 1);
    qmlx5_eq_expect(dev->events, MLX5_EVENT_TYPE_PATH_MIG_FAILED);
    assert_path(qp, MLX5_QP_PM_ARMED, QMLX5_REMOTE_LID);

    from_peer(qp, OTHER_LID, true, RC_SEND_ONLY, 1);
    qmlx5_eq_expect(dev->events, MLX5_EVENT_TYPE_PATH_MIG);
    expect_to_peer(dev, OTHER_LID, true);
    qmlx5_cq_expect(qp->cq, RESP_SEND);
    assert_path(qp, MLX5_QP_PM_MIGRATED, OTHER_LID);
}

static void test_migrating_on_request(QMlx5 *dev)
{
    QMlx5Qp *qp = armed_qp(dev);

    qmlx5_qp_modify(qp, RTS2RTS, MLX5_QP_OPTPAR_PM_STATE,
                    { QPC_PM_STATE, MLX5_QP_PM_MIGRATED });
    qmlx5_eq_expect(dev->events, MLX5_EVENT_TYPE_PATH_MIG);
    qmlx5_post_send(qp, qmlx5_buffer(dev, 8, 1));
    expect_to_peer(dev, OTHER_LID, true);

    /* The alternate path is used up. */
    mlx5_set(qp->context, QMLX5_PATH(ADS_RLID), OTHER_LID);
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "field-value");
    qmlx5_qp_modify(qp, RTS2RTS, MLX5_QP_OPTPAR_PM_STATE,
                    { QPC_PM_STATE, MLX5_QP_PM_REARM });
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "port-number");
    rearm(qp, OTHER_LID, 2);
    rearm(qp, QMLX5_REMOTE_LID, 1);
    qmlx5_qp_modify(qp, 2RST, 0);
    g_assert_cmpuint(qmlx5_qp_query(qp, QPC_PM_STATE), ==, MLX5_QP_PM_MIGRATED);
}

static void test_migrating_to_another_port(void)
{
    QMlx5 *dev = qmlx5_start("model=connectib");
    QMlx5Buffer data = qmlx5_buffer(dev, 8192, 1);
    QMlx5Buffer room = qmlx5_buffer(dev, 8192, 0);
    QMlx5Qp *a = qmlx5_qp_new(dev, RC, NULL), *b = qmlx5_qp_new(dev, RC, NULL);

    qmlx5_activate(dev, 1, QMLX5_LID);
    qmlx5_activate(dev, 2, OTHER_LID);
    rearm(qmlx5_qp_connect_to_lid(a, QMLX5_LID, b->number), OTHER_LID, 2);
    rearm(qmlx5_qp_connect_to_lid(b, QMLX5_LID, a->number), OTHER_LID, 2);
    qmlx5_post_write(a, data, data);
    qmlx5_cq_expect(a->cq, REQ);

    qmlx5_qp_modify(a, RTS2RTS, MLX5_QP_OPTPAR_PM_STATE,
                    { QPC_PM_STATE, MLX5_QP_PM_MIGRATED });
    qmlx5_post_write(a, data, room);
    qmlx5_cq_expect(a->cq, REQ);
    qmlx5_assert_same(dev, data.addr, room.addr, data.len);
    assert_path(b, MLX5_QP_PM_MIGRATED, OTHER_LID);
    g_assert_cmpuint(qmlx5_qp_query(b, QMLX5_PATH(ADS_VHCA_PORT_NUM)), ==, 2);
    qmlx5_stop(dev);
}

static void test_migrating_at_the_wrong_port(void)
{
    QMlx5 *dev = qmlx5_start("model=connectib");
    QMlx5Qp *qp = qmlx5_qp_new(dev, RC, NULL);

    qmlx5_activate(dev, 1, QMLX5_LID);
    rearm(qmlx5_qp_connect_to_lid(qp, QMLX5_REMOTE_LID, REMOTE_QPN),
          QMLX5_REMOTE_LID, 2);
    from_peer(qp, QMLX5_REMOTE_LID, false, RC_ACK, 0);
    from_peer(qp, QMLX5_REMOTE_LID, true, RC_ACK, 0);
    QMLX5_WAIT(dev, qmlx5_port_counter(dev, "drop-rdma-unexpected") == 2);
    assert_path(qp, MLX5_QP_PM_ARMED, QMLX5_REMOTE_LID);
    qmlx5_stop(dev);
}

static void test_migrating_to_another_version(QMlx5 *dev)
{
    QMlx5Address v1 = qmlx5_local;
    QMlx5Buffer data = qmlx5_buffer(dev, 8, 1);
    QMlx5Pair pair = qmlx5_pair_new(dev, RC);

    v1.roce_v1 = true;
    qmlx5_set_gid(dev, 1, &v1);
    for (int i = 0; i < 2; i++) {
        QMlx5Qp *qp = i ? pair.a : pair.b;

        mlx5_set_bytes(qp->context, QPC_SECONDARY_ADDRESS_PATH,
                       mlx5_ptr(qp->context, QPC_PRIMARY_ADDRESS_PATH));
        qmlx5_qp_modify(qp, RTS2RTS, REARM_MASK,
                        { QPC_PM_STATE, MLX5_QP_PM_ARMED },
                        { QMLX5_ALTERNATE(ADS_SRC_ADDR_INDEX), 1 });
    }
    qmlx5_qp_modify(pair.a, RTS2RTS, MLX5_QP_OPTPAR_PM_STATE,
                    { QPC_PM_STATE, MLX5_QP_PM_MIGRATED });
    qmlx5_post_write(pair.a, data, data);
    qmlx5_cq_expect(pair.a->cq, REQ);
    g_assert_cmpuint(qmlx5_qp_query(pair.b, QMLX5_PATH(ADS_SRC_ADDR_INDEX)), ==,
                     1);
}

static void test_migration_turns_off(void)
{
    QMlx5 *dev = qmlx5_start("cap-apm=0");
    QMlx5Pair pair = qmlx5_pair_new(dev, RC);

    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "cap-missing");
    rearm(pair.a, 0, 1);
    qmlx5_stop(dev);
}

static void register_tests(void)
{
    qmlx5_add_ib_test("fabric/hearing-of-the-link", test_hearing_of_the_link);
    qmlx5_add_ib_test("fabric/telling-of-the-link", test_telling_of_the_link);
    qmlx5_add_ib_test("fabric/trap-of-a-change", test_trap_of_a_change);
    qmlx5_add_ib_test("fabric/traps-of-violations", test_traps_of_violations);
    qmlx5_add_ib_test("fabric/migrating-after-timeouts",
                      test_migrating_after_timeouts);
    qmlx5_add_ib_test("fabric/following-the-peer", test_following_the_peer);
    qmlx5_add_ib_test("fabric/migrating-on-request", test_migrating_on_request);
    qtest_add_func("fabric/migrating-to-another-port",
                   test_migrating_to_another_port);
    qtest_add_func("fabric/migrating-at-the-wrong-port",
                   test_migrating_at_the_wrong_port);
    qmlx5_add_test("fabric/migrating-to-another-version",
                   test_migrating_to_another_version);
    qtest_add_func("fabric/migration-turns-off", test_migration_turns_off);
}

qmlx5_test_init(register_tests);
