/*
 * mlx5emu: the registers that describe the port's cable
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/cutils.h"
#include "hw/rdma/mlx5emu/mlx5/regs/access-reg.h"

#define LANES           4
#define I2C_ADDRESS     0x50
#define PAGE_BYTES      256
#define LAST_PAGE       3

/* Byte offsets of SFF-8636, which also gives the values */
enum {
    SFF_IDENTIFIER = 0,
    SFF_REVISION = 1,
    SFF_STATUS = 2,
    SFF_UPPER_IDENTIFIER = 128,
    SFF_CONNECTOR = 130,
    SFF_ETHERNET_CODES = 131,
    SFF_NOMINAL_RATE = 140,
    SFF_COPPER_METRES = 146,
    SFF_TECHNOLOGY = 147,
    SFF_VENDOR = 148,
    SFF_PART = 168,
    SFF_PART_REVISION = 184,
    SFF_BASE_CHECKSUM = 191,
    SFF_EXTENDED_CODE = 192,
    SFF_SERIAL = 196,
    SFF_DATE = 212,
    SFF_EXTENDED_RATE = 222,
    SFF_EXTENDED_CHECKSUM = 223,
    SFF_NAME_BYTES = 16,
};

static const uint8_t passive_cable[PAGE_BYTES] = {
    [SFF_IDENTIFIER] = 0x11,            /* QSFP28 */
    [SFF_REVISION] = 0x07,
    [SFF_STATUS] = 0x04,                /* no upper page but the first */
    [SFF_UPPER_IDENTIFIER] = 0x11,
    [SFF_CONNECTOR] = 0x23,             /* not separable */
    [SFF_ETHERNET_CODES] = 0x88,        /* 40GBASE-CR4, and an extended code */
    [SFF_NOMINAL_RATE] = 0xff,
    [SFF_COPPER_METRES] = 1,
    [SFF_TECHNOLOGY] = 0xa0,            /* copper, unequalized */
    [SFF_EXTENDED_CODE] = 0x0b,         /* 100GBASE-CR4 */
    [SFF_EXTENDED_RATE] = 103,          /* in 250 MBd */
};

static void put_text(uint8_t *page, unsigned at, int bytes, const char *text)
{
    strpadcpy((char *)page + at, bytes, text, ' ');
}

static void put_checksum(uint8_t *page, unsigned from, unsigned at)
{
    while (from < at) {
        page[at] += page[from++];
    }
}

static void describe_cable(uint8_t *page, const uint8_t *mac)
{
    g_autofree char *serial = g_strdup_printf("%012" PRIX64,
                                              mlx5_mac_to_number(mac));

    memcpy(page, passive_cable, PAGE_BYTES);
    put_text(page, SFF_VENDOR, SFF_NAME_BYTES, "QEMU");
    put_text(page, SFF_PART, SFF_NAME_BYTES, "MLX5EMU-DAC");
    put_text(page, SFF_PART_REVISION, 2, "1");
    put_text(page, SFF_SERIAL, SFF_NAME_BYTES, serial);
    put_text(page, SFF_DATE, 8, "000101");
    put_checksum(page, SFF_UPPER_IDENTIFIER, SFF_BASE_CHECKSUM);
    put_checksum(page, SFF_EXTENDED_CODE, SFF_EXTENDED_CHECKSUM);
}

/* All lanes are those of module 0. */
void mlx5_describe_module(Mlx5Vport *vport, uint8_t *info)
{
    uint8_t page[PAGE_BYTES];

    if (!net_port_has_cable(vport->port)) {
        mlx5_set(info, PDDR_MODULE_CABLE_TYPE, MLX5_PDDR_UNPLUGGED);
        return;
    }
    describe_cable(page, vport->port->mac);
    mlx5_set(info, PDDR_MODULE_CABLE_TYPE, MLX5_PDDR_PASSIVE_COPPER);
    mlx5_set(info, PDDR_MODULE_TECHNOLOGY, page[SFF_TECHNOLOGY]);
    mlx5_set(info, PDDR_MODULE_ETHERNET_CODES, page[SFF_ETHERNET_CODES]);
    mlx5_set(info, PDDR_MODULE_EXTENDED_CODE, page[SFF_EXTENDED_CODE]);
    mlx5_set(info, PDDR_MODULE_LENGTH, page[SFF_COPPER_METRES]);
    memcpy(mlx5_ptr(info, PDDR_MODULE_VENDOR_NAME), page + SFF_VENDOR,
           SFF_NAME_BYTES);
    memcpy(mlx5_ptr(info, PDDR_MODULE_VENDOR_PN), page + SFF_PART,
           SFF_NAME_BYTES);
    memcpy(mlx5_ptr(info, PDDR_MODULE_VENDOR_SN), page + SFF_SERIAL,
           SFF_NAME_BYTES);
}

Mlx5Rule mlx5_pmaos_read(Mlx5Cmd *cmd, uint8_t *reg)
{
    mlx5_set(reg, PMAOS_ADMIN_STATUS, MLX5_PMAOS_ENABLED);
    mlx5_set(reg, PMAOS_OPER_STATUS, net_port_has_cable(cmd->vport->port)
             ? MLX5_PMAOS_ENABLED : MLX5_PMAOS_UNPLUGGED);
    return mlx5_cmd_check_index(cmd, mlx5_get(reg, PMAOS_MODULE), 1);
}

Mlx5Rule mlx5_pmlp_read(Mlx5Cmd *cmd, uint8_t *reg)
{
    uint8_t *mappings = mlx5_ptr(reg, PMLP_LANE0_MODULE_MAPPING);

    mlx5_set(reg, PMLP_WIDTH, LANES);
    for (int lane = 0; lane < LANES; lane++) {
        stl_be_p(mappings + lane * sizeof(uint32_t), lane << 16);
    }
    return MLX5_OK;
}

Mlx5Rule mlx5_mcia_read(Mlx5Cmd *cmd, uint8_t *reg)
{
    unsigned number = mlx5_get(reg, MCIA_PAGE_NUMBER);
    unsigned start = mlx5_get(reg, MCIA_DEVICE_ADDRESS);
    unsigned size = mlx5_get(reg, MCIA_SIZE);
    uint8_t page[PAGE_BYTES];

    if (mlx5_get(reg, MCIA_MODULE)) {
        return mlx5_cmd_refuse(cmd, RULE_FIELD_VALUE, "there is no module %"
                               PRIu64, mlx5_get(reg, MCIA_MODULE));
    }
    if (size > MLX5_MCIA_MAX_BYTES) {
        return mlx5_cmd_refuse(cmd, RULE_FIELD_VALUE, "size is %u; the register"
                               " holds %u bytes", size, MLX5_MCIA_MAX_BYTES);
    }

    /* Users choose these, and drivers pass them on. */
    if (mlx5_get(reg, MCIA_I2C_DEVICE_ADDRESS) != I2C_ADDRESS ||
        number > LAST_PAGE || start + size > PAGE_BYTES) {
        mlx5_set(reg, MCIA_STATUS, MLX5_MCIA_STATUS_I2C_ERROR);
        return MLX5_OK;
    }
    describe_cable(page, cmd->fn->mac);
    if (number) {
        memset(page + SFF_UPPER_IDENTIFIER, 0, PAGE_BYTES / 2);
    }
    mlx5_set(reg, MCIA_STATUS, 0);
    memcpy(mlx5_ptr(reg, MCIA_DWORDS), page + start, size);
    return MLX5_OK;
}
