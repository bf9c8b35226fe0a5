/*
 * mlx5emu: fuzzer: QEMU in this process
 *
 * The linker's --wrap sends the qtest driver's calls here. It believes that it
 * starts and talks to a QEMU of its own.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "exec/address-spaces.h"
#include "hw/boards.h"
#include "hw/pci/pci_bus.h"
#include "hw/pci/pci_device.h"
#include "hw/pci/pci_host.h"
#include "monitor/monitor-internal.h"
#include "qemu/main-loop.h"
#include "qobject/qjson.h"
#include "system/qtest.h"
#include "system/system.h"
#include "machine.h"
#include "wrap.h"

/* No timer is to tick while an input waits. */
#define OPTIONS "-accel qtest -display none -machine pit=off,hpet=off"

#define BOTTOM_HALF_ROUNDS  3

static QTestState *qts;
static struct rcu_head *retired;

DeviceState *machine_adapter(void)
{
    static DeviceState *adapter;

    if (!adapter) {
        adapter = DEVICE(object_resolve_path_type("", "mlx5emu", NULL));
    }
    return adapter;
}

bool machine_inject(const char *faults)
{
    return object_property_set_str(OBJECT(machine_adapter()), "inject", faults,
                                   NULL);
}

/* QEMU's own thread for these waits for the big lock, which we never drop. */
void __wrap_call_rcu1(struct rcu_head *head, RCUCBFunc *func)
{
    *head = (struct rcu_head) { retired, func };
    retired = head;
}

void machine_reclaim(void)
{
    while (retired) {
        struct rcu_head *head = retired;

        retired = head->next;
        head->func(head);
    }
}

void machine_run(void)
{
    for (int i = 0; i < BOTTOM_HALF_ROUNDS; i++) {
        aio_bh_poll(qemu_get_aio_context());
    }
}

void machine_advance(int64_t ns)
{
    qemu_clock_advance_virtual_time(qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL) + ns);
    machine_run();
}

static uint8_t *ram_at(uint64_t addr, size_t len)
{
    uint64_t size = current_machine->ram_size;

    if (addr > size || len > size - addr) {
        return NULL;
    }
    return (uint8_t *)memory_region_get_ram_ptr(current_machine->ram) + addr;
}

void machine_read(uint64_t addr, void *bytes, size_t len)
{
    const uint8_t *ram = ram_at(addr, len);

    if (ram) {
        memcpy(bytes, ram, len);
    } else {
        memset(bytes, 0, len);
    }
}

void machine_write(uint64_t addr, const void *bytes, size_t len)
{
    uint8_t *ram = ram_at(addr, len);

    if (ram && len) {
        memcpy(ram, bytes, len);
        memory_region_set_dirty(current_machine->ram, addr, len);
    }
}

void machine_mmio(uint64_t addr, uint64_t value, unsigned size, bool write)
{
    uint8_t bytes[sizeof(value)];

    stn_be_p(bytes, size, value);
    address_space_rw(&address_space_memory, addr, MEMTXATTRS_UNSPECIFIED, bytes,
                     size, write);
}

void machine_config(unsigned devfn, unsigned offset, uint32_t value,
                    unsigned size, bool write)
{
    PCIDevice *pci = pci_get_bus(PCI_DEVICE(machine_adapter()))->devices[devfn];

    offset = QEMU_ALIGN_DOWN(offset % PCIE_CONFIG_SPACE_SIZE, size);
    if (write) {
        pci_host_config_write_common(pci, offset, PCIE_CONFIG_SPACE_SIZE,
                                     extract32(value, 0, 8 * size), size);
    } else {
        pci_host_config_read_common(pci, offset, PCIE_CONFIG_SPACE_SIZE, size);
    }
}

static void serve_qtest(void *opaque, const char *request)
{
    qtest_server_inproc_recv(opaque, request);
    machine_run();
}

/* The driver asks before it starts QEMU, and there is no binary to go by. */
const char *__wrap_qtest_get_arch(void)
{
    return "x86_64";
}

QTestState *__wrap_qtest_initf(const char *format, ...)
{
    g_autoptr(GString) command = g_string_new("qemu ");
    static char **argv;         /* QEMU keeps pointers into it */
    va_list args;
    int argc;

    va_start(args, format);
    g_string_append_vprintf(command, format, args);
    va_end(args);
    g_string_append(command, " " OPTIONS);
    g_assert_true(g_shell_parse_argv(command->str, &argc, &argv, NULL));
    qemu_init(argc, argv);

    /* There is no main loop to notice QEMU's handlers. */
    signal(SIGHUP, SIG_DFL);
    signal(SIGINT, SIG_DFL);
    signal(SIGTERM, SIG_DFL);

    qtest_server_set_send_handler(qtest_client_inproc_recv, &qts);
    return qtest_inproc_init(&qts, false, qtest_get_arch(), serve_qtest);
}

QDict *__wrap_qtest_qmp(QTestState *s, const char *format, ...)
{
    g_autoptr(QDict) request = NULL;
    va_list args;

    va_start(args, format);
    request = qdict_from_vjsonf_nofail(format, args);
    va_end(args);
    return qmp_dispatch(&qmp_commands, QOBJECT(request), false, NULL);
}

/* The driver's writes are on each input's path, and qtest's text is slow. */

void __wrap_qtest_memwrite(QTestState *s, uint64_t addr, const void *bytes,
                           size_t len)
{
    address_space_write(&address_space_memory, addr, MEMTXATTRS_UNSPECIFIED,
                        bytes, len);
}

void __wrap_qtest_bufwrite(QTestState *s, uint64_t addr, const void *bytes,
                           size_t len)
{
    __wrap_qtest_memwrite(s, addr, bytes, len);
}
