# SPDX-License-Identifier: GPL-2.0-or-later
# This file is part of QEMU's build, where this folder is tests/mlx5emu.

if config_all_devices.has_key('CONFIG_MLX5EMU')
  mlx5emu_transport = []
  foreach name : ['completer', 'explain', 'note', 'packet', 'requester',
                  'responder', 'response', 'transport']
    mlx5emu_transport += meson.project_source_root() / 'hw/rdma/mlx5emu/ibta' / name + '.c'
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
      'qtest/libmlx5/rules.c',
      'qtest/libmlx5/sriov.c',
      'qtest/libmlx5/steering.c',
      'qtest/libmlx5/wire.c',
    )],
    compile_args: ['-iquote', meson.project_source_root() / 'tests/qtest',
                   '-iquote', meson.current_source_dir() / 'qtest'],
    dependencies: [qemuutil, qos, zlib])

  executable('mlx5emu-qtest', files(
      'qtest/core/hostile-test.c',
      'qtest/core/limits-test.c',
      'qtest/core/streams.c',
      'qtest/diag/awkward-test.c',
      'qtest/diag/checker-test.c',
      'qtest/diag/faults-test.c',
      'qtest/diag/notes-test.c',
      'qtest/diag/trace-test.c',
      'qtest/ibta/fabric-test.c',
      'qtest/ibta/infiniband-test.c',
      'qtest/ibta/management-test.c',
      'qtest/ibta/roce-test.c',
      'qtest/mlx5/adapter-test.c',
      'qtest/mlx5/cmd/caps-test.c',
      'qtest/mlx5/cmd/command-test.c',
      'qtest/mlx5/cmd/fields-test.c',
      'qtest/mlx5/cmd/hca-test.c',
      'qtest/mlx5/cmd/models-test.c',
      'qtest/mlx5/eswitch/congestion-test.c',
      'qtest/mlx5/eswitch/lag-test.c',
      'qtest/mlx5/eswitch/switching-test.c',
      'qtest/mlx5/eth/eth-test.c',
      'qtest/mlx5/eth/striding-test.c',
      'qtest/mlx5/eth/tunnel-test.c',
      'qtest/mlx5/firmware/firmware-test.c',
      'qtest/mlx5/mem/devx-test.c',
      'qtest/mlx5/mem/mkey-test.c',
      'qtest/mlx5/mem/odp-test.c',
      'qtest/mlx5/mem/signature-test.c',
      'qtest/mlx5/pci/doorbell-test.c',
      'qtest/mlx5/pci/life-cycle-test.c',
      'qtest/mlx5/pci/migration-test.c',
      'qtest/mlx5/pci/pci-test.c',
      'qtest/mlx5/pci/scene.c',
      'qtest/mlx5/pci/sf-test.c',
      'qtest/mlx5/pci/stream-test.c',
      'qtest/mlx5/pci/vf-test.c',
      'qtest/mlx5/rdma/card-test.c',
      'qtest/mlx5/rdma/cq-test.c',
      'qtest/mlx5/rdma/dc-test.c',
      'qtest/mlx5/rdma/options-test.c',
      'qtest/mlx5/rdma/qp-test.c',
      'qtest/mlx5/rdma/tags-test.c',
      'qtest/mlx5/rdma/train-test.c',
      'qtest/mlx5/rdma/verbs-test.c',
      'qtest/mlx5/steering/actions-test.c',
      'qtest/mlx5/steering/flow-counter-test.c',
      'qtest/mlx5/steering/software-test.c',
      'qtest/net/link-test.c',
      'qtest/switch/bridge-test.c',
      'qtest/switch/rig.c',
      'qtest/switch/subnet-test.c',
    ), c_args: '-DTESTS="@0@"'.format(meson.current_source_dir()),
    dependencies: libmlx5, build_by_default: false)
endif
