/*
 * What a case sees, as lines of "case.fact: value"
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "observe.h"
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <sys/utsname.h>

/* Twice as long as Linux keeps a counter's value */
#define COUNTER_CACHE_US    20000

#define NAME_OF(names, index) \
    ((size_t)(index) < ARRAY_SIZE(names) && names[index] ? names[index] : "?")

/* Those that all drivers have, and that do not depend on the time */
static const char *const counters[] = {
    "duplicate_request", "implied_nak_seq_err", "local_ack_timeout_err",
    "out_of_buffer", "packet_seq_err", "req_cqe_error", "req_cqe_flush_error",
    "req_remote_access_errors", "req_remote_invalid_request", "resp_cqe_error",
    "resp_cqe_flush_error", "resp_local_length_error",
    "resp_remote_access_errors", "rnr_nak_retry_err", "rx_atomic_requests",
    "rx_read_requests", "rx_write_requests",
};
static long counted[ARRAY_SIZE(counters)];
static int kernel_log;

const char *current_case;

void note(const char *fact, const char *format, ...)
{
    va_list args;

    printf("%s.%s: ", current_case, fact);
    va_start(args, format);
    vprintf(format, args);
    va_end(args);
    putchar('\n');
}

void require(bool met, const char *what)
{
    if (!met) {
        printf("%s: skipped, needs %s\n", current_case, what);
        exit(EXIT_SUCCESS);
    }
}

bool note_completion(const char *fact, End *end, long ms)
{
#define STATUS(name) [IBV_WC_ ## name] = #name
    static const char *const statuses[] = {
        STATUS(SUCCESS), STATUS(LOC_LEN_ERR), STATUS(LOC_QP_OP_ERR),
        STATUS(LOC_PROT_ERR), STATUS(WR_FLUSH_ERR), STATUS(MW_BIND_ERR),
        STATUS(BAD_RESP_ERR), STATUS(LOC_ACCESS_ERR), STATUS(REM_INV_REQ_ERR),
        STATUS(REM_ACCESS_ERR), STATUS(REM_OP_ERR), STATUS(RETRY_EXC_ERR),
        STATUS(RNR_RETRY_EXC_ERR), STATUS(REM_ABORT_ERR), STATUS(GENERAL_ERR),
    };
    struct ibv_wc wc;

    if (!end_poll(end, ms, &wc)) {
        note(fact, "none");
        return false;
    }
    note(fact, "%s", NAME_OF(statuses, wc.status));
    if (wc.status != IBV_WC_SUCCESS) {
        printf("%s.%s_vendor: 0x%02x\n", current_case, fact, wc.vendor_err);
    }
    return true;
}

void note_state(const char *fact, End *end)
{
#define STATE(name) [IBV_QPS_ ## name] = #name
    static const char *const states[] = {
        STATE(RESET), STATE(INIT), STATE(RTR), STATE(RTS), STATE(SQD),
        STATE(SQE), STATE(ERR),
    };
    enum ibv_qp_state state = end_query(end).qp_state;

    note(fact, "%s", NAME_OF(states, state));
}

void note_event(const char *fact, long ms)
{
#define EVENT(name) [IBV_EVENT_ ## name] = #name
    static const char *const events[] = {
        EVENT(CQ_ERR), EVENT(QP_FATAL), EVENT(QP_REQ_ERR), EVENT(QP_ACCESS_ERR),
        EVENT(COMM_EST), EVENT(SQ_DRAINED), EVENT(QP_LAST_WQE_REACHED),
    };
    struct pollfd ready = { .fd = card.context->async_fd, .events = POLLIN };
    struct ibv_async_event event;

    if (poll(&ready, 1, ms) < 1) {
        note(fact, "none");
        return;
    }
    NEED(!ibv_get_async_event(card.context, &event));
    ibv_ack_async_event(&event);
    note(fact, "%s", NAME_OF(events, event.event_type));
}

const char *port_file(const char *format, ...)
{
    static char line[128];
    char path[PATH_MAX];
    int used = sprintf(path, "%s/ports/%d/", card.context->device->ibdev_path,
                       PORT);
    va_list args;
    FILE *file;
    bool found;

    va_start(args, format);
    vsnprintf(path + used, sizeof(path) - used, format, args);
    va_end(args);
    file = fopen(path, "r");
    if (!file) {
        return NULL;
    }
    found = fscanf(file, "%127[^\n]", line) == 1;
    fclose(file);
    return found ? line : NULL;
}

/* Return false if the card lacks one. */
static bool read_counters(long *values)
{
    usleep(COUNTER_CACHE_US);
    for (size_t i = 0; i < ARRAY_SIZE(counters); i++) {
        const char *text = port_file("hw_counters/%s", counters[i]);

        if (!text) {
            return false;
        }
        values[i] = atol(text);
    }
    return true;
}

void start_watching(void)
{
    read_counters(counted);
    kernel_log = open("/dev/kmsg", O_RDONLY | O_NONBLOCK);
    lseek(kernel_log, 0, SEEK_END);
}

void note_counters(void)
{
    long values[ARRAY_SIZE(counters)];
    char moved[ARRAY_SIZE(counters) * 64] = " none", *end = moved;

    if (!read_counters(values)) {
        note("counters", "skipped, needs the files in hw_counters");
        return;
    }
    for (size_t i = 0; i < ARRAY_SIZE(counters); i++) {
        if (values[i] != counted[i]) {
            end += sprintf(end, " %s%+ld", counters[i], values[i] - counted[i]);
        }
    }
    note("counters", "%s", moved + 1);
}

void note_log(const char *fact, const char *marker)
{
    char record[8192];
    ssize_t length;

    if (kernel_log < 0) {
        note(fact, "skipped, needs the right to read /dev/kmsg");
        return;
    }
    while ((length = read(kernel_log, record, sizeof(record) - 1)) > 0) {
        char *found;

        record[length] = '\0';
        found = strstr(record, marker);
        if (found) {
            note(fact, "%s", strtok(found + strlen(marker), "\n"));
            return;
        }
    }
    note(fact, "none");
}

void note_qp_log(const char *fact, End *end)
{
    struct utsname kernel;
    unsigned major, minor;
    char marker[32];

    uname(&kernel);
    NEED(sscanf(kernel.release, "%u.%u", &major, &minor) == 2);
    if (major * 100 + minor < 603) {
        note(fact, "skipped, needs Linux 6.3");
        return;
    }
    sprintf(marker, "QP %u error: ", end->qp->qp_num);
    note_log(fact, marker);
}
