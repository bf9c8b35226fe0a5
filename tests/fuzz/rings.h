/*
 * mlx5emu: fuzzer: the work queues that commands have created
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef FUZZ_RINGS_H
#define FUZZ_RINGS_H

#include "libmlx5/mlx5.h"

/* A ring's kind is also its word in the doorbell record. */
typedef enum RingKind {
    RING_RECEIVE = MLX5_RCV_DBR,
    RING_SEND = MLX5_SND_DBR,
} RingKind;

/* Note the rings that @cmd has made, so that an input can use its own too. */
void rings_learn(const QMlx5Cmd *cmd, uint32_t number);

/* Any @index names a ring. Its count of posted WQEs is the record's. */
QMlx5Wq *rings_get(RingKind kind, unsigned index);
unsigned rings_index(RingKind kind, const QMlx5Wq *wq);

void rings_snapshot(void);
void rings_restore(void);

#endif
