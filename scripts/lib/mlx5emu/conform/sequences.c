/*
 * Cases that take several steps
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "observe.h"
#include <pthread.h>
#include <stdatomic.h>

#define GRH_BYTES       40
#define GRH_IPV4_TOS    21
#define RACE_MS         2000

static void post_writes(int count)
{
    while (count--) {
        work_post(work_new(IBV_WR_RDMA_WRITE, 64));
    }
}

static void connect_to_a_silent_peer(void)
{
    pair_connect();
    end_move(&responder, IBV_QPS_ERR);
}

static void flush_after_modify(const Case *self)
{
    pair_init(IBV_QPT_RC);
    connect_to_a_silent_peer();
    post_writes(2);
    end_move(&requester, IBV_QPS_ERR);
    note_completion("first", &requester, LONG_MS);
    note_completion("second", &requester, LONG_MS);
    note_event("event", SHORT_MS);
}

static void flush_of_receives(const Case *self)
{
    pair_init(IBV_QPT_RC);
    pair_connect();
    end_post_receive(&responder, 64, responder.mr->lkey);
    end_post_receive(&responder, 64, responder.mr->lkey);
    end_move(&responder, IBV_QPS_ERR);
    note_completion("first", &responder, LONG_MS);
    note_completion("second", &responder, LONG_MS);
}

static void flush_of_a_late_send(const Case *self)
{
    pair_init(IBV_QPT_RC);
    pair_connect();
    end_move(&requester, IBV_QPS_ERR);
    start_watching();
    post_writes(1);
    note_completion("send", &requester, LONG_MS);
    note_counters();
}

static void fourth_of_eight_refused(const Case *self)
{
    Work refused;

    pair_init(IBV_QPT_RC);
    pair_connect();
    refused = work_new(IBV_WR_RDMA_WRITE, 64);
    work_aim(&refused, (uintptr_t)responder.buffer, UNKNOWN_KEY);
    post_writes(3);
    work_post(refused);
    post_writes(4);
    for (int i = 0; i < 7; i++) {
        NEED(end_poll(&requester, LONG_MS, &(struct ibv_wc) { 0 }));
    }
    note_completion("last", &requester, LONG_MS);
    note("sq_psn", "%u", end_query(&requester).sq_psn);
    note("rq_psn", "%u", end_query(&responder).rq_psn);
}

/* Times vary, so those within a range read the same. */
typedef struct Patience {
    int retries;
    long least_ms, most_ms;
} Patience;

static void silent_peer(const Case *self)
{
    const Patience *patience = self->data;
    long ms;

    pair_init(IBV_QPT_RC);
    requester.attr.retry_cnt = patience->retries;
    connect_to_a_silent_peer();
    start_watching();
    ms = now_ms();
    post_writes(1);
    note_completion("send", &requester, LONG_MS);
    ms = now_ms() - ms;
    if (ms < patience->least_ms || ms > patience->most_ms) {
        note("time", "%s, %ld ms", ms < patience->least_ms ? "early" : "late",
             ms);
    } else {
        note("time", "%ld to %ld ms", patience->least_ms, patience->most_ms);
    }
    note_counters();
    post_writes(1);
    note_completion("next", &requester, LONG_MS);
}

static void late_peer(const Case *self)
{
    pair_init(IBV_QPT_RC);
    requester.attr.timeout = 18;
    end_connect(&requester, &responder);
    post_writes(1);
    usleep(50000);
    end_connect(&responder, &requester);
    note_completion("send", &requester, LONG_MS);
}

typedef struct Binding {
    int region_rights;
    size_t bytes;               /* of a region that has 4096 */
} Binding;

static void bind_window(const Case *self)
{
    const Binding *binding = self->data;
    struct ibv_mw *window = ibv_alloc_mw(card.pd, IBV_MW_TYPE_2);
    Work work = { .wr.opcode = IBV_WR_BIND_MW };

    require(window, "memory windows");
    pair_init(IBV_QPT_RC);
    pair_connect();
    work.wr.bind_mw.mw = window;
    work.wr.bind_mw.rkey = ibv_inc_rkey(window->rkey);
    work.wr.bind_mw.bind_info = (struct ibv_mw_bind_info) {
        NEED(ibv_reg_mr(card.pd, requester.buffer, 4096,
                        binding->region_rights)),
        (uintptr_t)requester.buffer, binding->bytes, REMOTE_RIGHTS,
    };
    work_post(work);
    note_completion("send", &requester, LONG_MS);
}

static void datagram_too_long_for_receive(const Case *self)
{
    pair_init(IBV_QPT_UD);
    pair_connect();
    end_post_receive(&responder, GRH_BYTES + 200, responder.mr->lkey);
    work_do(work_new(IBV_WR_SEND, 600));
    note_completion("first", &responder, SHORT_MS);
    work_do(work_new(IBV_WR_SEND, 100));
    note_completion("second", &responder, LONG_MS);
    note_state("responder", &responder);
}

static void faulty_datagram(const Case *self)
{
    const Work *fault = self->data;

    pair_init(IBV_QPT_UD);
    pair_connect();
    work_post(work_new(fault->wr.opcode, fault->sge.length));
    note_completion("send", &requester, LONG_MS);
    note_state("requester", &requester);
}

static void datagram_traffic_class(const Case *self)
{
    require(card.roce, "RoCE");
    pair_init(IBV_QPT_UD);
    requester.attr.ah_attr.grh.traffic_class = 26 << 2;
    pair_connect();
    end_post_receive(&responder, 4096, responder.mr->lkey);
    work_do(work_new(IBV_WR_SEND, 64));
    note_completion("receive", &responder, LONG_MS);
    note("dscp", "%u", responder.buffer[GRH_IPV4_TOS] >> 2);
}

static void cq_overrun(const Case *self)
{
    end_init(&requester, IBV_QPT_RC, 3);
    end_init(&responder, IBV_QPT_RC, 3);
    pair_connect();
    start_watching();
    post_writes(16);
    note_event("event", LONG_MS);
    note_event("next_event", LONG_MS);
    note_log("syndrome", ", syndrome ");
    note_qp_log("log", &requester);
}

typedef struct Race {
    size_t bytes;
    atomic_uchar awaited;       /* 0 once the watcher has seen it */
    atomic_bool over;
    bool torn;
} Race;

static void *watch_last_byte(void *opaque)
{
    Race *race = opaque;
    atomic_uchar *target = (atomic_uchar *)responder.buffer;

    while (!race->over) {
        uint8_t value = race->awaited;

        if (value && target[race->bytes - 1] == value) {
            /* Strides first, because a write is soon complete. */
            for (size_t step = race->bytes / 8; step; step /= 8) {
                for (size_t at = 0; at < race->bytes; at += step) {
                    race->torn |= target[at] != value;
                }
            }
            race->awaited = 0;
        }
    }
    return NULL;
}

static void last_byte_lands_last(const Case *self)
{
    Race race = { .bytes = *(const size_t *)self->data };
    pthread_t watcher;

    require(sysconf(_SC_NPROCESSORS_ONLN) > 1, "two CPUs");
    pair_init(IBV_QPT_RC);
    requester.attr.path_mtu = responder.attr.path_mtu = card.port.active_mtu;
    pair_connect();
    DO(pthread_create(&watcher, NULL, watch_last_byte, &race));
    for (long end = now_ms() + RACE_MS, round = 0; now_ms() < end; round++) {
        race.awaited = round % UINT8_MAX + 1;
        memset(requester.buffer, race.awaited, race.bytes);
        work_do(work_new(IBV_WR_RDMA_WRITE, race.bytes));
        while (race.awaited && now_ms() < end) {
            continue;
        }
    }
    race.over = true;
    pthread_join(watcher, NULL);
    note("old_bytes_behind_it", "%s", race.torn ? "seen" : "never");
}

#define DATAGRAM(op, bytes) \
    (&(const Work) { .wr.opcode = IBV_WR_ ## op, .sge.length = bytes })

const Case sequence_cases[] = {
    CASE(flush_after_modify),
    CASE(flush_of_receives),
    CASE(flush_of_a_late_send),
    CASE(fourth_of_eight_refused),
    { "silent_peer_7_retries", silent_peer,
      &(const Patience) { 7, 3400, 4500 } },
    { "silent_peer_no_retry", silent_peer,
      &(const Patience) { 0, 900, 2600 } },
    CASE(late_peer),
    { "bind_past_region", bind_window, &(const Binding) { ALL_RIGHTS, 8192 } },
    { "bind_without_right", bind_window, &(const Binding) { 0, 4096 } },
    { "bind_without_length", bind_window, &(const Binding) { ALL_RIGHTS, 0 } },
    CASE(datagram_too_long_for_receive),
    { "datagram_above_mtu", faulty_datagram, DATAGRAM(SEND, 4096 + 8) },
    { "datagram_read", faulty_datagram, DATAGRAM(RDMA_READ, 64) },
    CASE(datagram_traffic_class),
    CASE(cq_overrun),
    { "last_byte_of_1000", last_byte_lands_last, &(const size_t) { 1000 } },
    { "last_byte_of_16384", last_byte_lands_last, &(const size_t) { 16384 } },
    { }
};
