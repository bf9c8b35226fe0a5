/*
 * mlx5emu: the tree of scheduling elements, which limits what vports send
 *
 * Its leaves are vports, and its other nodes are arbiters (TSARs).
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/cmd/command.h"
#include "hw/rdma/mlx5emu/mlx5/eswitch/eswitch.h"

/* A vport may make up for a timer that was this late. */
#define CREDIT  (5 * SCALE_MS)

#define SELECT_RATE MODIFY_SCHEDULING_ELEMENT_IN_MODIFY_BITMASK_MAX_AVERAGE_BW

struct Mlx5Scheduler {
    Mlx5Object obj;
    uint8_t context[SCHEDULING_BYTES];
    int64_t next_time;

    Mlx5Scheduler *parent;
    Mlx5Vport *vport;
};

static uint32_t megabits(const Mlx5Scheduler *element)
{
    return mlx5_get(element->context, SCHEDULING_MAX_AVERAGE_BW);
}

bool mlx5_scheduler_limits(const Mlx5Scheduler *element)
{
    while (element && !megabits(element)) {
        element = element->parent;
    }
    return element;
}

int64_t mlx5_scheduler_next_time(const Mlx5Scheduler *element)
{
    int64_t time = 0;

    for (; element; element = element->parent) {
        time = MAX(time, element->next_time);
    }
    return time;
}

void mlx5_scheduler_charge(Mlx5Scheduler *element, size_t bytes)
{
    for (; element; element = element->parent) {
        if (megabits(element)) {
            element->next_time = MAX(element->next_time, hca_now() - CREDIT) +
                                 bytes * BITS_PER_BYTE * SCALE_US /
                                 megabits(element);
        }
    }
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
    unsigned most = BIT(mlx5_cap(obj->fn,
                                 MLX5_QOS_CAP(LOG_ESW_MAX_SCHED_DEPTH)));
    Mlx5Scheduler *at = element;

    for (unsigned depth = is_arbiter(at); parent_id(at); depth++) {
        at = mlx5_object_find(obj->fn, MLX5_OBJ_SCHEDULER, parent_id(at));
        if (!at || !is_arbiter(at)) {
            return mlx5_report_on(obj, RULE_OBJECT_UNKNOWN,
                                  "its parent_element_id names no TSAR");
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

static Mlx5Rule check_rate(Mlx5Object *obj, const uint8_t *context)
{
    return mlx5_cap_need(obj, "max_average_bw",
                         mlx5_get(context, SCHEDULING_MAX_AVERAGE_BW),
                         MLX5_QOS_CAP(ESW_RATE_LIMIT));
}

static Mlx5Rule scheduler_attach(Mlx5Object *obj)
{
    Mlx5Scheduler *element = (Mlx5Scheduler *)obj;
    const uint8_t *context = element->context;
    unsigned type = mlx5_get(context, SCHEDULING_ELEMENT_TYPE);
    unsigned types = mlx5_cap(obj->fn, MLX5_QOS_CAP(ESW_ELEMENT_TYPE));
    const uint8_t *attributes = mlx5_ptr(context,
                                         SCHEDULING_ELEMENT_ATTRIBUTES);

    return mlx5_cap_forbid(obj, "this element_type",
                           type > SCHEDULING_CONTEXT_ELEMENT_TYPE_VPORT ||
                           !(types & BIT(type))) ?:
           mlx5_cap_need(obj, "a TSAR", is_arbiter(element),
                         MLX5_QOS_CAP(ESW_TSAR_TYPE)) ?:
           mlx5_cap_forbid(obj, "this tsar_type", is_arbiter(element) &&
                           mlx5_get(attributes, TSAR_ELEMENT_TSAR_TYPE)) ?:
           check_rate(obj, context) ?: check_ancestors(element) ?:
           mlx5_object_use_optional(obj, &element->parent, MLX5_OBJ_SCHEDULER,
                                    parent_id(element)) ?:
           (is_arbiter(element) ? MLX5_OK : attach_vport(element));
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

static Mlx5Rule check_hierarchy(Mlx5Cmd *cmd)
{
    return mlx5_cmd_forbid(
        cmd, "this scheduling_hierarchy",
        mlx5_get(cmd->in, MODIFY_SCHEDULING_ELEMENT_IN_SCHEDULING_HIERARCHY) !=
        SCHEDULING_HIERARCHY_E_SWITCH);
}

static Mlx5Rule find_element(Mlx5Cmd *cmd)
{
    return check_hierarchy(cmd) ?: mlx5_cmd_find(
        cmd, &cmd->object, MLX5_OBJ_SCHEDULER,
        mlx5_get(cmd->in, MODIFY_SCHEDULING_ELEMENT_IN_SCHEDULING_ELEMENT_ID));
}

Mlx5Rule mlx5_create_scheduling_element(Mlx5Cmd *cmd)
{
    Mlx5Rule broken = check_hierarchy(cmd);
    Mlx5Scheduler *element;

    if (broken) {
        return broken;
    }
    element = mlx5_cmd_new_object(cmd);
    mlx5_get_bytes(cmd->in, MODIFY_SCHEDULING_ELEMENT_IN_SCHEDULING_CONTEXT,
                   element->context);
    broken = mlx5_object_add(&element->obj);
    if (!broken) {
        mlx5_set(cmd->out, CREATE_SCHEDULING_ELEMENT_OUT_SCHEDULING_ELEMENT_ID,
                 element->obj.number);
    }
    return broken;
}

Mlx5Rule mlx5_modify_scheduling_element(Mlx5Cmd *cmd)
{
    const uint8_t *wanted =
        mlx5_ptr(cmd->in, MODIFY_SCHEDULING_ELEMENT_IN_SCHEDULING_CONTEXT);
    uint32_t mask = mlx5_get(cmd->in,
                             MODIFY_SCHEDULING_ELEMENT_IN_MODIFY_BITMASK);
    Mlx5Rule broken = find_element(cmd) ?: mlx5_cmd_check_mask(
        cmd, mask,
        SELECT_RATE | MODIFY_SCHEDULING_ELEMENT_IN_MODIFY_BITMASK_BW_SHARE) ?:
        check_rate(cmd->object, wanted);
    Mlx5Scheduler *element = cmd->object;

    if (!broken && mask & SELECT_RATE) {
        mlx5_copy(element->context, wanted, SCHEDULING_MAX_AVERAGE_BW);
        element->next_time = 0;
        MLX5_FOREACH_FUNCTION(fn, cmd->fn) {
            wake_senders(fn->vports);
        }
    }
    return broken;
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
