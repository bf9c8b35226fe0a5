/*
 * mlx5emu: the engine that runs an adapter's queued work
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/main-loop.h"
#include "hw/rdma/mlx5emu/core/compat.h"
#include "hw/rdma/mlx5emu/core/engine.h"

/* In steps. A step handles about one WQE, packet or command. */
#define DOORBELL_BUDGET     128
#define BOTTOM_HALF_BUDGET  512
#define ORDINARY_TURN       16
#define URGENT_TURN         64

static void task_unlink(Mlx5Task *task)
{
    if (task->list) {
        QTAILQ_REMOVE(task->list, task, link);
        task->list = NULL;
    }
}

static void task_move(Mlx5Task *task, Mlx5TaskList *list)
{
    if (task->list != list) {
        task_unlink(task);
        QTAILQ_INSERT_TAIL(list, task, link);
        task->list = list;
    }
}

static void task_clear_alarm(Mlx5Task *task)
{
    g_clear_pointer(&task->alarm, g_sequence_remove);
}

static bool task_is_held(Mlx5Task *task)
{
    if (unlikely(task->held_until) && mlx5_now() < task->held_until) {
        mlx5_task_schedule_by(task, task->held_until);
        return true;
    }
    task->held_until = 0;
    return false;
}

/* Give the first task of @list a turn of up to @limit steps. */
static void run_turn(Mlx5Engine *engine, Mlx5TaskList *list, int limit)
{
    Mlx5Task *task = QTAILQ_FIRST(list);
    int64_t end = engine->budget - limit;

    if (!task) {
        return;
    }
    task_unlink(task);
    while (engine->budget > end) {
        mlx5_engine_spend(engine, 1);
        if (task_is_held(task) || !task->step(task)) {
            return;
        }
    }
    mlx5_task_schedule(task);
}

static bool engine_has_work(Mlx5Engine *engine)
{
    return !QTAILQ_EMPTY(&engine->ordinary) || !QTAILQ_EMPTY(&engine->urgent);
}

static void engine_run(Mlx5Engine *engine, int budget)
{
    /* Bottom halves run in a stopped VM too, whose memory must not change. */
    if (!runstate_is_running()) {
        engine->running = false;
        return;
    }
    engine->budget = budget;
    while (engine->budget > 0 && engine_has_work(engine)) {
        run_turn(engine, &engine->ordinary, ORDINARY_TURN);
        run_turn(engine, &engine->urgent, URGENT_TURN);
    }
    engine->running = false;
    if (engine_has_work(engine)) {
        mlx5_engine_kick(engine);
    }
    engine->after_run(engine);
}

void mlx5_engine_enter(Mlx5Engine *engine)
{
    /* The device's re-entrancy guard covers both ways in. */
    assert(!engine->running);
    engine->running = true;
}

void mlx5_engine_leave(Mlx5Engine *engine)
{
    engine_run(engine, DOORBELL_BUDGET);
}

void mlx5_engine_kick(Mlx5Engine *engine)
{
    /* Scheduling it again would cost a system call for each frame. */
    if (!engine->running && !engine->kicked) {
        engine->kicked = true;
        qemu_bh_schedule(engine->bh);
    }
}

static void engine_bottom_half(void *opaque)
{
    Mlx5Engine *engine = opaque;

    engine->kicked = false;
    mlx5_engine_enter(engine);
    engine_run(engine, BOTTOM_HALF_BUDGET);
}

static void engine_timer_expired(void *opaque)
{
    Mlx5Engine *engine = opaque;
    int64_t now = mlx5_now();

    while (!g_sequence_is_empty(engine->alarms)) {
        Mlx5Task *task =
            g_sequence_get(g_sequence_get_begin_iter(engine->alarms));

        if (task->alarm_time > now) {
            timer_mod(engine->timer, task->alarm_time);
            break;
        }
        task_clear_alarm(task);
        mlx5_task_schedule(task);
    }
}

static void engine_vm_state_changed(void *opaque, bool running, RunState state)
{
    if (running) {
        mlx5_engine_kick(opaque);
    }
}

void mlx5_engine_init(Mlx5Engine *engine, DeviceState *dev,
                      void (*after_run)(Mlx5Engine *engine))
{
    QTAILQ_INIT(&engine->ordinary);
    QTAILQ_INIT(&engine->urgent);
    engine->alarms = g_sequence_new(NULL);
    engine->after_run = after_run;
    engine->bh = qemu_bh_new_guarded(engine_bottom_half, engine,
                                     &dev->mem_reentrancy_guard);
    engine->timer = timer_new_ns(QEMU_CLOCK_VIRTUAL, engine_timer_expired,
                                 engine);
    engine->vm_state =
        qemu_add_vm_change_state_handler(engine_vm_state_changed, engine);
}

void mlx5_engine_cleanup(Mlx5Engine *engine)
{
    qemu_del_vm_change_state_handler(engine->vm_state);
    timer_free(engine->timer);
    qemu_bh_delete(engine->bh);
    g_sequence_free(engine->alarms);
}

void mlx5_task_init(Mlx5Task *task, Mlx5Engine *engine, Mlx5StepFn *step)
{
    *task = (Mlx5Task) { .engine = engine, .step = step };
}

void mlx5_task_schedule(Mlx5Task *task)
{
    Mlx5Engine *engine = task->engine;

    task_move(task, task->urgent ? &engine->urgent : &engine->ordinary);
    mlx5_engine_kick(engine);
}

static int compare_alarms(const void *a, const void *b, void *opaque)
{
    const Mlx5Task *x = a, *y = b;

    return (x->alarm_time > y->alarm_time) - (x->alarm_time < y->alarm_time);
}

void mlx5_task_schedule_by(Mlx5Task *task, int64_t time)
{
    /* Deadlines mostly move forward; waking early is cheaper than sorting. */
    if (task->alarm && task->alarm_time <= time) {
        return;
    }
    task_clear_alarm(task);
    task->alarm_time = time;
    task->alarm = g_sequence_insert_sorted(task->engine->alarms, task,
                                           compare_alarms, NULL);
    timer_mod_anticipate(task->engine->timer, time);
}

void mlx5_task_hold(Mlx5Task *task, int64_t duration)
{
    /* Extending a hold could keep a busy task from ever running. */
    if (duration && !task->held_until) {
        task->held_until = mlx5_now() + duration;
    }
}

void mlx5_task_wait(Mlx5Task *task, Mlx5TaskList *waiters)
{
    task_move(task, waiters);
}

void mlx5_task_wake_one(Mlx5TaskList *waiters)
{
    if (!QTAILQ_EMPTY(waiters)) {
        mlx5_task_schedule(QTAILQ_FIRST(waiters));
    }
}

void mlx5_task_wake_all(Mlx5TaskList *waiters)
{
    while (!QTAILQ_EMPTY(waiters)) {
        mlx5_task_wake_one(waiters);
    }
}

void mlx5_task_cancel(Mlx5Task *task)
{
    task_unlink(task);
    task_clear_alarm(task);
}
