/*
 * mlx5emu: what a command handler gets
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_MLX5_CMD_COMMAND_H
#define HW_RDMA_MLX5EMU_MLX5_CMD_COMMAND_H

#include "qobject/qlist.h"
#include "hw/rdma/mlx5emu/mlx5/cmd/firmware.h"

/*
 * Both buffers are our own, and have at least this many bytes whatever their
 * length. So fixed fields can be used unchecked; missing input reads as 0.
 */
#define MLX5_CMD_MIN_BUFFER 0x1010

typedef struct Mlx5Cmd {
    Mlx5Firmware *fw;
    const uint8_t *in;
    uint32_t in_len;
    uint8_t *out;
    uint32_t out_len;

    uint16_t op_mod;
    uint16_t uid;
    NetPort *port;              /* the first, unless the command names one */
    void *object;               /* the one that the command names, if any */
    const Mlx5ObjectClass *class;
} Mlx5Cmd;

/* Returns MLX5_OK, or the rule under which it has refused. */
typedef Mlx5Rule Mlx5CmdHandler(Mlx5Cmd *cmd);

/* Check and run a command, and fill in its status. */
void mlx5_cmd_execute(Mlx5Cmd *cmd);

const char *mlx5_command_name(uint16_t opcode);

/* 0 if no command that we implement has this name */
uint16_t mlx5_command_opcode(const char *name);

/* Each command that we implement, and whether this adapter has it; for QMP */
QList *mlx5_command_list(const Mlx5Firmware *fw);

#define mlx5_cmd_refuse(cmd, rule, ...) \
    mlx5_report(&(cmd)->fw->fn, rule, __VA_ARGS__)

/* Refuse @what if it is @wanted, and the capability is 0. */
#define mlx5_cmd_need(cmd, what, wanted, cap) \
    mlx5_cap_require(&(cmd)->fw->fn, (cmd)->object, what, wanted, cap)

/* The same for a feature that we never advertise */
#define mlx5_cmd_forbid(cmd, what, wanted) mlx5_cmd_need(cmd, what, wanted, 0)

/* Refuse bits of @mask that are not @allowed. */
Mlx5Rule mlx5_cmd_check_mask(Mlx5Cmd *cmd, uint64_t mask, uint64_t allowed);

/* Refuse an input that ends before @count entries of @size at @list do. */
Mlx5Rule mlx5_cmd_check_list(Mlx5Cmd *cmd, Mlx5Field list, uint64_t count,
                             size_t size);

/* Set cmd->port, or refuse. Commands for "the" port may leave @number 0. */
Mlx5Rule mlx5_cmd_use_port(Mlx5Cmd *cmd, unsigned number);

Mlx5Rule mlx5_cmd_check_index(Mlx5Cmd *cmd, unsigned index, unsigned size);

/* Refuse @what, if it is @wanted and the command is a user context's. */
Mlx5Rule mlx5_cmd_need_kernel(Mlx5Cmd *cmd, const char *what, bool wanted);

static inline bool mlx5_cmd_owns(const Mlx5Cmd *cmd, const Mlx5Object *obj)
{
    return mlx5_uid_is_kernels(cmd->uid) || cmd->uid == obj->uid;
}

/* Set the pointer at @found to an object that the command owns, or refuse. */
Mlx5Rule mlx5_cmd_find(Mlx5Cmd *cmd, void *found, Mlx5ObjectType type,
                       uint32_t number);

/* A blank object of the type that the command creates */
void *mlx5_cmd_new_object(Mlx5Cmd *cmd);

/* Give a new object the pages that are listed from @list to the input's end. */
void mlx5_cmd_take_pages(Mlx5Cmd *cmd, Mlx5Field list, Mlx5Ring *ring);

/* Add a new object, and return its number to the driver. */
Mlx5Rule mlx5_cmd_add_object(Mlx5Cmd *cmd, Mlx5Object *obj);

/* The handlers for objects that need nothing more */
Mlx5CmdHandler mlx5_cmd_allocate, mlx5_cmd_destroy;

/* objects.c */
extern const Mlx5ObjectClass *const mlx5_classes[MLX5_OBJ__MAX];
void mlx5_objects_open(Mlx5Firmware *fw);

/* object-stream.c */
extern const VMStateInfo vmstate_info_mlx5_objects;

/* hca.c */
Mlx5CmdHandler mlx5_enable_hca, mlx5_disable_hca, mlx5_init_hca,
    mlx5_teardown_hca, mlx5_query_issi, mlx5_set_issi, mlx5_query_adapter,
    mlx5_query_special_contexts, mlx5_query_lag, mlx5_nop;

/* caps.c */
Mlx5CmdHandler mlx5_query_hca_cap, mlx5_set_hca_cap;

/* pages.c */
extern const VMStateDescription vmstate_mlx5_page_ledger;
uint32_t mlx5_pages_missing(const Mlx5PageLedger *ledger);
void mlx5_pages_forget(Mlx5PageLedger *ledger);
Mlx5CmdHandler mlx5_query_pages, mlx5_manage_pages;

/* access-reg.c */
Mlx5CmdHandler mlx5_access_reg;

/* vport.c */
Mlx5CmdHandler mlx5_query_vport_state, mlx5_query_nic_vport_context,
    mlx5_modify_nic_vport_context, mlx5_query_vport_counter,
    mlx5_add_vxlan_udp_dport, mlx5_delete_vxlan_udp_dport, mlx5_query_vnic_env,
    mlx5_query_roce_address, mlx5_set_roce_address;

/* congestion.c */
Mlx5CmdHandler mlx5_query_cong_statistics;

/* infiniband.c */
Mlx5CmdHandler mlx5_mad_ifc, mlx5_query_hca_vport_context,
    mlx5_modify_hca_vport_context, mlx5_query_hca_vport_pkey,
    mlx5_query_hca_vport_gid;

/* user-context.c */
extern const Mlx5ObjectClass mlx5_uctx_class, mlx5_umem_class;
Mlx5CmdHandler mlx5_create_uctx, mlx5_create_umem;

/* Refuse @obj if its user context may not send frames of its own making. */
Mlx5Rule mlx5_uctx_need_raw_tx(Mlx5Object *obj);

/* rate.c */
extern const Mlx5ObjectClass mlx5_rate_class;
Mlx5CmdHandler mlx5_set_pp_rate_limit;

/* memic.c */
extern const Mlx5ObjectClass mlx5_memic_class;
Mlx5CmdHandler mlx5_alloc_memic, mlx5_dealloc_memic;

/* psv.c */
extern const Mlx5ObjectClass mlx5_psv_class;
Mlx5CmdHandler mlx5_create_psv;

/* q-counter.c */
extern const Mlx5ObjectClass mlx5_q_counter_class;
Mlx5CmdHandler mlx5_query_q_counter;

/* mkey.c */
extern const Mlx5ObjectClass mlx5_mkey_class;
Mlx5CmdHandler mlx5_create_mkey, mlx5_query_mkey, mlx5_page_fault_resume;

/* eq.c */
extern const Mlx5ObjectClass mlx5_eq_class;
Mlx5CmdHandler mlx5_create_eq, mlx5_query_eq;

/* cq.c */
extern const Mlx5ObjectClass mlx5_cq_class;
Mlx5CmdHandler mlx5_create_cq, mlx5_query_cq, mlx5_modify_cq;

/* wq.c */
Mlx5Rule mlx5_wq_attach(Mlx5Object *obj, const uint8_t *wq, Mlx5Ring *ring,
                        dma_addr_t *dbr, Mlx5Object **pd);
Mlx5Rule mlx5_wq_attach_receive(Mlx5Object *obj, const uint8_t *wq,
                                Mlx5Ring *ring, Mlx5RecvQueue *rq,
                                Mlx5Object **pd);
Mlx5Rule mlx5_wq_check_stride(Mlx5Object *obj, uint64_t stride);
Mlx5Rule mlx5_wq_check_new(Mlx5Object *queue, unsigned state, bool rlky,
                           const uint8_t *wq);
Mlx5Rule mlx5_wq_check_transition(Mlx5Object *obj, unsigned state,
                                  unsigned from, unsigned to);
const char *mlx5_wq_state_name(unsigned state);

/* srq.c */
extern const Mlx5ObjectClass mlx5_rmp_class, mlx5_xrc_srq_class, mlx5_srq_class;
Mlx5CmdHandler mlx5_create_rmp, mlx5_query_rmp, mlx5_modify_rmp,
    mlx5_create_xrc_srq, mlx5_query_xrc_srq, mlx5_arm_xrc_srq, mlx5_arm_rq;

/* Link @user to an SRQ that is not for XRC. */
Mlx5Rule mlx5_srq_use(Mlx5Object *user, Mlx5Srq **link, uint32_t number);

/* What an XRQ has in common with the others */
extern const VMStateDescription vmstate_mlx5_srq;
Mlx5Rule mlx5_srq_attach_wq(Mlx5Srq *srq, const uint8_t *wq);
void mlx5_srq_release(Mlx5Object *obj);

/* xrq.c */
extern const Mlx5ObjectClass mlx5_xrq_class;
Mlx5CmdHandler mlx5_create_xrq, mlx5_query_xrq;

/* qp.c */
extern const Mlx5ObjectClass mlx5_qp_class;
Mlx5CmdHandler mlx5_create_qp, mlx5_query_qp, mlx5_modify_qp;

/* transport.c: what QPs and DCTs have in common */
Mlx5Rule mlx5_check_port(Mlx5Object *obj, unsigned port);
Mlx5Rule mlx5_check_path(Mlx5Object *obj, unsigned pkey_index, unsigned gid);
Mlx5Rule mlx5_check_mtu(Mlx5Object *obj, unsigned mtu);

/* Give the transport what the capabilities say about @attr->service. */
Mlx5Atomics mlx5_advertised_atomics(const Mlx5Function *fn, IbService service);
void mlx5_apply_capabilities(Mlx5Firmware *fw, IbQpAttributes *attr,
                             unsigned atomic_mode, Mlx5Odp *odp);

/* dct.c */
extern const Mlx5ObjectClass mlx5_dct_class;
Mlx5CmdHandler mlx5_create_dct, mlx5_query_dct, mlx5_arm_dct, mlx5_drain_dct,
    mlx5_destroy_dct;

/* qp-transition.c: the @context and @state that a modify command asks for */
Mlx5Rule mlx5_qp_plan_transition(Mlx5Cmd *cmd, uint8_t *context,
                                 IbQpState *state);

/* mcg.c */
extern const Mlx5ObjectClass mlx5_mcg_member_class;
Mlx5CmdHandler mlx5_attach_to_mcg, mlx5_detach_from_mcg;

/* tis.c */
extern const Mlx5ObjectClass mlx5_tis_class;
Mlx5CmdHandler mlx5_create_tis, mlx5_modify_tis;

/* sq.c */
extern const Mlx5ObjectClass mlx5_sq_class;
Mlx5CmdHandler mlx5_create_sq, mlx5_query_sq, mlx5_modify_sq;

/* rq.c */
extern const Mlx5ObjectClass mlx5_rq_class;
Mlx5CmdHandler mlx5_create_rq, mlx5_query_rq, mlx5_modify_rq, mlx5_destroy_rq;

/* rqt.c */
extern const Mlx5ObjectClass mlx5_rqt_class;
Mlx5CmdHandler mlx5_create_rqt, mlx5_modify_rqt;

/* tir.c */
extern const Mlx5ObjectClass mlx5_tir_class;
Mlx5CmdHandler mlx5_create_tir, mlx5_modify_tir;

/* flow-counter.c */
extern const Mlx5ObjectClass mlx5_flow_counter_class;
Mlx5CmdHandler mlx5_alloc_flow_counter, mlx5_query_flow_counter;

/* flow-table.c */
extern const Mlx5ObjectClass mlx5_flow_table_class, mlx5_flow_group_class;
Mlx5CmdHandler mlx5_create_flow_table, mlx5_modify_flow_table,
    mlx5_destroy_flow_table, mlx5_set_flow_table_root, mlx5_create_flow_group,
    mlx5_destroy_flow_group;

/* flow-entry.c */
extern const Mlx5ObjectClass mlx5_flow_entry_class;
Mlx5CmdHandler mlx5_set_flow_table_entry, mlx5_delete_flow_table_entry;

#endif
