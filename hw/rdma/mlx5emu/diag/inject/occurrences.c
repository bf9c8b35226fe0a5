/*
 * mlx5emu: things that happen to the firmware because the user injects them
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/cmd/command.h"

static void request_pages(Mlx5Firmware *fw, int32_t count)
{
    uint8_t eqe[EQE_BYTES] = { 0 };

    mlx5_set(eqe, EQE_PAGE_REQUEST_PAGES, count);
    mlx5_event_raise(&fw->fn, MLX5_EVENT_TYPE_PAGE_REQUEST, eqe);
}

static void recover_doorbells(Mlx5Firmware *fw)
{
    Mlx5Cq *cq;

    MLX5_FOREACH_OBJECT(cq, &fw->fn, MLX5_OBJ_CQ) {
        mlx5_cq_recover_doorbell(cq);
    }
}

/* Port @number, or all if that is 0 */
static void interrupt_link(Mlx5Firmware *fw, unsigned number, int64_t until)
{
    MLX5_FOREACH_PORT(port, fw) {
        if (!number || number == port->ib.number) {
            net_port_interrupt_link(port, until);
        }
    }
}

static void happen(Mlx5Firmware *fw, const Mlx5Fault *event)
{
    switch (event->type) {
    case MLX5_FAULT_PAGE_REQUEST:
        request_pages(fw, event->value);
        break;
    case MLX5_FAULT_PORT_DOWN:
        interrupt_link(fw, event->value, event->duration
                                         ? hca_now() + event->duration
                                         : INT64_MAX);
        break;
    case MLX5_FAULT_PORT_UP:
        interrupt_link(fw, event->value, 0);
        break;
    case MLX5_FAULT_HEALTH_ERROR:
        mlx5_firmware_crash(fw, event->value);
        break;
    case MLX5_FAULT_DOORBELL_RECOVERY:
        recover_doorbells(fw);
        break;
    default:
        g_assert_not_reached();
    }
}

static void fire(Mlx5Firmware *fw, Mlx5FaultType type, uint32_t key)
{
    Mlx5Fault event;

    if (mlx5_fault_fires(fw->fn.faults, type, key, &event)) {
        happen(fw, &event);
    }
}

void mlx5_injected_after_command(Mlx5Firmware *fw, uint32_t key)
{
    for (int type = MLX5_FAULT_FIRST_EVENT; type < MLX5_FAULT__MAX; type++) {
        fire(fw, type, key);
    }
}

bool mlx5_injected_step(HcaTask *task)
{
    Mlx5Firmware *fw = container_of(task, Mlx5Firmware, injected_task);
    GArray *pending = fw->fn.faults->pending;

    for (unsigned i = 0; i < pending->len; i++) {
        Mlx5Fault *fault = &g_array_index(pending, Mlx5Fault, i);

        if (fault->type >= MLX5_FAULT_FIRST_EVENT && !fault->key) {
            fire(fw, fault->type, 0);
            return true;
        }
    }
    return false;
}
