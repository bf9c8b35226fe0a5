/*
 * mlx5emu: state that a failed load leaves as it was
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_CORE_ROLLBACK_H
#define HW_RDMA_MLX5EMU_CORE_ROLLBACK_H

#include "hw/rdma/mlx5emu/core/compat.h"

extern const VMStateInfo vmstate_info_hca_rollback;

/*
 * A VM can be resumed and saved after a failed load, and must not see half of
 * it. In the stream, this is just what @description describes.
 */
#define VMSTATE_HCA_ALL_OR_NOTHING(description) {   \
    .name = "state",                                \
    .info = &vmstate_info_hca_rollback,             \
    .vmsd = &(description),                         \
    .flags = VMS_SINGLE,                            \
}

#endif
