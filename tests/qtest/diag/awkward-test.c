/*
 * mlx5emu: awkward mode
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "libmlx5/mlx5.h"

#define NUMBERS 8

static void allocate(const char *properties, uint32_t *numbers)
{
    QMlx5 *dev = qmlx5_start(properties);

    for (int i = 0; i < NUMBERS; i++) {
        numbers[i] = qmlx5_new(dev, ALLOC_PD);
    }
    qmlx5_stop(dev);
}

static void test_numbers_follow_the_seed(void)
{
    uint32_t first[NUMBERS], again[NUMBERS], other[NUMBERS], plain[NUMBERS];

    allocate("awkward=on,seed=1", first);
    allocate("awkward=on,seed=1", again);
    allocate("awkward=on,seed=2", other);
    allocate("seed=1", plain);
    g_assert_cmpmem(first, sizeof(first), again, sizeof(again));
    for (int i = 1; i < NUMBERS; i++) {
        g_assert_cmpuint(first[i], !=, other[i]);
        g_assert_cmpuint(first[i], !=, first[i - 1] + 1);
        g_assert_cmpuint(plain[i], ==, plain[i - 1] + 1);
    }
}

static void test_junk_in_cqes(void)
{
    QMlx5 *dev = qmlx5_start("awkward=on");
    QMlx5Pair pair = qmlx5_pair_new(dev, RC, { QPC_USER_INDEX, 0x1234 });
    QMlx5Buffer word = qmlx5_buffer(dev, 8, 1), room = qmlx5_buffer(dev, 8, 0);
    QMlx5Wqe *add = qmlx5_wqe_add_remote(qmlx5_wqe(dev, ATOMIC_FA), word);
    const uint8_t *cqe;

    qmlx5_wqe_add(add, ATOMIC_SEG);
    qmlx5_sq_post(&pair.a->sq, qmlx5_wqe_add_data(add, room));
    cqe = qmlx5_cq_expect(pair.a->cq, REQ);
    g_assert_cmpuint(mlx5_get(cqe, CQE_BYTE_CNT), !=, 8);
    qmlx5_assert_field(cqe, CQE_USER_INDEX, 0x1234);
    qmlx5_assert_field(cqe, CQE_QPN, pair.a->number);
    qmlx5_assert_same(dev, word.addr, room.addr, 8);

    qmlx5_post_read(pair.a, room, word);
    qmlx5_assert_field(qmlx5_cq_expect(pair.a->cq, REQ), CQE_BYTE_CNT, 8);
    qmlx5_stop(dev);
}

static void test_results_in_large_cqes(void)
{
    QMlx5 *dev = qmlx5_start("awkward=on");
    QMlx5Qp *qp = qmlx5_qp_new(dev, RC, qmlx5_cq_new(dev, { CQC_CQE_SZ, 1 }),
                               { QPC_CS_REQ, MLX5_QPC_CS_REQ_UP_TO_64B });

    qmlx5_qp_connect(qp, qmlx5_qp_new(dev, RC, NULL));
    for (int len = 32; len <= 64; len += 32) {
        QMlx5Buffer data = qmlx5_buffer(dev, len, 1);
        QMlx5Buffer room = qmlx5_buffer(dev, len, 0);
        const uint8_t *cqe;
        uint8_t bytes[64];

        qmlx5_post_read(qp, room, data);
        cqe = qmlx5_cq_expect(qp->cq, REQ);
        qmlx5_assert_field(cqe, CQE_FORMAT, len / 32);
        qtest_memread(dev->qts, data.addr, bytes, len);
        g_assert_cmpmem(len == 32 ? cqe : cqe - CQE_BYTES, len, bytes, len);
        qmlx5_assert_zero(dev, room);
    }
    qmlx5_stop(dev);
}

static void test_commands_overtake(void)
{
    QMlx5 *dev = qmlx5_start("awkward=on");
    QMlx5Eq *eq = qmlx5_eq_new(dev, BIT(MLX5_EVENT_TYPE_CMD));
    uint32_t done = 0;
    bool in_order = true;

    for (int slot = 0; slot < 16; slot++) {
        QMlx5Cmd *nop = qmlx5_cmd(dev, NOP);

        nop->slot = slot;
        qmlx5_cmd_write(nop);
    }
    qmlx5_cmd_ring(dev, 0xffff);
    for (int i = 0; i < 16; i++) {
        uint32_t slot = mlx5_get(qmlx5_eq_expect(eq, MLX5_EVENT_TYPE_CMD),
                                 EQE_CMD_VECTOR);

        in_order &= slot == BIT(i);
        done |= slot;
    }
    g_assert_cmphex(done, ==, 0xffff);
    g_assert_false(in_order);
    qmlx5_stop(dev);
}

/* How many of 64 writes are not complete when their doorbell has been rung */
static unsigned count_late(QMlx5Qp *qp, bool flushed)
{
    unsigned late = 0;

    for (int i = 0; i < 64; i++) {
        QMlx5Wqe *wqe = qmlx5_wqe(qp->dev, RDMA_WRITE);

        if (flushed) {
            mlx5_set(wqe->bytes, CTRL_OPCODE, MLX5_OPCODE_NOP);
        }
        qmlx5_wqe_add(wqe, RADDR);
        qmlx5_sq_write(&qp->sq, wqe);
        qmlx5_sq_blue_flame(&qp->sq, wqe, i % 2);
        if (!qmlx5_cq_poll(qp->cq)) {
            qmlx5_cq_wait(qp->cq);
            late++;
        }
    }
    return late;
}

static void test_work_is_late(void)
{
    for (int awkward = 0; awkward < 2; awkward++) {
        QMlx5 *dev = qmlx5_start(awkward ? "awkward=on" : "");
        QMlx5Qp *qp = qmlx5_pair_new(dev, RC).a;

        g_assert_cmpint(count_late(qp, false) > 0, ==, awkward);
        qmlx5_qp_modify(qp, 2ERR, 0);
        g_assert_cmpint(count_late(qp, true) > 0, ==, awkward);
        qmlx5_stop(dev);
    }
}

static void register_tests(void)
{
    qtest_add_func("awkward/numbers-follow-the-seed",
                   test_numbers_follow_the_seed);
    qtest_add_func("awkward/junk-in-cqes", test_junk_in_cqes);
    qtest_add_func("awkward/results-in-large-cqes", test_results_in_large_cqes);
    qtest_add_func("awkward/commands-overtake", test_commands_overtake);
    qtest_add_func("awkward/work-is-late", test_work_is_late);
}

qmlx5_test_init(register_tests);
