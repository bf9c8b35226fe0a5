/*
 * mlx5emu: the IBTA transport, over a fake link that misbehaves
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "hw/rdma/mlx5emu/ibta/transport.h"

#define MESSAGES    400
#define SLOT_BYTES  5000        /* each message has its own place in memory */
#define MEMORY      (MESSAGES * SLOT_BYTES)
#define COUNTER_VA  MEMORY
#define TICK        (10 * SCALE_US)
#define LINK_FRAMES 64

typedef struct Node Node;

typedef struct Link {
    GRand *rand;
    double trouble;             /* the chance of each kind, for each packet */
    int64_t now;
} Link;

struct Node {
    IbQp qp;
    Link *link;
    Node *peer;
    GQueue inbox;
    uint8_t frame[IB_MAX_MTU + 64];
    unsigned events[IB_EVENT__MAX];

    uint8_t *source;            /* never changes; peers read it */
    uint8_t *written;           /* by the peer's writes */
    uint8_t *fetched;           /* by our reads and atomics */
    uint8_t counter[IB_ATOMIC_BYTES];
    uint8_t receive[SLOT_BYTES];

    IbWork work[MESSAGES];
    unsigned posted, completed, atomics_done;
    int last_received;
    unsigned received;
};

static IbNotes notes;

static Node *to_node(IbQp *qp)
{
    return container_of(qp, Node, qp);
}

static int64_t fake_now(IbQp *qp)
{
    return to_node(qp)->link->now;
}

static void fake_event(IbQp *qp, IbEvent event)
{
    to_node(qp)->events[event]++;
}

static IbWitness fake_witness(IbQp *qp)
{
    return (IbWitness) { &notes, .type = "qp" };
}

static IbAddress fake_address(IbQp *qp, const IbPath *path)
{
    return (IbAddress) { 0 };
}

static bool goes_wrong(Link *link)
{
    return g_rand_double(link->rand) < link->trouble;
}

static uint8_t *fake_packet_buffer(IbQp *qp, const IbPath *path,
                                   IbPacketKind kind)
{
    Node *node = to_node(qp);

    return node->peer->inbox.length < LINK_FRAMES ? node->frame : NULL;
}

static void fake_packet_send(IbQp *qp, const IbPacket *pkt, size_t len)
{
    Node *node = to_node(qp);
    GQueue *inbox = &node->peer->inbox;
    int copies = goes_wrong(node->link) ? 0 : goes_wrong(node->link) ? 2 : 1;

    while (copies--) {
        int place = goes_wrong(node->link)
                    ? g_rand_int_range(node->link->rand, 0, inbox->length + 1)
                    : inbox->length;

        g_queue_push_nth(inbox, g_bytes_new(node->frame, len), place);
    }
}

static IbWork *fake_work_fetch(IbQp *qp)
{
    Node *node = to_node(qp);

    return node->posted < MESSAGES ? &node->work[node->posted++] : NULL;
}

static IbStatus fake_work_copy(IbQp *qp, IbWork *work, uint32_t offset,
                               uint8_t *buf, uint32_t len)
{
    Node *node = to_node(qp);
    size_t at = (work - node->work) * SLOT_BYTES + offset;

    g_assert_cmpuint(offset + len, <=, work->length);
    if (ib_is_rd_atomic(work->operation)) {
        memcpy(node->fetched + at, buf, len);
    } else {
        memcpy(buf, node->source + at, len);
    }
    return IB_SUCCESS;
}

/* Work completes once, in order, and only when its effect is there. */
static void fake_work_complete(IbQp *qp, IbWork *work, IbStatus status)
{
    Node *node = to_node(qp), *peer = node->peer;
    size_t at = node->completed * SLOT_BYTES;

    g_assert_cmpint(status, ==, IB_SUCCESS);
    g_assert_true(work == &node->work[node->completed++]);
    if (!ib_is_reliable(qp->attr.service)) {
        return;
    }
    if (work->operation == IB_WRITE) {
        g_assert_cmpmem(peer->written + at, work->length, node->source + at,
                        work->length);
    } else if (work->operation == IB_READ) {
        g_assert_cmpmem(node->fetched + at, work->length, peer->source + at,
                        work->length);
    } else if (work->operation == IB_FETCH_ADD) {
        g_assert_cmpuint(ldq_le_p(node->fetched + at), ==,
                         node->atomics_done++);
    } else {
        g_assert_cmpint(peer->last_received, >=, work->immediate);
    }
}

static bool fake_receive_claim(IbQp *qp, const IbPacket *pkt)
{
    return !goes_wrong(to_node(qp)->link);
}

static bool fake_receive_return(IbQp *qp)
{
    return true;
}

static IbStatus fake_receive_write(IbQp *qp, const IbPacket *pkt,
                                   uint32_t offset, const uint8_t *buf,
                                   uint32_t len)
{
    g_assert_cmpuint(offset + len, <=, SLOT_BYTES);
    memcpy(to_node(qp)->receive + offset, buf, len);
    return IB_SUCCESS;
}

/* Each send carries its number, and must arrive whole and after the last. */
static void fake_receive_complete(IbQp *qp, IbStatus status,
                                  const IbPacket *last, uint32_t length)
{
    Node *node = to_node(qp), *peer = node->peer;

    g_assert_cmpint(status, ==, IB_SUCCESS);
    g_assert_cmpmem(node->receive, length,
                    peer->source + last->immediate * SLOT_BYTES,
                    peer->work[last->immediate].length);
    if (ib_is_reliable(qp->attr.service)) {
        g_assert_cmpint(last->immediate, >, node->last_received);
    }
    node->last_received = last->immediate;
    node->received++;
}

static IbStatus fake_region_access(IbQp *qp, const IbRegion *region,
                                   IbAccess access, uint8_t *buf, uint32_t len,
                                   bool to_memory)
{
    Node *node = to_node(qp);
    uint8_t *memory = access == IB_REMOTE_ATOMIC ? node->counter :
                      (to_memory ? node->written : node->source) + region->va;

    g_assert_true(access == IB_REMOTE_ATOMIC ||
                  region->va + region->length <= MEMORY);
    if (buf) {
        memcpy(to_memory ? memory : buf, to_memory ? buf : memory, len);
    }
    return IB_SUCCESS;
}

static const IbQpOps fake_ops = {
    .now = fake_now,
    .event = fake_event,
    .witness = fake_witness,
    .address = fake_address,
    .packet_buffer = fake_packet_buffer,
    .packet_send = fake_packet_send,
    .work_fetch = fake_work_fetch,
    .work_copy = fake_work_copy,
    .work_complete = fake_work_complete,
    .receive_claim = fake_receive_claim,
    .receive_return = fake_receive_return,
    .receive_write = fake_receive_write,
    .receive_complete = fake_receive_complete,
    .region_access = fake_region_access,
};

static void plan_work(Node *node, IbService service)
{
    static const IbOperation operations[] = {
        IB_SEND, IB_WRITE, IB_READ, IB_FETCH_ADD,
    };
    GRand *rand = node->link->rand;

    for (unsigned i = 0; i < MESSAGES; i++) {
        IbOperation operation =
            operations[g_rand_int_range(rand, 0, service == IB_RC ? 4 : 2)];
        bool atomic = operation == IB_FETCH_ADD;

        node->work[i] = (IbWork) {
            .operation = operation,
            .flags = operation == IB_SEND ? IB_IMMEDIATE : 0,
            .immediate = i,
            .fence = goes_wrong(node->link),
            .length = atomic ? IB_ATOMIC_BYTES
                             : g_rand_int_range(rand, 0, SLOT_BYTES),
            .region.va = atomic ? COUNTER_VA : i * SLOT_BYTES,
            .atomic.swap_add = 1,
        };
    }
}

static Node *node_new(Link *link, IbService service, uint32_t mtu)
{
    Node *node = g_new0(Node, 1);

    node->link = link;
    node->last_received = -1;
    node->source = g_malloc(MEMORY);
    node->written = g_malloc0(MEMORY);
    node->fetched = g_malloc0(MEMORY);
    for (size_t at = 0; at < MEMORY; at += 4) {
        stl_he_p(node->source + at, g_rand_int(link->rand));
    }
    plan_work(node, service);

    ib_qp_init(&node->qp, &fake_ops);
    node->qp.attr = (IbQpAttributes) {
        .service = service,
        .pkey = IB_DEFAULT_PKEY,
        .mtu = mtu,
        .access = IB_REMOTE_READ | IB_REMOTE_WRITE | IB_REMOTE_ATOMIC,
        .atomics = BIT(IB_COMPARE_SWAP) | BIT(IB_FETCH_ADD),
        .atomic_sizes = IB_ATOMIC_BYTES,
        .ack_timeout = 5 * SCALE_MS,
        .retry_limit = 7,
        .rnr_retry_limit = IB_RNR_FOREVER,
        .rnr_timer = 1,
        .max_rd_atomic = 4,
        .max_dest_rd_atomic = 4,
    };

    /* The PSN wraps early in every run. */
    ib_qp_start_receiving(&node->qp, IB_PSN_MASK - 100);
    ib_qp_start_sending(&node->qp, IB_PSN_MASK - 100);
    return node;
}

static void node_free(Node *node)
{
    g_queue_clear_full(&node->inbox, (GDestroyNotify)g_bytes_unref);
    g_free(node->source);
    g_free(node->written);
    g_free(node->fetched);
    g_free(node);
}

static void node_tick(Node *node)
{
    static const IbOrigin origin;
    GRand *rand = node->link->rand;

    for (int n = g_rand_int_range(rand, 0, 8); n && node->inbox.length; n--) {
        g_autoptr(GBytes) frame = g_queue_pop_head(&node->inbox);
        IbPacket pkt;

        g_assert_true(ib_packet_parse(&pkt, g_bytes_get_data(frame, NULL),
                                      g_bytes_get_size(frame)));
        pkt.origin = &origin;
        ib_qp_receive(&node->qp, &pkt);
    }
    for (int n = g_rand_int_range(rand, 0, 8); n; n--) {
        ib_qp_step(&node->qp);
    }
}

static unsigned count_work(const Node *node, IbOperation operation)
{
    unsigned count = 0;

    for (int i = 0; i < MESSAGES; i++) {
        count += node->work[i].operation == operation;
    }
    return count;
}

/*
 * Both nodes work through their plans at once, and @check then looks at each.
 * Now and then the clock jumps by @stall, as when the host is overloaded.
 */
static void run(IbService service, double trouble, int64_t stall,
                uint32_t seed, void (*check)(Node *node))
{
    Link link = { g_rand_new_with_seed(seed), trouble, 1 };
    uint32_t mtu = 256 << seed % 5;
    Node *a = node_new(&link, service, mtu), *b = node_new(&link, service, mtu);

    g_test_message("seed %u", seed);
    a->peer = b;
    b->peer = a;
    for (int tick = 1; a->completed < MESSAGES || b->completed < MESSAGES ||
         a->inbox.length || b->inbox.length; tick++) {
        g_assert_cmpint(link.now, <, 60 * NANOSECONDS_PER_SECOND);
        link.now += TICK + (tick % 100 ? 0 : stall);
        node_tick(a);
        node_tick(b);
    }
    check(a);
    check(b);
    node_free(a);
    node_free(b);
    g_rand_free(link.rand);
}

static void check_exactly_once(Node *node)
{
    g_assert_cmpuint(node->received, ==, count_work(node->peer, IB_SEND));
    g_assert_cmpuint(ldq_le_p(node->counter), ==,
                     count_work(node->peer, IB_FETCH_ADD));
}

static void check_no_recovery(Node *node)
{
    check_exactly_once(node);
    g_assert_cmpuint(node->events[IB_EVENT_DUPLICATE_REQUEST], ==, 0);
    g_assert_cmpuint(node->events[IB_EVENT_ACK_TIMEOUT], ==, 0);
    g_assert_cmpuint(node->events[IB_EVENT_UNEXPECTED_PACKET], ==, 0);
}

static void check_recovery(Node *node)
{
    check_exactly_once(node);
    g_assert_cmpuint(node->events[IB_EVENT_DUPLICATE_REQUEST], >, 0);
    g_assert_cmpuint(node->events[IB_EVENT_SEQUENCE_NAK], >, 0);
    g_assert_cmpuint(node->events[IB_EVENT_IMPLIED_NAK], >, 0);
}

static void check_some_lost(Node *node)
{
    g_assert_cmpuint(node->received, >, 0);
    g_assert_cmpuint(node->events[IB_EVENT_OUT_OF_SEQUENCE], >, 0);
}

static void test_rc_perfect_link(void)
{
    for (uint32_t seed = 0; seed < 5; seed++) {
        run(IB_RC, 0, 0, seed, check_no_recovery);
    }
}

static void test_rc_stalled_host(void)
{
    for (uint32_t seed = 0; seed < 5; seed++) {
        run(IB_RC, 0, 100 * SCALE_MS, seed, check_no_recovery);
    }
}

static void test_rc_bad_link(void)
{
    for (uint32_t seed = 0; seed < 50; seed++) {
        run(IB_RC, 0.05, 0, seed, check_recovery);
    }
}

static void test_uc_bad_link(void)
{
    for (uint32_t seed = 0; seed < 10; seed++) {
        run(IB_UC, 0.05, 0, seed, check_some_lost);
    }
}

/* Whatever parses is built again to the same length, within its buffer. */
static void test_parse_any_bytes(void)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(1);
    unsigned accepted = 0;

    for (int round = 0; round < 200000; round++) {
        size_t len = g_rand_int_range(rand, 1, 64);
        g_autofree uint8_t *bytes = g_malloc(len);
        uint8_t again[64], *payload;
        IbPacket pkt;

        for (size_t i = 0; i < len; i++) {
            bytes[i] = g_rand_int(rand) & (i == 1 ? 0xf0 : 0xff);
        }
        if (ib_packet_parse(&pkt, bytes, len)) {
            g_assert_true(pkt.payload + pkt.payload_len <= bytes + len);
            g_assert_cmpuint(ib_packet_build(&pkt, again, &payload), ==, len);
            accepted++;
        }
    }
    g_assert_cmpuint(accepted, >, 1000);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    ib_notes_init(&notes);
    g_test_add_func("/transport/rc/perfect-link", test_rc_perfect_link);
    g_test_add_func("/transport/rc/stalled-host", test_rc_stalled_host);
    g_test_add_func("/transport/rc/bad-link", test_rc_bad_link);
    g_test_add_func("/transport/uc/bad-link", test_uc_bad_link);
    g_test_add_func("/packet/parse-any-bytes", test_parse_any_bytes);
    return g_test_run();
}
