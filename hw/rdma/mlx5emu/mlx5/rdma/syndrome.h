/*
 * mlx5emu: the codes by which a card tells one error from another
 * docs/reference/conformance.md has the record of each.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_MLX5_RDMA_SYNDROME_H
#define HW_RDMA_MLX5EMU_MLX5_RDMA_SYNDROME_H

#include "hw/rdma/mlx5emu/descriptors.h"

/*
 * The word that an error CQE and a QP's context both hold, or 0. One of
 * MLX5_CQE_SYNDROME_* alone stands for its most usual cause.
 */
typedef uint32_t Mlx5Syndrome;

#define MLX5_SYNDROME(syndrome, vendor, hardware) \
    ((Mlx5Syndrome)(hardware) << 24 | (vendor) << 8 | \
     MLX5_CQE_SYNDROME_ ## syndrome)

/* Records show only that Linux has no name for the card's value. */
#define MLX5_CQE_SYNDROME_UNNAMED   0xfe

#define MLX5_FIRST_FLUSH        MLX5_SYNDROME(WR_FLUSH_ERR, 0xf5, 0)
#define MLX5_UMR_WRONG_STATE    MLX5_SYNDROME(MW_BIND_ERR, 0x78, 0x08)
#define MLX5_UMR_TOO_LONG       MLX5_SYNDROME(MW_BIND_ERR, 0x78, 0x0f)
#define MLX5_HEADER_NOT_INLINE  MLX5_SYNDROME(LOCAL_LENGTH_ERR, 0x68, 0x60)
#define MLX5_PACKET_LENGTH      MLX5_SYNDROME(LOCAL_LENGTH_ERR, 0x8e, 0)
#define MLX5_MISALIGNED_ATOMIC  MLX5_SYNDROME(UNNAMED, 0xd1, 0)
#define MLX5_CQ_FAILED          MLX5_SYNDROME(UNNAMED, 0x41, 0)

/* The part that verbs turn into a status */
static inline uint8_t mlx5_syndrome_status(Mlx5Syndrome syndrome)
{
    return syndrome;
}

/* Give @syndrome a vendor's code, if it has none. */
Mlx5Syndrome mlx5_syndrome_complete(Mlx5Syndrome syndrome, bool of_receive);

/* Only the first flush after the driver has stopped a queue says so. */
Mlx5Syndrome mlx5_flush_syndrome(bool *stopped_by_driver);

void mlx5_cqe_set_error(uint8_t *cqe, Mlx5Syndrome syndrome, bool of_receive);

/* The test that an access to a key has failed */
typedef enum Mlx5KeyTest {
    MLX5_KEY_INDEX,
    MLX5_KEY_FREE,
    MLX5_KEY_LOW_BYTE,
    MLX5_KEY_PD,
    MLX5_KEY_USE,               /* any other reason why it is not for this */
    MLX5_KEY_INNER,             /* one of those, for a key within the key */
    MLX5_KEY_RIGHT,
    MLX5_KEY_RANGE,
    MLX5_KEY_MEMORY,
} Mlx5KeyTest;

typedef struct Mlx5Refusal {
    Mlx5KeyTest test;
    const char *text;           /* goes on from "the key ..." */
} Mlx5Refusal;

#define MLX5_REFUSAL(test, text) ({ \
    static const Mlx5Refusal refusal_ = { MLX5_KEY_ ## test, text }; \
    &refusal_; \
})

/* For an access that needed @right, which is MKC_LR or one of its like */
Mlx5Syndrome mlx5_refusal_syndrome(const Mlx5Refusal *refusal, Mlx5Field right);

#endif
