"""Accept today's findings, so that only new ones are reported."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from adfkit.content.model import Json
from adfkit.errors import InputError, Problem
from adfkit.rules.model import Finding

Fingerprint: TypeAlias = tuple[str, str, str, str]
_VERSION = 1
_FIELDS = ("rule", "object", "activity", "place")


def new_findings(current: Iterable[Finding], base: Iterable[Finding]) -> list[Finding]:
    """The findings of `current` that `base` does not have, as when a branch is compared with its base."""
    return split(current, fingerprints(base))[0]


def fingerprints(findings: Iterable[Finding]) -> Counter[Fingerprint]:
    """A crash is left out: accepting it would turn it into a silent pass."""
    return Counter(finding.fingerprint for finding in findings if not finding.crashed)


def without_repeats(groups: Iterable[Iterable[Finding]], key: Callable[[Finding], Hashable]) -> Iterator[list[Finding]]:
    """What each group adds to those before it. In all, a finding comes as often as the group that has it most."""
    most: Counter[Hashable] = Counter()
    for group in groups:
        here: Counter[Hashable] = Counter()
        added = []
        for finding in group:
            identity = key(finding)
            here[identity] += 1
            if here[identity] > most[identity]:
                added.append(finding)
        most |= here
        yield added


def split(findings: Iterable[Finding], accepted: Mapping[Fingerprint, int]) -> tuple[list[Finding], list[Finding]]:
    """The new findings and the accepted ones. A fingerprint accepts only as many as it was recorded with."""
    if not accepted:
        return list(findings), []
    left = Counter(accepted)
    new: list[Finding] = []
    old: list[Finding] = []
    for finding in findings:
        fingerprint = finding.fingerprint
        known = left[fingerprint] > 0 and not finding.crashed
        left[fingerprint] -= known
        (old if known else new).append(finding)
    return new, old


@dataclass(frozen=True, slots=True)
class Baseline:
    """The accepted findings of each factory folder, which is named by its path from the baseline's file."""

    file: Path | None = None
    sources: Mapping[str, Counter[Fingerprint]] = field(default_factory=dict)
    factories: Mapping[str, Counter[Fingerprint]] = field(default_factory=dict)
    """Those of live factories, by id in lower case."""

    def of_factory(self, factory_id: str, source: Path | None) -> Baseline:
        """What is accepted in a live factory, and in the folder that is published to it."""
        own = self.factories.get(factory_id.lower(), Counter())
        return Baseline(sources={factory_id: own | self.accepted(source) if source else own})

    def accepted(self, root: Path | None) -> Counter[Fingerprint]:
        """What is accepted in the factory at `root`. A baseline of one factory still holds after that folder moves."""
        if len(self.sources) == 1:
            [(label, counts)] = self.sources.items()
            if not (self.file and root and (self.file.parent / label).exists()):
                return counts
        return self.sources.get(_label(self.file, root), Counter()) if self.file and root else Counter()


def read_baseline(file: Path) -> Baseline:
    from adfkit.content.files import read_json

    document = read_json(file)
    try:
        if str(document["version"]) == str(_VERSION):
            return Baseline(file, _read_section(document["sources"]), _read_section(document.get("factories", {})))
    except (AttributeError, KeyError, TypeError):
        pass
    advice = "Delete it, and write it again with `adfkit check --write-baseline`."
    raise InputError(Problem(f"This is not a baseline of version {_VERSION}.", advice, file))


def write_baseline(file: Path, root: Path, findings: Iterable[Finding]) -> None:
    """Record `findings` for the factory at `root`, one a line so that git can merge them. Other factories' stay."""
    old = read_baseline(file) if file.exists() else Baseline()
    sources = {label: counts for label, counts in old.sources.items() if (file.parent / label).exists()}
    _write(file, sources | {_label(file, root): fingerprints(findings)}, old.factories)


def write_factory_baselines(file: Path, accepted: Mapping[str, Counter[Fingerprint]]) -> None:
    """Record what is accepted in these live factories, by id. All else stays."""
    old = read_baseline(file) if file.exists() else Baseline()
    factories = {**old.factories, **{key.lower(): counts for key, counts in accepted.items()}}
    _write(file, old.sources, {key: counts for key, counts in factories.items() if counts})


def _write(
    file: Path, sources: Mapping[str, Counter[Fingerprint]], factories: Mapping[str, Counter[Fingerprint]]
) -> None:
    live = f',\n  "factories": {_section_text(factories)}' if factories else ""
    text = f'{{\n  "version": {_VERSION},\n  "sources": {_section_text(sources)}{live}\n}}\n'
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, encoding="utf-8", errors="backslashreplace", newline="\n")


def _section_text(section: Mapping[str, Counter[Fingerprint]]) -> str:
    parts = []
    for label, counts in sorted(section.items()):
        entries = ({k: v for k, v in zip(_FIELDS, each, strict=True) if v} for each in sorted(counts.elements()))
        lines = ",".join(f"\n      {json.dumps(entry, ensure_ascii=False)}" for entry in entries)
        parts.append(f"    {json.dumps(label, ensure_ascii=False)}: [{lines}\n    ]")
    return "{\n" + ",\n".join(parts) + "\n  }"


def _read_section(section: Json) -> dict[str, Counter[Fingerprint]]:
    return {label: _read_entries(entries) for label, entries in section.items()}


def _read_entries(entries: Json) -> Counter[Fingerprint]:
    return Counter((e["rule"], e["object"], e.get("activity", ""), e.get("place", "")) for e in entries)


def _label(file: Path, root: Path) -> str:
    try:
        return Path(os.path.relpath(root.resolve(), file.resolve().parent)).as_posix()
    except ValueError:  # On Windows, no relative path leads to another drive.
        return root.resolve().as_posix()
