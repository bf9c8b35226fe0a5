/*
 * mlx5emu: the class of each type of object
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/eth/sq.h"
#include "hw/rdma/mlx5emu/mlx5/pci/uar.h"
#include "hw/rdma/mlx5emu/mlx5/rdma/demux.h"
#include "hw/rdma/mlx5emu/mlx5/rdma/q-counter.h"
#include "hw/rdma/mlx5emu/mlx5/steering/steering.h"

/* These are nothing but a number that other objects have in common. */
#define PLAIN_CLASS(object_type) \
    (&(const Mlx5ObjectClass) { object_type, sizeof(Mlx5Object) })

const Mlx5ObjectClass *const mlx5_classes[MLX5_OBJ__MAX] = {
    [MLX5_OBJ_UCTX] = &mlx5_uctx_class,
    [MLX5_OBJ_UMEM] = &mlx5_umem_class,
    [MLX5_OBJ_UAR] = &mlx5_uar_class,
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
