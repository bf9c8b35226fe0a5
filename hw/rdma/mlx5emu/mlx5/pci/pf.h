/*
 * mlx5emu: the state of the PCI shell
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_MLX5_PCI_PF_H
#define HW_RDMA_MLX5EMU_MLX5_PCI_PF_H

#include "hw/rdma/mlx5emu/core/report.h"
#include "hw/rdma/mlx5emu/mlx5/cmd/firmware.h"

#define TYPE_MLX5EMU "mlx5emu"
OBJECT_DECLARE_SIMPLE_TYPE(Mlx5State, MLX5EMU)

typedef enum Mlx5CheckMode {
    MLX5_CHECK_WARN,
    MLX5_CHECK_STOP,
    MLX5_CHECK_OFF,
    MLX5_CHECK__MAX
} Mlx5CheckMode;

struct Mlx5State {
    PCIDevice parent_obj;

    MemoryRegion bar;
    MemoryRegion device_memory;
    HcaEngine engine;
    NetPort ports[IB_MAX_PORTS];
    int capture_fd;
    Mlx5Firmware fw;

    Mlx5CheckMode check;
    HcaReportLog violations;
    Mlx5Faults faults;

    Mlx5ModelType model;
    Mlx5LinkType link;          /* MLX5_LINK__MAX leaves it to the model */
    uint8_t caps_chosen[MLX5_CAP_BYTES];    /* 1 in each that the user set */
    NICConf conf;
    NICConf second_conf;
    bool signal_down;
    char *pcap;
};

void mlx5_reset(Mlx5State *s);

/* stream.c */
extern const VMStateDescription vmstate_mlx5emu;

/* properties.c */
void mlx5_add_properties(ObjectClass *class);
void mlx5_init_properties(Mlx5State *s);

/* Check that the properties make an adapter, and fill in what is left open. */
bool mlx5_resolve_properties(Mlx5State *s, Error **errp);

/* inject.c: take one or more faults; after an error, none of them */
void mlx5_inject(Mlx5State *s, QObject *request, Error **errp);

#endif
