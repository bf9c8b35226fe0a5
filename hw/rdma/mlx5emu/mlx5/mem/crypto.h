/*
 * mlx5emu: keys that encrypt or decrypt what passes through them
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_MLX5_MEM_CRYPTO_H
#define HW_RDMA_MLX5EMU_MLX5_MEM_CRYPTO_H

#include "hw/rdma/mlx5emu/mlx5/mem/signature.h"

extern const VMStateDescription vmstate_mlx5_key_cipher;

static inline bool mlx5_mkey_is_encrypted(const Mlx5Mkey *mkey)
{
    return mlx5_get(mkey->context, MKC_CRYPTO_EN);
}

static inline bool mlx5_bsf_is_for_crypto(const uint8_t *bsf)
{
    return mlx5_get(bsf, CRYPTO_BSF_TYPE) == MLX5_BSF_TYPE_CRYPTO;
}

/* Refuse a BSF for crypto that describes what we cannot do. */
Mlx5Rule mlx5_crypto_check(Mlx5Mkey *mkey, const uint8_t *bsf);

/* As mlx5_signed_copy(), which it includes if the key is signed too */
const Mlx5Refusal *mlx5_crypto_copy(const Mlx5SignedAccess *access,
                                    uint64_t offset, uint8_t *buf, uint64_t len,
                                    bool to_memory);

/* Report a write with this DEK that has ended within a block. */
void mlx5_crypto_audit(Mlx5Object *dek);

#endif
