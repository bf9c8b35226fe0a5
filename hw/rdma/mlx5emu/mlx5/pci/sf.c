/*
 * mlx5emu: the PCI side of sub-functions: a slice of the PF's BAR 2 for each
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/commands.h"
#include "hw/rdma/mlx5emu/mlx5/pci/pf.h"

#define SLICE_BYTES (MiB << MLX5_VF_LOG_BAR_MIB)

void mlx5_sfs_init(Mlx5Pf *s)
{
    if (!s->config.sfs) {
        return;
    }
    s->sfs = g_new0(Mlx5Sf, s->config.sfs);
    memory_region_init(&s->sf_bar, OBJECT(s), TYPE_MLX5EMU "-sfs",
                       pow2ceil(s->config.sfs) * SLICE_BYTES);
    for (int i = 0; i < s->config.sfs; i++) {
        Mlx5Sf *sf = &s->sfs[i];

        sf->fn.pci = PCI_DEVICE(s);
        sf->fn.node = &sf->node;
        mlx5_inherit(&sf->fn, &s->fn, MLX5_FIRST_SF + i);
        mlx5_bar_init(&sf->bar, &sf->fn);
        memory_region_add_subregion(&s->sf_bar, i * SLICE_BYTES, &sf->bar);
        mlx5_function_init(&sf->fn, s->node);
    }
    pci_register_bar(PCI_DEVICE(s), MLX5_SF_BAR, MLX5_BAR_TYPE, &s->sf_bar);
}

/* Their memory stays for a late access, until the PF is finalized. */
void mlx5_sfs_cleanup(Mlx5Pf *s)
{
    for (int i = s->sfs ? s->config.sfs - 1 : -1; i >= 0; i--) {
        memory_region_del_subregion(&s->sf_bar, &s->sfs[i].bar);
        mlx5_function_cleanup(&s->sfs[i].fn);
    }
}

static bool state_is_possible(void *opaque, int version_id)
{
    Mlx5Function *fn = opaque;
    unsigned state = fn->grant.vhca_state;

    return state <= MLX5_VHCA_STATE_TEARDOWN_REQUEST &&
           fn->grant.enabled == (state > MLX5_VHCA_STATE_ALLOCATED) &&
           (fn->state == MLX5_HCA_DISABLED) == (state < MLX5_VHCA_STATE_IN_USE);
}

QEMU_BUILD_BUG_ON(offsetof(Mlx5Sf, fn));

const VMStateDescription vmstate_mlx5_sf = {
    .name = "mlx5emu/sf",
    .fields = (const VMStateField[]) {
        VMSTATE_BOOL(fn.grant.enabled, Mlx5Sf),
        VMSTATE_BOOL(fn.grant.lacks_roce, Mlx5Sf),
        VMSTATE_BOOL(fn.grant.asked_for_pages, Mlx5Sf),
        VMSTATE_UINT8(fn.grant.vhca_state, Mlx5Sf),
        VMSTATE_UINT32(fn.grant.sw_function_id, Mlx5Sf),
        VMSTATE_BOOL(fn.grant.armed, Mlx5Sf),
        VMSTATE_BOOL(fn.grant.changed, Mlx5Sf),
        VMSTATE_UINT64(node.guid, Mlx5Sf),
        VMSTATE_STRUCT(fn, Mlx5Sf, 0, vmstate_mlx5_function, Mlx5Function),
        VMSTATE_VALIDATE("state is possible", state_is_possible),
        VMSTATE_END_OF_LIST()
    },
};
