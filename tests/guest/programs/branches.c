/*
 * Stands for libmlx5, in the test of coverage. As a library's constructor, it
 * takes the branch that BRANCH names in the environment.
 *
 * SPDX-License-Identifier: GPL-2.0-or-later
 */

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

static void __attribute__((constructor)) choose(void)
{
    switch (*getenv("BRANCH")) {
    case 'a':
        puts("a"); /* branch a */
        break;
    case 'b':
        putchar('b'); /* branch b */
        raise(SIGKILL);
        break;
    default:
        perror("c"); /* branch c */
    }
}
