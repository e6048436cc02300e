"""Computes tests/fixtures/scratch/FAMILY.* for the models in fixtures/model-v1 and model-v2: those of char
with transformers' own GPT-2 and tokenizer, and those of the board models with bench/board_model.py.

tools/setup.sh bench && build/venv-bench/bin/python tests/reference/scratch_values.py
"""

import functools
import itertools
import json
import sys
from pathlib import Path
from unittest import mock

import chess
import torch
from draws import SEED, mix, shuffled
from safetensors.torch import save_file
from torch.nn import functional
from transformers import AutoModelForCausalLM, AutoTokenizer, optimization

ROOT = Path(__file__).resolve().parents[2]
MODELS, FIXTURES = ROOT / "tests/fixtures/model-v1", ROOT / "tests/fixtures/scratch"
sys.path.append(str(ROOT / "bench"))
import board_model  # noqa: E402

POSITIONS = [json.loads(line) for line in (FIXTURES / "positions.jsonl").read_text().splitlines()]
STEPS, CLIP, DROPOUT, MASS_WEIGHT = 5, 0.5, 0.25, 0.75


# ---- A run's windows, their order and its dropout masks are seeded, and part of the checkpoint format


def scrambled(x):
    x = x & 0xFFFFFFFF
    x = (x ^ x >> 16) * 0x7FEB352D & 0xFFFFFFFF
    x = (x ^ x >> 15) * 0x846CA68B & 0xFFFFFFFF
    return x ^ x >> 16


def our_dropout(seed):
    """Replaces PyTorch's dropout with chesspipe's masks. GPT-2's own calls decide the dropout sites."""
    sites = itertools.count()

    def dropout(x, p, training, inplace=False):
        slots = torch.arange(x.shape[0] * x.shape[-2]).view(x.shape[0], -1, 1)
        rows, columns = slots, torch.arange(x.shape[-1])
        if x.dim() == 4:  # attention's: by window, head, query and key
            rows = x.shape[1] * slots[:, None] + torch.arange(x.shape[1])[:, None, None]
            columns = slots.mT[:, None]
        draws = scrambled(scrambled(scrambled(scrambled(seed) + next(sites)) + rows) + columns)
        return x * (draws >= int(p * 2**32)) / (1 - p)

    return dropout


# ---- The families, each with its recipe


def best_moves(split):
    return [(p["fen"], p["teacher_moves"][0]["move"]) for p in POSITIONS if p["split"] == split]


class Char:
    RATE, BETAS, DECAY = 6e-4, (0.9, 0.95), 0.1
    VARIANT = "dropout"

    def __init__(self, dtype=torch.float32, **changes):
        self.model, loading = AutoModelForCausalLM.from_pretrained(
            MODELS / "char", dtype=dtype, attn_implementation="eager", output_loading_info=True, **changes
        )
        assert type(self.model).__name__ == "GPT2LMHeadModel" and not any(loading.values()), loading
        self.tokenizer = AutoTokenizer.from_pretrained(MODELS / "char")
        self.context = self.model.config.n_positions
        self.weights = {n: p for n, p in self.model.named_parameters() if not n.endswith(".bias")}

    def ids(self, text):
        ids = self.tokenizer(text).input_ids
        assert len(ids) == len(text) and self.tokenizer.decode(ids) == text
        return ids

    @staticmethod
    def question(fen):
        return f"<|position-start|>\nFEN: {chess.Board(fen).fen()}\nBest move (UCI):"

    def prompt(self, fen):
        return self.ids(self.question(fen))[len(" e7e8q\n") - self.context :]

    def logprob(self, fen, move):
        prompt, answer = self.prompt(fen), self.ids(f" {move.uci()}\n")
        logits = self.model(torch.tensor([prompt + answer])).logits[0, len(prompt) - 1 : -1]
        return logits.float().log_softmax(-1)[range(len(answer)), answer].sum().item()

    def greedy(self, fen):
        prompt = torch.tensor([self.prompt(fen)])
        mask = torch.ones_like(prompt)
        ids = self.model.generate(prompt, attention_mask=mask, max_new_tokens=7, do_sample=False)[0]
        written = ids[prompt.shape[1] :]
        return {
            "raw_output": self.tokenizer.decode(written).removesuffix("\n"),
            "output_tokens": len(written),
        }

    def record(self, fen, move):
        san = chess.Board(fen).san(chess.Move.from_uci(move))
        return f"{self.question(fen)} {move}\nBest move (SAN): {san}\n<|position-end|>\n\n"

    def loss(self, split, step):
        text, n = self.ids("".join(self.record(*pair) for pair in best_moves(split))), self.context
        seed = mix(SEED, -step) if split == "train" else 0
        starts = [n * i + mix(seed, i) % n for i in shuffled(len(text) // n - 1, mix(SEED, step))]
        windows = torch.tensor([text[start : start + n + 1] for start in starts])
        return functional.cross_entropy(self.model(windows[:, :-1]).logits.float().mT, windows[:, 1:])

    @classmethod
    def variant(cls):
        self = cls(embd_pdrop=DROPOUT, attn_pdrop=DROPOUT, resid_pdrop=DROPOUT)
        self.model.train()
        with mock.patch.object(functional, "dropout", our_dropout(mix(SEED, -1))):
            return self, self.loss("train", 1)

    @staticmethod
    def schedule(optimizer):
        return optimization.get_cosine_with_min_lr_schedule_with_warmup(optimizer, 1, STEPS, min_lr=6e-5)


@functools.cache
def encoded(fen):
    return board_model.encode([p for p in POSITIONS if p["fen"] == fen][:1])


class Board:
    RATE, BETAS, DECAY = 3e-3, (0.9, 0.98), 0.01
    VARIANT = "multipv"
    FOLDER = MODELS / "board"

    def __init__(self, dtype=torch.float32):
        self.model = board_model.BoardModel(self.FOLDER)
        self.model.dtype, self.weights = dtype, self.model.weights

    def logits(self, fen):
        return self.model.logits(*encoded(fen)[:2])

    def logprobs(self, fen):
        return self.logits(fen)[0][0].log_softmax(0)

    def logprob(self, fen, move):
        return self.logprobs(fen)[board_model.move_token(chess.Board(fen), move)].item()

    def greedy(self, fen):
        """The likeliest move that the head can output, whether or not it is legal."""
        board, token = chess.Board(fen), self.logprobs(fen).argmax().item()
        pawns = board.pieces(chess.PAWN, board.turn)
        for start, end in itertools.product(chess.SQUARES, repeat=2):
            promotes = start in pawns and chess.square_rank(end) == (7 if board.turn else 0)
            move = chess.Move(start, end, chess.QUEEN if promotes else None)
            for candidate in (move, *board.legal_moves):
                if board_model.move_token(board, candidate) == token:
                    return {"raw_output": candidate.uci(), "output_tokens": 1}
        raise AssertionError(f"no move has token {token}")

    def loss(self, split, step):
        return self.model.loss(*board_model.encode([p for p in POSITIONS if p["split"] == split]))

    def multipv_loss(self, position):
        board, moves = chess.Board(position["fen"]), position["teacher_moves"]
        tokens = [board_model.move_token(board, chess.Move.from_uci(m["move"])) for m in moves]
        student = self.logprobs(position["fen"])[tokens]
        teacher = torch.tensor([m["score_cp"] / 100 for m in moves]).softmax(0)
        kl = functional.kl_div(student.log_softmax(0), teacher, reduction="sum")
        value = self.model.value_loss(self.logits(position["fen"])[1], encoded(position["fen"])[3])
        return 0.5 * -student[0] + 0.5 * kl - MASS_WEIGHT * student.logsumexp(0) + value

    @classmethod
    def variant(cls):
        self = cls()
        return self, torch.stack([self.multipv_loss(p) for p in POSITIONS if p["split"] == "train"]).mean()

    @staticmethod
    def schedule(optimizer):
        return optimization.get_wsd_schedule(optimizer, 1, 2, STEPS, decay_type="linear")


class Valued(Board):
    """A board model with input planes and a value head."""

    FOLDER = MODELS.with_name("model-v2") / "valued"


# ---- The values


def gradient(reference, loss, name, tensors):
    loss.backward()
    tensors |= {f"{name}.gradient.{n}": w.grad.clone() for n, w in reference.weights.items()}
    return loss.item()


def with_muon(reference):
    """Muon's gradients are hidden from AdamW, whose schedule it follows. It would compute in BF16."""
    hidden = [w for name, w in reference.weights.items() if ".h." in name and w.dim() > 1]
    muon = torch.optim.Muon(hidden, weight_decay=reference.DECAY, adjust_lr_fn="match_rms_adamw")

    def step(adamw, *_):
        muon.param_groups[0]["lr"] = adamw.param_groups[0]["lr"]
        with mock.patch.object(torch, "bfloat16", torch.float32):
            muon.step()
        muon.zero_grad()

    return step


def train(reference, tensors, name="hard"):
    """Every step takes all the examples."""
    weights = reference.weights
    before = {name: w.detach().clone() for name, w in weights.items()}
    groups = [{"params": [w], "weight_decay": reference.DECAY * (w.dim() > 1)} for w in weights.values()]
    optimizer = torch.optim.AdamW(groups, reference.RATE, reference.BETAS)
    schedule = reference.schedule(optimizer)
    if name == "muon":
        optimizer.register_step_pre_hook(with_muon(reference))
    for step in range(1, STEPS + 1):
        loss = gradient(reference, reference.loss("train", step), "hard", tensors if step == 1 else {})
        norm = torch.nn.utils.clip_grad_norm_(weights.values(), CLIP).item()
        assert norm > CLIP
        rate = schedule.get_last_lr()[0]
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        validation = reference.loss("validation", 0).item()
        yield {"loss": loss, "grad_norm": norm, "learning_rate": rate, "validation_loss": validation}
    tensors |= {f"{name}.change.{n}": w.detach() - before[n] for n, w in weights.items()}


@torch.no_grad()
def scores(reference):
    fens = [p["fen"] for p in POSITIONS]
    return [{m.uci(): round(reference.logprob(f, m), 5) for m in chess.Board(f).legal_moves} for f in fens]


def bf16_gradient_error(family, tensors):
    """The largest relative error of any tensor's gradient in BF16."""
    half = family(torch.bfloat16)
    half.loss("train", 1).backward()
    pairs = [(w.grad, tensors[f"hard.gradient.{name}"]) for name, w in half.weights.items()]
    return max((got - want).norm().item() / want.norm().item() for got, want in pairs)


def main():
    for family in (Char, Board, Valued):
        tensors, untrained = {}, family()
        exact = scores(untrained)
        pairs = zip(scores(family(torch.bfloat16)), exact, strict=True)
        errors = torch.tensor([half[move] - table[move] for half, table in pairs for move in table])
        values = {
            "scores": exact,
            "bf16_rms_error": errors.square().mean().sqrt().item(),
            "greedy": [untrained.greedy(p["fen"]) for p in POSITIONS],
            "hard": list(train(family(), tensors)),
            "bf16_gradient_error": bf16_gradient_error(family, tensors),
            family.VARIANT: [{"loss": gradient(*family.variant(), family.VARIANT, tensors)}],
        }
        if family is Board:
            values["muon"] = list(train(family(), tensors, "muon"))
        if family is Valued:
            values["values"] = [
                board_model.mean_value(untrained.logits(p["fen"])[1]).item() for p in POSITIONS
            ]
        (FIXTURES / f"{family.__name__.lower()}.json").write_text(json.dumps(values) + "\n")
        save_file(tensors, FIXTURES / f"{family.__name__.lower()}.safetensors")


main()
