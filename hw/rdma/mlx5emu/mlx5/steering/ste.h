/*
 * mlx5emu: a frame's walk through the steering entries that a driver wrote
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_MLX5_STEERING_STE_H
#define HW_RDMA_MLX5EMU_MLX5_STEERING_STE_H

#include "hw/rdma/mlx5emu/mlx5/steering/steering.h"
#include "hw/rdma/mlx5emu/ste.h"

typedef struct Mlx5SteWalk {
    Mlx5FlowTable *table;
    Mlx5Trip *trip;
    Mlx5Branch *branch;         /* which is not shared */
    int budget;                 /* of entries and actions */

    uint64_t address;           /* of the entry in hand */
    Mlx5Icm *block;             /* the latest that was read */
} Mlx5SteWalk;

/*
 * Returns the address at which the frame leaves the driver's entries, which
 * suits the table's type. If an object lies there, it is put in @target.
 */
uint64_t mlx5_ste_walk(Mlx5SteWalk *walk, Mlx5Object **target);

/* In all of these, false or NULL means that the frame is to be dropped. */

/* Report a fault of the entry in hand. */
bool mlx5_ste_refuse(Mlx5SteWalk *walk, Mlx5Rule rule, const char *format,
                     ...) G_GNUC_PRINTF(3, 4);

/* What the entry in hand names */
void *mlx5_ste_find(Mlx5SteWalk *walk, Mlx5ObjectType type, uint32_t number);
bool mlx5_ste_read(Mlx5SteWalk *walk, uint64_t address, uint8_t *buf,
                   size_t len);

/* ste-tag.c: those bits of the frame's tag for @lookup that @mask selects */
bool mlx5_ste_tag(Mlx5SteWalk *walk, unsigned lookup, const uint8_t *mask,
                  uint8_t *tag);

/* ste-action.c */
bool mlx5_ste_act(Mlx5SteWalk *walk, const uint8_t *actions, size_t bytes);

#endif
