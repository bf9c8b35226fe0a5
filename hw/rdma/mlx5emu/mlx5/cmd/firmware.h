/*
 * mlx5emu: the firmware's state, and what its command handlers share
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_MLX5_CMD_FIRMWARE_H
#define HW_RDMA_MLX5EMU_MLX5_CMD_FIRMWARE_H

#include "hw/rdma/mlx5emu/mlx5/cmd/model.h"
#include "hw/rdma/mlx5emu/mlx5/rdma/demux.h"

#define MLX5_LOG_CMD_SLOTS      5
#define MLX5_CMD_SLOTS          (1 << MLX5_LOG_CMD_SLOTS)

/* What the initialization segment has room for */
#define MLX5_MAX_COMMAND_TIMEOUT_MS 0xfffff

/* The shortest timeout of a card. Only with this one are we timed as it is. */
#define MLX5_CARD_ACK_TIMEOUT_MS    537

typedef enum Mlx5HcaState {
    MLX5_HCA_DISABLED,
    MLX5_HCA_ENABLED,           /* takes pages and capabilities */
    MLX5_HCA_RUNNING,           /* after INIT_HCA: has objects */
    MLX5_HCA__MAX
} Mlx5HcaState;

typedef struct Mlx5CmdQueue {
    uint32_t address_high;
    uint64_t address;           /* 0 until the driver has set one */
    uint32_t pending;           /* the slots that we own */

    /* For each of those: the entry as it was at the doorbell; when it runs */
    uint8_t entries[MLX5_CMD_SLOTS][CMDQE_BYTES];
    int64_t due[MLX5_CMD_SLOTS];
    uint32_t digests[MLX5_CMD_SLOTS];   /* of the input, if it has to wait */

    HcaTask task;
} Mlx5CmdQueue;

/* The guest pages that the driver has lent us. We never touch them. */
typedef struct Mlx5PageLedger {
    uint32_t count;
    uint64_t *addresses;        /* sorted */
} Mlx5PageLedger;

/* All that belongs to one PCI function, and not to the adapter */
typedef struct Mlx5Firmware {
    /* The configuration */
    Mlx5Function fn;
    const Mlx5Model *model;
    NetPort *ports;             /* as many as the node has */
    uint8_t mac[ETH_ALEN];
    uint32_t min_ack_timeout_ms;
    uint32_t command_timeout_ms;

    /* The state */
    bool crashed;               /* only a reset helps */
    bool objects_lost;          /* and the driver may not know that yet */
    uint8_t nic_interface;
    uint8_t state;              /* Mlx5HcaState */
    uint8_t issi;
    bool big_endian_host;
    Mlx5CmdQueue cmdq;
    Mlx5PageLedger pages;
    IbNode node;
    Mlx5Vport vports[IB_MAX_PORTS];
    uint32_t root_table;        /* no link: drivers destroy it while set */
    Mlx5Demux demux;
    HcaTask injected_task;
} Mlx5Firmware;

extern const VMStateDescription vmstate_mlx5_firmware;

static inline Mlx5Firmware *mlx5_firmware_of(Mlx5Object *obj)
{
    return container_of(obj->fn, Mlx5Firmware, fn);
}

#define MLX5_FOREACH_PORT(port, fw) \
    for (NetPort *port = (fw)->ports; \
         port < (fw)->ports + (fw)->node.port_count; port++)

/* The caller has set the configuration, and the node's ports. */
void mlx5_firmware_init(Mlx5Firmware *fw);
void mlx5_firmware_cleanup(Mlx5Firmware *fw);

/* The one way back to the state at power-on, whatever the reason */
void mlx5_firmware_reset(Mlx5Firmware *fw);

/* Stop dead, and ask the driver for a reset through the health buffer. */
void mlx5_firmware_crash(Mlx5Firmware *fw, uint8_t syndrome);

/* Let injected events happen: those that wait for a command, and the others. */
void mlx5_injected_after_command(Mlx5Firmware *fw, uint32_t key);
HcaStepFn mlx5_injected_step;

static inline uint64_t mlx5_bar_bytes(const Mlx5Function *fn)
{
    return MiB << mlx5_cap(fn, HCA_CAP_UAR_SZ);
}

/* ISSI 0 has one type of SRQ for all purposes. */
static inline Mlx5ObjectType mlx5_srq_type(const Mlx5Firmware *fw, bool xrc)
{
    return !fw->issi ? MLX5_OBJ_SRQ : xrc ? MLX5_OBJ_XRC_SRQ : MLX5_OBJ_RMP;
}

HcaStepFn mlx5_cmdq_step;
void mlx5_cmdq_doorbell(Mlx5Firmware *fw, uint32_t slots);

#endif
