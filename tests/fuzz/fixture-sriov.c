/*
 * mlx5emu: fuzzer: a PF and two VFs, with flow actions between them
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "fixture.h"

#define RECEIVES    4
#define REFORMAT    { FLOW_TABLE_CONTEXT_REFORMAT_EN, 1 }
#define DECAP       { FLOW_TABLE_CONTEXT_DECAP_EN, 1 }

/* A driver has to ask for these before it starts the firmware. */
void fixture_load_sriov(QMlx5 *pf)
{
    qmlx5_load_with_caps(pf, QMLX5_FIELDS(
        { HCA_CAP_PCI_SYNC_FOR_FW_UPDATE_EVENT, 1 },
        { HCA_CAP_EVENT_ON_VHCA_STATE_ALLOCATED, 1 },
        { HCA_CAP_EVENT_ON_VHCA_STATE_ACTIVE, 1 }));
}

static void make_queues(FixtureFunction *fn)
{
    fn->buffer = qmlx5_buffer(fn->dev, REGION_BYTES, 1);
    fn->sq = qmlx5_eth_sq_new(fn->dev);
    fn->rq = qmlx5_eth_rq_new(fn->dev);
    fn->qp = qmlx5_qp_new(fn->dev, RC, NULL);
    for (int n = 0; n < RECEIVES; n++) {
        qmlx5_rq_post(&fn->rq->wq, fn->buffer);
        qmlx5_rq_post(&fn->qp->rq, fn->buffer);
    }
}

static void make_switch(Fixture *f, QMlx5 *pf)
{
    QMlx5Table *by_mac = qmlx5_table_new(pf, FDB, 0, 1, REFORMAT, DECAP);
    QMlx5Table *acl = qmlx5_table_new(pf, INGRESS_ACL, 1, 0);

    f->fdb = qmlx5_table_new(pf, FDB, 0, 0, REFORMAT, DECAP,
        { FLOW_TABLE_CONTEXT_TABLE_MISS_ACTION, 1 },
        { FLOW_TABLE_CONTEXT_TABLE_MISS_ID, by_mac->number });
    for (int i = 0; i < ARRAY_SIZE(f->functions); i++) {
        qmlx5_run(qmlx5_flow_count(qmlx5_rule_to(
            qmlx5_rule(by_mac, { MATCH_DMAC_15_0,
                                 lduw_be_p(f->functions[i].address->mac + 4) }),
            QMLX5_TO_VPORT(i)), f->flow_counter));
    }
    qmlx5_run(qmlx5_rule_do(qmlx5_rule(by_mac), DROP,
        { FLOW_CONTEXT_FLOW_SOURCE, MLX5_FLOW_CONTEXT_FLOW_SOURCE_UPLINK }));
    qmlx5_run(qmlx5_rule_do(qmlx5_rule_do(qmlx5_rule(acl), ALLOW), MOD_HDR,
        { FLOW_CONTEXT_MODIFY_HEADER_ID,
          qmlx5_rewrite_new(acl, QMLX5_ACTION(SET, METADATA_REG_C_0, 8, 1)) }));
}

void fixture_make_sriov(Fixture *f, QMlx5 *pf)
{
    FixtureFunction *fns = f->functions;

    qmlx5_enable_vfs(pf, ARRAY_SIZE(f->functions) - 1);
    for (int i = 0; i < ARRAY_SIZE(f->functions); i++) {
        fns[i].dev = i ? qmlx5_vf(pf, i - 1) : pf;
        fns[i].address = i ? qmlx5_vf_address(pf, i - 1) : &qmlx5_local;
        make_queues(&fns[i]);
    }
    qmlx5_qp_connect_to(fns[0].qp, &qmlx5_remote, 1);
    qmlx5_qp_connect_to(fns[1].qp, fns[2].address, fns[2].qp->number);
    qmlx5_qp_connect_to(fns[2].qp, fns[1].address, fns[1].qp->number);

    f->flow_counter = qmlx5_new(pf, ALLOC_FLOW_COUNTER);
    make_switch(f, pf);
    f->send_table = qmlx5_table_new(fns[1].dev, NIC_TX, 0, 0, REFORMAT);
    f->receive_table = qmlx5_table_new(pf, NIC_RX, 0, 0, REFORMAT, DECAP);
    f->rss_tir = qmlx5_tir_new(fns[0].rq);
    qmlx5_flow_all_to(fns[1].dev, qmlx5_tir_new(fns[1].rq));
    qmlx5_flow_all_to(fns[2].dev, qmlx5_tir_new(fns[2].rq));
    qmlx5_settle(pf);
}
