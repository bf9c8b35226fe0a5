/*
 * mlx5emu: RoCE v2 framing: IBTA packets in UDP (IBTA annex A17)
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_PORT_ROCE_H
#define HW_RDMA_MLX5EMU_PORT_ROCE_H

#include "hw/rdma/mlx5emu/base/limits.h"
#include "hw/rdma/mlx5emu/port/frames.h"
#include "hw/rdma/mlx5emu/port/headers.h"
#include "hw/rdma/mlx5emu/port/vport.h"

bool mlx5_gid_is_ipv4(const uint8_t *gid);

/* Where the IBTA packet starts in a frame from @source */
size_t mlx5_roce_header_bytes(const Mlx5Gid *source);

/* Can @source reach @path? Both must be IPv4, or both IPv6. */
bool mlx5_roce_can_route(const Mlx5Gid *source, const IbPath *path);

/*
 * Put headers before the packet of @len bytes that @frame already holds, and
 * return the frame's length. That includes room for the ICRC.
 */
size_t mlx5_roce_wrap(uint8_t *frame, const Mlx5Gid *source, const IbPath *path,
                      size_t len);

/* Does the frame go to RoCE's UDP port? If so, say where it came from. */
bool mlx5_roce_recognize(IbOrigin *origin, const uint8_t *frame,
                         const Mlx5Headers *h);

/* For a recognized frame: false if its lengths or IP checksum are wrong. */
bool mlx5_roce_is_well_formed(const uint8_t *frame, const Mlx5Headers *h);

/* Give a frame from our transport its ICRC. */
void mlx5_roce_seal(Mlx5Frame *frame);

/* For a well-formed frame */
bool mlx5_roce_icrc_is_correct(const uint8_t *frame, const Mlx5Headers *h);

#endif
