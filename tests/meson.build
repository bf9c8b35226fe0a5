# SPDX-License-Identifier: GPL-2.0-or-later
# This file is part of QEMU's build, where this folder is tests/mlx5emu.

if config_all_devices.has_key('CONFIG_MLX5EMU')
  mlx5emu_transport = []
  foreach name : ['completer', 'packet', 'replier', 'requester', 'responder',
                  'transport']
    mlx5emu_transport += meson.project_source_root() / 'hw/rdma/mlx5emu/ib' / name + '.c'
  endforeach
  executable('mlx5emu-unit-test', 'unit/transport-test.c', mlx5emu_transport, genh,
             dependencies: qemuutil, build_by_default: false)

  libmlx5 = declare_dependency(
    sources: [genh, files(
      'qtest/libmlx5/command.c',
      'qtest/libmlx5/device.c',
      'qtest/libmlx5/direct.c',
      'qtest/libmlx5/eth.c',
      'qtest/libmlx5/ib.c',
      'qtest/libmlx5/machine.c',
      'qtest/libmlx5/main.c',
      'qtest/libmlx5/qp.c',
      'qtest/libmlx5/queues.c',
      'qtest/libmlx5/wire.c',
    )],
    compile_args: ['-iquote', meson.project_source_root() / 'tests/qtest'],
    dependencies: [qemuutil, qos, zlib])

  executable('mlx5emu-qtest', files(
      'qtest/pci-test.c',
      'qtest/command-test.c',
      'qtest/hca-test.c',
      'qtest/doorbell-test.c',
      'qtest/cq-test.c',
      'qtest/mkey-test.c',
      'qtest/qp-test.c',
      'qtest/verbs-test.c',
      'qtest/roce-test.c',
      'qtest/card-test.c',
      'qtest/fields-test.c',
      'qtest/congestion-test.c',
      'qtest/eth-test.c',
      'qtest/striding-test.c',
      'qtest/tunnel-test.c',
      'qtest/flow-counter-test.c',
      'qtest/link-test.c',
      'qtest/infiniband-test.c',
      'qtest/management-test.c',
      'qtest/models-test.c',
      'qtest/devx-test.c',
      'qtest/dc-test.c',
      'qtest/paging-test.c',
      'qtest/signature-test.c',
      'qtest/tags-test.c',
      'qtest/migration-test.c',
      'qtest/checker-test.c',
      'qtest/caps-test.c',
      'qtest/faults-test.c',
      'qtest/awkward-test.c',
      'qtest/hostile-test.c',
      'qtest/limits-test.c',
      'qtest/life-cycle-test.c',
      'qtest/stream-test.c',
      'qtest/scene.c',
    ), c_args: '-DTESTS="@0@"'.format(meson.current_source_dir()),
    dependencies: libmlx5, build_by_default: false)
endif
