/*
 * mlx5emu: a switch, for Ethernet or InfiniBand
 *
 * A frame is forwarded as it comes in, and then waits in a lane of each port
 * that it is to leave by. A lane that overflows holds up the ports that feed
 * it, as a lack of credits would, unless it may drop or is stuck.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_SWITCH_SWITCH_H
#define HW_RDMA_MLX5EMU_SWITCH_SWITCH_H

#include "qemu/bitmap.h"
#include "hw/rdma/mlx5emu/core/compat.h"
#include "hw/rdma/mlx5emu/core/prng.h"
#include "hw/rdma/mlx5emu/ibta/agent.h"
#include "hw/rdma/mlx5emu/ibta/lrh.h"
#include "hw/rdma/mlx5emu/ibta/training.h"
#include "hw/rdma/mlx5emu/ibta/trap.h"
#include "hw/rdma/mlx5emu/ibta/witness.h"
#include "hw/rdma/mlx5emu/net/backlog.h"
#include "hw/rdma/mlx5emu/net/phy.h"
#include "hw/rdma/mlx5emu/net/wire.h"

#define TYPE_SWITCH "mlx5emu-switch"
OBJECT_DECLARE_SIMPLE_TYPE(Switch, SWITCH)

#define TYPE_SWITCH_CABLE "mlx5emu-cable"
OBJECT_DECLARE_SIMPLE_TYPE(SwitchCable, SWITCH_CABLE)

/* Ethernet's priorities or InfiniBand's data VLs, and then VL 15 */
#define SWITCH_DATA_LANES       NET_PRIORITIES
#define SWITCH_MANAGEMENT_LANE  SWITCH_DATA_LANES
#define SWITCH_LANES            (SWITCH_DATA_LANES + 1)

/* A lane can pass this by a frame from each port. */
#define SWITCH_MAX_BUFFER       (NET_BACKLOG_BYTES / 2)

#define SWITCH_VLANS            4096
#define SWITCH_ADDRESSES        8192
#define SWITCH_MULTICAST_LIDS   4096
#define SWITCH_PKEYS            128

/* A bit for each port, in groups of 16 */
#define SWITCH_MASK_WORDS       16

/* In the order of a stream */
typedef enum SwitchCounter {
    SWITCH_TX_FRAMES,
    SWITCH_TX_OCTETS,
    SWITCH_TX_MULTICAST,
    SWITCH_RX_FRAMES,
    SWITCH_RX_OCTETS,
    SWITCH_RX_MULTICAST,
    SWITCH_LINK_DOWNS,
    SWITCH_ECN_MARKED,
    SWITCH_TX_PAUSES,
    SWITCH_RX_PAUSES,

    SWITCH_DROP_RX_LINK_DOWN,
    SWITCH_DROP_RX_MALFORMED,
    SWITCH_DROP_RX_PARTITION,   /* its VLAN or P_Key */
    SWITCH_DROP_RX_NO_ROUTE,
    SWITCH_DROP_TX_LINK_DOWN,
    SWITCH_DROP_TX_PARTITION,
    SWITCH_DROP_TX_UNFIT,       /* its length or SL */
    SWITCH_DROP_TX_NO_BUFFER,
    SWITCH_DROP_TX_STALLED,
    SWITCH_DROP_MANAGEMENT,
    SWITCH_DROP_INJECTED,
    SWITCH_COUNTER__MAX
} SwitchCounter;

/* A stream has this many, so that more can come. */
#define SWITCH_COUNTER_SLOTS    32

typedef struct SwitchPort SwitchPort;

/* What differs between Ethernet and InfiniBand */
typedef struct SwitchLink {
    void (*reset)(Switch *sw);
    void (*reset_port)(SwitchPort *port);

    /* Something has changed that may concern port->up. */
    void (*reconsider)(SwitchPort *port);
    void (*forget_partner)(SwitchPort *port);

    /* Signals and pauses, which no lane holds up */
    bool (*make_control)(SwitchPort *port, NetFrame *frame);
    bool (*take_control)(SwitchPort *port, const NetFrame *frame);

    /* These two take any frame that has an Ethernet header. */
    unsigned (*lane_of)(const NetFrame *frame);
    bool (*is_multicast)(const NetFrame *frame);

    void (*forward)(SwitchPort *in, NetFrame *frame);

    /* How long a lane may go without sending before it counts as stuck */
    int64_t (*patience)(const SwitchPort *port);
} SwitchLink;

extern const SwitchLink switch_ethernet_link, switch_infiniband_link;

typedef struct SwitchLane {
    NetBacklog frames;
    int64_t moved_at;
    bool holds_ports;
} SwitchLane;

struct SwitchPort {
    Switch *sw;
    uint8_t number;
    SwitchCable *cable;
    SwitchPort *peer;           /* NULL unless the cable ends in this QEMU */
    uint8_t mac[ETH_ALEN];
    HcaTask task;

    bool up;
    bool has_news;              /* for make_control() */
    bool must_flush;
    uint64_t counters[SWITCH_COUNTER_SLOTS];

    SwitchLane lanes[SWITCH_LANES];
    uint8_t turn;               /* the data lane that is next */
    int64_t next_send;          /* at the cable's rate */

    /* Not migrated: the next frame finds them again. */
    SwitchLane *held_by[SWITCH_LANES];
    bool has_refused;           /* a frame of the netdev's */

    /* Ethernet. For each priority, the port for whose sake it is paused */
    NetPhy phy;
    SwitchPort *pauses_for[SWITCH_DATA_LANES];
    int64_t pauses_again_at;

    /* InfiniBand */
    IbEndport ib;
    IbTraining training;
    bool partner_up;
    bool disabled;
    uint64_t cleared_at[IB_COUNTER_SET__MAX][IB_SWITCH_COUNTER__MAX];
};

/* An address that has been learnt */
typedef struct SwitchAddress {
    uint64_t key;               /* the VLAN and the MAC; 0 in a free entry */
    int64_t seen_at;
    uint32_t link_downs;        /* of its port, at that time */
    uint8_t port;
} SwitchAddress;

struct Switch {
    DeviceState parent_obj;

    char *link_name;
    uint32_t port_count;
    uint64_t guid;
    char *description;

    const SwitchLink *link;
    HcaEngine engine;
    SwitchPort *ports;          /* from 0, which is the switch's own */
    uint32_t port_slots;
    IbNotes notes;
    uint32_t shape;             /* in a stream: the link and the ports */

    SwitchAddress *addresses;
    uint32_t address_count;

    IbNode node;
    uint8_t info[SWITCH_INFO_BYTES];
    uint8_t unicast[IB_LID_MCAST_START];
    uint8_t multicast[SWITCH_MASK_WORDS][SWITCH_MULTICAST_LIDS * 2];
    uint64_t *lane_maps;        /* for each pair of ports, as IbEndport.lanes */
    uint32_t lane_map_count;
};

/* What the user says of a cable, and so of each switch port that it is in */
typedef enum SwitchSetting {
    SWITCH_PLUGGED,
    SWITCH_RATE,
    SWITCH_BUFFER,
    SWITCH_ECN,
    SWITCH_PFC,
    SWITCH_PAUSE,
    SWITCH_VLAN,
    SWITCH_LOSS,
    SWITCH_SETTING__MAX
} SwitchSetting;

struct SwitchCable {
    DeviceState parent_obj;

    Switch *sw;
    uint8_t port_number;
    SwitchPort *port;
    uint64_t settings[SWITCH_SETTING__MAX];
    uint8_t tagged[SWITCH_VLANS / 8];
    HcaPrng prng;

    /* The other end is a netdev, */
    NICConf conf;
    NetWire wire;
    bool connected;             /* as the port has last seen it */

    /* or a port of a switch, */
    Switch *to;
    uint8_t to_port;

    /* or a node that can only be managed. */
    IbNode node;
    char *node_description;
    uint8_t node_port;
    SwitchPort *end;
    uint32_t end_count;
};

static inline uint64_t switch_setting(const SwitchPort *port,
                                      SwitchSetting setting)
{
    return port->cable->settings[setting];
}

/* NULL for port 0, and for a number that the switch does not have */
static inline SwitchPort *switch_external_port(Switch *sw, unsigned number)
{
    return number && number <= sw->port_count ? &sw->ports[number] : NULL;
}

/* switch-port.c */
extern const VMStateDescription vmstate_switch_port;

void switch_port_init(SwitchPort *port, Switch *sw, unsigned number);
void switch_port_reset(SwitchPort *port);

/* Would its link be up, if the other end agreed? */
bool switch_port_is_able(const SwitchPort *port);
void switch_port_set_up(SwitchPort *port, bool up);

/* For a port with a netdev: has that come, or gone? */
void switch_port_watch_netdev(SwitchPort *port);

/* Have the port's task call make_control(). */
void switch_port_tell_partner(SwitchPort *port);

/* Count a frame that is lost, and trace @why. Returns false. */
bool switch_drop(SwitchPort *port, SwitchCounter counter, const char *why);

/* The same for a frame that may be of a QP, which then gets a note */
bool switch_lose(SwitchPort *port, const NetFrame *frame, SwitchCounter counter,
                 const char *why);

static inline IbWitness switch_witness(const SwitchPort *port)
{
    return (IbWitness) { &port->sw->notes, .number = port->number };
}

const char *switch_counter_name(SwitchCounter counter);

/* Returns false if the frame must wait; the port then asks for it again. */
bool switch_port_receive(SwitchPort *port, const uint8_t *buf, size_t len);

/* lanes.c. A frame that has no @in, or is not @lossless, holds nobody up. */
bool switch_enqueue(SwitchPort *out, unsigned lane, const NetFrame *frame,
                    SwitchPort *in, unsigned in_lane, bool lossless);
bool switch_lane_is_stuck(const SwitchPort *port, unsigned lane);

/* For the port's task. Returns true if a frame has left. */
bool switch_lanes_step(SwitchPort *port);
void switch_lanes_clear(SwitchPort *port);

/* cable.c: the injected loss. Returns true if it has counted a drop. */
bool switch_cable_loses(SwitchPort *port, const NetFrame *frame);

/* relay.c: InfiniBand packets, where port 0 stands for the switch's agents */
void switch_relay(SwitchPort *in, NetFrame *frame, const IbLrh *lrh);
void switch_relay_to(SwitchPort *in, SwitchPort *out, NetFrame *frame,
                     const IbLrh *lrh);
unsigned switch_data_lanes(const SwitchPort *port);

static inline uint64_t *switch_lane_map(Switch *sw, unsigned in, unsigned out)
{
    return &sw->lane_maps[in * sw->port_slots + out];
}

/* switch-agents.c: @agent is a switch's port 0, or that of a built-in node. */
extern const IbAttribute switch_attributes[];

void switch_agent_receive(SwitchPort *agent, SwitchPort *in,
                          const NetFrame *frame, const IbLrh *lrh);
void switch_agent_send_traps(SwitchPort *agent);

#endif
