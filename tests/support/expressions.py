"""Random expressions over the attributes a to d, and ads that define some of them."""

from hypothesis import strategies as st

from condor_dedicated.classads.ad import Ad

LITERALS = st.sampled_from(
    ["true", "true", "false", "undefined", "error", "0", "1", "-2", "0.5", '"a && (b"', '"\\" || MY.c"', '""']
)
OPERATORS = st.sampled_from(
    ["&&", "&&", "&&", "||", "==", "=?=", "isnt", "<", "+", "*", "&", "?:", "/* ) */ &&"]
)


def expressions(names="abcd"):
    spellings = [f"{scope}{n}" for n in names for scope in ("", "MY.", "Target . ")]
    spellings += [f"'{name.upper()}'" for name in names]
    return st.recursive(
        LITERALS | st.sampled_from(spellings) if names else LITERALS,
        lambda inner: st.one_of(
            st.builds("{} {} {}".format, inner, OPERATORS, inner),
            st.builds("({} {} {})".format, inner, OPERATORS, inner),
            st.builds("({})".format, inner),
            st.builds("!{}".format, inner),
            st.builds("{} ? {} : {}".format, inner, inner, inner),
            st.builds("ifThenElse({}, {}, {})".format, inner, inner, inner),
        ),
        max_leaves=8,
    ).filter(lambda text: "?: !" not in text)  # which current releases do not parse


# An attribute refers only to later ones: releases differ on a circle's value.
ADS = st.fixed_dictionaries({}, optional={n: expressions("abcd"[i + 1 :]) for i, n in enumerate("abcd")}).map(
    Ad
)
