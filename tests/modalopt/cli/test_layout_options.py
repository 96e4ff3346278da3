"""Each kind of published table, in each container, from Python and from the command line."""

import html
import json
import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

import modalopt as mo
from modalopt.cli import main
from modalopt.data.options import flags
from published import remedies

KINDS = [
    ("ward,0-9,10-19,20+ / N,1,2,1 / S,3,1,1", {"bounds": (0, 40)}, 16.25),
    ('ward,Under $500,"$500 to $1,499","$1,500+",Total / N,2,1,1,4 / S,1,1,1,3', {"bounds": (0, 2500)}, 875),
    ("ward,sex,<1,1,2+ / N,f,1,1,2 / N,m,1,2,3", {"bounds": (0, 4), "unit": ["ward", "sex"]}, 2),
    ("job,staff,pay_p25,pay_median,pay_p75 / N,5,2,4,8 / S,9,1,2,3", {"tails": "clip"}, 4.75),
    ("job,staff,pay_p25,pay_median,pay_p75 / N,5,2,4,8 / S,9,1,2,3", {"bounds": {"pay": (-2, 10)}}, 4.5),
    ("job,t_min,t_q1,t_median,t_q3,t_max / N,0,2,4,8,10 / S,1,2,3,4,5", {}, 4.75),
    ("site,quantile,value / N,0.25,2 / N,0.75,4 / S,0.25,1 / S,0.75,2", {"tails": "extend"}, 3),
    ("host,le,count / N,1,1 / N,2,3 / N,+Inf,4 / S,1,2 / S,2,2 / S,+Inf,3", {"bounds": (0, 4)}, 1.625),
    ("film,value,count / N,1,1 / N,5,3 / S,2,1", {}, 4),
    ("film,1,2,3 / N,1,0,3 / S,2,2,2", {"layout": "counts"}, 2.5),
    ("class,subject,lower,upper,count / N,art,0,2,3 / N,art,2,,1 / S,art,0,2,1", {"bounds": (None, 8)}, 2),
    (
        "land,age,men,women / N,0-9,1,1 / N,10-19,1,3 / S,0-9,1,1",
        {"columns": {"bin": "age", "weight": "women"}},
        12.5,
    ),
    ("station,t_min,t_max / 301,1,4 / 207,0,9", {}, 2.5),
]


def saved(text, variant):
    Path("clean.csv").write_text(text.replace(" / ", "\n"))
    frame = pd.read_csv("clean.csv")
    if variant == "xlsx":
        frame.to_excel("t.xlsx", index=False, startrow=2)
    elif variant == "parquet":
        frame.to_parquet("t.parquet")
    elif variant == "semicolons":
        Path("t.semicolons").write_text("Table 1\n\n" + frame.to_csv(index=False, sep=";", decimal=","))
    else:
        frame.rename(columns=str.upper).to_csv(f"t.{variant}", index=False, sep="\t")
    return f"t.{variant}"


@pytest.mark.parametrize("variant", ["xlsx", "parquet", "semicolons", "capitals"])
@pytest.mark.parametrize(("text", "options", "mean"), KINDS)
def test_kinds(tmp_path, monkeypatch, capsys, text, options, mean, variant):
    monkeypatch.chdir(tmp_path)
    path = saved(text, variant)
    table = mo.read(path, **options)
    assert len(table) == 2 and table[0, -1].mean() == pytest.approx(mean)
    words = [word for pair in flags(options) for word in pair]
    assert main(["describe", path, "--json", *words]) == 0
    described = json.loads(capsys.readouterr().out)
    assert described["reading"] == table.reading
    assert described["barycenter_means"][-1] == pytest.approx((mean + table[1, -1].mean()) / 2)


def test_a_pasted_remedy_works_and_reaches_the_report(run, capsys):
    Path("t.csv").write_text("my town,sex,under -5,-5 to 5,over 5\nA,f,1,2,3\nA,m,3,2,1\nB,f,1,1,9\n")
    units, bounds, _ = remedies(run("describe t.csv", 2))
    words = [
        "cluster",
        "t.csv",
        "-k",
        "2",
        *units[1],
        *bounds[1],
        "--certificate",
        "p.npz",
        "--report",
        "r.html",
    ]
    assert main([*words, "--save", "m.npz"]) == 0
    line = f"Read as {mo.read('t.csv', **units[0], **bounds[0]).reading}"
    assert line in capsys.readouterr().out
    page = html.unescape(Path("r.html").read_text())
    assert line in page
    command = re.search(r"modalopt verify[^<]*", page)[0].replace("\\\n", "")
    for words in (shlex.split(command)[1:], ["predict", "m.npz", "t.csv", *units[1], "--bounds", "-6:6"]):
        assert main(words) == 0
        assert line in capsys.readouterr().out


@pytest.mark.parametrize(
    "words", ["--bounds 5", "--bounds a:b", "--bounds 0:1 --bounds x=0:1", "--column age"]
)
def test_malformed_options(words, capsys):
    with pytest.raises(SystemExit) as caught:
        main(["describe", "t.csv", *words.split()])
    assert caught.value.code == 2 and words.split()[0] in capsys.readouterr().err
