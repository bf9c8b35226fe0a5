/*
 * mlx5emu: a mistake that gets a report, for test_debugger.py
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <stdio.h>
#include <string.h>
#include <infiniband/mlx5dv.h>

#define PORT 1
#define GID_INDEX 3
#define NOP 0x80d

/*
 * Each access is amid other instructions, which TCG runs as one block. Its
 * address is printed, and for the store also that of the next instruction.
 */
static void store(void *uar)
{
    void *access, *next;

    asm("lea the_store(%%rip), %0; lea after_the_store(%%rip), %1"
        : "=r"(access), "=r"(next));
    printf("%p %p\n", access, next);
    fflush(stdout);
    asm volatile("nop; the_store: movq $-1, (%0); after_the_store: nop; nop"
                 : : "r"(uar) : "memory");
}

static void load(void *uar)
{
    void *access;

    asm volatile("lea 1f(%%rip), %0; 1: movl (%1), %%eax; nop"
                 : "=&r"(access) : "r"(uar) : "eax", "memory");
    printf("%p\n", access);
}

static int send_with_bad_key(struct ibv_qp *qp)
{
    struct ibv_ah_attr address = {
        .grh = { .sgid_index = GID_INDEX, .hop_limit = 1 },
        .is_global = 1,
        .port_num = PORT,
    };
    struct ibv_sge sge = { (uintptr_t)&address, 8, 0xbad00 };
    struct ibv_send_wr *refused, wr = {
        .opcode = IBV_WR_SEND, .sg_list = &sge, .num_sge = 1,
    };
    struct ibv_qp_attr init = { .qp_state = IBV_QPS_INIT, .port_num = PORT };
    struct ibv_qp_attr rtr = { .qp_state = IBV_QPS_RTR };
    struct ibv_qp_attr rts = { .qp_state = IBV_QPS_RTS };
    struct ibv_wc wc;

    ibv_query_gid(qp->context, PORT, GID_INDEX, &address.grh.dgid);
    wr.wr.ud.ah = ibv_create_ah(qp->pd, &address);
    if (!wr.wr.ud.ah ||
        ibv_modify_qp(qp, &init, IBV_QP_STATE | IBV_QP_PKEY_INDEX |
                                 IBV_QP_PORT | IBV_QP_QKEY) ||
        ibv_modify_qp(qp, &rtr, IBV_QP_STATE) ||
        ibv_modify_qp(qp, &rts, IBV_QP_STATE | IBV_QP_SQ_PSN) ||
        ibv_post_send(qp, &wr, &refused)) {
        perror("cannot send");
        return 1;
    }
    while (!ibv_poll_cq(qp->send_cq, 1, &wc)) {
        continue;
    }
    puts(ibv_wc_status_str(wc.status));
    return 0;
}

static int send_nop_with_modifier(struct ibv_context *context)
{
    uint32_t in[4] = { htobe32(NOP << 16), htobe32(1) }, out[4];

    return !mlx5dv_devx_general_cmd(context, in, sizeof(in), out, sizeof(out));
}

static struct ibv_context *open_device(const char *name)
{
    struct ibv_device **device = ibv_get_device_list(NULL);

    while (strcmp(ibv_get_device_name(*device), name)) {
        device++;
    }
    return ibv_open_device(*device);
}

int main(int argc, char **argv)
{
    struct ibv_context *context = open_device(argc > 2 ? argv[2] : "mlx5_0");
    struct ibv_cq *cq = ibv_create_cq(context, 1, NULL, NULL, 0);
    struct ibv_qp_init_attr attr = {
        .send_cq = cq,
        .recv_cq = cq,
        .cap = { .max_send_wr = 1, .max_send_sge = 1 },
        .qp_type = IBV_QPT_UD,
    };
    struct mlx5dv_qp layout = { 0 };
    struct mlx5dv_obj obj = {
        .qp = { ibv_create_qp(ibv_alloc_pd(context), &attr), &layout },
    };

    if (argc < 2 || !obj.qp.in || mlx5dv_init_obj(&obj, MLX5DV_OBJ_QP)) {
        fprintf(stderr, "usage: guilty store|load|command|key [DEVICE]\n");
        return 1;
    }
    if (!strcmp(argv[1], "store")) {
        store(layout.bf.reg);
    } else if (!strcmp(argv[1], "load")) {
        load(layout.bf.reg);
    } else if (!strcmp(argv[1], "command")) {
        return send_nop_with_modifier(context);
    } else {
        return send_with_bad_key(obj.qp.in);
    }
    return 0;
}
