/*
 * mlx5emu: on-demand paging, and the keys that stand for no memory
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "libmlx5/mlx5.h"

#define READ_WRITE  (MLX5_MTT_READ | MLX5_MTT_WRITE)
#define BYTES       9000

static void map(QMlx5 *dev, QMlx5Buffer paged, unsigned rights)
{
    QMlx5Qp *qp = qmlx5_qp_new(dev, REG_UMR, NULL, { QPC_RLKY, 1 });

    qmlx5_qp_connect_to(qp, &qmlx5_local, 0);
    qmlx5_sq_post(&qp->sq, qmlx5_paging_wqe(dev, paged, rights));
    qmlx5_cq_expect(qp->cq, REQ);
}

static QMlx5Buffer paged_new(QMlx5 *dev, uint8_t seed)
{
    return qmlx5_paged_buffer(dev, qmlx5_buffer(dev, BYTES, seed));
}

/* However often the work is tried, there is one event until it is answered. */
static const uint8_t *expect_fault(QMlx5 *dev, unsigned type, uint32_t queue)
{
    const uint8_t *eqe = qmlx5_eq_expect(dev->events,
                                         MLX5_EVENT_TYPE_PAGE_FAULT);

    qmlx5_assert_field(eqe, EQE_FAULT_TYPE, type);
    qmlx5_assert_field(eqe, EQE_FAULT_NUMBER, queue);
    qmlx5_settle(dev);
    qmlx5_settle(dev);
    g_assert_null(qmlx5_eq_poll(dev->events));
    return eqe;
}

static void mend(QMlx5 *dev, const uint8_t *eqe, QMlx5Buffer paged)
{
    map(dev, paged, READ_WRITE);
    qmlx5_page_fault_resume(dev, eqe, false);
}

static void test_send_and_receive(QMlx5 *dev)
{
    QMlx5Pair pair = qmlx5_pair_new(dev, RC);
    QMlx5Buffer data = paged_new(dev, 1), room = paged_new(dev, 0);
    const uint8_t *eqe;

    qmlx5_sq_post(&pair.a->sq, qmlx5_wqe(dev, NOP, { CTRL_CQ_UPDATE, 0 }));
    qmlx5_rq_post(&pair.b->rq, room);
    qmlx5_post_send(pair.a, data);
    eqe = expect_fault(dev, MLX5_WQE_PF_TYPE_REQ_SEND_OR_WRITE, pair.a->number);
    qmlx5_assert_field(eqe, EQE_FAULT_WQE_INDEX, 1);
    qmlx5_migrate(dev);
    mend(dev, eqe, data);
    mend(dev, expect_fault(dev, MLX5_WQE_PF_TYPE_RESP, pair.b->number), room);
    qmlx5_cq_expect(pair.b->cq, RESP_SEND);
    qmlx5_cq_expect(pair.a->cq, REQ);
    qmlx5_assert_same(dev, data.addr, room.addr, BYTES);
}

static void test_shared_receive(QMlx5 *dev)
{
    QMlx5Wq *srq = qmlx5_srq_new(dev);
    QMlx5Qp *dci = qmlx5_dci_new(dev, NULL);
    QMlx5Cq *cq = qmlx5_cq_new(dev);
    QMlx5Buffer data = qmlx5_buffer(dev, BYTES, 1), room = paged_new(dev, 0);

    qmlx5_rq_post(srq, room);
    qmlx5_sq_post(&dci->sq, qmlx5_wqe_add_data(
        qmlx5_dc_wqe(dev, SEND, qmlx5_dct_new(cq, srq)), data));
    mend(dev, expect_fault(dev, MLX5_WQE_PF_TYPE_RMP, srq->number), room);
    qmlx5_cq_expect(cq, RESP_SEND);
    qmlx5_assert_same(dev, data.addr, room.addr, BYTES);
}

static void test_read(QMlx5 *dev)
{
    QMlx5Pair pair = qmlx5_pair_new(dev, RC);
    QMlx5Buffer data = paged_new(dev, 1), room = paged_new(dev, 0);
    const uint8_t *eqe;

    qmlx5_post_read(pair.a, room, data);
    eqe = expect_fault(dev, MLX5_PFAULT_RDMA, pair.b->number);
    qmlx5_assert_field(eqe, EQE_FAULT_RKEY, data.key);
    qmlx5_assert_field(eqe, EQE_FAULT_VA, data.addr);
    qmlx5_assert_field(eqe, EQE_FAULT_LENGTH, BYTES);
    mend(dev, eqe, data);
    mend(dev, expect_fault(dev, MLX5_WQE_PF_TYPE_REQ_READ_OR_ATOMIC,
                           pair.a->number), room);
    qmlx5_cq_expect(pair.a->cq, REQ);
    qmlx5_assert_same(dev, data.addr, room.addr, BYTES);
}

static void test_invalidation(QMlx5 *dev)
{
    QMlx5Pair pair = qmlx5_pair_new(dev, RC);
    QMlx5Buffer room = paged_new(dev, 0);

    for (unsigned rights = 0; rights <= MLX5_MTT_READ; rights++) {
        QMlx5Buffer data = qmlx5_buffer(dev, BYTES, 1 + rights);

        map(dev, room, rights);
        qmlx5_post_write(pair.a, data, room);
        mend(dev, expect_fault(dev, MLX5_PFAULT_RDMA | MLX5_PFAULT_WRITE,
                               pair.b->number), room);
        qmlx5_cq_expect(pair.a->cq, REQ);
        qmlx5_assert_same(dev, data.addr, room.addr, BYTES);
    }
}

static void test_pages_that_do_not_come(QMlx5 *dev)
{
    QMlx5Pair first = qmlx5_pair_new(dev, RC), second = qmlx5_pair_new(dev, RC);
    QMlx5Buffer present = qmlx5_buffer(dev, BYTES, 1), gone = paged_new(dev, 0);

    qmlx5_post_write(first.a, gone, present);
    qmlx5_page_fault_resume(dev, expect_fault(
        dev, MLX5_WQE_PF_TYPE_REQ_SEND_OR_WRITE, first.a->number), true);
    qmlx5_cq_expect_error(first.a->cq, REQ, LOCAL_PROT_ERR);
    qmlx5_assert_report_says(dev, "wqe-key", "has no page");

    qmlx5_post_read(second.a, present, gone);
    qmlx5_page_fault_resume(dev, expect_fault(dev, MLX5_PFAULT_RDMA,
                                              second.b->number), true);
    qmlx5_cq_expect_error(second.a->cq, REQ, REMOTE_ACCESS_ERR);
}

static void test_only_what_is_advertised(void)
{
    QMlx5 *dev = qmlx5_start("cap-rc-odp-send=0");
    QMlx5Pair pair = qmlx5_pair_new(dev, RC);

    qmlx5_post_send(pair.a, paged_new(dev, 1));
    qmlx5_cq_expect_error(pair.a->cq, REQ, LOCAL_PROT_ERR);
    qmlx5_assert_report_says(dev, "wqe-key", "has no page");
    g_assert_null(qmlx5_eq_poll(dev->events));
    qmlx5_stop(dev);
}

static void test_faults_do_not_overrun_the_eq(QMlx5 *dev)
{
    enum { QPS = 80 };
    QMlx5Buffer data = paged_new(dev, 1);
    QMlx5Cq *cq = qmlx5_cq_new(dev);

    for (int i = 0; i < QPS; i++) {
        QMlx5Qp *qp = qmlx5_qp_new(dev, RC, cq);

        qmlx5_qp_connect_to(qp, &qmlx5_local, qp->number);
        qmlx5_post_send(qp, data);
    }
    qmlx5_settle(dev);
    for (int i = 0; i < QPS; i++) {
        qmlx5_eq_expect(dev->events, MLX5_EVENT_TYPE_PAGE_FAULT);
        qmlx5_eq_update(dev->events, false);
    }
}

static void test_null_and_dump_fill_keys(QMlx5 *dev)
{
    const uint8_t *keys = qmlx5_do(dev, QUERY_SPECIAL_CONTEXTS);
    QMlx5Buffer null = {
        0, BYTES, mlx5_get(keys, QUERY_SPECIAL_CONTEXTS_OUT_NULL_MKEY) };
    QMlx5Buffer fill = {
        0, BYTES, mlx5_get(keys, QUERY_SPECIAL_CONTEXTS_OUT_DUMP_FILL_MKEY) };
    QMlx5Buffer data = qmlx5_buffer(dev, BYTES, 1);
    QMlx5Pair pair = qmlx5_pair_new(dev, RC);

    qmlx5_post_read(pair.a, null, data);
    qmlx5_cq_expect(pair.a->cq, REQ);
    qmlx5_post_write(pair.a, fill, data);
    qmlx5_cq_expect(pair.a->cq, REQ);
    qmlx5_assert_zero(dev, data);
    qmlx5_post_write(pair.a, data, null);
    qmlx5_cq_expect_error(pair.a->cq, REQ, REMOTE_ACCESS_ERR);
}

static uint64_t memory_used(QMlx5 *dev)
{
    g_autoptr(QDict) all = qobject_to(QDict, qmlx5_property(dev, "counters"));

    return qdict_get_int(all, "memory");
}

/* As Linux does it: @entries go to byte @offset of the key's table. */
static void load(QMlx5Qp *qp, uint32_t key, uint64_t offset,
                 QMlx5Buffer entries, uint64_t mask, bool free)
{
    QMlx5Wqe *wqe = qmlx5_wqe(qp->dev, UMR, { CTRL_IMM, key });

    qmlx5_wqe_add(wqe, UMR, { UMR_OFFSET_VALID, 1 }, { UMR_MKEY_MASK, mask },
                  { UMR_XLT_OCTOWORDS, entries.len / MLX5_OCTOWORD },
                  { UMR_XLT_OFFSET, offset / MLX5_OCTOWORD },
                  { UMR_XLT_OFFSET_47_16, offset / MLX5_OCTOWORD >> 16 });
    qmlx5_wqe_add(wqe, MKC, { MKC_FREE, free });
    qmlx5_sq_post(&qp->sq, entries.len ? qmlx5_wqe_add_data(wqe, entries)
                                       : wqe);
    qmlx5_cq_expect(qp->cq, REQ);
}

/* A region of 64 GiB, and an implicit one with five-level page tables */
static void test_huge_keys(QMlx5 *dev)
{
    QMlx5Qp *qp = qmlx5_qp_new(dev, REG_UMR, NULL, { QPC_RLKY, 1 });
    QMlx5Qp *user = qmlx5_pair_new(dev, RC).a;
    QMlx5Buffer absent = qmlx5_buffer(dev, 512 * KiB, 0);
    QMlx5Buffer present = qmlx5_buffer(dev, 64, 0);
    QMlx5Buffer data = qmlx5_buffer(dev, 100, 1);
    uint32_t null = mlx5_get(qmlx5_do(dev, QUERY_SPECIAL_CONTEXTS),
                             QUERY_SPECIAL_CONTEXTS_OUT_NULL_MKEY);

    qmlx5_qp_connect_to(qp, &qmlx5_local, 0);
    for (int implicit = 0; implicit < 2; implicit++) {
        uint64_t table = implicit ? GiB : 128 * MiB, before;
        uint64_t len = implicit ? BIT_ULL(56) : 64 * GiB;
        unsigned shift = implicit ? 30 : MLX5_PAGE_SHIFT;
        QMlx5Buffer room = qmlx5_buffer(dev, data.len, 0);
        QMlx5Buffer last = { len - BIT_ULL(shift), data.len, qmlx5_key_new(dev,
            { MKC_ACCESS_MODE_1_0, implicit ? MLX5_MKC_ACCESS_MODE_KSM
                                            : MLX5_MKC_ACCESS_MODE_MTT },
            { MKC_FREE, 1 }, { MKC_UMR_EN, 1 }, { MKC_LOG_PAGE_SIZE, shift },
            { MKC_LEN, len },
            { MKC_TRANSLATIONS_OCTWORD_SIZE, table / MLX5_OCTOWORD }) };
        g_autofree uint8_t *entries = g_malloc0(absent.len);
        const uint8_t *eqe;

        for (size_t at = 0; implicit && at < absent.len; at += KLM_BYTES) {
            mlx5_set(entries + at, KLM_KEY, null);
        }
        qtest_bufwrite(dev->qts, absent.addr, entries, absent.len);
        before = memory_used(dev);
        for (uint64_t at = 0; at < table; at += table / 256) {
            load(qp, last.key, at + table / 256 - absent.len, absent, 0, 0);
        }
        load(qp, last.key, 0, (QMlx5Buffer) { 0 }, MLX5_MKEY_MASK_FREE, false);
        g_assert_cmpuint(memory_used(dev), ==, before);

        qmlx5_post_write(user, data, last);
        eqe = qmlx5_eq_expect(dev->events, MLX5_EVENT_TYPE_PAGE_FAULT);
        qmlx5_assert_field(eqe, EQE_FAULT_VA, last.addr);
        qmlx5_write_be(dev->qts, present.addr + 48, 8, implicit ? dev->key : 0);
        qmlx5_write_be(dev->qts, present.addr + 56, 8,
                       room.addr | (implicit ? 0 : READ_WRITE));
        load(qp, last.key, table - present.len, present, 0, 0);
        qmlx5_migrate(dev);
        qmlx5_page_fault_resume(dev, eqe, false);
        qmlx5_cq_expect(user->cq, REQ);
        qmlx5_assert_same(dev, data.addr, room.addr, data.len);
        g_assert_cmpuint(memory_used(dev), >, before);

        /* The page is taken away, or the whole key goes back to the cache. */
        absent.len = implicit ? absent.len : 0;
        load(qp, last.key, table - absent.len, absent,
             implicit ? 0 : MLX5_MKEY_MASK_FREE, true);
        g_assert_cmpuint(memory_used(dev), ==, before);
        absent.len = 512 * KiB;
    }
}

static void register_tests(void)
{
    qmlx5_add_test("odp/send-and-receive", test_send_and_receive);
    qmlx5_add_test("odp/shared-receive", test_shared_receive);
    qmlx5_add_test("odp/read", test_read);
    qmlx5_add_test("odp/invalidation", test_invalidation);
    qmlx5_add_test("odp/pages-that-do-not-come",
                   test_pages_that_do_not_come);
    qtest_add_func("odp/only-what-is-advertised",
                   test_only_what_is_advertised);
    qmlx5_add_test("odp/faults-do-not-overrun-the-eq",
                   test_faults_do_not_overrun_the_eq);
    qmlx5_add_test("odp/null-and-dump-fill-keys",
                   test_null_and_dump_fill_keys);
    qmlx5_add_test("odp/huge-keys", test_huge_keys);
}

qmlx5_test_init(register_tests);
