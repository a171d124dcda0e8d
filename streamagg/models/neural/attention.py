"""The edge-wise part of graph attention as compiled CPU loops, with its gradient.

TransformerConv builds several [edges, width] arrays a layer. These loops keep one number per
edge and head, which makes training faster where there is no GPU. transformer.py has the equations:
edge e carries answer a from node j to node i, and d is channel c of head h.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from streamagg.models.compute.loops import compiled

# Constants make the sums vector code. They are defined here, because numba's cache would not
# notice a change to one from another file.
HEADS = 2
CHANNELS = 16
_SCALE = np.float32(CHANNELS**-0.5)


def attend(
    query: Tensor, key: Tensor, value: Tensor, answer: Tensor, edges: Tensor, label: Tensor
) -> Tensor:
    """[N, WIDTH] messages, from [N, WIDTH] projections, [K, WIDTH] answers and [2, E] edges."""
    result: Tensor = _Attend.apply(query, key, value, answer, edges, label)
    return result


class _Attend(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> Tensor:
        out, alpha = map(torch.from_numpy, _forward(*_arrays(inputs)))
        ctx.save_for_backward(*inputs, out, alpha)
        return out

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        results = _backward(*_arrays((*ctx.saved_tensors, *grads)))
        return (*map(torch.from_numpy, results), None, None)


def _arrays(tensors: tuple[Tensor, ...]) -> list[Any]:
    return [tensor.detach().contiguous().numpy() for tensor in tensors]


def _compiled(kernel: Callable[..., Any]) -> Callable[..., Any]:
    # No "nnan" or "ninf": a diverged network must still show as NaN.
    return compiled(kernel, fastmath={"reassoc", "contract", "arcp"})


@_compiled
def _forward(query: Any, key: Any, value: Any, answer: Any, edges: Any, label: Any) -> Any:
    alpha = np.empty((len(label), HEADS), np.float32)
    peak = np.full((len(query), HEADS), -np.inf, np.float32)
    for e in range(len(label)):
        j = np.uint64(edges[0, e])
        i = np.uint64(edges[1, e])
        a = np.uint64(label[e])
        for h in range(HEADS):
            score = np.float32(0)
            for c in range(CHANNELS):
                d = h * CHANNELS + c
                score += query[i, d] * (key[j, d] + answer[a, d])
            alpha[e, h] = score * _SCALE
            peak[i, h] = max(peak[i, h], alpha[e, h])
    total = np.zeros_like(peak)
    for e in range(len(label)):
        i = np.uint64(edges[1, e])
        for h in range(HEADS):
            alpha[e, h] = np.exp(max(alpha[e, h] - peak[i, h], np.float32(-40)))  # no denormals
            total[i, h] += alpha[e, h]
    out = np.zeros_like(query)
    for e in range(len(label)):
        j = np.uint64(edges[0, e])
        i = np.uint64(edges[1, e])
        a = np.uint64(label[e])
        for h in range(HEADS):
            share = alpha[e, h] / total[i, h]
            alpha[e, h] = share
            for c in range(CHANNELS):
                d = h * CHANNELS + c
                out[i, d] += share * (value[j, d] + answer[a, d])
    return out, alpha


@_compiled
def _backward(
    query: Any, key: Any, value: Any, answer: Any, edges: Any, label: Any,
    out: Any, alpha: Any, grad: Any,
) -> Any:  # fmt: skip
    d_query = np.zeros_like(query)
    d_key = np.zeros_like(key)
    d_value = np.zeros_like(value)
    d_answer = np.zeros_like(answer)
    width = query.shape[1]  # not a constant, or the loops over it are unrolled into scalar code
    shares = np.empty(width, np.float32)
    d_scores = np.empty(width, np.float32)
    for e in range(len(label)):
        j = np.uint64(edges[0, e])
        i = np.uint64(edges[1, e])
        a = np.uint64(label[e])
        for h in range(HEADS):
            # The softmax's gradient: how much better this message is than the node's mean one.
            share = alpha[e, h]
            gain = np.float32(0)
            for c in range(CHANNELS):
                d = h * CHANNELS + c
                gain += grad[i, d] * (value[j, d] + answer[a, d] - out[i, d])
            for c in range(CHANNELS):
                shares[h * CHANNELS + c] = share
            for c in range(CHANNELS):
                d_scores[h * CHANNELS + c] = share * gain * _SCALE
        for d in range(width):
            d_query[i, d] += d_scores[d] * (key[j, d] + answer[a, d])
        for d in range(width):
            d_key[j, d] += d_scores[d] * query[i, d]
        for d in range(width):
            d_value[j, d] += shares[d] * grad[i, d]
        for d in range(width):
            d_answer[a, d] += shares[d] * grad[i, d] + d_scores[d] * query[i, d]
    return d_query, d_key, d_value, d_answer
