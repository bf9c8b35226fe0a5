/*
 * mlx5emu: virtual functions
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef LIBMLX5_SRIOV_H
#define LIBMLX5_SRIOV_H

#include "wire.h"

/* Only q35 lets libqos reach the SR-IOV capability. */
bool qmlx5_can_have_vfs(void);

/* In a PF's command: it is about vport, or function, @number. VF 0 is 1. */
#define QMLX5_OTHER(number) { QMLX5_OTHER_FUNCTION, BIT(31) | (number) }
MLX5_FIELD(QMLX5, OTHER_FUNCTION, 0x40, 32)

/* Wait for the PF's next page request, and meet it. Returns its number. */
int32_t qmlx5_serve_page_request(QMlx5 *pf);

/* Enable the first @count VFs, in the firmware and then on the bus. */
void qmlx5_enable_vfs(QMlx5 *pf, unsigned count);

/* A loaded driver for one of those, whose vport is up. It stops with @pf. */
QMlx5 *qmlx5_vf(QMlx5 *pf, unsigned index);

/* GID 0 of that VF */
const QMlx5Address *qmlx5_vf_address(QMlx5 *pf, unsigned index);

/* @state is one of MLX5_VPORT_ADMIN_STATE_*. */
void qmlx5_set_vport_state(QMlx5 *pf, unsigned vport, unsigned state);

/* A scheduling element of the e-switch. Without a @vport, it is a group. */
uint32_t qmlx5_element_new(QMlx5 *pf, uint32_t parent, unsigned vport,
                           uint32_t megabits);

#endif
