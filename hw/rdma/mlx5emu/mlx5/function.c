/*
 * mlx5emu: reports, capability checks, DMA and interrupts
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/pci/msix.h"
#include "qemu/host-utils.h"
#include "hw/rdma/mlx5emu/mlx5/function.h"
#include "hw/rdma/mlx5emu/trace.h"

Mlx5Rule mlx5_report_at(Mlx5Function *fn, const Mlx5Object *obj, Mlx5Rule rule,
                        const char *format, ...)
{
    g_autofree char *text = NULL;
    va_list args;

    hca_engine_spend(fn->engine, 1);
    if (fn->on_report) {
        va_start(args, format);
        text = g_strdup_vprintf(format, args);
        va_end(args);

        trace_mlx5emu_report(mlx5_rules[rule].name, text);
        fn->on_report(fn, &(HcaReport) { rule, fn->command, obj, text });
    }
    return rule;
}

Mlx5Rule mlx5_cap_check(Mlx5Object *obj, const char *what, uint64_t value,
                        Mlx5Field cap)
{
    uint64_t limit = mlx5_cap(obj->fn, cap);
    g_autofree char *name = NULL;

    if (value <= limit) {
        return MLX5_OK;
    }
    name = mlx5_cap_name(cap);
    return mlx5_report_on(obj, RULE_CAP_EXCEEDED, "%s is %" PRIu64 ", but %s "
                          "is %" PRIu64, what, value, name, limit);
}

Mlx5Rule mlx5_cap_check_log(Mlx5Object *obj, const char *what, uint32_t value,
                            Mlx5Field cap)
{
    g_autofree char *logarithm = g_strconcat("the logarithm of ", what, NULL);

    return mlx5_cap_check(obj, logarithm, ctz64(pow2ceil(value)), cap);
}

Mlx5Rule mlx5_cap_require(Mlx5Function *fn, const Mlx5Object *obj,
                          const char *what, bool wanted, Mlx5Field cap)
{
    g_autofree char *name = NULL;

    if (!wanted || (cap && mlx5_cap(fn, cap))) {
        return MLX5_OK;
    }
    if (!cap) {
        return mlx5_report_at(fn, obj, RULE_CAP_MISSING, "%s is not advertised",
                              what);
    }
    name = mlx5_cap_name(cap);
    return mlx5_report_at(fn, obj, RULE_CAP_MISSING,
                          "%s needs the capability %s, which is 0", what, name);
}

Mlx5Rule mlx5_cap_check_source_port(Mlx5Object *obj, Mlx5Rule rule,
                                    unsigned port)
{
    unsigned least = mlx5_cap(obj->fn, MLX5_ROCE_CAP(R_ROCE_MIN_SRC_UDP_PORT));
    unsigned most = mlx5_cap(obj->fn, MLX5_ROCE_CAP(R_ROCE_MAX_SRC_UDP_PORT));

    if (port < least || port > most) {
        return mlx5_report_on(obj, rule, "udp_sport is %u, outside the "
                              "advertised %u to %u", port, least, most);
    }
    return MLX5_OK;
}

/* memcpy() stores in any order. These stores are aligned, and ascend. */
void mlx5_copy_in_order(uint8_t *to, const uint8_t *from, size_t len)
{
    enum { WIDEST = 16 };

    /* Not every host has a wide store in one piece, so the end has none. */
    for (size_t part; len; to += part, from += part, len -= part) {
        if (likely(len > WIDEST && QEMU_PTR_IS_ALIGNED(to, WIDEST))) {
            part = WIDEST;
            memcpy(to, from, WIDEST);
        } else {
            part = BIT(ctz64((uintptr_t)to | pow2floor(len) | sizeof(int64_t)));
            stn_he_p(to, part, ldn_he_p(from, part));
        }
        /* Pairs with the read barrier of whoever polls a later byte. */
        smp_wmb();
    }
}

static bool write_in_order(PCIDevice *pci, dma_addr_t addr, const uint8_t *buf,
                           size_t len, MemTxAttrs attrs)
{
    AddressSpace *space = pci_get_address_space(pci);

    for (hwaddr part; len; addr += part, buf += part, len -= part) {
        ram_addr_t offset;
        uint8_t *host;
        bool is_ram;

        part = len;
        host = address_space_map(space, addr, &part, true, attrs);
        if (!host) {
            return false;
        }

        /* For anything else we have got a bounce buffer, to leave unused. */
        is_ram = memory_region_from_host(host, &offset);
        if (is_ram) {
            mlx5_copy_in_order(host, buf, part);
        }
        address_space_unmap(space, host, part, true, is_ram ? part : 0);
        if (!is_ram) {
            return false;
        }
    }
    return true;
}

bool mlx5_dma(Mlx5Function *fn, dma_addr_t addr, void *buf, size_t len,
              bool write)
{
    MemTxAttrs attrs = { .unspecified = true, .memory = true };

    if (likely(addr + len >= addr &&
               (write ? write_in_order(fn->pci, addr, buf, len, attrs)
                      : pci_dma_rw(fn->pci, addr, buf, len,
                                   DMA_DIRECTION_TO_DEVICE, attrs) ==
                        MEMTX_OK))) {
        return true;
    }
    if (!write) {
        memset(buf, 0, len);
    }
    mlx5_report(fn, RULE_DMA_FAILED, "cannot %s %zu bytes at 0x%" PRIx64,
                write ? "write" : "read", len, addr);
    return false;
}

bool mlx5_dbr_read(Mlx5Function *fn, dma_addr_t dbr, unsigned word,
                   uint32_t *value)
{
    uint32_t raw;
    bool ok = mlx5_dma_read(fn, dbr + word * sizeof(raw), &raw, sizeof(raw));

    *value = be32_to_cpu(raw);
    return ok;
}

void mlx5_interrupt(Mlx5Function *fn, unsigned vector)
{
    fn->pending_vectors |= BIT_ULL(vector);
    hca_engine_kick(fn->engine);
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
