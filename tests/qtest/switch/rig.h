/*
 * mlx5emu: a QEMU with switches, and the test at the ends of its cables
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef SWITCH_RIG_H
#define SWITCH_RIG_H

#include "libmlx5/mlx5.h"

#define RIG_PORTS   4

/*
 * The switch "sw" has 6 ports. Cables "c1" to "c4" lead from the first to
 * ends[1] to ends[4], which serve the library's calls for the wire.
 */
typedef struct Rig {
    QTestState *qts;
    QMlx5 *ends[RIG_PORTS + 1];
    char *arguments;
} Rig;

/* @more is for QEMU's command line. Each end has yet to read a signal. */
Rig *rig_start(const char *link, const char *more);
void rig_stop(Rig *rig);

/* Carry on in a new QEMU, with new sockets. */
void rig_migrate(Rig *rig);

/* Wait until QEMU has read and handled all that was sent. No time passes. */
void rig_sync(Rig *rig);
void rig_send(Rig *rig, unsigned end, const QMlx5Frame *frame);
void rig_step(Rig *rig, int64_t ns);

/* The ends that have a bit in @which get just @frame, and the others none. */
void rig_expect(Rig *rig, unsigned which, const QMlx5Frame *frame);

/* @value is JSON. */
void rig_set(Rig *rig, const char *cable, const char *name, const char *value);
uint64_t rig_counter(Rig *rig, unsigned port, const char *name);
bool rig_is_up(Rig *rig, unsigned port);

#endif
