# SPDX-License-Identifier: GPL-2.0-or-later
"""Other projects' test suites, unchanged, on the adapter."""
