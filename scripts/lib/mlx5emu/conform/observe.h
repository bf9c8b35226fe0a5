/*
 * What a case sees, as lines of "case.fact: value"
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef CONFORM_OBSERVE_H
#define CONFORM_OBSERVE_H

#include "rig.h"

typedef struct Case {
    const char *name;
    void (*run)(const struct Case *self);
    const void *data;
} Case;

#define CASE(function)  { #function, function }

/* Each ends with a case that has no name. */
extern const Case fault_cases[], sequence_cases[], listing_cases[];

extern const char *current_case;

__attribute__((format(printf, 2, 3)))
void note(const char *fact, const char *format, ...);

/* End the case, unless it can run here. */
void require(bool met, const char *what);

/* The status and vendor_err of the next completion. Return whether one came. */
bool note_completion(const char *fact, End *end, long ms);
void note_state(const char *fact, End *end);
void note_event(const char *fact, long ms);

/* A file below the port's folder in sysfs, up to its first line's end */
__attribute__((format(printf, 1, 2)))
const char *port_file(const char *format, ...);

/* The notes below say what has changed since this. */
void start_watching(void);
void note_counters(void);
/* What follows @marker in the kernel's log */
void note_log(const char *fact, const char *marker);
void note_qp_log(const char *fact, End *end);

#endif
