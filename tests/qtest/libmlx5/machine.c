/*
 * mlx5emu: qtest driver: all that differs between machines
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "libqos/generic-pcihost.h"
#include "libqos/malloc-pc.h"
#include "libqos/pci-pc.h"
#include "libqos/pci-spapr.h"
#include "qemu/units.h"
#include "machine.h"

#define RAM_BYTES       (256 * MiB)

/*
 * Only hypercalls fill the IOMMU's table, and a qtest cannot make any. Without
 * the IOMMU, MSI-X can also write to memory, as on the other machines.
 */
#define PSERIES         "-machine pseries -m 256 " \
                        "-global spapr-pci-host-bridge.bypass-iommu=on"
#define PSERIES_MMIO    (1ull << 45)

/* QEMU puts the firmware below the first, and the device tree at the second. */
#define PSERIES_FREE    (4 * MiB)
#define PSERIES_TREE    (RAM_BYTES - 2 * MiB)

/* Arguments and results of calls to the firmware */
#define RTAS_BYTES      (2 * MLX5_PAGE_SIZE)
#define RTAS_AREA       (PSERIES_FREE - RTAS_BYTES)

#define RTAS_ISOLATION_STATE    9001
#define RTAS_ISOLATED           0
#define RTAS_PCI_CONNECTOR      0x40000000

/* The device tree has the first MiB. */
#define VIRT_RAM        (1 * GiB)
#define VIRT_FREE       (VIRT_RAM + 1 * MiB)

static QPCIBus *open_pc(QMlx5 *dev)
{
    QPCIBusPC *host = qmlx5_host_alloc(dev, sizeof(*host));

    pc_alloc_init(&dev->alloc, dev->qts, ALLOC_NO_FLAGS);
    qpci_init_pc(host, dev->qts, &dev->alloc);
    return &host->bus;
}

static QPCIBus *open_pseries(QMlx5 *dev)
{
    QPCIBusSPAPR *host = qmlx5_host_alloc(dev, sizeof(*host));

    alloc_init(&dev->alloc, ALLOC_NO_FLAGS, PSERIES_FREE, PSERIES_TREE,
               MLX5_PAGE_SIZE);

    /* Each configuration access frees used pages, and ours must be zero. */
    dev->bus_alloc = qmlx5_host_alloc(dev, sizeof(*dev->bus_alloc));
    alloc_init(dev->bus_alloc, ALLOC_NO_FLAGS, RTAS_AREA,
               RTAS_AREA + RTAS_BYTES, MLX5_PAGE_SIZE);
    qpci_init_spapr(host, dev->qts, dev->bus_alloc);
    return &host->bus;
}

static void eject_pseries(QTestState *qts, const char *id, uint8_t slot)
{
    const uint32_t args[] = {
        RTAS_ISOLATION_STATE, RTAS_PCI_CONNECTOR | QPCI_DEVFN(slot, 0),
        RTAS_ISOLATED,
    };
    uint64_t result = RTAS_AREA + sizeof(args);

    qtest_qmp_device_del_send(qts, id);
    for (int i = 0; i < ARRAY_SIZE(args); i++) {
        qtest_writel(qts, RTAS_AREA + i * sizeof(*args), args[i]);
    }
    qtest_rtas_call(qts, "set-indicator", ARRAY_SIZE(args), RTAS_AREA, 1,
                    result);
    g_assert_cmpuint(qtest_readl(qts, result), ==, 0);
    qtest_qmp_eventwait(qts, "DEVICE_DELETED");
}

static QPCIBus *open_virt(QMlx5 *dev)
{
    QGenericPCIBus *host = qmlx5_host_alloc(dev, sizeof(*host));

    alloc_init(&dev->alloc, ALLOC_NO_FLAGS, VIRT_FREE, VIRT_RAM + RAM_BYTES,
               MLX5_PAGE_SIZE);
    qpci_init_generic(host, dev->qts, &dev->alloc, false);
    return &host->bus;
}

static const QMlx5Machine machines[] = {
    {
        .arch = "x86_64",
        .options = "-machine q35 -m 256",
        .hot_plug_options = "-machine pc -m 256",
        .open = open_pc,
        .eject = qpci_unplug_acpi_device_test,
    }, {
        .arch = "ppc64",
        .options = PSERIES,
        .hot_plug_options = PSERIES,
        .mmio = PSERIES_MMIO,
        .open = open_pseries,
        .eject = eject_pseries,
    }, {
        .arch = "aarch64",
        .options = "-machine virt -cpu cortex-a57 -m 256",
        .ram = VIRT_RAM,
        .open = open_virt,
    },
};

const QMlx5Machine *qmlx5_machine(void)
{
    const char *arch = qtest_get_arch();

    for (int i = 0; i < ARRAY_SIZE(machines); i++) {
        if (g_str_equal(machines[i].arch, arch)) {
            return &machines[i];
        }
    }
    g_error("libmlx5 has no machine for %s", arch);
}

QPCIBus *qmlx5_machine_open(QMlx5 *dev)
{
    return qmlx5_machine()->open(dev);
}

void qmlx5_machine_close(QMlx5 *dev)
{
    alloc_destroy(&dev->alloc);
    g_clear_pointer(&dev->bus_alloc, alloc_destroy);
}

void qmlx5_unplug(QTestState *qts, const char *id, uint8_t slot)
{
    g_assert_nonnull(qmlx5_machine()->eject);
    qmlx5_machine()->eject(qts, id, slot);
}

uint64_t qmlx5_bar_address(QMlx5 *dev, uint64_t offset)
{
    return qmlx5_machine()->mmio + dev->bar.addr + offset;
}

uint64_t qmlx5_read_be(QTestState *qts, uint64_t address, unsigned size)
{
    uint8_t bytes[sizeof(uint64_t)];

    g_assert_cmpuint(size, <=, sizeof(bytes));
    qtest_memread(qts, address, bytes, size);
    return ldn_be_p(bytes, size);
}

void qmlx5_write_be(QTestState *qts, uint64_t address, unsigned size,
                    uint64_t value)
{
    uint8_t bytes[sizeof(value)];

    stn_be_p(bytes, size, value);
    qtest_memwrite(qts, address, bytes, size);
}
