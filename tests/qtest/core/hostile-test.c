/*
 * mlx5emu: a guest that means harm
 * The first six cases are the classes of bug that QEMU's pvrdma device had.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "libmlx5/mlx5.h"

#define KLM_MODE { MKC_ACCESS_MODE_1_0, MLX5_MKC_ACCESS_MODE_KLMS }

static void assert_still_works(QMlx5 *dev)
{
    QMlx5Pair pair = qmlx5_pair_new(dev, RC);
    QMlx5Buffer data = qmlx5_buffer(dev, 64, 1);
    QMlx5Buffer room = qmlx5_buffer(dev, 64, 0);

    qmlx5_post_write(pair.a, data, room);
    qmlx5_cq_expect(pair.a->cq, REQ);
    qmlx5_assert_same(dev, data.addr, room.addr, data.len);
}

/* CVE-2018-20124, CVE-2021-3582, CVE-2021-3607 */
static void test_unchecked_counts(QMlx5 *dev)
{
    static const struct {
        uint16_t opcode;
        QMlx5Field count;
        QMlx5Field more;
    } cases[] = {
        { MLX5_CMD_OP_MANAGE_PAGES, { MANAGE_PAGES_IN_INPUT_NUM_ENTRIES, ~0u },
          { CMD_IN_OP_MOD, 1 } },
        { MLX5_CMD_OP_CREATE_MKEY,
          { CREATE_MKEY_IN_TRANSLATIONS_OCTWORD_ACTUAL_SIZE, 1 << 28 } },
        { MLX5_CMD_OP_CREATE_RQT,
          { MLX5_WITHIN(CREATE_RQT_IN_RQT_CONTEXT, RQTC_RQT_ACTUAL_SIZE), ~0u },
        },
        { MLX5_CMD_OP_MODIFY_NIC_VPORT_CONTEXT,
          { MLX5_WITHIN(MODIFY_NIC_VPORT_CONTEXT_IN_NIC_VPORT_CONTEXT,
                        VPORT_ALLOWED_LIST_SIZE), ~0u },
          { MLX5_WITHIN(MODIFY_NIC_VPORT_CONTEXT_IN_FIELD_SELECT,
                        VPORT_SELECT_ADDRESSES_LIST), 1 } },
    };
    QMlx5Pair pair = qmlx5_pair_new(dev, RC);
    QMlx5Wqe *segments = qmlx5_wqe(dev, SEND, { CTRL_DS, 255 });
    QMlx5Wqe *bytes = qmlx5_wqe(dev, SEND);

    for (int i = 0; i < ARRAY_SIZE(cases); i++) {
        qmlx5_expect_refusal(dev, BAD_INP_LEN_ERR, "command-input-length");
        qmlx5_run(qmlx5_cmd_new(dev, cases[i].opcode,
                                QMLX5_FIELDS(cases[i].count, cases[i].more)));
    }

    qmlx5_sq_post(&pair.a->sq, segments);
    qmlx5_cq_expect_error(pair.a->cq, REQ, LOCAL_QP_OP_ERR);
    qmlx5_assert_report(dev, "wqe-size");
    qmlx5_wqe_add(bytes, DATA_SEG, { DATA_SEG_INLINE, 1 },
                  { DATA_SEG_BYTE_COUNT, INT32_MAX });
    qmlx5_sq_post(&pair.b->sq, bytes);
    qmlx5_cq_expect_error(pair.b->cq, REQ, LOCAL_QP_OP_ERR);
    qmlx5_assert_report(dev, "wqe-segment");
    assert_still_works(dev);
}

/* CVE-2018-20125, CVE-2023-1544 */
static void test_ring_parameters(QMlx5 *dev)
{
    QMlx5Wq *srq = qmlx5_srq_new(dev);
    QMlx5Pair pair = qmlx5_pair_new(dev, RC, { QPC_RQ_TYPE, MLX5_SRQ_RQ },
                                    { QPC_SRQN_RMPN_XRQN, srq->number });

    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "cap-exceeded");
    qmlx5_cq_new(dev, { CQC_LOG_CQ_SIZE, 31 });
    qmlx5_expect_refusal(dev, BAD_INP_LEN_ERR, "queue-pages");
    qmlx5_cq_new(dev, { CQC_LOG_CQ_SIZE, 22 });
    qmlx5_expect_refusal(dev, BAD_INP_LEN_ERR, "queue-pages");
    qmlx5_eq_new(dev, 0, { EQC_PAGE_OFFSET, 63 });
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "queue-stride");
    qmlx5_srq_new(dev, { WQ_LOG_WQ_STRIDE, 0 });

    /* A link that points far past the ring wraps within it. */
    qmlx5_rq_post(srq, qmlx5_buffer(dev, 8, 0));
    qmlx5_rq_post(srq, qmlx5_buffer(dev, 8, 0));
    qmlx5_write_be(dev->qts,
                   srq->address + MLX5_OFFSET(SRQ_NEXT_NEXT_WQE_INDEX), 2,
                   0xff00 + 1);
    for (int i = 0; i < 2; i++) {
        qmlx5_sq_post(&pair.a->sq, qmlx5_wqe(dev, SEND));
        qmlx5_assert_field(qmlx5_cq_expect(pair.b->cq, RESP_SEND),
                           CQE_WQE_COUNTER, i);
    }
    qmlx5_assert_report(dev, "queue-link");

    pair.a->sq.posted = 0x8000;
    qmlx5_sq_post(&pair.a->sq, qmlx5_wqe(dev, NOP));
    qmlx5_assert_report(dev, "queue-overrun");
    assert_still_works(dev);
}

static void loop_of_keys(QMlx5 *dev)
{
    QMlx5Pair pair = qmlx5_pair_new(dev, RC);
    uint32_t next = qmlx5_key_new(dev) + 0x100;
    uint8_t klm[KLM_BYTES] = { 0 };

    qmlx5_set_fields(klm, QMLX5_FIELDS({ KLM_BCOUNT, 64 }, { KLM_KEY, next }));
    g_assert_cmphex(qmlx5_key_create(dev, klm, sizeof(klm),
                                     QMLX5_FIELDS(KLM_MODE, { MKC_LEN, 64 })),
                    ==, next);
    qmlx5_post_send(pair.a, (QMlx5Buffer) { 0, 64, next });
    qmlx5_cq_expect_error(pair.a->cq, REQ, LOCAL_PROT_ERR);
    qmlx5_assert_report_says(dev, "wqe-key", "nested too deeply");
}

static void loop_of_tables(QMlx5 *dev)
{
    uint32_t table = qmlx5_flow_table_new(dev, 0, 0);
    QMlx5Cmd *entry = qmlx5_flow_entry(dev, table,
                                       qmlx5_flow_group_new(dev, table, 0, 1),
                                       0, QMLX5_TO_TABLE(table));

    mlx5_set(entry->in, SET_FTE_IN_IGNORE_FLOW_LEVEL, 1);
    qmlx5_run(entry);
    qmlx5_flow_set_root(dev, table);
    qmlx5_wire_send(dev, &(QMlx5Frame) { 60 });
    QMLX5_WAIT(dev, qmlx5_port_counter(dev, "drop-rx-steering"));
}

static void loop_of_mailboxes(QMlx5 *dev)
{
    QMlx5Cmd *cmd = qmlx5_cmd(dev, NOP);
    uint64_t first = qmlx5_cmd_mailbox_address(cmd, false, 0);

    qmlx5_cmd_write(cmd);
    qmlx5_write_be(dev->qts, first + MLX5_OFFSET(MAILBOX_NEXT), 8, first);
    qmlx5_cmd_ring(dev, BIT(0));
    g_assert_cmpuint(qmlx5_cmd_finish(cmd), ==, MLX5_DELIVERY_BLOCK_NUMBER);
    qmlx5_assert_report(dev, "command-delivery");
}

/* CVE-2018-20216 */
static void test_endless_loops(QMlx5 *dev)
{
    QMlx5Pair pair = qmlx5_pair_new(dev, RC);
    QMlx5Wqe *empty = qmlx5_wqe(dev, NOP, { CTRL_DS, 0 });

    loop_of_keys(dev);
    loop_of_tables(dev);
    loop_of_mailboxes(dev);

    /* A WQE of no size still moves the queue on. */
    qmlx5_sq_write(&pair.a->sq, empty);
    qmlx5_sq_post(&pair.a->sq, qmlx5_wqe(dev, NOP));
    qmlx5_cq_expect_error(pair.a->cq, REQ, LOCAL_QP_OP_ERR);
    qmlx5_cq_expect_error(pair.a->cq, REQ, WR_FLUSH_ERR);
    qmlx5_assert_report(dev, "wqe-size");
    assert_still_works(dev);
}

/* CVE-2018-20123, CVE-2018-20126, CVE-2021-3608 */
static void test_error_path_leaks(QMlx5 *dev)
{
    uint32_t pd = qmlx5_new(dev, ALLOC_PD), uar = qmlx5_new(dev, ALLOC_UAR);
    QMlx5Cq *cq = qmlx5_cq_new(dev);
    QMlx5Cmd *create = qmlx5_cmd(dev, CREATE_QP);
    uint64_t before = 0;

    /* It fails at its last page, with all its links made. */
    qmlx5_set_fields(mlx5_ptr(create->in, CREATE_QP_IN_QPC), QMLX5_FIELDS(
        { QPC_PD, pd }, { QPC_UAR_PAGE, uar }, { QPC_LOG_SQ_SIZE, 15 },
        { QPC_CQN_SND, cq->ring.number }, { QPC_CQN_RCV, cq->ring.number }));
    qmlx5_cmd_add_pages(create, CREATE_QP_IN_PAS, 0, 513);
    create->in[create->in_len - 1] = 1;
    create->out_len = CMD_OUT_BYTES;
    for (int i = 0; i < 1100; i++) {
        before = i == 100 ? qmlx5_host_memory(dev) : before;
        qmlx5_cmd_write(create);
        qmlx5_cmd_ring(dev, BIT(0));
        qmlx5_cmd_finish(create);
        qmlx5_assert_field(create->out, CMD_OUT_STATUS,
                           MLX5_CMD_STAT_BAD_PARAM_ERR);
    }
    qmlx5_assert_report(dev, "page-address");
    qmlx5_assert_memory_below(dev, before + 1 * MiB);

    g_assert_cmpuint(qmlx5_count_objects(dev, "qp"), ==, 0);
    qmlx5_do(dev, DESTROY_CQ, { CMD_IN_OBJECT, cq->ring.number });
    qmlx5_do(dev, DEALLOC_UAR, { CMD_IN_OBJECT, uar });
    qmlx5_do(dev, DEALLOC_PD, { CMD_IN_OBJECT, pd });
}

/* CVE-2022-1050 */
static void test_use_after_free(QMlx5 *dev)
{
    QMlx5Qp *waiting = qmlx5_pair_new(dev, RC).a;
    QMlx5Qp *blocked = qmlx5_qp_new(dev, UC, NULL);
    QMlx5Qp *keyed = qmlx5_qp_new(dev, UC, NULL);
    QMlx5Buffer data = qmlx5_buffer(dev, 4 * MiB, 0);

    /* One waits on a timer, and two on the wire, which nobody reads. */
    qmlx5_post_send(waiting, qmlx5_buffer(dev, 8, 1));
    qmlx5_qp_connect_to(blocked, &qmlx5_remote, 0x77);
    qmlx5_qp_connect_to(keyed, &qmlx5_remote, 0x77);
    qmlx5_post_send(blocked, data);
    data.key = qmlx5_key_new(dev, { MKC_LENGTH64, 1 });
    qmlx5_post_send(keyed, data);
    qmlx5_settle(dev);

    qmlx5_expect_refusal(dev, BAD_RES_STATE_ERR, "object-in-use");
    qmlx5_do(dev, DESTROY_CQ, { CMD_IN_OBJECT, waiting->cq->ring.number });
    qmlx5_do(dev, DESTROY_QP, { CMD_IN_OBJECT, waiting->number });
    qmlx5_do(dev, DESTROY_CQ, { CMD_IN_OBJECT, waiting->cq->ring.number });
    qmlx5_do(dev, DESTROY_QP, { CMD_IN_OBJECT, blocked->number });
    qmlx5_do(dev, DESTROY_MKEY, { CMD_IN_OBJECT, data.key >> 8 });
    qmlx5_wire_drain(dev);
    qmlx5_cq_expect_error(keyed->cq, REQ, LOCAL_PROT_ERR);
    qmlx5_assert_report_says(dev, "wqe-key", "does not exist");

    qmlx5_sq_post(&waiting->sq, qmlx5_wqe(dev, NOP));
    qmlx5_assert_report(dev, "doorbell-queue");
    qmlx5_cq_arm(waiting->cq, false);
    qmlx5_assert_report(dev, "doorbell-queue");
    assert_still_works(dev);
}

/* CVE-2018-20191 */
static void test_missing_read_handler(void)
{
    QMlx5 *dev = qmlx5_start("check=off");
    const uint64_t pages[] = { 0, 1, 2, dev->uar, dev->uar + 1, 8191 };

    for (int i = 0; i < ARRAY_SIZE(pages); i++) {
        for (int at = 0; at < MLX5_PAGE_SIZE; at += at < 0x50 ? 1 : 0x1f7) {
            uint64_t address = qmlx5_bar_address(dev, at) +
                               pages[i] * MLX5_PAGE_SIZE;
            uint64_t bits = qtest_readb(dev->qts, address) |
                            qtest_readw(dev->qts, address) |
                            qtest_readl(dev->qts, address) |
                            qtest_readq(dev->qts, address);

            g_assert_true(pages[i] < dev->uar || !bits);
        }
    }
    assert_still_works(dev);
    qmlx5_stop(dev);
}

/* What the kernel gives each process: a PD and a UAR of its own */
static void test_processes_are_apart(QMlx5 *dev)
{
    QMlx5Qp *victim = qmlx5_pair_new(dev, RC).a, *qp;
    QMlx5Buffer secret = qmlx5_buffer(dev, 64, 1), loot, through;
    QMlx5Wqe *nop = qmlx5_wqe(dev, NOP);
    uint8_t klm[KLM_BYTES] = { 0 };

    qmlx5_sq_write(&victim->sq, nop);
    dev->pd = qmlx5_new(dev, ALLOC_PD);
    dev->uar = qmlx5_new(dev, ALLOC_UAR);
    loot = qmlx5_buffer(dev, 64, 0);
    loot.key = qmlx5_key_new(dev, { MKC_START_ADDR, loot.addr },
                             { MKC_LEN, loot.len });

    /* The victim's key, as a local one, as a remote one, and behind ours */
    qp = qmlx5_pair_new(dev, RC).a;
    qmlx5_post_write(qp, secret, loot);
    qmlx5_cq_expect_error(qp->cq, REQ, LOCAL_PROT_ERR);
    qmlx5_assert_report_says(dev, "wqe-key", "another PD");
    qp = qmlx5_pair_new(dev, RC).a;
    qmlx5_post_read(qp, loot, secret);
    qmlx5_cq_expect_error(qp->cq, REQ, REMOTE_ACCESS_ERR);
    qmlx5_set_fields(klm, QMLX5_FIELDS({ KLM_BCOUNT, 64 },
        { KLM_KEY, secret.key }, { KLM_VA, secret.addr }));
    through = (QMlx5Buffer) { 0, 64, qmlx5_key_create(dev, klm, sizeof(klm),
                                 QMLX5_FIELDS(KLM_MODE, { MKC_LEN, 64 })) };
    qmlx5_assert_report_says(dev, "key-entry", "another PD");
    qp = qmlx5_pair_new(dev, RC).a;
    qmlx5_post_read(qp, loot, through);
    qmlx5_cq_expect_error(qp->cq, REQ, REMOTE_OP_ERR);

    /* Our key, with the victim's address */
    qp = qmlx5_pair_new(dev, RC).a;
    qmlx5_post_read(qp, loot, (QMlx5Buffer) { secret.addr, 64, loot.key });
    qmlx5_cq_expect_error(qp->cq, REQ, REMOTE_ACCESS_ERR);
    qmlx5_assert_zero(dev, loot);

    /* The victim's queues, from our UAR */
    qmlx5_sq_blue_flame(&victim->sq, nop, 0);
    qmlx5_assert_report(dev, "doorbell-uar");
    qmlx5_write64(dev, qmlx5_bf_offset(dev, 1) + 16, ldq_be_p(nop->bytes));
    qmlx5_assert_report(dev, "doorbell-offset");
    qmlx5_cq_arm(victim->cq, false);
    qmlx5_assert_report(dev, "doorbell-uar");
    qmlx5_cq_assert_empty(victim->cq);
}

static void register_tests(void)
{
    qmlx5_add_test("hostile/unchecked-counts", test_unchecked_counts);
    qmlx5_add_test("hostile/ring-parameters", test_ring_parameters);
    qmlx5_add_test("hostile/endless-loops", test_endless_loops);
    qmlx5_add_test("hostile/error-path-leaks", test_error_path_leaks);
    qmlx5_add_test("hostile/use-after-free", test_use_after_free);
    qtest_add_func("hostile/missing-read-handler", test_missing_read_handler);
    qmlx5_add_test("hostile/processes-are-apart", test_processes_are_apart);
}

qmlx5_test_init(register_tests);
