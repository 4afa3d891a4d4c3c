"""Train the ranker on real messages, and on the model-written sentences beside this file.

The real ones were typed to coding agents in 18 public repositories (MIT and Apache-2.0), and are
model-labelled. Only the weights ship. Few are Chinese, which is why the written sentences are added;
never model one of those on a scored set.

Train again after any change to the ranker's features. The same data always gives the same weights.
It needs scikit-learn.
"""

import argparse
import gzip
import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import GroupKFold, KFold

from compactdiff.context.text import has_chinese
from compactdiff.facts.ranker import WEIGHTS_PATH, Weights, feature_groups, size_of
from compactdiff.facts.reading import referred_to
from compactdiff.facts.rules import statements
from compactdiff.facts.speakers import typed_lines

SENTENCES = Path(__file__).with_name("sentences")
STANDING = ("rule", "decision")
WRITTEN = "written"
UNIT = 0.05
STRENGTH = 3
FOLDS = 6
LEAST_SOURCES = 3
"""A feature must be seen in so many repositories or written sentences, which keeps out what is private."""
STANDING_WORTH = 3
"""One typed sentence in nine stands. Weighing those more puts the chances on a scale that can be read."""


class Example(NamedTuple):
    text: str
    values: dict[str, float]
    label: str
    """rule, decision, request or remark; or, in a real message, other."""
    source: str
    worth: float = 1


def feature_values(text: str, setting: list[str]) -> dict[str, float]:
    return {feature: value for features, value in feature_groups(text, setting) for feature in features}


def real_examples(path: Path) -> Iterator[Example]:
    """Each statement of the turns that were labelled, once for each repository."""
    seen = set()
    with gzip.open(path, "rt", encoding="utf-8") as rows:
        for row in map(json.loads, rows):
            turn, reply = 0, ""
            for message in row["messages"]:
                words = message["content"] or ""
                turn += message["role"] == "user"
                if message["role"] == "user" and turn in row["read"]:
                    labels = [label for label in row["statements"] if label["turn"] == turn]
                    for example in _labelled(words, reply, labels, row["source"]):
                        if (example.text, example.source) not in seen:
                            seen.add((example.text, example.source))
                            yield example
                reply = "" if message["role"] == "user" else words


def _labelled(words: str, reply: str, labels: list[dict], source: str) -> Iterator[Example]:
    answer = ["answer"] * bool(referred_to(words, reply))
    for statement in statements(words, typed_lines(words)):
        values = feature_values(statement.text, [*statement.setting, *answer])
        label = next((label for label in labels if _overlap(words, statement.text, label["quote"])), None)
        worth = 2 if label and label["clear"] else 1
        yield Example(statement.text, values, label["kind"] if label else "other", source, worth)


def _overlap(words: str, one: str, other: str) -> bool:
    a, b = words.find(one), words.find(other)
    return a < b + len(other) and b < a + len(one)


def written_examples() -> Iterator[Example]:
    """They stand far more often than real ones do, which a feature of their own takes up."""
    for path in sorted(SENTENCES.glob("*/*.txt")):
        for text in path.read_text(encoding="utf-8").splitlines():
            yield Example(text, feature_values(text, [size_of(text)]) | {WRITTEN: 1}, path.stem, WRITTEN)


def train(examples: list[Example]) -> Weights:
    sources = defaultdict(set)
    for example in examples:
        for feature in example.values:
            sources[feature].add(example.text if example.source == WRITTEN else example.source)
    known = {feature for feature, seen in sources.items() if len(seen) >= LEAST_SOURCES}
    weighed = [e._replace(worth=e.worth * STANDING_WORTH) if _is_rare(e) else e for e in examples]
    heads = [
        _fit(weighed, STANDING, known),
        _fit([example for example in examples if example.label in STANDING], ("rule",), known),
        _fit(
            [example for example in examples if example.label in ("request", "remark")], ("request",), known
        ),
    ]
    heads[2][""] += heads[2].get(WRITTEN, 0)  # Only the written sentences tell a request from a remark.
    rows = {f: tuple(round(head.get(f, 0) / UNIT) for head in heads) for f in sorted(known - {WRITTEN})}
    return Weights(2, UNIT, {f: row for f, row in rows.items() if not f or max(map(abs, row)) > 2})


def _is_rare(example: Example) -> bool:
    return example.label in STANDING and example.source != WRITTEN


def _fit(examples: list[Example], wanted: tuple[str, ...], known: set[str]) -> dict[str, float]:
    if not examples:
        return {"": 0}
    table = DictVectorizer()
    rows = table.fit_transform({f: v for f, v in e.values.items() if f in known} for e in examples)
    model = LogisticRegression(C=STRENGTH, fit_intercept=False, max_iter=1000)
    model.fit(rows, [e.label in wanted for e in examples], [e.worth for e in examples])
    return dict(zip(table.feature_names_, model.coef_[0], strict=True))


def weights_text(weights: Weights) -> str:
    """JSON with one feature a line, so that a change can be read."""
    rows = ",\n".join(
        f"{json.dumps(feature, ensure_ascii=False)}:{json.dumps(row, separators=(',', ':'))}"
        for feature, row in weights.features.items()
    )
    return f'{{"version":{weights.version},"unit":{weights.unit},"features":{{\n{rows}\n}}}}\n'


def cross_validate(name: str, tested: list[Example], added: list[Example]) -> None:
    """No repository is both trained on and tested."""
    sources = [example.source for example in tested]
    folds = (
        KFold(FOLDS, shuffle=True, random_state=0).split(tested)
        if WRITTEN in sources
        else GroupKFold(FOLDS).split(tested, groups=sources)
    )
    stands, chances = [], []
    for trained, held in folds:
        weights = train([*(tested[at] for at in trained), *added])
        stands += (tested[at].label in STANDING for at in held)
        singly = ([([feature], value) for feature, value in tested[at].values.items()] for at in held)
        chances += map(weights.chance, singly)
    precision, area = average_precision_score(stands, chances), roc_auc_score(stands, chances)
    print(f"{name}: {sum(stands)} of {len(stands)} stand; average precision {precision:.2f}, AUC {area:.2f}")
    for least in (0.3, 0.5, 0.7, 0.9):
        picked = [is_right for is_right, chance in zip(stands, chances, strict=True) if chance >= least]
        right = sum(picked)
        print(f"  from {least}: precision {right / len(picked):.0%}, recall {right / sum(stands):.0%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("turns", type=Path, help="the labelled messages, turns.jsonl.gz")
    parser.add_argument("--check", action="store_true", help="cross-validate, and write nothing")
    arguments = parser.parse_args()
    real, written = list(real_examples(arguments.turns)), list(written_examples())
    if arguments.check:
        cross_validate("real messages", real, written)
        cross_validate("real messages, without the written sentences", real, [])
        chinese = [example for example in written if has_chinese(example.text)]
        cross_validate("written Chinese", chinese, real + [e for e in written if not has_chinese(e.text)])
    else:
        WEIGHTS_PATH.write_text(weights_text(train(real + written)), encoding="utf-8")
