/*
 * mlx5emu: BAR 0 and the command queue
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_REGISTERS_H
#define HW_RDMA_MLX5EMU_REGISTERS_H

#include "hw/rdma/mlx5emu/field.h"

#define MLX5_PCI_VENDOR_ID      0x15b3
#define MLX5_PCI_DEVICE_CIB     0x1011
#define MLX5_PCI_DEVICE_CX4     0x1013
#define MLX5_PCI_DEVICE_CX4_VF  0x1014
#define MLX5_PCI_DEVICE_CX5     0x1017
#define MLX5_PCI_DEVICE_CX5_VF  0x1018

#define MLX5_PAGE_SHIFT         12
#define MLX5_PAGE_SIZE          (1 << MLX5_PAGE_SHIFT)

/* The initialization segment, at the start of the BAR */
MLX5_LAYOUT(INIT_SEG, 0x2010)
MLX5_FIELD(INIT_SEG, FW_MINOR, 0x0, 16)
MLX5_FIELD(INIT_SEG, FW_MAJOR, 0x10, 16)
MLX5_FIELD(INIT_SEG, CMDIF_REV, 0x20, 16)
MLX5_FIELD(INIT_SEG, CMDQ_ADDR_H, 0x80, 32)
MLX5_FIELD(INIT_SEG, CMDQ_ADDR_L_SZ, 0xa0, 32)
MLX5_FIELD(INIT_SEG, NIC_INTERFACE, 0xb5, 3)
MLX5_FIELD(INIT_SEG, LOG_CMDQ_SIZE, 0xb8, 4)
MLX5_FIELD(INIT_SEG, LOG_CMDQ_STRIDE, 0xbc, 4)
MLX5_FIELD(INIT_SEG, CMD_DBELL, 0xc0, 32)
MLX5_FIELD(INIT_SEG, INITIALIZING, 0xfe0, 1)
MLX5_FIELD(INIT_SEG, RESET_SUPPORTED, 0xfe1, 1)
MLX5_FIELD(INIT_SEG, HEALTH_RFR, 0x11c0, 1)
MLX5_FIELD(INIT_SEG, HEALTH_SYND, 0x11e8, 8)
MLX5_FIELD(INIT_SEG, CMD_EXEC_TO, 0x7fc0, 32)
MLX5_FIELD(INIT_SEG, CMD_Q_INIT_TO, 0x7fe0, 32)
MLX5_FIELD(INIT_SEG, INTERNAL_TIMER_H, 0x8000, 32)
MLX5_FIELD(INIT_SEG, INTERNAL_TIMER_L, 0x8020, 32)
MLX5_FIELD(INIT_SEG, HEALTH_COUNTER, 0x8080, 32)

#define MLX5_CMDIF_REVISION     5

enum {
    MLX5_INITIAL_SEG_NIC_INTERFACE_FULL_DRIVER = 0x0,
    MLX5_INITIAL_SEG_NIC_INTERFACE_DISABLED = 0x1,
    MLX5_INITIAL_SEG_NIC_INTERFACE_SW_RESET = 0x7,
    MLX5_INITIAL_SEG_HEALTH_SYNDROME_FW_INTERNAL_ERR = 0x1,
    MLX5_INITIAL_SEG_HEALTH_SYNDROME_EQ_IN_ERR = 0xd,
};

/* A UAR page */
enum {
    MLX5_CQ_DOORBELL = 0x20,
    MLX5_EQ_DOORBELL_ARM = 0x40,
    MLX5_EQ_DOORBELL_UPDATE = 0x48,
    MLX5_BF_OFFSET = 0x800,
    MLX5_BFREGS_PER_UAR = 4,
};

/* The first word of a CQ doorbell; the second is the CQ's number */
enum {
    MLX5_CQ_DB_REQ_NOT_SOL = 0x1000000,
};

/* The words of a CQ's doorbell record. The second repeats that first word. */
enum {
    MLX5_CQ_SET_CI = 0,
    MLX5_CQ_ARM_DB = 1,
};

/* An entry of the command queue */
MLX5_LAYOUT(CMDQE, 0x40)
MLX5_FIELD(CMDQE, TYPE, 0x0, 8)
MLX5_FIELD(CMDQE, INLEN, 0x20, 32)
MLX5_FIELD(CMDQE, IN_PTR, 0x40, 64)
MLX5_FIELD(CMDQE, IN, 0x80, 128)
MLX5_FIELD(CMDQE, OUT, 0x100, 128)
MLX5_FIELD(CMDQE, OUT_PTR, 0x180, 64)
MLX5_FIELD(CMDQE, OUTLEN, 0x1c0, 32)
MLX5_FIELD(CMDQE, TOKEN, 0x1e0, 8)
MLX5_FIELD(CMDQE, SIG, 0x1e8, 8)
MLX5_FIELD(CMDQE, STATUS, 0x1f8, 7)
MLX5_FIELD(CMDQE, OWN, 0x1ff, 1)

/* What does not fit into the entry goes into a chain of these */
MLX5_LAYOUT(MAILBOX, 0x240)
MLX5_FIELD(MAILBOX, DATA, 0x0, 4096)
MLX5_FIELD(MAILBOX, NEXT, 0x1180, 64)
MLX5_FIELD(MAILBOX, BLOCK_NUM, 0x11c0, 32)
MLX5_FIELD(MAILBOX, TOKEN, 0x11e8, 8)
MLX5_FIELD(MAILBOX, CTRL_SIG, 0x11f0, 8)
MLX5_FIELD(MAILBOX, SIG, 0x11f8, 8)

#define MLX5_MAILBOX_ALIGN      1024
#define MLX5_CMD_HEADER_BYTES   8

enum {
    MLX5_PCI_CMD_XPORT = 7,
};

/* CMDQE_STATUS: whether the command reached the firmware */
typedef enum Mlx5Delivery {
    MLX5_DELIVERY_OK = 0x0,
    MLX5_DELIVERY_SIGNATURE = 0x1,
    MLX5_DELIVERY_TOKEN = 0x2,
    MLX5_DELIVERY_BLOCK_NUMBER = 0x3,
    MLX5_DELIVERY_OUT_POINTER = 0x4,
    MLX5_DELIVERY_IN_POINTER = 0x5,
    MLX5_DELIVERY_IN_LENGTH = 0x7,
    MLX5_DELIVERY_OUT_LENGTH = 0x8,
    MLX5_DELIVERY_TYPE = 0x10,
} Mlx5Delivery;

/* HCA_CAP_CMDIF_CHECKSUM */
enum {
    MLX5_CHECKSUM_OFF = 0,
    MLX5_CHECKSUM_OUTPUT = 1,
    MLX5_CHECKSUM_BOTH = 3,
};

/* Sign a mailbox: its control part, then the whole of it. */
static inline void mlx5_mailbox_sign(uint8_t *mailbox)
{
    size_t data = MLX5_SIZE(MAILBOX_DATA);

    mlx5_set(mailbox, MAILBOX_CTRL_SIG,
             ~mlx5_xor8(mailbox + data, MLX5_OFFSET(MAILBOX_CTRL_SIG) - data));
    mlx5_set(mailbox, MAILBOX_SIG,
             ~mlx5_xor8(mailbox, MLX5_OFFSET(MAILBOX_SIG)));
}

static inline bool mlx5_mailbox_is_signed(const uint8_t *mailbox)
{
    size_t data = MLX5_SIZE(MAILBOX_DATA);

    return mlx5_xor8(mailbox + data, MLX5_OFFSET(MAILBOX_SIG) - data) == 0xff &&
           mlx5_xor8(mailbox, MAILBOX_BYTES) == 0xff;
}

#endif
