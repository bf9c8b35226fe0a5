/*
 * mlx5emu: capability pages
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_FW_CAPS_H
#define HW_RDMA_MLX5EMU_FW_CAPS_H

#include "hw/rdma/mlx5emu/commands.h"
#include "hw/rdma/mlx5emu/base/function.h"

#define MLX5_CAP_PAGES      8
#define MLX5_CAP_PAGE_BYTES 0x100       /* the rest of each page is 0 */

#define MLX5_LOG_BAR_MIB    5
#define MLX5_BAR_BYTES      (MiB << MLX5_LOG_BAR_MIB)
#define MLX5_CLOCK_KHZ      1000000     /* one tick for each nanosecond */

/* Indexed by the type of page, MLX5_CAP_* */
typedef struct Mlx5Caps {
    uint8_t maximum[MLX5_CAP_PAGES][MLX5_CAP_PAGE_BYTES];
    uint8_t current[MLX5_CAP_PAGES][MLX5_CAP_PAGE_BYTES];
} Mlx5Caps;

extern const VMStateDescription vmstate_mlx5_caps;

void mlx5_caps_reset(Mlx5Caps *caps);

/* The current value of a general capability */
static inline uint64_t mlx5_cap(const Mlx5Caps *caps, Mlx5Field field)
{
    return mlx5_get(caps->current[MLX5_CAP_GENERAL], field);
}

/* Refuse @obj if @value, its @what, is above a general capability. */
Mlx5Rule mlx5_cap_check(Mlx5Object *obj, const char *what, uint64_t value,
                        Mlx5Field field);

/* Refuse @obj if it has @wanted something that is not advertised. */
Mlx5Rule mlx5_cap_forbid(Mlx5Object *obj, const char *what, bool wanted);

static inline unsigned mlx5_pkey_table_size(const Mlx5Caps *caps)
{
    return 128 << mlx5_cap(caps, HCA_CAP_PKEY_TABLE_SIZE);
}

/* No subnet manager fills the table of an Ethernet port. */
static inline uint16_t mlx5_pkey(unsigned index)
{
    return index == 0 ? 0xffff : 0;
}

#endif
