/*
 * mlx5emu: a range of numbers, and the objects that have them
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_CORE_OBJECT_TABLE_H
#define HW_RDMA_MLX5EMU_CORE_OBJECT_TABLE_H

#include "qemu/host-utils.h"

/* All zeros is a table without numbers. */
typedef struct HcaObjectTable {
    void **slots;
    uint32_t first;             /* the number of slot 0 */
    uint32_t capacity;
    uint32_t allocated;         /* slots, which grow as numbers are used */
    uint32_t count;
    uint32_t next;              /* where the search for a free slot starts */
} HcaObjectTable;

static inline void hca_table_open(HcaObjectTable *table, uint32_t first,
                                  uint32_t capacity)
{
    assert(first && !table->first);
    *table = (HcaObjectTable) { .first = first, .capacity = capacity };
}

static inline void hca_table_close(HcaObjectTable *table)
{
    g_free(table->slots);
    *table = (HcaObjectTable) { 0 };
}

static inline void *hca_table_find(const HcaObjectTable *table, uint32_t number)
{
    uint32_t slot = number - table->first;

    return slot < table->allocated ? table->slots[slot] : NULL;
}

/* Returns false unless @number is one of the table's, and free. */
static inline bool hca_table_insert(HcaObjectTable *table, uint32_t number,
                                    void *obj)
{
    uint32_t slot = number - table->first;

    if (slot >= table->capacity || hca_table_find(table, number)) {
        return false;
    }
    if (slot >= table->allocated) {
        uint32_t old = table->allocated;

        table->allocated = pow2ceil(slot + 1);
        table->slots = g_renew(void *, table->slots, table->allocated);
        memset(table->slots + old, 0, (table->allocated - old) * sizeof(obj));
    }
    table->slots[slot] = obj;
    table->count++;
    return true;
}

static inline void hca_table_remove(HcaObjectTable *table, uint32_t number)
{
    table->slots[number - table->first] = NULL;
    table->count--;
}

/* Numbers are reused late, so that a stale one names nothing. */
static inline uint32_t hca_table_next_number(HcaObjectTable *table)
{
    uint32_t slot = table->next % table->capacity;

    table->next = slot + 1;
    return table->first + slot;
}

/* The first object at or after *@slot, which is moved past it; or NULL. */
static inline void *hca_table_next(const HcaObjectTable *table, uint32_t *slot)
{
    void *obj = NULL;

    while (!obj && table->count && *slot < table->allocated) {
        obj = table->slots[(*slot)++];
    }
    return obj;
}

#endif
