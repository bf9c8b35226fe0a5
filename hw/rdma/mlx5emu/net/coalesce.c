/*
 * mlx5emu: telling which TCP segments may be joined into one
 *
 * Nothing may be lost by that: cutting the result up again gives the same
 * segments, as after Linux's own GRO.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/core/compat.h"
#include "hw/rdma/mlx5emu/net/coalesce.h"

static size_t data_bytes(const NetHeaders *h)
{
    return h->l3_end - h->payload;
}

static uint8_t flags_of(const uint8_t *frame, const NetHeaders *h)
{
    return frame[h->l4 + TCP_FLAG_BITS];
}

static uint32_t sequence_of(const uint8_t *frame, const NetHeaders *h)
{
    return ldl_be_p(frame + h->l4 + TCP_SEQUENCE);
}

static uint16_t id_of(const uint8_t *frame, const NetHeaders *h)
{
    return h->ip_version == 4 ? lduw_be_p(frame + h->l3 + IPV4_ID) : 0;
}

static bool is_plain_data(const uint8_t *frame, const NetHeaders *h)
{
    return h->l4 && h->protocol == IP_PROTO_TCP && h->l3_end > h->payload &&
           h->payload <= NET_RUN_HEADER_BYTES && !h->second_vlan_type &&
           h->l4 - h->l3 == (h->ip_version == 4 ? NET_IPV4_BYTES
                                                : NET_IPV6_BYTES) &&
           (flags_of(frame, h) & (TH_SYN | TH_RST | TH_URG | TH_ACK)) == TH_ACK;
}

static void copy_common(uint8_t *common, const uint8_t *frame,
                        const NetHeaders *h)
{
    uint8_t *ip = common + h->l3, *tcp = common + h->l4;

    memcpy(common, frame, h->payload);
    if (h->ip_version == 4) {
        stw_be_p(ip + IPV4_LENGTH, 0);
        stw_be_p(ip + IPV4_ID, 0);
        stw_be_p(ip + IPV4_CHECKSUM, 0);
    } else {
        stw_be_p(ip + IPV6_LENGTH, 0);
    }
    stl_be_p(tcp + TCP_SEQUENCE, 0);
    stw_be_p(tcp + TCP_CHECKSUM, 0);
    tcp[TCP_FLAG_BITS] &= ~(TH_FIN | TH_PUSH);
}

void net_tcp_run_add(NetTcpRun *run, const uint8_t *frame, const NetHeaders *h)
{
    run->segments++;
    run->ip_bytes += data_bytes(h);
    run->id_step = id_of(frame, h) - run->last_id;
    run->last_id = id_of(frame, h);
    run->next_sequence = sequence_of(frame, h) + data_bytes(h);
    if (data_bytes(h) < run->mss || flags_of(frame, h) & (TH_FIN | TH_PUSH)) {
        net_tcp_run_end(run);
    }
}

void net_tcp_run_start(NetTcpRun *run, const uint8_t *frame, size_t len,
                       const NetHeaders *h)
{
    net_tcp_run_end(run);
    if (is_plain_data(frame, h) && h->l3_end == len) {
        copy_common(run->headers, frame, h);
        run->mss = data_bytes(h);
        run->segments = 0;
        run->ip_bytes = h->payload - h->l3;
        net_tcp_run_add(run, frame, h);
    }
}

bool net_tcp_run_takes(const NetTcpRun *run, const uint8_t *frame,
                       const NetHeaders *h)
{
    QEMU_UNINITIALIZED uint8_t common[NET_RUN_HEADER_BYTES];
    uint16_t id_step = id_of(frame, h) - run->last_id;

    if (!net_tcp_run_is_open(run) || !is_plain_data(frame, h) ||
        data_bytes(h) > run->mss ||
        run->ip_bytes + data_bytes(h) > UINT16_MAX ||
        sequence_of(frame, h) != run->next_sequence ||
        (run->segments == 1 ? id_step > 1 : id_step != run->id_step)) {
        return false;
    }
    copy_common(common, frame, h);
    return !memcmp(common, run->headers, h->payload);
}

const VMStateDescription vmstate_net_tcp_run = {
    .name = "mlx5emu/tcp-run",
    .fields = (const VMStateField[]) {
        VMSTATE_BUFFER(headers, NetTcpRun),
        VMSTATE_UINT16(mss, NetTcpRun),
        VMSTATE_UINT16(segments, NetTcpRun),
        VMSTATE_UINT16(ip_bytes, NetTcpRun),
        VMSTATE_UINT16(last_id, NetTcpRun),
        VMSTATE_UINT16(id_step, NetTcpRun),
        VMSTATE_UINT32(next_sequence, NetTcpRun),
        VMSTATE_END_OF_LIST()
    },
};
