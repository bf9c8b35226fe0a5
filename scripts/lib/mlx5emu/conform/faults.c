/*
 * Cases of one faulty request on an RC QP, and all that it leaves behind
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "observe.h"

#define SHORT_REGION    2048
#define INLINE_FLAG     0x80000000

typedef enum Key {
    GOOD,
    UNKNOWN,
    FREED,
    SHORT,
    READ_ONLY,
    OF_OTHER_PD,
    WINDOW_OF_FREED,
} Key;

typedef struct Fault {
    enum ibv_wr_opcode opcode;
    uint32_t bytes;
    Key local, remote, receive;
    uint32_t offset;
    uint32_t receive_bytes;     /* 0 posts no receive */
    void (*adjust)(void);       /* before the QPs are connected */
} Fault;

static struct ibv_mr *region(End *end, struct ibv_pd *pd, size_t bytes,
                             int rights)
{
    return NEED(ibv_reg_mr(pd, end->buffer, bytes, rights));
}

static uint32_t window_on(struct ibv_mr *mr)
{
    struct ibv_mw *window = ibv_alloc_mw(card.pd, IBV_MW_TYPE_1);
    struct ibv_mw_bind bind = {
        .send_flags = IBV_SEND_SIGNALED,
        .bind_info = { mr, (uintptr_t)mr->addr, mr->length, REMOTE_RIGHTS },
    };
    struct ibv_wc wc;

    require(window, "memory windows");
    DO(ibv_bind_mw(responder.qp, window, &bind));
    NEED(end_poll(&responder, LONG_MS, &wc) && wc.status == IBV_WC_SUCCESS);
    return window->rkey;
}

/* On mlx5, the local and the remote key of a region are the same. */
static uint32_t key_for(End *end, Key kind)
{
    struct ibv_mr *mr;
    uint32_t key;

    switch (kind) {
    case GOOD:
        return end->mr->lkey;
    case UNKNOWN:
        return UNKNOWN_KEY;
    case SHORT:
        return region(end, card.pd, SHORT_REGION, ALL_RIGHTS)->lkey;
    case READ_ONLY:
        return region(end, card.pd, BUFFER_BYTES, IBV_ACCESS_REMOTE_READ)->lkey;
    case OF_OTHER_PD:
        return region(end, NEED(ibv_alloc_pd(card.context)), BUFFER_BYTES,
                      ALL_RIGHTS)->lkey;
    default:
        mr = region(end, card.pd, BUFFER_BYTES, ALL_RIGHTS);
        key = kind == FREED ? mr->lkey : window_on(mr);
        DO(ibv_dereg_mr(mr));
        return key;
    }
}

static void note_landed(void)
{
    int bytes = 0;

    for (int i = 0; i < BUFFER_BYTES; i++) {
        bytes += responder.buffer[i] != responder.filler;
    }
    note("landed", "%d bytes", bytes);
}

static void run_fault(const Case *self)
{
    const Fault *fault = self->data;
    bool told = false;
    Work work;

    require(fault->opcode != IBV_WR_ATOMIC_FETCH_AND_ADD ||
            card.device.atomic_cap != IBV_ATOMIC_NONE, "atomics");
    pair_init(IBV_QPT_RC);
    if (fault->adjust) {
        fault->adjust();
    }
    pair_connect();
    work = work_new(fault->opcode, fault->bytes);
    work.sge.lkey = key_for(&requester, fault->local);
    work_aim(&work, (uintptr_t)responder.buffer + fault->offset,
             key_for(&responder, fault->remote));
    if (fault->receive_bytes) {
        end_post_receive(&responder, fault->receive_bytes,
                         key_for(&responder, fault->receive));
    }

    start_watching();
    work_post(work);
    note_completion("send", &requester, LONG_MS);
    if (fault->receive_bytes) {
        told = note_completion("receive", &responder, SHORT_MS);
    }
    note_state("requester", &requester);
    note_state("responder", &responder);
    /* A QP does not fail without a word. */
    note_event("event", told || end_query(&responder).qp_state != IBV_QPS_ERR
                        ? SHORT_MS : LONG_MS);
    note_qp_log("log", &responder);
    note_landed();
    note_counters();
}

static void allow_only_reads(void)
{
    responder.attr.qp_access_flags = IBV_ACCESS_REMOTE_READ;
}

static void send_larger_packets(void)
{
    responder.attr.path_mtu = IBV_MTU_512;
}

static void never_wait_for_a_receive(void)
{
    requester.attr.rnr_retry = 0;
}

static void give_up_soon(void)
{
    requester.attr.retry_cnt = 1;
}

#define FAULT(name, opcode, ...) \
    { name, run_fault, &(const Fault) { IBV_WR_ ## opcode, __VA_ARGS__ } }

const Case fault_cases[] = {
    FAULT("gather_unknown_key", RDMA_WRITE, 64, .local = UNKNOWN),
    FAULT("gather_past_region", RDMA_WRITE, 4096, .local = SHORT),
    FAULT("gather_looks_inline", RDMA_WRITE, INLINE_FLAG | 64),
    FAULT("read_into_read_only", RDMA_READ, 64, .local = READ_ONLY),
    FAULT("read_both_keys_unknown", RDMA_READ, 4096, UNKNOWN, UNKNOWN),
    FAULT("read_other_pd", RDMA_READ, 64, .remote = OF_OTHER_PD),
    FAULT("read_window_of_freed", RDMA_READ, 64, .remote = WINDOW_OF_FREED),
    FAULT("write_unknown_key", RDMA_WRITE, 64, .remote = UNKNOWN),
    FAULT("write_freed_key", RDMA_WRITE, 64, .remote = FREED),
    FAULT("write_other_pd", RDMA_WRITE, 64, .remote = OF_OTHER_PD),
    FAULT("write_read_only", RDMA_WRITE, 64, .remote = READ_ONLY),
    FAULT("write_past_region", RDMA_WRITE, 4096, .remote = SHORT),
    FAULT("write_astride_region", RDMA_WRITE, 64, .remote = SHORT,
          .offset = SHORT_REGION - 32),
    FAULT("write_qp_forbids", RDMA_WRITE, 64, .adjust = allow_only_reads),
    FAULT("write_larger_mtu", RDMA_WRITE, 4096, .adjust = send_larger_packets),
    FAULT("immediate_unknown_key", RDMA_WRITE_WITH_IMM, 64, .remote = UNKNOWN,
          .receive_bytes = 64),
    FAULT("immediate_long_unknown_key", RDMA_WRITE_WITH_IMM, 4096,
          .remote = UNKNOWN, .receive_bytes = 64),
    FAULT("atomic_misaligned", ATOMIC_FETCH_AND_ADD, 8, .offset = 1),
    FAULT("atomic_qp_forbids", ATOMIC_FETCH_AND_ADD, 8,
          .adjust = allow_only_reads),
    FAULT("atomic_odd_buffer", ATOMIC_FETCH_AND_ADD, 9),
    FAULT("receive_too_short", SEND, 64, .receive_bytes = 16),
    FAULT("receive_unknown_key", SEND, 64, .receive = UNKNOWN,
          .receive_bytes = 64),
    FAULT("receive_read_only", SEND, 64, .receive = READ_ONLY,
          .receive_bytes = 64),
    FAULT("receive_past_region", SEND, SHORT_REGION, .receive = SHORT,
          .receive_bytes = 4096),
    FAULT("receive_missing", SEND, 64, .adjust = never_wait_for_a_receive),
    FAULT("invalidate_unknown_key", SEND_WITH_INV, 64, .remote = UNKNOWN,
          .receive_bytes = 64, .adjust = give_up_soon),
    { }
};
