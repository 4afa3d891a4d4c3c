"""What the models of the `local` extra can tell: what is alike, what follows, what is a name; a summary."""

from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from typing import Any, NamedTuple

from compactdiff.config.settings import LocalSettings
from compactdiff.context.errors import InputError, MissingExtraError
from compactdiff.context.text import well_formed
from compactdiff.models.network import Network, load_network, one_at_a_time, using_threads

_MOST_VECTORS = 20_000


class Neighbour(NamedTuple):
    place: int
    similarity: float


class Inference(NamedTuple):
    """The chances that a hypothesis follows from a premise, and that it goes against it."""

    entailment: float
    contradiction: float


class Entity(NamedTuple):
    text: str
    label: str
    """The model's own, such as PER, LOC or ORG."""


class LocalModels:
    """Each model is downloaded and loaded when it is first needed. Threads may share them."""

    def __init__(self, settings: LocalSettings) -> None:
        _require("running local models")
        self._settings = settings
        self._vectors: dict[str, Any] = {}

    def nearest(self, queries: Sequence[str], texts: Sequence[str], count: int) -> list[list[Neighbour]]:
        """For each query, the texts on the nearest topic, by cosine. They may say the opposite of it."""
        if not queries or not texts:
            return [[] for _ in queries]
        scores, places = (self._embed(queries) @ self._embed(texts).T).topk(min(count, len(texts)))
        return [list(map(Neighbour, *row)) for row in zip(places.tolist(), scores.tolist(), strict=True)]

    def infer(self, pairs: Sequence[tuple[str, str]]) -> list[Inference]:
        """Each pair is a premise and a hypothesis."""
        if not pairs:
            return []
        network = load_network(
            self._settings.nli, "AutoModelForSequenceClassification", self._settings.device
        )
        labels = [label.lower() for label in network.labels]
        if not set(Inference._fields) <= set(labels):
            raise InputError(
                f"{network.name} has no entailment and contradiction labels; name an NLI model under [local]"
            )
        columns = [labels.index(field) for field in Inference._fields]

        def read(_: Any, output: Any) -> list[Inference]:
            return [Inference(*row) for row in output.logits.softmax(-1)[:, columns].tolist()]

        return network.run(pairs, read, self._settings.threads)

    def entities(self, texts: Sequence[str]) -> list[list[Entity]]:
        """The names of people, places and organisations in each text."""
        if not texts:
            return []
        network = load_network(self._settings.ner, "AutoModelForTokenClassification", self._settings.device)
        labels = network.labels

        def read(encoded: Any, output: Any) -> list[list[_Word]]:
            tags = output.logits.argmax(-1).tolist()
            return [_words(encoded[row], [labels[tag] for tag in tags[row]]) for row in range(len(tags))]

        tagged = network.run([(text,) for text in texts], read, self._settings.threads)
        return [_entities(text, words) for text, words in zip(texts, tagged, strict=True)]

    def _embed(self, texts: Sequence[str]) -> Any:
        """Vectors are remembered, as a session's compactions share most of their facts and sentences."""
        import torch

        known = self._vectors
        if new := [text for text in texts if text not in known]:
            network = load_network(self._settings.embedding, "AutoModel", self._settings.device)
            vectors = network.run([(text,) for text in new], _mean_vectors, self._settings.threads)
            known = known | dict(zip(new, vectors, strict=True))
            self._vectors = known if len(known) <= _MOST_VECTORS else {}
        return torch.stack([known[text] for text in texts])


def _require(feature: str) -> None:
    if not all(map(find_spec, ("torch", "transformers"))):
        raise MissingExtraError(feature, "local")


class _Word(NamedTuple):
    start: int
    end: int
    tag: str


def _mean_vectors(encoded: Any, output: Any) -> list[Any]:
    import torch

    summed = (output.last_hidden_state * encoded["attention_mask"].unsqueeze(-1)).sum(1)
    return list(torch.nn.functional.normalize(summed).cpu())


def _words(encoding: Any, tags: Sequence[str]) -> list[_Word]:
    """A word takes the tag of its first token, the only one that such models are trained on."""
    words: dict[int, _Word] = {}
    for word, (start, end), tag in zip(encoding.word_ids, encoding.offsets, tags, strict=True):
        if word is not None:
            words[word] = words.get(word, _Word(start, end, tag))._replace(end=end)
    return list(words.values())


def _entities(text: str, words: Iterable[_Word]) -> list[Entity]:
    """Join words by their tags: B-PER begins a name, I-PER goes on with it, and O is outside any."""
    names: list[_Word] = []
    previous = "O"
    for word in words:
        label = word.tag.rpartition("-")[2]
        if label == previous != "O" and not word.tag.startswith(("B-", "S-")):
            names[-1] = names[-1]._replace(end=word.end)
        elif label != "O":
            names.append(word._replace(tag=label))
        previous = label
    return [Entity(text[name.start : name.end].strip(), name.tag) for name in names]


_LONGEST_INPUT = 512  # tokens
_BATCH = 8
_MOST_UNKNOWN = 0.1


class Seq2Seq:
    """A summariser of the T5 or BART kind. The model is downloaded and loaded when it is first needed."""

    def __init__(self, settings: LocalSettings) -> None:
        _require("summarising with a local model")
        self._settings = settings

    def can_read(self, text: str) -> bool:
        """Whether its vocabulary covers the text, as T5's does not cover Chinese."""
        tokenizer = self._network.tokenizer
        with one_at_a_time:
            encoded = tokenizer(well_formed(text), truncation=True, return_offsets_mapping=True)
        pairs = zip(encoded["input_ids"], encoded["offset_mapping"], strict=True)
        unknown: int = sum(end - start for token, (start, end) in pairs if token == tokenizer.unk_token_id)
        return unknown <= _MOST_UNKNOWN * len(text)

    def summarise(self, texts: Sequence[str], tokens: int) -> list[str]:
        """A summary of each text, without the unfinished sentence in which the cap stopped it."""
        import torch

        tokenizer, model = self._network.tokenizer, self._network.model
        tasks = getattr(model.config, "task_specific_params", None) or {}
        prefix = tasks.get("summarization", {}).get("prefix") or ""
        summaries = []
        with one_at_a_time, using_threads(self._settings.threads), torch.inference_mode():
            for start in range(0, len(texts), _BATCH):
                batch = [prefix + well_formed(text) for text in texts[start : start + _BATCH]]
                encoded = tokenizer(
                    batch, padding=True, truncation=True, max_length=_LONGEST_INPUT, return_tensors="pt"
                ).to(model.device)
                written = model.generate(
                    **encoded, max_new_tokens=tokens, min_length=0, num_beams=1, do_sample=False
                )
                for row in written.tolist():
                    text = tokenizer.decode(row, skip_special_tokens=True).replace(" .", ".").strip()
                    summaries.append(text if tokenizer.eos_token_id in row[1:] else _finished(text))
        return summaries

    @property
    def _network(self) -> Network:
        return load_network(self._settings.summarizer, "AutoModelForSeq2SeqLM", self._settings.device)


def _finished(text: str) -> str:
    return text[: max(text.rfind(". "), text.rfind("。")) + 1]
