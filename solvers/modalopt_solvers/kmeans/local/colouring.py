"""Whether any partition obeys the links, which is the colouring of the graph of cannot-links."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from modalopt_solvers.arrays import Ints
from modalopt_solvers.certificate import Node
from modalopt_solvers.clock import Clock
from modalopt_solvers.forms.links import Links

Graph = dict[int, set[int]]


@dataclass
class _Split:
    """A pair that the search has branched on. It first joins the two groups, and then parts them."""

    pair: Ints
    links: Links
    joined_proof: Node | None = None


def contradiction(links: Links) -> Node | None:
    """A leaf that shows the links to be contradictory, if one is plain to see."""
    if links.plainly_empty:
        return Node("empty")
    core, _ = _peeled(_graph(links), links.k)
    clique = _clique(core)
    if len(clique) <= links.k:
        return None
    return Node("empty", {"clique": np.array(clique[: links.k + 1])})


def colour(links: Links, clock: Clock) -> Ints | Node:
    """Labels that obey the links, or the proof that there are none, by Zykov's branching on pairs."""
    path: list[_Split] = []
    while True:
        if path:
            clock.tick()
        proof = contradiction(links)
        if proof is None:
            graph = _graph(links)
            core, order = _peeled(graph, links.k)
            if not core:
                return _greedy(links, graph, order)
            pair = _branching_pair(core)
            path.append(_Split(pair, links))
            links, _ = links.split(pair)
            continue
        # Back up past the splits whose two sides are now both refuted.
        while path and (joined_proof := path[-1].joined_proof) is not None:
            proof = Node("link", {"pair": path.pop().pair}, (joined_proof, proof))
        if not path:
            return proof
        path[-1].joined_proof = proof
        _, links = path[-1].links.split(path[-1].pair)


def _branching_pair(core: Graph) -> Ints:
    """The group that is nearest to extending a clique, and a member that it is not yet apart from."""
    clique = _clique(core)
    outsider = max(core.keys() - clique, key=lambda v: (len(core[v].intersection(clique)), len(core[v])))
    member = next(member for member in clique if member not in core[outsider])
    return np.array([member, outsider])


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
    """A clique that no vertex extends, found greedily."""
    clique = []
    candidates = set(graph)
    while candidates:
        clique.append(max(candidates, key=lambda vertex: len(graph[vertex] & candidates)))
        candidates &= graph[clique[-1]]
    return clique


def _greedy(links: Links, graph: Graph, order: list[int]) -> Ints:
    """Colour the groups in the opposite order to their peeling, then give each unused colour a group."""
    chosen: dict[int, int] = {}
    for vertex in reversed(order):
        taken = {chosen[other] for other in graph[vertex] if other in chosen}
        chosen[vertex] = min(set(range(links.k)) - taken)
    colours = np.zeros(links.count, np.int64)
    colours[list(chosen)] = list(chosen.values())
    for unused in np.setdiff1d(np.arange(links.k), colours):
        has_company = np.bincount(colours)[colours] > 1
        colours[has_company.argmax()] = unused
    return colours[links.groups]
