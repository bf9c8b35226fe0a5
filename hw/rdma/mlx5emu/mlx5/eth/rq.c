/*
 * mlx5emu: Ethernet receive queues, and the TIRs that choose among them
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/diag/inject/awkward.h"
#include "hw/rdma/mlx5emu/mlx5/eth/offload.h"
#include "hw/rdma/mlx5emu/mlx5/eth/rq.h"
#include "hw/rdma/mlx5emu/mlx5/eth/rss.h"
#include "hw/rdma/mlx5emu/mlx5/rdma/q-counter.h"

/* How long the port waits for a driver that has run out of buffers */
#define REFILL_LIMIT    (250 * SCALE_MS)
#define REFILL_POLL     (200 * SCALE_US)

/* Where a frame goes in the current WQE */
typedef struct Place {
    uint32_t offset;
    uint32_t strides;
} Place;

static bool is_ready(Mlx5EthRq *rq)
{
    return mlx5_get(rq->context, RQC_STATE) == MLX5_RQC_STATE_RDY;
}

static bool take_wqe(Mlx5EthRq *rq)
{
    if (!rq->holds_wqe) {
        rq->holds_wqe = mlx5_rq_take(&rq->rq, &rq->wqe);
        rq->next_stride = 0;
    }
    return rq->holds_wqe;
}

/* Complete the current WQE, or on a striding RQ the next @strides of it. */
static void complete(Mlx5EthRq *rq, uint8_t *cqe, uint32_t strides,
                     Mlx5Syndrome syndrome)
{
    bool was_ready = is_ready(rq), posted;

    /* A good CQE has the flow tag where an error CQE names the queue. */
    if (syndrome) {
        memset(cqe, 0, CQE_BYTES);
        mlx5_cqe_set_error(cqe, syndrome, true);
        mlx5_set(cqe, CQE_QPN, rq->obj.number);
        strides = rq->strides - rq->next_stride;
    } else {
        mlx5_set(cqe, CQE_OPCODE, MLX5_CQE_RESP_SEND);
    }
    mlx5_cqe_identify(rq->obj.fn, cqe, mlx5_get(rq->context, RQC_USER_INDEX),
                      0);
    if (rq->strides) {
        mlx5_set(cqe, CQE_WQE_ID, rq->wqe.index);
        mlx5_set(cqe, CQE_WQE_COUNTER, rq->next_stride);
        mlx5_set_saturated(cqe, CQE_STRIDES, strides);
        rq->next_stride += strides;
    } else {
        mlx5_set(cqe, CQE_WQE_COUNTER, rq->wqe.index);
    }
    rq->holds_wqe = rq->next_stride < rq->strides;

    /* Drivers work out the WQEs of compressed CQEs by counting. */
    posted = syndrome || mlx5_get(cqe, CQE_FILLER) ||
             (rq->rq.linked && !rq->strides)
             ? mlx5_cq_post(rq->cq, &rq->obj, cqe, false, NULL)
             : mlx5_cq_post_frame(rq->cq, &rq->obj, cqe);

    if (was_ready && (syndrome || !posted)) {
        mlx5_set(rq->context, RQC_STATE, MLX5_RQC_STATE_ERR);
        hca_task_schedule(&rq->task);
        if (!posted) {
            mlx5_event_raise_on_queue(&rq->obj, MLX5_EVENT_TYPE_WQ_CATAS_ERROR);
        }
    }
}

static unsigned stride_shift(Mlx5EthRq *rq)
{
    return MLX5_MPWQE_LOG_STRIDE_SZ_BASE +
           mlx5_get(rq->context, MLX5_WITHIN(RQC_WQ, WQ_LOG_WQE_STRIDE_SIZE));
}

/* A frame never spans two WQEs. A filler CQE gives up the rest of one. */
static NetPortCounter find_place(Mlx5EthRq *rq, size_t len, Place *place)
{
    const uint8_t *wq = mlx5_ptr(rq->context, RQC_WQ);
    unsigned shift = stride_shift(rq);
    unsigned gap = 2 * mlx5_get(wq, WQ_TWO_BYTE_SHIFT_EN);
    uint8_t filler[CQE_BYTES] = { 0 };

    *place = (Place) { 0 };
    if (rq->strides) {
        place->strides = DIV_ROUND_UP(gap + len, BIT(shift));
    }
    if (place->strides > rq->strides) {
        return NET_DROP_RX_TOO_LONG;
    }
    if (is_ready(rq) && rq->holds_wqe &&
        place->strides > rq->strides - rq->next_stride) {
        mlx5_set(filler, CQE_FILLER, 1);
        complete(rq, filler, rq->strides - rq->next_stride, 0);
    }
    if (!is_ready(rq) || !take_wqe(rq)) {
        mlx5_q_count(rq->obj.fn, mlx5_get(rq->context, RQC_COUNTER_SET_ID),
                     QUERY_Q_COUNTER_OUT_OUT_OF_BUFFER);
        return NET_DROP_RX_NO_BUFFER;
    }
    if (rq->strides) {
        place->offset = (rq->next_stride << shift) + gap;
    }
    return 0;
}

static Mlx5Syndrome write_frame(Mlx5EthRq *rq, uint32_t offset,
                                const NetFrame *frame, size_t tag)
{
    Mlx5Sgl sgl = {
        MLX5_SGL_RECEIVE, rq->wqe.segments, rq->wqe.bytes, &rq->obj, rq->pd,
        mlx5_get(rq->context, RQC_RLKY) && mlx5_uid_is_kernels(rq->obj.uid),
    };
    uint8_t *data = (uint8_t *)frame->data;
    size_t first = tag ? ETHERNET_TYPE : 0;

    return mlx5_rq_injected_error(&rq->obj) ?:
           mlx5_sgl_copy(&sgl, offset, data, first) ?:
           mlx5_sgl_copy(&sgl, offset + first, data + first + tag,
                         frame->len - first - tag);
}

static bool has_room(Mlx5EthRq *rq)
{
    unsigned shift = stride_shift(rq);
    uint16_t waiting = (uint16_t)(rq->rq.posted - rq->rq.taken) ?:
                       mlx5_rq_available(&rq->rq);

    rq->is_stocked |= waiting >= rq->rq.entries / 2 && waiting;
    return waiting || (rq->holds_wqe && (rq->strides - rq->next_stride) << shift
                                        > rq->port->mtu);
}

/*
 * Our kind of pause: rather than drop frames, leave them with the port. It is
 * only for queues that their driver has been keeping full.
 */
static void pause_if_dry(Mlx5EthRq *rq)
{
    if (!has_room(rq) && rq->is_stocked && !rq->pauses_until &&
        rq->port->phy.may_send_pause) {
        rq->pauses_until = hca_now() + REFILL_LIMIT;
        net_port_hold_ethernet(rq->port, true);
        hca_task_schedule(&rq->task);
    }
}

/* After a migration, which brings the frames that were left with the port */
void mlx5_eth_rq_resume_pause(Mlx5EthRq *rq)
{
    if (rq->pauses_until) {
        rq->pauses_until = MIN(rq->pauses_until, hca_now() + REFILL_LIMIT);
        net_port_hold_ethernet(rq->port, true);
    }
}

void mlx5_eth_rq_end_pause(Mlx5EthRq *rq)
{
    /* A queue from a refused stream may never have got its port. */
    if (rq->pauses_until && rq->port) {
        rq->pauses_until = 0;
        net_port_hold_ethernet(rq->port, false);
    }
}

static void await_refill(Mlx5EthRq *rq)
{
    rq->is_stocked = is_ready(rq) && hca_now() < rq->pauses_until;
    if (!rq->is_stocked || has_room(rq)) {
        mlx5_eth_rq_end_pause(rq);
    } else {
        hca_task_schedule_by(&rq->task, hca_now() + REFILL_POLL);
    }
}

/* Without cqe_checksum_full, the sum leaves out tags and padding. */
static uint16_t checksum(Mlx5EthRq *rq, const NetFrame *frame,
                         const NetHeaders *h, size_t stripped)
{
    size_t start = ETH_HLEN + stripped, end = frame->len;

    if (h->l3_end && !mlx5_cap(rq->obj.fn, MLX5_ETH_CAP(CQE_CHECKSUM_FULL))) {
        start = h->l3;
        end = h->l3_end;
    }
    return net_ones_sum(frame->data + start, end - start);
}

static void rq_receive(Mlx5EthRq *rq, const NetFrame *frame,
                       const NetHeaders *h, uint8_t *cqe)
{
    bool strip = h->vlan_type == ETH_P_VLAN &&
                 !mlx5_get(rq->context, RQC_VSD) &&
                 mlx5_cap(rq->obj.fn, MLX5_ETH_CAP(VLAN_CAP));
    size_t tag = strip ? NET_VLAN_BYTES : 0, len = frame->len - tag;
    Place place;
    NetPortCounter drop = find_place(rq, len, &place);

    if (drop) {
        net_port_drop(rq->port, drop);
        return;
    }
    mlx5_set(cqe, CQE_BYTE_CNT, len);
    mlx5_set(cqe, CQE_HAS_VLAN, strip);
    mlx5_set(cqe, CQE_VLAN_INFO, strip ? h->vlan_tci : 0);
    mlx5_set(cqe, CQE_CHECK_SUM, checksum(rq, frame, h, tag));
    complete(rq, cqe, place.strides, write_frame(rq, place.offset, frame, tag));
    pause_if_dry(rq);
}

bool mlx5_eth_rq_step(HcaTask *task)
{
    Mlx5EthRq *rq = container_of(task, Mlx5EthRq, task);
    uint8_t cqe[CQE_BYTES];
    bool found;

    if (rq->pauses_until) {
        await_refill(rq);
    }
    if (mlx5_get(rq->context, RQC_STATE) != MLX5_RQC_STATE_ERR ||
        !mlx5_get(rq->context, RQC_FLUSH_IN_ERROR_EN)) {
        return false;
    }
    found = take_wqe(rq);
    if (found) {
        complete(rq, cqe, 0, mlx5_flush_syndrome(&rq->rq.stopped_by_driver));
        mlx5_awkward_slow_flush(rq->obj.fn, task);
    }
    mlx5_flush_poll(&rq->flush_poll, rq->obj.fn, task, found);
    return found;
}

bool mlx5_tir_receive(Mlx5Tir *tir, const NetFrame *frame,
                      const Mlx5Dissection *parsed, uint32_t flow_tag)
{
    unsigned loopback = is_multicast_ether_addr(frame->data)
                        ? MLX5_TIRC_SELF_LB_BLOCK_BLOCK_MULTICAST
                        : MLX5_TIRC_SELF_LB_BLOCK_BLOCK_UNICAST;
    uint8_t cqe[CQE_BYTES] = { 0 };
    Mlx5EthRq *rq = tir->rq ?: tir->rqt->queues[0];
    uint32_t hash;

    /* Despite their name, these bits allow frames from the TIR's own domain. */
    if (tir->domain && frame->sender == tir->domain->number &&
        !(mlx5_get(tir->context, TIRC_SELF_LB_BLOCK) & loopback)) {
        return false;
    }
    /* On a card, a process's own rules need no entry in the kernel's lists. */
    if (mlx5_uid_is_kernels(tir->obj.uid) &&
        !mlx5_vport_admits(rq->port->vport, frame->data)) {
        return false;
    }
    mlx5_set(cqe, CQE_QPN, flow_tag);
    if (mlx5_cap(tir->obj.fn, MLX5_ETH_CAP(CSUM_CAP))) {
        mlx5_offload_describe(cqe, frame->data, parsed,
                              mlx5_get(tir->context, TIRC_TUNNELED_OFFLOAD_EN));
    }
    hash = mlx5_rss_hash(tir->context, frame->data, parsed, cqe);
    rq_receive(tir->rq ?: tir->rqt->queues[hash % tir->rqt->size], frame,
               &parsed->outer, cqe);
    return true;
}
