/*
 * mlx5emu: qtest driver: a ConnectX-7's crypto, scheduling and merging
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef LIBMLX5_OFFLOADS_H
#define LIBMLX5_OFFLOADS_H

#include "hw/rdma/mlx5emu/crypto.h"
#include "hw/rdma/mlx5emu/merging.h"
#include "direct.h"
#include "eth.h"
#include "steering.h"

/* Prepare to make a DEK from @len bytes. The fields are those of the DEK. */
#define qmlx5_dek_cmd(dev, key, len, ...) \
    qmlx5_dek_cmd_new(dev, key, len, QMLX5_FIELDS(__VA_ARGS__))
QMlx5Cmd *qmlx5_dek_cmd_new(QMlx5 *dev, const void *key, size_t len,
                            const QMlx5Field *fields);

/* A free indirect key, with room for both BSFs */
uint32_t qmlx5_crypto_key_new(QMlx5 *dev);

/* Give a qmlx5_signing_wqe() a BSF for crypto, with units of 512 bytes. */
#define qmlx5_wqe_add_crypto(wqe, dek, ...) \
    qmlx5_wqe_append_crypto(wqe, dek, QMLX5_FIELDS(__VA_ARGS__))
QMlx5Wqe *qmlx5_wqe_append_crypto(QMlx5Wqe *wqe, uint32_t dek,
                                  const QMlx5Field *bsf);

/* @type is TSAR or QUEUE_GROUP. */
#define qmlx5_nic_element_new(dev, type, parent, share, megabits) \
    qmlx5_nic_element_create(dev, SCHEDULING_CONTEXT_ELEMENT_TYPE_ ## type, \
                             parent, share, megabits)
uint32_t qmlx5_nic_element_create(QMlx5 *dev, unsigned type, uint32_t parent,
                                  uint32_t share, uint32_t megabits);

/* RTS2RTS_QP with an extension. @option is QUEUE_GROUPS or DCI_STREAM. */
#define qmlx5_qp_extend(qp, option, ...) \
    qmlx5_qp_set_extension(qp, MLX5_QP_OPTPAR_32_ ## option, \
                           QMLX5_FIELDS(__VA_ARGS__))
void qmlx5_qp_set_extension(QMlx5Qp *qp, uint64_t mask,
                            const QMlx5Field *extension);

/* From qmlx5_remote, with ACK and @flags. Each byte is its number in line. */
QMlx5Frame *qmlx5_tcp_segment(QMlx5 *dev, uint32_t sequence, size_t len,
                              uint8_t flags);

#define QMLX5_TCP_HEADERS   (QMLX5_L4 + 20)

/* A TIR with LRO, for up to 2 KiB and a millisecond */
uint32_t qmlx5_lro_tir_new(QMlx5EthQueue *rq);

/*
 * Each WQE has two reservations of 4 KiB, each for 4 frames, and strides of 128
 * bytes. @headers is its ring of 16 entries of 128 bytes.
 */
QMlx5EthQueue *qmlx5_shampo_rq_new(QMlx5 *dev, QMlx5Buffer headers);

#endif
