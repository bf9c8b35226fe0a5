/*
 * mlx5emu: seeds for VFs, SFs, flow actions and the operator's tools
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/pci/pci_regs.h"
#include "hw/rdma/mlx5emu/tools.h"
#include "fixture.h"
#include "record.h"
#include "seeds.h"

#define VXLAN_HEADERS   50
#define FIRST_SF        128
#define SRIOV_OFFSET    0x160

#define SELECT(name) \
    MLX5_WITHIN(MODIFY_NIC_VPORT_CONTEXT_IN_FIELD_SELECT, VPORT_SELECT_ ## name)
#define VPORT(name) \
    MLX5_WITHIN(MODIFY_NIC_VPORT_CONTEXT_IN_NIC_VPORT_CONTEXT, VPORT_ ## name)

static const Fixture *const f = &fixture;
static const FixtureFunction *const pf = &fixture.functions[0];
static const FixtureFunction *const vf = &fixture.functions[1];
static const FixtureFunction *const other = &fixture.functions[2];

static QMlx5Frame *frame_for(const QMlx5Address *to, uint8_t protocol)
{
    return qmlx5_ip_frame(f->dev, vf->address, to, protocol, 7, 9, "data", 4);
}

static void send_frame(const QMlx5Frame *frame)
{
    record_send(&vf->sq->wq, SEND_BLUE_FLAME,
                qmlx5_eth_wqe(vf->dev, MLX5_OPCODE_SEND, frame, frame->len,
                              QMLX5_FIELDS()));
    record_wait(SCALE_MS, 1);
}

static void traffic(void)
{
    QMlx5Wqe *write = qmlx5_wqe(vf->dev, RDMA_WRITE);

    qmlx5_wqe_add_data(qmlx5_wqe_add_remote(write, other->buffer), vf->buffer);
    record_send(&vf->qp->sq, 0, write);
    send_frame(frame_for(other->address, IPPROTO_TCP));
    send_frame(frame_for(&qmlx5_remote, IPPROTO_UDP));
    record_frame(frame_for(vf->address, IPPROTO_UDP), 2);
}

static void traffic_is_switched(void)
{
    uint64_t before = qmlx5_port_counter(f->dev, "drop-switching");

    traffic();

    /* The seeds are of use only if the other VF takes their work. */
    g_assert_cmpuint(qmlx5_qp_query(vf->qp, QPC_LAST_ACKED_PSN), >, 0);
    g_assert_cmpuint(qmlx5_port_counter(f->dev, "drop-switching"), ==, before);
    record_migration(8, 1);
    traffic();
}

static void a_vfs_commands(void)
{
    qmlx5_do(vf->dev, QUERY_HCA_CAP);
    qmlx5_do(vf->dev, QUERY_VPORT_COUNTER);
    qmlx5_do(vf->dev, MODIFY_NIC_VPORT_CONTEXT, { SELECT(PROMISC), 1 },
             { SELECT(MTU), 1 }, { VPORT(MTU), 100 });
    qmlx5_register(vf->dev, PMTU, true, { PMTU_ADMIN_MTU, 9000 });
    qmlx5_qp_new(vf->dev, UD, NULL);
    traffic();
    qmlx5_do(vf->dev, DESTROY_QP, { CMD_IN_OBJECT, vf->qp->number });
    record_migration(8, 2);
}

static void the_pfs_settings(void)
{
    qmlx5_do(f->dev, MODIFY_NIC_VPORT_CONTEXT, QMLX5_OTHER(1),
             { SELECT(PERMANENT_ADDRESS), 1 }, { VPORT(PERMANENT_ADDRESS), 9 },
             { SELECT(CHANGE_EVENT), 1 }, { VPORT(ARM_CHANGE_EVENT), 1 });
    qmlx5_do(f->dev, MODIFY_ESW_VPORT_CONTEXT, QMLX5_OTHER(1));
    qmlx5_do(f->dev, QUERY_ESW_VPORT_CONTEXT, QMLX5_OTHER(1));
    qmlx5_do(f->dev, QUERY_ESW_FUNCTIONS);
    qmlx5_do(f->dev, QUERY_VNIC_ENV, QMLX5_OTHER(1));
    qmlx5_do(f->dev, QUERY_HCA_CAP, QMLX5_OTHER(2));
    traffic();
    qmlx5_set_vport_state(f->dev, 2, MLX5_VPORT_ADMIN_STATE_DOWN);
    qmlx5_do(f->dev, DISABLE_HCA, { CMD_IN_FUNCTION, 1 });
    qmlx5_do(f->dev, MANAGE_PAGES, { CMD_IN_FUNCTION, 1 }, { CMD_IN_OP_MOD, 2 },
             { MANAGE_PAGES_IN_INPUT_NUM_ENTRIES, 64 });
    qmlx5_do(f->dev, ENABLE_HCA, { CMD_IN_FUNCTION, 1 });
    record_migration(8, 3);
}

static void rates(void)
{
    qmlx5_element_new(f->dev, qmlx5_element_new(f->dev, 0, 0, 0), 1, 1);
    traffic();
    record_migration(8, 4);
    record_wait(100 * SCALE_MS, 4);
}

static void resets(void)
{
    unsigned control = PCI_EXP_DEVCTL +
                       qpci_find_capability(vf->dev->pci, PCI_CAP_ID_EXP, 0);

    record_event(EVENT_STALL);
    traffic();
    record_config(other->dev, control, 2, PCI_EXP_DEVCTL_BCR_FLR);
    record_fault("health-error:function=vf0");
    record_config(f->dev, SRIOV_OFFSET + PCI_SRIOV_CTRL, 2, 0);
    record_event(EVENT_FLOW);
    record_migration(0, 0);
}

static void sub_functions(void)
{
    const QMlx5Field sf = { CMD_IN_FUNCTION, FIRST_SF };

    qmlx5_do(f->dev, ALLOC_SF, sf);
    qmlx5_do(f->dev, MODIFY_VHCA_STATE, sf,
             { MODIFY_VHCA_STATE_IN_SELECT_ARM_CHANGE_EVENT, 1 },
             { MODIFY_VHCA_STATE_IN_ARM_CHANGE_EVENT, 1 });
    qmlx5_do(f->dev, ENABLE_HCA, sf);
    qmlx5_do(f->dev, QUERY_VHCA_STATE, sf);
    record_migration(8, 5);
    qmlx5_do(f->dev, DISABLE_HCA, sf);
    qmlx5_do(f->dev, DEALLOC_SF, sf);
}

/* The driver counts a table's rules, and the fixture's are to stay as it is. */
#define rule_in(table, ...) \
    qmlx5_rule((QMlx5Table[]) { *f->table }, ## __VA_ARGS__)

static void send_actions(void)
{
    QMlx5Frame *frame = frame_for(other->address, IPPROTO_TCP);
    QMlx5Frame *outer = qmlx5_vxlan_frame(f->dev, 4789, 42, frame);
    QMlx5Cmd *rule = qmlx5_rule_do(rule_in(send_table), ALLOW);

    qmlx5_rule_do(rule, MOD_HDR, { FLOW_CONTEXT_MODIFY_HEADER_ID,
        qmlx5_rewrite_new(f->send_table, QMLX5_ACTION(ADD, OUT_IP_TTL, 0, 1),
                          QMLX5_ACTION(SET, OUT_SIPV4, 32, 1),
                          QMLX5_COPY(OUT_TCP_SPORT, OUT_TCP_DPORT, 16)) });
    qmlx5_rule_do(rule, VLAN_PUSH, { FLOW_CONTEXT_PUSH_VLAN, 0x81000005 });
    qmlx5_rule_do(rule, PACKET_REFORMAT, { FLOW_CONTEXT_PACKET_REFORMAT_ID,
        qmlx5_reformat_new(vf->dev, MLX5_REFORMAT_TYPE_L2_TO_L2_TUNNEL,
                           outer->bytes, VXLAN_HEADERS) });
    qmlx5_run(rule);
    traffic();
    record_migration(8, 6);
    traffic();
}

static void switch_actions(void)
{
    QMlx5Cmd *rule = rule_in(fdb, { QMLX5_MISC(MATCH_MISC_VXLAN_VNI), 42 });

    qmlx5_rule_do(qmlx5_rule_do(rule, DECAP), VLAN_POP);
    qmlx5_rule_to(qmlx5_rule_to(rule, QMLX5_TO_VPORT(1)), QMLX5_TO_VPORT(2));
    qmlx5_run(qmlx5_flow_count(rule, f->flow_counter));
    record_frame(qmlx5_vxlan_frame(f->dev, 4789, 42,
                                   frame_for(vf->address, IPPROTO_TCP)), 1);
    record_migration(8, 7);
    traffic();
}

static void l3_tunnel(void)
{
    static const uint8_t gre[] = { 0, 0, 0x08, 0 };
    QMlx5Frame *inner = frame_for(pf->address, IPPROTO_UDP);
    QMlx5Cmd *rule = rule_in(receive_table);

    qmlx5_rule_do(rule, PACKET_REFORMAT, { FLOW_CONTEXT_PACKET_REFORMAT_ID,
        qmlx5_reformat_new(f->dev, MLX5_REFORMAT_TYPE_L3_TUNNEL_TO_L2,
                           inner->bytes, QMLX5_IP) });
    qmlx5_run(qmlx5_rule_to(rule, QMLX5_TO_TIR(f->rss_tir)));
    record_frame(qmlx5_tunnel_frame(f->dev, IPPROTO_GRE, gre, sizeof(gre),
                                    inner->bytes + QMLX5_IP,
                                    inner->len - QMLX5_IP), 1);
}

static void hairpin(void)
{
    uint32_t sqn, rqn = qmlx5_hairpin_new(f->dev, &sqn);
    uint32_t tir = qmlx5_new(f->dev, CREATE_TIR,
        { MLX5_WITHIN(CREATE_TIR_IN_CTX, TIRC_INLINE_RQN), rqn });

    qmlx5_hairpin_connect(f->dev, rqn, sqn);
    qmlx5_run(qmlx5_rule_to(rule_in(receive_table), QMLX5_TO_TIR(tir)));
    record_frame(frame_for(pf->address, IPPROTO_UDP), 2);
    record_migration(8, 8);
}

static void registers(void)
{
    const QMlx5Field link = {
        MNVDA_TYPE, MLX5_NV_LINK_TYPE | 1 << MLX5_NV_PORT_SHIFT
    };

    qmlx5_register(f->dev, QTCT, true);
    qmlx5_register(f->dev, QETCR, true);
    qmlx5_register(f->dev, PDDR, false);
    qmlx5_register(f->dev, MGIR, false, { PMTU_LOCAL_PORT, 0 });
    qmlx5_register(f->dev, MTMP, false, { PMTU_LOCAL_PORT, 0 });
    qmlx5_register(f->dev, MNVQC, false, link);
    qmlx5_register(f->dev, MNVDA, true, link,
                   { MLX5_WITHIN(MNVDA_DATA, NV_LINK_TYPE), MLX5_NV_LINK_ETH });
    qmlx5_register(f->dev, MNVDI, true, link);
    qmlx5_register(f->dev, MFRL, true,
                   { MFRL_PCI_SYNC_FOR_FW_UPDATE_START, 1 },
                   { MFRL_RESET_LEVEL, MLX5_MFRL_REG_RESET_LEVEL3 });
    record_migration(8, 9);
    qmlx5_register(f->dev, MFRL, true, { MFRL_PCI_SYNC_FOR_FW_UPDATE_RESP, 1 },
                   { MFRL_RESET_LEVEL, MLX5_MFRL_REG_RESET_LEVEL3 });
    record_event(EVENT_RESET);
}

static void poke(uint32_t address, uint32_t value)
{
    record_config(f->dev, MLX5_VSC_OFFSET + MLX5_VSC_DATA, 4, value);
    record_config(f->dev, MLX5_VSC_OFFSET + MLX5_VSC_ADDRESS, 4,
                  address | MLX5_VSC_FLAG);
}

static void gateway(void)
{
    unsigned vpd = qpci_find_capability(f->dev->pci, PCI_CAP_ID_VPD, 0);

    record_config(f->dev, MLX5_VSC_OFFSET + MLX5_VSC_CONTROL, 4,
                  MLX5_SPACE_ICMD);
    poke(MLX5_ICMD_MAILBOX + 4, MLX5_REG_PMTU << 16 | MLX5_REG_TLV_QUERY << 8);
    poke(MLX5_ICMD_MAILBOX + 16, 5 << 16);
    poke(MLX5_ICMD_MAILBOX + 20, 1 << 16);
    poke(MLX5_ICMD_CONTROL, MLX5_ICMD_ACCESS_REG << 16 | 1);
    record_config(f->dev, MLX5_VSC_OFFSET + MLX5_VSC_ADDRESS, 4,
                  MLX5_ICMD_MAILBOX);
    record_config(f->dev, vpd + PCI_VPD_ADDR, 2, 8);
    record_migration(8, 10);
}

Scenario *const sriov_seeds[] = {
    traffic_is_switched, a_vfs_commands, the_pfs_settings, rates, resets,
    sub_functions, send_actions, switch_actions, l3_tunnel, hairpin, registers,
    gateway, seed_events, NULL,
};
