/*
 * mlx5emu: a correct verbs program that checks all that it gets back
 *
 * The mutation run has it tell whether an edit to a driver changes the result.
 * Its rings are small, so that each kind of WQE comes to lie across their ends.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <infiniband/verbs.h>

#define PORT        1
#define GID_INDEX   3
#define QKEY        0x1234
#define DEPTH       8
#define PIECES      3
#define MAX_INLINE  160
#define ROUNDS      48
#define GRH_BYTES   40
#define SLOT_BYTES  6000
#define PATIENCE_S  5
#define REMOTE      (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | \
                     IBV_ACCESS_REMOTE_ATOMIC)

#define REQUIRE(condition) require(condition, __func__, "not " #condition)

typedef struct End {
    struct ibv_qp *qp;
    struct ibv_cq_ex *cq;
    struct ibv_mr *mr;
    uint8_t (*slots)[SLOT_BYTES];
} End;

static struct ibv_context *context;
static struct ibv_pd *pd;
static struct ibv_comp_channel *channel;
static struct ibv_ah_attr address;
static struct ibv_ah *ah;
static struct ibv_srq *srq;
static End a, b;

/* All is done twice: the second time through ibv_wr_*() and ibv_*_poll(). */
static bool extended;

/* Whose completion or event is awaited */
static End *awaited;

/* Completions that were left only by giving up would draw a note. */
static void drain(End *end)
{
    struct ibv_wc wcs[2 * DEPTH];

    if (end->cq && end != awaited) {
        ibv_poll_cq(ibv_cq_ex_to_cq(end->cq), 2 * DEPTH, wcs);
    }
}

static void require(bool condition, const char *function, const char *text)
{
    if (!condition) {
        printf("%s: %s\n", awaited ? "waited in vain" : function, text);
        fflush(stdout);
        drain(&a);
        drain(&b);
        exit(1);
    }
}

static void open_end(End *end, enum ibv_qp_type type, bool signal_all)
{
    struct ibv_cq_init_attr_ex cq = {
        .cqe = 2 * DEPTH - 1,
        .channel = channel,
        .wc_flags = IBV_WC_STANDARD_FLAGS,
    };
    struct ibv_qp_init_attr_ex qp = {
        .cap = { DEPTH, DEPTH, PIECES, PIECES, MAX_INLINE },
        .qp_type = type,
        .sq_sig_all = signal_all,
        .srq = srq,
        .comp_mask = IBV_QP_INIT_ATTR_PD |
                     (extended ? IBV_QP_INIT_ATTR_SEND_OPS_FLAGS : 0),
        .pd = pd,
        .send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM,
    };

    if (type == IBV_QPT_RC) {
        qp.send_ops_flags |=
            IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_READ |
            IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP | IBV_QP_EX_WITH_BIND_MW |
            IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD | IBV_QP_EX_WITH_LOCAL_INV;
    }
    end->slots = calloc(DEPTH, SLOT_BYTES);
    end->mr = ibv_reg_mr(pd, end->slots, DEPTH * SLOT_BYTES,
                         IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND | REMOTE);
    REQUIRE(end->mr);
    end->cq = ibv_create_cq_ex(context, &cq);
    REQUIRE(end->cq);
    qp.send_cq = qp.recv_cq = ibv_cq_ex_to_cq(end->cq);
    end->qp = ibv_create_qp_ex(context, &qp);
    REQUIRE(end->qp);
}

static void connect_end(End *end, End *peer)
{
    bool rc = end->qp->qp_type == IBV_QPT_RC;
    struct ibv_qp_attr attr = {
        .port_num = PORT, .qp_access_flags = REMOTE, .qkey = QKEY,
        .ah_attr = address, .path_mtu = IBV_MTU_1024,
        .dest_qp_num = peer->qp->qp_num,
        .rq_psn = 1000 * peer->qp->qp_num, .sq_psn = 1000 * end->qp->qp_num,
        .max_rd_atomic = 4, .max_dest_rd_atomic = 4, .min_rnr_timer = 12,
        .timeout = 14, .retry_cnt = 7, .rnr_retry = 7,
    };
    const int masks[] = {
        [IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT |
                         (rc ? IBV_QP_ACCESS_FLAGS : IBV_QP_QKEY),
        [IBV_QPS_RTR] = !rc ? 0 : IBV_QP_AV | IBV_QP_PATH_MTU |
                        IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                        IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
        [IBV_QPS_RTS] = IBV_QP_SQ_PSN |
                        (!rc ? 0 : IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
                         IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC),
    };

    for (int state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++) {
        attr.qp_state = state;
        REQUIRE(!ibv_modify_qp(end->qp, &attr, IBV_QP_STATE | masks[state]));
    }
}

static void open_pair(enum ibv_qp_type type, bool signal_all)
{
    open_end(&a, type, signal_all);
    open_end(&b, type, signal_all);
    connect_end(&a, &b);
    connect_end(&b, &a);
}

static void close_end(End *end)
{
    REQUIRE(!ibv_destroy_qp(end->qp));
    REQUIRE(!ibv_destroy_cq(ibv_cq_ex_to_cq(end->cq)));
    REQUIRE(!ibv_dereg_mr(end->mr));
    free(end->slots);
    *end = (End) { 0 };
}

static void close_pair(void)
{
    close_end(&a);
    close_end(&b);
}

static bool poll_once(struct ibv_cq_ex *cq, struct ibv_wc *wc)
{
    if (!extended) {
        return ibv_poll_cq(ibv_cq_ex_to_cq(cq), 1, wc) > 0;
    }
    if (ibv_start_poll(cq, &(struct ibv_poll_cq_attr) { 0 })) {
        return false;
    }
    *wc = (struct ibv_wc) { .wr_id = cq->wr_id, .status = cq->status };
    if (!cq->status) {
        wc->opcode = ibv_wc_read_opcode(cq);
        wc->byte_len = ibv_wc_read_byte_len(cq);
        wc->imm_data = ibv_wc_read_imm_data(cq);
        wc->qp_num = ibv_wc_read_qp_num(cq);
        wc->src_qp = ibv_wc_read_src_qp(cq);
    }
    ibv_end_poll(cq);
    return true;
}

static struct ibv_wc expect(End *end, uint64_t id, enum ibv_wc_opcode opcode)
{
    time_t deadline = time(NULL) + PATIENCE_S;
    struct ibv_wc wc;

    awaited = end;
    while (!poll_once(end->cq, &wc)) {
        require(time(NULL) <= deadline, __func__, "for a completion");
        usleep(2000);
    }
    awaited = NULL;
    REQUIRE(wc.status == IBV_WC_SUCCESS);
    REQUIRE(wc.wr_id == id);
    REQUIRE(wc.opcode == opcode);
    REQUIRE(wc.qp_num == end->qp->qp_num);
    return wc;
}

static void build(struct ibv_qp_ex *qp, const struct ibv_send_wr *wr)
{
    struct ibv_data_buf buffers[PIECES];

    qp->wr_id = wr->wr_id;
    qp->wr_flags = wr->send_flags;
    switch (wr->opcode) {
    case IBV_WR_BIND_MW:
        return ibv_wr_bind_mw(qp, wr->bind_mw.mw, wr->bind_mw.rkey,
                              &wr->bind_mw.bind_info);
    case IBV_WR_LOCAL_INV:
        return ibv_wr_local_inv(qp, wr->invalidate_rkey);
    case IBV_WR_RDMA_WRITE:
        ibv_wr_rdma_write(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr);
        break;
    case IBV_WR_RDMA_READ:
        ibv_wr_rdma_read(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr);
        break;
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
        ibv_wr_atomic_fetch_add(qp, wr->wr.atomic.rkey,
                                wr->wr.atomic.remote_addr,
                                wr->wr.atomic.compare_add);
        break;
    case IBV_WR_ATOMIC_CMP_AND_SWP:
        ibv_wr_atomic_cmp_swp(qp, wr->wr.atomic.rkey, wr->wr.atomic.remote_addr,
                              wr->wr.atomic.compare_add, wr->wr.atomic.swap);
        break;
    case IBV_WR_SEND_WITH_IMM:
        ibv_wr_send_imm(qp, wr->imm_data);
        break;
    default:
        ibv_wr_send(qp);
    }
    if (qp->qp_base.qp_type == IBV_QPT_UD) {
        ibv_wr_set_ud_addr(qp, wr->wr.ud.ah, wr->wr.ud.remote_qpn,
                           wr->wr.ud.remote_qkey);
    }
    for (int i = 0; i < wr->num_sge; i++) {
        buffers[i].addr = (void *)wr->sg_list[i].addr;
        buffers[i].length = wr->sg_list[i].length;
    }
    if (wr->send_flags & IBV_SEND_INLINE) {
        ibv_wr_set_inline_data_list(qp, wr->num_sge, buffers);
    } else if (wr->num_sge == 1) {
        ibv_wr_set_sge(qp, wr->sg_list->lkey, wr->sg_list->addr,
                       wr->sg_list->length);
    } else {
        ibv_wr_set_sge_list(qp, wr->num_sge, wr->sg_list);
    }
}

static void post(struct ibv_send_wr *wr)
{
    struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(a.qp);

    if (!extended) {
        REQUIRE(!ibv_post_send(a.qp, wr, &wr));
        return;
    }
    ibv_wr_start(qp);
    for (; wr; wr = wr->next) {
        build(qp, wr);
    }
    REQUIRE(!ibv_wr_complete(qp));
}

static void fill(uint8_t *slot)
{
    for (int i = 0; i < SLOT_BYTES; i++) {
        slot[i] = rand();
    }
}

/* Cut the start of a slot into a list of @count pieces. */
static void cut(struct ibv_sge *list, int count, End *end, int slot, int bytes)
{
    for (int i = 0; i < count; i++) {
        int from = bytes * i / count, to = bytes * (i + 1) / count;

        list[i] = (struct ibv_sge) {
            (uintptr_t)end->slots[slot] + from, to - from, end->mr->lkey,
        };
    }
}

/* A signalled request on a's slot @slot, which is also its id */
static struct ibv_send_wr *request(enum ibv_wr_opcode opcode, int slot,
                                   int bytes, int pieces)
{
    static struct ibv_send_wr requests[DEPTH];
    static struct ibv_sge lists[DEPTH][PIECES];
    struct ibv_send_wr *wr = &requests[slot];

    cut(lists[slot], pieces, &a, slot, bytes);
    *wr = (struct ibv_send_wr) {
        .wr_id = slot, .opcode = opcode, .send_flags = IBV_SEND_SIGNALED,
        .sg_list = lists[slot], .num_sge = pieces, .imm_data = rand(),
        .wr.rdma = { (uintptr_t)b.slots[slot], b.mr->rkey },
    };
    if (a.qp->qp_type == IBV_QPT_UD) {
        wr->wr.ud.ah = ah;
        wr->wr.ud.remote_qpn = b.qp->qp_num;
        wr->wr.ud.remote_qkey = QKEY;
    }
    return wr;
}

/* Post a chain of receives for b's slots from @first on. */
static void post_receives(int first, int count, int bytes, int pieces)
{
    struct ibv_recv_wr chain[DEPTH], *refused;
    struct ibv_sge lists[DEPTH][PIECES];

    for (int i = 0; i < count; i++) {
        cut(lists[i], pieces, &b, first + i, bytes);
        chain[i] = (struct ibv_recv_wr) {
            first + i, i + 1 < count ? &chain[i + 1] : NULL, lists[i], pieces,
        };
    }
    REQUIRE(!(srq ? ibv_post_srq_recv(srq, chain, &refused)
                  : ibv_post_recv(b.qp, chain, &refused)));
}

static int some_size(int round)
{
    static const int sizes[] = { 8, 30, 60, 100, MAX_INLINE, 1000, 5000 };

    return sizes[round % (sizeof(sizes) / sizeof(*sizes))];
}

/* Chains of one to three, of which only the last is signalled */
static void messages(enum ibv_qp_type type)
{
    int grh = type == IBV_QPT_UD ? GRH_BYTES : 0;

    open_pair(type, false);
    for (int round = 0; round < ROUNDS; round++) {
        int count = 1 + rand() % 3, first = rand() % (DEPTH - count + 1);
        int bytes = grh ? some_size(round) % 1024 : some_size(round);
        struct ibv_send_wr *chain = NULL;

        post_receives(first, count, grh + bytes, 1 + rand() % PIECES);
        for (int slot = first + count - 1; slot >= first; slot--) {
            struct ibv_send_wr *wr = request(
                round % 2 ? IBV_WR_SEND : IBV_WR_SEND_WITH_IMM, slot, bytes,
                1 + rand() % PIECES);

            fill(a.slots[slot]);
            wr->send_flags = chain ? 0 : IBV_SEND_SIGNALED;
            if (bytes <= MAX_INLINE && rand() % 2) {
                wr->send_flags |= IBV_SEND_INLINE;
            }
            wr->next = chain;
            chain = wr;
        }
        post(chain);
        expect(&a, first + count - 1, IBV_WC_SEND);
        for (; chain; chain = chain->next) {
            struct ibv_wc wc = expect(&b, chain->wr_id, IBV_WC_RECV);

            REQUIRE(wc.byte_len == grh + bytes);
            REQUIRE(round % 2 || wc.imm_data == chain->imm_data);
            REQUIRE(!grh || wc.src_qp == a.qp->qp_num);
            REQUIRE(!memcmp(b.slots[wc.wr_id] + grh, a.slots[wc.wr_id], bytes));
        }
    }
    close_pair();
}

static void shared_messages(void)
{
    srq = ibv_create_srq(pd, &(struct ibv_srq_init_attr) {
        .attr = { DEPTH, PIECES },
    });
    REQUIRE(srq);
    messages(IBV_QPT_RC);
    REQUIRE(!ibv_destroy_srq(srq));
    srq = NULL;
}

static void transfer(enum ibv_wr_opcode opcode, int round, uint32_t rkey)
{
    int slot = round % DEPTH, bytes = some_size(round);
    struct ibv_send_wr *wr = request(opcode, slot, bytes, 1 + rand() % PIECES);

    fill(a.slots[slot]);
    wr->wr.rdma.rkey = rkey;
    post(wr);
    expect(&a, slot, opcode == IBV_WR_RDMA_READ ? IBV_WC_RDMA_READ
                                                : IBV_WC_RDMA_WRITE);
    REQUIRE(!memcmp(a.slots[slot], b.slots[slot], bytes));
}

static void atomic(enum ibv_wr_opcode opcode)
{
    struct ibv_send_wr *wr = request(opcode, 0, sizeof(uint64_t), 1);
    uint64_t *target = (void *)b.slots[0], before = *target, operand = rand();
    bool adds = opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;

    wr->wr.atomic.remote_addr = (uintptr_t)target;
    wr->wr.atomic.rkey = b.mr->rkey;
    wr->wr.atomic.compare_add = adds ? operand : before;
    wr->wr.atomic.swap = operand;
    post(wr);
    expect(&a, 0, adds ? IBV_WC_FETCH_ADD : IBV_WC_COMP_SWAP);
    REQUIRE(*(uint64_t *)a.slots[0] == before);
    REQUIRE(*target == (adds ? before + operand : operand));
}

/* Write to slot 1 what a read is just fetching from slot 0. */
static void forward(void)
{
    struct ibv_send_wr *fetch = request(IBV_WR_RDMA_READ, 0, SLOT_BYTES, 1);
    struct ibv_send_wr *store = request(IBV_WR_RDMA_WRITE, 1, SLOT_BYTES, 1);

    fill(b.slots[0]);
    fetch->next = store;
    store->sg_list = fetch->sg_list;
    store->send_flags |= IBV_SEND_FENCE;
    post(fetch);
    expect(&a, 0, IBV_WC_RDMA_READ);
    expect(&a, 1, IBV_WC_RDMA_WRITE);
    REQUIRE(!memcmp(b.slots[0], b.slots[1], SLOT_BYTES));
}

/* With every request signalled, small results come back within their CQEs. */
static void one_sided(bool signal_all)
{
    open_pair(IBV_QPT_RC, signal_all);
    for (int round = 0; round < ROUNDS / 2; round++) {
        transfer(IBV_WR_RDMA_WRITE, round, b.mr->rkey);
        transfer(IBV_WR_RDMA_READ, round, b.mr->rkey);
        atomic(round % 2 ? IBV_WR_ATOMIC_FETCH_AND_ADD
                         : IBV_WR_ATOMIC_CMP_AND_SWP);
        forward();
    }
    close_pair();
}

/* Such a window serves only the QP that has bound it, so a talks to itself. */
static void windows(void)
{
    struct ibv_mw *window = ibv_alloc_mw(pd, IBV_MW_TYPE_2);

    REQUIRE(window);
    open_end(&a, IBV_QPT_RC, false);
    open_end(&b, IBV_QPT_RC, false);
    connect_end(&a, &a);
    for (int round = 0; round < ROUNDS / 2; round++) {
        struct ibv_send_wr *wr = request(IBV_WR_BIND_MW, 0, 0, 0);
        uint32_t rkey = ibv_inc_rkey(window->rkey);

        wr->bind_mw.mw = window;
        wr->bind_mw.rkey = rkey;
        wr->bind_mw.bind_info = (struct ibv_mw_bind_info) {
            b.mr, (uintptr_t)b.slots[round % DEPTH], SLOT_BYTES, REMOTE,
        };
        post(wr);
        expect(&a, 0, IBV_WC_BIND_MW);
        window->rkey = rkey;
        transfer(round % 2 ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE, round, rkey);

        wr = request(IBV_WR_LOCAL_INV, 0, 0, 0);
        wr->invalidate_rkey = rkey;
        post(wr);
        expect(&a, 0, IBV_WC_LOCAL_INV);
    }
    REQUIRE(!ibv_dealloc_mw(window));
    close_pair();
}

static void await_event(End *end)
{
    struct ibv_cq *cq = ibv_cq_ex_to_cq(end->cq), *woken;
    void *opaque;

    awaited = end;
    require(poll(&(struct pollfd) { channel->fd, POLLIN }, 1,
                 1000 * PATIENCE_S) == 1, __func__, "for an event");
    awaited = NULL;
    REQUIRE(!ibv_get_cq_event(channel, &woken, &opaque) && woken == cq);
    ibv_ack_cq_events(cq, 1);
}

/* Halfway, the CQ grows while a completion waits in it. */
static void events(void)
{
    open_pair(IBV_QPT_RC, false);
    for (int round = 0; round < ROUNDS / 2; round++) {
        struct ibv_send_wr *wr = request(IBV_WR_SEND, 0, 100, 1);
        struct ibv_cq *cq = ibv_cq_ex_to_cq(b.cq);
        bool solicited = round % 2;

        post_receives(0, 1, 100, 1);
        REQUIRE(!ibv_req_notify_cq(cq, solicited));
        wr->send_flags |= solicited ? IBV_SEND_SOLICITED : 0;
        post(wr);
        expect(&a, 0, IBV_WC_SEND);
        await_event(&b);
        REQUIRE(round != ROUNDS / 4 || !ibv_resize_cq(cq, 2 * DEPTH));
        expect(&b, 0, IBV_WC_RECV);
    }
    close_pair();
}

int main(void)
{
    struct ibv_device **devices = ibv_get_device_list(NULL);

    REQUIRE(devices && devices[0]);
    context = ibv_open_device(devices[0]);
    REQUIRE(context);
    pd = ibv_alloc_pd(context);
    channel = ibv_create_comp_channel(context);
    REQUIRE(pd && channel);
    address = (struct ibv_ah_attr) {
        .grh = { .sgid_index = GID_INDEX, .hop_limit = 1 },
        .is_global = 1,
        .port_num = PORT,
    };
    REQUIRE(!ibv_query_gid(context, PORT, GID_INDEX, &address.grh.dgid));
    ah = ibv_create_ah(pd, &address);
    REQUIRE(ah);

    for (int pass = 0; pass < 2; pass++) {
        extended = pass;
        messages(IBV_QPT_RC);
        messages(IBV_QPT_UD);
        shared_messages();
        one_sided(false);
        one_sided(true);
        windows();
        events();
    }
    return 0;
}
