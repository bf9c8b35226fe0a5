/*
 * mlx5emu: the test driver's InfiniBand side: MADs, and packets on the wire
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include <zlib.h>
#include "ib.h"

#define ETHERTYPE       12
#define PACKET          0x88b5
#define TRAINING        0x88b6
#define GRH_BYTES       40
#define CRC_BYTES       6
#define UD_SEND_ONLY    0x64

uint8_t *qmlx5_mad_new(QMlx5 *dev, const QMlx5Field *fields)
{
    uint8_t *mad = qmlx5_host_alloc(dev, MAD_BYTES);

    mlx5_set(mad, MAD_BASE_VER, 1);
    mlx5_set(mad, MAD_CLASS_VER, 1);
    qmlx5_set_fields(mad, fields);
    return mad;
}

const uint8_t *qmlx5_mad_ifc(QMlx5 *dev, unsigned port, const uint8_t *mad)
{
    QMlx5Cmd *cmd = qmlx5_cmd(dev, MAD_IFC, { MAD_IFC_IN_PORT, port });

    mlx5_set_bytes(cmd->in, MAD_IFC_IN_MAD, mad);
    return mlx5_ptr(qmlx5_run(cmd), MAD_IFC_OUT_RESPONSE_MAD_PACKET);
}

/* As the driver asks for itself: whatever the M_Key is */
static const uint8_t *read_port_info(QMlx5 *dev, unsigned port)
{
    QMlx5Cmd *cmd = qmlx5_cmd(dev, MAD_IFC, { MAD_IFC_IN_PORT, port },
                              { CMD_IN_OP_MOD, 3 });

    mlx5_set_bytes(cmd->in, MAD_IFC_IN_MAD, qmlx5_smp(dev, GET, PORT_INFO));
    return mlx5_ptr(qmlx5_run(cmd), MLX5_WITHIN(MAD_IFC_OUT_RESPONSE_MAD_PACKET,
                                                MAD_DATA));
}

uint64_t qmlx5_port_info(QMlx5 *dev, unsigned port, Mlx5Field field)
{
    return mlx5_get(read_port_info(dev, port), field);
}

IbMadStatus qmlx5_change_port_info(QMlx5 *dev, unsigned port,
                                   const QMlx5Field *fields)
{
    uint8_t *mad = qmlx5_smp(dev, SET, PORT_INFO);
    uint8_t *info = mlx5_ptr(mad, MAD_DATA);

    memcpy(info, read_port_info(dev, port), PORT_INFO_BYTES);
    mlx5_set(mad, MAD_M_KEY, mlx5_get(info, PORT_INFO_M_KEY));
    mlx5_set(info, PORT_INFO_STATE, 0);
    mlx5_set(info, PORT_INFO_PHYS_STATE, 0);
    qmlx5_set_fields(info, fields);
    return mlx5_get(qmlx5_mad_ifc(dev, port, mad), MAD_STATUS);
}

void qmlx5_activate(QMlx5 *dev, unsigned port, uint16_t lid)
{
    QMLX5_WAIT(dev,
               qmlx5_port_info(dev, port, PORT_INFO_STATE) == IB_LINK_INIT);
    for (int state = IB_LINK_ARMED; state <= IB_LINK_ACTIVE; state++) {
        g_assert_cmphex(qmlx5_set_port_info(dev, port,
                                            { PORT_INFO_BASE_LID, lid },
                                            { PORT_INFO_STATE, state }), ==, 0);
    }
}

void qmlx5_set_pkeys(QMlx5 *dev, unsigned port, uint16_t first, uint16_t second)
{
    uint8_t *mad = qmlx5_smp(dev, SET, P_KEY_TABLE);

    stl_be_p(mlx5_ptr(mad, MAD_DATA), (uint32_t)first << 16 | second);
    qmlx5_assert_field(qmlx5_mad_ifc(dev, port, mad), MAD_STATUS, 0);
}

QMlx5Qp *qmlx5_qp_connect_to_lid(QMlx5Qp *qp, uint16_t lid, uint32_t remote_qpn)
{
    mlx5_set(qp->context, QPC_REMOTE_QPN, remote_qpn);
    mlx5_set(qp->context, QMLX5_PATH(ADS_RLID), lid);
    qmlx5_qp_modify(qp, RST2INIT, 0);
    qmlx5_qp_modify(qp, INIT2RTR, 0);
    qmlx5_qp_modify(qp, RTR2RTS, 0);
    return qp;
}

QMlx5Wqe *qmlx5_datagram(QMlx5 *dev, QMlx5Buffer data, const QMlx5Field *av)
{
    QMlx5Wqe *wqe = qmlx5_wqe(dev, SEND);

    qmlx5_set_fields(qmlx5_wqe_add(wqe, AV, { AV_EXTENDED, 1 },
                                   { AV_QKEY, QMLX5_QKEY }), av);
    return qmlx5_wqe_add_data(wqe, data);
}

void qmlx5_ib_set_icrc(uint8_t *lrh, size_t len)
{
    g_autofree uint8_t *masked = g_malloc0(len + GRH_BYTES + BTH_BYTES);
    uint8_t *bth = masked + LRH_BYTES;

    memcpy(masked, lrh, len);
    masked[0] |= 0xf0;
    if (mlx5_get(lrh, LRH_NEXT_HEADER) == 3) {
        memset(masked, 0xff, LRH_BYTES);
        stl_be_p(bth, ldl_be_p(bth) | 0x0fffffff);
        bth[7] = 0xff;
        bth += GRH_BYTES;
    }
    bth[4] = 0xff;
    stl_le_p(lrh + len - CRC_BYTES, crc32(0, masked, len - CRC_BYTES));
}

/* Bit by bit, as the specification has it, and unlike the device */
void qmlx5_ib_set_vcrc(uint8_t *lrh, size_t len)
{
    uint16_t crc = 0xffff;

    for (size_t bit = 0; bit < 8 * (len - 2); bit++) {
        bool feedback = crc >> 15 ^ (lrh[bit / 8] >> bit % 8 & 1);

        crc = crc << 1 ^ (feedback ? 0x100b : 0);
    }
    stw_le_p(lrh + len - 2, ~revbit16(crc));
}

static void seal(QMlx5Frame *frame)
{
    qmlx5_ib_set_icrc(frame->bytes + QMLX5_LRH, frame->len - QMLX5_LRH);
    qmlx5_ib_set_vcrc(frame->bytes + QMLX5_LRH, frame->len - QMLX5_LRH);
}

QMlx5Frame *qmlx5_ib_frame_new(QMlx5 *dev, bool global, size_t len,
                               const QMlx5Field *fields)
{
    QMlx5Frame *frame = qmlx5_host_alloc(dev, sizeof(*frame));
    uint8_t *lrh = frame->bytes + QMLX5_LRH;
    size_t bth = LRH_BYTES + (global ? GRH_BYTES : 0);

    frame->len = QMLX5_LRH + bth + len + CRC_BYTES;
    stw_be_p(frame->bytes + ETHERTYPE, PACKET);
    qmlx5_set_fields(lrh, QMLX5_FIELDS(
        { LRH_NEXT_HEADER, 2 + global }, { LRH_DLID, QMLX5_LID },
        { LRH_SLID, QMLX5_REMOTE_LID }, { LRH_WORDS, (bth + len) / 4 + 1 }));
    if (global) {
        qmlx5_set_fields(lrh, QMLX5_FIELDS(
            { LRH_GRH_VERSION, 6 }, { LRH_GRH_LENGTH, len + 4 },
            { LRH_GRH_NEXT_HEADER, 0x1b }));
    }
    mlx5_set(lrh + bth, BTH_PKEY, 0xffff);
    qmlx5_set_fields(lrh, fields);
    seal(frame);
    return frame;
}

QMlx5Frame *qmlx5_mad_frame_new(QMlx5 *dev, uint32_t qpn, const uint8_t *mad,
                                const QMlx5Field *fields)
{
    QMlx5Frame *frame = qmlx5_ib_frame(dev, false,
        QMLX5_MAD_AT - LRH_BYTES + MAD_BYTES, { LRH_VL, qpn ? 0 : 15 },
        { QMLX5_LOCAL(BTH_OPCODE), UD_SEND_ONLY },
        { QMLX5_LOCAL(BTH_DEST_QP), qpn },
        { QMLX5_LOCAL(BTH_DETH_QKEY), qpn ? 0x80010000 : 0 },
        { QMLX5_LOCAL(BTH_DETH_SOURCE_QP), qpn });

    memcpy(frame->bytes + QMLX5_LRH + QMLX5_MAD_AT, mad, MAD_BYTES);
    qmlx5_set_fields(frame->bytes + QMLX5_LRH, fields);
    seal(frame);
    return frame;
}

QMlx5Frame *qmlx5_training_frame(QMlx5 *dev)
{
    QMlx5Frame *frame = qmlx5_host_alloc(dev, sizeof(*frame));

    stw_be_p(frame->bytes + ETHERTYPE, TRAINING);
    frame->len = QMLX5_LRH;
    return frame;
}

QMlx5Frame *qmlx5_signal_frame(QMlx5 *dev, uint8_t signal)
{
    QMlx5Frame *frame = qmlx5_training_frame(dev);

    frame->bytes[frame->len++] = signal;
    return frame;
}

uint8_t qmlx5_wire_expect_signal(QMlx5 *dev)
{
    const QMlx5Frame *frame = qmlx5_wire_wait(dev);

    g_assert_cmphex(lduw_be_p(frame->bytes + ETHERTYPE), ==, TRAINING);
    return frame->bytes[QMLX5_LRH];
}

void qmlx5_wire_expect_training(QMlx5 *dev)
{
    g_assert_cmpuint(qmlx5_wire_expect_signal(dev), ==, QMLX5_POLL);
}

const uint8_t *qmlx5_wire_expect_ib(QMlx5 *dev)
{
    QMlx5Frame *frame = qmlx5_wire_wait(dev), expected = *frame;
    const uint8_t *lrh = frame->bytes + QMLX5_LRH;

    g_assert_cmphex(lduw_be_p(frame->bytes + ETHERTYPE), ==, PACKET);
    g_assert_cmpuint(frame->len, ==,
                     QMLX5_LRH + 4 * mlx5_get(lrh, LRH_WORDS) + 2);
    seal(&expected);
    g_assert_cmpmem(frame->bytes, frame->len, expected.bytes, expected.len);
    return lrh;
}

static void run_with_port(const void *test)
{
    QMlx5 *dev = qmlx5_start("link=ib,min-ack-timeout=1");

    qmlx5_wire_expect_training(dev);
    qmlx5_activate(dev, 1, QMLX5_LID);
    while (qmlx5_eq_poll(dev->events)) {
        qmlx5_eq_update(dev->events, false);
    }
    ((void (*)(QMlx5 *))test)(dev);
    qmlx5_stop(dev);
}

void qmlx5_add_ib_test(const char *path, void (*test)(QMlx5 *dev))
{
    qtest_add_data_func(path, test, run_with_port);
}
