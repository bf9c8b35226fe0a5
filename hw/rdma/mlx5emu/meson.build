# SPDX-License-Identifier: GPL-2.0-or-later

# For its CRC-32, which is six times as fast as zlib's, and its T10 CRC
isal = dependency('libisal')

# For AES-GCM, which QEMU's crypto API lacks
gcm = dependency('nettle')

# The fields of the formats alone, from which traces take their names
formats = []
foreach name : ['access-registers', 'actions', 'commands', 'contexts', 'crypto',
                'dc', 'devx', 'general-objects', 'on-demand', 'operation',
                'signature', 'subfunctions', 'tag-matching', 'tls', 'tools',
                'virtualization']
  formats += meson.project_source_root() / 'include/hw/rdma/mlx5emu' / name + '.h'
endforeach
fields = custom_target(input: formats, output: 'fields.c.inc', capture: true,
                       command: ['sed', '-n', '/^MLX5_FIELD[^)]*$/N; /^MLX5_FIELD/p', '@INPUT@'])

sources = []
foreach folder, names : {
  'core': ['checked-state', 'dma', 'engine', 'gcm', 'irq', 'report',
           'rollback', 'vcpu'],
  'diag/check': ['audit', 'format', 'reserved', 'rules', 'wqe-check'],
  'diag/faults': ['faults', 'impairment', 'request'],
  'diag/inject': ['awkward', 'occurrences', 'target'],
  'diag/inspect': ['decode', 'inspect'],
  'ibta': ['agent', 'completer', 'dcqcn', 'end-node', 'endport', 'explain',
           'ib-port', 'lrh', 'note', 'packet', 'pma', 'requester', 'responder',
           'response', 'roce', 'sma', 'training', 'transport', 'trap', 'vcrc',
           'vmstate', 'witness'],
  'mlx5': ['adapter', 'clock', 'function', 'object', 'object-stream',
           'object-types', 'vport-ops'],
  'mlx5/cmd': ['caps', 'cmdq', 'command', 'features', 'general-object', 'hca',
               'hca-cap', 'icm-map', 'model', 'numbering', 'pages',
               'subfunctions', 'table', 'uctx'],
  'mlx5/eswitch': ['admission', 'esw-vport', 'eswitch', 'ethernet', 'hca-vport',
                   'infiniband', 'l2-table', 'lag', 'losses', 'nic-vport',
                   'scheduling', 'switching', 'vport'],
  'mlx5/eth': ['dissector', 'hairpin', 'lro', 'offload', 'rate', 'rq', 'rqt',
               'rss', 'shampo', 'sq', 'sq-frame', 'tir', 'tis', 'tls',
               'tls-wqe'],
  'mlx5/firmware': ['identity', 'nv-config', 'restart'],
  'mlx5/mem': ['crypto', 'dbr', 'dek', 'icm', 'key-walk', 'memic', 'mkey', 'odp',
               'psv', 'ring', 'sgl', 'signature', 'translations', 'umem', 'umr'],
  'mlx5/pci': ['bar', 'gateway', 'migration', 'pf', 'properties', 'settings',
               'sf', 'sriov', 'uar', 'vf', 'vpd'],
  'mlx5/rdma': ['attributes', 'blue-flame', 'cq', 'dct', 'demux', 'diagnosis',
                'eq', 'hazards', 'mcg', 'memcpy', 'mini-cqe', 'names', 'outcome',
                'q-counter', 'qp', 'qp-cmd', 'qp-transition', 'receive',
                'recv-queue', 'send-queue', 'srq', 'syndrome', 'tags', 'wq', 'wqe', 'xrq'],
  'mlx5/regs': ['access-reg', 'dcb-regs', 'eth-regs', 'ib-regs', 'module',
                'mtutc', 'pddr', 'ppcnt', 'sensors'],
  'mlx5/steering': ['flow-action', 'flow-counter', 'flow-entry', 'flow-table',
                    'ipsec', 'match', 'modify-header', 'reformat', 'sampler',
                    'ste', 'ste-action', 'ste-tag', 'steering'],
  'mthca': ['mthca-cmd', 'mthca-cq', 'mthca-eq', 'mthca-faults',
            'mthca-firmware', 'mthca-icm', 'mthca-key', 'mthca-mcg',
            'mthca-object', 'mthca-pci', 'mthca-port', 'mthca-properties',
            'mthca-qp', 'mthca-qp-cmd', 'mthca-receive', 'mthca-send'],
  'net': ['backlog', 'capture', 'carrier', 'coalesce', 'control', 'counters',
          'frame', 'headers', 'phy', 'port', 'tls-stream', 'wire'],
  'switch': ['bridge', 'cable', 'ib-link', 'lanes', 'relay', 'switch',
             'switch-agents', 'switch-port'],
}
  foreach name : names
    sources += files(folder / name + '.c')
  endforeach
endforeach

system_ss.add(when: 'CONFIG_MLX5EMU', if_true: [gcm, isal, fields, sources])
