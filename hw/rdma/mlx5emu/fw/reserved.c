/*
 * mlx5emu: the reserved bits of commands and contexts
 * Each pair is an offset and a width, in bits. tests/unit/test_layouts.py
 * checks them against Linux's headers.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/fw/format.h"

#define SPANS(...)          ((const Mlx5Span[]) { __VA_ARGS__, { 0 } })
#define HOLDS(offset, name) { offset, 0, MLX5_CONTEXT_ ## name }
#define CONTEXT(name, ...) \
    [MLX5_CONTEXT_ ## name] = { #name, SPANS(__VA_ARGS__) }
#define COMMAND(name, ...) \
    { MLX5_CMD_OP_ ## name, { "input", SPANS({ 0x20, 16 }, __VA_ARGS__) } }

static const Mlx5Format contexts[MLX5_CONTEXT__MAX] = {
    CONTEXT(ADS, { 0x2, 14 }, { 0x45, 3 }, { 0x50, 4 }, { 0x60, 4 },
            { 0x100, 4 }, { 0x106, 1 }),
    CONTEXT(WQ, { 0x8, 24 }, { 0x24, 7 }, { 0x40, 8 }, { 0x60, 8 },
            { 0x100, 12 }, { 0x110, 3 }, { 0x118, 3 }, { 0x122, 1 },
            { 0x128, 3 }, { 0x130, 4 }, { 0x139, 4 }, { 0x1e1, 4 },
            { 0x1e8, 5 }, { 0x1f0, 6 }, { 0x1f8, 4 }, { 0x200, 1024 }),
    CONTEXT(QPC, { 0x10, 2 }, { 0x15, 1 }, { 0x1e, 2 }, { 0x24, 1 },
            { 0x26, 2 }, { 0x48, 1 }, { 0x55, 1 }, { 0x5a, 1 }, { 0x80, 8 },
            { 0xa0, 3 }, HOLDS(0xc0, ADS), HOLDS(0x220, ADS), { 0x384, 4 },
            { 0x38b, 2 }, { 0x393, 1 }, { 0x39b, 45 }, { 0x3e0, 3 },
            { 0x400, 3 }, { 0x420, 40 }, { 0x460, 8 }, { 0x480, 8 },
            { 0x48b, 1 }, { 0x493, 1 }, { 0x49a, 3 }, { 0x4a0, 3 },
            { 0x4c0, 8 }, { 0x4e0, 8 }, { 0x560, 5 }, { 0x580, 8 },
            { 0x600, 47 }, { 0x680, 3 }, { 0x684, 188 }),
    CONTEXT(CQC, { 0x4, 2 }, { 0xc, 1 }, { 0x18, 6 }, { 0x20, 52 },
            { 0x5a, 9 }, { 0x80, 4 }, { 0xc0, 3 }, { 0xc8, 64 }, { 0x120, 8 },
            { 0x140, 8 }, { 0x160, 8 }, { 0x180, 64 }),
    CONTEXT(EQC, { 0x4, 9 }, { 0xf, 5 }, { 0x18, 60 }, { 0x5a, 9 },
            { 0x80, 52 }, { 0xc0, 3 }, { 0xc8, 128 }, { 0x160, 8 },
            { 0x180, 128 }),
    CONTEXT(MKC, { 0x0, 1 }, { 0x2, 1 }, { 0x6, 7 }, { 0xe, 1 }, { 0x18, 2 },
            { 0x1c, 4 }, { 0x40, 32 }, { 0x63, 2 }, { 0x66, 1 }, { 0x120, 96 },
            { 0x190, 16 }, { 0x1c0, 25 }, { 0x1e0, 32 }),
    CONTEXT(SQC, { 0x10, 10 }, { 0x1c, 12 }, { 0x40, 8 }, { 0x60, 8 },
            { 0x80, 16 }, { 0xa0, 40 }, { 0xe0, 16 }, { 0x120, 72 },
            HOLDS(0x180, WQ)),
    CONTEXT(RQC, { 0xc, 1 }, { 0xf, 11 }, { 0x1c, 12 }, { 0x40, 8 },
            { 0x68, 32 }, { 0xa0, 8 }, { 0xc0, 16 }, { 0xe0, 70 },
            { 0x128, 6 }, { 0x140, 64 }, HOLDS(0x180, WQ)),
    CONTEXT(RMPC, { 0x0, 8 }, { 0xc, 20 }, { 0x21, 351 }, HOLDS(0x180, WQ)),
    CONTEXT(TIRC, { 0x0, 32 }, { 0x25, 95 }, { 0xa0, 72 }, { 0x101, 1 },
            { 0x103, 5 }, { 0x124, 2 }, { 0x2c0, 1216 }),
    CONTEXT(TISC, { 0x2, 2 }, { 0x8, 4 }, { 0x10, 280 }, { 0x140, 8 },
            { 0x160, 8 }, { 0x180, 896 }),
    CONTEXT(RQTC, { 0x0, 165 }, { 0xa8, 8 }, { 0xc1, 15 }, { 0xe0, 1696 }),
    CONTEXT(XRC_SRQC, { 0x8, 24 }, { 0x22, 1 }, { 0x46, 1 }, { 0x60, 32 },
            { 0x81, 1 }, { 0xa0, 40 }, { 0x100, 64 }, { 0x17e, 130 }),
    CONTEXT(ROCE_ADDR, { 0x80, 3 }, { 0xc0, 20 }, { 0xe0, 32 }),
    CONTEXT(VPORT, { 0x0, 5 }, { 0x8, 21 }, { 0x21, 26 }, { 0x41, 11 },
            { 0x60, 161 }, { 0x104, 44 }, { 0x200, 320 }, { 0x350, 1072 },
            { 0x783, 2 }, { 0x788, 12 }, { 0x7e0, 32 }),
    CONTEXT(FLOW_TABLE_CONTEXT, { 0x11, 7 }, { 0x20, 8 }, { 0x40, 8 },
            { 0x60, 96 }),
    CONTEXT(FLOW_CONTEXT, { 0x40, 8 }, { 0x60, 16 }, { 0xa0, 8 },
            { 0x140, 192 }, { 0x1300, 1280 }),
};

static const struct {
    uint16_t opcode;
    Mlx5Format format;
} commands[] = {
    COMMAND(QUERY_HCA_CAP, { 0x42, 14 }, { 0x60, 32 }),
    COMMAND(QUERY_ADAPTER, { 0x40, 64 }),
    COMMAND(INIT_HCA, { 0x40, 34 }, { 0x70, 16 }),
    COMMAND(TEARDOWN_HCA, { 0x40, 16 }, { 0x60, 32 }),
    COMMAND(ENABLE_HCA, { 0x41, 15 }, { 0x60, 32 }),
    COMMAND(DISABLE_HCA, { 0x41, 15 }, { 0x60, 32 }),
    COMMAND(QUERY_PAGES, { 0x41, 15 }, { 0x60, 32 }),
    COMMAND(MANAGE_PAGES, { 0x41, 15 }),
    COMMAND(SET_HCA_CAP, { 0x42, 14 }, { 0x60, 32 }),
    COMMAND(QUERY_ISSI, { 0x40, 64 }),
    COMMAND(SET_ISSI, { 0x40, 16 }, { 0x60, 32 }),
    COMMAND(CREATE_MKEY, { 0x40, 32 }, { 0x63, 29 }, HOLDS(0x80, MKC),
            { 0x280, 128 }, { 0x320, 1376 }),
    COMMAND(QUERY_MKEY, { 0x40, 8 }, { 0x61, 31 }),
    COMMAND(DESTROY_MKEY, { 0x40, 8 }, { 0x60, 32 }),
    COMMAND(CREATE_EQ, { 0x40, 64 }, HOLDS(0x80, EQC), { 0x280, 64 },
            { 0x3c0, 1216 }),
    COMMAND(DESTROY_EQ, { 0x40, 24 }, { 0x60, 32 }),
    COMMAND(QUERY_EQ, { 0x40, 24 }, { 0x60, 32 }),
    COMMAND(CREATE_CQ, { 0x40, 64 }, HOLDS(0x80, CQC), { 0x280, 96 },
            { 0x2e1, 1439 }),
    COMMAND(DESTROY_CQ, { 0x40, 8 }, { 0x60, 32 }),
    COMMAND(QUERY_CQ, { 0x40, 8 }, { 0x60, 32 }),
    COMMAND(MODIFY_CQ, { 0x40, 8 }, HOLDS(0x80, CQC), { 0x280, 96 },
            { 0x2e1, 1439 }),
    COMMAND(CREATE_QP, { 0x41, 7 }, { 0x60, 32 }, HOLDS(0xc0, QPC),
            { 0x861, 31 }),
    COMMAND(DESTROY_QP, { 0x40, 8 }, { 0x60, 32 }),
    COMMAND(RST2INIT_QP, { 0x40, 8 }, { 0x60, 32 }, HOLDS(0xc0, QPC),
            { 0x800, 128 }),
    COMMAND(INIT2RTR_QP, { 0x40, 8 }, { 0x60, 32 }, HOLDS(0xc0, QPC),
            { 0x800, 128 }),
    COMMAND(RTR2RTS_QP, { 0x40, 8 }, { 0x60, 32 }, HOLDS(0xc0, QPC),
            { 0x800, 128 }),
    COMMAND(RTS2RTS_QP, { 0x40, 8 }, { 0x60, 32 }, HOLDS(0xc0, QPC),
            { 0x800, 128 }),
    COMMAND(SQERR2RTS_QP, { 0x40, 8 }, { 0x60, 32 }, { 0xa0, 32 },
            HOLDS(0xc0, QPC), { 0x800, 128 }),
    COMMAND(2ERR_QP, { 0x40, 8 }, { 0x60, 32 }),
    COMMAND(2RST_QP, { 0x40, 8 }, { 0x60, 32 }),
    COMMAND(QUERY_QP, { 0x41, 7 }, { 0x60, 32 }),
    COMMAND(SQD_RTS_QP, { 0x40, 8 }, { 0x60, 32 }, { 0xa0, 32 },
            HOLDS(0xc0, QPC), { 0x800, 128 }),
    COMMAND(INIT2INIT_QP, { 0x40, 8 }, { 0x60, 32 }, HOLDS(0xc0, QPC),
            { 0x800, 128 }),
    COMMAND(CREATE_XRC_SRQ, { 0x40, 64 }, HOLDS(0x80, XRC_SRQC), { 0x280, 96 },
            { 0x2e1, 1439 }),
    COMMAND(DESTROY_XRC_SRQ, { 0x40, 8 }, { 0x60, 32 }),
    COMMAND(QUERY_XRC_SRQ, { 0x40, 8 }, { 0x60, 32 }),
    COMMAND(ARM_XRC_SRQ, { 0x40, 8 }, { 0x60, 16 }),
    COMMAND(QUERY_VPORT_STATE, { 0x41, 15 }, { 0x60, 32 }),
    COMMAND(QUERY_NIC_VPORT_CONTEXT, { 0x41, 15 }, { 0x60, 5 }, { 0x68, 24 }),
    COMMAND(MODIFY_NIC_VPORT_CONTEXT, { 0x41, 15 }, { 0x80, 1920 },
            HOLDS(0x800, VPORT)),
    COMMAND(QUERY_ROCE_ADDRESS, { 0x50, 12 }, { 0x60, 32 }),
    COMMAND(SET_ROCE_ADDRESS, { 0x50, 12 }, { 0x60, 32 },
            HOLDS(0x80, ROCE_ADDR)),
    COMMAND(QUERY_HCA_VPORT_PKEY, { 0x41, 11 }, { 0x60, 16 }),
    COMMAND(QUERY_VPORT_COUNTER, { 0x41, 11 }, { 0x60, 96 }, { 0xc1, 63 }),
    COMMAND(ALLOC_Q_COUNTER, { 0x40, 64 }),
    COMMAND(DEALLOC_Q_COUNTER, { 0x40, 24 }, { 0x60, 32 }),
    COMMAND(QUERY_Q_COUNTER, { 0x41, 15 }, { 0x60, 96 }, { 0xc2, 54 }),
    COMMAND(ALLOC_PD, { 0x40, 64 }),
    COMMAND(DEALLOC_PD, { 0x40, 8 }, { 0x60, 32 }),
    COMMAND(ALLOC_UAR, { 0x40, 64 }),
    COMMAND(DEALLOC_UAR, { 0x40, 8 }, { 0x60, 32 }),
    COMMAND(ACCESS_REG, { 0x40, 16 }),
    COMMAND(ATTACH_TO_MCG, { 0x40, 8 }, { 0x60, 32 }),
    COMMAND(DETACH_FROM_MCG, { 0x40, 8 }, { 0x60, 32 }),
    COMMAND(NOP, { 0x40, 64 }),
    COMMAND(ALLOC_XRCD, { 0x40, 64 }),
    COMMAND(DEALLOC_XRCD, { 0x40, 8 }, { 0x60, 32 }),
    COMMAND(ALLOC_TRANSPORT_DOMAIN, { 0x40, 64 }),
    COMMAND(DEALLOC_TRANSPORT_DOMAIN, { 0x40, 8 }, { 0x60, 32 }),
    COMMAND(CREATE_TIR, { 0x40, 192 }, HOLDS(0x100, TIRC)),
    COMMAND(MODIFY_TIR, { 0x40, 8 }, { 0x60, 32 }, { 0xc0, 64 },
            HOLDS(0x100, TIRC)),
    COMMAND(DESTROY_TIR, { 0x40, 8 }, { 0x60, 32 }),
    COMMAND(CREATE_SQ, { 0x40, 192 }, HOLDS(0x100, SQC)),
    COMMAND(MODIFY_SQ, { 0x44, 4 }, { 0x60, 32 }, { 0xc0, 64 },
            HOLDS(0x100, SQC)),
    COMMAND(DESTROY_SQ, { 0x40, 8 }, { 0x60, 32 }),
    COMMAND(QUERY_SQ, { 0x40, 8 }, { 0x60, 32 }),
    COMMAND(CREATE_RQ, { 0x40, 192 }, HOLDS(0x100, RQC)),
    COMMAND(MODIFY_RQ, { 0x44, 4 }, { 0x60, 32 }, { 0xc0, 64 },
            HOLDS(0x100, RQC)),
    COMMAND(DESTROY_RQ, { 0x40, 8 }, { 0x60, 32 }),
    COMMAND(QUERY_RQ, { 0x40, 8 }, { 0x60, 32 }),
    COMMAND(CREATE_RMP, { 0x40, 192 }, HOLDS(0x100, RMPC)),
    COMMAND(MODIFY_RMP, { 0x44, 4 }, { 0x60, 32 }, { 0xc0, 64 },
            HOLDS(0x100, RMPC)),
    COMMAND(DESTROY_RMP, { 0x40, 8 }, { 0x60, 32 }),
    COMMAND(QUERY_RMP, { 0x40, 8 }, { 0x60, 32 }),
    COMMAND(CREATE_TIS, { 0x40, 192 }, HOLDS(0x100, TISC)),
    COMMAND(MODIFY_TIS, { 0x40, 8 }, { 0x60, 32 }, { 0xc0, 64 },
            HOLDS(0x100, TISC)),
    COMMAND(DESTROY_TIS, { 0x40, 8 }, { 0x60, 32 }),
    COMMAND(CREATE_RQT, { 0x40, 192 }, HOLDS(0x100, RQTC)),
    COMMAND(MODIFY_RQT, { 0x40, 8 }, { 0x60, 32 }, { 0xc0, 64 },
            HOLDS(0x100, RQTC)),
    COMMAND(DESTROY_RQT, { 0x40, 8 }, { 0x60, 32 }),
    COMMAND(SET_FLOW_TABLE_ROOT, { 0x41, 15 }, { 0x60, 32 }, { 0x88, 7 },
            { 0xa0, 8 }, { 0xc0, 8 }, { 0xe1, 15 }, { 0x100, 256 }),
    COMMAND(CREATE_FLOW_TABLE, { 0x41, 15 }, { 0x60, 32 }, { 0x88, 56 },
            HOLDS(0xc0, FLOW_TABLE_CONTEXT)),
    COMMAND(DESTROY_FLOW_TABLE, { 0x41, 15 }, { 0x60, 32 }, { 0x88, 32 },
            { 0xc0, 320 }),
    COMMAND(CREATE_FLOW_GROUP, { 0x41, 15 }, { 0x60, 32 }, { 0x88, 4 },
            { 0x90, 24 }, { 0xc1, 31 }, { 0x100, 32 }, { 0x140, 16 },
            { 0x160, 152 }, { 0x1200, 3584 }),
    COMMAND(DESTROY_FLOW_GROUP, { 0x41, 15 }, { 0x60, 32 }, { 0x88, 32 },
            { 0xe0, 288 }),
    COMMAND(SET_FLOW_TABLE_ENTRY, { 0x41, 15 }, { 0x60, 32 }, { 0x88, 32 },
            { 0xc1, 23 }, { 0xe0, 32 }, { 0x120, 224 },
            HOLDS(0x200, FLOW_CONTEXT)),
    COMMAND(DELETE_FLOW_TABLE_ENTRY, { 0x41, 15 }, { 0x60, 32 }, { 0x88, 32 },
            { 0xc0, 64 }, { 0x120, 224 }),
    COMMAND(MODIFY_FLOW_TABLE, { 0x41, 15 }, { 0x60, 16 }, { 0x88, 32 },
            HOLDS(0xc0, FLOW_TABLE_CONTEXT)),
};

const Mlx5Format *mlx5_context_format(Mlx5ContextType type)
{
    return &contexts[type];
}

const Mlx5Format *mlx5_command_format(uint16_t opcode)
{
    for (int i = 0; i < ARRAY_SIZE(commands); i++) {
        if (commands[i].opcode == opcode) {
            return &commands[i].format;
        }
    }
    g_assert_not_reached();
}
