/*
 * mlx5emu: refusing what is not advertised
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_MLX5_CMD_CAP_CHECK_H
#define HW_RDMA_MLX5EMU_MLX5_CMD_CAP_CHECK_H

#include "hw/rdma/mlx5emu/mlx5/function.h"

/* Refuse @obj if @value, its @what, is above a capability. */
Mlx5Rule mlx5_cap_check(Mlx5Object *obj, const char *what, uint64_t value,
                        Mlx5Field cap);

/* The same for a capability that is the logarithm of the limit */
Mlx5Rule mlx5_cap_check_log(Mlx5Object *obj, const char *what, uint32_t value,
                            Mlx5Field cap);

/*
 * Refuse @what, if it is @wanted and the capability is 0. @obj may be NULL, and
 * @cap is 0 for one that we never have.
 */
Mlx5Rule mlx5_cap_require(Mlx5Function *fn, const Mlx5Object *obj,
                          const char *what, bool wanted, Mlx5Field cap);

static inline Mlx5Rule mlx5_cap_need(const Mlx5Object *obj, const char *what,
                                     bool wanted, Mlx5Field cap)
{
    return wanted ? mlx5_cap_require(obj->fn, obj, what, true, cap) : MLX5_OK;
}

static inline Mlx5Rule mlx5_cap_forbid(const Mlx5Object *obj, const char *what,
                                       bool wanted)
{
    return mlx5_cap_need(obj, what, wanted, 0);
}

/* Report under @rule a UDP source port that RoCE may not use. */
Mlx5Rule mlx5_cap_check_source_port(Mlx5Object *obj, Mlx5Rule rule,
                                    unsigned port);

#endif
