/*
 * mlx5emu: fuzzer: seeds for UAR writes and their WQEs
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "fixture.h"
#include "record.h"
#include "seeds.h"

#define MESSAGE_BYTES   2500

static const Fixture *const f = &fixture;

static QMlx5Wqe *request(uint8_t opcode, QMlx5Wq *xrc_srq)
{
    QMlx5Wqe *wqe = qmlx5_wqe_new(f->dev, opcode,
                                  QMLX5_FIELDS({ CTRL_IMM, f->window_key }));
    bool atomic = opcode >= MLX5_OPCODE_ATOMIC_CS;

    if (xrc_srq) {
        qmlx5_wqe_add(wqe, XRC_SEG, { XRC_SEG_SRQN, xrc_srq->number });
    }
    if (opcode != MLX5_OPCODE_SEND && opcode != MLX5_OPCODE_SEND_IMM &&
        opcode != MLX5_OPCODE_SEND_INVAL) {
        qmlx5_wqe_add_remote(wqe, f->paged);
    }
    if (atomic) {
        qmlx5_wqe_add(wqe, ATOMIC_SEG, { ATOMIC_SEG_SWAP_ADD, 1 });
    } else {
        qmlx5_wqe_add_data(wqe, slice(f->indirect, MESSAGE_BYTES));
    }
    return qmlx5_wqe_add_data(wqe, slice(f->physical, 8));
}

/* The first four are all that UC has. */
static void requests(QMlx5Qp *qp, size_t count, QMlx5Wq *xrc_srq)
{
    static const uint8_t opcodes[] = {
        MLX5_OPCODE_SEND, MLX5_OPCODE_SEND_IMM, MLX5_OPCODE_RDMA_WRITE,
        MLX5_OPCODE_RDMA_WRITE_IMM, MLX5_OPCODE_RDMA_READ,
        MLX5_OPCODE_ATOMIC_CS, MLX5_OPCODE_ATOMIC_FA, MLX5_OPCODE_SEND_INVAL,
    };

    for (size_t i = 0; i < count; i++) {
        record_send(&qp->sq, 0, request(opcodes[i], xrc_srq));
    }
    record_wait(SCALE_MS, 1);
}

static void reliable(void)
{
    requests(f->rc.a, 8, NULL);
}

static void unreliable(void)
{
    requests(f->uc.a, 4, NULL);
}

static void extended(void)
{
    requests(f->xrc.a, 8, f->xrc_srq);
}

static void unanswered(void)
{
    requests(f->wire_rc, 6, NULL);
    record_wait(NANOSECONDS_PER_SECOND, 6);
}

static void shared_receives(void)
{
    record_receives(f->srq, 3, f->paged);
    record_wait(SCALE_MS, 2);
    record_send(&f->shared.b->sq, 0, request(MLX5_OPCODE_SEND, NULL));
    record_wait(SCALE_MS, 1);
}

static void send_datagram(QMlx5Qp *qp, const QMlx5Address *to, uint32_t qpn,
                          uint32_t qkey)
{
    QMlx5Wqe *wqe = qmlx5_wqe(f->dev, SEND);

    mlx5_set(qmlx5_wqe_add_address(wqe, to, qpn, qkey), AV_GID_INDEX,
             to == &local6);
    record_send(&qp->sq, SEND_BLUE_FLAME,
                qmlx5_wqe_add_data(wqe, slice(f->paged, 256)));
}

static void datagrams(void)
{
    send_datagram(f->ud, &qmlx5_local, f->ud->number, QMLX5_QKEY);
    send_datagram(f->ud, &group, 0xffffff, QMLX5_QKEY);
    send_datagram(f->gsi, &local6, 1, 0x80010000);
}

static void doorbell_styles(void)
{
    static const unsigned styles[] = {
        SEND_BLUE_FLAME, SEND_BLUE_FLAME | SEND_IN_HALVES, SEND_NO_DOORBELL, 0,
    };
    QMlx5Wqe *wqe = qmlx5_wqe(f->dev, SEND, { CTRL_SOLICITED, 1 });

    qmlx5_wqe_add_inline(wqe, "inline data", 11);
    for (int i = 0; i < ARRAY_SIZE(styles); i++) {
        record_send(&f->rc.a->sq, styles[i], wqe);
    }
    record_send(&f->rc.a->sq, 0, qmlx5_wqe(f->dev, NOP, { CTRL_FENCE, 4 }));
    record_wait(SCALE_MS, 1);
}

static QMlx5Wqe *umr(uint32_t key, bool inline_list)
{
    QMlx5Wqe *wqe = qmlx5_wqe(f->dev, UMR, { CTRL_IMM, key });

    qmlx5_wqe_add(wqe, UMR, { UMR_INLINE, inline_list },
                  { UMR_OFFSET_VALID, 1 }, { UMR_XLT_OCTOWORDS, 4 },
                  { UMR_MKEY_MASK, MLX5_MKEY_MASK_FREE | MLX5_MKEY_MASK_LEN |
                                   MLX5_MKEY_MASK_PD | MLX5_MKEY_MASK_RW });
    qmlx5_wqe_add(wqe, MKC, { MKC_LEN, REGION_BYTES }, { MKC_RW, 1 },
                  { MKC_PD, f->dev->pd }, { MKC_START_ADDR, REGION_VA },
                  { MKC_LOG_PAGE_SIZE, MLX5_PAGE_SHIFT });
    return wqe;
}

static void write_through(uint32_t key)
{
    QMlx5Wqe *wqe = qmlx5_wqe(f->dev, RDMA_WRITE);

    qmlx5_wqe_add_remote(wqe, (QMlx5Buffer) { REGION_VA, 0, key });
    record_send(&f->rc.a->sq, SEND_BLUE_FLAME,
                qmlx5_wqe_add_data(wqe, slice(f->physical, 64)));
}

static void register_pages(void)
{
    QMlx5Wqe *wqe = umr(f->free_key, true);

    record_send(&f->umr->sq, SEND_BLUE_FLAME,
                qmlx5_wqe_add_data(umr(f->free_key, false),
                                   slice(f->paged, 64)));
    stq_be_p(qmlx5_wqe_append(wqe, 64, QMLX5_FIELDS()), f->physical.addr);
    record_send(&f->umr->sq, SEND_BLUE_FLAME, wqe);
    write_through(f->free_key);
}

static void bind_window(void)
{
    QMlx5Wqe *wqe = umr(f->window_key, true);

    qmlx5_wqe_append(wqe, 64, QMLX5_FIELDS({ KLM_BCOUNT, REGION_BYTES },
        { KLM_KEY, f->indirect.key }, { KLM_VA, REGION_VA }));
    record_send(&f->rc.b->sq, SEND_BLUE_FLAME, wqe);
    write_through(f->window_key);
}

static void send_headers(uint8_t opcode, const QMlx5Frame *frame)
{
    QMlx5Wqe *wqe = qmlx5_eth_wqe(f->dev, opcode, frame, frame->len,
        QMLX5_FIELDS({ ETH_SEG_MSS, 400 }, { ETH_SEG_CS_FLAGS, 0xf0 }));

    record_send(&f->sq->wq, SEND_BLUE_FLAME,
                qmlx5_wqe_add_data(wqe, slice(f->paged, 1000)));
}

static void send_ethernet(uint8_t opcode, const QMlx5Address *to,
                          uint8_t protocol)
{
    send_headers(opcode, qmlx5_ip_frame(f->dev, to, to, protocol, 1, 2, "", 0));
}

static void ethernet(void)
{
    QMlx5Frame *inner = qmlx5_ip_frame(f->dev, &qmlx5_local, &qmlx5_local,
                                       IPPROTO_TCP, 1, 2, "", 0);
    QMlx5Wqe *many = qmlx5_wqe(f->dev, ENHANCED_MPSW);

    qmlx5_wqe_add(many, ETH_SEG);
    qmlx5_wqe_add_inline(many, inner->bytes, inner->len);
    record_send(&f->sq->wq, SEND_BLUE_FLAME,
                qmlx5_wqe_add_data(many, slice(f->indirect, 200)));
    send_headers(MLX5_OPCODE_LSO, qmlx5_vxlan_frame(f->dev, 4789, 1, inner));
    send_ethernet(MLX5_OPCODE_SEND, &qmlx5_local, IPPROTO_UDP);
    send_ethernet(MLX5_OPCODE_SEND, &group, IPPROTO_TCP);
    send_ethernet(MLX5_OPCODE_LSO, &qmlx5_remote, IPPROTO_TCP);
    send_ethernet(MLX5_OPCODE_LSO, &remote6, IPPROTO_UDP);
}

static void registers_and_records(void)
{
    unsigned uar = f->dev->uar * MLX5_PAGE_SIZE;
    uint32_t eq = f->dev->completions->ring.number << 24;

    record_send(&f->rc.a->sq, SEND_BLUE_FLAME, qmlx5_wqe(f->dev, NOP));
    record_patch(f->small_cq->record, 1);
    record_register(uar + MLX5_CQ_DOORBELL, 8, f->small_cq->ring.number);
    record_register(uar + MLX5_EQ_DOORBELL_UPDATE, 4, eq | 1);
    record_register(uar + MLX5_EQ_DOORBELL_ARM, 4, eq);
    record_patch(f->uc.a->sq.record + 4 * MLX5_SND_DBR, 2);
    record_register(qmlx5_bf_offset(f->dev, 1), 8, f->uc.a->number << 8 | 1);
    record_register_read(MLX5_OFFSET(INIT_SEG_HEALTH_COUNTER));
}

static void congestion(void)
{
    QMlx5Wqe *wqe = qmlx5_wqe(f->dev, SEND);

    record_event(EVENT_STALL);
    record_send(&f->wire_uc->sq, SEND_BLUE_FLAME,
                qmlx5_wqe_add_data(wqe, slice(f->physical, 256 * KiB)));
    record_wait(NANOSECONDS_PER_SECOND, 12);
    record_event(EVENT_FLOW);
}

static void queue_faults(void)
{
    record_fault("cqe-error:queue=%u:skip=1", f->rc.a->number);
    record_fault("cqe-error:queue=%u:direction=receive", f->uc.b->number);
    record_fault("cq-overrun:queue=%u:skip=4", f->cq->ring.number);
    record_fault("interrupt-loss");
    seed_traffic();
    record_fault("doorbell-recovery");
}

static void packet_faults(void)
{
    record_fault("packet-loss:skip=1:times=2");
    record_fault("packet-duplicate:times=3");
    record_fault("packet-delay:ms=1:skip=4");
    record_fault("packet-corrupt:skip=6:offset=50");
    seed_traffic();
}

void seed_traffic(void)
{
    record_receives(f->srq, 1, f->paged);
    record_send(&f->rc.a->sq, 0, request(MLX5_OPCODE_SEND, NULL));
    record_send(&f->rc.a->sq, 0, request(MLX5_OPCODE_RDMA_READ, NULL));
    record_send(&f->uc.a->sq, 0, request(MLX5_OPCODE_RDMA_WRITE_IMM, NULL));
    record_send(&f->xrc.a->sq, 0, request(MLX5_OPCODE_SEND, f->xrc_srq));
    send_datagram(f->ud, &group, 0xffffff, QMLX5_QKEY);
    send_ethernet(MLX5_OPCODE_SEND, &qmlx5_local, IPPROTO_TCP);
    record_packet(&local6, f->wire_busy->number, IB_SEND_LAST, 1, 0, 8);
    record_packet(&local6, f->wire_busy->number, IB_RESPONSE_FIRST, 1, 1,
                  PATH_MTU);
    record_wait(SCALE_MS, 1);
}

void seed_events(void)
{
    record_event(EVENT_LINK_DOWN);
    record_event(EVENT_LINK_UP);
    record_migration(0, 0);
}

Scenario *const uar_seeds[] = {
    reliable, unreliable, extended, unanswered, shared_receives, datagrams,
    doorbell_styles, register_pages, bind_window, ethernet,
    registers_and_records, congestion, queue_faults, packet_faults, seed_events,
    NULL,
};
