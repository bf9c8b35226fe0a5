# SPDX-License-Identifier: GPL-2.0-or-later
"""Exit statuses. As timeout(1)'s do, they avoid the usual ones of commands."""

CRASH = 122
VIOLATION = 123
TIME_LIMIT = 124
FAILURE = 125
