/*
 * mlx5emu: use the blue-flame register and device memory with wide instructions
 *
 * Usage: vector-stores blue-flame|device-memory word|sse|avx|memcpy
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <endian.h>
#include <err.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <infiniband/mlx5dv.h>

#define ROUNDS          16
#define MEMORY_BYTES    8192
#define WAIT_SECONDS    60
#define ACCESS          (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | \
                         IBV_ACCESS_REMOTE_WRITE)

#define NEED(what)      ((what) ? (void)0 : err(1, "%s", #what))

typedef void Copy(void *to, const void *from, size_t bytes);

typedef struct InlineWrite {
    struct mlx5_wqe_ctrl_seg ctrl;
    struct mlx5_wqe_raddr_seg remote;
    struct mlx5_wqe_inl_data_seg header;
    uint8_t data[92];
} InlineWrite;

static struct ibv_pd *pd;
static struct ibv_cq *cq;
static struct ibv_qp *qp;
static struct ibv_mr *host_mr;
static uint8_t host[MEMORY_BYTES];

/* In assembly, so that the compiler has no say in the instructions. */
#define DEFINE_COPY(name, move, reg, width)                                 \
    static void name(void *to, const void *from, size_t bytes)              \
    {                                                                       \
        for (size_t at = 0; at < bytes; at += width) {                      \
            asm(move " (%1), %%" reg "; " move " %%" reg ", (%0)"           \
                : : "r"(to + at), "r"(from + at) : "rax", "xmm0", "memory"); \
        }                                                                   \
    }

DEFINE_COPY(copy_word, "movq", "rax", 8)
DEFINE_COPY(copy_sse, "movups", "xmm0", 16)
DEFINE_COPY(copy_avx, "vmovdqu", "ymm0", 32)

static void copy_memcpy(void *to, const void *from, size_t bytes)
{
    memcpy(to, from, bytes);
}

static Copy *find_copy(const char *name)
{
    static const struct {
        const char *name;
        Copy *copy;
    } copies[] = {
        { "word", copy_word }, { "sse", copy_sse }, { "avx", copy_avx },
        { "memcpy", copy_memcpy },
    };

    for (int i = 0; i < sizeof(copies) / sizeof(*copies); i++) {
        if (!strcmp(name, copies[i].name)) {
            return copies[i].copy;
        }
    }
    errx(2, "no way to copy is called %s", name);
}

/* Each call gives other bytes. */
static void fill(uint8_t *bytes, size_t count)
{
    static uint32_t state;

    while (count--) {
        state = state * 1664525 + 1013904223;
        *bytes++ = state >> 24;
    }
}

static void compare(const void *a, const void *b, size_t bytes, const char *how)
{
    if (memcmp(a, b, bytes)) {
        errx(1, "%zu bytes differ after %s", bytes, how);
    }
}

static void connect_to_self(void)
{
    struct ibv_qp_attr attr = {
        .qp_state = IBV_QPS_INIT,
        .qp_access_flags = ACCESS,
        .port_num = 1,
        .path_mtu = IBV_MTU_1024,
        .dest_qp_num = qp->qp_num,
        .max_rd_atomic = 1,
        .max_dest_rd_atomic = 1,
        .ah_attr = {
            .is_global = 1, .port_num = 1,
            .grh = { .sgid_index = 1, .hop_limit = 1 },
        },
    };

    NEED(!ibv_query_gid(qp->context, 1, 1, &attr.ah_attr.grh.dgid));
    NEED(!ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_PKEY_INDEX |
                        IBV_QP_PORT | IBV_QP_ACCESS_FLAGS));
    attr.qp_state = IBV_QPS_RTR;
    NEED(!ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU |
                        IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MIN_RNR_TIMER |
                        IBV_QP_MAX_DEST_RD_ATOMIC));
    attr.qp_state = IBV_QPS_RTS;
    NEED(!ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_TIMEOUT |
                        IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
                        IBV_QP_MAX_QP_RD_ATOMIC));
}

static void set_up(void)
{
    struct ibv_device **devices = ibv_get_device_list(NULL);
    struct ibv_context *context;
    struct ibv_qp_init_attr attr = {
        .cap = { .max_send_wr = ROUNDS, .max_send_sge = 1,
                 .max_inline_data = sizeof(InlineWrite) },
        .qp_type = IBV_QPT_RC,
    };

    NEED(devices && devices[0]);
    NEED(context = ibv_open_device(devices[0]));
    NEED(pd = ibv_alloc_pd(context));
    NEED(host_mr = ibv_reg_mr(pd, host, sizeof(host), ACCESS));
    NEED(cq = ibv_create_cq(context, ROUNDS, NULL, NULL, 0));
    attr.send_cq = attr.recv_cq = cq;
    NEED(qp = ibv_create_qp(pd, &attr));
    connect_to_self();
}

static void await_completion(void)
{
    time_t end = time(NULL) + WAIT_SECONDS;
    struct ibv_wc wc;
    int count;

    do {
        count = ibv_poll_cq(cq, 1, &wc);
    } while (!count && time(NULL) < end);
    if (count != 1 || wc.status) {
        errx(1, "%s", count == 1 ? ibv_wc_status_str(wc.status)
                                 : "no completion");
    }
}

static void blue_flame(Copy *copy)
{
    const int blocks = sizeof(InlineWrite) / MLX5_SEND_WQE_BB;
    struct mlx5dv_qp layout = { 0 };
    struct mlx5dv_obj obj = { .qp = { qp, &layout } };

    NEED(!mlx5dv_init_obj(&obj, MLX5DV_OBJ_QP));
    NEED(layout.bf.size >= sizeof(InlineWrite));
    NEED(layout.sq.wqe_cnt >= ROUNDS * blocks);
    for (int round = 0; round < ROUNDS; round++) {
        InlineWrite *wqe = (InlineWrite *)layout.sq.buf + round;

        mlx5dv_set_ctrl_seg(&wqe->ctrl, round * blocks, MLX5_OPCODE_RDMA_WRITE,
                            0, qp->qp_num, MLX5_WQE_CTRL_CQ_UPDATE,
                            sizeof(*wqe) / 16, 0, 0);
        wqe->remote.raddr = htobe64((uintptr_t)host);
        wqe->remote.rkey = htobe32(host_mr->rkey);
        wqe->header.byte_count = htobe32(MLX5_INLINE_SEG | sizeof(wqe->data));
        fill(wqe->data, sizeof(wqe->data));
        __sync_synchronize();
        layout.dbrec[MLX5_SND_DBR] = htobe32((round + 1) * blocks);
        __sync_synchronize();
        copy(layout.bf.reg + round % 2 * layout.bf.size, wqe, sizeof(*wqe));
        __sync_synchronize();
        await_completion();
        compare(host, wqe->data, sizeof(wqe->data), "an inline write");
    }
    printf("%d WQEs\n", ROUNDS);
}

static void transfer(enum ibv_wr_opcode opcode, uint32_t rkey, size_t bytes)
{
    struct ibv_sge sge = { (uintptr_t)host, bytes, host_mr->lkey };
    struct ibv_send_wr *bad, wr = {
        .opcode = opcode, .send_flags = IBV_SEND_SIGNALED,
        .sg_list = &sge, .num_sge = 1, .wr.rdma.rkey = rkey,
    };

    NEED(!ibv_post_send(qp, &wr, &bad));
    await_completion();
}

/* The adapter reads what the CPU has stored, and the other way round. */
static void device_memory(Copy *copy)
{
    struct ibv_alloc_dm_attr attr = { .length = MEMORY_BYTES };
    struct mlx5dv_dm layout = { 0 };
    struct mlx5dv_obj obj = { .dm.out = &layout };
    uint8_t ours[MEMORY_BYTES];
    struct ibv_mr *mr;
    int sizes = 0;

    NEED(obj.dm.in = ibv_alloc_dm(qp->context, &attr));
    NEED(!mlx5dv_init_obj(&obj, MLX5DV_OBJ_DM));
    NEED(mr = ibv_reg_dm_mr(pd, obj.dm.in, 0, MEMORY_BYTES,
                            ACCESS | IBV_ACCESS_ZERO_BASED));
    /* glibc chooses its instructions by the size. */
    for (size_t bytes = 32; bytes <= MEMORY_BYTES; bytes *= 2, sizes++) {
        fill(ours, bytes);
        copy(layout.buf, ours, bytes);
        __sync_synchronize();
        transfer(IBV_WR_RDMA_READ, mr->rkey, bytes);
        compare(host, ours, bytes, "stores");

        fill(host, bytes);
        transfer(IBV_WR_RDMA_WRITE, mr->rkey, bytes);
        copy(ours, layout.buf, bytes);
        compare(host, ours, bytes, "loads");
    }
    printf("%d sizes\n", sizes);
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        errx(2, "name a place and a way to copy");
    }
    set_up();
    if (!strcmp(argv[1], "blue-flame")) {
        blue_flame(find_copy(argv[2]));
    } else {
        device_memory(find_copy(argv[2]));
    }
    return 0;
}
