/*
 * mlx5emu: the trees of scheduling elements, which limit what is sent
 *
 * The leaves of the e-switch's tree are vports, and those of a function's own
 * trees are groups of queues. The other nodes are arbiters (TSARs).
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/cmd/command.h"
#include "hw/rdma/mlx5emu/mlx5/eswitch/eswitch.h"

/* A vport may make up for a timer that was this late. */
#define CREDIT  (5 * SCALE_MS)

/*
 * An arbiter below a limit shares it out in rounds. A child that has had its
 * share begins the next round, once the others have let a pause go unused.
 */
#define ROUND_US    2000
#define PAUSE       (100 * SCALE_US)

#define SELECT_RATE  MODIFY_SCHEDULING_ELEMENT_IN_MODIFY_BITMASK_MAX_AVERAGE_BW
#define SELECT_SHARE MODIFY_SCHEDULING_ELEMENT_IN_MODIFY_BITMASK_BW_SHARE

struct Mlx5Scheduler {
    Mlx5Object obj;
    uint8_t context[SCHEDULING_BYTES];
    int64_t next_time;
    bool is_for_queues;

    /* Weighted bytes. A migration starts a new round. */
    uint64_t used;
    uint64_t round_start;
    uint64_t round_end;
    int64_t last_sent;

    Mlx5Scheduler *parent;
    Mlx5Vport *vport;
};

static uint32_t megabits(const Mlx5Scheduler *element)
{
    return mlx5_get(element->context, SCHEDULING_MAX_AVERAGE_BW);
}

/* The lowest from here to the root; 0 if there is none */
static uint32_t limit(const Mlx5Scheduler *element)
{
    return element ? MIN_NON_ZERO(megabits(element), limit(element->parent))
                   : 0;
}

bool mlx5_scheduler_limits(const Mlx5Scheduler *element)
{
    return limit(element);
}

static bool competes(const Mlx5Scheduler *element)
{
    return element->is_for_queues && limit(element->parent);
}

static uint64_t weigh(const Mlx5Scheduler *element, uint64_t bytes)
{
    return bytes * MLX5_MAX_BW_SHARE /
           (mlx5_get(element->context, SCHEDULING_BW_SHARE) ?:
            MLX5_MAX_BW_SHARE);
}

int64_t mlx5_scheduler_next_time(const Mlx5Scheduler *element)
{
    const Mlx5Scheduler *parent = element->parent;
    int64_t time = parent ? mlx5_scheduler_next_time(parent) : 0;

    if (competes(element) && element->used >= parent->round_end) {
        time = MAX(time, parent->last_sent) + PAUSE;
    }
    return MAX(time, element->next_time);
}

static void use_share(Mlx5Scheduler *element, size_t bytes)
{
    Mlx5Scheduler *parent = element->parent;
    uint64_t round = (uint64_t)limit(parent) * ROUND_US / BITS_PER_BYTE;

    /* One that was idle has saved nothing up. */
    element->used = MAX(element->used, parent->round_start);
    if (element->used >= parent->round_end) {
        parent->round_start = parent->round_end;
        parent->round_end = element->used + weigh(element, round);
    }
    element->used += weigh(element, bytes);
    parent->last_sent = hca_now();
}

void mlx5_scheduler_charge(Mlx5Scheduler *element, size_t bytes)
{
    for (; element; element = element->parent) {
        if (competes(element)) {
            use_share(element, bytes);
        }
        if (megabits(element)) {
            element->next_time = MAX(element->next_time, hca_now() - CREDIT) +
                                 bytes * BITS_PER_BYTE * SCALE_US /
                                 megabits(element);
        }
    }
}

static bool is_queue_group(const Mlx5Scheduler *element)
{
    return mlx5_get(element->context, SCHEDULING_ELEMENT_TYPE) ==
           SCHEDULING_CONTEXT_ELEMENT_TYPE_QUEUE_GROUP;
}

Mlx5Scheduler *mlx5_queue_group_find(Mlx5Function *fn, uint32_t number)
{
    Mlx5Scheduler *element = mlx5_object_find(fn, MLX5_OBJ_SCHEDULER, number);

    return element && is_queue_group(element) ? element : NULL;
}

Mlx5Rule mlx5_queue_group_require(Mlx5Object *queue, uint32_t number)
{
    Mlx5Rule broken = mlx5_object_require_optional(queue, MLX5_OBJ_SCHEDULER,
                                                   number);

    if (!broken && number && !mlx5_queue_group_find(queue->fn, number)) {
        return mlx5_report_on(queue, RULE_FIELD_VALUE, "scheduling-element "
                              "0x%x is no queue group", number);
    }
    return broken;
}

bool mlx5_queue_group_holds(Mlx5Function *fn, uint32_t number, HcaTask *task)
{
    Mlx5Scheduler *group = mlx5_queue_group_find(fn, number);
    int64_t time = group ? mlx5_scheduler_next_time(group) : 0;
    bool holds = hca_now() < time;

    if (holds) {
        hca_task_schedule_by(task, time);
    }
    return holds;
}

static uint32_t parent_id(const Mlx5Scheduler *element)
{
    return mlx5_get(element->context, SCHEDULING_PARENT_ELEMENT_ID);
}

static bool is_arbiter(const Mlx5Scheduler *element)
{
    return mlx5_get(element->context, SCHEDULING_ELEMENT_TYPE) ==
           SCHEDULING_CONTEXT_ELEMENT_TYPE_TSAR;
}

/* By numbers, as a stream's elements are attached in any order */
static Mlx5Rule check_ancestors(Mlx5Scheduler *element)
{
    Mlx5Object *obj = &element->obj;
    unsigned most = element->is_for_queues ? MLX5_MAX_NIC_TSAR_DEPTH :
        BIT(mlx5_cap(obj->fn, MLX5_QOS_CAP(LOG_ESW_MAX_SCHED_DEPTH)));
    Mlx5Scheduler *at = element;

    for (unsigned depth = is_arbiter(at); parent_id(at); depth++) {
        at = mlx5_object_find(obj->fn, MLX5_OBJ_SCHEDULER, parent_id(at));
        if (!at || !is_arbiter(at) ||
            at->is_for_queues != element->is_for_queues) {
            return mlx5_report_on(obj, RULE_OBJECT_UNKNOWN, "its parent_element"
                                  "_id names no TSAR of its hierarchy");
        }
        if (depth == most) {
            return mlx5_report_on(obj, RULE_CAP_EXCEEDED,
                                  "TSARs may be only %u deep", most);
        }
    }
    return MLX5_OK;
}

static Mlx5Rule attach_vport(Mlx5Scheduler *element)
{
    Mlx5Object *obj = &element->obj;
    unsigned number = mlx5_get(mlx5_ptr(element->context,
                                        SCHEDULING_ELEMENT_ATTRIBUTES),
                               VPORT_ELEMENT_VPORT_NUMBER);
    Mlx5Vport *vport = mlx5_eswitch_vport(obj->fn->vports->eswitch, number);

    if (!vport) {
        return mlx5_report_on(obj, RULE_COMMAND_FUNCTION,
                              "there is no vport %u", number);
    }
    if (vport->scheduler) {
        return mlx5_report_on(obj, RULE_OBJECT_EXISTS,
                              "vport %u has an element already", number);
    }
    vport->scheduler = element;
    element->vport = vport;
    return MLX5_OK;
}

static Mlx5Rule count_queue_groups(Mlx5Scheduler *element)
{
    Mlx5Scheduler *other;
    unsigned count = 1;

    MLX5_FOREACH_OBJECT(other, element->obj.fn, MLX5_OBJ_SCHEDULER) {
        count += other != element && is_queue_group(other);
    }
    return mlx5_cap_check_log(&element->obj, "the number of queue groups",
                              count, MLX5_QOS_CAP(LOG_MAX_QOS_NIC_QUEUE_GROUP));
}

/* The capability of its hierarchy */
#define CAP_OF(element, name) ((element)->is_for_queues \
    ? MLX5_QOS_CAP(NIC_ ## name) : MLX5_QOS_CAP(ESW_ ## name))

static Mlx5Rule check_rates(Mlx5Scheduler *element, const uint8_t *context)
{
    Mlx5Object *obj = &element->obj;
    uint32_t share = mlx5_get(context, SCHEDULING_BW_SHARE);

    return mlx5_cap_need(obj, "max_average_bw",
                         mlx5_get(context, SCHEDULING_MAX_AVERAGE_BW),
                         CAP_OF(element, RATE_LIMIT)) ?:
           mlx5_cap_need(obj, "bw_share", share, element->is_for_queues
                         ? MLX5_QOS_CAP(NIC_BW_SHARE) : 0) ?:
           mlx5_cap_check(obj, "bw_share", share,
                          MLX5_QOS_CAP(MAX_TSAR_BW_SHARE));
}

static Mlx5Rule scheduler_attach(Mlx5Object *obj)
{
    Mlx5Scheduler *element = (Mlx5Scheduler *)obj;
    const uint8_t *context = element->context;
    unsigned type = mlx5_get(context, SCHEDULING_ELEMENT_TYPE);
    unsigned types = mlx5_cap(obj->fn, CAP_OF(element, ELEMENT_TYPE));
    const uint8_t *attributes = mlx5_ptr(context,
                                         SCHEDULING_ELEMENT_ATTRIBUTES);

    return mlx5_cap_forbid(obj, "this element_type",
                           type > SCHEDULING_CONTEXT_ELEMENT_TYPE_QUEUE_GROUP ||
                           !(types & BIT(type))) ?:
           mlx5_cap_need(obj, "a TSAR", is_arbiter(element),
                         CAP_OF(element, TSAR_TYPE)) ?:
           mlx5_cap_forbid(obj, "this tsar_type", is_arbiter(element) &&
                           mlx5_get(attributes, TSAR_ELEMENT_TSAR_TYPE)) ?:
           check_rates(element, context) ?: check_ancestors(element) ?:
           mlx5_object_use_optional(obj, &element->parent, MLX5_OBJ_SCHEDULER,
                                    parent_id(element)) ?:
           (is_arbiter(element) ? MLX5_OK :
            is_queue_group(element) ? count_queue_groups(element)
                                    : attach_vport(element));
}

/* Those that wait for an old rate's time may go sooner now. */
static void wake_senders(Mlx5Vport *vport)
{
    for (int way = 0; way < MLX5_WAY__MAX; way++) {
        hca_task_schedule(&vport->turnstiles[way].task);
    }
}

static void scheduler_release(Mlx5Object *obj)
{
    Mlx5Vport *vport = ((Mlx5Scheduler *)obj)->vport;

    if (vport) {
        vport->scheduler = NULL;
        wake_senders(vport);
    }
}

static bool is_about_queues(Mlx5Cmd *cmd)
{
    return mlx5_get(cmd->in, MODIFY_SCHEDULING_ELEMENT_IN_SCHEDULING_HIERARCHY)
           == SCHEDULING_HIERARCHY_NIC;
}

static Mlx5Rule check_hierarchy(Mlx5Cmd *cmd)
{
    unsigned hierarchy =
        mlx5_get(cmd->in, MODIFY_SCHEDULING_ELEMENT_IN_SCHEDULING_HIERARCHY);

    return mlx5_cmd_need(cmd, "this scheduling_hierarchy", true,
                         is_about_queues(cmd) ? MLX5_QOS_CAP(NIC_SQ_SCHEDULING)
                         : hierarchy == SCHEDULING_HIERARCHY_E_SWITCH
                         ? MLX5_QOS_CAP(ESW_SCHEDULING) : 0);
}

static Mlx5Rule find_element(Mlx5Cmd *cmd)
{
    Mlx5Rule broken = check_hierarchy(cmd) ?: mlx5_cmd_find(
        cmd, &cmd->object, MLX5_OBJ_SCHEDULER,
        mlx5_get(cmd->in, MODIFY_SCHEDULING_ELEMENT_IN_SCHEDULING_ELEMENT_ID));
    Mlx5Scheduler *element = cmd->object;

    if (!broken && element->is_for_queues != is_about_queues(cmd)) {
        return mlx5_report_on(&element->obj, RULE_OBJECT_UNKNOWN,
                              "it is in another scheduling_hierarchy");
    }
    return broken;
}

Mlx5Rule mlx5_create_scheduling_element(Mlx5Cmd *cmd)
{
    Mlx5Rule broken = check_hierarchy(cmd);
    Mlx5Scheduler *element;

    if (broken) {
        return broken;
    }
    element = mlx5_cmd_new_object(cmd);
    element->is_for_queues = is_about_queues(cmd);
    mlx5_get_bytes(cmd->in, MODIFY_SCHEDULING_ELEMENT_IN_SCHEDULING_CONTEXT,
                   element->context);
    broken = mlx5_object_add(&element->obj);
    if (!broken) {
        mlx5_set(cmd->out, CREATE_SCHEDULING_ELEMENT_OUT_SCHEDULING_ELEMENT_ID,
                 element->obj.number);
    }
    return broken;
}

static Mlx5Rule modify(Mlx5Cmd *cmd, const uint8_t *wanted, uint64_t mask)
{
    Mlx5Scheduler *element = cmd->object, *other;
    Mlx5Rule broken = mlx5_cmd_check_mask(cmd, mask,
                                          SELECT_RATE | SELECT_SHARE) ?:
                      check_rates(element, wanted);

    if (broken) {
        return broken;
    }
    if (mask & SELECT_SHARE) {
        mlx5_copy(element->context, wanted, SCHEDULING_BW_SHARE);
    }
    if (mask & SELECT_RATE) {
        mlx5_copy(element->context, wanted, SCHEDULING_MAX_AVERAGE_BW);
        element->next_time = 0;
        MLX5_FOREACH_FUNCTION(fn, cmd->fn->pf) {
            wake_senders(fn->vports);
        }
    }
    /* A round that began at a higher limit could go on for very long. */
    MLX5_FOREACH_OBJECT(other, cmd->fn, MLX5_OBJ_SCHEDULER) {
        other->used = other->round_start = other->round_end = 0;
    }
    return MLX5_OK;
}

Mlx5Rule mlx5_modify_scheduling_element(Mlx5Cmd *cmd)
{
    return find_element(cmd) ?: modify(
        cmd, mlx5_ptr(cmd->in, MODIFY_SCHEDULING_ELEMENT_IN_SCHEDULING_CONTEXT),
        mlx5_get(cmd->in, MODIFY_SCHEDULING_ELEMENT_IN_MODIFY_BITMASK));
}

void mlx5_scheduler_take(Mlx5Object *obj, const uint8_t *context)
{
    Mlx5Scheduler *element = (Mlx5Scheduler *)obj;

    element->is_for_queues = true;
    mlx5_get_bytes(context, SCHED_ELEM_SCHED_CONTEXT, element->context);
}

Mlx5Rule mlx5_scheduler_admit(Mlx5Object *obj, const uint8_t *context)
{
    return mlx5_cap_forbid(obj, "this scheduling_hierarchy",
                           mlx5_get(context, SCHED_ELEM_SCHEDULING_HIERARCHY) !=
                           SCHEDULING_HIERARCHY_NIC);
}

void mlx5_scheduler_describe(Mlx5Object *obj, uint8_t *context)
{
    Mlx5Scheduler *element = (Mlx5Scheduler *)obj;

    mlx5_set(context, SCHED_ELEM_SCHEDULING_HIERARCHY, element->is_for_queues
             ? SCHEDULING_HIERARCHY_NIC : SCHEDULING_HIERARCHY_E_SWITCH);
    mlx5_set_bytes(context, SCHED_ELEM_SCHED_CONTEXT, element->context);
}

Mlx5Rule mlx5_scheduler_modify(Mlx5Cmd *cmd, const uint8_t *context)
{
    return modify(cmd, mlx5_ptr(context, SCHED_ELEM_SCHED_CONTEXT),
                  mlx5_get(context, SCHED_ELEM_MODIFY_FIELD_SELECT));
}

Mlx5Rule mlx5_destroy_scheduling_element(Mlx5Cmd *cmd)
{
    return find_element(cmd) ?: mlx5_cmd_destroy(cmd);
}

static bool time_is_possible(void *opaque, int version_id)
{
    return ((Mlx5Scheduler *)opaque)->next_time < INT64_MAX / 2;
}

static const VMStateDescription vmstate_scheduler = {
    .name = "mlx5emu/scheduling-element",
    .fields = (const VMStateField[]) {
        VMSTATE_BUFFER(context, Mlx5Scheduler),
        VMSTATE_INT64(next_time, Mlx5Scheduler),
        VMSTATE_BOOL(is_for_queues, Mlx5Scheduler),
        VMSTATE_VALIDATE("time is possible", time_is_possible),
        VMSTATE_END_OF_LIST()
    },
};

const Mlx5ObjectClass mlx5_scheduler_class = {
    .type = MLX5_OBJ_SCHEDULER,
    .size = sizeof(Mlx5Scheduler),
    .vmsd = &vmstate_scheduler,
    .attach = scheduler_attach,
    .names_its_kind = true,
    .release = scheduler_release,
    .owner = offsetof(Mlx5Scheduler, parent),
};
