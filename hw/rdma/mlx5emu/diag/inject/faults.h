/*
 * mlx5emu: faults that the user has asked for, and that wait for their moment
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_DIAG_INJECT_FAULTS_H
#define HW_RDMA_MLX5EMU_DIAG_INJECT_FAULTS_H

#include "qobject/qdict.h"
#include "qobject/qlist.h"
#include "hw/rdma/mlx5emu/core/engine.h"
#include "hw/rdma/mlx5emu/core/prng.h"
#include "hw/rdma/mlx5emu/mlx5/object.h"

#define MLX5_MAX_FAULTS 256

/* Each comment gives the key that the occasions for those types have. */
typedef enum Mlx5FaultType {
    /* mlx5_command_key() */
    MLX5_FAULT_COMMAND_ERROR,
    MLX5_FAULT_COMMAND_DELAY,
    MLX5_FAULT_COMMAND_DROP,

    /* The queue's number, with MLX5_FAULT_RECEIVING for a receive */
    MLX5_FAULT_CQE_ERROR,
    MLX5_FAULT_CQ_OVERRUN,

    /* The vector */
    MLX5_FAULT_INTERRUPT_LOSS,

    /* MLX5_FAULT_RECEIVING, or 0 for a frame that we send */
    MLX5_FAULT_PACKET_LOSS,
    MLX5_FAULT_PACKET_DUPLICATE,
    MLX5_FAULT_PACKET_DELAY,
    MLX5_FAULT_PACKET_CORRUPT,

    /* Events: mlx5_command_key() of a command that has run, or 0 for "now" */
    MLX5_FAULT_PAGE_REQUEST,
    MLX5_FAULT_PORT_DOWN,
    MLX5_FAULT_PORT_UP,
    MLX5_FAULT_HEALTH_ERROR,
    MLX5_FAULT_DOORBELL_RECOVERY,

    MLX5_FAULT__MAX
} Mlx5FaultType;

#define MLX5_FAULT_FIRST_EVENT  MLX5_FAULT_PAGE_REQUEST
#define MLX5_FAULT_RECEIVING    0x80000000

static inline uint32_t mlx5_command_key(uint16_t opcode, uint16_t op_mod)
{
    return (uint32_t)op_mod << 16 | opcode;
}

typedef struct Mlx5Fault {
    Mlx5FaultType type;
    QDict *request;             /* as the user gave it */
    uint16_t function;          /* the id of the one that it is for */

    /* It applies to the occasions whose key has these bits. */
    uint32_t key;
    uint32_t key_mask;
    uint64_t skip;
    uint64_t times;
    uint8_t percent;

    int64_t value;              /* a status, syndrome, offset, count or port */
    int64_t duration;
} Mlx5Fault;

/* The user's, not the guest's: no reset or migration has them. */
typedef struct Mlx5Faults {
    GArray *pending;            /* oldest first */
    uint32_t pending_types;
    uint64_t fired[MLX5_FAULT__MAX];
    HcaPrng *prng;
} Mlx5Faults;

extern const QEnumLookup mlx5_fault_names;

void mlx5_faults_init(Mlx5Faults *faults, HcaPrng *prng);
void mlx5_faults_cleanup(Mlx5Faults *faults);
void mlx5_faults_clear(Mlx5Faults *faults);
void mlx5_faults_add(Mlx5Faults *faults, const Mlx5Fault *fault);

/* The requests that are still pending, with what is left of their counts */
QList *mlx5_faults_list(const Mlx5Faults *faults);

bool mlx5_faults_consult(Mlx5Faults *faults, unsigned function,
                         Mlx5FaultType type, uint32_t key, Mlx5Fault *fired);

/*
 * An occasion for a fault has come. If one is to happen now, count it, copy it
 * to @fired unless that is NULL, and return true.
 */
static inline bool mlx5_fault_fires(Mlx5Faults *faults, unsigned function,
                                    Mlx5FaultType type, uint32_t key,
                                    Mlx5Fault *fired)
{
    return unlikely(faults->pending_types & BIT(type)) &&
           mlx5_faults_consult(faults, function, type, key, fired);
}

/* Let injected events happen: those that wait for a command, and the others. */
void mlx5_injected_after_command(Mlx5Function *fn, uint32_t key);
HcaStepFn mlx5_injected_step;

/* Take one or more faults; after an error, none of them. */
void mlx5_inject(Mlx5Function *pf, QObject *request, Error **errp);

/* Those that came with the command line may name a VF that there is not. */
bool mlx5_faults_check_functions(const Mlx5Faults *faults, unsigned vfs,
                                 unsigned sfs, Error **errp);

#endif
