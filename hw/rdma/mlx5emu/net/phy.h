/*
 * mlx5emu: an Ethernet port's speeds, FEC and flow control
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_NET_PHY_H
#define HW_RDMA_MLX5EMU_NET_PHY_H

#include "migration/vmstate.h"

#define MLX5_PRIORITIES     8
#define MLX5_SIZE_CLASSES   10

/* What the cable can do. Speeds change no timing but that of a pause. */
typedef struct Mlx5LinkMode {
    uint32_t bit;               /* in PTYS */
    uint32_t megabits;
    uint8_t fecs;               /* MLX5_FEC_*; the highest is the default */
} Mlx5LinkMode;

enum {
    MLX5_MODE_1G,
    MLX5_MODE_10G,
    MLX5_MODE_25G,
    MLX5_MODE_40G,
    MLX5_MODE_50G,
    MLX5_MODE_100G,
    MLX5_MODE__MAX
};

extern const Mlx5LinkMode mlx5_link_modes[MLX5_MODE__MAX];

typedef struct Mlx5PriorityCounters {
    uint64_t frames[MLX5_PRIORITIES];
    uint64_t octets[MLX5_PRIORITIES];
} Mlx5PriorityCounters;

/* What one end has set by hand, and the other must know */
typedef struct Mlx5PhyChoices {
    bool forced;
    uint8_t fec[MLX5_MODE__MAX];
} Mlx5PhyChoices;

typedef struct Mlx5Phy {
    uint32_t modes;             /* that the driver allows */
    bool forced;                /* and does not negotiate */
    uint8_t fec[MLX5_MODE__MAX];        /* 0 for the default */

    /* These belong to the cable, and outlast a reset. */
    uint32_t partner_lacks;     /* modes; none until it says otherwise */
    uint32_t withdrawn;         /* what we have told it that we lack */
    Mlx5PhyChoices partner;
    Mlx5PhyChoices told;
    bool has_negotiated;
    bool must_tell;
    bool must_ask;

    bool may_send_pause;
    bool obeys_pause;
    int64_t paused_until;

    uint64_t received_by_size[MLX5_SIZE_CLASSES];
    Mlx5PriorityCounters sent;
    Mlx5PriorityCounters received;
} Mlx5Phy;

extern const VMStateDescription vmstate_mlx5_phy;

uint32_t mlx5_all_link_modes(void);
void mlx5_phy_reset(Mlx5Phy *phy);

/* The fastest that both ends allow, or NULL: then there is no link. */
const Mlx5LinkMode *mlx5_phy_mode(const Mlx5Phy *phy);

void mlx5_phy_count(Mlx5Phy *phy, const uint8_t *frame, size_t len,
                    bool received);

typedef enum Mlx5MacControl {
    MLX5_CONTROL_NONE,          /* an ordinary frame */
    MLX5_CONTROL_PAUSE,
    MLX5_CONTROL_UNKNOWN,
    MLX5_CONTROL_ADVERTISEMENT, /* stands for signals that are no frame */
} Mlx5MacControl;

Mlx5MacControl mlx5_phy_classify(const uint8_t *frame, size_t len);

/* Classify a received frame, and act on it if it is for MAC control. */
Mlx5MacControl mlx5_phy_receive(Mlx5Phy *phy, const uint8_t *frame, size_t len);

/* The cable may lead somewhere else now. */
void mlx5_phy_forget_partner(Mlx5Phy *phy);

/* Unless the other end knows @modes, write ETH_ZLEN bytes that tell it. */
bool mlx5_phy_advertise(Mlx5Phy *phy, uint32_t modes, const uint8_t *mac,
                        uint8_t *frame);

#endif
