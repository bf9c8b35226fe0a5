/*
 * mlx5emu: memory keys
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_MLX5_MEM_MKEY_H
#define HW_RDMA_MLX5EMU_MLX5_MEM_MKEY_H

#include "hw/rdma/mlx5emu/crypto.h"
#include "hw/rdma/mlx5emu/mlx5/mem/icm.h"
#include "hw/rdma/mlx5emu/mlx5/mem/memic.h"
#include "hw/rdma/mlx5emu/mlx5/rdma/cq.h"
#include "hw/rdma/mlx5emu/mlx5/rdma/syndrome.h"
#include "hw/rdma/mlx5emu/signature.h"

#define MLX5_ANY_QPN            0xffffff

/* Special keys, whose index no object has. This is for physical addresses. */
#define MLX5_RESERVED_LKEY      (MLX5_TERMINATE_LKEY + 1)

/* These read as zeros, and drop what is written. */
#define MLX5_NULL_KEY           (MLX5_TERMINATE_LKEY + 2)
#define MLX5_DUMP_FILL_KEY      (MLX5_TERMINATE_LKEY + 3)

/* Walking this many entries is a step of the engine. */
#define MLX5_KLMS_PER_STEP      256

/* The state of a key whose blocks are signed */
typedef struct Mlx5Signature {
    uint8_t bsf[BSF_BYTES];
    uint8_t trailer[8];         /* of the block that is coming in */
    bool odd_errors;            /* the parity of those that were reported */
} Mlx5Signature;

/* Written bytes that wait for the rest of their block of the cipher */
typedef struct Mlx5KeptBytes {
    uint64_t start;
    uint8_t bytes[30];          /* a block, and most of a short one behind it */
    uint8_t len;
    bool is_pending;
} Mlx5KeptBytes;

typedef struct Mlx5KeyCipher {
    uint8_t bsf[MLX5_END(CRYPTO_BSF_KEYTAG)];
    Mlx5KeptBytes kept;
} Mlx5KeyCipher;

typedef struct Mlx5Mkey {
    Mlx5Object obj;
    uint8_t context[MKC_BYTES];

    Mlx5Translations table;
    bool paged;                 /* entries may be missing until they are used */
    Mlx5Signature signature;
    Mlx5KeyCipher cipher;

    /* A user context's key has no translations, but a place in a umem. */
    bool in_umem;
    uint32_t umem_id;
    uint64_t umem_offset;

    Mlx5Object *pd;
    Mlx5Umem *umem;
    Mlx5Memic *memic;
    Mlx5Icm *icm;
} Mlx5Mkey;

/* Who uses a key, and for what */
typedef struct Mlx5KeyUser {
    Mlx5Function *fn;
    Mlx5Object *pd;
    uint32_t qpn;
    Mlx5Field right;            /* MKC_LR, MKC_LW, MKC_RR, MKC_RW or MKC_A */
    bool privileged;            /* may use the reserved lkey */
    struct Mlx5Cq *cq;          /* takes its signature errors, unless NULL */
    const uint8_t **loan;       /* a read may point this at its bytes instead */
    bool *bad_signature;        /* is set at such an error, unless it is NULL */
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

/* Its memory is the adapter's own. */
static inline bool mlx5_mkey_is_inside(const Mlx5Mkey *mkey)
{
    return mkey->memic || mkey->icm;
}

/* The address of its first byte. Device memory counts from 0. */
static inline uint64_t mlx5_mkey_base(const Mlx5Mkey *mkey)
{
    return mlx5_mkey_is_inside(mkey) ? 0
                                     : mlx5_get(mkey->context, MKC_START_ADDR);
}

static inline const uint8_t *mlx5_mkey_klm(Mlx5Mkey *mkey, uint64_t index)
{
    return mlx5_translation(&mkey->table, index * KLM_BYTES);
}

static inline uint64_t mlx5_mkey_mtt(Mlx5Mkey *mkey, uint64_t index)
{
    return index < mkey->table.bytes / MLX5_MTT_BYTES
           ? ldq_be_p(mlx5_translation(&mkey->table, index * MLX5_MTT_BYTES))
           : 0;
}

/* A KSM is a KLM whose size is the key's page size. */
static inline uint64_t mlx5_klm_bytes(const Mlx5Mkey *mkey, const uint8_t *klm)
{
    return mlx5_mkey_mode(mkey->context) == MLX5_MKC_ACCESS_MODE_KSM
           ? BIT_ULL(mlx5_get(mkey->context, MKC_LOG_PAGE_SIZE))
           : mlx5_get(klm, KLM_BCOUNT);
}

/* Drivers put the null key there, which mlx5_mkey_load() may turn into 0. */
static inline bool mlx5_klm_is_absent(const Mlx5Mkey *mkey, const uint8_t *klm)
{
    uint32_t key = mlx5_get(klm, KLM_KEY);

    return mkey->paged && (!key || key == MLX5_NULL_KEY);
}

/* Its KLM list is a pattern, which interleaves other keys. */
static inline bool mlx5_mkey_repeats(Mlx5Mkey *mkey)
{
    return mlx5_mkey_mode(mkey->context) == MLX5_MKC_ACCESS_MODE_KLMS &&
           mlx5_get(mlx5_mkey_klm(mkey, 0), REPEAT_OP) == MLX5_REPEAT_OP;
}

/* Find a key by its index alone, whatever its low byte. */
static inline Mlx5Mkey *mlx5_mkey_find(Mlx5Function *fn, uint32_t key)
{
    return mlx5_object_find(fn, MLX5_OBJ_MKEY, key >> 8);
}

/* The refusal that a page fault could mend */
extern const Mlx5Refusal mlx5_page_absent;

/*
 * Copy between @buf and the memory at @va; without @buf, only check the key.
 * Returns NULL, or why the access is refused.
 */
const Mlx5Refusal *mlx5_mkey_access(const Mlx5KeyUser *user, uint32_t key,
                                    uint64_t va, uint8_t *buf, uint64_t len,
                                    bool to_memory);

/* For a SEND with invalidate. Returns NULL, or why it is refused. */
const Mlx5Refusal *mlx5_mkey_invalidate(const Mlx5KeyUser *user, uint32_t key);

/* Is @context one that @mkey could have? */
Mlx5Rule mlx5_mkey_check_context(Mlx5Mkey *mkey, const uint8_t *context);

/*
 * Report translations that cannot work, if the key is valid. Only the @bytes
 * from @offset on are new; if none are, all of an indirect key's are checked.
 * @was_free says that a UMR has just made it valid.
 */
void mlx5_mkey_check_entries(Mlx5Mkey *mkey, uint64_t offset, uint64_t bytes,
                             bool was_free);

/* Store translations. @offset and @bytes are multiples of an octoword. */
Mlx5Rule mlx5_mkey_load(Mlx5Mkey *mkey, uint64_t offset, const uint8_t *entries,
                        uint64_t bytes);

extern const Mlx5ObjectClass mlx5_psv_class;
Mlx5CmdHandler mlx5_create_psv;

extern const Mlx5ObjectClass mlx5_mkey_class;
Mlx5CmdHandler mlx5_create_mkey, mlx5_query_mkey, mlx5_page_fault_resume,
    mlx5_query_special_contexts;

typedef struct Mlx5UmrIssuer {
    Mlx5Object *qp;
    Mlx5Object *pd;
    bool privileged;            /* the kernel's: may name physical addresses */
    bool any_pd;                /* the kernel's registration QP */
} Mlx5UmrIssuer;

/* Returns 0 or a CQE syndrome; after an error the key is as it was. */
Mlx5Syndrome mlx5_umr_execute(const Mlx5UmrIssuer *issuer, const uint8_t *wqe,
                              size_t wqe_bytes);

#endif
