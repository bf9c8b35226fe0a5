/*
 * mlx5emu: the check of a new CQ's or EQ's buffer
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/mlx5/rdma/eq.h"

/* Of a larger ring we look at a sample, to keep the command quick. */
#define LOG_ENTRIES_CHECKED 12
#define ENTRIES_PER_STEP    32

void mlx5_ring_check_fresh(const Mlx5Ring *ring, Mlx5Object *owner,
                           unsigned stride, unsigned log_size,
                           uint32_t produced, bool has_opcode)
{
    uint32_t size = BIT(log_size), gap = MAX(size >> LOG_ENTRIES_CHECKED, 1);
    uint8_t entry[CQE_BYTES];

    hca_engine_spend(ring->fn->engine, size / gap / ENTRIES_PER_STEP);
    for (uint32_t i = gap - 1; i < size; i += gap) {
        uint32_t slot = (produced + i) % size;

        if (!mlx5_ring_read(ring, (slot + 1ull) * stride - CQE_BYTES, entry,
                            CQE_BYTES)) {
            return;
        }
        if (mlx5_get(entry, CQE_OWNER) == ((produced + i) >> log_size & 1) &&
            !(has_opcode && mlx5_get(entry, CQE_OPCODE) == MLX5_CQE_INVALID)) {
            mlx5_report_on(owner, RULE_QUEUE_BUFFER, "entry %u of its new "
                           "buffer ends in 0x%02x, as if the device had "
                           "written it; it needs %s", slot,
                           entry[CQE_BYTES - 1],
                           has_opcode ? "opcode 15" : "the owner bit");
            return;
        }
    }
}
