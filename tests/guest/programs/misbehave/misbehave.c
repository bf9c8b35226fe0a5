/*
 * A kernel module that warns or oopses as it loads
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <linux/module.h>

static bool warn, oops;
module_param(warn, bool, 0);
module_param(oops, bool, 0);

static int misbehave(void)
{
    WARN_ON(warn);
    return oops ? READ_ONCE(*(int *)NULL) : 0;
}

module_init(misbehave);
MODULE_DESCRIPTION("Warns or oopses");
MODULE_LICENSE("GPL");
