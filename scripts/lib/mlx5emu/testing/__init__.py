# SPDX-License-Identifier: GPL-2.0-or-later
"""The project's own linters, tests and fuzzing."""
