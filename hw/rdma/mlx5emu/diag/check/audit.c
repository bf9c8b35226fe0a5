/*
 * mlx5emu: the rounds of a function's audit
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/diag/check/audit.h"
#include "hw/rdma/mlx5emu/mlx5/function.h"

/* Between rounds. With many objects it is longer, to keep the host idle. */
#define PAUSE               (500 * SCALE_MS)
#define PAUSE_PER_OBJECT    (100 * SCALE_US)

#define AUDITS_TO_CONFIRM   4

static bool is_audited(unsigned type)
{
    return type != MLX5_OBJ_NONE && mlx5_object_types[type].class->audit;
}

void mlx5_audit_start(Mlx5Audit *audit)
{
    Mlx5Function *fn = container_of(audit, Mlx5Function, audit);
    int64_t pause = 0;

    for (unsigned type = 0; type < MLX5_OBJ__MAX; type++) {
        if (is_audited(type)) {
            pause += (int64_t)fn->objects[type].count * PAUSE_PER_OBJECT;
        }
    }
    audit->type = audit->slot = 0;
    audit->due = hca_now() + MAX(pause, PAUSE);
    hca_task_schedule_by(&audit->task, audit->due);
}

bool mlx5_audit_step(HcaTask *task)
{
    Mlx5Function *fn = container_of(task, Mlx5Function, audit.task);
    Mlx5Audit *audit = &fn->audit;

    if (fn->state != MLX5_HCA_RUNNING) {
        return false;
    }
    if (hca_now() < audit->due) {
        hca_task_schedule_by(task, audit->due);
        return false;
    }
    for (; audit->type < MLX5_OBJ__MAX; audit->type++, audit->slot = 0) {
        Mlx5Object *obj = is_audited(audit->type)
            ? hca_table_next(&fn->objects[audit->type], &audit->slot) : NULL;

        if (obj) {
            obj->class->audit(obj);
            return true;
        }
    }
    mlx5_audit_start(audit);
    return false;
}

bool mlx5_is_confirmed(Mlx5Suspicion *suspicion, bool suspect,
                       uint32_t evidence)
{
    if (!suspect || evidence != suspicion->evidence) {
        *suspicion = (Mlx5Suspicion) { evidence };
    }
    return suspect && suspicion->audits < AUDITS_TO_CONFIRM &&
           ++suspicion->audits == AUDITS_TO_CONFIRM;
}
