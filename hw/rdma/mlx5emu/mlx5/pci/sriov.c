/*
 * mlx5emu: a PF among other functions: its VFs, and its adapter's other port
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/pci/pcie.h"
#include "hw/pci/pcie_sriov.h"
#include "migration/qemu-file.h"
#include "qemu/error-report.h"
#include "hw/rdma/mlx5emu/mlx5/pci/pf.h"

#define ARI_OFFSET      0x100
#define SRIOV_OFFSET    0x160

/* The VFs of functions 0 and 1 take turns. */
#define VF_OFFSET       2
#define VF_STRIDE       2

bool mlx5_sriov_init(Mlx5Pf *s, Error **errp)
{
    PCIDevice *pci = PCI_DEVICE(s);
    unsigned vfs = s->config.vfs;

    if (!vfs) {
        return true;
    }
    pcie_ari_init(pci, ARI_OFFSET);
    if (!pcie_sriov_pf_init(pci, SRIOV_OFFSET, TYPE_MLX5EMU_VF,
                            s->fn.model->vf_device_id, vfs, vfs, VF_OFFSET,
                            VF_STRIDE, errp)) {
        return false;
    }
    pci_set_byte(pci->config + SRIOV_OFFSET + PCI_SRIOV_FUNC_LINK,
                 PCI_FUNC(pci->devfn));
    pcie_sriov_pf_init_vf_bar(pci, MLX5_MAIN_BAR, MLX5_BAR_TYPE,
                              MiB << MLX5_VF_LOG_BAR_MIB);
    pcie_sriov_pf_init_vf_bar(pci, MLX5_MSIX_BAR, MLX5_BAR_TYPE,
                              MLX5_VF_MSIX_BAR_BYTES);
    return true;
}

void mlx5_sriov_offer(Mlx5Pf *s, unsigned count)
{
    PCIDevice *pci = PCI_DEVICE(s);
    uint8_t *cap = pci->config + SRIOV_OFFSET;

    if (!s->config.vfs || pci_get_word(cap + PCI_SRIOV_TOTAL_VF) == count) {
        return;
    }
    /* QEMU would overlook an enabled VF that is beyond the new count. */
    pcie_sriov_pf_reset(pci);
    pci_set_word(cap + PCI_SRIOV_INITIAL_VF, count);
    pci_set_word(cap + PCI_SRIOV_TOTAL_VF, count);
    pci_set_long_by_mask(pci->config + ARI_OFFSET, PCI_EXT_CAP_NEXT_MASK,
                         count ? SRIOV_OFFSET >> 2 : 0);
}

/* QEMU enables as many VFs as a stream says, even if it has fewer. */
static int peek_at_vfs(QEMUFile *f, void *opaque, size_t size,
                       const VMStateField *field)
{
    const int cap = sizeof(PCI_DEVICE(opaque)->version_id) + SRIOV_OFFSET;
    unsigned count = qemu_peek_byte(f, cap + PCI_SRIOV_NUM_VF) |
                     qemu_peek_byte(f, cap + PCI_SRIOV_NUM_VF + 1) << 8;

    if (qemu_peek_byte(f, cap + PCI_SRIOV_CTRL) & PCI_SRIOV_CTRL_VFE &&
        count > MLX5EMU(opaque)->fn.firmware.current.vfs) {
        error_report("mlx5emu: the saved state has %u VFs enabled", count);
        return -EINVAL;
    }
    return 0;
}

static int put_nothing(QEMUFile *f, void *opaque, size_t size,
                       const VMStateField *field, JSONWriter *vmdesc)
{
    return 0;
}

const VMStateInfo vmstate_info_mlx5_vfs_fit = {
    .name = "mlx5emu-vfs-fit",
    .get = peek_at_vfs,
    .put = put_nothing,
};

static void offer_lag(Mlx5Pf *s)
{
    s->fn.caps.absent &= ~MLX5_LAG_FEATURES;
    if (s->fn.state == MLX5_HCA_DISABLED) {
        mlx5_function_reset_caps(&s->fn);
    }
}

void mlx5_join_siblings(Mlx5Pf *s)
{
    Mlx5Pf *first = mlx5_pf_in_slot(s, 0), *second = mlx5_pf_in_slot(s, 1);

    if (!first || !second || (s != first && s != second)) {
        return;
    }
    second->node->ib.system = &first->node->ib;
    first->fn.firmware.sibling = &second->fn;
    second->fn.firmware.sibling = &first->fn;

    /* With ARI, a guest finds only the functions that function 0 leads to. */
    if (first->config.vfs) {
        pci_set_word(PCI_DEVICE(first)->config + ARI_OFFSET + PCI_ARI_CAP,
                     1 << 8);
    }
    if (first->link == MLX5_LINK_ETH && second->link == MLX5_LINK_ETH) {
        mlx5_lag_pair(first->node->eswitches, second->node->eswitches);
        offer_lag(first);
        offer_lag(second);
    } else {
        mlx5_lag_unpair(s->node->eswitches);
    }
}

void mlx5_leave_sibling(Mlx5Pf *s)
{
    Mlx5Function *sibling = g_steal_pointer(&s->fn.firmware.sibling);

    if (sibling) {
        sibling->firmware.sibling = NULL;
    }
}
