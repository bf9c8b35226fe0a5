/*
 * Drop UDP for port 70 and tag that for port 71, with a counter on each rule.
 * Usage: flow-actions COUNT, which is how many tagged frames to wait for
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <err.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define TAG     0xabc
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

static struct ibv_counters *add_rule(struct ibv_qp *qp, int port, int drop)
{
    struct ibv_counters *counters = must(
        ibv_create_counters(qp->context, &(struct ibv_counters_init_attr) {}),
        "counters");
    struct __attribute__((packed)) {
        struct ibv_flow_attr attr;
        struct ibv_flow_spec_ipv4 ip;
        struct ibv_flow_spec_tcp_udp udp;
        struct ibv_flow_spec_counter_action count;
        struct ibv_flow_spec_action_tag last;
    } rule = {
        { .size = sizeof(rule), .num_of_specs = 4, .port = 1 },
        { IBV_FLOW_SPEC_IPV4, sizeof(rule.ip) },
        { IBV_FLOW_SPEC_UDP, sizeof(rule.udp), { htobe16(port) }, { 0xffff } },
        { IBV_FLOW_SPEC_ACTION_COUNT, sizeof(rule.count), counters },
        { IBV_FLOW_SPEC_ACTION_TAG, sizeof(rule.last), TAG },
    };
    void *attr = &rule;

    if (drop) {
        rule.last.type = IBV_FLOW_SPEC_ACTION_DROP;
        rule.last.size = sizeof(struct ibv_flow_spec_action_drop);
    }
    for (int i = IBV_COUNTER_PACKETS; i <= IBV_COUNTER_BYTES; i++) {
        check(ibv_attach_counters_point_flow(
                  counters, &(struct ibv_counter_attach_attr) { i, i }, NULL),
              "attach");
    }
    must(ibv_create_flow(qp, attr), "flow");
    return counters;
}

static struct ibv_qp *ready_qp(struct ibv_pd *pd, struct ibv_cq *cq)
{
    static char room[2048];
    struct ibv_mr *mr = must(ibv_reg_mr(pd, room, sizeof(room),
                                        IBV_ACCESS_LOCAL_WRITE), "mr");
    struct ibv_qp *qp = must(ibv_create_qp(pd, &(struct ibv_qp_init_attr) {
        .send_cq = cq, .recv_cq = cq, .qp_type = IBV_QPT_RAW_PACKET,
        .cap = { .max_recv_wr = ENTRIES, .max_recv_sge = 1 } }), "qp");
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

static void show(const char *name, struct ibv_counters *counters)
{
    uint64_t values[2];

    check(ibv_read_counters(counters, values, 2, 0), "read");
    printf("%s %lu %lu\n", name, values[0], values[1]);
}

int main(int argc, char **argv)
{
    struct ibv_context *context =
        must(ibv_open_device(*ibv_get_device_list(NULL)), "open");
    struct ibv_cq_ex *cq = must(ibv_create_cq_ex(context,
        &(struct ibv_cq_init_attr_ex) {
            .cqe = ENTRIES, .wc_flags = IBV_WC_EX_WITH_FLOW_TAG }), "cq");
    struct ibv_qp *qp = ready_qp(must(ibv_alloc_pd(context), "pd"),
                                 ibv_cq_ex_to_cq(cq));
    struct ibv_counters *dropped = add_rule(qp, 70, 1);
    struct ibv_counters *tagged = add_rule(qp, 71, 0);

    puts("ready");
    fflush(stdout);
    for (int left = atoi(argv[1]); left; left--) {
        while (ibv_start_poll(cq, &(struct ibv_poll_cq_attr) {})) {
            usleep(1000);
        }
        if (cq->status || ibv_wc_read_flow_tag(cq) != TAG) {
            errx(1, "status %d, tag 0x%x", cq->status,
                 ibv_wc_read_flow_tag(cq));
        }
        ibv_end_poll(cq);
    }
    show("dropped", dropped);
    show("tagged", tagged);
    return 0;
}
