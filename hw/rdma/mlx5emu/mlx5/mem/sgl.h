/*
 * mlx5emu: the data segments of a WQE
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_MLX5_MEM_SGL_H
#define HW_RDMA_MLX5EMU_MLX5_MEM_SGL_H

#include "hw/rdma/mlx5emu/mlx5/mem/mkey.h"

typedef enum Mlx5SglKind {
    MLX5_SGL_GATHER,            /* data to send, which may be inline */
    MLX5_SGL_SCATTER,           /* room for the result of a read or atomic */
    MLX5_SGL_RECEIVE,           /* may end early, with the terminating key */
} Mlx5SglKind;

/* An access that a key has refused, for a note */
typedef struct Mlx5KeyFault {
    const Mlx5Refusal *refusal;
    Mlx5KeyUser user;
    uint32_t key;
    uint64_t va;                /* of the whole buffer, or of what is left */
    uint64_t len;
} Mlx5KeyFault;

/* Points into our own copy of the WQE. */
typedef struct Mlx5Sgl {
    Mlx5SglKind kind;
    const uint8_t *segments;
    size_t bytes;
    Mlx5Object *queue;
    Mlx5Object *pd;
    bool privileged;            /* may use the reserved lkey */
    bool may_fault;
    struct Mlx5Cq *cq;          /* takes signature errors, unless it is NULL */
    const uint8_t **loan;       /* as in Mlx5KeyUser */
    bool *bad_signature;        /* the same */
    Mlx5KeyFault *fault;        /* gets a refusal, unless it is NULL */
} Mlx5Sgl;

/* In place of a syndrome: a list that may fault has met a missing page. */
#define MLX5_SGL_PAGE_FAULT     0xff

typedef struct Mlx5Extent {
    uint32_t key;
    uint64_t addr;
    int64_t len;
    size_t next;                /* 0 to start with */
} Mlx5Extent;

/* Move @at to the next segment that names memory, if there is one. */
bool mlx5_sgl_next(const Mlx5Sgl *sgl, Mlx5Extent *at);

/* Add up the lengths. Reports a malformed list, and returns false. */
bool mlx5_sgl_measure(const Mlx5Sgl *sgl, uint64_t *length);

/*
 * Narrow a list that mlx5_sgl_measure() accepts to its segment @index, or to
 * nothing if it is shorter. Returns true if none follows that.
 */
bool mlx5_sgl_select(Mlx5Sgl *sgl, unsigned index);

/*
 * Copy in the list's direction. Without @buf, only check that data could be
 * scattered. Returns 0 or a CQE syndrome.
 */
Mlx5Syndrome mlx5_sgl_copy(const Mlx5Sgl *sgl, uint64_t offset, uint8_t *buf,
                           size_t len);

#endif
