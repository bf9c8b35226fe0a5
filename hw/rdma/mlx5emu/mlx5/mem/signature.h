/*
 * mlx5emu: keys whose blocks are signed
 *
 * A block may be followed by a trailer, in memory, on the wire, or in both
 * domains. Such a key is addressed in the bytes of the wire.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_MLX5_MEM_SIGNATURE_H
#define HW_RDMA_MLX5EMU_MLX5_MEM_SIGNATURE_H

#include "hw/rdma/mlx5emu/mlx5/mem/mkey.h"

/* What the checksum of a key's first block starts from */
typedef struct Mlx5Psv {
    Mlx5Object obj;
    uint32_t pdn;
    uint32_t seed;
    Mlx5Object *pd;
} Mlx5Psv;

typedef struct Mlx5SignedAccess {
    const Mlx5KeyUser *user;
    Mlx5Mkey *mkey;

    /* Copies the key's bytes as they are in memory. Returns a refusal. */
    const Mlx5Refusal *(*copy)(void *opaque, uint64_t offset, uint8_t *buf,
                               uint64_t len, bool to_memory);
    void *opaque;
} Mlx5SignedAccess;

/* Does either of its domains have trailers? */
bool mlx5_mkey_is_signed(const Mlx5Mkey *mkey);

/* Its length on the wire */
uint64_t mlx5_signed_length(const Mlx5Mkey *mkey);

/* Refuse a BSF that describes what we cannot do. */
Mlx5Rule mlx5_signature_check(Mlx5Mkey *mkey, const uint8_t *bsf);

/* As mlx5_mkey_access(). A wrong trailer gives a CQE, and stops nothing. */
const Mlx5Refusal *mlx5_signed_copy(const Mlx5SignedAccess *access,
                                    uint64_t offset, uint8_t *buf, uint64_t len,
                                    bool to_memory);

/* Execute a SET_PSV. Returns 0 or a CQE syndrome. */
uint8_t mlx5_psv_set(Mlx5Object *qp, Mlx5Object *pd, const uint8_t *wqe,
                     size_t wqe_bytes);

#endif
