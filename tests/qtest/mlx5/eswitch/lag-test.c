/*
 * mlx5emu: two ports in a LAG
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "libmlx5/mlx5.h"

#define AFFINITY(context, n) MLX5_WITHIN(context, LAGC_TX_REMAP_AFFINITY_ ## n)

/* The test's wire is the first port's. */
static QMlx5 *start(QMlx5 **second)
{
    g_autofree char *machine = g_strconcat(
        qmlx5_machine()->options, " -device mlx5emu,id=second,addr=4.1", NULL);
    QMlx5 *dev = qmlx5_power_on_in(machine, "multifunction=on");

    qmlx5_load(dev);
    qmlx5_load(*second = qmlx5_function(dev, "second", 1));
    return dev;
}

static void test_needs_a_second_port(QMlx5 *dev)
{
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "cap-missing");
    qmlx5_do(dev, CREATE_LAG,
             { AFFINITY(CREATE_LAG_IN_CTX, 1), 1 },
             { AFFINITY(CREATE_LAG_IN_CTX, 2), 2 });
}

static void test_affinity_chooses_the_port(void)
{
    QMlx5 *second, *dev = start(&second);
    QMlx5Qp *qp = qmlx5_qp_new(dev, UC, NULL, { QPC_LAG_TX_PORT_AFFINITY, 2 });
    QMlx5Buffer data = qmlx5_buffer(dev, 64, 1);

    qmlx5_do(dev, CREATE_LAG,
             { AFFINITY(CREATE_LAG_IN_CTX, 1), 1 },
             { AFFINITY(CREATE_LAG_IN_CTX, 2), 2 });
    qmlx5_qp_connect_to(qp, &qmlx5_remote, 5);
    qmlx5_migrate(dev);
    qmlx5_post_send(qp, data);
    QMLX5_WAIT(dev, qmlx5_port_counter(second, "tx-frames") == 1);
    g_assert_cmpuint(qmlx5_port_counter(dev, "tx-frames"), ==, 0);

    qmlx5_do(dev, MODIFY_LAG, { MODIFY_LAG_IN_FIELD_SELECT, 1 },
             { AFFINITY(MODIFY_LAG_IN_CTX, 1), 1 },
             { AFFINITY(MODIFY_LAG_IN_CTX, 2), 1 });
    qmlx5_post_send(qp, data);
    qmlx5_wire_wait(dev);
    g_assert_cmpuint(qmlx5_port_counter(second, "tx-frames"), ==, 1);
    qmlx5_stop(dev);
}

static void set_affinity(QMlx5 *dev, uint32_t tis, unsigned port)
{
    qmlx5_do(dev, MODIFY_TIS, { CMD_IN_OBJECT, tis },
        { MODIFY_TIS_IN_BITMASK,
          MLX5_MASK64(TIS_BITMASK_LAG_TX_PORT_AFFINITY) },
        { MLX5_WITHIN(MODIFY_TIS_IN_CTX, TISC_LAG_TX_PORT_AFFINITY), port });
}

static void test_a_tis_changes_its_port(void)
{
    QMlx5 *second, *dev = start(&second);
    QMlx5EthQueue *sq = qmlx5_eth_sq_new(dev);
    QMlx5Frame *frame = qmlx5_ip_frame(dev, &qmlx5_local, &qmlx5_remote,
                                       IPPROTO_UDP, 7, 9, "data", 4);
    uint32_t tis = mlx5_get(
        qmlx5_do(dev, QUERY_SQ, { CMD_IN_OBJECT, sq->wq.number }),
        MLX5_WITHIN(QUERY_SQ_OUT_SQ_CONTEXT, SQC_TIS_NUM_0));

    qmlx5_do(dev, CREATE_LAG,
             { AFFINITY(CREATE_LAG_IN_CTX, 1), 1 },
             { AFFINITY(CREATE_LAG_IN_CTX, 2), 2 });
    set_affinity(dev, tis, 2);
    qmlx5_eth_post(sq, SEND, frame, 18);
    QMLX5_WAIT(dev, qmlx5_port_counter(second, "tx-frames") == 1);
    g_assert_cmpuint(qmlx5_port_counter(dev, "tx-frames"), ==, 0);

    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "field-value");
    set_affinity(dev, tis, 3);
    qmlx5_stop(dev);
}

static void test_the_master_gets_all_roce(void)
{
    QMlx5 *master, *dev = start(&master);
    QMlx5Qp *qp = qmlx5_qp_new(master, UD, NULL);
    QMlx5Frame *frame = qmlx5_roce_frame(dev, 24, { BTH_OPCODE, 0x64 },
                                         { BTH_DEST_QP, qp->number },
                                         { BTH_DETH_QKEY, QMLX5_QKEY });

    qmlx5_qp_connect_to(qp, &qmlx5_remote, 0);
    qmlx5_rq_post(&qp->rq, qmlx5_buffer(master, 64, 0));
    qmlx5_do(master, CREATE_LAG,
             { AFFINITY(CREATE_LAG_IN_CTX, 1), 1 },
             { AFFINITY(CREATE_LAG_IN_CTX, 2), 2 });
    qmlx5_wire_expect_drop(dev, frame, "drop-rdma-no-qp");
    qmlx5_do(master, CREATE_VPORT_LAG);
    qmlx5_wire_send(dev, frame);
    qmlx5_cq_expect(qp->cq, RESP_SEND);

    qmlx5_expect_refusal(dev, RES_BUSY, "object-exists");
    qmlx5_do(dev, CREATE_LAG,
             { AFFINITY(CREATE_LAG_IN_CTX, 1), 1 },
             { AFFINITY(CREATE_LAG_IN_CTX, 2), 2 });
    qmlx5_expect_refusal(master, BAD_RES_STATE_ERR, "object-in-use");
    qmlx5_do(master, DESTROY_LAG);
    qmlx5_stop(dev);
}

static void register_tests(void)
{
    qmlx5_add_test("lag/needs-a-second-port", test_needs_a_second_port);
    qtest_add_func("/lag/a-tis-changes-its-port", test_a_tis_changes_its_port);
    qtest_add_func("lag/affinity-chooses-the-port",
                   test_affinity_chooses_the_port);
    qtest_add_func("lag/the-master-gets-all-roce",
                   test_the_master_gets_all_roce);
}

qmlx5_test_init(register_tests)
