"""chesspipe's scoring, decoding and losses in plain PyTorch, one sequence at a time."""

import json
from pathlib import Path

import chess
import torch
from peft import AutoPeftModelForCausalLM, PeftModel
from tokenizers import Tokenizer
from transformers import AutoModelForCausalLM, AutoTokenizer


class Reference:
    def __init__(self, folder, template, adapter=None, dtype=torch.float32):
        self.tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")
        ends = json.loads(Path(folder, "config.json").read_text())["eos_token_id"]
        self.ends = ends if isinstance(ends, list) else [ends]
        self.template = template
        self.model = AutoModelForCausalLM.from_pretrained(folder, dtype=dtype)
        if adapter:
            self.model = PeftModel.from_pretrained(self.model, adapter, is_trainable=True)

    def ids(self, text):
        return self.tokenizer.encode(text, add_special_tokens=False).ids

    def prompt(self, fen):
        return self.tokenizer.encode(self.template.format(fen=fen)).ids

    def logprobs(self, fen, move):
        """Of each token of the answer."""
        prompt, answer = self.prompt(fen), [*self.ids(f" {move}"), self.ends[0]]
        logits = self.model(torch.tensor([prompt + answer])).logits[0, len(prompt) - 1 : -1]
        return logits.float().log_softmax(-1)[range(len(answer)), answer]

    @torch.no_grad()
    def scores(self, fen):
        return {m.uci(): self.logprobs(fen, m.uci()).sum().item() for m in chess.Board(fen).legal_moves}

    def greedy(self, fen):
        prompt = torch.tensor([self.prompt(fen)])
        options = {"max_new_tokens": 8, "do_sample": False, "eos_token_id": self.ends, "pad_token_id": 0}
        written = self.model.generate(prompt, attention_mask=torch.ones_like(prompt), **options)
        ids = written[0, prompt.shape[1] :].tolist()
        text = self.tokenizer.decode([i for i in ids if i not in self.ends], skip_special_tokens=False)
        return {"raw_output": text, "output_tokens": len(ids)}

    def hard_loss(self, positions):
        return -torch.cat([self.logprobs(p["fen"], p["teacher_moves"][0]["move"]) for p in positions]).mean()

    def multipv_loss(self, positions):
        losses = []
        for position in positions:
            moves = position["teacher_moves"]
            answers = [self.logprobs(position["fen"], m["move"]) for m in moves]
            teacher = torch.tensor([m["score_cp"] / 100 for m in moves]).softmax(0)
            student = torch.stack([a.sum() for a in answers]).log_softmax(0)
            divergence = torch.nn.functional.kl_div(student, teacher, reduction="sum")
            losses.append(0.5 * -answers[0].mean() + 0.5 * divergence)
        return torch.stack(losses).mean()

    def trainable(self):
        return {n.replace(".default", ""): p for n, p in self.model.named_parameters() if p.requires_grad}


class RecordReference:
    """Loads an adapter's or a model's folder as a user would, and scores the texts of gen-move --scores."""

    def __init__(self, folder, dtype=torch.float32):
        self.tokenizer = AutoTokenizer.from_pretrained(folder)
        if Path(folder, "adapter_config.json").exists():
            self.model = AutoPeftModelForCausalLM.from_pretrained(folder, dtype=dtype, is_trainable=True)
        else:
            self.model = AutoModelForCausalLM.from_pretrained(folder, dtype=dtype)

    def ids(self, text):
        """A chat's prompt already spells any start token."""
        return self.tokenizer.encode(
            text, add_special_tokens=not text.startswith(self.tokenizer.bos_token or "\0")
        )

    def logprobs(self, record):
        """Of each move. Answers that differ only in their last token share one pass."""
        start, passes, result = len(self.ids(record["prompt"])), {}, {}
        for score in record["scores"]:
            ids = tuple(self.ids(record["prompt"] + score["answer"]))
            if ids[:-1] not in passes:
                logits = self.model(torch.tensor([ids[:-1]])).logits[0, start - 1 :]
                passes[ids[:-1]] = logits.float().log_softmax(-1)
            result[score["move"]] = passes[ids[:-1]][range(len(ids) - start), list(ids[start:])].sum()
        return result

    @torch.no_grad()
    def scores(self, record):
        return {move: logprob.item() for move, logprob in self.logprobs(record).items()}
