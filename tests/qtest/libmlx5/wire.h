/*
 * mlx5emu: qtest driver: the other end of the cable
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef LIBMLX5_WIRE_H
#define LIBMLX5_WIRE_H

#include "device.h"

/* One end of a RoCE conversation */
typedef struct QMlx5Address {
    uint8_t gid[16];
    uint8_t mac[6];
    uint16_t vlan;              /* 0 for none */
    bool roce_v1;
} QMlx5Address;

/* The adapter's GID 0, and the test's own address on the wire; both IPv4 */
extern const QMlx5Address qmlx5_local, qmlx5_remote;

void qmlx5_set_gid(QMlx5 *dev, unsigned index, const QMlx5Address *address);

typedef struct QMlx5Frame {
    size_t len;
    uint8_t bytes[16384];
} QMlx5Frame;

void qmlx5_wire_send(QMlx5 *dev, const QMlx5Frame *frame);

/* The next frame that the port has sent, or NULL */
QMlx5Frame *qmlx5_wire_poll(QMlx5 *dev);
QMlx5Frame *qmlx5_wire_wait(QMlx5 *dev);
void qmlx5_wire_expect(QMlx5 *dev, const QMlx5Frame *expected);

/* Send @frame, and wait until the port has counted it under @counter. */
void qmlx5_wire_expect_drop(QMlx5 *dev, const QMlx5Frame *frame,
                            const char *counter);

/* Throw away what the port sends, until it has stopped. */
void qmlx5_wire_drain(QMlx5 *dev);

/* Offsets in an untagged IPv4 frame */
#define QMLX5_IP        14
#define QMLX5_L4        34
#define QMLX5_BTH       42

/*
 * A TCP or UDP packet from @from to @to, with correct checksums. It is IPv6
 * unless the addresses are IPv4.
 */
QMlx5Frame *qmlx5_ip_frame(QMlx5 *dev, const QMlx5Address *from,
                           const QMlx5Address *to, uint8_t protocol,
                           uint16_t source_port, uint16_t dest_port,
                           const void *payload, size_t len);

/* @inner behind an outer IPv4 header and the tunnel's own @header */
QMlx5Frame *qmlx5_tunnel_frame(QMlx5 *dev, uint8_t protocol, const void *header,
                               size_t header_len, const uint8_t *inner,
                               size_t inner_len);
QMlx5Frame *qmlx5_vxlan_frame(QMlx5 *dev, uint16_t port, uint32_t vni,
                              const QMlx5Frame *inner);

/* Check the IP length, the IPv4 checksum and the TCP or UDP checksum. */
void qmlx5_assert_checksums(const QMlx5Frame *frame);

/* The base transport header, and the extensions that tests use most */
MLX5_LAYOUT(BTH, 0xc)
MLX5_FIELD(BTH, OPCODE, 0x0, 8)
MLX5_FIELD(BTH, PAD, 0xa, 2)
MLX5_FIELD(BTH, VERSION, 0xc, 4)
MLX5_FIELD(BTH, PKEY, 0x10, 16)
MLX5_FIELD(BTH, DEST_QP, 0x28, 24)
MLX5_FIELD(BTH, ACK_REQUEST, 0x40, 1)
MLX5_FIELD(BTH, PSN, 0x48, 24)
MLX5_FIELD(BTH, AETH_SYNDROME, 0x60, 8)
MLX5_FIELD(BTH, DETH_QKEY, 0x60, 32)
MLX5_FIELD(BTH, DETH_SOURCE_QP, 0x88, 24)
MLX5_FIELD(BTH, RETH_VA, 0x60, 64)
MLX5_FIELD(BTH, RETH_RKEY, 0xa0, 32)
MLX5_FIELD(BTH, RETH_LENGTH, 0xc0, 32)

/* A RoCE frame for the adapter, whose packet has @len bytes from the BTH on */
#define qmlx5_roce_frame(dev, len, ...) \
    qmlx5_roce_frame_new(dev, len, QMLX5_FIELDS(__VA_ARGS__))
QMlx5Frame *qmlx5_roce_frame_new(QMlx5 *dev, size_t len,
                                 const QMlx5Field *fields);

/* Wait for an IPv4 RoCE frame, check its ICRC, and return its BTH. */
const uint8_t *qmlx5_wire_expect_roce(QMlx5 *dev, uint8_t opcode, uint32_t psn);

#endif
