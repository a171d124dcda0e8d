"""The encoder and answer head of ATHENA, shared by the published and the adapted model.

Liu et al., "Label Aggregation with Self-Supervision Enhanced Graph Transformer" (ECAI 2023).
"""

import torch
from torch import Tensor, nn

from streamagg.models.compute.loops import can_compile
from streamagg.models.neural.geometric import LayerNorm, TransformerConv
from streamagg.models.warm import Axes

LAYERS, HEADS, CHANNELS = 2, 2, 16
WIDTH = HEADS * CHANNELS
COMPILED_FROM = 2_000  # directed edges; a smaller graph is not worth waiting for the compiler


class Layer(nn.Module):
    """Eq. 2 to 9: attention over a node's answers, a residual, and a graph-wide norm."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.conv = TransformerConv(WIDTH, CHANNELS, heads=HEADS, edge_dim=classes)
        self.norm = LayerNorm(WIDTH, mode="graph")

    def forward(self, nodes: Tensor, edges: Tensor, label: Tensor) -> Tensor:
        """[N, WIDTH] nodes, [2, E] source and target, and [E] answers to [N, WIDTH]."""
        compiled = nodes.is_cpu and len(label) >= COMPILED_FROM and can_compile()
        result: Tensor = self.norm((self.compiled if compiled else self.stock)(nodes, edges, label))
        return result

    def stock(self, nodes: Tensor, edges: Tensor, label: Tensor) -> Tensor:
        """Eq. 2 to 8 before the norm. Eq. 3's bias folds into the weights of a one-hot input."""
        one_hot = torch.eye(self.conv.edge_dim, device=nodes.device)[label]
        result: Tensor = self.conv(nodes, edges, one_hot)
        return result

    def compiled(self, nodes: Tensor, edges: Tensor, label: Tensor) -> Tensor:
        """The same function of the same parameters, for the CPU."""
        from streamagg.models.neural.attention import attend

        conv = self.conv
        projected = conv.lin_query(nodes), conv.lin_key(nodes), conv.lin_value(nodes)
        result: Tensor = conv.lin_skip(nodes) + attend(
            *projected, conv.lin_edge.weight.T, edges, label
        )
        return result


class Encoder(nn.Module):
    """Layers over one graph of tasks and workers, with each answer an edge in both directions."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(Layer(classes) for _ in range(LAYERS))

    def forward(
        self, tasks: Tensor, workers: Tensor, task: Tensor, worker: Tensor, label: Tensor
    ) -> tuple[Tensor, Tensor]:
        """[T, WIDTH] and [W, WIDTH] inputs, joined by [E] answers, to outputs of those shapes."""
        worker = worker + len(tasks)
        edges = torch.stack([torch.cat([worker, task]), torch.cat([task, worker])])
        nodes, label = torch.cat([tasks, workers]), label.repeat(2)
        for depth, layer in enumerate(self.layers):
            nodes = layer(nodes.relu() if depth else nodes, edges, label)
        return nodes[: len(tasks)], nodes[len(tasks) :]


class AnswerHead(nn.Module):
    """Eq. 12, with the first matrix split so that the concatenation is never built."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.task = nn.Linear(WIDTH, WIDTH)
        self.worker = nn.Linear(WIDTH, WIDTH, bias=False)
        self.out = nn.Linear(WIDTH, classes)

    def forward(self, tasks: Tensor, workers: Tensor, task: Tensor, worker: Tensor) -> Tensor:
        """[E, K] logits of what each [E] worker would answer on each [E] task."""
        hidden = self.task(tasks).index_select(0, task) + self.worker(workers).index_select(
            0, worker
        )
        result: Tensor = self.out(hidden.relu())
        return result

    def mean_of(self, tasks: Tensor, workers: Tensor) -> Tensor:
        """[T, K] the mean answer of a few workers on every task."""
        hidden = self.task(tasks)
        # Classes first: torch's softmax is slow along a short last axis.
        logits = (self.out((hidden + worker).relu()).T for worker in self.worker(workers))
        return torch.stack([each.softmax(0) for each in logits]).mean(0).T


ENCODER_AXES: Axes = {
    f"encoder.layers.{depth}.conv.lin_edge.weight": (None, "classes") for depth in range(LAYERS)
}
ANSWER_AXES: Axes = {"answer.out.weight": ("classes",), "answer.out.bias": ("classes",)}
