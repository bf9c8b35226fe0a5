/*
 * Drive a function that is bound to vfio-pci, through rdma-core's own driver.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <endian.h>
#include <err.h>
#include <infiniband/mlx5dv.h>
#include <stdio.h>

#define QUERY_HCA_CAP   0x100
#define VHCA_ID_WORD    5

int main(int argc, char **argv)
{
    struct mlx5dv_vfio_context_attr attr = { .pci_name = argv[1] };
    struct ibv_device **list = mlx5dv_get_vfio_device_list(&attr);
    struct ibv_context *context = list ? ibv_open_device(*list) : NULL;
    uint32_t in[4] = { htobe32(QUERY_HCA_CAP << 16) }, out[1028];
    struct ibv_pd *pd = context ? ibv_alloc_pd(context) : NULL;

    if (!pd) {
        err(1, "cannot %s %s", !list ? "find" : !context ? "open" : "use",
            argv[1]);
    }
    if (mlx5dv_devx_general_cmd(context, in, sizeof(in), out, sizeof(out))) {
        err(1, "QUERY_HCA_CAP");
    }
    printf("vhca 0x%x\n", be32toh(out[VHCA_ID_WORD]) & 0xffff);
    return ibv_dealloc_pd(pd) || ibv_close_device(context);
}
