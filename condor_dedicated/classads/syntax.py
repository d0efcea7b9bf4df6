"""What an expression refers to and how it divides, read from its tokens alone."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from condor_dedicated.classads.ad import Ad, alike, unquote
from condor_dedicated.classads.tokens import KEYWORDS, is_elvis, is_plain, partners, tokenize
from condor_dedicated.util.errors import Problem

_SCOPES = {"my": "my", "self": "my", "target": "target", "other": "target"}
_SCOPES.update(dict.fromkeys(("parent", "root", "toplevel"), ""))

_EVERYTHING = "*"  # stands among names when any attribute at all may be read

# Following references a step at a time lets ads share the work. A longer chain is followed in one go, as
# each step costs as much as all names so far.
_STEPS = range(8)
_MOST_COMPARED = 200  # names. Ads that each reach names of their own are quicker to follow one by one


class Mention(NamedTuple):
    """A reference to an attribute, as it is written."""

    scope: str  # "my", "target" or ""
    name: str


class _References(NamedTuple):
    """The attributes that one expression refers to."""

    mentions: tuple[Mention, ...]
    references: frozenset[str]
    needs: frozenset[str]  # the references, and whatever else the value depends on


@lru_cache(maxsize=16384)
def _read(expression: str) -> _References:
    try:
        tokens = tokenize(expression)
    except Problem:  # it is too big to be evaluated, so it will read nothing
        tokens = []
    words = ["", "", *(token[0].lower() for token in tokens), ""]
    found: dict[tuple[str, str], Mention] = {}
    names, hidden = set(), set()
    for token, owner, before, word, after in zip(tokens, words, words[1:], words[2:], words[3:]):
        if token.lastgroup != "name" or word in KEYWORDS:
            continue
        name = token[0] if word[0] != "'" else unquote(f'"{token[0][1:-1]}"') or token[0][1:-1]
        word = name.lower()
        if after == "(":
            if word == "eval":
                hidden.add(_EVERYTHING)
        elif word in _SCOPES and (after == "." or word in ("my", "self", "target", "parent")):
            if after != ".":  # a whole ad as a value, as in TARGET[name]
                hidden.add(_EVERYTHING)
        elif after != "=":
            names.add(word)
            member = before == "." and owner not in _SCOPES and (owner[-1:].isalnum() or owner in ("]", ")"))
            if not member:
                scope = _SCOPES.get(owner, "") if before == "." else ""
                found.setdefault((scope, word), Mention(scope, name))
    if any(is_elvis(token[0]) for token in tokens):
        hidden.add("condorversion")  # its precedence differs by release
    return _References(tuple(found.values()), frozenset(names), frozenset(names | hidden))


def references(expression: str) -> frozenset[str]:
    """The names, in lower case, of all attributes that `expression` may refer to, in whichever ad."""
    return _read(expression).references


def mentions(expression: str) -> tuple[Mention, ...]:
    """The attribute references as written, in order, without repeats. Of `a.b`, only `a` is one."""
    return _read(expression).mentions


@lru_cache(maxsize=4096)
def conjuncts(expression: str) -> tuple[str, ...]:
    """The clauses that `&&` joins at the top, as written, through any parentheses that change nothing.

    `||` and `a ? b : c` bind looser than `&&`, so they leave one clause. So does `a ?: b`, which binds looser
    in some releases.
    """
    return _operands(expression, "&&", looser=("||", "?"))


def disjuncts(expression: str) -> tuple[str, ...]:
    """The same for `||`."""
    return _operands(expression, "||", looser=("?",))


def _operands(expression: str, operator: str, looser: tuple[str, ...]) -> tuple[str, ...]:
    tokens = tokenize(expression)
    words = [token[0] for token in tokens]
    closer = partners(words)
    if closer is None or not words:
        return (expression.strip(),)
    clauses, spans = [], [(0, len(words))]
    while spans:
        start, end = spans.pop()
        while end - start > 2 and words[start] == "(" and closer[start] == end - 1:
            start, end = start + 1, end - 1
        cuts, position = [start - 1], start
        while position < end and words[position] not in looser and not is_elvis(words[position]):
            if words[position] == operator:
                cuts.append(position)
            position = closer.get(position, position) + 1
        parts = [(cut + 1, following) for cut, following in zip(cuts, [*cuts[1:], end])]
        if position == end and len(parts) > 1 and all(first < last for first, last in parts):
            spans += reversed(parts)
        else:
            clauses.append(expression[tokens[start].start() : tokens[end - 1].end()])
    return tuple(clauses)


@lru_cache(maxsize=16384)
def _needs(source: str) -> frozenset[str]:
    return frozenset() if is_plain(source) else _read(source).needs


def _closure(names: frozenset[str], ads: Sequence[Ad]) -> frozenset[str]:
    reached, fresh = set(names), set(names)
    while fresh and _EVERYTHING not in reached:
        sources = {source for ad in ads for source in ad.sources(fresh)}
        fresh = set().union(*map(_needs, filter(None, sources))) - reached
        reached |= fresh
    return frozenset(reached)


def reach(expression: str, *ads: Ad) -> frozenset[str]:
    """Every name that `expression` may come to read through the attributes of `ads`, defined or not."""
    names = _closure(_read(expression).needs, ads)
    return names.union(*ads) - {_EVERYTHING} if _EVERYTHING in names else names


class Projection:
    """The part of an ad that some names reach. One `Projector` gives equal views as one object."""

    __slots__ = ("names", "sources")

    def __init__(self, names: frozenset[str], sources: dict[str, str]) -> None:
        self.names, self.sources = names, sources


class Projector:
    """A cache of the projections of ads. It knows ads by identity, so keep them alive."""

    def __init__(self) -> None:
        self._sets: dict[frozenset[str], frozenset[str]] = {}
        self._by_ad: defaultdict[frozenset[str], dict[int, Projection]] = defaultdict(dict)
        self._by_content: dict[tuple[frozenset[str], tuple[object, ...]], Projection | frozenset[str]] = {}

    def pair(self, expression: str, my: Ad, target: Ad) -> tuple[Projection, Projection]:
        mine = self.view(my, _read(expression).needs)
        for _ in _STEPS:
            theirs = self.view(target, mine.names)
            if theirs.names is mine.names or (mine := self.view(my, theirs.names)).names is theirs.names:
                return mine, theirs
        names = _closure(mine.names, [my, target])
        return self.view(my, names), self.view(target, names)

    def view(self, ad: Ad, names: frozenset[str]) -> Projection:
        """The attributes that `names` reach within `ad`."""
        known = self._by_ad[names]
        view = known.get(id(ad))
        if view is None:
            found: Projection | frozenset[str] = self._shared(names)
            steps = 0
            while not isinstance(found, Projection):
                steps += 1
                found = self._step(ad, found if steps in _STEPS else self._shared(_closure(found, [ad])))
            view = known[id(ad)] = found
        return view

    def _shared(self, names: frozenset[str]) -> frozenset[str]:
        """One object for equal sets, which then compare at once and iterate in one order."""
        return self._sets.setdefault(names, names)

    def _step(self, ad: Ad, names: frozenset[str]) -> Projection | frozenset[str]:
        """The view of `names`, or more names if their attributes refer to others."""
        if _EVERYTHING in names:
            content = tuple(sorted(zip(ad, ad.sources(ad))))
            return self._by_content.setdefault((names, content), Projection(names, dict(ad)))
        sources = ad.sources(names)
        found = self._by_content.get((names, sources))
        if found is None:
            present = {name: source for name, source in zip(names, sources) if source is not None}
            wider = names.union(*map(_needs, present.values()))
            found = Projection(names, present) if len(wider) == len(names) else self._shared(wider)
            self._by_content[names, sources] = found
        return found


def partition(ads: Sequence[Ad], names: Iterable[str], others: Sequence[Ad] = ()) -> list[list[int]]:
    """The indexes of `ads`, grouped by all that `names` reach through their own attributes and `others`'."""
    projector = Projector()
    widened = cache(lambda reached: _closure(reached, others))
    start = widened(frozenset(name.lower() for name in names))
    groups: dict[Projection, list[int]] = {}
    for indexes in _surely_alike(ads, start, others):
        ad = ads[indexes[0]]
        view = projector.view(ad, start)
        for _ in _STEPS:
            if len(wider := widened(view.names)) == len(view.names):
                break
            view = projector.view(ad, wider)
        else:
            view = projector.view(ad, _closure(view.names, [ad, *others]))
        groups.setdefault(view, []).extend(indexes)
    return [sorted(group) for group in groups.values()]


def _surely_alike(ads: Sequence[Ad], names: frozenset[str], others: Sequence[Ad]) -> Iterable[list[int]]:
    """A quick first grouping, by all that `names` reach in any of the ads. It may be finer than need be."""
    names = _closure(names, [*ads[:1], *others])
    for _ in _STEPS[:3]:
        if _EVERYTHING in names:
            break
        groups = alike(ads, names).values()
        wider = _closure(names, [*(ads[group[0]] for group in groups), *others])
        if len(wider) == len(names):
            return groups
        if len(wider) > _MOST_COMPARED:
            break
        names = wider
    return ([index] for index in range(len(ads)))
