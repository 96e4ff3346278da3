"""modalopt cluster"""

from argparse import Namespace

from modalopt.cli.common import (
    add_labels,
    add_reading,
    add_results,
    read_table,
    save_certificate,
    solver_options,
    verify_command,
)
from modalopt.cli.output import Output, live
from modalopt.kmeans.model import KMeansModel
from modalopt.kmeans.problem import KMeansProblem
from modalopt.kmeans.search import Partition


def run(options: Namespace) -> Output:
    skipped: dict[str, int] = {}
    table = read_table(options, skipped)
    problem = KMeansProblem(table, options.k, options.metric)
    with live("Clustering") as callback:
        result = problem.solve(**solver_options(options), n_jobs=options.jobs or -1, callback=callback)
    if result.labels is None:  # Without links, only Ctrl-C leaves no partition.
        raise KeyboardInterrupt
    model = KMeansModel.of(problem.space, Partition.of(problem.space, result.labels))
    split, sizes = model.split, model.sizes.tolist()
    output = Output(result.summary() | {"inertia": result.value, "quality": split.quality, "sizes": sizes})
    add_results(output, problem.statement()[0].text, {"inertia": result})
    output.add(
        f"Share of the inertia between clusters: Q = {split.quality:.4f}",
        ["cluster", "units", "inertia", "Q"],
        (
            [c, sizes[c], f"{split.by_cluster[0, c]:.6g}", f"{split.quality_by_cluster[c]:.4f}"]
            for c in range(options.k)
        ),
    )
    output.add(
        "By variable",
        ["variable", "Q"],
        ([name, f"{split.quality_by_variable[j]:.4f}"] for j, name in enumerate(table.variables)),
    )
    add_reading(output, table, skipped)
    save_certificate(output, result.certificate, options.certificate)
    if options.save:
        model.save(options.save)
        output.add(f"Model written to {options.save}")
    add_labels(output, table.units, result.labels.tolist(), options.output, listed=False)
    if options.report:
        from modalopt.report.runs import cluster_report

        cluster_report(options.report, model, result, output.sections, verify_command(options))
    return output
