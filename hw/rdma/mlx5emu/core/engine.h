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

/* A step is worth about this much copying. */
#define MLX5_STEP_BYTES 4096

/* Work that is less than a step counts in these parts of one. */
#define MLX5_STEP_TICKS 4096

typedef struct Mlx5Engine Mlx5Engine;
typedef struct Mlx5Task Mlx5Task;
typedef QTAILQ_HEAD(, Mlx5Task) Mlx5TaskList;

/* Do a bounded piece of work. Return true if there may be more. */
typedef bool Mlx5StepFn(Mlx5Task *task);

struct Mlx5Task {
    Mlx5Engine *engine;
    Mlx5StepFn *step;
    bool urgent;                /* runs between any two ordinary turns */

    Mlx5TaskList *list;         /* the run queue or wait list it is on */
    QTAILQ_ENTRY(Mlx5Task) link;
    int64_t alarm_time;
    GSequenceIter *alarm;
    int64_t held_until;         /* 0 if it is not held */
};

struct Mlx5Engine {
    Mlx5TaskList ordinary;
    Mlx5TaskList urgent;
    GSequence *alarms;          /* tasks, by alarm_time */
    bool running;
    bool kicked;                /* the bottom half is scheduled */
    int64_t budget;             /* steps left in this run */
    uint64_t odd_ticks;         /* spent, but less than a step */

    /* Called after each run, when no object is in use any more */
    void (*after_run)(Mlx5Engine *engine);

    QEMUBH *bh;
    QEMUTimer *timer;
    VMChangeStateEntry *vm_state;
};

static inline int64_t mlx5_now(void)
{
    return qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL);
}

void mlx5_engine_init(Mlx5Engine *engine, DeviceState *dev,
                      void (*after_run)(Mlx5Engine *engine));
void mlx5_engine_cleanup(Mlx5Engine *engine);

/*
 * Bracket a register write. Work that it schedules starts in the writer's
 * thread, which saves a hand-over to the main loop.
 */
void mlx5_engine_enter(Mlx5Engine *engine);
void mlx5_engine_leave(Mlx5Engine *engine);

/* The current step has done the work of @steps more. */
static inline void mlx5_engine_spend(Mlx5Engine *engine, uint32_t steps)
{
    engine->budget -= steps;
}

/* The same for @count things of which @per_step make a step */
static inline void mlx5_engine_spend_on(Mlx5Engine *engine, uint64_t count,
                                        uint32_t per_step)
{
    engine->odd_ticks += count * MLX5_STEP_TICKS / per_step;
    engine->budget -= engine->odd_ticks / MLX5_STEP_TICKS;
    engine->odd_ticks %= MLX5_STEP_TICKS;
}

/* A step that serves many receivers gives up on the rest when this holds. */
static inline bool mlx5_engine_is_overdrawn(const Mlx5Engine *engine)
{
    enum { OVERDRAFT = 4096 };

    return engine->budget < -OVERDRAFT;
}

/* Ask for a run soon, if only for the sake of after_run(). */
void mlx5_engine_kick(Mlx5Engine *engine);

void mlx5_task_init(Mlx5Task *task, Mlx5Engine *engine, Mlx5StepFn *step);
void mlx5_task_schedule(Mlx5Task *task);

/* Schedule @task at @time or sooner; its step must check the time itself. */
void mlx5_task_schedule_by(Mlx5Task *task, int64_t time);

/* Run no step of @task for @duration, whatever schedules it meanwhile. */
void mlx5_task_hold(Mlx5Task *task, int64_t duration);

/* Put @task aside until mlx5_task_wake_*(@waiters), or any other wake-up. */
void mlx5_task_wait(Mlx5Task *task, Mlx5TaskList *waiters);
void mlx5_task_wake_one(Mlx5TaskList *waiters);
void mlx5_task_wake_all(Mlx5TaskList *waiters);

void mlx5_task_cancel(Mlx5Task *task);

#endif
