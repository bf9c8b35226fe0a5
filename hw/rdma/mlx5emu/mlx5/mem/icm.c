/*
 * mlx5emu: the blocks of ICM that drivers write steering entries to
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/range.h"
#include "hw/rdma/mlx5emu/descriptors.h"
#include "hw/rdma/mlx5emu/mlx5/mem/icm.h"

#define PIECE_BYTES 1024

bool mlx5_icm_holds(const Mlx5Icm *icm, uint64_t address, uint64_t len)
{
    uint64_t size = BIT_ULL(icm->log_size);

    return len <= size && address - icm->start <= size - len;
}

Mlx5Icm *mlx5_icm_find(Mlx5Function *fn, uint64_t address, uint64_t len)
{
    Mlx5Icm *icm;

    MLX5_FOREACH_OBJECT(icm, fn, MLX5_OBJ_ICM) {
        if (mlx5_icm_holds(icm, address, len)) {
            return icm;
        }
    }
    return NULL;
}

void mlx5_icm_read(Mlx5Icm *icm, uint64_t address, uint8_t *buf, size_t len)
{
    for (size_t done = 0, part; done < len; done += part) {
        uint64_t at = address - icm->start + done;
        size_t lead = at % MLX5_OCTOWORD;

        part = MIN(len - done, MLX5_OCTOWORD - lead);
        memcpy(buf + done, mlx5_translation(&icm->bytes, at - lead) + lead,
               part);
    }
}

bool mlx5_icm_write(Mlx5Icm *icm, uint64_t address, const uint8_t *buf,
                    size_t len)
{
    for (size_t done = 0, part; done < len; done += part) {
        uint64_t first = ROUND_DOWN(address + done, MLX5_OCTOWORD);
        size_t lead = address + done - first, whole;
        uint8_t piece[PIECE_BYTES];

        part = MIN(len - done, PIECE_BYTES - lead);
        whole = ROUND_UP(lead + part, MLX5_OCTOWORD);
        mlx5_icm_read(icm, first, piece, whole);
        memcpy(piece + lead, buf + done, part);
        if (mlx5_translations_store(&icm->bytes, &icm->obj, first - icm->start,
                                    piece, whole)) {
            return false;
        }
    }
    return true;
}

static Mlx5Rule check_place(Mlx5Icm *icm)
{
    unsigned log_room = mlx5_icm_log_size(icm->obj.fn,
                                          mlx5_icm_area(icm->start));

    if (icm->log_size < MLX5_PAGE_SHIFT || icm->log_size > log_room ||
        icm->start % MLX5_PAGE_SIZE ||
        (uint32_t)icm->start > BIT_ULL(log_room) - BIT_ULL(icm->log_size)) {
        return mlx5_report_on(&icm->obj, RULE_FIELD_VALUE, "2^%u bytes at 0x%"
                              PRIx64 " are not whole blocks of an advertised "
                              "area", icm->log_size, icm->start);
    }
    return MLX5_OK;
}

static Mlx5Rule check_is_free(Mlx5Icm *icm)
{
    Mlx5Icm *other;

    MLX5_FOREACH_OBJECT(other, icm->obj.fn, MLX5_OBJ_ICM) {
        if (other != icm &&
            ranges_overlap(other->start, BIT_ULL(other->log_size), icm->start,
                           BIT_ULL(icm->log_size))) {
            return mlx5_report_on(&icm->obj, RULE_OBJECT_EXISTS, "it overlaps "
                                  "sw-icm 0x%x", other->obj.number);
        }
    }
    return MLX5_OK;
}

static Mlx5Rule icm_attach(Mlx5Object *obj)
{
    return mlx5_uctx_need_internals(obj) ?: check_place((Mlx5Icm *)obj) ?:
           check_is_free((Mlx5Icm *)obj);
}

static void icm_release(Mlx5Object *obj)
{
    mlx5_translations_clear(&((Mlx5Icm *)obj)->bytes, obj);
}

void mlx5_icm_take(Mlx5Object *obj, const uint8_t *context)
{
    ((Mlx5Icm *)obj)->start = mlx5_get(context, SW_ICM_SW_ICM_START_ADDR);
    ((Mlx5Icm *)obj)->log_size = mlx5_get(context, SW_ICM_LOG_SW_ICM_SIZE);
}

void mlx5_icm_describe(Mlx5Object *obj, uint8_t *context)
{
    mlx5_set(context, SW_ICM_SW_ICM_START_ADDR, ((Mlx5Icm *)obj)->start);
    mlx5_set(context, SW_ICM_LOG_SW_ICM_SIZE, ((Mlx5Icm *)obj)->log_size);
}

static const VMStateDescription vmstate_icm = {
    .name = "mlx5emu/sw-icm",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT64(start, Mlx5Icm),
        VMSTATE_UINT8(log_size, Mlx5Icm),
        VMSTATE_MLX5_TRANSLATIONS(bytes, Mlx5Icm),
        VMSTATE_END_OF_LIST()
    },
};

const Mlx5ObjectClass mlx5_icm_class = {
    .type = MLX5_OBJ_ICM,
    .size = sizeof(Mlx5Icm),
    .vmsd = &vmstate_icm,
    .attach = icm_attach,
    .release = icm_release,
};
