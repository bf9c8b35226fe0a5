/*
 * mlx5emu: an Ethernet port's speeds, FEC and flow control
 *
 * A netdev carries only frames. So a port whose speeds were restricted says so
 * in a MAC control frame, which no bridge forwards and other NICs ignore.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/cutils.h"
#include "hw/rdma/mlx5emu/core/engine.h"
#include "hw/rdma/mlx5emu/net/headers.h"
#include "hw/rdma/mlx5emu/net/phy.h"

#define ETH_P_MAC_CONTROL   0x8808
#define PAUSE_QUANTUM_BITS  512

/* Timers come late, and a paced sender may make up for this much. */
#define CATCH_UP            (2 * SCALE_MS)

enum {
    OPCODE_PAUSE = 0x0001,
    OPCODE_PRIORITY_PAUSE = 0x0101,
    OPCODE_EXTENSION = 0xfffe,
};

/* Byte offsets in a MAC control frame */
enum {
    CONTROL_OPCODE = ETH_HLEN,
    PAUSE_QUANTA = CONTROL_OPCODE + 2,
    PFC_PRIORITIES = CONTROL_OPCODE + 3,
    PFC_QUANTA = PFC_PRIORITIES + 1,
    PFC_BYTES = PFC_QUANTA + 2 * NET_PRIORITIES,
    EXTENSION_OWNER = CONTROL_OPCODE + 2,
    EXTENSION_MODES = EXTENSION_OWNER + 4,
    EXTENSION_ASKS = EXTENSION_MODES + 4,
    EXTENSION_FORCED = EXTENSION_ASKS + 1,
    EXTENSION_FECS = EXTENSION_FORCED + 1,
    CONTROL_BYTES = EXTENSION_ASKS + 1,
    EXTENSION_BYTES = EXTENSION_FECS + NET_MODE__MAX,
    EXTENSION_LISTENS = EXTENSION_BYTES,
};

/* QEMU's prefix for MAC addresses, and our type of message */
#define ADVERTISEMENT   0x52540001

static const uint8_t control_address[ETH_ALEN] = { 1, 0x80, 0xc2, 0, 0, 1 };

#define FIRECODE    (NET_FEC_NONE | NET_FEC_FIRECODE)

const NetLinkMode net_link_modes[NET_MODE__MAX] = {
    [NET_MODE_1G] = { BIT(NET_1000BASE_KX), 1000, NET_FEC_NONE },
    [NET_MODE_10G] = { BIT(NET_10GBASE_CR), 10000, FIRECODE },
    [NET_MODE_25G] = { BIT(NET_25GBASE_CR), 25000, FIRECODE | NET_FEC_RS },
    [NET_MODE_40G] = { BIT(NET_40GBASE_CR4), 40000, FIRECODE },
    [NET_MODE_50G] = { BIT(NET_50GBASE_CR2), 50000, FIRECODE | NET_FEC_RS },
    [NET_MODE_100G] = { BIT(NET_100GBASE_CR4), 100000,
                        NET_FEC_NONE | NET_FEC_RS },
};

uint32_t net_all_link_modes(void)
{
    uint32_t modes = 0;

    for (int i = 0; i < NET_MODE__MAX; i++) {
        modes |= net_link_modes[i].bit;
    }
    return modes;
}

void net_phy_reset(NetPhy *phy)
{
    *phy = (NetPhy) {
        .modes = net_all_link_modes(),
        .partner_lacks = phy->partner_lacks,
        .partner = phy->partner,
        .told = phy->told,
        .withdrawn = phy->withdrawn,
        .has_negotiated = phy->has_negotiated,
        .must_tell = phy->must_tell,
        .must_ask = phy->must_ask,
        .partner_listens = phy->partner_listens,
        .may_send_pause = true,
        .obeys_pause = true,
    };
}

const NetLinkMode *net_phy_mode(const NetPhy *phy)
{
    for (int i = NET_MODE__MAX - 1; i >= 0; i--) {
        uint8_t ours = phy->fec[i], theirs = phy->partner.fec[i];

        if (net_link_modes[i].bit & phy->modes & ~phy->partner_lacks &&
            (!ours || !theirs || ours == theirs)) {
            return &net_link_modes[i];
        }
    }
    return NULL;
}

unsigned net_frame_priority(const uint8_t *frame, size_t len)
{
    bool tagged = len >= ETH_HLEN + NET_VLAN_BYTES &&
                  lduw_be_p(frame + ETHERNET_TYPE) == ETH_P_VLAN;

    return tagged ? lduw_be_p(frame + ETH_HLEN) >> NET_VLAN_PRIORITY_SHIFT : 0;
}

int64_t net_phy_paused_until(const NetPhy *phy, const uint8_t *frame,
                             size_t len)
{
    return phy->dcb.obeys_pause
           ? phy->dcb.paused_until[net_frame_priority(frame, len)]
           : phy->paused_until;
}

int64_t net_pace(int64_t due, size_t bytes, uint64_t kilobits)
{
    return MAX(due, hca_now() - CATCH_UP) + 8 * bytes * SCALE_MS / kilobits;
}

void net_phy_count(NetPhy *phy, const uint8_t *frame, size_t len, bool received)
{
    /* RFC 2819's classes, and then those for jumbo frames */
    static const uint16_t largest[NET_SIZE_CLASSES - 1] = {
        64, 127, 255, 511, 1023, 1518, 2047, 4095, 8191,
    };
    NetPriorityCounters *counters = received ? &phy->received : &phy->sent;
    unsigned priority = net_frame_priority(frame, len);
    unsigned class = 0;

    counters->frames[priority]++;
    counters->octets[priority] += len + ETH_FCS_LEN;
    while (class < ARRAY_SIZE(largest) && len + ETH_FCS_LEN > largest[class]) {
        class++;
    }
    phy->received_by_size[class] += received;
}

NetMacControl net_phy_classify(const uint8_t *frame, size_t len)
{
    unsigned opcode;

    if (len < ETH_HLEN ||
        lduw_be_p(frame + ETHERNET_TYPE) != ETH_P_MAC_CONTROL) {
        return NET_CONTROL_NONE;
    }
    /* One with another address may have come from afar. */
    opcode = len < CONTROL_BYTES || memcmp(frame, control_address, ETH_ALEN)
             ? 0 : lduw_be_p(frame + CONTROL_OPCODE);
    if (opcode == OPCODE_EXTENSION && len >= EXTENSION_BYTES &&
        ldl_be_p(frame + EXTENSION_OWNER) == ADVERTISEMENT) {
        return NET_CONTROL_ADVERTISEMENT;
    }
    if (opcode == OPCODE_PRIORITY_PAUSE && len >= PFC_BYTES) {
        return NET_CONTROL_PRIORITY_PAUSE;
    }
    return opcode == OPCODE_PAUSE ? NET_CONTROL_PAUSE : NET_CONTROL_UNKNOWN;
}

static int64_t end_of_pause(const NetLinkMode *mode, int64_t quanta)
{
    return hca_now() + quanta * PAUSE_QUANTUM_BITS * SCALE_US / mode->megabits;
}

int64_t net_phy_renew_pause_at(const NetPhy *phy)
{
    return end_of_pause(net_phy_mode(phy), UINT16_MAX / 2);
}

static void start_control(uint8_t *frame, const uint8_t *mac, uint16_t opcode)
{
    memset(frame, 0, ETH_ZLEN);
    memcpy(frame, control_address, ETH_ALEN);
    memcpy(frame + ETH_ALEN, mac, ETH_ALEN);
    stw_be_p(frame + ETHERNET_TYPE, ETH_P_MAC_CONTROL);
    stw_be_p(frame + CONTROL_OPCODE, opcode);
}

void net_phy_make_pause(uint8_t *frame, const uint8_t *mac, uint8_t priorities,
                        uint8_t stopped)
{
    if (!priorities) {
        start_control(frame, mac, OPCODE_PAUSE);
        stw_be_p(frame + PAUSE_QUANTA, stopped ? UINT16_MAX : 0);
        return;
    }
    start_control(frame, mac, OPCODE_PRIORITY_PAUSE);
    frame[PFC_PRIORITIES] = priorities;
    for (int i = 0; i < NET_PRIORITIES; i++) {
        stw_be_p(frame + PFC_QUANTA + 2 * i,
                 priorities & stopped & BIT(i) ? UINT16_MAX : 0);
    }
}

static void pause_priorities(NetDcb *dcb, const NetLinkMode *mode,
                             const uint8_t *frame)
{
    for (int i = 0; i < NET_PRIORITIES; i++) {
        if (frame[PFC_PRIORITIES] & dcb->obeys_pause & BIT(i)) {
            dcb->paused_until[i] = end_of_pause(
                mode, lduw_be_p(frame + PFC_QUANTA + 2 * i));
            dcb->pauses_received[i]++;
        }
    }
}

NetMacControl net_phy_receive(NetPhy *phy, const uint8_t *frame, size_t len)
{
    const NetLinkMode *mode = net_phy_mode(phy);
    NetMacControl control = net_phy_classify(frame, len);

    if (control == NET_CONTROL_ADVERTISEMENT) {
        phy->partner_lacks = ~ldl_be_p(frame + EXTENSION_MODES);
        phy->partner.forced = frame[EXTENSION_FORCED];
        memcpy(phy->partner.fec, frame + EXTENSION_FECS, NET_MODE__MAX);
        phy->has_negotiated = true;
        phy->must_tell |= frame[EXTENSION_ASKS];
        phy->partner_listens = len > EXTENSION_LISTENS &&
                               frame[EXTENSION_LISTENS];
    } else if (control == NET_CONTROL_PAUSE && mode && phy->obeys_pause) {
        phy->paused_until = end_of_pause(mode, lduw_be_p(frame + PAUSE_QUANTA));
    } else if (control == NET_CONTROL_PRIORITY_PAUSE && mode) {
        pause_priorities(&phy->dcb, mode, frame);
    }
    return control;
}

bool net_phy_advertise(NetPhy *phy, uint32_t modes, const uint8_t *mac,
                       uint8_t *frame)
{
    uint32_t withdrawn = net_all_link_modes() & ~modes;
    NetPhyChoices choices = { phy->forced };

    memcpy(choices.fec, phy->fec, NET_MODE__MAX);
    if (withdrawn == phy->withdrawn && !phy->must_tell && !phy->must_ask &&
        !memcmp(&choices, &phy->told, sizeof(choices))) {
        return false;
    }
    start_control(frame, mac, OPCODE_EXTENSION);
    stl_be_p(frame + EXTENSION_OWNER, ADVERTISEMENT);
    stl_be_p(frame + EXTENSION_MODES, modes);
    frame[EXTENSION_ASKS] = phy->must_ask;
    frame[EXTENSION_FORCED] = phy->forced;
    memcpy(frame + EXTENSION_FECS, phy->fec, NET_MODE__MAX);
    frame[EXTENSION_LISTENS] = phy->listens;

    phy->told = choices;
    phy->withdrawn = withdrawn;
    phy->has_negotiated = true;
    phy->must_tell = phy->must_ask = false;
    return true;
}

void net_phy_forget_partner(NetPhy *phy)
{
    phy->partner_lacks = 0;
    phy->partner = (NetPhyChoices) { 0 };
    phy->must_ask = phy->has_negotiated;
}

static const VMStateDescription vmstate_priorities = {
    .name = "mlx5emu/priorities",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT64_ARRAY(frames, NetPriorityCounters, NET_PRIORITIES),
        VMSTATE_UINT64_ARRAY(octets, NetPriorityCounters, NET_PRIORITIES),
        VMSTATE_END_OF_LIST()
    },
};

static bool has_choices(void *opaque)
{
    NetPhy *phy = opaque;

    return phy->partner_listens ||
           !buffer_is_zero(&phy->partner, sizeof(phy->partner)) ||
           !buffer_is_zero(&phy->told, sizeof(phy->told));
}

static const VMStateDescription vmstate_choices = {
    .name = "mlx5emu/phy/choices",
    .needed = has_choices,
    .fields = (const VMStateField[]) {
        VMSTATE_BOOL(partner.forced, NetPhy),
        VMSTATE_BUFFER(partner.fec, NetPhy),
        VMSTATE_BOOL(told.forced, NetPhy),
        VMSTATE_BUFFER(told.fec, NetPhy),
        VMSTATE_BOOL(partner_listens, NetPhy),
        VMSTATE_END_OF_LIST()
    },
};

static bool has_dcb(void *opaque)
{
    NetPhy *phy = opaque;

    return !buffer_is_zero(&phy->dcb, sizeof(phy->dcb));
}

static bool classes_exist(void *opaque, int version_id)
{
    const NetDcb *dcb = &((NetPhy *)opaque)->dcb;

    for (int i = 0; i < NET_PRIORITIES; i++) {
        if ((dcb->classes[i] | dcb->groups[i]) >= NET_PRIORITIES ||
            dcb->shares[i] > 100) {
            return false;
        }
    }
    return true;
}

static const VMStateDescription vmstate_dcb = {
    .name = "mlx5emu/phy/dcb",
    .needed = has_dcb,
    .fields = (const VMStateField[]) {
        VMSTATE_UINT8(dcb.may_send_pause, NetPhy),
        VMSTATE_UINT8(dcb.obeys_pause, NetPhy),
        VMSTATE_INT64_ARRAY(dcb.paused_until, NetPhy, NET_PRIORITIES),
        VMSTATE_UINT64_ARRAY(dcb.pauses_received, NetPhy, NET_PRIORITIES),
        VMSTATE_UINT64_ARRAY(dcb.pauses_sent, NetPhy, NET_PRIORITIES),
        VMSTATE_BUFFER(dcb.classes, NetPhy),
        VMSTATE_BUFFER(dcb.groups, NetPhy),
        VMSTATE_BUFFER(dcb.shares, NetPhy),
        VMSTATE_VALIDATE("classes exist", classes_exist),
        VMSTATE_END_OF_LIST()
    },
};

/* A reset keeps what belongs to the cable, but a stream brings its own. */
static int phy_pre_load(void *opaque)
{
    NetPhy *phy = opaque;

    *phy = (NetPhy) { .listens = phy->listens };
    return 0;
}

/* The other end may have moved on since a snapshot. */
static int phy_post_load(void *opaque, int version_id)
{
    NetPhy *phy = opaque;

    phy->must_ask |= phy->has_negotiated;
    return 0;
}

const VMStateDescription vmstate_net_phy = {
    .name = "mlx5emu/phy",
    .pre_load = phy_pre_load,
    .post_load = phy_post_load,
    .fields = (const VMStateField[]) {
        VMSTATE_UINT32(modes, NetPhy),
        VMSTATE_BOOL(forced, NetPhy),
        VMSTATE_UINT8_ARRAY(fec, NetPhy, NET_MODE__MAX),
        VMSTATE_UINT32(partner_lacks, NetPhy),
        VMSTATE_UINT32(withdrawn, NetPhy),
        VMSTATE_BOOL(has_negotiated, NetPhy),
        VMSTATE_BOOL(must_tell, NetPhy),
        VMSTATE_BOOL(must_ask, NetPhy),
        VMSTATE_BOOL(may_send_pause, NetPhy),
        VMSTATE_BOOL(obeys_pause, NetPhy),
        VMSTATE_INT64(paused_until, NetPhy),
        VMSTATE_UINT64_ARRAY(received_by_size, NetPhy, NET_SIZE_CLASSES),
        VMSTATE_STRUCT(sent, NetPhy, 0, vmstate_priorities,
                       NetPriorityCounters),
        VMSTATE_STRUCT(received, NetPhy, 0, vmstate_priorities,
                       NetPriorityCounters),
        VMSTATE_END_OF_LIST()
    },
    .subsections = (const VMStateDescription * const []) {
        &vmstate_choices,
        &vmstate_dcb,
        NULL
    },
};
