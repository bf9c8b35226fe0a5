/*
 * mlx5emu: the board's vital product data
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/range.h"
#include "hw/rdma/mlx5emu/mlx5/pci/pf.h"
#include "hw/rdma/mlx5emu/mlx5/regs/access-reg.h"

#define VPD_OFFSET  0x50

enum {
    TAG_END = 0x78,
    TAG_NAME = 0x82,
    TAG_READ_ONLY = 0x90,
};

static void add_resource(GString *vpd, uint8_t tag, const char *text,
                         size_t len)
{
    g_string_append_printf(vpd, "%c%c%c", tag, (uint8_t)len, 0);
    g_string_append_len(vpd, text, len);
}

static void add_keyword(GString *list, const char *keyword, const char *text)
{
    g_string_append_printf(list, "%s%c%s", keyword, (int)strlen(text), text);
}

static GString *make_vpd(Mlx5Function *fn)
{
    g_autofree char *name = mlx5_product_name(fn);
    g_autofree char *serial = g_strdup_printf(
        "%012" PRIX64, mlx5_mac_to_number(mlx5_first_pf(fn)->mac));
    g_autoptr(GString) keywords = g_string_new(NULL);
    GString *vpd = g_string_new(NULL);
    uint8_t sum = 0;

    add_keyword(keywords, "PN", MLX5_PART_NUMBER);
    add_keyword(keywords, "EC", "A1");
    add_keyword(keywords, "SN", serial);
    add_keyword(keywords, "RV", "?");   /* the checksum of all up to here */
    add_resource(vpd, TAG_NAME, name, strlen(name));
    add_resource(vpd, TAG_READ_ONLY, keywords->str, keywords->len);
    for (int i = 0; i < vpd->len - 1; i++) {
        sum += vpd->str[i];
    }
    vpd->str[vpd->len - 1] = -sum;
    return g_string_append_c(vpd, TAG_END);
}

bool mlx5_vpd_init(PCIDevice *pci, Error **errp)
{
    if (pci_add_capability(pci, PCI_CAP_ID_VPD, VPD_OFFSET, PCI_CAP_VPD_SIZEOF,
                           errp) < 0) {
        return false;
    }
    memset(pci->wmask + VPD_OFFSET + PCI_VPD_ADDR, 0xff,
           PCI_CAP_VPD_SIZEOF - PCI_VPD_ADDR);

    /* A stream in format 1 lacks this capability, and so does its guest. */
    memset(pci->cmask + VPD_OFFSET, 0, PCI_CAP_VPD_SIZEOF);
    pci->cmask[PCI_CAPABILITY_LIST] = 0;
    return true;
}

void mlx5_vpd_write_config(Mlx5Function *fn, uint32_t addr, int len)
{
    uint8_t *cap = fn->pci->config + VPD_OFFSET;
    unsigned request = pci_get_word(cap + PCI_VPD_ADDR);
    g_autoptr(GString) vpd = NULL;

    if (!range_covers_byte(addr, len, VPD_OFFSET + PCI_VPD_ADDR + 1)) {
        return;
    }
    /* All of it is read-only, so a write just ends. */
    if (!(request & PCI_VPD_ADDR_F)) {
        vpd = make_vpd(fn);
        for (unsigned i = 0; i < sizeof(uint32_t); i++) {
            cap[PCI_VPD_DATA + i] = request + i < vpd->len
                                    ? vpd->str[request + i] : 0;
        }
    }
    pci_set_word(cap + PCI_VPD_ADDR, request ^ PCI_VPD_ADDR_F);
}
