/*
 * mlx5emu: what lies where in the adapter's internal memory (ICM)
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/cmd/icm-map.h"

#define AREA(area, name) \
    [MLX5_ICM_ ## area] = { MLX5_MEMIC_CAP(LOG_ ## name ## _SW_ICM_SIZE), \
                            MLX5_MEMIC_CAP(name ## _SW_ICM_START_ADDRESS) }

static const struct {
    Mlx5Field log_size;
    Mlx5Field start;
} areas[] = {
    AREA(STEERING, STEERING),
    AREA(ACTIONS, HEADER_MODIFY),
    AREA(PATTERNS, HEADER_MODIFY_PATTERN),
};

unsigned mlx5_icm_log_size(const Mlx5Function *fn, unsigned area)
{
    return area >= MLX5_ICM_STEERING && area < ARRAY_SIZE(areas)
           ? mlx5_cap(fn, areas[area].log_size) : 0;
}

void mlx5_icm_advertise(uint8_t *pages)
{
    static const struct {
        Mlx5Field owned;
        Mlx5Field address;
        Mlx5IcmArea area;
        uint32_t number;
    } exits[] = {
#define EXIT(table, page, name, ...) \
        { MLX5_TABLE_CAP(table, SW_OWNER_V2), \
          MLX5_ ## page ## _CAP(SW_STEERING_ ## name), __VA_ARGS__ }
        EXIT(NIC_RX, NIC, NIC_RX_ACTION_DROP_ICM_ADDRESS, MLX5_ICM_DROP),
        EXIT(NIC_TX, NIC, NIC_TX_ACTION_DROP_ICM_ADDRESS, MLX5_ICM_DROP),
        EXIT(NIC_TX, NIC, NIC_TX_ACTION_ALLOW_ICM_ADDRESS, MLX5_ICM_ALLOW),
        EXIT(FDB, FDB, FDB_ACTION_DROP_ICM_ADDRESS_RX, MLX5_ICM_DROP),
        EXIT(FDB, FDB, FDB_ACTION_DROP_ICM_ADDRESS_TX, MLX5_ICM_DROP),
        EXIT(FDB, FDB, UPLINK_ICM_ADDRESS_RX, MLX5_ICM_VPORT,
             MLX5_VPORT_UPLINK),
        EXIT(FDB, FDB, UPLINK_ICM_ADDRESS_TX, MLX5_ICM_VPORT,
             MLX5_VPORT_UPLINK),
#undef EXIT
    };

    for (int area = MLX5_ICM_STEERING; area < ARRAY_SIZE(areas); area++) {
        if (mlx5_get(pages, areas[area].log_size)) {
            mlx5_set(pages, areas[area].start, mlx5_icm_address(area, 0));
        }
    }
    for (int i = 0; i < ARRAY_SIZE(exits); i++) {
        if (mlx5_get(pages, exits[i].owned)) {
            mlx5_set(pages, exits[i].address,
                     mlx5_icm_address(exits[i].area, exits[i].number));
        }
    }
}

void mlx5_cmd_give_icm_address(Mlx5Cmd *cmd, Mlx5IcmArea area)
{
    if (mlx5_cap(cmd->fn, MLX5_OBJECT_CAP(SW_ICM))) {
        mlx5_set(cmd->out, CREATE_TIR_OUT_ICM_ADDRESS_39_32, area);
        mlx5_set(cmd->out, CREATE_TIR_OUT_ICM_ADDRESS_31_0,
                 mlx5_icm_address(area, mlx5_get(cmd->out, CMD_OUT_OBJECT)));
    }
}
