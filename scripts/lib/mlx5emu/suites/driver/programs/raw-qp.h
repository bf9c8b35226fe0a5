/*
 * A raw packet QP that is ready to receive
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <err.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define ENTRIES 64

static void *must(void *object, const char *what)
{
    if (!object) {
        err(1, "%s", what);
    }
    return object;
}

static void check(int error, const char *what)
{
    if (error) {
        errx(1, "%s: %s", what, strerror(error));
    }
}

static struct ibv_qp *ready_qp(struct ibv_pd *pd, struct ibv_cq *cq)
{
    static char room[2048];
    struct ibv_mr *mr = must(ibv_reg_mr(pd, room, sizeof(room),
                                        IBV_ACCESS_LOCAL_WRITE), "mr");
    struct ibv_qp *qp = must(ibv_create_qp(pd, &(struct ibv_qp_init_attr) {
        .send_cq = cq, .recv_cq = cq, .qp_type = IBV_QPT_RAW_PACKET,
        .cap = { ENTRIES, ENTRIES, 1, 1, .max_inline_data = 64 } }), "qp");
    struct ibv_sge sge = { (uintptr_t)room, sizeof(room), mr->lkey };
    struct ibv_recv_wr wr = { .sg_list = &sge, .num_sge = 1 }, *bad;
    struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT, .port_num = 1 };

    check(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_PORT), "init");
    attr.qp_state = IBV_QPS_RTR;
    check(ibv_modify_qp(qp, &attr, IBV_QP_STATE), "rtr");
    for (int i = 0; i < ENTRIES; i++) {
        check(ibv_post_recv(qp, &wr, &bad), "post");
    }
    return qp;
}

static struct ibv_cq_ex *tagging_cq(struct ibv_context *context)
{
    return must(ibv_create_cq_ex(context, &(struct ibv_cq_init_attr_ex) {
        .cqe = ENTRIES, .wc_flags = IBV_WC_EX_WITH_FLOW_TAG }), "cq");
}

static void await_tag(struct ibv_cq_ex *cq, uint32_t tag)
{
    while (ibv_start_poll(cq, &(struct ibv_poll_cq_attr) {})) {
        usleep(1000);
    }
    if (cq->status || ibv_wc_read_flow_tag(cq) != tag) {
        errx(1, "status %d, tag 0x%x", cq->status, ibv_wc_read_flow_tag(cq));
    }
    ibv_end_poll(cq);
}
