/*
 * mlx5emu: the command queue, and the checks common to all commands
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "libmlx5/mlx5.h"

static void test_all_slots_at_once(QMlx5 *dev)
{
    QMlx5Cmd *cmds[32];

    for (int slot = 0; slot < 32; slot++) {
        cmds[slot] = qmlx5_cmd(dev, ALLOC_XRCD);
        cmds[slot]->slot = slot;
        qmlx5_cmd_write(cmds[slot]);
    }
    qmlx5_cmd_ring(dev, UINT32_MAX);
    for (int slot = 0; slot < 32; slot++) {
        g_assert_cmpuint(qmlx5_cmd_finish(cmds[slot]), ==, MLX5_DELIVERY_OK);
        qmlx5_assert_field(cmds[slot]->out, CMD_OUT_OBJECT, slot + 1);
    }
}

static void test_chained_mailboxes(QMlx5 *dev)
{
    QMlx5Cmd *set = qmlx5_cmd(dev, MODIFY_NIC_VPORT_CONTEXT,
        { MLX5_WITHIN(MODIFY_NIC_VPORT_CONTEXT_IN_FIELD_SELECT,
                      VPORT_SELECT_ADDRESSES_LIST), 1 });
    QMlx5Cmd *get = qmlx5_cmd(dev, QUERY_NIC_VPORT_CONTEXT,
        { QUERY_NIC_VPORT_CONTEXT_IN_ALLOWED_LIST_TYPE, 1 });
    uint8_t *context = mlx5_ptr(set->in,
                                MODIFY_NIC_VPORT_CONTEXT_IN_NIC_VPORT_CONTEXT);

    mlx5_set(context, VPORT_ALLOWED_LIST_TYPE, 1);
    mlx5_set(context, VPORT_ALLOWED_LIST_SIZE, 1000);
    for (int i = 0; i < 1000; i++) {
        stq_be_p(context + VPORT_BYTES + 8 * i, 0x01005e000000 + i);
    }
    set->in_len = MODIFY_NIC_VPORT_CONTEXT_IN_BYTES + 8000;
    get->out_len = QUERY_NIC_VPORT_CONTEXT_OUT_BYTES + 8000;
    qmlx5_run(set);
    g_assert_cmpmem(qmlx5_run(get) + QUERY_NIC_VPORT_CONTEXT_OUT_BYTES, 8000,
                    context + VPORT_BYTES, 8000);

    set->in_len--;
    qmlx5_expect_refusal(dev, BAD_INP_LEN_ERR, "command-input-length");
    qmlx5_run(set);
}

static void test_event_completion(QMlx5 *dev)
{
    QMlx5Eq *eq = qmlx5_eq_new(dev, BIT(MLX5_EVENT_TYPE_CMD), { EQC_INTR, 2 });
    QMlx5Cmd *nop = qmlx5_cmd(dev, NOP);

    /* The commands that create and destroy the EQ are polled. */
    g_assert_null(qmlx5_eq_poll(eq));
    nop->slot = 7;
    qmlx5_run(nop);
    qmlx5_assert_field(qmlx5_eq_expect(eq, MLX5_EVENT_TYPE_CMD), EQE_CMD_VECTOR,
                       BIT(7));
    g_assert_true(qmlx5_interrupted(dev, 2));
    qmlx5_do(dev, DESTROY_EQ, { CMD_IN_OBJECT, eq->ring.number });
    g_assert_null(qmlx5_eq_poll(eq));
}

typedef enum Place { ENTRY, INPUT, OUTPUT } Place;

/* Flip bits of a written ALLOC_XRCD, and return how it was delivered. */
static Mlx5Delivery deliver_damaged(QMlx5 *dev, Place place, Mlx5Field field,
                                    uint64_t bits)
{
    QMlx5Cmd *cmd = qmlx5_cmd(dev, ALLOC_XRCD);
    uint64_t address = place == ENTRY ? qmlx5_cmd_entry_address(cmd) :
                       qmlx5_cmd_mailbox_address(cmd, place == OUTPUT, 1);
    uint8_t bytes[MAILBOX_BYTES];

    qmlx5_cmd_write(cmd);
    qtest_memread(dev->qts, address, bytes, sizeof(bytes));
    mlx5_set(bytes, field, mlx5_get(bytes, field) ^ bits);
    qtest_memwrite(dev->qts, address, bytes, sizeof(bytes));
    qmlx5_cmd_ring(dev, 1);
    return qmlx5_cmd_finish(cmd);
}

static void test_delivery_errors(void)
{
    static const struct {
        Place place;
        Mlx5Field field;
        uint64_t bits;
        Mlx5Delivery status;
    } cases[] = {
        { ENTRY, CMDQE_TYPE, 1, MLX5_DELIVERY_TYPE },
        { ENTRY, CMDQE_INLEN, 0x400, MLX5_DELIVERY_IN_LENGTH },
        { ENTRY, CMDQE_INLEN, 0xff000000, MLX5_DELIVERY_IN_LENGTH },
        { ENTRY, CMDQE_OUTLEN, 0xff000000, MLX5_DELIVERY_OUT_LENGTH },
        { ENTRY, CMDQE_IN_PTR, 8, MLX5_DELIVERY_IN_POINTER },
        { ENTRY, CMDQE_OUT_PTR, 8, MLX5_DELIVERY_OUT_POINTER },
        { INPUT, MAILBOX_TOKEN, 1, MLX5_DELIVERY_TOKEN },
        { OUTPUT, MAILBOX_TOKEN, 1, MLX5_DELIVERY_TOKEN },
        { INPUT, MAILBOX_BLOCK_NUM, 1, MLX5_DELIVERY_BLOCK_NUMBER },
    };

    for (int i = 0; i < ARRAY_SIZE(cases); i++) {
        QMlx5 *dev = qmlx5_start("");

        g_assert_cmphex(deliver_damaged(dev, cases[i].place, cases[i].field,
                                        cases[i].bits), ==, cases[i].status);
        qmlx5_assert_report(dev, "command-delivery");
        g_assert_cmpuint(qmlx5_count_objects(dev, "xrcd"), ==, 0);
        qmlx5_stop(dev);
    }
}

static void test_signatures_ignored_by_default(QMlx5 *dev)
{
    g_assert_cmphex(deliver_damaged(dev, ENTRY, CMDQE_SIG, 1), ==, 0);
    g_assert_cmphex(deliver_damaged(dev, INPUT, MAILBOX_SIG, 1), ==, 0);
}

static void test_signatures(void)
{
    QMlx5 *dev = qmlx5_power_on("");
    uint8_t box[MAILBOX_BYTES];
    QMlx5Cmd *cmd;

    qmlx5_attach(dev);
    qmlx5_enable(dev);
    qmlx5_set_cap(dev, MLX5_CAP_GENERAL, HCA_CAP_CMDIF_CHECKSUM,
                  MLX5_CHECKSUM_BOTH);
    qmlx5_init(dev);

    cmd = qmlx5_cmd(dev, QUERY_ADAPTER);
    qmlx5_run(cmd);
    qtest_memread(dev->qts, qmlx5_cmd_mailbox_address(cmd, true, 0), box,
                  sizeof(box));
    qmlx5_assert_field(box, ADAPTER_IEEE_VENDOR_ID, 0x2c9);
    g_assert_true(mlx5_mailbox_is_signed(box));

    g_assert_cmphex(deliver_damaged(dev, ENTRY, CMDQE_SIG, 1), ==,
                    MLX5_DELIVERY_SIGNATURE);
    qmlx5_assert_report(dev, "command-delivery");
    g_assert_cmphex(deliver_damaged(dev, INPUT, MAILBOX_CTRL_SIG, 1), ==,
                    MLX5_DELIVERY_SIGNATURE);
    qmlx5_assert_report(dev, "command-delivery");
    qmlx5_stop(dev);
}

static void test_doorbell_for_idle_slot(QMlx5 *dev)
{
    qmlx5_cmd_ring(dev, BIT(9));
    qmlx5_assert_report(dev, "command-doorbell");
}

static void test_refusals(QMlx5 *dev)
{
    struct {
        QMlx5Cmd *cmd;
        uint8_t status;
        const char *rule;
    } cases[] = {
        { qmlx5_cmd(dev, QUERY_ADAPTER), 0x50, "command-input-length" },
        { qmlx5_cmd(dev, QUERY_ADAPTER), 0x51, "command-output-length" },
        { qmlx5_cmd_new(dev, 0x7ff, QMLX5_FIELDS()), 2, "command-opcode" },
        { qmlx5_cmd(dev, NOP, { CMD_IN_OP_MOD, 1 }), 2, "command-modifier" },
        { qmlx5_cmd(dev, NOP, { CMD_IN_UID, 1 }), 5, "object-unknown" },
        { qmlx5_cmd(dev, INIT_HCA), 4, "command-state" },
        { qmlx5_cmd(dev, QUERY_VPORT_STATE, { CMD_IN_FUNCTION, 1 }), 3,
          "command-function" },
        { qmlx5_cmd(dev, DEALLOC_PD, { CMD_IN_OBJECT, 77 }), 5,
          "object-unknown" },
        { qmlx5_cmd(dev, DESTROY_CQ, { CMD_IN_OBJECT, 0xffffff }), 5,
          "object-unknown" },
        { qmlx5_cmd(dev, DEALLOC_PD, { CMD_IN_OBJECT, dev->pd }), 9,
          "object-in-use" },
        { qmlx5_cmd(dev, SET_ROCE_ADDRESS,
                    { SET_ROCE_ADDRESS_IN_ROCE_ADDRESS_INDEX, 256 }), 0xa,
          "table-index" },
        { qmlx5_cmd(dev, ACCESS_REG), 3, "not-implemented" },
    };
    g_autoptr(GHashTable) syndromes = g_hash_table_new(NULL, NULL);
    size_t objects = qmlx5_count_objects(dev, NULL);

    mlx5_set(cases[0].cmd->in, CMD_IN_OPCODE, MLX5_CMD_OP_CREATE_CQ);
    cases[0].cmd->in_len = 0x10;
    cases[1].cmd->out_len = 0x10;
    for (int i = 0; i < ARRAY_SIZE(cases); i++) {
        uint32_t syndrome;

        qmlx5_expect_status(dev, cases[i].status, cases[i].rule);
        syndrome = mlx5_get(qmlx5_run(cases[i].cmd), CMD_OUT_SYNDROME);
        g_assert_true(g_hash_table_add(syndromes, GUINT_TO_POINTER(syndrome)));
    }
    g_assert_cmpuint(qmlx5_count_objects(dev, NULL), ==, objects);
}

static void test_repeats_are_counted(QMlx5 *dev)
{
    g_autoptr(QList) reports = NULL;

    for (int i = 0; i < 3; i++) {
        qmlx5_cmd_ring(dev, BIT(9));
    }
    qmlx5_assert_report(dev, "command-doorbell");
    reports = qobject_to(QList, qmlx5_property(dev, "violations"));
    g_assert_cmpint(qdict_get_int(qobject_to(QDict, qlist_peek(reports)),
                                  "count"), ==, 3);
}

static void test_reports_are_bounded(QMlx5 *dev)
{
    g_autoptr(QList) reports = NULL;

    for (int uar = 100; uar < 500; uar++) {
        qmlx5_write32(dev, uar * MLX5_PAGE_SIZE, 0);
    }
    reports = qobject_to(QList, qmlx5_property(dev, "violations"));
    g_assert_cmpuint(qlist_size(reports), ==, 256 + 1);
    dev->reports_seen = qlist_size(reports);
}

static void register_tests(void)
{
    qmlx5_add_test("command/all-slots-at-once", test_all_slots_at_once);
    qmlx5_add_test("command/chained-mailboxes", test_chained_mailboxes);
    qmlx5_add_test("command/event-completion", test_event_completion);
    qtest_add_func("command/delivery-errors", test_delivery_errors);
    qmlx5_add_test("command/signatures-ignored-by-default",
                   test_signatures_ignored_by_default);
    qtest_add_func("command/signatures", test_signatures);
    qmlx5_add_test("command/doorbell-for-idle-slot",
                   test_doorbell_for_idle_slot);
    qmlx5_add_test("command/refusals", test_refusals);
    qmlx5_add_test("command/repeats-are-counted", test_repeats_are_counted);
    qmlx5_add_test("command/reports-are-bounded", test_reports_are_bounded);
}

qmlx5_test_init(register_tests);
