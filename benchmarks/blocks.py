"""Models of the usual kinds, for the benchmark and the tests of the torch.compile back end."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class GPT2Block(nn.Module):
    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(2))
        self.qkv, self.merge = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor) -> Tensor:
        batch, length, width = x.shape
        query, key, value = (
            part.view(batch, length, self.heads, -1).transpose(1, 2)
            for part in self.qkv(self.norms[0](x)).split(width, 2)
        )
        scores = query @ key.transpose(2, 3) / math.sqrt(width // self.heads)
        future = torch.ones(length, length, dtype=torch.bool, device=x.device).triu(1)
        weights = self.dropout(scores.masked_fill(future, -math.inf).softmax(-1))
        x = x + self.dropout(self.merge((weights @ value).transpose(1, 2).reshape(x.shape)))
        hidden = F.gelu(self.up(self.norms[1](x)), approximate="tanh")
        y: Tensor = x + self.dropout(self.down(hidden))
        return y


class LlamaBlock(nn.Module):
    """With half as many heads for keys and values."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.depth, hidden = width // heads, width * 11 // 4
        self.norms = nn.ModuleList(nn.RMSNorm(width, 1e-6) for _ in range(2))
        self.query, self.merge = (nn.Linear(width, width, bias=False) for _ in range(2))
        self.key, self.value = (nn.Linear(width, width // 2, bias=False) for _ in range(2))
        self.gate, self.up = (nn.Linear(width, hidden, bias=False) for _ in range(2))
        self.down = nn.Linear(hidden, width, bias=False)
        self.dropout = nn.Dropout(dropout)
        self.rates = nn.Buffer(10000 ** -(torch.arange(0, self.depth, 2) / self.depth))

    def forward(self, x: Tensor) -> Tensor:
        normal = self.norms[0](x)
        query, key, value = (
            layer(normal).unflatten(2, (-1, self.depth)).transpose(1, 2)
            for layer in (self.query, self.key, self.value)
        )
        angles = (torch.arange(x.shape[1], device=x.device)[:, None] * self.rates).repeat(1, 2)
        cos, sin = angles.cos().to(query.dtype), angles.sin().to(query.dtype)

        def rotate(heads: Tensor) -> Tensor:
            low, high = heads.chunk(2, -1)
            return heads * cos + torch.cat((-high, low), -1) * sin

        key, value = (it.repeat_interleave(2, 1) for it in (rotate(key), value))
        mixed = F.scaled_dot_product_attention(rotate(query), key, value, is_causal=True)
        x = x + self.dropout(self.merge(mixed.transpose(1, 2).flatten(2)))
        normal = self.norms[1](x)
        y: Tensor = x + self.dropout(self.down(F.silu(self.gate(normal)) * self.up(normal)))
        return y


class LSTMSteps(nn.Module):
    """One cell, over the first dimension of its input."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.cell = nn.LSTMCell(width, width)

    def forward(self, x: Tensor) -> Tensor:
        state = (torch.zeros_like(x[0]), torch.zeros_like(x[0]))
        for row in x:
            state = self.cell(row, state)
        return state[0]


class ResNetBlock(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(channels, channels, 3, padding=1, bias=False),
            nn.BatchNorm2d(channels),
            nn.ReLU(inplace=True),
            nn.Conv2d(channels, channels, 3, padding=1, bias=False),
            nn.BatchNorm2d(channels),
        )
        self.to(memory_format=torch.channels_last)

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(self.layers(x) + x)


NAMES = ("gpt2", "llama", "lstm", "resnet")


def block(name: str, *, large: bool, dropout: float = 0.0) -> tuple[nn.Module, Tensor]:
    """A model and its input, the same in every call."""
    torch.manual_seed(0)
    if name == "lstm":
        steps, batch, width = (4, 256, 512) if large else (2, 3, 24)
        return LSTMSteps(width), torch.randn(steps, batch, width)
    if name == "resnet":
        batch, channels, side = (8, 64, 56) if large else (2, 8, 7)
        image = torch.randn(batch, channels, side, side)
        return ResNetBlock(channels), image.contiguous(memory_format=torch.channels_last)
    batch, length, width, heads = (4, 256, 512, 8) if large else (2, 9, 32, 4)
    model = {"gpt2": GPT2Block, "llama": LlamaBlock}[name](width, heads, dropout)
    return model, torch.randn(batch, length, width)
