/*
 * mlx5emu: the receive WQEs and the memory that a QP's responder uses
 *
 * These are the responder's half of IbQpOps.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_MLX5_RDMA_RECEIVE_H
#define HW_RDMA_MLX5EMU_MLX5_RDMA_RECEIVE_H

#include "hw/rdma/mlx5emu/ibta/transport.h"

bool mlx5_receive_claim(IbQp *ib, const IbPacket *pkt);
bool mlx5_receive_return(IbQp *ib);
IbStatus mlx5_receive_write(IbQp *ib, const IbPacket *pkt, uint32_t offset,
                            const uint8_t *buf, uint32_t len);
void mlx5_receive_complete(IbQp *ib, IbStatus status, const IbPacket *last,
                           uint32_t length);
IbStatus mlx5_region_access(IbQp *ib, const IbRegion *region, IbAccess access,
                            uint8_t *buf, uint32_t len, bool to_memory);
bool mlx5_key_invalidate(IbQp *ib, uint32_t rkey, uint32_t srqn);
bool mlx5_xrc_srq_exists(IbQp *ib, uint32_t srqn);

#endif
