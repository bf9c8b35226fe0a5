/*
 * mlx5emu: the mistakes of RDMA programs, one at a time
 *
 *   mistakes MISTAKE GID_INDEX            the server
 *   mistakes MISTAKE GID_INDEX SERVER     the client
 *
 * They may run in one guest or in two. Each exits with 1 if verbs have shown it
 * anything wrong.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <arpa/inet.h>
#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define TCP_PORT    18515
#define REGION      (1 << 20)
#define MESSAGE     8192
#define DATAGRAM    256
#define DEPTH       16
#define QKEY        0x1234
#define PSN         1000
#define ALL_RIGHTS  (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | \
                     IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC)

#define REQUIRE(condition) do { \
    if (!(condition)) { \
        perror(#condition); \
        exit(2); \
    } \
} while (0)

typedef struct Card {
    union ibv_gid gid;
    uint64_t address;
    uint32_t rkey;
    uint32_t qpn;
    uint16_t lid;
} Card;

static const char *mistake;
static bool is_client, failed;
static int line, gid_index;
static Card peer;
static char *memory;
static struct ibv_context *context;
static struct ibv_pd *pd;
static struct ibv_mr *mr;
static struct ibv_cq *cq;
static struct ibv_qp *qp;

static bool is(const char *name)
{
    return !strcmp(mistake, name);
}

static bool starts(const char *prefix)
{
    return !strncmp(mistake, prefix, strlen(prefix));
}

static bool at_client(const char *name)
{
    return is_client && is(name);
}

static bool at_server(const char *name)
{
    return !is_client && is(name);
}

static void call(const char *server)
{
    struct sockaddr_in address = { AF_INET, htons(TCP_PORT) };
    int on = 1;

    line = socket(AF_INET, SOCK_STREAM, 0);
    if (server) {
        REQUIRE(inet_pton(AF_INET, server, &address.sin_addr) == 1);
        REQUIRE(!connect(line, (void *)&address, sizeof(address)));
        return;
    }
    setsockopt(line, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
    REQUIRE(!bind(line, (void *)&address, sizeof(address)) && !listen(line, 1));
    REQUIRE((line = accept(line, NULL, NULL)) >= 0);
}

static void exchange(void *bytes, size_t len)
{
    REQUIRE(write(line, bytes, len) == len);
    REQUIRE(recv(line, bytes, len, MSG_WAITALL) == len);
}

static void meet(void)
{
    exchange(&(char) { 0 }, 1);
}

static void register_memory(void)
{
    int rights = at_server("receive-read-only") ? 0 : ALL_RIGHTS;

    if (at_server("region-not-writable")) {
        rights &= ~IBV_ACCESS_REMOTE_WRITE;
    } else if (at_server("read-not-allowed")) {
        rights &= ~IBV_ACCESS_REMOTE_READ;
    }
    REQUIRE(mr = ibv_reg_mr(at_server("other-pd") ? ibv_alloc_pd(context) : pd,
                            memory, REGION, rights));
}

static void make_queues(void)
{
    struct ibv_qp_init_attr init = {
        .qp_type = starts("ud-") ? IBV_QPT_UD :
                   starts("uc-") || at_server("other-type") ? IBV_QPT_UC
                                                            : IBV_QPT_RC,
        .cap = { DEPTH, DEPTH, 1, 1 },
    };
    struct ibv_qp_attr attr = {
        .qp_state = IBV_QPS_INIT, .port_num = 1, .qkey = QKEY,
        .qp_access_flags = at_server("qp-not-writable") ? 0 : ALL_RIGHTS,
    };

    REQUIRE(cq = ibv_create_cq(context, is("cq-too-small") ? 3 : 4 * DEPTH,
                               NULL, ibv_create_comp_channel(context), 0));
    init.send_cq = init.recv_cq = cq;
    REQUIRE(qp = ibv_create_qp(pd, &init));
    REQUIRE(!ibv_modify_qp(qp, &attr,
                           IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
                           (starts("ud-") ? IBV_QP_QKEY
                                          : IBV_QP_ACCESS_FLAGS)));
}

static void set_up(void)
{
    struct ibv_device **devices = ibv_get_device_list(NULL);
    struct ibv_port_attr port;

    memory = mmap(NULL, REGION, PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(devices && *devices && (context = ibv_open_device(*devices)));
    REQUIRE(pd = ibv_alloc_pd(context));
    register_memory();
    make_queues();

    REQUIRE(!ibv_query_port(context, 1, &port));
    peer = (Card) { { { 0 } }, (uintptr_t)memory, mr->rkey, qp->qp_num,
                    port.lid };
    REQUIRE(!ibv_query_gid(context, 1, gid_index, &peer.gid));
    exchange(&peer, sizeof(peer));
    if (at_client("wrong-qp") || at_server("answers-astray") ||
        at_client("ud-wrong-qp") || at_client("no-timeout")) {
        peer.qpn ^= 0x1000;
    }
    peer.lid += at_client("wrong-lid") ? 100 : 0;
}

/* On RoCE, the GID before one of v2 is the same address on v1. */
static struct ibv_ah_attr route(void)
{
    return (struct ibv_ah_attr) {
        .dlid = peer.lid, .port_num = 1, .is_global = !peer.lid,
        .grh = {
            peer.gid, .sgid_index = gid_index - at_client("roce-version"),
            .hop_limit = 64,
        },
    };
}

static void advance(struct ibv_qp_attr attr, int for_ud, int for_uc, int for_rc)
{
    REQUIRE(!ibv_modify_qp(qp, &attr, IBV_QP_STATE | for_ud |
                           (qp->qp_type != IBV_QPT_UD ? for_uc : 0) |
                           (qp->qp_type == IBV_QPT_RC ? for_rc : 0)));
}

static void start_receiving(void)
{
    advance((struct ibv_qp_attr) {
        IBV_QPS_RTR, .ah_attr = route(), .dest_qp_num = peer.qpn, .rq_psn = PSN,
        .path_mtu = is("mtu-above-port") ? IBV_MTU_4096 :
                    at_client("mtu-larger") ? IBV_MTU_2048 :
                    at_client("mtu-smaller") || at_client("read-mtu")
                    ? IBV_MTU_512 : IBV_MTU_1024,
        .max_dest_rd_atomic = is("read-depth") ? 1 : DEPTH, .min_rnr_timer = 20,
    }, 0, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN,
    IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
}

static void start_sending(void)
{
    advance((struct ibv_qp_attr) {
        IBV_QPS_RTS, .max_rd_atomic = DEPTH,
        .sq_psn = PSN + 500 * (is("psn-ahead") - is("psn-behind")),
        .timeout = is("no-timeout") ? 0 : 14,
        .retry_cnt = is("peer-late") || starts("correct") ? 7 : 1,
        .rnr_retry = is("no-receive-no-retry") ? 0 : 7,
    }, IBV_QP_SQ_PSN, 0, IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
    IBV_QP_MAX_QP_RD_ATOMIC);
}

typedef struct Request {
    struct ibv_send_wr wr;
    struct ibv_sge sge;
} Request;

static Request *request(enum ibv_wr_opcode opcode, uint32_t length)
{
    Request *new = calloc(1, sizeof(*new));

    new->sge = (struct ibv_sge) { (uintptr_t)memory, length, mr->lkey };
    new->wr = (struct ibv_send_wr) {
        .opcode = opcode, .sg_list = &new->sge, .num_sge = 1,
        .send_flags = IBV_SEND_SIGNALED, .wr.rdma = { peer.address, peer.rkey },
    };
    return new;
}

static bool post(Request *first)
{
    struct ibv_send_wr *refused;
    bool posted = !ibv_post_send(qp, &first->wr, &refused);

    failed |= !posted;
    return posted;
}

/* What is meant to hang is given up on sooner. */
static void await(int count)
{
    bool hangs = is("no-receive") || is("no-timeout") || is("cq-too-small");
    time_t end = time(NULL) + (hangs ? 2 : 600);
    struct ibv_wc wc;

    while (count && time(NULL) < end) {
        if (ibv_poll_cq(cq, 1, &wc) == 1) {
            puts(ibv_wc_status_str(wc.status));
            failed |= wc.status;
            count--;
        } else {
            usleep(200);
        }
    }
    failed |= count;
}

static void write_once(void)
{
    Request *write = request(IBV_WR_RDMA_WRITE, MESSAGE);

    if (is("rkey-swapped")) {
        write->wr.wr.rdma.rkey = __builtin_bswap32(peer.rkey);
    } else if (is("past-the-region")) {
        write->wr.wr.rdma.remote_addr += REGION - MESSAGE + 1;
    } else if (is("offset-for-address")) {
        write->wr.wr.rdma.remote_addr = 4096;
    } else if (is("wrong-lkey")) {
        write->sge.lkey = 0;
    } else if (is("past-the-local-region")) {
        write->sge.addr += REGION - MESSAGE + 1;
    } else if (is("after-disconnect")) {
        advance((struct ibv_qp_attr) { IBV_QPS_ERR }, 0, 0, 0);
    }
    post(write);
    if (is("peer-late")) {
        usleep(50000);
        meet();
    }
    await(1);
}

static void send_once(void)
{
    Request *send = request(IBV_WR_SEND, !starts("ud-") ? MESSAGE :
                            is("ud-above-mtu") ? 4097 : DATAGRAM);
    struct ibv_ah_attr to = route();

    if (starts("ud-")) {
        REQUIRE(send->wr.wr.ud.ah = ibv_create_ah(pd, &to));
        send->wr.wr.ud.remote_qpn = peer.qpn;
        send->wr.wr.ud.remote_qkey = QKEY + is("ud-wrong-qkey");
    }
    post(send);
    await(1);
}

static void read_many(void)
{
    Request *first = NULL;

    /* Short enough that the requester's window has room for several */
    for (int i = 0; i < DEPTH; i++) {
        Request *read = request(IBV_WR_RDMA_READ, REGION / 64);

        read->wr.next = first ? &first->wr : NULL;
        first = read;
    }

    /* A responder that is quick enough has only one at a time. */
    for (int round = 0; round < 20 && !failed && post(first); round++) {
        await(DEPTH);
    }
}

static void add(void)
{
    Request *add = request(IBV_WR_ATOMIC_FETCH_AND_ADD, sizeof(uint64_t));

    add->wr.wr.atomic.remote_addr = peer.address + 4 * is("atomic-unaligned");
    add->wr.wr.atomic.rkey = peer.rkey;
    post(add);
    await(1);
}

static void read_then_write(void)
{
    Request *read = request(IBV_WR_RDMA_READ, MESSAGE);
    Request *write = request(IBV_WR_RDMA_WRITE, MESSAGE);

    read->wr.next = &write->wr;
    write->wr.wr.rdma.remote_addr += MESSAGE;
    write->wr.send_flags |= is("no-fence") ? 0 : IBV_SEND_FENCE;
    post(read);
    await(2);
}

static void write_many(void)
{
    Request *write = request(IBV_WR_RDMA_WRITE, 64);

    if (is("never-signalled")) {
        write->wr.send_flags = 0;
        while (post(write)) {
            usleep(1000);
        }
        return;
    }
    for (int i = 0; i < DEPTH; i++) {
        post(write);
    }
    usleep(100000);
    await(DEPTH);
}

/* The second event is the one that a program would sleep for. */
static void arm_once(void)
{
    REQUIRE(!ibv_req_notify_cq(cq, 0));
    write_once();
    post(request(IBV_WR_RDMA_WRITE, 64));
}

static void race(void)
{
    for (int round = 0; round < 50 && !failed; round++) {
        post(request(IBV_WR_RDMA_WRITE, 64));
        if (is("buffer-changed")) {
            memory[63]++;
        } else if (is("region-freed")) {
            ibv_dereg_mr(mr);
        }
        await(1);
        if (is("region-freed")) {
            register_memory();
        }
    }
}

static void client(void)
{
    if (is("correct")) {
        write_once();
        send_once();
        read_many();
        add();
        read_then_write();
        write_many();
        race();
    } else if (starts("ud-") || strstr(mistake, "receive")) {
        send_once();
    } else if (starts("read-")) {
        read_many();
    } else if (starts("atomic-")) {
        add();
    } else if (is("no-fence")) {
        read_then_write();
    } else if (is("never-signalled") || is("cq-too-small")) {
        write_many();
    } else if (is("cq-not-armed")) {
        arm_once();
    } else if (is("buffer-changed") || is("region-freed")) {
        race();
    } else {
        write_once();
    }
}

static void prepare_server(void)
{
    struct ibv_sge room = {
        (uintptr_t)memory, is("receive-too-small") ? MESSAGE / 2 :
                           is("ud-no-room-for-grh") ? DATAGRAM : MESSAGE,
        mr->lkey,
    };
    struct ibv_recv_wr receive = { .sg_list = &room, .num_sge = 1 }, *refused;

    if (!strstr(mistake, "no-receive")) {
        REQUIRE(!ibv_post_recv(qp, &receive, &refused));
    }
    if (is("stale-rkey")) {
        ibv_dereg_mr(mr);
    } else if (is("peer-gone")) {
        ibv_destroy_qp(qp);
    }
}

int main(int argc, char **argv)
{
    REQUIRE(argc >= 3);
    mistake = argv[1];
    gid_index = atoi(argv[2]);
    is_client = argc > 3;
    call(argv[3]);
    set_up();
    if (!at_server("peer-not-rtr") && !at_server("peer-late")) {
        start_receiving();
    }
    if (is_client) {
        start_sending();
    } else {
        prepare_server();
    }
    meet();

    if (is_client) {
        client();
        usleep(50000);
    } else if (is("peer-late")) {
        meet();
        start_receiving();
    } else if (is("correct") || is("ud-correct")) {
        await(1);
    }
    meet();
    return failed;
}
