/*
 * mlx5emu: qtest driver: memory keys, and event, completion and work queues
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/cutils.h"
#include "machine.h"
#include "queues.h"

#define MAX_RING_PAGES  1024
#define BF_HALF         256

QMlx5Buffer qmlx5_buffer(QMlx5 *dev, uint32_t len, uint8_t seed)
{
    QMlx5Buffer buffer = { qmlx5_guest_alloc(dev, len), len, dev->key };

    if (seed && len) {
        g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
        g_autofree uint8_t *bytes = g_malloc(len);

        for (uint32_t i = 0; i < len; i++) {
            bytes[i] = g_rand_int_range(rand, 1, 256);
        }
        qtest_bufwrite(dev->qts, buffer.addr, bytes, len);
    }
    return buffer;
}

void qmlx5_assert_same(QMlx5 *dev, uint64_t a, uint64_t b, size_t len)
{
    g_autofree uint8_t *x = g_malloc(len);
    g_autofree uint8_t *y = g_malloc(len);

    qtest_bufread(dev->qts, a, x, len);
    qtest_bufread(dev->qts, b, y, len);
    g_assert_cmpmem(x, len, y, len);
}

void qmlx5_assert_zero(QMlx5 *dev, QMlx5Buffer buffer)
{
    g_autofree uint8_t *bytes = g_malloc(buffer.len);

    qtest_bufread(dev->qts, buffer.addr, bytes, buffer.len);
    g_assert_true(buffer_is_zero(bytes, buffer.len));
}

uint32_t qmlx5_key_create(QMlx5 *dev, const void *translations, size_t bytes,
                          const QMlx5Field *mkc)
{
    size_t octowords = DIV_ROUND_UP(bytes, MLX5_OCTOWORD);
    QMlx5Cmd *cmd = qmlx5_cmd(dev, CREATE_MKEY,
        { CREATE_MKEY_IN_TRANSLATIONS_OCTWORD_ACTUAL_SIZE, octowords });
    uint8_t *context = mlx5_ptr(cmd->in, CREATE_MKEY_IN_MEMORY_KEY_MKEY_ENTRY);

    qmlx5_set_fields(context, QMLX5_FIELDS(
        { MKC_PD, dev->pd }, { MKC_QPN, 0xffffff }, { MKC_MKEY_7_0, 0x42 },
        { MKC_LR, 1 }, { MKC_LW, 1 }, { MKC_RR, 1 }, { MKC_RW, 1 },
        { MKC_A, 1 }, { MKC_LOG_PAGE_SIZE, MLX5_PAGE_SHIFT },
        { MKC_TRANSLATIONS_OCTWORD_SIZE, octowords }));
    qmlx5_set_fields(context, mkc);
    if (bytes) {
        memcpy(mlx5_ptr(cmd->in, CREATE_MKEY_IN_KLM_PAS_MTT), translations,
               bytes);
    }
    cmd->in_len = CREATE_MKEY_IN_BYTES + octowords * MLX5_OCTOWORD;
    return qmlx5_create(cmd) << 8 | mlx5_get(context, MKC_MKEY_7_0);
}

/* A test may ask for an absurd size, to see it refused. */
uint64_t qmlx5_ring_new(QMlx5Cmd *cmd, Mlx5Field list, uint64_t bytes)
{
    size_t pages = MIN(DIV_ROUND_UP(bytes, MLX5_PAGE_SIZE), MAX_RING_PAGES);
    uint64_t address = qmlx5_guest_alloc(cmd->dev, pages * MLX5_PAGE_SIZE);

    qmlx5_cmd_add_pages(cmd, list, address, pages);
    return address;
}

/* All ones are entries that the driver does not own on the first lap. */
static void ring_init(QMlx5Ring *ring, QMlx5Cmd *cmd, Mlx5Field list,
                      unsigned log_size, unsigned stride)
{
    uint64_t bytes = (uint64_t)stride << log_size;

    ring->dev = cmd->dev;
    ring->log_size = log_size;
    ring->stride = stride;
    ring->address = qmlx5_ring_new(cmd, list, bytes);
    qtest_memset(ring->dev->qts, ring->address, 0xff,
                 MIN(bytes, MAX_RING_PAGES * MLX5_PAGE_SIZE));
}

static const uint8_t *ring_poll(QMlx5Ring *ring)
{
    uint32_t slot = ring->consumed % BIT(ring->log_size);
    uint64_t address = ring->address + slot * ring->stride;
    uint8_t last = qtest_readb(ring->dev->qts, address + ring->stride - 1);
    uint8_t *entry;

    if (last == 0xff || (last & 1) != (ring->consumed >> ring->log_size & 1)) {
        return NULL;
    }
    entry = qmlx5_host_alloc(ring->dev, ring->stride);
    qtest_memread(ring->dev->qts, address, entry, ring->stride);
    ring->consumed++;
    return entry + ring->stride - CQE_BYTES;
}

static uint64_t uar_offset(QMlx5 *dev)
{
    return dev->uar * MLX5_PAGE_SIZE;
}

static void write_record(QMlx5 *dev, uint64_t address, uint32_t value)
{
    qmlx5_write_be(dev->qts, address, sizeof(value), value);
}

QMlx5Eq *qmlx5_eq_create(QMlx5 *dev, uint64_t event_mask, const QMlx5Field *eqc)
{
    QMlx5Eq *eq = qmlx5_host_alloc(dev, sizeof(*eq));
    QMlx5Cmd *cmd = qmlx5_cmd(dev, CREATE_EQ);
    uint8_t *context = mlx5_ptr(cmd->in, CREATE_EQ_IN_EQ_CONTEXT_ENTRY);

    stq_be_p(mlx5_ptr(cmd->in, CREATE_EQ_IN_EVENT_BITMASK), event_mask);
    mlx5_set(context, EQC_LOG_EQ_SIZE, 6);
    mlx5_set(context, EQC_UAR_PAGE, dev->uar);
    qmlx5_set_fields(context, eqc);
    ring_init(&eq->ring, cmd, CREATE_EQ_IN_PAS,
              mlx5_get(context, EQC_LOG_EQ_SIZE), EQE_BYTES);
    eq->ring.number = qmlx5_create(cmd);
    return eq;
}

const uint8_t *qmlx5_eq_poll(QMlx5Eq *eq)
{
    return ring_poll(&eq->ring);
}

const uint8_t *qmlx5_eq_expect(QMlx5Eq *eq, uint8_t type)
{
    const uint8_t *eqe;

    QMLX5_WAIT(eq->ring.dev, (eqe = qmlx5_eq_poll(eq)));
    qmlx5_assert_field(eqe, EQE_TYPE, type);
    return eqe;
}

void qmlx5_eq_update(QMlx5Eq *eq, bool arm)
{
    qmlx5_write32(eq->ring.dev, uar_offset(eq->ring.dev) +
                  (arm ? MLX5_EQ_DOORBELL_ARM : MLX5_EQ_DOORBELL_UPDATE),
                  deposit32(eq->ring.consumed, 24, 8, eq->ring.number));
}

void qmlx5_cq_new_buffer(QMlx5Cq *cq, QMlx5Cmd *cmd, const uint8_t *context)
{
    ring_init(&cq->ring, cmd, CREATE_CQ_IN_PAS,
              mlx5_get(context, CQC_LOG_CQ_SIZE),
              mlx5_get(context, CQC_CQE_SZ) ? 2 * CQE_BYTES : CQE_BYTES);
}

QMlx5Cq *qmlx5_cq_create(QMlx5 *dev, const QMlx5Field *cqc)
{
    QMlx5Cq *cq = qmlx5_host_alloc(dev, sizeof(*cq));
    QMlx5Cmd *cmd = qmlx5_cmd(dev, CREATE_CQ);
    uint8_t *context = mlx5_ptr(cmd->in, CREATE_CQ_IN_CQ_CONTEXT);

    cq->record = qmlx5_guest_alloc(dev, 8);
    qmlx5_set_fields(context, QMLX5_FIELDS(
        { CQC_LOG_CQ_SIZE, 8 }, { CQC_UAR_PAGE, dev->uar },
        { CQC_C_EQN_OR_APU_ELEMENT, dev->completions->ring.number },
        { CQC_DBR_ADDR, cq->record }));
    qmlx5_set_fields(context, cqc);
    qmlx5_cq_new_buffer(cq, cmd, context);
    cq->ring.number = qmlx5_create(cmd);
    return cq;
}

const uint8_t *qmlx5_cq_poll(QMlx5Cq *cq)
{
    const uint8_t *cqe = ring_poll(&cq->ring);

    if (cqe) {
        write_record(cq->ring.dev, cq->record,
                     extract32(cq->ring.consumed, 0, 24));
    }
    return cqe;
}

const uint8_t *qmlx5_cq_wait(QMlx5Cq *cq)
{
    const uint8_t *cqe;

    QMLX5_WAIT(cq->ring.dev, (cqe = qmlx5_cq_poll(cq)));
    return cqe;
}

const uint8_t *qmlx5_cq_expect_cqe(QMlx5Cq *cq, uint8_t opcode,
                                   uint8_t syndrome)
{
    const uint8_t *cqe = qmlx5_cq_wait(cq);
    uint8_t found = mlx5_get(cqe, CQE_OPCODE);

    if (found == MLX5_CQE_REQ_ERR || found == MLX5_CQE_RESP_ERR) {
        qmlx5_assert_field(cqe, CQE_SYNDROME, syndrome);
    }
    g_assert_cmpuint(found, ==, opcode);
    return cqe;
}

void qmlx5_cq_assert_empty(QMlx5Cq *cq)
{
    qmlx5_settle(cq->ring.dev);
    g_assert_null(qmlx5_cq_poll(cq));
}

void qmlx5_cq_arm(QMlx5Cq *cq, bool solicited_only)
{
    uint64_t request = extract32(cq->ring.consumed, 0, 24) |
                       (solicited_only ? MLX5_CQ_DB_REQ_NOT_SOL : 0);

    write_record(cq->ring.dev, cq->record + 4 * MLX5_CQ_ARM_DB, request);
    qmlx5_write64(cq->ring.dev, uar_offset(cq->ring.dev) + MLX5_CQ_DOORBELL,
                  request << 32 | cq->ring.number);
}

QMlx5Wqe *qmlx5_wqe_new(QMlx5 *dev, uint8_t opcode, const QMlx5Field *ctrl)
{
    QMlx5Wqe *wqe = qmlx5_host_alloc(dev, sizeof(*wqe));

    qmlx5_wqe_add(wqe, CTRL, { CTRL_OPCODE, opcode }, { CTRL_CQ_UPDATE, 1 });
    qmlx5_set_fields(wqe->bytes, ctrl);
    return wqe;
}

uint8_t *qmlx5_wqe_append(QMlx5Wqe *wqe, size_t bytes, const QMlx5Field *fields)
{
    uint8_t *segment = wqe->bytes + wqe->len;

    wqe->len += ROUND_UP(bytes, MLX5_SEND_WQE_DS);
    g_assert_cmpuint(wqe->len, <=, sizeof(wqe->bytes));
    qmlx5_set_fields(segment, fields);
    mlx5_set(wqe->bytes, CTRL_DS, wqe->len / MLX5_SEND_WQE_DS);
    return segment;
}

QMlx5Wqe *qmlx5_wqe_add_data(QMlx5Wqe *wqe, QMlx5Buffer buffer)
{
    qmlx5_wqe_add(wqe, DATA_SEG, { DATA_SEG_BYTE_COUNT, buffer.len },
                  { DATA_SEG_LKEY, buffer.key },
                  { DATA_SEG_ADDR, buffer.addr });
    return wqe;
}

QMlx5Wqe *qmlx5_wqe_add_remote(QMlx5Wqe *wqe, QMlx5Buffer buffer)
{
    qmlx5_wqe_add(wqe, RADDR, { RADDR_RADDR, buffer.addr },
                  { RADDR_RKEY, buffer.key });
    return wqe;
}

QMlx5Wqe *qmlx5_wqe_add_inline(QMlx5Wqe *wqe, const void *data, size_t len)
{
    uint8_t *segment = qmlx5_wqe_append(wqe, 4 + len, QMLX5_FIELDS(
        { DATA_SEG_INLINE, 1 }, { DATA_SEG_BYTE_COUNT, len }));

    memcpy(segment + 4, data, len);
    return wqe;
}

void qmlx5_wq_init(QMlx5Wq *wq, QMlx5Cmd *cmd, Mlx5Field where,
                   const QMlx5Field *fields)
{
    QMlx5 *dev = cmd->dev;
    uint8_t *context = mlx5_ptr(cmd->in, where);

    wq->dev = dev;
    wq->record = qmlx5_guest_alloc(dev, 8);
    qmlx5_set_fields(context, QMLX5_FIELDS(
        { WQ_WQ_TYPE, MLX5_WQ_TYPE_CYCLIC }, { WQ_PD, dev->pd },
        { WQ_UAR_PAGE, dev->uar }, { WQ_DBR_ADDR, wq->record },
        { WQ_LOG_WQ_SZ, 6 }, { WQ_LOG_WQ_STRIDE, 6 }));
    qmlx5_set_fields(context, fields);
    wq->entries = BIT(mlx5_get(context, WQ_LOG_WQ_SZ));
    wq->stride = BIT(mlx5_get(context, WQ_LOG_WQ_STRIDE));
    wq->linked = mlx5_get(context, WQ_WQ_TYPE) == MLX5_WQ_TYPE_LINKED_LIST;
    wq->address = qmlx5_ring_new(cmd, MLX5_WITHIN(where, WQ_PAS),
                                 (uint64_t)wq->entries * wq->stride);
}

static void write_entry(QMlx5Wq *wq, const uint8_t *entry)
{
    qtest_memwrite(wq->dev->qts,
                   wq->address + wq->posted++ % wq->entries * wq->stride, entry,
                   wq->stride);
}

void qmlx5_sq_write(QMlx5Wq *sq, QMlx5Wqe *wqe)
{
    mlx5_set(wqe->bytes, CTRL_INDEX, sq->posted);
    mlx5_set(wqe->bytes, CTRL_QPN, sq->number);
    for (size_t at = 0; at < wqe->len; at += MLX5_SEND_WQE_BB) {
        write_entry(sq, wqe->bytes + at);
    }
    write_record(sq->dev, sq->record + 4 * MLX5_SND_DBR, sq->posted);
}

uint64_t qmlx5_bf_offset(QMlx5 *dev, unsigned half)
{
    return uar_offset(dev) + MLX5_BF_OFFSET + half * BF_HALF;
}

void qmlx5_sq_doorbell(QMlx5Wq *sq, const QMlx5Wqe *wqe)
{
    qmlx5_write64(sq->dev, qmlx5_bf_offset(sq->dev, 0), ldq_be_p(wqe->bytes));
}

void qmlx5_sq_blue_flame(QMlx5Wq *sq, const QMlx5Wqe *wqe, unsigned half)
{
    for (size_t at = 0; at < ROUND_UP(wqe->len, MLX5_SEND_WQE_BB); at += 8) {
        qmlx5_write64(sq->dev, qmlx5_bf_offset(sq->dev, half) + at,
                      ldq_be_p(wqe->bytes + at));
    }
}

void qmlx5_sq_post(QMlx5Wq *sq, QMlx5Wqe *wqe)
{
    qmlx5_sq_write(sq, wqe);
    qmlx5_sq_doorbell(sq, wqe);
}

void qmlx5_rq_post_list(QMlx5Wq *rq, const QMlx5Buffer *list)
{
    QMlx5Wqe wqe = { 0 };
    size_t start = CTRL_BYTES;

    /* Build it behind a control segment, which is then left out. */
    wqe.len = start;
    if (rq->linked) {
        qmlx5_wqe_add(&wqe, SRQ_NEXT, { SRQ_NEXT_NEXT_WQE_INDEX,
                                        (rq->posted + 1) % rq->entries });
    }
    for (; list->key; list++) {
        qmlx5_wqe_add_data(&wqe, *list);
    }
    qmlx5_wqe_add_data(&wqe, (QMlx5Buffer) { .key = MLX5_TERMINATE_LKEY });
    write_entry(rq, wqe.bytes + start);
    write_record(rq->dev, rq->record + 4 * MLX5_RCV_DBR, rq->posted);
}
