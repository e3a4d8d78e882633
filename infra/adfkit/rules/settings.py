"""Which rules run in one environment, at what level, and with what thresholds and exceptions."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path

from adfkit.errors import InputError
from adfkit.rules.baseline import Baseline, read_baseline
from adfkit.rules.exemptions import Exemption
from adfkit.rules.factory_environments import FactoryEnvironments
from adfkit.rules.model import Level, Options, Profile, Rule, RuleChoice
from adfkit.stack.project import policy_folders

BASELINE_NAME = "baseline.json"


@dataclass(frozen=True, slots=True)
class RuleSettings:
    profile: Profile = Profile.RECOMMENDED
    environment: str | None = None
    choices: Mapping[str, RuleChoice] = field(default_factory=dict)
    exemptions: tuple[Exemption, ...] = ()
    baseline: Baseline = field(default_factory=Baseline)
    team_rules: tuple[Rule, ...] = ()
    file: Path | None = None
    today: date = field(default_factory=date.today)
    factory_environments: FactoryEnvironments = field(default_factory=FactoryEnvironments)
    factory_id: str = ""
    """The live factory under audit."""

    def level(self, rule: Rule) -> Level | None:
        """The level at which the rule reports here, or None when it does not run."""
        choice = self.choices.get(rule.name)
        if not (choice.on if choice else not rule.opt_in):
            return None
        level = choice.level if choice and choice.level else rule.level
        return level if self.reports(rule, level) else None

    def reports(self, rule: Rule, level: Level) -> bool:
        """Whether the profile shows this rule's findings of that level. Naming a style rule asks for them."""
        if self.profile is Profile.MINIMAL:
            return level is Level.ERROR
        if self.profile is Profile.STRICT or level is not Level.STYLE:
            return True
        choice = self.choices.get(rule.name)
        return choice is not None and (choice.level or rule.level) is Level.STYLE

    def without_baseline(self) -> RuleSettings:
        return replace(self, baseline=Baseline(self.baseline.file))

    def options(self, rule: Rule) -> Options:
        choice = self.choices.get(rule.name)
        return {**rule.options, **choice.options} if choice else rule.options


def load_rule_settings(
    file: Path | None,
    environment: str | None = None,
    *,
    profile: Profile | str | None = None,
    run_team_rules: bool = True,
) -> RuleSettings:
    """Read a settings file for one environment, with the baseline beside it. Without a file, the defaults hold."""
    settings = RuleSettings(environment=environment)
    if file is not None:
        from adfkit.rules.settings_file import read_settings_file  # pydantic is slow to import.

        read = read_settings_file(Path(file), environment, run_team_rules)
        settings = replace(settings, file=Path(file), **read._asdict())
        settings = _with_baseline(settings, Path(file).with_name(BASELINE_NAME))
    return replace(settings, profile=Profile(profile)) if profile else settings


def choose_rule_settings(
    file: Path | None,
    start: Path,
    environment: str | None = None,
    *,
    profile: Profile | str | None = None,
    run_team_rules: bool = True,
) -> RuleSettings:
    """Those of `file`, or else of the nearest `policies` folder at or above `start`, within its git repository."""
    if file:
        return load_rule_settings(file, environment, profile=profile, run_team_rules=run_team_rules)
    for policies in policy_folders(start):
        file = settings_file_in(policies)
        if file:
            # Checking a stranger's folder must not run the stranger's Python.
            trusted = run_team_rules and Path.cwd().resolve().is_relative_to(policies.parent)
            return load_rule_settings(file, environment, profile=profile, run_team_rules=trusted)
        if (policies / BASELINE_NAME).is_file():
            return _with_baseline(load_rule_settings(None, environment, profile=profile), policies / BASELINE_NAME)
    return load_rule_settings(None, environment, profile=profile)


def rule_environment(stack: str, environment: str) -> str:
    """The environment whose rules hold for a stack. Calling production dev must not loosen them."""
    if stack.lower() in ("prod", "production") and environment in ("dev", "test"):
        raise InputError(f"The stack {stack} cannot take the rules of {environment}. Remove its environment key.")
    return environment


def settings_file_in(policies: Path) -> Path | None:
    return next(filter(Path.is_file, (policies / "rules.yaml", policies / "rules.yml")), None)


def _with_baseline(settings: RuleSettings, file: Path) -> RuleSettings:
    return replace(settings, baseline=read_baseline(file) if file.is_file() else Baseline(file))
