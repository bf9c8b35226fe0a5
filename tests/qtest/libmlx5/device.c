/*
 * mlx5emu: qtest driver: starting, watching and stopping the adapter
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "hw/pci/pci_regs.h"
#include "qemu/timer.h"
#include "qemu/units.h"
#include "qobject/qjson.h"
#include "machine.h"
#include "queues.h"
#include "wire.h"

#define SLOT            4
#define VECTORS         4
#define WAIT_STEP       (100 * SCALE_US)
#define WAIT_LIMIT      (30 * G_USEC_PER_SEC)
#define FUNCTION_MEMORY (48 * MiB)
#define FAKE_PAGES      (1ull << 40)

MLX5_FIELD(HOST_ENDIANNESS, BIG, 0, 1)

void qmlx5_set_fields(uint8_t *bytes, const QMlx5Field *fields)
{
    for (; fields->field; fields++) {
        mlx5_set(bytes, fields->field, fields->value);
    }
}

void *qmlx5_host_alloc(QMlx5 *dev, size_t bytes)
{
    void *memory = g_malloc0(bytes);

    g_ptr_array_add(dev->owned, memory);
    return memory;
}

uint64_t qmlx5_guest_alloc(QMlx5 *dev, size_t bytes)
{
    /* Nothing is ever freed, so it is as QEMU gave it to us: zero. */
    return guest_alloc(&dev->alloc, MAX(bytes, 1));
}

static void start_qemu(QMlx5 *dev, const char *extra)
{
    int cable[2];

    g_assert_cmpint(socketpair(AF_UNIX, SOCK_STREAM, 0, cable), ==, 0);
    qemu_set_cloexec(cable[0]);
    dev->wire = cable[0];
    dev->qts = qtest_initf("%s -machine dump-guest-core=off -nodefaults "
                           "-netdev socket,id=wire,fd=%d "
                           "-device mlx5emu,id=mlx5,addr=%d,netdev=wire,"
                           "mac=52:54:00:12:34:56%s%s %s",
                           dev->machine, cable[1], SLOT,
                           *dev->properties ? "," : "", dev->properties, extra);
    close(cable[1]);
}

QMlx5 *qmlx5_power_on(const char *properties)
{
    return qmlx5_power_on_in(qmlx5_machine()->options, properties);
}

static QMlx5 *driver_new(const char *id)
{
    QMlx5 *dev = g_new0(QMlx5, 1);

    dev->id = id;
    dev->owned = g_ptr_array_new_with_free_func(g_free);
    return dev;
}

static QMlx5 *probe(QMlx5 *dev, QPCIDevice *pci)
{
    g_assert_nonnull(pci);
    dev->pci = pci;
    dev->cmdq = qmlx5_guest_alloc(dev, MLX5_PAGE_SIZE);
    dev->mailboxes = qmlx5_guest_alloc(dev, 4 * MiB);
    dev->interrupts = qmlx5_guest_alloc(dev, MLX5_PAGE_SIZE);
    return dev;
}

QMlx5 *qmlx5_power_on_in(const char *machine, const char *properties)
{
    QMlx5 *dev = driver_new("mlx5");

    dev->machine = g_strdup(machine);
    dev->properties = g_strdup(properties);
    start_qemu(dev, "");
    return probe(dev, qpci_device_find(qmlx5_machine_open(dev),
                                       QPCI_DEVFN(SLOT, 0)));
}

static QMlx5 *other_driver_new(QMlx5 *dev, const char *id)
{
    uint64_t memory = qmlx5_guest_alloc(dev, FUNCTION_MEMORY);
    QMlx5 *other = driver_new(id);

    other->qts = dev->qts;
    other->wire = -1;
    other->next_function = dev->next_function;
    dev->next_function = other;
    alloc_init(&other->alloc, ALLOC_NO_FLAGS, memory, memory + FUNCTION_MEMORY,
               MLX5_PAGE_SIZE);
    return other;
}

QMlx5 *qmlx5_function(QMlx5 *dev, const char *id, unsigned number)
{
    return probe(other_driver_new(dev, id),
                 qpci_device_find(dev->pci->bus, QPCI_DEVFN(SLOT, number)));
}

QMlx5 *qmlx5_hidden_function(QMlx5 *pf, unsigned number)
{
    QMlx5 *vf = probe(other_driver_new(pf, pf->id), g_new0(QPCIDevice, 1));

    vf->pf = pf;
    vf->pci->bus = pf->pci->bus;
    vf->pci->devfn = pf->pci->devfn + number;
    return vf;
}

/* Each vector writes a 1 to its own word of guest memory. */
static void route_interrupts(QMlx5 *dev)
{
    QPCIDevice *pci = dev->pci;

    if (dev->pf) {
        qpci_config_writew(pci, qpci_find_capability(pci, PCI_CAP_ID_MSIX, 0) +
                           PCI_MSIX_FLAGS, PCI_MSIX_FLAGS_ENABLE);
    } else {
        qpci_msix_enable(pci);
    }
    for (int vector = 0; vector < VECTORS; vector++) {
        uint64_t entry = pci->msix_table_off + vector * PCI_MSIX_ENTRY_SIZE;

        qpci_io_writel(pci, pci->msix_table_bar,
                       entry + PCI_MSIX_ENTRY_LOWER_ADDR,
                       dev->interrupts + 4 * vector);
        qpci_io_writel(pci, pci->msix_table_bar, entry + PCI_MSIX_ENTRY_DATA,
                       1);
        qpci_io_writel(pci, pci->msix_table_bar,
                       entry + PCI_MSIX_ENTRY_VECTOR_CTRL, 0);
    }
}

bool qmlx5_interrupted(QMlx5 *dev, unsigned vector)
{
    bool fired = qtest_readl(dev->qts, dev->interrupts + 4 * vector);

    if (fired) {
        qtest_writel(dev->qts, dev->interrupts + 4 * vector, 0);
    }
    return fired;
}

void qmlx5_attach(QMlx5 *dev)
{
    /* After a reset, use the same addresses: libqos never frees any. */
    if (!dev->pf) {
        dev->pci->bus->mmio_alloc_ptr = dev->bar.addr ?:
                                        dev->pci->bus->mmio_alloc_ptr;
        dev->bar = qpci_iomap(dev->pci, 0, NULL);
    }
    qpci_device_enable(dev->pci);
    route_interrupts(dev);
    qmlx5_write32(dev, MLX5_OFFSET(INIT_SEG_CMDQ_ADDR_H), dev->cmdq >> 32);
    qmlx5_write32(dev, MLX5_OFFSET(INIT_SEG_CMDQ_ADDR_L_SZ), dev->cmdq);
}

/* The device never touches these pages, so they need not exist. */
void qmlx5_give_pages(QMlx5 *dev, unsigned op_mod)
{
    uint32_t count = mlx5_get(qmlx5_do(dev, QUERY_PAGES,
                                       { CMD_IN_OP_MOD, op_mod }),
                              QUERY_PAGES_OUT_NUM_PAGES);
    QMlx5Cmd *give = qmlx5_cmd(dev, MANAGE_PAGES, { CMD_IN_OP_MOD, 1 },
                               { MANAGE_PAGES_IN_INPUT_NUM_ENTRIES, count });

    qmlx5_cmd_add_pages(give, MANAGE_PAGES_IN_PAS, op_mod * FAKE_PAGES, count);
    qmlx5_run(give);
}

void qmlx5_enable(QMlx5 *dev)
{
    qmlx5_do(dev, ENABLE_HCA);
    if (mlx5_get(qmlx5_do(dev, QUERY_ISSI), QUERY_ISSI_OUT_SUPPORTED_ISSI_DW0) &
        BIT(1)) {
        qmlx5_do(dev, SET_ISSI, { SET_ISSI_IN_CURRENT_ISSI, 1 });
    }
    qmlx5_give_pages(dev, 1);
}

void qmlx5_init(QMlx5 *dev)
{
    qmlx5_give_pages(dev, 2);
    qmlx5_do(dev, INIT_HCA);
}

void qmlx5_set_up(QMlx5 *dev)
{
    dev->uar = qmlx5_new(dev, ALLOC_UAR);
    dev->pd = qmlx5_new(dev, ALLOC_PD);
    dev->key = qmlx5_key_new(dev, { MKC_LENGTH64, 1 });
    dev->events = qmlx5_eq_new(dev, ~(BIT_ULL(MLX5_EVENT_TYPE_CMD) |
                                      BIT_ULL(MLX5_EVENT_TYPE_COMP)));
    dev->completions = qmlx5_eq_new(dev, 0, { EQC_INTR, 1 });
    if (qmlx5_cap(dev, HCA_CAP_PORT_TYPE, true) == MLX5_CAP_PORT_TYPE_IB) {
        return;
    }
    qmlx5_do(dev, MODIFY_NIC_VPORT_CONTEXT,
             { MLX5_WITHIN(MODIFY_NIC_VPORT_CONTEXT_IN_FIELD_SELECT,
                           VPORT_SELECT_ROCE_EN), 1 },
             { MLX5_WITHIN(MODIFY_NIC_VPORT_CONTEXT_IN_NIC_VPORT_CONTEXT,
                           VPORT_ROCE_EN), 1 });
    qmlx5_set_gid(dev, 0, &qmlx5_local);
}

/* As Linux does, have atomics and their results in the machine's byte order. */
static void set_byte_order(QMlx5 *dev)
{
    qmlx5_register(dev, HOST_ENDIANNESS, true,
                   { HOST_ENDIANNESS_BIG, qtest_big_endian(dev->qts) });
    if (mlx5_get(qmlx5_do(dev, QUERY_HCA_CAP,
                          { CMD_IN_OP_MOD, MLX5_CAP_ATOMIC << 1 }),
                 MLX5_WITHIN(QUERY_HCA_CAP_OUT_CAPABILITY,
                             ATOMIC_CAP_ATOMIC_REQ_8B_ENDIANNESS_MODE))) {
        qmlx5_set_cap(dev, MLX5_CAP_ATOMIC,
                      ATOMIC_CAP_ATOMIC_REQ_8B_ENDIANNESS_MODE, 1);
    }
}

void qmlx5_load(QMlx5 *dev)
{
    qmlx5_load_with_caps(dev, QMLX5_FIELDS());
}

void qmlx5_load_with_caps(QMlx5 *dev, const QMlx5Field *caps)
{
    qmlx5_attach(dev);
    qmlx5_enable(dev);
    set_byte_order(dev);
    for (; caps->field; caps++) {
        qmlx5_set_cap(dev, MLX5_CAP_GENERAL, caps->field, caps->value);
    }
    qmlx5_init(dev);
    qmlx5_set_up(dev);
}

QMlx5 *qmlx5_start(const char *properties)
{
    QMlx5 *dev = qmlx5_power_on(properties);

    qmlx5_load(dev);
    return dev;
}

QMlx5Trace qmlx5_trace_new(const char *pattern)
{
    QMlx5Trace trace;

    close(g_file_open_tmp("mlx5emu-XXXXXX", &trace.path, NULL));
    trace.options = g_strdup_printf("-D '%s' -trace '%s'", trace.path, pattern);
    return trace;
}

char *qmlx5_trace_end(QMlx5Trace *trace)
{
    char *log;

    g_assert_true(g_file_get_contents(trace->path, &log, NULL, NULL));
    unlink(trace->path);
    g_free(trace->path);
    g_free(trace->options);
    return log;
}

QObject *qmlx5_property(QMlx5 *dev, const char *name)
{
    g_autoptr(QDict) reply = qtest_qmp(dev->qts, "{ 'execute': 'qom-get', "
        "'arguments': { 'path': %s, 'property': %s } }", dev->id, name);

    g_assert_true(qdict_haskey(reply, "return"));
    return qobject_ref(qdict_get(reply, "return"));
}

uint64_t qmlx5_port_counter(QMlx5 *dev, const char *name)
{
    g_autoptr(QDict) all = qobject_to(QDict, qmlx5_property(dev, "counters"));

    return qdict_get_int(qdict_get_qdict(all, "port"), name);
}

size_t qmlx5_count_objects(QMlx5 *dev, const char *type)
{
    g_autoptr(QList) all = qobject_to(QList, qmlx5_property(dev, "objects"));
    const QListEntry *entry;
    size_t count = 0;

    QLIST_FOREACH_ENTRY(all, entry) {
        count += !type || g_str_equal(type, qdict_get_str(
                     qobject_to(QDict, entry->value), "type"));
    }
    return count;
}

uint64_t qmlx5_host_memory(QMlx5 *dev)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/smaps",
                                            qtest_pid(dev->qts));
    g_autofree char *text = NULL;
    g_auto(GStrv) lines = NULL;
    uint64_t kib = 0, total = 0;

    g_assert_true(g_file_get_contents(path, &text, NULL, NULL));
    lines = g_strsplit(text, "\n", 0);
    for (char **line = lines; *line; line++) {
        sscanf(*line, "Anonymous: %" SCNu64, &kib);

        /* The guest's RAM is the one mapping that is kept out of dumps. */
        if (g_str_has_prefix(*line, "VmFlags:") && !strstr(*line, " dd")) {
            total += kib * KiB;
        }
    }
    return total;
}

void qmlx5_assert_memory_below(QMlx5 *dev, uint64_t limit)
{
    uint64_t memory = qmlx5_host_memory(dev);

    g_test_message("%" PRIu64 " KiB of host memory, of %" PRIu64 " allowed",
                   memory / KiB, limit / KiB);
    if (!getenv("ASAN_OPTIONS")) {
        g_assert_cmpuint(memory, <, limit);
    }
}

int64_t qmlx5_host_time(QMlx5 *dev)
{
    struct timespec used;
    clockid_t clock;

    g_assert_cmpint(clock_getcpuclockid(qtest_pid(dev->qts), &clock), ==, 0);
    g_assert_cmpint(clock_gettime(clock, &used), ==, 0);
    return used.tv_sec * NANOSECONDS_PER_SECOND + used.tv_nsec;
}

/* The oldest report that the test has not accounted for, or NULL */
static QDict *next_report(QMlx5 *dev)
{
    g_autoptr(QList) all = qobject_to(QList, qmlx5_property(dev, "violations"));

    for (size_t i = 0; i < (dev->pf ?: dev)->reports_seen; i++) {
        qobject_unref(qlist_pop(all));
    }
    return qobject_to(QDict, qlist_pop(all));
}

void qmlx5_assert_report(QMlx5 *dev, const char *rule)
{
    qmlx5_assert_report_says(dev, rule, "");
}

void qmlx5_assert_report_says(QMlx5 *dev, const char *rule, const char *words)
{
    g_autoptr(QDict) report = NULL;

    QMLX5_WAIT(dev, (report = next_report(dev)));
    g_test_message("%s", qdict_get_str(report, "message"));
    g_assert_cmpstr(qdict_get_str(report, "rule"), ==, rule);
    g_assert_nonnull(strstr(qdict_get_str(report, "message"), words));
    (dev->pf ?: dev)->reports_seen++;
}

void qmlx5_clear_reports(QMlx5 *dev)
{
    qtest_qmp_assert_success(dev->qts, "{ 'execute': 'qom-set', 'arguments': "
        "{ 'path': %s, 'property': 'violations', 'value': [] } }", dev->id);
    (dev->pf ?: dev)->reports_seen = 0;
}

void qmlx5_inject(QMlx5 *dev, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    qtest_qmp_assert_success(dev->qts, "{ 'execute': 'qom-set', 'arguments': "
        "{ 'path': %s, 'property': 'inject', 'value': %p } }", dev->id,
        qobject_from_vjsonf_nofail(format, args));
    va_end(args);
}

static void assert_no_report(QMlx5 *dev)
{
    QDict *report = next_report(dev);

    if (report) {
        g_error("unexpected report: %s [%s]", qdict_get_str(report, "message"),
                qdict_get_str(report, "rule"));
    }
}

void qmlx5_stop(QMlx5 *dev)
{
    g_assert_null(dev->refusal_rule);
    assert_no_report(dev);
    if (dev->next_function) {
        qmlx5_stop(dev->next_function);
    }
    if (dev->machine) {
        qtest_quit(dev->qts);
        close(dev->wire);
    }
    qmlx5_machine_close(dev);
    g_ptr_array_unref(dev->owned);
    g_free(dev->properties);
    g_free(dev->machine);
    g_free(dev->pci);
    g_free(dev);
}

void qmlx5_set_link(QMlx5 *dev, const char *port, bool up)
{
    qtest_qmp_assert_success(dev->qts, "{ 'execute': 'set_link', 'arguments': "
                             "{ 'name': %s, 'up': %i } }", port, up);
}

void qmlx5_move_machine(QTestState *from, QTestState *to, int64_t now)
{
    int channel[2];

    qtest_clock_set(to, now);
    g_assert_cmpint(socketpair(AF_UNIX, SOCK_STREAM, 0, channel), ==, 0);
    qtest_qmp_fds_assert_success(from, &channel[0], 1,
        "{ 'execute': 'getfd', 'arguments': { 'fdname': 'stream' } }");
    qtest_qmp_fds_assert_success(to, &channel[1], 1,
        "{ 'execute': 'getfd', 'arguments': { 'fdname': 'stream' } }");
    close(channel[0]);
    close(channel[1]);
    qtest_qmp_assert_success(to, "{ 'execute': 'migrate-incoming', "
                             "'arguments': { 'uri': 'fd:stream' } }");
    qtest_qmp_assert_success(from, "{ 'execute': 'migrate', "
                             "'arguments': { 'uri': 'fd:stream' } }");
    qtest_qmp_eventwait(to, "RESUME");
    qtest_quit(from);
}

void qmlx5_migrate(QMlx5 *dev)
{
    int64_t now = qtest_clock_step(dev->qts, 1);
    QTestState *source = dev->qts;
    int old_wire = dev->wire;

    assert_no_report(dev);
    start_qemu(dev, QMLX5_INCOMING);
    qmlx5_move_machine(source, dev->qts, now);
    close(old_wire);
    dev->pci->bus->qts = dev->qts;
    for (QMlx5 *each = dev; each; each = each->next_function) {
        each->qts = dev->qts;
        each->reports_seen = 0;
    }
}

/* Timers fire within a step, but bottom halves only between two of them. */
void qmlx5_wait_step(QMlx5 *dev, int64_t since, const char *condition)
{
    if (g_get_monotonic_time() - since > WAIT_LIMIT) {
        assert_no_report(dev);
        g_error("waited in vain for: %s", condition);
    }
    qtest_clock_step(dev->qts, WAIT_STEP);
}

void qmlx5_settle(QMlx5 *dev)
{
    for (int i = 0; i < 2 * SCALE_MS / WAIT_STEP; i++) {
        qtest_clock_step(dev->qts, WAIT_STEP);
    }
}

uint32_t qmlx5_read_register(QMlx5 *dev, Mlx5Field init_seg_field)
{
    uint8_t segment[INIT_SEG_BYTES];
    size_t word = ROUND_DOWN(MLX5_OFFSET(init_seg_field), 4);

    stl_le_p(segment + word, qpci_io_readl(dev->pci, dev->bar, word));
    return mlx5_get(segment, init_seg_field);
}

/* libqos writes little-endian values, and the adapter is big-endian. */
void qmlx5_write32(QMlx5 *dev, uint64_t offset, uint32_t value)
{
    qpci_io_writel(dev->pci, dev->bar, offset, bswap32(value));
}

void qmlx5_write64(QMlx5 *dev, uint64_t offset, uint64_t value)
{
    qpci_io_writeq(dev->pci, dev->bar, offset, bswap64(value));
}

static void run_with_device(const void *test)
{
    QMlx5 *dev = qmlx5_start("min-ack-timeout=1");

    ((void (*)(QMlx5 *))test)(dev);
    qmlx5_stop(dev);
}

void qmlx5_add_test(const char *path, void (*test)(QMlx5 *dev))
{
    qtest_add_data_func(path, test, run_with_device);
}
