/*
 * Cases of what a card says about itself: limits, tables and statistics
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "observe.h"
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#define WRITES      32

static void limits(const Case *self)
{
#define LIMIT(attr, field) note(#field, "%u", (unsigned)card.attr.field)
    LIMIT(device, max_sge);
    LIMIT(device, max_cqe);
    LIMIT(device, max_qp_rd_atom);
    LIMIT(device, max_srq_wr);
    LIMIT(device, max_srq_sge);
    LIMIT(device, max_mcast_qp_attach);
    LIMIT(device, max_pkeys);
    LIMIT(device, local_ca_ack_delay);
    LIMIT(port, max_msg_sz);
}

static bool can_create(enum ibv_qp_type type, unsigned sends, unsigned inlined)
{
    struct ibv_qp_init_attr_ex init = {
        .qp_type = type,
        .send_cq = requester.cq,
        .recv_cq = requester.cq,
        .cap = { sends, 1, 1, 1, inlined },
        .comp_mask = IBV_QP_INIT_ATTR_PD |
                     (inlined ? IBV_QP_INIT_ATTR_SEND_OPS_FLAGS : 0),
        .pd = card.pd,
        .send_ops_flags = IBV_QP_EX_WITH_SEND,
    };
    struct ibv_qp *qp = ibv_create_qp_ex(card.context, &init);

    return qp && !ibv_destroy_qp(qp);
}

static unsigned largest(enum ibv_qp_type type, bool of_inline_data)
{
    unsigned found = 0;

    for (unsigned bit = 1 << 16; bit; bit >>= 1) {
        if (of_inline_data ? can_create(type, 1, found | bit)
                           : can_create(type, found | bit, 0)) {
            found |= bit;
        }
    }
    return found;
}

static void largest_queues(const Case *self)
{
    end_init(&requester, IBV_QPT_RC, 1);
    note("rc_sends", "%u", largest(IBV_QPT_RC, false));
    note("ud_sends", "%u", largest(IBV_QPT_UD, false));
    note("inline_bytes", "%u", largest(IBV_QPT_RC, true));
}

static void roce_port(const Case *self)
{
    static const char *const files[] = {
        "duplicate_request", "implied_nak_seq_err", "local_ack_timeout_err",
        "np_cnp_sent", "np_ecn_marked_roce_packets", "out_of_buffer",
        "out_of_sequence", "packet_seq_err", "rnr_nak_retry_err",
        "rp_cnp_handled", "rp_cnp_ignored", "rx_atomic_requests",
        "rx_icrc_encapsulated", "rx_read_requests", "rx_write_requests",
    };
    char missing[ARRAY_SIZE(files) * 32] = " none", *end = missing;

    require(card.roce, "RoCE");
    note("port_cap_flags", "0x%08x", card.port.port_cap_flags);
    for (int index = 0; index < 4; index++) {
        const char *gid = NEED(port_file("gids/%d", index));
        const char *kind = !strncmp(gid, "fe80:", 5) ? "link-local" :
                           strstr(gid, ":0000:ffff:") ? "IPv4" : "other";
        char fact[16];

        sprintf(fact, "gid_%d", index);
        note(fact, "%s, %s", kind,
             port_file("gid_attrs/types/%d", index) ?: "empty");
    }
    for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
        if (!port_file("hw_counters/%s", files[i])) {
            end += sprintf(end, " %s", files[i]);
        }
    }
    note("missing_counters", "%s", missing + 1);
}

static void ethtool(void *request)
{
    struct ifreq ifr = { .ifr_data = request };
    int fd = socket(AF_INET, SOCK_DGRAM, 0);

    snprintf(ifr.ifr_name, sizeof(ifr.ifr_name), "%s",
             NEED(port_file("gid_attrs/ndevs/%d", card.self.grh.sgid_index)));
    NEED(!ioctl(fd, SIOCETHTOOL, &ifr));
    close(fd);
}

/* A line of "ethtool -S", or else a file in the port's counters/ */
static uint64_t statistic(const char *name)
{
    struct ethtool_drvinfo driver = { .cmd = ETHTOOL_GDRVINFO };
    struct ethtool_gstrings *names;
    struct ethtool_stats *values;

    ethtool(&driver);
    names = NEED(calloc(driver.n_stats + 1, ETH_GSTRING_LEN));
    values = NEED(calloc(driver.n_stats + 1, sizeof(uint64_t)));
    names->cmd = ETHTOOL_GSTRINGS;
    names->string_set = ETH_SS_STATS;
    values->cmd = ETHTOOL_GSTATS;
    ethtool(names);
    ethtool(values);
    for (unsigned i = 0; i < driver.n_stats; i++) {
        if (!strncmp((char *)names->data + i * ETH_GSTRING_LEN, name,
                     ETH_GSTRING_LEN)) {
            return values->data[i];
        }
    }
    return atoll(NEED(port_file("counters/%s", name)));
}

static void rdma_in_statistics(const Case *self)
{
    static const struct {
        const char *name;
        unsigned unit;          /* in bytes */
    } watched[] = {
        { "tx_bytes", 1 },
        { "tx_bytes_phy", 1 },
        { "tx_vport_rdma_unicast_bytes", 1 },
        { "port_xmit_data", 4 },
    };
    uint64_t before[ARRAY_SIZE(watched)];

    require(card.roce, "RoCE");
    pair_init(IBV_QPT_RC);
    pair_connect();
    for (size_t i = 0; i < ARRAY_SIZE(watched); i++) {
        before[i] = statistic(watched[i].name);
    }
    for (int i = 0; i < WRITES; i++) {
        work_do(work_new(IBV_WR_RDMA_WRITE, BUFFER_BYTES));
    }
    for (size_t i = 0; i < ARRAY_SIZE(watched); i++) {
        uint64_t grown = statistic(watched[i].name) - before[i];

        note(watched[i].name, "%s",
             grown * watched[i].unit >= WRITES * BUFFER_BYTES ? "counts it"
                                                              : "does not");
    }
}

const Case listing_cases[] = {
    CASE(limits),
    CASE(largest_queues),
    CASE(roce_port),
    CASE(rdma_in_statistics),
    { }
};
