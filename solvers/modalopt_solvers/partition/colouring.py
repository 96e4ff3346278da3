"""Whether any partition obeys the links, which is the colouring of the graph of cannot-links."""

from collections import defaultdict

import numpy as np

from modalopt_solvers.arrays import Ints
from modalopt_solvers.certificate import Node
from modalopt_solvers.checker.links import Links
from modalopt_solvers.clock import Clock

Graph = dict[int, set[int]]


def contradiction(links: Links) -> Node | None:
    """A leaf that shows the links to be contradictory, if one is plain to see."""
    if links.count < links.fewest or (links.apart[:, 0] == links.apart[:, 1]).any():
        return Node("empty")
    core = _peeled(_graph(links), links.k)[0]
    clique = _clique(core) if core else []
    return Node("empty", {"clique": np.array(clique[: links.k + 1])}) if len(clique) > links.k else None


def colour(links: Links, clock: Clock) -> Ints | Node:
    """Labels that obey the links, or the proof that there are none, by Zykov's branching on pairs."""
    path: list[tuple[Links, Ints, list[Node]]] = []
    while True:
        if path:
            clock.tick()
        if (proof := contradiction(links)) is None:
            graph = _graph(links)
            core, order = _peeled(graph, links.k)
            if not core:
                return _greedy(links, graph, order)
            clique = _clique(core)
            vertex = max(
                core.keys() - clique, key=lambda v: (len(core[v].intersection(clique)), len(core[v]))
            )
            pair = np.array([next(member for member in clique if member not in core[vertex]), vertex])
            path.append((links, pair, []))
            links = links.split({"pair": pair})[0]
            continue
        while path and path[-1][2]:
            _, pair, (first,) = path.pop()
            proof = Node("link", {"pair": pair}, (first, proof))
        if not path:
            return proof
        path[-1][2].append(proof)
        links = path[-1][0].split({"pair": path[-1][1]})[1]


def _graph(links: Links) -> Graph:
    graph: Graph = defaultdict(set)
    for a, b in links.apart.tolist():
        graph[a].add(b)
        graph[b].add(a)
    return graph


def _peeled(graph: Graph, k: int) -> tuple[Graph, list[int]]:
    """What is left when groups with fewer than k neighbours are taken off, and the order in which they go."""
    core = {vertex: set(others) for vertex, others in graph.items()}
    order = [vertex for vertex, others in core.items() if len(others) < k]
    for vertex in order:
        for other in core.pop(vertex):
            core[other].remove(vertex)
            if len(core[other]) == k - 1:
                order.append(other)
    return core, order


def _clique(graph: Graph) -> list[int]:
    clique, candidates = [], set(graph)
    while candidates:
        clique.append(max(candidates, key=lambda vertex: len(graph[vertex] & candidates)))
        candidates &= graph[clique[-1]]
    return clique


def _greedy(links: Links, graph: Graph, order: list[int]) -> Ints:
    colours = np.full(links.count, -1)
    for vertex in reversed(order):
        colours[vertex] = min(set(range(links.k)) - {colours[other] for other in graph[vertex]})
    colours[colours < 0] = 0
    for unused in np.setdiff1d(np.arange(links.k), colours):
        colours[np.argmax(np.bincount(colours)[colours] > 1)] = unused
    return colours[links.groups]
