/*
 * What the host can do at best, in MiB/s. Usage: host-limits memcpy|socket
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MESSAGE (1 << 20)
#define READ    65536
#define PACKET  4096

static char from[MESSAGE], to[MESSAGE];

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

/* The message that perftest sends over and over */
static int copy(long packets)
{
    for (long i = 0; i < packets; i += MESSAGE / PACKET) {
        memcpy(to, from, MESSAGE);
        __asm__ volatile("" : : "r"(to), "r"(from) : "memory");
    }
    return 0;
}

/* As QEMU's stream netdev: a write for each packet, and large reads */
static int stream(long packets)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends)) {
        return -1;
    }
    if (!fork()) {
        close(ends[0]);
        while (read(ends[1], to, READ) > 0) {
            continue;
        }
        _exit(0);
    }
    for (long i = 0; i < packets; i++) {
        if (write(ends[0], from, PACKET) != PACKET) {
            return -1;
        }
    }
    close(ends[0]);
    return wait(NULL) < 0;
}

int main(int argc, char **argv)
{
    int by_socket = argc > 1 && !strcmp(argv[1], "socket");
    long packets = by_socket ? 1 << 18 : 1 << 22;
    double started = now();

    memset(from, 1, MESSAGE);
    if (by_socket ? stream(packets) : copy(packets)) {
        perror("host-limits");
        return 1;
    }
    printf("%f\n", packets * PACKET / (now() - started) / (1 << 20));
    return 0;
}
