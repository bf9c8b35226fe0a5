/*
 * mlx5emu: the variant CRC of an InfiniBand packet (IBTA volume 1, 7.8.2)
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "hw/rdma/mlx5emu/ibta/lrh.h"

/* x^16 + x^12 + x^3 + x + 1, lowest bit first */
#define POLYNOMIAL  0xd008
#define DEGREE      16
#define SEED        0xffff

static uint16_t table[256];

static void __attribute__((constructor)) fill_table(void)
{
    for (unsigned byte = 0; byte < ARRAY_SIZE(table); byte++) {
        uint16_t crc = byte;

        for (int bit = 0; bit < 8; bit++) {
            crc = crc >> 1 ^ (crc & 1 ? POLYNOMIAL : 0);
        }
        table[byte] = crc;
    }
}

static uint16_t feed(uint16_t crc, uint64_t bits, size_t bytes)
{
    for (; bytes; bytes--, bits >>= 8) {
        crc = crc >> 8 ^ table[(uint8_t)(crc ^ bits)];
    }
    return crc;
}

/* What the words before @word, one for each term, pass on to it */
static uint64_t carried(const uint64_t *word)
{
    return word[12 - DEGREE] ^ word[3 - DEGREE] ^ word[1 - DEGREE] ^
           word[-DEGREE];
}

/*
 * No library has this CRC, and a table is ten times too slow. But the 64th
 * power of the polynomial has the same five terms, a whole word apart. Dividing
 * by that takes four XORs for each word, and leaves 16 words for the table.
 */
uint16_t ib_vcrc(const uint8_t *bytes, size_t len)
{
    QEMU_UNINITIALIZED uint64_t history[DEGREE + NET_MAX_FRAME / 8];
    uint64_t *quotient = history + DEGREE;
    size_t i, words = len / 8;
    uint16_t crc = 0;

    assert(words && len <= NET_MAX_FRAME);
    memset(history, 0, DEGREE * sizeof(*history));
    history[0] = SEED;
    for (i = 0; i + DEGREE < words; i++) {
        quotient[i] = ldq_le_p(bytes + 8 * i) ^ carried(quotient + i);
    }
    for (; i < words; i++) {
        crc = feed(crc, ldq_le_p(bytes + 8 * i) ^ carried(quotient + i), 8);
        quotient[i] = 0;
    }
    for (i *= 8; i < len; i++) {
        crc = feed(crc, bytes[i], 1);
    }
    return ~crc;
}
