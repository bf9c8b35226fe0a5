# SPDX-License-Identifier: GPL-2.0-or-later
"""The man page and bash's completion, both from the parsers."""

import argparse
from collections.abc import Iterator, Mapping

from .. import paths, status

Parsers = Mapping[str, argparse.ArgumentParser]

DESCRIPTION = """\
mlx5emu boots a Debian guest with an emulated ConnectX adapter, on which \
unmodified mlx5 drivers run, and tells you what a driver did wrong. It needs \
no card, no KVM and no root. The first run downloads the guest."""
EXAMPLES = {
    "Show the adapter": "mlx5emu run -- ibv_devinfo",
    "Get a verdict on a module": "mlx5emu demo --strict --module mlx5_ib.ko",
    "Test a kernel": "mlx5emu suite rdma-core --kernel ~/linux --junit out.xml",
}
ENVIRONMENT = {
    "MLX5EMU_CACHE": "Downloads and guest images (default: ~/.cache/mlx5emu).",
    "MLX5EMU_LOGS": "As --logs.",
    "MLX5EMU_MIRROR": "The Debian mirror (default: the one that apt uses).",
}

COMPLETER = """\
# SPDX-License-Identifier: GPL-2.0-or-later
_mlx5emu() {{
    local word=$2 before=$3 words=

    if ((COMP_CWORD == 1)); then
        words='{commands}'
    elif [[ " ${{COMP_WORDS[*]:0:COMP_CWORD}} " != *' -- '* ]]; then
        case "${{COMP_WORDS[1]}} $before" in
{cases}
        esac
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}}
complete -o default -F _mlx5emu mlx5emu
"""


def _actions(parser: argparse.ArgumentParser) -> list[argparse.Action]:
    # argparse has no public way to list them.
    return [action for action in parser._actions if action.dest != "help"]


def _choices(action: argparse.Action) -> list[str]:
    choices = list(map(str, action.choices or ()))
    return [] if action.metavar and action.option_strings else choices


def _roff(text: str) -> str:
    return r"\&" + text.replace("\\", r"\e").replace("-", r"\-")


def _entries(entries: Mapping[str, str]) -> Iterator[str]:
    for term, meaning in entries.items():
        yield from (".TP", rf"\fB{_roff(term)}\fR", _roff(meaning))


def _options(parser: argparse.ArgumentParser) -> dict[str, str]:
    return {" ".join([*action.option_strings,
                      "|".join(_choices(action)) or str(action.metavar or "")]
                     ).strip(): (action.help or "") % vars(action)
            for action in _actions(parser)}


def _commands(parsers: Parsers) -> Iterator[str]:
    """What the first command takes is listed once, for all that take it."""
    common = _options(next(iter(parsers.values())))
    for number, (name, parser) in enumerate(parsers.items()):
        options = _options(parser)
        summary = str(parser.description)
        yield from (f".SS {name}", _roff(f"{summary[0].upper()}{summary[1:]}."))
        if number and common.keys() <= options.keys():
            yield _roff(f"It takes the options of {next(iter(parsers))}, and:")
            options = {term: meaning for term, meaning in options.items()
                       if common.get(term) != meaning}
        yield from _entries(options)


def man_page(summary: str, parsers: Parsers) -> str:
    return "\n".join([
        f'.TH MLX5EMU 1 "" "mlx5emu {paths.VERSION}"',
        ".SH NAME", rf"mlx5emu \- {summary}",
        ".SH SYNOPSIS", rf"\fBmlx5emu\fR {'|'.join(parsers)} [\fIoptions\fR]",
        ".SH DESCRIPTION", _roff(DESCRIPTION),
        ".SH COMMANDS", *_commands(parsers),
        ".SH EXIT STATUS", "That of the guest's command, or:",
        *_entries({str(number): meaning
                   for number, meaning in status.MEANINGS.items()}),
        ".SH ENVIRONMENT", *_entries(ENVIRONMENT),
        ".SH EXAMPLES", *_entries(EXAMPLES),
        ".SH SEE ALSO", "The manual, in share/doc/mlx5emu under the same "
        "prefix. The QEMU itself is", rf"\fB{_roff('mlx5emu-qemu')}\fR.", ""])


def _cases(name: str, parser: argparse.ArgumentParser) -> Iterator[str]:
    words: list[str] = []
    for action in _actions(parser):
        words += action.option_strings or _choices(action)
        for option in action.option_strings if action.nargs != 0 else ():
            yield f"'{name} {option}') words='{' '.join(_choices(action))}' ;;"
    yield f"'{name} '*) words='--help {' '.join(words)}' ;;"


def completion(parsers: Parsers) -> str:
    return COMPLETER.format(
        commands=" ".join([*parsers, "--help", "--version"]),
        cases="\n".join(f"        {case}" for name, parser in parsers.items()
                        for case in _cases(name, parser)))
