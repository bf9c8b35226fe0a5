/*
 * mlx5emu: qtest driver: the main program of a suite
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include "qemu/osdep.h"
#include "mlx5.h"

static GSList *registrars;

void qmlx5_call_from_main(void (*function)(void))
{
    registrars = g_slist_append(registrars, function);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    for (GSList *item = registrars; item; item = item->next) {
        ((void (*)(void))item->data)();
    }
    return g_test_run();
}
