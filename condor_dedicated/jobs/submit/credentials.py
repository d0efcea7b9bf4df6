"""Tells credentials from a job's other files and variables. Where jobs share an account, they stay here."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from contextlib import suppress

from condor_dedicated.launcher.shared.ignore import literal

_ANYWHERE = """
    .ssh .gnupg .condor .aws .azure .kube .docker .globus .netrc _netrc .git-credentials .pgpass .my.cnf
    .npmrc .pypirc .s3cfg .boto .vault-token .Xauthority .password-store .env .env.* .*_history x509up_u*
    krb5cc_* bt_u[0-9]* *.keytab *.p12 *.pfx *.ppk *.token token token.txt token.json *_token *_token.txt
    credentials credentials.json credentials.txt credentials.y*ml .credentials* secrets.json secrets.toml
    secrets.y*ml secrets.env .secrets* kaggle.json rclone.conf
    **/.config/gh **/.config/gcloud **/.config/rclone **/.config/hub
    !.env/ !**/lib/python*/**
"""
# In HOME, any other hidden name is some program's own, and may be where it keeps a login.
_HARMLESS_IN_HOME = """
    .bashrc .bash_profile .bash_aliases .profile .zshrc .cshrc .modulerc .condarc .batchignore .venv*
    .virtualenvs .conda .local
"""
_NAME = re.compile(
    r"(?i)(^|_)(pass|passphrase|credentials?|creds|key|auth|cookie|pat|jwt|webhook|dsn)(_|$)"
    r"|(token|secret|password|passwd|apikey|_pwd)(_|$)"
)
_TOKENS = {  # how a word starts, and goes on
    "gh": r"[pousr]_[\w-]{30}",
    **dict.fromkeys(("github_pat_", "glpat-", "hf_", "sk-"), r"[\w-]{30}"),
    "xox": r"[bp]-[\w-]{30}",
    "AKIA": "[A-Z0-9]{16}",
    "eyJ": r"[\w-]{10,}\.eyJ",
}
# Patterns that start with plain text are found several times as fast as one that joins them.
_VALUES = [
    re.compile("-----BEGIN [A-Z ]*PRIVATE KEY"),
    re.compile(r"://[^\s/:@$]+:[^\s/@$]+@"),
    *(re.compile(rf"{start}(?<!\w{start}){rest}") for start, rest in _TOKENS.items()),
]
_SETTING = re.compile(r"""(?m)^\s*(?:export\s+)?["']?([\w-]+)["']?\s*[=:]\s*["']?([^\s"'$]+)""")
_LARGEST_SEARCHED = 2**14  # bytes


def file_patterns() -> list[str]:
    """In gitignore's syntax, from the root."""
    home = literal(os.path.realpath(os.path.expanduser("~")).rstrip("/"))
    harmless = (f"!{home}/{name}" for name in _HARMLESS_IN_HOME.split())
    private = (f"{home}/.local/share", f"{home}/.local/state")
    return [f"{home}/.*", *harmless, *private, *_ANYWHERE.split()]


def is_of_library(path: str) -> bool:
    """Libraries have made-up keys in their tests and manuals."""
    return "/site-packages/" in path or "/conda-meta/" in path


def has_credential(path: str, size: int) -> bool:
    """Whether a small file holds a key, or a hidden one sets a password."""
    with suppress(OSError):
        if size <= _LARGEST_SEARCHED:
            with open(path, encoding="latin-1") as file:
                text = file.read(_LARGEST_SEARCHED)
            settings = _SETTING.findall(text) if os.path.basename(path).startswith(".") else ()
            return _has_key(text) or any(is_credential(*setting) for setting in settings)
    return False


def _has_key(text: str) -> bool:
    return any(pattern.search(text) for pattern in _VALUES)


def is_credential(name: str, value: str) -> bool:
    """A switch, a small number and a file's path are none, whatever they are called."""
    is_plain = re.fullmatch(r"(?i)[0-9]{0,3}|true|false|yes|no|on|off", value)
    is_path = value.startswith("/") and os.path.exists(value)
    return bool(_has_key(value) or (_NAME.search(name) and not is_plain and not is_path))


def split_variables(variables: Mapping[str, str], text: str = "") -> tuple[dict[str, str], dict[str, str]]:
    """Those for any node, and the credentials. One that `text` uses as $NAME is for any node."""
    named = set(re.findall(r"\$\{?(\w+)", text))
    held = {
        name: value for name, value in variables.items() if name not in named and is_credential(name, value)
    }
    return {name: value for name, value in variables.items() if name not in held}, held


def held_back(names: str) -> str:
    return f"held back where jobs share an account, as they look like credentials: {names}"
