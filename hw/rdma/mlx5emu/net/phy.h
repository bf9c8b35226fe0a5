/*
 * mlx5emu: an Ethernet port's speeds, FEC and flow control
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_NET_PHY_H
#define HW_RDMA_MLX5EMU_NET_PHY_H

#include "migration/vmstate.h"

#define NET_PRIORITIES      8
#define NET_SIZE_CLASSES    10

/* These are the numbers in an advertisement to the cable's other end. */
enum {
    NET_1000BASE_KX = 1,
    NET_40GBASE_CR4 = 6,
    NET_10GBASE_CR = 12,
    NET_100GBASE_CR4 = 20,
    NET_25GBASE_CR = 27,
    NET_50GBASE_CR2 = 30,
};

enum {
    NET_FEC_NONE = BIT(0),
    NET_FEC_FIRECODE = BIT(1),
    NET_FEC_RS = BIT(2),
};

/* What the cable can do. Speeds change no timing but that of a pause. */
typedef struct NetLinkMode {
    uint32_t bit;
    uint32_t megabits;
    uint8_t fecs;               /* NET_FEC_*; the highest is the default */
} NetLinkMode;

enum {
    NET_MODE_1G,
    NET_MODE_10G,
    NET_MODE_25G,
    NET_MODE_40G,
    NET_MODE_50G,
    NET_MODE_100G,
    NET_MODE__MAX
};

extern const NetLinkMode net_link_modes[NET_MODE__MAX];

typedef struct NetPriorityCounters {
    uint64_t frames[NET_PRIORITIES];
    uint64_t octets[NET_PRIORITIES];
} NetPriorityCounters;

/* What one end has set by hand, and the other must know */
typedef struct NetPhyChoices {
    bool forced;
    uint8_t fec[NET_MODE__MAX];
} NetPhyChoices;

/* Data center bridging: flow control by priority, and traffic classes */
typedef struct NetDcb {
    uint8_t may_send_pause;             /* a bit for each priority */
    uint8_t obeys_pause;
    int64_t paused_until[NET_PRIORITIES];
    uint64_t pauses_received[NET_PRIORITIES];
    uint64_t pauses_sent[NET_PRIORITIES];

    uint8_t classes[NET_PRIORITIES];    /* of each priority */
    uint8_t groups[NET_PRIORITIES];     /* of each class */
    uint8_t shares[NET_PRIORITIES];     /* of its group's time, in percent */
} NetDcb;

typedef struct NetPhy {
    uint32_t modes;             /* that the driver allows */
    bool forced;                /* and does not negotiate */
    uint8_t fec[NET_MODE__MAX];         /* 0 for the default */

    /* These belong to the cable, and outlast a reset. */
    uint32_t partner_lacks;     /* modes; none until it says otherwise */
    uint32_t withdrawn;         /* what we have told it that we lack */
    NetPhyChoices partner;
    NetPhyChoices told;
    bool has_negotiated;
    bool must_tell;
    bool must_ask;
    bool listens;               /* we want to hear when its link is down */
    bool partner_listens;

    bool may_send_pause;
    bool obeys_pause;
    int64_t paused_until;
    NetDcb dcb;

    uint64_t received_by_size[NET_SIZE_CLASSES];
    NetPriorityCounters sent;
    NetPriorityCounters received;
} NetPhy;

extern const VMStateDescription vmstate_net_phy;

uint32_t net_all_link_modes(void);
void net_phy_reset(NetPhy *phy);

/* The fastest that both ends allow, or NULL: then there is no link. */
const NetLinkMode *net_phy_mode(const NetPhy *phy);

unsigned net_frame_priority(const uint8_t *frame, size_t len);

/* When the next frame may follow one of @bytes, which was due at @due */
int64_t net_pace(int64_t due, size_t bytes, uint64_t kilobits);

static inline bool net_phy_may_send_pause(const NetPhy *phy)
{
    return phy->may_send_pause || phy->dcb.may_send_pause;
}

/*
 * Write ETH_ZLEN bytes that stop the @priorities that are also in @stopped, for
 * as long as a frame can, and let the others go. With none, it is a plain
 * pause.
 */
void net_phy_make_pause(uint8_t *frame, const uint8_t *mac, uint8_t priorities,
                        uint8_t stopped);

/* When to repeat a pause that is sent now. The link must be up. */
int64_t net_phy_renew_pause_at(const NetPhy *phy);

/* When @frame may go. 0 if no pause holds it back, or ever has. */
int64_t net_phy_paused_until(const NetPhy *phy, const uint8_t *frame,
                             size_t len);

void net_phy_count(NetPhy *phy, const uint8_t *frame, size_t len,
                   bool received);

typedef enum NetMacControl {
    NET_CONTROL_NONE,           /* an ordinary frame */
    NET_CONTROL_PAUSE,
    NET_CONTROL_PRIORITY_PAUSE,
    NET_CONTROL_UNKNOWN,
    NET_CONTROL_ADVERTISEMENT, /* stands for signals that are no frame */
} NetMacControl;

NetMacControl net_phy_classify(const uint8_t *frame, size_t len);

/* Classify a received frame, and act on it if it is for MAC control. */
NetMacControl net_phy_receive(NetPhy *phy, const uint8_t *frame, size_t len);

/* The cable may lead somewhere else now. */
void net_phy_forget_partner(NetPhy *phy);

/* Unless the other end knows @modes, write ETH_ZLEN bytes that tell it. */
bool net_phy_advertise(NetPhy *phy, uint32_t modes, const uint8_t *mac,
                       uint8_t *frame);

#endif
