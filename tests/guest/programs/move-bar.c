/*
 * mlx5emu: read a register on one CPU while another maps and unmaps a BAR
 *
 * Usage: move-bar MOVES CONFIG-FILE REGISTER-FILE
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <linux/pci_regs.h>
#include <sys/mman.h>

static atomic_bool done;
static long reads, wrong;

static void pin(int cpu)
{
    cpu_set_t set;

    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    if (sched_setaffinity(0, sizeof(set), &set)) {
        err(1, "CPU %d", cpu);
    }
}

/*
 * The first read waits at QEMU's lock until a move is over. The second is in
 * the same instruction, and so comes before this CPU can flush its TLB.
 */
static bool two_reads_differ(void *reg)
{
    void *same = reg;
    bool differ;

    asm("cmpsl" : "=@ccne"(differ), "+S"(reg), "+D"(same) : : "memory");
    return differ;
}

static void *read_register(void *bar)
{
    pin(1);
    while (!done) {
        wrong += two_reads_differ(bar);
        reads++;
    }
    return NULL;
}

int main(int argc, char **argv)
{
    int config = open(argv[2], O_RDWR);
    void *bar = mmap(NULL, 4096, PROT_READ, MAP_SHARED,
                     open(argv[3], O_RDONLY), 0);
    pthread_t reader;
    uint16_t command;

    if (bar == MAP_FAILED || pread(config, &command, 2, PCI_COMMAND) != 2) {
        err(1, "cannot reach the devices");
    }
    pthread_create(&reader, NULL, read_register, bar);
    pin(0);
    for (int moves = atoi(argv[1]); moves; moves--) {
        command ^= PCI_COMMAND_MEMORY;
        if (pwrite(config, &command, 2, PCI_COMMAND) != 2) {
            err(1, "%s", argv[2]);
        }
    }
    done = 1;
    pthread_join(reader, NULL);
    printf("%ld reads of 0x%x, %ld wrong\n", reads, *(uint32_t *)bar, wrong);
    return 0;
}
