/*
 * mlx5emu: BAR 0: the initialization segment, the UAR pages and device memory
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/rdma/mlx5emu/bar.h"
#include "hw/rdma/mlx5emu/eth/tx.h"
#include "hw/rdma/mlx5emu/fw/firmware.h"
#include "hw/rdma/mlx5emu/queue/memic.h"
#include "hw/rdma/mlx5emu/queue/uar.h"
#include "hw/rdma/mlx5emu/trace.h"

#define WORD_OF(field)      ROUND_DOWN(MLX5_OFFSET(field), 4)
#define LOG_CMDQ_STRIDE     6
#define START_TIMEOUT_MS    2000
#define HEALTH_TICK         (10 * SCALE_MS)

/* Set a field of the initialization segment, if it is in the word at @addr. */
static void place(uint32_t *word, hwaddr addr, Mlx5Field field, uint32_t value)
{
    unsigned width = MLX5_BIT_WIDTH(field);

    if (addr == WORD_OF(field)) {
        *word = deposit32(*word, 32 - MLX5_BIT_OFFSET(field) % 32 - width,
                          width, value);
    }
}

static uint32_t init_segment_word(Mlx5Firmware *fw, hwaddr addr)
{
    int64_t now = mlx5_now();
    uint64_t clock = mlx5_clock(&fw->fn);
    uint32_t word = 0;

    place(&word, addr, INIT_SEG_FW_MAJOR, fw->model->fw_major);
    place(&word, addr, INIT_SEG_FW_MINOR, fw->model->fw_minor);
    place(&word, addr, INIT_SEG_CMDIF_REV, MLX5_CMDIF_REVISION);
    place(&word, addr, INIT_SEG_CMDQ_ADDR_H, fw->cmdq.address_high);
    place(&word, addr, INIT_SEG_CMDQ_ADDR_L_SZ, fw->cmdq.address);
    place(&word, addr, INIT_SEG_NIC_INTERFACE, fw->nic_interface);
    place(&word, addr, INIT_SEG_LOG_CMDQ_SIZE, MLX5_LOG_CMD_SLOTS);
    place(&word, addr, INIT_SEG_LOG_CMDQ_STRIDE, LOG_CMDQ_STRIDE);
    place(&word, addr, INIT_SEG_CMD_EXEC_TO, fw->command_timeout_ms);
    place(&word, addr, INIT_SEG_CMD_Q_INIT_TO, START_TIMEOUT_MS);
    place(&word, addr, INIT_SEG_RESET_SUPPORTED, 1);
    place(&word, addr, INIT_SEG_HEALTH_RFR, fw->crashed);
    place(&word, addr, INIT_SEG_HEALTH_SYND, fw->fn.health_syndrome);
    place(&word, addr, INIT_SEG_INTERNAL_TIMER_H, clock >> 32);
    place(&word, addr, INIT_SEG_INTERNAL_TIMER_L, clock);

    /* Drivers take 0 and all ones for a dead adapter. */
    place(&word, addr, INIT_SEG_HEALTH_COUNTER,
          fw->crashed ? 1 : now / HEALTH_TICK % 0xffffff + 1);
    return word;
}

static uint64_t bar_read(void *opaque, hwaddr addr, unsigned size)
{
    Mlx5Firmware *fw = opaque;
    hwaddr first = ROUND_DOWN(addr, 4);
    uint8_t *memic = mlx5_memic_at(&fw->fn, addr, size);
    uint8_t words[8];

    if (memic) {
        return ldn_be_p(memic, size);
    }
    if (addr >= INIT_SEG_BYTES) {
        mlx5_report(&fw->fn, RULE_REGISTER_ACCESS, "read at 0x%" HWADDR_PRIx
                    ", which is a UAR page or free device memory", addr);
        return 0;
    }
    stl_be_p(words, init_segment_word(fw, first));
    stl_be_p(words + 4, init_segment_word(fw, first + 4));
    return ldn_be_p(words + (addr - first), size);
}

/* A crashed or kexec'd guest sends no teardown; its successor starts here. */
static void set_command_queue(Mlx5Firmware *fw, uint32_t low)
{
    uint32_t high = fw->cmdq.address_high;
    uint8_t segment[WORD_OF(INIT_SEG_CMDQ_ADDR_L_SZ) + 4];
    unsigned interface;

    mlx5_set(segment, INIT_SEG_CMDQ_ADDR_L_SZ, low);
    interface = mlx5_get(segment, INIT_SEG_NIC_INTERFACE);
    if (interface > MLX5_INITIAL_SEG_NIC_INTERFACE_DISABLED &&
        interface != MLX5_INITIAL_SEG_NIC_INTERFACE_SW_RESET) {
        mlx5_report(&fw->fn, RULE_CAP_MISSING,
                    "nic_interface %u is not advertised", interface);
        return;
    }

    mlx5_firmware_reset(fw);
    if (interface == MLX5_INITIAL_SEG_NIC_INTERFACE_FULL_DRIVER) {
        fw->nic_interface = interface;
        fw->objects_lost = false;
        fw->cmdq.address_high = high;
        fw->cmdq.address = (uint64_t)high << 32 |
                           ROUND_DOWN(low, MLX5_PAGE_SIZE);
    }
}

static bool init_segment_write(Mlx5Firmware *fw, hwaddr addr, uint32_t value)
{
    switch (addr) {
    case WORD_OF(INIT_SEG_CMDQ_ADDR_H):
        fw->cmdq.address_high = value;
        return true;
    case WORD_OF(INIT_SEG_CMDQ_ADDR_L_SZ):
        set_command_queue(fw, value);
        return true;
    case WORD_OF(INIT_SEG_CMD_DBELL):
        mlx5_cmdq_doorbell(fw, value);
        return true;
    default:
        return false;
    }
}

/* A process maps only its own UARs; this keeps it from others' queues. */
static bool may_ring(Mlx5Uar *uar, Mlx5Object *queue, Mlx5Object *its_uar,
                     const char *kind, uint32_t number)
{
    if (!queue) {
        mlx5_report_on(&uar->obj, RULE_DOORBELL_QUEUE,
                       "doorbell for %s 0x%x, which does not exist", kind,
                       number);
    } else if (its_uar != &uar->obj) {
        mlx5_report_on(queue, RULE_DOORBELL_UAR,
                       "doorbell in UAR 0x%x, but its own is 0x%x",
                       uar->obj.number, its_uar->number);
    }
    return queue && its_uar == &uar->obj;
}

static void eq_doorbell(Mlx5Uar *uar, uint32_t value, bool arm)
{
    Mlx5Eq *eq = mlx5_object_find(uar->obj.fn, MLX5_OBJ_EQ, value >> 24);

    if (may_ring(uar, (Mlx5Object *)eq, eq ? eq->uar : NULL, "eq",
                 value >> 24)) {
        mlx5_eq_doorbell(eq, extract32(value, 0, 24), arm);
    }
}

static void cq_doorbell(Mlx5Uar *uar, uint32_t request, uint32_t number)
{
    Mlx5Cq *cq = mlx5_object_find(uar->obj.fn, MLX5_OBJ_CQ, number);

    if (may_ring(uar, (Mlx5Object *)cq, cq ? cq->uar : NULL, "cq", number)) {
        mlx5_cq_doorbell(cq, request);
    }
}

static Mlx5SendQueue *find_send_queue(Mlx5Function *fn, uint32_t number)
{
    Mlx5Qp *qp = mlx5_object_find(fn, MLX5_OBJ_QP, number);
    Mlx5EthSq *eth = mlx5_object_find(fn, MLX5_OBJ_SQ, number);
    Mlx5SendQueue *sq = qp ? &qp->sq : eth ? &eth->sq : NULL;

    return sq && sq->blocks ? sq : NULL;
}

static void send_doorbell(Mlx5Uar *uar, unsigned half, const uint8_t *bytes)
{
    uint32_t number = mlx5_get(bytes, CTRL_QPN);
    Mlx5SendQueue *sq = find_send_queue(uar->obj.fn, number);

    uar->queues[half] = 0;
    uar->copy_next[half] = MLX5_DOORBELL_BYTES;
    uar->copy_end[half] = mlx5_blue_flame_bytes(uar->obj.fn, bytes);
    if (!may_ring(uar, sq ? sq->owner : NULL, sq ? sq->uar : NULL, "send queue",
                  number)) {
        return;
    }
    if (!sq->open) {
        mlx5_report_on(sq->owner, RULE_QUEUE_STATE,
                       "doorbell while it is in reset");
        return;
    }
    uar->queues[half] = number;
    mlx5_sq_doorbell(sq, half / 2, bytes);
}

static void stray_write(Mlx5Uar *uar, unsigned half, unsigned within,
                        const uint8_t *bytes)
{
    Mlx5Function *fn = uar->obj.fn;
    Mlx5SendQueue *sq = find_send_queue(fn, mlx5_get(bytes, CTRL_QPN));
    bool follows = within == uar->copy_next[half];

    if (follows && mlx5_cap_need(&uar->obj, "copying a WQE", true,
                                 HCA_CAP_BF)) {
        return;
    }

    /* Adapters take such a doorbell, which is why the mistake goes unseen. */
    if (!follows && sq && sq->uar == &uar->obj && sq->open) {
        mlx5_report_on(sq->owner, RULE_DOORBELL_OFFSET, "doorbell %u bytes "
                       "into a half of blue-flame register %u; it belongs at "
                       "the start of a half, and those are %u bytes apart",
                       within, half / 2, mlx5_bf_half(fn));
        mlx5_sq_doorbell(sq, half / 2, bytes);
        return;
    }
    mlx5_report_on(&uar->obj, RULE_DOORBELL_OFFSET, "write %u bytes into a "
                   "half of blue-flame register %u, which continues no WQE "
                   "that fits its %u bytes", within, half / 2,
                   mlx5_bf_half(fn));
}

static void blue_flame_write(Mlx5Uar *uar, unsigned offset, uint64_t value)
{
    unsigned half = offset / mlx5_bf_half(uar->obj.fn);
    unsigned within = offset % mlx5_bf_half(uar->obj.fn);
    uint8_t bytes[MLX5_DOORBELL_BYTES];
    Mlx5SendQueue *sq;

    stq_be_p(bytes, value);
    if (!within) {
        send_doorbell(uar, half, bytes);
        return;
    }
    if (within != uar->copy_next[half] || within >= uar->copy_end[half]) {
        stray_write(uar, half, within, bytes);
        return;
    }
    uar->copy_next[half] += MLX5_DOORBELL_BYTES;

    /* The kernel may take a queue away while a process is copying to it. */
    sq = find_send_queue(uar->obj.fn, uar->queues[half]);
    if (sq && sq->uar == &uar->obj) {
        mlx5_sq_continue_copy(sq, within, bytes);
    }
}

static bool is_wide_register(Mlx5Uar *uar, unsigned offset)
{
    return offset == MLX5_CQ_DOORBELL ||
           offset - MLX5_BF_OFFSET < MLX5_BF_HALVES * mlx5_bf_half(uar->obj.fn);
}

static bool uar_write(Mlx5Uar *uar, unsigned offset, uint64_t value,
                      unsigned size)
{
    if (size == 4 && (offset == MLX5_EQ_DOORBELL_ARM ||
                      offset == MLX5_EQ_DOORBELL_UPDATE)) {
        eq_doorbell(uar, value, offset == MLX5_EQ_DOORBELL_ARM);
        return true;
    }
    if (size < 4 || !is_wide_register(uar, ROUND_DOWN(offset, 8))) {
        return false;
    }

    if (size == 4 && offset % 8 == 0) {
        uar->has_first_word = true;
        uar->first_word_offset = offset;
        uar->first_word = value;
        return true;
    }
    if (size == 4) {
        offset -= 4;
        if (!uar->has_first_word || uar->first_word_offset != offset) {
            return false;
        }
        uar->has_first_word = false;
        value |= (uint64_t)uar->first_word << 32;
    }

    if (offset == MLX5_CQ_DOORBELL) {
        cq_doorbell(uar, value >> 32, extract32(value, 0, 24));
    } else {
        blue_flame_write(uar, offset - MLX5_BF_OFFSET, value);
    }
    return true;
}

static void bar_write(void *opaque, hwaddr addr, uint64_t value, unsigned size)
{
    Mlx5Firmware *fw = opaque;
    unsigned shift = MLX5_PAGE_SHIFT +
                     mlx5_cap(&fw->fn, HCA_CAP_LOG_UAR_PAGE_SZ);
    Mlx5Uar *uar = mlx5_object_find(&fw->fn, MLX5_OBJ_UAR, addr >> shift);
    uint8_t *memic = uar ? NULL : mlx5_memic_at(&fw->fn, addr, size);

    trace_mlx5emu_bar_write(addr, value, size);
    if (memic) {
        stn_be_p(memic, size, value);
        return;
    }
    mlx5_engine_enter(fw->fn.engine);
    if (!uar && addr >= INIT_SEG_BYTES) {
        if (!fw->objects_lost) {
            mlx5_report(&fw->fn, RULE_DOORBELL_UAR, "write to UAR 0x%"
                        HWADDR_PRIx ", which is not allocated", addr >> shift);
        }
    } else if (uar ? !uar_write(uar, extract64(addr, 0, shift), value, size)
                   : size != 4 || !init_segment_write(fw, addr, value)) {
        mlx5_report(&fw->fn, RULE_REGISTER_ACCESS, "write of %u bytes at 0x%"
                    HWADDR_PRIx ", where there is no such register", size,
                    addr);
    }
    mlx5_engine_leave(fw->fn.engine);
}

const MemoryRegionOps mlx5_bar_ops = {
    .read = bar_read,
    .write = bar_write,
    .endianness = DEVICE_BIG_ENDIAN,
    .valid = { .min_access_size = 1, .max_access_size = 8 },
    .impl = { .min_access_size = 1, .max_access_size = 8 },
};
