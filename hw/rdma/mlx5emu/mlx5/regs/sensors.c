/*
 * mlx5emu: the chip's temperature, which never changes
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/regs/access-reg.h"

#define DEGREES(celsius)    ((celsius) * 8)
#define TEMPERATURE         DEGREES(45)
#define CRITICAL            DEGREES(105)

#define CHIP_SENSOR         0
#define MODULE_SENSOR       64  /* which a passive cable lacks: it reads 0 */

Mlx5Rule mlx5_mtcap_read(Mlx5Cmd *cmd, uint8_t *reg)
{
    mlx5_set(reg, MTCAP_SENSOR_COUNT, 1);
    mlx5_set(reg, MTCAP_SENSOR_MAP, BIT(CHIP_SENSOR));
    return MLX5_OK;
}

Mlx5Rule mlx5_mtmp_read(Mlx5Cmd *cmd, uint8_t *reg)
{
    unsigned index = mlx5_get(reg, MTMP_SENSOR_INDEX);

    memset(reg, 0, MTMP_BYTES);
    mlx5_set(reg, MTMP_SENSOR_INDEX, index);
    if (index == MODULE_SENSOR) {
        return MLX5_OK;
    }
    mlx5_set(reg, MTMP_TEMPERATURE, TEMPERATURE);
    mlx5_set(reg, MTMP_MTE, 1);
    mlx5_set(reg, MTMP_MAX_TEMPERATURE, TEMPERATURE);
    mlx5_set(reg, MTMP_TEMP_THRESHOLD_HI, CRITICAL);
    mlx5_set(reg, MTMP_TEMP_THRESHOLD_LO, CRITICAL);
    memcpy(mlx5_ptr(reg, MTMP_SENSOR_NAME_HI), "asic", 4);
    return mlx5_cmd_check_index(cmd, index, CHIP_SENSOR + 1);
}

/* The maximum is always kept, and a reset of it gives the same again. */
Mlx5Rule mlx5_mtmp_write(Mlx5Cmd *cmd, const uint8_t *reg)
{
    return mlx5_cmd_forbid(cmd, "a temperature event", mlx5_get(reg, MTMP_TEE));
}
