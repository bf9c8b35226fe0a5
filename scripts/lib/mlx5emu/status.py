# SPDX-License-Identifier: GPL-2.0-or-later
"""Exit statuses. As timeout(1)'s do, they avoid the usual ones of commands."""

CRASH = 122
VIOLATION = 123
TIME_LIMIT = 124
FAILURE = 125

MEANINGS = {
    2: "The arguments are wrong.",
    CRASH: "The guest's kernel oopsed or panicked, or a sanitizer reported a "
    "bug. With --strict, also a kernel WARNING.",
    VIOLATION: "With --strict, the driver broke a rule. Or check=stop paused "
    "the guest.",
    TIME_LIMIT: "The time limit passed.",
    FAILURE: "The set-up failed, or the guest stopped. The message names the "
    "cause and the log.",
}
