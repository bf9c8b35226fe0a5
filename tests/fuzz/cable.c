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

static NetClientState *cable;
static bool is_stalled;

static ssize_t cable_receive(NetClientState *nc, const uint8_t *frame,
                             size_t len)
{
    /* Copy it, so that the sanitizer checks the frame's bounds. */
    g_free(g_memdup2(frame, len));
    return is_stalled ? 0 : len;
}

static NetClientInfo cable_info = {
    .type = NET_CLIENT_DRIVER_SOCKET,
    .size = sizeof(NetClientState),
    .receive = cable_receive,
};

void cable_plug(void)
{
    NetClientState *socket = qemu_find_netdev("wire");
    NetClientState *nic = g_steal_pointer(&socket->peer);

    nic->peer = NULL;
    cable = qemu_new_net_client(&cable_info, nic, "fuzzer", "cable");
}

void cable_send(const uint8_t *frame, size_t len)
{
    qemu_send_packet(cable, frame, len);
}

void cable_set_link(bool up)
{
    qmp_set_link(cable->name, up, &error_abort);
}

void cable_set_stalled(bool stalled)
{
    is_stalled = stalled;
    if (!stalled) {
        qemu_flush_queued_packets(cable);
    }
}

void cable_reset(void)
{
    qemu_purge_queued_packets(cable);
    cable_set_link(true);
    cable_set_stalled(false);
}
