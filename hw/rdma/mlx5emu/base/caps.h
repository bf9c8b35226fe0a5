/*
 * mlx5emu: capabilities
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_BASE_CAPS_H
#define HW_RDMA_MLX5EMU_BASE_CAPS_H

#include "migration/vmstate.h"
#include "hw/rdma/mlx5emu/capabilities.h"

#define MLX5_CAP_PAGES      16
#define MLX5_CAP_PAGE_BYTES 0x100       /* the rest of each page is 0 */
#define MLX5_CAP_BYTES      (MLX5_CAP_PAGES * MLX5_CAP_PAGE_BYTES)

/*
 * The pages lie in a row, by their type, so one field names any capability.
 * The general page comes first: HCA_CAP_* need no wrapper.
 */
#define MLX5_CAP_IN(page, field) \
    ((MLX5_CAP_ ## page * MLX5_CAP_PAGE_BYTES * 8 << 15) + (field))
#define MLX5_ETH_CAP(name)      MLX5_CAP_IN(ETHERNET_OFFLOADS, ETH_CAP_ ## name)
#define MLX5_ROCE_CAP(name)     MLX5_CAP_IN(ROCE, ROCE_CAP_ ## name)
#define MLX5_ATOMIC_CAP(name)   MLX5_CAP_IN(ATOMIC, ATOMIC_CAP_ ## name)
#define MLX5_QOS_CAP(name)      MLX5_CAP_IN(QOS, QOS_CAP_ ## name)
#define MLX5_MEMIC_CAP(name)    MLX5_CAP_IN(DEV_MEM, MEMIC_CAP_ ## name)
#define MLX5_ODP_CAPS(service) \
    MLX5_CAP_IN(ODP, ODP_CAP_ ## service ## _ODP_CAPS)
#define MLX5_FLOW_CAP(name) \
    MLX5_CAP_IN(FLOW_TABLE, MLX5_WITHIN( \
        FLOW_CAP_FLOW_TABLE_PROPERTIES_NIC_RECEIVE, FT_PROP_ ## name))
#define MLX5_MATCH_CAP(name) \
    MLX5_WITHIN(MLX5_FLOW_CAP(FT_FIELD_SUPPORT), FT_FIELDS_ ## name)

typedef struct Mlx5Capability {
    Mlx5Field field;
    const char *token;          /* the interface's name, in upper case */
    uint32_t most;
    uint32_t least;
    uint32_t choices;           /* a bit for each value, unless all will do */
    bool fixed;                 /* by the model and the link */
    bool writable;              /* by SET_HCA_CAP */
    uint32_t initial;           /* of a writable one */
} Mlx5Capability;

/* Ends with an entry that has no field. */
extern const Mlx5Capability mlx5_capabilities[];

#define MLX5_FOREACH_CAPABILITY(cap) \
    for (const Mlx5Capability *cap = mlx5_capabilities; cap->field; cap++)

typedef struct Mlx5Caps {
    uint8_t configured[MLX5_CAP_BYTES];     /* by the cap-* properties */
    uint8_t maximum[MLX5_CAP_BYTES];
    uint8_t current[MLX5_CAP_BYTES];
} Mlx5Caps;

extern const VMStateDescription vmstate_mlx5_caps;

void mlx5_caps_reset(Mlx5Caps *caps);

static inline unsigned mlx5_cap_page(const Mlx5Capability *cap)
{
    return MLX5_OFFSET(cap->field) / MLX5_CAP_PAGE_BYTES;
}

/* For a page that mlx5_cap_page() has given */
const char *mlx5_cap_page_name(unsigned page);

/* May the driver ask for it? @page can be any number. */
bool mlx5_cap_page_is_advertised(const Mlx5Caps *caps, unsigned page);

/* The interface's name for a capability of the table. The caller frees it. */
char *mlx5_cap_name(Mlx5Field field);

/* Can the device keep this promise? */
bool mlx5_cap_is_possible(const Mlx5Capability *cap, uint64_t value);

/* The values for which that holds, in words. The caller frees them. */
char *mlx5_cap_describe(const Mlx5Capability *cap);

#endif
