/*
 * Arm two QPs with a path on another service level, and migrate to it.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <assert.h>
#include <infiniband/verbs.h>
#include <stdio.h>

#define OTHER_SL    1

static struct ibv_cq *cq;
static struct ibv_qp *qps[2];

static void connect_qp(struct ibv_qp *qp, uint32_t peer, uint16_t lid)
{
    struct ibv_qp_attr attr = {
        .qp_state = IBV_QPS_INIT, .port_num = 1,
        .qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
        .path_mtu = IBV_MTU_1024, .dest_qp_num = peer, .timeout = 14,
        .ah_attr = { .dlid = lid, .port_num = 1 },
        .alt_ah_attr = { .dlid = lid, .port_num = 1, .sl = OTHER_SL },
        .alt_port_num = 1, .alt_timeout = 14, .path_mig_state = IBV_MIG_REARM,
    };
    int error = ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_PKEY_INDEX |
                              IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);

    attr.qp_state = IBV_QPS_RTR;
    error |= ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_AV |
                           IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                           IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
    attr.qp_state = IBV_QPS_RTS;
    error |= ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_TIMEOUT |
                           IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
                           IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_ALT_PATH |
                           IBV_QP_PATH_MIG_STATE);
    assert(!error);
}

static void write_nothing(void)
{
    struct ibv_send_wr *bad, write = { .opcode = IBV_WR_RDMA_WRITE };
    int error = ibv_post_send(qps[0], &write, &bad);
    struct ibv_wc wc;

    while (!error && !ibv_poll_cq(cq, 1, &wc)) {
        continue;
    }
    assert(!error && wc.status == IBV_WC_SUCCESS);
}

static int both_are(enum ibv_mig_state state, int sl)
{
    struct ibv_qp_init_attr init;
    struct ibv_qp_attr attr;

    for (int i = 0; i < 2; i++) {
        if (ibv_query_qp(qps[i], &attr, IBV_QP_AV, &init) ||
            attr.path_mig_state != state || attr.ah_attr.sl != sl) {
            return 0;
        }
    }
    return 1;
}

int main(void)
{
    struct ibv_context *context = ibv_open_device(*ibv_get_device_list(NULL));
    struct ibv_qp_attr migrate = { .path_mig_state = IBV_MIG_MIGRATED };
    struct ibv_pd *pd = ibv_alloc_pd(context);
    struct ibv_async_event event;
    struct ibv_port_attr port;

    cq = ibv_create_cq(context, 4, NULL, NULL, 0);
    ibv_query_port(context, 1, &port);
    for (int i = 0; i < 2; i++) {
        qps[i] = ibv_create_qp(pd, &(struct ibv_qp_init_attr) {
            .send_cq = cq, .recv_cq = cq, .cap = { 1, 1, 1, 1 },
            .qp_type = IBV_QPT_RC, .sq_sig_all = 1 });
    }
    for (int i = 0; i < 2; i++) {
        connect_qp(qps[i], qps[!i]->qp_num, port.lid);
    }
    write_nothing();
    puts(both_are(IBV_MIG_ARMED, 0) ? "armed" : "not armed");

    ibv_modify_qp(qps[0], &migrate, IBV_QP_PATH_MIG_STATE);
    write_nothing();
    for (int i = 0; i < 2 && !ibv_get_async_event(context, &event); i++) {
        puts(ibv_event_type_str(event.event_type));
        ibv_ack_async_event(&event);
    }
    puts(both_are(IBV_MIG_MIGRATED, OTHER_SL) ? "alternate path in use" : "no");
    return 0;
}
