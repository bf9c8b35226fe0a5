/*
 * mlx5emu: a module that resizes a kernel CQ, which nothing in Linux does
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <linux/module.h>
#include <rdma/ib_verbs.h>

static int resize(struct ib_device *device)
{
    struct ib_cq_init_attr attr = { .cqe = 15 };
    struct ib_cq *cq = ib_create_cq(device, NULL, NULL, NULL, &attr);
    int err;

    if (IS_ERR(cq)) {
        return PTR_ERR(cq);
    }
    err = ib_resize_cq(cq, 63);
    if (!err && cq->cqe != 63) {
        err = -ERANGE;
    }
    ib_destroy_cq(cq);
    return err;
}

static int result = -ENODEV;

static int add_device(struct ib_device *device)
{
    result = resize(device);
    return 0;
}

static struct ib_client client = { .name = "resize_cq", .add = add_device };

static int __init resize_cq_init(void)
{
    int err = ib_register_client(&client);

    if (err) {
        return err;
    }
    ib_unregister_client(&client);
    return result;
}

static void __exit resize_cq_exit(void)
{
}

module_init(resize_cq_init);
module_exit(resize_cq_exit);
MODULE_DESCRIPTION("Resize a kernel CQ");
MODULE_LICENSE("GPL");
