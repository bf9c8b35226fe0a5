/*
 * mlx5emu: what the firmware says about itself, which cannot be replaced
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/regs/access-reg.h"

static Mlx5Rule check_component(Mlx5Cmd *cmd, const uint8_t *reg)
{
    return mlx5_cmd_check_index(cmd, mlx5_get(reg, MCQS_COMPONENT_INDEX), 1);
}

Mlx5Rule mlx5_mcqs_read(Mlx5Cmd *cmd, uint8_t *reg)
{
    mlx5_set(reg, MCQS_LAST_INDEX_FLAG, 1);
    mlx5_set(reg, MCQS_IDENTIFIER, MLX5_MCQS_IDENTIFIER_BOOT_IMG);
    mlx5_set(reg, MCQS_COMPONENT_STATUS, MLX5_MCQS_STATUS_IN_USE);
    return check_component(cmd, reg);
}

Mlx5Rule mlx5_mcqi_read(Mlx5Cmd *cmd, uint8_t *reg)
{
    const Mlx5Model *model = cmd->fn->model;
    unsigned type = mlx5_get(reg, MCQI_INFO_TYPE);
    uint8_t *data = mlx5_ptr(reg, MCQI_DATA);

    if (type > MLX5_MCQI_INFO_TYPE_VERSION || mlx5_get(reg, MCQI_OFFSET)) {
        return mlx5_cmd_refuse(cmd, RULE_NOT_IMPLEMENTED, "only a component's "
                               "capabilities and version can be read");
    }
    if (type == MLX5_MCQI_INFO_TYPE_CAPABILITIES) {
        mlx5_set(reg, MCQI_INFO_SIZE, MCQI_CAP_BYTES);
        mlx5_set(data, MCQI_CAP_SUPPORTED_INFO_BITMASK,
                 BIT(MLX5_MCQI_INFO_TYPE_CAPABILITIES) |
                 BIT(MLX5_MCQI_INFO_TYPE_VERSION));
    } else {
        mlx5_set(reg, MCQI_INFO_SIZE, MCQI_VERSION_BYTES);
        mlx5_set(data, MCQI_VERSION_VERSION,
                 model->fw_major << 24 | model->fw_minor << 16);
    }
    return check_component(cmd, reg);
}

/* mstflint asks us nothing unless MCC and MCDA, which do updates, exist. */
Mlx5Rule mlx5_mcc_read(Mlx5Cmd *cmd, uint8_t *reg)
{
    memset(reg, 0, MCC_BYTES);  /* idle */
    return MLX5_OK;
}

Mlx5Rule mlx5_refuse_update(Mlx5Cmd *cmd, const uint8_t *reg)
{
    return mlx5_cmd_refuse(cmd, RULE_NOT_IMPLEMENTED,
                           "the firmware has no image to read or replace");
}

Mlx5Rule mlx5_mcda_read(Mlx5Cmd *cmd, uint8_t *reg)
{
    return mlx5_refuse_update(cmd, reg);
}

Mlx5Rule mlx5_mgir_read(Mlx5Cmd *cmd, uint8_t *reg)
{
    const Mlx5Model *model = cmd->fn->model;
    Mlx5Function *first = mlx5_first_pf(cmd->fn);

    memset(reg, 0, MGIR_BYTES);
    mlx5_set(reg, MGIR_DEVICE_ID, model->device_id);
    mlx5_set(reg, MGIR_HW_DEV_ID, model->chip->id);
    mlx5_set(reg, MGIR_NUM_PORTS, first->firmware.sibling ? 2 : 1);
    memcpy(mlx5_ptr(reg, MGIR_BASE_MAC), first->mac, ETH_ALEN);
    mlx5_set(reg, MGIR_MAJOR, model->fw_major);
    mlx5_set(reg, MGIR_MINOR, model->fw_minor);
    mlx5_set(reg, MGIR_EXTENDED_MAJOR, model->fw_major);
    mlx5_set(reg, MGIR_EXTENDED_MINOR, model->fw_minor);
    memcpy(mlx5_ptr(reg, MGIR_PSID), MLX5_BOARD_ID, sizeof(MLX5_BOARD_ID));
    return MLX5_OK;
}

char *mlx5_product_name(const Mlx5Function *fn)
{
    return g_strdup_printf("QEMU's emulated %s", fn->model->chip->name);
}

Mlx5Rule mlx5_mqis_read(Mlx5Cmd *cmd, uint8_t *reg)
{
    unsigned type = mlx5_get(reg, MQIS_INFO_TYPE);
    g_autofree char *text = type == MLX5_MQIS_DESCRIPTION
        ? mlx5_product_name(cmd->fn)
        : g_strdup(type == MLX5_MQIS_NAME ? MLX5_PART_NUMBER : "");
    size_t offset = MIN(mlx5_get(reg, MQIS_READ_OFFSET), strlen(text));
    size_t len = MIN(mlx5_get(reg, MQIS_READ_LENGTH), strlen(text) - offset);

    mlx5_set(reg, MQIS_INFO_LENGTH, strlen(text));
    mlx5_set(reg, MQIS_READ_LENGTH, len);
    memcpy(mlx5_ptr(reg, MQIS_INFO_STRING), text + offset, len);
    return MLX5_OK;
}
