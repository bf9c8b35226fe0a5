/*
 * Queries a DEVX object without waiting, and awaits a port's event on an event
 * channel. It prints "ready" when the port may go down.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <endian.h>
#include <err.h>
#include <infiniband/mlx5dv.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#define ALLOC_Q_COUNTER   0x771
#define QUERY_Q_COUNTER   0x773
#define QUERY_BYTES       256
#define PORT_STATE_CHANGE 0x09

#define MUST(what) ((what) ? (void)0 : err(1, "%s", #what))

static void await_fd(int fd)
{
    MUST(poll(&(struct pollfd) { .fd = fd, .events = POLLIN }, 1, -1) == 1);
}

static void query_later(struct ibv_context *context)
{
    uint32_t in[8] = { htobe32(ALLOC_Q_COUNTER << 16) }, out[4];
    struct mlx5dv_devx_async_cmd_hdr *answer;
    size_t size = sizeof(*answer) + QUERY_BYTES;
    struct mlx5dv_devx_cmd_comp *channel;
    struct mlx5dv_devx_obj *set;

    MUST(answer = malloc(size));
    MUST(set = mlx5dv_devx_obj_create(context, in, 16, out, sizeof(out)));
    MUST(channel = mlx5dv_devx_create_cmd_comp(context));
    in[0] = htobe32(QUERY_Q_COUNTER << 16);
    in[7] = out[2];
    MUST(!mlx5dv_devx_obj_query_async(set, in, sizeof(in), QUERY_BYTES, 77,
                                      channel));
    await_fd(channel->fd);
    MUST(!mlx5dv_devx_get_async_cmd_comp(channel, answer, size));
    printf("query %d has status %d\n", (int)answer->wr_id, answer->out_data[0]);
}

static void await_port(struct ibv_context *context)
{
    struct mlx5dv_devx_async_event_hdr *event;
    size_t size = sizeof(*event) + 64;
    struct mlx5dv_devx_event_channel *channel;
    uint16_t type = PORT_STATE_CHANGE;

    MUST(event = malloc(size));
    MUST(channel = mlx5dv_devx_create_event_channel(context, 0));
    MUST(!mlx5dv_devx_subscribe_devx_event(channel, NULL, sizeof(type), &type,
                                           78));
    puts("ready");
    fflush(stdout);
    await_fd(channel->fd);
    MUST(mlx5dv_devx_get_event(channel, event, size) > 0);
    printf("event %d has type %d\n", (int)event->cookie, event->out_data[1]);
}

int main(void)
{
    struct mlx5dv_context_attr attr = { .flags = MLX5DV_CONTEXT_FLAGS_DEVX };
    struct ibv_device **devices;
    struct ibv_context *context;

    MUST((devices = ibv_get_device_list(NULL)) && devices[0]);
    MUST(context = mlx5dv_open_device(devices[0], &attr));
    query_later(context);
    await_port(context);
    return 0;
}
