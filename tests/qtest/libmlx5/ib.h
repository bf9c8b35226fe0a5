/*
 * mlx5emu: the test driver's InfiniBand side: MADs, and packets on the wire
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef LIBMLX5_IB_H
#define LIBMLX5_IB_H

#include "hw/rdma/mlx5emu/management.h"
#include "qp.h"

/* The LIDs that tests give to port 1, and to themselves on its wire */
#define QMLX5_LID           0x10
#define QMLX5_REMOTE_LID    0x77

/* A Get or a Set, such as qmlx5_smp(dev, GET, PORT_INFO) */
#define qmlx5_mad(dev, class, method, attribute, ...) \
    qmlx5_mad_new(dev, QMLX5_FIELDS( \
        { MAD_MGMT_CLASS, IB_MCLASS_ ## class }, \
        { MAD_METHOD, IB_MAD_METHOD_ ## method }, \
        { MAD_ATTR_ID, IB_MAD_ATTR_ ## attribute }, ## __VA_ARGS__))
#define qmlx5_smp(dev, ...) qmlx5_mad(dev, SUBN_LID, __VA_ARGS__)
uint8_t *qmlx5_mad_new(QMlx5 *dev, const QMlx5Field *fields);

/* A field of the attribute that a MAD carries */
#define QMLX5_DATA(field)   MLX5_WITHIN(MAD_DATA, field)

/* Pass it to MAD_IFC, with the M_Key checked, and return the response. */
const uint8_t *qmlx5_mad_ifc(QMlx5 *dev, unsigned port, const uint8_t *mad);

uint64_t qmlx5_port_info(QMlx5 *dev, unsigned port, Mlx5Field field);

/* Change these fields of PortInfo, and return the MAD's status. */
#define qmlx5_set_port_info(dev, port, ...) \
    qmlx5_change_port_info(dev, port, QMLX5_FIELDS(__VA_ARGS__))
IbMadStatus qmlx5_change_port_info(QMlx5 *dev, unsigned port,
                                   const QMlx5Field *fields);

/* Wait for the link, and then do what a subnet manager does. */
void qmlx5_activate(QMlx5 *dev, unsigned port, uint16_t lid);

/* Set the first two entries of the P_Key table. */
void qmlx5_set_pkeys(QMlx5 *dev, unsigned port, uint16_t first,
                     uint16_t second);

/* From reset to RTS. The path's other fields are in qp->context. */
QMlx5Qp *qmlx5_qp_connect_to_lid(QMlx5Qp *qp, uint16_t lid,
                                 uint32_t remote_qpn);

/* A datagram with the address vector's fields, and then @data */
#define qmlx5_post_datagram(qp, data, ...) \
    qmlx5_sq_post(&(qp)->sq, \
                  qmlx5_datagram((qp)->dev, data, QMLX5_FIELDS(__VA_ARGS__)))
QMlx5Wqe *qmlx5_datagram(QMlx5 *dev, QMlx5Buffer data, const QMlx5Field *av);

/* The LRH, behind the 14 bytes that carry it on a netdev, and what follows */
#define QMLX5_LRH   14

MLX5_LAYOUT(LRH, 0x8)
MLX5_FIELD(LRH, VL, 0x0, 4)
MLX5_FIELD(LRH, VERSION, 0x4, 4)
MLX5_FIELD(LRH, SL, 0x8, 4)
MLX5_FIELD(LRH, NEXT_HEADER, 0xe, 2)
MLX5_FIELD(LRH, DLID, 0x10, 16)
MLX5_FIELD(LRH, WORDS, 0x25, 11)
MLX5_FIELD(LRH, SLID, 0x30, 16)
MLX5_FIELD(LRH, GRH_VERSION, 0x40, 4)
MLX5_FIELD(LRH, GRH_CLASS, 0x44, 8)
MLX5_FIELD(LRH, GRH_LENGTH, 0x60, 16)
MLX5_FIELD(LRH, GRH_NEXT_HEADER, 0x70, 8)
MLX5_FIELD(LRH, GRH_SOURCE_GUID, 0xc0, 64)
MLX5_FIELD(LRH, GRH_DEST_PREFIX, 0x100, 64)
MLX5_FIELD(LRH, GRH_DEST_GUID, 0x140, 64)

/* A field of the BTH, counted from an LRH that has no GRH, or has one */
#define QMLX5_LOCAL(field)  ((0x40 << 15) + (field))
#define QMLX5_GLOBAL(field) ((0x180 << 15) + (field))

/* From QMLX5_REMOTE_LID to QMLX5_LID, with @len bytes from the BTH on */
#define qmlx5_ib_frame(dev, global, len, ...) \
    qmlx5_ib_frame_new(dev, global, len, QMLX5_FIELDS(__VA_ARGS__))
QMlx5Frame *qmlx5_ib_frame_new(QMlx5 *dev, bool global, size_t len,
                               const QMlx5Field *fields);

/* The same for a MAD to QP 0 or 1 */
#define qmlx5_mad_frame(dev, qpn, mad, ...) \
    qmlx5_mad_frame_new(dev, qpn, mad, QMLX5_FIELDS(__VA_ARGS__))
QMlx5Frame *qmlx5_mad_frame_new(QMlx5 *dev, uint32_t qpn, const uint8_t *mad,
                                const QMlx5Field *fields);

/* Fill in the last six of the @len bytes from @lrh on. */
void qmlx5_ib_set_icrc(uint8_t *lrh, size_t len);
void qmlx5_ib_set_vcrc(uint8_t *lrh, size_t len);

/* What a port sends when its link has come up */
QMlx5Frame *qmlx5_training_frame(QMlx5 *dev);
void qmlx5_wire_expect_training(QMlx5 *dev);

/* The same frames, by what they say: docs/reference/infiniband.md */
enum { QMLX5_RESTART, QMLX5_POLL, QMLX5_UP, QMLX5_DOWN };
QMlx5Frame *qmlx5_signal_frame(QMlx5 *dev, uint8_t signal);
uint8_t qmlx5_wire_expect_signal(QMlx5 *dev);

/* Wait for a packet, check its length and its CRCs, and return its LRH. */
const uint8_t *qmlx5_wire_expect_ib(QMlx5 *dev);

/* Where the MAD is in such a packet */
#define QMLX5_MAD_AT    (LRH_BYTES + BTH_BYTES + 8)

/* As qmlx5_add_test(), with link=ib and the port active at QMLX5_LID */
void qmlx5_add_ib_test(const char *path, void (*test)(QMlx5 *dev));

#endif
