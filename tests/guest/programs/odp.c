/*
 * Writes between the two ends of a huge region that pages on demand.
 * Usage: odp implicit|explicit
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "rig.h"
#include <err.h>
#include <sys/mman.h>

#define EXPLICIT_BYTES      (64ul << 30)
/* Only five levels of page tables reach this far. */
#define HIGH_ADDRESS        (1ul << 52)
#define BYTES               10000

void set_up_failed(const char *what)
{
    err(EXIT_FAILURE, "%s", what);
}

static uint8_t *map(uintptr_t hint, size_t bytes)
{
    void *start = mmap((void *)hint, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    NEED(start != MAP_FAILED);
    return start;
}

int main(int argc, char **argv)
{
    bool implicit = !strcmp(argv[1], "implicit");
    uint8_t *low = map(0, implicit ? BYTES : EXPLICIT_BYTES);
    uint8_t *high = implicit ? map(HIGH_ADDRESS, BYTES)
                             : low + EXPLICIT_BYTES - BYTES;
    struct ibv_mr *mr;
    Work work;

    /* So some pages are there from the start, and most are not. */
    memset(low, 0x5a, BYTES);
    card_open(NULL, -1);
    pair_init(IBV_QPT_RC);
    pair_connect();
    mr = NEED(ibv_reg_mr(card.pd, implicit ? NULL : low,
                         implicit ? SIZE_MAX : EXPLICIT_BYTES,
                         IBV_ACCESS_ON_DEMAND | IBV_ACCESS_LOCAL_WRITE |
                         IBV_ACCESS_REMOTE_WRITE));
    work = work_new(IBV_WR_RDMA_WRITE, BYTES);
    work.sge.addr = (uintptr_t)low;
    work.sge.lkey = mr->lkey;
    work_aim(&work, (uintptr_t)high, mr->rkey);
    work_do(work);
    DO(ibv_dereg_mr(mr));
    printf("%s at an address of %d bits\n",
           memcmp(low, high, BYTES) ? "differs" : "arrived",
           64 - __builtin_clzl((uintptr_t)high));
    return EXIT_SUCCESS;
}
