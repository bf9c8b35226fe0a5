/*
 * mlx5emu: device memory
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/cutils.h"
#include "qemu/range.h"
#include "hw/rdma/mlx5emu/mlx5/mem/memic.h"

static bool is_free(Mlx5Function *fn, uint64_t start, uint64_t bytes,
                    const Mlx5Memic *self)
{
    HcaObjectTable *table = &fn->objects[MLX5_OBJ_MEMIC];
    uint64_t end = (uint64_t)(table->first + table->capacity) * MLX5_PAGE_SIZE;
    Mlx5Memic *other;

    MLX5_FOREACH_OBJECT(other, fn, MLX5_OBJ_MEMIC) {
        if (other != self && ranges_overlap(mlx5_memic_start(other),
                                            other->bytes, start, bytes)) {
            return false;
        }
    }
    return start >= (uint64_t)table->first * MLX5_PAGE_SIZE && start < end &&
           bytes <= end - start;
}

static Mlx5Rule check_size(Mlx5Function *fn, uint32_t bytes)
{
    uint32_t most = mlx5_cap(fn, MLX5_MEMIC_CAP(MAX_MEMIC_SIZE));

    if (!bytes || bytes % BIT(MLX5_MEMIC_LOG_UNIT)) {
        return mlx5_report(fn, RULE_FIELD_VALUE, "memic_size is %u, which is "
                           "no multiple of %lu", bytes,
                           BIT(MLX5_MEMIC_LOG_UNIT));
    }
    if (bytes > most) {
        return mlx5_report(fn, RULE_CAP_EXCEEDED, "memic_size is %u, but "
                           "max_memic_size is %u", bytes, most);
    }
    return MLX5_OK;
}

static uint8_t *data_at(Mlx5Function *fn, uint64_t start)
{
    return memory_region_get_ram_ptr(&fn->device_memory) + start -
           (mlx5_bar_bytes(fn) - MLX5_MEMIC_BYTES);
}

static void memic_release(Mlx5Object *obj)
{
    Mlx5Memic *memic = (Mlx5Memic *)obj;

    if (memic->data) {
        memset(memic->data, 0, memic->bytes);
    }
}

static Mlx5Rule allocate_at(Mlx5Cmd *cmd, uint64_t start, uint32_t bytes)
{
    Mlx5Memic *memic = mlx5_cmd_new_object(cmd);

    memic->bytes = bytes;
    memic->data = data_at(cmd->fn, start);

    /* It is RAM, so this is the first that we see of a stray write. */
    if (!buffer_is_zero(memic->data, bytes)) {
        mlx5_report(cmd->fn, RULE_REGISTER_ACCESS, "the device memory at "
                    "0x%" PRIx64 " was written while it was free", start);
        memset(memic->data, 0, bytes);
    }
    mlx5_set(cmd->out, ALLOC_MEMIC_OUT_MEMIC_START_ADDR, start);
    return mlx5_object_add_at(&memic->obj, start >> MLX5_PAGE_SHIFT);
}

/* Each allocation starts a page, which meets any alignment that we offer. */
Mlx5Rule mlx5_alloc_memic(Mlx5Cmd *cmd)
{
    Mlx5Function *fn = cmd->fn;
    uint64_t from = mlx5_get(cmd->in, ALLOC_MEMIC_IN_RANGE_START_ADDR);
    uint32_t range = mlx5_get(cmd->in, ALLOC_MEMIC_IN_RANGE_SIZE);
    uint32_t bytes = mlx5_get(cmd->in, ALLOC_MEMIC_IN_MEMIC_SIZE);
    unsigned log_align =
        mlx5_get(cmd->in, ALLOC_MEMIC_IN_LOG_MEMIC_ADDR_ALIGNMENT);
    unsigned log_most =
        mlx5_cap(fn, MLX5_MEMIC_CAP(LOG_MAX_MEMIC_ADDR_ALIGNMENT));
    Mlx5Rule broken =
        mlx5_cmd_need(cmd, "the command", true, MLX5_MEMIC_CAP(MEMIC)) ?:
        mlx5_cmd_forbid(cmd, "such an alignment", log_align > log_most) ?:
        check_size(fn, bytes);

    if (broken) {
        return broken;
    }
    for (uint64_t start = mlx5_bar_bytes(fn) - MLX5_MEMIC_BYTES;
         start < mlx5_bar_bytes(fn); start += MLX5_PAGE_SIZE) {
        if (start >= from && start + bytes - from <= range &&
            is_free(fn, start, bytes, NULL)) {
            return allocate_at(cmd, start, bytes);
        }
    }
    return mlx5_cmd_refuse(cmd, RULE_MEMORY_LIMIT, "the %u bytes at 0x%" PRIx64
                           " have no room for %u", range, from, bytes);
}

Mlx5Rule mlx5_dealloc_memic(Mlx5Cmd *cmd)
{
    uint64_t start = mlx5_get(cmd->in, DEALLOC_MEMIC_IN_MEMIC_START_ADDR);
    uint32_t bytes = mlx5_get(cmd->in, DEALLOC_MEMIC_IN_MEMIC_SIZE);
    Mlx5Memic *memic = mlx5_memic_before(cmd->fn, start);

    if (!memic || mlx5_memic_start(memic) != start || memic->bytes != bytes) {
        return mlx5_cmd_refuse(cmd, RULE_OBJECT_UNKNOWN, "there is no memic of "
                               "%u bytes at 0x%" PRIx64, bytes, start);
    }
    if (memic->operations) {
        return mlx5_report_on(&memic->obj, RULE_OBJECT_IN_USE,
                              "it still has the window of an operation");
    }
    return mlx5_object_destroy(&memic->obj);
}

/* From an operation's window to the memory itself */
static uint64_t window_distance(unsigned operation)
{
    return (operation + 1) * MLX5_MEMIC_BYTES;
}

Mlx5Rule mlx5_modify_memic(Mlx5Cmd *cmd)
{
    uint64_t start = mlx5_get(cmd->in, MODIFY_MEMIC_IN_MEMIC_START_ADDR);
    unsigned operation = mlx5_get(cmd->in,
                                  MODIFY_MEMIC_IN_MEMIC_OPERATION_TYPE);
    bool wanted = cmd->op_mod == MLX5_MODIFY_MEMIC_OP_MOD_ALLOC;
    Mlx5Memic *memic = mlx5_memic_before(cmd->fn, start);

    if (!memic || mlx5_memic_start(memic) != start) {
        return mlx5_cmd_refuse(cmd, RULE_OBJECT_UNKNOWN,
                               "no memic starts at 0x%" PRIx64, start);
    }
    if (operation >= MLX5_MEMIC_OPERATION__MAX ||
        !(mlx5_cap(cmd->fn, MLX5_MEMIC_CAP(MEMIC_OPERATIONS)) &
          BIT(operation))) {
        return mlx5_cmd_forbid(cmd, "this memic_operation_type", true);
    }
    if (wanted == !!(memic->operations & BIT(operation))) {
        return mlx5_report_on(&memic->obj, wanted ? RULE_OBJECT_EXISTS
                                                  : RULE_OBJECT_UNKNOWN,
                              "operation %u has %s", operation,
                              wanted ? "its window already" : "no window");
    }
    memic->operations ^= BIT(operation);
    mlx5_set(cmd->out, MODIFY_MEMIC_OUT_MEMIC_OPERATION_ADDR,
             start - window_distance(operation));
    return MLX5_OK;
}

/* The byte that an access means to work on, or NULL after a report */
static uint8_t *operand(Mlx5Function *fn, unsigned operation, uint64_t addr,
                        unsigned size)
{
    uint64_t target = addr + window_distance(operation);
    uint8_t *byte = mlx5_memic_at(fn, target, 1);

    if (!byte || !(mlx5_memic_before(fn, target)->operations &
                   BIT(operation))) {
        mlx5_report(fn, RULE_REGISTER_ACCESS, "0x%" PRIx64 " is in no window "
                    "for %s", addr, operation == MLX5_MEMIC_INCREMENT
                    ? "incrementing device memory, which a write does"
                    : "test-and-set on device memory, which a read does");
        return NULL;
    }
    if (size != 1) {
        mlx5_report(fn, RULE_CAP_MISSING, "an operation on %u bytes of device "
                    "memory is not advertised", size);
        return NULL;
    }
    return byte;
}

uint64_t mlx5_memic_window_read(Mlx5Function *fn, uint64_t addr, unsigned size)
{
    uint8_t *byte = operand(fn, MLX5_MEMIC_TEST_AND_SET, addr, size);

    return byte ? qatomic_xchg(byte, 1) : 0;
}

void mlx5_memic_window_write(Mlx5Function *fn, uint64_t addr, uint64_t value,
                             unsigned size)
{
    uint8_t *byte = operand(fn, MLX5_MEMIC_INCREMENT, addr, size);

    if (byte) {
        qatomic_add(byte, value);
    }
}

static bool find_place(void *opaque, int version_id)
{
    Mlx5Memic *memic = opaque;
    Mlx5Function *fn = memic->obj.fn;

    if (check_size(fn, memic->bytes) ||
        !is_free(fn, mlx5_memic_start(memic), memic->bytes, memic)) {
        return false;
    }
    memic->data = data_at(fn, mlx5_memic_start(memic));
    return true;
}

static bool has_operations(void *opaque)
{
    return ((Mlx5Memic *)opaque)->operations;
}

static const VMStateDescription vmstate_operations = {
    .name = "mlx5emu/memic/operations",
    .needed = has_operations,
    .fields = (const VMStateField[]) {
        VMSTATE_UINT8(operations, Mlx5Memic),
        VMSTATE_END_OF_LIST()
    },
};

static const VMStateDescription vmstate_memic = {
    .name = "mlx5emu/memic",
    .fields = (const VMStateField[]) {
        VMSTATE_UINT32(bytes, Mlx5Memic),
        VMSTATE_VALIDATE("it has a place", find_place),
        VMSTATE_VBUFFER_UINT32(data, Mlx5Memic, 0, NULL, bytes),
        VMSTATE_END_OF_LIST()
    },
    .subsections = (const VMStateDescription * const []) {
        &vmstate_operations,
        NULL
    },
};

const Mlx5ObjectClass mlx5_memic_class = {
    .type = MLX5_OBJ_MEMIC,
    .size = sizeof(Mlx5Memic),
    .vmsd = &vmstate_memic,
    .release = memic_release,
};
