/*
 * mlx5emu: fuzzer: the other end of the cable
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "net/net.h"
#include "qapi/error.h"
#include "qapi/qapi-commands-net.h"
#include "cable.h"

typedef struct Cable {
    NetClientState nc;
    bool is_stalled;
} Cable;

static Cable *cables[MAX_CABLES], *cable;
static unsigned count;

static ssize_t cable_receive(NetClientState *nc, const uint8_t *frame,
                             size_t len)
{
    /* Copy it, so that the sanitizer checks the frame's bounds. */
    g_free(g_memdup2(frame, len));
    return container_of(nc, Cable, nc)->is_stalled ? 0 : len;
}

static NetClientInfo cable_info = {
    .type = NET_CLIENT_DRIVER_SOCKET,
    .size = sizeof(Cable),
    .receive = cable_receive,
};

void cable_plug(const char *netdev)
{
    g_autofree char *name = g_strdup_printf("cable%u", count);
    NetClientState *nic = g_steal_pointer(&qemu_find_netdev(netdev)->peer);

    nic->peer = NULL;
    cable = container_of(qemu_new_net_client(&cable_info, nic, "fuzzer", name),
                         Cable, nc);
    cables[count++] = cable;
}

void cable_choose(unsigned number)
{
    cable = cables[number % count];
}

void cable_send(const uint8_t *frame, size_t len)
{
    qemu_send_packet(&cable->nc, frame, len);
}

void cable_set_link(bool up)
{
    qmp_set_link(cable->nc.name, up, &error_abort);
}

void cable_set_stalled(bool stalled)
{
    cable->is_stalled = stalled;
    if (!stalled) {
        qemu_flush_queued_packets(&cable->nc);
    }
}

void cable_reset(void)
{
    for (unsigned i = 0; i < count; i++) {
        cable_choose(i);
        qemu_purge_queued_packets(&cable->nc);
        cable_set_link(true);
        cable_set_stalled(false);
    }
}
