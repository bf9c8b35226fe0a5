/*
 * mlx5emu: the engine that runs an adapter's queued work
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/defer-call.h"
#include "qemu/main-loop.h"
#include "hw/rdma/mlx5emu/core/compat.h"
#include "hw/rdma/mlx5emu/core/engine.h"

/* In steps. A step handles about one WQE, packet or command. */
#define DOORBELL_BUDGET     128
#define BOTTOM_HALF_BUDGET  512
#define ORDINARY_TURN       16
#define URGENT_TURN         64

static void task_unlink(HcaTask *task)
{
    if (task->list) {
        QTAILQ_REMOVE(task->list, task, link);
        task->list = NULL;
    }
}

static void task_move(HcaTask *task, HcaTaskList *list)
{
    if (task->list != list) {
        task_unlink(task);
        QTAILQ_INSERT_TAIL(list, task, link);
        task->list = list;
    }
}

static void task_clear_alarm(HcaTask *task)
{
    g_clear_pointer(&task->alarm, g_sequence_remove);
}

static bool task_is_held(HcaTask *task)
{
    if (unlikely(task->held_until) && hca_now() < task->held_until) {
        hca_task_schedule_by(task, task->held_until);
        return true;
    }
    task->held_until = 0;
    return false;
}

static bool run_step(HcaEngine *engine, HcaTask *task)
{
    bool more = task->step(task);

    hca_engine_work_done(engine);
    return more;
}

/* Give the first task of @list a turn of up to @limit steps. */
static void run_turn(HcaEngine *engine, HcaTaskList *list, int limit)
{
    HcaTask *task = QTAILQ_FIRST(list);
    int64_t end = engine->budget - limit;

    if (!task) {
        return;
    }
    task_unlink(task);
    while (engine->budget > end) {
        hca_engine_spend(engine, 1);
        if (task_is_held(task) || !run_step(engine, task)) {
            return;
        }
    }
    hca_task_schedule(task);
}

static void lane_enqueue(HcaLane *lane)
{
    if (!QTAILQ_IN_USE(lane, link) && !QTAILQ_EMPTY(&lane->tasks)) {
        QTAILQ_INSERT_TAIL(&lane->engine->ordinary, lane, link);
    }
}

static void run_next_lane(HcaEngine *engine)
{
    HcaLane *lane = QTAILQ_FIRST(&engine->ordinary);

    if (lane) {
        run_turn(engine, &lane->tasks, ORDINARY_TURN);
        QTAILQ_REMOVE(&engine->ordinary, lane, link);
        lane_enqueue(lane);
    }
}

static bool engine_has_work(HcaEngine *engine)
{
    return !QTAILQ_EMPTY(&engine->ordinary) || !QTAILQ_EMPTY(&engine->urgent);
}

static void engine_kick(HcaEngine *engine)
{
    /* Scheduling it again would cost a system call for each frame. */
    if (!engine->running && !engine->kicked) {
        engine->kicked = true;
        qemu_bh_schedule(engine->bh);
    }
}

static void engine_run(HcaEngine *engine, int budget)
{
    HcaTask *task;

    /* Bottom halves run in a stopped VM too, whose memory must not change. */
    if (!runstate_is_running()) {
        engine->running = false;
        return;
    }
    engine->budget = budget;

    /* A netdev may then pass on the frames of a run together. */
    defer_call_begin();
    while (engine->budget > 0 && engine_has_work(engine)) {
        run_next_lane(engine);

        /* An overdraft is not to cost another task, or function, its frames. */
        engine->budget = MAX(engine->budget, 0);
        run_turn(engine, &engine->urgent, URGENT_TURN);
    }
    defer_call_end();
    while ((task = QTAILQ_FIRST(&engine->deferred))) {
        task_unlink(task);
        run_step(engine, task);
    }
    engine->running = false;
    if (engine_has_work(engine)) {
        engine_kick(engine);
    }
}

bool hca_engine_enter(HcaEngine *engine)
{
    if (engine->running) {
        return false;
    }
    engine->running = true;
    engine->access = ++engine->accesses;
    hca_engine_work_for(engine, (HcaCause) { engine->access });
    return true;
}

void hca_engine_leave(HcaEngine *engine)
{
    hca_engine_work_done(engine);

    /* Most stores are part of a WQE, and start nothing. */
    if (engine_has_work(engine) || !QTAILQ_EMPTY(&engine->deferred)) {
        engine_run(engine, DOORBELL_BUDGET);
    }
    engine->access = 0;
    engine->running = false;
}

static void engine_bottom_half(void *opaque)
{
    HcaEngine *engine = opaque;

    engine->kicked = false;
    if (!engine->running) {
        engine->running = true;
        engine_run(engine, BOTTOM_HALF_BUDGET);
    }
}

static void engine_timer_expired(void *opaque)
{
    HcaEngine *engine = opaque;
    int64_t now = hca_now();

    while (!g_sequence_is_empty(engine->alarms)) {
        HcaTask *task =
            g_sequence_get(g_sequence_get_begin_iter(engine->alarms));

        if (task->alarm_time > now) {
            timer_mod(engine->timer, task->alarm_time);
            break;
        }
        task_clear_alarm(task);
        hca_task_schedule(task);
    }
}

static void engine_vm_state_changed(void *opaque, bool running, RunState state)
{
    if (running) {
        engine_kick(opaque);
    }
}

void hca_engine_init(HcaEngine *engine)
{
    QTAILQ_INIT(&engine->ordinary);
    hca_lane_init(&engine->own_lane, engine);
    QTAILQ_INIT(&engine->urgent);
    QTAILQ_INIT(&engine->deferred);
    engine->alarms = g_sequence_new(NULL);
    engine->bh = qemu_bh_new(engine_bottom_half, engine);
    engine->timer = timer_new_ns(QEMU_CLOCK_VIRTUAL, engine_timer_expired,
                                 engine);
    engine->vm_state =
        qemu_add_vm_change_state_handler(engine_vm_state_changed, engine);
}

void hca_engine_cleanup(HcaEngine *engine)
{
    qemu_del_vm_change_state_handler(engine->vm_state);
    timer_free(engine->timer);
    qemu_bh_delete(engine->bh);
    g_sequence_free(engine->alarms);
}

void hca_lane_init(HcaLane *lane, HcaEngine *engine)
{
    lane->engine = engine;
    QTAILQ_INIT(&lane->tasks);
}

void hca_lane_cleanup(HcaLane *lane)
{
    assert(QTAILQ_EMPTY(&lane->tasks));
    if (QTAILQ_IN_USE(lane, link)) {
        QTAILQ_REMOVE(&lane->engine->ordinary, lane, link);
    }
}

void hca_task_init(HcaTask *task, HcaLane *lane, HcaStepFn *step)
{
    *task = (HcaTask) { .engine = lane->engine, .lane = lane, .step = step };
}

void hca_task_schedule(HcaTask *task)
{
    HcaEngine *engine = task->engine;

    task_move(task, task->urgent ? &engine->urgent : &task->lane->tasks);
    lane_enqueue(task->lane);
    engine_kick(engine);
}

void hca_task_defer(HcaTask *task)
{
    task_move(task, &task->engine->deferred);
    engine_kick(task->engine);
}

static int compare_alarms(const void *a, const void *b, void *opaque)
{
    const HcaTask *x = a, *y = b;

    return (x->alarm_time > y->alarm_time) - (x->alarm_time < y->alarm_time);
}

void hca_task_schedule_by(HcaTask *task, int64_t time)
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

void hca_task_hold(HcaTask *task, int64_t duration)
{
    /* Extending a hold could keep a busy task from ever running. */
    if (duration && !task->held_until) {
        task->held_until = hca_now() + duration;
    }
}

void hca_task_wait(HcaTask *task, HcaTaskList *waiters)
{
    task_move(task, waiters);
}

void hca_task_wake_one(HcaTaskList *waiters)
{
    if (!QTAILQ_EMPTY(waiters)) {
        hca_task_schedule(QTAILQ_FIRST(waiters));
    }
}

void hca_task_wake_all(HcaTaskList *waiters)
{
    while (!QTAILQ_EMPTY(waiters)) {
        hca_task_wake_one(waiters);
    }
}

void hca_task_cancel(HcaTask *task)
{
    task_unlink(task);
    task_clear_alarm(task);
}
