/*
 * mlx5emu: software steering and general objects, which a connectx7 has
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "steering.h"

uint32_t qmlx5_object_create(QMlx5 *dev, uint16_t type,
                             const QMlx5Field *context)
{
    QMlx5Cmd *cmd = qmlx5_cmd(dev, CREATE_GENERAL_OBJECT,
                              { CMD_IN_OP_MOD, type });

    qmlx5_set_fields(cmd->in + GENERAL_OBJECT_IN_BYTES, context);
    return mlx5_get(qmlx5_run(cmd), GENERAL_OBJECT_OUT_OBJ_ID);
}

uint64_t qmlx5_query_page(QMlx5 *dev, unsigned page, Mlx5Field field)
{
    QMlx5Cmd *cmd = qmlx5_cmd(dev, QUERY_HCA_CAP,
        { CMD_IN_OP_MOD, page << 1 | HCA_CAP_OPMOD_GET_CUR });

    cmd->out_len = MLX5_OFFSET(QUERY_HCA_CAP_OUT_CAPABILITY) + FLOW_CAP_BYTES;
    return mlx5_get(qmlx5_run(cmd),
                    MLX5_WITHIN(QUERY_HCA_CAP_OUT_CAPABILITY, field));
}

QMlx5Qp *qmlx5_qp_connect_to_itself(QMlx5Qp *qp)
{
    mlx5_set(qp->context, QMLX5_PATH(ADS_FL), 1);
    qmlx5_qp_connect_to(qp, &(QMlx5Address) { 0 }, qp->number);
    return qp;
}

QMlx5Icm *qmlx5_icm_create(QMlx5 *dev, uint64_t start)
{
    QMlx5Icm *icm = qmlx5_host_alloc(dev, sizeof(*icm));

    icm->start = start;
    icm->number = qmlx5_object_new(dev, SW_ICM,
                                   { SW_ICM_SW_ICM_START_ADDR, start },
                                   { SW_ICM_LOG_SW_ICM_SIZE, QMLX5_LOG_ICM });
    icm->key = qmlx5_key_new(dev, { MKC_ACCESS_MODE_4_2,
                                    MLX5_MKC_ACCESS_MODE_SW_ICM >> 2 },
                             { MKC_START_ADDR, start },
                             { MKC_LEN, BIT(QMLX5_LOG_ICM) });
    icm->qp = qmlx5_qp_connect_to_itself(qmlx5_qp_new(dev, RC, NULL));
    return icm;
}

QMlx5Wqe *qmlx5_icm_wqe(QMlx5Icm *icm, uint64_t address, const void *bytes,
                        size_t len)
{
    QMlx5Buffer to = { address - icm->start, len, icm->key };

    return qmlx5_wqe_add_inline(
        qmlx5_wqe_add_remote(qmlx5_wqe(icm->qp->dev, RDMA_WRITE), to), bytes,
        len);
}

void qmlx5_icm_write(QMlx5Icm *icm, uint64_t address, const void *bytes,
                     size_t len)
{
    qmlx5_sq_post(&icm->qp->sq, qmlx5_icm_wqe(icm, address, bytes, len));
    qmlx5_cq_expect(icm->qp->cq, REQ);
}

uint8_t *qmlx5_ste_hash(uint8_t *ste, uint64_t table, unsigned slots,
                        unsigned lookup, uint16_t bytes)
{
    uint64_t pointer = table >> 5 | slots;

    qmlx5_set_fields(ste, QMLX5_FIELDS(
        { STE_NEXT_39_32_SIZE, pointer >> 27 }, { STE_NEXT_31_5_SIZE, pointer },
        { STE_NEXT_ENTRY_FORMAT, lookup >> 8 }, { STE_HASH_DEFINER, lookup },
        { STE_BYTE_MASK, bytes }));
    return ste;
}

uint8_t *qmlx5_ste_new(QMlx5 *dev, unsigned lookup, uint64_t hit, uint64_t miss,
                       const QMlx5Field *tag)
{
    uint8_t *ste = qmlx5_host_alloc(dev, STE_BYTES);

    qmlx5_set_fields(ste, QMLX5_FIELDS(
        { STE_ENTRY_FORMAT, lookup >> 8 }, { STE_MATCH_DEFINER, lookup },
        { STE_MISS_ADDRESS_39_32, miss >> 32 },
        { STE_MISS_ADDRESS_31_6, miss >> 6 }));
    qmlx5_set_fields(mlx5_ptr(ste, STE_TAG), tag);
    for (; tag->field; tag++) {
        mlx5_set(mlx5_ptr(ste, STE_MASK), tag->field, UINT32_MAX);
    }
    return qmlx5_ste_hash(ste, hit, 1, 0, 0);
}

uint64_t qmlx5_tir_address(QMlx5EthQueue *rq)
{
    const uint8_t *out = qmlx5_do(rq->wq.dev, CREATE_TIR,
        { MLX5_WITHIN(CREATE_TIR_IN_CTX, TIRC_INLINE_RQN), rq->wq.number });

    return mlx5_get(out, CREATE_TIR_OUT_ICM_ADDRESS_39_32) << 32 |
           mlx5_get(out, CREATE_TIR_OUT_ICM_ADDRESS_31_0);
}

QMlx5Qp *qmlx5_qp_start_copying(QMlx5Qp *qp)
{
    qmlx5_qp_modify(qp, RST2INIT, 0);
    qmlx5_do(qp->dev, INIT2INIT_QP, { CMD_IN_OBJECT, qp->number },
             { INIT2INIT_QP_IN_QPC_EXT, 1 },
             { INIT2INIT_QP_IN_OPT_PARAM_MASK_95_32, MLX5_QP_OPTPAR_32_MMO },
             { MLX5_WITHIN(CREATE_QP_IN_PAS, QPC_EXTENSION_MMO), 1 });
    qmlx5_qp_modify(qp, INIT2RTR, 0);
    qmlx5_qp_modify(qp, RTR2RTS, 0);
    return qp;
}

QMlx5Wqe *qmlx5_copy_wqe(QMlx5 *dev, QMlx5Buffer to, QMlx5Buffer from)
{
    QMlx5Wqe *wqe = qmlx5_wqe(dev, MMO, { CTRL_OPMOD, 1 });

    qmlx5_wqe_add(wqe, DATA_SEG);
    return qmlx5_wqe_add_data(qmlx5_wqe_add_data(wqe, from), to);
}
