/*
 * mlx5emu: the translations of a memory key
 *
 * A key that pages on demand declares up to gigabytes of them, and nearly all
 * say "not present". So only what is not zero takes memory.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_MLX5_MEM_TRANSLATIONS_H
#define HW_RDMA_MLX5EMU_MLX5_MEM_TRANSLATIONS_H

#include "hw/rdma/mlx5emu/mlx5/function.h"

/* All zeros is an empty table. */
typedef struct Mlx5Translations {
    uint64_t bytes;             /* how far they were ever loaded */
    GTree *chunks;
    struct Mlx5Chunk *recent;
    GArray *marks;              /* derived: where some entries' bytes start */
} Mlx5Translations;

/* In a list of entries that differ in size: one of them, and its first byte */
typedef struct Mlx5ListPlace {
    uint64_t index;
    uint64_t start;
} Mlx5ListPlace;

/* The entry at @offset, to the end of its octoword; zeros if there is none */
const uint8_t *mlx5_translation(Mlx5Translations *table, uint64_t offset);

/*
 * A walker marks each place that it comes to. A later one can then start close
 * to byte @offset, and not past it, rather than at the first entry.
 */
void mlx5_translations_mark(Mlx5Translations *table, Mlx5ListPlace place);
Mlx5ListPlace mlx5_translations_seek(Mlx5Translations *table, uint64_t offset);

/*
 * Store whole octowords, and charge @owner, which has no other extra bytes.
 * After a refusal the table is as it was.
 */
Mlx5Rule mlx5_translations_store(Mlx5Translations *table, Mlx5Object *owner,
                                 uint64_t offset, const uint8_t *entries,
                                 uint64_t bytes);
void mlx5_translations_clear(Mlx5Translations *table, Mlx5Object *owner);

/* For a member of an object, which is charged for what is loaded */
extern const VMStateInfo vmstate_info_mlx5_translations;

#define VMSTATE_MLX5_TRANSLATIONS(field, type) \
    VMSTATE_SINGLE(field, type, 0, vmstate_info_mlx5_translations, \
                   Mlx5Translations)

#endif
