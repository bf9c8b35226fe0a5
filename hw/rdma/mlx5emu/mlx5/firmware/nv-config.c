/*
 * mlx5emu: the non-volatile configuration
 *
 * Items of the whole adapter are read from one PF, and written to both.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/regs/access-reg.h"

#define MAX_ITEM_BYTES  0x100

/* @pf is that of the item's port, or the first. */
typedef void ItemRead(Mlx5Function *pf, const Mlx5Settings *settings,
                      uint8_t *data);

/* Returns false if the adapter cannot have such a setting. */
typedef bool ItemWrite(Mlx5Function *pf, const uint8_t *data);

typedef struct Item {
    uint32_t type;
    size_t bytes;
    ItemRead *read;             /* NULL if it is all zeros */
    ItemWrite *write;
} Item;

static unsigned count_pfs(Mlx5Function *pf)
{
    return pf->firmware.sibling ? 2 : 1;
}

static void read_addresses(Mlx5Function *pf, const Mlx5Settings *settings,
                           uint8_t *data)
{
    mlx5_set(data, NV_BASE_MAC, mlx5_mac_to_number(pf->mac));
    mlx5_set(data, NV_BASE_GUID, pf->node->guid);
}

static void read_address_count(Mlx5Function *pf, const Mlx5Settings *settings,
                               uint8_t *data)
{
    mlx5_set(data, NV_BASE_CAP_MACS, count_pfs(pf));
    mlx5_set(data, NV_BASE_CAP_GUIDS, count_pfs(pf));
}

static void read_pci_cap(Mlx5Function *pf, const Mlx5Settings *settings,
                         uint8_t *data)
{
    mlx5_set(data, NV_PCI_CAP_SRIOV_SUPPORT, pf->firmware.defaults.sriov);
    mlx5_set(data, NV_PCI_CAP_MAX_VFS_VALID, 1);
    mlx5_set(data, NV_PCI_CAP_MAX_VFS, pf->firmware.defaults.vfs);
    mlx5_set(data, NV_PCI_CAP_MAX_NUM_PFS, count_pfs(pf));
}

static void read_pci(Mlx5Function *pf, const Mlx5Settings *settings,
                     uint8_t *data)
{
    mlx5_set(data, NV_PCI_CONF_SRIOV_VALID, 1);
    mlx5_set(data, NV_PCI_CONF_SRIOV_EN, settings->sriov);
    mlx5_set(data, NV_PCI_CONF_TOTAL_VFS, settings->vfs);
    mlx5_set(data, NV_PCI_CONF_NUM_PFS, count_pfs(pf));
}

static bool write_pci(Mlx5Function *pf, const uint8_t *data)
{
    bool sriov = mlx5_get(data, NV_PCI_CONF_SRIOV_EN);
    unsigned vfs = mlx5_get(data, NV_PCI_CONF_TOTAL_VFS);
    uint8_t known[NV_PCI_CONF_BYTES] = { 0 };

    read_pci(pf, &(Mlx5Settings) { .sriov = sriov, .vfs = vfs }, known);
    if (memcmp(known, data, sizeof(known)) || vfs > pf->firmware.defaults.vfs ||
        sriov > pf->firmware.defaults.sriov) {
        return false;
    }
    MLX5_FOREACH_PF(each, pf) {
        each->firmware.next.sriov = sriov && each->firmware.defaults.sriov;
        each->firmware.next.vfs = MIN(vfs, each->firmware.defaults.vfs);
    }
    return true;
}

static void read_link(Mlx5Function *pf, const Mlx5Settings *settings,
                      uint8_t *data)
{
    mlx5_set(data, NV_LINK_TYPE, settings->link == MLX5_LINK_IB
                                 ? MLX5_NV_LINK_IB : MLX5_NV_LINK_ETH);
}

static bool can_have_link(const Mlx5Function *pf, unsigned link)
{
    return link == pf->firmware.defaults.link ||
           (link < MLX5_LINK__MAX && !pf->firmware.link_is_fixed);
}

static bool write_link(Mlx5Function *pf, const uint8_t *data)
{
    unsigned type = mlx5_get(data, NV_LINK_TYPE);
    unsigned link = type == MLX5_NV_LINK_IB ? MLX5_LINK_IB :
                    type == MLX5_NV_LINK_ETH ? MLX5_LINK_ETH : MLX5_LINK__MAX;

    if (!can_have_link(pf, link)) {
        return false;
    }
    pf->firmware.next.link = link;
    return true;
}

static const Item items[] = {
    { MLX5_NV_BASE_ADDRESSES, NV_BASE_BYTES, read_addresses },
    { MLX5_NV_BASE_ADDRESSES_CAP, NV_BASE_CAP_BYTES, read_address_count },
    { MLX5_NV_PCI_CAP, NV_PCI_CAP_BYTES, read_pci_cap },
    { MLX5_NV_PCI_CONF, NV_PCI_CONF_BYTES, read_pci, write_pci },
    { MLX5_NV_LINK_TYPE | 1 << MLX5_NV_PORT_SHIFT, NV_LINK_BYTES, read_link,
      write_link },
    { MLX5_NV_LINK_TYPE | 2 << MLX5_NV_PORT_SHIFT, NV_LINK_BYTES, read_link,
      write_link },

    /* Linux reads these without asking whether they exist. */
    { MLX5_NV_OFFLOAD_CONF, 8 },
    { MLX5_NV_OFFLOAD_CAP, 4 },
    { MLX5_NV_ACCELERATE_CONF, 8 },
};

/* NULL if the item is of a port that the adapter lacks */
static Mlx5Function *owner_of(Mlx5Cmd *cmd, const Item *item)
{
    Mlx5Function *first = mlx5_first_pf(cmd->fn);

    return extract32(item->type, MLX5_NV_PORT_SHIFT, 8) == 2
           ? first->firmware.sibling : first;
}

static const Item *find_item(Mlx5Cmd *cmd, uint32_t type)
{
    for (int i = 0; i < ARRAY_SIZE(items); i++) {
        if (items[i].type == type && owner_of(cmd, &items[i])) {
            return &items[i];
        }
    }
    return NULL;
}

static void restore_default(Mlx5Cmd *cmd, const Item *item)
{
    Mlx5Function *pf = owner_of(cmd, item);
    uint8_t data[MAX_ITEM_BYTES] = { 0 };

    if (pf && item->write) {
        item->read(pf, &pf->firmware.defaults, data);
        item->write(pf, data);
    }
}

static Mlx5Rule refuse_item(Mlx5Cmd *cmd, const uint8_t *reg, const char *why)
{
    return mlx5_cmd_refuse(cmd, RULE_NOT_IMPLEMENTED, "item 0x%x of the "
                           "configuration %s",
                           (uint32_t)mlx5_get(reg, MNVDA_TYPE), why);
}

Mlx5Rule mlx5_mnvgc_read(Mlx5Cmd *cmd, uint8_t *reg)
{
    mlx5_set(reg, MNVGC_READ_CURRENT, 1);
    mlx5_set(reg, MNVGC_READ_DEFAULT, 1);
    return MLX5_OK;
}

Mlx5Rule mlx5_mnvqc_read(Mlx5Cmd *cmd, uint8_t *reg)
{
    uint32_t type = mlx5_get(reg, MNVQC_TYPE);
    const Item *item = find_item(cmd, type);

    /* Tools take any answer about an item of the boot ROM's for a yes. */
    if (type >> MLX5_NV_CLASS_SHIFT == MLX5_NV_CLASS_FUNCTION) {
        return refuse_item(cmd, reg, "does not exist");
    }
    mlx5_set(reg, MNVQC_SUPPORT_RD, item && item->read);
    mlx5_set(reg, MNVQC_SUPPORT_WR, item && item->write);
    return MLX5_OK;
}

Mlx5Rule mlx5_mnvda_read(Mlx5Cmd *cmd, uint8_t *reg)
{
    const Item *item = find_item(cmd, mlx5_get(reg, MNVDA_TYPE));
    unsigned mode = mlx5_get(reg, MNVDA_ACCESS_MODE);
    Mlx5Function *pf;

    if (!item) {
        return refuse_item(cmd, reg, "does not exist");
    }
    pf = owner_of(cmd, item);
    mlx5_set(reg, MNVDA_LENGTH, item->bytes);
    if (item->read) {
        item->read(pf, mode == MLX5_NV_NEXT_BOOT ? &pf->firmware.next :
                       mode == MLX5_NV_CURRENT ? &pf->firmware.current :
                       &pf->firmware.defaults, mlx5_ptr(reg, MNVDA_DATA));
    }
    return MLX5_OK;
}

Mlx5Rule mlx5_mnvda_write(Mlx5Cmd *cmd, const uint8_t *reg)
{
    const Item *item = find_item(cmd, mlx5_get(reg, MNVDA_TYPE));

    if (!item || !item->write) {
        return refuse_item(cmd, reg, "cannot be changed");
    }
    return item->write(owner_of(cmd, item), mlx5_ptr(reg, MNVDA_DATA))
           ? MLX5_OK : refuse_item(cmd, reg, "cannot have this value");
}

Mlx5Rule mlx5_mnvdi_write(Mlx5Cmd *cmd, const uint8_t *reg)
{
    const Item *item = find_item(cmd, mlx5_get(reg, MNVDA_TYPE));

    if (!item) {
        return refuse_item(cmd, reg, "does not exist");
    }
    restore_default(cmd, item);
    return MLX5_OK;
}

Mlx5Rule mlx5_mnvia_write(Mlx5Cmd *cmd, const uint8_t *reg)
{
    Mlx5Rule broken = mlx5_cmd_forbid(cmd, "a target other than all",
                                      mlx5_get(reg, MNVIA_TARGET));

    for (int i = 0; i < ARRAY_SIZE(items) && !broken; i++) {
        restore_default(cmd, &items[i]);
    }
    return broken;
}

static bool are_possible(const Mlx5Function *pf, const Mlx5Settings *settings)
{
    return can_have_link(pf, settings->link) &&
           settings->vfs <= pf->firmware.defaults.vfs;
}

static int settings_pre_save(void *opaque)
{
    Mlx5Function *pf = opaque;

    pf->firmware.saved_defaults = pf->firmware.defaults;
    return 0;
}

static bool defaults_are_ours(void *opaque, int version_id)
{
    Mlx5Firmware *firmware = &((Mlx5Function *)opaque)->firmware;

    return !memcmp(&firmware->saved_defaults, &firmware->defaults,
                   sizeof(Mlx5Settings));
}

static bool settings_are_possible(void *opaque, int version_id)
{
    Mlx5Function *pf = opaque;

    return are_possible(pf, &pf->firmware.current) &&
           are_possible(pf, &pf->firmware.next);
}

static const VMStateDescription vmstate_values = {
    .name = "mlx5emu/nv-values",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT8(link, Mlx5Settings),
        VMSTATE_BOOL(sriov, Mlx5Settings),
        VMSTATE_UINT8(vfs, Mlx5Settings),
        VMSTATE_UINT8(sfs, Mlx5Settings),
        VMSTATE_END_OF_LIST()
    },
};

#define VMSTATE_SETTINGS(which) \
    VMSTATE_STRUCT(firmware.which, Mlx5Function, 0, vmstate_values, \
                   Mlx5Settings)

const VMStateDescription vmstate_mlx5_settings = {
    .name = "mlx5emu/nv-config",
    .pre_save = settings_pre_save,
    .fields = (const VMStateField[]) {
        VMSTATE_SETTINGS(saved_defaults),
        VMSTATE_VALIDATE("link, vfs and sfs are as on the source",
                         defaults_are_ours),
        VMSTATE_SETTINGS(current),
        VMSTATE_SETTINGS(next),
        VMSTATE_VALIDATE("settings are possible", settings_are_possible),
        VMSTATE_END_OF_LIST()
    },
};
