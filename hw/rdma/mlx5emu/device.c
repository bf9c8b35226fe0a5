/*
 * mlx5emu: a ConnectX host channel adapter
 *
 * This is the PCI shell. docs/internals/architecture.md has the layers below.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/pci/msix.h"
#include "hw/pci/pcie.h"
#include "qapi/error.h"
#include "qemu/module.h"
#include "hw/rdma/mlx5emu/bar.h"
#include "hw/rdma/mlx5emu/device.h"
#include "hw/rdma/mlx5emu/eth/steering.h"
#include "hw/rdma/mlx5emu/port/capture.h"
#include "hw/rdma/mlx5emu/port/link.h"

#define MAIN_BAR        0
#define MSIX_BAR        2
#define PCIE_CAP_OFFSET 0x60
#define VSC_OFFSET      0xc0
#define VSC_BYTES       0x18

#define PCI_CLASS_INFINIBAND    0x0207

static const struct {
    const Mlx5Link *link;
    uint16_t pci_class;
} links[MLX5_LINK__MAX] = {
    [MLX5_LINK_ETH] = { &mlx5_ethernet_link, PCI_CLASS_NETWORK_ETHERNET },
    [MLX5_LINK_IB] = { &mlx5_infiniband_link, PCI_CLASS_INFINIBAND },
};

static Mlx5Firmware *firmware_behind(Mlx5Port *port)
{
    return container_of((IbNode *)port->ib.node, Mlx5Firmware, node);
}

static void mlx5emu_port_changed(Mlx5Port *port, uint8_t event)
{
    mlx5_event_raise_on_port(&firmware_behind(port)->fn, port->ib.number,
                             event);
}

static bool mlx5emu_lags_behind_changes(Mlx5Port *port)
{
    return mlx5_events_pile_up(&firmware_behind(port)->fn,
                               MLX5_EVENT_TYPE_PORT_CHANGE);
}

static bool mlx5emu_receive_ethernet(Mlx5Port *port, const Mlx5Frame *frame,
                                     const Mlx5Headers *headers)
{
    Mlx5Firmware *fw = firmware_behind(port);
    Mlx5FlowTable *root = mlx5_object_find(&fw->fn, MLX5_OBJ_FLOW_TABLE,
                                           fw->root_table);

    return root && mlx5_steer(root, port->vport, frame, headers);
}

static void mlx5emu_receive_packet(Mlx5Port *port, const IbPacket *pkt,
                                   uint32_t sender)
{
    if (!mlx5_demux_deliver(&firmware_behind(port)->demux, port, pkt, sender)) {
        mlx5_port_drop(port, MLX5_DROP_RDMA_NO_QP);
    }
}

static bool mlx5emu_has_group(Mlx5Port *port, const uint8_t *mgid)
{
    return mlx5_demux_group(&firmware_behind(port)->demux, mgid);
}

static bool mlx5emu_receive_cnp(Mlx5Port *port, uint32_t qpn)
{
    Mlx5Qp *qp = mlx5_demux_find(&firmware_behind(port)->demux, port->ib.number,
                                 qpn);

    if (qp) {
        mlx5_qp_slow_down(qp);
    }
    return qp;
}

static const Mlx5PortOps mlx5emu_port_ops = {
    .changed = mlx5emu_port_changed,
    .lags_behind_changes = mlx5emu_lags_behind_changes,
    .receive_ethernet = mlx5emu_receive_ethernet,
    .receive_packet = mlx5emu_receive_packet,
    .has_group = mlx5emu_has_group,
    .receive_cnp = mlx5emu_receive_cnp,
};

static void mlx5emu_after_run(Mlx5Engine *engine)
{
    Mlx5State *s = container_of(engine, Mlx5State, engine);

    /* Without the capability, which a stream can change, the pages are UARs. */
    memory_region_set_enabled(&s->device_memory,
                              mlx5_cap(&s->fw.fn, HCA_CAP_DEVICE_MEMORY));
    mlx5_send_interrupts(&s->fw.fn);
}

static void mlx5emu_write_config(PCIDevice *pci, uint32_t addr, uint32_t value,
                                 int len)
{
    pci_default_write_config(pci, addr, value, len);
    pcie_cap_flr_write_config(pci, addr, value, len);
}

/*
 * Programs use any instruction on device memory, and KVM can emulate only some.
 * The allocations migrate with their objects.
 */
static bool mlx5emu_init_bar(Mlx5State *s, Error **errp)
{
    Mlx5Function *fn = &s->fw.fn;

    memory_region_init_io(&s->bar, OBJECT(s), &mlx5_bar_ops, &s->fw,
                          TYPE_MLX5EMU, mlx5_bar_bytes(fn));
    if (!memory_region_init_ram_flags_nomigrate(&s->device_memory, OBJECT(s),
                                                TYPE_MLX5EMU "-memic",
                                                MLX5_MEMIC_BYTES, 0, errp)) {
        return false;
    }
    fn->device_memory = memory_region_get_ram_ptr(&s->device_memory);
    return true;
}

static bool mlx5emu_init_pci(Mlx5State *s, Error **errp)
{
    PCIDevice *pci = PCI_DEVICE(s);

    pci_config_set_device_id(pci->config, mlx5_models[s->model].device_id);
    pci_config_set_class(pci->config, links[s->link].pci_class);
    if (pcie_endpoint_cap_init(pci, PCIE_CAP_OFFSET) < 0) {
        error_setg(errp, "cannot add the PCI Express capability");
        return false;
    }
    pcie_cap_flr_init(pci);
    mlx5_pcie_fill_link(pci, QEMU_PCI_EXP_LNK_X16, QEMU_PCI_EXP_LNK_8GT);

    /* Linux warns without this. All zeros means that it leads nowhere. */
    if (pci_add_capability(pci, PCI_CAP_ID_VNDR, VSC_OFFSET, VSC_BYTES,
                           errp) < 0) {
        return false;
    }
    pci_set_byte(pci->config + VSC_OFFSET + PCI_CAP_FLAGS, VSC_BYTES);

    if (msix_init_exclusive_bar(pci, MLX5_VECTORS, MSIX_BAR, errp)) {
        return false;
    }
    for (int vector = 0; vector < MLX5_VECTORS; vector++) {
        msix_vector_use(pci, vector);
    }

    memory_region_add_subregion(&s->bar, memory_region_size(&s->bar) -
                                MLX5_MEMIC_BYTES, &s->device_memory);
    pci_register_bar(pci, MAIN_BAR, PCI_BASE_ADDRESS_MEM_TYPE_64 |
                     PCI_BASE_ADDRESS_MEM_PREFETCH, &s->bar);
    return true;
}

static void mlx5emu_cleanup_pci(PCIDevice *pci)
{
    Mlx5State *s = MLX5EMU(pci);

    memory_region_del_subregion(&s->bar, &s->device_memory);
    msix_unuse_all_vectors(pci);
    msix_uninit_exclusive_bar(pci);
    pcie_cap_exit(pci);
}

static void mlx5emu_init_ports(Mlx5State *s)
{
    IbNode *node = &s->fw.node;

    s->fw.ports = s->ports;
    node->port_count = mlx5_cap(&s->fw.fn, HCA_CAP_NUM_PORTS);
    for (int i = 0; i < node->port_count; i++) {
        Mlx5Port *port = &s->ports[i];
        NICConf *conf = i ? &s->second_conf : &s->conf;

        /* QEMU counts the users of its own addresses, NIC by NIC. */
        conf->macaddr = s->conf.macaddr;
        qemu_macaddr_default_if_unset(&conf->macaddr);
        port->ops = &mlx5emu_port_ops;
        port->link = links[s->link].link;
        port->vport = &s->fw.vports[i];
        port->capture_fd = &s->capture_fd;
        port->signals_down = s->signal_down;
        port->ib.node = node;
        port->ib.number = i + 1;
        port->tamperer.faults = &s->faults;
        node->ports[i] = &port->ib;
        mlx5_port_init(port, &s->engine, conf, DEVICE(s));
    }
}

static void mlx5emu_realize(PCIDevice *pci, Error **errp)
{
    Mlx5State *s = MLX5EMU(pci);
    Mlx5Firmware *fw = &s->fw;

    if (!mlx5_resolve_properties(s, errp) || !mlx5emu_init_bar(s, errp) ||
        !mlx5emu_init_pci(s, errp)) {
        return;
    }
    s->capture_fd = -1;
    if (s->pcap) {
        s->capture_fd = mlx5_capture_open(s->pcap,
                                          links[s->link].link->capture_type,
                                          errp);
        if (s->capture_fd < 0) {
            mlx5emu_cleanup_pci(pci);
            return;
        }
    }

    mlx5_engine_init(&s->engine, DEVICE(s), mlx5emu_after_run);
    mlx5emu_init_ports(s);

    fw->fn.pci = pci;
    fw->fn.engine = &s->engine;
    fw->fn.faults = &s->faults;
    fw->model = &mlx5_models[s->model];
    memcpy(fw->mac, s->conf.macaddr.a, ETH_ALEN);
    mlx5_firmware_init(fw);
}

static void mlx5emu_exit(PCIDevice *pci)
{
    Mlx5State *s = MLX5EMU(pci);

    mlx5_firmware_cleanup(&s->fw);
    MLX5_FOREACH_PORT(port, &s->fw) {
        mlx5_port_cleanup(port);
    }
    if (s->capture_fd >= 0) {
        qemu_close(s->capture_fd);
    }
    mlx5_engine_cleanup(&s->engine);
    mlx5emu_cleanup_pci(pci);
}

void mlx5_reset(Mlx5State *s)
{
    mlx5_firmware_reset(&s->fw);
    MLX5_FOREACH_PORT(port, &s->fw) {
        mlx5_port_reset(port);
    }
    memset(s->fw.fn.device_memory, 0, MLX5_MEMIC_BYTES);
}

static void mlx5emu_reset_hold(Object *obj, ResetType type)
{
    mlx5_reset(MLX5EMU(obj));
}

static void mlx5emu_instance_init(Object *obj)
{
    Mlx5State *s = MLX5EMU(obj);

    mlx5_violations_init(&s->violations);
    mlx5_faults_init(&s->faults, &s->fw.fn.chance);
    mlx5_init_properties(s);
}

static void mlx5emu_instance_finalize(Object *obj)
{
    Mlx5State *s = MLX5EMU(obj);

    mlx5_faults_cleanup(&s->faults);
    mlx5_violations_cleanup(&s->violations);
}

static void mlx5emu_class_init(ObjectClass *class, Mlx5ClassData *data)
{
    DeviceClass *dc = DEVICE_CLASS(class);
    PCIDeviceClass *pc = PCI_DEVICE_CLASS(class);

    pc->realize = mlx5emu_realize;
    pc->exit = mlx5emu_exit;
    pc->config_write = mlx5emu_write_config;
    pc->vendor_id = MLX5_PCI_VENDOR_ID;
    pc->device_id = MLX5_PCI_DEVICE_CX5;
    pc->class_id = PCI_CLASS_NETWORK_ETHERNET;
    RESETTABLE_CLASS(class)->phases.hold = mlx5emu_reset_hold;

    dc->desc = "ConnectX host channel adapter";
    dc->vmsd = &vmstate_mlx5emu;
    set_bit(DEVICE_CATEGORY_NETWORK, dc->categories);
    mlx5_add_properties(class);
}

static const TypeInfo mlx5emu_types[] = {
    {
        .name = TYPE_MLX5EMU,
        .parent = TYPE_PCI_DEVICE,
        .instance_size = sizeof(Mlx5State),
        .instance_init = mlx5emu_instance_init,
        .instance_finalize = mlx5emu_instance_finalize,
        .class_init = mlx5emu_class_init,
        .interfaces = (InterfaceInfo[]) {
            { INTERFACE_PCIE_DEVICE },
            { }
        },
    },
};

DEFINE_TYPES(mlx5emu_types)
