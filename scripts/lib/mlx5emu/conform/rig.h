/*
 * Two QPs on one port, connected to each other
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef CONFORM_RIG_H
#define CONFORM_RIG_H

#include <errno.h>
#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ARRAY_SIZE(array)   (sizeof(array) / sizeof((array)[0]))

#define PORT            1
#define BUFFER_BYTES    65536
#define UNKNOWN_KEY     0xdeadbeef
#define REMOTE_RIGHTS   (IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | \
                         IBV_ACCESS_REMOTE_ATOMIC)
#define ALL_RIGHTS      (REMOTE_RIGHTS | IBV_ACCESS_LOCAL_WRITE | \
                         IBV_ACCESS_MW_BIND)

/* How long to wait for what must come, and for what need not */
#define LONG_MS         20000
#define SHORT_MS        200

typedef struct Card {
    struct ibv_context *context;
    struct ibv_pd *pd;
    struct ibv_device_attr device;
    struct ibv_port_attr port;
    struct ibv_ah_attr self;
    bool roce;
} Card;

typedef struct End {
    struct ibv_cq *cq;
    struct ibv_qp *qp;
    struct ibv_mr *mr;
    uint8_t *buffer;
    uint8_t filler;             /* what the buffer starts with */
    struct ibv_qp_attr attr;    /* may be changed until it is connected */
} End;

/* A work request with its own segment, so that it can be passed by value */
typedef struct Work {
    struct ibv_send_wr wr;
    struct ibv_sge sge;
} Work;

extern Card card;
extern End requester, responder;

void set_up_failed(const char *what) __attribute__((noreturn));

#define NEED(call) ({ \
    typeof(call) result_ = (call); \
    if (!result_) { \
        set_up_failed(#call); \
    } \
    result_; \
})

/* For the verbs that return an error number */
#define DO(call)    NEED(!(errno = (call)))

/* Without @name, it is the first. A negative @gid_index picks a usual one. */
void card_open(const char *name, int gid_index);
long now_ms(void);

void end_init(End *end, enum ibv_qp_type type, int cq_entries);
void end_connect(End *end, End *peer);
void end_move(End *end, enum ibv_qp_state state);
struct ibv_qp_attr end_query(End *end);
bool end_poll(End *end, long ms, struct ibv_wc *wc);
void end_post_receive(End *end, uint32_t bytes, uint32_t lkey);

void pair_init(enum ibv_qp_type type);
void pair_connect(void);

/* From the start of the requester's buffer to that of the responder's */
Work work_new(enum ibv_wr_opcode opcode, uint32_t bytes);
void work_aim(Work *work, uint64_t address, uint32_t rkey);
void work_post(Work work);
/* Post it, and see that it succeeds. */
void work_do(Work work);

#endif
