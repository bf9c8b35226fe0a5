/*
 * mlx5emu: fuzzer: libFuzzer's entry points. See docs/internals/fuzzing.md.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qemu/cutils.h"
#include "fixture.h"
#include "libfuzzer.h"
#include "mutate.h"
#include "ops.h"
#include "record.h"
#include "seeds.h"

/* QEMU's main.c, which is left out, would define this. */
int (*qemu_main)(void);

static const struct {
    const char *name;
    Scenario *const *scenarios;
} targets[] = {
    { "command", command_seeds },
    { "uar", uar_seeds },
    { "wire", wire_seeds },
    { "migration", migration_seeds },
    { "infiniband", infiniband_seeds },
    { "direct", direct_seeds },
    { "sriov", sriov_seeds },
};

/* libFuzzer leaves alone the options that start with two dashes. */
static const char *option(char **argv, const char *prefix)
{
    const char *value = NULL;

    while (*argv && !strstart(*argv, prefix, &value)) {
        argv++;
    }
    return value;
}

static void write_seeds(const char *name, Scenario *const *scenarios,
                        const char *folder)
{
    for (int i = 0; scenarios[i]; i++) {
        g_autofree char *path = g_strdup_printf("%s/%s-%02d", folder, name, i);
        GByteArray *seed = record(scenarios[i]);

        g_assert_true(g_file_set_contents(path, (char *)seed->data, seed->len,
                                          NULL));
        mutate_learn(seed);
    }
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    g_auto(GStrv) names = g_strsplit(option(*argv, "--targets=") ?: "", ",", 0);

    fixture_build(option(*argv, "--infiniband") ? FIXTURE_CONNECTIB :
                  option(*argv, "--direct") ? FIXTURE_DIRECT :
                  option(*argv, "--sriov") ? FIXTURE_SRIOV : FIXTURE_ETHERNET,
                  option(*argv, "--awkward"));

    /* An input says all that it does, so a replay needs no target. */
    for (int i = 0; i < ARRAY_SIZE(targets); i++) {
        if (g_strv_contains((const char *const *)names, targets[i].name)) {
            write_seeds(targets[i].name, targets[i].scenarios,
                        option(*argv, "--seeds=") ?: ".");
        }
    }
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t len)
{
    Input input;

    input_parse(&input, bytes, len);
    for (size_t i = 0; i < input.count; i++) {
        op_run(input.ops[i]);
    }

    /* At the end, so that a leak or a bad teardown is blamed on this input */
    fixture_restore();
    return 0;
}
