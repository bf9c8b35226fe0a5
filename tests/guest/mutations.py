# SPDX-License-Identifier: GPL-2.0-or-later
"""Mechanical edits to the drivers. See docs/internals/testing.md.

Patterns find the places, and nobody picks among them. One binary has all of a
driver's edits, each behind a call of mutated() with its number.
"""

import re
from dataclasses import dataclass
from itertools import zip_longest

import drivers
from drivers import LIBMLX5, MLX5_CORE, MLX5_IB, Edit
from mlx5emu.steps import fingerprint

# Those that write or read WQEs, records, doorbells, CQEs and their commands
FILES = {
    LIBMLX5: [f"providers/mlx5/{name}.c"
              for name in ("cq", "qp", "srq", "verbs")],
    MLX5_IB: ["ah.c", "cq.c", "mem.c", "mr.c", "qp.c", "qpc.c", "srq.c",
              "srq_cmd.c", "umr.c", "wr.c", "wr.h"],
    MLX5_CORE: [f"mlx5/core/{name}" for name in (
        "cmd.c", "cq.c", "en/txrx.h", "en_main.c", "en_rx.c", "en_tx.c",
        "en_txrx.c", "eq.c", "mr.c", "pagealloc.c", "wq.c")],
}

DECLARATIONS = """int mutated(int site);
#define MUTATED_SWAP(site, type, swap, value) \\
        (mutated(site) ? (type)(value) : swap(value))
#line 1
"""

# With mutant 0, the control, it logs each place that is reached.
SWITCH = """
%(set_up)s
int mutated(int site)
{
    static int logged[%(count)d + 1];

    if ((!mutant || mutant == site) && logged[site] != mutant + 1) {
        logged[site] = mutant + 1;
        %(log)s
    }
    return mutant == site;
}
"""
IN_LIBRARY = {
    "set_up": """static int mutant;
static __attribute__((constructor)) void choose_mutant(void)
{
    mutant = atoi(getenv("MUTANT") ?: "-1");
}""",
    "log": r'fprintf(stderr, "reached site %d\n", site);',
}
IN_KERNEL = {
    "set_up": "static int mutant = -1;\nmodule_param(mutant, int, 0600);",
    # A mutant's line must get to the console before a crash does.
    "log": r'printk("%sreached site %d\n", mutant ? KERN_ALERT : KERN_INFO, '
           'site);',
}
REACHED = re.compile(r"reached site (\d+)")

NOT_CODE = re.compile(r'/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\])*"'
                      r"|^[ \t]*#(?:\\\n|[^\n])*", re.S | re.M)
FUNCTION = re.compile(r"^(?:\w[^\n;(]*?)??(\w+)\([^;{]*\)\n\{\n(.*?)^\}",
                      re.S | re.M)
STATEMENT = re.compile(r"[^\s;{}][^;{}]*")

TO_DEVICE = r"(?:htobe|cpu_to_be)\d\d\("
SWAP = re.compile(r"\b(?:htobe(\d\d)|be(\d\d)toh|cpu_to_be(\d\d)"
                  r"|be(\d\d)_to_cpu)\(")
STORE = re.compile(rf"^\t+(?=[\w*(][^\n=]*(?:->|\.|\]|\))[^\n=]*[\s|]= "
                   rf"*[^;]*{TO_DEVICE}|\*\w[^\n=]*= *{TO_DEVICE}"
                   r"|MLX5_SET(?:64)?\()(?!(?:if|for|while) )", re.M)
DOORBELL = re.compile(
    r"^\t+(?=(?:mmio_write64_be|mlx5_bf_copy|mlx5_write64|__raw_writel"
    r"|iowrite32be|mlx5_cq_arm|mlx5e_cq_arm|mlx5_cq_set_ci|mlx5e_notify_hw"
    r"|\w+_update_db_record|\w*eq_update_ci|update_cons_index)\()", re.M)
FLAG = re.compile(r"\bMLX5_(?:WQE_CTRL_\w+|FENCE_MODE_\w+|INLINE_SEG"
                  r"|EXTENDED_UD_AV|WQE_UMR_CTRL_\w+|MKEY_MASK_\w+)\b"
                  r"(?<!_SHIFT)(?<!_MASK)(?!:)")
SHIFT = re.compile(r"(?:<<|>>) (\w+(?:(?:->|\.)\w+)*)\b(?!\()")
FOR_DEVICE = re.compile(rf"{SWAP.pattern}|doorbell|wqe_shift|WQE_SHIFT")
STEP = re.compile(r"[+-] 1\b")
IN_RING = re.compile(r"wqe_cnt|wqe_index|\bnwqes\b|srq->max\b|\bcq\.cqe\b")
RING_END = re.compile(r"\bif (\((?=.* (?:==|>).*(?:qend|cur_edge)))")


@dataclass(frozen=True)
class Site:
    file: str
    line: int
    function: str
    operator: str
    code: str
    # Offsets in the file and what goes there, with {0} for the site's number
    insertions: tuple[tuple[int, str], ...]

    def __str__(self):
        return f"{self.file.rpartition('/')[2]}:{self.line} {self.function}"


def _closing(code, opening):
    depth = 0
    for at in range(opening, len(code)):
        depth += {"(": 1, ")": -1}.get(code[at], 0)
        if not depth:
            return at
    raise ValueError(f"no end to {code[opening:opening + 60]!r}")


def _in_statements(pattern, about, code, body):
    for statement in STATEMENT.finditer(code, *body):
        if about.search(statement[0]):
            yield from pattern.finditer(code, *statement.span())


def _edits(code, body):
    """Each is an operator's name, and insertions."""
    for found in SWAP.finditer(code, *body):
        # The swap's own parenthesis becomes that of its value.
        yield "lost swap", (
            (found.start(), f"MUTATED_SWAP({{0}}, __u{found[found.lastindex]}, "
             ), (found.end() - 1, ", "),
            (_closing(code, found.end() - 1) + 1, ")"))
    for name, pattern in ("lost store", STORE), ("lost doorbell", DOORBELL):
        for found in pattern.finditer(code, *body):
            yield name, ((found.end(), "if (mutated({0})) {{}} else "),)
    for found in FLAG.finditer(code, *body):
        yield "lost flag", ((found.start(), "(mutated({0}) ? 0 : "),
                            (found.end(), ")"))
    for found in _in_statements(SHIFT, FOR_DEVICE, code, body):
        yield "shift", ((found.start(1), "(mutated({0}) + "),
                        (found.end(), ")"))
    for found in _in_statements(STEP, IN_RING, code, body):
        yield "off by one", ((found.end() - 1, "!mutated({0}) * "),)
    for found in RING_END.finditer(code, *body):
        yield "lost wrap", ((found.start(1), "("), (
            _closing(code, found.start(1)) + 1, " && !mutated({0}))"))


def find_sites(file, text):
    code = NOT_CODE.sub(lambda found: re.sub(r"[^\n]", " ", found[0]), text)
    lines = text.splitlines()
    for function in FUNCTION.finditer(code):
        for operator, insertions in _edits(code, function.span(2)):
            line = text.count("\n", 0, insertions[0][0])
            yield Site(file, line + 1, function[1], operator,
                       " ".join(lines[line].split()), insertions)


def with_switches(text, sites):
    """`sites` maps numbers to the sites in this text."""
    insertions = [(at, new.format(number)) for number, site in sites.items()
                  for at, new in site.insertions]
    # Of two at one place, a statement's comes before that of its first word.
    for at, new in sorted(insertions, reverse=True,
                          key=lambda each: (each[0], "else" not in each[1])):
        text = text[:at] + new + text[at:]
    return DECLARATIONS + text


class Mutable:
    """A driver with all its edits, which are numbered from 1."""

    def __init__(self, driver):
        self.driver = driver
        self._texts = {file: (drivers.source(driver) / file).read_text()
                       for file in FILES[driver]}
        self.sites = dict(enumerate(
            (site for file, text in self._texts.items()
             for site in find_sites(file, text)), 1))

    def build(self):
        edited = {file: with_switches(text, {
            number: site for number, site in self.sites.items()
            if site.file == file}) for file, text in self._texts.items()}
        edited[FILES[self.driver][0]] += SWITCH % {
            "count": len(self.sites),
            **(IN_LIBRARY if self.driver is LIBMLX5 else IN_KERNEL)}
        return drivers.build(self.driver, tuple(
            Edit(file, self._texts[file], text)
            for file, text in edited.items()))

    def draw(self, numbers, count):
        """The operators take turns, each with its sites in a hash's order."""
        def lot(number):
            site = self.sites[number]
            return fingerprint(site.function, site.operator, site.code), number

        piles = {}
        for number in sorted(numbers, key=lot):
            piles.setdefault(self.sites[number].operator, []).append(number)
        return sorted([number for turn in zip_longest(*piles.values())
                       for number in turn if number][:count])
