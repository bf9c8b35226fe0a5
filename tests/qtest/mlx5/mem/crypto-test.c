/*
 * mlx5emu: keys that encrypt
 *
 * The ciphertexts, of which the tests have CRCs, and the wrapped keys are those
 * of OpenSSL 3.0.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include <zlib.h>
#include "libmlx5/mlx5.h"

#define CX7         "model=connectx7"
#define WRAPPING    CX7 ",import-kek=000102030405060708090a0b0c0d0e0f," \
                    "credential=1111111111111111111111111111111111111111" \
                    "1111111111111111111111111111111111111111"

enum { UNIT_512 = 1, UNIT_520, UNIT_4096, UNIT_4048 = 6 };

typedef struct Vector {
    unsigned key_bytes;
    unsigned unit;
    uint32_t len;
    uint32_t crc;
} Vector;

/* Byte N of the key is N, and of the data N % 251. The tweak is 2^64 - 1. */
static const Vector vectors[] = {
    { 32, UNIT_512, 2048, 0xea83be3b },
    { 64, UNIT_4096, 8192 + 32, 0x49d46ce0 },
    { 32, UNIT_520, 5 * 520, 0x07c22e8d },
    { 64, UNIT_4048, 4048 + 21, 0xad9b2cd3 },
};

static uint32_t counting_dek(QMlx5 *dev, size_t len)
{
    uint8_t key[64];

    for (int i = 0; i < sizeof(key); i++) {
        key[i] = i;
    }
    return qmlx5_create(qmlx5_dek_cmd(dev, key, len,
                                      { DEK_KEY_SIZE, len == sizeof(key) }));
}

static QMlx5Buffer plaintext(QMlx5 *dev, uint32_t len)
{
    QMlx5Buffer buffer = qmlx5_buffer(dev, len, 0);
    g_autofree uint8_t *bytes = g_malloc(len);

    for (int i = 0; i < len; i++) {
        bytes[i] = i % 251;
    }
    qtest_bufwrite(dev->qts, buffer.addr, bytes, len);
    return buffer;
}

static uint32_t crc_at(QMlx5 *dev, uint64_t addr, size_t len)
{
    g_autofree uint8_t *bytes = g_malloc(len);

    qtest_bufread(dev->qts, addr, bytes, len);
    return crc32(0, bytes, len);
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

static QMlx5Buffer through(QMlx5Qp *qp, QMlx5Buffer memory, uint32_t dek,
                           unsigned unit, unsigned order)
{
    QMlx5Buffer wire = { 0, memory.len, qmlx5_crypto_key_new(qp->dev) };

    run(qp, qmlx5_wqe_add_crypto(qmlx5_signing_wqe(qp->dev, wire.key, memory),
                                 dek, { CRYPTO_BSF_DATA_UNIT, unit },
                                 { CRYPTO_BSF_TWEAK_LOW, UINT64_MAX },
                                 { CRYPTO_BSF_ORDER, order }));
    return wire;
}

/* Each of the four ways between memory and the wire */
static void check_vector(QMlx5 *dev, const Vector *vector, uint32_t dek)
{
    QMlx5Qp *qp = qmlx5_pair_new(dev, RC).a;
    QMlx5Buffer plain = plaintext(dev, vector->len), rooms[4];

    for (int i = 0; i < ARRAY_SIZE(rooms); i++) {
        rooms[i] = qmlx5_buffer(dev, vector->len, 0);
    }
    write_to(qp, through(qp, plain, dek, vector->unit, MLX5_ENCRYPTED_RAW_WIRE),
             rooms[0]);
    g_assert_cmphex(crc_at(dev, rooms[0].addr, plain.len), ==, vector->crc);
    write_to(qp, rooms[0],
             through(qp, rooms[1], dek, vector->unit, MLX5_ENCRYPTED_RAW_WIRE));
    qmlx5_assert_same(dev, rooms[1].addr, plain.addr, plain.len);

    write_to(qp, plain, through(qp, rooms[2], dek, vector->unit,
                                MLX5_ENCRYPTED_RAW_MEMORY));
    g_assert_cmphex(crc_at(dev, rooms[2].addr, plain.len), ==, vector->crc);
    write_to(qp, through(qp, rooms[2], dek, vector->unit,
                         MLX5_ENCRYPTED_RAW_MEMORY), rooms[3]);
    qmlx5_assert_same(dev, rooms[3].addr, plain.addr, plain.len);
}

static void test_vectors(void)
{
    QMlx5 *dev = qmlx5_start(CX7);

    for (int i = 0; i < ARRAY_SIZE(vectors); i++) {
        check_vector(dev, &vectors[i], counting_dek(dev, vectors[i].key_bytes));
    }
    qmlx5_stop(dev);
}

static QMlx5Buffer part(QMlx5Buffer buffer, uint32_t from, uint32_t to)
{
    return (QMlx5Buffer) { buffer.addr + from, to - from, buffer.key };
}

static void test_cut_within_a_block(void)
{
    const Vector *vector = &vectors[2];
    QMlx5 *dev = qmlx5_start(CX7);
    QMlx5Qp *qp = qmlx5_pair_new(dev, RC).a;
    QMlx5Buffer plain = plaintext(dev, vector->len);
    QMlx5Buffer room = qmlx5_buffer(dev, plain.len, 0);
    QMlx5Buffer wire = through(qp, room, counting_dek(dev, 32), UNIT_520,
                               MLX5_ENCRYPTED_RAW_MEMORY);

    write_to(qp, part(plain, 0, 515), part(wire, 0, 515));
    qmlx5_migrate(dev);
    write_to(qp, part(plain, 515, plain.len), part(wire, 515, plain.len));
    g_assert_cmphex(crc_at(dev, room.addr, room.len), ==, vector->crc);

    write_to(qp, part(plain, 0, 100), part(wire, 0, 100));
    for (int i = 0; i < 20; i++) {
        qtest_clock_step(dev->qts, NANOSECONDS_PER_SECOND);
        qmlx5_settle(dev);
    }
    qmlx5_assert_report_says(dev, "key-crypto", "4 bytes at offset 96");
    qmlx5_stop(dev);
}

/* Blocks of 512 bytes get a CRC on the wire, of their ciphertext. */
static void test_signed_ciphertext(void)
{
    QMlx5 *dev = qmlx5_start(CX7);
    QMlx5Qp *qp = qmlx5_pair_new(dev, RC).a;
    QMlx5Buffer plain = plaintext(dev, vectors[0].len);
    QMlx5Buffer raw = qmlx5_buffer(dev, plain.len / 512 * 516, 0);
    QMlx5Buffer wire = { 0, raw.len, qmlx5_crypto_key_new(dev) };
    uint32_t whole = 0;

    run(qp, qmlx5_wqe_add_crypto(
        qmlx5_signing_wqe(dev, wire.key, plain, { BSF_WIRE_BLOCK, UNIT_512 },
                          { BSF_WIRE_PSV, qmlx5_psv_new(dev) },
                          { BSF_WIRE_FORMAT, MLX5_BFS_CRC32 }),
        counting_dek(dev, 32), { CRYPTO_BSF_TWEAK_LOW, UINT64_MAX },
        { CRYPTO_BSF_ORDER, MLX5_ENCRYPTED_RAW_WIRE }));
    write_to(qp, wire, raw);
    for (uint64_t at = raw.addr; at < raw.addr + raw.len; at += 516) {
        uint32_t crc = crc_at(dev, at, 512);

        /* The first block's seed is the PSV's. */
        if (at != raw.addr) {
            g_assert_cmphex(qmlx5_read_be(dev->qts, at + 512, 4), ==, crc);
        }
        whole = crc32_combine(whole, crc, 512);
    }
    g_assert_cmphex(whole, ==, vectors[0].crc);
    qmlx5_stop(dev);
}

static void assert_unusable(QMlx5 *dev, uint32_t dek, const char *words)
{
    QMlx5Qp *qp = qmlx5_pair_new(dev, RC).a;
    QMlx5Buffer room = qmlx5_buffer(dev, 512, 0);

    qmlx5_post_write(qp, through(qp, plaintext(dev, 512), dek, UNIT_512,
                                 MLX5_ENCRYPTED_RAW_WIRE), room);
    qmlx5_cq_expect_error(qp->cq, REQ, LOCAL_PROT_ERR);
    qmlx5_assert_report_says(dev, "wqe-key", words);
    qmlx5_assert_zero(dev, room);
}

static void test_bad_deks(void)
{
    static const char key[] = "a key of 32 bytes, and its tag: 12345678";
    QMlx5 *dev = qmlx5_start(CX7);
    uint32_t tagged = qmlx5_create(qmlx5_dek_cmd(dev, key, sizeof(key),
                                                 { DEK_HAS_KEYTAG, 1 },
                                                 { DEK_OPAQUE, 77 }));
    const uint8_t *told = GENERAL_OBJECT_OUT_BYTES +
        qmlx5_run(qmlx5_object_cmd(dev, QUERY, DEK, tagged));

    qmlx5_assert_field(told, DEK_OPAQUE, 77);
    g_assert_cmpuint(*mlx5_ptr(told, DEK_KEY), ==, 0);
    assert_unusable(dev, tagged, "another key tag");
    assert_unusable(dev, qmlx5_create(qmlx5_dek_cmd(
        dev, key, 32, { DEK_PD, qmlx5_new(dev, ALLOC_PD) })), "not in its PD");
    qmlx5_stop(dev);
}

static void log_in(QMlx5 *dev, const char *credential)
{
    QMlx5Cmd *cmd = qmlx5_object_cmd(dev, CREATE, CRYPTO_LOGIN, 0);

    mlx5_set_bytes(cmd->in + GENERAL_OBJECT_IN_BYTES, CRYPTO_LOGIN_CREDENTIAL,
                   (const uint8_t *)credential);
    qmlx5_run(cmd);
}

static void test_wrapped_keys(void)
{
    static const char credential[] =
        "\x9f\x09\x1a\xd1\xfb\x99\xd0\xec\x6e\x35\xc8\x8e\xa6\x5a\x35\x86"
        "\x99\xbd\xaa\x56\x49\x4c\x40\x48\x61\x19\x3f\xf0\x63\x2c\x59\xf8"
        "\xbf\x9e\x1c\xba\x06\xdc\x30\x81\x04\x54\xfa\x2a\x80\x18\xff\xfc";
    static const char other_credential[] =
        "\xd7\x08\xf6\x9a\x3a\x81\xab\xf3\xb5\x3f\x67\x73\x6d\x18\xc0\xaa"
        "\x99\xfb\xf7\x94\x41\x5a\x34\x72\xd6\xb4\xe4\xc4\xfd\x1c\x5b\xae"
        "\x92\xa9\x7e\xe0\x03\x26\x38\xca\xbc\x23\x91\x24\x1b\xb5\xf0\x8f";
    static const char key[] =
        "\x0e\x78\x08\xf5\x06\xf2\xc3\xe7\xaa\x6e\xda\xd7\x93\xac\x44\x95"
        "\xb0\x93\xeb\x48\x2e\x5c\x7c\xa9\xc1\x70\xc9\xfa\xa0\x7d\xc0\xcb"
        "\xbb\x87\x51\x2e\x19\xfd\x40\x92";
    QMlx5 *dev = qmlx5_start(WRAPPING);

    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "key-crypto");
    qmlx5_run(qmlx5_dek_cmd(dev, key, sizeof(key)));
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "key-crypto");
    log_in(dev, other_credential);
    log_in(dev, credential);
    qmlx5_migrate(dev);

    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "key-crypto");
    counting_dek(dev, 32);
    check_vector(dev, &vectors[0],
                 qmlx5_create(qmlx5_dek_cmd(dev, key, sizeof(key))));
    qmlx5_stop(dev);
}

static void register_tests(void)
{
    qtest_add_func("/crypto/vectors", test_vectors);
    qtest_add_func("/crypto/cut-within-a-block", test_cut_within_a_block);
    qtest_add_func("/crypto/signed-ciphertext", test_signed_ciphertext);
    qtest_add_func("/crypto/bad-deks", test_bad_deks);
    qtest_add_func("/crypto/wrapped-keys", test_wrapped_keys);
}

qmlx5_test_init(register_tests)
