/*
 * mlx5emu: giving a PF the shape that its firmware's settings ask for
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/pci/pci_bridge.h"
#include "hw/rdma/mlx5emu/mlx5/pci/pf.h"

#define PCI_CLASS_INFINIBAND    0x0207

static const struct {
    const Mlx5Link *link;
    uint16_t pci_class;
} links[MLX5_LINK__MAX] = {
    [MLX5_LINK_ETH] = { &mlx5_ethernet_link, PCI_CLASS_NETWORK_ETHERNET },
    [MLX5_LINK_IB] = { &mlx5_infiniband_link, PCI_CLASS_INFINIBAND },
};

static void set_link(Mlx5Pf *s, Mlx5LinkType link)
{
    s->link = link;
    s->config.link = links[link].link;
    pci_config_set_class(s->fn.pci->config, links[link].pci_class);
}

static void change_link(Mlx5Pf *s, Mlx5LinkType link)
{
    set_link(s, link);
    mlx5_fit_capabilities(s);
    MLX5_FOREACH_VPORT(vport, &s->fn) {
        mlx5_eswitch_set_link(vport->eswitch, s->config.link);
    }
    MLX5_FOREACH_VF(vf, &s->fn) {
        mlx5_vf_take_after_pf(vf);
    }
    mlx5_join_siblings(s);
    mlx5_reset(s);
}

void mlx5_apply_settings(Mlx5Pf *s)
{
    const Mlx5Settings *settings = &s->fn.firmware.current;

    if (settings->link != s->link) {
        change_link(s, settings->link);
    }
    mlx5_sriov_offer(s, settings->sriov ? settings->vfs : 0);
}

void mlx5_restart_firmware(Mlx5Function *fn)
{
    Mlx5Pf *s = MLX5EMU(fn->pci);

    mlx5_reset(s);
    s->gateway = (Mlx5Gateway) { 0 };
    fn->firmware.reset_state = 0;
    fn->firmware.current = fn->firmware.next;
    mlx5_apply_settings(s);
}

/*
 * The driver then waits for the link. A port whose slot is managed through ACPI
 * never says by itself that it has one.
 */
static void restart_for_driver(Mlx5Function *fn)
{
    PCIDevice *port = pci_bridge_get_device(pci_get_bus(fn->pci));

    mlx5_restart_firmware(fn);
    if (port && port->exp.exp_cap) {
        uint8_t *cap = port->config + port->exp.exp_cap;

        if (pci_get_long(cap + PCI_EXP_LNKCAP) & PCI_EXP_LNKCAP_DLLLARC) {
            pci_word_test_and_set_mask(cap + PCI_EXP_LNKSTA,
                                       PCI_EXP_LNKSTA_DLLLA);
        }
    }
}

void mlx5_forget_settings(Mlx5Pf *s)
{
    s->fn.firmware.next = s->fn.firmware.defaults;
    mlx5_restart_firmware(&s->fn);
}

void mlx5_settings_init(Mlx5Pf *s)
{
    Mlx5Firmware *firmware = &s->fn.firmware;

    firmware->defaults = (Mlx5Settings) { s->link, s->config.vfs,
                                          s->config.vfs, s->config.sfs };
    firmware->current = firmware->next = firmware->defaults;
    firmware->restart = restart_for_driver;

    /* A capture file has one type of link, and SFs need Ethernet. */
    firmware->link_is_fixed = s->config.pcap || s->config.sfs ||
                              is_power_of_2(mlx5_models[s->model].links);
    set_link(s, s->link);
}
