# SPDX-License-Identifier: GPL-2.0-or-later
"""gdb on a guest. See docs/reference/debugger.md."""
