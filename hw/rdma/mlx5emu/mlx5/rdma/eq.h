/*
 * mlx5emu: event queues
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_MLX5_RDMA_EQ_H
#define HW_RDMA_MLX5EMU_MLX5_RDMA_EQ_H

#include "hw/rdma/mlx5emu/descriptors.h"
#include "hw/rdma/mlx5emu/mlx5/mem/ring.h"

typedef struct Mlx5Eq {
    Mlx5Object obj;
    uint8_t context[EQC_BYTES];
    uint64_t event_mask;
    Mlx5Ring ring;
    uint32_t produced;
    uint32_t consumed;
    bool armed;

    Mlx5QueueCounters counters;
    Mlx5Object *uar;
    HcaTaskList waiters;        /* CQs that have an event, and found no room */
} Mlx5Eq;

bool mlx5_eq_is_full(const Mlx5Eq *eq);
void mlx5_eq_post(Mlx5Eq *eq, uint8_t *eqe);
void mlx5_eq_doorbell(Mlx5Eq *eq, uint32_t consumer_index, bool arm);

/* Does any EQ take asynchronous events of @type? */
bool mlx5_event_is_wanted(Mlx5Function *fn, uint8_t type);

/* Is one that does more than half full? */
bool mlx5_events_pile_up(Mlx5Function *fn, uint8_t type);

/* Post an asynchronous event to each EQ that takes its type. */
void mlx5_event_raise(Mlx5Function *fn, uint8_t type, uint8_t *eqe);
void mlx5_event_raise_on_queue(Mlx5Object *queue, uint8_t type);
void mlx5_event_raise_on_port(Mlx5Function *fn, unsigned port, uint8_t event);

/* Are all @events, a bit for each type, among those that @obj can raise? */
bool mlx5_events_suit(const Mlx5Object *obj, uint64_t events);

/* The events of queues wait while an EQ is crowded. There may be room now. */
void mlx5_events_reconsider(Mlx5Function *fn);
HcaStepFn mlx5_held_events_step;

/*
 * Report an entry of a new CQ or EQ buffer that the driver would take for ours
 * before we write it, going on from index @produced. CQEs also have an opcode.
 */
void mlx5_ring_check_fresh(const Mlx5Ring *ring, Mlx5Object *owner,
                           unsigned stride, unsigned log_size,
                           uint32_t produced, bool has_opcode);

extern const Mlx5ObjectClass mlx5_eq_class;
Mlx5CmdHandler mlx5_create_eq, mlx5_query_eq;

#endif
