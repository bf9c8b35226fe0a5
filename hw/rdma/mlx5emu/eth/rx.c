/*
 * mlx5emu: Ethernet receive queues, and the TIRs that choose among them
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "net/checksum.h"
#include "hw/rdma/mlx5emu/check/awkward.h"
#include "hw/rdma/mlx5emu/eth/offload.h"
#include "hw/rdma/mlx5emu/eth/rss.h"
#include "hw/rdma/mlx5emu/eth/rx.h"
#include "hw/rdma/mlx5emu/queue/q-counter.h"

#define ADDRESS_BYTES   (2 * ETH_ALEN)

static void complete(Mlx5EthRq *rq, const Mlx5RecvWqe *wqe, uint8_t *cqe,
                     uint8_t syndrome)
{
    bool was_ready = mlx5_get(rq->context, RQC_STATE) == MLX5_RQC_STATE_RDY;
    bool posted;

    /* A good CQE has the flow tag where an error CQE names the queue. */
    if (syndrome) {
        memset(cqe, 0, CQE_BYTES);
        mlx5_set(cqe, CQE_SYNDROME, syndrome);
        mlx5_set(cqe, CQE_QPN, rq->obj.number);
    }
    mlx5_set(cqe, CQE_OPCODE, syndrome ? MLX5_CQE_RESP_ERR
                                       : MLX5_CQE_RESP_SEND);
    mlx5_cqe_identify(rq->obj.fn, cqe, mlx5_get(rq->context, RQC_USER_INDEX),
                      0);
    mlx5_set(cqe, CQE_WQE_COUNTER, wqe->index);
    posted = mlx5_cq_post(rq->cq, &rq->obj, cqe, false, NULL);

    if (was_ready && (syndrome || !posted)) {
        mlx5_set(rq->context, RQC_STATE, MLX5_RQC_STATE_ERR);
        mlx5_task_schedule(&rq->task);
        if (!posted) {
            mlx5_event_raise_on_queue(&rq->obj, MLX5_EVENT_TYPE_WQ_CATAS_ERROR);
        }
    }
}

static void rq_receive(Mlx5EthRq *rq, const Mlx5Frame *frame,
                       const Mlx5Headers *h, uint8_t *cqe)
{
    bool strip = h->vlan_type == ETH_P_VLAN &&
                 !mlx5_get(rq->context, RQC_VSD) &&
                 mlx5_cap(rq->obj.fn, MLX5_ETH_CAP(VLAN_CAP));
    size_t tag = strip ? MLX5_VLAN_BYTES : 0, len = frame->len - tag;
    uint8_t *after_tag = (uint8_t *)frame->data + tag;
    Mlx5Sgl owner = { .queue = &rq->obj, .pd = rq->pd };
    Mlx5RecvWqe wqe;

    if (mlx5_get(rq->context, RQC_STATE) != MLX5_RQC_STATE_RDY ||
        !mlx5_rq_take(&rq->rq, &wqe)) {
        mlx5_q_count(rq->obj.fn, mlx5_get(rq->context, RQC_COUNTER_SET_ID),
                     QUERY_Q_COUNTER_OUT_OUT_OF_BUFFER);
        mlx5_port_drop(rq->port, MLX5_DROP_RX_NO_BUFFER);
        return;
    }

    if (mlx5_cap(rq->obj.fn, MLX5_ETH_CAP(CSUM_CAP))) {
        mlx5_offload_describe(cqe, frame->data, h);
    }
    mlx5_set(cqe, CQE_BYTE_CNT, len);
    mlx5_set(cqe, CQE_HAS_VLAN, strip);
    mlx5_set(cqe, CQE_VLAN_INFO, strip ? h->vlan_tci : 0);
    mlx5_set(cqe, CQE_CHECK_SUM,
             ~net_raw_checksum(after_tag + ETH_HLEN, len - ETH_HLEN));
    complete(rq, &wqe, cqe,
             mlx5_recv_wqe_write(&wqe, owner, 0, frame->data, ADDRESS_BYTES) ?:
             mlx5_recv_wqe_write(&wqe, owner, ADDRESS_BYTES,
                                 after_tag + ADDRESS_BYTES,
                                 len - ADDRESS_BYTES));
}

bool mlx5_eth_rq_step(Mlx5Task *task)
{
    Mlx5EthRq *rq = container_of(task, Mlx5EthRq, task);
    uint8_t cqe[CQE_BYTES];
    Mlx5RecvWqe wqe;
    bool found;

    if (mlx5_get(rq->context, RQC_STATE) != MLX5_RQC_STATE_ERR ||
        !mlx5_get(rq->context, RQC_FLUSH_IN_ERROR_EN)) {
        return false;
    }
    found = mlx5_rq_take(&rq->rq, &wqe);
    if (found) {
        complete(rq, &wqe, cqe, MLX5_CQE_SYNDROME_WR_FLUSH_ERR);
        mlx5_awkward_slow_flush(rq->obj.fn, task);
    }
    mlx5_flush_poll(&rq->flush_poll, rq->obj.fn, task, found);
    return found;
}

bool mlx5_tir_receive(Mlx5Tir *tir, const Mlx5Frame *frame,
                      const Mlx5Headers *h, uint32_t flow_tag)
{
    unsigned loopback = is_multicast_ether_addr(frame->data)
                        ? MLX5_TIRC_SELF_LB_BLOCK_BLOCK_MULTICAST
                        : MLX5_TIRC_SELF_LB_BLOCK_BLOCK_UNICAST;
    uint8_t cqe[CQE_BYTES] = { 0 };
    uint32_t hash;

    /* Despite their name, these bits allow frames from the TIR's own domain. */
    if (frame->sender == tir->domain->number &&
        !(mlx5_get(tir->context, TIRC_SELF_LB_BLOCK) & loopback)) {
        return false;
    }
    mlx5_set(cqe, CQE_QPN, flow_tag);
    hash = mlx5_rss_hash(tir->context, frame->data, h, cqe);
    rq_receive(tir->rq ?: tir->rqt->queues[hash % tir->rqt->size], frame, h,
               cqe);
    return true;
}
