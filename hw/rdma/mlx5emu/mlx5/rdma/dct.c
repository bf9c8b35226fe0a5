/*
 * mlx5emu: targets of the dynamically connected transport
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/xxhash.h"
#include "hw/rdma/mlx5emu/mlx5/eswitch/eswitch.h"
#include "hw/rdma/mlx5emu/mlx5/rdma/dct.h"
#include "hw/rdma/mlx5emu/mlx5/rdma/demux.h"
#include "hw/rdma/mlx5emu/mlx5/rdma/outcome.h"
#include "hw/rdma/mlx5emu/mlx5/rdma/q-counter.h"
#include "hw/rdma/mlx5emu/trace.h"

/* After this silence, no retry and no stray packet is expected any more. */
#define PATIENCE        (2 * NANOSECONDS_PER_SECOND)
#define DRAIN_POLL      SCALE_MS
#define SMALLEST_MTU    256

static guint peer_hash(const void *key)
{
    const Mlx5DcPeer *peer = key;

    return qemu_xxhash7(ldq_he_p(peer->gid), ldq_he_p(peer->gid + 8),
                        deposit64(peer->dctn, 32, 32, peer->lid), peer->qpn);
}

static gboolean peer_equal(const void *a, const void *b)
{
    return !memcmp(a, b, sizeof(Mlx5DcPeer));
}

void mlx5_dc_table_init(Mlx5DcTable *table)
{
    table->by_peer = g_hash_table_new(peer_hash, peer_equal);
    QTAILQ_INIT(&table->by_age);
}

void mlx5_dc_table_cleanup(Mlx5DcTable *table)
{
    g_hash_table_unref(table->by_peer);
}

static void inherit(Mlx5Qp *qp, Mlx5Dct *dct)
{
    static const Mlx5Field fields[][2] = {
        { QPC_USER_INDEX, DCTC_USER_INDEX },
        { QPC_COUNTER_SET_ID, DCTC_COUNTER_SET_ID },
        { QPC_CS_RES, DCTC_CS_RES },
    };
    IbQpAttributes own = qp->ib.attr;

    mlx5_set(qp->context, QPC_ST, MLX5_QP_ST_DCI);
    for (int i = 0; i < ARRAY_SIZE(fields); i++) {
        mlx5_set(qp->context, fields[i][0],
                 mlx5_get(dct->context, fields[i][1]));
    }
    qp->ib.attr = dct->attr;
    qp->ib.attr.path = own.path;
    qp->ib.attr.path.dscp = dct->attr.path.dscp;
    qp->ib.attr.mtu = own.mtu;
    memcpy(qp->odp.caps, dct->odp.caps, sizeof(qp->odp.caps));
    qp->pkey_index = mlx5_get(dct->context, DCTC_PKEY_INDEX);

    /* The link to the target keeps these alive. */
    qp->queue = &dct->obj;
    qp->pd = dct->pd;
    qp->receive_cq = dct->cq;
    qp->srq = dct->srq;
}

static Mlx5Rule responder_attach(Mlx5Object *obj)
{
    Mlx5DcResponder *responder = (Mlx5DcResponder *)obj;
    Mlx5Dct *dct = mlx5_object_find(obj->fn, MLX5_OBJ_DCT,
                                    responder->peer.dctn);
    Mlx5Qp *qp = &responder->qp;
    uint32_t mtu = qp->ib.attr.mtu;

    /* Only a damaged migration stream can fail these. */
    if (!dct || g_hash_table_contains(dct->table->by_peer, &responder->peer) ||
        mlx5_get(dct->context, DCTC_STATE) == MLX5_DCTC_STATE_DRAINED ||
        (qp->ib.state != IB_QP_RTR && qp->ib.state != IB_QP_ERROR) ||
        !is_power_of_2(mtu) || mtu < SMALLEST_MTU || mtu > dct->attr.mtu ||
        qp->ib.attr.path.sl >= IB_SERVICE_LEVELS || responder->last_heard < 0) {
        return mlx5_report_on(obj, RULE_FIELD_VALUE, "it fits no target");
    }
    mlx5_object_link(&responder->dct, dct);
    g_hash_table_insert(dct->table->by_peer, &responder->peer, responder);
    QTAILQ_INSERT_TAIL(&dct->table->by_age, responder, by_age);
    QTAILQ_INSERT_TAIL(&dct->responders, responder, sibling);
    mlx5_qp_start(qp, dct->vport);
    inherit(qp, dct);
    qp->ib.attr.dest_qpn = responder->peer.qpn;
    return MLX5_OK;
}

static void responder_release(Mlx5Object *obj)
{
    Mlx5DcResponder *responder = (Mlx5DcResponder *)obj;
    Mlx5Dct *dct = responder->dct;

    if (dct) {
        mlx5_qp_reset(&responder->qp);
        g_hash_table_remove(dct->table->by_peer, &responder->peer);
        QTAILQ_REMOVE(&dct->table->by_age, responder, by_age);
        QTAILQ_REMOVE(&dct->responders, responder, sibling);
        mlx5_object_link(&responder->dct, NULL);
    }
}

/* A receive WQE that it holds goes back to the driver. */
static void dismiss(Mlx5DcResponder *responder)
{
    ib_qp_restart_receiving(&responder->qp.ib, 0);
    mlx5_object_discard(&responder->qp.obj);
}

static bool is_stale(const Mlx5DcResponder *responder)
{
    return hca_now() - responder->last_heard >= PATIENCE;
}

static bool has_room(Mlx5Function *fn)
{
    return fn->objects[MLX5_OBJ_DC_RESPONDER].count < MLX5_MAX_DC_RESPONDERS &&
           fn->memory_used + sizeof(Mlx5DcResponder) <= mlx5_memory_limit(fn);
}

/* One that was dismissed too early would execute a retry a second time. */
static Mlx5DcResponder *responder_new(Mlx5Dct *dct, const Mlx5DcPeer *peer)
{
    Mlx5DcResponder *responder = QTAILQ_FIRST(&dct->table->by_age);
    Mlx5Function *fn = dct->obj.fn;

    if (!has_room(fn) && responder && is_stale(responder)) {
        dismiss(responder);
    }
    if (!has_room(fn)) {
        return NULL;
    }
    responder = mlx5_object_new(fn, &mlx5_dc_responder_class);
    responder->peer = *peer;
    responder->qp.obj.uid = dct->obj.uid;
    responder->qp.ib.state = IB_QP_RTR;
    responder->qp.ib.attr.mtu = dct->attr.mtu;
    return mlx5_object_add(&responder->qp.obj) ? NULL : responder;
}

static IbPath path_back(Mlx5Dct *dct, const IbOrigin *origin)
{
    IbPath path = dct->attr.path;

    memcpy(path.dgid, origin->sgid, IB_GID_BYTES);
    memcpy(path.dmac, origin->smac, sizeof(path.dmac));
    path.dlid = origin->slid;
    path.path_bits = origin->path_bits;
    path.sl = origin->sl;
    path.global = !origin->local;
    path.sgid_index = origin->has_lrh
                      ? MAX(ib_find_gid(dct->vport->ib, origin->dgid), 0)
                      : origin->gid_index;
    return path;
}

static IbFlow flow_of(Mlx5Dct *dct, const IbPacket *pkt)
{
    return ib_flow_received(pkt, ib_lid(dct->vport->ib,
                                        pkt->origin->path_bits));
}

/* A NAK acknowledges all before it, so only the oldest packet can get one. */
static void refuse_key(Mlx5Dct *dct, const IbPacket *request, uint16_t pkey)
{
    const Mlx5Field count = DCTC_DC_ACCESS_KEY_VIOLATION_COUNT;
    IbPath path = path_back(dct, request->origin);
    IbPacket nak = {
        .service = IB_DC,
        .operation = IB_ACKNOWLEDGE,
        .flags = IB_ONLY,
        .pkey = pkey,
        .dest_qpn = request->source_qpn,
        .psn = request->psn,
        .syndrome = IB_NAK_ACCESS,
    };
    IbFlow flow = flow_of(dct, request);
    uint8_t *buffer, *payload;

    ib_note_flow(mlx5_object_witness(&dct->obj), &flow, IB_CAUSE_DC_KEY,
                 "its access key, 0x%" PRIx64 ", is not the target's 0x%"
                 PRIx64, request->connection.key,
                 mlx5_get(dct->context, DCTC_DC_ACCESS_KEY));
    net_port_drop(dct->vport->port, NET_DROP_RDMA_QKEY, "wrong DC access key");
    if (request->psn != request->connection.oldest_psn) {
        return;
    }
    mlx5_set(dct->context, count, mlx5_get(dct->context, count) + 1);
    if (dct->armed) {
        dct->armed = false;
        mlx5_event_raise_on_queue(&dct->obj, MLX5_EVENT_TYPE_DCT_KEY_VIOLATION);
    }
    buffer = mlx5_vport_claim_packet(dct->vport, &dct->task, true, &path, 0);
    if (buffer) {
        mlx5_vport_send_packet(dct->vport, &path,
                               ib_packet_build(&nak, buffer, &payload),
                               dct->obj.number);
    }
}

static void connect_to(Mlx5DcResponder *responder, const IbPacket *pkt)
{
    Mlx5Dct *dct = responder->dct;
    Mlx5Qp *qp = &responder->qp;

    trace_mlx5emu_dc_connect(dct->obj.number, qp->obj.number, pkt->source_qpn,
                             pkt->connection.number);
    mlx5_q_count(dct->obj.fn, mlx5_get(dct->context, DCTC_COUNTER_SET_ID),
                 QUERY_Q_COUNTER_OUT_RX_DCT_CONNECT);
    ib_qp_restart_receiving(&qp->ib, pkt->connection.oldest_psn);
    qp->ib.connection = pkt->connection.number;
    qp->ib.attr.path = path_back(dct, pkt->origin);
    qp->ib.attr.mtu = MIN(pkt->connection.mtu, dct->attr.mtu);
    for (int side = 0; side < MLX5_SIDE__MAX; side++) {
        qp->odp.faults[side].failed = false;
    }
}

/* The responder that is connected to the sender of @pkt, or NULL */
static Mlx5DcResponder *responder_for(Mlx5Dct *dct, const IbPacket *pkt)
{
    bool active = mlx5_get(dct->context, DCTC_STATE) == MLX5_DCTC_STATE_ACTIVE;
    Mlx5DcPeer peer = { dct->obj.number, pkt->source_qpn, pkt->origin->slid };
    Mlx5DcResponder *responder;

    if (!pkt->origin->local) {
        memcpy(peer.gid, pkt->origin->sgid, IB_GID_BYTES);
    }
    responder = g_hash_table_lookup(dct->table->by_peer, &peer);
    if (responder) {
        int32_t newer = pkt->connection.number - responder->qp.ib.connection;

        if (!newer) {
            return active || responder->qp.ib.resp.in_message ? responder
                                                              : NULL;
        }
        if (newer < 0 && !is_stale(responder)) {
            return NULL;
        }
    }
    responder = !active ? NULL : responder ?: responder_new(dct, &peer);
    if (responder) {
        connect_to(responder, pkt);
    }
    return responder;
}

void mlx5_dct_receive(Mlx5Dct *dct, const IbPacket *pkt)
{
    IbEndport *port = dct->vport->ib;
    uint16_t pkey = port->pkeys[mlx5_get(dct->context, DCTC_PKEY_INDEX)];
    Mlx5DcResponder *responder;
    IbFlow flow;

    if (!ib_pkeys_match(pkt->pkey, pkey)) {
        flow = flow_of(dct, pkt);
        ib_note_flow(mlx5_object_witness(&dct->obj), &flow, IB_CAUSE_P_KEY,
                     "it has P_Key 0x%04x, and the target 0x%04x", pkt->pkey,
                     pkey);
        mlx5_count_transport_event(dct->vport, IB_EVENT_BAD_PKEY);
        return;
    }
    if (pkt->connection.key != mlx5_get(dct->context, DCTC_DC_ACCESS_KEY)) {
        refuse_key(dct, pkt, pkey);
        return;
    }
    responder = responder_for(dct, pkt);
    if (!responder) {
        const char *why = "an old DC connection, a draining DCT, or no room";

        flow = flow_of(dct, pkt);
        ib_note_flow(mlx5_object_witness(&dct->obj), &flow, IB_CAUSE_QP_STOPPED,
                     "%s", why);
        net_port_drop(dct->vport->port, NET_DROP_RDMA_UNEXPECTED, why);
        return;
    }
    responder->last_heard = hca_now();
    QTAILQ_REMOVE(&dct->table->by_age, responder, by_age);
    QTAILQ_INSERT_TAIL(&dct->table->by_age, responder, by_age);
    mlx5_qp_receive(&responder->qp, pkt);
}

static bool drain_step(HcaTask *task)
{
    Mlx5Dct *dct = container_of(task, Mlx5Dct, task);
    Mlx5DcResponder *responder = QTAILQ_FIRST(&dct->responders);
    int64_t now = hca_now();

    if (mlx5_get(dct->context, DCTC_STATE) != MLX5_DCTC_STATE_DRAINING) {
        return false;
    }
    if (!responder) {
        mlx5_set(dct->context, DCTC_STATE, MLX5_DCTC_STATE_DRAINED);
        mlx5_event_raise_on_queue(&dct->obj, MLX5_EVENT_TYPE_DCT_DRAINED);
        return false;
    }
    if (!ib_qp_is_at_rest(&responder->qp.ib) && now < dct->drain_deadline) {
        hca_task_schedule_by(task, now + DRAIN_POLL);
        return false;
    }
    dismiss(responder);
    return true;
}

static void dct_start(Mlx5Dct *dct, Mlx5DcTable *table)
{
    dct->table = table;
    QTAILQ_INIT(&dct->responders);
    hca_task_init(&dct->task, &dct->obj.fn->lane, drain_step);
    hca_task_schedule(&dct->task);
}

/* Take no new message, and raise an event when those under way are done. */
static void dct_drain(Mlx5Dct *dct)
{
    mlx5_set(dct->context, DCTC_STATE, MLX5_DCTC_STATE_DRAINING);
    dct->drain_deadline = hca_now() + PATIENCE;
    hca_task_schedule(&dct->task);
}

static const VMStateDescription vmstate_path = {
    .name = "mlx5emu/path",
    .fields = (const VMStateField[]) {
        VMSTATE_BUFFER(dgid, IbPath),
        VMSTATE_UINT8(sgid_index, IbPath),
        VMSTATE_UINT8(hop_limit, IbPath),
        VMSTATE_UINT8(traffic_class, IbPath),
        VMSTATE_UINT32(flow_label, IbPath),
        VMSTATE_BUFFER(dmac, IbPath),
        VMSTATE_UINT8(priority, IbPath),
        VMSTATE_UINT16(udp_sport, IbPath),
        VMSTATE_UINT16(dlid, IbPath),
        VMSTATE_UINT8(path_bits, IbPath),
        VMSTATE_UINT8(sl, IbPath),
        VMSTATE_BOOL(global, IbPath),
        VMSTATE_END_OF_LIST()
    },
};

static const VMStateDescription vmstate_responder = {
    .name = "mlx5emu/dc-responder",
    .fields = (const VMStateField[]) {
        VMSTATE_MLX5_TRANSPORT(),
        VMSTATE_STRUCT(qp.ib.attr.path, Mlx5DcResponder, 0, vmstate_path,
                       IbPath),
        VMSTATE_UINT32(qp.ib.attr.mtu, Mlx5DcResponder),
        VMSTATE_UINT32(peer.dctn, Mlx5DcResponder),
        VMSTATE_UINT32(peer.qpn, Mlx5DcResponder),
        VMSTATE_UINT32(peer.lid, Mlx5DcResponder),
        VMSTATE_BUFFER(peer.gid, Mlx5DcResponder),
        VMSTATE_INT64(last_heard, Mlx5DcResponder),
        VMSTATE_END_OF_LIST()
    },
};

const Mlx5ObjectClass mlx5_dc_responder_class = {
    .type = MLX5_OBJ_DC_RESPONDER,
    .size = sizeof(Mlx5DcResponder),
    .vmsd = &vmstate_responder,
    .attach = responder_attach,
    .release = responder_release,
    .owner = offsetof(Mlx5DcResponder, dct),
};

static const char *const state_names[] = {
    [MLX5_DCTC_STATE_ACTIVE] = "active",
    [MLX5_DCTC_STATE_DRAINING] = "draining",
    [MLX5_DCTC_STATE_DRAINED] = "drained",
};

static const char *dct_state_name(Mlx5Object *obj)
{
    return state_names[mlx5_get(((Mlx5Dct *)obj)->context, DCTC_STATE)];
}

static Mlx5Rule check_context(Mlx5Dct *dct)
{
    const uint8_t *context = dct->context;
    Mlx5Object *obj = &dct->obj;
    unsigned state = mlx5_get(context, DCTC_STATE);

    if (state >= ARRAY_SIZE(state_names)) {
        return mlx5_report_on(obj, RULE_FIELD_VALUE, "state %u is not defined",
                              state);
    }
    return mlx5_cap_need(obj, "a DCT", true, HCA_CAP_DCT) ?:
           mlx5_object_need_kernel(obj, "rlky", mlx5_get(context, DCTC_RLKY)) ?:
           mlx5_check_port(obj, mlx5_get(context, DCTC_PORT)) ?:
           mlx5_check_path(obj, mlx5_get(context, DCTC_PKEY_INDEX),
                           mlx5_get(context, DCTC_MY_ADDR_INDEX)) ?:
           mlx5_check_mtu(obj, mlx5_get(context, DCTC_MTU));
}

static void apply_context(Mlx5Dct *dct)
{
    Mlx5Function *fn = dct->obj.fn;
    const uint8_t *context = dct->context;

    dct->vport = &fn->vports[mlx5_get(context, DCTC_PORT) - 1];
    dct->attr = (IbQpAttributes) {
        .service = IB_DC,
        .path = {
            .hop_limit = mlx5_get(context, DCTC_HOP_LIMIT),
            .traffic_class = mlx5_get(context, DCTC_TCLASS) |
                             mlx5_get(context, DCTC_ECN),
            /* Linux gives a target only its class. */
            .dscp = mlx5_get(context, DCTC_DSCP) ?:
                    mlx5_get(context, DCTC_TCLASS) >> 2,
            .flow_label = mlx5_get(context, DCTC_FLOW_LABEL),
            .priority = mlx5_get(context, DCTC_ETH_PRIO),
            .udp_sport = MLX5_ROCE_MIN_SPORT,
        },
        .mtu = 128 << mlx5_get(context, DCTC_MTU),
        .access = (mlx5_get(context, DCTC_RRE) ? IB_REMOTE_READ : 0) |
                  (mlx5_get(context, DCTC_RWE) ? IB_REMOTE_WRITE : 0) |
                  (mlx5_get(context, DCTC_RAE) ? IB_REMOTE_ATOMIC : 0),
        .shared_receives = true,
        .rnr_timer = mlx5_get(context, DCTC_MIN_RNR_NAK),
        .max_dest_rd_atomic = BIT(mlx5_cap(fn, HCA_CAP_LOG_MAX_RA_REQ_DC)),
    };
    mlx5_apply_capabilities(fn, &dct->attr, mlx5_get(context, DCTC_ATOMIC_MODE),
                            &dct->odp);
}

static Mlx5Rule dct_attach(Mlx5Object *obj)
{
    Mlx5Dct *dct = (Mlx5Dct *)obj;
    const uint8_t *context = dct->context;
    Mlx5Rule broken =
        check_context(dct) ?:
        mlx5_object_use(obj, &dct->pd, MLX5_OBJ_PD,
                        mlx5_get(context, DCTC_PD)) ?:
        mlx5_object_use(obj, &dct->cq, MLX5_OBJ_CQ,
                        mlx5_get(context, DCTC_CQN)) ?:
        mlx5_srq_use(obj, &dct->srq, mlx5_get(context, DCTC_SRQN_XRQN));

    if (!broken) {
        apply_context(dct);
        dct_start(dct, &obj->fn->demux->dc);
    }
    return broken;
}

static void dct_release(Mlx5Object *obj)
{
    hca_task_cancel(&((Mlx5Dct *)obj)->task);
}

Mlx5Rule mlx5_create_dct(Mlx5Cmd *cmd)
{
    Mlx5Dct *dct = mlx5_cmd_new_object(cmd);
    Mlx5Rule broken;

    mlx5_get_bytes(cmd->in, CREATE_DCT_IN_DCT_CONTEXT_ENTRY, dct->context);
    mlx5_set(dct->context, DCTC_STATE, MLX5_DCTC_STATE_ACTIVE);
    mlx5_set(dct->context, DCTC_DC_ACCESS_KEY_VIOLATION_COUNT, 0);
    broken = mlx5_object_require_optional(
        &dct->obj, MLX5_OBJ_Q_COUNTER,
        mlx5_get(dct->context, DCTC_COUNTER_SET_ID));
    if (broken) {
        mlx5_object_discard(&dct->obj);
        return broken;
    }
    return mlx5_cmd_add_object(cmd, &dct->obj);
}

Mlx5Rule mlx5_query_dct(Mlx5Cmd *cmd)
{
    Mlx5Dct *dct = cmd->object;

    mlx5_set_bytes(cmd->out, QUERY_DCT_OUT_DCT_CONTEXT_ENTRY, dct->context);
    return MLX5_OK;
}

static Mlx5Rule need_state(Mlx5Dct *dct, unsigned state)
{
    if (mlx5_get(dct->context, DCTC_STATE) != state) {
        return mlx5_report_on(&dct->obj, RULE_QUEUE_STATE, "its state is %s, "
                              "not %s", dct_state_name(&dct->obj),
                              state_names[state]);
    }
    return MLX5_OK;
}

Mlx5Rule mlx5_arm_dct(Mlx5Cmd *cmd)
{
    Mlx5Dct *dct = cmd->object;
    Mlx5Rule broken = need_state(dct, MLX5_DCTC_STATE_ACTIVE);

    dct->armed |= !broken;
    return broken;
}

/* Linux drains a DCT before it destroys it, whatever its user has done. */
Mlx5Rule mlx5_drain_dct(Mlx5Cmd *cmd)
{
    Mlx5Dct *dct = cmd->object;

    if (mlx5_get(dct->context, DCTC_STATE) != MLX5_DCTC_STATE_DRAINING) {
        dct_drain(dct);
    }
    return MLX5_OK;
}

Mlx5Rule mlx5_destroy_dct(Mlx5Cmd *cmd)
{
    return need_state(cmd->object, MLX5_DCTC_STATE_DRAINED) ?:
           mlx5_cmd_destroy(cmd);
}

/* A device of format 1 took every atomic. */
static int dct_post_load(void *opaque, int version_id)
{
    Mlx5Dct *dct = opaque;

    if (dct->obj.fn->stream_format == 1) {
        mlx5_set(dct->context, DCTC_ATOMIC_MODE, MLX5_ATOMIC_MODE_8B);
    }
    return 0;
}

static const VMStateDescription vmstate_dct = {
    .name = "mlx5emu/dct",
    .post_load = dct_post_load,
    .fields = (const VMStateField[]) {
        VMSTATE_BUFFER(context, Mlx5Dct),
        VMSTATE_BOOL(armed, Mlx5Dct),
        VMSTATE_INT64(drain_deadline, Mlx5Dct),
        VMSTATE_END_OF_LIST()
    },
};

const Mlx5ObjectClass mlx5_dct_class = {
    .type = MLX5_OBJ_DCT,
    .size = sizeof(Mlx5Dct),
    .vmsd = &vmstate_dct,
    .attach = dct_attach,
    .release = dct_release,
    .state_name = dct_state_name,
    .owner = offsetof(Mlx5Dct, pd),
    .counters = offsetof(Mlx5Dct, counters),
};
