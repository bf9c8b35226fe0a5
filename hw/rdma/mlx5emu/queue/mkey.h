/*
 * mlx5emu: memory keys
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_QUEUE_MKEY_H
#define HW_RDMA_MLX5EMU_QUEUE_MKEY_H

#include "hw/rdma/mlx5emu/commands.h"
#include "hw/rdma/mlx5emu/descriptors.h"
#include "hw/rdma/mlx5emu/base/function.h"

#define MLX5_ANY_QPN            0xffffff

/* It stands for physical addresses. No key has its index. */
#define MLX5_RESERVED_LKEY      (MLX5_TERMINATE_LKEY + 1)

typedef struct Mlx5Mkey {
    Mlx5Object obj;
    uint8_t context[MKC_BYTES];

    /* The entries that were ever loaded. Cached keys declare far more. */
    uint32_t table_bytes;
    uint8_t *table;

    Mlx5Object *pd;
} Mlx5Mkey;

/* Who uses a key, and for what */
typedef struct Mlx5KeyUser {
    Mlx5Function *fn;
    Mlx5Object *pd;
    uint32_t qpn;
    Mlx5Field right;            /* MKC_LR, MKC_LW, MKC_RR, MKC_RW or MKC_A */
    bool privileged;            /* may use the reserved lkey */
} Mlx5KeyUser;

static inline unsigned mlx5_mkey_mode(const uint8_t *context)
{
    return mlx5_get(context, MKC_ACCESS_MODE_4_2) << 2 |
           mlx5_get(context, MKC_ACCESS_MODE_1_0);
}

/* Its entries name other keys, and not memory. */
static inline bool mlx5_mkey_is_indirect(const uint8_t *context)
{
    return mlx5_mkey_mode(context) == MLX5_MKC_ACCESS_MODE_KLMS ||
           mlx5_mkey_mode(context) == MLX5_MKC_ACCESS_MODE_KSM;
}

/* Find a key by its index alone, whatever its low byte. */
static inline Mlx5Mkey *mlx5_mkey_find(Mlx5Function *fn, uint32_t key)
{
    return mlx5_object_find(fn, MLX5_OBJ_MKEY, key >> 8);
}

/*
 * Copy between @buf and the memory at @va; without @buf, only check the key.
 * Returns NULL, or why the access is refused.
 */
const char *mlx5_mkey_access(const Mlx5KeyUser *user, uint32_t key, uint64_t va,
                             uint8_t *buf, uint64_t len, bool to_memory);

/* For a SEND with invalidate. Returns NULL, or why it is refused. */
const char *mlx5_mkey_invalidate(const Mlx5KeyUser *user, uint32_t key);

/* Is @context one that @mkey could have? */
Mlx5Rule mlx5_mkey_check_context(Mlx5Mkey *mkey, const uint8_t *context);

/*
 * Report translations that cannot work, if the key is valid. Only the @bytes
 * from @offset on are new; if none are, all of an indirect key's are checked.
 */
void mlx5_mkey_check_entries(Mlx5Mkey *mkey, uint64_t offset, uint64_t bytes);

/* Store translations. @offset and @bytes are multiples of an octoword. */
Mlx5Rule mlx5_mkey_load(Mlx5Mkey *mkey, uint64_t offset, const uint8_t *entries,
                        uint64_t bytes);

#endif
