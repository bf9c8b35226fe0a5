/*
 * mlx5emu: the firmware's state, and what its command handlers share
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_FW_FIRMWARE_H
#define HW_RDMA_MLX5EMU_FW_FIRMWARE_H

#include "hw/rdma/mlx5emu/fw/caps.h"
#include "hw/rdma/mlx5emu/port/port.h"
#include "hw/rdma/mlx5emu/queue/demux.h"

#define MLX5_LOG_CMD_SLOTS      5
#define MLX5_NODE_DESC_BYTES    64

#define MLX5_FW_MAJOR           16
#define MLX5_FW_MINOR           35
#define MLX5_FW_SUBMINOR        0

typedef enum Mlx5HcaState {
    MLX5_HCA_DISABLED,
    MLX5_HCA_ENABLED,           /* takes pages and capabilities */
    MLX5_HCA_RUNNING,           /* after INIT_HCA: has objects */
    MLX5_HCA__MAX
} Mlx5HcaState;

typedef struct Mlx5CmdQueue {
    uint32_t address_high;
    uint64_t address;           /* 0 until the driver has set one */
    uint32_t pending;           /* slots */
    Mlx5Task task;
} Mlx5CmdQueue;

/* The guest pages that the driver has lent us. We never touch them. */
typedef struct Mlx5PageLedger {
    uint32_t count;
    uint64_t *addresses;        /* sorted */
} Mlx5PageLedger;

/* All that belongs to one PCI function, and not to the adapter */
typedef struct Mlx5Firmware {
    Mlx5Function fn;
    Mlx5Port *port;
    uint8_t mac[ETH_ALEN];
    int64_t min_ack_timeout;

    uint8_t nic_interface;
    uint8_t state;              /* Mlx5HcaState */
    uint8_t issi;
    bool big_endian_host;
    Mlx5CmdQueue cmdq;
    Mlx5PageLedger pages;
    Mlx5Caps caps;
    Mlx5Vport vport;
    uint8_t node_description[MLX5_NODE_DESC_BYTES];
    uint32_t root_table;        /* no link: drivers destroy it while set */
    Mlx5Demux demux;
} Mlx5Firmware;

extern const VMStateDescription vmstate_mlx5_firmware;

static inline Mlx5Firmware *mlx5_firmware_of(Mlx5Object *obj)
{
    return container_of(obj->fn, Mlx5Firmware, fn);
}

/* The caller has set port, mac, min_ack_timeout, and fn's pointers. */
void mlx5_firmware_init(Mlx5Firmware *fw);
void mlx5_firmware_cleanup(Mlx5Firmware *fw);

/* The one way back to the state at power-on, whatever the reason */
void mlx5_firmware_reset(Mlx5Firmware *fw);

Mlx5StepFn mlx5_cmdq_step;
void mlx5_cmdq_doorbell(Mlx5Firmware *fw, uint32_t slots);

#endif
