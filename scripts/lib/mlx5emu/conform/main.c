/*
 * Prints what a ConnectX does in each case, for a diff with another's answers.
 *
 *     cc -o conform *.c -libverbs -pthread
 *     sudo ./conform [-d DEVICE] [-x GID-INDEX] [CASE...] > card.txt
 *
 * The traffic stays within the first port. Nothing else should use that port
 * meanwhile, because its counters are read. Only the kernel's log needs root.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "observe.h"
#include <err.h>
#include <sys/wait.h>

#define CASE_SECONDS    120
#define EXIT_USAGE      2

static const Case *const groups[] = {
    listing_cases, fault_cases, sequence_cases,
};
static const char *device_name;
static int gid_index = -1;

void set_up_failed(const char *what)
{
    if (!current_case) {
        err(EXIT_FAILURE, "%s", what);
    }
    note("set_up", "%s: %s", what, strerror(errno));
    exit(EXIT_FAILURE);
}

/* A process of its own leaves no QP or event for the next case. */
static bool run(const Case *test)
{
    int status;

    current_case = test->name;
    if (!fork()) {
        alarm(CASE_SECONDS);
        card_open(device_name, gid_index);
        test->run(test);
        exit(EXIT_SUCCESS);
    }
    NEED(wait(&status) > 0);
    if (WIFSIGNALED(status)) {
        note("set_up", "%s", strsignal(WTERMSIG(status)));
    }
    return !status;
}

static const Case *find(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(groups); i++) {
        for (const Case *test = groups[i]; test->name; test++) {
            if (!strcmp(test->name, name)) {
                return test;
            }
        }
    }
    errx(EXIT_USAGE, "there is no case %s", name);
}

static void parse_options(int argc, char **argv)
{
    int option, length;

    while ((option = getopt(argc, argv, "d:x:")) != -1) {
        if (option == 'd') {
            device_name = optarg;
        } else if (option != 'x' ||
                   sscanf(optarg, "%3d%n", &gid_index, &length) != 1 ||
                   optarg[length] || gid_index < 0) {
            errx(EXIT_USAGE, "usage: [-d DEVICE] [-x GID-INDEX] [CASE...]");
        }
    }
    for (int i = optind; i < argc; i++) {
        find(argv[i]);
    }
}

int main(int argc, char **argv)
{
    bool ran = true;

    parse_options(argc, argv);
    setlinebuf(stdout);
    card_open(device_name, gid_index);
    printf("# device %u, firmware %s, %s\n", card.device.vendor_part_id,
           card.device.fw_ver, card.roce ? "RoCE" : "InfiniBand");

    for (int i = optind; i < argc; i++) {
        ran &= run(find(argv[i]));
    }
    for (size_t i = 0; optind == argc && i < ARRAY_SIZE(groups); i++) {
        for (const Case *test = groups[i]; test->name; test++) {
            ran &= run(test);
        }
    }
    return ran ? EXIT_SUCCESS : EXIT_FAILURE;
}
