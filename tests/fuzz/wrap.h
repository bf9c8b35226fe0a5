/*
 * mlx5emu: fuzzer: stand-ins for functions of the qtest driver and of QEMU
 *
 * The build passes --wrap to the linker for each name here.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef FUZZ_WRAP_H
#define FUZZ_WRAP_H

#include "qemu/rcu.h"
#include "libmlx5/mlx5.h"

/* machine.c */
typeof(qtest_get_arch) __wrap_qtest_get_arch;
typeof(qtest_initf) __wrap_qtest_initf;
typeof(qtest_qmp) __wrap_qtest_qmp;
typeof(qtest_memwrite) __wrap_qtest_memwrite;
typeof(qtest_bufwrite) __wrap_qtest_bufwrite;
typeof(call_rcu1) __wrap_call_rcu1;

/* record.c */
typeof(qmlx5_run) __wrap_qmlx5_run, __real_qmlx5_run;
typeof(qmlx5_create) __wrap_qmlx5_create, __real_qmlx5_create;

#endif
