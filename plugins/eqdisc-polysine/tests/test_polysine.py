import pytest
from eqdisc_polysine import Identity, Polynomial, PolySine, Terms

import eqdisc
from eqdisc.expr import to_text
from eqdisc.testing import LIBRARY_CHECKS

SCHEMA = eqdisc.Schema((eqdisc.Variable("a"), eqdisc.Variable("b")))


@pytest.mark.parametrize("check", LIBRARY_CHECKS)
@pytest.mark.parametrize(
    "library", [PolySine(), PolySine(merged=False), Polynomial(), Identity(), Terms("x0, exp(x1)")]
)
def test_conformance(library, check):
    check(library)


@pytest.mark.parametrize(("merged", "counts"), [(True, [7, 34, 366]), (False, [7, 37, 742])])
def test_column_counts(merged, counts):
    for depth, count in enumerate(counts, start=1):
        assert (
            PolySine(depth, merged).count(SCHEMA)
            == len(PolySine(depth, merged).terms(SCHEMA))
            == count
        )


def test_listed_terms_may_hold_commas():
    assert [to_text(term, "ab") for term in Terms("max(a, b), a/b").terms(SCHEMA)] == [
        "max(a, b)",
        "a/b",
    ]


@pytest.mark.parametrize(("depth", "count"), [(4, "276,397"), (12, "about 1e")])
def test_a_huge_library_is_refused_with_its_count(worked_example, depth, count):
    with pytest.raises(eqdisc.OptionError, match=count):
        eqdisc.discover(*worked_example, method=eqdisc.SparseRegressor(library=PolySine(depth)))
