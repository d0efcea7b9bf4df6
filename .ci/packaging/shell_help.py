"""Writes man pages and completion scripts from the commands' own help: shell_help.py SHARE VERSION DATE

It runs on the bundled copy of the program.
"""

import gzip
import inspect
import sys
from collections.abc import Iterator
from pathlib import Path

import click
from typer.completion import get_completion_script
from typer.main import get_command

from condor_dedicated.cli.main import app

NAME = "condor-dedicated"
COMPLETIONS = {
    "bash": f"bash-completion/completions/{NAME}",
    "zsh": f"zsh/site-functions/_{NAME}",
    "fish": f"fish/vendor_completions.d/{NAME}.fish",
}


def roff(text: str) -> str:
    """Text that man shows as it is, with the ASCII characters that a shell needs."""
    for plain, escaped in {"\\": r"\e", "-": r"\-", "'": r"\(aq", "`": r"\(ga", "~": r"\(ti"}.items():
        text = text.replace(plain, escaped)
    return "\n".join(rf"\&{line}" if line.startswith(".") else line for line in text.splitlines())


def contexts(context: click.Context) -> Iterator[click.Context]:
    yield context
    for name, command in getattr(context.command, "commands", {}).items():
        if not command.hidden:
            yield from contexts(click.Context(command, context, name))


def page_name(context: click.Context) -> str:
    return "-".join([page_name(context.parent), str(context.info_name)]) if context.parent else NAME


def page(context: click.Context, version: str, date: str) -> Iterator[str]:
    command, name = context.command, page_name(context)
    yield f'.TH {name.upper()} 1 {date} "{NAME} {version}"\n.nh\n.ad l'
    yield f".SH NAME\n{name} \\- {roff(command.get_short_help_str(500))}"
    yield f".SH SYNOPSIS\n{roff(' '.join([context.command_path, *command.collect_usage_pieces(context)]))}"
    yield ".SH DESCRIPTION"
    for paragraph in inspect.cleandoc(f"{command.help}\n\n{command.epilog or ''}").split("\n\n"):
        verbatim = paragraph.startswith("\b")
        yield f".PP\n.nf\n{roff(paragraph[2:])}\n.fi" if verbatim else f".PP\n{roff(paragraph)}"
    records = filter(None, (parameter.get_help_record(context) for parameter in command.get_params(context)))
    below = [(f"{page_name(one)}(1)", one.command.get_short_help_str(500)) for one in contexts(context)][1:]
    for title, rows in (("OPTIONS", list(records)), ("COMMANDS", below)):
        if rows:
            yield f".SH {title}"
            yield from (f".TP\n\\fB{roff(term)}\\fR\n{roff(meaning or ' ')}" for term, meaning in rows)
    above = f"{roff(page_name(context.parent))}(1), and the" if context.parent else "The"
    yield f'.SH "SEE ALSO"\n{above} manual in {roff(f"/usr/share/doc/{NAME}")}.'


def main(share: str, version: str, date: str) -> None:
    program = get_command(app)
    files = {}
    for context in contexts(click.Context(program, info_name=NAME, **program.context_settings)):
        text = "\n".join(page(context, version, date)) + "\n"
        files[f"man/man1/{page_name(context)}.1.gz"] = gzip.compress(text.encode(), mtime=0)
    for shell, path in COMPLETIONS.items():
        script = get_completion_script(prog_name=NAME, complete_var="_CONDOR_DEDICATED_COMPLETE", shell=shell)
        if shell == "zsh":  # it loads this file at the first Tab, which must be answered too
            script += '\n_condor_dedicated_completion "$@"'
        files[path] = f"{script}\n".encode()
    for path, content in files.items():
        Path(share, path).parent.mkdir(parents=True, exist_ok=True)
        Path(share, path).write_bytes(content)


if __name__ == "__main__":
    main(*sys.argv[1:])
