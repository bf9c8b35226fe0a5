/*
 * mlx5emu: qtest driver: user contexts, DC, ODP, signatures and tags
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "direct.h"
#include "ib.h"

#define XLT_ALIGN   64

static size_t page_count(QMlx5Buffer buffer)
{
    return DIV_ROUND_UP(buffer.len, MLX5_PAGE_SIZE);
}

static void list_pages(uint8_t *list, QMlx5Buffer buffer, unsigned rights)
{
    for (size_t i = 0; i < page_count(buffer); i++) {
        stq_be_p(list + i * MLX5_MTT_BYTES,
                 rights ? (buffer.addr + i * MLX5_PAGE_SIZE) | rights : 0);
    }
}

uint32_t qmlx5_umem_new(QMlx5 *dev, QMlx5Buffer buffer, unsigned rights)
{
    QMlx5Cmd *cmd = qmlx5_cmd(dev, CREATE_UMEM);
    uint8_t *umem = mlx5_ptr(cmd->in, CREATE_UMEM_IN_UMEM);

    mlx5_set(umem, UMEM_NUM_OF_MTT, page_count(buffer));
    list_pages(mlx5_ptr(umem, UMEM_MTT), buffer, rights);
    return qmlx5_create(cmd);
}

uint32_t qmlx5_umem_key_new(QMlx5 *dev, uint32_t umem, uint64_t offset,
                            QMlx5Buffer buffer)
{
    QMlx5Cmd *cmd = qmlx5_cmd(dev, CREATE_MKEY,
                              { CREATE_MKEY_IN_MKEY_UMEM_VALID, 1 },
                              { CREATE_MKEY_IN_MKEY_UMEM_ID, umem },
                              { CREATE_MKEY_IN_MKEY_UMEM_OFFSET, offset });

    qmlx5_set_fields(mlx5_ptr(cmd->in, CREATE_MKEY_IN_MEMORY_KEY_MKEY_ENTRY),
        QMLX5_FIELDS({ MKC_ACCESS_MODE_1_0, MLX5_MKC_ACCESS_MODE_MTT },
                     { MKC_PD, dev->pd }, { MKC_QPN, 0xffffff }, { MKC_LR, 1 },
                     { MKC_LW, 1 }, { MKC_RR, 1 }, { MKC_RW, 1 },
                     { MKC_START_ADDR, buffer.addr }, { MKC_LEN, buffer.len }));
    return qmlx5_create(cmd) << 8;
}

uint32_t qmlx5_dct_create(QMlx5Cq *cq, QMlx5Wq *srq, const QMlx5Field *dctc)
{
    QMlx5Cmd *cmd = qmlx5_cmd(srq->dev, CREATE_DCT);
    uint8_t *context = mlx5_ptr(cmd->in, CREATE_DCT_IN_DCT_CONTEXT_ENTRY);

    qmlx5_set_fields(context, QMLX5_FIELDS(
        { DCTC_PD, srq->dev->pd }, { DCTC_CQN, cq->ring.number },
        { DCTC_SRQN_XRQN, srq->number }, { DCTC_PORT, 1 },
        { DCTC_MTU, IB_MTU_LEN_4096 }, { DCTC_DC_ACCESS_KEY, QMLX5_DC_KEY },
        { DCTC_RRE, 1 }, { DCTC_RWE, 1 }, { DCTC_RAE, 1 },
        { DCTC_ATOMIC_MODE, MLX5_ATOMIC_MODE_8B },
        { DCTC_MIN_RNR_NAK, 1 }, { DCTC_HOP_LIMIT, 64 }));
    qmlx5_set_fields(context, dctc);
    return qmlx5_create(cmd);
}

QMlx5Qp *qmlx5_dci_new(QMlx5 *dev, QMlx5Cq *cq)
{
    QMlx5Qp *dci = qmlx5_qp_new(dev, DCI, cq,
                                { QPC_RQ_TYPE, MLX5_ZERO_LEN_RQ });

    qmlx5_qp_connect_to(dci, &qmlx5_local, 0);
    return dci;
}

QMlx5Wqe *qmlx5_dc_wqe_new(QMlx5 *dev, uint8_t opcode, uint32_t dctn,
                           const QMlx5Field *av)
{
    QMlx5Wqe *wqe = qmlx5_wqe_new(dev, opcode, QMLX5_FIELDS());
    uint8_t *address = qmlx5_wqe_add_address(wqe, &qmlx5_local, dctn, 0);

    mlx5_set(address, AV_DC_KEY, QMLX5_DC_KEY);
    qmlx5_set_fields(address, av);
    return wqe;
}

static size_t table_bytes(QMlx5Buffer buffer)
{
    return ROUND_UP(page_count(buffer) * MLX5_MTT_BYTES, XLT_ALIGN);
}

QMlx5Buffer qmlx5_paged_buffer(QMlx5 *dev, QMlx5Buffer buffer)
{
    QMlx5Cmd *cmd = qmlx5_cmd(dev, CREATE_MKEY,
                              { CREATE_MKEY_IN_PG_ACCESS, 1 });

    qmlx5_set_fields(mlx5_ptr(cmd->in, CREATE_MKEY_IN_MEMORY_KEY_MKEY_ENTRY),
        QMLX5_FIELDS({ MKC_ACCESS_MODE_1_0, MLX5_MKC_ACCESS_MODE_MTT },
                     { MKC_PD, dev->pd }, { MKC_QPN, 0xffffff }, { MKC_LR, 1 },
                     { MKC_LW, 1 }, { MKC_RR, 1 }, { MKC_RW, 1 }, { MKC_A, 1 },
                     { MKC_UMR_EN, 1 }, { MKC_LOG_PAGE_SIZE, MLX5_PAGE_SHIFT },
                     { MKC_TRANSLATIONS_OCTWORD_SIZE,
                       table_bytes(buffer) / MLX5_OCTOWORD },
                     { MKC_START_ADDR, buffer.addr }, { MKC_LEN, buffer.len }));
    buffer.key = qmlx5_create(cmd) << 8;
    return buffer;
}

QMlx5Wqe *qmlx5_paging_wqe(QMlx5 *dev, QMlx5Buffer paged, unsigned rights)
{
    QMlx5Wqe *wqe = qmlx5_wqe(dev, UMR, { CTRL_IMM, paged.key });

    qmlx5_wqe_add(wqe, UMR, { UMR_INLINE, 1 },
                  { UMR_XLT_OCTOWORDS, table_bytes(paged) / MLX5_OCTOWORD });
    qmlx5_wqe_add(wqe, MKC);
    list_pages(qmlx5_wqe_append(wqe, table_bytes(paged), QMLX5_FIELDS()), paged,
               rights);
    return wqe;
}

void qmlx5_page_fault_resume(QMlx5 *dev, const uint8_t *eqe, bool error)
{
    bool of_wqe = mlx5_get(eqe, EQE_SUB_TYPE) == MLX5_PFAULT_SUBTYPE_WQE;
    QMlx5Cmd *cmd = qmlx5_cmd(dev, PAGE_FAULT_RESUME);

    qmlx5_set_fields(mlx5_ptr(cmd->in, PAGE_FAULT_RESUME_IN_PAGE_FAULT_INFO),
        QMLX5_FIELDS(
            { PAGE_FAULT_INFO_ERROR, error },
            { PAGE_FAULT_INFO_PAGE_FAULT_TYPE, mlx5_get(eqe, EQE_FAULT_TYPE) },
            { PAGE_FAULT_INFO_WQ_NUMBER, mlx5_get(eqe, EQE_FAULT_NUMBER) },
            { PAGE_FAULT_INFO_FAULT_TOKEN,
              mlx5_get(eqe, of_wqe ? EQE_FAULT_WQE_TOKEN
                                   : EQE_FAULT_NUMBER) }));
    qmlx5_run(cmd);
}

QMlx5Buffer qmlx5_memic_new(QMlx5 *dev, uint32_t bytes, uint64_t *offset)
{
    *offset = mlx5_get(qmlx5_do(dev, ALLOC_MEMIC,
                                { ALLOC_MEMIC_IN_MEMIC_SIZE, bytes },
                                { ALLOC_MEMIC_IN_RANGE_SIZE, UINT32_MAX }),
                       ALLOC_MEMIC_OUT_MEMIC_START_ADDR);
    return (QMlx5Buffer) { 0, bytes, qmlx5_key_new(dev,
        { MKC_ACCESS_MODE_1_0, MLX5_MKC_ACCESS_MODE_MEMIC },
        { MKC_ACCESS_MODE_4_2, MLX5_MKC_ACCESS_MODE_MEMIC >> 2 },
        { MKC_START_ADDR, *offset }, { MKC_LEN, bytes }) };
}

uint32_t qmlx5_psv_new(QMlx5 *dev)
{
    return mlx5_get(qmlx5_do(dev, CREATE_PSV, { CREATE_PSV_IN_NUM_PSV, 1 },
                             { CREATE_PSV_IN_PD, dev->pd }),
                    CREATE_PSV_OUT_PSV0_INDEX);
}

uint32_t qmlx5_signable_key_new(QMlx5 *dev)
{
    return qmlx5_key_new(dev,
        { MKC_ACCESS_MODE_1_0, MLX5_MKC_ACCESS_MODE_KLMS }, { MKC_FREE, 1 },
        { MKC_UMR_EN, 1 }, { MKC_BSF_EN, 1 },
        { MKC_BSF_OCTWORD_SIZE, BSF_BYTES / MLX5_OCTOWORD },
        { MKC_TRANSLATIONS_OCTWORD_SIZE, XLT_ALIGN / MLX5_OCTOWORD });
}

QMlx5Wqe *qmlx5_signing_wqe_new(QMlx5 *dev, uint32_t key, QMlx5Buffer memory,
                                const QMlx5Field *bsf)
{
    QMlx5Wqe *wqe = qmlx5_wqe(dev, UMR, { CTRL_IMM, key });

    qmlx5_wqe_add(wqe, UMR, { UMR_INLINE, 1 },
                  { UMR_XLT_OCTOWORDS, XLT_ALIGN / MLX5_OCTOWORD },
                  { UMR_BSF_OCTOWORDS, BSF_BYTES / MLX5_OCTOWORD },
                  { UMR_MKEY_MASK, MLX5_MKEY_MASK_LEN | MLX5_MKEY_MASK_FREE |
                                   MLX5_MKEY_MASK_EN_SIGERR });
    qmlx5_wqe_add(wqe, MKC, { MKC_LEN, memory.len },
                  { MKC_EXPECTED_SIGERR_COUNT, 1 });
    qmlx5_wqe_append(wqe, XLT_ALIGN, QMLX5_FIELDS(
        { KLM_BCOUNT, memory.len }, { KLM_KEY, memory.key },
        { KLM_VA, memory.addr }));
    qmlx5_wqe_append(wqe, BSF_BYTES, bsf);
    return wqe;
}

QMlx5Wq *qmlx5_xrq_create(QMlx5Cq *cq, const QMlx5Field *xrqc)
{
    QMlx5 *dev = cq->ring.dev;
    QMlx5Wq *xrq = qmlx5_host_alloc(dev, sizeof(*xrq));
    QMlx5Cmd *cmd = qmlx5_cmd(dev, CREATE_XRQ);
    uint8_t *context = mlx5_ptr(cmd->in, CREATE_XRQ_IN_XRQ_CONTEXT);

    qmlx5_wq_init(xrq, cmd, MLX5_WITHIN(CREATE_XRQ_IN_XRQ_CONTEXT, XRQC_WQ),
                  QMLX5_FIELDS({ WQ_WQ_TYPE, MLX5_WQ_TYPE_LINKED_LIST }));
    qmlx5_set_fields(context, QMLX5_FIELDS(
        { XRQC_TOPOLOGY, 1 }, { XRQC_OFFLOAD, 1 },
        { XRQC_CQN, cq->ring.number },
        { MLX5_WITHIN(XRQC_TAG_MATCHING_TOPOLOGY_CONTEXT,
                      TAG_LIST_LOG_MATCHING_LIST_SZ), 3 }));
    qmlx5_set_fields(context, xrqc);
    xrq->number = qmlx5_create(cmd);
    return xrq;
}

QMlx5Wqe *qmlx5_tag_wqe_new(QMlx5 *dev, uint8_t opcode,
                            const QMlx5Field *tm_seg)
{
    QMlx5Wqe *wqe = qmlx5_wqe(dev, TAG_MATCHING, { CTRL_CQ_UPDATE, 0 });

    qmlx5_set_fields(qmlx5_wqe_add(wqe, TM_SEG, { TM_SEG_OPCODE, opcode },
                                   { TM_SEG_WANTS_CQE, 1 },
                                   { TM_SEG_APPEND_MASK, UINT64_MAX }), tm_seg);
    return wqe;
}

QMlx5Wqe *qmlx5_tagged_wqe(QMlx5 *dev, uint8_t opcode, uint64_t tag,
                           QMlx5Buffer data)
{
    uint8_t headers[TMH_BYTES + RVH_BYTES] = { 0 };
    QMlx5Wqe *wqe = qmlx5_wqe(dev, SEND);

    qmlx5_set_fields(headers, QMLX5_FIELDS({ TMH_OPCODE, opcode },
                                           { TMH_TAG, tag }));
    qmlx5_set_fields(headers + TMH_BYTES, QMLX5_FIELDS(
        { RVH_VA, data.addr }, { RVH_RKEY, data.key }, { RVH_LEN, data.len }));
    if (opcode == IBV_TMH_RNDV) {
        return qmlx5_wqe_add_inline(wqe, headers, sizeof(headers));
    }
    return qmlx5_wqe_add_data(qmlx5_wqe_add_inline(wqe, headers, TMH_BYTES),
                              data);
}
