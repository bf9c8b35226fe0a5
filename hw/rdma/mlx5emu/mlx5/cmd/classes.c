/*
 * mlx5emu: all types of object: their classes, numbers and limits
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/cmd/command.h"
#include "hw/rdma/mlx5emu/mlx5/pci/uar.h"

/* These are nothing but a number that other objects have in common. */
#define PLAIN_CLASS(object_type) \
    (&(const Mlx5ObjectClass) { object_type, sizeof(Mlx5Object) })

static const VMStateDescription vmstate_uar = {
    .name = "mlx5emu/uar",
    .fields = (const VMStateField[]) {
        VMSTATE_BOOL(has_first_word, Mlx5Uar),
        VMSTATE_UINT16(first_word_offset, Mlx5Uar),
        VMSTATE_UINT32(first_word, Mlx5Uar),
        VMSTATE_UINT32_ARRAY(queues, Mlx5Uar, MLX5_BF_HALVES),
        VMSTATE_UINT16_ARRAY(copy_next, Mlx5Uar, MLX5_BF_HALVES),
        VMSTATE_UINT16_ARRAY(copy_end, Mlx5Uar, MLX5_BF_HALVES),
        VMSTATE_END_OF_LIST()
    },
};

static const Mlx5ObjectClass uar_class = {
    .type = MLX5_OBJ_UAR,
    .size = sizeof(Mlx5Uar),
    .vmsd = &vmstate_uar,
};

const Mlx5ObjectClass *const mlx5_classes[MLX5_OBJ__MAX] = {
    [MLX5_OBJ_UCTX] = &mlx5_uctx_class,
    [MLX5_OBJ_UMEM] = &mlx5_umem_class,
    [MLX5_OBJ_UAR] = &uar_class,
    [MLX5_OBJ_PD] = PLAIN_CLASS(MLX5_OBJ_PD),
    [MLX5_OBJ_XRCD] = PLAIN_CLASS(MLX5_OBJ_XRCD),
    [MLX5_OBJ_TRANSPORT_DOMAIN] = PLAIN_CLASS(MLX5_OBJ_TRANSPORT_DOMAIN),
    [MLX5_OBJ_Q_COUNTER] = &mlx5_q_counter_class,
    [MLX5_OBJ_RATE] = &mlx5_rate_class,
    [MLX5_OBJ_MEMIC] = &mlx5_memic_class,
    [MLX5_OBJ_PSV] = &mlx5_psv_class,
    [MLX5_OBJ_MKEY] = &mlx5_mkey_class,
    [MLX5_OBJ_EQ] = &mlx5_eq_class,
    [MLX5_OBJ_CQ] = &mlx5_cq_class,
    [MLX5_OBJ_RMP] = &mlx5_rmp_class,
    [MLX5_OBJ_XRC_SRQ] = &mlx5_xrc_srq_class,
    [MLX5_OBJ_SRQ] = &mlx5_srq_class,
    [MLX5_OBJ_XRQ] = &mlx5_xrq_class,
    [MLX5_OBJ_QP] = &mlx5_qp_class,
    [MLX5_OBJ_DCT] = &mlx5_dct_class,
    [MLX5_OBJ_DC_RESPONDER] = &mlx5_dc_responder_class,
    [MLX5_OBJ_MCG_MEMBER] = &mlx5_mcg_member_class,
    [MLX5_OBJ_TIS] = &mlx5_tis_class,
    [MLX5_OBJ_SQ] = &mlx5_sq_class,
    [MLX5_OBJ_RQ] = &mlx5_rq_class,
    [MLX5_OBJ_RQT] = &mlx5_rqt_class,
    [MLX5_OBJ_TIR] = &mlx5_tir_class,
    [MLX5_OBJ_FLOW_COUNTER] = &mlx5_flow_counter_class,
    [MLX5_OBJ_FLOW_TABLE] = &mlx5_flow_table_class,
    [MLX5_OBJ_FLOW_GROUP] = &mlx5_flow_group_class,
    [MLX5_OBJ_FLOW_ENTRY] = &mlx5_flow_entry_class,
};

/*
 * Drivers take 0 for "none". A doorbell does not say whether it is for a QP or
 * an SQ, nor a packet whether for a QP or a DCT, nor an event for which kind of
 * SRQ, so those ranges differ. A key must not look like the head of a repeating
 * list.
 */
static const struct {
    uint32_t first;
    Mlx5Field log_limit;
} numbering[MLX5_OBJ__MAX] = {
    [MLX5_OBJ_UCTX] = { 1, HCA_CAP_LOG_MAX_UCTX },
    [MLX5_OBJ_UMEM] = { 1, HCA_CAP_LOG_MAX_UMEM },
    [MLX5_OBJ_PD] = { 1, HCA_CAP_LOG_MAX_PD },
    [MLX5_OBJ_XRCD] = { 1, HCA_CAP_LOG_MAX_XRCD },
    [MLX5_OBJ_TRANSPORT_DOMAIN] = { 1, HCA_CAP_LOG_MAX_TRANSPORT_DOMAIN },
    [MLX5_OBJ_PSV] = { 1, HCA_CAP_LOG_MAX_MKEY },
    [MLX5_OBJ_MKEY] = { (MLX5_REPEAT_OP >> 8) + 1, HCA_CAP_LOG_MAX_MKEY },
    [MLX5_OBJ_EQ] = { 1, HCA_CAP_LOG_MAX_EQ },
    [MLX5_OBJ_CQ] = { 1, HCA_CAP_LOG_MAX_CQ },
    [MLX5_OBJ_RMP] = { 1, HCA_CAP_LOG_MAX_RMP },
    [MLX5_OBJ_XRC_SRQ] = { 0x100000, HCA_CAP_LOG_MAX_SRQ },
    [MLX5_OBJ_SRQ] = { 1, HCA_CAP_LOG_MAX_SRQ },
    [MLX5_OBJ_XRQ] = { 0x200000, HCA_CAP_LOG_MAX_XRQ },
    [MLX5_OBJ_QP] = { 0x100, HCA_CAP_LOG_MAX_QP },
    [MLX5_OBJ_DCT] = { 0x300000, HCA_CAP_LOG_MAX_QP },
    [MLX5_OBJ_TIS] = { 1, HCA_CAP_LOG_MAX_TIS },
    [MLX5_OBJ_SQ] = { 0x100000, HCA_CAP_LOG_MAX_SQ },
    [MLX5_OBJ_RQ] = { 0x200000, HCA_CAP_LOG_MAX_RQ },
    [MLX5_OBJ_RQT] = { 1, HCA_CAP_LOG_MAX_RQT },
    [MLX5_OBJ_TIR] = { 1, HCA_CAP_LOG_MAX_TIR },
    [MLX5_OBJ_FLOW_TABLE] = { 1, MLX5_FLOW_CAP(LOG_MAX_FT_NUM) },
    [MLX5_OBJ_FLOW_ENTRY] = { 1, MLX5_FLOW_CAP(LOG_MAX_FLOW) },
};

static unsigned log_limit(Mlx5Function *fn, Mlx5ObjectType type)
{
    unsigned own = mlx5_cap(fn, numbering[type].log_limit);

    /* Drivers make their plain SRQs of RMPs. */
    return type == MLX5_OBJ_RMP ? MIN(own, mlx5_cap(fn, HCA_CAP_LOG_MAX_SRQ))
                                : own;
}

void mlx5_objects_open(Mlx5Firmware *fw)
{
    Mlx5Function *fn = &fw->fn;
    uint32_t uar_bytes = MLX5_PAGE_SIZE << mlx5_cap(fn,
                                                    HCA_CAP_LOG_UAR_PAGE_SZ);
    uint32_t first_uar = DIV_ROUND_UP(INIT_SEG_BYTES, uar_bytes);
    uint32_t memic = mlx5_cap(fn, HCA_CAP_DEVICE_MEMORY) ? MLX5_MEMIC_BYTES : 0;
    uint32_t uars_end = mlx5_bar_bytes(fn) - memic;

    for (int type = 0; type < MLX5_OBJ__MAX; type++) {
        if (numbering[type].first) {
            mlx5_object_table_open(fn, type, numbering[type].first,
                                   BIT(log_limit(fn, type)));
        }
    }
    mlx5_object_table_open(fn, MLX5_OBJ_UAR, first_uar,
                           uars_end / uar_bytes - first_uar);
    mlx5_object_table_open(fn, MLX5_OBJ_MEMIC, uars_end / MLX5_PAGE_SIZE,
                           memic / MLX5_PAGE_SIZE);
    mlx5_object_table_open(
        fn, MLX5_OBJ_RATE, 1,
        mlx5_cap(fn, MLX5_QOS_CAP(PACKET_PACING_RATE_TABLE_SIZE)) - 1);
    mlx5_object_table_open(fn, MLX5_OBJ_DC_RESPONDER, 0x400000,
                           MLX5_MAX_DC_RESPONDERS);
    mlx5_object_table_open(fn, MLX5_OBJ_Q_COUNTER, 1,
                           mlx5_cap(fn, HCA_CAP_MAX_QP_CNT));
    mlx5_object_table_open(fn, MLX5_OBJ_MCG_MEMBER, 1,
                           mlx5_cap(fn, HCA_CAP_MAX_QP_MCG) <<
                           mlx5_cap(fn, HCA_CAP_LOG_MAX_MCG));
    mlx5_object_table_open(fn, MLX5_OBJ_FLOW_COUNTER, 1,
                           mlx5_cap(fn, HCA_CAP_MAX_FLOW_COUNTER_15_0));
    mlx5_object_table_open(fn, MLX5_OBJ_FLOW_GROUP, 1,
                           BIT(MLX5_LOG_MAX_FLOW_GROUPS));
}
