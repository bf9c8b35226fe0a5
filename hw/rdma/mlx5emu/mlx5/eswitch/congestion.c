/*
 * mlx5emu: the counters of congestion control
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/cmd/command.h"

/* np_cnp_sent stays 0, as we answer no mark with a CNP. */
Mlx5Rule mlx5_query_cong_statistics(Mlx5Cmd *cmd)
{
    static const struct {
        Mlx5Field high_word;
        NetPortCounter counter;
    } statistics[] = {
        { QUERY_CONG_STATISTICS_OUT_RP_CNP_IGNORED_HIGH, NET_CNPS_IGNORED },
        { QUERY_CONG_STATISTICS_OUT_RP_CNP_HANDLED_HIGH, NET_CNPS_HANDLED },
        { QUERY_CONG_STATISTICS_OUT_NP_ECN_MARKED_ROCE_PACKETS_HIGH,
          NET_RX_ECN_MARKED },
    };

    for (int i = 0; i < ARRAY_SIZE(statistics); i++) {
        uint64_t *counter = &cmd->vport->port->counters[statistics[i].counter];

        stq_be_p(mlx5_ptr(cmd->out, statistics[i].high_word), *counter);
        if (mlx5_get(cmd->in, QUERY_CONG_STATISTICS_IN_CLEAR)) {
            *counter = 0;
        }
    }
    return MLX5_OK;
}
