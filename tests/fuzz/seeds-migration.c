/*
 * mlx5emu: fuzzer: seeds for loaded migration state
 *
 * Each loads a damaged stream, uses what it has got, and migrates again.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "fixture.h"
#include "record.h"
#include "seeds.h"

static const Fixture *const f = &fixture;

static void then_traffic(void)
{
    record_migration(8, 1);
    seed_traffic();
    record_migration(0, 0);
}

static void then_timeouts(void)
{
    record_migration(8, 2);
    record_wait(NANOSECONDS_PER_SECOND, 6);
}

static void then_commands(void)
{
    record_migration(8, 3);
    qmlx5_qp_query(f->wire_busy, QPC_STATE);
    qmlx5_qp_modify(f->wire_busy, 2ERR, 0);
    qmlx5_do(f->dev, DESTROY_QP, { CMD_IN_OBJECT, f->shared.a->number });
    qmlx5_qp_new(f->dev, RC, NULL);
    qmlx5_do(f->dev, QUERY_NIC_VPORT_CONTEXT);
    qmlx5_do(f->dev, QUERY_PAGES, { CMD_IN_OP_MOD, 3 });
}

/* The stream has queued frames, a read half answered and a WQE held back. */
static void while_congested(void)
{
    record_event(EVENT_STALL);
    record_packet(&qmlx5_local, f->wire_rc->number, IB_READ, 0, 4, 0, 0,
                  f->physical.addr, f->physical.key, 256 * PATH_MTU);
    record_send(&f->rc.a->sq, 0, qmlx5_wqe(f->dev, NOP));
    record_migration(8, 4);
    record_event(EVENT_FLOW);
    record_wait(SCALE_MS, 1);
}

static void only_load(void)
{
    record_migration(2, 5);
}

Scenario *const migration_seeds[] = {
    then_traffic, then_timeouts, then_commands, while_congested, only_load,
    NULL,
};
