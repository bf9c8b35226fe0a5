/*
 * mlx5emu: qtest driver: user contexts, DC, ODP, signatures and tags
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef LIBMLX5_DIRECT_H
#define LIBMLX5_DIRECT_H

#include "hw/rdma/mlx5emu/dc.h"
#include "hw/rdma/mlx5emu/devx.h"
#include "hw/rdma/mlx5emu/on-demand.h"
#include "hw/rdma/mlx5emu/signature.h"
#include "hw/rdma/mlx5emu/tag-matching.h"
#include "qp.h"

/* Register whole pages for dev->uid. @rights are MLX5_MTT_*. */
uint32_t qmlx5_umem_new(QMlx5 *dev, QMlx5Buffer buffer, unsigned rights);

/* A key for all of @buffer, which starts @offset bytes into a umem */
uint32_t qmlx5_umem_key_new(QMlx5 *dev, uint32_t umem, uint64_t offset,
                            QMlx5Buffer buffer);

/* The header that follows the BTH of each DC request */
#define DCETH_BYTES     20
MLX5_FIELD(BTH, DC_KEY_HIGH, 0x60, 32)
MLX5_FIELD(BTH, DC_KEY_LOW, 0x80, 32)
MLX5_FIELD(BTH, DC_MTU, 0xa0, 8)
MLX5_FIELD(BTH, DC_SOURCE, 0xa8, 24)
MLX5_FIELD(BTH, DC_CONNECTION, 0xc0, 32)
MLX5_FIELD(BTH, DC_OLDEST_PSN, 0xe8, 24)

#define QMLX5_DC_KEY    0x0123456789abcdefull

/* A target with all rights. The fields are those of the dctc. */
#define qmlx5_dct_new(cq, srq, ...) \
    qmlx5_dct_create(cq, srq, QMLX5_FIELDS(__VA_ARGS__))
uint32_t qmlx5_dct_create(QMlx5Cq *cq, QMlx5Wq *srq, const QMlx5Field *dctc);

/* An initiator in RTS */
QMlx5Qp *qmlx5_dci_new(QMlx5 *dev, QMlx5Cq *cq);

/* A WQE up to its address, which leads to a target of our own adapter */
#define qmlx5_dc_wqe(dev, opcode, dctn, ...) \
    qmlx5_dc_wqe_new(dev, MLX5_OPCODE_ ## opcode, dctn, \
                     QMLX5_FIELDS(__VA_ARGS__))
QMlx5Wqe *qmlx5_dc_wqe_new(QMlx5 *dev, uint8_t opcode, uint32_t dctn,
                           const QMlx5Field *av);

/* @buffer under a new key, of which no page is present */
QMlx5Buffer qmlx5_paged_buffer(QMlx5 *dev, QMlx5Buffer buffer);

/* A UMR that gives all its pages @rights, for a QP of type REG_UMR */
QMlx5Wqe *qmlx5_paging_wqe(QMlx5 *dev, QMlx5Buffer paged, unsigned rights);

/* Answer a page fault's event. */
void qmlx5_page_fault_resume(QMlx5 *dev, const uint8_t *eqe, bool error);

/* Device memory under a new key. Its place in the BAR goes to *@offset. */
QMlx5Buffer qmlx5_memic_new(QMlx5 *dev, uint32_t bytes, uint64_t *offset);

uint32_t qmlx5_psv_new(QMlx5 *dev);

/* A free indirect key, with room for a BSF */
uint32_t qmlx5_signable_key_new(QMlx5 *dev);

/* A UMR that puts @memory under @key from address 0. The fields: the BSF's. */
#define qmlx5_signing_wqe(dev, key, memory, ...) \
    qmlx5_signing_wqe_new(dev, key, memory, QMLX5_FIELDS(__VA_ARGS__))
QMlx5Wqe *qmlx5_signing_wqe_new(QMlx5 *dev, uint32_t key, QMlx5Buffer memory,
                                const QMlx5Field *bsf);

/* An XRQ of 8 tags, which offloads rendezvous. The fields are the xrqc's. */
#define qmlx5_xrq_new(cq, ...) qmlx5_xrq_create(cq, QMLX5_FIELDS(__VA_ARGS__))
QMlx5Wq *qmlx5_xrq_create(QMlx5Cq *cq, const QMlx5Field *xrqc);

/* An operation on the tag list, such as APPEND, that asks for a CQE */
#define qmlx5_tag_wqe(dev, opcode, ...) \
    qmlx5_tag_wqe_new(dev, MLX5_TM_OPCODE_ ## opcode, QMLX5_FIELDS(__VA_ARGS__))
QMlx5Wqe *qmlx5_tag_wqe_new(QMlx5 *dev, uint8_t opcode,
                            const QMlx5Field *tm_seg);

/* A SEND with its tag. For IBV_TMH_RNDV it offers @data, and else has it. */
QMlx5Wqe *qmlx5_tagged_wqe(QMlx5 *dev, uint8_t opcode, uint64_t tag,
                           QMlx5Buffer data);

#endif
