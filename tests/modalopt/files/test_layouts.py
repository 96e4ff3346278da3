"""Tables of distributions as offices, hubs and libraries write them. Expected bins are worked out by hand."""

import csv
import io
from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pytest

from modalopt.data.distribution import Distribution
from modalopt.data.table import ModalTable
from modalopt.files import typed
from modalopt.files.reading import read
from modalopt.files.writing import to_pandas, write
from modalopt_solvers.errors import InputError
from published import bins, remedies


@pytest.fixture
def load(tmp_path):
    def load(text, **options):
        """Text, or rows of cells. A slash between spaces starts a new line."""
        if not isinstance(text, str):
            lines = io.StringIO()
            csv.writer(lines).writerows(text)
            text = lines.getvalue()
        (tmp_path / "table.csv").write_text(text.replace(" / ", "\n"), "utf-8")
        return read(tmp_path / "table.csv", **options)

    return load


def wide(labels):
    return [["place", *labels], ["A", *range(1, len(labels) + 1)], ["B", *range(2, 2 * len(labels) + 1, 2)]]


def long(labels):
    return [
        ["place", "band", "count"],
        *([unit, text, k + 1] for unit in "AB" for k, text in enumerate(labels)),
    ]


BANDS = [
    ("0-4|5-9|10+", [0, 5, 10, 1e6]),
    ("0\u20134|5 \u2014 9|10 and over", [0, 5, 10, 1e6]),
    ("0-5|5-10|10-20", [0, 5, 10, 20]),
    ("0-4|5-9|10-14", [0, 5, 10, 15]),
    ("Under 5 years|5 to 17 years|18 and 19 years|20 years|21 years and over", [-99, 5, 18, 20, 21, 1e6]),
    ("Aged 4 years and under|Aged 5 to 9 years|Aged 10 years and over", [-99, 5, 10, 1e6]),
    ("Under 5|Aged 5 to 9|Aged 10 to 14", [-99, 5, 10, 15]),
    ("Y_LT5|Y5-9|Y_GE10", [-99, 5, 10, 1e6]),
    ("Y_LT1|Y1|Y2|Y_OPEN", [-99, 1, 2, 3, 1e6]),
    ("Less than $10,000|$10,000 to $14,999|$15,000 or more", [-99, 1e4, 15e3, 1e6]),
    ("<£10k|£10k-£20k|20-50K|£50k+", [-99, 1e4, 2e4, 5e4, 1e6]),
    ("$100k to $500k|$500k to $1M|$1M-$2.5M", [1e5, 5e5, 1e6, 2.5e6]),
    ("$0.00 to $9.99|$10.00 to $19.99", [0, 10, 20]),
    ("unter 900 €|900 bis unter 1 300 €|1 300 € und mehr", [-99, 900, 1300, 1e6]),
    ("<18.5|18.5-24.9|25.0-29.9|≥30", [-99, 18.5, 25, 30, 1e6]),
    ("0-0,5|0,5-1,5", [0, 0.5, 1.5]),
    ("age_0_4|age_5_9|age_10_plus", [0, 5, 10, 1e6]),
    ("inc_100_199|inc_200_299|inc_300plus", [100, 200, 300, 1e6]),
    ("pop2020_0_4|pop2020_5_9", [0, 5, 10]),
    ("age0to4|age5to9|age10over", [0, 5, 10, 1e6]),
    ("X0.4|X5.9|X10.14|X15.", [0, 5, 10, 15, 1e6]),
    ("Under.5.years|X5.to.9.years|X10.years.and.over", [-99, 5, 10, 1e6]),
    ("(-inf, 0.0]|(0.0, 2.5]|(2.5, inf]", [-99, 0, 2.5, 1e6]),
    ("[0,1e+03)|[1e+03,2e+03)", [0, 1e3, 2e3]),
    ("-10 to -5|-5-0|0 - 5", [-10, -5, 0, 5]),
    ("-10--5|-5--1", [-10, -5, -1]),
    ("0 to less than 10|10 to <20|20 up to 30|more than 30", [0, 10, 20, 30, 1e6]),
    ("≤4|5-9|>9", [-99, 5, 10, 1e6]),
    ("55-59|60-64|over 65", [55, 60, 65, 1e6]),
    ("0|1-4|5-9 employees|10+ employees", [0, 1, 5, 10, 1e6]),
    ("0-10%|10-20%|20%+", [0, 10, 20, 1e6]),
    ("0<=x<10|10<=x<20", [0, 10, 20]),
    ("1000-1499|1500-1999|2000-2499", [1000, 1500, 2000, 2500]),
]


@pytest.mark.parametrize("shape", [wide, long])
@pytest.mark.parametrize(("labels", "edges"), BANDS)
def test_bands_as_headers_and_as_cells(load, shape, labels, edges):
    labels = labels.split("|")
    table = load(shape(labels), bounds=(-99, 1e6))
    assert (table.units, len(table.variables)) == (("A", "B"), 1)
    assert table[0, 0] == Distribution.histogram(edges, range(1, len(labels) + 1))
    assert load(shape(labels[::-1]), bounds=(-99, 1e6))[0, 0].lower.tolist() == edges[:-1]


@pytest.mark.parametrize(
    ("labels", "levels"),
    [
        ("p10|p50|p90", [0.1, 0.5, 0.9]),
        ("H_PCT10|H_PCT25|H_MEDIAN|H_PCT75|H_PCT90", [0.1, 0.25, 0.5, 0.75, 0.9]),
        ("P01|P1|P3|P50|P97|P99|P999", [0.001, 0.01, 0.03, 0.5, 0.97, 0.99, 0.999]),
        ("p01|p05|p50|p99", [0.01, 0.05, 0.5, 0.99]),
        ("q025|q50|q975", [0.025, 0.5, 0.975]),
        ("p0|p50|p99.9|p100", [0, 0.5, 0.999, 1]),
        ("q0.1|q0.5|q0.9", [0.1, 0.5, 0.9]),
        ("min|25%|50%|75%|max", [0, 0.25, 0.5, 0.75, 1]),
        ("Min.|1st Qu.|Median|3rd Qu.|Max.", [0, 0.25, 0.5, 0.75, 1]),
        ("Q1|Median|Q3", [0.25, 0.5, 0.75]),
        ("Lower quartile|Median|Upper quartile", [0.25, 0.5, 0.75]),
        ("10th percentile|90th percentile", [0.1, 0.9]),
        ("D1|median|D9", [0.1, 0.5, 0.9]),
    ],
)
@pytest.mark.parametrize("shape", [wide, long])
def test_percentiles_as_headers_and_as_cells(load, shape, labels, levels):
    if shape is long and labels.startswith("H_"):
        labels = labels.replace("H_", "")
    rows = shape(labels.split("|"))
    if shape is long:
        rows[0] = ["place", "statistic", "value"]
    weights = np.diff([0, *levels, 1])
    cell = load(rows, bounds=(0, 100))[0, 0]
    assert cell.weights == pytest.approx(weights[weights > 0])
    assert cell.cdf(range(1, len(levels) + 1)) == pytest.approx(levels)


@pytest.mark.parametrize(
    "labels",
    [
        "2019-20|2020-21|2021-22",
        "gdp 2010-2014|gdp 2015-2019",
        "2019-01|2019-02|2019-03",
        "2019-01-01|2019-01-02|2019-01-03",
        "1/22/20|1/23/20|1/24/20",
        "2018|2019|2020",
        "q1|q2|q3|q4",
        "2019Q1|2019Q2|2019Q3",
        "Q1 2019|Q2 2019|Q3 2019|Q4 2019",
        "p1|p2|p3",
        "p10|p11|p12",
        "PC1|PC2|PC3",
        "d1|d2|d3",
        "x_1_2|x_2_3|x_1_3",
        "X0.1|X0.2|X0.3",
        "pct_under_18|pct_over_65",
        "pm2.5|pm10|co2",
        "median|max",
        "mean|sd",
        "value|count",
        "le|population",
        "level|value",
        "low|high|n",
        "top 1%|top 10%",
    ],
)
def test_ordinary_names_stay_points(load, labels):
    labels = labels.split("|")
    table = load(wide(labels))
    assert table.variables == tuple(labels)
    assert table == load(wide(labels), layout="points")


def test_variables_of_many_kinds_side_by_side(load):
    table = load(
        "town,area,Male 0-4,Male 5-9,Female 0-4,Female 5-9,pay_min,pay_median,pay_max,t_min,t_max,rain,coast"
        ' / A,7,1,3,2,2,1,2,4,-1,1,"[1, 2]",yes / B,8,1,1,1,1,1,1,1,0,2,"[2, 3]",no'
    )
    assert table.variables == ("area", "Male", "Female", "pay", "t", "rain")
    assert [table[0, j].mean() for j in range(6)] == [7, 6.25, 5, 2.25, 0, 1.5]
    assert table.reading.startswith(
        "area: points; Male: 2 bins from 'Male 0-4' to 'Male 5-9'; Female: 2 bins"
    )
    assert load(wide(["0-4 men", "5-9 men", "0-4 women", "5-9 women"])).variables == ("men", "women")
    assert load(wide(["0-4 (2019)", "5-9 (2019)", "0-4 (2020)", "5-9 (2020)"])).variables == ("2019", "2020")


def test_subtotals_totals_and_unknown_values(load):
    text = (
        "place,All ages,Under 5,5 to 9,10 to 19,20 and over,Not stated,5 to 19,10 to 12,18 and over,Median age"
        " / A,100,10,20,30,35,5,50,9,40,16 / B,40,10,10,10,10,0,20,3,12,10"
    )
    table = load(text, bounds=(0, 90))
    assert table.variables == ("value", "Median age")
    assert table[0, 0] == Distribution.histogram([0, 5, 10, 20, 90], [10, 20, 30, 35])
    assert set(table.annotations) == {"All ages", "Not stated", "5 to 19", "10 to 12", "18 and over"}


def test_margins_of_error_are_no_distribution(load):
    bands = ("", "!!Less than $10,000", "!!$10,000 or more")
    header = [f"{kind}!!Total:{band}" for band in bands for kind in ("Estimate", "Margin of Error")]
    table = load(
        [[*header, "county"], [100, 9, 25, "±8", 75, 7, "A"], [2, 1, 1, 1, 1, 1, "B"]], bounds=(0, 5e4)
    )
    assert table.shape == (2, 1) and table["A", 0] == Distribution.histogram([0, 1e4, 5e4], [1, 3])


def test_numbered_units_in_long_tables(load):
    assert load("book,value,count / 7,1,1 / 7,2,3 / 9,1,1")["7", 0] == Distribution.discrete([1, 2], [1, 3])
    assert load("gauge,lower,upper / 7,0,5 / 9,5,9")["9", 0] == Distribution.interval(5, 9)
    assert bins(load('g,x,n / 7,"(0, 1]",5 / 7,"(1, 2]",6 / 9,"(3, 4]",1'), "9") == [(3, 4)]


def test_long_subtotals_go_by_each_units_own_bands(load):
    table = load(
        "geo,age,count / A,TOTAL,6 / A,Y_LT5,1 / A,Y5-9,2 / A,Y_GE10,3 / A,Y_GE5,5 / A,UNK,0"
        " / B,Y_LT5,1 / B,Y_GE5,4",
        bounds=(0, 50),
    )
    assert table[0, 0] == Distribution.histogram([0, 5, 10, 50], [1, 2, 3])
    assert table[1, 0] == Distribution.histogram([0, 5, 50], [1, 4])
    assert "'TOTAL', 'UNK'" in table.reading


def test_shares_percentages_and_currency(load):
    counts = load("a,0-4,5-9 / A,1,3 / B,2,2")
    assert load("a,Total,0-4,5-9 / A,812,25%,75% / B,77,50.0 %,50.0 %").columns == counts.columns
    assert load("a;0-4;5-9 / A;0,25;0,75 / B;0,5;0,5").columns == counts.columns
    assert load("0-4,5-9 / 25%,75% / 50%,50%").columns == counts.columns
    pay = load('a,min,median,max / A,"$1,000.50","$2,000",$3000')
    assert bins(pay) == [(1000.5, 2000), (2000, 3000)]


@pytest.mark.parametrize("mark", ["*", "..", ":", "x", "(D)", "[c]", "<5", "-", ""])
def test_a_withheld_figure_makes_its_cell_missing(load, mark):
    text = f"a,0-4,5-9,10-14 / A,1,3,{mark} / B,2,2,4"
    with pytest.raises(InputError, match=r"Unit 'A', variable 'value'.*drop_incomplete"):
        load(text)
    assert load(text, drop_incomplete=True).units == ("B",)
    with pytest.raises(InputError, match="missing"):
        load(f"a,0-4,5-9,10-14 / A,1,3,{mark} / B,2,2,{mark}")


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("a,0-4,5+ / A,1,2", "the bin '5\\+' is unbounded"),
        ("a,m <5,m 5-9,f 0-4,f 5+ / A,1,2,3,4", "variable 'm': the bin 'm <5'"),
        ("a,p10,p90 / A,-3,2", "percentile 10"),
        ("a,0-4,5-9,15-19 / A,1,2,3", "between '5-9' and '15-19'"),
        ("a,0-4,10-14 / A,1,2", "look like bands"),
        ("a,0-4,5-9,7-12 / A,1,2,3", "'5-9' and '7-12' overlap"),
        ("a,None,1-4,5-9 / A,1,2,3", "'None' stands beside bands"),
        ("a,0-4,5-9,Total / A,1,2,30", "add up to 3, but 'Total' is 30"),
        ("a,<10,<20,<30 / A,0,2,3", "cumulative"),
        ("a;1.000 - 2.000;2.000 - 3.000 / A;1;2", "thousands separators"),
        ("a,q1,q2,q3 / A,1,2,3", "may be percentiles"),
        ("a,0.25,0.5,0.75 / A,1,2,3", "may be percentiles"),
        ("a,Median,10,25,75,90 / A,3,1,2,4,5", "may be percentiles"),
        ("a,p10,p50,p90 / A,1,2,3 / B,1,5,4", "row 3. Unit 'B', variable 'value'.*cross, with 5 at 50%"),
        ("town,sex,0-4,5-9 / A,f,1,2 / A,m,1,2 / B,f,3,4", "--unit town --unit sex"),
        ("town,year,0-4,5-9 / A,2020,1,2 / A,2021,1,2 / B,2020,1,1", "--unit town --unit year"),
        ("year,x / 2020,1 / 2021,5", "may name the units"),
        ("gauge,0-4,5-9 / 17,1,2 / 12,1,2", "may name the units"),
        (
            "town,sex,age,n / A,f,0-4,1 / A,f,5-9,1 / A,m,0-4,1 / A,m,5-9,2 / B,f,0-4,1",
            "--unit town --unit sex",
        ),
        ("town,age,men,women / A,0-4,1,2 / A,5-9,1,3", "which column counts them"),
        ("age,France,Spain / 0-4,1,2 / 5-9,1,3", "which column counts them"),
        ("town,rooms,count / A,1,5 / A,2,7 / B,1,3", "how often a value of 'rooms'"),
        ("town,quantile,value / A,1,5 / A,2,7 / A,3,8 / B,1,3 / B,2,4 / B,3,4", "levels of quantiles"),
        ('unit,x / a,"155,157"', "may be an interval"),
        ("unit;x / a;1.234", "thousands separator"),
        ("unit,x,y / a,1,5% / b,2,7%", "is not a number"),
    ],
)
def test_every_remedy_that_a_message_shows_works(load, text, problem):
    with pytest.raises(InputError, match=problem) as caught:
        load(text)
    offered = remedies(str(caught.value))
    assert offered
    for options, _ in offered:
        try:
            load(text, **options)
        except InputError as error:  # The layout is settled, and its ends are the next question.
            assert "unbounded" in str(error)
            load(text, **options, **remedies(str(error))[0][0])


@pytest.mark.parametrize(
    ("text", "options", "problem"),
    [
        ("a,0-4,5+ / A,1,2", {"bounds": (0, 3)}, "'5\\+' lies above the bound 3"),
        ("a,0-4,5+ / A,1,2", {"bounds": {"age": (0, 9)}}, "bounds names 'age'"),
        ("a,0-4,5+ / A,1,2", {"bounds": (9, 0)}, "smaller number first"),
        ("a,0-4,5-9 / A,25%,0.75", {}, "'0.75' has no % sign"),
        ("a,0-4,05-Sep,Oct-14,15-19,20-24 / A,1,2,3,4,5", {}, "'05-Sep' stands beside bands"),
        ("a,age,n / A,0-4,1 / A,05-Sep,2 / A,10-14,1 / A,15-19,1", {}, "'05-Sep' under 'age' is no band"),
        ("a,0-4,5+ / A,1,2", {"bounds": "09"}, "a low and a high number"),
        ("a,0-4,5+ / A,0,2", {"tails": "extend"}, "no filled bin beside it"),
        ("a,0-5 months,6-11 months,1-4 years / A,1,2,3", {}, "mix units"),
        ("a,0-4,5-9 / A,1,2 / B,1,2 / All,2,4", {}, "'All' is the sum"),
        ("a,x / A,1", {"layout": "normal"}, "no columns of numbers for the layout 'normal'"),
        ("a,mean,sd / A,1,-1", {"layout": "normal"}, "Unit 'A'.*at least 0"),
        ("a,1,2,3+ / A,1,1,1", {"layout": "counts"}, "'3\\+' counts a range"),
        ("a,le,count / A,1,5 / A,+Inf,4", {}, "Unit 'A'.*falls from 5"),
        ("a,quantile,value / A,0.1,5 / A,0.9,4", {}, "Unit 'A'.*cross"),
        ("a,age,n / A,0-4,1 / A,5-9,1 / A,old,1", {}, "row 4: 'old' under 'age' is no band"),
        ("a,age,n / A,0-4,1 / A,5-9,1 / A,5-9,1", {}, "row 4 has the same unit"),
        ("a,age,n / A,0-4,1 / A,5-9,1", {"columns": {"band": "age"}}, "must be one of"),
        ("a,age,n / A,0-4,1 / A,5-9,1", {"columns": {"bin": "age", "level": "n"}}, "do not suit"),
        ("a,b,x / p_q,r,1 / p,q_r,2", {"unit": ["a", "b"]}, "both be named 'p_q_r'"),
    ],
)
def test_errors_name_the_cause(load, text, options, problem):
    with pytest.raises(InputError, match=problem):
        load(text, **options)


def test_open_ends(load):
    text = "a,p10,p50,p90 / A,2,4,8"
    assert bins(load(text, tails="clip")) == [(2, 2), (2, 4), (4, 8), (8, 8)]
    assert bins(load(text, tails="extend")) == [(1.5, 2), (2, 4), (4, 8), (8, 9)]
    assert bins(load(text, tails="clip", bounds=(0, None))) == [(0, 2), (2, 4), (4, 8), (8, 8)]
    assert bins(load("a,0-10,10+ / A,4,1", tails="extend")) == [(0, 10), (10, 12.5)]
    assert bins(load("a,0-10,10+ / A,4,0")) == [(0, 10)]
    assert bins(load('a,x / A,"[2, inf)"', bounds=(0, 3))) == [(2, 3)]
    passed = load(f"{text} / B,2,4,20", bounds=(0, 10))
    assert bins(passed, 1)[-1] == (20, 20) and "clipped in 1 of 2 units" in passed.reading


def test_constructors_close_ends_as_read_does(load):
    for options in ({"tails": "extend"}, {"bounds": {"value": (0, 9)}}):
        made = ModalTable.from_quantiles(
            [[[2, 4, 8]]], [0.1, 0.5, 0.9], units="A", variables=["value"], **options
        )
        assert made == load("a,p10,p50,p90 / A,2,4,8", **options)
    with pytest.raises(InputError, match="--tails clip"):
        ModalTable.from_quantiles([[[2, 4, 8]]], [0.1, 0.5, 0.9])
    with pytest.raises(InputError, match=r"Unit '0', variable 'x1'.*cross"):
        ModalTable.from_quantiles([[[2, 9, 8]]], [0, 0.5, 1])
    assert bins(ModalTable.from_intervals([[1]], [[np.inf]], bounds=(None, 3))) == [(1, 3)]
    counted = np.histogram([0.5, 7, 8], [0, 1, np.inf])
    assert bins(ModalTable.from_cells([[2, counted]], bounds={"x2": (None, 9)})) == [(0, 1), (1, 9)]


def test_layouts_that_must_be_asked_for(load):
    normal = load("a,h_mean,h_sd,n / A,170,8,3 / B,160,0,4", layout="normal")
    assert normal.variables == ("h", "n")
    assert (normal[0, 0].mean(), normal[0, 0].std()) == pytest.approx((170, 8), rel=1e-12)
    assert normal[0, 0].quantile(0.975) == pytest.approx(170 + 8 * 1.959964, abs=0.05)
    assert bins(load(wide(["2019-20", "2021-22"]), layout="bins")) == [(2019, 2021), (2021, 2023)]
    assert bins(load(wide(["age_0", "age_1"]), layout="bins")) == [(0, 1), (1, 2)]
    assert load(wide(["1 star", "2 stars"]), layout="counts")[0, 0] == Distribution.discrete([1, 2], [1, 2])
    assert load("1,2 / 1,2", layout="counts")[0, 0] == Distribution.discrete([1, 2], [1, 2])
    buckets = load("a,le_1,le_2,le_inf / A,1,4,4", bounds=(0, None))
    assert buckets[0, 0] == Distribution.histogram([0, 1, 2], [1, 3])


def test_long_tables_under_their_own_headers(load):
    expected = Distribution.histogram([0, 5, 10], [1, 3])
    assert load("town,age_from,age_to,people / A,0,4,1 / A,5,9,3")["A", "age"] == expected
    assert load("id,bin_start,bin_end,freq / 7,0,5,1 / 7,5,10,3")["7", "value"] == expected
    roles = {"variable": "v", "lower": "a", "upper": "b", "weight": "c"}
    assert load("u,v,a,b,c / A,x,0,5,1 / A,x,5,10,3", columns=roles)["A", "x"] == expected
    eurostat = "freq,unit,age,geo,TIME_PERIOD,OBS_VALUE / " + " / ".join(
        f"A,NR,{age},{geo},2020,{count}" for geo in ("FR", "DE") for age, count in (("Y0-4", 1), ("Y5-9", 3))
    )
    assert load(eurostat)["DE", "age"] == expected
    both = {"bin": "age", "weight": ["m", "f"]}
    assert load("town,age,m,f / A,0-4,2,1 / A,5-9,2,3", columns=both)["A", "f"] == expected
    assert load("age,m,f / 0-4,2,1 / 5-9,2,3", columns=both)["f", "age"] == expected
    assert bins(load("unit,variable,lower,upper,weight / A,x,0,4,1 / A,x,5,9,3")) == [(0, 4), (5, 9)]


@pytest.mark.parametrize(
    "header", ["location,target,output_type,output_type_id,value", "location,target,type,quantile,value"]
)
def test_forecast_hubs(load, header):
    rows = [("mean", "NA", 5), ("quantile", 0.025, 1), ("quantile", 0.5, 4), ("quantile", 0.975, 9)]
    lines = [
        f"{at},{what},{a},{b},{c}" for at in ("06", "US") for what in ("cases", "beds") for a, b, c in rows
    ]
    table = load(" / ".join([header, *lines]), bounds=(0, 10))
    assert (table.units, table.variables) == (("06", "US"), ("cases", "beds"))
    assert table[1, 1].cdf([1, 4, 9]) == pytest.approx([0.025, 0.5, 0.975])


@pytest.mark.parametrize("container", ["frame", "csv", "parquet"])
def test_what_pandas_makes(tmp_path, container):
    def through(frame, **options):
        if container == "frame":
            return read(frame, **options)
        path = tmp_path / f"frame.{container}"
        if container == "parquet" and frame.columns.nlevels == 1:
            frame = frame.rename(columns=str)
        getattr(frame, f"to_{container}")(path)
        return read(path, **options)

    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"site": rng.integers(5, 8, 90), "x": rng.random(90), "y": rng.random(90)})
    first, levels = rows[rows.site == 5], np.linspace(0, 1, 5)
    edges = [0, 0.25, 0.5, 1]
    cut = pd.cut(rows.x, edges)
    if container == "parquet":  # pyarrow cannot save categories that are intervals.
        cut = cut.astype(str)
    counted = Distribution.histogram(edges, np.histogram(first.x, edges)[0])
    assert through(pd.crosstab(rows.site, cut))["5", 0] == counted
    assert through(rows.groupby(["site", cut], observed=False).size().to_frame("n"))["5", "x"] == counted
    by_site = rows.groupby("site")
    described = [
        through(by_site.x.describe())["5", 0],
        through(by_site.describe())["5", "x"],
        through(first[["x", "y"]].describe())["x", 0],
        through(first[["x", "y"]].describe().T)["x", 0],
        through(first[["x", "y"]].quantile(levels))["x", 0],
        through(by_site.quantile(levels).rename_axis(["site", "quantile"]))["5", "x"],
        through(by_site.x.quantile(levels).unstack(), layout="quantiles")["5", 0],
    ]
    for cell in described:
        assert cell.quantile(levels) == pytest.approx(np.quantile(first.x, levels))
    assert through(by_site.describe()).variables == ("x", "y")


@pytest.mark.parametrize("header", ["station", "code", "school_id", "SchoolID", "FIPS", "Station No."])
def test_whole_numbers_under_a_code_name_the_units(load, header):
    text = f"{header},x / 17,1 / 12,2"
    assert (load(text).units, load(text).variables) == (("17", "12"), ("x",))
    assert load(text, layout="points").variables == load(text, unit=[]).variables == (header, "x")


def test_a_named_index_names_the_units(tmp_path):
    frame = pd.DataFrame({"x": [1.5, 2.5]}, index=pd.Index([7, 3], name="k"))
    frame.to_parquet(tmp_path / "frame.parquet")
    assert read(frame).units == read(tmp_path / "frame.parquet").units == ("7", "3")
    frame.index = pd.MultiIndex.from_tuples([("a", 1), ("a", 2)], names=["g", "k"])
    assert read(frame).units == ("a_1", "a_2")


def test_a_typed_column_of_distributions_is_one_variable():
    cells = typed.cells([2], [0, 1], [1, np.inf], [1, 1])
    table = read(pl.DataFrame({"p10": cells, "p90": cells}), bounds=(0, 3))
    assert table.variables == ("p10", "p90") and bins(table) == [(0, 1), (1, 3)]


NAMES = ["0-4|5-9|Total", "p10|p50|p90", "q1|q2|q3", "value|count|le", "0-4|10-14|x", "from|to|n", "1|2|3"]


@pytest.mark.parametrize("names", NAMES)
@pytest.mark.parametrize("units", [["0-4", "5-9"], ["p10", "p90"], ["a"]])
@pytest.mark.filterwarnings("error")
def test_saved_tables_read_back_whatever_their_names(tmp_path, names, units):
    table = ModalTable.from_points([[1, 2, 3]] * len(units), units=units, variables=names.split("|"))
    for form in ("long", "cells"):
        assert read(to_pandas(table, form=form)) == table
        write(table, tmp_path / "table.csv", form=form)
        assert read(tmp_path / "table.csv") == table


def test_saved_tables_with_bare_points_under_such_names(load):
    text = "unit,0-4,5-9 / a,1.0,3.0"
    with pytest.warns(UserWarning, match='layout="wide"'):
        assert load(text) == ModalTable.from_points([[1, 3]], units="a", variables=["0-4", "5-9"])
    for table in (load(text, layout="wide"), load(text, bounds=(0, 10)), load(text.replace(".0", ""))):
        assert table[0, 0] == Distribution.histogram([0, 5, 10], [1, 3])


def test_random_bands_keep_their_edges_and_weights(load):
    rng = np.random.default_rng(0)
    for _ in range(30):
        edges = np.r_[0, rng.integers(2, 700, 5).cumsum()]
        pattern = rng.choice(["{:,} to {:,}", "x_{}_{}", "{}-{} cm", "€{}\u2013€{}"])
        order = rng.permutation(5)
        labels = np.array([pattern.format(low, high - 1) for low, high in pairwise(edges)])[order]
        for shape in (wide, long):
            assert load(shape(labels))[0, 0] == Distribution.histogram(edges, np.argsort(order) + 1)


def test_random_headers_raise_only_our_errors(load):
    rng = np.random.default_rng(0)
    pieces = [*"0159-+_ .,<%pqXk($]", "10", "inf", "e9", "to", "under ", "median", "min", "le", "Total", "n"]
    loaded = 0
    for trial in range(300):
        labels = ["".join(rng.choice(pieces, rng.integers(1, 5))) for _ in range(3)] + ["0-4", "5-9"][
            : trial % 3
        ]
        layout = [None, None, "bins", "quantiles", "counts", "buckets", "long"][trial % 7]
        try:
            load((wide, long)[trial % 2](labels), layout=layout, tails="clip")
        except InputError:
            continue
        loaded += 1
    assert 30 < loaded < 270


def test_world_ages(public_data):
    table = read(
        public_data / "world_ages.txt", unit="name", columns={"bin": "age", "weight": "2015"}, bounds=(0, 110)
    )
    assert table.shape == (241, 1)
    assert table["WORLD", "age"].mean() == pytest.approx(33.0413374, abs=1e-7)
    assert table.reading.startswith("age: 21 bins from '0-4' to '100+'")
