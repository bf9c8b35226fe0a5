/*
 * mlx5emu: what the management agents share
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_IBTA_AGENT_H
#define HW_RDMA_MLX5EMU_IBTA_AGENT_H

#include "hw/rdma/mlx5emu/ibta/endport.h"

#define IB_MAD_VERSION  1

typedef struct IbQuery {
    IbEndport *port;            /* the agent's: a switch's port 0, or else */
    uint8_t arrival;            /* the one that it came through */
    uint32_t modifier;
    const uint8_t *in;          /* the attribute, in the request */
    uint8_t *out;               /* and in the response, where it is all 0 */
    const uint8_t *smp;         /* the request, if its M_Key counts */
    bool may_see_key;
} IbQuery;

/* A Set that fails changes nothing. It is followed by a Get in any case. */
struct IbAttribute {
    uint16_t id;
    IbMadStatus (*get)(const IbQuery *query);
    IbMadStatus (*set)(const IbQuery *query);
};

static inline IbMadStatus ib_valid_if(bool condition)
{
    return condition ? IB_MAD_OK : IB_MAD_STATUS_INVALID_FIELD;
}

/* Each ends with an entry that has no id. */
extern const IbAttribute ib_subnet_attributes[], ib_performance_attributes[];

/* The port with this number, where 0 is the query's own; or NULL */
IbEndport *ib_query_port(const IbQuery *query, uint32_t number);

/* Does the M_Key of another port than the query's own keep it from a Get? */
bool ib_query_is_barred(const IbQuery *query, const IbEndport *port);

#endif
