/*
 * mlx5emu: qtest driver: commands
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "device.h"

#define INLINE_BYTES    MLX5_SIZE(CMDQE_IN)
#define BLOCK_BYTES     MLX5_SIZE(MAILBOX_DATA)
#define MAX_BLOCKS      (QMLX5_CMD_BYTES / BLOCK_BYTES)

QMlx5Cmd *qmlx5_cmd_new(QMlx5 *dev, uint16_t opcode, const QMlx5Field *fields)
{
    QMlx5Cmd *cmd = qmlx5_host_alloc(dev, sizeof(*cmd));

    cmd->dev = dev;
    cmd->in_len = cmd->out_len = 0x400;
    mlx5_set(cmd->in, CMD_IN_OPCODE, opcode);
    mlx5_set(cmd->in, CMD_IN_UID, dev->uid);
    qmlx5_set_fields(cmd->in, fields);
    return cmd;
}

void qmlx5_cmd_add_pages(QMlx5Cmd *cmd, Mlx5Field list, uint64_t first,
                         size_t count)
{
    cmd->in_len = MLX5_OFFSET(list) + count * sizeof(uint64_t);
    g_assert_cmpuint(cmd->in_len, <=, QMLX5_CMD_BYTES);
    for (size_t i = 0; i < count; i++) {
        stq_be_p(mlx5_ptr(cmd->in, list) + i * sizeof(uint64_t),
                 first + i * MLX5_PAGE_SIZE);
    }
}

uint64_t qmlx5_cmd_entry_address(QMlx5Cmd *cmd)
{
    return cmd->dev->cmdq + cmd->slot * CMDQE_BYTES;
}

uint64_t qmlx5_cmd_mailbox_address(QMlx5Cmd *cmd, bool output, unsigned block)
{
    return cmd->dev->mailboxes +
           ((2 * cmd->slot + output) * MAX_BLOCKS + block) * MLX5_MAILBOX_ALIGN;
}

static size_t block_len(uint32_t len, unsigned block)
{
    size_t start = INLINE_BYTES + block * BLOCK_BYTES;

    return MIN(len - MIN(len, start), BLOCK_BYTES);
}

static void write_chain(QMlx5Cmd *cmd, bool output)
{
    uint32_t len = output ? cmd->out_len : cmd->in_len;

    g_assert_cmpuint(len, <=, QMLX5_CMD_BYTES);
    for (unsigned block = 0; block_len(len, block); block++) {
        uint8_t box[MAILBOX_BYTES] = { 0 };

        if (!output) {
            memcpy(box, cmd->in + INLINE_BYTES + block * BLOCK_BYTES,
                   block_len(len, block));
        }
        mlx5_set(box, MAILBOX_NEXT,
                 qmlx5_cmd_mailbox_address(cmd, output, block + 1));
        mlx5_set(box, MAILBOX_BLOCK_NUM, block);
        mlx5_set(box, MAILBOX_TOKEN, cmd->dev->token);
        mlx5_mailbox_sign(box);
        qtest_bufwrite(cmd->dev->qts,
                       qmlx5_cmd_mailbox_address(cmd, output, block), box,
                       sizeof(box));
    }
}

void qmlx5_cmd_write(QMlx5Cmd *cmd)
{
    QMlx5 *dev = cmd->dev;
    uint8_t *entry = cmd->entry;

    dev->token = dev->token % UINT8_MAX + 1;
    write_chain(cmd, false);
    write_chain(cmd, true);

    memset(entry, 0, CMDQE_BYTES);
    mlx5_set_bytes(entry, CMDQE_IN, cmd->in);
    qmlx5_set_fields(entry, QMLX5_FIELDS(
        { CMDQE_TYPE, MLX5_PCI_CMD_XPORT },
        { CMDQE_INLEN, cmd->in_len },
        { CMDQE_IN_PTR, qmlx5_cmd_mailbox_address(cmd, false, 0) },
        { CMDQE_OUTLEN, cmd->out_len },
        { CMDQE_OUT_PTR, qmlx5_cmd_mailbox_address(cmd, true, 0) },
        { CMDQE_TOKEN, dev->token },
        { CMDQE_OWN, 1 }));
    mlx5_set(entry, CMDQE_SIG, ~mlx5_xor8(entry, CMDQE_BYTES));
    qtest_memwrite(dev->qts, qmlx5_cmd_entry_address(cmd), entry, CMDQE_BYTES);
}

void qmlx5_cmd_ring(QMlx5 *dev, uint32_t slots)
{
    qmlx5_write32(dev, MLX5_OFFSET(INIT_SEG_CMD_DBELL), slots);
}

static bool is_done(QMlx5Cmd *cmd)
{
    qtest_memread(cmd->dev->qts, qmlx5_cmd_entry_address(cmd), cmd->entry,
                  CMDQE_BYTES);
    return !mlx5_get(cmd->entry, CMDQE_OWN);
}

Mlx5Delivery qmlx5_cmd_finish(QMlx5Cmd *cmd)
{
    QMLX5_WAIT(cmd->dev, is_done(cmd));
    g_assert_cmphex(mlx5_xor8(cmd->entry, CMDQE_BYTES), ==, 0xff);

    mlx5_get_bytes(cmd->entry, CMDQE_OUT, cmd->out);
    for (unsigned block = 0; block_len(cmd->out_len, block); block++) {
        qtest_bufread(cmd->dev->qts,
                      qmlx5_cmd_mailbox_address(cmd, true, block),
                      cmd->out + INLINE_BYTES + block * BLOCK_BYTES,
                      block_len(cmd->out_len, block));
    }
    return mlx5_get(cmd->entry, CMDQE_STATUS);
}

void qmlx5_expect_status(QMlx5 *dev, uint8_t status, const char *rule)
{
    dev->refusal_status = status;
    dev->refusal_rule = rule;
}

const uint8_t *qmlx5_run(QMlx5Cmd *cmd)
{
    QMlx5 *dev = cmd->dev;
    const char *rule = g_steal_pointer(&dev->refusal_rule);
    uint8_t status;

    qmlx5_cmd_write(cmd);
    qmlx5_cmd_ring(dev, BIT(cmd->slot));
    g_assert_cmphex(qmlx5_cmd_finish(cmd), ==, MLX5_DELIVERY_OK);

    /* An unexpected refusal fails here, after its message has been shown. */
    status = mlx5_get(cmd->out, CMD_OUT_STATUS);
    if (status) {
        qmlx5_assert_report(dev, rule);
    }
    g_assert_cmphex(status, ==, rule ? dev->refusal_status : 0);
    return cmd->out;
}

uint32_t qmlx5_create(QMlx5Cmd *cmd)
{
    return mlx5_get(qmlx5_run(cmd), CMD_OUT_OBJECT);
}

const uint8_t *qmlx5_access_register(QMlx5 *dev, uint16_t id, bool write,
                                     const QMlx5Field *fields)
{
    QMlx5Cmd *cmd = qmlx5_cmd(dev, ACCESS_REG, { CMD_IN_OP_MOD, !write },
                              { ACCESS_REGISTER_IN_REGISTER_ID, id });
    uint8_t *data = mlx5_ptr(cmd->in, ACCESS_REGISTER_IN_REGISTER_DATA);

    mlx5_set(data, PMTU_LOCAL_PORT, 1);
    qmlx5_set_fields(data, fields);
    return mlx5_ptr(qmlx5_run(cmd), ACCESS_REGISTER_OUT_REGISTER_DATA);
}

static const uint8_t *query_caps(QMlx5 *dev, unsigned page, bool current)
{
    return mlx5_ptr(qmlx5_do(dev, QUERY_HCA_CAP,
                             { CMD_IN_OP_MOD, page << 1 | current }),
                    QUERY_HCA_CAP_OUT_CAPABILITY);
}

uint64_t qmlx5_cap(QMlx5 *dev, Mlx5Field field, bool current)
{
    return mlx5_get(query_caps(dev, MLX5_CAP_GENERAL, current), field);
}

void qmlx5_set_cap(QMlx5 *dev, unsigned page, Mlx5Field field, uint64_t value)
{
    const char *rule = g_steal_pointer(&dev->refusal_rule);
    QMlx5Cmd *cmd = qmlx5_cmd(dev, SET_HCA_CAP, { CMD_IN_OP_MOD, page << 1 });
    uint8_t *caps = mlx5_ptr(cmd->in, SET_HCA_CAP_IN_CAPABILITY);

    memcpy(caps, query_caps(dev, page, true), HCA_CAP_BYTES);
    mlx5_set(caps, field, value);
    dev->refusal_rule = rule;
    qmlx5_run(cmd);
}
