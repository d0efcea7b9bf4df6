"""sbatch's --constraint, as a ClassAd test on the features that slots advertise."""

from __future__ import annotations

import re
from itertools import product

from condor_dedicated.classads.ad import quote

_TOKEN = re.compile(r"[\w.:+=-]+|&&?|\|\|?|\S", re.ASCII)
_MOST_TOKENS, _MOST_CHOICES = 200, 16


def constraint_tests(text: str) -> list[str]:
    """Any one of these will do. There are several where `[a|b]` asks for nodes that are all alike.

    Raises ValueError.
    """
    parts = re.split(r"\[([^][]*)\]", text)
    choices = [re.split(r"\|+", part) if index % 2 else [part] for index, part in enumerate(parts)]
    tests: list[str] = []
    for chosen in product(*choices):
        whole = "".join(f"({part})" if index % 2 else part for index, part in enumerate(chosen))
        test = _test(_TOKEN.findall(whole))
        if test is None or len(tests) == _MOST_CHOICES:
            raise ValueError(
                f"--constraint={text[:80]} cannot be honoured: join features with &, |, ( ) and [a|b]. "
                "HTCondor cannot count the nodes that have one"
            )
        tests.append(test)
    return tests


def _test(tokens: list[str]) -> str | None:
    """None for bad syntax. As in Slurm, `&` and `|` bind alike, from left to right."""
    outer: list[str] = []
    test, wants_feature = "", True
    for token in tokens:
        if wants_feature and token == "(":
            outer.append(test)
            test = ""
        elif wants_feature and re.match(r"\w", token, re.ASCII):
            test, wants_feature = f"({test}{_has(token)})", False
        elif not wants_feature and token[0] in "&,|":
            test, wants_feature = test + (" || " if token[0] == "|" else " && "), True
        elif not wants_feature and token == ")" and outer:
            test = f"({outer.pop()}{test})"
        else:
            return None
    return None if wants_feature or outer or len(tokens) > _MOST_TOKENS else test


def _has(feature: str) -> str:
    """It is in the list Features, or true as HTCondor's own are: has_avx2 and HasSingularity."""
    tests = [f"stringListIMember({quote(feature)}, TARGET.Features) =?= true"]
    if re.fullmatch(r"\w+", feature):
        tests += [f"TARGET.{prefix}{feature} =?= true" for prefix in ("has_", "Has")]
    return f"({' || '.join(tests)})"
