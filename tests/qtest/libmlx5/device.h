/*
 * mlx5emu: qtest driver: the adapter, its commands and its reports
 *
 * Whatever a test gets from this library lives until qmlx5_stop().
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#ifndef LIBMLX5_DEVICE_H
#define LIBMLX5_DEVICE_H

#include "libqtest.h"
#include "libqos/libqos-malloc.h"
#include "libqos/pci.h"
#include "qobject/qdict.h"
#include "qobject/qlist.h"
#include "hw/rdma/mlx5emu/commands.h"
#include "hw/rdma/mlx5emu/descriptors.h"
#include "hw/rdma/mlx5emu/registers.h"

/* Most calls end in any number of { FIELD, value } pairs. */
typedef struct QMlx5Field {
    Mlx5Field field;
    uint64_t value;
} QMlx5Field;

/* The first pair only allows the list to be empty; the last one ends it. */
#define QMLX5_FIELDS(...) \
    ((const QMlx5Field[]) { { 0 }, ## __VA_ARGS__, { 0 } } + 1)

void qmlx5_set_fields(uint8_t *bytes, const QMlx5Field *fields);

typedef struct QMlx5Eq QMlx5Eq;

typedef struct QMlx5 {
    QTestState *qts;
    QPCIDevice *pci;
    QPCIBar bar;
    int wire;                   /* the other end of the port's cable */

    /* Made by qmlx5_start() */
    uint32_t uar;
    uint32_t pd;
    uint32_t key;               /* all of memory, with all rights */
    QMlx5Eq *events;            /* takes all but command events; vector 0 */
    QMlx5Eq *completions;       /* vector 1 */

    uint16_t uid;               /* the user context of all later commands */

    /* private: */
    const char *id;
    struct QMlx5 *next_function;
    struct QMlx5 *pf;           /* NULL unless it is a VF */
    char *properties;
    char *machine;
    QGuestAllocator alloc;
    QGuestAllocator *bus_alloc;
    GPtrArray *owned;
    uint64_t cmdq;
    uint64_t mailboxes;
    uint64_t interrupts;
    uint8_t token;
    size_t reports_seen;
    uint8_t refusal_status;
    const char *refusal_rule;
} QMlx5;

/* Start QEMU. @properties are the device's, such as "a=1,b=2", or "". */
QMlx5 *qmlx5_power_on(const char *properties);

/* The same, with other arguments for QEMU than qmlx5_machine()->options */
QMlx5 *qmlx5_power_on_in(const char *machine, const char *properties);

/*
 * A driver for another function of @dev's slot, which the machine's arguments
 * have made under @id. It has no wire, and migrates and stops with @dev.
 */
QMlx5 *qmlx5_function(QMlx5 *dev, const char *id, unsigned number);

/* For qmlx5_vf(): the same for a function that no scan of the bus finds */
QMlx5 *qmlx5_hidden_function(QMlx5 *pf, unsigned number);

/* The steps of a driver's start-up */
void qmlx5_attach(QMlx5 *dev);              /* PCI, MSI-X, command queue */
void qmlx5_give_pages(QMlx5 *dev, unsigned op_mod);
void qmlx5_enable(QMlx5 *dev);              /* up to the boot pages */
void qmlx5_init(QMlx5 *dev);                /* up to INIT_HCA */
void qmlx5_set_up(QMlx5 *dev);              /* the members above, and GID 0 */

/* All of those steps */
void qmlx5_load(QMlx5 *dev);

/* The same, as a driver that chooses these general capabilities */
void qmlx5_load_with_caps(QMlx5 *dev, const QMlx5Field *caps);

/* Power on, and load. */
QMlx5 *qmlx5_start(const char *properties);

/* Fails the test if the device has reported anything that it did not expect. */
void qmlx5_stop(QMlx5 *dev);

/* Plug or pull the cable of @port: "mlx5", or "mlx5.2" for a second one. */
void qmlx5_set_link(QMlx5 *dev, const char *port, bool up);

/* Carry on in a new QEMU. The wire is a new one too. */
void qmlx5_migrate(QMlx5 *dev);

/* Its second half, for a QEMU that was started with these options */
#define QMLX5_INCOMING  "-incoming defer -global migration.announce-rounds=0"
void qmlx5_move_machine(QTestState *from, QTestState *to, int64_t now);

void *qmlx5_host_alloc(QMlx5 *dev, size_t bytes);

/* Zeroed guest memory, aligned to a page */
uint64_t qmlx5_guest_alloc(QMlx5 *dev, size_t bytes);

uint32_t qmlx5_read_register(QMlx5 *dev, Mlx5Field init_seg_field);
void qmlx5_write32(QMlx5 *dev, uint64_t offset, uint32_t value);
void qmlx5_write64(QMlx5 *dev, uint64_t offset, uint64_t value);

/* Has @vector fired since the last call? */
bool qmlx5_interrupted(QMlx5 *dev, unsigned vector);

/* Advance virtual time in small steps until @condition holds. */
#define QMLX5_WAIT(dev, condition) \
    for (int64_t since_ = g_get_monotonic_time(); !(condition);) \
        qmlx5_wait_step(dev, since_, #condition)

void qmlx5_wait_step(QMlx5 *dev, int64_t since, const char *condition);

/* Let 2 ms of virtual time pass, before checking that nothing has happened. */
void qmlx5_settle(QMlx5 *dev);

/* The device's next report must be under @rule. */
void qmlx5_assert_report(QMlx5 *dev, const char *rule);

/* The same, and its message must contain @words. */
void qmlx5_assert_report_says(QMlx5 *dev, const char *rule, const char *words);

void qmlx5_clear_reports(QMlx5 *dev);

/* Inject a fault. @format gives its JSON, as for qtest_qmp(). */
void qmlx5_inject(QMlx5 *dev, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Trace events that match @pattern, given @options among QEMU's arguments */
typedef struct QMlx5Trace {
    char *options;
    char *path;
} QMlx5Trace;

QMlx5Trace qmlx5_trace_new(const char *pattern);

/* The log so far, which the caller owns */
char *qmlx5_trace_end(QMlx5Trace *trace);

/* A QMP property of the device. The caller owns the result. */
QObject *qmlx5_property(QMlx5 *dev, const char *name);
uint64_t qmlx5_port_counter(QMlx5 *dev, const char *name);
size_t qmlx5_count_objects(QMlx5 *dev, const char *type);

/* What QEMU has on the host now, besides the guest's memory */
uint64_t qmlx5_host_memory(QMlx5 *dev);

/* With a sanitizer's allocator the figure means nothing, and LSan judges. */
void qmlx5_assert_memory_below(QMlx5 *dev, uint64_t limit);

/* The host's CPU time that QEMU has used, in nanoseconds */
int64_t qmlx5_host_time(QMlx5 *dev);

#define QMLX5_CMD_BYTES     0x4000

typedef struct QMlx5Cmd {
    QMlx5 *dev;
    unsigned slot;
    uint32_t in_len;
    uint32_t out_len;
    uint8_t in[QMLX5_CMD_BYTES];
    uint8_t out[QMLX5_CMD_BYTES];
    uint8_t entry[CMDQE_BYTES];
} QMlx5Cmd;

/* Prepare a command with 1 KiB of input and output, for slot 0. */
#define qmlx5_cmd(dev, name, ...) \
    qmlx5_cmd_new(dev, MLX5_CMD_OP_ ## name, QMLX5_FIELDS(__VA_ARGS__))
QMlx5Cmd *qmlx5_cmd_new(QMlx5 *dev, uint16_t opcode, const QMlx5Field *fields);

/* End its input with a list of @count pages in a row. */
void qmlx5_cmd_add_pages(QMlx5Cmd *cmd, Mlx5Field list, uint64_t first,
                         size_t count);

/* Run it, check that it succeeds, and return its output. */
const uint8_t *qmlx5_run(QMlx5Cmd *cmd);

/* The same, for the number of the object that it creates */
uint32_t qmlx5_create(QMlx5Cmd *cmd);

#define qmlx5_do(...)   qmlx5_run(qmlx5_cmd(__VA_ARGS__))
#define qmlx5_new(...)  qmlx5_create(qmlx5_cmd(__VA_ARGS__))

/* The next command, whichever call runs it, must be refused in this way. */
#define qmlx5_expect_refusal(dev, status, rule) \
    qmlx5_expect_status(dev, MLX5_CMD_STAT_ ## status, rule)
void qmlx5_expect_status(QMlx5 *dev, uint8_t status, const char *rule);

/* The parts of qmlx5_run(), for tests of the command queue itself */
void qmlx5_cmd_write(QMlx5Cmd *cmd);
uint64_t qmlx5_cmd_entry_address(QMlx5Cmd *cmd);
uint64_t qmlx5_cmd_mailbox_address(QMlx5Cmd *cmd, bool output, unsigned block);
void qmlx5_cmd_ring(QMlx5 *dev, uint32_t slots);
Mlx5Delivery qmlx5_cmd_finish(QMlx5Cmd *cmd);

/* Read or write a register of port 1, and return its contents. */
#define qmlx5_register(dev, name, write, ...) \
    qmlx5_access_register(dev, MLX5_REG_ ## name, write, \
                          QMLX5_FIELDS(__VA_ARGS__))
const uint8_t *qmlx5_access_register(QMlx5 *dev, uint16_t id, bool write,
                                     const QMlx5Field *fields);

/* A current or maximum value of the general capability page */
uint64_t qmlx5_cap(QMlx5 *dev, Mlx5Field field, bool current);

/* Change one writable capability. Only before qmlx5_init(). */
void qmlx5_set_cap(QMlx5 *dev, unsigned page, Mlx5Field field, uint64_t value);

#define qmlx5_assert_field(bytes, field, value) \
    g_assert_cmphex(mlx5_get(bytes, field), ==, value)

/* Register a case that gets a started device, and stop it afterwards. */
void qmlx5_add_test(const char *path, void (*test)(QMlx5 *dev));

#endif
