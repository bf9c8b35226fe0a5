/*
 * mlx5emu: memory that a user context has registered
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/descriptors.h"
#include "hw/rdma/mlx5emu/devx.h"
#include "hw/rdma/mlx5emu/mlx5/mem/ring.h"

Mlx5Rule mlx5_umem_use(Mlx5Object *user, Mlx5Umem **link, uint32_t number,
                       uint64_t offset, uint64_t bytes, bool writes)
{
    Mlx5Rule broken = mlx5_object_use(user, link, MLX5_OBJ_UMEM, number);
    Mlx5Umem *umem = *link;

    if (broken) {
        return broken;
    }
    if (bytes > umem->bytes || offset > umem->bytes - bytes) {
        return mlx5_report_on(user, RULE_UMEM_RANGE, "%" PRIu64 " bytes at %"
                              PRIu64 " in umem 0x%x, which has %" PRIu64, bytes,
                              offset, number, umem->bytes);
    }
    if (writes && !umem->writable) {
        return mlx5_report_on(user, RULE_UMEM_RANGE, "umem 0x%x is read-only",
                              number);
    }
    return MLX5_OK;
}

Mlx5Rule mlx5_umem_check_alignment(Mlx5Object *owner, const char *what,
                                   uint64_t position, unsigned alignment)
{
    if (position % alignment) {
        return mlx5_report_on(owner, RULE_UMEM_RANGE, "its %s is not aligned "
                              "to %u bytes", what, alignment);
    }
    return MLX5_OK;
}

static Mlx5Rule umem_attach(Mlx5Object *obj)
{
    Mlx5Umem *umem = (Mlx5Umem *)obj;
    uint64_t page = (uint64_t)MLX5_PAGE_SIZE << MIN(umem->log_page_size, 32);
    uint64_t end = umem->ring.page_count * page;

    if (umem->ring.in_umem || umem->page_offset >= MIN(page, end)) {
        return mlx5_report_on(obj, RULE_UMEM_RANGE, "page_offset %u is not "
                              "within a first page", umem->page_offset);
    }
    umem->bytes = end - umem->page_offset;
    return mlx5_ring_attach(&umem->ring, obj, end, umem->log_page_size, 0);
}

static void umem_release(Mlx5Object *obj)
{
    mlx5_ring_release(&((Mlx5Umem *)obj)->ring);
}

Mlx5Rule mlx5_create_umem(Mlx5Cmd *cmd)
{
    const Mlx5Field list = MLX5_WITHIN(CREATE_UMEM_IN_UMEM, UMEM_MTT);
    const uint8_t *context = mlx5_ptr(cmd->in, CREATE_UMEM_IN_UMEM);
    uint64_t count = mlx5_get(context, UMEM_NUM_OF_MTT);
    Mlx5Umem *umem;
    Mlx5Rule broken =
        count > MLX5_MAX_RING_PAGES
        ? mlx5_cmd_refuse(cmd, RULE_MEMORY_LIMIT, "num_of_mtt is %" PRIu64
                          "; a umem can have %" PRIu64, count,
                          MLX5_MAX_RING_PAGES)
        : mlx5_cmd_check_list(cmd, list, count, MLX5_MTT_BYTES) ?:
          mlx5_cmd_need(cmd, "a umem of no user context",
                        !mlx5_get(cmd->in, CMD_IN_UID), HCA_CAP_UMEM_UID_0) ?:
          mlx5_cmd_forbid(cmd, "ats", mlx5_get(context, UMEM_ATS));

    if (broken) {
        return broken;
    }
    umem = mlx5_cmd_new_object(cmd);
    umem->log_page_size = mlx5_get(context, UMEM_LOG_PAGE_SIZE);
    umem->page_offset = mlx5_get(context, UMEM_PAGE_OFFSET);
    umem->writable = true;
    mlx5_ring_set_pages(&umem->ring, mlx5_ptr(cmd->in, list),
                        count * MLX5_MTT_BYTES);
    for (uint64_t i = 0; i < count; i++) {
        umem->writable &= !!(umem->ring.pages[i] & MLX5_MTT_WRITE);
        umem->ring.pages[i] &= ~(uint64_t)(MLX5_MTT_READ | MLX5_MTT_WRITE);
    }
    return mlx5_cmd_add_object(cmd, &umem->obj);
}

static const VMStateDescription vmstate_umem = {
    .name = "mlx5emu/umem",
    .fields = (const VMStateField[]) {
        VMSTATE_MLX5_RING(ring, Mlx5Umem),
        VMSTATE_UINT8(log_page_size, Mlx5Umem),
        VMSTATE_UINT32(page_offset, Mlx5Umem),
        VMSTATE_BOOL(writable, Mlx5Umem),
        VMSTATE_END_OF_LIST()
    },
};

const Mlx5ObjectClass mlx5_umem_class = {
    .type = MLX5_OBJ_UMEM,
    .size = sizeof(Mlx5Umem),
    .vmsd = &vmstate_umem,
    .attach = umem_attach,
    .release = umem_release,
    .owner = offsetof(Mlx5Object, user_context),
};
