/*
 * mlx5emu: the engine that runs an adapter's queued work
 *
 * All work is done by tasks, one short step at a time, and steps never nest:
 * whatever happens meanwhile only schedules a task. So a step may hold object
 * pointers, and no guest can keep QEMU busy for longer than one budget.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_CORE_ENGINE_H
#define HW_RDMA_MLX5EMU_CORE_ENGINE_H

#include "qemu/queue.h"
#include "qemu/timer.h"
#include "system/runstate.h"
#include "hw/rdma/mlx5emu/core/vcpu.h"

/* A step is worth about this much copying. */
#define HCA_STEP_BYTES 4096

/* Work that is less than a step counts in these parts of one. */
#define HCA_STEP_TICKS 4096

typedef struct HcaEngine HcaEngine;
typedef struct HcaLane HcaLane;
typedef struct HcaTask HcaTask;
typedef QTAILQ_HEAD(, HcaTask) HcaTaskList;

/* The register access that has announced some work. All 0 if there is none. */
typedef struct HcaCause {
    uint64_t access;            /* its number, or 0 for some earlier one */
    const HcaSite *site;        /* kept for when it is over, or NULL */
} HcaCause;

/* Do a bounded piece of work. Return true if there may be more. */
typedef bool HcaStepFn(HcaTask *task);

struct HcaTask {
    HcaEngine *engine;
    HcaLane *lane;
    HcaStepFn *step;
    bool urgent;                /* runs between any two ordinary turns */

    HcaTaskList *list;          /* the run queue or wait list it is on */
    QTAILQ_ENTRY(HcaTask) link;
    int64_t alarm_time;
    GSequenceIter *alarm;
    int64_t held_until;         /* 0 if it is not held */
};

/* Lanes take turns, so that an owner gains nothing from having many tasks. */
struct HcaLane {
    HcaEngine *engine;
    HcaTaskList tasks;
    QTAILQ_ENTRY(HcaLane) link;
};

struct HcaEngine {
    QTAILQ_HEAD(, HcaLane) ordinary;
    HcaLane own_lane;
    HcaTaskList urgent;
    HcaTaskList deferred;
    GSequence *alarms;          /* tasks, by alarm_time */
    bool running;
    bool kicked;                /* the bottom half is scheduled */
    int64_t budget;             /* steps left in this run */
    uint64_t odd_ticks;         /* spent, but less than a step */

    uint64_t accesses;          /* how many have begun */
    uint64_t access;            /* the number of the present one, or 0 */
    HcaCause cause;             /* of what is being done now */

    QEMUBH *bh;
    QEMUTimer *timer;
    VMChangeStateEntry *vm_state;
};

static inline int64_t hca_now(void)
{
    return qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL);
}

void hca_engine_init(HcaEngine *engine);
void hca_engine_cleanup(HcaEngine *engine);

/*
 * Bracket a register write. Work that it schedules starts in the writer's
 * thread, which saves a hand-over to the main loop. QEMU guards only each
 * function against re-entry, so a write that a step has caused is refused here.
 */
G_GNUC_WARN_UNUSED_RESULT
bool hca_engine_enter(HcaEngine *engine);
void hca_engine_leave(HcaEngine *engine);

/*
 * A step may run in any access, or in none. So its reports name no access,
 * unless it says whose work it does. That holds until the step ends.
 */
static inline void hca_engine_work_for(HcaEngine *engine, HcaCause cause)
{
    engine->cause = cause;
}

static inline void hca_engine_work_done(HcaEngine *engine)
{
    engine->cause = (HcaCause) { 0 };
}

/* Is the access behind the present work still under way? */
static inline bool hca_engine_is_in_cause(const HcaEngine *engine)
{
    return engine->access && engine->cause.access == engine->access;
}

/* The current step has done the work of @steps more. */
static inline void hca_engine_spend(HcaEngine *engine, uint32_t steps)
{
    engine->budget -= steps;
}

/* The same for @count things of which @per_step make a step */
static inline void hca_engine_spend_on(HcaEngine *engine, uint64_t count,
                                       uint32_t per_step)
{
    engine->odd_ticks += count * HCA_STEP_TICKS / per_step;
    engine->budget -= engine->odd_ticks / HCA_STEP_TICKS;
    engine->odd_ticks %= HCA_STEP_TICKS;
}

/* A step that serves many receivers gives up on the rest when this holds. */
static inline bool hca_engine_is_overdrawn(const HcaEngine *engine)
{
    enum { OVERDRAFT = 4096 };

    return engine->budget < -OVERDRAFT;
}

void hca_lane_init(HcaLane *lane, HcaEngine *engine);
void hca_lane_cleanup(HcaLane *lane);

void hca_task_init(HcaTask *task, HcaLane *lane, HcaStepFn *step);
void hca_task_schedule(HcaTask *task);

/* Give @task one step at the end of the run, when no object is in use. */
void hca_task_defer(HcaTask *task);

/* Schedule @task at @time or sooner; its step must check the time itself. */
void hca_task_schedule_by(HcaTask *task, int64_t time);

/* Run no step of @task for @duration, whatever schedules it meanwhile. */
void hca_task_hold(HcaTask *task, int64_t duration);

/* Put @task aside until hca_task_wake_*(@waiters), or any other wake-up. */
void hca_task_wait(HcaTask *task, HcaTaskList *waiters);
void hca_task_wake_one(HcaTaskList *waiters);
void hca_task_wake_all(HcaTaskList *waiters);

void hca_task_cancel(HcaTask *task);

#endif
