/*
 * mlx5emu: memory keys and UMR
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "libmlx5/mlx5.h"

#define VA          0x7f0000000000ull
#define MODE(name)  { MKC_ACCESS_MODE_1_0, MLX5_MKC_ACCESS_MODE_ ## name }

#define REGISTER_MASK \
    (MLX5_MKEY_MASK_FREE | MLX5_MKEY_MASK_KEY | MLX5_MKEY_MASK_LEN | \
     MLX5_MKEY_MASK_START_ADDR | MLX5_MKEY_MASK_RW)

/* Does a peer's write of @to.len bytes to @to succeed? */
static bool peer_can_write(QMlx5 *dev, QMlx5Buffer to)
{
    QMlx5Pair pair = qmlx5_pair_new(dev, RC);
    const uint8_t *cqe;

    qmlx5_post_write(pair.a, qmlx5_buffer(dev, to.len, 1), to);
    cqe = qmlx5_cq_wait(pair.a->cq);
    if (mlx5_get(cqe, CQE_OPCODE) == MLX5_CQE_REQ) {
        return true;
    }
    qmlx5_assert_field(cqe, CQE_SYNDROME, MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR);
    qmlx5_assert_field(qmlx5_eq_expect(dev->events,
                                       MLX5_EVENT_TYPE_WQ_ACCESS_ERROR),
                       EQE_QUEUE_NUMBER, pair.b->number);
    return false;
}

/* Does a write through @key at VA land at @addr? */
static void assert_maps(QMlx5 *dev, uint32_t key, uint64_t va, uint64_t addr)
{
    g_assert_true(peer_can_write(dev, (QMlx5Buffer) { va, 64, key }));
    qmlx5_assert_same(dev, qmlx5_buffer(dev, 64, 1).addr, addr, 64);
}

static void test_page_list(QMlx5 *dev)
{
    QMlx5Pair pair = qmlx5_pair_new(dev, RC);
    QMlx5Buffer data = qmlx5_buffer(dev, 5000, 3);
    uint64_t second = qmlx5_guest_alloc(dev, 8 * KiB);
    uint64_t first = qmlx5_guest_alloc(dev, 8 * KiB);
    uint64_t pages[] = { cpu_to_be64(first | 3), cpu_to_be64(second | 3) };
    QMlx5Buffer region = { VA + 8000, data.len };

    region.key = qmlx5_key_create(dev, pages, sizeof(pages), QMLX5_FIELDS(
        MODE(MTT), { MKC_LOG_PAGE_SIZE, 13 }, { MKC_START_ADDR, region.addr },
        { MKC_LEN, region.len }));
    qmlx5_post_write(pair.a, data, region);
    qmlx5_cq_expect(pair.a->cq, REQ);
    qmlx5_assert_same(dev, data.addr, first + 8000, 192);
    qmlx5_assert_same(dev, data.addr + 192, second, data.len - 192);
}

static uint32_t indirect_key(QMlx5 *dev, const QMlx5Buffer *parts, size_t count)
{
    uint8_t list[4][KLM_BYTES];
    uint64_t len = 0;

    for (size_t i = 0; i < count; i++) {
        qmlx5_set_fields(list[i], QMLX5_FIELDS({ KLM_BCOUNT, parts[i].len },
                                               { KLM_KEY, parts[i].key },
                                               { KLM_VA, parts[i].addr }));
        len += parts[i].len;
    }
    return qmlx5_key_create(dev, list, count * KLM_BYTES, QMLX5_FIELDS(
        MODE(KLMS), { MKC_START_ADDR, VA }, { MKC_LEN, len }));
}

static void test_indirect_list(QMlx5 *dev)
{
    QMlx5Pair pair = qmlx5_pair_new(dev, RC);
    QMlx5Buffer parts[] = { qmlx5_buffer(dev, 700, 1), qmlx5_buffer(dev, 3, 2),
                            qmlx5_buffer(dev, 2000, 3) };
    QMlx5Buffer room = qmlx5_buffer(dev, 2693, 0);
    QMlx5Buffer region = { VA + 10, room.len, indirect_key(dev, parts, 3) };

    qmlx5_post_read(pair.a, room, region);
    qmlx5_cq_expect(pair.a->cq, REQ);
    qmlx5_assert_same(dev, room.addr, parts[0].addr + 10, 690);
    qmlx5_assert_same(dev, room.addr + 690, parts[1].addr, 3);
    qmlx5_assert_same(dev, room.addr + 693, parts[2].addr, 2000);
}

static void test_nesting_is_limited(QMlx5 *dev)
{
    uint64_t limit = qmlx5_cap(dev, HCA_CAP_MAX_INDIRECTION, true);
    QMlx5Buffer buffer = qmlx5_buffer(dev, 64, 0);

    for (int depth = 1; depth <= limit + 1; depth++) {
        buffer = (QMlx5Buffer) { VA, 64, indirect_key(dev, &buffer, 1) };
        g_assert_cmpint(peer_can_write(dev, buffer), ==, depth <= limit);
    }
}

static void test_remote_checks(QMlx5 *dev)
{
    QMlx5Buffer room = qmlx5_buffer(dev, 1000, 0);
    const QMlx5Field flaws[] = {
        { MKC_RW, 0 },
        { MKC_FREE, 1 },
        { MKC_PD, qmlx5_new(dev, ALLOC_PD) },
        { MKC_QPN, 0x4242 },
        { MKC_LEN, room.len - 1 },
        { MKC_START_ADDR, room.addr + 1 },
        MODE(MTT),
    };

    for (int i = 0; i < ARRAY_SIZE(flaws); i++) {
        room.key = qmlx5_key_new(dev, { MKC_START_ADDR, room.addr },
                                 { MKC_LEN, room.len }, flaws[i]);
        g_assert_false(peer_can_write(dev, room));
    }

    room.key = qmlx5_key_new(dev, { MKC_START_ADDR, room.addr },
                             { MKC_LEN, room.len });
    g_assert_false(peer_can_write(dev, (QMlx5Buffer) { room.addr, 8,
                                                       room.key ^ 1 }));
    g_assert_false(peer_can_write(dev, (QMlx5Buffer) { -4, 8, room.key }));
    qmlx5_assert_zero(dev, room);
    g_assert_true(peer_can_write(dev, room));
    qmlx5_do(dev, DESTROY_MKEY, { CMD_IN_OBJECT, room.key >> 8 });
    g_assert_false(peer_can_write(dev, room));
    qmlx5_assert_report_says(dev, "key-entry", "1000 bytes have no entry");
}

static void test_local_checks(QMlx5 *dev)
{
    QMlx5Buffer good = qmlx5_buffer(dev, 3000, 1), bad = good;
    QMlx5Buffer room = qmlx5_buffer(dev, 3000, 0);
    QMlx5Pair pair = qmlx5_pair_new(dev, RC);

    bad.key = qmlx5_key_new(dev, { MKC_START_ADDR, bad.addr },
                            { MKC_LEN, bad.len - 1 }, { MKC_LW, 0 });
    qmlx5_post_write(pair.a, bad, room);
    qmlx5_cq_expect_error(pair.a->cq, REQ, LOCAL_PROT_ERR);
    qmlx5_assert_report(dev, "wqe-key");
    qmlx5_assert_zero(dev, (QMlx5Buffer) { room.addr + 2048, room.len - 2048 });

    bad.len = 8;
    pair = qmlx5_pair_new(dev, RC);
    qmlx5_post_read(pair.a, bad, good);
    qmlx5_cq_expect_error(pair.a->cq, REQ, LOCAL_PROT_ERR);
    qmlx5_assert_report(dev, "wqe-key");

    pair = qmlx5_pair_new(dev, RC);
    qmlx5_rq_post(&pair.b->rq, bad);
    qmlx5_post_send(pair.a, qmlx5_buffer(dev, 8, 1));
    qmlx5_cq_expect_error(pair.b->cq, RESP, LOCAL_PROT_ERR);
    qmlx5_cq_expect_error(pair.a->cq, REQ, REMOTE_OP_ERR);
    qmlx5_assert_report(dev, "wqe-key");
}

static void test_refusals(QMlx5 *dev)
{
    uint64_t pages[10] = { 0 };

    qmlx5_expect_refusal(dev, BAD_RES_ERR, "object-unknown");
    qmlx5_key_new(dev, { MKC_PD, 99 });
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "cap-missing");
    qmlx5_key_new(dev, { MKC_ACCESS_MODE_4_2, 1 });
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "field-value");
    qmlx5_key_new(dev, MODE(MTT), { MKC_LOG_PAGE_SIZE, 0 });
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "cap-exceeded");
    qmlx5_key_new(dev, MODE(KLMS), { MKC_TRANSLATIONS_OCTWORD_SIZE, 65537 });
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "key-translations");
    qmlx5_key_create(dev, pages, sizeof(pages), QMLX5_FIELDS(
        MODE(MTT), { MKC_TRANSLATIONS_OCTWORD_SIZE, 4 }));
    qmlx5_expect_refusal(dev, BAD_INP_LEN_ERR, "command-input-length");
    qmlx5_do(dev, CREATE_MKEY,
             { CREATE_MKEY_IN_TRANSLATIONS_OCTWORD_ACTUAL_SIZE, UINT32_MAX });
    g_assert_cmpuint(qmlx5_count_objects(dev, "mkey"), ==, 1);
}

static QMlx5Qp *kernel_qp(QMlx5 *dev, uint8_t type)
{
    QMlx5Qp *qp = qmlx5_qp_create(dev, type, NULL,
                                  QMLX5_FIELDS({ QPC_RLKY, 1 }));

    qmlx5_qp_connect_to(qp, &qmlx5_local, qp->number);
    return qp;
}

#define free_key(dev, ...) \
    qmlx5_key_new(dev, MODE(MTT), { MKC_FREE, 1 }, { MKC_UMR_EN, 1 }, \
                  { MKC_RW, 0 }, { MKC_TRANSLATIONS_OCTWORD_SIZE, 8 }, \
                  ## __VA_ARGS__)

/* A UMR that makes @key cover 16 pages from VA on, with low byte 0x77 */
#define umr(dev, key, ...)  umr_new(dev, key, QMLX5_FIELDS(__VA_ARGS__))

static QMlx5Wqe *umr_new(QMlx5 *dev, uint32_t key, const QMlx5Field *fields)
{
    QMlx5Wqe *wqe = qmlx5_wqe(dev, UMR, { CTRL_IMM, key });

    qmlx5_set_fields(qmlx5_wqe_add(wqe, UMR, { UMR_MKEY_MASK, REGISTER_MASK }),
                     fields);
    qmlx5_wqe_add(wqe, MKC, { MKC_MKEY_7_0, 0x77 }, { MKC_START_ADDR, VA },
                  { MKC_LEN, 16 * MLX5_PAGE_SIZE }, { MKC_RW, 1 },
                  { MKC_PD, dev->pd }, { MKC_QPN, 0x1234 });
    return wqe;
}

static QMlx5Wqe *with_page(QMlx5Wqe *wqe, uint64_t page)
{
    mlx5_set(wqe->bytes + CTRL_BYTES, UMR_INLINE, 1);
    mlx5_set(wqe->bytes + CTRL_BYTES, UMR_XLT_OCTOWORDS, 4);
    stq_be_p(qmlx5_wqe_append(wqe, 64, QMLX5_FIELDS()), page);
    return wqe;
}

static void run(QMlx5Qp *qp, QMlx5Wqe *wqe)
{
    qmlx5_sq_post(&qp->sq, wqe);
    qmlx5_cq_expect(qp->cq, REQ);
}

/* The steps of ibv_reg_mr() and ibv_dereg_mr(). ODP would allow holes. */
static void test_umr_registration(void)
{
    QMlx5 *dev = qmlx5_start("cap-pg=0");
    QMlx5Qp *qp = kernel_qp(dev, MLX5_QP_ST_REG_UMR);
    uint32_t cache_pd = qmlx5_new(dev, ALLOC_PD);
    uint32_t key = free_key(dev, { MKC_PD, cache_pd }) & ~0xff;
    uint64_t pages = qmlx5_guest_alloc(dev, 2 * MLX5_PAGE_SIZE);
    QMlx5Buffer list = qmlx5_buffer(dev, 64, 0);
    QMlx5Wqe *revoke = umr(dev, key, { UMR_MKEY_MASK, MLX5_MKEY_MASK_FREE });

    run(qp, with_page(umr(dev, key, { UMR_MKEY_MASK, 0 }), pages));
    g_assert_false(peer_can_write(dev, (QMlx5Buffer) { VA, 64, key | 0x77 }));

    qmlx5_write_be(dev->qts, list.addr, 8, pages + MLX5_PAGE_SIZE);
    run(qp, qmlx5_wqe_add_data(
        umr(dev, key, { UMR_MKEY_MASK, REGISTER_MASK | MLX5_MKEY_MASK_PD },
            { UMR_FAIL_UNLESS_FREE, 1 }, { UMR_OFFSET_VALID, 1 },
            { UMR_XLT_OFFSET, 4 }, { UMR_XLT_OCTOWORDS, 4 }), list));
    assert_maps(dev, key | 0x77, VA, pages);
    assert_maps(dev, key | 0x77, VA + 8 * MLX5_PAGE_SIZE,
                pages + MLX5_PAGE_SIZE);
    qmlx5_assert_report_says(dev, "key-entry", "MTT entry 9 is 0x0");
    qmlx5_do(dev, DEALLOC_PD, { CMD_IN_OBJECT, cache_pd });

    mlx5_set(revoke->bytes + CTRL_BYTES + UMR_BYTES, MKC_FREE, 1);
    run(qp, revoke);
    g_assert_false(peer_can_write(dev, (QMlx5Buffer) { VA, 64, key | 0x77 }));
    qmlx5_stop(dev);
}

/* Each entry of a long list, and of a long pattern, is a byte longer. */
#define LONG_LIST   200
#define LONG_BYTES  (LONG_LIST * (LONG_LIST + 1) / 2)

static uint32_t long_key(QMlx5 *dev, QMlx5Buffer memory, bool pattern)
{
    uint8_t list[LONG_LIST + 1][KLM_BYTES] = { 0 };

    for (unsigned i = 0; i < LONG_LIST; i++) {
        qmlx5_set_fields(list[pattern + i], QMLX5_FIELDS(
            { KLM_BCOUNT, i + 1 }, { KLM_KEY, memory.key },
            { KLM_VA, memory.addr + i * (i + 1) / 2 }));
        mlx5_set(list[pattern + i], REPEAT_ENTRY_STRIDE, pattern * LONG_BYTES);
    }
    if (pattern) {
        qmlx5_set_fields(list[0], QMLX5_FIELDS({ REPEAT_OP, MLX5_REPEAT_OP },
            { REPEAT_BCOUNT_PER_CYCLE, LONG_BYTES }, { REPEAT_REPEAT_COUNT, 2 },
            { REPEAT_NUM_ENTRIES, LONG_LIST }));
    }
    return qmlx5_key_create(dev, list, (pattern + LONG_LIST) * KLM_BYTES,
        QMLX5_FIELDS(MODE(KLMS), { MKC_START_ADDR, VA }, { MKC_UMR_EN, 1 },
                     { MKC_LEN, (1 + pattern) * LONG_BYTES }));
}

static void assert_reads(QMlx5Qp *qp, uint32_t key, uint32_t offset,
                         uint32_t len, uint64_t addr)
{
    QMlx5Buffer room = qmlx5_buffer(qp->dev, len, 0);

    qmlx5_post_read(qp, room, (QMlx5Buffer) { VA + offset, len, key });
    qmlx5_cq_expect(qp->cq, REQ);
    qmlx5_assert_same(qp->dev, room.addr, addr, len);
}

static void test_long_lists(QMlx5 *dev)
{
    static const uint32_t offsets[] = { 9000, 135, 136, 137, 17000, 0, 528 };
    QMlx5Qp *qp = qmlx5_pair_new(dev, RC, { QPC_RLKY, 1 }).a;
    QMlx5Buffer memory = qmlx5_buffer(dev, 2 * LONG_BYTES, 1);
    uint32_t list = long_key(dev, memory, false);
    uint32_t pattern = long_key(dev, memory, true);
    QMlx5Wqe *change = umr(dev, list, { UMR_MKEY_MASK, 0 }, { UMR_INLINE, 1 },
                           { UMR_XLT_OCTOWORDS, 4 });

    for (int i = 0; i < ARRAY_SIZE(offsets); i++) {
        uint64_t addr = memory.addr + offsets[i];

        assert_reads(qp, list, offsets[i], 3000, addr);
        assert_reads(qp, pattern, offsets[i], LONG_BYTES, addr);
    }

    /* The first four grow from 10 bytes to 400, and so move all the others. */
    for (int i = 0; i < 4; i++) {
        qmlx5_wqe_add(change, KLM, { KLM_BCOUNT, 100 }, { KLM_KEY, memory.key },
                      { KLM_VA, memory.addr });
    }
    run(qp, change);
    assert_reads(qp, list, 9000, 3000, memory.addr + 9000 - 390);
}

static void test_remote_invalidation(QMlx5 *dev)
{
    QMlx5Pair pair = qmlx5_pair_new(dev, RC, { QPC_RLKY, 1 });
    uint32_t key = (free_key(dev, { MKC_EN_RINVAL, 1 }) & ~0xff) | 0x77;
    uint64_t page = qmlx5_guest_alloc(dev, MLX5_PAGE_SIZE);

    run(pair.b, with_page(umr(dev, key), page));
    qmlx5_assert_report_says(dev, "key-entry", "MTT entry 1 is 0x0");
    assert_maps(dev, key, VA, page);
    qmlx5_rq_post(&pair.b->rq, qmlx5_buffer(dev, 8, 0));
    run(pair.a, qmlx5_wqe(dev, SEND_INVAL, { CTRL_IMM, key }));
    qmlx5_assert_field(qmlx5_cq_expect(pair.b->cq, RESP_SEND_INV),
                       CQE_IMMEDIATE, key);
    g_assert_false(peer_can_write(dev, (QMlx5Buffer) { VA, 64, key }));

    qmlx5_rq_post(&pair.b->rq, qmlx5_buffer(dev, 8, 0));
    qmlx5_sq_post(&pair.a->sq,
                  qmlx5_wqe(dev, SEND_INVAL, { CTRL_IMM, dev->key }));
    qmlx5_cq_expect_error(pair.b->cq, RESP, MW_BIND_ERR);
    qmlx5_cq_expect_error(pair.a->cq, REQ, TRANSPORT_RETRY_EXC_ERR);
}

static void expect_umr_error(QMlx5Qp *qp, QMlx5Wqe *wqe, const char *rule)
{
    qmlx5_sq_post(&qp->sq, wqe);
    qmlx5_cq_expect_error(qp->cq, REQ, MW_BIND_ERR);
    qmlx5_assert_report(qp->dev, rule);
}

static void test_umr_errors(QMlx5 *dev)
{
    uint32_t key = free_key(dev);
    uint32_t bound = free_key(dev, { MKC_QPN, 0x1234 });
    uint32_t foreign = free_key(dev, { MKC_PD, qmlx5_new(dev, ALLOC_PD) });
    const struct {
        QMlx5Wqe *wqe;
        const char *rule;
    } cases[] = {
        { umr(dev, 0x777700), "umr-target" },
        { umr(dev, dev->key), "umr-target" },
        { umr(dev, foreign), "umr-target" },
        { umr(dev, key, { UMR_FAIL_IF_FREE, 1 }), "umr-target" },
        { umr(dev, bound, { UMR_CHECK_QPN, 1 }), "umr-target" },
        { umr(dev, key, { UMR_MKEY_MASK, BIT_ULL(60) }), "umr-mask" },
        { with_page(umr(dev, key, { UMR_OFFSET_VALID, 1 },
                        { UMR_XLT_OFFSET, 8 }), 0), "key-translations" },
    };

    for (int i = 0; i < ARRAY_SIZE(cases); i++) {
        expect_umr_error(kernel_qp(dev, MLX5_QP_ST_RC), cases[i].wqe,
                         cases[i].rule);
    }

    /* A process must not be able to name physical pages. */
    expect_umr_error(qmlx5_pair_new(dev, RC).a, with_page(umr(dev, key), 0),
                     "umr-target");
    qmlx5_assert_field(qmlx5_do(dev, QUERY_MKEY, { CMD_IN_OBJECT, key >> 8 }),
                       MLX5_WITHIN(QUERY_MKEY_OUT_MEMORY_KEY_MKEY_ENTRY,
                                   MKC_FREE), 1);
}

static void test_fixed_size_entries(QMlx5 *dev)
{
    QMlx5Pair pair = qmlx5_pair_new(dev, RC);
    QMlx5Buffer data = qmlx5_buffer(dev, 1000, 1);
    QMlx5Buffer room = qmlx5_buffer(dev, 300, 0);
    QMlx5Buffer through = { VA + 200, 300 };
    uint8_t ksms[4][KLM_BYTES] = { 0 };

    for (int i = 0; i < ARRAY_SIZE(ksms); i++) {
        mlx5_set(ksms[i], KLM_KEY, data.key);
        mlx5_set(ksms[i], KLM_VA, data.addr + 701 - 200 * i);
    }
    through.key = qmlx5_key_create(dev, ksms, sizeof(ksms), QMLX5_FIELDS(
        MODE(KSM), { MKC_LOG_PAGE_SIZE, 8 }, { MKC_START_ADDR, VA },
        { MKC_LEN, 1024 }));
    qmlx5_post_read(pair.a, room, through);
    qmlx5_cq_expect(pair.a->cq, REQ);
    qmlx5_assert_same(dev, room.addr, data.addr + 901, 56);
    qmlx5_assert_same(dev, room.addr + 56, data.addr + 501, 244);
}

/* Linux's registration QP loads pinned keys and paged ones alike. */
static void test_holes_from_the_registration_qp(QMlx5 *dev)
{
    QMlx5Qp *qp = kernel_qp(dev, MLX5_QP_ST_REG_UMR);
    uint64_t page = qmlx5_guest_alloc(dev, MLX5_PAGE_SIZE);

    /* A paged one starts with those of its pages that are resident. */
    run(qp, with_page(umr(dev, free_key(dev)), page | MLX5_MTT_READ));
    qmlx5_assert_report_says(dev, "key-entry", "32768 bytes have no entry");
    run(qp, umr(dev, free_key(dev)));
    qmlx5_assert_report_says(dev, "key-entry", "65536 bytes have no entry");
}

static void register_tests(void)
{
    qmlx5_add_test("mkey/page-list", test_page_list);
    qmlx5_add_test("mkey/indirect-list", test_indirect_list);
    qmlx5_add_test("mkey/long-lists", test_long_lists);
    qmlx5_add_test("mkey/nesting-is-limited", test_nesting_is_limited);
    qmlx5_add_test("mkey/remote-checks", test_remote_checks);
    qmlx5_add_test("mkey/local-checks", test_local_checks);
    qmlx5_add_test("mkey/refusals", test_refusals);
    qtest_add_func("mkey/umr-registration", test_umr_registration);
    qmlx5_add_test("mkey/remote-invalidation", test_remote_invalidation);
    qmlx5_add_test("mkey/umr-errors", test_umr_errors);
    qmlx5_add_test("mkey/fixed-size-entries", test_fixed_size_entries);
    qmlx5_add_test("mkey/holes-from-the-registration-qp",
                   test_holes_from_the_registration_qp);
}

qmlx5_test_init(register_tests);
