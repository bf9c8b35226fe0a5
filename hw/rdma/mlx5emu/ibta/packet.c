/*
 * mlx5emu: IBTA transport packets (IBTA volume 1, chapter 9.2 and 9.3)
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/bswap.h"
#include "hw/rdma/mlx5emu/ibta/packet.h"

/* What follows the BTH, in this order */
enum {
    DETH = BIT(0),
    XRCETH = BIT(1),
    DCETH = BIT(2),
    RETH = BIT(3),
    ATOMIC_ETH = BIT(4),
    MASK_ETH = BIT(5),
    AETH = BIT(6),
    ATOMIC_ACK_ETH = BIT(7),
    IMM_OR_IETH = BIT(8),
    PAYLOAD = BIT(9),
};

#define RELIABLE    (BIT(IB_RC) | BIT(IB_XRC) | BIT(IB_DC))
#define CONNECTED   (RELIABLE | BIT(IB_UC))
#define ANY         (CONNECTED | BIT(IB_UD))

typedef struct Opcode {
    const char *name;
    IbOperation operation;
    uint8_t flags;
    uint16_t parts;
    uint8_t services;
} Opcode;

/* Indexed by the low five bits of the opcode */
static const Opcode opcodes[] = {
    { "SEND_FIRST", IB_SEND, IB_FIRST, PAYLOAD, CONNECTED },
    { "SEND_MIDDLE", IB_SEND, 0, PAYLOAD, CONNECTED },
    { "SEND_LAST", IB_SEND, IB_LAST, PAYLOAD, CONNECTED },
    { "SEND_LAST_IMM", IB_SEND, IB_LAST | IB_IMMEDIATE, PAYLOAD, CONNECTED },
    { "SEND_ONLY", IB_SEND, IB_ONLY, PAYLOAD, ANY },
    { "SEND_ONLY_IMM", IB_SEND, IB_ONLY | IB_IMMEDIATE, PAYLOAD, ANY },
    { "WRITE_FIRST", IB_WRITE, IB_FIRST, RETH | PAYLOAD, CONNECTED },
    { "WRITE_MIDDLE", IB_WRITE, 0, PAYLOAD, CONNECTED },
    { "WRITE_LAST", IB_WRITE, IB_LAST, PAYLOAD, CONNECTED },
    { "WRITE_LAST_IMM", IB_WRITE, IB_LAST | IB_IMMEDIATE, PAYLOAD, CONNECTED },
    { "WRITE_ONLY", IB_WRITE, IB_ONLY, RETH | PAYLOAD, CONNECTED },
    { "WRITE_ONLY_IMM", IB_WRITE, IB_ONLY | IB_IMMEDIATE, RETH | PAYLOAD,
      CONNECTED },
    { "READ_REQUEST", IB_READ, IB_ONLY, RETH, RELIABLE },
    { "READ_RESPONSE_FIRST", IB_READ_RESPONSE, IB_FIRST, AETH | PAYLOAD,
      RELIABLE },
    { "READ_RESPONSE_MIDDLE", IB_READ_RESPONSE, 0, PAYLOAD, RELIABLE },
    { "READ_RESPONSE_LAST", IB_READ_RESPONSE, IB_LAST, AETH | PAYLOAD,
      RELIABLE },
    { "READ_RESPONSE_ONLY", IB_READ_RESPONSE, IB_ONLY, AETH | PAYLOAD,
      RELIABLE },
    { "ACKNOWLEDGE", IB_ACKNOWLEDGE, IB_ONLY, AETH, RELIABLE },
    { "ATOMIC_ACKNOWLEDGE", IB_ATOMIC_ACKNOWLEDGE, IB_ONLY,
      AETH | ATOMIC_ACK_ETH, RELIABLE },
    { "COMPARE_SWAP", IB_COMPARE_SWAP, IB_ONLY, ATOMIC_ETH, RELIABLE },
    { "FETCH_ADD", IB_FETCH_ADD, IB_ONLY, ATOMIC_ETH, RELIABLE },
    { "RESERVED", IB_RESERVED, IB_ONLY, PAYLOAD, RELIABLE },
    { "SEND_LAST_INV", IB_SEND, IB_LAST | IB_INVALIDATE, PAYLOAD, RELIABLE },
    { "SEND_ONLY_INV", IB_SEND, IB_ONLY | IB_INVALIDATE, PAYLOAD, RELIABLE },
    { "MASKED_COMPARE_SWAP", IB_MASKED_COMPARE_SWAP, IB_ONLY,
      ATOMIC_ETH | MASK_ETH, RELIABLE },
    { "MASKED_FETCH_ADD", IB_MASKED_FETCH_ADD, IB_ONLY, ATOMIC_ETH | MASK_ETH,
      RELIABLE },
};

static const Opcode *by_meaning[IB_LOCAL + 1][2 * IB_INVALIDATE];

static void __attribute__((constructor)) index_opcodes(void)
{
    for (int i = 0; i < ARRAY_SIZE(opcodes); i++) {
        by_meaning[opcodes[i].operation][opcodes[i].flags] = &opcodes[i];
    }
}

static const Opcode *find_opcode(IbOperation operation, unsigned flags)
{
    return by_meaning[operation][flags];
}

bool ib_opcode_exists(IbService service, IbOperation operation, unsigned flags)
{
    const Opcode *opcode = find_opcode(operation, flags);

    return opcode && opcode->services & BIT(service);
}

const char *ib_service_name(IbService service)
{
    static const char *const names[] = {
        [IB_RC] = "RC", [IB_UC] = "UC", [IB_UD] = "UD", [IB_XRC] = "XRC",
        [IB_DC] = "DC",
    };

    return names[service];
}

const char *ib_packet_name(const IbPacket *pkt)
{
    return find_opcode(pkt->operation, pkt->flags)->name;
}

static unsigned parts_of(IbService service, const Opcode *opcode)
{
    unsigned parts = opcode->parts;

    if (service == IB_UD) {
        parts |= DETH;
    }
    if (service == IB_XRC && !ib_is_response(opcode->operation)) {
        parts |= XRCETH;
    }
    if (service == IB_DC && !ib_is_response(opcode->operation)) {
        parts |= DCETH;
    }
    if (opcode->flags & (IB_IMMEDIATE | IB_INVALIDATE)) {
        parts |= IMM_OR_IETH;
    }
    return parts;
}

static size_t header_bytes(unsigned parts)
{
    static const uint8_t sizes[] = {
        8,      /* DETH */
        4,      /* XRCETH */
        20,     /* DCETH */
        16,     /* RETH */
        28,     /* ATOMIC_ETH */
        20,     /* MASK_ETH */
        4,      /* AETH */
        8,      /* ATOMIC_ACK_ETH */
        4,      /* IMM_OR_IETH */
    };
    size_t bytes = IB_BTH_BYTES;

    for (parts &= ~PAYLOAD; parts; parts &= parts - 1) {
        bytes += sizes[ctz32(parts)];
    }
    return bytes;
}

static uint64_t take(const uint8_t **p, int bytes)
{
    *p += bytes;
    return ldn_be_p(*p - bytes, bytes);
}

static void put(uint8_t **p, int bytes, uint64_t value)
{
    stn_be_p(*p, bytes, value);
    *p += bytes;
}

static void parse_extensions(IbPacket *pkt, unsigned parts, const uint8_t *p)
{
    if (parts & DETH) {
        pkt->qkey = take(&p, 4);
        pkt->source_qpn = extract32(take(&p, 4), 0, 24);
    }
    if (parts & XRCETH) {
        pkt->region.srqn = extract32(take(&p, 4), 0, 24);
    }
    if (parts & DCETH) {
        pkt->connection.key = take(&p, 8);
        pkt->connection.mtu = 128 << MIN(MAX(*p, 1), 5);
        pkt->source_qpn = extract32(take(&p, 4), 0, 24);
        pkt->connection.number = take(&p, 4);
        pkt->connection.oldest_psn = take(&p, 4) & IB_PSN_MASK;
    }
    if (parts & (RETH | ATOMIC_ETH)) {
        pkt->region.va = take(&p, 8);
        pkt->region.rkey = take(&p, 4);
        pkt->region.length = parts & RETH ? take(&p, 4) : IB_ATOMIC_BYTES;
    }
    if (parts & ATOMIC_ETH) {
        pkt->atomic.swap_add = take(&p, 8);
        pkt->atomic.compare = take(&p, 8);
    }
    if (parts & MASK_ETH) {
        pkt->atomic.swap_mask = take(&p, 8);
        pkt->atomic.compare_mask = take(&p, 8);
        pkt->region.length = take(&p, 4);
    }
    if (parts & AETH) {
        pkt->syndrome = *p;
        pkt->msn = extract32(take(&p, 4), 0, 24);
    }
    if (parts & ATOMIC_ACK_ETH) {
        pkt->original = take(&p, 8);
    }
    if (parts & IMM_OR_IETH) {
        pkt->immediate = take(&p, 4);
    }
}

static void build_extensions(const IbPacket *pkt, unsigned parts, uint8_t *p)
{
    if (parts & DETH) {
        put(&p, 4, pkt->qkey);
        put(&p, 4, pkt->source_qpn);
    }
    if (parts & XRCETH) {
        put(&p, 4, pkt->region.srqn);
    }
    if (parts & DCETH) {
        put(&p, 8, pkt->connection.key);
        put(&p, 4, deposit32(pkt->source_qpn, 24, 8,
                             ctz32(pkt->connection.mtu / 128)));
        put(&p, 4, pkt->connection.number);
        put(&p, 4, pkt->connection.oldest_psn & IB_PSN_MASK);
    }
    if (parts & (RETH | ATOMIC_ETH)) {
        put(&p, 8, pkt->region.va);
        put(&p, 4, pkt->region.rkey);
    }
    if (parts & RETH) {
        put(&p, 4, pkt->region.length);
    }
    if (parts & ATOMIC_ETH) {
        put(&p, 8, pkt->atomic.swap_add);
        put(&p, 8, pkt->atomic.compare);
    }
    if (parts & MASK_ETH) {
        put(&p, 8, pkt->atomic.swap_mask);
        put(&p, 8, pkt->atomic.compare_mask);
        put(&p, 4, pkt->region.length);
    }
    if (parts & AETH) {
        put(&p, 4, deposit32(pkt->msn, 24, 8, pkt->syndrome));
    }
    if (parts & ATOMIC_ACK_ETH) {
        put(&p, 8, pkt->original);
    }
    if (parts & IMM_OR_IETH) {
        put(&p, 4, pkt->immediate);
    }
}

bool ib_packet_parse(IbPacket *pkt, const uint8_t *bytes, size_t len)
{
    const Opcode *opcode;
    IbService service;
    unsigned index, parts, pad;
    size_t headers;

    if (len < IB_BTH_BYTES || len % 4 || extract32(bytes[1], 0, 4) != 0) {
        return false;
    }
    service = bytes[0] >> 5;
    index = extract32(bytes[0], 0, 5);
    opcode = index < ARRAY_SIZE(opcodes) ? &opcodes[index]
                                         : find_opcode(IB_RESERVED, IB_ONLY);
    if (!(opcode->services & BIT(service))) {
        return false;
    }

    parts = parts_of(service, opcode);
    headers = header_bytes(parts);
    pad = extract32(bytes[1], 4, 2);
    if (len < headers + pad || (!(parts & PAYLOAD) && len != headers)) {
        return false;
    }

    ib_packet_clear(pkt);
    pkt->service = service;
    pkt->operation = opcode->operation;
    pkt->flags = opcode->flags;
    pkt->solicited = bytes[1] >> 7;
    pkt->armed = !extract32(bytes[1], 6, 1);
    pkt->pkey = lduw_be_p(bytes + 2);
    pkt->dest_qpn = extract32(ldl_be_p(bytes + 4), 0, 24);
    pkt->ack_request = bytes[8] >> 7;
    pkt->psn = ldl_be_p(bytes + 8) & IB_PSN_MASK;
    pkt->payload = bytes + headers;
    pkt->payload_len = len - headers - pad;
    parse_extensions(pkt, parts, bytes + IB_BTH_BYTES);
    return true;
}

size_t ib_packet_build(const IbPacket *pkt, uint8_t *bytes, uint8_t **payload)
{
    const Opcode *opcode = find_opcode(pkt->operation, pkt->flags);
    unsigned parts = parts_of(pkt->service, opcode);
    unsigned pad = -pkt->payload_len & 3;
    size_t headers = header_bytes(parts);

    bytes[0] = pkt->service << 5 | (opcode - opcodes);
    bytes[1] = pkt->solicited << 7 | !pkt->armed << 6 | pad << 4;
    stw_be_p(bytes + 2, pkt->pkey);
    stl_be_p(bytes + 4, pkt->dest_qpn);
    stl_be_p(bytes + 8, deposit32(pkt->psn & IB_PSN_MASK, 31, 1,
                                  pkt->ack_request));
    build_extensions(pkt, parts, bytes + IB_BTH_BYTES);

    *payload = bytes + headers;
    memset(*payload + pkt->payload_len, 0, pad);
    return headers + pkt->payload_len + pad;
}

void ib_grh_build(uint8_t *grh, const uint8_t *sgid, const IbPath *path,
                  uint8_t traffic_class, uint8_t next_header, size_t len)
{
    put(&grh, 4, 6 << 28 | traffic_class << 20 | path->flow_label);
    put(&grh, 2, len);
    put(&grh, 1, next_header);
    put(&grh, 1, path->hop_limit);
    memcpy(grh, sgid, IB_GID_BYTES);
    memcpy(grh + IB_GID_BYTES, path->dgid, IB_GID_BYTES);
}

void ib_grh_mask(uint8_t *grh)
{
    /* The traffic class, the flow label and the hop limit */
    stq_be_p(grh, ldq_be_p(grh) | 0x0fffffff000000ffull);
}

void ib_bth_mask(uint8_t *bth)
{
    /* The congestion bits */
    bth[4] = 0xff;
}
