/*
 * Two QPs on one port, connected to each other
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "rig.h"
#include <arpa/inet.h>
#include <time.h>

#define QKEY            0x11111111
#define QUEUE_DEPTH     32

Card card;
End requester = { .filler = 0xaa }, responder = { .filler = 0x55 };

static struct ibv_device *find_device(const char *name)
{
    for (struct ibv_device **each = NEED(ibv_get_device_list(NULL)); *each;
         each++) {
        if (!name || !strcmp(name, ibv_get_device_name(*each))) {
            return *each;
        }
    }
    errno = ENODEV;
    set_up_failed(name ?: "the search for a device");
}

static int find_ipv4_gid(void)
{
    for (int index = 0; index < card.port.gid_tbl_len; index++) {
        struct ibv_gid_entry entry;
        struct in6_addr address;

        if (!ibv_query_gid_ex(card.context, PORT, index, &entry, 0) &&
            entry.gid_type == IBV_GID_TYPE_ROCE_V2) {
            memcpy(&address, &entry.gid, sizeof(address));
            if (IN6_IS_ADDR_V4MAPPED(&address)) {
                return index;
            }
        }
    }
    errno = EADDRNOTAVAIL;
    set_up_failed("the search for an IPv4 address on the port");
}

void card_open(const char *name, int gid_index)
{
    card.context = NEED(ibv_open_device(find_device(name)));
    card.pd = NEED(ibv_alloc_pd(card.context));
    DO(ibv_query_device(card.context, &card.device));
    DO(ibv_query_port(card.context, PORT, &card.port));
    if (card.port.state != IBV_PORT_ACTIVE) {
        errno = ENETDOWN;
        set_up_failed("the port");
    }
    card.roce = card.port.link_layer == IBV_LINK_LAYER_ETHERNET;
    if (gid_index < 0) {
        gid_index = card.roce ? find_ipv4_gid() : 0;
    }
    card.self = (struct ibv_ah_attr) {
        .port_num = PORT,
        .dlid = card.port.lid,
        .is_global = card.roce,
        .grh = { .sgid_index = gid_index, .hop_limit = 64 },
    };
    NEED(!ibv_query_gid(card.context, PORT, gid_index, &card.self.grh.dgid));
}

long now_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void end_init(End *end, enum ibv_qp_type type, int cq_entries)
{
    struct ibv_qp_init_attr init = {
        .qp_type = type,
        .sq_sig_all = true,
        .cap = { QUEUE_DEPTH, QUEUE_DEPTH, 1, 1 },
    };

    end->buffer = NEED(aligned_alloc(BUFFER_BYTES, BUFFER_BYTES));
    memset(end->buffer, end->filler, BUFFER_BYTES);
    end->mr = NEED(ibv_reg_mr(card.pd, end->buffer, BUFFER_BYTES, ALL_RIGHTS));
    end->cq = NEED(ibv_create_cq(card.context, cq_entries, NULL, NULL, 0));
    init.send_cq = init.recv_cq = end->cq;
    end->qp = NEED(ibv_create_qp(card.pd, &init));
    end->attr = (struct ibv_qp_attr) {
        .port_num = PORT,
        .qkey = QKEY,
        .qp_access_flags = REMOTE_RIGHTS,
        .ah_attr = card.self,
        .path_mtu = IBV_MTU_1024,
        .max_rd_atomic = 4,
        .max_dest_rd_atomic = 4,
        .min_rnr_timer = 12,
        .rnr_retry = 7,
        .timeout = 14,
        .retry_cnt = 7,
    };
}

/* The attributes that the way into @state needs */
static int mask_of(enum ibv_qp_type type, enum ibv_qp_state state)
{
    bool rc = type == IBV_QPT_RC;

    switch (state) {
    case IBV_QPS_INIT:
        return IBV_QP_PORT | IBV_QP_PKEY_INDEX |
               (rc ? IBV_QP_ACCESS_FLAGS : IBV_QP_QKEY);
    case IBV_QPS_RTR:
        return rc ? IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
                    IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
                    IBV_QP_MIN_RNR_TIMER : 0;
    case IBV_QPS_RTS:
        return IBV_QP_SQ_PSN | (rc ? IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
                                     IBV_QP_RNR_RETRY |
                                     IBV_QP_MAX_QP_RD_ATOMIC : 0);
    default:
        return 0;
    }
}

void end_move(End *end, enum ibv_qp_state state)
{
    end->attr.qp_state = state;
    DO(ibv_modify_qp(end->qp, &end->attr,
                     IBV_QP_STATE | mask_of(end->qp->qp_type, state)));
}

void end_connect(End *end, End *peer)
{
    end->attr.dest_qp_num = peer->qp->qp_num;
    end_move(end, IBV_QPS_INIT);
    end_move(end, IBV_QPS_RTR);
    end_move(end, IBV_QPS_RTS);
}

struct ibv_qp_attr end_query(End *end)
{
    struct ibv_qp_attr attr;

    DO(ibv_query_qp(end->qp, &attr,
                    IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_RQ_PSN,
                    &(struct ibv_qp_init_attr) { 0 }));
    return attr;
}

bool end_poll(End *end, long ms, struct ibv_wc *wc)
{
    long deadline = now_ms() + ms;

    while (ibv_poll_cq(end->cq, 1, wc) < 1) {
        if (now_ms() > deadline) {
            return false;
        }
        usleep(100);
    }
    return true;
}

void end_post_receive(End *end, uint32_t bytes, uint32_t lkey)
{
    struct ibv_sge sge = { (uintptr_t)end->buffer, bytes, lkey };
    struct ibv_recv_wr wr = { .sg_list = &sge, .num_sge = 1 }, *bad;

    DO(ibv_post_recv(end->qp, &wr, &bad));
}

void pair_init(enum ibv_qp_type type)
{
    end_init(&requester, type, 2 * QUEUE_DEPTH);
    end_init(&responder, type, 2 * QUEUE_DEPTH);
}

void pair_connect(void)
{
    end_connect(&requester, &responder);
    end_connect(&responder, &requester);
}

Work work_new(enum ibv_wr_opcode opcode, uint32_t bytes)
{
    Work work = {
        .wr = { .opcode = opcode, .num_sge = 1 },
        .sge = { (uintptr_t)requester.buffer, bytes, requester.mr->lkey },
    };

    if (requester.qp->qp_type == IBV_QPT_UD) {
        work.wr.wr.ud.ah = NEED(ibv_create_ah(card.pd,
                                              &requester.attr.ah_attr));
        work.wr.wr.ud.remote_qpn = responder.qp->qp_num;
        work.wr.wr.ud.remote_qkey = QKEY;
    } else {
        work_aim(&work, (uintptr_t)responder.buffer, responder.mr->rkey);
    }
    return work;
}

void work_aim(Work *work, uint64_t address, uint32_t rkey)
{
    switch (work->wr.opcode) {
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
        work->wr.wr.atomic.remote_addr = address;
        work->wr.wr.atomic.rkey = rkey;
        break;
    case IBV_WR_SEND_WITH_INV:
        work->wr.invalidate_rkey = rkey;
        break;
    default:
        work->wr.wr.rdma.remote_addr = address;
        work->wr.wr.rdma.rkey = rkey;
    }
}

void work_post(Work work)
{
    struct ibv_send_wr *bad;

    work.wr.sg_list = &work.sge;
    DO(ibv_post_send(requester.qp, &work.wr, &bad));
}

void work_do(Work work)
{
    struct ibv_wc wc;

    work_post(work);
    errno = EIO;
    NEED(end_poll(&requester, LONG_MS, &wc) && wc.status == IBV_WC_SUCCESS);
}
