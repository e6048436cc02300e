"""The board model in PyTorch and python-chess, for the benchmark and for the tests' reference values."""

import json
import math
from pathlib import Path
from typing import Any

import chess
import torch
from board_planes import planes
from safetensors.torch import load_file
from torch.nn import functional

OWN_CASTLING_ROOK, THEIR_CASTLING_ROOK, EN_PASSANT_SQUARE = 13, 14, 15
BIAS_SCALE = 10
EDGES = torch.linspace(-1.1, 1.1, 65)  # of the value's bins


def square_tokens(board: chess.Board) -> list[int]:
    seen = board if board.turn == chess.WHITE else board.mirror()
    tokens = [0] * 64
    for square, piece in seen.piece_map().items():
        tokens[square] = piece.piece_type + (0 if piece.color == chess.WHITE else 6)
    for square in chess.SquareSet(seen.clean_castling_rights()):
        tokens[square] = OWN_CASTLING_ROOK if square < 8 else THEIR_CASTLING_ROOK
    if seen.has_legal_en_passant():
        tokens[seen.ep_square] = EN_PASSANT_SQUARE
    return tokens


def move_token(board: chess.Board, move: chess.Move) -> int:
    start, end = (
        square if board.turn == chess.WHITE else chess.square_mirror(square)
        for square in (move.from_square, move.to_square)
    )
    if move.promotion in (None, chess.QUEEN):
        return int(64 * start + end)
    return int(4096 + 9 * (start % 8) + 3 * (end % 8 - start % 8 + 1) + move.promotion - chess.KNIGHT)


def value_of_score(score_cp: float) -> float:
    size = abs(score_cp)
    c = math.copysign(3000 - 100 * min(100000 - size, 14) if size > 50000 else min(size, 1500), score_cp)
    return 0.8 * math.tanh(0.00184 * c) + 0.2 * c / 3000


def value_targets(scores_cp: list[float]) -> torch.Tensor:
    """HL-Gauss: (B, 64). The first and last bins take the tails."""
    values = torch.tensor([value_of_score(score) for score in scores_cp])[:, None]
    below = torch.distributions.Normal(values, 0.75 * (EDGES[1] - EDGES[0])).cdf(EDGES[1:-1])
    return functional.pad(functional.pad(below, (1, 0)), (0, 1), value=1).diff()


def mean_value(logits: torch.Tensor) -> torch.Tensor:
    return logits.softmax(-1) @ ((EDGES[1:] + EDGES[:-1]) / 2).clamp(-1, 1)


def encode(records: list[Any]) -> list[torch.Tensor]:
    """The tokens (B, 64), planes (B, 64, 48), best moves (B) and value targets (B, 64) of the records."""
    boards, best = [chess.Board(r["fen"]) for r in records], [r["teacher_moves"][0] for r in records]
    moves = [move_token(b, chess.Move.from_uci(m["move"])) for b, m in zip(boards, best, strict=True)]
    inputs = [torch.tensor([part(board) for board in boards]) for part in (square_tokens, planes)]
    return [*inputs, torch.tensor(moves), value_targets([m["score_cp"] for m in best])]


class BoardModel:
    """The weights stay in FP32, whatever the type of the arithmetic."""

    def __init__(self, folder: Path) -> None:
        self.config = json.loads((folder / "config.json").read_text())
        self.weights = {
            name: w.requires_grad_() for name, w in load_file(folder / "model.safetensors").items()
        }
        self.device, self.dtype, self.fused_attention = torch.device("cpu"), torch.float32, False
        ranks, files = torch.arange(64) // 8, torch.arange(64) % 8
        self.offsets = 15 * (ranks - ranks[:, None] + 7) + files - files[:, None] + 7  # by query, then key

    def weight(self, name: str) -> torch.Tensor:
        return self.weights[f"{name}.weight"].to(self.dtype)

    def norm(self, x: torch.Tensor, name: str) -> torch.Tensor:
        return functional.layer_norm(x, x.shape[-1:], self.weight(name), eps=1e-5)

    def attend(self, qkv: torch.Tensor, layer: int) -> torch.Tensor:
        heads = self.config["n_head"]
        q, k, v = (part.unflatten(-1, (heads, -1)).transpose(1, 2) for part in qkv.chunk(3, -1))
        table = BIAS_SCALE * self.weight("offset_bias")[layer * heads : (layer + 1) * heads]
        bias = table.index_select(1, self.offsets.flatten()).view(1, heads, 64, 64)
        if self.fused_attention:
            out = functional.scaled_dot_product_attention(q, k, v, bias)
        else:
            out = ((q / math.sqrt(q.shape[-1])) @ k.mT).add_(bias).softmax(-1) @ v
        return out.transpose(1, 2).flatten(2)

    def logits(self, tokens: torch.Tensor, inputs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor | None]:
        """Returns the policy's logits (B, 4168), and any value head's (B, 64), both in FP32.

        The policy has 64 x 64 from-to pairs, then 72 underpromotions.
        """
        x = functional.embedding(tokens, self.weight("transformer.wte")) + self.weight("transformer.wpe")
        if self.config.get("input_planes"):
            x = x + inputs.to(self.dtype) @ self.weight("planes")
        for layer in range(self.config["n_layer"]):
            block = f"transformer.h.{layer}"
            qkv = self.norm(x, f"{block}.ln_1") @ self.weight(f"{block}.attn.c_attn")
            x = x + self.attend(qkv, layer) @ self.weight(f"{block}.attn.c_proj")
            inner = self.norm(x, f"{block}.ln_2") @ self.weight(f"{block}.mlp.c_fc")
            x = x + functional.gelu(inner) @ self.weight(f"{block}.mlp.c_proj")
        width, hidden = x.shape[-1], self.norm(x, "transformer.ln_f")
        starts, ends, underpromotions = functional.linear(hidden, self.weight("policy")).split(
            [width, width, 9], -1
        )
        pairs = starts @ ends.mT / math.sqrt(width)
        policy = torch.cat([pairs.flatten(1), underpromotions[:, 48:56].flatten(1)], 1).float()
        if not self.config.get("value_bins"):
            return policy, None
        inner = functional.gelu(functional.linear(hidden.mean(1), self.weight("value.inner")))
        return policy, functional.linear(inner, self.weight("value.bins")).float()

    @staticmethod
    def value_loss(logits: torch.Tensor | None, targets: torch.Tensor) -> torch.Tensor:
        if logits is None:
            return torch.zeros(())
        return functional.kl_div(logits.log_softmax(-1), targets, reduction="batchmean")

    def loss(
        self, tokens: torch.Tensor, inputs: torch.Tensor, moves: torch.Tensor, values: torch.Tensor
    ) -> Any:
        policy, value = self.logits(tokens, inputs)
        return functional.cross_entropy(policy, moves) + self.value_loss(value, values)
