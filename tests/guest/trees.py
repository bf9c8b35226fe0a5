# SPDX-License-Identifier: GPL-2.0-or-later
"""Fat trees, in the words of ibnetdiscover."""


def guid(kind, number):
    return f"0002c9{['spine', 'leaf', 'host'].index(kind):02x}{number:07x}0"


def fat_tree(spines, leaves, hosts):
    """Each leaf has its hosts in the first ports, and then a link to each
    spine."""
    def switch(kind, number, ports):
        return (f'Switch\t{ports} "S-{guid(kind, number)}"\t\t'
                f'# "{kind}{number}" base port 0 lid 0 lmc 0')

    lines = [switch("spine", spine, leaves) for spine in range(1, spines + 1)]
    for leaf in range(1, leaves + 1):
        lines.append(switch("leaf", leaf, hosts + spines))
        lines += [f'[{port}]\t"H-{guid("host", (leaf - 1) * hosts + port)}"[1]'
                  for port in range(1, hosts + 1)]
        lines += [f'[{hosts + spine}]\t"S-{guid("spine", spine)}"[{leaf}]'
                  for spine in range(1, spines + 1)]
    lines += [f'Ca\t1 "H-{guid("host", host)}"\t\t# "host{host} mlx5_0"'
              for host in range(1, leaves * hosts + 1)]
    return "\n".join([*lines, ""])
