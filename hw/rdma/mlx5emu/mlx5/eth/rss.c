/*
 * mlx5emu: receive-side scaling
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "net/checksum.h"
#include "qemu/host-utils.h"
#include "hw/rdma/mlx5emu/descriptors.h"
#include "hw/rdma/mlx5emu/mlx5/eth/offload.h"

#define MAX_ADDRESS_BYTES   16
#define AH_SPI              4
#define SPI_BYTES           4
#define PORT_BYTES          2

/* The selected halves of a source and destination pair */
static size_t select_pair(uint8_t *input, const uint8_t *pair, size_t bytes,
                          bool source, bool destination, bool symmetric)
{
    const uint8_t *from = pair, *to = pair + bytes;
    size_t len = 0;

    /* This is what ethtool calls symmetric-or-xor. */
    symmetric &= source && destination;
    for (size_t i = 0; source && i < bytes; i++) {
        input[len++] = symmetric ? from[i] | to[i] : from[i];
    }
    for (size_t i = 0; destination && i < bytes; i++) {
        input[len++] = symmetric ? from[i] ^ to[i] : to[i];
    }
    return len;
}

static uint32_t hash(const uint8_t *context, uint8_t *input, size_t len)
{
    uint32_t key[MLX5_SIZE(TIRC_RX_HASH_TOEPLITZ_KEY) / sizeof(uint32_t)];
    net_toeplitz_key toeplitz;
    uint32_t result = 0;

    if (mlx5_get(context, TIRC_RX_HASH_FN) == MLX5_RX_HASH_FN_INVERTED_XOR8) {
        return revbit8(mlx5_xor8(input, len));
    }
    mlx5_get_bytes(context, TIRC_RX_HASH_TOEPLITZ_KEY, key);
    net_toeplitz_key_init(&toeplitz, (uint8_t *)key);
    net_toeplitz_add(&result, input, len, &toeplitz);
    return result;
}

/* An IPsec packet has no ports, and its SPI takes their place. */
static size_t select_spi(uint8_t *input, const uint8_t *frame,
                         const NetHeaders *h)
{
    size_t at = h->upper + (h->protocol == IPPROTO_AH ? AH_SPI : 0);

    if (!h->upper || at + SPI_BYTES > h->l3_end ||
        (h->protocol != IPPROTO_ESP && h->protocol != IPPROTO_AH)) {
        return 0;
    }
    memcpy(input, frame + at, SPI_BYTES);
    return SPI_BYTES;
}

uint32_t mlx5_rss_hash(const uint8_t *tir_context, const uint8_t *frame,
                       const Mlx5Dissection *parsed, uint8_t *cqe)
{
    bool inner = parsed->tunnel &&
                 mlx5_get(tir_context, TIRC_TUNNELED_OFFLOAD_EN) &&
                 mlx5_get(tir_context, TIRC_RX_HASH_FIELD_SELECTOR_INNER);
    const NetHeaders *h = inner ? &parsed->inner : &parsed->outer;
    const uint8_t *select =
        mlx5_ptr(tir_context, inner ? TIRC_RX_HASH_FIELD_SELECTOR_INNER
                                    : TIRC_RX_HASH_FIELD_SELECTOR_OUTER);
    unsigned fields = mlx5_get(select, HASH_SELECT_SELECTED_FIELDS);
    bool ipv6 = mlx5_get(select, HASH_SELECT_L3_PROT_TYPE);
    bool udp = mlx5_get(select, HASH_SELECT_L4_PROT_TYPE);
    bool symmetric = mlx5_get(tir_context, TIRC_RX_HASH_SYMMETRIC);
    uint8_t input[2 * (MAX_ADDRESS_BYTES + PORT_BYTES)];
    size_t addresses, ports = 0, spi = 0;
    uint32_t result;

    if (mlx5_get(tir_context, TIRC_RX_HASH_FN) == MLX5_RX_HASH_FN_NONE ||
        h->ip_version != (ipv6 ? 6 : 4)) {
        return 0;
    }
    addresses = select_pair(input, frame + h->addresses, h->address_bytes,
                            fields & MLX5_HASH_FIELD_SEL_SRC_IP,
                            fields & MLX5_HASH_FIELD_SEL_DST_IP, symmetric);
    if (h->l4 && h->protocol == (udp ? IP_PROTO_UDP : IP_PROTO_TCP)) {
        ports = select_pair(input + addresses, frame + h->l4, PORT_BYTES,
                            fields & MLX5_HASH_FIELD_SEL_L4_SPORT,
                            fields & MLX5_HASH_FIELD_SEL_L4_DPORT, symmetric);
    } else if (fields & MLX5_HASH_FIELD_SEL_IPSEC_SPI) {
        spi = select_spi(input + addresses, frame, h);
    }

    result = hash(tir_context, input, addresses + ports + spi);
    mlx5_set(cqe, CQE_RSS_HASH_RESULT, result);
    if (addresses) {
        mlx5_set(cqe, CQE_RSS_IP_TYPE, ipv6 ? CQE_RSS_IPV6 : CQE_RSS_IPV4);
    }
    if (ports) {
        mlx5_set(cqe, CQE_RSS_L4_TYPE, udp ? CQE_RSS_L4_UDP : CQE_RSS_L4_TCP);
    }
    return result;
}
