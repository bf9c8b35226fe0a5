/*
 * mlx5emu: the guest that is in a saved stream
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef MLX5EMU_SCENE_H
#define MLX5EMU_SCENE_H

#include "libmlx5/mlx5.h"

/* Make an object of each type that the adapter has, and leave work undone. */
void scene_set(QMlx5 *dev);

/* Finish that work, and check it. It needs nothing but the guest's memory. */
void scene_carry_on(QMlx5 *dev);

#endif
