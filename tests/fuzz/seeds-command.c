/*
 * mlx5emu: fuzzer: seeds for the command interface
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "fixture.h"
#include "record.h"
#include "seeds.h"

#define on(number, name, ...) \
    qmlx5_do(f->dev, name, { CMD_IN_OBJECT, number }, ## __VA_ARGS__)

static const Fixture *const f = &fixture;

static void plain_objects(void)
{
    on(qmlx5_new(f->dev, ALLOC_UAR), DEALLOC_UAR);
    on(qmlx5_new(f->dev, ALLOC_PD), DEALLOC_PD);
    on(qmlx5_new(f->dev, ALLOC_XRCD), DEALLOC_XRCD);
    on(qmlx5_new(f->dev, ALLOC_TRANSPORT_DOMAIN), DEALLOC_TRANSPORT_DOMAIN);
    on(qmlx5_new(f->dev, ALLOC_Q_COUNTER), DEALLOC_Q_COUNTER);
}

static void queries(void)
{
    qmlx5_do(f->dev, NOP);
    qmlx5_do(f->dev, QUERY_ISSI);
    qmlx5_do(f->dev, QUERY_ADAPTER);
    qmlx5_do(f->dev, QUERY_HCA_CAP);
    qmlx5_do(f->dev, QUERY_VPORT_STATE);
    qmlx5_do(f->dev, QUERY_VPORT_COUNTER);
    qmlx5_do(f->dev, QUERY_HCA_VPORT_PKEY);
    qmlx5_do(f->dev, QUERY_ROCE_ADDRESS);
    qmlx5_q_counter(f->dev, f->counters, OUT_OF_BUFFER);
    record_event(EVENT_INSPECT);
}

static void access_registers(void)
{
    static const uint16_t ids[] = {
        MLX5_REG_PMTU, MLX5_REG_PTYS, MLX5_REG_PAOS, MLX5_REG_PFCC,
        MLX5_REG_PPLM, MLX5_REG_NODE_DESC, MLX5_REG_HOST_ENDIANNESS,
    };

    qmlx5_register(f->dev, PPCNT, false);
    qmlx5_register(f->dev, PMLP, false);
    qmlx5_register(f->dev, PCAM, false, { PMTU_LOCAL_PORT, 0 });
    qmlx5_register(f->dev, MCQS, false);
    qmlx5_register(f->dev, MCQI, false, { MCQI_INFO_TYPE, 1 });
    qmlx5_register(f->dev, MCIA, false, { MCIA_MODULE, 0 }, { MCIA_SIZE, 8 },
                   { MCIA_I2C_DEVICE_ADDRESS, 0x50 });
    for (int i = 0; i < ARRAY_SIZE(ids); i++) {
        QMlx5Cmd *cmd = qmlx5_cmd(f->dev, ACCESS_REG, { CMD_IN_OP_MOD, 1 },
                                  { ACCESS_REGISTER_IN_REGISTER_ID, ids[i] });
        uint8_t *data = mlx5_ptr(cmd->in, ACCESS_REGISTER_IN_REGISTER_DATA);

        mlx5_set(data, PMTU_LOCAL_PORT, 1);
        mlx5_set(data, PTYS_PROTO_MASK,
                 ids[i] == MLX5_REG_PTYS ? MLX5_PTYS_EN : 0);

        /* Write back what was read. */
        memcpy(data, mlx5_ptr(qmlx5_run(cmd),
                              ACCESS_REGISTER_OUT_REGISTER_DATA), PTYS_BYTES);
        mlx5_set(cmd->in, CMD_IN_OP_MOD, 0);
        qmlx5_run(cmd);
    }
}

static void addresses(void)
{
    const Mlx5Field context = MODIFY_NIC_VPORT_CONTEXT_IN_NIC_VPORT_CONTEXT;

    qmlx5_do(f->dev, MODIFY_NIC_VPORT_CONTEXT,
             { MODIFY_NIC_VPORT_CONTEXT_IN_FIELD_SELECT,
               MLX5_MASK32(VPORT_SELECT_ADDRESSES_LIST) |
               MLX5_MASK32(VPORT_SELECT_PROMISC) },
             { MLX5_WITHIN(context, VPORT_ALLOWED_LIST_SIZE), 2 });
    qmlx5_do(f->dev, QUERY_NIC_VPORT_CONTEXT);
    qmlx5_set_gid(f->dev, 1, &qmlx5_remote);
}

static void keys(void)
{
    uint64_t page = cpu_to_be64(f->physical.addr);
    QMlx5Buffer buffer = { REGION_VA, 2000 };

    buffer.key = qmlx5_key_create(f->dev, &page, sizeof(page), QMLX5_FIELDS(
        { MKC_ACCESS_MODE_1_0, MLX5_MKC_ACCESS_MODE_MTT },
        { MKC_START_ADDR, buffer.addr }, { MKC_LEN, buffer.len }));
    record_send(&f->rc.a->sq, SEND_BLUE_FLAME,
                qmlx5_wqe_add_data(qmlx5_wqe(f->dev, SEND), buffer));
    on(f->indirect.key >> 8, QUERY_MKEY);
    on(f->paged.key >> 8, DESTROY_MKEY);
}

static void event_queues(void)
{
    uint32_t eq = qmlx5_eq_new(f->dev, BIT(MLX5_EVENT_TYPE_CMD))->ring.number;

    on(eq, QUERY_EQ);
    on(eq, DESTROY_EQ);
}

static void completion_queues(void)
{
    QMlx5Cmd *resize = qmlx5_cmd(f->dev, MODIFY_CQ,
        { CMD_IN_OBJECT, f->small_cq->ring.number },
        { CMD_IN_OP_MOD, MLX5_CQ_OPMOD_RESIZE },
        { MODIFY_CQ_IN_MODIFY_FIELD_SELECT_RESIZE_FIELD_SELECT,
          MLX5_MODIFY_CQ_MASK_LOG_SIZE },
        { MLX5_WITHIN(MODIFY_CQ_IN_CQ_CONTEXT, CQC_LOG_CQ_SIZE), 5 });

    qmlx5_ring_new(resize, MODIFY_CQ_IN_PAS, MLX5_PAGE_SIZE);
    qmlx5_run(resize);
    on(f->cq->ring.number, MODIFY_CQ,
       { MODIFY_CQ_IN_MODIFY_FIELD_SELECT_RESIZE_FIELD_SELECT,
         MLX5_CQ_MODIFY_PERIOD | MLX5_CQ_MODIFY_COUNT });
    on(f->cq->ring.number, QUERY_CQ);
    on(qmlx5_cq_new(f->dev)->ring.number, DESTROY_CQ);
}

static void shared_queues(void)
{
    on(f->srq->number, QUERY_RMP);
    on(f->srq->number, MODIFY_RMP,
       { MODIFY_RMP_IN_BITMASK, MLX5_MASK64(RMP_BITMASK_LWM) },
       { MLX5_WITHIN(MODIFY_RMP_IN_CTX, RMPC_STATE), MLX5_RMPC_STATE_RDY });
    on(qmlx5_srq_new(f->dev)->number, DESTROY_RMP);
    on(f->xrc_srq->number, QUERY_XRC_SRQ);
    on(f->xrc_srq->number, ARM_XRC_SRQ, { CMD_IN_OP_MOD, 1 },
       { ARM_XRC_SRQ_IN_LWM, 4 });
    qmlx5_xrc_srq_new(f->dev, f->cq, f->xrcd);
    on(f->xrc_srq->number, DESTROY_XRC_SRQ);
}

static void new_qp(void)
{
    QMlx5Qp *qp = qmlx5_qp_new(f->dev, RC, NULL);

    qmlx5_qp_connect_to(qp, &qmlx5_local, qp->number);
    record_receives(&qp->rq, 1, f->paged);
    record_send(&qp->sq, SEND_BLUE_FLAME,
                qmlx5_wqe_add_data(qmlx5_wqe(f->dev, SEND),
                                   slice(f->physical, 2000)));
    on(qp->number, DESTROY_QP);
}

static void busy_qps(void)
{
    QMlx5Cmd *leave = qmlx5_cmd(f->dev, DETACH_FROM_MCG,
                                { CMD_IN_OBJECT, f->ud->number });

    qmlx5_qp_modify(f->wire_busy, RTS2RTS, MLX5_QP_OPTPAR_RWE);
    on(f->wire_busy->number, QUERY_QP);
    on(f->wire_busy->number, 2ERR_QP);
    on(f->shared.a->number, 2RST_QP);
    qmlx5_qp_modify(f->shared.a, RST2INIT, 0);
    qmlx5_qp_modify(f->shared.a, INIT2INIT, 0);
    mlx5_set_bytes(leave->in, ATTACH_TO_MCG_IN_MULTICAST_GID, group.gid);
    qmlx5_run(leave);
    mlx5_set(leave->in, CMD_IN_OPCODE, MLX5_CMD_OP_ATTACH_TO_MCG);
    qmlx5_run(leave);
}

static void ethernet_send_queues(void)
{
    QMlx5EthQueue *sq = qmlx5_eth_sq_new(f->dev);
    uint32_t tis = mlx5_get(on(sq->wq.number, QUERY_SQ),
                            MLX5_WITHIN(QUERY_SQ_OUT_SQ_CONTEXT,
                                        SQC_TIS_NUM_0));

    record_send(&sq->wq, SEND_BLUE_FLAME, qmlx5_wqe(f->dev, NOP));
    qmlx5_eth_sq_modify(f->sq, MLX5_SQC_STATE_RDY, MLX5_SQC_STATE_ERR);
    on(tis, MODIFY_TIS,
       { MODIFY_TIS_IN_BITMASK, MLX5_MASK64(TIS_BITMASK_PRIO) });
    on(sq->wq.number, DESTROY_SQ);
    on(tis, DESTROY_TIS);
}

static void ethernet_receive_queues(void)
{
    QMlx5EthQueue *rq = qmlx5_eth_rq_new(f->dev);

    on(qmlx5_tir_new(rq), DESTROY_TIR);
    on(qmlx5_rqt_new(f->dev, &rq, 1), DESTROY_RQT);
    on(rq->wq.number, QUERY_RQ);
    on(rq->wq.number, DESTROY_RQ);
    qmlx5_eth_rq_modify(f->rqs[1], MLX5_RQC_STATE_RDY, MLX5_RQC_STATE_ERR);
}

static void spreading(void)
{
    QMlx5Cmd *cmd = qmlx5_cmd(f->dev, MODIFY_RQT, { CMD_IN_OBJECT, f->rqt },
        { MODIFY_RQT_IN_BITMASK, MLX5_MASK64(RQT_BITMASK_RQN_LIST) });
    uint8_t *context = mlx5_ptr(cmd->in, CREATE_RQT_IN_RQT_CONTEXT);

    mlx5_set(context, RQTC_RQT_ACTUAL_SIZE, 1);
    stl_be_p(context + RQTC_BYTES, f->rqs[1]->wq.number);
    qmlx5_run(cmd);
    on(f->rss_tir, MODIFY_TIR,
       { MODIFY_TIR_IN_BITMASK, MLX5_MASK64(TIR_BITMASK_HASH) },
       { MLX5_WITHIN(MODIFY_TIR_IN_CTX, TIRC_RX_HASH_FN),
         MLX5_RX_HASH_FN_INVERTED_XOR8 });
    seed_traffic();
}

static void steering(void)
{
    uint32_t table = qmlx5_flow_table_new(f->dev, 0, f->table);
    uint32_t flows = qmlx5_flow_group_new(f->dev, table, 0, 2, MATCH_ETHERTYPE);
    QMlx5Cmd *entry = qmlx5_flow_entry(f->dev, table, flows, 0,
                                       QMLX5_TO_TIR(f->rss_tir));

    qmlx5_run(entry);
    mlx5_set(entry->in, CMD_IN_OP_MOD, 1);
    mlx5_set(entry->in, SET_FTE_IN_MODIFY_ENABLE_MASK, 0x7);
    qmlx5_run(entry);
    qmlx5_flow_set_root(f->dev, table);
    record_frame(qmlx5_ip_frame(f->dev, &qmlx5_remote, &qmlx5_local,
                                IPPROTO_TCP, 1, 2, "", 0), 1);
    qmlx5_do(f->dev, MODIFY_FLOW_TABLE, { SET_FTE_IN_TABLE_ID, table },
             { MODIFY_FLOW_TABLE_IN_MODIFY_FIELD_SELECT, 1 });
    qmlx5_do(f->dev, DELETE_FLOW_TABLE_ENTRY, { SET_FTE_IN_TABLE_ID, table });
    qmlx5_do(f->dev, DESTROY_FLOW_GROUP, { SET_FTE_IN_TABLE_ID, table },
             { DESTROY_FLOW_GROUP_IN_GROUP_ID, flows });
    qmlx5_do(f->dev, DESTROY_FLOW_TABLE, { SET_FTE_IN_TABLE_ID, table });
}

static void counters_and_tunnels(void)
{
    const QMlx5Field port = { ADD_VXLAN_UDP_DPORT_IN_VXLAN_UDP_PORT, 8472 };

    qmlx5_do(f->dev, DEALLOC_FLOW_COUNTER,
             { CMD_IN_OBJECT, qmlx5_new(f->dev, ALLOC_FLOW_COUNTER) });
    qmlx5_do(f->dev, QUERY_FLOW_COUNTER,
             { QUERY_FLOW_COUNTER_IN_NUM_OF_COUNTERS, 4 });
    qmlx5_do(f->dev, QUERY_VNIC_ENV);
    qmlx5_do(f->dev, ADD_VXLAN_UDP_DPORT, port);
    qmlx5_do(f->dev, DELETE_VXLAN_UDP_DPORT, port);
}

static void restart(void)
{
    QMlx5Cmd *set = qmlx5_cmd(f->dev, SET_HCA_CAP);

    qmlx5_do(f->dev, TEARDOWN_HCA);
    qmlx5_do(f->dev, SET_ISSI, { SET_ISSI_IN_CURRENT_ISSI, 1 });
    memcpy(mlx5_ptr(set->in, SET_HCA_CAP_IN_CAPABILITY),
           mlx5_ptr(qmlx5_do(f->dev, QUERY_HCA_CAP, { CMD_IN_OP_MOD, 1 }),
                    QUERY_HCA_CAP_OUT_CAPABILITY), HCA_CAP_BYTES);
    qmlx5_run(set);
    qmlx5_do(f->dev, INIT_HCA);
    qmlx5_new(f->dev, ALLOC_UAR);
}

static void take_over(void)
{
    qmlx5_do(f->dev, MANAGE_PAGES, { CMD_IN_OP_MOD, 2 },
             { MANAGE_PAGES_IN_INPUT_NUM_ENTRIES, 4 });
    record_register(MLX5_OFFSET(INIT_SEG_CMDQ_ADDR_L_SZ), 4, f->dev->cmdq);
    qmlx5_enable(f->dev);
    qmlx5_do(f->dev, DISABLE_HCA);
}

static void faults(void)
{
    record_fault("command-delay:command=ALLOC_PD:ms=1");
    record_fault("command-error:command=CREATE_QP+command-drop:command=NOP");
    record_fault("page-request:pages=4+port-down:ms=1");
    record_fault("health-error:after=ALLOC_PD");
    qmlx5_new(f->dev, ALLOC_PD);
}

Scenario *const command_seeds[] = {
    plain_objects, queries, access_registers, addresses, keys, event_queues,
    completion_queues, shared_queues, new_qp, busy_qps, ethernet_send_queues,
    ethernet_receive_queues, spreading, steering, counters_and_tunnels,
    restart, take_over, faults, seed_events, NULL,
};
