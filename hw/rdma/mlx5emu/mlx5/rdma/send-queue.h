/*
 * mlx5emu: the send queue of a QP or of an Ethernet SQ
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef HW_RDMA_MLX5EMU_MLX5_RDMA_SEND_QUEUE_H
#define HW_RDMA_MLX5EMU_MLX5_RDMA_SEND_QUEUE_H

#include "hw/rdma/mlx5emu/diag/check/wqe-check.h"
#include "hw/rdma/mlx5emu/mlx5/rdma/cq.h"
#include "hw/rdma/mlx5emu/mlx5/rdma/syndrome.h"

#define MLX5_MAX_BF_HALF        (1 << (MLX5_LOG_BF_REGISTER - 1))
#define MLX5_DOORBELL_BYTES     8

/* The values of CTRL_CE */
typedef enum Mlx5CompletionMode {
    MLX5_CE_ON_ERROR,
    MLX5_CE_ON_FIRST_ERROR,
    MLX5_CE_ALWAYS,
    MLX5_CE_WITH_EVENT,
} Mlx5CompletionMode;

/* Where a WQE was, and what its completion has to say */
typedef struct Mlx5WqeInfo {
    uint16_t index;
    uint16_t blocks;
    uint16_t bytes;
    uint8_t opcode;
    uint8_t mode;               /* Mlx5CompletionMode */
    bool broken;                /* it cannot be executed; that was reported */
} Mlx5WqeInfo;

/* The latest WQE that was, or may be about to be, written to a register */
typedef struct Mlx5BlueFlame {
    uint8_t wqe[MLX5_MAX_BF_HALF];
    uint16_t index;
    uint16_t filled;
    uint16_t expected;          /* 0 if there is no such WQE */
    int64_t deadline;           /* wait for the rest until then */
    uint8_t misses;             /* waits in a row that were for nothing */
    uint16_t streak;            /* copies in a row; a migration forgets it */
} Mlx5BlueFlame;

/* For reports: who has announced the latest blocks. A migration forgets it. */
typedef struct Mlx5Announcer {
    uint64_t access;            /* the doorbell, or the last store of a copy */
    HcaSite site;               /* of the doorbell */
    uint16_t blocks;            /* that it has announced */
    uint16_t site_blocks;       /* with those of earlier ones from its site */
} Mlx5Announcer;

typedef struct Mlx5SendQueue {
    /* Counted in blocks: completed <= fetched <= posted */
    uint16_t posted;
    uint16_t completed;
    uint16_t announced;         /* what CQEs have told the driver of that */
    uint8_t bf_register;        /* its first doorbell's, plus 1; 0 before it */
    Mlx5BlueFlame bf;
    bool stopped_by_driver;     /* and no flush has said so yet */
    bool has_failed;            /* an error CQE has told the driver */

    uint16_t fetched;           /* after a migration, we fetch again */

    /* For checks. Until a doorbell, the record may be from before a reset. */
    bool may_have_been_reset;
    Mlx5Suspicion unrung;
    Mlx5Lap lap;
    Mlx5Announcer announcer;

    /* Set by the owner */
    Mlx5Object *owner;
    HcaTask *task;
    const Mlx5Ring *ring;
    uint64_t ring_offset;
    uint32_t blocks;            /* 0 if there is no send queue */
    uint32_t max_wqe_bytes;
    dma_addr_t dbr;
    uint32_t user_index;
    bool has_signature;
    bool has_streams;
    bool lacks_dbr;             /* its doorbells say where the work ends */
    bool open;                  /* takes doorbells */
    Mlx5Object *uar;
    Mlx5Cq *cq;
} Mlx5SendQueue;

extern const VMStateDescription vmstate_mlx5_send_queue;

void mlx5_sq_reset(Mlx5SendQueue *sq);

/* The doorbell of a queue that has no record */
void mlx5_sq_doorbell_alone(Mlx5SendQueue *sq, const uint8_t *bytes);

/* Report work that is in the record, and whose doorbell does not come. */
void mlx5_sq_audit(Mlx5SendQueue *sq);

static inline unsigned mlx5_wqe_blocks(const uint8_t *ctrl)
{
    return DIV_ROUND_UP(mlx5_get(ctrl, CTRL_DS) * MLX5_SEND_WQE_DS,
                        MLX5_SEND_WQE_BB);
}

/* Read blocks @first to @end - 1 of the WQE at @index. */
bool mlx5_sq_read(Mlx5SendQueue *sq, uint16_t index, uint8_t *wqe,
                  unsigned first, unsigned end);

/* The size of each half of a blue-flame register */
static inline unsigned mlx5_bf_half(const Mlx5Function *fn)
{
    return BIT(mlx5_cap(fn, HCA_CAP_LOG_BF_REG_SIZE) - 1);
}

/* The first 8 bytes written to a half of blue-flame register @bf_register */
void mlx5_sq_doorbell(Mlx5SendQueue *sq, unsigned bf_register,
                      const uint8_t *bytes);

/* The size of a copy that starts with @doorbell; 0 if the WQE is too long */
unsigned mlx5_blue_flame_bytes(const Mlx5Function *fn, const uint8_t *doorbell);

/* A doorbell has come, which the record covers if it is @posted. */
void mlx5_blue_flame_start(Mlx5SendQueue *sq, const uint8_t *bytes,
                           bool only_new_wqe, bool posted);

/* The next 8, at @offset. They are ignored if the copy was overtaken. */
void mlx5_blue_flame_continue(Mlx5SendQueue *sq, unsigned offset,
                              const uint8_t *bytes);

/* Must the next WQE wait for its copy? Else take that, if there is one. */
bool mlx5_blue_flame_wait(Mlx5SendQueue *sq);
bool mlx5_blue_flame_take(Mlx5SendQueue *sq, uint8_t *wqe);

/* As hca_engine_work_for(), for the doorbell of the WQE at @index */
static inline void mlx5_sq_work_on(Mlx5SendQueue *sq, uint16_t index)
{
    const Mlx5Announcer *latest = &sq->announcer;
    uint16_t age = sq->posted - index - 1;

    hca_engine_work_for(sq->task->engine, (HcaCause) {
        age < latest->blocks ? latest->access : 0,
        age < latest->site_blocks ? &latest->site : NULL,
    });
}

/* Copy the next WQE to the MLX5_MAX_SEND_WQE bytes at @wqe, and work on it. */
bool mlx5_sq_fetch(Mlx5SendQueue *sq, Mlx5WqeInfo *info, uint8_t *wqe);

/* The syndrome that the user wants the WQE just fetched to fail with, or 0 */
uint8_t mlx5_sq_injected_error(Mlx5SendQueue *sq);

/*
 * Retire the oldest WQE, with a CQE if one is due; false if the CQ failed.
 * @data is its result if that goes into the CQE, and else NULL.
 */
G_GNUC_WARN_UNUSED_RESULT
bool mlx5_sq_complete(Mlx5SendQueue *sq, const Mlx5WqeInfo *info,
                      Mlx5Syndrome syndrome, uint32_t byte_count,
                      const uint8_t *data);

#endif
