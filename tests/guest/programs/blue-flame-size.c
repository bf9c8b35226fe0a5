/*
 * mlx5emu: print the blue-flame buffer size that mlx5dv reports for a QP
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <stdio.h>
#include <infiniband/mlx5dv.h>

int main(void)
{
    struct ibv_device **devices = ibv_get_device_list(NULL);
    struct ibv_context *context = ibv_open_device(devices[0]);
    struct ibv_cq *cq = ibv_create_cq(context, 1, NULL, NULL, 0);
    struct ibv_qp_init_attr attr = {
        .send_cq = cq,
        .recv_cq = cq,
        .cap = { .max_send_wr = 1, .max_send_sge = 1 },
        .qp_type = IBV_QPT_RC,
    };
    struct mlx5dv_qp layout = { 0 };
    struct mlx5dv_obj obj = {
        .qp = { ibv_create_qp(ibv_alloc_pd(context), &attr), &layout },
    };

    if (!obj.qp.in || mlx5dv_init_obj(&obj, MLX5DV_OBJ_QP)) {
        perror("cannot inspect a QP");
        return 1;
    }
    printf("%u\n", layout.bf.size);
    return 0;
}
