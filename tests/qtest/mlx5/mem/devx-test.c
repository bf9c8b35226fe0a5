/*
 * mlx5emu: user contexts, their memory, and device memory
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "libmlx5/mlx5.h"

#define READ_WRITE  (MLX5_MTT_READ | MLX5_MTT_WRITE)

/* From here on, @dev is a process with a UAR and a PD of its own. */
static uint16_t become_user(QMlx5 *dev, uint32_t rights)
{
    dev->uid = 0;
    dev->uid = qmlx5_new(dev, CREATE_UCTX,
                         { MLX5_WITHIN(CREATE_UCTX_IN_UCTX, UCTX_CAP),
                           rights });
    dev->uar = qmlx5_new(dev, ALLOC_UAR);
    dev->pd = qmlx5_new(dev, ALLOC_PD);
    return dev->uid;
}

static QMlx5Buffer user_buffer(QMlx5 *dev, uint32_t len, uint8_t seed)
{
    QMlx5Buffer buffer = qmlx5_buffer(dev, len, seed);

    buffer.key = qmlx5_umem_key_new(dev, qmlx5_umem_new(dev, buffer,
                                                        READ_WRITE), 0, buffer);
    return buffer;
}

/* Its ring starts @offset bytes into @umem, and its record before that. */
static QMlx5Qp *user_qp(QMlx5 *dev, QMlx5Buffer memory, uint32_t umem,
                        uint64_t offset)
{
    QMlx5Qp *qp = qmlx5_qp_new(dev, RC, NULL, { QPC_LOG_SQ_SIZE, 4 },
                               { QPC_RQ_TYPE, MLX5_ZERO_LEN_RQ });
    QMlx5Cmd *cmd = qmlx5_cmd(dev, CREATE_QP, { CREATE_QP_IN_WQ_UMEM_VALID, 1 },
                              { CREATE_QP_IN_WQ_UMEM_ID, umem },
                              { CREATE_QP_IN_WQ_UMEM_OFFSET, offset });

    qmlx5_set_fields(qp->context, QMLX5_FIELDS({ QPC_DBR_UMEM_VALID, 1 },
        { QPC_DBR_UMEM_ID, umem }, { QPC_DBR_ADDR, 8 }));
    mlx5_set_bytes(cmd->in, CREATE_QP_IN_QPC, qp->context);
    qp->sq.address = memory.addr + offset;
    qp->sq.record = memory.addr + 8;
    qp->number = qp->sq.number = qmlx5_create(cmd);
    return qp;
}

static void test_queues_in_a_umem(QMlx5 *dev)
{
    QMlx5Buffer memory = qmlx5_buffer(dev, MLX5_PAGE_SIZE, 0), data, room;
    QMlx5Qp *qp;
    uint32_t umem;

    become_user(dev, 0);
    umem = qmlx5_umem_new(dev, memory, READ_WRITE);
    qp = user_qp(dev, memory, umem, 2048);
    data = user_buffer(dev, 9000, 1);
    room = user_buffer(dev, 9000, 0);
    qmlx5_qp_connect_to(qp, &qmlx5_local, qp->number);
    qmlx5_migrate(dev);

    qmlx5_post_write(qp, data, room);
    qmlx5_cq_expect(qp->cq, REQ);
    qmlx5_assert_same(dev, data.addr, room.addr, data.len);

    qmlx5_expect_refusal(dev, BAD_RES_STATE_ERR, "object-in-use");
    qmlx5_do(dev, DESTROY_UMEM, { CMD_IN_OBJECT, umem });
    qmlx5_do(dev, DESTROY_QP, { CMD_IN_OBJECT, qp->number });
    qmlx5_do(dev, DESTROY_UMEM, { CMD_IN_OBJECT, umem });
}

static void test_umem_ranges(QMlx5 *dev)
{
    QMlx5Buffer memory = qmlx5_buffer(dev, MLX5_PAGE_SIZE, 0);
    uint32_t umem;

    become_user(dev, 0);
    umem = qmlx5_umem_new(dev, memory, READ_WRITE);
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "umem-range");
    qmlx5_umem_key_new(dev, umem, 1, memory);
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "umem-range");
    qmlx5_umem_key_new(dev, umem, UINT64_MAX, memory);

    umem = qmlx5_umem_new(dev, memory, MLX5_MTT_READ);
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "umem-range");
    qmlx5_umem_key_new(dev, umem, 0, memory);
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "umem-range");
    qmlx5_do(dev, CREATE_UMEM);
}

static void test_users_are_apart(QMlx5 *dev)
{
    QMlx5Buffer memory = qmlx5_buffer(dev, MLX5_PAGE_SIZE, 0);
    uint32_t kernels_pd = dev->pd, umem;
    uint16_t first = become_user(dev, 0);
    QMlx5Qp *qp = qmlx5_qp_new(dev, RC, NULL);

    umem = qmlx5_umem_new(dev, memory, READ_WRITE);
    become_user(dev, 0);
    qmlx5_expect_refusal(dev, BAD_RES_ERR, "object-owner");
    qmlx5_qp_modify(qp, 2ERR, 0);
    qmlx5_expect_refusal(dev, BAD_RES_ERR, "object-owner");
    qmlx5_qp_new(dev, RC, qp->cq);
    qmlx5_expect_refusal(dev, BAD_RES_ERR, "object-owner");
    qmlx5_umem_key_new(dev, umem, 0, memory);
    qmlx5_expect_refusal(dev, BAD_RES_ERR, "object-owner");
    qmlx5_do(dev, DEALLOC_PD, { CMD_IN_OBJECT, kernels_pd });

    dev->uid = 0;
    qmlx5_qp_assert_state(qp, RST);
    qmlx5_expect_refusal(dev, BAD_RES_STATE_ERR, "object-in-use");
    qmlx5_do(dev, DESTROY_UCTX, { CMD_IN_OBJECT, first });
}

static void test_privileges(QMlx5 *dev)
{
    QMlx5Cq *cq;

    become_user(dev, 0);
    cq = qmlx5_cq_new(dev);
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "user-privilege");
    qmlx5_key_new(dev, { MKC_LENGTH64, 1 });
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "user-privilege");
    qmlx5_qp_new(dev, RC, cq, { QPC_RLKY, 1 });
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "user-privilege");
    qmlx5_qp_new(dev, REG_UMR, cq);
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "user-privilege");
    qmlx5_do(dev, TEARDOWN_HCA);
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "user-privilege");
    qmlx5_do(dev, CREATE_UCTX);
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "user-privilege");
    qmlx5_do(dev, CREATE_SQ, { MLX5_WITHIN(CREATE_SQ_IN_CTX,
        MLX5_WITHIN(SQC_WQ, WQ_LOG_WQ_STRIDE)), 6 });

    become_user(dev, MLX5_UCTX_CAP_RAW_TX);
    qmlx5_eth_sq_new(dev);
}

static void test_device_memory(QMlx5 *dev)
{
    QMlx5Pair pair = qmlx5_pair_new(dev, RC);
    QMlx5Buffer data = qmlx5_buffer(dev, 8192, 1);
    QMlx5Buffer room = qmlx5_buffer(dev, 8192, 0);
    uint64_t at;
    QMlx5Buffer memic = qmlx5_memic_new(dev, 8192, &at);

    qmlx5_post_write(pair.a, data, memic);
    qmlx5_cq_expect(pair.a->cq, REQ);
    g_assert_cmphex(bswap64(qpci_io_readq(dev->pci, dev->bar, at + 8184)), ==,
                    qmlx5_read_be(dev->qts, data.addr + 8184, 8));

    qpci_io_writeb(dev->pci, dev->bar, at + 5, 0);
    qtest_writeb(dev->qts, data.addr + 5, 0);
    qmlx5_migrate(dev);
    qmlx5_post_write(pair.a, memic, room);
    qmlx5_cq_expect(pair.a->cq, REQ);
    qmlx5_assert_same(dev, data.addr, room.addr, data.len);

    qmlx5_expect_refusal(dev, BAD_RES_STATE_ERR, "object-in-use");
    for (int i = 0; i < 2; i++) {
        qmlx5_do(dev, DEALLOC_MEMIC, { DEALLOC_MEMIC_IN_MEMIC_START_ADDR, at },
                 { DEALLOC_MEMIC_IN_MEMIC_SIZE, memic.len });
        if (!i) {
            qmlx5_do(dev, DESTROY_MKEY, { CMD_IN_OBJECT, memic.key >> 8 });
        }
    }
    g_assert_cmphex(qpci_io_readq(dev->pci, dev->bar, at), ==, 0);

    /* The next user gets zeros, whatever the last one has done since. */
    qpci_io_writeb(dev->pci, dev->bar, at, 1);
    qmlx5_memic_new(dev, 64, &at);
    qmlx5_assert_report_says(dev, "register-access", "while it was free");
    g_assert_cmphex(qpci_io_readq(dev->pci, dev->bar, at), ==, 0);
}

static void make_memic_key(QMlx5 *dev, uint64_t at)
{
    qmlx5_key_new(dev, { MKC_ACCESS_MODE_1_0, MLX5_MKC_ACCESS_MODE_MEMIC },
                  { MKC_ACCESS_MODE_4_2, MLX5_MKC_ACCESS_MODE_MEMIC >> 2 },
                  { MKC_START_ADDR, at }, { MKC_LEN, 64 });
}

/* Past the page at which the last allocation starts */
static void test_later_pages_of_device_memory(QMlx5 *dev)
{
    uint64_t at;

    qmlx5_memic_new(dev, 128 * KiB, &at);
    make_memic_key(dev, at + 128 * KiB - 64);
    qmlx5_expect_refusal(dev, BAD_RES_ERR, "object-unknown");
    make_memic_key(dev, at + 128 * KiB);

    qmlx5_load(dev);
    qmlx5_clear_reports(dev);
    qmlx5_expect_refusal(dev, BAD_RES_ERR, "object-unknown");
    qmlx5_do(dev, DEALLOC_MEMIC, { DEALLOC_MEMIC_IN_MEMIC_START_ADDR, at },
             { DEALLOC_MEMIC_IN_MEMIC_SIZE, 64 });
}

static void test_device_memory_runs_out(QMlx5 *dev)
{
    uint64_t first, second;

    qmlx5_memic_new(dev, 128 * KiB, &first);
    qmlx5_memic_new(dev, 128 * KiB, &second);
    g_assert_cmpuint(second, ==, first + 128 * KiB);
    qmlx5_expect_refusal(dev, NO_RES_ERR, "memory-limit");
    qmlx5_do(dev, ALLOC_MEMIC, { ALLOC_MEMIC_IN_MEMIC_SIZE, 64 },
             { ALLOC_MEMIC_IN_RANGE_SIZE, UINT32_MAX });
    qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "field-value");
    qmlx5_do(dev, ALLOC_MEMIC, { ALLOC_MEMIC_IN_MEMIC_SIZE, 65 });
}

static void test_features_turn_off(void)
{
    static const struct {
        const char *properties;
        uint16_t opcode;
    } features[] = {
        { "cap-log-max-uctx=0", MLX5_CMD_OP_CREATE_UCTX },
        { "cap-log-max-umem=0", MLX5_CMD_OP_CREATE_UMEM },
        { "cap-dct=0", MLX5_CMD_OP_CREATE_DCT },
        { "cap-pg=0", MLX5_CMD_OP_PAGE_FAULT_RESUME },
        { "cap-device-memory=0", MLX5_CMD_OP_ALLOC_MEMIC },
        { "cap-sho=0", MLX5_CMD_OP_CREATE_PSV },
        { "cap-qos=0", MLX5_CMD_OP_SET_PP_RATE_LIMIT },
        { "link=ib,cap-tag-matching=0", MLX5_CMD_OP_CREATE_XRQ },
    };

    for (int i = 0; i < ARRAY_SIZE(features); i++) {
        QMlx5 *dev = qmlx5_start(features[i].properties);

        qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "cap-missing");
        qmlx5_run(qmlx5_cmd_new(dev, features[i].opcode, QMLX5_FIELDS()));
        qmlx5_stop(dev);
    }
}

/* As a driver behind VFIO has them */
static void test_umems_of_no_user(void)
{
    for (int allowed = 0; allowed < 2; allowed++) {
        QMlx5 *dev = qmlx5_start(allowed ? "" : "cap-umem-uid-0=0");

        if (!allowed) {
            qmlx5_expect_refusal(dev, BAD_PARAM_ERR, "cap-missing");
        }
        qmlx5_umem_new(dev, qmlx5_buffer(dev, 64, 0), READ_WRITE);
        g_assert_cmpuint(qmlx5_count_objects(dev, "umem"), ==, allowed);
        qmlx5_stop(dev);
    }
}

static void register_tests(void)
{
    qmlx5_add_test("devx/queues-in-a-umem", test_queues_in_a_umem);
    qmlx5_add_test("devx/umem-ranges", test_umem_ranges);
    qtest_add_func("devx/umems-of-no-user", test_umems_of_no_user);
    qmlx5_add_test("devx/users-are-apart", test_users_are_apart);
    qmlx5_add_test("devx/privileges", test_privileges);
    qmlx5_add_test("devx/device-memory", test_device_memory);
    qmlx5_add_test("devx/device-memory-runs-out", test_device_memory_runs_out);
    qmlx5_add_test("devx/later-pages-of-device-memory",
                   test_later_pages_of_device_memory);
    qtest_add_func("devx/features-turn-off", test_features_turn_off);
}

qmlx5_test_init(register_tests);
