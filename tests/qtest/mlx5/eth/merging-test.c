/*
 * mlx5emu: LRO, and header-data split with hardware GRO
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "libmlx5/mlx5.h"

#define CX7     "model=connectx7"
#define HEADERS QMLX5_TCP_HEADERS

enum { FIN = 1, SYN = 2, PSH = 8, CWR = 0x80 };

/* Wait until the port has it, while no time passes for LRO. */
static QMlx5Frame *send_segment(QMlx5 *dev, uint32_t sequence, size_t len,
                                uint8_t flags)
{
    QMlx5Frame *frame = qmlx5_tcp_segment(dev, sequence, len, flags);
    uint64_t before = qmlx5_port_counter(dev, "rx-frames");

    qmlx5_wire_send(dev, frame);
    while (qmlx5_port_counter(dev, "rx-frames") == before) {
        g_usleep(100);
    }
    return frame;
}

/* Returns their ones' complement sum. */
static uint16_t assert_data(QMlx5 *dev, uint64_t addr, uint32_t sequence,
                            size_t len)
{
    g_autofree uint8_t *bytes = g_malloc(len);
    uint32_t sum = 0;

    qtest_bufread(dev->qts, addr, bytes, len);
    for (size_t i = 0; i < len; i++) {
        g_assert_cmpuint(bytes[i], ==, (uint8_t)(sequence + i));
        sum += bytes[i] << (i % 2 ? 0 : 8);
    }
    return sum % UINT16_MAX;
}

static const uint8_t *expect_joined(QMlx5EthQueue *rq, unsigned segments,
                                    size_t len)
{
    const uint8_t *cqe = qmlx5_cq_expect(rq->cq, RESP_SEND);

    qmlx5_assert_field(cqe, CQE_LRO_NUM_SEG, segments);
    qmlx5_assert_field(cqe, CQE_STRIDED_BYTES, HEADERS + len);
    return cqe;
}

static void test_lro(const void *properties)
{
    QMlx5 *dev = qmlx5_start(properties);
    QMlx5EthQueue *rq = qmlx5_striding_rq_new(dev, LINKED_LIST);
    QMlx5Buffer room = qmlx5_buffer(dev, 1024, 0);
    const uint8_t *cqe;

    qmlx5_flow_all_to(dev, qmlx5_lro_tir_new(rq));
    qmlx5_rq_post(&rq->wq, room);
    qmlx5_rq_post(&rq->wq, qmlx5_buffer(dev, 1024, 0));
    send_segment(dev, 1000, 101, 0);
    send_segment(dev, 1101, 101, 0);
    qmlx5_migrate(dev);
    send_segment(dev, 1202, 101, PSH);
    cqe = expect_joined(rq, 3, 303);
    qmlx5_assert_field(cqe, CQE_STRIDES, 3);
    qmlx5_assert_field(cqe, CQE_LRO_TCP_PSH, 1);
    qmlx5_assert_field(cqe, CQE_LRO_MIN_TTL, 64);
    qmlx5_assert_field(cqe, CQE_CHECK_SUM,
                       assert_data(dev, room.addr + HEADERS, 1000, 303));

    /* The WQE has room for only two more. The third waits for its time. */
    for (int i = 0; i < 3; i++) {
        send_segment(dev, 2000 + 250 * i, 250, 0);
    }
    qmlx5_assert_field(expect_joined(rq, 2, 500), CQE_WQE_COUNTER, 3);
    g_assert_null(qmlx5_cq_poll(rq->cq));
    qmlx5_assert_field(expect_joined(rq, 0, 250), CQE_WQE_ID, 1);
    qmlx5_stop(dev);
}

static void test_what_lro_leaves_apart(void)
{
    static const struct {
        uint32_t sequence;
        size_t len;
        uint8_t flags;
    } seconds[] = {
        { 101, 100 }, { 100, 101 }, { 100, 0 }, { 100, 100, FIN },
        { 100, 100, SYN }, { 100, 100, CWR },
    };
    QMlx5 *dev = qmlx5_start(CX7);
    QMlx5EthQueue *rq = qmlx5_eth_rq_new(dev);
    QMlx5Buffer room = qmlx5_buffer(dev, 4096, 0);
    QMlx5Frame *damaged = qmlx5_tcp_segment(dev, 100, 100, 0);

    qmlx5_flow_all_to(dev, qmlx5_lro_tir_new(rq));
    damaged->bytes[HEADERS]++;
    for (int i = 0; i <= ARRAY_SIZE(seconds); i++) {
        qmlx5_rq_post(&rq->wq, room);
        qmlx5_rq_post(&rq->wq, room);
        send_segment(dev, 0, 100, 0);
        if (i < ARRAY_SIZE(seconds)) {
            send_segment(dev, seconds[i].sequence, seconds[i].len,
                         seconds[i].flags);
        } else {
            qmlx5_wire_send(dev, damaged);
        }
        expect_joined(rq, 0, 100);
        qmlx5_assert_field(qmlx5_cq_expect(rq->cq, RESP_SEND), CQE_LRO_NUM_SEG,
                           0);
    }

    /* With accurate ECN, CWR is part of a counter, and only a change counts. */
    qmlx5_rq_post(&rq->wq, room);
    qmlx5_rq_post(&rq->wq, room);
    for (int i = 0; i < 3; i++) {
        send_segment(dev, 100 * i, 100, i < 2 ? CWR : 0);
    }
    expect_joined(rq, 2, 200);
    expect_joined(rq, 0, 100);

    /* Above the TIR's size */
    qmlx5_rq_post(&rq->wq, room);
    qmlx5_rq_post(&rq->wq, room);
    for (int i = 0; i < 3; i++) {
        send_segment(dev, 1000 * i, 1000, 0);
    }
    expect_joined(rq, 2, 2000);
    expect_joined(rq, 0, 1000);
    qmlx5_stop(dev);
}

typedef struct Split {
    QMlx5EthQueue *rq;
    QMlx5Buffer headers;
    QMlx5Buffer room;
    unsigned count;
} Split;

static Split split_new(QMlx5 *dev)
{
    Split split = { .headers = qmlx5_buffer(dev, 16 * 128, 0),
                    .room = qmlx5_buffer(dev, 8 * KiB, 0) };

    split.rq = qmlx5_shampo_rq_new(dev, split.headers);
    qmlx5_flow_all_to(dev, qmlx5_tir_new(split.rq));
    qmlx5_rq_post(&split.rq->wq, split.room);
    return split;
}

static const uint8_t *expect_split(Split *split, const QMlx5Frame *frame,
                                   bool match, uint32_t offset,
                                   unsigned strides)
{
    const uint8_t *cqe = qmlx5_cq_expect(split->rq->cq, RESP_SEND);
    QTestState *qts = split->rq->wq.dev->qts;
    QMlx5Frame joined;

    qmlx5_assert_field(cqe, CQE_WQE_ID, 0);
    qmlx5_assert_field(cqe, CQE_SHAMPO_HEADER_SIZE, HEADERS);
    qmlx5_assert_field(cqe, CQE_SHAMPO_HEADER_ENTRY_INDEX, split->count);
    qmlx5_assert_field(cqe, CQE_SHAMPO_MATCH, match);
    qmlx5_assert_field(cqe, CQE_SHAMPO_DATA_OFFSET, offset);
    qmlx5_assert_field(cqe, CQE_STRIDES, strides);
    qmlx5_assert_field(cqe, CQE_STRIDED_BYTES, frame->len);
    qtest_bufread(qts, split->headers.addr + 128 * split->count++, joined.bytes,
                  HEADERS);
    qtest_bufread(qts, split->room.addr + offset, joined.bytes + HEADERS,
                  frame->len - HEADERS);
    g_assert_cmpmem(joined.bytes, frame->len, frame->bytes, frame->len);
    return cqe;
}

static void test_hardware_gro(const void *properties)
{
    QMlx5 *dev = qmlx5_start(properties);
    Split split = split_new(dev);
    QMlx5Frame *other = qmlx5_tcp_segment(dev, 0, 100, 0);
    const uint8_t *cqe;

    cqe = expect_split(&split, send_segment(dev, 0, 200, 0), false, 0, 2);
    qmlx5_assert_field(cqe, CQE_SHAMPO_FLUSH, 0);
    qmlx5_migrate(dev);
    cqe = expect_split(&split, send_segment(dev, 200, 30, 0), true, 200, 0);
    qmlx5_assert_field(cqe, CQE_SHAMPO_FLUSH, 1);
    expect_split(&split, send_segment(dev, 230, 100, 0), false, 256, 1);

    /* The fourth frame uses up its reservation. */
    expect_split(&split, send_segment(dev, 330, 100, 0), true, 356, 29);
    expect_split(&split, send_segment(dev, 430, 100, FIN), true, 4096, 1);

    /* What is not IP stays in one piece. */
    other->bytes[12] = 0x77;
    qmlx5_wire_send(dev, other);
    cqe = qmlx5_cq_expect(split.rq->cq, RESP_SEND);
    qmlx5_assert_field(cqe, CQE_SHAMPO_HEADER_SIZE, 0);
    qmlx5_assert_field(cqe, CQE_SHAMPO_DATA_OFFSET, 4096 + 128);
    assert_data(dev, split.room.addr + 4096 + 128 + HEADERS, 0, 100);
    qmlx5_stop(dev);
}

static void test_flows_that_take_turns(void)
{
    QMlx5 *dev = qmlx5_start(CX7);
    Split split = split_new(dev);
    QMlx5Frame *frames[8];

    for (int i = 0; i < ARRAY_SIZE(frames); i++) {
        uint8_t *ports;

        frames[i] = qmlx5_tcp_segment(dev, i / 2 * 100, 100, 0);
        ports = frames[i]->bytes + QMLX5_L4;
        if (i % 2) {
            /* Swapped, they keep the checksum. */
            stl_be_p(ports, rol32(ldl_be_p(ports), 16));
        }
        qmlx5_wire_send(dev, frames[i]);
    }
    for (int i = 0; i < ARRAY_SIZE(frames); i++) {
        /* A reservation is for four frames. */
        expect_split(&split, frames[i], false, i / 4 * 4096 + i % 4 * 128,
                     i % 4 == 3 ? 29 : 1);
    }
    qmlx5_stop(dev);
}

static void test_full_reservation(void)
{
    QMlx5 *dev = qmlx5_start(CX7);
    Split split = split_new(dev);
    QMlx5Frame *third;
    const uint8_t *filler;

    expect_split(&split, send_segment(dev, 0, 1400, 0), false, 0, 11);
    expect_split(&split, send_segment(dev, 1400, 1400, 0), true, 1400, 11);
    third = send_segment(dev, 2800, 1400, 0);
    filler = qmlx5_cq_expect(split.rq->cq, RESP_SEND);
    qmlx5_assert_field(filler, CQE_FILLER, 1);
    qmlx5_assert_field(filler, CQE_STRIDES, 10);
    expect_split(&split, third, true, 4096, 11);
    qmlx5_stop(dev);
}

static void test_event_waits_for_more(void)
{
    QMlx5 *dev = qmlx5_start(CX7);
    Split split = split_new(dev);

    qmlx5_cq_arm(split.rq->cq, false);
    expect_split(&split, send_segment(dev, 0, 200, 0), false, 0, 2);
    qtest_clock_step(dev->qts, 500 * SCALE_US);
    g_assert_null(qmlx5_eq_poll(dev->completions));
    send_segment(dev, 200, 200, PSH);
    g_assert_nonnull(qmlx5_eq_poll(dev->completions));
    qmlx5_cq_expect(split.rq->cq, RESP_SEND);

    /* It does not wait for long, nor again for another flow. */
    qmlx5_cq_arm(split.rq->cq, false);
    send_segment(dev, 400, 200, 0);
    qtest_clock_step(dev->qts, SCALE_MS);
    g_assert_nonnull(qmlx5_eq_poll(dev->completions));
    qmlx5_cq_expect(split.rq->cq, RESP_SEND);
    qmlx5_cq_arm(split.rq->cq, false);
    send_segment(dev, 1000, 200, 0);
    send_segment(dev, 2000, 200, 0);
    g_assert_nonnull(qmlx5_eq_poll(dev->completions));
    qmlx5_stop(dev);
}

/* The wait begins anew with each segment, as long as one poll can take all. */
static void test_event_waits_for_a_slow_sender(void)
{
    QMlx5 *dev = qmlx5_start(CX7);
    Split split = split_new(dev);

    qmlx5_cq_arm(split.rq->cq, false);
    for (int i = 0; i < 64; i++) {
        qtest_clock_step(dev->qts, 600 * SCALE_US);
        g_assert_null(qmlx5_eq_poll(dev->completions));
        if (i % 8 == 4) {
            qmlx5_rq_post(&split.rq->wq, split.room);
        }
        send_segment(dev, 10 * i, 10, 0);
        g_assert_nonnull(qmlx5_cq_poll(split.rq->cq));
    }
    g_assert_nonnull(qmlx5_eq_poll(dev->completions));
    qmlx5_stop(dev);
}

static void register_tests(void)
{
    qtest_add_data_func("/merging/lro", CX7, test_lro);
    qtest_add_data_func("/merging/awkward-lro", CX7 ",awkward=on", test_lro);
    qtest_add_func("/merging/what-lro-leaves-apart",
                   test_what_lro_leaves_apart);
    qtest_add_data_func("/merging/hardware-gro", CX7, test_hardware_gro);
    qtest_add_data_func("/merging/awkward-hardware-gro", CX7 ",awkward=on",
                        test_hardware_gro);
    qtest_add_func("/merging/event-waits-for-more", test_event_waits_for_more);
    qtest_add_func("/merging/event-waits-for-a-slow-sender",
                   test_event_waits_for_a_slow_sender);
    qtest_add_func("/merging/flows-that-take-turns",
                   test_flows_that_take_turns);
    qtest_add_func("/merging/full-reservation", test_full_reservation);
}

qmlx5_test_init(register_tests)
