/*
 * mlx5emu: the numbers that each type of object may have
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/cmd/command.h"
#include "hw/rdma/mlx5emu/signature.h"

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

void mlx5_objects_open(Mlx5Function *fn)
{
    HcaObjectTable *tables = fn->objects;
    uint32_t uar_bytes = MLX5_PAGE_SIZE << mlx5_cap(fn,
                                                    HCA_CAP_LOG_UAR_PAGE_SZ);
    uint32_t first_uar = DIV_ROUND_UP(INIT_SEG_BYTES, uar_bytes);
    uint32_t memic = mlx5_cap(fn, HCA_CAP_DEVICE_MEMORY) ? MLX5_MEMIC_BYTES : 0;
    uint32_t uars_end = mlx5_bar_bytes(fn) - memic;

    for (int type = 0; type < MLX5_OBJ__MAX; type++) {
        if (numbering[type].first) {
            hca_table_open(&tables[type], numbering[type].first,
                           BIT(log_limit(fn, type)));
        }
    }
    hca_table_open(&tables[MLX5_OBJ_UAR], first_uar,
                   uars_end / uar_bytes - first_uar);
    hca_table_open(&tables[MLX5_OBJ_MEMIC], uars_end / MLX5_PAGE_SIZE,
                   memic / MLX5_PAGE_SIZE);
    hca_table_open(
        &tables[MLX5_OBJ_RATE], 1,
        mlx5_cap(fn, MLX5_QOS_CAP(PACKET_PACING_RATE_TABLE_SIZE)) - 1);
    hca_table_open(&tables[MLX5_OBJ_DC_RESPONDER], 0x400000,
                   MLX5_MAX_DC_RESPONDERS);
    hca_table_open(&tables[MLX5_OBJ_Q_COUNTER], 1,
                   mlx5_cap(fn, HCA_CAP_MAX_QP_CNT));
    hca_table_open(&tables[MLX5_OBJ_MCG_MEMBER], 1,
                   mlx5_cap(fn, HCA_CAP_MAX_QP_MCG) <<
                   mlx5_cap(fn, HCA_CAP_LOG_MAX_MCG));
    hca_table_open(&tables[MLX5_OBJ_FLOW_COUNTER], 1,
                   mlx5_cap(fn, HCA_CAP_MAX_FLOW_COUNTER_15_0));
    hca_table_open(&tables[MLX5_OBJ_FLOW_GROUP], 1,
                   BIT(MLX5_LOG_MAX_FLOW_GROUPS));
}
