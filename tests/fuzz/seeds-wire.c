/*
 * mlx5emu: fuzzer: seeds for received frames
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "fixture.h"
#include "record.h"
#include "seeds.h"

#define VA          (REGION_VA >> 32)   /* its high word; the low one is 0 */
#define KEY         (f->indirect.key)
#define RNR_NAK     0x21000000
#define SEQ_NAK     0x60000000
#define ACCESS_NAK  0x62000000

#define to_qp(qp, ...)  record_packet(&qmlx5_local, (qp)->number, __VA_ARGS__)
#define to_busy(...) \
    record_packet(&local6, f->wire_busy->number, __VA_ARGS__)

static const Fixture *const f = &fixture;

static void sends(void)
{
    to_qp(f->wire_rc, IB_SEND_FIRST, 0, 0, PATH_MTU);
    to_qp(f->wire_rc, IB_SEND_MIDDLE, 1, 0, PATH_MTU);
    to_qp(f->wire_rc, IB_SEND_LAST_IMM, 2, 1, 8);
    to_qp(f->wire_rc, IB_SEND_ONLY_INV, 3, 1, 8, f->window_key);
    record_wait(SCALE_MS, 2);

    /* The seeds are of use only if the adapter believes their frames. */
    g_assert_cmpuint(qmlx5_qp_query(f->wire_rc, QPC_NEXT_RCV_PSN), ==, 4);
}

static void writes(void)
{
    to_qp(f->wire_rc, IB_WRITE_FIRST, 0, 4, PATH_MTU, VA, 0, KEY, PATH_MTU + 8);
    to_qp(f->wire_rc, IB_WRITE_LAST, 1, 0, 8);
    to_qp(f->wire_rc, IB_WRITE_ONLY_IMM, 2, 5, 8, VA, 0, KEY, 8);
}

static void fetches(void)
{
    for (int repeat = 0; repeat < 2; repeat++) {
        to_qp(f->wire_rc, IB_READ, 0, 4, 0, VA, 0, KEY, 3 * PATH_MTU);
        to_qp(f->wire_rc, IB_FETCH_ADD, 3, 7, 0, VA, 0, KEY, 0, 1);
        to_qp(f->wire_rc, IB_COMPARE_SWAP, 4, 7, 0, VA, 0, KEY, 0, 1);
    }
}

static void congested_read(void)
{
    record_event(EVENT_STALL);
    to_qp(f->wire_rc, IB_READ, 0, 4, 0, 0, f->physical.addr, f->physical.key,
          256 * PATH_MTU);
    to_qp(f->wire_rc, IB_SEND_ONLY, 256, 0, 8);
    record_event(EVENT_FLOW);
}

static void responses(void)
{
    to_busy(IB_ACK, 0, 1, 0);
    to_busy(IB_RESPONSE_FIRST, 1, 1, PATH_MTU);
    to_busy(IB_RESPONSE_MIDDLE, 2, 0, PATH_MTU);
    to_busy(IB_RESPONSE_LAST, 3, 1, PATH_MTU);
    to_busy(IB_ATOMIC_ACK, 4, 3, 0);
    to_busy(IB_SEND_LAST, 1, 0, 8);
}

static void refusals(void)
{
    to_busy(IB_ACK, 0, 1, 0, RNR_NAK);
    record_wait(SCALE_MS, 1);
    to_busy(IB_ACK, 1, 1, 0, SEQ_NAK);
    record_wait(NANOSECONDS_PER_SECOND, 1);
    to_busy(IB_ACK, 1, 1, 0, ACCESS_NAK);
}

static void unreliable(void)
{
    to_qp(f->wire_uc, IB_UC | IB_SEND_FIRST, 0, 0, PATH_MTU);
    to_qp(f->wire_uc, IB_UC | IB_SEND_LAST, 1, 0, 8);
    to_qp(f->wire_uc, IB_UC | IB_WRITE_ONLY, 5, 4, 8, VA, 0, KEY, 8);
}

static void extended(void)
{
    uint32_t srq = f->xrc_srq->number;

    to_qp(f->wire_xrc, IB_XRC | IB_SEND_FIRST, 0, 1, PATH_MTU, srq);
    to_qp(f->wire_xrc, IB_XRC | IB_SEND_LAST, 1, 1, 8, srq);
    to_qp(f->wire_xrc, IB_XRC | IB_READ, 2, 5, 0, srq, VA, 0, KEY, 8);
    record_receives(f->xrc_srq, 1, f->physical);
}

static void datagrams(void)
{
    to_qp(f->ud, IB_UD | IB_SEND_ONLY_IMM, 0, 3, 64, QMLX5_QKEY, 5);
    record_packet(&group, 0xffffff, IB_UD | IB_SEND_ONLY, 0, 2, 64, QMLX5_QKEY);
    record_packet(&local6, 1, IB_UD | IB_SEND_ONLY, 0, 2, 256, 0x80010000, 1);
}

static void version_1(void)
{
    QMlx5Frame frame = { 86, {
        2, [5] = 1, [12] = 0x89, 0x15, 0x60, [20] = 0x1b,
        [38] = 0xfe, 0x80, [53] = 1,
    } };

    qmlx5_set_fields(frame.bytes + 54, QMLX5_FIELDS(
        { BTH_OPCODE, IB_UD | IB_SEND_ONLY }, { BTH_PKEY, 0xffff },
        { BTH_DEST_QP, f->ud->number }, { BTH_DETH_QKEY, QMLX5_QKEY }));
    record_frame(&frame, 1);
}

static void notifications(void)
{
    QMlx5Frame *marked = qmlx5_roce_frame(f->dev, BTH_BYTES,
        { BTH_OPCODE, IB_UC | IB_SEND_ONLY },
        { BTH_DEST_QP, f->wire_uc->number });

    to_qp(f->wire_rc, 0x81, 0, 4, 0);
    record_packet(&qmlx5_local, 0x4242, 0x81, 0, 4, 0);
    marked->bytes[QMLX5_IP + 1] = 3;
    record_frame(marked, 2);
    record_send(&f->wire_rc->sq, 0,
                qmlx5_wqe_add_data(qmlx5_wqe(f->dev, SEND), f->physical));
    record_migration(0, 0);
    writes();
    record_wait(SCALE_MS, 1);
}

static void ethernet(void)
{
    static const uint8_t payload[32];

    for (int i = 0; i < 4; i++) {
        const QMlx5Address *to = i & 1 ? &local6 : &qmlx5_local;

        record_frame(qmlx5_ip_frame(f->dev, to, to,
                                    i & 2 ? IPPROTO_UDP : IPPROTO_TCP, 1000, 80,
                                    payload, sizeof(payload)), 1);
    }
}

static void tunnels(void)
{
    static const uint8_t gre[12] = { 0xa0, 0, 0x65, 0x58 };
    QMlx5Frame *inner = qmlx5_ip_frame(f->dev, &remote6, &local6, IPPROTO_TCP,
                                       1, 2, "", 0);

    record_frame(qmlx5_vxlan_frame(f->dev, 4789, 1, inner), 12);
    record_frame(qmlx5_tunnel_frame(f->dev, IPPROTO_GRE, gre, sizeof(gre),
                                    inner->bytes, inner->len), 1);
    record_frame(qmlx5_tunnel_frame(f->dev, IPPROTO_IPV6, "", 0,
                                    inner->bytes + 18, inner->len - 18), 1);
    record_wait(SCALE_MS, 1);
}

static void mac_control(void)
{
    record_frame(&(QMlx5Frame) { 60, { [12] = 0x88, 8, 0, 1, 0xff } }, 1);
    writes();
    record_frame(&(QMlx5Frame) {
        60, { [12] = 0x88, 8, 0xff, 0xfe, 0x52, 0x54, 0, 1, 0x08 } }, 1);
    record_wait(SCALE_MS, 1);
}

static void faults(void)
{
    record_fault("packet-duplicate:direction=receive");
    record_fault("packet-delay:ms=1:skip=2");
    record_fault("cqe-error:queue=%u", f->wire_rc->number);
    writes();
    record_wait(SCALE_MS, 2);
}

Scenario *const wire_seeds[] = {
    sends, writes, fetches, congested_read, responses, refusals, unreliable,
    extended, datagrams, ethernet, tunnels, mac_control, faults, seed_events,
    version_1, notifications, NULL,
};
