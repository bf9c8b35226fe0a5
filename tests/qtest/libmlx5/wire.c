/*
 * mlx5emu: qtest driver: the other end of the cable
 *
 * Frames are built and checked here without any of the device's code.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include <poll.h>
#include <zlib.h>
#include "wire.h"

#define ROCE_PORT   4791
#define ICRC_BYTES  4

const QMlx5Address qmlx5_local = {
    { [10] = 0xff, 0xff, 192, 0, 2, 1 }, { 0x52, 0x54, 0, 0x12, 0x34, 0x56 },
};

const QMlx5Address qmlx5_remote = {
    { [10] = 0xff, 0xff, 192, 0, 2, 2 }, { 0x52, 0x54, 0, 0xaa, 0xbb, 0xcc },
};

static bool is_ipv4(const QMlx5Address *address)
{
    return !memcmp(address->gid, qmlx5_local.gid, 12);
}

void qmlx5_set_gid(QMlx5 *dev, unsigned index, const QMlx5Address *address)
{
    QMlx5Cmd *cmd = qmlx5_cmd(dev, SET_ROCE_ADDRESS,
        { SET_ROCE_ADDRESS_IN_ROCE_ADDRESS_INDEX, index });
    uint8_t *entry = mlx5_ptr(cmd->in, SET_ROCE_ADDRESS_IN_ROCE_ADDRESS);

    mlx5_set_bytes(entry, ROCE_ADDR_SOURCE_L3_ADDRESS, address->gid);
    memcpy(mlx5_ptr(entry, ROCE_ADDR_SOURCE_MAC_47_32), address->mac, 6);
    qmlx5_set_fields(entry, QMLX5_FIELDS(
        { ROCE_ADDR_VLAN_VALID, !!address->vlan },
        { ROCE_ADDR_VLAN_ID, address->vlan },
        { ROCE_ADDR_ROCE_VERSION, address->roce_v1 ? MLX5_ROCE_VERSION_1
                                                   : MLX5_ROCE_VERSION_2 },
        { ROCE_ADDR_ROCE_L3_TYPE, !is_ipv4(address) }));
    qmlx5_run(cmd);
}

void qmlx5_wire_send(QMlx5 *dev, const QMlx5Frame *frame)
{
    uint32_t len = cpu_to_be32(frame->len);

    g_assert_cmpint(qemu_write_full(dev->wire, &len, 4), ==, 4);
    g_assert_cmpint(qemu_write_full(dev->wire, frame->bytes, frame->len), ==,
                    frame->len);
}

QMlx5Frame *qmlx5_wire_poll(QMlx5 *dev)
{
    struct pollfd wire = { dev->wire, POLLIN };
    QMlx5Frame *frame;
    uint32_t len;

    if (poll(&wire, 1, 0) != 1) {
        return NULL;
    }
    frame = qmlx5_host_alloc(dev, sizeof(*frame));
    g_assert_cmpint(recv(dev->wire, &len, 4, MSG_WAITALL), ==, 4);
    frame->len = be32_to_cpu(len);
    g_assert_cmpuint(frame->len, <=, sizeof(frame->bytes));
    g_assert_cmpint(recv(dev->wire, frame->bytes, frame->len, MSG_WAITALL), ==,
                    frame->len);
    return frame;
}

void qmlx5_wire_expect(QMlx5 *dev, const QMlx5Frame *expected)
{
    QMlx5Frame *frame = qmlx5_wire_wait(dev);

    g_assert_cmpmem(frame->bytes, frame->len, expected->bytes, expected->len);
}

void qmlx5_wire_expect_drop(QMlx5 *dev, const QMlx5Frame *frame,
                            const char *counter)
{
    uint64_t before = qmlx5_port_counter(dev, counter);

    qmlx5_wire_send(dev, frame);
    QMLX5_WAIT(dev, qmlx5_port_counter(dev, counter) == before + 1);
}

void qmlx5_wire_drain(QMlx5 *dev)
{
    static uint8_t scrap[1 << 20];

    do {
        qmlx5_settle(dev);
    } while (recv(dev->wire, scrap, sizeof(scrap), MSG_DONTWAIT) > 0);
}

QMlx5Frame *qmlx5_wire_wait(QMlx5 *dev)
{
    QMlx5Frame *frame;

    QMLX5_WAIT(dev, (frame = qmlx5_wire_poll(dev)));
    return frame;
}

static uint16_t checksum(uint32_t sum, const uint8_t *bytes, size_t len)
{
    for (size_t i = 0; i < len; i++) {
        sum += i % 2 ? bytes[i] : bytes[i] << 8;
    }
    while (sum >> 16) {
        sum = (sum >> 16) + (sum & 0xffff);
    }
    return ~sum;
}

/* Over the addresses, the protocol, the length and the packet */
static uint16_t l4_checksum(const uint8_t *ip, size_t len)
{
    bool ipv4 = ip[0] >> 4 == 4;
    size_t header = ipv4 ? 20 : 40, addresses = ipv4 ? 12 : 8;

    return checksum(ip[ipv4 ? 9 : 6] + len - header, ip + addresses,
                    len - addresses);
}

QMlx5Frame *qmlx5_ip_frame(QMlx5 *dev, const QMlx5Address *from,
                           const QMlx5Address *to, uint8_t protocol,
                           uint16_t source_port, uint16_t dest_port,
                           const void *payload, size_t len)
{
    QMlx5Frame *frame = qmlx5_host_alloc(dev, sizeof(*frame));
    bool ipv4 = is_ipv4(to), udp = protocol == IPPROTO_UDP;
    uint8_t *ip = frame->bytes + QMLX5_IP + (to->vlan ? 4 : 0);
    uint8_t *l4 = ip + (ipv4 ? 20 : 40), *end = l4 + (udp ? 8 : 20) + len;

    memcpy(frame->bytes, to->mac, 6);
    memcpy(frame->bytes + 6, from->mac, 6);
    stl_be_p(frame->bytes + 12, 0x81000000 | to->vlan);
    stl_be_p(ip - 2, ipv4 ? 0x08004500 : 0x86dd6000);
    if (ipv4) {
        stw_be_p(ip + 2, end - ip);
        stw_be_p(ip + 8, 64 << 8 | protocol);
        memcpy(ip + 12, from->gid + 12, 4);
        memcpy(ip + 16, to->gid + 12, 4);
        stw_be_p(ip + 10, checksum(0, ip, 20));
    } else {
        stl_be_p(ip + 4, (end - l4) << 16 | protocol << 8 | 64);
        memcpy(ip + 8, from->gid, 16);
        memcpy(ip + 24, to->gid, 16);
    }

    stw_be_p(l4, source_port);
    stw_be_p(l4 + 2, dest_port);
    if (udp) {
        stw_be_p(l4 + 4, end - l4);
    } else {
        l4[12] = 5 << 4;
    }
    memcpy(end - len, payload, len);
    stw_be_p(l4 + (udp ? 6 : 16), l4_checksum(ip, end - ip));
    frame->len = end - frame->bytes;
    return frame;
}

QMlx5Frame *qmlx5_tunnel_frame(QMlx5 *dev, uint8_t protocol, const void *header,
                               size_t header_len, const uint8_t *inner,
                               size_t inner_len)
{
    QMlx5Frame *frame = qmlx5_ip_frame(dev, &qmlx5_local, &qmlx5_remote,
                                       IPPROTO_UDP, 0, 0, "", 0);
    uint8_t *ip = frame->bytes + QMLX5_IP;

    memcpy(frame->bytes + QMLX5_L4, header, header_len);
    memcpy(frame->bytes + QMLX5_L4 + header_len, inner, inner_len);
    frame->len = QMLX5_L4 + header_len + inner_len;
    stw_be_p(ip + 2, frame->len - QMLX5_IP);
    stl_be_p(ip + 8, 64 << 24 | protocol << 16);
    stw_be_p(ip + 10, checksum(0, ip, 20));
    return frame;
}

QMlx5Frame *qmlx5_vxlan_frame(QMlx5 *dev, uint16_t port, uint32_t vni,
                              const QMlx5Frame *inner)
{
    uint8_t header[16] = { [8] = 0x08 };

    stw_be_p(header + 2, port);
    stw_be_p(header + 4, sizeof(header) + inner->len);
    stl_be_p(header + 12, vni << 8);
    return qmlx5_tunnel_frame(dev, IPPROTO_UDP, header, sizeof(header),
                              inner->bytes, inner->len);
}

void qmlx5_assert_checksums(const QMlx5Frame *frame)
{
    const uint8_t *ip = frame->bytes + QMLX5_IP;
    size_t len = frame->len - QMLX5_IP;

    if (ip[0] >> 4 == 4) {
        g_assert_cmpuint(lduw_be_p(ip + 2), ==, len);
        g_assert_cmphex(checksum(0, ip, 20), ==, 0);
    } else {
        g_assert_cmpuint(lduw_be_p(ip + 4), ==, len - 40);
    }
    g_assert_cmphex(l4_checksum(ip, len), ==, 0);
}

static uint32_t icrc(const QMlx5Frame *frame)
{
    static const uint8_t variant[] = {
        QMLX5_IP + 1, QMLX5_IP + 8, QMLX5_IP + 10, QMLX5_IP + 11,
        QMLX5_L4 + 6, QMLX5_L4 + 7, QMLX5_BTH + 4,
    };
    QMlx5Frame masked = *frame;

    memset(masked.bytes, 0xff, QMLX5_IP);
    for (int i = 0; i < ARRAY_SIZE(variant); i++) {
        masked.bytes[variant[i]] = 0xff;
    }
    return crc32(0, masked.bytes + QMLX5_IP - 8,
                 masked.len - (QMLX5_IP - 8) - ICRC_BYTES);
}

QMlx5Frame *qmlx5_roce_frame_new(QMlx5 *dev, size_t len,
                                 const QMlx5Field *fields)
{
    g_autofree uint8_t *packet = g_malloc0(len + 64);
    QMlx5Frame *frame;

    mlx5_set(packet, BTH_PKEY, 0xffff);
    qmlx5_set_fields(packet, fields);
    frame = qmlx5_ip_frame(dev, &qmlx5_remote, &qmlx5_local, IPPROTO_UDP,
                           0xc000, ROCE_PORT, packet, len + ICRC_BYTES);
    stl_le_p(frame->bytes + frame->len - ICRC_BYTES, icrc(frame));
    return frame;
}

const uint8_t *qmlx5_wire_expect_roce(QMlx5 *dev, uint8_t opcode, uint32_t psn)
{
    QMlx5Frame *frame = qmlx5_wire_wait(dev);
    const uint8_t *bth = frame->bytes + QMLX5_BTH;

    frame->len = QMLX5_IP + lduw_be_p(frame->bytes + QMLX5_IP + 2);
    g_assert_cmpuint(lduw_be_p(frame->bytes + QMLX5_L4 + 2), ==, ROCE_PORT);
    g_assert_cmphex((uint32_t)ldl_le_p(frame->bytes + frame->len - ICRC_BYTES),
                    ==, icrc(frame));
    qmlx5_assert_field(bth, BTH_OPCODE, opcode);
    qmlx5_assert_field(bth, BTH_PSN, psn);
    return bth;
}
