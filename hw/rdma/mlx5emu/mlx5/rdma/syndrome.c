/*
 * mlx5emu: the codes by which a card tells one error from another
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/commands.h"
#include "hw/rdma/mlx5emu/mlx5/rdma/syndrome.h"

#define VENDOR_SHIFT    8

Mlx5Syndrome mlx5_syndrome_complete(Mlx5Syndrome syndrome, bool of_receive)
{
    /* For a send, and for a receive where that differs */
    static const uint8_t usual[UINT8_MAX + 1][2] = {
        [MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR] = { 0x68, 0xd7 },
        [MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR] = { 0x68 },
        [MLX5_CQE_SYNDROME_LOCAL_PROT_ERR] = { 0x52, 0x32 },
        [MLX5_CQE_SYNDROME_WR_FLUSH_ERR] = { 0xf9 },
        [MLX5_CQE_SYNDROME_MW_BIND_ERR] = { 0x78 },
        [MLX5_CQE_SYNDROME_LOCAL_ACCESS_ERR] = { 0xc2 },
        [MLX5_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR] = { 0x8a },
        [MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR] = { 0x88 },
        [MLX5_CQE_SYNDROME_REMOTE_OP_ERR] = { 0x89 },
        [MLX5_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR] = { 0x81 },
        [MLX5_CQE_SYNDROME_RNR_RETRY_EXC_ERR] = { 0x87 },
        [MLX5_CQE_SYNDROME_REMOTE_ABORTED_ERR] = { MLX5_CQE_VENDOR_ABANDONED },
    };
    const uint8_t *vendor = usual[mlx5_syndrome_status(syndrome)];

    return syndrome >> VENDOR_SHIFT ? syndrome :
           syndrome | (vendor[of_receive] ?: vendor[0]) << VENDOR_SHIFT;
}

Mlx5Syndrome mlx5_flush_syndrome(bool *stopped_by_driver)
{
    bool first = *stopped_by_driver;

    *stopped_by_driver = false;
    return first ? MLX5_FIRST_FLUSH : MLX5_CQE_SYNDROME_WR_FLUSH_ERR;
}

void mlx5_cqe_set_error(uint8_t *cqe, Mlx5Syndrome syndrome, bool of_receive)
{
    mlx5_set(cqe, CQE_OPCODE, of_receive ? MLX5_CQE_RESP_ERR
                                         : MLX5_CQE_REQ_ERR);
    mlx5_set(cqe, CQE_ERROR_SYNDROME,
             mlx5_syndrome_complete(syndrome, of_receive));
}

Mlx5Syndrome mlx5_refusal_syndrome(const Mlx5Refusal *refusal, Mlx5Field right)
{
    static const uint8_t hardware[] = {
        [MLX5_KEY_INDEX] = 0x84,
        [MLX5_KEY_FREE] = 0x93,
        [MLX5_KEY_LOW_BYTE] = 0x92,
        [MLX5_KEY_PD] = 0x95,
        [MLX5_KEY_INNER] = 0x93,
        [MLX5_KEY_RIGHT] = 0x9b,
        [MLX5_KEY_RANGE] = 0x9d,
    };
    Mlx5KeyTest test = refusal->test;
    unsigned beyond = test == MLX5_KEY_RIGHT || test == MLX5_KEY_RANGE;

    if (test == MLX5_KEY_MEMORY) {
        return MLX5_SYNDROME(LOCAL_PROT_ERR, 0x51, 0x02);
    }
    if (right == MKC_RR) {
        return MLX5_SYNDROME(UNNAMED, 0x22 + beyond, hardware[test]);
    }
    return MLX5_SYNDROME(LOCAL_PROT_ERR, (right == MKC_LR ? 0x52 :
                                          right == MKC_LW ? 0x32 : 0x3a) +
                                         beyond, hardware[test]);
}
