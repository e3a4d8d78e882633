"""Review a branch, with scripted steps in the engine's place."""

import json
from contextlib import contextmanager
from subprocess import CompletedProcess

from adfkit.reports.review import render
from adfkit.review.gather import review_stacks


def review_stack(name, *arguments, **options):
    return review_stacks([name], *arguments, **options)[0]


def replace_in(project, name, old, new):
    file = project.root / name
    text = file.read_text(encoding="utf-8")
    assert old in text
    file.write_text(text.replace(old, new), encoding="utf-8")


def change_program(project):
    with (project.root / "__main__.py").open("a", encoding="utf-8") as file:
        file.write("# Changed.\n")


def reviewed(project, steps=(), stack="prod", limit=60_000, **options):
    if steps:  # They stand for what a change to the program does.
        change_program(project)

    @contextmanager
    def rehearsal(*_):
        yield lambda *_, **__: CompletedProcess([], 0, json.dumps({"steps": list(steps)}), "")

    return render(review_stack(stack, project.root, rehearsal=rehearsal, **options), limit)


def step(op, name, old=None, new=None, token="azure-native:web:WebApp", **more):
    urn = f"urn:pulumi:prod::adfkit::{token}::{name}"
    sides = {"oldState": old, "newState": new}
    states = {key: {"urn": urn, "type": token, "custom": True, "inputs": each} for key, each in sides.items() if each}
    return {"op": op, "urn": urn, **states, **more}


def section(text, title):
    return text.partition(f"### {title}\n\n")[2].partition("\n\n### ")[0]
