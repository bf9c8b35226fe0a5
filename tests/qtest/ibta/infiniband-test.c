/*
 * mlx5emu: the InfiniBand link layer
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "libmlx5/mlx5.h"

#define PEER_QPN    0x55
#define PREFIX      0xfe80000000000000ull
#define PORT_GUID   0x5254000300123456ull

enum { SEND_ONLY = 0x04, ACKNOWLEDGE = 0x11, UD_SEND_ONLY = 0x64 };

static QMlx5Qp *ready(QMlx5Qp *qp)
{
    for (int i = 0; i < 4; i++) {
        qmlx5_rq_post(&qp->rq, qmlx5_buffer(qp->dev, 512, 0));
    }
    return qmlx5_qp_connect_to_lid(qp, QMLX5_REMOTE_LID, PEER_QPN);
}

#define wire_qp(dev, type, ...) \
    ready(qmlx5_qp_new(dev, type, NULL, ## __VA_ARGS__))

/* With 8 bytes of payload, and its BTH at LOCAL or GLOBAL */
#define datagram(qp, at, ...) \
    qmlx5_ib_frame((qp)->dev, QMLX5_ ## at(0) == QMLX5_GLOBAL(0), \
                   BTH_BYTES + 16, { QMLX5_ ## at(BTH_OPCODE), UD_SEND_ONLY }, \
                   { QMLX5_ ## at(BTH_DEST_QP), (qp)->number }, \
                   { QMLX5_ ## at(BTH_DETH_QKEY), QMLX5_QKEY }, ## __VA_ARGS__)
#define request(qp, ...) \
    qmlx5_ib_frame((qp)->dev, false, BTH_BYTES + 8, \
                   { QMLX5_LOCAL(BTH_OPCODE), SEND_ONLY }, \
                   { QMLX5_LOCAL(BTH_DEST_QP), (qp)->number }, \
                   { QMLX5_LOCAL(BTH_ACK_REQUEST), 1 }, ## __VA_ARGS__)

static void assert_dropped(QMlx5 *dev, const QMlx5Frame *frame,
                           const char *counter)
{
    uint64_t before = qmlx5_port_counter(dev, counter);

    qmlx5_wire_send(dev, frame);
    QMLX5_WAIT(dev, qmlx5_port_counter(dev, counter) == before + 1);
}

static void assert_not_sent(QMlx5Qp *qp, const char *counter)
{
    qmlx5_cq_expect(qp->cq, REQ);
    QMLX5_WAIT(qp->dev, qmlx5_port_counter(qp->dev, counter) == 1);
    g_assert_null(qmlx5_wire_poll(qp->dev));
}

static void test_reliable(QMlx5 *dev)
{
    QMlx5Qp *qp = wire_qp(dev, RC, { QMLX5_PATH(ADS_SL), 9 });
    const uint8_t *lrh;

    qmlx5_post_send(qp, qmlx5_buffer(dev, 100, 1));
    lrh = qmlx5_wire_expect_ib(dev);
    qmlx5_assert_field(lrh, LRH_VL, 0);
    qmlx5_assert_field(lrh, LRH_SL, 9);
    qmlx5_assert_field(lrh, LRH_NEXT_HEADER, 2);
    qmlx5_assert_field(lrh, LRH_DLID, QMLX5_REMOTE_LID);
    qmlx5_assert_field(lrh, LRH_SLID, QMLX5_LID);
    qmlx5_assert_field(lrh, QMLX5_LOCAL(BTH_DEST_QP), PEER_QPN);

    /* Only the port that it is connected to can talk to it. */
    assert_dropped(dev, request(qp, { LRH_SLID, 5 }), "drop-rdma-unexpected");
    qmlx5_wire_send(dev, request(qp));
    qmlx5_assert_field(qmlx5_wire_expect_ib(dev), QMLX5_LOCAL(BTH_OPCODE),
                       ACKNOWLEDGE);
    qmlx5_cq_expect(qp->cq, RESP_SEND);
}

/* The device's VCRC works on words, with a tail; try each way that they end. */
static void test_crcs_at_each_length(QMlx5 *dev)
{
    QMlx5Qp *qp = wire_qp(dev, UD, { QPC_MTU, IB_MTU_LEN_4096 });
    QMlx5Buffer data = qmlx5_buffer(dev, 4096, 3);

    for (data.len = 4; data.len <= 4096; data.len += data.len < 160 ? 4 : 984) {
        qmlx5_post_datagram(qp, data, { AV_RLID, QMLX5_REMOTE_LID },
                            { AV_GRH, data.len / 8 % 2 });
        qmlx5_wire_expect_ib(dev);
        qmlx5_cq_expect(qp->cq, REQ);
    }
}

static void test_global_route(QMlx5 *dev)
{
    QMlx5Qp *qp = wire_qp(dev, UD);
    QMlx5Buffer data = qmlx5_buffer(dev, 8, 1);
    const uint8_t *lrh, *cqe;

    qmlx5_post_datagram(qp, data, { AV_RLID, QMLX5_REMOTE_LID }, { AV_GRH, 1 },
                        { AV_TCLASS, 0x28 });
    lrh = qmlx5_wire_expect_ib(dev);
    qmlx5_assert_field(lrh, LRH_NEXT_HEADER, 3);
    qmlx5_assert_field(lrh, LRH_GRH_CLASS, 0x28);
    qmlx5_assert_field(lrh, LRH_GRH_SOURCE_GUID, PORT_GUID);
    qmlx5_cq_expect(qp->cq, REQ);

    qmlx5_wire_send(dev, datagram(qp, GLOBAL, { LRH_GRH_DEST_PREFIX, PREFIX },
                                  { LRH_GRH_DEST_GUID, PORT_GUID }));
    cqe = qmlx5_cq_expect(qp->cq, RESP_SEND);
    qmlx5_assert_field(cqe, CQE_GRH, 1);
    qmlx5_assert_field(cqe, CQE_BYTE_CNT, 48);
    assert_dropped(dev, datagram(qp, GLOBAL, { LRH_GRH_DEST_PREFIX, PREFIX },
                                 { LRH_GRH_DEST_GUID, 7 }), "drop-ib-address");

    /* That GUID has not been assigned. */
    qmlx5_post_datagram(qp, data, { AV_RLID, QMLX5_REMOTE_LID }, { AV_GRH, 1 },
                        { AV_GID_INDEX, 1 });
    assert_not_sent(qp, "drop-tx-no-route");
}

static void test_path_bits(QMlx5 *dev)
{
    QMlx5Qp *qp = wire_qp(dev, UD);
    const uint8_t *cqe;

    assert_dropped(dev, datagram(qp, LOCAL, { LRH_DLID, QMLX5_LID + 3 }),
                   "drop-ib-address");
    qmlx5_set_port_info(dev, 1, { PORT_INFO_LMC, 2 });
    assert_dropped(dev, datagram(qp, LOCAL, { LRH_DLID, QMLX5_LID + 4 }),
                   "drop-ib-address");
    qmlx5_wire_send(dev, datagram(qp, LOCAL, { LRH_DLID, QMLX5_LID + 3 },
                                  { LRH_SL, 11 }));
    cqe = qmlx5_cq_expect(qp->cq, RESP_SEND);
    qmlx5_assert_field(cqe, CQE_ML_PATH, 3);
    qmlx5_assert_field(cqe, CQE_SLID, QMLX5_REMOTE_LID);
    qmlx5_assert_field(cqe, CQE_SL, 11);
    qmlx5_assert_field(cqe, CQE_GRH, 0);

    qmlx5_post_datagram(qp, qmlx5_buffer(dev, 8, 1), { AV_MLID, 0x7e },
                        { AV_RLID, QMLX5_REMOTE_LID });
    qmlx5_assert_field(qmlx5_wire_expect_ib(dev), LRH_SLID, QMLX5_LID + 2);
}

static void test_barred_service_level(QMlx5 *dev)
{
    QMlx5Qp *qp = wire_qp(dev, UD);
    uint8_t *mad = qmlx5_smp(dev, SET, SLVL_TABLE);

    mlx5_ptr(mad, MAD_DATA)[1] = 0x0f;
    g_assert_cmphex(mlx5_ptr(qmlx5_mad_ifc(dev, 1, mad), MAD_DATA)[1], ==, 0xf);
    qmlx5_post_datagram(qp, qmlx5_buffer(dev, 8, 1), { AV_SL, 3 },
                        { AV_RLID, QMLX5_REMOTE_LID });
    assert_not_sent(qp, "drop-tx-no-route");
    qmlx5_post_datagram(qp, qmlx5_buffer(dev, 8, 1), { AV_SL, 2 },
                        { AV_RLID, QMLX5_REMOTE_LID });
    qmlx5_wire_expect_ib(dev);
}

static void test_neighbor_mtu(QMlx5 *dev)
{
    QMlx5Qp *qp = wire_qp(dev, UD);

    qmlx5_set_port_info(dev, 1, { PORT_INFO_NEIGHBOR_MTU, IB_MTU_LEN_256 });
    qmlx5_assert_field(qmlx5_register(dev, PMTU, false), PMTU_OPER_MTU, 256);
    qmlx5_post_datagram(qp, qmlx5_buffer(dev, 512, 1),
                        { AV_RLID, QMLX5_REMOTE_LID });
    assert_not_sent(qp, "drop-tx-too-long");
}

static void test_partitions(QMlx5 *dev)
{
    const Mlx5Field pkey = QMLX5_LOCAL(BTH_PKEY);
    QMlx5Qp *qp = wire_qp(dev, UD, { QMLX5_PATH(ADS_PKEY_INDEX), 1 });
    QMlx5Qp *gsi = wire_qp(dev, QP1);
    uint8_t *mad = qmlx5_mad(dev, PERF, GET_RESP, PORT_CNTRS);

    /* The table changes under a QP that is ready. Two limited members fail. */
    qmlx5_set_pkeys(dev, 1, 0xffff, 0x0005);
    assert_dropped(dev, datagram(qp, LOCAL), "drop-rdma-pkey");
    assert_dropped(dev, datagram(qp, LOCAL, { pkey, 5 }), "drop-rdma-pkey");
    qmlx5_wire_send(dev, datagram(qp, LOCAL, { pkey, 0x8005 }));
    qmlx5_cq_expect(qp->cq, RESP_SEND);
    qmlx5_post_datagram(qp, qmlx5_buffer(dev, 8, 1),
                        { AV_RLID, QMLX5_REMOTE_LID });
    qmlx5_assert_field(qmlx5_wire_expect_ib(dev), pkey, 5);

    /* QP 1 takes any partition of the table, and its CQE says which. */
    qmlx5_wire_send(dev, qmlx5_mad_frame(dev, 1, mad, { pkey, 0x8005 }));
    qmlx5_assert_field(qmlx5_cq_expect(gsi->cq, RESP_SEND), CQE_IMMEDIATE,
                       0x8005);
    assert_dropped(dev, qmlx5_mad_frame(dev, 1, mad, { pkey, 0x8006 }),
                   "drop-rdma-pkey");
    assert_dropped(dev, datagram(qp, LOCAL, { pkey, 0x8005 },
                                 { QMLX5_LOCAL(BTH_DETH_QKEY), 1 }),
                   "drop-rdma-qkey");
    g_assert_cmpuint(qmlx5_port_info(dev, 1, PORT_INFO_P_KEY_VIOLATIONS),
                     ==, 3);
    g_assert_cmpuint(qmlx5_port_info(dev, 1, PORT_INFO_Q_KEY_VIOLATIONS),
                     ==, 1);
}

static void test_speaking_for_qp_1(QMlx5 *dev)
{
    QMlx5Qp *qp = wire_qp(dev, UD, { QPC_DETH_SQPN, 1 });

    qmlx5_post_datagram(qp, qmlx5_buffer(dev, MAD_BYTES, 1), { AV_DQP, 1 },
                        { AV_RLID, QMLX5_REMOTE_LID });
    qmlx5_assert_field(qmlx5_wire_expect_ib(dev),
                       QMLX5_LOCAL(BTH_DETH_SOURCE_QP), 1);
}

static void test_multicast(QMlx5 *dev)
{
    const Mlx5Field to_qp = QMLX5_GLOBAL(BTH_DEST_QP);
    QMlx5Qp *member = wire_qp(dev, UD), *sender = wire_qp(dev, UD);
    QMlx5Cmd *join = qmlx5_cmd(dev, ATTACH_TO_MCG,
                               { CMD_IN_OBJECT, member->number });
    QMlx5Wqe *wqe = qmlx5_datagram(dev, qmlx5_buffer(dev, 8, 1), QMLX5_FIELDS(
        { AV_RLID, 0xc001 }, { AV_GRH, 1 }, { AV_DQP, 0xffffff }));

    *mlx5_ptr(join->in, ATTACH_TO_MCG_IN_MULTICAST_GID) = 0xff;
    *mlx5_ptr(wqe->bytes + CTRL_BYTES, AV_RGID) = 0xff;
    qmlx5_run(join);
    qmlx5_sq_post(&sender->sq, wqe);
    qmlx5_assert_field(qmlx5_wire_expect_ib(dev), LRH_DLID, 0xc001);
    qmlx5_cq_expect(member->cq, RESP_SEND);

    qmlx5_wire_send(dev, datagram(member, GLOBAL, { LRH_DLID, 0xc001 },
        { to_qp, 0xffffff }, { LRH_GRH_DEST_PREFIX, 0xffull << 56 }));
    qmlx5_cq_expect(member->cq, RESP_SEND);
    assert_dropped(dev, datagram(member, GLOBAL, { LRH_DLID, 0xc001 },
                                 { to_qp, 0xffffff }), "drop-rdma-no-qp");
    assert_dropped(dev, datagram(member, LOCAL, { LRH_DLID, 0xc001 }),
                   "drop-ib-address");
}

static void test_bad_frames(QMlx5 *dev)
{
    static const QMlx5Field flaws[] = {
        { LRH_VERSION, 1 }, { LRH_NEXT_HEADER, 0 }, { LRH_NEXT_HEADER, 3 },
        { LRH_WORDS, 2 }, { LRH_WORDS, 0x7ff }, { LRH_VL, 1 },
        { QMLX5_LOCAL(BTH_VERSION), 1 },
    };
    QMlx5Qp *qp = wire_qp(dev, UD);
    QMlx5Frame *frame = datagram(qp, LOCAL);

    for (int i = 0; i < ARRAY_SIZE(flaws); i++) {
        assert_dropped(dev, datagram(qp, LOCAL, flaws[i]),
                       "drop-rdma-malformed");
    }
    assert_dropped(dev, datagram(qp, GLOBAL, { LRH_GRH_LENGTH, 4 }),
                   "drop-rdma-malformed");
    assert_dropped(dev, datagram(qp, LOCAL, { LRH_DLID, IB_LID_PERMISSIVE }),
                   "drop-ib-address");
    assert_dropped(dev, qmlx5_roce_frame(dev, BTH_BYTES), "drop-ib-foreign");

    frame->bytes[frame->len - 8] ^= 1;
    assert_dropped(dev, frame, "drop-ib-vcrc");
    qmlx5_ib_set_vcrc(frame->bytes + QMLX5_LRH, frame->len - QMLX5_LRH);
    assert_dropped(dev, frame, "drop-rdma-icrc");
    qmlx5_cq_assert_empty(qp->cq);

    /* Padding is no flaw. */
    frame = datagram(qp, LOCAL);
    frame->len += 9;
    qmlx5_wire_send(dev, frame);
    qmlx5_cq_expect(qp->cq, RESP_SEND);
}

static void test_data_waits_for_the_manager(QMlx5 *dev)
{
    QMlx5Qp *qp = wire_qp(dev, UD);

    qmlx5_wire_send(dev, qmlx5_training_frame(dev));
    assert_dropped(dev, datagram(qp, LOCAL), "drop-rx-link-down");
    g_assert_cmpuint(qmlx5_port_info(dev, 1, PORT_INFO_STATE), ==,
                     IB_LINK_INIT);

    qmlx5_set_port_info(dev, 1, { PORT_INFO_STATE, IB_LINK_ARMED });
    qmlx5_post_datagram(qp, qmlx5_buffer(dev, 8, 1),
                        { AV_RLID, QMLX5_REMOTE_LID });
    assert_not_sent(qp, "drop-tx-link-down");
    qmlx5_wire_send(dev, datagram(qp, LOCAL));
    qmlx5_cq_expect(qp->cq, RESP_SEND);
    g_assert_cmpuint(qmlx5_port_info(dev, 1, PORT_INFO_STATE), ==,
                     IB_LINK_ACTIVE);
}

static void test_loopback_needs_no_manager(void)
{
    QMlx5 *dev = qmlx5_start("link=ib");
    QMlx5Pair pair = qmlx5_pair_new(dev, RC);
    QMlx5Buffer from = qmlx5_buffer(dev, 3000, 1);
    QMlx5Buffer to = qmlx5_buffer(dev, 3000, 0);

    qmlx5_post_write(pair.a, from, to);
    qmlx5_cq_expect(pair.a->cq, REQ);
    qmlx5_assert_same(dev, from.addr, to.addr, to.len);
    qmlx5_stop(dev);
}

static void test_injected_corruption(QMlx5 *dev)
{
    QMlx5Qp *a = qmlx5_qp_new(dev, RC, NULL), *b = qmlx5_qp_new(dev, RC, NULL);
    QMlx5Buffer data = qmlx5_buffer(dev, 8, 1);

    qmlx5_qp_connect_to_lid(a, QMLX5_LID, b->number);
    qmlx5_qp_connect_to_lid(b, QMLX5_LID, a->number);
    qmlx5_inject(dev, "{ 'type': 'packet-corrupt' }");
    qmlx5_post_write(a, data, data);
    qmlx5_cq_expect(a->cq, REQ);
    g_assert_cmpuint(qmlx5_port_counter(dev, "drop-ib-vcrc"), ==, 1);
}

static void test_wrong_addresses_are_reported(QMlx5 *dev)
{
    static const struct {
        bool from_qp0;
        QMlx5Field field;
        const char *words;
    } cases[] = {
        { false, { AV_FL, 1 }, "forces a loopback" },
        { false, { AV_RLID, IB_LID_PERMISSIVE }, "permissive LID" },
        { false, { AV_RLID, 0xc000 }, "multicast LID" },
        { false, { AV_GID_INDEX, 8 }, "the table has 8" },
        { true, { AV_DQP, 1 }, "to another QP" },
        { true, { AV_GRH, 1 }, "has a GRH" },
    };
    QMlx5Qp *qps[] = { wire_qp(dev, UD), wire_qp(dev, QP0) };

    for (int i = 0; i < ARRAY_SIZE(cases); i++) {
        qmlx5_post_datagram(qps[cases[i].from_qp0], qmlx5_buffer(dev, 8, 1),
                            cases[i].field);
        qmlx5_assert_report_says(dev, "wqe-value", cases[i].words);
        qmlx5_clear_reports(dev);
    }
}

static void test_migration(QMlx5 *dev)
{
    QMlx5Qp *qp = wire_qp(dev, RC, { QMLX5_PATH(ADS_PKEY_INDEX), 1 });
    const uint8_t *lrh;

    qmlx5_set_pkeys(dev, 1, 0xffff, 0x8005);
    qmlx5_post_send(qp, qmlx5_buffer(dev, 8, 1));
    qmlx5_wire_expect_ib(dev);
    qmlx5_migrate(dev);

    /* The link does not train again; the request is repeated. */
    lrh = qmlx5_wire_expect_ib(dev);
    qmlx5_assert_field(lrh, LRH_SLID, QMLX5_LID);
    qmlx5_assert_field(lrh, QMLX5_LOCAL(BTH_PKEY), 0x8005);
    g_assert_cmpuint(qmlx5_port_info(dev, 1, PORT_INFO_STATE), ==,
                     IB_LINK_ACTIVE);
}

static void register_tests(void)
{
    qmlx5_add_ib_test("infiniband/reliable", test_reliable);
    qmlx5_add_ib_test("infiniband/crcs-at-each-length",
                      test_crcs_at_each_length);
    qmlx5_add_ib_test("infiniband/global-route", test_global_route);
    qmlx5_add_ib_test("infiniband/path-bits", test_path_bits);
    qmlx5_add_ib_test("infiniband/barred-service-level",
                      test_barred_service_level);
    qmlx5_add_ib_test("infiniband/neighbor-mtu", test_neighbor_mtu);
    qmlx5_add_ib_test("infiniband/partitions", test_partitions);
    qmlx5_add_ib_test("infiniband/speaking-for-qp-1", test_speaking_for_qp_1);
    qmlx5_add_ib_test("infiniband/multicast", test_multicast);
    qmlx5_add_ib_test("infiniband/bad-frames", test_bad_frames);
    qmlx5_add_ib_test("infiniband/data-waits-for-the-manager",
                      test_data_waits_for_the_manager);
    qtest_add_func("infiniband/loopback-needs-no-manager",
                   test_loopback_needs_no_manager);
    qmlx5_add_ib_test("infiniband/injected-corruption",
                      test_injected_corruption);
    qmlx5_add_ib_test("infiniband/wrong-addresses-are-reported",
                      test_wrong_addresses_are_reported);
    qmlx5_add_ib_test("infiniband/migration", test_migration);
}

qmlx5_test_init(register_tests);
