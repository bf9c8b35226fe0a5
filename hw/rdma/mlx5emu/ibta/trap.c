/*
 * mlx5emu: traps of subnet management (IBTA volume 1, 13.4.9 and 14.3)
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/ibta/agent.h"
#include "hw/rdma/mlx5emu/ibta/trap.h"
#include "hw/rdma/mlx5emu/trace.h"

/* For a manager that has set no SubnetTimeout */
#define LEAST_INTERVAL  (100 * SCALE_MS)

#define GENERIC         0x80

/* Byte offsets in a notice. Its words are not aligned. */
enum {
    NOTICE_PRODUCER = 2,
    NOTICE_NUMBER = 4,
    NOTICE_ISSUER = 6,
    LINK_CHANGE_LID = 10,
    DETAILS_LID = 12,

    LOCAL_CHANGE_OTHER = 15,
    LOCAL_CHANGE_MASK = 16,
    LOCAL_CHANGE_FLAGS = 21,

    M_KEY_DR_SLID = 14,
    M_KEY_METHOD = 16,
    M_KEY_ATTRIBUTE = 18,
    M_KEY_MODIFIER = 20,
    M_KEY_KEY = 24,

    KEY_DLID = 14,
    KEY_KEY = 16,
    KEY_SOURCE_QP = 20,
    KEY_DEST_QP = 24,
    KEY_SGID = 28,
    KEY_DGID = 44,
};

/* Returns the notice for its details, or NULL if none is to be sent. */
static uint8_t *raise_trap(IbEndport *port, uint8_t type, uint16_t number)
{
    bool violation = type == IB_NOTICE_TYPE_SECURITY;
    IbTrap *trap = &port->traps[violation ? IB_TRAP_VIOLATION : IB_TRAP_CHANGE];
    uint32_t id = MAX(port->traps[0].id, port->traps[1].id) + 1;

    if (!ib_port_info(port, PORT_INFO_SM_LID) ||
        !(ib_port_info(port, PORT_INFO_CAPABILITY_MASK) &
          IB_PORT_CAP_HAS_TRAP) ||
        (violation && (trap->pending || hca_now() < trap->due))) {
        return NULL;
    }
    *trap = (IbTrap) { true, id, .notice = { GENERIC | type } };
    stw_be_p(trap->notice + NOTICE_PRODUCER,
             ib_is_switch(port->node) ? IB_NODE_TYPE_SWITCH : IB_NODE_TYPE_CA);
    stw_be_p(trap->notice + NOTICE_NUMBER, number);
    stw_be_p(trap->notice + NOTICE_ISSUER, ib_lid(port, 0));
    port->ops->changed(port, IB_CHANGE_TRAP);
    return trap->notice;
}

void ib_trap_link_change(IbEndport *port)
{
    uint8_t *notice = raise_trap(port, IB_NOTICE_TYPE_URGENT,
                                 SM_LINK_STATE_CHANGED_TRAP);

    if (notice) {
        stw_be_p(notice + LINK_CHANGE_LID, ib_lid(port, 0));
    }
}

void ib_trap_local_change(IbEndport *port, bool description)
{
    const IbTrap *older = &port->traps[IB_TRAP_CHANGE];
    uint8_t *notice;

    /* It replaces the older one, and so must say what that did. */
    description |= older->pending && older->notice[LOCAL_CHANGE_FLAGS];
    notice = raise_trap(port, IB_NOTICE_TYPE_INFO, SM_LOCAL_CHANGES_TRAP);
    if (notice) {
        stw_be_p(notice + DETAILS_LID, ib_lid(port, 0));
        stl_be_p(notice + LOCAL_CHANGE_MASK,
                 ib_port_info(port, PORT_INFO_CAPABILITY_MASK));
        notice[LOCAL_CHANGE_OTHER] = notice[LOCAL_CHANGE_FLAGS] = description;
    }
}

void ib_trap_wrong_m_key(IbEndport *port, const IbPacket *smp)
{
    const uint8_t *mad = smp->payload;
    uint8_t *notice = raise_trap(port, IB_NOTICE_TYPE_SECURITY,
                                 SM_BAD_MKEY_TRAP);

    if (notice) {
        stw_be_p(notice + DETAILS_LID, smp->origin->slid);
        stw_be_p(notice + M_KEY_DR_SLID, be_get(mad, MAD_DR_SLID));
        notice[M_KEY_METHOD] = be_get(mad, MAD_METHOD);
        stw_be_p(notice + M_KEY_ATTRIBUTE, be_get(mad, MAD_ATTR_ID));
        stl_be_p(notice + M_KEY_MODIFIER, be_get(mad, MAD_ATTR_MOD));
        stq_be_p(notice + M_KEY_KEY, be_get(mad, MAD_M_KEY));
    }
}

void ib_trap_wrong_key(IbEndport *port, const IbPacket *pkt, bool is_q_key)
{
    const IbOrigin *origin = pkt->origin;
    uint8_t *notice = raise_trap(port, IB_NOTICE_TYPE_SECURITY,
                                 is_q_key ? SM_BAD_QKEY_TRAP
                                          : SM_BAD_PKEY_TRAP);

    if (notice) {
        stw_be_p(notice + DETAILS_LID, origin->slid);
        stw_be_p(notice + KEY_DLID, ib_lid(port, origin->path_bits));
        stl_be_p(notice + KEY_KEY, is_q_key ? pkt->qkey : pkt->pkey);
        stl_be_p(notice + KEY_SOURCE_QP,
                 deposit32(pkt->source_qpn, 28, 4, origin->sl));
        stl_be_p(notice + KEY_DEST_QP, pkt->dest_qpn);
        memcpy(notice + KEY_SGID, origin->sgid, IB_GID_BYTES);
        memcpy(notice + KEY_DGID, origin->dgid, IB_GID_BYTES);
    }
}

static void describe(IbEndport *port, const IbTrap *trap, uint8_t *mad)
{
    memset(mad, 0, MAD_BYTES);
    be_set(mad, MAD_BASE_VER, IB_MAD_VERSION);
    be_set(mad, MAD_MGMT_CLASS, IB_MCLASS_SUBN_LID);
    be_set(mad, MAD_CLASS_VER, IB_MAD_VERSION);
    be_set(mad, MAD_METHOD, IB_MAD_METHOD_TRAP);
    be_set(mad, MAD_TRANS_ID, trap->id);
    be_set(mad, MAD_ATTR_ID, IB_MAD_ATTR_NOTICE);
    be_set_bytes(mad, MAD_DATA, trap->notice);
}

bool ib_trap_take(IbEndport *port, HcaTask *task, uint8_t *mad, IbPacket *pkt,
                  IbPath *path)
{
    int64_t interval = IB_TIME_UNIT << ib_port_info(port,
                                                    PORT_INFO_SUBNET_TIMEOUT);

    for (int i = 0; i < IB_TRAP_KIND__MAX; i++) {
        IbTrap *trap = &port->traps[i];
        bool due = trap->pending && hca_now() >= trap->due;

        if (due) {
            trap->due = hca_now() + MAX(interval, LEAST_INTERVAL);
        }
        if (trap->pending) {
            hca_task_schedule_by(task, trap->due);
        }
        if (due && ib_port_info(port, PORT_INFO_STATE) != IB_LINK_DOWN) {
            trace_mlx5emu_trap(ib_lid(port, 0),
                               lduw_be_p(trap->notice + NOTICE_NUMBER));
            describe(port, trap, mad);
            ib_mad_address_smp(ib_port_info(port, PORT_INFO_SM_LID), pkt, path);
            path->sl = ib_port_info(port, PORT_INFO_SM_SL);
            return true;
        }
    }
    return false;
}

void ib_trap_repress(IbEndport *port, const uint8_t *smp)
{
    uint64_t key = ib_port_info(port, PORT_INFO_M_KEY);

    if (be_get(smp, MAD_METHOD) != IB_MAD_METHOD_TRAP_REPRESS ||
        (key && key != be_get(smp, MAD_M_KEY))) {
        return;
    }
    for (int i = 0; i < IB_TRAP_KIND__MAX; i++) {
        port->traps[i].pending &= port->traps[i].id != be_get(smp,
                                                              MAD_TRANS_ID);
    }
}

const VMStateDescription vmstate_ib_trap = {
    .name = "mlx5emu/ib/trap",
    .fields = (const VMStateField[]) {
        VMSTATE_BOOL(pending, IbTrap),
        VMSTATE_UINT32(id, IbTrap),
        VMSTATE_INT64(due, IbTrap),
        VMSTATE_BUFFER(notice, IbTrap),
        VMSTATE_END_OF_LIST()
    },
};
