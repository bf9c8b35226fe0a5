# SPDX-License-Identifier: GPL-2.0-or-later
"""The command line: a module for each subcommand, and what they share."""
