/*
 * mlx5emu: fuzzer: each target's seeds
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef FUZZ_SEEDS_H
#define FUZZ_SEEDS_H

typedef void Scenario(void);

/* Each list ends with NULL. */
extern Scenario *const command_seeds[];
extern Scenario *const uar_seeds[];
extern Scenario *const wire_seeds[];
extern Scenario *const migration_seeds[];

/* Each of these needs a fixture of its own. */
extern Scenario *const infiniband_seeds[];
extern Scenario *const direct_seeds[];
extern Scenario *const sriov_seeds[];
extern Scenario *const steering_seeds[];
extern Scenario *const offload_seeds[];

/* What a target needs to see the effects of its own operations */
void seed_traffic(void);
void seed_events(void);

#endif
