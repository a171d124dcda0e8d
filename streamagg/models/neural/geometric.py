"""Imports torch-geometric on any supported torch.

torch-geometric 2.8 passes two of its pooling classes to `torch.jit.script` when it is imported,
and torch 2.16 no longer has that function. Nothing here is scripted, so the identity stands in
for the length of the import.
"""

import torch

_missing = "script" not in vars(torch.jit)
if _missing:
    vars(torch.jit)["script"] = lambda target: target
try:
    from torch_geometric.nn import LayerNorm, TransformerConv
finally:
    if _missing:
        del vars(torch.jit)["script"]

__all__ = ["LayerNorm", "TransformerConv"]
