/*
 * mlx5emu: reporting a broken rule
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/diag/check/rules.h"
#include "hw/rdma/mlx5emu/mlx5/function.h"
#include "hw/rdma/mlx5emu/trace.h"

const HcaRule mlx5_rules[RULE__MAX] = {
#define RULE(rule, ...) [rule] = { __VA_ARGS__ }
#include "rules.h.inc"
};

Mlx5Rule mlx5_report_at(Mlx5Function *fn, const Mlx5Object *obj, Mlx5Rule rule,
                        const char *format, ...)
{
    g_autofree char *text = NULL;
    va_list args;

    hca_engine_spend(fn->engine, 1);
    if (fn->pf->on_report && !fn->firmware.serves_tool) {
        va_start(args, format);
        text = g_strdup_vprintf(format, args);
        va_end(args);
        trace_mlx5emu_report(mlx5_rules[rule].name, text);
        fn->pf->on_report(fn->pf, &(HcaReport) {
            &mlx5_rules[rule], fn->command,
            obj ? mlx5_object_type_name(obj->class->type) : NULL,
            obj ? obj->number : 0, text, mlx5_is_pf(fn) ? NULL : fn->name,
        });
    }
    return rule;
}
