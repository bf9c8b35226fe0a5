/*
 * Send UDP datagrams for port 7 back through a zero-copy AF_XDP socket.
 * Usage: xdp-mirror NETDEV COUNT CHUNK-BYTES [unaligned]
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <err.h>
#include <linux/bpf.h>
#include <linux/if_xdp.h>
#include <net/if.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ENTRIES 1024
#define PAGE    4096

typedef struct Ring {
    atomic_uint *producer;
    void *entries;
} Ring;

static long must(long result, const char *what)
{
    if (result < 0) {
        err(1, "%s", what);
    }
    return result;
}

static int bpf(int command, union bpf_attr attr)
{
    return must(syscall(SYS_bpf, command, &attr, sizeof(attr)), "bpf");
}

/* The program stays attached until we exit. */
static void redirect_port_7(int ifindex, int sock)
{
    int queue = 0, map = bpf(BPF_MAP_CREATE, (union bpf_attr) {
        .map_type = BPF_MAP_TYPE_XSKMAP, .key_size = 4, .value_size = 4,
        .max_entries = 1,
    });
    const struct bpf_insn code[] = {
        { BPF_LDX | BPF_MEM | BPF_W, 2, 1, 0 },         /* data */
        { BPF_LDX | BPF_MEM | BPF_W, 3, 1, 4 },         /* data_end */
        { BPF_ALU64 | BPF_MOV | BPF_K, 0, 0, 0, XDP_PASS },
        { BPF_ALU64 | BPF_ADD | BPF_K, 2, 0, 0, 38 },
        { BPF_JMP | BPF_JGT | BPF_X, 2, 3, 7 },
        { BPF_LDX | BPF_MEM | BPF_H, 2, 2, -2 },        /* the port */
        { BPF_JMP | BPF_JNE | BPF_K, 2, 0, 5, 7 << 8 },
        { BPF_LD | BPF_IMM | BPF_DW, 1, BPF_PSEUDO_MAP_FD, 0, map },
        { 0 },
        { BPF_ALU64 | BPF_MOV | BPF_K, 2, 0, 0, queue },
        { BPF_ALU64 | BPF_MOV | BPF_K, 3, 0, 0, XDP_PASS },
        { BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_redirect_map },
        { BPF_JMP | BPF_EXIT },
    };
    int program = bpf(BPF_PROG_LOAD, (union bpf_attr) {
        .prog_type = BPF_PROG_TYPE_XDP, .insns = (uintptr_t)code,
        .insn_cnt = sizeof(code) / sizeof(*code), .license = (uintptr_t)"GPL",
    });

    bpf(BPF_MAP_UPDATE_ELEM, (union bpf_attr) {
        .map_fd = map, .key = (uintptr_t)&queue, .value = (uintptr_t)&sock,
    });
    bpf(BPF_LINK_CREATE, (union bpf_attr) {
        .link_create = { .prog_fd = program, .target_ifindex = ifindex,
                         .attach_type = BPF_XDP },
    });
}

static Ring map_ring(int sock, const struct xdp_ring_offset *offsets,
                     off_t which, size_t entry_bytes)
{
    void *base = mmap(NULL, offsets->desc + ENTRIES * entry_bytes,
                      PROT_READ | PROT_WRITE, MAP_SHARED, sock, which);

    must(base == MAP_FAILED ? -1 : 0, "mmap");
    return (Ring) { base + offsets->producer, base + offsets->desc };
}

static void swap_pair(uint8_t *pair, size_t bytes)
{
    uint8_t first[bytes];

    memcpy(first, pair, bytes);
    memcpy(pair, pair + bytes, bytes);
    memcpy(pair + bytes, first, bytes);
}

static void mirror(int sock, uint8_t *memory, Ring rx, Ring tx, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        struct xdp_desc *frame = (struct xdp_desc *)rx.entries + i;
        uint8_t *bytes;

        while (*rx.producer == i) {
            usleep(200);
        }
        bytes = memory + (frame->addr & XSK_UNALIGNED_BUF_ADDR_MASK) +
                (frame->addr >> XSK_UNALIGNED_BUF_OFFSET_SHIFT);
        swap_pair(bytes, 6);
        swap_pair(bytes + 26, 4);
        swap_pair(bytes + 34, 2);
        ((struct xdp_desc *)tx.entries)[i] = *frame;
        ++*tx.producer;
        must(sendto(sock, NULL, 0, MSG_DONTWAIT, NULL, 0), "send");
    }
}

int main(int argc, char **argv)
{
    static const int rings[] = {
        XDP_UMEM_FILL_RING, XDP_UMEM_COMPLETION_RING, XDP_RX_RING, XDP_TX_RING,
    };
    int sock = must(socket(AF_XDP, SOCK_RAW, 0), "socket"), entries = ENTRIES;
    uint8_t *memory = aligned_alloc(PAGE, ENTRIES * PAGE);
    struct xdp_umem_reg umem = {
        .addr = (uintptr_t)memory, .len = ENTRIES * PAGE,
        .chunk_size = atoi(argv[3]),
        .flags = argc > 4 ? XDP_UMEM_UNALIGNED_CHUNK_FLAG : 0,
    };
    struct sockaddr_xdp address = {
        AF_XDP, XDP_ZEROCOPY, if_nametoindex(argv[1]),
    };
    struct xdp_mmap_offsets at;
    socklen_t len = sizeof(at);
    Ring fill, done, rx, tx;

    must(setsockopt(sock, SOL_XDP, XDP_UMEM_REG, &umem, sizeof(umem)), "umem");
    for (int i = 0; i < 4; i++) {
        must(setsockopt(sock, SOL_XDP, rings[i], &entries, sizeof(entries)),
             "ring");
    }
    must(getsockopt(sock, SOL_XDP, XDP_MMAP_OFFSETS, &at, &len), "offsets");
    fill = map_ring(sock, &at.fr, XDP_UMEM_PGOFF_FILL_RING, sizeof(uint64_t));
    done = map_ring(sock, &at.cr, XDP_UMEM_PGOFF_COMPLETION_RING,
                    sizeof(uint64_t));
    rx = map_ring(sock, &at.rx, XDP_PGOFF_RX_RING, sizeof(struct xdp_desc));
    tx = map_ring(sock, &at.tx, XDP_PGOFF_TX_RING, sizeof(struct xdp_desc));
    for (int i = 0; i < ENTRIES; i++) {
        ((uint64_t *)fill.entries)[i] = i * PAGE;
    }
    *fill.producer = ENTRIES;
    must(bind(sock, (struct sockaddr *)&address, sizeof(address)), "bind");
    redirect_port_7(address.sxdp_ifindex, sock);
    puts("ready");
    fflush(stdout);

    mirror(sock, memory, rx, tx, atoi(argv[2]));
    while (*done.producer != atoi(argv[2])) {
        usleep(200);
    }
    return 0;
}
