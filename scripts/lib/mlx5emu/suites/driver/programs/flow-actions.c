/*
 * Drop UDP for port 70 and tag that for port 71, with a counter on each rule.
 * Usage: flow-actions COUNT, which is how many tagged frames to wait for
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "raw-qp.h"

#define TAG 0xabc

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
    struct ibv_cq_ex *cq = tagging_cq(context);
    struct ibv_qp *qp = ready_qp(must(ibv_alloc_pd(context), "pd"),
                                 ibv_cq_ex_to_cq(cq));
    struct ibv_counters *dropped = add_rule(qp, 70, 1);
    struct ibv_counters *tagged = add_rule(qp, 71, 0);

    puts("ready");
    fflush(stdout);
    for (int left = atoi(argv[1]); left; left--) {
        await_tag(cq, TAG);
    }
    show("dropped", dropped);
    show("tagged", tagged);
    return 0;
}
