/*
 * mlx5emu: the vCPU that is accessing a register
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/xxhash.h"
#include "exec/cpu-interrupt.h"
#include "exec/gdbstub.h"
#include "exec/target_page.h"
#include "exec/translation-block.h"
#include "hw/core/cpu.h"
#include "system/cpus.h"
#include "system/hw_accel.h"
#include "system/runstate.h"
#include "system/tcg.h"
#include "hw/rdma/mlx5emu/core/compat.h"
#include "hw/rdma/mlx5emu/core/vcpu.h"

#define LOG_KNOWN_SITES     8

/* An access in translated code, and the guest's instruction behind it */
typedef struct KnownSite {
    uintptr_t host_pc;
    vaddr block_pc;
    HcaSite site;
} KnownSite;

static void read_site(CPUState *cpu, vaddr pc, HcaSite *site)
{
    bool readable = pc && !cpu_memory_rw_debug(cpu,
                                               ROUND_DOWN(pc, HCA_CODE_BYTES),
                                               site->code, HCA_CODE_BYTES,
                                               false);

    site->pc = readable ? pc : 0;
}

/* Within a block, TCG leaves the program counter behind. */
static vaddr exact_pc(CPUState *cpu, vaddr block_pc)
{
#ifdef CONFIG_TCG
    uint64_t data[HCA_INSN_START_WORDS];

    if (cpu_unwind_state_data(cpu, cpu->mem_io_pc, data)) {
        return cpu->tcg_cflags & CF_PCREL
               ? (block_pc & TARGET_PAGE_MASK) | data[0] : data[0];
    }
#endif
    return 0;
}

void hca_vcpu_site_if_cheap(HcaSite *site)
{
    /* Drivers ring from a few places, and unwinding is slow. Under the BQL */
    static KnownSite known_sites[1 << LOG_KNOWN_SITES];
    CPUState *cpu = current_cpu;
    KnownSite *known;
    vaddr block_pc;

    if (!cpu || !tcg_enabled()) {
        site->pc = 0;
        return;
    }
    block_pc = cpu->cc->get_pc(cpu);

    /* Processes share a library's translated code, each at its own address. */
    known = &known_sites[qemu_xxhash4(cpu->mem_io_pc, block_pc) %
                         ARRAY_SIZE(known_sites)];
    if (known->host_pc != cpu->mem_io_pc || known->block_pc != block_pc) {
        known->host_pc = cpu->mem_io_pc;
        known->block_pc = block_pc;
        read_site(cpu, exact_pc(cpu, block_pc), &known->site);
    }
    *site = known->site;
}

void hca_vcpu_site(HcaSite *site)
{
    CPUState *cpu = current_cpu;

    if (cpu && !tcg_enabled()) {
        cpu_synchronize_state(cpu);
        read_site(cpu, cpu->cc->get_pc(cpu), site);
    } else {
        hca_vcpu_site_if_cheap(site);
    }
}

int hca_vcpu_index(void)
{
    return current_cpu ? current_cpu->cpu_index : -1;
}

/* Its functions crash before it has started, which leaves this chardev. */
static bool has_gdbstub(void)
{
    return object_resolve_path_type("", "chardev-gdb", NULL);
}

void hca_vcpu_stop(bool at_access)
{
    CPUState *cpu;

    /* Or they would act on the outcome before the main loop stops them. */
    CPU_FOREACH(cpu) {
        if (cpu != current_cpu) {
            cpu_pause(cpu);
        }
    }
    if (at_access && current_cpu && has_gdbstub()) {
        if (tcg_enabled()) {
            /* As after a watchpoint: no interrupt is taken first. */
            cpu_interrupt(current_cpu, CPU_INTERRUPT_DEBUG);
            return;
        }
        gdb_set_stop_cpu(current_cpu);
    }

    /* Not vm_stop(), which would call back into us from within a step */
    qemu_system_vmstop_request_prepare();
    qemu_system_vmstop_request(RUN_STATE_PAUSED);
    cpu_stop_current();
}
