/*
 * mlx5emu: finding the QPs that a packet is for
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/xxhash.h"
#include "hw/rdma/mlx5emu/mlx5/rdma/demux.h"

static guint gid_hash(const void *gid)
{
    return qemu_xxhash4(ldq_he_p(gid), ldq_he_p(gid + 8));
}

static gboolean gid_equal(const void *a, const void *b)
{
    return !memcmp(a, b, IB_GID_BYTES);
}

Mlx5Demux *mlx5_demux_new(Mlx5Function *fn)
{
    Mlx5Demux *demux = g_new0(Mlx5Demux, 1);

    demux->fn = fn;
    demux->groups = g_hash_table_new_full(gid_hash, gid_equal, g_free,
                                          (GDestroyNotify)g_ptr_array_unref);
    mlx5_dc_table_init(&demux->dc);
    return demux;
}

void mlx5_demux_free(Mlx5Demux *demux)
{
    g_hash_table_unref(demux->groups);
    mlx5_dc_table_cleanup(&demux->dc);
    g_free(demux);
}

static bool replace_special(Mlx5Demux *demux, uint32_t qpn, Mlx5Qp *old,
                            Mlx5Qp *new)
{
    for (int i = 0; i < mlx5_cap(demux->fn, HCA_CAP_NUM_PORTS); i++) {
        if (demux->special[qpn][i] == old) {
            demux->special[qpn][i] = new;
            return true;
        }
    }
    return false;
}

bool mlx5_demux_add(Mlx5Demux *demux, Mlx5Qp *qp)
{
    return !mlx5_qp_is_special(qp) ||
           replace_special(demux, mlx5_qp_wire_number(qp), NULL, qp);
}

void mlx5_demux_remove(Mlx5Demux *demux, Mlx5Qp *qp)
{
    if (mlx5_qp_is_special(qp)) {
        replace_special(demux, mlx5_qp_wire_number(qp), qp, NULL);
    }
}

static bool listens(const Mlx5Qp *qp, unsigned port, uint32_t qpn)
{
    return qp && mlx5_qp_wire_number(qp) == qpn &&
           (qp->vport->ib->number == port ||
            (qp->ib.migration == IB_ARMED &&
             mlx5_alternate(qp->context, VHCA_PORT_NUM) == port)) &&
           mlx5_qp_type(qp) != MLX5_QP_ST_REG_UMR;
}

Mlx5Qp *mlx5_demux_find(Mlx5Demux *demux, unsigned port, uint32_t qpn)
{
    Mlx5Qp *qp;

    if (qpn > IB_GSI_QPN) {
        qp = mlx5_object_find(demux->fn, MLX5_OBJ_QP, qpn);
        return listens(qp, port, qpn) ? qp : NULL;
    }
    for (int i = 0; i < IB_MAX_PORTS; i++) {
        qp = demux->special[qpn][i];
        if (listens(qp, port, qpn) && mlx5_qp_is_active(qp->ib.state)) {
            return qp;
        }
    }
    return NULL;
}

GPtrArray *mlx5_demux_group(Mlx5Demux *demux, const uint8_t *mgid)
{
    return g_hash_table_lookup(demux->groups, mgid);
}

void mlx5_demux_join(Mlx5Demux *demux, Mlx5McgMember *member)
{
    GPtrArray *members = mlx5_demux_group(demux, member->mgid);

    if (!members) {
        members = g_ptr_array_new();
        g_hash_table_insert(demux->groups,
                            g_memdup2(member->mgid, IB_GID_BYTES), members);
    }
    g_ptr_array_add(members, member);
}

void mlx5_demux_leave(Mlx5Demux *demux, Mlx5McgMember *member)
{
    GPtrArray *members = mlx5_demux_group(demux, member->mgid);

    if (members && g_ptr_array_remove(members, member) && !members->len) {
        g_hash_table_remove(demux->groups, member->mgid);
    }
}

bool mlx5_demux_deliver(Mlx5Vport *vport, const IbPacket *pkt, uint32_t sender)
{
    Mlx5Demux *demux = vport->fn->demux;
    GPtrArray *members;

    if (pkt->service == IB_DC && !ib_is_response(pkt->operation)) {
        Mlx5Dct *dct = mlx5_object_find(demux->fn, MLX5_OBJ_DCT, pkt->dest_qpn);

        if (!dct || dct->vport != vport) {
            return false;
        }
        mlx5_dct_receive(dct, pkt);
        return true;
    }
    if (pkt->dest_qpn != IB_MULTICAST_QPN) {
        Mlx5Qp *qp = mlx5_demux_find(demux, vport->ib->number, pkt->dest_qpn);

        if (qp) {
            mlx5_qp_receive(qp, pkt);
        }
        return qp;
    }

    members = mlx5_demux_group(demux, pkt->origin->dgid);
    for (unsigned i = 0; members && i < members->len; i++) {
        Mlx5Qp *qp = ((Mlx5McgMember *)members->pdata[i])->qp;

        if (hca_engine_is_overdrawn(demux->fn->engine)) {
            net_port_drop(vport->port, NET_DROP_RX_NO_BUFFER,
                          "no time for the rest of the group");
            break;
        }
        if (qp->vport == vport && (qp->obj.number != sender ||
                                   !mlx5_get(qp->context, QPC_BLOCK_LB_MC))) {
            hca_engine_spend(demux->fn->engine, 1);
            mlx5_qp_receive(qp, pkt);
        }
    }
    return members;
}
