/*
 * mlx5emu: what a PF's firmware keeps beyond any driver
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_MLX5_FIRMWARE_H
#define HW_RDMA_MLX5EMU_MLX5_FIRMWARE_H

#include "migration/vmstate.h"
#include "hw/rdma/mlx5emu/mlx5/cmd/caps.h"

typedef struct Mlx5Function Mlx5Function;

/* The non-volatile configuration, which mstconfig changes */
typedef struct Mlx5Settings {
    uint8_t link;               /* Mlx5LinkType */
    bool sriov;
    uint8_t vfs;
    uint8_t sfs;                /* which cannot be changed */
} Mlx5Settings;

typedef struct Mlx5Firmware {
    /* Set by the PCI device */
    Mlx5Settings defaults;      /* its number of VFs is also the highest */
    bool link_is_fixed;
    Mlx5Function *sibling;      /* the other PF of a dual-port adapter */
    void (*restart)(Mlx5Function *pf);

    Mlx5Settings current;
    Mlx5Settings next;          /* those after a restart */
    Mlx5Settings saved_defaults;        /* for migration */

    /* The PFs' drivers agree on a restart. The first PF has the state. */
    uint8_t reset_state;
    bool owes_answer;
    bool leads_reset;

    bool serves_tool;           /* which may ask for what we do not have */
} Mlx5Firmware;

extern const VMStateDescription vmstate_mlx5_settings;

/* @pf has been reset, or its driver has let go of it. */
void mlx5_firmware_lose_driver(Mlx5Function *pf);

/* Its driver has disabled the NIC interface, perhaps for a restart. */
void mlx5_firmware_interface_disabled(Mlx5Function *fn);

#define MLX5_FOREACH_PF(each, pf) \
    for (Mlx5Function *each = (pf); each; \
         each = each == (pf) ? (pf)->firmware.sibling : NULL)

#endif
