/*
 * mlx5emu: whole machines, saved and loaded
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef CORE_STREAMS_H
#define CORE_STREAMS_H

#include "libqtest.h"

/* Returns its path. */
char *temporary_file(const char *bytes, size_t len);

GString *save_machine(QTestState *qts);

/* QEMU has started with QMLX5_INCOMING, and outlives a failure. */
bool load_machine(QTestState *qts, const GString *stream);

#endif
