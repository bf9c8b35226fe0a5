/*
 * mlx5emu: interleaved keys, and keys whose blocks are signed
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include <zlib.h>
#include "libmlx5/mlx5.h"

#define BLOCK       512
#define BLOCKS      5
#define BLOCK_512   1
#define DIF_SIZE    8

/* The T10 CRC of 512 bytes of 0xff */
#define GUARD_OF_ONES   0xe6a1

enum { ON_THE_WIRE, IN_MEMORY };

/* A UMR that has DIFs follow the blocks of @memory, or those on the wire */
static QMlx5Wqe *dif_wqe(QMlx5 *dev, uint32_t key, QMlx5Buffer memory,
                         bool in_memory, unsigned block)
{
    Mlx5Field dif = in_memory ? BSF_MEMORY_DIF : BSF_WIRE_DIF;

    return qmlx5_signing_wqe(dev, key, memory,
        { in_memory ? BSF_MEMORY_BLOCK : BSF_WIRE_BLOCK, block },
        { in_memory ? BSF_MEMORY_PSV : BSF_WIRE_PSV, qmlx5_psv_new(dev) },
        { MLX5_WITHIN(dif, DIF_VALID), 1 },
        { MLX5_WITHIN(dif, DIF_GUARD_TYPE), MLX5_DIF_CRC },
        { MLX5_WITHIN(dif, DIF_APP_TAG), 0x1234 },
        { MLX5_WITHIN(dif, DIF_APP_MASK), 0xffff },
        { MLX5_WITHIN(dif, DIF_REF_TAG), 10 },
        { MLX5_WITHIN(dif, DIF_COUNTS_BLOCKS), 1 }, { BSF_CHECK_MASK, 0xff });
}

static void run(QMlx5Qp *qp, QMlx5Wqe *wqe)
{
    qmlx5_sq_post(&qp->sq, wqe);
    qmlx5_cq_expect(qp->cq, REQ);
}

static void write_to(QMlx5Qp *qp, QMlx5Buffer from, QMlx5Buffer to)
{
    qmlx5_post_write(qp, from, to);
    qmlx5_cq_expect(qp->cq, REQ);
}

static QMlx5Buffer ones(QMlx5 *dev)
{
    QMlx5Buffer data = qmlx5_buffer(dev, BLOCKS * BLOCK, 0);

    qtest_memset(dev->qts, data.addr, 0xff, data.len);
    return data;
}

static void assert_difs(QMlx5 *dev, QMlx5Buffer blocks)
{
    for (int i = 0; i < BLOCKS; i++) {
        uint64_t at = blocks.addr + i * (BLOCK + DIF_SIZE) + BLOCK;

        g_assert_cmphex(qtest_readq(dev->qts, at - 8), ==, UINT64_MAX);
        g_assert_cmphex(qmlx5_read_be(dev->qts, at, 8), ==,
                        (uint64_t)GUARD_OF_ONES << 48 | 0x1234ull << 32 |
                        (10 + i));
    }
}

static void test_dif_on_the_wire(QMlx5 *dev)
{
    QMlx5Pair pair = qmlx5_pair_new(dev, RC);
    QMlx5Buffer raw = qmlx5_buffer(dev, BLOCKS * (BLOCK + DIF_SIZE), 0);
    QMlx5Buffer data = ones(dev), back = qmlx5_buffer(dev, data.len, 0);
    QMlx5Buffer wire = { 0, raw.len, qmlx5_signable_key_new(dev) };

    run(pair.a, dif_wqe(dev, wire.key, data, ON_THE_WIRE, BLOCK_512));
    qmlx5_migrate(dev);
    write_to(pair.a, wire, raw);
    assert_difs(dev, raw);

    run(pair.a, dif_wqe(dev, wire.key, back, ON_THE_WIRE, BLOCK_512));
    write_to(pair.a, raw, wire);
    qmlx5_assert_same(dev, data.addr, back.addr, data.len);
    qmlx5_cq_assert_empty(pair.b->cq);
}

static void test_dif_in_memory(QMlx5 *dev)
{
    QMlx5Pair pair = qmlx5_pair_new(dev, RC);
    QMlx5Buffer stored = qmlx5_buffer(dev, BLOCKS * (BLOCK + DIF_SIZE), 0);
    QMlx5Buffer data = ones(dev);
    QMlx5Buffer wire = { 0, data.len, qmlx5_signable_key_new(dev) };
    const uint8_t *cqe;

    run(pair.a, dif_wqe(dev, wire.key, stored, IN_MEMORY, BLOCK_512));
    write_to(pair.a, data, wire);
    assert_difs(dev, stored);

    /* Only the first of two errors is told. */
    qtest_writeb(dev->qts, stored.addr + 2 * (BLOCK + DIF_SIZE), 0);
    qtest_writeb(dev->qts, stored.addr + 4 * (BLOCK + DIF_SIZE), 0);
    qmlx5_post_write(pair.a, wire, data);
    cqe = qmlx5_cq_expect(pair.a->cq, SIG_ERR);
    qmlx5_assert_field(cqe, SIG_CQE_MKEY, wire.key);
    qmlx5_assert_field(cqe, SIG_CQE_BAD_GUARD, 1);
    qmlx5_assert_field(cqe, SIG_CQE_BAD_REF_TAG, 0);
    qmlx5_assert_field(cqe, SIG_CQE_ERR_OFFSET, 2 * (BLOCK + DIF_SIZE));
    qmlx5_cq_expect(pair.a->cq, REQ);
}

static void test_crc32(QMlx5 *dev)
{
    QMlx5Pair pair = qmlx5_pair_new(dev, RC);
    QMlx5Buffer data = qmlx5_buffer(dev, 2 * BLOCK, 1);
    QMlx5Buffer raw = qmlx5_buffer(dev, 2 * (BLOCK + 4), 0);
    QMlx5Buffer wire = { 0, raw.len, qmlx5_signable_key_new(dev) };
    QMlx5Wqe *seed = qmlx5_wqe(dev, SET_PSV);
    uint32_t psv = qmlx5_psv_new(dev);
    uint8_t bytes[2][BLOCK + 4];

    qmlx5_wqe_add(seed, PSV_SEG, { PSV_SEG_PSV, psv },
                  { PSV_SEG_TRANSIENT_SIG, UINT32_MAX });
    run(pair.a, seed);
    run(pair.a, qmlx5_signing_wqe(dev, wire.key, data, { BSF_WIRE_PSV, psv },
                                  { BSF_WIRE_BLOCK, BLOCK_512 },
                                  { BSF_WIRE_FORMAT, MLX5_BFS_CRC32 }));
    write_to(pair.a, wire, raw);
    qtest_memread(dev->qts, raw.addr, bytes, sizeof(bytes));
    for (int i = 0; i < 2; i++) {
        g_assert_cmphex((uint32_t)ldl_be_p(bytes[i] + BLOCK), ==,
                        crc32(0, bytes[i], BLOCK));
    }
}

static void test_bad_signatures(QMlx5 *dev)
{
    QMlx5Qp *first = qmlx5_pair_new(dev, RC).a;
    QMlx5Qp *second = qmlx5_pair_new(dev, RC).a;
    QMlx5Wqe *seed = qmlx5_wqe(dev, SET_PSV);

    qmlx5_sq_post(&first->sq, dif_wqe(dev, qmlx5_signable_key_new(dev),
                                      ones(dev), ON_THE_WIRE, 9));
    qmlx5_cq_expect_error(first->cq, REQ, MW_BIND_ERR);
    qmlx5_assert_report_says(dev, "key-signature", "blocks of none");

    qmlx5_wqe_add(seed, PSV_SEG, { PSV_SEG_PSV, 0x99 });
    qmlx5_sq_post(&second->sq, seed);
    qmlx5_cq_expect_error(second->cq, REQ, LOCAL_PROT_ERR);
    qmlx5_assert_report_says(dev, "key-signature", "psv 0x99");
}

static void test_interleaved_key(QMlx5 *dev)
{
    QMlx5Pair pair = qmlx5_pair_new(dev, RC);
    QMlx5Buffer a = qmlx5_buffer(dev, 3000, 1), b = qmlx5_buffer(dev, 24, 2);
    QMlx5Buffer room = qmlx5_buffer(dev, 3 * 908, 0), mixed = { 0, room.len };
    uint8_t list[3][REPEAT_BYTES] = { 0 };

    qmlx5_set_fields(list[0], QMLX5_FIELDS({ REPEAT_OP, MLX5_REPEAT_OP },
        { REPEAT_BCOUNT_PER_CYCLE, 908 }, { REPEAT_REPEAT_COUNT, 3 },
        { REPEAT_NUM_ENTRIES, 2 }));
    qmlx5_set_fields(list[1], QMLX5_FIELDS({ REPEAT_ENTRY_KEY, a.key },
        { REPEAT_ENTRY_VA, a.addr }, { REPEAT_ENTRY_BCOUNT, 900 },
        { REPEAT_ENTRY_STRIDE, 1000 }));
    qmlx5_set_fields(list[2], QMLX5_FIELDS({ REPEAT_ENTRY_KEY, b.key },
        { REPEAT_ENTRY_VA, b.addr }, { REPEAT_ENTRY_BCOUNT, 8 },
        { REPEAT_ENTRY_STRIDE, 8 }));
    mixed.key = qmlx5_key_create(dev, list, sizeof(list), QMLX5_FIELDS(
        { MKC_ACCESS_MODE_1_0, MLX5_MKC_ACCESS_MODE_KLMS },
        { MKC_LEN, mixed.len }));
    write_to(pair.a, mixed, room);
    for (int i = 0; i < 3; i++) {
        qmlx5_assert_same(dev, room.addr + i * 908, a.addr + i * 1000, 900);
        qmlx5_assert_same(dev, room.addr + i * 908 + 900, b.addr + i * 8, 8);
    }
}

static void register_tests(void)
{
    qmlx5_add_test("signature/dif-on-the-wire", test_dif_on_the_wire);
    qmlx5_add_test("signature/dif-in-memory", test_dif_in_memory);
    qmlx5_add_test("signature/crc32", test_crc32);
    qmlx5_add_test("signature/bad-signatures", test_bad_signatures);
    qmlx5_add_test("signature/interleaved-key", test_interleaved_key);
}

qmlx5_test_init(register_tests);
