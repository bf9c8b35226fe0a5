/*
 * An example of a regression suite outside mlx5emu's tree
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "libmlx5/mlx5.h"

/* The bug of docs/guides/driver-author.md: a counter id in uar_page */
static void test_counter_id_in_uar_page(QMlx5 *dev)
{
    uint32_t counter = qmlx5_new(dev, ALLOC_Q_COUNTER);
    QMlx5Qp *right = qmlx5_qp_new(dev, RC, NULL);
    QMlx5Qp *wrong = qmlx5_qp_new(dev, RC, NULL);

    qmlx5_qp_modify(right, RST2INIT, 0, { QPC_COUNTER_SET_ID, counter });
    g_assert(qmlx5_qp_query(right, QPC_COUNTER_SET_ID) == counter);

    qmlx5_qp_modify(wrong, RST2INIT, 0, { QPC_UAR_PAGE, counter << 16 });
    g_assert(qmlx5_qp_query(wrong, QPC_COUNTER_SET_ID) != counter);
    qmlx5_assert_report_says(dev, "field-ignored", "uar_page");
}

static void test_stale_key(QMlx5 *dev)
{
    QMlx5Pair pair = qmlx5_pair_new(dev, RC, { QPC_MTU, 5 });
    QMlx5Buffer data = qmlx5_buffer(dev, 8192, 1);
    QMlx5Buffer room = qmlx5_buffer(dev, 8192, 0);

    qmlx5_post_write(pair.a, data, room);
    qmlx5_cq_expect(pair.a->cq, REQ);
    qmlx5_assert_same(dev, data.addr, room.addr, data.len);

    data.key ^= 1;
    qmlx5_post_write(pair.a, data, room);
    qmlx5_cq_expect_error(pair.a->cq, REQ, LOCAL_PROT_ERR);
    qmlx5_assert_report(dev, "wqe-key");
}

static void register_tests(void)
{
    qmlx5_add_test("mine/counter-id-in-uar-page", test_counter_id_in_uar_page);
    qmlx5_add_test("mine/stale-key", test_stale_key);
}

qmlx5_test_init(register_tests);
