/*
 * mlx5emu: IBTA transport packets, from the BTH to the payload's padding
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_IBTA_PACKET_H
#define HW_RDMA_MLX5EMU_IBTA_PACKET_H

#include "qemu/atomic.h"
#include "qemu/bitops.h"
#include "hw/rdma/mlx5emu/core/compat.h"

#define IB_PSN_MASK         0xffffff
#define IB_MULTICAST_QPN    0xffffff
#define IB_SMI_QPN          0
#define IB_GSI_QPN          1
#define IB_GSI_QKEY         0x80010000
#define IB_DEFAULT_PKEY     0xffff
#define IB_GID_BYTES        16
#define IB_LRH_BYTES        8
#define IB_GRH_BYTES        40
#define IB_GRH_NEXT_BTH     0x1b
#define IB_BTH_BYTES        12
#define IB_ICRC_BYTES       4
#define IB_ATOMIC_BYTES     8
#define IB_MAX_MTU          4096
#define IB_SERVICE_LEVELS   16

/* The top three bits of an opcode */
typedef enum IbService {
    IB_RC = 0,
    IB_UC = 1,
    IB_UD = 3,
    IB_XRC = 5,
    IB_DC = 6,                  /* our own format: docs/reference/direct.md */
} IbService;

typedef enum IbOperation {
    IB_SEND,
    IB_WRITE,
    IB_READ,
    IB_COMPARE_SWAP,
    IB_FETCH_ADD,
    IB_MASKED_COMPARE_SWAP,     /* these two are our own, too */
    IB_MASKED_FETCH_ADD,
    IB_READ_RESPONSE,
    IB_ACKNOWLEDGE,
    IB_ATOMIC_ACKNOWLEDGE,
    IB_RESERVED,                /* a request that we do not know */
    IB_LOCAL,                   /* work that sends no packet */
} IbOperation;

/* With the operation, these select the rest of an opcode. */
enum {
    IB_FIRST = BIT(0),
    IB_LAST = BIT(1),
    IB_ONLY = IB_FIRST | IB_LAST,
    IB_IMMEDIATE = BIT(2),
    IB_INVALIDATE = BIT(3),
};

/* AETH syndromes */
enum {
    IB_AETH_KIND = 0xe0,
    IB_AETH_VALUE = 0x1f,
    IB_AETH_ACK = 0x00,
    IB_AETH_RNR = 0x20,
    IB_AETH_NAK = 0x60,

    IB_ACK_UNLIMITED = 0x1f,
    IB_NAK_SEQUENCE = 0x60,
    IB_NAK_INVALID_REQUEST = 0x61,
    IB_NAK_ACCESS = 0x62,
    IB_NAK_OPERATIONAL = 0x63,
};

/* Memory at the responder */
typedef struct IbRegion {
    uint64_t va;
    uint32_t rkey;
    uint32_t length;
    uint32_t srqn;              /* XRC: the SRQ whose domain the key is in */
} IbRegion;

/* The operands of an atomic. Its size is the length of its region. */
typedef struct IbAtomic {
    uint64_t swap_add;
    uint64_t compare;
    uint64_t swap_mask;         /* or the top bits of fields that add apart */
    uint64_t compare_mask;
} IbAtomic;

/* What each DC request says, so that a target can answer it from scratch */
typedef struct IbConnection {
    uint64_t key;
    uint32_t number;            /* grows whenever the initiator starts anew */
    uint32_t oldest_psn;        /* of the work that it has not completed */
    uint16_t mtu;
} IbConnection;

/* Where a packet goes. Only the link layer looks inside. */
typedef struct IbPath {
    uint8_t dgid[IB_GID_BYTES];
    uint8_t sgid_index;
    uint8_t hop_limit;
    uint8_t traffic_class;
    uint32_t flow_label;

    /* RoCE. In v2, the DSCP replaces the top six bits of the class. */
    uint8_t dmac[6];
    uint8_t dscp;
    uint8_t priority;
    uint16_t udp_sport;
    bool ecn_capable;           /* even if the class does not say so */
    bool forced_loopback;       /* it needs no address, and no link */

    /* InfiniBand, where the GIDs count only if the path is global */
    uint16_t dlid;
    uint8_t path_bits;
    uint8_t sl;
    bool global;
    bool management;            /* from QP 0 */
} IbPath;

/* Where a received packet came from */
typedef struct IbOrigin {
    uint8_t sgid[IB_GID_BYTES];
    uint8_t dgid[IB_GID_BYTES];
    uint8_t grh[IB_GRH_BYTES];  /* as a datagram's receiver is to see it */

    /* RoCE */
    bool forced_loopback;
    bool roce_v1;
    bool ipv4;
    bool has_vlan;
    uint16_t vlan_tci;
    uint8_t smac[6];
    uint8_t gid_index;          /* of dgid */
    bool marked;                /* as having met congestion */

    /* InfiniBand */
    bool has_lrh;
    bool local;                 /* it has no GRH, and so no GIDs */
    uint16_t slid;
    uint8_t path_bits;          /* of the LID that it came to */
    uint8_t sl;
    uint8_t port;               /* that it came in through */
} IbOrigin;

/* The fields that an opcode has no header for are ignored, or parsed as 0. */
typedef struct IbPacket {
    IbService service;
    IbOperation operation;
    unsigned flags;
    bool solicited;
    bool ack_request;
    bool armed;                 /* for path migration: MigReq is clear */
    uint16_t pkey;
    uint32_t dest_qpn;
    uint32_t psn;

    uint32_t qkey;
    uint32_t source_qpn;
    IbRegion region;
    IbAtomic atomic;
    IbConnection connection;
    uint8_t syndrome;
    uint32_t msn;
    uint64_t original;
    uint32_t immediate;         /* or the key to invalidate */

    const uint8_t *payload;
    uint32_t payload_len;
    const IbOrigin *origin;
} IbPacket;

/*
 * In parts, which compilers clear with a few stores. For the whole they use a
 * string instruction, which costs as much as all else that a packet needs.
 */
static inline void ib_clear_in_parts(void *bytes, size_t len)
{
    size_t part = len / 3 & -16;

    memset(bytes, 0, part);
    barrier();
    memset(bytes + part, 0, part);
    barrier();
    memset(bytes + 2 * part, 0, len - 2 * part);
}

#define ib_packet_clear(pkt)    ib_clear_in_parts(pkt, sizeof(IbPacket))
#define ib_origin_clear(origin) ib_clear_in_parts(origin, sizeof(IbOrigin))

static inline bool ib_is_reliable(IbService service)
{
    return service == IB_RC || service == IB_XRC || service == IB_DC;
}

static inline bool ib_is_atomic(IbOperation operation)
{
    return operation >= IB_COMPARE_SWAP && operation <= IB_MASKED_FETCH_ADD;
}

static inline bool ib_is_masked(IbOperation operation)
{
    return operation == IB_MASKED_COMPARE_SWAP ||
           operation == IB_MASKED_FETCH_ADD;
}

/* Does each piece of work say where it goes? */
static inline bool ib_is_addressed(IbService service)
{
    return service == IB_UD || service == IB_DC;
}

/* Is it answered with data, where others are answered with an ACK? */
static inline bool ib_is_rd_atomic(IbOperation operation)
{
    return operation == IB_READ || ib_is_atomic(operation);
}

static inline bool ib_is_response(IbOperation operation)
{
    return operation >= IB_READ_RESPONSE && operation <= IB_ATOMIC_ACKNOWLEDGE;
}

/* The middle packets of a message differ only in their PSNs and payloads. */
static inline bool ib_can_lead_train(const IbPacket *pkt)
{
    return !(pkt->flags & IB_ONLY) && !ib_is_addressed(pkt->service);
}

/* How far PSN @a is ahead of @b; negative if it is behind. */
static inline int32_t ib_psn_diff(uint32_t a, uint32_t b)
{
    return sextract32(a - b, 0, 24);
}

static inline uint32_t ib_packet_count(uint32_t length, uint32_t mtu)
{
    return length ? (length - 1) / mtu + 1 : 1;
}

/* Of one partition, and at least one of them a full member? */
static inline bool ib_pkeys_match(uint16_t a, uint16_t b)
{
    enum { FULL_MEMBER = 0x8000 };
    uint16_t partition = a & ~FULL_MEMBER;

    return partition && partition == (b & ~FULL_MEMBER) &&
           (a | b) & FULL_MEMBER;
}

/* A GRH has the format of an IPv6 header. @len is what follows it. */
void ib_grh_build(uint8_t *grh, const uint8_t *sgid, const IbPath *path,
                  uint8_t traffic_class, uint8_t next_header, size_t len);

/* For the ICRC, set the bits that may change on the way. */
void ib_grh_mask(uint8_t *grh);
void ib_bth_mask(uint8_t *bth);

bool ib_opcode_exists(IbService service, IbOperation operation, unsigned flags);
const char *ib_service_name(IbService service);
const char *ib_packet_name(const IbPacket *pkt);

/* Returns false if @bytes is no packet. @pkt points into @bytes. */
bool ib_packet_parse(IbPacket *pkt, const uint8_t *bytes, size_t len);

/*
 * Write the headers and the padding, and return the packet's length. The
 * caller fills in pkt->payload_len bytes at *@payload.
 */
size_t ib_packet_build(const IbPacket *pkt, uint8_t *bytes, uint8_t **payload);

#endif
