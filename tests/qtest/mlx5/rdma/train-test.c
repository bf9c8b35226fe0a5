/*
 * mlx5emu: trains, which must do what a frame for each packet does
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "libmlx5/mlx5.h"

#define MTU         1024
#define PACKETS     300
#define LENGTH      (PACKETS * MTU - 100)
#define VA          0x7f0000000000ull

typedef struct Outcome {
    uint8_t counters[QUERY_VPORT_COUNTER_OUT_BYTES];
    uint64_t looped;
    unsigned frames;
} Outcome;

static QMlx5Pair connected(QMlx5 *dev, uint8_t type, bool infiniband)
{
    QMlx5Qp *a = qmlx5_qp_create(dev, type, NULL, QMLX5_FIELDS());
    QMlx5Qp *b = qmlx5_qp_create(dev, type, NULL, QMLX5_FIELDS());

    return !infiniband ? qmlx5_qp_connect(a, b) : (QMlx5Pair) {
        qmlx5_qp_connect_to_lid(a, QMLX5_LID, b->number),
        qmlx5_qp_connect_to_lid(b, QMLX5_LID, a->number),
    };
}

/* Its pages are in reverse order, and some of its packets lie in two. */
static QMlx5Buffer scattered(QMlx5 *dev)
{
    uint64_t pages[LENGTH / MLX5_PAGE_SIZE + 2];
    uint64_t low = qmlx5_guest_alloc(dev, ARRAY_SIZE(pages) * MLX5_PAGE_SIZE);
    QMlx5Buffer buffer = { VA + 13, LENGTH };

    for (int i = 0; i < ARRAY_SIZE(pages); i++) {
        stq_be_p(&pages[ARRAY_SIZE(pages) - 1 - i], low + i * MLX5_PAGE_SIZE);
    }
    buffer.key = qmlx5_key_create(dev, pages, sizeof(pages), QMLX5_FIELDS(
        { MKC_ACCESS_MODE_1_0, MLX5_MKC_ACCESS_MODE_MTT },
        { MKC_LOG_PAGE_SIZE, MLX5_PAGE_SHIFT }, { MKC_START_ADDR, buffer.addr },
        { MKC_LEN, buffer.len }));
    return buffer;
}

static void pass_data_around(QMlx5 *dev, bool infiniband)
{
    QMlx5Pair rc = connected(dev, MLX5_QP_ST_RC, infiniband);
    QMlx5Pair uc = connected(dev, MLX5_QP_ST_UC, infiniband);
    QMlx5Buffer first = qmlx5_buffer(dev, LENGTH, 1), second = scattered(dev);
    QMlx5Buffer third = scattered(dev), last = qmlx5_buffer(dev, LENGTH, 0);
    QMlx5Wqe *gather = qmlx5_wqe(dev, SEND);

    qmlx5_post_write(rc.a, first, second);
    qmlx5_cq_expect(rc.a->cq, REQ);
    qmlx5_post_read(rc.b, third, second);
    qmlx5_cq_expect(rc.b->cq, REQ);

    qmlx5_wqe_add_data(gather, (QMlx5Buffer) { third.addr, 9999, third.key });
    qmlx5_wqe_add_data(gather, (QMlx5Buffer) { third.addr + 9999, LENGTH - 9999,
                                               third.key });
    qmlx5_rq_post(&uc.b->rq, last);
    qmlx5_sq_post(&uc.a->sq, gather);
    qmlx5_assert_field(qmlx5_cq_expect(uc.b->cq, RESP_SEND), CQE_BYTE_CNT,
                       LENGTH);
    qmlx5_assert_same(dev, first.addr, last.addr, LENGTH);
}

static void observe(Outcome *outcome, bool infiniband, bool with_trains)
{
    QMlx5Trace trace = qmlx5_trace_new("mlx5emu_steer_fdb");
    g_autofree char *machine = g_strjoin(" ", qmlx5_machine()->options,
                                         trace.options, NULL);
    QMlx5 *dev = qmlx5_power_on_in(machine, infiniband ? "link=ib" : "");
    g_autofree char *log = NULL;

    qmlx5_load(dev);
    if (infiniband) {
        qmlx5_activate(dev, 1, QMLX5_LID);
    }
    if (!with_trains) {
        qmlx5_inject(dev, "{ 'type': 'packet-loss', 'skip': 1000000 }");
    }
    pass_data_around(dev, infiniband);
    memcpy(outcome->counters, qmlx5_do(dev, QUERY_VPORT_COUNTER),
           sizeof(outcome->counters));
    outcome->looped = qmlx5_port_counter(dev, "loopback-frames");
    qmlx5_stop(dev);

    log = qmlx5_trace_end(&trace);
    outcome->frames = 0;
    for (char *at = log; (at = strstr(at, "mlx5emu_steer_fdb")); at++) {
        outcome->frames++;
    }
}

static void test_same_as_frames(const void *infiniband)
{
    Outcome trains, frames;

    observe(&trains, infiniband, true);
    observe(&frames, infiniband, false);
    g_assert_cmpuint(frames.frames, >, 3 * PACKETS);
    g_assert_cmpuint(trains.frames, <, frames.frames / 10);
    g_assert_cmpuint(trains.looped, ==, frames.looped);
    g_assert_cmpmem(trains.counters, sizeof(trains.counters), frames.counters,
                    sizeof(frames.counters));
}

/* The same memory, under a key that ends after 40 packets */
static QMlx5Buffer cut_short(QMlx5 *dev, QMlx5Buffer buffer)
{
    buffer.key = qmlx5_key_new(dev, { MKC_START_ADDR, buffer.addr },
                               { MKC_LEN, 40 * MTU });
    return buffer;
}

static void assert_cut_short(QMlx5 *dev, QMlx5Buffer from, QMlx5Buffer to)
{
    qmlx5_assert_same(dev, from.addr, to.addr, 40 * MTU);
    qmlx5_assert_zero(dev, (QMlx5Buffer) { to.addr + 40 * MTU,
                                           to.len - 40 * MTU });
}

static void test_key_ends_midway(QMlx5 *dev)
{
    QMlx5Buffer data = qmlx5_buffer(dev, LENGTH, 1);
    QMlx5Buffer room = qmlx5_buffer(dev, LENGTH, 0);
    QMlx5Qp *qp = qmlx5_pair_new(dev, RC).a;

    qmlx5_post_write(qp, cut_short(dev, data), room);
    qmlx5_cq_expect_error(qp->cq, REQ, LOCAL_PROT_ERR);
    qmlx5_assert_report(dev, "wqe-key");
    assert_cut_short(dev, data, room);

    qp = qmlx5_pair_new(dev, RC).a;
    room = qmlx5_buffer(dev, LENGTH, 0);
    qmlx5_post_read(qp, cut_short(dev, room), data);
    qmlx5_cq_expect_error(qp->cq, REQ, LOCAL_PROT_ERR);
    qmlx5_assert_report(dev, "wqe-key");
    assert_cut_short(dev, data, room);

    qp = qmlx5_pair_new(dev, RC).a;
    room = qmlx5_buffer(dev, LENGTH, 0);
    qmlx5_post_write(qp, data, cut_short(dev, room));
    qmlx5_cq_expect_error(qp->cq, REQ, REMOTE_ACCESS_ERR);
    g_assert_cmpuint(qmlx5_qp_query(qp, QPC_NEXT_SEND_PSN), ==, 40);
    assert_cut_short(dev, data, room);
}

static void test_to_itself(QMlx5 *dev)
{
    QMlx5Qp *qp = qmlx5_qp_new(dev, RC, NULL);
    QMlx5Buffer data = qmlx5_buffer(dev, LENGTH, 1), lower = data, upper = data;

    qmlx5_qp_connect_to(qp, &qmlx5_local, qp->number);
    upper.addr += 8;
    lower.len = upper.len = LENGTH - 8;
    qmlx5_post_write(qp, upper, lower);
    qmlx5_post_read(qp, data, data);
    qmlx5_cq_expect(qp->cq, REQ);
    qmlx5_cq_expect(qp->cq, REQ);
    qmlx5_assert_same(dev, qmlx5_buffer(dev, LENGTH, 1).addr + 8, data.addr,
                      lower.len);
}

static void register_tests(void)
{
    qtest_add_data_func("train/same-as-frames", NULL, test_same_as_frames);
    qtest_add_data_func("train/same-as-frames-on-infiniband", "ib",
                        test_same_as_frames);
    qmlx5_add_test("train/key-ends-midway", test_key_ends_midway);
    qmlx5_add_test("train/to-itself", test_to_itself);
}

qmlx5_test_init(register_tests);
