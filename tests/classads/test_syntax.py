import pytest
from hypothesis import given
from hypothesis import strategies as st

from condor_dedicated.classads.ad import Ad
from condor_dedicated.classads.engine import Question
from condor_dedicated.classads.prepare import ANY_RELEASE, MAX_DEPTH, MAX_NESTING, prepare
from condor_dedicated.classads.syntax import conjuncts, mentions, partition, reach, references
from condor_dedicated.classads.tokens import MAX_LENGTH, MAX_TOKENS
from condor_dedicated.condor.questions import distinct
from condor_dedicated.util.errors import Problem
from tests.support.expressions import ADS, expressions


@pytest.mark.parametrize(
    ("expression", "names"),
    [
        ("TARGET.Memory >= my.RequestMemory && Arch is undefined", "memory requestmemory arch"),
        ('regexp ("Disk \\" Cpus", Name) /* Owner */ // Mips', "name"),
        ("1e5 + 0x1F + 2.E3 + TRUE + Error", ""),
        ("'Odd-Name' + 'true' + Gpu.Capability", "odd-name true gpu capability"),
        ("[ inner = Outer ]", "outer"),
        ("time() - time", "time"),
        ('"never closed + Memory', ""),
    ],
)
def test_references(expression, names):
    assert references(expression) == set(names.split())


def test_mentions_are_as_written_and_come_once():
    assert mentions("TARGET.Memory > memory + target.MEMORY + My . Need + Gpu.Capability + size(Memory)") == (
        ("target", "Memory"),
        ("", "memory"),
        ("my", "Need"),
        ("", "Gpu"),
    )


@pytest.mark.parametrize(
    ("expression", "clauses"),
    [
        ("((a == 1) && ((b && (c)) && !(d && e)))", ["a == 1", "b", "c", "!(d && e)"]),
        ("(a || b) && f(c && d) && {e && f}[0]", ["a || b", "f(c && d)", "{e && f}[0]"]),
        ("(a && b || c)", ["a && b || c"]),
        ("a && b ? c : d && e", ["a && b ? c : d && e"]),
        ("a && b ? : c", ["a && b ? : c"]),
        ("a && (b ?: c)", ["a", "b ?: c"]),
        ('(a) == (b) && c == ") && ("', ["(a) == (b)", 'c == ") && ("']),
        ("a // && b\n && c", ["a", "c"]),
        ("a =?= b && c", ["a =?= b", "c"]),
        ("a && ", ["a &&"]),
        ("a && (b", ["a && (b"]),
        ("()", ["()"]),
        ("", [""]),
    ],
)
def test_conjuncts(expression, clauses):
    assert list(conjuncts(expression)) == clauses


def test_depth_is_no_obstacle_to_reading():
    deep = "(" * 20_000 + "a" + " && b)" * 20_000
    assert conjuncts(deep) == ("a", *["b"] * 20_000)
    assert references(deep) == {"a", "b"}


def test_reach_crosses_ads_and_circles():
    job, slot = Ad({"A": "TARGET.B", "C": "A + Missing", "X": "1"}), Ad({"B": "C", "Y": "2"})
    assert reach("a", job, slot) == {"a", "b", "c", "missing"}
    assert reach("a", job) == {"a", "b"}


@pytest.mark.parametrize("source", ['Eval("Y")', 'TARGET["Y"]', "size(MY)"])
def test_reach_is_everything_where_names_are_computed(source):
    assert reach("A", Ad({"A": source, "X": "1"}), Ad({"Y": "2"})) == {"a", "x", "y"}


def test_partition_follows_references_both_ways():
    job = Ad({"Size": "TARGET.Memory"})
    slots = [
        Ad({"Start": "Size > 1", "Memory": "4", "Disk": "1"}),
        Ad({"Start": "Size > 1", "Memory": "8", "Disk": "2"}),
        Ad({"Disk": "3", "Memory": "4", "Start": "Size > 1"}),
        Ad({"Start": "true", "Memory": "1"}),
        Ad({"Start": "true", "Memory": "2"}),
        Ad({"Start": 'eval("Disk")', "Disk": "1"}),
        Ad({"Start": 'eval("Disk")', "Disk": "2"}),
        Ad({"Disk": "1", "Start": 'eval("Disk")'}),
    ]
    assert partition(slots, ["START"], [job]) == [[0, 2], [1], [3, 4], [5, 7], [6]]
    assert partition(slots, ["START"])[0] == [0, 1, 2]


@pytest.mark.parametrize("stride", [1, 2])
def test_a_long_chain_of_attributes_is_followed_to_its_end(stride):
    links = [(f"a{n}", f"a{n + 1}") for n in range(5000)]
    mine, other = Ad(links[::stride]), Ad(links[1::2] if stride == 2 else ())
    ads = [mine.updated({"a5000": end, "noise": str(n)}) for n, end in enumerate("121")]
    assert partition(ads, ["a0"], [other]) == [[0, 2], [1]]
    assert distinct([Question("a0", ad, other) for ad in ads])[1] == [0, 1, 0]


@given(st.lists(ADS, max_size=5), ADS, expressions())
def test_groups_are_the_ads_that_agree_within_reach(ads, other, expression):
    ads += [ad.updated({"noise": "1"}) for ad in ads]
    expected = {}
    for index, ad in enumerate(ads):
        key = frozenset((name, ad.get(name)) for name in reach(expression, ad, other))
        expected.setdefault(key, []).append(index)
    assert partition(ads, references(expression), [other]) == list(expected.values())


@given(st.text("ab1 .\"'\\/*()[]{}&|?:;,=\n\0é", max_size=20))
def test_any_text_can_be_read_and_prepares_to_one_line(text):
    assert all(clause in text for clause in conjuncts(text))
    assert {mention.name.lower() for mention in mentions(text)} <= references(text)
    prepared = prepare(text, ANY_RELEASE) or ""
    assert prepared.isascii() and prepared.isprintable()


@pytest.mark.parametrize(
    ("expression", "complaint"),
    [
        pytest.param("a" * (MAX_LENGTH + 1), "characters", id="long"),
        pytest.param("a||" * MAX_TOKENS + "a", "names, values and operators", id="many"),
        pytest.param("(" * (MAX_NESTING + 1) + "1" + ")" * (MAX_NESTING + 1), "brackets", id="brackets"),
        *(
            pytest.param("a" + link * (MAX_DEPTH + 1), "operators", id=link)
            for link in (" + a", " is a", ".a", "[0]", " ? a : a", " ?: a")
        ),
        pytest.param("!" * (MAX_DEPTH + 1) + "a", "operators", id="not"),
    ],
)
def test_what_is_past_a_limit_is_refused(expression, complaint):
    with pytest.raises(Problem, match=f"too big to evaluate: .*{complaint}") as refusal:
        prepare(expression, ANY_RELEASE)
    assert len(str(refusal.value)) < 200
