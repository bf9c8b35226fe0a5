/*
 * mlx5emu: qtest driver: a ConnectX-7's crypto, scheduling and merging
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "offloads.h"

#define TCP_ACK     0x10

QMlx5Cmd *qmlx5_dek_cmd_new(QMlx5 *dev, const void *key, size_t len,
                            const QMlx5Field *fields)
{
    QMlx5Cmd *cmd = qmlx5_object_cmd(dev, CREATE, DEK, 0);
    uint8_t *context = cmd->in + GENERAL_OBJECT_IN_BYTES;

    mlx5_set(context, DEK_KEY_PURPOSE, MLX5_DEK_PURPOSE_AES_XTS);
    mlx5_set(context, DEK_PD, dev->pd);
    memcpy(mlx5_ptr(context, DEK_KEY), key, len);
    qmlx5_set_fields(context, fields);
    return cmd;
}

uint32_t qmlx5_crypto_key_new(QMlx5 *dev)
{
    return qmlx5_key_new(dev,
        { MKC_ACCESS_MODE_1_0, MLX5_MKC_ACCESS_MODE_KLMS }, { MKC_FREE, 1 },
        { MKC_UMR_EN, 1 }, { MKC_BSF_EN, 1 }, { MKC_CRYPTO_EN, 1 },
        { MKC_BSF_OCTWORD_SIZE, 2 * BSF_BYTES / MLX5_OCTOWORD },
        { MKC_TRANSLATIONS_OCTWORD_SIZE, 4 });
}

QMlx5Wqe *qmlx5_wqe_append_crypto(QMlx5Wqe *wqe, uint32_t dek,
                                  const QMlx5Field *bsf)
{
    qmlx5_set_fields(qmlx5_wqe_add(wqe, BSF, { CRYPTO_BSF_DEK, dek },
                                   { CRYPTO_BSF_TYPE, MLX5_BSF_TYPE_CRYPTO },
                                   { CRYPTO_BSF_DATA_UNIT, 1 }), bsf);
    mlx5_set(wqe->bytes + CTRL_BYTES, UMR_BSF_OCTOWORDS,
             2 * BSF_BYTES / MLX5_OCTOWORD);
    return wqe;
}

#define ELEMENT(name) MLX5_WITHIN(SCHED_ELEM_SCHED_CONTEXT, SCHEDULING_ ## name)

uint32_t qmlx5_nic_element_create(QMlx5 *dev, unsigned type, uint32_t parent,
                                  uint32_t share, uint32_t megabits)
{
    return qmlx5_object_new(dev, SCHEDULING_ELEMENT,
        { SCHED_ELEM_SCHEDULING_HIERARCHY, SCHEDULING_HIERARCHY_NIC },
        { ELEMENT(ELEMENT_TYPE), type }, { ELEMENT(PARENT_ELEMENT_ID), parent },
        { ELEMENT(BW_SHARE), share }, { ELEMENT(MAX_AVERAGE_BW), megabits });
}

void qmlx5_qp_set_extension(QMlx5Qp *qp, uint64_t mask,
                            const QMlx5Field *extension)
{
    QMlx5Cmd *cmd = qmlx5_cmd(qp->dev, RTS2RTS_QP,
                              { CMD_IN_OBJECT, qp->number },
                              { RTS2RTS_QP_IN_QPC_EXT, 1 },
                              { RTS2RTS_QP_IN_OPT_PARAM_MASK_95_32, mask });

    qmlx5_set_fields(mlx5_ptr(cmd->in, CREATE_QP_IN_PAS), extension);
    qmlx5_run(cmd);
}

QMlx5Frame *qmlx5_tcp_segment(QMlx5 *dev, uint32_t sequence, size_t len,
                              uint8_t flags)
{
    g_autofree uint8_t *data = g_malloc(len + 1);
    QMlx5Frame *frame;
    uint8_t *tcp;
    uint32_t sum;

    for (size_t i = 0; i < len; i++) {
        data[i] = sequence + i;
    }
    frame = qmlx5_ip_frame(dev, &qmlx5_remote, &qmlx5_local, IPPROTO_TCP, 1, 2,
                           data, len);
    tcp = frame->bytes + QMLX5_L4;
    stl_be_p(tcp + 4, sequence);
    tcp[13] = TCP_ACK | flags;

    /* Those were 0, so the checksum has only to take them in (RFC 1624). */
    sum = (uint16_t)~lduw_be_p(tcp + 16) + (sequence >> 16) +
          (uint16_t)sequence + tcp[13];
    stw_be_p(tcp + 16, ~(sum % UINT16_MAX ?: UINT16_MAX));
    return frame;
}

uint32_t qmlx5_lro_tir_new(QMlx5EthQueue *rq)
{
    return qmlx5_tir_new(rq,
        { TIRC_PACKET_MERGE_MASK, MLX5_TIRC_PACKET_MERGE_MASK_IPV4_LRO },
        { TIRC_LRO_MAX_IP_PAYLOAD_SIZE, 2048 >> MLX5_LOG_UNIT_LRO_PAYLOAD },
        { TIRC_LRO_TIMEOUT_PERIOD_USECS, 1024 });
}

QMlx5EthQueue *qmlx5_shampo_rq_new(QMlx5 *dev, QMlx5Buffer headers)
{
    uint8_t klm[KLM_BYTES] = { 0 };

    qmlx5_set_fields(klm, QMLX5_FIELDS({ KLM_BCOUNT, headers.len },
                                       { KLM_KEY, headers.key },
                                       { KLM_VA, headers.addr }));
    return qmlx5_striding_rq_new(dev, LINKED_LIST,
        { QMLX5_WQ(WQ_LOG_WQE_NUM_OF_STRIDES), -3 },
        { QMLX5_WQ(WQ_SHAMPO_ENABLE), 1 },
        { QMLX5_WQ(WQ_LOG_MAX_NUM_OF_PACKETS_PER_RESERVATION), 2 },
        { QMLX5_WQ(WQ_LOG_HEADERS_ENTRY_SIZE), 1 },
        { QMLX5_WQ(WQ_LOG_HEADERS_BUFFER_ENTRY_NUM), 4 },
        { QMLX5_WQ(WQ_HEADERS_MKEY), qmlx5_key_create(dev, klm, sizeof(klm),
              QMLX5_FIELDS({ MKC_ACCESS_MODE_1_0, MLX5_MKC_ACCESS_MODE_KLMS },
                           { MKC_LEN, headers.len })) },
        { RQC_SHAMPO_MATCH_CRITERIA_TYPE,
          MLX5_RQC_SHAMPO_MATCH_CRITERIA_TYPE_EXTENDED },
        { RQC_SHAMPO_NO_MATCH_ALIGNMENT_GRANULARITY,
          MLX5_RQC_SHAMPO_NO_MATCH_ALIGNMENT_GRANULARITY_STRIDE });
}
