/*
 * mlx5emu: telling which TCP segments may be joined into one
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_NET_COALESCE_H
#define HW_RDMA_MLX5EMU_NET_COALESCE_H

#include "migration/vmstate.h"
#include "hw/rdma/mlx5emu/net/headers.h"

/* With a tag, IPv6 and all the options that TCP can have */
#define NET_RUN_HEADER_BYTES    120

/* Segments in a row that their sender could have cut from one */
typedef struct NetTcpRun {
    uint8_t headers[NET_RUN_HEADER_BYTES];  /* what they have in common */
    uint16_t mss;               /* 0 if no more can follow */
    uint16_t segments;
    uint16_t ip_bytes;          /* of the joined packet */
    uint16_t last_id;
    uint16_t id_step;           /* known from the second segment on */
    uint32_t next_sequence;
} NetTcpRun;

extern const VMStateDescription vmstate_net_tcp_run;

/* For these, the frame's checksums must be correct. */
void net_tcp_run_start(NetTcpRun *run, const uint8_t *frame, size_t len,
                       const NetHeaders *h);
bool net_tcp_run_takes(const NetTcpRun *run, const uint8_t *frame,
                       const NetHeaders *h);
void net_tcp_run_add(NetTcpRun *run, const uint8_t *frame, const NetHeaders *h);

static inline bool net_tcp_run_is_open(const NetTcpRun *run)
{
    return run->mss;
}

static inline void net_tcp_run_end(NetTcpRun *run)
{
    run->mss = 0;
}

#endif
