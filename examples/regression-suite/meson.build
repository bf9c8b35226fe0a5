# SPDX-License-Identifier: GPL-2.0-or-later
# A suite of your own, built against an installed mlx5emu.
# See docs/guides/qtest-author.md.

project('mlx5-regressions', 'c', default_options: ['c_std=gnu11'])

mlx5emu = dependency('mlx5emu-qtest')

test('regressions',
     executable('regression-test', 'regression-test.c', dependencies: mlx5emu),
     args: ['--tap'], protocol: 'tap', timeout: 300,
     env: {'QTEST_QEMU_BINARY': mlx5emu.get_variable('qemu')})
