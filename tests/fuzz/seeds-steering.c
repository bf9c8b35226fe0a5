/*
 * mlx5emu: a ConnectX-7's fixture and seeds, for steering and memory copies
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "fixture.h"
#include "record.h"
#include "seeds.h"

#define VXLAN_HEADERS   50
#define ANY             MLX5_STE_LU_IPV4_MISC_INNER

enum { RECEIVE, SEND, HASHED = 4 };

static const Fixture *const f = &fixture;

static QMlx5Frame *plain_frame(void)
{
    return qmlx5_ip_frame(f->dev, &qmlx5_remote, &qmlx5_local, IPPROTO_TCP, 7,
                          9, "data", 4);
}

static QMlx5Frame *tunnel_frame(void)
{
    return qmlx5_vxlan_frame(f->dev, 4789, 5, plain_frame());
}

static uint8_t *always(uint64_t next)
{
    return qmlx5_ste(f->dev, ANY, next, f->drop);
}

static uint64_t make_sampler(QMlx5 *dev)
{
    QMlx5Table *table = qmlx5_table_new(dev, NIC_RX, 0, 2);
    uint32_t sampler = qmlx5_object_new(dev, SAMPLER,
        { SAMPLER_OBJ_SAMPLE_RATIO, 2 },
        { SAMPLER_OBJ_SAMPLE_TABLE_ID, table->number },
        { SAMPLER_OBJ_DEFAULT_TABLE_ID, table->number });

    qmlx5_run(qmlx5_rule_to(qmlx5_rule(table),
                            QMLX5_TO_TIR(qmlx5_tir_new(f->rqs[0]))));
    return mlx5_get(qmlx5_run(qmlx5_object_cmd(dev, QUERY, SAMPLER, sampler)) +
                    GENERAL_OBJECT_OUT_BYTES,
                    SAMPLER_OBJ_SW_STEERING_ICM_ADDRESS_RX);
}

void fixture_make_steering(Fixture *new, QMlx5 *dev)
{
    new->sq = qmlx5_eth_sq_new(dev);
    new->rqs[0] = qmlx5_eth_rq_new(dev);
    for (int i = 0; i < 8; i++) {
        qmlx5_rq_post(&new->rqs[0]->wq, new->physical);
    }
    new->copier = qmlx5_qp_start_copying(qmlx5_qp_new(dev, RC, NULL));
    new->entries = qmlx5_icm_new(dev, STEERING);
    new->lists = qmlx5_icm_new(dev, HEADER_MODIFY);
    new->flow_counter = qmlx5_new(dev, ALLOC_FLOW_COUNTER);
    new->reformat = qmlx5_reformat_new(dev, MLX5_REFORMAT_TYPE_L2_TO_L2_TUNNEL,
                                       tunnel_frame()->bytes, VXLAN_HEADERS);
    new->tir_address = qmlx5_tir_address(new->rqs[0]);
    new->sampler_address = make_sampler(dev);
    new->drop = qmlx5_page_cap(dev, FLOW_TABLE,
        FLOW_CAP_SW_STEERING_NIC_RX_ACTION_DROP_ICM_ADDRESS);
    new->allow = qmlx5_page_cap(dev, FLOW_TABLE,
        FLOW_CAP_SW_STEERING_NIC_TX_ACTION_ALLOW_ICM_ADDRESS);
    for (int i = RECEIVE; i < 2 * HASHED; i++) {
        qmlx5_icm_write(f->entries, qmlx5_icm_slot(f->entries, i),
                        always(i == SEND ? f->allow : f->tir_address),
                        STE_BYTES);
    }
    qmlx5_software_table_new(dev, NIC_RX, qmlx5_icm_slot(f->entries, RECEIVE));
    qmlx5_software_table_new(dev, NIC_TX, qmlx5_icm_slot(f->entries, SEND));
}

static void put(QMlx5Icm *icm, unsigned slot, const void *bytes, size_t len)
{
    record_send(&icm->qp->sq, 0,
                qmlx5_icm_wqe(icm, qmlx5_icm_slot(icm, slot), bytes, len));
    record_wait(SCALE_MS, 1);
}

static void receive_through(const uint8_t *ste)
{
    put(f->entries, RECEIVE, ste, STE_BYTES);
    record_frame(plain_frame(), 1);
    record_frame(tunnel_frame(), 1);
}

static void lookups(void)
{
    uint8_t *ste = qmlx5_ste(f->dev, MLX5_STE_LU_IPV4_5_TUPLE, 0,
                             f->sampler_address,
                             { STE_5_TUPLE_PROTOCOL, IPPROTO_TCP });
    uint64_t before = qmlx5_port_counter(f->dev, "drop-rx-steering");

    mlx5_set(ste, STE_COUNTER_ID, f->flow_counter);
    receive_through(qmlx5_ste_hash(ste, qmlx5_icm_slot(f->entries, HASHED),
                                   HASHED, MLX5_STE_LU_IPV6_SOURCE, 0xffff));
    record_migration(8, 1);

    /* The seeds are of use only if their frames get through. */
    g_assert_cmpuint(qmlx5_port_counter(f->dev, "drop-rx-steering"), ==,
                     before);
}

static void action_list(void)
{
    uint8_t list[4][STE_ACTION_BYTES] = { 0 }, *ste = always(f->tir_address);

    qmlx5_ste_action(list[0], COPY, { STE_ACTION_WORD, 0x18 },
                     { STE_ACTION_SHIFT, 32 }, { STE_ACTION_LENGTH, 16 },
                     { STE_ACTION_SOURCE_WORD, 0x40 },
                     { STE_ACTION_SOURCE_SHIFT, 32 });
    qmlx5_ste_action(list[1], REMOVE_HEADERS,
                     { STE_ACTION_END_ANCHOR, MLX5_STE_ANCHOR_INNER_IP });
    qmlx5_ste_action(list[2], INSERT_INLINE, { STE_ACTION_DATA, 0x0800 });
    qmlx5_ste_action(list[3], REMOVE_BY_SIZE, { STE_ACTION_REMOVE_SIZE, 1 });
    put(f->lists, 0, list, sizeof(list));
    qmlx5_ste_action(mlx5_ptr(ste, STE_ACTIONS), MODIFY_LIST,
                     { STE_ACTION_LIST_LENGTH, ARRAY_SIZE(list) });
    receive_through(ste);
}

static void encapsulation(void)
{
    uint8_t *ste = always(f->allow);
    QMlx5Frame *frame = plain_frame();

    qmlx5_ste_action(mlx5_ptr(ste, STE_ACTIONS), INSERT_POINTER,
                     { STE_ACTION_DATA, f->reformat },
                     { STE_ACTION_INSERT_SIZE, VXLAN_HEADERS / 2 },
                     { STE_ACTION_INSERT_ATTRIBUTES, MLX5_STE_INSERT_ENCAP });
    put(f->entries, SEND, ste, STE_BYTES);
    record_send(&f->sq->wq, 0, qmlx5_eth_wqe(f->dev, MLX5_OPCODE_SEND, frame,
                                             frame->len, QMLX5_FIELDS()));
    record_wait(SCALE_MS, 1);
}

static void objects(void)
{
    uint32_t block = qmlx5_object_new(f->dev, SW_ICM,
        { SW_ICM_SW_ICM_START_ADDR, f->entries->start + GiB },
        { SW_ICM_LOG_SW_ICM_SIZE, 12 });
    uint32_t splice = qmlx5_splice_new(f->dev, MLX5_STE_ANCHOR_IP, 2, NULL, 4);
    QMlx5Table *table = qmlx5_table_new(f->dev, NIC_TX, 0, 0,
                                        { FLOW_TABLE_CONTEXT_REFORMAT_EN, 1 });
    QMlx5Frame *frame = plain_frame();

    qmlx5_run(qmlx5_object_cmd(f->dev, QUERY, SW_ICM, block));
    qmlx5_run(qmlx5_object_cmd(f->dev, DESTROY, SW_ICM, block));
    qmlx5_object_new(f->dev, RESERVED_QPN);
    qmlx5_do(f->dev, QUERY_FLOW_TABLE, { SET_FTE_IN_TABLE_ID, 1 });
    qmlx5_do(f->dev, SYNC_STEERING);
    make_sampler(f->dev);
    qmlx5_run(qmlx5_rule_do(qmlx5_rule_do(qmlx5_rule(table), ALLOW),
                            PACKET_REFORMAT,
                            { FLOW_CONTEXT_PACKET_REFORMAT_ID, splice }));
    record_send(&f->sq->wq, 0, qmlx5_eth_wqe(f->dev, MLX5_OPCODE_SEND, frame,
                                             frame->len, QMLX5_FIELDS()));
    record_migration(8, 2);
}

static void copies(void)
{
    QMlx5Buffer inside = { 0, REGION_BYTES, f->lists->key };

    record_send(&f->copier->sq, 0, qmlx5_copy_wqe(f->dev, inside, f->paged));
    record_send(&f->copier->sq, 0, qmlx5_copy_wqe(f->dev, f->indirect, inside));
    record_wait(SCALE_MS, 1);
    qmlx5_do(f->dev, RTS2RTS_QP, { CMD_IN_OBJECT, f->copier->number },
             { RTS2RTS_QP_IN_OPT_PARAM_MASK_95_32,
               MLX5_QP_OPTPAR_32_UDP_SPORT });
}

Scenario *const steering_seeds[] = {
    lookups, action_list, encapsulation, objects, copies, seed_events, NULL,
};
