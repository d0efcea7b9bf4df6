"""What both engines promise, and that they agree."""

import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from condor_dedicated.classads.ad import Ad, quote
from condor_dedicated.classads.engine import Question, Special, is_true
from condor_dedicated.classads.prepare import MAX_DEPTH, MAX_NESTING
from condor_dedicated.classads.syntax import conjuncts
from condor_dedicated.condor.bindings import load
from condor_dedicated.snapshot.saved.read import read_snapshot
from condor_dedicated.util.errors import Problem
from tests.support.expressions import ADS, LITERALS, expressions

CORPUS = Path(__file__).parents[1] / "data/corpus"
NOW = 1_000_000
JOB = Ad(
    {
        "Need": "TARGET.Memory / 2",
        "Both": '"job"',
        "Owner": '"alice"',
        "Broken": "1 +",
        "Age": "time() - 1",
        "CurrentTime": "time()",
        "RequireGPUs": "Capability >= Least",
        "Least": "7",
        "odd name's": "5",
    }
)
SLOT = Ad(
    {
        "Memory": "8",
        "Both": '"slot"',
        "Start": 'Owner == "alice" && TARGET.Need == 4 && Both == "slot" && MY.Owner is undefined',
        "AvailableGPUs": "{ Gpu0, Gpu1 }",
        "Gpu0": "[ Capability = 8.0 ]",
        "Gpu1": "[ Capability = 6.1 ]",
    }
)
ANSWERS = {
    "Need": 4,
    "Memory": 8,
    "Both": "job",
    "TARGET.Both": "slot",
    "TARGET.Start": True,
    "MY.Memory": Special.UNDEFINED,
    "TARGET.Owner": Special.UNDEFINED,
    "Nowhere": Special.UNDEFINED,
    '"MY . Memory"': "MY . Memory",
    'eval(strcat("Mem", "ory"))': 8,
    'TARGET["Memory"]': 8,
    "'Odd Name\\'s'": 5,
    "countMatches(MY.RequireGPUs, TARGET.AvailableGPUs)": 1,
    'stringListMember(Owner, "bob,alice")': True,
    "Age": NOW - 1,
    "CurrentTime": NOW,
    "TARGET.CurrentTime + Time ( )": 2 * NOW,
    '"time()"': "time()",
    "1 / 0": Special.ERROR,
    "1 +": Special.ERROR,
    "Broken": Special.ERROR,
    "isError(Broken) && Need == 4": True,
    "1 > 2": False,
    "0": 0,
    "9007199254740993": 9007199254740993,
    "0.1 + 0.2": 0.1 + 0.2,
    "6 / 2.0": 3.0,
    '-real("inf")': float("-inf"),
    "relTime(90)": 90.0,
    '"true"': "true",
    '""': "",
    '"\\377"': "\ufffd",
    "{ 1 }": Special.COMPOUND,
    "Gpu0": Special.COMPOUND,
    "absTime(1)": Special.COMPOUND,
}
NOT_WHOLE = [
    *(
        "",
        " ",
        "1 +",
        "1 2",
        "a b",
        "a time()",
        "(1",
        "1)",
        "1) + (2",
        "1, 2",
        "a = 1",
        "1; Good = 0",
        "1]\n[Good = 0",
    ),
    *('"open', '"open\\"', "'open", "''", "1 /* open", "1 # note", "\u201cx\u201d", "1\0", '"\\0"', "1.e5"),
]


def typed(values):
    return [(type(value), value) for value in values]


def ask(engine, expression, my=JOB, target=SLOT):
    return engine.evaluate([Question(expression, my, target)], NOW)[0]


def test_answers_and_their_types(engine):
    values = engine.evaluate([Question(expression, JOB, SLOT) for expression in ANSWERS], NOW)
    assert dict(zip(ANSWERS, typed(values))) == dict(zip(ANSWERS, typed(ANSWERS.values())))


@pytest.mark.parametrize(
    ("release", "values"),
    [("10.0.9", [1, 5, -1]), ("23.9.6", [1, 5, -1]), ("23.10.1", [4, 7, -1]), ("25.14.1", [4, 7, -1])],
)
def test_elvis_binds_as_in_the_release_that_wrote_the_ad(engine, release, values):
    ad = Ad({"CondorVersion": f'"$CondorVersion: {release} 2024-08-08 $"', "A": "true ? 5 ?: 1 + 2 : 0"})
    questions = [
        Question("1 ?: 2 + 3", ad, SLOT),
        Question("TARGET.A", JOB, ad),
        Question("X ?: -1", ad, SLOT),
    ]
    assert engine.evaluate(questions, NOW) == values


def test_no_questions(engine):
    assert engine.evaluate([], NOW) == engine.parses([]) == []


def test_ads_that_agree_are_still_two_ads(engine):
    assert ask(engine, "TARGET.Memory", SLOT, SLOT) == 8


def test_a_circle_is_not_true_and_spoils_nothing(engine):
    ad = Ad({"A": "B", "B": "A", "C": "1"})
    circle, other = engine.evaluate([Question("A", ad, SLOT), Question("C", ad, SLOT)], NOW)
    assert circle in (Special.UNDEFINED, Special.ERROR)
    assert other == 1


def test_what_parses(engine):
    whole = ["1", "error", "1 / 0", "a // note", "a &&\n b", '"ends in \\\\" == x', "[a = 1; b = {1, 2}]"]
    texts = whole + NOT_WHOLE
    assert [text for text, parses in zip(texts, engine.parses(texts)) if parses] == whole


def test_a_broken_attribute_is_an_error_and_stays_in_its_place(engine):
    ads = [Ad({"Good": "1", "Bad": text, "Last": "1"}) for text in NOT_WHOLE]
    questions = [Question("isError(Bad) && Good + Last == 2", ad, SLOT) for ad in ads]
    assert engine.evaluate(questions, NOW) == [True] * len(ads)


@settings(max_examples=15)
@given(st.lists(st.text(st.characters(min_codepoint=1, codec="utf-8") | st.sampled_from('%0A\r\n\\" \x1a'))))
def test_any_string_comes_back_as_it_was(engine, texts):
    assert engine.evaluate([Question("S", Ad({"S": quote(text)}), SLOT) for text in texts], NOW) == texts


@pytest.mark.parametrize("form", ["{}", "Memory > 0 && ({})", "ifThenElse({}, true, false)"])
def test_a_long_list_of_machines(engine, form):
    job = Ad({"Requirements": form.format(" || ".join(f'Machine == "n{n}"' for n in range(5000)))})
    slots = [SLOT.updated({"Machine": f'"n{n}"'}) for n in (0, 4999, 5000)]
    assert engine.evaluate([Question("Requirements", job, slot) for slot in slots], NOW) == [
        True,
        True,
        False,
    ]


def test_a_long_list_of_machines_to_avoid(engine):
    assert ask(engine, " && ".join(f"Memory != {n}" for n in range(9, 5000))) is True


def test_the_limits_are_within_what_htcondor_can_do(engine):
    assert ask(engine, "Deep", Ad({"Deep": "(" * MAX_NESTING + "1" + ")" * MAX_NESTING})) == 1
    assert ask(engine, "Sum", Ad({"Sum": "+".join("1" * MAX_DEPTH)})) == MAX_DEPTH


def test_only_what_is_in_reach_is_held_to_the_limits(engine):
    ad = JOB.updated({"Huge": "+".join("1" * 20_000)})
    assert ask(engine, "Need", ad) == 4
    with pytest.raises(Problem, match="too big"):
        ask(engine, "Huge", ad)


def test_many_questions_keep_their_order(engine):
    job = Ad({"Padding": quote("x" * 2000)})  # so that the tool is run several times
    slots = [Ad({"N": str(n % 1100)}) for n in range(2200)]
    values = engine.evaluate([Question("N + 0 * size(Padding)", job, slot) for slot in slots], NOW)
    assert values == [*range(1100)] * 2


def untouched(expression, my, target):
    """HTCondor's value for the text as it stands, in the whole ads."""
    classad = load()
    ads = [classad.ClassAd("[" + ";".join(f"{n} = {s}" for n, s in ad.items()) + "]") for ad in (my, target)]
    value = classad.ExprTree(expression).eval(*ads)
    return Special[value.name.upper()] if isinstance(value, classad.Value) else value


@given(expressions(), ADS, ADS)
def test_preparing_and_reducing_keep_the_value(bindings, expression, my, target):
    assert typed([ask(bindings, expression, my, target)]) == typed([untouched(expression, my, target)])


@given(expressions(), ADS, ADS)
def test_an_expression_is_true_exactly_when_its_conjuncts_are(bindings, expression, my, target):
    clauses = [untouched(clause, my, target) for clause in conjuncts(expression)]
    assert all(map(is_true, clauses)) == is_true(untouched(expression, my, target))


@given(st.sampled_from([("||", "false"), ("&&", "true")]), st.data())
def test_regrouping_keeps_the_value(bindings, kind, data):
    operator, neutral = kind
    terms = [neutral] * data.draw(st.integers(17, 300))
    odd = LITERALS | st.sampled_from(["true && false", "false || 1", "undefined ? 1 : 0", "undefined ?: 1"])
    for place, term in data.draw(st.dictionaries(st.integers(0, len(terms) - 1), odd, max_size=4)).items():
        terms[place] = term
    chain = f" {operator} ".join(terms)
    assert typed([ask(bindings, chain)]) == typed([untouched(chain, Ad(), Ad())])


@pytest.mark.pool
@settings(max_examples=30)
@given(st.lists(expressions(), min_size=5, max_size=10), st.lists(ADS, min_size=2, max_size=4))
def test_the_engines_agree_on_random_ads(bindings, status, texts, ads):
    questions = [Question(text, my, target) for text in [*texts, *"abcd"] for my in ads for target in ads]
    assert typed(status.evaluate(questions, NOW)) == typed(bindings.evaluate(questions, NOW))


@pytest.mark.pool
@settings(max_examples=20)
@given(st.lists(expressions(names=""), min_size=10, max_size=20))
def test_values_are_those_of_the_release_that_wrote_the_ad(bindings, tools_folder, texts):
    def tool(*arguments, ads=None):
        command, env = [tools_folder / "condor_status", *arguments], {"CONDOR_CONFIG": "ONLY_ENV"}
        return subprocess.run(command, input=ads, env=env, capture_output=True, text=True, check=True).stdout

    texts = ["string({} ?: {})".format(*pair) for pair in zip(texts, texts[1:]) if pair[1][0] != "!"]
    ads = "".join(f"[ N = {n}; V = {text} ]\n" for n, text in enumerate(texts))
    printed = dict(
        line.split(" ", 1) for line in tool("-ads:new", "-", "-af", "N", "V", ads=ads).splitlines()
    )
    ad = Ad({"CondorVersion": quote(tool("-version").splitlines()[0])})
    values = bindings.evaluate([Question(text, ad, Ad()) for text in texts], NOW)
    assert {str(n): str(getattr(value, "value", value)) for n, value in enumerate(values)} == printed


def questions_about(my, target):
    names = [
        n for n in my if n in ("requirements", "start", "rank", "withinresourcelimits") or "request" in n
    ]
    clauses = [clause for name in names for clause in conjuncts(my[name])]
    return [Question(expression, my, target) for expression in names + clauses]


@pytest.mark.pool
def test_the_engines_agree_on_every_recorded_job_and_slot(bindings, status):
    snapshots = [read_snapshot([str(case)]) for case in sorted(CORPUS.iterdir()) if case.is_dir()]
    questions = [
        question
        for snapshot in snapshots
        for job in snapshot.jobs or ()
        for slot in snapshot.slots or ()
        for question in questions_about(job, slot) + questions_about(slot, job)
    ]
    now = max(snapshot.taken for snapshot in snapshots)
    expected = bindings.evaluate(questions, now)
    assert len(questions) > 2000
    assert {(bool, True), (bool, False), (int, 1)} <= set(typed(expected))
    assert typed(status.evaluate(questions, now)) == typed(expected)
