/*
 * mlx5emu: qtest driver. docs/guides/qtest-author.md shows how to use it.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef LIBMLX5_MLX5_H
#define LIBMLX5_MLX5_H

#include "qemu/timer.h"
#include "qemu/units.h"
#include "direct.h"
#include "eth.h"
#include "ib.h"
#include "machine.h"
#include "offloads.h"
#include "qp.h"
#include "rules.h"
#include "sriov.h"
#include "steering.h"

/* Have main() call @function, which registers the cases of one file. */
#define qmlx5_test_init(function) \
    static void __attribute__((constructor)) function ## _early(void) \
    { \
        qmlx5_call_from_main(function); \
    }

void qmlx5_call_from_main(void (*function)(void));

#endif
