/*
 * mlx5emu: answering management datagrams (IBTA volume 1, 13.4 and 14.2)
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "hw/rdma/mlx5emu/ibta/agent.h"
#include "hw/rdma/mlx5emu/ibta/trap.h"

/* M_KeyProtectBits: what a Get with the wrong key is told */
enum {
    TELL_ALL,
    HIDE_KEY,
};

IbEndport *ib_query_port(const IbQuery *query, uint32_t number)
{
    const IbNode *node = query->port->node;

    return !number ? query->port :
           number <= node->port_count ? node->ports[number - 1] : NULL;
}

bool ib_query_is_barred(const IbQuery *query, const IbEndport *port)
{
    uint64_t key = ib_port_info(port, PORT_INFO_M_KEY);

    return query->smp && key && key != be_get(query->smp, MAD_M_KEY) &&
           ib_port_info(port, PORT_INFO_M_KEY_PROTECT) > HIDE_KEY;
}

static bool is_smp(const uint8_t *mad)
{
    return be_get(mad, MAD_MGMT_CLASS) == IB_MCLASS_SUBN_LID ||
           be_get(mad, MAD_MGMT_CLASS) == IB_MCLASS_SUBN_DIR;
}

static bool wants_answer(const uint8_t *mad)
{
    unsigned method = be_get(mad, MAD_METHOD);

    return !(method & IB_MAD_METHOD_RESP_MASK) &&
           method != IB_MAD_METHOD_SEND && method != IB_MAD_METHOD_TRAP &&
           method != IB_MAD_METHOD_TRAP_REPRESS;
}

/* A manager that stays away for the lease period loses its protection. */
static bool check_m_key(IbQuery *query)
{
    const uint8_t *smp = query->smp;
    IbEndport *port = query->port;
    uint64_t key = ib_port_info(port, PORT_INFO_M_KEY);
    int64_t lease = ib_port_info(port, PORT_INFO_M_KEY_LEASE_PERIOD);
    int64_t now = hca_now();
    unsigned protection;

    if (port->lease_end && now >= port->lease_end) {
        be_set(port->info, PORT_INFO_M_KEY_PROTECT, TELL_ALL);
        port->lease_end = 0;
    }
    if (!key || key == be_get(smp, MAD_M_KEY)) {
        port->lease_end = 0;
        return true;
    }
    protection = ib_port_info(port, PORT_INFO_M_KEY_PROTECT);
    if (be_get(smp, MAD_METHOD) == IB_MAD_METHOD_GET &&
        protection <= HIDE_KEY) {
        query->may_see_key = protection == TELL_ALL;
        return true;
    }

    ib_count_violation(port, PORT_INFO_M_KEY_VIOLATIONS);
    if (lease && !port->lease_end) {
        port->lease_end = now + lease * NANOSECONDS_PER_SECOND;
    }
    return false;
}

static const IbAttribute *find_attribute(const IbAttribute *table,
                                         const uint8_t *request)
{
    for (; table && table->id; table++) {
        if (table->id == be_get(request, MAD_ATTR_ID)) {
            return table;
        }
    }
    return NULL;
}

static IbMadStatus serve(const IbQuery *query, const uint8_t *request)
{
    const IbAttribute *attribute = is_smp(request)
        ? find_attribute(query->port->node->switch_attributes, request) ?:
          find_attribute(ib_subnet_attributes, request)
        : find_attribute(ib_performance_attributes, request);
    unsigned method = be_get(request, MAD_METHOD);
    IbMadStatus set_status = IB_MAD_OK;

    if (be_get(request, MAD_BASE_VER) != IB_MAD_VERSION ||
        be_get(request, MAD_CLASS_VER) != IB_MAD_VERSION ||
        (!is_smp(request) &&
         be_get(request, MAD_MGMT_CLASS) != IB_MCLASS_PERF)) {
        return IB_MAD_STATUS_UNSUP_CLASS_VER;
    }
    if (method != IB_MAD_METHOD_GET && method != IB_MAD_METHOD_SET) {
        return IB_MAD_STATUS_UNSUP_METHOD;
    }
    if (!attribute || (method == IB_MAD_METHOD_SET && !attribute->set)) {
        return IB_MAD_STATUS_UNSUP_METHOD_ATTR;
    }
    if (method == IB_MAD_METHOD_SET) {
        set_status = attribute->set(query);
    }
    return attribute->get(query) ?: set_status;
}

static IbMadOutcome answer(IbEndport *port, unsigned arrival,
                           const uint8_t *request, uint8_t *response,
                           bool check_key)
{
    IbQuery query = {
        .port = port,
        .arrival = arrival,
        .modifier = be_get(request, MAD_ATTR_MOD),
        .in = be_ptr(request, MAD_DATA),
        .out = be_ptr(response, MAD_DATA),
        .smp = check_key && is_smp(request) ? request : NULL,
        .may_see_key = true,
    };

    if (!wants_answer(request)) {
        return IB_MAD_FOR_HOST;
    }
    if (query.smp && !check_m_key(&query)) {
        return IB_MAD_WRONG_KEY;
    }

    /* Behind the data of an SMP lies its route. */
    memcpy(response, request, MAD_BYTES);
    memset(query.out, 0, is_smp(request) ? BE_SIZE(MAD_DATA)
                                         : MAD_BYTES - BE_OFFSET(MAD_DATA));
    be_set(response, MAD_METHOD, IB_MAD_METHOD_GET_RESP);
    be_set(response, MAD_STATUS, serve(&query, request));
    return IB_MAD_ANSWERED;
}

IbMadOutcome ib_mad_answer(IbEndport *port, const uint8_t *request,
                           uint8_t *response, bool check_key)
{
    return answer(port, port->number, request, response, check_key);
}

/* Only a switch forwards, so a route must end here, or in a LID before here. */
static bool route_ends_here(const uint8_t *smp)
{
    unsigned hop = be_get(smp, MAD_HOP_PTR);
    unsigned hops = be_get(smp, MAD_HOP_COUNT);

    if (be_get(smp, MAD_RETURNING) || hops >= BE_SIZE(MAD_RETURN_PATH)) {
        return false;
    }
    return hop == hops + 1 ||
           (hop && hop == hops &&
            be_get(smp, MAD_DR_DLID) == IB_LID_PERMISSIVE);
}

static IbMadOutcome receive_smp(IbEndport *port, const IbPacket *pkt,
                                uint8_t *response)
{
    const uint8_t *request = pkt->payload;
    bool directed = be_get(request, MAD_MGMT_CLASS) == IB_MCLASS_SUBN_DIR;
    unsigned hops = be_get(request, MAD_HOP_COUNT);
    IbMadOutcome outcome;

    if (!is_smp(request)) {
        return IB_MAD_UNDELIVERABLE;
    }
    ib_trap_repress(port, request);
    if (!wants_answer(request) ||
        be_get(request, MAD_ATTR_ID) == IB_MAD_ATTR_SM_INFO) {
        return IB_MAD_FOR_HOST;
    }
    if (directed && !route_ends_here(request)) {
        return IB_MAD_UNDELIVERABLE;
    }

    outcome = answer(port, pkt->origin->port, request, response, true);
    if (outcome == IB_MAD_WRONG_KEY) {
        ib_trap_wrong_m_key(port, pkt);
    }
    if (directed && outcome == IB_MAD_ANSWERED) {
        if (be_get(request, MAD_HOP_PTR) == hops) {
            be_ptr(response, MAD_RETURN_PATH)[hops] = pkt->origin->port;
        }
        be_set(response, MAD_HOP_PTR, hops);
        be_set(response, MAD_RETURNING, 1);
    }
    return outcome;
}

IbMadOutcome ib_mad_receive(IbEndport *port, const IbPacket *pkt,
                            uint8_t *response)
{
    if (pkt->dest_qpn == IB_SMI_QPN) {
        return receive_smp(port, pkt, response);
    }

    /*
     * Linux counts on the adapter for this class: its own responses have no
     * header. It is QP 1 that counts a wrong key.
     */
    if (be_get(pkt->payload, MAD_MGMT_CLASS) == IB_MCLASS_PERF &&
        pkt->qkey == IB_GSI_QKEY && ib_matching_pkey(port, pkt->pkey)) {
        return ib_mad_answer(port, pkt->payload, response, false);
    }
    return IB_MAD_FOR_HOST;
}

void ib_mad_address_smp(uint16_t lid, IbPacket *pkt, IbPath *path)
{
    *pkt = (IbPacket) {
        .service = IB_UD,
        .operation = IB_SEND,
        .flags = IB_ONLY,
        .pkey = IB_DEFAULT_PKEY,
        .payload_len = MAD_BYTES,
    };
    *path = (IbPath) { .dlid = lid, .management = true };
}

void ib_mad_address_response(IbEndport *port, const IbPacket *request,
                             IbPacket *response, IbPath *path)
{
    const IbOrigin *origin = request->origin;

    ib_mad_address_smp(origin->slid, response, path);
    if (request->dest_qpn != IB_SMI_QPN) {
        response->pkey = ib_matching_pkey(port, request->pkey);
        response->source_qpn = request->dest_qpn;
        response->dest_qpn = request->source_qpn;
        path->management = false;
    }
    response->qkey = request->qkey;
    path->sl = origin->sl;
    path->path_bits = origin->path_bits;
    path->global = !origin->local;
    path->sgid_index = ib_find_gid(port, origin->dgid);
    path->hop_limit = UINT8_MAX;
    memcpy(path->dgid, origin->sgid, IB_GID_BYTES);
}
