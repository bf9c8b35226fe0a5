/*
 * mlx5emu: what every layer needs of the PCI function that it works for
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_MLX5_FUNCTION_H
#define HW_RDMA_MLX5EMU_MLX5_FUNCTION_H

#include "hw/pci/pci_device.h"
#include "hw/rdma/mlx5emu/core/engine.h"
#include "hw/rdma/mlx5emu/core/prng.h"
#include "hw/rdma/mlx5emu/mlx5/cmd/caps.h"
#include "hw/rdma/mlx5emu/mlx5/limits.h"
#include "hw/rdma/mlx5emu/mlx5/object.h"

typedef struct Mlx5Faults Mlx5Faults;

typedef struct HcaReport {
    Mlx5Rule rule;
    const char *command;        /* these two may be NULL */
    const Mlx5Object *object;
    const char *text;
} HcaReport;

struct Mlx5Function {
    PCIDevice *pci;
    HcaEngine *engine;
    Mlx5Faults *faults;
    Mlx5Caps caps;

    Mlx5ObjectTable objects[MLX5_OBJ__MAX];
    size_t memory_used;
    size_t work_memory;         /* the part of that in send WQEs */

    uint8_t *device_memory;     /* the RAM at the end of the BAR */

    uint64_t pending_vectors;
    uint8_t health_syndrome;
    QTAILQ_HEAD(, Mlx5Object) with_held_events;
    HcaTask held_events_task;

    int stream_format;          /* of the one that is being loaded */

    const char *command;        /* the one that is running, for reports */

    /*
     * Receives each report; NULL if nobody wants them. The checks run all the
     * same, because a guest can see their DMA in its IOMMU.
     */
    void (*on_report)(Mlx5Function *fn, const HcaReport *report);

    bool awkward;
    HcaPrng prng;
};

/*
 * Tell the user that the driver broke @rule, on @obj unless that is NULL.
 * Returns @rule, which is how a command handler refuses.
 */
Mlx5Rule mlx5_report_at(Mlx5Function *fn, const Mlx5Object *obj, Mlx5Rule rule,
                        const char *format, ...) G_GNUC_PRINTF(4, 5);

#define mlx5_report(fn, ...)        mlx5_report_at(fn, NULL, __VA_ARGS__)
#define mlx5_report_on(obj, ...)    mlx5_report_at((obj)->fn, obj, __VA_ARGS__)

/* The current value of a capability */
static inline uint64_t mlx5_cap(const Mlx5Function *fn, Mlx5Field cap)
{
    return mlx5_get(fn->caps.current, cap);
}

static inline bool mlx5_is_infiniband(const Mlx5Function *fn)
{
    return mlx5_cap(fn, HCA_CAP_PORT_TYPE) == MLX5_CAP_PORT_TYPE_IB;
}

static inline unsigned mlx5_gid_table_size(const Mlx5Function *fn)
{
    return mlx5_is_infiniband(fn)
           ? 8 << mlx5_cap(fn, HCA_CAP_GID_TABLE_SIZE)
           : mlx5_cap(fn, MLX5_ROCE_CAP(ROCE_ADDRESS_TABLE_SIZE));
}

/* Refuse @obj if @value, its @what, is above a capability. */
Mlx5Rule mlx5_cap_check(Mlx5Object *obj, const char *what, uint64_t value,
                        Mlx5Field cap);

/* The same for a capability that is the logarithm of the limit */
Mlx5Rule mlx5_cap_check_log(Mlx5Object *obj, const char *what, uint32_t value,
                            Mlx5Field cap);

/*
 * Refuse @what, if it is @wanted and the capability is 0. @obj may be NULL, and
 * @cap is 0 for one that we never have.
 */
Mlx5Rule mlx5_cap_require(Mlx5Function *fn, const Mlx5Object *obj,
                          const char *what, bool wanted, Mlx5Field cap);

static inline Mlx5Rule mlx5_cap_need(const Mlx5Object *obj, const char *what,
                                     bool wanted, Mlx5Field cap)
{
    return wanted ? mlx5_cap_require(obj->fn, obj, what, true, cap) : MLX5_OK;
}

static inline Mlx5Rule mlx5_cap_forbid(const Mlx5Object *obj, const char *what,
                                       bool wanted)
{
    return mlx5_cap_need(obj, what, wanted, 0);
}

/* Report under @rule a UDP source port that RoCE may not use. */
Mlx5Rule mlx5_cap_check_source_port(Mlx5Object *obj, Mlx5Rule rule,
                                    unsigned port);

/* The adapter's free-running clock */
static inline uint64_t mlx5_clock(const Mlx5Function *fn)
{
    uint32_t khz = mlx5_cap(fn, HCA_CAP_DEVICE_FREQUENCY_KHZ);

    return khz == SCALE_MS ? hca_now() : muldiv64(hca_now(), khz, SCALE_MS);
}

/*
 * DMA to and from RAM, never to a device. A failure is reported, and leaves
 * zeros in the buffer of a read. A vCPU sees the bytes of a write in their
 * order, so it can poll the last of a message or of a queue's entry.
 */
G_GNUC_WARN_UNUSED_RESULT
bool mlx5_dma(Mlx5Function *fn, dma_addr_t addr, void *buf, size_t len,
              bool write);

G_GNUC_WARN_UNUSED_RESULT
static inline bool mlx5_dma_read(Mlx5Function *fn, dma_addr_t addr, void *buf,
                                 size_t len)
{
    return mlx5_dma(fn, addr, buf, len, false);
}

G_GNUC_WARN_UNUSED_RESULT
static inline bool mlx5_dma_write(Mlx5Function *fn, dma_addr_t addr,
                                  const void *buf, size_t len)
{
    return mlx5_dma(fn, addr, (void *)buf, len, true);
}

/* Copy to memory that a vCPU may be reading, as mlx5_dma() does. */
void mlx5_copy_in_order(uint8_t *to, const uint8_t *from, size_t len);

/* Read one big-endian word of a doorbell record. */
G_GNUC_WARN_UNUSED_RESULT
bool mlx5_dbr_read(Mlx5Function *fn, dma_addr_t dbr, unsigned word,
                   uint32_t *value);

/*
 * An interrupt is a write to an address of the guest's choice, which could
 * even reset us. So they are collected, and sent when the engine has stopped.
 */
void mlx5_interrupt(Mlx5Function *fn, unsigned vector);
void mlx5_send_interrupts(Mlx5Function *fn);

#endif
