"""chesspipe's scoring, decoding and losses in plain PyTorch, one sequence at a time."""

import json
from pathlib import Path

import chess
import torch
from peft import PeftModel
from tokenizers import Tokenizer
from transformers import AutoModelForCausalLM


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
