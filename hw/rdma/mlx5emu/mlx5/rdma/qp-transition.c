/*
 * mlx5emu: the state machine of a QP: which command changes which fields
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/eswitch/eswitch.h"
#include "hw/rdma/mlx5emu/mlx5/rdma/qp.h"

#define PATH(field)     MLX5_WITHIN(QPC_PRIMARY_ADDRESS_PATH, field)
#define FIELDS(...)     ((const Mlx5Field[]) { __VA_ARGS__, 0 })

#define OPT_ACCESS  (MLX5_QP_OPTPAR_RRE | MLX5_QP_OPTPAR_RWE | \
                     MLX5_QP_OPTPAR_RAE)
#define OPT_INIT    (OPT_ACCESS | MLX5_QP_OPTPAR_Q_KEY | \
                     MLX5_QP_OPTPAR_PKEY_INDEX)
#define OPT_RTS     (OPT_ACCESS | MLX5_QP_OPTPAR_Q_KEY | \
                     MLX5_QP_OPTPAR_RNR_TIMEOUT)
#define DRAINED     BIT(IB_QP__MAX)
#define OPT_PATHS   (MLX5_QP_OPTPAR_ALT_ADDR_PATH | MLX5_QP_OPTPAR_PM_STATE)

/*
 * A modify command carries a mostly empty context. It sets the fields that its
 * transition requires, and those optional ones that its mask selects.
 */
typedef struct Transition {
    uint16_t opcode;
    unsigned from;              /* a bit for each state */
    IbQpState to;
    uint32_t optional;
    const Mlx5Field *required;
} Transition;

static const Transition transitions[] = {
    { MLX5_CMD_OP_RST2INIT_QP, BIT(IB_QP_RESET), IB_QP_INIT, 0,
      FIELDS(QPC_PD, QPC_RLKY, QPC_COUNTER_SET_ID, QPC_Q_KEY, QPC_RRE, QPC_RWE,
             QPC_RAE, QPC_ATOMIC_MODE, PATH(ADS_VHCA_PORT_NUM),
             PATH(ADS_PKEY_INDEX), QPC_LAG_TX_PORT_AFFINITY) },
    { MLX5_CMD_OP_INIT2INIT_QP, BIT(IB_QP_INIT), IB_QP_INIT,
      OPT_INIT | MLX5_QP_OPTPAR_PRI_PORT | MLX5_QP_OPTPAR_DRAIN_SIGERR },
    { MLX5_CMD_OP_INIT2RTR_QP, BIT(IB_QP_INIT), IB_QP_RTR,
      OPT_INIT | MLX5_QP_OPTPAR_ALT_ADDR_PATH,
      FIELDS(QPC_MTU, QPC_LOG_MSG_MAX, QPC_REMOTE_QPN, QPC_NEXT_RCV_PSN,
             QPC_MIN_RNR_NAK, QPC_LOG_RRA_MAX, PATH(ADS_SRC_ADDR_INDEX),
             PATH(ADS_RGID_RIP), PATH(ADS_RMAC_47_32), PATH(ADS_RMAC_31_0),
             PATH(ADS_HOP_LIMIT), PATH(ADS_TCLASS), PATH(ADS_FLOW_LABEL),
             PATH(ADS_UDP_SPORT), PATH(ADS_DSCP), PATH(ADS_ETH_PRIO),
             PATH(ADS_SL), PATH(ADS_STAT_RATE), PATH(ADS_GRH), PATH(ADS_RLID),
             PATH(ADS_MLID), PATH(ADS_ECN), PATH(ADS_FL)) },
    { MLX5_CMD_OP_RTR2RTS_QP, BIT(IB_QP_RTR), IB_QP_RTS,
      OPT_RTS | OPT_PATHS,
      FIELDS(QPC_NEXT_SEND_PSN, QPC_RETRY_COUNT, QPC_RNR_RETRY, QPC_LOG_SRA_MAX,
             QPC_LOG_ACK_REQ_FREQ, PATH(ADS_ACK_TIMEOUT)) },
    { MLX5_CMD_OP_RTS2RTS_QP, BIT(IB_QP_RTS), IB_QP_RTS,
      OPT_RTS | OPT_PATHS | MLX5_QP_OPTPAR_COUNTER_SET_ID |
      MLX5_QP_OPTPAR_LAG_TX_AFF },
    { MLX5_CMD_OP_SQERR2RTS_QP, BIT(IB_QP_SQ_ERROR), IB_QP_RTS, OPT_RTS },

    /* No command leads to SQD, but only a bad signature. */
    { MLX5_CMD_OP_SQD_RTS_QP, DRAINED, IB_QP_RTS, OPT_RTS },

    { MLX5_CMD_OP_2ERR_QP, ~0u, IB_QP_ERROR },
    { MLX5_CMD_OP_2RST_QP, ~0u, IB_QP_RESET },
};

#define RELIABLE    (BIT(IB_RC) | BIT(IB_XRC))
#define CONNECTED   (RELIABLE | BIT(IB_UC))
#define ANY         (CONNECTED | BIT(IB_UD) | BIT(IB_DC))

static const struct OptionalField {
    uint32_t bit;
    Mlx5Field field;
    const char *name;
    unsigned services;
} optional_fields[] = {
    { MLX5_QP_OPTPAR_RRE, QPC_RRE, "rre", RELIABLE },
    { MLX5_QP_OPTPAR_RWE, QPC_RWE, "rwe", CONNECTED },
    { MLX5_QP_OPTPAR_RAE, QPC_RAE, "rae", RELIABLE | BIT(IB_DC) },
    { MLX5_QP_OPTPAR_RAE, QPC_ATOMIC_MODE, "atomic_mode",
      RELIABLE | BIT(IB_DC) },
    { MLX5_QP_OPTPAR_PKEY_INDEX, PATH(ADS_PKEY_INDEX), "pkey_index", ANY },
    { MLX5_QP_OPTPAR_Q_KEY, QPC_Q_KEY, "q_key", BIT(IB_UD) },
    { MLX5_QP_OPTPAR_RNR_TIMEOUT, QPC_MIN_RNR_NAK, "min_rnr_nak", RELIABLE },
    { MLX5_QP_OPTPAR_PM_STATE, QPC_PM_STATE, "pm_state", CONNECTED },
    { MLX5_QP_OPTPAR_ALT_ADDR_PATH, QPC_SECONDARY_ADDRESS_PATH,
      "secondary_address_path", CONNECTED },
    { MLX5_QP_OPTPAR_PRI_PORT, PATH(ADS_VHCA_PORT_NUM), "vhca_port_num", ANY },
    { MLX5_QP_OPTPAR_COUNTER_SET_ID, QPC_COUNTER_SET_ID, "counter_set_id",
      ANY },
    { MLX5_QP_OPTPAR_DRAIN_SIGERR, QPC_DRAIN_SIGERR, "drain_sigerr",
      BIT(IB_RC) },
    { MLX5_QP_OPTPAR_LAG_TX_AFF, QPC_LAG_TX_PORT_AFFINITY,
      "lag_tx_port_affinity", ANY },
};

/* These are settled once a QP is in a state; most from its creation on. */
static const struct {
    Mlx5Field field;
    const char *name;
    IbQpState since;
} constant_fields[] = {
    { QPC_ST, "st" },
    { QPC_WQ_SIGNATURE, "wq_signature" },
    { QPC_BLOCK_LB_MC, "block_lb_mc" },
    { QPC_LOG_RQ_SIZE, "log_rq_size" },
    { QPC_LOG_RQ_STRIDE, "log_rq_stride" },
    { QPC_NO_SQ, "no_sq" },
    { QPC_LOG_SQ_SIZE, "log_sq_size" },
    { QPC_UAR_PAGE, "uar_page" },
    { QPC_USER_INDEX, "user_index" },
    { QPC_LOG_PAGE_SIZE, "log_page_size" },
    { QPC_CQN_SND, "cqn_snd" },
    { QPC_PAGE_OFFSET, "page_offset" },
    { QPC_XRCD, "xrcd" },
    { QPC_CQN_RCV, "cqn_rcv" },
    { QPC_DBR_ADDR, "dbr_addr" },
    { QPC_RQ_TYPE, "rq_type" },
    { QPC_SRQN_RMPN_XRQN, "srqn_rmpn_xrqn" },
    { QPC_CS_REQ, "cs_req" },
    { QPC_CS_RES, "cs_res" },
    { QPC_DETH_SQPN, "deth_sqpn" },
    { QPC_SEND_DBR_MODE, "send_dbr_mode" },
    { PATH(ADS_RLID), "rlid", IB_QP_RTR },
    { QPC_REMOTE_QPN, "remote_qpn", IB_QP_RTR },
    { QPC_NEXT_RCV_PSN, "next_rcv_psn", IB_QP_RTR },
    { QPC_LOG_RRA_MAX, "log_rra_max", IB_QP_RTR },
    { PATH(ADS_SRC_ADDR_INDEX), "src_addr_index", IB_QP_RTR },
    { QPC_NEXT_SEND_PSN, "next_send_psn", IB_QP_RTS },
    { QPC_RETRY_COUNT, "retry_count", IB_QP_RTS },
    { QPC_RNR_RETRY, "rnr_retry", IB_QP_RTS },
    { QPC_LOG_SRA_MAX, "log_sra_max", IB_QP_RTS },
    { PATH(ADS_ACK_TIMEOUT), "ack_timeout", IB_QP_RTS },
};

/* A field that is not taken should be 0, or repeat what the QP has. */
static void check_ignored(Mlx5Cmd *cmd, Mlx5Field field, const char *name,
                          const char *why)
{
    Mlx5Qp *qp = cmd->object;
    uint64_t wanted = mlx5_get(cmd->in, MLX5_WITHIN(MODIFY_QP_IN_QPC, field));
    uint64_t kept = mlx5_get(qp->context, field);

    if (wanted && wanted != kept) {
        mlx5_report_on(&qp->obj, RULE_FIELD_IGNORED, "%s is 0x%" PRIx64 ", but "
                       "%s, and it stays 0x%" PRIx64, name, wanted, why, kept);
    }
}

/* Returns the mask bits that this QP may use in this transition. */
static uint32_t merge_optional(Mlx5Cmd *cmd, const Transition *transition,
                               uint32_t mask, uint8_t *context)
{
    Mlx5Qp *qp = cmd->object;
    uint32_t allowed = 0;

    for (int i = 0; i < ARRAY_SIZE(optional_fields); i++) {
        const struct OptionalField *option = &optional_fields[i];

        if (!(transition->optional & option->bit) ||
            !(option->services & BIT(qp->ib.attr.service))) {
            continue;
        }
        allowed |= option->bit;
        if (mask & option->bit) {
            mlx5_copy(context, mlx5_ptr(cmd->in, MODIFY_QP_IN_QPC),
                      option->field);
        } else if (!(option->bit & OPT_PATHS)) {
            /* Linux fills pm_state in every time. */
            check_ignored(cmd, option->field, option->name,
                          "opt_param_mask does not select it");
        }
    }
    return allowed;
}

static Mlx5Rule plan_memory_copy(Mlx5Cmd *cmd, Mlx5QpPlan *plan,
                                 const uint8_t *extension)
{
    plan->options.copies_memory = mlx5_get(extension, QPC_EXTENSION_MMO);
    return MLX5_OK;
}

static Mlx5Rule plan_source_port(Mlx5Cmd *cmd, Mlx5QpPlan *plan,
                                 const uint8_t *extension)
{
    mlx5_copy(plan->context, mlx5_ptr(cmd->in, MODIFY_QP_IN_QPC),
              PATH(ADS_UDP_SPORT));
    return MLX5_OK;
}

static Mlx5Rule plan_queue_groups(Mlx5Cmd *cmd, Mlx5QpPlan *plan,
                                  const uint8_t *extension)
{
    uint32_t requests = mlx5_get(extension,
                                 QPC_EXTENSION_QOS_QUEUE_GROUP_ID_REQUESTER);
    uint32_t responses = mlx5_get(extension,
                                  QPC_EXTENSION_QOS_QUEUE_GROUP_ID_RESPONDER);

    plan->options.queue_groups[IB_REQUEST_PACKET] = requests;
    plan->options.queue_groups[IB_RESPONSE_PACKET] = responses;
    return mlx5_queue_group_require(cmd->object, requests) ?:
           mlx5_queue_group_require(cmd->object, responses);
}

static Mlx5Rule plan_stream_reset(Mlx5Cmd *cmd, Mlx5QpPlan *plan,
                                  const uint8_t *extension)
{
    Mlx5Qp *qp = cmd->object;
    unsigned stream = mlx5_qp_stream(
        qp, mlx5_get(extension, QPC_EXTENSION_DCI_STREAM_CHANNEL_ID));

    plan->recovered_streams = BIT(stream);
    if (!(qp->ib.req.failed_streams & BIT(stream))) {
        return mlx5_report_on(&qp->obj, RULE_QP_STATE,
                              "its stream %u has not failed", stream);
    }
    return MLX5_OK;
}

/* What the second mask of INIT2INIT_QP and RTS2RTS_QP selects */
static const struct Extension {
    uint64_t bit;
    const char *name;
    unsigned states;
    unsigned services;
    Mlx5Field cap;
    bool is_in_context;
    Mlx5Rule (*plan)(Mlx5Cmd *cmd, Mlx5QpPlan *plan, const uint8_t *extension);
} extensions[] = {
    { MLX5_QP_OPTPAR_32_DCI_STREAM, "resetting a stream", BIT(IB_QP_RTS),
      BIT(IB_DC), HCA_CAP_LOG_MAX_DCI_ERRORED_STREAMS,
      .plan = plan_stream_reset },
    { MLX5_QP_OPTPAR_32_QUEUE_GROUPS, "a queue group",
      BIT(IB_QP_INIT) | BIT(IB_QP_RTS), ANY, MLX5_QOS_CAP(NIC_QP_SCHEDULING),
      .plan = plan_queue_groups },
    { MLX5_QP_OPTPAR_32_UDP_SPORT, "changing udp_sport", BIT(IB_QP_RTS),
      CONNECTED, HCA_CAP_RTS2RTS_QP_UDP_SPORT, true, plan_source_port },
    { MLX5_QP_OPTPAR_32_MMO, "mmo", BIT(IB_QP_INIT), ANY, HCA_CAP_DMA_MMO_QP,
      .plan = plan_memory_copy },
};

static Mlx5Rule plan_extension(Mlx5Cmd *cmd, Mlx5QpPlan *plan)
{
    static const uint8_t none[QPC_EXTENSION_BYTES];
    const Mlx5Field place = CREATE_QP_IN_PAS;
    Mlx5Qp *qp = cmd->object;
    unsigned opcode = mlx5_get(cmd->in, CMD_IN_OPCODE);
    uint64_t mask = mlx5_get(cmd->in, RTS2RTS_QP_IN_OPT_PARAM_MASK_95_32);
    const uint8_t *given = mlx5_get(cmd->in, RTS2RTS_QP_IN_QPC_EXT)
                           ? mlx5_ptr(cmd->in, place) : none;
    uint64_t allowed = 0;
    Mlx5Rule broken = MLX5_OK;

    plan->options = qp->options;
    plan->options.drained = false;
    plan->recovered_streams = 0;
    if (opcode != MLX5_CMD_OP_INIT2INIT_QP &&
        opcode != MLX5_CMD_OP_RTS2RTS_QP) {
        return MLX5_OK;
    }
    for (int i = 0; i < ARRAY_SIZE(extensions) && !broken; i++) {
        const struct Extension *option = &extensions[i];

        if (mask & option->bit && option->states & BIT(plan->state) &&
            option->services & BIT(qp->ib.attr.service)) {
            allowed |= option->bit;
            broken = mlx5_cmd_need(cmd, option->name, true, option->cap) ?:
                     (option->is_in_context ? MLX5_OK :
                      mlx5_cmd_check_list(cmd, place, 1, sizeof(none))) ?:
                     option->plan(cmd, plan, given);
        }
    }
    return broken ?: mlx5_cmd_check_mask(cmd, mask, allowed);
}

Mlx5Rule mlx5_qp_plan_transition(Mlx5Cmd *cmd, Mlx5QpPlan *plan)
{
    uint8_t *context = plan->context;
    const Transition *transition = transitions;
    uint32_t mask = mlx5_get(cmd->in, MODIFY_QP_IN_OPT_PARAM_MASK);
    Mlx5Qp *qp = cmd->object;

    while (transition->opcode != mlx5_get(cmd->in, CMD_IN_OPCODE)) {
        transition++;
    }
    if (!(transition->from & (mlx5_qp_is_drained(qp) ? DRAINED
                                                     : BIT(qp->ib.state)))) {
        return mlx5_report_on(&qp->obj, RULE_QP_STATE, "its state is %s",
                              mlx5_qp_state_name(qp));
    }

    plan->state = transition->to;
    memcpy(context, qp->context, QPC_BYTES);
    for (const Mlx5Field *f = transition->required; f && *f; f++) {
        mlx5_copy(context, mlx5_ptr(cmd->in, MODIFY_QP_IN_QPC), *f);
    }
    /* DEVX users name the PD only when they create the QP. */
    if (!mlx5_get(context, QPC_PD)) {
        mlx5_copy(context, qp->context, QPC_PD);
    }
    for (int i = 0; i < ARRAY_SIZE(constant_fields); i++) {
        IbQpState since = constant_fields[i].since;

        if (qp->ib.state >= since) {
            check_ignored(cmd, constant_fields[i].field,
                          constant_fields[i].name,
                          since ? "an earlier transition sets it"
                                : "only CREATE_QP sets it");
        }
    }
    return mlx5_cmd_check_mask(cmd, mask, merge_optional(cmd, transition, mask,
                                                         context)) ?:
           mlx5_cmd_need(cmd, "changing the counter set",
                         mask & MLX5_QP_OPTPAR_COUNTER_SET_ID,
                         HCA_CAP_RTS2RTS_QP_COUNTERS_SET_ID) ?:
           mlx5_cmd_need(cmd, "changing the port affinity",
                         mask & MLX5_QP_OPTPAR_LAG_TX_AFF,
                         HCA_CAP_RTS2RTS_LAG_TX_PORT_AFFINITY) ?:
           plan_extension(cmd, plan);
}
