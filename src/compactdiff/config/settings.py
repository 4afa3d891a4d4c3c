"""Every setting. Its name is its key in `compactdiff.toml`, and its docstring the reference."""

from collections.abc import Iterable
from typing import Annotated, Literal

from msgspec import Meta, Struct, field
from msgspec.structs import replace

from compactdiff.context.errors import InputError
from compactdiff.context.fact import ContentType
from compactdiff.context.findings import FindingCode
from compactdiff.context.report import Severity

Share = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=1)]
Text = Annotated[str, Meta(pattern=r"\S")]
AGENT_JUDGES = ("claude", "codex", "gemini", "opencode", "pi")
JUDGES = ("lexical", "local", "chat", *AGENT_JUDGES, "cached")
JudgeName = Annotated[str, Meta(extra_json_schema={"enum": list(JUDGES)})]


class Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A table of the settings."""


class WatchSettings(Section, frozen=True, kw_only=True):
    """Text whose loss is a finding wherever it stood, tool output included."""

    keywords: tuple[Text, ...] = ()
    """Words and phrases, in any case."""
    patterns: tuple[Text, ...] = ()
    """Regular expressions, in RE2 syntax."""


class NoiseSettings(Section, frozen=True, kw_only=True):
    """What is never worth remembering."""

    patterns: tuple[Text, ...] = ()
    """Facts and notes that match one of these regular expressions are left out."""
    tools: tuple[Text, ...] = ()
    """Tools whose output gives no facts, and is pruned first."""


class ToolSettings(Section, frozen=True, kw_only=True):
    """What your agent's tools do, where their names and their output do not show it."""

    writes: tuple[Text, ...] = ()
    """Tools that change something outside the conversation. `*` stands for any characters."""
    reads: tuple[Text, ...] = ()
    """Tools that change nothing, whatever their names suggest."""
    output_patterns: tuple[Text, ...] = ()
    """A message in the user's role that matches one of these regular expressions is tool output."""


class GateSettings(Section, frozen=True, kw_only=True):
    """When `compactdiff audit` fails."""

    fail_on: Severity | Literal["never"] | FindingCode = "error"
    """The mildest severity that fails, or one finding's code."""
    max_loss: Share | None = None
    """The highest loss rate that passes."""
    min_survival: Share | None = None
    """The lowest share of keywords that must survive."""


class ModelSettings(Section, frozen=True, kw_only=True):
    """The user's chat model. None is called unless it is named."""

    name: Text | None = None
    """The model, as its API names it."""
    command: Text | tuple[str, ...] | None = None
    """In place of `name`: a program, with its arguments, that reads a prompt and prints the reply."""
    api: Literal["openai", "anthropic"] = "openai"
    """The protocol of its endpoint."""
    base_url: Text | None = None
    """By default, the vendor's own."""
    api_key_env: Text | None = None
    """The environment variable that holds the key."""
    window: Count = 32_000
    """Its context window, in tokens."""
    max_output: Count | None = None
    """The most tokens in a reply."""
    temperature: Annotated[float, Meta(ge=0, le=2)] | None = None
    """By default, the endpoint's own."""
    timeout: Annotated[float, Meta(gt=0, le=86_400)] = 120
    """Seconds to wait for a reply."""
    retries: Annotated[int, Meta(ge=0, le=10)] = 3
    """Further tries after a rate limit or a server's fault."""
    parallel: Annotated[int, Meta(ge=1, le=64)] = 4
    """How many chunks are summarised at once."""

    @property
    def label(self) -> str | None:
        """What tells this model from another; None if none is named."""
        return self.name if self.command is None else str(self.command)


class LocalSettings(Section, frozen=True, kw_only=True):
    """The models of the `local` extra: names on the Hugging Face hub, or folders."""

    embedding: Text = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    """Finds the passage that speaks of a fact."""
    nli: Text = "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7"
    """Judges that passage."""
    ner: Text = "dslim/bert-base-NER"
    """Finds people, places and organisations."""
    summarizer: Text = "google-t5/t5-small"
    """Writes the summary of the `summary-local` strategy."""
    device: Text | None = None
    """A torch device; by default a GPU if there is one."""
    threads: Count | None = None
    """CPU threads; by default torch's own choice."""


class StoreSettings(Section, frozen=True, kw_only=True):
    """Where originals and events are kept (a path or a postgresql:// URL), and for how long."""

    url: Text | None = None
    """By default, `store.db` in the home folder."""
    retention_days: Annotated[float, Meta(gt=0)] | None = None
    """Conversations idle for longer are deleted."""


class Disclosure(Section, frozen=True, kw_only=True):
    """Patterns that protect the whole passage in which the user says them."""

    patterns: tuple[Text, ...]
    """Regular expressions, in any case."""
    level: Literal["high", "normal"] = "high"
    """`high` is kept word for word; `normal` is ranked first."""


class CompactSettings(Section, frozen=True, kw_only=True):
    """What the engine keeps."""

    strategy: Text = "default"
    """The name of a strategy, or `module:Class`."""
    preset: Literal["coding", "finance", "legal", "counselling", "technical"] | None = None
    """Weights and protected patterns for a field of work."""
    keep_turns: Count = 2
    """How many of the latest turns stay whole, if they and their tool traffic are small."""
    weights: dict[ContentType, Annotated[float, Meta(ge=0, le=100)]] = field(default_factory=dict)
    """A factor for each content type; higher keeps more."""
    trusted_tools: tuple[Text, ...] = ()
    """Tools in whose output `<retain>` is honoured."""
    max_images: Count = 20
    """The most images in a request."""
    prompt: Text | None = None
    """What the summariser is told, in place of the built-in prompt."""
    find_rules: bool = False
    """With a `prompt` of your own, still ask the model for the user's statements in force."""


class TriggerSettings(Section, frozen=True, kw_only=True):
    """When a Compactor compacts: at a `share` of the window, at a number of `tokens`, or `early`."""

    share: Annotated[float, Meta(gt=0, le=1)] = 0.85
    """The share of the window at which it compacts."""
    tokens: Count | None = None
    """A size at which it compacts, if that comes sooner."""
    reserve: Annotated[int, Meta(ge=0)] | None = None
    """Tokens left free; by default 20,000, less in a small window."""
    ahead: Annotated[float, Meta(gt=0, le=1)] = 0.75
    """The share of the trigger from which a summariser works in the background; 1 for never."""
    early: tuple[Literal["density", "idle"], ...] = ()
    """Signals on which it may compact sooner."""
    density: Share = 0.3
    """Information density below which a message is thin."""
    density_by_type: dict[ContentType, Share] = field(default_factory=dict)
    """That threshold, for a content type."""
    idle_turns: Count = 5
    """Turns without a mention after which a message is inactive."""
    retries: Annotated[int, Meta(ge=0, le=10)] = 3
    """Further tries after an overflow."""


class CurateSettings(Section, frozen=True, kw_only=True):
    """Whether a Compactor filters tool results, and above how many tokens one becomes a card."""

    enabled: bool = False
    """Whether a Compactor curates tool results."""
    card_above: Annotated[int, Meta(ge=500)] = 8_000
    """Tokens above which a result becomes a card."""


class HookSettings(Section, frozen=True, kw_only=True):
    """What a coding agent's hook puts back after a compaction."""

    budget: Annotated[int, Meta(ge=100, le=20_000)] = 2000
    """The most tokens in the record. An agent's own limit on added text also holds."""
    handoff_budget: Annotated[int, Meta(ge=500, le=50_000)] = 4000
    """The tokens of the handoff that takes the place of the agent's summary, with `--mode replace`."""


class MonitorSettings(Section, frozen=True, kw_only=True):
    """Where metrics are served, and where alerts are posted."""

    port: Annotated[int, Meta(ge=0, le=65_535)] | None = None
    """A loopback port for this process's metrics."""
    webhook: Text | None = None
    """The URL that is told of a protected or watched loss."""
    timeout: Annotated[float, Meta(gt=0, le=300)] = 5
    """Seconds to wait for it."""
    retries: Annotated[int, Meta(ge=0, le=10)] = 3
    """Further tries after it fails."""


class Settings(Section, frozen=True, kw_only=True):
    keep: tuple[Text, ...] = ()
    """Texts that must survive, as with `--keep`."""
    judge: JudgeName = "lexical"
    """Who decides what alignment cannot. `cached` adds to `lexical` what a model has already read."""
    findings: dict[FindingCode, Severity | Literal["off"]] = field(default_factory=dict)
    """Another severity, or `off`, for a finding's code."""
    protect: tuple[Disclosure, ...] = ()
    compact: CompactSettings = CompactSettings()
    trigger: TriggerSettings = TriggerSettings()
    curate: CurateSettings = CurateSettings()
    hook: HookSettings = HookSettings()
    watch: WatchSettings = WatchSettings()
    noise: NoiseSettings = NoiseSettings()
    tools: ToolSettings = ToolSettings()
    gate: GateSettings = GateSettings()
    model: ModelSettings = ModelSettings()
    local: LocalSettings = LocalSettings()
    store: StoreSettings = StoreSettings()
    monitor: MonitorSettings = MonitorSettings()

    def keeping(self, texts: Iterable[str]) -> "Settings":
        """These settings with more protected texts."""
        added = (texts,) if isinstance(texts, str) else tuple(texts)
        if not all(isinstance(text, str) and text.strip() for text in added):
            raise InputError("a text to keep is blank or not a string; give the words that must survive")
        return replace(self, keep=added + self.keep)
