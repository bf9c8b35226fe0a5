/*
 * mlx5emu: seeds for user contexts, DC, ODP, signatures and tag matching
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "fixture.h"
#include "record.h"
#include "seeds.h"

#define IB_DC           0xc0
#define READ_WRITE      (MLX5_MTT_READ | MLX5_MTT_WRITE)

static const Fixture *const f = &fixture;

static void post(QMlx5Qp *qp, QMlx5Wqe *wqe, QMlx5Buffer data)
{
    record_send(&qp->sq, 0, qmlx5_wqe_add_data(wqe, data));
    record_wait(SCALE_MS, 1);
}

static void write_to(QMlx5Buffer from, QMlx5Buffer to)
{
    post(f->rc.a, qmlx5_wqe_add_remote(qmlx5_wqe(f->dev, RDMA_WRITE), to),
         from);
}

static void user_commands(void)
{
    QMlx5 *dev = f->dev;
    uint32_t kernels_pd = dev->pd, key, umem;

    dev->uid = f->uid;
    dev->pd = qmlx5_new(dev, ALLOC_PD);
    umem = qmlx5_umem_new(dev, slice(f->physical, 8192), READ_WRITE);
    key = qmlx5_umem_key_new(dev, umem, 8, slice(f->physical, 5000));
    qmlx5_do(dev, QUERY_MKEY, { CMD_IN_OBJECT, key >> 8 });
    qmlx5_do(dev, ALLOC_UAR);
    record_migration(4, 1);
    dev->uid = 0;
    dev->pd = kernels_pd;
}

#define dc_wqe(opcode) \
    qmlx5_dc_wqe(f->dev, opcode, f->dct, { AV_RLID, QMLX5_LID }, { AV_GRH, 0 })

static void dc_requests(void)
{
    QMlx5Wqe *atomic = qmlx5_wqe_add_remote(dc_wqe(ATOMIC_FA), f->paged);

    qmlx5_wqe_add(atomic, ATOMIC_SEG);
    post(f->dci, dc_wqe(SEND), slice(f->physical, 5000));
    post(f->dci, qmlx5_wqe_add_remote(dc_wqe(RDMA_READ), f->paged), f->memic);
    post(f->dci, atomic, slice(f->physical, 8));

    /* The seeds are of use only if the target takes their work. */
    g_assert_cmpuint(qmlx5_qp_query(f->dci, QPC_HW_SQ_WQEBB_COUNTER), >=, 3);
    record_migration(8, 2);
}

static void dc_packet(uint8_t opcode, uint32_t connection, uint32_t psn)
{
    QMlx5Frame *frame = qmlx5_ib_frame(f->dev, false,
        BTH_BYTES + DCETH_BYTES + 256,
        { QMLX5_LOCAL(BTH_OPCODE), IB_DC | opcode },
        { QMLX5_LOCAL(BTH_DEST_QP), f->dct }, { QMLX5_LOCAL(BTH_PSN), psn },
        { QMLX5_LOCAL(BTH_DC_KEY_HIGH), QMLX5_DC_KEY >> 32 },
        { QMLX5_LOCAL(BTH_DC_KEY_LOW), (uint32_t)QMLX5_DC_KEY },
        { QMLX5_LOCAL(BTH_DC_MTU), IB_MTU_LEN_256 },
        { QMLX5_LOCAL(BTH_DC_SOURCE), 0x77 },
        { QMLX5_LOCAL(BTH_DC_CONNECTION), connection });

    record_frame(frame, 1);
}

static void dc_target(void)
{
    const QMlx5Field dct = { CMD_IN_OBJECT, f->dct };

    qmlx5_do(f->dev, ARM_DCT_FOR_KEY_VIOLATION, dct);
    dc_packet(IB_SEND_ONLY, 1, 0);
    dc_packet(IB_SEND_FIRST, 2, 0);
    qmlx5_do(f->dev, DRAIN_DCT, dct);
    dc_packet(IB_SEND_LAST, 2, 1);
    record_wait(NANOSECONDS_PER_SECOND, 3);
    qmlx5_do(f->dev, QUERY_DCT, dct);
    qmlx5_do(f->dev, DESTROY_DCT, dct);
    qmlx5_dct_new(f->cq, f->srq);
}

static void page_faults(void)
{
    uint8_t eqe[EQE_BYTES] = { 0 };

    qmlx5_set_fields(eqe, QMLX5_FIELDS({ EQE_FAULT_NUMBER, f->rc.b->number },
        { EQE_SUB_TYPE, MLX5_PFAULT_SUBTYPE_RDMA },
        { EQE_FAULT_TYPE, MLX5_PFAULT_RDMA | MLX5_PFAULT_WRITE }));
    write_to(f->paged, f->on_demand);
    post(f->dci, dc_wqe(SEND), slice(f->on_demand, 8));
    record_send(&f->umr->sq, 0,
                qmlx5_paging_wqe(f->dev, f->on_demand, READ_WRITE));
    qmlx5_page_fault_resume(f->dev, eqe, false);
    record_wait(SCALE_MS, 4);
    record_migration(8, 3);
}

static void device_memory(void)
{
    uint64_t offset;

    record_register(f->memic_offset, 8, 1);
    record_register_read(f->memic_offset);
    write_to(f->memic, qmlx5_memic_new(f->dev, 512, &offset));
}

static void signatures(void)
{
    QMlx5Wqe *seed = qmlx5_wqe(f->dev, SET_PSV);

    qmlx5_wqe_add(seed, PSV_SEG, { PSV_SEG_PSV, f->psv });
    record_send(&f->rc.a->sq, 0, seed);
    write_to(f->signed_wire, f->paged);
    write_to(slice(f->indirect, f->signed_wire.len), f->signed_wire);
    record_send(&f->rc.a->sq, 0, qmlx5_signing_wqe(
        f->dev, f->signed_wire.key, slice(f->paged, 4 * (512 + 8)),
        { BSF_MEMORY_PSV, f->psv }, { BSF_MEMORY_BLOCK, 1 },
        { MLX5_WITHIN(BSF_MEMORY_DIF, DIF_VALID), 1 },
        { MLX5_WITHIN(BSF_MEMORY_DIF, DIF_GUARD_TYPE), MLX5_DIF_CRC },
        { BSF_CHECK_MASK, 0xff }));
    write_to(slice(f->signed_wire, 4 * 512), f->physical);
    record_migration(8, 4);
}

static void send_tagged(uint8_t opcode, uint64_t tag, uint32_t len)
{
    record_send(&f->tagged.a->sq, 0,
                qmlx5_tagged_wqe(f->dev, opcode, tag, slice(f->physical, len)));
    record_wait(SCALE_MS, 1);
}

static void tags(void)
{
    send_tagged(IBV_TMH_EAGER, 1, 5000);
    send_tagged(IBV_TMH_EAGER, 9, 100);
    send_tagged(IBV_TMH_RNDV, 2, 5000);
    record_send(&f->tag_commands->sq, 0,
                qmlx5_tag_wqe(f->dev, REMOVE, { TM_SEG_INDEX, 2 },
                              { TM_SEG_HAS_SW_CNT, 1 }, { TM_SEG_SW_CNT, 1 }));
    post(f->tag_commands, qmlx5_tag_wqe(f->dev, APPEND, { TM_SEG_INDEX, 5 }),
         f->paged);
    qmlx5_do(f->dev, QUERY_XRQ, { CMD_IN_OBJECT, f->xrq->number });
    record_migration(8, 5);
    record_receives(&f->tagged.a->rq, 1, f->paged);
    record_wait(SCALE_MS, 2);
}

static void masked_atomics(void)
{
    QMlx5Wqe *wqe = qmlx5_wqe(f->dev, ATOMIC_MASKED_CS, { CTRL_OPMOD, 8 });

    qmlx5_wqe_add(qmlx5_wqe_add_remote(wqe, f->paged), ATOMIC_SEG);
    post(f->rc.a, wqe, slice(f->physical, 4));
}

Scenario *const direct_seeds[] = {
    user_commands, dc_requests, dc_target, page_faults, device_memory,
    signatures, tags, masked_atomics, seed_events, NULL,
};
