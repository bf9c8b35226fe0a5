/*
 * Tag each of many IPv4 addresses by software steering, and send to some.
 * Usage: many-rules RULES FRAMES
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <infiniband/mlx5dv.h>
#include "raw-qp.h"

/* Words of the match parameters */
enum { IP_VERSION = 4, DESTINATION = 15, WORDS };
#define VERSION(n)  ((n) << 9)
#define NETWORK     0x0a000000

static struct mlx5dv_flow_match_parameters *match(uint32_t version,
                                                  uint32_t address)
{
    struct mlx5dv_flow_match_parameters *new =
        calloc(1, sizeof(*new) + WORDS * sizeof(uint32_t));
    uint32_t *words = (uint32_t *)new->match_buf;

    new->match_sz = WORDS * sizeof(uint32_t);
    words[IP_VERSION] = htobe32(VERSION(version));
    words[DESTINATION] = htobe32(address);
    return new;
}

static struct mlx5dv_dr_matcher *matcher(struct mlx5dv_dr_table *table,
                                         uint32_t address_mask)
{
    return must(mlx5dv_dr_matcher_create(table, 0, 1, match(4, address_mask)),
                "matcher");
}

static void add_rules(struct ibv_qp *qp, int count)
{
    struct mlx5dv_dr_domain *domain = must(
        mlx5dv_dr_domain_create(qp->context, MLX5DV_DR_DOMAIN_TYPE_NIC_RX),
        "domain");
    struct mlx5dv_dr_table *root = mlx5dv_dr_table_create(domain, 0);
    struct mlx5dv_dr_table *table = must(mlx5dv_dr_table_create(domain, 1),
                                         "table");
    struct mlx5dv_dr_matcher *by_address = matcher(table, UINT32_MAX);
    struct mlx5dv_dr_action *jump = mlx5dv_dr_action_create_dest_table(table);
    struct mlx5dv_dr_action *actions[2] = {
        [1] = mlx5dv_dr_action_create_dest_ibv_qp(qp),
    };

    for (int i = 1; i <= count; i++) {
        actions[0] = mlx5dv_dr_action_create_tag(i);
        must(mlx5dv_dr_rule_create(by_address, match(4, NETWORK + i), 2,
                                   actions), "rule");
    }
    check(mlx5dv_dr_domain_sync(domain, MLX5DV_DR_DOMAIN_SYNC_FLAGS_SW |
                                        MLX5DV_DR_DOMAIN_SYNC_FLAGS_HW),
          "sync");
    must(mlx5dv_dr_rule_create(matcher(root, 0xff000000), match(4, NETWORK), 1,
                               &jump), "root rule");
}

static void broadcast(struct ibv_qp *qp, uint32_t address)
{
    uint8_t frame[60] = { [0 ... 5] = 0xff, 2, [12] = 8, 0, 0x45, [17] = 46 };
    struct ibv_sge sge = { (uintptr_t)frame, sizeof(frame) };
    struct ibv_send_wr *bad, wr = {
        .sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_SEND,
        .send_flags = IBV_SEND_INLINE,
    };

    address = htobe32(address);
    memcpy(frame + 30, &address, sizeof(address));
    check(ibv_post_send(qp, &wr, &bad), "send");
}

static struct ibv_qp *open_qp(struct ibv_cq_ex **cq)
{
    struct ibv_context *context =
        must(ibv_open_device(*ibv_get_device_list(NULL)), "open");

    *cq = tagging_cq(context);
    return ready_qp(must(ibv_alloc_pd(context), "pd"), ibv_cq_ex_to_cq(*cq));
}

int main(int argc, char **argv)
{
    int rules = atoi(argv[1]), frames = atoi(argv[2]);
    struct ibv_cq_ex *cq;
    struct ibv_qp *sender = open_qp(&cq), *receiver = open_qp(&cq);

    check(ibv_modify_qp(sender, &(struct ibv_qp_attr) { IBV_QPS_RTS },
                        IBV_QP_STATE), "rts");
    add_rules(receiver, rules);
    for (int i = 1; i <= frames; i++) {
        broadcast(sender, NETWORK + i * rules / frames);
        await_tag(cq, i * rules / frames);
    }
    return 0;
}
