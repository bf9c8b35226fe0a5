/*
 * mlx5emu: RC and UC against a peer on the wire
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include <zlib.h>
#include "libmlx5/mlx5.h"

#define PEER_QPN    0x77

enum {
    SEND_FIRST = 0x00,
    SEND_MIDDLE = 0x01,
    SEND_LAST = 0x02,
    SEND_ONLY = 0x04,
    WRITE_ONLY = 0x0a,
    READ_REQUEST = 0x0c,
    READ_RESPONSE_FIRST = 0x0d,
    READ_RESPONSE_MIDDLE = 0x0e,
    READ_RESPONSE_LAST = 0x0f,
    READ_RESPONSE_ONLY = 0x10,
    ACKNOWLEDGE = 0x11,
    UC = 0x20,
};

enum { ACK = 0x1f, NAK_SEQUENCE = 0x60, NAK_INVALID = 0x61 };

#define wire_qp(dev, type, ...) \
    connect_to_peer(qmlx5_qp_new(dev, type, NULL, ## __VA_ARGS__))

static QMlx5Qp *connect_to_peer(QMlx5Qp *qp)
{
    qmlx5_qp_connect_to(qp, &qmlx5_remote, PEER_QPN);
    return qp;
}

/* A packet with @len bytes behind its BTH */
#define packet(qp, opcode, psn, len, ...) \
    qmlx5_roce_frame((qp)->dev, BTH_BYTES + (len), { BTH_OPCODE, opcode }, \
                     { BTH_DEST_QP, (qp)->number }, { BTH_PSN, psn }, \
                     { BTH_ACK_REQUEST, 1 }, ## __VA_ARGS__)
#define peer_sends(qp, ...) qmlx5_wire_send((qp)->dev, packet(qp, __VA_ARGS__))

static void expect_ack(QMlx5 *dev, uint32_t psn, uint8_t syndrome)
{
    qmlx5_assert_field(qmlx5_wire_expect_roce(dev, ACKNOWLEDGE, psn),
                       BTH_AETH_SYNDROME, syndrome);
}

static void assert_silence(QMlx5 *dev)
{
    qmlx5_settle(dev);
    g_assert_null(qmlx5_wire_poll(dev));
}

static void test_packets_of_a_send(QMlx5 *dev)
{
    QMlx5Qp *qp = wire_qp(dev, RC);
    const uint8_t *bth;

    qmlx5_post_send(qp, qmlx5_buffer(dev, 2049, 1));
    qmlx5_wire_expect_roce(dev, SEND_FIRST, 0);
    qmlx5_wire_expect_roce(dev, SEND_MIDDLE, 1);
    bth = qmlx5_wire_expect_roce(dev, SEND_LAST, 2);
    qmlx5_assert_field(bth, BTH_DEST_QP, PEER_QPN);
    qmlx5_assert_field(bth, BTH_PKEY, 0xffff);
    qmlx5_assert_field(bth, BTH_PAD, 3);
    qmlx5_assert_field(bth, BTH_ACK_REQUEST, 1);
    g_assert_cmpmem(bth - QMLX5_BTH, 6, qmlx5_remote.mac, 6);

    /* An ACK for a PSN that was never sent means nothing. */
    peer_sends(qp, ACKNOWLEDGE, 3, 4, { BTH_AETH_SYNDROME, ACK });
    peer_sends(qp, ACKNOWLEDGE, 1, 4, { BTH_AETH_SYNDROME, NAK_SEQUENCE });
    qmlx5_wire_expect_roce(dev, SEND_MIDDLE, 1);
    qmlx5_wire_expect_roce(dev, SEND_LAST, 2);
    g_assert_null(qmlx5_cq_poll(qp->cq));
    peer_sends(qp, ACKNOWLEDGE, 2, 4, { BTH_AETH_SYNDROME, ACK });
    qmlx5_cq_expect(qp->cq, REQ);
}

static void test_retries_run_out(QMlx5 *dev)
{
    uint32_t set = qmlx5_new(dev, ALLOC_Q_COUNTER);
    QMlx5Qp *qp = wire_qp(dev, RC, { QPC_RETRY_COUNT, 2 },
                          { QPC_COUNTER_SET_ID, set },
                          { QMLX5_PATH(ADS_ACK_TIMEOUT), 1 });
    int64_t start = qtest_clock_step(dev->qts, 1);

    qmlx5_post_send(qp, qmlx5_buffer(dev, 8, 1));
    qmlx5_cq_expect_error(qp->cq, REQ, TRANSPORT_RETRY_EXC_ERR);
    for (int i = 0; i < 3; i++) {
        qmlx5_wire_expect_roce(dev, SEND_ONLY, 0);
    }
    assert_silence(dev);
    g_assert_cmpuint(qmlx5_q_counter(dev, set, LOCAL_ACK_TIMEOUT_ERR), ==, 3);

    /* The timeout was min-ack-timeout, not the QP's 8 microseconds. */
    g_assert_cmpint(qtest_clock_step(dev->qts, 1) - start, >, 5 * SCALE_MS);
}

static void test_gaps_and_duplicates(QMlx5 *dev)
{
    uint32_t set = qmlx5_new(dev, ALLOC_Q_COUNTER);
    QMlx5Qp *qp = wire_qp(dev, RC, { QPC_COUNTER_SET_ID, set });

    for (int i = 0; i < 2; i++) {
        qmlx5_rq_post(&qp->rq, qmlx5_buffer(dev, 8, 0));
    }
    peer_sends(qp, SEND_ONLY, 1, 8);
    peer_sends(qp, SEND_ONLY, 2, 8);
    expect_ack(dev, 0, NAK_SEQUENCE);
    assert_silence(dev);

    for (int i = 0; i < 2; i++) {
        peer_sends(qp, SEND_ONLY, 0, 8);
        expect_ack(dev, 0, ACK);
    }
    qmlx5_cq_expect(qp->cq, RESP_SEND);
    qmlx5_cq_assert_empty(qp->cq);
    g_assert_cmpuint(qmlx5_q_counter(dev, set, OUT_OF_SEQUENCE), ==, 1);
    g_assert_cmpuint(qmlx5_q_counter(dev, set, DUPLICATE_REQUEST), ==, 1);
}

static void test_read_resumes(QMlx5 *dev)
{
    QMlx5Qp *qp = wire_qp(dev, RC);
    QMlx5Buffer remote = { 0x5000, 1028, 0x99 };
    const uint8_t *bth;

    qmlx5_post_read(qp, qmlx5_buffer(dev, remote.len, 0), remote);
    qmlx5_wire_expect_roce(dev, READ_REQUEST, 0);
    peer_sends(qp, READ_RESPONSE_FIRST, 0, 4 + 1024);
    bth = qmlx5_wire_expect_roce(dev, READ_REQUEST, 1);
    qmlx5_assert_field(bth, BTH_RETH_VA, remote.addr + 1024);
    qmlx5_assert_field(bth, BTH_RETH_LENGTH, 4);
    peer_sends(qp, READ_RESPONSE_LAST, 1, 4 + 4);
    qmlx5_cq_expect(qp->cq, REQ);

    qmlx5_post_read(qp, qmlx5_buffer(dev, 8, 0), remote);
    qmlx5_wire_expect_roce(dev, READ_REQUEST, 2);
    peer_sends(qp, READ_RESPONSE_ONLY, 2, 4 + 12);
    qmlx5_cq_expect_error(qp->cq, REQ, BAD_RESP_ERR);
}

static void test_read_depth_and_fence(QMlx5 *dev)
{
    QMlx5Qp *qp = wire_qp(dev, RC, { QPC_LOG_SRA_MAX, 1 },
                          { QMLX5_PATH(ADS_ACK_TIMEOUT), 0 });
    QMlx5Buffer room = qmlx5_buffer(dev, 8, 0);

    for (int i = 0; i < 3; i++) {
        qmlx5_post_read(qp, room, room);
    }
    qmlx5_sq_post(&qp->sq, qmlx5_wqe(dev, SEND, { CTRL_FENCE, 2 }));
    qmlx5_wire_expect_roce(dev, READ_REQUEST, 0);
    qmlx5_wire_expect_roce(dev, READ_REQUEST, 1);
    assert_silence(dev);
    peer_sends(qp, READ_RESPONSE_ONLY, 0, 4 + 8);
    qmlx5_wire_expect_roce(dev, READ_REQUEST, 2);
    peer_sends(qp, READ_RESPONSE_ONLY, 1, 4 + 8);
    assert_silence(dev);
    peer_sends(qp, READ_RESPONSE_ONLY, 2, 4 + 8);
    qmlx5_wire_expect_roce(dev, SEND_ONLY, 3);
}

/* Nobody reads the wire, so the first read is still being answered. */
static void test_too_many_reads(QMlx5 *dev)
{
    QMlx5Qp *qp = wire_qp(dev, RC, { QPC_LOG_RRA_MAX, 0 });
    QMlx5Buffer data = qmlx5_buffer(dev, 1 * MiB, 0);

    for (int i = 0; i < 2; i++) {
        peer_sends(qp, READ_REQUEST, 1024 * i, 16, { BTH_RETH_VA, data.addr },
                   { BTH_RETH_RKEY, data.key }, { BTH_RETH_LENGTH, data.len });
    }
    qmlx5_eq_expect(dev->events, MLX5_EVENT_TYPE_WQ_INVAL_REQ_ERROR);
    qmlx5_wire_expect_roce(dev, READ_RESPONSE_FIRST, 0);
    for (int psn = 1; psn < 1023; psn++) {
        qmlx5_wire_expect_roce(dev, READ_RESPONSE_MIDDLE, psn);
    }
    qmlx5_wire_expect_roce(dev, READ_RESPONSE_LAST, 1023);
    expect_ack(dev, 1024, NAK_INVALID);
}

static void test_capture_has_loopback(void)
{
    g_autofree char *path = NULL, *property = NULL, *file = NULL;
    enum { FILE_HEADER = 24, RECORD_HEADER = 16 };
    const char *record;
    QMlx5Buffer data;
    QMlx5Qp *qp;
    QMlx5 *dev;
    size_t len;

    close(g_file_open_tmp("mlx5emu-XXXXXX.pcap", &path, NULL));
    property = g_strdup_printf("pcap=%s", path);
    dev = qmlx5_start(property);
    qp = qmlx5_pair_new(dev, RC).a;
    data = qmlx5_buffer(dev, 8, 1);
    qmlx5_post_write(qp, data, data);
    qmlx5_cq_expect(qp->cq, REQ);
    qmlx5_stop(dev);

    g_assert_true(g_file_get_contents(path, &file, &len, NULL));
    unlink(path);
    record = file + FILE_HEADER;
    g_assert_cmphex(record[RECORD_HEADER + QMLX5_BTH], ==, WRITE_ONLY);
    record += RECORD_HEADER + ldl_he_p(record + 8);
    g_assert_cmphex(record[RECORD_HEADER + QMLX5_BTH], ==, ACKNOWLEDGE);
    record += RECORD_HEADER + ldl_he_p(record + 8);
    g_assert_cmpuint(record - file, ==, len);
}

static void test_invalid_requests(QMlx5 *dev)
{
    QMlx5Buffer room = qmlx5_buffer(dev, 4096, 0);
    static const struct {
        uint8_t opcode;
        size_t len;
        bool against_mtu;
    } cases[] = {
        { SEND_MIDDLE, 1024 },
        { SEND_FIRST, 512, true },
        { SEND_ONLY, 1028, true },
        { WRITE_ONLY, 16 + 12 },
        { 0x1c, 20 },
    };

    for (int i = 0; i < ARRAY_SIZE(cases); i++) {
        QMlx5Qp *qp = wire_qp(dev, RC);

        qmlx5_rq_post(&qp->rq, room);
        peer_sends(qp, cases[i].opcode, 0, cases[i].len,
                   { BTH_RETH_VA, room.addr }, { BTH_RETH_RKEY, room.key },
                   { BTH_RETH_LENGTH, 8 });
        expect_ack(dev, 0, NAK_INVALID);
        qmlx5_eq_expect(dev->events, cases[i].against_mtu
                                     ? MLX5_EVENT_TYPE_WQ_ACCESS_ERROR
                                     : MLX5_EVENT_TYPE_WQ_INVAL_REQ_ERROR);
        qmlx5_cq_expect_error(qp->cq, RESP, WR_FLUSH_ERR);
    }
    qmlx5_assert_zero(dev, room);
}

static QMlx5Frame *flip(QMlx5Frame *frame, size_t byte)
{
    frame->bytes[byte] ^= 4;
    return frame;
}

static void test_drops(QMlx5 *dev)
{
    QMlx5Qp *qp = wire_qp(dev, RC), *stranger = qmlx5_pair_new(dev, RC).a;
    const struct {
        QMlx5Frame *frame;
        const char *counter;
    } cases[] = {
        { flip(packet(qp, SEND_ONLY, 0, 8), QMLX5_BTH + 12), "drop-rdma-icrc" },
        { flip(packet(qp, SEND_ONLY, 0, 8), QMLX5_IP + 10),
          "drop-rdma-malformed" },
        { flip(packet(qp, SEND_ONLY, 0, 8), QMLX5_L4 + 5),
          "drop-rdma-malformed" },
        { packet(qp, SEND_ONLY, 0, 8, { BTH_VERSION, 1 }),
          "drop-rdma-malformed" },
        { packet(qp, SEND_ONLY, 0, 0, { BTH_PAD, 3 }), "drop-rdma-malformed" },
        { packet(qp, WRITE_ONLY, 0, 8), "drop-rdma-malformed" },
        { packet(qp, 0xe4, 0, 8), "drop-rdma-malformed" },
        { qmlx5_roce_frame(dev, 4), "drop-rdma-malformed" },
        { packet(qp, SEND_ONLY, 0, 8, { BTH_DEST_QP, 0x4242 }),
          "drop-rdma-no-qp" },
        { packet(qp, SEND_ONLY, 0, 8, { BTH_PKEY, 0x8001 }), "drop-rdma-pkey" },
        { packet(qp, UC | SEND_ONLY, 0, 8), "drop-rdma-unexpected" },
        { packet(stranger, SEND_ONLY, 0, 8), "drop-rdma-unexpected" },
    };
    const uint8_t *counters;

    qmlx5_rq_post(&qp->rq, qmlx5_buffer(dev, 8, 0));
    for (int i = 0; i < ARRAY_SIZE(cases); i++) {
        uint64_t before = qmlx5_port_counter(dev, cases[i].counter);

        qmlx5_wire_send(dev, cases[i].frame);
        QMLX5_WAIT(dev, qmlx5_port_counter(dev, cases[i].counter) > before);
    }
    assert_silence(dev);
    peer_sends(qp, SEND_ONLY, 0, 8);
    qmlx5_cq_expect(qp->cq, RESP_SEND);

    counters = mlx5_ptr(qmlx5_register(dev, PPCNT, false,
        { PPCNT_GRP, MLX5_INFINIBAND_PORT_COUNTERS_GROUP }), PPCNT_COUNTER_SET);
    qmlx5_assert_field(counters, IB_PORT_PORT_RCV_ERRORS, 8);
    qmlx5_assert_field(counters, IB_PORT_PORT_RCV_CONSTRAINT_ERRORS, 1);
}

static void test_uc_drops_broken_message(QMlx5 *dev)
{
    QMlx5Qp *qp = wire_qp(dev, UC);

    qmlx5_rq_post(&qp->rq, qmlx5_buffer(dev, 4096, 0));
    peer_sends(qp, UC | SEND_FIRST, 0, 1024);
    peer_sends(qp, UC | SEND_LAST, 2, 4);
    peer_sends(qp, UC | SEND_ONLY, 9, 8);
    qmlx5_assert_field(qmlx5_cq_expect(qp->cq, RESP_SEND), CQE_BYTE_CNT, 8);
    assert_silence(dev);
}

static void test_first_packet_in_rtr(QMlx5 *dev)
{
    QMlx5Qp *qp = wire_qp(dev, RC);

    qmlx5_qp_modify(qp, 2RST, 0);
    qmlx5_qp_modify(qp, RST2INIT, 0);
    qmlx5_qp_modify(qp, INIT2RTR, 0);
    peer_sends(qp, WRITE_ONLY, 0, 16);
    expect_ack(dev, 0, ACK);
    qmlx5_eq_expect(dev->events, MLX5_EVENT_TYPE_COMM_EST);
}

/* Far more than the socket and the port's queue hold */
static void test_back_pressure(QMlx5 *dev)
{
    QMlx5Qp *qp = wire_qp(dev, UC), *other = wire_qp(dev, RC);

    qmlx5_post_send(qp, qmlx5_buffer(dev, 2 * MiB, 0));
    qmlx5_cq_assert_empty(qp->cq);

    /* The adapter still receives meanwhile. */
    qmlx5_rq_post(&other->rq, qmlx5_buffer(dev, 8, 0));
    peer_sends(other, SEND_ONLY, 0, 8, { BTH_ACK_REQUEST, 0 });
    qmlx5_cq_expect(other->cq, RESP_SEND);

    for (int psn = 0; psn < 2048; psn++) {
        qmlx5_wire_expect_roce(dev, UC | (psn == 0 ? SEND_FIRST :
                                          psn < 2047 ? SEND_MIDDLE : SEND_LAST),
                               psn);
    }
    qmlx5_cq_expect(qp->cq, REQ);
}

/* Fill the wire, and queue a loopback write and an RC send behind it. */
static QMlx5Qp *congest(QMlx5 *dev, QMlx5Qp **local)
{
    QMlx5Qp *bulk = wire_qp(dev, UC), *qp = wire_qp(dev, RC);
    QMlx5Buffer data = qmlx5_buffer(dev, 8, 1);

    *local = qmlx5_pair_new(dev, RC).a;
    qmlx5_post_send(bulk, qmlx5_buffer(dev, 2 * MiB, 0));
    qmlx5_settle(dev);
    qmlx5_post_send(qp, data);
    qmlx5_post_write(*local, data, data);
    qmlx5_settle(dev);
    qtest_clock_step(dev->qts, NANOSECONDS_PER_SECOND);
    qmlx5_cq_assert_empty(qp->cq);
    return qp;
}

static void assert_released(QMlx5Qp *qp, QMlx5Qp *local)
{
    /* 4.096 us << 12 is about 17 ms, for each try. */
    for (int i = 0; i < 20; i++) {
        qtest_clock_step(qp->dev->qts, 20 * SCALE_MS);
        qmlx5_settle(qp->dev);
    }
    qmlx5_cq_expect(local->cq, REQ);
    qmlx5_cq_expect_error(qp->cq, REQ, TRANSPORT_RETRY_EXC_ERR);
}

static void test_frozen_peer_is_given_up(QMlx5 *dev)
{
    QMlx5Qp *local, *qp = congest(dev, &local);

    g_assert_cmpuint(qmlx5_port_counter(dev, "drop-tx-stalled"), ==, 0);
    qtest_clock_step(dev->qts, 10 * NANOSECONDS_PER_SECOND);
    assert_released(qp, local);
    g_assert_cmpuint(qmlx5_port_counter(dev, "drop-tx-stalled"), >, 0);
}

static void test_peer_dies_under_load(QMlx5 *dev)
{
    QMlx5Qp *local, *qp = congest(dev, &local);

    shutdown(dev->wire, SHUT_RDWR);
    assert_released(qp, local);
    g_assert_cmpuint(qmlx5_port_counter(dev, "drop-tx-stalled"), ==, 0);
}

static void test_version_1(QMlx5 *dev)
{
    enum { GRH = QMLX5_IP, BTH = GRH + 40, LRH = 8, END = BTH + BTH_BYTES + 8 };
    QMlx5Qp *qp = qmlx5_qp_new(dev, UC, NULL, { QMLX5_PATH(ADS_TCLASS), 0x5a },
                               { QMLX5_PATH(ADS_SRC_ADDR_INDEX), 1 });
    QMlx5Buffer data = qmlx5_buffer(dev, 8, 1), room = qmlx5_buffer(dev, 8, 0);
    QMlx5Address local = qmlx5_local, remote = qmlx5_remote;
    uint8_t masked[LRH + END - GRH];
    QMlx5Frame *frame;

    local.roce_v1 = remote.roce_v1 = true;
    qmlx5_set_gid(dev, 1, &local);
    qmlx5_qp_connect_to(qp, &remote, qp->number);
    qmlx5_migrate(dev);
    qmlx5_post_send(qp, data);
    qmlx5_cq_expect(qp->cq, REQ);
    frame = qmlx5_wire_wait(dev);
    g_assert_cmpuint(frame->len, ==, END + 4);
    g_assert_cmphex(lduw_be_p(frame->bytes + GRH - 2), ==, 0x8915);
    g_assert_cmphex(ldq_be_p(frame->bytes + GRH), ==, 0x65a0000000181b40);
    g_assert_cmpmem(frame->bytes + GRH + 8, 16, local.gid, 16);
    g_assert_cmpmem(frame->bytes + GRH + 24, 16, remote.gid, 16);

    memset(masked, 0xff, LRH);
    memcpy(masked + LRH, frame->bytes + GRH, END - GRH);
    stl_be_p(masked + LRH, 0x6fffffff);
    masked[LRH + 7] = masked[LRH + BTH - GRH + 4] = 0xff;
    g_assert_cmphex((uint32_t)ldl_le_p(frame->bytes + END), ==,
                    crc32(0, masked, sizeof(masked)));

    /* Trade places with the peer, and have the frame come to us. */
    qmlx5_set_gid(dev, 1, &remote);
    qmlx5_qp_modify(qp, 2RST, 0);
    qmlx5_qp_connect_to(qp, &local, qp->number);
    qmlx5_rq_post(&qp->rq, room);
    frame->bytes[END - 1] ^= 1;
    qmlx5_wire_expect_drop(dev, frame, "drop-rdma-icrc");
    frame->bytes[END - 1] ^= 1;
    qmlx5_wire_send(dev, frame);
    qmlx5_assert_field(qmlx5_cq_expect(qp->cq, RESP_SEND), CQE_ROCE_L3_TYPE,
                       MLX5_CQE_ROCE_L3_HEADER_TYPE_GRH);
    qmlx5_assert_same(dev, data.addr, room.addr, data.len);
    frame->bytes[GRH + 5]++;
    qmlx5_wire_expect_drop(dev, frame, "drop-rdma-malformed");
}

/* Linux leaves the type 0, which says IPv4, for its default IPv6 GID. */
static void test_a_gid_has_the_type_of_its_address(QMlx5 *dev)
{
    static const uint8_t gid[16] = { 0xfe, 0x80, [15] = 1 };
    QMlx5Cmd *cmd = qmlx5_cmd(dev, SET_ROCE_ADDRESS);
    uint8_t *entry = mlx5_ptr(cmd->in, SET_ROCE_ADDRESS_IN_ROCE_ADDRESS);

    mlx5_set_bytes(entry, ROCE_ADDR_SOURCE_L3_ADDRESS, gid);
    mlx5_set(entry, ROCE_ADDR_ROCE_VERSION, MLX5_ROCE_VERSION_2);
    qmlx5_run(cmd);
    qmlx5_assert_field(qmlx5_do(dev, QUERY_ROCE_ADDRESS),
                       MLX5_WITHIN(QUERY_ROCE_ADDRESS_OUT_ROCE_ADDRESS,
                                   ROCE_ADDR_ROCE_L3_TYPE),
                       MLX5_ROCE_L3_TYPE_IPV6);
}

static void test_versions_do_not_mix(QMlx5 *dev)
{
    QMlx5Address local = qmlx5_local;
    QMlx5Pair pair;

    local.roce_v1 = true;
    qmlx5_set_gid(dev, 1, &local);
    pair = qmlx5_qp_connect(
        qmlx5_qp_new(dev, RC, NULL, { QMLX5_PATH(ADS_SRC_ADDR_INDEX), 1 }),
        qmlx5_qp_new(dev, RC, NULL));
    qmlx5_sq_post(&pair.a->sq, qmlx5_wqe(dev, SEND));
    qmlx5_cq_expect_error(pair.a->cq, REQ, TRANSPORT_RETRY_EXC_ERR);
}

static void register_tests(void)
{
    qmlx5_add_test("roce/packets-of-a-send", test_packets_of_a_send);
    qmlx5_add_test("roce/retries-run-out", test_retries_run_out);
    qmlx5_add_test("roce/gaps-and-duplicates", test_gaps_and_duplicates);
    qmlx5_add_test("roce/read-resumes", test_read_resumes);
    qmlx5_add_test("roce/read-depth-and-fence", test_read_depth_and_fence);
    qmlx5_add_test("roce/too-many-reads", test_too_many_reads);
    qtest_add_func("roce/capture-has-loopback", test_capture_has_loopback);
    qmlx5_add_test("roce/invalid-requests", test_invalid_requests);
    qmlx5_add_test("roce/drops", test_drops);
    qmlx5_add_test("roce/uc-drops-broken-message",
                   test_uc_drops_broken_message);
    qmlx5_add_test("roce/first-packet-in-rtr", test_first_packet_in_rtr);
    qmlx5_add_test("roce/back-pressure", test_back_pressure);
    qmlx5_add_test("roce/frozen-peer-is-given-up",
                   test_frozen_peer_is_given_up);
    qmlx5_add_test("roce/peer-dies-under-load", test_peer_dies_under_load);
    qmlx5_add_test("roce/version-1", test_version_1);
    qmlx5_add_test("roce/a-gid-has-the-type-of-its-address",
                   test_a_gid_has_the_type_of_its_address);
    qmlx5_add_test("roce/versions-do-not-mix", test_versions_do_not_mix);
}

qmlx5_test_init(register_tests);
