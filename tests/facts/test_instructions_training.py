import gzip
import json
import runpy
from types import SimpleNamespace

import pytest
from rapidfuzz import fuzz, process, utils

from compactdiff.facts.instructions.classifier import shipped_model
from compactdiff.facts.instructions.clauses import length
from compactdiff.text.sentences import sentences

from support import ROOT, shared


@pytest.fixture(scope="module")
def training():
    return SimpleNamespace(**runpy.run_path(str(ROOT / "training" / "train.py")))


def test_the_shipped_model_is_what_the_sentences_give(training):
    examples = training.all_examples()
    fresh = training.train(examples)
    # Not compared to the bit: maths libraries differ in the last digit of exp().
    for text, _ in examples[::7]:
        assert fresh.chances(text) == pytest.approx(shipped_model().chances(text), abs=0.02), (
            "run python training/train.py"
        )


def test_no_sentence_is_repeated_or_also_held_out(training):
    texts = [text for text, _ in training.all_examples()]
    held_out = training.HELD_OUT.read_text(encoding="utf-8").replace("[[", "").replace("]]", "")
    assert len(set(texts)) == len(texts)
    assert set(texts).isdisjoint(held_out.splitlines())


def test_no_sentence_echoes_one_of_a_scored_set(training):
    with gzip.open(shared("data/verdicts/real.jsonl.gz"), "rt", encoding="utf-8") as cases:
        said = [
            m["content"] or "" for line in cases for m in json.loads(line)["before"] if m["role"] == "user"
        ]
    pairs = shared("data/verdicts/pairs.jsonl").read_text(encoding="utf-8").splitlines()
    typed = [text for text in said if len(text) < 1500] + [json.loads(line)["rule"] for line in pairs]
    scored = sorted({sentence for text in typed for sentence in sentences(text)})
    # A few words, such as "that makes sense", are everybody's.
    texts = [text for text, _ in training.all_examples() if length(text) >= 25]
    options = {"scorer": fuzz.ratio, "processor": utils.default_process, "score_cutoff": 70}
    assert [text for text in texts if process.extractOne(text, scored, **options)] == []


@pytest.mark.parametrize("language", ["en", "zh"])
def test_finds_the_instructions_in_held_out_messages(training, language):
    precision, recall = training.score_held_out(language)
    assert precision >= 0.8
    assert recall >= 0.85
