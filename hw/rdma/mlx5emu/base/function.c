/*
 * mlx5emu: reports, DMA and interrupts
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/pci/msix.h"
#include "qemu/host-utils.h"
#include "hw/rdma/mlx5emu/base/function.h"
#include "hw/rdma/mlx5emu/trace.h"

Mlx5Rule mlx5_report(Mlx5Function *fn, Mlx5Rule rule, const char *format, ...)
{
    g_autoptr(GString) message = g_string_new(fn->command);
    va_list args;

    if (fn->command) {
        g_string_append(message, ": ");
    }
    va_start(args, format);
    g_string_append_vprintf(message, format, args);
    va_end(args);

    trace_mlx5emu_report(mlx5_rules[rule].name, message->str);
    fn->on_report(fn, rule, message->str);
    return rule;
}

Mlx5Rule mlx5_report_on(const Mlx5Object *obj, Mlx5Rule rule,
                        const char *format, ...)
{
    const char *type = mlx5_object_type_name(obj->class->type);
    g_autofree char *message = NULL;
    va_list args;

    va_start(args, format);
    message = g_strdup_vprintf(format, args);
    va_end(args);

    if (!obj->number) {
        return mlx5_report(obj->fn, rule, "new %s: %s", type, message);
    }
    return mlx5_report(obj->fn, rule, "%s 0x%x: %s", type, obj->number,
                       message);
}

bool mlx5_dma(Mlx5Function *fn, dma_addr_t addr, void *buf, size_t len,
              bool write)
{
    MemTxAttrs attrs = { .unspecified = true, .memory = true };
    DMADirection direction = write ? DMA_DIRECTION_FROM_DEVICE
                                   : DMA_DIRECTION_TO_DEVICE;

    if (likely(addr + len >= addr &&
               pci_dma_rw(fn->pci, addr, buf, len, direction, attrs) ==
               MEMTX_OK)) {
        return true;
    }
    if (!write) {
        memset(buf, 0, len);
    }
    mlx5_report(fn, RULE_DMA_FAILED, "cannot %s %zu bytes at 0x%" PRIx64,
                write ? "write" : "read", len, addr);
    return false;
}

bool mlx5_dma_publish(Mlx5Function *fn, dma_addr_t addr, const uint8_t *entry,
                      size_t len)
{
    return mlx5_dma_write(fn, addr, entry, len - 1) &&
           mlx5_dma_write(fn, addr + len - 1, entry + len - 1, 1);
}

bool mlx5_dma_read_record(Mlx5Function *fn, dma_addr_t record, unsigned word,
                          uint32_t *value)
{
    uint32_t raw;
    bool ok = mlx5_dma_read(fn, record + word * sizeof(raw), &raw, sizeof(raw));

    *value = be32_to_cpu(raw);
    return ok;
}

void mlx5_interrupt(Mlx5Function *fn, unsigned vector)
{
    fn->pending_vectors |= BIT_ULL(vector);
    mlx5_engine_kick(fn->engine);
}

void mlx5_send_interrupts(Mlx5Function *fn)
{
    while (fn->pending_vectors) {
        unsigned vector = ctz64(fn->pending_vectors);

        fn->pending_vectors &= ~BIT_ULL(vector);
        trace_mlx5emu_interrupt(vector);
        if (msix_enabled(fn->pci)) {
            msix_notify(fn->pci, vector);
        }
    }
}
