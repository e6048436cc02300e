"""Checks {piece_tokens} against transformers and PEFT, and writes tests/fixtures/pytorch/piece-tokens/.

make all unit-tests && tools/setup.sh bench && build/venv-bench/bin/python tests/reference/piece_values.py

For a tied and an untied model of tiny_model.py, PEFT loads a trained adapter, and transformers loads its
merged folder. Both must give our token ids and our scores. PyTorch has no features, so its gradient of the
token rows is multiplied by the transpose of the feature matrix before it is compared with ours.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from peft_check import within
from safetensors.torch import load_file, save_file
from torch_chess import RecordReference

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "tests/support"))
import piece_parity  # noqa: E402
import tiny_model  # noqa: E402
from piece_parity import FEATURES, PieceModel  # noqa: E402

ROWS = "token_adapter.trainable_tokens_delta"


def feature_matrix(initial, trained):
    """S of lib/model/piece_embedding.h. Its scale is fitted, so that trained = initial + S F."""
    text = subprocess.check_output([ROOT / "build/tests/unit/piece_tokens", "features"], text=True)
    entries = torch.tensor(
        [list(map(float, line.split())) for line in text.splitlines()], dtype=torch.float64
    )
    weights = torch.sparse_coo_tensor(entries[:, :2].long().T, entries[:, 2], check_invariants=True)
    before, after = (load_file(f"{folder}/adapter_model.safetensors") for folder in (initial, trained))
    change = torch.stack([(after[name] - before[name]).double() for name in after if name.endswith(ROWS)])
    unscaled = weights @ load_file(f"{trained}/token_features.safetensors")[FEATURES].double()
    scale = (change[0] * unscaled).sum() / unscaled.square().sum()
    assert within("  rows against initial + S F", (change - scale * unscaled).norm() / change.norm(), 1e-4)
    return scale * weights


def check_folder(m, kind, folder):
    """Returns PyTorch's scores and prompt ids, and gen-move's records."""
    reference = RecordReference(folder)
    packed = [json.loads(line) for line in m.pack("multipv").splitlines()]
    for loss in ("chunked", "dense"):
        played = m.play("fp32", "--scores", kind, folder, "--loss", loss)
        tables = [reference.scores(record) for record in played]
        error = max(piece_parity.parity.score_errors(played, tables))
        assert within(f"  {kind}, {loss}: largest difference of a score", error, 1e-3)
    for record, tokens in zip(played, packed, strict=True):
        ours = {answer["move"]: tokens["prompt_ids"] + answer["ids"] for answer in tokens["answers"]}
        assert ours == {s["move"]: reference.ids(record["prompt"] + s["answer"]) for s in record["scores"]}
    return tables, [reference.ids(record["prompt"]) for record in played], played


def loss_of(reference, objective, played, teachers):
    losses = []
    for record, teacher in zip(played, teachers, strict=True):
        if teacher["split"] != "train":
            continue
        student = reference.logprobs(record)
        student = torch.stack([student[s["move"]] for s in teacher["scores"]])
        target = torch.tensor([s["logprob"] for s in teacher["scores"]]).log_softmax(0)
        divergence = (target.exp() * (target - student)).sum()
        losses.append(-student[target.argmax()] if objective == "hard" else divergence)
    return torch.stack(losses).mean()


def gradients_of(reference, features):
    named = {
        n.replace(".default", ""): p.grad for n, p in reference.model.named_parameters() if p.requires_grad
    }
    rows = sum(named.pop(name) for name in list(named) if ROWS in name)
    return named | {FEATURES: (features.t() @ rows.double()).float()}


def values_of(m):
    initial = m.first_step("fp32", "hard")[0] + "/final"
    recipe = ["--epochs", 6, "--optimizer", "muon", "--learning-rate", 1e-2]
    trained = m.train("fp32", "multipv", *recipe)[0] + "/final"
    m.run(
        "model-merge", "--adapter", trained, "--dtype", "fp32", "--skip-check", "--out", f"{trained}-merged"
    )
    check_folder(m, "--adapter", trained)
    check_folder(m, "--model", f"{trained}-merged")
    tables, prompts, played = check_folder(m, "--adapter", initial)
    values = {"scores": [{move: round(s, 5) for move, s in t.items()} for t in tables], "prompt_ids": prompts}

    features, tensors = feature_matrix(initial, trained), {}
    for objective in piece_parity.LOSSES:
        reference = RecordReference(initial)
        loss = loss_of(reference, objective, played, piece_parity.teacher_records(m.folder.name))
        loss.backward()
        want = gradients_of(reference, features)
        for kind in ("chunked", "dense"):
            run, steps = m.first_step("fp32", objective, "--loss", kind)
            got = load_file(f"{run}/checkpoints/step-000001/adam_m.safetensors")
            assert got.keys() == want.keys()
            errors = {name: (10 * got[name] - want[name]).norm() / want[name].norm() for name in want}
            assert within(f"  {objective}, {kind}: loss", abs(steps[0]["loss"] / loss.item() - 1), 1e-4)
            assert within("    gradient of the features", errors.pop(FEATURES), 1e-4)
            assert within("    gradient of a LoRA factor", torch.stack(list(errors.values())).max(), 1e-4)
        full = want[FEATURES]
        want[FEATURES] = torch.tensor(piece_parity.projected(full.flatten().tolist(), full.shape[1]))
        values[objective] = loss.item()
        tensors |= {f"{objective}.{name}": gradient for name, gradient in want.items()}
    return values, tensors


def main():
    PieceModel.fixtures.mkdir(exist_ok=True)
    for family in piece_parity.FAMILIES:
        print(family)
        with tempfile.TemporaryDirectory() as scratch:
            tiny_model.write(family, f"{scratch}/{family}")
            values, tensors = values_of(PieceModel(ROOT / "bin", "cpu", Path(scratch, family), scratch))
        (PieceModel.fixtures / f"{family}.json").write_text(json.dumps(values) + "\n")
        save_file(tensors, PieceModel.fixtures / f"{family}.safetensors")


main()
