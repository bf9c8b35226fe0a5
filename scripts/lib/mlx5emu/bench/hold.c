/*
 * Make idle objects, and leave a process that holds them.
 * Usage: hold qps|keys COUNT
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <err.h>
#include <infiniband/verbs.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *must(void *object, const char *what)
{
    if (!object) {
        err(1, "%s", what);
    }
    return object;
}

static struct ibv_context *open_adapter(void)
{
    struct ibv_device **device = must(ibv_get_device_list(NULL), "devices");

    while (strcmp(ibv_get_device_name(must(*device, "mlx5_0")), "mlx5_0")) {
        device++;
    }
    return must(ibv_open_device(*device), "open");
}

int main(int argc, char **argv)
{
    struct ibv_context *context = open_adapter();
    struct ibv_pd *pd = must(ibv_alloc_pd(context), "pd");
    struct ibv_cq *cq = must(ibv_create_cq(context, 1, NULL, NULL, 0), "cq");
    struct ibv_qp_init_attr qp = {
        .send_cq = cq, .recv_cq = cq, .qp_type = IBV_QPT_RC,
        .cap = { 1, 1, 1, 1 },
    };

    if (argc != 3) {
        errx(2, "usage: hold qps|keys COUNT");
    }
    for (int i = atoi(argv[2]); i > 0; i--) {
        if (!strcmp(argv[1], "qps")) {
            struct ibv_qp_init_attr copy = qp;

            must(ibv_create_qp(pd, &copy), "qp");
        } else {
            must(ibv_alloc_mw(pd, IBV_MW_TYPE_1), "key");
        }
    }
    if (daemon(0, 0)) {
        err(1, "daemon");
    }
    pause();
}
