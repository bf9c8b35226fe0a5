/*
 * mlx5emu: faults that the user has asked for, and that wait for their moment
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qapi/util.h"
#include "hw/rdma/mlx5emu/diag/inject/faults.h"
#include "hw/rdma/mlx5emu/trace.h"

const QEnumLookup mlx5_fault_names = {
    .array = (const char *const[]) {
        [MLX5_FAULT_COMMAND_ERROR] = "command-error",
        [MLX5_FAULT_COMMAND_DELAY] = "command-delay",
        [MLX5_FAULT_COMMAND_DROP] = "command-drop",
        [MLX5_FAULT_CQE_ERROR] = "cqe-error",
        [MLX5_FAULT_CQ_OVERRUN] = "cq-overrun",
        [MLX5_FAULT_INTERRUPT_LOSS] = "interrupt-loss",
        [MLX5_FAULT_PACKET_LOSS] = "packet-loss",
        [MLX5_FAULT_PACKET_DUPLICATE] = "packet-duplicate",
        [MLX5_FAULT_PACKET_DELAY] = "packet-delay",
        [MLX5_FAULT_PACKET_CORRUPT] = "packet-corrupt",
        [MLX5_FAULT_PAGE_REQUEST] = "page-request",
        [MLX5_FAULT_PORT_DOWN] = "port-down",
        [MLX5_FAULT_PORT_UP] = "port-up",
        [MLX5_FAULT_HEALTH_ERROR] = "health-error",
        [MLX5_FAULT_DOORBELL_RECOVERY] = "doorbell-recovery",
    },
    .size = MLX5_FAULT__MAX,
};

static Mlx5Fault *fault_at(const Mlx5Faults *faults, unsigned index)
{
    return &g_array_index(faults->pending, Mlx5Fault, index);
}

static void fault_release(void *fault)
{
    qobject_unref(((Mlx5Fault *)fault)->request);
}

void mlx5_faults_init(Mlx5Faults *faults, HcaPrng *prng)
{
    faults->pending = g_array_new(false, false, sizeof(Mlx5Fault));
    faults->prng = prng;
    g_array_set_clear_func(faults->pending, fault_release);
}

void mlx5_faults_cleanup(Mlx5Faults *faults)
{
    g_array_unref(faults->pending);
}

void mlx5_faults_clear(Mlx5Faults *faults)
{
    g_array_set_size(faults->pending, 0);
    faults->pending_types = 0;
}

void mlx5_faults_add(Mlx5Faults *faults, const Mlx5Fault *fault)
{
    qobject_ref(fault->request);
    g_array_append_vals(faults->pending, fault, 1);
    faults->pending_types |= BIT(fault->type);
}

static void remove_fault(Mlx5Faults *faults, unsigned index)
{
    g_array_remove_index(faults->pending, index);
    faults->pending_types = 0;
    for (unsigned i = 0; i < faults->pending->len; i++) {
        faults->pending_types |= BIT(fault_at(faults, i)->type);
    }
}

static bool is_due(Mlx5Faults *faults, Mlx5Fault *fault)
{
    if (fault->skip) {
        fault->skip--;
        return false;
    }
    return fault->percent == 100 ||
           hca_prng_next(faults->prng, HCA_PRNG_FAULTS) % 100 <
           fault->percent;
}

bool mlx5_faults_consult(Mlx5Faults *faults, unsigned function,
                         Mlx5FaultType type, uint32_t key, Mlx5Fault *fired)
{
    int chosen = -1;

    /* Each fault counts the occasion, also if an older one takes it. */
    for (int i = 0; i < faults->pending->len; i++) {
        Mlx5Fault *fault = fault_at(faults, i);

        if (fault->type == type && fault->function == function &&
            (key & fault->key_mask) == fault->key &&
            is_due(faults, fault) && chosen < 0) {
            chosen = i;
        }
    }
    if (chosen < 0) {
        return false;
    }

    trace_mlx5emu_fault(mlx5_fault_names.array[type], key);
    faults->fired[type]++;
    if (fired) {
        *fired = *fault_at(faults, chosen);
        fired->request = NULL;
    }
    if (!--fault_at(faults, chosen)->times) {
        remove_fault(faults, chosen);
    }
    return true;
}

QList *mlx5_faults_list(const Mlx5Faults *faults)
{
    QList *list = qlist_new();

    for (unsigned i = 0; i < faults->pending->len; i++) {
        Mlx5Fault *fault = fault_at(faults, i);
        QDict *item = qdict_clone_shallow(fault->request);

        qdict_put_int(item, "skip", fault->skip);
        qdict_put_int(item, "times", fault->times);
        qlist_append(list, item);
    }
    return list;
}
