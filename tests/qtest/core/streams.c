/*
 * mlx5emu: whole machines, saved and loaded
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "qobject/qdict.h"
#include "streams.h"

char *temporary_file(const char *bytes, size_t len)
{
    char *path;

    close(g_file_open_tmp("mlx5emu-XXXXXX", &path, NULL));
    g_assert_true(g_file_set_contents(path, bytes, len, NULL));
    return path;
}

/* Returns whether it has completed, and not failed. */
static bool await_migration(QTestState *qts)
{
    for (;;) {
        g_autoptr(QDict) info = qtest_qmp_assert_success_ref(qts,
            "{ 'execute': 'query-migrate' }");
        const char *status = qdict_get_try_str(info, "status");

        if (!g_strcmp0(status, "completed") || !g_strcmp0(status, "failed")) {
            return g_str_equal(status, "completed");
        }
    }
}

GString *save_machine(QTestState *qts)
{
    g_autofree char *path = temporary_file("", 0);
    g_autofree char *uri = g_strconcat("file:", path, NULL);
    g_autofree char *bytes = NULL;
    size_t len;

    qtest_qmp_assert_success(qts, "{ 'execute': 'migrate', "
                             "'arguments': { 'uri': %s } }", uri);
    g_assert_true(await_migration(qts));
    g_assert_true(g_file_get_contents(path, &bytes, &len, NULL));
    unlink(path);
    return g_string_new_len(bytes, len);
}

bool load_machine(QTestState *qts, const GString *stream)
{
    g_autofree char *path = temporary_file(stream->str, stream->len);
    g_autofree char *uri = g_strconcat("file:", path, NULL);
    bool loaded;

    qtest_qmp_assert_success(qts, "{ 'execute': 'migrate-incoming', "
        "'arguments': { 'uri': %s, 'exit-on-error': false } }", uri);
    loaded = await_migration(qts);
    unlink(path);
    return loaded;
}
