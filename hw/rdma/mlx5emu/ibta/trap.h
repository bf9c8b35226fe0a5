/*
 * mlx5emu: what a port tells the subnet manager unasked
 *
 * Each of the first four calls makes the port's owner hear of IB_CHANGE_TRAP,
 * if there is then something to send.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_IBTA_TRAP_H
#define HW_RDMA_MLX5EMU_IBTA_TRAP_H

#include "hw/rdma/mlx5emu/core/engine.h"
#include "hw/rdma/mlx5emu/ibta/endport.h"

extern const VMStateDescription vmstate_ib_trap;

/* For a switch's port 0: another of its ports has come up, or gone down. */
void ib_trap_link_change(IbEndport *port);

/* Its capability mask has changed, or else its node's @description. */
void ib_trap_local_change(IbEndport *port, bool description);

void ib_trap_wrong_m_key(IbEndport *port, const IbPacket *smp);
void ib_trap_wrong_key(IbEndport *port, const IbPacket *pkt, bool is_q_key);

/*
 * For the owner's @task, which it schedules for the next repeat. If a trap is
 * due, describe it and return true.
 */
bool ib_trap_take(IbEndport *port, HcaTask *task, uint8_t *mad, IbPacket *pkt,
                  IbPath *path);

/* Any SMP will do. */
void ib_trap_repress(IbEndport *port, const uint8_t *smp);

#endif
