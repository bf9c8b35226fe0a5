/*
 * mlx5emu: a physical function
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_MLX5_PCI_PF_H
#define HW_RDMA_MLX5EMU_MLX5_PCI_PF_H

#include "hw/rdma/mlx5emu/mlx5/adapter.h"
#include "hw/rdma/mlx5emu/mlx5/pci/uar.h"

#define TYPE_MLX5EMU "mlx5emu"
OBJECT_DECLARE_SIMPLE_TYPE(Mlx5Pf, MLX5EMU)

typedef enum Mlx5CheckMode {
    MLX5_CHECK_WARN,
    MLX5_CHECK_STOP,
    MLX5_CHECK_OFF,
    MLX5_CHECK__MAX
} Mlx5CheckMode;

struct Mlx5Pf {
    PCIDevice parent_obj;

    MemoryRegion bar;
    Mlx5Function fn;
    Mlx5Adapter *adapter;
    Mlx5Node *node;

    Mlx5CheckMode check;
    HcaReportLog violations;
    Mlx5Faults faults;

    Mlx5ModelType model;
    Mlx5LinkType link;          /* MLX5_LINK__MAX leaves it to the model */
    uint8_t caps_chosen[MLX5_CAP_BYTES];    /* 1 in each that the user set */
    Mlx5NodeConfig config;
};

void mlx5_reset(Mlx5Pf *s);

/* migration.c */
extern const VMStateDescription vmstate_mlx5emu;

/* properties.c */
void mlx5_add_properties(ObjectClass *class);
void mlx5_init_properties(Mlx5Pf *s);

/* Check that the properties make an adapter, and fill in what is left open. */
bool mlx5_resolve_properties(Mlx5Pf *s, Error **errp);

/* The region's opaque is the Mlx5Function. */
extern const MemoryRegionOps mlx5_bar_ops;

#endif
