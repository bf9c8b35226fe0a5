/*
 * mlx5emu: seeds for a Connect-IB: its management, its packets and its commands
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "fixture.h"
#include "record.h"
#include "seeds.h"

static const Fixture *const f = &fixture;

static void from_manager(const uint8_t *mad)
{
    record_frame(qmlx5_mad_frame(f->dev, 0, mad), 1);
}

static void queries(void)
{
    from_manager(qmlx5_smp(f->dev, GET, NODE_DESC));
    from_manager(qmlx5_smp(f->dev, GET, SM_INFO));
    from_manager(qmlx5_smp(f->dev, GET, MLNX_EXTENDED_PORT_INFO));
    from_manager(qmlx5_mad(f->dev, SUBN_DIR, GET, NODE_INFO, { MAD_HOP_PTR, 1 },
                           { MAD_HOP_COUNT, 1 },
                           { MAD_DR_DLID, IB_LID_PERMISSIVE }));
    qmlx5_mad_ifc(f->dev, 2, qmlx5_mad(f->dev, PERF, GET, CLASS_PORT_INFO));
    qmlx5_mad_ifc(f->dev, 1, qmlx5_mad(f->dev, PERF, SET, PORT_CNTRS));
    qmlx5_mad_ifc(f->dev, 1, qmlx5_mad(f->dev, PERF, SET, PORT_CNTRS_EXT));
}

static void traffic(void)
{
    QMlx5Buffer data = slice(f->physical, MAD_BYTES);

    record_send(&f->rc.a->sq, 0,
                qmlx5_wqe_add_data(qmlx5_wqe(f->dev, SEND), data));
    record_send(&f->ud->sq, 0, qmlx5_datagram(f->dev, data, QMLX5_FIELDS(
        { AV_RLID, 0xc000 }, { AV_GRH, 1 }, { AV_DQP, 0xffffff })));
    record_send(&f->smi->sq, 0, qmlx5_datagram(f->dev, data, QMLX5_FIELDS(
        { AV_RLID, QMLX5_LID })));
    record_frame(qmlx5_ib_frame(f->dev, false, BTH_BYTES + 8,
        { QMLX5_LOCAL(BTH_OPCODE), IB_SEND_ONLY },
        { QMLX5_LOCAL(BTH_DEST_QP), f->wire_rc->number }), 1);
    record_frame(qmlx5_ib_frame(f->dev, true, BTH_BYTES + 16,
        { LRH_DLID, 0xc000 },
        { QMLX5_GLOBAL(BTH_OPCODE), IB_UD | IB_SEND_ONLY },
        { QMLX5_GLOBAL(BTH_DEST_QP), 0xffffff },
        { QMLX5_GLOBAL(BTH_DETH_QKEY), QMLX5_QKEY }), 1);
    record_frame(qmlx5_mad_frame(f->dev, 1,
                                 qmlx5_mad(f->dev, PERF, GET, PORT_CNTRS)), 1);
    record_frame(qmlx5_mad_frame(f->dev, 1, qmlx5_smp(f->dev, SEND, NODE_INFO)),
                 1);
    record_wait(SCALE_MS, 1);
}

static void tables(void)
{
    from_manager(qmlx5_smp(f->dev, SET, GUID_INFO));
    from_manager(qmlx5_smp(f->dev, SET, SLVL_TABLE));
    qmlx5_set_pkeys(f->dev, 1, 0xffff, 1);
    traffic();

    /* The seeds are of use only if the adapter believes their frames. */
    g_assert_cmpuint(qmlx5_qp_query(f->wire_rc, QPC_NEXT_RCV_PSN), ==, 1);
}

static void states(void)
{
    record_frame(qmlx5_training_frame(f->dev), 1);
    from_manager(qmlx5_smp(f->dev, SET, PORT_INFO,
        { QMLX5_DATA(PORT_INFO_BASE_LID), QMLX5_LID },
        { QMLX5_DATA(PORT_INFO_NEIGHBOR_MTU), IB_MTU_LEN_4096 },
        { QMLX5_DATA(PORT_INFO_STATE), IB_LINK_ARMED }));
    traffic();
    qmlx5_set_port_info(f->dev, 1, { PORT_INFO_STATE, IB_LINK_DOWN },
                        { PORT_INFO_M_KEY, 1 },
                        { PORT_INFO_M_KEY_LEASE_PERIOD, 1 });
}

static void signals_and_traps(void)
{
    qmlx5_set_port_info(f->dev, 1, { PORT_INFO_SM_LID, QMLX5_REMOTE_LID });
    qmlx5_register(f->dev, NODE_DESC, true);
    record_frame(qmlx5_ib_frame(f->dev, false, BTH_BYTES + 8,
        { QMLX5_LOCAL(BTH_OPCODE), IB_UD | IB_SEND_ONLY },
        { QMLX5_LOCAL(BTH_DEST_QP), f->ud->number }), 1);
    record_migration(0, 0);
    from_manager(qmlx5_smp(f->dev, TRAP_REPRESS, NOTICE, { MAD_TRANS_ID, 1 }));
    record_frame(qmlx5_signal_frame(f->dev, QMLX5_DOWN), 1);
    record_frame(qmlx5_signal_frame(f->dev, QMLX5_POLL), 1);
    record_wait(100 * SCALE_MS, 2);
}

static void path_migration(void)
{
    QMlx5Qp *qps[] = { f->rc.a, f->rc.b, f->wire_rc };

    for (int i = 0; i < ARRAY_SIZE(qps); i++) {
        qmlx5_qp_modify(qps[i], RTS2RTS,
                        MLX5_QP_OPTPAR_ALT_ADDR_PATH | MLX5_QP_OPTPAR_PM_STATE,
                        { QPC_PM_STATE, MLX5_QP_PM_REARM },
                        { QMLX5_ALTERNATE(ADS_RLID), QMLX5_LID },
                        { QMLX5_ALTERNATE(ADS_VHCA_PORT_NUM), 1 + i / 2 });
    }
    traffic();
    record_migration(0, 0);
    qmlx5_qp_modify(f->rc.a, RTS2RTS, MLX5_QP_OPTPAR_PM_STATE,
                    { QPC_PM_STATE, MLX5_QP_PM_MIGRATED });
    traffic();
}

static void commands(void)
{
    const QMlx5Field srq = { CMD_IN_OBJECT, f->xrc_srq->number };

    qmlx5_do(f->dev, QUERY_HCA_VPORT_CONTEXT);
    qmlx5_do(f->dev, QUERY_HCA_VPORT_PKEY);
    qmlx5_do(f->dev, QUERY_SPECIAL_CONTEXTS);
    qmlx5_do(f->dev, ARM_RQ, srq, { CMD_IN_OP_MOD, 1 });
    qmlx5_do(f->dev, QUERY_SRQ, srq);
    qmlx5_old_srq_new(f->dev, f->cq, f->xrcd);
    qmlx5_register(f->dev, PTYS, false, { PTYS_PROTO_MASK, MLX5_PTYS_IB });
    qmlx5_register(f->dev, PCAP, true);
}

/* Port 2 has no netdev. */
static void end_node(void)
{
    QMlx5Qp *smi = qmlx5_qp_new(f->dev, QP0, f->cq,
                                { QMLX5_PATH(ADS_VHCA_PORT_NUM), 2 });
    QMlx5Wqe *wqe = qmlx5_wqe(f->dev, SEND);

    qmlx5_qp_connect_to_lid(smi, 0, 0);
    qmlx5_wqe_add(wqe, AV, { AV_EXTENDED, 1 }, { AV_RLID, IB_LID_PERMISSIVE });
    record_send(&smi->sq, 0, qmlx5_wqe_add_inline(
        wqe, qmlx5_smp(f->dev, SET, PORT_INFO), MAD_BYTES));
}

static void migration(void)
{
    record_fault("packet-corrupt+port-down:port=2");
    record_migration(8, 1);
    traffic();
    record_migration(0, 0);
}

Scenario *const infiniband_seeds[] = {
    queries, tables, states, commands, end_node, migration, seed_events,
    signals_and_traps, path_migration, NULL,
};
