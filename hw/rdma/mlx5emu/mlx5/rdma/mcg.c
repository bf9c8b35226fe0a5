/*
 * mlx5emu: multicast groups
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/rdma/demux.h"

static Mlx5McgMember *find_member(Mlx5Function *fn, const uint8_t *mgid,
                                  uint32_t qpn)
{
    GPtrArray *members = mlx5_demux_group(fn->demux, mgid);

    for (unsigned i = 0; members && i < members->len; i++) {
        Mlx5McgMember *member = members->pdata[i];

        if (member->qpn == qpn) {
            return member;
        }
    }
    return NULL;
}

static Mlx5Rule member_attach(Mlx5Object *obj)
{
    Mlx5Function *fn = obj->fn;
    Mlx5McgMember *member = (Mlx5McgMember *)obj;
    GPtrArray *members = mlx5_demux_group(fn->demux, member->mgid);
    Mlx5Rule broken = mlx5_object_use(obj, &member->qp, MLX5_OBJ_QP,
                                      member->qpn);

    if (broken) {
        return broken;
    }
    if (mlx5_qp_type(member->qp) != MLX5_QP_ST_UD) {
        return mlx5_report_on(&member->qp->obj, RULE_FIELD_VALUE,
                              "only a UD QP can join a group");
    }
    if (members ? members->len >= mlx5_cap(fn, HCA_CAP_MAX_QP_MCG)
                : g_hash_table_size(fn->demux->groups) >=
                  BIT(mlx5_cap(fn, HCA_CAP_LOG_MAX_MCG))) {
        return mlx5_report_on(obj, RULE_OBJECT_LIMIT, "too many %s",
                              members ? "QPs in the group" : "groups");
    }
    mlx5_demux_join(fn->demux, member);
    return MLX5_OK;
}

static void member_release(Mlx5Object *obj)
{
    Mlx5McgMember *member = (Mlx5McgMember *)obj;

    mlx5_demux_leave(obj->fn->demux, member);
}

Mlx5Rule mlx5_attach_to_mcg(Mlx5Cmd *cmd)
{
    const uint8_t *mgid = mlx5_ptr(cmd->in, ATTACH_TO_MCG_IN_MULTICAST_GID);
    Mlx5Qp *qp = cmd->object;
    Mlx5McgMember *member;

    /* Joining twice is the same as joining once. */
    if (find_member(cmd->fn, mgid, qp->obj.number)) {
        return MLX5_OK;
    }
    member = mlx5_cmd_new_object(cmd);
    member->qpn = qp->obj.number;
    memcpy(member->mgid, mgid, IB_GID_BYTES);
    return mlx5_object_add(&member->obj);
}

Mlx5Rule mlx5_detach_from_mcg(Mlx5Cmd *cmd)
{
    Mlx5Qp *qp = cmd->object;
    Mlx5McgMember *member = find_member(
        cmd->fn, mlx5_ptr(cmd->in, ATTACH_TO_MCG_IN_MULTICAST_GID),
        qp->obj.number);

    if (!member) {
        return mlx5_report_on(&qp->obj, RULE_OBJECT_UNKNOWN,
                              "it is not in that group");
    }
    return mlx5_object_destroy(&member->obj);
}

static const VMStateDescription vmstate_member = {
    .name = "mlx5emu/mcg-member",
    .fields = (const VMStateField[]) {
        VMSTATE_BUFFER(mgid, Mlx5McgMember),
        VMSTATE_UINT32(qpn, Mlx5McgMember),
        VMSTATE_END_OF_LIST()
    },
};

const Mlx5ObjectClass mlx5_mcg_member_class = {
    .type = MLX5_OBJ_MCG_MEMBER,
    .size = sizeof(Mlx5McgMember),
    .vmsd = &vmstate_member,
    .attach = member_attach,
    .release = member_release,
    .owner = offsetof(Mlx5McgMember, qp),
};
