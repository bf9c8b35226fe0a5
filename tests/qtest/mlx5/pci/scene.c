/*
 * mlx5emu: the guest that is in a saved stream
 *
 * The guest's memory says how to carry on: in notes, and in a list of steps.
 * So a richer scene does not outdate the streams of earlier releases.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "scene.h"

#define NOTES           (qmlx5_machine()->ram + 0x1000)
#define MAX_STEPS       128
#define COMMAND_BYTES   256
#define MESSAGE_BYTES   5000
#define MTU_BYTES       1024

/* Saved streams hold these numbers. Only add at the ends. */
enum {
    NOTE_TIME, NOTE_OBJECTS, NOTE_DATA, NOTE_SENT, NOTE_READ, NOTE_SRQ_RECORD,
    NOTE_SENDER_CQ, NOTE_ETHERNET_CQ, NOTE_EQ, NOTE_PD, NOTE_BAR, NOTE_CMDQ,
    NOTE_MAILBOXES, NOTE_STEPS, NOTE_STEP_COUNT,
};

typedef enum StepType {
    STEP_WRITE,                 /* an address, a size, a big-endian value */
    STEP_AWAIT,                 /* an address, and the byte to come there */
    STEP_COMPARE,               /* two addresses, and a length */
    STEP_COMMAND,               /* its input, a field of the output, a value */
    STEP_DRAIN,                 /* how many full packets the wire will bring */
} StepType;

typedef uint64_t Step[4];

static void note(QMlx5 *dev, int index, uint64_t value)
{
    qtest_writeq(dev->qts, NOTES + 8 * index, value);
}

static uint64_t noted(QMlx5 *dev, int index)
{
    return qtest_readq(dev->qts, NOTES + 8 * index);
}

static void later(QMlx5 *dev, StepType type, uint64_t a, uint64_t b, uint64_t c)
{
    uint64_t count = noted(dev, NOTE_STEP_COUNT);
    Step step = { type, a, b, c };

    g_assert_cmpuint(count, <, MAX_STEPS);
    for (int i = 0; i < ARRAY_SIZE(step); i++) {
        qtest_writeq(dev->qts, noted(dev, NOTE_STEPS) + count * sizeof(step) +
                     8 * i, step[i]);
    }
    note(dev, NOTE_STEP_COUNT, count + 1);
}

static void offer_later(QMlx5Wq *rq, QMlx5Buffer room)
{
    qmlx5_rq_post(rq, room);
    qmlx5_write_be(rq->dev->qts, rq->record, 4, rq->posted - 1);
    later(rq->dev, STEP_WRITE, rq->record, 4, rq->posted);
}

static void post_later(QMlx5Qp *qp, QMlx5Wqe *wqe)
{
    QMlx5 *dev = qp->dev;

    qmlx5_sq_write(&qp->sq, wqe);
    later(dev, STEP_WRITE, qmlx5_bar_address(dev, qmlx5_bf_offset(dev, 0)), 8,
          ldq_be_p(wqe->bytes));
}

static uint64_t last_byte_of(uint64_t ring, unsigned index)
{
    return ring + (index + 1) * CQE_BYTES - 1;
}

static void expect_later(QMlx5Cq *cq, uint8_t opcode)
{
    later(cq->ring.dev, STEP_AWAIT,
          last_byte_of(cq->ring.address, cq->ring.consumed++), opcode << 4, 0);
}

static void compare_later(QMlx5 *dev, QMlx5Buffer a, QMlx5Buffer b)
{
    later(dev, STEP_COMPARE, a.addr, b.addr, a.len);
}

static void run_later(QMlx5Cmd *cmd, Mlx5Field result, uint64_t value)
{
    uint64_t input = qmlx5_guest_alloc(cmd->dev, COMMAND_BYTES);

    qtest_memwrite(cmd->dev->qts, input, cmd->in, COMMAND_BYTES);
    later(cmd->dev, STEP_COMMAND, input, result, value);
}

static bool has(QMlx5 *dev, Mlx5Field capability)
{
    return qmlx5_cap(dev, capability, true);
}

static bool is_infiniband(QMlx5 *dev)
{
    return qmlx5_cap(dev, HCA_CAP_PORT_TYPE, true) == MLX5_CAP_PORT_TYPE_IB;
}

static QMlx5Qp *loop_to(QMlx5Qp *qp, uint32_t remote_qpn)
{
    if (is_infiniband(qp->dev)) {
        return qmlx5_qp_connect_to_lid(qp, QMLX5_LID, remote_qpn);
    }
    qmlx5_qp_connect_to(qp, &qmlx5_local, remote_qpn);
    return qp;
}

static QMlx5Pair loop(QMlx5Qp *a, QMlx5Qp *b)
{
    return (QMlx5Pair) { loop_to(a, b->number), loop_to(b, a->number) };
}

static QMlx5Qp *qp_on(QMlx5Wq *srq)
{
    return qmlx5_qp_new(srq->dev, RC, NULL, { QPC_RQ_TYPE, MLX5_SRQ_RQ },
                        { QPC_SRQN_RMPN_XRQN, srq->number });
}

static QMlx5Wq *srq_new(QMlx5 *dev)
{
    return has(dev, HCA_CAP_LOG_MAX_RMP)
           ? qmlx5_srq_new(dev) : qmlx5_old_srq_new(dev, qmlx5_cq_new(dev), 0);
}

/* A send that waits for a receive, and a read behind it */
static void set_send_and_read(QMlx5 *dev)
{
    QMlx5Wq *srq = srq_new(dev);
    QMlx5Pair pair = loop(qp_on(srq), qp_on(srq));
    QMlx5Buffer data = qmlx5_buffer(dev, MESSAGE_BYTES, 1);
    QMlx5Buffer sent = qmlx5_buffer(dev, MESSAGE_BYTES, 0);
    QMlx5Buffer read = qmlx5_buffer(dev, MESSAGE_BYTES, 0);
    uint64_t pages[] = { cpu_to_be64(data.addr),
                         cpu_to_be64(data.addr + MLX5_PAGE_SIZE) };

    data.key = qmlx5_key_create(dev, pages, sizeof(pages), QMLX5_FIELDS(
        { MKC_ACCESS_MODE_1_0, MLX5_MKC_ACCESS_MODE_MTT },
        { MKC_START_ADDR, data.addr }, { MKC_LEN, data.len }));
    qmlx5_rq_post(srq, sent);
    qtest_writel(dev->qts, srq->record, 0);
    qmlx5_post_send(pair.a, data);
    qmlx5_post_read(pair.a, read, data);
    qmlx5_cq_arm(pair.a->cq, false);
    qmlx5_cq_assert_empty(pair.a->cq);

    note(dev, NOTE_DATA, data.addr);
    note(dev, NOTE_SENT, sent.addr);
    note(dev, NOTE_READ, read.addr);
    note(dev, NOTE_SRQ_RECORD, srq->record);
    note(dev, NOTE_SENDER_CQ, pair.a->cq->ring.address);
}

/* Post @wqe with data, for which @srq gets room only later. */
static void set_waiting_send(QMlx5Qp *qp, QMlx5Wqe *wqe, QMlx5Wq *srq,
                             QMlx5Cq *cq)
{
    QMlx5Buffer data = qmlx5_buffer(qp->dev, MESSAGE_BYTES, 2);
    QMlx5Buffer room = qmlx5_buffer(qp->dev, MESSAGE_BYTES, 0);

    qmlx5_sq_post(&qp->sq, qmlx5_wqe_add_data(wqe, data));
    qmlx5_cq_assert_empty(qp->cq);
    offer_later(srq, room);
    expect_later(cq, MLX5_CQE_RESP_SEND);
    expect_later(qp->cq, MLX5_CQE_REQ);
    compare_later(qp->dev, data, room);
}

static void set_xrc(QMlx5 *dev)
{
    uint32_t xrcd = qmlx5_new(dev, ALLOC_XRCD);
    QMlx5Cq *cq = qmlx5_cq_new(dev);
    QMlx5Wq *srq = has(dev, HCA_CAP_LOG_MAX_RMP)
                   ? qmlx5_xrc_srq_new(dev, cq, xrcd)
                   : qmlx5_old_srq_new(dev, cq, xrcd);
    QMlx5Qp *qp = qmlx5_qp_new(dev, XRC, NULL, { QPC_RQ_TYPE, MLX5_SRQ_RQ },
                               { QPC_XRCD, xrcd });
    QMlx5Wqe *wqe = qmlx5_wqe(dev, SEND);

    qmlx5_wqe_add(wqe, XRC_SEG, { XRC_SEG_SRQN, srq->number });
    set_waiting_send(loop_to(qp, qp->number), wqe, srq, cq);
}

static void set_dc(QMlx5 *dev)
{
    QMlx5Cq *cq = qmlx5_cq_new(dev);
    QMlx5Wq *srq = qmlx5_srq_new(dev);
    uint32_t dct = qmlx5_dct_new(cq, srq);

    set_waiting_send(qmlx5_dci_new(dev, NULL), is_infiniband(dev)
                     ? qmlx5_dc_wqe(dev, SEND, dct, { AV_RLID, QMLX5_LID })
                     : qmlx5_dc_wqe(dev, SEND, dct), srq, cq);
}

/* A write waits for the driver to load its pages. */
static void set_page_fault(QMlx5 *dev)
{
    QMlx5Qp *qp = qmlx5_qp_new(dev, RC, NULL);
    QMlx5Qp *loader = loop_to(qmlx5_qp_new(dev, REG_UMR, NULL,
                                           { QPC_RLKY, 1 }), 0);
    QMlx5Buffer data = qmlx5_paged_buffer(dev,
                                          qmlx5_buffer(dev, MESSAGE_BYTES, 3));
    QMlx5Buffer room = qmlx5_buffer(dev, MESSAGE_BYTES, 0);
    QMlx5Cmd *resume = qmlx5_cmd(dev, PAGE_FAULT_RESUME);
    const uint8_t *eqe;

    qmlx5_post_write(loop_to(qp, qp->number), data, room);
    do {
        QMLX5_WAIT(dev, (eqe = qmlx5_eq_poll(dev->events)));
    } while (mlx5_get(eqe, EQE_TYPE) != MLX5_EVENT_TYPE_PAGE_FAULT);
    qmlx5_set_fields(mlx5_ptr(resume->in, PAGE_FAULT_RESUME_IN_PAGE_FAULT_INFO),
        QMLX5_FIELDS({ PAGE_FAULT_INFO_PAGE_FAULT_TYPE,
                       mlx5_get(eqe, EQE_FAULT_TYPE) },
                     { PAGE_FAULT_INFO_FAULT_TOKEN, qp->number }));

    post_later(loader, qmlx5_paging_wqe(dev, data, MLX5_MTT_READ));
    expect_later(loader->cq, MLX5_CQE_REQ);
    run_later(resume, CMD_OUT_STATUS, 0);
    expect_later(qp->cq, MLX5_CQE_REQ);
    compare_later(dev, data, room);
}

/* One write is counted before the stream, and an atomic after it. */
static void set_counted_work(QMlx5 *dev)
{
    uint32_t set = has(dev, HCA_CAP_MAX_QP_CNT)
                   ? qmlx5_new(dev, ALLOC_Q_COUNTER) : 0;
    QMlx5Qp *qp = qmlx5_qp_new(dev, RC, NULL, { QPC_COUNTER_SET_ID, set });
    QMlx5Buffer old = qmlx5_buffer(dev, 8, 4), word = qmlx5_buffer(dev, 8, 0);
    QMlx5Buffer result = qmlx5_buffer(dev, 8, 0);
    QMlx5Wqe *add = qmlx5_wqe_add_remote(qmlx5_wqe(dev, ATOMIC_FA), word);

    /* The same in either byte order */
    qmlx5_write_be(dev->qts, old.addr, 8, 0x0102030404030201);
    qmlx5_post_write(loop_to(qp, qp->number), old, word);
    qmlx5_cq_expect(qp->cq, REQ);

    qmlx5_wqe_add(add, ATOMIC_SEG);
    post_later(qp, qmlx5_wqe_add_data(add, result));
    expect_later(qp->cq, MLX5_CQE_REQ);
    compare_later(dev, old, result);
    if (set) {
        run_later(qmlx5_cmd(dev, QUERY_Q_COUNTER,
                            { QUERY_Q_COUNTER_IN_COUNTER_SET_ID, set }),
                  QUERY_Q_COUNTER_OUT_RX_WRITE_REQUESTS, 1);
    }
}

static void set_tag(QMlx5 *dev)
{
    QMlx5Cq *cq = qmlx5_cq_new(dev);
    QMlx5Pair pair = loop(qmlx5_qp_new(dev, RC, NULL),
                          qp_on(qmlx5_xrq_new(cq)));
    QMlx5Buffer data = qmlx5_buffer(dev, 100, 5);
    QMlx5Buffer room = qmlx5_buffer(dev, 100, 0);

    qmlx5_sq_post(&pair.b->sq, qmlx5_wqe_add_data(
        qmlx5_tag_wqe(dev, APPEND, { TM_SEG_INDEX, 1 },
                      { TM_SEG_APPEND_TAG, 7 }), room));
    qmlx5_cq_expect(cq, NO_PACKET);
    post_later(pair.a, qmlx5_tagged_wqe(dev, IBV_TMH_EAGER, 7, data));
    expect_later(pair.a->cq, MLX5_CQE_REQ);
    compare_later(dev, data, room);
}

/* @holder is filled before the stream, and read back after it. */
static void set_held_data(QMlx5 *dev, QMlx5Buffer holder)
{
    QMlx5Qp *qp = qmlx5_qp_new(dev, RC, NULL);
    QMlx5Buffer data = qmlx5_buffer(dev, holder.len, 6);
    QMlx5Buffer room = qmlx5_buffer(dev, holder.len, 0);

    qmlx5_post_write(loop_to(qp, qp->number), data, holder);
    qmlx5_cq_expect(qp->cq, REQ);
    post_later(qp, qmlx5_wqe_add_data(
        qmlx5_wqe_add_remote(qmlx5_wqe(dev, RDMA_READ), holder), room));
    expect_later(qp->cq, MLX5_CQE_REQ);
    compare_later(dev, data, room);
}

static void set_user_context(QMlx5 *dev)
{
    QMlx5Buffer page = qmlx5_buffer(dev, MLX5_PAGE_SIZE, 0);
    uint32_t pd = dev->pd, uar = dev->uar, key = dev->key;

    dev->uid = qmlx5_new(dev, CREATE_UCTX);
    dev->uar = qmlx5_new(dev, ALLOC_UAR);
    dev->pd = qmlx5_new(dev, ALLOC_PD);
    page.key = qmlx5_umem_key_new(dev, qmlx5_umem_new(dev, page, MLX5_MTT_READ |
                                                      MLX5_MTT_WRITE), 0, page);
    dev->uid = 0;
    dev->key = qmlx5_key_new(dev, { MKC_LENGTH64, 1 });
    set_held_data(dev, page);
    dev->pd = pd;
    dev->uar = uar;
    dev->key = key;
}

static void set_ethernet(QMlx5 *dev)
{
    QMlx5EthQueue *rq = qmlx5_eth_rq_new(dev);
    uint32_t counter = qmlx5_new(dev, ALLOC_FLOW_COUNTER);
    uint32_t table = qmlx5_flow_table_new(dev, 0, 0);
    uint32_t tir = qmlx5_tir_new(rq,
        { TIRC_DISP_TYPE, MLX5_TIRC_DISP_TYPE_INDIRECT },
        { TIRC_INDIRECT_TABLE, qmlx5_rqt_new(dev, &rq, 1) });

    qmlx5_run(qmlx5_flow_count(
        qmlx5_flow_entry(dev, table, qmlx5_flow_group_new(dev, table, 0, 1), 0,
                         QMLX5_TO_TIR(tir)), counter));
    qmlx5_flow_set_root(dev, table);
    qmlx5_rq_post(&rq->wq, qmlx5_buffer(dev, 2048, 0));
    qmlx5_do(dev, SET_PP_RATE_LIMIT,
             { SET_PP_RATE_LIMIT_IN_RATE_LIMIT_INDEX, 1 },
             { MLX5_WITHIN(SET_PP_RATE_LIMIT_IN_CTX, RATE_RATE_LIMIT), 1000 });
    qmlx5_eth_sq_new(dev, { SQC_PACKET_PACING_RATE_LIMIT_INDEX, 1 });
    note(dev, NOTE_ETHERNET_CQ, rq->cq->ring.address);
}

/* Nobody reads the wire, so the port's queue fills in the midst of a send. */
static void set_congestion(QMlx5 *dev)
{
    QMlx5Qp *qp = qmlx5_qp_new(dev, UC, NULL);
    uint64_t before = qmlx5_port_counter(dev, "tx-frames");

    if (is_infiniband(dev)) {
        qmlx5_qp_connect_to_lid(qp, QMLX5_REMOTE_LID, 0x77);
    } else {
        qmlx5_qp_connect_to(qp, &qmlx5_remote, 0x77);
    }
    qmlx5_post_send(qp, qmlx5_buffer(dev, MiB, 0));
    qmlx5_cq_assert_empty(qp->cq);
    later(dev, STEP_DRAIN, MiB / MTU_BYTES + before -
          qmlx5_port_counter(dev, "tx-frames"), 0, 0);
    expect_later(qp->cq, MLX5_CQE_REQ);
}

void scene_set(QMlx5 *dev)
{
    uint64_t offset;

    note(dev, NOTE_STEPS, qmlx5_guest_alloc(dev, MAX_STEPS * sizeof(Step)));
    if (is_infiniband(dev)) {
        qmlx5_activate(dev, 1, QMLX5_LID);
    } else {
        set_ethernet(dev);
    }
    set_send_and_read(dev);
    set_xrc(dev);
    set_page_fault(dev);
    set_counted_work(dev);
    if (has(dev, HCA_CAP_DCT)) {
        set_dc(dev);
    }
    if (has(dev, HCA_CAP_TAG_MATCHING)) {
        set_tag(dev);
    }
    if (has(dev, HCA_CAP_DEVICE_MEMORY)) {
        set_held_data(dev, qmlx5_memic_new(dev, 2048, &offset));
    }
    if (has(dev, HCA_CAP_LOG_MAX_UCTX)) {
        set_user_context(dev);
    }
    qmlx5_psv_new(dev);
    qmlx5_signable_key_new(dev);
    qmlx5_do(dev, ATTACH_TO_MCG,
             { CMD_IN_OBJECT, qmlx5_qp_new(dev, UD, NULL)->number });
    set_congestion(dev);

    note(dev, NOTE_TIME, qtest_clock_step(dev->qts, 1));
    note(dev, NOTE_OBJECTS, qmlx5_count_objects(dev, NULL));
    note(dev, NOTE_EQ, dev->completions->ring.address);
    note(dev, NOTE_PD, dev->pd);
    note(dev, NOTE_BAR, dev->bar.addr);
    note(dev, NOTE_CMDQ, dev->cmdq);
    note(dev, NOTE_MAILBOXES, dev->mailboxes);
}

static void await_byte(QMlx5 *dev, uint64_t address, uint8_t value)
{
    QMLX5_WAIT(dev, qtest_readb(dev->qts, address) == value);
}

static void take_step(QMlx5 *dev, const Step step)
{
    QMlx5Cmd *cmd;

    switch (step[0]) {
    case STEP_WRITE:
        qmlx5_write_be(dev->qts, step[1], step[2], step[3]);
        break;
    case STEP_AWAIT:
        await_byte(dev, step[1], step[2]);
        break;
    case STEP_COMPARE:
        qmlx5_assert_same(dev, step[1], step[2], step[3]);
        break;
    case STEP_COMMAND:
        cmd = qmlx5_cmd(dev, NOP);
        qtest_memread(dev->qts, step[1], cmd->in, COMMAND_BYTES);
        qmlx5_assert_field(qmlx5_run(cmd), step[2], step[3]);
        break;
    case STEP_DRAIN:
        for (uint64_t left = step[1]; left;) {
            left -= qmlx5_wire_wait(dev)->len > MTU_BYTES;
        }
        break;
    default:
        g_assert_not_reached();
    }
}

/* The wire comes first: in format 1, all that is sent queues behind it. */
static void take_steps(QMlx5 *dev, bool draining)
{
    for (uint64_t n = 0; n < noted(dev, NOTE_STEP_COUNT); n++) {
        Step step;

        for (int i = 0; i < ARRAY_SIZE(step); i++) {
            step[i] = qtest_readq(dev->qts, noted(dev, NOTE_STEPS) +
                                  n * sizeof(step) + 8 * i);
        }
        if (draining == (step[0] == STEP_DRAIN)) {
            g_test_message("step %" PRIu64, n);
            take_step(dev, step);
        }
    }
}

void scene_carry_on(QMlx5 *dev)
{
    qtest_clock_set(dev->qts, noted(dev, NOTE_TIME));
    dev->bar.addr = noted(dev, NOTE_BAR);
    dev->cmdq = noted(dev, NOTE_CMDQ);
    dev->mailboxes = noted(dev, NOTE_MAILBOXES);
    g_assert_cmpuint(qmlx5_count_objects(dev, NULL), ==,
                     noted(dev, NOTE_OBJECTS));
    take_steps(dev, true);
    take_steps(dev, false);

    qmlx5_write_be(dev->qts, noted(dev, NOTE_SRQ_RECORD), 4, 1);
    await_byte(dev, last_byte_of(noted(dev, NOTE_SENDER_CQ), 1),
               MLX5_CQE_REQ << 4);
    await_byte(dev, last_byte_of(noted(dev, NOTE_EQ), 0), 0);
    qmlx5_assert_same(dev, noted(dev, NOTE_DATA), noted(dev, NOTE_SENT),
                      MESSAGE_BYTES);
    qmlx5_assert_same(dev, noted(dev, NOTE_DATA), noted(dev, NOTE_READ),
                      MESSAGE_BYTES);
    if (noted(dev, NOTE_ETHERNET_CQ)) {
        qmlx5_wire_send(dev, &(QMlx5Frame) { 60 });
        await_byte(dev, last_byte_of(noted(dev, NOTE_ETHERNET_CQ), 0),
                   MLX5_CQE_RESP_SEND << 4);
    }

    qmlx5_expect_refusal(dev, BAD_RES_STATE_ERR, "object-in-use");
    qmlx5_do(dev, DEALLOC_PD, { CMD_IN_OBJECT, noted(dev, NOTE_PD) });
}
