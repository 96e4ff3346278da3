"""Which random process made this network? Three discriminants on distributions of centralities, and LDA on their means.

Run with: python examples/networks.py
"""

import argparse
import random
from collections import Counter
from itertools import product

import igraph
import numpy as np
import pandas as pd
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import StratifiedKFold

import modalopt as mo

FAMILIES = ("Erdos-Renyi", "Watts-Strogatz", "Barabasi-Albert")
MEASURES = ("degree", "betweenness", "closeness", "eigenvector")
SIZES = (100, 150, 200, 250, 300, 400, 500, 600)
DEGREES = (4, 6, 8, 10, 12, 14, 16)
REWIRING = (0.01, 0.3)
"""The range of the probability that a Watts-Strogatz edge is moved. It is drawn evenly in its logarithm."""
FOLDS = 5


def graph(family, size, degree, rng):
    """The largest component of a simple graph with `size` nodes and a mean degree of about `degree`."""
    if family == "Erdos-Renyi":
        whole = igraph.Graph.Erdos_Renyi(size, m=size * degree // 2)
    elif family == "Watts-Strogatz":
        rewiring = np.exp(rng.uniform(*np.log(REWIRING)))
        whole = igraph.Graph.Watts_Strogatz(1, size, degree // 2, rewiring)
    else:
        whole = igraph.Graph.Barabasi(size, degree // 2)
    return whole.connected_components().giant()


def centralities(network):
    """A row for each of `MEASURES`, and a column for each node."""
    pairs = (network.vcount() - 1) * (network.vcount() - 2) / 2
    betweenness = np.array(network.betweenness()) / pairs
    return np.array([network.degree(), betweenness, network.closeness(), network.eigenvector_centrality()])


def networks(seed):
    """The table of histograms, the exact mean of each measure, and the family of each network."""
    rng = random.Random(seed)
    igraph.set_random_number_generator(rng)
    designs = list(product(FAMILIES, SIZES, DEGREES))
    nodes = [centralities(graph(*design, rng)) for design in designs]
    rows = pd.DataFrame(np.hstack(nodes).T, columns=MEASURES)
    rows["network"] = np.repeat(np.arange(len(designs)), [values.shape[1] for values in nodes])
    table = mo.aggregate(rows, by="network", values=MEASURES)
    means = np.array([values.mean(axis=1) for values in nodes])
    families = np.array([family for family, _, _ in designs])
    return table, means, families


def compare(table, means, labels, seed):
    """For each method, its held-out predictions, and its solves on all networks and on every training set."""
    folds = list(StratifiedKFold(FOLDS, shuffle=True, random_state=seed).split(means, labels))
    for strategy in ("ovo", "ova", "cldf"):
        model = mo.WassersteinDiscriminant(strategy)
        results = list(model.fit(table, labels).results_)
        predicted = np.empty_like(labels)
        for train, test in folds:
            predicted[test] = model.fit(table[train], labels[train]).predict(table[test])
            results += model.results_
        yield strategy.upper(), predicted, results
    predicted = np.empty_like(labels)
    for train, test in folds:
        predicted[test] = LinearDiscriminantAnalysis().fit(means[train], labels[train]).predict(means[test])
    yield "LDA on means", predicted, []


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="of the graphs and the folds (default 0)")
    seed = parser.parse_args().seed
    table, means, labels = networks(seed)
    print(table)
    print(f"{'method':14}{'accuracy':10}{'errors (ER, WS, BA)':21}solves")
    for name, predicted, results in compare(table, means, labels, seed):
        accuracy = np.mean(predicted == labels)
        errors = ", ".join(str(np.sum(predicted[labels == family] != family)) for family in FAMILIES)
        counts = Counter(result.status for result in results)
        statuses = ", ".join(f"{count} {status}" for status, count in counts.items())
        print(f"{name:14}{accuracy:<10.3f}{errors:21}{statuses}".rstrip())


if __name__ == "__main__":
    main()
