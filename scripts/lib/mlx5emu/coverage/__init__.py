# SPDX-License-Identifier: GPL-2.0-or-later
"""Which lines of the guest's drivers ran. See docs/reference/coverage.md."""
