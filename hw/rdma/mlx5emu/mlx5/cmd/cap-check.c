/*
 * mlx5emu: refusing what is not advertised
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/host-utils.h"
#include "hw/rdma/mlx5emu/mlx5/cmd/cap-check.h"

Mlx5Rule mlx5_cap_check(Mlx5Object *obj, const char *what, uint64_t value,
                        Mlx5Field cap)
{
    uint64_t limit = mlx5_cap(obj->fn, cap);
    g_autofree char *name = NULL;

    if (value <= limit) {
        return MLX5_OK;
    }
    name = mlx5_cap_name(cap);
    return mlx5_report_on(obj, RULE_CAP_EXCEEDED, "%s is %" PRIu64 ", but %s "
                          "is %" PRIu64, what, value, name, limit);
}

Mlx5Rule mlx5_cap_check_log(Mlx5Object *obj, const char *what, uint32_t value,
                            Mlx5Field cap)
{
    g_autofree char *logarithm = g_strconcat("the logarithm of ", what, NULL);

    return mlx5_cap_check(obj, logarithm, ctz64(pow2ceil(value)), cap);
}

Mlx5Rule mlx5_cap_require(Mlx5Function *fn, const Mlx5Object *obj,
                          const char *what, bool wanted, Mlx5Field cap)
{
    g_autofree char *name = NULL;

    if (!wanted || (cap && mlx5_cap(fn, cap))) {
        return MLX5_OK;
    }
    if (!cap) {
        return mlx5_report_at(fn, obj, RULE_CAP_MISSING, "%s is not advertised",
                              what);
    }
    name = mlx5_cap_name(cap);
    return mlx5_report_at(fn, obj, RULE_CAP_MISSING,
                          "%s needs the capability %s, which is 0", what, name);
}

Mlx5Rule mlx5_cap_check_source_port(Mlx5Object *obj, Mlx5Rule rule,
                                    unsigned port)
{
    unsigned least = mlx5_cap(obj->fn, MLX5_ROCE_CAP(R_ROCE_MIN_SRC_UDP_PORT));
    unsigned most = mlx5_cap(obj->fn, MLX5_ROCE_CAP(R_ROCE_MAX_SRC_UDP_PORT));

    if (port < least || port > most) {
        return mlx5_report_on(obj, rule, "udp_sport is %u, outside the "
                              "advertised %u to %u", port, least, most);
    }
    return MLX5_OK;
}
