"""Each shortcut that reading takes gives what the plain way gives."""

import random

import numpy as np
import polars as pl
import pytest

import modalopt as mo
from modalopt.files import bulk, names, notation_numbers, reading
from modalopt.files.layouts.units import encode
from modalopt_solvers.errors import InputError

ODD_NUMBERS = [
    *("", " ", "NA", "nan", "inf", "-Infinity", "1e400", "007", "+2", "2.", ".5", "1.234", " 1.5", "1.5 "),
    *('"1,5"', '"1,234"', '"2.5"', '""', "1_0", "0x10", "1e", "1d2", "\u22121", "5%", "1 000", "true", "2,3"),
]
SPACES = ["", "", " ", "  ", "\t", "\n", "\u00a0", "\u2003"]


def outcome(path, **options):
    try:
        table = mo.read(path, **options)
    except InputError as error:
        return str(error)
    return table.columns, table.units, table.variables, dict(table.annotations), table.reading


@pytest.mark.parametrize("seed", range(4))
def test_floats_parsed_in_the_scan_read_as_their_text_does(tmp_path, monkeypatch, seed):
    rng, path, tables = random.Random(seed), tmp_path / "long.csv", 0
    for _ in range(40):
        further = rng.choice([[], [], ["label:note"], ["note"]])
        ending = rng.choice(["", ".5", ".125"])
        rows = [
            [
                unit,
                "x",
                f"{k}{ending}",
                f"{k + 1}{ending}",
                rng.choice(["1", "1.250"]),
                *['"1,5"'] * len(further),
            ]
            for unit in ("007", " b", "7")
            for k in (1, 2)
        ]
        for _ in range(rng.randrange(3)):
            rng.choice(rows)[rng.randrange(2, 5)] = rng.choice(ODD_NUMBERS)
        rows.insert(rng.randrange(6), rng.choice([rows.pop(), [], ["", "", "nan", "nan", "nan"]]))
        separator = rng.choice(",,\t;|")
        lines = [["unit", "variable", "lower", "upper", "weight", *further], *rows]
        path.write_text("\n".join(map(separator.join, lines)), encoding="utf-8")
        options = rng.choice([{}, {"decimal": "."}, {"decimal": ","}, {"drop_incomplete": True}])
        found = outcome(path, **options)
        with monkeypatch.context() as patch:
            patch.setattr(reading, "saved_numbers", lambda header: [])
            assert found == outcome(path, **options), path.read_text()
        tables += not isinstance(found, str)
    assert tables > 3


@pytest.mark.parametrize("copies", [1, 1000])
def test_bins_in_any_spelling_have_the_numbers_that_were_written(copies):
    rng = random.Random(0)
    cells, counts, expected = [], [], []
    for _ in range(300):
        parts = []
        counts.append(rng.randrange(1, 5))
        for k in range(counts[-1]):
            lower, upper, weight = rng.choices(
                ["1", "+2.", "-.5", "1E-3", "007", "-inf", "INFINITY", "0.1"], k=3
            )
            support = [rng.choice("[(]"), lower, rng.choice(",;:"), upper, rng.choice("])[")]
            if rng.random() < 0.3:
                support, upper = [lower], lower
            parts += [";" if k else "{", *support, rng.choice(",:"), weight]
            expected.append([float(lower), float(upper), float(weight)])
        parts.append(rng.choice(["", ";", "; ;"]))
        cells.append("".join(part + rng.choice(SPACES) for part in parts) + "}")
    found_counts, *found = notation_numbers.bins(pl.Series(cells * copies))
    assert found_counts.tolist() == counts * copies
    np.testing.assert_array_equal(np.transpose(found), np.tile(expected, (copies, 1)))


def test_sets_and_intervals_have_the_numbers_that_were_written():
    counts, values = notation_numbers.sets(pl.Series(["{1}", "{ 2 ;3; -4e1 }", "{5,6}"]))
    assert (counts.tolist(), values.tolist()) == ([1, 3, 2], [1, 2, 3, -40, 5, 6])
    lower, upper = notation_numbers.intervals(pl.Series(["]1;2[", "3,4", "( -inf : .5 ]"]))
    assert (lower.tolist(), upper.tolist()) == ([1, 3, -np.inf], [2, 4, 0.5])


def test_names_that_are_not_restored_need_no_restoring():
    rng = random.Random(0)
    texts = pl.Series(
        ["".join(rng.choices("ab '=-1\t\u00a0e\u0301", k=rng.randrange(4))) for _ in range(3000)]
    )
    skipped = texts.filter(~bulk.matching(texts, names.MAY_NEED_RESTORING))
    assert len(skipped) > 100
    assert names.restored(skipped).equals(skipped)


@pytest.mark.parametrize("longest_run", [1, 30])
def test_names_encoded_by_runs_are_numbered_as_they_first_appear(longest_run):
    rng = random.Random(0)
    texts = [name for name in rng.choices("abcdefg", k=200) for _ in range(rng.randint(1, longest_run))]
    codes, distinct = encode(pl.concat([pl.Series(texts[:77]), pl.Series(texts[77:])]))
    assert distinct == list(dict.fromkeys(texts))
    assert [distinct[code] for code in codes] == texts
