/*
 * mlx5emu: the translations of a memory key
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "migration/qemu-file-types.h"
#include "qemu/cutils.h"
#include "hw/rdma/mlx5emu/descriptors.h"
#include "hw/rdma/mlx5emu/mlx5/mem/translations.h"

#define CHUNK_BYTES     4096

/* What the tree and the allocator add to each chunk */
#define OVERHEAD        128

/* A context counts its octowords in 32 bits. */
#define MAX_BYTES       ((uint64_t)MLX5_OCTOWORD << 32)

#define ENTRIES_PER_MARK    16

/* It ends with the last entry that was stored in it. */
typedef struct Mlx5Chunk {
    uint32_t index;
    uint32_t bytes;
    uint8_t entries[];
} Mlx5Chunk;

static int compare_indexes(const void *a, const void *b, void *opaque)
{
    return GPOINTER_TO_INT(a) - GPOINTER_TO_INT(b);
}

static Mlx5Chunk *find_chunk(Mlx5Translations *table, uint32_t index)
{
    if (table->chunks && (!table->recent || table->recent->index != index)) {
        table->recent = g_tree_lookup(table->chunks, GINT_TO_POINTER(index));
    }
    return table->recent;
}

const uint8_t *mlx5_translation(Mlx5Translations *table, uint64_t offset)
{
    static const uint8_t none[MLX5_OCTOWORD];
    Mlx5Chunk *chunk = offset < table->bytes
                       ? find_chunk(table, offset / CHUNK_BYTES) : NULL;

    return chunk && offset % CHUNK_BYTES < chunk->bytes
           ? chunk->entries + offset % CHUNK_BYTES : none;
}

static unsigned mark_count(Mlx5Translations *table)
{
    return table->marks ? table->marks->len : 0;
}

static Mlx5ListPlace marked_place(Mlx5Translations *table, unsigned mark)
{
    return (Mlx5ListPlace) {
        .index = mark * ENTRIES_PER_MARK,
        .start = mark ? g_array_index(table->marks, uint64_t, mark - 1) : 0,
    };
}

void mlx5_translations_mark(Mlx5Translations *table, Mlx5ListPlace place)
{
    Mlx5ListPlace last = marked_place(table, mark_count(table));

    /* Nobody is charged for empty entries, so they get no memory here. */
    if (place.index == last.index + ENTRIES_PER_MARK &&
        place.start > last.start) {
        table->marks = table->marks ?: g_array_new(false, false,
                                                   sizeof(place.start));
        g_array_append_val(table->marks, place.start);
    }
}

Mlx5ListPlace mlx5_translations_seek(Mlx5Translations *table, uint64_t offset)
{
    unsigned low = 0, high = mark_count(table);

    while (low < high) {
        unsigned middle = DIV_ROUND_UP(low + high, 2);

        if (marked_place(table, middle).start <= offset) {
            low = middle;
        } else {
            high = middle - 1;
        }
    }
    return marked_place(table, low);
}

static size_t cost(size_t chunk_bytes)
{
    return chunk_bytes ? chunk_bytes + OVERHEAD : 0;
}

/* These two take entries that lie within one chunk. */

static size_t growth(Mlx5Translations *table, uint64_t offset,
                     const uint8_t *entries, size_t bytes)
{
    Mlx5Chunk *chunk = find_chunk(table, offset / CHUNK_BYTES);
    size_t had = chunk ? chunk->bytes : 0;

    return !chunk && buffer_is_zero(entries, bytes) ? 0 :
           cost(MAX(had, offset % CHUNK_BYTES + bytes)) - cost(had);
}

/* Returns the memory that this has freed. */
static size_t store(Mlx5Translations *table, uint64_t offset,
                    const uint8_t *entries, size_t bytes)
{
    uint32_t index = offset / CHUNK_BYTES, end = offset % CHUNK_BYTES + bytes;
    Mlx5Chunk *chunk = find_chunk(table, index);
    size_t had = chunk ? chunk->bytes : 0;
    bool blank = buffer_is_zero(entries, bytes);

    if (!chunk && blank) {
        return 0;
    }
    if (end > had) {
        table->chunks = table->chunks ?: g_tree_new_full(compare_indexes, NULL,
                                                         NULL, g_free);
        g_tree_steal(table->chunks, GINT_TO_POINTER(index));
        table->recent = chunk = g_realloc(chunk, sizeof(*chunk) + end);
        chunk->index = index;
        chunk->bytes = end;
        memset(chunk->entries + had, 0, end - had);
        g_tree_insert(table->chunks, GINT_TO_POINTER(index), chunk);
    }
    memcpy(chunk->entries + end - bytes, entries, bytes);
    if (!blank || !buffer_is_zero(chunk->entries, chunk->bytes)) {
        return 0;
    }
    table->recent = NULL;
    g_tree_remove(table->chunks, GINT_TO_POINTER(index));
    return cost(MAX(had, end));
}

static uint64_t for_each_part(size_t (*visit)(Mlx5Translations *, uint64_t,
                                              const uint8_t *, size_t),
                              Mlx5Translations *table, uint64_t offset,
                              const uint8_t *entries, uint64_t bytes)
{
    uint64_t sum = 0;

    for (uint64_t done = 0, part; done < bytes; done += part) {
        part = MIN(bytes - done, CHUNK_BYTES - (offset + done) % CHUNK_BYTES);
        sum += visit(table, offset + done, entries + done, part);
    }
    return sum;
}

Mlx5Rule mlx5_translations_store(Mlx5Translations *table, Mlx5Object *owner,
                                 uint64_t offset, const uint8_t *entries,
                                 uint64_t bytes)
{
    uint64_t more = for_each_part(growth, table, offset, entries, bytes);
    Mlx5Rule broken = more ? mlx5_object_charge(owner,
                                                owner->extra_bytes + more)
                           : MLX5_OK;

    if (!broken) {
        g_clear_pointer(&table->marks, g_array_unref);
        mlx5_object_set_charge(owner, owner->extra_bytes -
                               for_each_part(store, table, offset, entries,
                                             bytes));
        table->bytes = MAX(table->bytes, offset + bytes);
    }
    return broken;
}

void mlx5_translations_clear(Mlx5Translations *table, Mlx5Object *owner)
{
    g_clear_pointer(&table->chunks, g_tree_destroy);
    g_clear_pointer(&table->marks, g_array_unref);
    *table = (Mlx5Translations) { 0 };
    mlx5_object_set_charge(owner, 0);
}

static gboolean save_chunk(void *key, void *value, void *f)
{
    Mlx5Chunk *chunk = value;

    qemu_put_be32(f, chunk->bytes);
    qemu_put_be32(f, chunk->index);
    qemu_put_buffer(f, chunk->entries, chunk->bytes);
    return false;
}

static int table_save(QEMUFile *f, void *opaque, size_t size,
                      const VMStateField *field, JSONWriter *vmdesc)
{
    Mlx5Translations *table = opaque;

    if (table->chunks) {
        g_tree_foreach(table->chunks, save_chunk, f);
    }
    qemu_put_be32(f, 0);
    qemu_put_be64(f, table->bytes);
    return 0;
}

static bool load_chunk(QEMUFile *f, Mlx5Translations *table, Mlx5Object *owner,
                       uint64_t offset, size_t bytes)
{
    uint8_t entries[CHUNK_BYTES];

    return offset < MAX_BYTES && bytes <= CHUNK_BYTES &&
           bytes % MLX5_OCTOWORD == 0 &&
           qemu_get_buffer(f, entries, bytes) == bytes &&
           !mlx5_translations_store(table, owner, offset, entries, bytes);
}

/* Format 1 has a length, and every byte. */
static bool load_dense(QEMUFile *f, Mlx5Translations *table, Mlx5Object *owner)
{
    uint32_t bytes = qemu_get_be32(f);

    for (uint64_t at = 0; at < bytes; at += CHUNK_BYTES) {
        if (!load_chunk(f, table, owner, at, MIN(bytes - at, CHUNK_BYTES))) {
            return false;
        }
    }
    return true;
}

static bool load_sparse(QEMUFile *f, Mlx5Translations *table, Mlx5Object *owner)
{
    uint32_t bytes;

    while ((bytes = qemu_get_be32(f))) {
        if (!load_chunk(f, table, owner,
                        (uint64_t)qemu_get_be32(f) * CHUNK_BYTES, bytes)) {
            return false;
        }
    }
    table->bytes = qemu_get_be64(f);
    return table->bytes <= MAX_BYTES;
}

static int table_load(QEMUFile *f, void *table, size_t size,
                      const VMStateField *field)
{
    Mlx5Object *owner = table - field->offset;

    return (owner->fn->stream_format == 1 ? load_dense(f, table, owner)
                                          : load_sparse(f, table, owner))
           ? 0 : -EINVAL;
}

const VMStateInfo vmstate_info_mlx5_translations = {
    .name = "mlx5emu-translations",
    .get = table_load,
    .put = table_save,
};
